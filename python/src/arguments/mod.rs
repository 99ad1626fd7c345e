//! Python's values as the arguments of a call.

mod columns;
#[expect(unsafe_code, reason = "keeps alive the arrays that it lends")]
mod lending;

use looplift::{
    Array, Number,
    call::{Call, Compiled, Outputs},
    signature::{ArgumentType, Handle, RaggedType},
};
use numpy::PyUntypedArray;
use pyo3::{
    exceptions::PyValueError,
    intern,
    prelude::*,
    types::{
        PyBytes, PyDict, PyFrozenSet, PyInt, PyList, PyMemoryView, PySet, PyString, PyTuple, PyType,
    },
};
use smallvec::SmallVec;

use self::columns::made;
use crate::{
    arrays::{self, NumPy},
    errors::refuse,
    gil::polling,
    objects::{
        as_member, classes, function_of, handle_of, is_record, named_tuple_fields, python_number,
    },
    ragged::Ragged,
    results::Values,
    strings::Strings,
    variant,
};

/// Deeper than this, a tuple or an object is taken to hold itself.
const MAX_DEPTH: usize = 12;

/// A list that is neither numbers nor rows is passed item by item up to this length, and beyond it
/// by column.
const LONGEST_TUPLE: usize = 64;

type Fields = Vec<(std::sync::Arc<str>, ArgumentType)>;

