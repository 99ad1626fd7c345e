//! One translation of a model, and the inputs that it serves.

use looplift_clif::{Options, Outputs, Program};
use looplift_graph::{Builder, Definition as Origin, Graph, Scalar, Values};
use looplift_runtime::{Argument, Output};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{
    Input,
    datum::{Content, Datum, Kind},
    fold::small_size,
    net::{Definition, Port},
    problem::{Cause, Problem},
    sequence::{ABSENT, Items, varying_axes},
    translate::{Purpose, Translator},
};
use crate::{Array, Number, Value, View, error::Result, ops, ops::Element};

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
    fn admits(&self, input: &Option<Input>) -> bool {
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

#[inline]
pub fn fits(fixed: &[Option<usize>], shape: &[usize]) -> bool {
    fixed.len() == shape.len()
        && fixed.iter().zip(shape).all(|(fixed, n)| fixed.is_none_or(|fixed| fixed == *n))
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

pub struct Variant {
    givens: Vec<Given>,
    kinds: Vec<Kind>,
    pub program: Program,
}

impl Variant {
    pub fn new(givens: Vec<Given>, translation: Translation, options: Options) -> Self {
        Self { givens, kinds: translation.kinds, program: Program::new(translation.graph, options) }
    }

    #[inline]
    pub fn admits(&self, inputs: &[Option<Input>]) -> bool {
        self.givens.iter().zip(inputs).all(|(given, input)| given.admits(input))
    }

    /// Calls `work` with the graph's arguments for inputs that the variant admits.
    #[inline]
    pub fn with_arguments<T>(
        &self,
        inputs: &[Option<Input>],
        work: impl FnOnce(&[Argument]) -> T,
    ) -> T {
        let flat = |pair| match pair {
            (&Given::Sequence(element, ref items), &Some(Input::Sequence(ref views))) => {
                Some(flatten(element, items, views))
            }
            _ => None,
        };
        let sequences: Vec<_> = self.givens.iter().zip(inputs).filter_map(flat).collect();
        let (mut arguments, mut sequences) = (SmallVec::<[_; 6]>::new(), sequences.iter());
        for pair in self.givens.iter().zip(inputs) {
            match pair {
                (Given::Tensor { items: None, .. }, Some(Input::Tensor(view))) => {
                    arguments.push(argument(view))
                }
                (Given::Sequence(..), Some(Input::Sequence(views))) => {
                    arguments.push(Argument::Scalar(Scalar::from(views.len() as i64)));
                    let arrays = sequences.next().into_iter().flatten();
                    arguments.extend(arrays.map(|array| Argument::Array(array.view().into_lent())));
                }
                _ => {}
            }
        }
        work(&arguments)
    }

    /// The model's outputs, from the graph's.
    #[inline]
    pub fn assemble(&self, outputs: Outputs) -> Result<Vec<Value>> {
        let mut outputs = outputs.into_iter();
        let mut next = |element| match outputs.next().expect("there is an output for each type") {
            Output::Scalar(scalar) => Value::Scalar(Number::from_stored(element, scalar)),
            Output::Array(buffer) => Value::Array(Array::from_buffer(element, buffer)),
        };
        let assemble = |kind: &Kind| {
            let value = match kind.content {
                Content::Nothing => Value::None,
                Content::Tensor(element, _) => next(element),
                Content::Sequence(element, ref items) => unflatten(element, items, &mut next)?,
            };
            let is_present = !kind.optional || next(Element::Bool).into_type()?;
            Ok(if is_present { value } else { Value::None })
        };
        self.kinds.iter().map(assemble).collect()
    }
}

#[inline]
fn argument<'a>(view: &View<'a>) -> Argument<'a> {
    if !view.shape().is_empty() {
        return Argument::Array(view.lent().clone());
    }
    let mut scalar = Scalar::from(false);
    view.for_each(|item| scalar = item.stored());
    Argument::Scalar(scalar)
}

/// The arrays of a [`Sequence`](super::sequence::Sequence): values, starts, then extents.
fn flatten(element: Element, items: &Option<Items>, views: &[View]) -> Vec<Array> {
    let (mut bytes, mut starts) = (Vec::new(), Vec::new());
    for view in views {
        starts.push((bytes.len() / element.size()) as i64);
        bytes.extend_from_slice(view.to_owned().bytes());
    }
    let values = Array::from_bytes(element, &[bytes.len() / element.size()], &bytes);
    let extents = varying_axes(items).map(|axis| {
        let extent = |view: &View| view.shape().get(axis).map_or(ABSENT, |&extent| extent as i64);
        views.iter().map(extent).collect::<Vec<_>>().into()
    });
    [values.expect("the bytes are whole items"), starts.into()].into_iter().chain(extents).collect()
}

/// The inverse of [`flatten`], after the sequence's length.
fn unflatten(
    element: Element,
    items: &Option<Items>,
    next: &mut dyn FnMut(Element) -> Value,
) -> Result<Value> {
    let length: i64 = next(Element::I64).into_type()?;
    let (values, starts): (Array, Array) =
        (next(element).into_type()?, next(Element::I64).into_type()?);
    let along = |shared: &Option<i64>| match *shared {
        Some(extent) => Ok(vec![extent; length as usize]),
        None => Ok(next(Element::I64).into_type::<Array>()?.as_slice::<i64>()?.to_vec()),
    };
    let extents =
        items.iter().flat_map(|items| &items.extents).map(along).collect::<Result<Vec<_>>>()?;
    let item = |(at, &start): (usize, &i64)| {
        let shape: Vec<usize> = extents.iter().filter_map(|all| all[at].try_into().ok()).collect();
        let bytes = &values.bytes()[start as usize * element.size()..];
        let bytes = &bytes[..shape.iter().product::<usize>() * element.size()];
        match shape[..] {
            [] => Ok(Value::Scalar(Number::from_bytes(element, bytes))),
            _ => Array::from_bytes(element, &shape, bytes).map(Value::Array),
        }
    };
    starts.as_slice::<i64>()?.iter().enumerate().map(item).collect::<Result<_>>().map(Value::List)
}
