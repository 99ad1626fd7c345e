//! What code compiled by looplift calls: buffers, threads and wide-vector routines.

mod isa;
pub mod math;
pub mod matrix;
pub mod pool;
mod values;

pub use values::{Argument, Buffer, Dims, Fault, Item, Lent, Output};
