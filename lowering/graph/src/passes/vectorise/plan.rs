//! Works out how each value of an independent loop varies from trip to trip, and so whether
//! running several trips at once is possible.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{
    DType, Graph, Linear, MachineOp, Node, Op, RegionId, ScalarOp, ScalarOp::*, Type, Value,
    analysis::independence::reduction,
};

/// More invariant items than this would not stay in registers, and are better loaded where they are.
const MOST_EARLY: usize = 6;

/// A loop that may make more trips than this is as good as endless.
const MOST_AWAITED_TRIPS: i128 = 1 << 32;

/// How a value varies across the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// It rises by this much from each lane to the next; with 0, it is uniform.
    Stepping(i64),
    Varying,
}

pub(super) const UNIFORM: Class = Class::Stepping(0);

/// How a carried value comes through a vector of trips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Total {
    /// Each lane combines its own by this operation, and the lanes are folded at the end.
    Reduced(ScalarOp),
    /// It counts the trips on which this holds, or all of them, and stays a scalar. The length of a
    /// list is such.
    Tally(Option<Value>),
}

pub(super) struct Plan<'g> {
    pub graph: &'g Graph,
    pub body: RegionId,
    classes: FxHashMap<Value, Class>,
    /// The values that follow from the trip number and invariants alone.
    closed: FxHashSet<Value>,
    /// Conditions that have the given value on all trips if they have it on the first and last.
    /// The vector loop runs only if they do; otherwise the scalar loop finds what happens.
    pub assumptions: Vec<(Value, bool)>,
    /// The conditions of the other checks. A vector fails if any of its lanes would.
    pub checked: FxHashSet<Value>,
    /// The values whose lanes are also wanted as scalars, for addresses.
    pub by_lane: FxHashSet<Value>,
    pub totals: Vec<Total>,
    /// Whether it stores anything but what it appends.
    pub stores: bool,
    /// Whether any load goes lane by lane.
    pub gathers: bool,
    /// The loads that a last, partial vector must keep within their limits; `None` if such a
    /// vector is not allowed at all.
    pub overruns: Option<Vec<&'g Node>>,
    /// The loads that give the same item on all trips, and are made before them.
    pub early: Vec<&'g Node>,
    pub typical_trips: Option<i64>,
    pub lanes: usize,
}