/// A call, and the objects that its arguments come from.
#[derive(Default)]
pub struct Arguments<'py> {
    /// Its arrays are kept alive by `origins` and `copies`.
    pub call: Call<'py>,
    /// The array that each of the graph's array arguments stands for, by position.
    origins: SmallVec<[(usize, NumPy<'py>); 8]>,
    copies: Vec<Copied<'py>>,
    /// The arrays in lists, each with the position of the argument that has a copy of its items.
    rows: Vec<(usize, NumPy<'py>)>,
    /// The lists inside long lists, whose items are copied into columns.
    in_columns: Vec<Bound<'py, PyAny>>,
    /// The functions, classes and members of enumerations that their types name.
    pub named: Vec<Bound<'py, PyAny>>,
    /// The items of the object arrays among them.
    pub strings: Strings<'py>,
}

/// An argument that compiled code could reach only through a copy.
struct Copied<'py> {
    /// That of the graph's argument which holds the items.
    position: usize,
    original: Bound<'py, PyAny>,
    copy: Bound<'py, PyAny>,
}

impl<'py> Arguments<'py> {
    /// Adds the arguments that a caller wrote.
    #[inline]
    pub fn declare(
        &mut self,
        positional: &Bound<'py, PyTuple>,
        keywords: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<()> {
        for value in positional.iter_borrowed() {
            self.flatten_then(
                &value,
                0,
                #[inline(always)]
                |call, ty| call.declare(ty),
            )?;
        }
        if let Some(keywords) = keywords {
            for (name, value) in keywords {
                let ty = self.flatten(&value, 0)?;
                self.call.declare_keyword(name.cast::<PyString>()?.to_str()?.into(), ty);
            }
        }
        self.call.keep_apart();
        Ok(())
    }

    /// Adds the graph's arguments for a value, and gives its type.
    pub fn flatten(&mut self, value: &Bound<'py, PyAny>, depth: usize) -> PyResult<ArgumentType> {
        self.flatten_then(value, depth, |_, ty| ty)
    }

    /// Each common kind of value meets `then` on its own, so that its type is not moved about.
    #[inline(always)]
    fn flatten_then<R>(
        &mut self,
        value: &Bound<'py, PyAny>,
        depth: usize,
        then: impl FnOnce(&mut Call<'py>, ArgumentType) -> R,
    ) -> PyResult<R> {
        if let Some(number) = python_number(value)? {
            let ty = self.call.number(number);
            Ok(then(&mut self.call, ty))
        } else if let Some(array) = arrays::as_plain(value) {
            self.array(array).map(|ty| then(&mut self.call, ty))
        } else if let Ok(ragged) = value.cast_exact::<Ragged>() {
            self.ragged(value.py(), ragged.get()).map(|ty| then(&mut self.call, ty))
        } else {
            self.flatten_other(value, depth).map(|ty| then(&mut self.call, ty))
        }
    }

    fn flatten_other(&mut self, value: &Bound<'py, PyAny>, depth: usize) -> PyResult<ArgumentType> {
        let py = value.py();
        if value.is_none() {
            Ok(ArgumentType::None)
        } else if let Some(scalar) = arrays::scalar_of(value) {
            Ok(self.call.scalar(scalar))
        } else if depth > MAX_DEPTH {
            Err(too_deep())
        } else if value.is_exact_instance_of::<PyTuple>() {
            self.items(value, depth).map(ArgumentType::Tuple)
        } else if let Ok(text) = value.cast_exact::<PyString>() {
            Ok(ArgumentType::Str(text.to_str()?.into()))
        } else if let Ok(array) = value.cast::<PyUntypedArray>() {
            arrays::check_plain(array)?;
            self.array(array)
        } else if let Ok(entries) = value.cast_exact::<PyDict>() {
            self.dictionary(entries, depth)
        } else if value.is_exact_instance(variant::class(py)?) {
            self.items(&value.getattr(intern!(py, "_parts"))?, depth).map(ArgumentType::Variant)
        } else if let Some(function) = function_of(value) {
            Ok(ArgumentType::Function(self.name(function)))
        } else if let Some(element) = arrays::as_dtype(value) {
            Ok(ArgumentType::DType(element))
        } else if let Some(numbers) = value.cast_exact().ok().map(numbers_in).transpose()?.flatten()
        {
            self.lend_list(value, numbers)
        } else if let Some(converted) = converted(value)? {
            let position = self.call.frame().len();
            let ty = self.flatten(&converted, depth)?;
            if value.is_instance_of::<PyList>() {
                self.note_rows(position, value);
                self.copies.push(Copied { position, original: value.clone(), copy: converted });
            }
            Ok(ty)
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            let is_number = |item| matches!(python_number(&item), Ok(Some(_)));
            match list.len() <= LONGEST_TUPLE && !list.iter().all(is_number) {
                true => self.list_items(list, depth).map(ArgumentType::List),
                false => self.column(&Vec::from_iter(list), depth),
            }
        } else if value.is_exact_instance_of::<PySet>()
            || value.is_exact_instance_of::<PyFrozenSet>()
        {
            let keys = value.try_iter()?.collect::<PyResult<Vec<_>>>()?;
            Ok(made("passed_set", [self.column(&keys, depth)?]))
        } else if value.is_exact_instance_of::<PyBytes>() {
            let items = py.import("numpy")?.call_method1("frombuffer", (value, "u1"))?;
            Ok(made("prelude.Bytes", [self.flatten(&items, depth)?]))
        } else if let Some(names) = named_tuple_fields(&value.get_type()) {
            let fields = names.into_iter().map(Into::into).zip(self.items(value, depth)?).collect();
            Ok(self.record(value, fields))
        } else if let Some(number) = as_member(value)? {
            Ok(ArgumentType::Member(self.name(value.clone()), number))
        } else if is_record(value)
            && let Ok(fields) = classes(py)?.call_method1("fields", (value,))?.cast_into()
        {
            let fields = self.fields(&value.get_type(), &fields, depth)?;
            Ok(self.record(value, fields))
        } else {
            let help = match value.is_instance_of::<PyList>() {
                true => "pass `list(...)` of it",
                false if value.is_instance_of::<PyDict>() => "pass `dict(...)` of it",
                false if value.hasattr(intern!(py, "__array__"))? => "pass `np.asarray(...)` of it",
                false if PyMemoryView::from(value).is_ok() => "pass `np.frombuffer(...)` of it",
                false => "pass numbers, strings, arrays, `Ragged`s, or containers of these",
            };
            Err(refuse(format!("kernels cannot take this `{}`", value.get_type().name()?), help))
        }
    }

    /// The handle of an object, which the resolver is to know.
    fn name(&mut self, object: Bound<'py, PyAny>) -> Handle {
        let handle = handle_of(&object);
        self.named.push(object);
        handle
    }

    /// The type of an object, or of a named tuple, with these fields.
    fn record(&mut self, object: &Bound<'py, PyAny>, fields: Fields) -> ArgumentType {
        let class = self.name(object.get_type().into_any());
        match object.is_instance_of::<PyTuple>() {
            true => ArgumentType::NamedTuple(class, fields),
            false => ArgumentType::Record(class, fields),
        }
    }

    fn items(&mut self, items: &Bound<'py, PyAny>, depth: usize) -> PyResult<Vec<ArgumentType>> {
        items.try_iter()?.map(|item| self.flatten(&item?, depth + 1)).collect()
    }

    /// An empty list among lists of integers is taken for one of those.
    fn list_items(
        &mut self,
        list: &Bound<'py, PyList>,
        depth: usize,
    ) -> PyResult<Vec<ArgumentType>> {
        let is_integers = |row: &Bound<'py, PyAny>| {
            row.cast_exact::<PyList>()
                .is_ok_and(|row| row.iter().all(|item| item.is_exact_instance_of::<PyInt>()))
        };
        let integers = list.iter().all(|row| is_integers(&row));
        let flatten = |item: Bound<'py, PyAny>| match integers && item.is_empty()? {
            true => Ok(self.call.numbers(Vec::<i64>::new().into())),
            false => self.flatten(&item, depth + 1),
        };
        list.iter().map(flatten).collect()
    }

    fn dictionary(&mut self, entries: &Bound<'py, PyDict>, depth: usize) -> PyResult<ArgumentType> {
        if !entries.iter().all(|entry| entry.0.is_exact_instance_of::<PyString>()) {
            return Ok(made(
                "dictionary_of",
                [self.column(&Vec::from_iter(entries.items()), depth)?],
            ));
        }
        let entry = |(key, value): (Bound<'py, PyAny>, Bound<'py, PyAny>)| {
            Ok((key.cast::<PyString>()?.to_str()?.into(), self.flatten(&value, depth + 1)?))
        };
        entries.copy()?.iter().map(entry).collect::<PyResult<_>>().map(ArgumentType::Dictionary)
    }

    /// A field that cannot be passed is left out, since the kernel may never read it. If the class
    /// has a value that would be read in its place, that reading is refused.
    fn fields(
        &mut self,
        class: &Bound<'py, PyType>,
        fields: &Bound<'py, PyDict>,
        depth: usize,
    ) -> PyResult<Fields> {
        let mut types = Vec::new();
        for (name, value) in fields {
            let (name, before) = (name.str()?, self.call.frame().len());
            // Objects may refer to each other in many circles, so they count for more depth.
            if let Ok(ty) = self.flatten(&value, depth + 4) {
                types.push((name.to_str()?.into(), ty));
                continue;
            }
            self.truncate(before);
            if class.hasattr(&name)? {
                let message = format!("the field `{name}` holds a value that kernels cannot take");
                let why = [&message, "give it numbers, arrays or containers of them"];
                let refusal = made("prelude.refuse", why.map(|it| ArgumentType::Str(it.into())));
                types.push((name.to_str()?.into(), refusal));
            }
        }
        Ok(types)
    }

    #[inline(always)]
    fn array(&mut self, array: &NumPy<'py>) -> PyResult<ArgumentType> {
        self.lend(array)?;
        let ty = self.call.as_array();
        Ok(if let ArgumentType::SameArray(earlier) = ty {
            self.repeated(array, earlier)
        } else {
            ty
        })
    }

    /// The type of an array that has the very items of an earlier one.
    #[cold]
    fn repeated(&mut self, array: &NumPy<'py>, earlier: usize) -> ArgumentType {
        self.truncate(self.call.frame().len());
        let ty = ArgumentType::SameArray(earlier);
        match self.origins.iter().any(|it| it.0 == earlier && it.1.is(array)) {
            true => ty,
            false => made("passed_view", [ty]),
        }
    }

    #[inline(always)]
    fn ragged(&mut self, py: Python<'py>, ragged: &Ragged) -> PyResult<ArgumentType> {
        self.lend(ragged.values.bind(py))?;
        for level in &ragged.splits {
            self.lend(level.bind(py))?;
        }
        // NumPy lets an array's shape and dtype be assigned.
        let changed =
            || PyValueError::new_err("a ragged array's parts have changed shape or dtype");
        let ty = self.call.as_ragged(ragged.splits.len()).ok_or_else(changed)?;
        if let ArgumentType::Ragged(RaggedType { same_splits: Some(_), .. }) = ty {
            self.truncate(self.call.frame().len());
        }
        Ok(ty)
    }

    /// Runs compiled code, whose handles stand for `objects`, and makes its value.
    #[inline]
    pub fn run(
        &self,
        py: Python<'py>,
        compiled: &Compiled,
        objects: &[Py<PyAny>],
        raise: impl FnOnce(looplift::Error) -> PyErr,
    ) -> PyResult<Bound<'py, PyAny>> {
        let writes = |position| compiled.writes(position);
        let mut outputs = Outputs::new();
        if !self.copies.is_empty() || !self.rows.is_empty() {
            self.check_arrays(writes)?;
            self.check_lists(writes, objects)?;
        }
        let outcome = polling(py, |poll| compiled.run(&self.call, poll, &mut outputs));
        self.write_back(writes)?;
        outcome?.map_err(|error| raise(*error))?;
        compiled.assemble(&mut outputs, &Values { py, arguments: self, objects }, Ok)
    }
}

