//! Operations that copy items into another arrangement.

use looplift_graph::{Builder, DType, ErrorKind, ScalarOp, Shape, Value, Values};
use smallvec::smallvec;

use super::{
    Element, Error, Over, Pile, Result, Slice, Tensor, cast, check_broadcasts, check_shapes,
    checked_shape, empty, ensure, expand_window, generate, holds_for_all, move_axis_window, pack,
    reshaped, same_shape, span_window, update, view,
};

/// The smallest element that holds those of all `tensors`.
pub fn common_element(tensors: &[Tensor]) -> Result<Element> {
    let first = tensors.first().ok_or_else(|| Error::of_value("need at least one array"))?;
    tensors.iter().try_fold(first.element, |common, x| common.promote(x.element))
}

/// `x` with axis `from` moved to position `to`.
pub fn move_axis(b: &Builder, x: Tensor, from: usize, to: usize) -> Tensor {
    view(b, x, &move_axis_window(b, &x.shape(b), from, to))
}

/// `x` with new axes of one item at these positions of the result.
pub fn expand(b: &Builder, x: Tensor, axes: &[usize]) -> Tensor {
    view(b, x, &expand_window(b, &x.shape(b), axes))
}

/// `x` sliced along `axis`.
pub fn slice(b: &Builder, x: Tensor, axis: usize, slice: Slice) -> Tensor {
    view(b, x, &slice.window(b, &x.shape(b), axis))
}

/// The extents that `size` items take when reshaped to `wanted`, where one negative extent stands
/// for whatever is left. Raises `ValueError` if they do not fit.
pub fn infer_shape(b: &Builder, size: Value, wanted: &[Value]) -> Shape {
    let (zero, one) = (b.int(0), b.int(1));
    let free = |extent| b.lt(extent, zero);
    let given: Shape = wanted.iter().map(|&extent| b.select(free(extent), one, extent)).collect();
    let known = b.product(&checked_shape(b, &given));
    let count = wanted.iter().fold(zero, |count, &e| b.add(count, b.cast(free(e), DType::I64)));
    b.check(b.le(count, one), ErrorKind::Value, "can only specify one unknown dimension", &[]);
    let rest = b.div(size, known);
    let shape: Shape = wanted.iter().map(|&extent| b.select(free(extent), rest, extent)).collect();
    let fits = b.and(b.eq(b.product(&shape), size), b.or(b.eq(count, zero), b.gt(known, zero)));
    let message = format!(
        "cannot reshape array of size {{}} into shape {}",
        super::shape_template(shape.len())
    );
    b.check(fits, ErrorKind::Value, message, &[&[size], wanted].concat());
    shape
}

/// The items of `x` in row-major order, with the extents that [`infer_shape`] gives.
pub fn reshape(b: &Builder, x: Tensor, wanted: &[Value]) -> Tensor {
    reshaped(b, x, &infer_shape(b, x.size(b), wanted))
}

/// The tensors, promoted, one after another along an axis of the first.
pub fn concatenate(b: &Builder, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    let (element, first) = (common_element(parts)?, parts[0].shape(b));
    let same_rank = parts.iter().all(|part| part.rank(b) == first.len());
    ensure!(same_rank, of_value, "all the input arrays must have the same number of dimensions");
    let parts = parts.iter().map(|&part| cast(b, part, element)).collect::<Result<Vec<_>>>()?;
    if first.len() == 1 && parts.len() > 1 {
        let add = |pile: Pile, part: &Tensor| pile.add(b, &part.shape(b), |at| part.at(b, at));
        return Ok(parts[1..].iter().fold(Pile::of(b, parts[0]), add).vector(b));
    }
    let mut shape = first.clone();
    shape[axis] = b.int(0);
    let mut starts = Vec::new();
    for part in &parts {
        let mut expected = first.clone();
        expected[axis] = part.extent(b, axis);
        let message = "arrays of shapes {} and {} differ along an axis that they are not joined on";
        check_shapes(
            b,
            same_shape(b, &part.shape(b), &expected),
            message,
            &[&first, &part.shape(b)],
        );
        starts.push(shape[axis]);
        shape[axis] = b.add(shape[axis], expected[axis]);
    }
    Ok(parts.iter().zip(starts).fold(empty(b, element, &shape), |joined, (part, start)| {
        let window = span_window(b, &shape, axis, start, part.extent(b, axis));
        update(b, joined, &window, |index| part.at(b, index))
    }))
}

