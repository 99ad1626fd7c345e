//! A kernel's results as owned values.

use looplift_runtime::Buffer;

use crate::{
    call::{Assembler, Call, Locate, Owner, Piece},
    error::{Error, Result},
    ops::Element,
    value::{Array, Ragged, Value},
    variant::Variant,
};

/// Makes the value of this call. What would be a view in Python is a copy.
pub(super) struct Values<'c, 'a>(pub &'c Call<'a>);

impl Assembler for Values<'_, '_> {
    type Value = Value;
    type Array = Array;
    type Error = Error;

    #[inline(always)]
    fn adopt(&self, element: Element, buffer: Buffer) -> Result<Array> {
        Ok(Array::from_buffer(element, buffer))
    }

    fn select(&self, owner: Owner<'_, Array>, part: Option<Locate<'_>>) -> Result<Array> {
        let base = match owner {
            Owner::Result(array) => array.view(),
            Owner::Argument(position) => self.0.view(position),
        };
        let Some(locate) = part else { return Ok(base.to_owned()) };
        let (offset, shape, strides) = locate(&base.strides());
        Ok(base.select(offset, &shape, &strides).to_owned())
    }

    #[inline(always)]
    fn make(&self, piece: Piece<'_, Value, Array>) -> Result<Value> {
        Ok(match piece {
            Piece::None => Value::None,
            Piece::Str(text) => Value::Str(text.into()),
            Piece::Number(number) => Value::Number(number),
            Piece::Scalar(number) => Value::Scalar(number),
            Piece::Array(array) => Value::Array(array),
            Piece::Ragged(values, splits) => Value::Ragged(Ragged { values, splits }),
            Piece::Tuple(items) | Piece::NamedTuple(_, items) => Value::Tuple(items),
            Piece::Variant(parts) => Value::Variant(Variant::from_parts(parts)?.into()),
            Piece::List(items) => Value::List(items),
            Piece::Dict(entries) => Value::Dict(entries),
        })
    }
}
