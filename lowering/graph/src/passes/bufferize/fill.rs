//! Array expressions become nests of independent loops.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    Context, Lowering, View,
    overlap::{reads_what_it_writes, uses_of_target},
};
use crate::{
    DType, Linear, LoopInfo, MachineOp, MathFn, Node, NodeId, Op, Overrun, RegionId, ScalarOp,
    Slot, Type, Value, Values, Window,
    analysis::{cost, independence::use_count},
};

/// Work below this is never worth a thread.
pub(super) const LEAST_PARALLEL_WORK: i128 = 50_000;

/// A reduction outside any loop is made in this many parts, if each then has work within these
/// bounds. It polls between them, because one of an array that was never made may go on for days.
const USUAL_PARTS: i64 = 64;
const LEAST_PART_WORK: u64 = 1 << 9;
const MOST_PART_WORK: i64 = 1 << 24;

impl Lowering<'_, '_> {
    pub(super) fn map(&self, node: &Node) {
        let shape = self.cx.all(&node.inputs);
        let allocate = |&output: &Value| self.allocate(self.old.dtype(output), &shape).1;
        let targets: SmallVec<[View; 2]> = node.outputs.iter().map(allocate).collect();
        self.evaluate(node, &targets, Overrun::Harmless);
        self.b.remark("keeps an array in a reused buffer");
        node.outputs.iter().zip(targets).for_each(|(&output, view)| self.bind_view(output, view));
    }

    /// Booleans are filled in all the same, because Rust forbids them any byte but 0 and 1.
    pub(super) fn empty(&self, dtype: DType, shape: &[Value]) -> View {
        let (b, (_, view)) = (self.b, self.allocate(dtype, shape));
        if dtype == DType::Bool {
            let flat = [view.reshaped(b, &[b.product(shape)])];
            self.fill(&flat, Overrun::Harmless, (1, b.int(1)), false, &|_| {
                smallvec![b.boolean(false)]
            });
        }
        view
    }

    pub(super) fn reduce(&self, node: &Node, op: ScalarOp) -> Value {
        let (b, body, context) = (self.b, node.regions[0], self.context.get());
        let (extent, initial) = (self.cx.get(node.inputs[0]), self.cx.get(node.inputs[1]));
        let (work, dtype) = (cost::of_region(self.old, body) + 1, b.dtype(initial));
        let item = |index| self.items(body, &[index])[0];
        let toll = self.toll(node);
        let combine = |count, initial, item: &dyn Fn(Value) -> Value| {
            self.within(Context { in_expression: true, ..self.context.get() }, || {
                self.independent_loop(count, toll, &[initial], |index, total| {
                    smallvec![b.apply(op, &[total[0], item(index)])]
                })[0]
            })
        };
        let is_long = b.interval(extent).high.saturating_mul(work.into()) >= LEAST_PARALLEL_WORK;
        if context.loop_depth > 0 || context.in_expression || !is_long {
            self.charge(b.mul(extent, self.excess(body)), work);
            return combine(extent, initial, &item);
        }
        // The parts are the same with threads and without, and so is the rounding.
        let parts_of = |size| b.div(b.add(extent, b.sub(size, b.int(1))), size);
        let each = b.mul(b.min(self.excess(body), b.int(1 << 20)), b.int(work.min(1 << 20) as i64));
        let size = b.min(parts_of(b.int(USUAL_PARTS)), b.div(b.int(MOST_PART_WORK), each));
        let size = b.max(size, b.int(LEAST_PART_WORK.div_ceil(work) as i64));
        let (_, parts) = self.allocate(dtype, &[parts_of(size)]);
        let part = |index: &[Value]| {
            let (start, nothing) = (b.mul(index[0], size), op.identity(dtype).expect("it reduces"));
            let count = b.min(size, b.sub(extent, start));
            self.poll(b.mul(count, each));
            smallvec![combine(count, b.constant(nothing), &|at| item(b.add(start, at)))]
        };
        let work = (LEAST_PART_WORK, b.int(1));
        self.fill(std::slice::from_ref(&parts), Overrun::Forbidden, work, true, &part);
        let add = |at, total: &[Value]| smallvec![b.apply(op, &[total[0], parts.load(b, &[at])])];
        b.repeat(parts.shape[0], &[initial], add)[0]
    }

