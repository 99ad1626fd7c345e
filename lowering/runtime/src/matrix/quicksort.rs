//! A quicksort of integers that partitions a vector at a time, and ends in sorting networks.
//!
//! Every key beyond a part is greater than those in it, and the last part is followed by padding.
//! So both steps may run past the end of their part, and never need a partial vector.

use super::{load, store, transpose};
use crate::isa::{Isa, with_isa};
use fearless_simd::prelude::*;
use std::slice;

/// The vectors in the largest network.
const NETWORK: usize = 8;
/// The keys that may be touched beyond the end: a network of the widest vectors.
pub const PADDING: usize = NETWORK * 16;

/// `i32` or `i64`.
pub trait Key: SimdIntElement + Into<i64> {
    const MAX: Self;
    type Vector<S: Simd>: SimdInt<S, Element = Self>;
}

impl Key for i32 {
    const MAX: Self = Self::MAX;
    type Vector<S: Simd> = S::i32s;
}

impl Key for i64 {
    const MAX: Self = Self::MAX;
    type Vector<S: Simd> = S::i64s;
}

/// Sorts the first `count` of `keys`, which has room for `2 * (count + PADDING)`.
pub unsafe fn sort<S: Isa, K: Key>(keys: *mut K, count: usize) {
    // SAFETY: the caller's room, and an instruction set that `routine` found.
    unsafe {
        if const { S::MODERN } {
            let (isa, depth) = (S::assume(), 2 * (usize::BITS - count.leading_zeros()));
            with_isa!(isa, {
                for index in 0..NETWORK {
                    store(
                        K::Vector::splat(isa, K::MAX),
                        keys.add(count + index * K::Vector::<S>::LEN),
                    );
                }
            });
            sort_part(isa, keys, count, keys.add(count + PADDING), depth);
        } else {
            slice::from_raw_parts_mut(keys, count).sort_unstable();
        }
    }
}

/// After `depth` more partitions the pivots have been bad, and the standard library takes over.
unsafe fn sort_part<S: Isa, K: Key>(
    isa: S,
    mut keys: *mut K,
    mut count: usize,
    spare: *mut K,
    mut depth: u32,
) {
    // SAFETY: the keys are followed by at least a network of others, and `spare` has room for all.
    with_isa!(isa, unsafe {
        let lanes = K::Vector::<S>::LEN;
        while count > NETWORK * lanes {
            if depth == 0 {
                return slice::from_raw_parts_mut(keys, count).sort_unstable();
            }
            depth -= 1;
            let pivot = pivot(keys, count);
            let mut below = partition(isa, keys, count, pivot, spare);
            if below > 0 {
                sort_part(isa, keys, below, spare, depth);
            } else if pivot == K::MAX {
                return;
            } else {
                // The pivot is the least key, so its copies are in place once they are in front.
                below = partition(isa, keys, count, pivot + K::from(true), spare);
            }
            (keys, count) = (keys.add(below), count - below);
        }
        match count.div_ceil(lanes) {
            ..=2 => network::<S, K::Vector<S>, 2>(isa, keys),
            3..=4 => network::<S, K::Vector<S>, 4>(isa, keys),
            _ => network::<S, K::Vector<S>, NETWORK>(isa, keys),
        }
    })
}

/// The median of three medians of evenly spaced keys.
#[inline(always)]
unsafe fn pivot<K: Key>(keys: *const K, count: usize) -> K {
    let median = |[a, b, c]: [K; 3]| a.min(b).max(a.max(b).min(c));
    let step = count / 9;
    // SAFETY: the positions are below `count`.
    let key = |index: usize| unsafe { *keys.add(index * step + step / 2) };
    let third = |first| median([key(first), key(first + 3), key(first + 6)]);
    median([third(0), third(1), third(2)])
}

/// Moves the keys below `pivot` to the front, and counts them. The others keep their order, so
/// those taken from beyond the part return to their places.
#[inline(always)]
unsafe fn partition<S: Isa, K: Key>(
    isa: S,
    keys: *mut K,
    count: usize,
    pivot: K,
    spare: *mut K,
) -> usize {
    let (pivot, mut below, mut read) = (K::Vector::splat(isa, pivot), 0, 0);
    // SAFETY: no store to `keys` passes what has been read, and `spare` has room for that much.
    unsafe {
        while read < count {
            let vector: K::Vector<S> = load(isa, keys.add(read));
            let less = vector.simd_lt(pivot);
            store(vector.compress(less), keys.add(below));
            store(vector.compress(!less), spare.add(read - below));
            below += less.to_bitmask().count_ones() as usize;
            read += K::Vector::<S>::LEN;
        }
        keys.add(below).copy_from_nonoverlapping(spare, read - below);
    }
    below
}

