//! What library calls take and give, and NumPy 2's rules for mixing Python numbers with arrays.

use std::sync::Arc;

use looplift_graph::{Builder, ErrorKind, Interval, Value, Window};

use super::numbers;
use crate::{
    ops::{self, Element, Error, Kind, Result, Tensor, ensure},
    signature::Step,
};

/// A Python value, as far as the library needs to know it.
#[derive(Clone, Debug, PartialEq)]
pub enum Operand {
    /// A NumPy array or scalar.
    Array(Tensor),
    /// A Python `bool`, `int`, `float` or `complex`, which adopts the dtype of an array that it
    /// meets. An `int` is `I64`, or `U64` if it is a constant beyond that.
    Number(Tensor),
    /// A `numpy.dtype`.
    DType(Element),
    /// The `finfo` or `iinfo` of an element.
    Limits(Element),
    /// A library object by its dotted name, such as `numpy.float32` or `builtins.int`.
    Name(Arc<str>),
    /// A string.
    Str(Arc<str>),
    /// `None`.
    None,
    /// `...`.
    Ellipsis,
    /// `start:stop:step`.
    Slice(Box<[Operand; 3]>),
    /// A tuple.
    Tuple(Vec<Operand>),
    /// A list whose length is known.
    List(Vec<Operand>),
}

/// The way from an array to a view of it.
pub type Steps = Vec<Step<Window, Value>>;

/// What a call or subscript gives.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// A value that shares no items with any operand.
    New(Operand),
    /// A new array that cannot be written.
    ReadOnly(Tensor),
    /// A view of the first operand, or of the new array that stands for it.
    View(Window),
    /// An array that these steps make of the first operand that is no string, with which it may
    /// share items in a way that no window describes.
    Alias(Tensor, Steps),
    /// A tuple or list of results.
    Tuple(Vec<Outcome>),
    /// The call assigns to an array and returns it, as with `out=`.
    Stored {
        /// The array's position among the operands: positional ones, then keywords.
        target: usize,
        /// Its new items, with its element and shape.
        items: Tensor,
    },
    /// The call writes some items of the first operand, which becomes this, and returns `None`.
    Changed(Tensor),
}

impl From<Operand> for Outcome {
    fn from(operand: Operand) -> Self {
        Self::New(operand)
    }
}

impl From<Tensor> for Outcome {
    fn from(tensor: Tensor) -> Self {
        Self::New(Operand::Array(tensor))
    }
}

impl From<Window> for Outcome {
    fn from(window: Window) -> Self {
        Self::View(window)
    }
}

impl<T: Into<Self>> From<Vec<T>> for Outcome {
    fn from(results: Vec<T>) -> Self {
        Self::Tuple(results.into_iter().map(Into::into).collect())
    }
}

impl Operand {
    /// The Python number for a `bool`, `i64` or `f64` scalar.
    pub fn number(b: &Builder, value: Value) -> Self {
        Self::Number(Tensor::of(b, value))
    }

    /// The array or number, if this is one.
    pub fn as_tensor(&self) -> Option<Tensor> {
        match self {
            Self::Array(x) | Self::Number(x) => Some(*x),
            _ => None,
        }
    }

    /// The items of a tuple or list.
    pub(super) fn as_sequence(&self) -> Option<&[Self]> {
        match self {
            Self::Tuple(items) | Self::List(items) => Some(items),
            _ => None,
        }
    }

    /// The items of a tuple or list; anything else as its own only item.
    pub(super) fn one_or_many(&self) -> &[Self] {
        self.as_sequence().unwrap_or(std::slice::from_ref(self))
    }

    /// What it is, for a message.
    pub(super) fn describe(&self) -> String {
        match self {
            Self::Array(x) => format!("a {} array or scalar", x.element),
            Self::Number(x) => format!("a Python {}", numbers::type_name(x.element)),
            Self::DType(_) => "a dtype".into(),
            Self::Limits(_) => "a dtype's limits".into(),
            Self::Name(name) => format!("`{name}`"),
            Self::Str(_) => "a string".into(),
            Self::None => "None".into(),
            Self::Ellipsis => "an ellipsis".into(),
            Self::Slice(_) => "a slice".into(),
            Self::Tuple(_) => "a tuple".into(),
            Self::List(_) => "a list".into(),
        }
    }

    /// `numpy.asarray` of it.
    pub fn to_array(&self, b: &Builder) -> Result<Tensor> {
        match self.as_tensor() {
            Some(tensor) => Ok(tensor),
            None => convert(b, self, self.own_element()?.unwrap_or(Element::F64)),
        }
    }

