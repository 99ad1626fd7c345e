//! Types as they are written on the command line.

use looplift_graph::{DType, Scalar};

use crate::{Array, Element, Number, Ragged, Result, Value};

/// A type such as `float`, `f32`, `i64[:, :]` or `ragged[f32[:]]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub element: Element,
    /// Whether it is one of Python's numbers.
    pub python: bool,
    pub ragged_rank: usize,
    /// The rank of the flat values, or of a plain array.
    pub flat_rank: usize,
}

impl Type {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        if let Some(inner) = text.strip_prefix("ragged[").and_then(|rest| rest.strip_suffix(']')) {
            let item = Self::parse(inner)?;
            let flat_rank = item.flat_rank + usize::from(item.ragged_rank == 0);
            return Some(Self {
                python: false,
                ragged_rank: item.ragged_rank + 1,
                flat_rank,
                ..item
            });
        }
        if let Some((name, axes)) = text.strip_suffix(']').and_then(|rest| rest.split_once('[')) {
            let flat_rank = axes
                .split(',')
                .try_fold(0, |rank, axis| (axis.trim() == ":").then_some(rank + 1))?;
            return Some(Self { python: false, flat_rank, ..Self::parse(name)? });
        }
        let short = DType::ALL.into_iter().find(|dtype| dtype.name() == text).map(Element::from);
        let (element, python) = match text {
            "bool" => (Element::Bool, true),
            "int" => (Element::I64, true),
            "float" => (Element::F64, true),
            "complex" => (Element::C128, true),
            "f16" => (Element::F16, false),
            "c64" => (Element::C64, false),
            "c128" => (Element::C128, false),
            _ => (short.or(Element::named(text)).filter(|&found| found != Element::Str)?, false),
        };
        Some(Self { element, python, ragged_rank: 0, flat_rank: 0 })
    }

    /// One item of the type's element, as a scalar of the type's kind.
    pub fn scalar(self, item: Number) -> Value {
        if self.python { Value::Number(item) } else { Value::Scalar(item) }
    }

    /// Some value of the type.
    pub fn example(self) -> Result<Value> {
        let values = Array::zeros(self.element, &vec![1; self.flat_rank]);
        Ok(match (self.flat_rank, self.ragged_rank) {
            (0, _) => self.scalar(Number::from_bytes(self.element, values.bytes())),
            (_, 0) => values.into(),
            (_, levels) => {
                Ragged::from_nested_row_splits(values, vec![vec![0i64, 1]; levels])?.into()
            }
        })
    }
}

/// A real number as an item of `element`, if it is a float or holds the number exactly.
pub fn convert(number: Scalar, element: Element) -> Option<Number> {
    let (real, cast) = (number.to_f64(), number.cast(element.storage()));
    Some(match element {
        Element::F16 => half::f16::from_f64(real).into(),
        Element::BF16 => half::bf16::from_f64(real).into(),
        Element::C64 => num_complex::Complex32::from(real as f32).into(),
        Element::C128 => num_complex::Complex64::from(real).into(),
        _ if element.is_float() => Number::from_stored(element, cast),
        _ => {
            let whole = number.as_int().or((real.fract() == 0.0).then_some(real as i128));
            (whole == cast.as_int()).then(|| Number::from_stored(element, cast))?
        }
    })
}
