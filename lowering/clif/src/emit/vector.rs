//! Vectors of any width, on 128-bit registers.
//!
//! A vector takes as many registers as its lanes fill, or the low part of one. Booleans are masks,
//! with lanes as wide as whatever was compared, and are resized where they are used.
//!
//! Emitting each operation for all its registers before the next would keep them all alive at once.
//! So operations wait, and a run of them is emitted for the first lanes, then for the next.

use cranelift_codegen::ir::{
    self, ConstantData, InstBuilder,
    condcodes::{FloatCC, IntCC},
    types,
};
use looplift_graph::{DType, MachineOp, MathFn, Node, Op, Scalar, ScalarOp, ScalarOp::*, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{ACCESS, Emitter, Registers, WORD, item_type, scalar::Shortcut};

pub(super) const REGISTER_BYTES: usize = 16;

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
    pub fn forget_resized(&mut self) {
        self.resized.clear();
        self.edges.clear();
    }
}

pub(super) fn integer_lanes(width: usize) -> ir::Type {
    [types::I8X16, types::I16X8, types::I32X4, types::I64X2][width.ilog2() as usize]
}

fn register_type(dtype: DType, width: usize) -> ir::Type {
    match dtype {
        DType::F32 => types::F32X4,
        DType::F64 => types::F64X2,
        _ => integer_lanes(width),
    }
}

