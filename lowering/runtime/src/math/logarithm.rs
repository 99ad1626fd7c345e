//! Logarithms, and the functions made from them.

use super::lanes::{Answer, Lanes};
use super::series::{LOG, LOG_TAIL};
use crate::isa::Float;
use fearless_simd::prelude::*;
use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E, LOG10_E};

impl<S: Simd, V: SimdFloat<S, Element: Float>> Lanes<S, V> {
    const SMALLEST_NORMAL: f64 = Self::either(f32::MIN_POSITIVE as f64, f64::MIN_POSITIVE);
    const LARGEST: f64 = Self::either(f32::MAX as f64, f64::MAX);
    /// Magnitudes from the reciprocal of this up to it can be squared with room to spare.
    pub const MODERATE: f64 = Self::either(1e15, 1e140);
    /// `ln(2)` as a sum whose first term is short enough to multiply any exponent exactly.
    const LN_2_PARTS: [f64; 2] = Self::either(
        [0.693145751953125, 1.428606765330187e-6],
        [0.6931471805601177, -1.7239444525614835e-13],
    );
    /// Likewise `log10(2)`.
    const LOG10_2_PARTS: [f64; 2] = Self::either(
        [0.301025390625, 4.605039066518657e-6],
        [0.3010299956640665, -8.532344317057107e-14],
    );

    /// `(k, m)` with `self = 2^k m` and `m` within a factor `sqrt(2)` of 1, for positive normals.
    #[inline(always)]
    fn split(self) -> (Self, Self) {
        let least = self.constant(FRAC_1_SQRT_2);
        let shifted = self.add_bits(self.constant(1.0).sub_bits(least));
        let biased = (shifted >> Self::FRACTION_BITS) ^ Self::ROUNDER;
        let fraction = shifted & self.pattern((1 << Self::FRACTION_BITS) - 1);
        (biased - (Self::ROUNDER + Self::either(127.0, 1023.0)), fraction.add_bits(least))
    }

    /// `self - log(1 + self)`, where `1 + self` comes from `split`.
    #[inline(always)]
    fn log_shortfall(self) -> Self {
        let s = self / (self + 2.0);
        let square = s * s;
        s * (-square).fma(square.series(LOG), self)
    }

    /// `log(2^k (1 + self))`.
    #[inline(always)]
    fn scaled_log1p(self, k: Self) -> Self {
        let [high, low] = Self::LN_2_PARTS;
        k.fma(high, self + k.fma(low, -self.log_shortfall()))
    }

    /// `value`, a logarithm of `self`, corrected where `self` is not a positive normal number.
    /// Unused lanes often hold zeros, so only denormals are left to the slow path.
    #[inline(always)]
    fn finish_log(self, value: Self) -> Answer<S, V> {
        let usual = self.within(Self::SMALLEST_NORMAL, Self::LARGEST);
        if usual.all_true() {
            return value.everywhere();
        }
        let special = self.unless(self.lt(0.0), f64::NAN).unless(self.eq(0.0), f64::NEG_INFINITY);
        special.unless(usual, value).except(self.gt(0.0) & self.lt(Self::SMALLEST_NORMAL))
    }

    #[inline(always)]
    pub fn log(self) -> Answer<S, V> {
        let (k, m) = self.split();
        self.finish_log((m - 1.0).scaled_log1p(k))
    }

    /// The logarithm in another base, given those of 2 and of e as sums.
    #[inline(always)]
    fn log_in_base(self, of_two: [f64; 2], of_e: [f64; 2]) -> Answer<S, V> {
        let (k, m) = self.split();
        let f = m - 1.0;
        let small = f.log_shortfall().fma(-of_e[0], f.fma(of_e[1], k * of_two[1]));
        self.finish_log(k.fma(of_two[0], f.fma(of_e[0], small)))
    }

    #[inline(always)]
    pub fn log2(self) -> Answer<S, V> {
        let rest = Self::either(1.925963033500011e-8, 2.0355273740931033e-17);
        self.log_in_base([1.0, 0.0], [LOG2_E, rest])
    }

    #[inline(always)]
    pub fn log10(self) -> Answer<S, V> {
        let rest = Self::either(-1.0103049952192578e-8, 1.098319650216765e-17);
        self.log_in_base(Self::LOG10_2_PARTS, [LOG10_E, rest])
    }

