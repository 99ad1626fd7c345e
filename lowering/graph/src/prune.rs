//! Removes nodes, carried values and results that nothing needs.

use crate::{Definition, Graph, NodeId, Op, RegionId, Value, Values};

struct Marks<'g> {
    graph: &'g Graph,
    values: Vec<bool>,
    nodes: Vec<bool>,
    pending: Vec<Value>,
}

pub(crate) fn prune(graph: &mut Graph) {
    let mut marks = Marks {
        graph,
        values: vec![false; graph.values.len()],
        nodes: vec![false; graph.nodes.len()],
        pending: graph[Graph::BODY].yields.to_vec(),
    };
    marks.pending.extend(graph.parameters.iter().filter_map(|parameter| parameter.written));
    marks.effects(Graph::BODY);
    while let Some(value) = marks.pending.pop() {
        marks.value(value);
    }
    let Marks { values, nodes, .. } = marks;
    sweep(graph, Graph::BODY, &values, &nodes);
}

impl Marks<'_> {
    /// Marks the nodes that have effects, and says whether there are any.
    fn effects(&mut self, region: RegionId) -> bool {
        let (graph, mut any) = (self.graph, false);
        for &id in &graph[region].nodes {
            let node = &graph[id];
            let mut needed = node.op.has_effect();
            for &inner in &node.regions {
                needed |= self.effects(inner);
            }
            // Not ending is an effect too, and the user's own loops may never end.
            needed |= graph.is_endless(node)
                && (matches!(&node.op, Op::Loop(info) if info.name.is_some())
                    || graph.int(graph[node.regions[0]].yields[0]) == Some(1));
            if needed {
                self.node(id);
            }
            any |= needed;
        }
        any
    }

    fn node(&mut self, id: NodeId) {
        if std::mem::replace(&mut self.nodes[id.index()], true) {
            return;
        }
        let node = &self.graph[id];
        let yields = node.regions.first().map_or(&[][..], |&body| &self.graph[body].yields);
        match node.op {
            Op::Loop(_) => self.pending.extend([node.inputs[0], node.inputs[1], yields[0]]),
            Op::If | Op::Map => self.pending.extend(&node.inputs),
            _ => self.pending.extend(node.inputs.iter().chain(yields)),
        }
    }

    fn value(&mut self, value: Value) {
        if std::mem::replace(&mut self.values[value.index()], true) {
            return;
        }
        let graph = self.graph;
        let position = |values: &[Value]| values.iter().position(|&found| found == value);
        let (id, position) = match graph.definition(value) {
            Definition::Constant(_) => return,
            Definition::Extent(array, _) => return self.pending.push(array),
            Definition::Output(id) => (id, position(&graph[id].outputs)),
            Definition::Param(region) => match graph[region].owner {
                Some(id) if matches!(graph[id].op, Op::Loop(_)) => {
                    (id, position(&graph[region].params[1..]))
                }
                _ => return,
            },
        };
        self.node(id);
        let (node, Some(k)) = (&graph[id], position) else { return };
        match node.op {
            Op::Loop(_) => {
                let body = &graph[node.regions[0]];
                self.pending.extend([node.inputs[k + 2], body.yields[k + 1], node.outputs[k]]);
            }
            Op::If | Op::Map => {
                self.pending.extend(node.regions.iter().map(|&region| graph[region].yields[k]));
            }
            _ => {}
        }
    }
}

fn sweep(graph: &mut Graph, region: RegionId, values: &[bool], nodes: &[bool]) {
    let mut kept = std::mem::take(&mut graph.regions[region.index()].nodes);
    kept.retain(|node| nodes[node.index()]);
    for &id in &kept {
        let node = &mut graph.nodes[id.index()];
        let regions = node.regions.clone();
        if matches!(node.op, Op::Loop(_) | Op::If | Op::Map) {
            let outputs = node.outputs.clone();
            // Each of these lists ends with one entry for each output.
            let trim = |list: &mut Values| {
                let mut needed = std::iter::repeat_n(true, list.len() - outputs.len())
                    .chain(outputs.iter().map(|output| values[output.index()]));
                list.retain(|_| needed.next() == Some(true));
            };
            trim(&mut node.outputs);
            if matches!(node.op, Op::Loop(_)) {
                trim(&mut node.inputs);
                trim(&mut graph.regions[regions[0].index()].params);
            }
            regions.iter().for_each(|inner| trim(&mut graph.regions[inner.index()].yields));
        }
        regions.iter().for_each(|&inner| sweep(graph, inner, values, nodes));
    }
    graph.regions[region.index()].nodes = kept;
}
