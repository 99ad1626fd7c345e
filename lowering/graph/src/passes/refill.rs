//! Overlaps the `while` loops of independent trips, which end when their data says so.
//!
//! A few trips are under way at once, and one loop steps them all. When one ends, the next trip takes
//! its place, so that none waits for the slowest, as the lanes of a vector would.

use rustc_hash::FxHashMap;

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    DType, Graph, Leeway, LoopInfo, Node, Op, RegionId, Value, Values,
    analysis::{
        cost,
        independence::{Carry, carries, use_count},
    },
};

/// The most trips under way.
const MOST_LANES: usize = 4;

/// A body with more nodes is not worth repeating.
const MOST_NODES: usize = 80;

/// The steps that one of the last trips makes before the next has its turn.
const TURN: i64 = 1024;

/// The trips that threads take at a time. The last few of each tile run alone.
const TILE: [i64; 2] = [8, 256];

struct Plan<'g> {
    body: RegionId,
    before: Vec<&'g Node>,
    inner: &'g Node,
    after: Vec<&'g Node>,
    /// The scalars that the nodes before the inner loop leave for it, or for those after it.
    held: Values,
    lanes: usize,
}

/// A trip that is under way.
#[derive(Clone)]
struct Lane {
    /// Whether it stands for a trip, and whether its inner loop goes on.
    is_taken: Value,
    is_running: Value,
    steps: Value,
    held: Values,
    carried: Values,
}

struct Refill<'a, 'g> {
    cx: &'a Rebuild<'g>,
    plans: &'a FxHashMap<RegionId, Plan<'g>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    if !graph.contains(Graph::BODY, &|node| Plan::of(&graph, node).is_some()) {
        return graph;
    }
    // Counters that follow from the step number need no register.
    let (graph, mut plans) = (super::simplify::run(&graph), FxHashMap::default());
    graph.walk(Graph::BODY, &mut |node| {
        plans.extend(Plan::of(&graph, node).map(|plan| (plan.body, plan)))
    });
    run_pass!(&graph, |cx| Refill { cx, plans: &plans })
}

impl<'g> Pass<'g> for Refill<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, plan) = (self.cx, &self.cx.b, self.plans.get(node.regions.first()?)?);
        b.remark(format!(
            "keeps {} trips under way, so that their inner loops overlap",
            plan.lanes
        ));
        if cx.old.has_effect(node) {
            b.take_leeway(Leeway::REORDER);
        }
        let [least, most] = TILE.map(|trips| b.int(trips));
        let size = b.min(b.max(b.div(cx.get(node.inputs[0]), least), least), most);
        Some(cx.in_tiles(node, size, |first, count, carried| {
            self.tile(plan, node, [first, count], carried)
        }))
    }
}

