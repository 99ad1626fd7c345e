//! What the command runs: a function in a Python file, or a model.

use std::path::Path;

use super::{
    failure::{Outcome, fail},
    input::{Data, Given, Input, extension},
};
use crate::{Array, Call, Input as Feed, Kernel, Model, Stage, Value, kernel::identifier};

pub enum Target {
    /// The first `positional` arguments are passed by position, which is how a gradient finds them.
    Function {
        kernel: Kernel,
        name: String,
        positional: usize,
    },
    Model(Model),
}

/// What to say of a target instead of running it.
#[derive(Clone, Copy)]
pub enum Report<'a> {
    /// With the machine to compile for.
    Dump(Stage, Option<&'a str>),
    Dot,
    Explanation,
}

impl Target {
    pub fn open(text: &str, fastmath: bool) -> Outcome<Self> {
        if matches!(&*extension(Path::new(text)), "onnx" | "xml") {
            if fastmath {
                fail!("--fastmath applies to Python functions, not to models");
            }
            return Ok(Self::Model(crate::load(text)?));
        }
        let Some((file, name)) = text.rsplit_once(':') else {
            fail!("`{text}` names no kernel: write FILE.py:FUNCTION, or an .onnx or .xml model");
        };
        let kernel = Kernel::from_file(file, name)?;
        Ok(Self::Function {
            kernel: if fastmath { kernel.with_fastmath() } else { kernel },
            name: name.into(),
            positional: 0,
        })
    }

    /// Its gradient by the arguments with these names, if there are any.
    pub fn gradient(self, by: &[String]) -> Outcome<Self> {
        let (kernel, name) = match self {
            _ if by.is_empty() => return Ok(self),
            Self::Model(model) => {
                return Ok(Self::Model(model.gradient(by.iter().map(|by| &**by))?));
            }
            Self::Function { kernel, name, .. } => (kernel, name),
        };
        let (parameters, mut positions, mut positional) = (kernel.parameters(), Vec::new(), 0);
        for wanted in by {
            let Some(position) = parameters.iter().position(|name| **name == identifier(wanted))
            else {
                fail!("`{name}({})` has no parameter `{wanted}`", parameters.join(", "));
            };
            positions.push(position as isize);
            positional = positional.max(position + 1);
        }
        let kernel =
            if let [only] = positions[..] { kernel.grad(only) } else { kernel.grad(positions) };
        Ok(Self::Function { kernel, name, positional })
    }

    /// What its result is called.
    pub fn name(&self) -> &str {
        match self {
            Self::Function { name, .. } => name,
            Self::Model(_) => "output",
        }
    }

    /// Checks the names of the inputs, puts them in the target's order, and gives JSON the dtypes
    /// that a model declares.
    pub fn arrange(&self, inputs: &mut [Input]) -> Outcome {
        match self {
            Self::Function { kernel, name, positional } => {
                let parameters = kernel.parameters();
                inputs.iter_mut().for_each(|input| input.name = identifier(&input.name));
                let position =
                    |input: &Input| parameters.iter().position(|name| **name == input.name);
                if let Some(unknown) = inputs.iter().find(|input| position(input).is_none()) {
                    fail!(
                        "`{name}({})` has no parameter `{}`",
                        parameters.join(", "),
                        unknown.name
                    );
                }
                inputs.sort_by_key(position);
                if let Some(pair) = inputs.windows(2).find(|pair| pair[0].name == pair[1].name) {
                    fail!("`{}` is given twice", pair[0].name);
                }
                let is_missing = |&at: &usize| inputs.get(at).and_then(position) != Some(at);
                if let Some(at) = (0..*positional).find(is_missing) {
                    fail!("for this gradient, `{}` must be given", parameters[at]);
                }
            }
            Self::Model(model) => {
                for input in inputs {
                    input.element = model.all_inputs()[model.position(&input.name)?].element;
                }
            }
        }
        Ok(())
    }

