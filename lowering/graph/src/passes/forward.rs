//! Carries the item that one trip writes to the next trip that reads it, in a register.
//!
//! In `row[j + 1] = f(row[j])` and `total[i] += x[k]`, each trip would otherwise wait for a store
//! and a load.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Graph, Linear, Node, Op, Value, Values,
    analysis::{independence::use_count, liveness::is_argument},
};

struct Forward<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// The new values of the reads that are forwarded, and of the writes that are put off.
    replaced: RefCell<FxHashMap<Value, Value>>,
}

/// A trip's last write to a carried array, and a read of that item on the next trip.
struct Recurrence<'g> {
    position: usize,
    write: &'g Node,
    read: &'g Node,
    /// Whether the item is always the same and nothing else looks, so one write at the end will do.
    is_put_off: bool,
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
            Op::Read | Op::Write => {
                self.replaced.borrow().get(&node.outputs[0]).map(|&new| Values::from_slice(&[new]))
            }
            _ => None,
        }
    }
}

impl<'g> Forward<'_, 'g> {
    fn forward(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, old, body) = (self.cx, &self.cx.b, self.cx.old, &self.cx.old[node.regions[0]]);
        let found: Vec<_> =
            (0..node.outputs.len()).filter_map(|k| recurrence(old, node, k)).collect();
        found.first()?;
        let (mut inputs, own) = (cx.all(&node.inputs), node.outputs.len());
        let first_index = |recurrence: &Recurrence| {
            let at_first_trip = |&index: &Value| {
                let Linear { terms, offset } = old.linear(index);
                let fixed = terms.iter().filter(|term| term.0 != body.params[0]);
                fixed.fold(b.int(offset), |sum, &(atom, by)| {
                    b.add(sum, b.mul(cx.get(atom), b.int(by)))
                })
            };
            recurrence.read.inputs[1..].iter().map(at_first_trip).collect::<Values>()
        };
        // The loop may not run, or may fail a check before it reads.
        let exists = |array, index: &[Value]| {
            b.all(index.iter().zip(b.shape(array)).map(|(&i, n)| b.in_range(i, n)))
        };
        for recurrence in &found {
            let (array, index) = (inputs[recurrence.position + 2], first_index(recurrence));
            let read = || Values::from_slice(&[b.read(array, &index)]);
            inputs.extend(b.branch(exists(array, &index), read, || {
                Values::from_slice(&[b.zero(b.dtype(array))])
            }));
        }
        let (open, params) =
            self.begin_loop(node, &inputs, |k, axis| cx.keeps(node.regions[0], k, axis));
        for (recurrence, &item) in found.iter().zip(&open.carried[own..]) {
            let mut replaced = self.replaced.borrow_mut();
            replaced.insert(recurrence.read.outputs[0], item);
            if recurrence.is_put_off {
                replaced.insert(recurrence.write.outputs[0], params[recurrence.position + 1]);
            }
            old.name_of(body.params[recurrence.position + 1])
                .inspect(|&name| b.name(item, name.clone()));
        }
        let mut next = self.region(node.regions[0], &params[..=own]);
        next.extend(
            found.iter().map(|found| cx.get(found.write.inputs[found.write.inputs.len() - 1])),
        );
        let mut results = b.end_loop(open, next[0], &next[1..]);
        for (k, recurrence) in found.iter().enumerate().filter(|found| found.1.is_put_off) {
            let (array, index) = (results[recurrence.position], first_index(recurrence));
            let write = || Values::from_slice(&[b.write(array, &index, results[own + k])]);
            results[recurrence.position] =
                b.branch(exists(array, &index), write, || Values::from_slice(&[array]))[0];
        }
        results.truncate(own);
        Some(results)
    }
}

fn recurrence<'g>(graph: &'g Graph, node: &Node, position: usize) -> Option<Recurrence<'g>> {
    let region = node.regions[0];
    let (body, trip) = (&graph[region], graph[region].params[0]);
    let (array, last) = (body.params[position + 1], body.yields[position + 1]);
    let write =
        graph.producer(last).filter(|write| write.op == Op::Write && write.parent == region)?;
    let follows = |(&read, &written): (&Value, &Value)| {
        let read = graph.linear(read);
        let fixed =
            read.terms.iter().all(|term| term.0 == trip || graph.depth(term.0) < body.depth);
        fixed && read.plus(1, &Linear::constant(read.factor(trip))) == Some(graph.linear(written))
    };
    let read = graph.nodes(region).find(|read| {
        read.op == Op::Read
            && read.inputs[0] == array
            && read.inputs[1..].iter().zip(&write.inputs[1..]).all(follows)
    })?;
    let stays = read.inputs[1..].iter().all(|&index| graph.linear(index).factor(trip) == 0);
    let is_alone =
        write.inputs[0] == array && use_count(graph, region, |v| v == array || v == last) == 3;
    // A failure in the loop must find an argument written as far as it got.
    let watched = graph.has_effect(node) && is_argument(graph, array);
    Some(Recurrence { position, write, read, is_put_off: stays && is_alone && !watched })
}
