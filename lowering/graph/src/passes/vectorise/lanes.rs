//! Builds a loop's body for several trips at once.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::plan::{Class, Plan, Total, UNIFORM};
use crate::{
    Builder, DType, MachineOp, Node, Op, Overrun, REGISTER_BYTES, RegionId, ScalarOp, Type, Value,
    Values,
    passes::rebuild::{Copy, Pass, Rebuild},
};

/// A filter of fewer registers than this is not asked whether it keeps all of them, or none.
const LEAST_TESTED: usize = 2;

/// Which lanes of a vector stand for trips. By default all do.
#[derive(Clone, Copy, Default)]
pub(super) struct Span {
    /// Only so many, at least one, add to totals and lists.
    pub counted: Option<Value>,
    /// The lanes after this one may be past the loop's end, and gather what it does.
    pub last: Option<Value>,
}

/// A uniform or stepping value is bound in `cx` to its first lane; a varying one is a vector.
pub(super) struct Lanes<'a, 'g> {
    pub cx: &'a Rebuild<'g>,
    pub b: &'a Builder,
    pub plan: &'a Plan<'g>,
    pub count: u8,
    pub span: Cell<Span>,
    /// The lanes that take the branches and loops around the current node, where they differ.
    pub mask: Cell<Option<Value>>,
    /// The lanes, as scalars, of the varying values that addresses are made from.
    scalars: RefCell<FxHashMap<Value, Values>>,
}

impl<'a, 'g> Lanes<'a, 'g> {
    pub fn new(cx: &'a Rebuild<'g>, plan: &'a Plan<'g>, count: usize) -> Self {
        Self {
            cx,
            b: &cx.b,
            plan,
            count: count as u8,
            span: Cell::default(),
            mask: Cell::default(),
            scalars: RefCell::default(),
        }
    }

    /// The next values of `totals` after the trips from `first` on.
    pub fn trips(&self, first: Value, totals: &[Value], span: Span) -> Values {
        let (b, body) = (self.b, &self.cx.old[self.plan.body]);
        self.span.set(span);
        self.cx.bind_all(&body.params, &[&[first], totals].concat());
        self.nodes(self.plan.body);
        let owner = &self.cx.old[body.owner.expect("a loop has the body")];
        let next = |k: usize| {
            let (before, next, first) = (totals[k], body.yields[k + 1], owner.inputs[k + 2]);
            match self.plan.totals[k] {
                Total::Reduced(op) => match span.counted {
                    Some(count) => {
                        // Zeros are the cheapest to put in, and a sum that starts from one keeps no sign.
                        let is_sum = op == ScalarOp::Add
                            && self.cx.old.constant(first).is_some_and(|c| c.bits() == 0);
                        let others =
                            if is_sum { self.splat(b.zero(b.dtype(before))) } else { before };
                        b.select(self.first_lanes(count), self.vector(next), others)
                    }
                    None => self.vector(next),
                },
                Total::Tally(None) => {
                    b.add(before, span.counted.unwrap_or(b.int(self.count.into())))
                }
                Total::Tally(Some(flag)) => {
                    b.add(before, b.apply(ScalarOp::PopCount, &[self.bits(flag)]))
                }
            }
        };
        let next = (0..totals.len()).map(next).collect();
        if self.plan.stores || self.plan.totals.iter().any(|total| matches!(total, Total::Tally(_)))
        {
            b.machine(MachineOp::Fence, &[], None);
        }
        next
    }

    pub fn splat(&self, scalar: Value) -> Value {
        let ty = Type::vector(self.b.dtype(scalar), self.count);
        self.b.machine_value(MachineOp::Splat(self.count), &[scalar], ty)
    }

    pub fn first_lanes(&self, count: Value) -> Value {
        let ty = Type::vector(DType::Bool, self.count);
        self.b.machine_value(MachineOp::FirstLanes(self.count), &[count], ty)
    }

    /// A bit for each trip that counts and on which a condition holds.
    fn bits(&self, condition: Value) -> Value {
        let b = self.b;
        let bits = b.machine_value(MachineOp::Bits, &[self.vector(condition)], Type::INDEX);
        self.span.get().counted.map_or(bits, |count| {
            // A shift by the count itself would wrap round at 64.
            let others = b.apply(ScalarOp::Shl, &[b.int(-2), b.sub(count, b.int(1))]);
            b.and(bits, b.not(others))
        })
    }

    /// The vector with these lanes.
    fn of(&self, lane: impl Fn(i64) -> Value) -> Value {
        let lanes: Values = (0..self.count.into()).map(lane).collect();
        self.b.machine_value(
            MachineOp::Lanes,
            &lanes,
            Type::vector(self.b.dtype(lanes[0]), self.count),
        )
    }

    pub fn vector(&self, old: Value) -> Value {
        let (b, new) = (self.b, self.cx.get(old));
        match self.plan.class(old) {
            UNIFORM => self.splat(new),
            Class::Stepping(step) => {
                b.add(self.splat(new), self.of(|lane| b.int(lane.wrapping_mul(step))))
            }
            Class::Varying => new,
        }
    }

