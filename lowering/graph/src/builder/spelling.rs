//! Recognises nodes with regions that compute the same thing.

use rustc_hash::FxHashMap;

use super::{Builder, Key};
use crate::{Graph, Op, RegionId, Value};

impl Builder {
    /// The key of a node that would have these inputs and regions.
    pub(super) fn spelling(&self, op: Op, inputs: &[Value], regions: &[RegionId]) -> Key {
        let mut spelling = vec![(op, inputs.iter().map(|input| input.0.into()).collect())];
        let mut numbers = FxHashMap::default();
        regions
            .iter()
            .for_each(|&region| spell(&self.graph(), region, &mut numbers, &mut spelling));
        Key::Nest(spelling)
    }
}

/// Spells out a region so that regions which compute the same thing are spelt alike.
fn spell(
    graph: &Graph,
    region: RegionId,
    numbers: &mut FxHashMap<Value, u64>,
    spelling: &mut Vec<(Op, Vec<u64>)>,
) {
    let number = |numbers: &mut FxHashMap<Value, u64>, values: &[Value]| {
        for &value in values {
            numbers.insert(value, 1 << 32 | numbers.len() as u64);
        }
    };
    let names = |numbers: &FxHashMap<Value, u64>, values: &[Value]| {
        values.iter().map(|value| numbers.get(value).copied().unwrap_or(value.0.into())).collect()
    };
    number(numbers, &graph[region].params);
    for node in graph.nodes(region) {
        spelling.push((node.op.clone(), names(numbers, &node.inputs)));
        node.regions.iter().for_each(|&inner| spell(graph, inner, numbers, spelling));
        number(numbers, &node.outputs);
    }
    // Any op marks the end of the region, as long as no node is spelt the same.
    spelling.push((Op::Data(u32::MAX), names(numbers, &graph[region].yields)));
}
