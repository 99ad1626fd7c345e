//! Packing truth values, eight to a byte.

use super::kernels::exchange;
use super::{Call, View, ViewMut};
use crate::isa::{Isa, with_isa};
use fearless_simd::prelude::*;

/// Packs each row, with the first of eight items in the highest bit.
pub fn pack<S: Isa>(Call { isa, .. }: Call<S>, from: View<u8>, mut to: ViewMut<u8>) -> Option<()> {
    if from.columns == 0 {
        return Some(());
    }
    with_isa!(isa, {
        let lanes = S::u8s::LEN;
        for row in 0..from.rows {
            let adjacent = if from.column_stride == 1 { from.row(row) } else { &[] };
            let (whole, rest) = to.row_mut(row).split_at_mut(adjacent.len() / lanes * lanes / 8);
            for (bytes, items) in
                whole.chunks_exact_mut(lanes / 8).zip(adjacent.chunks_exact(lanes))
            {
                let clear = exchange::<S, _, 7>(S::u8s::from_slice(isa, items)).simd_eq(0);
                bytes.copy_from_slice(&(!clear.to_bitmask()).to_le_bytes()[..lanes / 8]);
            }
            for (byte, first) in rest.iter_mut().zip((8 * whole.len()..).step_by(8)) {
                let is_set = |column| column < from.columns && from[(row, column)] != 0;
                *byte = (0..8).fold(0, |bits, k| bits << 1 | u8::from(is_set(first + k)));
            }
        }
    });
    Some(())
}
