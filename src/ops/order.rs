//! Sorting and searching.

use looplift_graph::{Builder, DType, Routine, Value};
use smallvec::smallvec;

use super::{
    Binary, Element, Result, Tensor, cast, change_each, compress, empty, ensure, filter, move_axis,
    reshaped, tabulate, zip_scalars,
};

fn ordered(element: Element) -> Result<Element> {
    ensure!(!element.is_complex(), unsupported, "ordering complex numbers is not supported");
    element.computable()
}

fn sort_rows(b: &Builder, routine: Routine, x: Tensor, axis: usize) -> Result<Tensor> {
    ordered(x.element)?;
    let last = x.rank(b) - 1;
    let x = move_axis(b, x, axis, last);
    let shape = x.shape(b);
    let rows = reshaped(b, x, &[b.product(&shape[..last]), shape[last]]);
    let sorted = Tensor::of(b, b.kernel(routine, &[rows.value])[0]);
    Ok(move_axis(b, reshaped(b, sorted, &shape), last, axis))
}

/// `x` in rising order along `axis`, NaN last.
pub fn sort(b: &Builder, x: Tensor, axis: usize) -> Result<Tensor> {
    sort_rows(b, Routine::Sort, x, axis)
}

/// The positions that [`sort`] `x` along `axis`; ties keep their order.
pub fn argsort(b: &Builder, x: Tensor, axis: usize) -> Result<Tensor> {
    sort_rows(b, Routine::ArgSort, x, axis)
}

/// Whether `x` is sorted strictly before `y`.
fn precedes(b: &Builder, x: Value, y: Value) -> Value {
    b.or(b.lt(x, y), b.and(b.ne(y, y), b.eq(x, x)))
}

/// How many of the first `count` positions pass `test`, which no position passes after one fails.
///
/// The number of steps depends only on `count`, and none branches, so searches vectorise.
pub fn bisect(b: &Builder, count: Value, test: impl Fn(Value) -> Value) -> Value {
    let (zero, one) = (b.int(0), b.int(1));
    let steps = b.repeat_while(b.int(64), b.gt(count, zero), &[zero, count], |_, now| {
        let rest = b.div(now[1], b.int(2));
        (b.gt(rest, zero), smallvec![b.add(now[0], one), rest])
    })[0];
    b.repeat(steps, &[zero, count], |_, now| {
        let (passed, left) = (now[0], now[1]);
        let half = b.div(left, b.int(2));
        let next = b.select(test(b.add(passed, half)), b.add(passed, b.sub(left, half)), passed);
        smallvec![next, half]
    })[0]
}

/// Where each of `values` belongs in the sorted vector `sorted`: before its equals, or after them.
pub fn search_sorted(b: &Builder, sorted: Tensor, values: Tensor, after: bool) -> Result<Tensor> {
    ensure!(sorted.rank(b) == 1, of_value, "the sorted array must have one dimension");
    let dtype = ordered(sorted.element.promote(values.element)?)?.storage();
    Ok(zip_scalars(b, Element::I64, &[values], |value| {
        let value = b.cast(value[0], dtype);
        bisect(b, sorted.extent(b, 0), |at| {
            let item = b.cast(b.read(sorted.value, &[at]), dtype);
            if after { b.not(precedes(b, value, item)) } else { precedes(b, item, value) }
        })
    }))
}

/// The distinct items of a vector, with all NaNs as one. What is not used is not computed.
pub struct Unique {
    /// In rising order.
    pub values: Tensor,
    /// Where each first occurs.
    pub first: Tensor,
    /// For each item of the vector, its position among `values`.
    pub inverse: Tensor,
    /// How often each occurs.
    pub counts: Tensor,
}

/// The distinct items of the vector `x`.
pub fn unique(b: &Builder, x: Tensor) -> Result<Unique> {
    let (sorted, order, length) = (sort(b, x, 0)?, argsort(b, x, 0)?, x.extent(b, 0));
    let (zero, one) = (b.int(0), b.int(1));
    let fresh = tabulate(b, &[length], |at| {
        let before = b.read(sorted.value, &[b.max(b.sub(at[0], one), zero)]);
        b.or(b.eq(at[0], zero), precedes(b, before, b.read(sorted.value, at)))
    });
    let starts = filter(b, fresh, Element::I64, &[], |at, _| Tensor::of(b, at[0]));
    let last = b.sub(starts.extent(b, 0), one);
    let counts = tabulate(b, &starts.shape(b), |at| {
        let next = b.read(starts.value, &[b.min(b.add(at[0], one), last)]);
        b.sub(b.select(b.lt(at[0], last), next, length), b.read(starts.value, at))
    });
    let ranks = super::accumulate(b, Binary::Add, cast(b, fresh, Element::I64)?, 0)?;
    let inverse = change_each(b, &[length], empty(b, Element::I64, &[length]), |inverse, at| {
        let rank = Tensor::of(b, b.sub(b.read(ranks.value, at), one));
        inverse.put(b, &[b.read(order.value, at)], rank)
    });
    Ok(Unique {
        values: compress(b, sorted, fresh)?,
        first: compress(b, order, fresh)?,
        inverse,
        counts,
    })
}

/// Whether each item of `x` equals one of the vector `choices`.
pub fn is_in(b: &Builder, x: Tensor, choices: Tensor) -> Result<Tensor> {
    let dtype = ordered(x.element.promote(choices.element)?)?.storage();
    let (sorted, count) = (sort(b, choices, 0)?, choices.extent(b, 0));
    let choice = |at| b.cast(b.read(sorted.value, &[at]), dtype);
    let search = || {
        let found = zip_scalars(b, Element::Bool, &[x], |item| {
            let item = b.cast(item[0], dtype);
            b.eq(choice(bisect(b, b.sub(count, b.int(1)), |at| b.lt(choice(at), item))), item)
        });
        smallvec![found.value]
    };
    let none = || smallvec![b.map(&x.shape(b), |_| b.zero(DType::Bool))];
    Ok(Tensor::of(b, b.branch(b.gt(count, b.int(0)), search, none)[0]))
}
