//! Whether the rows of a table can be filled side by side: nothing that a later trip does sooner
//! than before may touch an item that an earlier trip has yet to touch, if either writes it.

use super::plan::Plan;
use crate::{Linear, Node, Op, Value, Window};

/// Where in the outer body something happens.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Before,
    Inner,
    After,
}

/// An index as `fixed + per_row × outer trip + per_step × inner trip`.
struct Index {
    fixed: Linear,
    per_row: i64,
    per_step: i64,
}

struct Access<'g> {
    node: &'g Node,
    origin: Value,
    phase: Phase,
    writes: bool,
    /// For each axis, the index if it has that form.
    indices: Vec<Option<Index>>,
}

/// The reads that can take their items from the row above, unless the new order is harmful.
pub(super) fn handed_down(plan: &Plan) -> Option<Vec<(Value, Value)>> {
    let (graph, mut accesses) = (plan.graph, Vec::new());
    let phases = [
        (Phase::Before, plan.before()),
        (Phase::Inner, &[plan.inner]),
        (Phase::After, plan.after()),
    ];
    for (phase, nodes) in phases {
        for node in nodes {
            let mut note = |node| accesses.extend(access(plan, phase, node));
            note(node);
            node.regions.iter().for_each(|&region| graph.walk(region, &mut note));
        }
    }
    let body = &graph[plan.body];
    // What the trip before called an array that this one is handed.
    let handed = |origin: Value| {
        let position = body.params.iter().position(|&param| param == origin)?;
        Some(plan.origins[&body.yields[position]])
    };
    let is_harmless = accesses.iter().all(|later| {
        let mut origin = Some(later.origin);
        (1..plan.trips as i64).all(|distance| {
            origin = origin.and_then(handed);
            let mut overtaken = accesses.iter().filter(|earlier| {
                Some(earlier.origin) == origin
                    && (earlier.writes || later.writes)
                    && (later.phase < earlier.phase
                        || [later.phase, earlier.phase] == [Phase::Inner; 2])
            });
            overtaken.all(|earlier| are_apart(later, earlier, distance))
        })
    });
    let in_step = |access: &&Access| access.node.parent == plan.inner.regions[0];
    let writes = |origin| {
        accesses.iter().filter(move |a| a.phase == Phase::Inner && a.writes && a.origin == origin)
    };
    let source = |read: &Access| {
        let above = handed(read.origin)?;
        let [write] = writes(above).collect::<Vec<_>>()[..] else { return None };
        let is_alone = read.origin == above || writes(read.origin).next().is_none();
        let is_same = read.indices.iter().zip(&write.indices).all(|pair| match pair {
            (Some(a), Some(b)) => a.per_step == b.per_step && gap(a, b, 1) == Some(0),
            _ => false,
        });
        let moves = write.indices.iter().flatten().any(|index| index.per_step != 0);
        (in_step(&write) && write.node.op == Op::Write && is_alone && is_same && moves)
            .then(|| (read.node.outputs[0], write.node.inputs[write.node.inputs.len() - 1]))
    };
    let reads = accesses.iter().filter(in_step).filter(|access| !access.writes);
    is_harmless.then(|| reads.filter_map(source).collect())
}

fn access<'g>(plan: &Plan, phase: Phase, node: &'g Node) -> Option<Access<'g>> {
    let graph = plan.graph;
    let origin = *plan.origins.get(node.inputs.first()?)?;
    let runs_along = |axis| match &node.op {
        Op::Update(sources) => {
            let window = Window::from_inputs(sources, &node.inputs[1..]);
            window.axes.iter().any(|own| own.source == Some(axis))
        }
        _ => false,
    };
    let index = |axis: usize| {
        let mut fixed = graph.linear(node.inputs[axis + 1]);
        let trips = [plan.body, plan.inner.regions[0]].map(|body| graph[body].params[0]);
        let [per_row, per_step] = trips.map(|trip| fixed.factor(trip));
        fixed.terms.retain(|term| !trips.contains(&term.0));
        let is_fixed = fixed.terms.iter().all(|term| graph.depth(term.0) < graph[plan.body].depth);
        // With such factors, indices that differ cannot wrap round to be equal.
        let is_small = [per_row, per_step].iter().all(|factor| factor.unsigned_abs() <= 16);
        (is_fixed && is_small && !runs_along(axis)).then_some(Index { fixed, per_row, per_step })
    };
    matches!(node.op, Op::Read | Op::Write | Op::Update(_)).then(|| Access {
        node,
        origin,
        phase,
        writes: node.op != Op::Read,
        indices: (0..graph.shape(origin).len()).map(index).collect(),
    })
}

/// Whether `later`, that many trips on, never touches what `earlier` touches after it in the new order.
fn are_apart(later: &Access, earlier: &Access, distance: i64) -> bool {
    let differ = |a: &Index, b: &Index| {
        let gap = gap(a, b, distance)?;
        Some(match later.phase == earlier.phase && a.per_step == b.per_step {
            // The earlier trip has made the steps up to this one.
            true if a.per_step != 0 => gap % a.per_step != 0 || gap / a.per_step < 1,
            _ if gap > 0 => a.per_step >= 0 && b.per_step <= 0,
            _ => gap < 0 && a.per_step <= 0 && b.per_step >= 0,
        })
    };
    later.indices.iter().zip(&earlier.indices).any(|pair| match pair {
        (Some(a), Some(b)) => differ(a, b) == Some(true),
        _ => false,
    })
}

/// By how much an index exceeds one of `distance` rows before at step 0, if that is a small constant.
fn gap(later: &Index, earlier: &Index, distance: i64) -> Option<i64> {
    let gap = later.fixed.plus(-1, &earlier.fixed).filter(|gap| gap.terms.is_empty())?.offset;
    let gap = i32::try_from(gap).ok().filter(|_| later.per_row == earlier.per_row)?;
    Some(i64::from(gap) + distance * later.per_row)
}
