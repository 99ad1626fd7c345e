//! Borrowed arrays whose dtype is known only at run time: all that touches their items.

use looplift_runtime::{Dims, Lent};
use ndarray::{ArrayView, Dimension, ShapeBuilder};

use super::{Lend, Loan, Strides};
use crate::{
    error::{Error, Result},
    ops::Element,
    value::{Item, view::typed_shape},
};

/// A borrowed array of any dtype and strides. Made from a mutable one, a kernel may write it.
#[derive(Debug)]
pub struct View<'a> {
    element: Element,
    rank: usize,
    /// As the graph sees it: a complex array has one more axis, and one of rank 0 has rank 1.
    lent: Lent<'a>,
}

// SAFETY: it stands for a shared or a mutable reference to items that are `Send + Sync`.
unsafe impl Send for View<'_> {}
// SAFETY: writing takes the view by value.
unsafe impl Sync for View<'_> {}

impl<'a> View<'a> {
    /// The dtype.
    pub fn element(&self) -> Element {
        self.element
    }

    /// The extents.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.lent.shape()[..self.rank]
    }

    /// The distance in bytes between neighbours along each axis.
    pub fn strides(&self) -> Dims<isize> {
        let size = self.lent.dtype().size() as isize;
        self.lent.strides()[..self.rank].iter().map(|stride| stride * size).collect()
    }

    /// The array as a graph takes it.
    pub fn lent(&self) -> &Lent<'a> {
        &self.lent
    }

    /// The array as a graph takes it.
    #[inline]
    pub fn into_lent(self) -> Lent<'a> {
        self.lent
    }

    /// The view that [`into_lent`](Self::into_lent) took apart, for reading.
    pub(crate) fn from_lent(element: Element, rank: usize, lent: &Lent<'a>) -> Self {
        let (shape, strides) = (lent.shape().into(), lent.strides().into());
        // SAFETY: the same items, for the same lifetime.
        let lent = unsafe { Lent::new(lent.dtype(), lent.data(), shape, strides, false) };
        Self { element, rank, lent }
    }

    /// The items `offset` bytes on, with other extents and strides. Panics if they reach further.
    pub(crate) fn select(self, offset: isize, shape: &[usize], strides: &[isize]) -> Self {
        let span = |shape: &[usize], strides: &[isize], start: isize| {
            let moves = shape.iter().zip(strides).map(|(&n, stride)| (n as isize - 1) * stride);
            moves.fold((start, start), |(low, high), by| (low + by.min(0), high + by.max(0)))
        };
        let (whole, part) = (span(self.shape(), &self.strides(), 0), span(shape, strides, offset));
        let inside = !self.shape().contains(&0) && whole.0 <= part.0 && part.1 <= whole.1;
        assert!(inside || shape.contains(&0), "a selection lies in its array");
        let data = self.lent.data().wrapping_offset(offset);
        // SAFETY: they are items of this view.
        unsafe { Loan::new(self.element, data, shape, Strides::Given(strides, 1), false) }.into()
    }

    /// The view as ndarray's, or a `TypeError` if it has another dtype or rank.
    pub fn as_ndarray<T: Item, D: Dimension>(&self) -> Result<ArrayView<'_, T, D>> {
        let (shape, strides) = (typed_shape::<T, D>(self.element, self.shape())?, self.strides());
        if shape.size() == 0 {
            return ArrayView::from_shape(shape, &[]).map_err(|why| Error::value(why.to_string()));
        }
        if strides.iter().any(|stride| stride % size_of::<T>() as isize != 0) {
            return Err(Error::value("the array's strides are not whole items"));
        }
        // ndarray takes only rising addresses, so falling axes are turned round afterwards.
        let (mut lowest, mut steps) = (self.lent.data().cast::<T>().cast_const(), shape.clone());
        for (axis, stride) in strides.iter().enumerate() {
            steps[axis] = stride.unsigned_abs() / size_of::<T>();
            lowest = lowest.wrapping_byte_offset(stride.min(&0) * (shape[axis] as isize - 1));
        }
        // SAFETY: they are this view's items, which nothing writes while it is borrowed.
        let mut view = unsafe { ArrayView::from_shape_ptr(shape.strides(steps), lowest) };
        for axis in (0..self.rank).filter(|&axis| strides[axis] < 0) {
            view.invert_axis(ndarray::Axis(axis));
        }
        Ok(view)
    }

    /// Calls `visit` with the bytes of each item in order, or if `joined` of runs of neighbours.
    pub(in crate::value) fn for_each_run(&self, joined: bool, mut visit: impl FnMut(&[u8])) {
        let (shape, strides) = (self.shape(), self.strides());
        let (mut outer, mut length) = (self.rank, self.element.size());
        while joined && outer > 0 && strides[outer - 1] == length as isize {
            outer -= 1;
            length *= shape[outer];
        }
        if shape.contains(&0) {
            return;
        }
        for index in ndarray::indices(&shape[..outer]) {
            let moves =
                index.slice().iter().zip(&strides).map(|(&at, stride)| at as isize * stride);
            // SAFETY: the index is in range, and the axes after it are dense.
            visit(unsafe {
                std::slice::from_raw_parts(self.lent.data().offset(moves.sum()), length)
            });
        }
    }
}

impl<'a> From<Loan<'_, 'a>> for View<'a> {
    #[inline]
    fn from(loan: Loan<'_, 'a>) -> Self {
        Self { element: loan.element(), rank: loan.shape().len(), lent: loan.into_lent() }
    }
}

impl<'a> Lend<'a> for View<'a> {
    #[inline(always)]
    fn lend<R>(self, take: impl FnOnce(Loan<'_, 'a>) -> R) -> R {
        let (lent, data) = (&self.lent, self.lent.data());
        let strides = Strides::Given(lent.strides(), lent.dtype().size());
        // SAFETY: the same items, for the same lifetime.
        take(unsafe { Loan::new(self.element, data, self.shape(), strides, lent.is_writable()) })
    }
}
