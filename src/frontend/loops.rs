//! `for` and `while`, and running over the items of anything.

use std::{rc::Rc, sync::Arc};

use looplift_graph::{LoopInfo, Value};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::{
    control::Header,
    heap::{Id, Role},
    object::{Class, Kind, Object},
    scope::Names,
    translator::{Flow, Stop, Translator, refuse},
};

/// How many copies of a loop's body may be made when the kernel cannot be compiled otherwise.
const MAX_COPIES: usize = 32;

/// What is done with each item.
pub type Each<'a> = Rc<dyn Fn(&mut Translator<'a>, Object) -> Flow<()> + 'a>;

/// How to run a loop over items.
#[derive(Clone, Default)]
pub struct Pace {
    pub info: Arc<LoopInfo>,
    /// The most trips to make.
    pub limit: Option<Value>,
    /// The name of the trip number in dumps.
    pub counter: Option<Arc<str>>,
}

impl<'a> Translator<'a> {
    /// The pace of a loop that the user wrote with this keyword and target.
    pub fn pace(&self, keyword: &str, target: Option<&Expr>) -> Pace {
        let unit = self.frame.code.unit;
        let target =
            target.map(|it| unit.text(it.range()).split_whitespace().collect::<Vec<_>>().join(" "));
        let label = target.as_ref().map_or(keyword.into(), |target| format!("{keyword} {target}"));
        let name = self.frame.code.globals.is_some().then(|| label.into());
        Pace {
            info: LoopInfo { name, ..LoopInfo::default() }.into(),
            limit: None,
            counter: Some("trip".into()),
        }
    }

    /// Whether `break` or `return` has ended the loop.
    pub fn stopped(&self) -> Value {
        self.b.or(self.flag(self.exits.broke), self.flag(self.exits.returned))
    }

    /// Notes that no exit can have been taken on this path.
    pub fn clear_exits(&mut self) {
        for id in [self.exits.skipping, self.exits.broke, self.exits.returned] {
            self.set_flag(id, self.b.boolean(false));
        }
    }

    /// The variables whose values no later code reads once a trip is over, as they are now.
    fn temporaries(&self, statement: &Stmt) -> Vec<(Id, Object)> {
        let scope = &self.frame.code.scope;
        let bound = Names::in_block(std::slice::from_ref(statement)).bound;
        let slots = bound.iter().filter_map(|name| scope.slot(name));
        let ids = slots
            .filter(|&slot| !scope.outlives_trip(statement, slot))
            .map(|slot| self.frame.variables[slot]);
        ids.map(|id| (id, self.peek(id).clone())).collect()
    }

    /// Ends a trip. Putting `temporaries` back as they were keeps them from being carried.
    pub fn end_trip(&mut self, temporaries: &[(Id, Object)]) {
        for (id, before) in temporaries {
            if self.peek(*id) != before {
                self.set(*id, before.clone());
            }
        }
        self.set_flag(self.exits.skipping, self.b.boolean(false));
    }

    pub fn end_loop(&mut self, orelse: &'a [Stmt]) -> Flow<()> {
        let (stopped, exits) = (self.stopped(), self.exits);
        self.set_flag(exits.broke, self.b.boolean(false));
        self.set_flag(exits.skipping, self.flag(exits.returned));
        if orelse.is_empty() {
            Ok(())
        } else {
            self.unless(stopped, &mut |this| this.block(orelse))
        }
    }

    pub fn for_statement(&mut self, statement: &'a Stmt, it: &'a ast::StmtFor) -> Flow<()> {
        let iterable = self.attempt(|this| this.evaluate(&it.iter))?;
        let pace = self.pace("for", Some(&it.target));
        let options = Rc::new(self.loop_options(statement, &it.body, pace)?);
        let targets = || Names::in_expression(&it.target).bound;
        let (temporaries, body) = (self.temporaries(statement), options.clone());
        let each = Rc::new(move |this: &mut Self, item: Object| {
            if this.attempt(|this| this.assign(&it.target, item))?.is_none() {
                this.give_up_on(&targets());
            }
            this.trip(&body)?;
            this.end_trip(&temporaries);
            Ok(())
        });
        let finished = match iterable {
            Some(iterable) => self.attempt(|this| this.iterate(&iterable, &options.pace, each))?,
            None => None,
        };
        if finished.is_none() {
            // The body may hold more blockers.
            self.branch(self.unknown_condition(), &mut |this, runs| {
                this.give_up_on(&targets());
                if runs { this.trip(&options) } else { Ok(()) }
            })?;
        }
        self.after_loop(&options)?;
        self.end_loop(&it.orelse)
    }

