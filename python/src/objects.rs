//! What kind of thing a Python object is, for arguments and free names alike.

use looplift::{Number, num_complex::Complex64, signature::Handle};
use pyo3::{
    exceptions::PyOverflowError,
    prelude::*,
    sync::PyOnceLock,
    types::{PyBool, PyComplex, PyFloat, PyFunction, PyInt, PyTuple, PyType},
};

use crate::{arrays::scalar_of, kernel::Kernel};

/// The value of a `float`, `int`, `bool` or `complex` that is not of a subclass.
#[inline(always)]
pub fn python_number(value: &Bound<'_, PyAny>) -> PyResult<Option<Number>> {
    Ok(Some(if let Ok(float) = value.cast_exact::<PyFloat>() {
        float.value().into()
    } else if value.is_exact_instance_of::<PyInt>() {
        let too_large = |_| PyOverflowError::new_err(format!("{value} does not fit in 64 bits"));
        value.extract::<i64>().map_err(too_large)?.into()
    } else if let Ok(boolean) = value.cast_exact::<PyBool>() {
        boolean.is_true().into()
    } else if let Ok(complex) = value.cast_exact::<PyComplex>() {
        Complex64::new(complex.real(), complex.imag()).into()
    } else {
        return Ok(None);
    }))
}

/// The value of a Python number or a NumPy scalar.
pub fn any_number(value: &Bound<'_, PyAny>) -> Option<Number> {
    python_number(value).ok().flatten().or_else(|| scalar_of(value))
}

/// The module that looks into the user's classes.
pub fn classes(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE.get_or_try_init(py, || py.import("looplift._classes").map(Bound::unbind))?.bind(py))
}

/// For a member of an enumeration, its value if that is what it stands for.
pub fn as_member(value: &Bound<'_, PyAny>) -> PyResult<Option<Option<i64>>> {
    let is_member = classes(value.py())?.call_method1("is_member", (value,))?.is_truthy()?;
    is_member
        .then(|| value.is_instance_of::<PyInt>().then(|| value.extract()).transpose())
        .transpose()
}

/// The Python function that `value` is, or that it is the kernel of. A gradient is neither.
pub fn function_of<'py>(value: &Bound<'py, PyAny>) -> Option<Bound<'py, PyAny>> {
    match value.cast_exact::<Kernel>() {
        Ok(kernel) if !kernel.get().derivatives.is_empty() => None,
        Ok(kernel) => Some(kernel.get().function.bind(value.py()).clone()),
        Err(_) => value.is_instance_of::<PyFunction>().then(|| value.clone()),
    }
}

/// The handle of an object, which is its own for as long as it lives.
pub fn handle_of(object: &Bound<'_, PyAny>) -> Handle {
    Handle(object.as_ptr().addr())
}

/// The one of `objects` that has this handle.
pub fn with_handle(objects: &[Py<PyAny>], Handle(address): Handle) -> &Py<PyAny> {
    let found = objects.iter().find(|object| object.as_ptr().addr() == address);
    found.expect("the resolver keeps what it gives handles for")
}

/// The fields of a named tuple's class.
pub fn named_tuple_fields(class: &Bound<'_, PyType>) -> Option<Vec<String>> {
    class.is_subclass_of::<PyTuple>().ok().filter(|&is_tuple| is_tuple)?;
    class.getattr("_fields").ok()?.extract().ok()
}

/// Whether `value` is an object that offers nothing but attributes.
pub fn is_record(value: &Bound<'_, PyAny>) -> bool {
    let class = value.get_type();
    let has = |name: &&str| class.hasattr(*name).unwrap_or(true);
    let protocols = ["__getitem__", "__iter__", "__len__", "__bool__", "__array__", "__float__"];
    !protocols.iter().any(has) && !value.is_callable() && !value.is_instance_of::<PyModule>()
}
