//! Elementwise operations on variables, which broadcast as NumPy's do.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use looplift_graph::MathFn;
use ndarray::{DimMax, Dimension, Ix0};
use num_complex::{Complex32, Complex64};

use super::{Builder, Var};
use crate::{
    ops::{self, Binary, Unary},
    value::Item,
};

/// A variable of `T`, or a Rust constant of that type.
pub trait Operand<'b, T> {
    /// Its rank.
    type Dim: Dimension;

    /// It, as a variable.
    fn var(self, b: &'b Builder) -> Var<'b, T, Self::Dim>;
}

impl<'b, T: Item> Operand<'b, T> for T {
    type Dim = Ix0;

    fn var(self, b: &'b Builder) -> Var<'b, T> {
        b.constant(self)
    }
}

impl<'b, T, D: Dimension> Operand<'b, T> for Var<'b, T, D> {
    type Dim = D;

    fn var(self, _: &'b Builder) -> Self {
        self
    }
}

/// The floating-point and complex types.
pub trait Inexact: Item {}

impl Inexact for f32 {}
impl Inexact for f64 {}
impl Inexact for Complex32 {}
impl Inexact for Complex64 {}

/// The rank that two ranks broadcast to.
type Joint<D, E> = <D as DimMax<E>>::Output;
type Joint3<D, E, F> = Joint<Joint<D, E>, F>;

macro_rules! binary_methods {
    ($($(#[$doc:meta])* $name:ident -> $item:ty = $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name<V: Operand<'b, T>>(self, other: V) -> Var<'b, $item, Joint<D, V::Dim>>
        where
            D: DimMax<V::Dim>,
        {
            self.binary(Binary::$op, other)
        }
    )*};
}

macro_rules! unary_methods {
    ($($(#[$doc:meta])* $name:ident = $op:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(self) -> Self {
            self.unary($op)
        }
    )*};
}

impl<'b, T: Item, D: Dimension> Var<'b, T, D> {
    /// Any operation on one item, which must give a `U`.
    #[track_caller]
    pub fn unary<U: Item>(self, op: Unary) -> Var<'b, U, D> {
        self.then(|g, x| ops::unary(g, op, x))
    }

    /// Any operation on two items, which must give a `U`.
    #[track_caller]
    pub fn binary<U: Item, V: Operand<'b, T>>(
        self,
        op: Binary,
        other: V,
    ) -> Var<'b, U, Joint<D, V::Dim>>
    where
        D: DimMax<V::Dim>,
    {
        let other = other.var(self.b).tensor();
        self.then(|g, x| ops::binary(g, op, x, other))
    }

    binary_methods! {
        /// `x == other`.
        eq -> bool = Eq;
        /// `x != other`.
        ne -> bool = Ne;
        /// `x < other`.
        lt -> bool = Lt;
        /// `x <= other`.
        le -> bool = Le;
        /// `x > other`.
        gt -> bool = Gt;
        /// `x >= other`.
        ge -> bool = Ge;
        /// The lesser of each pair, or NaN if either is.
        minimum -> T = Min;
        /// The greater of each pair, or NaN if either is.
        maximum -> T = Max;
        /// `x // other`.
        floor_div -> T = FloorDiv;
        /// `x ** other`.
        pow -> T = Pow;
    }

    unary_methods! {
        /// The absolute value.
        abs = Unary::Abs;
    }
}

impl<'b, T: Inexact, D: Dimension> Var<'b, T, D> {
    unary_methods! {
        /// The square root.
        sqrt = Unary::Sqrt;
        /// The exponential.
        exp = Unary::Math(MathFn::Exp);
        /// The natural logarithm.
        ln = Unary::Math(MathFn::Log);
        /// The sine.
        sin = Unary::Math(MathFn::Sin);
        /// The cosine.
        cos = Unary::Math(MathFn::Cos);
        /// The hyperbolic tangent.
        tanh = Unary::Math(MathFn::Tanh);
    }
}

impl<'b, D: Dimension> Var<'b, bool, D> {
    /// `if_true` where this holds, else `if_false`.
    #[track_caller]
    pub fn select<T: Item, A, B>(
        self,
        if_true: A,
        if_false: B,
    ) -> Var<'b, T, Joint3<D, A::Dim, B::Dim>>
    where
        A: Operand<'b, T>,
        B: Operand<'b, T>,
        D: DimMax<A::Dim, Output: DimMax<B::Dim>>,
    {
        let (if_true, if_false) = (if_true.var(self.b).tensor(), if_false.var(self.b).tensor());
        self.then(|g, condition| ops::select(g, condition, if_true, if_false))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident: $bound:ident, $($constant:ty)*;)*) => {$(
        impl<'b, T: $bound, D: DimMax<V::Dim> + Dimension, V: Operand<'b, T>> $trait<V> for Var<'b, T, D> {
            type Output = Var<'b, T, Joint<D, V::Dim>>;

            #[track_caller]
            fn $method(self, other: V) -> Self::Output {
                self.binary(Binary::$op, other)
            }
        }

        $(impl<'b, D: Dimension> $trait<Var<'b, $constant, D>> for $constant {
            type Output = Var<'b, $constant, D>;

            #[track_caller]
            fn $method(self, other: Var<'b, $constant, D>) -> Self::Output {
                let constant = other.b.constant(self).tensor();
                other.then(|g, y| ops::binary(g, Binary::$op, constant, y))
            }
        })*
    )*};
}

// `%` has the divisor's sign, as in Python.
operators! {
    Add add Add: Item, i32 i64 f32 f64;
    Sub sub Sub: Item, i32 i64 f32 f64;
    Mul mul Mul: Item, i32 i64 f32 f64;
    Div div Div: Inexact, f32 f64;
    Rem rem Mod: Item,;
    BitAnd bitand And: Item,;
    BitOr bitor Or: Item,;
    BitXor bitxor Xor: Item,;
    Shl shl Shl: Item,;
    Shr shr Shr: Item,;
}

impl<T: Item, D: Dimension> Neg for Var<'_, T, D> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.unary(Unary::Neg)
    }
}

impl<T: Item, D: Dimension> Not for Var<'_, T, D> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.unary(Unary::Invert)
    }
}
