//! Slots, and the calls into the runtime.

use std::mem::offset_of;

use cranelift_codegen::{
    ir::{self, Function, InstBuilder, condcodes::IntCC, types},
    isa::{CallConv, TargetIsa},
};
use cranelift_frontend::FunctionBuilderContext;
use looplift_graph::{DType, ErrorKind, MathFn, Node, Routine, Slot, Template};
use looplift_runtime::{self as runtime, Context, entry, math, matrix};

use super::{ACCESS, Emitter, Notes, Symbol, Unit, WORD, begin, function, signature};

/// Calls its last argument, an [`entry::Rare`], with the others, and clobbers no register.
pub(crate) fn rare_call_stub(isa: &dyn TargetIsa) -> Unit {
    let own = signature(CallConv::PreserveAll, &[WORD; 6], None);
    let mut function = Function::with_name_signature(ir::UserFuncName::default(), own);
    let mut scratch = FunctionBuilderContext::new();
    let (mut f, params) = begin(&mut function, &mut scratch);
    let callee = f.import_signature(signature(isa.default_call_conv(), &[WORD; 5], None));
    f.ins().call_indirect(callee, params[5], &params[..5]);
    f.ins().return_(&[]);
    f.seal_all_blocks();
    f.finalize(isa.frontend_config());
    let mut unit = Unit::default();
    unit.define(function, Notes { title: "rare_call".to_owned(), ..Notes::default() });
    unit
}

impl Emitter<'_, '_> {
    /// A reference to the symbol with this name, which is added to the unit if it is new.
    fn import(&mut self, name: &str, signature: ir::Signature, symbol: Symbol) -> ir::FuncRef {
        let symbols = &mut self.unit.symbols;
        let number = symbols.iter().position(|known| known.0 == name).unwrap_or_else(|| {
            symbols.push((name.to_owned(), signature, symbol));
            symbols.len() - 1
        });
        self.reference(number)
    }

    pub(super) fn reference(&mut self, number: usize) -> ir::FuncRef {
        *self.imports.entry(number).or_insert_with(|| {
            let name = ir::UserExternalName::new(0, number as u32);
            let name = ir::ExternalName::User(self.f.func.declare_imported_user_function(name));
            let signature = self.f.import_signature(self.unit.symbols[number].1.clone());
            self.f.import_function(ir::ExtFuncData {
                name,
                signature,
                colocated: false,
                patchable: false,
            })
        })
    }

    fn call(
        &mut self,
        name: &str,
        address: *const u8,
        arguments: &[ir::Value],
        result: Option<ir::Type>,
    ) -> Option<ir::Value> {
        let types: Vec<_> =
            arguments.iter().map(|&value| self.f.func.dfg.value_type(value)).collect();
        let signature = signature(self.isa.default_call_conv(), &types, result);
        let callee = self.import(name, signature, Symbol::Runtime(address.addr()));
        let call = self.f.ins().call(callee, arguments);
        self.f.inst_results(call).first().copied()
    }

    /// The address of a function of the runtime that another is given to call.
    fn address_of(&mut self, name: &str, address: *const u8) -> ir::Value {
        let unused = signature(self.isa.default_call_conv(), &[], None);
        let callee = self.import(name, unused, Symbol::Runtime(address.addr()));
        self.f.ins().func_addr(WORD, callee)
    }

    /// Calls a rare entry with up to four words, and gives its reply.
    fn rare(&mut self, name: &str, entry: entry::Rare, words: &[ir::Value]) -> ir::Value {
        let mut arguments = [self.word(0); 6];
        arguments[0] = self.context;
        arguments[1..=words.len()].copy_from_slice(words);
        arguments[5] = self.address_of(name, entry as *const u8);
        let signature = signature(CallConv::PreserveAll, &[WORD; 6], None);
        let stub = self.import("rare_call", signature, Symbol::RareCall);
        self.f.ins().call(stub, &arguments);
        self.f.ins().load(WORD, ACCESS, self.context, offset_of!(Context, reply) as i32)
    }

    /// The status for a failure of the runtime's own at this node.
    fn runtime_failure(&mut self, node: &Node) -> usize {
        1 + self.report(node, ErrorKind::Memory, &Template::from("out of memory"), &[])
    }

    /// Goes to `next` if `succeeded`, and otherwise fails.
    fn go_on_if(
        &mut self,
        node: &Node,
        succeeded: ir::Value,
        next: ir::Block,
        arguments: &[ir::BlockArg],
    ) {
        let failed = self.cold_block();
        self.jump_if(succeeded, (next, arguments), (failed, &[]));
        self.f.switch_to_block(failed);
        let status = self.runtime_failure(node);
        self.finish_with(status);
        self.f.switch_to_block(next);
    }

