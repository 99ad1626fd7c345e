//! Means, spreads, quantiles, norms and histograms.

use looplift_graph::{Builder, DType, ErrorKind, ScalarOp, Shape, Value};

use super::{
    Binary, Element, Over, Result, Tensor, Unary, binary, bisect, cast, cast_item, change_each,
    checked_shape, ensure, generate, holds_for_all, matmul, merge_axes, move_axis, neighbours,
    reduce, reshaped, select, sort, sum, unary, zeros,
};

/// `total / count`, in the element of `total`.
fn divide_by_count(b: &Builder, total: Tensor, count: Tensor) -> Result<Tensor> {
    binary(b, Binary::Div, total, cast(b, count, total.element.real())?)
}

/// The sum and the number of the items of `x` where `counted`, or of all.
fn tally(b: &Builder, x: Tensor, counted: Option<Tensor>, over: &Over) -> Result<[Tensor; 2]> {
    let Some(counted) = counted else {
        return Ok([sum(b, x, over)?, Tensor::of(b, over.count(b, x))]);
    };
    let terms = select(b, counted, x, Tensor::number(b, x.element, 0.0))?;
    Ok([sum(b, terms, over)?, super::count(b, counted, over)?])
}

/// The mean, in floating point.
pub fn mean(b: &Builder, x: Tensor, over: &Over) -> Result<Tensor> {
    mean_where(b, x, None, over)
}

/// The mean of the items where `counted`, which has the shape of `x`, or of all.
pub fn mean_where(b: &Builder, x: Tensor, counted: Option<Tensor>, over: &Over) -> Result<Tensor> {
    let [total, count] = tally(b, cast(b, x, x.element.or_f64())?, counted, over)?;
    divide_by_count(b, total, count)
}

/// The mean with `weights`, which broadcast to `x`. Raises `ZeroDivisionError` if they sum to 0.
pub fn weighted_mean(b: &Builder, x: Tensor, weights: Tensor, over: &Over) -> Result<Tensor> {
    let element =
        if x.element.is_inexact() { x.element } else { Element::F64 }.promote(weights.element)?;
    let fits =
        b.all(over.axes.iter().map(|&axis| b.eq(x.extent(b, axis), weights.extent(b, axis))));
    b.check(fits, ErrorKind::Value, "the weights do not fit the array's shape", &[]);
    let weights = cast(b, weights, element)?;
    let scale = sum(b, weights, over)?;
    let nonzero = holds_for_all(b, scale, |scale| cast_item(b, scale, Element::Bool).value);
    b.check(nonzero, ErrorKind::ZeroDivision, "Weights sum to zero, can't be normalized", &[]);
    binary(b, Binary::Div, sum(b, binary(b, Binary::Mul, x, weights)?, over)?, scale)
}

/// The squared magnitude of each item.
pub fn squared_magnitude(b: &Builder, x: Tensor) -> Result<Tensor> {
    let square = |x| unary(b, Unary::Square, x);
    match x.element.is_complex() {
        true => binary(b, Binary::Add, square(x.part(b, 0))?, square(x.part(b, 1))?),
        false => square(x),
    }
}

/// The mean squared deviation, with `correction` taken off the count.
pub fn variance(b: &Builder, x: Tensor, over: &Over, correction: Tensor) -> Result<Tensor> {
    variance_where(b, x, None, over, correction)
}

/// The [`variance`] of the items where `counted`, or of all. Too few counted items give NaN.
pub fn variance_where(
    b: &Builder,
    x: Tensor,
    counted: Option<Tensor>,
    over: &Over,
    correction: Tensor,
) -> Result<Tensor> {
    let deviations = binary(b, Binary::Sub, x, mean_where(b, x, counted, &over.kept())?)?;
    let [total, count] = tally(b, squared_magnitude(b, deviations)?, counted, over)?;
    let freedom = binary(b, Binary::Sub, count, correction)?;
    let freedom = binary(b, Binary::Max, freedom, Tensor::of(b, b.int(0)))?;
    let spread = divide_by_count(b, total, freedom)?;
    counted.map_or(Ok(spread), |_| {
        select(b, freedom, spread, Tensor::number(b, spread.element, f64::NAN))
    })
}

