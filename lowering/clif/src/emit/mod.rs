//! Translates a graph in the lowered stage to Cranelift IR.
//!
//! Every function takes the runtime's context first and returns a status: 0, or 1 more than the
//! index of the site that failed.

mod calls;
mod control;
mod division;
mod invariants;
mod pieces;
mod scalar;
mod vector;

use std::sync::Arc;

pub(crate) use calls::rare_call_stub;
use cranelift_codegen::{
    ir::{self, AbiParam, Function, InstBuilder, MemFlagsData, Signature, types},
    isa::{CallConv, TargetIsa},
};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use looplift_graph::{
    DType, Graph, MachineOp, Node, NodeId, Op, RegionId, Scalar, ScalarOp, Value,
};
use looplift_runtime::Plan;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

/// The type of addresses, and of the words that values are passed in.
const WORD: ir::Type = types::I64;

/// Accesses never fault, and arrays are aligned to an item but not to a vector.
const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

/// The functions of one graph.
#[derive(Default)]
pub(crate) struct Unit {
    /// The last is the entry.
    pub functions: Vec<(Function, Notes)>,
    /// What the functions call, numbered by position.
    pub symbols: Vec<(String, Signature, Symbol)>,
    pub plan: Plan,
}

/// Something that can be called.
#[derive(Clone, Copy)]
pub(crate) enum Symbol {
    /// The function of the runtime at this address.
    Runtime(usize),
    /// The stub that [`rare_call_stub`] makes.
    RareCall,
    /// The unit's function at this position.
    Own(usize),
}

/// What dumps say about a function.
#[derive(Default)]
pub(crate) struct Notes {
    pub title: String,
    pub blocks: FxHashMap<ir::Block, String>,
    pub values: FxHashMap<ir::Value, Arc<str>>,
}

/// The registers of a value: one for a scalar, and as many as a vector needs.
type Registers = SmallVec<[ir::Value; 4]>;

/// A block, a dtype, a dividend and a divisor. A constant gets a new register for each use, and a
/// cast between signed and unsigned keeps the one that it had.
type Division = (Option<ir::Block>, DType, ir::Value, Result<Scalar, ir::Value>);

struct Emitter<'a, 'f> {
    graph: &'a Graph,
    isa: &'a dyn TargetIsa,
    unit: &'a mut Unit,
    f: FunctionBuilder<'f>,
    notes: Notes,
    context: ir::Value,
    /// Whether this function is one thread's share of a parallel loop.
    is_chunk: bool,
    registers: FxHashMap<Value, Registers>,
    /// The values that the current loop keeps on the stack, and the constants that it keeps in registers.
    parked: FxHashMap<Value, invariants::Parked>,
    kept: FxHashMap<Scalar, ir::Value>,
    /// Whether that loop works on vectors.
    has_vectors: bool,
    /// The conditions of checks that were made ahead of their turn.
    passed: FxHashSet<Value>,
    /// The latest quotient.
    quotient: Option<(Division, ir::Value)>,
    imports: FxHashMap<usize, ir::FuncRef>,
    vectors: vector::Pending<'a>,
}

/// Translates a whole graph. Its entry takes the context, the arguments and room for the results.
pub(crate) fn unit(graph: &Graph, isa: &dyn TargetIsa) -> Unit {
    let mut unit = Unit::default();
    function(graph, isa, &mut unit, graph.name.escape_debug().to_string(), 3, |emitter, params| {
        let mut used = vec![false; graph.value_count()];
        graph.uses(Graph::BODY, &mut |value| used[value.index()] = true);
        for (position, parameter) in graph.parameters.iter().enumerate() {
            if used[parameter.value.index()] {
                emitter.load_word(parameter.value, params[1], position);
            }
        }
        emitter.body();
        emitter.store_words(params[2], &graph[Graph::BODY].yields);
    });
    unit
}

