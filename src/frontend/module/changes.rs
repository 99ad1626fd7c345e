//! Which of a module's arrays and containers its own statements may change.
//!
//! Those statements are never run, so a kernel would see such a value as it was first assigned.
//! Calls of the module's functions are followed, and so are other names for the same object.

use ruff_python_ast::{
    self as ast, Expr, ExprContext, Stmt,
    visitor::{self, Visitor},
};
use ruff_text_size::{Ranged, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::frontend::{
    numpy,
    scope::{Names, Scope, changes_receiver},
    syntax::Definition,
    whole::is_among,
    with_stack,
};

/// The library's functions that change their first argument.
const CHANGE_FIRST: &str = "at copyto fill_diagonal heapify heappop heappush heappushpop \
    heapreplace insort insort_left insort_right next place put put_along_axis putmask readinto \
    setitem shuffle";

/// The library's functions and methods whose value may be a part of an argument or the receiver.
const SHARE: &str = "array_split asanyarray asarray ascontiguousarray atleast_1d atleast_2d \
    enumerate expand_dims flip fliplr flipud get hsplit items iter moveaxis nditer ravel reshape \
    reversed setdefault split squeeze swapaxes transpose values view vsplit zip";

/// A name, after that of the function whose variable it is, if it is not the module's.
type Variable<'a> = (Option<&'a str>, &'a str);

/// Stands for a function's value.
const RETURNED: &str = "return";

#[derive(Default)]
struct Changes<'a> {
    functions: FxHashMap<&'a str, &'a Stmt>,
    followed: FxHashSet<&'a str>,
    /// The function that is being followed.
    inside: Option<(&'a str, Scope<'a>)>,
    /// For each variable, those whose objects it may share a part of.
    sources: FxHashMap<Variable<'a>, Vec<Variable<'a>>>,
    changed: Vec<(Variable<'a>, TextSize)>,
    /// The names in `global` statements.
    globals: Vec<&'a str>,
    assigned: Vec<(&'a str, TextSize)>,
}

/// The module's names whose objects `body` may change, and those that functions which it calls
/// assign, each with a place where that happens.
pub fn of<'a>(body: &[&'a Stmt]) -> [Vec<(&'a str, TextSize)>; 2] {
    let named = |&it: &&'a Stmt| Some((Definition::of_statement(it)?.name, it));
    let mut changes =
        Changes { functions: body.iter().filter_map(named).collect(), ..Changes::default() };
    body.iter().filter(|it| !it.is_function_def_stmt()).for_each(|it| changes.visit_stmt(it));
    let (mut changed, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some((variable, place)) = changes.changed.pop() {
        if seen.insert(variable) {
            changed.extend(variable.0.is_none().then_some((variable.1, place)));
            let sources = changes.sources.remove(&variable).unwrap_or_default();
            changes.changed.extend(sources.into_iter().map(|source| (source, place)));
        }
    }
    [changed, changes.assigned]
}

impl<'a> Changes<'a> {
    fn variable(&self, name: &'a str) -> Variable<'a> {
        (self.inside.as_ref().and_then(|(own, scope)| scope.slot(name).map(|_| *own)), name)
    }

    /// The variables whose objects the value of an expression may share a part of.
    fn shared(&self, value: &'a Expr) -> Vec<Variable<'a>> {
        let parts: Vec<&Expr> = match value {
            Expr::Name(name) => return vec![self.variable(&name.id)],
            Expr::Attribute(it) if !is_among(&it.attr, "dtype ndim shape size") => vec![&it.value],
            Expr::Subscript(it) => vec![&it.value],
            Expr::Starred(it) => vec![&it.value],
            Expr::If(it) => vec![&it.body, &it.orelse],
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                elts.iter().collect()
            }
            Expr::Call(call) => match callee(call) {
                (None, name) if self.functions.contains_key(name) => {
                    return vec![(Some(name), RETURNED)];
                }
                (receiver, name) if is_among(name, SHARE) => {
                    receiver.into_iter().chain(&call.arguments.args).collect()
                }
                _ => Vec::new(),
            },
            _ => Vec::new(),
        };
        parts.into_iter().flat_map(|part| with_stack(|| self.shared(part))).collect()
    }

    fn share(&mut self, variable: Variable<'a>, value: &'a Expr) {
        let shared = self.shared(value);
        self.sources.entry(variable).or_default().extend(shared);
    }

    fn assign(&mut self, target: &'a Expr, value: &'a Expr) {
        for name in Names::in_expression(target).bound {
            self.share(self.variable(name), value);
        }
    }

    fn change(&mut self, object: &'a Expr) {
        let shared = self.shared(object);
        self.changed.extend(shared.into_iter().map(|variable| (variable, object.start())));
    }

    fn call(&mut self, call: &'a ast::ExprCall) {
        let ((receiver, name), arguments) = (callee(call), &call.arguments);
        let operands = if numpy::is_function(&format!("numpy.{name}.outer")) { 2 } else { 1 };
        let changed = [
            receiver.filter(|_| changes_receiver(name)),
            arguments.args.first().filter(|_| is_among(name, CHANGE_FIRST)),
            arguments.args.get(operands).filter(|_| numpy::is_ufunc(name)),
            arguments.find_keyword("out").map(|out| &out.value),
        ];
        changed.into_iter().flatten().for_each(|object| self.change(object));
        let function = self.functions.get(name).filter(|_| receiver.is_none());
        let Some(function) = function.and_then(|it| it.as_function_def_stmt()) else { return };
        for (position, parameter) in function.parameters.iter().enumerate() {
            let given = arguments.find_argument_value(parameter.name(), position);
            if let Some(value) = given.or(parameter.default()) {
                self.share((Some(name), parameter.name()), value);
            }
        }
    }

    /// Takes it that the module's function with this name, if there is one, is called.
    fn follow(&mut self, name: &'a str) {
        let Some(&function) = self.functions.get(name).filter(|_| self.followed.insert(name))
        else {
            return;
        };
        let scope = Definition::of_statement(function).map(|it| (name, Scope::new(it)));
        let outer = std::mem::replace(&mut self.inside, scope);
        visitor::walk_stmt(self, function);
        self.inside = outer;
    }
}

/// The last name in what is called, after what it is an attribute of.
fn callee(call: &ast::ExprCall) -> (Option<&Expr>, &str) {
    match &*call.func {
        Expr::Attribute(it) => (Some(&it.value), &it.attr),
        other => (None, other.as_name_expr().map_or("", |name| &name.id)),
    }
}

impl<'a> Visitor<'a> for Changes<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        match (statement, self.inside.as_ref().map(|it| it.0)) {
            (Stmt::Assign(it), _) => it.targets.iter().for_each(|to| self.assign(to, &it.value)),
            (Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }), _) => {
                self.assign(target, value);
            }
            (Stmt::For(it), _) => self.assign(&it.target, &it.iter),
            (Stmt::Global(it), _) => self.globals.extend(it.names.iter().map(|it| it.as_str())),
            (Stmt::AugAssign(it), _) => self.change(&it.target),
            (Stmt::Return(ast::StmtReturn { value: Some(value), .. }), function) => {
                self.share((function, RETURNED), value);
            }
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
                self.change(value);
            }
            Expr::Call(call) => self.call(call),
            Expr::Name(name) if self.variable(&name.id).0.is_none() => match name.ctx {
                ExprContext::Load => self.follow(&name.id),
                _ if self.globals.contains(&&*name.id) => {
                    self.assigned.push((&name.id, name.start()))
                }
                _ => {}
            },
            _ => {}
        }
        with_stack(|| visitor::walk_expr(self, expression));
    }

    fn visit_comprehension(&mut self, clause: &'a ast::Comprehension) {
        // Its targets are variables of its own.
        self.assign(&clause.target, &clause.iter);
        [&clause.iter].into_iter().chain(&clause.ifs).for_each(|it| self.visit_expr(it));
    }
}
