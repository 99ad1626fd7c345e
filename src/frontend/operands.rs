//! Objects as the numeric library sees them, and what its outcomes do to the heap.

use looplift_graph::Value;

use super::{
    calls::Arguments,
    column::{Column, Run},
    heap::{Declared, Role},
    lists::Listed,
    numpy::{self, Operand, Outcome},
    object::{Atom, Class, Kind, Object, Scalar},
    translator::{Flow, Stop, Translator, refuse, type_error},
    whole::is_among,
};
use crate::{
    ops::{self, Tensor},
    signature::Step,
};

/// NumPy's functions that give a 0-d array where the others give a scalar.
const ALWAYS_ARRAYS: &str = "array asanyarray asarray broadcast_to copy cov cross empty empty_like \
    full full_like isin ndarray ones ones_like pad roll select tensordot tile where zeros zeros_like";

impl Translator<'_> {
    pub fn call_numpy(
        &mut self,
        name: &str,
        arguments: &Arguments,
        call: Callable,
    ) -> Flow<Object> {
        self.with_dtypes_decided(arguments.positional.clone(), 0, &mut |this, positional| {
            let keywords = arguments.keywords.clone();
            this.call_decided(name, &Arguments { positional, keywords }, call)
        })
    }

    fn call_decided(&mut self, name: &str, arguments: &Arguments, call: Callable) -> Flow<Object> {
        let all = arguments.all();
        self.split_all(&all, &mut |this| {
            let all: Vec<_> = all.iter().map(|it| this.narrow(it)).collect();
            let mut positional = all.iter().map(|it| this.operand(it)).collect::<Flow<Vec<_>>>()?;
            let values = positional.split_off(arguments.positional.len());
            let keywords: Vec<_> = arguments.keywords.iter().map(|it| &*it.0).zip(values).collect();
            let outcome = call(this.b, name, &positional, &keywords)?;
            let short = name.trim_start_matches("numpy.");
            if let Outcome::New(Operand::Array(items)) = outcome
                && this.strategy.exact
                && is_row_major(name, short, &keywords, &positional)
                && items.rank(this.b) > 1
            {
                return Ok(Object::Array(this.new_row_major(items)));
            }
            let gives_array = match short {
                "astype" | "copy" if all.first().is_some_and(|it| it.as_array().is_some()) => true,
                // A scalar serves the prelude as well, and costs less.
                _ => {
                    short != name
                        && this.frame.code.globals.is_some()
                        && is_among(short, ALWAYS_ARRAYS)
                }
            };
            Ok(match this.outcome(outcome, &all)? {
                Object::Scalar(item) if gives_array => Object::Array(this.new_array(item.tensor)),
                result => result,
            })
        })
    }

    /// Runs `action` on `objects`, once for each dtype that NumPy may give the lists among them from
    /// `first` on: that of `[inf, 1]` is not that of `[0, 1]`.
    pub fn with_dtypes_decided(
        &mut self,
        objects: Vec<Object>,
        first: usize,
        action: &mut dyn FnMut(&mut Self, Vec<Object>) -> Flow<Object>,
    ) -> Flow<Object> {
        for (at, object) in objects.iter().enumerate().skip(first) {
            if let Object::Ref(class, list) = self.narrow(object)
                && matches!(self.peek(list), Object::Packed(..) | Object::Entry(_))
                && Object::Ref(class, list).as_list().is_some()
                && let Some((holds, run)) = self.run_of(list, None)?.narrowed(self.b)?
            {
                return self.choose(holds, &mut |this, holds| {
                    let mut objects = objects.clone();
                    if holds {
                        let content = Object::Packed(run.copy(this.b)?, this.b.int(0));
                        objects[at] = Object::Ref(class, this.allocate(Role::Local, content));
                    }
                    this.with_dtypes_decided(objects, at + usize::from(!holds), action)
                });
            }
        }
        action(self, objects)
    }

    /// `operator.index(object)`.
    pub fn index(&mut self, object: &Object) -> Flow<Value> {
        let index = self.split(&self.own_index(object), &mut |this, object| match object {
            Object::Ref(Class::Object(_), _) => {
                refuse("an object cannot be an index", "use one of its fields")
            }
            Object::Scalar(_) | Object::Array(_) | Object::Atom(Atom::Member(_, Some(_))) => {
                Ok(Object::number(this.b, numpy::as_index(this.b, &this.operand(&object)?)?))
            }
            _ => type_error(format!(
                "'{}' object cannot be interpreted as an integer",
                object.type_name()
            )),
        })?;
        let Object::Scalar(index) = index else { return Err(Stop::Reported) };
        Ok(index.tensor.value)
    }

    /// An object as the numeric library sees it, with the items that it has now.
    pub fn operand(&mut self, object: &Object) -> Flow<Operand> {
        let b = self.b;
        let each = |this: &mut Self, items: &[Object]| {
            items.iter().map(|it| this.operand(it)).collect::<Flow<Vec<_>>>()
        };
        Ok(match self.narrow(object).as_operand(b) {
            Object::Scalar(scalar) => scalar.operand(),
            Object::Array(view) => Operand::Array(self.read(&view)?),
            Object::Atom(Atom::None) => Operand::None,
            Object::Atom(Atom::Ellipsis) => Operand::Ellipsis,
            Object::Atom(Atom::Str(text)) => Operand::Str(text),
            Object::Atom(Atom::DType(element)) => Operand::DType(element),
            Object::Atom(Atom::Limits(element)) => Operand::Limits(element),
            Object::Atom(Atom::Library(name)) => Operand::Name(name),
            Object::Record(Kind::Tuple | Kind::Named(..), items) => {
                Operand::Tuple(each(self, &items)?)
            }
            Object::Record(Kind::Slice, parts) => Operand::Slice(
                [self.operand(&parts[0])?, self.operand(&parts[1])?, self.operand(&parts[2])?]
                    .into(),
            ),
            Object::Record(Kind::Range, parts) => {
                let (start, step) = (self.index(&parts[0])?, self.index(&parts[2])?);
                Operand::Array(ops::tabulate(b, &[self.length(object)?], |at| {
                    b.add(start, b.mul(at[0], step))
                }))
            }
            Object::Ref(Class::List | Class::Deque | Class::Tuple, list) => {
                match (self.listed(list)?, self.heap.cell(list).declared.clone()) {
                    (listed, Some(Declared { element, shape })) if listed.is_untyped() => {
                        let extents = shape.into_iter().flatten().map(|it| it.unwrap_or(b.int(0)));
                        let shape: Vec<_> = [b.int(0)].into_iter().chain(extents).collect();
                        Operand::Array(ops::empty(b, element, &ops::checked_shape(b, &shape)))
                    }
                    (Listed::Known(_), _) if self.owner(list) != list => {
                        Operand::Array(self.run_of(list, None)?.stacked(b)?)
                    }
                    (Listed::Known(items), _) => Operand::List(each(self, &items)?),
                    (Listed::Packed { run: Run { column: Column::Blank(_), .. }, .. }, _) => {
                        Operand::List(Vec::new())
                    }
                    (Listed::Packed { run, .. }, _) => Operand::Array(run.stacked(b)?),
                }
            }
            Object::Ref(Class::Instance("Flat" | "Recent"), _) => {
                let items = self.call_method(object, "__array__", [].into())?;
                self.operand(&items)?
            }
            Object::Blocked(blocker) => return Err(Stop::of(blocker)),
            Object::Ref(Class::Object(_), _) => {
                return refuse(
                    "this object's class has no method for this",
                    "define one, or use its fields",
                );
            }
            Object::Ref(Class::Iterator, _) => {
                return refuse("NumPy does not run over an iterator", "put its items in a list");
            }
            other => {
                return refuse(
                    format!("a {} cannot be used here", other.type_name()),
                    "pass a number, an array or a list",
                );
            }
        })
    }

    /// The object for a value that the numeric library has made.
    pub fn object(&mut self, operand: Operand) -> Object {
        let mut each =
            |items: Vec<Operand>| items.into_iter().map(|it| self.object(it)).collect::<Vec<_>>();
        match operand {
            Operand::Tuple(items) => Object::tuple(each(items)),
            Operand::Slice(parts) => Object::record(Kind::Slice, each(parts.to_vec())),
            Operand::List(items) => {
                let items = each(items);
                self.new_list(items)
            }
            Operand::Number(tensor) => Object::Scalar(Scalar::new(tensor, true)),
            Operand::Array(tensor) if tensor.rank(self.b) == 0 => {
                Object::Scalar(Scalar::new(tensor, false))
            }
            Operand::Array(tensor) => Object::Array(self.new_array(tensor)),
            Operand::DType(element) => Object::Atom(Atom::DType(element)),
            Operand::Limits(element) => Object::Atom(Atom::Limits(element)),
            Operand::Name(name) => Object::library(name),
            Operand::Str(text) => Object::text(text),
            Operand::None => Object::NONE,
            Operand::Ellipsis => Object::Atom(Atom::Ellipsis),
        }
    }

    /// Carries out what the numeric library says that a call on these objects does.
    pub fn outcome(&mut self, outcome: Outcome, operands: &[Object]) -> Flow<Object> {
        let b = self.b;
        Ok(match (outcome, operands.iter().find(|it| it.as_str().is_none())) {
            (Outcome::New(operand), _) => self.object(operand),
            (Outcome::Tuple(parts), _) => Object::tuple(
                parts.into_iter().map(|it| self.outcome(it, operands)).collect::<Flow<Vec<_>>>()?,
            ),
            (Outcome::View(window), Some(Object::Array(view))) => {
                Object::Array(view.select(b, &window))
            }
            (Outcome::Alias(items, steps), Some(Object::Array(view))) => {
                Object::Array(self.alias(view, items, steps))
            }
            (Outcome::Changed(tensor), Some(Object::Array(view))) => {
                self.write(view, |root, window| match *window == root.whole(b) {
                    true => Ok(tensor),
                    false => ops::assign(b, root, window, tensor),
                })?;
                Object::NONE
            }
            (Outcome::Stored { target, items }, _)
                if let Object::Array(view) = &operands[target] =>
            {
                self.overwrite(view, items)?;
                operands[target].clone()
            }
            // A list or a number stood for an array, which was a new one.
            (Outcome::View(window), Some(source)) => {
                let array = self.operand(source)?.to_array(b)?;
                self.new_view(source, ops::view(b, array, &window), false)
            }
            (Outcome::Alias(items, steps), Some(source)) => {
                self.new_view(source, items, steps.contains(&Step::ReadOnly))
            }
            (Outcome::ReadOnly(items), Some(source)) => self.new_view(source, items, true),
            _ => return type_error("only an array can be written in place"),
        })
    }

    /// What a function that gives views makes of `source`, where `items` are shared with nothing.
    fn new_view(&mut self, source: &Object, items: Tensor, read_only: bool) -> Object {
        if matches!(source, Object::Scalar(Scalar { weak: false, .. })) && items.rank(self.b) == 0 {
            return Object::Scalar(Scalar::new(items, false));
        }
        let view = self.new_array(items);
        self.heap.cell_mut(view.root).read_only = read_only;
        Object::Array(view)
    }
}

type Callable =
    fn(&looplift_graph::Builder, &str, &[Operand], &[(&str, Operand)]) -> ops::Result<Outcome>;

/// Whether NumPy lays out the result of this call in row-major order, whatever it is given.
fn is_row_major(
    name: &str,
    short: &str,
    keywords: &[(&str, Operand)],
    positional: &[Operand],
) -> bool {
    let ordered =
        keywords.iter().any(|it| it.0 == "order") || positional.contains(&Operand::Str("F".into()));
    let copies = name == "copy" && positional.len() == 1;
    !ordered
        && (copies || matches!(short, "zeros" | "ones" | "empty" | "full" | "eye" | "identity"))
}
