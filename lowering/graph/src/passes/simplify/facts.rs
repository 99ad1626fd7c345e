//! What is known to hold at a point in the graph being built, and what follows from it.
//!
//! A fact is a sum of multiples of values that is at least 0, taken without wrapping. A claim is
//! proved by eliminating its values one by one, the latest first.

use std::cell::Cell;

use rustc_hash::FxHashMap;

use crate::{DType, Graph, Interval, Linear, ScalarOp, Value};

/// The most eliminations spent on one claim, which keeps compile time linear.
const STEPS: u32 = 48;

/// Of the facts that bound a value on one side, only this many of the newest are tried.
const FACTS_TRIED: usize = 6;

#[derive(Default)]
pub(in crate::passes) struct Facts {
    conditions: FxHashMap<Value, bool>,
    /// The facts that mention each value.
    bounds: FxHashMap<Value, Vec<Linear>>,
    /// What was added, in order.
    log: Vec<Entry>,
}

enum Entry {
    Condition(Value),
    Bound(Value),
}

impl Facts {
    /// A point to [`forget`](Self::forget) back to.
    pub fn mark(&self) -> usize {
        self.log.len()
    }

    pub fn forget(&mut self, mark: usize) {
        for entry in self.log.drain(mark..) {
            match entry {
                Entry::Condition(value) => _ = self.conditions.remove(&value),
                Entry::Bound(value) => _ = self.bounds.get_mut(&value).and_then(Vec::pop),
            }
        }
    }

    /// Learns the value of a boolean.
    pub fn assume(&mut self, graph: &Graph, condition: Value, holds: bool) {
        use ScalarOp::*;
        if self.conditions.contains_key(&condition) {
            return;
        }
        self.conditions.insert(condition, holds);
        self.log.push(Entry::Condition(condition));
        let Some((op, operands)) = graph.scalar_op(condition) else { return };
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        match (op, holds) {
            (Not, _) => self.assume(graph, a, !holds),
            (And, true) | (Or, false) => {
                [a, b].into_iter().for_each(|x| self.assume(graph, x, holds))
            }
            _ if graph.dtype(a) != DType::I64 => {}
            (Lt | Le, true) => self.order(graph, a, b, (op == Lt).into()),
            (Lt | Le, false) => self.order(graph, b, a, (op == Le).into()),
            (Eq, true) | (Ne, false) => {
                self.order(graph, a, b, 0);
                self.order(graph, b, a, 0);
            }
            (Ne, true) | (Eq, false) => {
                for (low, high) in [(a, b), (b, a)] {
                    if self.is_ordered(graph, low, high, 0) {
                        self.order(graph, low, high, 1);
                    }
                }
            }
            (InRange, true) => self.assume_position(graph, a, b),
            _ => {}
        }
    }

    /// Learns that `0 <= position < extent`.
    pub fn assume_position(&mut self, graph: &Graph, position: Value, extent: Value) {
        self.add(graph, Some(self.exact(graph, position)));
        self.order(graph, position, extent, 1);
    }

    /// Learns that `index` runs from 0 to below `extent`, and has begun to.
    pub fn assume_index(&mut self, graph: &Graph, index: Value, extent: Value) {
        self.add(graph, self.exact(graph, extent).plus(-1, &Linear::constant(1)));
        self.order(graph, index, extent, 1);
    }

    /// Learns that `low + gap <= high`.
    fn order(&mut self, graph: &Graph, low: Value, high: Value, gap: i64) {
        self.add(graph, self.slack(graph, low, high, gap));
    }

