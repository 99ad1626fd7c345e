//! Memory from the global allocator, with one owner at a time: a slot, a result, or the spare.

mod pages;
mod slots;

use std::{alloc::Layout, mem::ManuallyDrop, ptr::NonNull};

pub use pages::release;
pub(crate) use pages::{LARGE_BYTES, fault_ahead, make_huge};
pub use slots::Slot;
pub(crate) use slots::Slots;

/// Aligned to the size of an item, and a non-zero multiple of it.
#[derive(Debug)]
pub(crate) struct Memory {
    data: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it is the only owner of its bytes.
unsafe impl Send for Memory {}
// SAFETY: nothing is written through a shared reference.
unsafe impl Sync for Memory {}

impl Memory {
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: it owns them.
        unsafe { std::slice::from_raw_parts(self.data.as_ptr(), self.layout.size()) }
    }

    /// The start and the size, which are now the caller's to free.
    #[inline(always)]
    pub(crate) fn leak(self) -> (NonNull<u8>, usize) {
        let memory = ManuallyDrop::new(self);
        (memory.data, memory.layout.size())
    }
}

impl Drop for Memory {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the memory was allocated with this layout.
        unsafe { std::alloc::dealloc(self.data.as_ptr(), self.layout) };
    }
}
