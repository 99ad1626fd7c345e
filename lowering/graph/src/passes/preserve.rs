//! Copies the old items of a written argument aside, where they are needed after a write.
//!
//! Left alone, `bufferize` would write to a copy and keep the old items in the caller's memory, and
//! a call that then failed would lose its writes. This pass is for correctness, so it always runs.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rebuild::{Pass, Rebuild};
use crate::{
    Definition, Graph, Node, Op, RegionId, Value, Values,
    analysis::liveness::{Liveness, root},
};

/// The way from each written argument to its final value.
#[derive(Default)]
struct Lineage {
    versions: FxHashSet<Value>,
    /// The regions that yield a version, with its position.
    yields: FxHashSet<(RegionId, usize)>,
    /// The versions that are still needed after the next is made.
    overtaken: FxHashSet<Value>,
}

struct Preserve<'a, 'g> {
    cx: &'a Rebuild<'g>,
    lineage: Lineage,
    /// The overtaken versions themselves. Everything but the next version sees their copies.
    originals: RefCell<FxHashMap<Value, Value>>,
}

/// The new graph, unless it would be the same.
pub(super) fn run(old: &Graph) -> Option<Graph> {
    let lineage = Lineage::of(old).filter(|lineage| !lineage.overtaken.is_empty())?;
    let cx = Rebuild::new(old);
    let pass = Preserve { cx: &cx, lineage, originals: RefCell::default() };
    let parameters: Values = old.parameters.iter().map(|parameter| parameter.value).collect();
    pass.set_aside(&parameters);
    let results = pass.region(Graph::BODY, &[]);
    parameters.iter().for_each(|&parameter| cx.bind(parameter, pass.original(parameter)));
    Some(cx.finish(&results))
}

impl Lineage {
    fn of(graph: &Graph) -> Option<Self> {
        let mut pending: Vec<Value> = graph.parameters.iter().filter_map(|p| p.written).collect();
        pending.first()?;
        let (mut lineage, liveness) = (Self::default(), Liveness::of(graph));
        while let Some(version) = pending.pop() {
            let (true, Definition::Output(id)) =
                (lineage.versions.insert(version), graph.definition(version))
            else {
                continue;
            };
            let (node, k) =
                (&graph[id], graph[id].outputs.iter().position(|&output| output == version)?);
            if let Some(before) = source(node, k).map(|position| node.inputs[position]) {
                pending.push(before);
                // A loop that starts two arrays from one version can keep only one in place.
                let is_shared =
                    node.inputs.iter().filter(|&&input| root(graph, input) == before).count() > 1;
                lineage.overtaken.extend(
                    Some(before).filter(|_| is_shared || !liveness.ends_at(graph, id, before)),
                );
            }
            for &region in node.regions.iter().filter(|_| matches!(node.op, Op::Loop(_) | Op::If)) {
                let position = graph[region].yields.len() - node.outputs.len() + k;
                lineage.yields.insert((region, position));
                pending.push(graph[region].yields[position]);
            }
        }
        Some(lineage)
    }
}

/// The position of the input that result `k` of a node is the next version of.
fn source(node: &Node, k: usize) -> Option<usize> {
    match node.op {
        Op::Write | Op::Update(_) => Some(0),
        Op::Loop(_) => Some(k + 2),
        _ => None,
    }
}

impl Preserve<'_, '_> {
    fn set_aside(&self, values: &[Value]) {
        let (cx, b) = (self.cx, &self.cx.b);
        for &version in values.iter().filter(|value| self.lineage.overtaken.contains(value)) {
            let original = cx.get(version);
            self.originals.borrow_mut().insert(version, original);
            cx.bind(version, b.map(&b.shape(original), |index| b.read(original, index)));
        }
    }

    fn original(&self, old: Value) -> Value {
        self.originals.borrow().get(&old).copied().unwrap_or_else(|| self.cx.get(old))
    }
}

impl<'g> Pass<'g> for Preserve<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn region(&self, region: RegionId, params: &[Value]) -> Values {
        let (cx, old) = (self.cx, &self.cx.old[region]);
        cx.bind_all(&old.params, params);
        self.set_aside(&old.params);
        for node in cx.old.nodes(region) {
            self.node(node);
            self.set_aside(&node.outputs);
        }
        let new = |(position, &value)| match self.lineage.yields.contains(&(region, position)) {
            true => self.original(value),
            false => cx.get(value),
        };
        old.yields.iter().enumerate().map(new).collect()
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let mut inputs = self.cx.all(&node.inputs);
        let versions =
            (0..node.outputs.len()).filter(|&k| self.lineage.versions.contains(&node.outputs[k]));
        for position in versions.filter_map(|k| source(node, k)) {
            inputs[position] = self.original(node.inputs[position]);
        }
        Some(self.copy(node, &inputs))
    }
}
