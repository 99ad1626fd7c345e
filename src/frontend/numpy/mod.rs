//! NumPy, `math`, the numeric builtins and Python's operators, bound to the op library.
//!
//! The rest of the front end owns names, statements and views. It calls here with [`Operand`]s for
//! every operator, subscript and library call, and learns from the [`Outcome`] whether the result
//! is new or shares items with an operand. Library objects go by their dotted names.

mod algebra;
mod attributes;
mod builtins;
mod call;
mod creation;
mod math;
mod numbers;
mod operand;
mod operators;
mod order;
mod primitives;
mod reductions;
mod shapes;
mod subscripts;
#[cfg(test)]
mod tests;
mod ufuncs;
mod views;

use std::sync::LazyLock;

pub use attributes::{attribute, constant};
use call::{Call, Function, Handler};
use looplift_graph::Builder;
pub use operand::{Operand, Outcome, Steps, as_index, common_element, convert, truth};
pub use operators::{Operator, UnaryOperator, binary, in_place, unary};
use rustc_hash::FxHashMap;
pub use subscripts::{store, subscript};
pub use ufuncs::is_ufunc;

use crate::ops::{Error, Result};

/// The tables, each with the module that its names are in.
const TABLES: [(&str, &[Function]); 10] = [
    ("prelude", primitives::FUNCTIONS),
    ("cmath", math::COMPLEX_FUNCTIONS),
    ("builtins", builtins::FUNCTIONS),
    ("math", math::FUNCTIONS),
    ("numpy", algebra::FUNCTIONS),
    ("numpy", creation::FUNCTIONS),
    ("numpy", order::FUNCTIONS),
    ("numpy", reductions::FUNCTIONS),
    ("numpy", shapes::FUNCTIONS),
    ("numpy", ufuncs::FUNCTIONS),
];

/// Parameters and handlers by dotted name. A method's name is `.name`.
static FUNCTIONS: LazyLock<FxHashMap<String, (&str, Handler)>> = LazyLock::new(|| {
    let mut functions: FxHashMap<_, _> =
        ufuncs::generated().chain(creation::scalar_types()).collect();
    for (module, table) in TABLES {
        for &(names, parameters, handler) in table {
            for name in names.split_whitespace() {
                let name =
                    if name.starts_with('.') { name.into() } else { format!("{module}.{name}") };
                functions.insert(name, (parameters, handler));
            }
        }
    }
    functions
});

/// Whether [`call()`] knows this name.
pub fn is_function(name: &str) -> bool {
    FUNCTIONS.contains_key(name)
}

/// The parameters of a function or a `.method`, as its row in the tables spells them.
pub fn parameters(name: &str) -> Option<&'static str> {
    FUNCTIONS.get(name).map(|it| it.0)
}

/// Whether [`method`] knows this name.
pub fn is_method(name: &str) -> bool {
    is_function(&format!(".{name}"))
}

/// Calls the function with this dotted name, such as `numpy.linalg.inv` or `builtins.abs`.
pub fn call(
    b: &Builder,
    name: &str,
    arguments: &[Operand],
    keywords: &[(&str, Operand)],
) -> Result<Outcome> {
    let unknown = || Error::unsupported(format!("`{name}` is not supported"));
    let &(parameters, handler) = FUNCTIONS.get(name).ok_or_else(unknown)?;
    let call = Call::bind(b, name, parameters, arguments, keywords)?;
    match (call.find("out"), handler(&call)?) {
        (None | Some((_, Operand::None)), outcome) => Ok(outcome),
        (Some((target, Operand::Array(out))), Outcome::New(result)) if out.rank(b) > 0 => {
            let items = ufuncs::check_output(b, result.to_array(b)?, *out)?;
            Ok(Outcome::Stored { target, items })
        }
        _ => Err(Error::unsupported("`out` must be an array of at least one dimension")),
    }
}

/// Calls a method of the array or number that is the first argument.
pub fn method(
    b: &Builder,
    name: &str,
    arguments: &[Operand],
    keywords: &[(&str, Operand)],
) -> Result<Outcome> {
    match arguments {
        [Operand::DType(element), rest @ ..] if name == "type" => {
            call(b, &format!("numpy.{element}"), rest, keywords)
        }
        _ => call(b, &format!(".{name}"), arguments, keywords),
    }
}
