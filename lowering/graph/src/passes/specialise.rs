//! Builds in what is known of one call's arguments, because constant extents unroll and equal
//! ones make shape and bounds checks vanish.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::rebuild::{Pass, Rebuild};
use crate::{Graph, Interval, Leeway, Node, Op, Parameter, Values};

/// The least extent that repays code for long arguments.
pub const LONG: usize = 1 << 15;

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

/// What is known of one argument. The default is nothing.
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
    /// Whether all its extents are below [`LONG`]. Calls are held to that only if the graph says so.
    pub is_short: bool,
    /// The bounds of an `i64` that is not negative, as counts and widths are not.
    pub count: Option<RangeInclusive<u32>>,
}

struct Specialise<'a, 'g>(&'a Rebuild<'g>, Leeway);

impl<'g> Pass<'g> for Specialise<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &Node) -> Option<Values> {
        let (b, guesses) = (&self.0.b, self.1.has(Leeway::FORWARDS));
        (node.op == Op::MayGuess).then_some(())?;
        if guesses {
            b.take_leeway(Leeway::FORWARDS);
        }
        Some(Values::from_slice(&[b.boolean(guesses)]))
    }
}

pub(super) fn run(old: &Graph, layouts: &[Layout], leeway: Leeway) -> Graph {
    let cx = Rebuild::bare(old);
    cx.b.allow_leeway(leeway);
    let earlier = |position: usize| cx.get(old.parameters[position].value);
    for (parameter, layout) in old.parameters.iter().zip(layouts) {
        cx.parameter(parameter.value, |axis| match *layout.extents.get(axis)? {
            KnownExtent::Any => None,
            KnownExtent::Is(extent) => Some(cx.b.int(extent as i64)),
            KnownExtent::SameAs(position, axis) => Some(cx.b.extent(earlier(position), axis)),
        });
        match layout.count.clone().map(RangeInclusive::into_inner) {
            Some((low, high)) if low == high => cx.bind(parameter.value, cx.b.int(low.into())),
            Some((low, high)) => {
                cx.b.set_interval(cx.get(parameter.value), Interval::new(low.into(), high.into()))
            }
            None => {}
        }
        if let Some(position) = layout.same_as {
            cx.bind(parameter.value, earlier(position));
        }
    }
    let results = Specialise(&cx, leeway).region(Graph::BODY, &[]);
    let mean_steps = layouts.iter().map(|layout| layout.mean_step).collect();
    let is_short =
        |(own, layout): (&Parameter, &Layout)| layout.is_short || !old.ty(own.value).is_array();
    let has_short_arguments = old.parameters.iter().zip(layouts).all(is_short);
    Graph { mean_steps, has_short_arguments, ..cx.finish(&results) }
}
