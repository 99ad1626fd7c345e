//! What code compiled by looplift calls: buffers, threads and wide-vector routines.

#![deny(unsafe_code)]

mod context;
#[expect(unsafe_code, reason = "is called by compiled code, and calls it back")]
pub mod entry;
#[expect(unsafe_code, reason = "lends the caller's arrays to compiled code")]
mod frame;
#[cfg_attr(target_arch = "x86_64", expect(unsafe_code, reason = "reads the processor's flags"))]
pub mod invalid;
#[expect(unsafe_code, reason = "vouches for the processor's instruction sets")]
mod isa;
pub mod math;
pub mod matrix;
#[expect(unsafe_code, reason = "allocates memory, and advises the system about it")]
mod memory;
mod parallel;
#[expect(unsafe_code, reason = "lends a closure to threads that outlive it")]
pub mod pool;
mod values;

pub use context::{Context, Plan, Site};
pub use frame::{Frame, Lent, Passed, push_in_place};
pub use memory::{Slot, release};
pub use values::{Argument, Buffer, Dims, Fault, Output};
