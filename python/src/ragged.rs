//! `looplift.Ragged`: NumPy arrays of flat values and of row splits.

use looplift::{Element, check_splits};
use numpy::{PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::{
    IntoPyObjectExt,
    exceptions::{PyIndexError, PyTypeError, PyValueError},
    prelude::*,
    types::{PyEllipsis, PyList, PySlice, PyTuple, PyType},
};
use smallvec::SmallVec;

use crate::{
    arrays::{self, Borrowed, NumPy},
    arrow,
    errors::raise,
};

/// An array whose rows differ in length. Indexing and iteration give rows as views.
#[pyclass(frozen, sequence, module = "looplift")]
pub struct Ragged {
    /// The flat values.
    pub values: Py<PyUntypedArray>,
    /// Outermost first; at least one level.
    pub splits: SmallVec<[Py<PyUntypedArray>; 1]>,
}

#[pymethods]
impl Ragged {
    #[new]
    #[pyo3(signature = (*_arguments, **_keywords))]
    fn new(
        _arguments: &Bound<'_, PyTuple>,
        _keywords: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        Err(PyTypeError::new_err(
            "make a `Ragged` with `looplift.ragged(rows)`, or `Ragged.from_row_splits(values, splits)`",
        ))
    }

    /// Row `i` is `values[splits[i]:splits[i + 1]]`. Neither array is copied.
    #[classmethod]
    fn from_row_splits<'py>(
        class: &Bound<'py, PyType>,
        values: &Bound<'py, PyAny>,
        splits: Bound<'py, PyAny>,
    ) -> PyResult<Self> {
        Self::from_nested_row_splits(class, values, PyList::new(class.py(), [splits])?.as_any())
    }

    /// As `from_row_splits`, with several levels of splits, outermost first.
    #[classmethod]
    fn from_nested_row_splits<'py>(
        class: &Bound<'py, PyType>,
        values: &Bound<'py, PyAny>,
        splits: &Bound<'py, PyAny>,
    ) -> PyResult<Self> {
        let py = class.py();
        let mut levels =
            splits.try_iter()?.map(|level| as_splits(&level?)).collect::<PyResult<Vec<_>>>()?;
        let values = match values.cast_exact::<Self>() {
            Ok(inner) => {
                levels.extend(inner.get().splits.iter().map(|level| level.bind(py).clone()));
                inner.get().values.bind(py).clone()
            }
            Err(_) => as_array(values)?,
        };
        if levels.iter().any(|level| level.dtype().itemsize() == 8) {
            levels = levels.iter().map(widened).collect::<PyResult<_>>()?;
        }
        Self::checked(values, &levels)
    }

    /// An Arrow list or string column, such as pyarrow's, Polars' or Awkward's. The result is
    /// read-only, and shares the values of a column in one chunk.
    #[classmethod]
    fn from_arrow<'py>(
        class: &Bound<'py, PyType>,
        column: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let py = class.py();
        let not_lists =
            || PyTypeError::new_err("from_arrow takes an Arrow column of lists or strings");
        let rows = arrow::import(column)?.ok_or_else(not_lists)?;
        let Ok(dense) = rows.cast::<PyUntypedArray>() else { return Ok(rows) };
        let &[count, length, ref inner @ ..] = dense.shape() else { return Err(not_lists()) };
        let values = dense.call_method1("reshape", ([&[count * length], inner].concat(),))?;
        let splits = py.import("numpy")?.call_method1("arange", (count + 1,))?.mul(length)?;
        Self::from_row_splits(class, &values, splits)?.into_bound_py_any(py)
    }

    /// Hands the rows to Arrow without a copy. The type is their own, whatever is requested.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        drop(requested_schema);
        PyTuple::new(py, arrow::export(py, self)?)
    }

    /// The items of all rows, one row after another: an array, or a `Ragged` of one level fewer.
    #[getter]
    fn values<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let splits = self.splits[1..].iter().map(|level| level.clone_ref(py)).collect();
        Self { values: self.values.clone_ref(py), splits }.or_plain(py)
    }

    /// Where each row starts in `values`, then where the last ends.
    #[getter]
    fn row_splits(&self) -> &Py<PyUntypedArray> {
        &self.splits[0]
    }

    /// The array that holds every item.
    #[getter]
    fn flat_values(&self) -> &Py<PyUntypedArray> {
        &self.values
    }

    /// The splits of every level, outermost first.
    #[getter]
    fn nested_row_splits<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(py, &self.splits[..])
    }

    /// The number of levels of splits.
    #[getter]
    fn ragged_rank(&self) -> usize {
        self.splits.len()
    }

    /// The number of axes: the rows, one for each ragged level, and the dense ones.
    #[getter]
    fn ndim(&self, py: Python<'_>) -> usize {
        self.splits.len() + self.values.bind(py).ndim()
    }

    /// The dtype of the items.
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> Bound<'py, numpy::PyArrayDescr> {
        self.values.bind(py).dtype()
    }

    /// The length of each row.
    fn row_lengths<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        py.import("numpy")?.call_method1("diff", (&self.splits[0],))
    }

    /// The rows as nested lists of Python values.
    fn tolist<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let levels = Vec::from_iter(self.splits.iter().map(|level| level.bind(py).clone()));
        Self::checked(self.values.bind(py).clone(), &levels)?;
        let mut items: Bound<'py, PyList> =
            self.values.bind(py).call_method0("tolist")?.cast_into()?;
        for level in self.splits.iter().rev() {
            let splits: Vec<usize> = level.call_method0(py, "tolist")?.extract(py)?;
            items = PyList::new(py, splits.windows(2).map(|row| items.get_slice(row[0], row[1])))?;
        }
        Ok(items)
    }

    fn __bool__(&self, py: Python<'_>) -> PyResult<bool> {
        match self.values.bind(py).dtype().kind() {
            b'b' => Err(pyo3::exceptions::PyValueError::new_err(looplift::Ragged::AMBIGUOUS_TRUTH)),
            _ => Ok(self.__len__(py) > 0),
        }
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        PyUntypedArrayMethods::len(self.splits[0].bind(py)).saturating_sub(1)
    }

    fn __getitem__<'py>(
        this: &Bound<'py, Self>,
        index: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, rows) = (index.py(), this.get());
        let length = rows.__len__(py) as isize;
        if let Ok(row) = index.extract::<isize>() {
            if !(-length..length).contains(&row) {
                return Err(PyIndexError::new_err(format!(
                    "index {row} is out of bounds for {length} rows"
                )));
            }
            let row = row.rem_euclid(length);
            let (start, stop) = rows.bounds(py, 0, row, row + 1)?;
            rows.between(py, 1, start, stop)
        } else if is_span(index)? {
            let span = index.cast::<PySlice>()?.indices(length)?;
            rows.between(py, 0, span.start, span.start + span.slicelength as isize)
        } else if let Some((row, rest)) = row_and_rest(index)? {
            this.get_item(row)?.get_item(rest)
        } else {
            py.import("looplift._whole")?.call_method1("subscript", (this, index))
        }
    }

    fn __setitem__(
        this: &Bound<'_, Self>,
        index: &Bound<'_, PyAny>,
        value: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let py = this.py();
        if index.extract::<isize>().is_ok() || is_span(index)? {
            this.get_item(index)?.set_item(PyEllipsis::get(py), value)
        } else if let Some((row, rest)) = row_and_rest(index)? {
            this.get_item(row)?.set_item(rest, value)
        } else {
            py.import("looplift._whole")?.call_method1("subscript", (this, index, value)).map(drop)
        }
    }

    fn __iter__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let builtins = this.py().import("builtins")?;
        let rows = builtins.call_method1("range", (this.len()?,))?;
        builtins.call_method1("map", (this.getattr("__getitem__")?, rows))
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let constructor = py.get_type::<Self>().getattr("from_nested_row_splits")?;
        (constructor, (&self.values, self.nested_row_splits(py)?)).into_bound_py_any(py)
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let rows = this.py().import("looplift._ragged")?.call_method1("describe", (this,))?;
        Ok(format!("Ragged({rows}, dtype={})", this.get().dtype(this.py())))
    }
}

