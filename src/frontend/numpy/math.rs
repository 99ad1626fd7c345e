//! The `math` and `cmath` modules, which work in `f64` and raise where NumPy gives NaN or infinity.

use looplift_graph::{Builder, DType, ErrorKind, MathFn, ScalarOp, Value};
use smallvec::smallvec;

use super::{
    Operand, Outcome, as_index,
    builtins::{to_float, to_int},
    call::{Call, Function, give},
    numbers::{self, exactly},
};
use crate::ops::{self, Binary, Error, Result, Tensor, Unary, ensure};

fn check_domain(b: &Builder, outside: Value) {
    b.check(b.not(outside), ErrorKind::Value, "math domain error", &[]);
}

fn test(b: &Builder, test: Unary, x: Value) -> Value {
    test.on_item(b, Tensor::of(b, x)).value
}

fn check_range(b: &Builder, operands: &[Value], result: Value) {
    let finite = b.all(operands.iter().map(|&x| test(b, Unary::IsFinite, x)));
    let overflows = b.and(finite, test(b, Unary::IsInf, result));
    b.check(b.not(overflows), ErrorKind::Overflow, "math range error", &[]);
}

/// `op(x)`, raising outside its domain and where it overflows.
fn checked(b: &Builder, op: Unary, x: Value) -> Value {
    use {MathFn::*, Unary::Math};
    let number = |value: f64| b.constant(value.into());
    let pole = || b.and(b.le(x, number(0.0)), b.eq(x, b.apply(ScalarOp::Floor, &[x])));
    let outside = match op {
        Unary::Sqrt => b.lt(x, number(0.0)),
        Math(Log | Log2 | Log10) => b.le(x, number(0.0)),
        Math(Log1p) => b.le(x, number(-1.0)),
        Math(Sin | Cos | Tan) => test(b, Unary::IsInf, x),
        Math(Asin | Acos) => b.gt(b.abs(x), number(1.0)),
        Math(Atanh) => b.ge(b.abs(x), number(1.0)),
        Math(Acosh) => b.lt(x, number(1.0)),
        Math(Gamma) => pole(),
        Math(LogGamma) => b.and(pole(), test(b, Unary::IsFinite, x)),
        _ => b.boolean(false),
    };
    check_domain(b, outside);
    let result = test(b, op, x);
    if matches!(op, Math(Exp | Exp2 | Expm1 | Sinh | Cosh | Gamma | LogGamma)) {
        check_range(b, &[x], result);
    }
    result
}

fn unary(c: &Call, op: Unary) -> Result<Outcome> {
    give(Operand::number(c.b, checked(c.b, op, to_float(c, c.first())?)))
}

fn math(c: &Call, function: MathFn) -> Result<Outcome> {
    unary(c, Unary::Math(function))
}

fn binary(c: &Call, op: Binary) -> Result<Outcome> {
    let (b, x, y) = (c.b, to_float(c, c.first())?, to_float(c, c.operand("y"))?);
    let (result, zero) = (op.on_reals(b, x, y), b.zero(DType::F64));
    if matches!(op, Binary::Pow | Binary::Fmod) {
        check_domain(b, b.all([b.ne(result, result), b.eq(x, x), b.eq(y, y)]));
    }
    if op == Binary::Pow {
        check_domain(b, b.all([b.eq(x, zero), b.lt(y, zero), test(b, Unary::IsFinite, y)]));
        check_range(b, &[x, y], result);
    }
    give(Operand::number(b, result))
}

fn log(c: &Call) -> Result<Outcome> {
    let log = |x| Ok(Tensor::of(c.b, checked(c.b, Unary::Math(MathFn::Log), to_float(c, x)?)));
    let natural = log(c.first())?;
    let based = c.get("base").map(|base| numbers::binary(c.b, Binary::Div, natural, log(base)?));
    give(Operand::Number(based.unwrap_or(Ok(natural))?))
}

fn norm(b: &Builder, sides: &[Value]) -> Result<Outcome> {
    let length =
        sides.iter().copied().reduce(|length, side| Binary::Hypot.on_reals(b, length, side));
    give(Operand::number(b, length.map_or(b.zero(DType::F64), |length| b.abs(length))))
}

fn floats(c: &Call, operands: &[Operand]) -> Result<Vec<Value>> {
    operands.iter().map(|operand| to_float(c, operand)).collect()
}

