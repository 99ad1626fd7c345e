//! Borrowed matrices of any strides. Like slices, they check their bounds and can be split.

use std::marker::PhantomData;
use std::ops::{Deref, Index, IndexMut, Range};

/// An operand or result of a routine. Strides count items and may be zero or negative.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Matrix<T = u8> {
    pub data: *mut T,
    pub rows: usize,
    pub columns: usize,
    pub row_stride: isize,
    pub column_stride: isize,
}

/// These only compute addresses, and check nothing.
impl<T: Copy> Matrix<T> {
    #[inline(always)]
    pub(super) fn row_major(data: *mut T, rows: usize, columns: usize, row_stride: usize) -> Self {
        Self { data, rows, columns, row_stride: row_stride as isize, column_stride: 1 }
    }

    #[inline(always)]
    pub(super) fn cast<U>(self) -> Matrix<U> {
        let Self { data, rows, columns, row_stride, column_stride } = self;
        Matrix { data: data.cast(), rows, columns, row_stride, column_stride }
    }

    #[inline(always)]
    pub(super) fn at(self, row: usize, column: usize) -> *mut T {
        let down = (row as isize).wrapping_mul(self.row_stride);
        let across = (column as isize).wrapping_mul(self.column_stride);
        self.data.wrapping_offset(down.wrapping_add(across))
    }

    #[inline(always)]
    pub(super) fn rows(self, range: Range<usize>) -> Self {
        Self { data: self.at(range.start, 0), rows: range.end - range.start, ..self }
    }

    #[inline(always)]
    pub(super) fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }

    #[inline(always)]
    pub(super) fn transposed(self) -> Self {
        let (row_stride, column_stride) = (self.column_stride, self.row_stride);
        Self { rows: self.columns, columns: self.rows, row_stride, column_stride, ..self }
    }

    #[inline(always)]
    pub(super) fn upside_down(self) -> Self {
        Self { data: self.at(self.rows.wrapping_sub(1), 0), row_stride: -self.row_stride, ..self }
    }
}

/// A matrix whose items are all borrowed as those of the slice `B` are. If that is mutable, no two
/// of them coincide.
#[derive(Clone, Copy)]
pub struct Strided<T, B>(Matrix<T>, PhantomData<B>);

pub type View<'a, T> = Strided<T, &'a [T]>;
pub type ViewMut<'a, T> = Strided<T, &'a mut [T]>;

// SAFETY: it gives the access that `B` gives.
unsafe impl<T, B: Send> Send for Strided<T, B> {}
// SAFETY: likewise.
unsafe impl<T, B: Sync> Sync for Strided<T, B> {}

/// The extents, strides and address can be read, but not changed.
impl<T, B> Deref for Strided<T, B> {
    type Target = Matrix<T>;

    #[inline(always)]
    fn deref(&self) -> &Matrix<T> {
        &self.0
    }
}

impl<T: Copy, B> Strided<T, B> {
    #[inline(always)]
    fn over(items: *mut [T], rows: usize, columns: usize, stride: usize) -> Self {
        assert!(columns <= stride && rows.saturating_mul(stride) <= items.len());
        Self(Matrix::row_major(items.cast(), rows, columns, stride), PhantomData)
    }

