//! Vectors of any width, on 128-bit registers.
//!
//! A vector takes as many registers as its lanes fill, the last perhaps in part. Booleans are masks,
//! with lanes as wide as whatever was compared, and are resized where they are used.

mod masks;
mod operations;
mod schedule;
mod shuffles;

use cranelift_codegen::ir::{self, types};
use looplift_graph::{DType, MachineOp, Node, Op, REGISTER_BYTES, Value};
use rustc_hash::FxHashMap;

use super::{Emitter, Registers, item_type};

/// The vector operations that are waiting to be emitted.
#[derive(Default)]
pub(super) struct Pending<'a> {
    nodes: Vec<&'a Node>,
    has_store: bool,
    /// Registers of values resized to lanes of so many bytes, until the next flush.
    resized: FxHashMap<(Value, usize, usize), ir::Value>,
    /// The addresses of masks of first lanes, by the bytes in a lane, until the next flush.
    edges: FxHashMap<(Value, usize), ir::Value>,
    /// Where the runtime left the results of functions.
    computed: FxHashMap<Value, ir::StackSlot>,
    /// The bytes in a lane of each mask that an operation made.
    mask_widths: FxHashMap<Value, usize>,
}

impl Pending<'_> {
    fn forget_resized(&mut self) {
        self.resized.clear();
        self.edges.clear();
    }
}

fn integer_lanes(width: usize) -> ir::Type {
    [types::I8X16, types::I16X8, types::I32X4, types::I64X2][width.ilog2() as usize]
}

fn register_type(dtype: DType, width: usize) -> ir::Type {
    match dtype {
        DType::F32 => types::F32X4,
        DType::F64 => types::F64X2,
        _ => integer_lanes(width),
    }
}

impl Emitter<'_, '_> {
    fn lanes(&self, value: Value) -> usize {
        self.graph.ty(value).lanes.into()
    }

    /// The bytes in each lane of a vector.
    fn width(&self, value: Value) -> usize {
        match self.graph.dtype(value) {
            DType::Bool => {
                self.vectors.mask_widths.get(&value).copied().unwrap_or(self.passed_width(value))
            }
            dtype => dtype.size(),
        }
    }

    /// The bytes in each lane of a vector that is passed to a block.
    fn passed_width(&self, value: Value) -> usize {
        match self.graph.dtype(value) {
            DType::Bool => (4 * REGISTER_BYTES / self.lanes(value).next_power_of_two()).clamp(1, 8),
            dtype => dtype.size(),
        }
    }

    fn count(&self, value: Value, width: usize) -> usize {
        (self.lanes(value) * width).div_ceil(REGISTER_BYTES)
    }

    /// The bytes of register `k` that hold lanes.
    fn used_bytes(&self, value: Value, width: usize, k: usize) -> usize {
        (self.lanes(value) * width - k * REGISTER_BYTES).min(REGISTER_BYTES)
    }

    /// The type and number of the registers in which a value is passed to a block.
    pub(super) fn passed_as(&self, value: Value) -> (ir::Type, usize) {
        let (dtype, width) = (self.graph.dtype(value), self.passed_width(value));
        match self.lanes(value) {
            1 => (item_type(dtype), 1),
            _ => (register_type(dtype, width), self.count(value, width)),
        }
    }

    pub(super) fn passed_registers(&mut self, value: Value) -> Registers {
        if self.lanes(value) == 1 {
            return Registers::from_slice(&[self.get(value)]);
        }
        let width = self.passed_width(value);
        let registers =
            (0..self.count(value, width)).map(|k| self.resized(value, width, k)).collect();
        self.vectors.forget_resized();
        registers
    }

    /// Whether a vector is made of constants. Loading one where it is used is cheaper than keeping it.
    pub(super) fn is_constant(&self, value: Value) -> bool {
        self.graph.producer(value).is_some_and(|node| {
            matches!(node.op, Op::Machine(MachineOp::Splat(_) | MachineOp::Lanes))
                && node.inputs.iter().all(|&input| self.graph.constant(input).is_some())
        })
    }

    /// How many lanes are true, if `value` is a mask of the first. It is loaded where it is used.
    fn first_count(&self, value: Value) -> Option<Value> {
        let node = self.graph.producer(value)?;
        matches!(node.op, Op::Machine(MachineOp::FirstLanes(_))).then(|| node.inputs[0])
    }

    fn is_splat(&self, value: Value) -> bool {
        matches!(
            self.graph.producer(value),
            Some(Node { op: Op::Machine(MachineOp::Splat(_)), .. })
        )
    }
}
