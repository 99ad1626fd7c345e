//! Comprehensions and generator functions.
//!
//! Nothing is ever suspended. A generator is translated where it is consumed, with the consumer's
//! body in the place of each item.

use std::{mem, rc::Rc};

use ruff_python_ast::{Comprehension, Expr};

use super::{
    heap::Role,
    loops::Each,
    object::{Class, Kind, Object},
    scope::Names,
    syntax::{Body, Definition},
    translator::{Closure, Code, Exits, Flow, Frame, Stop, Translator},
};

/// The loop that a generator function yields to, and where that loop is.
pub struct Consumer<'a> {
    each: Each<'a>,
    frame: Rc<Frame<'a>>,
    exits: Exits,
    calls: Vec<Rc<Code<'a>>>,
    outer: Option<Rc<Consumer<'a>>>,
}

/// What a comprehension does once its clauses have bound their variables.
type Then<'a> = Rc<dyn Fn(&mut Translator<'a>) -> Flow<()> + 'a>;

impl<'a> Translator<'a> {
    pub fn iterator(&mut self, source: Object) -> Object {
        Object::Ref(Class::Iterator, self.allocate(Role::Local, source))
    }

    /// The iterator over a comprehension's items.
    pub fn generator(&mut self, expression: &'a Expr, iterable: &'a Expr) -> Flow<Object> {
        let iterable = self.evaluate(iterable)?;
        let closure = self.closure(Definition::of_expression(expression).expect("it is one"))?;
        Ok(self.iterator(Object::record(Kind::Generator, [closure, iterable])))
    }

    /// The value of a call of a generator function, whose parameters have just been bound.
    pub fn unstarted(&mut self, closure: &Closure<'a>) -> Object {
        let function = self.function(Closure { defaults: Vec::new(), ..closure.clone() });
        let values = self.frame.variables.iter().map(|&id| self.peek(id).clone());
        self.iterator(Object::record(Kind::Generator, [function].into_iter().chain(values)))
    }

    /// Runs `each` on the items of the generator with these parts.
    pub fn run_generator(&mut self, parts: &[Object], each: Each<'a>) -> Flow<()> {
        let Object::Ref(Class::Closure, id) = parts[0] else { return Err(Stop::Reported) };
        let (closure, outer) = (self.closures[&id].clone(), self.frame.clone());
        let Body::Items(key, item, clauses) = closure.code.definition.body else {
            let consumer = Consumer {
                each,
                frame: outer,
                exits: self.exits,
                calls: self.calls.clone(),
                outer: self.consumer.clone(),
            };
            let before = self.consumer.replace(consumer.into());
            let outcome = self.in_call(&closure, |this| {
                let variables = this.frame.variables.clone();
                variables
                    .into_iter()
                    .zip(&parts[1..])
                    .for_each(|(id, it)| this.set(id, it.clone()));
                this.body()
            });
            self.consumer = before;
            return outcome.map(drop);
        };
        let produce = move |this: &mut Self| {
            let item = match key {
                Some(key) => Object::tuple([this.evaluate(key)?, this.evaluate(item)?]),
                None => this.evaluate(item)?,
            };
            let context = this.allocate(Role::Local, Object::Dead);
            this.in_frame(outer.clone(), context, |this| each(this, item))
        };
        let frame = self.new_frame(&closure);
        self.in_frame(frame.clone(), frame.context, |this| {
            this.run_clauses(clauses, Some(&parts[1]), Rc::new(produce))
        })
    }

    /// `yield item`. The generator returns if the consumer breaks or returns.
    pub fn hand_over(&mut self, item: Object) -> Flow<()> {
        let consumer = self.consumer.clone().ok_or(Stop::Reported)?;
        let context = self.allocate(Role::Local, Object::Dead);
        let exits = mem::replace(&mut self.exits, consumer.exits);
        let calls = mem::replace(&mut self.calls, consumer.calls.clone());
        self.consumer = consumer.outer.clone();
        self.clear_exits();
        let outcome =
            self.in_frame(consumer.frame.clone(), context, |this| (consumer.each)(this, item));
        let stopped = self.stopped();
        (self.exits, self.calls, self.consumer) = (exits, calls, Some(consumer));
        outcome?;
        self.branch(stopped, &mut |this, stopped| {
            if stopped { this.leave(Object::NONE) } else { Ok(()) }
        })
    }

    /// `yield from iterable`.
    pub fn hand_over_all(&mut self, iterable: &Object) -> Flow<()> {
        let each = |this: &mut Self, item| this.hand_over(item).map(|()| this.end_trip(&[]));
        self.iterate(iterable, &self.pace("yield from", None), Rc::new(each))?;
        self.end_loop(&[])
    }

    /// The clauses of a comprehension, of which the first may have had its iterable evaluated.
    fn run_clauses(
        &mut self,
        clauses: &'a [Comprehension],
        source: Option<&Object>,
        then: Then<'a>,
    ) -> Flow<()> {
        let Some((clause, inner)) = clauses.split_first() else { return then(self) };
        let iterable = source.cloned().map_or_else(|| self.evaluate(&clause.iter), Ok)?;
        let (pace, targets) =
            (self.pace("for", Some(&clause.target)), Names::in_expression(&clause.target).bound);
        let (scope, variables) = (&self.frame.code.scope, &self.frame.variables);
        let slots = targets.iter().filter_map(|name| scope.slot(name));
        let targets = slots.filter(|&slot| !scope.captured[slot]).map(|slot| variables[slot]);
        let temporaries: Vec<_> = targets.map(|id| (id, self.peek(id).clone())).collect();
        let each = move |this: &mut Self, value| {
            this.assign(&clause.target, value)?;
            this.run_conditions(&clause.ifs, &mut |this| {
                this.run_clauses(inner, None, then.clone())
            })?;
            this.end_trip(&temporaries);
            Ok(())
        };
        self.iterate(&iterable, &pace, Rc::new(each))
    }

    fn run_conditions(
        &mut self,
        tests: &'a [Expr],
        then: &mut dyn FnMut(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        let Some((test, rest)) = tests.split_first() else { return then(self) };
        let holds = self.test(test)?;
        self.branch(holds, &mut |this, holds| {
            if holds { this.run_conditions(rest, then) } else { Ok(()) }
        })
    }
}