    /// Returns the status of another function, unless it is 0.
    pub(super) fn pass_on_failure(&mut self, status: ir::Value) {
        let (failed, next) = (self.cold_block(), self.f.create_block());
        self.f.ins().brif(status, failed, &[], next, &[]);
        self.f.switch_to_block(failed);
        self.f.ins().return_(&[status]);
        self.f.switch_to_block(next);
    }

    /// `usual` if `enough`, else the reply of `otherwise`, which fails if that is 0.
    fn unless_short(
        &mut self,
        node: &Node,
        enough: ir::Value,
        usual: Option<ir::Value>,
        otherwise: impl FnOnce(&mut Self) -> ir::Value,
    ) -> Option<ir::Value> {
        let (short, next) = (self.cold_block(), self.f.create_block());
        let result = usual.map(|_| self.f.append_block_param(next, WORD));
        self.jump_if(enough, (next, usual.map(ir::BlockArg::from).as_slice()), (short, &[]));
        self.f.switch_to_block(short);
        let reply = otherwise(self);
        self.go_on_if(node, reply, next, usual.map(|_| reply.into()).as_slice());
        result
    }

    /// The address of the slots, and the offset of this one.
    fn slot(&mut self, slot: Slot) -> (ir::Value, i32) {
        let (slots, index) = (&mut self.unit.plan.slots, slot.index as usize);
        slots.resize(slots.len().max(index + 1), DType::U8);
        slots[index] = slot.dtype;
        let base = self.f.ins().load(WORD, ACCESS, self.context, offset_of!(Context, slots) as i32);
        (base, (index * size_of::<runtime::Slot>()) as i32)
    }

    fn start_and_room(&mut self, slot: Slot) -> [ir::Value; 2] {
        let (base, offset) = self.slot(slot);
        [offset_of!(runtime::Slot, start), offset_of!(runtime::Slot, room)]
            .map(|field| self.f.ins().load(WORD, ACCESS, base, offset + field as i32))
    }

    pub(super) fn reserve(&mut self, node: &Node, slot: Slot) -> ir::Value {
        let ([start, room], bytes) = (self.start_and_room(slot), self.get(node.inputs[0]));
        let enough = self.f.ins().icmp(IntCC::UnsignedLessThan, bytes, room);
        let enlarge = |this: &mut Self| {
            let index = this.word(slot.index as usize);
            this.rare("reserve", entry::reserve, &[index, bytes])
        };
        self.unless_short(node, enough, Some(start), enlarge).expect("it has a result")
    }

    pub(super) fn grow(&mut self, node: &Node, slot: Slot) -> ir::Value {
        let [address, used, further] = [0, 1, 2].map(|k| self.get(node.inputs[k]));
        let [start, room] = self.start_and_room(slot);
        let (limit, end) = (self.f.ins().iadd(start, room), self.f.ins().iadd(address, used));
        let needed = self.f.ins().iadd(end, further);
        let enough = self.f.ins().icmp(IntCC::UnsignedLessThan, needed, limit);
        let enlarge = |this: &mut Self| {
            let index = this.word(slot.index as usize);
            this.rare("grow", entry::grow, &[index, address, used, further])
        };
        self.unless_short(node, enough, Some(address), enlarge).expect("it has a result")
    }

    pub(super) fn swap(&mut self, a: Slot, b: Slot) {
        const { assert!(size_of::<runtime::Slot>() == 16) };
        let ((base, first), (_, second)) = (self.slot(a), self.slot(b));
        let [x, y] =
            [first, second].map(|offset| self.f.ins().load(types::I64X2, ACCESS, base, offset));
        self.f.ins().store(ACCESS, x, base, second);
        self.f.ins().store(ACCESS, y, base, first);
    }

    pub(super) fn poll_unless(&mut self, node: &Node, too_soon: ir::Value, work: i64) {
        let (due, next) = (self.cold_block(), self.f.create_block());
        self.jump_if(too_soon, (next, &[]), (due, &[]));
        self.f.switch_to_block(due);
        let work = self.f.ins().iconst(WORD, work);
        self.poll(node, work);
        let polled = self.f.current_block().expect("a block is open");
        self.f.set_cold_block(polled);
        self.f.ins().jump(next, &[]);
        self.f.switch_to_block(next);
    }

