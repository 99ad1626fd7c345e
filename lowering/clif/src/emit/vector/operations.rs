//! One register of the result of each operation.

use cranelift_codegen::ir::{
    self, InstBuilder,
    condcodes::{FloatCC, IntCC},
    types,
};
use looplift_graph::{DType, MachineOp, MathFn, Node, Op, ScalarOp, ScalarOp::*, Value};
use smallvec::SmallVec;

use super::{REGISTER_BYTES, integer_lanes, register_type};
use crate::emit::{ACCESS, Emitter, Registers, WORD, scalar::Shortcut};

/// The runtime applies functions to this many bytes at a time.
const LINE_BYTES: usize = 64;

/// The offset and size of each access that it takes to cover so many bytes of a register.
fn pieces(bytes: usize) -> impl Iterator<Item = (usize, usize)> {
    let sizes = [16, 8, 4, 2, 1].into_iter().filter(move |size| bytes & size != 0);
    sizes.map(move |size| (bytes & !(2 * size - 1), size))
}

impl Emitter<'_, '_> {
    pub(super) fn compute(&mut self, node: &Node, k: usize) -> ir::Value {
        let result = node.outputs[0];
        let (dtype, width) = (self.graph.dtype(result), self.width(result));
        let (ty, last_lane) = (register_type(dtype, width), self.lanes(result) - 1);
        let lane_of = |lane: usize| (k * REGISTER_BYTES / width + lane).min(last_lane);
        match node.op {
            Op::Machine(MachineOp::Splat(_) | MachineOp::Lanes) => {
                let (graph, last) = (self.graph, node.inputs.len() - 1);
                let source = |lane| node.inputs[lane_of(lane).min(last)];
                if (0..ty.lane_count() as usize).all(|lane| graph.constant(source(lane)).is_some())
                {
                    return self.constant_register(ty, |lane| {
                        graph.constant(source(lane)).expect("checked")
                    });
                }
                let sources: SmallVec<[_; 4]> = (0..ty.lane_count() as usize).map(source).collect();
                self.rearranged(ty, &sources).unwrap_or_else(|| {
                    let distinct = if last == 0 { 1 } else { sources.len() };
                    self.assemble(ty, dtype, distinct, |this, lane| this.get(sources[lane]))
                })
            }
            Op::Machine(MachineOp::Load(..)) => {
                let (address, mut items) = (self.get(node.inputs[0]), None);
                for (at, bytes) in pieces(self.used_bytes(result, width, k)) {
                    let (lanes, offset) =
                        (integer_lanes(bytes.min(8)), (k * REGISTER_BYTES + at) as i32);
                    let part = if bytes == REGISTER_BYTES { ty } else { lanes.lane_type() };
                    let part = self.f.ins().load(part, ACCESS, address, offset);
                    items = Some(match items {
                        None if bytes == REGISTER_BYTES => part,
                        None => self.in_first_lane(lanes, part),
                        Some(low) => {
                            let low = self.reinterpret(low, lanes);
                            self.f.ins().insertlane(low, part, (at / bytes) as u8)
                        }
                    });
                }
                let items = self.reinterpret(items.expect("a register has a lane"), ty);
                if dtype != DType::Bool {
                    return items;
                }
                let zero = self.constant_register(ty, |_| false.into());
                self.f.ins().icmp(IntCC::NotEqual, items, zero)
            }
            Op::Machine(MachineOp::Absorb(op))
                if let Some(own) = self.operate_by_shortcut(op, node, k) =>
            {
                own
            }
            Op::Machine(MachineOp::Absorb(op)) => {
                let (total, item) =
                    (self.register(node.inputs[0], k), self.register(node.inputs[1], k));
                let chosen = self.first_if_less(
                    if op == Min { [item, total] } else { [total, item] },
                    item,
                    total,
                );
                // One test finds a NaN in either of two registers.
                if self.may_lose_nan() || k.is_multiple_of(2) && k + 1 < self.count(result, width) {
                    return chosen;
                }
                let other = self.register(node.inputs[1], k - k % 2);
                let unordered = self.f.ins().fcmp(FloatCC::Unordered, item, other);
                let nan = self.reinterpret(unordered, ty);
                self.f.ins().bor(chosen, nan)
            }
            Op::Machine(MachineOp::Gather) => {
                self.assemble(ty, dtype, ty.lane_count() as usize, |this, lane| {
                    this.load(dtype, node.inputs[lane_of(lane)])
                })
            }
            Op::Scalar(Math(_)) => {
                let slot = self.vectors.computed[&result];
                self.f.ins().stack_load(WORD, ty, slot, (k * REGISTER_BYTES) as i32)
            }
            Op::Scalar(op) => self.operate(op, node, k).unwrap_or_else(|| {
                self.assemble(ty, dtype, ty.lane_count() as usize, |this, lane| {
                    let operands: SmallVec<[_; 3]> =
                        node.inputs.iter().map(|&v| this.lane(v, lane_of(lane))).collect();
                    this.scalar(op, &node.inputs, &operands)
                })
            }),
            _ => unreachable!("{:?} makes no vector", node.op),
        }
    }

