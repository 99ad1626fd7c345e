//! NumPy's elementwise functions.

use looplift_graph::{Builder, MathFn};

use super::{
    Operand, Outcome,
    call::{Call, Function, Handler, give},
    common_element, convert, reductions, subscripts,
};
use crate::ops::{self, Binary, Element, Error, Kind, Over, Result, Tensor, Unary, ensure};

const UNARY: &[(&str, Unary)] = {
    use {MathFn::*, Unary::*};
    &[
        ("negative", Neg),
        ("positive", Positive),
        ("abs absolute", Abs),
        ("fabs", FloatAbs),
        ("sign", Sign),
        ("square", Square),
        ("reciprocal", Reciprocal),
        ("sqrt", Sqrt),
        ("floor", Floor),
        ("ceil", Ceil),
        ("trunc fix", Trunc),
        ("rint", Round),
        ("invert bitwise_not bitwise_invert", Invert),
        ("logical_not", LogicalNot),
        ("bitwise_count", PopCount),
        ("isnan", IsNan),
        ("isinf", IsInf),
        ("isfinite", IsFinite),
        ("signbit", SignBit),
        ("conj conjugate", Conjugate),
        ("degrees rad2deg", Degrees),
        ("radians deg2rad", Radians),
        ("cbrt", Math(Cbrt)),
        ("exp", Math(Exp)),
        ("exp2", Math(Exp2)),
        ("expm1", Math(Expm1)),
        ("log", Math(Log)),
        ("log2", Math(Log2)),
        ("log10", Math(Log10)),
        ("log1p", Math(Log1p)),
        ("sin", Math(Sin)),
        ("cos", Math(Cos)),
        ("tan", Math(Tan)),
        ("arcsin asin", Math(Asin)),
        ("arccos acos", Math(Acos)),
        ("arctan atan", Math(Atan)),
        ("sinh", Math(Sinh)),
        ("cosh", Math(Cosh)),
        ("tanh", Math(Tanh)),
        ("arcsinh asinh", Math(Asinh)),
        ("arccosh acosh", Math(Acosh)),
        ("arctanh atanh", Math(Atanh)),
    ]
};

const BINARY: &[(&str, Binary)] = {
    use Binary::*;
    &[
        ("add", Add),
        ("subtract", Sub),
        ("multiply", Mul),
        ("divide true_divide", Div),
        ("floor_divide", FloorDiv),
        ("mod remainder", Mod),
        ("fmod", Fmod),
        ("power pow", Pow),
        ("float_power", FloatPow),
        ("minimum", Min),
        ("maximum", Max),
        ("fmin", FMin),
        ("fmax", FMax),
        ("bitwise_and", And),
        ("bitwise_or", Or),
        ("bitwise_xor", Xor),
        ("left_shift bitwise_left_shift", Shl),
        ("right_shift bitwise_right_shift", Shr),
        ("logical_and", LogicalAnd),
        ("logical_or", LogicalOr),
        ("logical_xor", LogicalXor),
        ("equal", Eq),
        ("not_equal", Ne),
        ("less", Lt),
        ("less_equal", Le),
        ("greater", Gt),
        ("greater_equal", Ge),
        ("arctan2 atan2", Atan2),
        ("hypot", Hypot),
        ("copysign", CopySign),
        ("heaviside", Heaviside),
        ("logaddexp", LogAddExp),
        ("logaddexp2", LogAddExp2),
        ("gcd", Gcd),
        ("lcm", Lcm),
    ]
};

