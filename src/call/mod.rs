//! One call of a kernel, whether it comes from Python, Rust or the command line.
//!
//! A [`Call`] flattens values into a graph's arguments and notes their types. Those pick a
//! [`Compiled`] kernel, which runs, and whose results an [`Assembler`] makes values again.

mod compiled;
mod overlap;
mod results;

use std::sync::Arc;

#[cfg(feature = "cli")]
pub(crate) use compiled::catch_panic;
pub use compiled::{Compiled, contained, parse_stage};
use looplift_runtime::{Argument, Lent};
pub use results::{Assembler, Locate, Owner, Piece};
use smallvec::SmallVec;

use crate::{
    error::{Error, Result},
    frontend::CallTypes,
    ops::Element,
    signature::{ArgumentType, RaggedType},
    value::{Array, Number, View},
};

/// The arguments of one call, for when some are given by name.
///
/// Start from `Call::default()`, and add to it with [`argument`](Self::argument) and
/// [`keyword`](Self::keyword). The other methods are for bindings to other languages.
#[derive(Debug, Default)]
pub struct Call<'a> {
    positional: SmallVec<[ArgumentType; 8]>,
    keywords: Vec<(Arc<str>, ArgumentType)>,
    arguments: SmallVec<[Argument<'a>; 8]>,
    /// One for each of `arguments`.
    roles: SmallVec<[Role; 8]>,
    /// Arrays that were made for the call, which `arguments` point into.
    kept: Vec<Array>,
    /// Whether arrays are passed even if they are the same as earlier ones.
    apart: bool,
}

/// What a graph's argument is to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    /// An array, with its dtype and rank.
    Array(Element, u8),
    /// The flat values of a ragged array.
    Values(Element, u8),
    /// A level of splits, with how many levels its ragged array has, if it is the outermost.
    Splits(Element, Option<u8>),
    /// Something that cannot be returned as a view.
    Other,
}

impl<'a> Call<'a> {
    /// Declares the next positional argument, of which `ty` came from flattening it.
    #[inline]
    pub fn declare(&mut self, ty: ArgumentType) {
        self.positional.push(ty);
    }

    /// Declares a keyword argument. These come after all positional ones.
    pub fn declare_keyword(&mut self, name: Arc<str>, ty: ArgumentType) {
        self.keywords.push((name, ty));
    }

    /// The types of what has been declared.
    pub fn types(&self) -> CallTypes {
        CallTypes { positional: self.positional.to_vec(), keywords: self.keywords.clone() }
    }

    /// Whether what has been declared has these types.
    #[inline]
    pub fn has_types(&self, types: &CallTypes) -> bool {
        self.positional[..] == types.positional[..] && self.keywords == types.keywords
    }

    pub(crate) fn has_keywords(&self) -> bool {
        !self.keywords.is_empty()
    }

    /// Makes the call one with these positional types, by casting numbers that fit, or says why
    /// it cannot be. After them come `more` of any types.
    #[inline]
    pub(crate) fn conform(&mut self, wanted: &[ArgumentType], more: usize) -> Result<()> {
        use ArgumentType::{Array, Number, Ragged, ReadOnly, Scalar};
        if self.positional.len() != wanted.len() + more || self.has_keywords() {
            let (wanted, given) = (wanted.len() + more, self.positional.len());
            return Err(Error::wrong_type(format!(
                "expected {wanted} positional arguments, not {given}"
            )));
        }
        let mut position = 0;
        for (index, (given, wanted)) in self.positional.iter().zip(wanted).enumerate() {
            let fits = match (given, wanted, self.arguments.get_mut(position)) {
                (Number(given) | Scalar(given), Scalar(wanted), _) if given == wanted => true,
                (Number(_), Scalar(wanted), Some(Argument::Scalar(scalar))) => {
                    let (before, dtype) = (*scalar, wanted.storage());
                    *scalar = before.cast(dtype);
                    *wanted == dtype.into()
                        && (dtype.is_float() || before.as_int() == scalar.as_int())
                }
                (ReadOnly(element, rank), ..) => Array(*element, *rank) == *wanted,
                _ => given == wanted,
            };
            if !fits {
                let (wanted, given) = (describe(wanted), describe(given));
                return Err(Error::wrong_type(format!(
                    "argument {} must be {wanted}, not {given}",
                    index + 1
                )));
            }
            position += if let Ragged(ragged) = wanted { 1 + ragged.ragged_rank } else { 1 };
        }
        Ok(())
    }

    /// The graph's arguments so far.
    #[inline]
    pub fn arguments(&self) -> &[Argument<'_>] {
        &self.arguments
    }

    /// Forgets all but the first `count` of the graph's arguments.
    #[inline]
    pub fn truncate(&mut self, count: usize) {
        self.arguments.truncate(count);
        self.roles.truncate(count);
    }

    /// From now on, flattens each value as if it were the only one. Hidden arguments need that.
    pub fn keep_apart(&mut self) {
        self.apart = true;
    }

    /// Flattens a Python number.
    #[inline]
    pub fn number(&mut self, number: Number) -> ArgumentType {
        self.push_item(number);
        ArgumentType::Number(number.element())
    }