fn distance(c: &Call) -> Result<Outcome> {
    let (b, message) = (c.b, "both points must have the same number of dimensions");
    let [p, q] = ["p", "q"].map(|name| super::convert(b, c.operand(name), ops::Element::F64));
    let (p, q) = (p?, q?);
    ensure!(p.rank(b) == 1 && q.rank(b) == 1, of_type, "a point is a sequence of numbers");
    b.check(b.eq(p.extent(b, 0), q.extent(b, 0)), ErrorKind::Value, message, &[]);
    let length = b.repeat(p.extent(b, 0), &[b.zero(DType::F64)], |at, length| {
        let side = b.sub(b.read(p.value, &[at]), b.read(q.value, &[at]));
        smallvec![Binary::Hypot.on_reals(b, length[0], side)]
    });
    give(Operand::number(b, length[0]))
}

fn is_close(c: &Call) -> Result<Outcome> {
    let (b, x, y) = (c.b, to_float(c, c.first())?, to_float(c, c.operand("b"))?);
    let tolerance =
        |name, default: f64| c.get(name).map_or(Ok(b.constant(default.into())), |t| to_float(c, t));
    let (relative, absolute) = (tolerance("rel_tol", 1e-9)?, tolerance("abs_tol", 0.0)?);
    let negative = b.lt(b.min(relative, absolute), b.zero(DType::F64));
    b.check(b.not(negative), ErrorKind::Value, "tolerances must be non-negative", &[]);
    let (gap, size) = (b.abs(b.sub(x, y)), b.max(b.abs(x), b.abs(y)));
    let near = b.or(b.le(gap, b.mul(relative, size)), b.le(gap, absolute));
    give(Operand::number(b, b.or(b.eq(x, y), b.and(near, test(b, Unary::IsFinite, size)))))
}

fn natural(c: &Call, parameter: &str) -> Result<Value> {
    let (value, name) = (as_index(c.b, c.operand(parameter))?, c.short_name());
    let message = format!("{name}() not defined for negative values");
    c.b.check(c.b.ge(value, c.b.int(0)), ErrorKind::Value, message, &[]);
    Ok(value)
}

/// `n (n - 1) … (n - k + 1)`.
fn falling_product(b: &Builder, n: Value, k: Value) -> Result<Outcome> {
    let trips = b.select(b.le(k, n), k, b.int(0));
    let product = b.repeat(trips, &[b.cast(b.le(k, n), DType::I64)], |at, product| {
        smallvec![exactly(b, Binary::Mul, product[0], b.sub(n, at))]
    });
    give(Operand::number(b, product[0]))
}

fn combinations(c: &Call) -> Result<Outcome> {
    let (b, n, k) = (c.b, natural(c, "n")?, natural(c, "k")?);
    let count = b.repeat(b.min(k, b.sub(n, k)), &[b.cast(b.le(k, n), DType::I64)], |at, count| {
        // Cancelling first keeps every product within the result.
        let (below, above) = (b.add(at, b.int(1)), b.sub(n, at));
        let shared = Binary::Gcd.on_reals(b, count[0], below);
        smallvec![exactly(
            b,
            Binary::Mul,
            b.div(count[0], shared),
            b.div(above, b.div(below, shared))
        )]
    });
    give(Operand::number(b, count[0]))
}

fn integer_root(c: &Call) -> Result<Outcome> {
    let (b, n) = (c.b, natural(c, "n")?);
    // Rounding can leave the float's root one too high, but never too low.
    let root = b.cast(b.sqrt(b.cast(n, DType::F64)), DType::I64);
    give(Operand::number(b, b.sub(root, b.cast(b.gt(b.mul(root, root), n), DType::I64))))
}

fn divisors(c: &Call, least_multiple: bool) -> Result<Outcome> {
    let b = c.b;
    let combine = |known, operand| {
        let size = numbers::unary(b, Unary::Abs, Tensor::of(b, as_index(b, operand)?))?.value;
        let divisor = Binary::Gcd.on_reals(b, known, size);
        Ok::<_, Error>(if least_multiple {
            exactly(b, Binary::Mul, b.div(known, divisor), size)
        } else {
            divisor
        })
    };
    give(Operand::number(b, c.rest.iter().try_fold(b.int(least_multiple.into()), combine)?))
}

/// The argument of a `cmath` function.
fn complex(c: &Call) -> Result<Tensor> {
    ops::cast(c.b, super::builtins::scalar(c, c.first())?, ops::Element::C128)
}

fn complex_unary(c: &Call, op: Unary) -> Result<Outcome> {
    let (b, z) = (c.b, complex(c)?);
    let (result, is) = (op.on_item(b, z), |test: Unary, z| test.on_item(b, z).value);
    check_domain(b, b.and(b.boolean(op == Unary::Math(MathFn::Log)), is(Unary::LogicalNot, z)));
    let overflows = b.and(is(Unary::IsFinite, z), is(Unary::IsInf, result));
    b.check(b.not(overflows), ErrorKind::Overflow, "math range error", &[]);
    give(Operand::Number(result))
}

