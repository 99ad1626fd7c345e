//! Activation functions.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use looplift_graph::{Builder, MathFn, Value};

use crate::ops::{Result, Tensor, ensure, zip_scalars};

/// A function applied to each item, with its parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Activation {
    /// `max(x, 0)`.
    Relu,
    /// With this slope below zero.
    LeakyRelu(f64),
    /// Zero up to this threshold, then `x`.
    ThresholdedRelu(f64),
    /// `scale` times the exponential linear unit: SELU, and with a scale of 1 plain ELU.
    Elu {
        /// The factor of `expm1(x)` below zero.
        alpha: f64,
        /// The factor of the whole.
        scale: f64,
    },
    /// `alpha * expm1(x / alpha)` below zero, else `x`.
    Celu(f64),
    /// `1 / (1 + exp(-x))`.
    Sigmoid,
    /// `alpha * x + beta`, clipped to lie between 0 and 1.
    HardSigmoid {
        /// The slope.
        alpha: f64,
        /// The value at zero.
        beta: f64,
    },
    /// `x` times [`HARD_GATE`](Self::HARD_GATE) of it.
    HardSwish,
    /// `x * sigmoid(beta * x)`.
    Swish(f64),
    /// `alpha * tanh(beta * x)`.
    Tanh {
        /// The factor outside.
        alpha: f64,
        /// The factor inside.
        beta: f64,
    },
    /// `alpha * x + beta`.
    Affine {
        /// The slope.
        alpha: f64,
        /// The value at zero.
        beta: f64,
    },
    /// `log(1 + exp(x))`.
    Softplus,
    /// `x / (1 + abs(x))`.
    Softsign,
    /// `x * tanh(softplus(x))`.
    Mish,
    /// `x` times the standard normal distribution function of it.
    Gelu,
    /// Gelu's approximation by `tanh`.
    GeluTanh,
    /// Zero near zero, else `x` moved towards zero.
    Shrink {
        /// How near.
        threshold: f64,
        /// How far it is moved.
        bias: f64,
    },
}

impl Activation {
    /// Plain `tanh`.
    pub const TANH: Self = Self::Tanh { alpha: 1.0, beta: 1.0 };
    /// The gate of `HardSwish`.
    pub const HARD_GATE: Self = Self::HardSigmoid { alpha: 1.0 / 6.0, beta: 0.5 };

    /// The function of one float.
    pub fn on(self, b: &Builder, x: Value) -> Value {
        let number = |value| b.number(b.dtype(x), value);
        let (zero, one) = (number(0.0), number(1.0));
        let times = |factor, x| b.mul(x, number(factor));
        let math = |function, x| b.math(function, &[x]);
        let below_zero = |value| b.select(b.lt(x, zero), value, x);
        match self {
            Self::Relu => b.max(x, zero),
            Self::LeakyRelu(alpha) => below_zero(times(alpha, x)),
            Self::ThresholdedRelu(alpha) => b.select(b.gt(x, number(alpha)), x, zero),
            Self::Elu { alpha, scale } => {
                times(scale, below_zero(times(alpha, math(MathFn::Expm1, x))))
            }
            Self::Celu(alpha) => {
                below_zero(times(alpha, math(MathFn::Expm1, b.div(x, number(alpha)))))
            }
            Self::Sigmoid => b.div(one, b.add(one, math(MathFn::Exp, b.neg(x)))),
            Self::HardSigmoid { alpha, beta } => {
                b.max(b.min(Self::Affine { alpha, beta }.on(b, x), one), zero)
            }
            Self::HardSwish => b.mul(x, Self::HARD_GATE.on(b, x)),
            Self::Swish(beta) => b.mul(x, Self::Sigmoid.on(b, times(beta, x))),
            Self::Tanh { alpha, beta } => times(alpha, math(MathFn::Tanh, times(beta, x))),
            Self::Affine { alpha, beta } => b.add(times(alpha, x), number(beta)),
            Self::Softplus => {
                b.add(b.max(x, zero), math(MathFn::Log1p, math(MathFn::Exp, b.neg(b.abs(x)))))
            }
            Self::Softsign => b.div(x, b.add(one, b.abs(x))),
            Self::Mish => b.mul(x, math(MathFn::Tanh, Self::Softplus.on(b, x))),
            Self::Gelu => {
                b.mul(times(0.5, x), b.add(one, math(MathFn::Erf, times(FRAC_1_SQRT_2, x))))
            }
            Self::GeluTanh => {
                let cubic = b.add(x, times(0.044715, b.mul(x, b.mul(x, x))));
                b.mul(times(0.5, x), b.add(one, math(MathFn::Tanh, times(FRAC_2_PI.sqrt(), cubic))))
            }
            Self::Shrink { threshold, bias } => {
                let above = b.select(b.gt(x, number(threshold)), b.sub(x, number(bias)), zero);
                b.select(b.lt(x, number(-threshold)), b.add(x, number(bias)), above)
            }
        }
    }
}

/// `function` of each item of `x`.
pub fn activate(b: &Builder, function: Activation, x: Tensor) -> Result<Tensor> {
    let takes_integers = matches!(function, Activation::Relu | Activation::Shrink { .. });
    let suits = x.element.computable()?.is_float() || takes_integers && x.element.is_integer();
    ensure!(suits, of_type, "this activation is not defined for {}", x.element);
    Ok(zip_scalars(b, x.element, &[x], |x| function.on(b, x[0])))
}
