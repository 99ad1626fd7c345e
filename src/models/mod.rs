//! ONNX and OpenVINO models, compiled whole.
//!
//! A reader turns a file into a [`net::Definition`]. Each combination of input types and ranks is
//! then [translated](translate) onto the op library, once, into a [version].

mod call;
mod control;
mod datum;
mod fold;
mod given;
mod gradient;
mod input;
mod model;
mod net;
mod onnx;
mod openvino;
mod operators;
mod problem;
mod sequence;
mod source;
mod translate;
mod version;
mod weights;

pub use input::Input;
pub use model::{LoadOptions, Model, load};
pub use net::Port;
