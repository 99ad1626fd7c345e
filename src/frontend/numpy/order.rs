//! NumPy's functions that sort, search, pick and count.

use looplift_graph::{ErrorKind, Value};

use super::{
    Operand, Outcome,
    call::{Call, Function, give},
    convert,
};
use crate::ops::{self, Binary, Element, Error, Over, Overlap, Result, Tensor, Unary, ensure};

fn sort(
    c: &Call,
    sort: fn(&looplift_graph::Builder, Tensor, usize) -> Result<Tensor>,
) -> Result<Tensor> {
    c.choice("kind", &["quicksort", "stable", "mergesort", "heapsort"])?;
    let (x, axis) = c.along(c.x()?, Some(-1))?;
    sort(c.b, x, axis)
}

type Partition = fn(&looplift_graph::Builder, Tensor, usize, Tensor) -> Result<Tensor>;

fn partition(c: &Call, partition: Partition) -> Result<Tensor> {
    let (b, (x, axis), places) = (c.b, c.along(c.x()?, Some(-1))?, c.array("kth")?);
    c.choice("kind", &["introselect"])?;
    ensure!(places.element != Element::Bool, of_value, "Booleans unacceptable as partition index");
    ensure!(places.element.is_integer(), of_type, "Partition index must be integer");
    ensure!(places.rank(b) <= 1, of_value, "kth array must have dimension <= 1");
    let extent = x.extent(b, axis);
    let places =
        ops::zip_scalars(b, Element::I64, &[places], |at| ops::wrap_index(b, at[0], extent));
    let inside = ops::holds_for_all(b, places, |at| b.in_range(at.value, extent));
    let valid = b.or(inside, b.eq(x.size(b), b.int(0)));
    b.check(valid, ErrorKind::Value, "kth out of bounds ({})", &[extent]);
    partition(b, x, axis, places)
}

fn lexsort(c: &Call) -> Result<Outcome> {
    let wrong = || Error::unsupported("`numpy.lexsort` is supported for a tuple of vectors");
    let mut order = None::<Tensor>;
    for key in c.first().as_sequence().ok_or_else(wrong)? {
        let (b, key) = (c.b, key.to_array(c.b)?);
        if key.rank(b) != 1 {
            return Err(wrong());
        }
        order = Some(match order {
            Some(order) => {
                let same = b.eq(key.extent(b, 0), order.extent(b, 0));
                b.check(same, ErrorKind::Value, "all keys need to be the same shape", &[]);
                ops::take(b, order, ops::argsort(b, ops::take(b, key, order, 0)?, 0)?, 0)?
            }
            None => ops::argsort(b, key, 0)?,
        });
    }
    give(order.ok_or_else(wrong)?)
}

pub fn unique(c: &Call) -> Result<Outcome> {
    let unique = ops::unique(c.b, c.vector("ar")?)?;
    let inverse = ops::reshaped(c.b, unique.inverse, &c.x()?.shape(c.b));
    let mut results = vec![unique.values];
    for (flag, result) in [
        ("return_index", unique.first),
        ("return_inverse", inverse),
        ("return_counts", unique.counts),
    ] {
        results.extend(c.flag(flag)?.then_some(result));
    }
    if results.len() == 1 { give(results[0]) } else { give(results) }
}

/// The distinct items of `ar1` that are, or are not, in `ar2`.
fn sieve(c: &Call, shared: bool) -> Result<Tensor> {
    let own = ops::unique(c.b, c.vector("ar1")?)?.values;
    let found = ops::is_in(c.b, own, c.vector("ar2")?)?;
    ops::compress(c.b, own, if shared { found } else { c.unary(Unary::Invert, found)? })
}

pub fn nonzero(c: &Call) -> Result<Outcome> {
    ensure!(c.x()?.rank(c.b) > 0, of_value, "Calling nonzero on 0d arrays is not allowed.");
    give(ops::nonzero(c.b, truths(c, c.x()?)?))
}

fn truths(c: &Call, x: Tensor) -> Result<Tensor> {
    ops::cast(c.b, x, Element::Bool)
}

fn take(c: &Call) -> Result<Outcome> {
    let (b, (x, axis), indices) = (c.b, c.along(c.x()?, None)?, c.array("indices")?);
    ensure!(!indices.element.is_inexact(), of_type, "the indices must be integers");
    let (indices, extent) = (ops::cast(b, indices, Element::I64)?, x.extent(b, axis));
    let mode = c.choice("mode", &["raise", "wrap", "clip"])?;
    let indices = ops::zip_scalars(b, Element::I64, &[indices], |index| match mode {
        "wrap" => b.modulo(index[0], extent),
        "clip" => b.max(b.min(index[0], b.sub(extent, b.int(1))), b.int(0)),
        _ => index[0],
    });
    give(ops::take(b, x, indices, axis)?)
}

fn picks_along(c: &Call) -> Result<(Tensor, ops::Picks)> {
    let (x, axis) = c.along(c.x()?, Some(-1))?;
    let shape = x.shape(c.b);
    Ok((x, ops::picks_along(c.b, &shape, c.array("indices")?, axis, &shape)?))
}

