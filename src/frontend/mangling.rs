//! Private names: inside `class Shape`, Python reads `__size` as `_Shape__size`.

use ruff_python_ast::{
    Alias, ExceptHandler, Expr, Parameter, Pattern, Stmt,
    name::Name,
    visitor::transformer::{self, Transformer},
};

use super::with_stack;

pub fn mangle_private_names(body: &mut [Stmt]) {
    Class(String::new()).visit_body(body);
}

/// The name of the class around the present code, without its leading underscores.
struct Class(String);

impl Class {
    fn mangle(&self, name: &mut Name) {
        if !self.0.is_empty() && name.starts_with("__") && !name.ends_with("__") {
            *name = format!("_{}{name}", self.0).into();
        }
    }
}

impl Transformer for Class {
    fn visit_stmt(&self, statement: &mut Stmt) {
        match statement {
            Stmt::ClassDef(it) => {
                let inner = Self(it.name.trim_start_matches('_').into());
                return with_stack(|| inner.visit_body(&mut it.body));
            }
            Stmt::FunctionDef(it) => self.mangle(&mut it.name.id),
            Stmt::Global(it) => it.names.iter_mut().for_each(|it| self.mangle(&mut it.id)),
            Stmt::Nonlocal(it) => it.names.iter_mut().for_each(|it| self.mangle(&mut it.id)),
            _ => {}
        }
        with_stack(|| transformer::walk_stmt(self, statement));
    }

    fn visit_expr(&self, expression: &mut Expr) {
        match expression {
            Expr::Name(it) => self.mangle(&mut it.id),
            Expr::Attribute(it) => self.mangle(&mut it.attr.id),
            _ => {}
        }
        with_stack(|| transformer::walk_expr(self, expression));
    }

    fn visit_pattern(&self, pattern: &mut Pattern) {
        match pattern {
            Pattern::MatchAs(it) => it.name.iter_mut().for_each(|it| self.mangle(&mut it.id)),
            Pattern::MatchStar(it) => it.name.iter_mut().for_each(|it| self.mangle(&mut it.id)),
            _ => {}
        }
        with_stack(|| transformer::walk_pattern(self, pattern));
    }

    fn visit_except_handler(&self, handler: &mut ExceptHandler) {
        let ExceptHandler::ExceptHandler(own) = handler;
        own.name.iter_mut().for_each(|it| self.mangle(&mut it.id));
        transformer::walk_except_handler(self, handler);
    }

    fn visit_parameter(&self, parameter: &mut Parameter) {
        self.mangle(&mut parameter.name.id);
    }

    fn visit_alias(&self, alias: &mut Alias) {
        alias.asname.iter_mut().for_each(|it| self.mangle(&mut it.id));
    }
}
