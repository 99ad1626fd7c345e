//! Entries that grow, shrink and move, in memory that stays in proportion to what they hold.

use looplift_graph::{Builder, Shape, Value, Values};

use super::{Column, Item, Run, Runs};
use crate::ops::Result;

impl Runs {
    /// Where an entry starts, and its extents.
    pub fn locate(&self, b: &Builder, position: Value) -> (Value, Shape) {
        let extents = self.extents.iter().map(|&all| b.read(all, &[position]));
        (b.read(self.starts, &[position]), extents.collect())
    }

    pub fn get(&self, b: &Builder, position: Value) -> Item {
        let (start, shape) = self.locate(b, position);
        match self.arrays {
            true => Item::Array(self.inner.tensor(b, start, &shape), self.origins_at(b, position)),
            false => Item::List(Run { column: self.inner.clone(), start, length: shape[0] }),
        }
    }

    /// Gives an entry room for `size` inner entries, keeping its first `kept`, and says where it
    /// now starts. Rooms at least double, so what is left behind never outgrows what is in use.
    pub(super) fn reserve(
        &mut self,
        b: &Builder,
        position: Value,
        size: Value,
        kept: Value,
    ) -> Value {
        let (start, room) = (b.read(self.starts, &[position]), b.read(self.rooms, &[position]));
        self.compact = b.and(self.compact, b.eq(size, room));
        let mut unmoved = self.inner.save();
        unmoved.extend([self.starts, self.rooms]);
        let moved = || {
            let (mut inner, room) = (self.inner.clone(), b.max(size, b.add(room, room)));
            let end = inner.length(b);
            inner.pad(b, room);
            inner.shift(b, start, end, kept);
            let mut values = inner.save();
            values.push(b.write(self.starts, &[position], end));
            values.push(b.write(self.rooms, &[position], room));
            values
        };
        let values = b.branch(b.lt(room, size), moved, || unmoved);
        self.inner.restore(&values);
        (self.starts, self.rooms) = (values[values.len() - 2], values[values.len() - 1]);
        b.read(self.starts, &[position])
    }

    /// Appends to the list that an entry is.
    pub fn push_onto(&mut self, b: &Builder, position: Value, item: &Item) -> Result<()> {
        let length = b.read(self.extents[0], &[position]);
        let start = self.reserve(b, position, b.add(length, b.int(1)), length);
        self.extents[0] = b.write(self.extents[0], &[position], b.add(length, b.int(1)));
        self.compact = b.boolean(false);
        self.inner.set(b, b.add(start, length), item)
    }

    /// Drops the first or the last item of the list that an entry is.
    pub fn shorten(&mut self, b: &Builder, position: Value, front: bool) {
        let add = |all, by| b.write(all, &[position], b.add(b.read(all, &[position]), b.int(by)));
        self.extents[0] = add(self.extents[0], -1);
        if front {
            (self.starts, self.rooms) = (add(self.starts, 1), add(self.rooms, -1));
        }
        self.compact = b.boolean(false);
    }

    /// The inner entries of the runs in `run`, a run of this column, in order.
    pub fn joined(&self, b: &Builder, run: &Run) -> Result<Run> {
        let whole = b.as_int(run.start) == Some(0) && run.length == run.column.length(b);
        if whole && b.as_bool(self.compact) == Some(true) {
            return Ok(self.inner.clone().whole(b));
        }
        let mut joined = Column::empty(b, &self.inner.ty());
        joined.repeat(b, run.length, |joined, at| match run.get(b, at) {
            Item::List(part) => joined.extend(b, &part),
            part => joined.push(b, &part),
        })?;
        Ok(joined.whole(b))
    }
}

impl Column {
    /// Frees the entries before `start` once they outnumber the rest, and says where those now start.
    pub fn reclaim(&mut self, b: &Builder, start: Value) -> Result<Value> {
        let rest = Run { length: b.sub(self.length(b), start), start, column: self.clone() };
        let (mut kept, mut outcome) = (self.save(), Ok(()));
        kept.push(start);
        let moved = || {
            let mut column = self.clone();
            if column.ty().is_plain() {
                column.shift(b, start, b.int(0), rest.length);
                column.truncate(b, rest.length);
            } else {
                outcome = rest.copy(b).map(|copy| column = copy);
            }
            column.save().into_iter().chain([b.int(0)]).collect()
        };
        let values = b.branch(b.gt(start, b.max(rest.length, b.int(256))), moved, || kept);
        self.restore(&values);
        outcome.map(|()| values[values.len() - 1])
    }

    /// Moves `count` entries, with whatever they own.
    fn shift(&mut self, b: &Builder, from: Value, to: Value, count: Value) {
        self.each_array(&mut |array, parts| {
            // Item by item, which needs no copy of what it overlaps.
            let [from, to, count] = [from, to, count].map(|it| b.mul(it, b.int(parts)));
            b.repeat(count, &[array], |at, now| {
                Values::from_slice(&[b.write(
                    now[0],
                    &[b.add(to, at)],
                    b.read(now[0], &[b.add(from, at)]),
                )])
            })[0]
        });
    }
}
