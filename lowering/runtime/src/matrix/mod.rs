//! Routines on whole matrices: products, sorting, factorisations and Fourier transforms.
//!
//! `entry` turns the addresses from compiled code into views, which check their bounds. The routines
//! are safe code over those views, down to the `kernels`.

mod bits;
#[expect(unsafe_code, reason = "compiled code passes addresses")]
mod entry;
mod factor;
mod fourier;
#[expect(unsafe_code, reason = "innermost loops check their bounds once, before they start")]
mod kernels;
#[expect(unsafe_code, reason = "working memory is not cleared, and serves every dtype")]
mod memory;
mod orthogonal;
mod product;
mod quicksort;
mod sort;
#[cfg(test)]
mod tests;
mod threads;
#[expect(unsafe_code, reason = "the parts of a matrix interleave, which slices cannot")]
mod view;

pub use entry::{MatrixFn, routine};
use memory::Memory;
use std::ops::Range;
pub use threads::Crew;
pub use view::Matrix;
use view::{View, ViewMut};

/// Working memory that routines reuse, so that a warm call allocates nothing.
#[derive(Default)]
pub struct Scratch {
    /// The matrix being factorised, or the keys being sorted.
    items: Memory,
    products: product::Workspace,
    plans: fourier::Plans,
}

impl Scratch {
    /// Gives back large buffers.
    pub fn trim(&mut self) {
        self.items.trim();
        self.products.memory.trim();
    }
}

/// What a routine is given besides its matrices. It returns `None` when out of memory or stopped.
struct Call<'a, S> {
    isa: S,
    scratch: &'a mut Scratch,
    crew: &'a Crew<'a>,
}

/// `0..total` in consecutive pieces of at most `size`.
#[inline(always)]
fn pieces(total: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        end = total.min(start + size);
        (start < total).then_some(start..end)
    })
}
