//! The entries of columns, by value, and their types.

use looplift_graph::{Builder, Shape, Value};

use super::{Column, Run};
use crate::{
    frontend::object::{Class, Kind, Object, Scalar, ScalarType, View, ViewType},
    ops::{self, Element, Error, Result, Tensor},
};

/// The type of a list's entries.
#[derive(Clone, Debug, PartialEq)]
pub enum ItemType {
    /// No entry has shown it.
    Unknown,
    Scalar(ScalarType),
    Tuple(Kind, Vec<ItemType>),
    /// With its rank, and the views of arguments that an entry may be.
    Array(Element, usize, Vec<ViewType>),
    List(Box<ItemType>),
}

/// An entry, by value.
#[derive(Clone)]
pub enum Item {
    /// What stands beside a `None` or an infinity.
    Blank,
    Scalar(Scalar),
    Tuple(Kind, Vec<Item>),
    /// With the views of arguments that it may be, each with the condition under which it is.
    Array(Tensor, Vec<(Value, View)>),
    List(Run),
}

/// The position among `to` of the constant that has position `code` among `from`.
pub fn recoded(b: &Builder, code: Value, from: &[Object], to: &[Object]) -> Value {
    let place = |constant| b.int(to.iter().position(|it| it == constant).unwrap_or(0) as i64);
    (0..)
        .zip(from)
        .fold(b.int(0), |other, (at, it)| b.select(b.eq(code, b.int(at)), place(it), other))
}

impl ItemType {
    /// The type that holds entries of both types.
    pub fn join(&self, b: &Builder, other: &Self) -> Result<Self> {
        use ItemType::*;
        Ok(match (self, other) {
            (Unknown, it) | (it, Unknown) => it.clone(),
            _ if self == other => self.clone(),
            _ if let (Some(first), Some(second)) = (self.numbers(), other.numbers()) => {
                Self::of_numbers(b, [first, second].concat())?
            }
            (Array(element, rank, first), Array(same, axes, second))
                if (element, rank) == (same, axes) =>
            {
                let new = second.iter().filter(|it| !first.contains(it));
                Array(*element, *rank, first.iter().chain(new).cloned().collect())
            }
            (List(first), List(second)) => List(first.join(b, second)?.into()),
            (Tuple(kind, first), Tuple(same, second))
                if kind == same && first.len() == second.len() =>
            {
                let fields = first.iter().zip(second).map(|(first, second)| first.join(b, second));
                Tuple(kind.clone(), fields.collect::<Result<_>>()?)
            }
            (Tuple(Kind::Optional, fields), it) | (it, Tuple(Kind::Optional, fields)) => {
                Self::flagged(Kind::Optional, fields[1].join(b, it)?)
            }
            (Tuple(Kind::Bare, fields), it) | (it, Tuple(Kind::Bare, fields)) => {
                Self::flagged(Kind::Bare, fields[1].join(b, it)?)
            }
            (Tuple(Kind::Constant(first), code), Tuple(Kind::Constant(second), _)) => {
                let new = second.iter().filter(|it| !first.contains(it));
                Tuple(Kind::Constant(first.iter().chain(new).cloned().collect()), code.clone())
            }
            // An infinity stays apart from integers, which it would otherwise turn into floats.
            (Tuple(kind @ Kind::Finite { .. }, fields), it)
            | (it, Tuple(kind @ Kind::Finite { .. }, fields))
                if it.numbers().is_some() || matches!(it, Tuple(Kind::Finite { .. }, _)) =>
            {
                match fields[1].join(b, it)? {
                    numbers if numbers.promoted().is_some_and(|it| it.element.is_integer()) => {
                        Self::flagged(kind.clone(), numbers)
                    }
                    Tuple(Kind::Finite { .. }, fields) => {
                        fields[1].join(b, &Scalar(ScalarType::FLOAT))?
                    }
                    numbers => numbers.join(b, &Scalar(ScalarType::FLOAT))?,
                }
            }
            (Tuple(Kind::List, fields), it @ (List(_) | Tuple(Kind::List, _)))
            | (it @ List(_), Tuple(Kind::List, fields))
                if fields.iter().all(Self::is_plain) =>
            {
                List(Self::common(b, fields)?.into()).join(b, it)?
            }
            _ if let (Some(first), Some(second)) = (self.alike_parts(b), other.alike_parts(b))
                && (first.is_inexact() == second.is_inexact()
                    || [&first, &second].contains(&&Unknown)) =>
            {
                Self::sequence(Class::Tuple, first.join(b, &second)?)
            }
            _ => {
                let [first, second] = [self, other].map(Self::describe);
                return Err(Error::unsupported(format!(
                    "a list that grows or is indexed at run time holds both {first} and {second}"
                )));
            }
        })
    }

