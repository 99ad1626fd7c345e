//! Reads an ONNX file. Model-local functions are inlined as they are met.

use std::sync::Arc;

use looplift_graph::MAX_EXTENT;
use prost::Message;
use rustc_hash::FxHashMap;

use super::{control, element, operators, proto};
use crate::{
    error::{CompileError, Diagnostic},
    limits::model::{NESTING, RANK},
    models::{
        call::Operator,
        net::{Attribute, Constant, Definition, Id, Net, Node, Port, label},
        operators::identity,
        reading::Reading,
        source::Files,
    },
    ops::Element,
};

/// The newest opset of the default domain whose operators are known.
const NEWEST_OPSET: i64 = 29;

type Result<T, E = Diagnostic> = std::result::Result<T, E>;

pub fn read(files: &mut Files) -> Result<Definition, CompileError> {
    let damaged = |why: String| Diagnostic::new(format!("not a readable ONNX model: {why}"));
    let model = proto::Model::decode(files.source.model.clone());
    let model = model.map_err(|error| damaged(error.to_string()))?;
    let graph = model.graph.as_ref().ok_or_else(|| damaged("it has no graph".into()))?;
    let functions = model.functions.iter().map(|f| ((&*f.domain, &*f.name, &*f.overload), f));
    let mut reader = Reader {
        opsets: &model.opsets,
        functions: functions.collect(),
        files,
        reading: Reading::default(),
        tensors: FxHashMap::default(),
    };
    for input in &graph.inputs {
        if let Some(Err(what)) = input.ty.as_ref().map(declared) {
            reader.reading.unsupported(&what, label("input", &input.name));
        }
    }
    let names = FxHashMap::default();
    let outside = Scope { names, outer: None, opsets: &[], attributes: &[], depth: 0 };
    let main = reader.net(graph, &outside);
    reader.reading.finish(&graph.name, true, main)
}

struct Reader<'m> {
    opsets: &'m [proto::Opset],
    /// By domain, name and overload.
    functions: FxHashMap<(&'m str, &'m str, &'m str), &'m proto::Function>,
    files: &'m mut Files,
    reading: Reading,
    /// By address, so that the calls of a function share its tensors.
    tensors: FxHashMap<*const proto::Tensor, Constant>,
}

/// What names mean in one graph or one call of a function.
struct Scope<'s> {
    /// `None` for an input of the function that the call leaves out.
    names: FxHashMap<&'s str, Option<Id>>,
    outer: Option<&'s Scope<'s>>,
    /// Those of the enclosing function, as are the attributes.
    opsets: &'s [proto::Opset],
    attributes: &'s [(String, Attribute)],
    depth: usize,
}

impl Scope<'_> {
    fn find(&self, name: &str) -> Result<Option<Id>> {
        match (self.names.get(name), self.outer) {
            _ if name.is_empty() => Ok(None),
            (Some(&found), _) => Ok(found),
            (None, Some(outer)) => outer.find(name),
            (None, None) => Err(Diagnostic::new(format!("nothing defines the value '{name}'"))),
        }
    }

    fn find_all(&self, names: &[String]) -> Result<Vec<Option<Id>>> {
        names.iter().map(|name| self.find(name)).collect()
    }
}

