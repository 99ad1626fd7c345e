//! Lists of any length, as a few arrays from which the kernel's prelude makes the list again.

use looplift::{Array, signature::ArgumentType};
use pyo3::{
    prelude::*,
    types::{PyDict, PyList, PyString, PyTuple},
};

use super::{Arguments, MAX_DEPTH, converted};
use crate::{
    arrays,
    errors::refuse,
    objects::{named_tuple_fields, python_number},
};

/// How many classes and strings one column may mix.
const MOST_KINDS: usize = 32;

type Item<'py> = Bound<'py, PyAny>;

/// The argument that the prelude's function with this name makes of `parts`.
pub fn made(function: &str, parts: impl IntoIterator<Item = ArgumentType>) -> ArgumentType {
    ArgumentType::Made(function.into(), parts.into_iter().collect())
}

/// Whether two items can share a column.
fn are_alike(first: &Item<'_>, second: &Item<'_>) -> bool {
    let keys = |it: &Item<'_>| it.cast_exact::<PyDict>().ok().map(|it| it.keys().unbind());
    first.get_type().is(second.get_type())
        && match (keys(first), keys(second)) {
            (Some(own), Some(other)) => own.bind(first.py()).eq(other).unwrap_or(false),
            _ => !first.is_instance_of::<PyString>() || first.eq(second).unwrap_or(false),
        }
}

impl<'py> Arguments<'py> {
    /// Adds the graph's arguments for a list of these items, whose type says nothing of its length.
    pub(super) fn column(&mut self, items: &[Item<'py>], depth: usize) -> PyResult<ArgumentType> {
        let Some(first) = items.first() else { return Ok(self.integers([])) };
        if !items.iter().all(|item| are_alike(first, item)) {
            return self.mixture(items, depth);
        }
        let numbers = items.iter().map_while(|item| python_number(item).transpose());
        let numbers = numbers.collect::<PyResult<Vec<_>>>()?;
        if !numbers.is_empty() {
            return Ok(self.call.numbers(Array::from_numbers(&numbers)));
        }
        let (py, is_tuple) = (first.py(), first.is_exact_instance_of::<PyTuple>());
        let field = |this: &mut Self, key: Item<'py>| {
            let fields = items.iter().map(|item| item.get_item(&key));
            this.column(&fields.collect::<PyResult<Vec<_>>>()?, depth + 1)
        };
        let fields = |this: &mut Self| -> PyResult<Vec<_>> {
            (0..first.len()?).map(|at| field(this, at.into_pyobject(py)?.into_any())).collect()
        };
        let width = first.len().ok().filter(|width| (1..=MOST_KINDS).contains(width));
        Ok(if depth > MAX_DEPTH {
            return Err(super::too_deep());
        } else if first.is_none() || first.is_exact_instance_of::<PyString>() {
            made(
                "passed_copies",
                [self.flatten(first, depth)?, self.call.number((items.len() as i64).into())],
            )
        } else if is_tuple && width.is_some() && items.iter().all(|item| item.len().ok() == width) {
            made("passed_tuples", [ArgumentType::Tuple(fields(self)?)])
        } else if let Some(names) = named_tuple_fields(&first.get_type()) {
            let fields = names.into_iter().map(Into::into).zip(fields(self)?).collect();
            made("passed_named_tuples", [self.record(first, fields)])
        } else if let Ok(entries) = first.cast_exact::<PyDict>()
            && width.is_some()
            && let Ok(keys) = entries.keys().extract::<Vec<String>>()
        {
            let entry = |key: String| {
                Ok((key[..].into(), field(self, PyString::new(py, &key).into_any())?))
            };
            let entries = keys.into_iter().map(entry).collect::<PyResult<_>>()?;
            made("passed_dictionaries", [ArgumentType::Dictionary(entries)])
        } else if is_tuple || first.is_exact_instance_of::<PyList>() {
            let (mut flat, mut ends) = (Vec::new(), vec![0]);
            for item in items {
                flat.extend(item.try_iter()?.collect::<PyResult<Vec<_>>>()?);
                ends.push(flat.len());
            }
            self.in_columns.extend_from_slice(items);
            let function = if is_tuple { "passed_sequences" } else { "passed_lists" };
            made(function, [self.column(&flat, depth + 1)?, self.integers(ends)])
        } else if arrays::scalar_of(first).is_some() {
            let array = py.import("numpy")?.call_method1("array", (items,))?;
            made("builtins.list", [self.flatten(&array, depth)?])
        } else if let Some(rows) = converted(PyList::new(py, items)?.as_any())? {
            items.iter().for_each(|item| self.note_rows(self.call.frame().len(), item));
            made("builtins.list", [self.flatten(&rows, depth)?])
        } else {
            let class = first.get_type().name()?;
            let message =
                format!("kernels cannot take a long list, a set or a table of these `{class}`s");
            return Err(refuse(
                message,
                "give its items one dtype and rank, or pass their numbers as arrays",
            ));
        })
    }

    /// A column for each kind of item, and where to find each item among them.
    fn mixture(&mut self, items: &[Item<'py>], depth: usize) -> PyResult<ArgumentType> {
        let (mut kinds, mut codes, mut places) = (Vec::<Vec<Item>>::new(), Vec::new(), Vec::new());
        for item in items {
            let code =
                kinds.iter().position(|kind| are_alike(&kind[0], item)).unwrap_or(kinds.len());
            if code == MOST_KINDS {
                let message =
                    format!("kernels cannot take a list of more than {MOST_KINDS} kinds of item");
                return Err(refuse(message, "number its strings, or pass arrays"));
            }
            kinds.resize(kinds.len().max(code + 1), Vec::new());
            codes.push(code);
            places.push(kinds[code].len());
            kinds[code].push(item.clone());
        }
        let [codes, places] = [codes, places].map(|it| self.integers(it));
        let columns = kinds.iter().map(|kind| self.column(kind, depth)).collect::<PyResult<_>>()?;
        Ok(made("passed_mixture", [codes, places, ArgumentType::Tuple(columns)]))
    }

    fn integers(&mut self, items: impl IntoIterator<Item = usize>) -> ArgumentType {
        self.call.numbers(Vec::from_iter(items.into_iter().map(|it| it as i64)).into())
    }
}
