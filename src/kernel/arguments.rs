//! Rust's values as the arguments of a call.

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use crate::{
    call::Call,
    error::{Error, Result},
    ops::Element,
    signature::ArgumentType,
    value::{Array, Item, Number, Ragged, RaggedView, Value, View},
};

/// Something that a kernel can take.
///
/// | Rust | the kernel sees |
/// | --- | --- |
/// | `bool`, any integer, `f64`, `Complex64` | a Python number |
/// | `f32`, `Complex32`, a [`Number`] | a NumPy scalar |
/// | a view of or reference to an ndarray, a slice or an [`Array`] | an array, writable if mutable |
/// | [`RaggedView`], `&Ragged`, `&mut Ragged` | a ragged array |
/// | `Option`, tuples, `&str`, [`Element`] | `None` or the value, a tuple, a string, a dtype |
/// | `&Value`, `&mut Value` | whichever of these it holds |
pub trait IntoArgument<'a> {
    /// Adds the graph's arguments for it, and gives its type.
    #[doc(hidden)]
    fn flatten(self, call: &mut Call<'a>) -> Result<ArgumentType>;
}

/// All the arguments of a call: a tuple or a `Vec` of [`IntoArgument`]s, or a [`Call`].
pub trait IntoArguments<'a> {
    /// Adds them to an empty call.
    #[doc(hidden)]
    fn declare(self, call: &mut Call<'a>) -> Result<()>;
}

impl<'a> Call<'a> {
    /// The call with one more positional argument.
    pub fn argument(mut self, value: impl IntoArgument<'a>) -> Result<Self> {
        if self.declared().has_keywords() {
            return Err(Error::wrong_type("a positional argument follows a keyword argument"));
        }
        (value,).declare(&mut self).map(|()| self)
    }

    /// The call with one more keyword argument.
    pub fn keyword(mut self, name: &str, value: impl IntoArgument<'a>) -> Result<Self> {
        let ty = value.flatten(&mut self)?;
        self.declare_keyword(name.into(), ty);
        Ok(self)
    }
}

impl<'a> IntoArguments<'a> for Call<'a> {
    fn declare(self, call: &mut Call<'a>) -> Result<()> {
        *call = self;
        Ok(())
    }
}

impl<'a> IntoArguments<'a> for () {
    fn declare(self, _: &mut Call<'a>) -> Result<()> {
        Ok(())
    }
}

impl<'a, T: IntoArgument<'a>> IntoArguments<'a> for Vec<T> {
    fn declare(self, call: &mut Call<'a>) -> Result<()> {
        self.into_iter().try_for_each(|value| (value,).declare(call))
    }
}

macro_rules! tuple_arguments {
    ($($item:ident $name:ident)+) => {
        impl<'a, $($item: IntoArgument<'a>),+> IntoArguments<'a> for ($($item,)+) {
            #[inline(always)]
            fn declare(self, call: &mut Call<'a>) -> Result<()> {
                let ($($name,)+) = self;
                $(
                    let ty = $name.flatten(call)?;
                    call.declare(ty);
                )+
                Ok(())
            }
        }

        impl<'a, $($item: IntoArgument<'a>),+> IntoArgument<'a> for ($($item,)+) {
            fn flatten(self, call: &mut Call<'a>) -> Result<ArgumentType> {
                let ($($name,)+) = self;
                Ok(ArgumentType::Tuple(vec![$($name.flatten(call)?),+]))
            }
        }
    };
}

for_tuples!(tuple_arguments);

/// Implements [`IntoArgument`] for each type, with `$body` as `flatten`.
macro_rules! arguments {
    (<$a:lifetime> |$value:ident, $call:ident| $body:expr; $($([$($generics:tt)*])? for $ty:ty),+) => {$(
        impl<$a, $($($generics)*)?> IntoArgument<$a> for $ty {
            #[inline(always)]
            fn flatten(self, $call: &mut Call<$a>) -> Result<ArgumentType> {
                let $value = self;
                Ok($body)
            }
        }
    )+};
}

arguments!(<'a> |number, call| call.number(number.into());
    for bool, for i64, for f64, for num_complex::Complex64);
arguments!(<'a> |integer, call| call.number(i64::from(integer).into());
    for i8, for i16, for i32, for u8, for u16, for u32);
arguments!(<'a> |integer, call| call.number(i64::try_from(integer).map_err(|_| too_large())?.into());
    for u64, for usize, for isize);