impl<'g> Refill<'_, 'g> {
    fn tile(
        &self,
        plan: &Plan<'g>,
        node: &Node,
        [first, count]: [Value; 2],
        carried: &[Value],
    ) -> Values {
        let (cx, b, own) = (self.cx, &self.cx.b, carried.len());
        let zeros =
            |values: &[Value]| values.iter().map(|&value| b.zero(cx.old.dtype(value))).collect();
        let (never, one) = (b.boolean(false), b.int(1));
        let idle = Lane {
            is_taken: never,
            is_running: never,
            steps: b.int(0),
            held: zeros(&plan.held),
            carried: zeros(&plan.inner.outputs),
        };
        let width = idle.words().len();
        let idle_lanes = (0..plan.lanes).flat_map(|_| idle.words());
        let initial: Values = carried.iter().copied().chain([b.int(0)]).chain(idle_lanes).collect();
        let Op::Loop(info) = &node.op else { unreachable!("it is a loop") };
        let keeps = |k, axis| cx.keeps(plan.body, k, axis);
        let open = b.begin_loop_keeping(
            info.part().into(),
            b.unlimited(),
            b.boolean(true),
            &initial,
            keeps,
        );
        let (mut state, mut lanes) = (Values::from_slice(&open.carried[..=own]), Vec::new());
        for words in open.carried[own + 1..].chunks(width) {
            let (lane, next) = (idle.with_words(words), state[own]);
            let replace = || {
                let carried = self.end(plan, &lane, &state[..own]);
                let begun = self.begin(plan, b.add(first, next), &carried);
                carried.into_iter().chain([b.add(next, one)]).chain(begun.words()).collect()
            };
            let is_free = b.and(b.not(lane.is_running), b.lt(next, count));
            let after = b.branch(is_free, replace, || state.iter().chain(words).copied().collect());
            state = after[..=own].into();
            lanes.push(idle.with_words(&after[own + 1..]));
        }
        let words: Values =
            state.iter().copied().chain(self.advance(plan, &lanes, b.unlimited())).collect();
        let last = b.end_loop(open, b.lt(state[own], count), &words);
        // The last trips take turns, so that one that never ends cannot hide another's failure.
        let rest: Values = last[..own].iter().chain(&last[own + 1..]).copied().collect();
        let open =
            b.begin_loop_keeping(info.part().into(), b.unlimited(), b.boolean(true), &rest, keeps);
        let (carried, (lane, others)) = (&open.carried[..own], open.carried[own..].split_at(width));
        let lane = idle.with_words(&self.advance(plan, &[idle.with_words(lane)], b.int(TURN)));
        let ended = Lane { is_taken: b.and(lane.is_taken, b.not(lane.is_running)), ..lane.clone() };
        let lanes: Values = others
            .iter()
            .copied()
            .chain(Lane { is_taken: lane.is_running, ..lane }.words())
            .collect();
        let any_left = lanes
            .chunks(width)
            .fold(never, |any, words| b.or(any, idle.with_words(words).is_taken));
        let words: Values = self.end(plan, &ended, carried).into_iter().chain(lanes).collect();
        b.end_loop(open, any_left, &words)[..own].into()
    }

    /// A trip that has come to its inner loop.
    fn begin(&self, plan: &Plan<'g>, trip: Value, carried: &[Value]) -> Lane {
        let (cx, b) = (self.cx, &self.cx.b);
        cx.bind_all(&cx.old[plan.body].params, &[&[trip], carried].concat());
        plan.before.iter().for_each(|node| Copy(cx).node(node));
        let inputs = cx.all(&plan.inner.inputs);
        Lane {
            is_taken: b.boolean(true),
            is_running: b.and(inputs[1], b.gt(inputs[0], b.int(0))),
            steps: b.int(0),
            held: cx.all(&plan.held),
            carried: inputs[2..].into(),
        }
    }

    /// What the outer loop carries once a lane's trip, if it has one, is complete.
    fn end(&self, plan: &Plan<'g>, lane: &Lane, carried: &[Value]) -> Values {
        let (cx, body) = (self.cx, &self.cx.old[plan.body]);
        let complete = || {
            cx.bind_all(&body.params[1..], carried);
            cx.bind_all(&plan.held, &lane.held);
            cx.bind_all(&plan.inner.outputs, &lane.carried);
            plan.after.iter().for_each(|node| Copy(cx).node(node));
            cx.all(&body.yields[1..])
        };
        cx.b.branch(lane.is_taken, complete, || carried.into())
    }

    /// The words of these lanes once one has left its inner loop, or after `most` steps.
    fn advance(&self, plan: &Plan<'g>, lanes: &[Lane], most: Value) -> Values {
        let (cx, b, inner) = (self.cx, &self.cx.b, plan.inner);
        let (Op::Loop(info), region) = (&inner.op, inner.regions[0]) else {
            unreachable!("it is a loop")
        };
        let limit = |lane: &Lane| {
            cx.bind_all(&plan.held, &lane.held);
            cx.get(inner.inputs[0])
        };
        let is_limited = !cx.old.is_endless(inner);
        let run = || {
            let left =
                lanes.iter().filter(|_| is_limited).map(|lane| b.sub(limit(lane), lane.steps));
            let trips = left.fold(most, |least, left| b.min(least, left));
            let initial = lanes
                .iter()
                .flat_map(|lane| [b.boolean(true)].into_iter().chain(lane.carried.clone()));
            let info = if lanes.len() > 1 {
                LoopInfo { copies: lanes.len() as u8, ..(**info).clone() }
            } else {
                info.part()
            };
            let outer = b.set_place(inner.place);
            let open = b.begin_loop(
                info,
                trips,
                b.boolean(true),
                &initial.chain([b.int(0)]).collect::<Values>(),
            );
            let width = 1 + inner.outputs.len();
            let step = |(lane, now): (&Lane, &[Value])| {
                cx.bind_all(&plan.held, &lane.held);
                Copy(cx).region(region, &[&[b.add(lane.steps, open.trip)], &now[1..]].concat())
            };
            let mut next: Values =
                lanes.iter().zip(open.carried.chunks(width)).flat_map(step).collect();
            let all_go_on = b.all(next.chunks(width).take(lanes.len()).map(|own| own[0]));
            next.push(b.add(open.trip, b.int(1)));
            let last = b.end_loop(open, all_go_on, &next);
            b.set_place(outer);
            let advanced = |(lane, last_yields): (&Lane, &[Value])| {
                let (steps, limit) = (b.add(lane.steps, last[last.len() - 1]), limit(lane));
                let yields = self.recomputed(region, last_yields, steps);
                let is_running =
                    if is_limited { b.and(yields[0], b.lt(steps, limit)) } else { yields[0] };
                Lane { is_running, steps, carried: yields[1..].into(), ..lane.clone() }.words()
            };
            lanes.iter().zip(last.chunks(width)).flat_map(advanced).collect()
        };
        b.branch(b.all(lanes.iter().map(|lane| lane.is_running)), run, || {
            lanes.iter().flat_map(Lane::words).collect()
        })
    }

    /// What the last of so many steps yielded. Whatever follows from the values that a step needs is
    /// worked out again, so that the loop need not keep it.
    fn recomputed(&self, region: RegionId, yields: &[Value], steps: Value) -> Values {
        let (cx, b, body) = (self.cx, &self.cx.b, &self.cx.old[region]);
        let mut known = FxHashMap::from_iter([(body.params[0], b.sub(steps, b.int(1)))]);
        cx.old.uses(region, &mut |used| {
            let k = body.params[1..].iter().position(|&param| param == used);
            known.extend(k.map(|k| (body.yields[k + 1], yields[k + 1])));
        });
        for node in cx.old.nodes(region) {
            let Op::Scalar(op) = node.op else { continue };
            let operand = |&old: &Value| match cx.old.depth(old) < body.depth {
                true => Some(cx.get(old)),
                false => known.get(&old).copied(),
            };
            if let Some(operands) = node.inputs.iter().map(operand).collect::<Option<Values>>() {
                known.entry(node.outputs[0]).or_insert_with(|| b.apply(op, &operands));
            }
        }
        body.yields
            .iter()
            .zip(yields)
            .map(|(old, &kept)| known.get(old).copied().unwrap_or(kept))
            .collect()
    }
}

