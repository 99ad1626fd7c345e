//! Runs several trips of an independent loop at once, in the lanes of vectors.
//!
//! The scalar loop stays, after the vector one. It makes the trips that are left over, or all of
//! them if something that the vector loop assumes does not hold. Where the memory after the last
//! item may be touched, a last, partial vector leaves none over: on short rows that saves a
//! mispredicted loop.

mod lanes;
mod plan;

use lanes::Lanes;
use plan::{Class, Plan};
use rustc_hash::FxHashMap;

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    Builder, DType, Graph, LoopInfo, MAX_EXTENT, MachineOp, Node, Op, ScalarOp, Type, Value, Values,
};

struct Vectorise<'a, 'g>(&'a Rebuild<'g>);

pub(super) fn run(old: &Graph) -> Graph {
    run_pass!(old, |cx| {
        cx.b.hoist_invariants();
        Vectorise(cx)
    })
}

impl<'g> Pass<'g> for Vectorise<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, Op::Loop(info)) = (self.0, &node.op) else { return None };
        let plan = match info.independent {
            true if cx.old.int(node.inputs[1]) == Some(1) => Plan::of(cx.old, node),
            _ => Err("its trips run in order"),
        };
        match plan {
            Ok(plan) => Some(Vectorised { cx, b: &cx.b, node, info, plan }.build()),
            Err(reason) => {
                let is_innermost = !cx.old.contains(node.regions[0], &|inner| inner.op.repeats());
                if info.name.is_some() || (info.independent && is_innermost) {
                    cx.b.remark(format!("not vectorised: {reason}"));
                }
                None
            }
        }
    }
}

struct Vectorised<'a, 'g> {
    cx: &'a Rebuild<'g>,
    b: &'a Builder,
    node: &'g Node,
    info: &'a LoopInfo,
    plan: Plan<'g>,
}

impl Vectorised<'_, '_> {
    fn build(&self) -> Values {
        let (b, inputs) = (self.b, self.cx.all(&self.node.inputs));
        let (trips, mut totals) = (inputs[0], Values::from_slice(&inputs[2..]));
        let assumed = self.assumptions(trips);
        let mut done = b.int(0);
        match b.as_int(trips).filter(|_| b.as_bool(assumed) == Some(true)) {
            // Narrower and narrower vectors take up what a known count leaves over.
            Some(count) => {
                let mut left = count.max(0) as usize;
                while left >= 2 {
                    let lanes = self.plan.lanes.min(1 << left.ilog2());
                    totals = self.whole_vectors(
                        lanes,
                        done,
                        b.int((left / lanes) as i64),
                        None,
                        &totals,
                    );
                    left %= lanes;
                    done = b.int(count - left as i64);
                }
            }
            None => (done, totals) = self.any_count(trips, assumed, &totals),
        }
        let body = self.node.regions[0];
        self.repeat(b.sub(trips, done), &totals, |trip, totals| {
            Copy(self.cx).region(body, &[&[b.add(done, trip)], totals].concat())[1..].into()
        })
    }

    /// How many trips the vectors make, which may be more than there are, and the totals after.
    fn any_count(&self, trips: Value, assumed: Value, totals: &[Value]) -> (Value, Values) {
        let (b, lanes) = (self.b, self.plan.lanes as i64);
        let usable = b.select(assumed, b.max(trips, b.int(0)), b.int(0));
        let may_overrun = b.and(self.room_after(usable), b.gt(usable, b.int(0)));
        let vectors = |items| b.div(items, b.int(lanes));
        // A reduction has to mask its partial vector, so that one is built apart from the rest.
        if totals.is_empty() || b.as_bool(may_overrun) == Some(false) {
            let count = vectors(b.add(usable, b.select(may_overrun, b.int(lanes - 1), b.int(0))));
            let totals = self.whole_vectors(self.plan.lanes, b.int(0), count, None, totals);
            return (b.mul(count, b.int(lanes)), totals);
        }
        let count = vectors(b.sub(usable, b.cast(may_overrun, DType::I64)));
        let totals = self.whole_vectors(
            self.plan.lanes,
            b.int(0),
            count,
            Some((may_overrun, trips)),
            totals,
        );
        (b.select(may_overrun, trips, b.mul(count, b.int(lanes))), totals)
    }

