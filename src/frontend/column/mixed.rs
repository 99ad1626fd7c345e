//! Columns of numbers that differ in type, such as `[0]` once floats have been appended to it.
//!
//! Their fields are each number in the promoted type, which is all that arithmetic reads; the
//! position of its own type; and a field for each type. Only a list that is returned, or becomes an
//! array of another dtype, reads the later ones, so the graph mostly drops them.

use looplift_graph::{Builder, ScalarOp, Value};

use super::{Column, Item, ItemType, Run};
use crate::{
    frontend::object::{Kind, Scalar, ScalarType},
    ops::{self, Element, Result, Tensor},
};

/// The type of the field that gives the position of each number's type.
const CODE: ScalarType = ScalarType { element: Element::U8, weak: false };

fn code(b: &Builder, position: usize) -> Value {
    b.cast(b.int(position as i64), CODE.element.storage())
}

/// The field to read for a number of the type at this position: the first, if that is the same.
fn field_of(types: &[ScalarType], promoted: Option<ScalarType>, position: usize) -> usize {
    // With two of NumPy's types, the first field may have been through the narrower one.
    let is_same = promoted.is_some_and(|it| it.element == types[position].element)
        && types.iter().filter(|it| !it.weak).count() < 2;
    if is_same { 0 } else { 2 + position }
}

/// The number of the first of `options` that holds, or of the last. All have one type.
fn selected(
    b: &Builder,
    options: impl DoubleEndedIterator<Item = (Value, Tensor)>,
) -> Option<Tensor> {
    let select = |(_, other): (Value, Tensor), (holds, own): (Value, Tensor)| {
        let parts = own.parts(b).into_iter().zip(other.parts(b));
        let parts: Vec<_> = parts.map(|(own, other)| b.select(holds, own, other)).collect();
        (holds, Tensor::from_parts(b, own.element, &parts))
    };
    options.rev().reduce(select).map(|it| it.1)
}

impl ItemType {
    /// The types of its entries, if those are all numbers.
    pub fn numbers(&self) -> Option<&[ScalarType]> {
        match self {
            Self::Scalar(only) => Some(std::slice::from_ref(only)),
            Self::Tuple(Kind::Mixed(all), _) => Some(all),
            _ => None,
        }
    }

    /// The type that its entries have in arithmetic, if they are all numbers.
    pub fn promoted(&self) -> Option<ScalarType> {
        match self {
            Self::Scalar(only) => Some(*only),
            Self::Tuple(Kind::Mixed(_), fields) => fields[0].promoted(),
            _ => None,
        }
    }

    /// The type of entries that have any of these types, of which there is at least one.
    pub(super) fn of_numbers(b: &Builder, mut types: Vec<ScalarType>) -> Result<Self> {
        types.sort_by_key(|it| (it.weak, it.element.name()));
        types.dedup();
        let promoted = types[1..].iter().try_fold(types[0], |all, it| all.join(b, *it))?;
        if types.len() == 1 {
            return Ok(Self::Scalar(promoted));
        }
        let fields = [promoted, CODE].into_iter().chain(types.iter().copied());
        Ok(Self::Tuple(Kind::Mixed(types[..].into()), fields.map(Self::Scalar).collect()))
    }
}

