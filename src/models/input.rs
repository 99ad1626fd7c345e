//! What is fed to a model, and whether it suits its port.

use std::fmt;

use super::net::Port;
use crate::{
    View,
    error::{Error, Result},
    limits::model::RANK,
    ops::Element,
};

/// What is fed to one input of a model.
#[derive(Debug)]
pub enum Input<'a> {
    /// An array, or a view of rank 0 for a scalar.
    Tensor(View<'a>),
    /// Arrays of one dtype.
    Sequence(Vec<View<'a>>),
    /// An empty optional.
    Nothing,
}

impl<'a, T: Into<View<'a>>> From<T> for Input<'a> {
    fn from(array: T) -> Self {
        Self::Tensor(array.into())
    }
}

/// Fails unless `input` suits `port`. The shapes of a sequence's items are never held against it.
pub fn check(port: &Port, input: &Input) -> Result<()> {
    let complaint =
        |found: &dyn fmt::Display| format!("the input '{}' must be {port}, not {found}", port.name);
    let views = match input {
        Input::Nothing if port.optional => return Ok(()),
        Input::Nothing => return Err(Error::wrong_type(complaint(&"nothing"))),
        Input::Sequence(_) if !port.sequence => {
            return Err(Error::wrong_type(complaint(&"a sequence")));
        }
        Input::Tensor(_) if port.sequence => return Err(Error::wrong_type(complaint(&"a tensor"))),
        Input::Tensor(view) => std::slice::from_ref(view),
        Input::Sequence(views) => views,
    };
    for view in views {
        let (element, shape) = (view.element(), view.shape());
        let found = || complaint(&format_args!("{element}{shape:?}"));
        let is_real = !element.is_complex() && element != Element::Str;
        if element != port.element.unwrap_or(views[0].element()) || !is_real {
            return Err(Error::wrong_type(found()));
        }
        if shape.len() > RANK
            || !port.sequence && port.shape.as_ref().is_some_and(|fixed| !fits(fixed, shape))
        {
            return Err(Error::value(found()));
        }
    }
    Ok(())
}

/// Whether a shape has the extents that are fixed.
#[inline]
pub fn fits(fixed: &[Option<usize>], shape: &[usize]) -> bool {
    fixed.len() == shape.len()
        && fixed.iter().zip(shape).all(|(fixed, n)| fixed.is_none_or(|fixed| fixed == *n))
}
