//! Gives a lane to each of some independent rows with a heavy recurrence, though their lengths differ.
//!
//! The rows of a tile are sorted by length, so that those of a group are much alike. All make as many
//! steps as the longest. One that has ended makes its last step again and again, which reads and
//! checks nothing new. The rows of a group that is short or uneven go one by one.

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    DType, Graph, Leeway, Node, Op, RegionId, Routine, ScalarOp, Value, Values,
    analysis::{cost, independence::carries, typical},
};

/// The most rows in a tile, and the tiles that there should be for threads to share.
const TILE: i64 = 512;
const TILES: i64 = 16;

/// Shorter rows do not repay sorting.
const SHORTEST_ROW: i64 = 12;

/// `jam` does better with a lighter step, and a heavier is not worth compiling for lanes.
const WORK: std::ops::RangeInclusive<u64> = 20..=1500;

struct Plan<'g> {
    body: RegionId,
    before: Vec<&'g Node>,
    inner: &'g Node,
    after: Vec<&'g Node>,
}

struct Abreast<'a, 'g>(&'a Rebuild<'g>);

pub(super) fn run(graph: Graph) -> Graph {
    let suits = |graph: &Graph, node: &Node| Plan::of(graph, node).is_some();
    graph.for_long_arguments(suits, |graph| run_pass!(&graph, |cx| Abreast(cx)))
}

impl<'g> Pass<'g> for Abreast<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, plan) = (self.0, &self.0.b, Plan::of(self.0.old, node)?);
        let Op::Loop(info) = &node.op else { return None };
        b.remark("runs rows of like lengths abreast");
        if cx.old.has_effect(node) {
            b.take_leeway(Leeway::REORDER);
        }
        let (zero, one) = (b.int(0), b.int(1));
        let lanes = b.int(cost::lanes_to_fill(cx.old, plan.inner.regions[0]));
        let rows = cx.get(node.inputs[0]);
        let groups = b.max(b.div(rows, b.mul(lanes, b.int(TILES))), one);
        let size = b.select(b.lt(rows, lanes), one, b.min(b.mul(groups, lanes), b.int(TILE)));
        Some(cx.in_tiles(node, size, |first, count, carried| {
            let lengths = b.repeat(count, &[b.empty(DType::I64, &[one, count])], |row, now| {
                cx.bind(cx.old[plan.body].params[0], b.add(first, row));
                plan.before.iter().for_each(|node| Copy(cx).node(node));
                Values::from_slice(&[b.write(now[0], &[zero, row], cx.get(plan.inner.inputs[0]))])
            })[0];
            let order = b.kernel(Routine::ArgSort, &[lengths])[0];
            let row = |place| b.read(order, &[zero, place]);
            let length = |place| b.read(lengths, &[zero, row(place)]);
            let groups = b.div(b.add(count, b.sub(lanes, one)), lanes);
            cx.repeat_like(plan.body, info.part(), groups, carried, |group, carried| {
                let start = b.mul(group, lanes);
                let (size, trip) =
                    (b.min(b.sub(count, start), lanes), |k| b.add(first, row(b.add(start, k))));
                let [shortest, longest] = [zero, b.sub(size, one)].map(|k| length(b.add(start, k)));
                let are_alike =
                    b.and(b.eq(size, lanes), b.gt(shortest, b.max(b.div(longest, b.int(2)), zero)));
                let abreast = || {
                    cx.repeat_like(plan.body, info.for_lanes(), lanes, carried, |lane, carried| {
                        self.trip(&plan, trip(lane), carried, longest)
                    })
                };
                let singly = || {
                    cx.repeat_like(plan.body, info.part(), size, carried, |k, carried| {
                        Copy(cx).region(plan.body, &[&[trip(k)], carried].concat())[1..].into()
                    })
                };
                b.branch(are_alike, abreast, singly)
            })
        }))
    }
}

impl<'g> Abreast<'_, 'g> {
    /// What a trip carries on, if its inner loop is drawn out to so many steps. It has been checked
    /// as far as that loop.
    fn trip(&self, plan: &Plan<'g>, trip: Value, carried: &[Value], steps: Value) -> Values {
        let (cx, b, body) = (self.0, &self.0.b, &self.0.old[plan.body]);
        let Op::Loop(info) = &plan.inner.op else { unreachable!("it is a loop") };
        cx.bind_all(&body.params, &[&[trip], carried].concat());
        plan.before
            .iter()
            .filter(|node| !node.op.has_effect())
            .for_each(|node| Copy(cx).node(node));
        let inputs = cx.all(&plan.inner.inputs);
        let (last, own) = (b.sub(inputs[0], b.int(1)), plan.inner.outputs.len());
        let outer = b.set_place(plan.inner.place);
        // It carries what the next step starts from, which stops changing, and then the last results.
        let results =
            b.counted_loop((**info).clone(), steps, &inputs[2..].repeat(2), |step, now| {
                let params = [&[b.min(step, last)], &now[..own]].concat();
                let next = &Copy(cx).region(plan.inner.regions[0], &params)[1..];
                let kept =
                    next.iter().zip(now).map(|(&next, &now)| b.select(b.lt(step, last), next, now));
                kept.chain(next.iter().copied()).collect()
            });
        b.set_place(outer);
        cx.bind_all(&plan.inner.outputs, &results[own..]);
        plan.after.iter().for_each(|node| Copy(cx).node(node));
        cx.all(&body.yields[1..])
    }
}

impl<'g> Plan<'g> {
    fn of(graph: &'g Graph, outer: &Node) -> Option<Self> {
        let body = *outer.regions.first().filter(|_| graph.is_counted_loop(outer))?;
        let mut before: Vec<_> = graph.nodes(body).collect();
        let after = before.split_off(before.iter().position(|node| node.op.repeats())? + 1);
        let inner = before.pop().filter(|inner| graph.is_counted_loop(inner))?;
        let is_plain = |node: &Node| {
            let is_pure = |node: &Node| matches!(node.op, Op::Scalar(_) | Op::Check(_) | Op::If);
            matches!(node.op, Op::Read | Op::Slice(_))
                || !graph.is_or_contains(node, &|own| !is_pure(own))
        };
        // What goes lane by lane would only be slower for the steps that are added.
        let has_lanes = |node: &Node| {
            !matches!(node.op, Op::Scalar(ScalarOp::Div | ScalarOp::Mod))
                || graph.dtype(node.outputs[0]).is_float()
        };
        let is_carried = |value: &Value| graph[body].params[1..].contains(value);
        let is_scalar = |&value: &Value| !graph.ty(value).is_array();
        (graph.depth(inner.inputs[0]) >= graph[body].depth
            && typical::extent(graph, inner.inputs[0]) >= Some(SHORTEST_ROW)
            && WORK.contains(&cost::of_region(graph, inner.regions[0]))
            && inner.outputs.iter().all(is_scalar)
            && inner.outputs.iter().any(|&value| graph.dtype(value).is_float())
            && before.iter().all(|node| {
                node.regions.is_empty() && is_plain(node) && !node.inputs.iter().any(is_carried)
            })
            && graph.nodes(inner.regions[0]).all(is_plain)
            && after.iter().all(|node| node.op == Op::Write || is_plain(node))
            && (graph.may_reorder_checks() || !graph.has_effect(outer))
            && !graph.contains(inner.regions[0], &|node| !has_lanes(node))
            && carries(graph, inner).is_err()
            && carries(graph, outer).is_ok())
        .then_some(Self { body, before, inner, after })
    }
}
