//! NumPy's reductions, scans and statistics.

use super::{
    Operand, Outcome,
    call::{Call, Function, give},
    convert,
};
use crate::ops::{self, Binary, Element, Kind, Over, Result, Tensor, Unary, ensure};

/// `x` in the element that `op` accumulates it in: sums and products widen small integers.
pub fn accumulator(c: &Call, op: Binary, x: Tensor) -> Result<Tensor> {
    let default = match (op, x.element.kind()) {
        (Binary::Add | Binary::Mul, Kind::Bool | Kind::Signed) => Element::I64,
        (Binary::Add | Binary::Mul, Kind::Unsigned) => Element::U64,
        _ => x.element.computable()?,
    };
    ops::cast(c.b, x, c.element_or(default)?)
}

pub fn reduce(c: &Call, op: Binary, x: Tensor, over: &Over) -> Result<Tensor> {
    let plain = c.get("dtype").is_none() && c.get("initial").is_none();
    if plain && op == Binary::Add && x.element == Element::Bool {
        return ops::count(c.b, x, over);
    }
    let x = accumulator(c, op, x)?;
    let initial =
        c.get("initial").map(|value| c.scalar(&Operand::Array(convert(c.b, value, x.element)?)));
    ops::reduce(c.b, op, x, over, initial.transpose()?)
}

pub fn accumulate(c: &Call, op: Binary, (x, axis): (Tensor, usize)) -> Result<Tensor> {
    ops::accumulate(c.b, op, accumulator(c, op, x)?, axis)
}

/// The first argument; for a `nan…` function, with `neutral` in place of each NaN.
fn items(c: &Call, neutral: f64) -> Result<Tensor> {
    if skips_nan(c) { ops::replace_nan(c.b, c.x()?, neutral) } else { c.x() }
}

fn skips_nan(c: &Call) -> bool {
    c.short_name().starts_with("nan")
}

/// The `where` argument, in the shape of `x`.
fn chosen(c: &Call, x: Tensor) -> Result<Option<Tensor>> {
    let spread =
        |mask| Ok(ops::broadcast_to(c.b, ops::cast(c.b, mask, Element::Bool)?, &x.shape(c.b)));
    c.optional_array("where")?.map(spread).transpose()
}

/// `neutral` stands in for the items that are left out; NaN if only `initial` can.
fn fold(c: &Call, op: Binary, neutral: f64) -> Result<Outcome> {
    let (b, mut x) = (c.b, items(c, neutral)?);
    if let Some(mask) = chosen(c, x)? {
        let stand_in = match c.get("initial") {
            _ if !neutral.is_nan() => Tensor::number(b, x.element.computable()?, neutral),
            Some(initial) => convert(b, initial, x.element)?,
            None => {
                return Err(ops::Error::of_value("to use `where` one has to specify `initial`"));
            }
        };
        x = ops::select(b, mask, x, stand_in)?;
    }
    give(reduce(c, op, x, &c.over(c.x()?)?)?)
}

fn scan(c: &Call, op: Binary, neutral: f64) -> Result<Outcome> {
    give(accumulate(c, op, c.along(items(c, neutral)?, None)?)?)
}

/// Where there is nothing but NaN.
fn all_nan(c: &Call, x: Tensor, over: &Over) -> Result<Tensor> {
    ops::reduce(c.b, Binary::LogicalAnd, c.unary(Unary::IsNan, x)?, over, None)
}

fn nan_extreme(c: &Call, op: Binary, neutral: f64) -> Result<Outcome> {
    let (x, over) = (c.x()?, c.over(c.x()?)?);
    give(match x.element.is_inexact() {
        true => ops::extreme_of_numbers(c.b, op, x, &over, neutral)?,
        false => reduce(c, op, x, &over)?,
    })
}

fn position(c: &Call, op: Binary, neutral: f64) -> Result<Outcome> {
    let (b, (x, axis), keep) = (c.b, c.along(items(c, neutral)?, None)?, c.flag("keepdims")?);
    if skips_nan(c) && x.element.is_inexact() {
        let empty = all_nan(c, c.along(c.x()?, None)?.0, &Over::axis(axis))?;
        let some = ops::holds_for_all(b, empty, |empty| b.not(empty.value));
        b.check(some, looplift_graph::ErrorKind::Value, "All-NaN slice encountered", &[]);
    }
    let found = ops::arg_reduce(b, op, x, axis, keep)?;
    let whole = keep && c.get("axis").is_none();
    give(if whole { ops::reshaped(b, found, &vec![b.int(1); c.x()?.rank(b)]) } else { found })
}

/// The first argument in the element of its mean, and which items count if not all do.
fn sample(c: &Call) -> Result<(Tensor, Option<Tensor>)> {
    let x = ops::cast(c.b, c.x()?, c.element_or(c.x()?.element.computable()?.or_f64())?)?;
    ensure!(x.element.is_inexact(), unsupported, "`dtype` of `{}` must be a float", c.name);
    let numbers = skips_nan(c).then(|| c.binary(Binary::Eq, x, x)).transpose()?;
    match (numbers, chosen(c, x)?) {
        (Some(numbers), Some(chosen)) => Ok((x, Some(c.binary(Binary::And, numbers, chosen)?))),
        (numbers, chosen) => Ok((x, numbers.or(chosen))),
    }
}

