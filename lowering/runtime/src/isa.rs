//! The instruction sets that routines are compiled for, and the choice between them.
//!
//! A routine is generic over an [`Isa`] and enters it with [`with_isa!`]. Everything that touches
//! vectors below that point must be `#[inline(always)]`, or it is compiled without the extensions.

use fearless_simd::{Simd, SimdFloat, SimdFloatElement, f32x4, f32x16, f64x2, f64x8};

/// An instruction set.
pub trait Isa: Simd {
    /// Whether it has fused multiply-add and general shuffles.
    const MODERN: bool;
    /// The number of vector registers.
    const REGISTERS: usize;

    /// # Safety
    /// The processor must have the instruction set.
    unsafe fn assume() -> Self;
}

macro_rules! isa {
    ($token:ty, $make:ident, modern: $modern:literal, registers: $registers:literal) => {
        impl Isa for $token {
            const MODERN: bool = $modern;
            const REGISTERS: usize = $registers;

            #[inline(always)]
            #[allow(unused_unsafe)]
            unsafe fn assume() -> Self {
                // SAFETY: the caller's promise.
                unsafe { Self::$make() }
            }
        }
    };
}

/// What every processor of the target has.
pub type Baseline = cfg_select! {
    target_arch = "x86_64" => { fearless_simd::Sse2 }
    target_arch = "aarch64" => { fearless_simd::Neon }
    _ => { fearless_simd::Fallback }
};

cfg_select! {
    target_arch = "x86_64" => {
        isa!(fearless_simd::Avx512, assume_supported, modern: true, registers: 32);
        isa!(fearless_simd::Avx2, assume_supported, modern: true, registers: 16);
        isa!(Baseline, assume_supported, modern: false, registers: 16);
    }
    target_arch = "aarch64" => {
        isa!(Baseline, assume_supported, modern: true, registers: 32);
    }
    _ => {
        isa!(Baseline, new, modern: false, registers: 16);
    }
}

/// Calls `function(isa, arguments)`, where `isa` is the best [`Isa`] that `level` includes.
macro_rules! choose_isa {
    ($level:expr, $function:ident($($argument:expr),*)) => {
        match $level {
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::Avx512(isa) => $function(isa, $($argument),*),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::Avx2(isa) => $function(isa, $($argument),*),
            _ => $function($crate::isa::baseline(), $($argument),*),
        }
    };
}

/// Evaluates `body` in a function that is compiled for the instruction set `isa`.
macro_rules! with_isa {
    ($isa:expr, $body:expr) => {
        fearless_simd::Simd::vectorize(
            $isa,
            #[inline(always)]
            move || $body,
        )
    };
}

pub(crate) use {choose_isa, with_isa};

/// The instruction set that needs no detection.
pub fn baseline() -> Baseline {
    // SAFETY: the target guarantees it.
    unsafe { Baseline::assume() }
}

/// Every level that this processor can run.
#[cfg(test)]
pub fn levels() -> Vec<fearless_simd::Level> {
    use fearless_simd::Level;
    let best = Level::new();
    cfg_select! {
        target_arch = "x86_64" => {
            let wide = [best.as_avx512().map(Level::Avx512), best.as_avx2().map(Level::Avx2)];
            wide.into_iter().flatten().chain([Level::Sse2(baseline())]).collect()
        }
        _ => { vec![best] }
    }
}

/// `f32` or `f64`.
pub trait Float: SimdFloatElement + Into<f64> + Send + Sync + 'static {
    /// Whether this is `f32`.
    const SINGLE: bool;
    /// A vector of 16 bytes.
    type Block<S: Simd>: SimdFloat<S, Element = Self>;
    /// A vector of 64 bytes, which may take several registers.
    type Line<S: Simd>: SimdFloat<S, Element = Self>;

    /// The nearest value.
    fn round_from(value: f64) -> Self;
    /// The value stored in the low end of `bits`.
    fn with_bits(bits: u64) -> Self;
}

macro_rules! float {
    ($float:ty, $block:ident, $line:ident) => {
        impl Float for $float {
            const SINGLE: bool = size_of::<Self>() == 4;
            type Block<S: Simd> = $block<S>;
            type Line<S: Simd> = $line<S>;

            #[inline(always)]
            fn round_from(value: f64) -> Self {
                value as _
            }

            #[inline(always)]
            fn with_bits(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }
        }
    };
}

float!(f32, f32x4, f32x16);
float!(f64, f64x2, f64x8);
