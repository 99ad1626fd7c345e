//! NumPy's indexing: integers, slices, `None`, `...`, index arrays and masks.

use looplift_graph::{Builder, DType, Value, Window};

use super::{Operand, Outcome, as_index, creation, operand::convert_item};
use crate::ops::{self, Binary, Element, Error, Picks, Result, Tensor, ensure};

/// One of the comma-separated parts of a subscript.
enum Entry {
    Integer(Value),
    Slice(ops::Slice),
    NewAxis,
    Ellipsis,
    Array(Tensor),
}

impl Entry {
    fn parse(b: &Builder, operand: &Operand) -> Result<Self> {
        let array = match operand {
            Operand::None => return Ok(Self::NewAxis),
            Operand::Ellipsis => return Ok(Self::Ellipsis),
            Operand::Slice(parts) => {
                let bound = |part: &Operand| (*part != Operand::None).then(|| as_index(b, part));
                let [start, stop, step] = parts.each_ref().map(|part| bound(part).transpose());
                return Ok(Self::Slice(ops::Slice { start: start?, stop: stop?, step: step? }));
            }
            Operand::List(items) if items.is_empty() => ops::empty(b, Element::I64, &[b.int(0)]),
            _ => operand.to_array(b)?,
        };
        let valid = array.element.is_integer() || array.element == Element::Bool;
        let message =
            "only integers, slices, `...`, None and integer or boolean arrays are valid indices";
        ensure!(valid, of_index, "{message}");
        match (array.rank(b), array.element) {
            (0, Element::Bool) => {
                Err(Error::unsupported("a single boolean is not supported as an index"))
            }
            // One beyond `i64` must stay out of range, not wrap to a negative one.
            (0, Element::U64) => {
                let most = b.cast(b.int(i64::MAX), DType::U64);
                Ok(Self::Integer(b.cast(b.min(array.value, most), DType::I64)))
            }
            (0, _) => Ok(Self::Integer(array.value)),
            _ => Ok(Self::Array(array)),
        }
    }

    /// How many of the array's axes it indexes.
    fn axes(&self, b: &Builder) -> usize {
        match self {
            Self::NewAxis | Self::Ellipsis => 0,
            Self::Array(mask) if mask.element == Element::Bool => mask.rank(b),
            _ => 1,
        }
    }
}

/// A subscript resolved against an array's extents: a window, then maybe arrays that pick from it.
struct Selection {
    window: Window,
    /// Each index array or mask, with its first axis in the window.
    arrays: Vec<(usize, Tensor)>,
    /// Where the arrays' joint axes go in the result.
    position: usize,
    /// Whether it gives an array even if no axis is left.
    has_ellipsis: bool,
}

impl Selection {
    fn new(b: &Builder, shape: &[Value], index: &Operand) -> Result<Self> {
        let parts = if matches!(index, Operand::Tuple(_)) {
            index.one_or_many()
        } else {
            std::slice::from_ref(index)
        };
        let entries = parts.iter().map(|part| Entry::parse(b, part)).collect::<Result<Vec<_>>>()?;
        let (rank, used) = (shape.len(), entries.iter().map(|entry| entry.axes(b)).sum::<usize>());
        ensure!(
            used <= rank,
            of_index,
            "too many indices for array: array is {rank}-dimensional, but {used} were indexed"
        );
        let ellipses = entries.iter().filter(|entry| matches!(entry, Entry::Ellipsis)).count();
        ensure!(ellipses <= 1, of_index, "an index can only have a single ellipsis ('...')");
        let whole = Window::whole(b, shape);
        let mut window = Window { starts: whole.starts.clone(), axes: Default::default() };
        let (mut axis, mut arrays, mut advanced) = (0, Vec::new(), Vec::new());
        for (at, entry) in entries.iter().enumerate() {
            let count = if matches!(entry, Entry::Ellipsis) { rank - used } else { entry.axes(b) };
            if matches!(entry, Entry::Integer(_) | Entry::Array(_)) {
                advanced.push((at, window.axes.len()));
            }
            match *entry {
                Entry::Integer(index) => {
                    window.starts[axis] = ops::checked_index(b, index, shape[axis], axis)
                }
                Entry::NewAxis => window.axes.push(ops::new_axis(b, b.int(1))),
                Entry::Slice(slice) => {
                    let (start, step, extent) = slice.resolve(b, shape[axis]);
                    window.starts[axis] = start;
                    window.axes.push(looplift_graph::WindowAxis {
                        source: Some(axis),
                        step,
                        extent,
                    });
                }
                Entry::Array(array) => {
                    arrays.push((window.axes.len(), array));
                    window.axes.extend_from_slice(&whole.axes[axis..axis + count]);
                }
                Entry::Ellipsis => window.axes.extend_from_slice(&whole.axes[axis..axis + count]),
            }
            axis += count;
        }
        window.axes.extend_from_slice(&whole.axes[axis..]);
        // Beside arrays, integers count as arrays; if anything separates them, their axes go first.
        let together = advanced.windows(2).all(|pair| pair[0].0 + 1 == pair[1].0);
        let position =
            advanced.first().filter(|_| together && !arrays.is_empty()).map_or(0, |first| first.1);
        Ok(Self { window, arrays, position, has_ellipsis: ellipses > 0 })
    }

