//! Chooses the bundles of one loop, and an order in which each finds its operands.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{DType, Graph, Linear, MachineOp, Node, Op, RegionId, ScalarOp, Value, Values};

/// Fewer items of small arrays than this fit the registers, and wait for each other more than for
/// the processor.
const LEAST_CARRIED: usize = 8;

pub(super) struct Plan<'g> {
    graph: &'g Graph,
    body: RegionId,
    /// Whether the body is copies of one step, and not the items of small arrays.
    has_copies: bool,
    /// The bundle that each bundled value is in.
    pub bundles: FxHashMap<Value, Values>,
    /// The operands of each bundle of operations; for consecutive loads, the first's address.
    pub operands: FxHashMap<Values, Vec<Values>>,
    /// What must all hold for the loop to go on, if that is bundled.
    pub conditions: Vec<Values>,
    /// The bundles that are carried to the next trip.
    next: Vec<Values>,
}

/// The positions of the carried values that go together, those of the largest array first.
pub(super) fn carried(graph: &Graph, node: &Node) -> Option<Vec<Vec<usize>>> {
    let Op::Loop(info) = &node.op else { return None };
    (info.copies > 1 || node.outputs.len() >= LEAST_CARRIED).then_some(())?;
    let params = &graph[node.regions[0]].params[1..];
    let kind = |&k: &usize| (graph.name_of(params[k]), graph.ty(params[k]));
    let all: Vec<_> = (0..params.len()).filter(|k| kind(k).1.lanes == 1).collect();
    if info.copies > 1 {
        let (copies, firsts) = (
            usize::from(info.copies),
            all.iter().filter(|k| all.iter().find(|own| kind(own) == kind(k)) == Some(k)),
        );
        let bundles = firsts.flat_map(|first| {
            let alike: Vec<_> = all.iter().copied().filter(|k| kind(k) == kind(first)).collect();
            let each = if alike.len().is_multiple_of(copies) { alike.len() / copies } else { 0 };
            (0..each).map(move |k| alike[k..].iter().copied().step_by(each).collect())
        });
        return Some(bundles.collect::<Vec<_>>())
            .filter(|bundles| copies.is_power_of_two() && !bundles.is_empty());
    }
    let mut arrays: Vec<_> = all.chunk_by(|a, b| kind(a) == kind(b)).collect();
    arrays.retain(|items| kind(&items[0]).1.dtype.is_float());
    arrays.sort_by_key(|items| std::cmp::Reverse(items.len()));
    let pairs: Vec<_> =
        arrays.iter().flat_map(|items| items.chunks_exact(2)).map(<[_]>::to_vec).collect();
    (2 * pairs.len() >= LEAST_CARRIED).then_some(pairs)
}

impl<'g> Plan<'g> {
    pub fn of(graph: &'g Graph, node: &Node, carried: &[Vec<usize>]) -> Self {
        let (body, has_copies) =
            (node.regions[0], matches!(&node.op, Op::Loop(info) if info.copies > 1));
        let at = |values: &[Value]| {
            carried
                .iter()
                .map(|own| own.iter().map(|&k| values[k + 1]).collect())
                .collect::<Vec<Values>>()
        };
        let (bundles, operands, conditions) = Default::default();
        let mut plan = Self {
            graph,
            body,
            has_copies,
            bundles,
            operands,
            conditions,
            next: at(&graph[body].yields),
        };
        at(&graph[body].params).iter().for_each(|bundle| plan.insert(bundle));
        plan.conditions = plan.conditions(carried[0].len()).unwrap_or_default();
        for seed in [plan.next.clone(), plan.conditions.clone()].concat() {
            let mut wanted = VecDeque::from([seed]);
            while let Some(bundle) = wanted.pop_front() {
                wanted.extend(plan.add(&bundle).into_iter().flatten());
            }
        }
        plan
    }

    fn insert(&mut self, bundle: &Values) {
        self.bundles.extend(bundle.iter().map(|&value| (value, bundle.clone())));
    }

