//! What a translation takes for granted about a model's inputs, and finding the least that will do.

use looplift_graph::{Builder, Definition as Origin, Graph, Values};
use rustc_hash::FxHashSet;

use super::{
    datum::{Content, Datum, Kind},
    fold::small_size,
    input::{Input, fits},
    net::{Definition, Port},
    problem::{Cause, Problem},
    sequence::Items,
    translate::{Purpose, Translator},
};
use crate::{Number, View, error::Result, ops, ops::Element};

/// What a translation takes for granted about one input.
#[derive(Clone, PartialEq)]
pub enum Given {
    /// It is left out, and its initializer stands in.
    Default,
    /// It is an empty optional.
    Nothing,
    /// With the extents that are fixed, and the items if they are.
    Tensor {
        element: Element,
        shape: Vec<Option<usize>>,
        items: Option<Vec<Number>>,
    },
    Sequence(Element, Option<Items>),
}

impl Given {
    /// What the file promises, if that is enough to translate with.
    pub fn declared(port: &Port) -> Option<Self> {
        let (element, shape) = (port.element?, port.shape.clone()?);
        Some(match port.sequence {
            true => Self::Sequence(element, Items::like(shape.iter().map(|_| None))),
            false => Self::Tensor { element, shape, items: None },
        })
    }

    /// The least that must be fixed to translate for `input`, which suits `port`.
    pub fn of(port: &Port, input: &Input) -> Self {
        match input {
            Input::Nothing => Self::Nothing,
            Input::Tensor(view) => {
                let shape = port.shape.clone().unwrap_or(vec![None; view.shape().len()]);
                Self::Tensor { element: view.element(), shape, items: None }
            }
            Input::Sequence(views) => {
                let like = |view: &View| Items::like(view.shape().iter().map(|_| None));
                let items = views.iter().fold(None, |items, view| Items::join(&items, &like(view)));
                let element = views.first().map(View::element).or(port.element);
                Self::Sequence(element.unwrap_or(Element::F32), items)
            }
        }
    }

    #[inline]
    pub fn admits(&self, input: &Option<Input>) -> bool {
        match (self, input) {
            (Self::Default, None) | (Self::Nothing, Some(Input::Nothing)) => true,
            (Self::Tensor { element, shape, items }, Some(Input::Tensor(view))) => {
                let same_items =
                    |items: &Vec<Number>| view.to_owned().items().eq(items.iter().copied());
                *element == view.element()
                    && fits(shape, view.shape())
                    && items.as_ref().is_none_or(same_items)
            }
            (Self::Sequence(element, items), Some(Input::Sequence(views))) => {
                views.iter().all(|view| {
                    let has_rank = |items: &Items| {
                        (items.least_rank..=items.extents.len()).contains(&view.shape().len())
                    };
                    *element == view.element() && items.as_ref().is_some_and(has_rank)
                })
            }
            _ => false,
        }
    }

    /// The input as the model sees it, and the graph's parameters that stand for it.
    pub fn declare(&self, b: &Builder, name: &str) -> (Option<Datum>, Values) {
        match self {
            Self::Default => (None, Values::new()),
            Self::Nothing => (Some(Datum::Nothing), Values::new()),
            Self::Tensor { element, shape, items: Some(items) } => {
                let item = |item: &Number| ops::Tensor {
                    value: b.constant(item.stored()),
                    element: *element,
                };
                let (shape, items): (Vec<_>, Vec<_>) =
                    (shape.iter().flatten().copied().collect(), items.iter().map(item).collect());
                (Some(ops::pack(b, *element, &shape, &items).into()), Values::new())
            }
            Self::Tensor { element, shape, items: None } => {
                let fixed: Vec<_> =
                    shape.iter().map(|extent| extent.map(|n| b.int(n as i64))).collect();
                let value =
                    b.shaped_parameter(name, ops::Tensor::storage(*element, shape.len()), &fixed);
                (
                    Some(ops::Tensor { value, element: *element }.into()),
                    Values::from_slice(&[value]),
                )
            }
            Self::Sequence(element, items) => {
                let kind =
                    Kind { optional: false, content: Content::Sequence(*element, items.clone()) };
                let values: Values =
                    kind.types().into_iter().map(|ty| b.parameter(name, ty)).collect();
                (Some(Datum::from_values(&kind, &mut values.iter().copied())), values)
            }
        }
    }

    /// Fixes what `need` asks of `input`, if that can be done.
    fn fix(&mut self, input: &Option<Input>, need: Need) {
        let (Self::Tensor { element, shape, items }, Some(Input::Tensor(view))) = (self, input)
        else {
            return;
        };
        let is_small = !element.is_inexact() && small_size(view.shape()).is_some();
        for (axis, &extent) in view.shape().iter().enumerate() {
            if need == Need::Extent(axis) || need == Need::Shape || need == Need::Items && is_small
            {
                shape[axis] = Some(extent);
            }
        }
        if need == Need::Items && is_small {
            *items = Some(view.to_owned().items().collect());
        }
    }
}

/// What of an input a rank depends on.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Extent(usize),
    Shape,
    Items,
}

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
            Origin::Output(node) => {
                stack.extend(&graph[node].inputs);
                for &region in &graph[node].regions {
                    graph.free_values(region, &mut |value| stack.push(value));
                }
            }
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
