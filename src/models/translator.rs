//! Translates a model's nodes into the graph IR, once its inputs' types and ranks are known.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

use looplift_graph::{Builder, Template, Value};
use rustc_hash::FxHashMap;

use super::{
    call::{Call, Operator},
    datum::Datum,
    fold::spell_out,
    loops::Findings,
    net::{Constant, Definition, Id, Net, Node},
    problem::{Result, refuse},
    weights,
};
use crate::{
    limits::{
        GRAPH_VALUES,
        model::{NODE_VISITS, RANK},
    },
    ops::{self, Element, Tensor},
};

/// How many of a tensor's items a trace shows.
const TRACED_ITEMS: i64 = 8;

/// What a translation is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// To run, and write each trip to standard error.
    Trace,
    /// Only to learn the outputs' shapes.
    Infer,
}

pub struct Translator<'a> {
    pub b: &'a Builder,
    pub purpose: Purpose,
    /// Otherwise the model is OpenVINO's.
    pub is_onnx: bool,
    /// By the address of the loop's node.
    pub findings: RefCell<FxHashMap<*const Node, Findings>>,
    names: &'a [Arc<str>],
    values: RefCell<Vec<Option<Datum>>>,
    weights: weights::Cache,
    /// What each half-precision result was before it was rounded.
    unrounded: RefCell<FxHashMap<Value, Tensor>>,
    visits: Cell<usize>,
}

impl<'a> Translator<'a> {
    pub fn new(b: &'a Builder, definition: &'a Definition, purpose: Purpose) -> Self {
        Self {
            b,
            purpose,
            is_onnx: definition.is_onnx,
            findings: RefCell::default(),
            names: &definition.names,
            values: vec![None; definition.names.len()].into(),
            weights: weights::Cache::default(),
            unrounded: RefCell::default(),
            visits: Cell::new(0),
        }
    }

    pub fn constant(&self, constant: &Constant) -> Tensor {
        Tensor { value: self.b.data(constant.data.clone()), element: constant.element }
    }

    /// As [`ops::cast`], but half-precision weights are converted once, and not on every run.
    pub fn cast(&self, x: Tensor, to: Element) -> Result<Tensor> {
        let widened = (x.element != to).then(|| self.weights.widened(self.b, x)).flatten();
        Ok(ops::cast(self.b, widened.unwrap_or(x), to)?)
    }

    /// A half-precision tensor as `float32`. A chain of arithmetic is rounded only at its end.
    pub fn widen(&self, x: Tensor) -> Result<Tensor> {
        let exact = self.unrounded.borrow().get(&x.value).copied();
        exact
            .filter(|exact| self.b.is_visible(exact.value) && self.b.as_constant(x.value).is_none())
            .map_or_else(|| self.cast(x, Element::F32), Ok)
    }

    fn get(&self, id: Id) -> Result<Datum> {
        let datum = self.values.borrow()[id].clone();
        datum.map_or_else(|| refuse(format!("'{}' has no value here", self.names[id])), Ok)
    }

    fn set(&self, id: Id, datum: Datum) {
        if let Datum::Tensor(tensor) = &datum {
            self.b.name(tensor.value, self.names[id].clone());
        }
        self.values.borrow_mut()[id] = Some(datum);
    }

    /// The outputs of `net`. An input that is `None` keeps its default.
    pub fn net(&self, net: &Net, inputs: Vec<Option<Datum>>) -> Result<Vec<Datum>> {
        for (id, constant) in &net.constants {
            self.set(*id, self.constant(constant).into());
        }
        for ((id, _), datum) in net.inputs.iter().zip(inputs) {
            datum.into_iter().for_each(|datum| self.set(*id, datum));
        }
        let outer = self.b.place();
        let translated = net.nodes.iter().try_for_each(|node| {
            self.b.set_place(self.b.place_in(&node.label(), 0));
            self.node(node).map_err(|problem| problem.within(|| node.label()))
        });
        self.b.set_place(outer);
        translated.and_then(|()| net.outputs.iter().map(|(id, _)| self.get(*id)).collect())
    }

    /// The outputs of a body with these inputs.
    pub fn body(&self, net: &Net, inputs: Vec<Datum>) -> Result<Vec<Datum>> {
        self.net(net, inputs.into_iter().map(Some).collect())
    }

