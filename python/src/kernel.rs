//! What `looplift.jit` makes: a function, and its translations so far.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use looplift::{
    Options,
    call::{Compiled, Declared, contained, parse_stage},
    frontend::translate,
    gradient::{derive, primal_types},
    signature::ArgumentType,
};
use pyo3::{
    PyTraverseError, PyVisit,
    exceptions::PyTypeError,
    prelude::*,
    types::{IntoPyDict, PyDict, PyList, PyTuple},
};

use crate::{
    arguments::Arguments,
    eager,
    errors::{raise, raise_among},
    gradient::{self, Spelling},
    guards::{Guard, Place, PlaceId},
    objects::function_of,
    resolver::LiveResolver,
};

/// Beyond this many, the oldest translation is dropped.
const MOST_VERSIONS: usize = 128;

/// A function that is compiled on its first call, once for each combination of dtypes and ranks.
#[pyclass(frozen, dict, weakref, module = "looplift")]
pub struct Kernel {
    pub function: Py<PyAny>,
    fastmath: bool,
    optimise: bool,
    /// In place of the process's number, for tests.
    threads: Option<usize>,
    always_eager: bool,
    /// Those that are taken of the function, innermost first.
    pub derivatives: Vec<Spelling>,
    /// Of [`Version`]s, newest first. A Python list may be read while another thread adds to it.
    versions: Py<PyList>,
    translations: AtomicUsize,
}

/// One translation of a kernel, and when it is valid.
#[pyclass(frozen, module = "looplift._native")]
struct Version {
    declared: Declared,
    guards: Vec<Guard>,
    hidden: Vec<(Place, ArgumentType)>,
    /// The places that had been seen to change when it was made.
    volatile: HashSet<PlaceId>,
    objects: Vec<Py<PyAny>>,
    compiled: Compiled,
}

#[pymethods]
impl Kernel {
    #[new]
    #[pyo3(signature = (function, *, fastmath = false, _optimise = true, _threads = None, _derivatives = Vec::new()))]
    fn new<'py>(
        function: &Bound<'py, PyAny>,
        fastmath: bool,
        _optimise: bool,
        _threads: Option<usize>,
        _derivatives: Vec<Spelling>,
    ) -> PyResult<Bound<'py, Self>> {
        let py = function.py();
        let Some(function) = function_of(function) else {
            let class = function.get_type().name()?;
            return Err(PyTypeError::new_err(format!(
                "jit takes a Python function, not a `{class}`"
            )));
        };
        py.import("looplift._source")?.call_method1("remember", (&function,))?;
        let kernel = Self {
            function: function.clone().unbind(),
            fastmath,
            optimise: _optimise,
            threads: _threads,
            always_eager: std::env::var("LOOPLIFT_EAGER")
                .is_ok_and(|set| !matches!(&*set, "" | "0")),
            derivatives: _derivatives,
            versions: PyList::empty(py).unbind(),
            translations: AtomicUsize::new(0),
        };
        let kernel = Bound::new(py, kernel)?;
        py.import("functools")?.call_method1("update_wrapper", (&kernel, function))?;
        Ok(kernel)
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if (self.always_eager || eager::is_on()) && self.derivatives.is_empty() {
            return eager::call(&self.function, args, kwargs);
        }
        let mut arguments = Arguments::default();
        self.version(&mut arguments, args, kwargs)?.get().run(args.py(), &arguments)
    }

    /// The code for these arguments at one stage: "graph", "lowered", "clif", "opt" or "asm".
    #[pyo3(signature = (*args, stage = "clif", target = None, **kwargs))]
    fn dump<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        stage: &str,
        target: Option<&str>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<String> {
        let (stage, mut arguments) = (parse_stage(stage).map_err(raise)?, Arguments::default());
        let version = self.version(&mut arguments, args, kwargs)?;
        version.get().compiled.dump(Some(&arguments.call), stage, target).map_err(raise)
    }

    /// For these arguments, what each loop carries, how it runs, and which copies remain.
    #[pyo3(signature = (*args, **kwargs))]
    fn explain<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<String> {
        let mut arguments = Arguments::default();
        let version = self.version(&mut arguments, args, kwargs)?;
        version.get().compiled.explain(Some(&arguments.call)).map_err(raise)
    }

    /// The kernel for a derivative of this one.
    fn _derive<'py>(&self, py: Python<'py>, derivative: Spelling) -> PyResult<Bound<'py, Self>> {
        gradient::parse(&derivative)?;
        let derivatives = [&self.derivatives[..], &[derivative]].concat();
        Self::new(self.function.bind(py), self.fastmath, self.optimise, self.threads, derivatives)
    }

    /// How many times the function has been translated in this process.
    #[getter]
    fn translations(&self) -> usize {
        self.translations.load(Ordering::Relaxed)
    }

    fn __get__<'py>(
        this: Bound<'py, Self>,
        instance: Option<Bound<'py, PyAny>>,
        _owner: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        match instance {
            Some(instance) => {
                this.py().import("types")?.call_method1("MethodType", (this, instance))
            }
            None => Ok(this.into_any()),
        }
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let options = [("fastmath", this.get().fastmath), ("_optimise", this.get().optimise)];
        let options = options.into_py_dict(this.py())?;
        options.set_item("_derivatives", this.get().derivatives.clone())?;
        let pickling = this.py().import("looplift._pickling")?;
        pickling.call_method1("reduce", (this, options))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let name = self.function.getattr(py, "__qualname__")?.to_string();
        let name = self.derivatives.iter().fold(name, |name, (form, ..)| format!("{form}({name})"));
        Ok(format!("<looplift kernel {name}>"))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.function).and_then(|()| visit.call(&self.versions))
    }
}

