//! `try`, and the classes of exceptions. `control::catching` finds out what is raised.

use std::sync::Arc;

use ruff_python_ast::{self as ast, ExceptHandler, Expr, Stmt};

use super::{
    object::{Atom, Kind, Object},
    scope::Names,
    translator::{Flow, Translator, refuse},
};

/// The class that every exception has.
const ANY: &str = "BaseException";

/// The library's exceptions that kernels know, under the classes that they derive from.
const DERIVED: [(&str, &str); 8] = [
    (ANY, "Exception"),
    (
        "Exception",
        "ArithmeticError AssertionError AttributeError LookupError MemoryError NameError OSError \
         RuntimeError StopIteration TypeError ValueError",
    ),
    ("ArithmeticError", "FloatingPointError OverflowError ZeroDivisionError"),
    ("LookupError", "IndexError KeyError"),
    ("NameError", "UnboundLocalError"),
    ("OSError", "TimeoutError"),
    ("RuntimeError", "NotImplementedError RecursionError"),
    ("ValueError", "LinAlgError AxisError StatisticsError"),
];

/// The class that one of the library's exceptions derives from.
fn base_of(class: &str) -> Option<&'static str> {
    DERIVED.iter().find(|it| it.1.split_whitespace().any(|it| it == class)).map(|it| it.0)
}

pub fn is_builtin_exception(name: &str) -> bool {
    name == ANY || base_of(name).is_some_and(|base| base != "ValueError")
}

/// An `except` clause.
struct Handler<'a> {
    classes: Vec<Arc<str>>,
    name: Option<&'a str>,
    body: &'a [Stmt],
}

impl<'a> Translator<'a> {
    pub fn is_subclass(&self, class: &str, of: &str) -> bool {
        let own = self.outside.ancestors.get(class).into_iter().flatten().map(|it| &**it);
        let is_below =
            |class: &str| std::iter::successors(Some(class), |it| base_of(it)).any(|it| it == of);
        (class, of) == ("AxisError", "IndexError") || own.chain([class]).any(is_below)
    }

    pub fn try_statement(&mut self, statement: &'a Stmt, it: &'a ast::StmtTry) -> Flow<()> {
        if it.is_star {
            return refuse("`except*` is not supported", "use `except`");
        }
        check_no_yield(std::slice::from_ref(statement))?;
        if it.finalbody.is_empty() {
            return self.try_except(it);
        }
        let (b, exits) = (self.b, self.exits);
        self.awaited.push(exits.result);
        let exception = self.catch(vec![ANY.into()], |this| this.try_except(it));
        self.awaited.pop();
        let exception = exception?;
        let taken = [exits.skipping, exits.broke, exits.returned].map(|id| (id, self.flag(id)));
        self.clear_exits();
        self.block(&it.finalbody)?;
        if b.as_bool(self.flag(exits.skipping)) != Some(false) {
            return refuse(
                "this `finally` ends in a jump",
                "move its `return`, `break` or `continue` after it",
            );
        }
        taken.into_iter().for_each(|(id, flag)| self.set_flag(id, flag));
        self.dispatch(&exception, &[], &[])
    }

    fn try_except(&mut self, it: &'a ast::StmtTry) -> Flow<()> {
        let mut handlers = Vec::new();
        for ExceptHandler::ExceptHandler(handler) in &it.handlers {
            let classes = handler.type_.as_ref().map(|it| self.evaluate(it)).transpose()?;
            let classes = classes.map_or(Ok(vec![ANY.into()]), |it| class_names(&it))?;
            handlers.push(Handler { classes, name: handler.name.as_deref(), body: &handler.body });
        }
        let classes = handlers.iter().flat_map(|it| it.classes.clone()).collect();
        let exception = self.catch(classes, |this| this.block(&it.body))?;
        self.dispatch(&exception, &handlers, &it.orelse)
    }

    /// `with contextlib.suppress(*classes)`.
    pub fn suppress(&mut self, classes: &'a [Expr], body: &'a [Stmt]) -> Flow<()> {
        check_no_yield(body)?;
        let classes = class_names(&Object::tuple(self.evaluate_all(classes)?))?;
        let exception = self.catch(classes.clone(), |this| this.block(body))?;
        self.dispatch(&exception, &[Handler { classes, name: None, body: &[] }], &[])
    }

    /// Runs the first handler that catches `exception`, or `orelse` if there is none to catch.
    fn dispatch(
        &mut self,
        exception: &Object,
        handlers: &[Handler<'a>],
        orelse: &'a [Stmt],
    ) -> Flow<()> {
        let b = self.b;
        let (mut chosen, mut others) = (Vec::new(), Vec::new());
        for option in self.narrow(exception).options_where(b, b.boolean(true)) {
            let is_chosen = match (&option.1, handlers.first()) {
                (Object::Record(Kind::Caught(kind), _), Some(Handler { classes, .. })) => {
                    classes.iter().any(|class| self.is_subclass(kind.name(), class))
                }
                (option, _) => *option != Object::NONE,
            };
            if is_chosen { &mut chosen } else { &mut others }.push(option);
        }
        let holds = chosen.iter().fold(b.boolean(others.is_empty()), |any, it| b.or(any, it.0));
        let [chosen, others] = [chosen, others].map(|it| Object::OneOf(it.into()));
        self.branch(holds, &mut |this, holds| match (holds, handlers) {
            (true, [handler, ..]) => this.handle(this.narrow(&chosen), handler),
            (true, []) => this.raise_again(&chosen),
            (false, [_, later @ ..]) => this.dispatch(&others, later, orelse),
            (false, []) => this.then(orelse),
        })
    }

    fn handle(&mut self, exception: Object, handler: &Handler<'a>) -> Flow<()> {
        handler.name.iter().try_for_each(|name| self.store(name, exception.clone()))?;
        self.handling.push(exception);
        let outcome = self.block(handler.body);
        self.handling.pop();
        outcome?;
        handler.name.iter().try_for_each(|name| self.store(name, Object::Unset))
    }
}

/// What takes a generator's items is translated in the place of `yield`, but is not inside the `try`.
fn check_no_yield(block: &[Stmt]) -> Flow<()> {
    match Names::in_block(block).yields {
        true => refuse("a `yield` cannot be where exceptions are caught", "yield afterwards"),
        false => Ok(()),
    }
}

/// The classes that follow an `except`.
fn class_names(classes: &Object) -> Flow<Vec<Arc<str>>> {
    match (classes, classes.as_tuple()) {
        (_, Some(all)) => Ok(all.iter().map(class_names).collect::<Flow<Vec<_>>>()?.concat()),
        (Object::Atom(Atom::Exception(name)), _) if &**name != "MemoryError" => {
            Ok(vec![name.clone()])
        }
        _ => refuse("a kernel cannot catch this", "catch it around the call"),
    }
}