/// What can be called of each ufunc of two operands: the suffix to its name, and the rest of a row.
const OF_BINARY: [Function; 6] = [
    ("", "x1 x2 out? | where? dtype?", |c| {
        let [x, y] = [input(c, "x1")?, input(c, "x2")?];
        masked(c, apply_binary(c.b, ufunc(c, BINARY), &x, &y)?)
    }),
    (".outer", "A B | out?", |c| {
        let (x, y) = (c.x()?, c.array("B")?);
        let added: Vec<_> = (x.rank(c.b)..x.rank(c.b) + y.rank(c.b)).collect();
        give(c.binary(ufunc(c, BINARY), ops::expand(c.b, x, &added), y)?)
    }),
    (".reduce", "array axis? dtype? out? keepdims? initial?", |c| {
        let (op, x) = (ufunc(c, BINARY), c.x()?);
        let first = Over::axes((x.rank(c.b) > 0).then_some(0), c.flag("keepdims")?);
        give(reductions::reduce(
            c,
            op,
            x,
            &if c.find("axis").is_some() { c.over(x)? } else { first },
        )?)
    }),
    (".accumulate", "array axis? dtype? out?", |c| {
        let (op, x) = (ufunc(c, BINARY), c.x()?);
        give(reductions::accumulate(c, op, (x, c.axis_or("axis", 0, x.rank(c.b))?))?)
    }),
    (".reduceat", "array indices axis? dtype? out?", |c| {
        let op = ufunc(c, BINARY);
        let x = reductions::accumulator(c, op, c.x()?)?;
        give(ops::reduce_stretches(
            c.b,
            op,
            x,
            c.array("indices")?,
            c.axis_or("axis", 0, x.rank(c.b))?,
        )?)
    }),
    (".at", "a indices b", |c| {
        let (op, index) =
            (ufunc(c, BINARY), c.find("indices").map_or(&Operand::None, |found| found.1));
        Ok(Outcome::Changed(subscripts::combine_at(c.b, op, c.x()?, index, c.array("b")?)?))
    }),
];

