//! Lists whose length is known only at run time, as arrays of the graph.
//!
//! Entries are stored by column: scalars in one array, tuples in a column for each field, and
//! arrays or lists as runs of an inner column. A list that is only appended to never reads where
//! its runs start, so the graph keeps just flat values and extents, which is a ragged array.

mod item;
mod mixed;
mod origins;
mod runs;

use looplift_graph::{Builder, DType, ErrorKind, ScalarOp, Shape, Value, Values, Window};

pub use self::item::{Item, ItemType};
use super::object::{Kind, ScalarType, ViewType};
use crate::ops::{self, Element, Pile, Result, Tensor};

#[derive(Clone, Debug, PartialEq)]
pub enum Column {
    /// This many entries of no type yet.
    Blank(Value),
    /// The scalars that make up each entry.
    Scalars(ScalarType, Value),
    Tuple(Kind, Vec<Column>),
    Runs(Box<Runs>),
}

/// Entries that each own consecutive entries of another column.
#[derive(Clone, Debug, PartialEq)]
pub struct Runs {
    pub inner: Column,
    /// Whether they are arrays, in row-major order, rather than lists.
    pub arrays: bool,
    pub starts: Value,
    /// How many inner entries each owns, used or not.
    rooms: Value,
    /// An array for each axis.
    pub extents: Vec<Value>,
    /// Whether the runs lie in order, and use all of `inner`.
    compact: Value,
    /// For each view of an argument that an entry may be, the column that says if and where.
    pub origins: Vec<(ViewType, Column)>,
}

/// Consecutive entries of a column.
#[derive(Clone)]
pub struct Run {
    pub column: Column,
    pub start: Value,
    pub length: Value,
}

/// The window onto a column's scalars for items with this shape, from entry `start` on.
fn stored(b: &Builder, element: Element, start: Value, shape: &[Value]) -> Window {
    let parts = b.int(element.parts() as i64);
    let shape: Shape = shape.iter().copied().chain(element.is_complex().then_some(parts)).collect();
    Window::packed(b, b.mul(start, parts), &shape)
}

fn appended(b: &Builder, array: Value, items: Value) -> Value {
    b.append(array, &b.shape(items), |at| b.read(items, at))
}

impl Column {
    pub fn empty(b: &Builder, ty: &ItemType) -> Self {
        let none = |dtype| b.empty(dtype, &[b.int(0)]);
        let runs = |inner, arrays, rank, views: &[ViewType]| {
            let origins = views.iter().map(|it| origins::none_of(b, it, b.int(0))).collect();
            let [starts, rooms] = [none(DType::I64), none(DType::I64)];
            let extents = (0..rank).map(|_| none(DType::I64)).collect();
            Self::Runs(
                Runs { inner, arrays, starts, rooms, extents, compact: b.boolean(true), origins }
                    .into(),
            )
        };
        match ty {
            ItemType::Unknown => Self::Blank(b.int(0)),
            ItemType::Scalar(scalar) => Self::Scalars(*scalar, none(scalar.element.storage())),
            ItemType::Tuple(kind, fields) => {
                Self::Tuple(kind.clone(), fields.iter().map(|it| Self::empty(b, it)).collect())
            }
            &ItemType::Array(element, rank, ref views) => {
                let inner = ItemType::Scalar(ScalarType { element, weak: false });
                runs(Self::empty(b, &inner), true, rank, views)
            }
            ItemType::List(inner) => runs(Self::empty(b, inner), false, 1, &[]),
        }
    }

    /// A column of these items, whose types have been joined into `ty`.
    pub fn of(b: &Builder, ty: &ItemType, items: &[Item]) -> Result<Self> {
        let mut column = Self::empty(b, ty);
        match &mut column {
            Self::Scalars(ty, scalars) if !items.is_empty() => {
                let items = items.iter().map(|it| it.scalar(b, *ty)).collect::<Result<Vec<_>>>()?;
                *scalars = Pile::of(b, ops::pack(b, ty.element, &[items.len()], &items)).scalars;
            }
            Self::Tuple(kind, fields) => {
                let rows = items
                    .iter()
                    .map(|it| it.fields(b, kind, fields))
                    .collect::<Result<Vec<_>>>()?;
                for (k, field) in fields.iter_mut().enumerate() {
                    let items: Vec<_> = rows.iter().map(|row| row[k].clone()).collect();
                    *field = Self::of(b, &field.ty(), &items)?;
                }
            }
            column => items.iter().try_for_each(|item| column.push(b, item))?,
        }
        Ok(column)
    }

