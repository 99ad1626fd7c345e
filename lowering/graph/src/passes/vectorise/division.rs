//! No processor divides vectors of integers, but doubles give the exact quotients of short ones.

use super::lanes::Lanes;
use crate::{DType, ScalarOp, Value};

/// Adding this rounds a double to a whole number, and leaves that in its low bits.
const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

impl Lanes<'_, '_> {
    /// `Div` or `Mod` of two vectors of at most 32 bits, given the divisor if it is a constant.
    pub fn divide(&self, op: ScalarOp, operands: &[Value], constant: Option<i64>) -> Value {
        let (b, dtype) = (self.b, self.b.dtype(operands[0]));
        let [dividend, divisor] = [0, 1].map(|k| b.cast(operands[k], DType::F64));
        let number = |value| self.splat(b.number(DType::F64, value));
        let constant = constant.filter(|&by| by > 0).map(|by| by as f64);
        let nearly = match constant {
            // From the middle of the dividends that share a quotient, none is far enough to misround.
            Some(by) => b.mul(b.add(dividend, number((1.0 - by) / 2.0)), number(1.0 / by)),
            None => b.apply(ScalarOp::Floor, &[b.div(dividend, divisor)]),
        };
        // Dividing by 0 gives an infinity or a NaN, whose low bits are 0 as they should be.
        let bits = b.apply(ScalarOp::Bitcast(DType::I64), &[b.add(nearly, number(ROUNDER))]);
        let (quotient, zero) = (b.cast(bits, dtype), self.splat(b.zero(dtype)));
        let rest = b.sub(operands[0], b.mul(quotient, operands[1]));
        match op {
            ScalarOp::Div => quotient,
            _ if constant.is_some() => rest,
            _ => b.select(b.eq(operands[1], zero), zero, rest),
        }
    }
}
