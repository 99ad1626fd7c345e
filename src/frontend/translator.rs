//! The translator's state, and how it stops: by raising, or by refusing.

use std::{cell::OnceCell, rc::Rc, sync::Arc};

use looplift_graph::{Builder, ErrorKind, Place, Template, Value};
use ruff_text_size::TextRange;
use rustc_hash::FxHashMap;

use super::{
    Resolver,
    boundary::Outside,
    column::Item,
    control::{Catcher, Nest, Plan, Site},
    deques::Watch,
    generators::Consumer,
    heap::{Heap, Id, Role, State},
    object::Object,
    scope::Scope,
    syntax::{Definition, Unit},
};
use crate::{
    error::{Diagnostic, Location},
    limits::{BLOCKERS, EXPRESSIONS, GRAPH_VALUES},
    ops,
    signature::Handle,
};

/// Why a piece of code has no value.
#[derive(Debug)]
pub enum Stop {
    /// It always raises this, which is not yet in the graph.
    Raise(ErrorKind, String),
    /// It always raises, and the graph says so.
    Raised,
    /// It cannot be compiled.
    Blocked(Diagnostic),
    /// It depends on something whose blocker has been reported.
    Reported,
}

pub type Flow<T> = Result<T, Stop>;

impl Stop {
    pub fn raise(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::Raise(kind, message.into())
    }

    /// For using an [`Object::Blocked`].
    pub fn of(blocker: Option<Rc<Diagnostic>>) -> Self {
        blocker.map_or(Self::Reported, |blocker| Self::Blocked((*blocker).clone()))
    }
}

impl From<ops::Error> for Stop {
    fn from(error: ops::Error) -> Self {
        match error.kind {
            Some(kind) => Self::Raise(kind, error.message),
            None => Self::Blocked(Diagnostic::new(error.message).help(REWRITE)),
        }
    }
}

/// The way out of most refusals.
pub const REWRITE: &str = "write it with what kernels support, or move it out of the kernel";

pub fn refuse<T>(message: impl Into<String>, help: &str) -> Flow<T> {
    Err(Stop::Blocked(Diagnostic::new(message).help(help)))
}

pub fn type_error<T>(message: impl Into<String>) -> Flow<T> {
    Err(Stop::raise(ErrorKind::Type, message))
}

/// Keeps parsed text for as long as a translation borrows from it.
#[derive(Default)]
pub struct Shelf(OnceCell<Box<(Unit, Shelf)>>);

/// A piece of the user's text.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub unit: &'a Unit,
    pub range: TextRange,
}

/// A definition, analysed.
pub struct Code<'a> {
    pub unit: &'a Unit,
    pub definition: Definition<'a>,
    pub scope: Scope<'a>,
    /// The function whose globals it sees; `None` in the prelude.
    pub globals: Option<Handle>,
}

/// The variables of one call, or of one run of a comprehension.
pub struct Frame<'a> {
    pub code: Rc<Code<'a>>,
    /// The cell that its own are named after.
    pub context: Id,
    pub variables: Vec<Id>,
    pub parent: Option<Rc<Frame<'a>>>,
}

/// A definition inside the kernel, with the frame that it was made in.
#[derive(Clone)]
pub struct Closure<'a> {
    pub code: Rc<Code<'a>>,
    pub parent: Option<Rc<Frame<'a>>>,
    pub defaults: Vec<(&'a str, Object)>,
}

/// The variables that stand for jumps in one call, since the graph has none.
#[derive(Clone, Copy, Default)]
pub struct Exits {
    /// Whether the rest of the trip, or of the function, is skipped.
    pub skipping: Id,
    pub broke: Id,
    pub returned: Id,
    pub result: Id,
}

/// Ways to translate that give larger or slower code, and so are tried only after a refusal.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Strategy {
    /// Each loop's plan is confirmed at once, however deep the loops inside it.
    pub confirms: bool,
    /// A name that may refer to one of several arrays keeps them apart at run time.
    pub exact: bool,
    /// Short loops of a constant length are unrolled.
    pub unrolls: bool,
    /// An array's index raises at run time if it is `None`, or a tuple with too few items, rather
    /// than give a result of another rank.
    pub strict_indices: bool,
}

impl Strategy {
    /// This strategy with one more of the ways that are worth trying, if any is left.
    pub fn next(self, worth_trying: Self) -> Option<Self> {
        match worth_trying {
            Self { confirms: true, .. } if !self.confirms => Some(Self { confirms: true, ..self }),
            Self { exact: true, .. } if !self.exact => Some(Self { exact: true, ..self }),
            Self { unrolls: true, .. } if !self.unrolls => Some(Self { unrolls: true, ..self }),
            Self { strict_indices: true, .. } if !self.strict_indices => {
                Some(Self { strict_indices: true, ..self })
            }
            _ => None,
        }
    }
}

