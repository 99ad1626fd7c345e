//! Builds in what is known of one call's arguments, because constant extents unroll and equal
//! ones make shape and bounds checks vanish.

use smallvec::SmallVec;

use super::rebuild::{Copy, Pass, Rebuild};
use crate::Graph;

/// What is known of an array argument's extent along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownExtent {
    /// Nothing.
    Any,
    /// Its value.
    Is(usize),
    /// It equals that of an earlier parameter along an axis.
    SameAs(usize, usize),
}

/// What is known of one argument. The default, nothing, is all there is for a scalar.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layout {
    /// One for each axis, or none at all.
    pub extents: SmallVec<[KnownExtent; 4]>,
    /// How many of the last axes have the strides of a row-major array.
    pub dense_axes: usize,
    /// An earlier parameter that is the very same array. Neither is written.
    pub same_as: Option<usize>,
    /// A hint that calls are not held to: by how much each integer of a vector exceeds the one
    /// before, on average.
    pub mean_step: Option<u32>,
}

pub(super) fn run(old: &Graph, layouts: &[Layout]) -> Graph {
    let cx = Rebuild::bare(old);
    let earlier = |position: usize| cx.get(old.parameters[position].value);
    for (parameter, layout) in old.parameters.iter().zip(layouts) {
        cx.parameter(parameter.value, |axis| match *layout.extents.get(axis)? {
            KnownExtent::Any => None,
            KnownExtent::Is(extent) => Some(cx.b.int(extent as i64)),
            KnownExtent::SameAs(position, axis) => Some(cx.b.extent(earlier(position), axis)),
        });
        if let Some(position) = layout.same_as {
            cx.bind(parameter.value, earlier(position));
        }
    }
    let results = Copy(&cx).region(Graph::BODY, &[]);
    let mean_steps = layouts.iter().map(|layout| layout.mean_step).collect();
    Graph { mean_steps, ..cx.finish(&results) }
}
