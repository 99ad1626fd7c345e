//! Sorting rows of any dtype, as rows of integers that are in the same order.

use super::quicksort::{self, Key, PADDING, Wanted};
use super::{Matrix, Scratch, share_rows};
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

/// Looking for more positions than this in every part takes longer than sorting.
const MOST_WANTED: usize = 16;

type SortKeys<K> = unsafe fn(*mut K, usize, Wanted, usize);

/// What a call of one of the four routines asks for.
struct Job<'a, T> {
    from: Matrix<T>,
    to: Matrix,
    /// The positions, if it is a partition.
    places: Option<Matrix<i64>>,
    scratch: &'a mut Scratch,
    threads: usize,
}

macro_rules! routines {
    ($($name:ident: $method:ident,)*) => {$(
        pub unsafe extern "C" fn $name<S: Isa, T: Sortable, const PARTIAL: bool>(
            matrices: *const Matrix,
            scratch: &mut Scratch,
            threads: usize,
        ) -> bool {
            // SAFETY: the contract of `MatrixFn`.
            unsafe {
                let ([from], to) = (*Matrix::<T>::arguments(matrices), *matrices.add(1 + PARTIAL as usize));
                let places = PARTIAL.then(|| Matrix::arguments::<2>(matrices)[1]);
                Job { from, to, places, scratch, threads }.$method(quicksort::sort::<S, _>).is_some()
            }
        }
    )*};
}

routines! {
    sort: items,
    argsort: positions,
}

impl<T: Sortable> Job<'_, T> {
    /// Calls `work(row, keys, wanted, threads)` for each row, with room to sort it at `keys`.
    #[inline(always)]
    unsafe fn each_row<K>(self, work: impl Fn(usize, *mut K, Wanted, usize)) -> Option<()> {
        let (from, mut listed) = (self.from, [0; MOST_WANTED]);
        if from.rows == 0 || from.columns == 0 {
            return Some(());
        }
        // SAFETY: positions are within the caller's matrices, whose rows are sorted apart.
        unsafe {
            let wanted = self.places.filter(|places| places.columns <= MOST_WANTED).map(|places| {
                (0..places.columns).for_each(|k| listed[k] = *places.at(0, k));
                &listed[..places.columns]
            });
            let room = (from.columns + PADDING).checked_mul(2)?;
            share_rows(from, self.threads, &mut self.scratch.items, room, &|rows, keys, threads| {
                rows.for_each(|row| work(row, keys, wanted, threads));
            })
        }
    }

    #[inline(never)]
    unsafe fn items(self, sort: SortKeys<T::Key>) -> Option<()> {
        let (from, to, count) = (self.from, self.to.data.cast::<T>(), self.from.columns);
        // SAFETY: positions are within the caller's matrices and the room for keys.
        unsafe {
            self.each_row(|row, keys: *mut T::Key, wanted, threads| {
                (0..count).for_each(|i| *keys.add(i) = (*from.at(row, i)).key());
                sort(keys, count, wanted, threads);
                (0..count).for_each(|i| *to.add(row * count + i) = T::from_key(*keys.add(i)));
            })
        }
    }

    /// Sorts words that hold a position below as many leading bits of its rank as fit, which also
    /// keeps ties in order. The few runs that those bits cannot tell apart are then sorted again.
    #[inline(never)]
    unsafe fn positions(self, sort: SortKeys<i64>) -> Option<()> {
        let (from, to, count) = (self.from, self.to.data.cast::<i64>(), self.from.columns);
        let position_bits = usize::BITS - count.leading_zeros();
        let position = move |word: i64| word & ((1 << position_bits) - 1);
        let alike = move |a: i64, b: i64| (a ^ b).cast_unsigned() >> position_bits == 0;
        // SAFETY: positions are within the caller's matrices and the room for keys.
        unsafe {
            self.each_row(|row, keys: *mut i64, mut wanted, threads| {
                let rank = move |word: i64| (*from.at(row, position(word) as usize)).rank();
                let (mut least, mut most) = (i64::MAX, i64::MIN);
                for i in 0..count {
                    let rank = (*from.at(row, i)).rank();
                    (*keys.add(i), least, most) = (rank, least.min(rank), most.max(rank));
                }
                let dropped =
                    (position_bits + 1).saturating_sub(most.abs_diff(least).leading_zeros());
                let words = || slice::from_raw_parts_mut(keys, count);
                for (i, word) in words().iter_mut().enumerate() {
                    let above = word.wrapping_sub(least).cast_unsigned();
                    *word = (above >> dropped << position_bits).cast_signed() | i as i64;
                }
                sort(keys, count, wanted, threads);
                // A run that a partition has scattered must be brought together, unless it ties.
                let is_doubtful = |&at: &i64| {
                    let own = words().get(at as usize).copied();
                    own.is_some_and(|own| {
                        words().iter().any(|&word| alike(word, own) && rank(word) != rank(own))
                    })
                };
                if dropped > 0 && wanted.take_if(|wanted| wanted.iter().any(is_doubtful)).is_some()
                {
                    sort(keys, count, None, threads);
                }
                if dropped > 0 && wanted.is_none() {
                    let runs = words().chunk_by_mut(|&a, &b| alike(a, b));
                    for run in runs.filter(|run| run.len() > 1) {
                        run.sort_unstable_by_key(|&word| (rank(word), word));
                    }
                }
                (0..count).for_each(|i| *to.add(row * count + i) = position(*keys.add(i)));
            })
        }
    }
}
