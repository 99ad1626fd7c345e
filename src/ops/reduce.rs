//! Reductions and scans.

use looplift_graph::{Builder, DType, ErrorKind, ScalarOp, Shape, Value, Values};
use smallvec::smallvec;

use super::{
    Binary, Element, Pile, Result, Tensor, cast, cast_item, change_each, choose, empty, for_each,
    generate, update, view,
};

/// Floats are summed in blocks this long, so that rounding errors do not pile up.
const SUM_BLOCK: i64 = 1024;

/// `any` and `all` look whether they can stop after this many items.
const DECISION_BLOCK: i64 = 2048;

/// The best item is sought block by block, so that only one block is read twice.
const SEARCH_BLOCK: i64 = 256;

/// A row this short is searched item by item.
const SHORT_ROW: i64 = 32;

/// Which axes a reduction runs over.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Over {
    /// Distinct, in rising order.
    pub axes: Vec<usize>,
    /// Whether they stay in the result, with one item each.
    pub keep: bool,
}

impl Over {
    /// These axes, which are distinct.
    pub fn axes(axes: impl IntoIterator<Item = usize>, keep: bool) -> Self {
        let mut axes: Vec<_> = axes.into_iter().collect();
        axes.sort_unstable();
        Self { axes, keep }
    }

    /// One axis, which is dropped.
    pub fn axis(axis: usize) -> Self {
        Self::axes([axis], false)
    }

    /// Every axis of `x`.
    pub fn all(b: &Builder, x: Tensor) -> Self {
        Self::axes(0..x.rank(b), false)
    }

    /// The same axes, kept.
    pub fn kept(&self) -> Self {
        Self { keep: true, ..self.clone() }
    }

    /// The number of items of `x` that make one of the result.
    pub fn count(&self, b: &Builder, x: Tensor) -> Value {
        b.product(&self.extents(b, x))
    }

    fn has_last(&self, b: &Builder, x: Tensor) -> bool {
        self.axes.last().is_some_and(|&axis| axis + 1 == x.rank(b))
    }

    fn extents(&self, b: &Builder, x: Tensor) -> Shape {
        self.axes.iter().map(|&axis| x.extent(b, axis)).collect()
    }

    /// The tensor of `fold(item)`, where `item` reads `x` at an index along these axes.
    pub fn each(
        &self,
        b: &Builder,
        x: Tensor,
        element: Element,
        fold: impl FnOnce(&dyn Fn(&[Value]) -> Tensor) -> Tensor,
    ) -> Tensor {
        let own = x.shape(b);
        let stays = |axis: &usize| self.keep || !self.axes.contains(axis);
        let extent = |axis| if self.axes.contains(&axis) { b.int(1) } else { own[axis] };
        let shape: Shape = (0..own.len()).filter(stays).map(extent).collect();
        generate(b, element, &shape, |outer| {
            fold(&|inner| {
                let mut index = own.clone();
                (0..own.len()).filter(stays).zip(outer).for_each(|(axis, &at)| index[axis] = at);
                self.axes.iter().zip(inner).for_each(|(&axis, &at)| index[axis] = at);
                x.at(b, &index)
            })
        })
    }
}

/// `initial` combined by `op` with `item(index)` for each index of `shape`, in any order.
pub fn reduce_indices(
    b: &Builder,
    op: ScalarOp,
    shape: &[Value],
    initial: Value,
    item: &dyn Fn(&[Value]) -> Value,
) -> Value {
    let Some((&extent, inner)) = shape.split_first() else {
        return b.apply(op, &[initial, item(&[])]);
    };
    let identity = b.constant(op.identity(b.dtype(initial)).expect("the operation can reduce"));
    b.reduce(op, extent, initial, |at| {
        reduce_indices(b, op, inner, identity, &|index| item(&[&[at], index].concat()))
    })
}

/// Whether `test` holds for every item of `x`.
pub fn holds_for_all(b: &Builder, x: Tensor, test: impl Fn(Tensor) -> Value) -> Value {
    let fails = |index: &[Value]| b.not(test(x.at(b, index)));
    b.not(reduce_indices(b, ScalarOp::Or, &x.shape(b), b.boolean(false), &fails))
}

/// The start and length of block number `block` of `extent` items.
fn block_at(b: &Builder, extent: Value, size: i64, block: Value) -> (Value, Value) {
    let start = b.mul(block, b.int(size));
    (start, b.min(b.sub(extent, start), b.int(size)))
}

fn block_count(b: &Builder, extent: Value, size: i64) -> Value {
    b.div(b.add(extent, b.int(size - 1)), b.int(size))
}