impl Kernel {
    /// The translation for a call, whose arguments, hidden ones too, are put in `arguments`.
    #[inline]
    fn version<'py>(
        &self,
        arguments: &mut Arguments<'py>,
        positional: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, Version>> {
        let py = positional.py();
        // One array that is passed twice has two gradients.
        if !self.derivatives.is_empty() {
            arguments.call.keep_apart();
        }
        arguments.declare(positional, keywords)?;
        if let Some(version) = self.versions(py).find(|version| version.get().takes(py, arguments))
        {
            return Ok(version);
        }
        self.translate(py, arguments)
    }

    #[inline]
    fn versions<'py>(&self, py: Python<'py>) -> impl Iterator<Item = Bound<'py, Version>> {
        self.versions.bind(py).iter().filter_map(|version| version.cast_into_exact().ok())
    }

    #[cold]
    fn translate<'py>(
        &self,
        py: Python<'py>,
        arguments: &mut Arguments<'py>,
    ) -> PyResult<Bound<'py, Version>> {
        let mut volatile = HashSet::new();
        if let Some(newest) = self.versions(py).next() {
            volatile.extend(&newest.get().volatile);
            volatile.extend(newest.get().guards.iter().filter_map(|guard| guard.changed(py)));
        }
        // A number that changes may still have to be a constant, as an axis does.
        let mut version = match self.translate_with(py, arguments, &volatile) {
            Err(_) if !volatile.is_empty() => self.translate_with(py, arguments, &HashSet::new()),
            outcome => outcome,
        }
        .map_err(raise)?;
        version.volatile = volatile;
        if !version.pass_hidden(py, arguments) {
            let message =
                "a value that the kernel reads has another type each time it is looked up";
            return Err(PyTypeError::new_err(message));
        }
        let (version, versions) = (Bound::new(py, version)?, self.versions.bind(py));
        versions.insert(0, &version)?;
        versions.del_slice(MOST_VERSIONS, versions.len())?;
        self.translations.fetch_add(1, Ordering::Relaxed);
        Ok(version)
    }

    fn translate_with<'py>(
        &self,
        py: Python<'py>,
        arguments: &Arguments<'py>,
        volatile: &HashSet<PlaceId>,
    ) -> looplift::Result<Version> {
        let declared = arguments.call.declared().clone();
        let (mut resolver, types) = (LiveResolver::new(py, volatile), declared.types());
        let function = resolver.handle(self.function.bind(py));
        for object in &arguments.named {
            resolver.handle(object);
        }
        let derivatives: Vec<_> = self.derivatives.iter().flat_map(gradient::parse).collect();
        let primal = primal_types(&derivatives, &types)?;
        let translation =
            contained(|| Ok(translate(&mut resolver, function, &primal, self.fastmath)?))?;
        let (graph, layout) =
            contained(|| derive(&derivatives, &types, (translation.graph, translation.layout)))?;
        let LiveResolver { guards, hidden, objects, .. } = resolver;
        let mut places: Vec<_> = hidden.into_iter().map(Some).collect();
        let place = |(handle, ty): (looplift::signature::Handle, _)| {
            (places[handle.0].take().expect("each is passed once"), ty)
        };
        let hidden = translation.hidden.into_iter().map(place).collect();
        let options = if self.optimise { Options::default() } else { Options::UNOPTIMISED };
        let options = Options { threads: self.threads.unwrap_or(options.threads), ..options };
        let compiled = Compiled::new(graph, layout, options);
        Ok(Version { declared, guards, hidden, volatile: HashSet::new(), objects, compiled })
    }
}

#[pymethods]
impl Version {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.guards.iter().try_for_each(|guard| guard.traverse(visit))?;
        self.hidden.iter().try_for_each(|(place, _)| place.traverse(visit))?;
        self.objects.iter().try_for_each(|object| visit.call(object))
    }
}

impl Version {
    /// Whether it is valid for a call. If so, its hidden arguments have been added.
    #[inline]
    fn takes<'py>(&self, py: Python<'py>, arguments: &mut Arguments<'py>) -> bool {
        *arguments.call.declared() == self.declared
            && self.guards.iter().all(|guard| guard.holds(py))
            && (self.hidden.is_empty() || self.pass_hidden(py, arguments))
    }

    fn pass_hidden<'py>(&self, py: Python<'py>, arguments: &mut Arguments<'py>) -> bool {
        let declared = arguments.call.frame().len();
        let passed = self.hidden.iter().all(|(place, ty)| {
            place
                .get(py)
                .is_some_and(|value| arguments.flatten(&value, 0).is_ok_and(|now| now == *ty))
        });
        if !passed {
            arguments.truncate(declared);
        }
        passed
    }

    #[inline]
    fn run<'py>(&self, py: Python<'py>, arguments: &Arguments<'py>) -> PyResult<Bound<'py, PyAny>> {
        let raise = |error| raise_among(error, |name| self.class_named(py, name));
        arguments.run(py, &self.compiled, &self.objects, raise)
    }

    fn class_named(&self, py: Python<'_>, name: &str) -> Option<&Py<PyAny>> {
        self.objects.iter().find(|object| {
            let class = object.bind(py).cast::<pyo3::types::PyType>();
            class.is_ok_and(|class| class.name().is_ok_and(|found| found == name))
        })
    }
}
