//! One call of a kernel, whether it comes from Python, Rust or the command line.
//!
//! A [`Call`] flattens values into a graph's arguments and notes their types. Those pick a
//! [`Compiled`] kernel, which runs, and whose results an [`Assembler`] makes values again.

mod compiled;
mod declared;
mod overlap;
mod results;

use std::sync::Arc;

pub use crate::value::{Loan, Strides};
#[cfg(feature = "cli")]
pub(crate) use compiled::catch_panic;
pub use compiled::{Compiled, contained, parse_stage};
pub use declared::Declared;
pub use looplift_clif::Outputs;
use looplift_runtime::{Argument, Frame};
pub use overlap::{Footprint, any_written_is_shared};
pub use results::{Assembler, Locate, Owner, Piece};

use self::declared::{Kind, Role};
use crate::{
    error::{Error, Result},
    ops::Element,
    signature::{ArgumentType, RaggedType},
    value::{Array, Lend, Number, View},
};

/// The arguments of one call, for when some are given by name.
///
/// Start from `Call::default()`, and add to it with [`argument`](Self::argument) and
/// [`keyword`](Self::keyword). The other methods are for bindings to other languages.
#[derive(Debug)]
pub struct Call<'a> {
    declared: Declared,
    frame: Frame<'a>,
    /// Whether arrays are passed even if they are the same as earlier ones.
    apart: bool,
}

impl Default for Call<'_> {
    #[inline(always)]
    fn default() -> Self {
        // In this order it is built in place. Derived, it is built and then copied.
        let frame = Frame::default();
        Self { declared: Declared::new(), frame, apart: false }
    }
}

impl<'a> Call<'a> {
    /// Declares the next positional argument, of which `ty` came from flattening it.
    #[inline(always)]
    pub fn declare(&mut self, ty: ArgumentType) {
        self.declared.add(None, ty);
    }

    /// Declares a keyword argument. These come after all positional ones.
    pub fn declare_keyword(&mut self, name: Arc<str>, ty: ArgumentType) {
        self.declared.add(Some(name), ty);
    }

    /// What has been declared.
    #[inline]
    pub fn declared(&self) -> &Declared {
        &self.declared
    }

