//! Householder's reflections, `x - weight * (x · normal) * normal`.

use super::{NEGLIGIBLE, Sheet, Solver, add_multiple, dot};
use crate::isa::Isa;
use crate::matrix::{Matrix, pieces};
use std::ops::Range;

/// This many reflections are applied at once, as matrix products.
const BLOCK: usize = 48;
/// Products do not pay for fewer reflections or rows than this.
const FEW: usize = 8;

/// Reflections in order. Normal `k` is 0 before position `k + lag`, and 1 there.
pub struct Reflections {
    pub normals: Sheet,
    pub weights: Vec<f64>,
    pub lag: usize,
}

/// Turns `x` into the normal of the reflection that leaves only its first item. Returns that item
/// and the weight.
pub fn reflection<S: Isa>(isa: S, x: &mut [f64]) -> (f64, f64) {
    let first = std::mem::replace(&mut x[0], 1.0);
    let rest = dot(isa, &x[1..], &x[1..]);
    if rest < NEGLIGIBLE * NEGLIGIBLE {
        return (first, 0.0);
    }
    let image = -(first * first + rest).sqrt().copysign(first);
    super::divide(&mut x[1..], first - image);
    (image, (image - first) / image)
}

impl<S: Isa> Solver<'_, S> {
    /// Reflects `columns` into those of an upper triangle, which go to `upper`, a sheet of zeros.
    pub(super) fn triangulate(&mut self, columns: Sheet, upper: &mut Sheet) -> Option<Reflections> {
        let Matrix { rows: count, columns: length, .. } = columns.view;
        let mut all = Reflections { normals: columns, weights: Vec::new(), lag: 0 };
        let square = count.min(length);
        self.triangulate_part(&mut all, 0..square, upper)?;
        // SAFETY: these rows are not normals.
        unsafe { self.reflect(&all, 0..square, false, all.normals.view.rows(square..count))? };
        (square..count).for_each(|k| upper.row(k).copy_from_slice(all.normals.row(k)));
        Some(all)
    }

    fn triangulate_part(
        &mut self,
        all: &mut Reflections,
        part: Range<usize>,
        upper: &mut Sheet,
    ) -> Option<()> {
        if part.len() > 1 {
            let middle = part.start + part.len() / 2;
            self.triangulate_part(all, part.start..middle, upper)?;
            let later = all.normals.view.rows(middle..part.end);
            // SAFETY: these rows are not normals yet.
            unsafe { self.reflect(all, part.start..middle, false, later)? };
            return self.triangulate_part(all, middle..part.end, upper);
        }
        for k in part {
            let (above, below) = all.normals.row(k).split_at_mut(k);
            upper.row(k)[..k].swap_with_slice(above);
            let (diagonal, weight) = reflection(self.isa, below);
            upper.row(k)[k] = diagonal;
            all.weights.push(weight);
        }
        Some(())
    }

    /// The first `count` columns of the product of the reflections.
    pub(super) fn basis(&mut self, all: &Reflections, count: usize) -> Option<Sheet> {
        let mut basis = Sheet::zeros(count, all.normals.view.columns)?;
        (0..count).for_each(|k| basis.row(k)[k] = 1.0);
        for block in pieces(all.weights.len(), BLOCK).collect::<Vec<_>>().into_iter().rev() {
            let touched = basis.view.rows(block.start + all.lag..count);
            // SAFETY: the rows are our own.
            unsafe { self.reflect(all, block, true, touched)? };
        }
        Some(basis)
    }

    /// Applies some reflections to `rows`, which are contiguous and apart from their normals.
    pub(super) unsafe fn reflect(
        &mut self,
        all: &Reflections,
        some: Range<usize>,
        backwards: bool,
        rows: Matrix<f64>,
    ) -> Option<()> {
        let (isa, length) = (self.isa, rows.columns);
        let nth = |step: usize| if backwards { some.end - 1 - step } else { some.start + step };
        // SAFETY: the caller's rows, our own sheets, and normals that are only read.
        unsafe {
            if some.len().min(rows.rows) < FEW {
                for (row, step) in (0..rows.rows).flat_map(|i| (0..some.len()).map(move |k| (i, k)))
                {
                    let (k, span) = (nth(step), nth(step) + all.lag..length);
                    let (x, normal) =
                        (rows.slice(row, span.clone()), all.normals.view.slice(k, span));
                    let factor = -all.weights[k] * dot(isa, x, normal);
                    add_multiple(isa, x, factor, normal);
                }
                return Some(());
            }
            for steps in pieces(some.len(), BLOCK) {
                let (first, count) = (nth(steps.start).min(nth(steps.end - 1)), steps.len());
                let span = first + all.lag..length;
                let normals = all.normals.view.rows(first..first + count).columns(span.clone());
                let normals = if backwards { normals.upside_down() } else { normals };
                // The multiple of normal `k` that leaves a row is the row's product with dual `k`.
                let (mut overlaps, mut duals) =
                    (Sheet::zeros(count, count)?, Sheet::zeros(count, span.len())?);
                self.multiply([normals, normals.transposed(), overlaps.view], false)?;
                for (k, step) in steps.enumerate() {
                    let (weight, earlier) = (all.weights[nth(step)], duals.view);
                    add_multiple(isa, duals.row(k), weight, normals.slice(k, 0..span.len()));
                    for (j, overlap) in overlaps.row(k)[..k].iter().enumerate() {
                        let earlier = earlier.slice(j, 0..span.len());
                        add_multiple(isa, duals.row(k), -weight * overlap, earlier);
                    }
                }
                let (rows, multiples) = (rows.columns(span), Sheet::zeros(rows.rows, count)?);
                self.multiply([rows, duals.view.transposed(), multiples.view], false)?;
                self.multiply([multiples.view, normals, rows], true)?;
            }
        }
        Some(())
    }
}
