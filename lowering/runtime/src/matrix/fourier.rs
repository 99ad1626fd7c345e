//! Discrete Fourier transforms of rows, by `rustfft` and `realfft`.

use super::kernels::copy;
use super::memory::as_complex;
use super::{Call, Scratch, View, ViewMut};
use crate::isa::Float;
use realfft::{RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner, num_complex::Complex64};
use std::collections::BTreeMap;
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

/// The floats of a row. All are transformed in double precision, so they share their plans.
pub trait Part: Float {
    /// The room that a line of this length needs.
    fn room(length: usize) -> usize {
        if Self::SINGLE { length } else { 0 }
    }

    /// Lets `work` change `line`, by way of `room` if it must be widened.
    fn in_doubles(line: &mut [Self], room: &mut [f64], work: impl FnOnce(&mut [f64]));
}

impl Part for f64 {
    fn in_doubles(line: &mut [f64], _: &mut [f64], work: impl FnOnce(&mut [f64])) {
        work(line);
    }
}

impl Part for f32 {
    fn in_doubles(line: &mut [f32], room: &mut [f64], work: impl FnOnce(&mut [f64])) {
        let wide = &mut room[..line.len()];
        wide.iter_mut().zip(&*line).for_each(|(wide, &item)| *wide = item.into());
        work(wide);
        line.iter_mut().zip(wide).for_each(|(item, wide)| *item = *wide as f32);
    }
}

fn copy_row<T: Float>(row: View<T>, line: &mut [T]) {
    copy(row, ViewMut::new(line, 1, row.columns, row.columns), 1_u8.into());
}

pub fn fourier<S, T: Part>(
    Call { scratch: Scratch { items, plans, .. }, crew, .. }: Call<S>,
    from: View<T>,
    to: ViewMut<T>,
    inverse: bool,
) -> Option<()> {
    let length = from.columns / 2;
    if from.rows.min(length) == 0 {
        return Some(());
    }
    let plan = plan_for(&mut plans.complex, length, || FftPlanner::new().plan_fft_forward(length))?;
    let spare = 2 * plan.get_inplace_scratch_len();
    crew.share_rows((from, to), (items, spare + T::room(2 * length)), |row, line, room, _| {
        let (spare, room) = room.split_at_mut(spare);
        copy_row(row, line);
        T::in_doubles(line, room, |line| {
            let points = as_complex(line);
            // Running through the points backwards turns the other way, with the same plan.
            if inverse {
                points[1..].reverse();
            }
            plan.process_with_scratch(points, as_complex(spare));
        });
        Some(())
    })
}

pub fn hartley<S, T: Part>(
    Call { scratch: Scratch { items, plans, .. }, crew, .. }: Call<S>,
    from: View<T>,
    to: ViewMut<T>,
) -> Option<()> {
    let length = from.columns;
    if from.rows.min(length) == 0 {
        return Some(());
    }
    let plan =
        plan_for(&mut plans.real, length, || RealFftPlanner::new().plan_fft_forward(length))?;
    let size = 2 * (plan.complex_len() + plan.get_scratch_len());
    crew.share_rows((from, to), (items, size + T::room(length)), |row, line, room, _| {
        let (own, room) = room.split_at_mut(size);
        let (spectrum, spare) = as_complex(own).split_at_mut(plan.complex_len());
        copy_row(row, line);
        T::in_doubles(line, room, |line| {
            plan.process_with_scratch(line, spectrum, spare).expect("the lengths are the plan's");
            let (front, back) = line.split_at_mut(spectrum.len());
            front.iter_mut().zip(&*spectrum).for_each(|(item, z)| *item = z.re - z.im);
            back.iter_mut().rev().zip(&spectrum[1..]).for_each(|(item, z)| *item = z.re + z.im);
        });
        Some(())
    })
}
