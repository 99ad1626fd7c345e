//! The innermost loops of products, which keep a tile of the result in registers.
//!
//! No tile is partial. One that would stick out repeats its last row, and moves its last vector back
//! to overlap the one before; since a tile loads before it stores, the repeated items agree. Outside
//! [`dots`], each item is summed in order of depth, so how a product is cut up changes no bit of it.
#![allow(clippy::needless_range_loop, reason = "indices address matrices as well as arrays")]

use super::{Matrix, load, pieces, store};
use crate::isa::{Float, Isa, with_isa};
use fearless_simd::prelude::*;
use std::ops::Range;

/// The most rows in a tile.
pub const TILE_ROWS: usize = 6;

/// `c = a b`, or `c += a b`. Rows of `b` and `c` are contiguous, and no extent is 0.
#[derive(Clone, Copy)]
pub struct Product<T> {
    pub a: Matrix<T>,
    pub b: Matrix<T>,
    pub c: Matrix<T>,
    pub accumulate: bool,
}

/// How the columns of a result are cut into panels, each one tile wide.
#[derive(Clone, Copy)]
pub struct Panels {
    columns: usize,
    lanes: usize,
    vectors: usize,
}

impl Panels {
    /// Uses the widest vectors that fit in `columns`.
    #[inline(always)]
    pub fn new<S: Isa, T: Float>(columns: usize) -> Self {
        let widths = [T::Native::<S>::LEN, T::Block::<S>::LEN];
        Self::of_lanes::<S, T>(
            columns,
            widths.into_iter().find(|&lanes| lanes <= columns).unwrap_or(1),
        )
    }

    /// A tile of the widest vectors takes three quarters of the registers.
    #[inline(always)]
    const fn of_lanes<S: Isa, T: Float>(columns: usize, lanes: usize) -> Self {
        let vectors = if lanes == T::Native::<S>::LEN { S::REGISTERS / 8 } else { 2 };
        Self { columns, lanes, vectors }
    }

    /// The columns in a whole panel.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.lanes * self.vectors
    }

    /// Each panel's columns. The narrow one comes first, which leaves the last room to overlap.
    #[inline(always)]
    pub fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        let missing = self.columns.div_ceil(self.lanes).wrapping_neg() % self.vectors * self.lanes;
        pieces(self.columns + missing, self.width())
            .map(move |range| range.start.saturating_sub(missing)..range.end - missing)
    }
}

/// Computes a product. If `packed`, `b` is the first of its [`Panels`], and the others follow.
#[inline]
pub unsafe fn block<S: Isa, T: Float>(isa: S, product: &Product<T>, packed: bool) {
    let panels = Panels::new::<S, T>(product.c.columns);
    // SAFETY: the caller's matrices are valid, and as wide as the vectors.
    unsafe {
        match panels.lanes {
            1 => block_of::<S, T::Block<S>, true>(isa, product, packed),
            lanes if lanes == T::Native::<S>::LEN => {
                block_of::<S, T::Native<S>, false>(isa, product, packed)
            }
            _ => block_of::<S, T::Block<S>, false>(isa, product, packed),
        }
    }
}

/// Uses only the first lane of each vector if `SCALAR`.
#[inline]
unsafe fn block_of<S: Isa, V: SimdFloat<S, Element: Float>, const SCALAR: bool>(
    isa: S,
    product: &Product<V::Element>,
    packed: bool,
) {
    with_isa!(isa, {
        let Product { a, b, c, .. } = *product;
        let panels = Panels::of_lanes::<S, V::Element>(c.columns, if SCALAR { 1 } else { V::LEN });
        let mut row = 0;
        while row < c.rows {
            let left = c.rows - row;
            let height = if matches!(left, 1..=4 | 7 | 8) { 4 } else { TILE_ROWS };
            let rows = row..row + left.min(height);
            for (index, columns) in panels.ranges().enumerate() {
                let offset =
                    if packed { index * a.columns * panels.width() } else { columns.start };
                let part = Product {
                    a: a.rows(rows.clone()),
                    b: Matrix { data: b.data.wrapping_add(offset), ..b },
                    c: Matrix { column_stride: 1, ..c }.rows(rows.clone()).columns(columns.clone()),
                    ..*product
                };
                macro_rules! tiles {
                    ($($across:literal)*) => {
                        match columns.len().div_ceil(panels.lanes) {
                            // SAFETY: the tile covers exactly this part.
                            $($across if const { $across <= widest::<S, V, SCALAR>() } => unsafe {
                                if height == 4 {
                                    tile::<S, V, SCALAR, 4, $across>(isa, part, 0)
                                } else {
                                    tile::<S, V, SCALAR, TILE_ROWS, $across>(isa, part, 0)
                                }
                            })*
                            _ => {}
                        }
                    };
                }
                tiles!(1 2 3 4);
            }
            row += height;
        }
    })
}