    /// `log(1 + self)`, for NaN and from above -1 to a few times `MODERATE`.
    #[inline(always)]
    fn bounded_log1p(self) -> Self {
        let (k, _) = (self + 1.0).split();
        let shrink = self.constant(1.0).scale(self.constant(Self::ROUNDER) - k);
        self.fma(shrink, shrink - 1.0).scaled_log1p(k)
    }

    #[inline(always)]
    pub fn log1p(self) -> Answer<S, V> {
        (self.bounded_log1p().abs() ^ self.sign()).except(self.le(-1.0) | self.gt(Self::MODERATE))
    }

    #[inline(always)]
    pub fn asinh(self) -> Answer<S, V> {
        let x = self.abs();
        let excess = x.fma(x / (x.fma(x, 1.0).sqrt() + 1.0), x);
        (excess.bounded_log1p() ^ self.sign()).except(x.gt(Self::MODERATE))
    }

    #[inline(always)]
    pub fn acosh(self) -> Answer<S, V> {
        let excess = (self - 1.0) + self.fma(self, -1.0).sqrt();
        excess.bounded_log1p().unless(self.lt(1.0), f64::NAN).except(self.gt(Self::MODERATE))
    }

    #[inline(always)]
    pub fn atanh(self) -> Answer<S, V> {
        let (x, one) = (self.abs(), self.constant(1.0));
        let excess = (x + x).fma(x / (one - x), x + x);
        ((excess.bounded_log1p() * 0.5) ^ self.sign()).except(one.le(x))
    }

    /// The logarithm of a positive normal number as a sum, with about 12 more bits than a lane.
    #[inline(always)]
    fn precise_log(self) -> (Self, Self) {
        // log(m) = 2 s + 2 s³ / 3 + ..., where s = (m - 1) / (m + 1).
        let (k, m) = self.split();
        let f = m - 1.0;
        let (divisor, divisor_rest) = self.constant(2.0).exact_sum(f);
        let inverse = self.constant(1.0) / divisor;
        let s = f * inverse;
        let s_rest = (-s).fma(divisor_rest, (-s).fma(divisor, f)) * inverse;
        let (square, square_rest) = s.exact_product(s);
        let (cube, cube_rest) = square.exact_product(s);
        let (third, third_rest) = cube.exact_product(2.0 / 3.0);

        let two_thirds_rest = Self::either(-1.9868215517249155e-8, 3.700743415417188e-17);
        let rest = square_rest.fma(s, cube_rest).fma(2.0 / 3.0, third_rest);
        let rest = square.fma(square + 1.0, 1.0).fma(s_rest + s_rest, rest);
        let rest = cube.fma(square.fma(square.series(LOG_TAIL), two_thirds_rest), rest);
        let (sum, first_error) = (k * Self::LN_2_PARTS[0]).exact_sum(s + s);
        let (sum, second_error) = sum.exact_sum(third);
        sum.exact_sum(k.fma(Self::LN_2_PARTS[1], first_error + second_error) + rest)
    }

    /// Both halves carry extra bits, so exact powers come out exact.
    #[inline(always)]
    pub fn pow(self, y: Self) -> Answer<S, V> {
        let x = self.abs();
        let (log, log_rest) = x.precise_log();
        let (exponent, exponent_rest) = log.exact_product(y);
        let (rounded, n, r) = exponent.halvings();
        let r_rest = n.fma(-Self::LN_2_REST, log_rest.fma(y, exponent_rest));

        let vanishes = x.eq(0.0) & y.gt(0.0);
        let power = r.precise_reduced_exp(r_rest).scale(rounded).unless(vanishes, 0.0);
        let (whole, even) = (y.trunc().eq(y), (y * 0.5).trunc().eq(y * 0.5));
        let usual = x.within(Self::SMALLEST_NORMAL, Self::LARGEST)
            & exponent.abs().le(Self::EXP_LIMIT)
            & (whole | self.gt(0.0));
        power.unless(whole & !even, power ^ self.sign()).except(!(usual | vanishes))
    }

    /// A rough root, then a step of Newton's method on an exact residual.
    #[inline(always)]
    pub fn cbrt(self) -> Answer<S, V> {
        let x = self.abs();
        let (k, m) = x.split();
        let root = ((m - 1.0).scaled_log1p(k) * (1.0 / 3.0)).bounded_exp();
        let (square, square_rest) = root.exact_product(root);
        let root = root - square_rest.fma(root, square.fma(root, -x)) / (square * 3.0);
        let usual = x.within(1.0 / Self::MODERATE, Self::MODERATE);
        (root.unless(!usual, x) ^ self.sign()).except(!usual & x.gt(0.0))
    }
}
