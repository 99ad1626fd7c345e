//! Arrays, lists and dictionaries that live inside a packed list.
//!
//! One that is read from a column is an [`Entry`]: a name for a place there, so that writes go
//! straight to it. Before the column's places change their meaning, its entries are *detached*
//! into cells of their own.

use std::mem;

use looplift_graph::{ErrorKind, Window};

use super::{
    calls::Arguments,
    column::{Column, Item, ItemType},
    heap::{Id, Role},
    items::mixed,
    object::{Class, Entry, Kind, Object},
    translator::{Flow, Stop, Translator},
};
use crate::ops::{Pile, Tensor};

impl Translator<'_> {
    pub fn entry_item(&self, entry: &Entry) -> Flow<Item> {
        Ok(self.column(entry.owner)?.0.entries(&entry.path).get(self.b, entry.position))
    }

    /// The place and the value of a list or a dictionary that is stored as the fields of an entry.
    pub fn record_at(&self, id: Id) -> Option<(Entry, Item)> {
        let Object::Entry(entry) = self.peek(id) else { return None };
        let item = self.entry_item(entry).ok().filter(Item::is_record)?;
        Some((entry.clone(), item))
    }

    /// What a cell holds, with the present fields of an entry in place of that entry.
    pub fn unfolded(&mut self, id: Id) -> Flow<Object> {
        match self.record_at(id) {
            Some((entry, item)) => self.record_content(&item, Some(&entry)),
            None => self.content(id),
        }
    }

    /// Replaces what is at `field`, which is a field of an entry.
    pub fn set_field(&mut self, field: &Entry, value: &Object) -> Flow<()> {
        let (b, Entry { owner, path, position }) = (self.b, field);
        self.prepare_change(*owner, true)?;
        let item = self.item(value, Some(*owner))?;
        self.detach(*owner, path)?;
        let (mut column, start) = self.column(*owner)?;
        let own = column.descend(path);
        own.widen(b, &own.ty().join(b, &item.ty(b)).map_err(mixed)?)?;
        own.set(b, *position, &item)?;
        self.set(*owner, Object::Packed(column, start));
        Ok(())
    }

    /// Stores the lists in an entry's column as runs rather than fields, so that they can grow.
    pub fn loosen(&mut self, entry: &Entry) -> Flow<()> {
        let (b, (mut column, start)) = (self.b, self.column(entry.owner)?);
        let own = column.entries(&entry.path);
        own.widen(b, &own.ty().join(b, &ItemType::List(ItemType::Unknown.into())).map_err(mixed)?)?;
        self.set(entry.owner, Object::Packed(column, start));
        Ok(())
    }

    /// The items of all the arrays in an entry's column, and the window that is the entry's.
    pub fn entry_storage(&self, entry: &Entry) -> Flow<(Tensor, Window)> {
        let (b, mut column) = (self.b, self.column(entry.owner)?.0);
        let runs = column.runs(&entry.path);
        let Column::Scalars(ty, scalars) = runs.inner else { return Err(Stop::Reported) };
        let (start, shape) = runs.locate(b, entry.position);
        Ok((Pile { scalars, element: ty.element }.vector(b), Window::packed(b, start, &shape)))
    }

    pub fn set_entry_storage(&mut self, entry: &Entry, items: Tensor) -> Flow<()> {
        self.prepare_change(entry.owner, true)?;
        let (mut column, start) = self.column(entry.owner)?;
        *column.runs(&entry.path).inner.values()[0] = Pile::of(self.b, items).scalars;
        self.set(entry.owner, Object::Packed(column, start));
        Ok(())
    }

    /// What the cell `id`, which is this entry, holds once it no longer lives in its list.
    pub fn detached(&mut self, id: Id, entry: &Entry) -> Flow<Object> {
        self.state.links.taken(id, entry.owner, false);
        match self.entry_item(entry)?.copy(self.b)? {
            Item::Array(tensor, _) => Ok(Object::Buffer(tensor)),
            Item::List(run) => Ok(Object::Packed(run.column, run.start)),
            record => {
                let content = self.record_content(&record, None)?;
                for part in self.cells_in(&content) {
                    self.state.links.taken(part, entry.owner, false);
                }
                Ok(content)
            }
        }
    }

    /// Detaches the entries of the column at a path, and those inside them.
    pub fn detach(&mut self, owner: Id, path: &[usize]) -> Flow<()> {
        let below = |&id: &Id| match self.state.changed.get(id)? {
            Object::Entry(entry) if entry.owner == owner && entry.path.starts_with(path) => {
                Some((id, entry.clone()))
            }
            _ => None,
        };
        for (id, entry) in self
            .heap
            .entries
            .get(&owner)
            .into_iter()
            .flatten()
            .filter_map(below)
            .collect::<Vec<_>>()
        {
            let content = self.detached(id, &entry)?;
            self.set(id, content);
        }
        Ok(())
    }

    /// Makes the array or list that has just been appended a name for the last entry, so that
    /// changes to it still arrive.
    pub fn adopt(&mut self, list: Id, path: &[usize], value: &Object) -> Flow<()> {
        let (b, inside) = (self.b, |k: usize| [path, &[k]].concat());
        let id = match *value {
            Object::Ref(Class::Deque, id) => {
                return self.adopt(list, &inside(0), &Object::Ref(Class::List, id));
            }
            Object::Ref(Class::Instance(_), table) => {
                let mut fields = self.entries(table)?.into_iter().zip(0..);
                return fields.try_for_each(|(field, k)| self.adopt(list, &inside(k), &field.1));
            }
            Object::Record(Kind::Tuple | Kind::Named(..), ref fields) => {
                let mut fields = fields.iter().enumerate();
                return fields.try_for_each(|(k, field)| self.adopt(list, &inside(k), field));
            }
            // A column keeps a 0-d array as a number.
            Object::Array(ref view)
                if view.rank() > 0
                    && matches!(self.peek(view.root), Object::Buffer(all) if *view.window == all.whole(b)) =>
            {
                view.root
            }
            Object::Ref(Class::List | Class::Dict | Class::Object(_), id)
                if self.owner(id) == id =>
            {
                let (content, mut column) = (self.content(id)?, self.column(list)?.0);
                match column.entries(path).get(b, b.sub(self.column(list)?.0.length(b), b.int(1))) {
                    item if item.is_record() => {
                        self.adopt(list, path, &Object::tuple(content.as_record().to_vec()))?
                    }
                    Item::List(_) => {}
                    _ => return Ok(()),
                }
                id
            }
            _ => return Ok(()),
        };
        if self.heap.cell(id).role == Role::Local {
            self.detach(id, &[])?;
            let twice = self.state.links.0.contains_key(&(list, list));
            self.state.links.holds(list, id, true);
            self.state.links.remove(id);
            self.state.links.0.retain(|&pair, _| twice || pair != (list, list));
            let position = b.sub(self.column(list)?.0.length(b), b.int(1));
            self.set(id, Object::Entry(Entry { owner: list, path: path.into(), position }));
        }
        Ok(())
    }

    /// The cells of all the arrays, lists and dictionaries in an object.
    pub fn cells_in(&self, object: &Object) -> Vec<Id> {
        match *object {
            Object::Ref(class, id) => {
                let own = (!matches!(class, Class::Instance(_))).then_some(id);
                own.into_iter().chain(self.cells_in(self.peek(id))).collect()
            }
            Object::OneOf(ref options) => {
                options.iter().flat_map(|it| self.cells_in(&it.1)).collect()
            }
            Object::Record(_, ref parts) => parts.iter().flat_map(|it| self.cells_in(it)).collect(),
            _ => object.as_array().map(|view| view.root).into_iter().collect(),
        }
    }

    /// Evaluates the rest of an expression that is about to change `target`, which therefore stays
    /// in its list while other entries are popped: `groups[i].extend(groups.pop(j))`. Unless it
    /// `may_move`, it is to be stored where it came from.
    pub fn while_holding<T>(
        &mut self,
        target: &Object,
        may_move: bool,
        rest: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let count = self.held.len();
        let cells = match *target {
            Object::Ref(Class::Instance(_), _) | Object::Array(_) => self.cells_in(target),
            Object::Ref(_, id) => vec![id],
            _ => Vec::new(),
        };
        self.held.extend(cells.into_iter().map(|cell| (cell, may_move)));
        let value = rest(self);
        self.held.truncate(count);
        value
    }

    /// `list.pop(...)`, with the entries that are being held kept as names for their items.
    pub fn pop_around_held(&mut self, list: Id, arguments: Arguments) -> Flow<Object> {
        let (b, object, held) = (self.b, Object::Ref(Class::List, list), mem::take(&mut self.held));
        let mut kept = Vec::new();
        for &(cell, may_move) in &held {
            let Object::Entry(entry) = self.peek(cell).clone() else { continue };
            if entry.owner != list || !self.column(list)?.0.is_outermost(&entry.path) {
                continue;
            }
            let index = arguments.positional.first().cloned();
            let popped = self.position(&object, &index.unwrap_or(Object::number(b, b.int(-1))))?;
            let own = b.sub(entry.position, self.column(list)?.1);
            let stays = if may_move { b.ne(own, popped) } else { b.lt(own, popped) };
            let message = "this pops an item from under the one that it changes: pop it first";
            self.ensure(stays, ErrorKind::Runtime, message, &[])?;
            kept.push((cell, b.select(b.lt(own, popped), own, b.sub(own, b.int(1))), entry));
            self.set(cell, Object::Dead);
        }
        let popped = self.call_method(&object, "pop", arguments);
        self.held = held;
        for (cell, position, entry) in kept {
            let position = b.add(self.column(list)?.1, position);
            self.set(cell, Object::Entry(Entry { position, ..entry }));
        }
        popped
    }
}
