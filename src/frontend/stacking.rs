//! Packed lists as arrays: stacked, concatenated or ragged. A list that was only appended to
//! already has that layout, so nothing is copied.

use looplift_graph::{Builder, DType, ErrorKind, ScalarOp, Shape, Value, Values, Window};

use super::{
    column::{Column, Item, ItemType, Run, Runs},
    object::{Kind, ScalarType},
};
use crate::ops::{self, Element, Error, Result, Tensor};

impl Column {
    fn holds_rows(&self) -> bool {
        matches!(self, Self::Runs(_) | Self::Tuple(Kind::Ragged { .. } | Kind::List, _))
    }
}

impl Run {
    /// Its part of an array that has one item for each entry of its column.
    pub fn part(&self, b: &Builder, all: Value) -> Value {
        b.slice(all, &Window::packed(b, self.start, &[self.length]))
    }

    /// The same entries as NumPy sees them, checked not to be `None`.
    fn present(&self, b: &Builder) -> Self {
        let fields = match &self.column {
            Column::Tuple(Kind::Optional, fields) => fields,
            Column::Tuple(Kind::Sequence(_), list) => return self.of(&list[0]),
            Column::Tuple(Kind::Bare, fields) => return self.of(&fields[1]).present(b),
            Column::Tuple(Kind::Finite { .. }, _) => {
                let mut floats = self.column.clone();
                let ty = ScalarType { element: Element::F64, weak: false };
                floats.widen(b, &ItemType::Scalar(ty)).expect("floats hold integers");
                return self.of(&floats);
            }
            _ => return self.clone(),
        };
        let flags = fields[0].tensor(b, self.start, &[self.length]).value;
        let all = b.reduce(ScalarOp::And, self.length, b.boolean(true), |at| b.read(flags, &[at]));
        b.check(all, ErrorKind::Type, "a kernel makes no array of a list that holds None", &[]);
        self.of(&fields[1]).present(b)
    }

    /// The extents that every entry has from axis `first` on; zeros if there is no entry.
    fn common_extents(&self, b: &Builder, runs: &Runs, first: usize) -> Shape {
        let common = |&all: &Value| {
            let extents = self.part(b, all);
            let extent = |at| b.read(extents, &[at]);
            let most = b.reduce(ScalarOp::Max, self.length, b.int(0), extent);
            let least = b.reduce(ScalarOp::Min, self.length, b.int(i64::MAX), extent);
            let message =
                "the items of the list must have the same shape, but extents {} and {} differ";
            b.check(b.ge(least, most), ErrorKind::Value, message, &[least, most]);
            most
        };
        runs.extents[first..].iter().map(common).collect()
    }

    /// What `numpy.array` makes of the list.
    pub fn stacked(&self, b: &Builder) -> Result<Tensor> {
        let run = self.present(b);
        match &run.column {
            Column::Blank(_) => Ok(ops::empty(b, Element::F64, &[b.int(0)])),
            Column::Scalars(..) => Ok(run.column.tensor(b, run.start, &[run.length])),
            Column::Tuple(Kind::Mixed(types), fields) => run.mixed_array(b, types, fields),
            Column::Tuple(Kind::Ragged { .. }, _) => {
                Err(Error::unsupported("a list of ragged arrays cannot become a plain array"))
            }
            Column::Tuple(Kind::Constant(_) | Kind::Fields(..) | Kind::Range | Kind::Slice, _) => {
                let items = run.column.ty().describe();
                Err(Error::unsupported(format!("a list of {items} cannot become an array")))
            }
            Column::Tuple(_, fields) => {
                let fields = fields.iter().map(|field| run.of(field).stacked(b));
                ops::stack(b, &fields.collect::<Result<Vec<_>>>()?, 1)
            }
            Column::Runs(runs) => {
                let extents = run.common_extents(b, runs, 0);
                let items = runs.joined(b, &run)?.stacked(b)?;
                let shape = [&[run.length], &extents[..], &items.shape(b)[1..]].concat();
                Ok(ops::reshaped(b, items, &shape))
            }
        }
    }

