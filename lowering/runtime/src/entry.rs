//! The functions that compiled code calls, other than the mathematical ones.
//!
//! Those of type [`Rare`] are called seldom, through a stub that saves every register, so that the
//! loops around them keep theirs. They answer in [`Context::reply`].

use std::io::Write;

pub use crate::parallel::{ChunkFn, List, parallel};
use crate::{
    Context,
    matrix::{Matrix, MatrixFn},
};

/// An entry that is called seldom.
pub type Rare = unsafe extern "C" fn(&mut Context, usize, usize, usize, usize);

/// Makes room for `bytes` in a slot, dropping its contents, and replies with its start.
pub extern "C" fn reserve(context: &mut Context, index: usize, bytes: usize, _: usize, _: usize) {
    let (slot, dtype) = context.slot(index);
    // A slot that had to grow once is likely to again.
    let wanted = bytes.max(slot.room + slot.room / 2);
    slot.free(dtype);
    context.reply = context.enlarge(index, bytes, wanted).addr();
}

/// Makes room for `further` bytes after the `used` ones at `address`, and replies with where those
/// now are.
///
/// # Safety
/// The used bytes lie within the slot.
pub unsafe extern "C" fn grow(
    context: &mut Context,
    index: usize,
    address: usize,
    used: usize,
    further: usize,
) {
    let needed = used.saturating_add(further);
    // A queue leaves room behind it. Moving into that pays only when it is half of the slot.
    let wanted = needed.saturating_add(used).max(64);
    // SAFETY: the caller's promise.
    context.reply = unsafe { context.relocate(index, address, used, [needed, wanted]) };
}

/// Refuels, and replies 0 if the caller wants the call stopped.
pub extern "C" fn poll(context: &mut Context, _: usize, _: usize, _: usize, _: usize) {
    context.reply = usize::from(!context.should_stop());
}

/// Writes the message of a site to standard error.
pub extern "C" fn trace(context: &mut Context, site: usize, _: usize, _: usize, _: usize) {
    // A trace that nobody can read is no reason to fail.
    let _ = std::io::stderr().write_all(context.message(&context.plan.sites[site]).as_bytes());
}

/// Runs a matrix routine, on all threads if `spread`. `false` if memory runs out.
///
/// # Safety
/// The matrices are those that the routine takes.
pub unsafe extern "C" fn invoke(
    context: &mut Context,
    routine: MatrixFn,
    matrices: *const Matrix,
    spread: bool,
) -> bool {
    let threads = if spread { context.plan.threads } else { 1 };
    context.may_hold_large_memory();
    // SAFETY: the caller's promise.
    unsafe { routine(matrices, &mut context.scratch, threads) }
}