arguments!(<'a> |scalar, call| call.scalar(scalar.into()); for f32, for num_complex::Complex32);
arguments!(<'a> |scalar, call| call.scalar(scalar); for Number);
arguments!(<'a> |array, call| call.array(array);
    for View<'a>, for &'a Array, for &'a mut Array,
    [T: Item, D: Dimension] for ArrayView<'a, T, D>,
    [T: Item, D: Dimension] for ArrayViewMut<'a, T, D>,
    [T: Item, D: Dimension] for &'a ndarray::Array<T, D>,
    [T: Item, D: Dimension] for &'a mut ndarray::Array<T, D>,
    [T: Item] for &'a [T], [T: Item] for &'a mut [T], [T: Item] for &'a Vec<T>,
    [T: Item, const N: usize] for &'a [T; N]);
arguments!(<'a> |rows, call| call.ragged(rows.values, rows.splits); for RaggedView<'a>);
arguments!(<'a> |rows, call| rows.view().flatten(call)?; for &'a RaggedView<'_>);
arguments!(<'a> |rows, call| call.ragged(&rows.values, &rows.splits); for &'a Ragged);
arguments!(<'a> |rows, call| call.ragged(&mut rows.values, &rows.splits); for &'a mut Ragged);
arguments!(<'a> |text, _call| ArgumentType::Str(text.into()); for &str);
arguments!(<'a> |element, _call| ArgumentType::DType(element); for Element);
arguments!(<'a> |maybe, call| maybe.map_or(Ok(ArgumentType::None), |value| value.flatten(call))?;
    [T: IntoArgument<'a>] for Option<T>);

impl<'a> IntoArgument<'a> for &'a Value {
    fn flatten(self, call: &mut Call<'a>) -> Result<ArgumentType> {
        let number = |item: &Value| match item {
            Value::Number(number) => Some(*number),
            _ => None,
        };
        match self {
            Value::None => Ok(ArgumentType::None),
            Value::Str(text) => Ok(ArgumentType::Str(text.clone())),
            Value::Number(number) if is_python(number.element()) => Ok(call.number(*number)),
            Value::Number(number) | Value::Scalar(number) => number.flatten(call),
            Value::Array(array) => array.flatten(call),
            Value::Ragged(rows) => rows.flatten(call),
            Value::Variant(variant) => (&**variant).flatten(call),
            Value::List(items)
                if let Some(numbers) = items.iter().map(number).collect::<Option<Vec<_>>>() =>
            {
                Ok(call.numbers(Array::from_numbers(&numbers)))
            }
            Value::Tuple(items) | Value::List(items) => {
                let types = items.iter().map(|item| item.flatten(call)).collect::<Result<_>>()?;
                Ok(if matches!(self, Value::List(_)) {
                    ArgumentType::List(types)
                } else {
                    ArgumentType::Tuple(types)
                })
            }
            Value::Dict(entries) => dictionary(entries.iter().map(|it| (&it.0, &it.1)), call),
        }
    }
}

impl<'a> IntoArgument<'a> for &'a mut Value {
    fn flatten(self, call: &mut Call<'a>) -> Result<ArgumentType> {
        match self {
            Value::Array(array) => array.flatten(call),
            Value::Ragged(rows) => rows.flatten(call),
            Value::Tuple(items) => items
                .iter_mut()
                .map(|item| item.flatten(call))
                .collect::<Result<_>>()
                .map(ArgumentType::Tuple),
            Value::Dict(entries) => {
                dictionary(entries.iter_mut().map(|(key, value)| (&*key, value)), call)
            }
            other => (&*other).flatten(call),
        }
    }
}

fn dictionary<'a>(
    entries: impl Iterator<Item = (&'a Value, impl IntoArgument<'a>)>,
    call: &mut Call<'a>,
) -> Result<ArgumentType> {
    let entries = entries.map(|(key, value)| match key {
        Value::Str(key) => Ok((key[..].into(), value.flatten(call)?)),
        _ => Err(Error::wrong_type("a dictionary that is passed from Rust needs strings as keys")),
    });
    entries.collect::<Result<_>>().map(ArgumentType::Dictionary)
}

fn is_python(element: Element) -> bool {
    matches!(element, Element::Bool | Element::I64 | Element::F64 | Element::C128)
}

#[cold]
fn too_large() -> Error {
    let message = "an integer argument does not fit in 64 bits with a sign".into();
    Error::Invalid { kind: looplift_graph::ErrorKind::Overflow, message }
}
