//! Arrays and lists that live inside a packed list.
//!
//! One that is read from a column is an [`Entry`]: a name for a place there, so that writes go
//! straight to it. Before the column's places change their meaning, its entries are *detached*
//! into cells of their own.

use looplift_graph::Window;

use super::{
    column::{Column, Item},
    heap::{Id, Role},
    object::{Class, Entry, Object},
    translator::{Flow, Stop, Translator},
};
use crate::ops::{Pile, Tensor};

impl Translator<'_> {
    pub fn entry_item(&self, entry: &Entry) -> Flow<Item> {
        Ok(self.column(entry.owner)?.0.runs(&entry.path).get(self.b, entry.position))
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
            Item::Array(tensor) => Ok(Object::Buffer(tensor)),
            Item::List(run) => Ok(Object::Packed(run.column, run.start)),
            _ => Err(Stop::Reported),
        }
    }

    /// Detaches the entries of the column at a path, and those inside them.
    pub fn detach(&mut self, owner: Id, path: &[usize]) -> Flow<()> {
        let below = |(&id, content): (&Id, &Object)| match content {
            Object::Entry(entry) if entry.owner == owner && entry.path.starts_with(path) => {
                Some((id, entry.clone()))
            }
            _ => None,
        };
        for (id, entry) in self.state.changed.iter().filter_map(below).collect::<Vec<_>>() {
            let content = self.detached(id, &entry)?;
            self.set(id, content);
        }
        Ok(())
    }

    /// Makes the array or list that has just been appended a name for the last entry, so that
    /// changes to it still arrive.
    pub fn adopt(&mut self, list: Id, value: &Object) -> Flow<()> {
        let b = self.b;
        let id = match *value {
            Object::Array(ref view) if matches!(self.peek(view.root), Object::Buffer(all) if *view.window == all.whole(b)) => {
                view.root
            }
            Object::Ref(Class::List, id) if self.owner(id) == id => id,
            _ => return Ok(()),
        };
        if self.heap.cell(id).role == Role::Local {
            self.detach(id, &[])?;
            let twice = self.state.links.0.contains_key(&(list, list));
            self.state.links.holds(list, id, true);
            self.state.links.remove(id);
            self.state.links.0.retain(|&pair, _| twice || pair != (list, list));
            let position = b.sub(self.column(list)?.0.length(b), b.int(1));
            self.set(id, Object::Entry(Entry { owner: list, path: Vec::new(), position }));
        }
        Ok(())
    }
}