    fn node(&self, node: &Node) -> Result<()> {
        if self.visits.replace(self.visits.get() + 1) > NODE_VISITS {
            return refuse("the model's loops nest too deeply to be translated");
        }
        let (b, first) = (self.b, self.b.graph().value_count());
        if first > GRAPH_VALUES {
            return refuse(format!("the model is too large: it makes over {GRAPH_VALUES} values"));
        }
        let inputs = node.inputs.iter().map(|id| id.map(|id| self.get(id)).transpose());
        let inputs = inputs.collect::<Result<_>>()?;
        let call = Call { b, node, translator: self, inputs, precision: Cell::new(None) };
        let outputs = match node.operator {
            Operator::One(translate) => vec![translate(&call)?.into()],
            Operator::Many(translate) => translate(&call)?,
        };
        if (outputs.len()..node.outputs.len()).any(|output| call.wants(output)) {
            let (named, given) = (node.outputs.len(), outputs.len());
            return refuse(format!("it names {named} outputs, but gives only {given}"));
        }
        let half = call.precision.get().filter(|element| element.is_storage_only());
        for (id, mut datum) in node.outputs.iter().zip(outputs) {
            let Some(id) = *id else { continue };
            if let Datum::Tensor(tensor) = &mut datum {
                if tensor.rank(b) > RANK {
                    return refuse(format!("an output has more than {RANK} axes"));
                }
                if let (Some(half), Element::F32) = (half, tensor.element) {
                    let exact = std::mem::replace(tensor, ops::cast(b, *tensor, half)?);
                    self.unrounded.borrow_mut().insert(tensor.value, exact);
                }
                if tensor.value.index() >= first {
                    tensor.value = spell_out(b, tensor.value, first).unwrap_or(tensor.value);
                }
            }
            self.set(id, datum);
        }
        Ok(())
    }

    /// The outputs of one trip through the body of a loop, traced if that is wanted.
    pub fn trip(
        &self,
        node: &Node,
        net: &Net,
        trip: Value,
        inputs: Vec<Datum>,
    ) -> Result<Vec<Datum>> {
        if self.purpose != Purpose::Trace {
            return self.body(net, inputs);
        }
        let label = Template::escape(&node.label());
        self.b.trace(format!("{label}: trip {{}} starts\n"), &[trip]);
        for ((id, _), datum) in net.inputs.iter().zip(&inputs) {
            self.trace_value("", *id, datum);
        }
        for &id in &net.captures {
            self.trace_value("captured ", id, &self.get(id)?);
        }
        let outputs = self.body(net, inputs)?;
        self.b.trace(format!("{label}: trip {{}} ends\n"), &[trip]);
        Ok(outputs)
    }

    fn trace_value(&self, role: &str, id: Id, datum: &Datum) {
        self.b.trace(format!("  {role}{} = ", Template::escape(&self.names[id])), &[]);
        trace_datum(self.b, datum);
        self.b.trace("\n", &[]);
    }
}

fn trace_datum(b: &Builder, datum: &Datum) {
    let either = |condition, yes: &dyn Fn(), no: &dyn Fn()| {
        let side = |trace: &dyn Fn()| (trace(), Default::default()).1;
        b.branch(condition, || side(yes), || side(no));
    };
    match datum {
        Datum::Nothing => b.trace("nothing", &[]),
        Datum::Optional(present, content) => {
            either(*present, &|| trace_datum(b, content), &|| trace_datum(b, &Datum::Nothing));
        }
        Datum::Sequence(sequence) => {
            b.trace(format!("a sequence of {{}} {} tensors", sequence.element), &[sequence.length]);
        }
        Datum::Tensor(x) => {
            let (shape, size, flat) = (x.shape(b), x.size(b), ops::flatten(b, *x));
            b.trace(format!("{}[{}]", x.element, vec!["{}"; shape.len()].join(", ")), &shape);
            b.repeat(b.min(size, b.int(TRACED_ITEMS)), &[], |at, _| {
                let shown = if x.element.is_storage_only() { Element::F32 } else { x.element };
                b.trace(" {}", &[ops::cast_item(b, flat.at(b, &[at]), shown).value]);
                Default::default()
            });
            either(b.gt(size, b.int(TRACED_ITEMS)), &|| b.trace(" ...", &[]), &|| ());
        }
    }
}
