//! Reduces a kernel's value to the one scalar that is differentiated.

use looplift_graph::{Builder, DType, ErrorKind, ScalarOp, Value, Window, WindowAxis};

use super::{arguments::parameters, is_real};
use crate::{
    error::{Error, Result},
    ops::{self, Element},
    signature::{ArgumentType, ArrayLayout, Base, Layout},
};

/// The sum of the items of `result`, each times that of `cotangent`, as an `f64`.
pub fn weighted(b: &Builder, result: Value, cotangent: Value) -> Result<Value> {
    let (dtype, shape, given) = (b.dtype(result), b.shape(result), b.shape(cotangent));
    if shape.len() != given.len() {
        let (wanted, given) = (shape.len(), given.len());
        return Err(Error::value(format!("the cotangent of a {wanted}-d result is {given}-d")));
    }
    let message = "a result has shape {}, but its cotangent has shape {}";
    ops::check_shapes(b, ops::same_shape(b, &shape, &given), message, &[&shape, &given]);
    let term = |at: &[Value]| b.mul(b.read(result, at), b.cast(b.read(cotangent, at), dtype));
    Ok(b.cast(ops::reduce_indices(b, ScalarOp::Add, &shape, b.zero(dtype), &term), DType::F64))
}

/// Makes the scalar that is differentiated from a kernel's value.
pub struct Objective<'a> {
    pub b: &'a Builder,
    /// What the parameters hold at the end.
    pub finals: &'a [Value],
    pub results: &'a [Value],
}

