//! The growable buffers that compiled code keeps its arrays in.

use std::{alloc, mem::ManuallyDrop, ptr::NonNull};

use looplift_graph::{DType, PADDING_BYTES};

use super::{Memory, pages};

/// A result this small is copied out, so that its slot stays warm and it wastes no padding.
const MOST_COPIED_BYTES: usize = 2048;

/// One buffer. Compiled code reads these fields, and swaps slots of the same dtype.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slot {
    /// The first byte; null before anything is allocated.
    pub start: *mut u8,
    /// Any smaller number of bytes fits, with padding to spare. 0 before anything is allocated.
    pub room: usize,
}

impl Slot {
    const EMPTY: Self = Self { start: std::ptr::null_mut(), room: 0 };

    /// The `bytes` at `address`. Panics unless they lie within the slot.
    #[inline(always)]
    fn locate(&self, address: usize, bytes: usize) -> *mut u8 {
        let offset = address.wrapping_sub(self.start.addr());
        assert!(bytes == 0 || offset.saturating_add(bytes) <= self.room, "it lies in its slot");
        self.start.wrapping_add(offset)
    }
}

fn layout(dtype: DType, room: usize) -> Option<alloc::Layout> {
    alloc::Layout::from_size_align(room.checked_add(PADDING_BYTES)?, dtype.size()).ok()
}

/// The slots of one context. Each that is not empty owns an allocation with its [`layout`].
pub(crate) struct Slots {
    slots: Vec<Slot>,
    dtypes: Box<[DType]>,
}

// SAFETY: they own what they point at.
unsafe impl Send for Slots {}

impl Slots {
    pub(crate) fn new(dtypes: &[DType]) -> Self {
        Self { slots: vec![Slot::EMPTY; dtypes.len()], dtypes: dtypes.into() }
    }

    /// Where compiled code finds them.
    pub(crate) fn address(&mut self) -> usize {
        self.slots.as_mut_ptr().expose_provenance()
    }

    pub(crate) fn get(&self, index: usize) -> Slot {
        self.slots[index]
    }

    /// Makes room for `bytes`, keeping the contents. `false` if there is not enough memory.
    pub(crate) fn resize(&mut self, index: usize, bytes: usize) -> bool {
        let (dtype, room) = (self.dtypes[index], (bytes | 7).saturating_add(1));
        let Some(new) = layout(dtype, room) else { return false };
        if self.slots[index].room < room / 4
            && let Some(spare) = pages::take_spare(new)
        {
            self.move_into(index, spare);
        }
        let slot = &mut self.slots[index];
        let start = match layout(dtype, slot.room).filter(|_| !slot.start.is_null()) {
            // SAFETY: `start` was allocated with the old layout, and the new size is a valid one.
            Some(old) => unsafe { alloc::realloc(slot.start, old, new.size()) },
            // SAFETY: the padding makes the size non-zero.
            None => unsafe { alloc::alloc(new) },
        };
        if !start.is_null() {
            *slot = Slot { start, room };
            pages::make_huge(start, new.size());
        }
        !start.is_null()
    }

    /// Takes over larger memory that is aligned for the slot, keeping the contents.
    fn move_into(&mut self, index: usize, memory: Memory) {
        let memory = ManuallyDrop::new(memory);
        let (start, room) = (memory.data.as_ptr(), memory.layout.size() - PADDING_BYTES);
        if let Some(old) = self.remove(index) {
            let bytes = old.layout.size().min(room);
            // SAFETY: both allocations are that large, and they are not the same.
            unsafe { start.copy_from_nonoverlapping(old.data.as_ptr(), bytes) };
        }
        self.slots[index] = Slot { start, room };
    }

    /// Empties a slot, and returns what it owned.
    pub(crate) fn remove(&mut self, index: usize) -> Option<Memory> {
        let Slot { start, room } = std::mem::replace(&mut self.slots[index], Slot::EMPTY);
        Some(Memory { data: NonNull::new(start)?, layout: layout(self.dtypes[index], room)? })
    }

    /// Empties those with this much room.
    pub(crate) fn free(&mut self, least_room: usize) {
        for index in 0..self.slots.len() {
            if self.slots[index].room >= least_room {
                self.remove(index);
            }
        }
    }

    /// Moves `bytes` at `address`, within a slot, to its start.
    pub(crate) fn compact(&mut self, index: usize, address: usize, bytes: usize) {
        let slot = self.slots[index];
        let source = slot.locate(address, bytes);
        if bytes > 0 && source != slot.start {
            // SAFETY: both ranges lie within the slot.
            unsafe { std::ptr::copy(source, slot.start, bytes) };
        }
    }

    /// The `bytes` at `address`, within a slot, in memory of their own. `None` if memory runs out.
    #[inline(always)]
    pub(crate) fn take(&mut self, index: usize, address: usize, bytes: usize) -> Option<Memory> {
        if bytes > MOST_COPIED_BYTES {
            return self.give_up(index, address, bytes);
        }
        let (source, size) = (self.slots[index].locate(address, bytes), self.dtypes[index].size());
        let layout = alloc::Layout::from_size_align(bytes.max(size), size).ok()?;
        // SAFETY: the size is not zero.
        let data = NonNull::new(unsafe { alloc::alloc(layout) })?;
        // SAFETY: both ranges hold `bytes`, and the second is new.
        unsafe { std::ptr::copy_nonoverlapping(source, data.as_ptr(), bytes) };
        Some(Memory { data, layout })
    }

    fn give_up(&mut self, index: usize, address: usize, bytes: usize) -> Option<Memory> {
        self.compact(index, address, bytes);
        if self.slots[index].room > bytes + bytes / 8 {
            self.resize(index, bytes);
        }
        self.remove(index)
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        self.free(0);
    }
}
