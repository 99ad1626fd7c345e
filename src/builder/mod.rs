//! Builds kernels from Rust code, with dtypes and ranks checked by the Rust compiler.
//!
//! The closure given to [`Kernel::build`] runs once. Its [`Var`]s stand for values of the kernel,
//! and loop bodies are closures that take the carried variables and give their next values.
//!
//! ```
//! use looplift::{Kernel, ndarray::{Array1, Ix1}};
//!
//! let smooth = Kernel::build("smooth", |b| {
//!     let (x, alpha) = (b.array::<f64, Ix1>("x"), b.scalar::<f64>("alpha"));
//!     let (_, levels) = b.scan(x, x.get(0), |level, value| {
//!         let next = alpha * value + (1.0 - alpha) * level;
//!         (next, next)
//!     });
//!     b.returns(levels)
//! })?;
//! let levels: Array1<f64> = smooth.call((&[2.0, 4.0, 0.0], 0.5))?;
//! assert_eq!(levels.to_vec(), [2.0, 3.0, 1.5]);
//! # Ok::<(), looplift::Error>(())
//! ```

mod control;
mod operators;
mod outputs;
mod sequences;
mod var;

use std::{cell::RefCell, panic::Location};

use looplift_graph::{self as graph, Type, Value, Values};
use ndarray::{Dimension, Ix0};
pub use operators::{Inexact, Operand};
pub use outputs::{Concatenated, Output, RaggedRow};
pub use sequences::{RaggedVar, Sequence, Sliced, Trips};
pub use var::{MatMul, Var, Vars};

pub use crate::ops::nn::trips::Slicing;
use crate::{
    Kernel,
    call::contained,
    error::{CompileError, Diagnostic, Result},
    ops::{self, Tensor},
    signature::{ArgumentType, Layout, RaggedType, graph_type},
    value::{Item, Number},
};

/// Declares a kernel's parameters, and makes its constants, loops and branches.
///
/// Nothing here fails: mistakes are gathered, and [`Kernel::build`] returns them all.
pub struct Builder {
    graph: graph::Builder,
    parameters: RefCell<Vec<ArgumentType>>,
    blockers: RefCell<Vec<Diagnostic>>,
}

/// What a kernel returns, from [`Builder::returns`].
pub struct Returned {
    results: Values,
    layout: Layout,
}

impl Kernel {
    /// The kernel that `body` builds. It takes its parameters in the order that they are declared.
    pub fn build(name: &str, body: impl FnOnce(&Builder) -> Returned) -> Result<Self> {
        contained(|| {
            let graph = graph::Builder::new(name);
            let b = Builder { graph, parameters: RefCell::default(), blockers: RefCell::default() };
            let Returned { results, layout } = body(&b);
            let blockers = b.blockers.into_inner();
            if !blockers.is_empty() {
                return Err(CompileError { blockers }.into());
            }
            Ok(Self::from_graph(b.graph.finish(&results), layout, b.parameters.into_inner()))
        })
    }
}

