//! Reads an OpenVINO `.xml` file and the weights that it points at.

use std::{str::FromStr, sync::Arc};

use looplift_graph::MAX_EXTENT;
use roxmltree::{Document, Node as Xml};
use rustc_hash::FxHashMap;

use super::{Body, element, operators};
use crate::{
    error::{CompileError, Diagnostic},
    limits::model::{NESTING, RANK},
    models::{
        net::{Attribute, Constant, Definition, Id, Net, Node, Port, label},
        reading::Reading,
        source::Files,
    },
    ops::Element,
};

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

pub fn read(files: &mut Files) -> Result<Definition, CompileError> {
    let damaged = |why: String| Diagnostic::new(format!("not a readable OpenVINO model: {why}"));
    let bytes = files.source.model.clone();
    let text = str::from_utf8(&bytes).map_err(|error| damaged(error.to_string()))?;
    let document = Document::parse(text).map_err(|error| damaged(error.to_string()))?;
    let root = document.root_element();
    if !root.has_tag_name("net") || !matches!(root.attribute("version"), Some("10" | "11")) {
        return Err(damaged("its root is not a <net> of version 10 or 11".into()).into());
    }
    let mut reader = Reader { files, reading: Reading::default(), weights: FxHashMap::default() };
    let main = reader.net(root, 0);
    reader.reading.finish(root.attribute("name").unwrap_or("model"), false, main)
}

/// The elements named `item` in the child named `list`.
pub fn listed<'a>(xml: Xml<'a, 'a>, list: &str, item: &str) -> impl Iterator<Item = Xml<'a, 'a>> {
    let items = child(xml, list).into_iter().flat_map(|list| list.children());
    items.filter(move |found| found.has_tag_name(item))
}

pub fn child<'a>(xml: Xml<'a, 'a>, name: &str) -> Option<Xml<'a, 'a>> {
    xml.children().find(|child| child.has_tag_name(name))
}

pub fn number<T: FromStr>(xml: Xml, name: &str) -> Result<T> {
    xml.attribute(name).and_then(|text| text.trim().parse().ok()).ok_or_else(|| {
        let tag = xml.tag_name().name();
        Diagnostic::new(format!("the '{name}' of a <{tag}> is missing or not a fitting number"))
    })
}

/// The extents of a `<port>`, if its rank is known. It lists none for a scalar and for an unknown
/// rank alike, so those are told apart only on a `Parameter` or a `Const`.
pub fn port_shape(port: Xml) -> Option<Vec<Option<usize>>> {
    let layer = port.parent()?.parent()?;
    if matches!(layer.attribute("type"), Some("Parameter" | "Const")) {
        return data_shape(child(layer, "data")?);
    }
    let dims = port.children().filter(|dim| dim.has_tag_name("dim"));
    let shape: Vec<_> = dims.map(|dim| extent(dim.text().unwrap_or_default())).collect();
    (!shape.is_empty()).then_some(shape)
}

fn extent(text: &str) -> Option<usize> {
    text.trim().parse().ok().filter(|&extent| extent as u64 <= MAX_EXTENT as u64)
}

/// The `shape` of a `<data>`, unless its rank is unknown.
fn data_shape(data: Xml) -> Option<Vec<Option<usize>>> {
    let text = data.attribute("shape")?.trim_matches(['[', ']', ' ']);
    (text != "...").then(|| text.split_terminator(',').map(extent).collect())
}

/// A list of names, in which a comma that belongs to a name follows a backslash.
fn names(list: Option<&str>) -> Vec<String> {
    let list = list.unwrap_or_default().replace("\\,", "\0");
    list.split_terminator(',').map(|name| name.replace('\0', ",")).collect()
}

struct Reader<'m> {
    files: &'m mut Files,
    reading: Reading,
    /// By offset and type: layers with equal weights share their bytes in the file.
    weights: FxHashMap<(usize, Element, Vec<usize>), Constant>,
}

/// A net whose layers are being read.
#[derive(Default)]
struct Parts<'a> {
    /// By layer and port: the value of each output, and of each input that an edge reaches.
    produced: FxHashMap<(i64, i64), (Id, Xml<'a, 'a>)>,
    received: FxHashMap<(i64, i64), (Id, Xml<'a, 'a>)>,
    inputs: Vec<(Id, Port)>,
    outputs: Vec<(Id, Port)>,
    constants: Vec<(Id, Constant)>,
    nodes: Vec<Node>,
}

