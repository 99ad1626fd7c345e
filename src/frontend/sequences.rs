//! Lengths, and items by position, for everything that has items.

use std::rc::Rc;

use looplift_graph::{ErrorKind, ScalarOp, Value, Window};

use super::{
    heap::{Id, Role},
    lists::Listed,
    object::{Atom, Class, Kind, Object, Scalar},
    translator::{Flow, Stop, Translator, refuse, type_error},
};
use crate::error::Diagnostic;

/// The longest tuple that a loop is unrolled over without need, and the most items that an index
/// picks from by branching.
const FEW: usize = 8;

/// The longest tuple that is made of anything but a tuple's or a list's own items.
const MAX_ITEMS: i64 = 1 << 12;

impl Translator<'_> {
    /// What a loop over `iterable` runs over. An iterator is used up by this.
    pub fn source(&mut self, iterable: &Object) -> Flow<Object> {
        match self.narrow(iterable) {
            Object::Ref(Class::Iterator, id) => {
                let source = self.content(id)?;
                let blocker = Diagnostic::new("this iterator may have been used already");
                self.set(id, Object::blocked(blocker.help("put its items in a list")));
                Ok(source)
            }
            Object::Ref(Class::Dict | Class::Instance(_) | Class::Object(_), _) => {
                let items = self.call_method(iterable, "__iter__", [].into())?;
                self.source(&items)
            }
            Object::Array(view) if view.rank() == 0 => type_error("iteration over a 0-d array"),
            text @ Object::Atom(Atom::Str(_)) => Ok(text),
            text if text.is_stored_string() => characters(),
            Object::OneOf(_) => {
                refuse("what this runs over is chosen at run time", "give it one type")
            }
            Object::Atom(_)
            | Object::Scalar(_)
            | Object::Ref(Class::Closure, _)
            | Object::Record(
                Kind::Slice | Kind::Method(_) | Kind::Bound | Kind::Variant | Kind::Caught(_),
                _,
            ) => type_error(format!("'{}' object is not iterable", iterable.type_name())),
            Object::Blocked(blocker) => Err(Stop::of(blocker)),
            sequence => Ok(sequence),
        }
    }

    /// Whether the items of a source have positions.
    pub fn is_indexed(source: &Object) -> bool {
        match source {
            Object::Record(Kind::Generator | Kind::Product, _) => false,
            Object::Record(Kind::Zip | Kind::Enumerate, parts) => {
                parts.iter().all(Self::is_indexed)
            }
            _ => true,
        }
    }

    /// The items of `iterable`, as something with positions.
    pub fn sequence(&mut self, iterable: &Object) -> Flow<Object> {
        let source = self.source(iterable)?;
        if Self::is_indexed(&source) { Ok(source) } else { self.list_of(&source) }
    }

    /// As [`sequence`](Self::sequence), but unaffected by later changes to `iterable`.
    pub fn snapshot(&mut self, iterable: &Object) -> Flow<Object> {
        match iterable {
            Object::Record(Kind::Range | Kind::Tuple, _) => Ok(iterable.clone()),
            _ => self.list_of(iterable),
        }
    }

    /// The items of a tuple, or of a list whose length is known.
    pub fn known_items(&self, object: &Object) -> Option<Rc<[Object]>> {
        match object.as_list().map(|id| self.peek(id)) {
            Some(Object::Record(_, items)) => Some(items.clone()),
            _ => object.as_tuple().cloned(),
        }
    }

    /// As [`known_items`](Self::known_items), but also those of a list that is an entry's fields.
    pub fn present_items(&mut self, object: &Object) -> Flow<Option<Rc<[Object]>>> {
        Ok(match object.as_list().map(|id| self.listed(id)).transpose()? {
            Some(Listed::Known(items)) => Some(items),
            _ => object.as_tuple().cloned(),
        })
    }

    /// The items of an iterable, whose number must be known.
    pub fn all_items(&mut self, iterable: &Object) -> Flow<Vec<Object>> {
        let sequence = self.sequence(iterable)?;
        let message = "the number of these items must be known, and small, when compiling";
        self.few_items(&sequence)?
            .map_or_else(|| refuse(message, "use a list, or name each item"), Ok)
    }

    /// The items of a sequence, if their number is known and small.
    pub fn few_items(&mut self, sequence: &Object) -> Flow<Option<Vec<Object>>> {
        if let Some(items) = self.known_items(sequence) {
            return Ok(Some(items.to_vec()));
        }
        let b = self.b;
        let count = b.as_int(self.length(sequence)?).filter(|&count| count <= MAX_ITEMS);
        count
            .map(|count| (0..count).map(|at| self.item_at(sequence, b.int(at))).collect())
            .transpose()
    }

    /// Whether `items` are made of scalars, and all have one form.
    fn are_plain(&self, items: &[Object]) -> bool {
        items.iter().all(Object::is_plain) && self.common_type(items).is_ok_and(|ty| ty.is_plain())
    }

    /// Whether a loop over a sequence of `count` items needs, or deserves, a body for each.
    pub fn is_mixed(&self, sequence: &Object, count: usize) -> bool {
        match (sequence, self.known_items(sequence)) {
            (Object::Record(..), Some(_)) if count.saturating_mul(self.copies) <= FEW => true,
            (Object::Record(Kind::Listing(_), _), _) => true,
            (Object::Ref(_, list), None) => self.record_at(*list).is_some(),
            (_, Some(items)) => !self.are_plain(&items),
            (Object::Record(Kind::Zip | Kind::Enumerate | Kind::Reversed, parts), _) => {
                parts.iter().any(|part| self.is_mixed(part, count))
            }
            _ => false,
        }
    }

    pub fn length(&mut self, object: &Object) -> Flow<Value> {
        let b = self.b;
        match object {
            Object::Array(view) if view.rank() > 0 => Ok(view.window.axes[0].extent),
            Object::Record(Kind::Tuple | Kind::Named(..), items) => Ok(b.int(items.len() as i64)),
            Object::Atom(Atom::Str(text)) => Ok(b.int(text.chars().count() as i64)),
            Object::Ref(Class::List | Class::Deque | Class::Tuple, list) => {
                Ok(match self.listed(*list)? {
                    Listed::Known(items) => b.int(items.len() as i64),
                    Listed::Packed { run, .. } => run.length,
                })
            }
            Object::Record(Kind::Range, parts) => {
                let [start, stop, step] =
                    [self.index(&parts[0])?, self.index(&parts[1])?, self.index(&parts[2])?];
                let forward = b.gt(step, b.int(0));
                let (low, high) = (b.select(forward, start, stop), b.select(forward, stop, start));
                let span = match b.as_bool(b.apply(ScalarOp::SubOverflows, &[high, low])) {
                    Some(false) => b.max(b.sub(high, low), b.int(0)),
                    _ => b.sub(b.max(high, low), low),
                };
                Ok(b.add(b.div(b.sub(span, b.int(1)), b.abs(step)), b.int(1)))
            }
            Object::Record(Kind::Ragged { .. }, parts) => {
                Ok(b.sub(self.length(&parts[1])?, b.int(1)))
            }
            Object::Record(Kind::Components, parts) => self.component_count(&parts[0]),
            Object::Record(Kind::Enumerate | Kind::Listing(_), parts) => self.length(&parts[0]),
            Object::Record(Kind::Reversed, parts) => self.index(&parts[1]),
            Object::Record(Kind::Zip, parts) => {
                let lengths =
                    parts.iter().map(|part| self.length(part)).collect::<Flow<Vec<_>>>()?;
                Ok(lengths
                    .into_iter()
                    .reduce(|first, second| b.min(first, second))
                    .unwrap_or(b.int(0)))
            }
            Object::Ref(Class::Dict | Class::Instance(_) | Class::Object(_), _) => {
                let length = self.call_method(object, "__len__", [].into())?;
                let length = self.index(&length)?;
                if object.user_class().is_some() {
                    let message = "__len__() should return >= 0";
                    self.ensure(b.ge(length, b.int(0)), ErrorKind::Value, message, &[])?;
                }
                Ok(length)
            }
            Object::OneOf(_) => {
                let length =
                    self.split(object, &mut |this, it| Ok(Object::number(b, this.length(&it)?)))?;
                self.index(&length)
            }
            _ if object.is_stored_string() => characters(),
            _ => type_error(format!("object of type '{}' has no len()", object.type_name())),
        }
    }

    /// The item at a position that is in range.
    pub fn item_at(&mut self, sequence: &Object, position: Value) -> Flow<Object> {
        let b = self.b;
        match sequence {
            Object::Array(view) => {
                let item = view.select(b, &Window::at(b, &view.window.shape(), 0, position));
                match item.rank() {
                    0 => Ok(Object::Scalar(Scalar::new(self.read(&item)?, false))),
                    _ => Ok(Object::Array(item)),
                }
            }
            Object::Atom(Atom::Str(text)) => self.character(text, position),
            Object::Ref(_, list) => self.list_item(*list, position),
            Object::Record(Kind::Range, parts) => Ok(Object::number(
                b,
                b.add(self.index(&parts[0])?, b.mul(position, self.index(&parts[2])?)),
            )),
            Object::Record(Kind::Ragged { .. }, parts) => self.ragged_row(parts, position),
            Object::Record(Kind::Components, parts) => {
                self.prelude("component_at", [parts[0].clone(), Object::number(b, position)])
            }
            Object::Record(Kind::Zip, parts) => Ok(Object::tuple(
                parts.iter().map(|part| self.item_at(part, position)).collect::<Flow<Vec<_>>>()?,
            )),
            Object::Record(Kind::Enumerate, parts) => {
                let number = Object::number(b, b.add(self.index(&parts[1])?, position));
                Ok(Object::tuple([number, self.item_at(&parts[0], position)?]))
            }
            Object::Record(Kind::Reversed, parts) => {
                let position = b.sub(b.sub(self.index(&parts[1])?, b.int(1)), position);
                if parts[0].as_list().is_some() {
                    let (exists, message) = (
                        b.lt(position, self.length(&parts[0])?),
                        "the list has shrunk during `reversed`",
                    );
                    self.ensure(exists, ErrorKind::Runtime, message, &[])?;
                }
                self.item_at(&parts[0], position)
            }
            Object::Record(Kind::Listing(part), dictionary) => {
                let items = self.listing(&dictionary[0], part)?;
                self.pick(&items, position)
            }
            Object::Record(_, items) => self.pick(items, position),
            Object::OneOf(_) => self.split(sequence, &mut |this, it| this.item_at(&it, position)),
            _ => Err(Stop::Reported),
        }
    }

    /// One of some known items.
    pub fn pick(&mut self, items: &[Object], position: Value) -> Flow<Object> {
        let b = self.b;
        if let Some(position) = b.as_int(position).or(items.is_empty().then_some(0)) {
            let out_of_range = || Stop::raise(ErrorKind::Index, "index out of range");
            return items.get(position as usize).cloned().ok_or_else(out_of_range);
        }
        if self.are_plain(items) {
            let column = self.column_of(items, None)?;
            return self.object_of(column.get(b, position), None);
        }
        let mut options = Vec::new();
        for (at, item) in items.iter().enumerate() {
            options.extend(item.clone().options_where(b, b.eq(position, b.int(at as i64))));
        }
        Ok(self.narrow(&Object::OneOf(options.into())))
    }

    /// Whether an index that is known only at run time is better served by a column than by
    /// branching on it.
    pub fn is_table(&self, items: &[Object]) -> bool {
        let lists = items.iter().all(|item| item.as_list().is_some());
        // In a column, an argument could no longer be changed.
        let is_outside = |&cell: &Id| matches!(self.heap.cell(cell).role, Role::Argument { .. });
        let stays = |it: &Object| self.cells_in(it).iter().any(is_outside);
        (lists || (items.len() > FEW && !items.iter().any(stays)))
            && self.common_type(items).is_ok_and(|ty| !ty.is_plain())
    }

    /// `sequence * count`.
    pub fn repeated(&mut self, sequence: &Object, count: Value) -> Flow<Object> {
        let (b, items) = (self.b, self.known_items(sequence));
        let most = if sequence.is_tuple() { MAX_ITEMS } else { FEW as i64 };
        let list = match (items, b.as_int(count).map(|count| count.max(0))) {
            (Some(items), Some(times)) if times.saturating_mul(items.len() as i64) <= most => {
                let items = items.iter().cycle().take(times as usize * items.len()).cloned();
                if sequence.is_tuple() {
                    return Ok(Object::tuple(items));
                }
                self.new_list(items.collect())
            }
            (Some(items), _) if items.len() == 1 => self.list_of_copies(&items[0], count)?,
            _ => self.prelude("repeated_list", [sequence.clone(), Object::number(b, count)])?,
        };
        Ok(match *sequence {
            Object::Ref(class, _) => list.relabelled(class),
            _ => list.relabelled(Class::Tuple),
        })
    }
}

pub fn characters<T>() -> Flow<T> {
    refuse("a kernel cannot take a string apart", "pass its bytes as an array of `uint8`")
}