    pub fn while_statement(&mut self, statement: &'a Stmt, it: &'a ast::StmtWhile) -> Flow<()> {
        let (b, pace) = (self.b, self.pace("while", None));
        let options = self.loop_options(statement, &it.body, pace)?;
        let Pace { info, limit, .. } = options.pace.clone();
        // The test is evaluated before the loop and at the end of each trip, if another may follow.
        let test = |this: &mut Self, trip: Value| {
            let over =
                limit.map_or(this.stopped(), |limit| b.or(this.stopped(), b.ge(trip, limit)));
            let holds = this.choose(over, &mut |this, over| {
                let holds = if over {
                    Some(b.boolean(false))
                } else {
                    this.attempt(|this| this.test(&it.test))?
                };
                Ok(Object::number(b, holds.unwrap_or_else(|| this.unknown_condition())))
            })?;
            this.truth(&holds)
        };
        let enter = test(self, b.int(0))?;
        let always = it.test.is_literal_expr() && b.as_bool(enter) == Some(true) && limit.is_none();
        if self.known(enter) != Some(false) {
            let temporaries = self.temporaries(statement);
            let header = Header { info, trips: limit.unwrap_or(b.unlimited()), enter };
            self.repeat(header, &mut |this, trip, _| {
                b.name(trip, "trip");
                this.clear_exits();
                this.trip(&options)?;
                let go_on =
                    if always { b.not(this.stopped()) } else { test(this, b.add(trip, b.int(1)))? };
                this.end_trip(&temporaries);
                Ok(go_on)
            })?;
        }
        let [never_breaks, never_returns] = [self.exits.broke, self.exits.returned]
            .map(|id| b.as_bool(self.flag(id)) == Some(false));
        match (always && never_breaks, never_returns) {
            (true, true) => return Err(Stop::Raised),
            (true, false) => self.set_flag(self.exits.returned, b.boolean(true)),
            _ => {}
        }
        self.after_loop(&options)?;
        self.end_loop(if always { &[] } else { &it.orelse })
    }

    /// Runs `each` on the items of `iterable`, until it breaks or returns.
    pub fn iterate(&mut self, iterable: &Object, pace: &Pace, each: Each<'a>) -> Flow<()> {
        let mut run = |this: &mut Self, iterable: Object| {
            if let Object::Ref(Class::Dict | Class::Instance(_), _) = iterable {
                let items = this.call_method(&iterable, "__iter__", [].into())?;
                return this.iterate(&items, pace, each.clone()).map(|()| Object::NONE);
            }
            let source = this.source(&iterable)?;
            // A dictionary may have one of several sets of keys.
            let keys = match (&source, source.as_record()) {
                (Object::Record(Kind::Listing(_), _), [Object::Ref(_, id)]) => this.content(*id)?,
                _ => Object::NONE,
            };
            this.split(&keys, &mut |this, _| {
                this.run(&source, pace, each.clone()).map(|()| Object::NONE)
            })
        };
        self.split(iterable, &mut run).map(drop)
    }

    fn run(&mut self, source: &Object, pace: &Pace, each: Each<'a>) -> Flow<()> {
        let Object::Record(kind, parts) = source else {
            return self.run_sequence(source, pace, each);
        };
        if Self::is_indexed(source) {
            return self.run_sequence(source, pace, each);
        }
        if pace.limit.is_some() {
            return refuse(
                "`maximum_iterations` cannot count these items",
                "put them in a list first",
            );
        }
        match kind {
            Kind::Product => self.run_product(parts.clone(), Vec::new(), pace, each),
            Kind::Enumerate => {
                let counter = self.allocate(Role::Variable(""), parts[1].clone());
                self.run(
                    &parts[0],
                    pace,
                    Rc::new(move |this, item| {
                        let number = this.content(counter)?;
                        let next = this.b.add(this.index(&number)?, this.b.int(1));
                        this.set(counter, Object::number(this.b, next));
                        each(this, Object::tuple([number, item]))
                    }),
                )
            }
            _ => self.run_generator(parts, each),
        }
    }

