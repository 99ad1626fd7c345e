//! Writes out the small matrix products that a loop makes, for which calling the runtime would take
//! longer than the arithmetic.

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{Graph, Node, Op, Routine, ScalarOp, Value, Values, Window, analysis::typical};

/// The most bytes of items to multiply. Past this the runtime's wider vectors win.
const MOST_BYTES: i64 = 4096;

/// The most terms of a sum that are written one by one.
const MOST_TERMS: i64 = 8;

struct Products<'a, 'g>(&'a Rebuild<'g>);

pub(super) fn run(graph: Graph) -> Graph {
    match graph.contains(Graph::BODY, &|node| lanes(&graph, node).is_some()) {
        true => run_pass!(&graph, |cx| Products(cx)),
        false => graph,
    }
}

impl<'g> Pass<'g> for Products<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (b, old, (side, is_copied)) = (&self.0.b, self.0.old, lanes(self.0.old, node)?);
        let operands = self.0.all(&node.inputs);
        let shape = [b.extent(operands[0], 0), b.extent(operands[1], 1)];
        let item = |side: usize, outer, inner| match side {
            0 => b.read(operands[0], &[outer, inner]),
            _ => b.read(operands[1], &[inner, outer]),
        };
        let terms = b.extent(operands[0], 1);
        let copy = is_copied.then(|| b.map(&[terms, shape[side]], |at| item(side, at[1], at[0])));
        let product = b.map(&shape, |at| {
            let term = |k| {
                let along = copy
                    .map_or_else(|| item(side, at[side], k), |copy| b.read(copy, &[k, at[side]]));
                b.mul(along, item(1 - side, at[1 - side], k))
            };
            let zero = b.zero(b.dtype(operands[0]));
            match old.int(old.shape(node.inputs[0])[1]) {
                Some(count @ ..=MOST_TERMS) => super::unroll::pairwise_sum(
                    b,
                    &(0..count).map(|k| term(b.int(k))).collect::<Values>(),
                ),
                // Two sums halve the wait for each addition.
                Some(count) => {
                    let (half, first) = (
                        b.int(count / 2),
                        if count % 2 == 1 { term(b.int(count - 1)) } else { zero },
                    );
                    b.reduce(ScalarOp::Add, half, first, |k| b.add(term(k), term(b.add(half, k))))
                }
                None => b.reduce(ScalarOp::Add, terms, zero, term),
            }
        });
        Some(Values::from_slice(&[product]))
    }
}

/// For a product to write out: the operand whose outer axis goes in the lanes of vectors, and
/// whether it must first be copied to lie along that.
fn lanes(graph: &Graph, node: &Node) -> Option<(usize, bool)> {
    (node.op == Op::Kernel(Routine::MatMul) && node.parent != Graph::BODY).then_some(())?;
    let extent = |side: usize, axis: usize| {
        typical::extent(graph, graph.shape(node.inputs[side])[axis])
            .filter(|n| (1..=64).contains(n))
    };
    let (rows, terms, columns) = (extent(0, 0)?, extent(0, 1)?, extent(1, 1)?);
    let bytes = rows * terms * columns * graph.dtype(node.outputs[0]).size() as i64;
    // Should rows turn out long, only a product with a vector keeps near the runtime's speed.
    let is_known = |side: usize, axis: usize| graph.int(graph.shape(node.inputs[side])[axis]);
    let extents = [is_known(0, 0), is_known(0, 1), is_known(1, 1)];
    (extents.iter().flatten().count() > 2 - usize::from(extents.contains(&Some(1))))
        .then_some(())?;
    let side = usize::from(columns > 1);
    let operand = node.inputs[side];
    let is_outer = |&value: &Value| graph.depth(value) < graph[node.parent].depth;
    let (is_dense, is_fixed) = match graph.producer(operand) {
        Some(Node { op: Op::Slice(sources), inputs, .. }) => {
            let window = Window::from_inputs(sources, &inputs[1..]);
            let along = window.axes[side];
            let is_last = along.source.is_some_and(|source| source + 1 == window.starts.len());
            (is_last && graph.int(along.step) == Some(1), inputs.iter().all(is_outer))
        }
        _ => (side == 1, is_outer(&operand)),
    };
    // A vector is multiplied as fast as the matrix can be loaded, which wide loads halve.
    let most =
        if (is_dense || is_fixed) && rows.min(columns) > 1 { MOST_BYTES } else { MOST_BYTES / 2 };
    (bytes <= most && (is_dense || is_fixed || terms <= MOST_TERMS))
        .then_some((side, !is_dense && (is_fixed || rows > 1 && columns > 1)))
}