/// The rows for the ufuncs, under their full names.
pub fn generated() -> impl Iterator<Item = (String, (&'static str, Handler))> {
    let handler: Handler = |c| masked(c, c.unary(ufunc(c, UNARY), input(c, "x")?.to_array(c.b)?)?);
    let unary = UNARY.iter().flat_map(|row| row.0.split(' '));
    let binary = BINARY.iter().flat_map(|row| row.0.split(' '));
    let with_methods =
        |name| OF_BINARY.map(|row| (format!("numpy.{name}{}", row.0), (row.1, row.2)));
    let unary =
        unary.map(move |name| (format!("numpy.{name}"), ("x out? | where? dtype?", handler)));
    unary.chain(binary.flat_map(with_methods))
}

/// Whether NumPy has a ufunc of one or two operands with this name, such as `exp`.
pub fn is_ufunc(name: &str) -> bool {
    let rows = UNARY.iter().map(|row| row.0).chain(BINARY.iter().map(|row| row.0));
    rows.flat_map(|names| names.split(' ')).any(|it| it == name)
}

/// The operation of the ufunc that is called, or whose method is.
fn ufunc<Op: Copy>(c: &Call, table: &[(&str, Op)]) -> Op {
    let called = c.name.split('.').nth(1);
    let row = table.iter().find(|row| row.0.split(' ').any(|name| Some(name) == called));
    row.expect("the name came from this table").1
}

/// An operand of a ufunc, in its `dtype` if it has one.
fn input(c: &Call, parameter: &str) -> Result<Operand> {
    let (operand, Some(dtype)) = (c.operand(parameter), c.get("dtype")) else {
        return Ok(c.operand(parameter).clone());
    };
    check_same_kind(common_element(&[operand, dtype])?, dtype.to_element()?)?;
    c.typed(operand).map(Operand::Array)
}

/// A ufunc's result, with the items of `out` wherever its `where` is false.
fn masked(c: &Call, result: Tensor) -> Result<Outcome> {
    match (c.optional_array("where")?, c.optional_array("out")?) {
        (None, _) => give(result),
        (Some(mask), Some(out)) => {
            give(ops::select(c.b, mask, check_output(c.b, result, out)?, out)?)
        }
        _ => Err(Error::unsupported("`where` needs `out`: without it, items are left unset")),
    }
}

fn check_same_kind(from: Element, to: Element) -> Result<()> {
    ensure!(
        from.kind() <= to.kind(),
        of_type,
        "Cannot cast from {from} to {to} with casting rule 'same_kind'"
    );
    Ok(())
}

/// `result` with the element and shape of the array `out` that receives it.
pub fn check_output(b: &Builder, result: Tensor, out: Tensor) -> Result<Tensor> {
    check_same_kind(result.element, out.element)?;
    let (own, wanted) = (result.shape(b), out.shape(b));
    ensure!(own.len() <= wanted.len(), of_value, "the output has too few dimensions");
    ops::cast(
        b,
        if own == wanted { result } else { ops::broadcast_to(b, result, &wanted) },
        out.element,
    )
}

/// An operand as an array, where a Python number becomes an `element`.
fn adopt(b: &Builder, operand: &Operand, element: Element) -> Result<Tensor> {
    if matches!(operand, Operand::Number(_)) {
        convert(b, operand, element)
    } else {
        operand.to_array(b)
    }
}

/// The ufunc `op` of two operands.
pub fn apply_binary(b: &Builder, op: Binary, x: &Operand, y: &Operand) -> Result<Tensor> {
    let common = common_element(&[x, y])?;
    let element = op.elements(common)?.0;
    // An `int` that the other operand's type cannot hold still compares.
    let operand = |operand: &Operand| match operand {
        Operand::Number(x) if op.compares() && common.is_integer() => {
            let fits = b.as_bool(super::operand::fits(b, x.value, common)) == Some(true);
            if fits { ops::cast(b, *x, common) } else { Ok(*x) }
        }
        _ => adopt(b, operand, element),
    };
    ops::binary(b, op, operand(x)?, operand(y)?)
}

/// `numpy.where` of three arguments, which casts Python numbers without checking them.
pub fn choose(b: &Builder, condition: Tensor, x: &Operand, y: &Operand) -> Result<Tensor> {
    let element = common_element(&[x, y])?;
    let [x, y] = [x, y].map(|operand| ops::cast(b, operand.to_array(b)?, element));
    ops::select(b, condition, x?, y?)
}

fn clip(c: &Call) -> Result<Outcome> {
    let (b, x) = (c.b, Operand::Array(c.x()?));
    let bounds =
        [("a_min", "min"), ("a_max", "max")].map(|names| c.get(names.0).or(c.get(names.1)));
    let given: Vec<_> = bounds.into_iter().flatten().chain([&x]).collect();
    let element = common_element(&given)?;
    // An `int` bound beyond the array's type clips nothing.
    let bound = |bound: Option<&Operand>, op: Binary| match bound {
        Some(Operand::Number(bound)) if element.is_integer() && bound.element == Element::I64 => {
            let range = looplift_graph::Interval::of(element.storage());
            let limit = if op == Binary::Max { range.low } else { range.high.min(i64::MAX.into()) };
            let within = op.on_reals(b, bound.value, b.int(limit as i64));
            convert(b, &Operand::number(b, within), element).map(Some)
        }
        _ => bound.map(|bound| adopt(b, bound, element)).transpose(),
    };
    give(ops::clip(b, c.x()?, bound(bounds[0], Binary::Max)?, bound(bounds[1], Binary::Min)?)?)
}

/// `numpy.round`, which scales, rounds and scales back.
pub fn round(c: &Call, x: Tensor, decimals: looplift_graph::Value) -> Result<Tensor> {
    let b = c.b;
    if x.element.is_integer() && b.interval(decimals).low >= 0 {
        return Ok(x);
    }
    if b.as_int(decimals) == Some(0) || x.element == Element::Bool {
        return c.unary(Unary::Round, x);
    }
    let ten = b.constant(10.0.into());
    let scale = ops::integer_power(b, ten, b.abs(decimals), |x, y| b.mul(x, y));
    let (element, finer) = (x.element.computable()?.or_f64(), b.ge(decimals, b.int(0)));
    let scale = b.cast(scale, element.storage());
    let nearest = |part| b.apply(looplift_graph::ScalarOp::Round, &[part]);
    let round = |&part: &_| {
        let fine = b.div(nearest(b.mul(part, scale)), scale);
        b.select(finer, fine, b.mul(nearest(b.div(part, scale)), scale))
    };
    Ok(ops::zip_with(b, x.element, &[x], |item| {
        let parts: Vec<_> =
            ops::cast_item(b, item[0], element).parts(b).iter().map(round).collect();
        let rounded = ops::cast_item(b, Tensor::from_parts(b, element, &parts), x.element);
        ops::choose(b, b.and(finer, b.boolean(x.element.is_integer())), item[0], rounded)
    }))
}

fn is_close(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.first());
    let tolerance = |name, default: f64| {
        c.get(name).cloned().unwrap_or_else(|| Operand::number(b, b.constant(default.into())))
    };
    let apply = |op, x: &Operand, y: &Operand| apply_binary(b, op, x, y).map(Operand::Array);
    let y = c.array("b")?;
    let weak = matches!(c.operand("b"), Operand::Number(_));
    let y = ops::cast(b, y, y.element.or_f64())?;
    let wrap = |y| if weak { Operand::Number(y) } else { Operand::Array(y) };
    let combine = |op, x: &Operand, y: &Operand| match (x, y) {
        (Operand::Number(x), Operand::Number(y)) => c.binary(op, *x, *y).map(Operand::Number),
        _ => apply(op, x, y),
    };
    let scaled = combine(Binary::Mul, &tolerance("rtol", 1e-5), &wrap(c.unary(Unary::Abs, y)?))?;
    let allowed = combine(Binary::Add, &tolerance("atol", 1e-8), &scaled)?;
    let distance = c.unary(Unary::Abs, apply_binary(b, Binary::Sub, x, &wrap(y))?)?;
    let near = apply_binary(b, Binary::Le, &Operand::Array(distance), &allowed)?;
    let near = c.binary(Binary::And, near, c.unary(Unary::IsFinite, y)?)?;
    c.binary(Binary::Or, near, equal(c, x, &wrap(y))?)
}

