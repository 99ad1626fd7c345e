//! A kernel that has been translated for one combination of types.

use std::panic::{AssertUnwindSafe, catch_unwind};

use looplift_clif::{Options, Outputs, Program, Stage};
use looplift_graph::{Graph, Op, Place};
use looplift_runtime::{Fault, Frame};

use super::{
    Assembler, Call,
    overlap::overlap,
    results::{assemble, sole_uses},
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
            let arguments = call.map(|call| call.frame().arguments());
            self.program.dump(arguments.as_deref(), stage, target).map_err(Error::value)
        })
    }

    /// What became of each loop, for a call's extents and strides, or else for any.
    pub fn explain(&self, call: Option<&Call<'_>>) -> Result<String> {
        let arguments = call.map(|call| call.frame().arguments());
        contained(|| Ok(self.program.explain(arguments.as_deref())))
    }

    /// Whether it may write the graph's argument with this position.
    pub fn writes(&self, position: usize) -> bool {
        self.written.contains(&position)
    }

    /// Runs it on arguments of the types that it was translated for. `poll` is called now and then
    /// in a long run, and ends it by returning `true`.
    #[inline]
    pub fn run(
        &self,
        call: &Call<'_>,
        poll: &dyn Fn() -> bool,
        outputs: &mut Outputs,
    ) -> Result<(), Box<Error>> {
        for &position in &self.written {
            self.check_written(call.frame(), position)?;
        }
        match catch_panic(|| self.program.run(call.frame(), poll, outputs)) {
            Ok(Ok(())) => Ok(()),
            Ok(Err(fault)) => Err(self.failure(*fault)),
            Err(details) => Err(Box::new(internal_error(details))),
        }
    }

    /// What `finish` makes of the kernel's value, given the outputs of a run.
    #[inline(always)]
    pub fn assemble<A: Assembler, R>(
        &self,
        outputs: &mut Outputs,
        maker: &A,
        finish: impl FnOnce(A::Value) -> Result<R, A::Error>,
    ) -> Result<R, A::Error> {
        assemble(&self.layout, outputs, &self.sole, maker, finish)
    }

    #[cold]
    fn failure(&self, fault: Fault) -> Box<Error> {
        Box::new(labelled(self.graph(), fault).into())
    }

    #[inline]
    fn check_written(&self, frame: &Frame<'_>, position: usize) -> Result<(), Box<Error>> {
        let written = frame.get(position);
        let shares = |&other: &usize| match frame.get(other) {
            _ if other == position => overlap(written, None),
            other => other.ty.is_array() && overlap(written, Some(other)),
        };
        match (0..frame.len()).find(shares) {
            _ if !written.ty.is_array() => Ok(()),
            None if written.writable => Ok(()),
            other => Err(Box::new(self.refusal(position, other.filter(|_| written.writable)))),
        }
    }

    /// Why an argument cannot be written: it shares items with `other`, or else is read-only.
    #[cold]
    fn refusal(&self, position: usize, other: Option<usize>) -> Error {
        let graph = self.program.graph();
        let name = |at: usize| graph.name_of(graph.parameters[at].value).map_or("", |name| name);
        let (kernel, written) = (&graph.name, name(position));
        let sharing = match other {
            None => {
                return Error::value(format!("assignment destination `{written}` is read-only"));
            }
            Some(other) if other == position => "holds some items more than once".into(),
            Some(other) => format!("shares items with `{}`", name(other)),
        };
        let message = format!("`{kernel}` writes `{written}`, which {sharing}");
        let help = format!("pass a copy as `{}`", name(other.unwrap_or(position)));
        Diagnostic::new(message).help(help).into()
    }
}

/// `fault`, with the `name` of the loop that its line is in, if the user gave that one.
fn labelled(graph: &Graph, mut fault: Fault) -> Fault {
    let (mut pending, mut labels) = (vec![(Graph::BODY, None)], Vec::new());
    while let Some((region, outer)) = pending.pop() {
        for node in graph.nodes(region) {
            let own = match &node.op {
                Op::Loop(info) => info.name.as_deref().filter(|name| {
                    !matches!(*name, "while" | "yield from") && !name.starts_with("for ")
                }),
                _ => None,
            };
            pending.extend(node.regions.iter().map(|&inner| (inner, own.or(outer))));
            let Place { source, line } = node.place;
            if matches!(node.op, Op::Check(_))
                && line == fault.line
                && graph.sources[source as usize] == fault.source
            {
                labels.push(outer);
            }
        }
    }
    // A helper's line may be reached from several loops.
    labels.dedup();
    if let [Some(name)] = labels[..]
        && !fault.message.contains(&format!("loop `{name}`"))
    {
        fault.message +=
            &format!("{}in the loop `{name}`", if fault.message.is_empty() { "" } else { ", " });
    }
    fault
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
    catch_panic(work).unwrap_or_else(|details| Err(internal_error(details)))
}

#[cold]
fn internal_error(details: String) -> Error {
    let help = "this is a fault in looplift, not in the kernel: please report it";
    Diagnostic::new(format!("the compiler failed: {details}")).help(help).into()
}

/// What `work` gives, or the message that it panicked with.
#[inline]
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no details").into()
    })
}
