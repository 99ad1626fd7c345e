//! Turns a small matrix over before a loop whose expressions run down its columns.
//!
//! In `(m + x).min(axis=1)`, each of many trips would fold a vector for every row of `m`, and in
//! `m[:, k]` it would gather. With the transpose, each result has a lane and the loads are whole.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Definition, Graph, Node, Op, REGISTER_BYTES, Value, Values,
    analysis::{cost, typical},
};

/// A larger matrix would not stay in the nearest caches beside its copy.
const MOST_BYTES: i64 = 64 << 10;

/// A row of more registers than this repays folding them.
const LONGEST_FOLDED: i64 = 16;

/// Fewer trips than this do not repay the copy.
const LEAST_TRIPS: i64 = 8;

struct Transpose<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// The results of the reads that should be of a transpose.
    reads: &'a FxHashSet<Value>,
    /// The matrices to turn over before a node.
    matrices: &'a FxHashMap<*const Node, Values>,
    copies: RefCell<FxHashMap<Value, Value>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    let (mut reads, mut matrices) = (FxHashSet::default(), FxHashMap::<_, Values>::default());
    graph.walk(Graph::BODY, &mut |node| {
        if let Some(outer) = place_for_copy(&graph, node).map(std::ptr::from_ref) {
            reads.insert(node.outputs[0]);
            let own = matrices.entry(outer).or_default();
            own.extend((!own.contains(&node.inputs[0])).then_some(node.inputs[0]));
        }
    });
    if reads.is_empty() {
        return graph;
    }
    let (reads, matrices) = (&reads, &matrices);
    run_pass!(&graph, |cx| Transpose { cx, reads, matrices, copies: RefCell::default() })
}

impl<'g> Pass<'g> for Transpose<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b) = (self.cx, &self.cx.b);
        for &old in self.matrices.get(&std::ptr::from_ref(node)).into_iter().flatten() {
            let (matrix, shape) = (cx.get(old), cx.all(cx.old.shape(old)));
            b.remark("turns a small matrix over beforehand, to read its columns whole");
            let copy = b.map(&[shape[1], shape[0]], |at| b.read(matrix, &[at[1], at[0]]));
            self.copies.borrow_mut().insert(old, copy);
        }
        self.reads.get(node.outputs.first()?)?;
        let index = [cx.get(node.inputs[2]), cx.get(node.inputs[1])];
        Some(smallvec![b.read(self.copies.borrow()[&node.inputs[0]], &index)])
    }
}

/// The outermost node that leaves a matrix as it is, if a read of that is better made of its transpose.
fn place_for_copy<'g>(graph: &'g Graph, read: &Node) -> Option<&'g Node> {
    let (Op::Read, &[matrix, row, column]) = (&read.op, &read.inputs[..]) else { return None };
    let (size, shape) = (graph.dtype(matrix).size() as i64, graph.shape(matrix));
    let (rows, columns) = (graph.int(shape[0])?, graph.int(shape[1])?);
    let registers = |items: i64| items * size / REGISTER_BYTES as i64;
    (rows.checked_mul(columns)? <= MOST_BYTES / size && registers(rows) >= 2).then_some(())?;

    // The row must follow the last index of an expression, which will be the one in lanes.
    let &(index, 1) = graph.linear(row).terms.iter().max_by_key(|term| graph.depth(term.0))? else {
        return None;
    };
    let Definition::Param(region) = graph.definition(index) else { return None };
    let expression = &graph[graph[region].owner?];
    let axes = graph[region].params.iter().zip(cost::repeats(expression));
    let (&last, &extent) = axes.rev().find(|axis| graph.int(*axis.1) != Some(1))?;
    let is_in_lanes = !matches!(expression.op, Op::Loop(_))
        && last == index
        && graph.int(extent).is_some_and(|items| registers(items) >= 2);
    let is_shared = |&(atom, _): &(Value, i64)| match graph.definition(atom) {
        Definition::Param(own) if graph[own].depth < graph[region].depth => {
            // If an expression around it runs along the row, that is the one for lanes.
            graph[own].owner.is_none_or(|owner| matches!(graph[owner].op, Op::Loop(_)))
        }
        _ if graph.depth(atom) < graph[region].depth => true,
        Definition::Param(own) if own == region => atom != index,
        Definition::Param(own) => {
            graph[own].params[0] == atom && registers(columns) <= LONGEST_FOLDED
        }
        _ => false,
    };
    (is_in_lanes && graph.linear(column).terms.iter().all(is_shared)).then_some(())?;

    let inside = |outer: &&Node| graph[outer.parent].depth >= graph.depth(matrix);
    // A copy that is itself made again and again must be known to pay.
    let is_long = |outer: &&Node| {
        let trips = typical::count(graph, cost::repeats(outer));
        match graph.is_repeated(outer) {
            true => trips.is_some_and(|trips| trips >= columns.max(LEAST_TRIPS)),
            false => outer.op.repeats() && trips.is_none_or(|trips| trips >= LEAST_TRIPS),
        }
    };
    graph.around(expression).take_while(inside).filter(is_long).last()
}
