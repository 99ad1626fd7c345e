//! Owned arrays whose dtype is known only at run time.

use std::{alloc::Layout, fmt, mem::ManuallyDrop, ptr::NonNull};

use looplift_graph::ErrorKind;
use looplift_runtime::{Buffer, Dims, Frame};
use ndarray::Dimension;

use super::{Item, Lend, Loan, Number, Strides, View, view::typed_shape};
use crate::{
    error::{Error, Result},
    ops::Element,
};

/// An owned row-major array of any dtype. It converts to and from ndarray's without a copy.
pub struct Array {
    element: Element,
    shape: Dims<usize>,
    /// The allocation of a `Vec` of [`Element::storage`], which starts with the items.
    data: NonNull<u8>,
    /// Its size in bytes.
    capacity: usize,
}

// SAFETY: an array is the only owner of its memory.
unsafe impl Send for Array {}
// SAFETY: nothing is written through a shared reference.
unsafe impl Sync for Array {}

impl Array {
    /// `items` must be those of `shape`, each laid out as one `element` or as half of one.
    #[inline]
    fn own<T>(element: Element, shape: Dims<usize>, items: Vec<T>) -> Self {
        debug_assert_eq!(size_of_val(&items[..]), shape.iter().product::<usize>() * element.size());
        let mut items = ManuallyDrop::new(items);
        let data = NonNull::new(items.as_mut_ptr().cast()).expect("a vector is never at null");
        Self { element, shape, data, capacity: items.capacity() * size_of::<T>() }
    }

    /// An array of zeros. Panics if there is no memory for it.
    pub fn zeros(element: Element, shape: &[usize]) -> Self {
        Self::try_zeros(element, shape).expect("there is memory for the array")
    }

    /// An array of zeros, or a `MemoryError`.
    pub fn try_zeros(element: Element, shape: &[usize]) -> Result<Self> {
        let allocate = || {
            let size = shape.iter().try_fold(element.size(), |size, &n| size.checked_mul(n))?;
            let layout = Layout::from_size_align(size, element.storage().size()).ok()?;
            let data = match size {
                0 => NonNull::<u64>::dangling().cast(),
                // SAFETY: the size is not zero.
                _ => NonNull::new(unsafe { std::alloc::alloc_zeroed(layout) })?,
            };
            Some(Self { element, shape: shape.into(), data, capacity: size })
        };
        let message = || format!("no memory for {shape:?} items of {}", element.name());
        allocate().ok_or_else(|| Error::Invalid { kind: ErrorKind::Memory, message: message() })
    }

    /// An array from its items' bytes in row-major order, or a `ValueError` if they do not fill it.
    pub fn from_bytes(element: Element, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let size = shape.iter().try_fold(element.size(), |size, &extent| size.checked_mul(extent));
        if size != Some(bytes.len()) {
            let (count, name) = (bytes.len(), element.name());
            return Err(Error::value(format!("{count} bytes are not {shape:?} items of {name}")));
        }
        if element == Element::Bool {
            let items = bytes.iter().map(|&byte| byte != 0);
            return Ok(Self::own(element, shape.into(), items.collect()));
        }
        let array = Self::zeros(element, shape);
        // SAFETY: the array has that many bytes, and any bytes make an item of its dtype.
        unsafe { array.data.as_ptr().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(array)
    }

    /// The items of `view` in row-major order, or a `MemoryError`.
    pub(super) fn copy_of(view: &View<'_>) -> Result<Self> {
        let copy = Self::try_zeros(view.element(), view.shape())?;
        let mut next = copy.data.as_ptr();
        // SAFETY: the runs add up to the size of the copy, and hold items of its dtype.
        view.for_each_run(true, |run| unsafe {
            next.copy_from_nonoverlapping(run.as_ptr(), run.len());
            next = next.add(run.len());
        });
        Ok(copy)
    }

    /// Python numbers in the widest of their types, as `np.array` gives them.
    pub fn from_numbers(numbers: &[Number]) -> Self {
        let has = |element| numbers.iter().any(|number| number.element() == element);
        let widest = [Element::C128, Element::F64, Element::I64, Element::Bool]
            .into_iter()
            .find(|&it| has(it));
        let items = numbers.iter();
        match widest {
            Some(Element::C128) => Vec::from_iter(items.map(Number::to_complex)).into(),
            Some(Element::I64) => Vec::from_iter(items.map(|item| item.bits() as i64)).into(),
            Some(Element::Bool) => Vec::from_iter(items.map(|item| item.bits() != 0)).into(),
            _ => Vec::from_iter(items.map(|item| item.stored().to_f64())).into(),
        }
    }

    /// Takes over a graph's result.
    #[inline(always)]
    pub fn from_buffer(element: Element, buffer: Buffer) -> Self {
        assert!(buffer.dtype() == element.storage(), "the dtype is the layout's");
        let (shape, data, capacity) = buffer.into_raw_parts();
        let shape = if element.is_complex() { of_pairs(shape) } else { shape };
        Self { element, shape, data, capacity }
    }

    /// The dtype.
    #[inline]
    pub fn element(&self) -> Element {
        self.element
    }

    /// The extents.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of items.
    #[inline]
    pub fn size(&self) -> usize {
        self.shape.iter().product()
    }

    /// The address of the first item.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.data.as_ptr()
    }

