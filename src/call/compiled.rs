//! A kernel that has been translated for one combination of types.

use std::panic::{AssertUnwindSafe, catch_unwind};

use looplift_clif::{Options, Outputs, Program, Stage};
use looplift_graph::Graph;
use looplift_runtime::Argument;

use super::{
    Assembler, Call,
    overlap::Footprint,
    results::{Results, sole_uses},
};
use crate::{
    error::{Diagnostic, Error, Result},
    signature::Layout,
};

/// A graph, ready to run, and how its results make a value.
pub struct Compiled {
    program: Program,
    layout: Layout,
    /// The positions of the parameters that it writes.
    written: Vec<usize>,
    /// For each result, whether it is returned whole and only once.
    sole: Vec<bool>,
}

impl Compiled {
    /// Machine code is made on the first run.
    pub fn new(graph: Graph, layout: Layout, options: Options) -> Self {
        let written = graph.parameters.iter().enumerate().filter(|(_, it)| it.written.is_some());
        let written = written.map(|(position, _)| position).collect();
        let sole = sole_uses(&layout, graph[Graph::BODY].yields.len());
        Self { program: Program::new(graph, options), layout, written, sole }
    }

    /// The graph, as it was given.
    pub fn graph(&self) -> &Graph {
        self.program.graph()
    }

    /// The code at one stage, for a call's extents and strides, or else for any.
    pub fn dump(
        &self,
        call: Option<&Call<'_>>,
        stage: Stage,
        target: Option<&str>,
    ) -> Result<String> {
        contained(|| {
            self.program.dump(call.map(Call::arguments), stage, target).map_err(Error::value)
        })
    }

    /// What became of each loop, for a call's extents and strides, or else for any.
    pub fn explain(&self, call: Option<&Call<'_>>) -> Result<String> {
        contained(|| Ok(self.program.explain(call.map(Call::arguments))))
    }

    /// Whether it may write the graph's argument with this position.
    pub fn writes(&self, position: usize) -> bool {
        self.written.contains(&position)
    }

    /// Runs it on arguments of the types that it was translated for. `poll` is called now and then
    /// in a long run, and ends it by returning `true`.
    #[inline]
    pub fn run(&self, call: &Call<'_>, poll: &dyn Fn() -> bool) -> Result<Outputs> {
        for &position in &self.written {
            self.check_written(call.arguments(), position)?;
        }
        contained(|| {
            self.program
                .call(call.arguments(), poll)
                .map_err(|fault| crate::frontend::labelled(self.graph(), fault).into())
        })
    }

    /// The kernel's value, from the outputs of a run.
    #[inline]
    pub fn assemble<A: Assembler>(
        &self,
        outputs: Outputs,
        maker: &A,
    ) -> Result<A::Value, A::Error> {
        Results::new(outputs, &self.sole, maker).assemble(&self.layout)
    }

    fn check_written(&self, arguments: &[Argument<'_>], position: usize) -> Result<()> {
        let Argument::Array(written) = &arguments[position] else { return Ok(()) };
        let graph = self.program.graph();
        let name = |at: usize| graph.name_of(graph.parameters[at].value).map_or("", |name| name);
        if !written.is_writable() {
            return Err(Error::value(format!(
                "assignment destination `{}` is read-only",
                name(position)
            )));
        }
        let footprint = Footprint::from(written);
        let shares = |&(other, argument): &(usize, &Argument<'_>)| match argument {
            _ if other == position => footprint.meets_itself(),
            Argument::Array(array) => footprint.meets(&array.into()),
            Argument::Scalar(_) => false,
        };
        let Some((other, _)) = arguments.iter().enumerate().find(shares) else { return Ok(()) };
        let (kernel, written) = (&graph.name, name(position));
        let sharing = if other == position {
            "holds some items more than once".into()
        } else {
            format!("shares items with `{}`", name(other))
        };
        let message = format!("`{kernel}` writes `{written}`, which {sharing}");
        Err(Diagnostic::new(message).help(format!("pass a copy as `{}`", name(other))).into())
    }
}

/// The stage that users know by this name.
pub fn parse_stage(name: &str) -> Result<Stage> {
    match name {
        "graph" => Ok(Stage::Graph),
        "lowered" => Ok(Stage::Lowered),
        "clif" => Ok(Stage::Clif),
        "opt" => Ok(Stage::Opt),
        "asm" => Ok(Stage::Asm),
        _ => Err(Error::value(format!(
            "there is no stage `{name}`: try graph, lowered, clif, opt or asm"
        ))),
    }
}

/// Runs part of the compiler, and reports a panic in it as an error.
#[inline]
pub fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_panic(work).unwrap_or_else(|details| {
        let help = "this is a fault in looplift, not in the kernel: please report it";
        Err(Diagnostic::new(format!("the compiler failed: {details}")).help(help).into())
    })
}

/// What `work` gives, or the message that it panicked with.
#[inline]
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no details").into()
    })
}
