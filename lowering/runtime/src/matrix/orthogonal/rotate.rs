//! Givens's rotations of pairs of rows. They are noted as an iteration finds them, and applied
//! later to one strip of the rows at a time, which stays in cache and is a task for a thread.

use super::{NEGLIGIBLE, Sheet, sweep_after};
use crate::isa::{Isa, with_isa};
use crate::matrix::{Matrix, copy::copy, share};
use fearless_simd::prelude::*;

/// The items in a strip of a row.
const STRIP: usize = 32;
/// How many rotations wait to be applied.
const BACKLOG: usize = 1 << 16;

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
    waiting: Vec<([u32; 2], Rotation)>,
    /// For each thread, a row that holds a strip without gaps.
    rooms: Sheet,
}

impl<S: Isa> Frame<S> {
    pub fn new(isa: S, vectors: Option<Sheet>, threads: usize) -> Option<Self> {
        let count = vectors.as_ref().map_or(0, |vectors| vectors.view.rows);
        let rooms = Sheet::zeros(threads.min(count / (2 * STRIP)).max(1), count * STRIP)?;
        Some(Self { isa, vectors, waiting: Vec::new(), rooms })
    }

    #[inline]
    pub fn rotate(&mut self, rows: [usize; 2], rotation: Rotation) {
        if self.vectors.is_some() {
            self.waiting.push((rows.map(|row| row as u32), rotation));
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
        let (isa, waiting, rooms) = (self.isa, &self.waiting, self.rooms.view);
        // SAFETY: each task has its own strip of the sheet, and each thread its own room.
        let turn = |thread: usize, strip: usize| unsafe {
            let span = strip * STRIP..view.columns.min((strip + 1) * STRIP);
            let room = Matrix::row_major(rooms.at(thread, 0), view.rows, span.len(), STRIP);
            copy(view.columns(span.clone()), room, 1.0);
            with_isa!(isa, {
                for &(rows, Rotation { cos, sin }) in waiting {
                    let [i, j] = rows.map(|row| row as usize);
                    sweep_after(
                        isa,
                        0,
                        [room.slice(i, 0..STRIP), room.slice(j, 0..STRIP)],
                        [],
                        #[inline(always)]
                        |[x, y], _, _| {
                            (*x, *y) = (x.mul_add(cos, *y * sin), y.mul_add(cos, *x * -sin))
                        },
                    );
                }
            });
            copy(room, view.columns(span), 1.0);
        };
        // SAFETY: likewise.
        unsafe { share(rooms.rows, view.columns.div_ceil(STRIP), &turn) };
        self.waiting.clear();
    }
}