    pub fn vectors(&self, old: &[Value]) -> Values {
        old.iter().map(|&value| self.vector(value)).collect()
    }

    /// Each of `old` in the form that the matching one of `like` takes.
    fn shaped_like(&self, old: &[Value], like: &[Value]) -> Values {
        let shaped = |(&value, &like)| match self.plan.class(like) {
            UNIFORM => self.cx.get(value),
            _ => self.vector(value),
        };
        old.iter().zip(like).map(shaped).collect()
    }

    pub fn lane(&self, old: Value, lane: u8) -> Value {
        let (b, new) = (self.b, self.cx.get(old));
        match (self.plan.class(old), self.scalars.borrow().get(&old)) {
            (UNIFORM, _) => new,
            (Class::Stepping(step), _) => {
                let lane = b.int(lane.into());
                let within =
                    self.span.get().last.map_or(lane, |last| b.min(lane, b.max(last, b.int(0))));
                b.add(new, b.mul(within, b.int(step)))
            }
            (_, Some(scalars)) => scalars[usize::from(lane)],
            (_, None) => self.extract(new, lane),
        }
    }

    fn extract(&self, vector: Value, lane: u8) -> Value {
        self.b.machine_value(
            MachineOp::Extract(lane),
            &[vector],
            Type::scalar(self.b.dtype(vector)),
        )
    }

    pub fn nodes(&self, region: RegionId) {
        let is_early = |node: &Node| self.plan.early.iter().any(|&own| std::ptr::eq(own, node));
        for node in self.cx.old.nodes(region).filter(|node| !is_early(node)) {
            let outer = self.b.set_place(node.place);
            self.cx.bind_all(&node.outputs, &self.node(node));
            self.b.set_place(outer);
        }
    }

    /// The result of a node in each lane, as scalars.
    fn by_lane(&self, node: &'g Node) -> Values {
        let (b, cx, inputs) = (self.b, self.cx, &node.inputs);
        let copy = |lane| {
            let operands: Values = inputs.iter().map(|&input| self.lane(input, lane)).collect();
            Copy(cx).copy(node, &operands)[0]
        };
        // Along a stride that is no constant, each lane adds it to the one before.
        let stride =
            |(own, other): (usize, usize)| match [own, other].map(|k| self.plan.class(inputs[k])) {
                [Class::Stepping(step), UNIFORM] => Some(b.mul(cx.get(inputs[other]), b.int(step))),
                _ => None,
            };
        let is_product = node.op == Op::Scalar(ScalarOp::Mul) && self.span.get().last.is_none();
        match is_product.then(|| [(0, 1), (1, 0)].into_iter().find_map(stride)).flatten() {
            Some(stride) => {
                let lanes =
                    std::iter::successors(Some(copy(0)), |&before| Some(b.add(before, stride)));
                lanes.take(self.count.into()).collect()
            }
            None => (0..self.count).map(copy).collect(),
        }
    }

