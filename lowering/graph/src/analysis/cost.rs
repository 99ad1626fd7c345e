//! Rough amounts of work, in simple instructions.

use rustc_hash::FxHashMap;

use crate::{Graph, MachineOp, Node, Op, RegionId, ScalarOp, Value};

/// Stands in for an extent or trip count that is not a constant.
pub(crate) const TYPICAL_EXTENT: i128 = 16;

/// What a processor of today can start in one cycle, when nothing waits.
const INSTRUCTIONS_PER_CYCLE: u64 = 4;

/// The cycles from the start of one division to that of the next.
const DIVIDER_CYCLES: u64 = 5;

/// The work of running a region once.
pub(crate) fn of_region(graph: &Graph, region: RegionId) -> u64 {
    graph.nodes(region).map(|node| of_node(graph, node)).fold(0, u64::saturating_add)
}

/// The product of some extents, with a stand-in for those that are not constants.
pub(crate) fn count(graph: &Graph, extents: &[Value]) -> u64 {
    let typical = |&extent: &Value| match graph.int(extent) {
        Some(known) if known < i64::MAX => known.max(0) as u64,
        _ => graph.interval(extent).high.clamp(0, TYPICAL_EXTENT) as u64,
    };
    extents.iter().map(typical).fold(1, u64::saturating_mul)
}

/// The work of running a node once.
pub(crate) fn of_node(graph: &Graph, node: &Node) -> u64 {
    let count = |extents| count(graph, extents);
    let inside = node.regions.iter().map(|&inner| of_region(graph, inner)).max();
    match &node.op {
        Op::Scalar(op) => op.cost().into(),
        Op::Kernel(_) => count(graph.shape(node.inputs[0])).saturating_add(50),
        Op::Slice(_) | Op::Flatten | Op::Data(_) => 0,
        _ => count(repeats(node)).saturating_mul(inside.unwrap_or(0).saturating_add(1)),
    }
}

/// How many copies of a loop's body would keep the processor busy while each waits for the values
/// that it carries.
pub(crate) fn chains_to_fill(graph: &Graph, body: RegionId) -> u64 {
    let carried = graph[body].params[1..].iter().filter(|&&param| !graph.ty(param).is_array());
    let mut ready: FxHashMap<Value, u64> = carried.map(|&param| (param, 0)).collect();
    let (mut instructions, mut divisions) = (0, Vec::new());
    graph.walk(body, &mut |node| {
        let chosen = node.regions.iter().flat_map(|&side| &graph[side].yields);
        let start = node.inputs.iter().chain(chosen).filter_map(|input| ready.get(input)).max();
        let end = start.map(|start| start + latency(graph, node));
        ready.extend(node.outputs.iter().filter_map(|&output| Some((output, end?))));
        instructions += 1;
        divisions
            .extend(matches!(node.op, Op::Scalar(ScalarOp::Div | ScalarOp::Sqrt)).then_some(end));
    });
    let scalars = graph[body].yields.iter().filter(|&&next| !graph.ty(next).is_array());
    let wait = scalars.filter_map(|next| ready.get(next)).max().copied();
    // A division that nothing waits for still keeps the divider from the other copies.
    let aside = divisions.iter().filter(|&&end| end > wait).count() as u64;
    let busy = instructions + aside * DIVIDER_CYCLES * INSTRUCTIONS_PER_CYCLE;
    (wait.unwrap_or(0) * INSTRUCTIONS_PER_CYCLE).div_ceil(busy.max(1))
}

/// How many copies of a recurrence to put in lanes. Past eight, loading them costs more than waiting.
pub(crate) fn lanes_to_fill(graph: &Graph, body: RegionId) -> i64 {
    let is_wide = |&value: &Value| graph.dtype(value).size() == 8;
    if graph[body].params[1..].iter().any(is_wide) && chains_to_fill(graph, body) <= 2 {
        4
    } else {
        8
    }
}

/// The cycles from a node's inputs to its result.
fn latency(graph: &Graph, node: &Node) -> u64 {
    use ScalarOp::*;
    let on_floats = node.inputs.last().is_some_and(|&input| graph.dtype(input).is_float());
    match node.op {
        Op::Scalar(op @ (Div | Mod | Sqrt | Math(_))) => 2 * u64::from(op.cost()),
        Op::Scalar(Add | Sub | Cast(_)) if on_floats => 3,
        Op::Scalar(Mul) => 3,
        Op::Scalar(Min | Max) => 2,
        Op::Read | Op::Machine(MachineOp::Load(..)) => 5,
        Op::Scalar(_) => 1,
        _ => 0,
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
