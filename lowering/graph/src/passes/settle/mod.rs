//! Stops computing the part of a long recurrence that has come to rest.
//!
//! Some of a loop's state may depend only on itself, as the covariance of a Kalman filter with
//! fixed matrices does. Once a trip leaves that unchanged to the last bit, so will all the others,
//! and whatever follows from it alone is an invariant of the rest of the loop.
//!
//! If it is still moving after some thousands of trips, the guess fails. The next is that its last
//! bits go round a short [`cycle`]. If that fails too, code without this pass takes over.

mod cycle;

use rustc_hash::FxHashSet;

use super::{
    presize,
    rebuild::{Copy, Pass, Rebuild, run_pass},
};
use crate::{
    Graph, Leeway, LoopInfo, Node, Op, RegionId, ScalarOp, Value, Values,
    analysis::{
        cost,
        recurrence::{accumulates, influenced, is_outermost_along_argument, items},
    },
};

/// The trips within which the state must come to rest.
const PATIENCE: i64 = 8192;

/// A state with more values, or more items in one, hardly ever rests.
const MOST_ITEMS: i64 = 144;

/// Saving less work on each trip than this does not repay compiling the body twice.
const LEAST_WORK: u64 = 8;

struct Plan<'g> {
    node: &'g Node,
    info: &'g LoopInfo,
    body: RegionId,
    guess: Leeway,
    /// The positions of the carried floats that depend only on each other.
    resting: Vec<usize>,
    /// The body's values that follow from those alone.
    settled: FxHashSet<Value>,
    /// The body's values that anything else bears on.
    moving: FxHashSet<Value>,
}

struct Settle<'a, 'g>(&'a Rebuild<'g>);

pub(super) fn run(graph: Graph) -> Graph {
    let suits = |graph: &Graph, node: &Node| Plan::of(graph, node).is_some();
    graph.for_long_arguments(suits, |graph| {
        // A list that two loops shared would have to stay one.
        let graph = presize::run(graph);
        run_pass!(&graph, |cx| Settle(cx))
    })
}

impl<'g> Pass<'g> for Settle<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (b, plan) = (&self.0.b, Plan::of(self.0.old, node)?);
        b.remark("stops computing what does not depend on the data, if that comes to rest");
        Some(if plan.guess == Leeway::REST { self.at_rest(&plan) } else { self.in_cycle(&plan) })
    }
}

impl<'g> Settle<'_, 'g> {
    fn at_rest(&self, plan: &Plan<'g>) -> Values {
        let (cx, b) = (self.0, &self.0.b);
        let (done, reached) = self.until_repeated(plan, &[], |_, before, after| {
            let same = |&k: &usize| self.are_same(before[k], after[k], &[]);
            (b.all(plan.resting.iter().map(same)), Values::new())
        });
        self.unless_ended(plan, done, &reached, |trips| {
            self.settled_part(plan, &plan.state(&reached));
            cx.repeat_like(plan.body, plan.info.clone(), trips, &reached, |trip, now| {
                self.moving_part(plan, b.add(done, trip), now, &plan.state(&reached))
            })
        })
    }

    /// What `rest` makes of the trips after those that are `done`, if there are any. If not, nothing
    /// says that it would be safe to begin another.
    fn unless_ended(
        &self,
        plan: &Plan,
        done: Value,
        reached: &[Value],
        rest: impl FnOnce(Value) -> Values,
    ) -> Values {
        let b = &self.0.b;
        let trips = b.sub(self.0.get(plan.node.inputs[0]), done);
        b.branch(b.gt(trips, b.int(0)), || rest(trips), || reached.into())
    }

    /// Builds the nodes of a trip that need nothing but the resting state.
    fn settled_part(&self, plan: &Plan<'g>, state: &[Value]) {
        let cx = self.0;
        cx.bind_all(&plan.state(&cx.old[plan.body].params[1..]), state);
        let is_fixed = |node: &&Node| !cx.old.needs_any(node, |own| plan.moving.contains(&own));
        cx.old.nodes(plan.body).filter(is_fixed).for_each(|node| Copy(cx).node(node));
    }

    /// Builds the others, and gives what is carried on. What they need of the settled part is bound.
    fn moving_part(
        &self,
        plan: &Plan<'g>,
        trip: Value,
        carried: &[Value],
        state: &[Value],
    ) -> Values {
        let (cx, body) = (self.0, &self.0.old[plan.body]);
        cx.bind_all(&body.params, &[&[trip], carried].concat());
        cx.bind_all(&plan.state(&body.params[1..]), state);
        let nodes = cx.old.nodes(plan.body).filter(|node| !plan.settles(cx.old, node));
        nodes.for_each(|node| Copy(cx).node(node));
        let next =
            |k| if plan.resting.contains(&k) { carried[k] } else { cx.get(body.yields[k + 1]) };
        (0..plan.node.outputs.len()).map(next).collect()
    }

    /// Makes trips until `watch(trip, before, after)` sees the state repeat. It carries `extra` after
    /// the loop's own values. Gives the number of trips and what is carried after them.
    fn until_repeated(
        &self,
        plan: &Plan<'g>,
        extra: &[Value],
        watch: impl FnOnce(Value, &[Value], &[Value]) -> (Value, Values),
    ) -> (Value, Values) {
        let (cx, b, inputs) = (self.0, &self.0.b, self.0.all(&plan.node.inputs));
        let (own, limit) = (plan.node.outputs.len(), b.min(inputs[0], b.int(PATIENCE)));
        let initial = [&inputs[2..], extra, &[b.int(0), b.boolean(false)]].concat();
        let keeps = |k, axis| k >= own || cx.keeps(plan.body, k, axis);
        let open = b.begin_loop_keeping(plan.info.part().into(), limit, inputs[1], &initial, keeps);
        let after = Copy(cx).region(plan.body, &open.params()[..=own]);
        let (repeats, extra) = watch(open.trip, &open.carried, &after[1..]);
        let next = [&after[1..], &extra, &[b.add(open.trip, b.int(1)), repeats]].concat();
        let mut last = b.end_loop(open, b.not(repeats), &next);
        let ends: Values = last.drain(own + extra.len()..).collect();
        let done = b.known_extent(ends[0]);
        b.take_leeway(plan.guess);
        b.guess(plan.guess, b.or(ends[1], b.le(inputs[0], done)));
        (done, last)
    }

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

