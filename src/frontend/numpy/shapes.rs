//! NumPy's functions that reshape, join, split and rearrange arrays.

use looplift_graph::{Builder, ErrorKind, Value, Window, WindowAxis};

use super::{
    Operand, Outcome, as_index, attribute,
    call::{Call, Function, give},
    convert, views,
};
use crate::ops::{self, Element, Error, Padding, Result, Slice, Tensor, ensure};

/// The axes that `atleast_1d`, `atleast_2d` or `atleast_3d` adds to an array of rank `own`.
fn missing_axes(own: usize, rank: usize) -> Vec<usize> {
    match (own, rank) {
        (1, 3) => vec![0, 2],
        (2, 3) => vec![2],
        _ => (0..rank.saturating_sub(own)).collect(),
    }
}

pub fn at_least(b: &Builder, x: Tensor, rank: usize) -> Tensor {
    ops::expand(b, x, &missing_axes(x.rank(b), rank))
}

fn at_least_view(c: &Call, rank: usize) -> Result<Outcome> {
    let shape = c.x()?.shape(c.b);
    give(ops::expand_window(c.b, &shape, &missing_axes(shape.len(), rank)))
}

/// A method's `*` arguments, which may also come as one sequence.
fn spread(c: &Call) -> Operand {
    match c.rest {
        [only] => only.clone(),
        several => Operand::Tuple(several.to_vec()),
    }
}

fn reshape(c: &Call, wanted: &Operand) -> Result<Outcome> {
    let (b, x) = (c.b, c.x()?);
    let shape = ops::infer_shape(b, x.size(b), &c.indices(wanted)?);
    let by_columns = by_columns(c)?;
    // A vector of any stride can be reshaped without a copy.
    Ok(match x.rank(b) {
        1 if !by_columns => Window::packed(b, b.int(0), &shape).into(),
        _ => views::reshaped(b, x, &shape, by_columns, false),
    })
}

fn by_columns(c: &Call) -> Result<bool> {
    Ok(c.choice("order", &["C", "F"])? == "F")
}

fn transpose(c: &Call, axes: Option<&Operand>) -> Result<Outcome> {
    let shape = c.x()?.shape(c.b);
    let order = match axes.filter(|axes| **axes != Operand::None) {
        Some(axes) => ops::axis_indices(&c.constants(axes)?, shape.len())?,
        None => (0..shape.len()).rev().collect(),
    };
    give(ops::transpose_window(c.b, &shape, &order)?)
}

fn move_axes(c: &Call) -> Result<Outcome> {
    let shape = c.x()?.shape(c.b);
    let axes = |name| ops::axis_indices(&c.constants(c.operand(name))?, shape.len());
    let (from, to) = (axes("source")?, axes("destination")?);
    ensure!(from.len() == to.len(), of_value, "`source` and `destination` must be equally long");
    let mut others = (0..shape.len()).filter(|axis| !from.contains(axis));
    let source =
        |axis| to.iter().position(|&to| to == axis).map(|k| from[k]).or_else(|| others.next());
    give(ops::transpose_window(
        c.b,
        &shape,
        &(0..shape.len()).filter_map(source).collect::<Vec<_>>(),
    )?)
}

fn squeeze(c: &Call) -> Result<Outcome> {
    let (b, shape) = (c.b, c.x()?.shape(c.b));
    if c.get("axis").is_some() {
        return give(ops::squeeze_window(b, &shape, &c.axes(shape.len())?));
    }
    let (single, others): (Vec<_>, Vec<_>) =
        (0..shape.len()).partition(|&k| b.as_int(shape[k]) == Some(1));
    // Ranks are fixed before extents are known, so only axes that are known to be single can go.
    let message =
        "the rank of this squeeze depends on the array's extents: in a kernel, give `axis`";
    let known = others.iter().all(|&axis| b.as_int(shape[axis]).is_some());
    ensure!(known || !single.is_empty(), unsupported, "{message}");
    b.check(
        b.all(others.iter().map(|&axis| b.ne(shape[axis], b.int(1)))),
        ErrorKind::Value,
        message,
        &[],
    );
    give(ops::squeeze_window(b, &shape, &single))
}