    pub(super) fn update(&self, id: NodeId, window: &Window) -> View {
        let (node, array) = (&self.old[id], self.writable(id));
        let target = array.slice(self.b, window);
        let in_place = array.home == self.view(node.inputs[0]).home;
        if let Some(function) = self.whole_lines(node, &array) {
            self.charge(array.shape[0], cost::of_region(self.old, node.regions[0]));
            self.b.machine(
                MachineOp::Apply(function, array.dtype),
                &[array.address, array.shape[0]],
                None,
            );
            return array;
        }
        if in_place && let Some(traded) = self.by_trading(node, &array, window) {
            return traded;
        }
        match self.set_aside(node, &target.shape, in_place) {
            Some(items) => self.copy_into(&target, &items, Overrun::Forbidden),
            None => {
                let reads_target = uses_of_target(self.old, node) > 0;
                self.within(Context { reads_target, ..self.context.get() }, || {
                    self.evaluate(node, &[target], Overrun::Forbidden)
                });
            }
        }
        array
    }

    /// The function, if all that an update does is apply one to each item of whole cache lines.
    fn whole_lines(&self, node: &Node, array: &View) -> Option<MathFn> {
        let (old, body) = (self.old, &self.old[node.regions[0]]);
        let (ScalarOp::Math(function), &[item]) = old.scalar_op(body.yields[0])? else {
            return None;
        };
        let (&[target, start, step, count], &[index]) = (&node.inputs[..], &body.params[..]) else {
            return None;
        };
        let reads_own = old
            .producer(item)
            .is_some_and(|read| read.op == Op::Read && read.inputs[..] == [target, index]);
        let is_whole = [start, step].map(|own| old.int(own)) == [Some(0), Some(1)]
            && old.shape(target) == [count];
        let Linear { terms, offset } = old.linear(count);
        let in_lines =
            terms.iter().map(|term| term.1).chain([offset]).all(|factor| factor % 16 == 0);
        (reads_own
            && is_whole
            && in_lines
            && array.is_dense(self.b)
            && self.context.get().loop_depth > 0)
            .then_some(function)
    }

    pub(super) fn append(&self, id: NodeId, shape: &[Value]) -> View {
        let (b, node) = (self.b, &self.old[id]);
        let (given, free) = (node.inputs[0], self.liveness.ends_at(self.old, id, node.inputs[0]));
        let (old, count) = (self.view(given), self.item_count(shape));
        let length = old.shape[0];
        let (slot, list) = match old.dense_slot(b) {
            Some(slot) if free => (slot, old),
            _ => {
                b.remark("copies an array that is appended to, being a view or still in use");
                // The copy has room for what is added, since growing it might move it again.
                let (slot, room) = self.allocate(old.dtype, &[b.add(length, count)]);
                let list = View::in_slot(b, slot, room.address, &[length]);
                self.copy_into(&list, &old, Overrun::Harmless);
                (slot, list)
            }
        };
        let set_aside = self.set_aside(node, shape, list.home == self.view(given).home);
        // One item that may not be wanted is stored regardless, to save a branch.
        let regardless = b.interval(count).high <= 1 && self.old[node.regions[0]].nodes.is_empty();
        let stored: Values = shape.iter().map(|&e| if regardless { b.int(1) } else { e }).collect();
        let address = match list.home == self.view(given).home
            && self.with_room.borrow().values().any(|&appended| appended == node.outputs[0])
        {
            true => list.address,
            false => self.grow(slot, &list, b.product(&stored)),
        };
        let end = View::in_slot(b, slot, address, &[length]).locate(b, &[length]);
        let target = View::in_slot(b, slot, end, &stored);
        match set_aside {
            Some(items) => self.copy_into(&target, &items, Overrun::Harmless),
            None => self.evaluate(node, &[target], Overrun::Harmless),
        }
        // Last, so that the new length can take the old one's register.
        View::in_slot(b, slot, address, &[b.add(length, count)])
    }

    /// The address of a list once it has room for `count` more items.
    pub(super) fn grow(&self, slot: Slot, list: &View, count: Value) -> Value {
        let sizes = [list.address, list.bytes(self.b, list.shape[0]), list.bytes(self.b, count)];
        self.b.machine_value(MachineOp::Grow(slot), &sizes, Type::INDEX)
    }

