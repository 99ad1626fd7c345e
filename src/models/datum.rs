//! The values of a model while it is translated, and how they cross loops, branches and calls.

use std::fmt;

use looplift_graph::{Builder, DType, ErrorKind, Type, Value, Values};

use super::{
    problem::{Result, fail, refuse},
    sequence::{Items, Sequence},
};
use crate::ops::{Element, Tensor};

/// What an edge of a model carries.
#[derive(Clone)]
pub enum Datum {
    Tensor(Tensor),
    Sequence(Sequence),
    /// Whether it is present, and what it is if so.
    Optional(Value, Box<Datum>),
    /// An optional that is certainly empty.
    Nothing,
}

/// What is known of a [`Datum`] before the model runs. It decides the values that make one up.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kind {
    pub optional: bool,
    pub content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Content {
    Nothing,
    /// With its rank.
    Tensor(Element, usize),
    /// With what its items have in common, unless it is certainly empty.
    Sequence(Element, Option<Items>),
}

impl From<Tensor> for Datum {
    fn from(tensor: Tensor) -> Self {
        Self::Tensor(tensor)
    }
}

impl From<Sequence> for Datum {
    fn from(sequence: Sequence) -> Self {
        Self::Sequence(sequence)
    }
}

impl Datum {
    pub fn kind(&self, b: &Builder) -> Kind {
        let content = match self {
            Self::Tensor(tensor) => Content::Tensor(tensor.element, tensor.rank(b)),
            Self::Sequence(sequence) => Content::Sequence(sequence.element, sequence.items.clone()),
            Self::Optional(_, content) => content.kind(b).content,
            Self::Nothing => Content::Nothing,
        };
        Kind { optional: matches!(self, Self::Optional(..) | Self::Nothing), content }
    }

    /// Whether there is a tensor or a sequence.
    pub fn is_present(&self, b: &Builder) -> Value {
        match self {
            Self::Optional(present, _) => *present,
            _ => b.boolean(!matches!(self, Self::Nothing)),
        }
    }

    /// The tensor or sequence, which must be present.
    pub fn content(&self, b: &Builder) -> Result<&Self> {
        const EMPTY: &str = "the optional value is empty";
        match self {
            Self::Nothing => fail(ErrorKind::Value, EMPTY),
            Self::Optional(present, content) => {
                b.check(*present, ErrorKind::Value, EMPTY, &[]);
                Ok(content)
            }
            _ => Ok(self),
        }
    }

    pub fn tensor(&self, b: &Builder) -> Result<Tensor> {
        match self.content(b)? {
            Self::Tensor(tensor) => Ok(*tensor),
            _ => refuse("a sequence stands where a tensor belongs"),
        }
    }

    pub fn sequence(&self, b: &Builder) -> Result<&Sequence> {
        match self.content(b)? {
            Self::Sequence(sequence) => Ok(sequence),
            _ => refuse("a tensor stands where a sequence belongs"),
        }
    }

    /// The values that stand for it as a datum of `kind`, which must cover its own.
    pub fn to_values(&self, b: &Builder, kind: &Kind) -> Values {
        let content = match self {
            Self::Optional(_, content) => content,
            _ => self,
        };
        let mut values = match (content, &kind.content) {
            (Self::Tensor(tensor), _) => Values::from_slice(&[tensor.value]),
            (Self::Sequence(sequence), Content::Sequence(_, items)) => sequence.to_values(b, items),
            _ => kind.content.types().into_iter().map(|ty| b.placeholder(ty)).collect(),
        };
        values.extend(kind.optional.then(|| self.is_present(b)));
        values
    }

    /// The inverse of [`to_values`](Self::to_values).
    pub fn from_values(kind: &Kind, values: &mut impl Iterator<Item = Value>) -> Self {
        let mut next = || values.next().expect("there is a value for each type of the kind");
        let content = match &kind.content {
            Content::Nothing => Self::Nothing,
            &Content::Tensor(element, _) => Tensor { value: next(), element }.into(),
            Content::Sequence(element, items) => {
                Sequence::from_values(*element, items.clone(), &mut next).into()
            }
        };
        match (kind.optional.then(next), content) {
            (None, content) | (_, content @ Self::Nothing) => content,
            (Some(present), content) => Self::Optional(present, content.into()),
        }
    }
}

impl Content {
    /// The types of the values that make it up.
    pub fn types(&self) -> Vec<Type> {
        match self {
            Self::Nothing => Vec::new(),
            &Self::Tensor(element, rank) => vec![Type::array(element.storage(), rank)],
            Self::Sequence(element, items) => Sequence::types(*element, items),
        }
    }
}

impl Kind {
    pub fn types(&self) -> Vec<Type> {
        let mut types = self.content.types();
        types.extend(self.optional.then_some(Type::scalar(DType::Bool)));
        types
    }

    /// The narrowest kind that covers both, if there is one.
    pub fn join(&self, other: &Self) -> Option<Self> {
        let content = match (&self.content, &other.content) {
            (Content::Nothing, content) | (content, Content::Nothing) => content.clone(),
            (Content::Sequence(element, first), Content::Sequence(other, second)) => (element
                == other)
                .then(|| Content::Sequence(*element, Items::join(first, second)))?,
            (first, second) => (first == second).then(|| first.clone())?,
        };
        Some(Self { optional: self.optional || other.optional, content })
    }

    /// Whether both are tensors of one element type, whatever their ranks.
    pub fn differs_at_most_in_rank(&self, other: &Self) -> bool {
        matches!((&self.content, &other.content), (Content::Tensor(a, _), Content::Tensor(b, _)) if a == b)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.content {
            Content::Nothing => write!(f, "nothing"),
            Content::Tensor(element, rank) => write!(f, "{} of rank {rank}", element.name()),
            Content::Sequence(element, _) => write!(f, "a sequence of {}", element.name()),
        }
    }
}