    fn operate_by_shortcut(&mut self, op: ScalarOp, node: &Node, k: usize) -> Option<ir::Value> {
        self.shortcut(op, node)?;
        self.operate(op, node, k)
    }

    /// Register `k` of a node's result, or `None` if it has to be computed lane by lane.
    pub(super) fn operate(&mut self, op: ScalarOp, node: &Node, k: usize) -> Option<ir::Value> {
        let (result, inputs) = (node.outputs[0], &node.inputs);
        let (dtype, width) = (self.graph.dtype(inputs[inputs.len() - 1]), self.width(result));
        let shortcut = self.shortcut(op, node);
        match op {
            Cast(to) => return self.cast_register(inputs[0], to, k),
            Shl | Shr => {
                let count =
                    self.graph.producer(inputs[1]).filter(|_| self.is_splat(inputs[1]))?.inputs[0];
                let operands = [self.register(inputs[0], k), self.get(count)];
                return Some(self.scalar(op, inputs, &operands));
            }
            // A mask is -1 where it holds.
            Add if dtype.is_integer()
                && let Some(at) = inputs.iter().position(|&v| self.counted(v).is_some()) =>
            {
                let mask = self.resized(self.counted(inputs[at])?, width, k);
                let total = self.register(inputs[1 - at], k);
                return Some(self.f.ins().isub(total, mask));
            }
            Select
                if dtype != DType::Bool
                    && self.graph.uniform_constant(inputs[2]).is_some_and(|c| c.bits() == 0) =>
            {
                let (mask, items) =
                    (self.resized(inputs[0], width, k), self.register(inputs[1], k));
                let mask = self.reinterpret(mask, self.type_of(items));
                return Some(self.f.ins().band(items, mask));
            }
            // A record's bits alone tell that, because every NaN that it takes is all ones.
            And if let Some(step) = self.record_step(inputs).filter(|_| shortcut.is_none()) => {
                let [before, after] = [step.inputs[0], step.outputs[0]].map(|value| {
                    let register = self.register(value, k);
                    self.reinterpret(register, integer_lanes(width))
                });
                return Some(self.f.ins().icmp(IntCC::NotEqual, before, after));
            }
            Div if !dtype.is_float() => return None,
            PopCount if width == 1 => {}
            Mod | PopCount | CopySign | AddOverflows | SubOverflows | MulOverflows => return None,

            Lt | Le if dtype == DType::Bool => return None,
            _ => {}
        }
        let operands = shortcut.as_ref().map_or(&inputs[..], Shortcut::operands);
        let x: SmallVec<[_; 3]> =
            operands.iter().map(|&value| self.resized(value, width, k)).collect();
        Some(match (shortcut, op) {
            (Some(shortcut), _) => self.take_shortcut(&shortcut, &x),
            (None, Select) => self.blend(x[0], x[1], x[2]),
            (None, _) => self.scalar(op, inputs, &x),
        })
    }

    /// The mask that a vector of zeros and ones was made from.
    pub(super) fn counted(&self, value: Value) -> Option<Value> {
        let (Cast(_), &[mask]) = self.graph.scalar_op(value)? else { return None };
        (self.graph.dtype(mask) == DType::Bool).then_some(mask)
    }

    pub(in crate::emit) fn blend(
        &mut self,
        mask: ir::Value,
        a: ir::Value,
        b: ir::Value,
    ) -> ir::Value {
        if let Some(opposite) = self.equality_for(mask) {
            return self.blend(opposite, b, a);
        }
        let ty = self.type_of(a);
        if !self.isa.has_blendv_lowering(types::I8X16) {
            let mask = self.reinterpret(mask, ty);
            return self.f.ins().bitselect(mask, a, b);
        }
        let lanes = if ty.lane_bits() >= 32 { ty.as_int() } else { types::I8X16 };
        let [mask, a, b] = [mask, a, b].map(|register| self.reinterpret(register, lanes));
        let blended = self.f.ins().blendv(mask, a, b);
        self.reinterpret(blended, ty)
    }

