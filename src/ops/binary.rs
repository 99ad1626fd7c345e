//! Elementwise operations of two or three operands.

use std::f64::consts::LOG2_E;

use looplift_graph::{Builder, DType, ErrorKind, MathFn, ScalarOp, Value};
use smallvec::smallvec;

use super::{
    Element, Error, Kind, Result, Tensor, Unary, cast::int_like, cast_item, choose,
    complex::Complex, holds_for_all, unary::floating, zip_with,
};

/// An elementwise operation of two operands, with the meaning and result type of NumPy's ufunc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    /// `np.add`.
    Add,
    /// `np.subtract`.
    Sub,
    /// `np.multiply`.
    Mul,
    /// In floating point.
    Div,
    /// `np.floor_divide`.
    FloorDiv,
    /// As C divides: integers round towards zero, floats not at all.
    TruncDiv,
    /// With the divisor's sign.
    Mod,
    /// With the dividend's sign.
    Fmod,
    /// `np.power`.
    Pow,
    /// `Pow` in double precision.
    FloatPow,
    /// NaN if either operand is.
    Min,
    /// NaN if either operand is.
    Max,
    /// NaN only if both operands are.
    FMin,
    /// NaN only if both operands are.
    FMax,
    /// `np.bitwise_and`.
    And,
    /// `np.bitwise_or`.
    Or,
    /// `np.bitwise_xor`.
    Xor,
    /// `np.left_shift`.
    Shl,
    /// `np.right_shift`.
    Shr,
    /// `np.logical_and`.
    LogicalAnd,
    /// `np.logical_or`.
    LogicalOr,
    /// `np.logical_xor`.
    LogicalXor,
    /// `np.equal`.
    Eq,
    /// `np.not_equal`.
    Ne,
    /// `np.less`.
    Lt,
    /// `np.less_equal`.
    Le,
    /// `np.greater`.
    Gt,
    /// `np.greater_equal`.
    Ge,
    /// `np.arctan2`.
    Atan2,
    /// `np.hypot`.
    Hypot,
    /// `np.copysign`.
    CopySign,
    /// `np.heaviside`.
    Heaviside,
    /// `np.logaddexp`.
    LogAddExp,
    /// `np.logaddexp2`.
    LogAddExp2,
    /// `np.gcd`.
    Gcd,
    /// `np.lcm`.
    Lcm,
}

impl Binary {
    /// Whether this is one of the six comparisons.
    pub fn compares(self) -> bool {
        matches!(self, Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge)
    }

    fn needs_floats(self) -> bool {
        use Binary::*;
        matches!(self, Atan2 | Hypot | CopySign | Heaviside | LogAddExp | LogAddExp2)
    }

    /// The element that operands of this common one are cast to, and that of the result.
    pub fn elements(self, common: Element) -> Result<(Element, Element)> {
        use Binary::*;
        let (boolean, complex) = (common.kind() == Kind::Bool, common.is_complex());
        let refuse = || Err(Error::of_type(format!("this operation is not defined for {common}")));
        let operand = match self {
            Sub | Gcd | Lcm if boolean => return refuse(),
            And | Or | Xor | Shl | Shr | Gcd | Lcm if common.is_inexact() => return refuse(),
            FloorDiv | Mod | Fmod if complex => return refuse(),
            _ if self.needs_floats() && complex => return refuse(),
            FloorDiv | TruncDiv | Mod | Fmod | Pow | Shl | Shr if boolean => Element::I8,
            Div => common.computable()?.or_f64(),
            FloatPow => common.promote(Element::F64)?,
            LogicalAnd | LogicalOr | LogicalXor => common.computable().and(Ok(Element::Bool))?,
            _ if self.needs_floats() => floating(common)?,
            _ => common,
        };
        Ok((operand.computable()?, if self.compares() { Element::Bool } else { operand }))
    }

    /// The operation on two items, whose element is as [`elements`](Self::elements) gives it.
    pub fn on_items(self, b: &Builder, x: Tensor, y: Tensor) -> Tensor {
        match x.element.is_complex() {
            true => Complex::of(b, x).binary(self, Complex::of(b, y)),
            false => Tensor::of(b, self.on_reals(b, x.value, y.value)),
        }
    }

