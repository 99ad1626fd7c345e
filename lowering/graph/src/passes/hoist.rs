//! Moves reads, checks and array expressions that are the same on every trip out of their loop.
//!
//! They then run once, if the loop is entered. Nothing passes a check that stays behind, because
//! that check may be what makes it safe; and a check passes no write, because a failure shows those.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Graph, Node, Op, Values,
    analysis::{liveness::spent, typical},
};

/// In a shorter loop, a map is better fused than given a buffer.
const LEAST_TRIPS: i64 = 8;

struct Hoist<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// Whether to move only what `fuse` would bury in the loop.
    is_early: bool,
    /// The nodes that have been built ahead of their loops.
    moved: RefCell<FxHashSet<*const Node>>,
}

pub(super) fn run(old: &Graph) -> Graph {
    run_pass!(old, |cx| Hoist { cx, is_early: false, moved: RefCell::default() })
}

/// Takes only the loops that have an invariant map, before that is fused into what varies.
pub(super) fn maps(graph: Graph) -> Graph {
    match graph.contains(Graph::BODY, &|node| invariants(&graph, node, true).is_some()) {
        true => run_pass!(&graph, |cx| Hoist { cx, is_early: true, moved: RefCell::default() }),
        false => graph,
    }
}

impl<'g> Pass<'g> for Hoist<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b) = (self.cx, &self.cx.b);
        if self.moved.borrow().contains(&std::ptr::from_ref(node)) {
            return Some(cx.all(&node.outputs));
        }
        let invariants = invariants(cx.old, node, self.is_early)?;
        let mut inputs = cx.all(&node.inputs);
        let mut entered = b.gt(inputs[0], b.int(0));
        if let Op::Loop(_) = node.op {
            entered = b.and(std::mem::replace(&mut inputs[1], b.boolean(true)), entered);
        }
        let run = || {
            for &invariant in &invariants {
                self.node(invariant);
                self.moved.borrow_mut().insert(invariant);
            }
            self.copy(node, &inputs)
        };
        Some(b.branch(entered, run, || inputs[inputs.len() - node.outputs.len()..].into()))
    }
}

/// The nodes to move out of a loop, if there are any.
fn invariants<'g>(graph: &'g Graph, owner: &Node, is_early: bool) -> Option<Vec<&'g Node>> {
    let body =
        *owner.regions.first().filter(|_| matches!(owner.op, Op::Loop(_) | Op::Reduce(_)))?;
    let is_long =
        || typical::extent(graph, owner.inputs[0]).is_none_or(|trips| trips >= LEAST_TRIPS);
    (!is_early || graph.nodes(body).any(|node| node.op == Op::Map) && is_long()).then_some(())?;
    // An array that is overwritten or handed on would have to be copied on every trip.
    let spent = spent(graph, body);
    let (mut found, mut fixed, mut has_written) = (Vec::new(), FxHashSet::default(), false);
    for node in graph.nodes(body) {
        let is_invariant = !graph.needs_any(node, |value| {
            graph.depth(value) >= graph[body].depth && !fixed.contains(&value)
        });
        let writes = graph.is_or_contains(node, &|node| {
            matches!(node.op, Op::Write | Op::Update(_) | Op::Append | Op::Loop(_))
        });
        let has_effect = graph.has_effect(node);
        let movable = match node.op {
            Op::Check(_) => !has_written,
            Op::Map if is_early && !is_worth_keeping(graph, node) => false,
            _ => {
                !writes
                    && !has_effect
                    && !node.outputs.iter().any(|v| graph.ty(*v).is_array() && spent.contains(v))
            }
        };
        if is_invariant && movable {
            fixed.extend(node.outputs.iter().copied());
            found.push(node);
        } else if has_effect {
            break;
        }
        has_written |= writes;
    }
    found.iter().any(|node| !is_early || node.op == Op::Map).then_some(found)
}

/// Whether a map is made from an array of its own rank. An outer product is better made again.
fn is_worth_keeping(graph: &Graph, map: &Node) -> bool {
    let is_like = |node: &Node| node.op == Op::Read && node.inputs.len() > map.inputs.len();
    graph.contains(map.regions[0], &is_like)
}
