//! Arrow's arrays as columns.

use arrow_array::{Array as _, ArrayRef, OffsetSizeTrait, cast::AsArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;

use super::{Column, PRIMITIVES, Part};
use crate::{
    error::{Error, Result},
    ops::Element,
    value::{Array, Item},
};

/// One level of lists.
enum Level {
    /// Starting at 0.
    Splits(Part),
    /// This many lists of one length.
    Fixed { lists: usize, length: usize },
}

impl Column {
    /// The column that an Arrow array holds. A null is a `ValueError` that says where it is.
    ///
    /// The offsets of a slice are copied, to start at 0. Booleans, string views and dictionaries
    /// are unpacked. Nothing else is copied.
    pub fn new(array: &dyn arrow_array::Array) -> Result<Self> {
        Self::starting_at(array, 0)
    }

    /// As [`new`](Self::new), for a column in chunks. Several are copied into one.
    pub fn from_chunks(chunks: &[ArrayRef], data_type: &DataType) -> Result<Self> {
        Self::new(&Self::joined(chunks, data_type)?)
    }

    pub(crate) fn joined(chunks: &[ArrayRef], data_type: &DataType) -> Result<ArrayRef> {
        let chunks =
            Vec::from_iter(chunks.iter().map(AsRef::as_ref).filter(|chunk| !chunk.is_empty()));
        if chunks.is_empty() {
            return Ok(arrow_array::new_empty_array(data_type));
        }
        arrow_select::concat::concat(&chunks).map_err(|why| Error::value(why.to_string()))
    }

    /// As [`new`](Self::new), for part of a longer column. Messages count rows from `first_row`.
    pub(crate) fn starting_at(array: &dyn arrow_array::Array, first_row: usize) -> Result<Self> {
        let (mut array, mut levels) = (array.slice(0, array.len()), Vec::new());
        let mut values = loop {
            if array.logical_null_count() > 0 {
                let nulls = array.logical_nulls();
                let at = nulls.and_then(|nulls| nulls.iter().position(|valid| !valid));
                return Err(null_at(at.unwrap_or(0), &levels, first_row));
            }
            match unwrap(&array)? {
                Inner::Level(level, items) => {
                    levels.extend(level);
                    array = items;
                }
                Inner::Values(values) => break values,
            }
        };
        while let Some(&Level::Fixed { lists, length }) = levels.last() {
            values.shape.splice(..1, [lists, length]);
            levels.pop();
        }
        let narrow =
            |level: &Level| matches!(level, Level::Splits(it) if it.element == Element::I32);
        let widen = !levels.iter().all(narrow);
        let splits = levels.into_iter().map(|level| match level {
            Level::Splits(splits) if !widen || splits.element == Element::I64 => splits,
            level => Array::from(level.splits()).into(),
        });
        Self::from_parts(values, splits.collect())
    }
}

impl Level {
    fn splits(&self) -> Vec<i64> {
        match self {
            Self::Splits(part) if part.element == Element::I64 => part.bytes.typed_data().to_vec(),
            Self::Splits(part) => {
                part.bytes.typed_data::<i32>().iter().map(|&at| at.into()).collect()
            }
            Self::Fixed { lists, length } => {
                (0..=*lists).map(|list| (list * length) as i64).collect()
            }
        }
    }
}

/// What an array consists of.
enum Inner {
    /// Other items, perhaps in lists.
    Level(Option<Level>, ArrayRef),
    Values(Part),
}

fn unwrap(array: &ArrayRef) -> Result<Inner> {
    let bytes = |data: &arrow_buffer::Buffer| -> ArrayRef {
        std::sync::Arc::new(arrow_array::UInt8Array::new(data.clone().into(), None))
    };
    let copied = |rows: &mut dyn Iterator<Item = &[u8]>| {
        let (values, mut splits) = crate::Ragged::from_rows(rows).into_parts();
        let values = bytes(&Part::from(values).bytes);
        Ok(Inner::Level(splits.pop().map(|splits| Level::Splits(splits.into())), values))
    };
    macro_rules! cut {
        ($lists:expr, $items:expr) => {
            cut($lists.offsets(), &$items($lists.values()))
        };
    }
    match array.data_type() {
        DataType::List(_) => cut!(array.as_list::<i32>(), ArrayRef::clone),
        DataType::LargeList(_) => cut!(array.as_list::<i64>(), ArrayRef::clone),
        DataType::Utf8 => cut!(array.as_string::<i32>(), bytes),
        DataType::LargeUtf8 => cut!(array.as_string::<i64>(), bytes),
        DataType::Binary => cut!(array.as_binary::<i32>(), bytes),
        DataType::LargeBinary => cut!(array.as_binary::<i64>(), bytes),
        DataType::Utf8View => copied(&mut array.as_string_view().bytes_iter()),
        DataType::BinaryView => copied(&mut array.as_binary_view().bytes_iter()),
        &DataType::FixedSizeList(_, length) => {
            let level = Level::Fixed { lists: array.len(), length: length as usize };
            Ok(Inner::Level(Some(level), array.as_fixed_size_list().values().clone()))
        }
        &DataType::FixedSizeBinary(length) => {
            let level = Level::Fixed { lists: array.len(), length: length as usize };
            Ok(Inner::Level(Some(level), bytes(array.as_fixed_size_binary().values())))
        }
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let checked = Some(arrow_select::take::TakeOptions { check_bounds: true });
            let items = arrow_select::take::take(dictionary.values(), dictionary.keys(), checked);
            Ok(Inner::Level(None, items.map_err(|why| Error::value(why.to_string()))?))
        }
        DataType::Boolean => {
            Ok(Inner::Values(Array::from(Vec::from_iter(array.as_boolean().values())).into()))
        }
        // Lists that are all empty have items of no type.
        DataType::Null => Ok(Inner::Values(Array::zeros(Element::F64, &[0]).into())),
        other => match PRIMITIVES.iter().find(|(_, primitive)| primitive == other) {
            Some(&(element, _)) => {
                let (data, size) = (array.to_data(), element.size());
                let bytes =
                    data.buffers()[0].slice_with_length(data.offset() * size, data.len() * size);
                Ok(Inner::Values(Part { element, shape: vec![data.len()], bytes }))
            }
            None => Err(Error::wrong_type(format!(
                "kernels cannot take Arrow's {other}: pass columns of numbers, strings or lists of them"
            ))),
        },
    }
}