    /// The element that holds every number in it, if it has any.
    fn own_element(&self) -> Result<Option<Element>> {
        let Some(items) = self.as_sequence() else {
            return self.as_tensor().map(|x| Some(x.element)).ok_or_else(|| self.not_numeric());
        };
        items.iter().try_fold(None, |common: Option<Element>, item| {
            match (common, item.own_element()?) {
                (Some(common), Some(own)) => common.promote(own).map(Some),
                (common, own) => Ok(common.or(own)),
            }
        })
    }

    fn not_numeric(&self) -> Error {
        Error::unsupported(format!("expected a number or an array, found {}", self.describe()))
    }

    /// `numpy.dtype` of it.
    pub fn to_element(&self) -> Result<Element> {
        let found = match self {
            Self::DType(element) => Some(*element),
            Self::Name(name) => name.rsplit('.').next().and_then(element_named),
            Self::Str(text) => element_named(text).or_else(|| element_coded(text)),
            _ => None,
        };
        found.ok_or_else(|| match self {
            Self::Str(text) => Error::unsupported(format!("the dtype '{text}' is not supported")),
            _ => Error::unsupported(format!("{} is not a supported dtype", self.describe())),
        })
    }
}

/// The other names of NumPy's scalar types.
pub(super) const ELEMENT_ALIASES: [(&str, Element); 17] = {
    use Element::*;
    [
        ("bool_", Bool),
        ("byte", I8),
        ("short", I16),
        ("intc", I32),
        ("int_", I64),
        ("intp", I64),
        ("long", I64),
        ("ubyte", U8),
        ("ushort", U16),
        ("uintc", U32),
        ("uint", U64),
        ("uintp", U64),
        ("half", F16),
        ("single", F32),
        ("double", F64),
        ("csingle", C64),
        ("cdouble", C128),
    ]
};

fn element_named(name: &str) -> Option<Element> {
    let python = [("int", Element::I64), ("float", Element::F64), ("complex", Element::C128)];
    let alias = || ELEMENT_ALIASES.iter().chain(&python).find(|alias| alias.0 == name);
    Element::named(name).filter(|&element| element != Element::Str).or_else(|| Some(alias()?.1))
}

/// The letter that is a dtype's `kind`.
pub(super) fn kind_code(element: Element) -> &'static str {
    ["b", "u", "i", "f", "c", "O"][element.kind() as usize]
}

/// The element for a code such as `<f4` or `d`.
fn element_coded(code: &str) -> Option<Element> {
    let code = code.trim_start_matches(['<', '=', '|']);
    let letter = "?bhilBHILfdFDe".find(code).filter(|_| code.len() == 1);
    let sized = |&element: &Element| code == format!("{}{}", kind_code(element), element.size());
    letter.map(|at| Element::ALL[at]).or_else(|| Element::ALL[..14].iter().copied().find(sized))
}

/// The element in which NumPy combines these operands: `numpy.result_type`. Python numbers count
/// only by their kind, unless there is nothing else.
pub fn common_element(operands: &[&Operand]) -> Result<Element> {
    let (mut strong, mut weak) = (None::<Element>, None::<Element>);
    for operand in operands {
        let (known, own) = match operand {
            Operand::Number(x) => (&mut weak, x.element),
            Operand::DType(_) | Operand::Name(_) => (&mut strong, operand.to_element()?),
            _ => (&mut strong, operand.own_element()?.unwrap_or(Element::F64)),
        };
        *known = Some(known.map_or(Ok(own), |known| known.promote(own))?);
    }
    let level = |element: Element| if element.is_integer() { Kind::Signed } else { element.kind() };
    let integers =
        |operand: &&Operand| !matches!(operand, Operand::Number(x) if x.element.is_inexact());
    match (strong, weak) {
        (Some(strong), Some(_)) if strong.is_integer() && operands.iter().all(integers) => {
            Ok(strong)
        }
        (Some(strong), Some(weak)) if level(weak) <= level(strong) => Ok(strong),
        (Some(strong), Some(_)) if strong.is_float() => strong.promote(Element::C64),
        (Some(strong), Some(weak)) => strong.promote(weak),
        _ => strong
            .or(weak)
            .ok_or_else(|| Error::of_value("at least one array or dtype is required")),
    }
}

