//! Which arrays hold positions along some extent, as `argsort` and `nonzero` give, or a selection of
//! those. Indexing by them needs no check.

use rustc_hash::FxHashSet;

use super::cost::repeats;
use crate::{DType, Definition, Graph, Op, Routine, Value};

/// The most values that are followed back from one array.
const MOST_SOURCES: usize = 32;

/// An extent that is known wherever `array` is, if all its items are indices below that.
pub(crate) fn extent_of(graph: &Graph, array: Value) -> Option<Value> {
    let (mut pending, mut seen, mut found) = (vec![array], FxHashSet::default(), None);
    // Arrays stand for all their items. A loop's is met again through its next value, and passes.
    while let Some(value) = pending.pop() {
        (graph.dtype(value) == DType::I64 && seen.len() < MOST_SOURCES).then_some(())?;
        if !seen.insert(value) || graph.is_new_list(value) {
            continue;
        }
        let (node, k) = match graph.definition(value) {
            Definition::Output(id) => {
                (&graph[id], graph[id].outputs.iter().position(|&own| own == value)?)
            }
            Definition::Param(region) => {
                let owner = &graph[graph[region].owner?];
                let k = graph[region].params.iter().position(|&own| own == value)?;
                match repeats(owner).get(k) {
                    Some(&extent) => (*found.get_or_insert(extent) == extent).then_some(())?,
                    None => pending.extend([owner.inputs[k + 1], graph[region].yields[k]]),
                }
                continue;
            }
            _ => return None,
        };
        let yields = node.regions.iter().map(|&region| graph[region].yields[k]);
        match node.op {
            Op::Kernel(Routine::ArgSort | Routine::ArgPartition) => {
                let extent = graph.shape(value)[1];
                (*found.get_or_insert(extent) == extent).then_some(())?
            }
            Op::Read | Op::Slice(_) | Op::Flatten => pending.push(node.inputs[0]),
            Op::Append => pending.extend(yields.chain([node.inputs[0]])),
            Op::Map | Op::If => pending.extend(yields),
            Op::Loop(_) => pending.push(graph[node.regions[0]].params[k + 1]),
            _ => return None,
        }
    }
    // An extent that a loop changes may have been another when a position was taken.
    let is_steady = |&extent: &Value| {
        let region = graph.region_of(extent);
        let is_carried = |&own: &Value| {
            let Definition::Param(body) = graph.definition(own) else { return false };
            own != graph[body].params[0] && graph.encloses(body, region)
        };
        graph.encloses(region, graph.region_of(array)) && !seen.iter().any(is_carried)
    };
    found.filter(is_steady)
}
