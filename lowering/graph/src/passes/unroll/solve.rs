//! Small linear systems, by elimination with the largest pivots.

use smallvec::smallvec;

use crate::{Builder, ScalarOp, Value, Values, Window};

/// The results of [`Routine::Solve`](crate::Routine::Solve) for a matrix with this side. If the
/// right has `few` columns they are solved for in scalars, and otherwise in a map.
pub(super) fn solve(
    b: &Builder,
    [matrix, right]: [Value; 2],
    side: usize,
    few: Option<usize>,
) -> Values {
    // Each row takes along its items of the right, or else its number.
    let row = |i: usize| {
        let items = |array, count| (0..count).map(move |j| b.read(array, &b.ints(&[i, j])));
        let number = few.is_none().then(|| b.int(i as i64));
        items(matrix, side).chain(items(right, few.unwrap_or(0))).chain(number).collect()
    };
    let mut rows: Vec<Values> = (0..side).map(row).collect();
    let pivots: Values = (0..side).map(|k| eliminate(b, &mut rows, k)).collect();
    let one = b.number(b.dtype(matrix), 1.0);
    let reciprocals: Values = (0..side).map(|k| b.div(one, rows[k][k])).collect();
    let substituted = |mut x: Values| {
        let less = |x: &Values, k: usize, rest, i: usize| b.sub(rest, b.mul(rows[k][i], x[i]));
        for k in 0..side {
            x[k] = (0..k).fold(x[k], |rest, i| less(&x, k, rest, i));
        }
        for k in (0..side).rev() {
            let rest = (k + 1..side).rev().fold(x[k], |rest, i| less(&x, k, rest, i));
            // Several columns share a reciprocal, as they do in BLAS.
            x[k] =
                if few == Some(1) { b.div(rest, rows[k][k]) } else { b.mul(rest, reciprocals[k]) };
        }
        x
    };
    let solution = match few {
        Some(0) => right,
        Some(count) => {
            let column = |j| substituted(rows.iter().map(|row| row[side + j]).collect());
            let columns: Vec<Values> = (0..count).map(column).collect();
            let items = (0..side).flat_map(|k| columns.iter().map(move |column| column[k]));
            b.pack(&[side, count], &items.collect::<Values>())
        }
        None => {
            let shape = b.shape(right);
            let solved = b.map_many(&shape[1..], |at| {
                substituted(rows.iter().map(|row| b.read(right, &[row[side], at[0]])).collect())
            });
            solved.iter().zip(0..).fold(b.empty(b.dtype(right), &shape), |all, (&row, k)| {
                b.update(all, &Window::at(b, &shape, 0, b.int(k)), |at| b.read(row, at))
            })
        }
    };
    smallvec![solution, b.pack(&[1, side], &pivots)]
}

/// Clears column `k` below the diagonal, and leaves the multipliers there. Gives the pivot, negated
/// if the rows were exchanged an odd number of times.
fn eliminate(b: &Builder, rows: &mut [Values], k: usize) -> Value {
    let (side, width, dtype) = (rows.len(), rows[k].len(), b.dtype(rows[k][k]));
    let beats = |row: &Values, top: &Values| b.gt(b.abs(row[k]), b.abs(top[k]));
    let flat = |rows: &[Values], is_odd| rows.iter().flatten().copied().chain([is_odd]).collect();
    let exchanged = || {
        let (mut rows, mut is_odd) = (rows[k..].to_vec(), b.boolean(false));
        for i in 1..rows.len() {
            let swap = beats(&rows[i], &rows[0]);
            let both = |(&top, &own)| (b.select(swap, own, top), b.select(swap, top, own));
            (rows[0], rows[i]) = rows[0].iter().zip(&rows[i]).map(both).unzip();
            is_odd = b.apply(ScalarOp::Xor, &[is_odd, swap]);
        }
        flat(&rows, is_odd)
    };
    // The matrices of one loop are much alike, and most need no exchange.
    let is_largest = b.all(rows[k + 1..].iter().map(|row| b.not(beats(row, &rows[k]))));
    let items = match side {
        ..=2 => exchanged(),
        _ => b.branch(is_largest, || flat(&rows[k..], b.boolean(false)), exchanged),
    };
    rows[k..].iter_mut().zip(items.chunks(width)).for_each(|(row, new)| *row = new.into());

    let top = rows[k].clone();
    for row in &mut rows[k + 1..] {
        row[k] = b.select(b.eq(top[k], b.zero(dtype)), row[k], b.div(row[k], top[k]));
        (k + 1..side).for_each(|j| row[j] = b.sub(row[j], b.mul(row[k], top[j])));
    }
    b.select(items[items.len() - 1], b.neg(top[k]), top[k])
}
