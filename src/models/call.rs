//! What an operator's translation is given: one node's inputs and attributes, read with checks.

use std::{cell::Cell, str::FromStr};

use looplift_graph::{Builder, DType, ErrorKind, Value, Values};

use super::{
    datum::Datum,
    fold::SMALL,
    net::{Attribute, Node},
    problem::{Result, mismatch, refuse, unknown},
    translator::Translator,
};
use crate::{
    limits::model::RANK,
    ops::{self, Element, Tensor},
};

/// The translation of an operator.
#[derive(Clone, Copy)]
pub enum Operator {
    One(One),
    Many(Many),
}

/// Gives one tensor.
pub type One = fn(&Call) -> Result<Tensor>;
/// Gives at least as many values as the node has outputs.
pub type Many = fn(&Call) -> Result<Vec<Datum>>;

pub fn tensors(outputs: impl IntoIterator<Item = Tensor>) -> Result<Vec<Datum>> {
    Ok(outputs.into_iter().map(Datum::Tensor).collect())
}

/// A node that is being translated.
pub struct Call<'a> {
    pub b: &'a Builder,
    pub node: &'a Node,
    pub translator: &'a Translator<'a>,
    pub inputs: Vec<Option<Datum>>,
    /// The element of the first input that was read as a [`number`](Self::number). If that is a
    /// half-precision one, `float32` outputs are rounded to it.
    pub precision: Cell<Option<Element>>,
}

/// Inputs, by position.
impl Call<'_> {
    pub fn has(&self, input: usize) -> bool {
        matches!(self.inputs.get(input), Some(Some(_)))
    }

    /// What `read` makes of an input, if the node has it.
    pub fn optional<T>(
        &self,
        input: usize,
        read: fn(&Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        self.has(input).then(|| read(self, input)).transpose()
    }

    /// What `read` makes of each input from `first` on.
    pub fn all_from<T>(&self, first: usize, read: fn(&Self, usize) -> Result<T>) -> Result<Vec<T>> {
        (first..self.inputs.len()).map(|input| read(self, input)).collect()
    }

    pub fn datum(&self, input: usize) -> Result<Datum> {
        let datum = self.inputs.get(input).cloned().flatten();
        datum.map_or_else(|| refuse(format!("input {input} is missing")), Ok)
    }

    /// A tensor whose items are only moved.
    pub fn tensor(&self, input: usize) -> Result<Tensor> {
        self.datum(input)?.tensor(self.b)
    }

    /// A tensor to compute with. Half precision comes as `float32`.
    pub fn number(&self, input: usize) -> Result<Tensor> {
        let x = self.tensor(input)?;
        self.precision.set(self.precision.get().or(Some(x.element)));
        if x.element.is_storage_only() { self.translator.widen(x) } else { Ok(x) }
    }

    /// A [`number`](Self::number) that must hold floats, of the same type as the first one read.
    pub fn float(&self, input: usize) -> Result<Tensor> {
        let x = self.number(input)?;
        let is_double = |element| element == Element::F64;
        if !x.element.is_float()
            || self.precision.get().map(is_double) != Some(is_double(x.element))
        {
            return refuse(format!("input {input} must not be {}", self.tensor(input)?.element));
        }
        Ok(x)
    }

    /// Fails unless the tensors have one element type.
    pub fn alike(&self, tensors: &[Tensor]) -> Result<()> {
        match tensors.iter().find(|x| x.element != tensors[0].element) {
            Some(x) => refuse(format!("its inputs mix {} and {}", tensors[0].element, x.element)),
            None => Ok(()),
        }
    }

    /// The only item of a tensor.
    pub fn item(&self, input: usize) -> Result<Tensor> {
        only_item(self.b, self.tensor(input)?, &format!("input {input}"))
    }

    /// The only item of a tensor, as an `i64`.
    pub fn index(&self, input: usize) -> Result<Value> {
        Ok(as_index(self.b, self.item(input)?))
    }

    /// The only item of a tensor, which must be known.
    pub fn constant(&self, input: usize) -> Result<f64> {
        let item = ops::cast_item(self.b, self.item(input)?, Element::F64).value;
        let known = self.b.as_constant(item).map(|known| known.to_f64());
        known.map_or_else(|| unknown(&format!("input {input}"), &[item]), Ok)
    }

    /// The `count` items of a scalar or a vector, as `i64`s.
    pub fn indices_of_length(&self, input: usize, count: usize) -> Result<Values> {
        let (b, x) = (self.b, self.tensor(input)?);
        let (size, flat) = (x.size(b), ops::flatten(b, x));
        let fits = b.eq(size, b.int(count as i64));
        if x.rank(b) > 1 || b.as_bool(fits) == Some(false) {
            return mismatch(format!("input {input} must be a vector of {count} items"));
        }
        b.check(
            fits,
            ErrorKind::Value,
            format!("input {input} has {{}} items, not {count}"),
            &[size],
        );
        Ok((0..count as i64).map(|at| as_index(b, flat.at(b, &[b.int(at)]))).collect())
    }

    /// The items of a scalar or of a vector with an item for each of some axes, as `i64`s.
    pub fn indices(&self, input: usize) -> Result<Values> {
        let size = self.tensor(input)?.size(self.b);
        match self.b.as_int(size) {
            Some(count) if count as usize > RANK.max(SMALL) => {
                refuse(format!("input {input} speaks of more than {RANK} axes"))
            }
            Some(count) => self.indices_of_length(input, count as usize),
            None => unknown(&format!("the length of input {input}"), &[size]),
        }
    }

    /// The [`indices`](Self::indices) of an input, which must be known.
    pub fn constants(&self, input: usize) -> Result<Vec<i64>> {
        let items = self.indices(input)?;
        let known: Option<_> = items.iter().map(|&item| self.b.as_int(item)).collect();
        known.map_or_else(|| unknown(&format!("input {input}"), &items), Ok)
    }

    /// An input that names one axis of `x`.
    pub fn axis_input(&self, input: usize, x: Tensor) -> Result<usize> {
        Ok(ops::axis_index(self.constant(input)? as i64, x.rank(self.b))?)
    }
}

