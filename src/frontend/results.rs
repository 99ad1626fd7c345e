//! What leaves a kernel: its value, as graph results and a layout, and its writes to arguments.

use std::sync::Arc;

use looplift_graph::{Value, Window};
use rustc_hash::FxHashMap;

use super::{
    column::{Column, Run},
    heap::{Id, Role},
    lists::Listed,
    object::{Atom, Class, Kind, Object, Scalar, ScalarType, View},
    translator::{Flow, Stop, Translator, refuse},
};
use crate::{
    ops::{self, Tensor},
    signature::{ArrayLayout, Base, Layout, Step, WindowLayout},
};

/// The graph's results so far.
#[derive(Default)]
pub struct Results {
    pub values: Vec<Value>,
    /// The result that holds each array's items.
    roots: FxHashMap<Id, usize>,
}

impl Results {
    fn add(&mut self, value: Value) -> usize {
        self.values.push(value);
        self.values.len() - 1
    }

    fn scalar(&mut self, ScalarType { element, weak }: ScalarType, value: Value) -> Layout {
        if weak {
            Layout::Number(element, self.add(value))
        } else {
            Layout::Scalar(element, self.add(value))
        }
    }
}

fn unreturnable<T>(what: &str) -> Flow<T> {
    refuse(
        format!("a kernel cannot return {what}"),
        "return numbers, arrays, ragged arrays, or containers of them",
    )
}

fn tuple(kind: &Kind, items: Vec<Layout>) -> Layout {
    match kind {
        Kind::Named(class, _) => Layout::NamedTuple(*class, items),
        Kind::List => Layout::List(items),
        Kind::Variant => Layout::Variant(items),
        Kind::Ragged { .. } => Layout::RaggedSpan(items),
        _ => Layout::Tuple(items),
    }
}

/// The dictionary, or the instance, with these values.
fn table(class: Class, keys: Vec<Arc<str>>, values: Vec<Layout>) -> Layout {
    let entries = Layout::Dict(keys.into_iter().map(Layout::Str).zip(values).collect());
    if let Class::Object(class) = class { Layout::Object(class, entries.into()) } else { entries }
}

/// The object of this class that has the items of a list.
fn converted(class: Class, list: Layout) -> Layout {
    let name = match class {
        Class::List => return list,
        Class::Tuple => "builtins.tuple",
        Class::Deque => "collections.deque",
        _ => "builtins.set",
    };
    Layout::Call(vec![Layout::Library(name.into()), list])
}

