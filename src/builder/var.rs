//! Typed variables, and the array operations on them.

use std::{cell::Cell, marker::PhantomData};

use looplift_graph::{Value, Values, Window};
use ndarray::{Dim, DimMax, Dimension, Ix0, Ix1, Ix2, RemoveAxis};

use super::{Builder, Inexact, Operand};
use crate::{
    ops::{self, Binary, Over, Tensor},
    signature::{ArrayLayout, Base, Layout},
    value::Item,
};

/// A value of the kernel that is being built: an array of `T` with rank `D`, or a scalar.
///
/// Operations have NumPy's meaning and give new values. Updates happen in place when the old value
/// is not used again.
pub struct Var<'b, T, D = Ix0> {
    pub(super) b: &'b Builder,
    value: Value,
    /// The lifetime is invariant, so that the variables of two kernels cannot meet.
    marker: PhantomData<(T, D, Cell<&'b ()>)>,
}

impl<T, D> Clone for Var<'_, T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, D> Copy for Var<'_, T, D> {}

impl<'b, T: Item, D: Dimension> Var<'b, T, D> {
    pub(super) fn new(b: &'b Builder, value: Value) -> Self {
        Self { b, value, marker: PhantomData }
    }

    /// The variable as the op library takes it, for [`Builder::apply`].
    #[track_caller]
    pub fn tensor(self) -> Tensor {
        let mut value = self.value;
        if !self.b.graph.is_visible(value) {
            self.b.refuse("a variable is used outside the loop or branch that made it");
            value = self.b.stand_in::<T, D>();
        }
        Tensor { value, element: T::ELEMENT }
    }

    /// The extents, even outside the loop that made the variable.
    pub(super) fn shape_anywhere(self) -> looplift_graph::Shape {
        Tensor { value: self.value, element: T::ELEMENT }.shape(&self.b.graph)
    }

    /// The variable, with a name in dumps and explanations.
    pub fn named(self, name: &str) -> Self {
        self.b.graph.name(self.value, name);
        self
    }

    /// The items as another type.
    #[track_caller]
    pub fn cast<U: Item>(self) -> Var<'b, U, D> {
        self.then(|g, x| ops::cast(g, x, U::ELEMENT))
    }

    /// The extent along an axis.
    #[track_caller]
    pub fn extent(self, axis: usize) -> Var<'b, i64> {
        self.along(axis, |g, x, axis| Ok(Tensor::of(g, x.extent(g, axis))))
    }

    /// The sum of all items, in their own type.
    #[track_caller]
    pub fn sum(self) -> Var<'b, T> {
        self.reduce(Binary::Add)
    }

    /// The least item. An empty array is a `ValueError`.
    #[track_caller]
    pub fn min(self) -> Var<'b, T> {
        self.reduce(Binary::Min)
    }

    /// The greatest item. An empty array is a `ValueError`.
    #[track_caller]
    pub fn max(self) -> Var<'b, T> {
        self.reduce(Binary::Max)
    }

    /// All items combined by an operation.
    #[track_caller]
    pub fn reduce(self, op: Binary) -> Var<'b, T> {
        self.then(|g, x| ops::reduce(g, op, x, &Over::all(g, x), None))
    }

    /// The mean of all items.
    #[track_caller]
    pub fn mean(self) -> Var<'b, T>
    where
        T: Inexact,
    {
        self.then(|g, x| ops::mean(g, x, &Over::all(g, x)))
    }

    /// The same items with other extents, one of which may be -1.
    #[track_caller]
    pub fn reshape<const RANK: usize>(
        self,
        shape: [impl Operand<'b, i64, Dim = Ix0>; RANK],
    ) -> Var<'b, T, Dim<[usize; RANK]>>
    where
        Dim<[usize; RANK]>: Dimension,
    {
        let shape = self.b.extents(shape);
        self.then(|g, x| Ok(ops::reshape(g, x, &shape)))
    }

    /// The array with its axes in reverse order.
    #[track_caller]
    pub fn t(self) -> Self {
        self.then(|g, x| {
            let order = Vec::from_iter((0..x.rank(g)).rev());
            Ok(ops::view(g, x, &ops::transpose_window(g, &x.shape(g), &order)?))
        })
    }

    /// The array with a new axis of extent 1.
    #[track_caller]
    pub fn insert_axis(self, axis: usize) -> Var<'b, T, D::Larger> {
        self.then(|g, x| Ok(ops::expand(g, x, &[ops::axis_index(axis as i64, x.rank(g) + 1)?])))
    }

    /// The matrix product.
    #[track_caller]
    pub fn dot<E: Dimension>(self, other: Var<'b, T, E>) -> Var<'b, T, D::Product>
    where
        D: MatMul<E>,
    {
        let other = other.tensor();
        self.then(|g, x| ops::matmul(g, x, other))
    }

    #[track_caller]
    pub(super) fn then<U: Item, E: Dimension>(
        self,
        operation: impl FnOnce(&looplift_graph::Builder, Tensor) -> ops::Result<Tensor>,
    ) -> Var<'b, U, E> {
        let x = self.tensor();
        self.b.apply(|g| operation(g, x))
    }

    #[track_caller]
    fn along<U: Item, E: Dimension>(
        self,
        axis: usize,
        operation: impl FnOnce(&looplift_graph::Builder, Tensor, usize) -> ops::Result<Tensor>,
    ) -> Var<'b, U, E> {
        self.then(|g, x| operation(g, x, ops::axis_index(axis as i64, x.rank(g))?))
    }
}

