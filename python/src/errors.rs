//! Errors as Python's exceptions.

use looplift::{Diagnostic, Error};
use pyo3::{
    create_exception,
    exceptions::{PyException, PyRuntimeError},
    prelude::*,
};

create_exception!(
    looplift,
    CompileError,
    PyException,
    "A kernel or model cannot be compiled or read."
);

/// The exception for an error.
#[cold]
pub fn raise(error: Error) -> PyErr {
    raise_among(error, |_| None)
}

/// As [`raise`], where `known` finds the user's own exception classes by name.
#[cold]
pub fn raise_among<'a>(error: Error, known: impl Fn(&str) -> Option<&'a Py<PyAny>>) -> PyErr {
    let Some(kind) = error.kind() else { return CompileError::new_err(error.message()) };
    Python::attach(|py| {
        let standard = |module| py.import(module).ok()?.getattr(kind.name()).ok();
        let class = known(kind.name()).map(|class| class.bind(py).clone());
        let modules = ["builtins", "numpy.linalg", "numpy.exceptions", "statistics"];
        let Some(class) = class.or_else(|| modules.into_iter().find_map(standard)) else {
            return PyRuntimeError::new_err(error.to_string());
        };
        // A class with a constructor of its own may not take a message.
        let made = class.call1((error.message(),));
        let made = made.or_else(|_| class.call_method1("__new__", (&class, error.message())));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// The `CompileError` for a value that kernels cannot take.
#[cold]
pub fn refuse(message: String, help: &str) -> PyErr {
    raise(Diagnostic::new(message).help(help).into())
}
