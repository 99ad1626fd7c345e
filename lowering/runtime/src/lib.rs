//! What code compiled by looplift calls: buffers, threads and wide-vector routines.

mod values;

pub use values::{Argument, Buffer, Dims, Fault, Item, Lent, Output};
