//! Lists.
//!
//! While its length is known, a list simply holds objects. Once that depends on the run, it is
//! packed into a [`Column`], which holds their values.

use std::rc::Rc;

use looplift_graph::{ErrorKind, Value};

use super::{
    calls::Arguments,
    column::{Column, Item, ItemType, Run},
    heap::{Id, Role},
    items::mixed,
    loops::Pace,
    object::{Class, Entry, Kind, Object},
    translator::{Flow, Stop, Translator, refuse},
};
use crate::{limits::ITEMS_PER_EXPRESSION, ops};

/// What a list holds now.
pub enum Listed {
    Known(Rc<[Object]>),
    /// A run of the column at this path from the owner's.
    Packed {
        run: Run,
        owner: Id,
        path: Vec<usize>,
    },
}

impl Listed {
    /// Whether nothing has shown the type of its items.
    pub fn is_untyped(&self) -> bool {
        match self {
            Self::Known(items) => items.is_empty(),
            Self::Packed { run, .. } => run.column.ty() == ItemType::Unknown,
        }
    }
}

fn keeps_its_form<T>() -> Flow<T> {
    refuse(
        "a list that is passed in keeps its length and the type of its items",
        "change a copy, and return that",
    )
}

impl Translator<'_> {
    pub fn new_list(&mut self, items: Vec<Object>) -> Object {
        Object::Ref(Class::List, self.allocate(Role::Local, Object::record(Kind::List, items)))
    }

    /// `list(iterable)`.
    pub fn list_of(&mut self, iterable: &Object) -> Flow<Object> {
        let list = self.allocate(Role::Local, Object::record(Kind::List, []));
        self.extend(list, iterable)?;
        Ok(Object::Ref(Class::List, list))
    }

    /// `tuple(iterable)`.
    pub fn tuple_of(&mut self, iterable: &Object) -> Flow<Object> {
        if iterable.is_tuple() {
            return Ok(iterable
                .as_tuple()
                .map_or(iterable.clone(), |it| Object::tuple(it.to_vec())));
        }
        let sequence = self.sequence(iterable)?;
        match self.few_items(&sequence)? {
            Some(items) => Ok(Object::tuple(items)),
            None => Ok(self.list_of(&sequence)?.relabelled(Class::Tuple)),
        }
    }

    /// `[value] * count`.
    pub fn list_of_copies(&mut self, value: &Object, count: Value) -> Flow<Object> {
        let (b, list) = (self.b, self.allocate(Role::Local, Object::Dead));
        // Twice, because the list holds the value more than once.
        self.item(value, Some(list))?;
        let item = self.item(value, Some(list))?;
        let (mut column, count) = (Column::empty(b, &item.ty(b)), b.max(count, b.int(0)));
        column.push_each(b, ops::checked_shape(b, &[count])[0], &|_| item.clone())?;
        self.set(list, Object::Packed(column, b.int(0)));
        Ok(Object::Ref(Class::List, list))
    }

    pub fn listed(&mut self, list: Id) -> Flow<Listed> {
        let b = self.b;
        Ok(match self.unfolded(list)? {
            Object::Record(_, items) => Listed::Known(items),
            Object::Packed(column, start) => {
                let run = Run { length: b.sub(column.length(b), start), start, column };
                Listed::Packed { run, owner: list, path: Vec::new() }
            }
            Object::Entry(entry) if let Item::List(run) = self.entry_item(&entry)? => {
                Listed::Packed { run, owner: entry.owner, path: [&entry.path[..], &[0]].concat() }
            }
            _ => return Err(Stop::Reported),
        })
    }

    /// The column of a packed list, and its first position.
    pub fn column(&self, owner: Id) -> Flow<(Column, Value)> {
        match self.content(owner)? {
            Object::Packed(column, start) => Ok((column, start)),
            _ => Err(Stop::Reported),
        }
    }

    /// The content of the list `holder` as a column, and its first position.
    pub fn packed(&mut self, holder: Id, content: &Object) -> Flow<(Column, Value)> {
        match content {
            Object::Packed(column, start) => Ok((column.clone(), *start)),
            _ => Ok((self.column_of(content.as_record(), Some(holder))?, self.b.int(0))),
        }
    }

    /// The values of objects, which are about to be stored in the list `holder`, if any.
    pub fn column_of(&mut self, objects: &[Object], holder: Option<Id>) -> Flow<Column> {
        let ty = self.common_type(objects)?;
        let items = objects.iter().map(|it| self.item(it, holder)).collect::<Flow<Vec<_>>>()?;
        Ok(Column::of(self.b, &ty, &items)?)
    }

    fn pack(&mut self, list: Id) -> Flow<()> {
        if let Some((entry, _)) = self.record_at(list) {
            return self.loosen(&entry);
        }
        if let content @ Object::Record(..) = self.content(list)? {
            let (column, start) = self.packed(list, &content)?;
            self.set(list, Object::Packed(column, start));
        }
        Ok(())
    }

    /// The items of a list by value, leaving it as it is.
    pub fn run_of(&mut self, list: Id, holder: Option<Id>) -> Flow<Run> {
        match self.listed(list)? {
            Listed::Packed { run, .. } => Ok(run),
            Listed::Known(items) => Ok(self.column_of(&items, holder)?.whole(self.b)),
        }
    }

    /// Changes a packed list. `change` takes its owner's column and first position, and its entry
    /// if it is one. If it stores `value`, it is given that too, and the column is wide enough.
    fn change(
        &mut self,
        list: Id,
        value: Option<&Object>,
        moves_entries: bool,
        change: impl FnOnce(&mut Column, &mut Value, Option<&Entry>, &Item) -> ops::Result<()>,
    ) -> Flow<()> {
        self.pack(list)?;
        let Listed::Packed { owner, path, .. } = self.listed(list)? else {
            return Err(Stop::Reported);
        };
        self.prepare_change(owner, owner != list)?;
        let item = value.map_or(Ok(Item::Blank), |value| self.item(value, Some(owner)))?;
        if moves_entries || owner != list {
            self.detach(owner, &path)?;
        }
        let (b, (mut column, mut start)) = (self.b, self.column(owner)?);
        let before = (column.ty(), column.length(b), start);
        let own = column.descend(&path);
        own.widen(b, &own.ty().join(b, &item.ty(b)).map_err(mixed)?)?;
        let entry = match self.peek(list) {
            Object::Entry(entry) => Some(entry),
            _ => None,
        };
        change(&mut column, &mut start, entry, &item)?;
        if self.heap.cell(owner).role != Role::Local
            && before != (column.ty(), column.length(b), start)
        {
            return keeps_its_form();
        }
        self.set(owner, Object::Packed(column, start));
        Ok(())
    }

    /// Changes a list whose length is known.
    fn edit(
        &mut self,
        list: Id,
        items: &[Object],
        edit: impl FnOnce(&mut Vec<Object>),
    ) -> Flow<()> {
        self.prepare_change(list, false)?;
        if self.heap.cell(list).role != Role::Local {
            return keeps_its_form();
        }
        let mut items = items.to_vec();
        edit(&mut items);
        self.spend(items.len() / ITEMS_PER_EXPRESSION)?;
        self.replace(list, Object::record(Kind::List, items))
    }

    /// Sets the content of a list or a table, which must not come to hold itself.
    pub fn replace(&mut self, id: Id, content: Object) -> Flow<()> {
        self.set(id, content.clone());
        self.bounded(content).map(drop).inspect_err(|_| self.set(id, Object::Blocked(None)))
    }

    pub fn list_item(&mut self, list: Id, position: Value) -> Flow<Object> {
        let b = self.b;
        match self.listed(list)? {
            Listed::Known(items)
                if b.as_int(position).is_none()
                    && self.owner(list) == list
                    && self.is_table(&items) =>
            {
                self.pack(list)?;
                self.list_item(list, position)
            }
            Listed::Known(items) => self.pick(&items, position),
            Listed::Packed { run, owner, path } => {
                let place = Entry { owner, path, position: b.add(run.start, position) };
                self.object_of(run.get(b, position), Some(place))
            }
        }
    }

    pub fn set_list_item(&mut self, list: Id, position: Value, value: &Object) -> Flow<()> {
        let b = self.b;
        self.check_declared(list, value)?;
        match (self.listed(list)?, b.as_int(position)) {
            (_, Some(at)) if let Some((entry, _)) = self.record_at(list) => self
                .store_each(value, &mut |this, value| {
                    this.set_field(&entry.field(at as usize), value)
                }),
            (Listed::Known(items), Some(at)) => {
                self.edit(list, &items, |all| all[at as usize] = value.clone())
            }
            // Items that cannot share a column can still be told apart by branching.
            (Listed::Known(items), None)
                if self.owner(list) != list || self.common_type(&items).is_err() =>
            {
                (0..items.len() as i64).try_for_each(|at| {
                    let set = |this: &mut Self| this.set_list_item(list, b.int(at), value);
                    self.branch(b.eq(position, b.int(at)), &mut |this, here| {
                        if here { set(this) } else { Ok(()) }
                    })
                })
            }
            _ => self.store_each(value, &mut |this, value| {
                this.change(list, Some(value), true, |column, start, entry, item| match entry {
                    None => column.set(b, b.add(*start, position), item),
                    Some(entry) => {
                        let runs = column.runs(&entry.path);
                        let (start, _) = runs.locate(b, entry.position);
                        runs.inner.set(b, b.add(start, position), item)
                    }
                })
            }),
        }
    }

    /// Applies `store` to `value`, or to each thing that it may be.
    pub fn store_each(
        &mut self,
        value: &Object,
        store: &mut dyn FnMut(&mut Self, &Object) -> Flow<()>,
    ) -> Flow<()> {
        self.split_all(std::slice::from_ref(value), &mut |this| {
            store(this, value).map(|()| Object::NONE)
        })
        .map(drop)
    }

    fn append(&mut self, list: Id, value: &Object) -> Flow<()> {
        let b = self.b;
        self.check_declared(list, value)?;
        self.note_resizing(list);
        if let Object::Record(_, items) = self.content(list)? {
            return self.edit(list, &items, |all| all.push(value.clone()));
        }
        self.store_each(value, &mut |this, value| {
            this.change(list, Some(value), false, |column, _, entry, item| match entry {
                None => column.push(b, item),
                Some(entry) => column.runs(&entry.path).push_onto(b, entry.position, item),
            })
        })?;
        if self.strategy.exact && self.owner(list) == list {
            self.adopt(list, &[], value)
        } else {
            Ok(())
        }
    }

    pub fn extend(&mut self, list: Id, iterable: &Object) -> Flow<()> {
        if let Some(items) = self.present_items(iterable)? {
            return items.iter().try_for_each(|item| self.append(list, item));
        }
        let aliased = iterable.as_list().is_some_and(|other| self.owner(other) == self.owner(list));
        let iterable = if aliased { self.list_of(iterable)? } else { iterable.clone() };
        self.with_own_exits(|this| {
            this.iterate(
                &iterable,
                &Pace::default(),
                Rc::new(move |this, item| this.append(list, &item)),
            )
        })
    }

    /// Removes the first or the last item.
    fn pop(&mut self, list: Id, front: bool) -> Flow<Object> {
        let b = self.b;
        let length = self.length(&Object::Ref(Class::List, list))?;
        self.ensure(b.gt(length, b.int(0)), ErrorKind::Index, "pop from an empty list", &[])?;
        self.note_resizing(list);
        if self.owner(list) != list {
            self.pack(list)?;
        }
        let (run, owner) = match self.listed(list)? {
            Listed::Packed { run, owner, .. } => (run, owner),
            Listed::Known(items) => {
                let at = if front { 0 } else { items.len() - 1 };
                return self
                    .edit(list, &items, |all| drop(all.remove(at)))
                    .map(|()| items[at].clone());
            }
        };
        let last = b.sub(length, b.int(1));
        let item = run.get(b, if front { b.int(0) } else { last }).copy(b)?;
        self.change(list, None, true, |column, start, entry, _| {
            match entry {
                Some(entry) => column.runs(&entry.path).shorten(b, entry.position, front),
                None if front => *start = column.reclaim(b, b.add(*start, b.int(1)))?,
                None => column.truncate(b, b.add(*start, last)),
            }
            Ok(())
        })?;
        let popped = self.object_of(item, None)?;
        for cell in self.cells_in(&popped) {
            self.state.links.taken(cell, owner, true);
        }
        Ok(popped)
    }

    /// The result of a method, unless it is one of those that the prelude builds on these.
    pub fn list_method(
        &mut self,
        list: Id,
        name: &str,
        arguments: &Arguments,
    ) -> Flow<Option<Object>> {
        match (name, &arguments.all()[..]) {
            ("append", [value]) => self.append(list, value)?,
            ("extend", [iterable]) => self.extend(list, iterable)?,
            ("pop" | "popleft", []) => return self.pop(list, name == "popleft").map(Some),
            ("pop", [index]) if let Some(at @ (0 | -1)) = index.as_int(self.b) => {
                return self.pop(list, at == 0).map(Some);
            }
            ("clear", []) if self.owner(list) == list => {
                self.note_resizing(list);
                self.detach(list, &[])?;
                self.edit(list, &[], |_| ())?;
            }
            _ => return Ok(None),
        }
        Ok(Some(Object::NONE))
    }
}
