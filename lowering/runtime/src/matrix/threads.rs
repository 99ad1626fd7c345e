//! Sharing work among threads, and giving it up. A task owns the part of the result that it writes.

use super::{Memory, View, ViewMut};
use fearless_simd::SimdElement;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

/// The items of rows that are worth waking a thread for, when each is sorted or transformed.
const THREAD_ITEMS: usize = 1 << 15;

/// The work of sorting or transforming a row, for each of its items.
const ITEM_WORK: usize = 16;

/// The threads that a routine may use, and whether it is still wanted.
pub struct Crew<'a> {
    /// The most threads, counting this one.
    pub threads: usize,
    /// Is told of the work that this thread is about to do, and says whether to give up instead.
    pub should_stop: &'a dyn Fn(usize) -> bool,
}

impl Crew<'_> {
    /// This thread alone, which nothing stops.
    pub(super) const UNWATCHED: Self = Self { threads: 1, should_stop: &|_| false };

    /// Accounts for work, in simple instructions. `None` if the routine should give up.
    #[inline]
    pub(super) fn spend(&self, work: usize) -> Option<()> {
        (!(self.should_stop)(work)).then_some(())
    }

    /// Calls `work` on each task, until one gives up.
    pub(super) fn share<X>(
        &self,
        most_threads: usize,
        tasks: impl Iterator<Item = X> + Send,
        work: &(dyn Fn(X, &Crew) -> Option<()> + Sync),
    ) -> Option<()> {
        self.share_among(0..most_threads, tasks, &|_, task, crew| work(task, crew))
    }

    /// Calls `work(own, task, crew)` on each task, with a thread for each of `owned` at most. Its
    /// crew has other threads only if the tasks are not shared.
    pub(super) fn share_among<R, X>(
        &self,
        mut owned: impl ExactSizeIterator<Item = R> + Send,
        mut tasks: impl Iterator<Item = X> + Send,
        work: &(dyn Fn(&mut R, X, &Crew) -> Option<()> + Sync),
    ) -> Option<()> {
        fn next<I: Iterator>(from: &Mutex<I>) -> Option<I::Item> {
            from.lock().unwrap_or_else(PoisonError::into_inner).next()
        }
        let threads = owned.len().min(tasks.size_hint().1.unwrap_or(usize::MAX));
        if threads <= 1 {
            let mut own = owned.next().expect("there is a thread");
            return tasks.try_for_each(|task| work(&mut own, task, self));
        }
        let (owned, tasks, stopped) =
            (Mutex::new(owned), Mutex::new(tasks), AtomicBool::new(false));
        let take_tasks = |asked: &Crew| {
            let should_stop = &|work| stopped.load(Relaxed) || (asked.should_stop)(work);
            let mut own = next(&owned).expect("each thread has its own");
            while let Some(task) = next(&tasks).filter(|_| !stopped.load(Relaxed)) {
                if work(&mut own, task, &Crew { threads: 1, should_stop }).is_none() {
                    stopped.store(true, Relaxed);
                }
            }
        };
        // Only this thread may ask the caller.
        crate::pool::with_help(threads, &|_| take_tasks(&Crew::UNWATCHED), || take_tasks(self));
        (!stopped.into_inner()).then_some(())
    }

    /// Calls `work(row, result, room, crew)` on each row of `from`, which is not empty. A call has
    /// at least `room` items of `memory` to itself.
    pub(super) fn share_rows<
        T: SimdElement + Sync,
        U: SimdElement + Send,
        R: SimdElement + Send,
    >(
        &self,
        (from, to): (View<T>, ViewMut<U>),
        (memory, room): (&mut Memory, usize),
        work: impl Fn(View<T>, &mut [U], &mut [R], &Crew) -> Option<()> + Sync,
    ) -> Option<()> {
        let height = THREAD_ITEMS.div_ceil(from.columns);
        let sharers = if from.rows <= height { 1 } else { self.threads.min(from.rows) };
        let rooms = rooms(memory, sharers, room)?;
        self.share_among(rooms, to.bands(height), &|room, (rows, mut band), crew| {
            crew.spend(rows.len() * from.columns * ITEM_WORK)?;
            rows.enumerate().try_for_each(|(index, row)| {
                work(from.rows(row..row + 1), band.row_mut(index), room, crew)
            })
        })
    }
}

/// At least `size` items of `memory` for each thread, with a cache line between neighbours.
#[inline]
pub fn rooms<T: SimdElement>(
    memory: &mut Memory,
    threads: usize,
    size: usize,
) -> Option<std::slice::ChunksMut<'_, T>> {
    let size = size.checked_add(2 * 64)? / 64 * 64;
    Some(memory.reserve(size.checked_mul(threads)?)?.chunks_mut(size))
}
