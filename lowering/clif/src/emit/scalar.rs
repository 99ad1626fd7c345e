//! Scalar operations, on one register.
//!
//! Most Cranelift instructions work on vectors too, so the lanes of a vector come through here.

use cranelift_codegen::ir::{
    self, Endianness, InstBuilder, MemFlagsData,
    condcodes::{FloatCC, IntCC},
    types,
};
use looplift_graph::{
    DType, Definition, Leeway, Node, Op, Scalar, ScalarOp, ScalarOp::*, Type, Value,
};
use smallvec::SmallVec;

use super::{Emitter, item_type};

/// A cheaper way to compute a node from other operands than its own.
pub(super) enum Shortcut {
    /// The first if it is less than the second, else the second: one instruction.
    Lesser([Value; 2]),
    /// The first if it is greater than the second, else the second.
    Greater([Value; 2]),
    /// `a × b + c`, rounded once.
    MultiplyAdd([Value; 3]),
    /// Whether the first is less than the second.
    IsLess([Value; 2]),
}

impl Shortcut {
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Lesser(operands) | Self::Greater(operands) | Self::IsLess(operands) => operands,
            Self::MultiplyAdd(operands) => operands,
        }
    }
}

/// The bits that the absolute value of a scalar float keeps, or that its negation flips.
pub(super) fn sign_mask(op: ScalarOp, ty: Type) -> Option<Scalar> {
    let sign = 1u64 << (ty.dtype.bits() - 1);
    (matches!(op, Abs | Neg) && ty.dtype.is_float() && ty.lanes == 1)
        .then(|| Scalar::from_bits(ty.dtype, if op == Abs { sign - 1 } else { sign }))
}

impl Emitter<'_, '_> {
    pub(super) fn scalar_node(&mut self, op: ScalarOp, node: &Node) -> ir::Value {
        let shortcut = self.shortcut(op, node);
        let operands = shortcut.as_ref().map_or(&node.inputs[..], Shortcut::operands);
        let registers: SmallVec<[_; 3]> = operands.iter().map(|&value| self.get(value)).collect();
        match shortcut {
            Some(shortcut) => self.take_shortcut(&shortcut, &registers),
            None => self.scalar(op, &node.inputs, &registers),
        }
    }

    pub(super) fn shortcut(&self, op: ScalarOp, node: &Node) -> Option<Shortcut> {
        let graph = self.graph;
        if op == And && self.may_lose_nan() {
            let step = self.record_step(&node.inputs).filter(|step| step.parent == node.parent)?;
            let (record, item) = (step.inputs[0], step.inputs[1]);
            let is_least = step.op == Op::Scalar(Min);
            return Some(Shortcut::IsLess(if is_least { [item, record] } else { [record, item] }));
        }
        if !graph.dtype(node.outputs[0]).is_float() {
            return None;
        }
        let is_number =
            |value| self.graph.uniform_constant(value).is_some_and(|c| !c.to_f64().is_nan());
        let product = |value| match graph.scalar_op(value)? {
            (Mul, &[a, b]) if graph.region_of(value) == node.parent => Some((a, b)),
            _ => None,
        };
        match (op, &node.inputs[..]) {
            (Select, &[condition, a, b]) => match graph.scalar_op(condition)? {
                (Lt, pair) if *pair == [a, b] => Some(Shortcut::Lesser([a, b])),
                (Lt, pair) if *pair == [b, a] => Some(Shortcut::Greater([a, b])),
                _ => None,
            },
            (Min | Max, _) if let Some(pair) = self.passing_over_nan(op, node) => {
                Some(if op == Min { Shortcut::Lesser(pair) } else { Shortcut::Greater(pair) })
            }
            // Both give their second operand when either is NaN.
            (Min | Max, &[a, b]) if is_number(a) || is_number(b) => {
                let pair = if is_number(a) { [a, b] } else { [b, a] };
                Some(if op == Min { Shortcut::Lesser(pair) } else { Shortcut::Greater(pair) })
            }
            (Add, &[x, y]) if graph.fastmath && self.isa.has_native_fma() => {
                // The later product is the likelier to be on the path that a loop waits for.
                let fused = |(a, b), c| Shortcut::MultiplyAdd([a, b, c]);
                product(y)
                    .map(|pair| fused(pair, x))
                    .or_else(|| product(x).map(|pair| fused(pair, y)))
            }
            _ => None,
        }
    }

