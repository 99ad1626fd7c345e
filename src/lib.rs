//! looplift.

pub mod ops;
