//! Runs the trips of an independent loop on several threads, once they have shown enough work.
//!
//! The compiler's estimate of a trip can be out by a hundred times either way, since it does not
//! know the lengths of rows. So whatever is long enough to time is decided by the clock.

#[expect(unsafe_code, reason = "copies into one list from several threads at once")]
mod join;

use std::{
    cell::Cell,
    ops::Range,
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

pub use join::List;
use join::{Backlog, Join};

use crate::{Context, invalid, pool};

/// Makes some trips of a loop, appending to lists in the context's slots, and returns a status.
pub(crate) trait Chunk: Fn(&mut Context, Range<usize>, &mut [List]) -> usize + Sync {}

impl<F: Fn(&mut Context, Range<usize>, &mut [List]) -> usize + Sync> Chunk for F {}

/// Less work than this, in simple instructions, is not worth a look at the clock.
const LEAST_TIMED_WORK: usize = 30_000;

/// A trip that is thought to take less work than this has no loop of unknown length.
const LEAST_UNCERTAIN_WORK: usize = 32;

/// The seconds that a unit of work is taken to last, until a loop has been timed.
pub(crate) const USUAL_RATE: f64 = 0.15e-9;

/// The least seconds of work that are worth waking threads for.
const LEAST_SHARED: f64 = 80e-6;

/// The seconds that a chunk lasts at least, to hide the cost of taking and timing it.
const SHORTEST_CHUNK: f64 = 5e-6;

/// The seconds that a chunk lasts at most, so that a loop without polls can be interrupted.
const LONGEST_CHUNK: f64 = 2e-3;

/// The most that a chunk should append, so that it is still in cache when it is joined.
const MOST_CHUNK_BYTES: usize = 96 << 10;

/// How often the calling thread asks whether to stop.
const BETWEEN_QUESTIONS: Duration = Duration::from_millis(2);

/// Makes `trips` trips, each thought to take `work`, and returns the status of the first that
/// fails. `site` is the status for failures of the runtime's own.
pub(crate) fn run(
    context: &mut Context,
    chunk: impl Chunk,
    trips: usize,
    work: usize,
    lists: &mut [List],
    site: usize,
) -> usize {
    let (work, mut done) = (work.max(1), 0);
    let mut run = |context: &mut _, first, count| chunk(context, first..first + count, lists);
    let sample = trips.div_ceil(8);
    if trips < 2 || trips.saturating_mul(work) < LEAST_TIMED_WORK {
        if trips < 4 || work < LEAST_UNCERTAIN_WORK {
            return run(context, 0, trips);
        }
        // Long rows show in the work that their loops count.
        let before = context.work_done();
        match run(context, 0, sample) {
            0 if context.work_done() - before < LEAST_TIMED_WORK as i64 => {
                return run(context, sample, trips - sample);
            }
            0 => done = sample,
            status => return status,
        }
        context.rates[site - 1] =
            USUAL_RATE * (context.work_done() - before) as f64 / (sample * work) as f64;
    }
    let (mut pace, mut since) = (context.rates[site - 1] * work as f64, Instant::now());
    while trips - done < 2 || pace * ((trips - done) as f64) < LEAST_SHARED {
        let count = ((SHORTEST_CHUNK / pace) as usize).min(sample).max(7 * done);
        let count = count.clamp(1, trips - done);
        let status = run(context, done, count);
        pace = lap(&mut since) / count as f64;
        context.rates[site - 1] = pace / work as f64;
        done += count;
        if status != 0 || done == trips {
            return status;
        }
    }
    let job = Job {
        chunk: &chunk,
        trips,
        threads: context.plan.threads,
        site,
        next: AtomicUsize::new(done),
        busy: AtomicUsize::new(0),
        failed: AtomicUsize::new(usize::MAX),
        status: AtomicUsize::new(0),
        caller: Mutex::new(context),
    };
    job.run(lists, pace, work)
}

/// The seconds since `since`, which becomes now.
fn lap(since: &mut Instant) -> f64 {
    let before = std::mem::replace(since, Instant::now());
    (*since - before).as_secs_f64().max(1e-9)
}

/// One loop, whose chunks threads take in order.
struct Job<'a> {
    chunk: &'a dyn Chunk,
    trips: usize,
    threads: usize,
    site: usize,
    /// The first trip that no thread has taken.
    next: AtomicUsize,
    /// The threads that are at work.
    busy: AtomicUsize,
    /// The first trip of the earliest chunk that has failed.
    failed: AtomicUsize,
    /// That chunk's status. It is written, as are its details, with `caller` locked.
    status: AtomicUsize,
    caller: Mutex<&'a mut Context>,
}

