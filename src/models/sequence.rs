//! Sequences of tensors: all their items in one flat array, in order, and where each lies.
//!
//! Adding or removing the last item takes time in proportion to that item, and joining the items
//! along their first axis moves nothing.

use looplift_graph::{Builder, DType, ErrorKind, ScalarOp, Type, Value, Values, Window};
use smallvec::smallvec;

use super::problem::{Result, fail, refuse, unknown};
use crate::ops::{Element, Tensor, axis_index, move_axis};

/// The extent of an axis that an item of lower rank lacks.
pub const ABSENT: i64 = -1;

/// What is known of all the items of a sequence.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Items {
    pub least_rank: usize,
    /// For each axis up to the greatest rank, the extent, if it is one constant for all items.
    pub extents: Vec<Option<i64>>,
}

impl Items {
    pub fn like(extents: impl IntoIterator<Item = Option<i64>>) -> Option<Self> {
        let extents: Vec<_> = extents.into_iter().collect();
        Some(Self { least_rank: extents.len(), extents })
    }

    /// What holds for the items of both. `None` stands for no items.
    pub fn join(first: &Option<Self>, second: &Option<Self>) -> Option<Self> {
        let (Some(first), Some(second)) = (first, second) else {
            return first.clone().or_else(|| second.clone());
        };
        let agreed =
            |axis| first.extent(axis).filter(|_| first.extent(axis) == second.extent(axis));
        let extents = (0..first.extents.len().max(second.extents.len())).map(agreed).collect();
        Some(Self { least_rank: first.least_rank.min(second.least_rank), extents })
    }

    fn extent(&self, axis: usize) -> Option<i64> {
        self.extents.get(axis).copied().unwrap_or(Some(ABSENT))
    }
}

/// The axes along which items may differ.
pub fn varying_axes(items: &Option<Items>) -> impl Iterator<Item = usize> {
    let extents = items.iter().flat_map(|items| items.extents.iter().enumerate());
    extents.filter(|(_, extent)| extent.is_none()).map(|(axis, _)| axis)
}

#[derive(Clone)]
pub struct Sequence {
    pub element: Element,
    pub items: Option<Items>,
    pub length: Value,
    values: Value,
    /// Where each item begins in `values`.
    starts: Value,
    /// For each of the [`varying_axes`], each item's extent.
    extents: Values,
}

impl Sequence {
    pub fn empty(b: &Builder, element: Element) -> Self {
        let mut values = Self::types(element, &None).into_iter().map(|ty| b.placeholder(ty));
        Self::from_values(element, None, &mut || values.next().expect("one for each type"))
    }

    pub fn types(element: Element, items: &Option<Items>) -> Vec<Type> {
        let indices = Type::array(DType::I64, 1);
        let fixed = [Type::INDEX, Type::array(element.storage(), 1), indices];
        fixed.into_iter().chain(varying_axes(items).map(|_| indices)).collect()
    }

    pub fn from_values(
        element: Element,
        items: Option<Items>,
        next: &mut dyn FnMut() -> Value,
    ) -> Self {
        let (length, values, starts) = (next(), next(), next());
        let extents = varying_axes(&items).map(|_| next()).collect();
        Self { element, items, length, values, starts, extents }
    }

    /// Its values as a sequence of `items`, which must cover its own.
    pub fn to_values(&self, b: &Builder, items: &Option<Items>) -> Values {
        let extents = self.widened(b, items.clone()).extents;
        [self.length, self.values, self.starts].into_iter().chain(extents).collect()
    }

    fn widened(&self, b: &Builder, items: Option<Items>) -> Self {
        let listed = |axis| {
            let spelt = || b.map(&[self.length], |index| self.extent(b, index[0], axis));
            self.listed_extents(axis).unwrap_or_else(spelt)
        };
        Self { extents: varying_axes(&items).map(listed).collect(), items, ..*self }
    }

    fn listed_extents(&self, axis: usize) -> Option<Value> {
        Some(self.extents[varying_axes(&self.items).position(|varying| varying == axis)?])
    }

