//! The operations that only change how items are indexed. Each takes an array's extents and gives
//! a [`Window`] onto it, which can be [viewed](super::view) or [assigned](super::assign).

use looplift_graph::{Builder, ErrorKind, Interval, MAX_EXTENT, Value, Window, WindowAxis};

use super::{Error, Result, ensure};

/// An axis of an array of this rank; a negative one counts from the end.
pub fn axis_index(axis: i64, rank: usize) -> Result<usize> {
    let index = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(index).ok().filter(|&index| index < rank).ok_or_else(|| {
        let message = format!("axis {axis} is out of bounds for array of dimension {rank}");
        Error::raises(ErrorKind::Named("AxisError".into()), message)
    })
}

/// As [`axis_index`], for several axes, which must be distinct.
pub fn axis_indices(axes: &[i64], rank: usize) -> Result<Vec<usize>> {
    let axes = axes.iter().map(|&axis| axis_index(axis, rank)).collect::<Result<Vec<_>>>()?;
    ensure!((1..axes.len()).all(|k| !axes[..k].contains(&axes[k])), of_value, "repeated axis");
    Ok(axes)
}

/// The sub-array at these leading indices, which are in range.
pub fn item_window(b: &Builder, shape: &[Value], index: &[Value]) -> Window {
    let mut window = Window::whole(b, shape);
    window.starts[..index.len()].copy_from_slice(index);
    window.axes.drain(..index.len());
    window
}

/// The `extent` items from `start` on along `axis`, which are in range.
pub fn span_window(
    b: &Builder,
    shape: &[Value],
    axis: usize,
    start: Value,
    extent: Value,
) -> Window {
    let mut window = Window::whole(b, shape);
    (window.starts[axis], window.axes[axis].extent) = (start, extent);
    window
}

/// Python's `start:stop:step`, as `i64` scalars.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slice {
    /// The first index.
    pub start: Option<Value>,
    /// The index at which it ends, which is left out.
    pub stop: Option<Value>,
    /// The distance between indices, by default 1.
    pub step: Option<Value>,
}

impl Slice {
    /// The first index, the step and the number of the items that this selects among `extent`.
    /// Raises `ValueError` for a step of 0.
    ///
    /// Bounds are clamped no more than is needed, so that equally long slices, such as `1:` and
    /// `:-1`, get the same value for their extent.
    pub fn resolve(self, b: &Builder, extent: Value) -> (Value, Value, Value) {
        let (zero, one, last) = (b.int(0), b.int(1), b.sub(extent, b.int(1)));
        let step = tame(b, self.step.unwrap_or(one));
        b.check(b.ne(step, zero), ErrorKind::Value, "slice step cannot be zero", &[]);
        let forward = b.gt(step, zero);
        // The bound at the low end is raised to `floor`; that at the high end lowered to `ceiling`.
        let low = |bound: Option<Value>, floor| {
            let bound = bound.map(|bound| tame(b, bound));
            bound.map_or(floor, |at| b.select(b.lt(at, zero), b.max(b.add(at, extent), floor), at))
        };
        let high = |bound: Option<Value>, ceiling| {
            let bound = bound.map(|bound| tame(b, bound));
            bound.map_or(ceiling, |at| {
                b.select(b.lt(at, zero), b.add(at, extent), b.min(at, ceiling))
            })
        };
        let (rising, falling) = (low(self.start, zero), high(self.start, last));
        let spans =
            (b.sub(high(self.stop, extent), rising), b.sub(falling, low(self.stop, b.int(-1))));
        let span = match (self.start, self.stop) {
            (None, None) => extent,
            _ => b.max(b.select(forward, spans.0, spans.1), zero),
        };
        let count = b.add(b.div(b.sub(span, one), b.max(b.abs(step), one)), one);
        (b.select(forward, rising, falling), step, count)
    }

    /// The window that slices `axis`.
    pub fn window(self, b: &Builder, shape: &[Value], axis: usize) -> Window {
        let (start, step, extent) = self.resolve(b, shape[axis]);
        let mut window = span_window(b, shape, axis, start, extent);
        window.axes[axis].step = step;
        window
    }
}

/// A bound or step that selects the same items as `value`, and can be added without overflow.
pub(super) fn tame(b: &Builder, value: Value) -> Value {
    const LIMIT: i64 = 32 * MAX_EXTENT;
    let Interval { low, high } = b.interval(value);
    let value = if low < (-LIMIT).into() { b.max(value, b.int(-LIMIT)) } else { value };
    if high > LIMIT.into() { b.min(value, b.int(LIMIT)) } else { value }
}

/// The axes in this order.
pub fn transpose_window(b: &Builder, shape: &[Value], order: &[usize]) -> Result<Window> {
    let whole = Window::whole(b, shape);
    let complete = order.len() == shape.len() && (0..shape.len()).all(|axis| order.contains(&axis));
    ensure!(complete, of_value, "axes don't match array");
    Ok(Window { axes: order.iter().map(|&axis| whole.axes[axis]).collect(), ..whole })
}

/// Axis `from` moved to position `to`.
pub fn move_axis_window(b: &Builder, shape: &[Value], from: usize, to: usize) -> Window {
    let mut window = Window::whole(b, shape);
    let moved = window.axes.remove(from);
    window.axes.insert(to, moved);
    window
}

/// These axes reversed.
pub fn flip_window(b: &Builder, shape: &[Value], axes: &[usize]) -> Window {
    let mut window = Window::whole(b, shape);
    for &axis in axes {
        (window.starts[axis], window.axes[axis].step) = (b.sub(shape[axis], b.int(1)), b.int(-1));
    }
    window
}

/// A new axis that repeats the same items.
pub fn new_axis(b: &Builder, extent: Value) -> WindowAxis {
    WindowAxis { source: None, step: b.int(1), extent }
}

/// New axes of one item, at these distinct positions of the result.
pub fn expand_window(b: &Builder, shape: &[Value], axes: &[usize]) -> Window {
    let mut window = Window::whole(b, shape);
    for axis in (0..shape.len() + axes.len()).filter(|axis| axes.contains(axis)) {
        window.axes.insert(axis, new_axis(b, b.int(1)));
    }
    window
}

/// These axes dropped. Raises `ValueError` unless each has one item.
pub fn squeeze_window(b: &Builder, shape: &[Value], axes: &[usize]) -> Window {
    let single = b.all(axes.iter().map(|&axis| b.eq(shape[axis], b.int(1))));
    let message = "cannot select an axis to squeeze out which has size not equal to one";
    b.check(single, ErrorKind::Value, message, &[]);
    let mut window = Window::whole(b, shape);
    window.axes.retain(|axis| !axis.source.is_some_and(|source| axes.contains(&source)));
    window
}