fn flip(c: &Call, axis: usize) -> Result<Outcome> {
    let shape = c.x()?.shape(c.b);
    ensure!(axis < shape.len(), of_value, "Input must be >= {}-d.", axis + 1);
    give(ops::flip_window(c.b, &shape, &[axis]))
}

fn rotate(c: &Call) -> Result<Outcome> {
    let (shape, turns) = (c.x()?.shape(c.b), c.constant_or("k", 1)?.rem_euclid(4));
    ensure!(shape.len() >= 2, of_value, "Input must be >= 2-d.");
    let flipped: &[usize] = [&[][..], &[1], &[0, 1], &[0]][turns as usize];
    let mut window = ops::flip_window(c.b, &shape, flipped);
    window.axes.swap(0, turns as usize % 2);
    give(window)
}

/// The arrays that a joining function takes, in its `dtype`.
fn parts(c: &Call) -> Result<Vec<Tensor>> {
    let wrong = || Error::unsupported(format!("`{}` takes a tuple or list of arrays", c.name));
    c.first().as_sequence().ok_or_else(wrong)?.iter().map(|part| c.typed(part)).collect()
}

fn concatenate(c: &Call, parts: &[Tensor], default: Option<i64>) -> Result<Outcome> {
    ensure!(!parts.is_empty(), of_value, "need at least one array to concatenate");
    let parts = parts.iter().map(|&part| match (part.rank(c.b), c.find("axis")) {
        (0, None) if default.is_some() => {
            Err(Error::of_value("zero-dimensional arrays cannot be concatenated"))
        }
        _ => c.along(part, default),
    });
    let (parts, axes): (Vec<_>, Vec<_>) = parts.collect::<Result<_>>()?;
    give(ops::concatenate(c.b, &parts, axes[0])?)
}

/// Joins along `axis`, or along the last one if there are fewer, after raising ranks to `rank`.
fn stack_along(c: &Call, rank: usize, axis: usize) -> Result<Outcome> {
    let parts: Vec<_> = parts(c)?.into_iter().map(|part| at_least(c.b, part, rank)).collect();
    let last = parts.first().map_or(0, |first| first.rank(c.b) - 1);
    give(ops::concatenate(c.b, &parts, axis.min(last))?)
}

fn stack(c: &Call) -> Result<Outcome> {
    if let Operand::Array(x) = c.first() {
        ensure!(x.rank(c.b) > 0, of_type, "a scalar cannot be stacked");
        let some = c.b.gt(x.extent(c.b, 0), c.b.int(0));
        c.b.check(some, ErrorKind::Value, "need at least one array to stack", &[]);
        return give(ops::move_axis(
            c.b,
            c.typed(c.first())?,
            0,
            c.axis_or("axis", 0, x.rank(c.b))?,
        ));
    }
    let parts = parts(c)?;
    let rank = parts.first().map_or(0, |first| first.rank(c.b)) + 1;
    give(ops::stack(c.b, &parts, c.axis_or("axis", 0, rank)?)?)
}

pub fn column_stack(b: &Builder, parts: &[Tensor]) -> Result<Tensor> {
    let column =
        |&x: &Tensor| if x.rank(b) < 2 { ops::expand(b, at_least(b, x, 1), &[1]) } else { x };
    ops::concatenate(b, &parts.iter().map(column).collect::<Vec<_>>(), 1)
}

