//! A function's entry in the tables, and its arguments bound to its parameters.

use looplift_graph::{Builder, Shape, Value};

use super::{Operand, Outcome, as_index, convert, truth};
use crate::ops::{self, Binary, Element, Error, Over, Result, Tensor, Unary, ensure};

/// Translates a call.
pub type Handler = fn(&Call) -> Result<Outcome>;

/// A table's row: names, parameters and translation.
///
/// The names are separated by spaces, and are relative to the table's module; `.name` is a method,
/// whose receiver is the first argument. So are the parameters: `name?` is optional, `*` collects
/// the remaining positional arguments, and `|` ends the positional parameters.
pub type Function = (&'static str, &'static str, Handler);

/// A successful handler's result.
pub fn give(result: impl Into<Outcome>) -> Result<Outcome> {
    Ok(result.into())
}

/// The arguments of one call. An optional one that is `None` counts as absent.
pub struct Call<'a> {
    pub b: &'a Builder,
    /// The function's dotted name.
    pub name: &'a str,
    /// Each given parameter, with its argument's position and value.
    bound: Vec<(&'a str, usize, &'a Operand)>,
    /// What `*` collected.
    pub rest: &'a [Operand],
}

impl<'a> Call<'a> {
    pub fn bind(
        b: &'a Builder,
        name: &'a str,
        parameters: &'static str,
        arguments: &'a [Operand],
        keywords: &'a [(&'a str, Operand)],
    ) -> Result<Self> {
        let words = || parameters.split_whitespace();
        let bare = |word: &'static str| word.trim_end_matches('?');
        let positional = words().take_while(|word| !matches!(*word, "*" | "|")).map(bare);
        let mut bound: Vec<_> = positional
            .zip(arguments)
            .enumerate()
            .map(|(at, (word, value))| (word, at, value))
            .collect();
        let rest = &arguments[bound.len()..];
        let room = rest.is_empty() || words().any(|word| word == "*");
        ensure!(
            room,
            unsupported,
            "`{name}` is supported with at most {} positional arguments",
            bound.len()
        );
        for (at, (keyword, value)) in (arguments.len()..).zip(keywords) {
            let known = words().map(bare).position(|word| word == *keyword);
            ensure!(known.is_some(), unsupported, "`{name}` is not supported with `{keyword}=`");
            let fresh = bound.iter().all(|given| given.0 != *keyword);
            ensure!(fresh, of_type, "`{name}` got multiple values for argument '{keyword}'");
            // Views and changes are of the first operand.
            ensure!(known != Some(0) || at == 0, unsupported, "give `{keyword}` to `{name}` first");
            bound.push((keyword, at, value));
        }
        for word in words().filter(|word| !word.ends_with(['?', '*', '|'])) {
            let given = bound.iter().any(|given| given.0 == word);
            ensure!(given, of_type, "`{name}` is missing its argument '{word}'");
        }
        Ok(Self { b, name, bound, rest })
    }

    /// The last part of the function's name.
    pub fn short_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or(self.name)
    }

    /// An argument and its position, even if it is `None`.
    pub fn find(&self, parameter: &str) -> Option<(usize, &'a Operand)> {
        self.bound.iter().find(|given| given.0 == parameter).map(|given| (given.1, given.2))
    }

    pub fn get(&self, parameter: &str) -> Option<&'a Operand> {
        self.find(parameter).map(|found| found.1).filter(|operand| **operand != Operand::None)
    }

    pub fn operand(&self, parameter: &str) -> &'a Operand {
        self.get(parameter).unwrap_or(&Operand::None)
    }

    /// The argument of the first parameter.
    pub fn first(&self) -> &'a Operand {
        self.bound.first().map_or(&Operand::None, |given| given.2)
    }

    /// The first argument, as an array.
    pub fn x(&self) -> Result<Tensor> {
        self.first().to_array(self.b)
    }

    pub fn array(&self, parameter: &str) -> Result<Tensor> {
        self.operand(parameter).to_array(self.b)
    }

    pub fn optional_array(&self, parameter: &str) -> Result<Option<Tensor>> {
        self.get(parameter).map(|operand| operand.to_array(self.b)).transpose()
    }

    /// An argument flattened to one axis.
    pub fn vector(&self, parameter: &str) -> Result<Tensor> {
        Ok(ops::flatten(self.b, self.array(parameter)?))
    }

    /// An argument that must be a single number.
    pub fn scalar(&self, operand: &Operand) -> Result<Tensor> {
        let x = operand.to_array(self.b)?;
        ensure!(
            x.rank(self.b) == 0,
            unsupported,
            "`{}` is supported only with a scalar here",
            self.name
        );
        Ok(x)
    }

    /// An integer, which may be known only at run time.
    pub fn index_or(&self, parameter: &str, default: i64) -> Result<Value> {
        self.get(parameter).map_or(Ok(self.b.int(default)), |operand| as_index(self.b, operand))
    }

    /// An integer or a sequence of them.
    pub fn indices(&self, operand: &Operand) -> Result<Shape> {
        let b = self.b;
        match operand {
            Operand::Array(x) if x.rank(b) == 1 => {
                let length = self.known("the length of a shape", x.extent(b, 0))?;
                (0..length).map(|at| as_index(b, &Operand::Array(x.at(b, &[b.int(at)])))).collect()
            }
            _ => operand.one_or_many().iter().map(|item| as_index(b, item)).collect(),
        }
    }

    /// The extents for a new array.
    pub fn shape(&self, parameter: &str) -> Result<Shape> {
        Ok(ops::checked_shape(self.b, &self.indices(self.operand(parameter))?))
    }

    /// The value of an integer or boolean that decides a result's rank or dtype.
    pub fn known(&self, what: &str, value: Value) -> Result<i64> {
        self.b.as_int(value).ok_or_else(|| {
            Error::unsupported(format!("{what} must be a constant in `{}`", self.name))
        })
    }

    pub fn constant_or(&self, parameter: &str, default: i64) -> Result<i64> {
        self.known(&format!("`{parameter}`"), self.index_or(parameter, default)?)
    }

    /// Constant axes, not yet checked against a rank.
    pub fn constants(&self, operand: &Operand) -> Result<Vec<i64>> {
        self.indices(operand)?.into_iter().map(|value| self.known("an axis", value)).collect()
    }

    pub fn flag_or(&self, parameter: &str, default: bool) -> Result<bool> {
        let known = |operand| self.known(&format!("`{parameter}`"), truth(self.b, operand)?);
        self.get(parameter).map_or(Ok(default), |operand| Ok(known(operand)? != 0))
    }

    pub fn flag(&self, parameter: &str) -> Result<bool> {
        self.flag_or(parameter, false)
    }

    /// One of `choices`; the first if the argument is absent.
    pub fn choice(&self, parameter: &str, choices: &[&'static str]) -> Result<&'static str> {
        let chosen = match self.get(parameter) {
            Some(Operand::Str(text)) => choices.iter().find(|choice| **choice == &**text),
            Some(_) => None,
            None => choices.first(),
        };
        chosen.copied().ok_or_else(|| {
            let choices = choices.join("', '");
            Error::unsupported(format!(
                "`{parameter}` of `{}` must be one of '{choices}'",
                self.name
            ))
        })
    }

    /// The `dtype` argument, or `default`.
    pub fn element_or(&self, default: Element) -> Result<Element> {
        self.get("dtype").map_or(Ok(default), Operand::to_element)
    }

    /// An argument as an array of the `dtype` argument, if there is one.
    pub fn typed(&self, operand: &Operand) -> Result<Tensor> {
        match self.get("dtype") {
            Some(dtype) => convert(self.b, operand, dtype.to_element()?),
            None => operand.to_array(self.b),
        }
    }

    /// One axis of an array of this rank.
    pub fn axis_or(&self, parameter: &str, default: i64, rank: usize) -> Result<usize> {
        ops::axis_index(self.constant_or(parameter, default)?, rank)
    }

    /// The axes that `axis` names among `rank`; all of them if it is absent.
    pub fn axes(&self, rank: usize) -> Result<Vec<usize>> {
        match self.get("axis") {
            Some(axes) => ops::axis_indices(&self.constants(axes)?, rank),
            None => Ok((0..rank).collect()),
        }
    }

    /// `x` and its `axis`. For `axis=None`, `x` flattened and its only axis.
    pub fn along(&self, x: Tensor, default: Option<i64>) -> Result<(Tensor, usize)> {
        match (self.find("axis"), default) {
            (Some((_, Operand::None)), _) | (None, None) => Ok((ops::flatten(self.b, x), 0)),
            _ => Ok((x, self.axis_or("axis", default.unwrap_or(0), x.rank(self.b))?)),
        }
    }

    /// What `axis` and `keepdims` say of a reduction of `x`.
    pub fn over(&self, x: Tensor) -> Result<Over> {
        Ok(Over::axes(self.axes(x.rank(self.b))?, self.flag("keepdims")?))
    }

    pub fn unary(&self, op: Unary, x: Tensor) -> Result<Tensor> {
        ops::unary(self.b, op, x)
    }

    pub fn binary(&self, op: Binary, x: Tensor, y: Tensor) -> Result<Tensor> {
        ops::binary(self.b, op, x, y)
    }
}
