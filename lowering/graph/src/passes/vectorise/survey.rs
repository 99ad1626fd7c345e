//! Finds which values are wanted in which form, whether vectors pay, and how many lanes they get.

use rustc_hash::FxHashSet;

use super::plan::{Class, Plan, Total, UNIFORM};
use crate::{
    DType, MOST_LANES, MachineOp, MathFn, Node, Op, Overrun, PADDING_BYTES, REGISTER_BYTES,
    ScalarOp,
    ScalarOp::*,
    Value,
    analysis::{cost, typical},
};

/// The bytes in the registers that one value is spread over. Several keep the processor busy.
const BYTES_IN_FLIGHT: usize = 64;

/// The registers that an inner loop can keep its results in.
const ACCUMULATORS: usize = 12;

/// The most work in a row of known length that is written out in full.
const MOST_STRAIGHT_WORK: f64 = 256.0;

/// The fewest trips for which a function is quicker on a padded vector than on each item.
const LEAST_CALL: i64 = 6;

/// What the nodes seen so far, from the last backwards, come to.
#[derive(Default)]
struct Survey {
    as_vector: FxHashSet<Value>,
    scalar_work: f64,
    vector_work: f64,
    /// The largest item that the innermost loops work on.
    widest: usize,
    is_scattered: bool,
    appends: bool,
}

impl<'g> Plan<'g> {
    /// Whether the lanes of a value are held in a vector, as opposed to following from the first.
    fn is_vector(&self, value: Value) -> bool {
        self.class(value) == Class::Varying
    }

    /// The number of inner loops around a node.
    fn nesting(&self, node: &Node) -> usize {
        let inner = self.graph.around_within(node, self.body);
        inner.filter(|outer| outer.op.repeats()).count()
    }

