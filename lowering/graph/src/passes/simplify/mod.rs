//! Drops the checks, wraps and branches that loop bounds and earlier checks already decide, moves
//! scalar invariants out of loops, and turns small branches into selects.

mod branches;
mod counters;
mod facts;
mod loops;
mod records;
mod sums;

use std::cell::RefCell;

pub(super) use facts::Facts;
use rustc_hash::FxHashSet;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Builder, DType, Graph, Interval, Node, Op, RegionId, ScalarOp, Value, Values,
    analysis::{cost::repeats, positions},
};

struct Simplify<'a, 'g> {
    cx: &'a Rebuild<'g>,
    b: &'a Builder,
    facts: RefCell<Facts>,
    /// What the node being copied guarantees to each of its regions.
    premises: RefCell<Vec<(RegionId, Premise)>>,
    /// The extents of carried arrays that have been seen to change.
    changing: RefCell<FxHashSet<Value>>,
    /// Those that have been seen to part from an earlier one that starts the same.
    parting: RefCell<FxHashSet<Value>>,
}

#[derive(Clone)]
enum Premise {
    Condition(Value, bool),
    /// The region's parameters are indices below these extents.
    Extents(Values),
}

pub(super) fn run(old: &Graph) -> Graph {
    run_pass!(old, |cx| {
        cx.b.hoist_invariants();
        Simplify {
            cx,
            b: &cx.b,
            facts: RefCell::default(),
            premises: RefCell::default(),
            changing: RefCell::default(),
            parting: RefCell::default(),
        }
    })
}

impl<'g> Pass<'g> for Simplify<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn region(&self, region: RegionId, params: &[Value]) -> Values {
        self.learning(region, params, |_| {})
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let mut inputs = self.cx.all(&node.inputs);
        let outer_premises = self.premises.borrow().len();
        let promise =
            |k: usize, premise| self.premises.borrow_mut().push((node.regions[k], premise));
        if node.op.repeats() {
            promise(0, Premise::Extents(self.cx.all(repeats(node))));
        }
        let results = match &node.op {
            Op::Scalar(op) => {
                // Other loops gain facts from a comparison as it stands.
                let in_lanes =
                    self.cx.old.around(node).next().is_some_and(|owner| match owner.op {
                        Op::Loop(_) => matches!(op, ScalarOp::Eq | ScalarOp::Ne),
                        _ => owner.op.repeats(),
                    });
                let record = (*op == ScalarOp::Select)
                    .then(|| self.reorderable_record(node, &inputs))
                    .flatten();
                Values::from_slice(&[record.unwrap_or_else(|| self.scalar(*op, &inputs, in_lanes))])
            }
            Op::Reduce(ScalarOp::Add)
                if let Some(sum) = self.narrow_sum(node, [inputs[0], inputs[1]]) =>
            {
                Values::from_slice(&[sum])
            }
            Op::Read if let Some(extent) = positions::extent_of(self.cx.old, node.inputs[0]) => {
                let position = self.copy(node, &inputs);
                self.facts.borrow_mut().assume_position(
                    &self.b.graph(),
                    position[0],
                    self.cx.get(extent),
                );
                position
            }
            Op::Reduce(ScalarOp::Or) if self.b.dtype(inputs[1]) == DType::I64 => {
                Values::from_slice(&[self.signs(node, [inputs[0], inputs[1]])])
            }
            Op::Check(_) => {
                inputs[0] = self.decided(inputs[0]);
                let none = self.copy(node, &inputs);
                self.facts.borrow_mut().assume(&self.b.graph(), inputs[0], true);
                none
            }
            Op::If => {
                inputs[0] = self.decided(inputs[0]);
                promise(0, Premise::Condition(inputs[0], true));
                promise(1, Premise::Condition(inputs[0], false));
                self.without_branching(node, inputs[0]).unwrap_or_else(|| self.copy(node, &inputs))
            }
            Op::Loop(_) => {
                let counted = counters::trips_to_bound(self.cx, node, &inputs);
                if let Some(trips) = counted {
                    (inputs[0], inputs[1]) = (trips, self.b.boolean(true));
                    promise(0, Premise::Extents(Values::from_slice(&[trips])));
                }
                inputs[1] = self.decided(inputs[1]);
                promise(0, Premise::Condition(inputs[1], true));
                self.simplify_loop(node, &inputs, counted.is_some())
            }
            _ => self.copy(node, &inputs),
        };
        self.premises.borrow_mut().truncate(outer_premises);
        Some(results)
    }
}

