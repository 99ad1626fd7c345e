//! Which facts about a call's arguments are built into its code.
//!
//! The first variant assumes all that is likely to stay true. When a call breaks an assumption, the
//! next variant drops those that it broke, so a kernel soon settles on one.

use looplift_graph::{
    DType, Graph, MAX_EXTENT, Type,
    passes::{KnownExtent, LONG, Layout},
};
use looplift_runtime::{Argument, Lent};

/// The last variant that a program may have assumes nothing.
pub(crate) const MOST_VARIANTS: usize = 8;

/// The largest extent that is built in as a constant.
const WIDEST: usize = 256;

/// The longest vector or matrix whose length is taken for a width by its size alone. Beside a long
/// argument the second also holds for vectors and integers, which are likely to describe a filter.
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
    let any_is_long = arrays().any(|(_, array)| array.shape()[0] >= LONG);
    let mut layouts = vec![Layout::default(); arguments.len()];
    for (position, (layout, argument)) in layouts.iter_mut().zip(arguments).enumerate() {
        let Argument::Scalar(own) = argument else { continue };
        let count = u32::try_from(own.bits()).ok().filter(|_| own.dtype() == DType::I64);
        let before = previous.map(|layouts| &layouts[position].count);
        layout.count = count.filter(|_| before != Some(&None)).map(|count| {
            let is_steady = before.is_none_or(|before| *before == Some(count..=count));
            let is_width = any_is_long && count as usize <= SHORT[1] && is_steady;
            if is_width { count..=count } else { 0..=u32::MAX }
        });
    }
    for (position, array) in arrays() {
        let (shape, before) = (array.shape(), previous.map(|layouts| &layouts[position]));
        for (axis, &extent) in shape.iter().enumerate() {
            // A length, unlike a width, changes from call to call.
            let steady = axis > 0
                || extent <= SHORT[usize::from(shape.len() > 1 || any_is_long)]
                || is_width(extent);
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
        layouts[position].dense_axes =
            dense_axes(shape.iter().copied().zip(array.strides().iter().copied()));
        layouts[position].mean_step = array.mean_step();
        layouts[position].is_short = shape.iter().all(|&extent| extent < LONG);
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

/// Says whether code for some layouts is right for a call, from the words of its frame.
#[derive(Default)]
pub(crate) struct Guard {
    /// Words that must be at most so far above a value.
    ranges: Vec<(usize, u64, u64)>,
    /// Words that must be equal.
    pairs: Vec<(usize, usize)>,
    /// For each array: the word of its first extent, its rank, and how many axes must be dense.
    arrays: Vec<(usize, usize, usize)>,

    /// The largest extent.
    longest: u64,
}

impl Guard {
    pub(crate) fn new(
        types: impl Iterator<Item = Type>,
        layouts: &[Layout],
        is_short: bool,
    ) -> Self {
        let longest = if is_short { LONG as u64 - 1 } else { MAX_EXTENT as u64 };
        let (mut guard, mut starts, mut start) =
            (Self { longest, ..Self::default() }, Vec::new(), 0);
        for (ty, layout) in types.zip(layouts) {
            let (rank, words) = (ty.rank.into(), 1 + 2 * usize::from(ty.rank));
            starts.push(start);
            for (word, &known) in (start + 1..).zip(&layout.extents) {
                match known {
                    KnownExtent::Any => {}
                    KnownExtent::Is(constant) => guard.ranges.push((word, constant as u64, 0)),
                    KnownExtent::SameAs(at, axis) => {
                        guard.pairs.push((word, starts[at] + 1 + axis))
                    }
                }
            }
            guard.pairs.extend(
                layout.same_as.into_iter().flat_map(|at| (start..start + words).zip(starts[at]..)),
            );
            guard.arrays.extend(ty.is_array().then_some((start + 1, rank, layout.dense_axes)));
            guard.ranges.extend(
                layout.count.clone().map(|own| {
                    (start, u64::from(*own.start()), u64::from(own.end() - own.start()))
                }),
            );
            start += words;
        }
        guard
    }

    /// `words` are those of arguments of the right types.
    #[inline]
    pub(crate) fn admits(&self, words: &[u64]) -> bool {
        let is_fit = |&(start, rank, dense): &(usize, usize, usize)| {
            // Most arrays are vectors without gaps, for which the loops cost more than the test.
            if let (1, &[extent, 1]) = (rank, &words[start..start + 2]) {
                return extent <= self.longest;
            }
            let (extents, strides) = words[start..][..2 * rank].split_at(rank);
            let axes = extents.iter().zip(strides).map(|(&n, &step)| (n as usize, step as isize));
            extents.iter().all(|&extent| extent <= self.longest) && dense_axes(axes) >= dense
        };
        self.ranges.iter().all(|&(word, least, span)| words[word].wrapping_sub(least) <= span)
            && self.pairs.iter().all(|&(word, other)| words[word] == words[other])
            && self.arrays.iter().all(is_fit)
    }
}

fn same(a: &Lent, b: &Lent) -> bool {
    (a.data(), a.dtype()) == (b.data(), b.dtype())
        && a.shape() == b.shape()
        && a.strides() == b.strides()
}

#[inline]
fn dense_axes(axes: impl DoubleEndedIterator<Item = (usize, isize)>) -> usize {
    let (mut count, mut dense_stride) = (0, 1isize);
    for (extent, stride) in axes.rev() {
        if stride != dense_stride && extent > 1 && dense_stride != 0 {
            break;
        }
        (count, dense_stride) = (count + 1, dense_stride.wrapping_mul(extent as isize));
    }
    count
}
