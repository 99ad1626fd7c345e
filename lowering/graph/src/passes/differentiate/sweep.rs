//! The backward half: adjoints, and the rules of the primitives that only move items.
//!
//! An array's adjoint is handed from each version to the one before and changed in place, so a
//! rule takes time in proportion to what its primitive touched, not to the array.

use super::{Reverse, scatter::Role};
use crate::{ErrorKind, Node, Op, RegionId, Value, Values, Window, analysis::cost::repeats};

impl<'g> Reverse<'_, 'g> {
    /// The adjoint of an old value so far.
    pub(super) fn adjoint(&self, old: Value) -> Value {
        let known = self.adjoints.borrow().get(&old).copied();
        known.unwrap_or_else(|| self.zeros(old))
    }

    /// Removes the adjoint of an old value, if it has one.
    pub(super) fn take(&self, old: Value) -> Option<Value> {
        self.adjoints.borrow_mut().remove(&old)
    }

    /// Removes the adjoint of an old value, which is zeros if it has none.
    pub(super) fn take_whole(&self, old: Value) -> Value {
        self.take(old).unwrap_or_else(|| self.zeros(old))
    }

    pub(super) fn set(&self, old: Value, adjoint: Value) {
        self.adjoints.borrow_mut().insert(old, adjoint);
    }

    pub(super) fn zeros(&self, old: Value) -> Value {
        self.b.map(&self.shape(old), |_| self.b.zero(self.old.dtype(old)))
    }

    pub(super) fn shape(&self, old: Value) -> Values {
        self.b.shape(self.cx.get(old))
    }

    /// Adds `more`, which has its extents, to the adjoint of an old value.
    pub(super) fn add(&self, old: Value, more: Value) {
        let (b, holder) = (self.b, self.activity.holder(self.old, old));
        let has_some = self.adjoints.borrow().contains_key(&holder);
        match (has_some, holder == old) {
            _ if !self.activity.is_active(old) => {}
            (false, true) => self.set(old, more),
            (true, true) => self.add_items(old, &|at| b.read(more, at)),
            (true, false) => self.pull_slice(holder, &Window::whole(b, &self.shape(old)), more),
            (false, false) => {
                let popped = b.sub(self.shape(holder)[0], b.extent(more, 0));
                self.set(holder, b.append(more, &[popped], |_| b.zero(b.dtype(more))));
            }
        }
    }

    /// Passes the adjoints of a region's values on to what they were computed from.
    pub(super) fn sweep(&self, region: RegionId) {
        self.old.nodes(region).rev().for_each(|node| self.pull(node));
    }

    pub(super) fn pull(&self, node: &'g Node) {
        let adjoints: Vec<_> = node.outputs.iter().map(|&output| self.take(output)).collect();
        let Some(&g) = adjoints.iter().flatten().next() else { return };
        let (b, inputs) = (self.b, &node.inputs);
        let outer = b.set_place(node.place);
        match &node.op {
            Op::Scalar(op) => self.pull_scalar(node, *op, g, &mut |old, more| self.add(old, more)),
            Op::Read => {
                let (all, index) = (self.adjoint(inputs[0]), self.cx.all(&inputs[1..]));
                self.set(inputs[0], b.write(all, &index, b.add(b.read(all, &index), g)));
            }
            Op::Write => {
                let (&item, index) = inputs[1..].split_last().expect("a write has an item");
                let index = self.cx.all(index);
                self.add(item, b.read(g, &index));
                self.add(inputs[0], b.write(g, &index, b.zero(b.dtype(g))));
            }
            Op::Pack(shape) => {
                for (position, &item) in inputs.iter().enumerate() {
                    self.add(item, b.read(g, &b.unravel(shape, position)));
                }
            }
            Op::Flatten => {
                let window = Window::packed(b, b.int(0), &self.shape(inputs[0]));
                self.add(inputs[0], b.slice(g, &window));
            }
            Op::Slice(axes) => {
                self.pull_slice(
                    inputs[0],
                    &Window::from_inputs(axes, &self.cx.all(&inputs[1..])),
                    g,
                );
            }
            Op::Append => {
                let shape = self.cx.all(repeats(node));
                let before = b.sub(b.extent(g, 0), b.product(&shape));
                // A sum that is computed again may round otherwise, and so decide otherwise.
                let message = "the gradient is taken at a point where a list's length jumps";
                b.check(b.ge(before, b.int(0)), ErrorKind::Runtime, message, &[]);
                let items = b.slice(g, &Window::packed(b, before, &shape));
                self.pull_stored(node, items, || b.slice(g, &Window::whole(b, &[before])));
            }
            Op::Map => self.pull_items(node, &adjoints, |_| true),
            Op::Update(axes) => self.pull_update(node, axes, g),
            Op::Reduce(op) => self.pull_reduce(node, *op, g),
            Op::Kernel(routine) => self.pull_kernel(node, *routine, &adjoints),
            Op::Loop(info) => self.pull_loop(node, info, &adjoints),
            Op::If => self.pull_if(node, &adjoints),
            Op::Empty(_)
            | Op::Data(_)
            | Op::MayGuess
            | Op::Touch
            | Op::Check(_)
            | Op::Trace(_)
            | Op::Machine(_) => {}
        }
        b.set_place(outer);
    }

    fn pull_slice(&self, array: Value, window: &Window, g: Value) {
        let (b, shape) = (self.b, window.shape());
        let is_long = |k: usize| b.as_int(shape[k]) != Some(1);
        let role = |k: usize| {
            let Some(source) = window.axes[k].source.filter(|_| is_long(k)) else {
                return Role::Summed;
            };
            let shared =
                (k + 1..shape.len()).any(|l| is_long(l) && window.axes[l].source == Some(source));
            match b.as_int(window.axes[k].step) {
                Some(step) if step != 0 && !shared => Role::Along(source, step),
                _ => Role::Looped,
            }
        };
        let roles: Vec<_> = (0..shape.len()).map(role).collect();
        self.scatter(array, &roles, &|at| (shape.clone(), window.locate(b, at)), &|at| {
            b.read(g, at)
        });
    }
}
