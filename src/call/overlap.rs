//! Whether strided arrays really share items: two columns of a matrix interleave, but do not.
//!
//! Two items coincide when a sum of strides times bounded indices hits a target, so the question is
//! a bounded linear equation in integers. Real layouts are settled in a few steps.

use looplift_runtime::Passed;
use smallvec::SmallVec;

/// How many partial solutions are tried before assuming that there is a whole one.
const MOST_STEPS: u32 = 1 << 20;

/// The bytes that an array's items occupy.
#[derive(Clone, Debug)]
pub struct Footprint {
    /// The lowest address of any item.
    start: i128,
    item_size: i128,
    /// Axes with more than one item. `None` if there are no items at all.
    axes: Option<Terms>,
}

/// `step` times any integer from 0 to `most`.
#[derive(Clone, Copy, Debug)]
struct Term {
    step: i128,
    most: i128,
}

type Terms = SmallVec<[Term; 6]>;

impl Footprint {
    /// The footprint of items at `address`, given each axis's extent and its stride in bytes.
    pub fn new(
        address: usize,
        item_size: usize,
        axes: impl IntoIterator<Item = (usize, isize)>,
    ) -> Self {
        let mut start = address as i128;
        let term = |(extent, stride): (usize, isize)| {
            let most = extent.checked_sub(1)? as i128;
            start += (stride as i128).min(0) * most;
            Some(Term { step: (stride as i128).abs(), most })
        };
        let axes = axes.into_iter().filter(|&(extent, _)| extent != 1).map(term).collect();
        Self { start, item_size: item_size as i128, axes }
    }

    /// Whether some byte belongs to both.
    pub fn meets(&self, other: &Self) -> bool {
        let (Some(ours), Some(theirs)) = (&self.axes, &other.axes) else { return false };
        // Counting the other's indices down from its last byte makes every term positive.
        let target = other.start + reach(theirs) + other.item_size - 1 - self.start;
        let slack = self.item_size + other.item_size - 2;
        (0..=reach(ours) + reach(theirs) + slack).contains(&target)
            && can_sum_near(ours.iter().chain(theirs).copied().collect(), target, slack)
    }

    /// Whether some byte belongs to two of its items, as in a broadcast array.
    pub fn meets_itself(&self) -> bool {
        let Some(mut axes) = self.axes.clone() else { return false };
        axes.sort_unstable_by_key(|axis| axis.step);
        // Take the widest axis along which two items differ: the narrower ones must make up for it.
        (0..axes.len()).any(|widest| {
            let (Term { step, most }, narrower) = (axes[widest], &axes[..widest]);
            let target = reach(narrower) + self.item_size - 1 - step;
            let either_way = narrower.iter().map(|&axis| Term { most: 2 * axis.most, ..axis });
            let terms = either_way.chain([Term { step, most: most - 1 }]);
            target >= 0 && can_sum_near(terms.collect(), target, 2 * self.item_size - 2)
        })
    }
}

impl From<Passed<'_>> for Footprint {
    fn from(array: Passed<'_>) -> Self {
        let size = array.ty.dtype.size();
        let axes =
            array.axes().map(|(extent, stride)| (extent, stride.wrapping_mul(size as isize)));
        Self::new(array.words[0] as usize, size, axes)
    }
}

/// Whether two items of an array, or with `other` one of each, share a byte.
#[inline]
pub fn overlap(array: Passed<'_>, other: Option<Passed<'_>>) -> bool {
    // Nearly always the ends of the arrays, or strides that nest, settle it.
    let ends = |array: Passed<'_>| {
        let (start, size) = (i128::from(array.words[0]), array.ty.dtype.size() as i128);
        let moves = array.axes().map(|(extent, stride)| (extent as i128 - 1) * stride as i128);
        let (low, high) = moves.fold((0i128, 1i128), |(low, high), by| {
            (low.saturating_add(by.min(0)), high.saturating_add(by.max(0)))
        });
        (
            start.saturating_add(low.saturating_mul(size)),
            start.saturating_add(high.saturating_mul(size)),
        )
    };
    let nest = |inner: usize, (extent, stride): (usize, isize)| {
        (stride.unsigned_abs() >= inner).then(|| stride.unsigned_abs().checked_mul(extent))?
    };
    match other {
        None => {
            array.axes().rev().try_fold(1, nest).is_none() && Footprint::from(array).meets_itself()
        }
        Some(other) => {
            let (ours, theirs) = (ends(array), ends(other));
            ours.0 < theirs.1 && theirs.0 < ours.1 && Footprint::from(array).meets(&other.into())
        }
    }
}