    /// The step of a running `Min` or `Max`, if these conditions say that it changes and was not NaN.
    pub(super) fn record_step(&self, conditions: &[Value]) -> Option<&Node> {
        let graph = self.graph;
        let (Ne, &[record, next]) = graph.scalar_op(conditions[0])? else { return None };
        let Definition::Param(body) = graph.definition(record) else { return None };
        let k = graph[body].params.iter().position(|&param| param == record)?;
        let first = self.graph.uniform_constant(*graph[graph[body].owner?].inputs.get(k + 1)?)?;
        let step = graph.producer(next)?;
        let Op::Scalar(op @ (Min | Max)) = step.op else { return None };
        (graph.scalar_op(conditions[1]) == Some((Eq, &[record, record]))
            && graph[body].yields[k] == next
            && step.inputs[0] == record
            && self.shortcut(op, step).is_none()
            && graph.dtype(record).is_float()
            && !first.to_f64().is_nan())
        .then_some(step)
    }

    /// The item and the other operand, if one of a `Min` or `Max` is an item whose NaN was replaced
    /// by the operation's identity.
    fn passing_over_nan(&self, op: ScalarOp, node: &Node) -> Option<[Value; 2]> {
        let (graph, a, b) = (self.graph, node.inputs[0], node.inputs[1]);
        [(a, b), (b, a)].into_iter().find_map(|(replaced, other)| {
            let (Select, &[is_number, item, worst]) = graph.scalar_op(replaced)? else {
                return None;
            };
            let compared = if op == Min { [item, worst] } else { [worst, item] };
            // What was replaced elsewhere may not have come into this function.
            (graph.region_of(replaced) == node.parent
                && graph.scalar_op(is_number) == Some((Lt, &compared))
                && self.graph.uniform_constant(worst) == op.identity(graph.dtype(item)))
            .then_some([item, other])
        })
    }

    pub(super) fn take_shortcut(&mut self, shortcut: &Shortcut, x: &[ir::Value]) -> ir::Value {
        match shortcut {
            Shortcut::Lesser(_) => self.first_if_less([x[0], x[1]], x[0], x[1]),
            Shortcut::Greater(_) => self.first_if_less([x[1], x[0]], x[0], x[1]),
            Shortcut::IsLess(_) => self.f.ins().fcmp(FloatCC::LessThan, x[0], x[1]),
            Shortcut::MultiplyAdd(_) => self.f.ins().fma(x[0], x[1], x[2]),
        }
    }

    /// Whether a `Min` or `Max` may be [`first_if_less`](Self::first_if_less) alone. Cranelift makes
    /// that the one instruction whose flag the runtime watches.
    pub(super) fn may_lose_nan(&self) -> bool {
        self.graph.leeway_taken.has(Leeway::NUMBERS)
    }

    pub(super) fn first_if_less(
        &mut self,
        compared: [ir::Value; 2],
        first: ir::Value,
        second: ir::Value,
    ) -> ir::Value {
        let less = self.f.ins().fcmp(FloatCC::LessThan, compared[0], compared[1]);
        if !self.type_of(first).is_vector() {
            return self.f.ins().select(less, first, second);
        }
        let mask = self.reinterpret(less, self.type_of(first));
        self.f.ins().bitselect(mask, first, second)
    }

    pub(super) fn type_of(&self, register: ir::Value) -> ir::Type {
        self.f.func.dfg.value_type(register)
    }

