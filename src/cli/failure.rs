//! Why the command ends early.

use std::{fmt::Display, io};

use crate::{Error, call::catch_panic};

pub enum Failure {
    /// Whoever reads the output wants no more, which is no error.
    PipeClosed,
    /// The whole text for standard error.
    Message(String),
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// Returns a failure with a formatted message.
macro_rules! fail {
    ($($message:tt)+) => {
        return Err($crate::cli::failure::Failure::new(format!($($message)+)))
    };
}
pub(super) use fail;

impl Failure {
    pub fn new(message: impl Display) -> Self {
        Self::Message(format!("error: {message}"))
    }

    /// The failure, with what it concerns in front.
    pub fn about(self, subject: impl Display) -> Self {
        match self {
            Self::Message(text) => {
                Self::new(format!("{subject}: {}", text.strip_prefix("error: ").unwrap_or(&text)))
            }
            closed => closed,
        }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Compile(blockers) => Self::Message(blockers.to_string()),
            other => Self::new(other),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::BrokenPipe { Self::PipeClosed } else { Self::new(error) }
    }
}

/// Does some work, and says what any failure or panic in it concerns.
pub fn about<T>(subject: impl Display, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    contained("it is damaged", work).map_err(|failure| failure.about(subject))
}

/// Does some work, and reports a panic in it as a failure that starts with `what`.
pub fn contained<T>(what: &str, work: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    catch_panic(work).unwrap_or_else(|details| Err(Failure::new(format!("{what} ({details})"))))
}
