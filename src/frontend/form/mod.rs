//! What a cell can hold where paths join.
//!
//! A [`Form`] is grown until it covers the object on every path. Each path then *gathers* its
//! object into the same list of graph values, a branch or loop joins those lists, and *scattering*
//! the joined list gives the object from there on.

mod values;

use std::cmp::Reverse;

use looplift_graph::{Builder, Interval};

pub use self::values::Gathered;
use super::{
    column::ItemType,
    heap::{Id, Mark, Role},
    object::{Class, Kind, Object, ScalarType, View, ViewType},
    tables::changing_keys,
    translator::{Flow, Stop, Translator},
};
use crate::{error::Diagnostic, ops::Element};

/// Bounds on a form, which a variable such as `t = (t, 1)` would otherwise grow for ever.
const MAX_DEPTH: usize = 12;
const MAX_CASES: usize = 32;

/// How many sets of keys a dictionary of strings may have at one place.
const MAX_TABLES: usize = 4;

/// How many lengths of tuple a loop's variable keeps apart.
const MAX_LENGTHS: usize = 3;

/// The cases that a cell's object may be in. With several, flags tell them apart at run time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Form(Vec<Case>);

#[derive(Clone, Debug, PartialEq)]
enum Case {
    /// This very object, which needs no values.
    Same(Object),
    /// The promoted type of Python's numbers and of NumPy's scalars of one dtype, with that dtype.
    Scalar(ScalarType, Option<Element>),
    Record(Kind, Vec<Form>),
    /// A window with axes like this one's, onto a cell that is older than the join.
    View(ViewType),
    /// All of a cell that the join makes, with its origin.
    NewArray(Id, Element, usize, Form),
    /// A reference to a cell that the join makes, whether that is frozen, and its content.
    New(Id, Class, bool, Form),
    Buffer(Element, usize),
    Packed(ItemType),
}

/// One place where paths join.
#[derive(Clone, Copy)]
pub struct Join {
    /// Cells older than this exist on every path.
    pub mark: Mark,
    /// Names the cells that the join makes, with their number so far.
    pub site: Id,
    pub cells: u32,
    /// Whether references to different older cells stay references, rather than become a copy.
    pub exact: bool,
    pub is_loop: bool,
}

impl Form {
    fn blocked(object: Object) -> Self {
        Self(vec![Case::Same(object)])
    }

    pub fn is_blocked(&self) -> bool {
        matches!(self.0[..], [Case::Same(Object::Blocked(_))])
    }

    /// Whether it could be the form of a cell with this content, which an array's cell never changes.
    pub fn suits(&self, b: &Builder, content: &Object) -> bool {
        self.0.iter().all(|case| match (case, content) {
            (&Case::Buffer(element, rank), Object::Buffer(own)) => {
                (element, rank) == (own.element, own.rank(b))
            }
            (Case::Buffer(..), other) => matches!(other, Object::Entry(_)),
            (_, other) => !matches!(other, Object::Buffer(_)),
        })
    }

    /// Whether every cell that it refers to passes `test`.
    pub fn refers_only_to(&self, test: &dyn Fn(Id) -> bool) -> bool {
        self.0.iter().all(|case| match case {
            Case::Same(Object::Ref(_, id)) | Case::View(ViewType { root: id, .. }) => test(*id),
            Case::Record(_, parts) => parts.iter().all(|part| part.refers_only_to(test)),
            Case::New(.., inner) => inner.refers_only_to(test),
            _ => true,
        })
    }

    /// The cells that scattering it makes.
    pub fn new_cells(&self, cells: &mut Vec<Id>) {
        for case in &self.0 {
            match case {
                Case::Record(_, parts) => parts.iter().for_each(|part| part.new_cells(cells)),
                Case::NewArray(id, .., inner) | Case::New(id, _, _, inner) => {
                    cells.push(*id);
                    inner.new_cells(cells);
                }
                _ => {}
            }
        }
    }
}

impl Case {
    fn is_tuple(&self) -> bool {
        matches!(self, Self::Record(Kind::Tuple, _))
    }

    fn rank(&self) -> Option<usize> {
        match self {
            Self::Scalar(..) => Some(0),
            Self::View(view) => Some(view.sources.len()),
            Self::NewArray(_, _, rank, _) => Some(*rank),
            _ => None,
        }
    }
}

fn conflict(message: impl Into<String>, help: &str) -> Stop {
    Stop::Blocked(Diagnostic::new(message).help(help))
}

