//! Checks the rules that every pass relies on and must keep.

use crate::{DType, Definition, Graph, Node, Op, RegionId, Type, Value};

/// Checks that every value is defined before it is used, that operands have the types that their
/// operations take, and that nothing with an effect sits inside an array expression.
pub fn verify(graph: &Graph) -> Result<(), String> {
    let mut verifier = Verifier { graph, visible: vec![false; graph.value_count()] };
    graph.parameters.iter().for_each(|parameter| verifier.visible[parameter.value.index()] = true);
    verifier.region(Graph::BODY, true)?;
    graph.parameters.iter().try_for_each(|parameter| match parameter.written {
        Some(last) if graph.ty(last) != graph.ty(parameter.value) || graph.depth(last) > 0 => {
            Err("an argument's final value has another type, or is out of reach".to_owned())
        }
        _ => Ok(()),
    })
}

struct Verifier<'g> {
    graph: &'g Graph,
    visible: Vec<bool>,
}

impl Verifier<'_> {
    fn region(&mut self, region: RegionId, effects_allowed: bool) -> Result<(), String> {
        let graph = self.graph;
        self.show(&graph[region].params, true);
        for node in graph.nodes(region) {
            let problem = |what: &str| format!("line {}: {:?} {what}", node.place.line, node.op);
            if !node.inputs.iter().all(|&input| self.sees(input)) {
                return Err(problem("uses a value that is not defined there"));
            }
            if node.op.has_effect() && !effects_allowed {
                return Err(problem("is inside an array expression"));
            }
            if node.parent != region || !self.well_typed(node) {
                return Err(problem("is malformed"));
            }
            let is_control = matches!(node.op, Op::Loop(_) | Op::If | Op::Machine(_));
            for &inner in &node.regions {
                self.region(inner, effects_allowed && is_control)?;
            }
            self.show(&node.outputs, true);
        }
        if !graph[region].yields.iter().all(|&value| self.sees(value)) {
            return Err("a region yields a value that is not defined there".to_owned());
        }
        self.show(&graph[region].params, false);
        graph.nodes(region).for_each(|node| self.show(&node.outputs, false));
        Ok(())
    }

    fn show(&mut self, values: &[Value], visible: bool) {
        values.iter().for_each(|value| self.visible[value.index()] = visible);
    }

    fn sees(&self, value: Value) -> bool {
        match self.graph.definition(value) {
            Definition::Constant(_) => true,
            Definition::Extent(array, _) => self.sees(array),
            _ => self.visible[value.index()],
        }
    }

    fn well_typed(&self, node: &Node) -> bool {
        const BOOL: Type = Type::scalar(DType::Bool);
        let graph = self.graph;
        let types = |values: &[Value]| values.iter().map(|&v| graph.ty(v)).collect::<Vec<_>>();
        let indices = |types: &[Type]| types.iter().all(|&ty| ty == Type::INDEX);
        let scalars = |types: &[Type]| types.iter().all(|ty| !ty.is_array());
        let (inputs, outputs) = (types(&node.inputs), types(&node.outputs));
        let yields = |k: usize| types(&graph[node.regions[k]].yields);
        let item = || Type::scalar(outputs[0].dtype);
        let rank = || usize::from(inputs[0].rank);
        match &node.op {
            Op::Scalar(op) => {
                let dtypes: Vec<_> = inputs.iter().map(|ty| ty.dtype).collect();
                scalars(&inputs) && op.result(&dtypes) == Some(outputs[0].dtype)
            }
            Op::Map => {
                let items = outputs.iter().map(|ty| Type::scalar(ty.dtype));
                indices(&inputs) && items.eq(yields(0))
            }
            Op::Reduce(op) => {
                let reduces = op.identity(item().dtype).is_some();
                reduces && inputs == [Type::INDEX, item()] && yields(0) == [item()]
            }
            Op::Empty(_) => indices(&inputs),
            Op::Pack(_) => inputs.iter().all(|&ty| ty == item()),
            Op::Read | Op::Touch => inputs.len() == rank() + 1 && indices(&inputs[1..]),
            Op::Write => indices(&inputs[1..=rank()]) && inputs[rank() + 1..] == [item()],
            Op::Slice(axes) => inputs.len() == 1 + rank() + 2 * axes.len() && indices(&inputs[1..]),
            Op::Update(_) | Op::Append => indices(&inputs[1..]) && yields(0) == [item()],
            Op::Loop(_) => {
                let (params, yields) = (types(&graph[node.regions[0]].params), yields(0));
                let carried = [&inputs[2..], &params[1..], &yields[1..]];
                inputs[..2] == [Type::INDEX, BOOL] && yields[0] == BOOL && carried == [&outputs; 3]
            }
            Op::If => inputs == [BOOL] && yields(0) == outputs && yields(1) == outputs,
            Op::Check(_) => inputs[0] == BOOL && scalars(&inputs),
            Op::Trace(_) | Op::Machine(_) => scalars(&inputs),
            Op::Kernel(crate::Routine::Partition | crate::Routine::ArgPartition) => {
                inputs[..] == [Type::array(inputs[0].dtype, 2), Type::array(DType::I64, 2)]
            }
            Op::Kernel(_) => inputs.iter().all(|&ty| ty == Type::array(inputs[0].dtype, 2)),
            Op::Data(_) | Op::Flatten | Op::MayGuess => true,
        }
    }
}
