//! Runs several trips of an independent loop at once, in the lanes of vectors.
//!
//! The scalar loop stays, after the vector one. It makes all the trips if something that the vector
//! loop assumes does not hold, and otherwise as few as can be: a partial vector overlaps its
//! neighbour, or runs past the end where the memory there may be touched. On short rows that saves a
//! mispredicted loop.

mod control;
mod division;
mod lanes;
mod plan;
mod survey;

use lanes::{Lanes, Span};
use plan::{Class, Plan, Total};
use rustc_hash::FxHashMap;

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    Builder, Graph, LoopInfo, MAX_EXTENT, MachineOp, Node, Op, REGISTER_BYTES, ScalarOp, Value,
    Values,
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
            None if self.info.repeatable || !self.plan.stores => {
                self.without_rest(trips, assumed, totals)
            }
            None => {
                let count = b.div(b.select(assumed, trips, b.int(0)), self.lanes());
                let count = b.max(count, b.int(0));
                let whole = || {
                    self.vectors(self.plan.lanes, totals, |lanes, partials| {
                        self.repeat(count, partials, |vector, partials| {
                            lanes.trips(b.mul(vector, self.lanes()), partials, Span::default())
                        })
                    })
                };
                let totals = b.branch(b.gt(count, b.int(0)), whole, || totals.into());
                self.scalars(b.mul(count, self.lanes()), trips, &totals)
            }
        }
    }

    fn lanes(&self) -> Value {
        self.b.int(self.plan.lanes as i64)
    }

    /// Narrower vectors take up what wider ones leave over. With totals their lanes are a power of
    /// two, unless all are reduced and fill whole registers.
    fn known_count(&self, count: i64, totals: &[Value]) -> Values {
        let (b, mut done, mut totals) = (self.b, 0, Values::from_slice(totals));
        while count - done >= 2 {
            let left = count - done;
            let width = left.min(self.plan.lanes as i64);
            let fills = |(&total, kind): (&Value, &Total)| {
                matches!(kind, Total::Reduced(_))
                    && (width as usize * b.dtype(total).size()).is_multiple_of(REGISTER_BYTES)
            };
            let is_whole = totals.iter().zip(&self.plan.totals).all(fills);
            let width = if is_whole { width } else { 1 << width.ilog2() };
            let start = |vector| b.add(b.int(done), b.mul(vector, b.int(width)));
            totals = self.vectors(width as usize, &totals, |lanes, partials| {
                self.repeat(b.int((count - done) / width), partials, |vector, partials| {
                    lanes.trips(start(vector), partials, Span::default())
                })
            });
            done = count - (count - done) % width;
        }
        self.scalars(b.int(done), b.int(count), &totals)
    }

    /// Makes all the trips in vectors, or, if a partial one has nowhere to go, none.
    ///
    /// The first vector takes the trips that do not fill one. Its other lanes make trips that the
    /// next will make again, or run past the end.
    fn without_rest(&self, trips: Value, assumed: Value, totals: &[Value]) -> Values {
        let (b, one, width) = (self.b, self.b.int(1), self.lanes());
        let last = b.sub(trips, one);
        let (whole, head) = (b.div(last, width), b.add(b.modulo(last, width), one));
        // Keeping gathers within bounds costs too much to do in every light vector.
        let is_light = !self.cx.old.contains(self.plan.body, &|inner| inner.op.repeats());
        let fits = match self.plan.gathers && totals.is_empty() && is_light {
            true => None,
            false => self.room_at(b.int(0)),
        };
        let span = Span { counted: None, last: fits.map(|_| last) };
        let all_in_vectors = || {
            self.vectors(self.plan.lanes, totals, |lanes, partials| {
                if partials.is_empty() {
                    // The partial vector comes last here, so that the others are aligned.
                    let back = b.max(b.sub(trips, width), b.int(0));
                    return self.repeat(b.add(whole, one), &[], |vector, _| {
                        lanes.trips(b.min(b.mul(vector, width), back), &[], span)
                    });
                }
                let first = lanes.trips(b.int(0), partials, Span { counted: Some(head), ..span });
                self.repeat(whole, &first, |vector, partials| {
                    lanes.trips(b.add(head, b.mul(vector, width)), partials, Span::default())
                })
            })
        };
        let possible = b.and(assumed, fits.unwrap_or_else(|| b.ge(trips, width)));
        let all_in_scalars = || match b.as_bool(possible) {
            Some(true) => totals.into(),
            _ => self.scalars(b.int(0), trips, totals),
        };
        b.branch(b.and(b.gt(trips, b.int(0)), possible), all_in_vectors, all_in_scalars)
    }

    /// `totals` after `trips`, which makes at least one, and starts from vectors of nothing for those that are reduced.
    fn vectors(
        &self,
        width: usize,
        totals: &[Value],
        trips: impl FnOnce(&Lanes, &[Value]) -> Values,
    ) -> Values {
        let (b, lanes) = (self.b, Lanes::new(self.cx, &self.plan, width));
        self.plan.early.iter().for_each(|load| Copy(self.cx).node(load));
        let start = |(&total, kind): (&Value, &Total)| match kind {
            Total::Reduced(op) => {
                lanes.splat(b.constant(op.identity(b.dtype(total)).expect("it reduces")))
            }
            Total::Tally(_) => total,
        };
        let kinds = || totals.iter().zip(&self.plan.totals);
        let partials = trips(&lanes, &kinds().map(start).collect::<Values>());
        let fold = |((&total, kind), partial): ((&Value, &Total), Value)| match *kind {
            Total::Reduced(op) => {
                let folded = b.machine_value(MachineOp::Fold(op), &[partial], b.ty(total));
                b.apply(op, &[total, folded])
            }
            Total::Tally(_) => partial,
        };
        kinds().zip(partials).map(fold).collect()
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

    /// Whether a whole vector can be loaded from a trip on, if any may run past the end.
    fn room_at(&self, trip: Value) -> Option<Value> {
        let (b, mut at) = (self.b, self.at_trip(trip));
        Some(b.all(self.plan.overruns.as_ref()?.iter().map(|load| {
            let bytes = self.plan.lanes * self.cx.old.dtype(load.outputs[0]).size();
            let end = b.sub(self.cx.get(load.inputs[1]), b.int(bytes as i64));
            b.le(at(load.inputs[0]), end)
        })))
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