impl Item {
    /// The numbers that it may be, each in its own type, with the condition under which it is.
    pub fn numbers(&self, b: &Builder) -> Vec<(Value, Scalar)> {
        match self {
            Self::Scalar(only) => vec![(b.boolean(true), *only)],
            Self::Tuple(Kind::Mixed(types), fields)
                if let [Self::Scalar(promoted), Self::Scalar(own), ..] = fields[..] =>
            {
                let number = |at: usize| {
                    let Self::Scalar(number) = fields[field_of(types, Some(promoted.ty()), at)]
                    else {
                        return None;
                    };
                    Some((b.eq(own.tensor.value, code(b, at)), types[at].of(number.tensor.value)))
                };
                (0..types.len()).filter_map(number).collect()
            }
            &Self::Tuple(Kind::Finite { negative }, ref fields)
                if let Self::Scalar(finite) = fields[0] =>
            {
                let finite = finite.tensor.value;
                let own = fields[1].numbers(b).into_iter().map(|it| (b.and(finite, it.0), it.1));
                own.chain([(b.not(finite), Scalar::infinite(b, negative))]).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Its part for each field of a column of numbers with these types.
    pub(super) fn mixed_fields(&self, b: &Builder, types: &[ScalarType]) -> Vec<Self> {
        let options = self.numbers(b);
        // An infinity has one type in a column, whichever it had.
        let place = |own: Scalar| {
            let infinite = |it: &ScalarType| own.is_infinity(b) && *it == ScalarType::FLOAT;
            let own = types.iter().position(|it| *it == own.ty());
            own.or_else(|| types.iter().position(infinite)).unwrap_or(0)
        };
        let field = |ty: ScalarType, own: Option<Tensor>| {
            Self::Scalar(ty.of(own.unwrap_or_else(|| ops::zeros(b, ty.element, &[])).value))
        };
        let codes = options.iter().map(|it| (it.0, Tensor::of(b, code(b, place(it.1)))));
        let own = types.iter().enumerate().map(|(at, &ty)| {
            let mine = options.iter().filter(|it| place(it.1) == at);
            field(ty, selected(b, mine.map(|it| (it.0, it.1.tensor))))
        });
        let promoted = match self {
            Self::Tuple(Kind::Mixed(_), fields) => fields[0].clone(),
            _ => self.clone(),
        };
        [promoted, field(CODE, selected(b, codes))].into_iter().chain(own).collect()
    }
}

/// The dtype of the array that NumPy makes of numbers with all these types.
fn array_element(types: &[ScalarType]) -> Result<Element> {
    types.iter().try_fold(types[0].element, |all, it| all.promote(it.element))
}

impl Run {
    /// For each type of a run of mixed numbers: which entries have it, and a run with their values.
    pub fn by_type(&self, b: &Builder, types: &[ScalarType]) -> Vec<(Value, Self)> {
        let fields = self.column.fields();
        let of_type = |at: usize| {
            let mut values = fields[field_of(types, fields[0].ty().promoted(), at)].clone();
            if let Column::Scalars(ty, _) = &mut values {
                *ty = types[at];
            }
            (self.of(&fields[1]).equals(b, code(b, at)), self.of(&values))
        };
        (0..types.len()).map(of_type).collect()
    }

    /// Its numbers as NumPy stores them, where Python's count as 64 bits wide.
    pub fn mixed_array(
        &self,
        b: &Builder,
        types: &[ScalarType],
        fields: &[Column],
    ) -> Result<Tensor> {
        let element = array_element(types)?;
        if fields[0].ty().promoted().is_some_and(|it| it.element == element) {
            return self.of(&fields[0]).stacked(b);
        }
        let number = |at| {
            let options = self.get(b, at).numbers(b).into_iter();
            let number =
                selected(b, options.map(|it| (it.0, ops::cast_item(b, it.1.tensor, element))));
            Item::Scalar(
                ScalarType { element, weak: false }.of(number.expect("it has types").value),
            )
        };
        let mut column = Column::empty(b, &ItemType::Scalar(ScalarType { element, weak: false }));
        column.push_each(b, self.length, &number)?;
        column.whole(b).stacked(b)
    }

    /// If NumPy may make an array of a narrower dtype than [`stacked`](Self::stacked) does, because
    /// no entry has one of the types: whether it does, and the entries without that type.
    pub fn narrowed(&self, b: &Builder) -> Result<Option<(Value, Self)>> {
        let every = |holds: &dyn Fn(Value) -> Value| {
            b.reduce(ScalarOp::And, self.length, b.boolean(true), |at| holds(b.add(self.start, at)))
        };
        let read = |column: &Column, at| column.tensor(b, at, &[]).value;
        Ok(match &self.column {
            Column::Tuple(Kind::Finite { .. }, fields) if fields[1].ty().numbers().is_some() => {
                Some((every(&|at| read(&fields[0], at)), self.of(&fields[1])))
            }
            Column::Tuple(Kind::Bare, fields) => self.of(&fields[1]).narrowed(b)?,
            Column::Tuple(Kind::Mixed(types), fields) => {
                let widest = array_element(types)?;
                // Python's numbers alone keep the type that the others give them, as variables do.
                let mut narrow =
                    (0..).zip(&**types).filter(|it| !it.1.weak && it.1.element != widest);
                narrow.next().map(|(position, _)| {
                    let all = every(&|at| b.eq(read(&fields[1], at), code(b, position)));
                    (all, self.of(&fields[2 + position]))
                })
            }
            Column::Tuple(kind @ (Kind::Tuple | Kind::List | Kind::Sequence(_)), fields) => {
                let (mut all, mut fields) = (None, fields.clone());
                for field in &mut fields {
                    if let Some((holds, run)) = self.of(field).narrowed(b)? {
                        (all, *field) = (Some(b.all(all.into_iter().chain([holds]))), run.column);
                    }
                }
                all.map(|all| (all, self.of(&Column::Tuple(kind.clone(), fields))))
            }
            Column::Runs(runs) if !runs.arrays => {
                let Some((_, inner)) = runs.inner.clone().whole(b).narrowed(b)? else {
                    return Ok(None);
                };
                let holds = runs.joined(b, self)?.narrowed(b)?.map(|it| it.0);
                let runs = super::Runs { inner: inner.column, ..(**runs).clone() };
                holds.map(|holds| (holds, self.of(&Column::Runs(runs.into()))))
            }
            _ => None,
        })
    }
}
