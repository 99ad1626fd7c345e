//! Gathering, scattering and selecting, in the forms that model formats have.

use looplift_graph::{Builder, ErrorKind, ScalarOp, Shape, Value, Values, Window};
use smallvec::smallvec;

use crate::ops::{
    self, Binary, Element, Picks, Result, Tensor, Unary, Unique, argsort, check_shapes, ensure,
    generate, move_axis, reshaped, same_shape, span_window, tabulate, take, view,
};

/// Beyond this many, the best items are found sooner by sorting.
const MOST_SELECTED: i128 = 64;
const SELECTION_BLOCK: i64 = 64;

/// For each of the first `count` axes of `shape`, the position along it, ready to be broadcast
/// against indices of this rank.
fn positions(b: &Builder, shape: &[Value], count: usize, rank: usize) -> Vec<(usize, Tensor)> {
    let along = |axis: usize| {
        let mut own = Shape::from_elem(b.int(1), rank);
        own[axis] = shape[axis];
        (axis, tabulate(b, &own, |index| index[axis]))
    };
    (0..count).map(along).collect()
}

fn check_batches(b: &Builder, x: &[Value], indices: &[Value], batch: usize) {
    let message = "data of shape {} and indices of shape {} differ along the batch axes";
    check_shapes(b, same_shape(b, &x[..batch], &indices[..batch]), message, &[x, indices]);
}

/// The sub-arrays of `x` at `indices` along `axis`. The first `batch` axes of both correspond.
pub fn gather(
    b: &Builder,
    x: Tensor,
    indices: Tensor,
    axis: usize,
    batch: usize,
) -> Result<Tensor> {
    let (shape, own) = (x.shape(b), indices.shape(b));
    ensure!(indices.element.is_integer(), of_type, "indices must be integers");
    ensure!(batch <= axis.min(own.len()), of_value, "there are too many batch axes");
    if own.iter().all(|&extent| b.as_int(extent) == Some(1)) && batch == 0 {
        // A single index needs no copy.
        let index = indices.at(b, &vec![b.int(0); own.len()]).value;
        let item = view(
            b,
            x,
            &Window::at(b, &shape, axis, ops::checked_index(b, index, shape[axis], axis)),
        );
        return Ok(ops::expand(b, item, &(axis..axis + own.len()).collect::<Vec<_>>()));
    }
    if batch == 0 {
        return take(b, x, indices, axis);
    }
    check_batches(b, &shape, &own, batch);
    ops::check_indices(b, indices, shape[axis], axis)?;
    let end = axis + own.len() - batch;
    Ok(generate(
        b,
        x.element,
        &[&shape[..axis], &own[batch..], &shape[axis + 1..]].concat(),
        |at| {
            let index = indices.at(b, &[&at[..batch], &at[axis..end]].concat()).value;
            x.at(b, &[&at[..axis], &[ops::wrap_index(b, index, shape[axis])], &at[end..]].concat())
        },
    ))
}

/// Sub-arrays that are named by tuples of `depth` indices, along the last axis of a tensor.
pub struct Tuples {
    picks: Picks,
    /// The extents of what is picked.
    shape: Shape,
}

impl Tuples {
    /// The tuples index an array with extents `source`, after `batch` axes that correspond.
    pub fn new(
        b: &Builder,
        source: &[Value],
        indices: Tensor,
        depth: usize,
        batch: usize,
    ) -> Result<Self> {
        let own = indices.shape(b);
        ensure!(indices.element.is_integer(), of_type, "indices must be integers");
        let fits = batch < own.len() && depth > 0 && batch + depth <= source.len();
        ensure!(
            fits,
            of_value,
            "tuples of {depth} indices do not suit data of rank {}",
            source.len()
        );
        check_batches(b, source, &own, batch);
        let (last, mut columns) = (own.len() - 1, positions(b, source, batch, own.len() - 1));
        let is_single = batch == 0 && b.as_int(b.product(&own[..last])) == Some(1);
        for k in 0..depth {
            let column = view(b, indices, &Window::at(b, &own, last, b.int(k as i64)));
            columns.push((batch + k, if is_single { reshaped(b, column, &[]) } else { column }));
        }
        let shape = own[..last].iter().chain(&source[batch + depth..]).copied().collect();
        Ok(Self { picks: Picks::new(b, source, columns, 0)?, shape })
    }

    /// The sub-arrays of `x`.
    pub fn gather(&self, b: &Builder, x: Tensor) -> Tensor {
        reshaped(b, self.picks.gather(b, x), &self.shape)
    }