    /// The IR's operation that is this one on `dtype`, and can reduce in any order.
    pub(super) fn reducer(self, dtype: DType) -> Option<ScalarOp> {
        let boolean = dtype == DType::Bool;
        Some(match self {
            Self::Add | Self::Max | Self::FMax if boolean => ScalarOp::Or,
            Self::Mul | Self::Min | Self::FMin if boolean => ScalarOp::And,
            Self::FMin | Self::FMax if dtype.is_float() => return None,
            Self::Add => ScalarOp::Add,
            Self::Mul => ScalarOp::Mul,
            Self::Min | Self::FMin => ScalarOp::Min,
            Self::Max | Self::FMax => ScalarOp::Max,
            Self::And | Self::LogicalAnd => ScalarOp::And,
            Self::Or | Self::LogicalOr => ScalarOp::Or,
            Self::Xor | Self::LogicalXor => ScalarOp::Xor,
            _ => return None,
        })
    }

    /// The operation on two scalars of the IR.
    pub fn on_reals(self, b: &Builder, x: Value, y: Value) -> Value {
        let dtype = b.dtype(x);
        if let Some(op) = self.reducer(dtype) {
            return b.apply(op, &[x, y]);
        }
        let (float, zero) = (dtype.is_float(), b.zero(dtype));
        // Flooring and truncating division differ where this holds.
        let apart = || b.and(b.ne(b.modulo(x, y), zero), b.ne(b.lt(x, zero), b.lt(y, zero)));
        match self {
            Self::Sub => b.sub(x, y),
            Self::FloorDiv if float => float_divmod(b, x, y).0,
            Self::Mod if float => float_divmod(b, x, y).1,
            Self::Fmod if float => b.math(MathFn::Fmod, &[x, y]),
            Self::TruncDiv if !float => b.add(b.div(x, y), b.cast(apart(), dtype)),
            Self::Div | Self::FloorDiv | Self::TruncDiv => b.div(x, y),
            Self::Mod => b.modulo(x, y),
            Self::Fmod => b.sub(b.modulo(x, y), b.select(apart(), y, zero)),
            Self::Pow | Self::FloatPow if float => float_power(b, x, y),
            Self::Pow => integer_power(b, x, y, |x, y| b.mul(x, y)),
            Self::FMin => b.select(b.or(b.lt(y, x), b.ne(x, x)), y, x),
            Self::FMax => b.select(b.or(b.gt(y, x), b.ne(x, x)), y, x),
            Self::Shl | Self::Shr => shift(b, self == Self::Shl, x, y),
            Self::Eq => b.eq(x, y),
            Self::Ne => b.ne(x, y),
            Self::Lt => b.lt(x, y),
            Self::Le => b.le(x, y),
            Self::Gt => b.gt(x, y),
            Self::Ge => b.ge(x, y),
            Self::Atan2 => b.math(MathFn::Atan2, &[x, y]),
            Self::Hypot => b.math(MathFn::Hypot, &[x, y]),
            Self::CopySign => b.apply(ScalarOp::CopySign, &[x, y]),
            Self::Heaviside => {
                let step = b.select(b.eq(x, zero), y, b.cast(b.gt(x, zero), dtype));
                b.select(b.eq(x, x), step, x)
            }
            Self::LogAddExp => log_add_exp(b, x, y, MathFn::Exp, 1.0),
            Self::LogAddExp2 => log_add_exp(b, x, y, MathFn::Exp2, LOG2_E),
            Self::Gcd => gcd(b, x, y),
            Self::Lcm => {
                let [x, y] = [x, y].map(|value| Unary::Abs.on_real(b, value));
                b.mul(b.div(x, gcd(b, x, y)), y)
            }
            _ => unreachable!("{self:?} does not take {dtype}"),
        }
    }
}

/// The floor of `x / y` and the remainder, rounded as CPython and NumPy round them.
fn float_divmod(b: &Builder, x: Value, y: Value) -> (Value, Value) {
    let number = |value| b.number(b.dtype(x), value);
    let (zero, one) = (number(0.0), number(1.0));
    let signed_zero = |sign| b.apply(ScalarOp::CopySign, &[zero, sign]);
    let rest = b.math(MathFn::Fmod, &[x, y]);
    let wraps = b.and(b.ne(rest, zero), b.ne(b.lt(y, zero), b.lt(rest, zero)));
    let remainder = b.select(wraps, b.add(rest, y), rest);
    let ratio = b.sub(b.div(b.sub(x, rest), y), b.select(wraps, one, zero));
    let floor = b.apply(ScalarOp::Floor, &[ratio]);
    let nearest = b.select(b.gt(b.sub(ratio, floor), number(0.5)), b.add(floor, one), floor);
    let quotient = b.select(b.eq(ratio, zero), signed_zero(b.div(x, y)), nearest);
    (
        b.select(b.eq(y, zero), b.div(x, y), quotient),
        b.select(b.eq(rest, zero), signed_zero(y), remainder),
    )
}

