//! What can be made into a [`View`], and done with one.

use looplift_runtime::Dims;
use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::{Array, Item, Lend, Number, View};
use crate::{
    error::{Error, Result},
    ops::Element,
};

impl View<'_> {
    /// Whether the items lie side by side in row-major order.
    pub(crate) fn is_dense(&self) -> bool {
        let follows = |inner: isize, (&extent, stride): (&usize, isize)| {
            (extent <= 1 || stride == inner).then_some(inner.wrapping_mul(extent as isize))
        };
        let axes = self.shape().iter().zip(self.strides());
        axes.rev().try_fold(self.element().size() as isize, follows).is_some()
    }

    /// The same items, for reading.
    pub fn view(&self) -> View<'_> {
        View::from_lent(self.element(), self.shape().len(), self.lent())
    }

    /// The items whose first index is in `range`. Panics if that is out of bounds.
    pub fn slice(self, range: std::ops::Range<usize>) -> Self {
        let (mut shape, strides) = (Dims::from_slice(self.shape()), self.strides());
        shape[0] = range.len();
        self.select(range.start as isize * strides[0], &shape, &strides)
    }

    /// The items with this first index, without that axis. Panics if it is out of bounds.
    pub fn row(self, index: usize) -> Self {
        let (shape, strides) = (Dims::from_slice(self.shape()), self.strides());
        self.select(index as isize * strides[0], &shape[1..], &strides[1..])
    }

    /// Calls `visit` with each item, in row-major order.
    pub fn for_each(&self, mut visit: impl FnMut(Number)) {
        self.for_each_run(false, |bytes| visit(Number::from_bytes(self.element(), bytes)));
    }

    /// A row-major copy. Panics if there is no memory for it.
    pub fn to_owned(&self) -> Array {
        self.try_to_owned().expect("there is memory for the copy")
    }

    /// A row-major copy, or a `MemoryError`.
    pub fn try_to_owned(&self) -> Result<Array> {
        Array::copy_of(self)
    }

    pub(crate) fn describe(&self) -> String {
        describe(self.element(), Some(self.shape().len()))
    }
}

/// `shape` as a `D`, if an array with it and `element` is an array of `T` and `D`.
#[inline(always)]
pub(super) fn typed_shape<T: Item, D: Dimension>(element: Element, shape: &[usize]) -> Result<D> {
    if element != T::ELEMENT || D::NDIM.is_some_and(|rank| rank != shape.len()) {
        return Err(mismatch((T::ELEMENT, D::NDIM), (element, Some(shape.len()))));
    }
    let mut extents = D::zeros(shape.len());
    extents.slice_mut().copy_from_slice(shape);
    Ok(extents)
}

#[cold]
fn mismatch(wanted: (Element, Option<usize>), found: (Element, Option<usize>)) -> Error {
    let [wanted, found] = [wanted, found].map(|(element, rank)| describe(element, rank));
    Error::wrong_type(format!("expected {wanted}, found {found}"))
}

fn describe(element: Element, rank: Option<usize>) -> String {
    match rank {
        Some(rank) => format!("a {rank}-d array of {}", element.name()),
        None => format!("an array of {}", element.name()),
    }
}

macro_rules! views {
    (<$a:lifetime> $([$($generics:tt)*] $ty:ty),+) => {$(
        impl<$a, $($generics)*> From<$ty> for View<$a> {
            #[inline]
            fn from(array: $ty) -> Self {
                array.lend(|loan| loan.into())
            }
        }
    )+};
}

views!(<'a> [] &'a Array, [] &'a mut Array,
    [T: Item, D: Dimension] ArrayView<'a, T, D>,
    [T: Item, D: Dimension] ArrayViewMut<'a, T, D>,
    [T: Item, D: Dimension] &'a ndarray::Array<T, D>,
    [T: Item, D: Dimension] &'a mut ndarray::Array<T, D>,
    [T: Item] &'a [T], [T: Item] &'a mut [T], [T: Item] &'a Vec<T>,
    [T: Item, const N: usize] &'a [T; N]);