impl Job<'_> {
    /// `pace` is the seconds that a trip is expected to last.
    fn run(&self, lists: &mut [List], pace: f64, work: usize) -> usize {
        let (plan, mut workers) = {
            let mut caller = lock(&self.caller);
            // The caller hears of a long call before, not during, its share of it.
            if caller.should_stop() {
                return self.site;
            }
            (caller.plan.clone(), std::mem::take(&mut caller.workers))
        };
        workers.resize_with(self.threads, Mutex::default);
        let join = Join::new(&self.caller, lists, self.next.load(Ordering::Relaxed), self.trips);
        let may_have_lost_nan = AtomicBool::new(false);
        pool::broadcast(self.threads, &|thread| {
            // Only the calling thread may ask the caller.
            let asked = Cell::new(Instant::now());
            let ask_caller = || {
                if thread == 0 && asked.get().elapsed() > BETWEEN_QUESTIONS {
                    if lock(&self.caller).should_stop() {
                        self.fail(0, self.site, None);
                    }
                    asked.set(Instant::now());
                }
            };
            self.busy.fetch_add(1, Ordering::AcqRel);
            let mut worker = lock(&workers[thread]);
            // Each thread allocates its own, so that they share no cache lines.
            let own = worker.get_or_insert_with(|| Box::new(Context::new(plan.clone())));
            if thread > 0 {
                own.watch_for_nan();
            }
            let pace = self.take_chunks(own, &join, pace, &ask_caller);
            may_have_lost_nan.fetch_or(own.may_have_lost_nan(), Ordering::Relaxed);
            self.busy.fetch_sub(1, Ordering::AcqRel);
            if thread == 0 {
                lock(&self.caller).rates[self.site - 1] = pace / work as f64;
                self.await_others(&ask_caller);
            }
        });
        if may_have_lost_nan.into_inner() {
            invalid::set(true);
        }
        let joined = self.failed.load(Ordering::Relaxed) != usize::MAX || join.finish();
        let mut caller = lock(&self.caller);
        caller.workers = workers;
        caller.may_hold_large_memory();
        if joined { self.status.load(Ordering::Relaxed) } else { self.site }
    }

    /// Runs chunks until none is left, and returns the seconds that its trips took on average.
    fn take_chunks(&self, own: &mut Context, join: &Join, pace: f64, ask_caller: &dyn Fn()) -> f64 {
        let (mut backlog, start) = (Backlog::new(join, own), Instant::now());
        let (mut since, mut made, mut size) = (start, 0, [0, (SHORTEST_CHUNK / pace) as usize]);
        while let Some((first, count)) = self.take(size) {
            let interrupt = || {
                ask_caller();
                self.failed.load(Ordering::Relaxed) <= first
            };
            let run = |own: &mut _| (self.chunk)(own, first..first + count, backlog.lists());
            let status = own.status_of(&interrupt, run);
            if status != 0 {
                self.fail(first, status, Some(own));
                break;
            }
            let Some(bytes) = join.add(&mut backlog, own, first..first + count) else {
                self.fail(first, self.site, None);
                break;
            };
            let per_second = count as f64 / lap(&mut since);
            let fitting = count.saturating_mul(MOST_CHUNK_BYTES) / bytes.max(1);
            // A few short trips say little about the next, so chunks grow step by step.
            let most = ((LONGEST_CHUNK * per_second) as usize).min(fitting).min(4 * count);
            size = [(SHORTEST_CHUNK * per_second) as usize, most];
            made += count;
            ask_caller();
        }
        join.leave(backlog);
        if made == 0 { pace } else { (since - start).as_secs_f64().max(1e-9) / made as f64 }
    }

    /// The first trip and the size of the next chunk. Within the limits, chunks shrink towards the
    /// end, so that the threads finish together.
    fn take(&self, [least, most]: [usize; 2]) -> Option<(usize, usize)> {
        let size = |first: usize| {
            let left = self.trips - first;
            let size = (left / (4 * self.threads)).max(least).min(most).max(1);
            // Ending on whole vectors, and whole cache lines of results.
            left.min(if size > 64 { (first + size).next_multiple_of(64) - first } else { size })
        };
        let end = self.trips.min(self.failed.load(Ordering::Relaxed));
        let advance = |first| (first < end).then(|| first + size(first));
        let first = self.next.try_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
        Some((first, size(first)))
    }

    fn await_others(&self, ask_caller: &dyn Fn()) {
        let start = Instant::now();
        while self.busy.load(Ordering::Acquire) > 0 {
            std::thread::yield_now();
            if start.elapsed() > BETWEEN_QUESTIONS {
                std::thread::sleep(Duration::from_micros(200));
                ask_caller();
            }
        }
    }

    fn fail(&self, first: usize, status: usize, worker: Option<&Context>) {
        let caller = lock(&self.caller);
        if self.failed.fetch_min(first, Ordering::Relaxed) > first {
            self.status.store(status, Ordering::Relaxed);
            worker.inspect(|worker| caller.take_details(worker));
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
