//! What both readers make of a file: nodes in the order that they run, with names resolved.

use std::{fmt, sync::Arc};

use looplift_graph::Data;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{call::Operator, openvino::Body};
use crate::{error::Diagnostic, limits::model::RANK, ops::Element};

/// A value's position in [`Definition::names`].
pub type Id = usize;

/// An input or output of a model, as far as the file declares it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Port {
    /// Its name.
    pub name: String,
    /// Other names that it answers to.
    pub aliases: Vec<String>,
    /// The type of its items.
    pub element: Option<Element>,
    /// Its extents, or those of its items if it is a sequence. `None` stands for what is unknown.
    pub shape: Option<Vec<Option<usize>>>,
    /// Whether it is a sequence of tensors.
    pub sequence: bool,
    /// Whether it may hold nothing.
    pub optional: bool,
}

impl Port {
    pub(super) fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }
}

/// The type alone, such as `sequence of float32[?, 3]`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let optional = if self.optional { "optional " } else { "" };
        let sequence = if self.sequence { "sequence of " } else { "" };
        write!(f, "{optional}{sequence}{}", self.element.map_or("tensor", Element::name))?;
        let Some(shape) = &self.shape else { return Ok(()) };
        let extent = |extent: &Option<usize>| extent.map_or("?".into(), |known| known.to_string());
        write!(f, "[{}]", shape.iter().map(extent).collect::<Vec<_>>().join(", "))
    }
}

/// A tensor that the file holds.
#[derive(Clone)]
pub struct Constant {
    pub element: Element,
    pub data: Arc<Data>,
}

impl Constant {
    /// From the items' little-endian bytes.
    pub fn new(element: Element, shape: &[usize], bytes: &[u8]) -> Result<Self, String> {
        let Some(data) = Data::from_bytes(element.storage(), shape, bytes) else {
            let (count, element) = (bytes.len(), element.name());
            return Err(format!("{count} bytes do not make a {element} tensor of shape {shape:?}"));
        };
        if shape.len() > RANK {
            return Err(format!("a tensor has more than {RANK} axes"));
        }
        Ok(Self { element, data: Arc::new(data) })
    }

    /// The size of its items.
    pub fn bytes(&self) -> usize {
        self.data.shape().iter().fold(self.element.storage().size(), |n, &by| n.saturating_mul(by))
    }
}

/// A setting of a node. OpenVINO's are all text, which is parsed when it is asked for.
#[derive(Clone)]
pub enum Attribute {
    Ints(Vec<i64>),
    Floats(Vec<f64>),
    Text(String),
    Tensor(Constant),
    Net(Arc<Net>),
    Body(Arc<Body>),
}

impl Attribute {
    /// The bytes that each copy of it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Ints(items) => size_of_val(&items[..]),
                Self::Floats(items) => size_of_val(&items[..]),
                Self::Text(text) => text.len(),
                Self::Tensor(_) | Self::Net(_) | Self::Body(_) => 0,
            }
    }
}

/// One use of an operator.
pub struct Node {
    /// Its name in the file, or failing that its first output's.
    pub name: String,
    /// The operator's name.
    pub kind: String,
    pub operator: Operator,
    /// The opset that gives the operator its meaning.
    pub version: i64,
    pub inputs: Vec<Option<Id>>,
    pub outputs: Vec<Option<Id>>,
    pub attributes: Vec<(String, Attribute)>,
}

impl Node {
    /// How errors and dumps refer to it.
    pub fn label(&self) -> String {
        label(&self.kind, &self.name)
    }

    /// The values that it reads, itself or in its bodies.
    fn uses(&self) -> impl Iterator<Item = Id> {
        let captures = self.attributes.iter().flat_map(|(_, attribute)| match attribute {
            Attribute::Net(net) => &net.captures[..],
            _ => &[],
        });
        self.inputs.iter().flatten().chain(captures).copied()
    }
}

pub fn label(kind: &str, name: &str) -> String {
    format!("{kind} '{name}'")
}

/// A model's main graph, or a body within it.
pub struct Net {
    pub inputs: Vec<(Id, Port)>,
    pub outputs: Vec<(Id, Port)>,
    /// One that is also an input is that input's default.
    pub constants: Vec<(Id, Constant)>,
    pub nodes: Vec<Node>,
    /// The values of enclosing graphs that it uses.
    pub captures: Vec<Id>,
}

impl Net {
    /// Puts `nodes` in an order in which each follows those that it depends on.
    pub fn new(
        inputs: Vec<(Id, Port)>,
        outputs: Vec<(Id, Port)>,
        constants: Vec<(Id, Constant)>,
        nodes: Vec<Node>,
    ) -> Result<Self, Diagnostic> {
        let producers: FxHashMap<Id, usize> = (nodes.iter().enumerate())
            .flat_map(|(at, node)| node.outputs.iter().flatten().map(move |&id| (id, at)))
            .collect();
        let given = inputs.iter().map(|(id, _)| *id).chain(constants.iter().map(|(id, _)| *id));
        let mut seen: FxHashSet<Id> = given.collect();
        let used = nodes.iter().flat_map(Node::uses).chain(outputs.iter().map(|(id, _)| *id));
        let captures = used.filter(|id| !producers.contains_key(id) && seen.insert(*id)).collect();
        let order = dependency_order(&nodes, &producers)?;
        let mut unsorted: Vec<_> = nodes.into_iter().map(Some).collect();
        let nodes = order.into_iter().filter_map(|at| unsorted[at].take()).collect();
        Ok(Self { inputs, outputs, constants, nodes, captures })
    }

    /// Whether the body hands this input on as this output, untouched.
    pub fn passes_through(&self, input: usize, output: usize) -> bool {
        let copies = self.nodes.iter().rev().filter(|node| node.kind == "Identity");
        let origin = copies.fold(self.outputs[output].0, |id, node| match node.inputs[..] {
            [Some(source)] if node.outputs == [Some(id)] => source,
            _ => id,
        });
        origin == self.inputs[input].0
    }
}

/// A depth-first walk with its own stack, since chains of nodes may be of any length.
fn dependency_order(
    nodes: &[Node],
    producers: &FxHashMap<Id, usize>,
) -> Result<Vec<usize>, Diagnostic> {
    let (mut begun, mut done) = (vec![false; nodes.len()], vec![false; nodes.len()]);
    let mut order = Vec::with_capacity(nodes.len());
    let mut stack: Vec<_> = (0..nodes.len()).rev().map(|at| (at, false)).collect();
    while let Some((at, ready)) = stack.pop() {
        if ready {
            done[at] = true;
            order.push(at);
        } else if !begun[at] {
            begun[at] = true;
            stack.push((at, true));
            stack.extend(nodes[at].uses().filter_map(|id| Some((*producers.get(&id)?, false))));
        } else if !done[at] {
            return Err(Diagnostic::new("it depends on its own output").within(nodes[at].label()));
        }
    }
    Ok(order)
}

/// A whole model.
pub struct Definition {
    pub name: String,
    /// Otherwise it is OpenVINO's.
    pub is_onnx: bool,
    pub main: Net,
    /// What the file calls each value.
    pub names: Vec<Arc<str>>,
}
