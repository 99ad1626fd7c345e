//! New tensors from their extents and a rule.

use looplift_graph::{Builder, DType, ErrorKind, MAX_EXTENT, ScalarOp, Value};

use super::{
    Element, Result, Tensor, cast, cast_item, checked_shape, choose, ensure, generate,
    windows::tame,
};

/// A tensor of zeros. The extents are known to be valid, as [`checked_shape`] makes them.
pub fn zeros(b: &Builder, element: Element, shape: &[Value]) -> Tensor {
    generate(b, element, shape, |_| Tensor::number(b, element, 0.0))
}

/// `start, start + step, …` up to but without `stop`. Raises `ZeroDivisionError` for a step of 0.
pub fn range(b: &Builder, [start, stop, step]: [Tensor; 3], element: Element) -> Result<Tensor> {
    let common = start.element.promote(stop.element)?.promote(step.element)?.computable()?;
    let real = !common.is_complex() && !element.computable()?.is_complex();
    ensure!(real && element != Element::Bool, unsupported, "a range holds integers or floats");
    let working = if common.is_float() { common } else { Element::I64 };
    let [start, stop, step] = [start, stop, step].map(|bound| cast_item(b, bound, working).value);
    let (zero, span) = (b.zero(working.storage()), b.sub(stop, start));
    b.check(b.ne(step, zero), ErrorKind::ZeroDivision, "division by zero", &[]);
    let too_long = "arange: cannot compute length";
    let count = if working.is_float() {
        let count = b.cast(b.apply(ScalarOp::Ceil, &[b.div(span, step)]), DType::F64);
        b.check(
            b.lt(count, b.constant((MAX_EXTENT as f64).into())),
            ErrorKind::Value,
            too_long,
            &[],
        );
        b.cast(count, DType::I64)
    } else {
        let wraps = b.apply(ScalarOp::SubOverflows, &[start, stop]);
        b.check(b.not(wraps), ErrorKind::Value, too_long, &[]);
        b.neg(b.div(b.neg(span), step))
    };
    // As in NumPy, the step is the difference between the first two items, once they are cast.
    let [first, second] = [start, b.add(start, step)].map(|item| b.cast(item, element.storage()));
    let step = b.sub(second, first);
    Ok(super::tabulate(b, &checked_shape(b, &[b.max(count, b.int(0))]), |index| {
        b.add(first, b.mul(b.cast(index[0], element.storage()), step))
    }))
}

/// `count` evenly spaced items from the scalar `start` to `stop`, and the step between them.
pub fn linear_space(
    b: &Builder,
    [start, stop]: [Tensor; 2],
    count: Value,
    endpoint: Value,
    element: Element,
) -> Result<(Tensor, Tensor)> {
    use super::Binary::{Add, Div, Mul, Sub};
    let message = "Number of samples, {}, must be non-negative.";
    b.check(b.ge(count, b.int(0)), ErrorKind::Value, message, &[count]);
    let (start, stop) = (cast(b, start, element.computable()?)?, cast(b, stop, element)?);
    let number = |value| cast_item(b, Tensor::of(b, value), element);
    let (gaps, span) = (b.sub(count, b.cast(endpoint, DType::I64)), Sub.on_items(b, stop, start));
    let step = Div.on_items(b, span, number(b.max(gaps, b.int(1))));
    let some = b.gt(gaps, b.int(0));
    let items = generate(b, element, &checked_shape(b, &[count]), |index| {
        let item = Add.on_items(b, Mul.on_items(b, number(index[0]), step), start);
        choose(b, b.and(some, b.eq(index[0], gaps)), stop, item)
    });
    Ok((items, choose(b, some, step, Tensor::number(b, element, f64::NAN))))
}

/// The matrix with ones on diagonal `offset` and zeros elsewhere.
pub fn eye(b: &Builder, element: Element, shape: [Value; 2], offset: Value) -> Tensor {
    generate(b, element, &shape, |index| {
        cast_item(b, Tensor::of(b, b.eq(b.sub(index[1], index[0]), offset)), element)
    })
}

/// `x` with zeros below (if `upper`) or above diagonal `offset` of its last two axes.
pub fn triangle(b: &Builder, x: Tensor, upper: bool, offset: Value) -> Result<Tensor> {
    let rank = x.rank(b);
    ensure!(rank >= 2, of_value, "a triangle needs an array of at least two dimensions");
    Ok(generate(b, x.element, &x.shape(b), |index| {
        let diagonal = b.sub(index[rank - 1], index[rank - 2]);
        let inside = if upper { b.ge(diagonal, offset) } else { b.le(diagonal, offset) };
        choose(b, inside, x.at(b, index), Tensor::number(b, x.element, 0.0))
    }))
}

/// The rows and the columns of the items that [`triangle`] keeps of a matrix with these extents.
pub fn triangle_indices(b: &Builder, shape: [Value; 2], upper: bool, offset: Value) -> [Tensor; 2] {
    let span = |row| {
        let edge = b.add(b.add(row, tame(b, offset)), b.int((!upper).into()));
        let edge = b.min(b.max(edge, b.int(0)), shape[1]);
        if upper { (edge, b.sub(shape[1], edge)) } else { (b.int(0), edge) }
    };
    let total = b.reduce(ScalarOp::Add, shape[0], b.int(0), |row| span(row).1);
    [false, true].map(|across| {
        let filled = b.repeat(shape[0], &[b.empty(DType::I64, &[total]), b.int(0)], |row, now| {
            let (first, count) = span(row);
            let window = super::span_window(b, &[total], 0, now[1], count);
            let indices =
                b.update(now[0], &window, |at| if across { b.add(first, at[0]) } else { row });
            [indices, b.add(now[1], count)][..].into()
        });
        Tensor::of(b, filled[0])
    })
}

/// Where diagonal `offset` of a matrix starts.
pub fn diagonal_start(b: &Builder, offset: Value) -> [Value; 2] {
    [b.neg(tame(b, offset)), tame(b, offset)].map(|start| b.max(start, b.int(0)))
}

/// The items `[.., i, .., i + offset, ..]` along two distinct axes, as a new last axis.
pub fn diagonal(b: &Builder, x: Tensor, axes: [usize; 2], offset: Value) -> Tensor {
    let (own, starts) = (x.shape(b), diagonal_start(b, offset));
    let [rows, columns] = [0, 1].map(|k| b.sub(own[axes[k]], starts[k]));
    let others = || (0..own.len()).filter(|axis| !axes.contains(axis));
    let length = b.max(b.min(rows, columns), b.int(0));
    let shape: Vec<_> = others().map(|axis| own[axis]).chain([length]).collect();
    generate(b, x.element, &shape, |index| {
        let mut at = own.clone();
        others().zip(index).for_each(|(axis, &position)| at[axis] = position);
        (0..2).for_each(|k| at[axes[k]] = b.add(starts[k], index[index.len() - 1]));
        x.at(b, &at)
    })
}

/// The square matrix with the vector `x` on diagonal `offset` and zeros elsewhere.
pub fn diagonal_matrix(b: &Builder, x: Tensor, offset: Value) -> Tensor {
    let (length, starts) = (x.extent(b, 0), diagonal_start(b, offset));
    let side = b.add(length, b.add(starts[0], starts[1]));
    let blank = zeros(b, x.element, &checked_shape(b, &[side, side]));
    super::change_each(b, &[length], blank, |matrix, index| {
        matrix.put(b, &starts.map(|start| b.add(start, index[0])), x.at(b, index))
    })
}
