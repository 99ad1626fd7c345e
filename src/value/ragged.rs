//! Ragged arrays: flat values, and for each ragged level the positions at which its rows split.

use smallvec::SmallVec;

use super::{Array, Item, Value, View};
use crate::{
    error::{Error, Result},
    kernel::Operation,
    limits::KERNEL_RANK,
    ops::Element,
};

/// A ragged array of any ragged rank, whose flat values may have dense inner dimensions.
#[derive(Clone, Debug, PartialEq)]
pub struct RaggedBase<A> {
    pub(crate) values: A,
    /// Outermost first; at least one level.
    pub(crate) splits: SmallVec<[A; 1]>,
}

/// A ragged array that owns its values and splits.
pub type Ragged = RaggedBase<Array>;

/// A ragged array over borrowed values and splits.
pub type RaggedView<'a> = RaggedBase<View<'a>>;

impl<A> RaggedBase<A> {
    /// The values of all rows, one row after another.
    pub fn flat_values(&self) -> &A {
        &self.values
    }

    /// The splits of the outermost level: row `i` runs from split `i` to split `i + 1`.
    pub fn row_splits(&self) -> &A {
        &self.splits[0]
    }

    /// The splits of every level, outermost first.
    pub fn nested_row_splits(&self) -> &[A] {
        &self.splits
    }

    /// The flat values, and the splits of every level.
    pub fn into_parts(self) -> (A, Vec<A>) {
        (self.values, self.splits.into_vec())
    }
}

impl<'a> RaggedView<'a> {
    /// The rows that `i32` or `i64` splits cut from `values`. Bad splits are a `ValueError`.
    pub fn from_row_splits(
        values: impl Into<View<'a>>,
        splits: impl Into<View<'a>>,
    ) -> Result<Self> {
        Self::from_nested_row_splits(values, [splits])
    }

    /// As [`from_row_splits`](Self::from_row_splits), with several levels, outermost first.
    pub fn from_nested_row_splits(
        values: impl Into<View<'a>>,
        splits: impl IntoIterator<Item: Into<View<'a>>>,
    ) -> Result<Self> {
        let splits = splits.into_iter().map(Into::into).collect();
        let ragged = Self { values: values.into(), splits };
        check_splits(ragged.values.shape(), &ragged.splits).map(|()| ragged)
    }

    /// The same rows, for reading.
    pub fn view(&self) -> RaggedView<'_> {
        RaggedBase {
            values: self.values.view(),
            splits: self.splits.iter().map(View::view).collect(),
        }
    }

    /// A copy.
    pub fn to_owned(&self) -> Ragged {
        let splits = self.splits.iter().map(View::to_owned).collect();
        Ragged { values: self.values.to_owned(), splits }
    }
}

impl Ragged {
    /// Why a ragged array of booleans, which is what `a == b` gives, is neither true nor false.
    pub const AMBIGUOUS_TRUTH: &str =
        "the truth value of a Ragged of booleans is ambiguous; use .any() or .all()";

    /// The rows that `i32` or `i64` splits cut from `values`. Bad splits are a `ValueError`.
    pub fn from_row_splits(values: impl Into<Array>, splits: impl Into<Array>) -> Result<Self> {
        Self::from_nested_row_splits(values, [splits])
    }

    /// As [`from_row_splits`](Self::from_row_splits), with several levels, outermost first.
    pub fn from_nested_row_splits(
        values: impl Into<Array>,
        splits: impl IntoIterator<Item: Into<Array>>,
    ) -> Result<Self> {
        let splits = splits.into_iter().map(Into::into).collect();
        let ragged = Self { values: values.into(), splits };
        check_splits(ragged.values.shape(), &ragged.view().splits)?;
        Ok(ragged)
    }

    /// A ragged array with these rows.
    pub fn from_rows<T: Item>(rows: impl IntoIterator<Item: AsRef<[T]>>) -> Self {
        let (mut values, mut splits) = (Vec::new(), vec![0]);
        for row in rows {
            values.extend_from_slice(row.as_ref());
            splits.push(values.len() as i64);
        }
        Self { values: values.into(), splits: [splits.into()].into() }
    }