/// The sum of items, added in blocks of the last axis in their own type, and then in `wide`.
fn sum_blocks(
    b: &Builder,
    (narrow, wide, size): (DType, DType, i64),
    shape: &[Value],
    item: &dyn Fn(&[Value]) -> Value,
) -> Value {
    let (&extent, outer) = shape.split_last().expect("there is an axis to sum");
    let run = |index: &[Value], (start, length)| {
        let item = |at| item(&[index, &[b.add(start, at)]].concat());
        b.cast(b.reduce(ScalarOp::Add, length, b.zero(narrow), item), wide)
    };
    let row = |index: &[Value]| match b.interval(extent).high <= size.into() {
        true => run(index, (b.int(0), extent)),
        false => {
            let block = |block| run(index, block_at(b, extent, size, block));
            // The last block may be empty, so that a short row is exactly one.
            let count = b.add(b.div(extent, b.int(size)), b.int(1));
            b.reduce(ScalarOp::Add, count, b.number(wide, -0.0), block)
        }
    };
    reduce_indices(b, ScalarOp::Add, outer, b.number(wide, -0.0), &row)
}

/// The sum of floats, as accurate as NumPy's pairwise one.
fn sum_floats(
    b: &Builder,
    dtype: DType,
    shape: &[Value],
    item: &dyn Fn(&[Value]) -> Value,
) -> Value {
    b.cast(sum_blocks(b, (dtype, DType::F64, SUM_BLOCK), shape, item), dtype)
}

/// The number of items that are not zero.
pub fn count(b: &Builder, x: Tensor, over: &Over) -> Result<Tensor> {
    sum(b, cast(b, cast(b, x, Element::Bool)?, Element::I64)?, over)
}

/// `Or` or `And` of booleans, which stops at the block that decides it.
fn decide(
    b: &Builder,
    op: ScalarOp,
    extent: Value,
    start: Value,
    item: impl Fn(Value) -> Value,
) -> Value {
    let open = |known| b.eq(known, b.boolean(op == ScalarOp::And));
    b.repeat_while(block_count(b, extent, DECISION_BLOCK), open(start), &[start], |block, _| {
        let (first, length) = block_at(b, extent, DECISION_BLOCK, block);
        let known =
            b.reduce(op, length, b.boolean(op == ScalarOp::And), |at| item(b.add(first, at)));
        (open(known), smallvec![known])
    })[0]
}

impl Binary {
    /// The result of reducing no items, where NumPy has one.
    fn of_nothing(self, b: &Builder, element: Element) -> Option<Tensor> {
        use Binary::*;
        let value = match self {
            Add | Or | Xor | LogicalOr | LogicalXor | Gcd | Hypot => 0.0,
            Mul | LogicalAnd => 1.0,
            LogAddExp | LogAddExp2 => f64::NEG_INFINITY,
            And => return Some(Tensor::of(b, b.not(b.zero(element.storage())))),
            _ => return None,
        };
        Some(Tensor::number(b, element, value))
    }

    /// The element in which items are combined.
    fn running(self, element: Element) -> Result<Element> {
        let (operand, result) = self.elements(element)?;
        super::ensure!(operand == result, of_type, "cannot reduce {element} with a comparison");
        Ok(operand)
    }
}

/// The items of `x` combined by `op`, in the element that `op` gives for two of them. Raises
/// `ValueError` for no items, unless `initial` is given or `op` has an identity.
pub fn reduce(
    b: &Builder,
    op: Binary,
    x: Tensor,
    over: &Over,
    initial: Option<Tensor>,
) -> Result<Tensor> {
    let element = op.running(x.element)?;
    let by_parts = op == Binary::Add && element.is_complex() && initial.is_none();
    if by_parts && x.rank(b) > 1 && !over.has_last(b, x) && !x.is_lazy(b) && !x.is_transposed(b) {
        let sums = reduce(b, op, x.interleaved(b), over, None)?;
        let mut shape = sums.shape(b);
        *shape.last_mut().expect("the last axis stays") = x.extent(b, x.rank(b) - 1);
        return Ok(super::reshaped(b, x.with(sums.value), &shape));
    }
    let (dtype, extents) = (element.storage(), over.extents(b, x));
    let initial = initial.map(|item| cast(b, item, element)).transpose()?;
    let start = initial.or_else(|| op.of_nothing(b, element));
    if start.is_none() {
        let some = b.all(extents.iter().map(|&extent| b.gt(extent, b.int(0))));
        let message = "zero-size array to reduction operation which has no identity";
        b.check(some, ErrorKind::Value, message, &[]);
    }
    // Where the last axis stays, NumPy too adds one row after another.
    let in_blocks = op == Binary::Add && element.is_inexact() && over.has_last(b, x);
    let long_vector =
        x.rank(b) == 1 && extents.iter().any(|&n| b.interval(n).high > DECISION_BLOCK.into());
    let reducer = op.reducer(dtype).filter(|_| op == Binary::Add || !element.is_complex());
    Ok(over.each(b, x, element, |item| {
        let item = |index: &[Value]| cast_item(b, item(index), element);
        let Some(reducer) = reducer else {
            return fold_in_order(b, op, element, &extents, start, item);
        };
        let part = |k: usize| {
            let item = |index: &[Value]| item(index).parts(b)[k];
            let identity = reducer.identity(dtype).map(|identity| b.constant(identity));
            let start = start.map(|start| start.parts(b)[k]).or(identity).expect("it can reduce");
            match in_blocks {
                true if initial.is_some() => b.add(start, sum_floats(b, dtype, &extents, &item)),
                true => sum_floats(b, dtype, &extents, &item),
                false if long_vector && dtype == DType::Bool && reducer != ScalarOp::Xor => {
                    decide(b, reducer, extents[0], start, |at| item(&[at]))
                }
                false => reduce_indices(b, reducer, &extents, start, &item),
            }
        };
        Tensor::from_parts(b, element, &(0..element.parts()).map(part).collect::<Values>())
    }))
}