    pub(super) fn store_register(&mut self, node: &Node, k: usize) {
        let (address, value) = (self.get(node.inputs[0]), node.inputs[1]);
        let dtype = self.graph.dtype(value);
        let mut items = self.resized(value, dtype.size(), k);
        if dtype == DType::Bool {
            items = self.f.ins().iabs(items);
        }
        for (at, bytes) in pieces(self.used_bytes(value, dtype.size(), k)) {
            let mut part = items;
            if bytes < REGISTER_BYTES {
                // The first lane of floats is stored as it is, where an integer would be extracted.
                let dtype = match (at, bytes) {
                    (0, 4) => DType::F32,
                    (0, 8) => DType::F64,
                    _ => DType::U8,
                };
                let parts = self.reinterpret(items, register_type(dtype, bytes));
                part = self.f.ins().extractlane(parts, (at / bytes) as u8);
            }
            self.f.ins().store(ACCESS, part, address, (k * REGISTER_BYTES + at) as i32);
        }
    }

    /// Hands the operands' lanes to the runtime, whose registers are wider. They are repeated to
    /// fill whole lines, because it is slow on some other numbers.
    pub(super) fn call_on_lanes(&mut self, function: MathFn, node: &Node) {
        let (result, dtype) = (node.outputs[0], self.graph.dtype(node.outputs[0]));
        let count = self.count(result, dtype.size());
        let padded = count.next_multiple_of(LINE_BYTES / REGISTER_BYTES);
        let slot = self.stack_slot(node.inputs.len() * padded * REGISTER_BYTES);
        for (position, &operand) in node.inputs.iter().enumerate() {
            let registers: Registers = (0..count).map(|k| self.filled(operand, k)).collect();
            for k in 0..padded {
                let offset = (position * padded + k) * REGISTER_BYTES;
                self.f.ins().stack_store(WORD, registers[k % count], slot, offset as i32);
            }
        }
        let items = self.f.ins().stack_addr(WORD, slot, 0);
        let count = self.word(padded * REGISTER_BYTES / dtype.size());
        self.lanes_math(function, dtype, items, count);
        self.vectors.computed.insert(result, slot);
    }

    /// Register `k` of a vector, with its lanes repeated in any that it does not use.
    fn filled(&mut self, vector: Value, k: usize) -> ir::Value {
        let (register, used) =
            (self.register(vector, k), self.used_bytes(vector, self.width(vector), k));
        match used {
            REGISTER_BYTES => register,
            _ => self.shuffle([register; 2], self.type_of(register), |byte| byte % used),
        }
    }

    /// Combines the registers of a vector pairwise, then the halves of what is left. Unless it is a
    /// mask, its lanes fill whole registers or their number is a power of two.
    pub(in crate::emit) fn fold(&mut self, op: ScalarOp, vector: Value) -> ir::Value {
        let (dtype, width) = (self.graph.dtype(vector), self.width(vector));
        let count = self.count(vector, width);
        let combine = |this: &mut Self, a, b| this.scalar(op, &[vector, vector], &[a, b]);
        let is_test = dtype == DType::Bool && matches!(op, And | Or);
        let register = |k| if is_test { self.filled(vector, k) } else { self.register(vector, k) };
        let mut registers: Registers = (0..count).map(register).collect();
        while registers.len() > 1 {
            registers = registers
                .chunks(2)
                .map(|pair| pair.get(1).map_or(pair[0], |&second| combine(self, pair[0], second)))
                .collect();
        }
        let (mut total, mut bytes) = (registers[0], REGISTER_BYTES.min(self.lanes(vector) * width));
        match op {
            Or if is_test => {
                return self.f.ins().vany_true(total);
            }
            And if is_test => {
                return self.f.ins().vall_true(total);
            }
            _ => {}
        }
        while bytes > width {
            bytes /= 2;
            let upper = self.shuffle([total; 2], self.type_of(total), |byte| byte ^ bytes);
            total = combine(self, total, upper);
        }
        self.scalar_in(total, 0, dtype)
    }
}