impl Translator<'_> {
    /// Refuses a value for its type, where the `return` can still be pointed at.
    pub fn check_returnable(&mut self, value: &Object) -> Flow<()> {
        match value {
            Object::OneOf(options) => {
                options.iter().try_for_each(|it| self.check_returnable(&it.1))
            }
            Object::Record(Kind::Tuple | Kind::Named(..), items) => {
                items.iter().try_for_each(|it| self.check_returnable(it))
            }
            Object::Ref(Class::Object(_), id) if self.heap.cell(*id).role == Role::Frozen => {
                unreturnable("an object that it was given")
            }
            Object::Array(view) => self.read(view).map(drop),
            Object::Ref(
                Class::List
                | Class::Tuple
                | Class::Deque
                | Class::Dict
                | Class::Object(_)
                | Class::Instance("Mapping" | "Recent" | "Set"),
                id,
            ) => self.content(*id).map(drop),
            Object::Atom(Atom::None | Atom::Str(_))
            | Object::Scalar(_)
            | Object::Record(
                Kind::Ragged { .. } | Kind::Variant | Kind::Components | Kind::Call,
                _,
            ) => Ok(()),
            Object::Blocked(blocker) => Err(Stop::of(blocker.clone())),
            Object::Ref(Class::Iterator, _) => refuse(
                "a kernel cannot return an iterator or a generator",
                "return a list of its items",
            ),
            other => unreturnable(&format!("a {}", other.type_name())),
        }
    }

    pub fn layout(&mut self, value: &Object, results: &mut Results) -> Flow<Layout> {
        self.check_returnable(value)?;
        let mut each = |this: &mut Self, items: &[Object]| {
            items.iter().map(|it| this.layout(it, results)).collect::<Flow<Vec<_>>>()
        };
        Ok(match &self.narrow(&self.own_number(value)) {
            Object::Atom(Atom::Str(text)) => Layout::Str(text.clone()),
            Object::Scalar(scalar) => results.scalar(scalar.ty(), scalar.tensor.value),
            Object::Array(view)
                if let Some((position, steps)) = self.derivation(view)
                    && self.heap.cell(view.root).derives.is_some() =>
            {
                let steps = steps.into_iter().map(|step| step_layout(step, results)).collect();
                Layout::Derived(position, steps, self.array_layout(view, results)?)
            }
            Object::Array(view) => self.by_origin(view, results, Layout::Array)?,
            Object::OneOf(options) => {
                first_of(options.to_vec(), results, |holds, option, results| {
                    self.as_option(holds, |this| this.layout(&option, results))
                })?
            }
            ragged @ Object::Record(Kind::Ragged { .. }, _) => {
                let (values, levels) = self.ragged_levels(ragged)?;
                let splits = levels.iter().map(|it| self.array_layout(it, results));
                let splits = splits.collect::<Flow<Vec<_>>>()?;
                self.by_origin(&values, results, |values| Layout::Ragged {
                    values,
                    splits: splits.clone(),
                })?
            }
            components @ Object::Record(Kind::Components, _) => {
                let list = self.list_of(components)?;
                self.layout(&list, results)?
            }
            Object::Record(Kind::Call, parts) => {
                let mut part = |part: &Object| match part {
                    Object::Atom(Atom::Library(name)) => Ok(Layout::Library(name.clone())),
                    Object::Ref(Class::Closure, _) | Object::Atom(Atom::Function(_)) => refuse(
                        "a kernel cannot return this `defaultdict`",
                        "return `dict(...)` of it",
                    ),
                    _ => self.layout(part, results),
                };
                Layout::Call(parts.iter().map(&mut part).collect::<Flow<_>>()?)
            }
            Object::Record(kind, items) => tuple(kind, each(self, items)?),
            container @ Object::Ref(Class::Instance(_), _) => {
                let made = self.call_method(container, "as_result", [].into())?;
                self.layout(&made, results)?
            }
            &Object::Ref(class @ (Class::List | Class::Tuple | Class::Deque), list) => {
                let items = match self.listed(list)? {
                    Listed::Known(items) => Layout::List(each(self, &items)?),
                    Listed::Packed { run, .. } => {
                        let count = results.add(run.length);
                        Layout::Items { count, item: self.items_layout(&run, results)?.into() }
                    }
                };
                converted(class, items)
            }
            &Object::Ref(class, id) if let Object::OneOf(tables) = self.narrow(self.peek(id)) => {
                let dictionary = |(holds, table): &(Value, Object)| {
                    (*holds, Object::Ref(class, self.allocate(Role::Local, table.clone())))
                };
                let options = Object::OneOf(tables.iter().map(dictionary).collect());
                self.layout(&options, results)?
            }
            &Object::Ref(class, id) => {
                let (keys, values): (Vec<_>, Vec<_>) = self.fields_of(id)?.into_iter().unzip();
                table(class, keys, each(self, &values)?)
            }
            _ => Layout::None,
        })
    }

    /// What `wrap` makes of the view of an argument that an array is, or else of the array.
    fn by_origin(
        &mut self,
        view: &View,
        results: &mut Results,
        wrap: impl Fn(ArrayLayout) -> Layout,
    ) -> Flow<Layout> {
        let origins = self.narrow(&self.origin(view)).options_where(self.b, self.b.boolean(true));
        first_of(origins, results, |_, origin, results| {
            self.array_layout(origin.as_array().unwrap_or(view), results).map(&wrap)
        })
    }

    fn array_layout(&mut self, view: &View, results: &mut Results) -> Flow<ArrayLayout> {
        let (b, element, cell) = (self.b, view.element, self.heap.cell(view.root));
        let (root, window): (Tensor, Window) = match (self.content(view.root)?, cell.role) {
            (Object::Buffer(root), _) if root.rank(b) > 0 => (root, (*view.window).clone()),
            _ => {
                let items = self.read(view)?;
                let (root, window) =
                    (ops::flatten(b, items), Window::packed(b, b.int(0), &items.shape(b)));
                let window = Some(window_layout(&window, results));
                return Ok(ArrayLayout {
                    element,
                    base: Base::Result(results.add(root.value)),
                    window,
                });
            }
        };
        let base = match (cell.role, results.roots.get(&view.root)) {
            (Role::Argument { position, .. }, _) => Base::Parameter(position),
            (_, Some(&known)) => Base::Result(known),
            (_, None) => {
                let result = results.add(root.value);
                Base::Result(*results.roots.entry(view.root).or_insert(result))
            }
        };
        Ok(ArrayLayout {
            element,
            base,
            window: (window != root.whole(b)).then(|| window_layout(&window, results)),
        })
    }

    fn items_layout(&self, run: &Run, results: &mut Results) -> Flow<Layout> {
        let b = self.b;
        Ok(match &run.column {
            Column::Blank(_) => Layout::None,
            Column::Scalars(ty, _) => {
                results.scalar(*ty, run.column.tensor(b, run.start, &[run.length]).value)
            }
            Column::Tuple(kind @ (Kind::Optional | Kind::Finite { .. } | Kind::Bare), fields) => {
                let flag = results.add(fields[0].tensor(b, run.start, &[run.length]).value);
                let usual = self.items_layout(&run.of(&fields[1]), results)?;
                let other = match *kind {
                    Kind::Finite { negative } => results
                        .scalar(ScalarType::FLOAT, Scalar::infinite(b, negative).tensor.value),
                    Kind::Bare => {
                        Layout::Call(vec![Layout::Library("numpy.array".into()), usual.clone()])
                    }
                    _ => Layout::None,
                };
                Layout::Either(flag, [usual, other].into())
            }
            Column::Tuple(Kind::Mixed(types), _) => {
                first_of(run.by_type(b, types), results, |_, own, results| {
                    self.items_layout(&own, results)
                })?
            }
            Column::Tuple(Kind::Constant(all), codes) => {
                let holds = (0..).map(|code| run.of(&codes[0]).equals(b, b.int(code)));
                let options = all.iter().zip(holds).map(|(constant, holds)| (holds, constant));
                first_of(options.collect(), results, |_, constant, _| match constant.as_str() {
                    Some(text) => Ok(Layout::Str(text.clone())),
                    None => unreturnable(&format!("a {}", constant.type_name())),
                })?
            }
            &Column::Tuple(
                Kind::Fields(class @ (Class::Dict | Class::Object(_)), ref keys),
                ref fields,
            ) => {
                let names = keys.iter().filter_map(|it| it.as_str().cloned());
                let values =
                    fields[..keys.len()].iter().map(|it| self.items_layout(&run.of(it), results));
                table(class, names.collect(), values.collect::<Flow<_>>()?)
            }
            Column::Tuple(Kind::Sequence(class), list) => {
                converted(*class, self.items_layout(&run.of(&list[0]), results)?)
            }
            // A set's first field is the list of its keys.
            Column::Tuple(Kind::Fields(class @ Class::Instance("Set"), _), fields) => {
                converted(*class, self.items_layout(&run.of(&fields[0]), results)?)
            }
            Column::Tuple(Kind::Fields(..) | Kind::Range | Kind::Slice, _) => {
                return unreturnable(&format!("a list of {}", run.column.ty().describe()));
            }
            Column::Tuple(kind, fields) => tuple(
                kind,
                fields
                    .iter()
                    .map(|it| self.items_layout(&run.of(it), results))
                    .collect::<Flow<_>>()?,
            ),
            Column::Runs(runs) => {
                let (ty, values) = match runs.inner {
                    Column::Scalars(ty, values) => (ty, values),
                    Column::Blank(_) => return Ok(Layout::List(Vec::new())),
                    _ => {
                        return Ok(Layout::Sublist {
                            start: results.add(run.part(b, runs.starts)),
                            count: results.add(run.part(b, runs.extents[0])),
                            item: self.items_layout(&runs.inner.clone().whole(b), results)?.into(),
                        });
                    }
                };
                let (starts, parts) = (run.part(b, runs.starts), b.int(ty.element.parts() as i64));
                let span = Layout::Span {
                    element: ty.element,
                    values: results.add(values),
                    start: results.add(b.map(&[run.length], |at| b.mul(b.read(starts, at), parts))),
                    extents: runs
                        .extents
                        .iter()
                        .map(|&all| results.add(run.part(b, all)))
                        .collect(),
                    list: (!runs.arrays).then_some(ty.weak),
                };
                runs.origins.iter().fold(span, |other, (view, column)| {
                    let Role::Argument { position, .. } = self.heap.cell(view.root).role else {
                        return other;
                    };
                    let mut fields = column
                        .fields()
                        .iter()
                        .map(|it| it.tensor(b, run.start, &[run.length]).value);
                    let mut next = || fields.next().expect("the column was made for the view");
                    let (holds, window) =
                        (next(), Some(window_layout(&view.of(next).window, results)));
                    let own = ArrayLayout {
                        element: view.element,
                        base: Base::Parameter(position),
                        window,
                    };
                    Layout::Either(results.add(holds), [Layout::Array(own), other].into())
                })
            }
        })
    }

    /// Makes the last version of each argument that was written reach the caller.
    pub fn write_back(&self) {
        let value = |content: &Object| match content {
            Object::Buffer(items) => Some(items.value),
            Object::Packed(Column::Scalars(_, items), _) => Some(*items),
            _ => None,
        };
        for id in self
            .outside
            .arrays
            .values()
            .map(|view| view.root)
            .chain(self.outside.lists.iter().copied())
        {
            if let (Some(first), Some(last)) =
                (value(&self.heap.cell(id).initial), value(self.peek(id)))
                && first != last
            {
                self.b.write_back(first, last);
            }
        }
    }
}

