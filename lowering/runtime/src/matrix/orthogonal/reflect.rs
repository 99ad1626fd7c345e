//! Householder's reflections, `x - weight * (x · normal) * normal`.

use super::NEGLIGIBLE;
use super::sheet::{Sheet, add_multiple, divide, dot};
use crate::isa::Isa;
use crate::matrix::{Call, View, ViewMut, pieces};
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

/// Consecutive reflections. Normal `k` is 0 before position `first + k`, and 1 there.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    normals: View<'a, f64>,
    weights: &'a [f64],
    first: usize,
}

impl Reflections {
    pub fn all(&self) -> Run<'_> {
        let normals = self.normals.view().rows(0..self.weights.len());
        Run { normals, weights: &self.weights, first: self.lag }
    }
}

impl Run<'_> {
    fn part(self, some: Range<usize>) -> Self {
        let (normals, first) = (self.normals.rows(some.clone()), self.first + some.start);
        Self { normals, weights: &self.weights[some], first }
    }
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
    divide(&mut x[1..], first - image);
    (image, (image - first) / image)
}

impl<S: Isa> Call<'_, S> {
    /// Reflects `columns` into those of an upper triangle, which go to `upper`, a sheet of zeros.
    pub(super) fn triangulate(
        &mut self,
        mut columns: Sheet,
        upper: &mut Sheet,
    ) -> Option<Reflections> {
        let (square, mut weights) = (columns.rows.min(columns.columns), Vec::new());
        let (mut normals, mut beyond) = columns.view_mut().split_rows(square);
        self.triangulate_part(normals.view_mut(), &mut weights, upper)?;
        let all = Run { normals: normals.view(), weights: &weights, first: 0 };
        self.reflect(all, false, beyond.view_mut())?;
        (0..beyond.rows).for_each(|k| upper.row(square + k).copy_from_slice(beyond.row(k)));
        Some(Reflections { normals: columns, weights, lag: 0 })
    }

    /// Turns the `columns` that follow those with `weights` into normals.
    fn triangulate_part(
        &mut self,
        mut columns: ViewMut<f64>,
        weights: &mut Vec<f64>,
        upper: &mut Sheet,
    ) -> Option<()> {
        let first = weights.len();
        if columns.rows > 1 {
            let mut earlier = columns.take_rows(columns.rows / 2);
            self.triangulate_part(earlier.view_mut(), weights, upper)?;
            let run = Run { normals: earlier.view(), weights: &weights[first..], first };
            self.reflect(run, false, columns.view_mut())?;
            return self.triangulate_part(columns, weights, upper);
        }
        if columns.rows == 1 {
            let (above, below) = columns.row_mut(0).split_at_mut(first);
            upper.row(first)[..first].swap_with_slice(above);
            let (diagonal, weight) = reflection(self.isa, below);
            upper.row(first)[first] = diagonal;
            weights.push(weight);
        }
        Some(())
    }

    /// The first `count` columns of the product of the reflections.
    pub(super) fn basis(&mut self, all: &Reflections, count: usize) -> Option<Sheet> {
        let mut basis = Sheet::identity(count, all.normals.columns)?;
        for block in pieces(all.weights.len(), BLOCK).collect::<Vec<_>>().into_iter().rev() {
            let run = all.all().part(block);
            self.reflect(run, true, basis.view_mut().rows(run.first..count))?;
        }
        Some(basis)
    }

    /// Applies a run of reflections to each of `rows`, which are part of a sheet.
    pub(super) fn reflect(
        &mut self,
        run: Run,
        backwards: bool,
        mut rows: ViewMut<f64>,
    ) -> Option<()> {
        let (isa, count, length) = (self.isa, run.weights.len(), rows.columns);
        if count.min(rows.rows) < FEW {
            for (row, step) in (0..rows.rows).flat_map(|i| (0..count).map(move |k| (i, k))) {
                let k = if backwards { count - 1 - step } else { step };
                let start = run.first + k;
                let (x, normal) = (&mut rows.row_mut(row)[start..], &run.normals.row(k)[start..]);
                let factor = -run.weights[k] * dot(isa, x, normal);
                add_multiple(isa, x, factor, normal);
            }
            return Some(());
        }
        for steps in pieces(count, BLOCK) {
            let block =
                run.part(if backwards { count - steps.end..count - steps.start } else { steps });
            let (count, span) = (block.weights.len(), block.first..length);
            let normals = block.normals.columns(span.clone());
            let normals = if backwards { normals.upside_down() } else { normals };
            // The multiple of normal `k` that leaves a row is the row's product with dual `k`.
            let (mut overlaps, mut duals) =
                (Sheet::unfilled(count, count)?, Sheet::zeros(count, span.len())?);
            self.multiply((normals, normals.transposed(), overlaps.view_mut()), false)?;
            for k in 0..count {
                let weight = block.weights[if backwards { count - 1 - k } else { k }];
                let (earlier, mut rest) = duals.view_mut().split_rows(k);
                add_multiple(isa, rest.row_mut(0), weight, normals.row(k));
                for (j, overlap) in overlaps.row(k)[..k].iter().enumerate() {
                    add_multiple(isa, rest.row_mut(0), -weight * overlap, earlier.row(j));
                }
            }
            let mut multiples = Sheet::unfilled(rows.rows, count)?;
            let rows = rows.view_mut().columns(span);
            self.multiply((rows.view(), duals.view().transposed(), multiples.view_mut()), false)?;
            self.multiply((multiples.view(), normals, rows), true)?;
        }
        Some(())
    }
}