    /// Flattens a NumPy scalar.
    #[inline]
    pub fn scalar(&mut self, number: Number) -> ArgumentType {
        self.push_item(number);
        ArgumentType::Scalar(number.element())
    }

    /// Flattens a list of Python numbers, given as a 1-d array.
    pub fn numbers(&mut self, items: Array) -> ArgumentType {
        let ty = ArgumentType::Numbers(items.element());
        self.push_kept(items);
        ty
    }

    /// Flattens an array.
    #[inline]
    pub fn array(&mut self, array: View<'a>) -> ArgumentType {
        let (element, rank) = (array.element(), array.shape().len());
        let role = Role::Array(element, rank as u8);
        if let Some(earlier) = self.find(role, std::slice::from_ref(&array)) {
            return ArgumentType::SameArray(earlier);
        }
        let writable = array.lent().is_writable();
        self.push(role, Argument::Array(array.into_lent()));
        if writable {
            ArgumentType::Array(element, rank)
        } else {
            ArgumentType::ReadOnly(element, rank)
        }
    }

    /// Flattens a ragged array. Compiled code checks each split that it reads.
    #[inline]
    pub fn ragged(&mut self, values: View<'a>, splits: SmallVec<[View<'a>; 1]>) -> ArgumentType {
        let (element, flat_rank) = (values.element(), values.shape().len());
        let (ragged_rank, index) = (splits.len(), splits[0].element());
        self.push(Role::Values(element, flat_rank as u8), Argument::Array(values.into_lent()));
        let role = |level| Role::Splits(index, (level == 0).then_some(ragged_rank as u8));
        let same_splits = self.find(role(0), &splits);
        if same_splits.is_none() {
            for (level, splits) in splits.into_iter().enumerate() {
                self.push(role(level), Argument::Array(splits.into_lent()));
            }
        }
        let splits = index.storage();
        ArgumentType::Ragged(RaggedType { element, flat_rank, ragged_rank, splits, same_splits })
    }

    /// The array that is the graph's argument with this position.
    pub(crate) fn view(&self, position: usize) -> View<'_> {
        let (element, rank) = match self.roles[position] {
            Role::Array(element, rank) | Role::Values(element, rank) => (element, rank),
            Role::Splits(element, _) => (element, 1),
            Role::Other => unreachable!("only arrays have views"),
        };
        let Argument::Array(lent) = &self.arguments[position] else { unreachable!("an array") };
        View::from_lent(element, rank.into(), lent)
    }

    /// The position of an earlier argument with this role from which on the same arrays follow.
    #[inline]
    fn find(&self, role: Role, arrays: &[View<'_>]) -> Option<usize> {
        let same = |(earlier, array): (&Argument<'_>, &View<'_>)| match earlier {
            Argument::Array(earlier) => identical(earlier, array.lent()),
            Argument::Scalar(_) => false,
        };
        let (data, earlier) = (arrays[0].lent().data(), &self.arguments[..]);
        // Addresses almost always differ, so they are compared first.
        (0..earlier.len()).find(|&start| {
            matches!(&earlier[start], Argument::Array(first) if first.data() == data)
                && !self.apart
                && self.roles[start] == role
                && earlier[start..].iter().zip(arrays).all(same)
        })
    }

    #[inline]
    fn push(&mut self, role: Role, argument: Argument<'a>) {
        self.roles.push(role);
        self.arguments.push(argument);
    }

    #[inline]
    fn push_item(&mut self, number: Number) {
        if number.element().is_complex() {
            let pair = Array::from_bytes(number.element().storage().into(), &[2], number.bytes());
            self.push_kept(pair.expect("a complex number is two floats"));
        } else {
            self.push(Role::Other, Argument::Scalar(number.stored()));
        }
    }

    fn push_kept(&mut self, array: Array) {
        let (element, data) = (array.element(), array.bytes().as_ptr().cast_mut());
        // SAFETY: the items do not move with the array, which lives as long as the arguments do.
        let view = unsafe { View::from_dense(element, data, array.shape(), false) };
        self.push(Role::Other, Argument::Array(view.into_lent()));
        self.kept.push(array);
    }
}

#[cold]
fn describe(ty: &ArgumentType) -> String {
    match ty {
        ArgumentType::Number(element) | ArgumentType::Scalar(element) => {
            format!("a scalar of {}", element.name())
        }
        ArgumentType::Array(element, rank) | ArgumentType::ReadOnly(element, rank) => {
            format!("a {rank}-d array of {}", element.name())
        }
        ArgumentType::Ragged(RaggedType { element, flat_rank, ragged_rank, splits, .. }) => {
            format!(
                "{flat_rank}-d values of {} under {ragged_rank} levels of {splits} splits",
                element.name()
            )
        }
        _ => "a value of another kind".into(),
    }
}

#[inline]
fn identical(a: &Lent<'_>, b: &Lent<'_>) -> bool {
    a.data() == b.data()
        && a.is_writable() == b.is_writable()
        && a.shape().iter().eq(b.shape())
        && a.strides().iter().eq(b.strides())
}
