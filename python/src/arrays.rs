//! NumPy's arrays, scalars and dtypes, to and from looplift's. Items are not copied.

use std::{
    ffi::{c_int, c_long},
    ptr,
};

use looplift::{
    Array, Element, Number, View,
    call::{Footprint, Loan, Locate, Strides},
    signature::Placement,
};
use looplift_runtime::Buffer;
use numpy::{
    PY_ARRAY_API, PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods,
    npyffi::{self, NPY_ARRAY_ALIGNED, NPY_ARRAY_WRITEABLE, NpyTypes},
};
use pyo3::{ffi, prelude::*, sync::PyOnceLock, types::PyType};

use crate::errors::refuse;

/// A NumPy array.
pub type NumPy<'py> = Bound<'py, PyUntypedArray>;

/// The elements that NumPy's first type numbers stand for.
const NUMBERED: [Option<Element>; 24] = {
    use Element::*;
    let [long, unsigned_long] = if size_of::<c_long>() == 8 { [I64, U64] } else { [I32, U32] };
    let first = [Bool, I8, U8, I16, U16, I32, U32, long, unsigned_long, I64, U64, F32, F64];
    let (mut all, mut number) = ([None; 24], 0);
    while number < first.len() {
        all[number] = Some(first[number]);
        number += 1;
    }
    (all[14], all[15], all[23]) = (Some(C64), Some(C128), Some(F16));
    all
};

/// The element of a dtype, whatever its byte order.
#[inline]
pub fn element_of(dtype: &Bound<'_, PyArrayDescr>) -> Option<Element> {
    match NUMBERED.get(dtype.num() as usize) {
        Some(&element) => element,
        None => (dtype.typeobj().name().ok()? == "bfloat16").then_some(Element::BF16),
    }
}

/// The dtype of an element.
#[inline]
pub fn dtype_of(py: Python<'_>, element: Element) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; Element::ALL.len()] =
        [const { PyOnceLock::new() }; _];
    let look_up = || {
        match element {
            Element::BF16 => PyArrayDescr::new(py, py.import("ml_dtypes")?.getattr("bfloat16")?),
            Element::Str => PyArrayDescr::new(py, "object"),
            _ => PyArrayDescr::new(py, element.name()),
        }
        .map(Bound::unbind)
    };
    Ok(DTYPES[element as usize].get_or_try_init(py, look_up)?.bind(py))
}

/// `value`, if it is an `ndarray` and not of a subclass.
#[inline]
pub fn as_plain<'a, 'py>(value: &'a Bound<'py, PyAny>) -> Option<&'a NumPy<'py>> {
    value.cast_exact().ok()
}

/// Refuses a subclass of `ndarray` whose operations may mean something else.
pub fn check_plain(array: &NumPy<'_>) -> PyResult<()> {
    static MEMMAP: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    if as_plain(array).is_some()
        || array.get_type().is(MEMMAP.import(array.py(), "numpy", "memmap")?)
    {
        return Ok(());
    }
    let class = array.get_type().name()?;
    let message =
        format!("a `{class}` does not behave as a plain array, so kernels cannot take it");
    Err(refuse(message, "pass `np.asarray(...)` of it, if its items alone are meant"))
}

/// A NumPy array whose items compiled code can reach.
pub struct Borrowed<'py> {
    /// The array, or a copy if its items are misaligned or in the other byte order.
    pub native: NumPy<'py>,
    pub element: Element,
}

impl<'py> Borrowed<'py> {
    /// Refuses dtypes that are not [`Element`]s.
    #[inline]
    pub fn new(array: &NumPy<'py>) -> PyResult<Self> {
        if let Some(element) = reachable(array) {
            return Ok(Self { native: array.clone(), element });
        }
        let Some(element) = element_of(&array.dtype()) else {
            let message = format!("kernels cannot take arrays of dtype `{}`", array.dtype());
            let help = match array.dtype().kind() {
                b'U' | b'T' => "pass `.astype(object)` of it",
                _ => "convert it to a numeric dtype with `astype`",
            };
            return Err(refuse(message, help));
        };
        Ok(Self { native: native_copy(array, element)?, element })
    }

    /// Strings, as the `int64` array of their handles.
    pub fn handles(native: NumPy<'py>) -> Self {
        Self { native, element: Element::Str }
    }

    /// The items.
    #[inline]
    pub fn view(&self) -> View<'_> {
        // SAFETY: `self` keeps the array alive.
        unsafe { loan(&self.native, self.element) }.into()
    }
}

