//! The step of quicksort that moves keys.

use super::{load, store};
use crate::isa::Isa;
use fearless_simd::prelude::*;

/// Moves those of the first `count` keys that are below `pivot` to the front, and counts them. It
/// takes whole vectors, but the others keep their order, so any beyond return to their places.
#[inline(always)]
pub fn partition<S: Isa, V: SimdInt<S>>(
    keys: &mut [V::Element],
    count: usize,
    pivot: V,
    spare: &mut [V::Element],
) -> usize {
    let whole = count.next_multiple_of(V::LEN);
    let (keys, spare) = (keys[..whole].as_mut_ptr(), spare[..whole].as_mut_ptr());
    let (mut below, mut read) = (0, 0);
    // SAFETY: no store passes what has been read, which ends at `whole`.
    unsafe {
        while read < whole {
            let vector: V = load(pivot.token(), keys.add(read));
            let less = vector.simd_lt(pivot);
            store(vector.compress(less), keys.add(below));
            store(vector.compress(!less), spare.add(read - below));
            below += less.to_bitmask().count_ones() as usize;
            read += V::LEN;
        }
        keys.add(below).copy_from_nonoverlapping(spare, read - below);
    }
    below
}
