//! The primitives.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use crate::{Builder, DType, Failure, MachineOp, Scalar, ScalarOp, Template, Value};

/// What a node does. Each variant lists its inputs; "window" is [`Window`](crate::Window)'s
/// starts, steps and extents.
///
/// Indices are never checked by the primitive that uses them: whoever builds the graph puts a
/// `Check` first, or knows them to be in range. The region of a `Map`, `Reduce`, `Update` or
/// `Append` takes indices, yields scalars and holds no `Check`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The operands.
    Scalar(ScalarOp),
    /// `extents…` → one array for each scalar that the region yields.
    Map,
    /// `extent, initial value` → that combined with what the region yields, in any order.
    Reduce(ScalarOp),
    /// `extents…` → an array of unspecified items.
    Empty(DType),
    /// `items…` in row-major order → an array with these extents.
    Pack(SmallVec<[usize; 2]>),
    /// → the graph's constant array with this number.
    Data(u32),
    /// `array, indices…` → the item.
    Read,
    /// `array, indices…`: brings the item into the cache. Passes keep it, as if it had an effect.
    Touch,
    /// `array, indices…, item` → the array with that item replaced.
    Write,
    /// `array, window` → the items in the window.
    Slice(WindowSources),
    /// `array, window` → the array with the window's items replaced by what the region yields.
    Update(WindowSources),
    /// `array` → its items along one axis, in row-major order.
    Flatten,
    /// `array of rank 1, extents…` → it followed by what the region yields, in row-major order.
    /// Takes time in proportion to what is added, which makes an array a list.
    Append,
    /// `trip limit, whether to enter, initial values…` → the final values.
    ///
    /// The region takes the trip number and the carried values. It yields whether to go on, then
    /// the next values.
    Loop(Arc<LoopInfo>),
    /// `condition` → what the first region yields if it holds, else what the second does.
    If,
    /// `condition, details…`: ends the call with this error unless the condition holds.
    Check(Arc<Failure>),
    /// → whether this code may guess [`FORWARDS`](crate::Leeway::FORWARDS). The first pass decides.
    MayGuess,
    /// `scalars…`: writes to standard error.
    Trace(Template),
    /// `arrays…` → arrays, computed by the runtime.
    Kernel(Routine),
    /// An operation of the lowered stage.
    Machine(MachineOp),
}

/// For each axis of a window, the axis of the array that it runs along.
pub type WindowSources = SmallVec<[Option<u8>; 8]>;

impl Op {
    /// Whether the operation itself, regions aside, matters even when its results are unused.
    pub fn has_effect(&self) -> bool {
        match self {
            Self::Check(_) | Self::Trace(_) | Self::Touch => true,
            Self::Machine(op) => op.has_effect(),
            _ => false,
        }
    }

    /// Whether it is a function that the runtime computes.
    pub const fn is_math(&self) -> bool {
        matches!(self, Self::Scalar(ScalarOp::Math(_)))
    }

    /// Whether the operation's region may run more than once.
    pub fn repeats(&self) -> bool {
        use Op::*;
        matches!(self, Map | Reduce(_) | Update(_) | Append | Loop(_))
    }
}

/// What is known of a loop besides its nodes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct LoopInfo {
    /// Its label in dumps and explanations. Loops without one are the op library's own.
    pub name: Option<Arc<str>>,
    /// Whether the user demands threads (`true`) or forbids them (`false`).
    pub parallel: Option<bool>,
    /// No trip touches memory that another writes, and each scalar that is carried is a reduction
    /// that may be reordered. Trips may also append to lists, which in the lowered stage have room.
    pub independent: bool,
    /// It stands for several `Reduce`s.
    pub is_reduction: bool,
    /// A pass has arranged its trips to go in lanes, in preference to those of any loop inside it.
    pub is_for_lanes: bool,
    /// If more than 1, its body is so many copies of one step, which carry like values one copy after
    /// another. Within a trip, none reads what any writes.
    pub copies: u8,
    /// Lowered stage: it reads nothing that it writes, so making a trip twice does no harm.
    pub repeatable: bool,
    /// Lowered stage: it polls after every so many trips, a power of two, of this much work each.
    pub pace: Option<(u32, u32)>,
    /// Lowered stage: it polls as it starts, for trips of this much work each.
    pub toll: Option<u32>,
    /// Lowered stage: the number of trips that it is likely to make, where anything suggests one.
    pub typical_trips: Option<i64>,
}

impl LoopInfo {
    /// As [`part`](Self::part), for independent trips that are meant for lanes.
    pub(crate) fn for_lanes(&self) -> Self {
        Self { independent: true, is_for_lanes: true, parallel: Some(false), ..self.part() }
    }
    /// What is known of a further loop that makes some of this one's trips, and is not explained.
    pub(crate) fn part(&self) -> Self {
        Self {
            name: None,
            independent: false,
            is_for_lanes: false,
            copies: 0,
            parallel: self.parallel.filter(|&demands| !demands),
            ..self.clone()
        }
    }
}