/// What needs at least one axis. Indices count from the end if negative.
impl<'b, T: Item, D: RemoveAxis> Var<'b, T, D> {
    /// The extent along the first axis.
    #[track_caller]
    pub fn len(self) -> Var<'b, i64> {
        self.extent(0)
    }

    /// `x[index]`. One out of range is an `IndexError`.
    #[track_caller]
    pub fn get(self, index: impl Operand<'b, i64, Dim = Ix0>) -> Var<'b, T, D::Smaller> {
        let index = index.var(self.b).tensor().value;
        self.then(|g, x| Ok(ops::view(g, x, &entry(g, x, index))))
    }

    /// The array after `x[index] = items`.
    #[track_caller]
    pub fn set<V>(self, index: impl Operand<'b, i64, Dim = Ix0>, items: V) -> Self
    where
        V: Operand<'b, T>,
        D::Smaller: DimMax<V::Dim, Output = D::Smaller>,
    {
        let (index, items) = (index.var(self.b).tensor().value, items.var(self.b).tensor());
        self.then(|g, x| ops::assign(g, x, &entry(g, x, index), items))
    }

    /// `x[start:stop]`.
    #[track_caller]
    pub fn slice(
        self,
        start: impl Operand<'b, i64, Dim = Ix0>,
        stop: impl Operand<'b, i64, Dim = Ix0>,
    ) -> Self {
        let [start, stop] =
            [start.var(self.b).tensor(), stop.var(self.b).tensor()].map(|it| Some(it.value));
        self.then(|g, x| Ok(ops::slice(g, x, 0, ops::Slice { start, stop, step: None })))
    }

    /// `x[indices]`.
    #[track_caller]
    pub fn take(self, indices: Var<'b, i64, Ix1>) -> Self {
        let indices = indices.tensor();
        self.then(|g, x| ops::take(g, x, indices, 0))
    }

    /// `x[mask]`.
    #[track_caller]
    pub fn filter(self, mask: Var<'b, bool, Ix1>) -> Self {
        let mask = mask.tensor();
        self.then(|g, x| ops::compress(g, x, mask))
    }

    /// This array followed by another along an axis.
    #[track_caller]
    pub fn concatenate(self, other: Self, axis: usize) -> Self {
        let other = other.tensor();
        self.along(axis, |g, x, axis| ops::concatenate(g, &[x, other], axis))
    }

    /// The items along an axis combined by an operation.
    #[track_caller]
    pub fn reduce_axis(self, op: Binary, axis: usize) -> Var<'b, T, D::Smaller> {
        self.along(axis, |g, x, axis| ops::reduce(g, op, x, &Over::axis(axis), None))
    }

    /// The sums along an axis.
    #[track_caller]
    pub fn sum_axis(self, axis: usize) -> Var<'b, T, D::Smaller> {
        self.reduce_axis(Binary::Add, axis)
    }

    /// The running sums along an axis.
    #[track_caller]
    pub fn cumsum(self, axis: usize) -> Self {
        self.along(axis, |g, x, axis| ops::accumulate(g, Binary::Add, x, axis))
    }

    /// The positions of the greatest items along an axis.
    #[track_caller]
    pub fn argmax(self, axis: usize) -> Var<'b, i64, D::Smaller> {
        self.along(axis, |g, x, axis| ops::arg_reduce(g, Binary::Max, x, axis, false))
    }

    /// The items in rising order along an axis.
    #[track_caller]
    pub fn sort(self, axis: usize) -> Self {
        self.along(axis, ops::sort)
    }
}

