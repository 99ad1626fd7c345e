//! Columns as Arrow's arrays.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeListArray, GenericListArray, OffsetSizeTrait, PrimitiveArray,
    downcast_primitive,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, Field};

use super::{Column, PRIMITIVES, Part};
use crate::{
    error::{Error, Result},
    ops::Element,
};

impl Column {
    /// The Arrow array that shares its memory, booleans aside.
    ///
    /// Levels of `i32` splits are lists, of `i64` large lists, and dense axes fixed-size lists.
    pub fn to_arrow(&self) -> Result<ArrayRef> {
        let invalid = |why: ArrowError| Error::value(why.to_string());
        let (mut array, shape) = (flat(&self.values)?, &self.values.shape);
        for axis in (1..shape.len()).rev() {
            let length = i32::try_from(shape[axis])
                .map_err(|_| Error::value("an axis is too long for Arrow"))?;
            let count = shape[..axis].iter().product();
            let lists =
                FixedSizeListArray::try_new_with_length(item(&array), length, array, None, count);
            array = Arc::new(lists.map_err(invalid)?);
        }
        self.splits.iter().enumerate().rev().try_fold(array, |items, (level, splits)| {
            match splits.element {
                Element::I32 => lists::<i32>(self.offsets(level), items),
                _ => lists::<i64>(self.offsets(level), items),
            }
            .map_err(invalid)
        })
    }
}

fn flat(values: &Part) -> Result<ArrayRef> {
    if values.element == Element::Bool {
        let bits = values.bytes.iter().map(|&byte| byte != 0).collect();
        return Ok(Arc::new(BooleanArray::new(bits, None)));
    }
    let Some((_, data_type)) =
        PRIMITIVES.into_iter().find(|(element, _)| *element == values.element)
    else {
        return Err(Error::wrong_type(format!("Arrow has no type for {}", values.element.name())));
    };
    macro_rules! primitive {
        ($type:ty) => {
            Arc::new(PrimitiveArray::<$type>::new(values.bytes.clone().into(), None))
        };
    }
    Ok(downcast_primitive!(data_type => (primitive), _ => unreachable!("they are all primitive")))
}

fn lists<T: OffsetSizeTrait>(
    offsets: OffsetBuffer<T>,
    items: ArrayRef,
) -> Result<ArrayRef, ArrowError> {
    Ok(Arc::new(GenericListArray::try_new(item(&items), offsets, items, None)?))
}

fn item(items: &ArrayRef) -> Arc<Field> {
    Arc::new(Field::new_list_field(items.data_type().clone(), true))
}
