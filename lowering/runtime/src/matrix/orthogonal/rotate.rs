//! Givens's rotations of pairs of rows. They are noted as an iteration finds them, and applied
//! later to one strip of the rows at a time, which stays in cache and is a task for a thread.

use super::NEGLIGIBLE;
use super::sheet::Sheet;
use crate::isa::{Isa, with_isa};
use crate::matrix::{Crew, View, ViewMut, kernels::copy};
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
pub struct Frame<'a, S> {
    isa: S,
    crew: &'a Crew<'a>,
    /// Whether the routine has been stopped, which leaves the vectors unfinished.
    is_stopped: bool,
    vectors: Option<Sheet>,
    waiting: Vec<([u32; 2], Rotation)>,
    /// For each thread, a row that holds a strip without gaps.
    rooms: Sheet,
}

impl<'a, S: Isa> Frame<'a, S> {
    pub fn new(isa: S, vectors: Option<Sheet>, crew: &'a Crew<'a>) -> Option<Self> {
        let count = vectors.as_ref().map_or(0, |vectors| vectors.rows);
        let rooms = Sheet::zeros(crew.threads.min(count / (2 * STRIP)).max(1), count * STRIP)?;
        Some(Self { isa, crew, is_stopped: false, vectors, waiting: Vec::new(), rooms })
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

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    /// The vectors, if there are any; `None` if the routine has been stopped.
    pub fn finish(mut self) -> Option<Option<Sheet>> {
        self.catch_up();
        (!self.is_stopped).then_some(self.vectors)
    }

    fn catch_up(&mut self) {
        let Some(vectors) = &mut self.vectors else { return };
        let (isa, waiting) = (self.isa, &self.waiting);
        let rooms = self.rooms.view_mut().bands(1);
        let strips = vectors.view_mut().slabs(STRIP);
        let done = self.crew.share_among(rooms, strips, &|(_, room), (_, strip), crew| {
            let (room, rows, columns) = (room.row_mut(0), strip.rows, strip.columns);
            copy(strip.view(), ViewMut::new(room, rows, columns, STRIP), 1.0);
            rotate_strip(isa, room.as_chunks_mut().0, waiting);
            copy(View::new(room, rows, columns, STRIP), strip, 1.0);
            crew.spend(waiting.len() * columns)
        });
        self.is_stopped |= done.is_none();
        self.waiting.clear();
    }
}

fn rotate_strip<S: Isa>(isa: S, strip: &mut [[f64; STRIP]], rotations: &[([u32; 2], Rotation)]) {
    with_isa!(isa, {
        let lanes = S::f64s::LEN;
        for &([i, j], Rotation { cos, sin }) in rotations {
            let [first, second] =
                strip.get_disjoint_mut([i as usize, j as usize]).expect("these are two rows");
            for (first, second) in first.chunks_exact_mut(lanes).zip(second.chunks_exact_mut(lanes))
            {
                let (x, y) = (S::f64s::from_slice(isa, first), S::f64s::from_slice(isa, second));
                x.mul_add(cos, y * sin).store_slice(first);
                y.mul_add(cos, x * -sin).store_slice(second);
            }
        }
    })
}