fn fold_in_order(
    b: &Builder,
    op: Binary,
    element: Element,
    extents: &[Value],
    start: Option<Tensor>,
    item: impl Fn(&[Value]) -> Tensor,
) -> Tensor {
    let initial = start.unwrap_or_else(|| Tensor::number(b, element, 0.0)).parts(b);
    let last = for_each(b, extents, &initial, |index, now| {
        let first = b.all(index.iter().map(|&at| b.eq(at, b.int(0))));
        let first = b.and(first, b.boolean(start.is_none()));
        let next = op.on_items(b, Tensor::from_parts(b, element, now), item(index));
        choose(b, first, item(index), next).parts(b)
    });
    Tensor::from_parts(b, element, &last)
}

/// The sum, in the element of `x`.
pub fn sum(b: &Builder, x: Tensor, over: &Over) -> Result<Tensor> {
    reduce(b, Binary::Add, x, over, None)
}

/// The position along `axis` of the first item that `op`, `Min` or `Max`, picks; a NaN wins.
pub fn arg_reduce(b: &Builder, op: Binary, x: Tensor, axis: usize, keep: bool) -> Result<Tensor> {
    let real = !x.element.computable()?.is_complex();
    super::ensure!(real, unsupported, "the extremes of complex numbers are not supported");
    let unbeatable =
        (x.element == Element::Bool).then(|| b.number(DType::U8, (op == Binary::Max).into()));
    let dtype = if x.element == Element::Bool { DType::U8 } else { x.element.storage() };
    let extent = x.extent(b, axis);
    let name = if op == Binary::Max { "argmax" } else { "argmin" };
    let message = format!("attempt to get {name} of an empty sequence");
    b.check(b.gt(extent, b.int(0)), ErrorKind::Value, message, &[]);
    let op = op.reducer(dtype).expect("the operation is Min or Max");
    let worst = b.constant(op.identity(dtype).expect("the operation is Min or Max"));
    // Positions as wide as the items fill vectors alike.
    let best_of = |count: Value, enough: Option<Value>, item: &dyn Fn(Value) -> Value| {
        let search = |positions| {
            let initial = [worst, b.zero(positions)];
            let last = b.repeat_while(count, b.boolean(true), &initial, |at, now| {
                let best = b.apply(op, &[now[0], item(at)]);
                let better = b.and(b.ne(best, now[0]), b.eq(now[0], now[0]));
                let go_on = enough.map_or(b.boolean(true), |enough| b.ne(best, enough));
                (go_on, smallvec![best, b.select(better, b.cast(at, positions), now[1])])
            });
            smallvec![last[0], b.cast(last[1], DType::I64)]
        };
        let narrow = b.and(b.boolean(dtype.size() < 8), b.le(count, b.int(i32::MAX.into())));
        let found = b.branch(narrow, || search(DType::I32), || search(DType::I64));
        (found[0], found[1])
    };
    Ok(Over::axes([axis], keep).each(b, x, Element::I64, |item| {
        let item = |at| b.cast(item(&[at]).value, dtype);
        let one_by_one = || smallvec![best_of(extent, None, &item).1];
        let by_blocks = || {
            let count = block_count(b, extent, SEARCH_BLOCK);
            let (best, block) = best_of(count, unbeatable, &|block| {
                let (start, length) = block_at(b, extent, SEARCH_BLOCK, block);
                b.reduce(op, length, worst, |at| item(b.add(start, at)))
            });
            let wins = |at| b.or(b.eq(item(at), best), b.ne(item(at), item(at)));
            let (start, length) = block_at(b, extent, SEARCH_BLOCK, block);
            // No branch, and positions no wider than the items, fill vectors best.
            let positions = if dtype.size() < 4 { DType::I16 } else { DType::I32 };
            let none = b.cast(b.int(SEARCH_BLOCK), positions);
            let first = b.reduce(ScalarOp::Min, length, none, |at| {
                b.select(wins(b.add(start, at)), b.cast(at, positions), none)
            });
            smallvec![b.add(start, b.cast(first, DType::I64))]
        };
        let short = b.or(b.boolean(axis + 1 < x.rank(b)), b.le(extent, b.int(SHORT_ROW)));
        Tensor::of(b, b.branch(short, one_by_one, by_blocks)[0])
    }))
}

