//! A JIT compiler for loops over ragged and dense arrays.
//!
//! A [`Kernel`] comes from plain Python and NumPy source, or from the typed [`builder`]. It takes
//! ndarray's views and [`RaggedView`]s, and returns owned values. No Python is needed.
//!
//! ```
//! use looplift::{Kernel, Ragged, ndarray::Array1};
//!
//! let source = "
//! import numpy as np
//!
//! def row_sums(rows):
//!     return np.array([row.sum() for row in rows])
//! ";
//! let kernel = Kernel::from_source(source, "row_sums")?;
//! let rows = Ragged::from_rows([vec![1.0, 2.0], vec![], vec![3.0]]);
//! let sums: Array1<f64> = kernel.call((&rows,))?;
//! assert_eq!(sums.to_vec(), [3.0, 0.0, 3.0]);
//! # Ok::<(), looplift::Error>(())
//! ```

#![deny(unsafe_code)]

/// Calls a macro with the type parameters and item names of tuples of each length up to 12.
macro_rules! for_tuples {
    ($each:ident) => {
        for_tuples!($each: A a B b C c D d E e F f G g H h I i J j K k L l);
    };
    ($each:ident:) => {};
    ($each:ident: $first:ident $name:ident $($rest:ident)*) => {
        $each!($first $name $($rest)*);
        for_tuples!($each: $($rest)*);
    };
}

#[cfg(feature = "arrow")]
pub mod arrow;
pub mod builder;
#[doc(hidden)]
pub mod call;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
pub mod error;
#[doc(hidden)]
pub mod frontend;
#[doc(hidden)]
pub mod gradient;
mod kernel;
mod limits;
#[cfg(feature = "models")]
mod models;
pub mod ops;
#[doc(hidden)]
pub mod signature;
mod value;
mod variant;

pub use call::Call;
pub use error::{CompileError, Diagnostic, Error, Result};
pub use gradient::By;
pub use half;
#[doc(hidden)]
pub use kernel::Operation;
pub use kernel::{IntoArgument, IntoArguments, Kernel};
pub use looplift_clif::{Options, Stage};
pub use looplift_graph::ErrorKind;
pub use looplift_runtime::Fault;
#[cfg(feature = "models")]
pub use models::{Input, LoadOptions, Model, Port, load};
pub use ndarray;
pub use num_complex;
pub use ops::Element;
pub use value::{
    Array, FromValue, Item, Number, Ragged, RaggedBase, RaggedView, Value, View, check_splits,
};
#[doc(hidden)]
pub use variant::NOT_A_COMPONENT;
pub use variant::{Component, Variant, from_variant, to_variant, to_variant_grad};

/// Makes documentation tests of the manual's Rust examples.
#[cfg(all(doctest, feature = "arrow", feature = "models"))]
mod manual {
    #[doc = include_str!("../docs/data.md")]
    mod data {}
    #[doc = include_str!("../docs/gradients.md")]
    mod gradients {}
    #[doc = include_str!("../docs/models.md")]
    mod models {}
    #[doc = include_str!("../docs/rust.md")]
    mod rust {}
}