    fn extent(&self, b: &Builder, position: Value, axis: usize) -> Value {
        let shared = || self.items.as_ref().and_then(|items| items.extent(axis)).unwrap_or(ABSENT);
        self.listed_extents(axis).map_or_else(|| b.int(shared()), |all| b.read(all, &[position]))
    }

    /// `position`, which may count from the end, as an index below `limit`.
    fn index(&self, b: &Builder, position: Value, limit: Value) -> Value {
        let index = b.select(b.lt(position, b.int(0)), b.add(position, self.length), position);
        let message = "position {} is out of range for a sequence of {} tensors";
        b.check(b.in_range(index, limit), ErrorKind::Index, message, &[position, self.length]);
        index
    }

    /// The rank that all the items share.
    fn rank(&self) -> Result<usize> {
        match &self.items {
            None => fail(ErrorKind::Value, "the sequence is empty"),
            Some(items) if items.least_rank == items.extents.len() => Ok(items.least_rank),
            Some(_) => unknown("the rank of the sequence's tensors", &[]),
        }
    }

    pub fn get(&self, b: &Builder, position: Value) -> Result<Tensor> {
        if self.items.is_none() {
            return fail(ErrorKind::Index, "no position is in range for an empty sequence");
        }
        let index = self.index(b, position, self.length);
        let rank = self.rank().or_else(|_| self.rank_at(b, index))?;
        let shape: Values = (0..rank).map(|axis| self.extent(b, index, axis)).collect();
        let window = Window::packed(b, b.read(self.starts, &[index]), &shape);
        Ok(Tensor { value: b.slice(self.values, &window), element: self.element })
    }

    /// The rank of one item among items of several ranks.
    fn rank_at(&self, b: &Builder, index: Value) -> Result<usize> {
        let axes = 0..self.items.as_ref().map_or(0, |items| items.extents.len());
        let has = axes.map(|axis| b.as_bool(b.ne(self.extent(b, index, axis), b.int(ABSENT))));
        let count: Option<usize> = has.map(|has| has.map(usize::from)).sum();
        count.map_or_else(|| unknown("the rank of the tensor", &[index]), Ok)
    }

    /// A sequence of these tensors, at least one. Their descriptions are scalars, which fold.
    pub fn of(b: &Builder, tensors: &[Tensor]) -> Result<Self> {
        let Some(first) = tensors.first() else { return refuse("it has no inputs") };
        let (mut sequence, mut starts) = (Self::empty(b, first.element), Vec::new());
        for &tensor in tensors {
            starts.push(b.extent(sequence.values, 0));
            sequence = sequence.insert(b, tensor, None)?;
        }
        let listed = |axis| {
            let extents: Vec<_> = tensors.iter().map(|&item| extent_of(b, item, axis)).collect();
            b.pack(&[tensors.len()], &extents)
        };
        let extents = varying_axes(&sequence.items).map(listed).collect();
        Ok(Self { starts: b.pack(&[tensors.len()], &starts), extents, ..sequence })
    }

    /// With `tensor` before the item at `position`, or else at the end.
    pub fn insert(&self, b: &Builder, tensor: Tensor, position: Option<Value>) -> Result<Self> {
        if tensor.element != self.element {
            let (given, held) = (tensor.element.name(), self.element.name());
            return refuse(format!("a sequence of {held} cannot hold a tensor of {given}"));
        }
        let (shape, one) = (tensor.shape(b), b.int(1));
        let like = Items::like(shape.iter().map(|&extent| b.as_int(extent)));
        let old = self.widened(b, Items::join(&self.items, &like));
        let length = b.add(self.length, one);
        let index = position.map(|position| self.index(b, position, length));
        let (start, size) = (self.start(b, index), b.product(&shape));
        let place =
            |array, at: Option<Value>, shape: &[Value], item: Value, shift: Option<Value>| {
                let head = at.map_or(array, |at| prefix(b, array, at));
                let head = b.append(head, shape, |index| b.read(item, index));
                at.map_or(head, |at| append_from(b, head, array, at, shift))
            };
        let extents = varying_axes(&old.items).zip(&old.extents);
        let extents =
            extents.map(|(axis, &all)| place(all, index, &[], extent_of(b, tensor, axis), None));
        Ok(Self {
            length,
            values: place(self.values, index.map(|_| start), &shape, tensor.value, None),
            starts: place(self.starts, index, &[], start, Some(size)),
            extents: extents.collect(),
            ..old.clone()
        })
    }

