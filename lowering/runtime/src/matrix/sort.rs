//! Sorting rows of any dtype, as rows of integers that are in the same order.

use super::quicksort::{self, Key, PADDING, Wanted};
use super::{Matrix, Scratch, share_rows};
use crate::isa::{Isa, with_isa};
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
                Job { from, to, places, scratch, threads }.$method(S::assume()).is_some()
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
    unsafe fn items<S: Isa>(self, isa: S) -> Option<()> {
        let (from, to, count) = (self.from, self.to.data.cast::<T>(), self.from.columns);
        // SAFETY: positions are within the caller's matrices and the room for keys.
        unsafe {
            self.each_row(|row, keys: *mut T::Key, wanted, threads| {
                with_isa!(isa, {
                    read_row(from, row, |i, item| *keys.add(i) = item.key());
                    quicksort::sort::<S, _>(keys, count, wanted, threads);
                    (0..count).for_each(|i| *to.add(row * count + i) = T::from_key(*keys.add(i)));
                })
            })
        }
    }

    /// Sorts words that hold a position below as many leading bits of its rank as fit, which also
    /// keeps ties in order. The few runs that those bits cannot tell apart are then sorted again.
    #[inline(never)]
    unsafe fn positions<S: Isa>(self, isa: S) -> Option<()> {
        let (from, to, count) = (self.from, self.to.data.cast::<i64>(), self.from.columns);
        let position_bits = usize::BITS - count.leading_zeros();
        // SAFETY: positions are within the caller's matrices and the room for keys.
        unsafe {
            self.each_row(|row, keys: *mut i64, wanted, threads| {
                let words = move || slice::from_raw_parts_mut(keys, count);
                let is_exact = with_isa!(isa, {
                    let (mut least, mut most) = (i64::MAX, i64::MIN);
                    read_row(from, row, |i, item| {
                        let rank = item.rank();
                        (*keys.add(i), least, most) = (rank, least.min(rank), most.max(rank));
                    });
                    let dropped =
                        (position_bits + 1).saturating_sub(most.abs_diff(least).leading_zeros());
                    for (i, word) in words().iter_mut().enumerate() {
                        let above = word.wrapping_sub(least).cast_unsigned();
                        *word = (above >> dropped << position_bits).cast_signed() | i as i64;
                    }
                    dropped == 0
                });
                quicksort::sort::<S, _>(keys, count, wanted, threads);
                let (mask, out) = ((1 << position_bits) - 1, to.add(row * count));
                if !is_exact {
                    let rank = |word: i64| (*from.at(row, (word & mask) as usize)).rank();
                    settle_runs(isa, words(), !mask, wanted, &rank);
                }
                with_isa!(isa, (0..count).for_each(|i| *out.add(i) = *keys.add(i) & mask));
            })
        }
    }
}

/// Calls `take(position, item)` along a row. One without gaps has a loop of its own, in vectors.
#[inline(always)]
unsafe fn read_row<T: Copy>(from: Matrix<T>, row: usize, mut take: impl FnMut(usize, T)) {
    // SAFETY: the caller's row is within the matrix.
    unsafe {
        match from.column_stride {
            1 => (0..from.columns).for_each(|i| take(i, *from.at(row, 0).add(i))),
            _ => (0..from.columns).for_each(|i| take(i, *from.at(row, i))),
        }
    }
}

/// Orders by their full `rank` the words that are alike in their `leading` bits, as far as is wanted.
/// They have been sorted by those bits.
fn settle_runs<S: Isa>(
    isa: S,
    words: &mut [i64],
    leading: i64,
    wanted: Wanted,
    rank: &dyn Fn(i64) -> i64,
) {
    let alike = move |a: i64, b: i64| (a ^ b) & leading == 0;
    let (all, ordered) = (&*words, |&word: &i64| (rank(word), word));
    let Some(wanted) = wanted else {
        let runs = words.chunk_by_mut(|&a, &b| alike(a, b));
        return runs.filter(|run| run.len() > 1).for_each(|run| run.sort_unstable_by_key(ordered));
    };
    // A partition may have scattered a run, which does no harm if it ties.
    let is_doubtful = |&own: &i64| {
        with_isa!(isa, all.iter().filter(|&&word| alike(word, own)).count()) > 1
            && all.iter().any(|&word| alike(word, own) && rank(word) != rank(own))
    };
    if wanted.iter().filter_map(|&at| all.get(at as usize)).any(is_doubtful) {
        words.sort_unstable();
        settle_runs(isa, words, leading, None, rank);
    }
}
