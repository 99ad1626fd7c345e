//! What a Python value is while its function is being translated.

use std::{rc::Rc, sync::Arc};

use looplift_graph::{Builder, ErrorKind, Value, Window, WindowAxis};

use super::{
    column::Column,
    heap::Id,
    numpy::{self, Operand},
};
use crate::{
    error::Diagnostic,
    ops::{self, Element, Tensor},
    signature::Handle,
};

/// A Python value: a structure that is known now, around values of the graph.
#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Atom(Atom),
    Scalar(Scalar),
    Array(View),
    /// Anything that is made of other objects and never changes.
    Record(Kind, Rc<[Object]>),
    /// Anything else that changes, or has an identity. Its cell holds what it is now.
    Ref(Class, Id),
    /// The option whose condition holds at run time. Exactly one does.
    OneOf(Rc<[(Value, Object)]>),

    /// In a variable: nothing has been assigned.
    Unset,
    /// In a variable: no path that comes this way reads it.
    Dead,
    /// In any cell: using it is this blocker, or one that has been reported.
    Blocked(Option<Rc<Diagnostic>>),
    /// In an array's cell: the present version of its items.
    Buffer(Tensor),
    /// In a list's cell: its entries, of which those before this position have been removed.
    Packed(Column, Value),
    /// In the cell of an array, a list or a dictionary: it lives in another list's column.
    Entry(Entry),
}

/// A value that is wholly known.
#[derive(Clone, Debug, PartialEq)]
pub enum Atom {
    None,
    Ellipsis,
    Str(Arc<str>),
    DType(Element),
    /// What `finfo` and `iinfo` give.
    Limits(Element),
    /// A module, function or class, by its dotted name.
    Library(Arc<str>),
    /// A function that is defined outside the kernel.
    Function(Handle),
    Namespace(Handle),
    /// A member of an enumeration, with its value if it is an `int`.
    Member(Handle, Option<i64>),
    Exception(Arc<str>),
    /// The class of a named tuple.
    NamedTuple(Handle, Fields),
}

pub type Fields = Rc<[Arc<str>]>;

/// A Python number or a NumPy scalar.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scalar {
    pub tensor: Tensor,
    /// Whether it is Python's, and so takes the dtype of what it meets.
    pub weak: bool,
    /// If it was promoted on its way out of a list: where the translator's `unpromoted` has the
    /// entry, which is what another list or the caller is given.
    pub entry: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScalarType {
    pub element: Element,
    pub weak: bool,
}

/// An array: a window onto the cell that owns its items. It is sliced afresh at each use, so it
/// sees every write.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    pub root: Id,
    pub element: Element,
    pub window: Rc<Window>,
}

/// What is known of a view when compiling.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewType {
    pub root: Id,
    pub element: Element,
    /// The rank of the root's array.
    pub rank: usize,
    /// The axis of that array which each of its own runs along.
    pub sources: Vec<Option<usize>>,
}

/// Where an array or a list lies in a packed list.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub owner: Id,
    /// The way from the owner's column to the column that holds it.
    pub path: Vec<usize>,
    pub position: Value,
}

impl Entry {
    /// Where one of its fields lies.
    pub fn field(&self, k: usize) -> Self {
        Self { path: [&self.path[..], &[k]].concat(), ..*self }
    }
}

