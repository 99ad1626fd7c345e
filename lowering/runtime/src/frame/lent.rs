//! One array of the caller's, on its own.

use std::marker::PhantomData;

use looplift_graph::DType;

use crate::Dims;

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