    /// The mask and its first axis, if that is the only array and its axis stays in place.
    fn lone_mask(&self) -> Option<(usize, Tensor)> {
        let lone = |&(axis, mask): &(usize, Tensor)| {
            self.arrays.len() == 1 && mask.element == Element::Bool && axis == self.position
        };
        self.arrays.first().copied().filter(lone)
    }

    fn picks(&self, b: &Builder, stored: Option<Tensor>) -> Result<Picks> {
        let (shape, mut indices) = (self.window.shape(), Vec::new());
        for &(axis, array) in &self.arrays {
            if array.element == Element::Bool {
                ops::check_mask(b, array, &shape[axis..], axis);
                indices.extend((axis..).zip(ops::nonzero(b, array)));
            } else {
                indices.push((axis, array));
            }
        }
        Picks::for_storing(b, &shape, indices, self.position, stored)
    }
}

/// `container[index]`.
pub fn subscript(b: &Builder, container: &Operand, index: &Operand) -> Result<Outcome> {
    let x = match container {
        Operand::Array(x) => *x,
        Operand::Name(name) => return creation::index_trick(b, name, index),
        _ => return Err(Error::of_type(format!("{} is not subscriptable", container.describe()))),
    };
    let selection = Selection::new(b, &x.shape(b), index)?;
    let viewed = || ops::view(b, x, &selection.window);
    Ok(match selection.lone_mask() {
        Some((0, mask)) => ops::compress(b, viewed(), mask)?.into(),
        _ if !selection.arrays.is_empty() => selection.picks(b, None)?.gather(b, viewed()).into(),
        _ if selection.window.axes.is_empty() && !selection.has_ellipsis => viewed().into(),
        _ => selection.window.into(),
    })
}

/// `root` after `view[index] = value`, where `view` is its `window`.
pub fn store(
    b: &Builder,
    root: Tensor,
    window: &Window,
    index: &Operand,
    value: &Operand,
) -> Result<Tensor> {
    let selection = Selection::new(b, &window.shape(), index)?;
    let window = window.compose(b, &selection.window);
    let items = match value {
        Operand::Array(items) if !selection.arrays.is_empty() => *items,
        _ => convert_item(b, value, root.element)?,
    };
    ensure!(
        items.rank(b) == 0 || !window.axes.is_empty(),
        of_value,
        "setting an array element with a sequence."
    );
    match selection.lone_mask() {
        Some((axis, mask)) if items.rank(b) == 0 => {
            ops::check_mask(b, mask, &window.shape()[axis..], axis);
            let (item, old) = (ops::cast(b, items, root.element)?, ops::view(b, root, &window));
            Ok(ops::update(b, root, &window, |at| {
                let chosen = mask.at(b, &at[axis..axis + mask.rank(b)]).value;
                // A choice of booleans would fold to logic, and no longer show which items it leaves.
                let via = if root.element == Element::Bool { Element::U8 } else { root.element };
                let [new, old] = [item, old.at(b, at)].map(|own| ops::cast_item(b, own, via));
                ops::cast_item(b, ops::choose(b, chosen, new, old), root.element)
            }))
        }
        _ if selection.arrays.is_empty() => ops::assign(b, root, &window, items),
        _ => selection.picks(b, Some(items))?.scatter(b, root, &window, items, None),
    }
}

/// `x` after `op.at(x, index, items)`.
pub(super) fn combine_at(
    b: &Builder,
    op: Binary,
    x: Tensor,
    index: &Operand,
    items: Tensor,
) -> Result<Tensor> {
    let selection = Selection::new(b, &x.shape(b), index)?;
    selection.picks(b, None)?.scatter(b, x, &selection.window, items, Some(op))
}
