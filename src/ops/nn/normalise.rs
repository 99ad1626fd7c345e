//! Softmax, attention and the normalisations. All take floats.

use looplift_graph::{Builder, MathFn, ScalarOp, Value, Values};

use crate::ops::{
    Binary, Over, Result, Tensor, Unary, binary, ensure, generate, mean, reduce, reduce_indices,
    reshaped, sum, unary, zip_scalars,
};

/// The greatest item, or minus infinity among none. The axes are kept.
fn peak(b: &Builder, x: Tensor, over: &Over) -> Result<Tensor> {
    let lowest = Tensor::number(b, x.element, f64::NEG_INFINITY);
    reduce(b, Binary::Max, x, &over.kept(), Some(lowest))
}

fn math(b: &Builder, function: MathFn, x: Tensor) -> Result<Tensor> {
    unary(b, Unary::Math(function), x)
}

/// `exp(x)`, scaled to sum to 1 over these axes.
pub fn softmax(b: &Builder, x: Tensor, over: &Over) -> Result<Tensor> {
    let weights = math(b, MathFn::Exp, binary(b, Binary::Sub, x, peak(b, x, over)?)?)?;
    binary(b, Binary::Div, weights, sum(b, weights, &over.kept())?)
}

/// The logarithm of [`softmax`]. It stays accurate for a probability close to 1.
pub fn log_softmax(b: &Builder, x: Tensor, over: &Over) -> Result<Tensor> {
    let shifted = binary(b, Binary::Sub, x, peak(b, x, over)?)?;
    let number = |value| b.number(x.element.storage(), value);
    let total = |term: &dyn Fn(Value, Value) -> Value| {
        let term = |x: &[Value]| term(x[0], b.eq(x[0], number(0.0)));
        sum(b, zip_scalars(b, x.element, &[shifted], term), &over.kept())
    };
    // The peaks each add exactly 1, which would swamp the rest.
    let rest = total(&|x, is_peak| b.select(is_peak, number(0.0), b.math(MathFn::Exp, &[x])))?;
    let peaks = total(&|_, is_peak| b.select(is_peak, number(1.0), number(0.0)))?;
    let logarithm = zip_scalars(b, x.element, &[rest, peaks], |sums| {
        b.math(MathFn::Log1p, &[b.add(sums[0], b.sub(sums[1], number(1.0)))])
    });
    binary(b, Binary::Sub, shifted, logarithm)
}

/// `log(sum(exp(x)))`, without overflow.
pub fn log_sum_exp(b: &Builder, x: Tensor, over: &Over) -> Result<Tensor> {
    let number = |value| b.number(x.element.storage(), value);
    let shift = zip_scalars(b, x.element, &[peak(b, x, over)?], |peak| {
        b.select(b.lt(b.abs(peak[0]), number(f64::INFINITY)), peak[0], number(0.0))
    });
    let total = sum(b, math(b, MathFn::Exp, binary(b, Binary::Sub, x, shift)?)?, over)?;
    binary(b, Binary::Add, math(b, MathFn::Log, total)?, reshaped(b, shift, &total.shape(b)))
}

/// [`softmax`] along the last axis of masked scores. A row that is wholly masked gives zeros.
pub fn attention_weights(b: &Builder, scores: Tensor) -> Result<Tensor> {
    let over = Over::axis(scores.rank(b) - 1);
    let number = |value| b.number(scores.element.storage(), value);
    let operands = [softmax(b, scores, &over)?, peak(b, scores, &over)?];
    Ok(zip_scalars(b, scores.element, &operands, |pair| {
        b.select(b.eq(pair[1], number(f64::NEG_INFINITY)), number(0.0), pair[0])
    }))
}

/// What keeps a divisor of the form `sqrt(v)` away from 0.
#[derive(Clone, Copy, Debug)]
pub enum Epsilon {
    /// `sqrt(v + epsilon)`.
    Inside(f64),
    /// `sqrt(v) + epsilon`.
    Outside(f64),
    /// `sqrt(max(v, epsilon))`.
    Floor(f64),
}

impl Epsilon {
    /// One over the divisor, for each item of `v`.
    pub fn inverse_root(self, b: &Builder, v: Tensor) -> Tensor {
        let number = |value| b.number(v.element.storage(), value);
        zip_scalars(b, v.element, &[v], |v| {
            let root = match self {
                Self::Inside(epsilon) => b.sqrt(b.add(v[0], number(epsilon))),
                Self::Outside(epsilon) => b.add(b.sqrt(v[0]), number(epsilon)),
                Self::Floor(epsilon) => b.sqrt(b.max(v[0], number(epsilon))),
            };
            b.div(number(1.0), root)
        })
    }
}

/// A tensor with mean 0 and variance 1 over some axes, and its statistics, which keep those axes.
pub struct Standardised {
    /// The standardised items.
    pub items: Tensor,
    /// The mean that was taken off.
    pub mean: Tensor,
    /// The variance before scaling.
    pub variance: Tensor,
    /// What the items were scaled by.
    pub inverse_deviation: Tensor,
}

/// `(x - mean) / deviation`. Unless `centre`, the mean is taken as 0: RMS normalisation.
pub fn standardise(
    b: &Builder,
    x: Tensor,
    over: &Over,
    centre: bool,
    epsilon: Epsilon,
) -> Result<Standardised> {
    let middle = if centre { mean(b, x, &over.kept())? } else { Tensor::number(b, x.element, 0.0) };
    let deviations = binary(b, Binary::Sub, x, middle)?;
    let variance = mean(b, unary(b, Unary::Square, deviations)?, &over.kept())?;
    let inverse_deviation = epsilon.inverse_root(b, variance);
    let items = binary(b, Binary::Mul, deviations, inverse_deviation)?;
    Ok(Standardised { items, mean: middle, variance, inverse_deviation })
}

/// The sum of the squares of each item's neighbours: `size` of them along each of `axes`.
pub fn local_energy(b: &Builder, x: Tensor, axes: &[usize], size: i64) -> Result<Tensor> {
    ensure!((1..=i32::MAX.into()).contains(&size), of_value, "the size must be positive");
    let (shape, zero) = (x.shape(b), b.int(0));
    Ok(generate(b, x.element, &shape, |index| {
        let first = |&axis: &usize| b.max(b.sub(index[axis], b.int((size - 1) / 2)), zero);
        let end = |&axis: &usize| b.min(b.add(index[axis], b.int(size / 2 + 1)), shape[axis]);
        let counts: Values = axes.iter().map(|axis| b.sub(end(axis), first(axis))).collect();
        let square = |offsets: &[Value]| {
            let mut at = Values::from_slice(index);
            axes.iter().zip(offsets).for_each(|(axis, &by)| at[*axis] = b.add(first(axis), by));
            b.mul(x.at(b, &at).value, x.at(b, &at).value)
        };
        x.with(reduce_indices(b, ScalarOp::Add, &counts, b.zero(x.element.storage()), &square))
    }))
}
