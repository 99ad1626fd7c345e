//! Guesses how long the rows of a ragged array are, and so the loops along them.
//!
//! A guess only chooses between ways of making the same trips. It comes from working an extent out
//! for one made-up trip, on which each row has the mean length that the first call had.

use smallvec::SmallVec;

use crate::{Definition, Graph, Node, Op, Scalar, ScalarOp, Type, Value};

/// Stands in for the extent of an argument. Whatever comes near it is no row's length.
const VAST: i64 = 1 << 40;

/// Stands in for the trip number of a loop of unknown length.
const SOME_TRIP: i64 = 1000;

/// The likely value of an extent, if anything suggests one.
pub(crate) fn extent(graph: &Graph, extent: Value) -> Option<i64> {
    guess(graph, extent, &mut 200)?.as_int()?.try_into().ok().filter(|n| (0..1 << 24).contains(n))
}

/// The likely number of items in an array with these extents.
pub(crate) fn count(graph: &Graph, shape: &[Value]) -> Option<i64> {
    shape.iter().try_fold(1, |count: i64, &next| count.checked_mul(extent(graph, next)?))
}

/// The mean length of some rows, if a node gives the length of one.
pub(crate) fn row_length(graph: &Graph, node: &Node) -> Option<i64> {
    let length = *node.outputs.first().filter(|_| node.op == Op::Scalar(ScalarOp::Sub))?;
    let is_read = |&end: &Value| graph.producer(end).is_some_and(|node| node.op == Op::Read);
    let is_cast = |end: &Value| matches!(graph.scalar_op(*end), Some((ScalarOp::Cast(_), [own])) if is_read(own));
    let is_row = graph.ty(length) == Type::INDEX
        && node.inputs.iter().all(|end| is_read(end) || is_cast(end));
    is_row.then(|| extent(graph, length))?
}

fn guess(graph: &Graph, value: Value, budget: &mut u32) -> Option<Scalar> {
    *budget = budget.checked_sub(1)?;
    let mut int = |value| i64::try_from(guess(graph, value, budget)?.as_int()?).ok();
    let guessed = match graph.definition(value) {
        Definition::Constant(constant) => return Some(constant),
        Definition::Extent(array, _) => match graph.producer(array) {
            // A filter keeps about half.
            Some(filter) if matches!(filter.op, Op::Loop(_)) => int(filter.inputs[0])? / 2,
            _ if graph.definition(array) == Definition::Param(Graph::BODY) => VAST,
            _ => return None,
        },
        Definition::Param(region) => {
            let extents = super::cost::repeats(&graph[graph[region].owner?]);
            let axis = graph[region].params.iter().position(|&param| param == value)?;
            int(*extents.get(axis)?).filter(|&n| n < VAST / 2).map_or(SOME_TRIP, |n| n / 2)
        }
        Definition::Output(id) => match (&graph[id].op, &graph[id].inputs[..]) {
            (Op::Read, &[array, index]) => {
                let position = graph.parameters.iter().position(|found| found.value == array)?;
                int(index)?.checked_mul((*graph.mean_steps.get(position)?)?.into())?
            }
            (Op::Scalar(op), inputs) => {
                let operands: Option<SmallVec<[_; 3]>> =
                    inputs.iter().map(|&input| guess(graph, input, budget)).collect();
                return op.evaluate(&operands?);
            }
            _ => return None,
        },
    };
    Some(Scalar::from_int(graph.dtype(value), guessed.into()))
}

/// The power of two that holds most rows, where their mean length is `typical`.
pub(crate) fn covering(typical: i64) -> i64 {
    ((typical + typical.isqrt()) as u64).next_power_of_two() as i64
}