impl<'a> Emitter<'a, '_> {
    pub(super) fn lanes(&self, value: Value) -> usize {
        self.graph.ty(value).lanes.into()
    }

    /// The bytes in each lane of a vector.
    pub(super) fn width(&self, value: Value) -> usize {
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
            DType::Bool => (4 * REGISTER_BYTES / self.lanes(value)).clamp(1, 8),
            dtype => dtype.size(),
        }
    }

    pub(super) fn count(&self, value: Value, width: usize) -> usize {
        (self.lanes(value) * width).div_ceil(REGISTER_BYTES)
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

    /// Takes a node if it works on lanes. Otherwise emits whatever must come before it.
    pub(super) fn defer(&mut self, node: &'a Node) -> bool {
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

    /// Whether a vector is made of constants. Loading one where it is used is cheaper than keeping it.
    fn is_constant(&self, value: Value) -> bool {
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

    /// Emits all the operations that are waiting.
    pub(super) fn flush(&mut self) {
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
    fn register(&mut self, value: Value, k: usize) -> ir::Value {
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

    /// Register `k` of a mask or a vector of integers, with lanes of `width` bytes.
    pub(super) fn resized(&mut self, value: Value, width: usize, k: usize) -> ir::Value {
        let (own, dtype) = (self.width(value), self.graph.dtype(value));
        let first_count = self.first_count(value);
        if own == width && first_count.is_none() {
            return self.register(value, k);
        }
        if let Some(&register) = self.vectors.resized.get(&(value, width, k)) {
            return register;
        }
        let register = if let Some(count) = first_count {
            let known = self.vectors.edges.get(&(value, width)).copied();
            let address = known.unwrap_or_else(|| self.first_lanes(count, width));
            self.vectors.edges.insert((value, width), address);
            self.f.ins().load(integer_lanes(width), ACCESS, address, (k * REGISTER_BYTES) as i32)
        } else if dtype == DType::Bool && self.is_splat(value) {
            let mask = self.register(value, 0);
            self.reinterpret(mask, integer_lanes(width))
        } else if own < width {
            let source = self.resized(value, width / 2, k / 2);
            match (dtype.is_signed() || dtype == DType::Bool, k % 2) {
                (true, 0) => self.f.ins().swiden_low(source),
                (true, _) => self.f.ins().swiden_high(source),
                (false, 0) => self.f.ins().uwiden_low(source),
                (false, _) => self.f.ins().uwiden_high(source),
            }
        } else {
            let last = self.count(value, 2 * width) - 1;
            let [low, high] =
                [2 * k, last.min(2 * k + 1)].map(|k| self.resized(value, 2 * width, k));
            match dtype == DType::Bool && width < 4 {
                true => self.f.ins().snarrow(low, high),
                false => self.shuffle([low, high], integer_lanes(width), |byte| {
                    byte / width * 2 * width + byte % width
                }),
            }
        };
        self.vectors.resized.insert((value, width, k), register);
        register
    }

    /// The register whose every byte is the one at `source(byte)` in the pair.
    pub(super) fn shuffle(
        &mut self,
        pair: [ir::Value; 2],
        ty: ir::Type,
        source: impl Fn(usize) -> usize,
    ) -> ir::Value {
        let bytes: Vec<u8> = (0..REGISTER_BYTES).map(|byte| source(byte) as u8).collect();
        let pattern = self.f.func.dfg.immediates.push(ConstantData::from(bytes));
        let [a, b] = pair.map(|register| self.reinterpret(register, types::I8X16));
        let shuffled = self.f.ins().shuffle(a, b, pattern);
        self.reinterpret(shuffled, ty)
    }

    pub(super) fn constant_register(
        &mut self,
        ty: ir::Type,
        item: impl Fn(usize) -> Scalar,
    ) -> ir::Value {
        let width = ty.lane_bits() as usize / 8;
        let lane = |lane| match item(lane) {
            flag if flag.dtype() == DType::Bool => flag.bits().wrapping_neg(),
            number => number.bits(),
        };
        let bytes = (0..REGISTER_BYTES).map(|byte| lane(byte / width).to_le_bytes()[byte % width]);
        let constant = self.f.func.dfg.constants.insert(bytes.collect::<Vec<u8>>().into());
        self.f.ins().vconst(ty, constant)
    }

    fn compute(&mut self, node: &Node, k: usize) -> ir::Value {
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
                let (address, bytes) = (self.get(node.inputs[0]), (last_lane + 1) * width);
                let items = match ir::Type::int_with_byte_size(bytes as u16)
                    .filter(|_| bytes < REGISTER_BYTES)
                {
                    Some(part) => {
                        let part = self.f.ins().load(part, ACCESS, address, 0);
                        let low = self.f.ins().scalar_to_vector(integer_lanes(bytes), part);
                        self.reinterpret(low, ty)
                    }
                    None => self.f.ins().load(ty, ACCESS, address, (k * REGISTER_BYTES) as i32),
                };
                if dtype != DType::Bool {
                    return items;
                }
                let zero = self.constant_register(ty, |_| false.into());
                self.f.ins().icmp(IntCC::NotEqual, items, zero)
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
                if k.is_multiple_of(2) && k + 1 < self.count(result, width) {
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

    /// A register of these scalars, if all but perhaps one were extracted from one or two registers.
    fn rearranged(&mut self, ty: ir::Type, scalars: &[Value]) -> Option<ir::Value> {
        let width = ty.lane_bits() as usize / 8;
        let place = |&scalar: &Value| match self.graph.producer(scalar)? {
            Node { op: Op::Machine(MachineOp::Extract(lane)), inputs, .. }
                if self.graph.dtype(scalar) != DType::Bool
                    && self.registers.contains_key(&inputs[0]) =>
            {
                let byte = usize::from(*lane) * width;
                Some(((inputs[0], byte / REGISTER_BYTES), byte % REGISTER_BYTES))
            }
            _ => None,
        };
        let places: SmallVec<[_; 4]> = scalars.iter().map(place).collect();
        let (first, last) = (places.iter().flatten().next()?.0, places.iter().flatten().last()?.0);
        let other = places.iter().position(Option::is_none);
        let is_known =
            |place: &&Option<(_, _)>| place.is_some_and(|(own, _)| own == first || own == last);
        (places.iter().filter(is_known).count() + usize::from(other.is_some()) == places.len())
            .then_some(())?;
        let mut pair = [first, last].map(|(vector, k)| self.register(vector, k));
        // One shuffle takes the other scalar too, where the second register is free for it.
        let joined = other.filter(|_| first == last);
        if let Some(lane) = joined {
            let item = self.get(scalars[lane]);
            pair[1] = self.f.ins().scalar_to_vector(ty, item);
        }
        // This way round, floats get a shuffle of their own kind, which is quicker.
        let turn = if ty == types::F64X2 && pair[0] != pair[1] {
            pair.reverse();
            REGISTER_BYTES
        } else {
            0
        };
        let shuffled = self.shuffle(pair, ty, |byte| {
            turn ^ match places[byte / width] {
                Some((own, start)) => {
                    start + byte % width + if own == first { 0 } else { REGISTER_BYTES }
                }
                None => REGISTER_BYTES + byte % width,
            }
        });
        Some(other.filter(|_| joined.is_none()).map_or(shuffled, |lane| {
            let item = self.get(scalars[lane]);
            self.f.ins().insertlane(shuffled, item, lane as u8)
        }))
    }

    /// A register whose first `count` lanes are these scalars, and whose others repeat the first.
    fn assemble(
        &mut self,
        ty: ir::Type,
        dtype: DType,
        count: usize,
        mut scalar: impl FnMut(&mut Self, usize) -> ir::Value,
    ) -> ir::Value {
        let mut item = |this: &mut Self, lane| match (scalar(this, lane), dtype) {
            (flag, DType::Bool) => this.f.ins().bmask(ty.lane_type(), flag),
            (number, _) => number,
        };
        let first = item(self, 0);
        let register = self.f.ins().splat(ty, first);
        (1..count).fold(register, |register, lane| {
            let item = item(self, lane);
            self.f.ins().insertlane(register, item, lane as u8)
        })
    }

    /// Register `k` of a node's result, or `None` if it has to be computed lane by lane.
    fn operate(&mut self, op: ScalarOp, node: &Node, k: usize) -> Option<ir::Value> {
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
                    && self.uniform_constant(inputs[2]).is_some_and(|c| c.bits() == 0) =>
            {
                let (mask, items) =
                    (self.resized(inputs[0], width, k), self.register(inputs[1], k));
                let mask = self.reinterpret(mask, self.type_of(items));
                return Some(self.f.ins().band(items, mask));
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
    fn counted(&self, value: Value) -> Option<Value> {
        let (Cast(_), &[mask]) = self.graph.scalar_op(value)? else { return None };
        (self.graph.dtype(mask) == DType::Bool).then_some(mask)
    }

    pub(super) fn blend(&mut self, mask: ir::Value, a: ir::Value, b: ir::Value) -> ir::Value {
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

    fn cast_register(&mut self, source: Value, to: DType, k: usize) -> Option<ir::Value> {
        let (from, ty) = (self.graph.dtype(source), register_type(to, to.size()));
        Some(match (from, to) {
            (DType::Bool, _) => {
                let mask = self.resized(source, to.size(), k);
                let mask = self.reinterpret(mask, ty);
                let one = self.constant_register(ty, |_| Scalar::from_int(to, 1));
                self.f.ins().band(mask, one)
            }
            (DType::F32, DType::F64) => {
                let whole = self.register(source, k / 2);
                let half = match k % 2 {
                    0 => whole,
                    _ => self.shuffle([whole; 2], types::F32X4, |byte| 8 + byte % 8),
                };
                self.f.ins().fvpromote_low(half)
            }
            (DType::F64, DType::F32) => {
                let last = self.count(source, 8) - 1;
                let halves = [2 * k, last.min(2 * k + 1)].map(|k| {
                    let wide = self.register(source, k);
                    self.f.ins().fvdemote(wide)
                });
                self.shuffle(halves, ty, |byte| byte / 8 * 16 + byte % 8)
            }
            (
                DType::F32 | DType::F64,
                DType::I32 | DType::I16 | DType::U16 | DType::I8 | DType::U8,
            ) => self.saturated(source, to, k),
            _ if from.is_float() => return None,
            _ if !to.is_float() => self.resized(source, to.size(), k),
            // Only integers that fit 32 signed bits convert in one instruction.
            (DType::U32 | DType::I64 | DType::U64, _) => return None,
            (_, DType::F32) => {
                let integers = self.resized(source, 4, k);
                self.f.ins().fcvt_from_sint(ty, integers)
            }
            _ => {
                let whole = self.resized(source, 4, k / 2);
                let half = match k % 2 {
                    0 => whole,
                    _ => self.shuffle([whole; 2], types::I32X4, |byte| 8 + byte % 8),
                };
                let wide = self.f.ins().swiden_low(half);
                self.f.ins().fcvt_from_sint(ty, wide)
            }
        })
    }

    /// Register `k` of floats as short integers. Each narrowing saturates, so the whole does.
    fn saturated(&mut self, source: Value, to: DType, k: usize) -> ir::Value {
        if (self.graph.dtype(source), to) == (DType::F32, DType::I32) {
            let floats = self.register(source, k);
            return self.f.ins().fcvt_to_sint_sat(types::I32X4, floats);
        }
        let last = self.count(source, 2 * to.size()) - 1;
        let halves = [2 * k, last.min(2 * k + 1)];
        if to == DType::I32 {
            // Cranelift converts in vectors only what is narrowed beside zeros.
            let halves = halves.map(|k| {
                let floats = self.register(source, k);
                let zeros = self.constant_register(types::I64X2, |_| false.into());
                let wide = self.f.ins().fcvt_to_sint_sat(types::I64X2, floats);
                self.f.ins().snarrow(wide, zeros)
            });
            return self.shuffle(halves, types::I32X4, |byte| byte / 8 * 16 + byte % 8);
        }
        let wider = if to.size() == 2 { DType::I32 } else { DType::I16 };
        let [low, high] = halves.map(|k| self.saturated(source, wider, k));
        if to.is_signed() {
            self.f.ins().snarrow(low, high)
        } else {
            self.f.ins().unarrow(low, high)
        }
    }

    fn store_register(&mut self, node: &Node, k: usize) {
        let (address, value) = (self.get(node.inputs[0]), node.inputs[1]);
        let dtype = self.graph.dtype(value);
        let (mut items, bytes) =
            (self.resized(value, dtype.size(), k), self.lanes(value) * dtype.size());
        if dtype == DType::Bool {
            items = self.f.ins().iabs(items);
        }
        if bytes < REGISTER_BYTES {
            // The first lane of floats is stored as it is, where an integer would be extracted.
            let dtype = match bytes {
                4 => DType::F32,
                8 => DType::F64,
                _ => DType::U8,
            };
            let parts = self.reinterpret(items, register_type(dtype, bytes));
            items = self.f.ins().extractlane(parts, 0);
        }
        self.f.ins().store(ACCESS, items, address, (k * REGISTER_BYTES) as i32);
    }

    /// Hands the operands' lanes to the runtime, whose registers are wider.
    fn call_on_lanes(&mut self, function: MathFn, node: &Node) {
        let (result, dtype) = (node.outputs[0], self.graph.dtype(node.outputs[0]));
        let count = self.count(result, dtype.size());
        let slot = self.stack_slot(node.inputs.len() * count * REGISTER_BYTES);
        for position in 0..node.inputs.len() * count {
            let register = self.register(node.inputs[position / count], position % count);
            self.f.ins().stack_store(WORD, register, slot, (position * REGISTER_BYTES) as i32);
        }
        let items = self.f.ins().stack_addr(WORD, slot, 0);
        let count = self.word(count * REGISTER_BYTES / dtype.size());
        self.lanes_math(function, dtype, items, count);
        self.vectors.computed.insert(result, slot);
    }

    /// One lane of a vector.
    pub(super) fn lane(&mut self, vector: Value, lane: usize) -> ir::Value {
        let per_register = REGISTER_BYTES / self.width(vector);
        let register = self.register(vector, lane / per_register);
        self.scalar_in(register, lane % per_register, self.graph.dtype(vector))
    }

    fn scalar_in(&mut self, register: ir::Value, lane: usize, dtype: DType) -> ir::Value {
        let item = self.f.ins().extractlane(register, lane as u8);
        if dtype == DType::Bool { self.f.ins().icmp_imm_u(IntCC::NotEqual, item, 0) } else { item }
    }

    /// Combines the registers of a vector pairwise, then the halves of what is left.
    pub(super) fn fold(&mut self, op: ScalarOp, vector: Value) -> ir::Value {
        let (dtype, width) = (self.graph.dtype(vector), self.width(vector));
        let combine = |this: &mut Self, a, b| this.scalar(op, &[vector, vector], &[a, b]);
        let mut registers: Registers =
            (0..self.count(vector, width)).map(|k| self.register(vector, k)).collect();
        while registers.len() > 1 {
            registers = registers.chunks(2).map(|pair| combine(self, pair[0], pair[1])).collect();
        }
        let (mut total, mut bytes) = (registers[0], REGISTER_BYTES.min(self.lanes(vector) * width));
        match op {
            Or if dtype == DType::Bool && bytes == REGISTER_BYTES => {
                return self.f.ins().vany_true(total);
            }
            And if dtype == DType::Bool && bytes == REGISTER_BYTES => {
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
