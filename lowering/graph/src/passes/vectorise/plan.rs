//! Works out how each value of an independent loop varies from trip to trip, and so whether
//! running several trips at once is possible and pays.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    DType, Graph, MachineOp, Node, Op, Overrun, RegionId, ScalarOp, ScalarOp::*, Type, Value,
    analysis::independence::reduction,
};

/// The bytes in the registers that one value is spread over. Several keep the processor busy.
const BYTES_IN_FLIGHT: usize = 64;

/// How a value varies across the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// It rises by this much from each lane to the next; with 0, it is uniform.
    Stepping(i64),
    Varying,
}

pub(super) const UNIFORM: Class = Class::Stepping(0);

pub(super) struct Plan<'g> {
    graph: &'g Graph,
    pub body: RegionId,
    classes: FxHashMap<Value, Class>,
    /// The values that follow from the trip number and invariants alone.
    closed: FxHashSet<Value>,
    /// Conditions that have the given value on all trips if they have it on the first and last.
    /// The vector loop runs only if they do; otherwise the scalar loop finds what happens.
    pub assumptions: Vec<(Value, bool)>,
    /// The values whose lanes are also wanted as scalars, for addresses.
    pub by_lane: FxHashSet<Value>,
    /// The operation that reduces each carried value.
    pub reductions: Vec<ScalarOp>,
    /// The loads that a last, partial vector must keep within their limits; `None` if such a
    /// vector is not allowed at all.
    pub overruns: Option<Vec<&'g Node>>,
    pub lanes: usize,
}

impl<'g> Plan<'g> {
    /// A plan for an independent loop, or why there is none.
    pub fn of(graph: &'g Graph, node: &Node) -> Result<Self, &'static str> {
        let body = node.regions[0];
        let reductions: Option<_> =
            (0..node.outputs.len()).map(|k| reduction(graph, body, k)).collect();
        let mut plan = Self {
            graph,
            body,
            classes: FxHashMap::default(),
            closed: FxHashSet::from_iter([graph[body].params[0]]),
            assumptions: Vec::new(),
            by_lane: FxHashSet::default(),
            reductions: reductions.ok_or("it carries more than reductions")?,
            overruns: Some(Vec::new()),
            lanes: 0,
        };
        plan.classes.extend(graph[body].params.iter().map(|&param| (param, Class::Varying)));
        plan.classes.insert(graph[body].params[0], Class::Stepping(1));
        plan.classify(body)?;
        plan.assumptions.dedup();
        plan.survey(node)?;
        Ok(plan)
    }

    pub fn class(&self, value: Value) -> Class {
        self.classes.get(&value).copied().unwrap_or(UNIFORM)
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.graph.depth(value) < self.graph[self.body].depth
    }

    fn is_closed(&self, value: Value) -> bool {
        self.is_invariant(value) || self.closed.contains(&value)
    }

    /// Whether a load or store touches consecutive items.
    pub fn is_contiguous(&self, access: &Node) -> bool {
        let item = access.outputs.first().unwrap_or_else(|| &access.inputs[1]);
        self.class(access.inputs[0]) == Class::Stepping(self.graph.dtype(*item).size() as i64)
    }

    /// Whether lanes may leave an inner loop at different times.
    pub fn diverges(&self, inner: &Node) -> bool {
        let controls = [inner.inputs[0], inner.inputs[1], self.graph[inner.regions[0]].yields[0]];
        controls.iter().any(|&value| self.class(value) != UNIFORM)
    }

    fn classify(&mut self, region: RegionId) -> Result<(), &'static str> {
        let graph = self.graph;
        for node in graph.nodes(region) {
            let uniform = node.inputs.iter().all(|&input| self.class(input) == UNIFORM);
            let class = match &node.op {
                Op::Scalar(op) => {
                    if node.inputs.iter().all(|&input| self.is_closed(input)) {
                        self.closed.insert(node.outputs[0]);
                    }
                    if uniform { UNIFORM } else { self.classify_scalar(*op, node) }
                }
                Op::Machine(MachineOp::Load(..)) if !uniform => Class::Varying,
                Op::Machine(MachineOp::Load(..) | MachineOp::Address(_) | MachineOp::Poll)
                    if uniform =>
                {
                    UNIFORM
                }
                Op::Machine(MachineOp::Store(_)) if self.class(node.inputs[0]) != UNIFORM => {
                    continue;
                }
                Op::Check(_) if self.assume(node.inputs[0], true) => continue,
                Op::Check(_) => return Err("a check depends on the data"),
                Op::If if uniform => {
                    node.regions.iter().try_for_each(|&side| self.classify(side))?;
                    for (k, &output) in node.outputs.iter().enumerate() {
                        let uniform = node
                            .regions
                            .iter()
                            .all(|&side| self.class(graph[side].yields[k]) == UNIFORM);
                        self.classes.insert(output, if uniform { UNIFORM } else { Class::Varying });
                    }
                    continue;
                }
                Op::If => return Err("it branches"),
                Op::Loop(_) => {
                    self.classify_loop(node)?;
                    continue;
                }
                _ => return Err("it makes arrays"),
            };
            self.classes.extend(node.outputs.first().map(|&output| (output, class)));
        }
        Ok(())
    }

