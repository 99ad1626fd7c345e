//! Branches and loops: translates each path on its own state, then joins the states.
//!
//! A loop is translated optimistically. At first nothing is carried; whatever a trip turns out to
//! change joins the plan, and the body is translated again until the plan holds. The plan is kept,
//! so a nested loop is not searched anew each time that the one around it is.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::Range,
    rc::Rc,
    sync::Arc,
};

use looplift_graph::{Branch, LoopInfo, Value, Values};

use super::{
    form::{Form, Gathered, Join},
    heap::{Id, Links, Mark, Role, State},
    object::{Class, Object},
    translator::{Flow, Stop, Translator, refuse, type_error},
};
use crate::limits::{ITEMS_PER_EXPRESSION, REGION_NESTING};

/// The cells that differ between paths.
type Forms = BTreeMap<Id, Form>;

/// What a loop carries.
#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    forms: Forms,
    /// How many cells the forms have made.
    cells: u32,
    links: Links,
    /// For each value of each form: a bit for each extent that changes, and `CHANGES` if it does.
    changes: BTreeMap<Id, Vec<u64>>,
}

const CHANGES: u64 = 1 << 63;

/// How a loop starts.
pub struct Header {
    pub info: Arc<LoopInfo>,
    pub trips: Value,
    pub enter: Value,
}

/// Translates one trip, and says whether to go on. It may correct the header.
pub type Trip<'t, 'a> = &'t mut dyn FnMut(&mut Translator<'a>, Value, &mut Header) -> Flow<Value>;

/// The values that one path gives a join, by cell, and its links among the cells that remain.
struct Path {
    values: BTreeMap<Id, Vec<(Value, bool)>>,
    links: Links,
}

impl<'a> Translator<'a> {
    /// Whether a condition is known to hold on this path.
    pub fn known(&self, condition: Value) -> Option<bool> {
        let fact = || self.state.facts.iter().rev().find(|fact| fact.0 == condition);
        let is_bool = self.b.dtype(condition) == looplift_graph::DType::Bool;
        is_bool.then(|| self.b.as_bool(condition).or_else(|| Some(fact()?.1)))?
    }

    pub fn assume(&mut self, condition: Value, holds: bool) {
        use looplift_graph::ScalarOp::{And, Not, Or};
        let mut pending = vec![(condition, holds)];
        // A few facts are enough to tell `None` from a value, and each one costs every look-up.
        for _ in 0..8 {
            let Some((condition, holds)) = pending.pop() else { break };
            self.state.facts.extend([(condition, holds), (self.b.not(condition), !holds)]);
            match (self.b.graph().scalar_op(condition), holds) {
                (Some((And, both)), true) | (Some((Or, both)), false) => {
                    pending.extend(both.iter().map(|&part| (part, holds)));
                }
                (Some((Not, inner)), _) => pending.push((inner[0], !holds)),
                _ => {}
            }
        }
    }

    /// `object` without the options that this path rules out.
    pub fn narrow(&self, object: &Object) -> Object {
        let Object::OneOf(options) = object else { return object.clone() };
        let possible: Vec<_> =
            options.iter().filter(|it| self.known(it.0) != Some(false)).collect();
        match (possible.iter().find(|it| self.known(it.0) == Some(true)), &possible[..]) {
            (Some(only), _) | (_, [only]) => self.narrow(&only.1),
            (_, []) => self.narrow(&options[0].1),
            _ => Object::OneOf(possible.into_iter().cloned().collect()),
        }
    }

    /// Applies `action` to each option that `object` may be at run time.
    pub fn split(
        &mut self,
        object: &Object,
        action: &mut dyn FnMut(&mut Self, Object) -> Flow<Object>,
    ) -> Flow<Object> {
        match self.narrow(object) {
            Object::OneOf(options) => self.decide(&options, &mut |this| this.split(object, action)),
            Object::Blocked(blocker) => Err(Stop::of(blocker)),
            only => action(self, only),
        }
    }

    /// Runs `action` once for each combination of options in `objects`, or in their items. There,
    /// [`narrow`](Self::narrow) leaves just one.
    pub fn split_all(
        &mut self,
        objects: &[Object],
        action: &mut dyn FnMut(&mut Self) -> Flow<Object>,
    ) -> Flow<Object> {
        match objects.iter().find_map(|object| self.undecided(object)) {
            Some(options) => self.decide(&options, &mut |this| this.split_all(objects, action)),
            None => action(self),
        }
    }