    /// The items of an update or append in a buffer of their own, if they cannot go straight in.
    fn set_aside(&self, node: &Node, shape: &[Value], in_place: bool) -> Option<View> {
        (in_place && reads_what_it_writes(self.old, node)).then(|| {
            self.b.remark("buffers a value that overlaps where it is stored");
            let (_, items) = self.allocate(self.old.dtype(node.inputs[0]), shape);
            self.evaluate(node, std::slice::from_ref(&items), Overrun::Harmless);
            items
        })
    }

    pub(super) fn copy_into(&self, target: &View, source: &View, overrun: Overrun) {
        let (b, outside_loops) = (self.b, self.context.get().loop_depth == 0);
        // Without gaps on either side, short rows are one long one.
        let is_flat = outside_loops
            && target.shape.len() > 1
            && target.shape == source.shape
            && target.is_dense(b)
            && source.is_dense(b);
        let [target, source] = [target, source].map(|view| match is_flat {
            true => view.reshaped(b, &[b.product(&target.shape)]),
            false => view.clone(),
        });
        let item = |index: &[Value]| smallvec![source.load(b, index)];
        self.fill(&[target], overrun, (2, b.int(1)), outside_loops, &item);
    }

    /// Stores what a node's region yields at each index.
    pub(super) fn evaluate(&self, node: &Node, targets: &[View], overrun: Overrun) {
        let (old, body) = (self.old, node.regions[0]);
        // Inside a loop, a short row is the rule, and asking for threads would cost more than it.
        let steady = |&extent: &Value| old.depth(extent) < self.context.get().loop_depth;
        let may_spread =
            self.context.get().loop_depth == 0 || cost::repeats(node).iter().all(steady);
        let work = (cost::of_region(old, body).saturating_add(1), self.excess(body));
        if let (Op::Update(_), reads @ [_, ..]) = (&node.op, &self.put_back(node, &targets[0])[..])
        {
            return self.fill(targets, overrun, work, may_spread, &|index| {
                self.store_change(&targets[0], index, self.items(body, index)[0], reads);
                Values::new()
            });
        }
        let merged = self.mergeable_axes(body, targets);
        if let ([target], 1) = (targets, merged)
            && self.is_of_pairs(body, target)
        {
            let parts = [0, 1].map(|k| target.part(self.b, k));
            return self.fill(
                &parts,
                Overrun::Forbidden,
                (2 * work.0, work.1),
                may_spread,
                &|index| self.pair(body, index),
            );
        }
        let targets: SmallVec<[View; 2]> =
            targets.iter().map(|view| view.merged(self.b, merged)).collect();
        self.fill(&targets, overrun, work, may_spread, &|index| self.items(body, index));
    }

    /// Whether the last axis is the two parts of something narrow, such as a complex number. They
    /// fill too little of a register to go in lanes themselves.
    fn is_of_pairs(&self, body: RegionId, target: &View) -> bool {
        self.settings.optimise
            && matches!(target.shape[..], [.., _, last] if self.b.as_int(last) == Some(2))
            && target.dtype.size() == 4
            && self.old.nodes(body).all(|node| node.regions.is_empty())
    }

    /// Both items at an index of all axes but the last. They share what they load.
    fn pair(&self, body: RegionId, index: &[Value]) -> Values {
        let (cx, mut loaded) = (self.cx, FxHashMap::default());
        let part = |k| {
            cx.bind_all(&self.old[body].params, &[index, &[self.b.int(k)]].concat());
            for &id in &self.old[body].nodes {
                let node = &self.old[id];
                let key =
                    (node.op == Op::Read).then(|| (node.inputs[0], cx.all(&node.inputs[1..])));
                match key.as_ref().and_then(|key| loaded.get(key)) {
                    Some(&item) => cx.bind(node.outputs[0], item),
                    None => self.node(id),
                }
                loaded.extend(key.map(|key| (key, cx.get(node.outputs[0]))));
            }
            cx.get(self.old[body].yields[0])
        };
        (0..2).map(part).collect()
    }

