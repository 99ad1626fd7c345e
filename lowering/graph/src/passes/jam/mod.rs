//! Makes several trips of a loop together, with one inner loop for them all.
//!
//! A recurrence leaves the processor waiting for each step. Those of neighbouring rows overlap, be
//! they independent or the rows of a table, where one then takes the other's item from a register.

mod group;
mod plan;
mod reorder;

use group::Group;
use plan::Plan;
use rustc_hash::FxHashMap;

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{Graph, Leeway, LoopInfo, Node, Op, RegionId, Values};

struct Jam<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// By the outer loop's body.
    plans: &'a FxHashMap<RegionId, Plan<'g>>,
}

/// The new graph, unless it would be the same.
pub(super) fn run(old: &Graph) -> Option<Graph> {
    let mut plans = FxHashMap::default();
    old.walk(Graph::BODY, &mut |node| {
        plans.extend(Plan::of(old, node).map(|plan| (node.regions[0], plan)));
    });
    (!plans.is_empty()).then(|| {
        run_pass!(old, |cx| {
            cx.b.hoist_invariants();
            Jam { cx, plans: &plans }
        })
    })
}

impl<'g> Pass<'g> for Jam<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, body) = (self.cx, &self.cx.b, *node.regions.first()?);
        let (plan, Op::Loop(info)) = (self.plans.get(&body)?, &node.op) else { return None };
        b.remark(format!("makes {} trips at once, so that their recurrences overlap", plan.trips));
        if !plan.keeps_failures() {
            b.take_leeway(Leeway::REORDER);
        }
        let (inputs, size) = (cx.all(&node.inputs), b.int(plan.trips as i64));
        let trips = b.max(inputs[0], b.int(0));
        let together = LoopInfo { independent: plan.is_independent, ..(**info).clone() };
        let (groups, left) = (b.div(trips, size), b.modulo(trips, size));
        let fit = match plan.is_independent {
            true => b.boolean(true),
            false => b.ge(cx.get(plan.inner.inputs[0]), b.sub(size, b.int(1))),
        };
        let (groups, left) = (b.select(fit, groups, b.int(0)), b.select(fit, left, trips));
        let carried = cx.repeat_like(body, together, groups, &inputs[2..], |group, carried| {
            Group::run(cx, plan, b.mul(group, size), carried)
        });
        let done = b.mul(groups, size);
        Some(cx.repeat_like(body, info.part(), left, &carried, |trip, carried| {
            Copy(cx).region(body, &[&[b.add(done, trip)], carried].concat())[1..].into()
        }))
    }
}
