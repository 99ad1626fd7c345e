//! Transcendental functions, for one item or a strip of them.
//!
//! Each is written once, as a method of `Lanes`, without tables and with no lane depending on
//! another. The scalar routine runs the same operations on the narrowest vector, so a result never
//! depends on how a loop was cut up. Rare arguments go to the platform's library one at a time, as
//! does everything on a processor without fused multiply-add.

mod circular;
mod exponential;
mod lanes;
mod logarithm;
mod series;
#[cfg(test)]
mod tests;

use crate::isa::{Baseline, Float, Isa, choose_isa, with_isa};
use fearless_simd::{Level, prelude::*};
use lanes::{Answer, Lanes};
use looplift_graph::{DType, MathFn};
use std::{hint::black_box, mem::MaybeUninit, slice};

/// An `extern "C" fn(T) -> T` or `fn(T, T) -> T`, where `T` is the float `dtype`.
pub fn scalar_routine(function: MathFn, dtype: DType) -> *const u8 {
    routines(Level::new(), function, dtype).scalar
}

/// An `unsafe extern "C" fn(items: *mut T, count: usize)` that works in place. Second operands
/// follow the first at `items[count..2 * count]`. `count` items fill a multiple of 16 bytes, and
/// a multiple of 64 bytes is fastest.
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