/// What a [`Object::Record`] is, with its parts.
#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Tuple,
    /// A tuple with fields, and its class.
    Named(Handle, Fields),
    /// In a list's cell, or in a column: its items, while their number is known.
    List,
    /// In a dictionary's or an instance's cell: the value for each of these constant keys.
    Table(Rc<[Object]>),
    /// Start, stop and step; likewise `Slice`.
    Range,
    Slice,
    /// The values, then the splits, which start at 0 and use all the values if it is `whole`.
    Ragged {
        whole: bool,
    },
    /// The array whose rows are the components; `None` or the row of each; the shape.
    Variant,
    /// The variant whose components these are. It is read as a list is.
    Components,
    /// Only in a kernel's value: a class of the library, and the arguments that make one.
    Call,
    /// The dictionary with string keys whose `keys`, `values` or `items` these are.
    Listing(Arc<str>),
    /// An exception of this class that has been caught: which check failed, then its details.
    Caught(ErrorKind),
    /// A method of one of the user's classes: the function, then the instance.
    Bound,
    /// The object whose method this is.
    Method(Arc<str>),
    /// Only in columns: whether there is a value rather than `None`, then the value.
    Optional,
    /// Only in columns: whether there is an integer rather than this infinity, then the integer.
    Finite {
        negative: bool,
    },
    /// Only in columns: whether the number is a scalar rather than a 0-d array, then the number.
    Bare,
    /// Only in columns: a number of one of these types. `column::mixed` gives the fields.
    Mixed(Rc<[ScalarType]>),
    /// Only in columns: which of these constants it is.
    Constant(Rc<[Object]>),
    /// Only in columns: a list that stands for a sequence of this class.
    Sequence(Class),
    /// Only in columns: a table's value for each of these keys, then a flag, so that it has a field.
    Fields(Class, Rc<[Object]>),

    /// In an iterator's cell: the closure, then what a comprehension's first clause runs over, or
    /// the first values of a function's variables.
    Generator,
    /// In an iterator's cell: the sequences.
    Zip,
    /// In an iterator's cell: the sequences, the last changing fastest.
    Product,
    /// In an iterator's cell: the sequence, then the first number.
    Enumerate,
    /// In an iterator's cell: the sequence, then its length.
    Reversed,
}

/// What an [`Object::Ref`] is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Class {
    List,
    Deque,
    /// A tuple whose length depends on the run. Its cell is that of a list which never changes.
    Tuple,
    /// A dictionary whose keys are constants.
    Dict,
    /// An instance of the prelude's class with this name.
    Instance(&'static str),
    /// An instance of one of the user's classes. Its cell is like a dictionary's.
    Object(Handle),
    Iterator,
    /// A function that is defined inside the kernel.
    Closure,
}

impl Object {
    pub const NONE: Self = Self::Atom(Atom::None);

    /// A Python `bool`, `int` or `float`.
    pub fn number(b: &Builder, value: Value) -> Self {
        Self::Scalar(Scalar::new(Tensor::of(b, value), true))
    }

    pub fn text(text: impl Into<Arc<str>>) -> Self {
        Self::Atom(Atom::Str(text.into()))
    }

    pub fn library(name: impl Into<Arc<str>>) -> Self {
        Self::Atom(Atom::Library(name.into()))
    }

    pub fn record(kind: Kind, parts: impl IntoIterator<Item = Self>) -> Self {
        Self::Record(kind, parts.into_iter().collect())
    }

    pub fn tuple(items: impl IntoIterator<Item = Self>) -> Self {
        Self::record(Kind::Tuple, items)
    }

    pub fn blocked(blocker: Diagnostic) -> Self {
        Self::Blocked(Some(blocker.into()))
    }