/// Adds a function of `arity` words to the unit, and gives its symbol's number.
fn function(
    graph: &Graph,
    isa: &dyn TargetIsa,
    unit: &mut Unit,
    title: String,
    arity: usize,
    body: impl FnOnce(&mut Emitter, &[ir::Value]),
) -> usize {
    let signature = signature(isa.default_call_conv(), &vec![WORD; arity], Some(WORD));
    let mut function =
        Function::with_name_signature(ir::UserFuncName::default(), signature.clone());
    let mut scratch = FunctionBuilderContext::new();
    let (f, params) = begin(&mut function, &mut scratch);
    let mut emitter = Emitter {
        graph,
        isa,
        unit,
        f,
        notes: Notes { title, ..Notes::default() },
        context: params[0],
        is_chunk: false,
        registers: FxHashMap::default(),
        parked: FxHashMap::default(),
        kept: FxHashMap::default(),
        has_vectors: false,
        passed: FxHashSet::default(),
        quotient: None,
        imports: FxHashMap::default(),
        vectors: vector::Pending::default(),
    };
    body(&mut emitter, &params);
    emitter.finish_with(0);
    let Emitter { mut f, notes, .. } = emitter;
    f.seal_all_blocks();
    f.finalize(isa.frontend_config());
    unit.define(function, notes)
}

fn begin<'f>(
    function: &'f mut Function,
    scratch: &'f mut FunctionBuilderContext,
) -> (FunctionBuilder<'f>, Vec<ir::Value>) {
    let mut f = FunctionBuilder::new(function, scratch);
    let entry = f.create_block();
    f.append_block_params_for_function_params(entry);
    f.switch_to_block(entry);
    let params = f.block_params(entry).to_vec();
    (f, params)
}

fn signature(convention: CallConv, params: &[ir::Type], result: Option<ir::Type>) -> Signature {
    Signature {
        params: params.iter().map(|&ty| AbiParam::new(ty)).collect(),
        returns: result.into_iter().map(AbiParam::new).collect(),
        call_conv: convention,
    }
}

/// The type of a register that holds one item.
fn item_type(dtype: DType) -> ir::Type {
    match dtype {
        DType::F32 => types::F32,
        DType::F64 => types::F64,
        _ => ir::Type::int(dtype.bits() as u16).expect("items have the sizes of integers"),
    }
}

impl Unit {
    fn define(&mut self, function: Function, notes: Notes) -> usize {
        let name = format!("{}.{}", notes.title, self.functions.len());
        self.symbols.push((name, function.signature.clone(), Symbol::Own(self.functions.len())));
        self.functions.push((function, notes));
        self.symbols.len() - 1
    }
}

