//! ONNX's control flow, sequences and optionals.

use looplift_graph::{Builder, ErrorKind, Value, Window};

use super::operators::element_attribute;
use crate::{
    models::{
        call::{Call, Many, as_index, condition, only_item},
        control::{Collect, Loop, Trip, branch, common_length},
        datum::Datum,
        net::{Attribute, Net, Node, Port},
        operators::identity,
        problem::{Result, mismatch, refuse, unknown},
        sequence::Sequence,
    },
    ops::{self, Element, Tensor, nn::trips::Slicing},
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
        "Identity" => identity,
        "If" => |c| {
            let (holds, bodies) = (
                condition(c.b, &c.datum(0)?, "the condition")?,
                [body(c, "else_branch")?, body(c, "then_branch")?],
            );
            branch(c.b, holds, |side| c.translator.body(bodies[usize::from(side)], Vec::new()))
        },
        "Loop" => repeat,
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
        "Scan" => scan,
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

/// What is amiss between a node and its bodies, whatever the types of its inputs.
pub fn validate(node: &Node) -> std::result::Result<(), String> {
    let carried = node.inputs.len().saturating_sub(2);
    // How many inputs a body takes, and how many of its outputs are not the node's.
    let (taken, own) = match &*node.kind {
        "If" => (0, 0),
        "Loop" => (carried + 2, 1),
        "Scan" if node.version < 9 => return Err("opset 8's Scan is not supported".into()),
        "Scan" | "SequenceMap" => (node.inputs.len(), 0),
        _ => return Ok(()),
    };
    for (name, attribute) in &node.attributes {
        let Attribute::Net(net) = attribute else { continue };
        let (inputs, outputs, named) = (net.inputs.len(), net.outputs.len(), node.outputs.len());
        if inputs != taken {
            return Err(format!("its {name} takes {inputs} inputs, but is given {taken}"));
        }
        if node.kind == "Loop" && outputs <= carried {
            return Err(format!("its body must give the condition, then {carried} carried values"));
        }
        if named + own > outputs {
            return Err(format!("it names {named} outputs, but gives only {}", outputs - own));
        }
    }
    Ok(())
}

fn sequence(c: &Call, input: usize) -> Result<Sequence> {
    c.datum(input)?.sequence(c.b).cloned()
}

fn body<'c>(c: &'c Call, name: &str) -> Result<&'c Net> {
    match c.attribute(name) {
        Some(Attribute::Net(net)) => Ok(net),
        _ => c.wrong_attribute(name),
    }
}

/// A body's scan outputs, each with a new axis to be stacked along.
fn stackable(b: &Builder, outputs: &[Datum], axes: &[i64]) -> Result<Vec<Tensor>> {
    let lifted = |(k, datum): (usize, &Datum)| {
        let x = datum.tensor(b)?;
        Ok(ops::expand(b, x, &[ops::axis_index(axes.get(k).copied().unwrap_or(0), x.rank(b) + 1)?]))
    };
    outputs.iter().enumerate().map(lifted).collect()
}

fn stack(declared: &Port, axis: i64, reversed: bool, rank: usize) -> Result<Collect> {
    let axis = ops::axis_index(axis, rank)?;
    let mut fallback =
        declared.shape.clone().filter(|shape| shape.len() + 1 == rank).unwrap_or_default();
    fallback.insert(axis.min(fallback.len()), None);
    Ok(Collect::Join { axis, reversed, forget: true, fallback })
}

/// A tensor of this rank that holds one item.
fn spread(b: &Builder, item: Tensor, rank: usize) -> Datum {
    item.with(b.pack(&vec![1; rank], &[item.value])).into()
}

