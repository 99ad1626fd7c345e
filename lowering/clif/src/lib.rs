//! Turns looplift's graph IR into native code, through Cranelift, and runs it.

mod dump;
mod emit;
mod jit;
mod program;
mod target;
mod variant;

pub use dump::Stage;
pub use program::{Options, Outputs, Program};
