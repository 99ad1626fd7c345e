//! A graph, and the code compiled for it so far.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use looplift_graph::{
    Data, ErrorKind, Graph, MAX_EXTENT, Scalar, Type,
    passes::{self, Layout, Settings},
};
use looplift_runtime::{Argument, Context, Fault, Output, Plan, pool};
use smallvec::SmallVec;

use crate::{
    emit,
    jit::Code,
    target,
    variant::{self, MOST_VARIANTS},
};

/// How to compile and run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// Without this the graph is lowered as it stands, which is what the passes are tested against.
    pub optimise: bool,
    /// The most threads that a call uses.
    pub threads: usize,
}

impl Options {
    /// No passes and one thread.
    pub const UNOPTIMISED: Self = Self { optimise: false, threads: 1 };

    pub(crate) fn settings(self) -> Settings {
        Settings { optimise: self.optimise, threads: self.optimise && self.threads > 1 }
    }
}

impl Default for Options {
    fn default() -> Self {
        Self { optimise: true, threads: pool::default_threads() }
    }
}

/// The results of a call, in order.
pub type Outputs = SmallVec<[Output; 2]>;

/// A graph that can be called. It is compiled when first needed, and its code is freed with it.
pub struct Program {
    graph: Graph,
    pub(crate) options: Options,
    /// The type of each parameter, and whether it is written.
    parameters: Vec<(Type, bool)>,
    results: Vec<Type>,
    variants: [OnceLock<Result<Variant, Fault>>; MOST_VARIANTS],
}

/// Code for the calls whose arguments fit its layouts.
struct Variant {
    layouts: Vec<Layout>,
    code: Code,
    plan: Arc<Plan>,
    /// The constant arrays that the code points at.
    _data: Vec<Arc<Data>>,
    /// Contexts that no call is using, with their slots still warm.
    #[expect(clippy::vec_box, reason = "a context is too large to move on every call")]
    idle: Mutex<Vec<Box<Context>>>,
}

type Entry = unsafe extern "C" fn(*mut Context, arguments: *const u64, results: *mut u64) -> usize;

impl Program {
    /// Takes a graph in the value stage.
    pub fn new(graph: Graph, options: Options) -> Self {
        let parameters = graph.parameters.iter().map(|p| (graph.ty(p.value), p.written.is_some()));
        Self {
            parameters: parameters.collect(),
            results: graph[Graph::BODY].yields.iter().map(|&result| graph.ty(result)).collect(),
            graph,
            options,
            variants: Default::default(),
        }
    }

    /// The graph, as it was given.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// Runs the graph on one argument for each of its parameters.
    ///
    /// During a long call, `interrupt` is called on this thread every few milliseconds, and stops
    /// the call by returning `true`.
    pub fn call(
        &self,
        arguments: &[Argument],
        interrupt: &dyn Fn() -> bool,
    ) -> Result<Outputs, Fault> {
        let mut words = SmallVec::<[u64; 32]>::new();
        self.encode(arguments, &mut words)?;
        let variant = self.variant(arguments)?;
        let idle = || variant.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let warm = idle().pop();
        let mut context = warm.unwrap_or_else(|| Box::new(Context::new(variant.plan.clone())));
        let given = words.len();
        let size = |ty: &Type| if ty.is_array() { 2 + usize::from(ty.rank) } else { 1 };
        words.resize(given + self.results.iter().map(size).sum::<usize>(), 0);
        let (given, results) = words.split_at_mut(given);
        let ran = context.run(interrupt, |context| {
            // SAFETY: the code was compiled as an `Entry` for arguments of these types and layouts,
            // whose memory their makers vouch for, and `results` has room for all that it yields.
            unsafe {
                let entry = std::mem::transmute::<usize, Entry>(variant.code.entry);
                entry(context, given.as_ptr(), results.as_mut_ptr())
            }
        });
        let outputs = ran.and_then(|()| self.decode(results, &mut context));
        context.trim();
        idle().push(context);
        outputs
    }

