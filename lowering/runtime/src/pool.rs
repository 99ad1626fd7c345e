//! A private pool of threads, which help a caller but never hold it up.

use rayon::{ThreadPool, ThreadPoolBuilder, Yield};
use std::cell::Cell;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::*};
use std::sync::{Arc, OnceLock};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// No more threads than this take part in one job, whatever is asked.
const MAX_THREADS: usize = 1024;
/// Compiled code may count on as much stack as a main thread has.
const STACK_BYTES: usize = 8 << 20;
/// How long a caller stays awake for its helpers: about the cost of sleeping and being woken.
const PATIENCE: Duration = Duration::from_micros(100);

/// `LOOPLIFT_THREADS`, or else the number of cores that the process may run on.
pub fn default_threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    *THREADS.get_or_init(|| {
        let asked = std::env::var("LOOPLIFT_THREADS").ok().and_then(|text| text.parse().ok());
        asked
            .or_else(|| thread::available_parallelism().ok())
            .map_or(1, usize::from)
            .min(MAX_THREADS)
    })
}

/// Runs `work(0)` on this thread, [with the help](with_help) of the others.
pub(crate) fn broadcast(threads: usize, work: &Work) {
    with_help(threads, work, || work(0));
}

/// Runs `own` on this thread and offers `work(1..threads)` to the pool. Returns when all that
/// started have ended. Offers still open when `own` ends are withdrawn, so the calls should
/// draw tasks from a shared counter.
pub(crate) fn with_help(threads: usize, work: &Work, own: impl FnOnce()) {
    let helpers = threads.clamp(1, MAX_THREADS) - 1;
    let Some(pool) = (helpers > 0).then(|| pool(helpers)).flatten() else { return own() };
    // SAFETY: only the lifetime changes, and `Withdrawal` outwaits every use.
    let lent = unsafe { std::mem::transmute::<*const Work<'_>, *const Work<'static>>(work) };
    let offer =
        Arc::new(Offer { work: lent, state: AtomicUsize::new(0), caller: thread::current() });
    let _withdrawal = Withdrawal(&offer);
    for index in 1..=helpers {
        let offer = Arc::clone(&offer);
        pool.spawn(move || {
            offer.take(index);
            linger();
        });
    }
    own();
}

/// Keeps a helper awake for a moment, since one job is often followed by another and waking takes
/// as long as a short one lasts.
fn linger() {
    thread_local!(static LINGERS: Cell<bool> = const { Cell::new(false) });
    // A job that is found here returns to this loop, and does not nest another.
    if !LINGERS.replace(true) {
        let mut since = Instant::now();
        while since.elapsed() < 2 * PATIENCE {
            match rayon::yield_now() {
                Some(Yield::Executed) => since = Instant::now(),
                _ => thread::yield_now(),
            }
        }
        LINGERS.set(false);
    }
}

type Work<'a> = dyn Fn(usize) + Sync + 'a;

/// Work that helpers may join until it is withdrawn. Rayon's own scopes wait for every job to be
/// picked up, which would add a sleeping thread's wake-up, or another caller's job, to each call.
struct Offer {
    work: *const Work<'static>,
    /// The number of helpers at work, plus `WITHDRAWN`.
    state: AtomicUsize,
    caller: Thread,
}

const WITHDRAWN: usize = 1 << (usize::BITS - 1);

// SAFETY: `work` is a shared reference to something `Sync`.
unsafe impl Send for Offer {}
// SAFETY: likewise.
unsafe impl Sync for Offer {}

impl Offer {
    fn take(&self, index: usize) {
        let join = |state| (state < WITHDRAWN).then_some(state + 1);
        if self.state.try_update(Acquire, Relaxed, join).is_ok() {
            // SAFETY: the caller does not return while this helper is counted.
            unsafe { (*self.work)(index) };
            if self.state.fetch_sub(1, Release) == WITHDRAWN + 1 {
                self.caller.unpark();
            }
        }
    }
}

/// Closes an offer and waits for its helpers, even if the caller's own share unwinds.
struct Withdrawal<'a>(&'a Offer);

impl Drop for Withdrawal<'_> {
    fn drop(&mut self) {
        self.0.state.fetch_or(WITHDRAWN, Relaxed);
        let start = Instant::now();
        while self.0.state.load(Acquire) != WITHDRAWN {
            if start.elapsed() < PATIENCE { std::hint::spin_loop() } else { thread::park() }
        }
    }
}

/// This process's pool, with at least `helpers` threads, or `None` if they cannot be started.
///
/// It takes no lock, which a fork could leave held. A pool that is replaced is leaked: either its
/// threads stayed in the parent, or it is at most half the size of the next.
fn pool(helpers: usize) -> Option<&'static ThreadPool> {
    static POOL: AtomicPtr<(u32, ThreadPool)> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    loop {
        let current = POOL.load(Acquire);
        // SAFETY: a published pool is never freed.
        let size = match unsafe { current.as_ref() }.filter(|(owner, _)| *owner == process) {
            Some((_, pool)) if pool.current_num_threads() >= helpers => return Some(pool),
            Some((_, pool)) => helpers.max(2 * pool.current_num_threads()),
            None => helpers,
        };
        let builder = ThreadPoolBuilder::new().num_threads(size).stack_size(STACK_BYTES);
        let pool = builder.thread_name(|index| format!("looplift-{index}")).build().ok()?;
        let fresh = Box::into_raw(Box::new((process, pool)));
        if POOL.compare_exchange(current, fresh, AcqRel, Acquire).is_err() {
            // SAFETY: another thread's pool was published, so this one is still ours alone.
            drop(unsafe { Box::from_raw(fresh) });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether `threads` calls were running at the same moment, before a deadline.
    fn all_meet(threads: usize) -> bool {
        let (arrived, start) = (AtomicUsize::new(0), Instant::now());
        broadcast(threads, &|index| {
            arrived.fetch_or(1 << index, SeqCst);
            while arrived.load(SeqCst) + 1 < 1 << threads && start.elapsed().as_secs() < 20 {
                thread::yield_now();
            }
        });
        arrived.into_inner() + 1 == 1 << threads
    }

    fn sum_below(count: usize, term: &(dyn Fn(usize) -> usize + Sync)) -> usize {
        let (next, sum) = (AtomicUsize::new(0), AtomicUsize::new(0));
        broadcast(3, &|_| {
            while let Some(task) = Some(next.fetch_add(1, Relaxed)).filter(|&task| task < count) {
                sum.fetch_add(term(task), Relaxed);
            }
        });
        sum.into_inner()
    }

    #[test]
    fn helpers_join() {
        assert!((1..6).all(all_meet));
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn helpers_join_in_a_forked_child() {
        assert!(all_meet(3));
        // SAFETY: the child only uses the pool and exits.
        unsafe {
            let (child, mut status) = (libc::fork(), -1);
            if child == 0 {
                libc::_exit(i32::from(!all_meet(3)));
            }
            assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
        }
    }

    #[test]
    fn concurrent_and_nested_calls_finish_their_work() {
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..200 {
                        assert_eq!(sum_below(10, &|_| sum_below(100, &|task| task)), 49_500);
                    }
                });
            }
        });
    }
}
