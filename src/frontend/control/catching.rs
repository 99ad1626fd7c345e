//! Turning the checks inside a `try` into branches.
//!
//! A failed check ends the call, and operations make theirs without knowing where they are. So the
//! translator notes each check that a handler could catch, with the state at that moment. At the end
//! of the region, all that follows the check is moved into one side of a branch. The other side has
//! the noted state, with the exception in a variable, and the two are joined like any others. After
//! each branch and loop, that variable is tested in the same way, until the `try` is reached.

use std::{mem, sync::Arc};

use looplift_graph::{DType, ErrorKind, Failure, Node, Op, Place, Point, Value, Values};

use super::Join;
use crate::{
    error::Diagnostic,
    frontend::{
        heap::{Id, Mark, Role, State},
        object::{Kind, Object},
        translator::{Flow, Stop, Translator},
    },
};

/// How many of the numbers in its message a caught exception keeps.
const DETAILS: usize = 6;

/// The innermost `try`.
pub struct Catcher {
    /// What it and those around it catch.
    classes: Vec<Arc<str>>,
    /// The variable that holds `None`, or the exception that is on its way to it.
    thrown: Id,
    began: Mark,
    stretch: Stretch,
}

/// What has been noted of one region.
#[derive(Default)]
pub struct Stretch {
    /// How far it has been read; nothing while a branch or loop is being added to it.
    seen: Option<Point>,
    escapes: Vec<Escape>,
}

/// A place where the rest of a region is left out, unless `goes_on`.
struct Escape {
    at: Point,
    goes_on: Value,
    /// The check that fails there, unless `state` has the exception already.
    check: Option<(Site, Values)>,
    state: State,
    join: Join,
}

/// All that is needed to raise a caught exception again, apart from the numbers in its message.
#[derive(Clone, PartialEq)]
pub struct Site {
    failure: Arc<Failure>,
    place: Place,
    dtypes: Vec<DType>,
}

/// Whether an error that the user did not raise tells of a kernel's own limits. CPython would have
/// gone on, so no handler may run. Such an error has one of these classes, or speaks of kernels.
fn is_limit(failure: &Failure) -> bool {
    matches!(failure.kind, ErrorKind::Runtime | ErrorKind::Memory)
        || failure.message.as_str().contains("kernel")
}