/// The level that `offsets` cut from `items`, and the items that it covers.
fn cut<T: OffsetSizeTrait + Item>(offsets: &OffsetBuffer<T>, items: &ArrayRef) -> Result<Inner> {
    let (first, last) = (offsets[0], offsets[offsets.len() - 1]);
    let covered = first.to_usize().zip(last.to_usize());
    let Some((start, end)) = covered.filter(|&(start, end)| start <= end && end <= items.len())
    else {
        return Err(Error::value(format!(
            "offsets from {first:?} to {last:?} overrun {} items",
            items.len()
        )));
    };
    let splits = if start == 0 {
        Part {
            element: T::ELEMENT,
            shape: vec![offsets.len()],
            bytes: offsets.inner().inner().clone(),
        }
    } else {
        let rebased =
            offsets.iter().map(|offset| T::usize_as(offset.as_usize().wrapping_sub(start)));
        Array::from(Vec::from_iter(rebased)).into()
    };
    Ok(Inner::Level(Some(Level::Splits(splits)), items.slice(start, end - start)))
}

/// The error for a null that is item `at` of everything under `levels`.
#[cold]
fn null_at(mut at: usize, levels: &[Level], first_row: usize) -> Error {
    let mut path = String::new();
    for splits in levels.iter().rev().map(Level::splits) {
        let list = splits.partition_point(|&split| split <= at as i64).saturating_sub(1);
        path.insert_str(0, &format!(", item {}", (at as i64).wrapping_sub(splits[list])));
        at = list;
    }
    Error::value(format!("null at row {}{path}: fill or drop nulls first", first_row + at))
}
