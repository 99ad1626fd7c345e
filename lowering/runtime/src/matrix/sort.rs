//! Sorting rows of any dtype, as rows of integers that are in the same order.

use super::quicksort::{self, Key, PADDING};
use super::{Matrix, Scratch};
use crate::isa::Isa;
use std::slice;

/// An item that has an integer key.
pub trait Sortable: Copy {
    type Key: Key;

    /// Rises with the item, NaN last.
    fn key(self) -> Self::Key;
    fn from_key(key: Self::Key) -> Self;

    /// A key that is the same for items that tie.
    #[inline(always)]
    fn rank(self) -> i64 {
        self.key().into()
    }
}

macro_rules! integers {
    ($($item:ty => $key:ty, $flip:expr;)*) => {$(
        impl Sortable for $item {
            type Key = $key;

            #[inline(always)]
            fn key(self) -> $key {
                self as $key ^ $flip
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                (key ^ $flip) as Self
            }
        }
    )*};
}

integers! {
    i8 => i32, 0;
    i16 => i32, 0;
    i32 => i32, 0;
    i64 => i64, 0;
    u8 => i32, 0;
    u16 => i32, 0;
    u32 => i32, i32::MIN;
    u64 => i64, i64::MIN;
}

macro_rules! floats {
    ($($item:ty => $key:ty;)*) => {$(
        impl Sortable for $item {
            type Key = $key;

            #[inline(always)]
            fn key(self) -> $key {
                let bits = if self.is_nan() { self.abs() } else { self }.to_bits().cast_signed();
                if bits < 0 { bits ^ <$key>::MAX } else { bits }
            }

            #[inline(always)]
            fn from_key(key: $key) -> Self {
                Self::from_bits(if key < 0 { key ^ <$key>::MAX } else { key }.cast_unsigned())
            }

            #[inline(always)]
            fn rank(self) -> i64 {
                if self.is_nan() { <$key>::MAX } else { (self + 0.0).key() }.into()
            }
        }
    )*};
}

floats! {
    f32 => i32;
    f64 => i64;
}

type SortKeys<K> = unsafe fn(*mut K, usize);

pub unsafe extern "C" fn sort<S: Isa, T: Sortable>(
    matrices: *const Matrix,
    scratch: &mut Scratch,
    _: usize,
) -> bool {
    // SAFETY: the contract of `MatrixFn`.
    unsafe {
        sort_rows::<T>(*Matrix::arguments(matrices), scratch, quicksort::sort::<S, _>).is_some()
    }
}

pub unsafe extern "C" fn argsort<S: Isa, T: Sortable>(
    matrices: *const Matrix,
    scratch: &mut Scratch,
    _: usize,
) -> bool {
    // SAFETY: the contract of `MatrixFn`.
    unsafe {
        argsort_rows::<T>(*Matrix::arguments(matrices), scratch, quicksort::sort::<S, _>).is_some()
    }
}

/// Room to sort one row of `matrix`.
fn reserve<T, K>(matrix: Matrix<T>, scratch: &mut Scratch) -> Option<*mut K> {
    scratch.items.reserve((matrix.columns * matrix.rows.min(1) + PADDING).checked_mul(2)?)
}

#[inline(never)]
unsafe fn sort_rows<T: Sortable>(
    [from, to]: [Matrix<T>; 2],
    scratch: &mut Scratch,
    sort: SortKeys<T::Key>,
) -> Option<()> {
    let (keys, count): (*mut T::Key, _) = (reserve(from, scratch)?, from.columns);
    for row in (0..from.rows).take_while(|_| count > 0) {
        // SAFETY: positions are within the caller's matrices and the room for keys.
        unsafe {
            (0..count).for_each(|i| *keys.add(i) = (*from.at(row, i)).key());
            sort(keys, count);
            (0..count).for_each(|i| *to.dense().at(row, i) = T::from_key(*keys.add(i)));
        }
    }
    Some(())
}

/// Sorts words that hold a position below as many leading bits of its rank as fit, which also
/// keeps ties in order. The few runs that those bits cannot tell apart are then sorted again.
#[inline(never)]
unsafe fn argsort_rows<T: Sortable>(
    [from, to]: [Matrix<T>; 2],
    scratch: &mut Scratch,
    sort: SortKeys<i64>,
) -> Option<()> {
    let (keys, count): (*mut i64, _) = (reserve(from, scratch)?, from.columns);
    let position_bits = usize::BITS - count.leading_zeros();
    let position = |word: i64| word & ((1 << position_bits) - 1);
    for row in (0..from.rows).take_while(|_| count > 0) {
        // SAFETY: positions are within the caller's matrices and the room for keys.
        unsafe {
            let rank = |position: usize| (*from.at(row, position)).rank();
            let (mut least, mut most) = (i64::MAX, i64::MIN);
            for i in 0..count {
                let rank = rank(i);
                (*keys.add(i), least, most) = (rank, least.min(rank), most.max(rank));
            }
            let dropped = (position_bits + 1).saturating_sub(most.abs_diff(least).leading_zeros());
            for (i, word) in slice::from_raw_parts_mut(keys, count).iter_mut().enumerate() {
                let above = word.wrapping_sub(least).cast_unsigned();
                *word = (above >> dropped << position_bits).cast_signed() | i as i64;
            }
            sort(keys, count);
            let words = slice::from_raw_parts_mut(keys, count);
            if dropped > 0 {
                let runs = words.chunk_by_mut(|a, b| (a ^ b) >> position_bits == 0);
                for run in runs.filter(|run| run.len() > 1) {
                    run.sort_unstable_by_key(|&word| (rank(position(word) as usize), word));
                }
            }
            let out = to.data.cast::<i64>().wrapping_add(row * count);
            words.iter().enumerate().for_each(|(i, &word)| *out.add(i) = position(word));
        }
    }
    Some(())
}
