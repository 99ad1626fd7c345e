//! Keeps large buffers from spending their time in page faults.
//!
//! First touching fresh memory, which the system must map and clear, can cost more than the loop
//! that fills it. The advice that is given here is Linux's; elsewhere none is given.

use std::{alloc::Layout, ops::Range, ptr::NonNull, sync::Mutex};

use super::Memory;

/// From this size on memory is backed by huge pages, and is given back after a call.
pub(crate) const LARGE_BYTES: usize = 4 << 20;

const HUGE_PAGE: usize = 2 << 20;

/// A multiple of any size of ordinary page.
const ANY_PAGE: usize = 64 << 10;

/// The sizes of result that are kept for the next. The allocator itself reuses smaller ones.
const SPARE_BYTES: Range<usize> = 32 << 20..1 << 30;

/// The last such result to be dropped. Nothing waits for the lock, which a fork could leave held.
static SPARE: Mutex<Option<Memory>> = Mutex::new(None);

enum Advice {
    HugePages,
    MapNow,
    /// The contents are not needed, and the system may take the pages if it runs short.
    Reclaimable,
}

/// Whether the advice was taken.
///
/// # Safety
/// For `Reclaimable`, the pages must be the caller's alone.
unsafe fn advise(start: *mut u8, bytes: usize, advice: Advice) -> bool {
    cfg_select! {
        target_os = "linux" => {
            let advice = match advice {
                Advice::HugePages => libc::MADV_HUGEPAGE,
                Advice::MapNow => libc::MADV_POPULATE_WRITE,
                Advice::Reclaimable => libc::MADV_FREE,
            };
            // SAFETY: the caller's promise. The other advice changes no contents.
            unsafe { libc::madvise(start.cast(), bytes, advice) == 0 }
        }
        _ => {
            let _ = (start, bytes, advice);
            false
        }
    }
}

/// Asks for huge pages for an allocation, if it is large.
pub(crate) fn make_huge(start: *mut u8, bytes: usize) {
    if bytes >= LARGE_BYTES {
        // Whole pages, so that the allocator's mapping stays one piece and can still be remapped.
        let before = start.addr() % 4096;
        // SAFETY: this advice asks for nothing.
        unsafe { advise(start.wrapping_sub(before), before + bytes, Advice::HugePages) };
    }
}

/// Has the system map the huge page after the one that `written` has just entered, in a buffer of
/// `room` bytes. Threads that reached a fresh one together would each clear a page, and all but
/// one would throw theirs away.
pub(crate) fn fault_ahead(start: *mut u8, written: Range<usize>, room: usize) {
    let [first, end] = [written.start, written.end].map(|at| (start.addr() + at) / HUGE_PAGE);
    let next = (end + 1) * HUGE_PAGE - start.addr();
    if first < end && room >= LARGE_BYTES && next + HUGE_PAGE <= room {
        // SAFETY: this advice asks for nothing.
        unsafe { advise(start.wrapping_add(next), HUGE_PAGE, Advice::MapNow) };
    }
}

/// Frees a result, or keeps it for the next of about its size.
///
/// # Safety
/// It is the global allocator's, has this layout, and is the caller's to free.
#[inline]
pub unsafe fn release(data: NonNull<u8>, layout: Layout) {
    let memory = Memory { data, layout };
    if SPARE_BYTES.contains(&layout.size()) {
        keep(memory);
    }
}

fn keep(memory: Memory) {
    let (start, size) = (memory.data.as_ptr(), memory.layout.size());
    let skipped = start.addr().next_multiple_of(ANY_PAGE) - start.addr();
    let whole_pages = (size - skipped) / ANY_PAGE * ANY_PAGE;
    // SAFETY: the pages lie within the memory, which nothing else refers to.
    if unsafe { advise(start.wrapping_add(skipped), whole_pages, Advice::Reclaimable) }
        && let Ok(mut spare) = SPARE.try_lock()
    {
        *spare = Some(memory);
    }
}

/// The spare memory, if it can stand for an allocation with this layout. If that is as large as a
/// spare and it cannot, it is freed to make way.
pub(super) fn take_spare(wanted: Layout) -> Option<Memory> {
    let spare = (wanted.size() >= SPARE_BYTES.start).then(|| SPARE.try_lock().ok()?.take())??;
    let is_near =
        (wanted.size() / 2..wanted.size() + wanted.size() / 4).contains(&spare.layout.size());
    (is_near && spare.layout.align() == wanted.align()).then_some(spare)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_dropped_result_serves_one_of_about_its_size() {
        let layout =
            |megabytes: usize, align| Layout::from_size_align(megabytes << 20, align).unwrap();
        for (wanted, align, serves, stays) in [
            (70, 8, true, false),
            (8, 8, false, true),
            (33, 8, false, false),
            (200, 8, false, false),
            (64, 4, false, false),
        ] {
            // SAFETY: the size is not zero.
            let data = NonNull::new(unsafe { std::alloc::alloc(layout(64, 8)) }).unwrap();
            // SAFETY: it has just been allocated so.
            unsafe { release(data, layout(64, 8)) };
            assert_eq!(take_spare(layout(wanted, align)).map(|it| it.data), serves.then_some(data));
            assert_eq!(take_spare(layout(64, 8)).is_some(), stays);
        }
    }
}