impl Reader<'_> {
    fn define<'s>(&mut self, scope: &mut Scope<'s>, name: &'s str) -> Result<Id> {
        self.reading.count(0, size_of::<String>() + name.len(), self.files)?;
        let id = self.reading.new_value(name);
        match scope.names.insert(name, Some(id)) {
            Some(_) => Err(Diagnostic::new(format!("the value '{name}' is defined twice"))),
            None => Ok(id),
        }
    }

    fn net(&mut self, graph: &proto::Graph, outer: &Scope) -> Result<Net> {
        let (names, depth) = (FxHashMap::default(), outer.depth + 1);
        let mut scope = Scope { names, outer: Some(outer), depth, ..*outer };
        let (mut inputs, mut constants, mut nodes) = (Vec::new(), Vec::new(), Vec::new());
        for input in &graph.inputs {
            inputs.push((self.define(&mut scope, &input.name)?, port(input)));
        }
        for tensor in &graph.initializers {
            let id = match scope.names.get(&*tensor.name) {
                Some(&Some(input)) => input,
                _ => self.define(&mut scope, &tensor.name)?,
            };
            let constant = self.constant(tensor, || label("initializer", &tensor.name))?;
            constants.extend(constant.map(|constant| (id, constant)));
        }
        if !graph.sparse_initializers.is_empty() {
            let blocker = Diagnostic::new("a sparse initializer is not supported");
            return Err(blocker.within(label("graph", &graph.name)));
        }
        self.nodes(&graph.nodes, &mut scope, &mut nodes)?;
        let output = |info: &proto::ValueInfo| match scope.find(&info.name)? {
            Some(id) => Ok((id, port(info))),
            None => Err(Diagnostic::new(format!("an output of '{}' is absent", graph.name))),
        };
        Net::new(inputs, graph.outputs.iter().map(output).collect::<Result<_>>()?, constants, nodes)
    }

    fn nodes<'s>(
        &mut self,
        protos: &'s [proto::Node],
        scope: &mut Scope<'s>,
        nodes: &mut Vec<Node>,
    ) -> Result<()> {
        if scope.depth > NESTING {
            return Err(Diagnostic::new(format!("bodies and calls nest more than {NESTING} deep")));
        }
        self.reading.count(protos.len() + 1, 0, self.files)?;
        for name in protos.iter().flat_map(|node| &node.outputs).filter(|name| !name.is_empty()) {
            self.define(scope, name)?;
        }
        for proto in protos {
            let mut names = [&proto.name].into_iter().chain(&proto.outputs);
            let name = names.find(|name| !name.is_empty()).unwrap_or(&proto.name);
            let within = |blocker: Diagnostic| blocker.within(label(&proto.op_type, name));
            self.node(proto, name, scope, nodes).map_err(within)?;
        }
        Ok(())
    }

    fn node(
        &mut self,
        proto: &proto::Node,
        name: &str,
        scope: &Scope,
        nodes: &mut Vec<Node>,
    ) -> Result<()> {
        let (kind, place) = (&proto.op_type, || label(&proto.op_type, name));
        let names = [&proto.name, kind].into_iter().chain(&proto.inputs).chain(&proto.outputs);
        let bytes = names.map(|name| size_of::<String>() + name.len()).sum();
        self.reading.count(0, bytes, self.files)?;
        let (inputs, outputs) = (scope.find_all(&proto.inputs)?, scope.find_all(&proto.outputs)?);
        let mut attributes = self.attributes(&proto.attributes, scope, &place)?;
        if let Some(&function) = self.functions.get(&(&proto.domain, kind, &proto.overload)) {
            // The first attribute with a name counts, so defaults go last.
            attributes.extend(self.attributes(&function.defaults, scope, &place)?);
            if inputs.len() > function.inputs.len() || outputs.len() > function.outputs.len() {
                return Err(Diagnostic::new("the function takes or gives fewer values"));
            }
            let given = inputs.into_iter().chain(std::iter::repeat(None));
            let names = function.inputs.iter().map(String::as_str).zip(given).collect();
            let (opsets, attributes, depth) = (&function.opsets, &attributes, scope.depth + 1);
            let mut inner = Scope { names, outer: None, opsets, attributes, depth };
            self.nodes(&function.nodes, &mut inner, nodes)?;
            for (result, output) in inner.find_all(&function.outputs)?.into_iter().zip(outputs) {
                nodes.extend(output.map(|_| Node {
                    name: name.into(),
                    kind: "Identity".into(),
                    operator: Operator::Many(identity),
                    version: NEWEST_OPSET,
                    inputs: vec![result],
                    outputs: vec![output],
                    attributes: Vec::new(),
                }));
            }
            return Ok(());
        }
        let domain = plain_domain(&proto.domain);
        let mut opsets = scope.opsets.iter().chain(self.opsets);
        let version = opsets.find(|opset| plain_domain(&opset.domain) == domain);
        let version = version.map_or(0, |opset| opset.version);
        let known = (1..=NEWEST_OPSET).contains(&version);
        let operator = operators::find(domain, kind).filter(|_| known);
        let what = match (domain, known) {
            ("", true) => kind.clone(),
            ("", false) => format!("{kind} of opset {version}"),
            _ => format!("{domain}.{kind}"),
        };
        let operator = self.reading.operator(operator, &what, place());
        let (name, kind) = (name.into(), kind.clone());
        let node = Node { name, kind, operator, version, inputs, outputs, attributes };
        control::validate(&node).map_err(Diagnostic::new)?;
        nodes.push(node);
        Ok(())
    }

    fn attributes(
        &mut self,
        protos: &[proto::Attribute],
        scope: &Scope,
        place: &dyn Fn() -> String,
    ) -> Result<Vec<(String, Attribute)>> {
        let mut attributes = Vec::with_capacity(protos.len());
        for proto in protos {
            let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
            let attribute = match (proto.kind, &proto.tensor, &proto.graph) {
                _ if !proto.reference.is_empty() => {
                    let found = scope.attributes.iter().find(|(name, _)| *name == proto.reference);
                    found.map(|(_, attribute)| attribute.clone())
                }
                (1, ..) => Some(Attribute::Floats(vec![proto.float.into()])),
                (2, ..) => Some(Attribute::Ints(vec![proto.int])),
                (3, ..) => Some(Attribute::Text(text(&proto.text))),
                (4, Some(tensor), ..) => self.constant(tensor, place)?.map(Attribute::Tensor),
                (5, _, Some(graph)) => Some(Attribute::Net(Arc::new(self.net(graph, scope)?))),
                (6, ..) => {
                    Some(Attribute::Floats(proto.floats.iter().map(|&x| x.into()).collect()))
                }
                (7, ..) => Some(Attribute::Ints(proto.ints.clone())),
                (8, ..) => Some(Attribute::Text(text(&proto.texts.join(&b',')))),
                // The type of an empty optional: whatever it is joined with tells as much.
                (13, ..) => None,
                _ => {
                    let what = format!("the type of the attribute '{}'", proto.name);
                    self.reading.unsupported(&what, place());
                    None
                }
            };
            let bytes = proto.name.len() + attribute.as_ref().map_or(0, Attribute::bytes);
            self.reading.count(0, bytes, self.files)?;
            attributes.extend(attribute.map(|attribute| (proto.name.clone(), attribute)));
        }
        Ok(attributes)
    }

    /// `None` if its element type is a blocker.
    fn constant(
        &mut self,
        tensor: &proto::Tensor,
        place: impl Fn() -> String,
    ) -> Result<Option<Constant>> {
        let address = std::ptr::from_ref(tensor);
        match element(tensor.data_type.into()) {
            _ if self.tensors.contains_key(&address) => {}
            Ok(element) => {
                let constant = decode(tensor, element, self.files);
                let constant = constant.map_err(|why| Diagnostic::new(why).within(place()))?;
                self.reading.count(0, constant.bytes(), self.files)?;
                self.tensors.insert(address, constant);
            }
            Err(what) => self.reading.unsupported(&what, place()),
        }
        Ok(self.tensors.get(&address).cloned())
    }
}

