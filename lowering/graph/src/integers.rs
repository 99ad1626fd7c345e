//! What is known of integers without running anything: bounds, and sums of other values.

use smallvec::{SmallVec, smallvec};

use crate::{DType, Graph, ScalarOp, Value};

/// No array has more items than this, and no loop lives to make more trips. It leaves room to add
/// indices and scale them by an item's size without overflow.
pub const MAX_EXTENT: i64 = 1 << 56;

/// Inclusive bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Interval {
    pub low: i128,
    pub high: i128,
}

impl Interval {
    pub(crate) const EXTENT: Self = Self::new(0, MAX_EXTENT as i128);

    pub(crate) const fn new(low: i128, high: i128) -> Self {
        Self { low, high }
    }

    /// All the values of an integer or boolean type.
    pub const fn of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::new(0, 1),
            _ if dtype.is_signed() => {
                Self::new(-(1 << (dtype.bits() - 1)), (1 << (dtype.bits() - 1)) - 1)
            }
            _ => Self::new(0, (1 << dtype.bits()) - 1),
        }
    }

    /// Whether every value within these bounds is one of `dtype`'s.
    pub const fn fits(self, dtype: DType) -> bool {
        self.within(Self::of(dtype))
    }

    pub(crate) const fn within(self, outer: Self) -> bool {
        outer.low <= self.low && self.high <= outer.high
    }

    /// The narrowest bounds around both.
    pub fn union(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    fn plus(self, other: Self) -> Self {
        Self::new(self.low.saturating_add(other.low), self.high.saturating_add(other.high))
    }

    fn times(self, other: Self) -> Self {
        let row = |a: i128| {
            let (first, second) = (a.saturating_mul(other.low), a.saturating_mul(other.high));
            Self::new(first.min(second), first.max(second))
        };
        row(self.low).union(row(self.high))
    }

    /// Bounds on the result of an operation on integers of so many bits, if it did not wrap.
    pub(crate) fn exact_result(op: ScalarOp, bits: u32, operands: &[Self]) -> Option<Self> {
        let (a, b) = (operands[0], operands[operands.len() - 1]);
        let negated = |x: Self| Self::new(-x.high, -x.low);
        Some(match op {
            ScalarOp::Neg => negated(a),
            ScalarOp::Abs => Self::new(0, a.high.max(-a.low)),
            ScalarOp::Add => a.plus(b),
            ScalarOp::Sub => a.plus(negated(b)),
            ScalarOp::Mul => a.times(b),
            ScalarOp::Div if b.low >= 0 => {
                let least = b.low.max(1);
                Self::new(a.low.div_euclid(least).min(0), a.high.div_euclid(least).max(0))
            }
            ScalarOp::Mod if b.low >= 0 => Self::new(0, (b.high - 1).max(0)),
            ScalarOp::Min => Self::new(a.low.min(b.low), a.high.min(b.high)),
            ScalarOp::Max => Self::new(a.low.max(b.low), a.high.max(b.high)),
            ScalarOp::And if b.low >= 0 => Self::new(0, b.high),
            ScalarOp::And if a.low >= 0 => Self::new(0, a.high),
            ScalarOp::Shr if b.low == b.high && (0..bits.into()).contains(&b.low) => {
                Self::new(a.low >> b.low, a.high >> b.low)
            }
            ScalarOp::Shr => a.union(Self::new(0, 0)),
            ScalarOp::Select => operands[1].union(b),
            ScalarOp::Cast(_) => a,
            _ => return None,
        })
    }
}

/// `constant + Σ factor × atom`, equal to an `i64` value modulo 2⁶⁴.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Linear {
    /// The atoms, in order, with their non-zero factors.
    pub terms: SmallVec<[(Value, i64); 3]>,
    /// The constant term.
    pub offset: i64,
}

impl Linear {
    /// A constant.
    pub fn constant(offset: i64) -> Self {
        Self { terms: SmallVec::new(), offset }
    }

    /// One value.
    pub fn atom(value: Value) -> Self {
        Self { terms: smallvec![(value, 1)], offset: 0 }
    }

    /// `self + factor × other`, unless a coefficient overflows.
    pub fn plus(&self, factor: i64, other: &Self) -> Option<Self> {
        let mut sum = self.clone();
        sum.offset = sum.offset.checked_add(other.offset.checked_mul(factor)?)?;
        for &(atom, own) in &other.terms {
            let scaled = own.checked_mul(factor)?;
            match sum.terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(at) => sum.terms[at].1 = sum.terms[at].1.checked_add(scaled)?,
                Err(at) => sum.terms.insert(at, (atom, scaled)),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        Some(sum)
    }

    /// The factor of `atom`; 0 if it is absent.
    pub fn factor(&self, atom: Value) -> i64 {
        self.terms.iter().find(|term| term.0 == atom).map_or(0, |term| term.1)
    }

    /// Bounds on the sum, taken without wrapping.
    pub fn interval(&self, graph: &Graph) -> Interval {
        let point = |value: i64| Interval::new(value.into(), value.into());
        let term = |&(atom, factor): &(Value, i64)| graph.interval(atom).times(point(factor));
        self.terms.iter().map(term).fold(point(self.offset), Interval::plus)
    }
}
