//! Work on constant tensors that is done once, when a model is translated, and not on every run.

use std::{cell::RefCell, sync::Arc};

use half::{bf16, f16};
use looplift_graph::{Builder, DType, Data, Op, Scalar, Value};
use rustc_hash::FxHashMap;

use crate::ops::{Element, Tensor};

/// The constant array that `value` is.
pub fn data_of(b: &Builder, value: Value) -> Option<Arc<Data>> {
    let graph = b.graph();
    let Op::Data(number) = graph.producer(value)?.op else { return None };
    Some(graph.data[number as usize].clone())
}

/// Conversions by the address of their source, which the graph keeps alive.
#[derive(Default)]
pub struct Cache(RefCell<FxHashMap<(*const Data, Element), Arc<Data>>>);

impl Cache {
    /// A constant half-precision array as `float32`.
    pub fn widened(&self, b: &Builder, x: Tensor) -> Option<Tensor> {
        let widen: fn(u16) -> f64 = match x.element {
            Element::F16 => |bits| f16::from_bits(bits).to_f64(),
            Element::BF16 => |bits| bf16::from_bits(bits).to_f64(),
            _ => return None,
        };
        let data = data_of(b, x.value)?;
        let convert = || {
            let item = |position| Scalar::from(widen(data.item(position).bits() as u16));
            let items = (0..data.shape().iter().product()).map(item);
            Data::from_items(DType::F32, data.shape(), items).expect("the shape is kept").into()
        };
        let key = (Arc::as_ptr(&data), x.element);
        let wide = self.0.borrow_mut().entry(key).or_insert_with(convert).clone();
        Some(Tensor::of(b, b.data(wide)))
    }
}
