//! Routines on whole matrices: products, sorting and factorisations.

mod copy;
mod factor;
mod product;
mod quicksort;
mod sort;
#[cfg(test)]
mod tests;
mod tiles;

use crate::isa::{Isa, choose_isa};
use fearless_simd::Level;
use looplift_graph::{DType, Routine};
use std::ops::Range;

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

/// Takes the operands and then the results, which are dense, row-major and apart from the operands.
/// Results do not depend on `threads`. Returns false when out of memory.
pub type MatrixFn =
    unsafe extern "C" fn(matrices: *const Matrix, scratch: &mut Scratch, threads: usize) -> bool;

/// The code for `routine` on operands of `dtype`, which must be one that the routine accepts.
pub fn routine(routine: Routine, dtype: DType) -> MatrixFn {
    routine_at(Level::new(), routine, dtype)
}

fn routine_at(level: Level, routine: Routine, dtype: DType) -> MatrixFn {
    choose_isa!(level, table(routine, dtype))
}

fn table<S: Isa>(_: S, routine: Routine, dtype: DType) -> MatrixFn {
    macro_rules! by_dtype {
        ($module:ident::$function:ident $(, $dtype:pat => $item:ty)*) => {
            match dtype {
                $($dtype => $module::$function::<S, $item>,)*
                DType::F32 => $module::$function::<S, f32>,
                _ => $module::$function::<S, f64>,
            }
        };
        (any $function:ident) => {{
            use DType::*;
            by_dtype!(
                sort::$function, I8 => i8, I16 => i16, I32 => i32, I64 => i64,
                Bool | U8 => u8, U16 => u16, U32 => u32, U64 => u64
            )
        }};
    }
    match routine {
        Routine::MatMul => by_dtype!(product::matmul),
        Routine::Solve => by_dtype!(factor::solve),
        Routine::Cholesky => by_dtype!(factor::cholesky),
        Routine::Sort => by_dtype!(any sort),
        Routine::ArgSort => by_dtype!(any argsort),
    }
}

/// Working memory that routines reuse, so that a warm call allocates nothing.
#[derive(Default)]
pub struct Scratch {
    /// The matrix being factorised, or the keys being sorted.
    items: Memory,
    products: product::Workspace,
}

impl Scratch {
    /// Gives back large buffers.
    pub fn trim(&mut self) {
        self.items.trim();
        self.products.memory.trim();
    }
}

#[repr(align(64))]
struct CacheLine(#[allow(dead_code)] [u8; 64]);

/// Uninitialised memory that starts on a cache line.
#[derive(Default)]
struct Memory(Vec<CacheLine>);

impl Memory {
    const KEPT_BYTES: usize = 1 << 20;

    /// Room for `count` items. Earlier contents are lost.
    #[inline]
    fn reserve<T>(&mut self, count: usize) -> Option<*mut T> {
        let lines = count.checked_mul(size_of::<T>())?.div_ceil(size_of::<CacheLine>());
        if lines > self.0.capacity() {
            self.0 = Vec::new();
            self.0.try_reserve_exact(lines).ok()?;
        }
        Some(self.0.as_mut_ptr().cast())
    }

    fn trim(&mut self) {
        if self.0.capacity() * size_of::<CacheLine>() > Self::KEPT_BYTES {
            self.0 = Vec::new();
        }
    }
}

/// Views. They only compute addresses; using one is unsafe.
impl<T: Copy> Matrix<T> {
    /// The `N` matrices of a call, as matrices of `T`.
    #[inline(always)]
    unsafe fn arguments<'a, const N: usize>(matrices: *const Matrix) -> &'a [Self; N] {
        // SAFETY: the caller passes `N` matrices, and the layout does not depend on `T`.
        unsafe { &*matrices.cast() }
    }

    #[inline(always)]
    fn row_major(data: *mut T, rows: usize, columns: usize, row_stride: usize) -> Self {
        Self { data, rows, columns, row_stride: row_stride as isize, column_stride: 1 }
    }

    /// A result, whatever strides the caller gave for it.
    #[inline(always)]
    fn dense(self) -> Self {
        Self::row_major(self.data, self.rows, self.columns, self.columns)
    }

    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut T {
        let down = (row as isize).wrapping_mul(self.row_stride);
        let across = (column as isize).wrapping_mul(self.column_stride);
        self.data.wrapping_offset(down.wrapping_add(across))
    }

    #[inline(always)]
    fn rows(self, range: Range<usize>) -> Self {
        Self { data: self.at(range.start, 0), rows: range.end - range.start, ..self }
    }

    #[inline(always)]
    fn columns(self, range: Range<usize>) -> Self {
        Self { data: self.at(0, range.start), columns: range.end - range.start, ..self }
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        let Self { data, rows, columns, row_stride, column_stride } = self;
        Self {
            data,
            rows: columns,
            columns: rows,
            row_stride: column_stride,
            column_stride: row_stride,
        }
    }

    #[inline(always)]
    fn upside_down(self) -> Self {
        Self { data: self.at(self.rows.wrapping_sub(1), 0), row_stride: -self.row_stride, ..self }
    }

    /// Part of a row, whose items must be adjacent, initialised and not otherwise borrowed.
    #[inline(always)]
    unsafe fn slice<'a>(self, row: usize, columns: Range<usize>) -> &'a mut [T] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.at(row, columns.start), columns.len()) }
    }
}

/// `0..total` in consecutive pieces of at most `size`.
#[inline(always)]
fn pieces(total: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = total.min(start + size);
        (start < total).then_some(start..end)
    })
}

/// The vector at `from`, which must be readable.
#[inline(always)]
unsafe fn load<S: Isa, V: fearless_simd::SimdBase<S>>(isa: S, from: *const V::Element) -> V {
    // SAFETY: the caller's promise.
    V::load_array(isa, unsafe { from.cast::<V::Array>().read_unaligned() })
}

/// Puts `vector` at `to`, which must be writable.
#[inline(always)]
unsafe fn store<S: Isa, V: fearless_simd::SimdBase<S>>(vector: V, to: *mut V::Element) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<V::Array>().write_unaligned(vector.to_array()) }
}

/// Treats `vectors[..count]` as a matrix with a vector to each row, and lists its items column by
/// column. `count` is a power of two.
#[inline(always)]
fn transpose<S: Isa, V: fearless_simd::SimdBase<S>, const N: usize>(
    vectors: &mut [V; N],
    count: usize,
) {
    for _ in 0..count.ilog2() {
        let old = *vectors;
        for i in 0..count / 2 {
            (vectors[2 * i], vectors[2 * i + 1]) = old[i].interleave(old[i + count / 2]);
        }
    }
}
