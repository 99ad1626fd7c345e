//! The library's own operations outside kernels. Each is an expression that is compiled as a kernel
//! would compile it, so that its rules are written once.

use std::{
    cell::Cell,
    sync::{LazyLock, Mutex, PoisonError},
};

use rustc_hash::FxHashMap;

use super::{Kernel, results::Values};
use crate::{
    call::{Call, Compiled, Outputs},
    error::{Error, Result},
    value::{FromValue, Value, View},
};

/// An expression over the keyword arguments of a call.
pub struct Operation(&'static Kernel);

impl Operation {
    /// The operation for `expression`, in which `np`, `looplift` and `prelude` are imported.
    pub fn new(expression: &str, call: &Call<'_>) -> Result<Self> {
        static KERNELS: LazyLock<Mutex<FxHashMap<String, &Kernel>>> = LazyLock::new(Mutex::default);
        let names: Vec<_> = call.declared().types().keywords.into_iter().map(|it| it.0).collect();
        let source = format!(
            "import looplift, numpy as np, prelude\ndef operation({}): return {expression}",
            names.join(", ")
        );
        let mut kernels = KERNELS.lock().unwrap_or_else(PoisonError::into_inner);
        if !kernels.contains_key(&source) {
            let kernel = Kernel::from_source(&source, "operation")?;
            kernels.insert(source.clone(), Box::leak(kernel.into()));
        }
        Ok(Self(kernels[&source]))
    }

    /// Its code for the types of a call.
    pub fn compiled(&self, call: &Call<'_>) -> Result<&'static Compiled> {
        self.0.find(call).or_else(|_| self.0.compile(call)).map_err(Self::unplaced)
    }

    /// The value of `expression` for a call.
    pub(crate) fn evaluate<R: FromValue>(expression: &str, call: Call<'_>) -> Result<R> {
        Self::new(expression, &call)?.0.call(call).map_err(Self::unplaced)
    }

    /// The value of `expression` for `value`, an array or a ragged array. What is returned whole is
    /// moved into the result, and must be returned only once.
    pub(crate) fn consume<R: FromValue>(expression: &str, value: Value) -> Result<R> {
        if !matches!(value, Value::Array(_) | Value::Ragged(_)) {
            return Err(value.mismatch("an array or a ragged array"));
        }
        let (mut call, mut outputs) = (Call::default(), Outputs::new());
        call.keep_apart();
        let call = call.keyword("value", &value)?;
        let compiled = Self::new(expression, &call)?.compiled(&call)?;
        compiled.run(&call, &|| false, &mut outputs).map_err(|error| Self::unplaced(*error))?;
        drop(call);
        let parts = match value {
            Value::Ragged(rows) => [rows.values].into_iter().chain(rows.splits).collect(),
            array => vec![array.into_type()?],
        };
        let parts: Vec<_> = parts.into_iter().map(|part| Cell::new(Some(part))).collect();
        compiled.assemble(&mut outputs, &Values::Taking(&parts), R::from_value)
    }

    /// The number of rows that `splits` cut `count` values into, or a `ValueError` about `what`.
    pub(crate) fn count_rows(splits: View<'_>, count: usize, what: &str) -> Result<usize> {
        // Every ragged array comes this way, so it is spared the search for its operation.
        static KERNEL: LazyLock<Kernel> = LazyLock::new(|| {
            let source =
                "import prelude\ndef rows(*given): return len(prelude.checked_splits(*given)) - 1";
            Kernel::from_source(source, "rows").expect("it is Python")
        });
        KERNEL.call((splits, count, what)).map(|rows: i64| rows as usize).map_err(Self::unplaced)
    }

    /// An error without its place in an operation's source, which the user has never seen.
    pub fn unplaced(error: Error) -> Error {
        match error {
            Error::Run(fault) => Error::Invalid { kind: fault.kind, message: fault.message },
            Error::Compile(mut error) => {
                error.blockers.iter_mut().for_each(|blocker| blocker.location = None);
                error.into()
            }
            other => other,
        }
    }
}
