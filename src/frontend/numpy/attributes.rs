//! The constants of modules, and the attributes of arrays, numbers and dtypes.

use std::f64::consts::{E, PI, TAU};

use looplift_graph::{Builder, Interval, Scalar};

use super::{Operand, Outcome, call::give, operand::kind_code, views};
use crate::ops::{self, Element, Error, Result, Tensor};

pub(super) const FLOATS: [(&str, f64); 12] = [
    ("cmath.e", E),
    ("cmath.pi", PI),
    ("math.e", E),
    ("math.inf", f64::INFINITY),
    ("math.nan", f64::NAN),
    ("math.pi", PI),
    ("math.tau", TAU),
    ("numpy.e", E),
    ("numpy.euler_gamma", std::f64::consts::EULER_GAMMA),
    ("numpy.inf", f64::INFINITY),
    ("numpy.nan", f64::NAN),
    ("numpy.pi", PI),
];

/// Objects that are only subscripted or passed to `issubdtype`.
pub(super) const OBJECTS: [&str; 11] = [
    "numpy.c_",
    "numpy.complexfloating",
    "numpy.floating",
    "numpy.inexact",
    "numpy.integer",
    "numpy.mgrid",
    "numpy.number",
    "numpy.ogrid",
    "numpy.r_",
    "numpy.signedinteger",
    "numpy.unsignedinteger",
];

/// The value of a library name that is not a function, such as `numpy.pi`.
pub fn constant(b: &Builder, name: &str) -> Option<Operand> {
    match FLOATS.iter().find(|known| known.0 == name) {
        Some(&(_, value)) => Some(Operand::number(b, b.constant(value.into()))),
        None if matches!(name, "numpy.True_" | "numpy.False_") => {
            Some(Operand::Array(Tensor::number(b, Element::Bool, (name == "numpy.True_").into())))
        }
        None if name == "numpy.newaxis" => Some(Operand::None),
        None => OBJECTS.contains(&name).then(|| Operand::Name(name.into())),
    }
}

type Getter = fn(&Builder, Tensor) -> Result<Outcome>;

/// The attributes of arrays.
pub(super) const OF_ARRAYS: [(&str, Getter); 10] = [
    ("T", |b, x| {
        let order: Vec<_> = (0..x.rank(b)).rev().collect();
        give(ops::transpose_window(b, &x.shape(b), &order)?)
    }),
    ("dtype", |_, x| give(Operand::DType(x.element))),
    ("imag", |b, x| Ok(imaginary(b, x))),
    ("itemsize", |b, x| give(Operand::number(b, b.int(x.element.size() as i64)))),
    ("mT", |b, x| {
        let [from, to] = [-1, -2].map(|axis| ops::axis_index(axis, x.rank(b)));
        give(ops::move_axis_window(b, &x.shape(b), from?, to?))
    }),
    ("nbytes", |b, x| give(Operand::number(b, b.mul(x.size(b), b.int(x.element.size() as i64))))),
    ("ndim", |b, x| give(Operand::number(b, b.int(x.rank(b) as i64)))),
    ("real", |b, x| Ok(real(b, x))),
    ("shape", |b, x| {
        give(Operand::Tuple(x.shape(b).iter().map(|&n| Operand::number(b, n)).collect()))
    }),
    ("size", |b, x| give(Operand::number(b, x.size(b)))),
];

fn real(b: &Builder, x: Tensor) -> Outcome {
    if x.element.is_complex() { views::part(b, x, 0) } else { x.whole(b).into() }
}

fn imaginary(b: &Builder, x: Tensor) -> Outcome {
    if x.element.is_complex() {
        views::part(b, x, 1)
    } else {
        Outcome::ReadOnly(ops::imaginary(b, x))
    }
}

/// `operand.name`.
pub fn attribute(b: &Builder, operand: &Operand, name: &str) -> Result<Outcome> {
    let found = match (operand, name) {
        (Operand::Array(x), _) => match OF_ARRAYS.iter().find(|known| known.0 == name) {
            Some((_, get)) => return get(b, *x),
            None => None,
        },
        (Operand::Number(x), "real" | "imag") => {
            let x = if x.element == Element::Bool { ops::cast(b, *x, Element::I64)? } else { *x };
            Some(Operand::Number(if name == "real" {
                ops::real(b, x)
            } else {
                ops::imaginary(b, x)
            }))
        }
        (Operand::DType(element), "type") => Some(Operand::Name(format!("numpy.{element}").into())),
        (Operand::DType(element), "name") => Some(Operand::Str(element.name().into())),
        (Operand::DType(element), "kind") => Some(Operand::Str(kind_code(*element).into())),
        (Operand::DType(element), "itemsize") => {
            Some(Operand::number(b, b.int(element.size() as i64)))
        }
        (Operand::Limits(element), _) => limit(b, *element, name),
        _ => None,
    };
    let missing = || format!("the attribute `{name}` of {} is not supported", operand.describe());
    found.map(Outcome::New).ok_or_else(|| Error::unsupported(missing()))
}

/// An attribute of `finfo` or `iinfo`.
fn limit(b: &Builder, element: Element, name: &str) -> Option<Operand> {
    let dtype = element.storage();
    if name == "bits" {
        return Some(Operand::number(b, b.int(dtype.bits().into())));
    }
    if element.is_integer() {
        let Interval { low, high } = Interval::of(dtype);
        let value = [("min", low), ("max", high)].iter().find(|known| known.0 == name)?.1;
        let python = if value > i64::MAX.into() { dtype } else { looplift_graph::DType::I64 };
        return Some(Operand::number(b, b.constant(Scalar::from_int(python, value))));
    }
    let (epsilon, most, tiny) = match element {
        Element::F32 => (f32::EPSILON.into(), f32::MAX.into(), f32::MIN_POSITIVE.into()),
        _ => (f64::EPSILON, f64::MAX, f64::MIN_POSITIVE),
    };
    let value = match name {
        "eps" => epsilon,
        "max" => most,
        "min" => -most,
        "tiny" | "smallest_normal" => tiny,
        _ => return None,
    };
    Some(Operand::Array(Tensor::number(b, element, value)))
}
