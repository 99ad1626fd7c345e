//! Routines on whole matrices: products, sorting, factorisations and Fourier transforms.

mod copy;
mod factor;
mod fourier;
mod orthogonal;
mod product;
mod quicksort;
mod sort;
#[cfg(test)]
mod tests;
mod tiles;

use crate::isa::{Isa, choose_isa};
use fearless_simd::Level;
use looplift_graph::{DType, Routine, Vectors};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// The items of rows that are worth waking a thread for, when each is sorted or transformed.
const THREAD_ITEMS: usize = 1 << 15;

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
        ($module:ident::$function:ident) => {
            match dtype {
                DType::F32 => $module::$function::<S, f32>,
                _ => $module::$function::<S, f64>,
            }
        };
        (any $function:ident, $partial:literal) => {
            match dtype {
                DType::I8 => sort::$function::<S, i8, $partial>,
                DType::I16 => sort::$function::<S, i16, $partial>,
                DType::I32 => sort::$function::<S, i32, $partial>,
                DType::I64 => sort::$function::<S, i64, $partial>,
                DType::Bool | DType::U8 => sort::$function::<S, u8, $partial>,
                DType::U16 => sort::$function::<S, u16, $partial>,
                DType::U32 => sort::$function::<S, u32, $partial>,
                DType::U64 => sort::$function::<S, u64, $partial>,
                DType::F32 => sort::$function::<S, f32, $partial>,
                DType::F64 => sort::$function::<S, f64, $partial>,
            }
        };
    }
    match routine {
        Routine::MatMul => by_dtype!(product::matmul),
        Routine::Solve => by_dtype!(factor::solve),
        Routine::Cholesky => by_dtype!(factor::cholesky),
        Routine::Sort => by_dtype!(any sort, false),
        Routine::ArgSort => by_dtype!(any argsort, false),
        Routine::Partition => by_dtype!(any sort, true),
        Routine::ArgPartition => by_dtype!(any argsort, true),
        Routine::Qr(Vectors::None) => orthogonal::qr::<S, false>,
        Routine::Qr(_) => orthogonal::qr::<S, true>,
        Routine::Eigen(Vectors::None) => orthogonal::eigen::<S, false>,
        Routine::Eigen(_) => orthogonal::eigen::<S, true>,
        Routine::Svd(Vectors::None) => orthogonal::singular::<S, false>,
        Routine::Svd(_) => orthogonal::singular::<S, true>,
        Routine::Fourier => fourier::fourier::<false>,
        Routine::InverseFourier => fourier::fourier::<true>,
        Routine::Hartley => fourier::hartley,
    }
}

/// Working memory that routines reuse, so that a warm call allocates nothing.
#[derive(Default)]
pub struct Scratch {
    /// The matrix being factorised, or the keys being sorted.
    items: Memory,
    products: product::Workspace,
    plans: fourier::Plans,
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

/// Calls `work(thread, task)` for each task. The tasks must write to separate memory.
unsafe fn share(threads: usize, tasks: usize, work: &dyn Fn(usize, usize)) {
    struct Shared<'a>(&'a dyn Fn(usize, usize));
    // SAFETY: the caller's tasks capture only addresses and sizes, and write to separate memory.
    unsafe impl Sync for Shared<'_> {}
    if threads.min(tasks) <= 1 {
        return (0..tasks).for_each(|task| work(0, task));
    }
    let (shared, next) = (&Shared(work), AtomicUsize::new(0));
    crate::pool::broadcast(threads.min(tasks), &|thread| {
        let Shared(work) = shared;
        while let Some(task) = Some(next.fetch_add(1, Relaxed)).filter(|&task| task < tasks) {
            work(thread, task);
        }
    });
}

/// Calls `work(rows, room, threads)` on runs of the rows of `matrix`, which is not empty. Each call
/// has `room` items of `memory` to itself, and may use `threads` of its own.
#[inline(always)]
unsafe fn share_rows<T, R>(
    matrix: Matrix<T>,
    threads: usize,
    memory: &mut Memory,
    room: usize,
    work: &impl Fn(Range<usize>, *mut R, usize),
) -> Option<()> {
    if matrix.rows == 1 || matrix.rows.saturating_mul(matrix.columns) <= THREAD_ITEMS {
        work(0..matrix.rows, memory.reserve(room)?, threads);
        return Some(());
    }
    let (run, threads) = (THREAD_ITEMS.div_ceil(matrix.columns), threads.min(matrix.rows));
    // A cache line lies between the threads' rooms.
    let room = room.checked_add(2 * 64)? / 64 * 64;
    let rooms: *mut R = memory.reserve(room.checked_mul(threads)?)?;
    let task = |thread: usize, task: usize| {
        work(task * run..matrix.rows.min((task + 1) * run), rooms.wrapping_add(thread * room), 1);
    };
    // SAFETY: the caller's promise that rows are independent.
    unsafe { share(threads, matrix.rows.div_ceil(run), &task) };
    Some(())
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