    /// The items' bytes, in row-major order.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the allocation starts with that many initialised items.
        unsafe { std::slice::from_raw_parts(self.data.as_ptr(), self.size() * self.element.size()) }
    }

    /// The items in row-major order.
    pub fn items(&self) -> impl ExactSizeIterator<Item = Number> {
        let item = |bytes| Number::from_bytes(self.element, bytes);
        self.bytes().chunks_exact(self.element.size()).map(item)
    }

    /// The items in row-major order, or a `TypeError` if they are not of type `T`.
    pub fn as_slice<T: Item>(&self) -> Result<&[T]> {
        typed_shape::<T, ndarray::Ix0>(self.element, &[])?;
        // SAFETY: the allocation starts with that many items of type `T`.
        Ok(unsafe { std::slice::from_raw_parts(self.data.cast().as_ptr(), self.size()) })
    }

    /// The same items with other extents, or a `ValueError` if their number differs.
    pub fn reshape(mut self, shape: &[usize]) -> Result<Self> {
        if shape.iter().try_fold(1, |size, &extent| extent.checked_mul(size)) != Some(self.size()) {
            return Err(Error::value(format!("cannot reshape {:?} to {shape:?}", self.shape)));
        }
        self.shape = shape.into();
        Ok(self)
    }

    /// A view for reading.
    #[inline]
    pub fn view(&self) -> View<'_> {
        self.into()
    }

    /// A view that a kernel may write.
    pub fn view_mut(&mut self) -> View<'_> {
        self.into()
    }

    /// Adds the array to the arguments of a graph, which keep it.
    pub(crate) fn pass(self, frame: &mut Frame<'_>) {
        // SAFETY: the items do not move with the array, which lives as long as the frame does.
        unsafe { Loan::new(self.element, self.data.as_ptr(), &self.shape, Strides::Dense, false) }
            .pass(frame);
        frame.keep(self);
    }

    /// The array as ndarray's, or a `TypeError` if it has another dtype or rank.
    #[inline(always)]
    pub fn into_ndarray<T: Item, D: Dimension>(mut self) -> Result<ndarray::Array<T, D>> {
        let shape = typed_shape::<T, D>(self.element, &self.shape)?;
        let size = shape.size();
        if size == 0 || !self.capacity.is_multiple_of(size_of::<T>()) {
            return self.copied(shape);
        }
        let capacity = std::mem::take(&mut self.capacity) / size_of::<T>();
        // SAFETY: the allocation has the layout of that many `T`, starts with the items of `shape`,
        // and is no longer the array's.
        Ok(unsafe {
            let items = Vec::from_raw_parts(self.data.cast().as_ptr(), size, capacity);
            ndarray::Array::from_shape_vec_unchecked(shape, items)
        })
    }

    #[cold]
    fn copied<T: Item, D: Dimension>(self, shape: D) -> Result<ndarray::Array<T, D>> {
        let items = self.as_slice()?.to_vec();
        ndarray::Array::from_shape_vec(shape, items).map_err(|why| Error::value(why.to_string()))
    }
}

/// The extents of complex items, which are a last axis of pairs or, if there is no other, lie flat.
fn of_pairs(mut shape: Dims<usize>) -> Dims<usize> {
    match &mut shape[..] {
        [floats] => *floats /= 2,
        _ => assert_eq!(shape.pop(), Some(2), "complex items are pairs"),
    }
    shape
}

impl<'a> Lend<'a> for &'a Array {
    #[inline(always)]
    fn lend<R>(self, take: impl FnOnce(Loan<'_, 'a>) -> R) -> R {
        // SAFETY: the items are aligned, and borrowed for `'a`.
        take(unsafe {
            Loan::new(self.element, self.data.as_ptr(), &self.shape, Strides::Dense, false)
        })
    }
}

impl<'a> Lend<'a> for &'a mut Array {
    #[inline(always)]
    fn lend<R>(self, take: impl FnOnce(Loan<'_, 'a>) -> R) -> R {
        // SAFETY: the items are aligned, and borrowed mutably for `'a`.
        take(unsafe {
            Loan::new(self.element, self.data.as_ptr(), &self.shape, Strides::Dense, true)
        })
    }
}

impl Drop for Array {
    #[inline]
    fn drop(&mut self) {
        if self.capacity > 0 {
            let layout = Layout::from_size_align(self.capacity, self.element.storage().size());
            // SAFETY: the memory was allocated with this layout.
            unsafe { looplift_runtime::release(self.data, layout.expect("it was allocated")) };
        }
    }
}

impl Clone for Array {
    fn clone(&self) -> Self {
        self.view().to_owned()
    }
}

/// Arrays are equal when their dtypes, extents and bits are, so NaN may equal NaN.
impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        (self.element, &self.shape, self.bytes()) == (other.element, &other.shape, other.bytes())
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} ", self.element.name(), self.shape)?;
        f.debug_list().entries(self.items()).finish()
    }
}

/// The array without axes that holds the item.
impl From<Number> for Array {
    fn from(item: Number) -> Self {
        Self::from_bytes(item.element(), &[], item.bytes()).expect("it is one item")
    }
}

impl<T: Item> From<Vec<T>> for Array {
    fn from(items: Vec<T>) -> Self {
        Self::own(T::ELEMENT, Dims::from_slice(&[items.len()]), items)
    }
}

impl<T: Item, D: Dimension> From<ndarray::Array<T, D>> for Array {
    fn from(array: ndarray::Array<T, D>) -> Self {
        if !array.is_standard_layout() {
            return View::from(&array).to_owned();
        }
        let (shape, size) = (Dims::from_slice(array.shape()), array.len());
        let (mut items, start) = array.into_raw_vec_and_offset();
        items.drain(..start.unwrap_or(0));
        items.truncate(size);
        Self::own(T::ELEMENT, shape, items)
    }
}