/// Tensors of one shape, promoted, along a new axis.
pub fn stack(b: &Builder, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    let (element, first) = (common_element(parts)?, parts[0].shape(b));
    let same_rank = parts.iter().all(|part| part.rank(b) == first.len());
    ensure!(same_rank, of_value, "all input arrays must have the same shape");
    if first.is_empty() {
        let items = parts.iter().map(|&part| cast(b, part, element)).collect::<Result<Vec<_>>>()?;
        return Ok(pack(b, element, &[items.len()], &items));
    }
    concatenate(b, &parts.iter().map(|&part| expand(b, part, &[axis])).collect::<Vec<_>>(), axis)
}

/// `first * second`, for counts that a user gave. Raises if that cannot be an extent.
fn checked_product(b: &Builder, first: Value, second: Value) -> Value {
    b.product(&checked_shape(b, &[first, second]))
}

/// `x` repeated whole, `counts[axis]` times along each axis.
pub fn tile(b: &Builder, x: Tensor, counts: &[Value]) -> Result<Tensor> {
    let own = x.shape(b);
    ensure!(counts.len() == own.len(), of_value, "there must be one count for each axis");
    let shape: Shape = own.iter().zip(counts).map(|(&n, &k)| checked_product(b, n, k)).collect();
    let (shape, counts) = (checked_shape(b, &shape), checked_shape(b, counts));
    let split: Shape = counts.iter().zip(&own).flat_map(|(&count, &own)| [count, own]).collect();
    let copies = generate(b, x.element, &split, |index| {
        x.at(b, &index.iter().copied().skip(1).step_by(2).collect::<Values>())
    });
    Ok(reshaped(b, copies, &shape))
}

/// Each sub-array of `x` along `axis` repeated; `counts` is a scalar, or has one for each.
pub fn repeat(b: &Builder, x: Tensor, counts: Tensor, axis: usize) -> Result<Tensor> {
    ensure!(!counts.element.is_inexact(), of_type, "the repeats must be integers");
    ensure!(counts.rank(b) <= 1, of_value, "the repeats must have at most one dimension");
    let (counts, mut shape) = (cast(b, counts, Element::I64)?, x.shape(b));
    let extent = shape[axis];
    if counts.rank(b) == 0 {
        let mut split = shape.clone();
        split.insert(axis + 1, checked_shape(b, &[counts.value])[0]);
        let copies = generate(b, x.element, &checked_shape(b, &split), |index| {
            x.at(b, &[&index[..=axis], &index[axis + 2..]].concat())
        });
        shape[axis] = b.mul(extent, split[axis + 1]);
        return Ok(reshaped(b, copies, &shape));
    }
    check_broadcasts(b, &counts.shape(b), &[extent]);
    let natural = holds_for_all(b, counts, |count| b.ge(count.value, b.int(0)));
    b.check(natural, ErrorKind::Value, "repeats may not contain negative values.", &[]);
    let count = |at| counts.broadcast_at(b, &[extent], &[at]).value;
    let total =
        b.reduce(ScalarOp::Add, extent, b.zero(DType::F64), |at| b.cast(count(at), DType::F64));
    shape[axis] = b.cast(total, DType::I64);
    let (x, mut shape) = (move_axis(b, x, axis, 0), checked_shape(b, &shape));
    shape[..=axis].rotate_right(1);
    let element = x.element;
    let scalars = b.repeat(extent, &[Pile::new(b, element).scalars], |at, now| {
        let copies = [&[count(at)], &shape[1..]].concat();
        let item = |index: &[Value]| x.at(b, &[&[at], &index[1..]].concat());
        smallvec![Pile { scalars: now[0], element }.add(b, &copies, item).scalars]
    });
    Ok(move_axis(b, Pile { scalars: scalars[0], element }.shaped(b, &shape), 0, axis))
}

/// `x` with its items moved `shift` places along `axis`; those that fall off come round again.
pub fn roll(b: &Builder, x: Tensor, shift: Value, axis: usize) -> Tensor {
    let (shape, zero) = (x.shape(b), b.int(0));
    let wrapped = b.modulo(shift, shape[axis]);
    let rest = b.sub(shape[axis], wrapped);
    let copy = |rolled, (from, to, extent)| {
        let part = view(b, x, &span_window(b, &shape, axis, from, extent));
        update(b, rolled, &span_window(b, &shape, axis, to, extent), |index| part.at(b, index))
    };
    [(rest, zero, wrapped), (zero, wrapped, rest)]
        .into_iter()
        .fold(empty(b, x.element, &shape), copy)
}

