//! Why an operation cannot be built.

use looplift_graph::ErrorKind;

/// A mistake that shows in the dtypes and ranks alone. Those that depend on extents or items
/// become checks in the graph.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What NumPy raises for it, or `None` if NumPy allows it and looplift does not.
    pub kind: Option<ErrorKind>,
    /// What is wrong.
    pub message: String,
}

/// The result of an operation.
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// A mistake for which NumPy raises `kind`.
    pub fn raises(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind: Some(kind), message: message.into() }
    }

    /// A `TypeError`.
    pub fn of_type(message: impl Into<String>) -> Self {
        Self::raises(ErrorKind::Type, message)
    }

    /// A `ValueError`.
    pub fn of_value(message: impl Into<String>) -> Self {
        Self::raises(ErrorKind::Value, message)
    }

    /// An `IndexError`.
    pub fn of_index(message: impl Into<String>) -> Self {
        Self::raises(ErrorKind::Index, message)
    }

    /// Something that cannot be compiled.
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self { kind: None, message: message.into() }
    }
}

/// Returns `Error::$class` with a formatted message unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $class:ident, $($message:tt)+) => {
        if !$condition {
            return Err($crate::ops::Error::$class(format!($($message)+)));
        }
    };
}

pub(crate) use ensure;
