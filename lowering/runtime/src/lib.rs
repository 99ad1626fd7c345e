//! What code compiled by looplift calls: buffers, threads and wide-vector routines.
//!
//! It works on the addresses that compiled code hands it, so this is where `unsafe` lives. The other
//! crates deny it, but for the few modules that say why they need it.

mod context;
pub mod entry;
mod frame;
mod isa;
pub mod math;
pub mod matrix;
mod pages;
mod parallel;
pub mod pool;
mod slot;
pub mod splits;
mod values;

pub use context::{Context, Plan, Site};
pub use frame::{Frame, Passed};
pub use pages::release;
pub use slot::Slot;
pub use values::{Argument, Buffer, Dims, Fault, Lent, Output, push_in_place};