/// What fills the margins that [`pad`] adds.
#[derive(Clone, Debug)]
pub enum Padding {
    /// For each axis, the scalars before and after.
    Constant(Vec<[Tensor; 2]>),
    /// The nearest item.
    Edge,
    /// The items mirrored about the outermost one.
    Reflect,
    /// The items mirrored about the boundary, which repeats the outermost one.
    Symmetric,
    /// The items from the other end.
    Wrap,
}

/// `x` with margins of these widths before and after each axis.
pub fn pad(b: &Builder, x: Tensor, widths: &[[Value; 2]], padding: &Padding) -> Result<Tensor> {
    let (own, zero, one) = (x.shape(b), b.int(0), b.int(1));
    ensure!(widths.len() == own.len(), of_value, "there must be a pair of widths for each axis");
    let widths: Vec<_> =
        widths.iter().map(|pair| pair.map(|w| checked_shape(b, &[w])[0])).collect();
    let grown =
        |(&extent, [before, after]): (_, &[Value; 2])| b.add(extent, b.add(*before, *after));
    let shape = checked_shape(b, &own.iter().zip(&widths).map(grown).collect::<Shape>());
    let mut inside = looplift_graph::Window::whole(b, &own);
    inside.starts = widths.iter().map(|pair| pair[0]).collect();
    let mut padded = update(b, empty(b, x.element, &shape), &inside, |index| x.at(b, index));
    // Each axis in turn gets its margins, which span those of the axes before it.
    for (axis, &[before, after]) in widths.iter().enumerate() {
        let extent = own[axis];
        if !matches!(padding, Padding::Constant(_)) {
            let possible = b.or(b.gt(extent, zero), b.eq(shape[axis], zero));
            let message = format!("can't extend empty axis {axis} with its own items");
            b.check(possible, ErrorKind::Value, message, &[]);
        }
        let source = |at: Value, extent: Value, padding: &Padding| {
            let (last, twice) = (b.sub(extent, one), b.add(extent, extent));
            let mirror =
                |period, top| b.min(b.modulo(at, period), b.sub(top, b.modulo(at, period)));
            match padding {
                Padding::Reflect => mirror(b.add(last, last), b.add(last, last)),
                Padding::Symmetric => mirror(twice, b.sub(twice, one)),
                Padding::Wrap => b.modulo(at, extent),
                _ => b.max(b.min(at, last), zero),
            }
        };
        for (side, (start, width)) in
            [(zero, before), (b.add(before, extent), after)].into_iter().enumerate()
        {
            if width == zero {
                continue;
            }
            let constant = match padding {
                Padding::Constant(values) => Some(cast(b, values[axis][side], x.element)?),
                _ => None,
            };
            let mut margin = inside.clone();
            (margin.starts[axis], margin.axes[axis].extent) = (start, width);
            padded = update(b, padded, &margin, |index| {
                constant.unwrap_or_else(|| {
                    let at = margin.locate(b, index);
                    let from = |k: usize| match b.sub(at[k], widths[k][0]) {
                        offset if k <= axis => source(offset, own[k], padding),
                        offset => offset,
                    };
                    x.at(b, &(0..own.len()).map(from).collect::<Values>())
                })
            });
        }
        (inside.starts[axis], inside.axes[axis].extent) = (zero, shape[axis]);
    }
    Ok(padded)
}

/// `x` with the axes of `over` moved last and merged into one.
pub fn merge_axes(b: &Builder, x: Tensor, over: &Over) -> Result<Tensor> {
    let (shape, others) = (x.shape(b), (0..x.rank(b)).filter(|axis| !over.axes.contains(axis)));
    let order: Vec<_> = others.clone().chain(over.axes.iter().copied()).collect();
    let moved = view(b, x, &super::transpose_window(b, &shape, &order)?);
    let merged: Shape = others.map(|axis| shape[axis]).chain([over.count(b, x)]).collect();
    Ok(reshaped(b, moved, &merged))
}