    pub fn ty(&self) -> ItemType {
        match self {
            Self::Blank(_) => ItemType::Unknown,
            Self::Scalars(scalar, _) => ItemType::Scalar(*scalar),
            Self::Tuple(kind, fields) => {
                ItemType::Tuple(kind.clone(), fields.iter().map(Self::ty).collect())
            }
            Self::Runs(runs) => match runs.inner.ty() {
                ItemType::Scalar(it) if runs.arrays => {
                    let views = runs.origins.iter().map(|it| it.0.clone());
                    ItemType::Array(it.element, runs.extents.len(), views.collect())
                }
                inner => ItemType::List(inner.into()),
            },
        }
    }

    pub fn length(&self, b: &Builder) -> Value {
        match self {
            Self::Blank(length) => *length,
            Self::Scalars(ty, all) => b.div(b.extent(*all, 0), b.int(ty.element.parts() as i64)),
            Self::Tuple(_, fields) => fields[0].length(b),
            Self::Runs(runs) => b.extent(runs.extents[0], 0),
        }
    }

    /// The columns of its entries' fields, if they have any.
    pub fn fields(&self) -> &[Self] {
        match self {
            Self::Tuple(_, fields) => fields,
            _ => &[],
        }
    }

    pub fn whole(self, b: &Builder) -> Run {
        Run { start: b.int(0), length: self.length(b), column: self }
    }

    /// Every value of the graph that it is made of.
    pub fn values(&mut self) -> Vec<&mut Value> {
        match self {
            Self::Blank(value) | Self::Scalars(_, value) => vec![value],
            Self::Tuple(_, fields) => fields.iter_mut().flat_map(Self::values).collect(),
            Self::Runs(runs) => {
                let Runs { inner, starts, rooms, extents, compact, origins, .. } = &mut **runs;
                let own = inner.values().into_iter().chain(extents).chain([starts, rooms, compact]);
                own.chain(origins.iter_mut().flat_map(|it| it.1.values())).collect()
            }
        }
    }

    fn save(&mut self) -> Values {
        self.values().into_iter().map(|value| *value).collect()
    }

    fn restore(&mut self, values: &[Value]) {
        self.values().into_iter().zip(values).for_each(|(slot, &value)| *slot = value);
    }

    /// Changes the column in each of `trips` trips.
    fn repeat(
        &mut self,
        b: &Builder,
        trips: Value,
        change: impl FnOnce(&mut Self, Value) -> Result<()>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        let last = b.repeat(trips, &self.save(), |trip, carried| {
            self.restore(carried);
            outcome = change(self, trip);
            self.save()
        });
        self.restore(&last);
        outcome
    }

    /// The column at the end of a path, each step of which is a field or the way into runs.
    pub fn descend(&mut self, path: &[usize]) -> &mut Self {
        path.iter().fold(self, |column, &step| match column.values_of_optional() {
            Self::Tuple(_, fields) => &mut fields[step],
            Self::Runs(runs) => &mut runs.inner,
            Self::Blank(_) | Self::Scalars(..) => unreachable!("paths end at runs"),
        })
    }

    /// The column of the entries at the end of a path.
    pub fn entries(&mut self, path: &[usize]) -> &mut Self {
        self.descend(path).values_of_optional()
    }

    /// The runs at the end of a path.
    pub fn runs(&mut self, path: &[usize]) -> &mut Runs {
        match self.entries(path) {
            Self::Runs(runs) => runs,
            _ => unreachable!("entries are runs"),
        }
    }

    /// Whether the runs at the end of a path are parts of its own entries, not of lists inside them.
    pub fn is_outermost(&mut self, path: &[usize]) -> bool {
        (0..path.len()).all(|end| matches!(self.entries(&path[..end]), Self::Tuple(..)))
    }