    /// Without the item at `position`, or else the last.
    pub fn erase(&self, b: &Builder, position: Option<Value>) -> Self {
        let one = b.int(1);
        let index = self.index(b, position.unwrap_or(b.int(-1)), self.length);
        let next = b.add(index, one);
        let (start, end) = (b.read(self.starts, &[index]), self.start(b, Some(next)));
        let cut = |array, from, to, shift| match next == self.length {
            true => prefix(b, array, from),
            false => append_from(b, prefix(b, array, from), array, to, shift),
        };
        Self {
            length: b.sub(self.length, one),
            values: cut(self.values, start, end, None),
            starts: cut(self.starts, index, next, Some(b.sub(start, end))),
            extents: self.extents.iter().map(|&all| cut(all, index, next, None)).collect(),
            ..self.clone()
        }
    }

    /// Where the item at `index` begins; with no such item, where the values end.
    fn start(&self, b: &Builder, index: Option<Value>) -> Value {
        let end = b.extent(self.values, 0);
        let Some(index) = index else { return end };
        let within = || smallvec![b.read(self.starts, &[index])];
        b.branch(b.lt(index, self.length), within, || smallvec![end])[0]
    }

    /// The items joined along an axis of theirs, or stacked along a new one.
    pub fn concatenate(&self, b: &Builder, axis: i64, stacked: bool) -> Result<Tensor> {
        let (rank, zero) = (self.rank()?, b.int(0));
        let axis = axis_index(axis, rank + usize::from(stacked))?;
        b.check(b.gt(self.length, zero), ErrorKind::Value, "the sequence is empty", &[]);
        let mut shape: Values = (0..rank).map(|axis| self.extent(b, zero, axis)).collect();
        for other in varying_axes(&self.items).filter(|&other| stacked || other != axis) {
            let agrees = |at| b.eq(self.extent(b, at, other), shape[other]);
            let same = b.reduce(ScalarOp::And, self.length, b.boolean(true), agrees);
            let message = format!("the sequence's tensors differ in extent along axis {other}");
            b.check(same, ErrorKind::Value, message, &[]);
        }
        let tensor = |value| Tensor { value, element: self.element };
        if stacked {
            shape.insert(0, self.length);
            return Ok(move_axis(b, tensor(b.reshape(self.values, &shape)), 0, axis));
        }
        shape[axis] = match rank {
            1 => b.extent(self.values, 0),
            _ => b.reduce(ScalarOp::Add, self.length, zero, |at| self.extent(b, at, axis)),
        };
        if axis == 0 {
            return Ok(tensor(b.reshape(self.values, &shape)));
        }
        let joined = b.empty(self.element.storage(), &shape);
        let joined = b.repeat(self.length, &[joined, zero], |at, carried| {
            let mut own = shape.clone();
            own[axis] = self.extent(b, at, axis);
            let item = b.slice(self.values, &Window::packed(b, b.read(self.starts, &[at]), &own));
            let mut window = Window::whole(b, &own);
            window.starts[axis] = carried[1];
            let joined = b.update(carried[0], &window, |index| b.read(item, index));
            smallvec![joined, b.add(carried[1], own[axis])]
        });
        Ok(tensor(joined[0]))
    }
}

fn extent_of(b: &Builder, tensor: Tensor, axis: usize) -> Value {
    tensor.shape(b).get(axis).copied().unwrap_or(b.int(ABSENT))
}

fn prefix(b: &Builder, array: Value, length: Value) -> Value {
    b.slice(array, &Window::whole(b, &[length]))
}

/// `head` followed by the items of `array` from `start` on, each increased by `shift`.
fn append_from(
    b: &Builder,
    head: Value,
    array: Value,
    start: Value,
    shift: Option<Value>,
) -> Value {
    b.append(head, &[b.sub(b.extent(array, 0), start)], |index| {
        let item = b.read(array, &[b.add(start, index[0])]);
        shift.map_or(item, |shift| b.add(item, shift))
    })
}
