//! Reading and writing by index arrays and masks.

use looplift_graph::{
    Builder, DType, ErrorKind, Interval, Leeway, ScalarOp, Shape, Value, Values, Window,
};
use smallvec::smallvec;

use super::{
    Binary, Element, Pile, Result, Tensor, cast_item, change_each, check_broadcasts, ensure,
    for_each, generate, reduce_indices, tabulate, update,
};

/// So few indices gain nothing from a guess, and may be constants that should fold.
const FEW_INDICES: i128 = 16;

/// An integer of any type as an index along `extent`; a negative one counts from the end.
pub fn wrap_index(b: &Builder, index: Value, extent: Value) -> Value {
    let index = b.cast(index, DType::I64);
    b.select(b.lt(index, b.int(0)), b.add(index, extent), index)
}

/// As [`wrap_index`], but raises `IndexError` if the index is out of range.
pub fn checked_index(b: &Builder, index: Value, extent: Value, axis: usize) -> Value {
    let wrapped = wrap_index(b, index, extent);
    let message = format!("index {{}} is out of bounds for axis {axis} with size {{}}");
    b.check(b.in_range(wrapped, extent), ErrorKind::Index, message, &[index, extent]);
    wrapped
}

/// Raises `IndexError` for the first of `indices` that [`checked_index`] would raise it for.
pub fn check_indices(b: &Builder, indices: Tensor, extent: Value, axis: usize) -> Result<()> {
    let integers = indices.element.is_integer();
    ensure!(integers, of_index, "arrays used as indices must be of integer (or boolean) type");
    if b.is_catching() {
        let index = |at: &[Value]| b.cast(indices.at(b, at).value, DType::I64);
        // Without indices there is nothing to be out of bounds, even of an empty axis.
        let extent = b.select(b.eq(indices.size(b), b.int(0)), b.int(1), extent);
        for op in [ScalarOp::Max, ScalarOp::Min] {
            checked_index(
                b,
                reduce_indices(b, op, &indices.shape(b), b.int(0), &index),
                extent,
                axis,
            );
        }
        return Ok(());
    }
    let search = || {
        for_each(b, &indices.shape(b), &[], |at, _| {
            checked_index(b, indices.at(b, at).value, extent, axis);
            Values::new()
        })
    };
    // Negative for an index outside `-extent..extent`. Only signs are gathered: no comparison, and
    // no lanes wider than the indices.
    let dtype = if indices.element == Element::I32 { DType::I32 } else { DType::I64 };
    let last = b.sub(extent, b.int(1));
    let last = b.cast(b.min(last, b.int(Interval::of(dtype).high as i64 / 2)), dtype);
    let excess = |at: &[Value]| {
        let index = b.cast(indices.at(b, at).value, dtype);
        b.or(b.sub(last, index), b.sub(index, b.not(last)))
    };
    let sound = match indices.rank(b) {
        0 => b.boolean(false),
        _ => b.ge(
            reduce_indices(b, ScalarOp::Or, &indices.shape(b), b.zero(dtype), &excess),
            b.zero(dtype),
        ),
    };
    b.branch(sound, Values::new, search);
    Ok(())
}

/// Whether to guess that none of some indices counts from the end.
fn guesses_forwards(b: &Builder, indices: Tensor) -> Value {
    let are_few = b.interval(indices.size(b)).high <= FEW_INDICES;
    if are_few || b.is_catching() { b.boolean(false) } else { b.may_guess() }
}

/// Whether every index is in `0..extent`.
fn all_forwards(b: &Builder, indices: Tensor, extent: Value) -> Value {
    let (own, shape) = (indices.element.storage(), indices.shape(b));
    let item = |at: &[Value], dtype| b.cast(indices.at(b, at).value, dtype);
    // As unsigned numbers, negative ones are the greatest. Vectors have no such maximum of 64 bits.
    let Some(&unsigned) = [DType::U8, DType::U16, DType::U32].get(own.size().ilog2() as usize)
    else {
        let last = b.sub(extent, b.int(1));
        let excess = |at: &[Value]| b.or(b.sub(last, item(at, DType::I64)), item(at, DType::I64));
        return b.ge(reduce_indices(b, ScalarOp::Or, &shape, b.int(0), &excess), b.int(0));
    };
    let most = reduce_indices(b, ScalarOp::Max, &shape, b.zero(unsigned), &|at| item(at, unsigned));
    b.lt(b.cast(most, DType::I64), b.min(extent, b.int(Interval::of(own).high as i64 + 1)))
}

