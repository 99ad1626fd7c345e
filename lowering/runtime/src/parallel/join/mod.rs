//! Puts what chunks append onto the real lists, in the order of their trips.
//!
//! A chunk appends to its thread's own slots. Its place in the lists is known once all earlier
//! chunks have told their sizes, and its thread then copies it there, once, while others do the
//! same. No thread waits for another: what has no place yet stays in a backlog.

use std::{
    collections::{BTreeMap, VecDeque},
    ops::Range,
    sync::{Mutex, PoisonError, RwLock},
};

use smallvec::SmallVec;

use super::lock;
use crate::{
    Context,
    memory::{LARGE_BYTES, fault_ahead},
};

/// An array that is being appended to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct List {
    slot: usize,
    address: usize,
    used: usize,
}

/// A number of bytes for each list.
type Sizes = SmallVec<[usize; 4]>;

/// The lists of one loop.
pub(super) struct Join<'j, 'a> {
    /// The context whose slots the lists are in.
    caller: &'j Mutex<&'a mut Context>,
    /// Until the end, each counts all its room as used. Copying reads them; growing writes them.
    lists: RwLock<&'j mut [List]>,
    order: Mutex<Order>,
    trips: usize,
}

#[derive(Default)]
struct Order {
    /// The first trip whose items have no place.
    next: usize,
    /// Where its items go.
    ends: Sizes,
    /// Later chunks that have run: their ends and sizes, by their first trips.
    early: BTreeMap<usize, (usize, Sizes)>,
    /// The places of chunks that have not been copied, by their first trips.
    places: BTreeMap<usize, Sizes>,
    /// What threads could not copy before they ran out of chunks.
    left: Vec<Backlog>,
}

/// The chunks that one thread has run and not yet copied.
pub(super) struct Backlog {
    /// Their items, one chunk after another.
    lists: SmallVec<[List; 4]>,
    chunks: VecDeque<(Range<usize>, Sizes)>,
    /// Their total sizes.
    held: Sizes,
}

impl Backlog {
    /// An empty one in the slots of `own`, which nothing else may use until the loop ends.
    pub(super) fn new(join: &Join, own: &Context) -> Self {
        let lists = join.lists.read().unwrap_or_else(PoisonError::into_inner);
        let held = lists.iter().map(|_| 0).collect();
        let mut backlog = Self { lists: lists[..].into(), chunks: VecDeque::new(), held };
        backlog.restart(own);
        backlog
    }

    /// What the next chunk appends to.
    pub(super) fn lists(&mut self) -> &mut [List] {
        &mut self.lists
    }

    fn restart(&mut self, own: &Context) {
        for list in &mut self.lists {
            (list.address, list.used) = (own.slot(list.slot).start.addr(), 0);
        }
    }
}

impl<'j, 'a> Join<'j, 'a> {
    /// `lists` are in the slots of `caller`, and hold what the trips before `next` appended.
    pub(super) fn new(
        caller: &'j Mutex<&'a mut Context>,
        lists: &'j mut [List],
        next: usize,
        trips: usize,
    ) -> Self {
        let ends = lists.iter().map(|list| list.used).collect();
        lists.iter_mut().for_each(|list| list.used = room(&lock(caller), list));
        let order = Mutex::new(Order { next, ends, ..Order::default() });
        Self { caller, lists: RwLock::new(lists), order, trips }
    }

    /// Takes note of a chunk that has just appended to `backlog`, and copies all that now has a
    /// place. Returns the bytes that the chunk appended, or `None` if memory runs out.
    pub(super) fn add(
        &self,
        backlog: &mut Backlog,
        own: &Context,
        trips: Range<usize>,
    ) -> Option<usize> {
        if backlog.lists.is_empty() {
            return Some(0);
        }
        let added =
            |(list, held): (&List, &mut usize)| list.used - std::mem::replace(held, list.used);
        let sizes: Sizes = backlog.lists.iter().zip(&mut backlog.held).map(added).collect();
        let bytes = sizes.iter().sum();
        backlog.chunks.push_back((trips.clone(), sizes.clone()));
        lock(&self.order).tell(trips, sizes);
        self.drain(backlog)?;
        if backlog.chunks.is_empty() {
            backlog.restart(own);
        }
        Some(bytes)
    }

    /// Hands over the backlog of a thread that will run no more chunks.
    pub(super) fn leave(&self, backlog: Backlog) {
        if !backlog.chunks.is_empty() {
            lock(&self.order).left.push(backlog);
        }
    }

