//! The graph IR of looplift: SSA with nested regions.
//!
//! A graph starts in the *value stage*, where arrays are immutable values, and
//! [`passes`] take it to the *lowered stage*, where only scalars, vectors, addresses and loops
//! remain. Front ends make graphs with the [`Builder`].

#![forbid(unsafe_code)]

mod analysis;
mod builder;
mod failure;
mod graph;
mod integers;
mod leeway;
mod machine;
mod op;
pub mod passes;
mod print;
mod prune;
mod scalar;
mod types;
mod verify;
mod window;

pub use builder::{Branch, Builder, OpenLoop, Point};
pub use failure::{ErrorKind, Failure, Template};
pub use graph::{
    Definition, Graph, Node, NodeId, Parameter, Place, Region, RegionId, Remark, Shape, Value,
    Values,
};
pub use integers::{Interval, Linear, MAX_EXTENT};
pub use leeway::Leeway;
pub use machine::{MOST_LANES, MachineOp, Overrun, PADDING_BYTES, REGISTER_BYTES, Slot};
pub use op::{Data, LoopInfo, Op, Routine, Vectors};
pub use passes::unmet_parallel_demands;
pub use scalar::{MathFn, ScalarOp};
pub use types::{DType, Scalar, Type};
pub use verify::verify;
pub use window::{Window, WindowAxis};
