//! Moves reads, checks and array expressions that are the same on every trip out of their loop.
//!
//! They then run once, if the loop is entered. Nothing passes a check that stays behind, because
//! that check may be what makes it safe; and a check passes no write, because a failure shows those.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{Graph, Node, Op, RegionId, Values, analysis::liveness::spent};

struct Hoist<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// The nodes that have been built ahead of their loops.
    moved: RefCell<FxHashSet<*const Node>>,
}

pub(super) fn run(old: &Graph) -> Graph {
    run_pass!(old, |cx| Hoist { cx, moved: RefCell::default() })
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
        let body =
            node.regions.first().filter(|_| matches!(node.op, Op::Loop(_) | Op::Reduce(_)))?;
        let invariants = invariants(cx.old, *body);
        invariants.first()?;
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

fn invariants(graph: &Graph, body: RegionId) -> Vec<&Node> {
    // An array that is overwritten or handed on would have to be copied on every trip.
    let spent = spent(graph, body);
    let (mut found, mut fixed, mut has_written) = (Vec::new(), FxHashSet::default(), false);
    for node in graph.nodes(body) {
        let mut is_invariant = true;
        let mut note = |value| {
            let owner = graph.defined_with(value);
            is_invariant &= graph.depth(value) < graph[body].depth || fixed.contains(&owner);
        };
        node.inputs.iter().for_each(|&input| note(input));
        node.regions.iter().for_each(|&inner| graph.free_values(inner, &mut note));
        let writes = graph.is_or_contains(node, &|node| {
            matches!(node.op, Op::Write | Op::Update(_) | Op::Append | Op::Loop(_))
        });
        let has_effect = graph.has_effect(node);
        let movable = match node.op {
            Op::Check(_) => !has_written,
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
    found
}
