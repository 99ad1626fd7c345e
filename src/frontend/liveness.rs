//! Which variables each loop of a function must keep.

use ruff_python_ast::{ExceptHandler, Expr, Stmt, StmtFor, StmtWhile};
use ruff_text_size::Ranged;

use super::scope::{Names, Scope};

/// A bit for each variable: whether its present value may yet be read.
#[derive(Clone, Default)]
pub struct Live(Vec<u64>);

impl Live {
    pub fn has(&self, slot: usize) -> bool {
        self.0.get(slot / 64).is_some_and(|word| word >> (slot % 64) & 1 == 1)
    }

    fn set(&mut self, slot: usize, is_live: bool) {
        self.0.resize(self.0.len().max(slot / 64 + 1), 0);
        let word = &mut self.0[slot / 64];
        *word = *word & !(1 << (slot % 64)) | u64::from(is_live) << (slot % 64);
    }

    fn or(mut self, other: &Self) -> Self {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, other)| *word |= other);
        self
    }
}

static NOTHING: Live = Live(Vec::new());

/// What is live where `break`, `continue` and an exception go.
#[derive(Clone, Copy)]
struct Jumps<'l> {
    after: &'l Live,
    next_trip: &'l Live,
    caught: &'l Live,
}

static NOWHERE: Jumps = Jumps { after: &NOTHING, next_trip: &NOTHING, caught: &NOTHING };

impl Scope<'_> {
    /// Fills in `loops`.
    pub(super) fn find_live(&mut self, body: &[Stmt]) {
        self.block(body, Live::default(), NOWHERE, true);
    }

    fn mark(&self, mut live: Live, names: &[&str], is_live: bool) -> Live {
        names.iter().filter_map(|name| self.slot(name)).for_each(|slot| live.set(slot, is_live));
        live
    }

    fn read(&self, live: Live, expression: &Expr) -> Live {
        self.mark(live, &Names::in_expression(expression).read, true)
    }

    fn assign(&self, live: Live, target: &Expr) -> Live {
        let names = Names::in_expression(target);
        self.mark(self.mark(live, &names.bound, false), &names.read, true)
    }

    /// What is live before `statements`, given what is after them.
    fn block(&mut self, statements: &[Stmt], after: Live, jumps: Jumps, record: bool) -> Live {
        let before = |live: Live, it| {
            super::with_stack(|| self.statement(it, live.or(jumps.caught), jumps, record))
        };
        statements.iter().rfold(after, before).or(jumps.caught)
    }

    fn statement(&mut self, statement: &Stmt, mut live: Live, jumps: Jumps, record: bool) -> Live {
        match statement {
            Stmt::Break(_) => return jumps.after.clone(),
            Stmt::Continue(_) => return jumps.next_trip.clone(),
            Stmt::Return(_) | Stmt::Raise(_) => live = Live::default(),
            Stmt::Assign(it) => {
                let live = it.targets.iter().rfold(live, |live, to| self.assign(live, to));
                return self.read(live, &it.value);
            }
            Stmt::AnnAssign(it) if it.value.is_some() => live = self.assign(live, &it.target),
            Stmt::If(it) => {
                let clauses = it.elif_else_clauses.iter().map(|it| (it.test.as_ref(), &it.body));
                let mut before = live.clone();
                for (test, body) in [(Some(&*it.test), &it.body)].into_iter().chain(clauses).rev() {
                    let taken = self.block(body, live.clone(), jumps, record);
                    before = match test {
                        Some(test) => self.read(taken.or(&before), test),
                        None => taken,
                    };
                }
                return before;
            }
            Stmt::Match(it) => {
                let mut before = live.clone();
                for case in it.cases.iter().rev() {
                    let names = Names::in_pattern(&case.pattern);
                    let taken = self.block(&case.body, live.clone(), jumps, record);
                    let taken = case.guard.iter().fold(taken, |live, guard| self.read(live, guard));
                    before = self.mark(
                        self.mark(taken, &names.bound, false).or(&before),
                        &names.read,
                        true,
                    );
                }
                return self.read(before, &it.subject);
            }
            Stmt::Try(it) => {
                let after = self.block(&it.finalbody, live, jumps, record);
                // What `finally` reads is live on every way out.
                let last = &self.block(&it.finalbody, Live::default(), jumps, false);
                let (mut caught, outside) = (last.clone(), Jumps { caught: last, ..jumps });
                for ExceptHandler::ExceptHandler(handler) in &it.handlers {
                    let own = self.block(&handler.body, after.clone(), outside, record);
                    caught =
                        handler.type_.iter().fold(own, |live, it| self.read(live, it)).or(&caught);
                }
                let done = self.block(&it.orelse, after, outside, record);
                return self.block(&it.body, done, Jumps { caught: &caught, ..jumps }, record);
            }
            Stmt::With(it) => {
                // It may suppress an exception.
                let caught = &live.clone().or(jumps.caught);
                let inside = self.block(&it.body, live, Jumps { caught, ..jumps }, record);
                return it.items.iter().fold(inside, |live, it| self.read(live, &it.context_expr));
            }
            Stmt::For(StmtFor { body, orelse, .. })
            | Stmt::While(StmtWhile { body, orelse, .. }) => {
                let done = self.block(orelse, live.clone(), jumps, record);
                let test =
                    statement.as_while_stmt().and_then(|it| it.test.as_boolean_literal_expr());
                let done = if test.is_some_and(|it| it.value) { Live::default() } else { done };
                return self.looping(
                    statement,
                    body,
                    done,
                    Jumps { after: &live, ..jumps },
                    record,
                );
            }
            _ => {}
        }
        self.mark(live, &Names::in_block(std::slice::from_ref(statement)).read, true)
    }

    /// What is live before a loop. `done` is live once it is exhausted.
    fn looping(
        &mut self,
        of: &Stmt,
        body: &[Stmt],
        done: Live,
        jumps: Jumps,
        record: bool,
    ) -> Live {
        let trip = |scope: &mut Self, jumps: Jumps, record| {
            let start = scope.block(body, jumps.next_trip.clone(), jumps, record);
            match of {
                Stmt::For(it) => scope.assign(start, &it.target),
                Stmt::While(it) => scope.read(start, &it.test),
                _ => start,
            }
        };
        // One walk finds all that is live between trips: a second trip reads nothing new.
        let between = trip(self, Jumps { next_trip: &done, ..jumps }, false).or(&done);
        if record {
            trip(self, Jumps { next_trip: &between, ..jumps }, true);
            let inside = trip(self, NOWHERE, false);
            self.loops.insert(of.start(), [between.clone().or(jumps.after), inside]);
        }
        match of {
            Stmt::For(it) => self.read(between, &it.iter),
            _ => between,
        }
    }
}
