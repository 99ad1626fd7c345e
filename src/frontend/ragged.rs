//! Ragged arrays: values, which may be ragged in turn, and splits. Rows are views of the values.
//!
//! Splits are the caller's memory, and may have changed since they were validated, so each row's
//! bounds are checked where they are used.

use looplift_graph::{Builder, DType, ErrorKind, Value, Values};

use super::{
    object::{Atom, Kind, Object, View},
    translator::{Flow, Stop, Translator, refuse},
};
use crate::ops::{self, Tensor};

impl Object {
    /// A ragged array whose splits start at 0 and end at the length of `values`.
    pub fn ragged(values: Self, splits: View) -> Self {
        Self::record(Kind::Ragged { whole: true }, [values, Self::Array(splits)])
    }

    /// This object as options that hold where `holds` does. A ragged array whose parts are chosen
    /// at run time becomes one for each choice, so that nothing else meets such parts.
    pub fn ragged_options(self, b: &Builder, holds: Value) -> Vec<(Value, Self)> {
        let Self::Record(kind @ Kind::Ragged { .. }, parts) = &self else {
            return vec![(holds, self)];
        };
        let [values, splits] = [&parts[0], &parts[1]].map(|part| match part {
            Self::OneOf(options) => options.to_vec(),
            only => vec![(b.boolean(true), only.clone())],
        });
        let pairs = values.iter().flat_map(|values| splits.iter().map(move |it| [values, it]));
        let option = |pair: [&(Value, Self); 2]| {
            let parts = pair.map(|it| it.1.clone());
            (b.all([holds, pair[0].0, pair[1].0]), Self::record(kind.clone(), parts))
        };
        pairs.map(option).collect()
    }

    pub fn is_ragged(&self) -> bool {
        matches!(self, Self::Record(Kind::Ragged { .. }, _))
    }
}

fn undecided_values<T>() -> Flow<T> {
    refuse("which values this ragged array has is chosen at run time", "give them one dtype")
}

