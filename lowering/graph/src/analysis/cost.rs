//! Rough amounts of work, in simple instructions.

use crate::{Graph, Node, Op, RegionId, Value};

/// Stands in for an extent or trip count that is not a constant.
const TYPICAL_EXTENT: i128 = 16;

/// The work of running a region once.
pub(crate) fn of_region(graph: &Graph, region: RegionId) -> u64 {
    graph.nodes(region).map(|node| of_node(graph, node)).fold(0, u64::saturating_add)
}

/// The work of running a node once.
pub(crate) fn of_node(graph: &Graph, node: &Node) -> u64 {
    let count = |extents: &[Value]| {
        let typical = |&extent: &Value| match graph.int(extent) {
            Some(known) if known < i64::MAX => known.max(0) as u64,
            _ => graph.interval(extent).high.clamp(0, TYPICAL_EXTENT) as u64,
        };
        extents.iter().map(typical).fold(1, u64::saturating_mul)
    };
    let inside = node.regions.iter().map(|&inner| of_region(graph, inner)).max();
    match &node.op {
        Op::Scalar(op) => op.cost().into(),
        Op::Kernel(_) => count(graph.shape(node.inputs[0])).saturating_add(50),
        Op::Slice(_) | Op::Flatten | Op::Data(_) => 0,
        _ => count(repeats(node)).saturating_mul(inside.unwrap_or(0).saturating_add(1)),
    }
}

/// Whether a node's region may run more than once.
pub(crate) fn loops(graph: &Graph, node: &Node) -> bool {
    repeats(node).iter().any(|&extent| graph.interval(extent).high > 1)
}

/// The values whose product is the most times that a node's region runs.
pub(crate) fn repeats(node: &Node) -> &[Value] {
    match &node.op {
        Op::Map => &node.inputs,
        Op::Reduce(_) | Op::Loop(_) => &node.inputs[..1],
        Op::Append => &node.inputs[1..],
        Op::Update(axes) => &node.inputs[node.inputs.len() - axes.len()..],
        _ => &[],
    }
}

/// Whether each trip of a loop touches the next item of some array before anything can fail. The
/// loop then has no more trips than that array has items.
pub(crate) fn runs_along_array(graph: &Graph, body: RegionId) -> bool {
    let is_step = |&index: &Value| graph.linear(index).factor(graph[body].params[0]) != 0;
    let steps =
        |node: &Node| node.inputs[1..=graph.shape(node.inputs[0]).len()].iter().any(is_step);
    let mut unchecked = graph.nodes(body).take_while(|node| !graph.has_effect(node));
    unchecked.any(|node| matches!(node.op, Op::Read | Op::Write) && steps(node))
}

/// Whether a node is an append of one item or none.
pub(crate) fn appends_at_most_one(graph: &Graph, node: &Node) -> bool {
    node.op == Op::Append && !loops(graph, node)
}
