//! One translation of a model, ready to run: inputs to the graph's arguments, results to outputs.

use looplift_clif::{Options, Outputs, Program};
use looplift_graph::Scalar;
use looplift_runtime::{Argument, Output};
use smallvec::SmallVec;

use super::{
    Input,
    datum::{Content, Kind},
    given::Given,
    sequence::{ABSENT, Items, varying_axes},
    translation::Translation,
};
use crate::{Array, Number, Value, View, error::Result, ops::Element};

pub struct Version {
    givens: Vec<Given>,
    kinds: Vec<Kind>,
    pub program: Program,
}

impl Version {
    pub fn new(givens: Vec<Given>, translation: Translation, options: Options) -> Self {
        Self { givens, kinds: translation.kinds, program: Program::new(translation.graph, options) }
    }

    #[inline]
    pub fn admits(&self, inputs: &[Option<Input>]) -> bool {
        self.givens.iter().zip(inputs).all(|(given, input)| given.admits(input))
    }

    /// Calls `work` with the graph's arguments for inputs that the version admits.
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
