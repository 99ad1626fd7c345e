//! Borrowed arrays whose dtype is known only at run time.

use std::ptr;

use looplift_runtime::{Dims, Lent};
use ndarray::{ArrayView, ArrayViewMut, Dimension, ShapeBuilder};

use super::{Array, Item, Lend, Loan, Number, Strides};
use crate::{
    error::{Error, Result},
    ops::Element,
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
    /// The row-major items at `data`.
    ///
    /// # Safety
    /// As for [`Loan::new`].
    #[inline]
    pub unsafe fn from_dense(
        element: Element,
        data: *mut u8,
        shape: &[usize],
        writable: bool,
    ) -> Self {
        // SAFETY: passed on to the caller.
        unsafe { Loan::new(element, data, shape, Strides::Dense, writable) }.into()
    }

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

    /// Whether the items lie side by side in row-major order.
    pub(crate) fn is_dense(&self) -> bool {
        let follows = |inner: isize, (&extent, stride): (&usize, isize)| {
            (extent <= 1 || stride == inner).then_some(inner.wrapping_mul(extent as isize))
        };
        let axes = self.shape().iter().zip(self.strides());
        axes.rev().try_fold(self.element.size() as isize, follows).is_some()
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

    /// The same items, for reading.
    pub fn view(&self) -> View<'_> {
        View::from_lent(self.element, self.rank, &self.lent)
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

    /// Calls `visit` with each item, in row-major order.
    pub fn for_each(&self, mut visit: impl FnMut(Number)) {
        self.for_each_run(false, |bytes| visit(Number::from_bytes(self.element, bytes)));
    }

    /// A row-major copy. Panics if there is no memory for it.
    pub fn to_owned(&self) -> Array {
        self.try_to_owned().expect("there is memory for the copy")
    }

    /// A row-major copy, or a `MemoryError`.
    pub fn try_to_owned(&self) -> Result<Array> {
        let mut copy = Array::try_zeros(self.element, self.shape())?;
        let mut next = copy.as_mut_ptr();
        // SAFETY: the runs add up to the size of the copy, and hold items of its dtype.
        self.for_each_run(true, |run| unsafe {
            ptr::copy_nonoverlapping(run.as_ptr(), next, run.len());
            next = next.add(run.len());
        });
        Ok(copy)
    }

    /// Calls `visit` with the bytes of each item in order, or if `joined` of runs of neighbours.
    fn for_each_run(&self, joined: bool, mut visit: impl FnMut(&[u8])) {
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

    pub(crate) fn describe(&self) -> String {
        describe(self.element, Some(self.rank))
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
