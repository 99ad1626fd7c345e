//! The resolver that reads a module's text, with no Python at hand.

mod changes;

use std::sync::Arc;

use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};
use rustc_hash::FxHashMap;

use super::{
    Binding, Resolver, Source,
    handlers::is_builtin_exception,
    scope::{Names, imported},
    syntax::Unit,
};
use crate::{
    error::{CompileError, Diagnostic},
    signature::Handle,
};

/// Resolves names from a module's imports, `def`s and assignments. Other statements are ignored,
/// unless they change a name that a kernel uses.
#[derive(Clone, Debug)]
pub struct ModuleResolver {
    file: Arc<str>,
    names: FxHashMap<String, Binding>,
    functions: Vec<Function>,
}

/// A `def`, or an expression as a lambda without parameters.
#[derive(Clone, Debug)]
struct Function {
    source: Source,
    parameters: Vec<(Arc<str>, Binding)>,
    fastmath: bool,
}

impl ModuleResolver {
    /// Reads the text of the module in `file`.
    pub fn new(file: &str, text: &str) -> Result<Self, CompileError> {
        let unit = Unit::parse(file.into(), text, 1)?;
        let mut module =
            Self { file: file.into(), names: FxHashMap::default(), functions: Vec::new() };
        // Text that was indented as a whole has been made the body of an `if`.
        let body = match &unit.body[..] {
            [Stmt::If(wrapper)] if wrapper.test.is_number_literal_expr() => &wrapper.body[..],
            body => body,
        };
        let is_for_scripts = |statement: &Stmt| {
            statement
                .as_if_stmt()
                .is_some_and(|it| unit.text(it.test.range()).starts_with("__name__ =="))
        };
        let body: Vec<_> = body.iter().filter(|it| !is_for_scripts(it)).collect();
        body.iter().for_each(|statement| module.read(&unit, statement));
        let [changed, assigned] = changes::of(&body);
        for (name, place) in changed {
            if let Some(Binding::Computed(_, line)) = module.names.get_mut(name) {
                *line = Some(unit.line(place));
            }
        }
        for (name, place) in assigned {
            module.names.insert(name.into(), set_by_python(&unit, place));
        }
        Ok(module)
    }

    /// The module's function with this name.
    pub fn function(&self, name: &str) -> Result<Handle, CompileError> {
        if let Some(Binding::Function(handle)) = self.names.get(name) {
            return Ok(*handle);
        }
        let functions = self.names.iter().filter(|it| matches!(it.1, Binding::Function(_)));
        let mut names: Vec<_> = functions.map(|it| it.0.as_str()).collect();
        names.sort_unstable();
        let help = if names.is_empty() {
            "it has no functions".into()
        } else {
            format!("it has {}", names.join(", "))
        };
        Err(Diagnostic::new(format!("there is no function `{name}`"))
            .within(self.file.clone())
            .help(help)
            .into())
    }

    /// The names of a function's parameters, in order.
    pub fn parameters(&self, function: Handle) -> Vec<Arc<str>> {
        self.functions
            .get(function.0)
            .into_iter()
            .flat_map(|it| &it.parameters)
            .map(|it| it.0.clone())
            .collect()
    }

    /// Whether a function is decorated with `jit(fastmath=True)`.
    pub fn wants_fastmath(&self, function: Handle) -> bool {
        self.functions.get(function.0).is_some_and(|function| function.fastmath)
    }