/// The `layout` of the first of `options` whose condition holds, or else of the last.
fn first_of<T>(
    options: Vec<(Value, T)>,
    results: &mut Results,
    mut layout: impl FnMut(Value, T, &mut Results) -> Flow<Layout>,
) -> Flow<Layout> {
    let mut later = None;
    for (holds, option) in options.into_iter().rev() {
        let own = layout(holds, option, results)?;
        later = Some(match later {
            Some(later) => Layout::Either(results.add(holds), [own, later].into()),
            None => own,
        });
    }
    Ok(later.unwrap_or(Layout::None))
}

fn step_layout(step: Step<Window, Value>, results: &mut Results) -> Step<WindowLayout, usize> {
    match step {
        Step::Select(window) => Step::Select(window_layout(&window, results)),
        Step::Regroup(targets) => Step::Regroup(targets),
        Step::Reshape { extents, item, needs_contiguous } => {
            let extents = extents.into_iter().map(|extent| results.add(extent)).collect();
            Step::Reshape { extents, item, needs_contiguous }
        }
        Step::Within(bytes) => Step::Within(bytes),
        Step::ReadOnly => Step::ReadOnly,
    }
}

fn window_layout(window: &Window, results: &mut Results) -> WindowLayout {
    WindowLayout {
        starts: window.starts.iter().map(|&start| results.add(start)).collect(),
        axes: window
            .axes
            .iter()
            .map(|it| (it.source, results.add(it.step), results.add(it.extent)))
            .collect(),
    }
}