fn split(c: &Call, axis: i64, equal: bool) -> Result<Outcome> {
    let (b, shape) = (c.b, c.x()?.shape(c.b));
    let (axis, sections) =
        (c.axis_or("axis", axis, shape.len())?, c.operand("indices_or_sections"));
    let cuts = match sections.as_tensor() {
        Some(count) if count.rank(b) == 0 => {
            let count = c.known("the number of sections", as_index(b, sections)?)?;
            ensure!(count > 0, of_value, "number sections must be larger than 0.");
            ensure!(count <= 256, unsupported, "an array is split into at most 256 sections");
            let (each, extra) =
                (b.div(shape[axis], b.int(count)), b.modulo(shape[axis], b.int(count)));
            let message = "array split does not result in an equal division";
            b.check(b.or(b.boolean(!equal), b.eq(extra, b.int(0))), ErrorKind::Value, message, &[]);
            let extra = if equal { b.int(0) } else { extra };
            let start = |k| b.add(b.mul(each, b.int(k)), b.min(extra, b.int(k)));
            let section =
                |k| ops::span_window(b, &shape, axis, start(k), b.sub(start(k + 1), start(k)));
            return give((0..count).map(section).collect::<Vec<_>>());
        }
        _ => c.indices(sections)?,
    };
    let bounds: Vec<_> =
        [None].into_iter().chain(cuts.into_iter().map(Some)).chain([None]).collect();
    let part = |pair: &[Option<Value>]| {
        Slice { start: pair[0], stop: pair[1], step: None }.window(b, &shape, axis)
    };
    give(bounds.windows(2).map(part).collect::<Vec<_>>())
}

fn tile(c: &Call) -> Result<Outcome> {
    let (b, x, mut counts) = (c.b, c.x()?, c.indices(c.operand("reps"))?);
    let x = ops::expand(b, x, &(0..counts.len().saturating_sub(x.rank(b))).collect::<Vec<_>>());
    counts.insert_many(0, vec![b.int(1); x.rank(b) - counts.len()]);
    give(ops::tile(b, x, &counts)?)
}

fn roll(c: &Call) -> Result<Outcome> {
    let (b, x, shifts) = (c.b, c.x()?, c.indices(c.operand("shift"))?);
    let (rolled, axes) = match c.get("axis") {
        Some(axes) => (x, c.constants(axes)?),
        None => (ops::flatten(b, x), vec![0]),
    };
    let count = if shifts.len() == 1 { axes.len() } else { shifts.len() };
    ensure!(
        axes.len() == count || axes.len() == 1,
        of_value,
        "`shift` and `axis` must be equally long"
    );
    let roll = |x: Tensor, k: usize| {
        Ok(ops::roll(
            b,
            x,
            shifts[k % shifts.len()],
            ops::axis_index(axes[k % axes.len()], x.rank(b))?,
        ))
    };
    give(ops::reshaped(b, (0..count).try_fold(rolled, roll)?, &x.shape(b)))
}

/// A pair of items for each of `rank` axes, from one item, one pair, or a pair for each.
fn pairs(c: &Call, given: Tensor, rank: usize) -> Vec<[Tensor; 2]> {
    let (b, shape) = (c.b, c.b.ints(&[rank, 2]));
    ops::check_broadcasts(b, &given.shape(b), &shape);
    let pair = |axis| [0, 1].map(|side| given.broadcast_at(b, &shape, &b.ints(&[axis, side])));
    (0..rank).map(pair).collect()
}

fn pad(c: &Call) -> Result<Outcome> {
    let (b, x, widths) = (c.b, c.x()?, c.array("pad_width")?);
    ensure!(widths.element.is_integer(), of_type, "`pad_width` must be of integral type.");
    let widths = pairs(c, widths, x.rank(b));
    let widths: Vec<_> =
        widths.iter().map(|pair| pair.map(|w| ops::cast_item(b, w, Element::I64).value)).collect();
    let padding = match c.choice("mode", &["constant", "edge", "reflect", "symmetric", "wrap"])? {
        "edge" => Padding::Edge,
        "reflect" => Padding::Reflect,
        "symmetric" => Padding::Symmetric,
        "wrap" => Padding::Wrap,
        _ => {
            let values = c.get("constant_values").map(|values| convert(b, values, x.element));
            Padding::Constant(pairs(c, values.unwrap_or(Ok(Tensor::of(b, b.int(0))))?, x.rank(b)))
        }
    };
    give(ops::pad(b, x, &widths, &padding)?)
}

