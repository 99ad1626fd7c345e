//! What a translation takes for granted about a model's inputs.

use looplift_graph::{Builder, Values};

use super::{
    datum::{Content, Datum, Kind},
    fold::small_size,
    input::{Input, fits},
    net::Port,
    sequence::Items,
};
use crate::{Number, View, ops, ops::Element};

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
    pub fn fix(&mut self, input: &Option<Input>, need: Need) {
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
pub enum Need {
    Extent(usize),
    Shape,
    Items,
}