    /// `x` with `items` in place of its sub-arrays, or combined with them.
    pub fn scatter(
        &self,
        b: &Builder,
        x: Tensor,
        items: Tensor,
        combine: Option<Binary>,
    ) -> Result<Tensor> {
        let own = items.shape(b);
        // One item may stand for one item whatever their ranks, as exporters rely on.
        let fits = match own.len() == self.shape.len() {
            true => same_shape(b, &own, &self.shape),
            false => b.all([&own, &self.shape].map(|shape| b.eq(b.product(shape), b.int(1)))),
        };
        check_shapes(b, fits, "the updates have shape {}, not {}", &[&own, &self.shape]);
        ensure!(b.as_bool(fits) != Some(false), of_value, "the updates do not suit the indices");
        let items = match own.len() == self.shape.len() {
            true => items,
            false => items.at(b, &vec![b.int(0); own.len()]),
        };
        self.picks.scatter(b, x, &x.whole(b), items, combine)
    }
}

/// 1 where the index along the new `axis` equals an item of `indices`, else 0; as `on` and `off`.
/// If `wrap`, a negative item counts from the end.
pub fn one_hot(
    b: &Builder,
    indices: Tensor,
    depth: Value,
    axis: usize,
    [off, on]: [Tensor; 2],
    wrap: bool,
) -> Tensor {
    let mut shape = indices.shape(b);
    shape.insert(axis, depth);
    generate(b, on.element, &ops::checked_shape(b, &shape), |at| {
        let index = indices.at(b, &[&at[..axis], &at[axis + 1..]].concat());
        let index = ops::cast_item(b, index, Element::I64).value;
        let index = if wrap { ops::wrap_index(b, index, depth) } else { index };
        ops::choose(b, b.eq(index, at[axis]), on, off)
    })
}

/// The `k` largest or smallest items along `axis`, best first, and their positions. Among equal
/// items the earlier is better. If `by_position`, they come in their order in `x`.
pub fn top_k(
    b: &Builder,
    x: Tensor,
    k: Value,
    axis: usize,
    largest: bool,
    by_position: bool,
) -> Result<[Tensor; 2]> {
    let (extent, message) = (x.extent(b, axis), "k is {}, but the axis has {} items");
    b.check(b.in_range(k, b.add(extent, b.int(1))), ErrorKind::Value, message, &[k, extent]);
    let k = ops::checked_shape(b, &[k])[0];
    let chosen = if b.as_int(k) == Some(1) {
        ops::arg_reduce(b, if largest { Binary::Max } else { Binary::Min }, x, axis, true)?
    } else {
        let reverse = if x.element.is_float() { Unary::Neg } else { Unary::Invert };
        let keys = if largest { ops::unary(b, reverse, x)? } else { x };
        let best = if b.interval(k).high <= MOST_SELECTED {
            select_least(b, keys, k, axis)
        } else {
            let order = argsort(b, keys, axis)?;
            view(b, order, &span_window(b, &order.shape(b), axis, b.int(0), k))
        };
        if by_position { ops::sort(b, best, axis)? } else { best }
    };
    let items = generate(b, x.element, &chosen.shape(b), |index| {
        let mut at = Values::from_slice(index);
        at[axis] = chosen.at(b, index).value;
        x.at(b, &at)
    });
    Ok([items, chosen])
}