impl<'g> Plan<'g> {
    /// The resting ones among the values that the loop carries.
    fn state(&self, carried: &[Value]) -> Values {
        self.resting.iter().map(|&k| carried[k]).collect()
    }

    /// Whether a node needs the resting state, and nothing that moves.
    fn settles(&self, graph: &Graph, node: &Node) -> bool {
        graph.needs_any(node, |own| self.settled.contains(&own))
            && !graph.needs_any(node, |own| self.moving.contains(&own))
    }

    /// A plan for a loop, if much of its work depends only on a part of its state.
    fn of(graph: &'g Graph, node: &'g Node) -> Option<Self> {
        let guess = [Leeway::REST, Leeway::CYCLE].into_iter().find(|&own| graph.leeway.has(own))?;
        let Op::Loop(info) = &node.op else { return None };
        let (body, all) = (node.regions[0], 0..node.outputs.len());
        (is_outermost_along_argument(graph, node) && all.len() as i64 <= MOST_ITEMS)
            .then_some(())?;
        let params = &graph[body].params;
        let keeps_moving = |&k: &usize| {
            !graph.dtype(params[k + 1]).is_float()
                || !is_small(graph, params[k + 1])
                || accumulates(graph, body, k)
        };
        let sources = all.clone().filter(keeps_moving).map(|k| params[k + 1]);
        let moving = influenced(graph, body, sources.chain([params[0]]));
        let resting: Vec<_> = all.filter(|&k| !moving.contains(&params[k + 1])).collect();
        let following = influenced(graph, body, resting.iter().map(|&k| params[k + 1]));
        let settled: FxHashSet<Value> = &following - &moving;
        let is_saved = |node: &&Node| node.outputs.first().is_some_and(|own| settled.contains(own));
        let saved: u64 =
            graph.nodes(body).filter(is_saved).map(|node| cost::of_node(graph, node)).sum();
        // A loop that looks at no data is a simulation, which is run because it moves.
        let reads_data = |node: &Node| {
            matches!(node.op, Op::Read | Op::Slice(_))
                && graph.depth(node.inputs[0]) < graph[body].depth
                && node
                    .outputs
                    .iter()
                    .any(|own| moving.contains(own) || graph.region_of(*own) != body)
        };
        (saved >= LEAST_WORK.max(cost::of_region(graph, body) / 3)
            && graph.contains(body, &reads_data))
        .then_some(Self { node, info, body, guess, resting, settled, moving })
        .filter(|plan| {
            guess == Leeway::REST || plan.tabled(graph).iter().all(|&own| is_small(graph, own))
        })
    }
}

fn is_small(graph: &Graph, value: Value) -> bool {
    items(graph, graph.shape(value)).is_some_and(|count| count <= MOST_ITEMS)
}
