//! A vector of floats with the notation that the functions are written in.

use crate::isa::Float;
use fearless_simd::prelude::*;
use std::marker::PhantomData;
use std::ops::{Add, BitAnd, BitXor, Div, Mul, Neg, Shl, Shr, Sub};

/// A vector of either precision and any width. `&`, `^`, `<<` and `>>` act on its bits.
#[derive(Clone, Copy)]
pub struct Lanes<S, V>(pub V, PhantomData<S>);

/// The value of a function, except in the `hard` lanes, which are left to the platform's library.
pub struct Answer<S: Simd, V: SimdFloat<S>> {
    pub value: Lanes<S, V>,
    pub hard: V::Mask,
}

/// The coefficients of a polynomial for each precision, lowest first.
pub struct Series<const SINGLE: usize, const DOUBLE: usize> {
    pub single: [f64; SINGLE],
    pub double: [f64; DOUBLE],
}

/// A vector, or a constant for all its lanes.
pub trait Operand<L>: Copy {
    fn like(self, other: L) -> L;
}

impl<S: Copy, V: Copy> Operand<Self> for Lanes<S, V> {
    #[inline(always)]
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<S: Simd, V: SimdFloat<S, Element: Float>> Operand<Lanes<S, V>> for f64 {
    #[inline(always)]
    fn like(self, other: Lanes<S, V>) -> Lanes<S, V> {
        Lanes::new(V::splat(other.0.token(), V::Element::round_from(self)))
    }
}

macro_rules! operators {
    ($($trait:ident::$method:ident($a:ident, $b:ident) = $value:expr;)*) => {$(
        impl<S: Simd, V: SimdFloat<S, Element: Float>, O: Operand<Self>> $trait<O> for Lanes<S, V> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: O) -> Self {
                let ($a, $b) = (self.0, other.like(self).0);
                Self::new($value)
            }
        }
    )*};
}

operators! {
    Add::add(a, b) = a + b;
    Sub::sub(a, b) = a - b;
    Mul::mul(a, b) = a * b;
    Div::div(a, b) = a / b;
    BitAnd::bitand(a, b) = V::from_bits(a.to_bits() & b.to_bits());
    BitXor::bitxor(a, b) = V::from_bits(a.to_bits() ^ b.to_bits());
}

impl<S: Simd, V: SimdFloat<S, Element: Float>> Neg for Lanes<S, V> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self::new(-self.0)
    }
}

impl<S: Simd, V: SimdFloat<S, Element: Float>> Shl<u32> for Lanes<S, V> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, count: u32) -> Self {
        Self::new(V::from_bits(self.0.to_bits() << count))
    }
}

impl<S: Simd, V: SimdFloat<S, Element: Float>> Shr<u32> for Lanes<S, V> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, count: u32) -> Self {
        Self::new(V::from_bits(self.0.to_bits() >> count))
    }
}

macro_rules! comparisons {
    ($($name:ident = $method:ident;)*) => {$(
        #[inline(always)]
        pub fn $name(self, other: impl Operand<Self>) -> V::Mask {
            self.0.$method(other.like(self).0)
        }
    )*};
}

impl<S: Simd, V: SimdFloat<S, Element: Float>> Lanes<S, V> {
    /// The number of bits in each lane.
    pub const BITS: u32 = 8 * size_of::<V::Element>() as u32;
    /// The number of bits below the exponent.
    pub const FRACTION_BITS: u32 = Self::either(23, 52);
    /// Adding this rounds to a whole number, and leaves that in the low bits of the sum.
    pub const ROUNDER: f64 = (3_u64 << (Self::FRACTION_BITS - 1)) as f64;

    /// The constant for this precision.
    #[inline(always)]
    pub const fn either<T: Copy>(single: T, double: T) -> T {
        if V::Element::SINGLE { single } else { double }
    }

    #[inline(always)]
    pub fn new(vector: V) -> Self {
        Self(vector, PhantomData)
    }