/// The first `k` positions that [`argsort`] gives, found in one pass that keeps the best so far.
fn select_least(b: &Builder, keys: Tensor, k: Value, axis: usize) -> Tensor {
    let (last, zero, one) = (keys.rank(b) - 1, b.int(0), b.int(1));
    let keys = move_axis(b, keys, axis, last);
    let (own, count) = (keys.shape(b), b.select(b.gt(k, zero), keys.extent(b, last), zero));
    let (shape, worst) = ([&own[..last], &[k]].concat(), b.max(b.sub(k, one), zero));
    let chosen =
        ops::change_each(b, &own[..last], ops::empty(b, Element::I64, &shape), |all, row| {
            let initial =
                [keys.element, Element::I64].map(|element| ops::zeros(b, element, &[k]).value);
            let key = |at| keys.at(b, &[row, &[at]].concat()).value;
            let beats = |best: &[Value], at, place| {
                b.or(b.le(at, place), ops::order::precedes(b, key(at), b.read(best[0], &[place])))
            };
            let consider = |at, best: &[Value]| {
                let (key, beats) = (key(at), |place| beats(best, at, place));
                let insert = || {
                    b.map_many(&[k], |place| {
                        let above = b.max(b.sub(place[0], one), zero);
                        let (is_displaced, is_taken) = (beats(place[0]), b.eq(place[0], zero));
                        let is_taken = b.or(is_taken, b.not(beats(above)));
                        let next = |(&old, new)| {
                            let moved = b.select(is_taken, new, b.read(old, &[above]));
                            b.select(is_displaced, moved, b.read(old, place))
                        };
                        best.iter().zip([key, at]).map(next).collect()
                    })
                };
                b.branch(beats(worst), insert, || best.into())
            };
            // Most blocks hold nothing better, which vectors find out quickly.
            let size = b.int(SELECTION_BLOCK);
            let best =
                b.repeat(b.div(b.add(count, b.sub(size, one)), size), &initial, |block, best| {
                    let (start, bar) = (b.mul(block, size), b.read(best[0], &[worst]));
                    let length = b.min(b.sub(count, start), size);
                    let is_better = |at| ops::order::precedes(b, key(b.add(start, at)), bar);
                    let promises = b.reduce(ScalarOp::Or, length, b.lt(start, k), is_better);
                    b.repeat(b.select(promises, length, zero), best, |at, best| {
                        consider(b.add(start, at), best)
                    })
                });
            all.with(
                b.update(all.value, &ops::item_window(b, &shape, row), |at| b.read(best[1], at)),
            )
        });
    move_axis(b, chosen, last, axis)
}

/// Fails unless `lengths` holds, for each of `count` sequences, a length of at most `limit`.
pub fn checked_lengths(b: &Builder, lengths: Tensor, count: Value, limit: Value) -> Result<Tensor> {
    ensure!(lengths.rank(b) == 1, of_value, "the sequence lengths must be a vector");
    let (lengths, message) = (ops::cast(b, lengths, Element::I64)?, "{} lengths for {} sequences");
    let given = lengths.extent(b, 0);
    b.check(b.eq(given, count), ErrorKind::Value, message, &[given, count]);
    let fit = ops::holds_for_all(b, lengths, |n| b.in_range(n.value, b.add(limit, b.int(1))));
    b.check(fit, ErrorKind::Value, "a sequence length is not between 0 and {}", &[limit]);
    Ok(lengths)
}

/// `x` with the first `lengths[i]` items along `time` reversed, for each `i` along `batch`.
pub fn reverse_sequences(
    b: &Builder,
    x: Tensor,
    lengths: Tensor,
    batch: usize,
    time: usize,
) -> Result<Tensor> {
    ensure!(batch != time, of_value, "the batch axis and the time axis must differ");
    let lengths = checked_lengths(b, lengths, x.extent(b, batch), x.extent(b, time))?;
    Ok(generate(b, x.element, &x.shape(b), |index| {
        let (mut at, length) = (Values::from_slice(index), lengths.at(b, &[index[batch]]).value);
        at[time] =
            b.select(b.lt(at[time], length), b.sub(b.sub(length, b.int(1)), at[time]), at[time]);
        x.at(b, &at)
    }))
}

/// The distinct sub-arrays of `x` along `axis`: sorted, or in the order that they first occur.
pub fn unique_along(b: &Builder, x: Tensor, axis: usize, sorted: bool) -> Result<Unique> {
    let keys = if x.rank(b) == 1 { x } else { lexical_ranks(b, move_axis(b, x, axis, 0))? };
    let Unique { mut first, mut inverse, mut counts, .. } = ops::unique(b, keys)?;
    if !sorted {
        let order = argsort(b, first, 0)?;
        inverse = take(b, argsort(b, order, 0)?, inverse, 0)?;
        (first, counts) = (take(b, first, order, 0)?, take(b, counts, order, 0)?);
    }
    Ok(Unique { values: take(b, x, first, axis)?, first, inverse, counts })
}

/// For each row of `x`, a number that sorts as the row does. Each column refines it.
fn lexical_ranks(b: &Builder, x: Tensor) -> Result<Tensor> {
    x.element.computable()?;
    let (count, width) = (x.extent(b, 0), b.product(&x.shape(b)[1..]));
    let (rows, start) = (reshaped(b, x, &[count, width]), ops::zeros(b, Element::I64, &[count]));
    let ranks = |keys| ops::unique(b, keys).expect("the items are real numbers").inverse;
    let last = b.repeat(width, &[start.value], |at, now| {
        let column = ranks(view(b, rows, &Window::at(b, &[count, width], 1, at)));
        let refined =
            |row: &[Value]| b.add(b.mul(b.read(now[0], row), count), column.at(b, row).value);
        smallvec![ranks(tabulate(b, &[count], refined)).value]
    });
    Ok(start.with(last[0]))
}
