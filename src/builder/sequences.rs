//! What loops run over.

use looplift_graph::{ErrorKind, Value, Values};
use ndarray::{Dimension, Ix0, Ix1, RemoveAxis};

use super::{Builder, Operand, Slicing, Var, Vars};
use crate::{
    ops::{self, nn::trips::Parts},
    signature::Layout,
    value::Item,
};

/// What a loop runs over: an array along its first axis, a ragged array's rows, [`Sliced`] parts,
/// [`Trips`], or a tuple of these, which must be equally long.
pub trait Sequence<'b>: Copy {
    /// What each trip gets.
    type Item;

    /// The number of items.
    #[track_caller]
    fn length(self) -> Var<'b, i64>;

    /// The item with this number, from 0.
    #[track_caller]
    fn item(self, trip: Var<'b, i64>) -> Self::Item;
}

impl<'b, T: Item, D: RemoveAxis> Sequence<'b> for Var<'b, T, D> {
    type Item = Var<'b, T, D::Smaller>;

    fn length(self) -> Var<'b, i64> {
        self.len()
    }

    fn item(self, trip: Var<'b, i64>) -> Self::Item {
        self.get(trip)
    }
}

/// The integers from 0 to below a count, from [`Builder::range`].
#[derive(Clone, Copy)]
pub struct Trips<'b>(Var<'b, i64>);

impl Builder {
    /// The integers from 0 to below `count`, for a loop to run over.
    #[track_caller]
    pub fn range<'b>(&'b self, count: impl Operand<'b, i64, Dim = Ix0>) -> Trips<'b> {
        Trips(count.var(self).maximum(0))
    }
}

impl<'b> Sequence<'b> for Trips<'b> {
    type Item = Var<'b, i64>;

    fn length(self) -> Var<'b, i64> {
        self.0
    }

    fn item(self, trip: Var<'b, i64>) -> Self::Item {
        trip
    }
}

/// The parts of an array along any axis, from [`Var::sliced`].
pub struct Sliced<'b, T, D> {
    whole: Var<'b, T, D>,
    /// `None` after a mistake.
    parts: Option<Parts>,
}

impl<T, D> Clone for Sliced<'_, T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, D> Copy for Sliced<'_, T, D> {}

impl<'b, T: Item, D: RemoveAxis> Var<'b, T, D> {
    /// The array cut into parts, for a loop to run over. Each keeps the axis that was cut.
    #[track_caller]
    pub fn sliced(self, slicing: Slicing) -> Sliced<'b, T, D> {
        let mut parts = None;
        let whole = self.then(|g, x| slicing.cut(g, x).map(|cut| parts = Some(cut)).map(|()| x));
        Sliced { whole, parts }
    }
}

impl<'b, T: Item, D: RemoveAxis> Sequence<'b> for Sliced<'b, T, D> {
    type Item = Var<'b, T, D>;

    fn length(self) -> Var<'b, i64> {
        self.parts.map_or(self.whole.len(), |parts| Var::new(self.whole.b, parts.count))
    }

    fn item(self, trip: Var<'b, i64>) -> Self::Item {
        let Some(parts) = self.parts else { return self.whole };
        trip.then(|g, trip| Ok(parts.get(g, trip.value)))
    }
}

/// A ragged array of the kernel that is being built, whose rows have rank `D`.
pub struct RaggedVar<'b, T, D = Ix1> {
    pub(super) values: Var<'b, T, D>,
    pub(super) splits: Var<'b, i64, Ix1>,
}

impl<T, D> Clone for RaggedVar<'_, T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, D> Copy for RaggedVar<'_, T, D> {}

impl<'b, T: Item, D: RemoveAxis> RaggedVar<'b, T, D> {
    /// The values of all rows, one row after another.
    pub fn flat_values(self) -> Var<'b, T, D> {
        self.values
    }

    /// Where each row starts, then where the last ends.
    pub fn row_splits(self) -> Var<'b, i64, Ix1> {
        self.splits
    }

    /// The same rows over other values, of which there must be as many.
    #[track_caller]
    pub fn with_flat_values<U: Item, E: RemoveAxis>(
        self,
        values: Var<'b, U, E>,
    ) -> RaggedVar<'b, U, E> {
        values.b.check(values.len().eq(self.values.len()), "the values do not fill the rows");
        RaggedVar { values, splits: self.splits }
    }

    /// The row with this index, which counts from the end if negative.
    #[track_caller]
    pub fn row(self, index: impl Operand<'b, i64, Dim = Ix0>) -> Var<'b, T, D> {
        let (index, rows) = (index.var(self.values.b).tensor().value, self.length().tensor().value);
        let splits = self.splits.tensor().value;
        self.values.then(|g, values| {
            let row = ops::checked_index(g, index, rows, 0);
            let [start, end] = [row, g.add(row, g.int(1))].map(|at| g.read(splits, &[at]));
            let inside = [g.le(g.int(0), start), g.le(start, end), g.le(end, values.extent(g, 0))];
            g.check(
                g.all(inside),
                ErrorKind::Value,
                "the splits of row {} are out of order",
                &[row],
            );
            Ok(ops::view(
                g,
                values,
                &ops::span_window(g, &values.shape(g), 0, start, g.sub(end, start)),
            ))
        })
    }
}

impl<'b, T: Item, D: RemoveAxis> Sequence<'b> for RaggedVar<'b, T, D> {
    type Item = Var<'b, T, D>;

    fn length(self) -> Var<'b, i64> {
        self.splits.len() - 1
    }

    fn item(self, trip: Var<'b, i64>) -> Self::Item {
        self.row(trip)
    }
}

impl<'b, T: Item, D: Dimension> Vars<'b> for RaggedVar<'b, T, D> {
    fn flatten(self, values: &mut Values) -> Layout {
        Layout::Ragged {
            values: self.values.flatten_array(values),
            splits: vec![self.splits.flatten_array(values)],
        }
    }

    fn rebuild(b: &'b Builder, values: &mut dyn Iterator<Item = Value>) -> Self {
        Self { values: Var::rebuild(b, values), splits: Var::rebuild(b, values) }
    }
}

macro_rules! tuple_sequences {
    ($($item:ident $name:ident)+) => {
        impl<'v, $($item: Sequence<'v>),+> Sequence<'v> for ($($item,)+) {
            type Item = ($($item::Item,)+);

            fn length(self) -> Var<'v, i64> {
                let ($($name,)+) = self;
                let [first, rest @ ..] = [$($name.length()),+];
                for other in rest {
                    first.b.check(first.eq(other), "a loop's inputs are not equally long");
                }
                first
            }

            fn item(self, trip: Var<'v, i64>) -> Self::Item {
                let ($($name,)+) = self;
                ($($name.item(trip),)+)
            }
        }
    };
}

for_tuples!(tuple_sequences);