fn entry(g: &looplift_graph::Builder, x: Tensor, index: Value) -> looplift_graph::Window {
    Window::at(g, &x.shape(g), 0, ops::checked_index(g, index, x.extent(g, 0), 0))
}

/// The ranks that have a matrix product with rank `E`.
pub trait MatMul<E> {
    /// The rank of the product.
    type Product: Dimension;
}

macro_rules! products {
    ($($left:ident * $right:ident = $product:ident),*) => {$(
        impl MatMul<$right> for $left {
            type Product = $product;
        }
    )*};
}

products!(Ix1 * Ix1 = Ix0, Ix1 * Ix2 = Ix1, Ix2 * Ix1 = Ix1, Ix2 * Ix2 = Ix2);

/// What loops carry, branches give and kernels return: variables, and tuples of them.
pub trait Vars<'b>: Copy {
    /// Adds its values to `values`, and says how they make it up.
    #[doc(hidden)]
    #[track_caller]
    fn flatten(self, values: &mut Values) -> Layout;

    /// The opposite of `flatten`.
    #[doc(hidden)]
    fn rebuild(b: &'b Builder, values: &mut dyn Iterator<Item = Value>) -> Self;
}

impl<'b, T: Item, D: Dimension> Var<'b, T, D> {
    #[track_caller]
    pub(super) fn flatten_array(self, values: &mut Values) -> ArrayLayout {
        values.push(self.tensor().value);
        ArrayLayout { element: T::ELEMENT, base: Base::Result(values.len() - 1), window: None }
    }
}

impl<'b, T: Item, D: Dimension> Vars<'b> for Var<'b, T, D> {
    fn flatten(self, values: &mut Values) -> Layout {
        let array = self.flatten_array(values);
        if D::NDIM == Some(0) {
            Layout::Scalar(T::ELEMENT, values.len() - 1)
        } else {
            Layout::Array(array)
        }
    }

    fn rebuild(b: &'b Builder, values: &mut dyn Iterator<Item = Value>) -> Self {
        Self::new(b, values.next().expect("as many values come back as were given"))
    }
}

impl<'b> Vars<'b> for () {
    fn flatten(self, _: &mut Values) -> Layout {
        Layout::None
    }

    fn rebuild(_: &'b Builder, _: &mut dyn Iterator<Item = Value>) -> Self {}
}

macro_rules! tuple_vars {
    ($($item:ident $name:ident)+) => {
        impl<'v, $($item: Vars<'v>),+> Vars<'v> for ($($item,)+) {
            fn flatten(self, values: &mut Values) -> Layout {
                let ($($name,)+) = self;
                Layout::Tuple(vec![$($name.flatten(values)),+])
            }

            fn rebuild(builder: &'v Builder, values: &mut dyn Iterator<Item = Value>) -> Self {
                ($($item::rebuild(builder, values),)+)
            }
        }
    };
}

for_tuples!(tuple_vars);
