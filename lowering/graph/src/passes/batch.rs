//! Multiplies a block of rows by a matrix at once, where a loop would multiply one on each trip.
//!
//! In a recurrent cell `x[t] @ w` does not wait for the state. One product of many rows reads `w`
//! once, and leaves the cache to the product that does wait.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Graph, Node, Op, RegionId, Routine, Value, Values, Window, WindowAxis,
    analysis::independence::carries,
};

/// Enough rows to repay reading the matrix, and few enough to stay in cache.
const BLOCK_ROWS: i64 = 64;

/// A product of an invariant matrix with one row of an invariant array, the next on each trip.
struct Product<'g> {
    node: &'g Node,
    /// Which operand the row is.
    side: usize,
    /// The axis of the array that the trips run along.
    axis: usize,
}

struct Batch<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// By the result of each product: it, its loop's trip number, and the latest block.
    blocks: RefCell<FxHashMap<Value, (Product<'g>, Value, Value)>>,
}

pub(super) fn run(old: &Graph) -> Graph {
    run_pass!(old, |cx| Batch { cx, blocks: RefCell::default() })
}

impl<'g> Pass<'g> for Batch<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        match node.op {
            Op::Loop(_) => self.carry_blocks(node),
            Op::Kernel(_) => self.row_of_block(node),
            _ => None,
        }
    }
}

impl<'g> Batch<'_, 'g> {
    fn carry_blocks(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, old, body) = (self.cx, &self.cx.b, self.cx.old, node.regions[0]);
        let products: Vec<_> =
            old.nodes(body).filter_map(|inner| product(old, inner, body)).collect();
        // Carrying a block would stop independent trips from using threads.
        products.first().filter(|_| carries(old, node).is_err())?;
        let (mut inputs, own) = (cx.all(&node.inputs), node.outputs.len());
        let results: Values = products.iter().map(|product| product.node.outputs[0]).collect();
        inputs.extend(results.iter().map(|&result| b.placeholder(old.ty(result))));
        let keeps = |k, axis| cx.keeps(body, k, axis);
        let (open, params) = self.begin_loop(node, &inputs, keeps);
        for (product, &block) in products.into_iter().zip(&open.carried[own..]) {
            self.blocks.borrow_mut().insert(product.node.outputs[0], (product, open.trip, block));
        }
        let mut next = self.region(body, &params[..=own]);
        next.extend(results.iter().map(|result| self.blocks.borrow()[result].2));
        Some(b.end_loop(open, next[0], &next[1..])[..own].into())
    }

    fn row_of_block(&self, node: &Node) -> Option<Values> {
        let (b, mut blocks) = (&self.cx.b, self.blocks.borrow_mut());
        let (Product { side, axis, .. }, trip, block) = blocks.get_mut(&node.outputs[0])?;
        let (operands, one) = (self.cx.all(&node.inputs), b.int(1));
        // The old slice, because the builder may have composed the new one with another.
        let (sliced, other) = (self.cx.old.producer(node.inputs[*side])?, 1 - *side);
        let (Op::Slice(sources), inputs) = (&sliced.op, self.cx.all(&sliced.inputs)) else {
            return None;
        };
        let (array, mut rows) = (inputs[0], Window::from_inputs(sources, &inputs[1..]));
        let count = b.min(b.sub(b.extent(array, *axis), rows.starts[*axis]), b.int(BLOCK_ROWS));
        rows.axes = smallvec![
            WindowAxis { source: Some(*axis), step: one, extent: count },
            rows.axes[other]
        ];
        // A matrix times a column is the column, as a row, times the transpose.
        let mut matrix = Window::whole(b, &b.shape(operands[other]));
        matrix.axes.swap(0, *side);
        let (place, width) = (b.modulo(*trip, b.int(BLOCK_ROWS)), matrix.axes[1].extent);
        let multiply = || {
            b.kernel(Routine::MatMul, &[b.slice(array, &rows), b.slice(operands[other], &matrix)])
        };
        *block = b.branch(b.eq(place, b.int(0)), multiply, || smallvec![*block])[0];
        let mut row =
            Window { starts: smallvec![place, b.int(0)], ..Window::whole(b, &[one, width]) };
        row.axes.swap(0, *side);
        Some(smallvec![b.slice(*block, &row)])
    }
}

fn product<'g>(graph: &'g Graph, node: &'g Node, body: RegionId) -> Option<Product<'g>> {
    let is_invariant = |value| graph.depth(value) < graph[body].depth;
    let trip = graph[body].params[0];
    (node.op == Op::Kernel(Routine::MatMul)).then_some(())?;
    // A view of an invariant array is invariant too, wherever it is taken.
    let is_fixed = |value| match graph.producer(value) {
        Some(Node { op: Op::Slice(_), inputs, .. }) => {
            inputs.iter().all(|&input| is_invariant(input))
        }
        _ => is_invariant(value),
    };
    let side = (0..2).find(|&side| is_fixed(node.inputs[1 - side]))?;
    let Some(Node { op: Op::Slice(sources), inputs, .. }) = graph.producer(node.inputs[side])
    else {
        return None;
    };
    let window = Window::from_inputs(sources, &inputs[1..]);
    let axis = window.starts.iter().position(|&start| !is_invariant(start))?;
    let row = graph.linear(window.starts[axis]);
    let advances = row.factor(trip) == 1
        && row.terms.iter().all(|term| term.0 == trip || is_invariant(term.0));
    let is_row = graph.int(window.axes[side].extent) == Some(1)
        && window.axes[1 - side].source != Some(axis);
    (advances && is_row && inputs.iter().filter(|&&input| !is_invariant(input)).count() == 1)
        .then_some(Product { node, side, axis })
}