    /// The parts of the condition to go on, if each copy has its own alike.
    fn conditions(&self, copies: usize) -> Option<Vec<Values>> {
        let (mut pending, mut parts) = (vec![self.graph[self.body].yields[0]], Vec::new());
        while let Some(part) = pending.pop().filter(|_| self.has_copies) {
            match self.graph.scalar_op(part) {
                Some((ScalarOp::And, both)) => pending.extend(both),
                _ => parts.push(part),
            }
        }
        parts.sort_unstable();
        let each = Some(parts.len() / copies).filter(|each| each * copies == parts.len())?;
        let bundle = |k: usize| {
            Some(parts[k..].iter().copied().step_by(each).collect())
                .filter(|own| self.alike(own).is_some())
        };
        (0..each).map(bundle).collect()
    }

    /// The nodes of some values, if they are like operations that vectors have and are not yet bundled.
    fn alike(&self, bundle: &Values) -> Option<Vec<&'g Node>> {
        use ScalarOp::*;
        let graph = self.graph;
        let own = |(k, &value): (usize, &Value)| {
            let is_free = !self.bundles.contains_key(&value) && !bundle[..k].contains(&value);
            graph.producer(value).filter(|node| is_free && node.parent == self.body)
        };
        let nodes: Vec<_> = bundle.iter().enumerate().map(own).collect::<Option<_>>()?;
        let (first, dtype) = (nodes[0], graph.dtype(*nodes[0].inputs.last()?));
        let is_like = |node: &&Node| {
            node.op == first.op && node.inputs.last().map(|&last| graph.dtype(last)) == Some(dtype)
        };
        nodes.iter().all(is_like).then_some(())?;
        let by_constant = || {
            nodes.iter().all(|node| node.inputs[1] == first.inputs[1])
                && graph.int(first.inputs[1]).is_some()
        };
        let is_next = |(node, k): (&&Node, i64)| {
            let gap = graph.linear(node.inputs[0]).plus(-1, &graph.linear(first.inputs[0]));
            gap == Some(Linear::constant(k * graph.dtype(bundle[0]).size() as i64))
        };
        let suits = match first.op {
            Op::Scalar(Add | Sub | Neg) => true,
            Op::Scalar(Mul | Div) if dtype.is_float() => true,
            _ if !self.has_copies => false,
            Op::Scalar(
                Abs | Sqrt | Min | Max | Eq | Ne | Lt | Le | And | Or | Xor | Not | Select
                | Math(_),
            ) => true,
            Op::Scalar(Mul) => dtype.size() < 8 || by_constant(),
            Op::Scalar(Shl | Shr) => by_constant(),
            Op::Scalar(Cast(to)) => to.is_float() == dtype.is_float() || dtype == DType::Bool,
            Op::Machine(MachineOp::Load(..)) => nodes.iter().zip(0..).all(is_next),
            _ => false,
        };
        suits.then_some(nodes)
    }

    /// Bundles some values if it can, and gives the bundles of their operands.
    fn add(&mut self, bundle: &Values) -> Option<Vec<Values>> {
        let nodes = self.alike(bundle)?;
        let Op::Scalar(op) = nodes[0].op else {
            self.insert(bundle);
            self.operands.insert(bundle.clone(), vec![nodes[0].inputs[..1].into()]);
            return None;
        };
        // Each bit says whether a lane after the first has its operands the other way round.
        let turned = |turns: usize| {
            let operand = |k: usize| {
                nodes
                    .iter()
                    .enumerate()
                    .map(|(lane, node)| node.inputs[k ^ (turns << 1 >> lane & 1)])
                    .collect()
            };
            (0..op.arity()).map(operand).collect::<Vec<Values>>()
        };
        let ways = if op.commutes() { 1 << (bundle.len() - 1) } else { 1 };
        let fit =
            |operands: &Vec<Values>| operands.iter().map(|operand| self.fit(operand)).sum::<u32>();
        let operands = (0..ways).rev().map(turned).max_by_key(fit)?;
        self.insert(bundle);
        self.operands.insert(bundle.clone(), operands.clone());
        Some(operands)
    }

    /// How readily some values make a vector.
    fn fit(&self, bundle: &Values) -> u32 {
        match self.assembly(bundle) {
            0 | 1 => 3,
            _ => u32::from(self.alike(bundle).is_some()),
        }
    }

    /// The instructions inside the loop that put some values in a vector.
    fn assembly(&self, bundle: &Values) -> usize {
        let is_invariant = |&value: &Value| self.graph.depth(value) < self.graph[self.body].depth;
        let moved = |pair: &[Value]| {
            self.bundles.get(&pair[0]).is_some_and(|own| own.windows(2).any(|two| two == pair))
        };
        match bundle.iter().all(|&value| value == bundle[0]) {
            _ if self.bundles.get(&bundle[0]) == Some(bundle)
                || bundle.iter().all(is_invariant) =>
            {
                0
            }
            true => 1,
            // Neighbours move along together.
            false => bundle.len() + 1 - bundle.windows(2).filter(|pair| moved(pair)).count(),
        }
    }

    /// Whether bundles save more operations than moving lanes about costs.
    pub fn pays(&self) -> bool {
        let graph = self.graph;
        let registers = |bundle: &Values| {
            let operands = graph.scalar_op(bundle[0]).map_or(&[][..], |(_, operands)| operands);
            // Two lanes of long integers are no quicker than two scalars.
            let size = |&value: &Value| match graph.dtype(value) {
                DType::I64 | DType::U64 => 16,
                dtype => dtype.size(),
            };
            let size = operands.iter().chain(bundle).map(size).max();
            (bundle.len() * size.unwrap_or(0)).div_ceil(16)
        };
        let work = |bundle: &Values| match graph.scalar_op(bundle[0]) {
            Some((op @ ScalarOp::Math(_), _)) => op.cost() as usize,
            _ => 1,
        };
        let saved: usize =
            self.operands.keys().map(|own| (own.len() - registers(own)) * work(own)).sum();
        let wanted =
            self.operands.values().flatten().chain(&self.next).filter(|bundle| bundle.len() > 1);
        let assembled: usize =
            wanted.collect::<FxHashSet<_>>().into_iter().map(|own| self.assembly(own)).sum();
        let stores = graph
            .nodes(self.body)
            .filter(|node| matches!(node.op, Op::Machine(MachineOp::Store(_))));
        let extracted = stores
            .filter(|store| self.has_copies && self.bundles.contains_key(&store.inputs[1]))
            .count();
        // Moving lanes along lengthens a recurrence, which four doubles make up for only in a heavy step.
        let is_cramped =
            |own: &Values| own.len() == 4 && registers(own) > 1 && self.assembly(own) > 1;
        saved > (assembled + extracted) * if self.next.iter().any(is_cramped) { 3 } else { 1 }
    }

    /// The body's nodes, one for each bundle, in an order in which each finds its operands, and
    /// whatever touches memory or can fail keeps its turn.
    pub fn order(&self) -> Option<Vec<&'g Node>> {
        let graph = self.graph;
        let mut missing: FxHashSet<Value> =
            graph.nodes(self.body).flat_map(|node| node.outputs.clone()).collect();
        let (mut order, mut waiting) = (Vec::new(), Vec::<&Node>::new());
        // The copies of a step load nothing that any of them stores.
        let stores =
            |own: &Node| matches!(own.op, Op::Machine(MachineOp::Store(_) | MachineOp::StoreIf));
        let is_last = |node: &&Node| self.has_copies && graph.is_or_contains(node, &stores);
        let nodes = graph.nodes(self.body);
        for node in nodes.clone().filter(|node| !is_last(node)).chain(nodes.filter(is_last)) {
            (!graph.is_or_contains(node, &|own| own.op.repeats())).then_some(())?;
            let bundle_of =
                |node: &Node| node.outputs.first().and_then(|result| self.bundles.get(result));
            if bundle_of(node).is_none_or(|bundle| bundle.iter().max() == node.outputs.first()) {
                waiting.push(node);
            }
            let mut count = usize::MAX;
            while std::mem::replace(&mut count, waiting.len()) > waiting.len() {
                let mut is_blocked = false;
                waiting.retain(|&node| {
                    let is_missing = |value| missing.contains(&value);
                    let (mut waits, made) = match bundle_of(node) {
                        Some(bundle) => (
                            self.operands[bundle].iter().flatten().copied().any(is_missing),
                            bundle,
                        ),
                        None => (graph.needs_any(node, is_missing), &node.outputs),
                    };
                    if !matches!(node.op, Op::Scalar(_)) {
                        is_blocked |= waits;
                        waits = is_blocked;
                    }
                    if !waits {
                        made.iter().for_each(|value| _ = missing.remove(value));
                        order.push(node);
                    }
                    waits
                });
            }
        }
        waiting.is_empty().then_some(order)
    }
}
