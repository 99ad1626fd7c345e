//! Operators that make tensors from extents, or rearrange items without looking at them.

use looplift_graph::{Builder, ErrorKind, Shape, Value, Values};

use crate::{
    limits::model::RANK,
    models::{
        call::{Call, tensors},
        datum::Datum,
        problem::{Result, mismatch, refuse, unknown},
    },
    ops::{self, Element, Padding, Pile, Slice, Tensor, nn, view},
};

/// A vector of these `i64` scalars.
pub fn vector(b: &Builder, items: &[Value]) -> Tensor {
    let items: Vec<_> = items.iter().map(|&item| Tensor::of(b, item)).collect();
    ops::pack(b, Element::I64, &[items.len()], &items)
}

/// The first input with the extents that the second gives. If `copy_zeros`, a 0 keeps an extent.
pub fn reshape(c: &Call, copy_zeros: bool) -> Result<Tensor> {
    let (b, x, mut wanted) = (c.b, c.tensor(0)?, c.indices(1)?);
    for (wanted, own) in wanted.iter_mut().zip(x.shape(b)).filter(|_| copy_zeros) {
        *wanted =
            if *wanted == own { own } else { b.select(b.eq(*wanted, b.int(0)), own, *wanted) };
    }
    // Cancelling the extents that both shapes have leaves the free one as plain as it can be.
    let (mut own, mut others) = (x.shape(b), wanted.clone());
    others.retain(|extent| {
        own.iter().position(|own| own == extent).map(|at| own.remove(at)).is_none()
    });
    let checked = ops::infer_shape(b, x.size(b), &wanted);
    let known: Option<Vec<_>> = others.iter().map(|&extent| b.as_int(extent)).collect();
    let Some(known) = known.filter(|known| known.iter().all(|&extent| extent > 0 || extent == -1))
    else {
        return Ok(ops::reshaped(b, x, &checked));
    };
    let (constant, varying): (Values, Values) =
        own.into_iter().partition(|&e| b.as_int(e).is_some());
    let given = b.product(&known.iter().map(|&extent| b.int(extent.abs())).collect::<Values>());
    let (constant, varying) = (b.product(&constant), b.product(&varying));
    let free = match b.as_int(b.modulo(constant, given)) {
        Some(0) => b.mul(varying, b.div(constant, given)),
        _ => b.div(b.mul(varying, constant), given),
    };
    let settle = |(&wanted, checked)| match b.as_int(wanted) {
        Some(-1) => b.max(free, b.int(0)),
        Some(_) => checked,
        None => wanted,
    };
    Ok(ops::reshaped(b, x, &wanted.iter().zip(checked).map(settle).collect::<Shape>()))
}

/// `x` without these axes, or else without all those of one item.
pub fn squeeze(c: &Call, x: Tensor, axes: Option<Vec<i64>>) -> Result<Tensor> {
    let (b, shape) = (c.b, x.shape(c.b));
    let mut axes = match axes.filter(|axes| !axes.is_empty()) {
        Some(axes) => axes
            .iter()
            .map(|&axis| ops::axis_index(axis, shape.len()))
            .collect::<ops::Result<Vec<_>>>()?,
        None => {
            let single = shape.iter().map(|&extent| b.as_bool(b.eq(extent, b.int(1))));
            let Some(single) = single.collect::<Option<Vec<_>>>() else {
                return unknown("which axes have one item", &shape);
            };
            (0..shape.len()).filter(|&axis| single[axis]).collect()
        }
    };
    axes.dedup();
    if let Some(axis) = axes.iter().find(|&&axis| b.as_int(shape[axis]).is_some_and(|n| n != 1)) {
        return mismatch(format!("axis {axis} cannot be squeezed, since its extent is not 1"));
    }
    Ok(view(b, x, &ops::squeeze_window(b, &shape, &axes)))
}

pub fn unsqueeze(c: &Call) -> Result<Tensor> {
    let (x, Some(axes)) = (c.tensor(0)?, c.ints_or_input("axes", 1)?) else {
        return refuse("it has no axes");
    };
    if axes.len() > RANK {
        return c.wrong_attribute("axes");
    }
    Ok(ops::expand(c.b, x, &ops::axis_indices(&axes, x.rank(c.b) + axes.len())?))
}

/// `x` with its axes in this order.
pub fn permute(b: &Builder, x: Tensor, order: &[usize]) -> Result<Tensor> {
    Ok(view(b, x, &ops::transpose_window(b, &x.shape(b), order)?))
}