    /// Paths skip this step, so that they stay valid when a list first holds `None`.
    fn values_of_optional(&mut self) -> &mut Self {
        match self {
            Self::Tuple(Kind::Optional, fields) => &mut fields[1],
            other => other,
        }
    }

    /// Changes the type to one that its own has been joined into.
    pub fn widen(&mut self, b: &Builder, to: &ItemType) -> Result<()> {
        match (&mut *self, to) {
            (Self::Blank(length), _) => {
                let length = *length;
                *self = Self::empty(b, to);
                self.pad(b, length);
            }
            (Self::Tuple(Kind::Mixed(_), fields), ItemType::Scalar(_)) => {
                *self = fields.swap_remove(0);
                self.widen(b, to)?;
            }
            (Self::Scalars(own, scalars), ItemType::Scalar(to)) => {
                if own.element != to.element {
                    let items = Pile { scalars: *scalars, element: own.element }.vector(b);
                    if own.weak && own.element.is_integer() && to.element.is_integer() {
                        check_fit(b, items, to.element)?;
                    }
                    *scalars = Pile::of(b, ops::cast(b, items, to.element)?).scalars;
                }
                *own = *to;
            }
            (Self::Tuple(own, fields), ItemType::Tuple(kind, to)) if own == kind => {
                fields.iter_mut().zip(to).try_for_each(|(field, to)| field.widen(b, to))?;
            }
            (
                _,
                ItemType::Tuple(kind @ (Kind::Optional | Kind::Finite { .. } | Kind::Bare), to),
            ) => {
                self.widen(b, &to[1])?;
                let present = b.map(&[self.length(b)], |_| b.boolean(true));
                let fields = vec![Self::Scalars(ScalarType::BOOL, present), self.clone()];
                *self = Self::Tuple(kind.clone(), fields);
            }
            // Its entries take another form, which storing them gives.
            (Self::Tuple(..), _) | (Self::Scalars(..), ItemType::Tuple(Kind::Mixed(_), _)) => {
                let mut own = std::mem::replace(self, Self::empty(b, to));
                self.push_each(b, own.length(b), &|at| own.get(b, at))?;
                // That did not check whether they fit their promoted type.
                if let Self::Tuple(Kind::Mixed(_), fields) = self {
                    own.widen(b, &fields[0].ty())?;
                    fields[0] = own;
                }
            }
            (Self::Runs(runs), ItemType::Array(.., views)) => runs.widen_origins(b, views),
            (Self::Runs(runs), ItemType::List(to)) => runs.inner.widen(b, to)?,
            _ => {}
        }
        Ok(())
    }

    /// Applies `change` to each array that has entries' own data, with its scalars per entry.
    fn each_array(&mut self, change: &mut dyn FnMut(Value, i64) -> Value) {
        match self {
            Self::Blank(_) => {}
            Self::Scalars(ty, all) => *all = change(*all, ty.element.parts() as i64),
            Self::Tuple(_, fields) => fields.iter_mut().for_each(|field| field.each_array(change)),
            Self::Runs(runs) => {
                let Runs { starts, rooms, extents, origins, .. } = &mut **runs;
                origins.iter_mut().for_each(|it| it.1.each_array(change));
                extents.iter_mut().chain([starts, rooms]).for_each(|it| *it = change(*it, 1));
            }
        }
    }

    /// Adds entries that are zero or empty.
    fn pad(&mut self, b: &Builder, count: Value) {
        match self {
            _ if b.as_int(count) == Some(0) => return,
            Self::Blank(length) => *length = b.add(*length, count),
            Self::Tuple(_, fields) => return fields.iter_mut().for_each(|it| it.pad(b, count)),
            Self::Runs(runs) => runs.compact = b.and(runs.compact, b.eq(count, b.int(0))),
            Self::Scalars(..) => {}
        }
        self.each_array(&mut |array, parts| {
            b.append(array, &[b.mul(count, b.int(parts))], |_| b.zero(b.dtype(array)))
        });
    }

