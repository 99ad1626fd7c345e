//! How Python spells the derivatives that a kernel takes of its function.

use looplift::gradient::{By, Derivative, Form};
use pyo3::{exceptions::PyValueError, prelude::*};

/// A position, or several.
#[derive(Clone, FromPyObject, IntoPyObject)]
pub enum Argnums {
    One(isize),
    Many(Vec<isize>),
}

/// The name of a derivative, its `argnums` and its `has_aux`.
pub type Spelling = (String, Argnums, bool);

pub fn parse((name, argnums, has_aux): &Spelling) -> PyResult<Derivative> {
    let form = match &**name {
        "grad" => Form::Grad,
        "value_and_grad" => Form::ValueAndGrad,
        "vjp" => Form::Vjp,
        _ => return Err(PyValueError::new_err(format!("there is no derivative `{name}`"))),
    };
    let by: By = match argnums {
        Argnums::One(position) => (*position).into(),
        Argnums::Many(positions) => positions.clone().into(),
    };
    Ok(Derivative(form, if *has_aux { by.with_aux() } else { by }))
}