/// The most vectors across a tile; wider ones are not compiled.
const fn widest<S: Isa, V: SimdFloat<S, Element: Float>, const SCALAR: bool>() -> usize {
    Panels::of_lanes::<S, V::Element>(0, if SCALAR { 1 } else { V::LEN }).vectors
}

/// Computes a product of at most `ROWS` rows and `VECTORS` vectors. All vectors but the first and
/// last are moved back by `skew` items.
#[inline(always)]
unsafe fn tile<
    S: Isa,
    V: SimdFloat<S>,
    const SCALAR: bool,
    const ROWS: usize,
    const VECTORS: usize,
>(
    isa: S,
    Product { a, b, c, accumulate }: Product<V::Element>,
    skew: usize,
) {
    let lanes = if SCALAR { 1 } else { V::LEN };
    let mut offsets = [0; VECTORS];
    for j in 1..VECTORS {
        offsets[j] = if j == VECTORS - 1 { c.columns - lanes } else { j * lanes - skew };
    }
    let mut rows = [0; ROWS];
    for i in 1..ROWS {
        rows[i] = i.min(c.rows - 1);
    }
    let zero = V::splat(isa, V::Element::default());
    let mut sums = [[zero; VECTORS]; ROWS];
    // SAFETY: `rows` and `offsets` stay within the caller's matrices.
    unsafe {
        if accumulate {
            for i in 0..ROWS {
                for j in 0..VECTORS {
                    sums[i][j] = read::<S, V, SCALAR>(isa, c.at(rows[i], 0).add(offsets[j]));
                }
            }
        }
        std::hint::assert_unchecked(a.columns > 0);
        for k in 0..a.columns {
            let mut across = [zero; VECTORS];
            for j in 0..VECTORS {
                across[j] = read::<S, V, SCALAR>(isa, b.at(k, 0).add(offsets[j]));
            }
            for i in 0..ROWS {
                let factor = V::splat(isa, *a.at(rows[i], k));
                for j in 0..VECTORS {
                    sums[i][j] = factor.mul_add(across[j], sums[i][j]);
                }
            }
        }
        for i in 0..ROWS {
            for j in 0..VECTORS {
                let to = c.at(rows[i], 0).add(offsets[j]);
                if SCALAR { *to = sums[i][j][0] } else { store(sums[i][j], to) }
            }
        }
    }
}

#[inline(always)]
unsafe fn read<S: Isa, V: SimdFloat<S>, const SCALAR: bool>(isa: S, from: *const V::Element) -> V {
    // SAFETY: the caller's promise.
    unsafe { if SCALAR { V::splat(isa, *from) } else { load(isa, from) } }
}

/// Computes a product of one row and at least a vector of columns, from the right if `backwards`.
#[inline(always)]
pub unsafe fn row<S: Isa, T: Float>(isa: S, product: Product<T>, backwards: bool) {
    type Tile<S, T> = unsafe fn(S, &Product<T>, usize);
    macro_rules! tiles {
        ($($vectors:literal)*) => { const { &[$(row_tile::<S, T, $vectors>),*] } };
    }
    let by_width: &[Tile<S, T>] = tiles!(1 2 3 4 5 6 7 8 9 10 11 12);
    let (Product { b, c, .. }, lanes) = (product, T::Native::<S>::LEN);
    // This is bound by loads, and one across two cache lines counts twice. So where rows are
    // equally misaligned, a further vector at the start brings the others into line.
    let alike = b.row_stride % lanes as isize == 0 && c.columns >= 3 * lanes;
    let skew = if alike { b.data.addr() / size_of::<T>() % lanes } else { 0 };
    let vectors = (c.columns + skew).div_ceil(lanes);
    // Eight vectors hide the latency of their additions. A few left over join the last tile.
    let tiles = ((vectors + 3) / 8).max(1);
    for step in 0..tiles {
        let index = if backwards { tiles - 1 - step } else { step };
        let first = 8 * index;
        let count = if index == tiles - 1 { vectors - first } else { 8 };
        let end = c.columns.min((first + count) * lanes - skew);
        let (columns, skew) =
            if index == 0 { (0..end, skew) } else { (first * lanes - skew..end, 0) };
        let part = Product { b: b.columns(columns.clone()), c: c.columns(columns), ..product };
        // SAFETY: `count` is a width in the table, and its tile covers exactly this part.
        unsafe { by_width.get_unchecked(count - 1)(isa, &part, skew) };
    }
}