/// `numpy.asarray(operand, element)`. A Python number that `element` cannot hold raises.
pub fn convert(b: &Builder, operand: &Operand, element: Element) -> Result<Tensor> {
    match operand {
        Operand::Array(x) => ops::cast(b, *x, element),
        Operand::Number(x) => convert_number(b, *x, element),
        Operand::Tuple(items) | Operand::List(items) => {
            let mut leaves = Vec::new();
            if let Some(shape) = gather_scalars(b, operand, &mut leaves) {
                let items = leaves.into_iter().map(|leaf| convert_item(b, leaf, element));
                return Ok(ops::pack(b, element, &shape, &items.collect::<Result<Vec<_>>>()?));
            }
            let parts = items.iter().map(|item| convert(b, item, element));
            ops::stack(b, &parts.collect::<Result<Vec<_>>>()?, 0)
        }
        _ => Err(operand.not_numeric()),
    }
}

/// As [`convert`], for what is stored in an array: there NumPy checks its own scalars too, if the
/// array holds signed integers.
pub(super) fn convert_item(b: &Builder, operand: &Operand, element: Element) -> Result<Tensor> {
    match operand {
        Operand::Array(x)
            if x.rank(b) == 0
                && element.kind() == Kind::Signed
                && x.element.kind() < Kind::Complex =>
        {
            let x = if x.element.is_float() { ops::cast(b, *x, Element::F64)? } else { *x };
            convert_number(b, x, element)
        }
        _ => convert(b, operand, element),
    }
}

/// The shape of nested sequences, if they are regular and hold only scalars, which join `leaves`.
fn gather_scalars<'a>(
    b: &Builder,
    operand: &'a Operand,
    leaves: &mut Vec<&'a Operand>,
) -> Option<Vec<usize>> {
    let Some(items) = operand.as_sequence() else {
        leaves.push(operand);
        return (operand.as_tensor()?.rank(b) == 0).then(Vec::new);
    };
    let shapes: Vec<_> =
        items.iter().map(|item| gather_scalars(b, item, leaves)).collect::<Option<_>>()?;
    let inner = shapes.first().cloned().unwrap_or_default();
    shapes.iter().all(|shape| *shape == inner).then(|| [vec![items.len()], inner].concat())
}

fn convert_number(b: &Builder, x: Tensor, element: Element) -> Result<Tensor> {
    let possible = !x.element.is_complex() || element.is_complex() || element == Element::Bool;
    ensure!(possible, of_type, "a complex number cannot be converted to {element}");
    if !element.is_integer() {
        return ops::cast(b, x, element);
    }
    let whole = if x.element.is_float() { numbers::truncate(b, x.value, element) } else { x.value };
    let message = format!("Python integer {{}} out of bounds for {element}");
    b.check(fits(b, whole, element), ErrorKind::Overflow, message, &[whole]);
    ops::cast(b, Tensor::of(b, whole), element)
}

/// Whether the integer `value` is one of `element`'s.
pub(super) fn fits(b: &Builder, value: Value, element: Element) -> Value {
    let (dtype, wanted) = (b.dtype(value), Interval::of(element.storage()));
    let own = Interval::of(dtype);
    let bound = |limit| b.constant(looplift_graph::Scalar::from_int(dtype, limit));
    b.and(
        b.ge(value, bound(wanted.low.max(own.low))),
        b.le(value, bound(wanted.high.min(own.high))),
    )
}

/// The only item of an array or number. Raises `ValueError` with `message` if it has more or none.
pub(super) fn only_item(b: &Builder, x: Tensor, message: &str) -> Tensor {
    b.check(b.eq(x.size(b), b.int(1)), ErrorKind::Value, message, &[]);
    x.at(b, &vec![b.int(0); x.rank(b)])
}

/// `bool(operand)`.
pub fn truth(b: &Builder, operand: &Operand) -> Result<Value> {
    Ok(match operand {
        Operand::Array(x) | Operand::Number(x) => {
            let message = "The truth value of an array is ambiguous unless it has exactly one \
                           element. Use a.any() or a.all()";
            ops::cast(b, only_item(b, *x, message), Element::Bool)?.value
        }
        Operand::Tuple(items) | Operand::List(items) => b.boolean(!items.is_empty()),
        Operand::Str(text) => b.boolean(!text.is_empty()),
        other => b.boolean(*other != Operand::None),
    })
}

/// `operator.index(operand)`, as an `i64`.
pub fn as_index(b: &Builder, operand: &Operand) -> Result<Value> {
    match operand {
        Operand::Number(x) if x.element == Element::Bool => {
            Ok(b.cast(x.value, looplift_graph::DType::I64))
        }
        Operand::Array(x) | Operand::Number(x) if x.element.is_integer() && x.rank(b) == 0 => {
            Ok(convert_number(b, *x, Element::I64)?.value)
        }
        _ => Err(Error::of_type(format!(
            "{} cannot be interpreted as an integer",
            operand.describe()
        ))),
    }
}
