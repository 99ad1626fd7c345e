//! Running kernels in CPython.

use std::cell::Cell;

use pyo3::{
    prelude::*,
    types::{PyDict, PyList, PyTuple},
};

use crate::arguments::{converted, write_back};

thread_local! {
    static EAGER: Cell<bool> = const { Cell::new(false) };
}

/// Sets whether this thread runs kernels in CPython, and returns whether it did.
#[pyfunction]
pub fn set_eager(eager: bool) -> bool {
    EAGER.replace(eager)
}

/// Whether this thread runs kernels in CPython.
#[inline]
pub fn is_on() -> bool {
    EAGER.get()
}

/// Calls a kernel's function on its arguments as compiled code would see them.
#[cold]
pub fn call<'py>(
    function: &Py<PyAny>,
    positional: &Bound<'py, PyTuple>,
    keywords: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let (py, mut copies) = (positional.py(), Vec::new());
    let function = py.import("looplift._eager")?.call_method1("bounded", (function,))?;
    let positional = as_kernels_see(positional, &mut copies)?;
    let named = PyDict::new(py);
    for (name, value) in keywords.into_iter().flatten() {
        named.set_item(name, as_kernels_see(&value, &mut copies)?)?;
    }
    let outcome = function.call(positional.cast::<PyTuple>()?, Some(&named));
    copies.iter().try_for_each(|[original, copy]| write_back(original, copy)).and(outcome)
}

/// `value` with Arrow columns and lists of arrays converted. Each list joins `copies` with its copy.
fn as_kernels_see<'py>(
    value: &Bound<'py, PyAny>,
    copies: &mut Vec<[Bound<'py, PyAny>; 2]>,
) -> PyResult<Bound<'py, PyAny>> {
    if let Ok(tuple) = value.cast_exact::<PyTuple>() {
        let items = tuple.iter().map(|item| as_kernels_see(&item, copies));
        return Ok(PyTuple::new(value.py(), items.collect::<PyResult<Vec<_>>>()?)?.into_any());
    }
    let Some(copy) = converted(value)? else { return Ok(value.clone()) };
    copies.extend(value.is_instance_of::<PyList>().then(|| [value.clone(), copy.clone()]));
    Ok(copy)
}
