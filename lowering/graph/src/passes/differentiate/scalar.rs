//! The derivatives of the scalar operations.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LN_10, PI};

use super::Reverse;
use crate::{Builder, MathFn, Node, ScalarOp, Value};

impl Reverse<'_, '_> {
    /// Gives `add` each active operand of a node with its share of the result's adjoint `g`.
    pub(super) fn pull_scalar(
        &self,
        node: &Node,
        op: ScalarOp,
        g: Value,
        add: &mut dyn FnMut(Value, Value),
    ) {
        let (b, operands, result) = (self.b, self.cx.all(&node.inputs), node.outputs[0]);
        let scales =
            matches!(op, ScalarOp::Mul | ScalarOp::Div | ScalarOp::Sqrt | ScalarOp::Math(_));
        for (k, &input) in node.inputs.iter().enumerate() {
            if !self.activity.is_active(input) || (op, k) == (ScalarOp::CopySign, 1) {
                continue;
            }
            let mut share = share(b, op, &operands, self.cx.get(result), k, g);
            let is_tame = op == ScalarOp::Mul
                && b.as_constant(operands[1 - k]).is_some_and(|c| c.to_f64().is_finite());
            // An `exp` that overflows is as good as passed over by the sigmoid around it.
            let may_be_idle = self.activity.is_masked(result) || op == ScalarOp::Math(MathFn::Exp);
            if scales && !is_tame && may_be_idle {
                // What was passed over contributes nothing, however wild its slope. Testing `g`
                // alone would lose the second derivative wherever the first is 0.
                let zero = b.zero(b.dtype(g));
                share = b.select(b.and(b.eq(g, zero), b.ne(share, share)), zero, share);
            }
            add(input, share);
        }
    }
}

/// `g` times the derivative of `result` by operand `k`.
fn share(
    b: &Builder,
    op: ScalarOp,
    operands: &[Value],
    result: Value,
    k: usize,
    g: Value,
) -> Value {
    use ScalarOp::*;
    let (x, y) = (operands[0], operands[operands.len() - 1]);
    let number = |value| b.number(b.dtype(g), value);
    let zero = number(0.0);
    let signed = |by, g| b.select(b.lt(zero, by), g, b.select(b.lt(by, zero), b.neg(g), zero));
    match (op, k) {
        (Add, _) | (Sub, 0) => g,
        (Neg | Sub, _) => b.neg(g),
        (Mul, _) => b.mul(g, operands[1 - k]),
        (Div, 0) => b.div(g, y),
        (Div, _) => b.neg(b.mul(b.div(g, y), result)),
        (Sqrt, _) => b.div(b.mul(g, number(0.5)), result),
        (Abs, _) => signed(x, g),
        (CopySign, _) => signed(x, b.mul(g, b.apply(CopySign, &[number(1.0), y]))),
        (Min | Max, _) => {
            let (own, other) = (operands[k], operands[1 - k]);
            let loses = if op == Min { b.lt(other, own) } else { b.lt(own, other) };
            b.mul(g, b.select(loses, zero, b.select(b.eq(x, y), number(0.5), number(1.0))))
        }
        (Select, 1) => b.select(x, g, zero),
        (Select, _) => b.select(x, zero, g),
        (Cast(_), _) => b.cast(g, b.dtype(x)),
        (Math(function), _) => b.mul(g, slope(b, function, [x, y], result, k)),
        _ => unreachable!("no derivative flows through {op:?}"),
    }
}