    pub(super) fn reinterpret(&mut self, register: ir::Value, ty: ir::Type) -> ir::Value {
        if self.type_of(register) == ty {
            return register;
        }
        self.f.ins().bitcast(ty, MemFlagsData::new().with_endianness(Endianness::Little), register)
    }

    /// `op` on the registers `x` of `operands`.
    pub(super) fn scalar(
        &mut self,
        op: ScalarOp,
        operands: &[Value],
        x: &[ir::Value],
    ) -> ir::Value {
        let dtype = self.graph.dtype(operands[operands.len() - 1]);
        let (a, b) = (x[0], x[x.len() - 1]);
        let (signed, ty) = (dtype.is_signed(), self.type_of(b));
        let compare =
            |signed_code: IntCC| if signed { signed_code } else { signed_code.unsigned() };
        match op {
            Cast(to) => self.cast(a, dtype, to),
            Bitcast(to) => {
                self.reinterpret(a, item_type(to).by(ty.lane_count()).expect("the size is kept"))
            }
            Math(function) => self.scalar_math(function, dtype, x),
            // Cranelift would branch, and a choice that was made a select is likely unpredictable.
            Select if dtype.is_float() => self.select_floats(a, x[1], b),
            Select => self.f.ins().select(a, x[1], b),
            // Cranelift would build the mask anew each time.
            Abs | Neg if dtype.is_float() && self.is_x86() => {
                let mask = sign_mask(op, Type::scalar(dtype)).expect("it is a float");
                let mask = if ty.is_vector() {
                    self.constant_register(ty, |_| mask)
                } else {
                    self.constant(mask)
                };
                if op == Abs { self.f.ins().band(a, mask) } else { self.f.ins().bxor(a, mask) }
            }
            // x86 takes only its second operand from memory.
            Add | Mul if dtype.is_float() && self.is_load(a) && !self.is_load(b) => {
                self.float(op, b, a)
            }
            _ if dtype.is_float() => self.float(op, a, b),
            Neg => self.f.ins().ineg(a),
            Abs if signed => self.f.ins().iabs(a),
            Abs => a,
            Not if dtype == DType::Bool && !ty.is_vector() => self.f.ins().bxor_imm_u(a, 1),
            Not => self.equality_for(a).unwrap_or_else(|| self.f.ins().bnot(a)),
            PopCount => self.f.ins().popcnt(a),
            Add => self.f.ins().iadd(a, b),
            Sub => self.f.ins().isub(a, b),
            Mul => self.multiply(a, b, self.graph.uniform_constant(operands[1])),
            Div | Mod => self.divide(op, operands, [a, b]),
            Min | Max if signed && ty == types::I64X2 => {
                let less = self.f.ins().icmp(IntCC::SignedLessThan, a, b);
                if op == Min { self.blend(less, a, b) } else { self.blend(less, b, a) }
            }
            Min if signed => self.f.ins().smin(a, b),
            Min => self.f.ins().umin(a, b),
            Max if signed => self.f.ins().smax(a, b),
            Max => self.f.ins().umax(a, b),
            And => self.f.ins().band(a, b),
            Or => self.f.ins().bor(a, b),
            Xor => self.f.ins().bxor(a, b),
            Shl => self.f.ins().ishl(a, b),
            Shr if !signed || self.graph.interval(operands[0]).low >= 0 => self.f.ins().ushr(a, b),
            // x86 has no arithmetic shift of 64-bit lanes: bias them, shift, and take the bias off.
            Shr if self.type_of(a) == types::I64X2 => {
                let bias = self.constant_register(types::I64X2, |_| i64::MIN.into());
                let biased = self.f.ins().bxor(a, bias);
                let (shifted, bias) = (self.f.ins().ushr(biased, b), self.f.ins().ushr(bias, b));
                self.f.ins().isub(shifted, bias)
            }
            Shr => self.f.ins().sshr(a, b),
            Eq => self.f.ins().icmp(IntCC::Equal, a, b),
            Ne => self.f.ins().icmp(IntCC::NotEqual, a, b),
            Lt => self.f.ins().icmp(compare(IntCC::SignedLessThan), a, b),
            Le => self.f.ins().icmp(compare(IntCC::SignedLessThanOrEqual), a, b),
            InRange => self.f.ins().icmp(IntCC::UnsignedLessThan, a, b),
            AddOverflows => self.f.ins().sadd_overflow(a, b).1,
            SubOverflows => self.f.ins().ssub_overflow(a, b).1,
            MulOverflows => self.f.ins().smul_overflow(a, b).1,
            Sqrt | Floor | Ceil | Trunc | Round | CopySign => unreachable!("{op:?} takes floats"),
        }
    }