fn phase(c: &Call) -> Result<Operand> {
    let parts = complex(c)?.parts(c.b);
    Ok(Operand::number(c.b, Binary::Atan2.on_reals(c.b, parts[1], parts[0])))
}

pub const COMPLEX_FUNCTIONS: &[Function] = &[
    ("sqrt", "z", |c| complex_unary(c, Unary::Sqrt)),
    ("exp", "z", |c| complex_unary(c, Unary::Math(MathFn::Exp))),
    ("log", "z", |c| complex_unary(c, Unary::Math(MathFn::Log))),
    ("sin", "z", |c| complex_unary(c, Unary::Math(MathFn::Sin))),
    ("cos", "z", |c| complex_unary(c, Unary::Math(MathFn::Cos))),
    ("phase", "z", |c| give(phase(c)?)),
    ("polar", "z", |c| give(vec![complex_unary(c, Unary::Abs)?, phase(c)?.into()])),
    ("rect", "r phi", |c| {
        let (b, size, angle) = (c.b, to_float(c, c.first())?, to_float(c, c.operand("phi"))?);
        let part = |function| b.mul(size, checked(b, Unary::Math(function), angle));
        let parts = [MathFn::Cos, MathFn::Sin].map(part);
        give(Operand::Number(Tensor::from_parts(b, ops::Element::C128, &parts)))
    }),
];

pub const FUNCTIONS: &[Function] = &[
    ("sqrt", "x", |c| unary(c, Unary::Sqrt)),
    ("fabs", "x", |c| unary(c, Unary::Abs)),
    ("degrees", "x", |c| unary(c, Unary::Degrees)),
    ("radians", "x", |c| unary(c, Unary::Radians)),
    ("isnan", "x", |c| unary(c, Unary::IsNan)),
    ("isinf", "x", |c| unary(c, Unary::IsInf)),
    ("isfinite", "x", |c| unary(c, Unary::IsFinite)),
    ("floor", "x", |c| to_int(c, c.first(), Unary::Floor)),
    ("ceil", "x", |c| to_int(c, c.first(), Unary::Ceil)),
    ("trunc", "x", |c| to_int(c, c.first(), Unary::Positive)),
    ("cbrt", "x", |c| math(c, MathFn::Cbrt)),
    ("exp", "x", |c| math(c, MathFn::Exp)),
    ("exp2", "x", |c| math(c, MathFn::Exp2)),
    ("expm1", "x", |c| math(c, MathFn::Expm1)),
    ("log", "x base?", log),
    ("log2", "x", |c| math(c, MathFn::Log2)),
    ("log10", "x", |c| math(c, MathFn::Log10)),
    ("log1p", "x", |c| math(c, MathFn::Log1p)),
    ("sin", "x", |c| math(c, MathFn::Sin)),
    ("cos", "x", |c| math(c, MathFn::Cos)),
    ("tan", "x", |c| math(c, MathFn::Tan)),
    ("asin", "x", |c| math(c, MathFn::Asin)),
    ("acos", "x", |c| math(c, MathFn::Acos)),
    ("atan", "x", |c| math(c, MathFn::Atan)),
    ("sinh", "x", |c| math(c, MathFn::Sinh)),
    ("cosh", "x", |c| math(c, MathFn::Cosh)),
    ("tanh", "x", |c| math(c, MathFn::Tanh)),
    ("asinh", "x", |c| math(c, MathFn::Asinh)),
    ("acosh", "x", |c| math(c, MathFn::Acosh)),
    ("atanh", "x", |c| math(c, MathFn::Atanh)),
    ("erf", "x", |c| math(c, MathFn::Erf)),
    ("erfc", "x", |c| math(c, MathFn::Erfc)),
    ("gamma", "x", |c| math(c, MathFn::Gamma)),
    ("lgamma", "x", |c| math(c, MathFn::LogGamma)),
    ("pow", "x y", |c| binary(c, Binary::Pow)),
    ("fmod", "x y", |c| binary(c, Binary::Fmod)),
    ("atan2", "x y", |c| binary(c, Binary::Atan2)),
    ("copysign", "x y", |c| binary(c, Binary::CopySign)),
    ("hypot", "*", |c| norm(c.b, &floats(c, c.rest)?)),
    ("dist", "p q", distance),
    ("isclose", "a b | rel_tol? abs_tol?", is_close),
    ("factorial", "n", |c| falling_product(c.b, natural(c, "n")?, natural(c, "n")?)),
    ("perm", "n k", |c| falling_product(c.b, natural(c, "n")?, natural(c, "k")?)),
    ("comb", "n k", combinations),
    ("isqrt", "n", integer_root),
    ("gcd", "*", |c| divisors(c, false)),
    ("lcm", "*", |c| divisors(c, true)),
];
