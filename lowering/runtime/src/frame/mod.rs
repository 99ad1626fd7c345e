//! The arguments of a call, laid out once, as compiled code reads them.

mod lent;

use std::{fmt::Debug, marker::PhantomData, mem::ManuallyDrop};

pub use lent::Lent;
use looplift_graph::{DType, Scalar, Type};
use smallvec::SmallVec;

use crate::Argument;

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

/// Arguments as words. A scalar is its bits; an array is its address, its extents and its strides.
#[derive(Debug, Default)]
pub struct Frame<'a> {
    words: SmallVec<[u64; 64]>,
    heads: SmallVec<[Head; 16]>,
    kept: Vec<Box<dyn Debug + Send + Sync>>,
    memory: PhantomData<&'a [u8]>,
}

#[derive(Clone, Copy, Debug)]
struct Head {
    /// The position of its first word.
    start: u32,
    dtype: DType,
    rank: u8,
    writable: bool,
}

/// One argument in a [`Frame`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Passed<'f> {
    /// The type of the parameter that it can be given for.
    pub ty: Type,
    /// Whether the call may write it.
    pub writable: bool,
    /// Its words.
    pub words: &'f [u64],
}

impl<'a> Frame<'a> {
    /// Adds a scalar.
    #[inline(always)]
    pub fn push_scalar(&mut self, scalar: Scalar) {
        let start = self.words.len() as u32;
        self.heads.push(Head { start, dtype: scalar.dtype(), rank: 0, writable: false });
        self.words.push(scalar.bits());
    }

    /// Adds an array of rank 1 or more. `axis` gives each extent, and each stride in items.
    ///
    /// # Safety
    /// As for [`Lent::new`], for as long as the frame holds it.
    #[inline(always)]
    pub unsafe fn push_array(
        &mut self,
        dtype: DType,
        data: *mut u8,
        rank: usize,
        axis: impl Fn(usize) -> (usize, isize),
        writable: bool,
    ) {
        let (start, rank) = (self.words.len(), u8::try_from(rank).unwrap_or(u8::MAX));
        self.heads.push(Head { start: start as u32, dtype, rank, writable });
        let rank = usize::from(rank);
        if self.words.capacity() - start <= 2 * rank {
            self.words.reserve(1 + 2 * rank);
        }
        // SAFETY: there is room for these words, which are all written before they are counted.
        unsafe {
            let words = self.words.as_mut_ptr().add(start);
            words.write(data.expose_provenance() as u64);
            for k in 0..rank {
                let (extent, stride) = axis(k);
                words.add(1 + k).write(extent as u64);
                words.add(1 + rank + k).write(stride as u64);
            }
            self.words.set_len(start + 1 + 2 * rank);
        }
    }

    /// Whether the arguments from `first` on are the same as those from `earlier` on.
    #[inline(always)]
    pub fn repeats(&self, earlier: usize, first: usize) -> bool {
        let address = |position: usize| self.words[self.heads[position].start as usize];
        address(earlier) == address(first)
            && (earlier..).zip(first..self.len()).all(|(a, b)| self.get(a) == self.get(b))
    }

    /// Keeps the owner of an array for as long as the frame lives.
    pub fn keep(&mut self, owner: impl Debug + Send + Sync + 'static) {
        self.kept.push(Box::new(owner));
    }

    /// Casts the scalar with this position, and returns it as it was and as it is.
    #[inline]
    pub fn cast(&mut self, position: usize, dtype: DType) -> (Scalar, Scalar) {
        let head = &mut self.heads[position];
        assert!(head.rank == 0, "only a scalar is cast");
        let word = &mut self.words[head.start as usize];
        let before = Scalar::from_bits(head.dtype, *word);
        let after = before.cast(dtype);
        (head.dtype, *word) = (dtype, after.bits());
        (before, after)
    }

    /// The number of arguments.
    #[inline]
    pub fn len(&self) -> usize {
        self.heads.len()
    }

    /// Whether there are no arguments.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.heads.is_empty()
    }

    /// Forgets all but the first `count` arguments.
    pub fn truncate(&mut self, count: usize) {
        self.words.truncate(self.heads.get(count).map_or(usize::MAX, |head| head.start as usize));
        self.heads.truncate(count);
    }

    /// The words of all the arguments.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// The type of each argument, and whether it may be written.
    #[inline]
    pub fn types(&self) -> impl Iterator<Item = (Type, bool)> {
        self.heads.iter().map(|head| (Type::array(head.dtype, head.rank.into()), head.writable))
    }

    /// The argument with this position.
    #[inline]
    pub fn get(&self, position: usize) -> Passed<'_> {
        let Head { start, dtype, rank, writable } = self.heads[position];
        let words = &self.words[start as usize..][..1 + 2 * usize::from(rank)];
        Passed { ty: Type::array(dtype, rank.into()), writable, words }
    }

    /// The argument with this position, on its own.
    pub fn argument(&self, position: usize) -> Argument<'_> {
        let passed @ Passed { ty, writable, words } = self.get(position);
        if !ty.is_array() {
            return Argument::Scalar(Scalar::from_bits(ty.dtype, words[0]));
        }
        let data = std::ptr::with_exposed_provenance_mut(words[0] as usize);
        let (shape, strides) = passed.axes().unzip();
        // SAFETY: whoever added the array vouched for it, and the frame is borrowed.
        Argument::Array(unsafe { Lent::new(ty.dtype, data, shape, strides, writable) })
    }

    /// Every argument, on its own.
    pub fn arguments(&self) -> Vec<Argument<'_>> {
        (0..self.len()).map(|position| self.argument(position)).collect()
    }
}

impl Passed<'_> {
    /// The extent of each axis, and its stride in items.
    #[inline]
    pub fn axes(&self) -> impl DoubleEndedIterator<Item = (usize, isize)> + ExactSizeIterator {
        let (extents, strides) = self.words[1..].split_at(self.words.len() / 2);
        extents.iter().zip(strides).map(|(&extent, &stride)| (extent as usize, stride as isize))
    }
}

impl<'a> From<&[Argument<'a>]> for Frame<'a> {
    #[inline]
    fn from(arguments: &[Argument<'a>]) -> Self {
        let mut frame = Self::default();
        for argument in arguments {
            match argument {
                Argument::Scalar(scalar) => frame.push_scalar(*scalar),
                Argument::Array(array) => {
                    let (dtype, rank) = (array.dtype(), array.shape().len());
                    let axis = |k| (array.shape()[k], array.strides()[k]);
                    // SAFETY: whoever lent the array vouches for it, for as long.
                    unsafe {
                        frame.push_array(dtype, array.data(), rank, axis, array.is_writable())
                    }
                }
            }
        }
        frame
    }
}