/// `x` with `value` in place of each NaN.
pub fn replace_nan(b: &Builder, x: Tensor, value: f64) -> Result<Tensor> {
    match x.element.is_inexact() {
        true => select(b, unary(b, Unary::IsNan, x)?, Tensor::number(b, x.element, value), x),
        false => Ok(x),
    }
}

/// The `Min` or `Max` of the items that are not NaN, or NaN if there are none. `worst` is the
/// infinity that loses to every number.
pub fn extreme_of_numbers(
    b: &Builder,
    op: Binary,
    x: Tensor,
    over: &Over,
    worst: f64,
) -> Result<Tensor> {
    let best = reduce(b, op, replace_nan(b, x, worst)?, over, None)?;
    let (nan, worst) =
        (Tensor::number(b, x.element, f64::NAN), Tensor::number(b, x.element, worst));
    // Only a result that is the stand-in needs a second look.
    let doubtful = b.not(holds_for_all(b, best, |best| Binary::Ne.on_items(b, best, worst).value));
    let (sure, unsure) = (b.new_branch(), b.new_branch());
    let checked = b.within(unsure, || {
        select(b, reduce(b, Binary::LogicalAnd, unary(b, Unary::IsNan, x)?, over, None)?, nan, best)
    })?;
    Ok(best.with(b.end_if(doubtful, (unsure, &[checked.value]), (sure, &[best.value]))[0]))
}

/// The covariance matrix of the variables in all of `groups`, one to a row.
pub fn covariance(b: &Builder, groups: &[Tensor], correction: Value) -> Result<Tensor> {
    let centred = |&x: &Tensor| {
        let x = cast(b, x, x.element.computable()?.promote(Element::F64)?)?;
        binary(b, Binary::Sub, x, mean(b, x, &Over::axes([1], true))?)
    };
    let x = super::concatenate(b, &groups.iter().map(centred).collect::<Result<Vec<_>>>()?, 0)?;
    let conjugates = if x.element.is_complex() { unary(b, Unary::Conjugate, x)? } else { x };
    let products = matmul(b, x, move_axis(b, conjugates, 0, 1))?;
    divide_by_count(b, products, Tensor::of(b, b.max(b.sub(x.extent(b, 1), correction), b.int(0))))
}

/// The correlation coefficients for a covariance matrix.
pub fn correlation(b: &Builder, covariance: Tensor) -> Result<Tensor> {
    let (element, dtype) = (covariance.element, covariance.element.storage());
    Ok(generate(b, element, &covariance.shape(b), |at| {
        let [first, second] = [0, 1].map(|k| b.sqrt(covariance.at(b, &[at[k]; 2]).parts(b)[0]));
        let scale = |&part: &Value| {
            b.min(
                b.max(b.div(b.div(part, first), second), b.number(dtype, -1.0)),
                b.number(dtype, 1.0),
            )
        };
        Tensor::from_parts(
            b,
            element,
            &covariance.at(b, at).parts(b).iter().map(scale).collect::<Vec<_>>(),
        )
    }))
}

/// The vector norm of this order, of inexact items.
pub fn norm(b: &Builder, x: Tensor, order: f64, over: &Over) -> Result<Tensor> {
    let sizes = unary(b, Unary::Abs, x)?;
    let number = |value| Tensor::number(b, sizes.element, value);
    match order {
        2.0 => unary(b, Unary::Sqrt, sum(b, squared_magnitude(b, x)?, over)?),
        0.0 => sum(b, cast(b, cast(b, x, Element::Bool)?, sizes.element)?, over),
        f64::INFINITY => reduce(b, Binary::Max, sizes, over, Some(number(0.0))),
        f64::NEG_INFINITY => reduce(b, Binary::Min, sizes, over, None),
        _ => {
            let total = sum(b, binary(b, Binary::Pow, sizes, number(order))?, over)?;
            binary(b, Binary::Pow, total, number(1.0 / order))
        }
    }
}