pub fn transpose(c: &Call) -> Result<Tensor> {
    let (x, order) = (c.tensor(0)?, c.ints_or_input("perm", 1)?.unwrap_or_default());
    let rank = x.rank(c.b);
    let order =
        if order.is_empty() { (0..rank).rev().collect() } else { ops::axis_indices(&order, rank)? };
    permute(c.b, x, &order)
}

pub fn concatenate(c: &Call) -> Result<Tensor> {
    let (b, first, parts) = (c.b, c.tensor(0)?, c.all_from(0, Call::tensor)?);
    c.alike(&parts)?;
    let axis = ops::axis_index(c.required("axis", Call::int)?, first.rank(b))?;
    // PyTorch lets an empty vector stand for no rows of any shape.
    let is_blank = |part: &Tensor| part.rank(b) == 1 && b.as_int(part.size(b)) == Some(0);
    let parts = if parts.iter().all(is_blank) {
        parts
    } else {
        parts.into_iter().filter(|part| !is_blank(part)).collect()
    };
    join(b, &parts, axis)
}

/// As [`ops::concatenate`]. Where rows are only added at the end, the first part grows in place.
pub fn join(b: &Builder, parts: &[Tensor], axis: usize) -> Result<Tensor> {
    let (joined, first) = (ops::concatenate(b, parts, axis)?, parts[0].shape(b));
    let leads = first[..axis].iter().all(|&extent| b.as_int(extent) == Some(1));
    if first.len() == 1 || !leads || b.as_int(first[axis]).is_some() {
        return Ok(joined);
    }
    let add = |pile: Pile, part: &Tensor| pile.add(b, &part.shape(b), |at| part.at(b, at));
    Ok(parts[1..].iter().fold(Pile::of(b, parts[0]), add).shaped(b, &joined.shape(b)))
}

/// Consecutive parts of `x` with these extents along `axis`.
pub fn split(b: &Builder, x: Tensor, axis: usize, extents: &[Value]) -> Result<Vec<Datum>> {
    let (shape, mut start) = (x.shape(b), b.int(0));
    let extents: Values =
        extents.iter().map(|&extent| ops::checked_shape(b, &[extent])[0]).collect();
    let total =
        extents.iter().fold(start, |total, &extent| b.min(b.add(total, extent), b.int(1 << 60)));
    let message = "parts with {} items in all do not fill an axis of {}";
    b.check(b.eq(total, shape[axis]), ErrorKind::Value, message, &[total, shape[axis]]);
    tensors(extents.into_iter().map(|extent| {
        let window = ops::span_window(b, &shape, axis, start, extent);
        start = b.add(start, extent);
        view(b, x, &window)
    }))
}

/// The selection `start:end:step` of an axis, with the bounds that model formats give.
pub fn bounded_slice(c: &Call, extent: Value, [start, end, step]: [Value; 3]) -> Slice {
    let (b, falls) = (c.b, c.b.lt(step, c.b.int(0)));
    // ONNX's exporters write "to the far end" as the greatest integer, whichever way the step goes.
    let is_greatest = b.or(b.eq(end, b.int(i32::MAX.into())), b.eq(end, b.int(i64::MAX)));
    let is_open = b.and(is_greatest, b.or(b.not(falls), b.boolean(c.translator.is_onnx)));
    let stop = (b.as_bool(is_open) != Some(true))
        .then(|| b.select(b.and(falls, is_open), b.int(i64::MIN), end));
    Slice {
        start: Some(b.select(falls, b.max(start, b.neg(extent)), start)),
        stop,
        step: Some(step),
    }
}

/// The window that a slicing node selects. Starts and ends come from input `first` on, and its
/// axes and steps are at these positions.
pub fn slice_window(
    c: &Call,
    first: usize,
    axes: usize,
    steps: usize,
) -> Result<looplift_graph::Window> {
    let (b, shape) = (c.b, c.tensor(0)?.shape(c.b));
    let axes = match (c.ints_or_input("axes", axes)?, c.ints("starts")?) {
        (Some(axes), _) => axes,
        (_, Some(starts)) => (0..starts.len() as i64).collect(),
        _ => (0..c.indices(first)?.len() as i64).collect(),
    };
    let (axes, count) = (ops::axis_indices(&axes, shape.len())?, axes.len());
    let starts = c.indices_or_input("starts", first, count)?;
    let ends = c.indices_or_input("ends", first + 1, count)?;
    let steps = if c.has(steps) {
        c.indices_of_length(steps, count)?
    } else {
        vec![b.int(1); count].into()
    };
    let mut window = looplift_graph::Window::whole(b, &shape);
    for (k, &axis) in axes.iter().enumerate() {
        let slice = bounded_slice(c, shape[axis], [starts[k], ends[k], steps[k]]);
        let along = &mut window.axes[axis];
        (window.starts[axis], along.step, along.extent) = slice.resolve(b, shape[axis]);
    }
    Ok(window)
}

