//! looplift.

pub mod error;
pub mod frontend;
pub mod ops;
pub mod signature;
