//! Conversions between elements.

use looplift_graph::{Builder, DType, Routine, Scalar, ScalarOp, Value};

use super::{Element, Result, Tensor, ensure, zip_with};

/// Fails unless items of one element can be cast to another.
pub fn check_castable(from: Element, to: Element) -> Result<()> {
    let possible = (from == Element::Str) == (to == Element::Str);
    ensure!(possible, unsupported, "cannot cast {from} to {to}");
    Ok(())
}

/// `x` with another element, as NumPy's `astype` gives it.
pub fn cast(b: &Builder, x: Tensor, to: Element) -> Result<Tensor> {
    check_castable(x.element, to)?;
    Ok(if x.element == to { x } else { zip_with(b, to, &[x], |x| cast_item(b, x[0], to)) })
}

/// One item with another element.
pub fn cast_item(b: &Builder, x: Tensor, to: Element) -> Tensor {
    if x.element == to {
        return x;
    }
    let mut parts = x.parts(b);
    match x.element {
        Element::F16 => parts[0] = widen_f16(b, parts[0]),
        Element::BF16 => parts[0] = widen_bf16(b, parts[0]),
        _ => {}
    }
    let part = |k: usize| parts.get(k).map_or(b.zero(to.storage()), |&p| b.cast(p, to.storage()));
    let value = match to {
        Element::Bool => b.or(part(0), part(1)),
        Element::C64 | Element::C128 => return Tensor::from_parts(b, to, &[part(0), part(1)]),
        Element::F16 => narrow(b, parts[0], 10, 15),
        // Through `f32`, as `ml_dtypes` rounds it.
        Element::BF16 => narrow_to_bf16(b, b.cast(parts[0], DType::F32)),
        _ => part(0),
    };
    Tensor { value, element: to }
}

/// The bits of each item of `x` as another element of the same size.
pub fn reinterpret(b: &Builder, x: Tensor, to: Element) -> Result<Tensor> {
    let plain = |element: Element| !matches!(element, Element::Str) && !element.is_complex();
    let possible = plain(x.element) && plain(to) && x.element.size() == to.size();
    ensure!(possible, unsupported, "cannot view {} as {to}", x.element);
    Ok(super::zip_scalars(b, to, &[x], |x| match to.size() {
        1 => b.cast(x[0], to.storage()),
        _ => bitcast(b, x[0], to.storage()),
    }))
}

/// An integer constant of the same type as `like`.
pub(super) fn int_like(b: &Builder, like: Value, value: i128) -> Value {
    b.constant(Scalar::from_int(b.dtype(like), value))
}

pub(super) fn bitcast(b: &Builder, value: Value, to: DType) -> Value {
    b.apply(ScalarOp::Bitcast(to), &[value])
}

fn shifted(b: &Builder, op: ScalarOp, value: Value, count: u32) -> Value {
    b.apply(op, &[value, int_like(b, value, count.into())])
}

fn widen_bf16(b: &Builder, bits: Value) -> Value {
    bitcast(b, shifted(b, ScalarOp::Shl, b.cast(bits, DType::I32), 16), DType::F32)
}

fn narrow_to_bf16(b: &Builder, x: Value) -> Value {
    let bits = bitcast(b, x, DType::I32);
    let rounded = shift_rounding(b, bits, 16);
    b.cast(b.select(b.eq(x, x), rounded, int_like(b, bits, 0x7fc0)), DType::U16)
}

fn widen_f16(b: &Builder, bits: Value) -> Value {
    let bits = b.cast(bits, DType::I32);
    let int = |value| int_like(b, bits, value);
    let float = |bits| bitcast(b, bits, DType::F32);
    let magnitude = b.and(bits, int(0x7fff));
    // The exponent moves to the wider type's bias, or to its top if the value is not finite.
    let bias = b.select(b.lt(magnitude, int(0x7c00)), int(112 << 23), int(224 << 23));
    let normal = float(b.add(shifted(b, ScalarOp::Shl, magnitude, 13), bias));
    let tiny = b.mul(b.cast(magnitude, DType::F32), b.number(DType::F32, 0.5f64.powi(24)));
    let size = b.select(b.lt(magnitude, int(0x400)), tiny, normal);
    b.apply(ScalarOp::CopySign, &[size, float(shifted(b, ScalarOp::Shl, bits, 16))])
}

/// `bits >> count`, rounded to the nearest, ties to even.
fn shift_rounding(b: &Builder, bits: Value, count: u32) -> Value {
    let odd = b.and(shifted(b, ScalarOp::Shr, bits, count), int_like(b, bits, 1));
    let half = int_like(b, bits, (1 << (count - 1)) - 1);
    shifted(b, ScalarOp::Shr, b.add(b.add(bits, half), odd), count)
}

/// The 16 bits of the nearest float that has this many fraction bits and this exponent bias.
fn narrow(b: &Builder, x: Value, fraction: u32, bias: i32) -> Value {
    let x = if b.dtype(x) == DType::F32 { x } else { b.cast(x, DType::F64) };
    let dtype = b.dtype(x);
    let (own_fraction, own_bias) = if dtype == DType::F32 { (23, 127) } else { (52, 1023) };
    let (size, bits) = (b.abs(x), |x| bitcast(b, x, dtype.signed()));
    let (int, power) = (|v| int_like(b, bits(x), v), |n| b.number(dtype, 2f64.powi(n)));
    let rebased = b.sub(bits(size), int(i128::from(own_bias - bias) << own_fraction));
    let infinity = i128::from(2 * bias + 1) << fraction;
    let normal = b.min(shift_rounding(b, rebased, own_fraction - fraction), int(infinity));
    // Adding a number whose last bit is worth the smallest subnormal leaves the rounding to the FPU.
    let anchor = power(1 - bias + (own_fraction - fraction) as i32);
    let tiny = b.sub(bits(b.add(size, anchor)), bits(anchor));
    let number = b.select(b.lt(size, power(1 - bias)), tiny, normal);
    let magnitude = b.select(b.eq(x, x), number, int(infinity | 1 << (fraction - 1)));
    let sign = b.select(b.lt(bits(x), int(0)), int(0x8000), int(0));
    b.cast(b.or(sign, magnitude), DType::U16)
}

/// Whether each item is not 0, eight to a byte along the last axis, from the highest bit down.
pub fn pack_bits(b: &Builder, x: Tensor) -> Result<Tensor> {
    let bits = if x.element == Element::U8 { x } else { cast(b, x, Element::Bool)? };
    let mut shape = x.shape(b);
    let last = shape.len() - 1;
    let rows = b.reshape(bits.value, &[b.product(&shape[..last]), shape[last]]);
    let packed = b.kernel(Routine::PackBits, &[rows])[0];
    shape[last] = b.extent(packed, 1);
    Ok(Tensor::of(b, b.reshape(packed, &shape)))
}
