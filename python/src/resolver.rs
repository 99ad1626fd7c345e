//! Says what a live function's free names mean, and notes a guard for each answer.

use std::{collections::HashSet, sync::Arc};

use looplift::{
    Diagnostic, Element,
    frontend::{Binding, Constructor, Field, Inherited, Resolver, Source},
    signature::Handle,
};
use looplift_graph::{DType, Scalar};
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::{
    exceptions::PyBaseException,
    prelude::*,
    types::{PyDict, PyInt, PyList, PyString, PyTuple, PyType},
};

use crate::{
    arguments::Arguments,
    arrays::{as_dtype, scalar_of},
    guards::{Guard, Place, PlaceId},
    objects::{
        any_number, as_member, classes, function_of, handle_of, is_record, named_tuple_fields,
        python_number, with_handle,
    },
    ragged::Ragged,
    variant,
};

/// The modules whose members the front end knows by name. Their members are taken not to change.
const LIBRARIES: [&str; 19] = [
    "builtins",
    "numpy",
    "numpy.linalg",
    "numpy.random",
    "numpy.fft",
    "math",
    "cmath",
    "looplift",
    "itertools",
    "heapq",
    "collections",
    "operator",
    "functools",
    "bisect",
    "copy",
    "sys",
    "statistics",
    "contextlib",
    "dataclasses",
];

/// A list or tuple of more numbers than this is passed to the kernel, not compiled into it.
const MOST_CONSTANTS: usize = 64;

/// Deeper than this, a container is taken to hold itself.
const MAX_DEPTH: usize = 8;

/// Looks in the closures, globals and defaults of loaded functions.
pub struct LiveResolver<'a, 'py> {
    py: Python<'py>,
    /// Places whose values have changed between calls, and so become hidden arguments.
    volatile: &'a HashSet<PlaceId>,
    /// What the answers so far rely on, in the order in which it must be tested.
    pub guards: Vec<Guard>,
    /// The places of hidden arguments, whose handles are positions in this list.
    pub hidden: Vec<Place>,
    /// The functions, namespaces and classes that have been named, whose handles are addresses.
    pub objects: Vec<Py<PyAny>>,
}

impl<'a, 'py> LiveResolver<'a, 'py> {
    /// A resolver that has been asked nothing.
    pub fn new(py: Python<'py>, volatile: &'a HashSet<PlaceId>) -> Self {
        Self { py, volatile, guards: Vec::new(), hidden: Vec::new(), objects: Vec::new() }
    }

    /// The handle of an object, which is kept alive from now on.
    pub fn handle(&mut self, object: &Bound<'py, PyAny>) -> Handle {
        if !self.objects.iter().any(|known| known.is(object)) {
            self.objects.push(object.clone().unbind());
        }
        handle_of(object)
    }

