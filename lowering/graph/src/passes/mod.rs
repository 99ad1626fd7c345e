//! The passes, one to a file, and the order that they run in.

mod abreast;
mod batch;
mod bucket;
mod bufferize;
mod bundle;
pub(crate) mod differentiate;
mod forward;
mod fuse;
mod hoist;
mod interchange;
mod jam;
mod merge;
mod numbers;
mod preserve;
mod presize;
mod products;
mod promote;
mod rebuild;
mod recompute;
mod refill;
mod retain;
mod settle;
mod short;
mod simplify;
mod specialise;
mod speculate;
mod stream;
mod strips;
#[cfg(test)]
mod tests;
mod transpose;
mod unfilled;
mod unroll;
mod vectorise;

pub use differentiate::{differentiate, extend};
pub use specialise::{KnownExtent, LONG, Layout};

use crate::{Graph, Leeway, Node, Op, Remark, analysis::independence::carries};

type NamedPass = (&'static str, fn(Graph) -> Graph);

/// The passes on array values.
const VALUE_PASSES: &[NamedPass] = &[
    // Arrays become scalars, or vanish into their readers. Those with functions wait for `strips`.
    ("simplify", |graph| simplify::run(&graph)),
    ("unfilled", unfilled::run),
    ("unroll", |graph| unroll::run(&graph)),
    ("products", products::run),
    ("settle", settle::run),
    ("recompute", recompute::run),
    ("hoist", hoist::maps),
    ("merge", merge::run),
    ("fuse", fuse::run_but_for_functions),
    ("interchange", interchange::run),
    ("simplify", |graph| simplify::run(&graph)),
    ("transpose", transpose::run),
    ("promote", promote::run),
    // Lists become arrays, which leaves trips independent.
    ("stream", stream::run),
    ("presize", presize::run),
    // Loops are cut up and put in another order.
    ("bucket", bucket::run),
    ("abreast", abreast::run),
    ("strips", strips::run),
    ("fuse", fuse::run),
    ("unroll", |graph| unroll::again(graph, fuse::run)),
    ("merge", merge::run),
    ("batch", |graph| batch::run(&graph)),
    // Recurrences overlap.
    ("forward", |graph| forward::run(&graph)),
    ("unfilled", unfilled::run),
    ("speculate", speculate::run),
    ("jam", |graph| jam::run(&graph).map_or(graph, |graph| fuse::run(simplify::run(&graph)))),
    ("refill", refill::run),
    // These add branches, which would hide loops from the others.
    ("hoist", |graph| hoist::run(&graph)),
    ("short", short::run),
    ("simplify", |graph| simplify::run(&graph)),
];

/// What the passes may do.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// Without this, the graph is lowered as it stands.
    pub optimise: bool,
    /// Whether there will be more than one thread.
    pub threads: bool,
    /// The most that may be taken. If any is, the caller makes a failed call again with less.
    pub leeway: Leeway,
}

/// The graph at the end of the value stage, for arguments with these layouts.
pub fn optimise(graph: &Graph, layouts: &[Layout], settings: Settings) -> Graph {
    let retaken = settings.optimise.then(|| differentiate::retaken(graph, layouts)).flatten();
    let graph = retaken.as_ref().unwrap_or(graph);
    let leaves_traces = graph.parameters.iter().any(|parameter| parameter.written.is_some())
        || graph.contains(Graph::BODY, &|node| matches!(node.op, Op::Trace(_)));
    let leeway = if leaves_traces { Leeway::NONE } else { settings.leeway };
    let graph = specialise::run(checked("the front end", graph), layouts, leeway);
    let graph = checked("specialise", graph);
    let passes = if settings.optimise { VALUE_PASSES } else { &[] };
    passes.iter().fold(graph, |graph, (name, pass)| checked(name, pass(graph)))
}

/// The lowered form of a graph that [`optimise`] made with the same layouts.
pub fn lower(graph: &Graph, layouts: &[Layout], settings: Settings) -> Graph {
    let preserved = preserve::run(graph).map(|graph| checked("preserve", graph));
    let lowered = checked(
        "bufferize",
        bufferize::run(preserved.as_ref().unwrap_or(graph), layouts, settings),
    );
    if !settings.optimise {
        return lowered;
    }
    let vectorised = checked("vectorise", vectorise::run(&lowered));
    numbers::run(checked("retain", retain::run(checked("bundle", bundle::run(vectorised)))))
}

/// Runs something that recurses through a graph's regions, on a new stack if this one is nearly full.
pub fn with_stack<R>(work: impl FnOnce() -> R) -> R {
    stacker::maybe_grow(4 << 20, 16 << 20, work)
}

/// The loops that demand threads but whose trips are not provably independent, with the reasons.
pub fn unmet_parallel_demands(graph: &Graph) -> Vec<Remark> {
    let demands = |node: &Node| matches!(&node.op, Op::Loop(info) if info.parallel == Some(true));
    let mut unmet = Vec::new();
    if graph.contains(Graph::BODY, &demands) {
        let layouts = vec![Layout::default(); graph.parameters.len()];
        let settings = Settings { optimise: true, threads: true, leeway: Leeway::NONE };
        let graph = with_stack(|| optimise(graph, &layouts, settings));
        graph.walk(Graph::BODY, &mut |node| {
            if let Some(Err(text)) = demands(node).then(|| carries(&graph, node)) {
                unmet.push(Remark { place: node.place, text });
            }
        });
    }
    unmet
}

/// In builds with assertions, verifies what a pass made.
fn checked<G: std::borrow::Borrow<Graph>>(pass: &str, graph: G) -> G {
    if cfg!(debug_assertions)
        && let Err(problem) = crate::verify(graph.borrow())
    {
        panic!("after {pass}: {problem}\n{}", graph.borrow());
    }
    graph
}
