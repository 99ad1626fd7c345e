//! Operations of the lowered stage.

use super::{Builder, Key};
use crate::{
    Interval, Linear, LoopInfo, MachineOp, Op, Slot, Type, Value, Values,
    analysis::stores::last_stored,
};

impl Builder {
    /// Any such operation without a region, with the type of its result if it has one.
    pub(crate) fn machine(
        &self,
        op: MachineOp,
        inputs: &[Value],
        ty: Option<Type>,
    ) -> Option<Value> {
        if let (MachineOp::Load(..), Some(item)) = (&op, ty)
            && let Some(stored) =
                last_stored(&self.graph(), self.graph().nodes(self.current()), inputs[0], item)
        {
            return Some(stored);
        }
        let in_order = op.has_effect() || matches!(op, MachineOp::Load(..) | MachineOp::Gather);
        let op = Op::Machine(op);
        let make = |region| {
            let node = self.push_in(region, op.clone(), inputs, &[]);
            ty.map(|ty| self.output(node, ty, &[]));
            node
        };
        let node = match in_order {
            true => make(self.current()),
            false => {
                self.shared(Key::Node(op.clone(), inputs.into()), || make(self.home_of(inputs)))
            }
        };
        self.graph()[node].outputs.first().copied()
    }

    /// An operation that has a result.
    pub(crate) fn machine_value(&self, op: MachineOp, inputs: &[Value], ty: Type) -> Value {
        self.machine(op, inputs, Some(ty)).expect("it was given a type")
    }

    /// A loop of exactly `trips` trips, which is just its body if there is one.
    pub(crate) fn counted_loop(
        &self,
        info: LoopInfo,
        trips: Value,
        initial: &[Value],
        body: impl FnOnce(Value, &[Value]) -> Values,
    ) -> Values {
        match self.as_int(trips) {
            Some(..=0) => initial.into(),
            Some(1) => body(self.int(0), initial),
            _ => {
                let open = self.begin_loop(info, trips, self.boolean(true), initial);
                let next = body(open.trip, &open.carried);
                self.end_loop(open, self.boolean(true), &next)
            }
        }
    }

    /// Notes that a value which was just defined is some array's extent.
    pub(crate) fn known_extent(&self, value: Value) -> Value {
        if !self.interval(value).within(Interval::EXTENT) {
            self.set_interval(value, Interval::EXTENT);
        }
        value
    }

    /// [`MachineOp::Parallel`], with the region that `chunk` builds from its parameters.
    pub(crate) fn parallel(
        &self,
        slots: &[Slot],
        inputs: &[Value],
        chunk: impl FnOnce(&[Value]) -> Values,
    ) -> Values {
        let region = self.open_region(false);
        let outer = self.function_depth.replace(self.graph()[region].depth);
        // What the chunk computes again must not displace what is known outside it.
        let known = self.known.take();
        let (first, count) = (self.index_param(inputs[0]), self.index_param(self.unlimited()));
        let lists = inputs[2..].iter().map(|_| self.param(Type::INDEX, &[]));
        let yields = chunk(&[first, count].into_iter().chain(lists).collect::<Values>());
        let body = self.close_region(&yields);
        self.function_depth.set(outer);
        self.known.replace(known);
        let node = self.push(Op::Machine(MachineOp::Parallel(slots.into())), inputs, &[body]);
        yields.iter().map(|_| self.output(node, Type::INDEX, &[])).collect()
    }

    /// The value of `sum`, added up from its outermost terms inwards so that the part that a loop
    /// does not change can be hoisted, and with the constant last, where addressing absorbs it.
    pub(crate) fn sum_outwards_in(&self, sum: &Linear) -> Value {
        let mut terms = sum.terms.clone();
        terms.sort_by_key(|&(atom, factor)| (self.graph().depth(atom), factor != 1));
        let add = |total, (atom, factor)| self.add(total, self.mul(atom, self.int(factor)));
        self.add(terms.into_iter().fold(self.int(0), add), self.int(sum.offset))
    }
}
