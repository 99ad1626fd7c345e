//! Tests that compile graphs and run them.

mod generated;
mod harness;
mod operations;