    /// What `numpy.concatenate` makes of a list that is not empty.
    pub fn concatenated(&self, b: &Builder) -> Result<Tensor> {
        let run = self.present(b);
        let runs = match &run.column {
            Column::Runs(runs) => runs,
            Column::Blank(_) => return run.stacked(b),
            Column::Scalars(..) | Column::Tuple(Kind::Mixed(_), _) => {
                return Err(Error::of_value("zero-dimensional arrays cannot be concatenated"));
            }
            Column::Tuple(..) => return Ok(ops::flatten(b, run.stacked(b)?)),
        };
        let trailing = run.common_extents(b, runs, 1);
        let items = runs.joined(b, &run)?.stacked(b)?;
        if trailing.is_empty() {
            return Ok(items);
        }
        let lengths = run.part(b, runs.extents[0]);
        let rows = b.reduce(ScalarOp::Add, run.length, b.int(0), |at| b.read(lengths, &[at]));
        Ok(ops::reshaped(b, items, &[&[rows], &trailing[..]].concat()))
    }

    /// The flat values and each level of splits, outermost first, of the entries joined end to end.
    fn joined_levels(&self, b: &Builder) -> Result<(Tensor, Vec<Value>)> {
        let fields = match &self.column {
            Column::Tuple(Kind::Ragged { .. }, fields) => fields,
            Column::Runs(runs) if !runs.arrays && runs.inner.holds_rows() => {
                return runs.joined(b, self)?.ragged(b);
            }
            _ => return Ok((self.concatenated(b)?, Vec::new())),
        };
        let (values, mut levels) = self.of(&fields[0]).joined_levels(b)?;
        let first = [b.map(&[b.int(1)], |_| b.int(0)), b.int(0)];
        let last = b.repeat(self.length, &first, |entry, carried| {
            let (own, rows) = self.own_splits(b, &fields[1], entry);
            let split = |at| b.add(carried[1], b.cast(b.read(own, &[at]), DType::I64));
            let splits = b.append(carried[0], &[rows], |at| split(b.add(at[0], b.int(1))));
            Values::from_slice(&[splits, split(rows)])
        });
        levels.insert(0, last[0]);
        Ok((values, levels))
    }

    /// The splits of an entry that is a ragged array, and its number of rows.
    fn own_splits(&self, b: &Builder, splits: &Column, entry: Value) -> (Value, Value) {
        let Item::Array(own, _) = self.of(splits).get(b, entry) else { unreachable!("an array") };
        (own.value, b.sub(own.extent(b, 0), b.int(1)))
    }

    /// The flat values and each level of splits, outermost first, with the entries as rows.
    pub fn ragged(&self, b: &Builder) -> Result<(Tensor, Vec<Value>)> {
        let run = self.present(b);
        if run.column.ty().numbers().is_some() {
            return Err(Error::of_type("the rows of a ragged array need at least one axis"));
        }
        let length = |at| match &run.column {
            Column::Runs(runs) => b.read(runs.extents[0], &[b.add(run.start, at)]),
            Column::Tuple(Kind::Ragged { .. }, fields) => run.own_splits(b, &fields[1], at).1,
            Column::Tuple(_, fields) => b.int(fields.len() as i64),
            _ => b.int(0),
        };
        let (values, mut levels) = run.joined_levels(b)?;
        let splits = b.empty(DType::I64, &[b.add(run.length, b.int(1))]);
        let first = [b.write(splits, &[b.int(0)], b.int(0)), b.int(0)];
        let last = b.repeat(run.length, &first, |row, carried| {
            let end = b.add(carried[1], length(row));
            Values::from_slice(&[b.write(carried[0], &[b.add(row, b.int(1))], end), end])
        });
        levels.insert(0, last[0]);
        Ok((values, levels))
    }
}
