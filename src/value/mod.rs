//! The values that kernels take and give.

#[expect(unsafe_code, reason = "owns items whose type is known only at run time")]
mod array;
mod item;
#[expect(unsafe_code, reason = "reaches borrowed items by their addresses")]
mod loan;
mod ragged;
mod view;

use std::sync::Arc;

pub use array::Array;
pub use item::{Item, Number};
pub(crate) use loan::Lend;
pub use loan::{Loan, Strides, View};
pub use ragged::{Ragged, RaggedBase, RaggedView, check_splits};

use crate::{
    error::{Error, Result},
    variant::Variant,
};

/// Any value that a kernel returns.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Python's `None`.
    None,
    /// A string.
    Str(Arc<str>),
    /// A Python `bool`, `int`, `float` or `complex`, which adapts to the dtype of what it meets.
    Number(Number),
    /// A NumPy scalar.
    Scalar(Number),
    /// An array.
    Array(Array),
    /// A ragged array.
    Ragged(Ragged),
    /// A variant.
    Variant(Box<Variant>),
    /// A tuple.
    Tuple(Vec<Value>),
    /// A list.
    List(Vec<Value>),
    /// A dictionary's keys and values, in order.
    Dict(Vec<(Value, Value)>),
}

impl Value {
    /// The value as a `T`, or a `TypeError`. Nothing is copied or cast.
    pub fn into_type<T: FromValue>(self) -> Result<T> {
        T::from_value(self)
    }

    #[cold]
    pub(crate) fn mismatch(self, wanted: impl std::fmt::Display) -> Error {
        let found = match &self {
            Self::None => "None".into(),
            Self::Str(_) => "a string".into(),
            Self::Number(number) | Self::Scalar(number) => {
                format!("a scalar of {}", number.element().name())
            }
            Self::Array(array) => array.view().describe(),
            Self::Ragged(_) => "a ragged array".into(),
            Self::Variant(_) => "a variant".into(),
            Self::Tuple(items) => format!("a tuple of {}", items.len()),
            Self::List(_) => "a list".into(),
            Self::Dict(_) => "a dictionary".into(),
        };
        Error::wrong_type(format!("expected {wanted}, found {found}"))
    }
}

/// A Rust type that a kernel's result can be taken as.
pub trait FromValue: Sized {
    /// `value` as this type, or a `TypeError`.
    fn from_value(value: Value) -> Result<Self>;
}

impl FromValue for Value {
    #[inline(always)]
    fn from_value(value: Value) -> Result<Self> {
        Ok(value)
    }
}

impl<T: Item> FromValue for T {
    #[inline(always)]
    fn from_value(value: Value) -> Result<Self> {
        let item = match value {
            Value::Number(number) | Value::Scalar(number) => number.get(),
            _ => None,
        };
        match item {
            Some(item) => {
                // A number owns nothing, and this spares it the code that drops any value.
                std::mem::forget(value);
                Ok(item)
            }
            None => Err(value.mismatch(format_args!("a scalar of {}", T::ELEMENT.name()))),
        }
    }
}

impl FromValue for Array {
    #[inline(always)]
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Array(array) => Ok(array),
            other => Err(other.mismatch("an array")),
        }
    }
}

impl<T: Item, D: ndarray::Dimension> FromValue for ndarray::Array<T, D> {
    #[inline(always)]
    fn from_value(value: Value) -> Result<Self> {
        Array::from_value(value)?.into_ndarray()
    }
}

impl FromValue for Ragged {
    #[inline(always)]
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Ragged(ragged) => Ok(ragged),
            other => Err(other.mismatch("a ragged array")),
        }
    }
}

impl FromValue for Variant {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::Variant(variant) => Ok(*variant),
            other => Err(other.mismatch("a variant")),
        }
    }
}

impl<T: FromValue> FromValue for Option<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::None => Ok(None),
            other => T::from_value(other).map(Some),
        }
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: Value) -> Result<Self> {
        match value {
            Value::List(items) | Value::Tuple(items) => {
                items.into_iter().map(T::from_value).collect()
            }
            other => Err(other.mismatch("a list")),
        }
    }
}

impl FromValue for () {
    fn from_value(value: Value) -> Result<Self> {
        matches!(value, Value::None).then_some(()).ok_or_else(|| value.mismatch("None"))
    }
}

macro_rules! tuple_from_value {
    ($($item:ident $name:ident)+) => {
        impl<$($item: FromValue),+> FromValue for ($($item,)+) {
            fn from_value(value: Value) -> Result<Self> {
                const LENGTH: usize = [$(stringify!($item)),+].len();
                let items = match value {
                    Value::Tuple(items) => <[Value; LENGTH]>::try_from(items).map_err(Value::Tuple),
                    other => Err(other),
                };
                let [$($name),+] =
                    items.map_err(|value| value.mismatch(format!("a tuple of {LENGTH}")))?;
                Ok(($($item::from_value($name)?,)+))
            }
        }
    };
}

for_tuples!(tuple_from_value);

impl From<Array> for Value {
    fn from(array: Array) -> Self {
        Self::Array(array)
    }
}

impl From<Ragged> for Value {
    fn from(ragged: Ragged) -> Self {
        Self::Ragged(ragged)
    }
}
