//! Transcendental functions, for one item or a strip of them.

use looplift_graph::{DType, MathFn};

extern "C" fn scalar<T: Copy + Into<f64> + Narrow, const F: usize>(a: T, b: T) -> T {
    let (a, b) = (a.into(), b.into());
    const UNARY: [fn(f64) -> f64; 24] = {
        use libm::*;
        [
            exp, exp2, expm1, log, log2, log10, log1p, sin, cos, tan, asin, acos, atan, sinh, cosh,
            tanh, asinh, acosh, atanh, cbrt, erf, erfc, tgamma, lgamma,
        ]
    };
    const BINARY: [fn(f64, f64) -> f64; 4] = [libm::pow, libm::atan2, libm::hypot, libm::fmod];
    T::narrow(if F < 24 { UNARY[F % 24](a) } else { BINARY[F % 24 % 4](a, b) })
}

unsafe extern "C" fn lanes<T: Copy + Into<f64> + Narrow, const F: usize>(items: *mut T, n: usize) {
    for i in 0..n {
        // SAFETY: the caller passes `n` items for each operand.
        unsafe {
            *items.add(i) =
                scalar::<T, F>(*items.add(i), *items.add(if F < 24 { i } else { n + i }))
        };
    }
}

trait Narrow {
    fn narrow(value: f64) -> Self;
}

impl Narrow for f32 {
    fn narrow(value: f64) -> Self {
        value as f32
    }
}

impl Narrow for f64 {
    fn narrow(value: f64) -> Self {
        value
    }
}

macro_rules! table {
    ($f:ident, $t:ty) => { table!($f, $t, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27) };
    ($f:ident, $t:ty, $($i:literal)*) => { [$($f::<$t, $i> as *const u8),*] };
}

/// An `extern "C" fn(T) -> T` or `fn(T, T) -> T`, where `T` is the float `dtype`.
pub fn scalar_routine(function: MathFn, dtype: DType) -> *const u8 {
    (if dtype == DType::F32 { table!(scalar, f32) } else { table!(scalar, f64) })[function as usize]
}

/// An `unsafe extern "C" fn(items: *mut T, count: usize)` that works in place. Second operands
/// follow the first at `items[count..2 * count]`. `count` items fill a multiple of 16 bytes.
pub fn lanes_routine(function: MathFn, dtype: DType) -> *const u8 {
    (if dtype == DType::F32 { table!(lanes, f32) } else { table!(lanes, f64) })[function as usize]
}
