//! Arithmetic on complex items, as pairs of floats.

use std::f64::consts::{LN_2, LN_10, LOG2_E, LOG10_E};

use looplift_graph::{Builder, DType, MathFn, ScalarOp, Value};

use super::{Binary, Element, Tensor, Unary};

#[derive(Clone, Copy)]
pub(super) struct Complex<'b> {
    b: &'b Builder,
    re: Value,
    im: Value,
}

impl<'b> Complex<'b> {
    pub fn of(b: &'b Builder, item: Tensor) -> Self {
        let parts = item.parts(b);
        Self { b, re: parts[0], im: parts[1] }
    }

    /// Whether `function` is implemented for complex numbers.
    pub fn has(function: MathFn) -> bool {
        use MathFn::*;
        matches!(function, Exp | Exp2 | Log | Log2 | Log10 | Sin | Cos | Tan | Sinh | Cosh | Tanh)
    }

    fn item(self) -> Tensor {
        let element =
            if self.b.dtype(self.re) == DType::F32 { Element::C64 } else { Element::C128 };
        Tensor::from_parts(self.b, element, &[self.re, self.im])
    }

    fn pair(self, re: Value, im: Value) -> Self {
        Self { re, im, ..self }
    }

    fn number(self, value: f64) -> Value {
        self.b.number(self.b.dtype(self.re), value)
    }

    fn real(self, value: f64) -> Self {
        self.pair(self.number(value), self.number(0.0))
    }

    fn each(self, part: impl Fn(Value) -> Value) -> Self {
        self.pair(part(self.re), part(self.im))
    }

    fn scaled(self, factor: f64) -> Self {
        self.each(|part| self.b.mul(part, self.number(factor)))
    }

    /// `other` where `condition` holds, else this.
    fn unless(self, condition: Value, other: Self) -> Self {
        let b = self.b;
        self.pair(b.select(condition, other.re, self.re), b.select(condition, other.im, self.im))
    }

    fn is_zero(self, part: Value) -> Value {
        self.b.eq(part, self.number(0.0))
    }

    fn is_nan(self) -> Value {
        self.b.or(self.b.ne(self.re, self.re), self.b.ne(self.im, self.im))
    }

    fn vanishes(self) -> Value {
        self.b.and(self.is_zero(self.re), self.is_zero(self.im))
    }

    /// In line, since escape tests call it in their innermost loop. A power of two scales extreme
    /// parts so that their squares stay in range.
    fn abs(self) -> Value {
        let (b, size) = (self.b, self.each(|part| self.b.abs(part)));
        let (limit, shift) = if b.dtype(self.re) == DType::F32 { (50, 90) } else { (500, 600) };
        let (power, rough) = (|n| self.number(2f64.powi(n)), b.add(size.re, size.im));
        let (large, small) = (b.gt(rough, power(limit)), b.lt(rough, power(-limit)));
        let [down, up] = [-shift, shift]
            .map(|n| b.select(large, power(n), b.select(small, power(-n), power(0))));
        let squares = self.each(|part| b.mul(b.mul(part, down), b.mul(part, down)));
        let infinity = self.number(f64::INFINITY);
        let infinite = b.or(b.eq(size.re, infinity), b.eq(size.im, infinity));
        b.select(infinite, infinity, b.mul(b.sqrt(b.add(squares.re, squares.im)), up))
    }

    fn times_i(self) -> Self {
        self.pair(self.b.neg(self.im), self.re)
    }

    fn over_i(self) -> Self {
        self.pair(self.im, self.b.neg(self.re))
    }

    fn times(self, other: Self) -> Self {
        let b = self.b;
        let re = b.sub(b.mul(self.re, other.re), b.mul(self.im, other.im));
        self.pair(re, b.add(b.mul(self.re, other.im), b.mul(self.im, other.re)))
    }

    /// Smith's method, which scales by the divisor's larger part so that nothing overflows early.
    fn over(self, other: Self) -> Self {
        let b = self.b;
        let steep = b.lt(b.abs(other.re), b.abs(other.im));
        let [x, y] = [self, other].map(|z| z.unless(steep, z.over_i()));
        let ratio = b.div(y.im, y.re);
        let scale = b.div(self.number(1.0), b.add(y.re, b.mul(y.im, ratio)));
        let sum = self.pair(b.add(x.re, b.mul(x.im, ratio)), b.sub(x.im, b.mul(x.re, ratio)));
        let by_zero = self.each(|part| b.div(part, self.number(0.0)));
        sum.each(|part| b.mul(part, scale)).unless(other.vanishes(), by_zero)
    }

    fn sqrt(self) -> Self {
        let (b, infinity) = (self.b, self.number(f64::INFINITY));
        let half = |value| b.mul(value, self.number(0.5));
        // No `abs` of a part that may be 0, where the root is smooth and has a derivative.
        let is_left = b.lt(self.re, self.number(0.0));
        let across = b.select(is_left, b.neg(self.re), self.re);
        let large = b.sqrt(b.add(half(across), half(self.abs())));
        let small = b.select(self.vanishes(), self.im, b.div(half(self.im), large));
        let left = self.pair(b.abs(small), b.apply(ScalarOp::CopySign, &[large, self.im]));
        let root = self.pair(large, small).unless(is_left, left);
        root.unless(b.eq(b.abs(self.im), infinity), self.pair(infinity, self.im))
    }

