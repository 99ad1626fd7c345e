//! Turns looplift's graph IR into native code, through Cranelift, and runs it.

#![deny(unsafe_code)]

mod dump;
mod emit;
#[expect(unsafe_code, reason = "frees executable memory")]
mod jit;
#[expect(unsafe_code, reason = "calls compiled code")]
mod program;
mod target;
mod variant;

pub use dump::Stage;
pub use program::{Options, Outputs, Program};
