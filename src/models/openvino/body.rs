//! How a body is wired to its layer: port maps and back edges, read and validated.

use roxmltree::Node as Xml;

use super::read::{Result, listed, number, port_shape};
use crate::{
    error::Diagnostic,
    models::net::{Net, Port},
    ops::nn::trips::Slicing,
};

/// The body of a `Loop` or `TensorIterator`, or a branch of an `If`.
pub struct Body {
    pub net: Net,
    /// One for each of the body's parameters.
    pub feeds: Vec<Feed>,
    /// One for each of the layer's outputs.
    pub outlets: Vec<Outlet>,
    /// The result that decides whether to go on.
    pub condition: Option<usize>,
}

/// What a parameter holds on each trip. Inputs are the layer's and results the body's, by position.
#[derive(Clone, Copy)]
pub enum Feed {
    TripNumber,
    Invariant { input: usize },
    Merged { input: usize, result: usize },
    Sliced { input: usize, slicing: Slicing },
}

/// Where an output comes from.
#[derive(Clone, Copy)]
pub struct Outlet {
    pub result: usize,
    /// How the trips are concatenated; `None` for the last value.
    pub joining: Option<Slicing>,
}

fn invalid<T>(message: String) -> Result<T> {
    Err(Diagnostic::new(message))
}

/// Ids in file order, which is also the order of a net's inputs and outputs.
struct Ids(&'static str, Vec<i64>);

impl Ids {
    fn of<'a>(what: &'static str, items: impl Iterator<Item = Xml<'a, 'a>>) -> Result<Self> {
        Ok(Self(what, items.map(|item| number(item, "id")).collect::<Result<_>>()?))
    }

    /// The position of the id that `entry` gives under `key`.
    fn named_by(&self, entry: Xml, key: &str) -> Result<usize> {
        let id: i64 = number(entry, key)?;
        match self.1.iter().position(|&other| other == id) {
            Some(position) => Ok(position),
            None => invalid(format!("{key}=\"{id}\" names no {}", self.0)),
        }
    }

    /// Every one of `found`, which has an item for each id.
    fn all_mapped<T>(&self, found: Vec<Option<T>>) -> Result<Vec<T>> {
        match found.iter().position(Option::is_none) {
            Some(at) => invalid(format!("the {} with id {} is not mapped", self.0, self.1[at])),
            None => Ok(found.into_iter().flatten().collect()),
        }
    }
}