impl Builder {
    /// Declares a scalar parameter.
    pub fn scalar<T: Item>(&self, name: &str) -> Var<'_, T> {
        self.parameters.borrow_mut().push(ArgumentType::Scalar(T::ELEMENT));
        Var::new(self, self.parameter::<T>(name, 0))
    }

    /// Declares an array parameter, of rank 1 or more.
    #[track_caller]
    pub fn array<T: Item, D: Dimension>(&self, name: &str) -> Var<'_, T, D> {
        let rank = self.array_rank::<D>();
        self.parameters.borrow_mut().push(ArgumentType::Array(T::ELEMENT, rank));
        Var::new(self, self.parameter::<T>(name, rank))
    }

    /// Declares a ragged parameter with one level of `i64` splits, whose rows have rank `D`.
    #[track_caller]
    pub fn ragged<T: Item, D: Dimension>(&self, name: &str) -> RaggedVar<'_, T, D> {
        self.ragged_with_splits::<T, D, i64>(name)
    }

    /// As [`ragged`](Self::ragged), with splits of type `S`: `i32` or `i64`.
    #[track_caller]
    pub fn ragged_with_splits<T: Item, D: Dimension, S: Item>(
        &self,
        name: &str,
    ) -> RaggedVar<'_, T, D> {
        let (element, flat_rank, splits) =
            (T::ELEMENT, self.array_rank::<D>(), S::ELEMENT.storage());
        let ty = RaggedType { element, flat_rank, ragged_rank: 1, splits, same_splits: None };
        self.parameters.borrow_mut().push(ArgumentType::Ragged(ty));
        let values = Var::new(self, self.parameter::<T>(name, flat_rank));
        let splits = self.graph.parameter(&format!("{name}.splits"), Type::array(splits, 1));
        RaggedVar { values, splits: Var::<S, _>::new(self, splits).cast() }
    }

    /// Has the caller's array for `parameter`, which must then be mutable, end up holding `last`.
    #[track_caller]
    pub fn write_back<'b, T: Item, D: Dimension>(
        &'b self,
        parameter: Var<'b, T, D>,
        last: Var<'b, T, D>,
    ) {
        let (parameter, last) = (parameter.tensor().value, last.tensor().value);
        if !self.graph.graph().parameters.iter().any(|known| known.value == parameter) {
            return self.refuse("only an array parameter can be written back");
        }
        let shapes = [parameter, last].map(|array| self.graph.shape(array));
        let same = ops::same_shape(&self.graph, &shapes[0], &shapes[1]);
        self.check(Var::new(self, same), "an array that is written back must keep its shape");
        self.graph.write_back(parameter, last);
    }

    /// Ends the kernel with a variable, a ragged variable, a tuple of them, or `()`.
    #[track_caller]
    pub fn returns<'b>(&'b self, value: impl Vars<'b>) -> Returned {
        let mut results = Values::new();
        let layout = value.flatten(&mut results);
        Returned { results, layout }
    }

    /// A constant.
    pub fn constant<T: Item>(&self, item: T) -> Var<'_, T> {
        let (bits, dtype) = (Number::from(item).bits(), T::ELEMENT.storage());
        let part =
            |at| graph::Scalar::from_bits(dtype, (bits >> (at as u32 * dtype.bits())) as u64);
        let parts: Values =
            (0..T::ELEMENT.parts()).map(|at| self.graph.constant(part(at))).collect();
        Var::new(self, Tensor::from_parts(&self.graph, T::ELEMENT, &parts).value)
    }

    /// An array of zeros.
    #[track_caller]
    pub fn zeros<'b, T: Item, const RANK: usize>(
        &'b self,
        shape: [impl Operand<'b, i64, Dim = Ix0>; RANK],
    ) -> Var<'b, T, ndarray::Dim<[usize; RANK]>>
    where
        ndarray::Dim<[usize; RANK]>: Dimension,
    {
        let shape = self.extents(shape);
        self.apply(|g| Ok(ops::zeros(g, T::ELEMENT, &ops::checked_shape(g, &shape))))
    }

    /// The result of any function of the [op library](crate::ops), which must be a `T` and `D`.
    ///
    /// ```
    /// # use looplift::{Kernel, builder::Var, ndarray::Ix1, ops};
    /// let median = Kernel::build("median", |b| {
    ///     let x = b.array::<f64, Ix1>("x").tensor();
    ///     let middle: Var<f64> = b.apply(|g| ops::median(g, x, &ops::Over::axis(0), false));
    ///     b.returns(middle)
    /// })?;
    /// assert_eq!(median.call::<f64>((&[9.0, 1.0, 4.0],))?, 4.0);
    /// # Ok::<(), looplift::Error>(())
    /// ```
    #[track_caller]
    pub fn apply<T: Item, D: Dimension>(
        &self,
        operation: impl FnOnce(&graph::Builder) -> ops::Result<Tensor>,
    ) -> Var<'_, T, D> {
        self.mark();
        let wanted = (T::ELEMENT, self.rank::<D>());
        match operation(&self.graph) {
            Ok(made) if (made.element, made.rank(&self.graph)) == wanted => {
                return Var::new(self, made.value);
            }
            Ok(made) => self.refuse(format!(
                "this gives {} of rank {}, where {} of rank {} is expected",
                made.element.name(),
                made.rank(&self.graph),
                wanted.0.name(),
                wanted.1
            )),
            Err(mistake) => self.refuse(mistake.message),
        }
        Var::new(self, self.stand_in::<T, D>())
    }

    fn parameter<T: Item>(&self, name: &str, rank: usize) -> Value {
        let pair = T::ELEMENT.is_complex().then(|| Some(self.graph.int(2)));
        let shape: Vec<_> = std::iter::repeat_n(None, rank).chain(pair).collect();
        self.graph.shaped_parameter(name, graph_type(T::ELEMENT, rank), &shape)
    }

    #[track_caller]
    fn extents<'b>(
        &'b self,
        shape: impl IntoIterator<Item: Operand<'b, i64, Dim = Ix0>>,
    ) -> Values {
        shape.into_iter().map(|extent| extent.var(self).tensor().value).collect()
    }

    /// What building goes on with after a mistake.
    #[track_caller]
    fn stand_in<T: Item, D: Dimension>(&self) -> Value {
        ops::zeros(&self.graph, T::ELEMENT, &vec![self.graph.int(0); self.rank::<D>()]).value
    }

    #[track_caller]
    fn rank<D: Dimension>(&self) -> usize {
        D::NDIM.unwrap_or_else(|| {
            self.refuse("a variable's rank must be fixed, and at most 6");
            1
        })
    }

    #[track_caller]
    fn array_rank<D: Dimension>(&self) -> usize {
        if D::NDIM == Some(0) {
            self.refuse("a parameter of rank 0 is declared with `scalar`");
        }
        self.rank::<D>()
    }

    /// Gives what is built next the place of the user's call.
    #[track_caller]
    fn mark(&self) {
        let caller = Location::caller();
        self.graph.set_place(self.graph.place_in(caller.file(), caller.line()));
    }

    #[track_caller]
    fn refuse(&self, message: impl Into<String>) {
        let source = format!("{}:{}", Location::caller().file(), Location::caller().line());
        self.blockers.borrow_mut().push(Diagnostic::new(message).within(source));
    }
}