    fn node(&self, node: &'g Node) -> Values {
        let (b, cx, plan, inputs) = (self.b, self.cx, self.plan, &node.inputs);
        let varies =
            node.outputs.first().is_some_and(|&result| plan.class(result) == Class::Varying);
        if varies && node.regions.is_empty() && plan.by_lane.contains(&node.outputs[0]) {
            let scalars = self.by_lane(node);
            self.scalars.borrow_mut().insert(node.outputs[0], scalars);
        }
        let result = match node.op {
            Op::Check(_) => {
                inputs
                    .first()
                    .filter(|own| plan.checked.contains(own))
                    .inspect(|&&own| self.check(own));
                return Values::new();
            }
            Op::Loop(_) if plan.diverges(node) => return self.diverging_loop(node),
            Op::Loop(ref info) => {
                let body = &cx.old[node.regions[0]];
                let initial = self.shaped_like(&inputs[2..], &node.outputs);
                let open =
                    b.begin_loop(info.clone(), cx.get(inputs[0]), cx.get(inputs[1]), &initial);
                cx.bind_all(&body.params, &open.params());
                self.nodes(node.regions[0]);
                return b.end_loop(
                    open,
                    cx.get(body.yields[0]),
                    &self.shaped_like(&body.yields[1..], &node.outputs),
                );
            }
            Op::If if plan.class(inputs[0]) != UNIFORM => return self.both_sides(node),
            Op::If => {
                let side = |k: usize| {
                    self.nodes(node.regions[k]);
                    self.shaped_like(&cx.old[node.regions[k]].yields, &node.outputs)
                };
                return b.branch(cx.get(inputs[0]), || side(0), || side(1));
            }
            Op::Machine(MachineOp::Store(overrun)) => {
                let store = |address, item| {
                    _ = b.machine(MachineOp::Store(overrun), &[address, item], None)
                };
                let items = self.vector(inputs[1]);
                match plan.appends(node) {
                    Some(Some(flag)) => self.append(cx.get(inputs[0]), items, self.bits(flag)),
                    always if always.is_some() || plan.is_contiguous(node) => {
                        store(cx.get(inputs[0]), items)
                    }
                    _ if let Some([first, second]) = plan.interleaving(node) => {
                        for half in (0..2).filter(|_| std::ptr::eq(node, second)) {
                            let (parts, count) =
                                ([self.vector(first.inputs[1]), items], i64::from(self.count));
                            let item = |at: i64| {
                                self.extract(
                                    parts[(half * count + at) as usize % 2],
                                    ((half * count + at) / 2) as u8,
                                )
                            };
                            let offset = half * count * b.dtype(items).size() as i64;
                            store(b.add(cx.get(first.inputs[0]), b.int(offset)), self.of(item));
                        }
                    }
                    _ => (0..self.count).for_each(|lane| {
                        store(self.lane(inputs[0], lane), self.extract(items, lane))
                    }),
                }
                return Values::new();
            }
            Op::Machine(MachineOp::Load(item, _)) if varies => {
                let ty = Type::vector(item.dtype, self.count);
                let load = |items: i64| {
                    let address = b.add(cx.get(inputs[0]), b.int(items * item.dtype.size() as i64));
                    b.machine_value(MachineOp::Load(ty, Overrun::Forbidden), &[address], ty)
                };
                if plan.is_contiguous(node) {
                    load(0)
                } else if plan.alternates(node) && self.span.get().last.is_none() {
                    // The second ends with the last item that is wanted.
                    let last = i64::from(self.count) - 1;
                    let halves = [load(0), load(last)];
                    self.of(|lane| match 2 * lane {
                        at if at <= last => self.extract(halves[0], at as u8),
                        at => self.extract(halves[1], (at - last) as u8),
                    })
                } else {
                    let addresses: Values =
                        (0..self.count).map(|lane| self.lane(inputs[0], lane)).collect();
                    b.machine_value(MachineOp::Gather, &addresses, ty)
                }
            }
            Op::Scalar(op @ (ScalarOp::Min | ScalarOp::Max))
                if self.span.get().counted.is_none()
                    && self.mask.get().is_none()
                    && cx.old.dtype(inputs[0]).is_float()
                    && cx.old[plan.body].params[1..].contains(&inputs[0]) =>
            {
                let operands = self.vectors(inputs);
                b.without_identity(op, &operands).unwrap_or_else(|| {
                    b.machine_value(MachineOp::Absorb(op), &operands, b.ty(operands[0]))
                })
            }
            Op::Scalar(ScalarOp::Cast(to)) if let Some((step, via)) = plan.narrowed_steps(node) => {
                let steps = self.of(|lane| b.cast(b.int(lane.wrapping_mul(step)), via));
                b.cast(b.add(self.splat(b.cast(cx.get(inputs[0]), via)), steps), to)
            }
            // A branch often keeps away the very operands on which a function is slow.
            Op::Scalar(op @ ScalarOp::Math(_)) if varies && let Some(mask) = self.mask.get() => {
                let harmless = |own| b.select(mask, own, self.splat(b.number(b.dtype(own), 1.0)));
                b.apply(op, &self.vectors(inputs).into_iter().map(harmless).collect::<Values>())
            }
            Op::Scalar(op) if varies && plan.divides_in_doubles(node) => {
                self.divide(op, &self.vectors(inputs), cx.old.int(inputs[1]))
            }
            Op::Machine(MachineOp::Poll) if plan.class(inputs[0]) != UNIFORM => {
                let work = b.machine_value(
                    MachineOp::Fold(ScalarOp::Max),
                    &self.vectors(inputs),
                    Type::INDEX,
                );
                return Copy(cx).copy(node, &[work]);
            }
            Op::Scalar(op) if varies => b.apply(op, &self.vectors(inputs)),
            Op::Scalar(ScalarOp::Select) => {
                let assumed = plan.assumptions.iter().find(|assumption| assumption.0 == inputs[0]);
                let condition =
                    assumed.map_or_else(|| cx.get(inputs[0]), |&(_, holds)| b.boolean(holds));
                b.select(condition, cx.get(inputs[1]), cx.get(inputs[2]))
            }
            _ => return Copy(cx).copy(node, &cx.all(inputs)),
        };
        Values::from_slice(&[result])
    }

    /// Stores the lanes whose bits are set, one after another.
    ///
    /// Many filters keep nearly all or nearly none, which saves shuffling each register. Along
    /// ragged rows that test costs more than it saves.
    fn append(&self, address: Value, items: Value, bits: Value) {
        let b = self.b;
        let put = |op, inputs: &[Value]| b.machine(op, inputs, None).into_iter().collect();
        let some = || put(MachineOp::Compress, &[address, items, bits]);
        let registers = usize::from(self.count) * b.dtype(items).size() / REGISTER_BYTES;
        if registers < LEAST_TESTED
            || self.plan.typical_trips.is_some()
            || self.span.get().counted.is_some()
        {
            some();
            return;
        }
        let all = || put(MachineOp::Store(Overrun::Harmless), &[address, items]);
        let are_all = b.eq(bits, b.int((u64::MAX >> (64 - self.count)) as i64));
        b.branch(are_all, all, || b.branch(b.eq(bits, b.int(0)), Values::new, some));
    }
}
