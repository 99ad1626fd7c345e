//! Operators that work item by item.

use looplift_graph::{Builder, ErrorKind, MathFn};

use crate::{
    models::{
        call::{Call, One},
        problem::{Result, refuse},
    },
    ops::{self, Binary, Element, Tensor, Unary, nn, nn::Activation},
};

/// The operators that have one name and one meaning in both formats.
pub fn find(kind: &str) -> Option<One> {
    use {Binary::*, MathFn::*};
    Some(match kind {
        "Abs" => |c| unary(c, Unary::Abs),
        "Acos" => |c| math(c, Acos),
        "Acosh" => |c| math(c, Acosh),
        "Add" => |c| binary(c, Add),
        "Asin" => |c| math(c, Asin),
        "Asinh" => |c| math(c, Asinh),
        "Atan" => |c| math(c, Atan),
        "Atanh" => |c| math(c, Atanh),
        "BitwiseAnd" => |c| binary(c, And),
        "BitwiseNot" => |c| unary(c, Unary::Invert),
        "BitwiseOr" => |c| binary(c, Or),
        "BitwiseXor" => |c| binary(c, Xor),
        "Cos" => |c| math(c, Cos),
        "Cosh" => |c| math(c, Cosh),
        "Elu" => |c| activate(c, Activation::Elu { alpha: c.real("alpha", 1.0)?, scale: 1.0 }),
        "Equal" => |c| binary(c, Eq),
        "Erf" => |c| math(c, Erf),
        "Exp" => |c| math(c, Exp),
        "Floor" => |c| unary(c, Unary::Floor),
        "Greater" => |c| binary(c, Gt),
        "IsInf" => is_infinite,
        "IsNaN" => |c| unary(c, Unary::IsNan),
        "Less" => |c| binary(c, Lt),
        "Log" => |c| math(c, Log),
        "Mish" => |c| activate(c, Activation::Mish),
        "Sigmoid" => |c| activate(c, Activation::Sigmoid),
        "Sign" => |c| unary(c, Unary::Sign),
        "Sin" => |c| math(c, Sin),
        "Sinh" => |c| math(c, Sinh),
        "Sqrt" => |c| in_floats(c, |x| Ok(ops::unary(c.b, Unary::Sqrt, x)?)),
        "Tan" => |c| math(c, Tan),
        "Tanh" => |c| math(c, Tanh),
        _ => return None,
    })
}

pub fn unary(c: &Call, op: Unary) -> Result<Tensor> {
    Ok(ops::unary(c.b, op, c.number(0)?)?)
}

