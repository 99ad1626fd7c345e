//! Element types, value types and constants.

use std::fmt;

/// The type of one item.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum DType {
    /// One byte in memory.
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F32,
    F64,
}

impl DType {
    /// Every element type.
    pub const ALL: [Self; 11] = {
        use DType::*;
        [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F32, F64]
    };

    /// Bytes per item.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    /// Bits per item.
    pub const fn bits(self) -> u32 {
        self.size() as u32 * 8
    }

    /// Whether this is `F32` or `F64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is a signed integer.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// Whether this is a signed or unsigned integer. `Bool` is not one.
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    /// The signed integer of the same size.
    pub const fn signed(self) -> Self {
        match self.size() {
            1 => Self::I8,
            2 => Self::I16,
            4 => Self::I32,
            _ => Self::I64,
        }
    }

    /// The short name that dumps use, such as `f32`.
    pub const fn name(self) -> &'static str {
        ["bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f32", "f64"][self as usize]
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The type of a value. An array of rank 0 *is* a scalar; extents are values, not types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The type of each item.
    pub dtype: DType,
    /// The number of axes.
    pub rank: u8,
    /// Above 1 only for the vectors of the lowered stage.
    pub lanes: u8,
}

impl Type {
    /// The type of extents, indices and addresses.
    pub const INDEX: Self = Self::scalar(DType::I64);

    /// One item.
    pub const fn scalar(dtype: DType) -> Self {
        Self::array(dtype, 0)
    }

    /// An array, or a scalar when `rank` is 0.
    pub const fn array(dtype: DType, rank: usize) -> Self {
        Self { dtype, rank: rank as u8, lanes: 1 }
    }

    /// A vector, or a scalar when `lanes` is 1.
    pub const fn vector(dtype: DType, lanes: u8) -> Self {
        Self { dtype, rank: 0, lanes }
    }

    /// Whether there is at least one axis.
    pub const fn is_array(self) -> bool {
        self.rank > 0
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.rank, self.lanes) {
            (0, 1) => write!(f, "{}", self.dtype),
            (0, lanes) => write!(f, "{}x{lanes}", self.dtype),
            (rank, _) => write!(f, "{}[{}]", self.dtype, vec![":"; rank.into()].join(", ")),
        }
    }
}

/// One item with its type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: DType,
    /// Signed integers are sign-extended, so equal values have equal bits.
    bits: u64,
}

impl Scalar {
    /// The item stored in the low bytes of `bits`.
    pub const fn from_bits(dtype: DType, bits: u64) -> Self {
        let spare = 64 - dtype.bits();
        let bits = match dtype {
            DType::Bool => (bits as u8 != 0) as u64,
            _ if dtype.is_signed() => ((bits << spare) as i64 >> spare) as u64,
            _ => bits << spare >> spare,
        };
        Self { dtype, bits }
    }

    /// `value` cast to `dtype`; integers wrap.
    pub fn from_int(dtype: DType, value: i128) -> Self {
        match dtype {
            DType::Bool => Self::from(value != 0),
            DType::F32 => Self::from_bits(dtype, (value as f32).to_bits().into()),
            DType::F64 => Self::from_bits(dtype, (value as f64).to_bits()),
            _ => Self::from_bits(dtype, value as u64),
        }
    }

    /// `value` cast to `dtype`. To an integer it is truncated and saturated at 32 or 64 bits (NaN
    /// gives 0); narrower integers wrap that 32-bit signed result.
    pub fn from_float(dtype: DType, value: f64) -> Self {
        match dtype {
            DType::Bool => Self::from(value != 0.0),
            DType::F32 => Self::from_bits(dtype, (value as f32).to_bits().into()),
            DType::F64 => Self::from_bits(dtype, value.to_bits()),
            DType::I64 => Self::from_bits(dtype, value as i64 as u64),
            DType::U64 => Self::from_bits(dtype, value as u64),
            DType::U32 => Self::from_bits(dtype, (value as u32).into()),
            _ => Self::from_bits(dtype, value as i32 as u64),
        }
    }

    /// The type of the item.
    pub const fn dtype(self) -> DType {
        self.dtype
    }

    /// The item's bytes, in the low end of a word.
    pub const fn bits(self) -> u64 {
        self.bits
    }

    /// The value of an integer or boolean.
    pub const fn as_int(self) -> Option<i128> {
        match self.dtype {
            DType::F32 | DType::F64 => None,
            DType::U64 => Some(self.bits as i128),
            _ => Some(self.bits as i64 as i128),
        }
    }

    /// The nearest `f64`.
    pub fn to_f64(self) -> f64 {
        match self.as_int() {
            Some(value) => value as f64,
            None if self.dtype == DType::F32 => f32::from_bits(self.bits as u32).into(),
            None => f64::from_bits(self.bits),
        }
    }

    /// The item converted as [`ScalarOp::Cast`](crate::ScalarOp::Cast) converts it.
    pub fn cast(self, dtype: DType) -> Self {
        match self.as_int() {
            Some(value) => Self::from_int(dtype, value),
            None => Self::from_float(dtype, self.to_f64()),
        }
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::from_bits(DType::Bool, value.into())
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Self::from_bits(DType::I64, value as u64)
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::from_float(DType::F64, value)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.dtype, self.as_int()) {
            (DType::Bool, _) => write!(f, "{}", self.bits != 0),
            (_, Some(value)) => write!(f, "{value}"),
            (DType::F32, _) => write!(f, "{:?}", self.to_f64() as f32),
            _ => write!(f, "{:?}", self.to_f64()),
        }
    }
}

impl fmt::Debug for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}_{}", self.dtype)
    }
}
