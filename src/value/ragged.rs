//! Ragged arrays: flat values, and for each ragged level the positions at which its rows split.

use looplift_runtime::splits::{Splits, never_fall};
use ndarray::Ix1;
use smallvec::SmallVec;

use super::{Array, Item, View};
use crate::{
    error::{Error, Result},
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
    for (level, splits) in levels.iter().enumerate().rev() {
        let problem = match (splits.element(), splits.shape()) {
            (element, _) if element != outermost.element() => {
                Some(format!("are {}, not {}", element.name(), outermost.element().name()))
            }
            (_, [0]) => Some("are empty: even no rows need the split 0".into()),
            (Element::I32, [_]) => {
                problem_in(splits, length, |all| never_fall(Splits::Narrow(all)))?
            }
            (Element::I64, [_]) => problem_in(splits, length, |all| never_fall(Splits::Wide(all)))?,
            (element, [_]) => Some(format!("are {}, not int32 or int64", element.name())),
            (_, shape) => Some(format!("are {}-d, not 1-d", shape.len())),
        };
        if let Some(problem) = problem {
            let which = if levels.len() > 1 { format!(" of level {level}") } else { String::new() };
            return Err(Error::value(format!("row splits{which} {problem}")));
        }
        length = splits.shape()[0] - 1;
    }
    Ok(())
}

/// `rises` is a quick way to tell that no split falls.
fn problem_in<T: Item + Into<i64>>(
    splits: &View<'_>,
    length: usize,
    rises: impl Fn(&[T]) -> bool,
) -> Result<Option<String>> {
    let splits = splits.as_ndarray::<T, Ix1>()?;
    let (at, last) = (|position: usize| -> i64 { splits[position].into() }, splits.len() - 1);
    Ok(if at(0) != 0 {
        Some(format!("must start at 0, but position 0 holds {}", at(0)))
    } else if !splits.as_slice().is_some_and(rises)
        && let Some(position) = (1..=last).find(|&position| at(position) < at(position - 1))
    {
        Some(format!("fall from {} to {} at position {position}", at(position - 1), at(position)))
    } else if at(last) != length as i64 {
        Some(format!(
            "must end at {length}, the number of values, but position {last} holds {}",
            at(last)
        ))
    } else {
        None
    })
}
