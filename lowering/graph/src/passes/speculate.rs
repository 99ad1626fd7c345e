//! Runs stretches of one long recurrence side by side, each from a guess at its state.
//!
//! A filter forgets where it started, and after some hundreds of steps does so to the last bit. So
//! each stretch is run from the guess, and its beginning again from where the one before ended,
//! until the two runs meet. What follows was then right already. The stretches are independent, so
//! they fill vectors and threads, and every result is exactly that of running in order.
//!
//! If some pair of runs never meets, the guess fails, and code without this pass takes over.

use rustc_hash::FxHashSet;

use super::{
    rebuild::{Copy, Pass, Rebuild, run_pass},
    simplify,
    specialise::LONG,
    unroll,
};
use crate::{
    DType, Graph, Leeway, LoopInfo, Node, Op, RegionId, ScalarOp, Value, Values, Window,
    analysis::{
        cost,
        independence::{Carry, Versions},
        recurrence::{accumulates, influenced, is_outermost_along_argument, items},
    },
};

/// The trips that are made in order first. The state after them is the guess.
const LEAD: i64 = 1024;

/// The runs are compared after so many trips, and then after twice as many each time.
const FIRST_MARK: i64 = 256;

/// More stretches are made only if each keeps this many trips.
const SHORTEST: i64 = 16384;

/// A stretch is an odd multiple of this. Stretches then differ in their cache sets, and agree in the
/// phase of a state whose last bits go round a short cycle.
const GRAIN: i64 = 48;

/// The groups of stretches, each one vector, that there are at most. Threads share them.
const MOST_GROUPS: i64 = 64;

const MOST_STATES: i64 = 48;
const MOST_COUPLED: usize = 3;
const MOST_WORK: u64 = 1000;

struct Speculate<'a, 'g>(&'a Rebuild<'g>);

pub(super) fn run(graph: Graph) -> Graph {
    graph.for_long_arguments(may_suit, in_stretches)
}

fn in_stretches(graph: Graph) -> Graph {
    let has_arrays = |node: &Node| may_suit(&graph, node) && !suits(&graph, node);
    let on_scalars = graph
        .contains(Graph::BODY, &has_arrays)
        .then(|| simplify::run(&unroll::wholly(&graph, &has_arrays)));
    let count = |graph: &Graph| {
        let mut count = 0;
        graph.walk(Graph::BODY, &mut |node| count += usize::from(suits(graph, node)));
        count
    };
    let suiting = count(&graph);
    let graph = match on_scalars.filter(|on_scalars| count(on_scalars) > suiting) {
        None if suiting == 0 => return graph,
        on_scalars => on_scalars.unwrap_or(graph),
    };
    run_pass!(&graph, |cx| Speculate(cx))
}

impl<'g> Pass<'g> for Speculate<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, Op::Loop(info)) = (self.0, &self.0.b, &node.op) else { return None };
        suits(cx.old, node).then_some(())?;
        b.remark("runs a long recurrence in stretches side by side, if it forgets its past");
        let (inputs, lanes) = (cx.all(&node.inputs), cost::lanes_to_fill(cx.old, node.regions[0]));
        let trips = b.max(inputs[0], b.int(0));
        let rest = b.max(b.sub(trips, b.int(LEAD)), b.int(0));
        let fitting = b.div(rest, b.int(2 * lanes * SHORTEST));
        let groups = b.min(b.mul(b.max(fitting, b.int(1)), b.int(2)), b.int(MOST_GROUPS));
        let count = b.mul(groups, b.int(lanes));
        let grains = b.div(b.div(rest, count), b.int(GRAIN));
        let length = b.mul(b.or(b.sub(grains, b.int(1)), b.int(1)), b.int(GRAIN));
        let is_long = b.ge(trips, b.int(LONG as i64));
        let first = b.select(is_long, b.sub(trips, b.mul(count, length)), trips);
        let stretches = Stretches { cx, node, info, lanes, groups, first, length };
        let lead = stretches.steps((**info).clone(), b.int(0), first, &inputs[2..]);
        Some(b.branch(is_long, || stretches.join(&lead), || lead.clone()))
    }
}