    /// Branches on one of `options`: on `None` if that is one, since using it mostly just raises.
    fn decide(
        &mut self,
        options: &[(Value, Object)],
        rest: &mut dyn FnMut(&mut Self) -> Flow<Object>,
    ) -> Flow<Object> {
        let none = options.iter().find(|option| option.1 == Object::NONE);
        self.choose(none.unwrap_or(&options[0]).0, &mut |this, holds| match rest(this) {
            // A variable that starts as `None` is seldom used as such, so that is no blocker.
            Err(Stop::Blocked(_)) if holds && none.is_some() => {
                type_error("a value that is None cannot be used here")
            }
            outcome => outcome,
        })
    }

    fn undecided(&self, object: &Object) -> Option<Rc<[(Value, Object)]>> {
        match self.narrow(object) {
            Object::OneOf(options) => Some(options),
            Object::Record(_, parts) => parts.iter().find_map(|part| self.undecided(part)),
            list => list.as_list().and_then(|id| self.undecided(self.peek(id))),
        }
    }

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
        self.state.changed.remove(&result);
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

    /// Translates the whole of a region. `None` means that it always raises.
    pub fn in_region<T>(
        &mut self,
        translate: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<Option<T>> {
        if self.regions == REGION_NESTING {
            let message = format!("branches and loops nest more than {REGION_NESTING} deep here");
            return refuse(message, "use a table, or a loop, instead of many conditions");
        }
        self.spend(
            self.state.changed.len().max(self.frame.variables.len()) / ITEMS_PER_EXPRESSION,
        )?;
        self.regions += 1;
        let outcome = super::with_stack(|| translate(self));
        self.regions -= 1;
        match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(Stop::Raise(kind, message)) => self.fail(kind, &message),
            Err(Stop::Raised) => {}
            Err(stop) => return Err(stop),
        }
        self.state.raised = true;
        Ok(None)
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
        for &id in base.changed.keys().chain(other.changed.keys()) {
            if !self.heap.is_older(id, join.mark) {
                continue;
            }
            let cell = self.heap.cell(id);
            let [first, second] =
                [base, other].map(|it| it.changed.get(&id).unwrap_or(&cell.initial));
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
    fn name_values(&self, forms: &Forms) {
        let variables = self.frame.variables.iter().map(|&id| (id, self.heap.cell(id).role));
        for (id, role) in variables {
            let Role::Variable(name) = role else { continue };
            let held = match self.peek(id) {
                Object::Array(view) => view.root,
                Object::Ref(_, held) => *held,
                _ => id,
            };
            match self.peek(held) {
                _ if !forms.contains_key(&id) && !forms.contains_key(&held) => {}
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
    fn keep_uncopyable(&mut self, mark: &mut Mark) {
        let is_new =
            |id: &Id| self.heap.is_older(*id, self.heap.mark()) && !self.heap.is_older(*id, *mark);
        let older = self.state.changed.iter().filter(|it| self.heap.is_older(*it.0, *mark));
        let mut pending: Vec<_> = older.map(|it| it.1).collect();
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
            self.with_state(end, |this| this.keep_uncopyable(&mut join.mark));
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

    /// Translates a loop.
    pub fn repeat(&mut self, mut header: Header, trip: Trip<'_, 'a>) -> Flow<()> {
        let (b, at, before) = (self.b, self.at, self.state.clone());
        let mut join = self.new_join(true);
        let mut plan = self.recall(&join);
        join.cells = plan.cells;
        self.cover(
            &mut plan.forms,
            [&before, &before],
            &mut [before.clone(), before.clone()],
            &mut join,
        );
        loop {
            let entry = self.path(&plan.forms, &join)?;
            entry
                .links
                .0
                .iter()
                .for_each(|(&(from, to), &direct)| plan.links.add(from, to, direct));
            let mut initial = Vec::new();
            for (id, values) in &entry.values {
                let changes = plan.changes.entry(*id).or_default();
                changes.resize(values.len(), 0);
                initial.extend(values.iter().map(|it| it.0).zip(changes.iter().copied()));
            }
            let carried: Vec<_> = initial.iter().copied().filter(|it| it.1 != 0).collect();
            let firsts: Values = carried.iter().map(|it| it.0).collect();
            let keeps = |k: usize, axis: usize| carried[k].1 & 1 << axis == 0;
            let open = b.begin_loop_keeping(
                header.info.clone(),
                header.trips,
                header.enter,
                &firsts,
                keeps,
            );
            let fill = |changed: &[Value]| -> Vec<_> {
                let mut changed = changed.iter().copied();
                let value = |it: &(Value, u64)| {
                    (it.1 != 0).then(|| changed.next()).flatten().unwrap_or(it.0)
                };
                initial.iter().map(value).collect()
            };
            let during = fill(&open.carried);
            self.resume(&before, &plan.forms, &plan.links, during.clone(), &join);

            let (assumed, trips, start) = (plan.clone(), header.trips, self.state.clone());
            let outcome =
                self.in_region(|this| trip(this, open.trip, &mut header)).and_then(|go_on| {
                    self.move_to(at);
                    Ok((go_on, self.revise(&mut plan, [&before, &start], entry, &mut join)?))
                });
            match outcome {
                Ok((go_on, next)) if plan == assumed && header.trips == trips => {
                    let next = next.iter().zip(during).zip(&initial).filter(|it| it.1.1 != 0);
                    let next = next.map(|((next, during), _)| if next.1 { next.0 } else { during });
                    let last = b.end_loop(
                        open,
                        go_on.unwrap_or(b.boolean(false)),
                        &next.collect::<Values>(),
                    );
                    self.resume(&before, &plan.forms, &plan.links, fill(&last), &join);
                    self.plans.insert(join.site, plan);
                    return Ok(());
                }
                outcome => {
                    b.abandon_loop(open);
                    self.heap.forget(join.mark);
                    self.state = before.clone();
                    outcome?;
                    self.spend(1)?;
                }
            }
        }
    }

    /// Grows a plan to cover the present state, at the end of a trip, and gives its values.
    fn revise(
        &mut self,
        plan: &mut Plan,
        [before, start]: [&State; 2],
        mut entry: Path,
        join: &mut Join,
    ) -> Flow<Vec<(Value, bool)>> {
        let (b, assumed, end) = (self.b, plan.forms.clone(), self.state.clone());
        self.cover(&mut plan.forms, [start, &end], &mut [before.clone(), end.clone()], join);
        plan.cells = join.cells;
        if plan.forms != assumed {
            entry = self.with_state(&mut before.clone(), |this| this.path(&plan.forms, join))?;
        }
        let exit = self.path(&plan.forms, join)?;
        exit.links.0.iter().for_each(|(&(from, to), &direct)| plan.links.add(from, to, direct));
        for (id, next) in &exit.values {
            let changes = plan.changes.entry(*id).or_default();
            if assumed.get(id) != plan.forms.get(id) {
                *changes = vec![0; next.len()];
            }
            for ((changes, first), next) in changes.iter_mut().zip(&entry.values[id]).zip(next) {
                if next.1 && next.0 != first.0 {
                    let extents = b.shape(first.0).into_iter().zip(b.shape(next.0)).enumerate();
                    let changed =
                        extents.map(|(axis, (first, next))| u64::from(first != next) << axis);
                    *changes |= changed.fold(CHANGES, |all, bit| all | bit);
                }
            }
        }
        Ok(exit.values.into_values().flatten().collect())
    }

    /// What still applies of the plan that this loop had when it was last translated.
    fn recall(&mut self, join: &Join) -> Plan {
        let mut plan = self.plans.remove(&join.site).unwrap_or_default();
        let made_in = |id, it: &Range<Mark>| {
            self.heap.is_older(id, it.end) && !self.heap.is_older(id, it.start)
        };
        let exists = |id| {
            self.heap.is_older(id, join.mark)
                && !self.state.elsewhere.iter().any(|it| made_in(id, it))
        };
        plan.forms
            .retain(|&id, form| exists(id) && !form.is_blocked() && form.refers_only_to(&exists));
        // Carrying an entry would detach it from its list.
        plan.forms.retain(|&id, _| self.owner(id) == id);
        let mut own = Vec::new();
        plan.forms.values().for_each(|form| form.new_cells(&mut own));
        plan.links
            .0
            .retain(|&(from, to), _| [from, to].iter().all(|id| exists(*id) || own.contains(id)));
        plan.changes.retain(|id, _| plan.forms.contains_key(id));
        plan
    }
}