impl<'g> Plan<'g> {
    /// A plan for an independent loop, or why there is none.
    pub fn of(graph: &'g Graph, node: &Node) -> Result<Self, &'static str> {
        let body = node.regions[0];
        let total =
            |k| tally(graph, body, k).or_else(|| reduction(graph, body, k).map(Total::Reduced));
        let totals: Option<_> = (0..node.outputs.len()).map(total).collect();
        let mut plan = Self {
            graph,
            body,
            classes: FxHashMap::default(),
            closed: FxHashSet::from_iter([graph[body].params[0]]),
            assumptions: Vec::new(),
            by_lane: FxHashSet::default(),
            checked: FxHashSet::default(),
            totals: totals.ok_or("it carries more than reductions")?,
            stores: false,
            gathers: false,
            overruns: Some(Vec::new()),
            early: Vec::new(),
            typical_trips: if let Op::Loop(info) = &node.op { info.typical_trips } else { None },
            lanes: 0,
        };
        let carried = graph[body].params[1..].iter().zip(&plan.totals);
        let reduced = carried.filter(|(_, total)| matches!(total, Total::Reduced(_)));
        plan.classes.extend(reduced.map(|(&param, _)| (param, Class::Varying)));
        plan.classes.insert(graph[body].params[0], Class::Stepping(1));
        plan.classify(body)?;
        plan.assumptions.dedup();
        if plan.may_hide_failure() {
            return Err("a trip that never ends could hide the failure of an earlier one");
        }
        plan.find_early_loads();
        plan.survey(node)?;
        Ok(plan)
    }

    pub fn class(&self, value: Value) -> Class {
        self.classes.get(&value).copied().unwrap_or(UNIFORM)
    }

    pub fn is_invariant(&self, value: Value) -> bool {
        self.graph.depth(value) < self.graph[self.body].depth
    }

    pub fn is_closed(&self, value: Value) -> bool {
        self.is_invariant(value) || self.closed.contains(&value)
    }

    /// Whether a load or store touches consecutive items.
    pub fn is_contiguous(&self, access: &Node) -> bool {
        let item = access.outputs.first().unwrap_or_else(|| &access.inputs[1]);
        self.class(access.inputs[0]) == Class::Stepping(self.graph.dtype(*item).size() as i64)
    }

    /// Whether a load or store touches every other item, which whole registers can cover.
    pub fn alternates(&self, access: &Node) -> bool {
        let size =
            self.graph.dtype(*access.outputs.first().unwrap_or_else(|| &access.inputs[1])).size();
        size >= 4 && self.class(access.inputs[0]) == Class::Stepping(2 * size as i64)
    }

    /// Two stores, one straight after the other, that fill each other's gaps, if this is either.
    pub fn interleaving(&self, store: &Node) -> Option<[&'g Node; 2]> {
        let graph = self.graph;
        let accesses = graph.nodes(store.parent).filter(|node| !matches!(node.op, Op::Scalar(_)));
        let alternates = |node: &Node| {
            matches!(node.op, Op::Machine(MachineOp::Store(_))) && self.alternates(node)
        };
        let is_pair = |&[first, second]: &[&Node; 2]| {
            let gap = || graph.linear(second.inputs[0]).plus(-1, &graph.linear(first.inputs[0]));
            (std::ptr::eq(first, store) || std::ptr::eq(second, store))
                && alternates(first)
                && alternates(second)
                && graph.dtype(first.inputs[1]) == graph.dtype(second.inputs[1])
                && gap() == Some(Linear::constant(graph.dtype(first.inputs[1]).size() as i64))
        };
        alternates(store)
            .then(|| accesses.clone().zip(accesses.skip(1)).map(<[_; 2]>::from).find(is_pair))?
    }

    /// If a store appends to a list, when it does: always, or where a condition holds.
    pub fn appends(&self, store: &Node) -> Option<Option<Value>> {
        let (graph, address) = (self.graph, self.graph.linear(store.inputs[0]));
        let mut moving = address.terms.iter().filter(|term| !self.is_invariant(term.0));
        let (&(length, size), None) = (moving.next()?, moving.next()) else { return None };
        let k = graph[self.body].params[1..].iter().position(|&param| param == length)?;
        let is_next =
            store.parent == self.body && size == graph.dtype(store.inputs[1]).size() as i64;
        match self.totals[k] {
            Total::Tally(condition) if is_next => Some(condition),
            _ => None,
        }
    }

    /// The step of a value that a node casts, and the narrow integers in which lanes can count it.
    pub fn narrowed_steps(&self, node: &Node) -> Option<(i64, DType)> {
        let (Op::Scalar(Cast(to)), Class::Stepping(step @ (..=-1 | 1..))) =
            (&node.op, self.class(*node.inputs.first()?))
        else {
            return None;
        };
        let fits = self.graph.interval(node.inputs[0]).fits(DType::I32);
        Some((step, if to.is_integer() { *to } else { fits.then_some(DType::I32)? }))
    }

    /// Whether lanes may leave an inner loop at different times.
    pub fn diverges(&self, inner: &Node) -> bool {
        let controls = [inner.inputs[0], inner.inputs[1], self.graph[inner.regions[0]].yields[0]];
        controls.iter().any(|&value| self.class(value) != UNIFORM)
    }

    /// Whether some lanes may pass a node by, for a branch or loop around it.
    pub fn is_masked(&self, node: &Node) -> bool {
        let mut around = self.graph.around_within(node, self.body);
        around.any(|outer| match outer.op {
            Op::If => self.class(outer.inputs[0]) != UNIFORM,
            _ => self.diverges(outer),
        })
    }

    /// Whether some lanes may wait for ever in a loop, before they come to a check.
    fn may_hide_failure(&self) -> bool {
        let (graph, mut has_stalled, mut hides) = (self.graph, false, false);
        let stalls = |node: &Node| {
            node.op.repeats()
                && graph.interval(node.inputs[0]).high > MOST_AWAITED_TRIPS
                && (self.diverges(node) || self.is_masked(node))
        };
        graph.walk(self.body, &mut |node| {
            has_stalled |= node.op.repeats() && graph.is_or_contains(node, &stalls);
            hides |= has_stalled
                && matches!(node.op, Op::Check(_))
                && self.checked.contains(&node.inputs[0]);
        });
        hides
    }

    fn find_early_loads(&mut self) {
        let is_passed = |node: &&Node| match node.op {
            Op::Check(_) => !self.checked.contains(&node.inputs[0]),
            _ => !self.graph.has_effect(node),
        };
        let is_early = |node: &&Node| {
            matches!(node.op, Op::Machine(MachineOp::Load(..)))
                && node.inputs.iter().all(|&input| self.is_invariant(input))
        };
        let loads: Vec<_> =
            self.graph.nodes(self.body).take_while(is_passed).filter(is_early).collect();
        if loads.len() <= MOST_EARLY {
            self.early = loads;
        }
    }

    /// Whether a node divides integers that doubles hold exactly. Vectors can divide only those.
    pub fn divides_in_doubles(&self, node: &Node) -> bool {
        matches!(node.op, Op::Scalar(Div | Mod)) && {
            let dtype = self.graph.dtype(node.outputs[0]);
            dtype == DType::I32 || dtype.size() < 4
        }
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
                Op::Machine(MachineOp::Load(..) | MachineOp::Address(_) | MachineOp::Poll) => {
                    UNIFORM
                }
                Op::Machine(MachineOp::Store(_)) if self.appends(node).is_some() => continue,
                Op::Machine(MachineOp::Store(_)) if self.class(node.inputs[0]) != UNIFORM => {
                    self.stores = true;
                    continue;
                }
                Op::Machine(MachineOp::StoreIf) => {
                    return Err(
                        "it must leave alone the items of an argument that it does not write",
                    );
                }
                Op::Check(_) if self.assume(node.inputs[0], true) => continue,
                Op::Check(_) if graph.may_reorder_checks() => {
                    self.checked.insert(node.inputs[0]);
                    continue;
                }
                Op::Check(_) => return Err("a check depends on the data"),
                Op::If => {
                    if !uniform && graph.is_or_contains(node, &touches_memory) {
                        return Err("it branches");
                    }
                    node.regions.iter().try_for_each(|&side| self.classify(side))?;
                    for (k, &output) in node.outputs.iter().enumerate() {
                        let uniform = uniform
                            && node
                                .regions
                                .iter()
                                .all(|&side| self.class(graph[side].yields[k]) == UNIFORM);
                        self.classes.insert(output, if uniform { UNIFORM } else { Class::Varying });
                    }
                    continue;
                }
                Op::Loop(info) if info.is_for_lanes => {
                    return Err("its inner loops are the better ones to vectorise");
                }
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
                    if a == b && self.graph.sign_tested(node.inputs[0]) == Some(node.inputs[2]) =>
                {
                    self.assume(node.inputs[0], false).then_some(a)
                }
                _ => None,
            },
            _ => None,
        };
        step.map_or(Class::Varying, Class::Stepping)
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
            Some((Lt, &[a, _])) if !holds && self.graph.sign_tested(condition).is_some() => {
                steady(a)
            }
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
}

/// Whether a node would do harm in the lanes that have left a loop or not taken a branch.
fn touches_memory(node: &Node) -> bool {
    matches!(&node.op, Op::Machine(op) if *op != MachineOp::Poll) || matches!(node.op, Op::Trace(_))
}

/// Carried value `k` as a tally, if each trip adds 1 or a condition to it.
fn tally(graph: &Graph, body: RegionId, k: usize) -> Option<Total> {
    let (param, next) = (graph[body].params[k + 1], graph[body].yields[k + 1]);
    (graph.ty(param) == Type::INDEX).then_some(())?;
    let step = graph.linear(next).plus(-1, &Linear::atom(param))?;
    match (&step.terms[..], step.offset) {
        ([], 1) => Some(Total::Tally(None)),
        (&[(count, 1)], 0) => match graph.scalar_op(count)? {
            (Cast(_), &[flag]) if graph.dtype(flag) == DType::Bool => {
                Some(Total::Tally(Some(flag)))
            }
            _ => None,
        },
        _ => None,
    }
}
