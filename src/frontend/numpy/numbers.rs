//! Arithmetic on Python's own numbers, with CPython's results and errors.

use looplift_graph::{Builder, DType, ErrorKind, MAX_EXTENT, Scalar, ScalarOp, Value};
use smallvec::smallvec;

use super::operand::fits;
use crate::ops::{self, Binary, Element, Error, Kind, Result, Tensor, Unary, ensure};

/// The name of the Python type that holds this element.
pub fn type_name(element: Element) -> &'static str {
    ["bool", "int", "int", "float", "complex", "str"][element.kind() as usize]
}

/// Raises `OverflowError` unless `holds`.
pub fn check_fits(b: &Builder, holds: Value) {
    b.check(holds, ErrorKind::Overflow, "a Python int in a kernel must fit in 64 bits", &[]);
}

/// The integer or boolean `value` as a Python `int`.
pub fn widen(b: &Builder, value: Value) -> Value {
    check_fits(b, fits(b, value, Element::I64));
    b.cast(value, DType::I64)
}

/// The whole part of a float, as a 64-bit integer of the sign that `element` needs.
pub fn truncate(b: &Builder, x: Value, element: Element) -> Value {
    let number = |value| b.number(b.dtype(x), value);
    b.check(b.eq(x, x), ErrorKind::Value, "cannot convert float NaN to integer", &[]);
    let (dtype, above, below) = match element {
        Element::U64 => (DType::U64, b.gt(x, number(-1.0)), 2f64.powi(64)),
        _ => (DType::I64, b.ge(x, number(-(2f64.powi(63)))), 2f64.powi(63)),
    };
    if b.is_catching() {
        let is_finite = b.lt(b.abs(x), number(f64::INFINITY));
        b.check(is_finite, ErrorKind::Overflow, "cannot convert float infinity to integer", &[]);
    }
    let message = "cannot convert float {} to a kernel's 64-bit integer";
    b.check(b.and(above, b.lt(x, number(below))), ErrorKind::Overflow, message, &[x]);
    b.cast(x, dtype)
}

/// `x + y`, `x - y` or `x * y`, raising `OverflowError` where that leaves 64 bits.
pub fn exactly(b: &Builder, op: Binary, x: Value, y: Value) -> Value {
    let test = match op {
        Binary::Add => ScalarOp::AddOverflows,
        Binary::Sub => ScalarOp::SubOverflows,
        _ => ScalarOp::MulOverflows,
    };
    check_fits(b, b.not(b.apply(test, &[x, y])));
    op.on_reals(b, x, y)
}

/// The constant for an `int`, if 64 bits hold it.
fn int_constant(b: &Builder, value: i128) -> Option<Tensor> {
    let dtype = if value > i64::MAX.into() { DType::U64 } else { DType::I64 };
    let scalar = Scalar::from_int(dtype, value);
    (scalar.as_int() == Some(value)).then(|| Tensor::of(b, b.constant(scalar)))
}

/// Constants are combined in 128 bits, so that `2**63 - 1` is a number though `2**63` is no `i64`.
fn fold(b: &Builder, op: Binary, x: Tensor, y: Tensor) -> Option<Tensor> {
    let [x, y] = [x, y].map(|operand| b.as_constant(operand.value)?.as_int());
    let (x, y) = (x?, y?);
    let value = match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x.checked_mul(y)?,
        Binary::Pow => x.checked_pow(y.try_into().ok()?)?,
        Binary::Shl => x.checked_mul(2i128.checked_pow(y.try_into().ok()?)?)?,
        Binary::Shr => x.checked_shr(y.try_into().ok()?)?,
        Binary::FloorDiv if y > 0 => x.div_euclid(y),
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        _ => return None,
    };
    int_constant(b, value)
}

/// `op` of two Python numbers.
pub fn binary(b: &Builder, op: Binary, x: Tensor, y: Tensor) -> Result<Tensor> {
    let kind = x.element.kind().max(y.element.kind());
    let defined = match op {
        Binary::And | Binary::Or | Binary::Xor | Binary::Shl | Binary::Shr => kind < Kind::Float,
        Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Pow => true,
        _ => kind < Kind::Complex || matches!(op, Binary::Eq | Binary::Ne),
    };
    let [left, right] = [x, y].map(|operand| type_name(operand.element));
    ensure!(defined, of_type, "unsupported operand types: '{left}' and '{right}'");
    if op.compares() {
        return compare(b, op, x, y);
    }
    if kind == Kind::Bool && matches!(op, Binary::And | Binary::Or | Binary::Xor) {
        return ops::binary(b, op, x, y);
    }
    if kind >= Kind::Float || op == Binary::Div || op == Binary::Pow && looks_negative(b, y.value) {
        let element = if kind == Kind::Complex { Element::C128 } else { Element::F64 };
        let result = inexact(b, op, ops::cast(b, x, element)?, ops::cast(b, y, element)?)?;
        let of_integers = op == Binary::Div && kind < Kind::Float;
        return Ok(if of_integers {
            result.with(ratio(b, x.value, y.value, result.value))
        } else {
            result
        });
    }
    if let Some(folded) = fold(b, op, x, y) {
        return Ok(folded);
    }
    if op == Binary::And && (x.element == Element::U64 || y.element == Element::U64) {
        let [x, y] = [x, y].map(|operand| b.cast(operand.value, DType::U64));
        return Ok(Tensor::of(b, widen(b, b.and(x, y))));
    }
    Ok(Tensor::of(b, integer(b, op, widen(b, x.value), widen(b, y.value))))
}

