//! What depends on what across the trips of a long loop.

use rustc_hash::FxHashSet;

use crate::{Definition, Graph, Node, RegionId, ScalarOp, Value};

/// Whether a node is a counted loop along an argument, inside no other.
pub(crate) fn is_outermost_along_argument(graph: &Graph, node: &Node) -> bool {
    let is_extent = |&(atom, _): &(Value, i64)| {
        matches!(graph.definition(atom), Definition::Extent(array, _)
            if graph.definition(array) == Definition::Param(Graph::BODY))
    };
    graph.is_counted_loop(node)
        && graph.linear(node.inputs[0]).terms.iter().any(is_extent)
        && !graph.is_repeated(node)
}

/// The number of items in an array with these extents, if that is a constant.
pub(crate) fn items(graph: &Graph, shape: &[Value]) -> Option<i64> {
    shape.iter().try_fold(1, |count: i64, &own| count.checked_mul(graph.int(own)?))
}

/// The values of a loop's body that some of them bear on, in the same trip or a later one.
pub(crate) fn influenced(
    graph: &Graph,
    body: RegionId,
    sources: impl IntoIterator<Item = Value>,
) -> FxHashSet<Value> {
    let (mut found, region) = (FxHashSet::from_iter(sources), &graph[body]);
    loop {
        for node in graph.nodes(body) {
            let follows = graph.needs_any(node, |value| found.contains(&value));
            found.extend(node.outputs.iter().filter(|_| follows));
        }
        let carried = region.params.iter().zip(&region.yields).skip(1);
        let is_new = |(param, next): &(&Value, &Value)| {
            found.contains(&graph.defined_with(**next)) && !found.contains(param)
        };
        let reached: Vec<Value> = carried.filter(is_new).map(|(&param, _)| param).collect();
        if reached.is_empty() {
            return found;
        }
        found.extend(reached);
    }
}

/// Whether carried scalar `k` only gathers items that it has no influence on, and so never forgets.
pub(crate) fn accumulates(graph: &Graph, body: RegionId, k: usize) -> bool {
    use ScalarOp::*;
    let (own, next) = (graph[body].params[k + 1], graph[body].yields[k + 1]);
    match graph.scalar_op(next) {
        Some((Add | Sub | Min | Max, &[a, b])) if a == own || b == own => {
            !influenced(graph, body, [own]).contains(if a == own { &b } else { &a })
        }
        _ => false,
    }
}