impl Body {
    /// `net` is what `xml`, a child of `layer`, holds. `sources` are the ports that feed the layer.
    pub fn read(layer: Xml, sources: &[Xml], xml: Xml, net: Net) -> Result<Self> {
        let kind = layer.attribute("type").unwrap_or_default();
        let map = xml.tag_name().name().replace("body", "port_map");
        let layers = |kind| {
            listed(xml, "layers", "layer")
                .filter(move |layer| layer.attribute("type") == Some(kind))
        };
        let parameters = Ids::of("body Parameter", layers("Parameter"))?;
        let results = Ids::of("body Result", layers("Result"))?;
        let inputs = Ids::of("input port", listed(layer, "input", "port"))?;
        let mut outputs = Ids::of("output port", listed(layer, "output", "port"))?;
        let names_zero = |entry: Xml| entry.attribute("external_port_id") == Some("0");
        if kind == "If" && listed(layer, &map, "output").any(names_zero) {
            // Some releases number the outputs of an `If` from 0 in its maps.
            outputs.1 = (0..outputs.1.len() as i64).collect();
        }
        let is_special =
            |entry: Xml, purpose| kind == "Loop" && entry.attribute("purpose") == Some(purpose);

        let mut feeds = vec![None; parameters.1.len()];
        let mut fed = vec![None; inputs.1.len()];
        for entry in listed(layer, &map, "input") {
            let parameter = parameters.named_by(entry, "internal_layer_id")?;
            let feed = if is_special(entry, "current_iteration") {
                holds_one_item(&net.inputs[parameter].1, "trip number")?;
                Feed::TripNumber
            } else {
                let input = inputs.named_by(entry, "external_port_id")?;
                fed[input] = Some(());
                match slicing(entry)? {
                    Some(slicing) => Feed::Sliced { input, slicing },
                    None => Feed::Invariant { input },
                }
            };
            // Some writers also map and increment the trip number, as any carried value.
            feeds[parameter] = match (feeds[parameter], feed) {
                (None, _) | (_, Feed::TripNumber) => Some(feed),
                (number @ Some(Feed::TripNumber), _) => number,
                _ => return invalid(format!("'{}' is mapped twice", net.inputs[parameter].1.name)),
            };
        }
        let mut feeds = parameters.all_mapped(feeds)?;
        // The trip count and the condition need no entry; an input of an `If` may serve one branch.
        let controls = match kind {
            "Loop" => 2,
            "If" => fed.len(),
            _ => 0,
        };
        fed.iter_mut().take(controls).for_each(|mapped| *mapped = Some(()));
        inputs.all_mapped(fed)?;

        for edge in listed(layer, "back_edges", "edge") {
            let result = results.named_by(edge, "from-layer")?;
            let parameter = parameters.named_by(edge, "to-layer")?;
            match feeds[parameter] {
                Feed::Invariant { input } => feeds[parameter] = Feed::Merged { input, result },
                Feed::TripNumber => {}
                _ => {
                    let name = &net.inputs[parameter].1.name;
                    return invalid(format!(
                        "a back edge leads to '{name}', which is fed otherwise"
                    ));
                }
            }
        }
        let ports: Vec<_> = listed(layer, "input", "port").collect();
        for (feed, (_, parameter)) in feeds.iter().zip(&net.inputs) {
            if let (&Feed::Invariant { input }, false) = (feed, kind == "If") {
                agrees(ports[input], parameter)?;
                agrees(sources[input], parameter)?;
            }
        }

        let (mut outlets, mut condition) = (vec![None; outputs.1.len()], None);
        for entry in listed(layer, &map, "output") {
            let result = results.named_by(entry, "internal_layer_id")?;
            if is_special(entry, "execution_condition") {
                condition = Some(result);
                continue;
            }
            let joining = slicing(entry)?;
            if kind == "Loop" && joining.is_some_and(|given| given != Slicing::along(given.axis)) {
                return invalid(
                    "a Loop concatenates only with start=0, end=-1, stride=1 and part_size=1"
                        .into(),
                );
            }
            outlets[outputs.named_by(entry, "external_port_id")?] =
                Some(Outlet { result, joining });
        }
        if kind == "Loop" && condition.is_none() {
            return invalid("its body has no execution condition".into());
        }
        Ok(Self { net, feeds, outlets: outputs.all_mapped(outlets)?, condition })
    }
}

fn slicing(entry: Xml) -> Result<Option<Slicing>> {
    if !entry.has_attribute("axis") {
        return Ok(None);
    }
    let given =
        |key, default| if entry.has_attribute(key) { number(entry, key) } else { Ok(default) };
    let whole = Slicing::along(number(entry, "axis")?);
    Ok(Some(Slicing {
        start: given("start", whole.start)?,
        end: given("end", whole.end)?,
        stride: given("stride", whole.stride)?,
        part_size: given("part_size", whole.part_size)?,
        ..whole
    }))
}

fn holds_one_item(port: &Port, what: &str) -> Result<()> {
    match port.shape.as_deref() {
        None | Some([] | [None | Some(1)]) => Ok(()),
        Some(_) => {
            invalid(format!("the {what} must hold one item and have rank 0 or 1, not {port}"))
        }
    }
}

/// Fails if the shape of `port` contradicts that of the parameter that it feeds.
fn agrees(port: Xml, parameter: &Port) -> Result<()> {
    let (Some(shape), Some(declared)) = (port_shape(port), &parameter.shape) else { return Ok(()) };
    let fits = |(a, b): (&Option<usize>, &Option<usize>)| a.is_none() || b.is_none() || a == b;
    if shape.len() == declared.len() && shape.iter().zip(declared).all(fits) {
        return Ok(());
    }
    let given = Port { shape: Some(shape), ..parameter.clone() };
    invalid(format!("'{}' is declared {parameter}, but its input is {given}", parameter.name))
}
