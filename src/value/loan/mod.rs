//! Where the items of any kind of array are, in a form that costs nothing to make.

mod strided;

use std::marker::PhantomData;

use looplift_runtime::{Frame, Lent};
use ndarray::{ArrayView, ArrayViewMut, Dimension};

pub use strided::View;

use super::Item;
use crate::ops::Element;

/// Items that are lent for `'a`, described by extents and strides that are borrowed for `'s`.
pub struct Loan<'s, 'a> {
    element: Element,
    data: *mut u8,
    shape: &'s [usize],
    strides: Strides<'s>,
    writable: bool,
    items: PhantomData<&'a [u8]>,
}

/// The distances between neighbours along each axis.
#[derive(Clone, Copy)]
pub enum Strides<'s> {
    /// Those of a row-major array.
    Dense,
    /// In units of this many bytes.
    Given(&'s [isize], usize),
}

impl<'s, 'a> Loan<'s, 'a> {
    /// The items at `data`.
    ///
    /// # Safety
    /// They must stay readable for `'a`, and writable if `writable`. `data` and the strides in
    /// bytes must be multiples of the size of [`Element::storage`].
    #[inline(always)]
    pub unsafe fn new(
        element: Element,
        data: *mut u8,
        shape: &'s [usize],
        strides: Strides<'s>,
        writable: bool,
    ) -> Self {
        Self { element, data, shape, strides, writable, items: PhantomData }
    }

    /// The dtype.
    #[inline(always)]
    pub fn element(&self) -> Element {
        self.element
    }

    /// The extents.
    #[inline(always)]
    pub fn shape(&self) -> &'s [usize] {
        self.shape
    }

    /// Whether they may be written.
    #[inline(always)]
    pub fn is_writable(&self) -> bool {
        self.writable
    }

    /// A graph sees an array of rank 0 as one of rank 1, and a complex one with one more axis.
    #[inline(always)]
    fn graph_rank(&self) -> usize {
        self.shape.len().max(1) + usize::from(self.element.is_complex())
    }

    #[inline(always)]
    fn graph_axis(&self, axis: usize) -> (usize, isize) {
        let Some(&extent) = self.shape.get(axis) else {
            return (if axis < self.shape.len().max(1) { 1 } else { 2 }, 1);
        };
        let bytes = match self.strides {
            Strides::Given(strides, unit) => strides[axis].wrapping_mul(unit as isize),
            Strides::Dense => (self.shape[axis + 1..].iter())
                .fold(self.element.size(), |bytes, &extent| bytes.wrapping_mul(extent))
                as isize,
        };
        (extent, bytes >> self.element.storage().size().trailing_zeros())
    }

    /// The array as a graph takes it.
    #[inline]
    fn into_lent(self) -> Lent<'a> {
        let (shape, strides) = (0..self.graph_rank()).map(|axis| self.graph_axis(axis)).unzip();
        // SAFETY: its maker vouches for the items. Calls check that written ones are not shared.
        unsafe { Lent::new(self.element.storage(), self.data, shape, strides, self.writable) }
    }

    /// Adds the array to the arguments of a graph.
    #[inline(always)]
    pub(crate) fn pass(self, frame: &mut Frame<'a>) {
        let (dtype, axis) = (
            self.element.storage(),
            #[inline(always)]
            |axis| self.graph_axis(axis),
        );
        // SAFETY: as above.
        unsafe { frame.push_array(dtype, self.data, self.graph_rank(), axis, self.writable) }
    }
}

/// A borrowed array of Rust's.
pub(crate) trait Lend<'a> {
    /// Gives its items to `take`.
    fn lend<R>(self, take: impl FnOnce(Loan<'_, 'a>) -> R) -> R;
}

impl<'a, T: Item, D: Dimension> Lend<'a> for ArrayView<'a, T, D> {
    #[inline(always)]
    fn lend<R>(self, take: impl FnOnce(Loan<'_, 'a>) -> R) -> R {
        let (data, strides) =
            (self.as_ptr().cast_mut(), Strides::Given(self.strides(), size_of::<T>()));
        // SAFETY: the items are aligned, and borrowed for `'a`.
        take(unsafe { Loan::new(T::ELEMENT, data.cast(), self.shape(), strides, false) })
    }
}

impl<'a, T: Item, D: Dimension> Lend<'a> for ArrayViewMut<'a, T, D> {
    #[inline(always)]
    fn lend<R>(mut self, take: impl FnOnce(Loan<'_, 'a>) -> R) -> R {
        let (data, strides) = (self.as_mut_ptr(), Strides::Given(self.strides(), size_of::<T>()));
        // SAFETY: the items are aligned, and borrowed mutably for `'a`.
        take(unsafe { Loan::new(T::ELEMENT, data.cast(), self.shape(), strides, true) })
    }
}

/// Lends each type as ndarray's view of it.
macro_rules! lend_as {
    (<$a:lifetime> $([$($generics:tt)*] $ty:ty => $view:expr;)+) => {$(
        impl<$a, $($generics)*> Lend<$a> for $ty {
            #[inline(always)]
            fn lend<R>(self, take: impl FnOnce(Loan<'_, $a>) -> R) -> R {
                $view(self).lend(take)
            }
        }
    )+};
}

lend_as!(<'a>
    [T: Item, D: Dimension] &'a ndarray::Array<T, D> => ArrayView::<T, D>::from;
    [T: Item, D: Dimension] &'a mut ndarray::Array<T, D> => ArrayViewMut::<T, D>::from;
    [T: Item] &'a [T] => ndarray::aview1;
    [T: Item] &'a mut [T] => ndarray::aview_mut1;
    [T: Item] &'a Vec<T> => ndarray::aview1;
    [T: Item, const N: usize] &'a [T; N] => ndarray::aview1;
);
