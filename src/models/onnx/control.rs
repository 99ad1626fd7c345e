//! ONNX's `If`, `Loop` and `Scan`.

use looplift_graph::Builder;

use crate::{
    models::{
        branch::branch,
        call::{Call, Many, as_index, condition, only_item},
        datum::Datum,
        loops::{Collect, Loop, Trip, common_length, spread},
        net::{Attribute, Net, Node, Port},
        operators::identity,
        problem::{Result, refuse},
    },
    ops::{self, Element, Tensor, nn::trips::Slicing},
};

pub fn find(kind: &str) -> Option<Many> {
    Some(match kind {
        "Identity" => identity,
        "If" => choose,
        "Loop" => repeat,
        "Scan" => scan,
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

pub fn body<'c>(c: &'c Call, name: &str) -> Result<&'c Net> {
    match c.attribute(name) {
        Some(Attribute::Net(net)) => Ok(net),
        _ => c.wrong_attribute(name),
    }
}

fn choose(c: &Call) -> Result<Vec<Datum>> {
    let holds = condition(c.b, &c.datum(0)?, "the condition")?;
    let bodies = [body(c, "else_branch")?, body(c, "then_branch")?];
    branch(c.b, holds, |side| c.translator.body(bodies[usize::from(side)], Vec::new()))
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
