//! Python's numeric builtins, and the methods of its numbers.

use looplift_graph::{DType, ErrorKind, ScalarOp, Value};
use smallvec::smallvec;

use super::{
    Operand, Operator, Outcome, as_index, binary,
    call::{Call, Function, give},
    common_element, convert, numbers,
    operand::{fits, only_item},
    operators::{arithmetic, holds},
    truth, ufuncs,
};
use crate::ops::{self, Binary, Element, Error, Kind, Result, Tensor, Unary, ensure};

/// The number or NumPy scalar that a conversion takes.
pub fn scalar(c: &Call, operand: &Operand) -> Result<Tensor> {
    let wrong =
        || Error::of_type(format!("`{}` needs a number, not {}", c.name, operand.describe()));
    let x = operand.as_tensor().ok_or_else(wrong)?;
    ops::check_castable(x.element, Element::F64)?;
    ensure!(
        x.rank(c.b) == 0,
        of_type,
        "only 0-dimensional arrays can be converted to Python scalars"
    );
    Ok(x)
}

/// `float(operand)`.
pub fn to_float(c: &Call, operand: &Operand) -> Result<Value> {
    let x = scalar(c, operand)?;
    let complex = matches!(operand, Operand::Number(_)) && x.element.is_complex();
    ensure!(!complex, of_type, "must be real number, not complex");
    Ok(ops::cast(c.b, x, Element::F64)?.value)
}

/// `int(round(operand))`, where `rounding` makes a float whole.
pub fn to_int(c: &Call, operand: &Operand, rounding: Unary) -> Result<Outcome> {
    let (b, x) = (c.b, scalar(c, operand)?);
    if !x.element.is_inexact() {
        return give(Operand::number(b, numbers::widen(b, x.value)));
    }
    let whole = rounding.on_item(b, Tensor::of(b, to_float(c, operand)?));
    give(Operand::number(b, numbers::truncate(b, whole.value, Element::I64)))
}

pub fn parse_float(text: &str) -> Result<f64> {
    let wrong = |_| Error::of_value(format!("could not convert string to float: '{text}'"));
    text.trim().replace('_', "").parse().map_err(wrong)
}

fn float(c: &Call) -> Result<Outcome> {
    let value = match c.get("x") {
        None => c.b.zero(DType::F64),
        Some(Operand::Str(text)) => c.b.number(DType::F64, parse_float(text)?),
        Some(x) => to_float(c, x)?,
    };
    give(Operand::number(c.b, value))
}

fn complex(c: &Call) -> Result<Outcome> {
    let (b, zero) = (c.b, c.b.zero(DType::F64));
    let parts = |name| match c.get(name).map(|operand| scalar(c, operand)).transpose()? {
        Some(x) if x.element.is_complex() => Ok(ops::cast(b, x, Element::C128)?.parts(b)),
        Some(x) => Ok(ops::cast(b, x, Element::F64)?.parts(b)),
        None => Ok(smallvec![zero]),
    };
    let (first, second): (looplift_graph::Values, looplift_graph::Values) =
        (parts("real")?, parts("imag")?);
    let real = second.get(1).map_or(first[0], |&turned| b.sub(first[0], turned));
    let imaginary = match first.get(1) {
        Some(&own) if c.get("imag").is_some() => b.add(own, second[0]),
        own => own.copied().unwrap_or(second[0]),
    };
    give(Operand::Number(Tensor::from_parts(b, Element::C128, &[real, imaginary])))
}