impl Objective<'_> {
    fn array(&self, layout: &ArrayLayout) -> Value {
        let base = match layout.base {
            Base::Result(at) => self.results[at],
            Base::Parameter(at) => self.finals[at],
        };
        let Some(window) = layout.window.as_ref().filter(|_| !layout.element.is_complex()) else {
            return base;
        };
        let axis = |&(source, step, extent): &(_, usize, usize)| WindowAxis {
            source,
            step: self.results[step],
            extent: self.results[extent],
        };
        let starts = window.starts.iter().map(|&start| self.results[start]).collect();
        self.b.slice(base, &Window { starts, axes: window.axes.iter().map(axis).collect() })
    }

    /// The element and the items of a number, an array or a list of numbers.
    fn leaf(&self, layout: &Layout) -> Option<(Element, Value)> {
        let b = self.b;
        match layout {
            Layout::Number(element, at) | Layout::Scalar(element, at) => {
                let value = self.results[*at];
                Some((*element, b.read(value, &vec![b.int(0); b.rank(value)])))
            }
            Layout::Array(array) => Some((array.element, self.array(array))),
            Layout::Items { count, item } => {
                let (element, at) = number(item)?;
                let mut shape = b.shape(self.results[at]);
                shape[0] = self.results[*count];
                Some((element, b.slice(self.results[at], &Window::whole(b, &shape))))
            }
            _ => None,
        }
    }

    pub fn scalar(&self, layout: &Layout) -> Result<Value> {
        let b = self.b;
        let found = match (layout, self.leaf(layout)) {
            (Layout::Either(first, sides), _) => {
                let (taken, other) = (self.scalar(&sides[0])?, self.scalar(&sides[1])?);
                return Ok(b.select(
                    self.results[*first],
                    b.cast(taken, DType::F64),
                    b.cast(other, DType::F64),
                ));
            }
            (_, Some((element, _))) if !is_real(element) => element.name().to_owned(),
            (_, Some((_, value))) if b.rank(value) == 0 => return Ok(value),
            (_, Some((_, value))) => format!("a {}-d array: sum it, or use `vjp`", b.rank(value)),
            (Layout::Tuple(_), _) => "a tuple: use `has_aux` or `vjp`".to_owned(),
            (Layout::Ragged { .. }, _) => "a ragged array: sum it, or use `vjp`".to_owned(),
            _ => "no number".to_owned(),
        };
        Err(Error::wrong_type(format!(
            "a gradient is taken of a float scalar, but the function returns {found}"
        )))
    }

    /// The sum of a value's items weighted by a cotangent, whose parameters `given` starts with.
    pub fn weighted(&self, layout: &Layout, ty: &ArgumentType, given: &[Value]) -> Result<Value> {
        use ArgumentType::{
            Array, Dictionary, Number, Numbers, Ragged, ReadOnly, Record, Scalar, Tuple,
        };
        let (b, zero) = (self.b, self.b.zero(DType::F64));
        let each = |parts: &mut dyn Iterator<Item = (&Layout, &ArgumentType)>| {
            let (mut total, mut rest) = (zero, given);
            for (layout, ty) in parts {
                let own = rest.split_off(..parameters(ty).len()).expect("each part has parameters");
                total = b.add(total, self.weighted(layout, ty, own)?);
            }
            Ok(total)
        };
        let mismatch = || {
            Error::wrong_type(
                "the cotangent must match the result: a number, an array, a ragged array, or a tuple or dictionary of these, with `None` for zeros",
            )
        };
        let items = |element: Element, items, kind: Element, weights| match element {
            _ if is_real(element) && !kind.is_complex() && !kind.is_storage_only() => {
                weighted(b, items, weights)
            }
            _ if !element.is_inexact() => Ok(zero),
            _ => Err(Error::wrong_type(format!(
                "a gradient is taken of float32 or float64, not of {element} with a cotangent of {kind}"
            ))),
        };
        match (layout, ty, self.leaf(layout)) {
            (_, ArgumentType::None, _) => Ok(zero),
            (_, Array(kind, 0) | ReadOnly(kind, 0), Some((element, value)))
                if !kind.is_complex() =>
            {
                items(element, value, *kind, b.read(given[0], &[b.int(0)]))
            }
            (
                _,
                Number(kind) | Scalar(kind) | Numbers(kind, _) | Array(kind, _) | ReadOnly(kind, _),
                Some((element, value)),
            ) => items(element, value, *kind, given[0]),
            (
                Layout::Tuple(parts) | Layout::List(parts) | Layout::NamedTuple(_, parts),
                Tuple(types) | ArgumentType::List(types),
                _,
            ) if parts.len() == types.len() => each(&mut parts.iter().zip(types)),
            (Layout::NamedTuple(_, parts), ArgumentType::NamedTuple(_, fields), _)
                if parts.len() == fields.len() =>
            {
                each(&mut parts.iter().zip(fields.iter().map(|field| &field.1)))
            }
            (
                Layout::Dict(entries),
                Dictionary(fields) | Record(_, fields) | ArgumentType::NamedTuple(_, fields),
                _,
            ) if entries.len() == fields.len() => {
                let paired = fields.iter().map(|(name, ty)| {
                    let named = |key: &Layout| matches!(key, Layout::Str(key) if key == name);
                    Some((&entries.iter().find(|entry| named(&entry.0))?.1, ty))
                });
                each(&mut paired.collect::<Option<Vec<_>>>().ok_or_else(mismatch)?.into_iter())
            }
            (Layout::Ragged { values, splits }, Ragged(ragged), _)
                if splits.len() == ragged.ragged_rank =>
            {
                let levels = ragged.same_splits.map_or(&given[1..], |first| &self.finals[first..]);
                splits
                    .iter()
                    .zip(levels)
                    .for_each(|(own, &its)| self.check_rows(self.array(own), its));
                items(values.element, self.array(values), ragged.element, given[0])
            }
            _ => Err(mismatch()),
        }
    }

    fn check_rows(&self, own: Value, given: Value) {
        let (b, message) = (self.b, "a ragged result and its cotangent have different rows");
        b.check(b.eq(b.extent(own, 0), b.extent(given, 0)), ErrorKind::Value, message, &[]);
        let split = |splits, at| b.cast(b.read(splits, &[at]), DType::I64);
        let differs = |at| b.ne(split(own, at), split(given, at));
        let any = b.reduce(ScalarOp::Or, b.extent(own, 0), b.boolean(false), differs);
        b.check(b.not(any), ErrorKind::Value, message, &[]);
    }
}

/// The element and the result of a list's entries, if they are numbers or arrays without axes.
fn number(entry: &Layout) -> Option<(Element, usize)> {
    match entry {
        &Layout::Number(element, at) | &Layout::Scalar(element, at) => Some((element, at)),
        Layout::Either(_, sides) if let [bare, Layout::Call(parts)] = &**sides => {
            number(bare).filter(|_| parts.last() == Some(bare))
        }
        _ => None,
    }
}
