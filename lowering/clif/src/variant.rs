//! Which facts about a call's arguments are built into its code.
//!
//! The first variant assumes all that is likely to stay true. When a call breaks an assumption, the
//! next variant drops those that it broke, so a kernel soon settles on one.

use looplift_graph::{
    Graph,
    passes::{KnownExtent, Layout},
};
use looplift_runtime::{Argument, Lent};

/// The last variant that a program may have assumes nothing.
pub(crate) const MOST_VARIANTS: usize = 8;

/// The largest extent that is built in as a constant.
const WIDEST: usize = 256;

/// The longest vector or matrix whose length is taken for a width by its size alone.
const SHORT: [usize; 2] = [4, 64];

fn array<'a>(argument: &'a Argument) -> Option<&'a Lent<'a>> {
    if let Argument::Array(array) = argument { Some(array) } else { None }
}

/// The facts to build in for these arguments, given the variant that they do not fit.
pub(crate) fn layouts(
    graph: &Graph,
    arguments: &[Argument],
    previous: Option<&[Layout]>,
) -> Vec<Layout> {
    let arrays =
        || arguments.iter().enumerate().filter_map(|(at, given)| Some((at, array(given)?)));
    let is_width = |extent| arrays().any(|(_, array)| array.shape()[1..].contains(&extent));
    let mut layouts = vec![Layout::default(); arguments.len()];
    for (position, array) in arrays() {
        let (shape, before) = (array.shape(), previous.map(|layouts| &layouts[position]));
        for (axis, &extent) in shape.iter().enumerate() {
            // A length, unlike a width, changes from call to call.
            let steady =
                axis > 0 || extent <= SHORT[usize::from(shape.len() > 1)] || is_width(extent);
            let held = |now| before.is_none_or(|before| before.extents.get(axis) == Some(&now));
            let earlier = arrays().flat_map(|(at, array)| {
                array.shape().iter().enumerate().map(move |(axis, &extent)| (at, axis, extent))
            });
            let mut equal = earlier
                .filter(|&(at, other, its)| {
                    at < position
                        && its == extent
                        && were_equal(previous, (at, other), (position, axis))
                })
                .map(|(at, axis, _)| KnownExtent::SameAs(at, axis));
            let known = match KnownExtent::Is(extent) {
                constant if steady && (1..=WIDEST).contains(&extent) && held(constant) => constant,
                _ => equal.next().unwrap_or(KnownExtent::Any),
            };
            layouts[position].extents.push(known);
        }
        layouts[position].dense_axes = dense_axes(array);
        let unwritten = |at: usize| graph.parameters[at].written.is_none();
        layouts[position].same_as = arrays()
            .take_while(|&(at, _)| at < position)
            .find(|&(at, other)| same(array, other) && unwritten(at) && unwritten(position))
            .map(|(at, _)| at);
    }
    layouts
}

/// Whether the previous variant, if there is one, took two extents to be equal.
fn were_equal(previous: Option<&[Layout]>, first: (usize, usize), second: (usize, usize)) -> bool {
    previous.is_none_or(|layouts| {
        let class = |(at, axis): (usize, usize)| match layouts[at].extents.get(axis) {
            None | Some(KnownExtent::Any) => KnownExtent::SameAs(at, axis),
            Some(&known) => known,
        };
        class(first) == class(second)
    })
}

/// Whether code for these layouts is right for these arguments.
#[inline]
pub(crate) fn fits(layouts: &[Layout], arguments: &[Argument]) -> bool {
    layouts.iter().zip(arguments).all(|(layout, argument)| {
        let Some(given) = array(argument) else { return true };
        let holds = |(&known, &extent): (&KnownExtent, &usize)| match known {
            KnownExtent::Any => true,
            KnownExtent::Is(constant) => extent == constant,
            KnownExtent::SameAs(at, axis) => {
                array(&arguments[at]).is_some_and(|a| a.shape()[axis] == extent)
            }
        };
        layout.extents.iter().zip(given.shape()).all(holds)
            && dense_axes(given) >= layout.dense_axes
            && layout.same_as.is_none_or(|at| array(&arguments[at]).is_some_and(|a| same(a, given)))
    })
}

fn same(a: &Lent, b: &Lent) -> bool {
    (a.data(), a.dtype()) == (b.data(), b.dtype())
        && a.shape() == b.shape()
        && a.strides() == b.strides()
}

#[inline]
fn dense_axes(array: &Lent) -> usize {
    let mut dense_stride = 1isize;
    let is_dense = |&(&extent, &stride): &(&usize, &isize)| {
        let dense = stride == dense_stride || extent <= 1 || dense_stride == 0;
        dense_stride = dense_stride.wrapping_mul(extent as isize);
        dense
    };
    array.shape().iter().zip(array.strides()).rev().take_while(is_dense).count()
}
