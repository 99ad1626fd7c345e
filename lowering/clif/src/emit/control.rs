//! Loops, branches and checks.

use std::mem::offset_of;

use cranelift_codegen::ir::{
    self, BlockArg, InstBuilder,
    condcodes::{CondCode, IntCC},
};
use looplift_graph::{
    DType, Definition, ErrorKind, Failure, LoopInfo, MachineOp, Node, Op, ScalarOp, Template,
    Value, Values,
};
use looplift_runtime::{Context, Site};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::{ACCESS, Emitter, Registers, WORD};

/// Only a region's first so many nodes may wrap an index by a cold jump. All that is live has to
/// be so in each such block too, which would make the time to allocate registers quadratic.
const COLD_WRAP_REACH: usize = 512;

type Arguments = SmallVec<[BlockArg; 8]>;
type Jump<'a> = (ir::Block, &'a [BlockArg]);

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

        let initial =
            node.inputs[2..].iter().flat_map(|&value| self.passed_registers(value)).collect();
        let initial: Arguments =
            self.detached(node, initial).into_iter().map(BlockArg::from).collect();
        if graph.int(node.inputs[1]) != Some(1) {
            self.leave_unless(node.inputs[1], exit, &initial);
        }
        if graph.interval(trips).low <= 0 {
            let (trips, entered) = (self.get(trips), self.f.create_block());
            let any = self.f.ins().icmp_imm_s(IntCC::SignedGreaterThan, trips, 0);
            self.f.ins().brif(any, entered, &[], exit, &initial);
            self.f.switch_to_block(entered);
        }
        if let Some(toll) = info.toll {
            let trips = self.get(trips);
            let work = self.f.ins().imul_imm_s(trips, i64::from(toll));
            self.poll(node, work);
        }
        let originals = self.copy_invariants(node);
        // A value that only leaves the loop need not go round it.
        let mut used = FxHashSet::default();
        graph.uses(region, &mut |value| _ = used.insert(value));
        let params: Values = body
            .params
            .iter()
            .copied()
            .filter(|p| used.contains(p) || *p == body.params[0])
            .collect();
        let spread =
            |&param: &Value| std::iter::repeat_n(used.contains(&param), self.passed_as(param).1);
        let goes_round: Vec<bool> = body.params[1..].iter().flat_map(spread).collect();
        let round = |trip: ir::Value, all: &Arguments| {
            let kept = all.iter().zip(&goes_round).filter(|(_, goes)| **goes).map(|(&own, _)| own);
            [trip.into()].into_iter().chain(kept).collect::<Arguments>()
        };
        let first = round(self.word(0), &initial);
        self.f.ins().jump(header, &first);

        self.enter(header, &params);
        self.region(region);
        let after = self.arguments(&body.yields[1..]);
        let trip = self.get(body.params[0]);
        let next = self.f.ins().iadd_imm_s(trip, 1);
        if let Some((period, work)) = info.pace {
            let phase = self.f.ins().band_imm_u(next, i64::from(period - 1));
            let between = self.f.ins().icmp_imm_u(IntCC::NotEqual, phase, 0);
            self.poll_unless(node, between, i64::from(period) * i64::from(work));
        }
        let again = round(next, &after);
        if limited {
            if graph.int(body.yields[0]) != Some(1) {
                self.leave_unless(body.yields[0], exit, &after);
            }
            let trips = self.get(trips);
            let more = self.f.ins().icmp(IntCC::SignedLessThan, next, trips);
            self.f.ins().brif(more, header, &again, exit, &after);
        } else {
            self.branch_on_all(body.yields[0], (header, &again), (exit, &after));
        }
        self.restore_invariants(originals);
        self.enter(exit, &node.outputs);
        for &output in &node.outputs {
            let registers = self.detached(node, self.registers[&output].clone());
            self.define(output, &registers);
        }
    }

    pub(super) fn emit_if(&mut self, node: &Node) {
        let [first, second, join] = [(); 3].map(|()| self.f.create_block());
        self.branch_on_all(node.inputs[0], (first, &[]), (second, &[]));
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

    /// An index that counts from the end if it is negative. That is rare, so it takes a cold jump,
    /// which the check that usually follows can share.
    pub(super) fn wrapped(&mut self, node: &Node) -> Option<ir::Value> {
        let (graph, [index, extent]) = (self.graph, self.graph.wrapped_index(node.outputs[0])?);
        [index, extent].iter().all(|&value| self.has(value)).then_some(())?;
        let is_next_check = |check: &&Node| {
            graph.scalar_op(check.inputs[0])
                == Some((ScalarOp::InRange, &[node.outputs[0], extent]))
                && check.inputs[1..].iter().all(|&detail| self.has(detail))
        };
        let Definition::Output(id) = graph.definition(node.outputs[0]) else { return None };
        // A region lists its nodes in the order that they were made.
        let siblings = &graph[node.parent].nodes;
        let position = siblings.partition_point(|&other| other < id);
        (position < COLD_WRAP_REACH).then_some(())?;
        let later = siblings[position..].iter().take(8);
        let check = later.map(|&id| &graph[id]).find(|other| !matches!(other.op, Op::Scalar(_)));
        let check = check.filter(|check| matches!(check.op, Op::Check(_))).filter(is_next_check);

        let (rare, next, given) = (self.cold_block(), self.f.create_block(), self.get(index));
        let result = self.f.append_block_param(next, WORD);
        let extent = self.get(extent);
        let is_plain = match check {
            Some(_) => self.f.ins().icmp(IntCC::UnsignedLessThan, given, extent),
            None => self.f.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, given, 0),
        };
        self.jump_if(is_plain, (next, &[given.into()]), (rare, &[]));
        self.f.switch_to_block(rare);
        let sum = self.f.ins().iadd(given, extent);
        if let Some(check @ Node { op: Op::Check(failure), .. }) = check {
            // An index past the end stays out of range when the extent is added.
            let (fits, failed) =
                (self.f.ins().icmp(IntCC::UnsignedLessThan, sum, extent), self.cold_block());
            self.jump_if(fits, (next, &[sum.into()]), (failed, &[]));
            self.fail(check, failure, failed);
            self.passed.insert(check.inputs[0]);
        } else {
            self.f.ins().jump(next, &[sum.into()]);
        }
        self.f.switch_to_block(next);
        Some(result)
    }

    pub(super) fn check(&mut self, node: &Node, failure: &Failure) {
        if self.passed.remove(&node.inputs[0]) {
            return;
        }
        let (failed, passed) = (self.cold_block(), self.f.create_block());
        self.branch_on_all(node.inputs[0], (passed, &[]), (failed, &[]));
        self.fail(node, failure, failed);
        self.f.switch_to_block(passed);
    }

    /// Fills the block that a failed check goes to.
    fn fail(&mut self, node: &Node, failure: &Failure, failed: ir::Block) {
        let note = format!(
            "{} at {}",
            failure.kind.name().escape_debug(),
            self.graph.describe(node.place)
        );
        self.notes.blocks.insert(failed, note);
        self.f.switch_to_block(failed);
        let site = self.report(node, failure.kind.clone(), &failure.message, &node.inputs[1..]);
        self.finish_with(site + 1);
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

    /// Goes to `target` unless `condition` holds.
    fn leave_unless(&mut self, condition: Value, target: ir::Block, arguments: &[BlockArg]) {
        let next = self.f.create_block();
        self.branch_on_all(condition, (next, &[]), (target, arguments));
        self.f.switch_to_block(next);
    }

    /// Each of several conditions gets its own jump, which is cheaper than combining flags.
    fn branch_on_all(&mut self, condition: Value, yes: Jump, no: Jump) {
        let mut pending = vec![condition];
        while let Some(condition) = pending.pop() {
            match self.graph.scalar_op(condition) {
                Some((ScalarOp::And, both))
                    if pending.len() < 8 && both.iter().all(|&v| self.is_local(v, condition)) =>
                {
                    pending.extend(both.iter().rev());
                }
                _ if pending.is_empty() => self.branch(condition, yes, no),
                _ => {
                    let next = self.f.create_block();
                    self.branch(condition, (next, &[]), no);
                    self.f.switch_to_block(next);
                }
            }
        }
    }

    /// Whether this function has `part` of `whole` in a register; it may have captured only the whole.
    fn is_local(&self, part: Value, whole: Value) -> bool {
        self.graph.dtype(whole) == DType::Bool && self.has(part)
    }

    fn branch(&mut self, condition: Value, yes: Jump, no: Jump) {
        match self.graph.scalar_op(condition) {
            Some((ScalarOp::Not, &[opposite])) if self.is_local(opposite, condition) => {
                self.branch(opposite, no, yes)
            }
            _ => {
                let condition = self.get(condition);
                self.jump_if(condition, yes, no);
            }
        }
    }

    /// Names a cold target first. Cranelift then numbers the blocks that fail after all the others.
    /// Between them, each would cut the range of every live value in two for the register allocator.
    pub(super) fn jump_if(&mut self, condition: ir::Value, yes: Jump, no: Jump) {
        match self.f.func.layout.is_cold(no.0).then(|| self.negated(condition)).flatten() {
            Some(opposite) => self.f.ins().brif(opposite, no.0, no.1, yes.0, yes.1),
            None => self.f.ins().brif(condition, yes.0, yes.1, no.0, no.1),
        };
    }

    /// The opposite of a condition, if a jump on that takes no more instructions.
    fn negated(&mut self, condition: ir::Value) -> Option<ir::Value> {
        let dfg = &self.f.func.dfg;
        match dfg.value_def(condition).inst().map(|inst| dfg.insts[inst]) {
            Some(ir::InstructionData::IntCompare { cond, args: [a, b], .. }) => {
                Some(self.f.ins().icmp(cond.complement(), a, b))
            }
            Some(ir::InstructionData::FloatCompare { .. }) => None,
            _ => Some(self.f.ins().icmp_imm_u(IntCC::Equal, condition, 0)),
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
