//! OpenVINO's `Loop`, `TensorIterator` and `If`.

use looplift_graph::{Builder, Value};

use super::body::{Body, Feed, Outlet};
use crate::{
    models::{
        branch::branch,
        call::{Call, as_index, condition, only_item},
        datum::Datum,
        loops::{Collect, Loop, Trip, common_length, spread},
        net::Attribute,
        problem::{Result, mismatch, refuse},
        translator::Purpose,
    },
    ops::{self, Element, Tensor},
};

fn body<'c>(c: &'c Call, name: &str) -> Result<&'c Body> {
    match c.attribute(name) {
        Some(Attribute::Body(body)) => Ok(body),
        _ => refuse(format!("it has no <{name}>")),
    }
}

/// A trip count or a condition: a scalar, or a vector of one item.
fn control(b: &Builder, datum: &Datum, what: &str) -> Result<Datum> {
    let x = datum.tensor(b)?;
    if x.rank(b) > 1 {
        return refuse(format!("{what} must have rank 0 or 1, not {}", x.rank(b)));
    }
    Ok(only_item(b, x, what)?.into())
}

fn truth(b: &Builder, datum: &Datum, what: &str) -> Result<Value> {
    condition(b, &control(b, datum, what)?, what)
}

pub fn choose(c: &Call) -> Result<Vec<Datum>> {
    let bodies = [body(c, "else_body")?, body(c, "then_body")?];
    branch(c.b, truth(c.b, &c.datum(0)?, "the condition")?, |side| {
        let body = bodies[usize::from(side)];
        let input = |feed: &Feed| match *feed {
            Feed::Invariant { input } => c.datum(input),
            _ => refuse("the inputs of a branch are neither sliced nor merged"),
        };
        let results =
            c.translator.body(&body.net, body.feeds.iter().map(input).collect::<Result<_>>()?)?;
        Ok(body.outlets.iter().map(|outlet| results[outlet.result].clone()).collect())
    })
}

pub fn repeat(c: &Call) -> Result<Vec<Datum>> {
    let (b, count) = (c.b, control(c.b, &c.datum(0)?, "the trip count")?.tensor(c.b)?);
    if !count.element.is_integer() {
        return refuse(format!("the trip count must be an integer, not {}", count.element));
    }
    let count = as_index(b, count);
    let limit = b.select(b.lt(count, b.int(0)), b.unlimited(), count);
    iterate(c, Some(limit), truth(b, &c.datum(1)?, "the condition")?)
}

/// Runs the body at most `limit` times, or else once for each slice.
pub fn iterate(c: &Call, limit: Option<Value>, enter: Value) -> Result<Vec<Datum>> {
    let (b, Body { net, feeds, outlets, condition }) = (c.b, body(c, "body")?);
    let cut = |feed: &Feed| match *feed {
        Feed::Sliced { input, slicing } => Ok(Some(slicing.cut(b, c.tensor(input)?)?)),
        _ => Ok(None),
    };
    let sliced = feeds.iter().map(cut).collect::<Result<Vec<_>>>()?;
    // Each merged parameter with its input and its result, and whether that ever differs from it.
    let merged = feeds.iter().enumerate().filter_map(|(parameter, feed)| match *feed {
        Feed::Merged { input, result } => Some((parameter, input, result)),
        _ => None,
    });
    let (fixed, changing): (Vec<_>, Vec<_>) =
        merged.partition(|&(parameter, _, result)| net.passes_through(parameter, result));
    let is_fed_back = |result| fixed.iter().chain(&changing).any(|merged| merged.2 == result);
    let collected: Vec<_> = outlets
        .iter()
        .filter(|outlet| outlet.joining.is_some() || !is_fed_back(outlet.result))
        .collect();
    let collect = |k: usize, rank| match collected[k].joining {
        None => Ok(Collect::Last),
        Some(joining) => Ok(Collect::Join {
            axis: ops::axis_index(joining.axis, rank)?,
            reversed: joining.stride < 0,
            forget: false,
            fallback: net.outputs[collected[k].result].1.shape.clone().unwrap_or_default(),
        }),
    };
    let (last, parts) = Loop {
        limit: limit.map_or_else(
            || common_length(b, sliced.iter().flatten().map(|parts| parts.count)),
            Ok,
        )?,
        enter,
        initial: changing.iter().map(|merged| c.datum(merged.1)).collect::<Result<_>>()?,
        parts: collected.len(),
        collect: &collect,
        presume_entry: c.translator.purpose == Purpose::Infer,
    }
    .run(c, &|trip, carried| {
        let input = |(parameter, feed): (usize, &Feed)| match (*feed, sliced[parameter]) {
            (_, Some(parts)) => Ok(parts.get(b, trip).into()),
            (
                Feed::Invariant { input } | Feed::Merged { input, .. } | Feed::Sliced { input, .. },
                _,
            ) => {
                let position = changing.iter().position(|merged| merged.0 == parameter);
                position.map_or_else(|| c.datum(input), |position| Ok(carried[position].clone()))
            }
            (Feed::TripNumber, _) => {
                let port = &net.inputs[parameter].1;
                let number =
                    ops::cast_item(b, Tensor::of(b, trip), port.element.unwrap_or(Element::I64));
                Ok(spread(b, number, port.shape.as_ref().map_or(0, Vec::len)))
            }
        };
        let inputs = feeds.iter().enumerate().map(input).collect::<Result<_>>()?;
        let results = c.translator.trip(c.node, net, trip, inputs)?;
        let part = |outlet: &&Outlet| match (results[outlet.result].tensor(b)?, outlet.joining) {
            (x, Some(joining)) if x.rank(b) == 0 && joining.axis != 0 => {
                mismatch(format!("scalars are concatenated on axis 0, not {}", joining.axis))
            }
            (x, Some(_)) if x.rank(b) == 0 => Ok(ops::flatten(b, x)),
            (x, _) => Ok(x),
        };
        Ok(Trip {
            go_on: condition
                .map_or(Ok(b.boolean(true)), |at| truth(b, &results[at], "the body's condition"))?,
            next: changing.iter().map(|merged| results[merged.2].clone()).collect(),
            parts: collected.iter().map(part).collect::<Result<_>>()?,
        })
    })?;
    let mut parts = parts.into_iter();
    let output = |outlet: &Outlet| {
        let gives =
            |merged: &(usize, usize, usize)| outlet.joining.is_none() && merged.2 == outlet.result;
        match (changing.iter().position(gives), fixed.iter().find(|merged| gives(merged))) {
            (Some(position), _) => Ok(last[position].clone()),
            (_, Some(merged)) => c.datum(merged.1),
            _ => Ok(parts.next().expect("every other output is collected").into()),
        }
    };
    outlets.iter().map(output).collect()
}
