//! Cells, and which of them may stand for the same Python object.
//!
//! Whatever can change lives in a cell: a variable, the items of an array, a list. Names for one
//! object lead to one cell, so aliasing is exact, and the graph sees only versions of values.
//!
//! That ends where paths join, or an array goes into a packed list: the new cell holds the *value*
//! of one of several others. Such cells are linked. Changing one blocks those it is linked to, so
//! a program compiles exactly when it could not tell the copy from the original.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use looplift_graph::{ErrorKind, Value};
use rustc_hash::FxHashMap;

use super::{
    contents::Contents,
    numpy::Steps,
    object::Object,
    translator::{Flow, Stop, Translator, refuse},
};
use crate::{error::Diagnostic, ops::Element};

/// A cell. Translating the same code again, as loops do, gives its cells the same ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

/// A moment in the translation, which tells older cells from newer ones.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub struct Mark(usize);

impl Mark {
    pub const FIRST: Self = Self(0);
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role<'a> {
    /// A variable with this name, which is empty for the translator's own.
    Variable(&'a str),
    /// An object that the kernel made.
    Local,
    /// The caller's array, which is the graph's parameter with this position.
    Argument { position: usize, writable: bool },
    /// A copy of something outside or in a list, where a change would not arrive.
    Frozen,
}

/// What `set_element_type` says of a list's items.
#[derive(Clone)]
pub struct Declared {
    pub element: Element,
    pub shape: Option<Vec<Option<Value>>>,
}

pub struct Cell<'a> {
    /// What it holds until a [`State`] says otherwise.
    pub initial: Object,
    pub role: Role<'a>,
    /// For an array or a list: the first variable that held it, for dumps.
    pub name: Option<&'a str>,
    pub declared: Option<Declared>,
    /// For an array made by a join: the view of an argument that it is, on paths where it is one.
    pub origin: Object,
    /// For an array that stands for a view of an argument: its position, and the way from it.
    pub derives: Option<(usize, Steps)>,
    /// Whether it stands for a view of another array, and so is never that array itself.
    pub is_view: bool,
    /// Whether it stands for a view that NumPy does not let be written.
    pub read_only: bool,
    /// `None` for one that outlives everything.
    born: Option<Mark>,
}

#[derive(Default)]
pub struct Heap<'a> {
    ids: FxHashMap<(Id, u32, u32), Id>,
    cells: FxHashMap<Id, Cell<'a>>,
    births: Vec<Id>,
    /// For each list, the cells that have ever been entries of it.
    pub entries: FxHashMap<Id, BTreeSet<Id>>,
}

impl<'a> Cell<'a> {
    fn new(role: Role<'a>, initial: Object) -> Self {
        Self {
            initial,
            role,
            name: None,
            declared: None,
            origin: Object::NONE,
            derives: None,
            is_view: false,
            read_only: false,
            born: None,
        }
    }
}

impl<'a> Heap<'a> {
    /// The id that belongs to these numbers within `parent`.
    pub fn id(&mut self, parent: Id, first: u32, second: u32) -> Id {
        let next = Id(self.ids.len() as u32 + 1);
        *self.ids.entry((parent, first, second)).or_insert(next)
    }

    pub fn create(&mut self, id: Id, role: Role<'a>, initial: Object) -> Id {
        self.cells.insert(id, Cell { born: Some(self.mark()), ..Cell::new(role, initial) });
        self.births.push(id);
        id
    }

    /// A cell for something that was there before the call, however late it is first named.
    pub fn create_outside(&mut self, position: usize, role: Role<'a>, initial: Object) -> Id {
        let id = self.id(Id::default(), u32::MAX, position as u32);
        self.cells.insert(id, Cell::new(role, initial));
        id
    }

    pub fn cell(&self, id: Id) -> &Cell<'a> {
        &self.cells[&id]
    }

    pub fn cell_mut(&mut self, id: Id) -> &mut Cell<'a> {
        self.cells.get_mut(&id).expect("only cells that exist are named")
    }

    pub fn mark(&self) -> Mark {
        Mark(self.births.len())
    }

    /// Whether a cell exists, and did at `mark`.
    pub fn is_older(&self, id: Id, mark: Mark) -> bool {
        self.cells.get(&id).is_some_and(|cell| cell.born < Some(mark))
    }

    pub fn born_since(&self, mark: Mark) -> &[Id] {
        &self.births[mark.0..]
    }

    /// Makes `kept`, which were made since `mark`, count as older than it.
    pub fn keep(&mut self, kept: &[Id], mark: &mut Mark) {
        self.births[mark.0..].sort_by_key(|id| !kept.contains(id));
        for at in mark.0..self.births.len() {
            self.cell_mut(self.births[at]).born = Some(Mark(at));
        }
        mark.0 += kept.len();
    }

    /// Makes the newest cell outlive everything.
    pub fn keep_newest(&mut self) {
        if let Some(id) = self.births.pop() {
            self.cell_mut(id).born = None;
        }
    }

    /// Ends the cells that were made since `mark`.
    pub fn forget(&mut self, mark: Mark) {
        for id in self.births.drain(mark.0..) {
            self.cells.remove(&id);
        }
    }
}

/// Pairs of cells that may share something, in both orders. The flag says whether any change to
/// the first shows in the second, rather than only a change made through one of its entries.
///
/// A list is linked to itself if it may hold one object twice.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Links(pub BTreeMap<(Id, Id), bool>);

