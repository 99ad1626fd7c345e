//! Statements other than loops.
//!
//! The graph has no jumps, so `break`, `continue` and `return` set flags that guard what follows.
//! Flags are ordinary variables: where no exit can have been taken they are constants, and cost
//! nothing.

use looplift_graph::{ErrorKind, Value};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::{
    heap::Id,
    object::Object,
    scope::{Names, imported},
    syntax::Definition,
    translator::{Flow, REWRITE, Translator, refuse},
};

/// How many versions of a statement are made for the arrays that its variables may be.
const MAX_VERSIONS: usize = 8;

/// The test and body of an `if`, `elif` or `else`.
type Clause<'a> = (Option<&'a Expr>, &'a [Stmt]);

/// Whether a block always ends in `break`, `continue` or `return`, as far as its text shows.
fn jumps(block: &[Stmt]) -> bool {
    matches!(block.last(), Some(Stmt::Break(_) | Stmt::Continue(_) | Stmt::Return(_)))
}

impl<'a> Translator<'a> {
    pub fn flag(&self, id: Id) -> Value {
        match self.peek(id) {
            Object::Scalar(flag) => flag.tensor.value,
            _ => self.b.boolean(false),
        }
    }

    pub fn set_flag(&mut self, id: Id, value: Value) {
        self.set(id, Object::number(self.b, value));
    }

    /// Goes on with `rest` unless `exited`, which every exit that may have been taken implies.
    pub fn unless(
        &mut self,
        exited: Value,
        rest: &mut dyn FnMut(&mut Self) -> Flow<()>,
    ) -> Flow<()> {
        self.branch(exited, &mut |this, exited| {
            if exited {
                return Ok(());
            }
            this.clear_exits();
            rest(this)
        })
    }

    pub fn block(&mut self, statements: &'a [Stmt]) -> Flow<()> {
        for (position, statement) in statements.iter().enumerate() {
            let rest = &statements[position + 1..];
            let done = self.attempt(|this| {
                this.within(statement.range(), |this| this.statement(statement, rest))
            })?;
            match done {
                Some(true) => break,
                Some(false) => {}
                None => self.give_up_on(&Names::in_block(std::slice::from_ref(statement)).bound),
            }
            let skipping = self.flag(self.exits.skipping);
            if !rest.is_empty() && self.b.as_bool(skipping) != Some(false) {
                return self.unless(skipping, &mut |this| this.block(rest));
            }
        }
        Ok(())
    }

    /// Marks variables whose assignment was refused, so that their uses are not reported too.
    pub fn give_up_on(&mut self, names: &[&str]) {
        for name in names {
            if let Some(id) = self.variable(name) {
                self.set(id, Object::Blocked(None));
            }
        }
    }

    /// Says whether it has translated the statements in `rest`, which follow, as well.
    fn statement(&mut self, statement: &'a Stmt, rest: &'a [Stmt]) -> Flow<bool> {
        if let Some(flag) = self.array_choice(statement) {
            self.copies *= 2;
            let outcome =
                self.branch(flag, &mut |this, _| this.statement(statement, &[]).map(drop));
            self.copies /= 2;
            return outcome.map(|()| false);
        }
        let (b, exits) = (self.b, self.exits);
        match statement {
            Stmt::If(it) => {
                let others = it.elif_else_clauses.iter().map(|it| (it.test.as_ref(), &it.body[..]));
                let clauses: Vec<_> =
                    [(Some(&*it.test), &it.body[..])].into_iter().chain(others).collect();
                let absorbs = jumps(&it.body);
                self.clauses(&clauses, if absorbs { rest } else { &[] })?;
                return Ok(absorbs);
            }
            Stmt::For(it) if !it.is_async => self.for_statement(statement, it)?,
            Stmt::While(it) => self.while_statement(statement, it)?,
            Stmt::Expr(it) => match &*it.value {
                Expr::Yield(it) => {
                    let item =
                        it.value.as_ref().map_or(Ok(Object::NONE), |it| self.evaluate(it))?;
                    self.hand_over(item)?;
                }
                Expr::YieldFrom(it) => {
                    let items = self.evaluate(&it.value)?;
                    self.hand_over_all(&items)?;
                }
                value => drop(self.evaluate(value)?),
            },
            Stmt::Assign(it) => self.assignment(it)?,
            Stmt::AugAssign(it) => self.augmented_assignment(it)?,
            Stmt::AnnAssign(it) => {
                if let Some(value) = &it.value {
                    let value = self.evaluate(value)?;
                    self.assign(&it.target, value)?;
                }
            }
            Stmt::Delete(it) => it.targets.iter().try_for_each(|target| self.delete(target))?,
            Stmt::Return(it) => {
                let value = |this: &mut Self| {
                    it.value.as_ref().map_or(Ok(Object::NONE), |it| this.evaluate(it))
                };
                let value = self.attempt(value)?.unwrap_or(Object::Blocked(None));
                self.leave(value)?;
            }
            Stmt::Break(_) | Stmt::Continue(_) => {
                self.set_flag(exits.skipping, b.boolean(true));
                self.set_flag(exits.broke, b.boolean(statement.is_break_stmt()));
            }
            Stmt::Raise(it) => self.raise_unless(b.boolean(false), it)?,
            Stmt::Assert(it) => {
                let holds = self.test(&it.test)?;
                self.check(holds, ErrorKind::Assertion, it.msg.as_deref())?;
            }
            Stmt::FunctionDef(it) if it.decorator_list.is_empty() && !it.is_async => {
                let definition = Definition::of_statement(statement).expect("it is a function");
                let function = self.closure(definition)?;
                self.store(definition.name, function)?;
            }
            _ if let Some(imports) = imported(statement) => {
                for (name, path) in imports {
                    let value = self.library(&path)?;
                    self.store(name, value)?;
                }
            }
            Stmt::With(it)
                if let [
                    ast::WithItem { context_expr: Expr::Call(call), optional_vars: None, .. },
                ] = &it.items[..]
                    && self.names_library(&call.func, "contextlib.suppress") =>
            {
                self.suppress(&call.arguments.args, &it.body)?;
            }
            Stmt::With(it) => {
                self.attempt(|this| {
                    it.items.iter().try_for_each(|item| this.context_manager(item))
                })?;
                self.block(&it.body)?;
            }
            Stmt::Try(it) => self.try_statement(statement, it)?,
            Stmt::Global(it) if it.names.iter().any(|name| self.variable(name).is_some()) => {
                return refuse(
                    "this global has the name of an enclosing variable",
                    "rename one of them",
                );
            }
            Stmt::Pass(_) | Stmt::Global(_) | Stmt::Nonlocal(_) => {}
            Stmt::Match(it) => {
                let subject = self.evaluate(&it.subject)?;
                self.cases(&subject, &it.cases)?;
            }
            Stmt::ClassDef(_) => return refuse("a kernel cannot define a class", "use a tuple"),
            Stmt::FunctionDef(_) => {
                return refuse(
                    "a function inside a kernel must be a plain `def`",
                    "remove its decorators",
                );
            }
            _ => return refuse("this statement is not supported", REWRITE),
        }
        Ok(false)
    }