    /// Completes the lists, once every chunk has run. `false` if memory runs out.
    pub(super) fn finish(self) -> bool {
        let mut left = std::mem::take(&mut lock(&self.order).left);
        let copied = left.iter_mut().all(|backlog| self.drain(backlog).is_some());
        let lists = self.lists.into_inner().unwrap_or_else(PoisonError::into_inner);
        lists.iter_mut().zip(&lock(&self.order).ends).for_each(|(list, &end)| list.used = end);
        copied
    }

    fn drain(&self, backlog: &mut Backlog) -> Option<()> {
        while let Some((trips, sizes)) = backlog.chunks.front() {
            let Some(places) = lock(&self.order).places.remove(&trips.start) else { break };
            for (k, own) in backlog.lists.iter_mut().enumerate() {
                self.copy(k, own.address, places[k]..places[k] + sizes[k], trips.end)?;
                (own.address, own.used) = (own.address + sizes[k], own.used - sizes[k]);
                backlog.held[k] = own.used;
            }
            backlog.chunks.pop_front();
        }
        Some(())
    }

    /// Copies from `source` to `place` in list `k`, where the items of the first `trips` trips end.
    fn copy(&self, k: usize, source: usize, place: Range<usize>, trips: usize) -> Option<()> {
        while !place.is_empty() {
            let lists = self.lists.read().unwrap_or_else(PoisonError::into_inner);
            if place.end > lists[k].used {
                drop(lists);
                self.grow(k, place.end, trips)?;
                continue;
            }
            let (start, room) = (lists[k].address as *mut u8, lists[k].used);
            // SAFETY: the source is what a chunk appended to a slot that is not in use now. The
            // list has room for it, no other chunk has that place, and the lock keeps it there.
            unsafe { copy_into(start.add(place.start), source as _, place.len(), room) };
            fault_ahead(start, place, room);
            break;
        }
        Some(())
    }

    /// Gives list `k` room for `needed` bytes, and for what the trips after these may add.
    #[cold]
    fn grow(&self, k: usize, needed: usize, trips: usize) -> Option<()> {
        let list = &mut self.lists.write().unwrap_or_else(PoisonError::into_inner)[k];
        if needed > list.used {
            let mut caller = lock(self.caller);
            let likely = (needed as f64 * 1.05 * self.trips as f64 / trips as f64) as usize;
            let wanted = likely.clamp(needed + needed / 4, needed.saturating_mul(16));
            let start = caller.relocate(list.slot, list.address, list.used, [needed, wanted]);
            list.address = Some(start).filter(|&start| start != 0)?;
            list.used = room(&caller, list);
        }
        Some(())
    }
}

impl Order {
    fn tell(&mut self, trips: Range<usize>, sizes: Sizes) {
        self.early.insert(trips.start, (trips.end, sizes));
        while let Some((end, sizes)) = self.early.remove(&self.next) {
            self.places.insert(std::mem::replace(&mut self.next, end), self.ends.clone());
            self.ends.iter_mut().zip(sizes).for_each(|(end, size)| *end += size);
        }
    }
}

/// The most bytes that a list can hold where it is.
fn room(context: &Context, list: &List) -> usize {
    let slot = context.slot(list.slot);
    (slot.start.addr() + slot.room).saturating_sub(list.address + 1)
}

/// Copies `bytes` into part of a buffer of `room` bytes. If that is too large to stay in cache, the
/// lines that are overwritten are not fetched first.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
unsafe fn copy_into(target: *mut u8, source: *const u8, bytes: usize, room: usize) {
    let first = target.align_offset(64).min(bytes);
    let is_streamed = cfg!(target_arch = "x86_64") && room >= 2 * LARGE_BYTES;
    let streamed = first..first + if is_streamed { (bytes - first) / 64 * 64 } else { 0 };
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the stores are aligned and within the target, and are fenced before it is used.
    unsafe {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        for at in streamed.clone().step_by(16) {
            _mm_stream_si128(target.add(at).cast(), _mm_loadu_si128(source.add(at).cast()));
        }
        _mm_sfence();
    }
    for Range { start, end } in [0..streamed.start, streamed.end..bytes] {
        // SAFETY: the caller's promise.
        unsafe { target.add(start).copy_from_nonoverlapping(source.add(start), end - start) };
    }
}

#[cfg(test)]
mod tests;
