//! Translates a whole model, taking as little for granted about its inputs as will do.

use looplift_graph::{Builder, Definition as Origin, Graph, Values};
use rustc_hash::FxHashSet;

use super::{
    datum::{Datum, Kind},
    given::{Given, Need},
    input::Input,
    net::{Definition, Port},
    problem::{Cause, Problem},
    translator::{Purpose, Translator},
};
use crate::error::Result;

/// A translation that stopped, with what it would need of each input to get further.
pub struct Stuck {
    pub problem: Problem,
    needs: Vec<(usize, Need)>,
}

/// A graph and the kinds and extents of its outputs.
pub struct Translation {
    pub graph: Graph,
    pub kinds: Vec<Kind>,
    /// The outputs as they were inferred.
    pub ports: Vec<Port>,
}

pub fn translate(
    definition: &Definition,
    givens: &[Given],
    purpose: Purpose,
) -> Result<Translation, Box<Stuck>> {
    let (b, net) = (Builder::new(&definition.name), &definition.main);
    let declare = |(given, (_, port)): (&Given, &(_, Port))| given.declare(&b, &port.name);
    let (inputs, parameters): (Vec<_>, Vec<_>) =
        givens.iter().zip(&net.inputs).map(declare).unzip();
    let outputs = Translator::new(&b, definition, purpose).net(net, inputs).map_err(|problem| {
        let unknown = if let Cause::Unknown(values) = &problem.cause { &values[..] } else { &[] };
        Box::new(Stuck { needs: needs(&b.graph(), unknown, &parameters), problem })
    })?;
    let kinds: Vec<_> = outputs.iter().map(|datum| datum.kind(&b)).collect();
    let ports = outputs
        .iter()
        .zip(&net.outputs)
        .map(|(datum, (_, port))| inferred(&b, datum, port.clone()))
        .collect();
    let results: Vec<_> =
        outputs.iter().zip(&kinds).flat_map(|(datum, kind)| datum.to_values(&b, kind)).collect();
    Ok(Translation { graph: b.finish(&results), kinds, ports })
}

fn inferred(b: &Builder, datum: &Datum, port: Port) -> Port {
    let known = |extent: Option<i64>| extent?.try_into().ok();
    match datum {
        Datum::Nothing => Port { optional: true, ..port },
        Datum::Optional(_, content) => Port { optional: true, ..inferred(b, content, port) },
        Datum::Tensor(x) => {
            let shape = x.shape(b).iter().map(|&extent| known(b.as_int(extent))).collect();
            Port { element: Some(x.element), shape: Some(shape), sequence: false, ..port }
        }
        Datum::Sequence(sequence) => {
            let items =
                sequence.items.as_ref().filter(|items| items.least_rank == items.extents.len());
            let shape = items.map(|items| items.extents.iter().copied().map(known).collect());
            Port { element: Some(sequence.element), shape, sequence: true, ..port }
        }
    }
}

/// What of the inputs, which have these parameters, `values` are computed from.
fn needs(
    graph: &Graph,
    values: &[looplift_graph::Value],
    parameters: &[Values],
) -> Vec<(usize, Need)> {
    let input_of = |value| parameters.iter().position(|own| own.contains(&value));
    let (mut stack, mut seen, mut found) = (values.to_vec(), FxHashSet::default(), Vec::new());
    while let Some(value) = stack.pop() {
        match graph.definition(value) {
            _ if !seen.insert(value) => {}
            Origin::Constant(_) => {}
            Origin::Param(_) => found.extend(input_of(value).map(|input| (input, Need::Items))),
            Origin::Extent(array, axis) => match input_of(array) {
                Some(input) => found.push((input, Need::Extent(axis.into()))),
                None => stack.push(array),
            },
            Origin::Output(node) => graph.needs(&graph[node], &mut |value| stack.push(value)),
        }
    }
    found
}

/// Translates for `inputs`, fixing more about them for as long as that is what a rank waits for.
pub fn translate_for(
    definition: &Definition,
    givens: &mut Vec<Given>,
    inputs: &[Option<Input>],
    purpose: Purpose,
) -> Result<Translation> {
    loop {
        let Stuck { problem, needs } = match translate(definition, givens, purpose) {
            Ok(translation) => return Ok(translation),
            Err(stuck) => *stuck,
        };
        let before = givens.clone();
        needs.into_iter().for_each(|(input, need)| givens[input].fix(&inputs[input], need));
        if *givens == before && matches!(problem.cause, Cause::Unknown(_)) {
            // An extent that a loop carries leaves no trail, but may be known once all are.
            givens.iter_mut().zip(inputs).for_each(|(given, input)| given.fix(input, Need::Shape));
        }
        if *givens == before {
            return Err(problem.into_error());
        }
    }
}
