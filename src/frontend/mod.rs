//! The Python front end: source text to a graph.

mod module;
pub mod numpy;
mod resolver;

use looplift_graph::Graph;
pub use module::ModuleResolver;
pub use resolver::{Binding, Resolver, Source};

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
    pub keywords: Vec<(std::sync::Arc<str>, ArgumentType)>,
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
    let _ = (resolver, function, call, fastmath);
    Err(Diagnostic::new("Python kernels cannot be translated yet").into())
}
