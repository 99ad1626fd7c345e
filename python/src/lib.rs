//! looplift.
