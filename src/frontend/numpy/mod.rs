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
mod reductions;
mod shapes;
mod subscripts;
mod ufuncs;

use std::sync::LazyLock;

pub use attributes::{attribute, constant};
use call::{Call, Function, Handler};
use looplift_graph::Builder;
pub use operand::{Operand, Outcome, as_index, common_element, convert, truth};
pub use operators::{Operator, UnaryOperator, binary, in_place, unary};
use rustc_hash::FxHashMap;
pub use subscripts::{store, subscript};

use crate::ops::{self, Error, Result};

/// The tables, each with the module that its names are in.
const TABLES: [(&str, &[Function]); 9] = [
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

/// Whether [`call`] knows this name.
pub fn is_function(name: &str) -> bool {
    FUNCTIONS.contains_key(name)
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
    let outcome = match (handler(&call)?, call.first()) {
        (outcome, Operand::Array(x)) => attributes::settle(b, *x, outcome),
        (outcome, _) => detach(&call, outcome)?,
    };
    match (call.find("out"), outcome) {
        (None | Some((_, Operand::None)), outcome) => Ok(outcome),
        (Some((target, Operand::Array(out))), Outcome::New(result)) if out.rank(b) > 0 => {
            let mut result = result.to_array(b)?;
            if let Some(mask) = call.optional_array("where")? {
                result = ops::select(b, mask, ufuncs::check_output(b, result, *out)?, *out)?;
            }
            Ok(Outcome::Stored { target, items: ufuncs::check_output(b, result, *out)? })
        }
        _ => Err(Error::unsupported("`out` must be an array of at least one dimension")),
    }
}

/// A view of what was not an array, such as a list, is a view of a new one.
fn detach(call: &Call, outcome: Outcome) -> Result<Outcome> {
    Ok(match outcome {
        Outcome::View(window) => ops::view(call.b, call.x()?, &window).into(),
        Outcome::Alias(tensor) => tensor.into(),
        Outcome::Tuple(parts) => {
            Outcome::Tuple(parts.into_iter().map(|part| detach(call, part)).collect::<Result<_>>()?)
        }
        Outcome::Changed(_) => {
            return Err(Error::of_type(format!("`{}` needs an array", call.name)));
        }
        other => other,
    })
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_manual_lists_exactly_the_supported_names() {
        let mut listed = BTreeSet::new();
        for row in include_str!("../../../docs/numpy.md").lines() {
            let ["", _, prefix, names, ""] = row.split('|').collect::<Vec<_>>()[..] else {
                continue;
            };
            let module = match prefix.trim().trim_matches('`') {
                "np." => "numpy.",
                "x." => ".",
                "" => "builtins.",
                other => other,
            };
            listed
                .extend(names.split('`').skip(1).step_by(2).map(|name| format!("{module}{name}")));
        }
        let of_ufunc =
            |name: &&str| name.rsplit_once('.').is_some_and(|split| is_function(split.0));
        let functions = FUNCTIONS.keys().map(String::as_str).filter(|name| !of_ufunc(name));
        let constants = attributes::FLOATS.map(|row| row.0).into_iter().chain(attributes::OBJECTS);
        let names = functions.chain(constants).chain(["numpy.newaxis"]).map(String::from);
        let supported =
            names.chain(attributes::OF_ARRAYS.map(|row| format!(".{}", row.0))).collect();
        assert_eq!(listed.symmetric_difference(&supported).collect::<Vec<_>>(), [""; 0]);
    }
}