    fn read(&mut self, unit: &Unit, statement: &Stmt) {
        match statement {
            _ if let Some(imports) = imported(statement) => {
                let binding =
                    |(name, path): (&str, String)| (name.into(), Binding::Library(path.into()));
                self.names.extend(imports.into_iter().map(binding));
            }
            Stmt::FunctionDef(it) => {
                let binding = self.define(unit, it);
                self.names.insert(it.name.to_string(), binding);
            }
            Stmt::ClassDef(it)
                if let ancestors =
                    Vec::from_iter(it.bases().iter().flat_map(|it| self.lineage(it)))
                    && !ancestors.is_empty() =>
            {
                let class = Binding::Exception(it.name.as_str().into(), ancestors);
                self.names.insert(it.name.to_string(), class);
            }
            Stmt::Assign(it) if it.targets.iter().all(is_pattern) => {
                it.targets.iter().for_each(|target| self.assign(unit, target, &it.value, ""));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. })
                if is_pattern(target) =>
            {
                self.assign(unit, target, value, "");
            }
            _ => {
                for name in Names::in_block(std::slice::from_ref(statement)).bound {
                    if !matches!(self.names.get(name), Some(Binding::Library(_))) {
                        self.names.insert(name.into(), set_by_python(unit, statement.start()));
                    }
                }
            }
        }
    }

    /// If it is an exception class, its name and those of the module's that it derives from.
    fn lineage(&self, class: &Expr) -> Vec<Arc<str>> {
        let name = class.as_name_expr().map_or("", |name| &name.id);
        match self.names.get(name) {
            Some(Binding::Exception(own, ancestors)) => {
                [own].into_iter().chain(ancestors).cloned().collect()
            }
            _ => is_builtin_exception(name).then(|| name.into()).into_iter().collect(),
        }
    }

    fn define(&mut self, unit: &Unit, function: &ast::StmtFunctionDef) -> Binding {
        let mut fastmath = false;
        for decorator in &function.decorator_list {
            let call = decorator.expression.as_call_expr();
            if self.library_name(call.map_or(&decorator.expression, |call| &call.func)).as_deref()
                != Some("looplift.jit")
            {
                return Binding::Unsupported(
                    "a function with a decorator other than `looplift.jit`".into(),
                );
            }
            let option = call.and_then(|call| call.arguments.find_keyword("fastmath"));
            fastmath |=
                option.and_then(|it| it.value.as_boolean_literal_expr()).is_some_and(|it| it.value);
        }
        let parameter = |it: &ast::ParameterWithDefault| {
            (
                it.name().as_str().into(),
                it.default().map_or(Binding::Missing, |it| self.value(unit, it, "")),
            )
        };
        let parameters = function.parameters.iter_non_variadic_params().map(parameter).collect();
        let (text, line) = (unit.lines(function.range()).into(), unit.line(function.start()));
        let source = Source { file: self.file.clone(), text, first_line: line, line, lambda: None };
        self.functions.push(Function { source, parameters, fastmath });
        Binding::Function(Handle(self.functions.len() - 1))
    }

    fn library_name(&self, expression: &Expr) -> Option<String> {
        match expression {
            Expr::Attribute(it) => Some(format!("{}.{}", self.library_name(&it.value)?, it.attr)),
            Expr::Name(name)
                if let Binding::Library(name) = self.names.get(name.id.as_str())? =>
            {
                Some(name.to_string())
            }
            _ => None,
        }
    }

    /// Binds the names in `target` to `value`, followed by `subscripts`.
    fn assign(&mut self, unit: &Unit, target: &Expr, value: &Expr, subscripts: &str) {
        match target {
            Expr::Tuple(targets) => {
                targets.iter().enumerate().for_each(|(k, it)| {
                    self.assign(unit, it, value, &format!("{subscripts}[{k}]"))
                });
            }
            Expr::Name(name) => {
                // Values are computed from the final bindings, so each name may have only one.
                let binding = match self.names.contains_key(name.id.as_str()) {
                    true => set_by_python(unit, target.start()),
                    false => self.value(unit, value, subscripts),
                };
                self.names.insert(name.id.to_string(), binding);
            }
            _ => {}
        }
    }

    fn value(&mut self, unit: &Unit, value: &Expr, subscripts: &str) -> Binding {
        if let Expr::Call(call) = value
            && self.library_name(&call.func).as_deref() == Some("looplift.jit")
            && let ([Expr::Name(function)], []) = (&*call.arguments.args, &*call.arguments.keywords)
        {
            return self.name(Handle(0), &function.id);
        }
        // The lambda's head goes on the line before, so that the value keeps its line and column.
        let (line, column) = (unit.line(value.start()), unit.column(value.start()));
        let text = format!("lambda: (\n{:column$}{}\n){subscripts}", "", unit.text(value.range()));
        let source = Source {
            file: self.file.clone(),
            text: text.into(),
            first_line: line - 1,
            line: 0,
            lambda: None,
        };
        self.functions.push(Function { source, parameters: Vec::new(), fastmath: false });
        Binding::Computed(Handle(self.functions.len() - 1), None)
    }
}

fn is_pattern(target: &Expr) -> bool {
    target.as_tuple_expr().map_or(target.is_name_expr(), |targets| targets.iter().all(is_pattern))
}

fn set_by_python(unit: &Unit, place: TextSize) -> Binding {
    Binding::Unsupported(format!(
        "set by code on line {} that only Python can run",
        unit.line(place)
    ))
}

impl Resolver for ModuleResolver {
    fn source(&mut self, function: Handle) -> Result<Source, Diagnostic> {
        let source = self.functions.get(function.0).map(|function| function.source.clone());
        source.ok_or_else(|| Diagnostic::new("there is no such function").within(self.file.clone()))
    }

    fn name(&mut self, _: Handle, name: &str) -> Binding {
        self.names.get(name).cloned().unwrap_or(Binding::Missing)
    }

    fn default(&mut self, function: Handle, parameter: &str) -> Binding {
        let mut parameters =
            self.functions.get(function.0).into_iter().flat_map(|it| &it.parameters);
        parameters.find(|it| &*it.0 == parameter).map_or(Binding::Missing, |it| it.1.clone())
    }

    fn attribute(&mut self, _: Handle, _: &str) -> Binding {
        Binding::Missing
    }
}
