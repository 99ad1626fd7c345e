//! What a call takes and gives.

use std::{marker::PhantomData, mem::ManuallyDrop, ptr::NonNull, sync::Arc};

use looplift_graph::{DType, ErrorKind, Scalar};
use smallvec::SmallVec;

/// Extents or strides.
pub type Dims<T> = SmallVec<[T; 4]>;

/// Pushes `item` so that it goes from registers straight to its place. A plain push would store it
/// first, to drop it if growing fails, and then stall to load it.
#[inline(always)]
pub fn push_in_place<A: smallvec::Array>(list: &mut SmallVec<A>, item: A::Item) {
    let (item, length) = (ManuallyDrop::new(item), list.len());
    if length == list.capacity() {
        list.reserve(1);
    }
    // SAFETY: there is room for one more item, which is written before it is counted.
    unsafe {
        list.as_mut_ptr().add(length).write(ManuallyDrop::into_inner(item));
        list.set_len(length + 1);
    }
}

/// An array that the caller lends for one call.
#[derive(Clone, Debug)]
pub struct Lent<'a> {
    dtype: DType,
    data: *mut u8,
    shape: Dims<usize>,
    strides: Dims<isize>,
    writable: bool,
    memory: PhantomData<&'a [u8]>,
}

impl Lent<'_> {
    /// An array of rank 1 or more, with strides counted in items.
    ///
    /// # Safety
    /// For as long as the result lives, every item that `shape` and `strides` reach from `data`
    /// must be aligned and readable. If `writable`, they must also be writable, and be reached
    /// only once and through no other argument of the call.
    #[inline]
    pub unsafe fn new(
        dtype: DType,
        data: *mut u8,
        shape: Dims<usize>,
        strides: Dims<isize>,
        writable: bool,
    ) -> Self {
        assert_eq!(shape.len(), strides.len(), "one stride for each axis");
        Self { dtype, data, shape, strides, writable, memory: PhantomData }
    }

    /// The type of the items.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The address of the item whose indices are all 0.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.data
    }

    /// The extents.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The distance in items between neighbours along each axis.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides
    }

    /// For a vector of `i32` or `i64` that ends no lower than it starts, as row splits do, the mean
    /// difference between neighbours, rounded up.
    pub fn mean_step(&self) -> Option<u32> {
        let (&[count @ (2..)], &[stride]) = (self.shape(), self.strides()) else { return None };
        let last = (count - 1) as isize * stride;
        // SAFETY: these are the first and the last item, in their own type.
        let [first, last] = [0, last].map(|at| unsafe {
            match self.dtype {
                DType::I32 => Some(self.data.cast::<i32>().offset(at).read().into()),
                DType::I64 => Some(self.data.cast::<i64>().offset(at).read()),
                _ => None,
            }
        });
        let rise = u64::try_from(last?.checked_sub(first?)?).ok()?;
        rise.div_ceil(count as u64 - 1).try_into().ok()
    }

    /// Whether the call may write it.
    #[inline]
    pub fn is_writable(&self) -> bool {
        self.writable
    }
}

/// One argument of a compiled graph.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Argument<'a> {
    Scalar(Scalar),
    Array(Lent<'a>),
}

/// A row-major array that a call made and handed over.
#[derive(Debug)]
pub struct Buffer {
    pub(crate) dtype: DType,
    pub(crate) shape: Dims<usize>,
    pub(crate) memory: Memory,
}

/// From the global allocator: aligned to the size of an item, and a non-zero multiple of it.
#[derive(Debug)]
pub(crate) struct Memory {
    pub(crate) data: NonNull<u8>,
    pub(crate) layout: std::alloc::Layout,
}

// SAFETY: it is the only owner of its bytes.
unsafe impl Send for Memory {}
// SAFETY: nothing is written through a shared reference.
unsafe impl Sync for Memory {}

impl Buffer {
    /// The type of the items.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extents.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The address of the first item, valid until the buffer is dropped.
    #[inline]
    pub fn data(&self) -> *mut u8 {
        self.memory.data.as_ptr()
    }

    /// The extents, the address of the items, and the size in bytes of the allocation that starts
    /// there. It is the global allocator's, is aligned to an item, and is now the caller's to free.
    #[inline(always)]
    pub fn into_raw_parts(self) -> (Dims<usize>, NonNull<u8>, usize) {
        let Self { dtype, shape, memory } = self;
        let memory = ManuallyDrop::new(memory);
        if dtype == DType::Bool {
            // SAFETY: the buffer owns a byte for each item.
            let bytes = unsafe {
                std::slice::from_raw_parts_mut(memory.data.as_ptr(), shape.iter().product())
            };
            // An array that was never filled in may hold any bytes.
            bytes.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
        }
        (shape, memory.data, memory.layout.size())
    }
}

impl Drop for Memory {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the memory was allocated with this layout.
        unsafe { std::alloc::dealloc(self.data.as_ptr(), self.layout) };
    }
}

/// One result of a compiled graph.
#[derive(Debug)]
#[allow(missing_docs)]
pub enum Output {
    Scalar(Scalar),
    Array(Buffer),
}

/// Why a call ended early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The class of the error.
    pub kind: ErrorKind,
    /// What went wrong.
    pub message: String,
    /// The file, or the part of a model.
    pub source: Arc<str>,
    /// Counted from 1; 0 where the source has no lines.
    pub line: u32,
}
