//! Copying between layouts.

use super::{load, store, transpose};
use crate::isa::{Baseline, Float, baseline};
use crate::matrix::{Matrix, View, ViewMut, pieces};
use fearless_simd::prelude::*;

/// Sets `to`, whose rows are contiguous, to `from * factor`.
#[inline(never)]
pub fn copy<T: Float>(from: View<T>, to: ViewMut<T>, factor: T) {
    assert!((from.rows, from.columns) == (to.rows, to.columns) && to.has_adjacent_columns());
    let (from, to) = (*from, *to);
    let (isa, side) = (baseline(), T::Block::<Baseline>::LEN);
    let Matrix { rows, columns, .. } = from;
    // A last block that would stick out is moved back to overlap the one before.
    let starts = |total: usize| pieces(total, side).map(move |piece| piece.end - side);
    // SAFETY: every position is within the shape.
    unsafe {
        if from.column_stride == 1 && columns >= side {
            for row in 0..rows {
                let (from, to) = (from.at(row, 0), to.at(row, 0));
                for column in starts(columns) {
                    let block: T::Block<_> = load(isa, from.add(column));
                    store(block * factor, to.add(column));
                }
            }
        } else if from.row_stride == 1 && rows.min(columns) >= side {
            // Narrow bands use each cache line of `from` up before it is evicted.
            for band in pieces(columns, 32) {
                for row in starts(rows) {
                    for column in band.clone().step_by(side).map(|at| at.min(columns - side)) {
                        let mut square = [T::Block::splat(isa, factor); 4];
                        for (i, block) in square[..side].iter_mut().enumerate() {
                            *block *= load::<_, T::Block<_>>(isa, from.at(row, column + i));
                        }
                        transpose(&mut square, side);
                        for (i, &block) in square[..side].iter().enumerate() {
                            store(block, to.at(row + i, 0).add(column));
                        }
                    }
                }
            }
        } else {
            for row in 0..rows {
                for column in 0..columns {
                    *to.at(row, column) = *from.at(row, column) * factor;
                }
            }
        }
    }
}
