use super::{DType, Float, Level, MathFn, routines};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use {MathFn::*, std::mem::transmute};

/// Each function, its bound in units of the last place, and a second implementation.
#[allow(clippy::type_complexity)]
const FUNCTIONS: [(MathFn, f64, fn(f64, f64) -> f64); 28] = [
    (Exp, 1.5, |x, _| libm::exp(x)),
    (Exp2, 1.5, |x, _| libm::exp2(x)),
    (Expm1, 2.0, |x, _| libm::expm1(x)),
    (Log, 1.5, |x, _| libm::log(x)),
    (Log2, 1.5, |x, _| libm::log2(x)),
    (Log10, 2.0, |x, _| libm::log10(x)),
    (Log1p, 1.6, |x, _| libm::log1p(x)),
    (Sin, 1.6, |x, _| libm::sin(x)),
    (Cos, 1.6, |x, _| libm::cos(x)),
    (Tan, 3.5, |x, _| libm::tan(x)),
    (Asin, 2.5, |x, _| libm::asin(x)),
    (Acos, 2.5, |x, _| libm::acos(x)),
    (Atan, 2.0, |x, _| libm::atan(x)),
    (Sinh, 2.0, |x, _| libm::sinh(x)),
    (Cosh, 2.0, |x, _| libm::cosh(x)),
    (Tanh, 3.0, |x, _| libm::tanh(x)),
    (Asinh, 2.0, |x, _| libm::asinh(x)),
    (Acosh, 2.5, |x, _| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
    (Atanh, 2.0, |x, _| libm::atanh(x)),
    (Cbrt, 1.0, |x, _| libm::cbrt(x)),
    (Erf, 2.0, |x, _| libm::erf(x)),
    (Erfc, 3.0, |x, _| libm::erfc(x)),
    (Gamma, 1.0, |x, _| libm::tgamma(x)),
    (LogGamma, 1.0, |x, _| libm::lgamma(x)),
    (Pow, 1.2, f64::powf),
    (Atan2, 2.0, libm::atan2),
    (Hypot, 1.2, libm::hypot),
    (Fmod, 0.0, libm::fmod),
];

fn dtype<T: Float>() -> DType {
    if T::SINGLE { DType::F32 } else { DType::F64 }
}

fn call<T: Float>(level: Level, function: MathFn, x: T, y: T) -> f64 {
    let code = routines(level, function, dtype::<T>()).scalar;
    // SAFETY: these are the documented signatures.
    unsafe {
        match function.arity() {
            1 => transmute::<*const u8, extern "C" fn(T) -> T>(code)(x).into(),
            _ => transmute::<*const u8, extern "C" fn(T, T) -> T>(code)(x, y).into(),
        }
    }
}

/// Every pair of special values, then pairs from many ranges, mixed so that vectors are mixed too.
fn operands<T: Float>() -> Vec<[T; 2]> {
    let edges = [0.0, 5e-324, 1e-310, 1.4e-45, 1e-40, 1e-20, 0.5, 1.0, 2.0, 3.0, 88.7, 89.4, 103.9];
    let large = [709.7, 710.4, 745.1, 1024.0, 1e22, f32::MAX.into(), f64::MAX, f64::INFINITY];
    let specials = edges.into_iter().chain(large).chain([f64::NAN]).flat_map(|x| [x, -x]);
    let pairs = specials.clone().flat_map(|x| specials.clone().map(move |y| [x, y]));
    let mut operands: Vec<_> = pairs.map(|pair| pair.map(T::round_from)).collect();

    let mut random = TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let mut draw = || {
        let unit: f64 = random.random_range(-1.0..1.0);
        T::round_from(match random.random_range(0..9) {
            0 => return T::with_bits(random.random()),
            1 => unit,
            2 => unit * 6.0,
            3 => unit * 110.0,
            4 => unit * 760.0,
            5 => (unit * 40.0).round(),
            6 => unit * 2_f64.powi(random.random_range(-60..60)),
            7 => 1.0 + unit * 2_f64.powi(random.random_range(-50..0)),
            _ => {
                (unit * 2_f64.powi(random.random_range(0..45))).round()
                    * std::f64::consts::FRAC_PI_2
            }
        })
    };
    operands.extend((0..100_000).map(|_| [draw(), draw()]));
    operands
}

/// The error in units of the last place; infinite for a wrong sign, infinity or NaN.
fn error<T: Float>(value: f64, expected: f64) -> f64 {
    let rounded: f64 = T::round_from(expected).into();
    if !value.is_finite() || !rounded.is_finite() || value.signum() != rounded.signum() {
        let same = value == rounded && value != 0.0 || value.is_nan() && rounded.is_nan();
        return if same { 0.0 } else { f64::INFINITY };
    }
    let (epsilon, least) = match T::SINGLE {
        true => (f32::EPSILON.into(), f32::MIN_POSITIVE.into()),
        false => (f64::EPSILON, f64::MIN_POSITIVE),
    };
    let binade = f64::from_bits(expected.abs().max(least).to_bits() >> 52 << 52);
    (value - expected).abs() / (binade * epsilon)
}

fn check_accuracy<T: Float>(level: Level) {
    let (operands, mut failures) = (operands::<T>(), Vec::new());
    for (function, bound, oracle) in FUNCTIONS {
        let errors = operands.iter().map(|&[x, y]| {
            (error::<T>(call(level, function, x, y), oracle(x.into(), y.into())), x, y)
        });
        let (worst, x, y) = errors.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap();
        // In double precision the oracle errs too.
        if worst > if T::SINGLE || bound == 0.0 { bound } else { bound + 1.0 } {
            failures.push(format!("{level:?} {function:?}({x:e}, {y:e}) is off by {worst}"));
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn single_precision_is_accurate() {
    crate::isa::levels().into_iter().for_each(check_accuracy::<f32>);
}

#[test]
fn double_precision_is_accurate() {
    crate::isa::levels().into_iter().for_each(check_accuracy::<f64>);
}

fn check_strips<T: Float>(level: Level) {
    let operands = operands::<T>();
    for (function, ..) in FUNCTIONS {
        let code = routines(level, function, dtype::<T>()).lanes;
        // SAFETY: this is the documented signature.
        let strip = unsafe { transmute::<*const u8, unsafe extern "C" fn(*mut T, usize)>(code) };
        let mut rest = &operands[..20_000];
        let mut counts = (0..6).cycle().map(|lines| lines * 64 / size_of::<T>());
        while let Some(pairs) = rest.split_off(..counts.next().unwrap()) {
            let before: Vec<T> =
                (0..2).flat_map(|i| pairs.iter().map(move |pair| pair[i])).collect();
            let mut items = before.clone();
            // SAFETY: there are items for both operands.
            unsafe { strip(items.as_mut_ptr(), pairs.len()) };
            let scalars = pairs.iter().map(|&[x, y]| call(level, function, x, y));
            let untouched = before[pairs.len()..].iter().map(|&y| y.into());
            for (item, expected) in items.into_iter().map(T::into).zip(scalars.chain(untouched)) {
                let same =
                    item.to_bits() == expected.to_bits() || item.is_nan() && expected.is_nan();
                assert!(same, "{level:?} {function:?} gives {item}, not {expected}");
            }
        }
    }
}

#[test]
fn strips_agree_with_scalars_bit_for_bit() {
    for level in crate::isa::levels() {
        check_strips::<f32>(level);
        check_strips::<f64>(level);
    }
}

fn check_exact_cases<T: Float>(level: Level) {
    let check = |function, x: f64, y: f64, expected: f64| {
        let value = call(level, function, T::round_from(x), T::round_from(y));
        assert_eq!(value, T::round_from(expected).into(), "{level:?} {function:?}({x}, {y})");
    };
    let (exponents, digits, whole) = match T::SINGLE {
        true => (-149..128, 37, 1 << 24),
        false => (-1074..1024, 307, 1_u64 << 53),
    };
    for n in exponents {
        check(Exp2, n.into(), 0.0, libm::scalbn(1.0, n));
        check(Pow, 2.0, n.into(), libm::scalbn(1.0, n));
        check(Log2, libm::scalbn(1.0, n), 0.0, n.into());
    }
    for n in -digits..=digits {
        check(Log10, format!("1e{n}").parse().unwrap(), 0.0, n.into());
    }
    for base in 2..4000_u64 {
        let x = base as f64;
        for (n, power) in (0..).map(|n| (n, base.saturating_pow(n))).take_while(|p| p.1 <= whole) {
            check(Pow, x, n.into(), power as f64);
            check(Pow, -x, n.into(), power as f64 * (-1_f64).powi(n as i32));
            match n {
                2 => check(Pow, power as f64, 0.5, x),
                3 => check(Cbrt, power as f64, 0.0, x),
                _ => {}
            }
        }
    }
    use std::f64::consts::{E, FRAC_PI_2, FRAC_PI_4, PI};
    for function in [Exp, Cos, Cosh] {
        check(function, 0.0, 0.0, 1.0);
    }
    for function in [Log, Acos, Acosh] {
        check(function, 1.0, 0.0, 0.0);
    }
    check(Sin, FRAC_PI_2, 0.0, 1.0);
    check(Cos, PI, 0.0, -1.0);
    check(Asin, 1.0, 0.0, FRAC_PI_2);
    check(Acos, -1.0, 0.0, PI);
    check(Atan, 1.0, 0.0, FRAC_PI_4);
    check(Tanh, 25.0, 0.0, 1.0);
    check(Erf, 7.0, 0.0, 1.0);
    check(Hypot, 3.0, 4.0, 5.0);
    if !T::SINGLE {
        check(Exp, 1.0, 0.0, E);
        check(Log, E, 0.0, 1.0);
    }
}

#[test]
fn exact_cases_stay_exact() {
    for level in crate::isa::levels() {
        check_exact_cases::<f32>(level);
        check_exact_cases::<f64>(level);
    }
}
