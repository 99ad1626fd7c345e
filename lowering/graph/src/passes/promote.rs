//! Keeps the items of an array in scalars, through a loop or branch that writes no others.
//!
//! With `out[i] += x[j]` in a nest of loops, each trip would wait for memory, and no pass could tell
//! that it is a sum. A branch around `out[i] = y` would keep the trips out of lanes.
//!
//! A loop may read the array elsewhere too, as in `best[i] = min(best[i], best[k] + 1)`. Such a read
//! takes the scalar if it is of that very item, which `simplify` can often rule out.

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

/// The most times that a trip compares an index with that of such an item.
const MOST_COMPARISONS: usize = 4;

/// In a larger body the gain would not show, and seeking it would take quadratic time.
const MOST_NODES: usize = 1000;

type Indices<'g> = SmallVec<[&'g [Value]; MOST_ITEMS]>;

/// The few items of an array that a node writes.
struct Items<'g> {
    array: Value,
    /// The position of the array among the node's results.
    result: usize,
    indices: Indices<'g>,
    accesses: Vec<&'g Node>,
}

struct Promote<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// By the result of each read or write, the indices of the items and the new array that they are of.
    promoted: RefCell<FxHashMap<Value, (Indices<'g>, Value)>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    if !graph.contains(Graph::BODY, &|node| !Items::all(&graph, node).is_empty()) {
        return graph;
    }
    let promoted = run_pass!(&graph, |cx| Promote { cx, promoted: RefCell::default() });
    simplify::run(&unroll::run(&promoted))
}

impl<'g> Pass<'g> for Promote<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b) = (self.cx, &self.cx.b);
        let promoted = self.promoted.borrow().get(node.outputs.first()?).cloned();
        let Some((indices, whole)) = promoted else { return self.promote(node) };
        let (small, wanted) = (cx.get(node.inputs[0]), index(cx.old, node));
        let items = indices.iter().zip(0..).map(|(&own, position)| (own, [b.int(position)]));
        Some(smallvec![match items.clone().find(|item| item.0 == wanted) {
            Some((_, at)) if node.op == Op::Write =>
                b.write(small, &at, cx.get(*node.inputs.last()?)),
            Some((_, at)) => b.read(small, &at),
            None => items.fold(b.read(whole, &cx.all(wanted)), |other, (own, at)| {
                let is_it = own.iter().zip(wanted).map(|(&i, &j)| b.eq(cx.get(i), cx.get(j)));
                b.select(b.all(is_it), b.read(small, &at), other)
            }),
        }])
    }
}

impl<'g> Promote<'_, 'g> {
    fn promote(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, mut all) = (self.cx, &self.cx.b, Items::all(self.cx.old, node));
        all.retain(|items| !self.promoted.borrow().contains_key(&items.accesses[0].outputs[0]));
        all.first()?;
        b.remark("keeps the items that it touches in registers");
        let arrays: Values = all.iter().map(|items| cx.get(items.array)).collect();
        for (items, &array) in all.iter().zip(&arrays) {
            let read = |index: &&[Value]| cx.read_if_any(array, &cx.all(index));
            let small =
                b.pack(&[items.indices.len()], &items.indices.iter().map(read).collect::<Values>());
            cx.stand_in(items.array, small);
            let entry = |access: &&Node| (access.outputs[0], (items.indices.clone(), array));
            self.promoted.borrow_mut().extend(items.accesses.iter().map(entry));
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
            results[items.result] = items.indices.iter().zip(0..).fold(array, write_back);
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
        let mut indices = Indices::new();
        for write in versions.users.iter().filter(|access| access.op != Op::Read) {
            let index = (write.op == Op::Write).then(|| index(graph, write))?;
            if !indices.contains(&index) {
                (indices.len() < MOST_ITEMS
                    && index.iter().all(|&at| graph.depth(at) <= graph[node.parent].depth)
                    && indices.iter().all(|other| graph.are_distinct(other, index)))
                .then_some(())?;
                indices.push(index);
            }
        }
        let others = || {
            let wanted = versions.users.iter().map(|access| index(graph, access));
            wanted.filter(|wanted| !indices.contains(wanted))
        };
        let comparisons =
            |wanted| indices.iter().filter(|own| !graph.are_distinct(own, wanted)).count();
        let suits = match node.op {
            // What a branch only reads may be why it is there.
            Op::If => others().next().is_none(),
            _ => others().map(comparisons).sum::<usize>() <= MOST_COMPARISONS,
        };
        // A failure must find an argument written as far as the call got, and a branch no further.
        let is_watched = (graph.has_effect(node) || node.op == Op::If) && is_argument(graph, array);
        let keeps_extents = versions.all.iter().all(|&own| graph.shape(own) == graph.shape(array));
        (!indices.is_empty() && keeps_extents && !is_watched && suits).then_some(Self {
            array,
            result,
            indices,
            accesses: versions.users,
        })
    }
}

fn index<'g>(graph: &Graph, access: &'g Node) -> &'g [Value] {
    &access.inputs[1..=graph.shape(access.inputs[0]).len()]
}
