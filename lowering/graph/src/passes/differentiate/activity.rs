//! Which values have adjoints, and which arrays change too often to be kept whole.

use rustc_hash::FxHashSet;

use crate::{Definition, Graph, Node, Op, RegionId, Remark, Routine, ScalarOp, Value, Values};

/// What the rules need to know of each value.
pub(super) struct Activity {
    active: FxHashSet<Value>,
    masked: FxHashSet<Value>,
    /// For a version of an array that a loop changes in place, the depth of the outermost such body.
    changed_at: Vec<Option<u32>>,
    /// The carried scalars that trips only add to.
    totals: FxHashSet<Value>,
    /// The values that pruning has left.
    computed: FxHashSet<Value>,
}

/// For each value, those that its derivative flows to, or those that it comes from.
type Edges = Vec<Values>;

impl Activity {
    /// For the gradient of the last result by these parameters.
    pub fn of(graph: &Graph, by: &[usize]) -> Result<Self, Remark> {
        let mut nodes = Vec::new();
        graph.walk(Graph::BODY, &mut |node| nodes.push(node));
        let mut onward: Edges = vec![Values::new(); graph.value_count()];
        let mut back = onward.clone();
        for (from, to) in nodes.iter().flat_map(|node| flows(graph, node)) {
            onward[from.index()].push(to);
            back[to.index()].push(from);
        }
        let varied = reach(&onward, by.iter().map(|&at| graph.parameters[at].value), |_, _| true);
        let objective = graph[Graph::BODY].yields.last().filter(|last| varied.contains(last));
        let active = reach(&back, objective.copied(), |_, from| varied.contains(&from));
        let is_bits = |node: &&&Node| {
            matches!(node.op, Op::Scalar(ScalarOp::Bitcast(_))) && active.contains(&node.outputs[0])
        };
        if let Some(node) = nodes.iter().find(is_bits) {
            let text = "a gradient cannot pass through half precision or a float's bits".to_owned();
            return Err(Remark { place: node.place, text });
        }
        let in_one_trip = |value, _| match graph.definition(value) {
            Definition::Output(id) => !matches!(graph[id].op, Op::Loop(_) | Op::Kernel(_)),
            _ => false,
        };
        let choices = nodes.iter().flat_map(|node| candidates(graph, node, &active));
        let params = nodes.iter().flat_map(|node| &node.regions).flat_map(|&r| &graph[r].params);
        let computed = nodes.iter().flat_map(|node| &node.outputs).chain(params).copied();
        Ok(Self {
            masked: reach(&back, choices, in_one_trip),
            changed_at: changed_in_place(graph, &nodes, &onward),
            totals: nodes.iter().flat_map(|node| totals(graph, node, &onward, &back)).collect(),
            computed: computed.chain(graph.parameters.iter().map(|it| it.value)).collect(),
            active,
        })
    }

    /// Whether the objective depends on the chosen parameters through `value`.
    pub fn is_active(&self, value: Value) -> bool {
        self.active.contains(&value)
    }

    /// Whether any result of a node is active.
    pub fn reaches(&self, node: &Node) -> bool {
        node.outputs.iter().any(|&output| self.is_active(output))
    }

    /// Whether `value` may be computed and then passed over, as the unchosen side of a select is.
    pub fn is_masked(&self, value: Value) -> bool {
        self.masked.contains(&value)
    }

    /// Whether trips only add to a carried value, so that its adjoint is the same on all of them.
    pub fn is_total(&self, param: Value) -> bool {
        self.totals.contains(&param)
    }

    /// Whether `array` is one of the many states of an array that a loop changes bit by bit.
    /// Keeping each would take the array's size times the trips, so what is read is kept instead.
    pub fn is_fleeting(&self, array: Value) -> bool {
        self.changed_at[array.index()].is_some()
    }

    /// Whether `array` is fleeting because of the loop whose body has this depth, or one around it.
    pub fn is_fleeting_at(&self, array: Value, depth: u32) -> bool {
        self.changed_at[array.index()].is_some_and(|outermost| outermost <= depth)
    }

    /// The extent of `array` along an axis, if that can be had without the array.
    pub fn known_extent(&self, graph: &Graph, array: Value, axis: usize) -> Option<Value> {
        let extent = graph.shape(array)[axis];
        let is_known = match graph.definition(extent) {
            Definition::Constant(_) => true,
            Definition::Extent(of, _) => of != array && self.computed.contains(&of),
            _ => self.computed.contains(&extent),
        };
        is_known.then_some(extent)
    }