struct Stretches<'a, 'g> {
    cx: &'a Rebuild<'g>,
    node: &'g Node,
    info: &'a LoopInfo,
    lanes: i64,
    groups: Value,
    /// The first trip of the first stretch, and the trips in each.
    first: Value,
    length: Value,
}

impl Stretches<'_, '_> {
    /// What the loop carries after `count` trips from `first` on.
    fn steps(&self, info: LoopInfo, first: Value, count: Value, carried: &[Value]) -> Values {
        let (cx, body) = (self.cx, self.node.regions[0]);
        cx.repeat_like(body, info, count, carried, |trip, carried| {
            Copy(cx).region(body, &[&[cx.b.add(first, trip)], carried].concat())[1..].into()
        })
    }

    /// `values`, with `change` made to those that stand for the loop's scalars.
    fn with_states(&self, values: &[Value], change: impl Fn(usize, Value) -> Value) -> Values {
        let changed = |(k, &value): (usize, &Value)| match self.is_state(k) {
            true => change(k, value),
            false => value,
        };
        values.iter().enumerate().map(changed).collect()
    }

    fn is_state(&self, k: usize) -> bool {
        !self.cx.old.ty(self.node.outputs[k]).is_array()
    }

    /// What the loop carries at its end, given what it does before the first stretch.
    ///
    /// Each state has a table, with a column for each stretch. Row 0 is what they start from, and
    /// the later rows are what they have at each mark. One loop makes both runs, so that the body
    /// is compiled once. The second writes over the first's rows, after comparing them.
    fn join(&self, lead: &[Value]) -> Values {
        let (b, zero, one) = (&self.cx.b, self.cx.b.int(0), self.cx.b.int(1));
        let count = b.mul(self.groups, b.int(self.lanes));
        let mark = |row| b.min(b.apply(ScalarOp::Shl, &[b.int(FIRST_MARK), row]), self.length);
        let last_row = b.repeat_while(b.unlimited(), b.boolean(true), &[zero], |row, _| {
            (b.lt(mark(row), self.length), Values::from_slice(&[b.add(row, one)]))
        })[0];
        let last_row = b.known_extent(last_row);
        let shape = [b.add(last_row, one), count];
        let tables = self.with_states(lead, |_, guess| b.map(&shape, |_| guess));
        let initial = [&tables[..], &[b.boolean(false)]].concat();
        let keeps = |_, _| true;
        let rounds = b.add(last_row, last_row);
        let open =
            b.begin_loop_keeping(self.info.part().into(), rounds, b.boolean(true), &initial, keeps);
        let is_second = b.ge(open.trip, last_row);
        let row = b.select(is_second, b.sub(open.trip, last_row), open.trip);
        let start = b.select(b.eq(row, zero), zero, mark(b.sub(row, one)));
        let steps = b.max(b.sub(mark(row), start), one);
        let from_neighbour = b.and(is_second, b.eq(row, zero));
        let tables = &open.carried[..lead.len()];
        let starts = self.with_states(tables, |_, table| {
            b.map(&[count], |at| {
                let is_shifted = b.and(from_neighbour, b.gt(at[0], zero));
                let column = b.sub(at[0], b.cast(is_shifted, DType::I64));
                b.read(table, &[b.select(is_shifted, last_row, row), column])
            })
        });
        let (ends, next_row) = (self.advance(&starts, start, steps), b.add(row, one));
        let meet = |k: usize| {
            b.reduce(ScalarOp::And, count, b.boolean(true), |at| {
                b.same_bits(b.read(ends[k], &[at]), b.read(tables[k], &[next_row, at]))
            })
        };
        let states = (0..lead.len()).filter(|&k| self.is_state(k));
        let have_met = b.and(is_second, b.all(states.map(meet)));
        let mut next = self.with_states(&ends, |k, ends| {
            b.update(tables[k], &Window::at(b, &shape, 0, next_row), |at| b.read(ends, at))
        });
        next.push(have_met);
        let last = b.end_loop(open, b.not(have_met), &next);
        b.take_leeway(Leeway::FORGETTING);
        b.guess(Leeway::FORGETTING, last[lead.len()]);
        let end = [last_row, b.sub(count, one)];
        self.with_states(&last[..lead.len()], |_, table| b.read(table, &end))
    }

