//! Starts a loop from an unfilled array if it goes on to write every item, or all but a border.
//!
//! That saves the fill of `out = np.zeros(n)`, and the copy of a table's row that is then overwritten.

use rustc_hash::FxHashMap;

use super::{
    fuse,
    rebuild::{Pass, Rebuild, run_pass},
    simplify,
};
use crate::{
    Graph, Linear, Node, Op, ScalarOp, Value, Values, Window,
    analysis::{
        independence::{Versions, use_count},
        liveness::is_argument,
    },
};

/// The most items at the start of a row that a loop may leave as they were.
const WIDEST_BORDER: i64 = 2;

struct Unfilled<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// The border of each such array, by the parameter of the loop's body that takes it.
    borders: &'a FxHashMap<Value, i64>,
}

pub(super) fn run(graph: Graph) -> Graph {
    let mut borders = FxHashMap::default();
    graph.walk(Graph::BODY, &mut |node| {
        for k in (0..node.outputs.len()).filter(|_| graph.is_counted_loop(node)) {
            let param = graph[node.regions[0]].params[k + 1];
            borders.extend(border(&graph, node, k).map(|border| (param, border)));
        }
    });
    if borders.is_empty() {
        return graph;
    }
    let unfilled = run_pass!(&graph, |cx| Unfilled { cx, borders: &borders });
    // A border may be all that is still read of a map, and an old row may now be unused.
    if borders.values().any(|&border| border > 0) {
        fuse::run(simplify::run(&unfilled))
    } else {
        unfilled
    }
}

impl<'g> Pass<'g> for Unfilled<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b) = (self.cx, &self.cx.b);
        let body = &cx.old[*node.regions.first().filter(|_| matches!(node.op, Op::Loop(_)))?];
        let mut inputs = cx.all(&node.inputs);
        for (input, param) in inputs[1..].iter_mut().zip(&body.params) {
            let (Some(&border), old) = (self.borders.get(param), *input) else { continue };
            b.remark("starts from an unfilled array, which it overwrites");
            let keep = |new, at| b.write(new, &[b.int(at)], b.read(old, &[b.int(at)]));
            *input = (0..border).fold(b.empty(b.dtype(old), &b.shape(old)), keep);
        }
        Some(self.copy(node, &inputs))
    }
}

/// How many items of carried array `k` a counted loop leaves, if it overwrites the rest unseen and
/// making those has a cost.
fn border(graph: &Graph, node: &Node, k: usize) -> Option<i64> {
    let (body, array) = (node.regions[0], node.inputs[k + 2]);
    let length = graph.linear(*graph.shape(array).first()?);
    let border = length
        .plus(-1, &graph.linear(trips(graph, node)))
        .filter(|gap| gap.terms.is_empty())?
        .offset;
    let write = |array| graph.producer(array).filter(|node| node.op == Op::Write);
    let writes = std::iter::successors(write(array), |later| write(later.inputs[0]));
    let writes: Vec<_> = writes.take(WIDEST_BORDER as usize).collect();
    let source = writes.last().map_or(array, |first| first.inputs[0]);
    let has_border = graph.shape(array).len() == 1
        && (length.interval(graph).low >= border.into()
            || writes.iter().any(|write| graph.int(write.inputs[1]) == Some(border - 1)));
    let is_costly = graph.producer(source).is_some_and(|own| own.op == Op::Map)
        || node.parent != Graph::BODY && is_shared(graph, node, source);
    ((border == 0 || (1..=WIDEST_BORDER).contains(&border) && has_border)
        && is_costly
        && !is_argument(graph, array)
        && Versions::of(graph, body, k)?.only_written(graph, body)
        && covers(graph, node, k, &[], border))
    .then_some(border)
}

/// A loop's trip limit, where that is not negative.
fn trips(graph: &Graph, node: &Node) -> Value {
    match graph.scalar_op(node.inputs[0]) {
        Some((ScalarOp::Max, &[trips, least])) if graph.int(least) == Some(0) => trips,
        _ => node.inputs[0],
    }
}

/// Whether an array that a loop overwrites has another name that is still read, and so is copied.
fn is_shared(graph: &Graph, node: &Node, array: Value) -> bool {
    let around = &graph[node.parent];
    let next = around.params.iter().position(|&param| param == array).map(|k| around.yields[k]);
    around.yields.iter().filter(|&&own| Some(own) == next).count() > 1
        || use_count(graph, node.regions[0], |value| value == array) > 0
}

/// Whether a counted loop writes all the items of carried array `k` whose indices start with `outer`,
/// from `first` on.
fn covers(graph: &Graph, node: &Node, k: usize, outer: &[Value], first: i64) -> bool {
    let (body, shape) = (&graph[node.regions[0]], graph.shape(node.inputs[k + 2]));
    let (index, array) = ([outer, &body.params[..1]].concat(), body.params[k + 1]);
    let is_whole = |window: Window| {
        window.starts[..index.len()] == index && window.is_whole_from(graph, shape, index.len())
    };
    let is_past_first =
        |a, b| graph.linear(a).plus(-1, &graph.linear(b)) == Some(Linear::constant(first));
    let writes_part =
        |user: &Node| match (&user.op, user.inputs.iter().position(|&own| own == array)) {
            (Op::Write, Some(0)) if first > 0 => is_past_first(user.inputs[1], body.params[0]),
            (Op::Write, Some(0)) => user.inputs[1..user.inputs.len() - 1] == index,
            _ if first > 0 => false,
            (Op::Update(sources), Some(0)) => {
                is_whole(Window::from_inputs(sources, &user.inputs[1..]))
            }
            (Op::Loop(_), Some(at)) => {
                graph.is_counted_loop(user) && covers(graph, user, at - 2, &index, 0)
            }
            _ => false,
        };
    // With no other use of the array, all its later versions descend from that write.
    let mut users = graph.nodes(node.regions[0]).filter(|user| user.inputs.contains(&array));
    shape.get(outer.len()).is_some_and(|&extent| is_past_first(extent, trips(graph, node)))
        && use_count(graph, node.regions[0], |value| value == array) == 1
        && users.next().is_some_and(writes_part)
}
