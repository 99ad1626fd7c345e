//! What a path knows, and objects that are one of several until a branch decides which.

use std::rc::Rc;

use looplift_graph::Value;

use crate::frontend::{
    object::Object,
    translator::{Flow, Stop, Translator, type_error},
};

impl Translator<'_> {
    /// Whether a condition is known to hold on this path.
    pub fn known(&self, condition: Value) -> Option<bool> {
        let fact = || self.state.facts.iter().rev().find(|fact| fact.0 == condition);
        let is_bool = self.b.dtype(condition) == looplift_graph::DType::Bool;
        is_bool.then(|| self.b.as_bool(condition).or_else(|| Some(fact()?.1)))?
    }

    pub fn assume(&mut self, condition: Value, holds: bool) {
        use looplift_graph::ScalarOp::{And, Not, Or};
        self.note_checks();
        let mut pending = vec![(condition, holds)];
        // A few facts are enough to tell `None` from a value, and each one costs every look-up.
        for _ in 0..8 {
            let Some((condition, holds)) = pending.pop() else { break };
            self.state.facts.extend([(condition, holds), (self.b.not(condition), !holds)]);
            match (self.b.graph().scalar_op(condition), holds) {
                (Some((And, both)), true) | (Some((Or, both)), false) => {
                    pending.extend(both.iter().map(|&part| (part, holds)));
                }
                (Some((Not, inner)), _) => pending.push((inner[0], !holds)),
                _ => {}
            }
        }
    }

    /// `object` without the options that this path rules out.
    pub fn narrow(&self, object: &Object) -> Object {
        let Object::OneOf(options) = object else { return object.clone() };
        let possible: Vec<_> =
            options.iter().filter(|it| self.known(it.0) != Some(false)).collect();
        match (possible.iter().find(|it| self.known(it.0) == Some(true)), &possible[..]) {
            (Some(only), _) | (_, [only]) => self.narrow(&only.1),
            (_, []) => self.narrow(&options[0].1),
            _ => Object::OneOf(possible.into_iter().cloned().collect()),
        }
    }

    /// Applies `action` to each option that `object` may be at run time.
    pub fn split(
        &mut self,
        object: &Object,
        action: &mut dyn FnMut(&mut Self, Object) -> Flow<Object>,
    ) -> Flow<Object> {
        match self.narrow(object) {
            Object::OneOf(options) => self.decide(&options, &mut |this| this.split(object, action)),
            Object::Blocked(blocker) => Err(Stop::of(blocker)),
            only => action(self, only),
        }
    }

    /// Runs `action` once for each combination of options in `objects`, or in their items. There,
    /// [`narrow`](Self::narrow) leaves just one.
    pub fn split_all(
        &mut self,
        objects: &[Object],
        action: &mut dyn FnMut(&mut Self) -> Flow<Object>,
    ) -> Flow<Object> {
        match objects.iter().find_map(|object| self.undecided(object)) {
            Some(options) => self.decide(&options, &mut |this| this.split_all(objects, action)),
            None => action(self),
        }
    }

    /// Branches on one of `options`: on `None` if that is one, since using it mostly just raises.
    fn decide(
        &mut self,
        options: &[(Value, Object)],
        rest: &mut dyn FnMut(&mut Self) -> Flow<Object>,
    ) -> Flow<Object> {
        let none = options.iter().find(|option| option.1 == Object::NONE);
        self.choose(none.unwrap_or(&options[0]).0, &mut |this, holds| match rest(this) {
            // A variable that starts as `None` is seldom used as such, so that is no blocker.
            Err(Stop::Blocked(_)) if holds && none.is_some() => {
                type_error("a value that is None cannot be used here in a kernel")
            }
            outcome => outcome,
        })
    }

    fn undecided(&self, object: &Object) -> Option<Rc<[(Value, Object)]>> {
        match self.narrow(object) {
            Object::OneOf(options) => Some(options),
            Object::Record(_, parts) => parts.iter().find_map(|part| self.undecided(part)),
            list => list.as_list().and_then(|id| self.undecided(self.peek(id))),
        }
    }
}