fn repeat(c: &Call) -> Result<Vec<Datum>> {
    let (b, net, initial) = (c.b, body(c, "body")?, c.all_from(2, Call::datum)?);
    let count = initial.len();
    let given = c.optional(0, Call::tensor)?;
    if given.is_some_and(|limit| !limit.element.is_integer()) {
        return refuse("the trip count must be an integer");
    }
    let limit = given.map(|limit| only_item(b, limit, "the trip count")).transpose()?;
    let enter = c
        .optional(1, Call::datum)?
        .map(|enter| condition(b, &enter, "the condition"))
        .transpose()?;
    // The trip number and the condition have the rank that the body expects of them.
    let rank = |input: usize, given: Option<Tensor>| {
        let declared = net.inputs[input].1.shape.as_ref().map(Vec::len);
        declared.or(given.map(|given| given.rank(b))).unwrap_or(0)
    };
    let ranks = [rank(0, None), rank(1, c.optional(1, Call::tensor)?)];
    let changing: Vec<_> = (0..count).filter(|k| !net.passes_through(k + 2, k + 1)).collect();
    let with = |carried: Vec<Datum>| {
        let mut all = initial.clone();
        changing.iter().zip(carried).for_each(|(&k, datum)| all[k] = datum);
        all
    };
    let (last, stacked) = Loop {
        limit: limit.map_or(b.unlimited(), |limit| as_index(b, limit)),
        enter: enter.unwrap_or(b.boolean(true)),
        initial: changing.iter().map(|&k| initial[k].clone()).collect(),
        parts: net.outputs.len() - count - 1,
        collect: &|k, rank| stack(&net.outputs[count + 1 + k].1, 0, false, rank),
        presume_entry: false,
    }
    .run(c, &|trip, carried| {
        let number = ops::cast_item(
            b,
            Tensor::of(b, trip),
            limit.map_or(Element::I64, |limit| limit.element),
        );
        let controls =
            [spread(b, number, ranks[0]), spread(b, Tensor::of(b, b.boolean(true)), ranks[1])];
        let outputs = c.translator.trip(
            c.node,
            net,
            trip,
            controls.into_iter().chain(with(carried)).collect(),
        )?;
        Ok(Trip {
            go_on: condition(b, &outputs[0], "the body's condition")?,
            next: changing.iter().map(|&k| outputs[k + 1].clone()).collect(),
            parts: stackable(b, &outputs[count + 1..], &[])?,
        })
    })?;
    Ok(with(last).into_iter().chain(stacked.into_iter().map(Datum::from)).collect())
}

fn scan(c: &Call) -> Result<Vec<Datum>> {
    let (b, net, mut initial) = (c.b, body(c, "body")?, c.all_from(0, Call::datum)?);
    let scanned = usize::try_from(c.required("num_scan_inputs", Call::int)?).unwrap_or(0);
    let Some(count) = initial
        .len()
        .checked_sub(scanned)
        .filter(|&count| scanned > 0 && count <= net.outputs.len())
    else {
        return refuse("num_scan_inputs does not suit its inputs and its body's outputs");
    };
    let listed = |name, length| match c.ints(name)? {
        Some(list) if list.len() != length => c.wrong_attribute(name),
        list => Ok(list.unwrap_or(vec![0; length])),
    };
    let (axes, directions) =
        (listed("scan_input_axes", scanned)?, listed("scan_input_directions", scanned)?);
    let stacked = net.outputs.len() - count;
    let (output_axes, output_directions) =
        (listed("scan_output_axes", stacked)?, listed("scan_output_directions", stacked)?);
    let cut = |(k, datum): (usize, Datum)| {
        let slicing =
            if directions[k] == 0 { Slicing::along(axes[k]) } else { Slicing::backwards(axes[k]) };
        Ok(slicing.cut(b, datum.tensor(b)?)?)
    };
    let sliced = initial.drain(count..).enumerate().map(cut).collect::<Result<Vec<_>>>()?;
    let (last, stacked) = Loop {
        limit: common_length(b, sliced.iter().map(|parts| parts.count))?,
        enter: b.boolean(true),
        initial,
        parts: stacked,
        collect: &|k, rank| {
            stack(&net.outputs[count + k].1, output_axes[k], output_directions[k] != 0, rank)
        },
        presume_entry: false,
    }
    .run(c, &|trip, mut inputs| {
        for parts in &sliced {
            let part = parts.get(b, trip);
            inputs.push(
                ops::view(b, part, &ops::squeeze_window(b, &part.shape(b), &[parts.axis()])).into(),
            );
        }
        let mut next = c.translator.trip(c.node, net, trip, inputs)?;
        let parts = stackable(b, &next.split_off(count), &output_axes)?;
        Ok(Trip { go_on: b.boolean(true), next, parts })
    })?;
    Ok(last.into_iter().chain(stacked.into_iter().map(Datum::from)).collect())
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
        let item =
            |at| if keep { span(at, one) } else { part(ops::index_window(b, &shape, axis, at)) };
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
