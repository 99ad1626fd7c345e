//! Bounds on integers that a loop only counts with. No call lives to take more than `MAX_EXTENT`
//! steps, so a counter cannot overflow, and one that only rises stays above where it began.

use crate::{
    Builder, DType, Definition, Graph, Interval, MAX_EXTENT, Node, Op, ScalarOp, Type, Value,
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
                &[Interval::new(0, 0), graph.interval(node.inputs[step_at])],
            )?;
            Some(steps(graph, node.inputs[1 - step_at], start, budget)?.union(step))
        }
        _ => None,
    }
}