    /// How many of the last axes can be one long one, because every array that the region touches
    /// runs through them in the same order without gaps. Short rows then fill vectors.
    fn mergeable_axes(&self, body: RegionId, targets: &[View]) -> usize {
        let (old, shape) = (self.old, &targets[0].shape);
        let can_merge = |&count: &usize| {
            let indices = &old[body].params[shape.len() - count..];
            let inner = &shape[shape.len() - count + 1..];
            let runs_through = |view: &View| {
                view.shape.ends_with(inner)
                    && view.strides.last() == Some(&self.b.int(1))
                    && view.is_dense_from(self.b, view.shape.len() - count)
            };
            let mut plain_uses = 0;
            old.walk(body, &mut |read| {
                let is_plain = read.op == Op::Read
                    && read.inputs.ends_with(indices)
                    && old.depth(read.inputs[0]) < old[body].depth
                    && runs_through(&self.view(read.inputs[0]));
                plain_uses += if is_plain { count } else { 0 };
            });
            targets.iter().all(runs_through)
                && use_count(old, body, |value| indices.contains(&value)) == plain_uses
        };
        (2..=shape.len())
            .rev()
            .find(|count| self.settings.optimise && can_merge(count))
            .unwrap_or(1)
    }

    /// Stores `items(index)`, which take `work` times its [`excess`](Self::excess), at each index of
    /// `targets`. `overrun` says whether anything follows the targets' last items.
    fn fill(
        &self,
        targets: &[View],
        overrun: Overrun,
        (work, excess): (u64, Value),
        may_spread: bool,
        items: &dyn Fn(&[Value]) -> Values,
    ) {
        let (b, shape) = (self.b, &targets[0].shape);
        let count = b.product(shape);
        let spread = may_spread && self.threads_pay(count, work);
        let outermost = shape.iter().position(|&extent| b.as_int(extent) != Some(1));
        // Overrunning a row would spoil the next, which another thread or lane may have filled.
        let one_row = outermost.is_none_or(|axis| axis + 1 == shape.len());
        let overrun = if one_row && !spread { overrun } else { Overrun::Forbidden };
        let store = |index: &[Value]| {
            for (target, item) in targets.iter().zip(items(index)) {
                target.store(b, index, item, overrun);
            }
        };
        let starts: Values = shape.iter().map(|_| b.int(0)).collect();
        let nest = |starts: &[Value], counts: &[Value]| {
            self.charge(b.mul(b.product(counts), excess), work);
            let context =
                Context { in_expression: true, threads_taken: true, ..self.context.get() };
            self.within(context, || self.nest(&mut starts.into(), counts, &store));
        };
        let Some(axis) = outermost.filter(|_| spread) else { return nest(&starts, shape) };
        let work = b.mul(b.product(&shape[axis + 1..]), b.int(work.min(1 << 20) as i64));
        b.parallel(&[], &[shape[axis], work], |chunk| {
            let (mut starts, mut counts) = (starts.clone(), shape.clone());
            (starts[axis], counts[axis]) = (chunk[0], chunk[1]);
            nest(&starts, &counts);
            Values::new()
        });
    }

    /// Loops over the last `counts.len()` axes, from where `index` stands.
    fn nest(&self, index: &mut Values, counts: &[Value], body: &dyn Fn(&[Value])) {
        let [count, inner @ ..] = counts else { return body(index) };
        let axis = index.len() - counts.len();
        self.independent_loop(*count, None, &[], |trip, _| {
            index[axis] = self.b.add(index[axis], trip);
            self.nest(index, inner, body);
            Values::new()
        });
    }

    fn independent_loop(
        &self,
        trips: Value,
        toll: Option<u32>,
        initial: &[Value],
        body: impl FnOnce(Value, &[Value]) -> Values,
    ) -> Values {
        let b = self.b;
        if b.interval(trips).high == 1 {
            return b.branch(b.gt(trips, b.int(0)), || body(b.int(0), initial), || initial.into());
        }
        let info = LoopInfo {
            independent: true,
            repeatable: !self.context.get().reads_target,
            toll,
            typical_trips: self.typical.borrow().get(&trips).copied(),
            ..LoopInfo::default()
        };
        self.b.counted_loop(info, trips, initial, body)
    }

    /// Whether `count` pieces of this much work might be worth spreading over threads.
    pub(super) fn threads_pay(&self, count: Value, work: u64) -> bool {
        let most = self.b.interval(count).high;
        self.settings.threads
            && !self.context.get().threads_taken
            && most > 1
            && most.saturating_mul(work.into()) >= LEAST_PARALLEL_WORK
    }
}
