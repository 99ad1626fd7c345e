//! The rules of loops and branches. The adjoints of what they capture are threaded through them.

use super::{Reverse, matrix::Batch};
use crate::{
    LoopInfo, Node, ScalarOp, Value, Values,
    analysis::independence::{Carry, carries, reduction},
};

impl<'g> Reverse<'_, 'g> {
    fn seed(&self, yields: &[Value], adjoints: &[Option<Value>]) {
        for (&value, adjoint) in yields.iter().zip(adjoints) {
            adjoint.inspect(|&adjoint| self.add(value, adjoint));
        }
    }

    pub(super) fn pull_if(&self, node: &'g Node, adjoints: &[Option<Value>]) {
        let (b, captured) = (self.b, self.activity.captured(self.old, &node.regions));
        let take_all = || captured.iter().map(|&value| self.take(value)).collect::<Vec<_>>();
        let before = take_all();
        let sides = [0, 1].map(|side| {
            let branch = b.new_branch();
            b.within(branch, || {
                self.restore_side(node, side);
                self.seed(&captured, &before);
                self.seed(&self.old[node.regions[side]].yields, adjoints);
                self.sweep(node.regions[side]);
            });
            (branch, take_all())
        });
        let reached: Vec<_> =
            (0..captured.len()).filter(|&k| sides.iter().any(|side| side.1[k].is_some())).collect();
        let [first, second] = sides.map(|(branch, after)| {
            let adjoint = |&k: &usize| after[k].unwrap_or_else(|| self.zeros(captured[k]));
            (branch, b.within(branch, || reached.iter().map(adjoint).collect::<Values>()))
        });
        let condition = self.cx.get(node.inputs[0]);
        let joined = b.end_if(condition, (first.0, &first.1), (second.0, &second.1));
        reached.iter().zip(joined).for_each(|(&k, adjoint)| self.set(captured[k], adjoint));
    }

    pub(super) fn pull_loop(&self, node: &'g Node, info: &LoopInfo, adjoints: &[Option<Value>]) {
        let (b, old, body) = (self.b, self.old, node.regions[0]);
        let (params, yields) = (&old[body].params[1..], &old[body].yields[1..]);
        let is_active = |&k: &usize| self.activity.is_active(params[k]) || adjoints[k].is_some();
        let carried: Vec<_> = (0..params.len()).filter(is_active).collect();
        let captured = self.activity.captured(old, &[body]);
        let batches = self.batches(body);
        let take = |value| self.take(value).unwrap_or_else(|| self.zeros(value));

        let last = |&k: &usize| adjoints[k].unwrap_or_else(|| self.zeros(node.outputs[k]));
        let mut initial: Values = carried.iter().map(last).collect();
        initial.extend(captured.iter().map(|&value| take(value)));
        let lists_at = initial.len();
        initial.extend(batches.iter().flat_map(|batch| batch.empty(self)));
        let keeps = |at: usize, axis| match carried.get(at) {
            Some(&k) => !self.cx.is_own_extent(params[k], axis),
            None => at < lists_at,
        };
        let info = LoopInfo {
            name: info.name.as_ref().map(|name| format!("{name} (backward)").into()),
            parallel: info.parallel.filter(|&parallel| !parallel),
            ..LoopInfo::default()
        };
        let (trips, always) = (self.trips_made(node), b.boolean(true));
        let open = b.begin_loop_keeping(info.into(), trips, always, &initial, keeps);
        let owners = carried.iter().map(|&k| params[k]).chain(captured.iter().copied());
        for (owner, &adjoint) in owners.clone().zip(&open.carried) {
            old.name_of(owner).inspect(|name| b.name(adjoint, format!("d_{name}")));
        }
        let from_last = b.sub(b.sub(trips, b.int(1)), open.trip);
        self.restore_trip(
            node,
            if self.is_unordered(node, &carried) { open.trip } else { from_last },
        );
        captured.iter().zip(&open.carried[carried.len()..]).for_each(|(&v, &g)| self.set(v, g));
        carried.iter().zip(&open.carried).for_each(|(&k, &g)| self.add(yields[k], g));
        let mut lists = open.carried[lists_at..].as_chunks().0.to_vec();
        for inner in old.nodes(body).rev() {
            match batches.iter().position(|batch: &Batch| std::ptr::eq(batch.product, inner)) {
                Some(k) => batches[k].gather(self, &mut lists[k]),
                None => self.pull(inner),
            }
        }
        let next: Values = owners.map(take).chain(lists.into_iter().flatten()).collect();
        let finals = b.end_loop(open, always, &next);

        captured.iter().zip(&finals[carried.len()..]).for_each(|(&v, &g)| self.set(v, g));
        for (batch, &lists) in batches.iter().zip(finals[lists_at..].as_chunks().0) {
            batch.multiply(self, lists, b.gt(trips, b.int(0)));
        }
        carried.iter().zip(finals).for_each(|(&k, g)| self.add(node.inputs[k + 2], g));
    }

    /// Whether no trip's adjoints depend on a later trip's, so that memory can be walked upwards.
    fn is_unordered(&self, node: &Node, carried: &[usize]) -> bool {
        let carries = carries(self.old, node);
        carried.iter().all(|&k| {
            carries.as_ref().is_ok_and(|all| all[k] == Carry::Partitioned)
                || reduction(self.old, node.regions[0], k) == Some(ScalarOp::Add)
        })
    }
}