/// Whether, of arrays that are each written or not, a written one shares a byte with any of them.
pub fn any_written_is_shared(arrays: impl Iterator<Item = (Footprint, bool)>) -> bool {
    let mut arrays: Vec<_> = arrays.collect();
    arrays.sort_unstable_by_key(|it| it.0.start);
    let (written, read): (Vec<_>, Vec<_>) = arrays.iter().partition(|it| it.1);
    // An array can meet only those that start within it, or that it starts within.
    let meets_later = |own: &Footprint, others: &[&(Footprint, bool)]| {
        let end = own.start + own.axes.as_deref().map_or(0, reach) + own.item_size;
        let later = others[others.partition_point(|it| it.0.start < own.start)..].iter();
        later.take_while(|it| it.0.start < end).any(|it| own.meets(&it.0))
    };
    let is_shared = |(at, (own, _)): (usize, &&(Footprint, bool))| {
        own.meets_itself() || meets_later(own, &written[at + 1..]) || meets_later(own, &read)
    };
    written.iter().enumerate().any(is_shared) || read.iter().any(|it| meets_later(&it.0, &written))
}

fn reach(terms: &[Term]) -> i128 {
    terms.iter().map(|term| term.step * term.most).sum()
}

/// Whether the terms can add up to `target`, or to at most `slack` less.
fn can_sum_near(mut terms: Terms, target: i128, slack: i128) -> bool {
    terms.retain(|term| term.step > 0);
    terms.sort_unstable_by_key(|term| term.step);
    terms.dedup_by(|term, kept| {
        let same = term.step == kept.step;
        kept.most += if same { term.most } else { 0 };
        same
    });
    let mut steps = 0;
    (target - slack..=target).any(|target| can_sum(&terms, target, &mut steps))
}

/// Whether terms in rising order can add up to `target`.
fn can_sum(terms: &[Term], target: i128, steps: &mut u32) -> bool {
    let Some((widest, rest)) = terms.split_last() else { return target == 0 };
    *steps += 1;
    if *steps > MOST_STEPS {
        return true;
    }
    if target < 0 || target % terms.iter().fold(0, |so_far, term| gcd(so_far, term.step)) != 0 {
        return false;
    }
    let least = ((target - reach(rest)).max(0) + widest.step - 1) / widest.step;
    let most = widest.most.min(target / widest.step);
    (least..=most).any(|times| can_sum(rest, target - times * widest.step, steps))
}

fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::{collection::vec, prelude::*};

    use super::Footprint;

    type Layout = (usize, usize, Vec<(usize, isize)>);

    fn layouts() -> impl Strategy<Value = Layout> {
        (1000..1060usize, 1..5usize, vec((0..5usize, -24..25isize), 0..4))
    }

    fn bytes((address, size, axes): &Layout) -> Vec<isize> {
        let all_axes = axes.iter().copied().chain([(*size, 1)]);
        all_axes.fold(vec![*address as isize], |starts, (extent, stride)| {
            let along = |start| (0..extent as isize).map(move |index| start + index * stride);
            starts.into_iter().flat_map(along).collect()
        })
    }

    fn footprint((address, size, axes): &Layout) -> Footprint {
        Footprint::new(*address, *size, axes.iter().copied())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: proptest::test_runner::RngSeed::Fixed(0),
            ..ProptestConfig::default()
        })]

        #[test]
        fn agrees_with_listing_every_byte(a in layouts(), b in layouts()) {
            let (ours, theirs) = (BTreeSet::from_iter(bytes(&a)), BTreeSet::from_iter(bytes(&b)));
            prop_assert_eq!(footprint(&a).meets(&footprint(&b)), !ours.is_disjoint(&theirs));
            prop_assert_eq!(footprint(&a).meets_itself(), ours.len() < bytes(&a).len());
        }
    }

    #[test]
    fn large_interleaved_arrays_are_told_apart() {
        let many = 1 << 28;
        let halves = [0, 32].map(|start| Footprint::new(start, 8, [(many, 64), (4, 8)]));
        assert!(!halves[0].meets(&halves[1]));
        let (even, odd) = (Footprint::new(0, 8, [(many, 16)]), Footprint::new(8, 8, [(many, 32)]));
        assert!(!even.meets(&odd));
    }
}
