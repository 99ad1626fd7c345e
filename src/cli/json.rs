//! Values from and to JSON, with `NaN` and `Infinity` spelt as Python's `json` spells them.

use std::io::{self, Write};

use looplift_graph::{DType, Scalar};
use serde_json::Value as Json;

use super::{
    failure::{Failure, Outcome, about, fail},
    types::{Type, convert},
};
use crate::{Array, Element, Number, Ragged, Value};

/// Starts the strings that stand for non-finite numbers, which JSON does not have.
const NOT_FINITE: char = '\u{ffff}';

/// Parses text as Python's `json` does: it may hold non-finite numbers, and `-0` is an integer.
pub fn parse(text: &str) -> serde_json::Result<Json> {
    let parse_with = |stand_in: fn(&str) -> String| {
        serde_json::from_str(&respelt(text, |word| match word {
            "-0" => Some(" 0".into()),
            "NaN" | "Infinity" | "-Infinity" => Some(stand_in(word)),
            _ => None,
        }))
    };
    // Stand-ins of the words' own lengths keep the column of a mistake.
    parse_with(|word| format!("\"{NOT_FINITE}{word}\""))
        .or_else(|error| parse_with(|word| format!("{:1$}", 0, word.len())).and(Err(error)))
}

/// `text`, with the replacements that `respell` has for words outside strings.
fn respelt(text: &str, respell: impl Fn(&str) -> Option<String>) -> String {
    let ends_word = |letter: char| letter.is_ascii_whitespace() || "[]{},:\"\\".contains(letter);
    let (mut result, mut in_string, mut after_backslash) = (String::new(), false, false);
    for piece in text.split_inclusive(ends_word) {
        let (word, end) = piece.split_at(piece.trim_end_matches(ends_word).len());
        result += respell(word).filter(|_| !in_string).as_deref().unwrap_or(word);
        result += end;
        let is_escaped = after_backslash && word.is_empty();
        in_string ^= end == "\"" && !is_escaped;
        after_backslash = end == "\\" && !is_escaped;
    }
    result
}

/// The value that `json` stands for. Without a type, lists of one length are dense axes as far out
/// as they go, and items are of `element`, or else of the first of `bool`, `i64`, `u64` and `f64`
/// that holds them all.
pub fn to_value(json: &Json, ty: Option<Type>, element: Option<Element>) -> Outcome<Value> {
    match json {
        Json::Null => return Ok(Value::None),
        Json::String(text) if number(json).is_none() => {
            return Ok(Value::Str(text.as_str().into()));
        }
        Json::Object(entries) if ty.is_none() => {
            let entry = |(key, json): (&String, _)| {
                let value = about(format!("`{key}`"), || to_value(json, None, element))?;
                Ok((Value::Str(key.as_str().into()), value))
            };
            return entries.iter().map(entry).collect::<Outcome<_>>().map(Value::Dict);
        }
        _ => {}
    }
    let (mut items, mut levels) = (vec![json], Vec::<Vec<usize>>::new());
    let depth = ty.map(|ty| ty.flat_rank + ty.ragged_rank);
    while depth.map_or(items.iter().any(|item| item.is_array()), |depth| levels.len() < depth) {
        let lists = expect(&items, &levels, "a list", |item| item.as_array())?;
        levels.push(lists.iter().map(|list| list.len()).collect());
        items = lists.into_iter().flatten().collect();
    }
    let numbers = expect(&items, &levels, "a number", number)?;
    let uneven = |lengths: &Vec<usize>| lengths.iter().any(|&length| length != lengths[0]);
    let needed = levels.iter().rposition(uneven).unwrap_or(0);
    let ty = ty.unwrap_or_else(|| {
        let element = element.unwrap_or_else(|| narrowest(&numbers));
        Type {
            element,
            python: element != Element::U64,
            ragged_rank: needed,
            flat_rank: levels.len() - needed,
        }
    });
    if ty.ragged_rank < needed {
        fail!(
            "the lists at depth {} differ in length, so the type must be ragged there",
            needed + 1
        );
    }
    let wanted = format!("a value of {}", ty.element.name());
    let items = expect(&items, &levels, &wanted, |item| convert(number(item)?, ty.element))?;
    if levels.is_empty() {
        return Ok(ty.scalar(items[0]));
    }
    let dense =
        levels[ty.ragged_rank + 1..].iter().map(|lengths| lengths.first().copied().unwrap_or(0));
    let shape = Vec::from_iter([levels[ty.ragged_rank].iter().sum()].into_iter().chain(dense));
    let bytes = Vec::from_iter(items.iter().flat_map(Number::bytes).copied());
    let values = Array::from_bytes(ty.element, &shape, &bytes)?;
    let splits = levels[1..=ty.ragged_rank].iter().map(|lengths| splits_of(lengths));
    Ok(if ty.ragged_rank == 0 {
        values.into()
    } else {
        Ragged::from_nested_row_splits(values, splits)?.into()
    })
}

