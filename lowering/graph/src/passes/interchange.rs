//! Puts the longer row outermost in a reduction over all the pairs of two rows.
//!
//! The outer loop is the one that goes in lanes, so that they are folded only once. A row of a few
//! items would leave most of them empty.

use rustc_hash::FxHashSet;

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{DType, Graph, MAX_EXTENT, Node, Op, ScalarOp, Value, Values, analysis::typical};

/// A row with this mean length fills the lanes well enough.
const LONG_ROW: i64 = 32;

/// The most floats that are added up without blocks, as accuracy demands.
const LONGEST_SUM: i64 = 1024;

/// Reductions by one operation, each of which only gives its result to the one before.
struct Nest<'g> {
    levels: Vec<&'g Node>,
    /// The values that depend on the outermost index.
    varying: FxHashSet<Value>,
}

struct Interchange<'a, 'g>(&'a Rebuild<'g>);

pub(super) fn run(graph: Graph) -> Graph {
    match graph.contains(Graph::BODY, &|node| Nest::of(&graph, node).is_some()) {
        true => run_pass!(&graph, |cx| Interchange(cx)),
        false => graph,
    }
}

impl<'g> Pass<'g> for Interchange<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, nest) = (self.0, &self.0.b, Nest::of(self.0.old, node)?);
        let (&Op::Reduce(op), inputs) = (&node.op, cx.all(&node.inputs)) else { return None };
        b.remark("reduces along the longer row first");
        let rounds = op == ScalarOp::Add && b.dtype(inputs[1]).is_float();
        let most = b.int(if rounds { LONGEST_SUM } else { MAX_EXTENT });
        Some(b.branch(
            b.in_range(b.sub(inputs[0], b.int(1)), most),
            || Values::from_slice(&[b.apply(op, &[inputs[1], self.within(&nest, op, 0)])]),
            || Copy(cx).copy(node, &inputs),
        ))
    }
}

impl<'g> Interchange<'_, 'g> {
    /// What the region of a level yields, reduced over the outermost index too.
    fn within(&self, nest: &Nest<'g>, op: ScalarOp, level: usize) -> Value {
        let (cx, b, old) = (self.0, &self.0.b, self.0.old);
        let result = |level: usize| old[nest.levels[level].regions[0]].yields[0];
        let copy = |level: usize, varying: bool| {
            let nodes = old.nodes(nest.levels[level].regions[0]);
            let before = nodes.take_while(|node| node.regions.is_empty());
            before
                .filter(|node| nest.varying.contains(&node.outputs[0]) == varying)
                .for_each(|node| Copy(cx).node(node));
        };
        copy(level, false);
        let Some(next) = nest.levels.get(level + 1) else {
            let outermost = nest.levels[0];
            return b.reduce(
                op,
                cx.get(outermost.inputs[0]),
                cx.get(nest.levels[level].inputs[1]),
                |index| {
                    cx.bind(old[outermost.regions[0]].params[0], index);
                    (0..=level).for_each(|level| copy(level, true));
                    cx.get(result(level))
                },
            );
        };
        let total = b.reduce(op, cx.get(next.inputs[0]), cx.get(next.inputs[1]), |index| {
            cx.bind(old[next.regions[0]].params[0], index);
            self.within(nest, op, level + 1)
        });
        b.cast(total, old.dtype(result(level)))
    }
}

impl<'g> Nest<'g> {
    fn of(graph: &'g Graph, outer: &'g Node) -> Option<Self> {
        let Op::Reduce(op) = outer.op else { return None };
        // The levels of one sum start from the identity; a sum of sums, whose grouping is the user's,
        // starts from 0. Products would overflow too easily.
        let start = graph
            .constant(outer.inputs[1])
            .filter(|&start| Some(start) == op.identity(start.dtype()));
        let is_grouped = op == ScalarOp::Mul || op == ScalarOp::Add && start.is_none();
        (!(is_grouped && graph.dtype(outer.inputs[1]).is_float())).then_some(())?;
        let (mut levels, mut inner_indices) = (vec![outer], FxHashSet::default());
        let mut varying = FxHashSet::from_iter([graph[outer.regions[0]].params[0]]);
        loop {
            let region = levels[levels.len() - 1].regions[0];
            let mut nodes = graph.nodes(region).peekable();
            while let Some(node) = nodes.next_if(|node| matches!(node.op, Op::Scalar(_) | Op::Read))
            {
                let [by_outer, by_inner] = [&mut varying, &mut inner_indices].map(|values| {
                    let follows = node.inputs.iter().any(|input| values.contains(input));
                    values.extend(node.outputs.iter().filter(|_| follows));
                    follows
                });
                // Items that lie along both indices are best read in the order that they have.
                (node.op != Op::Read || !(by_outer && by_inner)).then_some(())?;
            }
            let Some(next) = nodes.next() else { break };
            let result = graph[region].yields[0];
            let is_widened = graph.scalar_op(result)
                == Some((ScalarOp::Cast(DType::F64), &next.outputs[..]))
                && graph.dtype(next.outputs[0]).is_float();
            let starts_empty = graph.constant(*next.inputs.get(1)?).is_some_and(|start| {
                Some(start) == op.identity(start.dtype())
                    || op == ScalarOp::Add && start.bits() == 0
            });
            (next.op == outer.op
                && starts_empty
                && !varying.contains(&next.inputs[0])
                && (result == next.outputs[0] || is_widened))
                .then_some(())?;
            inner_indices.insert(graph[next.regions[0]].params[0]);
            levels.push(next);
        }
        let [short, long] =
            [outer, levels[1..].last()?].map(|node| typical::extent(graph, node.inputs[0]));
        (short? < LONG_ROW && 2 * long? >= 3 * short?).then_some(Self { levels, varying })
    }
}
