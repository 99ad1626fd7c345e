//! The resolver that reads a module's text, with no Python at hand.

mod changes;

use std::sync::Arc;

use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextSize};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Binding, Resolver, Source,
    handlers::is_builtin_exception,
    library,
    scope::{Names, imported},
    syntax::Unit,
};
use crate::{
    error::{CompileError, Diagnostic},
    signature::Handle,
};

/// What `import *` binds, and `exec` may.
const ANY_NAME: &str = "*";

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
        let body: Vec<_> = body.iter().flat_map(|it| when_imported(&unit, it)).collect();
        let mut read = FxHashSet::default();
        for statement in &body {
            let names = Names::in_block(std::slice::from_ref(statement));
            let mut understood = module.read(&unit, statement);
            read.extend(names.read);
            for name in names.bound {
                // Values are computed from the final bindings, so each name may have only one.
                let builtin = format!("builtins.{name}");
                let builtin = (read.contains(name) && library::is_function(&builtin))
                    .then(|| Binding::Library(builtin.into()));
                let earlier = module.names.get(name).or(builtin.as_ref());
                let at = understood.iter().position(|it| it.0 == name && name != ANY_NAME);
                match at.map(|at| understood.swap_remove(at)) {
                    Some((_, binding)) if earlier.is_none_or(|it| *it == binding) => {
                        module.names.insert(name.into(), binding);
                    }
                    _ => module.leave_to_python(name, unit.line(statement.start())),
                }
            }
        }
        let lines = |found: Vec<(&str, TextSize)>| {
            Vec::from_iter(found.into_iter().map(|it| (it.0.to_owned(), unit.line(it.1))))
        };
        let [changed, assigned] = changes::of(&body, &module).map(lines);
        for (name, line) in changed {
            if let Some(Binding::Computed(_, changed)) = module.names.get_mut(&name) {
                *changed = Some(line);
            }
        }
        assigned.into_iter().for_each(|(name, line)| module.leave_to_python(&name, line));
        Ok(module)
    }

    /// The module's function with this name.
    pub fn function(&self, name: &str) -> Result<Handle, CompileError> {
        match self.names.get(name) {
            Some(Binding::Function(handle)) => return Ok(*handle),
            Some(Binding::Unsupported(what)) => {
                return Err(Diagnostic::new(format!("`{name}` is {what}"))
                    .within(&*self.file)
                    .into());
            }
            _ => {}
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

    /// The names that a statement binds to something that a kernel may be able to use.
    fn read<'a>(&mut self, unit: &Unit, statement: &'a Stmt) -> Vec<(&'a str, Binding)> {
        match statement {
            _ if let Some(imports) = imported(statement) => {
                imports.into_iter().map(|it| (it.0, Binding::Library(it.1.into()))).collect()
            }
            Stmt::FunctionDef(it) => vec![(&it.name, self.define(unit, it))],
            Stmt::ClassDef(it)
                if let ancestors =
                    Vec::from_iter(it.bases().iter().flat_map(|it| self.lineage(it)))
                    && !ancestors.is_empty() =>
            {
                vec![(&it.name, Binding::Exception(it.name.as_str().into(), ancestors))]
            }
            Stmt::Assign(it) if it.targets.iter().all(is_pattern) => {
                it.targets.iter().flat_map(|to| self.assign(unit, to, &it.value, "")).collect()
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => {
                self.assign(unit, target, value, "")
            }
            _ => Vec::new(),
        }
    }

    /// Notes that code on this line, which is not understood, may bind the name.
    fn leave_to_python(&mut self, name: &str, line: u32) {
        let how = if name == ANY_NAME { "perhaps set" } else { "set" };
        let binding =
            Binding::Unsupported(format!("{how} by code on line {line} that only Python can run"));
        if name == ANY_NAME {
            self.names.values_mut().for_each(|it| *it = binding.clone());
        }
        self.names.insert(name.into(), binding);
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

    /// What the names in `target` mean if it is assigned `value`, followed by `subscripts`.
    fn assign<'a>(
        &mut self,
        unit: &Unit,
        target: &'a Expr,
        value: &Expr,
        subscripts: &str,
    ) -> Vec<(&'a str, Binding)> {
        match target {
            Expr::Tuple(targets) => {
                let each = |(k, it)| self.assign(unit, it, value, &format!("{subscripts}[{k}]"));
                targets.iter().enumerate().flat_map(each).collect()
            }
            Expr::Name(name) => vec![(&name.id, self.value(unit, value, subscripts))],
            _ => Vec::new(),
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

/// What runs of a statement unless the module is a script.
fn when_imported<'a>(unit: &Unit, statement: &'a Stmt) -> &'a [Stmt] {
    let is_for_scripts = |it: &&ast::StmtIf| {
        unit.text(it.test.range()).replace(' ', "").replace('"', "'") == "__name__=='__main__'"
    };
    match statement.as_if_stmt().filter(is_for_scripts).map(|it| &it.elif_else_clauses[..]) {
        Some([]) => &[],
        Some([clause]) if clause.test.is_none() => &clause.body,
        _ => std::slice::from_ref(statement),
    }
}

impl Resolver for ModuleResolver {
    fn source(&mut self, function: Handle) -> Result<Source, Diagnostic> {
        let source = self.functions.get(function.0).map(|function| function.source.clone());
        source.ok_or_else(|| Diagnostic::new("there is no such function").within(self.file.clone()))
    }

    fn name(&mut self, _: Handle, name: &str) -> Binding {
        self.names.get(name).or(self.names.get(ANY_NAME)).cloned().unwrap_or(Binding::Missing)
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
