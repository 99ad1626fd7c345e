//! Discrete Fourier transforms along the last axis.

use looplift_graph::{Builder, DType, Routine, Value};

use super::{Element, Result, Tensor, cast, generate, tabulate};

/// `routine` on the scalars along the last axis of `x`.
fn along_rows(b: &Builder, routine: Routine, x: Tensor) -> Tensor {
    let stored = b.shape(x.value);
    let (rows, row) = stored.split_at(x.rank(b) - 1);
    let matrix = b.reshape(x.value, &[b.product(rows), b.product(row)]);
    x.with(b.reshape(b.kernel(routine, &[matrix])[0], &stored))
}

/// `x` as complex numbers, in single precision if it has that.
fn as_complex(b: &Builder, x: Tensor) -> Result<Tensor> {
    cast(b, x, if x.element.storage() == DType::F32 { Element::C64 } else { Element::C128 })
}

/// The unscaled transform of `x`, with the positive exponent if `inverse`.
pub fn fourier(b: &Builder, x: Tensor, inverse: bool) -> Result<Tensor> {
    let routine = if inverse { Routine::InverseFourier } else { Routine::Fourier };
    Ok(along_rows(b, routine, as_complex(b, x)?))
}

/// The first `n / 2 + 1` items of the transform of `n` real ones. `n` is not 0.
pub fn real_fourier(b: &Builder, x: Tensor) -> Result<Tensor> {
    let (mixed, mut shape) =
        (along_rows(b, Routine::Hartley, cast(b, x, Element::F64)?), x.shape(b));
    let (last, zero, half) = (shape.len() - 1, b.int(0), b.number(DType::F64, 0.5));
    let length = shape[last];
    shape[last] = b.add(b.div(length, b.int(2)), b.int(1));
    Ok(generate(b, Element::C128, &shape, |index| {
        let opposite = b.select(b.eq(index[last], zero), zero, b.sub(length, index[last]));
        let [own, other] = [index[last], opposite]
            .map(|at| b.mul(b.read(mixed.value, &[&index[..last], &[at]].concat()), half));
        Tensor::from_parts(b, Element::C128, &[b.add(own, other), b.sub(other, own)])
    }))
}

/// `scale` times the `length` real items of the inverse transform of a spectrum that is its own
/// mirrored conjugate, and whose first `length / 2 + 1` items are those of `x`.
pub fn inverse_real_fourier(b: &Builder, x: Tensor, length: Value, scale: Value) -> Result<Tensor> {
    let (x, mut shape) = (as_complex(b, x)?, x.shape(b));
    let (last, dtype) = (shape.len() - 1, x.element.storage());
    shape[last] = length;
    let mixed = tabulate(b, &shape, |index| {
        let (own, opposite) = (index[last], b.sub(length, index[last]));
        let parts = x.at(b, &[&index[..last], &[b.min(own, opposite)]].concat()).parts(b);
        let is_real = b.or(b.eq(own, b.int(0)), b.eq(own, opposite));
        let odd = b.select(b.lt(own, opposite), b.neg(parts[1]), parts[1]);
        b.mul(b.add(parts[0], b.select(is_real, b.zero(dtype), odd)), b.cast(scale, dtype))
    });
    Ok(along_rows(b, Routine::Hartley, mixed))
}
