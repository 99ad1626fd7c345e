//! The views that no window of the same items describes, or that cannot be written.

use looplift_graph::{Builder, Shape, Value, Window};

use super::Outcome;
use crate::{
    ops::{self, Tensor},
    signature::Step,
};

/// The items of `x` in `window`, which may repeat them.
pub fn read_only(b: &Builder, x: Tensor, window: Window) -> Outcome {
    Outcome::Alias(ops::view(b, x, &window), vec![Step::Select(window), Step::ReadOnly])
}

/// The real (0) or imaginary (1) parts of a complex array.
pub fn part(b: &Builder, x: Tensor, part: usize) -> Outcome {
    Outcome::Alias(x.part(b, part), vec![Step::Within(part * x.element.real().size())])
}

/// As [`ops::diagonal`].
pub fn diagonal(b: &Builder, x: Tensor, axes: [usize; 2], offset: Value) -> Outcome {
    let (items, mut window) = (ops::diagonal(b, x, axes, offset), x.whole(b));
    let last = items.rank(b) - 1;
    for (axis, start) in axes.into_iter().zip(ops::diagonal_start(b, offset)) {
        (window.starts[axis], window.axes[axis].extent) = (start, items.extent(b, last));
    }
    let target = |axis| match axes.contains(&axis) {
        true => last,
        false => axis - axes.iter().filter(|&&taken| taken < axis).count(),
    };
    let targets = (0..x.rank(b)).map(target).collect();
    Outcome::Alias(items, vec![Step::Select(window), Step::Regroup(targets), Step::ReadOnly])
}

/// The items of `x` with other extents, taken and placed with the first axis moving fastest if
/// `by_columns`. It is a view if strides allow, which may have to leave no gaps.
pub fn reshaped(
    b: &Builder,
    x: Tensor,
    shape: &[Value],
    by_columns: bool,
    needs_contiguous: bool,
) -> Outcome {
    let item = x.element.size();
    let reshape = |shape: &[Value]| Step::Reshape { extents: shape.into(), item, needs_contiguous };
    if !by_columns {
        return Outcome::Alias(ops::reshaped(b, x, shape), vec![reshape(shape)]);
    }
    let reverse = |rank: usize| Step::Regroup((0..rank).rev().collect());
    let reversed: Shape = shape.iter().rev().copied().collect();
    let items = transposed(b, ops::reshaped(b, transposed(b, x), &reversed));
    Outcome::Alias(items, vec![reverse(x.rank(b)), reshape(&reversed), reverse(shape.len())])
}

/// `x` with its axes in reverse order.
pub fn transposed(b: &Builder, x: Tensor) -> Tensor {
    let mut window = x.whole(b);
    window.axes.reverse();
    ops::view(b, x, &window)
}