fn delete(c: &Call) -> Result<Outcome> {
    let (b, (x, axis)) = (c.b, c.along(c.x()?, None)?);
    if c.operand("obj").as_tensor().is_some_and(|at| at.rank(b) == 0) {
        let at = ops::checked_index(b, as_index(b, c.operand("obj"))?, x.extent(b, axis), axis);
        let part = |start, stop| ops::slice(b, x, axis, Slice { start, stop, step: None });
        let parts = [part(None, Some(at)), part(Some(b.add(at, b.int(1))), None)];
        return give(ops::concatenate(b, &parts, axis)?);
    }
    let kept = ops::tabulate(b, &[x.extent(b, axis)], |_| b.boolean(true));
    let dropped = Operand::Tuple(vec![c.operand("obj").clone()]);
    let kept =
        super::store(b, kept, &kept.whole(b), &dropped, &Operand::number(b, b.boolean(false)))?;
    give(ops::move_axis(b, ops::compress(b, ops::move_axis(b, x, axis, 0), kept)?, 0, axis))
}

fn insert(c: &Call) -> Result<Outcome> {
    let (b, (x, axis)) = (c.b, c.along(c.x()?, None)?);
    c.scalar(c.operand("obj"))?;
    let (at, extent) = (as_index(b, c.operand("obj"))?, x.extent(b, axis));
    let within = b.in_range(ops::wrap_index(b, at, extent), b.add(extent, b.int(1)));
    let message = format!("index {{}} is out of bounds for axis {axis} with size {{}}");
    b.check(within, ErrorKind::Index, message, &[at, extent]);
    let values = convert(b, c.operand("values"), x.element)?;
    ensure!(values.rank(b) <= x.rank(b), of_value, "the values have too many dimensions");
    let values = ops::expand(b, values, &(0..x.rank(b) - values.rank(b)).collect::<Vec<_>>());
    let (values, mut shape) = (ops::move_axis(b, values, 0, axis), x.shape(b));
    shape[axis] = values.extent(b, axis);
    let part = |start, stop| ops::slice(b, x, axis, Slice { start, stop, step: None });
    let parts = [part(None, Some(at)), ops::broadcast_to(b, values, &shape), part(Some(at), None)];
    give(ops::concatenate(b, &parts, axis)?)
}

fn sliding_windows(c: &Call) -> Result<Outcome> {
    let (b, x, sizes) = (c.b, c.x()?, c.shape("window_shape")?);
    let (axes, mut window) = (c.axes(x.rank(b))?, x.whole(b));
    ensure!(
        axes.len() == sizes.len(),
        of_value,
        "`window_shape` must have one extent for each axis"
    );
    for (axis, extent) in axes.into_iter().zip(sizes) {
        let spare = b.sub(window.axes[axis].extent, extent);
        let message = "window shape cannot be larger than input array shape";
        b.check(b.ge(spare, b.int(0)), ErrorKind::Value, message, &[]);
        window.axes[axis].extent = b.add(b.max(spare, b.int(0)), b.int(1));
        window.axes.push(WindowAxis { source: Some(axis), step: b.int(1), extent });
    }
    Ok(views::read_only(b, x, window))
}

/// The function for an attribute of the same name.
fn property(c: &Call) -> Result<Outcome> {
    attribute(c.b, &Operand::Array(c.x()?), c.short_name())
}