unsafe extern "C" {
    /// The platform's is quicker than the `libm` crate's, and `std` does not offer it.
    safe fn erfc(x: f64) -> f64;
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

fn entries<S: Isa, T: Float, F: Function>() -> Routines {
    if const { !(S::MODERN && F::VECTORISED) } {
        let scalar = if F::BINARY { library::<T, F> as _ } else { library_unary::<T, F> as _ };
        Routines { scalar, lanes: library_strip::<T, F> as _ }
    } else if F::BINARY {
        Routines { scalar: binary::<S, T, F> as _, lanes: strip::<S, T, F> as _ }
    } else {
        Routines { scalar: unary::<S, T, F> as _, lanes: strip::<S, T, F> as _ }
    }
}

#[inline(never)]
extern "C" fn library<T: Float, F: Function>(x: T, y: T) -> T {
    T::round_from(F::library(x.into(), y.into()))
}

extern "C" fn library_unary<T: Float, F: Function>(x: T) -> T {
    library::<T, F>(x, x)
}

unsafe extern "C" fn library_strip<T: Float, F: Function>(items: *mut T, count: usize) {
    let second = if F::BINARY { count } else { 0 };
    for i in 0..count {
        // SAFETY: there are `count` items for each operand.
        unsafe { *items.add(i) = library::<T, F>(*items.add(i), *items.add(second + i)) };
    }
}

#[inline(always)]
fn scalar<S: Isa, T: Float, F: Function>(isa: S, x: T, y: T) -> T {
    let answer = F::vector(
        Lanes::new(T::Block::<S>::splat(isa, x)),
        Lanes::new(T::Block::<S>::splat(isa, y)),
    );
    if answer.hard.any_true() { library::<T, F>(x, y) } else { first_lane(answer.value.0) }
}

/// Hides the other lanes' disuse from the compiler, which would otherwise move the last operations
/// on bits to the integer unit and back, and make a short function take a fifth longer.
#[inline(always)]
fn first_lane<S: Simd, V: SimdFloat<S>>(#[allow(unused_mut)] mut block: V) -> V::Element {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a block is 16 bytes of floats, and the assembly is empty.
    unsafe {
        const { assert!(size_of::<V>() == 16) };
        let register = &mut *(&raw mut block).cast::<std::arch::x86_64::__m128>();
        std::arch::asm!("/* {} */", inout(xmm_reg) * register, options(pure, nomem, nostack));
    }
    block[0]
}

unsafe extern "C" fn unary<S: Isa, T: Float, F: Function>(x: T) -> T {
    // SAFETY: `routines` chose an instruction set that the processor has.
    let isa = unsafe { S::assume() };
    with_isa!(isa, scalar::<S, T, F>(isa, x, x))
}

unsafe extern "C" fn binary<S: Isa, T: Float, F: Function>(x: T, y: T) -> T {
    // SAFETY: as in `unary`.
    let isa = unsafe { S::assume() };
    with_isa!(isa, scalar::<S, T, F>(isa, x, y))
}

/// Works on 64 bytes at a time, which keeps several registers in flight below AVX-512.
unsafe extern "C" fn strip<S: Isa, T: Float, F: Function>(items: *mut T, count: usize) {
    // SAFETY: as in `unary`.
    let isa = unsafe { S::assume() };
    // SAFETY: every line lies within the `count` items of its operand.
    with_isa!(isa, unsafe {
        let line = T::Line::<S>::LEN;
        if !count.is_multiple_of(line) {
            return pad(strip::<S, T, F>, F::BINARY, items, count);
        }
        let twin = black_box(items);
        for start in (0..count / line).map(|index| index * line) {
            let x = gather(isa, [items, twin], start);
            let y = if F::BINARY { gather(isa, [items, twin], count + start) } else { x };
            let Answer { value, hard } = F::vector(Lanes::new(x), Lanes::new(y));
            let results = slice::from_raw_parts_mut(items.add(start), line);
            value.0.store_slice(results);
            if hard.any_true() {
                let [x, y] = [x, y];
                redo(library::<T, F>, hard.to_bitmask(), results, [x.as_slice(), y.as_slice()]);
            }
        }
    })
}

/// Loads the line at `start` block by block, so that each can be forwarded from one of the caller's
/// 16-byte stores. The two `copies` of the address keep the compiler from joining the loads.
#[inline(always)]
unsafe fn gather<S: Isa, T: Float>(isa: S, copies: [*mut T; 2], start: usize) -> T::Line<S> {
    let (block, mut line) = (T::Block::<S>::LEN, T::Line::<S>::splat(isa, T::default()));
    for index in 0..4 {
        // SAFETY: the caller's line is readable.
        let part =
            unsafe { slice::from_raw_parts(copies[index % 2].add(start + index * block), block) };
        T::Block::<S>::from_slice(isa, part)
            .store_slice(&mut line.as_mut_slice()[index * block..][..block]);
    }
    line
}

/// Runs `strip` on padded copies, one line at a time. The padding repeats items, so that it is no
/// harder than they are.
#[inline(never)]
unsafe fn pad<T: Float>(
    strip: unsafe extern "C" fn(*mut T, usize),
    binary: bool,
    items: *mut T,
    count: usize,
) {
    let (block, mut lines) =
        (T::Block::<Baseline>::LEN, MaybeUninit::<[T::Line<Baseline>; 2]>::uninit());
    let (line, lines) = (4 * block, lines.as_mut_ptr().cast::<T>());
    let mut start = 0;
    while start < count {
        let position = |index: usize| (start + index * block).min(count - block);
        // SAFETY: there are `count` items for each operand, and a line for each in `lines`.
        unsafe {
            for operand in 0..1 + usize::from(binary) {
                for index in 0..4 {
                    let from = items.add(operand * count + position(index));
                    from.copy_to_nonoverlapping(lines.add(operand * line + index * block), block);
                }
            }
            strip(lines, line);
            for index in 0..((count - start) / block).min(4) {
                lines.add(index * block).copy_to_nonoverlapping(items.add(position(index)), block);
            }
        }
        start += line;
    }
}

/// Replaces the `values` whose bit is set in `hard`.
#[cold]
#[inline(never)]
fn redo<T: Float>(
    function: extern "C" fn(T, T) -> T,
    hard: u64,
    values: &mut [T],
    [x, y]: [&[T]; 2],
) {
    for (lane, (value, (&x, &y))) in values.iter_mut().zip(x.iter().zip(y)).enumerate() {
        if hard >> lane & 1 == 1 {
            *value = function(x, y);
        }
    }
}
