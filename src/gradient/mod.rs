//! Gradients of kernels: which arguments and results take part, and how the answer is laid out.
//!
//! Every kind of gradient is that of one scalar. For a vector-Jacobian product it is the sum of the
//! results' items, each times its item of the cotangent.

mod arguments;
mod objective;

use arguments::{Chosen, parameters, repeats_an_array};
use looplift_graph::{DType, Graph, Remark, passes};
use objective::Objective;
#[cfg(feature = "models")]
pub(crate) use objective::weighted;

use crate::{
    error::{Diagnostic, Error, Result},
    frontend::CallTypes,
    ops::Element,
    signature::{ArgumentType, ArrayLayout, Base, Layout},
};

/// The positional arguments that a gradient is taken by. A negative position counts from the end.
///
/// One position gives one gradient, and an array of positions a tuple of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct By {
    positions: Vec<isize>,
    is_tuple: bool,
    has_aux: bool,
}

impl By {
    /// For a kernel that returns a pair, of which the second is only passed on.
    pub fn with_aux(self) -> Self {
        Self { has_aux: true, ..self }
    }
}

impl From<isize> for By {
    fn from(position: isize) -> Self {
        Self { is_tuple: false, ..vec![position].into() }
    }
}

impl From<Vec<isize>> for By {
    fn from(positions: Vec<isize>) -> Self {
        Self { positions, is_tuple: true, has_aux: false }
    }
}

impl<const N: usize> From<[isize; N]> for By {
    fn from(positions: [isize; N]) -> Self {
        positions.to_vec().into()
    }
}

/// What a gradient kernel returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The gradient; with an auxiliary result, the gradient and that.
    Grad,
    /// What the kernel returns, and the gradient.
    ValueAndGrad,
    /// The gradient of the results weighted by one more argument, which is laid out as they are.
    Vjp,
}

/// One differentiation of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Derivative(pub Form, pub By);

/// How many arguments these derivatives add after the kernel's own.
#[inline]
pub(crate) fn cotangents(derivatives: &[Derivative]) -> usize {
    derivatives.iter().filter(|derivative| derivative.0 == Form::Vjp).count()
}

/// The types that the kernel under these derivatives is called with: all but the cotangents.
pub fn primal_types(derivatives: &[Derivative], call: &CallTypes) -> Result<CallTypes> {
    let cotangents = cotangents(derivatives);
    match call.positional.len().checked_sub(cotangents) {
        Some(count) if cotangents == 0 || call.keywords.is_empty() => {
            Ok(CallTypes { positional: call.positional[..count].to_vec(), ..call.clone() })
        }
        _ => Err(Error::wrong_type(
            "expected positional arguments, of which the last is the cotangent",
        )),
    }
}

/// Takes each derivative in turn of a kernel that was translated for [`primal_types`].
pub fn derive(
    derivatives: &[Derivative],
    call: &CallTypes,
    mut kernel: (Graph, Layout),
) -> Result<(Graph, Layout)> {
    let mut types = call.positional.iter().chain(call.keywords.iter().map(|named| &named.1));
    if !derivatives.is_empty() && types.any(repeats_an_array) {
        return Err(Error::value("a `Call` of a gradient takes each array once: pass a copy"));
    }
    let mut count = primal_types(derivatives, call)?.positional.len();
    for derivative in derivatives {
        let cotangent = call.positional.get(count).filter(|_| derivative.0 == Form::Vjp);
        kernel = derivative.of(kernel, &call.positional[..count], cotangent)?;
        count += usize::from(cotangent.is_some());
    }
    Ok(kernel)
}

/// [`passes::differentiate`], with its refusal as users see it.
pub(crate) fn differentiate(graph: Graph, by: &[usize]) -> Result<Graph> {
    let sources = graph.sources.clone();
    passes::differentiate(graph, by).map_err(|Remark { place, text }| {
        let source = sources[place.source as usize].clone();
        let source =
            if place.line == 0 { source } else { format!("{source}:{}", place.line).into() };
        Diagnostic::new(text).within(source).help("compute in float32 or float64").into()
    })
}