impl Links {
    pub fn of(&self, id: Id) -> Vec<(Id, bool)> {
        let pairs = self.0.range((id, Id(0))..=(id, Id(u32::MAX)));
        pairs.map(|(&(_, other), &direct)| (other, direct)).collect()
    }

    pub fn add(&mut self, from: Id, to: Id, direct: bool) {
        *self.0.entry((from, to)).or_default() |= direct;
    }

    fn both(&mut self, first: Id, second: Id, forth: bool, back: bool) {
        self.add(first, second, forth);
        self.add(second, first, back);
    }

    pub fn remove(&mut self, id: Id) {
        self.0.retain(|&(from, to), _| from != id && to != id);
    }

    /// `new` may be `source` itself.
    pub fn same(&mut self, new: Id, source: Id) {
        for (other, direct) in self.of(source) {
            let back = self.0[&(other, source)];
            self.both(new, if other == source { new } else { other }, direct, back);
        }
        self.both(new, source, true, true);
    }

    /// `list` holds `part` itself if `whole`, and otherwise some of its entries.
    pub fn holds(&mut self, list: Id, part: Id, whole: bool) {
        for (other, _) in self.of(part) {
            let back = self.0[&(other, part)];
            self.both(list, if other == part { list } else { other }, false, back && other != list);
        }
        self.both(list, part, false, whole && list != part);
    }

    /// `part` was in `list`, and unless it was `removed` may still be.
    pub fn taken(&mut self, part: Id, list: Id, removed: bool) {
        for (other, _) in self.of(list) {
            let back = self.0[&(other, list)];
            self.both(part, other, true, back);
        }
        if !removed {
            self.both(part, list, true, false);
        }
    }
}

/// What is so on one path through the program.
#[derive(Clone, Default)]
pub struct State {
    pub changed: Contents,
    pub links: Links,
    /// Conditions whose outcome led here.
    pub facts: Vec<(Value, bool)>,
    /// When the other sides of the branches around here made their cells, which still exist.
    pub elsewhere: Vec<Range<Mark>>,
    /// Whether the path has ended in an exception, so that only writes to arguments matter.
    pub raised: bool,
}

impl<'a> Translator<'a> {
    /// A new cell, named after the present place in the program.
    pub fn allocate(&mut self, role: Role<'a>, initial: Object) -> Id {
        self.note_checks();
        let (offset, now) = (self.offset, self.heap.mark());
        let mut serial = 0;
        loop {
            let id = self.heap.id(self.context, offset, serial);
            if !self.heap.is_older(id, now) {
                return self.heap.create(id, role, initial);
            }
            serial += 1;
        }
    }

    /// What a cell holds, even if that is blocked.
    pub fn peek(&self, id: Id) -> &Object {
        let cell = self.heap.cell(id);
        match cell.role {
            Role::Variable(_) if self.state.raised => &Object::Dead,
            _ => self.state.changed.get(id).unwrap_or(&cell.initial),
        }
    }

    pub fn content(&self, id: Id) -> Flow<Object> {
        match self.peek(id) {
            Object::Blocked(blocker) => Err(Stop::of(blocker.clone())),
            content => Ok(content.clone()),
        }
    }

    pub fn set(&mut self, id: Id, content: Object) {
        self.note_checks();
        if let Object::Entry(entry) = &content {
            self.heap.entries.entry(entry.owner).or_default().insert(id);
        }
        self.state.changed.insert(id, content);
    }

    /// Allows a change to a cell, or one made through an entry of it, by blocking every cell in
    /// which it might have shown.
    pub fn prepare_change(&mut self, id: Id, through_entry: bool) -> Flow<()> {
        let Cell { role, read_only, .. } = *self.heap.cell(id);
        if read_only || matches!(role, Role::Argument { writable: false, .. }) {
            return Err(Stop::raise(ErrorKind::Value, "assignment destination is read-only"));
        }
        if role == Role::Frozen {
            let message = "this changes an object that a kernel can only read";
            return refuse(message, "change a copy, or pass an array as an argument");
        }
        let help = "store a `.copy()` where the two names part, or write in place with `a[:] = b`";
        for (other, direct) in self.state.links.of(id) {
            if !(through_entry || direct && other != id) {
                continue;
            }
            self.worth_trying.exact = true;
            if other == id {
                let message = "this changes an item of a list that may hold it more than once";
                return refuse(message, "put a separate copy in each place of the list");
            }
            if self.heap.cell(other).role != Role::Local {
                return refuse("this write may or may not reach an array of the caller's", help);
            }
            let line = self.b.place().line;
            let message = format!("this may or may not share items with what line {line} changed");
            self.set(other, Object::blocked(Diagnostic::new(message).help(help)));
        }
        Ok(())
    }

    /// The cell in which the items of an array or a list are stored.
    pub fn owner(&self, id: Id) -> Id {
        match self.peek(id) {
            Object::Entry(entry) => entry.owner,
            _ => id,
        }
    }

    /// A cell to link to in place of this one. An entry of a list has no links of its own.
    pub fn standing_for(&mut self, id: Id) -> Id {
        let owner = self.owner(id);
        if owner == id {
            return id;
        }
        let snapshot = self.allocate(Role::Local, Object::Dead);
        self.state.links.taken(snapshot, owner, false);
        snapshot
    }
}