impl Lane {
    fn words(&self) -> Values {
        [self.is_taken, self.is_running, self.steps]
            .iter()
            .chain(&self.held)
            .chain(&self.carried)
            .copied()
            .collect()
    }

    fn with_words(&self, words: &[Value]) -> Self {
        let (held, carried) = words[3..].split_at(self.held.len());
        Self {
            is_taken: words[0],
            is_running: words[1],
            steps: words[2],
            held: held.into(),
            carried: carried.into(),
        }
    }
}

impl<'g> Plan<'g> {
    fn of(graph: &'g Graph, outer: &Node) -> Option<Self> {
        let body = *outer.regions.first().filter(|_| graph.is_counted_loop(outer))?;
        let is_while = |node: &&Node| {
            matches!(node.op, Op::Loop(_)) && graph.int(graph[node.regions[0]].yields[0]).is_none()
        };
        let mut before: Vec<_> = graph.nodes(body).collect();
        let after = before.split_off(before.iter().position(is_while)? + 1);
        let inner = before.pop()?;
        let region = inner.regions[0];

        let is_plain = |node: &Node| {
            matches!(node.op, Op::Scalar(_) | Op::Read | Op::Check(_) | Op::If)
                && !node.op.is_math()
        };
        let is_small =
            graph.size(body) <= MOST_NODES && !graph.contains(region, &|node| !is_plain(node));
        let may_reorder = graph.may_reorder_checks() || !graph.has_effect(outer);
        (is_small && may_reorder && cost::chains_to_fill(graph, region) > 1).then_some(())?;
        carries(graph, outer).ok().filter(|all| !all.contains(&Carry::Appended))?;

        let carried = &graph[body].params[1..];
        let (mut early, mut within, mut late) =
            (Vec::new(), Vec::new(), graph[body].yields.to_vec());
        for (nodes, used) in
            [(&before[..], &mut early), (&[inner], &mut within), (&after, &mut late)]
        {
            nodes.iter().for_each(|node| graph.needs(node, &mut |value| used.push(value)));
        }
        // The trips begin in one order and end in another, so only their ends change anything.
        let changes =
            |node: &Node| matches!(node.op, Op::Write | Op::Update(_) | Op::Append | Op::Loop(_));
        let is_total = |value: &Value| carried.contains(value) && !graph.ty(*value).is_array();
        let is_apart = !before.iter().any(|node| graph.is_or_contains(node, &changes))
            && !early.iter().any(is_total)
            && !within.iter().any(|value| carried.contains(value));
        let mut needed = Values::from_slice(&inner.inputs[..1]);
        graph.free_values(region, &mut |value| needed.push(value));
        needed.extend(late);
        needed.iter_mut().for_each(|value| *value = graph.defined_with(*value));
        let made = before.iter().flat_map(|node| node.outputs.iter().copied());
        let held: Values =
            made.chain([graph[body].params[0]]).filter(|value| needed.contains(value)).collect();
        let on_scalars =
            held.iter().chain(&inner.outputs).all(|&value| !graph.ty(value).is_array());

        let state = |test: fn(DType) -> bool| {
            let is_used = |param: Value| use_count(graph, region, |value| value == param) > 0;
            graph[region].params[1..]
                .iter()
                .filter(|&&param| test(graph.dtype(param)) && is_used(param))
                .count()
        };
        let (floats, others) = (state(DType::is_float), state(|dtype| !dtype.is_float()));
        // Sixteen lanes of 32 bits beat this, however unevenly they end.
        let is_narrow = state(|dtype| matches!(dtype, DType::F32 | DType::I32)) == floats + others
            && !graph.contains(region, &|node| !matches!(node.op, Op::Scalar(_)))
            && !(graph.is_endless(inner) && after.iter().any(|node| graph.has_effect(node)));
        let lanes = MOST_LANES.min(10 / floats.max(1)).min(8 / others.max(1));
        (is_apart && on_scalars && !is_narrow && lanes > 1).then_some(Self {
            body,
            before,
            inner,
            after,
            held,
            lanes,
        })
    }
}
