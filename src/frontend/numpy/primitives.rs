//! What the functions that are written in Python, in the files beside this one, are built on.

use super::{
    call::{Call, Function, give},
    order,
};
use crate::ops::{self, Result, Tensor, ensure};

/// The array whose last axis is transformed.
fn signal(c: &Call) -> Result<Tensor> {
    ops::axis_index(-1, c.x()?.rank(c.b)).and_then(|_| c.x())
}

pub const FUNCTIONS: &[Function] = &[
    ("fourier", "a inverse", |c| give(ops::fourier(c.b, signal(c)?, c.flag("inverse")?)?)),
    ("real_fourier", "a", |c| give(ops::real_fourier(c.b, signal(c)?)?)),
    ("inverse_real_fourier", "a n scale", |c| {
        let length = ops::checked_shape(c.b, &[c.index_or("n", 0)?])[0];
        let scale = ops::cast(c.b, c.array("scale")?, ops::Element::F64)?;
        ensure!(scale.rank(c.b) == 0, of_value, "the scale must be a number");
        give(ops::inverse_real_fourier(c.b, signal(c)?, length, scale.value)?)
    }),
    ("pack_bits", "a", |c| give(ops::pack_bits(c.b, signal(c)?)?)),
    ("inner_products", "a b", |c| give(ops::inner_products(c.b, c.x()?, c.array("b")?)?)),
    ("matrix_power", "a n", |c| give(ops::matrix_power(c.b, c.x()?, c.index_or("n", 0)?)?)),
    ("histogram", "a bins? range? density? weights?", order::histogram),
    ("unique", "ar return_index? return_inverse? return_counts?", order::unique),
];
