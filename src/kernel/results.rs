//! A kernel's results as owned values.

use std::cell::Cell;

use looplift_runtime::Buffer;

use crate::{
    call::{Assembler, Call, Locate, Owner, Piece},
    error::{Error, Result},
    ops::Element,
    value::{Array, Ragged, Value},
    variant::Variant,
};

/// Makes the value of a call. What would be a view in Python is a copy.
pub(super) enum Values<'c, 'a> {
    /// The call's arguments are borrowed.
    Copying(&'c Call<'a>),
    /// They are these, and one that is returned whole, in any shape, is moved.
    Taking(&'c [Cell<Option<Array>>]),
}

impl Assembler for Values<'_, '_> {
    type Value = Value;
    type Array = Array;
    type Error = Error;

    #[inline(always)]
    fn adopt(&self, element: Element, buffer: Buffer) -> Result<Array> {
        Ok(Array::from_buffer(element, buffer))
    }

    fn select(&self, owner: Owner<'_, Array>, part: Option<Locate<'_>>) -> Result<Array> {
        let base = match (owner, self) {
            (Owner::Result(array), _) => array.view(),
            (Owner::Argument(position), Self::Copying(call)) => call.view(position),
            (Owner::Argument(position), Self::Taking(arguments)) => {
                let array = arguments[position].take().expect("it is returned once");
                let Some(locate) = part else { return Ok(array) };
                let (offset, shape, strides) = locate(&array.view().strides());
                let part = array.view().select(offset, &shape, &strides);
                let is_whole = part.is_dense() && shape.iter().product::<usize>() == array.size();
                let copy = (!is_whole).then(|| part.to_owned());
                drop(part);
                return copy.map_or_else(|| array.reshape(&shape), Ok);
            }
        };
        let Some(locate) = part else { return base.try_to_owned() };
        let (offset, shape, strides) = locate(&base.strides());
        base.select(offset, &shape, &strides).try_to_owned()
    }

    #[inline(always)]
    fn make(&self, piece: Piece<'_, Value, Array>) -> Result<Value> {
        Ok(match piece {
            Piece::None => Value::None,
            Piece::Str(text) | Piece::Library(text) => Value::Str(text.into()),
            Piece::Number(number) => Value::Number(number),
            Piece::Scalar(number) => Value::Scalar(number),
            Piece::Array(array) => Value::Array(array),
            Piece::Ragged(values, splits) => Value::Ragged(Ragged { values, splits }),
            Piece::Object(_, fields) => fields,
            Piece::Tuple(items) | Piece::NamedTuple(_, items) => Value::Tuple(items),
            Piece::Variant(parts) => Value::Variant(Variant::from_parts(parts)?.into()),
            Piece::Call(parts) if let [_, Value::Scalar(item)] = parts[..] => {
                Value::Array(item.into())
            }
            Piece::Call(parts) => container(parts),
            Piece::List(items) => Value::List(items),
            Piece::Dict(entries) => Value::Dict(entries),
        })
    }
}

/// The nearest value to a container of Python's, from its class's name and its arguments.
fn container(parts: Vec<Value>) -> Value {
    let pair = |pair| match pair {
        Value::Tuple(pair) => <[Value; 2]>::try_from(pair).ok().map(Into::into),
        _ => None,
    };
    let mut parts = parts.into_iter();
    match (parts.next(), parts.find(|it| matches!(it, Value::List(_) | Value::Dict(_)))) {
        (Some(Value::Str(class)), Some(Value::List(items))) => match &*class {
            "builtins.tuple" => Value::Tuple(items),
            "builtins.dict" => Value::Dict(items.into_iter().filter_map(pair).collect()),
            _ => Value::List(items),
        },
        (_, contents) => contents.unwrap_or(Value::None),
    }
}
