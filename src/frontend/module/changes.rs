//! Which of a module's arrays and containers its own statements may change.
//!
//! Those statements are never run, so a kernel would see such a value as it was first assigned.
//! Plain calls of the module's functions are followed, and so are other names for the same object.
//! Any other call changes all that it is given, unless [`effects`] knows better.

use ruff_python_ast::{
    self as ast, Expr, ExprContext, Operator, Stmt,
    visitor::{self, Visitor},
};
use ruff_text_size::{Ranged, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{ANY_NAME, ModuleResolver, is_pattern};
use crate::frontend::{
    Binding, effects,
    scope::{Names, Scope},
    syntax::Definition,
    whole::is_among,
    with_stack,
};

/// A name, after the place of the function whose variable it is, if it is not the module's.
type Variable<'a> = (Option<TextSize>, &'a str);

/// Stands for a function's value.
const RETURNED: &str = "return";

/// How much of a value is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Depth {
    /// The object itself.
    Outer,
    /// Also whatever it holds, which may be anything that has been stored anywhere.
    Inner,
}
use Depth::{Inner, Outer};

type Part<'a> = (Variable<'a>, Depth);

struct Changes<'a> {
    module: &'a ModuleResolver,
    /// The functions whose names mean nothing else. They count only once they are named.
    functions: FxHashMap<&'a str, &'a ast::StmtFunctionDef>,
    followed: FxHashSet<&'a str>,
    /// The functions around the present code, outermost first.
    scopes: Vec<(TextSize, Scope<'a>)>,
    /// For each part, those that a change to it may show in.
    sources: FxHashMap<Part<'a>, Vec<Part<'a>>>,
    /// What has been put in a container or an attribute, or has gone to an unknown caller.
    stored: Vec<(Part<'a>, TextSize)>,
    changed: Vec<(Part<'a>, TextSize)>,
    assigned: Vec<(&'a str, TextSize)>,
}

/// The module's names whose objects `body` may change, and those that it may assign indirectly,
/// each with a place where that happens.
pub fn of<'a>(body: &[&'a Stmt], module: &'a ModuleResolver) -> [Vec<(&'a str, TextSize)>; 2] {
    let functions = body.iter().filter_map(|it| it.as_function_def_stmt());
    let functions =
        functions.filter(|it| matches!(module.names.get(&*it.name), Some(Binding::Function(_))));
    let mut changes = Changes {
        module,
        functions: functions.map(|it| (&*it.name, it)).collect(),
        followed: FxHashSet::default(),
        scopes: Vec::new(),
        sources: FxHashMap::default(),
        stored: Vec::new(),
        changed: Vec::new(),
        assigned: Vec::new(),
    };
    body.iter().for_each(|it| changes.visit_stmt(it));
    let (mut changed, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some((part @ ((function, name), depth), place)) = changes.changed.pop() {
        if seen.insert(part) {
            changed.extend(function.is_none().then_some((name, place)));
            if depth == Inner {
                changes.changed.append(&mut changes.stored);
            }
            let sources = changes.sources.remove(&part).unwrap_or_default();
            changes.changed.extend(sources.into_iter().map(|source| (source, place)));
        }
    }
    [changed, changes.assigned]
}

impl<'a> Changes<'a> {
    fn variable(&self, name: &'a str) -> Variable<'a> {
        (self.scopes.iter().rev().find(|it| it.1.slot(name).is_some()).map(|it| it.0), name)
    }

    /// The module's function that an expression names.
    fn function(&self, expression: &'a Expr) -> Option<&'a ast::StmtFunctionDef> {
        let (owner, name) = self.variable(&expression.as_name_expr()?.id);
        self.functions.get(name).copied().filter(|_| owner.is_none())
    }

    fn library_name(&self, expression: &'a Expr) -> Option<String> {
        match expression {
            Expr::Attribute(it) => Some(format!("{}.{}", self.library_name(&it.value)?, it.attr)),
            Expr::Name(name) if self.variable(&name.id).0.is_some() => None,
            _ => self.module.library_name(expression),
        }
    }

    /// The name of the builtin that an expression may be.
    fn builtin(&self, expression: &'a Expr) -> Option<&'a str> {
        let (owner, name) = self.variable(&expression.as_name_expr()?.id);
        (owner.is_none() && !self.module.names.contains_key(name)).then_some(name)
    }

    /// The name of the function or method that is called, if the call is known only to read.
    fn reader(&self, call: &'a ast::ExprCall) -> Option<String> {
        let method = || Some(format!(".{}", call.func.as_attribute_expr()?.attr));
        let builtin = || Some(format!("builtins.{}", self.builtin(&call.func)?));
        let name = self.library_name(&call.func).or_else(builtin).or_else(method);
        name.filter(|name| effects::only_reads(name, &call.arguments))
    }

    /// The parts in which a change to the value of an expression, at this depth, may show.
    fn shared(&self, value: &'a Expr, depth: Depth) -> Vec<Part<'a>> {
        let is_copy = match value {
            _ if self.library_name(value).is_some() => return Vec::new(),
            _ if let Some(function) = self.function(value) => return vec![result(function, Inner)],
            Expr::Name(name) => return vec![(self.variable(&name.id), depth)],
            Expr::Attribute(it) if is_among(&it.attr, "dtype ndim shape size") => {
                return Vec::new();
            }
            Expr::Subscript(it) => return with_stack(|| self.shared(&it.value, Inner)),
            Expr::Call(call) => match (self.function(&call.func), self.reader(call)) {
                (Some(function), _) => return vec![result(function, depth)],
                (_, Some(name)) if effects::gives_new(&name) => return Vec::new(),
                (_, name) => name.is_some_and(|name| effects::gives_copy(&name)),
            },
            // These three also join and repeat containers.
            Expr::BinOp(it)
                if matches!(it.op, Operator::Add | Operator::Mult | Operator::BitOr) =>
            {
                true
            }
            Expr::BinOp(_) | Expr::UnaryOp(_) | Expr::Compare(_) => return Vec::new(),
            Expr::Dict(_) | Expr::DictComp(_) | Expr::List(_) | Expr::ListComp(_) => true,
            _ => false,
        };
        let mut operands = Operands::default();
        if !is_copy || depth == Inner {
            visitor::walk_expr(&mut operands, value);
        }
        operands.0.into_iter().flat_map(|it| with_stack(|| self.shared(it, Inner))).collect()
    }

    /// Notes that a variable may be the value of an expression or, if `Inner`, a part of that.
    fn share(&mut self, variable: Variable<'a>, value: &'a Expr, depth: Depth) {
        for (own, theirs) in [(Outer, depth), (Inner, Inner)] {
            let shared = self.shared(value, theirs);
            self.sources.entry((variable, own)).or_default().extend(shared);
        }
    }

    fn assign(&mut self, target: &'a Expr, value: &'a Expr, depth: Depth) {
        if let (Expr::Tuple(targets), Expr::Tuple(values), Outer) = (target, value, depth)
            && !targets.iter().chain(values).any(Expr::is_starred_expr)
        {
            return targets.iter().zip(values).for_each(|it| self.assign(it.0, it.1, Outer));
        }
        for name in Names::in_expression(target).bound {
            self.share(
                self.variable(name),
                value,
                if target.is_name_expr() { depth } else { Inner },
            );
        }
        if !is_pattern(target) {
            self.store(value);
        }
    }

    fn store(&mut self, value: &'a Expr) {
        let shared = self.shared(value, Inner);
        self.stored.extend(shared.into_iter().map(|part| (part, value.start())));
    }

    fn change(&mut self, object: &'a Expr, depth: Depth) {
        let shared = self.shared(object, depth);
        self.changed.extend(shared.into_iter().map(|part| (part, object.start())));
    }

    /// Notes a value that the present function returns or yields.
    fn give(&mut self, value: &'a Expr) {
        match &self.scopes[..] {
            [(function, _)] => self.share((Some(*function), RETURNED), value, Outer),
            _ => self.store(value),
        }
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let arguments = &call.arguments;
        let is_spelt_out = arguments.args.iter().all(|it| !it.is_starred_expr())
            && arguments.keywords.iter().all(|it| it.arg.is_some());
        if let Some(function) = self.function(&call.func).filter(|it| {
            is_spelt_out && it.parameters.vararg.is_none() && it.parameters.kwarg.is_none()
        }) {
            for (position, parameter) in function.parameters.iter().enumerate() {
                if let Some(value) = arguments.find_argument_value(parameter.name(), position) {
                    self.share((Some(function.start()), parameter.name()), value, Outer);
                }
            }
            return;
        }
        let reaches_names = match self.builtin(&call.func) {
            Some("locals" | "vars") => self.scopes.is_empty() && arguments.is_empty(),
            name => matches!(name, Some("eval" | "exec" | "globals")),
        };
        self.assigned.extend(reaches_names.then_some((ANY_NAME, call.start())));
        let reader = self.reader(call);
        if reader.is_none() {
            self.change(&call.func, Inner);
        }
        // A method of the module's own may have the name of a harmless one.
        if reader.is_none_or(|name| name.starts_with('.')) {
            let keywords = arguments.keywords.iter().map(|it| &it.value);
            arguments.args.iter().chain(keywords).for_each(|it| self.change(it, Inner));
        }
    }

    /// Takes it that a function is called.
    fn enter(&mut self, function: &'a ast::StmtFunctionDef) {
        self.scopes.push((function.start(), Scope::new(Definition::of_function(function))));
        for name in Names::in_block(&function.body).bound {
            self.assigned
                .extend(self.variable(name).0.is_none().then_some((name, function.start())));
        }
        self.visit_body(&function.body);
        self.scopes.pop();
    }
}

fn result<'a>(function: &ast::StmtFunctionDef, depth: Depth) -> Part<'a> {
    ((Some(function.start()), RETURNED), depth)
}

/// The expressions directly inside another.
#[derive(Default)]
struct Operands<'a>(Vec<&'a Expr>);

impl<'a> Visitor<'a> for Operands<'a> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        self.0.push(expression);
    }
}

impl<'a> Visitor<'a> for Changes<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(it) => {
                self.visit_parameters(&it.parameters);
                for parameter in it.parameters.iter() {
                    if let Some(default) = parameter.default() {
                        self.share((Some(it.start()), parameter.name()), default, Outer);
                    }
                }
                if self.functions.get(&*it.name).is_none_or(|own| own.range != it.range) {
                    it.decorator_list.iter().for_each(|it| self.visit_decorator(it));
                    self.stored.push((result(it, Inner), it.start()));
                    with_stack(|| self.enter(it));
                }
                return;
            }
            Stmt::ClassDef(it) => {
                for name in Names::in_block(&it.body).bound {
                    self.stored.push(((self.variable(name), Inner), it.start()));
                }
            }
            Stmt::Assign(it) => it.targets.iter().for_each(|to| self.assign(to, &it.value, Outer)),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assign(target, value, Outer);
            }
            Stmt::AugAssign(it) => {
                self.change(&it.target, Outer);
                self.store(&it.value);
            }
            Stmt::For(it) => self.assign(&it.target, &it.iter, Inner),
            Stmt::With(it) => it.items.iter().for_each(|it| self.change(&it.context_expr, Inner)),
            Stmt::Match(it) => {
                for name in it.cases.iter().flat_map(|case| Names::in_pattern(&case.pattern).bound)
                {
                    self.share(self.variable(name), &it.subject, Inner);
                }
            }
            // In the body of a class.
            Stmt::Global(it) if self.scopes.is_empty() => {
                self.assigned.extend(it.names.iter().map(|name| (name.as_str(), name.start())));
            }
            Stmt::Return(ast::StmtReturn { value: Some(value), .. }) => self.give(value),
            _ => {}
        }
        with_stack(|| visitor::walk_stmt(self, statement));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        match expression {
            Expr::Subscript(ast::ExprSubscript { value, ctx, .. })
            | Expr::Attribute(ast::ExprAttribute { value, ctx, .. })
                if *ctx != ExprContext::Load =>
            {
                self.change(value, Outer);
            }
            Expr::Call(call) => self.call(call),
            Expr::Lambda(it) => {
                let parameters = it.parameters.iter().flat_map(|all| all.iter());
                parameters.filter_map(|it| it.default()).for_each(|it| self.change(it, Inner));
            }
            Expr::Named(it) => self.assign(&it.target, &it.value, Outer),
            Expr::Yield(ast::ExprYield { value: Some(value), .. })
            | Expr::YieldFrom(ast::ExprYieldFrom { value, .. }) => self.give(value),
            _ if let Some(function) = self.function(expression)
                && self.followed.insert(&function.name) =>
            {
                let outer = std::mem::take(&mut self.scopes);
                with_stack(|| self.enter(function));
                self.scopes = outer;
            }
            _ => {}
        }
        with_stack(|| visitor::walk_expr(self, expression));
    }

    fn visit_comprehension(&mut self, clause: &'a ast::Comprehension) {
        self.assign(&clause.target, &clause.iter, Inner);
        visitor::walk_comprehension(self, clause);
    }
}