/// `x == y`, where NaNs are equal if `equal_nan` says so.
fn equal(c: &Call, x: &Operand, y: &Operand) -> Result<Tensor> {
    let equal = apply_binary(c.b, Binary::Eq, x, y)?;
    if !c.flag("equal_nan")? {
        return Ok(equal);
    }
    let [x, y] = [x, y].map(|operand| c.unary(Unary::IsNan, operand.to_array(c.b)?));
    c.binary(Binary::Or, equal, c.binary(Binary::And, x?, y?)?)
}

fn all(b: &Builder, mask: Tensor) -> looplift_graph::Value {
    ops::holds_for_all(b, mask, |item| item.value)
}

fn array_equal(c: &Call) -> Result<Outcome> {
    let (b, x, y) = (c.b, c.x()?, c.array("a2")?);
    if x.rank(b) != y.rank(b) {
        return give(Operand::number(b, b.boolean(false)));
    }
    // Cut to their common extents, they compare without a check.
    let shared: Vec<_> = x.shape(b).into_iter().zip(y.shape(b)).map(|(m, n)| b.min(m, n)).collect();
    let [left, right] =
        [x, y].map(|x| Operand::Array(ops::generate(b, x.element, &shared, |at| x.at(b, at))));
    let same =
        b.and(ops::same_shape(b, &x.shape(b), &y.shape(b)), all(b, equal(c, &left, &right)?));
    give(Operand::number(b, same))
}

fn nan_to_num(c: &Call) -> Result<Outcome> {
    let (b, x) = (c.b, c.x()?);
    let (real, dtype) = (x.element.computable()?.real(), x.element.storage());
    if !real.is_float() {
        return give(x);
    }
    let most = if real == Element::F32 { f32::MAX.into() } else { f64::MAX };
    let [nan, high, low] =
        [("nan", 0.0), ("posinf", most), ("neginf", -most)].map(|(name, default)| {
            c.get(name).map_or(Ok(b.number(dtype, default)), |v| {
                Ok(ops::cast(b, c.scalar(v)?, real)?.value)
            })
        });
    let (nan, high, low): (_, _, _) = (nan?, high?, low?);
    let replace = |&part: &_| {
        let infinite = b.eq(b.abs(part), b.number(dtype, f64::INFINITY));
        let bounded = b.select(infinite, b.select(b.gt(part, b.zero(dtype)), high, low), part);
        b.select(b.eq(part, part), bounded, nan)
    };
    give(ops::zip_with(b, x.element, &[x], |item| {
        Tensor::from_parts(b, x.element, &item[0].parts(b).iter().map(replace).collect::<Vec<_>>())
    }))
}