    fn classify_loop(&mut self, inner: &Node) -> Result<(), &'static str> {
        let (graph, body) = (self.graph, &self.graph[inner.regions[0]]);
        let mut sources = &inner.inputs[2..];
        // A carried value is uniform only if it starts so and stays so.
        for round in 0.. {
            let diverges = round > 0 && self.diverges(inner);
            let varies = |&k: &usize| {
                (diverges || self.class(sources[k]) != UNIFORM)
                    && self.class(body.params[k + 1]) == UNIFORM
            };
            let varying: Vec<usize> = (0..sources.len()).filter(varies).collect();
            if round > 0 && varying.is_empty() {
                break;
            }
            for k in varying {
                self.classes.extend([
                    (body.params[k + 1], Class::Varying),
                    (inner.outputs[k], Class::Varying),
                ]);
            }
            self.classify(inner.regions[0])?;
            sources = &body.yields[1..];
        }
        // Lanes that have left go on computing, which is harmless only if they touch no memory.
        let touches_memory =
            |node: &Node| !matches!(node.op, Op::Scalar(_) | Op::Machine(MachineOp::Poll));
        match self.diverges(inner) && graph.contains(inner.regions[0], &touches_memory) {
            true => Err("its inner loops differ in length"),
            false => Ok(()),
        }
    }

    fn classify_scalar(&mut self, op: ScalarOp, node: &Node) -> Class {
        let step = |k: usize| match self.class(node.inputs[k]) {
            Class::Stepping(step) => Some(step),
            Class::Varying => None,
        };
        let step = match op {
            _ if self.graph.ty(node.outputs[0]) != Type::INDEX => None,
            Add => step(0).zip(step(1)).map(|(a, b)| a.wrapping_add(b)),
            Sub => step(0).zip(step(1)).map(|(a, b)| a.wrapping_sub(b)),
            Neg => step(0).map(i64::wrapping_neg),
            Mul => step(0).zip(self.graph.int(node.inputs[1])).map(|(a, b)| a.wrapping_mul(b)),
            Select => match (step(0), step(1), step(2)) {
                (Some(0), Some(a), Some(b)) if a == b => Some(a),
                // An index that is not being broadcast.
                (Some(0), Some(a), Some(0)) => self.assume(node.inputs[0], true).then_some(a),
                // An index that is not being wrapped.
                (None, Some(a), Some(b))
                    if a == b && self.tests_sign(node.inputs[0], node.inputs[2]) =>
                {
                    self.assume(node.inputs[0], false).then_some(a)
                }
                _ => None,
            },
            _ => None,
        };
        step.map_or(Class::Varying, Class::Stepping)
    }

    fn tests_sign(&self, condition: Value, of: Value) -> bool {
        matches!(self.graph.scalar_op(condition), Some((Lt, &[a, b])) if a == of && self.graph.int(b) == Some(0))
    }

    /// Adds to the assumptions that `condition` is `holds` throughout, if its ends can show that.
    fn assume(&mut self, condition: Value, holds: bool) -> bool {
        // With such steps a value cannot wrap round and back between the ends.
        let steady = |value| matches!(self.class(value), Class::Stepping(-64..=64));
        let shown_by_ends = match self.graph.scalar_op(condition) {
            _ if !self.is_closed(condition) => false,
            _ if self.class(condition) == UNIFORM => true,
            Some((Not, &[opposite])) => return self.assume(opposite, !holds),
            Some((op @ (And | Or), &[a, b])) if holds == (op == And) => {
                return self.assume(a, holds) && self.assume(b, holds);
            }
            Some((InRange, &[a, b])) => holds && steady(a) && self.class(b) == UNIFORM,
            Some((Lt, &[a, _])) if !holds && self.tests_sign(condition, a) => steady(a),
            Some((Lt | Le | AddOverflows | SubOverflows, operands)) => {
                let is_order = matches!(self.graph.scalar_op(condition), Some((Lt | Le, _)));
                (is_order || !holds) && operands.iter().all(|&operand| steady(operand))
            }
            _ => false,
        };
        if shown_by_ends {
            self.assumptions.push((condition, holds));
        }
        shown_by_ends
    }

    /// Whether the lanes of a value are held in a vector, as opposed to following from the first.
    fn is_vector(&self, value: Value) -> bool {
        self.class(value) == Class::Varying
    }

    /// Finds which values are wanted in which form, weighs the costs, and chooses the lanes.
    fn survey(&mut self, node: &Node) -> Result<(), &'static str> {
        let graph = self.graph;
        let mut nodes = Vec::new();
        graph.walk(self.body, &mut |node| nodes.push(node));
        let mut as_vector = FxHashSet::<Value>::from_iter(graph[self.body].yields.iter().copied());
        for node in &nodes {
            as_vector.extend(node.regions.iter().flat_map(|&inner| &graph[inner].yields));
            as_vector.extend(node.inputs.iter().filter(|_| matches!(node.op, Op::Loop(_))));
        }
        let deepest = nodes
            .iter()
            .filter(|node| node.op.repeats())
            .map(|node| graph[node.regions[0]].depth)
            .max();
        let (mut scalar_work, mut vector_work, mut widest, mut scattered) = (2.0, 0.0, 1, false);
        for &node in nodes.iter().rev() {
            let is_access =
                matches!(node.op, Op::Machine(MachineOp::Load(..) | MachineOp::Store(_)));
            let is_store = is_access && node.outputs.is_empty();
            let Some(&result) = node.outputs.first().or(node.inputs.get(1).filter(|_| is_store))
            else {
                continue;
            };
            let weight = if graph[node.parent].depth > graph[self.body].depth { 16.0 } else { 1.0 };
            if self.by_lane.contains(&result)
                && !is_store
                && self.is_vector(result)
                && node.regions.is_empty()
            {
                self.by_lane.extend(&node.inputs);
                vector_work += weight;
                scalar_work += weight;
                self.overruns = None;
            }
            if !(is_store || as_vector.contains(&result) && self.is_vector(result))
                || !node.regions.is_empty()
            {
                continue;
            }
            let size = node
                .inputs
                .iter()
                .filter(|_| !is_access)
                .chain([&result])
                .map(|&v| graph.dtype(v).size())
                .max()
                .unwrap_or(1);
            if deepest.is_none_or(|deepest| graph[node.parent].depth >= deepest) {
                widest = widest.max(size);
            }
            let owner = graph[node.parent].owner.map(|owner| &graph[owner].op);
            let in_independent_loop = matches!(owner, Some(Op::Loop(info)) if info.independent);
            let share = size as f64 / 16.0;
            let (alone, in_lane) = match node.op {
                Op::Scalar(op) => {
                    as_vector.extend(&node.inputs);
                    let cost = f64::from(op.cost());
                    (
                        cost,
                        self.lane_factor(op, node)
                            .map_or(cost + 3.0, |factor| cost * factor * share),
                    )
                }
                _ if self.is_contiguous(node) => (1.0, share),
                _ if weight > 1.0 && in_independent_loop => {
                    return Err("its inner loops are the better ones to vectorise");
                }
                _ => {
                    self.by_lane.insert(node.inputs[0]);
                    (scattered, self.overruns) = (true, None);
                    (1.0, if is_store { 2.5 } else { 1.5 })
                }
            };
            as_vector.extend(is_store.then_some(result));
            (scalar_work, vector_work) =
                (scalar_work + weight * alone, vector_work + weight * in_lane);
            match node.op {
                Op::Machine(MachineOp::Load(_, Overrun::UpToLimit))
                    if self.is_closed(node.inputs[0]) && self.is_invariant(node.inputs[1]) =>
                {
                    self.overruns.iter_mut().for_each(|loads| loads.push(node));
                }
                Op::Machine(
                    MachineOp::Load(_, Overrun::Harmless) | MachineOp::Store(Overrun::Harmless),
                ) => {}
                Op::Machine(_) => self.overruns = None,
                _ => {}
            }
        }
        let inner_loops: Vec<_> = nodes.iter().filter(|node| node.op.repeats()).collect();
        // Every lane waits for the slowest, and keeps its results by selects.
        if inner_loops.iter().any(|inner| self.diverges(inner)) {
            vector_work *= 2.0;
        }
        // A recurrence waits for each of its steps, which lanes do together.
        if inner_loops.iter().any(|inner| {
            inner.outputs.iter().any(|&v| self.is_vector(v) && graph.dtype(v).is_float())
        }) {
            scalar_work *= 1.5;
        }
        if vector_work > 0.85 * scalar_work {
            return Err("too little of it works on neighbouring items");
        }
        // The lanes past the end would run inner loops of their own, on whatever they loaded.
        self.overruns.take_if(|_| !inner_loops.is_empty());
        let carried = inner_loops
            .iter()
            .map(|inner| inner.outputs.iter().filter(|&&v| self.is_vector(v)).count())
            .max();
        let calls = nodes.iter().any(|node| matches!(node.op, Op::Scalar(Math(_))));
        let bytes = match carried {
            // One pass over a row's inputs can fill twice the registers.
            Some(1) if graph.int(node.inputs[0]).is_some() => 2 * BYTES_IN_FLIGHT,
            Some(4..) => BYTES_IN_FLIGHT / 2,
            _ if self.reductions.len() > 2 => BYTES_IN_FLIGHT / 2,
            None if scattered && !calls => BYTES_IN_FLIGHT / 2,
            // The runtime is quicker on longer strips.
            None if calls && graph.interval(node.inputs[0]).low >= 32 => 2 * BYTES_IN_FLIGHT,
            _ => BYTES_IN_FLIGHT,
        };
        // Whole vectors of the widest items must fit the padding of a slot.
        let any_size =
            as_vector.iter().filter(|&&v| self.is_vector(v)).map(|&v| graph.dtype(v).size()).max();
        self.lanes = (bytes / widest).min(crate::PADDING_BYTES / any_size.unwrap_or(1).max(4));
        Ok(())
    }

    /// The cost of a vector operation over a scalar one's, or `None` if it goes lane by lane.
    fn lane_factor(&self, op: ScalarOp, node: &Node) -> Option<f64> {
        let (dtype, to) = (self.graph.dtype(node.inputs[0]), self.graph.dtype(node.outputs[0]));
        let is_long = matches!(dtype, DType::I64 | DType::U64);
        match op {
            Math(_) => Some(0.5),
            Div if dtype.is_float() => Some(1.0),
            PopCount if dtype.size() == 1 => Some(4.0),
            Div | Mod | PopCount | CopySign | AddOverflows | SubOverflows | MulOverflows => None,
            Shl | Shr if self.class(node.inputs[1]) != UNIFORM => None,
            Cast(_)
                if dtype.is_float() && !to.is_float() && (to.size() > 4 || to == DType::U32) =>
            {
                None
            }
            Cast(_) if to.is_float() && (is_long || dtype == DType::U32) => None,
            Mul if is_long && !self.graph.int(node.inputs[1]).is_some_and(is_near_power_of_two) => {
                Some(6.0)
            }
            Min | Max | InRange | Abs | Shr if is_long => Some(2.0),
            // A scalar select of floats, or of a maximum that heeds NaN, is no cheaper.
            Select if to.is_float() => Some(0.5),
            _ => Some(1.0),
        }
    }
}

/// Whether multiplying by this takes a shift and at most an addition or subtraction.
fn is_near_power_of_two(factor: i64) -> bool {
    factor > 0 && (-1..=1).any(|off| factor.wrapping_add(off).count_ones() == 1)
}