    fn object(&self, handle: Handle) -> Bound<'py, PyAny> {
        with_handle(&self.objects, handle).bind(self.py).clone()
    }

    /// What a place holds, guarded.
    fn watch(&mut self, place: Place) -> Option<Bound<'py, PyAny>> {
        let value = place.get(self.py);
        let guards =
            |guard: &Guard| matches!(guard, Guard::Holds(other, _) if other.is(&place, self.py));
        if !self.guards.iter().any(guards) {
            self.guards.push(Guard::Holds(place, value.clone().map(Bound::unbind)));
        }
        value
    }

    fn bind(&mut self, place: Place, depth: usize) -> PyResult<Binding> {
        if let Some(value) = place.get(self.py)
            && self.is_passed(&place, &value)
        {
            let mut arguments = Arguments::default();
            match arguments.flatten(&value, 0) {
                Ok(ty) if !ty.is_made() => {
                    for object in &arguments.named {
                        self.handle(object);
                    }
                    let known = self.hidden.iter().position(|other| other.is(&place, self.py));
                    let handle = Handle(known.unwrap_or(self.hidden.len()));
                    self.hidden.extend(known.is_none().then_some(place));
                    return Ok(Binding::Hidden(handle, ty));
                }
                _ => {
                    if let Ok(array) = value.cast::<PyUntypedArray>() {
                        let (class, dtype) = (array.get_type().name()?, array.getattr("dtype")?);
                        return Ok(Binding::Unsupported(format!("a `{class}` of `{dtype}`")));
                    }
                }
            }
        }
        self.watch(place).map_or(Ok(Binding::Missing), |value| self.constant(&value, depth))
    }

    /// Whether a value is better passed on each call than compiled in.
    fn is_passed(&self, place: &Place, value: &Bound<'py, PyAny>) -> bool {
        let is_numbers = || {
            value
                .cast_exact::<PyList>()
                .is_ok_and(|list| list.iter().all(|item| any_number(&item).is_some()))
        };
        let changes = self.volatile.contains(&place.id(self.py));
        match any_number(value) {
            Some(number) => {
                changes || Element::from(number.element().storage()) != number.element()
            }
            None if is_numbers() => {
                changes || value.len().is_ok_and(|length| length > MOST_CONSTANTS)
            }
            None if value.is_exact_instance_of::<PyTuple>() => changes,
            None => {
                value.is_instance_of::<PyUntypedArray>()
                    || value.is_instance_of::<Ragged>()
                    || variant::class(self.py).is_ok_and(|class| value.is_exact_instance(class))
                    || named_tuple_fields(&value.get_type()).is_some()
            }
        }
    }

    /// The meaning of a value that a guard holds in place.
    fn constant(&mut self, value: &Bound<'py, PyAny>, depth: usize) -> PyResult<Binding> {
        let unsupported = || Ok(Binding::Unsupported(format!("a `{}`", value.get_type().name()?)));
        Ok(if value.is_none() {
            Binding::None
        } else if let Some(scalar) = scalar_of(value) {
            Binding::Scalar(scalar.stored())
        } else if let Ok(Some(number)) = python_number(value) {
            Binding::Number(number.stored())
        } else if value.is_exact_instance_of::<PyInt>() {
            let large =
                value.extract().map(|bits| Binding::Number(Scalar::from_bits(DType::U64, bits)));
            large.unwrap_or_else(|_| Binding::Unsupported("an `int` of more than 64 bits".into()))
        } else if let Ok(text) = value.cast_exact::<PyString>() {
            Binding::Str(text.to_str()?.into())
        } else if let Ok(class) = value.cast::<PyType>()
            && class.is_subclass_of::<PyBaseException>()?
        {
            self.handle(value);
            let name = |class: &Bound<'_, PyType>| Ok(Arc::from(class.name()?.to_str()?));
            let ancestors =
                class.mro().iter().map(|it| name(it.cast()?)).collect::<PyResult<_>>()?;
            Binding::Exception(name(class)?, ancestors)
        } else if let Some(name) = library_name(value) {
            Binding::Library(name.into())
        } else if value
            .cast_exact::<crate::kernel::Kernel>()
            .is_ok_and(|it| !it.get().derivatives.is_empty())
        {
            Binding::Unsupported("a gradient".into())
        } else if let Some(function) = function_of(value) {
            // Notebooks reload a module by giving its functions new code.
            self.watch(Place::attribute(&function, "__code__"));
            Binding::Function(self.handle(&function))
        } else if value.is_instance_of::<PyArrayDescr>() {
            return as_dtype(value).map_or_else(unsupported, |element| Ok(Binding::DType(element)));
        } else if let Some(fields) = value.cast().ok().and_then(named_tuple_fields) {
            Binding::NamedTuple(self.handle(value), fields.into_iter().map(Arc::from).collect())
        } else if let Some(number) = as_member(value)? {
            Binding::Member(self.handle(value), number)
        } else if depth > MAX_DEPTH {
            return unsupported();
        } else if library_name(&value.get_type()).as_deref() == Some("numpy.vectorize") {
            if value.getattr("signature")?.is_truthy()? || value.getattr("excluded")?.is_truthy()? {
                return unsupported();
            }
            let part = |name| self.bind(Place::attribute(value, name), depth + 1);
            let parts = ["pyfunc", "otypes"].into_iter().map(part).collect::<PyResult<_>>()?;
            Binding::Made("numpy.vectorize".into(), parts)
        } else if value.is_exact_instance_of::<PyTuple>() {
            Binding::Tuple(self.items(value, depth)?)
        } else if value.is_exact_instance_of::<PyList>() {
            self.handle(value);
            self.guards.push(Guard::Length(value.clone().unbind(), value.len()?));
            Binding::List(self.items(value, depth)?)
        } else if let Ok(dictionary) = value.cast_exact::<PyDict>() {
            let keys = dictionary.keys();
            let guard =
                Guard::Keys(dictionary.clone().unbind(), keys.iter().map(Bound::unbind).collect());
            self.guards.push(guard);
            let entry = |key| {
                Ok((
                    self.constant(&key, depth + 1)?,
                    self.bind(Place::entry(dictionary, &key), depth + 1)?,
                ))
            };
            Binding::Dict(keys.iter().map(entry).collect::<PyResult<_>>()?)
        } else if value.is_instance_of::<PyModule>()
            || value.is_instance_of::<PyType>()
            || is_record(value)
        {
            Binding::Namespace(self.handle(value))
        } else {
            return unsupported();
        })
    }

    fn items(&mut self, items: &Bound<'py, PyAny>, depth: usize) -> PyResult<Vec<Binding>> {
        (0..items.len()?).map(|index| self.bind(Place::item(items, index), depth + 1)).collect()
    }

    fn inherited_by(
        &mut self,
        class: &Bound<'py, PyAny>,
        name: &str,
    ) -> PyResult<(Inherited, Binding)> {
        let (place, own) = (
            Place::attribute(class, name),
            classes(self.py)?.call_method1("own_attribute", (class, name))?,
        );
        Ok(if own.is_none() {
            self.watch(place);
            (Inherited::Value, Binding::Missing)
        } else if own.is_instance(&self.py.import("builtins")?.getattr("property")?)? {
            self.watch(place);
            (Inherited::Property, self.bind(Place::attribute(&own, "fget"), 0)?)
        } else if function_of(&own).is_some() {
            (Inherited::Method, self.bind(place, 0)?)
        } else if classes(self.py)?.call_method1("is_computed", (&own,))?.is_truthy()? {
            self.watch(place);
            (Inherited::Value, Binding::Unsupported(format!("a `{}`", own.get_type().name()?)))
        } else {
            (Inherited::Value, self.bind(place, 0)?)
        })
    }

    fn constructor_of(&mut self, class: &Bound<'py, PyAny>) -> PyResult<Option<Constructor>> {
        let ask = |question| classes(self.py)?.call_method1(question, (class,));
        if !ask("is_plain")?.is_truthy()? {
            return Ok(None);
        }
        let fields: Option<Vec<(String, Option<Bound<'py, PyAny>>)>> =
            ask("generated_fields")?.extract()?;
        let (Some(fields), Some(init)) = (fields, self.watch(Place::attribute(class, "__init__")))
        else {
            return Ok(Some(Constructor::Init));
        };
        let field = |(name, factory): (String, Option<Bound<'py, PyAny>>)| {
            let default = match &factory {
                Some(factory) => self.constant(factory, 0)?,
                None => self.default_of(&init, &name)?,
            };
            Ok(Field { name: name.into(), default, is_factory: factory.is_some() })
        };
        Ok(Some(Constructor::Fields(fields.into_iter().map(field).collect::<PyResult<_>>()?)))
    }

    fn free_name(&mut self, function: &Bound<'py, PyAny>, name: &str) -> PyResult<Binding> {
        let free: Vec<String> = function.getattr("__code__")?.getattr("co_freevars")?.extract()?;
        let place = match free.iter().position(|free| free == name) {
            Some(index) => Place::attribute(
                &function.getattr("__closure__")?.get_item(index)?,
                "cell_contents",
            ),
            None => Place::entry(
                function.getattr("__globals__")?.cast()?,
                &PyString::intern(self.py, name),
            ),
        };
        self.bind(place, 0)
    }

    fn default_of(&mut self, function: &Bound<'py, PyAny>, parameter: &str) -> PyResult<Binding> {
        let code = function.getattr("__code__")?;
        let names: Vec<String> = code.getattr("co_varnames")?.extract()?;
        let positional = &names[..code.getattr("co_argcount")?.extract()?];
        let from_end = positional.iter().rev().position(|name| name == parameter);
        let holder = if from_end.is_some() { "__defaults__" } else { "__kwdefaults__" };
        let defaults =
            self.watch(Place::attribute(function, holder)).filter(|found| !found.is_none());
        let Some(defaults) = defaults else { return Ok(Binding::Missing) };
        let place = match from_end {
            Some(from_end) => match defaults.len()?.checked_sub(from_end + 1) {
                Some(index) => Place::item(&defaults, index),
                None => return Ok(Binding::Missing),
            },
            None => Place::entry(defaults.cast()?, &PyString::intern(self.py, parameter)),
        };
        self.bind(place, 0)
    }
}

