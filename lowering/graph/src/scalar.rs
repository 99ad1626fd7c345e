//! The scalar operations: their types, costs and values on constants.
//!
//! Every one is total: it has a value for all operands and never traps, so passes may evaluate it
//! early or needlessly. Front ends put a `Check` before it where their language raises.

use crate::{DType, Scalar};

/// A function of floats that the runtime computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MathFn {
    /// As C's `exp`.
    Exp,
    /// As C's `exp2`.
    Exp2,
    /// As C's `expm1`.
    Expm1,
    /// As C's `log`.
    Log,
    /// As C's `log2`.
    Log2,
    /// As C's `log10`.
    Log10,
    /// As C's `log1p`.
    Log1p,
    /// As C's `sin`.
    Sin,
    /// As C's `cos`.
    Cos,
    /// As C's `tan`.
    Tan,
    /// As C's `asin`.
    Asin,
    /// As C's `acos`.
    Acos,
    /// As C's `atan`.
    Atan,
    /// As C's `sinh`.
    Sinh,
    /// As C's `cosh`.
    Cosh,
    /// As C's `tanh`.
    Tanh,
    /// As C's `asinh`.
    Asinh,
    /// As C's `acosh`.
    Acosh,
    /// As C's `atanh`.
    Atanh,
    /// As C's `cbrt`.
    Cbrt,
    /// As C's `erf`.
    Erf,
    /// As C's `erfc`.
    Erfc,
    /// As C's `tgamma`.
    Gamma,
    /// As C's `lgamma`.
    LogGamma,
    /// As C's `pow`.
    Pow,
    /// As C's `atan2`.
    Atan2,
    /// As C's `hypot`.
    Hypot,
    /// The remainder with the dividend's sign, as C's `fmod`.
    Fmod,
}

impl MathFn {
    /// The number of operands.
    pub const fn arity(self) -> usize {
        if matches!(self, Self::Pow | Self::Atan2 | Self::Hypot | Self::Fmod) { 2 } else { 1 }
    }
}

/// An operation on scalars, or lane by lane on vectors. Operands share one dtype, except the
/// condition of `Select`. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum ScalarOp {
    Neg,
    Abs,
    /// Logical on booleans, bitwise on integers; likewise `And`, `Or` and `Xor`.
    Not,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest whole number, ties to even.
    Round,
    PopCount,
    Add,
    Sub,
    Mul,
    /// Integers round down; dividing one by 0 gives 0.
    Div,
    /// Of integers, with the divisor's sign; 0 for a divisor of 0.
    Mod,
    /// NaN if either operand is; likewise `Max`.
    Min,
    Max,
    And,
    Or,
    Xor,
    /// The count is taken modulo the width; likewise `Shr`, which keeps a signed operand's sign.
    Shl,
    Shr,
    CopySign,
    Eq,
    Ne,
    Lt,
    Le,
    /// `0 <= a < b` for `i64` operands with `b >= 0`: one unsigned comparison.
    InRange,
    /// Whether the `i64` operation would wrap.
    AddOverflows,
    SubOverflows,
    MulOverflows,
    /// `condition, if_true, if_false`.
    Select,
    /// See [`Scalar::from_int`] and [`Scalar::from_float`].
    Cast(DType),
    /// The same bits as another non-boolean type of the same size.
    Bitcast(DType),
    Math(MathFn),
}

/// The dtypes that an operation accepts.
#[derive(Clone, Copy)]
enum Domain {
    Any,
    Number,
    Float,
    Integer,
    Bits,
    Index,
}

impl ScalarOp {
    /// Operand count, operand dtypes and rough cost in instructions.
    const fn row(self) -> (usize, Domain, u32) {
        use {Domain::*, ScalarOp::*};
        match self {
            Neg | Abs => (1, Number, 1),
            Not => (1, Bits, 1),
            Sqrt => (1, Float, 8),
            Floor | Ceil | Trunc | Round => (1, Float, 1),
            PopCount => (1, Integer, 1),
            Add | Sub | Mul => (2, Number, 1),
            Div => (2, Number, 6),
            Mod => (2, Integer, 8),
            Min | Max | Eq | Ne | Lt | Le => (2, Any, 1),
            And | Or | Xor => (2, Bits, 1),
            Shl | Shr => (2, Integer, 1),
            CopySign => (2, Float, 2),
            InRange | AddOverflows | SubOverflows | MulOverflows => (2, Index, 1),
            Select => (3, Any, 1),
            Cast(_) => (1, Any, 1),
            Bitcast(_) => (1, Number, 0),
            Math(function) => (function.arity(), Float, 20),
        }
    }

    /// The number of operands.
    pub const fn arity(self) -> usize {
        self.row().0
    }

    /// Roughly how many simple instructions this is worth.
    pub const fn cost(self) -> u32 {
        self.row().2
    }

