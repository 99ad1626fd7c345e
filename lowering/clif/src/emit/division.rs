//! Division of integers, which rounds down and never traps.

use cranelift_codegen::ir::{self, InstBuilder, condcodes::IntCC};
use looplift_graph::{DType, Interval, ScalarOp, Value};

use super::{Emitter, WORD};

impl Emitter<'_, '_> {
    /// `Div` or `Mod` of two operands, which are in these registers.
    pub(super) fn divide(
        &mut self,
        op: ScalarOp,
        operands: &[Value],
        [a, b]: [ir::Value; 2],
    ) -> ir::Value {
        // A remainder and a quotient usually come together.
        let divisor = self.graph.uniform_constant(operands[1]).ok_or(b);
        let key = |this: &Self| (this.f.current_block(), this.graph.dtype(operands[0]), a, divisor);
        let known = self.quotient.filter(|known| known.0 == key(self)).map(|known| known.1);
        let quotient = known.unwrap_or_else(|| self.quotient_of(operands, [a, b]));
        self.quotient = Some((key(self), quotient));
        if op == ScalarOp::Div {
            return quotient;
        }
        let whole = self.f.ins().imul(quotient, b);
        let rest = self.f.ins().isub(a, whole);
        if self.graph.interval(operands[1]).low > 0 {
            rest
        } else {
            self.f.ins().select(b, rest, b)
        }
    }

    /// A divisor is nearly always positive, so any other takes a cold jump.
    fn quotient_of(&mut self, operands: &[Value], [a, b]: [ir::Value; 2]) -> ir::Value {
        let bounds = [0, 1].map(|k| self.graph.interval(operands[k]));
        if bounds[1].low > 0 {
            return self.divide_by_positive([a, b], bounds);
        }
        let (usual, rare, join) = (self.f.create_block(), self.cold_block(), self.f.create_block());
        let is_signed = self.graph.dtype(operands[0]).is_signed();
        let above = if is_signed { IntCC::SignedGreaterThan } else { IntCC::NotEqual };
        let is_positive = self.f.ins().icmp_imm_s(above, b, 0);
        self.jump_if(is_positive, (usual, &[]), (rare, &[]));
        self.f.switch_to_block(rare);
        let quotient = if is_signed { self.divide_by_other([a, b]) } else { b };
        self.f.ins().jump(join, &[quotient.into()]);
        self.f.switch_to_block(usual);
        let quotient = self.divide_by_positive([a, b], bounds);
        self.f.ins().jump(join, &[quotient.into()]);
        self.f.switch_to_block(join);
        self.f.append_block_param(join, self.type_of(a))
    }

    /// The quotient by a negative number or 0.
    fn divide_by_other(&mut self, [a, b]: [ir::Value; 2]) -> ir::Value {
        // 0 and -1 can trap; the quotient by either is the product.
        let ty = self.type_of(a);
        let (traps, one) =
            (self.f.ins().icmp_imm_s(IntCC::SignedGreaterThan, b, -2), self.f.ins().iconst(ty, 1));
        let safe = self.f.ins().select(traps, one, b);
        let toward_zero = self.f.ins().sdiv(a, safe);
        let whole = self.f.ins().imul(toward_zero, safe);
        let is_above = self.f.ins().icmp(IntCC::SignedLessThan, whole, a);
        let correction = self.f.ins().bmask(ty, is_above);
        let (quotient, product) =
            (self.f.ins().iadd(toward_zero, correction), self.f.ins().imul(a, b));
        self.f.ins().select(traps, product, quotient)
    }

    fn divide_by_positive(
        &mut self,
        [a, b]: [ir::Value; 2],
        [dividend, divisor]: [Interval; 2],
    ) -> ir::Value {
        // A negative dividend rounds down as its complement does.
        let last_bit = i64::from(self.type_of(a).bits() - 1);
        let sign = (dividend.low < 0).then(|| self.f.ins().sshr_imm_u(a, last_bit));
        let complement = |this: &mut Self, x| sign.map_or(x, |sign| this.f.ins().bxor(x, sign));
        let (magnitude, most) = (complement(self, a), dividend.high.max(!dividend.low));
        let is_constant = divisor.low == divisor.high && divisor.low > 1;
        let quotient = match is_constant && dividend.union(divisor).fits(DType::I64) {
            true => self.divide_by_constant(magnitude, most, divisor.low as u64),
            false => self.f.ins().udiv(magnitude, b),
        };
        complement(self, quotient)
    }

    /// `a / divisor` for `0 <= a <= most < 2⁶³`, by a reciprocal rounded up, which has a bit to spare.
    fn divide_by_constant(&mut self, a: ir::Value, most: i128, divisor: u64) -> ir::Value {
        let (ty, shift) = (self.type_of(a), (divisor - 1).ilog2());
        let point = if most < 1 << 31 && divisor < 1 << 31 { 32 } else { 64 };
        let reciprocal = self.word((1u128 << (point + shift)).div_ceil(divisor.into()) as usize);
        let a = if ty == WORD { a } else { self.f.ins().uextend(WORD, a) };
        let quotient = if point == 32 {
            let product = self.f.ins().imul(a, reciprocal);
            self.f.ins().ushr_imm_u(product, i64::from(point + shift))
        } else {
            // x86 wants the first factor in one particular register.
            let high = self.f.ins().umulhi(reciprocal, a);
            self.f.ins().ushr_imm_u(high, i64::from(shift))
        };
        if ty == WORD { quotient } else { self.f.ins().ireduce(ty, quotient) }
    }
}
