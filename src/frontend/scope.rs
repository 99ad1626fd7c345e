//! Which names a function binds and reads.

use ruff_python_ast::{
    Alias, ExceptHandler, Expr, ExprContext, Pattern, Stmt,
    visitor::{self, Visitor},
};
use ruff_text_size::{Ranged, TextSize};
use rustc_hash::FxHashMap;

use super::{
    liveness::Live,
    syntax::{Body, Definition},
};

/// Builtins that are done with a generator when they return.
const CONSUMERS: [&str; 8] = ["sum", "min", "max", "any", "all", "list", "tuple", "sorted"];

/// Whether the methods of this name change their list, set, dictionary or array.
pub fn changes_receiver(method: &str) -> bool {
    const METHODS: &str = "add append appendleft clear discard extend extendleft fill insert \
        move_to_end partition pop popitem popleft put remove resize reverse rotate setdefault sort \
        subtract unstack write";
    super::whole::is_among(method, METHODS) || method.ends_with("update")
}

/// If it is an absolute import, the names that it binds, each with the dotted name of its value.
pub fn imported(statement: &Stmt) -> Option<Vec<(&str, String)>> {
    let (module, aliases) = match statement {
        Stmt::Import(it) => (None, &it.names),
        Stmt::ImportFrom(it) if it.level == 0 => (it.module.as_ref(), &it.names),
        _ => return None,
    };
    let path = |alias: &Alias| match (module, &alias.asname) {
        (Some(module), _) => format!("{module}.{}", alias.name),
        (None, Some(_)) => alias.name.to_string(),
        (None, None) => bound_by(alias).into(),
    };
    Some(aliases.iter().map(|alias| (bound_by(alias), path(alias))).collect())
}

fn bound_by(alias: &Alias) -> &str {
    alias.asname.as_ref().unwrap_or(&alias.name).split('.').next().unwrap_or_default()
}

/// The names in some code, by what it does with them.
#[derive(Default)]
pub struct Names<'a> {
    pub bound: Vec<&'a str>,
    pub read: Vec<&'a str>,
    /// Those with an item that is assigned.
    pub item_written: Vec<&'a str>,
    /// Those with a method that changes lists or arrays called on them.
    pub updated: Vec<&'a str>,
    /// Those that an inner function or generator may use at any later time.
    captured: Vec<&'a str>,
    /// Those declared `global` or `nonlocal`.
    foreign: Vec<&'a str>,
    pub yields: bool,
}

impl<'a> Names<'a> {
    pub fn in_block(statements: &'a [Stmt]) -> Self {
        let mut names = Self::default();
        names.visit_body(statements);
        names
    }

    pub fn in_expression(expression: &'a Expr) -> Self {
        let mut names = Self::default();
        names.visit_expr(expression);
        names
    }

    pub fn in_pattern(pattern: &'a Pattern) -> Self {
        let mut names = Self::default();
        names.visit_pattern(pattern);
        names
    }

    /// The names in a definition's body, and those that are its own variables.
    fn in_definition(definition: Definition<'a>) -> (Self, Vec<&'a str>) {
        let mut names = Self::default();
        let parameters = definition.parameters.into_iter().flat_map(|all| all.iter());
        let mut own: Vec<_> = parameters.map(|parameter| parameter.name().as_str()).collect();
        match definition.body {
            Body::Block(statements) => names.visit_body(statements),
            Body::Value(value) => names.visit_expr(value),
            Body::Items(key, item, clauses) => {
                for (position, clause) in clauses.iter().enumerate() {
                    own.extend(Self::in_expression(&clause.target).bound);
                    let iterable = (position > 0).then_some(&clause.iter);
                    iterable.into_iter().chain(&clause.ifs).for_each(|it| names.visit_expr(it));
                }
                key.into_iter().chain([item]).for_each(|it| names.visit_expr(it));
                return (names, own);
            }
        }
        own.extend(names.bound.iter().filter(|name| !names.foreign.contains(name)));
        (names, own)
    }

    fn inner(&mut self, definition: Definition<'a>, runs_later: bool) {
        let parameters = definition.parameters.into_iter().flat_map(|all| all.iter());
        parameters.filter_map(|it| it.default()).for_each(|default| self.visit_expr(default));
        let (inner, own) = Self::in_definition(definition);
        let free = |names: &[&'a str]| -> Vec<_> {
            names.iter().copied().filter(|name| !own.contains(name)).collect()
        };
        if let Body::Items(.., clauses) = definition.body {
            self.visit_expr(&clauses[0].iter);
            // `:=` in a comprehension binds in the function around it.
            self.bound.extend(free(&inner.bound));
        }
        self.read.extend(free(&inner.read));
        self.captured.extend(free(&inner.captured));
        if runs_later {
            self.captured.extend(free(&inner.read).into_iter().chain(free(&inner.bound)));
        }
    }

