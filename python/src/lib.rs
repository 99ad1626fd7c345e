//! The native half of the `looplift` Python package.

#![deny(unsafe_code)]

mod arguments;
#[expect(unsafe_code, reason = "uses NumPy's C interface")]
mod arrays;
#[expect(unsafe_code, reason = "uses Arrow's C interface")]
mod arrow;
mod eager;
mod errors;
#[expect(unsafe_code, reason = "gives up the GIL from inside compiled code")]
mod gil;
mod gradient;
mod guards;
mod kernel;
mod model;
mod objects;
mod ragged;
mod resolver;
mod results;
mod strings;
mod variant;

use looplift::frontend::whole;
use pyo3::prelude::*;

// Guards and lent arrays rely on the GIL.
#[pymodule(gil_used = true)]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("CompileError", module.py().get_type::<errors::CompileError>())?;
    module.add_class::<kernel::Kernel>()?;
    module.add_class::<ragged::Ragged>()?;
    module.add_function(wrap_pyfunction!(eager::set_eager, module)?)?;
    module.add_function(wrap_pyfunction!(variant::evaluate, module)?)?;
    module.add_function(wrap_pyfunction!(variant::pack_components, module)?)?;
    let along = whole::ALONG_AN_AXIS.iter().flat_map(|row| row.1.split_whitespace());
    module.add("ALONG_AN_AXIS", Vec::from_iter(along))?;
    module.add("ELEMENTWISE", Vec::from_iter(whole::ELEMENTWISE.split_whitespace()))?;
    module.add("METHODS", Vec::from_iter(whole::METHODS.split_whitespace()))?;
    module.add_class::<model::Model>()?;
    module.add_function(wrap_pyfunction!(model::load, module)?)?;
    module.add_function(wrap_pyfunction!(run_command_line, module)?)?;
    Ok(())
}

/// Runs the `looplift` command, and returns its exit status.
#[pyfunction]
fn run_command_line(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| looplift::cli::main(arguments))
}
