//! Adds terms to an adjoint at the places that a nest of indices read.
//!
//! An index that walks along an axis becomes an axis of an update, one that the place ignores
//! becomes a sum, and only one that jumps about needs a loop.

use smallvec::smallvec;

use super::Reverse;
use crate::{LoopInfo, Op, ScalarOp, Value, Values, Window, WindowAxis};

/// How one index of a nest moves the place that is read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Not at all.
    Summed,
    /// Along this axis by this step, which is not 0. No other index has this role on that axis.
    Along(usize, i64),
    /// In any other way; or the extent of a later index depends on it.
    Looped,
}

/// From the indices of a nest: the extent of each, and the place that is read.
pub(super) type Locate<'f> = &'f dyn Fn(&[Value]) -> (Values, Values);

/// From the indices of a nest, what is added.
pub(super) type Term<'f> = &'f dyn Fn(&[Value]) -> Value;

impl Reverse<'_, '_> {
    /// Adds `term(index)` to each item of the adjoint of an old value.
    pub(super) fn add_items(&self, old: Value, term: Term) {
        let shape = self.shape(old);
        let roles: Vec<_> = (0..shape.len()).map(|axis| Role::Along(axis, 1)).collect();
        self.scatter(old, &roles, &|at| (shape.clone(), at.into()), term);
    }

    /// Adds a term for each index of a nest to the adjoint of an old array or scalar.
    pub(super) fn scatter(&self, old: Value, roles: &[Role], locate: Locate, term: Term) {
        if self.activity.is_active(old) {
            let index: Values = smallvec![self.b.int(0); roles.len()];
            let nest = Nest { pass: self, old, roles, locate, term };
            self.set(old, nest.looped(self.take(old), index, 0));
        }
    }
}

struct Nest<'f, 'a, 'g> {
    pass: &'f Reverse<'a, 'g>,
    old: Value,
    roles: &'f [Role],
    locate: Locate<'f>,
    term: Term<'f>,
}

impl Nest<'_, '_, '_> {
    fn next(&self, role: Role, from: usize) -> Option<usize> {
        (from..self.roles.len()).find(|&k| self.roles[k] == role)
    }

    /// Loops over the looped indices from position `from` on. Those not yet chosen are 0.
    fn looped(&self, adjoint: Option<Value>, mut index: Values, from: usize) -> Value {
        let (b, (extents, starts)) = (self.pass.b, (self.locate)(&index));
        let Some(k) = self.next(Role::Looped, from) else {
            return self.updated(adjoint, &index, &extents, starts);
        };
        let (first, always) =
            (adjoint.unwrap_or_else(|| self.pass.zeros(self.old)), b.boolean(true));
        let info = LoopInfo::default().into();
        let open = b.begin_loop_keeping(info, extents[k], always, &[first], |_, _| true);
        index[k] = open.trip;
        let next = self.looped(Some(open.carried[0]), index, k + 1);
        b.end_loop(open, always, &[next])[0]
    }

    fn updated(
        &self,
        adjoint: Option<Value>,
        index: &[Value],
        extents: &[Value],
        starts: Values,
    ) -> Value {
        let (b, shape) = (self.pass.b, self.pass.shape(self.old));
        let along = |(k, role): (usize, &Role)| match *role {
            Role::Along(axis, step) => Some((axis, k, step)),
            _ => None,
        };
        let mut walks: Vec<_> = self.roles.iter().enumerate().filter_map(along).collect();
        walks.sort_unstable();
        let total = |at: &mut dyn Iterator<Item = Value>| {
            let mut index = Values::from_slice(index);
            walks.iter().zip(at).for_each(|(walk, at)| index[walk.1] = at);
            self.summed(index, extents, 0)
        };
        let covers = |axis: usize| match walks.iter().find(|walk| walk.0 == axis) {
            Some(&(_, k, step)) => {
                step == 1 && extents[k] == shape[axis] && starts[axis] == b.int(0)
            }
            None => shape[axis] == b.int(1) && starts[axis] == b.int(0),
        };
        // A map can be fused with the maps around it; an update cannot.
        let is_map = |adjoint| matches!(b.made_by(adjoint), Some((Op::Map, _)));
        if (0..shape.len()).all(covers) && adjoint.is_none_or(is_map) {
            return b.map(&shape, |at| {
                let more = total(&mut walks.iter().map(|walk| at[walk.0]));
                adjoint.map_or(more, |adjoint| b.add(b.read(adjoint, at), more))
            });
        }
        let axis = |&(axis, k, step): &(usize, usize, i64)| WindowAxis {
            source: Some(axis),
            step: b.int(step),
            extent: b.max(extents[k], b.int(0)),
        };
        let window = Window { starts, axes: walks.iter().map(axis).collect() };
        // An empty nest reads nothing, so its place may be out of range.
        let sums = (0..extents.len()).filter(|&k| self.roles[k] == Role::Summed);
        let any = b.all(sums.filter(|_| !shape.is_empty()).map(|k| b.gt(extents[k], b.int(0))));
        let adjoint = adjoint.unwrap_or_else(|| self.pass.zeros(self.old));
        let item = |at: &[Value]| {
            b.add(b.read(adjoint, &window.locate(b, at)), total(&mut at.iter().copied()))
        };
        b.branch(any, || smallvec![b.update(adjoint, &window, item)], || smallvec![adjoint])[0]
    }

    /// The sum of the terms over the summed indices from position `from` on.
    fn summed(&self, mut index: Values, extents: &[Value], from: usize) -> Value {
        let Some(k) = self.next(Role::Summed, from) else { return (self.term)(&index) };
        let b = self.pass.b;
        if extents[k] == b.int(1) {
            return self.summed(index, extents, k + 1);
        }
        b.reduce(ScalarOp::Add, extents[k], b.zero(self.pass.old.dtype(self.old)), |at| {
            index[k] = at;
            self.summed(index, extents, k + 1)
        })
    }
}
