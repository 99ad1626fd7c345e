//! Constants and scalar operations.

use smallvec::SmallVec;

use super::{Builder, Key};
use crate::{
    DType, Definition, Interval, Linear, MathFn, Op, Scalar, ScalarOp, Type, Value, Values,
};

/// Longer sums become atoms, which keeps building linear in the length of a chain of additions.
const MAX_TERMS: usize = 6;

macro_rules! shorthands {
    ($($name:ident($($operand:ident),*) = $op:ident;)*) => {$(
        #[doc = concat!("[`ScalarOp::", stringify!($op), "`].")]
        pub fn $name(&self, $($operand: Value),*) -> Value {
            self.apply(ScalarOp::$op, &[$($operand),*])
        }
    )*};
}

impl Builder {
    /// A constant.
    pub fn constant(&self, scalar: Scalar) -> Value {
        let define =
            || self.define(Type::scalar(scalar.dtype()), Definition::Constant(scalar), &[]);
        *self.constants.borrow_mut().entry(scalar).or_insert_with(define)
    }

    /// An `i64` constant.
    pub fn int(&self, value: i64) -> Value {
        self.constant(value.into())
    }

    /// A boolean constant.
    pub fn boolean(&self, value: bool) -> Value {
        self.constant(value.into())
    }

    /// A constant cast to `dtype`.
    pub fn number(&self, dtype: DType, value: f64) -> Value {
        self.constant(Scalar::from_float(dtype, value))
    }

    /// Zero, or `false`.
    pub fn zero(&self, dtype: DType) -> Value {
        self.constant(Scalar::from_bits(dtype, 0))
    }

    shorthands! {
        neg(a) = Neg;
        abs(a) = Abs;
        not(a) = Not;
        sqrt(a) = Sqrt;
        add(a, b) = Add;
        sub(a, b) = Sub;
        mul(a, b) = Mul;
        div(a, b) = Div;
        modulo(a, b) = Mod;
        min(a, b) = Min;
        max(a, b) = Max;
        and(a, b) = And;
        or(a, b) = Or;
        eq(a, b) = Eq;
        ne(a, b) = Ne;
        lt(a, b) = Lt;
        le(a, b) = Le;
        in_range(index, extent) = InRange;
        select(condition, if_true, if_false) = Select;
    }

    /// `a > b`.
    pub fn gt(&self, a: Value, b: Value) -> Value {
        self.lt(b, a)
    }

    /// `a >= b`.
    pub fn ge(&self, a: Value, b: Value) -> Value {
        self.le(b, a)
    }

    /// [`ScalarOp::Cast`].
    pub fn cast(&self, value: Value, dtype: DType) -> Value {
        self.apply(ScalarOp::Cast(dtype), &[value])
    }

    /// [`ScalarOp::Math`].
    pub fn math(&self, function: MathFn, operands: &[Value]) -> Value {
        self.apply(ScalarOp::Math(function), operands)
    }

    /// A select that, between a sum or product and one of its operands, is one itself. A loop that
    /// carries it then waits only for that operation, and may reorder it.
    pub(crate) fn select_step(&self, condition: Value, first: Value, second: Value) -> Value {
        let step = |after, before| match self.made_by(after)? {
            (Op::Scalar(op @ (ScalarOp::Add | ScalarOp::Mul)), operands) => {
                let by = operands[1 - operands.iter().position(|&own| own == before)?];
                Some((op, by, self.constant(op.identity(self.dtype(by))?)))
            }
            _ => None,
        };
        match (step(first, second), step(second, first)) {
            (Some((op, by, none)), _) => {
                self.apply(op, &[second, self.select(condition, by, none)])
            }
            (_, Some((op, by, none))) => self.apply(op, &[first, self.select(condition, none, by)]),
            _ => self.select(condition, first, second),
        }
    }

    /// Whether two scalars are the same, down to the sign of a zero and the payload of a NaN.
    pub(crate) fn same_bits(&self, a: Value, b: Value) -> Value {
        let bits = |item| match self.dtype(item) {
            DType::F32 => self.apply(ScalarOp::Bitcast(DType::I32), &[item]),
            DType::F64 => self.apply(ScalarOp::Bitcast(DType::I64), &[item]),
            _ => item,
        };
        self.eq(bits(a), bits(b))
    }

