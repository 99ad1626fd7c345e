//! Which vector a slot is known to hold, in the lowered stage.

use crate::{Graph, MachineOp, Node, Op, Slot, Type, Value};

/// A vector that was stored more nodes ago than this is better loaded than kept in registers.
const REACH: usize = 24;

/// The slot that an address lies in, if it was plainly worked out from the slot's start.
pub(crate) fn slot_at(graph: &Graph, address: Value) -> Option<Slot> {
    graph.linear(address).terms.iter().find_map(|term| match graph.producer(term.0)?.op {
        Op::Machine(MachineOp::Reserve(slot)) => Some(slot),
        _ => None,
    })
}

/// Whether a vector of a slot's items should be loaded again after a node.
pub(crate) fn disturbs(graph: &Graph, node: &Node, slot: Slot) -> bool {
    match node.op {
        Op::Machine(MachineOp::Store(_)) => {
            slot_at(graph, node.inputs[0]).is_none_or(|it| it == slot)
        }
        Op::Machine(MachineOp::Reserve(_) | MachineOp::Fence | MachineOp::Poll) | Op::Check(_) => {
            false
        }
        // A call would spill the vector.
        _ => node.op.has_effect() || node.op.is_math() || !node.regions.is_empty(),
    }
}

/// The vector that one of the last of some nodes has stored at `address`, if it is still there.
pub(crate) fn last_stored<'g>(
    graph: &Graph,
    nodes: impl DoubleEndedIterator<Item = &'g Node>,
    address: Value,
    ty: Type,
) -> Option<Value> {
    let slot = (ty.lanes > 1).then(|| slot_at(graph, address))??;
    let store = nodes.rev().take(REACH).find(|node| disturbs(graph, node, slot))?;
    let is_it = matches!(store.op, Op::Machine(MachineOp::Store(_))) && store.inputs[0] == address;
    is_it.then(|| store.inputs[1]).filter(|&stored| graph.ty(stored) == ty)
}