    pub fn survey(&mut self, node: &Node) -> Result<(), &'static str> {
        let (graph, mut nodes) = (self.graph, Vec::new());
        graph.walk(self.body, &mut |node| nodes.push(node));
        let mut survey = Survey { scalar_work: 2.0, widest: 1, ..Survey::default() };
        for (&next, total) in graph[self.body].yields[1..].iter().zip(&self.totals) {
            match total {
                Total::Reduced(_) => _ = survey.as_vector.insert(next),
                Total::Tally(condition) => {
                    survey.as_vector.extend(condition);
                    survey.scalar_work += 2.0;
                }
            }
        }
        for node in &nodes {
            survey.as_vector.extend(node.regions.iter().flat_map(|&inner| &graph[inner].yields));
            survey
                .as_vector
                .extend(node.inputs.iter().filter(|_| matches!(node.op, Op::Loop(_) | Op::If)));
        }
        let inner_loops: Vec<_> = nodes.iter().copied().filter(|node| node.op.repeats()).collect();
        let deepest = inner_loops.iter().map(|inner| self.nesting(inner) + 1).max();
        for &node in nodes.iter().rev().filter(|node| node.regions.is_empty()) {
            self.weigh(node, self.nesting(node) >= deepest.unwrap_or(0), &mut survey)?;
        }
        // Every lane waits for the slowest, and keeps its results by selects.
        let diverges = inner_loops.iter().any(|inner| self.diverges(inner));
        if diverges {
            survey.vector_work *= 2.0;
        }
        // A recurrence waits for each of its steps, which lanes do together.
        let is_float_vector = |&v: &Value| self.is_vector(v) && graph.dtype(v).is_float();
        let waits = |inner: &&Node| {
            inner.outputs.iter().any(is_float_vector)
                || cost::chains_to_fill(graph, inner.regions[0]) > 2
        };
        if inner_loops.iter().any(waits) {
            survey.scalar_work *= 1.5;
        }
        if survey.vector_work > 0.85 * survey.scalar_work {
            return Err("too little of it works on neighbouring items");
        }
        let calls = nodes.iter().any(|node| node.op.is_math());
        if calls
            && graph.int(node.inputs[0]).is_none()
            && self.typical_trips.is_some_and(|trips| trips < LEAST_CALL)
        {
            return Err("it is too short to repay a call on a vector");
        }
        // What lanes past the end load must not decide how long they run, or where they read.
        let is_extracted = |&value: &Value| {
            self.is_vector(value)
                && graph.producer(value).is_none_or(|node| !node.regions.is_empty())
        };
        let is_risky = diverges
            || inner_loops.iter().any(|inner| self.is_masked(inner))
            || self.by_lane.iter().any(is_extracted);
        self.overruns.take_if(|_| is_risky);
        let vectors = survey.as_vector.iter().filter(|&&value| self.is_vector(value));
        let any_size = vectors.map(|&value| graph.dtype(value).size()).max().unwrap_or(1);
        let least = if calls { BYTES_IN_FLIGHT } else { 0 };
        let bytes = self.bytes(node, &inner_loops, &survey, calls).max(least);
        let is_plain = !(calls || diverges || survey.is_scattered)
            && self.assumptions.is_empty()
            && self.checked.is_empty();
        let lanes = match self.fitted_bytes(node, &inner_loops, &survey).filter(|_| is_plain) {
            Some(bytes) => bytes / survey.widest,
            // Whole vectors of the widest items must fit the padding of a slot.
            None => (bytes / survey.widest).min(PADDING_BYTES / any_size),
        };
        self.lanes = lanes.min(MOST_LANES);
        Ok(())
    }

    fn weigh(
        &mut self,
        node: &'g Node,
        is_deepest: bool,
        survey: &mut Survey,
    ) -> Result<(), &'static str> {
        let graph = self.graph;
        let is_store = matches!(node.op, Op::Machine(MachineOp::Store(_)));
        if let (Op::Check(_), true) =
            (&node.op, node.inputs.first().is_some_and(|own| self.checked.contains(own)))
        {
            // An index that is about to be gathered at is in scalars anyway.
            let operands =
                graph.scalar_op(node.inputs[0]).map_or(&[][..], |(_, operands)| operands);
            match operands.first().is_some_and(|index| self.by_lane.contains(index)) {
                true => self.by_lane.insert(node.inputs[0]),
                false => survey.as_vector.insert(node.inputs[0]),
            };
        }
        survey
            .as_vector
            .extend(node.inputs.iter().filter(|_| node.op == Op::Machine(MachineOp::Poll)));
        let Some(&result) = node.outputs.first().or(node.inputs.get(1).filter(|_| is_store)) else {
            return Ok(());
        };
        let weight = if self.nesting(node) > 0 { 16.0 } else { 1.0 };
        if self.by_lane.contains(&result) && !is_store && self.is_vector(result) {
            self.by_lane.extend(&node.inputs);
            survey.vector_work += weight;
            survey.scalar_work += weight;
        }
        if !(is_store || survey.as_vector.contains(&result) && self.is_vector(result)) {
            return Ok(());
        }
        let is_counted = self.narrowed_steps(node).is_some();
        let operands =
            node.inputs.iter().filter(|_| matches!(node.op, Op::Scalar(_)) && !is_counted);
        let size = operands.chain([&result]).map(|&v| graph.dtype(v).size()).max().unwrap_or(1);
        survey.widest = survey.widest.max(if is_deepest { size } else { 1 });
        survey.as_vector.extend(is_store.then_some(result));
        let owner = graph[node.parent].owner.map(|owner| &graph[owner]);
        let in_independent_loop =
            matches!(owner, Some(Node { op: Op::Loop(info), .. }) if info.independent);
        let share = size as f64 / 16.0;
        let (alone, in_lane) = match node.op {
            _ if is_counted => (1.0, share),
            Op::Scalar(op) => {
                survey.as_vector.extend(&node.inputs);
                let cost = f64::from(op.cost());
                (
                    cost,
                    self.lane_factor(op, node).map_or(cost + 3.0, |factor| cost * factor * share),
                )
            }
            _ if is_store && self.appends(node).is_some() => {
                survey.appends = true;
                (1.0, 5.0 * share)
            }
            _ if self.is_contiguous(node) => {
                self.note_overrun(node);
                (1.0, share)
            }
            _ if weight > 1.0 && in_independent_loop && !graph.is_in_lanes(node) => {
                return Err("its inner loops are the better ones to vectorise");
            }
            _ => {
                self.by_lane.insert(node.inputs[0]);
                self.overruns.take_if(|_| is_store);
                self.gathers |= !is_store;
                survey.is_scattered = true;
                match is_store {
                    true if self.interleaving(node).is_none() => (1.0, 2.5),
                    false if !self.alternates(node) => (1.0, 1.5),
                    _ => (1.0, 3.0 * share),
                }
            }
        };
        // A trip on its own takes one side of a branch, and lanes take both.
        let splits = |owner: &Node| owner.op == Op::If && self.class(owner.inputs[0]) != UNIFORM;
        survey.scalar_work += weight * alone * if owner.is_some_and(splits) { 0.5 } else { 1.0 };
        survey.vector_work += weight * in_lane;
        Ok(())
    }

    fn note_overrun(&mut self, access: &'g Node) {
        use {MachineOp::*, Overrun::*};
        match access.op {
            Op::Machine(Load(_, UpToLimit))
                if self.is_closed(access.inputs[0]) && self.is_invariant(access.inputs[1]) =>
            {
                self.overruns.iter_mut().for_each(|loads| loads.push(access));
            }
            Op::Machine(Load(_, Harmless) | Store(Harmless)) => {}
            _ => self.overruns = None,
        }
    }

    /// The most vectors that any of these loops carries.
    fn most_carried(&self, loops: &[&Node]) -> Option<usize> {
        loops.iter().map(|own| own.outputs.iter().filter(|&&v| self.is_vector(v)).count()).max()
    }

    /// For a known number of items, the bytes that cover them in the fewest passes of an inner loop,
    /// or in one light pass that then needs no loop at all.
    fn fitted_bytes(&self, node: &Node, inner_loops: &[&Node], survey: &Survey) -> Option<usize> {
        let count = usize::try_from(self.graph.int(node.inputs[0])?).ok()?;
        let registers = count.checked_mul(survey.widest)?.div_ceil(REGISTER_BYTES);
        let passes = match self.most_carried(inner_loops) {
            Some(carried @ 1..=2) => registers.div_ceil(ACCUMULATORS / carried),
            None if registers as f64 * survey.scalar_work <= MOST_STRAIGHT_WORK => 1,
            _ => return None,
        };
        let fits = registers > 0 && survey.widest >= 4;
        let is_reduced = |total: &Total| matches!(total, Total::Reduced(_));
        let may_fold = inner_loops.is_empty()
            && registers <= ACCUMULATORS
            && self.totals.iter().all(is_reduced);
        (fits && (self.totals.is_empty() || may_fold))
            .then(|| registers.div_ceil(passes) * REGISTER_BYTES)
    }

    /// The bytes that a vector of the widest items should fill.
    fn bytes(&self, node: &Node, inner_loops: &[&Node], survey: &Survey, calls: bool) -> usize {
        let (graph, Op::Loop(info)) = (self.graph, &node.op) else { return BYTES_IN_FLIGHT };
        let reductions = self.totals.iter().filter(|t| matches!(t, Total::Reduced(_))).count();
        let waits = |inner: &&Node| cost::chains_to_fill(graph, inner.regions[0]) > 3;
        // A row that one vector holds needs no loop, whose end would be mispredicted.
        let whole_row =
            info.typical_trips.map(|trips| typical::covering(trips) as usize * survey.widest);
        let most = graph.interval(node.inputs[0]);
        match (self.most_carried(inner_loops), whole_row) {
            // One pass over a row's inputs can fill twice the registers.
            (Some(1), _) if graph.int(node.inputs[0]).is_some() => 2 * BYTES_IN_FLIGHT,
            // A bucket has few rows.
            (Some(_), _) if info.is_for_lanes && graph.int(node.inputs[0]).is_none() => {
                BYTES_IN_FLIGHT / 2
            }
            (Some(4..), _) if !inner_loops.iter().any(waits) => BYTES_IN_FLIGHT / 2,
            (Some(_), _) => BYTES_IN_FLIGHT,
            _ if most.low < most.high && most.high <= 16 && !survey.is_scattered => {
                (most.high.max(2) as usize).next_power_of_two() * survey.widest
            }
            _ if reductions > 2 || survey.is_scattered && !calls => BYTES_IN_FLIGHT / 2,
            // The runtime is quicker on longer strips.
            _ if calls && graph.interval(node.inputs[0]).low >= 32 => 2 * BYTES_IN_FLIGHT,
            (_, Some(bytes @ ..=128)) if reductions < 2 || bytes < 128 => bytes.max(32),
            _ if reductions == 0 && (calls || !self.totals.is_empty()) => 2 * BYTES_IN_FLIGHT,
            _ => BYTES_IN_FLIGHT,
        }
    }

    /// The cost of a vector operation over a scalar one's, or `None` if it goes lane by lane.
    fn lane_factor(&self, op: ScalarOp, node: &Node) -> Option<f64> {
        let (dtype, to) = (self.graph.dtype(node.inputs[0]), self.graph.dtype(node.outputs[0]));
        let is_long = matches!(dtype, DType::I64 | DType::U64);
        match op {
            Math(MathFn::Erfc | MathFn::Gamma | MathFn::LogGamma) => None,
            Math(_) => Some(0.5),
            Div if dtype.is_float() => Some(1.0),
            _ if self.divides_in_doubles(node) => Some(2.0),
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
