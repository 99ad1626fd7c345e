//! Exponentials, and the functions made from them.

use super::lanes::{Answer, Lanes};
use super::series::{COSH, ERF, EXP, LOG_ERFC, SINH};
use crate::isa::Float;
use fearless_simd::prelude::*;
use std::f64::consts::{LN_2, LOG2_E};

impl<S: Simd, V: SimdFloat<S, Element: Float>> Lanes<S, V> {
    /// Up to this magnitude, an exponential and its half are normal numbers.
    pub const EXP_LIMIT: f64 = Self::either(86.0, 707.0);
    /// What rounding takes from `LN_2`.
    pub const LN_2_REST: f64 = Self::either(-1.9046542121259336e-9, 2.3190468138462996e-17);

    /// `(n + ROUNDER, n, self - n LN_2)` for the nearest whole `n`. The remainder is exact.
    #[inline(always)]
    pub fn halvings(self) -> (Self, Self, Self) {
        let rounded = self.fma(LOG2_E, Self::ROUNDER);
        let n = rounded - Self::ROUNDER;
        (rounded, n, n.fma(-LN_2, self))
    }

    /// `(n + ROUNDER, r)` with `exp(self) = 2^n exp(r)` and `|r| <= ln(2) / 2`.
    #[inline(always)]
    fn reduce(self) -> (Self, Self) {
        let (rounded, n, rest) = self.halvings();
        (rounded, n.fma(-Self::LN_2_REST, rest))
    }

    /// `self * 2^n`, given `n + ROUNDER`, if that is a normal number.
    #[inline(always)]
    pub fn scale(self, rounded: Self) -> Self {
        self.add_bits(rounded << Self::FRACTION_BITS)
    }

    /// As `scale`, in two steps, so that it overflows and underflows properly and keeps NaN.
    #[inline(always)]
    fn scale_far(self, rounded: Self) -> Self {
        let (one, half) = (self.constant(1.0), rounded >> 1);
        self * one.scale(half) * one.scale(rounded.sub_bits(half))
    }

    #[inline(always)]
    fn reduced_exp(self) -> Self {
        self.series(EXP).fma(self, 1.0).fma(self, 1.0)
    }

    /// `exp(self + rest)` for a reduced argument and a tiny `rest`. It is off by far less than half
    /// a unit before its last rounding.
    #[inline(always)]
    pub fn precise_reduced_exp(self, rest: Self) -> Self {
        let (linear, linear_rest) = self.constant(1.0).exact_sum(self);
        let whole = self + rest;
        linear + (whole * whole).fma(whole.series(EXP), linear_rest + rest)
    }

    /// `(n + ROUNDER, m)` with `exp(self) = 2^n m`. Single precision is for speed, but double
    /// precision gets compared with CPython's `math`.
    #[inline(always)]
    fn unscaled_exp(self) -> (Self, Self) {
        if V::Element::SINGLE {
            let (rounded, r) = self.reduce();
            return (rounded, r.reduced_exp());
        }
        let (rounded, n, r) = self.halvings();
        (rounded, r.precise_reduced_exp(n * -Self::LN_2_REST))
    }

    /// `exp(self)`, for magnitudes up to `EXP_LIMIT`.
    #[inline(always)]
    pub fn bounded_exp(self) -> Self {
        let (rounded, unscaled) = self.unscaled_exp();
        unscaled.scale(rounded)
    }

    #[inline(always)]
    pub fn exp(self) -> Answer<S, V> {
        if self.abs().le(Self::EXP_LIMIT).all_true() {
            return self.bounded_exp().everywhere();
        }
        let limit = Self::either(110.0, 750.0);
        let (rounded, unscaled) = self.at_most(limit).at_least(-limit).unscaled_exp();
        unscaled.scale_far(rounded).everywhere()
    }

    #[inline(always)]
    pub fn exp2(self) -> Answer<S, V> {
        let limit = Self::either(160.0, 1100.0);
        let x = self.at_most(limit).at_least(-limit);
        let rounded = x + Self::ROUNDER;
        let r = (x - (rounded - Self::ROUNDER)) * LN_2;
        r.reduced_exp().scale_far(rounded).everywhere()
    }

    /// `exp(self) - 1`, for NaN and magnitudes up to `EXP_LIMIT`.
    #[inline(always)]
    fn bounded_expm1(self) -> Self {
        let (rounded, r) = self.reduce();
        let power = self.constant(1.0).scale(rounded);
        (r * r).fma(r.series(EXP), r).fma(power, power - 1.0)
    }

    #[inline(always)]
    pub fn expm1(self) -> Answer<S, V> {
        let value = self.at_least(-40.0).bounded_expm1();
        (value.abs() ^ self.sign()).except(self.gt(Self::EXP_LIMIT))
    }

    #[inline(always)]
    pub fn tanh(self) -> Answer<S, V> {
        let grown = (self + self).abs().at_most(40.0).bounded_expm1();
        ((grown ^ self.sign()) / (grown + 2.0)).everywhere()
    }

    /// `(exp(x) + sign exp(-x)) / 2` by the addition formulas, which need no division.
    #[inline(always)]
    fn hyperbolic(self, sign: f64) -> Self {
        let (rounded, r) = self.reduce();
        let (half, exponent) = (self.constant(0.5), rounded << Self::FRACTION_BITS);
        let (up, down) = (half.add_bits(exponent), half.sub_bits(exponent) * sign);
        let square = r * r;
        let (even, odd) = (square * square.series(COSH), (r * square).fma(square.series(SINH), r));
        let main = up + down;
        main + (up - down).fma(odd, main * even)
    }

    #[inline(always)]
    pub fn cosh(self) -> Answer<S, V> {
        self.hyperbolic(1.0).except(self.abs().gt(Self::EXP_LIMIT))
    }

    #[inline(always)]
    pub fn sinh(self) -> Answer<S, V> {
        (self.abs().hyperbolic(-1.0) ^ self.sign()).except(self.abs().gt(Self::EXP_LIMIT))
    }

    #[inline(always)]
    pub fn erf(self) -> Answer<S, V> {
        let x = self.abs().at_most(Self::either(4.0, 6.0));
        let near = x.fma((x * x).series(ERF), x);
        let far = self.constant(1.0) - (x - 1.0).series(LOG_ERFC).bounded_exp();
        (near.unless(x.gt(1.0), far) ^ self.sign()).everywhere()
    }
}
