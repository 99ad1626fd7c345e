//! A graph, and the code compiled for it so far.

use std::{
    cell::UnsafeCell,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use looplift_graph::{
    Data, ErrorKind, Graph, Leeway, MAX_EXTENT, Scalar, Type,
    passes::{self, Layout, Settings},
};
use looplift_runtime::{
    Argument, Context, Fault, Frame, Output, Plan, invalid, pool, push_in_place,
};
use smallvec::SmallVec;

use crate::{
    emit,
    jit::Code,
    target,
    variant::{self, Guard, MOST_VARIANTS},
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
        let unverified = if invalid::tells_of_nan() { Leeway::NONE } else { Leeway::NUMBERS };
        Settings {
            optimise: self.optimise,
            threads: self.optimise && self.threads > 1,
            leeway: if self.optimise { Leeway::ALL.without(unverified) } else { Leeway::NONE },
        }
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
    result_words: usize,
    variants: [OnceLock<Result<Variant, Box<Fault>>>; MOST_VARIANTS],
}

/// Code for the calls whose arguments fit its layouts.
struct Variant {
    layouts: Vec<Layout>,
    code: Code,
    plan: Arc<Plan>,
    /// The constant arrays that the code points at.
    _data: Vec<Arc<Data>>,
    guard: Guard,
    contexts: Contexts,
    /// The leeway that it was allowed, and what it took of that.
    allowed: Leeway,
    taken: Leeway,
    /// The code with less leeway that makes its failed calls again, for each set of suspects.
    fallbacks: [OnceLock<Result<Box<Variant>, Box<Fault>>>; Leeway::GUESSES.len() + 1],
    /// The position of a fallback that has made good one of its failures, and now takes all its calls.
    successor: AtomicUsize,
}

impl Variant {
    #[inline(always)]
    fn successor(&self) -> Option<&Self> {
        self.fallbacks.get(self.successor.load(Ordering::Relaxed))?.get()?.as_deref().ok()
    }
}

/// A list of contexts that only grows, to one for each call that has run at the same time. Their
/// slots stay warm. No call waits for one, which a fork could have left taken, so a flag does what a
/// mutex would, for half the atomic exchanges.
#[derive(Default)]
struct Contexts(OnceLock<Box<(AtomicBool, UnsafeCell<Context>, Contexts)>>);

// SAFETY: a context is `Send`, and only the thread that has set its flag reaches it.
unsafe impl Sync for Contexts where Context: Send {}

impl Contexts {
    /// Lends `work` a context that no other call has. One that it panics with is not lent again.
    #[inline(always)]
    fn with_idle<T>(&self, plan: &Arc<Plan>, work: impl FnOnce(&mut Context) -> T) -> T {
        let mut rest = self;
        loop {
            let new =
                || Box::new((false.into(), Context::new(plan.clone()).into(), Self::default()));
            let (is_taken, context, next) = &**rest.0.get_or_init(new);
            if !is_taken.swap(true, Ordering::Acquire) {
                // SAFETY: this thread has set the flag, and the borrow ends before it is cleared.
                let outcome = work(unsafe { &mut *context.get() });
                is_taken.store(false, Ordering::Release);
                return outcome;
            }
            rest = next;
        }
    }
}

type Entry = unsafe extern "C" fn(*mut Context, arguments: *const u64, results: *mut u64) -> usize;

impl Program {
    /// Takes a graph in the value stage.
    pub fn new(graph: Graph, options: Options) -> Self {
        let parameters = graph.parameters.iter().map(|p| (graph.ty(p.value), p.written.is_some()));
        let results: Vec<_> = graph[Graph::BODY].yields.iter().map(|&it| graph.ty(it)).collect();
        Self {
            parameters: parameters.collect(),
            result_words: results.iter().map(result_words).sum(),
            results,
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
        let mut outputs = Outputs::new();
        self.run(&arguments.into(), interrupt, &mut outputs).map_err(|fault| *fault)?;
        Ok(outputs)
    }

    /// As [`call`](Self::call), without moving the arguments or the results. It adds to `outputs`.
    #[inline]
    pub fn run(
        &self,
        frame: &Frame,
        interrupt: &dyn Fn() -> bool,
        outputs: &mut Outputs,
    ) -> Result<(), Box<Fault>> {
        self.check_types(frame)?;
        let variant = match self.variants[0].get() {
            Some(Ok(first)) if first.guard.admits(frame.words()) => first,
            _ => self.variant(frame)?,
        };
        self.attempt(variant, frame, interrupt, outputs)
    }

    #[inline(always)]
    fn attempt(
        &self,
        mut variant: &Variant,
        frame: &Frame,
        interrupt: &dyn Fn() -> bool,
        outputs: &mut Outputs,
    ) -> Result<(), Box<Fault>> {
        while let Some(successor) = variant.successor() {
            variant = successor;
        }
        self.run_variant(variant, frame, interrupt, outputs)
            .or_else(|fault| self.fall_back(variant, fault, frame, interrupt, outputs))
    }

    /// Makes a failed call again with less leeway, if that could be what failed it.
    #[inline(never)]
    fn fall_back(
        &self,
        failed: &Variant,
        fault: Box<Fault>,
        frame: &Frame,
        interrupt: &dyn Fn() -> bool,
        outputs: &mut Outputs,
    ) -> Result<(), Box<Fault>> {
        let (position, suspects) = failed.taken.suspects(&fault.message);
        if suspects == Leeway::NONE || fault.kind == ErrorKind::Interrupted {
            return Err(fault);
        }
        let leeway = failed.allowed.without(suspects);
        let settings = Settings { leeway, ..self.options.settings() };
        let compile = || self.compile(failed.layouts.clone(), settings).map(Box::new);
        let fallback =
            failed.fallbacks[position].get_or_init(compile).as_ref().map_err(Box::clone)?;
        self.attempt(fallback, frame, interrupt, outputs)?;
        failed.successor.store(position, Ordering::Relaxed);
        Ok(())
    }

    #[inline(always)]
    fn run_variant(
        &self,
        variant: &Variant,
        frame: &Frame,
        interrupt: &dyn Fn() -> bool,
        outputs: &mut Outputs,
    ) -> Result<(), Box<Fault>> {
        let (mut few, mut many) = ([0; 12], Vec::new());
        let results = few.get_mut(..self.result_words).unwrap_or_else(|| {
            many.resize(self.result_words, 0);
            &mut many
        });
        variant.contexts.with_idle(
            &variant.plan,
            #[inline(always)]
            |context| {
                let ran = context.run(interrupt, |context| {
                    // SAFETY: the code was compiled as an `Entry` for arguments of these types and layouts,
                    // whose memory their makers vouch for, and `results` has room for all that it yields.
                    unsafe {
                        let entry = std::mem::transmute::<usize, Entry>(variant.code.entry);
                        entry(context, frame.words().as_ptr(), results.as_mut_ptr())
                    }
                });
                let outcome = ran.and_then(|()| self.decode(results, context, outputs));
                context.trim();
                outcome
            },
        )
    }

    /// Refuses arguments that are not those of the parameters.
    #[inline]
    pub(crate) fn check_types(&self, frame: &Frame) -> Result<(), Box<Fault>> {
        let unfit = |((given, writable), &(ty, written)): ((Type, bool), &(Type, bool))| {
            given != ty || (written && !writable && ty.is_array())
        };
        match frame.types().zip(&self.parameters).position(unfit) {
            None if frame.len() == self.parameters.len() => Ok(()),
            position => Err(self.refusal(frame, position)),
        }
    }

    /// Why the argument with this position is unfit, or else their number.
    #[cold]
    fn refusal(&self, frame: &Frame, position: Option<usize>) -> Box<Fault> {
        let (given, wanted) = (frame.len(), self.parameters.len());
        let Some(position) = position.filter(|_| given == wanted) else {
            return self
                .fault(ErrorKind::Type, format!("{given} arguments for {wanted} parameters"));
        };
        let (given, (ty, written)) = (frame.get(position), self.parameters[position]);
        let (kind, problem) = if given.ty != ty {
            (ErrorKind::Type, format!("is {}, not {ty}", given.ty))
        } else if written && !given.writable {
            (ErrorKind::Value, "is written, but is read-only".to_owned())
        } else {
            (ErrorKind::Value, "is too large".to_owned())
        };
        let name = self.graph.name_of(self.graph.parameters[position].value);
        self.fault(kind, format!("argument `{}` {problem}", name.map_or("", |name| name)))
    }

    #[inline(always)]
    fn decode(
        &self,
        mut words: &[u64],
        context: &mut Context,
        outputs: &mut Outputs,
    ) -> Result<(), Box<Fault>> {
        let before = outputs.len();
        for ty in &self.results {
            let own = words.split_off(..result_words(ty)).expect("there is room for each");
            if !ty.is_array() {
                push_in_place(outputs, Output::Scalar(Scalar::from_bits(ty.dtype, own[0])));
                continue;
            }
            match context.take(own[0] as usize, own[1] as usize, &own[2..]) {
                Some(buffer) => push_in_place(outputs, Output::Array(buffer)),
                None => {
                    outputs.truncate(before);
                    return Err(self.fault(ErrorKind::Memory, "out of memory".to_owned()));
                }
            }
        }
        Ok(())
    }

    /// The first variant that fits arguments of the right types, which is compiled if need be.
    fn variant(&self, frame: &Frame) -> Result<&Variant, Box<Fault>> {
        let is_huge = |&at: &usize| frame.get(at).axes().any(|axis| axis.0 > MAX_EXTENT as usize);
        if let Some(position) = (0..frame.len()).find(is_huge) {
            return Err(self.refusal(frame, Some(position)));
        }
        let mut previous = None;
        for (position, cell) in self.variants.iter().enumerate() {
            let variant = cell.get_or_init(|| {
                let is_last = position + 1 == MOST_VARIANTS;
                self.compile(
                    self.layouts((!is_last).then(|| frame.arguments()).as_deref(), previous),
                    self.options.settings(),
                )
            });
            let variant = variant.as_ref().map_err(Box::clone)?;
            if variant.guard.admits(frame.words()) {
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
    fn compile(&self, layouts: Vec<Layout>, settings: Settings) -> Result<Variant, Box<Fault>> {
        passes::with_stack(|| self.compile_here(layouts, settings))
    }

    fn compile_here(
        &self,
        layouts: Vec<Layout>,
        settings: Settings,
    ) -> Result<Variant, Box<Fault>> {
        let lowered =
            passes::lower(&passes::optimise(&self.graph, &layouts, settings), &layouts, settings);
        let failed =
            |problem| self.fault(ErrorKind::Runtime, format!("cannot generate code: {problem}"));
        target::cross_check(&lowered).map_err(failed)?;
        let mut unit = emit::unit(&lowered, &*target::host().map_err(failed)?);
        let plan = Arc::new(Plan {
            threads: self.options.threads.max(1),
            guesses_numbers: lowered.leeway_taken.has(Leeway::NUMBERS),
            ..std::mem::take(&mut unit.plan)
        });
        Ok(Variant {
            guard: Guard::new(
                self.parameters.iter().map(|it| it.0),
                &layouts,
                lowered.wants_short_arguments,
            ),
            layouts,
            code: Code::new(unit).map_err(failed)?,
            plan,
            allowed: settings.leeway,
            taken: lowered.leeway_taken,
            fallbacks: Default::default(),
            successor: AtomicUsize::new(usize::MAX),
            _data: lowered.data,
            contexts: Contexts::default(),
        })
    }

    #[cold]
    fn fault(&self, kind: ErrorKind, message: String) -> Box<Fault> {
        Box::new(Fault { kind, message, source: self.graph.name.clone(), line: 0 })
    }
}

/// A scalar is its bits; an array is its slot, its address and its extents.
#[inline]
fn result_words(ty: &Type) -> usize {
    if ty.is_array() { 2 + usize::from(ty.rank) } else { 1 }
}
