//! What both readers keep while they go through a file: names, blockers, and counts against limits.

use std::sync::Arc;

use super::{
    call::Operator,
    net::{Definition, Id, Net},
    source::Files,
};
use crate::{
    error::{CompileError, Diagnostic},
    limits::{
        BLOCKERS,
        model::{NODES, expanded_bytes},
    },
};

/// What a reader keeps across all the graphs of a file.
#[derive(Default)]
pub struct Reading {
    pub names: Vec<Arc<str>>,
    /// What is sound but unsupported. Reading goes on, so that one error can list it all.
    pub blockers: Vec<Diagnostic>,
    nodes: usize,
    bytes: usize,
}

impl Reading {
    /// Counts nodes, and the bytes of their names, attributes and weights, against the limits.
    pub fn count(&mut self, nodes: usize, bytes: usize, files: &Files) -> Result<(), Diagnostic> {
        self.nodes += nodes;
        self.bytes += bytes;
        let problem = match expanded_bytes(files.bytes()) {
            _ if self.nodes > NODES => format!("the model has more than {NODES} nodes"),
            most if self.bytes > most => format!("the model expands to over {} MiB", most >> 20),
            _ => return Ok(()),
        };
        Err(Diagnostic::new(problem))
    }

    pub fn new_value(&mut self, name: &str) -> Id {
        self.names.push(name.into());
        self.names.len() - 1
    }

    /// The operator that a table gave, or a stand-in once its absence is noted.
    pub fn operator(&mut self, found: Option<Operator>, what: &str, place: String) -> Operator {
        found.unwrap_or_else(|| {
            self.unsupported(&format!("the operator {what}"), place);
            Operator::One(|_| unreachable!("a model with blockers is never translated"))
        })
    }

    pub fn unsupported(&mut self, what: &str, place: String) {
        if self.blockers.len() < BLOCKERS {
            self.blockers.push(Diagnostic::new(format!("{what} is not supported")).within(place));
        }
    }

    pub fn finish(
        mut self,
        name: &str,
        is_onnx: bool,
        main: Result<Net, Diagnostic>,
    ) -> Result<Definition, CompileError> {
        match main {
            Ok(main) if self.blockers.is_empty() => {
                return Ok(Definition { name: name.into(), is_onnx, main, names: self.names });
            }
            Ok(_) => {}
            Err(blocker) => self.blockers.push(blocker),
        }
        Err(CompileError { blockers: self.blockers })
    }
}