    pub fn as_tuple(&self) -> Option<&Rc<[Self]>> {
        match self {
            Self::Record(Kind::Tuple | Kind::Named(..), items) => Some(items),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&View> {
        match self {
            Self::Array(view) => Some(view),
            _ => None,
        }
    }

    /// The cell of an array, or of anything else that has one.
    pub fn cell(&self) -> Option<Id> {
        match *self {
            Self::Ref(_, id) | Self::Array(View { root: id, .. }) => Some(id),
            _ => None,
        }
    }

    /// Whether it, or any option or part of it short of another cell, passes `test`.
    pub fn has_part(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        match self {
            Self::OneOf(options) => options.iter().any(|it| it.1.has_part(test)),
            _ => test(self) || self.as_record().iter().any(|it| it.has_part(test)),
        }
    }

    /// The parts of a record.
    pub fn as_record(&self) -> &[Self] {
        match self {
            Self::Record(_, parts) => parts,
            _ => &[],
        }
    }

    /// Whether it is a tuple, of a length that is known or not.
    pub fn is_tuple(&self) -> bool {
        self.as_tuple().is_some() || matches!(self, Self::Ref(Class::Tuple, _))
    }

    pub fn is_set(&self) -> bool {
        matches!(self, Self::Ref(Class::Instance("Set"), _))
    }

    /// What it may be, given that it is wanted only if `holds`.
    pub fn options_where(self, b: &Builder, holds: Value) -> Vec<(Value, Self)> {
        match self {
            Self::OneOf(inner) => {
                inner.iter().map(|it| (b.and(holds, it.0), it.1.clone())).collect()
            }
            only => vec![(holds, only)],
        }
    }

    /// The integer that a member of an enumeration is, or any other object itself.
    pub fn as_operand(&self, b: &Builder) -> Self {
        match *self {
            Self::Atom(Atom::Member(_, Some(value))) => Self::number(b, b.int(value)),
            _ => self.clone(),
        }
    }

    /// The same cell as an object of another class.
    pub fn relabelled(self, class: Class) -> Self {
        self.as_list().map_or(self, |id| Self::Ref(class, id))
    }

    /// The cell of a list, or of a sequence that is stored as one.
    pub fn as_list(&self) -> Option<Id> {
        match self {
            Self::Ref(Class::List | Class::Deque | Class::Tuple, id) => Some(*id),
            _ => None,
        }
    }

    /// Whether it is one of the sequences that the numeric library may be given as an array.
    pub fn is_list_or_range(&self) -> bool {
        self.as_list().is_some() || matches!(self, Self::Record(Kind::Range, _))
    }

    pub fn as_str(&self) -> Option<&Arc<str>> {
        match self {
            Self::Atom(Atom::Str(text)) => Some(text),
            _ => None,
        }
    }

    /// The value of a constant integer or boolean.
    pub fn as_int(&self, b: &Builder) -> Option<i64> {
        match self {
            Self::Scalar(scalar) => b.as_int(scalar.tensor.value),
            _ => None,
        }
    }

    /// Whether it is made of scalars alone, so that a copy is as good as the original.
    pub fn is_plain(&self) -> bool {
        let plain_tuple =
            |items: &Rc<[Self]>| !items.is_empty() && items.iter().all(Self::is_plain);
        matches!(self, Self::Scalar(_)) || self.as_tuple().is_some_and(plain_tuple)
    }

    /// Whether it is an item of an array of strings, which can only be moved.
    pub fn is_stored_string(&self) -> bool {
        matches!(self, Self::Scalar(scalar) if scalar.tensor.element == Element::Str)
    }

    /// The name of its class, for messages.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Atom(Atom::None) => "NoneType",
            Self::Atom(Atom::Ellipsis) => "ellipsis",
            Self::Atom(Atom::Str(_)) => "str",
            Self::Atom(Atom::DType(_)) => "dtype",
            Self::Atom(Atom::Exception(_) | Atom::NamedTuple(..)) => "type",
            Self::Atom(Atom::Library(_) | Atom::Function(_)) | Self::Ref(Class::Closure, _) => {
                "function"
            }
            Self::Scalar(scalar) => scalar.ty().name(),
            Self::Array(_) => "ndarray",
            Self::Record(Kind::Tuple | Kind::Named(..), _) | Self::Ref(Class::Tuple, _) => "tuple",
            Self::Record(Kind::Caught(_), _) => "exception",
            Self::Record(Kind::Range, _) => "range",
            Self::Record(Kind::Slice, _) => "slice",
            Self::Record(Kind::Ragged { .. }, _) => "Ragged",
            Self::Record(Kind::Variant, _) => "Variant",
            Self::Record(Kind::Components, _) => "list",
            Self::Record(Kind::Method(_) | Kind::Bound, _) => "method",
            Self::Ref(Class::List, _) => "list",
            Self::Ref(Class::Deque, _) => "deque",
            Self::Ref(Class::Dict, _) => "dict",
            Self::Ref(Class::Instance("Mapping"), _) => "dict",
            Self::Ref(Class::Instance("Set"), _) => "set",
            Self::Ref(Class::Instance("Recent"), _) => "deque",
            Self::Ref(Class::Instance("View"), _) | Self::Record(Kind::Listing(_), _) => {
                "dict view"
            }
            Self::Ref(Class::Iterator | Class::Instance("Cursor"), _) => "iterator",
            Self::Ref(Class::Instance(name), _) => name,
            _ => "object",
        }
    }
}

