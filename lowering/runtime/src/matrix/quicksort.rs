//! A quicksort of integers that partitions a vector at a time, and ends in sorting networks.
//!
//! Every key beyond a part is greater than those in it, and the last part is followed by padding.
//! So both steps may run past the end of their part, and never need a partial vector.

use super::{load, share, store, transpose};
use crate::isa::{Isa, with_isa};
use fearless_simd::prelude::*;
use std::ops::Range;
use std::slice;

/// The vectors in the largest network.
const NETWORK: usize = 8;
/// The keys that may be touched beyond the end: a network of the widest vectors.
pub const PADDING: usize = NETWORK * 16;
/// The keys that are worth a thread of their own.
const THREAD_KEYS: usize = 1 << 15;
/// The first partitions are made on one thread, which more than this many could not make up for.
const MOST_THREADS: usize = 8;

/// The positions that must get their sorted keys, or `None` for all.
pub type Wanted<'a> = Option<&'a [i64]>;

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
#[inline(never)]
pub unsafe fn sort<S: Isa, K: Key>(keys: *mut K, count: usize, wanted: Wanted, threads: usize) {
    // SAFETY: the caller's room, and an instruction set that `routine` found.
    unsafe {
        let all = slice::from_raw_parts_mut(keys, count);
        if count > PADDING && all.is_sorted() {
            return;
        }
        if const { !S::MODERN } {
            return all.sort_unstable();
        }
        let (isa, spare) = (S::assume(), keys.add(count + PADDING));
        with_isa!(isa, {
            for index in 0..NETWORK {
                store(K::Vector::splat(isa, K::MAX), keys.add(count + index * K::Vector::<S>::LEN));
            }
        });
        let depth = 2 * (usize::BITS - count.leading_zeros());
        let threads = threads.min(count / THREAD_KEYS).min(MOST_THREADS);
        if threads <= 1 || wanted.is_some() {
            return sort_part(isa, [keys, spare], 0..count, wanted, depth);
        }
        let mut parts = Vec::new();
        divide(isa, [keys, spare], 0..count, count * 3 / (5 * threads), &mut parts);
        // A part runs past its end, so it is never sorted at the same time as the next.
        for parity in 0..2 {
            share(threads, (parts.len() + 1 - parity) / 2, &|_, task| {
                let part = parts[2 * task + parity].clone();
                sort_part(isa, [keys, spare.add(part.start)], part, None, depth);
            });
        }
    }
}

/// Partitions `part` into `parts` of about `size` keys or fewer, and never fewer than `PADDING`.
unsafe fn divide<S: Isa, K: Key>(
    isa: S,
    [keys, spare]: [*mut K; 2],
    part: Range<usize>,
    size: usize,
    parts: &mut Vec<Range<usize>>,
) {
    // SAFETY: as in `sort_part`.
    unsafe {
        let (first, count) = (keys.add(part.start), part.len());
        if count > size {
            let pivot = quantile(first, count, count / 2);
            let below = with_isa!(isa, partition(isa, first, count, pivot, spare));
            if below.min(count - below) > count / 8 {
                divide(isa, [keys, spare], part.start..part.start + below, size, parts);
                return divide(isa, [keys, spare], part.start + below..part.end, size, parts);
            }
        }
        parts.push(part);
    }
}

/// After `depth` more partitions the pivots have been bad, and the standard library takes over.
unsafe fn sort_part<S: Isa, K: Key>(
    isa: S,
    [all, spare]: [*mut K; 2],
    mut part: Range<usize>,
    wanted: Wanted,
    mut depth: u32,
) {
    // SAFETY: the keys are followed by at least a network of others, and `spare` has room for all.
    with_isa!(isa, unsafe {
        let lanes = K::Vector::<S>::LEN;
        loop {
            let (keys, count) = (all.add(part.start), part.len());
            let within =
                |&at: &i64| part.contains(&(at as usize)).then(|| at as usize - part.start);
            let aim = match wanted.map(|wanted| wanted.iter().find_map(within)) {
                Some(None) => return,
                aim => aim.flatten(),
            };
            match count.div_ceil(lanes) {
                ..=2 => return network::<S, K::Vector<S>, 2>(isa, keys),
                3..=4 => return network::<S, K::Vector<S>, 4>(isa, keys),
                5..=NETWORK => return network::<S, K::Vector<S>, NETWORK>(isa, keys),
                _ if depth == 0 => return slice::from_raw_parts_mut(keys, count).sort_unstable(),
                _ => depth -= 1,
            }
            let pivot = match aim.filter(|_| count >= THREAD_KEYS) {
                // Just past the aim from the nearer end, so that the smaller side most likely has it.
                Some(aim) if aim < count / 2 => quantile(keys, count, aim + count / 16),
                Some(aim) => quantile(keys, count, aim - count / 16),
                None => pivot(keys, count),
            };
            let mut below = partition(isa, keys, count, pivot, spare);
            if below > 0 {
                sort_part(isa, [all, spare], part.start..part.start + below, wanted, depth);
            } else if pivot == K::MAX {
                return;
            } else {
                // The pivot is the least key, so its copies are in place once they are in front.
                below = partition(isa, keys, count, pivot + K::from(true), spare);
            }
            part.start += below;
        }
    })
}

/// A key that belongs near `position`, judged by a sample. There are thousands of keys.
#[inline(never)]
unsafe fn quantile<K: Key>(keys: *const K, count: usize, position: usize) -> K {
    const SAMPLE: usize = 511;
    let step = count / SAMPLE;
    // SAFETY: the positions are below `count`.
    let mut sample: [K; SAMPLE] =
        std::array::from_fn(|k| unsafe { *keys.add(k * step + k * k % step) });
    *sample.select_nth_unstable((position / step).min(SAMPLE - 1)).1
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
