//! Executable memory.

use std::{
    mem::ManuallyDrop,
    sync::{Mutex, OnceLock},
};

use cranelift_codegen::{Context, ir::Function};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Linkage, Module, default_libcall_names};

use crate::{
    emit::{self, Symbol, Unit},
    target,
};

/// Machine code, which is freed when this is dropped.
pub(crate) struct Code {
    /// Behind a lock only so that this is `Sync`: nothing uses it until it is dropped.
    module: ManuallyDrop<Mutex<JITModule>>,
    /// The address of the unit's last function.
    pub entry: usize,
}

impl Code {
    /// Compiles a unit for this machine.
    pub fn new(unit: Unit) -> Result<Self, String> {
        let mut builder = JITBuilder::with_isa(target::host()?, default_libcall_names());
        for (name, _, symbol) in &unit.symbols {
            match *symbol {
                Symbol::Runtime(address) => _ = builder.symbol(name, address as *const u8),
                Symbol::RareCall => _ = builder.symbol(name, rare_call()? as *const u8),
                Symbol::Own(_) => {}
            }
        }
        let mut code =
            Self { module: ManuallyDrop::new(Mutex::new(JITModule::new(builder))), entry: 0 };
        let module = code.module.get_mut().expect("the lock is new");
        code.entry = define(module, unit).map_err(|error| format!("{error:?}"))?;
        Ok(code)
    }
}

/// Declares the symbols in order, so that their numbers are the module's, and compiles the unit.
fn define(module: &mut JITModule, unit: Unit) -> Result<usize, Box<dyn std::error::Error>> {
    let mut functions: Vec<Option<Function>> =
        unit.functions.into_iter().map(|f| Some(f.0)).collect();
    let mut own = Vec::new();
    for (name, signature, symbol) in &unit.symbols {
        let linkage = if let Symbol::Own(_) = symbol { Linkage::Local } else { Linkage::Import };
        let id = module.declare_function(name, linkage, signature)?;
        if let Symbol::Own(position) = *symbol {
            own.extend(functions[position].take().map(|function| (id, function)));
        }
    }
    let entry = own.last().ok_or("the unit is empty")?.0;
    for (id, function) in own {
        module.define_function(id, &mut Context::for_function(function))?;
    }
    module.finalize_definitions()?;
    Ok(module.get_finalized_function(entry).addr())
}

/// The address of the stub through which all code makes its rare calls.
fn rare_call() -> Result<usize, String> {
    static STUB: OnceLock<Result<Code, String>> = OnceLock::new();
    let stub = STUB.get_or_init(|| Code::new(emit::rare_call_stub(&*target::host()?)));
    stub.as_ref().map(|code| code.entry).map_err(String::clone)
}

impl Drop for Code {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        if let Ok(module) = unsafe { ManuallyDrop::take(&mut self.module) }.into_inner() {
            // SAFETY: callers borrow the code for as long as they run it.
            unsafe { module.free_memory() };
        }
    }
}