pub const FUNCTIONS: &[Function] = &[
    ("shape ndim", "a", property),
    ("size", "a axis?", |c| give(Operand::number(c.b, c.over(c.x()?)?.count(c.b, c.x()?)))),
    ("real imag", "val", |c| match c.first() {
        Operand::Number(_) => attribute(c.b, c.first(), c.short_name()),
        _ => property(c),
    }),
    ("reshape", "a shape order?", |c| reshape(c, c.operand("shape"))),
    (".reshape", "a * order?", |c| reshape(c, &spread(c))),
    ("ravel .ravel", "a order?", |c| {
        Ok(views::reshaped(c.b, c.x()?, &[c.x()?.size(c.b)], by_columns(c)?, true))
    }),
    (".flatten", "a order?", |c| {
        give(ops::flatten(
            c.b,
            if by_columns(c)? { views::transposed(c.b, c.x()?) } else { c.x()? },
        ))
    }),
    ("transpose permute_dims", "a axes?", |c| transpose(c, c.get("axes"))),
    (".transpose", "a *", |c| transpose(c, (!c.rest.is_empty()).then(|| spread(c)).as_ref())),
    ("swapaxes .swapaxes", "a axis1 axis2", |c| {
        let mut window = c.x()?.whole(c.b);
        let rank = window.axes.len();
        window.axes.swap(c.axis_or("axis1", 0, rank)?, c.axis_or("axis2", 0, rank)?);
        give(window)
    }),
    ("moveaxis", "a source destination", move_axes),
    ("squeeze .squeeze", "a axis?", squeeze),
    ("expand_dims", "a axis", |c| {
        let (shape, axes) = (c.x()?.shape(c.b), c.constants(c.operand("axis"))?);
        give(ops::expand_window(c.b, &shape, &ops::axis_indices(&axes, shape.len() + axes.len())?))
    }),
    ("atleast_1d", "a", |c| at_least_view(c, 1)),
    ("atleast_2d", "a", |c| at_least_view(c, 2)),
    ("atleast_3d", "a", |c| at_least_view(c, 3)),
    ("broadcast_to", "array shape", |c| {
        let window = ops::broadcast_window(c.b, &c.x()?.shape(c.b), &c.shape("shape")?)?;
        Ok(views::read_only(c.b, c.x()?, window))
    }),
    ("lib.stride_tricks.sliding_window_view", "x window_shape axis?", sliding_windows),
    ("flip", "m axis?", |c| match (c.x()?.rank(c.b), c.axes(c.x()?.rank(c.b))?) {
        (0, _) => give(c.x()?),
        (_, axes) => give(ops::flip_window(c.b, &c.x()?.shape(c.b), &axes)),
    }),
    ("flipud", "m", |c| flip(c, 0)),
    ("fliplr", "m", |c| flip(c, 1)),
    ("rot90", "m k?", rotate),
    ("concatenate concat", "arrays axis? out? | dtype?", |c| concatenate(c, &parts(c)?, Some(0))),
    ("append", "arr values axis?", |c| concatenate(c, &[c.x()?, c.array("values")?], None)),
    ("stack", "arrays axis? out? | dtype?", stack),
    ("vstack", "tup | dtype?", |c| stack_along(c, 2, 0)),
    ("hstack", "tup | dtype?", |c| stack_along(c, 1, 1)),
    ("dstack", "tup", |c| stack_along(c, 3, 2)),
    ("column_stack", "tup", |c| give(column_stack(c.b, &parts(c)?)?)),
    ("split", "ary indices_or_sections axis?", |c| split(c, 0, true)),
    ("array_split", "ary indices_or_sections axis?", |c| split(c, 0, false)),
    ("vsplit", "ary indices_or_sections", |c| split(c, 0, true)),
    ("hsplit", "ary indices_or_sections", |c| split(c, (c.x()?.rank(c.b) > 1).into(), true)),
    ("repeat .repeat", "a repeats axis?", |c| {
        let (x, axis) = c.along(c.x()?, None)?;
        give(ops::repeat(c.b, x, c.array("repeats")?, axis)?)
    }),
    ("tile", "A reps", tile),
    ("roll", "a shift axis?", roll),
    ("pad", "array pad_width mode? | constant_values?", pad),
    ("delete", "arr obj axis?", delete),
    ("insert", "arr obj values axis?", insert),
];
