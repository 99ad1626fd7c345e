//! Transcendental functions, for one item or a strip of them.
//!
//! Each is written once, as a method of `Lanes`, without tables and with no lane depending on
//! another. The scalar routine runs the same operations on the narrowest vector, so a result never
//! depends on how a loop was cut up. Rare arguments go to the platform's library one at a time, as
//! does everything on a processor without fused multiply-add.

mod circular;
#[expect(unsafe_code, reason = "is called by compiled code, with the address of its lanes")]
mod entries;
mod exponential;
mod lanes;
mod logarithm;
mod series;
#[cfg(test)]
#[expect(unsafe_code, reason = "calls the routines as compiled code does")]
mod tests;

use crate::isa::{Float, Isa, choose_isa};
use entries::{entries, erfc};
use fearless_simd::{Level, prelude::*};
use lanes::{Answer, Lanes};
use looplift_graph::{DType, MathFn};

/// An `extern "C" fn(T) -> T` or `fn(T, T) -> T`, where `T` is the float `dtype`.
pub fn scalar_routine(function: MathFn, dtype: DType) -> *const u8 {
    routines(Level::new(), function, dtype).scalar
}

/// An `unsafe extern "C" fn(items: *mut T, count: usize)` that works in place. Second operands
/// follow the first at `items[count..2 * count]`. `count` items fill a multiple of 64 bytes.
pub fn lanes_routine(function: MathFn, dtype: DType) -> *const u8 {
    routines(Level::new(), function, dtype).lanes
}

struct Routines {
    scalar: *const u8,
    lanes: *const u8,
}

fn routines(level: Level, function: MathFn, dtype: DType) -> Routines {
    fn of_dtype<S: Isa>(_: S, function: MathFn, dtype: DType) -> Routines {
        if dtype == DType::F32 { table::<S, f32>(function) } else { table::<S, f64>(function) }
    }
    choose_isa!(level, of_dtype(function, dtype))
}

/// One `MathFn`. Those of one operand ignore the second.
trait Function {
    const BINARY: bool;
    const VECTORISED: bool = false;

    /// The value according to a scalar library.
    fn library(x: f64, y: f64) -> f64;

    #[inline(always)]
    fn vector<S: Simd, V: SimdFloat<S, Element: Float>>(
        x: Lanes<S, V>,
        _y: Lanes<S, V>,
    ) -> Answer<S, V> {
        x.except(V::Mask::splat(x.0.token(), true))
    }
}

macro_rules! functions {
    ($($name:ident $operands:tt: $library:expr $(, $vector:expr)?;)*) => {
        fn table<S: Isa, T: Float>(function: MathFn) -> Routines {
            match function {
                $(MathFn::$name => entries::<S, T, $name>(),)*
            }
        }
        $(
            struct $name;
            functions!(@one $name $operands $library $(, $vector)?);
        )*
    };
    (@one $name:ident ($x:ident, $y:tt) $library:expr $(, $vector:expr)?) => {
        impl Function for $name {
            const BINARY: bool = MathFn::$name.arity() == 2;

            fn library($x: f64, $y: f64) -> f64 {
                $library
            }

            $(
                const VECTORISED: bool = true;

                #[inline(always)]
                fn vector<S: Simd, V: SimdFloat<S, Element: Float>>(
                    $x: Lanes<S, V>,
                    $y: Lanes<S, V>,
                ) -> Answer<S, V> {
                    $vector
                }
            )?
        }
    };
}

functions! {
    Exp(x, _): x.exp(), x.exp();
    Exp2(x, _): x.exp2(), x.exp2();
    Expm1(x, _): x.exp_m1(), x.expm1();
    Log(x, _): x.ln(), x.log();
    Log2(x, _): x.log2(), x.log2();
    Log10(x, _): x.log10(), x.log10();
    Log1p(x, _): x.ln_1p(), x.log1p();
    Sin(x, _): x.sin(), x.sin();
    Cos(x, _): x.cos(), x.cos();
    Tan(x, _): x.tan(), x.tan();
    Asin(x, _): x.asin(), x.asin();
    Acos(x, _): x.acos(), x.acos();
    Atan(x, _): x.atan(), x.atan();
    Sinh(x, _): x.sinh(), x.sinh();
    Cosh(x, _): x.cosh(), x.cosh();
    Tanh(x, _): x.tanh(), x.tanh();
    Asinh(x, _): libm::asinh(x), x.asinh();
    Acosh(x, _): if x < 1.0 { f64::NAN } else { libm::acosh(x) }, x.acosh();
    Atanh(x, _): libm::atanh(x), x.atanh();
    Cbrt(x, _): x.cbrt(), x.cbrt();
    Erf(x, _): libm::erf(x), x.erf();
    Erfc(x, _): erfc(x);
    Gamma(x, _): libm::tgamma(x);
    LogGamma(x, _): libm::lgamma(x);
    Pow(x, y): x.powf(y), x.pow(y);
    Atan2(x, y): x.atan2(y), x.atan2(y);
    Hypot(x, y): x.hypot(y), x.hypot(y);
    Fmod(x, y): x % y, x.fmod(y);
}
