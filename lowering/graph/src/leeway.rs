//! How code may fail other than as the source does.
//!
//! A call that leaves no trace can be made again, with code that takes less leeway, to learn what
//! should have happened.

use std::ops::BitOr;

/// A set of liberties. All but [`REORDER`](Self::REORDER) are guesses: the code also fails where
/// something that is nearly always so is not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leeway(u8);

impl Leeway {
    /// The code fails as the source does.
    pub const NONE: Self = Self(0);
    /// It fails if and only if it should, but perhaps at a later check.
    pub const REORDER: Self = Self(1);
    /// No index in an array of them counts from the end.
    pub const FORWARDS: Self = Self(2);
    /// The part of a recurrence that reads no data comes to rest.
    pub const REST: Self = Self(4);
    /// That part goes round a short cycle. It is guessed only in place of [`REST`](Self::REST).
    pub const CYCLE: Self = Self(8);
    /// A filter forgets where it started.
    pub const FORGETTING: Self = Self(16);
    /// No `Min` or `Max` meets a NaN. The processor's flag for invalid operations tells.
    pub const NUMBERS: Self = Self(32);
    /// Every liberty.
    pub const ALL: Self = Self(63);

    /// Each guess, and the message of the failure that shows it to be wrong.
    pub const GUESSES: [(Self, &str); 5] = [
        (Self::FORWARDS, "an index was guessed to count from the start"),
        (Self::REST, "a recurrence was guessed to come to rest"),
        (Self::CYCLE, "a recurrence was guessed to go round a cycle"),
        (Self::FORGETTING, "a filter was guessed to forget its past"),
        (Self::NUMBERS, "a minimum or maximum was guessed to meet no NaN"),
    ];

    /// Whether it has any of these liberties.
    pub const fn has(self, any: Self) -> bool {
        self.0 & any.0 != 0
    }

    /// It without these liberties.
    pub const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// The message of the failure that shows this one guess to be wrong.
    pub fn complaint(self) -> &'static str {
        Self::GUESSES.iter().find(|guess| guess.0 == self).expect("it is one guess").1
    }

    /// For code that took this leeway and failed with `message`, the liberties to try without. With
    /// none, the failure is the source's. The number tells apart the answers for one `self`.
    pub fn suspects(self, message: &str) -> (usize, Self) {
        let is_named = |&(guess, complaint): &(Self, &str)| self.has(guess) && complaint == message;
        if let Some(position) = Self::GUESSES.iter().position(is_named) {
            return (position, Self::GUESSES[position].0);
        }
        // A wrong guess can fail an ordinary check too. Only a NaN is always named.
        let unnamed = Self::ALL.without(Self::REORDER | Self::NUMBERS);
        let suspects = if self.has(unnamed) { unnamed } else { Self(self.0 & Self::REORDER.0) };
        (Self::GUESSES.len(), suspects)
    }
}

impl BitOr for Leeway {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}
