//! The errors that users see.

use std::{fmt, ops::Range, sync::Arc};

use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use looplift_graph::ErrorKind;
use looplift_runtime::Fault;

/// Anything that can go wrong in looplift.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A kernel or model cannot be compiled or read.
    #[error(transparent)]
    Compile(#[from] CompileError),
    /// Compiled code failed, where CPython would have raised.
    #[error("{}: {}", .0.kind.name(), describe(.0))]
    Run(Fault),
    /// A value, argument or file is unfit, and no compiled code ran.
    #[error("{}: {message}", kind.name())]
    Invalid {
        /// The class that Python raises for it.
        kind: ErrorKind,
        /// What is wrong.
        message: String,
    },
}

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// A `ValueError`.
    pub fn value(message: impl Into<String>) -> Self {
        Self::Invalid { kind: ErrorKind::Value, message: message.into() }
    }

    /// A `TypeError`.
    pub fn wrong_type(message: impl Into<String>) -> Self {
        Self::Invalid { kind: ErrorKind::Type, message: message.into() }
    }

    /// The class that Python raises for it, or `None` for a [`CompileError`].
    pub fn kind(&self) -> Option<&ErrorKind> {
        match self {
            Self::Compile(_) => None,
            Self::Run(Fault { kind, .. }) | Self::Invalid { kind, .. } => Some(kind),
        }
    }

    /// What went wrong and where, without the class.
    pub fn message(&self) -> String {
        match self {
            Self::Compile(error) => error.to_string(),
            Self::Run(fault) => describe(fault),
            Self::Invalid { message, .. } => message.clone(),
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Run(fault)
    }
}

impl From<Diagnostic> for Error {
    fn from(blocker: Diagnostic) -> Self {
        Self::Compile(blocker.into())
    }
}

fn describe(Fault { message, source, line, .. }: &Fault) -> String {
    let gap = if message.is_empty() { "" } else { " " };
    match line {
        0 => format!("{message}{gap}({source})"),
        _ => format!("{message}{gap}({source}, line {line})"),
    }
}

/// Everything that keeps a kernel or model from being compiled.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .blockers.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))]
pub struct CompileError {
    /// At least one, in the order that they were met.
    pub blockers: Vec<Diagnostic>,
}

impl From<Diagnostic> for CompileError {
    fn from(blocker: Diagnostic) -> Self {
        Self { blockers: vec![blocker] }
    }
}

/// One thing that cannot be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// What is wrong.
    pub message: String,
    /// Where, if it has a place.
    pub location: Option<Box<Location>>,
    /// A way out.
    pub help: Option<String>,
}

/// A place in a source file or a model.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file, or the part of a model.
    pub source: Arc<str>,
    /// Counted from 1; 0 where the source has no lines.
    pub line: u32,
    /// The text of that line.
    pub code: String,
    /// The bytes of `code` to underline.
    pub span: Range<usize>,
}

impl Diagnostic {
    /// A blocker with no place and no way out yet.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), location: None, help: None }
    }

    /// With a way out.
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// With a place that has no lines, such as a file or a node of a model.
    pub fn within(self, source: impl Into<Arc<str>>) -> Self {
        self.at(Location { source: source.into(), line: 0, code: String::new(), span: 0..0 })
    }

    /// With a place, unless it has one.
    pub fn at(self, location: Location) -> Self {
        Self { location: self.location.or(Some(Box::new(location))), ..self }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let title = Group::with_title(Level::ERROR.primary_title(&self.message));
        let placed = match self.location.as_deref() {
            None => title,
            Some(Location { source, line: 0, .. }) => title.element(Origin::path(&**source)),
            Some(Location { source, line, code, span }) => title.element(
                Snippet::source(code)
                    .path(&**source)
                    .line_start(*line as usize)
                    .annotation(AnnotationKind::Primary.span(span.clone())),
            ),
        };
        let group = placed.elements(self.help.iter().map(|help| Level::HELP.message(help)));
        f.write_str(&Renderer::plain().render(&[group]))
    }
}
