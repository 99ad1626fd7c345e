//! Identities of scalar operations. Those on floats are exact, signed zeros and NaN included.

use smallvec::SmallVec;

use super::Builder;
use crate::{DType, Interval, MathFn, Scalar, ScalarOp, ScalarOp::*, Value, Values};

impl Builder {
    /// A simpler value equal to the operation. A commuting operation has any constant last.
    pub(super) fn fold(&self, op: ScalarOp, operands: &[Value]) -> Option<Value> {
        let constants: Option<SmallVec<[Scalar; 3]>> =
            operands.iter().map(|&value| self.as_constant(value)).collect();
        if let Some(result) = constants.and_then(|constants| op.evaluate(&constants)) {
            return Some(self.constant(result));
        }
        let dtype = self.dtype(operands[0]);
        match (op, operands) {
            (Select, &[condition, a, b]) => self.fold_select(condition, a, b),
            (_, &[a]) => self.fold_unary(op, a),
            (_, &[a, b]) if self.as_constant(b).is_some_and(|b| Some(b) == op.identity(dtype)) => {
                Some(a)
            }
            (Min | Max, &[a, b]) if self.as_constant(a) == op.identity(dtype) => Some(b),
            (_, &[a, b]) if dtype.is_float() => self.fold_float(op, a, b),
            (_, &[a, b]) => self.fold_integer(op, a, b).or_else(|| self.fold_order(op, a, b)),
            _ => None,
        }
    }

    /// The other operand, if one of two vectors is the operation's identity in every lane.
    pub(crate) fn without_identity(&self, op: ScalarOp, operands: &[Value]) -> Option<Value> {
        let (&[a, b], identity) = (operands, op.identity(self.dtype(operands[0]))?) else {
            return None;
        };
        let is_identity = |value| self.graph().uniform_constant(value) == Some(identity);
        [(a, b), (b, a)].into_iter().find(|pair| is_identity(pair.0)).map(|pair| pair.1)
    }

    fn source_of(&self, value: Value) -> Option<(ScalarOp, Values)> {
        self.graph().scalar_op(value).map(|(op, operands)| (op, operands.into()))
    }

    fn fold_unary(&self, op: ScalarOp, a: Value) -> Option<Value> {
        let dtype = self.dtype(a);
        match op {
            Cast(to) | Bitcast(to) if to == dtype => return Some(a),
            Cast(DType::Bool) => return Some(self.ne(a, self.zero(dtype))),
            Abs if dtype.is_integer() && self.interval(a).low >= 0 => return Some(a),
            _ => {}
        }
        let (inner, operands) = self.source_of(a)?;
        let first = operands[0];
        let from = self.dtype(first);
        match (op, inner) {
            (Not, Not) | (Neg, Neg) => Some(first),
            (Not, Eq) => Some(self.ne(first, operands[1])),
            (Not, Ne) => Some(self.eq(first, operands[1])),
            (Not, Lt) if !from.is_float() => Some(self.le(operands[1], first)),
            (Not, Le) if !from.is_float() => Some(self.lt(operands[1], first)),
            (Bitcast(to), Bitcast(_)) => Some(self.apply(Bitcast(to), &[first])),
            (Cast(to), Cast(_)) => {
                let lossless = match dtype.is_float() {
                    true => from == DType::F32,
                    false => !from.is_float() && self.interval(first).fits(dtype),
                };
                lossless.then(|| self.cast(first, to))
            }
            _ => None,
        }
    }

    fn fold_select(&self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(holds) = self.as_bool(condition) {
            return Some(if holds { a } else { b });
        }
        if a == b {
            return Some(a);
        }
        if self.dtype(a) == DType::Bool {
            match (self.as_bool(a), self.as_bool(b)) {
                (Some(true), _) => return Some(self.or(condition, b)),
                (Some(false), _) => return Some(self.and(self.not(condition), b)),
                (_, Some(true)) => return Some(self.or(self.not(condition), a)),
                (_, Some(false)) => return Some(self.and(condition, a)),
                _ => {}
            }
        }
        if self.dtype(a).is_integer() && (self.as_int(a), self.as_int(b)) == (Some(1), Some(0)) {
            return Some(self.cast(condition, self.dtype(a)));
        }
        if self.dtype(a).is_integer() && (self.as_int(a), self.as_int(b)) == (Some(0), Some(1)) {
            return Some(self.cast(self.not(condition), self.dtype(a)));
        }
        match self.source_of(condition)? {
            (Not, operands) => Some(self.select(operands[0], b, a)),
            (Lt | Le, pair) if self.dtype(a).is_integer() && pair[..] == [a, b] => {
                Some(self.min(a, b))
            }
            (Lt | Le, pair) if self.dtype(a).is_integer() && pair[..] == [b, a] => {
                Some(self.max(a, b))
            }
            (Eq, pair) if !self.dtype(a).is_float() && pair.contains(&a) && pair.contains(&b) => {
                Some(b)
            }
            _ => None,
        }
    }

