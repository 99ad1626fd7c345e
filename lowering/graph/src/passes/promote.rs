//! Keeps the items of an array in scalars, through a loop or branch that touches no others.
//!
//! With `out[i] += x[j]` in a nest of loops, each trip would wait for memory, and no pass could tell
//! that it is a sum. A branch around `out[i] = y` would keep the trips out of lanes.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    rebuild::{Pass, Rebuild, run_pass},
    simplify, unroll,
};
use crate::{
    Graph, Node, Op, Value, Values,
    analysis::{
        independence::{Versions, carries},
        liveness::is_argument,
    },
};

/// The most items of one array. They become a small array of their own, which `unroll` takes apart.
const MOST_ITEMS: usize = 4;

/// In a larger body the gain would not show, and seeking it would take quadratic time.
const MOST_NODES: usize = 1000;

/// The few items of an array that a node touches.
struct Items<'g> {
    array: Value,
    /// The position of the array among the node's results.
    result: usize,
    indices: SmallVec<[&'g [Value]; MOST_ITEMS]>,
    accesses: Vec<&'g Node>,
}

struct Promote<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// By the result of each read or write, the position of its item in the small array.
    positions: RefCell<FxHashMap<Value, usize>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    if !graph.contains(Graph::BODY, &|node| !Items::all(&graph, node).is_empty()) {
        return graph;
    }
    let promoted = run_pass!(&graph, |cx| Promote { cx, positions: RefCell::default() });
    simplify::run(&unroll::run(&promoted))
}

impl<'g> Pass<'g> for Promote<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b) = (self.cx, &self.cx.b);
        let position = self.positions.borrow().get(node.outputs.first()?).copied();
        let Some(position) = position else { return self.promote(node) };
        let (array, index) = (cx.get(node.inputs[0]), [b.int(position as i64)]);
        Some(smallvec![match node.op {
            Op::Read => b.read(array, &index),
            _ => b.write(array, &index, cx.get(*node.inputs.last()?)),
        }])
    }
}

impl<'g> Promote<'_, 'g> {
    fn promote(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, mut all) = (self.cx, &self.cx.b, Items::all(self.cx.old, node));
        all.retain(|items| !self.positions.borrow().contains_key(&items.accesses[0].outputs[0]));
        all.first()?;
        b.remark("keeps the items that it touches in registers");
        let arrays: Values = all.iter().map(|items| cx.get(items.array)).collect();
        for (items, &array) in all.iter().zip(&arrays) {
            let read = |index: &&[Value]| cx.read_if_any(array, &cx.all(index));
            let small =
                b.pack(&[items.indices.len()], &items.indices.iter().map(read).collect::<Values>());
            cx.stand_in(items.array, small);
            for access in &items.accesses {
                let is_its = |&own: &&[Value]| own == index(cx.old, access);
                let position = items.indices.iter().position(is_its)?;
                self.positions.borrow_mut().insert(access.outputs[0], position);
            }
        }
        let before: Values = all.iter().map(|items| cx.get(items.array)).collect();
        let mut results = self.copy(node, &cx.all(&node.inputs));
        for ((items, array), before) in all.iter().zip(arrays).zip(before) {
            cx.stand_in(items.array, array);
            let small = results[items.result];
            let write_back = |array, (index, position): (&&[Value], i64)| {
                let (index, item) = (cx.all(index), b.read(small, &[b.int(position)]));
                let write = || smallvec![b.write(array, &index, item)];
                let mut is_due = cx.exists(array, &index);
                // Another of the caller's threads may own an item that was not written after all.
                if is_argument(cx.old, items.array) {
                    let before = b.read(before, &[b.int(position)]);
                    is_due = b.and(is_due, b.not(b.same_bits(item, before)));
                }
                b.branch(is_due, write, || smallvec![array])[0]
            };
            let written =
                items.indices.iter().zip(0..).filter(|(own, _)| items.writes(cx.old, own));
            results[items.result] = written.fold(array, write_back);
        }
        Some(results)
    }
}

impl<'g> Items<'g> {
    fn all(graph: &'g Graph, node: &'g Node) -> Vec<Self> {
        let is_array = |&k: &usize| graph.ty(node.outputs[k]).is_array();
        let suits = || match node.op {
            Op::If => graph.around(node).next().is_some_and(|outer| {
                matches!(outer.op, Op::Loop(_))
                    && graph.size(node.parent) <= MOST_NODES
                    && carries(graph, outer).is_ok()
            }),
            _ => graph.size(node.regions[0]) <= MOST_NODES,
        };
        let results = (0..node.outputs.len()).filter(|_| matches!(node.op, Op::If | Op::Loop(_)));
        results
            .filter(is_array)
            .filter(|_| suits())
            .filter_map(|k| Self::of(graph, node, k))
            .collect()
    }

    fn of(graph: &'g Graph, node: &'g Node, result: usize) -> Option<Self> {
        let (array, versions) = Versions::through(graph, node, result)?;
        let mut indices = SmallVec::<[&[Value]; MOST_ITEMS]>::new();
        for access in &versions.users {
            matches!(access.op, Op::Read | Op::Write).then_some(())?;
            let index = index(graph, access);
            if !indices.contains(&index) {
                (indices.len() < MOST_ITEMS
                    && index.iter().all(|&at| graph.depth(at) <= graph[node.parent].depth)
                    && indices.iter().all(|other| graph.are_distinct(other, index)))
                .then_some(())?;
                indices.push(index);
            }
        }
        // A failure must find an argument written as far as the call got, and a branch no further.
        let is_watched = (graph.has_effect(node) || node.op == Op::If) && is_argument(graph, array);
        let keeps_extents = versions.all.iter().all(|&own| graph.shape(own) == graph.shape(array));
        let items = Self { array, result, indices, accesses: versions.users };
        // What a branch only reads may be why it is there.
        let suits = node.op != Op::If || items.indices.iter().all(|own| items.writes(graph, own));
        (!items.indices.is_empty() && keeps_extents && !is_watched && suits).then_some(items)
    }

    fn writes(&self, graph: &Graph, at: &[Value]) -> bool {
        self.accesses.iter().any(|own| own.op == Op::Write && index(graph, own) == at)
    }
}

fn index<'g>(graph: &Graph, access: &'g Node) -> &'g [Value] {
    &access.inputs[1..=graph.shape(access.inputs[0]).len()]
}
