//! The operations of neural networks and of model formats, which NumPy has no name for.

pub mod trips;

#[cfg(feature = "models")]
mod activation;
#[cfg(feature = "models")]
mod normalise;
#[cfg(feature = "models")]
mod pick;
#[cfg(feature = "models")]
mod recurrent;
#[cfg(feature = "models")]
mod spatial;

#[cfg(feature = "models")]
pub use {activation::*, normalise::*, pick::*, recurrent::*, spatial::*};
