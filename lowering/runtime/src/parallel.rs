//! Runs the trips of an independent loop on several threads, once they have shown enough work.
//!
//! Threads take chunks of trips in order. What a chunk appends goes into its thread's own slots,
//! and from there, still in cache, onto the real lists as soon as all earlier chunks have.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use smallvec::SmallVec;

use crate::{Context, entry, pool};

/// Makes `count` trips from `first` on, appending to the lists, and returns a status.
pub type ChunkFn = unsafe extern "C" fn(
    *mut Context,
    captures: *const u64,
    first: usize,
    count: usize,
    *mut List,
) -> usize;

/// An array that is being appended to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct List {
    slot: usize,
    address: usize,
    used: usize,
}

/// The least work, in simple instructions, that is worth waking threads for.
const LEAST_WORK: usize = 600_000;

/// The work of a chunk: enough to hide the cost of taking it, little enough to stay in cache.
const CHUNK_WORK: usize = 400_000;

/// The work that is done on one thread to learn how much a trip really takes.
const SAMPLE_WORK: usize = 30_000;

/// Makes `trips` trips, each thought to take `work`, and returns the status of the first that
/// fails. `site` is the status for failures of the runtime's own.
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
    let (trips, mut work) = (trips.max(0) as usize, work.max(1));
    let (before, mut done) = (context.work_done(), 0);
    while (trips - done).saturating_mul(work) < LEAST_WORK || trips - done < 2 {
        let count = (SAMPLE_WORK / work).max(1).max(3 * done).min(trips - done);
        // SAFETY: the caller's promise.
        let status = unsafe { chunk(context, captures, done, count, lists) };
        done += count;
        if status != 0 || done == trips {
            return status;
        }
        work = work.max((context.work_done() - before) as usize / done);
    }
    // SAFETY: the caller's promise.
    let lists = unsafe { std::slice::from_raw_parts_mut(lists, list_count) };
    let threads = context.plan.threads;
    let size = (CHUNK_WORK / work).min((trips - done) / (4 * threads)).max(1);
    let job = Job {
        chunk,
        captures: captures.addr(),
        trips,
        // Whole vectors, and whole cache lines of results.
        size: if size > 64 { size.next_multiple_of(64) } else { size },
        next: AtomicUsize::new(done),
        busy: AtomicUsize::new(0),
        failed: AtomicUsize::new(usize::MAX),
        site,
    };
    job.run(context, lists)
}

struct Job {
    chunk: ChunkFn,
    captures: usize,
    trips: usize,
    size: usize,
    /// The first trip that no thread has taken.
    next: AtomicUsize,
    /// The threads that are at work.
    busy: AtomicUsize,
    /// The first trip of the earliest chunk that has failed.
    failed: AtomicUsize,
    site: usize,
}

/// What the chunks have come to so far.
struct Joined<'a> {
    context: &'a mut Context,
    lists: &'a mut [List],
    /// The first trip whose items are not yet on the lists.
    next: usize,
    /// What chunks that finished early appended to each list.
    waiting: BTreeMap<usize, Vec<Vec<u8>>>,
    status: usize,
}

impl Job {
    fn run(&self, context: &mut Context, lists: &mut [List]) -> usize {
        // The caller hears of a long call before, not during, its share of it.
        if context.should_stop() {
            return self.site;
        }
        let (plan, mut workers) = (context.plan.clone(), std::mem::take(&mut context.workers));
        workers.resize_with(plan.threads, || Mutex::new(Context::new(plan.clone())));
        let slots: SmallVec<[usize; 4]> = lists.iter().map(|list| list.slot).collect();
        let next = self.next.load(Ordering::Relaxed);
        let joined =
            Mutex::new(Joined { context, lists, next, waiting: BTreeMap::new(), status: 0 });
        pool::broadcast(plan.threads, &|thread| {
            // Only the calling thread may ask the caller.
            let ask_caller = || {
                if thread == 0 && lock(&joined).context.should_stop() {
                    self.fail(&mut lock(&joined), 0, self.site, None);
                }
            };
            self.busy.fetch_add(1, Ordering::AcqRel);
            self.take_chunks(&mut lock(&workers[thread]), &slots, &joined, &ask_caller);
            self.busy.fetch_sub(1, Ordering::AcqRel);
            let start = Instant::now();
            while thread == 0 && self.busy.load(Ordering::Acquire) > 0 {
                std::thread::yield_now();
                if start.elapsed() > Duration::from_millis(2) {
                    std::thread::sleep(Duration::from_micros(200));
                    ask_caller();
                }
            }
        });
        let Joined { context, status, .. } =
            joined.into_inner().unwrap_or_else(PoisonError::into_inner);
        context.workers = workers;
        context.may_hold_large_memory();
        status
    }

