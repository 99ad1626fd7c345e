//! Elementwise operations of one operand.

use std::f64::consts::PI;

use looplift_graph::{Builder, DType, MathFn, ScalarOp, Value};

use super::{
    Element, Error, Kind, Result, Tensor, cast::bitcast, cast_item, complex::Complex, zip_with,
};

/// An elementwise operation of one operand, with the meaning and result type of NumPy's ufunc.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unary {
    /// `np.negative`.
    Neg,
    /// `np.positive`.
    Positive,
    /// `np.abs`.
    Abs,
    /// `Abs`, in floating point.
    FloatAbs,
    /// `np.sign`.
    Sign,
    /// `np.square`.
    Square,
    /// `np.reciprocal`.
    Reciprocal,
    /// `np.sqrt`.
    Sqrt,
    /// `np.floor`.
    Floor,
    /// `np.ceil`.
    Ceil,
    /// `np.trunc`.
    Trunc,
    /// To the nearest whole number, ties to even.
    Round,
    /// Bitwise on integers, logical on booleans.
    Invert,
    /// `np.logical_not`.
    LogicalNot,
    /// `np.bitwise_count`.
    PopCount,
    /// `np.isnan`.
    IsNan,
    /// `np.isinf`.
    IsInf,
    /// `np.isfinite`.
    IsFinite,
    /// `np.signbit`.
    SignBit,
    /// `np.conjugate`.
    Conjugate,
    /// `np.degrees`.
    Degrees,
    /// `np.radians`.
    Radians,
    /// A transcendental function of one operand.
    Math(MathFn),
}

/// The smallest inexact type that holds `element`.
pub(super) fn floating(element: Element) -> Result<Element> {
    element.promote(Element::F16)
}

impl Unary {
    /// The element that the operand is cast to, and that of the result.
    pub fn elements(self, given: Element) -> Result<(Element, Element)> {
        use {MathFn::*, Unary::*};
        let (kind, refuse) = (given.kind(), || {
            Err(Error::of_type(format!("this operation is not defined for {given}")))
        });
        let operand = match self {
            Neg | Positive | Sign if kind == Kind::Bool => return refuse(),
            Invert | PopCount if given.is_inexact() => return refuse(),
            FloatAbs | Floor | Ceil | Trunc | SignBit | Degrees | Radians | Math(Cbrt)
                if given.is_complex() =>
            {
                return refuse();
            }
            Math(function) if given.is_complex() && !Complex::has(function) => {
                return Err(Error::unsupported(
                    "this function of complex numbers is not supported",
                ));
            }
            Square | Reciprocal | Conjugate | PopCount if kind == Kind::Bool => Element::I8,
            SignBit => given.or_f64(),
            FloatAbs | Sqrt | Round | Degrees | Radians | Math(_) => floating(given)?,
            _ => given,
        };
        let result = match self {
            LogicalNot | IsNan | IsInf | IsFinite | SignBit => Element::Bool,
            PopCount => Element::U8,
            Abs => operand.real(),
            _ => operand,
        };
        Ok((operand.computable()?, result))
    }

    /// The operation on one item, whose element is as [`elements`](Self::elements) gives it.
    pub fn on_item(self, b: &Builder, x: Tensor) -> Tensor {
        match x.element.is_complex() {
            true => Complex::of(b, x).unary(self),
            false => Tensor::of(b, self.on_real(b, x.value)),
        }
    }

    pub(super) fn on_real(self, b: &Builder, x: Value) -> Value {
        let dtype = b.dtype(x);
        let (float, number) = (dtype.is_float(), |value| b.number(dtype, value));
        let whole = |op| if float { b.apply(op, &[x]) } else { x };
        match self {
            Self::Neg => b.neg(x),
            Self::Abs | Self::FloatAbs if float || dtype.is_signed() => b.abs(x),
            Self::Positive | Self::Conjugate | Self::Abs | Self::FloatAbs => x,
            Self::Sign => {
                let [above, below] = [b.gt(x, number(0.0)), b.lt(x, number(0.0))];
                b.select(b.eq(x, x), b.sub(b.cast(above, dtype), b.cast(below, dtype)), x)
            }
            Self::Square => b.mul(x, x),
            Self::Reciprocal if float => b.div(number(1.0), x),
            Self::Reciprocal => {
                b.select(b.eq(Self::Abs.on_real(b, x), number(1.0)), x, number(0.0))
            }
            Self::Sqrt => b.sqrt(x),
            Self::Floor => whole(ScalarOp::Floor),
            Self::Ceil => whole(ScalarOp::Ceil),
            Self::Trunc => whole(ScalarOp::Trunc),
            Self::Round => whole(ScalarOp::Round),
            Self::Invert => b.not(x),
            Self::LogicalNot => b.eq(x, number(0.0)),
            Self::PopCount => {
                b.cast(b.apply(ScalarOp::PopCount, &[Self::Abs.on_real(b, x)]), DType::U8)
            }
            Self::IsNan => b.ne(x, x),
            Self::IsInf | Self::IsFinite if !float => b.boolean(self == Self::IsFinite),
            Self::IsInf => b.eq(b.abs(x), number(f64::INFINITY)),
            Self::IsFinite => b.lt(b.abs(x), number(f64::INFINITY)),
            Self::SignBit => b.lt(bitcast(b, x, dtype.signed()), b.zero(dtype.signed())),
            Self::Degrees => b.mul(x, b.div(number(180.0), number(PI))),
            Self::Radians => b.mul(x, b.div(number(PI), number(180.0))),
            Self::Math(function) => b.math(function, &[x]),
        }
    }
}

/// `op` of each item of `x`.
pub fn unary(b: &Builder, op: Unary, x: Tensor) -> Result<Tensor> {
    let (operand, result) = op.elements(x.element)?;
    Ok(zip_with(b, result, &[x], |x| op.on_item(b, cast_item(b, x[0], operand))))
}

/// The real parts of `x`.
pub fn real(b: &Builder, x: Tensor) -> Tensor {
    if x.element.is_complex() { x.part(b, 0) } else { x }
}

/// The imaginary parts of `x`.
pub fn imaginary(b: &Builder, x: Tensor) -> Tensor {
    if x.element.is_complex() { x.part(b, 1) } else { super::zeros(b, x.element, &x.shape(b)) }
}
