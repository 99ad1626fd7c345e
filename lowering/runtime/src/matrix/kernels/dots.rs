//! Dot products, summed in the lanes of vectors.

use super::{exchange, load, store};
use crate::isa::{Float, Isa, with_isa};
use crate::matrix::{Matrix, View, ViewMut};
use fearless_simd::prelude::*;

/// [`dots`] makes this many sums together, and any left over in another order.
pub const DOT_ROWS: usize = 8;

/// `c = a bᵀ`, where `a` has one or two `ROWS`. All rows are contiguous, and those of `a` and `b`
/// are at least a vector long.
#[inline(always)]
pub fn dots<S: Isa, T: Float, const ROWS: usize>(isa: S, a: View<T>, b: View<T>, c: ViewMut<T>) {
    assert!([a.rows, c.rows, c.columns, a.columns] == [ROWS, ROWS, b.rows, b.columns]);
    assert!([a.column_stride, b.column_stride, c.column_stride] == [1; 3]);
    assert!(a.columns >= T::Native::<S>::LEN);
    let (a, b, c) = (&*a, &*b, &*c);
    // SAFETY: the matrices agree, and every part lies within them.
    with_isa!(isa, unsafe {
        let (a, b, c, side, together) = (*a, *b, *c, T::Block::<S>::LEN, DOT_ROWS / ROWS);
        let grouped = b.rows - b.rows % together;
        for first in (0..grouped).step_by(together) {
            let group = b.rows(first..first + together);
            let mut sums = partial_dots::<S, T, ROWS, DOT_ROWS, 1>(isa, a, group);
            // Each round halves the blocks, and the lanes that a sum has in them.
            for round in 1..=side.ilog2() {
                for i in 0..DOT_ROWS / 2 {
                    if i < DOT_ROWS >> round {
                        let (even, odd) = sums[2 * i].deinterleave(sums[2 * i + 1]);
                        sums[i] = even + odd;
                    }
                }
            }
            for i in 0..DOT_ROWS / side {
                store(sums[i], c.at(i * side / together, 0).add(first + i * side % together));
            }
        }
        for column in grouped..b.rows {
            let sums = partial_dots::<S, T, ROWS, ROWS, 4>(isa, a, b.rows(column..column + 1));
            for row in 0..ROWS {
                *c.at(row, column) = sums[row].reduce_sum();
            }
        }
    })
}

/// For each of the `SUMS` items of `a bᵀ`, a block whose lanes add up to it, from `CHAINS`
/// independent sums.
#[inline(always)]
unsafe fn partial_dots<
    S: Isa,
    T: Float,
    const ROWS: usize,
    const SUMS: usize,
    const CHAINS: usize,
>(
    isa: S,
    a: Matrix<T>,
    b: Matrix<T>,
) -> [T::Block<S>; SUMS] {
    let (lanes, side, depth) = (T::Native::<S>::LEN, T::Block::<S>::LEN, b.columns);
    let zero = T::Native::<S>::splat(isa, T::default());
    let (mut sums, mut k, across) = ([[zero; CHAINS]; SUMS], 0, SUMS / ROWS);
    // SAFETY: every vector ends by `depth`, which is at least `lanes`.
    unsafe {
        macro_rules! step {
            ($i:expr, $chain:expr, $k:expr) => {
                load::<S, T::Native<S>>(isa, b.at($i % across, 0).add($k)).mul_add(
                    load::<S, T::Native<S>>(isa, a.at($i / across, 0).add($k)),
                    sums[$i][$chain],
                )
            };
        }
        while CHAINS > 1 && k + CHAINS * lanes <= depth {
            for i in 0..SUMS {
                for chain in 0..CHAINS {
                    sums[i][chain] = step!(i, chain, k + chain * lanes);
                }
            }
            k += CHAINS * lanes;
        }
        while k + lanes <= depth {
            for i in 0..SUMS {
                sums[i][0] = step!(i, 0, k);
            }
            k += lanes;
        }
        if k < depth {
            // The last vector overlaps the one before, so only its new lanes count.
            let fresh =
                <T::Native<S> as SimdBase<S>>::Mask::from_bitmask(isa, !0 << (k + lanes - depth));
            for i in 0..SUMS {
                sums[i][0] = fresh.select(step!(i, 0, depth - lanes), sums[i][0]);
            }
        }
    }
    let mut blocks = [T::Block::<S>::splat(isa, T::default()); SUMS];
    for i in 0..SUMS {
        let mut sum = sums[i][0];
        for chain in 1..CHAINS {
            sum += sums[i][chain];
        }
        blocks[i] = T::Block::<S>::from_slice(isa, &sum.as_slice()[..side]);
        for part in 1..lanes / side {
            blocks[i] += T::Block::<S>::from_slice(isa, &sum.as_slice()[part * side..][..side]);
        }
    }
    blocks
}

/// The items of `xᵀ y`, for dense matrices of two columns. Their last rows may lack an item.
pub fn pair_dots<S: Isa, T: Float>(isa: S, x: &[T], y: &[T]) -> [T; 4] {
    const CHAINS: usize = 4;
    with_isa!(isa, {
        let (lanes, zero) = (T::Native::<S>::LEN, T::Native::<S>::splat(isa, T::default()));
        let (mut straight, mut crossed) = ([zero; CHAINS], [zero; CHAINS]);
        let (xs, ys) = (x.chunks_exact(CHAINS * lanes), y.chunks_exact(CHAINS * lanes));
        let mut sums = [T::default(); 4];
        for (x, y) in xs.remainder().chunks(2).zip(ys.remainder().chunks(2)) {
            for (i, &x) in x.iter().enumerate() {
                sums[2 * i..].iter_mut().zip(y).for_each(|(sum, &y)| *sum += x * y);
            }
        }
        for (x, y) in xs.zip(ys) {
            for chain in 0..CHAINS {
                let x = T::Native::<S>::from_slice(isa, &x[chain * lanes..][..lanes]);
                let y = T::Native::<S>::from_slice(isa, &y[chain * lanes..][..lanes]);
                straight[chain] = x.mul_add(y, straight[chain]);
                crossed[chain] = x.mul_add(exchange::<S, _, 1>(y), crossed[chain]);
            }
        }
        let straight = (straight[0] + straight[1]) + (straight[2] + straight[3]);
        let crossed = (crossed[0] + crossed[1]) + (crossed[2] + crossed[3]);
        for lane in 0..lanes {
            sums[3 * (lane % 2)] += straight[lane];
            sums[1 + lane % 2] += crossed[lane];
        }
        sums
    })
}
