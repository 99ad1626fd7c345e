//! Differences, interpolation and convolution.

use looplift_graph::{Builder, DType, ErrorKind, Value, Window};

use super::{
    Binary, Element, Over, Result, Slice, Tensor, Unary, binary, cast, empty, ensure, flip_window,
    generate, place_each, slice, span_window, sum, unary, update, view, zip_scalars,
};

/// `x` without its first item along `axis`, and without its last.
pub fn neighbours(b: &Builder, x: Tensor, axis: usize) -> [Tensor; 2] {
    let parts = [(Some(b.int(1)), None), (None, Some(b.int(-1)))];
    parts.map(|(start, stop)| slice(b, x, axis, Slice { start, stop, step: None }))
}

/// Each item less the one before it along `axis`; for booleans, whether they differ.
pub fn difference(b: &Builder, x: Tensor, axis: usize) -> Result<Tensor> {
    let [later, earlier] = neighbours(b, x, axis);
    binary(b, if x.element == Element::Bool { Binary::Ne } else { Binary::Sub }, later, earlier)
}

/// The slope along `axis` of samples a scalar `spacing` apart: central inside, one-sided at the ends.
pub fn gradient(b: &Builder, x: Tensor, spacing: Tensor, axis: usize) -> Result<Tensor> {
    let (element, shape, int) = (x.element.computable()?.or_f64(), x.shape(b), |n| b.int(n));
    let message = "Shape of array too small to calculate a numerical gradient";
    b.check(b.ge(shape[axis], int(2)), ErrorKind::Value, message, &[]);
    let (x, spacing) = (cast(b, x, element)?, cast(b, spacing, element)?);
    let fill = |slopes, [to, high, low]: [Window; 3], run: Tensor| {
        update(b, slopes, &to, |at| {
            let [high, low] = [&high, &low].map(|window| view(b, x, window).at(b, at));
            Binary::Div.on_items(b, Binary::Sub.on_items(b, high, low), run)
        })
    };
    let (last, before) = (b.sub(shape[axis], int(1)), b.max(b.sub(shape[axis], int(2)), int(0)));
    let inside = [1, 2, 0].map(|start| span_window(b, &shape, axis, int(start), before));
    let slopes = fill(empty(b, element, &shape), inside, Binary::Add.on_items(b, spacing, spacing));
    Ok([[int(0), int(1), int(0)], [last, last, before]].into_iter().fold(slopes, |slopes, ends| {
        fill(slopes, ends.map(|at| Window::at(b, &shape, axis, at)), spacing)
    }))
}

/// The piecewise linear function through the rising `knots` and their `values`, at each item of `x`.
/// `outside` replaces the first and last value beyond the knots.
pub fn interpolate(
    b: &Builder,
    x: Tensor,
    knots: Tensor,
    values: Tensor,
    outside: [Option<Tensor>; 2],
) -> Result<Tensor> {
    let real = [x, knots, values].iter().all(|x| !x.element.is_complex());
    ensure!(real, unsupported, "interpolation is supported for real numbers");
    ensure!(
        knots.rank(b) == 1 && values.rank(b) == 1,
        of_value,
        "the samples must have one dimension"
    );
    let (count, zero, one) = (knots.extent(b, 0), b.int(0), b.int(1));
    b.check(
        b.eq(count, values.extent(b, 0)),
        ErrorKind::Value,
        "fp and xp are not of the same length.",
        &[],
    );
    b.check(b.gt(count, zero), ErrorKind::Value, "array of sample points is empty", &[]);
    let [x, knots, values] = [x, knots, values].map(|x| cast(b, x, Element::F64));
    let (x, knots, values, last) = (x?, knots?.value, values?.value, b.sub(count, one));
    let (knot, value) = (|at| b.read(knots, &[at]), |at| b.read(values, &[at]));
    let [left, right] = [(outside[0], zero), (outside[1], last)].map(|(given, end)| {
        given.map_or(Ok(value(end)), |given| Ok(cast(b, given, Element::F64)?.value))
    });
    let (left, right): (Value, Value) = (left?, right?);
    let places = place_each(b, x, last, |x, at| b.le(knot(b.add(at, one)), x));
    Ok(zip_scalars(b, Element::F64, &[x, places], |pair| {
        let (x, low) = (pair[0], pair[1]);
        let high = b.min(b.add(low, one), last);
        let slope = b.div(b.sub(value(high), value(low)), b.sub(knot(high), knot(low)));
        let from = |at| b.add(b.mul(slope, b.sub(x, knot(at))), value(at));
        // An infinite value makes NaN from one side, but maybe not from the other.
        let or = |first, second| b.select(b.eq(first, first), first, second);
        let level =
            b.select(b.eq(value(low), value(high)), value(low), b.number(DType::F64, f64::NAN));
        let inside = b.select(b.eq(x, knot(low)), value(low), or(from(low), or(from(high), level)));
        let result =
            b.select(b.lt(x, knot(zero)), left, b.select(b.gt(x, knot(last)), right, inside));
        b.select(b.eq(x, x), result, b.select(b.eq(last, zero), value(zero), x))
    }))
}