    fn add(&mut self, graph: &Graph, fact: Option<Linear>) {
        let Some(fact) = fact.filter(|fact| fact.interval(graph).low < 0) else { return };
        for &(atom, factor) in &fact.terms {
            self.bounds.entry(atom).or_default().push(fact.clone());
            self.log.push(Entry::Bound(atom));
            // What holds of a maximum holds of one operand, or of both; likewise a minimum.
            if let Some((op @ (ScalarOp::Min | ScalarOp::Max), &[a, b])) = graph.scalar_op(atom)
                && fact.terms.len() <= 3
            {
                let [of_a, of_b] = [a, b].map(|x| replace(&fact, atom, &self.exact(graph, x)));
                let fails = |case: &Option<Linear>| {
                    case.as_ref().is_some_and(|c| c.interval(graph).high < 0)
                };
                let both = (op == ScalarOp::Min) == (factor > 0);
                let (a_holds, b_holds) = (both || fails(&of_b), both || fails(&of_a));
                self.add_plain(of_a.filter(|_| a_holds));
                self.add_plain(of_b.filter(|_| b_holds));
            }
        }
    }

    fn add_plain(&mut self, fact: Option<Linear>) {
        for &(atom, _) in fact.iter().flat_map(|fact| &fact.terms) {
            self.bounds.entry(atom).or_default().extend(fact.clone());
            self.log.push(Entry::Bound(atom));
        }
    }

    /// The value of a boolean here, if it can be told.
    pub fn decide(&self, graph: &Graph, condition: Value) -> Option<bool> {
        self.decide_within(graph, condition, 4)
    }

    fn decide_within(&self, graph: &Graph, condition: Value, depth: u32) -> Option<bool> {
        use ScalarOp::*;
        if let Some(known) =
            graph.int(condition).map(|c| c != 0).or(self.conditions.get(&condition).copied())
        {
            return Some(known);
        }
        let (op, operands) = graph.scalar_op(condition)?;
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let part = |x| self.decide_within(graph, x, depth.checked_sub(1)?);
        let ordered = |low, high, gap| self.is_ordered(graph, low, high, gap);
        let either = |always: bool, never: &dyn Fn() -> bool| (always || never()).then_some(always);
        match op {
            Not => part(a).map(|holds| !holds),
            And | Or => match (part(a), part(b)) {
                (x, y) if x == Some(op == Or) || y == Some(op == Or) => Some(op == Or),
                (x, y) => x.and(y),
            },
            _ if graph.dtype(a) != DType::I64 => None,
            Lt => either(ordered(a, b, 1), &|| ordered(b, a, 0)),
            Le => either(ordered(a, b, 0), &|| ordered(b, a, 1)),
            Eq | Ne => {
                let equal = ordered(a, b, 0) && ordered(b, a, 0);
                either(equal, &|| ordered(a, b, 1) || ordered(b, a, 1))
                    .map(|equal| equal == (op == Eq))
            }
            InRange => (self.is_natural(graph, a) && ordered(a, b, 1)).then_some(true),
            AddOverflows | SubOverflows => {
                let sign = if op == AddOverflows { 1 } else { -1 };
                let sum = self.exact(graph, a).plus(sign, &self.exact(graph, b))?;
                self.is_bounded(graph, &sum).then_some(false)
            }
            _ => None,
        }
    }

    /// Whether `0 <= value` here.
    pub fn is_natural(&self, graph: &Graph, value: Value) -> bool {
        self.proves(graph, Some(self.exact(graph, value)))
    }

    /// Whether `low + gap <= high` here.
    pub fn is_ordered(&self, graph: &Graph, low: Value, high: Value, gap: i64) -> bool {
        self.proves(graph, self.slack(graph, low, high, gap))
    }

    fn slack(&self, graph: &Graph, low: Value, high: Value, gap: i64) -> Option<Linear> {
        self.exact(graph, high).plus(-1, &self.exact(graph, low))?.plus(-1, &Linear::constant(gap))
    }

    /// A sum that equals `value` without wrapping: its own if that cannot wrap, or just the value.
    fn exact(&self, graph: &Graph, value: Value) -> Linear {
        let sum = graph.linear(value);
        if self.is_bounded(graph, &sum) { sum } else { Linear::atom(value) }
    }

    /// Whether a sum stays within the range of `i64`.
    fn is_bounded(&self, graph: &Graph, sum: &Linear) -> bool {
        let (own, range) = (sum.interval(graph), Interval::of(DType::I64));
        let steps = Cell::new(STEPS);
        let negated = || Linear::default().plus(-1, sum);
        (own.low >= range.low || self.search(graph, Some(sum.clone()), range.low, 6, &steps))
            && (own.high <= range.high || self.search(graph, negated(), -range.high, 6, &steps))
    }

