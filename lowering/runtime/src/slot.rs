//! The growable buffers that compiled code keeps its arrays in.

use std::{alloc, ptr::NonNull};

use looplift_graph::{DType, PADDING_BYTES};

use crate::{pages, values::Memory};

/// A result this small is copied out, so that its slot stays warm and it wastes no padding.
const MOST_COPIED_BYTES: usize = 2048;

/// One buffer. Compiled code reads these fields, and swaps slots of the same dtype.
#[repr(C)]
pub struct Slot {
    /// The first byte; null before anything is allocated.
    pub start: *mut u8,
    /// Any smaller number of bytes fits, with padding to spare. 0 before anything is allocated.
    pub room: usize,
}

impl Slot {
    pub(crate) const EMPTY: Self = Self { start: std::ptr::null_mut(), room: 0 };

    fn layout(dtype: DType, room: usize) -> Option<alloc::Layout> {
        alloc::Layout::from_size_align(room.checked_add(PADDING_BYTES)?, dtype.size()).ok()
    }

    /// Makes room for `bytes`, keeping the contents. `false` if there is not enough memory.
    pub(crate) fn resize(&mut self, dtype: DType, bytes: usize) -> bool {
        let room = (bytes | 7).saturating_add(1);
        let Some(layout) = Self::layout(dtype, room) else { return false };
        if self.room < room / 4
            && let Some(spare) = pages::take_spare(layout)
        {
            self.move_into(dtype, spare);
        }
        let start = match Self::layout(dtype, self.room).filter(|_| !self.start.is_null()) {
            // SAFETY: `start` was allocated with the old layout, and the new size is a valid one.
            Some(old) => unsafe { alloc::realloc(self.start, old, layout.size()) },
            // SAFETY: the padding makes the size non-zero.
            None => unsafe { alloc::alloc(layout) },
        };
        if !start.is_null() {
            *self = Self { start, room };
            pages::make_huge(start, layout.size());
        }
        !start.is_null()
    }

    /// Takes over larger memory that is aligned for `dtype`, keeping the contents.
    fn move_into(&mut self, dtype: DType, memory: Memory) {
        let memory = std::mem::ManuallyDrop::new(memory);
        let (start, room) = (memory.data.as_ptr(), memory.layout.size() - PADDING_BYTES);
        if !self.start.is_null() {
            // SAFETY: both allocations are that large, and they are not the same.
            unsafe { start.copy_from_nonoverlapping(self.start, self.room.min(room)) };
        }
        self.free(dtype);
        *self = Self { start, room };
    }

    pub(crate) fn free(&mut self, dtype: DType) {
        if let Some(layout) = Self::layout(dtype, self.room).filter(|_| !self.start.is_null()) {
            // SAFETY: `start` was allocated with this layout, and is forgotten below.
            unsafe { alloc::dealloc(self.start, layout) };
        }
        *self = Self::EMPTY;
    }

    /// Moves `bytes` at `address` to the start.
    ///
    /// # Safety
    /// They lie within the slot.
    pub(crate) unsafe fn compact(&mut self, address: *const u8, bytes: usize) {
        if bytes > 0 && address != self.start {
            // SAFETY: both ranges lie within the slot.
            unsafe { std::ptr::copy(address, self.start, bytes) };
        }
    }

    /// The `bytes` at `address` in memory of their own. `None` if memory runs out.
    ///
    /// # Safety
    /// They lie within the slot.
    #[inline(always)]
    pub(crate) unsafe fn take(
        &mut self,
        dtype: DType,
        address: *const u8,
        bytes: usize,
    ) -> Option<Memory> {
        if bytes > MOST_COPIED_BYTES {
            // SAFETY: the caller's promise.
            return unsafe { self.give_up(dtype, address, bytes) };
        }
        let layout = alloc::Layout::from_size_align(bytes.max(dtype.size()), dtype.size()).ok()?;
        // SAFETY: the size is not zero.
        let data = NonNull::new(unsafe { alloc::alloc(layout) })?;
        // SAFETY: both ranges hold `bytes`, and the second is new.
        unsafe { std::ptr::copy_nonoverlapping(address, data.as_ptr(), bytes) };
        Some(Memory { data, layout })
    }

    /// # Safety
    /// As for [`take`](Self::take).
    unsafe fn give_up(&mut self, dtype: DType, address: *const u8, bytes: usize) -> Option<Memory> {
        // SAFETY: the caller's promise.
        unsafe { self.compact(address, bytes) };
        if self.room > bytes + bytes / 8 {
            self.resize(dtype, bytes);
        }
        let Self { start, room } = std::mem::replace(self, Self::EMPTY);
        Some(Memory { data: NonNull::new(start)?, layout: Self::layout(dtype, room)? })
    }
}
