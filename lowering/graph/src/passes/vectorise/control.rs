//! Checks, branches and loops on which the lanes differ. A mask says which lanes are there.

use super::{lanes::Lanes, plan::UNIFORM};
use crate::{
    DType, ErrorKind, Leeway, MachineOp, Node, Op, RegionId, ScalarOp, Type, Value, Values,
    analysis::cost,
};

/// The side of a branch with no more work than this is run without asking whether any lane takes it.
const LIGHT_SIDE: u64 = 24;

impl<'g> Lanes<'_, 'g> {
    /// Fails unless a condition holds on all the trips. The call is then made again, to find which.
    pub fn check(&self, condition: Value) {
        let b = self.b;
        let check = |holds| b.check(holds, ErrorKind::Runtime, "a check failed in some lane", &[]);
        b.take_leeway(Leeway::REORDER);
        let in_scalars =
            self.plan.class(condition) == UNIFORM || self.plan.by_lane.contains(&condition);
        if in_scalars && self.mask.get().is_none() {
            return (0..self.count).for_each(|lane| check(self.lane(condition, lane)));
        }
        let mut holds = self.vector(condition);
        if let Some(mask) = self.mask.get() {
            holds = b.or(holds, b.not(mask));
        }
        if let Some(last) = self.span.get().last {
            let count = b.min(b.add(last, b.int(1)), b.int(self.count.into()));
            holds = b.or(holds, b.not(self.first_lanes(count)));
        }
        check(b.machine_value(MachineOp::Fold(ScalarOp::And), &[holds], Type::scalar(DType::Bool)));
    }

    /// The results of a branch that lanes take differently. A side that none takes is skipped.
    pub fn both_sides(&self, node: &'g Node) -> Values {
        let (b, condition) = (self.b, self.vector(node.inputs[0]));
        let side = |region: RegionId, own: Value| {
            let (mask, yields) = (self.within_mask(own), &self.cx.old[region].yields);
            let run = || {
                self.masked(mask, region);
                self.vectors(yields)
            };
            let zeros =
                || yields.iter().map(|&own| self.splat(b.zero(self.cx.old.dtype(own)))).collect();
            let is_light = cost::of_region(self.cx.old, region) <= LIGHT_SIDE
                && !self.cx.old.contains(region, &|inner| inner.op.repeats());
            b.branch(if is_light { b.boolean(true) } else { self.any(mask) }, run, zeros)
        };
        let (first, second) =
            (side(node.regions[0], condition), side(node.regions[1], b.not(condition)));
        first
            .iter()
            .zip(second)
            .map(|(&first, second)| b.select(condition, first, second))
            .collect()
    }

    /// Those of some lanes that get as far as the current node.
    fn within_mask(&self, lanes: Value) -> Value {
        self.mask.get().map_or(lanes, |outer| self.b.and(outer, lanes))
    }

    /// Builds a region that only these lanes reach.
    fn masked(&self, lanes: Value, region: RegionId) {
        let outer = self.mask.replace(Some(lanes));
        self.nodes(region);
        self.mask.set(outer);
    }

    fn any(&self, mask: Value) -> Value {
        self.b.machine_value(MachineOp::Fold(ScalarOp::Or), &[mask], Type::scalar(DType::Bool))
    }

    /// Runs an inner loop until every lane has left it. A lane that has left keeps its results.
    pub fn diverging_loop(&self, node: &'g Node) -> Values {
        let (b, cx, body) = (self.b, self.cx, &self.cx.old[node.regions[0]]);
        let Op::Loop(info) = &node.op else { unreachable!("the node is a loop") };

        let (limit, limited) = (node.inputs[0], self.plan.class(node.inputs[0]) != UNIFORM);
        let within_limit = |mask, trip| {
            if limited { b.and(mask, b.lt(self.splat(trip), self.vector(limit))) } else { mask }
        };
        let entered = within_limit(self.within_mask(self.vector(node.inputs[1])), b.int(0));
        // The results are carried apart, so that the next trip need not wait for their selects.
        let initial = self.vectors(&node.inputs[2..]);
        let trips = if limited { b.unlimited() } else { cx.get(limit) };
        let open = b.begin_loop(
            info.clone(),
            trips,
            self.any(entered),
            &[&[entered], &initial[..], &initial].concat(),
        );
        let (active, (working, results)) =
            (open.carried[0], open.carried[1..].split_at(initial.len()));
        cx.bind_all(&body.params, &[&[open.trip], working].concat());
        self.masked(active, node.regions[0]);
        let next = self.vectors(&body.yields[1..]);
        let kept: Values =
            next.iter().zip(results).map(|(&next, &kept)| b.select(active, next, kept)).collect();
        let still =
            within_limit(b.and(active, self.vector(body.yields[0])), b.add(open.trip, b.int(1)));
        b.end_loop(open, self.any(still), &[&[still], &next[..], &kept].concat())[1 + next.len()..]
            .into()
    }
}
