//! Reverse-mode differentiation of a graph in the value stage.
//!
//! The new graph runs the old one forwards, keeping on tapes what cannot cheaply be computed again
//! ([`tape`]), then visits its nodes last to first and passes each result's *adjoint*, the
//! derivative of the objective by that result, on to its operands ([`sweep`]). Both halves are
//! generous: they keep and restore every value, and pruning leaves only what a rule has read.
//!
//! Tapes and adjoints are ordinary arrays, so the other passes optimise a gradient like any graph,
//! and this one can differentiate it again.

mod activity;
mod control;
mod expression;
mod matrix;
mod orthogonal;
mod prepare;
mod scalar;
mod scatter;
mod sweep;
mod tape;

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

use activity::Activity;
use rustc_hash::FxHashMap;

use super::{
    Layout, checked, presize,
    rebuild::{Copy, Pass, Rebuild},
    simplify, specialise,
};
use crate::{Builder, Graph, Node, Remark, Type, Value, Values};

/// What a graph is the gradient of.
#[derive(Debug)]
pub(crate) struct Primal {
    graph: Graph,
    by: Vec<usize>,
}

/// The state of one differentiation.
struct Reverse<'a, 'g> {
    cx: &'a Rebuild<'g>,
    old: &'g Graph,
    b: &'a Builder,
    activity: Activity,
    /// By old value. One that is missing is zero.
    adjoints: RefCell<FxHashMap<Value, Value>>,
    /// What each loop or branch left for its backward half, besides its results.
    records: RefCell<FxHashMap<*const Node, Values>>,
    /// Whether the forward half is over, so that whatever is built from it is a repetition.
    is_replaying: Cell<bool>,
    /// Whether the backward half of a loop is being built.
    is_in_loop: Cell<bool>,
}

/// `graph` with its last result, a float scalar, replaced by that result's gradient by each of the
/// parameters at these positions, which hold floats. The new graph writes no argument.
pub fn differentiate(graph: Graph, by: &[usize]) -> Result<Graph, Remark> {
    let mut gradient = super::with_stack(|| reverse(&graph, by))?;
    gradient.primal = Some(Arc::new(Primal { graph, by: by.to_vec() }));
    Ok(gradient)
}

/// If `graph` is a gradient, the same gradient taken afresh for arguments with these layouts.
///
/// Known extents decide what is broadcast, and so whether an adjoint is a plain array expression
/// or a scatter, which no later pass could tell.
pub(super) fn retaken(graph: &Graph, layouts: &[Layout]) -> Option<Graph> {
    let Primal { graph, by } = graph.primal.as_deref()?;
    let mut layouts = layouts.to_vec();
    // One array that is passed twice has two gradients.
    for (position, layout) in layouts.iter_mut().enumerate() {
        layout.same_as.take_if(|other| by.contains(other) || by.contains(&position));
    }
    let simple = simplify::run(&specialise::run(graph, &layouts, crate::Leeway::NONE));
    reverse(&presize::run(simple), by).ok()
}

fn reverse(graph: &Graph, by: &[usize]) -> Result<Graph, Remark> {
    let old = &checked("prepare", prepare::run(graph, &Activity::of(graph, by)?));
    let cx = Rebuild::new(old);
    let pass = Reverse {
        cx: &cx,
        old,
        b: &cx.b,
        activity: Activity::of(old, by)?,
        adjoints: RefCell::default(),
        records: RefCell::default(),
        is_replaying: Cell::new(false),
        is_in_loop: Cell::new(false),
    };
    let mut results = pass.region(Graph::BODY, &[]);
    results.pop();
    pass.is_replaying.set(true);
    let objective = old[Graph::BODY].yields[results.len()];
    pass.add(objective, cx.b.number(old.dtype(objective), 1.0));
    pass.sweep(Graph::BODY);
    results.extend(by.iter().map(|&position| pass.adjoint(old.parameters[position].value)));
    Ok(checked("differentiate", cx.b.finish(&results)))
}

/// `graph` with more parameters, from position `at` on, and with what `results` makes of the
/// parameters' final values and the old results. The new graph writes no argument.
pub fn extend<E>(
    graph: &Graph,
    at: usize,
    added: &[(&str, Type)],
    results: impl FnOnce(&Builder, &[Value], &[Value]) -> Result<Vec<Value>, E>,
) -> Result<Graph, E> {
    let cx = Rebuild::bare(graph);
    let (before, after) = graph.parameters.split_at(at);
    before.iter().for_each(|parameter| cx.parameter(parameter.value, |_| None));
    let added: Values = added.iter().map(|&(name, ty)| cx.b.parameter(name, ty)).collect();
    after.iter().for_each(|parameter| cx.parameter(parameter.value, |_| None));
    let old_results = Copy(&cx).region(Graph::BODY, &[]);
    let last = |parameter: &crate::Parameter| cx.get(parameter.written.unwrap_or(parameter.value));
    let finals: Values =
        before.iter().map(last).chain(added).chain(after.iter().map(last)).collect();
    let results = results(&cx.b, &finals, &old_results)?;
    Ok(cx.b.finish(&results))
}