fn mean(c: &Call) -> Result<Outcome> {
    let (x, counted) = sample(c)?;
    give(ops::mean_where(c.b, x, counted, &c.over(x)?)?)
}

fn variance(c: &Call) -> Result<Tensor> {
    let (x, counted) = sample(c)?;
    let correction =
        c.get("ddof").map_or(Ok(Tensor::of(c.b, c.b.int(0))), |ddof| c.scalar(ddof))?;
    ops::variance_where(c.b, x, counted, &c.over(x)?, correction)
}

fn average(c: &Call) -> Result<Outcome> {
    let (b, x, over) = (c.b, c.x()?, c.over(c.x()?)?);
    let Some(weights) = c.optional_array("weights")? else { return mean(c) };
    let weights = match (weights.rank(b), &over.axes[..]) {
        (rank, _) if rank == x.rank(b) => weights,
        (1, &[axis]) => {
            ops::expand(b, weights, &(0..x.rank(b)).filter(|&k| k != axis).collect::<Vec<_>>())
        }
        _ => {
            return Err(ops::Error::of_type(
                "Axis must be specified when shapes of a and weights differ.",
            ));
        }
    };
    give(ops::weighted_mean(b, x, weights, &over)?)
}

fn quantile(c: &Call, whole: f64) -> Result<Outcome> {
    let (b, x) = (c.b, c.x()?);
    c.choice("method", &["linear"])?;
    let fractions = ops::cast(b, c.array("q")?, Element::F64)?;
    let fractions = c.binary(Binary::Div, fractions, Tensor::number(b, Element::F64, whole))?;
    let element = super::common_element(&[&Operand::DType(x.element.or_f64()), c.operand("q")])?;
    give(ops::quantile(b, x, fractions, &c.over(x)?, skips_nan(c), element)?)
}

fn difference(c: &Call) -> Result<Outcome> {
    let (b, x, order) = (c.b, c.x()?, c.constant_or("n", 1)?);
    ensure!(order >= 0, of_value, "order must be non-negative but got {order}");
    ensure!(order <= 16, unsupported, "differences are supported up to order 16");
    ensure!(x.rank(b) > 0, of_value, "diff requires input that is at least one dimensional");
    if order == 0 {
        return give(x.whole(b));
    }
    let (axis, mut edge) = (c.axis_or("axis", -1, x.rank(b))?, x.shape(b));
    edge[axis] = b.int(1);
    let spread = |x: Tensor| if x.rank(b) == 0 { ops::broadcast_to(b, x, &edge) } else { x };
    let parts = [c.optional_array("prepend")?, Some(x), c.optional_array("append")?];
    let parts: Vec<_> = parts.into_iter().flatten().map(spread).collect();
    let joined = if parts.len() > 1 { ops::concatenate(b, &parts, axis)? } else { x };
    give((0..order).try_fold(joined, |x, _| ops::difference(b, x, axis))?)
}

/// The variables of `cov` or `corrcoef`, one to a row.
fn variables(c: &Call) -> Result<Vec<Tensor>> {
    let by_rows = c.flag_or("rowvar", true)?;
    let rows = |x: Tensor| match x.rank(c.b) {
        2 if !by_rows => Ok(ops::move_axis(c.b, x, 0, 1)),
        0..=2 => Ok(super::shapes::at_least(c.b, x, 2)),
        _ => Err(ops::Error::of_value("the observations have more than 2 dimensions")),
    };
    [Some(c.x()?), c.optional_array("y")?].into_iter().flatten().map(rows).collect()
}

/// NumPy gives a scalar for one variable. That decides the rank, so it must show in the ranks.
fn between_variables(c: &Call, matrix: Tensor) -> Result<Outcome> {
    let b = c.b;
    if b.as_int(matrix.extent(b, 0)) == Some(1) {
        return give(matrix.at(b, &[b.int(0); 2]));
    }
    let message =
        "for one variable, pass a kernel a vector: the result is then a scalar, not a matrix";
    b.check(b.ne(matrix.extent(b, 0), b.int(1)), looplift_graph::ErrorKind::Value, message, &[]);
    give(matrix)
}

fn covariance(c: &Call) -> Result<Tensor> {
    ops::covariance(c.b, &variables(c)?, c.index_or("ddof", (!c.flag("bias")?).into())?)
}

fn gradient(c: &Call) -> Result<Outcome> {
    let (x, axes) = (c.x()?, c.axes(c.x()?.rank(c.b))?);
    ensure!(
        c.rest.len() <= 1 || c.rest.len() == axes.len(),
        of_type,
        "invalid number of arguments"
    );
    let along = |(k, &axis): (usize, &usize)| {
        let spacing = c.rest.get(k).or(c.rest.first()).map(|spacing| c.scalar(spacing));
        ops::gradient(c.b, x, spacing.unwrap_or(Ok(Tensor::of(c.b, c.b.int(1))))?, axis)
    };
    let slopes = axes.iter().enumerate().map(along).collect::<Result<Vec<_>>>()?;
    if let [only] = slopes[..] { give(only) } else { give(slopes) }
}