    /// Checks the arguments against the parameters, and lays them out as compiled code reads them.
    #[inline]
    pub(crate) fn encode(
        &self,
        arguments: &[Argument],
        words: &mut SmallVec<[u64; 32]>,
    ) -> Result<(), Fault> {
        if arguments.len() != self.parameters.len() {
            let message =
                format!("{} arguments for {} parameters", arguments.len(), self.parameters.len());
            return Err(self.fault(ErrorKind::Type, message));
        }
        for (position, (argument, &(ty, written))) in
            arguments.iter().zip(&self.parameters).enumerate()
        {
            let refuse = |kind, problem: &str| {
                let name = self.graph.name_of(self.graph.parameters[position].value);
                Err(self
                    .fault(kind, format!("argument `{}` {problem}", name.map_or("", |name| name))))
            };
            match argument {
                _ if argument.ty() != ty => {
                    return refuse(ErrorKind::Type, &format!("is {}, not {ty}", argument.ty()));
                }
                Argument::Scalar(scalar) => words.push(scalar.bits()),
                Argument::Array(array) if written && !array.is_writable() => {
                    return refuse(ErrorKind::Value, "is written, but is read-only");
                }
                Argument::Array(array) => {
                    words.push(array.data().addr() as u64);
                    for &extent in array.shape() {
                        if extent > MAX_EXTENT as usize {
                            return refuse(ErrorKind::Value, "is too large");
                        }
                        words.push(extent as u64);
                    }
                    array.strides().iter().for_each(|&stride| words.push(stride as u64));
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn decode(&self, mut words: &[u64], context: &mut Context) -> Result<Outputs, Fault> {
        let mut outputs = Outputs::new();
        for ty in &self.results {
            if !ty.is_array() {
                outputs.push(Output::Scalar(Scalar::from_bits(ty.dtype, words[0])));
                words = &words[1..];
                continue;
            }
            let (array, rest) = words.split_at(2 + usize::from(ty.rank));
            let shape = array[2..].iter().map(|&extent| extent as usize).collect();
            // SAFETY: compiled code yields each array with the slot that holds it.
            let buffer = unsafe { context.take(array[0] as usize, array[1] as *const u8, shape) };
            let no_memory = || self.fault(ErrorKind::Memory, "out of memory".to_owned());
            outputs.push(Output::Array(buffer.ok_or_else(no_memory)?));
            words = rest;
        }
        Ok(outputs)
    }

    #[inline]
    fn variant(&self, arguments: &[Argument]) -> Result<&Variant, Fault> {
        let mut previous = None;
        for (position, cell) in self.variants.iter().enumerate() {
            let variant = cell.get_or_init(|| {
                let is_last = position + 1 == MOST_VARIANTS;
                self.compile(self.layouts(Some(arguments).filter(|_| !is_last), previous))
            });
            let variant = variant.as_ref().map_err(Fault::clone)?;
            if variant::fits(&variant.layouts, arguments) {
                return Ok(variant);
            }
            previous = Some(&variant.layouts[..]);
        }
        unreachable!("the last variant fits every call")
    }

    /// What to build in for these arguments: nothing, without any or without optimisation.
    pub(crate) fn layouts(
        &self,
        arguments: Option<&[Argument]>,
        previous: Option<&[Layout]>,
    ) -> Vec<Layout> {
        match arguments.filter(|_| self.options.optimise) {
            Some(arguments) => variant::layouts(&self.graph, arguments, previous),
            None => vec![Layout::default(); self.parameters.len()],
        }
    }

    #[cold]
    fn compile(&self, layouts: Vec<Layout>) -> Result<Variant, Fault> {
        let settings = self.options.settings();
        let lowered =
            passes::lower(&passes::optimise(&self.graph, &layouts, settings), &layouts, settings);
        let failed =
            |problem| self.fault(ErrorKind::Runtime, format!("cannot generate code: {problem}"));
        target::cross_check(&lowered).map_err(failed)?;
        let mut unit = emit::unit(&lowered, &*target::host().map_err(failed)?);
        let plan = Arc::new(Plan {
            threads: self.options.threads.max(1),
            ..std::mem::take(&mut unit.plan)
        });
        Ok(Variant {
            layouts,
            code: Code::new(unit).map_err(failed)?,
            plan,
            _data: lowered.data,
            idle: Mutex::default(),
        })
    }

    #[cold]
    fn fault(&self, kind: ErrorKind, message: String) -> Fault {
        Fault { kind, message, source: self.graph.name.clone(), line: 0 }
    }
}