/// The element of an array whose items compiled code can reach where they are.
#[inline(always)]
pub fn reachable(array: &NumPy<'_>) -> Option<Element> {
    // SAFETY: an array has a dtype, and holds it.
    let dtype = unsafe {
        pyo3::Borrowed::from_ptr(array.py(), fields(array).descr.cast())
            .cast_unchecked::<PyArrayDescr>()
    };
    let native = has_flag(array, NPY_ARRAY_ALIGNED) && dtype.is_native_byteorder() != Some(false);
    element_of(&dtype).filter(|_| native)
}

/// The items of an array.
///
/// # Safety
/// They must be [`reachable`] and laid out as `element`, and the array must be kept alive for `'a`.
#[inline(always)]
pub unsafe fn loan<'s, 'a>(array: &'s NumPy<'_>, element: Element) -> Loan<'s, 'a> {
    let (strides, writable) =
        (Strides::Given(array.strides(), 1), has_flag(array, NPY_ARRAY_WRITEABLE));
    // SAFETY: the items are aligned, and NumPy keeps them for as long as the array lives.
    unsafe { Loan::new(element, data_of(array), array.shape(), strides, writable) }
}

/// The bytes that an array's items occupy.
pub fn footprint(array: &NumPy<'_>) -> Footprint {
    let axes = array.shape().iter().copied().zip(array.strides().iter().copied());
    Footprint::new(data_of(array).addr(), array.dtype().itemsize(), axes)
}

#[cold]
fn native_copy<'py>(array: &NumPy<'py>, element: Element) -> PyResult<NumPy<'py>> {
    let copy = array.call_method1("astype", (dtype_of(array.py(), element)?,))?;
    copy.getattr("flags")?.setattr("writeable", has_flag(array, NPY_ARRAY_WRITEABLE))?;
    Ok(copy.cast_into()?)
}

#[inline]
fn fields<'a>(array: &'a NumPy<'_>) -> &'a npyffi::PyArrayObject_fields {
    // SAFETY: it is an array, and the GIL is held.
    unsafe { &*npyffi::_PyArray_GET_ITEM_DATA(array.as_array_ptr()) }
}

#[inline]
fn has_flag(array: &NumPy<'_>, flag: c_int) -> bool {
    fields(array).flags & flag != 0
}

#[inline]
fn data_of(array: &NumPy<'_>) -> *mut u8 {
    fields(array).data.cast()
}

/// The NumPy array that takes over a graph's result.
#[inline(always)]
pub fn adopt(py: Python<'_>, element: Element, buffer: Buffer) -> PyResult<NumPy<'_>> {
    own(py, Array::from_buffer(element, buffer))
}

/// The NumPy array that takes over `array`.
#[inline]
pub fn own(py: Python<'_>, array: Array) -> PyResult<NumPy<'_>> {
    /// A capsule costs half of what an instance of a class of ours does.
    unsafe extern "C" fn release(capsule: *mut ffi::PyObject) {
        // SAFETY: it holds the box that is made below, and is being destroyed.
        drop(unsafe {
            Box::<Array>::from_raw(ffi::PyCapsule_GetPointer(capsule, ptr::null()).cast())
        });
    }
    let dtype = dtype_of(py, array.element())?.clone();
    let array = Box::into_raw(Box::new(array));
    // SAFETY: the capsule keeps the row-major items where they are, and only NumPy touches them
    // from now on.
    unsafe {
        let owner = ffi::PyCapsule_New(array.cast(), ptr::null(), Some(release));
        let owner =
            Bound::from_owned_ptr_or_err(py, owner).inspect_err(|_| drop(Box::from_raw(array)))?;
        over(owner, dtype, (*array).as_mut_ptr(), (*array).shape(), None, true)
    }
}

/// A NumPy array over the items of `view`, which `owner` keeps alive.
///
/// # Safety
/// The items must stay valid for as long as `owner` lives.
pub unsafe fn lend<'py>(view: &View<'_>, owner: Bound<'py, PyAny>) -> PyResult<NumPy<'py>> {
    let (dtype, lent) = (dtype_of(owner.py(), view.element())?.clone(), view.lent());
    // SAFETY: passed on to the caller.
    unsafe {
        over(owner, dtype, lent.data(), view.shape(), Some(&view.strides()), lent.is_writable())
    }
}

/// The view of `base` that a kernel returned.
pub fn select<'py>(base: &NumPy<'py>, locate: Locate<'_>) -> PyResult<NumPy<'py>> {
    view_of(base, base.dtype(), true, locate(base.strides()))
}

/// A view of `base` whose items may be parts of its own, if `locate` finds one.
pub fn derive<'py>(
    base: &NumPy<'py>,
    element: Element,
    writable: bool,
    locate: &dyn Fn(&[isize]) -> Option<Placement>,
) -> PyResult<Option<NumPy<'py>>> {
    let dtype = match base.dtype().is_native_byteorder() {
        _ if element == Element::Str => base.dtype(),
        Some(false) => dtype_of(base.py(), element)?.call_method0("newbyteorder")?.cast_into()?,
        _ => dtype_of(base.py(), element)?.clone(),
    };
    locate(base.strides()).map(|placement| view_of(base, dtype, writable, placement)).transpose()
}

