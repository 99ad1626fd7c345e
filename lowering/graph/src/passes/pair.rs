//! Computes neighbouring items of the small arrays that a loop carries two at a time.
//!
//! `unroll` leaves a small matrix as more scalars than there are registers. Starting from what is
//! carried, like operations are paired into vectors, and then their operands. Each lane computes
//! exactly what its scalar did.

use std::{cell::RefCell, collections::VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{Graph, MachineOp, Node, Op, RegionId, ScalarOp, Type, Value, Values};

/// Fewer scalars than this fit the registers, and wait for each other more than for the processor.
const LEAST_CARRIED: usize = 8;

type Pair = [Value; 2];

/// The pairs of one loop.
struct Plan<'g> {
    graph: &'g Graph,
    body: RegionId,
    /// The pair that each paired value is in.
    pairs: FxHashMap<Value, Pair>,
    /// The pairs of operands of each pair of operations.
    operands: FxHashMap<Pair, Vec<Pair>>,
}

struct Pairing<'a, 'g> {
    cx: &'a Rebuild<'g>,
    vectors: RefCell<FxHashMap<Pair, Value>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    if !graph.contains(Graph::BODY, &|node| carried_pairs(&graph, node).is_some()) {
        return graph;
    }
    run_pass!(&graph, |cx| {
        cx.b.hoist_invariants();
        Pairing { cx, vectors: RefCell::default() }
    })
}

impl<'g> Pass<'g> for Pairing<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, old) = (self.cx, &self.cx.b, self.cx.old);
        let firsts = carried_pairs(old, node)?;
        let (plan, body) = (Plan::of(old, node.regions[0], &firsts), &old[node.regions[0]]);
        let order = plan.order().filter(|_| plan.pays())?;
        let pairs_in =
            |values: &'g [Value]| firsts.iter().map(move |&k| [values[k], values[k + 1]]);
        // The vectors are carried besides the scalars, which then nothing uses.
        let mut inputs = cx.all(&node.inputs);
        inputs.extend(pairs_in(&node.inputs[2..]).map(|pair| self.vector(pair)));
        let (open, params) = self.begin_loop(node, &inputs, |_, _| true);
        let (scalars, vectors) = params.split_at(body.params.len());
        cx.bind_all(&body.params, scalars);
        pairs_in(&body.params[1..])
            .zip(vectors)
            .for_each(|(pair, &vector)| self.define(pair, vector));
        for node in order {
            match (&node.op, node.outputs.first().and_then(|result| plan.pairs.get(result))) {
                (Op::Scalar(op), Some(pair)) => {
                    let operands: Values =
                        plan.operands[pair].iter().map(|&operand| self.vector(operand)).collect();
                    self.define(*pair, b.apply(*op, &operands));
                }
                _ => self.node(node),
            }
        }
        let mut next = cx.all(&body.yields);
        next.extend(pairs_in(&body.yields[1..]).map(|pair| self.vector(pair)));
        let mut results = b.end_loop(open, next[0], &next[1..]);
        for (&k, vector) in firsts.iter().zip(results.clone().into_iter().skip(node.outputs.len()))
        {
            [results[k], results[k + 1]] = self.lanes(vector);
        }
        b.remark("computes the items of small arrays two at a time");
        results.truncate(node.outputs.len());
        Some(results)
    }
}

impl Pairing<'_, '_> {
    fn lanes(&self, vector: Value) -> Pair {
        let b = &self.cx.b;
        [0, 1].map(|lane| {
            b.machine_value(MachineOp::Extract(lane), &[vector], Type::scalar(b.dtype(vector)))
        })
    }

    fn define(&self, pair: Pair, vector: Value) {
        self.cx.bind_all(&pair, &self.lanes(vector));
        self.vectors.borrow_mut().insert(pair, vector);
    }

    fn vector(&self, pair: Pair) -> Value {
        let (b, ty) = (&self.cx.b, Type::vector(self.cx.old.dtype(pair[0]), 2));
        let known =
            self.vectors.borrow().get(&pair).copied().filter(|&vector| b.is_visible(vector));
        known.unwrap_or_else(|| match pair.map(|value| self.cx.get(value)) {
            [first, second] if first == second => {
                b.machine_value(MachineOp::Splat(2), &[first], ty)
            }
            lanes => b.machine_value(MachineOp::Lanes, &lanes, ty),
        })
    }
}

/// The positions of the first of each two carried floats that were neighbours in one array, those
/// of the largest array first.
fn carried_pairs(graph: &Graph, node: &Node) -> Option<Vec<usize>> {
    (matches!(node.op, Op::Loop(_)) && node.outputs.len() >= LEAST_CARRIED).then_some(())?;
    let carried: Vec<_> = graph[node.regions[0]].params[1..].iter().copied().enumerate().collect();
    let kind = |&(_, value): &(usize, Value)| (graph.name_of(value), graph.ty(value));
    let mut arrays: Vec<_> = carried.chunk_by(|a, b| kind(a) == kind(b)).collect();
    arrays.retain(|items| kind(&items[0]).1.dtype.is_float() && kind(&items[0]).1.lanes == 1);
    arrays.sort_by_key(|items| std::cmp::Reverse(items.len()));
    let firsts: Vec<_> =
        arrays.iter().flat_map(|items| items.chunks_exact(2)).map(|two| two[0].0).collect();
    (2 * firsts.len() >= LEAST_CARRIED).then_some(firsts)
}

