//! Arrow columns, through the C data interface.

use std::{ffi::c_int, panic::AssertUnwindSafe, sync::Arc};

use arrow_array::{
    ArrayRef,
    ffi::{self, FFI_ArrowArray, FFI_ArrowSchema},
    ffi_stream::FFI_ArrowArrayStream,
    make_array,
};
use arrow_schema::{ArrowError, DataType};
use looplift::arrow::{Column, Part};
use pyo3::{exceptions::PyValueError, intern, prelude::*, types::PyCapsule};

use crate::{
    arrays::{self, Borrowed, NumPy},
    errors::raise,
    ragged::Ragged,
};

/// The memory of an Arrow column that NumPy arrays look at.
#[pyclass(frozen, module = "looplift._native")]
struct ArrowMemory(Column);

/// The read-only `Ragged` or array that stands for `value`, if that is an Arrow column.
pub fn import<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let py = value.py();
    let column = if let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_array__"))? {
        let (schema, array): (Bound<'_, PyCapsule>, Bound<'_, PyCapsule>) =
            export.call0()?.extract()?;
        let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
        let array = array.pointer_checked(Some(c"arrow_array"))?.cast();
        // SAFETY: capsules with these names hold these structures, and the array is ours to move.
        let data =
            unsafe { ffi::from_ffi(FFI_ArrowArray::from_raw(array.as_ptr()), schema.as_ref()) };
        Column::new(&make_array(data.map_err(invalid)?))
    } else if let Some(export) = value.getattr_opt(intern!(py, "__arrow_c_stream__"))? {
        let capsule = export.call0()?.cast_into::<PyCapsule>()?;
        let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast();
        // SAFETY: a capsule with this name holds a stream, which is ours to move.
        let (chunks, data_type) =
            unsafe { chunks(FFI_ArrowArrayStream::from_raw(stream.as_ptr())) }.map_err(invalid)?;
        Column::from_chunks(&chunks, &data_type)
    } else if value.get_type().module()? == "awkward.highlevel" {
        return import(&py.import("awkward")?.call_method1("to_arrow", (value,))?);
    } else {
        return Ok(None);
    };
    let memory = Bound::new(py, ArrowMemory(column.map_err(raise)?))?;
    // SAFETY: the memory holds the column.
    let lend = |view| unsafe { arrays::lend(&view, memory.clone().into_any()) }.map(Bound::unbind);
    let column = &memory.get().0;
    let splits = column.nested_row_splits().map(lend).collect::<PyResult<_>>()?;
    Ragged { values: lend(column.flat_values())?, splits }.or_plain(py).map(Some)
}

/// The chunks of a stream, and their type. Arrow's own reader takes only streams of tables.
///
/// # Safety
/// The stream must follow the C stream interface.
unsafe fn chunks(
    mut stream: FFI_ArrowArrayStream,
) -> Result<(Vec<ArrayRef>, DataType), ArrowError> {
    let failed = || ArrowError::CDataInterface("the column's stream cannot be read".into());
    type Callback<T> = Option<unsafe extern "C" fn(*mut FFI_ArrowArrayStream, *mut T) -> c_int>;
    /// How the interface's structure starts.
    #[repr(C)]
    struct Callbacks(Callback<FFI_ArrowSchema>, Callback<FFI_ArrowArray>);
    // SAFETY: the structure's layout is fixed by the interface.
    let Callbacks(get_schema, get_next) = unsafe { (&raw const stream).cast::<Callbacks>().read() };
    let (get_schema, get_next) = get_schema.zip(get_next).ok_or_else(failed)?;
    let (mut schema, mut chunks) = (FFI_ArrowSchema::empty(), Vec::new());
    // SAFETY: the calls are those of the interface, and each chunk has the stream's type.
    unsafe {
        if get_schema(&mut stream, &mut schema) != 0 {
            return Err(failed());
        }
        loop {
            let mut chunk = FFI_ArrowArray::empty();
            match get_next(&mut stream, &mut chunk) {
                0 if chunk.is_released() => return Ok((chunks, DataType::try_from(&schema)?)),
                0 => chunks.push(make_array(ffi::from_ffi(chunk, &schema)?)),
                _ => return Err(failed()),
            }
        }
    }
}

/// The capsules of the schema and the array that share a ragged array's memory.
pub fn export<'py>(py: Python<'py>, ragged: &Ragged) -> PyResult<[Bound<'py, PyCapsule>; 2]> {
    let splits =
        ragged.splits.iter().map(|level| shared(level.bind(py))).collect::<PyResult<_>>()?;
    let column = Column::from_parts(shared(ragged.values.bind(py))?, splits);
    let array = column.and_then(|column| column.to_arrow()).map_err(raise)?;
    let (array, schema) = ffi::to_ffi(&array.to_data()).map_err(invalid)?;
    Ok([
        PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
        PyCapsule::new_with_value(py, array, c"arrow_array")?,
    ])
}

fn shared(array: &NumPy<'_>) -> PyResult<Part> {
    let dense = array.py().import("numpy")?.call_method1("ascontiguousarray", (array,))?;
    let dense = Borrowed::new(dense.cast()?)?;
    let owner = Arc::new(AssertUnwindSafe(dense.native.clone().unbind()));
    // SAFETY: the array is row-major, and the owner keeps it alive.
    Ok(unsafe { Part::shared(&dense.view(), owner) })
}

fn invalid(error: ArrowError) -> PyErr {
    PyValueError::new_err(error.to_string())
}
