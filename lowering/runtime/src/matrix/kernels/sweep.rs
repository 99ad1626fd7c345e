//! One pass along several rows, which changes some of them and makes sums.

use super::{load, store};
use crate::isa::Isa;
use fearless_simd::prelude::*;

/// The sums over all positions of what `step` adds to its totals, given the items of `written` and
/// `read` there. These are equally long, and `step` may change the former.
///
/// Whole vectors start where the first row is aligned. So the order of the sums is the same on
/// every run only if that row has a fixed place in a cache line.
#[inline(always)]
pub fn sweep<S: Isa, const W: usize, const R: usize, const N: usize>(
    isa: S,
    written: [&mut [f64]; W],
    read: [&[f64]; R],
    step: impl Fn(&mut [S::f64s; W], [S::f64s; R], &mut [S::f64s; N]) + Copy,
) -> [f64; N] {
    let (lanes, zero) = (S::f64s::LEN, S::f64s::splat(isa, 0.0));
    let first = if W > 0 { &*written[0] } else { read[0] };
    let (length, head) = (first.len(), (first.as_ptr().addr() / 8).wrapping_neg() % lanes);
    assert!(written.iter().all(|x| x.len() == length) && read.iter().all(|x| x.len() == length));
    let (mut totals, mut rest, mut at) = ([[zero; N]; 4], [zero; N], 0);
    let (mut changed, mut given) = ([zero; W], [zero; R]);
    macro_rules! advance {
        ($count:expr, $total:expr) => {
            // SAFETY: that many items lie between `at` and `length`.
            unsafe {
                macro_rules! fetch {
                    ($from:expr) => {
                        if $count == 1 { S::f64s::splat(isa, *$from) } else { load(isa, $from) }
                    };
                }
                for k in 0..W {
                    changed[k] = fetch!(written[k].as_ptr().add(at));
                }
                for k in 0..R {
                    given[k] = fetch!(read[k].as_ptr().add(at));
                }
                step(&mut changed, given, $total);
                for k in 0..W {
                    let to = written[k].as_mut_ptr().add(at);
                    if $count == 1 { *to = changed[k][0] } else { store(changed[k], to) }
                }
                at += $count;
            }
        };
    }
    while at < head.min(length) {
        advance!(1, &mut rest);
    }
    while at + totals.len() * lanes <= length {
        for total in &mut totals {
            advance!(lanes, total);
        }
    }
    while at + lanes <= length {
        advance!(lanes, &mut totals[0]);
    }
    while at < length {
        advance!(1, &mut rest);
    }
    let mut sums = [0.0; N];
    for k in 0..N {
        let all = (totals[0][k] + totals[1][k]) + (totals[2][k] + totals[3][k]);
        sums[k] = all.reduce_sum() + rest[k][0];
    }
    sums
}
