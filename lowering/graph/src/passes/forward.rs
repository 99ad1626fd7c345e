//! Carries the item that one trip writes to the next trip that reads it, in a register.
//!
//! In `row[j + 1] = f(row[j])`, each trip would otherwise wait for a store and a load.
//! A loop that fills a table likewise keeps what it read from the row above.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Graph, Linear, Node, Op, Value, Values,
    analysis::{cost, independence::carries},
};

/// Keeping more items than this would crowd the registers.
const MOST_READS: usize = 3;

/// In a longer body a load saved would not show, and seeking one would take quadratic time.
const MOST_NODES: usize = 300;

struct Forward<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// The new values of the reads that are forwarded.
    replaced: RefCell<FxHashMap<Value, Value>>,
}

/// A read of the item that the trip before wrote or read.
struct Recurrence<'g> {
    read: &'g Node,
    /// The array as the loop finds it, and the item as a trip leaves it.
    array: Value,
    item: Value,
}

pub(super) fn run(old: &Graph) -> Graph {
    run_pass!(old, |cx| Forward { cx, replaced: RefCell::default() })
}

impl<'g> Pass<'g> for Forward<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        match node.op {
            Op::Loop(_) => self.forward(node),
            Op::Read => {
                self.replaced.borrow().get(&node.outputs[0]).map(|&new| Values::from_slice(&[new]))
            }
            _ => None,
        }
    }
}

impl<'g> Forward<'_, 'g> {
    fn forward(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, old, body) = (self.cx, &self.cx.b, self.cx.old, &self.cx.old[node.regions[0]]);
        let mut found: Vec<_> =
            (0..node.outputs.len()).filter_map(|k| recurrence(old, node, k)).collect();
        if fills_in_order(old, node) {
            let reads = old.nodes(node.regions[0]).filter_map(|read| read_again(old, node, read));
            let is_new =
                |again: &Recurrence| !found.iter().any(|own| std::ptr::eq(own.read, again.read));
            found.extend(reads.filter(is_new).take(MOST_READS).collect::<Vec<_>>());
        }
        found.first()?;
        let (mut inputs, own) = (cx.all(&node.inputs), node.outputs.len());
        let at_first_trip = |&index: &Value| {
            let mut index = old.linear(index);
            index.terms.retain(|term| term.0 != body.params[0]);
            cx.sum(&index)
        };
        // The loop may not run, or may fail a check before it reads.
        inputs.extend(found.iter().map(|Recurrence { read, array, .. }| {
            let index: Values = read.inputs[1..].iter().map(at_first_trip).collect();
            cx.read_if_any(cx.get(*array), &index)
        }));
        let (open, params) =
            self.begin_loop(node, &inputs, |k, axis| cx.keeps(node.regions[0], k, axis));
        for (recurrence, &item) in found.iter().zip(&open.carried[own..]) {
            self.replaced.borrow_mut().insert(recurrence.read.outputs[0], item);
            old.name_of(recurrence.read.inputs[0]).inspect(|&name| b.name(item, name.clone()));
        }
        let mut next = self.region(node.regions[0], &params[..=own]);
        next.extend(found.iter().map(|found| cx.get(found.item)));
        Some(b.end_loop(open, next[0], &next[1..])[..own].into())
    }
}

fn recurrence<'g>(graph: &'g Graph, node: &Node, position: usize) -> Option<Recurrence<'g>> {
    let region = node.regions[0];
    let body = &graph[region];
    let (array, last) = (body.params[position + 1], body.yields[position + 1]);
    let write =
        graph.producer(last).filter(|write| write.op == Op::Write && write.parent == region)?;
    let read = graph.nodes(region).find(|read| {
        read.op == Op::Read && read.inputs[0] == array && follows(graph, read, write)
    })?;
    Some(Recurrence {
        read,
        array: node.inputs[position + 2],
        item: write.inputs[write.inputs.len() - 1],
    })
}

/// Whether `read` is of the item that `access` touched on the trip before.
fn follows(graph: &Graph, read: &Node, access: &Node) -> bool {
    let (body, trip) = (&graph[read.parent], graph[read.parent].params[0]);
    read.inputs[1..].iter().zip(&access.inputs[1..]).all(|(&index, &before)| {
        let index = graph.linear(index);
        let fixed =
            index.terms.iter().all(|term| term.0 == trip || graph.depth(term.0) < body.depth);
        fixed && index.plus(1, &Linear::constant(index.factor(trip))) == Some(graph.linear(before))
    })
}

/// Whether a loop is an innermost one that writes items, and could not be vectorised anyway.
fn fills_in_order(graph: &Graph, node: &Node) -> bool {
    let body = node.regions[0];
    graph[body].nodes.len() <= MOST_NODES
        && graph.nodes(body).any(|node| node.op == Op::Write)
        && !graph.contains(body, &|node| cost::loops(graph, node))
        && carries(graph, node).is_err()
}

/// A read of an item that the trip before read too, and left as it was.
fn read_again<'g>(graph: &'g Graph, node: &Node, read: &'g Node) -> Option<Recurrence<'g>> {
    let (body, &array) =
        (&graph[read.parent], read.inputs.first().filter(|_| read.op == Op::Read)?);
    let before = graph.nodes(read.parent).find(|&other| {
        let is_like =
            other.op == Op::Read && other.inputs[0] == array && !std::ptr::eq(other, read);
        is_like && follows(graph, read, other)
    })?;
    let array = match body.params.iter().position(|&param| param == array) {
        // An argument is no row of a table.
        None => Some(array).filter(|&array| (1..body.depth).contains(&graph.depth(array)))?,
        Some(k) => {
            let write = graph.producer(body.yields[k]).filter(|write| write.op == Op::Write)?;
            let spares = graph.are_distinct(&write.inputs[1..], &before.inputs[1..]);
            (write.inputs[0] == array && spares).then_some(node.inputs[k + 1])?
        }
    };
    Some(Recurrence { read, array, item: before.outputs[0] })
}