    fn take_chunks(
        &self,
        own: &mut Context,
        slots: &[usize],
        joined: &Mutex<Joined>,
        ask_caller: &dyn Fn(),
    ) {
        let mut asked = Instant::now();
        loop {
            let first = self.next.fetch_add(self.size, Ordering::Relaxed);
            let is_needless = || self.failed.load(Ordering::Relaxed) <= first;
            if first >= self.trips || is_needless() {
                return;
            }
            let start =
                |&slot: &usize| List { slot, address: own.slot(slot).0.start.addr(), used: 0 };
            let mut lists: SmallVec<[List; 4]> = slots.iter().map(start).collect();
            let count = self.size.min(self.trips - first);
            let asked = std::cell::Cell::from_mut(&mut asked);
            let interrupt = || {
                if asked.get().elapsed() > Duration::from_millis(5) {
                    ask_caller();
                    asked.set(Instant::now());
                }
                is_needless()
            };
            let status = own.status_of(&interrupt, |own| {
                // SAFETY: the promise of `parallel`'s caller; the lists are in this thread's slots.
                unsafe {
                    (self.chunk)(own, self.captures as *const u64, first, count, lists.as_mut_ptr())
                }
            });
            if status != 0 {
                self.fail(&mut lock(joined), first, status, Some(own));
            } else if !lists.is_empty() {
                self.join(&mut lock(joined), first, &lists);
            }
            interrupt();
        }
    }

    fn fail(&self, joined: &mut Joined, first: usize, status: usize, worker: Option<&Context>) {
        if self.failed.fetch_min(first, Ordering::Relaxed) > first {
            joined.status = status;
            worker.inspect(|worker| joined.context.set_details(worker.details()));
        }
    }

    fn join(&self, joined: &mut Joined, first: usize, lists: &[List]) {
        let pieces = lists.iter().map(|list| match list.used {
            0 => &[][..],
            // SAFETY: the chunk has just written these bytes, in a slot of this thread's.
            used => unsafe { std::slice::from_raw_parts(list.address as *const u8, used) },
        });
        if first != joined.next {
            joined.waiting.insert(first, pieces.map(<[u8]>::to_vec).collect());
            return;
        }
        let mut fits = joined.append(pieces);
        joined.next += self.size;
        while let Some(pieces) = joined.waiting.remove(&joined.next) {
            fits &= joined.append(pieces.iter().map(Vec::as_slice));
            joined.next += self.size;
        }
        if !fits {
            self.fail(joined, first, self.site, None);
        }
    }
}

impl Joined<'_> {
    /// Adds a piece to each list. `false` if memory runs out.
    fn append<'p>(&mut self, pieces: impl Iterator<Item = &'p [u8]>) -> bool {
        self.lists.iter_mut().zip(pieces).all(|(list, piece)| {
            let slot = self.context.slot(list.slot).0;
            if list.address + list.used + piece.len() >= slot.start.addr() + slot.room {
                // SAFETY: a list lies within its slot.
                unsafe {
                    entry::grow(self.context, list.slot, list.address, list.used, piece.len())
                };
                match self.context.reply {
                    0 => return false,
                    address => list.address = address,
                }
            }
            let end = (list.address + list.used) as *mut u8;
            // SAFETY: the slot has room for the piece, which is in other memory.
            unsafe { std::ptr::copy_nonoverlapping(piece.as_ptr(), end, piece.len()) };
            list.used += piece.len();
            true
        })
    }
}

fn lock<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