    fn is_load(&self, register: ir::Value) -> bool {
        let dfg = &self.f.func.dfg;
        dfg.value_def(register).inst().is_some_and(|inst| dfg.insts[inst].opcode().can_load())
    }

    /// The opposite of a mask, if that tests lanes for inequality. x86 has to take a complement for it.
    pub(super) fn equality_for(&mut self, mask: ir::Value) -> Option<ir::Value> {
        match self.f.func.dfg.insts[self.f.func.dfg.value_def(mask).inst()?] {
            ir::InstructionData::IntCompare { cond: IntCC::NotEqual, args: [x, y], .. }
                if self.type_of(mask).is_vector() =>
            {
                Some(self.f.ins().icmp(IntCC::Equal, x, y))
            }
            _ => None,
        }
    }

    /// A blend of the first lanes of vectors.
    fn select_floats(&mut self, condition: ir::Value, a: ir::Value, b: ir::Value) -> ir::Value {
        let ty = self.type_of(a);
        let vector = ty.by(128 / ty.bits()).expect("a register holds several");
        let source =
            self.f.func.dfg.value_def(condition).inst().map(|inst| self.f.func.dfg.insts[inst]);
        let mask = match source {
            Some(ir::InstructionData::FloatCompare { cond, args, .. })
                if self.type_of(args[0]) == ty =>
            {
                let [x, y] = args.map(|operand| self.f.ins().splat(vector, operand));
                self.f.ins().fcmp(cond, x, y)
            }
            _ => {
                let mask = self.f.ins().bmask(ty.as_int(), condition);
                self.f.ins().scalar_to_vector(vector.as_int(), mask)
            }
        };
        let [a, b] = [a, b].map(|operand| self.f.ins().splat(vector, operand));
        let blended = self.blend(mask, a, b);
        self.f.ins().extractlane(blended, 0)
    }

    fn float(&mut self, op: ScalarOp, a: ir::Value, b: ir::Value) -> ir::Value {
        let ins = self.f.ins();
        match op {
            Neg => ins.fneg(a),
            Abs => ins.fabs(a),
            Sqrt => ins.sqrt(a),
            Floor => ins.floor(a),
            Ceil => ins.ceil(a),
            Trunc => ins.trunc(a),
            Round => ins.nearest(a),
            Add => ins.fadd(a, b),
            Sub => ins.fsub(a, b),
            Mul => ins.fmul(a, b),
            Div => ins.fdiv(a, b),
            CopySign => ins.fcopysign(a, b),
            Eq => ins.fcmp(FloatCC::Equal, a, b),
            Ne => ins.fcmp(FloatCC::NotEqual, a, b),
            Lt => ins.fcmp(FloatCC::LessThan, a, b),
            Le => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            Min | Max => {
                // Cranelift's own take eight instructions, to order zeros and keep NaN's payload.
                let chosen = self.first_if_less(if op == Min { [b, a] } else { [a, b] }, b, a);
                if self.may_lose_nan() {
                    return chosen;
                }
                let unordered = self.f.ins().fcmp(FloatCC::Unordered, b, b);
                if !self.type_of(a).is_vector() {
                    return self.f.ins().select(unordered, b, chosen);
                }
                let nan = self.reinterpret(unordered, self.type_of(a));
                self.f.ins().bor(chosen, nan)
            }
            _ => unreachable!("{op:?} takes integers"),
        }
    }