/// The derivative of `result`, which is `function` of `x`, or of `x` and `y`, by operand `k`.
fn slope(b: &Builder, function: MathFn, [x, y]: [Value; 2], result: Value, k: usize) -> Value {
    use MathFn::*;
    let number = |value| b.number(b.dtype(x), value);
    let (zero, one) = (number(0.0), number(1.0));
    let (square, inverse) = (|v| b.mul(v, v), |v| b.div(one, v));
    let one_less_square = |v| b.mul(b.sub(one, v), b.add(one, v));
    let nonzero = |v| b.select(b.eq(v, zero), one, v);
    let bell = |scale| b.mul(number(scale), b.math(Exp, &[b.neg(square(x))]));
    match (function, k) {
        (Exp, _) => result,
        (Exp2, _) => b.mul(result, number(LN_2)),
        (Expm1, _) => b.math(Exp, &[x]),
        (Log, _) => inverse(x),
        (Log2, _) => inverse(b.mul(x, number(LN_2))),
        (Log10, _) => inverse(b.mul(x, number(LN_10))),
        (Log1p, _) => inverse(b.add(x, one)),
        (Sin, _) => b.math(Cos, &[x]),
        (Cos, _) => b.neg(b.math(Sin, &[x])),
        (Tan, _) => b.add(one, square(result)),
        (Asin, _) => inverse(b.sqrt(one_less_square(x))),
        (Acos, _) => b.neg(inverse(b.sqrt(one_less_square(x)))),
        (Atan, _) => inverse(b.add(one, square(x))),
        (Sinh, _) => b.math(Cosh, &[x]),
        (Cosh, _) => b.math(Sinh, &[x]),
        (Tanh, _) => one_less_square(result),
        (Asinh, _) => inverse(b.math(Hypot, &[x, one])),
        (Acosh, _) => inverse(b.mul(b.sqrt(b.sub(x, one)), b.sqrt(b.add(x, one)))),
        (Atanh, _) => inverse(one_less_square(x)),
        (Cbrt, _) => inverse(b.mul(number(3.0), square(result))),
        (Erf, _) => bell(FRAC_2_SQRT_PI),
        (Erfc, _) => bell(-FRAC_2_SQRT_PI),
        (Gamma, _) => b.mul(result, digamma(b, x)),
        (LogGamma, _) => digamma(b, x),
        (Pow, 0) => {
            let is_flat = b.and(b.eq(x, zero), b.eq(y, zero));
            b.mul(y, b.math(Pow, &[x, b.select(is_flat, one, b.sub(y, one))]))
        }
        (Pow, _) => b.mul(result, b.math(Log, &[nonzero(x)])),
        (Atan2, _) => b.div([y, b.neg(x)][k], b.add(square(x), square(y))),
        (Hypot, _) => b.div([x, y][k], nonzero(result)),
        (Fmod, 0) => one,
        (Fmod, _) => b.apply(ScalarOp::Round, &[b.div(b.sub(result, x), y)]),
    }
}

/// The derivative of the logarithm of the gamma function.
fn digamma(b: &Builder, x: Value) -> Value {
    /// Steps of the recurrence that bring any positive number to where the series is exact.
    const STEPS: u8 = 10;
    /// The Bernoulli numbers `B(2n) / 2n`, last first.
    const SERIES: [f64; 7] =
        [1. / 12., -691. / 32760., 1. / 132., -1. / 240., 1. / 252., -1. / 120., 1. / 12.];
    let number = |value| b.number(b.dtype(x), value);
    let (zero, one) = (number(0.0), number(1.0));
    let is_reflected = b.le(x, zero);
    let positive = b.select(is_reflected, b.sub(one, x), x);
    let step = |k: u8| b.add(positive, number(k.into()));
    let (far, steps) =
        (step(STEPS), (0..STEPS).fold(zero, |sum, k| b.add(sum, b.div(one, step(k)))));
    let small = b.div(one, b.mul(far, far));
    let series = SERIES.iter().fold(zero, |sum, &term| b.mul(b.add(sum, number(term)), small));
    let lost = b.add(b.add(b.div(number(0.5), far), series), steps);
    let tangent = b.math(MathFn::Tan, &[b.mul(number(PI), x)]);
    let reflection = b.select(is_reflected, b.div(number(PI), tangent), zero);
    b.sub(b.sub(b.math(MathFn::Log, &[far]), lost), reflection)
}