unsafe fn row_tile<S: Isa, T: Float, const VECTORS: usize>(
    isa: S,
    product: &Product<T>,
    skew: usize,
) {
    // SAFETY: the caller's promise.
    with_isa!(isa, unsafe { tile::<S, T::Native<S>, false, 1, VECTORS>(isa, *product, skew) })
}

/// [`dots`] takes this many rows together, and sums any left over in another order.
pub const DOT_ROWS: usize = 8;

/// Writes the dot product of `vector` with each row, which is contiguous and at least a vector long.
#[inline]
pub unsafe fn dots<S: Isa, T: Float>(isa: S, matrix: &Matrix<T>, vector: *const T, out: *mut T) {
    // SAFETY: the caller passes a vector as long as the rows, and room for an item for each.
    with_isa!(isa, unsafe {
        let (matrix, side) = (*matrix, T::Block::<S>::LEN);
        let grouped = matrix.rows - matrix.rows % DOT_ROWS;
        for row in (0..grouped).step_by(DOT_ROWS) {
            let rows = matrix.rows(row..row + DOT_ROWS);
            let mut sums = partial_dots::<S, T, DOT_ROWS, 1>(isa, rows, vector);
            // Each round halves the blocks, and the lanes that a row has in them.
            for round in 1..=side.ilog2() {
                for i in 0..DOT_ROWS / 2 {
                    if i < DOT_ROWS >> round {
                        let (even, odd) = sums[2 * i].deinterleave(sums[2 * i + 1]);
                        sums[i] = even + odd;
                    }
                }
            }
            for i in 0..DOT_ROWS / side {
                store(sums[i], out.add(row + i * side));
            }
        }
        for row in grouped..matrix.rows {
            let [sum] = partial_dots::<S, T, 1, 4>(isa, matrix.rows(row..row + 1), vector);
            *out.add(row) = sum.reduce_sum();
        }
    })
}

/// For each row, a block whose lanes add up to its dot product, from `CHAINS` independent sums.
#[inline(always)]
unsafe fn partial_dots<S: Isa, T: Float, const ROWS: usize, const CHAINS: usize>(
    isa: S,
    matrix: Matrix<T>,
    vector: *const T,
) -> [T::Block<S>; ROWS] {
    let (lanes, side, depth) = (T::Native::<S>::LEN, T::Block::<S>::LEN, matrix.columns);
    let zero = T::Native::<S>::splat(isa, T::default());
    let (mut sums, mut k) = ([[zero; CHAINS]; ROWS], 0);
    // SAFETY: every vector ends by `depth`, which is at least `lanes`.
    unsafe {
        macro_rules! step {
            ($i:expr, $chain:expr, $k:expr) => {
                load::<S, T::Native<S>>(isa, matrix.at($i, 0).add($k))
                    .mul_add(load::<S, T::Native<S>>(isa, vector.add($k)), sums[$i][$chain])
            };
        }
        while CHAINS > 1 && k + CHAINS * lanes <= depth {
            for i in 0..ROWS {
                for chain in 0..CHAINS {
                    sums[i][chain] = step!(i, chain, k + chain * lanes);
                }
            }
            k += CHAINS * lanes;
        }
        while k + lanes <= depth {
            for i in 0..ROWS {
                sums[i][0] = step!(i, 0, k);
            }
            k += lanes;
        }
        if k < depth {
            // The last vector overlaps the one before, so only its new lanes count.
            let fresh =
                <T::Native<S> as SimdBase<S>>::Mask::from_bitmask(isa, !0 << (k + lanes - depth));
            for i in 0..ROWS {
                sums[i][0] = fresh.select(step!(i, 0, depth - lanes), sums[i][0]);
            }
        }
    }
    let mut blocks = [T::Block::<S>::splat(isa, T::default()); ROWS];
    for i in 0..ROWS {
        let mut sum = sums[i][0];
        for chain in 1..CHAINS {
            sum += sums[i][chain];
        }
        blocks[i] = T::Block::<S>::from_slice(isa, &sum.as_slice()[..side]);
        for part in 1..lanes / side {
            blocks[i] += T::Block::<S>::from_slice(isa, &sum.as_slice()[part * side..][..side]);
        }
    }
    blocks
}