fn infinite(c: &Call, sign: f64) -> Result<Outcome> {
    ensure!(c.x()?.element.kind() != Kind::Complex, of_type, "a complex infinity has no sign");
    let infinity = Operand::number(c.b, c.b.constant((sign * f64::INFINITY).into()));
    give(apply_binary(c.b, Binary::Eq, c.first(), &infinity)?)
}

fn select(c: &Call) -> Result<Outcome> {
    let lists = c.first().as_sequence().zip(c.operand("choicelist").as_sequence());
    let (conditions, choices) =
        lists.ok_or_else(|| Error::unsupported("`numpy.select` takes two lists"))?;
    let paired = conditions.len() == choices.len() && !choices.is_empty();
    ensure!(paired, of_value, "list of cases must be same length as list of conditions");
    let default = c.get("default").cloned().unwrap_or_else(|| Operand::number(c.b, c.b.int(0)));
    let element = common_element(&choices.iter().chain([&default]).collect::<Vec<_>>())?;
    let pick = |rest, (condition, choice): (&Operand, _)| {
        ops::select(c.b, condition.to_array(c.b)?, convert(c.b, choice, element)?, rest)
    };
    give(conditions.iter().zip(choices).rev().try_fold(convert(c.b, &default, element)?, pick)?)
}

pub const FUNCTIONS: &[Function] = &[
    ("where", "condition x? y?", |c| match (c.get("x"), c.get("y")) {
        (Some(x), Some(y)) => give(choose(c.b, c.x()?, x, y)?),
        (None, None) => super::order::nonzero(c),
        _ => Err(Error::of_value("either both or neither of x and y should be given")),
    }),
    ("select", "condlist choicelist default?", select),
    ("clip", "a a_min? a_max? out? | min? max?", clip),
    (".clip", "a min? max? out?", clip),
    ("round around .round", "a decimals? out?", |c| {
        give(round(c, c.x()?, c.index_or("decimals", 0)?)?)
    }),
    ("isclose", "a b rtol? atol? equal_nan?", |c| give(is_close(c)?)),
    ("allclose", "a b rtol? atol? equal_nan?", |c| {
        give(Operand::number(c.b, all(c.b, is_close(c)?)))
    }),
    ("array_equal", "a1 a2 equal_nan?", array_equal),
    ("nan_to_num", "x | nan? posinf? neginf?", nan_to_num),
    ("isposinf", "x", |c| infinite(c, 1.0)),
    ("isneginf", "x", |c| infinite(c, -1.0)),
    ("divmod", "x1 x2", |c| {
        let part = |op| apply_binary(c.b, op, c.first(), c.operand("x2"));
        give(vec![part(Binary::FloorDiv)?, part(Binary::Mod)?])
    }),
    ("modf", "x", |c| {
        let x = ops::cast(c.b, c.x()?, Unary::FloatAbs.elements(c.x()?.element)?.0)?;
        let whole = c.unary(Unary::Trunc, x)?;
        let zero = Tensor::number(c.b, x.element, 0.0);
        let rest =
            ops::select(c.b, c.unary(Unary::IsInf, x)?, zero, c.binary(Binary::Sub, x, whole)?)?;
        give(vec![c.binary(Binary::CopySign, rest, x)?, whole])
    }),
    ("angle", "z deg?", |c| {
        let angle = c.binary(Binary::Atan2, ops::imaginary(c.b, c.x()?), ops::real(c.b, c.x()?))?;
        give(if c.flag("deg")? { c.unary(Unary::Degrees, angle)? } else { angle })
    }),
    ("sinc", "x", |c| {
        let x = ops::cast(c.b, c.x()?, c.x()?.element.or_f64())?;
        let angle =
            c.binary(Binary::Mul, x, Tensor::number(c.b, x.element, std::f64::consts::PI))?;
        let ratio = c.binary(Binary::Div, c.unary(Unary::Math(MathFn::Sin), angle)?, angle)?;
        give(ops::select(c.b, x, ratio, Tensor::number(c.b, x.element, 1.0))?)
    }),
    (".conj .conjugate", "x", |c| match c.first() {
        Operand::Number(x) => give(Operand::Number(c.unary(Unary::Conjugate, *x)?)),
        _ if c.x()?.element.is_complex() => give(c.unary(Unary::Conjugate, c.x()?)?),
        _ => give(c.x()?.whole(c.b)),
    }),
];
