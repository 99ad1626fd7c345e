//! Lets other threads run, and Ctrl-C through, once a call turns out to be long.

use std::{
    cell::Cell,
    time::{Duration, Instant},
};

use pyo3::{ffi, prelude::*};

use crate::errors::raise;

/// Taking the GIL back to look for signals may mean waiting for another thread, so it is rare.
const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(30);

/// The thread's state while it has given up the GIL, and since when. Dropping it takes the GIL.
#[derive(Default)]
struct Released(Cell<Option<(*mut ffi::PyThreadState, Instant)>>);

impl Released {
    /// Gives up the GIL, and says whether a signal handler has raised an exception.
    fn poll(&self) -> bool {
        if self.0.get().is_some_and(|(_, since)| since.elapsed() < BETWEEN_SIGNAL_CHECKS) {
            return false;
        }
        self.take_back();
        // SAFETY: this thread holds the GIL until it saves its state.
        unsafe {
            let raised = !ffi::PyErr_Occurred().is_null() || ffi::PyErr_CheckSignals() != 0;
            self.0.set(Some((ffi::PyEval_SaveThread(), Instant::now())));
            raised
        }
    }

    #[inline]
    fn take_back(&self) {
        if let Some((state, _)) = self.0.take() {
            // SAFETY: this thread saved the state, and has not restored it since.
            unsafe { ffi::PyEval_RestoreThread(state) };
        }
    }
}

impl Drop for Released {
    #[inline]
    fn drop(&mut self) {
        self.take_back();
    }
}

/// Runs compiled code, which must call the function that it is given now and then, on this thread,
/// and stop when that returns `true`. It must not touch Python: the first call gives up the GIL.
///
/// The outer error is what a signal handler raised.
#[inline]
pub fn polling<T>(py: Python<'_>, run: impl FnOnce(&dyn Fn() -> bool) -> T) -> PyResult<T> {
    let released = Released::default();
    let outcome = run(&|| released.poll());
    let polled = released.0.get().is_some();
    drop(released);
    match polled.then(|| PyErr::take(py)).flatten() {
        Some(raised) => Err(raised),
        None => Ok(outcome),
    }
}

/// As [`polling`], with the code's own error raised too.
pub fn interruptible<T>(
    py: Python<'_>,
    run: impl FnOnce(&dyn Fn() -> bool) -> looplift::Result<T>,
) -> PyResult<T> {
    polling(py, run)?.map_err(raise)
}