/// `challenger` if `wins`, else `holder`, in their promoted type.
fn either(c: &Call, wins: Value, challenger: &Operand, holder: &Operand) -> Result<Operand> {
    let b = c.b;
    if let (Operand::Tuple(first), Operand::Tuple(second)) = (challenger, holder) {
        ensure!(first.len() == second.len(), unsupported, "the tuples must be equally long");
        let items = first.iter().zip(second).map(|(x, y)| either(c, wins, x, y));
        return items.collect::<Result<_>>().map(Operand::Tuple);
    }
    let element = common_element(&[challenger, holder])?;
    let item = |operand: &Operand, chosen: Value| {
        let x = c.scalar(operand)?;
        if matches!(operand, Operand::Number(_)) && element.is_integer() {
            let message = format!("Python integer {{}} out of bounds for {element}");
            b.check(
                b.or(b.not(chosen), fits(b, x.value, element)),
                ErrorKind::Overflow,
                message,
                &[x.value],
            );
        }
        ops::cast(b, x, element)
    };
    let chosen = ops::choose(b, wins, item(challenger, wins)?, item(holder, b.not(wins))?);
    let python = matches!((challenger, holder), (Operand::Number(_), Operand::Number(_)));
    Ok(if python { Operand::Number(chosen) } else { Operand::Array(chosen) })
}

/// `min` or `max`: a later item takes over only if it `beats` the one so far, which decides NaNs.
fn extreme(c: &Call, beats: Operator) -> Result<Outcome> {
    let (b, empty) = (c.b, format!("{}() arg is an empty sequence", c.short_name()));
    let items = match c.rest {
        [Operand::Array(x)] if x.rank(b) == 1 => {
            b.check(b.gt(x.extent(b, 0), b.int(0)), ErrorKind::Value, empty, &[]);
            let op = if beats == Operator::Lt { Binary::Lt } else { Binary::Gt };
            op.elements(x.element)?;
            let best = b.repeat(x.extent(b, 0), &x.at(b, &[b.int(0)]).parts(b), |at, best| {
                let (item, best) = (x.at(b, &[at]), Tensor::from_parts(b, x.element, best));
                ops::choose(b, op.on_items(b, item, best).value, item, best).parts(b)
            });
            return give(Tensor::from_parts(b, x.element, &best));
        }
        [Operand::Tuple(items) | Operand::List(items)] => items,
        [other] => {
            return Err(Error::unsupported(format!(
                "`{}` cannot search {}",
                c.name,
                other.describe()
            )));
        }
        items => items,
    };
    let (first, rest) = items.split_first().ok_or_else(|| Error::of_value(empty))?;
    let keep = |best: Operand, item: &Operand| match (&best, item) {
        // Integers have no ties to tell apart, and the passes reason through `Min` and `Max`.
        (Operand::Number(x), Operand::Number(y)) if [x.element, y.element] == [Element::I64; 2] => {
            let op = if beats == Operator::Lt { Binary::Min } else { Binary::Max };
            Ok(Operand::Number(op.on_items(b, *x, *y)))
        }
        _ => either(c, holds(b, beats, item, &best)?, item, &best),
    };
    give(rest.iter().try_fold(first.clone(), keep)?)
}

fn round(c: &Call) -> Result<Outcome> {
    let (b, x) = (c.b, scalar(c, c.first())?);
    ensure!(!x.element.is_complex(), of_type, "a complex number cannot be rounded");
    let Some(digits) = c.get("ndigits").map(|digits| as_index(b, digits)).transpose()? else {
        return to_int(c, c.first(), Unary::Round);
    };
    match c.first() {
        Operand::Array(_) => give(ufuncs::round(c, x, digits)?),
        _ if x.element.is_float() => {
            give(Operand::number(b, numbers::round_float(b, x.value, digits)))
        }
        _ => {
            let exactly = |op, x, y| numbers::exactly(b, op, x, y);
            let places = b.max(b.neg(digits), b.int(0));
            let unit = ops::integer_power(b, b.int(10), places, |x, y| exactly(Binary::Mul, x, y));
            let x = numbers::widen(b, x.value);
            let (units, rest) = (b.div(x, unit), b.modulo(x, unit));
            let up = b.gt(b.add(b.add(rest, rest), b.and(units, b.int(1))), unit);
            give(Operand::number(
                b,
                exactly(Binary::Mul, b.add(units, b.cast(up, DType::I64)), unit),
            ))
        }
    }
}

