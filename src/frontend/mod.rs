//! The Python front end: source text to a graph.
//!
//! It is an abstract interpreter. It runs the function once on objects, whose
//! structure is known and whose numbers are values of the graph, inlining every call. Mutation and
//! aliasing end in the `heap`, and jumps in `statements`; `control` joins paths, and `column` packs
//! the lists whose length depends on the run. All arithmetic is [numpy]'s.

mod arrays;
mod assignment;
mod boundary;
mod calls;
mod classes;
mod column;
mod contents;
mod control;
mod declarations;
mod deques;
mod effects;
mod entries;
mod expressions;
mod form;
mod generators;
mod handlers;
mod heap;
mod items;
mod library;
mod lists;
mod liveness;
mod loops;
mod mangling;
mod module;
mod natives;
pub mod numpy;
mod object;
mod operands;
mod operators;
mod options;
mod patterns;
mod prelude;
mod ragged;
mod raising;
mod resolver;
mod results;
mod scope;
mod sequences;
mod stacking;
mod statements;
mod subscripts;
mod syntax;
mod tables;
#[cfg(test)]
mod tests;
mod text;
mod translator;
mod variant;
#[doc(hidden)]
pub mod whole;

use std::{rc::Rc, sync::Arc};

use looplift_graph::{Builder, Graph};
pub use module::ModuleResolver;
pub use resolver::{Binding, Constructor, Field, Inherited, Resolver, Source};

use self::{
    calls::Arguments,
    object::{Atom, Object},
    results::Results,
    scope::Scope,
    translator::{Code, Flow, Shelf, Strategy, Translator},
};
use crate::{
    error::{CompileError, Diagnostic},
    signature::{ArgumentType, Handle, Layout},
};

/// The arguments of one call, as the caller wrote them. Their graph parameters come in this order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallTypes {
    /// Those given by position.
    pub positional: Vec<ArgumentType>,
    /// Those given by name.
    pub keywords: Vec<(Arc<str>, ArgumentType)>,
}

/// A function as a graph.
#[derive(Clone, Debug)]
pub struct Translation {
    /// Its parameters are those of the call's arguments, then those of `hidden`. The ones that the
    /// kernel writes have `written` set.
    pub graph: Graph,
    /// The [`Binding::Hidden`] values that the graph takes, each once.
    pub hidden: Vec<(Handle, ArgumentType)>,
    /// How the graph's results make the function's value.
    pub layout: Layout,
}

/// Translates a call of `function`. Parameters that the call leaves out take their defaults; a
/// call that does not fit the parameters gives a graph that raises `TypeError`.
pub fn translate(
    resolver: &mut dyn Resolver,
    function: Handle,
    call: &CallTypes,
    fastmath: bool,
) -> Result<Translation, CompileError> {
    let shelf = Shelf::default();
    let (unit, definition) = boundary::read_function(resolver, function, |unit| shelf.keep(unit))?;
    let code =
        Rc::new(Code { unit, definition, scope: Scope::new(definition), globals: Some(function) });
    let (mut strategy, mut refusal) = (Strategy::default(), None::<CompileError>);
    loop {
        let b = Builder::new(definition.name);
        let mut translator = Translator::new(&b, &mut *resolver, &shelf, code.clone(), strategy);
        translator.remember(function, code.clone());
        let mut results = Results::default();
        let layout = translator
            .attempt(|this| this.in_region(|this| this.kernel(function, call, &mut results)));
        translator.write_back();
        let Translator { blockers, worth_trying, outside, demands, .. } = { translator };
        if let (Ok(Some(layout)), true) = (layout, blockers.is_empty()) {
            let hidden = outside.hidden.into_iter().map(|(handle, ty, _)| (handle, ty)).collect();
            if fastmath {
                b.allow_fastmath();
            }
            let graph = b.finish(if layout.is_some() { &results.values } else { &[] });
            options::check_demands(&graph, &demands)?;
            return Ok(Translation { graph, hidden, layout: layout.unwrap_or(Layout::None) });
        }
        let lost = || {
            Diagnostic::new("this function cannot be compiled").at(unit.locate(definition.range))
        };
        let blockers = if blockers.is_empty() { vec![lost()] } else { blockers };
        let mut refused =
            refusal.take().unwrap_or_else(|| CompileError { blockers: blockers.clone() });
        // Blockers that a later strategy gets past are not the user's to mend.
        if refused.blockers.iter().any(|it| blockers.contains(it)) {
            refused.blockers.retain(|it| blockers.contains(it));
        }
        match strategy.next(worth_trying) {
            // What a wrong guess led to is no fault of the kernel's.
            Some(next) if next.confirms != strategy.confirms => strategy = next,
            Some(next) => (strategy, refusal) = (next, Some(refused)),
            None => return Err(refused),
        }
    }
}

impl Translator<'_> {
    fn kernel(
        &mut self,
        function: Handle,
        call: &CallTypes,
        results: &mut Results,
    ) -> Flow<Layout> {
        let parameters = self.frame.code.definition.parameters;
        let mut names =
            parameters.into_iter().flat_map(|all| all.posonlyargs.iter().chain(&all.args));
        let mut arguments = Arguments::default();
        for ty in &call.positional {
            arguments
                .positional
                .push(self.argument(names.next().map_or("argument", |it| it.name()), ty)?);
        }
        for (name, ty) in &call.keywords {
            arguments.keywords.push((name.clone(), self.argument(name, ty)?));
        }
        let value = self.call(&Object::Atom(Atom::Function(function)), arguments)?;
        self.layout(&value, results)
    }
}

/// Runs a step of a recursion whose depth depends on the user's text, on more stack if need be.
fn with_stack<T>(step: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, step)
}
