//! What comes into a kernel: its arguments, and whatever its free names mean.

use std::{rc::Rc, sync::Arc};

use looplift_graph::{Value, Window};
use ruff_python_ast::Expr;
use rustc_hash::FxHashMap;

use super::{
    Binding, Resolver,
    calls::Arguments,
    column::Column,
    heap::{Id, Role},
    library,
    object::{Atom, Class, Kind, Object, ScalarType, View},
    prelude,
    syntax::{Definition, Unit},
    translator::{Closure, Code, Flow, Stop, Translator, refuse},
};
use crate::{
    error::Diagnostic,
    ops::{Element, Pile, Tensor},
    signature::{ArgumentType, Handle, RaggedType, graph_type},
};

/// Builtins that exist but are not supported, so that they are not called undefined.
const OTHER_BUILTINS: &str = "ascii bin bytearray bytes chr dir eval exec format frozenset getattr \
    globals hasattr hash hex id input locals object oct open print repr setattr str super type vars";

/// What has been learnt about the world outside.
#[derive(Default)]
pub struct Outside<'a> {
    /// The arrays that are the graph's parameters, by position.
    pub arrays: FxHashMap<usize, View>,
    /// The lists of numbers that are its parameters.
    pub lists: Vec<Id>,
    pub hidden: Vec<(Handle, ArgumentType, Object)>,
    /// For each of the user's exception classes, all that it derives from.
    pub ancestors: FxHashMap<Arc<str>, Vec<Arc<str>>>,
    names: FxHashMap<(Handle, Arc<str>), Binding>,
    functions: FxHashMap<Handle, Rc<Code<'a>>>,
}

/// Asks for a function's text, has `keep` keep it, and finds the function in it.
pub fn read_function<'a>(
    resolver: &mut dyn Resolver,
    function: Handle,
    keep: impl FnOnce(Unit) -> &'a Unit,
) -> Result<(&'a Unit, Definition<'a>), Diagnostic> {
    let source = resolver.source(function)?;
    let unit = keep(Unit::parse(source.file.clone(), &source.text, source.first_line)?);
    let lost = || {
        let message =
            format!("no plain function starts on line {} of {}", source.line, source.file);
        Diagnostic::new(message)
            .help("kernels are made of `def`s and lambdas whose source is unchanged")
    };
    Ok((unit, unit.find(&source).ok_or_else(lost)?))
}

