//! Discrete Fourier transforms of rows, by `rustfft` and `realfft`.

use super::copy::copy;
use super::{Matrix, Scratch, share_rows};
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner, num_complex::Complex64};
use std::collections::BTreeMap;
use std::slice;
use std::sync::Arc;

/// Plans are forgotten once their lengths add up to this much more than twice the next one's.
const KEPT_POINTS: usize = 1 << 18;
/// The most numbers that a plan takes for each point, which is for a prime length.
const PLAN_SIZE: usize = 8;

/// The plans of recent lengths. Making one costs several times as much as using it.
#[derive(Default)]
pub struct Plans {
    complex: BTreeMap<usize, Arc<dyn Fft<f64>>>,
    real: BTreeMap<usize, Arc<dyn RealToComplex<f64>>>,
}

fn plan_for<P: ?Sized>(
    plans: &mut BTreeMap<usize, Arc<P>>,
    length: usize,
    make: impl FnOnce() -> Arc<P>,
) -> Option<&P> {
    if !plans.contains_key(&length) {
        if plans.keys().sum::<usize>() > KEPT_POINTS + 2 * length {
            plans.clear();
        }
        // A planner aborts when memory runs out.
        Vec::<Complex64>::new().try_reserve_exact(length.checked_mul(PLAN_SIZE)?).ok()?;
        plans.insert(length, make());
    }
    plans.get(&length).map(|plan| &**plan)
}

/// The `count` numbers at `start`, which may have been uninitialised.
unsafe fn cleared<'a>(start: *mut Complex64, count: usize) -> &'a mut [Complex64] {
    // SAFETY: the caller's room.
    unsafe {
        start.write_bytes(0, count);
        slice::from_raw_parts_mut(start, count)
    }
}

pub unsafe extern "C" fn fourier<const INVERSE: bool>(
    matrices: *const Matrix,
    Scratch { items, plans, .. }: &mut Scratch,
    threads: usize,
) -> bool {
    // SAFETY: the contract of `MatrixFn`. Each row of the result is written by one thread.
    unsafe {
        let [from, to] = *Matrix::<f64>::arguments(matrices);
        let (length, to) = (from.columns / 2, to.dense());
        let make = || FftPlanner::new().plan_fft_forward(length);
        let transform = |plan: &dyn Fft<f64>| {
            let size = plan.get_inplace_scratch_len();
            share_rows(from, threads, items, size, &|rows, room, _| {
                let room = cleared(room, size);
                for row in rows {
                    copy(from.rows(row..row + 1), to.rows(row..row + 1), 1.0);
                    let line = slice::from_raw_parts_mut(to.at(row, 0).cast(), length);
                    // Running through the points backwards turns the other way, with the same plan.
                    if INVERSE {
                        line[1..].reverse();
                    }
                    plan.process_with_scratch(line, room);
                }
            })
        };
        from.rows.min(length) == 0
            || plan_for(&mut plans.complex, length, make).and_then(transform).is_some()
    }
}

pub unsafe extern "C" fn hartley(
    matrices: *const Matrix,
    Scratch { items, plans, .. }: &mut Scratch,
    threads: usize,
) -> bool {
    // SAFETY: as in `fourier`.
    unsafe {
        let [from, to] = *Matrix::<f64>::arguments(matrices);
        let (length, to) = (from.columns, to.dense());
        let make = || RealFftPlanner::new().plan_fft_forward(length);
        let transform = |plan: &dyn RealToComplex<f64>| {
            let size = plan.complex_len() + plan.get_scratch_len();
            share_rows(from, threads, items, size, &|rows, room, _| {
                let (spectrum, room) = cleared(room, size).split_at_mut(plan.complex_len());
                for row in rows {
                    copy(from.rows(row..row + 1), to.rows(row..row + 1), 1.0);
                    let line = to.slice(row, 0..length);
                    plan.process_with_scratch(line, spectrum, room)
                        .expect("the lengths are the plan's");
                    let (front, back) = line.split_at_mut(spectrum.len());
                    front.iter_mut().zip(&*spectrum).for_each(|(item, z)| *item = z.re - z.im);
                    back.iter_mut()
                        .rev()
                        .zip(&spectrum[1..])
                        .for_each(|(item, z)| *item = z.re + z.im);
                }
            })
        };
        from.rows.min(length) == 0
            || plan_for(&mut plans.real, length, make).and_then(transform).is_some()
    }
}