/// Which shifts of one vector against another a convolution gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// All at which they overlap.
    Full,
    /// The middle ones, as many as the longer has items.
    Same,
    /// Those at which the shorter lies within the longer.
    Valid,
}

/// The convolution of two vectors, or their cross-correlation.
pub fn convolve(
    b: &Builder,
    x: Tensor,
    y: Tensor,
    overlap: Overlap,
    correlate: bool,
) -> Result<Tensor> {
    ensure!(x.rank(b) == 1 && y.rank(b) == 1, of_value, "only vectors can be convolved");
    let element = x.element.promote(y.element)?.computable()?;
    let (x, mut y) = (cast(b, x, element)?, cast(b, y, element)?);
    if correlate {
        y = view(b, y, &flip_window(b, &y.shape(b), &[0]));
        y = if element.is_complex() { unary(b, Unary::Conjugate, y)? } else { y };
    }
    let (n, m, zero, one) = (x.extent(b, 0), y.extent(b, 0), b.int(0), b.int(1));
    b.check(b.gt(b.min(n, m), zero), ErrorKind::Value, "the vectors cannot be empty", &[]);
    let (long, margin) = (b.max(n, m), b.max(b.sub(b.min(n, m), one), zero));
    // NumPy rounds the middle the other way when it has to exchange the vectors of a correlation.
    let late = b.cast(b.and(b.boolean(correlate), b.lt(n, m)), DType::I64);
    let (first, count) = match overlap {
        Overlap::Full => (zero, b.add(long, margin)),
        Overlap::Same => (b.div(b.add(margin, late), b.int(2)), long),
        Overlap::Valid => (margin, b.max(b.sub(long, margin), zero)),
    };
    // The sum of `x[shift - k] * y[k]` for `taps` values of `k` from `start` on.
    let total = |shift: Value, start: Value, taps: Value| {
        let terms = generate(b, element, &[taps], |k| {
            let k = b.add(start, k[0]);
            Binary::Mul.on_items(b, x.at(b, &[b.sub(shift, k)]), y.at(b, &[k]))
        });
        // A kept axis after the summed one asks for a plain sum, which vectorises across shifts.
        let column = super::expand(b, terms, &[1]);
        sum(b, column, &Over::axis(0)).expect("the element is computable").at(b, &[zero])
    };
    let partial = |shift: Value| {
        let start = b.max(b.sub(b.add(shift, one), n), zero);
        total(shift, start, b.max(b.sub(b.min(b.add(shift, one), m), start), zero))
    };
    // Where all of `y` lies within `x`, every shift has as many terms.
    let within = |shift| b.min(b.max(b.sub(shift, first), zero), count);
    let begin = within(b.sub(m, one));
    let end = b.max(within(n), begin);
    let parts = [(zero, begin, false), (begin, end, true), (end, count, false)];
    Ok(parts.into_iter().fold(empty(b, element, &[count]), |result, (from, to, whole)| {
        update(b, result, &span_window(b, &[count], 0, from, b.sub(to, from)), |at| {
            let shift = b.add(b.add(first, from), at[0]);
            if whole { total(shift, zero, m) } else { partial(shift) }
        })
    }))
}
