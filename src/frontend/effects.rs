//! What is known of a library call that is not translated. Any other call may change anything.
//!
//! Functions go by their dotted names, and methods by `.name`.

use ruff_python_ast::Arguments;

use super::{numpy, prelude, scope::changes_receiver, whole::is_among};

const READING_BUILTINS: &str = "abs all any bool complex dict divmod enumerate float format hex \
    int isinstance iter len list max min pow print range repr reversed round set slice sorted str \
    sum tuple type zip";

const READING_METHODS: &str = "count format get index items join keys lower tolist upper values";

/// Those of NumPy's functions that kernels have which write an argument, or call one.
const ACTING: &str = "apply_along_axis at copyto fill_diagonal fromfunction piecewise put \
    put_along_axis putmask vectorize";

const NEW: &str = "arange argsort array astype clip concatenate cumsum dot empty empty_like eye \
    flatten float full full_like hstack int len linspace mean ones ones_like outer pad range \
    repeat roll sort stack tile tolist vstack where zeros zeros_like";

/// Whether the call is known to leave its arguments, and its receiver, as they were.
pub fn only_reads(function: &str, arguments: &Arguments) -> bool {
    let (owner, name) = function.rsplit_once('.').unwrap_or_default();
    let may_act = |keyword: &str| is_among(keyword, "copy key out overwrite_input");
    if arguments.keywords.iter().any(|it| it.arg.as_deref().is_none_or(may_act)) {
        return false;
    }
    let takes_no_output = |given: usize| {
        input_count(function).is_some_and(|most| given <= most)
            && !arguments.args.iter().any(|it| it.is_starred_expr())
    };
    match owner.split('.').next().unwrap_or_default() {
        "cmath" | "collections" | "copy" | "math" | "statistics" => true,
        "builtins" => is_among(name, READING_BUILTINS),
        "numpy" => !is_among(name, ACTING) && takes_no_output(arguments.args.len()),
        "" if is_among(name, READING_METHODS) => true,
        "" => !changes_receiver(name) && takes_no_output(1 + arguments.args.len()),
        _ => function == "looplift.jit",
    }
}

/// How many positional arguments of NumPy's function or method are known not to be its `out`.
fn input_count(function: &str) -> Option<usize> {
    let Some(parameters) = numpy::parameters(function) else {
        let parameters = prelude::definition(function)?.parameters?;
        return Some(parameters.posonlyargs.len() + parameters.args.len());
    };
    let inputs = parameters.split_whitespace().take_while(|it| !matches!(*it, "out?" | "|"));
    Some(inputs.map(|it| if it == "*" { usize::MAX } else { 1 }).fold(0, usize::saturating_add))
}

/// Whether a call that [`only_reads`] is known to give a value that shares nothing with anything.
pub fn gives_new(function: &str) -> bool {
    let (owner, name) = function.rsplit_once('.').unwrap_or_default();
    owner == "math" || owner == "numpy" && numpy::is_ufunc(name) || is_among(name, NEW)
}

/// Whether its value is a new array or container, though that may hold what an argument holds.
pub fn gives_copy(function: &str) -> bool {
    is_among(function.rsplit('.').next().unwrap_or_default(), "copy dict list set sorted sum")
}
