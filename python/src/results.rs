//! A kernel's results as Python's values.

use looplift::{
    Element, Number,
    call::{Assembler, Locate, Owner, Piece},
    signature::{Handle, Placement},
};
use looplift_runtime::Buffer;
use pyo3::{
    IntoPyObjectExt,
    prelude::*,
    types::{IntoPyDict, PyComplex, PyList, PyTuple},
};

use crate::{
    arguments::Arguments,
    arrays::{self, NumPy},
    objects::{classes, with_handle},
    ragged::Ragged,
    variant,
};

/// Makes the value of one call.
pub struct Values<'a, 'py> {
    pub py: Python<'py>,
    pub arguments: &'a Arguments<'py>,
    /// The objects that handles stand for.
    pub objects: &'a [Py<PyAny>],
}

impl<'py> Values<'_, 'py> {
    fn object(&self, handle: Handle) -> &Bound<'py, PyAny> {
        with_handle(self.objects, handle).bind(self.py)
    }
}

impl<'py> Assembler for Values<'_, 'py> {
    type Value = Bound<'py, PyAny>;
    type Array = NumPy<'py>;
    type Error = PyErr;

    #[inline(always)]
    fn adopt(&self, element: Element, buffer: Buffer) -> PyResult<NumPy<'py>> {
        match element {
            Element::Str => {
                self.arguments.strings.decode(&arrays::adopt(self.py, Element::I64, buffer)?)
            }
            _ => arrays::adopt(self.py, element, buffer),
        }
    }

    fn select(
        &self,
        owner: Owner<'_, NumPy<'py>>,
        part: Option<Locate<'_>>,
    ) -> PyResult<NumPy<'py>> {
        let base = match owner {
            Owner::Result(array) => array,
            Owner::Argument(position) => self.arguments.origin(position),
        };
        part.map_or_else(|| Ok(base.clone()), |locate| arrays::select(base, locate))
    }

    fn derive(
        &self,
        position: usize,
        element: Element,
        writable: bool,
        locate: &dyn Fn(&[isize]) -> Option<Placement>,
    ) -> PyResult<Option<NumPy<'py>>> {
        arrays::derive(self.arguments.origin(position), element, writable, locate)
    }

    #[inline(always)]
    fn make(&self, piece: Piece<'_, Self::Value, NumPy<'py>>) -> PyResult<Self::Value> {
        let py = self.py;
        match piece {
            Piece::None => Ok(py.None().into_bound(py)),
            Piece::Str(text) => text.into_bound_py_any(py),
            Piece::Number(number) => python_number(py, number),
            Piece::Scalar(handle) if handle.element() == Element::Str => {
                Ok(self.arguments.strings.get(py, handle.bits() as i64))
            }
            Piece::Scalar(number) => arrays::scalar(py, number),
            Piece::Array(array) => Ok(array.into_any()),
            Piece::Ragged(values, splits) => {
                let splits = splits.into_iter().map(Bound::unbind).collect();
                Ragged { values: values.unbind(), splits }.into_bound_py_any(py)
            }
            Piece::Variant(parts) => {
                variant::class(py)?.call_method1("_of", PyTuple::new(py, parts)?)
            }
            Piece::Tuple(items) => PyTuple::new(py, items).map(Bound::into_any),
            Piece::NamedTuple(class, items) => py
                .get_type::<PyTuple>()
                .call_method1("__new__", (self.object(class), PyTuple::new(py, items)?)),
            Piece::Object(class, fields) => {
                classes(py)?.call_method1("restored", (self.object(class), fields))
            }
            Piece::Library(name) => {
                let (module, class) = name.rsplit_once('.').unwrap_or(("builtins", name));
                py.import(module)?.getattr(class)
            }
            Piece::Call(parts) => parts[0].call1(PyTuple::new(py, &parts[1..])?),
            Piece::List(items) => PyList::new(py, items).map(Bound::into_any),
            Piece::Dict(entries) => entries.into_py_dict(py).map(Bound::into_any),
        }
    }
}

#[inline(always)]
fn python_number(py: Python<'_>, number: Number) -> PyResult<Bound<'_, PyAny>> {
    match number.element() {
        Element::F64 => f64::from_bits(number.bits() as u64).into_bound_py_any(py),
        Element::Bool => (number.bits() != 0).into_bound_py_any(py),
        Element::U64 => (number.bits() as u64).into_bound_py_any(py),
        element if element.is_integer() => (number.stored().bits() as i64).into_bound_py_any(py),
        element if element.is_complex() => {
            let complex = number.to_complex();
            Ok(PyComplex::from_doubles(py, complex.re, complex.im).into_any())
        }
        _ => number.stored().to_f64().into_bound_py_any(py),
    }
}