/// Gives an array, or a list of arrays, whatever was written to its copy.
pub fn write_back(original: &Bound<'_, PyAny>, copy: &Bound<'_, PyAny>) -> PyResult<()> {
    let helpers = original.py().import("looplift._ragged")?;
    helpers.call_method1("write_back", (original, copy)).map(drop)
}

/// The array or `Ragged` that stands for an Arrow column or a list of arrays.
pub fn converted<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    if value.is_exact_instance_of::<Ragged>() || value.is_instance_of::<PyType>() {
        return Ok(None);
    } else if !value.is_exact_instance_of::<PyList>() {
        return crate::arrow::import(value);
    }
    value
        .py()
        .import("looplift._ragged")?
        .call_method1("from_arrays", (value,))?
        .extract()
        .map_err(Into::into)
}

/// The items of a list of Python numbers, if they have one type.
fn numbers_in(list: &Bound<'_, PyList>) -> PyResult<Option<Array>> {
    let numbers = list.iter().map(|item| python_number(&item).transpose());
    let numbers = numbers.collect::<Option<PyResult<Vec<_>>>>().transpose()?;
    let are_alike = |all: &Vec<Number>| all.iter().all(|it| it.element() == all[0].element());
    Ok(numbers.filter(are_alike).map(|numbers| Array::from_numbers(&numbers)))
}

fn too_deep() -> PyErr {
    refuse("an argument is nested too deeply".into(), "pass its parts one by one")
}