/// The splits of rows with these lengths.
fn splits_of(lengths: &[usize]) -> Vec<i64> {
    let ends = lengths.iter().scan(0, |end, &length| {
        *end += length as i64;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

/// `take` of each item under `levels`, or a failure that says where one is not `wanted`.
fn expect<'j, T>(
    items: &[&'j Json],
    levels: &[Vec<usize>],
    wanted: &str,
    take: impl Fn(&'j Json) -> Option<T>,
) -> Outcome<Vec<T>> {
    let unexpected = |mut at: usize, item: &Json| {
        let mut path = String::new();
        for splits in levels.iter().rev().map(|lengths| splits_of(lengths)) {
            let list = splits.partition_point(|&split| split <= at as i64) - 1;
            path.insert_str(0, &format!("[{}]", at as i64 - splits[list]));
            at = list;
        }
        let found = match item {
            Json::Array(_) => "a list".into(),
            Json::Object(_) => "an object".into(),
            other => other.to_string(),
        };
        Failure::new(format!(
            "expected {wanted}{}{path}, found {found}",
            if path.is_empty() { "" } else { " at " }
        ))
    };
    items
        .iter()
        .enumerate()
        .map(|(at, item)| take(item).ok_or_else(|| unexpected(at, item)))
        .collect()
}

fn number(json: &Json) -> Option<Scalar> {
    match json {
        Json::Bool(value) => Some((*value).into()),
        Json::String(text) => text.strip_prefix(NOT_FINITE)?.parse::<f64>().ok().map(Into::into),
        _ => {
            let large = || json.as_u64().map(|bits| Scalar::from_bits(DType::U64, bits));
            json.as_i64().map(Scalar::from).or_else(large).or(json.as_f64().map(Scalar::from))
        }
    }
}

fn narrowest(numbers: &[Scalar]) -> Element {
    let holds = |dtype: &DType| {
        numbers.iter().all(|number| {
            number.dtype() == DType::Bool
                || *dtype != DType::Bool
                    && number.as_int().is_some()
                    && number.as_int() == number.cast(*dtype).as_int()
        })
    };
    let exact = [DType::Bool, DType::I64, DType::U64].into_iter().find(holds);
    exact.filter(|_| !numbers.is_empty()).unwrap_or(DType::F64).into()
}

/// Writes a value. A complex number is a list of its two parts.
pub fn write(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    match value {
        Value::None => write!(out, "null"),
        Value::Str(text) => write!(out, "{}", Json::from(&**text)),
        Value::Number(number) | Value::Scalar(number) => write_number(out, *number),
        Value::Array(array) if array.shape().is_empty() => write_dense(out, array, 0, 0),
        Value::Variant(variant) => {
            let components =
                variant.components().map(|it| it.map_or(Value::None, |it| it.to_value()));
            write!(out, "{{\"shape\": {:?}, \"components\": ", variant.shape())?;
            write(out, &Value::List(components.collect()))?;
            write!(out, "}}")
        }
        Value::Dict(entries) => {
            write!(out, "{{")?;
            separated(out, entries, |out, (key, value)| {
                let mut text = Vec::new();
                write(&mut text, key)?;
                let text = String::from_utf8_lossy(&text);
                match key {
                    Value::Str(_) => write!(out, "{text}: ")?,
                    _ => write!(out, "{}: ", Json::from(text))?,
                }
                write(out, value)
            })?;
            write!(out, "}}")
        }
        _ => bracketed(out, |out| write_rows(out, value)),
    }
}

/// The number of rows of a value that is written as a list.
pub fn row_count(value: &Value) -> Option<usize> {
    match value {
        Value::Array(array) => array.shape().first().copied(),
        Value::Ragged(rows) => Some(rows.len()),
        Value::List(items) | Value::Tuple(items) => Some(items.len()),
        _ => None,
    }
}

/// Writes what goes between the brackets of a value that is written as a list.
pub fn write_rows(out: &mut dyn Write, value: &Value) -> io::Result<()> {
    separated(out, 0..row_count(value).unwrap_or(0), |out, row| match value {
        Value::Array(array) => write_dense(out, array, 1, row),
        Value::Ragged(rows) => write_ragged(out, rows, 0, row),
        Value::List(items) | Value::Tuple(items) => write(out, &items[row]),
        _ => Ok(()),
    })
}

/// Writes the sub-array with row-major number `at` among those that start at `axis`.
fn write_dense(out: &mut dyn Write, array: &Array, axis: usize, at: usize) -> io::Result<()> {
    let Some(&extent) = array.shape().get(axis) else {
        let element = array.element();
        return write_number(
            out,
            Number::from_bytes(element, &array.bytes()[at * element.size()..]),
        );
    };
    let inner = at * extent..(at + 1) * extent;
    bracketed(out, |out| separated(out, inner, |out, at| write_dense(out, array, axis + 1, at)))
}

fn write_ragged(out: &mut dyn Write, rows: &Ragged, level: usize, row: usize) -> io::Result<()> {
    if level == rows.nested_row_splits().len() {
        return write_dense(out, rows.flat_values(), 1, row);
    }
    let inner = rows.split(level, row)..rows.split(level, row + 1);
    bracketed(out, |out| separated(out, inner, |out, row| write_ragged(out, rows, level + 1, row)))
}

fn write_number(out: &mut dyn Write, number: Number) -> io::Result<()> {
    let (element, value) = (number.element(), number.to_complex());
    if element.is_complex() {
        let parts = number
            .bytes()
            .chunks(element.size() / 2)
            .map(|part| Number::from_bytes(element.real(), part));
        return bracketed(out, |out| separated(out, parts, write_number));
    }
    match value.re {
        f64::INFINITY => write!(out, "Infinity"),
        f64::NEG_INFINITY => write!(out, "-Infinity"),
        _ => write!(out, "{number:?}"),
    }
}

fn bracketed(
    out: &mut dyn Write,
    inside: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(b"[")?;
    inside(out)?;
    out.write_all(b"]")
}

fn separated<T>(
    out: &mut dyn Write,
    items: impl IntoIterator<Item = T>,
    mut write_item: impl FnMut(&mut dyn Write, T) -> io::Result<()>,
) -> io::Result<()> {
    items.into_iter().enumerate().try_for_each(|(index, item)| {
        out.write_all(if index == 0 { b"" } else { b", " })?;
        write_item(out, item)
    })
}