fn float_power(b: &Builder, x: Value, y: Value) -> Value {
    let number = |value| b.number(b.dtype(x), value);
    match b.as_constant(y).map(|y| y.to_f64()) {
        Some(0.0) => number(1.0),
        Some(1.0) => x,
        Some(2.0) => b.mul(x, x),
        Some(3.0) => b.mul(b.mul(x, x), x),
        Some(4.0) => b.mul(b.mul(x, x), b.mul(x, x)),
        Some(-1.0) => b.div(number(1.0), x),
        Some(0.5) => {
            let root = b.add(b.sqrt(x), number(0.0));
            b.select(b.eq(x, number(f64::NEG_INFINITY)), number(f64::INFINITY), root)
        }
        _ => b.math(MathFn::Pow, &[x, y]),
    }
}

/// `x` to the power `y`, which is not negative, by squaring with `multiply`. No product is formed
/// that is larger than the result.
pub fn integer_power(
    b: &Builder,
    x: Value,
    y: Value,
    multiply: impl Fn(Value, Value) -> Value,
) -> Value {
    let (zero, one, unit) = (int_like(b, y, 0), int_like(b, y, 1), int_like(b, x, 1));
    let step = |[result, base, rest]: [Value; 3]| {
        let factor = b.select(b.ne(b.and(rest, one), zero), base, unit);
        let rest = b.apply(ScalarOp::Shr, &[rest, one]);
        let (result, base) = (multiply(result, factor), b.select(b.gt(rest, zero), base, unit));
        [result, multiply(base, base), rest]
    };
    let mut state = [unit, x, y];
    while b.as_bool(b.gt(state[2], zero)) == Some(true) && b.as_constant(y).is_some() {
        state = step(state);
    }
    b.repeat_while(b.int(64), b.gt(state[2], zero), &state, |_, now| {
        let next = step([now[0], now[1], now[2]]);
        (b.gt(next[2], zero), next[..].into())
    })[0]
}

/// A count that is negative or not below the width shifts every bit out.
fn shift(b: &Builder, left: bool, x: Value, count: Value) -> Value {
    let (dtype, zero) = (b.dtype(x), int_like(b, x, 0));
    let last = int_like(b, x, (dtype.bits() - 1).into());
    let fits = b.and(b.ge(count, zero), b.le(count, last));
    match left {
        false if dtype.is_signed() => b.apply(ScalarOp::Shr, &[x, b.select(fits, count, last)]),
        false => b.select(fits, b.apply(ScalarOp::Shr, &[x, count]), zero),
        true => b.select(fits, b.apply(ScalarOp::Shl, &[x, count]), zero),
    }
}

fn log_add_exp(b: &Builder, x: Value, y: Value, exp: MathFn, scale: f64) -> Value {
    let number = |value| b.number(b.dtype(x), value);
    // One smooth formula holds through a tie, so derivatives are right there too.
    let (high, low) = (b.select(b.gt(x, y), x, y), b.select(b.gt(x, y), y, x));
    let gap = b.sub(low, high);
    // Equal infinities have no difference.
    let gap = b.select(b.and(b.eq(x, y), b.ne(gap, gap)), number(0.0), gap);
    b.add(high, b.mul(b.math(MathFn::Log1p, &[b.math(exp, &[gap])]), number(scale)))
}

fn gcd(b: &Builder, x: Value, y: Value) -> Value {
    let zero = int_like(b, x, 0);
    let last = b.repeat_while(b.int(128), b.ne(y, zero), &[x, y], |_, now| {
        let rest = b.modulo(now[0], now[1]);
        (b.ne(rest, zero), smallvec![now[1], rest])
    });
    Unary::Abs.on_real(b, last[0])
}

