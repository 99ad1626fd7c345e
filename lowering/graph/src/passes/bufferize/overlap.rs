//! Whether an expression can be stored as it is computed, although it reads the array it is for.

use crate::{
    Graph, Linear, Node, Op, Window,
    analysis::{independence::use_count, liveness::root},
};

/// Whether the region of an `Update` or `Append` could see an item that the node has already
/// replaced or moved.
pub(super) fn reads_what_it_writes(graph: &Graph, node: &Node) -> bool {
    let (target, body) = (node.inputs[0], node.regions[0]);
    let mut harmless = 0;
    if let Op::Update(sources) = &node.op {
        let window = Window::from_inputs(sources, &node.inputs[1..]);
        graph.walk(body, &mut |read| {
            if read.op == Op::Read && read.inputs[0] == target {
                harmless += usize::from(is_harmless(graph, node, &window, read));
            }
        });
    }
    uses_of_target(graph, node) > harmless
}

/// How often the region of an `Update` or `Append` uses the memory that the node writes.
pub(super) fn uses_of_target(graph: &Graph, node: &Node) -> usize {
    let target = root(graph, node.inputs[0]);
    use_count(graph, node.regions[0], |value| {
        graph.ty(value).is_array() && root(graph, value) == target
    })
}

/// A read is harmless if it stays clear of the window, or if on every axis that the window runs
/// along it is at the index being written: no other trip then writes what it reads.
fn is_harmless(graph: &Graph, update: &Node, window: &Window, read: &Node) -> bool {
    let params = &graph[update.regions[0]].params;
    let (mut clear, mut in_step) = (false, true);
    for (axis, &start) in window.starts.iter().enumerate() {
        let apart = graph.linear(read.inputs[axis + 1]).plus(-1, &graph.linear(start));
        let mut along = window
            .axes
            .iter()
            .zip(params)
            .filter(|(own, _)| own.source == Some(axis) && graph.int(own.extent) != Some(1));
        match (along.next(), along.next()) {
            (None, _) => clear |= apart.is_some_and(|by| by.terms.is_empty() && by.offset != 0),
            (Some((own, &index)), None) => {
                let moved = |step| Linear::default().plus(step, &Linear::atom(index));
                in_step &= apart.is_some() && apart == graph.int(own.step).and_then(moved);
            }
            _ => in_step = false,
        }
    }
    clear || in_step
}