    pub(super) fn poll(&mut self, node: &Node, work: ir::Value) {
        let offset = offset_of!(Context, fuel) as i32;
        let fuel = self.f.ins().load(WORD, ACCESS, self.context, offset);
        let left = self.f.ins().isub(fuel, work);
        self.f.ins().store(ACCESS, left, self.context, offset);
        let enough = self.f.ins().icmp_imm_s(IntCC::SignedGreaterThanOrEqual, left, 0);
        self.unless_short(node, enough, None, |this| this.rare("poll", entry::poll, &[]));
    }

    pub(super) fn trace(&mut self, node: &Node, text: &Template) {
        let site = self.report(node, ErrorKind::Runtime, text, &node.inputs);
        let site = self.word(site);
        self.rare("trace", entry::trace, &[site]);
    }

    pub(super) fn invoke(&mut self, node: &Node, routine: Routine, dtype: DType) {
        const { assert!(size_of::<matrix::Matrix>() == 5 * 8) };
        let matrices = self.stack(8 * node.inputs.len());
        self.store_words(matrices, &node.inputs);
        let name = format!("{routine:?}_{dtype}").to_lowercase();
        let routine = self.address_of(&name, matrix::routine(routine, dtype) as *const u8);
        let arguments = [self.context, routine, matrices, self.word(usize::from(!self.is_chunk))];
        let succeeded =
            self.call("invoke", entry::invoke as *const u8, &arguments, Some(types::I8));
        let next = self.f.create_block();
        self.go_on_if(node, succeeded.expect("it has a result"), next, &[]);
    }

    pub(super) fn scalar_math(
        &mut self,
        function: MathFn,
        dtype: DType,
        operands: &[ir::Value],
    ) -> ir::Value {
        let name = format!("{function:?}_{dtype}").to_lowercase();
        let ty = super::item_type(dtype);
        self.call(&name, math::scalar_routine(function, dtype), operands, Some(ty))
            .expect("it has a result")
    }

    /// Applies a function in place to `count` items at `items`.
    pub(super) fn lanes_math(
        &mut self,
        function: MathFn,
        dtype: DType,
        items: ir::Value,
        count: ir::Value,
    ) {
        let name = format!("{function:?}_{dtype}_lanes").to_lowercase();
        self.call(&name, math::lanes_routine(function, dtype), &[items, count], None);
    }

    /// Makes the region a function of its own, an [`entry::ChunkFn`], for the runtime to call.
    pub(super) fn parallel(&mut self, node: &Node, slots: &[Slot]) {
        let (graph, body) = (self.graph, &self.graph[node.regions[0]]);
        let mut captured = Vec::new();
        graph.free_values(node.regions[0], &mut |value| captured.push(value));
        captured.retain(|&value| graph.constant(value).is_none());
        captured.sort_unstable();
        captured.dedup();
        // Each list is three words: its slot, then its address and size.
        let list_word = |k: usize| k / 2 * 3 + 1 + k % 2;
        let title = format!("a thread's share of the loop at {}", graph.describe(node.place));
        let chunk = function(graph, self.isa, self.unit, title, 5, |chunk, params| {
            chunk.is_chunk = true;
            chunk.load_words(params[1], &captured);
            chunk.define(body.params[0], &[params[2]]);
            chunk.define(body.params[1], &[params[3]]);
            for (k, &value) in body.params[2..].iter().enumerate() {
                chunk.load_word(value, params[4], list_word(k));
            }
            chunk.region(node.regions[0]);
            for (k, &value) in body.yields.iter().enumerate() {
                let word = chunk.get(value);
                chunk.f.ins().store(ACCESS, word, params[4], 8 * list_word(k) as i32);
            }
        });
        let (captures, lists) =
            (self.stack(8 * captured.len()), self.stack(slots.len() * size_of::<entry::List>()));
        self.store_words(captures, &captured);
        for (k, slot) in slots.iter().enumerate() {
            let list = self.f.ins().iadd_imm_s(lists, (k * size_of::<entry::List>()) as i64);
            let (index, rest) = (self.word(slot.index as usize), self.f.ins().iadd_imm_s(list, 8));
            self.f.ins().store(ACCESS, index, list, 0);
            self.store_words(rest, &node.inputs[2 + 2 * k..][..2]);
        }
        let (chunk, site) = (self.reference(chunk), self.runtime_failure(node));
        let arguments = [
            self.context,
            self.f.ins().func_addr(WORD, chunk),
            captures,
            self.get(node.inputs[0]),
            self.get(node.inputs[1]),
            lists,
            self.word(slots.len()),
            self.word(site),
        ];
        let status = self.call("parallel", entry::parallel as *const u8, &arguments, Some(WORD));
        self.pass_on_failure(status.expect("it has a result"));
        node.outputs
            .iter()
            .enumerate()
            .for_each(|(k, &value)| self.load_word(value, lists, list_word(k)));
    }
}