fn plain_domain(domain: &str) -> &str {
    if domain == "ai.onnx" { "" } else { domain }
}

fn decode(tensor: &proto::Tensor, element: Element, files: &mut Files) -> Result<Constant, String> {
    let shape: Result<Vec<usize>, _> = tensor.dims.iter().map(|&dim| dim.try_into()).collect();
    let shape = shape.map_err(|_| "a tensor has a negative extent")?;
    if tensor.is_external {
        let entry = |key| tensor.external_data.iter().find(|entry| entry.key == key);
        let number = |key| {
            let number = entry(key).map(|entry| entry.value.parse()).transpose();
            number.map_err(|_| format!("the {key} of its external data is not a number"))
        };
        let file = &entry("location").ok_or("its external data have no location")?.value;
        let size = shape.iter().try_fold(element.storage().size(), |n, &dim| n.checked_mul(dim));
        let bytes = files.read(file, number("offset")?.unwrap_or(0), number("length")?.or(size))?;
        return Constant::new(element, &shape, bytes);
    }
    if !tensor.raw.is_empty() {
        return Constant::new(element, &shape, &tensor.raw);
    }
    // Each element type uses one of these lists, and the others are empty.
    let words = (tensor.floats.iter().map(|item| item.to_bits().into()))
        .chain(tensor.doubles.iter().map(|item| item.to_bits()))
        .chain(tensor.int32s.iter().map(|&item| item as u64))
        .chain(tensor.int64s.iter().map(|&item| item as u64))
        .chain(tensor.uint64s.iter().copied());
    let size = element.storage().size();
    let bytes: Vec<u8> = words.flat_map(|word| word.to_le_bytes().into_iter().take(size)).collect();
    Constant::new(element, &shape, &bytes)
}

fn port(info: &proto::ValueInfo) -> Port {
    let declared = info.ty.as_ref().and_then(|ty| declared(ty).ok());
    Port { name: info.name.clone(), ..declared.unwrap_or_default() }
}

/// A nameless port of this type, or else what is unsupported about it.
fn declared(ty: &proto::Type) -> Result<Port, String> {
    fn inside(container: &Option<Box<proto::Container>>) -> Option<&proto::Type> {
        container.as_ref()?.item.as_ref()
    }
    let (optional, ty) = inside(&ty.optional).map_or((false, ty), |item| (true, item));
    let (sequence, ty) = inside(&ty.sequence).map_or((false, ty), |item| (true, item));
    let tensor = ty.tensor.as_ref().ok_or("a value that is not made of dense tensors")?;
    let element = (tensor.data_type != 0).then(|| element(tensor.data_type.into())).transpose()?;
    let extent = |dim: &proto::Dim| dim.value.filter(|n| (0..=MAX_EXTENT).contains(n));
    let extents = |shape: &proto::Shape| {
        shape.dims.iter().map(|dim| extent(dim).map(|known| known as usize)).collect::<Vec<_>>()
    };
    let shape = tensor.shape.as_ref().map(extents);
    if shape.as_ref().is_some_and(|shape| shape.len() > RANK) {
        return Err(format!("a tensor with more than {RANK} axes"));
    }
    Ok(Port { element, shape, sequence, optional, ..Port::default() })
}