/// NumPy's advanced indexing: some axes of an array are indexed by arrays, which are broadcast
/// together, and the others are taken whole.
pub struct Picks {
    /// The indexed axes, each with its indices.
    indices: Vec<(usize, Tensor)>,
    /// For each of them, whether it is guessed that none counts from the end.
    guesses: Values,
    /// What the indices broadcast to.
    joint: Shape,
    /// The extents of the array.
    source: Shape,
    /// The position of the joint axes among the whole ones.
    position: usize,
}

impl Picks {
    /// Checks `indices` against an array with these extents. In the result, their axes come after
    /// `position` of the others.
    pub fn new(
        b: &Builder,
        source: &[Value],
        indices: Vec<(usize, Tensor)>,
        position: usize,
    ) -> Result<Self> {
        Self::for_storing(b, source, indices, position, None)
    }

    /// As [`new`](Self::new). NumPy checks the shape of any `items` to be stored before the indices.
    pub fn for_storing(
        b: &Builder,
        source: &[Value],
        indices: Vec<(usize, Tensor)>,
        position: usize,
        items: Option<Tensor>,
    ) -> Result<Self> {
        let shapes: Vec<_> = indices.iter().map(|(_, indices)| indices.shape(b)).collect();
        let mismatch = "shape mismatch: indexing arrays";
        let joint = super::broadcast::join_shapes(b, &shapes, ErrorKind::Index, mismatch);
        let guesses = indices.iter().map(|pick| guesses_forwards(b, pick.1)).collect();
        let picks = Self { indices, guesses, joint, source: source.into(), position };
        if let Some(items) =
            items.filter(|_| picks.indices.iter().all(|it| it.1.element.is_integer()))
        {
            check_broadcasts(b, &items.shape(b), &picks.shape(b));
        }
        for (&(axis, indices), &guess) in picks.indices.iter().zip(&picks.guesses) {
            if b.as_bool(guess) == Some(false) {
                check_indices(b, indices, source[axis], axis)?;
                continue;
            }
            let [guessed, exact] = [(); 2].map(|()| b.new_branch());
            b.within(exact, || check_indices(b, indices, source[axis], axis))?;
            b.within(guessed, || b.guess(Leeway::FORWARDS, all_forwards(b, indices, source[axis])));
            b.end_if(guess, (guessed, &[]), (exact, &[]));
        }
        Ok(picks)
    }

    /// The extents of what is picked.
    pub fn shape(&self, b: &Builder) -> Shape {
        self.merge(&self.whole_axes(b).shape(), &self.joint)
    }

    fn merge(&self, whole: &[Value], joint: &[Value]) -> Values {
        [&whole[..self.position], joint, &whole[self.position..]].concat().into()
    }

    fn whole_axes(&self, b: &Builder) -> Window {
        let mut window = Window::whole(b, &self.source);
        window.axes.retain(|axis| self.indices.iter().all(|pick| Some(pick.0) != axis.source));
        window
    }

    /// The sub-array that the indices at `at` pick.
    fn window(&self, b: &Builder, at: &[Value]) -> Window {
        let mut window = self.whole_axes(b);
        for (&(axis, indices), &guess) in self.indices.iter().zip(&self.guesses) {
            let index = indices.broadcast_at(b, &self.joint, at).value;
            let (plain, wrapped) =
                (b.cast(index, DType::I64), wrap_index(b, index, self.source[axis]));
            window.starts[axis] = b.select(guess, plain, wrapped);
        }
        window
    }

    /// The picked items of `x`.
    pub fn gather(&self, b: &Builder, x: Tensor) -> Tensor {
        generate(b, x.element, &self.shape(b), |index| {
            let (before, rest) = index.split_at(self.position);
            let (joint, after) = rest.split_at(self.joint.len());
            x.at(b, &self.window(b, joint).locate(b, &[before, after].concat()))
        })
    }

    /// `root` with the items picked from its `window` replaced by `items`, or combined with them,
    /// one index after another.
    pub fn scatter(
        &self,
        b: &Builder,
        root: Tensor,
        window: &Window,
        items: Tensor,
        combine: Option<Binary>,
    ) -> Result<Tensor> {
        let common = root.element.promote(items.element)?;
        let combine = combine.map(|op| Ok((op, op.elements(common)?.0))).transpose()?;
        let shape = self.shape(b);
        check_broadcasts(b, &items.shape(b), &shape);
        Ok(change_each(b, &self.joint, root, |root, at| {
            let window = window.compose(b, &self.window(b, at));
            update(b, root, &window, |index| {
                let item = items.broadcast_at(b, &shape, &self.merge(index, at));
                let combined = combine.map_or(item, |(op, element)| {
                    let old = root.at(b, &window.locate(b, index));
                    op.on_items(b, cast_item(b, old, element), cast_item(b, item, element))
                });
                cast_item(b, combined, root.element)
            })
        }))
    }
}