impl Reader<'_> {
    fn net<'a>(&mut self, xml: Xml<'a, 'a>, depth: usize) -> Result<Net> {
        if depth > NESTING {
            return Err(Diagnostic::new(format!("bodies nest more than {NESTING} deep")));
        }
        let mut parts = Parts::default();
        for layer in listed(xml, "layers", "layer") {
            let name = layer.attribute("name").unwrap_or_default();
            self.reading.count(1, 0, self.files)?;
            for port in listed(layer, "output", "port") {
                self.reading.count(0, name.len(), self.files)?;
                let key = (number(layer, "id")?, number(port, "id")?);
                let value = self.reading.new_value(name);
                if parts.produced.insert(key, (value, port)).is_some() {
                    return Err(Diagnostic::new(format!("two layers have the id {}", key.0)));
                }
            }
        }
        for edge in listed(xml, "edges", "edge") {
            let from = (number(edge, "from-layer")?, number(edge, "from-port")?);
            let to = (number(edge, "to-layer")?, number(edge, "to-port")?);
            let source = parts.produced.get(&from).ok_or_else(|| {
                let (layer, port) = from;
                Diagnostic::new(format!("an edge leaves port {port} of layer {layer}: no output"))
            })?;
            parts.received.insert(to, *source);
        }
        for layer in listed(xml, "layers", "layer") {
            let [kind, name] = ["type", "name"].map(|key| layer.attribute(key).unwrap_or_default());
            let read = self.layer(layer, kind, name, depth, &mut parts);
            read.map_err(|blocker| blocker.within(label(kind, name)))?;
        }
        Net::new(parts.inputs, parts.outputs, parts.constants, parts.nodes)
    }

    fn layer<'a>(
        &mut self,
        layer: Xml<'a, 'a>,
        kind: &str,
        name: &str,
        depth: usize,
        parts: &mut Parts<'a>,
    ) -> Result<()> {
        let id = number(layer, "id")?;
        let ports = |side, values: &FxHashMap<_, (Id, Xml<'a, 'a>)>| {
            let value = |port| {
                let port: i64 = number(port, "id")?;
                let found = values.get(&(id, port)).copied();
                found.ok_or_else(|| Diagnostic::new(format!("no edge reaches its port {port}")))
            };
            listed(layer, side, "port").map(value).collect::<Result<Vec<_>>>()
        };
        let (inputs, outputs) =
            (ports("input", &parts.received)?, ports("output", &parts.produced)?);
        let data = child(layer, "data");
        match (kind, data, &inputs[..], &outputs[..]) {
            ("Parameter", Some(data), [], &[(value, port)]) => {
                let (element, shape) = (self.element(data, kind, name), data_shape(data));
                if shape.as_ref().is_some_and(|shape| shape.len() > RANK) {
                    return Err(Diagnostic::new(format!("it has more than {RANK} axes")));
                }
                let (name, aliases) = (name.into(), names(port.attribute("names")));
                parts
                    .inputs
                    .push((value, Port { name, aliases, element, shape, ..Port::default() }));
            }
            ("Const", Some(data), [], &[(value, _)]) => {
                if let Some(element) = self.element(data, kind, name) {
                    parts.constants.push((value, self.constant(data, element)?));
                }
            }
            ("Result", _, &[(value, port)], []) => {
                let mut aliases =
                    names(layer.attribute("output_names").or(port.attribute("names")));
                aliases.push(name.into());
                let element = port.attribute("precision").and_then(|name| element(name).ok());
                let (name, shape) = (aliases.remove(0), port_shape(port));
                parts
                    .outputs
                    .push((value, Port { name, aliases, element, shape, ..Port::default() }));
            }
            ("Parameter" | "Const" | "Result", ..) => {
                return Err(Diagnostic::new("its ports or <data> do not suit its type"));
            }
            _ => {
                let settings = data.into_iter().flat_map(|data| data.attributes());
                let mut attributes: Vec<_> = settings
                    .map(|setting| (setting.name().into(), Attribute::Text(setting.value().into())))
                    .collect();
                for key in ["body", "then_body", "else_body"] {
                    if let Some(xml) = child(layer, key) {
                        let sources: Vec<_> = inputs.iter().map(|input| input.1).collect();
                        let body = Body::read(layer, &sources, xml, self.net(xml, depth + 1)?)?;
                        attributes.push((key.into(), Attribute::Body(Arc::new(body))));
                    }
                }
                let opset = layer.attribute("version").unwrap_or_default();
                let version = opset.strip_prefix("opset").and_then(|digits| digits.parse().ok());
                let operator = version.and_then(|version| operators::find(kind, version));
                let what = format!("{kind} ({opset})");
                let values = |ports: &[(Id, _)]| ports.iter().map(|port| Some(port.0)).collect();
                parts.nodes.push(Node {
                    name: name.into(),
                    kind: kind.into(),
                    operator: self.reading.operator(operator, &what, label(kind, name)),
                    version: version.unwrap_or(0),
                    inputs: values(&inputs),
                    outputs: values(&outputs),
                    attributes,
                });
            }
        }
        Ok(())
    }

    /// `None` if it is left open, or is a blocker.
    fn element(&mut self, data: Xml, kind: &str, name: &str) -> Option<Element> {
        match data.attribute("element_type").unwrap_or_default() {
            "dynamic" | "undefined" if kind == "Parameter" => None,
            text => element(text)
                .map_err(|what| self.reading.unsupported(&what, label(kind, name)))
                .ok(),
        }
    }

    fn constant(&mut self, data: Xml, element: Element) -> Result<Constant> {
        let shape =
            data_shape(data).and_then(|shape| shape.into_iter().collect::<Option<Vec<_>>>());
        let shape = shape.ok_or_else(|| Diagnostic::new("its shape is not fully known"))?;
        let key = (number(data, "offset")?, element, shape);
        if let Some(constant) = self.weights.get(&key) {
            return Ok(constant.clone());
        }
        // A tensor with no items is written with a size of one.
        let size = if key.2.contains(&0) { 0 } else { number(data, "size")? };
        let file = self.files.source.weights.clone();
        let bytes = self.files.read(&file, key.0, Some(size)).map_err(Diagnostic::new)?;
        let constant = Constant::new(element, &key.2, bytes).map_err(Diagnostic::new)?;
        self.reading.count(0, size, self.files)?;
        self.weights.insert(key, constant.clone());
        Ok(constant)
    }
}
