//! Where an array is used for the last time, so that its memory may be taken over.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Definition, Graph, Node, NodeId, Op, RegionId, Value};

/// The array whose memory `value` is a view of; itself if it is no view.
pub(crate) fn root(graph: &Graph, mut value: Value) -> Value {
    while let Some(Node { op: Op::Slice(_) | Op::Flatten, inputs, .. }) = graph.producer(value) {
        value = inputs[0];
    }
    value
}

/// Whether an array may be a version of a written argument, whose writes must reach memory at once.
pub(crate) fn is_argument(graph: &Graph, mut array: Value) -> bool {
    if graph.parameters.iter().all(|parameter| parameter.written.is_none()) {
        return false;
    }
    loop {
        let position =
            |values: &[Value]| values.iter().position(|&value| value == array).unwrap_or(0);
        array = match graph.definition(array) {
            Definition::Output(id) => match &graph[id] {
                Node { op: Op::Write | Op::Update(_), inputs, .. } => inputs[0],
                Node { op: Op::Loop(_), inputs, outputs, .. } => inputs[position(outputs) + 2],
                Node { op: Op::If, regions, outputs, .. } => {
                    graph[regions[0]].yields[position(outputs)]
                }
                _ => return false,
            },
            Definition::Param(Graph::BODY) => {
                return graph.parameters.iter().any(|p| p.value == array && p.written.is_some());
            }
            Definition::Param(body) => match graph[body].owner.map(|owner| &graph[owner]) {
                Some(Node { op: Op::Loop(_), inputs, .. }) => {
                    inputs[position(&graph[body].params) + 1]
                }
                _ => return false,
            },
            _ => return false,
        };
    }
}

/// The roots of the arrays that something in a region overwrites, or hands into or out of a region.
pub(crate) fn spent(graph: &Graph, region: RegionId) -> FxHashSet<Value> {
    let mut spent: Roots = graph[region].yields.iter().map(|&value| root(graph, value)).collect();
    graph.walk(region, &mut |node| {
        let taken = match node.op {
            Op::Write | Op::Update(_) | Op::Append => &node.inputs[..1],
            Op::Loop(_) => &node.inputs[2..],
            _ => &[],
        };
        let yields = node.regions.iter().flat_map(|&inner| &graph[inner].yields);
        spent.extend(taken.iter().chain(yields).map(|&value| root(graph, value)));
    });
    spent
}

/// The last uses in a graph. A use of a view is a use of its root.
#[derive(Default)]
pub(crate) struct Liveness {
    inputs: FxHashSet<(NodeId, Value)>,
    yields: FxHashSet<(RegionId, Value)>,
    /// The results of branches that only choose which of two outer arrays to read, with their roots.
    choices: FxHashMap<Value, [Value; 2]>,
}

type Roots = FxHashSet<Value>;

impl Liveness {
    pub fn of(graph: &Graph) -> Self {
        let written = graph.parameters.iter().filter_map(|parameter| parameter.written);
        let mut live: Roots = written.map(|last| root(graph, last)).collect();
        let (mut liveness, spent) = (Self::default(), spent(graph, Graph::BODY));
        graph.walk(Graph::BODY, &mut |node| {
            let [first, second] = node.regions[..] else { return };
            for (k, &output) in node.outputs.iter().enumerate() {
                let sources = [first, second].map(|side| root(graph, graph[side].yields[k]));
                let is_outer = |&source: &Value| {
                    graph.depth(source) < graph[first].depth && !is_argument(graph, source)
                };
                let is_only_read = !spent.contains(&output) && !live.contains(&output);
                if graph.ty(output).is_array() && is_only_read && sources.iter().all(is_outer) {
                    liveness.choices.insert(output, sources);
                }
            }
        });
        liveness.region(graph, Graph::BODY, &mut live);
        liveness
    }

    /// Whether nothing needs the input `array` after `node`; nor, if that is a loop, during it.
    pub fn ends_at(&self, graph: &Graph, node: NodeId, array: Value) -> bool {
        self.inputs.contains(&(node, root(graph, array)))
    }

    /// Whether nothing needs `array` once `region` has yielded it.
    pub fn ends_with(&self, graph: &Graph, region: RegionId, array: Value) -> bool {
        self.yields.contains(&(region, root(graph, array)))
    }

    /// Whether a branch's result is a view of what it chose, which is kept for as long as it is.
    pub fn is_choice(&self, result: Value) -> bool {
        self.choices.contains_key(&result)
    }

    /// Keeps alive the arrays that `value` may be a choice between.
    fn keep_chosen(&self, graph: &Graph, value: Value, live: &mut Roots) {
        live.extend(self.choices.get(&root(graph, value)).into_iter().flatten());
    }

    /// Turns the roots that are needed after `region` into those needed before it.
    fn region(&mut self, graph: &Graph, region: RegionId, live: &mut Roots) {
        for root in roots(graph, &graph[region].yields) {
            if live.insert(root) {
                self.yields.insert((region, root));
            }
        }
        for &id in graph[region].nodes.iter().rev() {
            let node = &graph[id];
            node.outputs.iter().for_each(|output| _ = live.remove(output));
            node.inputs.iter().for_each(|&input| self.keep_chosen(graph, input, live));
            if node.op.repeats() && !self.choices.is_empty() {
                graph.free_values(node.regions[0], &mut |value| {
                    self.keep_chosen(graph, value, live)
                });
            }
            let note_inputs = |this: &mut Self, live: &mut Roots| {
                let last = roots(graph, &node.inputs).filter(|&root| live.insert(root));
                this.inputs.extend(last.map(|root| (id, root)));
            };
            // An update or append may read its own target: the lowering takes care of that.
            if !matches!(node.op, Op::Loop(_)) {
                note_inputs(self, live);
            }
            match node.regions[..] {
                [first, second] => {
                    let mut other = live.clone();
                    self.region(graph, first, live);
                    self.region(graph, second, &mut other);
                    live.extend(other);
                }
                [body] => {
                    graph.free_values(body, &mut |value| live.extend(roots(graph, &[value])));
                    self.region(graph, body, live);
                    graph[body].params.iter().for_each(|param| _ = live.remove(param));
                }
                _ => {}
            }
            note_inputs(self, live);
        }
    }
}

fn roots(graph: &Graph, values: &[Value]) -> impl Iterator<Item = Value> {
    values.iter().filter(|&&value| graph.ty(value).is_array()).map(|&value| root(graph, value))
}
