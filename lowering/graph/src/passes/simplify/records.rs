//! A running `best = max(best, item)` becomes a maximum that may be taken in any order.
//!
//! Python's keeps the first of equals and passes over NaN. The first matters only between the two
//! zeros, so it is enough that neither side can be the negative one.

use super::Simplify;
use crate::{Definition, Graph, Node, Op, ScalarOp, Value, analysis::independence::running_best};

impl Simplify<'_, '_> {
    /// A select of the better of a carried float and an item, as a `Min` or `Max`.
    pub(super) fn reorderable_record(&self, node: &Node, inputs: &[Value]) -> Option<Value> {
        let (b, old, best, next) = (self.b, self.cx.old, node.inputs[2], node.outputs[0]);
        (old.dtype(best).is_float()
            && old.definition(best) == Definition::Param(node.parent)
            && starts_plain(old, best, next)
            && b.is_never_negative_zero(inputs[1], 6))
        .then_some(())?;
        let k = old[node.parent].params[1..].iter().position(|&param| param == best)?;
        let (op, item) = running_best(old, node.parent, k)?;
        let worst = b.constant(op.identity(old.dtype(item))?);
        let is_number =
            if op == ScalarOp::Max { b.lt(worst, inputs[1]) } else { b.lt(inputs[1], worst) };
        Some(b.apply(op, &[inputs[2], b.select(is_number, inputs[1], worst)]))
    }
}

/// Whether a value is a constant other than the negative zero, or is carried from one by loops in
/// which `next` is all that it becomes.
fn starts_plain(graph: &Graph, value: Value, next: Value) -> bool {
    let Definition::Param(body) = graph.definition(value) else {
        return graph
            .constant(value)
            .is_some_and(|start| start.to_f64().to_bits() != (-0f64).to_bits());
    };
    let owner = graph[body]
        .owner
        .map(|owner| &graph[owner])
        .filter(|owner| matches!(owner.op, Op::Loop(_)));
    let k = graph[body].params.iter().position(|&param| param == value);
    owner.zip(k).is_some_and(|(owner, k)| {
        graph[body].yields[k] == next
            && starts_plain(graph, owner.inputs[k + 1], owner.outputs[k - 1])
    })
}