    fn proves(&self, graph: &Graph, claim: Option<Linear>) -> bool {
        self.search(graph, claim, 0, 6, &Cell::new(STEPS))
    }

    /// Whether `sum >= least`.
    fn search(
        &self,
        graph: &Graph,
        sum: Option<Linear>,
        least: i128,
        depth: u32,
        steps: &Cell<u32>,
    ) -> bool {
        let Some(sum) = sum else { return false };
        let bounds = sum.interval(graph);
        let Some(&(atom, factor)) = sum.terms.last().filter(|_| bounds.low < least) else {
            return bounds.low >= least;
        };
        if bounds.high < least || depth == 0 || steps.replace(steps.get().saturating_sub(1)) == 0 {
            return false;
        }
        let holds = |rest, least| self.search(graph, rest, least, depth - 1, steps);
        let by_fact = |fact: &Linear| {
            let its = fact.factor(atom);

            let scale = if factor.checked_rem(its) == Some(0) { 1 } else { its.saturating_abs() };
            let rest = || {
                Linear::default()
                    .plus(scale, &sum)?
                    .plus(factor.checked_mul(-scale)?.checked_div(its)?, fact)
            };
            // The sum is whole, so exceeding one less than `least` is enough.
            holds(rest(), least.saturating_sub(1).saturating_mul(scale.into()).saturating_add(1))
        };
        let with = |value| {
            let own = graph.linear(value);
            let exact =
                if own.interval(graph).fits(DType::I64) { own } else { Linear::atom(value) };
            holds(replace(&sum, atom, &exact), least)
        };
        let by_definition = || match graph.scalar_op(atom) {
            Some((op @ (ScalarOp::Min | ScalarOp::Max), &[a, b]))
                if (op == ScalarOp::Min) == (factor > 0) =>
            {
                with(a) && with(b)
            }
            Some((ScalarOp::Min | ScalarOp::Max, &[a, b])) => with(a) || with(b),
            Some((ScalarOp::Select, &[_, a, b])) => with(a) && with(b),
            Some((ScalarOp::Mod, &[_, by])) if self.is_positive(graph, by, steps) => {
                let most = graph
                    .linear(by)
                    .plus(-1, &Linear::constant(1))
                    .filter(|m| m.interval(graph).fits(DType::I64));
                let bound = if factor > 0 { Some(Linear::default()) } else { most };
                holds(bound.and_then(|bound| replace(&sum, atom, &bound)), least)
            }
            // Dividing what is not negative does not make it larger.
            Some((ScalarOp::Div | ScalarOp::Shr, &[a, by])) if factor < 0 => {
                graph.interval(a).low >= 0 && graph.interval(by).low >= 0 && with(a)
            }
            _ => false,
        };
        let by_interval = || {
            let Interval { low, high } = graph.interval(atom);
            let extreme = (if factor > 0 { low } else { high }) * i128::from(factor);
            holds(replace(&sum, atom, &Linear::default()), least.saturating_sub(extreme))
        };
        let bounds_it = |fact: &&Linear| fact.factor(atom).signum() == factor.signum();
        let facts = self.bounds.get(&atom).map_or(&[][..], Vec::as_slice);
        facts.iter().rev().take(4 * FACTS_TRIED).filter(bounds_it).take(FACTS_TRIED).any(by_fact)
            || by_definition()
            || by_interval()
    }

    fn is_positive(&self, graph: &Graph, value: Value, steps: &Cell<u32>) -> bool {
        self.search(graph, Some(Linear::atom(value)), 1, 2, steps)
    }
}

/// `sum` with `by` in place of `atom`.
fn replace(sum: &Linear, atom: Value, by: &Linear) -> Option<Linear> {
    let factor = sum.factor(atom);
    sum.plus(factor.checked_neg()?, &Linear::atom(atom))?.plus(factor, by)
}
