//! What `looplift.Variant` and the operations on whole ragged arrays need from Rust.

use looplift::{Array, Component, Element, NOT_A_COMPONENT, Operation, RaggedView, Value, Variant};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray};
use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    sync::PyOnceLock,
    types::{IntoPyDict, PyDict, PyTuple, PyType},
};

use crate::{
    arguments::Arguments,
    arrays::{self, Borrowed, NumPy},
    errors::raise,
    ragged::Ragged,
    strings::{Strings, holds_objects},
};

/// The class `looplift.Variant`.
pub fn class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "looplift._variant", "Variant")
}

/// The value that a kernel would give an expression of these operands.
#[pyfunction]
#[pyo3(signature = (expression, /, **operands))]
pub fn evaluate<'py>(
    py: Python<'py>,
    expression: &str,
    operands: Option<&Bound<'py, PyDict>>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut arguments = Arguments::default();
    arguments.declare(&PyTuple::empty(py), operands)?;
    let operation = Operation::new(expression, &arguments.call).map_err(raise)?;
    let compiled = operation.compiled(&arguments.call).map_err(raise)?;
    arguments.run(py, compiled, &[], |error| raise(Operation::unplaced(error)))
}

/// The rows, the slots and the shape of a variant of these components.
#[pyfunction]
pub fn pack_components<'py>(
    py: Python<'py>,
    components: Vec<Bound<'py, PyAny>>,
    shape: Option<Bound<'py, PyTuple>>,
    dtype: Option<Bound<'py, PyArrayDescr>>,
) -> PyResult<Bound<'py, PyAny>> {
    let mut strings = Strings::default();
    let parts = components.iter().map(|it| parts_of(it, &mut strings));
    let parts = parts.collect::<PyResult<Vec<_>>>()?;
    let components = parts.iter().map(|parts| {
        let Some((values, splits)) = parts.split_first() else { return Ok(None) };
        Ok(Some(match splits {
            [] => Component::from(values.view()),
            _ => {
                let splits = splits.iter().map(Borrowed::view);
                RaggedView::from_nested_row_splits(values.view(), splits)?.into()
            }
        }))
    });
    let components = components.collect::<looplift::Result<Vec<_>>>().map_err(raise)?;
    let element = dtype.map(|dtype| element_of(&dtype)).transpose()?;
    let (rows, present) = Variant::pack(components, element).map_err(raise)?;
    let adopt = |array: Array| match array.element() {
        Element::Str => {
            let handles = Array::from_bytes(Element::I64, array.shape(), array.bytes());
            strings.decode(&arrays::own(py, handles.map_err(raise)?)?)
        }
        _ => arrays::own(py, array),
    };
    let rows = match rows {
        Value::Ragged(rows) => {
            let (values, splits) = rows.into_parts();
            let splits = splits.into_iter().map(|level| adopt(level).map(Bound::unbind));
            let splits = splits.collect::<PyResult<_>>()?;
            Ragged { values: adopt(values)?.unbind(), splits }.into_bound_py_any(py)?
        }
        dense => adopt(dense.into_type().map_err(raise)?)?.into_any(),
    };
    let operands = [("shape", shape)].into_py_dict(py)?;
    operands.set_item("present", adopt(present.into())?)?;
    PyTuple::new(py, [rows])?.add(evaluate(py, Variant::LAYOUT, Some(&operands))?)
}

/// A component's flat values, then its splits; nothing if it is missing.
fn parts_of<'py>(
    component: &Bound<'py, PyAny>,
    strings: &mut Strings<'py>,
) -> PyResult<Vec<Borrowed<'py>>> {
    let py = component.py();
    let mut borrow = |array: &NumPy<'py>| match holds_objects(array) {
        true => strings.encode(array).map(Borrowed::handles),
        false => Borrowed::new(array),
    };
    if component.is_none() {
        Ok(Vec::new())
    } else if let Ok(rows) = component.cast_exact::<Ragged>() {
        let Ragged { values, splits } = rows.get();
        [values].into_iter().chain(splits).map(|array| borrow(array.bind(py))).collect()
    } else if let Ok(array) = component.cast::<PyUntypedArray>() {
        arrays::check_plain(array)?;
        Ok(vec![borrow(array)?])
    } else {
        Err(PyTypeError::new_err(NOT_A_COMPONENT))
    }
}

fn element_of(dtype: &Bound<'_, PyArrayDescr>) -> PyResult<Element> {
    let unfit = || PyValueError::new_err(format!("a variant cannot hold {dtype}"));
    arrays::element_of(dtype).or((dtype.kind() == b'O').then_some(Element::Str)).ok_or_else(unfit)
}
