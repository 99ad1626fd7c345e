//! Emitting each operation for all its registers before the next would keep them all alive at once.
//! So operations wait, and a run of them is emitted for the first lanes, then for the next.

use cranelift_codegen::ir;
use looplift_graph::{DType, MachineOp, Node, Op, ScalarOp::Math, Value};

use crate::emit::Emitter;

impl<'a> Emitter<'a, '_> {
    /// Takes a node if it works on lanes. Otherwise emits whatever must come before it.
    pub(in crate::emit) fn defer(&mut self, node: &'a Node) -> bool {
        let subject = match node.op {
            Op::Machine(MachineOp::Store(_) | MachineOp::Compress) => Some(node.inputs[1]),
            Op::Scalar(_) | Op::Machine(_) => node.outputs.first().copied(),
            _ => None,
        };
        let on_lanes = subject.is_some_and(|value| self.lanes(value) > 1);
        let must_follow = match node.op {
            Op::Scalar(Math(_)) => true,
            Op::Scalar(_)
            | Op::Machine(
                MachineOp::Splat(_)
                | MachineOp::Lanes
                | MachineOp::Absorb(_)
                | MachineOp::FirstLanes(_),
            ) => false,
            Op::Machine(MachineOp::Load(..) | MachineOp::Gather) => self.vectors.has_store,
            Op::Machine(MachineOp::Store(_) | MachineOp::Compress) => !on_lanes,
            _ => true,
        };
        if must_follow {
            self.flush();
        }
        if !on_lanes {
            return false;
        }
        if node
            .outputs
            .first()
            .is_some_and(|&v| self.is_constant(v) || self.first_count(v).is_some())
        {
            return true;
        }
        if let Op::Scalar(Math(function)) = node.op {
            self.call_on_lanes(function, node);
        }
        if let Some(&result) = node.outputs.first().filter(|&&v| self.graph.dtype(v) == DType::Bool)
        {
            let mut varying = node.inputs.iter().rev().filter(|&&v| {
                self.lanes(v) > 1 && !self.is_splat(v) && self.first_count(v).is_none()
            });
            let width = match node.op {
                Op::Machine(MachineOp::Load(..)) => 1,
                _ => {
                    varying.next().map_or(self.passed_width(result), |&operand| self.width(operand))
                }
            };
            let compared = node.inputs.last().map(|&v| self.graph.ty(v)).filter(|ty| ty.lanes > 1);
            let compared = compared.filter(|ty| ty.dtype != DType::Bool).map(|ty| ty.dtype.size());
            self.vectors.mask_widths.insert(result, compared.unwrap_or(width));
        }
        self.vectors.has_store |= node.outputs.is_empty();
        self.vectors.nodes.push(node);
        true
    }

    /// Emits all the operations that are waiting.
    pub(in crate::emit) fn flush(&mut self) {
        let nodes = std::mem::take(&mut self.vectors.nodes);
        let count = |node: &Node| match node.outputs.first() {
            Some(&result) => self.count(result, self.width(result)),
            None => self.count(node.inputs[1], self.graph.dtype(node.inputs[1]).size()),
        };
        let counts: Vec<usize> = nodes.iter().map(|node| count(node)).collect();
        let steps = counts.iter().copied().max().unwrap_or(0);
        // Gathers are slow to arrive, so those of two registers are started together.
        let gathers = nodes.iter().any(|node| node.op == Op::Machine(MachineOp::Gather));
        let steps = if gathers { steps.div_ceil(2) } else { steps };
        for step in 0..steps {
            for (node, count) in nodes.iter().zip(&counts) {
                for k in count * step / steps..count * (step + 1) / steps {
                    match node.outputs.first() {
                        Some(&result) => _ = self.register(result, k),
                        None if node.op == Op::Machine(MachineOp::Compress) => {
                            self.compress(node, k)
                        }
                        None => self.store_register(node, k),
                    }
                }
            }
        }
        self.vectors.has_store = false;
        self.vectors.forget_resized();
    }

    /// Register `k` of a vector, which is emitted now if it has not been.
    pub(super) fn register(&mut self, value: Value, k: usize) -> ir::Value {
        if let Some(node) = self.graph.producer(value).filter(|_| self.is_constant(value)) {
            return self.compute(node, k);
        }
        if self.first_count(value).is_some() {
            return self.resized(value, self.width(value), k);
        }
        if let Some(loaded) = self.unpark(value, k) {
            return loaded;
        }
        loop {
            let known = self.registers.entry(value).or_default();
            if let Some(&register) = known.get(k) {
                return register;
            }
            let (next, first) = (known.len(), known.first().copied());
            let node = self.graph.producer(value).expect("parameters have all their registers");
            let register = match first.filter(|_| self.is_splat(value)) {
                Some(first) => first,
                None => self.compute(node, next),
            };
            self.registers.entry(value).or_default().push(register);
        }
    }
}