fn digitize(c: &Call) -> Result<Outcome> {
    let (b, x, bins, after) = (c.b, c.x()?, c.array("bins")?, !c.flag("right")?);
    ensure!(bins.rank(b) == 1, of_value, "the bins must have one dimension");
    let [later, earlier] = ops::neighbours(b, bins, 0);
    let [rising, falling] = [Binary::Ge, Binary::Le].map(|op| {
        Ok::<_, Error>(ops::holds_for_all(b, c.binary(op, later, earlier)?, |holds| holds.value))
    });
    let (rising, message) = (rising?, "bins must be monotonically increasing or decreasing");
    b.check(b.or(rising, falling?), ErrorKind::Value, message, &[]);
    let (count, mirror) = (bins.extent(b, 0), |top, at| b.select(rising, at, b.sub(top, at)));
    let sorted = ops::generate(b, bins.element, &[count], |at| {
        bins.at(b, &[mirror(b.sub(count, b.int(1)), at[0])])
    });
    let places = ops::search_sorted(b, sorted, x, after)?;
    give(ops::zip_scalars(b, Element::I64, &[places], |place| mirror(count, place[0])))
}

pub(super) fn histogram(c: &Call) -> Result<Outcome> {
    let (b, x) = (c.b, c.vector("a")?);
    let weights = c.optional_array("weights")?;
    if let Some(weights) = weights {
        let own = c.x()?.shape(b);
        ensure!(weights.rank(b) == own.len(), of_value, "weights should have the same shape as a.");
        b.check(
            ops::same_shape(b, &own, &weights.shape(b)),
            ErrorKind::Value,
            "weights should have the same shape as a.",
            &[],
        );
    }
    let weights = weights.map(|weights| ops::flatten(b, weights));
    let (counts, edges) = match c.optional_array("bins")? {
        Some(edges) if edges.rank(b) > 0 => (ops::histogram(b, x, edges, weights)?, edges),
        _ => {
            let (range, element) = match c.get("range").map(Operand::as_sequence) {
                Some(Some([low, high])) => {
                    let element = super::common_element(&[low, high, &Operand::Array(x)])?;
                    (Some([c.scalar(low)?, c.scalar(high)?]), element)
                }
                Some(_) => return Err(Error::unsupported("`range` must be a pair of numbers")),
                None => (None, x.element),
            };
            ops::uniform_histogram(b, x, c.index_or("bins", 10)?, range, element.or_f64(), weights)?
        }
    };
    if !c.flag("density")? {
        return give(vec![counts, edges]);
    }
    let widths = ops::cast(b, ops::difference(b, edges, 0)?, Element::F64)?;
    let total = ops::sum(b, counts, &Over::axis(0))?;
    give(vec![c.binary(Binary::Div, c.binary(Binary::Div, counts, widths)?, total)?, edges])
}

fn interp(c: &Call) -> Result<Outcome> {
    let outside = |name| c.get(name).map(|value| c.scalar(value)).transpose();
    give(ops::interpolate(
        c.b,
        c.x()?,
        c.array("xp")?,
        c.array("fp")?,
        [outside("left")?, outside("right")?],
    )?)
}

