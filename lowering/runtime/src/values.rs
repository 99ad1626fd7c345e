//! What a call takes and gives.

use std::{ptr::NonNull, sync::Arc};

use looplift_graph::{DType, ErrorKind, Scalar};
use smallvec::SmallVec;

use crate::{Lent, memory::Memory};

/// Extents or strides.
pub type Dims<T> = SmallVec<[T; 4]>;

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

    /// The items' bytes, in row-major order.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.memory.bytes()[..self.shape.iter().product::<usize>() * self.dtype.size()]
    }

    /// The extents, the address of the items, and the size in bytes of the allocation that starts
    /// there. It is the global allocator's, is aligned to an item, and is now the caller's to free.
    #[inline(always)]
    pub fn into_raw_parts(self) -> (Dims<usize>, NonNull<u8>, usize) {
        let (data, size) = self.memory.leak();
        (self.shape, data, size)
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
