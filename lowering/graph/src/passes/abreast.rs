//! Gives a lane to each of some independent rows with a heavy recurrence, though their lengths differ.
//!
//! The rows of a tile are sorted by length, so that those of a group are much alike. All make as many
//! steps as the longest. One that has ended makes its last step again and again, which reads and
//! checks nothing new.

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    DType, Graph, Leeway, Node, Op, RegionId, Routine, ScalarOp, Value, Values,
    analysis::{
        cost,
        independence::{Versions, carries},
        typical,
    },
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

pub(super) fn run(mut graph: Graph) -> Graph {
    let suits = graph.contains(Graph::BODY, &|node| Plan::of(&graph, node).is_some());
    if suits && graph.is_for_long_arguments() { run_pass!(&graph, |cx| Abreast(cx)) } else { graph }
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
            b.take_leeway(Leeway::Reorder);
        }
        let (zero, one) = (b.int(0), b.int(1));
        let lanes = b.int(cost::lanes_to_fill(cx.old, plan.inner.regions[0]));
        let groups = b.div(cx.get(node.inputs[0]), b.mul(lanes, b.int(TILES)));
        let size = b.min(b.mul(b.max(groups, one), lanes), b.int(TILE));
        Some(cx.in_tiles(node, size, |first, count, carried| {
            let lengths = b.repeat(count, &[b.empty(DType::I64, &[one, count])], |row, now| {
                cx.bind(cx.old[plan.body].params[0], b.add(first, row));
                plan.before.iter().for_each(|node| Copy(cx).node(node));
                Values::from_slice(&[b.write(now[0], &[zero, row], cx.get(plan.inner.inputs[0]))])
            })[0];
            let order = b.kernel(Routine::ArgSort, &[lengths])[0];
            let row = |place| b.read(order, &[zero, b.min(place, b.sub(count, one))]);
            let is_empty = |row| b.cast(b.le(b.read(lengths, &[zero, row]), zero), DType::I64);
            let empty = b.reduce(ScalarOp::Add, count, zero, is_empty);
            let carried =
                cx.repeat_like(plan.body, info.part(), empty, carried, |place, carried| {
                    self.trip(&plan, b.add(first, row(place)), carried, zero)
                });
            // The last group is filled up with its last row.
            let groups = b.div(b.add(b.sub(count, empty), b.sub(lanes, one)), lanes);
            cx.repeat_like(plan.body, info.part(), groups, &carried, |group, carried| {
                let start = b.add(empty, b.mul(group, lanes));
                let longest = b.read(lengths, &[zero, row(b.add(start, b.sub(lanes, one)))]);

                cx.repeat_like(plan.body, info.for_lanes(), lanes, carried, |lane, carried| {
                    self.trip(&plan, b.add(first, row(b.add(start, lane))), carried, longest)
                })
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
        // A row that is made twice must do no harm.
        let is_output = |k: usize| {
            Versions::of(graph, body, k).is_some_and(|own| own.only_written(graph, body))
        };
        let is_scalar = |&value: &Value| !graph.ty(value).is_array();
        (graph.depth(inner.inputs[0]) >= graph[body].depth
            && typical::extent(graph, inner.inputs[0]) >= Some(SHORTEST_ROW)
            && WORK.contains(&cost::of_region(graph, inner.regions[0]))
            && inner.outputs.iter().all(is_scalar)
            && inner.outputs.iter().any(|&value| graph.dtype(value).is_float())
            && before.iter().all(|node| node.regions.is_empty() && is_plain(node))
            && graph.nodes(inner.regions[0]).all(is_plain)
            && after.iter().all(|node| node.op == Op::Write || is_plain(node))
            && (graph.may_reorder_checks() || !graph.has_effect(outer))
            && (0..outer.outputs.len()).all(is_output)
            && carries(graph, inner).is_err()
            && carries(graph, outer).is_ok())
        .then_some(Self { body, before, inner, after })
    }
}