fn trapezoid(c: &Call) -> Result<Outcome> {
    let (b, y) = (c.b, c.x()?);
    let (rank, axis) = (y.rank(b), c.axis_or("axis", -1, y.rank(b))?);
    let widths = match c.optional_array("x")? {
        Some(x) if x.rank(b) == 1 => {
            let others: Vec<_> = (0..rank).filter(|&k| k != axis).collect();
            Operand::Array(ops::expand(b, ops::difference(b, x, 0)?, &others))
        }
        Some(x) => Operand::Array(ops::difference(b, x, c.axis_or("axis", -1, x.rank(b))?)?),
        None => c.get("dx").cloned().unwrap_or_else(|| Operand::number(b, b.constant(1.0.into()))),
    };
    let [later, earlier] = ops::neighbours(b, y, axis);
    let apply = |op, x, y: &Operand| super::ufuncs::apply_binary(b, op, &Operand::Array(x), y);
    let doubled = apply(Binary::Mul, c.binary(Binary::Add, later, earlier)?, &widths)?;
    let areas = apply(Binary::Div, doubled, &Operand::number(b, b.constant(2.0.into())))?;
    give(ops::sum(b, areas, &Over::axis(c.axis_or("axis", -1, areas.rank(b))?))?)
}

const SUM: &str = "a axis? dtype? out? keepdims? initial? where?";
const EXTREME: &str = "a axis? out? keepdims? initial? where?";
const PLAIN: &str = "a axis? out? keepdims?";
const TRUTH: &str = "a axis? out? keepdims? | where?";
const POSITION: &str = "a axis? out? | keepdims?";
const SPREAD: &str = "a axis? dtype? out? ddof? keepdims? | where?";
const SCAN: &str = "a axis? dtype? out?";
const QUANTILE: &str = "a q axis? out? | method? keepdims?";

pub const FUNCTIONS: &[Function] = &[
    ("sum .sum nansum", SUM, |c| fold(c, Binary::Add, 0.0)),
    ("prod .prod nanprod", SUM, |c| fold(c, Binary::Mul, 1.0)),
    ("min amin .min", EXTREME, |c| fold(c, Binary::Min, f64::NAN)),
    ("max amax .max", EXTREME, |c| fold(c, Binary::Max, f64::NAN)),
    ("nanmin", PLAIN, |c| nan_extreme(c, Binary::Min, f64::INFINITY)),
    ("nanmax", PLAIN, |c| nan_extreme(c, Binary::Max, f64::NEG_INFINITY)),
    ("all .all", TRUTH, |c| fold(c, Binary::LogicalAnd, 1.0)),
    ("any .any", TRUTH, |c| fold(c, Binary::LogicalOr, 0.0)),
    ("ptp", PLAIN, |c| {
        let extreme = |op| reduce(c, op, c.x()?, &c.over(c.x()?)?);
        give(c.binary(Binary::Sub, extreme(Binary::Max)?, extreme(Binary::Min)?)?)
    }),
    ("count_nonzero", "a axis? | keepdims?", |c| give(ops::count(c.b, c.x()?, &c.over(c.x()?)?)?)),
    ("argmin .argmin nanargmin", POSITION, |c| position(c, Binary::Min, f64::INFINITY)),
    ("argmax .argmax nanargmax", POSITION, |c| position(c, Binary::Max, f64::NEG_INFINITY)),
    ("mean .mean nanmean", "a axis? dtype? out? keepdims? | where?", mean),
    ("average", "a axis? weights? | keepdims?", average),
    ("var .var nanvar", SPREAD, |c| give(variance(c)?)),
    ("std .std nanstd", SPREAD, |c| give(c.unary(Unary::Sqrt, variance(c)?)?)),
    ("median nanmedian", "a axis? out? | keepdims?", |c| {
        give(ops::median(c.b, c.x()?, &c.over(c.x()?)?, skips_nan(c))?)
    }),
    ("quantile nanquantile", QUANTILE, |c| quantile(c, 1.0)),
    ("percentile nanpercentile", QUANTILE, |c| quantile(c, 100.0)),
    ("cumsum .cumsum nancumsum", SCAN, |c| scan(c, Binary::Add, 0.0)),
    ("cumprod .cumprod nancumprod", SCAN, |c| scan(c, Binary::Mul, 1.0)),
    ("diff", "a n? axis? prepend? append?", difference),
    ("ediff1d", "ary", |c| give(ops::difference(c.b, c.vector("ary")?, 0)?)),
    ("gradient", "f * axis?", gradient),
    ("trapezoid", "y x? dx? axis?", trapezoid),
    ("cov", "m y? rowvar? bias? ddof?", |c| between_variables(c, covariance(c)?)),
    ("corrcoef", "x y? rowvar?", |c| between_variables(c, ops::correlation(c.b, covariance(c)?)?)),
];
