//! Small branches become selects, which cannot be mispredicted and do not stop a loop vectorising.

use rustc_hash::FxHashSet;

use super::{Pass, Simplify};
use crate::{
    DType, Graph, Node, Op, RegionId, Type, Value, Values,
    analysis::{cost, liveness::is_argument},
};

/// The most work, on both sides together, that is done whichever side is wanted.
const MOST_WORK: u64 = 16;

/// The most reads that are made before a branch that stays.
const MOST_READS: usize = 8;

/// What one side of a branch does to an array from outside it.
enum Change<'g> {
    Nothing(Value),
    Write(&'g Node),
    /// It appends this scalar.
    Append(Value, Value),
}

impl<'g> Simplify<'_, 'g> {
    /// The results of an `If`, computed from both its sides, if they are cheap and safe to run.
    /// If not, it may still have made their reads.
    pub(super) fn without_branching(&self, node: &'g Node, condition: Value) -> Option<Values> {
        let (b, old) = (self.b, self.cx.old);
        let simple = |&side: &RegionId| old.nodes(side).all(|inner| is_simple(old, inner, side));
        let work = || node.regions.iter().map(|&side| cost::of_region(old, side)).sum::<u64>();
        if b.as_bool(condition).is_some() || !node.regions.iter().all(simple) {
            return None;
        }
        if work() > MOST_WORK {
            self.read_ahead(node);
            return None;
        }
        // A check is made before the side's write, and a side that always fails is better left alone.
        let is_late = |&side: &RegionId| {
            let checks = |inner: &&Node| matches!(inner.op, Op::Check(_));
            old.nodes(side).skip_while(|inner| inner.op != Op::Write).any(|inner| checks(&inner))
                || old.nodes(side).filter(checks).any(|check| old.int(check.inputs[0]).is_some())
        };
        if node.regions.iter().any(is_late) || node.outputs.is_empty() {
            return None;
        }
        for inner in node.regions.iter().flat_map(|&side| old.nodes(side)) {
            match inner.op {
                Op::Read | Op::Write if !self.is_in_bounds(inner) => return None,
                Op::Scalar(_) | Op::Read => self.node(inner),
                _ => {}
            }
        }
        // Nothing may be written until every result is known to have a form without a branch.
        let yields = |k: usize| [0, 1].map(|side| old[node.regions[side]].yields[k]);
        let changes = |k: usize| {
            let [first, second] = yields(k);
            self.agreeing(change(old, first, node.regions[0]), change(old, second, node.regions[1]))
        };
        let is_array = |k: usize| old.ty(node.outputs[k]).is_array();
        if !(0..node.outputs.len()).all(|k| !is_array(k) || changes(k).is_some()) {
            return None;
        }
        for (side, &region) in node.regions.iter().enumerate() {
            let is_skipped = if side == 0 { b.not(condition) } else { condition };
            for check in old.nodes(region) {
                let (Op::Check(failure), outer) = (&check.op, b.place()) else { continue };
                let inputs = self.cx.all(&check.inputs);
                b.set_place(check.place);
                b.check_for(b.or(is_skipped, inputs[0]), failure.clone(), &inputs[1..]);
                b.set_place(outer);
            }
        }
        let result = |k: usize| match is_array(k).then(|| changes(k)).flatten() {
            Some(changes) => self.changed(condition, changes),
            None => self.choose(condition, yields(k).map(|value| self.cx.get(value))),
        };
        Some((0..node.outputs.len()).map(result).collect())
    }

    /// Makes the reads of a branch on scalars before it, if all are safe. Lanes can then take both sides.
    fn read_ahead(&self, node: &'g Node) {
        let old = self.cx.old;
        let nodes = || node.regions.iter().flat_map(|&side| old.nodes(side));
        let is_scalar = |&output: &Value| !old.ty(output).is_array();
        let reads = nodes().filter(|inner| inner.op == Op::Read).count();
        if node.parent == Graph::BODY || reads > MOST_READS || !node.outputs.iter().all(is_scalar) {
            return;
        }
        let mut late = FxHashSet::default();
        for inner in nodes() {
            let is_ready = !inner.inputs.iter().any(|input| late.contains(input));
            match inner.op {
                Op::Read if is_ready && self.is_in_bounds(inner) => self.node(inner),
                Op::Scalar(op)
                    if is_ready && op.cost() == 1 && old.ty(inner.outputs[0]) == Type::INDEX =>
                {
                    self.node(inner)
                }
                _ => late.extend(inner.outputs.iter().copied()),
            }
        }
    }

    fn is_in_bounds(&self, access: &Node) -> bool {
        let b = self.b;
        let shape = b.shape(self.cx.get(access.inputs[0]));
        shape.iter().zip(&access.inputs[1..]).all(|(&extent, &index)| {
            b.as_bool(self.decided(b.in_range(self.cx.get(index), extent))) == Some(true)
        })
    }

    /// The two changes, if they are to the same array and one operation can make either.
    fn agreeing(&self, first: Change<'g>, second: Change<'g>) -> Option<[Change<'g>; 2]> {
        use Change::*;
        let target = |write: &Node| self.cx.all(&write.inputs[..write.inputs.len() - 1]);
        let agree = match (&first, &second) {
            (Write(a), Write(b)) => target(a) == target(b),
            (Write(write), Nothing(array)) | (Nothing(array), Write(write)) => {
                write.inputs[0] == *array
            }
            (Append(a, _), Append(b, _) | Nothing(b)) | (Nothing(a), Append(b, _)) => a == b,
            _ => false,
        };
        agree.then_some([first, second])
    }

    fn changed(&self, condition: Value, changes: [Change; 2]) -> Value {
        let (b, cx) = (self.b, self.cx);
        match changes {
            [Change::Write(write), _] | [_, Change::Write(write)] => {
                let target = cx.all(&write.inputs[..write.inputs.len() - 1]);
                let items = changes.map(|change| match change {
                    Change::Write(write) => cx.get(write.inputs[target.len()]),
                    _ => b.read(target[0], &target[1..]),
                });
                // `bufferize` must see the old item of an argument, so as not to store it.
                let item = match is_argument(cx.old, write.inputs[0]) {
                    true => b.select(condition, items[0], items[1]),
                    false => self.choose(condition, items),
                };
                b.write(target[0], &target[1..], item)
            }
            [Change::Append(array, first), Change::Append(_, second)] => {
                let item = self.choose(condition, [cx.get(first), cx.get(second)]);
                b.append(cx.get(array), &[], |_| item)
            }
            [Change::Append(array, item), _] | [_, Change::Append(array, item)] => {
                let on_true = matches!(changes[0], Change::Append(..));
                let count = b.cast(if on_true { condition } else { b.not(condition) }, DType::I64);
                b.append(cx.get(array), &[count], |_| cx.get(item))
            }
            _ => unreachable!("the changes agree"),
        }
    }

    fn choose(&self, condition: Value, [first, second]: [Value; 2]) -> Value {
        self.b.select_step(condition, first, second)
    }
}

/// Whether a node is scalar work, or one step on an array from outside its region.
fn is_simple(graph: &Graph, node: &Node, side: RegionId) -> bool {
    let on_outer_array = || graph.region_of(node.inputs[0]) != side;
    let is_result =
        || graph[side].yields.iter().filter(|&&value| value == node.outputs[0]).count() == 1;
    match node.op {
        Op::Scalar(_) | Op::Check(_) => true,
        Op::Read => on_outer_array(),
        Op::Write => on_outer_array() && is_result(),
        Op::Append => {
            node.inputs.len() == 1
                && graph[node.regions[0]].nodes.is_empty()
                && on_outer_array()
                && is_result()
        }
        _ => false,
    }
}

fn change(graph: &Graph, array: Value, side: RegionId) -> Change<'_> {
    match graph.producer(array).filter(|node| node.parent == side) {
        Some(node) if node.op == Op::Write => Change::Write(node),
        Some(node) => Change::Append(node.inputs[0], graph[node.regions[0]].yields[0]),
        None => Change::Nothing(array),
    }
}