impl Translator<'_> {
    /// The case of `form` that `object` is in.
    fn case_of(&self, form: &Form, object: &Object, join: &Join) -> Option<usize> {
        let copied = |id| !join.exact || !self.heap.is_older(id, join.mark);
        let holds = |case: &Case| match (case, object) {
            (Case::Scalar(ty, _), Object::Scalar(scalar)) if self.keeps_types => *ty == scalar.ty(),
            (Case::Scalar(ty, numpy), Object::Scalar(scalar)) => {
                (scalar.weak || numpy.is_none_or(|it| it == scalar.tensor.element))
                    && (!ty.element.is_integer() || !scalar.is_infinity(self.b))
            }
            (Case::Record(kind, forms), Object::Record(own, parts)) => {
                kind == own && forms.len() == parts.len()
            }
            (Case::View(ty), Object::Array(view)) => *ty == view.ty(),
            (&Case::NewArray(_, element, rank, _), Object::Array(view)) => {
                (element, rank) == (view.element, view.rank()) && copied(view.root)
            }
            (Case::New(_, Class::Tuple, ..), Object::Record(Kind::Tuple, _)) => true,
            (Case::New(_, class, ..), Object::Ref(own, id)) => class == own && copied(*id),
            (Case::Buffer(..), _) => true,
            (Case::Packed(_), _) => true,
            _ => false,
        };
        let same = |case: &Case| matches!(case, Case::Same(own) if own == object);
        // Only a Python number has several, and loses least in the widest.
        let width = |case: &Case| match case {
            Case::Scalar(ty, _) => Reverse((ty.element.is_inexact(), ty.element.size())),
            _ => Reverse((false, 0)),
        };
        let holders = form.0.iter().enumerate().filter(|it| holds(it.1));
        form.0.iter().position(same).or_else(|| Some(holders.min_by_key(|it| width(it.1))?.0))
    }

    /// Grows `form` towards covering `object`. Growing it for one object may call for more on
    /// behalf of another, so this is repeated over all paths until nothing changes.
    pub fn absorb(&mut self, form: &mut Form, object: &Object, join: &mut Join, depth: usize) {
        if form.is_blocked() {
            return;
        }
        *form = match self.try_absorb(form, object, join, depth) {
            Ok(()) => return,
            Err(Stop::Blocked(blocker)) => Form::blocked(Object::blocked(blocker)),
            Err(Stop::Raise(_, message)) => {
                Form::blocked(Object::blocked(Diagnostic::new(message)))
            }
            Err(Stop::Raised | Stop::Reported) => Form::blocked(Object::Blocked(None)),
        };
    }

    fn try_absorb(
        &mut self,
        form: &mut Form,
        object: &Object,
        join: &mut Join,
        depth: usize,
    ) -> Flow<()> {
        if depth > MAX_DEPTH || form.0.len() > MAX_CASES {
            let message = "this takes too many different forms";
            return Err(conflict(
                message,
                "keep a variable to one type, and use a list for what grows",
            ));
        }
        match object {
            Object::Dead => return Ok(()),
            Object::Blocked(_) => {
                *form = Form::blocked(object.clone());
                return Ok(());
            }
            Object::Entry(entry)
                if let item = self.entry_item(entry)?
                    && item.is_record() =>
            {
                let content = self.record_content(&item, Some(entry))?;
                return self.try_absorb(form, &content, join, depth);
            }
            Object::OneOf(options) => {
                options.iter().for_each(|(_, option)| self.absorb(form, option, join, depth));
                return Ok(());
            }
            _ => {}
        }
        let position = match self.case_of(form, object, join) {
            Some(position) => position,
            None => self.add_case(form, object, join)?,
        };
        match (&mut form.0[position], object) {
            (Case::Scalar(ty, numpy), Object::Scalar(scalar)) => {
                *numpy = numpy.or((!scalar.weak).then_some(scalar.tensor.element));
                *ty = ty.join(self.b, scalar.ty())?;
                // A constant that the joined type cannot hold, such as -1 beside bytes, stays apart.
                let range = Interval::of(ty.element.storage());
                let constant = self.b.as_constant(scalar.tensor.value).and_then(|it| it.as_int());
                let outside = constant.is_some_and(|it| it < range.low || it > range.high);
                if outside && ty.element.is_integer() {
                    form.0.push(Case::Same(object.clone()));
                } else if !ty.element.is_integer() {
                    let b = self.b;
                    form.0.retain(
                        |case| !matches!(case, Case::Same(Object::Scalar(it)) if it.is_infinity(b)),
                    );
                }
            }
            (Case::Record(_, forms), Object::Record(_, parts)) => {
                for (form, part) in forms.iter_mut().zip(&**parts) {
                    self.absorb(form, part, join, depth + 1);
                }
            }
            (Case::NewArray(.., origin), Object::Array(view)) => {
                self.content(self.owner(view.root))?;
                let object = self.origin(view);
                let mut exact = Join { exact: true, is_loop: false, ..*join };
                self.absorb(origin, &object, &mut exact, depth);
            }
            (Case::New(.., content), Object::Record(_, items)) => {
                self.absorb(content, &Object::Record(Kind::List, items.clone()), join, depth + 1);
            }
            (Case::New(_, _, frozen, content), Object::Ref(_, id)) => {
                *frozen |=
                    self.heap.cell(*id).role == Role::Frozen && !self.heap.is_older(*id, join.mark);
                let object = self.peek(*id).clone();
                self.absorb(content, &object, join, depth + 1);
            }
            (Case::Packed(ty), _) => {
                *ty = ty.join(self.b, &self.item_type_in(object)?)?;
                if ty.depth() > MAX_DEPTH {
                    return Err(conflict("this list nests too deeply", "flatten it"));
                }
            }
            (Case::Buffer(..), Object::Entry(entry)) => drop(self.content(entry.owner)?),
            _ => {}
        }
        Ok(())
    }

    /// Makes room for an object that no case holds, and says where.
    fn add_case(&mut self, form: &mut Form, object: &Object, join: &mut Join) -> Flow<usize> {
        let mut new_cell = |this: &mut Self| {
            join.cells += 1;
            this.heap.id(join.site, u32::MAX, join.cells)
        };
        let (mark, exact) = (join.mark, join.exact);
        let case = match object {
            // `best = math.inf` is a sentinel, which should not turn integers into floats.
            Object::Scalar(scalar) if scalar.is_infinity(self.b) => Case::Same(object.clone()),
            Object::Scalar(scalar) => Case::Scalar(scalar.ty(), None),
            Object::Array(view) => {
                let rival = |case: &Case| {
                    matches!(case, Case::View(own) if !exact && own.element == view.element)
                        && case.rank() == Some(view.rank())
                };
                if self.heap.is_older(view.root, mark) && !form.0.iter().any(rival) {
                    Case::View(view.ty())
                } else {
                    form.0.retain(|case| !rival(case));
                    Case::NewArray(new_cell(self), view.element, view.rank(), Form::default())
                }
            }
            &Object::Ref(class, id) => {
                let copyable = !matches!(class, Class::Closure | Class::Iterator);
                let rival = |case: &Case| {
                    copyable
                        && !exact
                        && matches!(case, Case::Same(Object::Ref(own, _)) if *own == class)
                };
                if self.heap.is_older(id, mark) && !form.0.iter().any(rival) {
                    Case::Same(object.clone())
                } else if copyable {
                    form.0.retain(|case| !rival(case));
                    Case::New(new_cell(self), class, false, Form::default())
                } else {
                    let message = format!("this {} is chosen at run time", object.type_name());
                    return Err(conflict(
                        message,
                        "make it before the branch or loop, or use it inside",
                    ));
                }
            }
            Object::Buffer(tensor) => Case::Buffer(tensor.element, tensor.rank(self.b)),
            Object::Record(Kind::Table(_), _) if form.0.len() >= MAX_TABLES => {
                return Err(Stop::Blocked(changing_keys()));
            }
            // A tuple that keeps changing its length in a loop is stored as a list is.
            Object::Record(Kind::Tuple, _)
                if join.is_loop
                    && form.0.iter().filter(|it| it.is_tuple()).count() == MAX_LENGTHS =>
            {
                form.0.retain(|case| !case.is_tuple());
                Case::New(new_cell(self), Class::Tuple, false, Form::default())
            }
            Object::Record(kind, parts) if *kind != Kind::List || form.0.is_empty() => {
                Case::Record(kind.clone(), vec![Form::default(); parts.len()])
            }
            Object::Record(..) | Object::Packed(..) | Object::Entry(_) => {
                form.0.clear();
                match object {
                    Object::Entry(entry) => match self.entry_item(entry)?.ty(self.b) {
                        ItemType::Array(element, rank, _) => Case::Buffer(element, rank),
                        _ => Case::Packed(ItemType::Unknown),
                    },
                    _ => Case::Packed(ItemType::Unknown),
                }
            }
            _ => Case::Same(object.clone()),
        };
        let mut ranks = form.0.iter().filter_map(Case::rank);
        if let Some(new) = case.rank().filter(|_| join.is_loop)
            && let Some(old) = ranks.find(|&old| old != new)
        {
            let message = format!("this changes its rank in a loop, from {old} to {new}");
            return Err(conflict(
                message,
                "give it the same number of axes before the loop and in it",
            ));
        }
        form.0.push(case);
        Ok(form.0.len() - 1)
    }

    /// The view of an argument that an array is, on the paths where it is one; elsewhere `None`.
    pub fn origin(&self, view: &View) -> Object {
        let cell = self.heap.cell(view.root);
        let through = |origin: &Object| match origin {
            Object::Array(whole) => Object::Array(whole.select(self.b, &view.window)),
            _ => Object::NONE,
        };
        match (cell.role, &cell.origin) {
            (Role::Argument { .. }, _) => Object::Array(view.clone()),
            (_, Object::OneOf(options)) => {
                Object::OneOf(options.iter().map(|(flag, it)| (*flag, through(it))).collect())
            }
            (_, origin) => through(origin),
        }
    }
}