/// Attributes, by name.
impl Call<'_> {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.node.attributes.iter().find(|(own, _)| own == name).map(|(_, attribute)| attribute)
    }

    pub fn wrong_attribute<T>(&self, name: &str) -> Result<T> {
        refuse(match self.attribute(name) {
            None => format!("the attribute '{name}' is missing"),
            Some(Attribute::Text(text)) => format!("{name}='{text}' is not supported"),
            Some(_) => format!("the attribute '{name}' has an unsupported value"),
        })
    }

    fn parsed<T: FromStr>(&self, name: &str, text: &str) -> Result<Option<Vec<T>>> {
        let parse = |item: &str| match item.trim() {
            "true" | "True" => "1".parse(),
            "false" | "False" => "0".parse(),
            item => item.parse(),
        };
        let items = text.trim().split_terminator(',').map(|item| parse(item).ok()).collect();
        Option::map_or_else(items, || self.wrong_attribute(name), |items| Ok(Some(items)))
    }

    fn single<T: Copy>(&self, name: &str, items: Option<Vec<T>>) -> Result<Option<T>> {
        match items.as_deref() {
            None => Ok(None),
            Some(&[item]) => Ok(Some(item)),
            Some(_) => self.wrong_attribute(name),
        }
    }

    pub fn ints(&self, name: &str) -> Result<Option<Vec<i64>>> {
        match self.attribute(name) {
            None => Ok(None),
            Some(Attribute::Ints(items)) => Ok(Some(items.clone())),
            Some(Attribute::Text(text)) => self.parsed(name, text),
            Some(_) => self.wrong_attribute(name),
        }
    }

    pub fn reals(&self, name: &str) -> Result<Option<Vec<f64>>> {
        match self.attribute(name) {
            None => Ok(None),
            Some(Attribute::Floats(items)) => Ok(Some(items.clone())),
            Some(Attribute::Text(text)) => self.parsed(name, text),
            Some(_) => self.wrong_attribute(name),
        }
    }

    pub fn int(&self, name: &str) -> Result<Option<i64>> {
        self.single(name, self.ints(name)?)
    }

    pub fn real(&self, name: &str, default: f64) -> Result<f64> {
        Ok(self.single(name, self.reals(name)?)?.unwrap_or(default))
    }

    pub fn flag(&self, name: &str, default: bool) -> Result<bool> {
        match self.int(name)? {
            None => Ok(default),
            Some(value @ (0 | 1)) => Ok(value == 1),
            Some(_) => self.wrong_attribute(name),
        }
    }

    /// What `read` makes of an attribute that has no default.
    pub fn required<T>(&self, name: &str, read: fn(&Self, &str) -> Result<Option<T>>) -> Result<T> {
        read(self, name)?.map_or_else(|| self.wrong_attribute(name), Ok)
    }

    pub fn text(&self, name: &str) -> Result<Option<String>> {
        match self.attribute(name) {
            None => Ok(None),
            Some(Attribute::Text(text)) => Ok(Some(text.clone())),
            Some(_) => self.wrong_attribute(name),
        }
    }

    /// What goes with an attribute's text, in any case of letters. The first choice is the default.
    pub fn choice<T: Clone>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text(name)?;
        let is_given = |choice: &&(&str, T)| {
            text.as_ref().is_none_or(|text| choice.0.eq_ignore_ascii_case(text))
        };
        choices
            .iter()
            .find(is_given)
            .map_or_else(|| self.wrong_attribute(name), |found| Ok(found.1.clone()))
    }

    /// An attribute that names one of `rank` axes.
    pub fn axis(&self, name: &str, default: i64, rank: usize) -> Result<usize> {
        Ok(ops::axis_index(self.int(name)?.unwrap_or(default), rank)?)
    }

    /// Known integers that some opsets give as an attribute, and others as an input.
    pub fn ints_or_input(&self, name: &str, input: usize) -> Result<Option<Vec<i64>>> {
        self.ints(name)?
            .map_or_else(|| self.optional(input, Self::constants), |ints| Ok(Some(ints)))
    }

    /// `count` integers that some opsets give as an attribute, and others as an input.
    pub fn indices_or_input(&self, name: &str, input: usize, count: usize) -> Result<Values> {
        match self.ints(name)? {
            None => self.indices_of_length(input, count),
            Some(ints) if ints.len() == count => {
                Ok(ints.into_iter().map(|int| self.b.int(int)).collect())
            }
            Some(_) => mismatch(format!("the attribute '{name}' must have {count} items")),
        }
    }

    /// Whether the node uses the output in this position.
    pub fn wants(&self, output: usize) -> bool {
        matches!(self.node.outputs.get(output), Some(Some(_)))
    }
}

/// The item of a tensor that must have exactly one.
pub fn only_item(b: &Builder, x: Tensor, what: &str) -> Result<Tensor> {
    let size = x.size(b);
    match b.as_int(size) {
        Some(1) => {}
        Some(size) => return mismatch(format!("{what} must hold one item, not {size}")),
        None => {
            let message = format!("{what} must hold one item, not {{}}");
            b.check(b.eq(size, b.int(1)), ErrorKind::Value, message, &[size]);
        }
    }
    Ok(x.at(b, &vec![b.int(0); x.rank(b)]))
}

/// An item as an `i64`. A `u64` beyond that range saturates.
pub fn as_index(b: &Builder, item: Tensor) -> Value {
    let capped = match item.element {
        Element::U64 => item.with(b.min(item.value, b.cast(b.int(i64::MAX), DType::U64))),
        _ => item,
    };
    ops::cast_item(b, capped, Element::I64).value
}

/// The only item of a tensor of booleans.
pub fn condition(b: &Builder, datum: &Datum, what: &str) -> Result<Value> {
    let item = only_item(b, datum.tensor(b)?, what)?;
    if item.element != Element::Bool {
        return refuse(format!("{what} must be bool, not {}", item.element));
    }
    Ok(item.value)
}