/// The running results of `op` along `axis`, in the element that `op` gives for two items.
pub fn accumulate(b: &Builder, op: Binary, x: Tensor, axis: usize) -> Result<Tensor> {
    let element = op.running(x.element)?;
    let (x, shape, dtype) = (cast(b, x, element)?, x.shape(b), element.storage());
    let identity = op.reducer(dtype).and_then(|op| op.identity(dtype));
    let identity = identity.filter(|_| op == Binary::Add || !element.is_complex());
    let start = vec![identity.map_or(b.zero(dtype), |value| b.constant(value)); element.parts()];
    let step = |at: Value, before: Tensor, item: Tensor| {
        let first = b.and(b.boolean(identity.is_none()), b.eq(at, b.int(0)));
        choose(b, first, item, op.on_items(b, before, item))
    };
    // Scans one row along the last axis, handing each result to `keep` with the store so far.
    let scan = |row: &[Value], store: Value, keep: &dyn Fn(Value, &[Value], Tensor) -> Value| {
        b.repeat(shape[axis], &[&[store], &start[..]].concat(), |at, now| {
            let index = [row, &[at]].concat();
            let next = step(at, Tensor::from_parts(b, element, &now[1..]), x.at(b, &index));
            [keep(now[0], &index, next)].into_iter().chain(next.parts(b)).collect()
        })[0]
    };
    if shape.len() == 1 {
        let add =
            |scalars, _: &[Value], item| Pile { scalars, element }.add(b, &[], |_| item).scalars;
        return Ok(
            Pile { scalars: scan(&[], Pile::new(b, element).scalars, &add), element }.vector(b)
        );
    }
    Ok(change_each(b, &shape[..axis], empty(b, element, &shape), |out, row| {
        if axis + 1 == shape.len() {
            let put = |out, index: &[Value], item| x.with(out).put(b, index, item).value;
            return out.with(scan(row, out.value, &put));
        }
        let inner = &shape[axis + 1..];
        let initial = generate(b, element, inner, |_| Tensor::from_parts(b, element, &start));
        let last = b.repeat(shape[axis], &[out.value, initial.value], |at, now| {
            let window = super::item_window(b, &shape, &[row, &[at]].concat());
            let next = generate(b, element, inner, |index| {
                step(at, x.with(now[1]).at(b, index), view(b, x, &window).at(b, index))
            });
            smallvec![
                update(b, x.with(now[0]), &window, |index| next.at(b, index)).value,
                next.value
            ]
        });
        out.with(last[0])
    }))
}

/// `op` over the stretches of `axis` that run from each of `starts` to the next, or to the end. A
/// stretch that would be empty has its first item. This is a ufunc's `reduceat`.
pub fn reduce_stretches(
    b: &Builder,
    op: Binary,
    x: Tensor,
    starts: Tensor,
    axis: usize,
) -> Result<Tensor> {
    let vector = starts.rank(b) == 1 && starts.element.is_integer();
    super::ensure!(vector, of_type, "the starts must be a vector of integers");
    let (element, starts, extent) =
        (op.running(x.element)?, cast(b, starts, Element::I64)?, x.extent(b, axis));
    let inside = holds_for_all(b, starts, |start| b.in_range(start.value, extent));
    b.check(inside, ErrorKind::Index, "an index is out of bounds in reduceat [0, {})", &[extent]);
    let (mut shape, one) = (x.shape(b), b.int(1));
    shape[axis] = starts.extent(b, 0);
    Ok(generate(b, element, &shape, |index| {
        let (own, last) = (index[axis], b.sub(shape[axis], one));
        let [start, next] =
            [own, b.min(b.add(own, one), last)].map(|at| b.read(starts.value, &[at]));
        let length = b.max(b.sub(b.select(b.lt(own, last), next, extent), start), one);
        let item = |at| {
            let mut index = Values::from_slice(index);
            index[axis] = b.add(start, at);
            cast_item(b, x.at(b, &index), element)
        };
        let rest = generate(b, element, &[b.sub(length, one)], |at| item(b.add(at[0], one)));
        reduce(b, op, rest, &Over::axis(0), Some(item(b.int(0)))).expect("the element reduces")
    }))
}