impl<'g> Plan<'g> {
    fn of(graph: &'g Graph, body: RegionId, firsts: &[usize]) -> Self {
        let mut plan =
            Self { graph, body, pairs: FxHashMap::default(), operands: FxHashMap::default() };
        let at = |values: &[Value], k: usize| [values[k + 1], values[k + 2]];
        for pair in firsts.iter().map(|&k| at(&graph[body].params, k)) {
            plan.pairs.extend(pair.map(|value| (value, pair)));
        }
        for &k in firsts {
            let mut wanted = VecDeque::from([at(&graph[body].yields, k)]);
            while let Some(pair) = wanted.pop_front() {
                wanted.extend(plan.add(pair).into_iter().flatten());
            }
        }
        plan
    }

    /// The operation and operands of two values, if they are like arithmetic that is not yet paired.
    fn alike(&self, pair: Pair) -> Option<(ScalarOp, [&'g [Value]; 2])> {
        use ScalarOp::*;
        let [first, second] = pair.map(|value| {
            let is_free =
                self.graph.region_of(value) == self.body && !self.pairs.contains_key(&value);
            self.graph.scalar_op(value).filter(|_| is_free)
        });
        let ((op, a), (other, b)) = (first?, second?);
        (pair[0] != pair[1] && op == other && matches!(op, Add | Sub | Mul | Div | Neg))
            .then_some((op, [a, b]))
    }

    /// Pairs two values if it can, and gives the pairs of their operands.
    fn add(&mut self, pair: Pair) -> Option<Vec<Pair>> {
        let (op, [a, b]) = self.alike(pair)?;
        let fit =
            |operands: &Vec<Pair>| operands.iter().map(|&operand| self.fit(operand)).sum::<u32>();
        let crossed = op.commutes().then(|| vec![[a[0], b[1]], [a[1], b[0]]]);
        let straight = a.iter().zip(b).map(|(&a, &b)| [a, b]).collect();
        let operands = crossed.into_iter().chain([straight]).max_by_key(fit)?;
        self.pairs.extend(pair.map(|value| (value, pair)));
        self.operands.insert(pair, operands.clone());
        Some(operands)
    }

    /// How readily two values make a vector.
    fn fit(&self, pair: Pair) -> u32 {
        match pair {
            _ if self.is_free(pair) => 3,
            [a, b] if a == b => 3,
            _ => u32::from(self.alike(pair).is_some()),
        }
    }

    /// Whether two values are a vector without any work inside the loop.
    fn is_free(&self, pair: Pair) -> bool {
        let is_invariant = |&value: &Value| self.graph.depth(value) < self.graph[self.body].depth;
        self.pairs.get(&pair[0]) == Some(&pair) || pair.iter().all(is_invariant)
    }

    /// Whether pairs save more operations than moving lanes about costs.
    fn pays(&self) -> bool {
        let shuffled: FxHashSet<_> =
            self.operands.values().flatten().filter(|&&pair| !self.is_free(pair)).collect();
        self.operands.len()
            > shuffled.iter().map(|pair| if pair[0] == pair[1] { 1 } else { 3 }).sum()
    }

    /// The body's nodes, one for each pair, in an order in which each finds its operands. Only
    /// arithmetic is put off; `None` if that is not enough.
    fn order(&self) -> Option<Vec<&'g Node>> {
        let graph = self.graph;
        let mut missing: FxHashSet<Value> =
            graph.nodes(self.body).flat_map(|node| node.outputs.clone()).collect();
        let (mut order, mut waiting) = (Vec::new(), Vec::<&Node>::new());
        for node in graph.nodes(self.body) {
            node.regions.is_empty().then_some(())?;
            let pair_of =
                |node: &Node| node.outputs.first().and_then(|result| self.pairs.get(result));
            if pair_of(node).is_none_or(|pair| node.outputs[0] == pair[0].max(pair[1])) {
                waiting.push(node);
            }
            let mut count = usize::MAX;
            while std::mem::replace(&mut count, waiting.len()) > waiting.len() {
                waiting.retain(|&node| {
                    let (needed, made) = match pair_of(node) {
                        Some(pair) => (self.operands[pair].as_flattened(), &pair[..]),
                        None => (&node.inputs[..], &node.outputs[..]),
                    };
                    let waits = needed.iter().any(|value| missing.contains(value));
                    if !waits {
                        made.iter().for_each(|value| _ = missing.remove(value));
                        order.push(node);
                    }
                    waits
                });
            }
            waiting.last().is_none_or(|last| matches!(last.op, Op::Scalar(_))).then_some(())?;
        }
        waiting.is_empty().then_some(order)
    }
}