fn view_of<'py>(
    base: &NumPy<'py>,
    dtype: Bound<'py, PyArrayDescr>,
    writable: bool,
    (offset, shape, strides): Placement,
) -> PyResult<NumPy<'py>> {
    let (data, writable) =
        (data_of(base).wrapping_offset(offset), writable && has_flag(base, NPY_ARRAY_WRITEABLE));
    // SAFETY: compiled code has checked that the selection lies in its base.
    unsafe { over(base.clone().into_any(), dtype, data, &shape, Some(&strides), writable) }
}

/// # Safety
/// The items must stay valid for as long as `owner` lives. Without strides they are row-major.
#[inline]
unsafe fn over<'py>(
    owner: Bound<'py, PyAny>,
    dtype: Bound<'py, PyArrayDescr>,
    data: *mut u8,
    shape: &[usize],
    strides: Option<&[isize]>,
    writable: bool,
) -> PyResult<NumPy<'py>> {
    let py = owner.py();
    // SAFETY: NumPy copies the extents and strides, and takes the references that it is given.
    unsafe {
        let array = PY_ARRAY_API.PyArray_NewFromDescr(
            py,
            npyffi::get_type_object(py, NpyTypes::PyArray_Type),
            dtype.into_dtype_ptr(),
            shape.len() as c_int,
            shape.as_ptr().cast_mut().cast(),
            strides.map_or(ptr::null_mut(), |strides| strides.as_ptr().cast_mut()),
            data.cast(),
            if writable { NPY_ARRAY_WRITEABLE } else { 0 },
            ptr::null_mut(),
        );
        let array: NumPy<'py> = Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked();
        match PY_ARRAY_API.PyArray_SetBaseObject(py, array.as_array_ptr(), owner.into_ptr()) {
            0 => Ok(array),
            _ => Err(PyErr::fetch(py)),
        }
    }
}

/// The value of a NumPy scalar whose dtype is an [`Element`].
pub fn scalar_of(value: &Bound<'_, PyAny>) -> Option<Number> {
    let (py, mut item) = (value.py(), 0u128);
    // SAFETY: the value is a scalar, and the item of an element fits in 16 aligned bytes.
    unsafe {
        let generic = npyffi::get_type_object(py, NpyTypes::PyGenericArrType_Type);
        if pyo3::ffi::PyObject_TypeCheck(value.as_ptr(), generic) == 0 {
            return None;
        }
        let dtype = PY_ARRAY_API.PyArray_DescrFromScalar(py, value.as_ptr());
        let dtype = Bound::from_owned_ptr_or_err(py, dtype.cast()).ok()?;
        let element = element_of(dtype.cast_unchecked())?;
        PY_ARRAY_API.PyArray_ScalarAsCtype(py, value.as_ptr(), (&raw mut item).cast());
        Some(Number::from_bytes(element, &item.to_ne_bytes()))
    }
}

/// A NumPy scalar.
#[inline]
pub fn scalar(py: Python<'_>, number: Number) -> PyResult<Bound<'_, PyAny>> {
    let (dtype, mut item) = (dtype_of(py, number.element())?.as_dtype_ptr(), number.bits());
    // SAFETY: the item is one of that dtype, and NumPy copies it.
    unsafe {
        let made = PY_ARRAY_API.PyArray_Scalar(py, (&raw mut item).cast(), dtype, ptr::null_mut());
        Bound::from_owned_ptr_or_err(py, made)
    }
}

/// The element that a dtype, or a class such as `np.float32`, stands for.
pub fn as_dtype(value: &Bound<'_, PyAny>) -> Option<Element> {
    static GENERIC: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    let generic = GENERIC.import(value.py(), "numpy", "generic").ok()?;
    let is_class =
        value.cast::<PyType>().is_ok_and(|class| class.is_subclass(generic).unwrap_or(false));
    let dtype = (is_class || value.is_instance_of::<PyArrayDescr>())
        .then(|| PyArrayDescr::new(value.py(), value))?
        .ok()?;
    element_of(&dtype).filter(|_| dtype.is_native_byteorder() != Some(false))
}
