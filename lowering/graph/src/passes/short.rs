//! Gives the rows that fit one vector code of their own, where most rows do.
//!
//! Their loops, and the blocks that long sums are cut into, then vanish. One test of a row's length
//! replaces all those that its loops would make, and mispredict.

use rustc_hash::{FxHashMap, FxHashSet};

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    Graph, Node, Op, RegionId, Value, Values,
    analysis::{cost::repeats, typical},
};

/// A longer row does not fit the registers.
const LONGEST: i64 = 16;

/// A body with more nodes is not worth compiling twice.
const MOST_NODES: usize = 400;

/// The nodes of a body that have two versions.
struct Stretch<'g> {
    /// Each row length, with the most that it is in the short version.
    lengths: Vec<(Value, i64)>,
    nodes: Vec<&'g Node>,
    start: usize,
    end: usize,
    /// The scalars that follow from the lengths.
    derived: FxHashSet<Value>,
}

struct Short<'a, 'g> {
    cx: &'a Rebuild<'g>,
    stretches: &'a FxHashMap<RegionId, Stretch<'g>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    let mut stretches = FxHashMap::default();
    graph.walk(Graph::BODY, &mut |node| {
        let stretch = |&region: &RegionId| Some((region, Stretch::of(&graph, region)?));
        stretches.extend(node.regions.iter().filter_map(stretch));
    });
    if stretches.is_empty() {
        graph
    } else {
        run_pass!(&graph, |cx| Short { cx, stretches: &stretches })
    }
}

impl<'g> Pass<'g> for Short<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, _: &Node) -> Option<Values> {
        None
    }

    fn region(&self, region: RegionId, params: &[Value]) -> Values {
        let Some(stretch) = self.stretches.get(&region) else {
            return self.copy_region(region, params);
        };
        let (cx, b, copy) = (self.cx, &self.cx.b, Copy(self.cx));
        let (before, rest) = stretch.nodes.split_at(stretch.start);
        let (within, after) = rest.split_at(stretch.end - stretch.start);
        cx.bind_all(&cx.old[region].params, params);
        before.iter().for_each(|node| copy.node(node));
        // Views and indices are cheap to make again, and hide nothing from later passes then.
        let is_remade = |node: &&&Node| match node.op {
            Op::Scalar(_) => !cx.old.dtype(node.outputs[0]).is_float(),
            _ => matches!(node.op, Op::Slice(_)),
        };
        let made = within.iter().filter(|node| !is_remade(node)).flat_map(|node| &node.outputs);
        let made: Values = made.copied().collect();
        let lasts = stretch.lengths.iter().map(|&(length, _)| b.sub(cx.get(length), b.int(1)));
        let limits = lasts.zip(stretch.lengths.iter().map(|&(_, most)| b.int(most)));
        let (limits, lengths): (Vec<_>, Values) =
            (limits.collect(), stretch.lengths.iter().map(|&(length, _)| cx.get(length)).collect());
        let with = |lengths: &[Value]| {
            stretch.lengths.iter().zip(lengths).for_each(|(old, &new)| cx.bind(old.0, new));
            let is_length = |value: &Value| stretch.lengths.iter().any(|length| length.0 == *value);
            let follows = |value: &Value| stretch.derived.contains(value) && !is_length(value);
            before
                .iter()
                .filter(|node| node.outputs.iter().any(follows))
                .for_each(|node| copy.node(node));
        };
        let version = |lengths: &[Value]| {
            with(lengths);
            within.iter().for_each(|node| copy.node(node));
            cx.all(&made)
        };
        // The same length, in a form whose bounds show.
        let bounded = |&(last, most): &(Value, Value)| b.add(b.modulo(last, most), b.int(1));
        let results = b.branch(
            b.all(limits.iter().map(|&(last, most)| b.in_range(last, most))),
            || version(&limits.iter().map(bounded).collect::<Values>()),
            || version(&lengths),
        );
        b.remark("has straight-line code for short rows");
        with(&lengths);
        cx.bind_all(&made, &results);
        within.iter().filter(is_remade).chain(after).for_each(|node| copy.node(node));
        cx.all(&cx.old[region].yields)
    }
}

impl<'g> Stretch<'g> {
    fn of(graph: &'g Graph, body: RegionId) -> Option<Self> {
        let nodes: Vec<_> = graph.nodes(body).collect();
        nodes.iter().find(|node| short_length(graph, node).is_some())?;
        let (mut lengths, mut derived) = (Vec::new(), FxHashSet::default());
        let (mut span, mut passes, mut size) = (None, 0, 0);
        for (position, &node) in nodes.iter().enumerate() {
            if span.is_none()
                && let Some(most) = short_length(graph, node)
            {
                lengths.push((node.outputs[0], most));
                derived.insert(node.outputs[0]);
            }
            let mut note = |node: &Node| {
                let follows = |values: &[Value]| values.iter().any(|value| derived.contains(value));
                let is_pass = !matches!(&node.op, Op::Loop(info) if !info.independent);
                if is_pass && follows(repeats(node)) {
                    passes += 1;
                    span = Some((span.map_or(position, |(start, _)| start), position + 1));
                } else if matches!(node.op, Op::Scalar(_)) && follows(&node.inputs) {
                    derived.insert(node.outputs[0]);
                }
                size += 1;
            };
            note(node);
            node.regions.iter().for_each(|&inner| graph.walk(inner, &mut note));
        }
        let (start, end) = span.filter(|_| passes > 1 && size <= MOST_NODES)?;
        let end =
            end + nodes[end..].iter().take_while(|node| matches!(node.op, Op::Scalar(_))).count();
        Some(Self { lengths, nodes, start, end, derived })
    }
}

/// The power of two that most rows are within, if a node gives the length of short ones.
fn short_length(graph: &Graph, node: &Node) -> Option<i64> {
    let typical = typical::row_length(graph, node)?;
    (typical < LONGEST - 1).then(|| typical::covering(typical).clamp(4, LONGEST))
}
