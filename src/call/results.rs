//! Makes a kernel's value from its graph's results, for whichever language called it.

use looplift_graph::{DType, Scalar};
use looplift_runtime::{Buffer, Output};
use smallvec::SmallVec;

use crate::{
    ops::Element,
    signature::{ArrayLayout, Base, Handle, Layout, Placement, Step},
    value::Number,
};

/// Gives a selection's offset, extents and strides from the strides of its array, all in bytes.
pub type Locate<'a> = &'a dyn Fn(&[isize]) -> Placement;

/// Makes the values of one language.
pub trait Assembler {
    /// Any value.
    type Value;
    /// An array.
    type Array;
    /// Why a value could not be made.
    type Error;

    /// The array that takes over a result.
    fn adopt(&self, element: Element, buffer: Buffer) -> Result<Self::Array, Self::Error>;

    /// Some or all of the items of an array that something else owns.
    fn select(
        &self,
        owner: Owner<'_, Self::Array>,
        part: Option<Locate<'_>>,
    ) -> Result<Self::Array, Self::Error>;

    /// A view of the argument with this position, if this language has views and `locate` finds one
    /// from the argument's strides.
    fn derive(
        &self,
        _position: usize,
        _element: Element,
        _writable: bool,
        _locate: &dyn Fn(&[isize]) -> Option<Placement>,
    ) -> Result<Option<Self::Array>, Self::Error> {
        Ok(None)
    }

    /// A value, from what it consists of.
    fn make(&self, piece: Piece<'_, Self::Value, Self::Array>) -> Result<Self::Value, Self::Error>;
}

/// What owns the items of a returned array.
pub enum Owner<'a, A> {
    /// An adopted result.
    Result(&'a A),
    /// The graph's argument with this position.
    Argument(usize),
}

/// What a value consists of. The variants are those of [`Layout`].
#[allow(missing_docs)]
pub enum Piece<'a, V, A> {
    None,
    Str(&'a str),
    Number(Number),
    Scalar(Number),
    Array(A),
    Ragged(A, SmallVec<[A; 1]>),
    Variant(Vec<V>),
    Tuple(Vec<V>),
    NamedTuple(Handle, Vec<V>),
    Object(Handle, V),
    Library(&'a str),
    Call(Vec<V>),
    List(Vec<V>),
    Dict(Vec<(V, V)>),
}

/// For each of `count` results, whether `layout` returns it whole and only once.
pub(super) fn sole_uses(layout: &Layout, count: usize) -> Vec<bool> {
    fn note(array: &ArrayLayout, uses: &mut [usize]) {
        if let Base::Result(result) = array.base {
            uses[result] += if array.window.is_some() { 2 } else { 1 };
        }
    }
    fn visit(layout: &Layout, uses: &mut [usize]) {
        match layout {
            Layout::None | Layout::Str(_) | Layout::Library(_) => {}
            Layout::Number(_, result) | Layout::Scalar(_, result) => uses[*result] += 2,
            Layout::Array(array) | Layout::Derived(.., array) => note(array, uses),
            Layout::Tuple(items)
            | Layout::NamedTuple(_, items)
            | Layout::List(items)
            | Layout::Call(items)
            | Layout::RaggedSpan(items)
            | Layout::Variant(items) => {
                items.iter().for_each(|item| visit(item, uses));
            }
            Layout::Dict(entries) => entries.iter().for_each(|(_, value)| visit(value, uses)),
            Layout::Items { item, .. } | Layout::Sublist { item, .. } | Layout::Object(_, item) => {
                visit(item, uses)
            }
            Layout::Span { values, start, extents, .. } => {
                [values, start].into_iter().chain(extents).for_each(|&result| uses[result] += 2);
            }
            Layout::Ragged { values, splits } => {
                [values].into_iter().chain(splits).for_each(|array| note(array, uses));
            }
            Layout::Either(_, sides) => sides.iter().for_each(|side| visit(side, uses)),
        }
    }
    let mut uses = vec![0; count];
    visit(layout, &mut uses);
    uses.into_iter().map(|uses| uses == 1).collect()
}

/// What `finish` makes of the value with this layout.
///
/// The commonest layouts are kept out of the recursive function, so that they inline, and each
/// meets `finish` on its own, so that its value need never be in memory.
#[inline(always)]
pub(super) fn assemble<A: Assembler, R>(
    layout: &Layout,
    outputs: &mut [Output],
    sole: &[bool],
    maker: &A,
    finish: impl FnOnce(A::Value) -> Result<R, A::Error>,
) -> Result<R, A::Error> {
    match (layout, &*outputs) {
        (&Layout::Number(element, 0), &[Output::Scalar(scalar)]) => {
            finish(maker.make(Piece::Number(Number::from_stored(element, scalar)))?)
        }
        (&Layout::Scalar(element, 0), &[Output::Scalar(scalar)]) => {
            finish(maker.make(Piece::Scalar(Number::from_stored(element, scalar)))?)
        }
        (&Layout::Array(ArrayLayout { element, base: Base::Result(at), .. }), _) if sole[at] => {
            finish(maker.make(Piece::Array(maker.adopt(element, take(&mut outputs[at]))?))?)
        }
        _ => finish(Results { outputs, shared: Vec::new(), sole, maker }.entry(layout, 0)?),
    }
}

/// The buffer of an array that has not been adopted. A scalar takes its place.
#[inline(always)]
fn take(output: &mut Output) -> Buffer {
    match std::mem::replace(output, Output::Scalar(Scalar::from_bits(DType::Bool, 0))) {
        Output::Array(buffer) => buffer,
        Output::Scalar(_) => unreachable!("an array is adopted once"),
    }
}

/// The results of one run, while they are being handed out.
struct Results<'a, A: Assembler> {
    outputs: &'a mut [Output],
    /// Adopted results that are used more than once, with their positions.
    shared: Vec<(usize, A::Array)>,
    sole: &'a [bool],
    maker: &'a A,
}

impl<A: Assembler> Results<'_, A> {
    /// `index` is the position in the list of unknown length that is being made, if any.
    fn entry(&mut self, layout: &Layout, index: usize) -> Result<A::Value, A::Error> {
        let piece = self.piece(layout, index)?;
        self.maker.make(piece)
    }

