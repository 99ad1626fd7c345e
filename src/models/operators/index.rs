//! Operators that gather, scatter and select.

use looplift_graph::Value;

use crate::{
    limits::model::RANK,
    models::{
        call::{Call, tensors},
        datum::Datum,
        problem::{Result, mismatch, unknown},
    },
    ops::{self, Binary, Element, Picks, Tensor, nn},
};

/// A count of leading axes, which may be given from the end of `rank`.
fn batch_axes(c: &Call, rank: usize) -> Result<usize> {
    let count = c.int("batch_dims")?.unwrap_or(0);
    let count = if count < 0 { count + rank as i64 } else { count };
    usize::try_from(count).or_else(|_| c.wrong_attribute("batch_dims"))
}

pub fn gather(c: &Call, axis: usize) -> Result<Tensor> {
    let (x, indices) = (c.tensor(0)?, c.tensor(1)?);
    Ok(nn::gather(c.b, x, indices, axis, batch_axes(c, indices.rank(c.b))?)?)
}

fn tuples(c: &Call) -> Result<nn::Tuples> {
    let (b, x, indices) = (c.b, c.tensor(0)?, c.tensor(1)?);
    let Some(&depth) = indices.shape(b).last() else { return mismatch("the indices are a scalar") };
    let Some(depth) = b.as_int(depth) else { return unknown("the length of an index", &[depth]) };
    let depth = depth.min(RANK as i64 + 1) as usize;
    Ok(nn::Tuples::new(b, &x.shape(b), indices, depth, batch_axes(c, indices.rank(b))?)?)
}

pub fn gather_nd(c: &Call) -> Result<Tensor> {
    Ok(tuples(c)?.gather(c.b, c.tensor(0)?))
}

fn elements(c: &Call, axis: usize) -> Result<Picks> {
    let (b, x, indices) = (c.b, c.tensor(0)?, c.tensor(1)?);
    Ok(ops::picks_along(b, &x.shape(b), indices, axis, &indices.shape(b))?)
}

pub fn gather_elements(c: &Call) -> Result<Tensor> {
    let x = c.tensor(0)?;
    Ok(elements(c, c.axis("axis", 0, x.rank(c.b))?)?.gather(c.b, x))
}

/// The first input with the third put in by `put`, as the attribute `reduction` says.
fn scatter(
    c: &Call,
    put: impl Fn(Tensor, Tensor, Option<Binary>) -> ops::Result<Tensor>,
) -> Result<Tensor> {
    use Binary::*;
    let b = c.b;
    let reductions = [
        ("add", Add),
        ("sum", Add),
        ("sub", Sub),
        ("mul", Mul),
        ("prod", Mul),
        ("min", Min),
        ("max", Max),
        ("mean", Div),
    ];
    let choices: Vec<_> =
        [("none", None)].into_iter().chain(reductions.map(|(name, op)| (name, Some(op)))).collect();
    c.alike(&[c.tensor(0)?, c.tensor(2)?])?;
    let Some(op) = c.choice("reduction", &choices)? else {
        return Ok(put(c.tensor(0)?, c.tensor(2)?, None)?);
    };
    let (mut x, items, uses_old) = (c.number(0)?, c.number(2)?, c.flag("use_init_val", true)?);
    let filled = |like: Tensor, item: Tensor| ops::broadcast_to(b, item, &like.shape(b));
    if !uses_old {
        let neutral = match op {
            Min => nn::extreme(b, looplift_graph::ScalarOp::Min, x)?,
            Max => nn::extreme(b, looplift_graph::ScalarOp::Max, x)?,
            _ => Tensor::number(b, x.element, f64::from(op == Mul)),
        };
        x = put(x, filled(items, neutral), None)?;
    }
    if op != Div {
        return Ok(put(x, items, Some(op))?);
    }
    if !x.element.is_float() {
        return c.wrong_attribute("reduction");
    }
    let number = |value| Tensor::number(b, x.element, value);
    let counts = put(filled(x, number(uses_old.into())), filled(items, number(1.0)), Some(Add))?;
    Ok(ops::binary(b, Div, put(x, items, Some(Add))?, ops::binary(b, Max, counts, number(1.0))?)?)
}

pub fn scatter_nd(c: &Call) -> Result<Tensor> {
    let tuples = tuples(c)?;
    scatter(c, |x, items, combine| tuples.scatter(c.b, x, items, combine))
}

pub fn scatter_elements(c: &Call, axis: usize) -> Result<Tensor> {
    let (b, picks) = (c.b, elements(c, axis)?);
    nn::expect_shape(b, "the updates", c.tensor(2)?, &picks.shape(b))?;
    scatter(c, |x, items, combine| picks.scatter(b, x, &x.whole(b), items, combine))
}

pub fn one_hot(c: &Call, values: [Tensor; 2], wrap: bool) -> Result<Tensor> {
    let indices = c.tensor(0)?;
    c.alike(&values)?;
    let axis = c.axis("axis", -1, indices.rank(c.b) + 1)?;
    Ok(nn::one_hot(c.b, indices, c.index(1)?, axis, values, wrap))
}

pub fn top_k(
    c: &Call,
    k: Value,
    largest: bool,
    by_position: bool,
    positions: Element,
) -> Result<Vec<Datum>> {
    let (b, x) = (c.b, c.number(0)?);
    let [items, chosen] = nn::top_k(b, x, k, c.axis("axis", -1, x.rank(b))?, largest, by_position)?;
    tensors([items, ops::cast(b, chosen, positions)?])
}

/// The indices of the items that are not zero: one row for each axis.
pub fn non_zero(c: &Call) -> Result<Tensor> {
    let x = c.number(0)?;
    let x = if x.rank(c.b) == 0 { ops::flatten(c.b, x) } else { x };
    Ok(ops::move_axis(c.b, ops::positions(c.b, x), 0, 1))
}

/// The distinct sub-arrays along `axis`, or else items; their first places; the inverse; counts.
pub fn unique(
    c: &Call,
    axis: Option<i64>,
    positions: Element,
    counts: Element,
) -> Result<Vec<Datum>> {
    let (b, x) = (c.b, c.number(0)?);
    let x = if axis.is_some() { x } else { ops::flatten(b, x) };
    let axis = ops::axis_index(axis.unwrap_or(0), x.rank(b))?;
    let found = nn::unique_along(b, x, axis, c.flag("sorted", true)?)?;
    let (first, inverse) =
        (ops::cast(b, found.first, positions)?, ops::cast(b, found.inverse, positions)?);
    tensors([found.values, first, inverse, ops::cast(b, found.counts, counts)?])
}

pub fn reverse_sequence(c: &Call, batch: i64, time: (&str, i64)) -> Result<Tensor> {
    let (b, x) = (c.b, c.tensor(0)?);
    let (batch, time) =
        (c.axis("batch_axis", batch, x.rank(b))?, c.axis(time.0, time.1, x.rank(b))?);
    Ok(nn::reverse_sequences(b, x, c.tensor(1)?, batch, time)?)
}
