//! `looplift.load` and the models that it returns.

use std::path::PathBuf;

use looplift::{Array, Error, Input, LoadOptions, Options, Port, Value};
use numpy::PyUntypedArray;
use pyo3::{
    prelude::*,
    types::{PyBytes, PyDict, PyList, PyString, PyTuple},
};
use smallvec::SmallVec;

use crate::{
    arrays::{self, Borrowed},
    errors::raise,
    gil::interruptible,
};

type Shapes = Vec<(String, Vec<Option<usize>>)>;

/// An ONNX or OpenVINO model. It is compiled on its first run, and keeps no state between runs.
#[pyclass(frozen, module = "looplift._native")]
pub struct Model(looplift::Model);

/// Reads an `.onnx` or OpenVINO `.xml` model from a path, bytes or an `onnx.ModelProto`.
///
/// With bytes of XML, `weights` are the bytes of the `.bin` file. If `verbose`, each trip of each
/// loop is written to standard error.
#[pyfunction]
#[pyo3(signature = (path, verbose = false, *, weights = None, _optimise = true))]
pub fn load(
    path: &Bound<'_, PyAny>,
    verbose: bool,
    weights: Option<Vec<u8>>,
    _optimise: bool,
) -> PyResult<Model> {
    let compile = if _optimise { Options::default() } else { Options::UNOPTIMISED };
    let (py, options) = (path.py(), LoadOptions { verbose, compile });
    let model = match path.extract::<std::borrow::Cow<[u8]>>() {
        Ok(bytes) => py.detach(|| looplift::Model::from_bytes(bytes.into(), weights, options)),
        Err(_) if path.hasattr("SerializeToString")? => {
            let bytes = path.call_method0("SerializeToString")?.extract::<Vec<u8>>()?;
            py.detach(|| looplift::Model::from_bytes(bytes, weights, options))
        }
        Err(_) if weights.is_some() => {
            Err(Error::wrong_type("weights go only with a model's bytes"))
        }
        Err(_) => {
            let class = path.get_type().name()?;
            let wrong = |_| {
                raise(Error::wrong_type(format!(
                    "`load` takes a path, bytes or an `onnx.ModelProto`, not a `{class}`"
                )))
            };
            let path: PathBuf = path.extract().map_err(wrong)?;
            py.detach(|| looplift::Model::load(path, options))
        }
    };
    model.map(Model).map_err(raise)
}

/// What is fed to one input, kept alive for the run.
enum Fed<'py> {
    Tensor(Borrowed<'py>),
    Sequence(Vec<Borrowed<'py>>),
    Nothing,
}

impl<'py> Fed<'py> {
    #[inline]
    fn new(port: &Port, value: &Bound<'py, PyAny>) -> PyResult<Self> {
        if value.is_none() {
            return Ok(Self::Nothing);
        }
        if !port.sequence || value.is_instance_of::<PyUntypedArray>() {
            return tensor(port, value).map(Self::Tensor);
        }
        value
            .try_iter()?
            .map(|item| tensor(port, &item?))
            .collect::<PyResult<_>>()
            .map(Self::Sequence)
    }

    #[inline]
    fn input(&self) -> Input<'_> {
        match self {
            Self::Tensor(array) => Input::Tensor(array.view()),
            Self::Sequence(arrays) => Input::Sequence(arrays.iter().map(Borrowed::view).collect()),
            Self::Nothing => Input::Nothing,
        }
    }
}

#[inline]
fn tensor<'py>(port: &Port, value: &Bound<'py, PyAny>) -> PyResult<Borrowed<'py>> {
    let borrowed = match arrays::as_plain(value) {
        Some(array) => Borrowed::new(array),
        None => Borrowed::new(&converted(port, value)?),
    };
    borrowed.map_err(|_| {
        raise(Error::wrong_type(format!("the input '{}' must be {port}, not {value:?}", port.name)))
    })
}