impl<'g> Simplify<'_, 'g> {
    /// Rebuilds a region with what its node guarantees, and shows `inspect` its yields while that is known.
    fn learning(
        &self,
        region: RegionId,
        params: &[Value],
        inspect: impl FnOnce(&[Value]),
    ) -> Values {
        let mark = self.facts.borrow().mark();
        for (_, premise) in self.premises.borrow().iter().filter(|premise| premise.0 == region) {
            let (graph, mut facts) = (self.b.graph(), self.facts.borrow_mut());
            match premise {
                Premise::Condition(condition, holds) => facts.assume(&graph, *condition, *holds),
                Premise::Extents(extents) => {
                    params
                        .iter()
                        .zip(extents)
                        .for_each(|(&i, &n)| facts.assume_index(&graph, i, n));
                }
            }
        }
        let yields = self.copy_region(region, params);
        inspect(&yields);
        self.facts.borrow_mut().forget(mark);
        yields
    }

    /// A `Reduce` by `Or`, which gathers the signs of some items. It is noted if none has one.
    fn signs(&self, node: &'g Node, [count, initial]: [Value; 2]) -> Value {
        let (b, mut is_natural) = (self.b, self.b.interval(initial).low >= 0);
        let total = b.reduce(ScalarOp::Or, count, initial, |at| {
            self.learning(node.regions[0], &[at], |items| {
                let (graph, facts) = (b.graph(), self.facts.borrow());
                let parts = graph.scalar_op(items[0]).filter(|(op, _)| *op == ScalarOp::Or);
                is_natural &= parts
                    .map_or(items, |(_, parts)| parts)
                    .iter()
                    .all(|&own| facts.is_natural(&graph, own));
            })[0]
        });
        if is_natural {
            let has_no_sign = b.ge(total, b.int(0));
            self.facts.borrow_mut().assume(&b.graph(), has_no_sign, true);
        }
        total
    }

    /// A condition without the parts whose values are known here.
    fn decided(&self, condition: Value) -> Value {
        let b = self.b;
        let known = |condition| {
            let holds = self.facts.borrow().decide(&b.graph(), condition);
            holds.map(|holds| b.boolean(holds))
        };
        known(condition).unwrap_or_else(|| match b.made_by(condition) {
            Some((Op::Scalar(op @ (ScalarOp::And | ScalarOp::Or)), parts)) => {
                b.apply(op, &[0, 1].map(|k| known(parts[k]).unwrap_or(parts[k])))
            }
            _ => condition,
        })
    }

    fn scalar(&self, op: ScalarOp, inputs: &[Value], in_lanes: bool) -> Value {
        let b = self.b;
        let at_most = |low, high| self.facts.borrow().is_ordered(&b.graph(), low, high, 0);
        match (op, inputs) {
            (ScalarOp::Select, &[condition, x, y]) => b.select(self.decided(condition), x, y),
            (ScalarOp::Min | ScalarOp::Max, &[x, y]) if b.dtype(x) == DType::I64 => {
                let order = [(x, y), (y, x)].into_iter().find(|&(low, high)| at_most(low, high));
                let chosen = order.map(|(low, high)| if op == ScalarOp::Min { low } else { high });
                chosen.unwrap_or_else(|| b.apply(op, inputs))
            }
            (ScalarOp::Lt | ScalarOp::Le | ScalarOp::Eq | ScalarOp::Ne, &[x, y]) if in_lanes => {
                self.compared_narrow(op, [x, y]).unwrap_or_else(|| b.apply(op, inputs))
            }
            _ => b.apply(op, inputs),
        }
    }

    /// Compares a widened item with an invariant in the item's own type, which has more lanes.
    fn compared_narrow(&self, op: ScalarOp, mut operands: [Value; 2]) -> Option<Value> {
        let (b, depths) = (self.b, operands.map(|operand| self.b.graph().depth(operand)));
        let (item, fixed) = if depths[0] > depths[1] { (0, 1) } else { (1, 0) };
        let (Op::Scalar(ScalarOp::Cast(DType::I64)), source) = b.made_by(operands[item])? else {
            return None;
        };
        let (dtype, bound) = (b.dtype(source[0]), operands[fixed]);
        // The sign test of an index stays as the other passes know it.
        (dtype.is_integer()
            && dtype.size() < 8
            && depths[item] > depths[fixed]
            && b.as_int(bound) != Some(0))
        .then_some(())?;
        if matches!(op, ScalarOp::Eq | ScalarOp::Ne) {
            let narrow = b.cast(bound, dtype);
            let is_equal = b.and(b.eq(source[0], narrow), b.eq(b.cast(narrow, DType::I64), bound));
            return Some(if op == ScalarOp::Eq { is_equal } else { b.not(is_equal) });
        }
        let Interval { low, high } = Interval::of(dtype);
        let [low, high] = [low, high].map(|end| b.int(end as i64));
        // Made strict, a comparison is one instruction, and only one end of the type needs care.
        let (bound, slack) = (
            b.min(b.max(bound, b.sub(low, b.int(1))), b.add(high, b.int(1))),
            b.int((op == ScalarOp::Le).into()),
        );
        let bound = if item == 0 { b.add(bound, slack) } else { b.sub(bound, slack) };
        (operands[item], operands[fixed]) =
            (source[0], b.cast(b.min(b.max(bound, low), high), dtype));
        let always = if item == 0 { b.gt(bound, high) } else { b.lt(bound, low) };
        Some(b.or(b.apply(ScalarOp::Lt, &operands), always))
    }
}