/// For each of `fractions` and each group of the items of `x`: `blend(low, high, share)`, where that
/// fraction of the way through the group's numbers lies `share` of the way from `low` to `high`. The
/// result is NaN for a group with no numbers, or with any NaN unless `skip_nan`.
fn order_statistic(
    b: &Builder,
    (x, over, skip_nan): (Tensor, &Over, bool),
    fractions: Tensor,
    element: Element,
    blend: impl FnOnce(Value, Value, Value) -> Value,
) -> Result<Tensor> {
    let (groups, leading, one) = (merge_axes(b, x, over)?, fractions.shape(b), b.int(1));
    let (last, dtype) = (groups.rank(b) - 1, element.storage());
    let (length, has_nan) = (groups.extent(b, last), x.element.is_float());
    let locate = |index: &[Value], count| {
        let place = b.mul(b.read(fractions.value, index), b.cast(b.sub(count, one), DType::F64));
        let below = b.min(b.cast(place, DType::I64), b.sub(count, one));
        let above = b.min(b.add(below, one), b.sub(count, one));
        (below, above, b.sub(place, b.cast(below, DType::F64)))
    };
    let sorted = if skip_nan && has_nan {
        sort(b, groups, last)?
    } else {
        // Only the neighbours of each fraction are needed, and the last item, which shows any NaN.
        let places = super::tabulate(b, &[&leading[..], &[b.int(3)]].concat(), |index| {
            let ((below, above, _), which) =
                (locate(&index[..leading.len()], length), index[leading.len()]);
            b.select(b.lt(which, one), below, b.select(b.eq(which, one), above, b.sub(length, one)))
        });
        super::partition(b, groups, last, places)?
    };
    let shape = [&leading, &groups.shape(b)[..last]].concat();
    let picked = super::tabulate(b, &shape, |index| {
        let (own, group) = index.split_at(leading.len());
        let item = |at| b.read(sorted.value, &[group, &[at]].concat());
        let is_number = |at| b.eq(item(at), item(at));
        let count = if skip_nan && has_nan { bisect(b, length, is_number) } else { length };
        let nan = b.number(dtype, f64::NAN);
        let value = || {
            let (below, above, share) = locate(own, count);
            let value =
                blend(b.cast(item(below), dtype), b.cast(item(above), dtype), b.cast(share, dtype));
            [b.select(is_number(b.sub(count, one)), value, nan)][..].into()
        };
        b.branch(b.gt(count, b.int(0)), value, || [nan][..].into())[0]
    });
    let kept = |(axis, extent)| if over.axes.contains(&axis) { b.int(1) } else { extent };
    let kept: Shape =
        leading.iter().copied().chain(x.shape(b).into_iter().enumerate().map(kept)).collect();
    Ok(if over.keep { reshaped(b, picked, &kept) } else { picked })
}

/// The median, in floating point.
pub fn median(b: &Builder, x: Tensor, over: &Over, skip_nan: bool) -> Result<Tensor> {
    let (element, half) = (x.element.or_f64(), Tensor::number(b, Element::F64, 0.5));
    order_statistic(b, (x, over, skip_nan), half, element, |low, high, share| {
        let mean = b.div(b.add(low, high), b.number(element.storage(), 2.0));
        b.select(b.eq(share, b.zero(element.storage())), low, mean)
    })
}

/// The linearly interpolated quantiles at these `f64` fractions, whose axes come first.
pub fn quantile(
    b: &Builder,
    x: Tensor,
    fractions: Tensor,
    over: &Over,
    skip_nan: bool,
    element: Element,
) -> Result<Tensor> {
    ensure!(x.element != Element::Bool, of_type, "booleans have no quantiles");
    let (dtype, number) = (element.storage(), |value: f64| b.constant(value.into()));
    let valid = holds_for_all(b, fractions, |q| {
        b.and(b.ge(q.value, number(0.0)), b.le(q.value, number(1.0)))
    });
    b.check(valid, ErrorKind::Value, "Quantiles must be in the range [0, 1]", &[]);
    let some = b.or(b.boolean(skip_nan), b.gt(over.count(b, x), b.int(0)));
    b.check(some, ErrorKind::Index, "there are no items to take a quantile of", &[]);
    order_statistic(b, (x, over, skip_nan), fractions, element, |low, high, share| {
        let (gap, rest) = (b.sub(high, low), b.sub(b.number(dtype, 1.0), share));
        b.select(b.lt(share, rest), b.add(low, b.mul(gap, share)), b.sub(high, b.mul(gap, rest)))
    })
}