impl Ragged {
    /// A ragged array with these parts, or a `ValueError` if the splits do not fit the values.
    pub fn checked(values: NumPy<'_>, splits: &[NumPy<'_>]) -> PyResult<Self> {
        let levels = splits.iter().map(Borrowed::new).collect::<PyResult<Vec<_>>>()?;
        check_splits(values.shape(), &Vec::from_iter(levels.iter().map(Borrowed::view)))
            .map_err(raise)?;
        let splits = levels.into_iter().map(|level| level.native.unbind()).collect();
        Ok(Self { values: values.unbind(), splits })
    }

    /// The positions in the next level at which two rows of `level` start. The user can change
    /// splits, so they are checked.
    fn bounds(
        &self,
        py: Python<'_>,
        level: usize,
        first: isize,
        end: isize,
    ) -> PyResult<(isize, isize)> {
        let split = |row| self.splits[level].bind(py).get_item(row)?.extract::<isize>();
        let (start, stop) = (split(first)?, split(end)?);
        let length = match self.splits.get(level + 1) {
            Some(inner) => inner.bind(py).as_any().len()? as isize - 1,
            None => self.values.bind(py).as_any().len()? as isize,
        };
        if !(0 <= start && start <= stop && stop <= length) {
            return Err(PyValueError::new_err(format!(
                "row_splits have changed: row {first} runs from {start} to {stop} of {length} values"
            )));
        }
        Ok((start, stop))
    }

    /// The rows of `level` from `start` to `stop`, with their splits rebased and their values shared.
    fn between<'py>(
        &self,
        py: Python<'py>,
        level: usize,
        mut start: isize,
        mut stop: isize,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut splits = SmallVec::new();
        for level in level..self.splits.len() {
            let part =
                self.splits[level].bind(py).get_item(PySlice::new(py, start, stop + 1, 1))?;
            (start, stop) = self.bounds(py, level, start, stop)?;
            splits.push(part.sub(start)?.cast_into()?.unbind());
        }
        let values = self.values.bind(py).get_item(PySlice::new(py, start, stop, 1))?;
        Self { values: values.cast_into()?.unbind(), splits }.or_plain(py)
    }

    /// This array, or its flat values if it has no splits.
    pub fn or_plain(self, py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
        match self.splits.is_empty() {
            true => Ok(self.values.into_bound(py).into_any()),
            false => self.into_bound_py_any(py),
        }
    }
}

