//! Graphs as text, and as pictures for Graphviz.

use std::fmt::{self, Write};

use rustc_hash::FxHashMap;

use crate::{Definition, Graph, MachineOp, Node, Op, RegionId, ScalarOp, Value, Window};

/// Gives each value a distinct label, in order of appearance.
struct Labels<'g> {
    graph: &'g Graph,
    given: FxHashMap<Value, String>,
    counts: FxHashMap<&'g str, usize>,
}

impl<'g> Labels<'g> {
    fn new(graph: &'g Graph) -> Self {
        Self { graph, given: FxHashMap::default(), counts: FxHashMap::default() }
    }

    fn of(&mut self, value: Value) -> String {
        match self.graph.definition(value) {
            Definition::Constant(scalar) => scalar.to_string(),
            Definition::Extent(array, axis) => format!("{}.shape[{axis}]", self.of(array)),
            _ => {
                let name = self.graph.name_of(value).map_or("", |name| name);
                let label = || {
                    let count =
                        self.counts.entry(name).and_modify(|count| *count += 1).or_default();
                    match (name, count) {
                        ("", count) => format!("%{count}"),
                        (name, 0) => format!("%{}", name.escape_debug()),
                        (name, count) => format!("%{}'{count}", name.escape_debug()),
                    }
                };
                self.given.entry(value).or_insert_with(label).clone()
            }
        }
    }

    fn list(&mut self, values: &[Value]) -> String {
        values.iter().map(|&value| self.of(value)).collect::<Vec<_>>().join(", ")
    }

    fn typed(&mut self, values: &[Value]) -> String {
        let typed = |&value: &Value| format!("{}: {}", self.of(value), self.graph.ty(value));
        values.iter().map(typed).collect::<Vec<_>>().join(", ")
    }

    /// A node without its regions.
    fn heading(&mut self, node: &Node) -> String {
        let results = match node.outputs[..] {
            [] => String::new(),
            _ => format!("{} = ", self.typed(&node.outputs)),
        };
        let inputs = match &node.op {
            Op::Slice(sources) | Op::Update(sources) => {
                let window = Window::from_inputs(sources, &node.inputs[1..]);
                let mut text =
                    format!("{}[{}]", self.of(node.inputs[0]), self.list(&window.starts));
                for axis in &window.axes {
                    text += &match axis.source {
                        Some(at) => {
                            format!(", {} by {} on {at}", self.of(axis.extent), self.of(axis.step))
                        }
                        None => format!(", {} times", self.of(axis.extent)),
                    };
                }
                text
            }
            _ => self.list(&node.inputs),
        };
        format!("{results}{} {inputs}", mnemonic(&node.op)).trim_end().to_owned()
    }

    fn region(
        &mut self,
        f: &mut fmt::Formatter<'_>,
        region: RegionId,
        level: usize,
    ) -> fmt::Result {
        let (graph, indent) = (self.graph, "  ".repeat(level));
        for node in graph.nodes(region) {
            write!(f, "{indent}{}", self.heading(node))?;
            for (position, &inner) in node.regions.iter().enumerate() {
                write!(f, "{} {{", if position > 0 { " else" } else { "" })?;
                match graph[inner].params[..] {
                    [] => writeln!(f)?,
                    _ => writeln!(f, " |{}|", self.list(&graph[inner].params))?,
                }
                self.region(f, inner, level + 1)?;
                write!(f, "{indent}}}")?;
            }
            writeln!(f)?;
        }
        match graph[region].yields[..] {
            [] => Ok(()),
            _ => writeln!(f, "{indent}yield {}", self.list(&graph[region].yields)),
        }
    }

