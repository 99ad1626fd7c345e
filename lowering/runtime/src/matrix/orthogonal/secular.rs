//! The eigenvalues of `diag(poles) + coupling z zᵀ` are the roots of its secular equation,
//! `1 + Σ weight / (pole - x) = 0`, in which each weight is `coupling z²`. One lies after each pole.

use super::ROUNDING;
use super::sheet::{Sheet, divide, dot, normalise};
use crate::isa::{Isa, with_isa};
use crate::matrix::{Crew, kernels::sweep};
use fearless_simd::prelude::*;

/// The roots, or their vectors, that make a task for a thread.
pub const TASK_ROOTS: usize = 64;
/// A root takes about four steps. Even halving would have found it after this many.
const MOST_STEPS: usize = 400;

/// A root as its distance from the nearer pole, which is known to full relative accuracy.
#[derive(Clone, Copy, Default)]
struct Root {
    pole: f64,
    offset: f64,
}

impl Root {
    #[inline(always)]
    fn distance_to(self, pole: f64) -> f64 {
        (pole - self.pole) - self.offset
    }
}

/// An equation that has been solved. It was first divided by `scale`, so that no square overflows.
pub struct Secular {
    scale: f64,
    poles: Vec<f64>,
    roots: Vec<Root>,
    /// A multiple of the `z` whose exact roots are the ones found. As Gu and Eisenstat showed, that
    /// makes the vectors orthogonal, however close the roots are.
    z: Vec<f64>,
}

impl Secular {
    /// `terms` are the poles, strictly rising, each with its item of `z`, which is not 0.
    pub fn solve<S: Isa>(
        (isa, crew): (S, &Crew),
        terms: impl ExactSizeIterator<Item = (f64, f64)>,
        coupling: f64,
    ) -> Option<Self> {
        let count = terms.len();
        let (mut poles, given): (Vec<_>, Vec<_>) = terms.unzip();
        poles.push(coupling);
        let scale = normalise(&mut poles);
        let coupling = poles.pop()?;

        let mut sheet = Sheet::unfilled(2, count)?;
        let [aligned, weights] = sheet.first_rows();
        aligned.copy_from_slice(&poles);
        weights.iter_mut().zip(&given).for_each(|(weight, z)| *weight = coupling * z * z);
        let mut roots = vec![Root::default(); count];
        crew.share(
            crew.threads,
            roots.chunks_mut(TASK_ROOTS).enumerate(),
            &|(task, roots), crew| {
                for (index, root) in roots.iter_mut().enumerate() {
                    *root = root_after(isa, aligned, weights, task * TASK_ROOTS + index);
                }
                crew.spend(8 * roots.len() * count)
            },
        )?;

        // Each factor but a pole's own pairs a root with the pole before it, and so is moderate.
        let mut z = vec![1.0; count];
        for (j, (root, own)) in roots.iter().zip(&poles).enumerate() {
            for others in [0..j, j + 1..count] {
                for (square, &pole) in z[others.clone()].iter_mut().zip(&poles[others]) {
                    *square *= root.distance_to(pole) / (pole - own);
                }
            }
            z[j] *= -root.distance_to(*own);
        }
        z.iter_mut().zip(given).for_each(|(z, given): (&mut f64, _)| *z = z.sqrt().copysign(given));
        Some(Self { scale, poles, roots, z })
    }

    pub fn roots(&self) -> impl Iterator<Item = f64> {
        self.roots.iter().map(|root| (root.pole + root.offset) * self.scale)
    }

    /// Writes the eigenvector of the root with this number to a row of a sheet.
    pub fn vector<S: Isa>(&self, isa: S, number: usize, vector: &mut [f64]) {
        let root = self.roots[number];
        for ((item, z), &pole) in vector.iter_mut().zip(&self.z).zip(&self.poles) {
            *item = z / root.distance_to(pole);
        }
        divide(vector, dot(isa, vector, vector).sqrt());
    }
}

/// The sum of some terms of the equation at `x`, and its slope.
fn terms_at<S: Isa>(isa: S, poles: &[f64], weights: &[f64], x: Root) -> [f64; 2] {
    with_isa!(
        isa,
        sweep(
            isa,
            [],
            [poles, weights],
            #[inline(always)]
            |_, [pole, weight], [sum, slope]| {
                let nearness = S::f64s::splat(isa, 1.0) / ((pole - x.pole) - x.offset);
                let term = weight * nearness;
                (*sum, *slope) = (*sum + term, term.mul_add(nearness, *slope));
            }
        )
    )
}

/// The root after pole `k`. Each step models the terms on either side by a constant and one term at
/// the nearest pole, with the same value and slope, and goes to the root of that model.
fn root_after<S: Isa>(isa: S, poles: &[f64], weights: &[f64], k: usize) -> Root {
    let (next, (before, after)) = (poles.get(k + 1), poles.split_at(k + 1));
    // The last root is within the sum of the weights of its pole.
    let width = next.map_or_else(|| 2.0 * weights.iter().sum::<f64>(), |next| next - poles[k]);
    let (mut x, mut low, mut high) = (Root { pole: poles[k], offset: width / 2.0 }, 0.0, width);
    for step in 0..MOST_STEPS {
        let [left, left_slope] = terms_at(isa, before, &weights[..=k], x);
        let [right, right_slope] = terms_at(isa, after, &weights[k + 1..], x);
        let value = 1.0 + left + right;
        if let Some(&pole) = next.filter(|_| step == 0 && value < 0.0) {
            (x, low, high) = (Root { pole, offset: -x.offset }, -width, 0.0);
        }
        let noise = 8.0 * (1.0 + right - left) + x.offset.abs() * (left_slope + right_slope);
        if value.abs() <= ROUNDING * noise {
            break;
        }
        *(if value < 0.0 { &mut low } else { &mut high }) = x.offset;

        let (behind, ahead) =
            (x.distance_to(poles[k]), next.map_or(0.0, |&next| x.distance_to(next)));
        let constant = value - behind * left_slope - ahead * right_slope;
        let (first, second) = (behind * behind * left_slope, ahead * ahead * right_slope);
        let guess = match next {
            None => first / constant,
            Some(_) if x.offset > 0.0 => width * model_root(constant * width, first, second),
            Some(_) => -width * model_root(-constant * width, second, first),
        };
        x.offset = if low < guess && guess < high { guess } else { low.midpoint(high) };
        if x.offset == low || x.offset == high {
            break;
        }
    }
    x
}

/// The `t` between 0 and 1 at which `constant - near / t + far / (1 - t)` is 0.
fn model_root(constant: f64, near: f64, far: f64) -> f64 {
    let (sum, spread) = (constant + near + far, constant - near + far);
    let root = (spread * spread + 4.0 * near * far).sqrt();
    if sum > 0.0 { 2.0 * near / (sum + root) } else { (sum - root) / (2.0 * constant) }
}