/// `value` as an array. Python's numbers and lists have no dtype, so they take the port's if that
/// loses no more than rounding does.
#[cold]
fn converted<'py>(port: &Port, value: &Bound<'py, PyAny>) -> PyResult<arrays::NumPy<'py>> {
    let (py, numpy) = (value.py(), value.py().import("numpy")?);
    let array: arrays::NumPy = numpy.call_method1("asarray", (value,))?.cast_into()?;
    let Some(wanted) = port.element.filter(|_| !value.hasattr("dtype").unwrap_or(true)) else {
        return Ok(array);
    };
    let adapts =
        arrays::element_of(&numpy::PyUntypedArrayMethods::dtype(&array)).is_some_and(|found| {
            let is_empty = numpy::PyUntypedArrayMethods::is_empty(&array);
            is_empty
                || found.is_integer() && wanted.is_integer()
                || !found.is_complex() && wanted.is_float()
        });
    if !adapts {
        return Ok(array);
    }
    Ok(numpy.call_method1("asarray", (value, arrays::dtype_of(py, wanted)?))?.cast_into()?)
}

fn to_python(py: Python<'_>, value: Value) -> PyResult<Bound<'_, PyAny>> {
    let array = match value {
        Value::Array(array) => array,
        Value::Scalar(number) => Array::from(number),
        Value::List(items) => return list(py, items).map(Bound::into_any),
        _ => return Ok(py.None().into_bound(py)),
    };
    arrays::own(py, array).map(Bound::into_any)
}

fn list(py: Python<'_>, values: Vec<Value>) -> PyResult<Bound<'_, PyList>> {
    let items = values.into_iter().map(|value| to_python(py, value));
    PyList::new(py, items.collect::<PyResult<SmallVec<[_; 4]>>>()?)
}

fn shapes<'py>(py: Python<'py>, ports: &[Port]) -> PyResult<Vec<Option<Bound<'py, PyTuple>>>> {
    let shape = |port: &Port| port.shape.as_ref().map(|shape| PyTuple::new(py, shape)).transpose();
    ports.iter().map(shape).collect()
}

fn dtypes<'py>(
    py: Python<'py>,
    ports: &[Port],
) -> PyResult<Vec<Option<Bound<'py, numpy::PyArrayDescr>>>> {
    let dtype = |port: &Port| port.element.map(|element| arrays::dtype_of(py, element).cloned());
    ports.iter().map(|port| dtype(port).transpose()).collect()
}

impl Model {
    #[inline]
    fn feed<'py>(&self, feeds: &Bound<'py, PyAny>) -> PyResult<SmallVec<[Option<Fed<'py>>; 6]>> {
        let feeds = match feeds.cast::<PyDict>() {
            Ok(feeds) => feeds.clone(),
            Err(_) if feeds.hasattr("keys")? => {
                feeds.py().get_type::<PyDict>().call1((feeds,))?.cast_into()?
            }
            Err(_) => {
                return Err(raise(Error::wrong_type(
                    "the inputs must be a mapping from names to values",
                )));
            }
        };
        let ports = self.0.all_inputs();
        let mut fed: SmallVec<[_; 6]> = ports.iter().map(|_| None).collect();
        for (name, value) in feeds {
            let name = name.cast::<PyString>()?.to_str()?;
            let at = self.0.position(name).map_err(raise)?;
            if fed[at].replace(Fed::new(&ports[at], &value)?).is_some() {
                return Err(raise(Error::value(format!("the input '{name}' is fed twice"))));
            }
        }
        Ok(fed)
    }

    fn inspect(
        &self,
        feeds: Option<&Bound<'_, PyAny>>,
        look: impl for<'a> FnOnce(Vec<(&'a str, Input<'a>)>) -> looplift::Result<String>,
    ) -> PyResult<String> {
        let fed = feeds.map(|feeds| self.feed(feeds)).transpose()?.unwrap_or_default();
        let pairs = self.0.all_inputs().iter().zip(&fed);
        look(pairs.filter_map(|(port, fed)| Some((&*port.name, fed.as_ref()?.input()))).collect())
            .map_err(raise)
    }
}