    /// The dtype of the result, or `None` if the operation does not accept these operands.
    pub fn result(self, operands: &[DType]) -> Option<DType> {
        use ScalarOp::*;
        let alike = match (self, operands) {
            _ if operands.len() != self.arity() => return None,
            (Select, [DType::Bool, rest @ ..]) => rest,
            (Select, _) => return None,
            _ => operands,
        };
        let dtype = alike[0];
        let accepted = match self.row().1 {
            Domain::Any => true,
            Domain::Number => dtype != DType::Bool,
            Domain::Float => dtype.is_float(),
            Domain::Integer => dtype.is_integer(),
            Domain::Bits => !dtype.is_float(),
            Domain::Index => dtype == DType::I64,
        };
        let result = match self {
            Eq | Ne | Lt | Le | InRange | AddOverflows | SubOverflows | MulOverflows => DType::Bool,
            Bitcast(to) if to.size() != dtype.size() || to == DType::Bool => return None,
            Cast(to) | Bitcast(to) => to,
            _ => dtype,
        };
        (accepted && alike.iter().all(|&other| other == dtype)).then_some(result)
    }

    /// Whether the two operands may be exchanged.
    pub const fn commutes(self) -> bool {
        use ScalarOp::*;
        matches!(self, Add | Mul | And | Or | Xor | Eq | Ne | AddOverflows | MulOverflows)
    }

    /// The value that leaves the other operand unchanged, for the operations that can reduce.
    pub fn identity(self, dtype: DType) -> Option<Scalar> {
        let range = crate::Interval::of(dtype);
        Some(match self {
            Self::Add if dtype.is_float() => Scalar::from_float(dtype, -0.0),
            Self::Min if dtype.is_float() => Scalar::from_float(dtype, f64::INFINITY),
            Self::Max if dtype.is_float() => Scalar::from_float(dtype, f64::NEG_INFINITY),
            Self::Add | Self::Or | Self::Xor => Scalar::from_int(dtype, 0),
            Self::Mul => Scalar::from_int(dtype, 1),
            Self::And => Scalar::from_int(dtype, -1),
            Self::Min => Scalar::from_int(dtype, range.high),
            Self::Max => Scalar::from_int(dtype, range.low),
            _ => return None,
        })
    }

    /// The result on constants. `Math` is left to the runtime, which alone knows how it rounds.
    pub fn evaluate(self, operands: &[Scalar]) -> Option<Scalar> {
        let (first, last) = (operands[0], operands[operands.len() - 1]);
        match (self, first.as_int(), last.as_int()) {
            (Self::Select, ..) => Some(if first.bits() != 0 { operands[1] } else { last }),
            (Self::Cast(to), ..) => Some(first.cast(to)),
            (Self::Bitcast(to), ..) => Some(Scalar::from_bits(to, first.bits())),
            (_, Some(a), Some(b)) => self.on_integers(first.dtype(), a, b),
            _ => self.on_floats(first.dtype(), first.to_f64(), last.to_f64()),
        }
    }

    fn on_integers(self, dtype: DType, a: i128, b: i128) -> Option<Scalar> {
        use ScalarOp::*;
        let wraps = |exact: i128| Some(i64::try_from(exact).is_err().into());
        let floor = || a / b - i128::from(a % b != 0 && (a < 0) != (b < 0));
        let shift = b as u32 % dtype.bits();
        let value = match self {
            Neg => -a,
            Abs => a.abs(),
            Not if dtype == DType::Bool => 1 - a,
            Not => !a,
            PopCount => ((a as u64) << (64 - dtype.bits())).count_ones().into(),
            Add => a + b,
            Sub => a - b,
            Mul => a.wrapping_mul(b),
            Div | Mod if b == 0 => 0,
            Div => floor(),
            Mod => a - floor() * b,
            Min => a.min(b),
            Max => a.max(b),
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Shl => a << shift,
            Shr => a >> shift,
            InRange => return Some(((a as u64) < b as u64).into()),
            AddOverflows => return wraps(a + b),
            SubOverflows => return wraps(a - b),
            MulOverflows => return wraps(a * b),
            _ => return self.compare(a, b),
        };
        Some(Scalar::from_int(dtype, value))
    }

    /// `f64` has enough bits that rounding its result again gives the exact `f32` result.
    fn on_floats(self, dtype: DType, a: f64, b: f64) -> Option<Scalar> {
        use ScalarOp::*;
        let value = match self {
            Neg => -a,
            Abs => a.abs(),
            Sqrt => a.sqrt(),
            Floor => a.floor(),
            Ceil => a.ceil(),
            Trunc => a.trunc(),
            Round => a.round_ties_even(),
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Div => a / b,
            Min if b < a || b.is_nan() => b,
            Max if b > a || b.is_nan() => b,
            Min | Max => a,
            CopySign => a.copysign(b),
            _ => return self.compare(a, b),
        };
        Some(Scalar::from_float(dtype, value))
    }

    fn compare<T: PartialOrd>(self, a: T, b: T) -> Option<Scalar> {
        let holds = match self {
            Self::Eq => a == b,
            Self::Ne => a != b,
            Self::Lt => a < b,
            Self::Le => a <= b,
            _ => return None,
        };
        Some(holds.into())
    }
}
