//! What code compiled by looplift calls: buffers, threads and wide-vector routines.

mod context;
pub mod entry;
mod isa;
pub mod math;
pub mod matrix;
mod parallel;
pub mod pool;
mod slot;
mod values;

pub use context::{Context, Plan, Site};
pub use slot::Slot;
pub use values::{Argument, Buffer, Dims, Fault, Item, Lent, Output};
