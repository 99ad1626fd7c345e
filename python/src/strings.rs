//! Object arrays of `str`, which compiled code sees as arrays of handles.

use std::cell::RefCell;

use numpy::{IntoPyArray, PyArrayDyn, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::{prelude::*, types::PyString};

use crate::{arrays::NumPy, errors::refuse};

/// The strings of one call. A handle counts them from 1; any other number is the empty string.
#[derive(Default)]
pub struct Strings<'py> {
    all: Vec<Bound<'py, PyString>>,
    /// Results' handles, which may be read again until the call's value is complete.
    decoded: RefCell<Vec<NumPy<'py>>>,
}

/// Whether an array holds Python objects.
pub fn holds_objects(array: &NumPy<'_>) -> bool {
    array.dtype().is(numpy::dtype::<Py<PyAny>>(array.py()))
}

impl<'py> Strings<'py> {
    /// An `int64` array of handles to the items of an object array, writable if that is.
    pub fn encode(&mut self, array: &NumPy<'py>) -> PyResult<NumPy<'py>> {
        let first = self.all.len() as i64 + 1;
        for item in array.getattr("flat")?.try_iter()? {
            self.all.push(item?.cast_into().map_err(|_| {
                let message = "kernels take arrays of dtype `object` only if they hold strings";
                refuse(message.into(), "use `astype` for numbers, or `looplift.ragged` for rows")
            })?);
        }
        let handles = Vec::from_iter(first..=self.all.len() as i64).into_pyarray(array.py());
        let handles = handles.reshape(array.shape())?;
        let writable = array.getattr("flags")?.getattr("writeable")?;
        handles.getattr("flags")?.setattr("writeable", writable)?;
        Ok(handles.as_untyped().clone())
    }

    /// The string with a handle.
    pub fn get(&self, py: Python<'py>, handle: i64) -> Bound<'py, PyAny> {
        let known = self.all.get((handle as usize).wrapping_sub(1)).cloned();
        known.unwrap_or_else(|| PyString::new(py, "")).into_any()
    }

    /// The row-major object array of the strings with these handles.
    pub fn decode(&self, handles: &NumPy<'py>) -> PyResult<NumPy<'py>> {
        let (py, items) = (handles.py(), handles.cast::<PyArrayDyn<i64>>()?.to_vec()?);
        self.decoded.borrow_mut().push(handles.clone());
        let strings = Vec::from_iter(items.into_iter().map(|it| self.get(py, it).unbind()));
        Ok(strings.into_pyarray(py).reshape(handles.shape())?.as_untyped().clone())
    }
}
