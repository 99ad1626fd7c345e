//! The dtypes that users see, and NumPy's rules for mixing them.

use std::fmt;

use looplift_graph::DType;

use super::{Result, ensure};

/// The type of a tensor's items: one of the IR's, or one that is made of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Element {
    /// `np.bool`.
    Bool,
    /// `np.int8`.
    I8,
    /// `np.int16`.
    I16,
    /// `np.int32`.
    I32,
    /// `np.int64`.
    I64,
    /// `np.uint8`.
    U8,
    /// `np.uint16`.
    U16,
    /// `np.uint32`.
    U32,
    /// `np.uint64`.
    U64,
    /// `np.float32`.
    F32,
    /// `np.float64`.
    F64,
    /// Two `f32`s: the real part, then the imaginary one.
    C64,
    /// Two `f64`s.
    C128,
    /// Stored as its bits. It is moved and cast but not computed on.
    F16,
    /// `bfloat16`, which is treated as `F16` is.
    BF16,
    /// A handle to a string, which is only moved.
    Str,
}

/// A family of elements. A cast to the same or a later one is NumPy's `same_kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Booleans.
    Bool,
    /// Integers without a sign.
    Unsigned,
    /// Integers with a sign.
    Signed,
    /// Real floats.
    Float,
    /// Pairs of floats.
    Complex,
    /// Handles to strings.
    Str,
}

impl Element {
    /// Every element.
    pub const ALL: [Self; 16] = {
        use Element::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64, C64, C128, F16, BF16, Str]
    };

    #[inline]
    const fn row(self) -> (&'static str, Kind, DType) {
        match self {
            Self::Bool => ("bool", Kind::Bool, DType::Bool),
            Self::I8 => ("int8", Kind::Signed, DType::I8),
            Self::I16 => ("int16", Kind::Signed, DType::I16),
            Self::I32 => ("int32", Kind::Signed, DType::I32),
            Self::I64 => ("int64", Kind::Signed, DType::I64),
            Self::U8 => ("uint8", Kind::Unsigned, DType::U8),
            Self::U16 => ("uint16", Kind::Unsigned, DType::U16),
            Self::U32 => ("uint32", Kind::Unsigned, DType::U32),
            Self::U64 => ("uint64", Kind::Unsigned, DType::U64),
            Self::F32 => ("float32", Kind::Float, DType::F32),
            Self::F64 => ("float64", Kind::Float, DType::F64),
            Self::C64 => ("complex64", Kind::Complex, DType::F32),
            Self::C128 => ("complex128", Kind::Complex, DType::F64),
            Self::F16 => ("float16", Kind::Float, DType::U16),
            Self::BF16 => ("bfloat16", Kind::Float, DType::U16),
            Self::Str => ("str", Kind::Str, DType::I64),
        }
    }

    /// NumPy's name for it, such as `float32`.
    pub const fn name(self) -> &'static str {
        self.row().0
    }

    /// The element with this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|element| element.name() == name)
    }

    /// Its family.
    #[inline]
    pub const fn kind(self) -> Kind {
        self.row().1
    }

    /// The IR's type for an item, or for each part of a complex one.
    #[inline]
    pub const fn storage(self) -> DType {
        self.row().2
    }

    /// How many of the IR's scalars make one item.
    #[inline]
    pub const fn parts(self) -> usize {
        1 + self.is_complex() as usize
    }

    /// Bytes per item.
    #[inline]
    pub const fn size(self) -> usize {
        self.storage().size() * self.parts()
    }

    /// Whether this is a signed or unsigned integer.
    pub const fn is_integer(self) -> bool {
        matches!(self.kind(), Kind::Signed | Kind::Unsigned)
    }

    /// Whether this is a real floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether this is `C64` or `C128`.
    #[inline]
    pub const fn is_complex(self) -> bool {
        matches!(self.kind(), Kind::Complex)
    }

    /// Whether this is a float or complex type.
    pub const fn is_inexact(self) -> bool {
        self.is_float() || self.is_complex()
    }

    /// Whether kernels move it without computing on it.
    pub const fn is_storage_only(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::Str)
    }

    /// The type of the real part.
    pub fn real(self) -> Self {
        if self.is_complex() { self.storage().into() } else { self }
    }

    /// This type if it is inexact, else `F64`.
    pub fn or_f64(self) -> Self {
        if self.is_inexact() { self } else { Self::F64 }
    }

    /// This type, if arithmetic on it can be compiled.
    pub fn computable(self) -> Result<Self> {
        ensure!(self != Self::Str, unsupported, "strings can be moved but not computed on");
        ensure!(
            !self.is_storage_only(),
            unsupported,
            "this computes in {self}, which can only be stored: cast to float32 first"
        );
        Ok(self)
    }

    /// Whether NumPy deems that `wider` holds every value of this type.
    pub fn casts_safely(self, wider: Self) -> bool {
        let (size, room) = (self.storage().size(), wider.storage().size());
        match (self.kind(), wider.kind()) {
            _ if self == wider => true,
            (from, to) if to == Kind::Str || from > to => false,
            (Kind::Bool, _) => true,
            (Kind::Float, Kind::Complex) => size <= room,
            _ if wider == Self::BF16 => size == 1,
            _ => size < room || wider.storage() == DType::F64 && self.is_integer(),
        }
    }

    /// The smallest type that holds both, as `numpy.promote_types`.
    pub fn promote(self, other: Self) -> Result<Self> {
        use Element::*;
        [self, other, I8, I16, I32, I64, F32, F64, C64, C128]
            .into_iter()
            .find(|&wider| self.casts_safely(wider) && other.casts_safely(wider))
            .ok_or_else(|| super::Error::of_type(format!("{self} and {other} cannot be mixed")))
    }
}

impl From<DType> for Element {
    fn from(dtype: DType) -> Self {
        Self::ALL[dtype as usize]
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
