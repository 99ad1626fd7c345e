//! Kernels as Rust sees them.

mod arguments;
mod operations;
mod results;

use std::{
    cell::Cell,
    fmt, io,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::Path,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

pub use arguments::{IntoArgument, IntoArguments};
use looplift_clif::{Options, Outputs, Stage};
use looplift_graph::Graph;
pub use operations::Operation;
use unicode_normalization::UnicodeNormalization;

use crate::{
    call::{Call, Compiled, Declared, contained},
    error::{Diagnostic, Result},
    frontend::{CallTypes, ModuleResolver, translate},
    gradient::{By, Derivative, Form, cotangents, derive, primal_types},
    limits,
    signature::{ArgumentType, Handle, Layout},
    value::FromValue,
};

/// A function that is compiled to native code on its first call, once for each combination of
/// dtypes and ranks. Many threads may call it at once. Its code is freed with it.
pub struct Kernel {
    origin: Origin,
    options: Options,
    /// Those that are taken of the function, innermost first.
    derivatives: Vec<Derivative>,
    versions: Versions,
}

enum Origin {
    /// The lock is held while translating, so that each version is made once.
    Source {
        module: Mutex<ModuleResolver>,
        function: Handle,
        fastmath: bool,
    },
    Built {
        graph: Box<Graph>,
        layout: Layout,
        parameters: Vec<ArgumentType>,
    },
}

/// A list that only grows, so that calls read it without a lock.
type Versions = OnceLock<Box<Version>>;

struct Version {
    declared: Declared,
    compiled: Compiled,
    next: Versions,
}

impl Kernel {
    /// The function called `name` in the text of a Python module.
    ///
    /// The module is not run. The function sees its imports, `def`s and constant assignments.
    pub fn from_source(text: &str, name: &str) -> Result<Self> {
        Self::in_module("<source>", text, name)
    }

    /// As [`from_source`](Self::from_source), for the module in a file.
    pub fn from_file(path: impl AsRef<Path>, name: &str) -> Result<Self> {
        let file = path.as_ref().display().to_string();
        let unreadable = |why| Diagnostic::new(format!("cannot read {file}: {why}"));
        let text = limits::read(path.as_ref(), limits::SOURCE_BYTES)
            .and_then(|bytes| io::read_to_string(&bytes[..]));
        Self::in_module(&file, &text.map_err(unreadable)?, name)
    }

    fn in_module(file: &str, text: &str, name: &str) -> Result<Self> {
        contained(|| {
            // Python takes any line ending for a newline.
            let module =
                ModuleResolver::new(file, &text.replace("\r\n", "\n").replace('\r', "\n"))?;
            let function = module.function(&identifier(name))?;
            let fastmath = module.wants_fastmath(function);
            Ok(Self::new(Origin::Source { module: Mutex::new(module), function, fastmath }))
        })
    }

    /// A kernel that takes only arguments of these types.
    pub(crate) fn from_graph(graph: Graph, layout: Layout, parameters: Vec<ArgumentType>) -> Self {
        Self::new(Origin::Built { graph: Box::new(graph), layout, parameters })
    }

    fn new(origin: Origin) -> Self {
        Self {
            origin,
            options: Options::default(),
            derivatives: Vec::new(),
            versions: Versions::new(),
        }
    }

    /// The kernel with other options, such as a limit on threads.
    pub fn with_options(self, options: Options) -> Self {
        Self { options, versions: Versions::new(), ..self }
    }

    /// The kernel with floating-point arithmetic that may be reassociated and contracted.
    pub fn with_fastmath(mut self) -> Self {
        match &mut self.origin {
            Origin::Source { fastmath, .. } => *fastmath = true,
            Origin::Built { graph, .. } => graph.fastmath = true,
        }
        Self { versions: Versions::new(), ..self }
    }

    /// The kernel that gives the gradient of this one's result, a float, by some arguments.
    ///
    /// ```
    /// let cube = looplift::Kernel::from_source("def f(x): return x * x * x", "f")?;
    /// assert_eq!(cube.grad(0).call((2.0,)), Ok(12.0));
    /// # Ok::<(), looplift::Error>(())
    /// ```
    pub fn grad(self, by: impl Into<By>) -> Self {
        self.derived(Derivative(Form::Grad, by.into()))
    }

    /// As [`grad`](Self::grad), but the kernel returns this one's result, and then the gradient.
    pub fn value_and_grad(self, by: impl Into<By>) -> Self {
        self.derived(Derivative(Form::ValueAndGrad, by.into()))
    }

    /// The kernel that takes one more argument, a cotangent like this one's result, and gives the
    /// gradient of the sum of their products.
    pub fn vjp(self, by: impl Into<By>) -> Self {
        self.derived(Derivative(Form::Vjp, by.into()))
    }

    fn derived(mut self, derivative: Derivative) -> Self {
        self.derivatives.push(derivative);
        Self { versions: Versions::new(), ..self }
    }

    /// The names of its parameters, in order.
    pub fn parameters(&self) -> Vec<Arc<str>> {
        match &self.origin {
            Origin::Source { module, function, .. } => {
                module.lock().unwrap_or_else(PoisonError::into_inner).parameters(*function)
            }
            Origin::Built { graph, .. } => {
                let names = graph.parameters.iter().filter_map(|it| graph.name_of(it.value));
                names.filter(|name| !name.contains('.')).cloned().collect()
            }
        }
    }

    /// Calls it with a tuple of [arguments](IntoArgument), and takes its result as an `R`.
    #[inline]
    pub fn call<'a, R: FromValue>(&self, arguments: impl IntoArguments<'a>) -> Result<R> {
        self.call_until(arguments, || false)
    }

    /// As [`call`](Self::call), but a long call asks `cancelled` every few milliseconds, on this
    /// thread, and ends with [`ErrorKind::Interrupted`](crate::ErrorKind) once it says `true`.
    #[inline]
    pub fn call_until<'a, R: FromValue>(
        &self,
        arguments: impl IntoArguments<'a>,
        cancelled: impl Fn() -> bool,
    ) -> Result<R> {
        let mut call = Call::default();
        let compiled = self.prepare(&mut call, arguments)?;
        // Compiled code cannot unwind, so a panic in `cancelled` stops it and is resumed here.
        let (mut outputs, panic) = (Outputs::new(), Cell::new(None));
        let stop = |payload| {
            panic.set(Some(payload));
            true
        };
        let poll = || catch_unwind(AssertUnwindSafe(&cancelled)).unwrap_or_else(stop);
        if let Err(error) = compiled.run(&call, &poll, &mut outputs) {
            return panic.take().map_or(Err(*error), |payload| resume_unwind(payload));
        }
        compiled.assemble(
            &mut outputs,
            &results::Values::Copying(&call),
            #[inline(always)]
            |value| R::from_value(value),
        )
    }

    /// The code for these arguments at one stage. `target` names another machine, as `aarch64` does.
    pub fn dump<'a>(
        &self,
        arguments: impl IntoArguments<'a>,
        stage: Stage,
        target: Option<&str>,
    ) -> Result<String> {
        let mut call = Call::default();
        self.prepare(&mut call, arguments)?.dump(Some(&call), stage, target)
    }

    /// For these arguments, what each loop carries, how it runs, and which copies remain.
    pub fn explain<'a>(&self, arguments: impl IntoArguments<'a>) -> Result<String> {
        let mut call = Call::default();
        self.prepare(&mut call, arguments)?.explain(Some(&call))
    }

    /// Puts the arguments in `call`, and finds the version for them.
    #[inline(always)]
    pub(crate) fn prepare<'a>(
        &self,
        call: &mut Call<'a>,
        arguments: impl IntoArguments<'a>,
    ) -> Result<&Compiled> {
        // One array that is passed twice has two gradients.
        if matches!(self.origin, Origin::Built { .. }) || !self.derivatives.is_empty() {
            call.keep_apart();
        }
        arguments.declare(call)?;
        if let Origin::Built { parameters, .. } = &self.origin {
            call.conform(parameters, cotangents(&self.derivatives))?;
            if let (Some(only), []) = (self.versions.get(), &self.derivatives[..]) {
                return Ok(&only.compiled);
            }
        }
        self.find(call).or_else(|_| self.compile(call))
    }

    /// The version for a call, or else the place for it.
    #[inline(always)]
    fn find(&self, call: &Call<'_>) -> Result<&Compiled, &Versions> {
        let mut rest = &self.versions;
        while let Some(version) = rest.get() {
            if *call.declared() == version.declared {
                return Ok(&version.compiled);
            }
            rest = &version.next;
        }
        Err(rest)
    }

    #[cold]
    fn compile(&self, call: &Call<'_>) -> Result<&Compiled> {
        let mut types = call.declared().types();
        let version = |types: &CallTypes, primal| {
            let (graph, layout) = contained(|| derive(&self.derivatives, types, primal))?;
            let compiled = Compiled::new(graph, layout, self.options);
            Ok(Box::new(Version {
                declared: call.declared().clone(),
                compiled,
                next: Versions::new(),
            }))
        };
        // Another thread may add a version for other types first.
        let keep = |made: Box<Version>| {
            let mut made = Some(made);
            loop {
                match self.find(call) {
                    Ok(compiled) => return compiled,
                    Err(end) => {
                        _ = end.get_or_init(|| made.take().expect("it is found once added"))
                    }
                }
            }
        };
        let (module, function, fastmath) = match &self.origin {
            Origin::Source { module, function, fastmath } => (module, *function, *fastmath),
            Origin::Built { graph, layout, parameters } => {
                types.positional[..parameters.len()].clone_from_slice(parameters);
                return version(&types, (Graph::clone(graph), layout.clone())).map(keep);
            }
        };
        let mut module = module.lock().unwrap_or_else(PoisonError::into_inner);
        self.find(call).or_else(|_| {
            let primal = primal_types(&self.derivatives, &types)?;
            let made = contained(|| Ok(translate(&mut *module, function, &primal, fastmath)?))?;
            version(&types, (made.graph, made.layout)).map(keep)
        })
    }
}

/// A name as Python reads it, for which `µ` and `μ` are one letter.
pub(crate) fn identifier(name: &str) -> String {
    name.nfkc().collect()
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Kernel").field("parameters", &self.parameters()).finish_non_exhaustive()
    }
}
