//! How a kernel's arguments become a graph's parameters, and its results become values again.
//!
//! An array of [`Element`]s is one value of the graph, as a [`Tensor`](crate::ops::Tensor) is: a
//! complex one has a last axis more, of extent 2, so a complex scalar is an array of two floats.

mod layout;

use std::sync::Arc;

pub use layout::{ArrayLayout, Base, Layout, Placement, Step, WindowLayout};
use looplift_graph::{DType, Type};

use crate::ops::Element;

/// What a kernel is compiled for. Each variant lists the graph parameters that it becomes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ArgumentType {
    /// No parameter.
    None,
    /// No parameter: the kernel is compiled for this very text.
    Str(Arc<str>),
    /// No parameter: the kernel is compiled for this very dtype.
    DType(Element),
    /// A Python `bool`, `int`, `float` or `complex`, as `Bool`, `I64`, `F64` or `C128`: a scalar.
    Number(Element),
    /// A NumPy scalar: a scalar.
    Scalar(Element),
    /// An array, with its rank: an array. One of rank 0 is passed as rank 1, with one item.
    Array(Element, usize),
    /// As `Array`, but writing it raises `ValueError`.
    ReadOnly(Element, usize),
    /// The very array that is the graph parameter with this earlier position: no parameter.
    SameArray(usize),
    /// The parameters of each item.
    Tuple(Vec<ArgumentType>),
    /// A list of a few things, which the kernel may only read: the parameters of each item.
    List(Vec<ArgumentType>),
    /// An object of the class with this handle, which is only read: the parameters of each field.
    Record(Handle, Vec<(Arc<str>, ArgumentType)>),
    /// As `Record`, for a named tuple.
    NamedTuple(Handle, Vec<(Arc<str>, ArgumentType)>),
    /// No parameter: this member of an enumeration, with its value if it is an `int`.
    Member(Handle, Option<i64>),
    /// What the prelude's function with this name makes of some parts, which the kernel may only
    /// read: the parameters of each part.
    Made(Arc<str>, Vec<ArgumentType>),
    /// A dictionary with these keys, which the kernel may only read: the parameters of each value.
    Dictionary(Vec<(Arc<str>, ArgumentType)>),
    /// A list of Python numbers, and whether the kernel may assign its items: an array of rank 1.
    Numbers(Element, bool),
    /// The flat values, then the splits of each level, outermost first.
    Ragged(RaggedType),
    /// The parameters of its rows, of its slots if it has any, and of the tuple that is its shape.
    Variant(Vec<ArgumentType>),
    /// No parameter: the function that the resolver knows by this handle.
    Function(Handle),
}

impl ArgumentType {
    /// Whether the kernel has to put it, or a part of it, together.
    pub fn is_made(&self) -> bool {
        match self {
            Self::Tuple(items) | Self::List(items) => items.iter().any(Self::is_made),
            Self::Record(_, fields) | Self::NamedTuple(_, fields) | Self::Dictionary(fields) => {
                fields.iter().any(|field| field.1.is_made())
            }
            _ => matches!(self, Self::Made(..)),
        }
    }
}

/// The type of a ragged array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RaggedType {
    /// The type of the flat values' items.
    pub element: Element,
    /// The rank of the flat values: 1, plus the dense inner dimensions.
    pub flat_rank: usize,
    /// The number of levels of splits, at least 1.
    pub ragged_rank: usize,
    /// `I32` or `I64`.
    pub splits: DType,
    /// If the splits are an earlier argument's, the position of the graph parameter that is their
    /// first level. They are then not passed again.
    pub same_splits: Option<usize>,
}

/// Something outside a kernel, by the number that a [`Resolver`](crate::frontend::Resolver) gave it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle(pub usize);

/// The graph type of an array of this rank.
pub fn graph_type(element: Element, rank: usize) -> Type {
    Type::array(element.storage(), rank + usize::from(element.is_complex()))
}
