//! Finds the graph parameters of the arguments that a gradient is by, and lays the gradient out.

use looplift_graph::Type;

use super::is_real;
use crate::{
    error::{Error, Result},
    signature::{ArgumentType, ArrayLayout, Base, Layout, graph_type},
};

/// The types of the graph parameters that an argument becomes.
pub fn parameters(ty: &ArgumentType) -> Vec<Type> {
    use ArgumentType::*;
    match ty {
        None | Str(_) | DType(_) | SameArray(_) | Function(_) | Member(..) => Vec::new(),
        Number(element) | Scalar(element) => vec![graph_type(*element, 0)],
        Array(element, rank) | ReadOnly(element, rank) => vec![graph_type(*element, *rank.max(&1))],
        Numbers(element, _) => vec![graph_type(*element, 1)],
        Tuple(items) | List(items) | Variant(items) | Made(_, items) => {
            items.iter().flat_map(parameters).collect()
        }
        Record(_, fields) | NamedTuple(_, fields) | Dictionary(fields) => {
            fields.iter().flat_map(|field| parameters(&field.1)).collect()
        }
        Ragged(ragged) => {
            let levels = if ragged.same_splits.is_some() { 0 } else { ragged.ragged_rank };
            let splits = vec![Type::array(ragged.splits, 1); levels];
            [vec![graph_type(ragged.element, ragged.flat_rank)], splits].concat()
        }
    }
}

/// Whether an argument shares a parameter, and so a gradient, with another.
pub fn repeats_an_array(ty: &ArgumentType) -> bool {
    match ty {
        ArgumentType::Tuple(items) | ArgumentType::List(items) | ArgumentType::Made(_, items) => {
            items.iter().any(repeats_an_array)
        }
        ArgumentType::Record(_, fields)
        | ArgumentType::NamedTuple(_, fields)
        | ArgumentType::Dictionary(fields) => fields.iter().any(|field| repeats_an_array(&field.1)),
        _ => matches!(ty, ArgumentType::SameArray(_)),
    }
}

/// The graph parameters that get gradients.
pub struct Chosen {
    pub parameters: Vec<usize>,
    /// The position of the first gradient among the graph's results.
    pub first_result: usize,
}

impl Chosen {
    /// Chooses all of one argument, and gives the layout of its gradient.
    pub fn argument(&mut self, arguments: &[ArgumentType], position: isize) -> Result<Layout> {
        let count = arguments.len();
        let index = usize::try_from(position).ok().or(count.checked_add_signed(position));
        let index = index.filter(|&index| index < count).ok_or_else(|| {
            Error::wrong_type(format!(
                "the gradient is by argument {position}, but {count} were given by position"
            ))
        })?;
        let first = arguments[..index].iter().flat_map(parameters).count();
        self.part(&arguments[index], first).map_err(|found| {
            Error::wrong_type(format!(
                "a gradient is taken by float32 or float64, but argument {position} holds {found}"
            ))
        })
    }

    /// `at` is the part's first parameter. The error says what it holds instead of floats.
    fn part(&mut self, ty: &ArgumentType, mut at: usize) -> Result<Layout, String> {
        use ArgumentType::*;
        let array = |element, base| ArrayLayout { element, base, window: Option::None };
        let mut item = |this: &mut Self, ty| {
            let first = at;
            at += parameters(ty).len();
            this.part(ty, first)
        };
        let element = match ty {
            None => return Ok(Layout::None),
            Tuple(items) | List(items) => {
                let parts = items.iter().map(|ty| item(self, ty)).collect::<Result<_, _>>();
                return parts.map(if matches!(ty, List(_)) { Layout::List } else { Layout::Tuple });
            }
            Record(_, fields) | NamedTuple(_, fields) | Dictionary(fields) => {
                let entries = fields
                    .iter()
                    .map(|(name, ty)| Ok((Layout::Str(name.clone()), item(self, ty)?)));
                return entries.collect::<Result<_, _>>().map(Layout::Dict);
            }
            Number(element) | Scalar(element) | Numbers(element, _) => *element,
            Array(element, _) | ReadOnly(element, _) => *element,
            Ragged(ragged) => ragged.element,
            Variant(_) => return Err("a variant: pass what `from_variant` makes of it".into()),
            Made(..) => return Err("a set, a table, or a long or mixed list: pass arrays".into()),
            _ => return Err("no number".into()),
        };
        if !is_real(element) {
            return Err(element.name().into());
        }
        let result = self.first_result + self.parameters.len();
        self.parameters.push(at);
        let values = array(element, Base::Result(result));
        Ok(match ty {
            Number(_) => Layout::Number(element, result),
            Scalar(_) | Array(_, 0) | ReadOnly(_, 0) => Layout::Scalar(element, result),
            Ragged(ragged) => {
                let first = ragged.same_splits.unwrap_or(at + 1);
                let level = |level| array(ragged.splits.into(), Base::Parameter(first + level));
                Layout::Ragged { values, splits: (0..ragged.ragged_rank).map(level).collect() }
            }
            _ => Layout::Array(values),
        })
    }
}
