//! The functions that compiled code calls, other than the mathematical ones.
//!
//! Those of type [`Rare`] are called seldom, through a stub that saves every register, so that the
//! loops around them keep theirs. They answer in [`Context::reply`].

use std::{io::Write, ops::Range, ptr::NonNull};

pub use crate::parallel::List;
use crate::{
    Context, invalid,
    matrix::{Crew, Matrix, MatrixFn},
    parallel,
};

/// An entry that is called seldom.
pub type Rare = extern "C" fn(&mut Context, usize, usize, usize, usize);

/// Makes room for `bytes` in a slot, dropping its contents, and replies with its start.
pub extern "C" fn reserve(context: &mut Context, index: usize, bytes: usize, _: usize, _: usize) {
    context.reply = context.reserve(index, bytes);
}

/// Makes room for `further` bytes after the `used` ones at `address`, and replies with where those
/// now are.
pub extern "C" fn grow(
    context: &mut Context,
    index: usize,
    address: usize,
    used: usize,
    further: usize,
) {
    let needed = used.saturating_add(further);
    // A queue leaves room behind it. Moving into that pays only when it is half of the slot.
    let wanted = needed.saturating_add(used).max(64);
    context.reply = context.relocate(index, address, used, [needed, wanted]);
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

/// Runs a matrix routine, on all threads if `spread`. `false` if memory runs out, or if the caller
/// wants the call stopped.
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
    context.with_scratch(|scratch, should_stop| {
        // SAFETY: the caller's promise.
        unsafe { routine(matrices, scratch, &Crew { threads, should_stop }) }
    })
}

/// Makes `count` trips from `first` on, appending to the lists, and returns a status.
pub type ChunkFn = unsafe extern "C" fn(
    *mut Context,
    captures: *const u64,
    first: usize,
    count: usize,
    *mut List,
) -> usize;

/// Makes `trips` trips, each thought to take `work`, on all threads if that pays, and returns the
/// status of the first that fails. `site` is the status for failures of the runtime's own.
///
/// # Safety
/// `chunk` is compiled for `context`'s plan, `captures` and `lists` are what it expects, and its
/// trips are independent.
pub unsafe extern "C" fn parallel(
    context: &mut Context,
    chunk: ChunkFn,
    captures: *const u64,
    trips: isize,
    work: usize,
    lists: *mut List,
    list_count: usize,
    site: usize,
) -> usize {
    let captures = captures.expose_provenance();
    let chunk = move |context: &mut Context, trips: Range<usize>, lists: &mut [List]| {
        // SAFETY: the caller's promise. Other threads have contexts and lists of the same plan.
        unsafe { chunk(context, captures as _, trips.start, trips.len(), lists.as_mut_ptr()) }
    };
    // SAFETY: the caller's promise.
    let lists = unsafe { std::slice::from_raw_parts_mut(lists, list_count) };
    parallel::run(context, chunk, trips.max(0) as usize, work, lists, site)
}

/// The caller's question whether to stop, which [`poll`] finds in the context during a call.
#[derive(Default)]
pub(crate) struct Interrupt(Option<NonNull<dyn Fn() -> bool>>);

// SAFETY: it is set only during a call, when other threads may hold the context but never ask.
unsafe impl Send for Interrupt {}

impl Interrupt {
    /// Runs `code`, which does not unwind, with `question` in the context.
    #[inline]
    pub(crate) fn lend(
        question: &dyn Fn() -> bool,
        context: &mut Context,
        code: impl FnOnce(&mut Context) -> usize,
    ) -> usize {
        type Borrowed<'a> = NonNull<dyn Fn() -> bool + 'a>;
        // SAFETY: only the lifetime changes, and the pointer is dropped below while it is valid.
        let question = unsafe { std::mem::transmute::<Borrowed, Borrowed>(question.into()) };
        context.interrupt.0 = Some(question);
        let status = code(context);
        context.interrupt.0 = None;
        status
    }

    pub(crate) fn is_wanted(&self) -> bool {
        // The caller may run any code, and NumPy's clears the flag.
        let was_raised = invalid::is_raised();
        // SAFETY: the pointer is set only while what it points at is borrowed.
        let is_wanted = self.0.is_some_and(|question| unsafe { question.as_ref()() });
        invalid::set(was_raised);
        is_wanted
    }
}