    fn piece<'l>(
        &mut self,
        layout: &'l Layout,
        index: usize,
    ) -> Result<Piece<'l, A::Value, A::Array>, A::Error> {
        Ok(match layout {
            Layout::None => Piece::None,
            Layout::Str(text) => Piece::Str(text),
            Layout::Number(element, result) => Piece::Number(self.item(*element, *result, index)),
            Layout::Scalar(element, result) => Piece::Scalar(self.item(*element, *result, index)),
            Layout::Array(array) => Piece::Array(self.array(array, index)?),
            Layout::Derived(position, steps, copy) => {
                let locate = |strides: &[isize]| {
                    // An argument of rank 0 was passed as rank 1.
                    let whole =
                        (0, Vec::new(), if strides.is_empty() { vec![0] } else { strides.into() });
                    let number = |result| self.integer(result, 0);
                    steps.iter().try_fold(whole, |placement, step| step.apply(placement, number))
                };
                let writable = !steps.contains(&Step::ReadOnly);
                let view = self.maker.derive(*position, copy.element, writable, &locate)?;
                Piece::Array(view.map_or_else(|| self.array(copy, 0), Ok)?)
            }
            Layout::Tuple(items) => Piece::Tuple(self.entries(items, index)?),
            Layout::NamedTuple(class, items) => {
                Piece::NamedTuple(*class, self.entries(items, index)?)
            }
            Layout::Object(class, fields) => Piece::Object(*class, self.entry(fields, index)?),
            Layout::Library(name) => Piece::Library(name),
            Layout::Call(parts) => Piece::Call(self.entries(parts, index)?),
            Layout::List(items) => Piece::List(self.entries(items, index)?),
            Layout::Dict(entries) => {
                let pair =
                    |(key, value): &_| Ok((self.entry(key, index)?, self.entry(value, index)?));
                Piece::Dict(entries.iter().map(pair).collect::<Result<_, A::Error>>()?)
            }
            Layout::Items { count, item } => {
                let indices = 0..self.integer(*count, 0) as usize;
                Piece::List(indices.map(|index| self.entry(item, index)).collect::<Result<_, _>>()?)
            }
            Layout::Sublist { start, count, item } => {
                let [start, count] = [start, count].map(|&it| self.integer(it, index) as usize);
                let entries = (start..start + count).map(|index| self.entry(item, index));
                Piece::List(entries.collect::<Result<_, _>>()?)
            }
            Layout::Span { element, values, start, extents, list } => {
                let start = self.integer(*start, index) as usize;
                let extent = |&result: &usize| self.integer(result, index) as usize;
                self.span(*element, *values, start, extents.iter().map(extent).collect(), *list)?
            }
            Layout::Ragged { values, splits } => {
                let mut levels = SmallVec::new();
                for level in splits {
                    levels.push(self.array(level, 0)?);
                }
                Piece::Ragged(self.array(values, 0)?, levels)
            }
            Layout::Either(first, sides) => {
                let is_first = self.item(Element::Bool, *first, index).get() == Some(true);
                self.piece(&sides[usize::from(!is_first)], index)?
            }
            Layout::RaggedSpan(parts) => {
                match (self.piece(&parts[0], index)?, self.piece(&parts[1], index)?) {
                    (Piece::Array(values), Piece::Array(own)) => {
                        Piece::Ragged(values, [own].into())
                    }
                    (Piece::Ragged(values, mut splits), Piece::Array(own)) => {
                        splits.insert(0, own);
                        Piece::Ragged(values, splits)
                    }
                    _ => unreachable!("a ragged array is made of arrays"),
                }
            }
            Layout::Variant(parts) => Piece::Variant(self.entries(parts, index)?),
        })
    }

    fn entries(&mut self, items: &[Layout], index: usize) -> Result<Vec<A::Value>, A::Error> {
        let mut values = Vec::with_capacity(items.len());
        for item in items {
            values.push(self.entry(item, index)?);
        }
        Ok(values)
    }

    #[inline]
    fn array(&mut self, layout: &ArrayLayout, index: usize) -> Result<A::Array, A::Error> {
        let owner = match layout.base {
            Base::Result(result) if self.sole[result] => {
                return self.maker.adopt(layout.element, take(&mut self.outputs[result]));
            }
            Base::Result(result) => {
                let at = self.share(layout.element, result)?;
                Owner::Result(&self.shared[at].1)
            }
            Base::Parameter(position) => Owner::Argument(position),
        };
        let Some(window) = &layout.window else { return self.maker.select(owner, None) };
        let number = |result| self.integer(result, index);
        // An argument of rank 0 was passed as rank 1.
        let locate = |strides: &[isize]| {
            window.locate(if strides.is_empty() { &[0] } else { strides }, number)
        };
        self.maker.select(owner, Some(&locate))
    }

    fn span(
        &mut self,
        element: Element,
        values: usize,
        start: usize,
        shape: Vec<usize>,
        list: Option<bool>,
    ) -> Result<Piece<'static, A::Value, A::Array>, A::Error> {
        // Complex values lie flat, as floats.
        let first = start * element.storage().size() / element.size();
        if let Some(numbers) = list {
            let piece = if numbers { Piece::Number } else { Piece::Scalar };
            let item = |index| self.maker.make(piece(self.item(element, values, first + index)));
            return (0..shape[0]).map(item).collect::<Result<_, _>>().map(Piece::List);
        }
        let at = self.share(element, values)?;
        let stride = |axis: usize| shape[axis + 1..].iter().product::<usize>() * element.size();
        let strides = || (0..shape.len()).map(|axis| stride(axis) as isize).collect();
        let locate = |_: &[isize]| ((first * element.size()) as isize, shape.clone(), strides());
        self.maker.select(Owner::Result(&self.shared[at].1), Some(&locate)).map(Piece::Array)
    }

    /// The place in `shared` of a result, which is adopted if it has not been.
    fn share(&mut self, element: Element, result: usize) -> Result<usize, A::Error> {
        if let Some(at) = self.shared.iter().position(|shared| shared.0 == result) {
            return Ok(at);
        }
        let buffer = take(&mut self.outputs[result]);
        self.shared.push((result, self.maker.adopt(element, buffer)?));
        Ok(self.shared.len() - 1)
    }

    fn integer(&self, result: usize, index: usize) -> i64 {
        self.item(Element::I64, result, index).stored().bits() as i64
    }

    /// A result that is a scalar, or the item of one that is an array.
    #[inline]
    fn item(&self, element: Element, result: usize, index: usize) -> Number {
        debug_assert!(
            self.shared.iter().all(|shared| shared.0 != result),
            "it is read, not adopted"
        );
        match &self.outputs[result] {
            Output::Array(all) => {
                Number::from_bytes(element, &all.bytes()[index * element.size()..])
            }
            Output::Scalar(scalar) => Number::from_stored(element, *scalar),
        }
    }
}
