//! Why a model could not be translated.

use looplift_graph::{Builder, ErrorKind, Template, Value};
use looplift_runtime::Fault;

use crate::{
    error::{Diagnostic, Error},
    ops,
};

pub type Result<T> = std::result::Result<T, Problem>;

#[derive(Debug)]
pub struct Problem {
    pub cause: Cause,
    pub message: String,
    /// The innermost node that it concerns.
    pub place: Option<String>,
}

#[derive(Debug)]
pub enum Cause {
    /// The model is invalid, or uses what is not implemented.
    Refused,
    /// Shapes do not suit an operator. In a branch that matters only if the branch is taken.
    Mismatch(ErrorKind),
    /// The model is valid, but a run that gets here fails.
    Failure(ErrorKind),
    /// A rank depends on these values, which knowing more of the inputs may make constants.
    Unknown(Vec<Value>),
}

impl Problem {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), place: None }
    }

    pub fn within(self, place: impl FnOnce() -> String) -> Self {
        Self { place: self.place.or_else(|| Some(place())), ..self }
    }

    /// The class of the error, if it is one that a run may meet.
    pub fn kind(&self) -> Option<&ErrorKind> {
        match &self.cause {
            Cause::Mismatch(kind) | Cause::Failure(kind) => Some(kind),
            Cause::Refused | Cause::Unknown(_) => None,
        }
    }

    /// Makes a problem that has a [`kind`](Self::kind) the error of runs in which `condition` holds.
    pub fn raise_if(&self, b: &Builder, condition: Value) {
        let place = self.place.as_deref().map_or(b.place(), |name| b.place_in(name, 0));
        let (outer, kind) = (b.set_place(place), self.kind().cloned().unwrap_or(ErrorKind::Value));
        b.check(b.not(condition), kind, Template::escape(&self.message), &[]);
        b.set_place(outer);
    }

    pub fn into_diagnostic(self) -> Diagnostic {
        let mut blocker = Diagnostic::new(self.message);
        if let Cause::Unknown(_) = self.cause {
            blocker = blocker.help(
                "ranks may depend on the inputs' shapes and on small integer inputs, \
                 but not on other data or on the trip",
            );
        }
        self.place.into_iter().fold(blocker, Diagnostic::within)
    }

    /// As the error of a run, whose inputs may be what brought it about.
    pub fn into_error(self) -> Error {
        match self.kind().cloned() {
            Some(kind) => {
                let source = self.place.as_deref().unwrap_or("model").into();
                Fault { kind, message: self.message, source, line: 0 }.into()
            }
            None => self.into_diagnostic().into(),
        }
    }
}

impl From<ops::Error> for Problem {
    fn from(error: ops::Error) -> Self {
        let cause = match error.kind {
            None | Some(ErrorKind::Type) => Cause::Refused,
            Some(ErrorKind::Named(_)) => Cause::Mismatch(ErrorKind::Value),
            Some(kind) => Cause::Mismatch(kind),
        };
        Self::new(cause, error.message)
    }
}

pub fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Problem::new(Cause::Refused, message))
}

pub fn mismatch<T>(message: impl Into<String>) -> Result<T> {
    Err(Problem::new(Cause::Mismatch(ErrorKind::Value), message))
}

pub fn fail<T>(kind: ErrorKind, message: impl Into<String>) -> Result<T> {
    Err(Problem::new(Cause::Failure(kind), message))
}

/// `what`, which depends on `values`, must be known before the model runs.
pub fn unknown<T>(what: &str, values: &[Value]) -> Result<T> {
    let message = format!("{what} is known only while the model runs");
    Err(Problem::new(Cause::Unknown(values.into()), message))
}
