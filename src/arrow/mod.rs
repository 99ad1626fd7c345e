//! Arrow columns as arguments and results. Values are not copied either way.
//!
//! ```
//! use looplift::arrow::{Column, arrow_array::{Array, ListArray, types::Float64Type}};
//! use looplift::{Kernel, Ragged};
//!
//! let source = "
//! import looplift
//!
//! def doubled(rows):
//!     return looplift.ragged([2 * row for row in rows])
//! ";
//! let rows = [Some(vec![Some(1.0), Some(2.0)]), Some(vec![])];
//! let rows = ListArray::from_iter_primitive::<Float64Type, _, _>(rows);
//! let doubled: Ragged = Kernel::from_source(source, "doubled")?.call((&Column::new(&rows)?,))?;
//! assert_eq!(Column::from(doubled).to_arrow()?.len(), 2);
//! # Ok::<(), looplift::Error>(())
//! ```

mod export;
mod import;
#[expect(unsafe_code, reason = "shares memory with Arrow")]
mod shared;

pub use arrow_array;
use arrow_buffer::Buffer;
use arrow_schema::DataType;

use crate::{
    Call, IntoArgument,
    error::{Error, Result},
    ops::Element,
    signature::ArgumentType,
    value::{Array, Ragged, View, check_splits},
};

/// A column without nulls, as kernels see it: a read-only ragged array, or a plain array.
///
/// Lists are ragged levels, strings are rows of bytes, and innermost fixed-size lists are dense axes.
#[derive(Clone, Debug)]
pub struct Column {
    values: Part,
    /// Outermost first; valid.
    splits: Vec<Part>,
}

/// A row-major array in memory that Arrow can share.
#[derive(Clone, Debug)]
pub struct Part {
    element: Element,
    shape: Vec<usize>,
    /// Aligned, and as long as the items.
    bytes: Buffer,
}

/// The elements that Arrow lays out as NumPy does.
const PRIMITIVES: [(Element, DataType); 11] = [
    (Element::I8, DataType::Int8),
    (Element::I16, DataType::Int16),
    (Element::I32, DataType::Int32),
    (Element::I64, DataType::Int64),
    (Element::U8, DataType::UInt8),
    (Element::U16, DataType::UInt16),
    (Element::U32, DataType::UInt32),
    (Element::U64, DataType::UInt64),
    (Element::F16, DataType::Float16),
    (Element::F32, DataType::Float32),
    (Element::F64, DataType::Float64),
];

impl Column {
    /// The column with these flat values and levels of splits, or a `ValueError` if they do not fit.
    pub fn from_parts(values: Part, splits: Vec<Part>) -> Result<Self> {
        if values.shape.is_empty() {
            return Err(Error::value("a column needs at least one axis"));
        }
        if !splits.is_empty() {
            check_splits(&values.shape, &Vec::from_iter(splits.iter().map(Part::view)))?;
        }
        Ok(Self { values, splits })
    }

    /// The flat values.
    pub fn flat_values(&self) -> View<'_> {
        self.values.view()
    }

    /// The splits of each ragged level, outermost first.
    pub fn nested_row_splits(&self) -> impl ExactSizeIterator<Item = View<'_>> {
        self.splits.iter().map(Part::view)
    }
}

impl<'a> IntoArgument<'a> for &'a Column {
    fn flatten(self, call: &mut Call<'a>) -> Result<ArgumentType> {
        Ok(match self.splits.is_empty() {
            true => call.array(self.flat_values()),
            false => call.ragged(self.flat_values(), self.nested_row_splits()),
        })
    }
}

impl From<Ragged> for Column {
    fn from(ragged: Ragged) -> Self {
        let (values, splits) = ragged.into_parts();
        Self { values: values.into(), splits: splits.into_iter().map(Part::from).collect() }
    }
}

impl TryFrom<Array> for Column {
    type Error = Error;

    fn try_from(array: Array) -> Result<Self> {
        Self::from_parts(array.into(), Vec::new())
    }
}
