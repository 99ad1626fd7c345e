//! The types of a call's arguments, in a form that costs little to note and to compare.
//!
//! Numbers, arrays and ragged arrays are told by the [`Role`]s of the graph's arguments alone. Only
//! the other kinds keep an [`ArgumentType`].

use std::{borrow::Cow, ops::Range, sync::Arc};

use smallvec::SmallVec;

use crate::{
    frontend::CallTypes,
    ops::Element,
    signature::{ArgumentType, RaggedType},
};

/// What a graph's argument is to the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(4))]
pub(super) struct Role {
    pub kind: Kind,
    pub element: Element,
    pub rank: u8,
    /// For the values and the outermost splits of a ragged array: its ragged rank.
    pub levels: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Number,
    Scalar,
    Array,
    ReadOnly,
    Values,
    Splits,
    /// A list of numbers.
    Numbers,
}

/// The arguments that a call has declared. Calls with equal ones share a translation.
#[derive(Clone, Debug)]
pub struct Declared {
    /// One for each of the graph's arguments.
    pub(super) roles: SmallVec<[Role; 16]>,
    /// How many of those have been declared. Hidden ones follow.
    end: usize,
    others: SmallVec<[Other; 4]>,
}

/// An argument that is given by name, or that its roles do not tell.
#[derive(Clone, Debug, PartialEq)]
struct Other {
    name: Option<Arc<str>>,
    ty: ArgumentType,
    /// The graph's arguments that it became.
    parts: Range<usize>,
}

impl Declared {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self { roles: SmallVec::new(), end: 0, others: SmallVec::new() }
    }

    /// Declares what has been flattened since the last argument, of which `ty` came.
    #[inline(always)]
    pub(super) fn add(&mut self, name: Option<Arc<str>>, ty: ArgumentType) {
        use ArgumentType::{Array, Number, Ragged, ReadOnly, Scalar};
        let parts = std::mem::replace(&mut self.end, self.roles.len())..self.end;
        match ty {
            Number(_)
            | Scalar(_)
            | Array(..)
            | ReadOnly(..)
            | Ragged(RaggedType { same_splits: None, .. })
                if name.is_none() =>
            {
                // It owns nothing, and this spares it the code that drops any type.
                std::mem::forget(ty);
            }
            _ => self.add_other(Other { name, ty, parts }),
        }
    }

    #[inline(never)]
    fn add_other(&mut self, other: Other) {
        self.others.push(other);
    }

    /// Each argument's name if it has one, its type, and the position of its first part.
    #[inline]
    pub(super) fn each(
        &self,
    ) -> impl Iterator<Item = (Option<&Arc<str>>, Cow<'_, ArgumentType>, usize)> {
        let (mut others, mut next) = (self.others.iter().peekable(), 0);
        std::iter::from_fn(move || {
            let first = next;
            if let Some(Other { name, ty, parts }) = others.next_if(|it| it.parts.start == first) {
                next = parts.end;
                return Some((name.as_ref(), Cow::Borrowed(ty), first));
            }
            let roles = self.roles[first..self.end].split_first()?;
            next += 1 + usize::from(roles.0.levels);
            Some((None, Cow::Owned(roles.0.ty(roles.1)), first))
        })
    }

    /// Whether any is given by name.
    #[inline]
    pub fn has_keywords(&self) -> bool {
        self.others.last().is_some_and(|last| last.name.is_some())
    }

    /// Their types.
    pub fn types(&self) -> CallTypes {
        let mut types = CallTypes::default();
        for (name, ty, _) in self.each() {
            match name {
                Some(name) => types.keywords.push((name.clone(), ty.into_owned())),
                None => types.positional.push(ty.into_owned()),
            }
        }
        types
    }
}

impl PartialEq for Declared {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.end == other.end
            && self.roles[..self.end].iter().zip(&other.roles).all(|(a, b)| a.word() == b.word())
            && (self.others.is_empty() && other.others.is_empty() || self.others == other.others)
    }
}

impl Role {
    /// All of it, for one comparison.
    #[inline(always)]
    pub fn word(self) -> u32 {
        u32::from_ne_bytes([self.kind as u8, self.element as u8, self.rank, self.levels])
    }

    /// The type of the argument that starts with this part, which `later` ones follow.
    #[inline(always)]
    pub fn ty(self, later: &[Self]) -> ArgumentType {
        let (element, rank) = (self.element, self.rank.into());
        match self.kind {
            Kind::Number => ArgumentType::Number(element),
            Kind::Scalar => ArgumentType::Scalar(element),
            Kind::Array => ArgumentType::Array(element, rank),
            Kind::ReadOnly | Kind::Splits => ArgumentType::ReadOnly(element, rank),
            Kind::Numbers => ArgumentType::Numbers(element, false),
            Kind::Values => ArgumentType::Ragged(RaggedType {
                element,
                flat_rank: rank,
                ragged_rank: self.levels.into(),
                splits: later[0].element.storage(),
                same_splits: None,
            }),
        }
    }
}
