//! Adds up short integers in 32 bits, which have more lanes than the sum's own type and no rounding.

use super::{Pass, Simplify};
use crate::{DType, Node, Op, ScalarOp, Value, analysis::cost};

/// So many short integers cannot overflow 32 bits.
const BLOCK: i64 = 1 << 15;

impl<'g> Simplify<'_, 'g> {
    /// A `Reduce` that adds what were short integers or booleans, if it can be made so exactly.
    pub(super) fn narrow_sum(&self, node: &'g Node, [count, initial]: [Value; 2]) -> Option<Value> {
        let (b, old, body) = (self.b, self.cx.old, node.regions[0]);
        let (ScalarOp::Cast(to @ (DType::I64 | DType::U64 | DType::F64)), &[item]) =
            old.scalar_op(old[body].yields[0])?
        else {
            return None;
        };
        let is_short = b.interval(count).high <= BLOCK.into();
        // Lanes count booleans quickly enough where each does not keep a count of its own.
        let owner = old[node.parent].owner.map(|owner| &old[owner]);
        let is_nested =
            owner.is_some_and(|own| !matches!(own.op, Op::Loop(_)) && cost::loops(old, own));
        let suits = match old.dtype(item) {
            _ if to.is_float() && !(is_short && b.as_constant(initial)?.bits() == 0) => false,
            DType::Bool => to.is_float() || is_nested,
            dtype => dtype.is_integer() && dtype.size() <= 2,
        };
        (suits && b.as_int(count).is_none_or(|count| count > 4)).then_some(())?;
        let part = |start, count| {
            let sum = b.reduce(ScalarOp::Add, count, b.zero(DType::I32), |at| {
                self.copy_region(body, &[b.add(start, at)]);
                b.cast(self.cx.get(item), DType::I32)
            });
            b.cast(sum, to)
        };
        if is_short {
            return Some(b.add(initial, part(b.int(0), count)));
        }
        let blocks = b.add(b.div(count, b.int(BLOCK)), b.int(1));
        Some(b.reduce(ScalarOp::Add, blocks, initial, |block| {
            let start = b.mul(block, b.int(BLOCK));
            part(start, b.min(b.sub(count, start), b.int(BLOCK)))
        }))
    }
}