    /// `(first * cos(im), second * sin(im))`, where a zero factor wins over infinity and NaN.
    fn turned(self, first: Value, second: Value) -> Self {
        let b = self.b;
        let [cos, sin] = [MathFn::Cos, MathFn::Sin].map(|function| b.math(function, &[self.im]));
        let times = |size, turn| {
            let product = b.mul(size, turn);
            let zero = b.and(b.ne(product, product), b.or(self.is_zero(size), self.is_zero(turn)));
            b.select(zero, self.number(0.0), product)
        };
        self.pair(times(first, cos), times(second, sin))
    }

    fn math(self, function: MathFn) -> Self {
        use MathFn::*;
        let (b, of_real) = (self.b, |function| self.b.math(function, &[self.re]));
        match function {
            Exp => self.turned(of_real(Exp), of_real(Exp)),
            Exp2 => self.scaled(LN_2).math(Exp),
            Log => self.pair(b.math(Log, &[self.abs()]), b.math(Atan2, &[self.im, self.re])),
            Log2 => self.math(Log).scaled(LOG2_E),
            Log10 => self.math(Log).scaled(LOG10_E),
            Sinh => self.turned(of_real(Sinh), of_real(Cosh)),
            Cosh => self.turned(of_real(Cosh), of_real(Sinh)),
            Tanh => {
                // Further out the real part is 1 to the last bit, and sinh and cosh would overflow.
                let limit = self.number(18.0 * LN_10);
                let near = self.pair(b.max(b.min(self.re, limit), b.neg(limit)), self.im);
                near.math(Sinh).over(near.math(Cosh))
            }
            Sin => self.times_i().math(Sinh).over_i(),
            Cos => self.times_i().math(Cosh),
            Tan => self.times_i().math(Tanh).over_i(),
            _ => unreachable!("{function:?} is not complex"),
        }
    }

    fn power(self, exponent: Self) -> Self {
        let b = self.b;
        let constant = |part| b.as_constant(part).map(|part| part.to_f64());
        let whole = constant(exponent.re).filter(|n| n.fract() == 0.0 && n.abs() < 100.0);
        match whole.filter(|_| constant(exponent.im) == Some(0.0)) {
            Some(n) if n < 0.0 => self.real(1.0).over(self.power(self.real(-n))),
            Some(0.0) => self.real(1.0),
            Some(1.0) => self,
            Some(n) if n % 2.0 == 0.0 => self.times(self).power(self.real(n / 2.0)),
            Some(n) => self.times(self.power(self.real(n - 1.0))),
            None => {
                let positive = b.gt(exponent.re, self.number(0.0));
                let of_zero = self.each(|_| self.number(f64::NAN)).unless(positive, self.real(0.0));
                let general = exponent.times(self.math(MathFn::Log)).math(MathFn::Exp);
                general.unless(self.vanishes(), of_zero).unless(exponent.vanishes(), self.real(1.0))
            }
        }
    }

    /// By real parts, then imaginary ones.
    fn precedes(self, other: Self, last: ScalarOp) -> Value {
        let b = self.b;
        let ordered = b.and(b.eq(self.im, self.im), b.eq(other.im, other.im));
        let tie = b.and(b.eq(self.re, other.re), b.apply(last, &[self.im, other.im]));
        b.or(b.and(b.lt(self.re, other.re), ordered), tie)
    }

    pub fn unary(self, op: Unary) -> Tensor {
        let b = self.b;
        let both = || self.each(|part| op.on_real(b, part));
        let complex = match op {
            Unary::Abs => return Tensor::of(b, self.abs()),
            Unary::IsNan | Unary::IsInf => return Tensor::of(b, b.or(both().re, both().im)),
            Unary::IsFinite | Unary::LogicalNot => {
                return Tensor::of(b, b.and(both().re, both().im));
            }
            Unary::Sign => self.each(|part| b.div(part, self.abs())).unless(self.vanishes(), self),
            Unary::Square => self.times(self),
            Unary::Reciprocal => self.real(1.0).over(self),
            Unary::Sqrt => self.sqrt(),
            Unary::Conjugate => self.pair(self.re, b.neg(self.im)),
            Unary::Math(function) => self.math(function),
            _ => both(),
        };
        complex.item()
    }

    pub fn binary(self, op: Binary, other: Self) -> Tensor {
        use Binary::*;
        let b = self.b;
        let both =
            || self.pair(op.on_reals(b, self.re, other.re), op.on_reals(b, self.im, other.im));
        let [below, above] =
            [(self, other), (other, self)].map(|(x, y)| move |last| x.precedes(y, last));
        let keep_if = |wins: Value, loses_anyway: Self| {
            other.unless(b.or(wins, loses_anyway.is_nan()), self).item()
        };
        let truth = match op {
            Eq => b.and(both().re, both().im),
            Ne => b.or(both().re, both().im),
            Lt => below(ScalarOp::Lt),
            Le => below(ScalarOp::Le),
            Gt => above(ScalarOp::Lt),
            Ge => above(ScalarOp::Le),
            Min => return keep_if(below(ScalarOp::Le), self),
            Max => return keep_if(above(ScalarOp::Le), self),
            FMin => return keep_if(below(ScalarOp::Le), other),
            FMax => return keep_if(above(ScalarOp::Le), other),
            Mul => return self.times(other).item(),
            Div | TruncDiv => return self.over(other).item(),
            Pow | FloatPow => return self.power(other).item(),
            _ => return both().item(),
        };
        Tensor::of(b, truth)
    }
}
