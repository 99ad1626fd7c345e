//! ONNX and OpenVINO models, compiled whole.
//!
//! A reader turns a file into a [`net::Definition`]. Each combination of input types and ranks is
//! then [translated](translation) onto the op library, once, into a [version].

mod branch;
mod call;
mod datum;
mod fold;
mod given;
mod gradient;
mod input;
mod loops;
mod model;
mod net;
mod onnx;
mod openvino;
mod operators;
mod problem;
mod reading;
mod sequence;
mod source;
mod translation;
mod translator;
mod version;
mod weights;

pub use input::Input;
pub use model::{LoadOptions, Model, load};
pub use net::Port;
