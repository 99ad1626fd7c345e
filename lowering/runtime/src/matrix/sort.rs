//! Sorting rows of any dtype, as rows of integers that are in the same order.

use super::quicksort::{self, Key, Wanted};
use super::{Call, Crew, View, ViewMut};
use crate::isa::{Isa, with_isa};
use fearless_simd::SimdElement;

/// An item that has an integer key.
pub trait Sortable: SimdElement + Send + Sync {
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

/// Calls `work(row, result, room, wanted, crew)` for each row, with room to sort it.
#[inline(always)]
fn each_row<S, T: Sortable, U: SimdElement + Send, K: Key>(
    Call { scratch, crew, .. }: Call<S>,
    (from, to): (View<T>, ViewMut<U>),
    places: Option<View<i64>>,
    work: impl Fn(View<T>, &mut [U], &mut [K], Wanted, &Crew) -> Option<()> + Sync,
) -> Option<()> {
    if from.rows == 0 || from.columns == 0 {
        return Some(());
    }
    let mut listed = [0; MOST_WANTED];
    let wanted = places.filter(|places| places.columns <= MOST_WANTED).map(|places| {
        read_row(places, &mut listed, |place| place);
        &listed[..places.columns]
    });
    let room = (&mut scratch.items, quicksort::room_for(from.columns)?);
    crew.share_rows((from, to), room, |row, to, room, crew| work(row, to, room, wanted, crew))
}

/// Sorts each row, or only partitions it if there are `places`.
#[inline(never)]
pub fn items<S: Isa, T: Sortable>(
    call: Call<S>,
    from: View<T>,
    places: Option<View<i64>>,
    to: ViewMut<T>,
) -> Option<()> {
    let isa = call.isa;
    each_row(call, (from, to), places, |row, to, keys, wanted, crew| {
        with_isa!(isa, {
            read_row(row, keys, T::key);
            quicksort::sort(isa, keys, row.columns, wanted, crew)?;
            to.iter_mut().zip(keys).for_each(|(item, key)| *item = T::from_key(*key));
            Some(())
        })
    })
}

/// As [`items`], giving their positions.
///
/// Sorts words that hold a position below as many leading bits of its rank as fit, which also
/// keeps ties in order. The few runs that those bits cannot tell apart are then sorted again.
#[inline(never)]
pub fn positions<S: Isa, T: Sortable>(
    call: Call<S>,
    from: View<T>,
    places: Option<View<i64>>,
    to: ViewMut<i64>,
) -> Option<()> {
    let (isa, count) = (call.isa, from.columns);
    let position_bits = usize::BITS - count.leading_zeros();
    each_row(call, (from, to), places, |row, to, words, wanted, crew| {
        with_isa!(isa, {
            let (mut least, mut most) = (i64::MAX, i64::MIN);
            read_row(row, words, |item| {
                let rank = item.rank();
                (least, most) = (least.min(rank), most.max(rank));
                rank
            });
            let dropped = (position_bits + 1).saturating_sub(most.abs_diff(least).leading_zeros());
            for (i, word) in words[..count].iter_mut().enumerate() {
                let above = word.wrapping_sub(least).cast_unsigned();
                *word = (above >> dropped << position_bits).cast_signed() | i as i64;
            }
            quicksort::sort(isa, words, count, wanted, crew)?;
            let mask = (1 << position_bits) - 1;
            if dropped > 0 {
                let rank = move |word: i64| row[(0, (word & mask) as usize)].rank();
                settle_runs(isa, &mut words[..count], !mask, wanted, &rank);
            }
            to.iter_mut().zip(words).for_each(|(position, word)| *position = *word & mask);
            Some(())
        })
    })
}

/// Puts the `key` of each item of `row` in `keys`. A row without gaps has a loop of its own, in
/// vectors.
#[inline(always)]
fn read_row<T: Copy, K>(row: View<T>, keys: &mut [K], mut key: impl FnMut(T) -> K) {
    if row.column_stride == 1 {
        for (to, &item) in keys.iter_mut().zip(row.row(0)) {
            *to = key(item);
        }
    } else {
        for (i, to) in keys[..row.columns].iter_mut().enumerate() {
            *to = key(row[(0, i)]);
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
