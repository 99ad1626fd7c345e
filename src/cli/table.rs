//! Results as the arrays and columns that files hold.

use std::borrow::Cow;

use arrow_array::{ArrayRef, RecordBatch};

use super::{
    failure::{Failure, Outcome, fail},
    types::convert,
};
use crate::{Array, Number, Ragged, Value, arrow::Column};

/// A result as columns: one called `name`, a tuple's numbered after it, or a dictionary's by key.
pub fn table(name: &str, value: Value) -> Outcome<RecordBatch> {
    let named: Vec<(String, Value)> = match value {
        Value::Tuple(items) => {
            items.into_iter().enumerate().map(|(at, item)| (format!("{name}_{at}"), item)).collect()
        }
        Value::Dict(entries) => {
            let key = |at, key| {
                if let Value::Str(key) = key { key.to_string() } else { format!("{name}_{at}") }
            };
            entries
                .into_iter()
                .enumerate()
                .map(|(at, (name, item))| (key(at, name), item))
                .collect()
        }
        single => vec![(name.into(), single)],
    };
    let columns = named.into_iter().map(|(name, value)| Ok((name, column(value)?, true)));
    let columns = columns.collect::<Outcome<Vec<_>>>()?;
    if let Some((other, rows, _)) =
        columns.iter().find(|column| column.1.len() != columns[0].1.len())
    {
        let (first, expected) = (&columns[0].0, columns[0].1.len());
        fail!(
            "columns must be equally long, but `{first}` has {expected} rows and `{other}` has {}",
            rows.len()
        );
    }
    RecordBatch::try_from_iter_with_nullable(columns).map_err(Failure::new)
}

fn column(value: Value) -> Outcome<ArrayRef> {
    let column = match as_array(value)? {
        Value::Ragged(rows) => Column::from(rows),
        Value::Array(scalar) if scalar.shape().is_empty() => scalar.reshape(&[1])?.try_into()?,
        Value::Array(array) => array.try_into()?,
        _ => fail!("a column must be an array, a ragged array or a list of numbers or arrays"),
    };
    Ok(column.to_arrow()?)
}

/// A number or a list of numbers as an array, a list of arrays as a ragged one, and else the value.
pub fn as_array(value: Value) -> Outcome<Value> {
    let items = match value {
        Value::Number(item) | Value::Scalar(item) => return Ok(Array::from(item).into()),
        Value::List(items) => items.into_iter().map(as_array).collect::<Outcome<Vec<_>>>()?,
        other => return Ok(other),
    };
    let arrays =
        items.iter().map(|item| if let Value::Array(array) = item { Some(array) } else { None });
    match arrays.collect::<Option<Vec<_>>>().as_deref().map(alike) {
        _ if items.is_empty() => Ok(Array::from(Vec::<f64>::new()).into()),
        Some(Some(rows)) => {
            Ok(Ragged::of_arrays(&Vec::from_iter(rows.iter().map(|it| it.view())))?)
        }
        _ => Ok(Value::List(items)),
    }
}

/// The arrays in their promoted dtype, if they differ only in that and in length.
fn alike<'a>(arrays: &[&'a Array]) -> Option<Vec<Cow<'a, Array>>> {
    // An empty list has lost its dtype, so it goes along with any.
    let telling = || arrays.iter().filter(|array| array.shape() != [0]);
    let model = telling().next().or(arrays.first())?;
    let element = telling().try_fold(model.element(), |all, it| all.promote(it.element()).ok())?;
    let inner = model.shape().get(1..);
    let promoted = |&array: &&'a Array| match array.shape() {
        [0] => Some(Cow::Owned(Array::zeros(element, &[&[0], inner?].concat()))),
        shape if shape.get(1..) != inner => None,
        _ if array.element() == element => Some(Cow::Borrowed(array)),
        _ if array.element().is_complex() || array.element().is_storage_only() => None,
        shape => {
            let items = array.items().map(|item| convert(item.stored(), element));
            let items = items.collect::<Option<Vec<_>>>()?;
            let bytes = Vec::from_iter(items.iter().flat_map(Number::bytes).copied());
            Array::from_bytes(element, shape, &bytes).ok().map(Cow::Owned)
        }
    };
    arrays.iter().map(promoted).collect()
}