    fn expression(&mut self, expression: &'a Expr) {
        if let Some(definition) = Definition::of_expression(expression) {
            let lazy = matches!(expression, Expr::Lambda(_) | Expr::Generator(_));
            return self.inner(definition, lazy);
        }
        match expression {
            Expr::Name(name) => {
                if name.ctx != ExprContext::Load {
                    self.bound.push(&name.id);
                }
                if name.ctx != ExprContext::Store {
                    self.read.push(&name.id);
                }
            }
            Expr::Subscript(item) if item.ctx == ExprContext::Store => {
                let mut container = &*item.value;
                while let Expr::Subscript(outer) = container {
                    container = &outer.value;
                }
                self.item_written.extend(container.as_name_expr().map(|name| name.id.as_str()));
            }
            Expr::Yield(_) | Expr::YieldFrom(_) => self.yields = true,
            Expr::Attribute(method) if changes_receiver(&method.attr) => {
                self.updated.extend(method.value.as_name_expr().map(|name| name.id.as_str()));
            }
            Expr::Call(call) if call.arguments.keywords.is_empty() => {
                if let (Expr::Name(callee), [only]) = (&*call.func, &*call.arguments.args)
                    && CONSUMERS.contains(&callee.id.as_str())
                    && let Some(definition) = Definition::of_expression(only)
                {
                    self.read.push(&callee.id);
                    return self.inner(definition, false);
                }
            }
            _ => {}
        }
        visitor::walk_expr(self, expression);
    }
}

impl<'a> Visitor<'a> for Names<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if let Some(definition) = Definition::of_statement(statement) {
            self.bound.push(definition.name);
            return self.inner(definition, true);
        }
        match statement {
            Stmt::AugAssign(it) => self.read.extend(Self::in_expression(&it.target).bound),
            Stmt::Global(it) => self.foreign.extend(it.names.iter().map(|name| name.as_str())),
            Stmt::Nonlocal(it) => self.foreign.extend(it.names.iter().map(|name| name.as_str())),
            Stmt::ClassDef(it) => return self.bound.push(&it.name),
            _ => {}
        }
        super::with_stack(|| visitor::walk_stmt(self, statement));
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        super::with_stack(|| self.expression(expression));
    }

    fn visit_pattern(&mut self, pattern: &'a Pattern) {
        let name = match pattern {
            Pattern::MatchAs(it) => &it.name,
            Pattern::MatchStar(it) => &it.name,
            Pattern::MatchMapping(it) => &it.rest,
            _ => &None,
        };
        self.bound.extend(name.as_deref());
        super::with_stack(|| visitor::walk_pattern(self, pattern));
    }

    fn visit_except_handler(&mut self, handler: &'a ExceptHandler) {
        let ExceptHandler::ExceptHandler(own) = handler;
        self.bound.extend(own.name.as_deref());
        visitor::walk_except_handler(self, handler);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}

    fn visit_alias(&mut self, alias: &'a Alias) {
        self.bound.push(bound_by(alias));
    }
}

/// The variables of one definition.
pub struct Scope<'a> {
    pub names: Vec<&'a str>,
    slots: FxHashMap<&'a str, usize>,
    /// For each variable, whether an inner function or generator uses it.
    pub captured: Vec<bool>,
    pub is_generator: bool,
    /// What is live between the trips of the loop that starts at each offset, and what the trips
    /// themselves read.
    pub loops: FxHashMap<TextSize, [Live; 2]>,
}

impl<'a> Scope<'a> {
    pub fn new(definition: Definition<'a>) -> Self {
        let (used, mut names) = Names::in_definition(definition);
        let mut slots = FxHashMap::default();
        names.retain(|&name| {
            let next = slots.len();
            *slots.entry(name).or_insert(next) == next
        });
        let mut captured = vec![false; names.len()];
        used.captured
            .iter()
            .filter_map(|name| slots.get(name))
            .for_each(|&slot| captured[slot] = true);
        let mut scope =
            Self { names, slots, captured, is_generator: used.yields, loops: <_>::default() };
        if let Body::Block(statements) = definition.body {
            scope.find_live(statements);
        }
        scope
    }

    pub fn slot(&self, name: &str) -> Option<usize> {
        self.slots.get(name).copied()
    }

    /// Whether the value that a variable has after a trip of a loop may be read.
    pub fn outlives_trip(&self, statement: &Stmt, slot: usize) -> bool {
        self.captured[slot]
            || self.loops.get(&statement.start()).is_none_or(|[all, _]| all.has(slot))
    }

    /// Whether a trip of a loop may read the value that the trip before left in a variable.
    pub fn crosses_trips(&self, statement: &Stmt, slot: usize) -> bool {
        self.loops.get(&statement.start()).is_none_or(|[_, inside]| inside.has(slot))
    }
}
