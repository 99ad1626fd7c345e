//! The gradient of a model is a model. It takes one more input for each output, that output's
//! cotangent, and gives one more output for each input that the gradient is by.

use looplift_graph::{Builder, DType, ErrorKind, Type, Value, passes};

use super::{
    datum::{Content, Kind},
    given::Given,
    net::Port,
    translation::Translation,
};
use crate::{
    error::{Error, Result},
    gradient::{differentiate, is_real, weighted},
};

/// The port of the gradient by an input, or of the cotangent of an output.
pub fn port_for(port: &Port) -> Port {
    let (name, shape) = (format!("d_{}", port.name), port.shape.clone());
    Port { name, element: port.element, shape, ..Port::default() }
}

/// A translation with the gradients by the inputs at `by`. The last `givens` are the cotangents.
pub fn derive(
    mut primal: Translation,
    inputs: &[Port],
    givens: &[Given],
    by: &[usize],
) -> Result<Translation> {
    let (givens, cotangents) = givens.split_at(givens.len() - primal.kinds.len());
    let (mut fed, mut added, mut result) = (Vec::new(), Vec::new(), 0);
    for ((kind, port), given) in primal.kinds.iter().zip(&primal.ports).zip(cotangents) {
        if let Given::Tensor { element, shape, .. } = given {
            fed.push(real_output(kind, port).map(|()| result)?);
            added.push(("cotangent", Type::array(element.storage(), shape.len())));
        }
        result += kind.types().len();
    }
    if fed.is_empty() {
        let first = primal.kinds.iter().zip(&primal.ports).next();
        first.map_or(Err(Error::wrong_type("the model has no output")), |(kind, port)| {
            real_output(kind, port)
        })?;
    }
    let end = primal.graph.parameters.len();
    let graph = passes::extend(&primal.graph, end, &added, |b, parameters, results| {
        let first = if fed.is_empty() { only_item(b, results[0]) } else { b.zero(DType::F64) };
        let mut terms = fed.iter().zip(&parameters[end..]);
        let total = terms.try_fold(first, |total, (&at, &cotangent)| {
            weighted(b, results[at], cotangent).map(|term| b.add(total, term))
        });
        total.map(|total| [results, &[total]].concat())
    })?;
    let mut parameters = Vec::new();
    for &at in by {
        let (element, rank) = match &givens[at] {
            Given::Tensor { element, shape, .. } if is_real(*element) => (*element, shape.len()),
            _ => {
                let name = &inputs[at].name;
                let message =
                    format!("for a gradient, '{name}' must be fed a tensor of float32 or float64");
                return Err(Error::wrong_type(message));
            }
        };
        let count = |given: &Given| given.declare(&Builder::new(""), "").1.len();
        parameters.push(givens[..at].iter().map(count).sum());
        primal.kinds.push(Kind { optional: false, content: Content::Tensor(element, rank) });
    }
    Ok(Translation { graph: differentiate(graph, &parameters)?, ..primal })
}

fn real_output(kind: &Kind, port: &Port) -> Result<()> {
    match kind.content {
        Content::Tensor(element, _) if is_real(element) && !kind.optional => Ok(()),
        _ => Err(Error::wrong_type(format!(
            "a gradient is taken of a tensor of float32 or float64, but '{}' is {port}",
            port.name
        ))),
    }
}

fn only_item(b: &Builder, output: Value) -> Value {
    let size = b.product(&b.shape(output));
    let message = "the first output has {} items, not 1: feed its cotangent";
    b.check(b.eq(size, b.int(1)), ErrorKind::Value, message, &[size]);
    b.read(output, &vec![b.int(0); b.rank(output)])
}
