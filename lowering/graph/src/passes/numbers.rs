//! Guesses that no minimum or maximum meets a NaN, if a loop has one that would be quicker for it.

use crate::{
    Graph, Leeway,
    MachineOp::Absorb,
    Node, Op,
    ScalarOp::{Max, Min},
};

pub(super) fn run(mut graph: Graph) -> Graph {
    let gains = |node: &Node| {
        matches!(node.op, Op::Scalar(Min | Max) | Op::Machine(Absorb(_)))
            && graph.dtype(node.outputs[0]).is_float()
            && node.inputs.iter().all(|&input| graph.uniform_constant(input).is_none())
            && graph.is_repeated(node)
    };
    if graph.leeway.has(Leeway::NUMBERS) && graph.contains(Graph::BODY, &gains) {
        graph.leeway_taken = graph.leeway_taken | Leeway::NUMBERS;
    }
    graph
}
