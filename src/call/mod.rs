//! One call of a kernel, whether it comes from Python, Rust or the command line.
//!
//! A [`Call`] flattens values into a graph's arguments and notes their types. Those pick a
//! [`Compiled`] kernel, which runs, and whose results an [`Assembler`] makes values again.

mod compiled;
mod overlap;
mod results;

use std::sync::Arc;

pub use crate::value::{Loan, Strides};
#[cfg(feature = "cli")]
pub(crate) use compiled::catch_panic;
pub use compiled::{Compiled, contained, parse_stage};
pub use looplift_clif::Outputs;
use looplift_runtime::{Argument, Frame, push_in_place};
pub use results::{Assembler, Locate, Owner, Piece};
use smallvec::SmallVec;

use crate::{
    error::{Error, Result},
    frontend::CallTypes,
    ops::Element,
    signature::{ArgumentType, RaggedType},
    value::{Array, Lend, Number, View},
};

/// The arguments of one call, for when some are given by name.
///
/// Start from `Call::default()`, and add to it with [`argument`](Self::argument) and
/// [`keyword`](Self::keyword). The other methods are for bindings to other languages.
#[derive(Debug, Default)]
pub struct Call<'a> {
    positional: SmallVec<[ArgumentType; 8]>,
    keywords: Vec<(Arc<str>, ArgumentType)>,
    frame: Frame<'a>,
    /// One for each argument in `frame`.
    roles: SmallVec<[Role; 16]>,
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
    #[inline(always)]
    pub fn declare(&mut self, ty: ArgumentType) {
        push_in_place(&mut self.positional, ty);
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
    #[inline(always)]
    pub fn has_types(&self, types: &CallTypes) -> bool {
        use ArgumentType::{Array, Number, Ragged, ReadOnly, Scalar};
        // The commonest are kept out of the recursive comparison, so that they inline.
        let same = |pair| match pair {
            (&Number(a), &Number(b)) | (&Scalar(a), &Scalar(b)) => a == b,
            (&Array(a, m), &Array(b, n)) | (&ReadOnly(a, m), &ReadOnly(b, n)) => (a, m) == (b, n),
            (Ragged(a), Ragged(b)) => a == b,
            (a, b) => a == b,
        };
        self.positional.len() == types.positional.len()
            && self.positional.iter().zip(&types.positional).all(same)
            && ((self.keywords.is_empty() && types.keywords.is_empty())
                || self.keywords == types.keywords)
    }

    #[inline]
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
            let fits = match (given, wanted) {
                (Number(given) | Scalar(given), Scalar(wanted)) if given == wanted => true,
                (Number(given), Scalar(wanted)) if !given.is_complex() => {
                    let dtype = wanted.storage();
                    let (before, after) = self.frame.cast(position, dtype);
                    *wanted == dtype.into()
                        && (dtype.is_float() || before.as_int() == after.as_int())
                }
                (ReadOnly(element, rank), _) => Array(*element, *rank) == *wanted,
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
    pub fn frame(&self) -> &Frame<'_> {
        &self.frame
    }

    /// Forgets all but the first `count` of the graph's arguments.
    #[inline]
    pub fn truncate(&mut self, count: usize) {
        self.frame.truncate(count);
        self.roles.truncate(count);
    }

    /// From now on, flattens each value as if it were the only one. Hidden arguments need that.
    #[inline]
    pub fn keep_apart(&mut self) {
        self.apart = true;
    }

    /// Flattens a Python number.
    #[inline(always)]
    pub fn number(&mut self, number: Number) -> ArgumentType {
        self.push_item(number);
        ArgumentType::Number(number.element())
    }

    /// Flattens a NumPy scalar.
    #[inline(always)]
    pub fn scalar(&mut self, number: Number) -> ArgumentType {
        self.push_item(number);
        ArgumentType::Scalar(number.element())
    }

    /// Flattens a list of Python numbers, given as a 1-d array.
    pub fn numbers(&mut self, items: Array) -> ArgumentType {
        let ty = ArgumentType::Numbers(items.element(), false);
        self.push_kept(items);
        ty
    }

    /// Adds an array to the graph's arguments. [`as_array`](Self::as_array) or
    /// [`as_ragged`](Self::as_ragged) then says what it is.
    #[inline(always)]
    pub fn lend(&mut self, array: Loan<'_, 'a>) {
        self.roles.push(Role::Array(array.element(), array.shape().len() as u8));
        array.pass(&mut self.frame);
    }

    /// The type of the array that was lent last.
    #[inline(always)]
    pub fn as_array(&mut self) -> ArgumentType {
        let last = self.roles.len() - 1;
        let Role::Array(element, rank) = self.roles[last] else { unreachable!("one was lent") };
        let writable = self.frame.get(last).writable;
        match self.drop_if_repeated(last) {
            Some(earlier) => ArgumentType::SameArray(earlier),
            None if writable => ArgumentType::Array(element, rank.into()),
            None => ArgumentType::ReadOnly(element, rank.into()),
        }
    }

    /// The type of the ragged array whose values, and then levels of splits, were lent last.
    /// Compiled code checks each split that it reads. `None` if they could not be its parts.
    #[inline(always)]
    pub fn as_ragged(&mut self, ragged_rank: usize) -> Option<ArgumentType> {
        let first = self.roles.len() - ragged_rank;
        let [Role::Array(element, flat_rank @ 1..), Role::Array(index, _), ..] =
            self.roles[first - 1..]
        else {
            return None;
        };
        self.roles[first - 1] = Role::Values(element, flat_rank);
        for (position, role) in self.roles.iter_mut().enumerate().skip(first) {
            if !matches!(index, Element::I32 | Element::I64)
                || *role != Role::Array(index, 1)
                || self.frame.get(position).words[1] == 0
            {
                return None;
            }
            *role = Role::Splits(index, (position == first).then_some(ragged_rank as u8));
        }
        let (flat_rank, splits) = (flat_rank.into(), index.storage());
        let same_splits = self.drop_if_repeated(first);
        Some(ArgumentType::Ragged(RaggedType {
            element,
            flat_rank,
            ragged_rank,
            splits,
            same_splits,
        }))
    }

    /// Flattens an array.
    #[inline(always)]
    pub(crate) fn array(&mut self, array: impl Lend<'a>) -> ArgumentType {
        array.lend(
            #[inline(always)]
            |loan| self.lend(loan),
        );
        self.as_array()
    }

    /// Flattens a valid ragged array.
    #[inline(always)]
    pub(crate) fn ragged(
        &mut self,
        values: impl Lend<'a>,
        splits: impl IntoIterator<Item: Lend<'a>>,
    ) -> ArgumentType {
        values.lend(
            #[inline(always)]
            |loan| self.lend(loan),
        );
        let first = self.roles.len();
        for level in splits {
            level.lend(
                #[inline(always)]
                |loan| self.lend(loan),
            )
        }
        self.as_ragged(self.roles.len() - first).expect("it is valid")
    }

    /// The array that is the graph's argument with this position.
    pub(crate) fn view(&self, position: usize) -> View<'_> {
        let (element, rank) = match self.roles[position] {
            Role::Array(element, rank) | Role::Values(element, rank) => (element, rank),
            Role::Splits(element, _) => (element, 1),
            Role::Other => unreachable!("only arrays have views"),
        };
        let Argument::Array(lent) = self.frame.argument(position) else { unreachable!("an array") };
        View::from_lent(element, rank.into(), &lent)
    }

    /// If the arguments from `first` on repeat earlier ones, drops them, and says where those start.
    #[inline(always)]
    fn drop_if_repeated(&mut self, first: usize) -> Option<usize> {
        let role = self.roles[first];
        let is_alike = |&start: &usize| self.roles[start] == role && !self.apart;
        let earlier = (0..first).filter(is_alike).find(|&start| self.repeats(start, first))?;
        self.truncate(first);
        Some(earlier)
    }

    #[inline]
    fn repeats(&self, earlier: usize, first: usize) -> bool {
        (earlier..).zip(first..self.frame.len()).all(|(a, b)| {
            let (a, b) = (self.frame.get(a), self.frame.get(b));
            (a.ty, a.writable) == (b.ty, b.writable) && a.words.iter().eq(b.words)
        })
    }

    #[inline(always)]
    fn push_item(&mut self, number: Number) {
        if number.element().is_complex() {
            self.push_complex(number);
        } else {
            self.roles.push(Role::Other);
            self.frame.push_scalar(number.stored());
        }
    }

    fn push_complex(&mut self, number: Number) {
        let pair = Array::from_bytes(number.element().storage().into(), &[2], number.bytes());
        self.push_kept(pair.expect("a complex number is two floats"));
    }

    fn push_kept(&mut self, array: Array) {
        self.roles.push(Role::Other);
        array.pass(&mut self.frame);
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