/// The float nearest to `x / y`. That is `quick`, the quotient of their floats, unless one of the
/// integers is too long for a float; then it is found by long division.
fn ratio(b: &Builder, x: Value, y: Value, quick: Value) -> Value {
    let unsigned = |value: i64| b.cast(b.int(value), DType::U64);
    let size = |value| b.cast(Unary::Abs.on_item(b, Tensor::of(b, value)).value, DType::U64);
    // No array or loop is long enough for its extents and indices to count as long.
    let long = |value| {
        let bounds = b.interval(value);
        let unbounded = bounds.high.max(-bounds.low) > (4 * MAX_EXTENT).into();
        let possible = unbounded || b.as_constant(value).is_some();
        b.and(b.boolean(possible), b.gt(size(value), unsigned(1 << 53)))
    };
    let divide = || {
        let (divisor, zero) = (size(y), unsigned(0));
        let unfinished = |now: &[Value]| b.and(b.lt(now[0], unsigned(1 << 55)), b.ne(now[1], zero));
        let initial = [b.div(size(x), divisor), b.modulo(size(x), divisor), b.constant(1.0.into())];
        let last = b.repeat_while(b.int(128), unfinished(&initial), &initial, |_, now| {
            let bit = b.cast(b.ge(now[1], b.sub(divisor, now[1])), DType::U64);
            let rest = b.sub(b.add(now[1], now[1]), b.mul(bit, divisor));
            let next =
                [b.add(b.add(now[0], now[0]), bit), rest, b.mul(now[2], b.constant(0.5.into()))];
            (unfinished(&next), next[..].into())
        });
        // A remainder sets the last bit, so that what is above a tie does not round as one.
        let bits = b.or(last[0], b.cast(b.ne(last[1], zero), DType::U64));
        smallvec![b.apply(ScalarOp::CopySign, &[b.mul(b.cast(bits, DType::F64), last[2]), quick])]
    };
    let scales = b.as_constant(y).and_then(Scalar::as_int).is_some_and(|y| y.count_ones() == 1);
    b.branch(b.and(b.boolean(!scales), b.or(long(x), long(y))), divide, || smallvec![quick])[0]
}

/// Whether an exponent is negative, or written `-n`. Then a power of integers is a float.
fn looks_negative(b: &Builder, exponent: Value) -> bool {
    let negated = matches!(b.graph().scalar_op(exponent), Some((ScalarOp::Neg, _)));
    b.interval(exponent).low < 0 && (negated || b.interval(exponent).high <= 0)
}

fn integer(b: &Builder, op: Binary, x: Value, y: Value) -> Value {
    let zero = b.int(0);
    match op {
        Binary::Add | Binary::Sub | Binary::Mul => return exactly(b, op, x, y),
        Binary::FloorDiv | Binary::Mod => {
            let message = "integer division or modulo by zero";
            b.check(b.ne(y, zero), ErrorKind::ZeroDivision, message, &[]);
            if op == Binary::FloorDiv {
                check_fits(b, b.or(b.ne(x, b.int(i64::MIN)), b.ne(y, b.int(-1))));
            }
        }
        Binary::Pow => {
            let (natural, message) = (b.ge(y, zero), "0 cannot be raised to a negative power");
            b.check(b.or(natural, b.ne(x, zero)), ErrorKind::ZeroDivision, message, &[]);
            let message = "an int to the power {} is a float, where the kernel has an int: \
                           write float(x) ** y";
            b.check(natural, ErrorKind::Value, message, &[y]);
            return ops::integer_power(b, x, y, |x, y| exactly(b, Binary::Mul, x, y));
        }
        Binary::Shl | Binary::Shr => {
            b.check(b.ge(y, zero), ErrorKind::Value, "negative shift count", &[]);
            if op == Binary::Shl {
                check_fits(b, b.eq(Binary::Shr.on_reals(b, op.on_reals(b, x, y), y), x));
            }
        }
        _ => {}
    }
    op.on_reals(b, x, y)
}

