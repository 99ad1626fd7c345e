//! Memory that Arrow and kernels both look at.

use std::{ptr::NonNull, sync::Arc};

use arrow_array::OffsetSizeTrait;
use arrow_buffer::{Buffer, OffsetBuffer, alloc::Allocation};

use super::{Column, Part};
use crate::value::{Array, Loan, Strides, View};

impl Column {
    /// One level's splits, which are of type `T`. Arrow need not check them again.
    pub(super) fn offsets<T: OffsetSizeTrait>(&self, level: usize) -> OffsetBuffer<T> {
        let splits = &self.splits[level];
        assert_eq!(splits.element.size(), size_of::<T>());
        // SAFETY: a column's splits are valid.
        unsafe { OffsetBuffer::new_unchecked(splits.bytes.clone().into()) }
    }
}

impl Part {
    /// The items of `view`, shared and not copied.
    ///
    /// # Safety
    /// They must be row-major, and stay valid for as long as `owner` lives.
    pub unsafe fn shared(view: &View<'_>, owner: Arc<dyn Allocation>) -> Self {
        let (element, shape) = (view.element(), view.shape().to_vec());
        let size = shape.iter().product::<usize>() * element.size();
        let bytes = match NonNull::new(view.lent().data()) {
            // SAFETY: passed on to the caller.
            Some(data) if size > 0 => unsafe { Buffer::from_custom_allocation(data, size, owner) },
            _ => Buffer::from_vec(Vec::<u64>::new()),
        };
        Self { element, shape, bytes }
    }

    pub(super) fn view(&self) -> View<'_> {
        let data = self.bytes.as_ptr().cast_mut();
        // SAFETY: the buffer holds the items, aligned.
        unsafe { Loan::new(self.element, data, &self.shape, Strides::Dense, false) }.into()
    }
}

impl From<Array> for Part {
    fn from(array: Array) -> Self {
        let array = Arc::new(array);
        // SAFETY: an array is row-major, and owns its items.
        unsafe { Self::shared(&array.view(), array.clone()) }
    }
}