pub struct Translator<'a> {
    pub b: &'a Builder,
    pub resolver: &'a mut dyn Resolver,
    pub outside: Outside<'a>,
    pub heap: Heap<'a>,
    pub state: State,

    pub frame: Rc<Frame<'a>>,
    pub exits: Exits,
    /// The call or unrolled trip that is being translated, which names new cells.
    pub context: Id,
    /// The user's code that is being translated.
    pub at: Span<'a>,
    /// Where that is in its own text, which differs from `at` inside the prelude.
    pub offset: u32,
    /// The functions that are being inlined, outermost first.
    pub calls: Vec<Rc<Code<'a>>>,
    pub regions: usize,
    pub nest: Nest,
    /// How many copies of the present code unrolling makes.
    pub copies: usize,
    /// Whether the object that is being stored or returned is the option that holds. The numbers
    /// in any other option mean nothing.
    pub chosen: Value,

    /// What takes the items of the generator function that is being translated.
    pub consumer: Option<Rc<Consumer<'a>>>,
    /// See [`Self::while_holding`].
    pub held: Vec<(Id, bool)>,
    pub watches: Vec<Watch>,

    pub catcher: Option<Catcher>,
    /// The checks whose failures are caught.
    pub sites: Vec<Site>,
    /// The exceptions whose handlers are being translated.
    pub handling: Vec<Object>,
    /// The results of the calls that have a `finally` to run before they return.
    pub awaited: Vec<Id>,

    /// See [`Scalar::entry`](super::object::Scalar::entry).
    pub unpromoted: Vec<Item>,
    /// Whether even Python's numbers keep their own types where paths join.
    pub keeps_types: bool,

    pub closures: FxHashMap<Id, Closure<'a>>,
    pub plans: FxHashMap<Id, Plan>,
    pub strategy: Strategy,
    /// What another strategy might have done differently.
    pub worth_trying: Strategy,

    pub blockers: Vec<Diagnostic>,
    /// The loops that demand threads.
    pub demands: Vec<(Place, Location)>,
    codes: FxHashMap<(*const Unit, TextRange, Option<Handle>), Rc<Code<'a>>>,
    pub shelf: &'a Shelf,
    fuel: usize,
}

impl Closure<'_> {
    /// The cells that it needs of the frames around it.
    pub fn captured(&self) -> impl Iterator<Item = Id> {
        std::iter::successors(self.parent.as_ref(), |frame| frame.parent.as_ref()).flat_map(
            |frame| {
                let variables = frame.variables.iter().zip(&frame.code.scope.captured);
                variables.filter(|it| *it.1).map(|it| *it.0).chain([frame.context])
            },
        )
    }
}

impl Shelf {
    pub fn keep(&self, unit: Unit) -> &Unit {
        let shelves = std::iter::successors(Some(self), |shelf| shelf.0.get().map(|full| &full.1));
        let empty = shelves.last().unwrap_or(self);
        &empty.0.get_or_init(|| (unit, Self::default()).into()).0
    }
}

impl<'a> Translator<'a> {
    /// A translator that is about to call `code`.
    pub fn new(
        b: &'a Builder,
        resolver: &'a mut dyn Resolver,
        shelf: &'a Shelf,
        code: Rc<Code<'a>>,
        strategy: Strategy,
    ) -> Self {
        let at = Span { unit: code.unit, range: code.definition.range };
        let mut translator = Self {
            b,
            resolver,
            outside: Outside::default(),
            heap: Heap::default(),
            state: State::default(),
            frame: Frame { code, context: Id::default(), variables: Vec::new(), parent: None }
                .into(),
            exits: Exits::default(),
            context: Id::default(),
            at,
            offset: 0,
            calls: Vec::new(),
            regions: 0,
            nest: Nest::default(),
            copies: 1,
            chosen: b.boolean(true),
            consumer: None,
            held: Vec::new(),
            watches: Vec::new(),
            catcher: None,
            sites: Vec::new(),
            handling: Vec::new(),
            awaited: Vec::new(),
            unpromoted: Vec::new(),
            keeps_types: false,
            closures: FxHashMap::default(),
            plans: FxHashMap::default(),
            strategy,
            worth_trying: Strategy::default(),
            blockers: Vec::new(),
            demands: Vec::new(),
            codes: FxHashMap::default(),
            shelf,
            fuel: EXPRESSIONS,
        };
        b.set_place(b.place_in(&at.unit.file, at.unit.line(at.range.start())));
        translator.context = translator.allocate(Role::Local, Object::Dead);
        translator
    }

