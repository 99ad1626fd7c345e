//! Sorting and searching.

use looplift_graph::{Builder, DType, Routine, ScalarOp, Value, Values};
use smallvec::smallvec;

use super::{
    Binary, Element, Result, Tensor, cast, change_each, compress, empty, ensure, filter, move_axis,
    reshaped, tabulate, zip_scalars,
};

fn ordered(element: Element) -> Result<Element> {
    ensure!(!element.is_complex(), unsupported, "ordering complex numbers is not supported");
    element.computable()
}

fn sort_rows(
    b: &Builder,
    routine: Routine,
    x: Tensor,
    axis: usize,
    places: Option<Tensor>,
) -> Result<Tensor> {
    ordered(x.element)?;
    let last = x.rank(b) - 1;
    // A caller's true may be any byte but 0, which the routine would take as it is.
    let copy = || tabulate(b, &x.shape(b), |at| x.at(b, at).value);
    let x = if x.element == Element::Bool { copy() } else { x };
    let x = move_axis(b, x, axis, last);
    let shape = x.shape(b);
    let rows = reshaped(b, x, &[b.product(&shape[..last]), shape[last]]);
    let places = places.map(|places| reshaped(b, places, &[b.int(1), places.size(b)]));
    let operands: Values = [rows].into_iter().chain(places).map(|x| x.value).collect();
    let sorted = Tensor::of(b, b.kernel(routine, &operands)[0]);
    Ok(move_axis(b, reshaped(b, sorted, &shape), last, axis))
}

/// `x` in rising order along `axis`, NaN last.
pub fn sort(b: &Builder, x: Tensor, axis: usize) -> Result<Tensor> {
    sort_rows(b, Routine::Sort, x, axis, None)
}

/// The positions that [`sort`] `x` along `axis`; ties keep their order.
pub fn argsort(b: &Builder, x: Tensor, axis: usize) -> Result<Tensor> {
    sort_rows(b, Routine::ArgSort, x, axis, None)
}

/// As [`sort`] at these `i64` places, with the items between them in any order.
pub fn partition(b: &Builder, x: Tensor, axis: usize, places: Tensor) -> Result<Tensor> {
    sort_rows(b, Routine::Partition, x, axis, Some(places))
}

/// Positions that [`partition`] `x`.
pub fn argpartition(b: &Builder, x: Tensor, axis: usize, places: Tensor) -> Result<Tensor> {
    sort_rows(b, Routine::ArgPartition, x, axis, Some(places))
}

/// Whether `x` is sorted strictly before `y`.
pub(super) fn precedes(b: &Builder, x: Value, y: Value) -> Value {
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

/// For each of `values`, [`bisect`] with `test(value, position)`, which a greater value passes too.
///
/// Many values in rising order are placed in one sweep instead.
pub fn place_each(
    b: &Builder,
    values: Tensor,
    count: Value,
    test: impl Fn(Value, Value) -> Value,
) -> Tensor {
    let search = || {
        zip_scalars(b, Element::I64, &[values], |value| bisect(b, count, |at| test(value[0], at)))
    };
    if values.rank(b) != 1 {
        return search();
    }
    let (length, one, [later, earlier]) =
        (values.extent(b, 0), b.int(1), super::neighbours(b, values, 0));
    let many = b.and(b.gt(length, b.int(64)), b.ge(b.mul(length, b.int(8)), count));
    let falls = |at| b.not(b.le(b.read(earlier.value, &[at]), b.read(later.value, &[at])));
    let unsorted = b.reduce(ScalarOp::Or, later.extent(b, 0), b.not(many), falls);
    let sweep = || {
        let last = b.repeat(length, &[b.empty(DType::I64, &[length]), b.int(0)], |k, now| {
            let passes = |at| {
                let test = || smallvec![test(b.read(values.value, &[k]), at)];
                b.branch(b.lt(at, count), test, || smallvec![b.boolean(false)])[0]
            };
            let place = b.repeat_while(b.unlimited(), passes(now[1]), &now[1..], |_, at| {
                (passes(b.add(at[0], one)), smallvec![b.add(at[0], one)])
            })[0];
            smallvec![b.write(now[0], &[k], place), place]
        });
        smallvec![last[0]]
    };
    Tensor::of(b, b.branch(unsorted, || smallvec![search().value], sweep)[0])
}

/// Where each of `values` belongs in the sorted vector `sorted`: before its equals, or after them.
pub fn search_sorted(b: &Builder, sorted: Tensor, values: Tensor, after: bool) -> Result<Tensor> {
    ensure!(sorted.rank(b) == 1, of_value, "the sorted array must have one dimension");
    let dtype = ordered(sorted.element.promote(values.element)?)?.storage();
    let item = |at| b.cast(b.read(sorted.value, &[at]), dtype);
    // NaNs come last. Setting them aside leaves one comparison for each step.
    let length = sorted.extent(b, 0);
    let numbers = if sorted.element.is_float() {
        bisect(b, length, |at| b.eq(item(at), item(at)))
    } else {
        length
    };
    let places = place_each(b, values, numbers, |value, at| match after {
        true => b.le(item(at), b.cast(value, dtype)),
        false => b.lt(item(at), b.cast(value, dtype)),
    });
    Ok(zip_scalars(b, Element::I64, &[values, places], |pair| {
        b.select(b.eq(pair[0], pair[0]), pair[1], if after { length } else { numbers })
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
    let element = ordered(x.element.promote(choices.element)?)?;
    let (dtype, count, one) = (element.storage(), choices.extent(b, 0), b.int(1));
    let sorted = sort(b, choices, 0)?;
    let choice = |at| b.cast(b.read(sorted.value, &[at]), dtype);
    let each = |found: &dyn Fn(Value) -> Value| {
        smallvec![zip_scalars(b, Element::Bool, &[x], |item| found(b.cast(item[0], dtype))).value]
    };
    let search = || {
        each(&|item| b.eq(choice(bisect(b, b.sub(count, one), |at| b.lt(choice(at), item))), item))
    };
    // Integers that lie close together are looked up in a table, whose last entry is for the rest.
    let look_up_or_search = || {
        let wide = |value| b.cast(value, DType::U64);
        let offset = |item| b.sub(wide(item), wide(choice(b.int(0))));
        let span = offset(choice(b.sub(count, one)));
        let look_up = || {
            let rest = b.add(b.cast(span, DType::I64), one);
            let entry = |item| [b.cast(b.min(offset(item), wide(rest)), DType::I64)];
            let blank = super::zeros(b, Element::Bool, &[b.add(rest, one)]);
            let table = change_each(b, &[count], blank, |table, at| {
                table.put(b, &entry(choice(at[0])), Tensor::of(b, b.boolean(true)))
            });
            each(&|item| b.read(table.value, &entry(item)))
        };
        b.branch(b.le(span, wide(b.mul(b.add(count, x.size(b)), b.int(8)))), look_up, search)
    };
    let some = || if element.is_float() { search() } else { look_up_or_search() };
    Ok(Tensor::of(b, b.branch(b.gt(count, b.int(0)), some, || each(&|_| b.boolean(false)))[0]))
}
