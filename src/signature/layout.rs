//! How a graph's results become a kernel's value.

use std::sync::Arc;

use super::Handle;
use crate::ops::Element;

/// How to rebuild a kernel's value from its graph's results, which are named by position.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    /// `None`.
    None,
    /// This text.
    Str(Arc<str>),
    /// A Python number.
    Number(Element, usize),
    /// A NumPy scalar.
    Scalar(Element, usize),
    /// An array.
    Array(ArrayLayout),
    /// The view that these steps make of the argument with this position, if its strides allow and
    /// the caller's language has such views; otherwise the array, which has the same items.
    Derived(usize, Vec<Step<WindowLayout, usize>>, ArrayLayout),
    /// A tuple.
    Tuple(Vec<Layout>),
    /// A tuple of the class with this handle, which is called with the items.
    NamedTuple(Handle, Vec<Layout>),
    /// An instance of the class with this handle, whose fields are the entries of a `Dict`.
    Object(Handle, Box<Layout>),
    /// The class of Python's library with this dotted name.
    Library(Arc<str>),
    /// What the first, a `Library`, makes of the rest: a set, a dictionary or another container.
    Call(Vec<Layout>),
    /// A list whose length is known.
    List(Vec<Layout>),
    /// A dictionary whose keys are known.
    Dict(Vec<(Layout, Layout)>),
    /// A list whose length is not known: one entry for each index along axis 0 of the results that
    /// `item` names, all of which have that axis more than `item` says.
    Items {
        /// The result that holds the number of entries.
        count: usize,
        /// A `Number`, a `Scalar`, a `Span` or a `Tuple` of such.
        item: Box<Layout>,
    },
    /// Only inside `Items`: an array that is a run of flat values.
    Span {
        /// The type of its items.
        element: Element,
        /// The result that holds every entry's values: rank 1 in the graph, even if complex.
        values: usize,
        /// The result that holds where in `values` each entry starts.
        start: usize,
        /// For each axis, the result that holds each entry's extent. The order is row-major.
        extents: Vec<usize>,
        /// `Some` if the entry is a list, of Python numbers (`true`) or of NumPy scalars.
        list: Option<bool>,
    },
    /// A ragged array. Its splits are valid.
    Ragged {
        /// The flat values.
        values: ArrayLayout,
        /// Outermost first.
        splits: Vec<ArrayLayout>,
    },
    /// Only inside `Items`: a list whose entries are a run of those that `item` names.
    Sublist {
        /// The result that holds where each list starts among them.
        start: usize,
        /// The result that holds each list's length.
        count: usize,
        /// As in `Items`.
        item: Box<Layout>,
    },
    /// Only inside `Items`: a ragged array's values, as a `Span` or another of these, then its splits.
    RaggedSpan(Vec<Layout>),
    /// A variant: its rows, its slots or `None`, and its shape.
    Variant(Vec<Layout>),
    /// The first if the boolean result holds, else the second.
    Either(usize, Box<[Layout; 2]>),
}

/// An array that a kernel returns. Several may have one base, and then share its items.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ArrayLayout {
    /// The type of its items.
    pub element: Element,
    /// The array that owns the items.
    pub base: Base,
    /// Which of them, or `None` for the base itself.
    pub window: Option<WindowLayout>,
}

/// The owner of a returned array's items. It has rank 1 or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Base {
    /// The graph's result with this position.
    Result(usize),
    /// The array that was passed as the graph's parameter with this position.
    Parameter(usize),
}

/// A strided selection of an array's items, whose numbers are `i64` results.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WindowLayout {
    /// For each axis of the base, the index of the first item.
    pub starts: Vec<usize>,
    /// For each axis: the base's axis that it runs along, if any; the step; the extent.
    pub axes: Vec<(Option<usize>, usize, usize)>,
}

/// One step from an array to a view of it. `W` is a window, and `E` an extent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step<W, E> {
    /// The items in a window.
    Select(W),
    /// Each axis runs along the one that is listed for it. Axes that share one give their diagonal.
    Regroup(Vec<usize>),
    /// The items in row-major order with other extents, if strides can describe that.
    Reshape {
        /// The new extents.
        extents: Vec<E>,
        /// The bytes in an item.
        item: usize,
        /// Whether the items must lie next to each other, as for `ravel`.
        needs_contiguous: bool,
    },
    /// What starts this many bytes into each item, as another type.
    Within(usize),
    /// The same items, which cannot be written.
    ReadOnly,
}

/// The offset, extents and strides of some items.
pub type Placement = (isize, Vec<usize>, Vec<isize>);

impl Step<WindowLayout, usize> {
    /// Where the items lie after this step, in bytes, unless they have to be copied. `number` gives
    /// an `i64` result.
    pub fn apply(
        &self,
        (offset, shape, strides): Placement,
        number: impl Fn(usize) -> i64,
    ) -> Option<Placement> {
        Some(match *self {
            Self::Select(ref window) => {
                let (further, shape, strides) = window.locate(&strides, number);
                (offset + further, shape, strides)
            }
            Self::Regroup(ref targets) => {
                let rank = targets.iter().max().map_or(0, |last| last + 1);
                let (mut extents, mut steps) = (vec![0; rank], vec![0; rank]);
                for (axis, &target) in targets.iter().enumerate() {
                    extents[target] = shape[axis];
                    steps[target] = strides[axis].wrapping_add(steps[target]);
                }
                (offset, extents, steps)
            }
            Self::Reshape { .. } if shape.contains(&0) => return None,
            Self::Reshape { ref extents, item, needs_contiguous } => {
                let extents: Vec<_> =
                    extents.iter().map(|&extent| number(extent) as usize).collect();
                // From the last axis on, each new axis is cut from a run of evenly spaced items.
                let mut axes = shape.into_iter().zip(strides).rev().filter(|axis| axis.0 > 1);
                let (mut left, mut stride, mut reshaped) = (1, item as isize, Vec::new());
                for &extent in extents.iter().rev() {
                    while left % extent != 0 {
                        let (more, step) = axes.next()?;
                        if left == 1 && !needs_contiguous {
                            stride = step;
                        }
                        left = (step == stride * left as isize).then_some(left * more)?;
                    }
                    reshaped.insert(0, stride);
                    (left, stride) = (left / extent, stride * extent as isize);
                }
                (offset, extents, reshaped)
            }
            Self::Within(_) if shape.contains(&0) => (offset, shape, strides),
            Self::Within(bytes) => (offset + bytes as isize, shape, strides),
            Self::ReadOnly => (offset, shape, strides),
        })
    }
}

impl WindowLayout {
    /// The offset, extents and strides of the selection from a base with these strides, in the
    /// unit of those. `number` gives an `i64` result. An empty selection has offset 0.
    pub fn locate(&self, strides: &[isize], number: impl Fn(usize) -> i64) -> Placement {
        let scaled = |result: usize, stride: isize| (number(result) as isize).wrapping_mul(stride);
        let shape: Vec<usize> = self.axes.iter().map(|axis| number(axis.2) as usize).collect();
        let along = |&(source, step, _): &(Option<usize>, usize, usize)| {
            source.map_or(0, |source| scaled(step, strides[source]))
        };
        let moves = self.starts.iter().zip(strides).map(|(&start, &stride)| scaled(start, stride));
        let offset = if shape.contains(&0) { 0 } else { moves.sum() };
        (offset, shape, self.axes.iter().map(along).collect())
    }
}