impl Translator<'_> {
    /// Translates `body`, and gives the exception that ended it, or `None`. That is of one of
    /// `classes`, or else of one that an outer `try` catches.
    pub fn catch(
        &mut self,
        mut classes: Vec<Arc<str>>,
        body: impl FnOnce(&mut Self) -> Flow<()>,
    ) -> Flow<Object> {
        let (at, thrown) = (self.at, self.allocate(Role::Variable(""), Object::NONE));
        classes.extend(self.catcher.iter().flat_map(|outer| outer.classes.clone()));
        let own = Catcher { classes, thrown, began: self.heap.mark(), stretch: Stretch::default() };
        let outer = self.catcher.replace(own);
        self.b.set_catching(true);
        let outcome = self.in_region(body);
        self.b.set_catching(outer.is_some());
        self.catcher = outer;
        self.read_from(Some(self.b.point()));
        outcome?;
        self.move_to(at);
        if mem::take(&mut self.state.raised) {
            return Err(Stop::Raised);
        }
        let exception = self.content(thrown);
        self.state.changed.remove(thrown);
        exception
    }

    /// Raises an exception that [`catch`](Self::catch) gave.
    pub fn raise_again(&mut self, exception: &Object) -> Flow<()> {
        let (b, place) = (self.b, self.b.place());
        let mut raise = |this: &mut Self, exception: Object| {
            let Object::Record(Kind::Caught(kind), parts) = exception else {
                return Err(Stop::Raised);
            };
            let scalar = |it: &Object| {
                if let Object::Scalar(it) = it { Some(it.tensor.value) } else { None }
            };
            let parts: Values = parts.iter().filter_map(scalar).collect();
            let sites = (0..).zip(this.sites.clone()).filter(|it| it.1.failure.kind == kind);
            let mut sites = sites.peekable();
            while let Some((code, site)) = sites.next() {
                let details: Values =
                    parts[1..].iter().zip(site.dtypes).map(|it| b.cast(*it.0, it.1)).collect();
                let is_later =
                    b.and(b.boolean(sites.peek().is_some()), b.ne(parts[0], b.int(code)));
                b.set_place(site.place);
                this.check_as_user(is_later, kind.clone(), site.failure.message.as_str(), &details);
                b.set_place(place);
            }
            Err(Stop::Raised)
        };
        self.split(exception, &mut raise).map(drop)
    }

    /// Adds a check that stands for one of the user's own `raise` or `assert` statements.
    pub fn check_as_user(
        &mut self,
        holds: Value,
        kind: ErrorKind,
        message: &str,
        details: &[Value],
    ) {
        self.note_checks();
        self.b.check(holds, kind, message, details);
        self.note_checks_but(|_| false);
    }

    /// Notes the checks that have been added. It is called before anything changes the state.
    pub fn note_checks(&mut self) {
        self.note_checks_but(is_limit);
    }

    fn note_checks_but(&mut self, is_final: fn(&Failure) -> bool) {
        let b = self.b;
        let Some(seen) = self.catcher.as_mut().and_then(|it| it.stretch.seen.as_mut()) else {
            return;
        };
        for (at, node) in b.nodes_since(seen) {
            let catches = |node: &Node| match (&node.op, &self.catcher) {
                (Op::Check(it), Some(catcher)) if !is_final(it) => {
                    catcher.classes.iter().any(|class| self.is_subclass(it.kind.name(), class))
                }
                _ => false,
            };
            if let (Op::Check(failure), true) = (&node.op, catches(&node)) {
                let details: Values = node.inputs[1..].iter().copied().take(DETAILS).collect();
                let dtypes = details.iter().map(|&it| b.dtype(it)).collect();
                let site = Site { failure: failure.clone(), place: node.place, dtypes };
                self.escape(at, node.inputs[0], Some((site, details)));
            } else if b.graph().is_or_contains(&node, &catches) {
                let blocker = Diagnostic::new("what this raises partway through cannot be caught");
                self.report(blocker.help("move it out of the `try`, or catch fewer classes"));
            }
        }
    }

    fn escape(&mut self, at: Point, goes_on: Value, check: Option<(Site, Values)>) {
        let (join, mut state) = (self.new_join(false), self.state.clone());
        let Some(catcher) = &mut self.catcher else { return };
        // The translator's own variables have ended with the expressions and calls that they served.
        for &id in self.heap.born_since(catcher.began) {
            if self.heap.cell(id).role == Role::Variable("") {
                state.changed.insert(id, Object::Dead);
            }
        }
        catcher.stretch.escapes.push(Escape { at, goes_on, check, state, join });
        self.regions += 1;
        if let Err(Stop::Blocked(blocker)) = self.check_nesting() {
            drop(self.give_up(blocker));
        }
    }

    /// Notes checks from this point on, or none for now.
    pub(super) fn read_from(&mut self, point: Option<Point>) {
        self.catcher.iter_mut().for_each(|catcher| catcher.stretch.seen = point);
    }

    /// Whether no exception is on its way to a handler.
    pub(super) fn is_calm(&self) -> Flow<Value> {
        match &self.catcher {
            Some(catcher) if !self.state.raised => {
                self.identical(&self.content(catcher.thrown)?, &Object::NONE)
            }
            _ => Ok(self.b.boolean(true)),
        }
    }

    fn set_thrown(&mut self, exception: Object) {
        self.catcher.iter().for_each(|it| self.state.changed.insert(it.thrown, exception.clone()));
    }

    /// After a branch or a loop: leaves out what follows if an exception has come out of it.
    pub(super) fn pass_on(&mut self) -> Flow<()> {
        let is_calm = self.is_calm()?;
        self.read_from(Some(self.b.point()));
        let known = self.b.as_bool(is_calm);
        if known != Some(true) {
            self.escape(self.b.point(), is_calm, None);
            self.set_thrown(Object::NONE);
            self.assume(is_calm, true);
        }
        if known == Some(false) { Err(Stop::Raised) } else { Ok(()) }
    }

    /// Starts on a region, and gives what has been noted of the one around it.
    pub(super) fn begin_stretch(&mut self) -> Stretch {
        self.set_thrown(Object::NONE);
        self.swap_stretch(Stretch { seen: Some(self.b.point()), escapes: Vec::new() })
    }

    /// Goes on with another region, and gives what has been noted of the present one.
    pub(super) fn swap_stretch(&mut self, other: Stretch) -> Stretch {
        self.catcher.as_mut().map(|it| mem::replace(&mut it.stretch, other)).unwrap_or_default()
    }

    /// Makes a branch of each escape from the region that has just ended.
    pub(super) fn join_escapes(&mut self, stretch: Stretch) -> Flow<()> {
        let b = self.b;
        for Escape { at, goes_on, check, state, mut join } in stretch.escapes.into_iter().rev() {
            let branches = [b.cut(at), b.new_branch()];
            let end = mem::replace(&mut self.state, state.clone());
            if let Some((site, details)) = check {
                let exception = b.within(branches[1], || self.exception(site, &details));
                self.set_thrown(exception);
            }
            let escaped = mem::take(&mut self.state);
            let joined = self.join_sides(goes_on, branches, [end, escaped], &state, &mut join);
            joined.inspect_err(|_| self.state = state)?;
        }
        Ok(())
    }

    fn exception(&mut self, site: Site, details: &[Value]) -> Object {
        let (b, kind) = (self.b, Kind::Caught(site.failure.kind.clone()));
        let code = self.sites.iter().position(|it| *it == site).unwrap_or(self.sites.len());
        self.sites.extend((code == self.sites.len()).then_some(site));
        let detail = |at| details.get(at).map_or(b.zero(DType::F64), |&it| b.cast(it, DType::F64));
        let parts = [b.int(code as i64)].into_iter().chain((0..DETAILS).map(detail));
        Object::record(kind, parts.map(|it| Object::number(b, it)))
    }
}