fn convolve(c: &Call, modes: &[&'static str], correlate: bool) -> Result<Outcome> {
    let overlap = match c.choice("mode", modes)? {
        "full" => Overlap::Full,
        "same" => Overlap::Same,
        _ => Overlap::Valid,
    };
    let [x, v] = [c.x()?, c.array("v")?].map(|x| super::shapes::at_least(c.b, x, 1));
    give(ops::convolve(c.b, x, v, overlap, correlate)?)
}

fn unravel_index(c: &Call) -> Result<Outcome> {
    let (b, flat, shape) = (c.b, c.x()?, c.shape("shape")?);
    ensure!(flat.element.is_integer(), of_type, "only int indices permitted");
    let (flat, size) = (ops::cast(b, flat, Element::I64)?, b.product(&shape));
    let inside = ops::holds_for_all(b, flat, |at| b.in_range(at.value, size));
    b.check(inside, ErrorKind::Value, "an index is out of bounds for array with size {}", &[size]);
    let along = |(stride, &extent): (Value, &Value)| {
        ops::zip_scalars(b, Element::I64, &[flat], |at| b.modulo(b.div(at[0], stride), extent))
    };
    give(b.dense_strides(&shape).into_iter().zip(&shape).map(along).collect::<Vec<_>>())
}

fn ravel_multi_index(c: &Call) -> Result<Outcome> {
    let (b, shape) = (c.b, c.shape("dims")?);
    let indices = c.first().as_sequence().filter(|indices| indices.len() == shape.len());
    let indices =
        indices.ok_or_else(|| Error::unsupported("give a tuple with an index for each axis"))?;
    let checked = |(index, &extent): (&Operand, &Value)| {
        ensure!(index.to_array(b)?.element.is_integer(), of_type, "only int indices permitted");
        let index = convert(b, index, Element::I64)?;
        let inside = ops::holds_for_all(b, index, |at| b.in_range(at.value, extent));
        b.check(inside, ErrorKind::Value, "invalid entry in coordinates array", &[]);
        Ok(index)
    };
    let indices = indices.iter().zip(&shape).map(checked).collect::<Result<Vec<_>>>()?;
    let packed = looplift_graph::Window::packed(b, b.int(0), &shape);
    give(ops::zip_scalars(b, Element::I64, &indices, |index| packed.locate(b, index)[0]))
}

fn compress(c: &Call) -> Result<Outcome> {
    let (x, axis) = c.along(c.array("a")?, None)?;
    ensure!(c.x()?.rank(c.b) == 1, of_value, "condition must be a 1-d array");
    give(ops::take(c.b, x, ops::nonzero(c.b, truths(c, c.x()?)?)[0], axis)?)
}

pub const FUNCTIONS: &[Function] = &[
    ("sort", "a axis? kind? | stable?", |c| give(sort(c, ops::sort)?)),
    ("argsort .argsort", "a axis? kind? | stable?", |c| give(sort(c, ops::argsort)?)),
    (".sort", "a axis? kind? | stable?", |c| {
        let (x, sorted) = (c.x()?, sort(c, ops::sort)?);
        Ok(Outcome::Changed(ops::assign(c.b, x, &x.whole(c.b), sorted)?))
    }),
    ("partition", "a kth axis? kind?", |c| give(partition(c, ops::partition)?)),
    ("argpartition .argpartition", "a kth axis? kind?", |c| give(partition(c, ops::argpartition)?)),
    (".partition", "a kth axis? kind?", |c| {
        let (x, parted) = (c.x()?, partition(c, ops::partition)?);
        Ok(Outcome::Changed(ops::assign(c.b, x, &x.whole(c.b), parted)?))
    }),
    ("lexsort", "keys", lexsort),
    ("searchsorted .searchsorted", "a v side? sorter?", |c| {
        let after = c.choice("side", &["left", "right"])? == "right";
        let (b, mut sorted) = (c.b, c.x()?);
        if let Some(order) = c.optional_array("sorter")? {
            ensure!(
                order.rank(b) == 1 && sorted.rank(b) == 1,
                of_value,
                "the array and its sorter must be vectors"
            );
            let same = b.eq(order.size(b), sorted.size(b));
            b.check(same, ErrorKind::Value, "sorter.size must equal a.size", &[]);
            sorted = ops::take(b, sorted, order, 0)?;
        }
        give(ops::search_sorted(b, sorted, c.array("v")?, after)?)
    }),
    ("digitize", "x bins right?", digitize),
    ("isin", "element test_elements assume_unique? invert?", |c| {
        let found = ops::is_in(c.b, c.x()?, c.vector("test_elements")?)?;
        give(if c.flag("invert")? { c.unary(Unary::Invert, found)? } else { found })
    }),
    ("union1d", "ar1 ar2", |c| {
        give(
            ops::unique(c.b, ops::concatenate(c.b, &[c.vector("ar1")?, c.vector("ar2")?], 0)?)?
                .values,
        )
    }),
    ("intersect1d", "ar1 ar2 assume_unique?", |c| {
        give(ops::cast(c.b, sieve(c, true)?, c.x()?.element.promote(c.array("ar2")?.element)?)?)
    }),
    ("setdiff1d", "ar1 ar2", |c| give(sieve(c, false)?)),
    ("nonzero .nonzero", "a", nonzero),
    ("flatnonzero", "a", |c| give(ops::nonzero(c.b, truths(c, c.vector("a")?)?)[0])),
    ("argwhere", "a", |c| give(ops::positions(c.b, truths(c, c.x()?)?))),
    ("take .take", "a indices axis? out? mode?", take),
    ("take_along_axis", "arr indices axis?", |c| {
        let (x, picks) = picks_along(c)?;
        give(picks.gather(c.b, x))
    }),
    ("put_along_axis", "arr indices values axis", |c| {
        ensure!(c.get("axis").is_some(), unsupported, "`numpy.put_along_axis` needs an axis");
        let (x, picks) = picks_along(c)?;
        let values = convert(c.b, c.operand("values"), x.element)?;
        Ok(Outcome::Changed(picks.scatter(c.b, x, &x.whole(c.b), values, None)?))
    }),
    ("compress", "condition a axis?", compress),
    ("ravel_multi_index", "multi_index dims", ravel_multi_index),
    ("unravel_index", "indices shape", unravel_index),
    ("bincount", "x weights? minlength?", |c| {
        give(ops::count_bins(
            c.b,
            c.x()?,
            c.optional_array("weights")?,
            c.index_or("minlength", 0)?,
        )?)
    }),
    ("interp", "x xp fp left? right?", interp),
    ("convolve", "a v mode?", |c| convolve(c, &["full", "same", "valid"], false)),
    ("correlate", "a v mode?", |c| convolve(c, &["valid", "same", "full"], true)),
];