    #[inline(always)]
    pub fn view(&self) -> View<'_, T> {
        Strided(self.0, PhantomData)
    }

    #[inline(always)]
    pub fn rows(self, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= self.rows);
        Self(self.0.rows(range), PhantomData)
    }

    #[inline(always)]
    pub fn columns(self, range: Range<usize>) -> Self {
        self.transposed().rows(range).transposed()
    }

    #[inline(always)]
    pub fn transposed(self) -> Self {
        Self(self.0.transposed(), PhantomData)
    }

    #[inline(always)]
    pub fn upside_down(self) -> Self {
        Self(self.0.upside_down(), PhantomData)
    }

    /// Removes the first `count` rows, and returns them.
    #[inline(always)]
    pub fn take_rows(&mut self, count: usize) -> Self {
        assert!(count <= self.rows);
        let first = self.0.rows(0..count);
        self.0 = self.0.rows(count..self.rows);
        Self(first, PhantomData)
    }

    #[inline(always)]
    pub fn split_rows(mut self, at: usize) -> (Self, Self) {
        (self.take_rows(at), self)
    }

    #[inline(always)]
    pub fn split_columns(self, at: usize) -> (Self, Self) {
        let (left, right) = self.transposed().split_rows(at);
        (left.transposed(), right.transposed())
    }

    /// The blocks that meet at `(middle, middle)`, in reading order.
    #[inline(always)]
    pub fn quarters(self, middle: usize) -> [Self; 4] {
        let (top, bottom) = self.split_rows(middle);
        let (top, bottom) = (top.split_columns(middle), bottom.split_columns(middle));
        [top.0, top.1, bottom.0, bottom.1]
    }

    /// Runs of at most `height` rows, each with the numbers of its rows.
    #[inline(always)]
    pub fn bands(mut self, height: usize) -> impl ExactSizeIterator<Item = (Range<usize>, Self)> {
        let total = self.rows;
        (0..total).step_by(height).map(move |top| {
            let band = self.take_rows(height.min(total - top));
            (top..top + band.rows, band)
        })
    }

    /// As [`Self::bands`], of columns.
    #[inline(always)]
    pub fn slabs(self, width: usize) -> impl ExactSizeIterator<Item = (Range<usize>, Self)> {
        self.transposed().bands(width).map(|(columns, slab)| (columns, slab.transposed()))
    }

    #[inline(always)]
    pub fn has_adjacent_columns(&self) -> bool {
        self.column_stride == 1 || self.columns <= 1
    }

    /// A row, whose items must be adjacent.
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[T] {
        // SAFETY: these items are ours, and `self` stays borrowed.
        unsafe { &*self.row_address(row) }
    }

    #[inline(always)]
    fn row_address(&self, row: usize) -> *mut [T] {
        assert!(row < self.rows && self.has_adjacent_columns());
        run(self.at(row, 0), self.columns)
    }

    #[inline(always)]
    fn item_address(&self, (row, column): (usize, usize)) -> *mut T {
        assert!(row < self.rows && column < self.columns);
        self.at(row, column)
    }
}

/// An empty matrix may have any address, which a slice may not.
#[inline(always)]
fn run<T>(start: *mut T, count: usize) -> *mut [T] {
    std::ptr::slice_from_raw_parts_mut(
        if count == 0 { std::ptr::dangling_mut() } else { start },
        count,
    )
}

impl<'a, T: Copy> View<'a, T> {
    /// Rows that start at every `stride` items.
    #[inline(always)]
    pub fn new(items: &'a [T], rows: usize, columns: usize, stride: usize) -> Self {
        Self::over(std::ptr::from_ref(items).cast_mut(), rows, columns, stride)
    }

    /// All items, if they lie row after row without gaps.
    #[inline(always)]
    pub fn as_slice(self) -> Option<&'a [T]> {
        let dense = self.has_adjacent_columns() && self.row_stride == self.columns as isize;
        // SAFETY: these items are borrowed for as long.
        dense.then(|| unsafe { &*run(self.data, self.rows * self.columns) })
    }

    /// # Safety
    /// The items are of type `T`, and nothing writes them while this lives.
    #[inline(always)]
    pub unsafe fn operand(matrix: Matrix) -> Self {
        Self(matrix.cast(), PhantomData)
    }
}

impl<'a, T: Copy> ViewMut<'a, T> {
    /// Rows that start at every `stride` items.
    #[inline(always)]
    pub fn new(items: &'a mut [T], rows: usize, columns: usize, stride: usize) -> Self {
        Self::over(items, rows, columns, stride)
    }

    /// A dense matrix, whatever its strides say.
    ///
    /// # Safety
    /// The items are of type `T`, and nothing else touches them while this lives.
    #[inline(always)]
    pub unsafe fn result(Matrix { data, rows, columns, .. }: Matrix) -> Self {
        Self(Matrix::row_major(data.cast(), rows, columns, columns), PhantomData)
    }

    #[inline(always)]
    pub fn view_mut(&mut self) -> ViewMut<'_, T> {
        Strided(self.0, PhantomData)
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        // SAFETY: these items are ours alone, and `self` stays borrowed.
        unsafe { &mut *self.row_address(row) }
    }

    pub fn fill(&mut self, value: T) {
        (0..self.rows).for_each(|row| self.row_mut(row).fill(value));
    }

    pub fn swap_rows(&mut self, i: usize, j: usize) {
        if i != j {
            let (mut above, mut below) = self.view_mut().split_rows(i.max(j));
            above.row_mut(i.min(j)).swap_with_slice(below.row_mut(0));
        }
    }
}

impl<T: Copy, B> Index<(usize, usize)> for Strided<T, B> {
    type Output = T;

    #[inline(always)]
    fn index(&self, position: (usize, usize)) -> &T {
        // SAFETY: as in `row`.
        unsafe { &*self.item_address(position) }
    }
}

impl<T: Copy> IndexMut<(usize, usize)> for ViewMut<'_, T> {
    #[inline(always)]
    fn index_mut(&mut self, position: (usize, usize)) -> &mut T {
        // SAFETY: as in `row_mut`.
        unsafe { &mut *self.item_address(position) }
    }
}
