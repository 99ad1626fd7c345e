//! Windows: strided selections of an array's items.

use smallvec::SmallVec;

use crate::{Builder, Graph, Shape, Value, Values, op::WindowSources};

/// One axis of a [`Window`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WindowAxis {
    /// The axis of the array that it runs along; `None` repeats the same items.
    pub source: Option<usize>,
    /// How far each step moves along that axis.
    pub step: Value,
    /// The number of steps.
    pub extent: Value,
}

/// Any index, slice, transposition, broadcast, diagonal or sliding window of an array.
///
/// Several axes may run along one source axis, and their moves add up. Where the window is empty
/// its starts need not be in range. A window that is written must not hold an item twice.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    /// The first item's index along each axis of the array.
    pub starts: Values,
    /// The axes of the selection.
    pub axes: SmallVec<[WindowAxis; 3]>,
}

impl Window {
    /// All of an array with these extents.
    pub fn whole(b: &Builder, shape: &[Value]) -> Self {
        let along = |(axis, &extent)| WindowAxis { source: Some(axis), step: b.int(1), extent };
        Self {
            starts: shape.iter().map(|_| b.int(0)).collect(),
            axes: shape.iter().enumerate().map(along).collect(),
        }
    }

    /// What an array with these extents has at `index` along `axis`, which is in range.
    pub fn at(b: &Builder, shape: &[Value], axis: usize, index: Value) -> Self {
        let mut window = Self::whole(b, shape);
        window.starts[axis] = index;
        window.axes.remove(axis);
        window
    }

    /// The items of a rank-1 array from `start` on, in row-major order with these extents.
    pub fn packed(b: &Builder, start: Value, shape: &[Value]) -> Self {
        let along = |(step, &extent)| WindowAxis { source: Some(0), step, extent };
        let axes = b.dense_strides(shape).into_iter().zip(shape).map(along).collect();
        Self { starts: Values::from_slice(&[start]), axes }
    }

    /// The extents of the selection.
    pub fn shape(&self) -> Shape {
        self.axes.iter().map(|axis| axis.extent).collect()
    }

    /// Whether it has one index along the first axes of an array with these extents, and all from
    /// axis `first` on.
    pub(crate) fn is_whole_from(&self, graph: &Graph, shape: &[Value], first: usize) -> bool {
        let axes = self.axes.iter().map(|axis| (axis.source, graph.int(axis.step), axis.extent));
        self.starts[first..].iter().all(|&start| graph.int(start) == Some(0))
            && axes.eq((first..shape.len()).map(|axis| (Some(axis), Some(1), shape[axis])))
    }

    /// The array's indices of the window's item at `indices`.
    pub fn locate(&self, b: &Builder, indices: &[Value]) -> Values {
        let mut located = self.starts.clone();
        for (axis, &index) in self.axes.iter().zip(indices) {
            if let Some(source) = axis.source {
                located[source] = b.add(located[source], b.mul(index, axis.step));
            }
        }
        located
    }

    /// `inner`, a window onto this selection, as a window onto the array.
    pub fn compose(&self, b: &Builder, inner: &Self) -> Self {
        let through = |axis: &WindowAxis| match axis.source.map(|source| self.axes[source]) {
            Some(outer) => {
                WindowAxis { source: outer.source, step: b.mul(outer.step, axis.step), ..*axis }
            }
            None => *axis,
        };
        Self {
            starts: self.locate(b, &inner.starts),
            axes: inner.axes.iter().map(through).collect(),
        }
    }

    /// The window of a `Slice` or `Update`, from its inputs after the array.
    pub fn from_inputs(sources: &WindowSources, inputs: &[Value]) -> Self {
        let (starts, rest) = inputs.split_at(inputs.len() - 2 * sources.len());
        let (steps, extents) = rest.split_at(sources.len());
        let axis = |at: usize| WindowAxis {
            source: sources[at].map(usize::from),
            step: steps[at],
            extent: extents[at],
        };
        Self { starts: starts.into(), axes: (0..sources.len()).map(axis).collect() }
    }

    pub(crate) fn to_inputs(&self, array: Value) -> (WindowSources, Values) {
        let sources = self.axes.iter().map(|axis| axis.source.map(|source| source as u8));
        let steps = self.axes.iter().map(|axis| axis.step);
        let inputs = [array].into_iter().chain(self.starts.clone()).chain(steps);
        (sources.collect(), inputs.chain(self.shape()).collect())
    }
}