#[pymethods]
impl Model {
    /// The outputs for `{name: value}`, as a list. A sequence is a list, an empty optional `None`.
    fn run<'py>(&self, feeds: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyList>> {
        let fed = self.feed(feeds)?;
        let mut inputs: SmallVec<[_; 6]> =
            fed.iter().map(|fed| fed.as_ref().map(Fed::input)).collect();
        list(feeds.py(), interruptible(feeds.py(), |poll| self.0.call(&mut inputs, poll))?)
    }

    /// An independent copy whose inputs have the shapes in `{name: shape}`; `None` is a free extent.
    fn specialize(&self, shapes: &Bound<'_, PyDict>) -> PyResult<Self> {
        let shapes: Shapes = shapes.items().extract()?;
        let shapes = shapes.iter().map(|(name, shape)| (&**name, shape.clone()));
        self.0.specialize(shapes).map(Self).map_err(raise)
    }

    /// The model that gives this one's outputs, and then the gradient by each of these inputs.
    ///
    /// The gradient is that of the first output, which must have one item, unless cotangents are
    /// fed: `d_y` for an output `y`.
    fn gradient(&self, by: Vec<String>) -> PyResult<Self> {
        self.0.gradient(by.iter().map(String::as_str)).map(Self).map_err(raise)
    }

    /// The text of a stage of compilation, for these inputs or for any that suit.
    #[pyo3(signature = (feeds = None, *, stage = "clif"))]
    fn dump(&self, feeds: Option<&Bound<'_, PyAny>>, stage: &str) -> PyResult<String> {
        let stage = looplift::call::parse_stage(stage).map_err(raise)?;
        self.inspect(feeds, |feeds| self.0.dump(feeds, stage, None))
    }

    /// What became of each loop, for these inputs or for any that suit.
    #[pyo3(signature = (feeds = None))]
    fn explain(&self, feeds: Option<&Bound<'_, PyAny>>) -> PyResult<String> {
        self.inspect(feeds, |feeds| self.0.explain(feeds))
    }

    /// The names of the inputs that have no default.
    #[getter]
    fn input_names(&self) -> Vec<&str> {
        self.0.inputs().iter().map(|port| &*port.name).collect()
    }

    /// Their dtypes.
    #[getter]
    fn input_types<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Vec<Option<Bound<'py, numpy::PyArrayDescr>>>> {
        dtypes(py, self.0.inputs())
    }

    /// Their shapes, with `None` for an unknown extent or rank.
    #[getter]
    fn input_shapes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Option<Bound<'py, PyTuple>>>> {
        shapes(py, self.0.inputs())
    }

    /// The names of the outputs.
    #[getter]
    fn output_names(&self) -> Vec<&str> {
        self.0.outputs().iter().map(|port| &*port.name).collect()
    }

    /// Their dtypes.
    #[getter]
    fn output_types<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<Vec<Option<Bound<'py, numpy::PyArrayDescr>>>> {
        dtypes(py, self.0.outputs())
    }

    /// Their inferred shapes, with `None` for an unknown extent or rank.
    #[getter]
    fn output_shapes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Option<Bound<'py, PyTuple>>>> {
        shapes(py, self.0.outputs())
    }

    #[staticmethod]
    fn _unpack(
        packed: &[u8],
        verbose: bool,
        shapes: &Bound<'_, PyDict>,
        by: Vec<String>,
    ) -> PyResult<Self> {
        let options = LoadOptions { verbose, ..LoadOptions::default() };
        let model = Self(looplift::Model::unpack(packed, options).map_err(raise)?);
        if by.is_empty() { model } else { model.gradient(by)? }.specialize(shapes)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, Bound<'py, PyTuple>)> {
        let shapes = PyDict::new(py);
        for port in self.0.all_inputs().iter().filter(|port| port.shape.is_some()) {
            shapes.set_item(&port.name, &port.shape)?;
        }
        let by: Vec<_> = self.0.gradient_inputs().map(|port| &port.name).collect();
        let state = (PyBytes::new(py, &self.0.pack()), self.0.options().verbose, shapes, by);
        Ok((py.get_type::<Self>().getattr("_unpack")?, state.into_pyobject(py)?))
    }

    fn __repr__(&self) -> String {
        format!("{:?}", self.0)
    }
}