    /// A condition that tells which array a statement's variable is. One branch around the whole
    /// statement lets it be fused and vectorised, which a branch at each use would not.
    fn array_choice(&self, statement: &Stmt) -> Option<Value> {
        let computes = matches!(statement, Stmt::For(_) | Stmt::Assign(_) | Stmt::AugAssign(_));
        if !self.strategy.exact || !computes || self.copies >= MAX_VERSIONS {
            return None;
        }
        let names = Names::in_block(std::slice::from_ref(statement));
        let stays = |name: &&&str| statement.is_aug_assign_stmt() || !names.bound.contains(name);
        names.read.iter().filter(stays).find_map(|name| {
            match self.narrow(self.peek(self.variable(name)?)) {
                Object::OneOf(options) if options.iter().all(|it| it.1.as_array().is_some()) => {
                    Some(options[0].0)
                }
                _ => None,
            }
        })
    }

    /// The first clause whose test holds, then `rest`. Putting `rest` beside the clauses that jump
    /// away, rather than behind a flag, lets the passes see why it is reached.
    fn clauses(&mut self, clauses: &[Clause<'a>], rest: &'a [Stmt]) -> Flow<()> {
        let [(Some(test), body), others @ ..] = clauses else {
            self.block(clauses.first().map_or(&[], |clause| clause.1))?;
            return self.then(rest);
        };
        if !rest.is_empty() && !jumps(body) {
            self.clauses(clauses, &[])?;
            return self.then(rest);
        }
        let holds =
            self.attempt(|this| this.test(test))?.unwrap_or_else(|| self.unknown_condition());
        if let [Stmt::Raise(raise)] = body {
            self.attempt(|this| {
                this.within(raise.range(), |this| this.raise_unless(this.b.not(holds), raise))
            })?;
            return super::with_stack(|| self.clauses(others, rest));
        }
        self.branch(holds, &mut |this, holds| {
            if holds { this.block(body) } else { super::with_stack(|| this.clauses(others, rest)) }
        })
    }

    /// Goes on with `rest` unless a jump has been taken.
    pub fn then(&mut self, rest: &'a [Stmt]) -> Flow<()> {
        match rest {
            [] => Ok(()),
            _ => self.unless(self.flag(self.exits.skipping), &mut |this| this.block(rest)),
        }
    }

    /// Returns from the present function.
    pub fn leave(&mut self, mut value: Object) -> Flow<()> {
        let (frame, exits) = (self.frame.clone(), self.exits);
        // The line that returns something unfit is the one to point at.
        if self.calls.len() == 1 && self.attempt(|this| this.check_returnable(&value))?.is_none() {
            value = Object::Blocked(None);
        }
        for (&id, &captured) in frame.variables.iter().zip(&frame.code.scope.captured) {
            if !captured && !self.awaited.contains(&exits.result) {
                self.set(id, Object::Dead);
            }
        }
        self.set(exits.result, value);
        self.set_flag(exits.skipping, self.b.boolean(true));
        self.set_flag(exits.returned, self.b.boolean(true));
        Ok(())
    }

    /// Kernels issue no floating-point warnings, so silencing them does nothing.
    fn context_manager(&mut self, item: &'a ast::WithItem) -> Flow<()> {
        let quiet = |keyword: &ast::Keyword| {
            let mode = keyword.value.as_string_literal_expr();
            mode.is_some_and(|mode| matches!(mode.value.to_str(), "ignore" | "warn"))
        };
        match &item.context_expr {
            Expr::Call(call)
                if self.names_library(&call.func, "numpy.errstate")
                    && call.arguments.keywords.iter().all(quiet)
                    && item.optional_vars.is_none() =>
            {
                Ok(())
            }
            _ => refuse(
                "`with` is supported only for `contextlib.suppress`, and `np.errstate` that ignores",
                "put it around the call",
            ),
        }
    }
}
