//! What a failed check reports.

use std::{fmt::Write, sync::Arc};

use crate::Scalar;

/// The class of a run-time error.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ErrorKind {
    /// Python's `IndexError`.
    Index,
    /// Python's `ValueError`.
    Value,
    /// Python's `TypeError`.
    Type,
    /// Python's `ZeroDivisionError`.
    ZeroDivision,
    /// Python's `OverflowError`.
    Overflow,
    /// Python's `AssertionError`.
    Assertion,
    /// Python's `UnboundLocalError`.
    UnboundLocal,
    /// Python's `MemoryError`.
    Memory,
    /// Python's `RuntimeError`.
    Runtime,
    /// The caller stopped the call.
    Interrupted,
    /// A class that the front end knows by this name.
    Named(Arc<str>),
}

impl ErrorKind {
    /// The name of the class, such as `IndexError`.
    pub fn name(&self) -> &str {
        match self {
            Self::Index => "IndexError",
            Self::Value => "ValueError",
            Self::Type => "TypeError",
            Self::ZeroDivision => "ZeroDivisionError",
            Self::Overflow => "OverflowError",
            Self::Assertion => "AssertionError",
            Self::UnboundLocal => "UnboundLocalError",
            Self::Memory => "MemoryError",
            Self::Runtime => "RuntimeError",
            Self::Interrupted => "KeyboardInterrupt",
            Self::Named(name) => name,
        }
    }
}

/// Text in which each `{}` stands for a run-time scalar. `{{` and `}}` are literal braces.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Template(Arc<str>);

impl Template {
    /// `text` as it must be written in a template to stay text.
    pub fn escape(text: &str) -> String {
        text.replace('{', "{{").replace('}', "}}")
    }

    /// The template as written.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The text with `values` in its gaps.
    pub fn fill(&self, values: impl IntoIterator<Item = Scalar>) -> String {
        let (mut text, mut values) = (String::new(), values.into_iter());
        let mut characters = self.0.chars().peekable();
        while let Some(character) = characters.next() {
            if character == '{' && characters.next_if_eq(&'}').is_some() {
                values.next().map(|value| write!(text, "{value}"));
                continue;
            }
            if matches!(character, '{' | '}') {
                characters.next_if_eq(&character);
            }
            text.push(character);
        }
        text
    }
}

impl<T: Into<Arc<str>>> From<T> for Template {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

/// The error of one `Check`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Failure {
    /// Its class.
    pub kind: ErrorKind,
    /// Its message, filled in from the check's details.
    pub message: Template,
}