/// Whether a subscript is a slice without a step.
fn is_span(index: &Bound<'_, PyAny>) -> PyResult<bool> {
    Ok(index.is_instance_of::<PySlice>() && index.getattr("step")?.is_none())
}

/// A subscript that is an integer and more, as that integer and the subscript for its row.
fn row_and_rest<'py>(index: &Bound<'py, PyAny>) -> PyResult<Option<(isize, Bound<'py, PyAny>)>> {
    let Ok(parts) = index.cast::<PyTuple>() else { return Ok(None) };
    let rest = match parts.len() {
        0 | 1 => return Ok(None),
        2 => parts.get_item(1)?,
        count => parts.get_slice(1, count).into_any(),
    };
    Ok(parts.get_item(0)?.extract().ok().map(|row| (row, rest)))
}

fn as_array<'py>(value: &Bound<'py, PyAny>) -> PyResult<NumPy<'py>> {
    value.cast().map_or(Ok(()), arrays::check_plain)?;
    Ok(value.py().import("numpy")?.call_method1("asarray", (value,))?.cast_into()?)
}

/// Integers of other widths become 64 bits wide.
fn as_splits<'py>(splits: &Bound<'py, PyAny>) -> PyResult<NumPy<'py>> {
    let splits = as_array(splits)?;
    match arrays::element_of(&splits.dtype()) {
        Some(Element::I32) => Ok(splits),
        Some(_) => widened(&splits),
        None => Err(raise(looplift::Error::value("row splits must be integers"))),
    }
}

fn widened<'py>(splits: &NumPy<'py>) -> PyResult<NumPy<'py>> {
    match arrays::element_of(&splits.dtype()) {
        Some(element) if element.is_integer() && element != Element::I64 => {
            Ok(splits.call_method1("astype", ("int64",))?.cast_into()?)
        }
        _ => Ok(splits.clone()),
    }
}