    fn fold_float(&self, op: ScalarOp, a: Value, b: Value) -> Option<Value> {
        let constant = self.as_constant(b)?;
        let (value, reciprocal) = (constant.to_f64(), 1.0 / constant.to_f64());
        let power_of_two = value.to_bits() << 12 == 0 && (1e-30..1e30).contains(&value.abs());
        match op {
            Sub if constant.bits() == 0 => Some(a),
            Add if constant.bits() == 0 && self.is_never_negative_zero(a, 4) => Some(a),
            Div if power_of_two => Some(self.mul(a, self.number(constant.dtype(), reciprocal))),
            _ => None,
        }
    }

    /// Whether that can be told of a float from at most `depth` operations before it.
    pub(crate) fn is_never_negative_zero(&self, value: Value, depth: u32) -> bool {
        match self.source_of(value) {
            Some((Abs | Math(MathFn::Hypot | MathFn::Exp), _)) => true,
            Some((Mul, factors)) => factors[0] == factors[1],
            Some((Add, terms)) => {
                depth > 0 && terms.iter().any(|&term| self.is_never_negative_zero(term, depth - 1))
            }
            Some((Cast(DType::F64) | Sqrt, from)) => {
                depth > 0 && self.is_never_negative_zero(from[0], depth - 1)
            }
            _ => self.as_constant(value).is_some_and(|constant| constant.bits() == 0),
        }
    }

    fn fold_integer(&self, op: ScalarOp, a: Value, b: Value) -> Option<Value> {
        let dtype = self.dtype(a);
        let int = |value: i64| self.constant(Scalar::from_int(dtype, value.into()));
        let never_wraps = |op| self.exact_result(op, &[a, b]).is_some_and(|r| r.fits(DType::I64));
        match (op, self.as_int(b)) {
            (And | Or | Min | Max, _) if a == b => Some(a),
            (Sub | Xor, _) if a == b => Some(int(0)),
            (Min, _) if dtype == DType::Bool => Some(self.and(a, b)),
            (Max, _) if dtype == DType::Bool => Some(self.or(a, b)),
            (Eq, Some(1)) | (Ne, Some(0)) if dtype == DType::Bool => Some(a),
            (Eq, Some(0)) | (Ne, Some(1)) if dtype == DType::Bool => Some(self.not(a)),
            (Or, Some(1)) if dtype == DType::Bool => Some(b),
            (Mul | And, Some(0)) => Some(b),
            (Sub | Shl | Shr, Some(0)) => Some(a),
            (Shr, Some(_)) => {
                let bounds =
                    self.exact_result(Shr, &[a, b]).filter(|bounds| bounds.low == bounds.high)?;
                Some(self.constant(Scalar::from_int(dtype, bounds.low)))
            }
            (And, Some(mask))
                if mask > 0
                    && mask & mask.wrapping_add(1) == 0
                    && self.interval(a).within(Interval::new(0, mask.into())) =>
            {
                Some(a)
            }
            (Div, Some(by)) if by > 0 && by.count_ones() == 1 => {
                Some(self.apply(Shr, &[a, int(by.trailing_zeros().into())]))
            }
            (Mod, Some(by)) if by > 0 && by.count_ones() == 1 => Some(self.and(a, int(by - 1))),
            (AddOverflows, _) if never_wraps(Add) => Some(self.boolean(false)),
            (SubOverflows, _) if never_wraps(Sub) => Some(self.boolean(false)),
            (MulOverflows, _) if never_wraps(Mul) => Some(self.boolean(false)),
            (Ne | Eq, Some(0)) => match self.source_of(a)? {
                (Cast(_), from) if self.dtype(from[0]) == DType::Bool => {
                    Some(self.apply(op, &[from[0], self.boolean(false)]))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Decides comparisons of integers, and minima and maxima, from their bounds.
    fn fold_order(&self, op: ScalarOp, a: Value, b: Value) -> Option<Value> {
        if !matches!(op, Eq | Ne | Lt | Le | InRange | Min | Max) {
            return None;
        }
        let Interval { low, high } = self.difference(a, b);
        let decide = |always: bool, never: bool| (always || never).then(|| self.boolean(always));
        let (equal, unequal) = (low == 0 && high == 0, low > 0 || high < 0);
        match op {
            Eq => decide(equal, unequal),
            Ne => decide(unequal, equal),
            Lt => decide(high < 0, low >= 0),
            Le => decide(high <= 0, low > 0),
            InRange => decide(self.interval(a).low >= 0 && high < 0, low >= 0),
            _ if high <= 0 => Some(if op == Min { a } else { b }),
            _ if low >= 0 => Some(if op == Min { b } else { a }),
            _ => None,
        }
    }

    /// Bounds on `a - b`, taken without wrapping.
    fn difference(&self, a: Value, b: Value) -> Interval {
        let graph = self.graph();
        let (of_a, of_b) = (graph.interval(a), graph.interval(b));
        let apart = Interval::new(of_a.low - of_b.high, of_a.high - of_b.low);
        if a == b {
            return Interval::new(0, 0);
        }
        if graph.dtype(a) != DType::I64 {
            return apart;
        }
        let (a, b) = (graph.linear(a), graph.linear(b));
        let exact = a.interval(&graph).fits(DType::I64) && b.interval(&graph).fits(DType::I64);
        a.plus(-1, &b).filter(|_| exact).map_or(apart, |difference| difference.interval(&graph))
    }
}