/// `op` of the corresponding items of `x` and `y`, which are promoted and broadcast.
pub fn binary(b: &Builder, op: Binary, x: Tensor, y: Tensor) -> Result<Tensor> {
    // A function of floats takes each integer to its own float, which may be the smaller one.
    let common = match op.needs_floats() {
        true => floating(x.element)?.promote(floating(y.element)?)?,
        false => x.element.promote(y.element)?,
    };
    let (operand, result) = op.elements(common)?;
    if op.compares() && x.element.is_integer() && y.element.is_integer() && operand.is_float() {
        return Ok(zip_with(b, result, &[x, y], |pair| compare_mixed(b, op, pair[0], pair[1])));
    }
    if op == Binary::Pow && operand.kind() == Kind::Signed {
        let natural = holds_for_all(b, y, |y| b.ge(y.value, int_like(b, y.value, 0)));
        let message = "Integers to negative integer powers are not allowed.";
        b.check(b.or(natural, b.eq(x.size(b), b.int(0))), ErrorKind::Value, message, &[]);
    }
    let is_short = operand.is_integer() && operand.size() <= 4 && operand != Element::U32;
    if op == Binary::FloorDiv && is_short && x.rank(b) > 0 && y.rank(b) == 0 {
        return Ok(divide_each(b, x, cast_item(b, y, operand)));
    }
    let half = b.as_constant(y.value).is_some_and(|y| y.to_f64() == 0.5) && y.element.is_float();
    let root = op == Binary::Pow && half && x.rank(b) > 0;
    Ok(zip_with(b, result, &[x, y], |pair| {
        let [x, y] = [pair[0], pair[1]].map(|item| cast_item(b, item, operand));
        if root { Unary::Sqrt.on_item(b, x) } else { op.on_items(b, x, y) }
    }))
}

/// `x // divisor` for short integers, in floats, because vectors cannot divide integers.
///
/// Moved by just under half the divisor, an item is nearer to its floor than to any other multiple,
/// by far more than rounding can change. Adding a large number leaves that in the low bits.
fn divide_each(b: &Builder, x: Tensor, divisor: Tensor) -> Tensor {
    if let (Element::U8, Some(by @ 1..)) = (divisor.element, b.as_int(divisor.value)) {
        // Bytes need only 16 bits, for a multiplier of 9 whose top bit is an addition.
        let (wide, shift) =
            (|n: i64| b.number(DType::U16, n as f64), i64::from((2 * by - 1).ilog2()));
        let multiplier = wide(((256 << shift) + by - 1) / by - 256);
        return super::zip_scalars(b, Element::U8, &[x], |item| {
            let (item, halve) =
                (b.cast(item[0], DType::U16), |x, n| b.apply(ScalarOp::Shr, &[x, wide(n)]));
            b.cast(halve(b.add(halve(b.mul(item, multiplier), 8), item), shift), DType::U8)
        });
    }
    let (float, bits) =
        if divisor.element.size() < 4 { (DType::F32, 22) } else { (DType::F64, 51) };
    let (by, number) = (b.cast(divisor.value, float), |value| b.number(float, value));
    let reciprocal = b.select(b.eq(by, number(0.0)), by, b.div(number(1.0), by));
    let offset = b.mul(b.sub(by, Unary::Sign.on_real(b, by)), number(0.5));
    super::zip_scalars(b, divisor.element, &[x], |item| {
        let ratio = b.mul(b.sub(b.cast(item[0], float), offset), reciprocal);
        let rounded = b.add(ratio, number(3.0 * 2f64.powi(bits)));
        b.cast(super::cast::bitcast(b, rounded, float.signed()), divisor.element.storage())
    })
}

/// Compares a signed integer with a `u64` exactly, though no integer type holds both.
fn compare_mixed(b: &Builder, op: Binary, x: Tensor, y: Tensor) -> Tensor {
    let [x, y] = [x.value, y.value];
    let [x_natural, y_natural] = [x, y].map(|value| b.ge(value, int_like(b, value, 0)));
    let by_size = op.on_reals(b, b.cast(x, DType::U64), b.cast(y, DType::U64));
    let by_sign = op.on_reals(b, b.cast(x_natural, DType::I64), b.cast(y_natural, DType::I64));
    Tensor::of(b, b.select(b.and(x_natural, y_natural), by_size, by_sign))
}

/// The items of `x` where `condition` holds and those of `y` elsewhere, promoted and broadcast.
pub fn select(b: &Builder, condition: Tensor, x: Tensor, y: Tensor) -> Result<Tensor> {
    super::check_castable(condition.element, Element::Bool)?;
    let element = x.element.promote(y.element)?;
    Ok(zip_with(b, element, &[condition, x, y], |items| {
        let holds = cast_item(b, items[0], Element::Bool).value;
        choose(b, holds, cast_item(b, items[1], element), cast_item(b, items[2], element))
    }))
}

/// `x` raised to `low` and then lowered to `high`, where those are given.
pub fn clip(b: &Builder, x: Tensor, low: Option<Tensor>, high: Option<Tensor>) -> Result<Tensor> {
    let raised = low.map_or(Ok(x), |low| binary(b, Binary::Max, x, low))?;
    high.map_or(Ok(raised), |high| binary(b, Binary::Min, raised, high))
}