    /// The type of entries that have a flag, which `kind` explains, before their value.
    pub fn flagged(kind: Kind, value: Self) -> Self {
        Self::Tuple(kind, vec![Self::Scalar(ScalarType::BOOL), value])
    }

    pub fn common(b: &Builder, types: &[Self]) -> Result<Self> {
        types.iter().try_fold(Self::Unknown, |all, it| all.join(b, it))
    }

    pub fn sequence(class: Class, item: Self) -> Self {
        match class {
            Class::List => Self::List(item.into()),
            _ => Self::Tuple(Kind::Sequence(class), vec![Self::List(item.into())]),
        }
    }

    fn is_inexact(&self) -> bool {
        self.promoted().is_some_and(|it| it.element.is_inexact())
    }

    /// For tuples that can be stored beside longer ones, the type of their items.
    fn alike_parts(&self, b: &Builder) -> Option<Self> {
        match self {
            Self::Tuple(Kind::Sequence(Class::Tuple), list)
                if let [Self::List(item)] = &list[..] =>
            {
                Some((**item).clone())
            }
            Self::Tuple(Kind::Tuple, fields)
                if self.is_plain()
                    && fields.iter().all(|it| it.is_inexact() == fields[0].is_inexact()) =>
            {
                Self::common(b, fields).ok()
            }
            _ => None,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Unknown | Self::Tuple(Kind::Optional, _) => "`None`".into(),
            Self::Scalar(scalar) => format!("{} scalars", scalar.name()),
            Self::Tuple(Kind::Ragged { .. }, fields) => {
                format!("{} under {} as splits", fields[0].describe(), fields[1].describe())
            }
            Self::Tuple(Kind::Finite { .. } | Kind::Mixed(_) | Kind::Bare, _) => "numbers".into(),
            Self::Tuple(Kind::List, fields) => format!("lists of {}", fields.len()),
            Self::Tuple(Kind::Range, _) => "ranges".into(),
            Self::Tuple(Kind::Slice, _) => "slices".into(),
            Self::Tuple(Kind::Constant(all), _) => format!("{}s", all[0].type_name()),
            Self::Tuple(Kind::Fields(Class::Dict, keys), _) => {
                let keys: Vec<_> = keys.iter().filter_map(|it| Some(&**it.as_str()?)).collect();
                format!("dicts of {}", keys.join(", "))
            }
            Self::Tuple(Kind::Sequence(class) | Kind::Fields(class, _), _) => {
                format!("{}s", Object::Ref(*class, Default::default()).type_name())
            }
            Self::Tuple(_, fields) => format!("tuples of {}", fields.len()),
            Self::Array(element, rank, _) => format!("{rank}-d {element} arrays"),
            Self::List(_) => "lists".into(),
        }
    }

    /// Whether no entry is, or holds, anything that can be changed.
    pub fn is_plain(&self) -> bool {
        match self {
            Self::Unknown | Self::Scalar(_) => true,
            Self::Tuple(Kind::Fields(..) | Kind::List | Kind::Bare, _) => false,
            Self::Tuple(_, fields) => fields.iter().all(Self::is_plain),
            Self::Array(..) | Self::List(_) => false,
        }
    }

    pub fn depth(&self) -> usize {
        match self {
            Self::Tuple(_, fields) => 1 + fields.iter().map(Self::depth).max().unwrap_or(0),
            Self::List(inner) => 1 + inner.depth(),
            _ => 0,
        }
    }
}

impl Item {
    pub fn none(b: &Builder) -> Self {
        Self::Tuple(Kind::Optional, vec![Self::flag(b.boolean(false)), Self::Blank])
    }

