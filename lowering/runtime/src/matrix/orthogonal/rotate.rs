//! Givens's rotations of pairs of rows. They are noted as an iteration finds them, and applied
//! later to one strip of the rows at a time, which stays in cache and is a task for a thread.

use super::{NEGLIGIBLE, Sheet, sweep};
use crate::isa::{Isa, with_isa};
use crate::matrix::share;
use fearless_simd::prelude::*;

/// The items in a strip of a row.
const STRIP: usize = 32;
/// How many rotations wait to be applied.
const BACKLOG: usize = 1 << 14;

/// `(x, y)` becomes `(cos x + sin y, cos y - sin x)`.
#[derive(Clone, Copy)]
pub struct Rotation {
    pub cos: f64,
    pub sin: f64,
}

impl Rotation {
    /// The rotation by at most a right angle that takes `(x, y)` to `(r, 0)`, and `r`.
    pub fn clearing(x: f64, y: f64) -> (Self, f64) {
        if y == 0.0 {
            return (Self { cos: 1.0, sin: 0.0 }, x);
        }
        let quick = (x * x + y * y).sqrt();
        let length = if quick > NEGLIGIBLE { quick } else { x.hypot(y) };
        let image = if x < 0.0 { -length } else { length };
        (Self { cos: x / image, sin: y / image }, image)
    }

    pub fn apply(self, x: f64, y: f64) -> (f64, f64) {
        (self.cos * x + self.sin * y, self.cos * y - self.sin * x)
    }
}

/// Vectors that are being rotated, or none if nobody wants them.
pub struct Frame<S> {
    isa: S,
    vectors: Option<Sheet>,
    waiting: Vec<([usize; 2], Rotation)>,
    threads: usize,
}

impl<S: Isa> Frame<S> {
    pub fn new(isa: S, vectors: Option<Sheet>, threads: usize) -> Self {
        Self { isa, vectors, waiting: Vec::new(), threads }
    }

    #[inline]
    pub fn rotate(&mut self, rows: [usize; 2], rotation: Rotation) {
        if self.vectors.is_some() {
            self.waiting.push((rows, rotation));
            if self.waiting.len() == BACKLOG {
                self.catch_up();
            }
        }
    }

    pub fn finish(mut self) -> Option<Sheet> {
        self.catch_up();
        self.vectors
    }

    fn catch_up(&mut self) {
        let Some(Sheet { view, .. }) = self.vectors else { return };
        let (isa, waiting) = (self.isa, &self.waiting);
        let turn = |_, strip: usize| {
            let span = strip * STRIP..view.columns.min((strip + 1) * STRIP);
            with_isa!(isa, {
                for &([i, j], Rotation { cos, sin }) in waiting {
                    // SAFETY: the rows differ and are the sheet's, and each task has its own strip.
                    let pair =
                        unsafe { [view.slice(i, span.clone()), view.slice(j, span.clone())] };
                    sweep(
                        isa,
                        pair,
                        [],
                        #[inline(always)]
                        |[x, y], _, _| {
                            (*x, *y) = (x.mul_add(cos, *y * sin), x.mul_add(-sin, *y * cos))
                        },
                    );
                }
            })
        };
        let threads = if waiting.len() == BACKLOG { self.threads } else { 1 };
        // SAFETY: the strips are apart.
        unsafe { share(threads, view.columns.div_ceil(STRIP), &turn) };
        self.waiting.clear();
    }
}
