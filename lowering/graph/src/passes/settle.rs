//! Stops computing the part of a long recurrence that has come to rest.
//!
//! Some of a loop's state may depend only on itself, as the covariance of a Kalman filter with
//! fixed matrices does. Once a trip leaves that unchanged to the last bit, so will all the others,
//! and whatever follows from it alone is an invariant of the rest of the loop.
//!
//! If it is still moving after some thousands of trips, the guess fails, and code without this pass
//! takes over.

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    Graph, Leeway, Node, Op, ScalarOp, Value, Values,
    analysis::{
        cost,
        recurrence::{accumulates, influenced, is_outermost_along_argument, items},
    },
};

/// The trips within which the state must come to rest.
const PATIENCE: i64 = 8192;

/// A state with more values, or more items in one, hardly ever rests.
const MOST_ITEMS: i64 = 64;

/// Saving less work on each trip than this does not repay compiling the body twice.
const LEAST_WORK: u64 = 8;

struct Settle<'a, 'g>(&'a Rebuild<'g>);

pub(super) fn run(mut graph: Graph) -> Graph {
    let suits = graph.contains(Graph::BODY, &|node| self_contained(&graph, node).is_some());
    if suits && graph.insist_on_long_arguments() {
        run_pass!(&graph, |cx| Settle(cx))
    } else {
        graph
    }
}

impl<'g> Pass<'g> for Settle<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, resting) = (self.0, &self.0.b, self_contained(self.0.old, node)?);
        let (Op::Loop(info), body) = (&node.op, node.regions[0]) else { return None };
        b.remark("stops computing what does not depend on the data, if that comes to rest");
        let (mut inputs, own) = (cx.all(&node.inputs), node.outputs.len());
        let trips = inputs[0];
        inputs[0] = b.min(trips, b.int(PATIENCE));
        inputs.extend([b.int(0), b.boolean(false)]);
        let keeps = |k, axis| cx.keeps(body, k, axis);
        let open =
            b.begin_loop_keeping(info.part().into(), inputs[0], inputs[1], &inputs[2..], keeps);
        let mut next = Copy(cx).region(body, &open.params()[..=own]);
        let rests =
            b.all(resting.iter().map(|&k| self.are_same(open.carried[k], next[k + 1], &[])));
        next.extend([b.add(open.trip, b.int(1)), rests]);
        let last = b.end_loop(open, b.not(rests), &next[1..]);

        let (done, reached) = (b.known_extent(last[own]), &last[..own]);
        b.take_leeway(Leeway::REST);
        b.guess(Leeway::REST, b.or(last[own + 1], b.le(trips, done)));
        let at_rest = |mut carried: Values| {
            resting.iter().for_each(|&k| carried[k] = reached[k]);
            carried
        };
        let rest =
            cx.repeat_like(body, (**info).clone(), b.sub(trips, done), reached, |trip, now| {
                let params = [&[b.add(done, trip)], &at_rest(now.into())[..]].concat();
                let mut next = Values::from_slice(&Copy(cx).region(body, &params)[1..]);
                resting.iter().for_each(|&k| next[k] = now[k]);
                next
            });
        Some(at_rest(rest))
    }
}

impl Settle<'_, '_> {
    /// Whether two values have the same bits in all the items whose indices start so.
    fn are_same(&self, first: Value, second: Value, index: &[Value]) -> Value {
        let b = &self.0.b;
        match b.shape(first).get(index.len()) {
            Some(&extent) => b.reduce(ScalarOp::And, extent, b.boolean(true), |at| {
                self.are_same(first, second, &[index, &[at]].concat())
            }),
            None => b.same_bits(b.read(first, index), b.read(second, index)),
        }
    }
}

/// The positions of the carried floats that depend only on each other, if much of a loop's work does.
fn self_contained(graph: &Graph, node: &Node) -> Option<Vec<usize>> {
    (graph.leeway.has(Leeway::REST) && is_outermost_along_argument(graph, node)).then_some(())?;
    let (body, all) = (node.regions[0], 0..node.outputs.len());
    (all.len() as i64 <= 2 * MOST_ITEMS).then_some(())?;
    let params = &graph[body].params;
    let keeps_moving = |&k: &usize| {
        !graph.dtype(params[k + 1]).is_float()
            || items(graph, graph.shape(params[k + 1])).is_none_or(|count| count > MOST_ITEMS)
            || accumulates(graph, body, k)
    };
    let sources = all.clone().filter(keeps_moving).map(|k| params[k + 1]);
    let moving = influenced(graph, body, sources.chain([params[0]]));
    let resting: Vec<_> = all.filter(|&k| !moving.contains(&params[k + 1])).collect();
    let following = influenced(graph, body, resting.iter().map(|&k| params[k + 1]));
    let is_saved = |node: &&Node| {
        node.outputs.first().is_some_and(|own| following.contains(own) && !moving.contains(own))
    };
    let saved: u64 =
        graph.nodes(body).filter(is_saved).map(|node| cost::of_node(graph, node)).sum();
    // A loop that looks at no data is a simulation, which is run because it moves.
    let reads_data = |node: &Node| {
        matches!(node.op, Op::Read | Op::Slice(_))
            && graph.depth(node.inputs[0]) < graph[body].depth
            && node.outputs.iter().any(|own| moving.contains(own) || graph.region_of(*own) != body)
    };
    (saved >= LEAST_WORK.max(cost::of_region(graph, body) / 3) && graph.contains(body, &reads_data))
        .then_some(resting)
}
