//! NumPy's `.npy` files.

use std::io::Write;

use ndarray_npy::npy::header::{Header, Layout};

use super::failure::{Failure, Outcome, fail};
use crate::{Array, Element};

/// NumPy's name for an element, without the byte order.
fn code(element: Element) -> Option<String> {
    let kind = match element {
        Element::BF16 | Element::Str => return None,
        Element::Bool => 'b',
        _ if element.is_complex() => 'c',
        _ if !element.is_integer() => 'f',
        _ if element.storage().is_signed() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", element.size()))
}

/// The array in a file's bytes, whatever their order and its layout.
pub fn read(mut file: Vec<u8>) -> Outcome<Array> {
    let mut rest = &file[..];
    let header = Header::from_reader(&mut rest)
        .map_err(|why| Failure::new(format!("not a .npy file: {why}")))?;
    let start = file.len() - rest.len();
    let (order, name) = header
        .type_descriptor
        .as_string()
        .and_then(|text| text.split_at_checked(1))
        .unwrap_or_default();
    let Some(element) =
        Element::ALL.into_iter().find(|&element| code(element).is_some_and(|code| code == name))
    else {
        fail!("kernels cannot take arrays of dtype {}", header.type_descriptor);
    };
    let items = &mut file[start..];
    if order == ">" {
        items.chunks_mut(element.storage().size()).for_each(<[u8]>::reverse);
    }
    if !header.layout.is_fortran() {
        return Ok(Array::from_bytes(element, &header.shape, items)?);
    }
    let transposed =
        Array::from_bytes(element, &Vec::from_iter(header.shape.iter().rev().copied()), items)?;
    let strides = Vec::from_iter(transposed.view().strides().into_iter().rev());
    Ok(transposed.view().select(0, &header.shape, &strides).to_owned())
}

pub fn write(out: &mut dyn Write, array: &Array) -> Outcome {
    let Some(code) = code(array.element()) else {
        fail!("a .npy file cannot hold {}", array.element().name())
    };
    let type_descriptor = format!("'<{code}'").parse().map_err(Failure::new)?;
    let header =
        Header { type_descriptor, layout: Layout::Standard, shape: array.shape().to_vec() };
    out.write_all(&header.to_bytes().map_err(Failure::new)?)?;
    Ok(out.write_all(array.bytes())?)
}
