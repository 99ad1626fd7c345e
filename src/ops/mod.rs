//! The op library: each array operation, written once over the IR's primitives.
//!
//! Every front end translates into these functions, which have NumPy's semantics. They take the
//! [`Builder`](looplift_graph::Builder) and [`Tensor`]s. Axes are in range already, as
//! [`axis_index`] leaves them. A mistake in dtypes or ranks is an [`Error`]; one in extents or
//! items is a check in the graph.
//!
//! Operations emit the plainest graph that is right, and leave fusion to the passes.

mod algebra;
mod arrange;
mod binary;
mod broadcast;
mod cast;
mod complex;
mod create;
mod einsum;
mod element;
mod error;
mod factorise;
mod fourier;
mod index;
pub mod nn;
mod order;
mod reduce;
mod signal;
mod statistics;
mod tensor;
mod unary;
mod windows;

pub(crate) use error::ensure;
pub use looplift_graph::MathFn;
pub use {
    algebra::*, arrange::*, binary::*, broadcast::*, cast::*, create::*, einsum::*, element::*,
    error::*, factorise::*, fourier::*, index::*, order::*, reduce::*, signal::*, statistics::*,
    tensor::*, unary::*, windows::*,
};