impl Resolver for LiveResolver<'_, '_> {
    fn source(&mut self, function: Handle) -> Result<Source, Diagnostic> {
        let locate = || -> PyResult<(String, String, _, _)> {
            self.py
                .import("looplift._source")?
                .call_method1("locate", (self.object(function),))?
                .extract()
        };
        let (file, text, line, lambda) = locate().map_err(|error| {
            match error
                .value(self.py)
                .getattr("args")
                .and_then(|args| args.extract::<(String, String)>())
            {
                Ok((problem, way_out)) => Diagnostic::new(problem).help(way_out),
                Err(_) => Diagnostic::new(format!("a function's source cannot be read: {error}")),
            }
        })?;
        Ok(Source { file: file.into(), text: text.into(), first_line: 1, line, lambda })
    }

    fn name(&mut self, function: Handle, name: &str) -> Binding {
        self.free_name(&self.object(function), name).unwrap_or_else(unreadable)
    }

    fn default(&mut self, function: Handle, parameter: &str) -> Binding {
        self.default_of(&self.object(function), parameter).unwrap_or_else(unreadable)
    }

    fn attribute(&mut self, namespace: Handle, name: &str) -> Binding {
        self.bind(Place::attribute(&self.object(namespace), name), 0).unwrap_or_else(unreadable)
    }