/// A routine of the runtime. Operands have rank 2, any strides, and one dtype unless said otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// Floats, `(m, k), (k, n)` → `(m, n)`.
    MatMul,
    /// `(m, n)` → `(m, n)`: each row in rising order, NaN last.
    Sort,
    /// `(m, n)` → `(m, n)` of `i64`: the positions that sort each row; ties keep their order.
    ArgSort,
    /// `(m, n)`, and positions `(1, k)` of `i64` → `(m, n)`: as `Sort` at those positions, with the
    /// items between them in any order.
    Partition,
    /// As `Partition`, giving positions as `ArgSort` does. Ties are in any order.
    ArgPartition,
    /// Floats, `a (n, n), b (n, m)` → `x (n, m)` with `a x = b`, and pivots `(1, n)` whose product
    /// is the determinant of `a`. If a pivot is 0, `a` is singular and `x` unspecified.
    Solve,
    /// Floats, `(n, n)` → the lower factor of the matrix whose lower triangle is given. If that is
    /// not positive definite, some item of the factor's diagonal is NaN.
    Cholesky,
    /// `f64`, `(m, n)` → the upper triangle `r (k, n)`, then `q (m, k)`, where `k = min(m, n)`.
    Qr(Vectors),
    /// `f64`, the lower triangle of a symmetric `(n, n)` → rising eigenvalues `(1, n)`, then the
    /// eigenvectors as columns. All are NaN unless the triangle is finite.
    Eigen(Vectors),
    /// `f64`, `(m, n)` → falling singular values `(1, k)`, then `u (m, k)` and `vᵀ (k, n)`. All are
    /// NaN unless the operand is finite.
    Svd(Vectors),
    /// Floats, `(m, 2n)` → `(m, 2n)`: the discrete Fourier transform of each row of `n` complex
    /// numbers, not scaled.
    Fourier,
    /// As `Fourier`, with the positive exponent.
    InverseFourier,
    /// Floats, `(m, n)` → `(m, n)`: the real parts less the imaginary parts of each real row's Fourier
    /// transform. They determine it, and doing this twice multiplies by `n`.
    Hartley,
    /// Booleans or `u8`, `(m, n)` → `(m, ⌈n / 8⌉)` of `u8`: whether each item is not 0, eight to a
    /// byte, from its highest bit down.
    PackBits,
}

/// Which columns of its orthogonal factors a routine gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Vectors {
    /// None: the routine has only its first result.
    None,
    /// Those that the factorisation needs.
    Reduced,
    /// Enough to make each factor square.
    Complete,
}

impl Routine {
    /// The dtype and extents of each result, from those of the first and last operands.
    pub(crate) fn results(
        self,
        b: &Builder,
        dtype: DType,
        [m, n]: [Value; 2],
        last: [Value; 2],
    ) -> SmallVec<[(DType, [Value; 2]); 3]> {
        let one = b.int(1);
        let side = |vectors, own| if vectors == Vectors::Complete { own } else { b.min(m, n) };
        let mut shapes: SmallVec<[_; 3]> = match self {
            Self::ArgSort | Self::ArgPartition => return smallvec![(DType::I64, [m, n])],
            Self::PackBits => {
                return smallvec![(DType::U8, [m, b.div(b.add(n, b.int(7)), b.int(8))])];
            }
            Self::MatMul => smallvec![[m, last[1]]],
            Self::Solve => smallvec![[m, last[1]], [one, m]],
            Self::Qr(kept) => smallvec![[side(kept, m), n], [m, side(kept, m)]],
            Self::Eigen(_) => smallvec![[one, m], [m, m]],
            Self::Svd(kept) => {
                smallvec![[one, b.min(m, n)], [m, side(kept, m)], [side(kept, n), n]]
            }
            _ => smallvec![[m, n]],
        };
        if let Self::Qr(Vectors::None) | Self::Eigen(Vectors::None) | Self::Svd(Vectors::None) =
            self
        {
            shapes.truncate(1);
        }
        shapes.into_iter().map(|shape| (dtype, shape)).collect()
    }
}

/// A constant array, in row-major order. Code points at it, so it costs no compile time.
#[derive(Debug, PartialEq, Eq)]
pub struct Data {
    dtype: DType,
    shape: Vec<usize>,
    /// Words, so that every dtype is aligned; padded like a slot.
    words: Vec<u64>,
}

impl Data {
    /// An array from its items' little-endian bytes, or `None` if they do not fill `shape`.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Option<Self> {
        let size = shape.iter().try_fold(dtype.size(), |size, &extent| size.checked_mul(extent));
        let fits = shape.iter().all(|&extent| extent as u64 <= crate::MAX_EXTENT as u64);
        (fits && size == Some(bytes.len())).then(|| {
            let (whole, rest) = bytes.as_chunks();
            let mut last = [0; 8];
            last[..rest.len()].copy_from_slice(rest);
            let padding = std::iter::repeat_n(0, crate::PADDING_BYTES / 8);
            let words = whole.iter().chain([&last]).map(|&word| u64::from_le_bytes(word));
            Self { dtype, shape: shape.to_vec(), words: words.chain(padding).collect() }
        })
    }

    /// An array from its items, cast to `dtype`, or `None` if they do not fill `shape`.
    pub fn from_items(
        dtype: DType,
        shape: &[usize],
        items: impl IntoIterator<Item = Scalar>,
    ) -> Option<Self> {
        let bytes = |item: Scalar| item.cast(dtype).bits().to_le_bytes().into_iter();
        let bytes = items.into_iter().flat_map(|item| bytes(item).take(dtype.size()));
        Self::from_bytes(dtype, shape, &bytes.collect::<Vec<_>>())
    }

    /// The type of the items.
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The extents.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The item at this row-major position, which must be in range.
    pub fn item(&self, position: usize) -> Scalar {
        let byte = position * self.dtype.size();
        Scalar::from_bits(self.dtype, self.words[byte / 8] >> (byte % 8 * 8))
    }

    /// The address of the first item.
    pub fn as_ptr(&self) -> *const u8 {
        self.words.as_ptr().cast()
    }
}
