//! What code compiled by looplift calls: buffers, threads and wide-vector routines.

mod context;
pub mod entry;
mod frame;
mod isa;
pub mod math;
pub mod matrix;
mod parallel;
pub mod pool;
mod slot;
pub mod splits;
mod values;

pub use context::{Context, Plan, Site};
pub use frame::{Frame, Passed};
pub use slot::Slot;
pub use values::{Argument, Buffer, Dims, Fault, Lent, Output};