    /// Makes `steps` trips of each stretch from its trip `start` on. Each state is a vector here.
    fn advance(&self, carried: &[Value], start: Value, steps: Value) -> Values {
        let (b, lanes) = (&self.cx.b, self.cx.b.int(self.lanes));
        let (cx, body) = (self.cx, self.node.regions[0]);
        let in_groups = LoopInfo { independent: true, ..self.info.part() };
        cx.repeat_like(body, in_groups, self.groups, carried, |group, carried| {
            cx.repeat_like(body, self.info.for_lanes(), lanes, carried, |lane, carried| {
                let at = [b.add(b.mul(group, lanes), lane)];
                let first = b.add(b.add(self.first, start), b.mul(at[0], self.length));
                let before = self.with_states(carried, |_, vector| b.read(vector, &at));
                let after = self.steps(self.info.part(), first, steps, &before);
                self.with_states(&after, |k, state| b.write(carried[k], &at, state))
            })
        })
    }
}

/// Whether a node is a long loop with a small state of floats, which may forget.
fn may_suit(graph: &Graph, node: &Node) -> bool {
    if !graph.leeway.has(Leeway::FORGETTING) || !is_outermost_along_argument(graph, node) {
        return false;
    }
    let (body, items) = (node.regions[0], |&value: &Value| items(graph, graph.shape(value)));
    let states = || node.outputs.iter().filter(|value| items(value).is_some());
    states().any(|&value| graph.dtype(value).is_float())
        && states().filter_map(items).fold(0, i64::saturating_add) <= MOST_STATES
        && cost::of_region(graph, body) <= MOST_WORK
        && !graph.contains(body, &|inner| matches!(inner.op, Op::Reduce(_) | Op::Kernel(_)))
        && !(0..node.outputs.len()).any(|k| accumulates(graph, body, k))
}

/// Whether no more than a few states all feed each other. Among more, each step's rounding
/// brings new differences faster than the old ones fade.
fn is_loosely_coupled(graph: &Graph, body: RegionId) -> bool {
    let states = &graph[body].params[1..];
    let reached: Vec<_> = states.iter().map(|&state| influenced(graph, body, [state])).collect();
    states.iter().zip(&reached).all(|(state, own)| {
        let is_mutual =
            |(other, its): &(&Value, &FxHashSet<Value>)| own.contains(other) && its.contains(state);
        states.iter().zip(&reached).filter(is_mutual).count() <= MOST_COUPLED
    })
}

/// Whether a node is such a loop, and is all scalar work.
pub(super) fn suits(graph: &Graph, node: &Node) -> bool {
    let is_plain =
        |node: &Node| matches!(node.op, Op::Scalar(_) | Op::Read | Op::Write | Op::Check(_));
    let is_sound =
        |k: usize| !graph.ty(node.outputs[k]).is_array() || is_only_filled(graph, node, k);
    may_suit(graph, node)
        && graph.nodes(node.regions[0]).all(is_plain)
        && (0..node.outputs.len()).all(is_sound)
        && is_loosely_coupled(graph, node.regions[0])
}

/// Whether each trip writes its own items of carried array `k`, the same whatever the state.
fn is_only_filled(graph: &Graph, node: &Node, k: usize) -> bool {
    let body = node.regions[0];
    let is_fixed = |&index: &Value| {
        let is_known =
            |atom| atom == graph[body].params[0] || graph.depth(atom) < graph[body].depth;
        graph.linear(index).terms.iter().all(|term| is_known(term.0))
    };
    let fills = |user: &&Node| {
        user.op == Op::Write && user.inputs[1..user.inputs.len() - 1].iter().all(is_fixed)
    };
    Versions::of(graph, body, k).is_some_and(|versions| {
        versions.carry(graph, body) == Some(Carry::Partitioned) && versions.users.iter().all(fills)
    })
}