    pub fn code(
        &mut self,
        unit: &'a Unit,
        definition: Definition<'a>,
        globals: Option<Handle>,
    ) -> Rc<Code<'a>> {
        let analyse = || Code { unit, definition, scope: Scope::new(definition), globals }.into();
        self.codes.entry((unit, definition.range, globals)).or_insert_with(analyse).clone()
    }

    pub fn move_to(&mut self, at: Span<'a>) {
        let line = at.unit.line(at.range.start());
        self.b.set_place(match std::ptr::eq(at.unit, self.at.unit) {
            true => Place { line, ..self.b.place() },
            false => self.b.place_in(&at.unit.file, line),
        });
        self.at = at;
    }

    /// Translates a part of the present function. If it stops, the place stays where it did.
    /// What the prelude does belongs to the user's code that called it.
    pub fn within<T>(
        &mut self,
        range: TextRange,
        translate: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<T> {
        self.spend(1)?;
        let (outer, offset) = (self.at, self.offset);
        self.offset = range.start().to_u32();
        if self.frame.code.globals.is_some() {
            self.move_to(Span { unit: self.frame.code.unit, range });
        }
        let value = super::with_stack(|| translate(self))?;
        self.move_to(outer);
        self.offset = offset;
        Ok(value)
    }

    /// Translates with other variables in scope, or with cells named apart from earlier ones.
    pub fn in_frame<T>(
        &mut self,
        frame: Rc<Frame<'a>>,
        context: Id,
        translate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = (std::mem::replace(&mut self.frame, frame), self.context);
        self.context = context;
        let value = translate(self);
        (self.frame, self.context) = outer;
        value
    }

    /// Stores or returns an option, without branching on whether it `holds`.
    pub fn as_option<T>(&mut self, holds: Value, take: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.chosen;
        self.chosen = self.b.and(outer, holds);
        let value = take(self);
        self.chosen = outer;
        value
    }

    pub fn spend(&mut self, fuel: usize) -> Flow<()> {
        if self.fuel == 0 {
            return Err(Stop::Reported);
        }
        self.fuel = self.fuel.saturating_sub(fuel);
        if self.fuel == 0 || self.b.graph().value_count() > GRAPH_VALUES {
            let blocker = Diagnostic::new("the kernel is too large once its calls are inlined");
            return self.give_up(blocker.help("split it into several kernels"));
        }
        Ok(())
    }

    /// Ends the whole translation.
    pub fn give_up(&mut self, blocker: Diagnostic) -> Flow<()> {
        self.report(blocker);
        self.fuel = 0;
        Err(Stop::Reported)
    }

    pub fn location(&self) -> Location {
        self.at.unit.locate(self.at.range)
    }

    pub fn report(&mut self, blocker: Diagnostic) {
        let blocker = blocker.at(self.location());
        if !self.blockers.iter().any(|known| known.location == blocker.location) {
            self.blockers.push(blocker);
        }
        if self.blockers.len() == BLOCKERS {
            self.fuel = 0;
        }
    }

    /// The value of `translate`, or `None` once its blocker is noted, so that others are found too.
    pub fn attempt<T>(&mut self, translate: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<Option<T>> {
        let (at, in_prelude) = (self.at, self.frame.code.globals.is_none());
        match translate(self) {
            Ok(value) => return Ok(Some(value)),
            Err(stop) if in_prelude => return Err(stop),
            Err(Stop::Blocked(blocker)) => self.report(blocker),
            Err(Stop::Reported) => {}
            // After a blocker, such an error may be its echo.
            Err(Stop::Raise(..)) if !self.blockers.is_empty() => {}
            Err(stop) => return Err(stop),
        }
        self.move_to(at);
        Ok(None)
    }

    /// Stands for a condition that could not be translated.
    pub fn unknown_condition(&self) -> Value {
        self.b.parameter("unknown", looplift_graph::Type::scalar(looplift_graph::DType::Bool))
    }

    /// Raises, whenever this place is reached.
    pub fn fail(&self, kind: ErrorKind, message: &str) {
        self.b.check(self.b.boolean(false), kind, Template::escape(message), &[]);
    }

    /// Raises unless `condition` holds.
    pub fn ensure(
        &mut self,
        condition: Value,
        kind: ErrorKind,
        message: impl Into<Arc<str>>,
        details: &[Value],
    ) -> Flow<()> {
        match self.known(condition) {
            Some(true) => return Ok(()),
            Some(false) => {
                self.b.check(self.b.boolean(false), kind, message.into(), details);
                return Err(Stop::Raised);
            }
            None => self.b.check(condition, kind, message.into(), details),
        }
        Ok(())
    }
}
