//! ONNX: its file format, and what its operators mean.

mod control;
mod layers;
mod operators;
mod proto;
mod read;
mod sequences;

pub use read::read;

use crate::ops::Element;

/// The element type with this number in `TensorProto.DataType`, or else the name of that type.
pub fn element(code: i64) -> Result<Element, String> {
    use Element::*;
    Ok(match code {
        1 => F32,
        2 => U8,
        3 => I8,
        4 => U16,
        5 => I16,
        6 => I32,
        7 => I64,
        9 => Bool,
        10 => F16,
        11 => F64,
        12 => U32,
        13 => U64,
        16 => BF16,
        8 => return Err("the element type string".into()),
        14 | 15 => return Err("a complex element type".into()),
        17..=28 => return Err(format!("the element type {code}, a quantised one,")),
        _ => return Err(format!("the element type {code}")),
    })
}