impl Scalar {
    pub fn new(tensor: Tensor, weak: bool) -> Self {
        Self { tensor, weak, entry: None }
    }

    pub fn ty(self) -> ScalarType {
        ScalarType { element: self.tensor.element, weak: self.weak }
    }

    pub fn operand(self) -> Operand {
        if self.weak { Operand::Number(self.tensor) } else { Operand::Array(self.tensor) }
    }

    /// Whether it is `inf` or `-inf`, as a constant of Python's precision.
    pub fn is_infinity(self, b: &Builder) -> bool {
        self.infinity(b).is_some()
    }

    /// Whether it is negative, if it is such an infinity.
    pub fn infinity(self, b: &Builder) -> Option<bool> {
        let number = b.as_constant(self.tensor.value)?.to_f64();
        (self.tensor.element == Element::F64 && number.is_infinite()).then_some(number < 0.0)
    }

    pub fn infinite(b: &Builder, negative: bool) -> Self {
        let number = if negative { f64::NEG_INFINITY } else { f64::INFINITY };
        ScalarType::FLOAT.of(b.constant(number.into()))
    }

    /// Its value as a type that its own has been joined into.
    pub fn widened(self, b: &Builder, to: ScalarType) -> ops::Result<Tensor> {
        match self.tensor.element == to.element {
            true => Ok(self.tensor),
            false => numpy::convert(b, &self.operand(), to.element),
        }
    }
}

impl ScalarType {
    pub const BOOL: Self = Self { element: Element::Bool, weak: true };
    pub const INT: Self = Self { element: Element::I64, weak: true };
    pub const FLOAT: Self = Self { element: Element::F64, weak: true };

    pub fn of(self, value: Value) -> Scalar {
        Scalar::new(Tensor { value, element: self.element }, self.weak)
    }

    /// The type that holds scalars of both types.
    pub fn join(self, b: &Builder, other: Self) -> ops::Result<Self> {
        let weak = self.weak && other.weak;
        if self.element == other.element {
            return Ok(Self { weak, ..self });
        }
        let [first, second] = [self, other].map(|ty| ty.of(ops::empty(b, ty.element, &[]).value));
        Ok(Self { element: numpy::common_element(&[&first.operand(), &second.operand()])?, weak })
    }

    pub fn name(self) -> &'static str {
        match self.element {
            Element::I64 | Element::U64 if self.weak => "int",
            Element::F64 if self.weak => "float",
            Element::C128 if self.weak => "complex",
            element => element.name(),
        }
    }
}

impl ViewType {
    /// How many [`View::numbers`] there are.
    pub fn width(&self) -> usize {
        self.rank + 2 * self.sources.len()
    }

    /// The view whose [`View::numbers`] are those that `next` gives.
    pub fn of(&self, mut next: impl FnMut() -> Value) -> View {
        let starts = (0..self.rank).map(|_| next()).collect();
        let axis = |&source| WindowAxis { source, step: next(), extent: next() };
        let window = Window { starts, axes: self.sources.iter().map(axis).collect() };
        View { root: self.root, element: self.element, window: window.into() }
    }
}

impl View {
    pub fn ty(&self) -> ViewType {
        let sources = self.window.axes.iter().map(|axis| axis.source).collect();
        ViewType { root: self.root, element: self.element, rank: self.window.starts.len(), sources }
    }

    /// The values of the graph that its window is made of.
    pub fn numbers(&self) -> impl Iterator<Item = Value> {
        let axes = self.window.axes.iter().flat_map(|axis| [axis.step, axis.extent]);
        self.window.starts.iter().copied().chain(axes)
    }

    pub fn rank(&self) -> usize {
        self.window.axes.len()
    }

    /// The view that `inner`, a window onto this one, selects.
    pub fn select(&self, b: &Builder, inner: &Window) -> Self {
        Self { window: self.window.compose(b, inner).into(), ..*self }
    }
}
