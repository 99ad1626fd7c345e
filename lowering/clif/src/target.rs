//! The machines that code is generated for.

use std::sync::OnceLock;

use cranelift_codegen::{
    Context,
    control::ControlPlane,
    isa::{self, OwnedTargetIsa},
    settings::{self, Configurable},
};
use looplift_graph::Graph;
use target_lexicon::Triple;

use crate::emit;

/// This machine, with all of its instruction set.
pub(crate) fn host() -> Result<OwnedTargetIsa, String> {
    static HOST: OnceLock<Result<OwnedTargetIsa, String>> = OnceLock::new();
    HOST.get_or_init(|| finish(cranelift_native::builder()?)).clone()
}

/// The machine with this name: an architecture such as `aarch64`, or a whole triple.
pub(crate) fn named(name: &str) -> Result<OwnedTargetIsa, String> {
    let unknown = || format!("unknown target `{name}`; try x86_64 or aarch64");
    let triple: Triple = name.parse().map_err(|_| unknown())?;
    if triple.architecture == Triple::host().architecture {
        return host();
    }
    let mut builder = isa::lookup(triple).map_err(|_| unknown())?;
    // Only x86 has levels, and its first lacks most vector instructions.
    let _ = builder.enable("x86-64-v3");
    finish(builder)
}

/// In builds with assertions, also compiles a lowered graph for the machine that
/// `LOOPLIFT_CROSS_CHECK` names. The tests set it, so that every kernel in them is tried.
pub(crate) fn cross_check(lowered: &Graph) -> Result<(), String> {
    let wanted = cfg!(debug_assertions).then(|| std::env::var("LOOPLIFT_CROSS_CHECK").ok());
    let Some(name) = wanted.flatten().filter(|name| !name.is_empty()) else { return Ok(()) };
    let isa = named(&name)?;
    for (function, _) in emit::unit(lowered, &*isa).functions {
        Context::for_function(function)
            .compile(&*isa, &mut ControlPlane::default())
            .map_err(|error| format!("for {name}: {:?}", error.inner))?;
    }
    Ok(())
}

fn finish(builder: isa::Builder) -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    for (name, value) in [
        // The graph passes already hoist and share; Cranelift's would reorder until it spills.
        ("opt_level", "none"),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}
