//! Trigonometric functions and their inverses, lengths and remainders.

use super::lanes::{Answer, Lanes};
use super::series::{ATAN, COS, SIN};
use crate::isa::Float;
use fearless_simd::prelude::*;
use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

impl<S: Simd, V: SimdFloat<S, Element: Float>> Lanes<S, V> {
    /// A right angle, as a sum.
    const RIGHT_ANGLE: [f64; 3] = Self::either(
        [FRAC_PI_2, -4.371138828673793e-8, -1.7151245100058819e-15],
        [FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33],
    );
    /// The largest angle that three terms reduce accurately.
    const ANGLE_LIMIT: f64 = Self::either(1e5, 1e13);

    /// `(n + ROUNDER, sin(r), cos(r))`, where `self` is the nearest `n` right angles plus `r`.
    #[inline(always)]
    fn quadrant(self) -> (Self, Self, Self) {
        let rounded = self.fma(FRAC_2_PI, Self::ROUNDER);
        let n = rounded - Self::ROUNDER;
        let [high, middle, low] = Self::RIGHT_ANGLE;
        let r = n.fma(-low, n.fma(-middle, n.fma(-high, self)));
        let square = r * r;
        (rounded, (r * square).fma(square.series(SIN), r), square.fma(square.series(COS), 1.0))
    }

    /// Whether `n` is odd, given `n + ROUNDER`.
    #[inline(always)]
    fn is_odd(self) -> V::Mask {
        (self << (Self::BITS - 1)).0.is_sign_negative()
    }

    /// The sine of `self` plus some right angles.
    #[inline(always)]
    fn turned_sin(self, right_angles: u64) -> Self {
        let (rounded, sin, cos) = self.quadrant();
        let turns = rounded.add_bits(self.pattern(right_angles));
        sin.unless(turns.is_odd(), cos) ^ (turns << (Self::BITS - 2)).sign()
    }

    #[inline(always)]
    pub fn sin(self) -> Answer<S, V> {
        (self.abs().turned_sin(0) ^ self.sign()).except(self.abs().gt(Self::ANGLE_LIMIT))
    }

    #[inline(always)]
    pub fn cos(self) -> Answer<S, V> {
        self.turned_sin(1).except(self.abs().gt(Self::ANGLE_LIMIT))
    }

    #[inline(always)]
    pub fn tan(self) -> Answer<S, V> {
        let (rounded, sin, cos) = self.abs().quadrant();
        let odd = rounded.is_odd();
        let tan = sin.unless(odd, -cos) / cos.unless(odd, sin);
        (tan ^ self.sign()).except(self.abs().gt(Self::ANGLE_LIMIT))
    }

    /// The angle of the point `(x, self)`, whose coordinates must have a finite sum or one zero.
    #[inline(always)]
    fn angle(self, x: Self) -> Self {
        let (across, up) = (x.abs(), self.abs());
        let steep = up.gt(across);
        let (short, long) = (up.unless(steep, across), across.unless(steep, up));
        // Near the diagonal, measure from it; the difference is then exact.
        let diagonal = (short + short).gt(long);
        let run = long.unless(diagonal, long + short).unless(long.eq(0.0), 1.0);
        let slope = short.unless(diagonal, short - long) / run;
        let square = slope * slope;
        let offset = (slope * square).fma(square.series(ATAN), slope);

        // The angle is `turns` right angles plus `offset`, reflected about the diagonal and an axis.
        let turns = self.constant(0.0).unless(diagonal, 0.5);
        let turns = turns.unless(steep, self.constant(1.0) - turns);
        let turns = turns.unless(x.0.is_sign_negative(), self.constant(2.0) - turns);
        let offset = offset.unless(steep, -offset) ^ x.sign();
        let [high, low, _] = Self::RIGHT_ANGLE;
        turns.fma(high, turns.fma(low, offset)) ^ self.sign()
    }

    #[inline(always)]
    pub fn atan2(self, x: Self) -> Answer<S, V> {
        self.angle(x).except(!(self.abs() + x.abs()).lt(f64::INFINITY))
    }

    #[inline(always)]
    pub fn atan(self) -> Answer<S, V> {
        self.angle(self.constant(1.0)).everywhere()
    }

    /// The other side of a right triangle whose hypotenuse is 1.
    #[inline(always)]
    fn complement(self) -> Self {
        (-self).fma(self, 1.0).sqrt()
    }

    #[inline(always)]
    pub fn asin(self) -> Answer<S, V> {
        self.angle(self.complement()).everywhere()
    }

    #[inline(always)]
    pub fn acos(self) -> Answer<S, V> {
        self.complement().angle(self).unless(self.0.is_nan(), self).everywhere()
    }

    #[inline(always)]
    pub fn hypot(self, other: Self) -> Answer<S, V> {
        let (a, b) = (self.abs(), other.abs());
        let (short, long) = (a.unless(a.gt(b), b), b.unless(a.gt(b), a));
        let usual = (a + b).within(1.0 / Self::MODERATE, Self::MODERATE) | (a + b).eq(0.0);
        long.fma(long, short * short).sqrt().except(!usual)
    }

    /// Exact: the rounded quotient is at most one too large, and either remainder is representable.
    #[inline(always)]
    pub fn fmod(self, divisor: Self) -> Answer<S, V> {
        let (a, b) = (self.abs(), divisor.abs());
        let quotient = a / b;
        let rest = (-quotient.trunc()).fma(b, a);
        let usual = quotient.lt(Self::ROUNDER) & b.lt(f64::INFINITY);
        (rest.unless(rest.lt(0.0), rest + b) ^ self.sign()).except(!usual)
    }
}