impl<'a> Translator<'a> {
    /// The code of a function that is defined outside the kernel.
    pub fn external(&mut self, function: Handle) -> Flow<Rc<Code<'a>>> {
        if let Some(code) = self.outside.functions.get(&function) {
            return Ok(code.clone());
        }
        let (unit, definition) =
            read_function(self.resolver, function, |unit| self.shelf.keep(unit))
                .map_err(Stop::Blocked)?;
        let code = self.code(unit, definition, Some(function));
        self.outside.functions.insert(function, code.clone());
        Ok(code)
    }

    /// Spares [`external`](Self::external) reading a function whose code is at hand.
    pub fn remember(&mut self, function: Handle, code: Rc<Code<'a>>) {
        self.outside.functions.insert(function, code);
    }

    /// What a name that no enclosing function binds means.
    pub fn global(&mut self, name: &str) -> Flow<Object> {
        let binding = match self.frame.code.globals {
            Some(function) => {
                let ask = || self.resolver.name(function, name);
                self.outside.names.entry((function, name.into())).or_insert_with(ask).clone()
            }
            None if name == "StatisticsError" => Binding::Exception(name.into(), Vec::new()),
            None if name == "np" => Binding::Library("numpy".into()),
            None if let own = name.replace("__", ".")
                && prelude::defines(&own) =>
            {
                Binding::Library(own.into())
            }
            None if matches!(
                name,
                "collections" | "looplift" | "itertools" | "math" | "prelude"
            ) =>
            {
                Binding::Library(name.into())
            }
            None => Binding::Missing,
        };
        if let Some(object) = self.bound(&binding, name)? {
            return Ok(object);
        }
        let builtin = format!("builtins.{name}");
        if super::handlers::is_builtin_exception(name) {
            Ok(Object::Atom(Atom::Exception(name.into())))
        } else if library::is_function(&builtin)
            || OTHER_BUILTINS.split_whitespace().any(|it| it == name)
        {
            Ok(Object::library(builtin))
        } else {
            refuse(
                format!("`{name}` is not defined"),
                "define or import it before the kernel is called",
            )
        }
    }

    pub fn member(&mut self, namespace: Handle, name: &str) -> Flow<Object> {
        let binding = self.resolver.attribute(namespace, name);
        self.bound(&binding, name)?.map_or_else(
            || refuse(format!("there is no attribute `{name}`"), "check its spelling"),
            Ok,
        )
    }

    pub fn default(&mut self, function: Handle, parameter: &str) -> Flow<Option<Object>> {
        let binding = self.resolver.default(function, parameter);
        self.bound(&binding, parameter)
    }

    /// Whether an expression is a name, or an attribute of a module, for this library object.
    pub fn names_library(&mut self, expression: &'a Expr, wanted: &str) -> bool {
        self.dotted_name(expression).is_some_and(|name| name == wanted)
    }

    pub fn dotted_name(&mut self, expression: &'a Expr) -> Option<String> {
        let object = match expression {
            Expr::Attribute(it) => {
                return Some(format!("{}.{}", self.dotted_name(&it.value)?, it.attr));
            }
            Expr::Name(name) => match self.variable(&name.id) {
                Some(id) => self.peek(id).clone(),
                None => self.global(&name.id).ok()?,
            },
            _ => return None,
        };
        let Object::Atom(Atom::Library(name)) = object else { return None };
        Some(name.to_string())
    }

    pub fn bound(&mut self, binding: &Binding, name: &str) -> Flow<Option<Object>> {
        let b = self.b;
        let each = |this: &mut Self, items: &[Binding]| {
            items
                .iter()
                .map(|it| Ok(this.bound(it, name)?.unwrap_or(Object::NONE)))
                .collect::<Flow<Vec<_>>>()
        };
        Ok(Some(match binding {
            Binding::Missing => return Ok(None),
            Binding::Unsupported(what) => {
                let message = format!("`{name}` is {what}, which a kernel cannot use");
                return refuse(message, "pass the numbers or arrays that it holds as arguments");
            }
            Binding::Library(name) => self.library(name)?,
            Binding::Function(handle) => Object::Atom(Atom::Function(*handle)),
            Binding::Namespace(handle) => Object::Atom(Atom::Namespace(*handle)),
            Binding::Exception(name, ancestors) => {
                self.outside.ancestors.insert(name.clone(), ancestors.clone());
                Object::Atom(Atom::Exception(name.clone()))
            }
            Binding::NamedTuple(class, fields) => {
                Object::Atom(Atom::NamedTuple(*class, fields[..].into()))
            }
            Binding::Member(handle, value) => Object::Atom(Atom::Member(*handle, *value)),
            Binding::None => Object::NONE,
            Binding::Str(text) => Object::text(text.clone()),
            Binding::DType(element) => Object::Atom(Atom::DType(*element)),
            Binding::Number(scalar) => Object::number(b, b.constant(*scalar)),
            Binding::Scalar(scalar) => Object::Scalar(
                ScalarType { element: scalar.dtype().into(), weak: false }.of(b.constant(*scalar)),
            ),
            Binding::Tuple(items) => Object::tuple(each(self, items)?),
            Binding::List(items) => {
                let items = each(self, items)?;
                let list = self.new_list(items);
                self.frozen(list)
            }
            Binding::Dict(entries) => {
                let (keys, values): (Vec<_>, Vec<_>) = entries.iter().cloned().unzip();
                let entries = each(self, &keys)?.into_iter().zip(each(self, &values)?).collect();
                let dictionary = self.new_dictionary(entries)?;
                self.frozen(dictionary)
            }
            Binding::Made(function, arguments) => {
                let positional = each(self, arguments)?;
                self.call_library(function, Arguments { positional, keywords: Vec::new() })?
            }
            Binding::Computed(handle, changed) => {
                let code = self.external(*handle)?;
                let value =
                    self.invoke(&Closure { code, parent: None, defaults: Vec::new() }, [].into())?;
                if let Some(line) = changed.filter(|_| value.has_part(&|it| it.cell().is_some())) {
                    let message = format!(
                        "`{name}` may be changed by code on line {line} that only Python can run"
                    );
                    let help = "have a function make it, or put that code under `if __name__ == \"__main__\":`";
                    return refuse(message, help);
                }
                self.frozen(value)
            }
            Binding::Hidden(handle, ty) => {
                match self.outside.hidden.iter().find(|it| it.0 == *handle) {
                    Some(known) => known.2.clone(),
                    None => {
                        let object = self.argument(name, ty)?;
                        self.outside.hidden.push((*handle, ty.clone(), object.clone()));
                        object
                    }
                }
            }
        }))
    }

    /// `object`, which stands for one outside, with changes to it refused.
    fn frozen(&mut self, object: Object) -> Object {
        let mut pending = vec![object.clone()];
        while let Some(part) = pending.pop() {
            let Some(id) = part.cell() else {
                pending.extend_from_slice(part.as_record());
                continue;
            };
            if self.heap.cell(id).role == Role::Local {
                self.heap.cell_mut(id).role = Role::Frozen;
                pending.push(self.peek(id).clone());
            }
        }
        object
    }

    /// Adds the graph parameters of an argument.
    pub fn argument(&mut self, name: &str, ty: &ArgumentType) -> Flow<Object> {
        let b = self.b;
        Ok(match *ty {
            ArgumentType::None => Object::NONE,
            ArgumentType::Str(ref text) => Object::text(text.clone()),
            ArgumentType::DType(element) => Object::Atom(Atom::DType(element)),
            ArgumentType::Function(handle) => Object::Atom(Atom::Function(handle)),
            ArgumentType::Number(element) | ArgumentType::Scalar(element) => {
                let weak = matches!(ty, ArgumentType::Number(_));
                Object::Scalar(ScalarType { element, weak }.of(self.parameter(name, element, &[])))
            }
            ArgumentType::Array(element, rank) => {
                Object::Array(self.array_argument(name, element, rank, true))
            }
            ArgumentType::ReadOnly(element, rank) => {
                Object::Array(self.array_argument(name, element, rank, false))
            }
            ArgumentType::SameArray(position) => Object::Array(self.earlier_array(position)?),
            ArgumentType::Tuple(ref items) | ArgumentType::List(ref items) => {
                let item = |(k, item)| self.argument(&format!("{name}.{k}"), item);
                let items = items.iter().enumerate().map(item).collect::<Flow<Vec<_>>>()?;
                if matches!(ty, ArgumentType::Tuple(_)) {
                    return Ok(Object::tuple(items));
                }
                let list = self.new_list(items);
                self.heap.keep_newest();
                self.frozen(list)
            }
            ArgumentType::Variant(ref parts) => {
                let parts = parts.iter().map(|part| self.argument(name, part));
                Object::record(Kind::Variant, parts.collect::<Flow<Vec<_>>>()?)
            }
            ArgumentType::Member(handle, value) => Object::Atom(Atom::Member(handle, value)),
            ArgumentType::NamedTuple(class, ref fields) => {
                let names: Vec<_> = fields.iter().map(|it| it.0.clone()).collect();
                self.check_named_tuple(class, &names, &[])?;
                let kind = Kind::Named(class, names.into());
                Object::record(kind, self.field_arguments(name, fields)?.into_iter().map(|it| it.1))
            }
            ArgumentType::Record(_, ref fields) | ArgumentType::Dictionary(ref fields) => {
                let class = if let ArgumentType::Record(class, _) = *ty {
                    Class::Object(class)
                } else {
                    Class::Dict
                };
                let entries = self.field_arguments(name, fields)?;
                let table = self.new_table(class, entries);
                self.heap.keep_newest();
                self.frozen(table)
            }
            ArgumentType::Made(ref function, ref parts) => {
                let positional =
                    parts.iter().map(|part| self.argument(name, part)).collect::<Flow<_>>()?;
                match self.call_library(function, Arguments { positional, keywords: Vec::new() }) {
                    // It may be a field that the kernel never reads.
                    Err(Stop::Blocked(blocker)) => Object::blocked(blocker),
                    object => self.frozen(object?),
                }
            }
            ArgumentType::Numbers(element, writable) => {
                let position = b.graph().parameters.len();
                let value = self.parameter(name, element, &[None]);
                let scalars = Pile::of(b, Tensor { value, element }).scalars;
                let column = Column::Scalars(ScalarType { element, weak: true }, scalars);
                let role =
                    if writable { Role::Argument { position, writable } } else { Role::Frozen };
                let list =
                    self.heap.create_outside(position, role, Object::Packed(column, b.int(0)));
                self.outside.lists.push(list);
                Object::Ref(Class::List, list)
            }
            ArgumentType::Ragged(RaggedType {
                element,
                flat_rank,
                ragged_rank,
                splits,
                same_splits,
            }) => {
                let values = Object::Array(self.array_argument(
                    &format!("{name}.values"),
                    element,
                    flat_rank,
                    true,
                ));
                let mut level = |level| match same_splits {
                    Some(first) => self.earlier_array(first + level),
                    None => {
                        Ok(self.array_argument(&format!("{name}.splits"), splits.into(), 1, false))
                    }
                };
                (0..ragged_rank)
                    .map(&mut level)
                    .collect::<Flow<Vec<_>>>()?
                    .into_iter()
                    .rfold(values, Object::ragged)
            }
        })
    }

    fn field_arguments(
        &mut self,
        name: &str,
        fields: &[(Arc<str>, ArgumentType)],
    ) -> Flow<Vec<(Object, Object)>> {
        let field = |(key, ty): &(Arc<str>, ArgumentType)| {
            Ok((Object::text(key.clone()), self.argument(&format!("{name}.{key}"), ty)?))
        };
        fields.iter().map(field).collect()
    }

    fn earlier_array(&self, position: usize) -> Flow<View> {
        let missing = || {
            refuse("an argument is said to repeat one that is no array", "give each its own type")
        };
        self.outside.arrays.get(&position).cloned().map_or_else(missing, Ok)
    }

    fn parameter(&self, name: &str, element: Element, shape: &[Option<Value>]) -> Value {
        let (b, ty) = (self.b, graph_type(element, shape.len()));
        let parts = element.is_complex().then(|| Some(b.int(2)));
        b.shaped_parameter(name, ty, &shape.iter().copied().chain(parts).collect::<Vec<_>>())
    }

    fn array_argument(
        &mut self,
        name: &str,
        element: Element,
        rank: usize,
        writable: bool,
    ) -> View {
        let (b, position) = (self.b, self.b.graph().parameters.len());
        let shape = if rank == 0 { vec![Some(b.int(1))] } else { vec![None; rank] };
        let tensor = Tensor { value: self.parameter(name, element, &shape), element };
        let root = self.heap.create_outside(
            position,
            Role::Argument { position, writable },
            Object::Buffer(tensor),
        );
        let mut view = self.whole_view(root, tensor);
        if rank == 0 {
            view.window = Window { axes: Default::default(), ..(*view.window).clone() }.into();
        }
        self.outside.arrays.insert(position, view.clone());
        view
    }
}