    /// Makes `count` vectors of trips from `first` on. Then, if a condition is given and holds, one
    /// more that counts only the trips below the given end.
    fn whole_vectors(
        &self,
        lanes: usize,
        first: Value,
        count: Value,
        partial: Option<(Value, Value)>,
        totals: &[Value],
    ) -> Values {
        let (b, body, reductions) = (self.b, self.node.regions[0], &self.plan.reductions);
        b.remark(format!("vectorised, {lanes} lanes"));
        let builder = || Lanes::new(self.cx, &self.plan, lanes);
        let start = |vector| b.add(first, b.mul(vector, b.int(lanes as i64)));
        let identity = |(&total, op): (&Value, &ScalarOp)| {
            builder().splat(b.constant(op.identity(b.dtype(total)).expect("it reduces")))
        };
        let initial: Values = totals.iter().zip(reductions).map(identity).collect();
        let mut partials = self.repeat(count, &initial, |vector, partials| {
            builder().trips(body, start(vector), partials)
        });
        if let Some((condition, end)) = partial {
            let masked = || {
                let (lanes, left) = (builder(), b.sub(end, start(count)));
                let keep = |(next, &before): (Value, &Value)| {
                    let dtype = b.dtype(next).signed();
                    let numbers = lanes.of(|lane| b.cast(b.int(lane), dtype));
                    b.select(b.lt(numbers, lanes.splat(b.cast(left, dtype))), next, before)
                };
                lanes
                    .trips(body, start(count), &partials)
                    .into_iter()
                    .zip(&partials)
                    .map(keep)
                    .collect()
            };
            partials = b.branch(condition, masked, || partials.clone());
        }
        let fold = |((&total, &partial), &op): ((&Value, &Value), &ScalarOp)| {
            b.apply(
                op,
                &[
                    total,
                    b.machine_value(MachineOp::Fold(op), &[partial], Type::scalar(b.dtype(total))),
                ],
            )
        };
        totals.iter().zip(&partials).zip(reductions).map(fold).collect()
    }

    fn repeat(
        &self,
        trips: Value,
        initial: &[Value],
        body: impl FnOnce(Value, &[Value]) -> Values,
    ) -> Values {
        self.b.counted_loop(
            LoopInfo { independent: false, ..self.info.clone() },
            trips,
            initial,
            body,
        )
    }

    /// Whether all that the plan assumes holds for these trips.
    fn assumptions(&self, trips: Value) -> Value {
        let (b, old) = (self.b, self.cx.old);
        let mut ends = [b.int(0), b.sub(trips, b.int(1))].map(|trip| self.at_trip(trip));
        let mut conditions = Vec::new();
        for &(condition, holds) in &self.plan.assumptions {
            conditions.extend(ends.iter_mut().map(|end| b.eq(end(condition), b.boolean(holds))));
            // A comparison is monotonic only while its operands do not wrap.
            let operands = old.scalar_op(condition).filter(|(op, _)| *op != ScalarOp::InRange);
            for &operand in operands.map_or(&[][..], |(_, operands)| operands) {
                if let Class::Stepping(step @ (..=-1 | 1..)) = self.plan.class(operand) {
                    let [first, last] = ends.each_mut().map(|end| end(operand));
                    conditions.push(if step > 0 { b.le(first, last) } else { b.le(last, first) });
                }
            }
        }
        conditions.extend(self.plan.assumptions.first().map(|_| b.le(trips, b.int(MAX_EXTENT))));
        b.all(conditions)
    }

    /// Whether a whole vector can be loaded from the last of these trips.
    fn room_after(&self, trips: Value) -> Value {
        let b = self.b;
        let Some(loads) = &self.plan.overruns else { return b.boolean(false) };
        let mut beyond = self.at_trip(b.add(trips, b.int(self.plan.lanes as i64 - 1)));
        b.all(loads.iter().map(|load| b.le(beyond(load.inputs[0]), self.cx.get(load.inputs[1]))))
    }

    /// Computes values that follow from the trip number and invariants, for one trip.
    fn at_trip(&self, trip: Value) -> impl FnMut(Value) -> Value {
        let mut known = FxHashMap::from_iter([(self.cx.old[self.node.regions[0]].params[0], trip)]);
        move |value| self.evaluate(value, &mut known)
    }

    fn evaluate(&self, value: Value, known: &mut FxHashMap<Value, Value>) -> Value {
        if self.plan.is_invariant(value) {
            return self.cx.get(value);
        }
        known.get(&value).copied().unwrap_or_else(|| {
            let (op, operands) = self.cx.old.scalar_op(value).expect("the value is closed");
            let operands: Values =
                operands.iter().map(|&operand| self.evaluate(operand, known)).collect();
            *known.entry(value).or_insert(self.b.apply(op, &operands))
        })
    }
}
