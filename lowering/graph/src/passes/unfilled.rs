//! Leaves an array unfilled if a loop goes on to write every item, as in `out = np.zeros(n)`.

use rustc_hash::FxHashSet;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Graph, Node, Op, Value, Values, Window,
    analysis::independence::{Versions, use_count},
};

struct Unfilled<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// The parameters of the loop bodies that take such arrays.
    covered: &'a FxHashSet<Value>,
}

pub(super) fn run(graph: Graph) -> Graph {
    let mut covered = FxHashSet::default();
    graph.walk(Graph::BODY, &mut |node| {
        for k in (0..node.outputs.len()).filter(|_| graph.is_counted_loop(node)) {
            let is_map = graph.producer(node.inputs[k + 2]).is_some_and(|own| own.op == Op::Map);
            let body = node.regions[0];
            let is_unread =
                || Versions::of(&graph, body, k).is_some_and(|own| own.only_written(&graph, body));
            if is_map && is_unread() && covers(&graph, node, k, &[]) {
                covered.insert(graph[body].params[k + 1]);
            }
        }
    });
    if covered.is_empty() {
        graph
    } else {
        run_pass!(&graph, |cx| Unfilled { cx, covered: &covered })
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
            if self.covered.contains(param) {
                *input = b.empty(b.dtype(*input), &b.shape(*input));
            }
        }
        Some(self.copy(node, &inputs))
    }
}

/// Whether a counted loop writes all the items of carried array `k` whose indices start with `outer`.
fn covers(graph: &Graph, node: &Node, k: usize, outer: &[Value]) -> bool {
    let (body, shape) = (&graph[node.regions[0]], graph.shape(node.inputs[k + 2]));
    let (index, array) = ([outer, &body.params[..1]].concat(), body.params[k + 1]);
    let is_whole = |window: Window| {
        let (fixed, rest) = window.starts.split_at(index.len());
        let axes = window.axes.iter().map(|axis| (axis.source, graph.int(axis.step), axis.extent));
        fixed == index
            && rest.iter().all(|&start| graph.int(start) == Some(0))
            && axes.eq((index.len()..shape.len()).map(|axis| (Some(axis), Some(1), shape[axis])))
    };
    let writes_part =
        |user: &Node| match (&user.op, user.inputs.iter().position(|&own| own == array)) {
            (Op::Write, Some(0)) => user.inputs[1..user.inputs.len() - 1] == index,
            (Op::Update(sources), Some(0)) => {
                is_whole(Window::from_inputs(sources, &user.inputs[1..]))
            }
            (Op::Loop(_), Some(at)) => {
                graph.is_counted_loop(user) && covers(graph, user, at - 2, &index)
            }
            _ => false,
        };
    // With no other use of the array, all its later versions descend from that write.
    let mut users = graph.nodes(node.regions[0]).filter(|user| user.inputs.contains(&array));
    shape.get(outer.len()) == Some(&node.inputs[0])
        && use_count(graph, node.regions[0], |value| value == array) == 1
        && users.next().is_some_and(writes_part)
}