    /// A model's result is a dictionary of its outputs, unless it has only one.
    pub fn run(&self, arguments: &mut [Given]) -> Outcome<Value> {
        match self {
            Self::Function { kernel, positional, .. } => {
                Ok(kernel.call(call(arguments, *positional)?)?)
            }
            Self::Model(model) => {
                let values = <[Value; 1]>::try_from(model.run(feeds(model, arguments)?)?);
                let names =
                    model.outputs().iter().map(|port| Value::Str(port.name.as_str().into()));
                Ok(values.map_or_else(|all| Value::Dict(names.zip(all).collect()), |[only]| only))
            }
        }
    }

    /// With `any_extents`, the report holds for all arguments of these types.
    pub fn report(
        &self,
        arguments: &mut [Given],
        any_extents: bool,
        report: Report<'_>,
    ) -> Outcome<String> {
        match self {
            Self::Function { kernel, positional, .. } => {
                let mut flattened = Call::default();
                let compiled = kernel.prepare(&mut flattened, call(arguments, *positional)?)?;
                let call = (!any_extents).then_some(&flattened);
                Ok(match report {
                    Report::Dump(stage, machine) => compiled.dump(call, stage, machine)?,
                    Report::Dot => compiled.graph().to_dot(),
                    Report::Explanation => compiled.explain(call)?,
                })
            }
            Self::Model(model) if any_extents => {
                let free = |(name, feed)| match feed {
                    Feed::Tensor(view) => Some((name, vec![None; view.shape().len()])),
                    _ => None,
                };
                let shapes = feeds(model, arguments)?.into_iter().filter_map(free);
                Self::Model(model.specialize(shapes)?).report(&mut [], false, report)
            }
            Self::Model(model) => {
                let feeds = feeds(model, arguments)?;
                Ok(match report {
                    Report::Dump(stage, machine) => model.dump(feeds, stage, machine)?,
                    Report::Dot => model.inspect(feeds, |program, _| program.graph().to_dot())?,
                    Report::Explanation => model.explain(feeds)?,
                })
            }
        }
    }
}

fn call(arguments: &mut [Given], positional: usize) -> crate::Result<Call<'_>> {
    let (first, named) = arguments.split_at_mut(positional);
    let call = first.iter_mut().try_fold(Call::default(), |call, given| match &mut given.data {
        Data::Value(value) => call.argument(value),
        Data::Column(column) => call.argument(&*column),
    })?;
    named.iter_mut().try_fold(call, |call, Given { name, data }| match data {
        Data::Value(value) => call.keyword(name, value),
        Data::Column(column) => call.keyword(name, &*column),
    })
}

fn feeds<'a>(model: &Model, arguments: &'a mut [Given]) -> Outcome<Vec<(&'a str, Feed<'a>)>> {
    let feed = |Given { name, data }: &'a mut Given| {
        let port = &model.all_inputs()[model.position(name)?];
        if let Data::Value(Value::Number(item) | Value::Scalar(item)) = data {
            let shape = vec![1; port.shape.as_ref().map_or(0, Vec::len)];
            *data = Data::Value(Array::from_bytes(item.element(), &shape, item.bytes())?.into());
        }
        let feed = match &*data {
            Data::Value(Value::None) => Feed::Nothing,
            Data::Value(Value::Array(rows)) if port.sequence && !rows.shape().is_empty() => {
                Feed::Sequence((0..rows.shape()[0]).map(|row| rows.view().row(row)).collect())
            }
            Data::Value(Value::Ragged(rows)) if rows.nested_row_splits().len() == 1 => {
                let row = |row| {
                    rows.flat_values().view().slice(rows.split(0, row)..rows.split(0, row + 1))
                };
                Feed::Sequence((0..rows.len()).map(row).collect())
            }
            Data::Value(Value::Array(array)) => array.into(),
            Data::Column(column) if column.nested_row_splits().len() == 0 => {
                column.flat_values().into()
            }
            _ => fail!("the model's input `{name}` must be {port}"),
        };
        Ok((name.as_str(), feed))
    };
    arguments.iter_mut().map(feed).collect()
}
