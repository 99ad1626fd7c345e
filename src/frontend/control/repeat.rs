//! Loops.
//!
//! A loop is translated optimistically. At first nothing is carried; whatever a trip turns out to
//! change joins the plan, and the body is translated again until the plan holds. The plan is kept,
//! so a nested loop is not searched anew each time that the one around it is.
//!
//! Confirming a plan translates all the loops inside it again, which in a deep nest would take time
//! for each pair of levels. There the first plan is only *guessed* to hold, and is confirmed when the
//! outermost loop is translated again. After a wrong guess the kernel starts afresh, without any.

use std::{collections::BTreeMap, mem, ops::Range, sync::Arc};

use looplift_graph::{LoopInfo, Value, Values};

use super::{Forms, Path};
use crate::error::Diagnostic;
use crate::frontend::{
    form::Join,
    heap::{Id, Links, Mark, Role, State},
    object::Object,
    translator::{Flow, Translator},
};

/// What a loop carries.
#[derive(Clone, Default, PartialEq)]
pub struct Plan {
    forms: Forms,
    /// How many cells the forms have made.
    cells: u32,
    links: Links,
    /// For each value of each form: a bit for each extent that changes, and `CHANGES` if it does.
    changes: BTreeMap<Id, Vec<u64>>,
    guessed: bool,
}

const CHANGES: u64 = 1 << 63;

/// The most levels of loops that are translated again just to confirm the plan of an inner one.
const MOST_CONFIRMED: usize = 3;

/// The loops that are being translated.
#[derive(Default)]
pub struct Nest {
    open: usize,
    /// The most that have been open since the innermost began.
    deepest: usize,
    /// Whether the outermost one's present trip relies on a guess.
    has_guess: bool,
}

/// How a loop starts.
pub struct Header {
    pub info: Arc<LoopInfo>,
    pub trips: Value,
    pub enter: Value,
}

/// Translates one trip, and says whether to go on. It may correct the header.
pub type Trip<'t, 'a> = &'t mut dyn FnMut(&mut Translator<'a>, Value, &mut Header) -> Flow<Value>;

impl<'a> Translator<'a> {
    /// Translates a loop.
    pub fn repeat(&mut self, header: Header, trip: Trip<'_, 'a>) -> Flow<()> {
        self.nest.open += 1;
        let deepest = mem::replace(&mut self.nest.deepest, self.nest.open);
        let outcome = self.plan_loop(header, trip);
        self.nest.open -= 1;
        self.nest.deepest = self.nest.deepest.max(deepest);
        outcome.and_then(|()| self.pass_on())
    }

    fn plan_loop(&mut self, mut header: Header, trip: Trip<'_, 'a>) -> Flow<()> {
        let (b, at, before) = (self.b, self.at, self.state.clone());
        let mut join = self.new_join(true);
        self.read_from(None);
        let mut plan = self.recall(&join);
        join.cells = plan.cells;
        self.cover(
            &mut plan.forms,
            [&before, &before],
            &mut [before.clone(), before.clone()],
            &mut join,
        );
        let mut guesses = false;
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
            if guesses {
                // Nothing is known of what the trip that is left out makes of the values.
                let blanks = || open.carried.iter().map(|&it| b.placeholder(b.ty(it))).collect();
                let next = b.branch(b.eq(open.trip, b.int(0)), || open.carried.clone(), blanks);
                let last = b.end_loop(open, b.boolean(true), &next);
                self.resume(&before, &plan.forms, &plan.links, fill(&last), &join);
                self.plans.insert(join.site, Plan { guessed: true, ..plan });
                (self.nest.has_guess, self.worth_trying.confirms) = (true, true);
                return Ok(());
            }
            self.resume(&before, &plan.forms, &plan.links, during.clone(), &join);

            let (assumed, trips, start) = (plan.clone(), header.trips, self.state.clone());
            let go_on = self.allocate(Role::Variable(""), Object::Dead);
            let run = |this: &mut Self| {
                trip(this, open.trip, &mut header).map(|it| this.set_flag(go_on, it))
            };
            let outcome = self.in_region(run).and_then(|_| {
                self.move_to(at);
                let go_on = b.and(self.flag(go_on), self.is_calm()?);
                Ok((go_on, self.revise(&mut plan, [&before, &start], entry, &mut join)?))
            });
            let holds = plan == assumed && header.trips == trips;
            let is_outermost = self.nest.open == 1;
            let is_draft = is_outermost && mem::take(&mut self.nest.has_guess);
            let was_guessed = mem::take(&mut plan.guessed);
            match outcome {
                Ok((go_on, next)) if holds && !is_draft => {
                    let next = next.iter().zip(during).zip(&initial).filter(|it| it.1.1 != 0);
                    let next = next.map(|((next, during), _)| if next.1 { next.0 } else { during });
                    let last = b.end_loop(open, go_on, &next.collect::<Values>());
                    self.resume(&before, &plan.forms, &plan.links, fill(&last), &join);
                    self.plans.insert(join.site, plan);
                    return Ok(());
                }
                outcome => {
                    b.abandon_loop(open);
                    self.heap.forget(join.mark);
                    self.state = before.clone();
                    outcome?;
                    if was_guessed {
                        return self
                            .give_up(Diagnostic::new("what this loop carries was misjudged"));
                    }
                    self.spend(1)?;
                    let is_deep = self.nest.deepest - self.nest.open >= MOST_CONFIRMED;
                    guesses = is_deep && !is_outermost && !self.strategy.confirms;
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
        // When a loop around this one is translated again, a cell may be made for something else.
        plan.forms.retain(|&id, form| form.suits(self.b, self.peek(id)));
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
