//! Routines on whole matrices: products, sorting and factorisations.

use looplift_graph::{DType, Routine};
use std::{cmp::Ordering, slice};

/// An operand or result of a routine. Strides count items and may be zero or negative.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Matrix {
    pub data: *mut u8,
    pub rows: usize,
    pub columns: usize,
    pub row_stride: isize,
    pub column_stride: isize,
}

/// Working memory that routines reuse, so that a warm call allocates nothing.
#[derive(Default)]
pub struct Scratch(Vec<f64>);

impl Scratch {
    /// Gives back large buffers.
    pub fn trim(&mut self) {
        self.0 = Vec::new();
    }
}

/// Takes the operands and then the results, which are dense, row-major and apart from the operands.
/// Returns false when out of memory.
pub type MatrixFn =
    unsafe extern "C" fn(matrices: *const Matrix, scratch: &mut Scratch, threads: usize) -> bool;

/// The code for `routine` on operands of `dtype`, which must be one that the routine accepts.
pub fn routine(routine: Routine, dtype: DType) -> MatrixFn {
    macro_rules! any {
        ($arg:literal) => { any!($arg, u8 i8 i16 i32 i64 u8 u16 u32 u64 f32 f64) };
        ($arg:literal, $($t:ty)*) => { [$(sort::<$t, $arg> as MatrixFn),*][dtype as usize] };
    }
    match (routine, dtype) {
        (Routine::Sort, _) => any!(false),
        (Routine::ArgSort, _) => any!(true),
        (Routine::MatMul, DType::F32) => single::product,
        (Routine::MatMul, _) => double::product,
        (Routine::Solve, DType::F32) => single::solve,
        (Routine::Solve, _) => double::solve,
        (Routine::Cholesky, DType::F32) => single::cholesky,
        (Routine::Cholesky, _) => double::cholesky,
    }
}

impl Matrix {
    unsafe fn get<T>(self, i: usize, j: usize) -> T {
        let offset = i as isize * self.row_stride + j as isize * self.column_stride;
        // SAFETY: the caller's position is inside the matrix.
        unsafe { self.data.cast::<T>().offset(offset).read() }
    }

    unsafe fn items<'a, T>(self) -> &'a mut [T] {
        match self.rows * self.columns {
            0 => &mut [],
            // SAFETY: results are dense.
            count => unsafe { slice::from_raw_parts_mut(self.data.cast(), count) },
        }
    }
}

unsafe extern "C" fn sort<T: PartialOrd + Copy, const ARG: bool>(
    m: *const Matrix,
    _: &mut Scratch,
    _: usize,
) -> bool {
    let nan = |x: T| x.partial_cmp(&x).is_none();
    let order = |x: T, y: T| -> Ordering { x.partial_cmp(&y).unwrap_or(nan(x).cmp(&nan(y))) };
    // SAFETY: the contract of `MatrixFn`.
    unsafe {
        let [a, out] = *m.cast::<[Matrix; 2]>();
        for i in 0..a.rows {
            let mut positions: Vec<usize> = (0..a.columns).collect();
            positions.sort_by(|&p, &q| order(a.get(i, p), a.get(i, q)));
            for (j, p) in positions.into_iter().enumerate() {
                if ARG {
                    out.items()[i * a.columns + j] = p
                } else {
                    out.items::<T>()[i * a.columns + j] = a.get(i, p)
                }
            }
        }
    }
    true
}

macro_rules! floats {
    ($name:ident, $t:ty, $gemm:ident) => {
        mod $name {
            use super::*;
            pub unsafe extern "C" fn product(m: *const Matrix, _: &mut Scratch, _: usize) -> bool {
                // SAFETY: the contract of `MatrixFn`.
                unsafe {
                    let [a, b, c] = *m.cast::<[Matrix; 3]>();
                    matrixmultiply::$gemm(
                        a.rows,
                        a.columns,
                        b.columns,
                        1.0,
                        a.data.cast(),
                        a.row_stride,
                        a.column_stride,
                        b.data.cast(),
                        b.row_stride,
                        b.column_stride,
                        0.0,
                        c.data.cast(),
                        b.columns as isize,
                        1,
                    );
                }
                true
            }

            pub unsafe extern "C" fn solve(m: *const Matrix, _: &mut Scratch, _: usize) -> bool {
                // SAFETY: the contract of `MatrixFn`.
                unsafe {
                    let [a, b, x, pivots] = *m.cast::<[Matrix; 4]>();
                    let (n, m, x, pivots) =
                        (a.rows, b.columns, x.items::<$t>(), pivots.items::<$t>());
                    let item = |i, j| if j < n { a.get::<$t>(i, j) } else { b.get(i, j - n) };
                    let mut w: Vec<Vec<$t>> =
                        (0..n).map(|i| (0..n + m).map(|j| item(i, j)).collect()).collect();
                    for k in 0..n {
                        let p = (k..n)
                            .fold(k, |p, i| if w[i][k].abs() > w[p][k].abs() { i } else { p });
                        w.swap(k, p);
                        pivots[k] = if p == k { w[k][k] } else { -w[k][k] };
                        for i in (k + 1..n).filter(|_| pivots[k] != 0.0) {
                            let factor = w[i][k] / w[k][k];
                            (k..n + m).for_each(|j| w[i][j] -= factor * w[k][j]);
                        }
                    }
                    for (i, j) in (0..n).rev().flat_map(|i| (0..m).map(move |j| (i, j))) {
                        let known: $t = (i + 1..n).map(|k| w[i][k] * x[k * m + j]).sum();
                        x[i * m + j] = (w[i][n + j] - known) / w[i][i];
                    }
                }
                true
            }

            pub unsafe extern "C" fn cholesky(m: *const Matrix, _: &mut Scratch, _: usize) -> bool {
                // SAFETY: the contract of `MatrixFn`.
                unsafe {
                    let [a, l] = *m.cast::<[Matrix; 2]>();
                    let (n, l) = (a.rows, l.items::<$t>());
                    l.fill(0.0);
                    for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                        let rest = a.get::<$t>(i, j)
                            - (0..j).map(|k| l[i * n + k] * l[j * n + k]).sum::<$t>();
                        l[i * n + j] = if j < i {
                            rest / l[j * n + j]
                        } else if rest > 0.0 {
                            rest.sqrt()
                        } else {
                            <$t>::NAN
                        };
                    }
                }
                true
            }
        }
    };
}
floats!(single, f32, sgemm);
floats!(double, f64, dgemm);