    /// The value whose adjoint holds that of `value`. What remains of a list after a pop has none
    /// of its own, because its items are read from the whole list.
    pub fn holder(&self, graph: &Graph, value: Value) -> Value {
        let Some(Node { op: Op::Slice(axes), inputs, .. }) = graph.producer(value) else {
            return value;
        };
        let is_pop = matches!(inputs[..], [_, start, step, _] if [start, step].map(|v| graph.int(v)) == [Some(0), Some(1)]);
        if is_pop && axes[..] == [Some(0)] && self.is_fleeting(value) { inputs[0] } else { value }
    }

    /// The holders of the active values that the regions use but do not define, each once.
    pub fn captured(&self, graph: &Graph, regions: &[RegionId]) -> Vec<Value> {
        let mut found = Vec::new();
        for &region in regions {
            graph.free_values(region, &mut |value| found.extend(self.active.get(&value)));
        }
        found.iter_mut().for_each(|value| *value = self.holder(graph, *value));
        found.sort_unstable();
        found.dedup();
        found
    }
}

/// `starts`, and the values that edges which `passes(from, to)` lead to from them.
fn reach(
    edges: &Edges,
    starts: impl IntoIterator<Item = Value>,
    passes: impl Fn(Value, Value) -> bool,
) -> FxHashSet<Value> {
    let (mut found, mut pending) = (FxHashSet::default(), Vec::from_iter(starts));
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(edges[value.index()].iter().filter(|&&next| passes(value, next)));
        }
    }
    found
}

/// The pairs of values, in and around a node, of which the second varies smoothly with the first.
/// Integers count too, so that a float is followed through its bits.
fn flows(graph: &Graph, node: &Node) -> Vec<(Value, Value)> {
    use ScalarOp::*;
    let (inputs, outputs) = (&node.inputs[..], &node.outputs[..]);
    let yields = |k: usize| &graph[node.regions[k]].yields[..];
    let into_result = |values: &[Value]| values.iter().map(|&from| (from, outputs[0])).collect();
    let pairs =
        |from: &[Value], to: &[Value]| Vec::from_iter(from.iter().copied().zip(to.to_vec()));
    match &node.op {
        Op::Scalar(Floor | Ceil | Trunc | Round | Eq | Ne | Lt | Le | InRange) => Vec::new(),
        Op::Scalar(Cast(to)) if to.is_float() != graph.dtype(inputs[0]).is_float() => Vec::new(),
        Op::Scalar(Select) => into_result(&inputs[1..]),
        Op::Scalar(CopySign) | Op::Read | Op::Slice(_) | Op::Flatten => into_result(&inputs[..1]),
        Op::Kernel(Routine::ArgSort | Routine::ArgPartition) => Vec::new(),
        Op::Kernel(Routine::Qr(_) | Routine::Eigen(_) | Routine::Svd(_)) => {
            outputs.iter().map(|&output| (inputs[0], output)).collect()
        }
        Op::Kernel(Routine::Solve) => [into_result(inputs), vec![(inputs[0], outputs[1])]].concat(),
        Op::Scalar(_) | Op::Pack(_) | Op::Kernel(_) => into_result(inputs),
        Op::Write => into_result(&[inputs[0], inputs[inputs.len() - 1]]),
        Op::Reduce(_) => into_result(&[inputs[1], yields(0)[0]]),
        Op::Update(_) | Op::Append => into_result(&[inputs[0], yields(0)[0]]),
        Op::Map | Op::If => {
            (0..node.regions.len()).flat_map(|k| pairs(yields(k), outputs)).collect()
        }
        Op::Loop(_) => {
            let params = &graph[node.regions[0]].params[1..];
            let both = |from| [pairs(from, params), pairs(from, outputs)].concat();
            [both(&inputs[2..]), both(&yields(0)[1..])].concat()
        }
        Op::Empty(_)
        | Op::Data(_)
        | Op::MayGuess
        | Op::Touch
        | Op::Check(_)
        | Op::Trace(_)
        | Op::Machine(_) => Vec::new(),
    }
}

