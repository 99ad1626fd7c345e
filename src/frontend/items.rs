//! Objects as the entries of a packed list, and entries as objects.

use std::{ops::RangeInclusive, rc::Rc};

use looplift_graph::{ErrorKind, Value};

use super::{
    column::{Column, Item, ItemType},
    heap::{Id, Role},
    object::{Atom, Class, Entry, Kind, Object, Scalar, ScalarType, View},
    translator::{Flow, Stop, Translator, refuse},
};
use crate::{error::Diagnostic, ops};

/// The lengths of list whose items may keep their own types inside another list.
const RECORD_LENGTHS: RangeInclusive<usize> = 2..=8;

/// A failure to find one type for a list's items.
pub fn mixed(error: ops::Error) -> Stop {
    Stop::Blocked(
        Diagnostic::new(error.message)
            .help("give all its items one dtype and rank, or use a tuple"),
    )
}

/// Whether a table of this class can be an entry. The prelude's containers change only inside
/// their fields.
fn is_storable(class: Class) -> bool {
    matches!(
        class,
        Class::Dict | Class::Object(_) | Class::Instance("Set" | "Mapping" | "Keys" | "Recent")
    )
}

impl Translator<'_> {
    pub fn common_type(&self, items: &[Object]) -> Flow<ItemType> {
        items.iter().try_fold(ItemType::Unknown, |all, it| {
            all.join(self.b, &self.item_type(it)?).map_err(mixed)
        })
    }

    /// The type of the items in the content of a list's cell.
    pub fn item_type_in(&self, content: &Object) -> Flow<ItemType> {
        match content {
            Object::Packed(column, _) => Ok(column.ty()),
            Object::Entry(entry) if let Item::List(run) = self.entry_item(entry)? => {
                Ok(run.column.ty())
            }
            Object::Entry(entry)
                if let ItemType::Tuple(_, fields) = self.entry_item(entry)?.ty(self.b) =>
            {
                ItemType::common(self.b, &fields).map_err(mixed)
            }
            _ => self.common_type(content.as_record()),
        }
    }

    /// The items of a list that is best stored as a record, such as `[weight, node]`.
    fn as_fields(&self, list: Id) -> Option<Rc<[Object]>> {
        let Object::Record(_, items) = self.peek(list) else { return None };
        let apart = || !self.common_type(items).is_ok_and(|ty| !ty.is_plain());
        (RECORD_LENGTHS.contains(&items.len()) && apart()).then(|| items.clone())
    }

    fn item_type(&self, object: &Object) -> Flow<ItemType> {
        Ok(match self.narrow(object) {
            Object::Ref(Class::List | Class::Dict | Class::Object(_), id)
                if let Some((_, item)) = self.record_at(id) =>
            {
                item.ty(self.b)
            }
            Object::Ref(Class::List, list) if let Some(fields) = self.as_fields(list) => {
                self.item_type(&Object::Record(Kind::List, fields))?
            }
            Object::Scalar(scalar) => self.number_item(scalar).ty(self.b),
            Object::Array(view) if view.rank() > 0 => {
                let mut views: Vec<_> = self.origins(&view).iter().map(|it| it.1.ty()).collect();
                views.dedup();
                ItemType::Array(view.element, view.rank(), views)
            }
            Object::Array(view) => {
                let number = ScalarType { element: view.element, weak: false };
                ItemType::flagged(Kind::Bare, ItemType::Scalar(number))
            }
            Object::Atom(atom) => self.constant_item(atom).ty(self.b),
            Object::Record(Kind::Tuple, fields) if fields.is_empty() => {
                ItemType::sequence(Class::Tuple, ItemType::Unknown)
            }
            Object::Ref(class, table) if is_storable(class) => {
                let [keys, values] = self.keys_and_values(&self.content(table)?)?;
                let fields = values.iter().map(|it| self.item_type(it));
                let fields = fields.chain([Ok(ItemType::Scalar(ScalarType::BOOL))]);
                ItemType::Tuple(Kind::Fields(class, keys), fields.collect::<Flow<_>>()?)
            }
            Object::OneOf(options) => {
                self.common_type(&options.iter().map(|it| it.1.clone()).collect::<Vec<_>>())?
            }
            Object::Record(
                kind @ (Kind::Tuple | Kind::Named(..) | Kind::List | Kind::Range | Kind::Slice),
                fields,
            ) if !fields.is_empty() => ItemType::Tuple(
                kind,
                fields.iter().map(|it| self.item_type(it)).collect::<Flow<_>>()?,
            ),
            Object::Record(Kind::Ragged { .. }, parts) => ItemType::Tuple(
                Kind::Ragged { whole: true },
                parts.iter().map(|it| self.item_type(it)).collect::<Flow<_>>()?,
            ),
            Object::Ref(class @ (Class::List | Class::Deque | Class::Tuple), list) => {
                ItemType::sequence(class, self.item_type_in(&self.content(list)?)?)
            }
            Object::Blocked(blocker) => return Err(Stop::of(blocker)),
            other => {
                let message = format!(
                    "a list that grows or is indexed at run time cannot hold a {}",
                    other.type_name()
                );
                return refuse(message, "keep numbers, arrays or containers of them in it");
            }
        })
    }

    /// A number as it was before a list's promoted type was given to it.
    fn number_item(&self, scalar: Scalar) -> Item {
        scalar.entry.map_or(Item::Scalar(scalar), |at| self.unpromoted[at as usize].clone())
    }

    /// `object`, or the numbers that it may have been before a list's promoted type was given to it.
    pub fn own_number(&self, object: &Object) -> Object {
        let &Object::Scalar(scalar @ Scalar { entry: Some(_), .. }) = object else {
            return object.clone();
        };
        let options = self.number_item(scalar).numbers(self.b).into_iter();
        Object::OneOf(options.map(|it| (it.0, Object::Scalar(it.1))).collect())
    }

    /// The views of arguments that an array may be, each with the condition under which it is.
    fn origins(&self, view: &View) -> Vec<(Value, View)> {
        let options = self.narrow(&self.origin(view)).options_where(self.b, self.b.boolean(true));
        options.into_iter().filter_map(|it| Some((it.0, it.1.as_array()?.clone()))).collect()
    }

    fn constant_item(&self, atom: Atom) -> Item {
        match atom {
            Atom::None => Item::none(self.b),
            _ => {
                let code = Item::Scalar(ScalarType::INT.of(self.b.int(0)));
                Item::Tuple(Kind::Constant([Object::Atom(atom)].into()), vec![code])
            }
        }
    }

    /// The value of an object, which is about to be stored in the column of `holder`, if any.
    pub fn item(&mut self, object: &Object, holder: Option<Id>) -> Flow<Item> {
        let b = self.b;
        let (item, cell) = match self.narrow(object) {
            Object::Scalar(scalar) => return Ok(self.number_item(scalar)),
            Object::Array(view) if view.rank() > 0 => {
                (Item::Array(self.read(&view)?, self.origins(&view)), view.root)
            }
            Object::Array(view) => {
                let number = Item::Scalar(Scalar::new(self.read(&view)?, false));
                (Item::Tuple(Kind::Bare, vec![Item::flag(b.boolean(false)), number]), view.root)
            }
            Object::Atom(atom) => return Ok(self.constant_item(atom)),
            Object::Ref(Class::List | Class::Dict | Class::Object(_), id)
                if let Some((_, item)) = self.record_at(id) =>
            {
                (item, id)
            }
            Object::Ref(Class::List, list) if let Some(fields) = self.as_fields(list) => {
                (self.item(&Object::Record(Kind::List, fields), holder)?, list)
            }
            Object::Ref(Class::List, list) => (Item::List(self.run_of(list, holder)?), list),
            Object::Ref(class @ (Class::Deque | Class::Tuple), list) => {
                let run = self.run_of(list, holder)?;
                let is_fixed = class == Class::Tuple && run.column.ty().is_plain();
                let item = Item::Tuple(Kind::Sequence(class), vec![Item::List(run)]);
                if is_fixed {
                    return if holder == Some(self.owner(list)) {
                        Ok(item.copy(b)?)
                    } else {
                        Ok(item)
                    };
                }
                (item, list)
            }
            Object::Record(Kind::Tuple, fields) if fields.is_empty() => {
                let nothing = Item::List(Column::Blank(b.int(0)).whole(b));
                return Ok(Item::Tuple(Kind::Sequence(Class::Tuple), vec![nothing]));
            }
            Object::Ref(class, table) if is_storable(class) => {
                let [keys, values] = self.keys_and_values(&self.content(table)?)?;
                let fields = values.iter().map(|it| self.item(it, holder));
                let fields = fields.chain([Ok(Item::flag(b.boolean(true)))]);
                let item = Item::Tuple(Kind::Fields(class, keys), fields.collect::<Flow<_>>()?);
                if self.heap.cell(table).role == Role::Frozen {
                    return Ok(item);
                }
                (item, table)
            }
            Object::OneOf(options) => {
                let item = |(holds, option): &(Value, Object)| {
                    self.as_option(*holds, |this| this.item(option, holder))
                };
                let items = options.iter().map(item).collect::<Flow<Vec<_>>>()?;
                let chosen = (0..)
                    .zip(&*options)
                    .fold(b.int(0), |other, (at, it)| b.select(it.0, b.int(at), other));
                return Ok(Column::of(b, &self.item_type(object)?, &items)?.get(b, chosen));
            }
            Object::Record(
                kind @ (Kind::Tuple | Kind::Named(..) | Kind::List | Kind::Range | Kind::Slice),
                fields,
            ) if !fields.is_empty() => {
                return Ok(Item::Tuple(
                    kind,
                    fields.iter().map(|it| self.item(it, holder)).collect::<Flow<_>>()?,
                ));
            }
            ref ragged @ Object::Record(Kind::Ragged { .. }, _) => {
                let (values, splits) = self.ragged_parts(ragged)?;
                let parts =
                    [self.item(&values, holder)?, Item::Array(self.read(&splits)?, Vec::new())];
                return Ok(Item::Tuple(Kind::Ragged { whole: true }, parts.into()));
            }
            other => {
                return self.item_type(&other).map(|_| Item::none(b));
            }
        };
        let Some(holder) = holder else { return Ok(item) };
        if cell == holder {
            return refuse("a list cannot hold itself", "append a copy");
        }
        let part = self.standing_for(cell);
        self.state.links.holds(holder, part, true);
        Ok(if self.owner(cell) == holder { item.copy(b)? } else { item })
    }

    /// The object for an item: a name for `place` if that is given, else one of its own.
    pub fn object_of(&mut self, item: Item, place: Option<Entry>) -> Flow<Object> {
        let content = match (&item, place) {
            (Item::Blank, _) => {
                return Err(Stop::raise(ErrorKind::Index, "list index out of range"));
            }
            (Item::Scalar(scalar), _) => return Ok(Object::Scalar(*scalar)),
            (Item::Tuple(kind, fields), place) if !item.is_record() => {
                return self.compound(kind, fields, place);
            }
            (_, Some(entry)) => Object::Entry(entry),
            (Item::Tuple(..), None) => self.record_content(&item, None)?,
            (Item::Array(tensor, _), None) => Object::Buffer(*tensor),
            (Item::List(run), None) => Object::Packed(run.column.clone(), run.start),
        };
        let id = self.allocate(Role::Local, Object::Dead);
        self.set(id, content);
        Ok(match item {
            Item::Array(tensor, origins) => {
                let own = self.b.not(
                    origins.iter().fold(self.b.boolean(false), |any, it| self.b.or(any, it.0)),
                );
                let views = origins.into_iter().map(|it| (it.0, Object::Array(it.1)));
                self.heap.cell_mut(id).origin =
                    Object::OneOf(views.chain([(own, Object::NONE)]).collect());
                Object::Array(self.whole_view(id, tensor))
            }
            Item::Tuple(Kind::Fields(class, _), _) => Object::Ref(class, id),
            _ => Object::Ref(Class::List, id),
        })
    }

    /// What the cell of a list or a table holds, from the item that has its fields.
    pub fn record_content(&mut self, item: &Item, place: Option<&Entry>) -> Flow<Object> {
        let Item::Tuple(kind, fields) = item else { return Err(Stop::Reported) };
        Ok(match kind {
            Kind::Fields(_, keys) => Object::record(
                Kind::Table(keys.clone()),
                self.fields(&fields[..keys.len()], place)?,
            ),
            _ => Object::record(kind.clone(), self.fields(fields, place)?),
        })
    }

    fn fields(&mut self, fields: &[Item], place: Option<&Entry>) -> Flow<Vec<Object>> {
        let field =
            |(k, field): (usize, &Item)| self.object_of(field.clone(), place.map(|it| it.field(k)));
        fields.iter().enumerate().map(field).collect()
    }

    /// The object for an item that has fields.
    fn compound(&mut self, kind: &Kind, fields: &[Item], place: Option<Entry>) -> Flow<Object> {
        let b = self.b;
        let options = match (kind, fields) {
            (Kind::Optional | Kind::Finite { .. }, [Item::Scalar(present), value]) => {
                let other = match *kind {
                    Kind::Finite { negative } => Object::Scalar(Scalar::infinite(b, negative)),
                    _ => Object::NONE,
                };
                let present = present.tensor.value;
                let mut options = vec![(b.not(present), other)];
                if !matches!(value, Item::Blank) {
                    options.extend(self.object_of(value.clone(), place)?.options_where(b, present));
                }
                options
            }
            (Kind::Bare, [Item::Scalar(bare), number]) => {
                let bare = bare.tensor.value;
                let mut options = self.object_of(number.clone(), None)?.options_where(b, bare);
                for (holds, own) in number.numbers(b).into_iter().filter(|it| !it.1.weak) {
                    let copy = self.new_array(own.tensor);
                    place.iter().for_each(|it| self.state.links.taken(copy.root, it.owner, false));
                    options.push((b.and(b.not(bare), holds), Object::Array(copy)));
                }
                options
            }
            (Kind::Mixed(types), &[Item::Scalar(promoted), ..]) => {
                let item = Item::Tuple(kind.clone(), fields.into());
                // Only Python's numbers may be promoted.
                if self.keeps_types || types.iter().filter(|it| !it.weak).count() > 1 {
                    item.numbers(b).into_iter().map(|it| (it.0, Object::Scalar(it.1))).collect()
                } else {
                    let is_constant = b.as_constant(promoted.tensor.value).is_some();
                    let entry = (!is_constant).then_some(self.unpromoted.len() as u32);
                    self.unpromoted.push(item);
                    return Ok(Object::Scalar(Scalar { entry, ..promoted }));
                }
            }
            (Kind::Constant(all), [Item::Scalar(code)]) => (0..)
                .map(|at| b.eq(code.tensor.value, b.int(at)))
                .zip(all.iter().cloned())
                .collect(),
            (Kind::Sequence(class), _) => {
                return Ok(self.fields(fields, place.as_ref())?.remove(0).relabelled(*class));
            }
            _ => {
                let content =
                    self.record_content(&Item::Tuple(kind.clone(), fields.into()), place.as_ref())?;
                return Ok(match kind {
                    Kind::Fields(class, _) => {
                        Object::Ref(*class, self.allocate(Role::Frozen, content))
                    }
                    _ => content,
                });
            }
        };
        Ok(self.narrow(&Object::OneOf(options.into())))
    }
}