impl Derivative {
    fn of(
        &self,
        (graph, mut layout): (Graph, Layout),
        arguments: &[ArgumentType],
        cotangent: Option<&ArgumentType>,
    ) -> Result<(Graph, Layout)> {
        let Self(form, by) = self;
        let passes_on = *form == Form::ValueAndGrad || (*form == Form::Grad && by.has_aux);
        let added: Vec<_> =
            cotangent.into_iter().flat_map(parameters).map(|ty| ("cotangent", ty)).collect();
        let end = arguments.iter().flat_map(parameters).count();
        let returned = if passes_on { graph[Graph::BODY].yields.len() } else { 0 };
        // What the kernel writes is no longer left in its arguments, so it is returned as well.
        let mut written = Vec::new();
        for_arrays(&mut layout, &mut |array| match array.base {
            Base::Parameter(at) if passes_on && graph.parameters[at].written.is_some() => {
                array.base = Base::Result(returned + written.len());
                written.push(at);
            }
            _ => {}
        });
        let mut chosen = Chosen { parameters: Vec::new(), first_result: returned + written.len() };
        let each = by.positions.iter().map(|&position| chosen.argument(arguments, position));
        let mut gradients = each.collect::<Result<Vec<_>>>()?;
        let gradient = if by.is_tuple { Layout::Tuple(gradients) } else { gradients.remove(0) };
        let weighed = passes::extend(&graph, end, &added, |b, finals, results| {
            let results: Vec<_> =
                results.iter().copied().chain(written.iter().map(|&at| finals[at])).collect();
            let objective = Objective { b, finals, results: &results };
            let total = match (by.split(&layout), cotangent) {
                // Such a call has no result, and its own error says more than one about that would.
                _ if graph.certain_failure().is_some() => b.zero(DType::F64),
                (main, None) => objective.scalar(main?.0)?,
                (main, Some(ty)) => objective.weighted(main?.0, ty, &finals[end..])?,
            };
            Ok::<_, Error>([&results[..chosen.first_result], &[total]].concat())
        })?;
        let layout = match (form, by.split(&layout)) {
            (Form::ValueAndGrad, _) => Layout::Tuple(vec![layout, gradient]),
            (Form::Grad, Ok((_, Some(aux)))) => Layout::Tuple(vec![gradient, aux.clone()]),
            _ => gradient,
        };
        Ok((differentiate(weighed, &chosen.parameters)?, layout))
    }
}

impl By {
    /// What is differentiated of a kernel's value, and the auxiliary result if there is one.
    fn split<'l>(&self, layout: &'l Layout) -> Result<(&'l Layout, Option<&'l Layout>)> {
        match layout {
            _ if !self.has_aux => Ok((layout, None)),
            Layout::Tuple(pair) | Layout::List(pair) if pair.len() == 2 => {
                Ok((&pair[0], Some(&pair[1])))
            }
            _ => Err(Error::wrong_type("with `has_aux`, the function must return a pair")),
        }
    }
}

fn for_arrays(layout: &mut Layout, visit: &mut impl FnMut(&mut ArrayLayout)) {
    match layout {
        Layout::Array(array) => visit(array),
        Layout::Ragged { values, .. } => visit(values),
        Layout::Tuple(items)
        | Layout::NamedTuple(_, items)
        | Layout::List(items)
        | Layout::Variant(items) => {
            items.iter_mut().for_each(|item| for_arrays(item, visit));
        }
        Layout::Dict(entries) => {
            entries.iter_mut().for_each(|entry| for_arrays(&mut entry.1, visit))
        }
        Layout::Items { item, .. } | Layout::Sublist { item, .. } | Layout::Object(_, item) => {
            for_arrays(item, visit)
        }
        Layout::Either(_, sides) => sides.iter_mut().for_each(|side| for_arrays(side, visit)),
        _ => {}
    }
}

pub(crate) fn is_real(element: Element) -> bool {
    matches!(element, Element::F32 | Element::F64)
}