    /// Shifts where it can, which addressing modes and `lea` absorb.
    fn multiply(&mut self, a: ir::Value, b: ir::Value, factor: Option<Scalar>) -> ir::Value {
        let shifted = |this: &mut Self, factor: i128| {
            let count = this.f.ins().iconst(types::I32, i64::from(factor.trailing_zeros()));
            this.f.ins().ishl(a, count)
        };
        // Vectors of 8-bit and 64-bit lanes have no multiplication of their own.
        let is_costly = matches!(self.type_of(a), types::I8X16 | types::I64X2);
        let bits = self.type_of(a).lane_bits().min(62);
        let is_quicker = |power: i128| {
            power.count_ones() == 1 && (2..if is_costly { 1 << bits } else { 9 }).contains(&power)
        };
        match factor.and_then(Scalar::as_int) {
            Some(factor) if factor > 0 && factor.count_ones() == 1 => shifted(self, factor),
            Some(factor) if is_quicker(factor - 1) => {
                let most = shifted(self, factor - 1);
                self.f.ins().iadd(a, most)
            }
            Some(factor) if is_costly && is_quicker(factor + 1) => {
                let more = shifted(self, factor + 1);
                self.f.ins().isub(more, a)
            }
            _ if self.type_of(a) == types::I8X16 => self.multiply_bytes(a, b),
            _ => self.f.ins().imul(a, b),
        }
    }

    /// No processor multiplies bytes, but the even and the odd ones fit wider lanes.
    fn multiply_bytes(&mut self, a: ir::Value, b: ir::Value) -> ir::Value {
        let [a, b] = [a, b].map(|bytes| self.reinterpret(bytes, types::I16X8));
        let eight = self.f.ins().iconst(types::I32, 8);
        let low = self.constant_register(types::I16X8, |_| Scalar::from_int(DType::I16, 0xff));
        let (even, odd_a, odd_b) =
            (self.f.ins().imul(a, b), self.f.ins().ushr(a, eight), self.f.ins().band_not(b, low));
        let (even, odd) = (self.f.ins().band(even, low), self.f.ins().imul(odd_a, odd_b));
        let product = self.f.ins().bor(even, odd);
        self.reinterpret(product, types::I8X16)
    }

    pub(super) fn cast(&mut self, a: ir::Value, from: DType, to: DType) -> ir::Value {
        let ty = item_type(to);
        match (from.is_float(), to.is_float()) {
            (true, true) if to == DType::F64 => self.f.ins().fpromote(ty, a),
            (true, true) => self.f.ins().fdemote(ty, a),
            (true, false) if matches!(to, DType::U32 | DType::U64) => {
                self.f.ins().fcvt_to_uint_sat(ty, a)
            }
            (true, false) if to == DType::I64 => self.f.ins().fcvt_to_sint_sat(ty, a),
            (true, false) => {
                let wide = self.f.ins().fcvt_to_sint_sat(types::I32, a);
                self.cast(wide, DType::I32, to)
            }
            (false, true) if from == DType::U64 => self.f.ins().fcvt_from_uint(ty, a),
            (false, true) => {
                let wide = self.cast(a, from, DType::I64);
                self.f.ins().fcvt_from_sint(ty, wide)
            }
            _ if to.size() == from.size() => a,
            _ if to.size() < from.size() => self.f.ins().ireduce(ty, a),
            _ if from.is_signed() => self.f.ins().sextend(ty, a),
            _ => self.f.ins().uextend(ty, a),
        }
    }
}