impl<'a> Emitter<'a, '_> {
    fn region(&mut self, region: RegionId) {
        self.sequence(&self.graph[region].nodes);
    }

    fn sequence(&mut self, nodes: &[NodeId]) {
        nodes.iter().for_each(|&id| self.node(&self.graph[id]));
        self.flush();
    }

    fn node(&mut self, node: &'a Node) {
        if self.defer(node) || self.is_remade(node) {
            return;
        }
        let result = match &node.op {
            Op::Scalar(op) => self.wrapped(node).unwrap_or_else(|| self.scalar_node(*op, node)),
            Op::Loop(info) => return self.emit_loop(node, info),
            Op::If => return self.emit_if(node),
            Op::Check(failure) => return self.check(node, failure),
            Op::Trace(text) => return self.trace(node, text),
            Op::Machine(MachineOp::Load(ty, _)) => self.load(ty.dtype, node.inputs[0]),
            Op::Machine(MachineOp::Store(_)) => {
                let (address, item) = (self.get(node.inputs[0]), self.get(node.inputs[1]));
                self.f.ins().store(ACCESS, item, address, 0);
                return;
            }
            Op::Machine(MachineOp::StoreIf) => {
                let [address, item, condition] = [0, 1, 2].map(|k| self.get(node.inputs[k]));
                let nowhere = self.stack(8);
                let address = self.f.ins().select(condition, address, nowhere);
                self.f.ins().store(ACCESS, item, address, 0);
                return;
            }
            Op::Machine(MachineOp::Fence) => return,
            Op::Machine(MachineOp::Touch) => {
                // Cranelift has no prefetch, but keeps an unused load that it thinks may trap.
                let address = self.get(node.inputs[0]);
                self.f.ins().load(types::I8, MemFlagsData::new(), address, 0);
                return;
            }
            Op::Machine(MachineOp::Address(number)) => {
                self.word(self.graph.data[*number as usize].as_ptr().addr())
            }
            Op::Machine(MachineOp::Reserve(slot)) => self.reserve(node, *slot),
            Op::Machine(MachineOp::Grow(slot)) => self.grow(node, *slot),
            Op::Machine(MachineOp::Swap(a, b)) => return self.swap(*a, *b),
            Op::Machine(MachineOp::Invoke(routine, dtype)) => {
                return self.invoke(node, *routine, *dtype);
            }
            Op::Machine(MachineOp::Apply(function, dtype)) => {
                let [items, count] = [0, 1].map(|k| self.get(node.inputs[k]));
                return self.lanes_math(*function, *dtype, items, count);
            }
            Op::Machine(MachineOp::Parallel(slots)) => return self.parallel(node, slots),
            Op::Machine(MachineOp::Poll) => {
                let work = self.get(node.inputs[0]);
                return self.poll(node, work);
            }
            Op::Machine(MachineOp::Extract(lane)) => self.lane(node.inputs[0], usize::from(*lane)),
            Op::Machine(MachineOp::Bits) => self.bits(node.inputs[0]),
            Op::Machine(MachineOp::Fold(op)) => self.fold(*op, node.inputs[0]),
            op => unreachable!("{op:?} is not in the lowered stage"),
        };
        self.define(node.outputs[0], &[result]);
    }

    fn define(&mut self, value: Value, registers: &[ir::Value]) {
        if let Some(name) = self.graph.name_of(value) {
            self.notes.values.extend(registers.iter().map(|&register| (register, name.clone())));
        }
        self.registers.insert(value, registers.into());
    }

    /// Whether this function can get a value here.
    fn has(&self, value: Value) -> bool {
        self.registers.contains_key(&value)
            || self.parked.contains_key(&value)
            || self.graph.producer(value).is_some_and(|node| self.is_remade(node))
            || self.graph.constant(value).is_some()
    }

    /// The register of a scalar.
    fn get(&mut self, value: Value) -> ir::Value {
        if let Some(loaded) = self.unpark(value, 0) {
            return loaded;
        }
        match (self.registers.get(&value), self.graph.constant(value)) {
            (Some(registers), _) => registers[0],
            (None, Some(scalar)) => self.constant(scalar),
            (None, None) => {
                let node = self.graph.producer(value).filter(|node| self.is_remade(node));
                self.scalar_node(ScalarOp::Add, node.expect("values are defined before their uses"))
            }
        }
    }

    fn constant(&mut self, scalar: Scalar) -> ir::Value {
        if let Some(&register) = self.kept.get(&scalar) {
            return register;
        }
        let (dtype, bits) = (scalar.dtype(), scalar.bits());
        match dtype {
            DType::F32 => self.f.ins().f32const(f32::from_bits(bits as u32)),
            DType::F64 => self.f.ins().f64const(f64::from_bits(bits)),
            _ => self
                .f
                .ins()
                .iconst(item_type(dtype), (bits & u64::MAX >> (64 - dtype.bits())) as i64),
        }
    }

    fn load(&mut self, dtype: DType, address: Value) -> ir::Value {
        let address = self.get(address);
        let item = self.f.ins().load(item_type(dtype), ACCESS, address, 0);
        match dtype {
            // Callers may store any non-zero byte for true.
            DType::Bool => self.f.ins().icmp_imm_u(ir::condcodes::IntCC::NotEqual, item, 0),
            _ => item,
        }
    }

    fn is_x86(&self) -> bool {
        self.isa.triple().architecture == target_lexicon::Architecture::X86_64
    }

    fn word(&mut self, word: usize) -> ir::Value {
        self.f.ins().iconst(WORD, word as i64)
    }

    /// Defines a scalar as the word at this position after `base`.
    fn load_word(&mut self, value: Value, base: ir::Value, position: usize) {
        let ty = item_type(self.graph.dtype(value));
        let item = self.f.ins().load(ty, ACCESS, base, 8 * position as i32);
        self.define(value, &[item]);
    }

    fn load_words(&mut self, base: ir::Value, values: &[Value]) {
        values.iter().enumerate().for_each(|(k, &value)| self.load_word(value, base, k));
    }

    fn store_words(&mut self, base: ir::Value, values: &[Value]) {
        for (position, &value) in values.iter().enumerate() {
            let item = self.get(value);
            self.f.ins().store(ACCESS, item, base, 8 * position as i32);
        }
    }

    /// The address of new room on the stack.
    fn stack(&mut self, bytes: usize) -> ir::Value {
        let slot = self.stack_slot(bytes);
        self.f.ins().stack_addr(WORD, slot, 0)
    }

    fn stack_slot(&mut self, bytes: usize) -> ir::StackSlot {
        let kind = ir::StackSlotKind::ExplicitSlot;
        self.f.create_sized_stack_slot(ir::StackSlotData::new(kind, bytes.max(8) as u32, 4))
    }

    fn finish_with(&mut self, status: usize) {
        let status = self.word(status);
        self.f.ins().return_(&[status]);
    }
}
