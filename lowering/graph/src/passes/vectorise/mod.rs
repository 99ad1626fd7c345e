//! Runs several trips of an independent loop at once, in the lanes of vectors.
//!
//! The scalar loop stays, after the vector one. It makes all the trips if something that the vector
//! loop assumes does not hold, and otherwise as few as can be: the last vector runs past the end
//! where the memory there may be touched, or else goes back over trips already made. On short rows
//! that saves a mispredicted loop.

mod lanes;
mod plan;

use lanes::Lanes;
use plan::{Class, Plan};
use rustc_hash::FxHashMap;

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    Builder, Graph, LoopInfo, MAX_EXTENT, MachineOp, Node, Op, ScalarOp, Type, Value, Values,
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
        let (trips, totals) = (inputs[0], &inputs[2..]);
        let assumed = self.assumptions(trips);
        b.remark(format!("vectorised, up to {} lanes", self.plan.lanes));
        match b.as_int(trips).filter(|_| b.as_bool(assumed) == Some(true)) {
            Some(count) => self.known_count(count, totals),
            None if self.info.repeatable || self.plan.overruns.is_some() => {
                self.without_rest(trips, assumed, totals)
            }
            None => {
                let count = b.div(b.select(assumed, trips, b.int(0)), self.lanes());
                let count = b.max(count, b.int(0));
                let totals = self.vectors(self.plan.lanes, totals, |lanes, partials| {
                    self.repeat(count, partials, |vector, partials| {
                        lanes.trips(b.mul(vector, self.lanes()), partials)
                    })
                });
                self.scalars(b.mul(count, self.lanes()), trips, &totals)
            }
        }
    }

    fn lanes(&self) -> Value {
        self.b.int(self.plan.lanes as i64)
    }

    /// Narrower and narrower vectors take up what wider ones leave over.
    fn known_count(&self, count: i64, totals: &[Value]) -> Values {
        let (b, mut done, mut totals) = (self.b, 0, Values::from_slice(totals));
        while count - done >= 2 {
            let width = (self.plan.lanes as i64).min(1 << (count - done).ilog2());
            let start = |vector| b.add(b.int(done), b.mul(vector, b.int(width)));
            totals = self.vectors(width as usize, &totals, |lanes, partials| {
                self.repeat(b.int((count - done) / width), partials, |vector, partials| {
                    lanes.trips(start(vector), partials)
                })
            });
            done = count - (count - done) % width;
        }
        self.scalars(b.int(done), b.int(count), &totals)
    }

    /// Makes all the trips in vectors, or, if the last has nowhere to go, none.
    fn without_rest(&self, trips: Value, assumed: Value, totals: &[Value]) -> Values {
        let (b, one) = (self.b, self.b.int(1));
        let overruns = self.room_after(trips);
        let goes_back = b.and(b.boolean(self.info.repeatable), b.ge(trips, self.lanes()));
        let whole = b.div(b.sub(trips, one), self.lanes());
        let done = b.mul(whole, self.lanes());
        let last = b.select(overruns, done, b.sub(trips, self.lanes()));
        let all_in_vectors = || {
            self.vectors(self.plan.lanes, totals, |lanes, partials| {
                if partials.is_empty() {
                    let start = |vector| match b.mul(vector, self.lanes()) {
                        start if b.as_bool(overruns) == Some(true) => start,
                        start => b.min(start, last),
                    };
                    return self.repeat(b.add(whole, one), &[], |vector, _| {
                        lanes.trips(start(vector), &[])
                    });
                }
                let before = self.repeat(whole, partials, |vector, partials| {
                    lanes.trips(b.mul(vector, self.lanes()), partials)
                });
                // The mask slides along a row of zeros, ones and zeros: past the end, or back.
                let (left, width) = (b.sub(trips, done), self.lanes());
                let slide = b.select(overruns, b.sub(b.add(width, width), left), left);
                lanes.masked_trips(last, slide, &before)
            })
        };
        let possible = b.and(assumed, b.or(overruns, goes_back));
        let all_in_scalars = || match b.as_bool(possible) {
            Some(true) => totals.into(),
            _ => self.scalars(b.int(0), trips, totals),
        };
        match b.as_bool(possible) {
            Some(true) if totals.is_empty() => all_in_vectors(),
            _ => b.branch(b.and(b.gt(trips, b.int(0)), possible), all_in_vectors, all_in_scalars),
        }
    }

    /// `totals` combined with the vectors that `trips` makes from vectors of nothing.
    fn vectors(
        &self,
        width: usize,
        totals: &[Value],
        trips: impl FnOnce(&Lanes, &[Value]) -> Values,
    ) -> Values {
        let (b, reductions) = (self.b, &self.plan.reductions);
        let lanes = Lanes::new(self.cx, &self.plan, width);
        let identity = |(&total, op): (&Value, &ScalarOp)| {
            lanes.splat(b.constant(op.identity(b.dtype(total)).expect("it reduces")))
        };
        let partials =
            trips(&lanes, &totals.iter().zip(reductions).map(identity).collect::<Values>());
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

    /// Makes the trips from `first` to before `end` one at a time.
    fn scalars(&self, first: Value, end: Value, totals: &[Value]) -> Values {
        self.repeat(self.b.sub(end, first), totals, |trip, totals| {
            let params = [&[self.b.add(first, trip)], totals].concat();
            Copy(self.cx).region(self.node.regions[0], &params)[1..].into()
        })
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
        // Past the last trip an index might wrap, which the vector's lanes do not.
        let mut last = self.at_trip(b.sub(trips, b.int(1)));
        b.all(loads.iter().map(|load| {
            let bytes = self.plan.lanes * self.cx.old.dtype(load.outputs[0]).size();
            b.le(b.add(last(load.inputs[0]), b.int(bytes as i64)), self.cx.get(load.inputs[1]))
        }))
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
