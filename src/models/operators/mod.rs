//! The translations that ONNX and OpenVINO share. Each reads its inputs from a
//! [`Call`](super::call::Call); what the formats spell differently, it takes as arguments.

pub mod attention;
pub mod elementwise;
pub mod index;
pub mod layers;
pub mod recurrent;
pub mod reduce;
pub mod shape;

use super::{call::Call, datum::Datum, problem::Result};

pub fn identity(c: &Call) -> Result<Vec<Datum>> {
    Ok(vec![c.datum(0)?])
}
