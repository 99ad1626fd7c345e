//! Borrowed arrays whose dtype is known only at run time.

use std::ptr;

use looplift_runtime::{Dims, Lent};
use ndarray::{ArrayView, ArrayViewMut, Dimension, ShapeBuilder};

use super::{Array, Item, Number};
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
    /// The items at `data`, given each axis's extent and its stride in bytes.
    ///
    /// # Safety
    /// The items must stay readable for `'a`, and writable if `writable`. `data` and the strides
    /// must be multiples of the size of [`Element::storage`].
    #[inline]
    pub unsafe fn from_raw_parts(
        element: Element,
        data: *mut u8,
        axes: impl ExactSizeIterator<Item = (usize, isize)>,
        writable: bool,
    ) -> Self {
        let (dtype, rank) = (element.storage(), axes.len());
        let (mut shape, mut strides) = (Dims::new(), Dims::new());
        let mut add = |extent, stride| {
            shape.push(extent);
            strides.push(stride);
        };
        axes.for_each(|(extent, stride)| add(extent, stride >> dtype.size().trailing_zeros()));
        if rank == 0 {
            add(1, 1);
        }
        if element.is_complex() {
            add(2, 1);
        }
        // SAFETY: the caller vouches for the items. Calls check that written ones are not shared.
        Self { element, rank, lent: unsafe { Lent::new(dtype, data, shape, strides, writable) } }
    }

    /// The row-major items at `data`.
    ///
    /// # Safety
    /// As for [`from_raw_parts`](Self::from_raw_parts).
    #[inline]
    pub unsafe fn from_dense(
        element: Element,
        data: *mut u8,
        shape: &[usize],
        writable: bool,
    ) -> Self {
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() * element.size();
        let axes = (0..shape.len()).map(|axis| (shape[axis], stride(axis) as isize));
        // SAFETY: passed on to the caller.
        unsafe { Self::from_raw_parts(element, data, axes, writable) }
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
        let axes = shape.iter().copied().zip(strides.iter().copied());
        let data = self.lent.data().wrapping_offset(offset);
        // SAFETY: they are items of this view.
        unsafe { View::from_raw_parts(self.element, data, axes, false) }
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

    /// A row-major copy.
    pub fn to_owned(&self) -> Array {
        let mut copy = Array::zeros(self.element, self.shape());
        let mut next = copy.view_mut().lent.data();
        // SAFETY: the runs add up to the size of the copy, and hold items of its dtype.
        self.for_each_run(true, |run| unsafe {
            ptr::copy_nonoverlapping(run.as_ptr(), next, run.len());
            next = next.add(run.len());
        });
        copy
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

    /// # Safety
    /// The items must stay readable for `'a`, and writable if `writable`.
    #[inline]
    unsafe fn of<T: Item>(
        data: *const T,
        shape: &[usize],
        steps: &[isize],
        writable: bool,
    ) -> Self {
        let strides = steps.iter().map(|step| step.wrapping_mul(size_of::<T>() as isize));
        let axes = shape.iter().copied().zip(strides);
        // SAFETY: items of a Rust type are aligned; the rest is passed on to the caller.
        unsafe { Self::from_raw_parts(T::ELEMENT, data.cast_mut().cast(), axes, writable) }
    }
}

/// `shape` as a `D`, if an array with it and `element` is an array of `T` and `D`.
#[inline]
pub(super) fn typed_shape<T: Item, D: Dimension>(element: Element, shape: &[usize]) -> Result<D> {
    if element != T::ELEMENT || D::NDIM.is_some_and(|rank| rank != shape.len()) {
        let (wanted, found) = (describe(T::ELEMENT, D::NDIM), describe(element, Some(shape.len())));
        return Err(Error::wrong_type(format!("expected {wanted}, found {found}")));
    }
    let mut extents = D::zeros(shape.len());
    extents.slice_mut().copy_from_slice(shape);
    Ok(extents)
}

fn describe(element: Element, rank: Option<usize>) -> String {
    match rank {
        Some(rank) => format!("a {rank}-d array of {}", element.name()),
        None => format!("an array of {}", element.name()),
    }
}

impl<'a, T: Item, D: Dimension> From<ArrayView<'a, T, D>> for View<'a> {
    #[inline]
    fn from(array: ArrayView<'a, T, D>) -> Self {
        // SAFETY: the items are borrowed for `'a`.
        unsafe { Self::of(array.as_ptr(), array.shape(), array.strides(), false) }
    }
}

impl<'a, T: Item, D: Dimension> From<ArrayViewMut<'a, T, D>> for View<'a> {
    #[inline]
    fn from(mut array: ArrayViewMut<'a, T, D>) -> Self {
        // SAFETY: the items are borrowed mutably for `'a`.
        unsafe { Self::of(array.as_mut_ptr(), array.shape(), array.strides(), true) }
    }
}

impl<'a, T: Item, D: Dimension> From<&'a ndarray::Array<T, D>> for View<'a> {
    #[inline]
    fn from(array: &'a ndarray::Array<T, D>) -> Self {
        array.view().into()
    }
}

impl<'a, T: Item, D: Dimension> From<&'a mut ndarray::Array<T, D>> for View<'a> {
    #[inline]
    fn from(array: &'a mut ndarray::Array<T, D>) -> Self {
        array.view_mut().into()
    }
}

impl<'a, T: Item> From<&'a [T]> for View<'a> {
    #[inline]
    fn from(items: &'a [T]) -> Self {
        ArrayView::from(items).into()
    }
}

impl<'a, T: Item> From<&'a mut [T]> for View<'a> {
    #[inline]
    fn from(items: &'a mut [T]) -> Self {
        ArrayViewMut::from(items).into()
    }
}

impl<'a, T: Item, const N: usize> From<&'a [T; N]> for View<'a> {
    fn from(items: &'a [T; N]) -> Self {
        items.as_slice().into()
    }
}

impl<'a, T: Item> From<&'a Vec<T>> for View<'a> {
    fn from(items: &'a Vec<T>) -> Self {
        items.as_slice().into()
    }
}

impl<'a> From<&'a Array> for View<'a> {
    #[inline]
    fn from(array: &'a Array) -> Self {
        array.view()
    }
}

impl<'a> From<&'a mut Array> for View<'a> {
    fn from(array: &'a mut Array) -> Self {
        array.view_mut()
    }
}