    /// Drops all but the first `length` entries.
    pub fn truncate(&mut self, b: &Builder, length: Value) {
        let before = self.length(b);
        match self {
            Self::Blank(own) => *own = length,
            Self::Tuple(_, fields) => {
                return fields.iter_mut().for_each(|it| it.truncate(b, length));
            }
            Self::Runs(runs) => {
                let used = runs.inner.length(b);
                let freed = || {
                    let start = b.read(runs.starts, &[length]);
                    let at_end = b.eq(b.add(start, b.read(runs.rooms, &[length])), used);
                    let last = b.and(b.eq(b.add(length, b.int(1)), before), at_end);
                    Values::from_slice(&[b.select(b.or(runs.compact, last), start, used)])
                };
                let kept = b.branch(b.lt(length, before), freed, || Values::from_slice(&[used]));
                runs.inner.truncate(b, kept[0]);
            }
            Self::Scalars(..) => {}
        }
        self.each_array(&mut |array, parts| {
            b.slice(array, &Window::packed(b, b.int(0), &[b.mul(length, b.int(parts))]))
        });
    }

    /// The scalars from entry `start` on, as a tensor with this shape.
    pub fn tensor(&self, b: &Builder, start: Value, shape: &[Value]) -> Tensor {
        let Self::Scalars(ScalarType { element, .. }, all) = *self else {
            unreachable!("arrays are runs of scalars")
        };
        Tensor { value: b.slice(all, &stored(b, element, start, shape)), element }
    }

    pub fn get(&self, b: &Builder, position: Value) -> Item {
        match self {
            Self::Blank(_) => Item::Blank,
            Self::Scalars(ty, _) => Item::Scalar(ty.of(self.tensor(b, position, &[]).value)),
            Self::Tuple(kind, fields) => {
                Item::Tuple(kind.clone(), fields.iter().map(|it| it.get(b, position)).collect())
            }
            Self::Runs(runs) => runs.get(b, position),
        }
    }

    /// Adds an item, whose type the column's includes; likewise for the methods that follow.
    pub fn push(&mut self, b: &Builder, item: &Item) -> Result<()> {
        match (&mut *self, item) {
            (Self::Scalars(ty, all), Item::Scalar(_) | Item::Tuple(..)) => {
                *all = appended(b, *all, item.scalar(b, *ty)?.value);
            }
            (Self::Scalars(_, all), Item::Array(tensor, _)) => {
                *all = appended(b, *all, tensor.value)
            }
            (Self::Tuple(kind, fields), _) => {
                let parts = item.fields(b, kind, fields)?;
                fields.iter_mut().zip(&parts).try_for_each(|(field, part)| field.push(b, part))?;
            }
            (Self::Runs(runs), Item::Tuple(_, parts)) => {
                let run = Self::of(b, &runs.inner.ty(), parts)?.whole(b);
                self.push(b, &Item::List(run))?;
            }
            (Self::Runs(runs), Item::Array(..) | Item::List(_)) => {
                runs.store_origins(b, item, |column, origin| column.push(b, origin))?;
                let shape = item.extents(b);
                runs.starts = appended(b, runs.starts, runs.inner.length(b));
                runs.rooms = appended(b, runs.rooms, b.product(&shape));
                runs.extents
                    .iter_mut()
                    .zip(shape)
                    .for_each(|(all, it)| *all = appended(b, *all, it));
                match item {
                    Item::List(run) => runs.inner.extend(b, run)?,
                    _ => runs.inner.push(b, item)?,
                }
            }
            _ => self.pad(b, b.int(1)),
        }
        Ok(())
    }