    pub fn ty(&self, b: &Builder) -> ItemType {
        match self {
            Self::Blank => ItemType::Unknown,
            Self::Scalar(scalar) if let Some(negative) = scalar.infinity(b) => {
                ItemType::flagged(Kind::Finite { negative }, ItemType::Unknown)
            }
            Self::Scalar(scalar) => ItemType::Scalar(scalar.ty()),
            // An array is no sentinel, even if it holds an infinity.
            Self::Tuple(Kind::Bare, fields) if let Self::Scalar(number) = fields[1] => {
                ItemType::flagged(Kind::Bare, ItemType::Scalar(number.ty()))
            }
            Self::Tuple(kind, fields) => {
                ItemType::Tuple(kind.clone(), fields.iter().map(|field| field.ty(b)).collect())
            }
            Self::Array(tensor, origins) => ItemType::Array(
                tensor.element,
                tensor.rank(b),
                origins.iter().map(|it| it.1.ty()).collect(),
            ),
            Self::List(run) => ItemType::List(run.column.ty().into()),
        }
    }

    /// Its part for each of the `columns` that are the fields of a column of this kind.
    pub(super) fn fields(&self, b: &Builder, kind: &Kind, columns: &[Column]) -> Result<Vec<Self>> {
        Ok(match (self, kind) {
            (Self::Tuple(own, fields), _) if own == kind => fields.clone(),
            (Self::Blank, _) => vec![Self::Blank; columns.len()],
            (_, Kind::Mixed(types)) => self.mixed_fields(b, types),
            (Self::Scalar(scalar), Kind::Finite { .. }) if scalar.is_infinity(b) => {
                vec![Self::flag(b.boolean(false)), Self::Blank]
            }
            (Self::Tuple(Kind::Constant(own), code), Kind::Constant(all))
                if let [Self::Scalar(code)] = code[..] =>
            {
                vec![Self::Scalar(ScalarType::INT.of(recoded(b, code.tensor.value, own, all)))]
            }
            (Self::Tuple(_, parts), Kind::Sequence(_))
                if let ItemType::List(ty) = columns[0].ty() =>
            {
                vec![Self::List(Column::of(b, &ty, parts)?.whole(b))]
            }
            _ => vec![Self::flag(b.boolean(true)), self.clone()],
        })
    }

    /// Whether it is a list or a dictionary whose items are its fields, which can be replaced.
    pub fn is_record(&self) -> bool {
        match self {
            Self::Tuple(Kind::Fields(class, keys), _) => {
                matches!(class, Class::Dict | Class::Object(_)) && !keys.is_empty()
            }
            _ => matches!(self, Self::Tuple(Kind::List, _)),
        }
    }

    pub fn flag(holds: Value) -> Self {
        Self::Scalar(ScalarType::BOOL.of(holds))
    }

    /// Its value in a column of scalars of this type.
    pub(super) fn scalar(&self, b: &Builder, ty: ScalarType) -> Result<Tensor> {
        match self {
            Self::Scalar(scalar) => scalar.widened(b, ty),
            Self::Tuple(Kind::Mixed(_), fields) => fields[0].scalar(b, ty),
            &Self::Tuple(Kind::Finite { negative }, ref fields)
                if let Self::Scalar(finite) = fields[0] =>
            {
                let sides =
                    [fields[1].scalar(b, ty)?, Scalar::infinite(b, negative).widened(b, ty)?];
                let [number, infinity] = sides.map(|it| it.parts(b));
                let part = |(&number, infinity)| b.select(finite.tensor.value, number, infinity);
                Ok(Tensor::from_parts(
                    b,
                    ty.element,
                    &number.iter().zip(infinity).map(part).collect::<Vec<_>>(),
                ))
            }
            _ => Ok(ops::zeros(b, ty.element, &[])),
        }
    }

    pub(super) fn extents(&self, b: &Builder) -> Shape {
        match self {
            Self::Array(tensor, _) => tensor.shape(b),
            Self::List(run) => Shape::from_slice(&[run.length]),
            _ => Shape::new(),
        }
    }

    /// The same item in storage of its own, so that its list's can be changed in place.
    pub fn copy(&self, b: &Builder) -> Result<Self> {
        Ok(match self {
            Self::Array(it, origins) => Self::Array(
                it.with(b.map(&b.shape(it.value), |at| b.read(it.value, at))),
                origins.clone(),
            ),
            Self::List(run) => Self::List(run.copy(b)?.whole(b)),
            Self::Tuple(kind, fields) => Self::Tuple(
                kind.clone(),
                fields.iter().map(|it| it.copy(b)).collect::<Result<_>>()?,
            ),
            Self::Blank | Self::Scalar(_) => self.clone(),
        })
    }
}