    /// A vector of this type with `value` in every lane.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        value.like(self)
    }

    /// A vector of this type with `bits` in every lane.
    #[inline(always)]
    pub fn pattern(self, bits: u64) -> Self {
        Self::new(V::splat(self.0.token(), V::Element::with_bits(bits)))
    }

    comparisons! {
        eq = simd_eq;
        lt = simd_lt;
        le = simd_le;
        gt = simd_gt;
    }

    /// Whether `low <= self <= high`, which is false for NaN.
    #[inline(always)]
    pub fn within(self, low: f64, high: f64) -> V::Mask {
        self.constant(low).le(self) & self.le(high)
    }

    /// `self * factor + term`, rounded once.
    #[inline(always)]
    pub fn fma(self, factor: impl Operand<Self>, term: impl Operand<Self>) -> Self {
        Self::new(self.0.mul_add(factor.like(self).0, term.like(self).0))
    }

    /// The rounded product and its error.
    #[inline(always)]
    pub fn exact_product(self, other: impl Operand<Self>) -> (Self, Self) {
        let product = self * other;
        (product, self.fma(other, -product))
    }

    /// The rounded sum and its error, provided that `self` is zero or the larger.
    #[inline(always)]
    pub fn exact_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        (sum, (self - sum) + other)
    }

    /// The sum of the bits, as integers.
    #[inline(always)]
    pub fn add_bits(self, other: Self) -> Self {
        Self::new(V::from_bits(self.0.to_bits() + other.0.to_bits()))
    }

    /// The difference of the bits, as integers.
    #[inline(always)]
    pub fn sub_bits(self, other: Self) -> Self {
        Self::new(V::from_bits(self.0.to_bits() - other.0.to_bits()))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self::new(self.0.abs())
    }

    /// A zero of the same sign, to be put on a result with `^`.
    #[inline(always)]
    pub fn sign(self) -> Self {
        self & -0.0
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        Self::new(self.0.sqrt())
    }

    #[inline(always)]
    pub fn trunc(self) -> Self {
        Self::new(self.0.trunc())
    }

    /// `other` in the lanes of `mask`, and `self` in the rest.
    #[inline(always)]
    pub fn unless(self, mask: V::Mask, other: impl Operand<Self>) -> Self {
        Self::new(mask.select(other.like(self).0, self.0))
    }

    /// The smaller of `self` and `limit`; NaN stays.
    #[inline(always)]
    pub fn at_most(self, limit: f64) -> Self {
        self.unless(self.gt(limit), limit)
    }

    /// The larger of `self` and `limit`; NaN stays.
    #[inline(always)]
    pub fn at_least(self, limit: f64) -> Self {
        self.unless(self.lt(limit), limit)
    }

    /// The value of a polynomial.
    #[inline(always)]
    pub fn series<const A: usize, const B: usize>(self, series: Series<A, B>) -> Self {
        if V::Element::SINGLE { self.estrin(series.single) } else { self.estrin(series.double) }
    }

    /// Short polynomials go by Horner's rule, which takes the fewest instructions. Longer ones first
    /// join their terms in pairs, or fours, to shorten the chain of dependent operations.
    #[inline(always)]
    fn estrin<const N: usize>(self, coefficients: [f64; N]) -> Self {
        let (mut terms, mut count, mut power) = ([self; N], N, self);
        for i in 0..N {
            terms[i] = self.constant(coefficients[i]);
        }
        for _ in 0..usize::from(N > 5) + usize::from(N > 6) {
            for i in 0..N / 2 {
                if i < count / 2 {
                    terms[i] = terms[2 * i + 1].fma(power, terms[2 * i]);
                }
            }
            if count % 2 == 1 {
                terms[count / 2] = terms[count - 1];
            }
            (count, power) = (count.div_ceil(2), power * power);
        }
        let mut sum = terms[count - 1];
        for i in 1..count {
            sum = sum.fma(power, terms[count - 1 - i]);
        }
        sum
    }

    /// An answer that is right in every lane.
    #[inline(always)]
    pub fn everywhere(self) -> Answer<S, V> {
        self.except(V::Mask::splat(self.0.token(), false))
    }

    /// An answer that is right outside `hard`.
    #[inline(always)]
    pub fn except(self, hard: V::Mask) -> Answer<S, V> {
        Answer { value: self, hard }
    }
}