fn power(c: &Call) -> Result<Outcome> {
    let b = c.b;
    let Some(modulus) = c.get("mod") else {
        return give(binary(b, Operator::Pow, c.first(), c.operand("exp"))?);
    };
    let (base, exponent, modulus) =
        (as_index(b, c.first())?, c.index_or("exp", 0)?, as_index(b, modulus)?);
    b.check(b.ne(modulus, b.int(0)), ErrorKind::Value, "pow() 3rd argument cannot be 0", &[]);
    let message = "a kernel's pow() with a modulus takes no negative exponent";
    b.check(b.ge(exponent, b.int(0)), ErrorKind::Value, message, &[]);
    let size = b.cast(b.abs(modulus), DType::U64);
    let (one, small) =
        (b.cast(b.int(1), DType::U64), b.le(size, b.cast(b.int(1 << 32), DType::U64)));
    // Where the product could leave 64 bits it is built up by doubling.
    let multiply = |x, y| {
        let plus = |x, y| b.modulo(b.add(x, y), size);
        let by_doubling = || {
            b.repeat(b.int(63), &[b.zero(DType::U64), x, y], |_, now| {
                let sum = plus(now[0], b.mul(now[1], b.and(now[2], one)));
                smallvec![sum, plus(now[1], now[1]), b.apply(ScalarOp::Shr, &[now[2], one])]
            })[..1]
                .into()
        };
        b.branch(small, || smallvec![b.modulo(b.mul(x, y), size)], by_doubling)[0]
    };
    let rest = b.modulo(base, modulus);
    let base = b.cast(b.select(b.lt(rest, b.int(0)), b.sub(rest, modulus), rest), DType::U64);
    let result = b.cast(ops::integer_power(b, base, exponent, multiply), DType::I64);
    give(Operand::number(b, b.modulo(result, modulus)))
}

fn count_bits(c: &Call, spread: bool) -> Result<Outcome> {
    let b = c.b;
    let size = b.cast(b.abs(as_index(b, c.first())?), DType::U64);
    let smear =
        |bits, by: i64| b.or(bits, b.apply(ScalarOp::Shr, &[bits, b.cast(b.int(by), DType::U64)]));
    let bits = if spread { [1, 2, 4, 8, 16, 32].into_iter().fold(size, smear) } else { size };
    give(Operand::number(b, b.cast(b.apply(ScalarOp::PopCount, &[bits]), DType::I64)))
}

fn item(c: &Call) -> Result<Outcome> {
    let x = only_item(c.b, c.x()?, "can only convert an array of size 1 to a Python scalar");
    let element = match x.element.kind() {
        Kind::Signed | Kind::Unsigned => return to_int(c, &Operand::Array(x), Unary::Positive),
        Kind::Float => Element::F64,
        Kind::Complex => Element::C128,
        _ => x.element.computable()?,
    };
    give(Operand::Number(convert(c.b, &Operand::Array(x), element)?))
}

pub const FUNCTIONS: &[Function] = &[
    ("abs", "x", |c| give(arithmetic(c.b, Unary::Abs, c.first())?)),
    ("bool", "x?", |c| give(Operand::number(c.b, truth(c.b, c.first())?))),
    ("int", "x?", |c| match c.find("x") {
        Some((_, x)) => to_int(c, x, Unary::Positive),
        None => give(Operand::number(c.b, c.b.int(0))),
    }),
    ("float", "x?", float),
    ("complex", "real? imag?", complex),
    ("min", "*", |c| extreme(c, Operator::Lt)),
    ("max", "*", |c| extreme(c, Operator::Gt)),
    ("round", "number ndigits?", round),
    ("pow", "base exp mod?", power),
    ("divmod", "x y", |c| {
        let part = |operator| binary(c.b, operator, c.first(), c.operand("y"));
        give(vec![part(Operator::FloorDiv)?, part(Operator::Mod)?])
    }),
    (".bit_length", "x", |c| count_bits(c, true)),
    (".bit_count", "x", |c| count_bits(c, false)),
    (".is_integer", "x", |c| {
        let (b, x) = (c.b, to_float(c, c.first())?);
        give(Operand::number(b, b.eq(b.sub(x, b.apply(ScalarOp::Trunc, &[x])), b.zero(DType::F64))))
    }),
    (".item", "a", item),
];