impl Translator<'_> {
    /// The positions in the values at which rows `first` and `end` start.
    fn ragged_bounds(
        &mut self,
        parts: &[Object],
        first: Value,
        end: Value,
    ) -> Flow<(Value, Value)> {
        let (b, Object::Array(splits)) = (self.b, &parts[1]) else { return Err(Stop::Reported) };
        let (splits, length) = (self.read(splits)?.value, self.length(&parts[0])?);
        let checked = || {
            let [start, stop] = [first, end].map(|row| b.cast(b.read(splits, &[row]), DType::I64));
            let valid = b.all([b.le(b.int(0), start), b.le(start, stop), b.le(stop, length)]);
            let message = "row_splits have changed: row {} runs from {} to {} of {} values";
            b.check(valid, ErrorKind::Value, message, &[first, start, stop, length]);
            Values::from_slice(&[start, stop])
        };
        let bounds = b.branch(self.chosen, checked, || Values::from_slice(&[b.int(0); 2]));
        Ok((bounds[0], bounds[1]))
    }

    /// `count` rows of a dense or ragged array from `first` on, as a view.
    fn rows(&self, array: &Object, first: Value, count: Value) -> Flow<Object> {
        let b = self.b;
        match array {
            Object::Array(view) => Ok(Object::Array(
                view.select(b, &ops::span_window(b, &view.window.shape(), 0, first, count)),
            )),
            Object::Record(_, parts) => {
                let splits = self.rows(&parts[1], first, b.add(count, b.int(1)))?;
                Ok(Object::record(Kind::Ragged { whole: false }, [parts[0].clone(), splits]))
            }
            _ => undecided_values(),
        }
    }

    pub fn ragged_row(&mut self, parts: &[Object], row: Value) -> Flow<Object> {
        let (start, stop) = self.ragged_bounds(parts, row, self.b.add(row, self.b.int(1)))?;
        self.rows(&parts[0], start, self.b.sub(stop, start))
    }

    /// `.values` and `.row_splits`.
    pub fn ragged_parts(&mut self, ragged: &Object) -> Flow<(Object, View)> {
        let (b, parts) = (self.b, ragged.as_record());
        let Object::Array(splits) = &parts[1] else { return Err(Stop::Reported) };
        if matches!(ragged, Object::Record(Kind::Ragged { whole: true }, _)) {
            return Ok((parts[0].clone(), splits.clone()));
        }
        let (rows, splits) = (self.length(ragged)?, self.read(splits)?.value);
        let (start, stop) = self.ragged_bounds(parts, b.int(0), rows)?;
        let rebased =
            ops::tabulate(b, &[b.select(self.chosen, b.extent(splits, 0), b.int(0))], |at| {
                b.sub(b.read(splits, at), b.cast(start, b.dtype(splits)))
            });
        Ok((self.rows(&parts[0], start, b.sub(stop, start))?, self.new_array(rebased)))
    }

    /// `.flat_values` and `.nested_row_splits`.
    pub fn ragged_levels(&mut self, ragged: &Object) -> Flow<(View, Vec<View>)> {
        let (mut values, mut levels) = (ragged.clone(), Vec::new());
        loop {
            let splits;
            (values, splits) = match values {
                Object::Array(flat) => return Ok((flat, levels)),
                Object::Record(..) => self.ragged_parts(&values)?,
                _ => return undecided_values(),
            };
            levels.push(splits);
        }
    }

    /// An attribute that is not a method.
    pub fn ragged_attribute(&mut self, ragged: &Object, name: &str) -> Flow<Option<Object>> {
        Ok(Some(match name {
            "values" => self.ragged_parts(ragged)?.0,
            "row_splits" => Object::Array(self.ragged_parts(ragged)?.1),
            "flat_values" => Object::Array(self.ragged_levels(ragged)?.0),
            "nested_row_splits" => {
                Object::tuple(self.ragged_levels(ragged)?.1.into_iter().map(Object::Array))
            }
            "ragged_rank" => {
                Object::number(self.b, self.b.int(self.ragged_levels(ragged)?.1.len() as i64))
            }
            "ndim" => {
                let (flat, levels) = self.ragged_levels(ragged)?;
                Object::number(self.b, self.b.int((flat.rank() + levels.len()) as i64))
            }
            "dtype" => Object::Atom(Atom::DType(self.ragged_levels(ragged)?.0.element)),
            _ => return Ok(None),
        }))
    }

    pub fn ragged_subscript(&mut self, ragged: &Object, index: &Object) -> Flow<Object> {
        match index {
            Object::Record(Kind::Slice, bounds) if bounds[2] == Object::NONE => {
                let (b, (first, _, count)) = (self.b, self.positions(ragged, bounds)?);
                let first = b.min(first, self.length(ragged)?);
                self.rows(ragged, first, count)
            }
            _ if matches!(index, Object::Scalar(_))
                || index.as_array().is_some_and(|it| it.rank() == 0) =>
            {
                let row = self.position(ragged, index)?;
                self.ragged_row(ragged.as_record(), row)
            }
            _ => self.prelude("Ragged.__getitem__", [ragged.clone(), index.clone()]),
        }
    }

    /// `looplift.ragged(rows)`.
    pub fn ragged_of(&mut self, rows: &Object) -> Flow<Object> {
        let list = match rows.as_list() {
            Some(list) => list,
            None => self.list_of(rows)?.as_list().ok_or(Stop::Reported)?,
        };
        let (b, run) = (self.b, self.run_of(list, None)?);
        let (mut values, levels) = run.ragged(b)?;
        if let Some(declared) = &self.heap.cell(list).declared {
            values = ops::cast(b, values, declared.element)?;
        }
        let flat = Object::Array(self.new_array(values));
        Ok(levels.into_iter().rfold(flat, |values, splits| {
            Object::ragged(values, self.new_array(Tensor::of(b, splits)))
        }))
    }
}