    /// Adds the items `item(k)` for each `k` below `count`.
    pub fn push_each(
        &mut self,
        b: &Builder,
        count: Value,
        item: &dyn Fn(Value) -> Item,
    ) -> Result<()> {
        match self {
            Self::Scalars(ty, all) => {
                let pile = Pile { scalars: *all, element: ty.element };
                let scalar = |at: &[Value]| match item(at[0]) {
                    Item::Scalar(scalar) => ops::cast_item(b, scalar.tensor, ty.element),
                    other => other.scalar(b, *ty).expect("floats hold integers and infinities"),
                };
                *all = pile.add(b, &[count], scalar).scalars;
            }
            Self::Tuple(kind, fields) if !matches!(kind, Kind::Sequence(_)) => {
                let before = fields.clone();
                let parts =
                    |at| item(at).fields(b, kind, &before).expect("only sequences can fail");
                for (k, field) in fields.iter_mut().enumerate() {
                    field.push_each(b, count, &|at| parts(at).swap_remove(k))?;
                }
            }
            Self::Tuple(..) | Self::Runs(_) => {
                self.repeat(b, count, |column, at| column.push(b, &item(at)))?
            }
            Self::Blank(_) => self.pad(b, count),
        }
        Ok(())
    }

    pub fn extend(&mut self, b: &Builder, run: &Run) -> Result<()> {
        let mut run = run.clone();
        run.column.widen(b, &self.ty())?;
        self.push_each(b, run.length, &|at| run.get(b, at))
    }

    /// Replaces an entry. Given an array, a column of scalars replaces as many as that has.
    pub fn set(&mut self, b: &Builder, position: Value, item: &Item) -> Result<()> {
        match (&mut *self, item) {
            (Self::Scalars(ty, _), Item::Scalar(_) | Item::Tuple(..)) => {
                let items = Item::Array(item.scalar(b, *ty)?, Vec::new());
                self.set(b, position, &items)?;
            }
            (Self::Scalars(ty, all), Item::Array(items, _)) => {
                let window = stored(b, ty.element, position, &items.shape(b));
                *all = b.update(*all, &window, |at| b.read(items.value, at));
            }
            (Self::Tuple(kind, fields), _) => {
                let parts = item.fields(b, kind, fields)?;
                fields
                    .iter_mut()
                    .zip(&parts)
                    .try_for_each(|(it, part)| it.set(b, position, part))?;
            }
            (Self::Runs(runs), Item::Tuple(_, parts)) => {
                let run = Self::of(b, &runs.inner.ty(), parts)?.whole(b);
                self.set(b, position, &Item::List(run))?;
            }
            (Self::Runs(runs), Item::Array(..) | Item::List(_)) => {
                runs.store_origins(b, item, |column, origin| column.set(b, position, origin))?;
                let shape = item.extents(b);
                let start = runs.reserve(b, position, b.product(&shape), b.int(0));
                runs.extents
                    .iter_mut()
                    .zip(shape)
                    .for_each(|(all, it)| *all = b.write(*all, &[position], it));
                match item {
                    Item::List(run) => runs.inner.repeat(b, run.length, |inner, at| {
                        inner.set(b, b.add(start, at), &run.get(b, at))
                    })?,
                    _ => runs.inner.set(b, start, item)?,
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// Raises as NumPy does when a Python integer meets a type that cannot hold it.
fn check_fit(b: &Builder, items: Tensor, element: Element) -> Result<()> {
    let back = ops::cast(b, ops::cast(b, items, element)?, items.element)?;
    let same = |at| b.eq(b.read(back.value, &[at]), b.read(items.value, &[at]));
    let fit = b.reduce(ScalarOp::And, items.extent(b, 0), b.boolean(true), same);
    let message = format!("a Python integer in a kernel's list of {element} is out of bounds");
    b.check(fit, ErrorKind::Overflow, message, &[]);
    Ok(())
}

impl Run {
    pub fn get(&self, b: &Builder, position: Value) -> Item {
        self.column.get(b, b.add(self.start, position))
    }

    /// For each of its entries, which are integers, whether it is this one.
    pub fn equals(&self, b: &Builder, integer: Value) -> Value {
        let own = self.column.tensor(b, self.start, &[self.length]).value;
        b.map(&[self.length], |at| b.eq(b.read(own, at), integer))
    }

    /// The same entries of another column.
    pub fn of(&self, column: &Column) -> Self {
        Self { column: column.clone(), ..*self }
    }

    /// Its entries in a column of their own.
    pub fn copy(&self, b: &Builder) -> Result<Column> {
        let mut column = Column::empty(b, &self.column.ty());
        column.extend(b, self)?;
        Ok(column)
    }
}
