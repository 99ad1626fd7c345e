//! The rules of loops and branches. The adjoints of what they capture are threaded through them.

use super::{Reverse, activity::moved_by};
use crate::{
    LoopInfo, Node, Op, ScalarOp, Value, Values, Window,
    analysis::independence::{Carry, carries, use_count},
};

/// A chunk has at least this many rows, to pay for clearing and adding up its adjoints.
const LEAST_ROWS: i64 = 32;

const MOST_CHUNKS: i64 = 64;

/// The adjoints of all chunks together have at most this many items, unless there is one chunk.
const MOST_ITEMS: i64 = 1 << 21;

/// An array of this many items is cheap for each chunk to have, however little of it that reads.
const SMALL: i128 = 256;

/// The backward half of a loop. Adjoints come with the position of their carried value.
struct Backward<'g> {
    node: &'g Node,
    info: LoopInfo,
    /// The adjoints that every trip can take as they are after the loop.
    steady: Vec<(usize, Value)>,
    /// Those that go from trip to trip.
    changing: Vec<(usize, Value)>,
    captured: Vec<Value>,
}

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
        let (old, body) = (self.old, node.regions[0]);
        let params = &old[body].params[1..];
        let is_active = |&k: &usize| self.activity.is_active(params[k]) || adjoints[k].is_some();
        let last = |k: usize| (k, adjoints[k].unwrap_or_else(|| self.zeros(node.outputs[k])));
        let (steady, changing) = (0..params.len())
            .filter(is_active)
            .map(last)
            .partition(|&(k, _)| self.activity.is_total(params[k]) || self.is_filled(node, k));
        let info = LoopInfo {
            name: info.name.as_ref().map(|name| format!("{name} (backward)").into()),
            parallel: info.parallel.filter(|&parallel| !parallel),
            ..LoopInfo::default()
        };
        let captured = self.activity.captured(old, &[body]);
        let backward = Backward { node, info, steady, changing, captured };
        let (trips, was_in_loop) = (self.trips_made(node), self.is_in_loop.replace(true));
        let firsts = match !was_in_loop && self.suits_chunks(&backward) {
            true => self.pull_chunks(&backward, trips),
            false => self.pull_trips(&backward, self.b.int(0), trips),
        };
        self.is_in_loop.set(was_in_loop);
        backward.steady.iter().chain(&firsts).for_each(|&(k, g)| self.add(node.inputs[k + 2], g));
    }

    /// Whether each trip stores its own row of carried array `k`, over items that have no adjoint,
    /// and does nothing else with the array.
    fn is_filled(&self, node: &Node, k: usize) -> bool {
        let (old, region) = (self.old, node.regions[0]);
        let (trip, array, last) =
            (old[region].params[0], old[region].params[k + 1], old[region].yields[k + 1]);
        let stores_row = |store: &Node| match &store.op {
            Op::Write => true,
            Op::Update(axes) => !axes.contains(&Some(0)),
            _ => false,
        };
        old.producer(last)
            .is_some_and(|store| stores_row(store) && store.inputs[..2] == [array, trip])
            && use_count(old, region, |value| value == array || value == last) == 2
            && !self.activity.is_active(node.inputs[k + 2])
    }

    /// Goes back over `count` trips from `first` on, and gives the changing adjoints before them.
    fn pull_trips(
        &self,
        backward: &Backward<'g>,
        first: Value,
        count: Value,
    ) -> Vec<(usize, Value)> {
        let Backward { node, info, steady, changing, captured } = backward;
        let (b, old, body) = (self.b, self.old, node.regions[0]);
        let (params, yields) = (&old[body].params[1..], &old[body].yields[1..]);
        let batches = self.batches(body);
        let mut initial: Values = changing.iter().map(|&(_, g)| g).collect();
        initial.extend(captured.iter().map(|&value| self.take_whole(value)));
        let lists_at = initial.len();
        initial.extend(batches.iter().flat_map(|batch| batch.empty(self)));
        let keeps = |at: usize, axis| match changing.get(at) {
            Some(&(k, _)) => !self.cx.is_own_extent(params[k], axis),
            None => at < lists_at,
        };
        let always = b.boolean(true);
        let open = b.begin_loop_keeping(info.clone().into(), count, always, &initial, keeps);
        let owners = changing.iter().map(|&(k, _)| params[k]).chain(captured.iter().copied());
        for (owner, &adjoint) in owners.clone().zip(&open.carried) {
            old.name_of(owner).inspect(|name| b.name(adjoint, format!("d_{name}")));
        }
        // Where no trip's adjoints depend on a later trip's, memory is better walked upwards.
        let carries = carries(old, node);
        let is_apart = |&(k, _): &_| carries.as_ref().is_ok_and(|all| all[k] == Carry::Partitioned);
        let from_last = b.sub(b.sub(count, b.int(1)), open.trip);
        self.restore_trip(
            node,
            b.add(first, if changing.iter().all(is_apart) { open.trip } else { from_last }),
        );

        captured.iter().zip(&open.carried[changing.len()..]).for_each(|(&v, &g)| self.set(v, g));
        changing.iter().zip(&open.carried).for_each(|(&(k, _), &g)| self.add(yields[k], g));
        steady.iter().for_each(|&(k, g)| self.add(yields[k], g));
        let mut lists = open.carried[lists_at..].as_chunks().0.to_vec();
        for inner in old.nodes(body).rev() {
            match batches.iter().position(|batch| std::ptr::eq(batch.product, inner)) {
                Some(k) => batches[k].gather(self, &mut lists[k]),
                None => self.pull(inner),
            }
        }
        steady.iter().for_each(|&(k, _)| _ = self.take(params[k]));
        let next = owners.map(|owner| self.take_whole(owner)).chain(lists.into_iter().flatten());
        let next: Values = next.collect();
        let finals = b.end_loop(open, always, &next);

        captured.iter().zip(&finals[changing.len()..]).for_each(|(&v, &g)| self.set(v, g));
        for (batch, &lists) in batches.iter().zip(finals[lists_at..].as_chunks().0) {
            batch.multiply(self, lists, b.gt(count, b.int(0)));
        }
        changing.iter().map(|&(k, _)| k).zip(finals).collect()
    }

    /// Whether the trips are rows that meet only in the adjoints of what all of them read.
    fn suits_chunks(&self, backward: &Backward) -> bool {
        let (old, body) = (self.old, backward.node.regions[0]);
        let moved = moved_by(old, body, old[body].params[0]);
        let is_small = |array| self.b.interval(self.b.product(&self.shape(array))).high <= SMALL;
        let picks_by_trip = |node: &Node| {
            matches!(node.op, Op::Read | Op::Slice(_))
                && backward.captured.contains(&node.inputs[0])
                && node.inputs[1..].iter().any(|index| moved.contains(index))
                && !is_small(node.inputs[0])
        };
        backward.changing.is_empty()
            && backward.info.parallel.is_none()
            && self.b.interval(self.cx.get(backward.node.inputs[0])).high >= (2 * LEAST_ROWS).into()
            && self.is_replayed(body)
            && !old.contains(body, &picks_by_trip)
    }

    /// Cuts the trips into chunks with adjoints of their own, which threads can share out. The cuts
    /// depend only on extents, and so does the rounding.
    fn pull_chunks(&self, backward: &Backward<'g>, trips: Value) -> Vec<(usize, Value)> {
        let (b, captured) = (self.b, &backward.captured);
        let (zero, one, always) = (b.int(0), b.int(1), b.boolean(true));
        let items = captured.iter().fold(one, |sum, &v| b.add(sum, b.product(&self.shape(v))));
        let wanted = b.min(b.div(trips, b.int(LEAST_ROWS)), b.div(b.int(MOST_ITEMS), items));
        let chunks = b.max(b.min(wanted, b.int(MOST_CHUNKS)), one);
        let size = b.add(b.div(trips, chunks), one);
        let before: Vec<_> = captured.iter().map(|&value| self.take(value)).collect();
        let table =
            |&v: &Value| b.empty(self.old.dtype(v), &[&[chunks], &self.shape(v)[..]].concat());
        let tables: Values = captured.iter().map(table).collect();
        let name = backward.info.name.as_ref().map(|name| format!("{name} in chunks").into());
        let info = LoopInfo { name, ..LoopInfo::default() }.into();
        let open = b.begin_loop_keeping(info, chunks, always, &tables, |_, _| true);
        let first = b.mul(open.trip, size);
        self.pull_trips(backward, first, b.max(b.min(size, b.sub(trips, first)), zero));
        let store = |(&value, &table): (&Value, &Value)| {
            let (part, row) =
                (self.take_whole(value), Window::at(b, &b.shape(table), 0, open.trip));
            b.update(table, &row, |at| b.read(part, at))
        };
        let next: Values = captured.iter().zip(&open.carried).map(store).collect();
        let tables = b.end_loop(open, always, &next);
        self.seed(captured, &before);
        for (&value, table) in captured.iter().zip(tables) {
            self.add_items(value, &|at| {
                let part = |chunk| b.read(table, &[&[chunk], at].concat());
                b.reduce(ScalarOp::Add, chunks, b.zero(b.dtype(table)), part)
            });
        }
        Vec::new()
    }
}
