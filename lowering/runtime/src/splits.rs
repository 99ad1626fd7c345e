//! The test that row splits must pass, at the speed of memory.

use std::{
    num::Wrapping,
    ops::{BitOr, Sub},
};

use fearless_simd::Level;

use crate::isa::{Isa, choose_isa, with_isa};

/// Whether no split is negative, or less than the one before.
pub fn never_fall(splits: Splits<'_>) -> bool {
    never_fall_at(Level::new(), splits)
}

/// Row splits of either width.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub enum Splits<'a> {
    Narrow(&'a [i32]),
    Wide(&'a [i64]),
}

fn never_fall_at(level: Level, splits: Splits<'_>) -> bool {
    match splits {
        Splits::Narrow(splits) => choose_isa!(level, signs(splits)) >= 0,
        Splits::Wide(splits) => choose_isa!(level, signs(splits)) >= 0,
    }
}

/// A fall makes a split or a difference negative. Gathering sign bits needs no branch.
fn signs<T: Copy + Default>(isa: impl Isa, splits: &[T]) -> T
where
    Wrapping<T>: Sub<Output = Wrapping<T>> + BitOr<Output = Wrapping<T>>,
{
    let Some((&first, rest)) = splits.split_first() else { return T::default() };
    with_isa!(isa, {
        let mut signs = Wrapping(first);
        for at in 0..rest.len() {
            signs = signs | Wrapping(rest[at]) | (Wrapping(rest[at]) - Wrapping(splits[at]));
        }
        signs.0
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fall_is_found_anywhere_at_every_width() {
        for level in crate::isa::levels() {
            for (at, odd) in (0..150)
                .flat_map(|at| [-1, 0, 2 * at - 3, 2 * at, i32::MAX, i32::MIN].map(|odd| (at, odd)))
            {
                let narrow = Vec::from_iter((0..150).map(|k| if k == at { odd } else { 2 * k }));
                let wide = Vec::from_iter(narrow.iter().map(|&split| i64::from(split) << 32));
                let expected = narrow.is_sorted() && narrow[0] >= 0;
                assert_eq!(never_fall_at(level, Splits::Narrow(&narrow)), expected);
                assert_eq!(never_fall_at(level, Splits::Wide(&wide)), expected);
            }
        }
    }
}
