//! The eigenvectors of a symmetric matrix of three diagonals, by Cuppen's divide and conquer.
//!
//! Such a matrix is two smaller ones plus a matrix of rank one. In the basis of the halves'
//! eigenvectors it is `diag(d) + coupling z zᵀ`, whose own eigenvectors have a formula. So nearly all
//! the arithmetic is in the products that change the basis back.

use super::eigen::{diagonalise, has_failed, is_negligible};
use super::rotate::{Frame, Rotation};
use super::secular::{Secular, TASK_ROOTS};
use super::sheet::Sheet;
use super::{ROUNDING, rising_order};
use crate::isa::Isa;
use crate::matrix::{Call, kernels::copy};
use std::f64::consts::FRAC_1_SQRT_2;

/// Up to this size, rotations are as fast.
const SMALL: usize = 32;

impl<S: Isa> Call<'_, S> {
    /// As [`diagonalise`]. Returns the eigenvectors as rows, in the order of the values.
    pub(super) fn conquer(&mut self, d: &mut [f64], e: &mut [f64]) -> Option<Sheet> {
        let size = d.len();
        if size <= SMALL {
            let mut frame = Frame::new(self.isa, Some(Sheet::identity(size, size)?), self.crew)?;
            diagonalise(d, e, &mut frame);
            return frame.finish()?;
        }
        // Blocks that are apart already keep their own accuracy, however they differ in scale.
        let gaps = (1..size).filter(|&k| is_negligible(d, e, k - 1));
        let gap = gaps.min_by_key(|k| k.abs_diff(size / 2));
        let (middle, link) = gap.map_or((size / 2, e[size / 2 - 1]), |gap| (gap, 0.0));
        d[middle - 1] -= link.abs();
        d[middle] -= link.abs();
        let first = self.conquer(&mut d[..middle], &mut e[..middle - 1])?;
        let second = self.conquer(&mut d[middle..], &mut e[middle..])?;
        let (first, second) = (first.view(), second.view());

        let mut vectors = Sheet::unfilled(size, size)?;
        if gap.is_some() || has_failed(d) {
            vectors.view_mut().fill(0.0);
            let [top, _, _, bottom] = vectors.view_mut().quarters(middle);
            copy(first, top, 1.0);
            copy(second, bottom, 1.0);
            return Some(vectors);
        }
        let ends = (0..middle).map(|k| first[(k, middle - 1)]);
        let starts = (0..size - middle).map(|k| second[(k, 0)] * link.signum());
        let z = ends.chain(starts).map(|item| item * FRAC_1_SQRT_2).collect();
        let mixes = self.rank_one_update(d, z, 2.0 * link.abs())?;
        let (of_first, of_second) = mixes.view().split_columns(middle);
        let (left, right) = vectors.view_mut().split_columns(middle);
        self.multiply((of_first, first, left), false)?;
        self.multiply((of_second, second, right), false)?;
        Some(vectors)
    }

    /// Replaces `d` with the eigenvalues of `diag(d) + coupling z zᵀ`, where `z` has length 1, and
    /// returns the eigenvectors as rows.
    fn rank_one_update(&self, d: &mut [f64], mut z: Vec<f64>, coupling: f64) -> Option<Sheet> {
        let (isa, size) = (self.isa, d.len());
        let scale = d.iter().fold(coupling, |largest, item| item.abs().max(largest));
        let Deflation { coupled, settled, turns } =
            deflate(d, &mut z, coupling, 8.0 * ROUNDING * scale);
        let terms = coupled.iter().map(|&k| (d[k], z[k]));
        let equation = Secular::solve((isa, self.crew), terms, coupling)?;
        let values = equation.roots().chain(settled.iter().map(|&k| d[k])).collect::<Vec<_>>();
        d.copy_from_slice(&values);

        let mut vectors = Sheet::unfilled(size, size)?;
        let mut rooms = Sheet::unfilled(self.crew.threads, coupled.len())?;
        let (rooms, bands) = (rooms.view_mut().bands(1), vectors.view_mut().bands(TASK_ROOTS));
        self.crew.share_among(rooms, bands, &|(_, room), (numbers, mut band), crew| {
            for (index, number) in numbers.enumerate() {
                let (vector, room) = (band.row_mut(index), room.row_mut(0));
                vector.fill(0.0);
                if let Some(other) = number.checked_sub(coupled.len()) {
                    vector[settled[other]] = 1.0;
                } else {
                    equation.vector(isa, number, room);
                    coupled.iter().zip(room).for_each(|(&k, item)| vector[k] = *item);
                }
                for &([i, j], turn) in turns.iter().rev() {
                    (vector[i], vector[j]) = turn.apply(vector[i], vector[j]);
                }
            }
            crew.spend(2 * band.rows * size)
        })?;
        Some(vectors)
    }
}

/// Which positions of `diag(d) + coupling z zᵀ` hold an eigenvalue already.
#[derive(Default)]
struct Deflation {
    /// Those that do not, in strictly rising order of `d`.
    coupled: Vec<usize>,
    settled: Vec<usize>,
    /// From last to first, these take a vector back to the basis that was given.
    turns: Vec<([usize; 2], Rotation)>,
}

/// Settles the positions where `z` is slight, and one of any two where `d` is nearly equal, after
/// turning its share of `z` to the other. What is dropped is within `tolerance`.
fn deflate(d: &mut [f64], z: &mut [f64], coupling: f64, tolerance: f64) -> Deflation {
    let mut found = Deflation::default();
    for k in rising_order(d) {
        if coupling * z[k].abs() <= tolerance {
            found.settled.push(k);
            continue;
        }
        if let Some(&previous) = found.coupled.last() {
            let (turn, length) = Rotation::clearing(z[k], -z[previous]);
            let distance = d[k] - d[previous];
            if (distance * turn.cos * turn.sin).abs() <= tolerance {
                let shift = distance * turn.sin * turn.sin;
                (d[previous], d[k], z[k]) = (d[previous] + shift, d[k] - shift, length);
                found.settled.extend(found.coupled.pop());
                found.turns.push(([k, previous], turn));
            }
        }
        found.coupled.push(k);
    }
    found
}
