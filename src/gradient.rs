//! Gradients of kernels: which arguments and results take part, and how the answer is laid out.
//!
//! Every kind of gradient is that of one scalar. For a vector-Jacobian product it is the sum of the
//! results' items, each times its item of the cotangent.

use looplift_graph::{
    Builder, DType, ErrorKind, Graph, Node, Op, Remark, ScalarOp, Type, Value, Window, WindowAxis,
    passes,
};

use crate::{
    error::{Diagnostic, Error, Result},
    frontend::CallTypes,
    ops::{self, Element},
    signature::{ArgumentType, ArrayLayout, Base, Layout, graph_type},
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

/// The sum of the items of `result`, each times that of `cotangent`, as an `f64`.
pub(crate) fn weighted(b: &Builder, result: Value, cotangent: Value) -> Result<Value> {
    let (dtype, shape, given) = (b.dtype(result), b.shape(result), b.shape(cotangent));
    if shape.len() != given.len() {
        let (wanted, given) = (shape.len(), given.len());
        return Err(Error::value(format!("the cotangent of a {wanted}-d result is {given}-d")));
    }
    let message = "a result has shape {}, but its cotangent has shape {}";
    ops::check_shapes(b, ops::same_shape(b, &shape, &given), message, &[&shape, &given]);
    let term = |at: &[Value]| b.mul(b.read(result, at), b.cast(b.read(cotangent, at), dtype));
    Ok(b.cast(ops::reduce_indices(b, ScalarOp::Add, &shape, b.zero(dtype), &term), DType::F64))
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
                _ if is_bound_to_raise(&graph) => b.zero(DType::F64),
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

/// Whether an argument shares a parameter, and so a gradient, with another.
fn repeats_an_array(ty: &ArgumentType) -> bool {
    match ty {
        ArgumentType::Tuple(items) => items.iter().any(repeats_an_array),
        ArgumentType::Record(fields) | ArgumentType::Dictionary(fields) => {
            fields.iter().any(|field| repeats_an_array(&field.1))
        }
        _ => matches!(ty, ArgumentType::SameArray(_)),
    }
}

/// Such a call has no result to speak of, and its own error says more than one about that would.
fn is_bound_to_raise(graph: &Graph) -> bool {
    let fails =
        |node: &Node| matches!(node.op, Op::Check(_)) && graph.int(node.inputs[0]) == Some(0);
    graph.nodes(Graph::BODY).any(fails)
}

/// The types of the graph parameters that an argument becomes.
fn parameters(ty: &ArgumentType) -> Vec<Type> {
    use ArgumentType::*;
    match ty {
        None | Str(_) | DType(_) | SameArray(_) | Function(_) => Vec::new(),
        Number(element) | Scalar(element) => vec![graph_type(*element, 0)],
        Array(element, rank) | ReadOnly(element, rank) => vec![graph_type(*element, *rank.max(&1))],
        Numbers(element) => vec![graph_type(*element, 1)],
        Tuple(items) | Variant(items) => items.iter().flat_map(parameters).collect(),
        Record(fields) | Dictionary(fields) => {
            fields.iter().flat_map(|field| parameters(&field.1)).collect()
        }
        Ragged(ragged) => {
            let levels = if ragged.same_splits.is_some() { 0 } else { ragged.ragged_rank };
            let splits = vec![Type::array(ragged.splits, 1); levels];
            [vec![graph_type(ragged.element, ragged.flat_rank)], splits].concat()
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
        Layout::Either(_, sides) => sides.iter_mut().for_each(|side| for_arrays(side, visit)),
        _ => {}
    }
}

pub(crate) fn is_real(element: Element) -> bool {
    matches!(element, Element::F32 | Element::F64)
}

/// The graph parameters that get gradients.
struct Chosen {
    parameters: Vec<usize>,
    /// The position of the first gradient among the graph's results.
    first_result: usize,
}

impl Chosen {
    /// Chooses all of one argument, and gives the layout of its gradient.
    fn argument(&mut self, arguments: &[ArgumentType], position: isize) -> Result<Layout> {
        let count = arguments.len();
        let index = usize::try_from(position).ok().or(count.checked_add_signed(position));
        let index = index.filter(|&index| index < count).ok_or_else(|| {
            Error::wrong_type(format!(
                "the gradient is by argument {position}, but {count} were given by position"
            ))
        })?;
        let first = arguments[..index].iter().flat_map(parameters).count();
        self.part(&arguments[index], first).map_err(|found| {
            Error::wrong_type(format!(
                "a gradient is taken by float32 or float64, but argument {position} holds {found}"
            ))
        })
    }

    /// `at` is the part's first parameter. The error says what it holds instead of floats.
    fn part(&mut self, ty: &ArgumentType, mut at: usize) -> Result<Layout, String> {
        use ArgumentType::*;
        let array = |element, base| ArrayLayout { element, base, window: Option::None };
        let mut item = |this: &mut Self, ty| {
            let first = at;
            at += parameters(ty).len();
            this.part(ty, first)
        };
        let element = match ty {
            None => return Ok(Layout::None),
            Tuple(items) => {
                return items
                    .iter()
                    .map(|ty| item(self, ty))
                    .collect::<Result<_, _>>()
                    .map(Layout::Tuple);
            }
            Record(fields) => {
                let entries = fields
                    .iter()
                    .map(|(name, ty)| Ok((Layout::Str(name.clone()), item(self, ty)?)));
                return entries.collect::<Result<_, _>>().map(Layout::Dict);
            }
            Number(element) | Scalar(element) | Numbers(element) => *element,
            Array(element, _) | ReadOnly(element, _) => *element,
            Ragged(ragged) => ragged.element,
            Variant(_) => return Err("a variant: pass what `from_variant` makes of it".into()),
            Dictionary(_) => return Err("a dictionary: pass a tuple or a named tuple".into()),
            _ => return Err("no number".into()),
        };
        if !is_real(element) {
            return Err(element.name().into());
        }
        let result = self.first_result + self.parameters.len();
        self.parameters.push(at);
        let values = array(element, Base::Result(result));
        Ok(match ty {
            Number(_) => Layout::Number(element, result),
            Scalar(_) | Array(_, 0) | ReadOnly(_, 0) => Layout::Scalar(element, result),
            Ragged(ragged) => {
                let first = ragged.same_splits.unwrap_or(at + 1);
                let level = |level| array(ragged.splits.into(), Base::Parameter(first + level));
                Layout::Ragged { values, splits: (0..ragged.ragged_rank).map(level).collect() }
            }
            _ => Layout::Array(values),
        })
    }
}

/// Makes the scalar that is differentiated from a kernel's value.
struct Objective<'a> {
    b: &'a Builder,
    /// What the parameters hold at the end.
    finals: &'a [Value],
    results: &'a [Value],
}

impl Objective<'_> {
    fn array(&self, layout: &ArrayLayout) -> Value {
        let base = match layout.base {
            Base::Result(at) => self.results[at],
            Base::Parameter(at) => self.finals[at],
        };
        let Some(window) = layout.window.as_ref().filter(|_| !layout.element.is_complex()) else {
            return base;
        };
        let axis = |&(source, step, extent): &(_, usize, usize)| WindowAxis {
            source,
            step: self.results[step],
            extent: self.results[extent],
        };
        let starts = window.starts.iter().map(|&start| self.results[start]).collect();
        self.b.slice(base, &Window { starts, axes: window.axes.iter().map(axis).collect() })
    }

    /// The element and the items of a number, an array or a list of numbers.
    fn leaf(&self, layout: &Layout) -> Option<(Element, Value)> {
        let b = self.b;
        match layout {
            Layout::Number(element, at) | Layout::Scalar(element, at) => {
                let value = self.results[*at];
                Some((*element, b.read(value, &vec![b.int(0); b.rank(value)])))
            }
            Layout::Array(array) => Some((array.element, self.array(array))),
            Layout::Items { count, item } => {
                let (Layout::Number(element, at) | Layout::Scalar(element, at)) = **item else {
                    return None;
                };
                let mut shape = b.shape(self.results[at]);
                shape[0] = self.results[*count];
                Some((element, b.slice(self.results[at], &Window::whole(b, &shape))))
            }
            _ => None,
        }
    }

    fn scalar(&self, layout: &Layout) -> Result<Value> {
        let b = self.b;
        let found = match (layout, self.leaf(layout)) {
            (Layout::Either(first, sides), _) => {
                let (taken, other) = (self.scalar(&sides[0])?, self.scalar(&sides[1])?);
                return Ok(b.select(
                    self.results[*first],
                    b.cast(taken, DType::F64),
                    b.cast(other, DType::F64),
                ));
            }
            (_, Some((element, _))) if !is_real(element) => element.name().to_owned(),
            (_, Some((_, value))) if b.rank(value) == 0 => return Ok(value),
            (_, Some((_, value))) => format!("a {}-d array: sum it, or use `vjp`", b.rank(value)),
            (Layout::Tuple(_), _) => "a tuple: use `has_aux` or `vjp`".to_owned(),
            (Layout::Ragged { .. }, _) => "a ragged array: sum it, or use `vjp`".to_owned(),
            _ => "no number".to_owned(),
        };
        Err(Error::wrong_type(format!(
            "a gradient is taken of a float scalar, but the function returns {found}"
        )))
    }

    /// The sum of a value's items weighted by a cotangent, whose parameters `given` starts with.
    fn weighted(&self, layout: &Layout, ty: &ArgumentType, given: &[Value]) -> Result<Value> {
        use ArgumentType::{Array, Number, Numbers, Ragged, ReadOnly, Record, Scalar, Tuple};
        let (b, zero) = (self.b, self.b.zero(DType::F64));
        let each = |layouts: &[Layout], types: &mut dyn Iterator<Item = &ArgumentType>| {
            let mut rest = given;
            layouts.iter().zip(types).try_fold(zero, |total, (layout, ty)| {
                let own = rest.split_off(..parameters(ty).len()).expect("each part has parameters");
                Ok(b.add(total, self.weighted(layout, ty, own)?))
            })
        };
        let items = |element: Element, items, kind: Element, weights| match element {
            _ if is_real(element) && !kind.is_complex() && !kind.is_storage_only() => {
                weighted(b, items, weights)
            }
            _ if !element.is_inexact() => Ok(zero),
            _ => Err(Error::wrong_type(format!(
                "a gradient is taken of float32 or float64, not of {element} with a cotangent of {kind}"
            ))),
        };
        match (layout, ty, self.leaf(layout)) {
            (_, ArgumentType::None, _) => Ok(zero),
            (_, Array(kind, 0) | ReadOnly(kind, 0), Some((element, value)))
                if !kind.is_complex() =>
            {
                items(element, value, *kind, b.read(given[0], &[b.int(0)]))
            }
            (
                _,
                Number(kind) | Scalar(kind) | Numbers(kind) | Array(kind, _) | ReadOnly(kind, _),
                Some((element, value)),
            ) => items(element, value, *kind, given[0]),
            (
                Layout::Tuple(parts) | Layout::List(parts) | Layout::NamedTuple(_, parts),
                Tuple(types),
                _,
            ) if parts.len() == types.len() => each(parts, &mut types.iter()),
            (Layout::NamedTuple(_, parts), Record(fields), _) if parts.len() == fields.len() => {
                each(parts, &mut fields.iter().map(|field| &field.1))
            }
            (Layout::Ragged { values, splits }, Ragged(ragged), _)
                if splits.len() == ragged.ragged_rank =>
            {
                let levels = ragged.same_splits.map_or(&given[1..], |first| &self.finals[first..]);
                splits
                    .iter()
                    .zip(levels)
                    .for_each(|(own, &its)| self.check_rows(self.array(own), its));
                items(values.element, self.array(values), ragged.element, given[0])
            }
            _ => Err(Error::wrong_type(
                "the cotangent must match the result: a number, an array, a ragged array or a tuple of these, with `None` for zeros",
            )),
        }
    }

    fn check_rows(&self, own: Value, given: Value) {
        let (b, message) = (self.b, "a ragged result and its cotangent have different rows");
        b.check(b.eq(b.extent(own, 0), b.extent(given, 0)), ErrorKind::Value, message, &[]);
        let split = |splits, at| b.cast(b.read(splits, &[at]), DType::I64);
        let differs = |at| b.ne(split(own, at), split(given, at));
        let any = b.reduce(ScalarOp::Or, b.extent(own, 0), b.boolean(false), differs);
        b.check(b.not(any), ErrorKind::Value, message, &[]);
    }
}