    /// Draws each region as a cluster, and notes an edge for each use of a value.
    fn draw(&mut self, region: RegionId, dot: &mut String, edges: &mut String) -> fmt::Result {
        let graph = self.graph;
        let connect = |edges: &mut String, values: &[Value], to: &str| {
            values.iter().try_for_each(|&value| match drawn_at(graph, value) {
                Some(from) => writeln!(edges, "{from} -> {to}"),
                None => Ok(()),
            })
        };
        let params = match region {
            Graph::BODY => graph.parameters.iter().map(|parameter| parameter.value).collect(),
            _ => graph[region].params.clone(),
        };
        if !params.is_empty() {
            writeln!(
                dot,
                "in{} [shape=oval label={}]",
                region.index(),
                quoted(&self.typed(&params))
            )?;
        }
        for &id in &graph[region].nodes {
            let name = format!("n{}", id.index());
            writeln!(dot, "{name} [label={}]", quoted(&self.heading(&graph[id])))?;
            connect(edges, &graph[id].inputs, &name)?;
            for &inner in &graph[id].regions {
                writeln!(dot, "subgraph cluster{} {{", inner.index())?;
                self.draw(inner, dot, edges)?;
                writeln!(dot, "}}")?;
                writeln!(edges, "out{} -> {name} [style=dashed]", inner.index())?;
            }
        }
        let label = quoted(&format!("yield {}", self.list(&graph[region].yields)));
        writeln!(dot, "out{} [shape=oval label={label}]", region.index())?;
        connect(edges, &graph[region].yields, &format!("out{}", region.index()))
    }
}

fn drawn_at(graph: &Graph, value: Value) -> Option<String> {
    match graph.definition(value) {
        Definition::Constant(_) => None,
        Definition::Param(region) => Some(format!("in{}", region.index())),
        Definition::Output(node) => Some(format!("n{}", node.index())),
        Definition::Extent(array, _) => drawn_at(graph, array),
    }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}

fn lower(name: impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn mnemonic(op: &Op) -> String {
    match op {
        Op::Scalar(ScalarOp::Math(function)) | Op::Machine(MachineOp::Apply(function, _)) => {
            lower(function)
        }
        Op::Scalar(ScalarOp::Cast(_)) => "cast".into(),
        Op::Scalar(ScalarOp::Bitcast(_)) => "bitcast".into(),
        Op::Scalar(op) => lower(op),
        Op::Reduce(op) => format!("reduce.{}", lower(op)),
        Op::Empty(_) => "empty".into(),
        Op::Pack(_) => "pack".into(),
        Op::Slice(_) => "slice".into(),
        Op::Update(_) => "update".into(),
        Op::Loop(info) => {
            let name = info.name.as_ref().map(|name| format!(" {name:?}")).unwrap_or_default();
            format!("loop{}{name}", if info.independent { ".independent" } else { "" })
        }
        Op::Check(failure) => format!("check.{}", failure.kind.name().escape_debug()),
        Op::Trace(text) => format!("trace {:?}", text.as_str()),
        Op::Kernel(routine) | Op::Machine(MachineOp::Invoke(routine, _)) => lower(routine),
        Op::Machine(MachineOp::Load(..)) => "load".into(),
        Op::Machine(MachineOp::Store(_)) => "store".into(),
        Op::Machine(MachineOp::Splat(_)) => "splat".into(),
        Op::Machine(MachineOp::FirstLanes(_)) => "firstlanes".into(),
        Op::Machine(MachineOp::Parallel(_)) => "parallel".into(),
        Op::Machine(MachineOp::Reserve(slot)) => format!("reserve slot{}", slot.index),
        Op::Machine(MachineOp::Grow(slot)) => format!("grow slot{}", slot.index),
        Op::Machine(MachineOp::Swap(a, b)) => format!("swap slot{}, slot{}", a.index, b.index),
        Op::Machine(op) => lower(op),
        _ => lower(op),
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut labels = Labels::new(self);
        let parameters: Vec<_> = self.parameters.iter().map(|parameter| parameter.value).collect();
        writeln!(f, "graph {}({}) {{", self.name.escape_debug(), labels.typed(&parameters))?;
        labels.region(f, Self::BODY, 1)?;
        for parameter in &self.parameters {
            if let Some(last) = parameter.written {
                writeln!(f, "  {} <- {}", labels.of(parameter.value), labels.of(last))?;
            }
        }
        writeln!(f, "}}")
    }
}

impl Graph {
    /// The graph in Graphviz's language.
    pub fn to_dot(&self) -> String {
        let (mut dot, mut edges) = (String::new(), String::new());
        Labels::new(self).draw(Self::BODY, &mut dot, &mut edges).expect("strings can be written");
        format!("digraph {} {{\nnode [shape=box]\n{dot}{edges}}}\n", quoted(&self.name))
    }
}
