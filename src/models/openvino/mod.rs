//! OpenVINO IR: its file format, and what its layers mean.

mod body;
mod control;
mod layers;
mod operators;
mod read;

pub use body::Body;
pub use read::read;

use crate::ops::Element;

/// The element type that OpenVINO spells this way, or else the name of that type.
pub fn element(name: &str) -> Result<Element, String> {
    use Element::*;
    Ok(match &*name.to_ascii_lowercase() {
        "boolean" | "bool" => Bool,
        "i8" => I8,
        "i16" => I16,
        "i32" => I32,
        "i64" => I64,
        "u8" => U8,
        "u16" => U16,
        "u32" => U32,
        "u64" => U64,
        "f16" | "fp16" => F16,
        "bf16" => BF16,
        "f32" | "fp32" => F32,
        "f64" | "fp64" => F64,
        _ => return Err(format!("the element type '{name}'")),
    })
}