    fn run_product(
        &mut self,
        factors: Rc<[Object]>,
        chosen: Vec<Object>,
        pace: &Pace,
        each: Each<'a>,
    ) -> Flow<()> {
        let Some(factor) = factors.get(chosen.len()).cloned() else {
            return each(self, Object::tuple(chosen));
        };
        let own = pace.clone();
        let rest = move |this: &mut Self, item| {
            this.run_product(factors.clone(), [&chosen[..], &[item]].concat(), &own, each.clone())
        };
        self.run_sequence(&factor, pace, Rc::new(rest))
    }

    /// Runs over something whose items have positions: as a loop, unless they differ in type.
    fn run_sequence(&mut self, sequence: &Object, pace: &Pace, each: Each<'a>) -> Flow<()> {
        let (length, each) = (self.length(sequence)?, Self::watching_deques(sequence, each));
        let count = self.b.as_int(length).map(|count| count.max(0) as usize);
        match count {
            Some(0) => return Ok(()),
            Some(count) if self.is_mixed(sequence, count) => {
                return self.unroll(sequence, count, pace, 0, each);
            }
            _ => {}
        }
        // A short loop may need its counter to be a constant: as an axis, or to fill a tuple.
        match count.filter(|count| count.saturating_mul(self.copies) <= MAX_COPIES) {
            Some(count) if self.strategy.unrolls => self.unroll(sequence, count, pace, 0, each),
            short => {
                self.worth_trying.unrolls |= short.is_some();
                self.run_loop(sequence, length, pace, each)
            }
        }
    }

    fn run_loop(
        &mut self,
        sequence: &Object,
        length: Value,
        pace: &Pace,
        each: Each<'a>,
    ) -> Flow<()> {
        let b = self.b;
        let trips = pace.limit.map_or(length, |limit| b.min(length, limit));
        let header = Header { info: pace.info.clone(), trips, enter: b.boolean(true) };
        // Made here, because what a trip makes is gone when the loop is translated again.
        let (has_items, mut resized) = (b.gt(length, b.int(0)), false);
        self.repeat(header, &mut |this, trip, header| {
            pace.counter.iter().for_each(|name| b.name(trip, name.clone()));
            this.clear_exits();
            let item = this.item_at(sequence, trip)?;
            each(this, item)?;
            // A list that changes its length meanwhile is followed to its end.
            let now = this.length(sequence)?;
            if now != length && !std::mem::replace(&mut resized, true) {
                header.trips = pace.limit.unwrap_or(b.unlimited());
                header.enter = has_items;
            }
            let more = if resized { b.lt(b.add(trip, b.int(1)), now) } else { b.boolean(true) };
            Ok(b.and(more, b.not(this.stopped())))
        })
    }

    /// Runs over the items from `first` on, of `count`, with a copy of the body for each.
    fn unroll(
        &mut self,
        sequence: &Object,
        count: usize,
        pace: &Pace,
        first: usize,
        each: Each<'a>,
    ) -> Flow<()> {
        let b = self.b;
        for position in first..count {
            let at = b.int(position as i64);
            let over =
                pace.limit.map_or(self.stopped(), |limit| b.or(self.stopped(), b.ge(at, limit)));
            if self.known(over) != Some(false) {
                return self.unless(over, &mut |this| {
                    this.unroll(sequence, count, pace, position, each.clone())
                });
            }
            let (item, copies) = (self.item_at(sequence, at)?, self.copies);
            let context = self.allocate(Role::Local, Object::Dead);
            self.copies = copies.saturating_mul(count);
            let outcome = self.in_frame(self.frame.clone(), context, |this| each(this, item));
            self.copies = copies;
            outcome?;
            if self.length(sequence)? != b.int(count as i64) {
                return refuse(
                    "this changes its length while the loop runs over it",
                    "use `while`",
                );
            }
        }
        Ok(())
    }
}
