//! A function's routines as compiled code calls them: on scalars, or on a strip in memory.

use super::{
    Function, Routines,
    lanes::{Answer, Lanes},
};
use crate::isa::{Float, Isa, with_isa};
use fearless_simd::prelude::*;
use std::{hint::black_box, slice};

unsafe extern "C" {
    /// The platform's is quicker than the `libm` crate's, and `std` does not offer it.
    pub(super) safe fn erfc(x: f64) -> f64;
}

pub(super) fn entries<S: Isa, T: Float, F: Function>() -> Routines {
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
