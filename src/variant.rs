//! Variants: arrays whose items are dense or ragged arrays, or missing.
//!
//! The components are the rows of one array, so a batch becomes a variant by being moved into it.
//! The rules are in `frontend/variant.py`: the functions here run the code that kernels run.

use crate::{
    call::Call,
    error::{Error, Result},
    kernel::{IntoArgument, Operation},
    ops::Element,
    signature::ArgumentType,
    value::{Array, FromValue, Ragged, RaggedView, Value, View},
};

/// What is said of anything else.
pub const NOT_A_COMPONENT: &str = "a component is a Ragged, an array or None";

/// An array of components, each a dense array, a ragged array or missing.
///
/// ```
/// use looplift::{Element, Ragged, from_variant, to_variant};
///
/// let rows = Ragged::from_rows([vec![1.0, 2.0], vec![], vec![3.0]]);
/// let variant = to_variant(rows.clone(), true)?;
/// assert_eq!(variant.shape(), [3]);
/// assert_eq!(from_variant::<Ragged>(&variant, 1, Element::I64)?, rows);
/// # Ok::<(), looplift::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Variant {
    /// An array or a ragged array, whose rows are the components that are present.
    rows: Value,
    /// If some are missing: each component's row, or -1.
    slots: Option<Vec<i64>>,
    shape: Vec<usize>,
}

/// A dense or ragged array whose values are borrowed. Make one from a reference or a view.
#[derive(Debug)]
pub struct Component<'a> {
    values: View<'a>,
    splits: Vec<Array>,
}

/// What all the components of a variant have in common, apart from extents.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ComponentType {
    pub element: Element,
    pub flat_rank: usize,
    /// The ragged rank and the dtype of the splits, unless it is dense.
    pub ragged: Option<(usize, Element)>,
}

impl ComponentType {
    /// The one type of these components, which must have this dtype if it is given.
    pub fn common(
        types: impl IntoIterator<Item = Self>,
        element: Option<Element>,
    ) -> Result<Option<Self>> {
        let mut types = types.into_iter();
        let Some(first) = types.next() else { return Ok(None) };
        let wanted = Self { element: element.unwrap_or(first.element), ..first };
        match [first].into_iter().chain(types).find(|own| *own != wanted) {
            Some(own) => Err(Error::value(format!(
                "a component is {}, where {} is expected",
                own.describe(),
                wanted.describe()
            ))),
            None => Ok(Some(wanted)),
        }
    }

    fn describe(self) -> String {
        let values = format!("a {}-d array of {}", self.flat_rank, self.element);
        match self.ragged {
            Some((rank, splits)) => format!("{values} with ragged rank {rank} and {splits} splits"),
            None => values,
        }
    }
}

impl<'a> Component<'a> {
    /// All its items: the array itself, if it is dense.
    pub fn flat_values(&self) -> &View<'a> {
        &self.values
    }

    /// The splits of every level, outermost first; none if it is dense.
    pub fn nested_row_splits(&self) -> &[Array] {
        &self.splits
    }

    /// A copy, as an array or a ragged array.
    pub fn to_value(&self) -> Value {
        let (values, splits) = (self.values.to_owned(), self.splits[..].into());
        if self.splits.is_empty() { values.into() } else { Ragged { values, splits }.into() }
    }

    fn ty(&self) -> ComponentType {
        let ragged = self.splits.first().map(|first| (self.splits.len(), first.element()));
        ComponentType {
            element: self.values.element(),
            flat_rank: self.values.shape().len(),
            ragged,
        }
    }
}

impl<'a, T: Into<View<'a>>> From<T> for Component<'a> {
    fn from(array: T) -> Self {
        Self { values: array.into(), splits: Vec::new() }
    }
}

impl<'a> From<RaggedView<'a>> for Component<'a> {
    fn from(rows: RaggedView<'a>) -> Self {
        Self { splits: rows.splits.iter().map(View::to_owned).collect(), values: rows.values }
    }
}

impl<'a> From<&'a Ragged> for Component<'a> {
    fn from(rows: &'a Ragged) -> Self {
        rows.view().into()
    }
}