    /// Makes the call one with these positional types, by casting numbers that fit, or says why
    /// it cannot be. After them come `more` of any types.
    #[inline]
    pub(crate) fn conform(&mut self, wanted: &[ArgumentType], more: usize) -> Result<()> {
        use ArgumentType::{Array, Number, ReadOnly, Scalar};
        let given = self.declared.each().filter(|it| it.0.is_none()).count();
        if given != wanted.len() + more || self.declared.has_keywords() {
            let message =
                format!("expected {} positional arguments, not {given}", wanted.len() + more);
            return Err(Error::wrong_type(message));
        }
        for ((_, given, position), (wanted, number)) in
            self.declared.each().zip(wanted.iter().zip(1..))
        {
            let fits = match (&*given, wanted) {
                (Number(given) | Scalar(given), Scalar(wanted)) if given == wanted => true,
                (Number(given), Scalar(wanted)) if !given.is_complex() => {
                    let dtype = wanted.storage();
                    let (before, after) = self.frame.cast(position, dtype);
                    *wanted == dtype.into()
                        && (dtype.is_float() || before.as_int() == after.as_int())
                }
                (ReadOnly(element, rank), _) => Array(*element, *rank) == *wanted,
                (given, _) => given == wanted,
            };
            if !fits {
                let (wanted, given) = (describe(wanted), describe(&given));
                return Err(Error::wrong_type(format!(
                    "argument {number} must be {wanted}, not {given}"
                )));
            }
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
        self.declared.roles.truncate(count);
    }

    /// From now on, flattens each value as if it were the only one. Hidden arguments need that.
    #[inline]
    pub fn keep_apart(&mut self) {
        self.apart = true;
    }

    /// Flattens a Python number.
    #[inline(always)]
    pub fn number(&mut self, number: Number) -> ArgumentType {
        self.push_item(Kind::Number, number);
        ArgumentType::Number(number.element())
    }

    /// Flattens a NumPy scalar.
    #[inline(always)]
    pub fn scalar(&mut self, number: Number) -> ArgumentType {
        self.push_item(Kind::Scalar, number);
        ArgumentType::Scalar(number.element())
    }

    /// Flattens a list of Python numbers, given as a 1-d array.
    pub fn numbers(&mut self, items: Array) -> ArgumentType {
        let role = self.push_role(Kind::Numbers, items.element(), 1);
        items.pass(&mut self.frame);
        role.ty(&[])
    }

    /// Adds an array to the graph's arguments. [`as_array`](Self::as_array) or
    /// [`as_ragged`](Self::as_ragged) then says what it is.
    #[inline(always)]
    pub fn lend(&mut self, array: Loan<'_, 'a>) {
        let kind = if array.is_writable() { Kind::Array } else { Kind::ReadOnly };
        self.push_role(kind, array.element(), array.shape().len());
        array.pass(&mut self.frame);
    }

    /// The type of the array that was lent last.
    #[inline(always)]
    pub fn as_array(&mut self) -> ArgumentType {
        let last = self.declared.roles.len() - 1;
        let Role { kind, element, rank, .. } = self.declared.roles[last];
        match self.drop_if_repeated(last) {
            Some(earlier) => ArgumentType::SameArray(earlier),
            None if kind == Kind::Array => ArgumentType::Array(element, rank.into()),
            None => ArgumentType::ReadOnly(element, rank.into()),
        }
    }

    /// The type of the ragged array whose values, and then levels of splits, were lent last.
    /// Compiled code checks each split that it reads. `None` if they could not be its parts.
    #[inline(always)]
    pub fn as_ragged(&mut self, ragged_rank: usize) -> Option<ArgumentType> {
        let first = self.declared.roles.len() - ragged_rank;
        let (values, splits) = self.declared.roles[first - 1..].split_first_mut()?;
        let (index, levels) = (splits.first()?.element, u8::try_from(ragged_rank).ok()?);
        if values.rank == 0 || !matches!(index, Element::I32 | Element::I64) {
            return None;
        }
        (values.kind, values.levels) = (Kind::Values, levels);
        for (position, role) in (first..).zip(splits) {
            if (role.element, role.rank) != (index, 1) || self.frame.get(position).words[1] == 0 {
                return None;
            }
            (role.kind, role.levels) = (Kind::Splits, if position == first { levels } else { 0 });
        }
        Some(ArgumentType::Ragged(RaggedType {
            element: values.element,
            flat_rank: values.rank.into(),
            ragged_rank,
            splits: index.storage(),
            same_splits: self.drop_if_repeated(first),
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
        let first = self.frame.len();
        for level in splits {
            level.lend(
                #[inline(always)]
                |loan| self.lend(loan),
            )
        }
        self.as_ragged(self.frame.len() - first).expect("it is valid")
    }

    /// The array that is the graph's argument with this position.
    pub(crate) fn view(&self, position: usize) -> View<'_> {
        let Role { element, rank, .. } = self.declared.roles[position];
        let Argument::Array(lent) = self.frame.argument(position) else { unreachable!("an array") };
        View::from_lent(element, rank.into(), &lent)
    }

    /// If the arguments from `first` on repeat earlier ones, drops them, and says where those start.
    #[inline(always)]
    fn drop_if_repeated(&mut self, first: usize) -> Option<usize> {
        let (earlier, own) = self.declared.roles.split_at(first);
        for (start, role) in earlier.iter().enumerate() {
            if role.word() == own[0].word() && !self.apart && self.frame.repeats(start, first) {
                self.truncate(first);
                return Some(start);
            }
        }
        None
    }

    #[inline(always)]
    fn push_role(&mut self, kind: Kind, element: Element, rank: usize) -> Role {
        let role = Role { kind, element, rank: rank as u8, levels: 0 };
        self.declared.roles.push(role);
        role
    }

    #[inline(always)]
    fn push_item(&mut self, kind: Kind, number: Number) {
        self.push_role(kind, number.element(), 0);
        if number.element().is_complex() {
            self.push_complex(number);
        } else {
            self.frame.push_scalar(number.stored());
        }
    }

    fn push_complex(&mut self, number: Number) {
        let pair = Array::from_bytes(number.element().storage().into(), &[2], number.bytes());
        pair.expect("a complex number is two floats").pass(&mut self.frame);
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
