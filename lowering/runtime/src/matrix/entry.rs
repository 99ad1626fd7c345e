//! The functions that compiled code calls: one for each routine, dtype and instruction set.

use super::{Call, Crew, Matrix, Scratch, View, ViewMut};
use super::{bits, factor, fourier, orthogonal, product, sort};
use crate::isa::{Isa, choose_isa};
use fearless_simd::Level;
use looplift_graph::{DType, Routine, Vectors};

/// Takes the operands and then the results, which are dense, row-major and apart from the operands.
/// Results do not depend on the number of threads. Returns false when out of memory or stopped.
pub type MatrixFn =
    unsafe extern "C" fn(matrices: *const Matrix, scratch: &mut Scratch, crew: &Crew) -> bool;

/// The code for `routine` on operands of `dtype`, which must be one that the routine accepts.
pub fn routine(routine: Routine, dtype: DType) -> MatrixFn {
    routine_at(Level::new(), routine, dtype)
}

pub(super) fn routine_at(level: Level, routine: Routine, dtype: DType) -> MatrixFn {
    choose_isa!(level, table(routine, dtype))
}

/// The [`MatrixFn`] that evaluates `body` with views of its operands and results.
macro_rules! entry {
    ($call:ident, $($operand:ident),+ => $($result:ident),+: $body:expr) => {{
        unsafe extern "C" fn entry<S: Isa>(
            matrices: *const Matrix,
            scratch: &mut Scratch,
            crew: &Crew,
        ) -> bool {
            // SAFETY: the contract of `MatrixFn`, and `table` has been shown the instruction set.
            let (isa, $($operand,)+ $($result,)+) = unsafe {
                let [$($operand,)+ $($result,)+] = matrices.cast::<[Matrix; _]>().read();
                (S::assume(), $(View::operand($operand),)+ $(ViewMut::result($result),)+)
            };
            let $call = Call { isa, scratch, crew };
            $body.is_some()
        }
        entry::<S> as MatrixFn
    }};
}

fn table<S: Isa>(_: S, routine: Routine, dtype: DType) -> MatrixFn {
    /// Chooses among copies of `entry`, in which `T` is the type of the items.
    macro_rules! by_dtype {
        ($entry:expr; $($dtype:pat => $item:ty),+) => {
            match dtype {
                $($dtype => {
                    type T = $item;
                    $entry
                })+
            }
        };
    }
    macro_rules! floats {
        ($($entry:tt)+) => { by_dtype!(entry!($($entry)+); DType::F32 => f32, _ => f64) };
    }
    macro_rules! any {
        ($($entry:tt)+) => {
            by_dtype!(entry!($($entry)+);
                DType::I8 => i8, DType::I16 => i16, DType::I32 => i32, DType::I64 => i64,
                DType::Bool | DType::U8 => u8, DType::U16 => u16, DType::U32 => u32,
                DType::U64 => u64, DType::F32 => f32, DType::F64 => f64)
        };
    }
    use Routine::*;
    match routine {
        MatMul => floats!(call, a, b => c: product::matmul::<S, T>(call, a, b, c)),
        Solve => floats!(call, a, b => x, pivots: factor::solve::<S, T>(call, a, b, x, pivots)),
        Cholesky => floats!(call, a => lower: factor::cholesky::<S, T>(call, a, lower)),
        Sort => any!(call, a => to: sort::items::<S, T>(call, a, None, to)),
        ArgSort => any!(call, a => to: sort::positions::<S, T>(call, a, None, to)),
        Partition => any!(call, a, at => to: sort::items::<S, T>(call, a, Some(at), to)),
        ArgPartition => any!(call, a, at => to: sort::positions::<S, T>(call, a, Some(at), to)),
        Qr(Vectors::None) => entry!(call, a => r: orthogonal::qr(call, a, r, None)),
        Qr(_) => entry!(call, a => r, q: orthogonal::qr(call, a, r, Some(q))),
        Eigen(Vectors::None) => entry!(call, a => w: orthogonal::eigen(call, a, w, None)),
        Eigen(_) => entry!(call, a => w, v: orthogonal::eigen(call, a, w, Some(v))),
        Svd(Vectors::None) => entry!(call, a => s: orthogonal::singular(call, a, s, None)),
        Svd(_) => entry!(call, a => s, u, v: orthogonal::singular(call, a, s, Some([u, v]))),
        Fourier => {
            floats!(call, a => to: fourier::fourier::<S, T>(call, a, to, false))
        }
        InverseFourier => {
            floats!(call, a => to: fourier::fourier::<S, T>(call, a, to, true))
        }
        Hartley => floats!(call, a => to: fourier::hartley::<S, T>(call, a, to)),
        PackBits => entry!(call, a => to: bits::pack(call, a, to)),
    }
}