/// The first input broadcast together with the shape that the second gives.
pub fn expand(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.tensor(0)?);
    let shape = ops::broadcast_shapes(b, &[x.shape(b), ops::checked_shape(b, &c.indices(1)?)]);
    let shape = ops::checked_shape(b, &shape);
    Ok(if shape == x.shape(b) {
        x
    } else {
        ops::generate(b, x.element, &shape, |at| x.broadcast_at(b, &shape, at))
    })
}

/// `x` with margins, which the attribute `mode` says how to fill.
pub fn pad(c: &Call, x: Tensor, widths: &[[Value; 2]], mode: &str, fill: Tensor) -> Result<Tensor> {
    let padding = c.choice(
        mode,
        &[
            ("constant", Padding::Constant(vec![[fill; 2]; widths.len()])),
            ("edge", Padding::Edge),
            ("reflect", Padding::Reflect),
            ("symmetric", Padding::Symmetric),
            ("wrap", Padding::Wrap),
        ],
    )?;
    Ok(nn::pad_or_crop(c.b, x, widths, &padding)?)
}

/// `start, start + step, …` from the first three inputs.
pub fn range(c: &Call, element: Element) -> Result<Tensor> {
    let b = c.b;
    let working = if element.is_storage_only() { Element::F32 } else { element };
    let bound = |input| Ok(ops::cast_item(b, c.item(input)?, working));
    let [start, limit, step]: [Result<Tensor>; 3] = [0, 1, 2].map(bound);
    let bounds @ [start, _, step] = [start?, limit?, step?];
    // Only the length is NumPy's, which rounds a float step through the first two items.
    let items = ops::tabulate(b, &ops::range(b, bounds, working)?.shape(b), |at| {
        b.add(start.value, b.mul(b.cast(at[0], working.storage()), step.value))
    });
    Ok(ops::cast(b, items, element)?)
}

/// Moves square blocks between the channel axis and the spatial ones. If `blocks_first`, the place
/// within a block varies more slowly along the channel axis than the channel does.
pub fn move_blocks(c: &Call, size: i64, blocks_first: bool, to_space: bool) -> Result<Tensor> {
    let (b, x) = (c.b, c.tensor(0)?);
    let shape = x.shape(b);
    if !(3..=8).contains(&shape.len()) || !(1..=256).contains(&size) {
        return mismatch("the rank or the block size is out of range");
    }
    let (axes, size) = (shape.len() - 2, b.int(size));
    let volume = b.product(&vec![size; axes]);
    let channels = if to_space { b.div(shape[1], volume) } else { shape[1] };
    let coarse: Shape =
        shape[2..].iter().map(|&n| if to_space { n } else { b.div(n, size) }).collect();
    // The axes in space: batch, channel, then for each spatial axis a block and a place within it.
    let apart = [shape[0], channels].into_iter().chain(coarse.iter().flat_map(|&n| [n, size]));
    let (apart, places): (Shape, Vec<_>) =
        (apart.collect(), (0..axes).map(|k| 3 + 2 * k).collect());
    let depth = if blocks_first { [&places[..], &[1]] } else { [&[1], &places[..]] }.concat();
    let order: Vec<_> = [0].into_iter().chain(depth).chain((0..axes).map(|k| 2 + 2 * k)).collect();
    if !to_space {
        let moved = permute(b, ops::reshape(b, x, &apart), &order)?;
        return Ok(ops::reshaped(
            b,
            moved,
            &[&[shape[0], b.mul(channels, volume)], &coarse[..]].concat(),
        ));
    }
    let split = ops::reshape(b, x, &order.iter().map(|&axis| apart[axis]).collect::<Shape>());
    let mut inverse = Vec::from_iter(0..order.len());
    inverse.sort_by_key(|&at| order[at]);
    let fine = [shape[0], channels].into_iter().chain(coarse.iter().map(|&n| b.mul(n, size)));
    Ok(ops::reshaped(b, permute(b, split, &inverse)?, &fine.collect::<Shape>()))
}