    /// Copies of arrays of one dtype and rank as rows, or as a vector if they have no axes. There
    /// must be at least one. It is a `ValueError` if their extents differ after the first.
    pub(crate) fn of_arrays(arrays: &[View<'_>]) -> Result<Value> {
        let (element, inner) = (arrays[0].element(), arrays[0].shape().get(1..));
        let (mut bytes, mut splits, mut end) = (Vec::new(), vec![0], 0);
        for array in arrays {
            if let (Some(inner), Some(own)) = (inner, array.shape().get(1..))
                && own != inner
            {
                let message = format!("arrays have trailing dimensions {inner:?} and {own:?}");
                return Err(Error::value(message));
            }
            bytes.extend_from_slice(array.try_to_owned()?.bytes());
            end += array.shape().first().unwrap_or(&1);
            splits.push(end as i64);
        }
        let values = Array::from_bytes(element, &[&[end], inner.unwrap_or(&[])].concat(), &bytes)?;
        Ok(match inner {
            Some(_) => Self { values, splits: [splits.into()].into() }.into(),
            None => values.into(),
        })
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.splits[0].size() - 1
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The items of each row, whatever its depth, in row-major order; or a `TypeError` if they are
    /// not of type `T`.
    pub fn rows<T: Item>(&self) -> Result<impl ExactSizeIterator<Item = &[T]>> {
        let items = self.values.as_slice::<T>()?;
        let width: usize = self.values.shape()[1..].iter().product();
        let start = move |row| self.splits.iter().fold(row, |row, level| split(level, row)) * width;
        Ok((0..self.len()).map(move |row| &items[start(row)..start(row + 1)]))
    }

    /// The position in the next level at which a row of `level` starts.
    pub fn split(&self, level: usize, row: usize) -> usize {
        split(&self.splits[level], row)
    }

    /// A view for reading.
    #[inline]
    pub fn view(&self) -> RaggedView<'_> {
        let splits = self.splits.iter().map(Array::view).collect();
        RaggedBase { values: self.values.view(), splits }
    }

    /// A view whose values a kernel may write.
    pub fn view_mut(&mut self) -> RaggedView<'_> {
        let splits = self.splits.iter().map(Array::view).collect();
        RaggedBase { values: self.values.view_mut(), splits }
    }
}

fn split(splits: &Array, row: usize) -> usize {
    match splits.element() {
        Element::I32 => splits.as_slice::<i32>().map(|splits| splits[row] as usize),
        _ => splits.as_slice::<i64>().map(|splits| splits[row] as usize),
    }
    .expect("splits are 32- or 64-bit integers")
}

/// A `ValueError` unless these levels of splits, outermost first, cut flat values of this shape.
pub fn check_splits(flat_shape: &[usize], levels: &[View<'_>]) -> Result<()> {
    let Some(mut length) = flat_shape.first().copied() else {
        return Err(Error::value("the values of a ragged array need at least one axis"));
    };
    let Some(outermost) = levels.first() else {
        return Err(Error::value("a ragged array needs at least one level of row splits"));
    };
    if levels.len() > KERNEL_RANK {
        return Err(Error::value(format!("a ragged array has at most {KERNEL_RANK} levels")));
    }
    let index = outermost.element();
    for (level, splits) in levels.iter().enumerate().rev() {
        let (element, numbered) = (splits.element(), (levels.len() > 1).then_some(level));
        let what =
            numbered.map_or("row splits".into(), |level| format!("row splits of level {level}"));
        let is_fit = element == index && matches!(element, Element::I32 | Element::I64);
        // That they are empty says more than the dtype that an empty list has.
        if !is_fit && splits.shape() != [0] {
            let wanted = if element == index { "int32 or int64" } else { index.name() };
            return Err(Error::value(format!("{what} are {element}, not {wanted}")));
        }
        length = Operation::count_rows(splits.view(), length, &what)?;
    }
    Ok(())
}