/// Sorts `N` vectors of keys with a bitonic network. Neighbours in the order are kept in the same
/// lane of neighbouring vectors, so that most comparisons need no shuffle.
#[inline(always)]
unsafe fn network<S: Isa, V: SimdInt<S>, const N: usize>(isa: S, keys: *mut V::Element) {
    let mut vectors = [V::splat(isa, V::Element::default()); N];
    for (index, vector) in vectors.iter_mut().enumerate() {
        // SAFETY: the caller's promise.
        *vector = unsafe { load(isa, keys.add(index * V::LEN)) };
    }
    // Each step joins sorted runs in pairs: one is compared with the other reversed, then each with
    // itself at shrinking distances.
    macro_rules! join_vectors {
        ($($run:literal)*) => {$(
            if const { $run < N } {
                compare_vectors::<S, V, N, { 2 * $run - 1 }>(&mut vectors);
                finish_vectors::<S, V, N, $run>(&mut vectors);
            }
        )*};
    }
    macro_rules! join_lanes {
        ($($run:literal: $($distance:literal)*;)*) => {$(
            if const { $run < V::LEN } {
                for i in 0..N / 2 {
                    let (a, b) = (vectors[i], exchange::<S, V, { 2 * $run - 1 }>(vectors[N - 1 - i]));
                    let (low, high, upper) = (a.min(b), a.max(b), lanes_with::<S, V, $run>(isa));
                    vectors[i] = upper.select(high, low);
                    vectors[N - 1 - i] = exchange::<S, V, { 2 * $run - 1 }>(upper.select(low, high));
                }
                $(for vector in &mut vectors {
                    let (a, b) = (*vector, exchange::<S, V, $distance>(*vector));
                    *vector = lanes_with::<S, V, $distance>(isa).select(a.max(b), a.min(b));
                })*
                finish_vectors::<S, V, N, N>(&mut vectors);
            }
        )*};
    }
    join_vectors!(1 2 4);
    join_lanes!(1: ; 2: 1; 4: 2 1; 8: 4 2 1;);
    transpose(&mut vectors, N);
    for (index, &vector) in vectors.iter().enumerate() {
        // SAFETY: the caller's promise.
        unsafe { store(vector, keys.add(index * V::LEN)) };
    }
}

/// Orders each vector `i` with vector `i ^ FLIP`.
#[inline(always)]
fn compare_vectors<S: Isa, V: SimdInt<S>, const N: usize, const FLIP: usize>(vectors: &mut [V; N]) {
    for i in 0..N {
        if i < i ^ FLIP {
            let (a, b) = (vectors[i], vectors[i ^ FLIP]);
            (vectors[i], vectors[i ^ FLIP]) = (a.min(b), a.max(b));
        }
    }
}

/// Sorts bitonic runs of `RUN` vectors.
#[inline(always)]
fn finish_vectors<S: Isa, V: SimdInt<S>, const N: usize, const RUN: usize>(vectors: &mut [V; N]) {
    if const { RUN > 4 } {
        compare_vectors::<S, V, N, 4>(vectors);
    }
    if const { RUN > 2 } {
        compare_vectors::<S, V, N, 2>(vectors);
    }
    if const { RUN > 1 } {
        compare_vectors::<S, V, N, 1>(vectors);
    }
}

/// Exchanges each lane `i` with lane `i ^ FLIP`.
#[inline(always)]
fn exchange<S: Isa, V: SimdInt<S>, const FLIP: usize>(vector: V) -> V {
    let bytes = const {
        let (mut bytes, mut i) = ([0; 64], 0);
        while i < 64 {
            bytes[i] = (i ^ (FLIP * size_of::<V::Element>())) as u8;
            i += 1;
        }
        bytes
    };
    vector.swizzle_dyn(V::ByteVector::from_slice(vector.token(), &bytes[..V::ByteVector::LEN]))
}

/// The lanes whose number has `BIT` set.
#[inline(always)]
fn lanes_with<S: Isa, V: SimdInt<S>, const BIT: usize>(isa: S) -> V::Mask {
    V::Mask::from_bitmask(isa, const { !(u64::MAX / ((1 << BIT) + 1)) })
}
