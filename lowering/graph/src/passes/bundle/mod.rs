//! Computes like scalars of one loop body together, in the lanes of vectors.
//!
//! `unroll` leaves a small matrix as more scalars than there are registers, and `jam` and `refill`
//! leave several copies of one step. Starting from what is carried, like operations are bundled, and
//! then their operands. Each lane computes exactly what its scalar did.

mod plan;

use std::cell::RefCell;

use plan::Plan;
use rustc_hash::FxHashMap;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{DType, Graph, MachineOp, Node, Op, Overrun, ScalarOp, Type, Value, Values};

struct Bundling<'a, 'g> {
    cx: &'a Rebuild<'g>,
    vectors: RefCell<FxHashMap<Values, Value>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    if !graph.contains(Graph::BODY, &|node| plan::carried(&graph, node).is_some()) {
        return graph;
    }
    run_pass!(&graph, |cx| {
        cx.b.hoist_invariants();
        Bundling { cx, vectors: RefCell::default() }
    })
}

impl<'g> Pass<'g> for Bundling<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, old) = (self.cx, &self.cx.b, self.cx.old);
        let carried = plan::carried(old, node)?;
        let (plan, body) = (Plan::of(old, node, &carried), &old[node.regions[0]]);
        let order = plan.order().filter(|_| plan.pays())?;
        let bundles_in = |values: &'g [Value]| {
            carried
                .iter()
                .map(move |positions| positions.iter().map(|&k| values[k]).collect::<Values>())
        };
        // The vectors are carried besides the scalars, which then nothing uses.
        let mut inputs = cx.all(&node.inputs);
        inputs.extend(bundles_in(&node.inputs[2..]).map(|bundle| self.vector(&bundle)));
        let (open, params) = self.begin_loop(node, &inputs, |_, _| true);
        let (scalars, vectors) = params.split_at(body.params.len());
        cx.bind_all(&body.params, scalars);
        bundles_in(&body.params[1..])
            .zip(vectors)
            .for_each(|(bundle, &vector)| self.define(&bundle, vector));
        for node in order {
            match node.outputs.first().and_then(|result| plan.bundles.get(result)) {
                Some(bundle) => {
                    self.define(bundle, self.compute(node, bundle, &plan.operands[bundle]))
                }
                None => self.node(node),
            }
        }
        let mut next = cx.all(&body.yields);
        if !plan.conditions.is_empty() {
            let all = |bundle| {
                b.machine_value(
                    MachineOp::Fold(ScalarOp::And),
                    &[self.vector(bundle)],
                    Type::scalar(DType::Bool),
                )
            };
            next[0] = b.all(plan.conditions.iter().map(all));
        }
        next.extend(bundles_in(&body.yields[1..]).map(|bundle| self.vector(&bundle)));
        let mut results = b.end_loop(open, next[0], &next[1..]);
        for (positions, vector) in
            carried.iter().zip(results.clone().into_iter().skip(node.outputs.len()))
        {
            positions.iter().zip(0..).for_each(|(&k, lane)| results[k] = self.lane(vector, lane));
        }
        b.remark(format!("computes like scalars {} at a time", carried[0].len()));
        results.truncate(node.outputs.len());
        Some(results)
    }
}

impl Bundling<'_, '_> {
    fn compute(&self, node: &Node, bundle: &Values, operands: &[Values]) -> Value {
        let (cx, b) = (self.cx, &self.cx.b);
        match node.op {
            Op::Scalar(op) => {
                b.apply(op, &operands.iter().map(|own| self.vector(own)).collect::<Values>())
            }
            _ => {
                let ty = Type::vector(cx.old.dtype(bundle[0]), bundle.len() as u8);
                b.machine_value(MachineOp::Load(ty, Overrun::Forbidden), &cx.all(&operands[0]), ty)
            }
        }
    }

    fn lane(&self, vector: Value, lane: u8) -> Value {
        let b = &self.cx.b;
        b.machine_value(MachineOp::Extract(lane), &[vector], Type::scalar(b.dtype(vector)))
    }

    fn define(&self, bundle: &Values, vector: Value) {
        bundle.iter().zip(0..).for_each(|(&old, lane)| self.cx.bind(old, self.lane(vector, lane)));
        self.vectors.borrow_mut().insert(bundle.clone(), vector);
    }

    fn vector(&self, bundle: &Values) -> Value {
        let (b, count) = (&self.cx.b, bundle.len() as u8);
        let known =
            self.vectors.borrow().get(bundle).copied().filter(|&vector| b.is_visible(vector));
        known.unwrap_or_else(|| {
            let (lanes, ty) =
                (self.cx.all(bundle), Type::vector(self.cx.old.dtype(bundle[0]), count));
            match lanes.iter().all(|&lane| lane == lanes[0]) {
                true => b.machine_value(MachineOp::Splat(count), &lanes[..1], ty),
                false => b.machine_value(MachineOp::Lanes, &lanes, ty),
            }
        })
    }
}
