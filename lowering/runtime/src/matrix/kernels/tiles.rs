//! The innermost loops of products, which keep a tile of the result in registers.
//!
//! No tile is partial. One that would stick out repeats its last row, and moves its last vector back
//! to overlap the one before; since a tile loads before it stores, the repeated items agree. Each
//! item is summed in order of depth, so how a product is cut up changes no bit of it.

use super::{load, store};
use crate::isa::{Float, Isa, with_isa};
use crate::matrix::{Matrix, View, ViewMut, pieces};
use fearless_simd::prelude::*;
use std::ops::Range;

/// The most rows in a tile.
pub const TILE_ROWS: usize = 6;

/// `c = a b`, or `c += a b`. Rows of `b` and `c` are contiguous, and no extent is 0.
pub struct Product<'a, T> {
    pub a: View<'a, T>,
    pub b: View<'a, T>,
    pub c: ViewMut<'a, T>,
    pub accumulate: bool,
}

/// A part of a [`Product`] that has been checked.
#[derive(Clone, Copy)]
struct Addresses<T> {
    a: Matrix<T>,
    b: Matrix<T>,
    c: Matrix<T>,
    accumulate: bool,
}

impl<T: Copy> Product<'_, T> {
    /// `b` must have these extents.
    #[inline(always)]
    fn checked(&self, extents: [usize; 2]) -> Addresses<T> {
        let (a, b, c) = (*self.a, *self.b, *self.c);
        assert!(a.rows == c.rows && [b.rows, b.columns] == extents && a.columns > 0);
        assert!(b.column_stride == 1 && c.column_stride == 1);
        Addresses { a, b, c, accumulate: self.accumulate }
    }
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

    #[inline(always)]
    pub fn count(self) -> usize {
        self.columns.div_ceil(self.width())
    }

    /// Each panel's columns. The narrow one comes first, which leaves the last room to overlap.
    #[inline(always)]
    pub fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        let missing = self.columns.div_ceil(self.lanes).wrapping_neg() % self.vectors * self.lanes;
        pieces(self.columns + missing, self.width())
            .map(move |range| range.start.saturating_sub(missing)..range.end - missing)
    }
}

/// Computes a product. If `packed`, `b` holds its [`Panels`] one below another, without gaps.
#[inline]
pub fn block<S: Isa, T: Float>(isa: S, product: Product<T>, packed: bool) {
    let (depth, columns) = (product.a.columns, product.c.columns);
    let panels = Panels::new::<S, T>(columns);
    assert!(!packed || product.b.row_stride == panels.width() as isize);
    let extents = if packed { [depth * panels.count(), panels.width()] } else { [depth, columns] };
    let product = &product.checked(extents);
    // SAFETY: the matrices agree, and are as wide as the vectors.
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
    product: &Addresses<V::Element>,
    packed: bool,
) {
    with_isa!(isa, {
        let Addresses { a, b, c, .. } = *product;
        let panels = Panels::of_lanes::<S, V::Element>(c.columns, if SCALAR { 1 } else { V::LEN });
        let mut row = 0;
        while row < c.rows {
            let left = c.rows - row;
            let height = if matches!(left, 1..=4 | 7 | 8) { 4 } else { TILE_ROWS };
            let rows = row..row + left.min(height);
            for (index, columns) in panels.ranges().enumerate() {
                let offset =
                    if packed { index * a.columns * panels.width() } else { columns.start };
                let part = Addresses {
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
    Addresses { a, b, c, accumulate }: Addresses<V::Element>,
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

/// Computes a product of one or two `ROWS` and at least a vector of columns, from the right if
/// `backwards`.
#[inline(always)]
pub fn rows<S: Isa, T: Float, const ROWS: usize>(isa: S, product: Product<T>, backwards: bool) {
    type Tile<S, T> = unsafe fn(S, &Addresses<T>, usize);
    macro_rules! tiles {
        ($($vectors:literal)*) => { &[$(row_tile::<S, T, ROWS, $vectors>),*] };
    }
    let by_width: &[Tile<S, T>] =
        const { if ROWS == 1 { tiles!(1 2 3 4 5 6 7 8 9 10 11 12) } else { tiles!(1 2 3 4 5 6) } };
    let product = product.checked([product.a.columns, product.c.columns]);
    let (Addresses { b, c, .. }, lanes) = (product, T::Native::<S>::LEN);
    assert!(c.rows == ROWS && c.columns >= lanes);
    // This is bound by loads, and one across two cache lines counts twice. So where rows are
    // equally misaligned, a further vector at the start brings the others into line.
    let alike = b.row_stride % lanes as isize == 0 && c.columns >= 3 * lanes;
    let skew = if alike { b.data.addr() / size_of::<T>() % lanes } else { 0 };
    // Eight sums hide the latency of their additions. A few vectors left over join the last tile.
    let (vectors, across) = ((c.columns + skew).div_ceil(lanes), 8 / ROWS);
    let tiles = ((vectors + across / 2 - 1) / across).max(1);
    for step in 0..tiles {
        let index = if backwards { tiles - 1 - step } else { step };
        let first = across * index;
        let count = if index == tiles - 1 { vectors - first } else { across };
        let end = c.columns.min((first + count) * lanes - skew);
        let (columns, skew) =
            if index == 0 { (0..end, skew) } else { (first * lanes - skew..end, 0) };
        let part = Addresses { b: b.columns(columns.clone()), c: c.columns(columns), ..product };
        // SAFETY: the tile of this width covers exactly this part.
        unsafe { by_width[count - 1](isa, &part, skew) };
    }
}

unsafe fn row_tile<S: Isa, T: Float, const ROWS: usize, const VECTORS: usize>(
    isa: S,
    product: &Addresses<T>,
    skew: usize,
) {
    // SAFETY: the caller's promise.
    with_isa!(isa, unsafe { tile::<S, T::Native<S>, false, ROWS, VECTORS>(isa, *product, skew) })
}
