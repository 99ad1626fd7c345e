//! Loops, branches and checks.

use std::mem::offset_of;

use cranelift_codegen::ir::{self, BlockArg, InstBuilder, condcodes::IntCC};
use looplift_graph::{
    DType, ErrorKind, Failure, LoopInfo, MachineOp, Node, Op, ScalarOp, Template, Value,
};
use looplift_runtime::{Context, Site};
use smallvec::SmallVec;

use super::{ACCESS, Emitter, Registers, WORD};

type Arguments = SmallVec<[BlockArg; 8]>;

impl Emitter<'_, '_> {
    /// A guard, then a block that tests at its end and whose parameters are the carried values.
    pub(super) fn emit_loop(&mut self, node: &Node, info: &LoopInfo) {
        let (graph, region) = (self.graph, node.regions[0]);
        let (body, trips) = (&graph[region], node.inputs[0]);
        let limited = graph.int(trips) != Some(i64::MAX);
        let (header, exit) = (self.f.create_block(), self.f.create_block());
        let label =
            info.name.as_ref().map_or(String::new(), |name| format!(" {}", name.escape_debug()));
        self.notes.blocks.insert(header, format!("loop{label} at {}", graph.describe(node.place)));

        let mut initial = self.arguments(&node.inputs[2..]);
        if graph.int(node.inputs[1]) != Some(1) {
            self.leave_unless(node.inputs[1], exit, &initial);
        }
        if graph.interval(trips).low <= 0 {
            let (trips, entered) = (self.get(trips), self.f.create_block());
            let any = self.f.ins().icmp_imm_s(IntCC::SignedGreaterThan, trips, 0);
            self.f.ins().brif(any, entered, &[], exit, &initial);
            self.f.switch_to_block(entered);
        }
        let originals = self.copy_invariants(node);
        initial.insert(0, self.word(0).into());
        self.f.ins().jump(header, &initial);

        self.enter(header, &body.params);
        self.region(region);
        let after = self.arguments(&body.yields[1..]);
        let trip = self.get(body.params[0]);
        let next = self.f.ins().iadd_imm_s(trip, 1);
        if let Some((period, work)) = info.pace {
            let phase = self.f.ins().band_imm_u(next, i64::from(period - 1));
            let between = self.f.ins().icmp_imm_u(IntCC::NotEqual, phase, 0);
            self.poll_unless(node, between, i64::from(period) * i64::from(work));
        }
        let again: Arguments = [next.into()].into_iter().chain(after.iter().copied()).collect();
        if limited {
            if graph.int(body.yields[0]) != Some(1) {
                self.leave_unless(body.yields[0], exit, &after);
            }
            let trips = self.get(trips);
            let more = self.f.ins().icmp(IntCC::SignedLessThan, next, trips);
            self.f.ins().brif(more, header, &again, exit, &after);
        } else {
            self.branch(body.yields[0], (header, &again), (exit, &after));
        }
        self.restore_invariants(originals);
        self.enter(exit, &node.outputs);
    }

    pub(super) fn emit_if(&mut self, node: &Node) {
        let [first, second, join] = [(); 3].map(|()| self.f.create_block());
        self.leave_unless(node.inputs[0], second, &[]);
        self.f.ins().jump(first, &[]);
        for (block, &region) in [first, second].into_iter().zip(&node.regions) {
            self.f.switch_to_block(block);
            if self
                .graph
                .nodes(region)
                .last()
                .is_some_and(|last| last.op == Op::Machine(MachineOp::Poll))
            {
                self.f.set_cold_block(block);
            }
            self.region(region);
            let results = self.arguments(&self.graph[region].yields);
            self.f.ins().jump(join, &results);
        }
        self.enter(join, &node.outputs);
    }

    pub(super) fn check(&mut self, node: &Node, failure: &Failure) {
        let failed = self.cold_block();
        let note = format!(
            "{} at {}",
            failure.kind.name().escape_debug(),
            self.graph.describe(node.place)
        );
        self.notes.blocks.insert(failed, note);
        let passed = self.f.create_block();
        self.leave_unless(node.inputs[0], failed, &[]);
        self.f.ins().jump(passed, &[]);
        self.f.switch_to_block(failed);
        let site = self.report(node, failure.kind.clone(), &failure.message, &node.inputs[1..]);
        self.finish_with(site + 1);
        self.f.switch_to_block(passed);
    }

    /// Adds a site to the plan, leaves its details in the context, and gives its index.
    pub(super) fn report(
        &mut self,
        node: &Node,
        kind: ErrorKind,
        message: &Template,
        details: &[Value],
    ) -> usize {
        if !details.is_empty() {
            let base =
                self.f.ins().load(WORD, ACCESS, self.context, offset_of!(Context, details) as i32);
            self.store_words(base, details);
        }
        self.unit.plan.sites.push(Site {
            kind,
            message: message.clone(),
            details: details.iter().map(|&detail| self.graph.dtype(detail)).collect(),
            source: self.graph.sources[node.place.source as usize].clone(),
            line: node.place.line,
        });
        self.unit.plan.sites.len() - 1
    }

    pub(super) fn cold_block(&mut self) -> ir::Block {
        let block = self.f.create_block();
        self.f.set_cold_block(block);
        block
    }

    /// Goes to `target` unless `condition` holds. Each of several conditions gets its own jump,
    /// which is cheaper than combining flags.
    fn leave_unless(&mut self, condition: Value, target: ir::Block, arguments: &[BlockArg]) {
        let mut pending = vec![condition];
        while let Some(condition) = pending.pop() {
            match self.graph.scalar_op(condition) {
                Some((ScalarOp::And, both))
                    if pending.len() < 4 && both.iter().all(|&v| self.is_local(v, condition)) =>
                {
                    pending.extend(both.iter().rev());
                }
                _ => {
                    let next = self.f.create_block();
                    self.branch(condition, (next, &[]), (target, arguments));
                    self.f.switch_to_block(next);
                }
            }
        }
    }

    /// Whether this function has `part` of `whole` in a register; it may have captured only the whole.
    fn is_local(&self, part: Value, whole: Value) -> bool {
        self.graph.dtype(whole) == DType::Bool && self.registers.contains_key(&part)
    }

    fn branch(
        &mut self,
        condition: Value,
        yes: (ir::Block, &[BlockArg]),
        no: (ir::Block, &[BlockArg]),
    ) {
        match self.graph.scalar_op(condition) {
            Some((ScalarOp::Not, &[opposite])) if self.is_local(opposite, condition) => {
                self.branch(opposite, no, yes)
            }
            _ => {
                let condition = self.get(condition);
                self.f.ins().brif(condition, yes.0, yes.1, no.0, no.1);
            }
        }
    }

    fn arguments(&mut self, values: &[Value]) -> Arguments {
        values.iter().flat_map(|&value| self.passed_registers(value)).map(BlockArg::from).collect()
    }

    /// Continues in `block`, whose parameters are `values`.
    fn enter(&mut self, block: ir::Block, values: &[Value]) {
        for &value in values {
            let (ty, count) = self.passed_as(value);
            let registers: Registers =
                (0..count).map(|_| self.f.append_block_param(block, ty)).collect();
            self.define(value, &registers);
        }
        self.f.switch_to_block(block);
    }
}