    fn inherited(&mut self, class: Handle, name: &str) -> (Inherited, Binding) {
        self.inherited_by(&self.object(class), name)
            .unwrap_or_else(|error| (Inherited::Value, unreadable(error)))
    }

    fn constructor(&mut self, class: Handle) -> Option<Constructor> {
        self.constructor_of(&self.object(class)).ok().flatten()
    }

    fn derives_from(&mut self, class: Handle, other: Handle) -> bool {
        self.object(class)
            .cast::<PyType>()
            .is_ok_and(|it| it.is_subclass(&self.object(other)).unwrap_or(false))
    }
}

fn unreadable(error: PyErr) -> Binding {
    Binding::Unsupported(format!("a value that cannot be read ({error})"))
}

/// The dotted name of a library, of one of its members, or of a method of one, as `numpy.add.at`.
fn library_name(value: &Bound<'_, PyAny>) -> Option<String> {
    let name: String = value.getattr("__name__").ok()?.extract().ok()?;
    let modules = value.py().import("sys").ok()?.getattr("modules").ok()?;
    let name_in = |library: &&str| {
        let module = modules.get_item(library).ok()?;
        if module.is(value) {
            return Some(library.to_string());
        }
        let member = module.getattr("__dict__").ok()?.get_item(&name).ok()?;
        member.is(value).then(|| format!("{library}.{name}"))
    };
    let method = || {
        let owner =
            value.getattr("__self__").ok().filter(|owner| !owner.is_instance_of::<PyModule>())?;
        Some(format!("{}.{name}", library_name(&owner)?))
    };
    LIBRARIES.iter().find_map(name_in).or_else(method)
}
