//! Carries in registers a small array that each trip stores as one vector and the next loads.
//!
//! Going through memory takes as long as a light step does. The stores stay, for other readers.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    DType, Graph, MachineOp, Node, Op, Overrun, REGISTER_BYTES, Value, Values,
    analysis::stores::{disturbs, last_stored, slot_at},
};

/// The most registers that a loop gives to such vectors.
const MOST_REGISTERS: usize = 8;

/// A load that comes after more nodes than this is not what the trip waits for.
const REACH: usize = 128;

/// A load, its address on the first trip, and the vector that a trip leaves for the next.
struct Retained<'g> {
    load: &'g Node,
    first: Value,
    next: Value,
}

struct Retain<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// The carried vectors, by the results of the loads that they replace.
    vectors: RefCell<FxHashMap<Value, Value>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    if !graph.contains(Graph::BODY, &|node| !retained(&graph, node).is_empty()) {
        return graph;
    }
    run_pass!(&graph, |cx| Retain { cx, vectors: RefCell::default() })
}

impl<'g> Pass<'g> for Retain<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, all) = (self.cx, &self.cx.b, retained(self.cx.old, node));
        if all.is_empty() {
            return Some(Values::from_slice(&[*self
                .vectors
                .borrow()
                .get(node.outputs.first()?)?]));
        }
        let (mut inputs, own) = (cx.all(&node.inputs), node.outputs.len());
        // Even if no trip is made, the padding of a slot is there to be loaded.
        inputs.extend(all.iter().map(|vector| {
            let ty = cx.old.ty(vector.next);
            b.machine_value(MachineOp::Load(ty, Overrun::Forbidden), &[cx.get(vector.first)], ty)
        }));
        let (open, params) = self.begin_loop(node, &inputs, |_, _| true);
        let loaded = all.iter().map(|vector| vector.load.outputs[0]);
        self.vectors.borrow_mut().extend(loaded.zip(params[own + 1..].iter().copied()));
        let mut next = self.region(node.regions[0], &params[..=own]);
        next.extend(all.iter().map(|vector| cx.get(vector.next)));
        Some(b.end_loop(open, next[0], &next[1..])[..own].into())
    }
}

fn retained<'g>(graph: &'g Graph, node: &Node) -> Vec<Retained<'g>> {
    let Op::Loop(_) = node.op else { return Vec::new() };
    let (body, nodes) = (&graph[node.regions[0]], graph.nodes(node.regions[0]));
    let of_load = |(position, load): (usize, &'g Node)| {
        let Op::Machine(MachineOp::Load(ty, _)) = load.op else { return None };
        let (address, is_swap) =
            (load.inputs[0], |own: &&Node| matches!(own.op, Op::Machine(MachineOp::Swap(..))));
        (ty.lanes > 1 && ty.dtype != DType::Bool).then_some(())?;
        // The array either changes slots on each trip, or stays where it is.
        let ([first, last], moves) = match body.params.iter().position(|&param| param == address) {
            Some(k) => ([node.inputs[k + 1], body.yields[k]], true),
            None => ([address; 2], false),
        };
        (moves || graph.depth(address) < body.depth).then_some(())?;
        let slot = slot_at(graph, last)?;
        let next =
            last_stored(graph, nodes.clone().filter(|own| !(moves && is_swap(own))), last, ty)?;
        let is_intact = !nodes.clone().take(position).any(|own| disturbs(graph, own, slot));
        (is_intact && slot_at(graph, first).is_some()).then_some(Retained { load, first, next })
    };
    let mut free = MOST_REGISTERS;
    let fits = |vector: &Retained| {
        let ty = graph.ty(vector.next);
        let left =
            free.checked_sub((usize::from(ty.lanes) * ty.dtype.size()).div_ceil(REGISTER_BYTES));
        free = left.unwrap_or(free);
        left.is_some()
    };
    nodes.clone().take(REACH).enumerate().filter_map(of_load).filter(fits).collect()
}
