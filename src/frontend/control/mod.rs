//! Branches and loops: translates each path on its own state, then joins the states.

mod catching;
mod choices;
mod repeat;

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
};

use looplift_graph::{Branch, Value, Values};

pub use self::{
    catching::{Catcher, Site},
    repeat::{Header, Nest, Plan},
};
use super::{
    form::{Form, Gathered, Join},
    heap::{Cell, Id, Links, Mark, Role, State},
    object::{Class, Object},
    translator::{Flow, Stop, Translator, refuse},
};
use crate::limits::{ITEMS_PER_EXPRESSION, REGION_NESTING};

/// The cells that differ between paths.
type Forms = BTreeMap<Id, Form>;

/// The values that one path gives a join, by cell, and its links among the cells that remain.
struct Path {
    values: BTreeMap<Id, Vec<(Value, bool)>>,
    links: Links,
}

impl Translator<'_> {
    /// The value of `side(true)` if `condition` holds, else that of `side(false)`.
    pub fn choose(
        &mut self,
        condition: Value,
        side: &mut dyn FnMut(&mut Self, bool) -> Flow<Object>,
    ) -> Flow<Object> {
        if let Some(holds) = self.known(condition) {
            return side(self, holds);
        }
        let result = self.allocate(Role::Variable(""), Object::Dead);
        self.branch(condition, &mut |this, holds| {
            side(this, holds).map(|it| this.set(result, it))
        })?;
        let value = self.content(result);
        self.state.changed.remove(result);
        value
    }

    /// Runs `side(true)` if `condition` holds, else `side(false)`.
    pub fn branch(
        &mut self,
        condition: Value,
        side: &mut dyn FnMut(&mut Self, bool) -> Flow<()>,
    ) -> Flow<()> {
        if let Some(holds) = self.known(condition) {
            return side(self, holds);
        }
        let (b, at, before) = (self.b, self.at, self.state.clone());
        let mut join = self.new_join(false);
        self.read_from(None);
        let branches = [b.new_branch(), b.new_branch()];
        let mut run = |this: &mut Self, branch, holds| {
            let outcome = b.within(branch, || {
                this.assume(condition, holds);
                this.in_region(|this| side(this, holds))
            });
            let end = mem::replace(&mut this.state, before.clone());
            outcome.map(|_| end)
        };
        let first = run(self, branches[0], true)?;
        // What follows a side that always raises needs no region of its own.
        let raised = first.raised;
        self.state.elsewhere.extend((!raised).then(|| join.mark..self.heap.mark()));
        let second = if raised { before.clone() } else { run(self, branches[1], false)? };
        self.move_to(at);
        let joined = self.join_sides(condition, branches, [first, second], &before, &mut join);
        if joined.is_err() {
            self.state = before;
        }
        joined?;
        self.pass_on()?;
        if raised {
            self.assume(condition, false);
            return side(self, false);
        }
        Ok(())
    }

    fn new_join(&mut self, is_loop: bool) -> Join {
        let site = self.allocate(Role::Local, Object::Dead);
        Join { mark: self.heap.mark(), site, cells: 0, exact: self.strategy.exact, is_loop }
    }

    /// Translates the whole of a region. `None` means that it always raises. Inside a `try`, the
    /// values that it makes can only be used afterwards if it puts them in cells.
    pub fn in_region<T>(
        &mut self,
        translate: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<Option<T>> {
        self.check_nesting()?;
        self.spend(1 + (self.state.links.0.len() + self.state.facts.len()) / ITEMS_PER_EXPRESSION)?;
        let (regions, outer) = (self.regions, self.begin_stretch());
        self.regions += 1;
        let outcome = match super::with_stack(|| translate(self)) {
            Err(Stop::Raise(kind, message)) => {
                self.fail(kind, &message);
                Ok(None)
            }
            Err(Stop::Raised) => Ok(None),
            outcome => outcome.map(Some),
        };
        self.note_checks();
        self.regions = regions;
        let (stretch, value) = (self.swap_stretch(outer), outcome?);
        self.state.raised |= value.is_none();
        self.join_escapes(stretch).map(|()| value)
    }

    fn check_nesting(&self) -> Flow<()> {
        if self.regions < REGION_NESTING {
            return Ok(());
        }
        let message = format!("branches and loops nest more than {REGION_NESTING} deep here");
        refuse(message, "use a table, or a loop, instead of many conditions")
    }

    fn with_state<T>(&mut self, state: &mut State, action: impl FnOnce(&mut Self) -> T) -> T {
        mem::swap(&mut self.state, state);
        let result = action(self);
        mem::swap(&mut self.state, state);
        result
    }

    /// Grows `forms` to cover every older cell that differs between `base` and `other`, on all of
    /// `paths`.
    fn cover(
        &mut self,
        forms: &mut Forms,
        [base, other]: [&State; 2],
        paths: &mut [State; 2],
        join: &mut Join,
    ) {
        for id in base.changed.differences(&other.changed) {
            if !self.heap.is_older(id, join.mark) {
                continue;
            }
            let cell = self.heap.cell(id);
            let [first, second] =
                [base, other].map(|it| it.changed.get(id).unwrap_or(&cell.initial));
            if first != second {
                forms.entry(id).or_default();
            }
        }
        // Looking at an object may add nodes, which must not be shared with those of a real region.
        let (b, scratch) = (self.b, self.b.new_branch());
        for (&id, form) in forms {
            loop {
                let before = form.clone();
                for path in &mut *paths {
                    let absorb =
                        |this: &mut Self| this.absorb(form, &this.peek(id).clone(), join, 0);
                    b.within(scratch, || self.with_state(path, absorb));
                }
                if *form == before {
                    break;
                }
            }
        }
    }

    /// Gathers the present state.
    fn path(&mut self, forms: &Forms, join: &Join) -> Flow<Path> {
        let (mut values, mut gathered) = (BTreeMap::new(), Gathered::default());
        for (&id, form) in forms {
            self.gather(form, &self.peek(id).clone(), id, join, &mut gathered)?;
            values.insert(id, mem::take(&mut gathered.values));
        }
        let successors = |cell: Id| {
            let new = gathered.sources.iter().filter(move |it| it.1 == cell).map(|it| it.0);
            new.chain(self.heap.is_older(cell, join.mark).then_some(cell))
        };
        let own = gathered.sources.iter().map(|&(_, source)| ((source, source), true, false));
        let known =
            self.state.links.0.iter().map(|(&pair, &direct)| (pair, direct, pair.0 == pair.1));
        let mut links = Links::default();
        for ((from, to), direct, twice) in own.chain(known).filter(|_| !self.state.raised) {
            for (from, to) in successors(from).flat_map(|it| successors(to).map(move |to| (it, to)))
            {
                if from != to || twice {
                    links.add(from, to, direct);
                }
            }
        }
        Ok(Path { values, links })
    }

    /// Makes the state after a join out of the one before it.
    fn resume(
        &mut self,
        before: &State,
        forms: &Forms,
        links: &Links,
        values: Vec<Value>,
        join: &Join,
    ) {
        self.heap.forget(join.mark);
        self.state = State { links: links.clone(), ..before.clone() };
        let mut values = values.into_iter();
        for (&id, form) in forms {
            let object = self.scatter(form, &mut values);
            self.set(id, object);
        }
        // A plan may still link cells that an earlier form made.
        let (heap, now) = (&self.heap, self.heap.mark());
        self.state
            .links
            .0
            .retain(|&(from, to), _| heap.is_older(from, now) && heap.is_older(to, now));
        self.name_values(forms);
    }

    /// Names joined values after the variables that hold them, for dumps.
    fn name_values(&mut self, forms: &Forms) {
        for &id in forms.keys() {
            let (held, name) = match self.heap.cell(id) {
                &Cell { role: Role::Variable(name), .. } => {
                    (self.peek(id).cell().unwrap_or(id), Some(name))
                }
                cell => (id, cell.name),
            };
            let Some(name) = name.filter(|it| !it.is_empty()) else { continue };
            self.heap.cell_mut(held).name.get_or_insert(name);
            match self.peek(held) {
                Object::Scalar(scalar) => self.b.name(scalar.tensor.value, name),
                Object::Buffer(tensor) => self.b.name(tensor.value, name),
                Object::Packed(column, _) => {
                    column.clone().values().into_iter().for_each(|it| self.b.name(*it, name));
                }
                _ => {}
            }
        }
    }

    /// A function or an iterator that a side has made cannot be copied by the join. Its cells are
    /// made older instead, as if they had been there before the branch, holding nothing.
    fn keep_uncopyable(&mut self, before: &State, mark: &mut Mark) {
        let is_new =
            |id: &Id| self.heap.is_older(*id, self.heap.mark()) && !self.heap.is_older(*id, *mark);
        let changed = self.state.changed.differences(&before.changed).into_iter();
        let older = changed.filter(|&id| self.heap.is_older(id, *mark));
        let mut pending: Vec<_> = older.filter_map(|id| self.state.changed.get(id)).collect();
        let (mut seen, mut kept) = (BTreeSet::new(), BTreeSet::new());
        while let Some(object) = pending.pop() {
            match *object {
                Object::Record(_, ref parts) => pending.extend(&**parts),
                Object::OneOf(ref options) => pending.extend(options.iter().map(|it| &it.1)),
                Object::Ref(Class::Closure, id) if is_new(&id) && seen.insert(id) => {
                    let closure = &self.closures[&id];
                    if closure.defaults.is_empty() {
                        let cells: Vec<_> = closure.captured().filter(is_new).collect();
                        pending.extend(cells.iter().map(|&cell| self.peek(cell)));
                        kept.extend(cells.into_iter().chain([id]));
                    }
                }
                Object::Ref(class, id) if is_new(&id) && seen.insert(id) => {
                    pending.push(self.peek(id));
                    kept.extend((class == Class::Iterator).then_some(id));
                }
                _ => {}
            }
        }
        let kept = Vec::from_iter(kept);
        for &id in &kept {
            self.set(id, self.peek(id).clone());
            self.heap.cell_mut(id).initial = Object::Dead;
        }
        if !kept.is_empty() {
            self.heap.keep(&kept, mark);
        }
    }

    fn join_sides(
        &mut self,
        condition: Value,
        branches: [Branch; 2],
        mut ends: [State; 2],
        before: &State,
        join: &mut Join,
    ) -> Flow<()> {
        let (b, mut forms) = (self.b, Forms::new());
        let raised = [ends[0].raised, ends[1].raised];
        for end in ends.iter_mut().filter(|end| !end.raised) {
            self.with_state(end, |this| this.keep_uncopyable(before, &mut join.mark));
        }
        let compared = ends.clone();
        for end in &compared {
            self.cover(&mut forms, [before, end], &mut ends, join);
        }
        let mut paths = Vec::new();
        for (branch, end) in branches.into_iter().zip(&mut ends) {
            paths.push(b.within(branch, || self.with_state(end, |this| this.path(&forms, join)))?);
        }
        let mut yields = [Values::new(), Values::new()];
        for id in forms.keys() {
            let sides = [&paths[0].values[id], &paths[1].values[id]];
            // A value that does not matter is best the other side's, but half a window is no window.
            let visible = |side: usize| sides[side].iter().all(|it| !it.1 || b.is_visible(it.0));
            let borrows = [0, 1].map(|side| raised[side] || visible(1 - side));
            for (side, yields) in yields.iter_mut().enumerate() {
                yields.extend(sides[side].iter().zip(sides[1 - side]).map(|(own, other)| {
                    let borrowed = !own.1 && other.1 && borrows[side] && b.is_visible(other.0);
                    if borrowed { other.0 } else { own.0 }
                }));
            }
        }
        let joined = b.end_if(condition, (branches[0], &yields[0]), (branches[1], &yields[1]));
        let simplest = |k: usize| {
            let (first, second) = (yields[0][k], yields[1][k]);
            let selectable = b.rank(first) == 0 && b.is_visible(first) && b.is_visible(second);
            if selectable { b.select(condition, first, second) } else { joined[k] }
        };
        let mut links = mem::take(&mut paths[0].links);
        paths[1].links.0.iter().for_each(|(&(from, to), &direct)| links.add(from, to, direct));
        self.resume(before, &forms, &links, (0..joined.len()).map(simplest).collect(), join);
        Ok(())
    }
}
