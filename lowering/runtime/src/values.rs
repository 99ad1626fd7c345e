//! What a call takes and gives.

use std::{marker::PhantomData, ptr::NonNull, sync::Arc};

use looplift_graph::{DType, ErrorKind, Scalar, Type};
use smallvec::SmallVec;

/// Extents or strides.
pub type Dims<T> = SmallVec<[T; 4]>;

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

impl Argument<'_> {
    /// The type of the parameter that it can be given for.
    #[inline]
    pub fn ty(&self) -> Type {
        match self {
            Self::Scalar(scalar) => Type::scalar(scalar.dtype()),
            Self::Array(array) => Type::array(array.dtype, array.shape.len()),
        }
    }
}

/// A Rust type that is laid out as a [`DType`].
///
/// # Safety
/// It has the size and alignment of `DTYPE`, and holds every value that compiled code stores.
pub unsafe trait Item: Copy + Send + Sync + 'static {
    /// The matching dtype.
    const DTYPE: DType;
}

macro_rules! items {
    ($($rust:ty = $dtype:ident),*) => {$(
        // SAFETY: these are the types that the dtypes are named after.
        unsafe impl Item for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )*};
}

items!(bool = Bool, i8 = I8, i16 = I16, i32 = I32, i64 = I64, f32 = F32, f64 = F64);
items!(u8 = U8, u16 = U16, u32 = U32, u64 = U64);

/// A row-major array that a call made and handed over.
#[derive(Debug)]
pub struct Buffer {
    pub(crate) dtype: DType,
    pub(crate) shape: Dims<usize>,
    /// From the global allocator, aligned to the size of an item.
    pub(crate) data: NonNull<u8>,
    /// In bytes: a non-zero multiple of the size of an item.
    pub(crate) capacity: usize,
}

// SAFETY: a buffer is the only owner of its memory.
unsafe impl Send for Buffer {}
// SAFETY: nothing is written through a shared reference.
unsafe impl Sync for Buffer {}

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
        self.data.as_ptr()
    }

    /// The items, without a copy, if they are of type `T`.
    #[inline]
    pub fn into_vec<T: Item>(self) -> Result<Vec<T>, Self> {
        if T::DTYPE != self.dtype {
            return Err(self);
        }
        let mut buffer = std::mem::ManuallyDrop::new(self);
        let length = std::mem::take(&mut buffer.shape).iter().product();
        let (data, capacity) = (buffer.data.cast::<T>().as_ptr(), buffer.capacity / size_of::<T>());
        if T::DTYPE == DType::Bool {
            // An array that was never filled in may hold any bytes.
            // SAFETY: the buffer owns at least `length` bytes.
            let bytes = unsafe { std::slice::from_raw_parts_mut(data.cast::<u8>(), length) };
            bytes.iter_mut().for_each(|byte| *byte = (*byte != 0).into());
        }
        // SAFETY: the allocation has the layout of `capacity` items, and is no longer the buffer's.
        Ok(unsafe { Vec::from_raw_parts(data, length, capacity) })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let layout = std::alloc::Layout::from_size_align(self.capacity, self.dtype.size());
        // SAFETY: the memory was allocated with this layout.
        unsafe { std::alloc::dealloc(self.data(), layout.expect("it was allocated")) };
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