    /// Whether every one of these booleans holds.
    pub fn all(&self, conditions: impl IntoIterator<Item = Value>) -> Value {
        conditions.into_iter().fold(self.boolean(true), |all, next| self.and(all, next))
    }

    /// The product of extents.
    pub fn product(&self, extents: &[Value]) -> Value {
        extents.iter().rfold(self.int(1), |product, &extent| self.mul(product, extent))
    }

    /// The distance in items between neighbours along each axis of a row-major array.
    pub fn dense_strides(&self, shape: &[Value]) -> Values {
        (1..=shape.len()).map(|axis| self.product(&shape[axis..])).collect()
    }

    /// Any scalar operation.
    pub fn apply(&self, op: ScalarOp, operands: &[Value]) -> Value {
        let types: SmallVec<[Type; 3]> = operands.iter().map(|&value| self.ty(value)).collect();
        let dtypes: SmallVec<[DType; 3]> = types.iter().map(|ty| ty.dtype).collect();
        let alike = types.iter().all(|ty| !ty.is_array() && ty.lanes == types[0].lanes);
        let Some(dtype) = op.result(&dtypes).filter(|_| alike) else {
            panic!("{op:?} does not accept {types:?}");
        };
        let ty = Type::vector(dtype, types[0].lanes);
        let mut operands = Values::from_slice(operands);
        if op.commutes() {
            operands.sort_unstable_by_key(|&value| (self.as_constant(value).is_some(), value));
        }
        let scalar = ty.lanes == 1;
        if let Some(folded) = scalar.then(|| self.fold(op, &operands)).flatten() {
            return folded;
        }
        if let Some(other) = (!scalar).then(|| self.without_identity(op, &operands)).flatten() {
            return other;
        }
        let linear = (ty == Type::INDEX).then(|| self.linear_form(op, &operands)).flatten();
        let key = match &linear {
            Some(Linear { terms, offset }) if terms.is_empty() => return self.int(*offset),
            Some(Linear { terms, offset: 0 }) if matches!(terms[..], [(_, 1)]) => {
                return terms[0].0;
            }
            Some(linear) => {
                // A multiple of a multiple is one multiplication.
                if let (ScalarOp::Mul, &[(atom, factor)], 0) =
                    (op, &linear.terms[..], linear.offset)
                {
                    operands = Values::from_slice(&[atom, self.int(factor)]);
                }
                Key::Sum(linear.clone())
            }
            None => Key::Node(Op::Scalar(op), operands.clone()),
        };
        let node = self.shared(key, || {
            let node = self.push_in(self.home_of(&operands), Op::Scalar(op), &operands, &[]);
            let value = self.output(node, ty, &[]);
            let exact = match &linear {
                Some(linear) => Some(linear.interval(&self.graph())),
                None if scalar && !dtypes[dtypes.len() - 1].is_float() && dtype.is_integer() => {
                    self.exact_result(op, &operands)
                }
                None => None,
            };
            if let Some(exact) = exact.filter(|exact| exact.fits(dtype)) {
                self.set_interval(value, exact);
            }
            self.graph.borrow_mut().values[value.index()].linear = linear.map(Box::new);
            node
        });
        self.graph()[node].outputs[0]
    }

    pub(super) fn exact_result(&self, op: ScalarOp, operands: &[Value]) -> Option<Interval> {
        let intervals: SmallVec<[_; 3]> = operands.iter().map(|&v| self.interval(v)).collect();
        Interval::exact_result(op, self.dtype(operands[0]).bits(), &intervals)
    }

    fn linear_form(&self, op: ScalarOp, operands: &[Value]) -> Option<Linear> {
        let graph = self.graph();
        let (zero, first) = (Linear::default(), graph.linear(operands[0]));
        let sum = match op {
            ScalarOp::Neg => zero.plus(-1, &first),
            ScalarOp::Add => first.plus(1, &graph.linear(operands[1])),
            ScalarOp::Sub => first.plus(-1, &graph.linear(operands[1])),
            ScalarOp::Mul => zero.plus(graph.int(operands[1])?, &first),
            _ => None,
        };
        sum.filter(|sum| sum.terms.len() <= MAX_TERMS)
    }
}