/// The sub-arrays of `x` at `indices` along `axis`.
pub fn take(b: &Builder, x: Tensor, indices: Tensor, axis: usize) -> Result<Tensor> {
    Ok(Picks::new(b, &x.shape(b), vec![(axis, indices)], axis)?.gather(b, x))
}

/// The picks of `take_along_axis`: `indices` along `axis`, and each item's own position along the
/// others, of which there are `extents`.
pub fn picks_along(
    b: &Builder,
    source: &[Value],
    indices: Tensor,
    axis: usize,
    extents: &[Value],
) -> Result<Picks> {
    let same_rank = indices.rank(b) == source.len();
    ensure!(
        same_rank,
        of_value,
        "the indices and the array must have the same number of dimensions"
    );
    let along = |at: usize| {
        let mut shape = Shape::from_elem(b.int(1), source.len());
        shape[at] = extents[at];
        (at, if at == axis { indices } else { tabulate(b, &shape, |index| index[at]) })
    };
    Picks::new(b, source, (0..source.len()).map(along).collect(), 0)
}

/// For each index where `mask` is true, in row-major order, the items `item(index, inner)` for each
/// index `inner` of `shape`: a tensor whose first axis runs over those indices.
pub fn filter(
    b: &Builder,
    mask: Tensor,
    element: Element,
    shape: &[Value],
    item: impl FnOnce(&[Value], &[Value]) -> Tensor,
) -> Tensor {
    let initial = [Pile::new(b, element).scalars, b.int(0)];
    let last = for_each(b, &mask.shape(b), &initial, |index, now| {
        let count = b.cast(cast_item(b, mask.at(b, index), Element::Bool).value, DType::I64);
        let pile = Pile { scalars: now[0], element };
        let pile = if shape.is_empty() {
            // Read whether or not it is kept, an item is appended without a branch.
            let item = item(index, &[]);
            pile.add(b, &[count], |_| item)
        } else {
            pile.add(b, &[&[count], shape].concat(), |inner| item(index, &inner[1..]))
        };
        smallvec![pile.scalars, b.add(now[1], count)]
    });
    let pile = Pile { scalars: last[0], element };
    let count = if shape.is_empty() { pile.vector(b).extent(b, 0) } else { last[1] };
    pile.shaped(b, &[&[b.count_of(mask.value, count)], shape].concat())
}

/// Raises `IndexError` unless `mask` has these extents, which start at `axis` of their array.
pub fn check_mask(b: &Builder, mask: Tensor, extents: &[Value], axis: usize) {
    for (axis, (own, &extent)) in (axis..).zip(mask.shape(b).into_iter().zip(extents)) {
        let message = format!(
            "boolean index did not match indexed array along axis {axis}; size of axis is {{}} \
             but size of corresponding boolean axis is {{}}"
        );
        b.check(b.eq(own, extent), ErrorKind::Index, message, &[extent, own]);
    }
}

/// `x[mask]`, where `mask` covers the leading axes of `x`.
pub fn compress(b: &Builder, x: Tensor, mask: Tensor) -> Result<Tensor> {
    let shape = x.shape(b);
    ensure!(mask.rank(b) <= shape.len(), of_index, "too many indices for array");
    check_mask(b, mask, &shape, 0);
    let item = |outer: &[Value], inner: &[Value]| x.at(b, &[outer, inner].concat());
    Ok(filter(b, mask, x.element, &shape[mask.rank(b)..], item))
}

/// For each axis, the indices along it of the items of `x` that are not zero.
pub fn nonzero(b: &Builder, x: Tensor) -> Vec<Tensor> {
    let along = |axis| filter(b, x, Element::I64, &[], |index, _| Tensor::of(b, index[axis]));
    (0..x.rank(b)).map(along).collect()
}

/// The indices of the items of `x` that are not zero, one row for each: `numpy.argwhere`.
pub fn positions(b: &Builder, x: Tensor) -> Tensor {
    let scalar = |_| filter(b, x, Element::I64, &[b.int(0)], |_, _| Tensor::of(b, b.int(0)));
    super::stack(b, &nonzero(b, x), 1).unwrap_or_else(scalar)
}