fn inexact(b: &Builder, op: Binary, x: Tensor, y: Tensor) -> Result<Tensor> {
    let test = |test: Unary, x: Tensor| test.on_item(b, x).value;
    let result = op.on_items(b, x, y);
    if matches!(op, Binary::Div | Binary::FloorDiv | Binary::Mod) {
        b.check(
            b.not(test(Unary::LogicalNot, y)),
            ErrorKind::ZeroDivision,
            "division by zero",
            &[],
        );
    }
    if op == Binary::Pow {
        let (zero, exponent) = (b.zero(DType::F64), y.parts(b));
        let finite = b.and(test(Unary::IsFinite, x), test(Unary::IsFinite, y));
        let turns = exponent.get(1).map_or(b.boolean(false), |&part| b.ne(part, zero));
        let inverts = b.and(b.or(b.lt(exponent[0], zero), turns), test(Unary::IsFinite, y));
        let message = "0.0 cannot be raised to a negative or complex power";
        b.check(
            b.not(b.and(inverts, test(Unary::LogicalNot, x))),
            ErrorKind::ZeroDivision,
            message,
            &[],
        );
        if x.element.is_float() {
            let fraction = b.ne(b.apply(ScalarOp::Floor, &[y.value]), y.value);
            let message = "{} to the power {} is complex, where the kernel has a float: \
                           write complex(x) ** y";
            let complex = b.and(b.and(fraction, b.lt(x.value, zero)), finite);
            b.check(b.not(complex), ErrorKind::Value, message, &[x.value, y.value]);
        }
        let shrinks = b.as_constant(y.value).is_some_and(|y| (0.0..=1.0).contains(&y.to_f64()));
        let overflows = b.and(b.boolean(!shrinks), b.and(finite, test(Unary::IsInf, result)));
        b.check(b.not(overflows), ErrorKind::Overflow, "Numerical result out of range", &[]);
    }
    Ok(result)
}

/// Python compares an `int` with a `float` exactly, where NumPy rounds the `int` first.
fn compare(b: &Builder, op: Binary, x: Tensor, y: Tensor) -> Result<Tensor> {
    let rounded = ops::binary(b, op, x, y)?;
    let (int, float) = match (x.element, y.element) {
        (Element::I64, Element::F64) => (x.value, y.value),
        (Element::F64, Element::I64) => (y.value, x.value),
        _ => return Ok(rounded),
    };
    let (bounds, exact) = (b.interval(int), 1i128 << 53);
    let small_float = b.as_constant(float).is_some_and(|float| float.to_f64().abs() < exact as f64);
    if small_float || -exact <= bounds.low && bounds.high <= exact {
        return Ok(rounded);
    }
    // Where they round alike the float is whole, and half of it is an `i64`.
    let half = b.mul(float, b.constant(0.5.into()));
    let (first, second) = (
        b.cast(half, DType::I64),
        b.cast(b.sub(float, b.apply(ScalarOp::Trunc, &[half])), DType::I64),
    );
    let excess = b.sub(b.sub(int, first), second);
    let [left, right] = if int == x.value { [excess, b.int(0)] } else { [b.int(0), excess] };
    let tie = b.eq(b.cast(int, DType::F64), float);
    Ok(rounded.with(b.select(tie, op.on_reals(b, left, right), rounded.value)))
}

/// `-x`, `+x`, `~x` or `abs(x)` of a Python number.
pub fn unary(b: &Builder, op: Unary, x: Tensor) -> Result<Tensor> {
    if x.element.is_inexact() {
        let bad = || Error::of_type(format!("bad operand type for ~: '{}'", type_name(x.element)));
        return if op == Unary::Invert { Err(bad()) } else { ops::unary(b, op, x) };
    }
    if let Some(folded) =
        fold(b, Binary::Sub, Tensor::of(b, b.int(0)), x).filter(|_| op == Unary::Neg)
    {
        return Ok(folded);
    }
    let x = widen(b, x.value);
    if matches!(op, Unary::Neg | Unary::Abs) {
        check_fits(b, b.ne(x, b.int(i64::MIN)));
    }
    Ok(op.on_item(b, Tensor::of(b, x)))
}

/// `round(x, digits)` of a Python float, which rounds its exact decimal expansion.
pub fn round_float(b: &Builder, x: Value, digits: Value) -> Value {
    let number = |value: f64| b.constant(value.into());
    let message = "a kernel rounds a Python float only to between 0 and 22 digits, not {}";
    b.check(b.in_range(digits, b.int(23)), ErrorKind::Value, message, &[digits]);
    let scale = ops::integer_power(b, number(10.0), digits, |x, y| b.mul(x, y));
    let scaled = b.mul(x, scale);
    // Dekker's product: what rounding took from `scaled` decides a case that looks like a tie.
    let [(x_high, x_low), (high, low)] = [x, scale].map(|value| {
        let spread = b.mul(value, number(134_217_729.0));
        let high = b.sub(spread, b.sub(spread, value));
        (high, b.sub(value, high))
    });
    let terms = [(x_high, low), (x_low, high), (x_low, low)];
    let lost =
        terms.iter().fold(b.sub(b.mul(x_high, high), scaled), |sum, t| b.add(sum, b.mul(t.0, t.1)));
    let nearest = b.apply(ScalarOp::Round, &[scaled]);
    let tie = b.and(b.eq(b.abs(b.sub(scaled, nearest)), number(0.5)), b.ne(lost, number(0.0)));
    let whole =
        b.select(tie, b.add(scaled, b.apply(ScalarOp::CopySign, &[number(0.5), lost])), nearest);
    let rounded = b.apply(ScalarOp::CopySign, &[b.div(whole, scale), x]);
    b.select(b.lt(b.abs(scaled), number(2f64.powi(53))), rounded, x)
}
