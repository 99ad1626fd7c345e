//! The innermost loops. Each is a safe function that checks its operands, and then uses addresses.
#![allow(clippy::needless_range_loop, reason = "indices address matrices as well as arrays")]

mod copy;
mod dots;
mod partition;
mod sweep;
pub mod tiles;

use crate::isa::Isa;
pub use copy::copy;
pub use dots::{DOT_ROWS, dots, pair_dots};
use fearless_simd::prelude::*;
pub use partition::partition;
pub use sweep::sweep;

/// The vector at `from`, which must be readable.
#[inline(always)]
unsafe fn load<S: Isa, V: SimdBase<S>>(isa: S, from: *const V::Element) -> V {
    // SAFETY: the caller's promise.
    V::load_array(isa, unsafe { from.cast::<V::Array>().read_unaligned() })
}

/// Puts `vector` at `to`, which must be writable.
#[inline(always)]
unsafe fn store<S: Isa, V: SimdBase<S>>(vector: V, to: *mut V::Element) {
    // SAFETY: the caller's promise.
    unsafe { to.cast::<V::Array>().write_unaligned(vector.to_array()) }
}

/// Treats `vectors[..count]` as a matrix with a vector to each row, and lists its items column by
/// column. `count` is a power of two.
#[inline(always)]
pub fn transpose<S: Isa, V: SimdBase<S>, const N: usize>(vectors: &mut [V; N], count: usize) {
    for _ in 0..count.ilog2() {
        let old = *vectors;
        for i in 0..count / 2 {
            (vectors[2 * i], vectors[2 * i + 1]) = old[i].interleave(old[i + count / 2]);
        }
    }
}

/// Exchanges each lane `i` with lane `i ^ FLIP`.
#[inline(always)]
pub fn exchange<S: Isa, V: SimdBase<S>, const FLIP: usize>(vector: V) -> V {
    let bytes = const {
        let (mut bytes, mut i) = ([0; 64], 0);
        while i < 64 {
            bytes[i] = (i ^ (FLIP * size_of::<V::Element>())) as u8;
            i += 1;
        }
        bytes
    };
    vector.swizzle_dyn(V::ByteVector::from_slice(vector.token(), &bytes[..V::ByteVector::LEN]))
}
