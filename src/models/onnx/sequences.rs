//! ONNX's operators on sequences and optionals.

use looplift_graph::{ErrorKind, Value, Window};

use super::{control::body, operators::element_attribute};
use crate::{
    models::{
        call::{Call, Many},
        datum::Datum,
        loops::{Collect, Loop, Trip, common_length},
        problem::{Result, mismatch, unknown},
        sequence::Sequence,
    },
    ops::{self, Element, Tensor},
};

pub fn find(kind: &str) -> Option<Many> {
    fn one(datum: impl Into<Datum>) -> Result<Vec<Datum>> {
        Ok(vec![datum.into()])
    }
    Some(match kind {
        "ConcatFromSequence" => |c| {
            let (axis, stacked) = (c.required("axis", Call::int)?, c.flag("new_axis", false)?);
            one(sequence(c, 0)?.concatenate(c.b, axis, stacked)?)
        },
        "Optional" => |c| match c.optional(0, Call::datum)? {
            Some(datum) => {
                one(Datum::Optional(c.b.boolean(true), datum.content(c.b)?.clone().into()))
            }
            None => one(Datum::Nothing),
        },
        "OptionalGetElement" => |c| one(c.datum(0)?.content(c.b)?.clone()),
        "OptionalHasElement" => |c| {
            one(Tensor::of(
                c.b,
                c.optional(0, Call::datum)?.unwrap_or(Datum::Nothing).is_present(c.b),
            ))
        },
        "SequenceAt" => |c| one(sequence(c, 0)?.get(c.b, c.index(1)?)?),
        "SequenceConstruct" => |c| one(Sequence::of(c.b, &c.all_from(0, Call::tensor)?)?),
        "SequenceEmpty" => {
            |c| one(Sequence::empty(c.b, element_attribute(c, "dtype")?.unwrap_or(Element::F32)))
        }
        "SequenceErase" => |c| one(sequence(c, 0)?.erase(c.b, c.optional(1, Call::index)?)),
        "SequenceInsert" => {
            |c| one(sequence(c, 0)?.insert(c.b, c.tensor(1)?, c.optional(2, Call::index)?)?)
        }
        "SequenceLength" => |c| one(Tensor::of(c.b, sequence(c, 0)?.length)),
        "SequenceMap" => map_sequences,
        "SplitToSequence" => split_to_sequence,
        _ => return None,
    })
}

fn sequence(c: &Call, input: usize) -> Result<Sequence> {
    c.datum(input)?.sequence(c.b).cloned()
}

/// Sequences of these elements, with one item for each of `count` trips.
fn tabulate(
    c: &Call,
    count: Value,
    elements: &[Element],
    items: &dyn Fn(Value) -> Result<Vec<Datum>>,
) -> Result<Vec<Datum>> {
    let b = c.b;
    let repeat = Loop {
        limit: count,
        enter: b.boolean(true),
        initial: elements.iter().map(|&element| Sequence::empty(b, element).into()).collect(),
        parts: 0,
        collect: &|_, _| Ok(Collect::Last),
        presume_entry: false,
    };
    let trip = |trip, so_far: Vec<Datum>| {
        let longer = |(list, item): (&Datum, Datum)| {
            Ok(list.sequence(b)?.insert(b, item.tensor(b)?, None)?.into())
        };
        let next = so_far.iter().zip(items(trip)?).map(longer).collect::<Result<_>>()?;
        Ok(Trip { go_on: b.boolean(true), next, parts: Vec::new() })
    };
    let counted = |list: &Datum| {
        let mut list = list.sequence(b)?.clone();
        list.length = count;
        Ok(list.into())
    };
    repeat.run(c, &trip)?.0.iter().map(counted).collect()
}

fn map_sequences(c: &Call) -> Result<Vec<Datum>> {
    let (b, net, inputs) = (c.b, body(c, "body")?, c.all_from(0, Call::datum)?);
    let lists = inputs
        .iter()
        .filter_map(|input| if let Datum::Sequence(list) = input { Some(list) } else { None });
    let count = common_length(
        b,
        [sequence(c, 0)?.length].into_iter().chain(lists.map(|list| list.length)),
    )?;
    let items = |trip| {
        let item = |input: &Datum| match input {
            Datum::Sequence(list) => Ok(list.get(b, trip)?.into()),
            other => Ok(other.clone()),
        };
        c.translator.trip(c.node, net, trip, inputs.iter().map(item).collect::<Result<_>>()?)
    };
    let declared: Option<Vec<_>> = net.outputs.iter().map(|(_, port)| port.element).collect();
    if let (Some(elements), Some(0)) = (&declared, b.as_int(count)) {
        return Ok(elements.iter().map(|&element| Sequence::empty(b, element).into()).collect());
    }
    // A branch that is never joined shows what the body gives, and leaves no trace.
    let sample = b.within(b.new_branch(), || {
        items(b.int(0))?.iter().map(|item| Ok(item.tensor(b)?.element)).collect::<Result<Vec<_>>>()
    });
    tabulate(c, count, &sample?, &items)
}

fn split_to_sequence(c: &Call) -> Result<Vec<Datum>> {
    let (b, x, one) = (c.b, c.tensor(0)?, c.b.int(1));
    let (shape, axis) = (x.shape(b), c.axis("axis", 0, x.rank(b))?);
    let part = |window: Window| Ok(vec![ops::view(b, x, &window).into()]);
    let span = |start, extent| part(ops::span_window(b, &shape, axis, start, extent));
    // A split of 1 counts as none, so that `keepdims` applies: PyTorch exports `unbind` that way.
    let is_unit = |sizes: &Tensor| sizes.rank(b) == 0 && b.as_int(sizes.value) == Some(1);
    let Some(sizes) = c.optional(1, Call::tensor)?.filter(|sizes| !is_unit(sizes)) else {
        let keep = c.flag("keepdims", true)?;
        let item = |at| if keep { span(at, one) } else { part(Window::at(b, &shape, axis, at)) };
        return tabulate(c, shape[axis], &[x.element], &item);
    };
    if sizes.rank(b) == 0 {
        let size = c.index(1)?;
        if b.as_int(size).is_none() && !c.flag("keepdims", true)? {
            return unknown("whether the axis is dropped", &[size]);
        }
        b.check(b.gt(size, b.int(0)), ErrorKind::Value, "parts cannot have {} items", &[size]);
        let count = b.add(b.div(b.sub(shape[axis], one), b.max(size, one)), one);
        let item = |at| {
            span(b.mul(at, size), b.max(b.min(size, b.sub(shape[axis], b.mul(at, size))), b.int(0)))
        };
        return tabulate(c, count, &[x.element], &item);
    }
    if sizes.rank(b) > 1 {
        return mismatch("the split must be a scalar or a vector");
    }
    let sizes = ops::nn::checked_lengths(b, sizes, sizes.size(b), shape[axis])?;
    let (ends, total) = (
        ops::accumulate(b, ops::Binary::Add, sizes, 0)?,
        ops::sum(b, sizes, &ops::Over::axis(0))?.value,
    );
    let message = "parts with {} items in all do not fill an axis of {}";
    b.check(b.eq(total, shape[axis]), ErrorKind::Value, message, &[total, shape[axis]]);
    tabulate(c, sizes.size(b), &[x.element], &|at| {
        let size = sizes.at(b, &[at]).value;
        span(b.sub(ends.at(b, &[at]).value, size), size)
    })
}