/// For each of `bins`, the total weight, 1 by default, of the `length` items that `bin` puts there.
fn tally_bins(
    b: &Builder,
    length: Value,
    bins: Value,
    weights: Option<Tensor>,
    bin: impl FnOnce(Value) -> Value,
) -> Tensor {
    let element = weights.map_or(Element::I64, |weights| weights.element);
    change_each(b, &[length], zeros(b, element, &checked_shape(b, &[bins])), |totals, at| {
        let (bin, weight) =
            ([bin(at[0])], weights.map_or(Tensor::of(b, b.int(1)), |all| all.at(b, at)));
        totals.put(b, &bin, Binary::Add.on_items(b, totals.at(b, &bin), weight))
    })
}

/// `numpy.bincount`.
pub fn count_bins(b: &Builder, x: Tensor, weights: Option<Tensor>, least: Value) -> Result<Tensor> {
    let vectors = x.rank(b) == 1 && weights.is_none_or(|weights| weights.rank(b) == 1);
    ensure!(vectors, of_value, "the items and weights to count must have one dimension");
    ensure!(!x.element.is_inexact(), of_type, "only integers can be counted into bins");
    let (x, length, zero) = (cast(b, x, Element::I64)?, x.extent(b, 0), b.int(0));
    b.check(b.ge(least, zero), ErrorKind::Value, "'minlength' must not be negative", &[]);
    let item = |at| b.read(x.value, &[at]);
    // A negative item sets the sign of this bound.
    let bound = b.reduce(ScalarOp::Or, length, zero, item);
    b.check(
        b.ge(bound, zero),
        ErrorKind::Value,
        "'list' argument must have no negative elements",
        &[],
    );
    let paired = b.eq(weights.map_or(length, |weights| weights.extent(b, 0)), length);
    b.check(paired, ErrorKind::Value, "The weights and list don't have the same length.", &[]);
    let largest = b.min(b.reduce(ScalarOp::Max, length, b.int(-1), item), b.int(i64::MAX - 1));
    let weights = weights.map(|weights| cast(b, weights, Element::F64)).transpose()?;
    Ok(tally_bins(b, length, b.max(b.add(largest, b.int(1)), least), weights, item))
}

/// Counts the items of `x` between the first and last of `edges`. `bin` places such an item.
fn tally_between(
    b: &Builder,
    x: Tensor,
    edges: Tensor,
    weights: Option<Tensor>,
    bin: impl FnOnce(Value, &dyn Fn(Value) -> Value, Value) -> Value,
) -> Result<Tensor> {
    let element = x.element.promote(edges.element)?.computable()?;
    ensure!(!element.is_complex(), unsupported, "a histogram takes real numbers");
    weights.map_or(Ok(element), |weights| weights.element.computable())?;
    let (dtype, bins) = (element.storage(), b.sub(edges.extent(b, 0), b.int(1)));
    let edge = |at| b.cast(b.read(edges.value, &[at]), dtype);
    // Items outside go to one more bin, which is then dropped.
    let totals = tally_bins(b, x.extent(b, 0), edges.extent(b, 0), weights, |at| {
        let item = b.cast(b.read(x.value, &[at]), dtype);
        b.select(
            b.and(b.ge(item, edge(b.int(0))), b.le(item, edge(bins))),
            bin(item, &edge, bins),
            bins,
        )
    });
    Ok(super::view(
        b,
        totals,
        &super::span_window(b, &totals.shape(b), 0, b.int(0), b.max(bins, b.int(0))),
    ))
}