impl Variant {
    /// A variant of copies of these components, in row-major order; `None` is a missing one.
    ///
    /// It is a `ValueError` if they do not fill `shape`, or differ from `element` or each other in
    /// anything but their lengths. Without components or `element`, the dtype is `F64`.
    pub fn new<'a>(
        components: impl IntoIterator<Item = Option<Component<'a>>>,
        shape: &[usize],
        element: Option<Element>,
    ) -> Result<Self> {
        let (rows, present) = Self::pack(components, element)?;
        let shape = Extents(shape);
        let call = Call::default().keyword("shape", shape)?.keyword("present", &present)?;
        let (slots, shape) = Operation::evaluate(Self::LAYOUT, call)?;
        Self::from_parts(vec![rows, slots, shape])
    }

    /// The expression for the slots and the shape of a variant, given which components are present.
    #[doc(hidden)]
    pub const LAYOUT: &str = "(None if present.all() else prelude.variant_slots(present)), \
        prelude.variant_shape(shape, len(present))";

    /// Copies of the components as the rows of one array, and which of them are present.
    #[doc(hidden)]
    pub fn pack<'a>(
        components: impl IntoIterator<Item = Option<Component<'a>>>,
        element: Option<Element>,
    ) -> Result<(Value, Vec<bool>)> {
        let (mut given, mut present) = (Vec::new(), Vec::new());
        for component in components {
            present.push(component.is_some());
            given.extend(component);
        }
        let rows = match ComponentType::common(given.iter().map(Component::ty), element)? {
            Some(_) => stacked(&given)?,
            None => Array::zeros(element.unwrap_or(Element::F64), &[0]).into(),
        };
        Ok((rows, present))
    }

    /// Its extents.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The dtype of the components' items.
    pub fn element(&self) -> Element {
        self.levels().0.element()
    }

    /// The components in row-major order. Their splits start at 0, and no values are copied.
    pub fn components(&self) -> impl ExactSizeIterator<Item = Option<Component<'_>>> {
        (0..self.shape.iter().product()).map(|at| {
            let row = self.slots.as_ref().map_or(Ok(at), |slots| slots[at].try_into());
            row.ok().map(|row| self.row(row))
        })
    }

    /// The variant that a kernel returned as these parts.
    pub(crate) fn from_parts(parts: Vec<Value>) -> Result<Self> {
        let (rows, slots, shape): (Value, Option<Array>, Vec<i64>) =
            Value::Tuple(parts).into_type()?;
        let slots = slots.map(|slots| slots.as_slice().map(<[i64]>::to_vec)).transpose()?;
        let slots = slots.filter(|slots| slots.contains(&-1));
        Ok(Self { rows, slots, shape: shape.into_iter().map(|extent| extent as usize).collect() })
    }

    fn levels(&self) -> (&Array, &[Array]) {
        match &self.rows {
            Value::Ragged(rows) => (&rows.values, &rows.splits),
            Value::Array(array) => (array, &[]),
            _ => unreachable!("the rows are dense or ragged"),
        }
    }

    fn row(&self, row: usize) -> Component<'_> {
        let Value::Ragged(rows) = &self.rows else { return self.levels().0.view().row(row).into() };
        let (mut start, mut end) = (rows.split(0, row), rows.split(0, row + 1));
        let mut splits = Vec::new();
        for level in 1..rows.splits.len() {
            let first = rows.split(level, start);
            let rebased = (start..=end).map(|at| rows.split(level, at) - first);
            splits.push(match rows.splits[0].element() {
                Element::I32 => Vec::from_iter(rebased.map(|split| split as i32)).into(),
                _ => Vec::from_iter(rebased.map(|split| split as i64)).into(),
            });
            (start, end) = (first, rows.split(level, end));
        }
        Component { values: rows.values.view().slice(start..end), splits }
    }
}

/// The array whose rows are these components, of which there is at least one.
fn stacked(components: &[Component<'_>]) -> Result<Value> {
    let values = Ragged::of_arrays(&Vec::from_iter(components.iter().map(|it| it.values.view())))?;
    let level = |level: usize| {
        Ragged::of_arrays(&Vec::from_iter(components.iter().map(|it| it.splits[level].view())))
    };
    let levels = (0..components[0].splits.len()).map(level).collect::<Result<Vec<_>>>()?;
    if levels.is_empty() {
        return Ok(values);
    }
    let levels = Value::Tuple(levels);
    let call = Call::default().keyword("values", &values)?.keyword("levels", &levels)?;
    Operation::evaluate("prelude.stacked_components(values, levels)", call)
}

/// A variant that holds an array or a ragged array whole, or if `batched` each of its rows.
/// The values are moved, not copied.
pub fn to_variant(rows: impl Into<Value>, batched: bool) -> Result<Variant> {
    let batched = if batched { "True" } else { "False" };
    Operation::consume(&format!("looplift.to_variant(value, {batched})"), rows.into())
}

/// The components, restacked: a [`Ragged`] with `I32` or `I64` splits in which each axis of the
/// variant is a ragged level, or for ragged rank 0 an array.
pub fn from_variant<R: FromValue>(
    variant: &Variant,
    ragged_rank: usize,
    splits: Element,
) -> Result<R> {
    let call = Call::default().keyword("variant", variant)?.keyword("splits", splits)?;
    let expression = format!("looplift.from_variant(variant, {ragged_rank}, splits)");
    as_array(Operation::evaluate(&expression, call)?).into_type()
}

/// The gradient of [`to_variant`] with respect to the flat values of `forward`: those of `grads`,
/// joined, with zeros for a missing one. A variant without axes stands for an unbatched one.
pub fn to_variant_grad<'a>(grads: &'a Variant, forward: impl IntoArgument<'a>) -> Result<Array> {
    let call = Call::default().keyword("grads", grads)?.keyword("forward", forward)?;
    as_array(Operation::evaluate("looplift.to_variant_grad(grads, forward)", call)?).into_type()
}

/// Kernels give a scalar for an array without axes.
fn as_array(value: Value) -> Value {
    if let Value::Scalar(item) = value { Value::Array(item.into()) } else { value }
}

impl<'a> IntoArgument<'a> for &'a Variant {
    fn flatten(self, call: &mut Call<'a>) -> Result<ArgumentType> {
        let (rows, slots) =
            ((&self.rows).flatten(call)?, IntoArgument::flatten(self.slots.as_ref(), call)?);
        Ok(ArgumentType::Variant(vec![rows, slots, Extents(&self.shape).flatten(call)?]))
    }
}

/// A shape, which a kernel sees as a tuple.
struct Extents<'s>(&'s [usize]);

impl<'a> IntoArgument<'a> for Extents<'_> {
    fn flatten(self, call: &mut Call<'a>) -> Result<ArgumentType> {
        let extents = self.0.iter().map(|&extent| extent.flatten(call));
        extents.collect::<Result<_>>().map(ArgumentType::Tuple)
    }
}
