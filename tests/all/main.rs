//! The library and the command as users meet them. One binary, because linking is slow.

mod arrow;
mod builder;
mod command;
mod gradients;
#[cfg(feature = "models")]
mod models;
mod source;
mod stress;
mod values;
mod variants;

use looplift::{Kernel, Options};

/// Runs a test on the kernel that `make` gives, without optimisation and with it.
fn both(make: impl Fn() -> looplift::Result<Kernel>, test: impl Fn(&Kernel)) {
    for options in [Options::UNOPTIMISED, Options::default()] {
        println!("with {options:?}");
        test(&make().unwrap_or_else(|error| panic!("{error}")).with_options(options));
    }
}

/// As [`both`], for the function `f` of a module that imports `np` and `looplift`.
fn both_from(source: &str, test: impl Fn(&Kernel)) {
    both(|| Kernel::from_source(&format!("import looplift, numpy as np\n{source}"), "f"), test);
}
