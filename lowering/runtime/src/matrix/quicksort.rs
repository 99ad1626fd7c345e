//! A quicksort of integers that partitions a vector at a time, and ends in sorting networks.
//!
//! Every key beyond a part is greater than those in it, and the last part is followed by padding.
//! So both steps may run past the end of their part, and never need a partial vector.

use super::Crew;
use super::kernels::{exchange, partition, transpose};
use crate::isa::{Isa, with_isa};
use fearless_simd::prelude::*;
use std::ops::Range;

/// The vectors in the largest network.
const NETWORK: usize = 8;
/// The keys that may be touched beyond the end: a network of the widest vectors.
const PADDING: usize = NETWORK * 16;
/// The keys that are worth a thread of their own.
const THREAD_KEYS: usize = 1 << 15;
/// The first partitions are made on one thread, which more than this many could not make up for.
const MOST_THREADS: usize = 8;

/// The positions that must get their sorted keys, or `None` for all.
pub type Wanted<'a> = Option<&'a [i64]>;

/// `i32` or `i64`.
pub trait Key: SimdIntElement + Send + Into<i64> {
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

/// The keys that [`sort`] needs room for.
pub fn room_for(count: usize) -> Option<usize> {
    (count + PADDING).checked_mul(2)
}

/// Sorts the first `count` keys of `room`.
#[inline(never)]
pub fn sort<S: Isa, K: Key>(
    isa: S,
    room: &mut [K],
    count: usize,
    wanted: Wanted,
    crew: &Crew,
) -> Option<()> {
    let (keys, spare) = room.split_at_mut(count + PADDING);
    if count > PADDING && keys[..count].is_sorted() {
        return Some(());
    }
    if const { !S::MODERN } {
        keys[..count].sort_unstable();
        return Some(());
    }
    let padding = &mut keys[count..];
    with_isa!(isa, padding[..NETWORK * K::Vector::<S>::LEN].fill(K::MAX));
    let depth = 2 * (usize::BITS - count.leading_zeros());
    let threads = crew.threads.min(count / THREAD_KEYS).min(MOST_THREADS);
    if threads <= 1 || wanted.is_some() {
        return sort_part(isa, [keys, spare], 0..count, wanted, depth, crew);
    }
    let mut parts = Vec::new();
    divide(isa, [keys, spare], 0..count, count * 3 / (5 * threads), &mut parts);
    // A part runs past its end, so it is never sorted at the same time as the next.
    for parity in 0..2 {
        let (mut rest, mut taken) = ([&mut *keys, &mut *spare], 0);
        let tasks = parts.iter().skip(parity).step_by(2).map(|part| {
            let end = part.end + PADDING;
            let own = rest.each_mut().map(|rest| {
                &mut rest.split_off_mut(..end - taken).expect("there is room")[part.start - taken..]
            });
            taken = end;
            (own, part.len())
        });
        crew.share(threads, tasks, &|(own, count), crew| {
            sort_part(isa, own, 0..count, None, depth, crew)
        })?;
    }
    Some(())
}

/// Partitions `part` into `parts` of about `size` keys or fewer, and never fewer than `PADDING`.
fn divide<S: Isa, K: Key>(
    isa: S,
    [all, spare]: [&mut [K]; 2],
    part: Range<usize>,
    size: usize,
    parts: &mut Vec<Range<usize>>,
) {
    let (keys, room, count) = (&mut all[part.start..], &mut *spare, part.len());
    if count > size {
        let pivot = K::Vector::splat(isa, quantile(&keys[..count], count / 2));
        let below = with_isa!(isa, partition(keys, count, pivot, room));
        if below.min(count - below) > count / 8 {
            divide(isa, [all, spare], part.start..part.start + below, size, parts);
            return divide(isa, [all, spare], part.start + below..part.end, size, parts);
        }
    }
    parts.push(part);
}

/// After `depth` more partitions the pivots have been bad, and the standard library takes over.
fn sort_part<S: Isa, K: Key>(
    isa: S,
    [all, spare]: [&mut [K]; 2],
    mut part: Range<usize>,
    wanted: Wanted,
    mut depth: u32,
    crew: &Crew,
) -> Option<()> {
    with_isa!(isa, {
        loop {
            let (keys, count) = (&mut all[part.start..], part.len());
            let within =
                |&at: &i64| part.contains(&(at as usize)).then(|| at as usize - part.start);
            let aim = match wanted.map(|wanted| wanted.iter().find_map(within)) {
                Some(None) => break,
                aim => aim.flatten(),
            };
            match count.div_ceil(K::Vector::<S>::LEN) {
                ..=2 => break network::<S, K::Vector<S>, 2>(isa, keys),
                3..=4 => break network::<S, K::Vector<S>, 4>(isa, keys),
                5..=NETWORK => break network::<S, K::Vector<S>, NETWORK>(isa, keys),
                _ if depth == 0 => break keys[..count].sort_unstable(),
                _ => depth -= 1,
            }
            if count >= THREAD_KEYS {
                // This stands for the shorter parts too.
                crew.spend(4 * count)?;
            }
            let pivot = match aim.filter(|_| count >= THREAD_KEYS) {
                // Just past the aim from the nearer end, so that the smaller side most likely has it.
                Some(aim) if aim < count / 2 => quantile(&keys[..count], aim + count / 16),
                Some(aim) => quantile(&keys[..count], aim - count / 16),
                None => pivot(&keys[..count]),
            };
            let pivots = K::Vector::splat(isa, pivot);
            let mut below = partition(keys, count, pivots, spare);
            if below > 0 {
                sort_part(isa, [all, spare], part.start..part.start + below, wanted, depth, crew)?;
            } else if pivot == K::MAX {
                break;
            } else {
                // The pivot is the least key, so its copies are in place once they are in front.
                below = partition(keys, count, pivots + K::from(true), spare);
            }
            part.start += below;
        }
        Some(())
    })
}

/// A key that belongs near `position`, judged by a sample. There are thousands of keys.
#[inline(never)]
fn quantile<K: Key>(keys: &[K], position: usize) -> K {
    const SAMPLE: usize = 511;
    let step = keys.len() / SAMPLE;
    let mut sample: [K; SAMPLE] = std::array::from_fn(|k| keys[k * step + k * k % step]);
    *sample.select_nth_unstable((position / step).min(SAMPLE - 1)).1
}

/// The median of three medians of evenly spaced keys.
#[inline(always)]
fn pivot<K: Key>(keys: &[K]) -> K {
    let median = |[a, b, c]: [K; 3]| a.min(b).max(a.max(b).min(c));
    let step = keys.len() / 9;
    let key = |index: usize| keys[index * step + step / 2];
    median([
        median([key(0), key(3), key(6)]),
        median([key(1), key(4), key(7)]),
        median([key(2), key(5), key(8)]),
    ])
}

/// Sorts the first `N` vectors of keys with a bitonic network. Neighbours in the order are kept in
/// the same lane of neighbouring vectors, so that most comparisons need no shuffle.
#[inline(always)]
fn network<S: Isa, V: SimdInt<S>, const N: usize>(isa: S, keys: &mut [V::Element]) {
    let (keys, mut vectors) = (&mut keys[..N * V::LEN], [V::splat(isa, V::Element::default()); N]);
    for (index, vector) in vectors.iter_mut().enumerate() {
        *vector = V::from_slice(isa, &keys[index * V::LEN..][..V::LEN]);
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
        vector.store_slice(&mut keys[index * V::LEN..][..V::LEN]);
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

/// The lanes whose number has `BIT` set.
#[inline(always)]
fn lanes_with<S: Isa, V: SimdInt<S>, const BIT: usize>(isa: S) -> V::Mask {
    V::Mask::from_bitmask(isa, const { !(u64::MAX / ((1 << BIT) + 1)) })
}