/// `function` of the first input. Integers go through `float64` and back.
pub fn in_floats(c: &Call, function: impl FnOnce(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let x = c.number(0)?;
    Ok(ops::cast(c.b, function(ops::cast(c.b, x, x.element.or_f64())?)?, x.element)?)
}

pub fn math(c: &Call, function: MathFn) -> Result<Tensor> {
    in_floats(c, |x| Ok(ops::unary(c.b, Unary::Math(function), x)?))
}

pub fn activate(c: &Call, function: Activation) -> Result<Tensor> {
    Ok(nn::activate(c.b, function, c.number(0)?)?)
}

/// The inputs, which must have one type and broadcast as NumPy's do.
fn operands(c: &Call) -> Result<Vec<Tensor>> {
    c.choice("auto_broadcast", &[("numpy", ()), ("none", ())])?;
    if c.flag("broadcast", false)? {
        return c.wrong_attribute("broadcast");
    }
    c.alike(&c.all_from(0, Call::tensor)?)?;
    c.all_from(0, Call::number)
}

pub fn binary(c: &Call, op: Binary) -> Result<Tensor> {
    let (b, &[x, y]) = (c.b, &operands(c)?[..]) else { return refuse("it takes two inputs") };
    let divides = matches!(op, Binary::TruncDiv | Binary::FloorDiv | Binary::Mod | Binary::Fmod);
    if divides && y.element.is_integer() {
        let sound = ops::holds_for_all(b, y, |y| b.ne(y.value, b.zero(y.element.storage())));
        let sound = b.or(sound, b.eq(x.size(b), b.int(0)));
        b.check(sound, ErrorKind::ZeroDivision, "integer division by zero", &[]);
    }
    Ok(ops::binary(b, op, x, y)?)
}

/// All the inputs combined by `op`.
pub fn variadic(c: &Call, op: Binary) -> Result<Tensor> {
    let (first, rest) = (c.number(0)?, operands(c)?);
    Ok(rest[1..].iter().try_fold(first, |total, &x| ops::binary(c.b, op, total, x))?)
}

/// The result has the type of the base, whatever the exponent's.
pub fn power(c: &Call) -> Result<Tensor> {
    let (b, x, y) = (c.b, c.number(0)?, c.number(1)?);
    let working = if y.element.is_float() { x.element.or_f64() } else { x.element };
    // A lone exponent becomes a scalar, so that a square is seen to be one.
    let is_lone = y.rank(b) <= x.rank(b) && b.as_int(y.size(b)) == Some(1);
    let y = if is_lone { y.at(b, &vec![b.int(0); y.rank(b)]) } else { y };
    let (base, y) = (ops::cast(b, x, working)?, ops::cast(b, y, working)?);
    let may_be_negative = b.as_constant(y.value).is_none_or(|y| y.to_f64() < 0.0);
    let power = match working.kind() == ops::Kind::Signed && may_be_negative {
        true => truncated_power(b, base, y)?,
        false => ops::binary(b, Binary::Pow, base, y)?,
    };
    Ok(ops::cast(b, power, x.element)?)
}

/// A power of signed integers, rounded towards zero. A negative power of zero is still an error.
fn truncated_power(b: &Builder, x: Tensor, y: Tensor) -> ops::Result<Tensor> {
    let int = |value| b.number(x.element.storage(), value);
    let exponent = ops::zip_scalars(b, x.element, &[x, y], |it| {
        // Only 1 and -1 keep their size, and for them only the exponent's parity counts.
        let is_reciprocal = b.and(b.lt(it[1], int(0.0)), b.ne(it[0], int(0.0)));
        b.select(is_reciprocal, b.and(it[1], int(1.0)), it[1])
    });
    let power = ops::binary(b, Binary::Pow, x, exponent)?;
    Ok(ops::zip_scalars(b, x.element, &[x, y, power], |it| {
        b.select(b.and(b.lt(it[1], int(0.0)), b.ne(b.abs(it[0]), int(1.0))), int(0.0), it[2])
    }))
}

pub fn select(c: &Call) -> Result<Tensor> {
    let (condition, x, y) = (c.tensor(0)?, c.number(1)?, c.number(2)?);
    c.choice("auto_broadcast", &[("numpy", ()), ("none", ())])?;
    c.alike(&[x, y])?;
    Ok(ops::select(c.b, condition, x, y)?)
}

fn is_infinite(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.float(0)?);
    let signs = [(c.flag("detect_negative", true)?, -1.0), (c.flag("detect_positive", true)?, 1.0)];
    Ok(ops::zip_scalars(b, Element::Bool, &[x], |item| {
        let [below, above] = signs.map(|(wanted, sign)| {
            b.and(
                b.boolean(wanted),
                b.eq(item[0], b.number(x.element.storage(), sign * f64::INFINITY)),
            )
        });
        b.or(below, above)
    }))
}

/// `x` where it is not negative, and `slope * x` elsewhere.
pub fn parametric_relu(c: &Call, x: Tensor, slope: Tensor) -> Result<Tensor> {
    let (b, zero) = (c.b, Tensor::number(c.b, x.element, 0.0));
    c.alike(&[x, slope])?;
    let scaled = ops::binary(b, Binary::Mul, x, slope)?;
    Ok(ops::select(b, ops::binary(b, Binary::Lt, x, zero)?, scaled, x)?)
}

/// `x` times a number. Integers go through `float64` and back.
pub fn scaled(c: &Call, x: Tensor, factor: f64) -> Result<Tensor> {
    if factor == 1.0 {
        return Ok(x);
    }
    let factor = Tensor::number(c.b, x.element.or_f64(), factor);
    Ok(ops::cast(c.b, ops::binary(c.b, Binary::Mul, x, factor)?, x.element)?)
}
