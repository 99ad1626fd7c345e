//! Sharing work among threads. A task owns the part of the result that it writes.

use super::{Memory, View, ViewMut};
use fearless_simd::SimdElement;
use std::sync::{Mutex, PoisonError};

/// The items of rows that are worth waking a thread for, when each is sorted or transformed.
const THREAD_ITEMS: usize = 1 << 15;

/// Calls `work` on each task.
pub fn share<X>(threads: usize, tasks: impl Iterator<Item = X> + Send, work: &(dyn Fn(X) + Sync)) {
    share_among(0..threads, tasks, &|_, task| work(task));
}

/// Calls `work(own, task)` on each task, with a thread for each of `owned` at most.
pub fn share_among<R, X>(
    mut owned: impl ExactSizeIterator<Item = R> + Send,
    tasks: impl Iterator<Item = X> + Send,
    work: &(dyn Fn(&mut R, X) + Sync),
) {
    fn next<I: Iterator>(from: &Mutex<I>) -> Option<I::Item> {
        from.lock().unwrap_or_else(PoisonError::into_inner).next()
    }
    let threads = owned.len().min(tasks.size_hint().1.unwrap_or(usize::MAX));
    if threads <= 1 {
        let mut own = owned.next().expect("there is a thread");
        return tasks.for_each(|task| work(&mut own, task));
    }
    let (owned, tasks) = (Mutex::new(owned), Mutex::new(tasks));
    crate::pool::broadcast(threads, &|_| {
        let mut own = next(&owned).expect("each thread has its own");
        while let Some(task) = next(&tasks) {
            work(&mut own, task);
        }
    });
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

/// Calls `work(row, result, room, threads)` on each row of `from`, which is not empty. A call has at
/// least `room` items of `memory` to itself, and may use `threads` of its own.
pub fn share_rows<T: SimdElement + Sync, U: SimdElement + Send, R: SimdElement + Send>(
    (from, to): (View<T>, ViewMut<U>),
    threads: usize,
    (memory, room): (&mut Memory, usize),
    work: impl Fn(View<T>, &mut [U], &mut [R], usize) + Sync,
) -> Option<()> {
    let height = THREAD_ITEMS.div_ceil(from.columns);
    let (sharers, within) =
        if from.rows <= height { (1, threads) } else { (threads.min(from.rows), 1) };
    share_among(rooms(memory, sharers, room)?, to.bands(height), &|room, (rows, mut band)| {
        for (index, row) in rows.enumerate() {
            work(from.rows(row..row + 1), band.row_mut(index), room, within);
        }
    });
    Some(())
}
