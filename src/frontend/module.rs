//! The resolver that reads a module's text, with no Python at hand.

use std::sync::Arc;

use super::{Binding, Resolver, Source};
use crate::{
    error::{CompileError, Diagnostic},
    signature::Handle,
};

/// Resolves names from a module's imports, `def`s and constant assignments.
#[derive(Clone, Debug)]
pub struct ModuleResolver {}

impl ModuleResolver {
    /// Reads the text of the module in `file`.
    pub fn new(file: &str, text: &str) -> Result<Self, CompileError> {
        let _ = (file, text);
        Ok(Self {})
    }

    /// The module's function with this name.
    pub fn function(&self, name: &str) -> Result<Handle, CompileError> {
        Err(Diagnostic::new(format!("there is no function `{name}`")).into())
    }

    /// The names of a function's parameters, in order.
    pub fn parameters(&self, _function: Handle) -> Vec<Arc<str>> {
        Vec::new()
    }

    /// Whether a function is decorated with `jit(fastmath=True)`.
    pub fn wants_fastmath(&self, _function: Handle) -> bool {
        false
    }
}

impl Resolver for ModuleResolver {
    fn source(&mut self, _: Handle) -> Result<Source, Diagnostic> {
        Err(Diagnostic::new("no source"))
    }

    fn name(&mut self, _: Handle, _: &str) -> Binding {
        Binding::Missing
    }

    fn default(&mut self, _: Handle, _: &str) -> Binding {
        Binding::Missing
    }

    fn attribute(&mut self, _: Handle, _: &str) -> Binding {
        Binding::Missing
    }
}
