//! The library functions that are loops over Python objects, written in Python and inlined.
//!
//! CPython never runs these files, which share one namespace. `__` in a function's name stands for
//! a dot. `List`, `Array`, `Range` and `Ragged` only group the methods of those types. Tests on
//! types and constants cost nothing, because the side that is not taken is never translated.

use std::sync::LazyLock;

use ruff_python_ast::Stmt;
use rustc_hash::FxHashMap;

use super::syntax::{Definition, Unit};

pub static PRELUDE: LazyLock<Unit> = LazyLock::new(|| {
    let text = concat!(
        include_str!("arguments.py"),
        include_str!("arrays.py"),
        include_str!("builtins.py"),
        include_str!("dictionaries.py"),
        include_str!("iterators.py"),
        include_str!("library.py"),
        include_str!("ordering.py"),
        include_str!("sequences.py"),
        include_str!("sets.py"),
        include_str!("statistics.py"),
        include_str!("tensor_array.py"),
        include_str!("../ragged.py"),
        include_str!("../variant.py"),
        include_str!("../numpy/algebra.py"),
        include_str!("../numpy/arrays.py"),
        include_str!("../numpy/fourier.py"),
        include_str!("../numpy/samples.py")
    );
    Unit::parse("<prelude>".into(), text, 1).expect("the prelude is Python")
});

/// The prelude's functions and methods by dotted name. `__` in a function's name stands for a dot.
static DEFINITIONS: LazyLock<FxHashMap<String, Definition<'static>>> = LazyLock::new(|| {
    let mut definitions = FxHashMap::default();
    for statement in &PRELUDE.body {
        if let Stmt::ClassDef(class) = statement {
            let methods = class.body.iter().filter_map(Definition::of_statement);
            definitions.extend(methods.map(|it| (format!("{}.{}", class.name, it.name), it)));
        }
        definitions
            .extend(Definition::of_statement(statement).map(|it| (it.name.replace("__", "."), it)));
    }
    definitions
});

pub fn definition(name: &str) -> Option<Definition<'static>> {
    DEFINITIONS.get(name).copied()
}

pub fn defines(name: &str) -> bool {
    DEFINITIONS.contains_key(name)
}