/// The histogram of the vector `x` over the bins between `edges`.
pub fn histogram(b: &Builder, x: Tensor, edges: Tensor, weights: Option<Tensor>) -> Result<Tensor> {
    ensure!(edges.rank(b) == 1, of_value, "`bins` must be 1d, when an array");
    let [later, earlier] = neighbours(b, edges, 0);
    let rising =
        holds_for_all(b, binary(b, Binary::Gt, earlier, later)?, |falls| b.not(falls.value));
    let valid = b.and(rising, b.gt(edges.extent(b, 0), b.int(0)));
    b.check(valid, ErrorKind::Value, "`bins` must increase monotonically, when an array", &[]);
    if weights.is_none() {
        let sorted = sort(b, x, 0)?;
        let [before, through] =
            [false, true].map(|after| super::search_sorted(b, sorted, edges, after));
        let (before, through, last) = (before?.value, through?.value, later.extent(b, 0));
        return Ok(super::tabulate(b, &[last], |at| {
            let next = [b.add(at[0], b.int(1))];
            let end = b.select(b.eq(next[0], last), b.read(through, &next), b.read(before, &next));
            b.sub(end, b.read(before, at))
        }));
    }
    tally_between(b, x, edges, weights, |item, edge, bins| {
        let inner = b.max(b.sub(bins, b.int(1)), b.int(0));
        bisect(b, inner, |at| b.le(edge(b.add(at, b.int(1))), item))
    })
}

/// The histogram of the vector `x` over `bins` equal bins that span `range`, or else its items, and
/// their edges, which have the float type `element`.
pub fn uniform_histogram(
    b: &Builder,
    x: Tensor,
    bins: Value,
    range: Option<[Tensor; 2]>,
    element: Element,
    weights: Option<Tensor>,
) -> Result<(Tensor, Tensor)> {
    ensure!(!element.computable()?.is_complex(), unsupported, "a histogram takes real numbers");
    b.check(
        b.gt(bins, b.int(0)),
        ErrorKind::Value,
        "`bins` must be positive, when an integer",
        &[],
    );
    let working = if range.is_some() { Element::F64 } else { element };
    let (number, some) =
        (|value| b.number(working.storage(), value), b.gt(x.extent(b, 0), b.int(0)));
    let extreme = |op, worst, default| {
        let worst = Some(Tensor::number(b, working, worst));
        let found = reduce(b, op, cast(b, x, working)?, &Over::axis(0), worst)?;
        Ok(b.select(some, found.value, number(default)))
    };
    let (low, high) = match range {
        Some([low, high]) => (cast(b, low, working)?.value, cast(b, high, working)?.value),
        None => (
            extreme(Binary::Min, f64::INFINITY, 0.0)?,
            extreme(Binary::Max, f64::NEG_INFINITY, 1.0)?,
        ),
    };
    let valid = b.and(b.le(low, high), Unary::IsFinite.on_real(b, b.max(b.abs(low), b.abs(high))));
    b.check(valid, ErrorKind::Value, "the range [{}, {}] is not finite and rising", &[low, high]);
    let margin = b.select(b.eq(low, high), number(0.5), number(0.0));
    let ends = [b.sub(low, margin), b.add(high, margin)].map(|end| Tensor::of(b, end));
    let count = b.add(checked_shape(b, &[bins])[0], b.int(1));
    let edges = cast(b, super::linear_space(b, ends, count, b.boolean(true), working)?.0, element)?;
    let [later, earlier] = neighbours(b, edges, 0);
    let distinct = holds_for_all(b, binary(b, Binary::Lt, earlier, later)?, |rises| rises.value);
    b.check(distinct, ErrorKind::Value, "Too many bins for data range.", &[]);
    let [low, high] = ends.map(|end| b.cast(end.value, DType::F64));
    let scale = b.div(b.cast(bins, DType::F64), b.sub(high, low));
    let counts = tally_between(b, x, edges, weights, |item, edge, bins| {
        let (last, one) = (b.sub(bins, b.int(1)), b.int(1));
        let guess = b.cast(b.mul(b.sub(b.cast(item, DType::F64), low), scale), DType::I64);
        let guess = b.max(b.min(guess, last), b.int(0));
        // Rounding can put the guess one bin out.
        let [above, below] = [b.ge(item, edge(b.add(guess, one))), b.lt(item, edge(guess))];
        b.min(b.sub(b.add(guess, b.cast(above, DType::I64)), b.cast(below, DType::I64)), last)
    })?;
    Ok((counts, edges))
}