/// The values that a node may or may not make use of.
fn candidates(graph: &Graph, node: &Node, active: &FxHashSet<Value>) -> Vec<Value> {
    let mut found = Vec::new();
    match node.op {
        Op::Scalar(ScalarOp::Select | ScalarOp::Min | ScalarOp::Max) => found.extend(&node.inputs),
        Op::Reduce(ScalarOp::Min | ScalarOp::Max) => found.extend(&graph[node.regions[0]].yields),
        Op::If | Op::Loop(_) => {
            node.regions.iter().for_each(|&r| graph.free_values(r, &mut |value| found.push(value)));
        }
        _ => {}
    }
    if let Op::Loop(_) = node.op {
        // What only the next trip uses, or only the code after the loop, some trip makes in vain.
        let body = &graph[node.regions[0]];
        let in_vain = |&k: &usize| {
            !active.contains(&body.params[k + 1]) || !active.contains(&node.outputs[k])
        };
        found.extend((0..node.outputs.len()).filter(in_vain).map(|k| body.yields[k + 1]));
    }
    found
}

/// The scalars that a loop carries and only adds to.
fn totals(graph: &Graph, node: &Node, onward: &Edges, back: &Edges) -> Vec<Value> {
    let Op::Loop(_) = node.op else { return Vec::new() };
    let body = &graph[node.regions[0]];
    let is_total = |&k: &usize| {
        let param = body.params[k];
        let sums = reach(onward, [param], |_, next| graph.depth(next) >= body.depth);
        let continues = |&sum: &Value| {
            let from: Vec<_> = back[sum.index()].iter().map(|term| sums.contains(term)).collect();
            match graph.producer(sum).map(|node| &node.op) {
                Some(Op::Scalar(ScalarOp::Add)) => from[0] != from[1],
                Some(Op::Scalar(ScalarOp::Sub)) => from == [true, false],
                Some(Op::Scalar(ScalarOp::Select) | Op::If | Op::Loop(_)) | None => {
                    sum == param || !from.contains(&false)
                }
                _ => false,
            }
        };
        let is_yielded = |at: usize| sums.contains(&body.yields[at]);
        (1..body.yields.len()).all(|at| is_yielded(at) == (at == k)) && sums.iter().all(continues)
    };
    let is_float =
        |&k: &usize| graph.dtype(body.params[k]).is_float() && !graph.ty(body.params[k]).is_array();
    (1..body.params.len()).filter(is_float).filter(is_total).map(|k| body.params[k]).collect()
}

/// `value`, and the results of the nodes in a region that are computed from it.
pub(super) fn moved_by(graph: &Graph, region: RegionId, value: Value) -> FxHashSet<Value> {
    let mut moved = FxHashSet::from_iter([value]);
    graph.walk(region, &mut |node| {
        let mut moves = node.inputs.iter().any(|input| moved.contains(input));
        for &inner in &node.regions {
            graph.free_values(inner, &mut |value| moves |= moved.contains(&value));
        }
        moved.extend(node.outputs.iter().filter(|_| moves));
    });
    moved
}

fn changed_in_place(graph: &Graph, nodes: &[&Node], onward: &Edges) -> Vec<Option<u32>> {
    let mut changed_at = vec![None; graph.value_count()];
    let made_by = |value| graph.producer(value).map(|node| &node.op);
    // One that is only replaced, but perhaps seldom, is as dear to keep if trips pick items from it.
    let picks = |node: &&&Node| {
        node.op == Op::Read
            && graph[node.parent]
                .owner
                .is_some_and(|id| matches!(graph[id].op, Op::Loop(_) | Op::If))
            && node.inputs[1..].iter().any(|&index| graph.constant(index).is_none())
    };
    let picked: FxHashSet<_> = nodes.iter().filter(picks).map(|read| read.inputs[0]).collect();
    // Outer loops come first.
    for node in nodes.iter().filter(|node| matches!(node.op, Op::Loop(_))) {
        let body = &graph[node.regions[0]];
        let is_version = |_, next: Value| {
            graph.ty(next).is_array()
                && graph.depth(next) >= body.depth
                && !matches!(made_by(next), Some(Op::Kernel(_)))
        };
        for &param in body.params.iter().filter(|&&param| graph.ty(param).is_array()) {
            let versions = reach(onward, [param], is_version);
            let comes_round = versions.iter().any(|from| onward[from.index()].contains(&param));
            let is_change = |&version: &Value| match made_by(version) {
                Some(Op::Write | Op::Update(_) | Op::Append) => true,
                Some(Op::Slice(_)) => onward[version.index()].iter().any(|v| versions.contains(v)),
                _ => picked.contains(&version),
            };
            if comes_round && versions.iter().any(is_change) {
                versions.iter().for_each(|v| _ = changed_at[v.index()].get_or_insert(body.depth));
            }
        }
    }
    changed_at
}
