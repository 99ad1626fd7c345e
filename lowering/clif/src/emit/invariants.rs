//! Decides where an innermost loop keeps the values that it does not change.
//!
//! Left to Cranelift, a constant is rebuilt on every trip, and a value that is spilled anywhere is
//! loaded and stored again on every trip. So the loop gets copies of its own: the most used in
//! registers, and the rest on the stack, where instructions can take them from.

use std::cmp::Reverse;

use cranelift_codegen::ir::{self, InstBuilder};
use looplift_graph::{Graph, MachineOp, Node, Op, ScalarOp, Type, Value};
use rustc_hash::FxHashMap;

use super::{Emitter, Registers, WORD, scalar::sign_mask};

/// The registers of each kind that are left for what a trip computes.
const SCRATCH: usize = 3;

/// The integer registers that a call spares, on the processor with fewest.
const SPARED: usize = 5;

/// Values that only failures need are left where they are, unless there are more than this. Keeping
/// track of many through many blocks would take the register allocator quadratic time.
const MOST_LIVE_DETAILS: usize = 16;

/// A value's registers on the stack.
#[derive(Clone, Copy)]
pub(super) struct Parked {
    slot: ir::StackSlot,
    ty: ir::Type,
    count: usize,
}

/// The values that were given copies, with the registers that they had before.
pub(super) struct Originals(Vec<(Value, Option<Registers>)>);

impl Emitter<'_, '_> {
    fn is_innermost(&self, node: &Node) -> bool {
        use MachineOp::*;
        let nests = |node: &Node| {
            matches!(node.op, Op::Loop(_) | Op::Machine(Invoke(..) | Apply(..) | Parallel(_)))
        };
        !self.graph.contains(node.regions[0], &nests)
    }

    /// Copies of what a loop starts from or ends with, if it is an innermost one that carries
    /// several scalars. Cranelift would otherwise spill them inside it for the sake of the loop around.
    pub(super) fn detached(&mut self, node: &Node, registers: Registers) -> Registers {
        let is_scalar = |&value: &Value| self.graph.ty(value).lanes == 1;
        let is_crowded = node.outputs.len() > 2 && node.outputs.iter().all(is_scalar);
        if !is_crowded || node.parent == Graph::BODY || !self.is_innermost(node) {
            return registers;
        }
        registers.into_iter().map(|register| self.duplicate(register)).collect()
    }

    pub(super) fn copy_invariants(&mut self, node: &Node) -> Originals {
        let (graph, body) = (self.graph, node.regions[0]);
        if !self.is_innermost(node) {
            return Originals(Vec::new());
        }
        let is_wide = |value| graph.dtype(value).is_float() || graph.ty(value).lanes > 1;
        let mut uses = FxHashMap::<Value, usize>::from_iter([(node.inputs[0], 1)]);
        let mut details = FxHashMap::default();
        graph.walk(body, &mut |inner| {
            let inputs = match inner.op {
                Op::Check(_) | Op::Machine(MachineOp::Load(..)) => &inner.inputs[..1],
                _ => &inner.inputs,
            };
            inputs.iter().for_each(|&input| *uses.entry(input).or_default() += 1);
            if let Op::Check(_) = inner.op {
                let is_invariant = |detail: &&Value| self.registers.contains_key(detail);
                details.extend(inner.inputs[1..].iter().filter(is_invariant).map(|&it| (it, 0)));
            }
        });
        details.retain(|detail, _| !uses.contains_key(detail));
        if details.len() > MOST_LIVE_DETAILS {
            uses.extend(details);
        }
        uses.retain(|&value, _| match graph.constant(value) {
            Some(_) => is_wide(value),
            None => self.registers.contains_key(&value),
        });
        let mut invariants: Vec<_> = uses.into_iter().collect();
        invariants.sort_unstable_by_key(|&(value, uses)| (Reverse(uses), value));

        let mut free = match graph.contains(body, &|node| node.op.is_math()) {
            true => [SPARED, 0],
            false if self.is_x86() => [13 - SCRATCH, 16 - SCRATCH],
            false => [26 - SCRATCH, 32 - SCRATCH],
        };
        for &carried in &graph[body].params {
            let kind = &mut free[usize::from(is_wide(carried))];
            *kind = kind.saturating_sub(self.passed_as(carried).1);
        }
        graph.walk(body, &mut |inner| {
            let Op::Scalar(op) = inner.op else { return };
            let mask = sign_mask(op, graph.ty(inner.outputs[0]));
            if let Some(mask) = mask.filter(|mask| free[1] > 0 && !self.kept.contains_key(mask)) {
                let register = self.constant(mask);
                self.kept.insert(mask, register);
                free[1] -= 1;
            }
        });
        self.has_vectors =
            graph.contains(body, &|node| node.outputs.iter().any(|&own| graph.ty(own).lanes > 1));
        let mut originals = Vec::new();
        for (value, uses) in invariants {
            let mut registers = match self.registers.get(&value) {
                Some(registers) => registers.clone(),
                None => Registers::from_slice(&[self.get(value)]),
            };
            let count = registers.len();
            if registers.iter().all(|&register| register == registers[0]) {
                registers.truncate(1);
            }
            let kind = &mut free[usize::from(is_wide(value))];
            let original = if let Some(left) =
                kind.checked_sub(registers.len()).filter(|_| uses > 0)
            {
                *kind = left;
                let copies: Registers = registers.iter().map(|&own| self.duplicate(own)).collect();
                self.registers.insert(value, copies.into_iter().cycle().take(count).collect())
            } else {
                let (slot, ty) =
                    (self.stack_slot(16 * registers.len()), self.type_of(registers[0]));
                for (k, &register) in registers.iter().enumerate() {
                    self.f.ins().stack_store(WORD, register, slot, 16 * k as i32);
                }
                self.parked.insert(value, Parked { slot, ty, count: registers.len() });
                self.registers.remove(&value)
            };
            originals.push((value, original));
        }
        Originals(originals)
    }

    pub(super) fn restore_invariants(&mut self, originals: Originals) {
        self.parked.clear();
        self.kept.clear();
        for (value, original) in originals.0 {
            self.registers.remove(&value);
            self.registers.extend(original.map(|registers| (value, registers)));
        }
    }

    /// Whether a node is an address made from a parked one. It is made again at each use, because
    /// vector operations are emitted late, and it would hold a register until then.
    pub(super) fn is_remade(&self, node: &Node) -> bool {
        node.op == Op::Scalar(ScalarOp::Add)
            && self.has_vectors
            && self.graph.ty(node.outputs[0]) == Type::INDEX
            && node.inputs.iter().any(|input| self.parked.contains_key(input))
    }

    /// Register `k` of a value, if the current loop keeps that on the stack.
    pub(super) fn unpark(&mut self, value: Value, k: usize) -> Option<ir::Value> {
        let Parked { slot, ty, count } = *self.parked.get(&value)?;
        Some(self.f.ins().stack_load(WORD, ty, slot, (16 * (k % count)) as i32))
    }

    /// The same bits in a register that Cranelift does not take for the original.
    fn duplicate(&mut self, register: ir::Value) -> ir::Value {
        match self.type_of(register) {
            WORD => self.f.ins().rotr_imm_u(register, 0),
            _ => self.f.ins().bor(register, register),
        }
    }
}
