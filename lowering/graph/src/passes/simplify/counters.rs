//! Integers that a loop only counts with. No call lives to take more than `MAX_EXTENT`
//! steps, so a counter cannot overflow, and one that only rises stays above where it began.

use crate::{
    Builder, DType, Definition, Graph, Interval, Linear, MAX_EXTENT, Node, Op, ScalarOp, Type,
    Value, passes::rebuild::Rebuild,
};

/// The largest step of a counter.
const STEP: i128 = 8;

/// The position and bounds of each counter among a loop's carried values, given its new inputs.
pub(super) fn bounds(
    b: &Builder,
    old: &Graph,
    node: &Node,
    inputs: &[Value],
) -> Vec<(usize, Interval)> {
    let body = &old[node.regions[0]];
    let bound = |k: usize| {
        let (param, next) = (body.params[k + 1], body.yields[k + 1]);
        let steps = steps(old, next, param, &mut 64).filter(|_| old.ty(param) == Type::INDEX)?;
        let (start, most) = (b.interval(inputs[k + 2]), i128::from(MAX_EXTENT));
        let bounds = Interval::new(start.low + steps.low * most, start.high + steps.high * most);
        bounds.fits(DType::I64).then_some((k, bounds))
    };
    (0..node.outputs.len()).filter_map(bound).collect()
}

/// The constant that every trip adds to carried integer `k`, which then follows from the trip number.
pub(super) fn steady_step(
    old: &Graph,
    b: &Builder,
    node: &Node,
    k: usize,
    inputs: &[Value],
    is_counted: bool,
) -> Option<i64> {
    let body = &old[node.regions[0]];
    let param = Some(body.params[k + 1]).filter(|&param| old.ty(param) == Type::INDEX)?;
    let step = old.linear(body.yields[k + 1]).plus(-1, &Linear::atom(param))?;
    // A loop that would never end must not end at once with a count that has wrapped.
    let (start, trips) = (b.interval(inputs[k + 2]), b.interval(inputs[0]).high.max(0));
    let change = i128::from(step.offset) * trips;
    let is_exact = !is_counted
        || trips <= MAX_EXTENT.into()
        || Interval::new(start.low + change, start.high + change).fits(DType::I64);
    (step.terms.is_empty() && i128::from(step.offset).abs() <= STEP && is_exact)
        .then_some(step.offset)
}

/// The trips of a loop that goes on while a counter that rises by one is below a bound, as
/// `while i < n` does.
pub(super) fn trips_to_bound(cx: &Rebuild, node: &Node, inputs: &[Value]) -> Option<Value> {
    let (old, b, body) = (cx.old, &cx.b, &cx.old[node.regions[0]]);
    let (op @ (ScalarOp::Lt | ScalarOp::Le), &[next, bound]) = old.scalar_op(body.yields[0])?
    else {
        return None;
    };
    (old.is_endless(node) && old.depth(bound) < body.depth).then_some(())?;
    let k = body.yields[1..].iter().position(|&own| own == next)?;
    let (start, bound) = (inputs[k + 2], cx.get(bound));
    // Otherwise the count could overflow.
    let is_safe = b.interval(start).low >= 0
        && (op == ScalarOp::Lt || b.interval(bound).high < i64::MAX.into());
    let is_tested_first = || b.apply(op, &[start, bound]) == inputs[1];
    (steady_step(old, b, node, k, inputs, false) == Some(1) && is_safe && is_tested_first()).then(
        || {
            let end = b.add(bound, b.int((op == ScalarOp::Le).into()));
            b.sub(b.max(end, start), start)
        },
    )
}

/// Carried scalar `k` after so many trips, if the first trip is the only one that changes it.
pub(super) fn settled(
    cx: &Rebuild,
    node: &Node,
    k: usize,
    trips: Value,
    first: Value,
) -> Option<Value> {
    let (b, body) = (&cx.b, &cx.old[node.regions[0]]);
    let (op @ (ScalarOp::Min | ScalarOp::Max), &[x, y]) = cx.old.scalar_op(body.yields[k + 1])?
    else {
        return None;
    };
    let (_, other) = [(x, y), (y, x)]
        .into_iter()
        .find(|&(own, other)| own == body.params[k + 1] && cx.old.depth(other) < body.depth)?;
    Some(b.select(b.gt(trips, b.int(0)), b.apply(op, &[first, cx.get(other)]), first))
}

/// Bounds, which include 0, on the steps by which `value` was reached from `start`.
fn steps(graph: &Graph, value: Value, start: Value, budget: &mut u32) -> Option<Interval> {
    *budget = budget.checked_sub(1)?;
    if value == start {
        return Some(Interval::new(0, 0));
    }
    let Definition::Output(id) = graph.definition(value) else { return None };
    let node = &graph[id];
    let k = node.outputs.iter().position(|&output| output == value)?;
    let mut both = |(a, from_a), (b, from_b)| {
        Some(steps(graph, a, from_a, budget)?.union(steps(graph, b, from_b, budget)?))
    };
    match node.op {
        Op::Scalar(ScalarOp::Select) => both((node.inputs[1], start), (node.inputs[2], start)),
        Op::If => {
            let [first, second] = [0, 1].map(|side| graph[node.regions[side]].yields[k]);
            both((first, start), (second, start))
        }
        Op::Loop(_) => {
            let body = &graph[node.regions[0]];
            both((node.inputs[k + 2], start), (body.yields[k + 1], body.params[k + 1]))
        }
        Op::Scalar(op @ (ScalarOp::Add | ScalarOp::Sub)) => {
            let small =
                |k: usize| graph.interval(node.inputs[k]).within(Interval::new(-STEP, STEP));
            let step_at =
                [1, 0].into_iter().find(|&k| small(k) && (k == 1 || op == ScalarOp::Add))?;
            let step = Interval::exact_result(
                op,
                64,
                &[Interval::new(0, 0), graph.interval(node.inputs[step_at])],
            )?;
            Some(steps(graph, node.inputs[1 - step_at], start, budget)?.union(step))
        }
        _ => None,
    }
}
