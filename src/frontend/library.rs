//! Calls of library functions and methods. Numeric ones go to [`numpy`]; those that are loops over
//! Python objects are written in Python, in the prelude; the few that remain are here.

use std::sync::LazyLock;

use looplift_graph::{ErrorKind, Value};
use ruff_python_ast::Stmt;
use rustc_hash::FxHashMap;

use super::{
    calls::Arguments,
    column::ItemType,
    heap::Declared,
    lists::Listed,
    numpy::{self, Operand},
    object::{Atom, Class, Kind, Object, Scalar},
    syntax::{Definition, Unit},
    translator::{Closure, Flow, REWRITE, Stop, Translator, refuse, type_error},
    variant::INTRINSICS,
    whole,
};
use crate::ops::{self, Element};

static PRELUDE: LazyLock<Unit> = LazyLock::new(|| {
    let text = concat!(
        include_str!("prelude.py"),
        include_str!("ragged.py"),
        include_str!("variant.py"),
        include_str!("numpy/algebra.py"),
        include_str!("numpy/arrays.py"),
        include_str!("numpy/fourier.py"),
        include_str!("numpy/samples.py")
    );
    Unit::parse("<prelude>".into(), text, 1).expect("the prelude is Python")
});

/// The prelude's functions and methods by dotted name. `__` in a function's name stands for a dot.
static DEFINITIONS: LazyLock<FxHashMap<String, Definition<'static>>> = LazyLock::new(|| {
    let mut definitions = FxHashMap::default();
    for statement in &PRELUDE.body {
        if let Stmt::ClassDef(class) = statement {
            let methods = class.body.iter().filter_map(Definition::of_statement);
            definitions.extend(methods.map(|it| (format!("{}.{}", class.name, it.name), it)));
        }
        definitions
            .extend(Definition::of_statement(statement).map(|it| (it.name.replace("__", "."), it)));
    }
    definitions
});

/// The prelude's classes whose instances kernels can make, by the names that make them.
const CLASSES: [(&str, &str); 7] = [
    ("looplift.TensorArray", "TensorArray"),
    ("builtins.set", "Set"),
    ("prelude.Cursor", "Cursor"),
    ("prelude.Flat", "Flat"),
    ("prelude.Keys", "Keys"),
    ("prelude.Recent", "Recent"),
    ("prelude.Mapping", "Mapping"),
];

/// The functions that are translated in this file.
const NATIVE: [&str; 19] = [
    "builtins.dict",
    "builtins.enumerate",
    "builtins.isinstance",
    "builtins.len",
    "builtins.list",
    "builtins.ord",
    "builtins.range",
    "builtins.reversed",
    "builtins.slice",
    "builtins.tuple",
    "builtins.zip",
    "collections.deque",
    "itertools.product",
    "looplift.loop_options",
    "looplift.ragged",
    "looplift.set_element_type",
    "prelude.is_set",
    "prelude.item_rank",
    "prelude.refuse",
];

pub fn is_in_prelude(name: &str) -> bool {
    DEFINITIONS.contains_key(name)
}

pub fn is_function(name: &str) -> bool {
    numpy::is_function(name)
        || NATIVE.contains(&name)
        || INTRINSICS.contains(&name)
        || CLASSES.iter().any(|it| it.0 == name)
        || is_in_prelude(name)
}

/// Whether it is one of Python's own functions of numbers, rather than of sequences.
fn takes_only_numbers(name: &str) -> bool {
    numpy::is_function(name)
        && !name.starts_with("numpy.")
        && !matches!(name, "builtins.min" | "builtins.max" | "math.dist")
}

fn unsupported<T>(name: &str) -> Flow<T> {
    let help = match name {
        "builtins.print" => "return the values, or run with LOOPLIFT_EAGER=1 to debug",
        _ if name.contains("random") => "draw the numbers outside the kernel and pass them in",
        _ => REWRITE,
    };
    refuse(format!("`{}` is not supported", name.trim_start_matches("builtins.")), help)
}

impl<'a> Translator<'a> {
    /// The library object with this dotted name.
    pub fn library(&mut self, name: &str) -> Flow<Object> {
        if name == "numpy.linalg.LinAlgError" {
            return Ok(Object::Atom(Atom::Exception("LinAlgError".into())));
        }
        Ok(numpy::constant(self.b, name)
            .map_or_else(|| Object::library(name), |it| self.object(it)))
    }

    pub fn check_callable(&self, callee: &Object) -> Flow<()> {
        match callee {
            Object::Atom(Atom::Library(name)) if !is_function(name) => unsupported(name),
            _ => Ok(()),
        }
    }

    /// Calls one of the prelude's helpers.
    pub fn prelude(
        &mut self,
        name: &str,
        positional: impl IntoIterator<Item = Object>,
    ) -> Flow<Object> {
        self.call_prelude(
            name,
            Arguments { positional: positional.into_iter().collect(), keywords: Vec::new() },
        )
    }

    fn call_prelude(&mut self, name: &str, arguments: Arguments) -> Flow<Object> {
        let Some(&definition) = DEFINITIONS.get(name) else { return unsupported(name) };
        let code = self.code(&PRELUDE, definition, None);
        self.invoke(&Closure { code, parent: None, defaults: Vec::new() }, arguments)
    }

    pub fn call_library(&mut self, name: &str, mut arguments: Arguments) -> Flow<Object> {
        arguments.positional.iter_mut().for_each(|it| *it = self.narrow(it));
        if let Some(at) = arguments.positional.iter().position(|it| matches!(it, Object::OneOf(_)))
        {
            return self.split(&arguments.positional[at].clone(), &mut |this, option| {
                arguments.positional[at] = option;
                this.call_library(name, arguments.clone())
            });
        }
        if self.takes_ragged(name, &arguments) {
            return self.ragged_function(name, arguments);
        }
        let first = arguments.positional.first();
        let packed = first
            .and_then(Object::as_list)
            .filter(|_| first.and_then(|it| self.known_items(it)).is_none());
        match name {
            "numpy.interp" if arguments.keywords.iter().any(|it| &*it.0 == "period") => {
                self.call_prelude("periodic_interp", arguments)
            }
            "builtins.next" if matches!(first, Some(Object::Ref(Class::Instance("Cursor"), _))) => {
                self.call_prelude("Cursor.__next__", arguments)
            }
            "builtins.min" | "builtins.max" if !self.is_numeric_search(&arguments) => {
                self.call_prelude(name, arguments)
            }
            "numpy.stack" | "numpy.concatenate" | "numpy.concat" | "numpy.hstack"
            | "numpy.vstack" | "numpy.column_stack"
                if let Some(list) = packed =>
            {
                self.join_arrays(name, list, arguments)
            }
            _ if INTRINSICS.contains(&name) => self.call_intrinsic(name, &arguments.positional),
            "builtins.int"
                if let [Object::Atom(Atom::Str(text)), base @ ..] = &arguments.all()[..] =>
            {
                match (text.parse(), base) {
                    (Ok(number), []) => Ok(Object::number(self.b, self.b.int(number))),
                    _ => refuse("`int` reads only strings of decimal digits", "pass the number"),
                }
            }
            // To NumPy a list stands for an array, but not to Python's own functions.
            "builtins.bool" if let [only] = &arguments.all()[..] => {
                Ok(Object::number(self.b, self.truth(only)?))
            }
            _ if takes_only_numbers(name)
                && let Some(it) = arguments.all().iter().find(|it| it.is_list_or_range()) =>
            {
                type_error(format!("`{name}` takes numbers, not a {}", it.type_name()))
            }
            _ if numpy::is_function(name) => self.call_numpy(name, &arguments, numpy::call),
            _ if NATIVE.contains(&name) => self.call_native(name, &arguments),
            _ if let Some(&(_, class)) = CLASSES.iter().find(|it| it.0 == name) => {
                let instance = self.new_table(Class::Instance(class), []);
                self.call_prelude(&format!("{class}.__init__"), arguments.after(&instance))?;
                Ok(instance)
            }
            _ => self.call_prelude(name, arguments),
        }
    }

    /// Whether `min` or `max` of these is a matter of selecting among numbers of a promoted type.
    fn is_numeric_search(&self, arguments: &Arguments) -> bool {
        let items = match &arguments.positional[..] {
            _ if !arguments.keywords.is_empty() => return false,
            [Object::Array(view)] => return view.rank() == 1,
            [only] if let Some(items) = self.known_items(only) => items,
            all => all.into(),
        };
        let any = |test: &dyn Fn(&Scalar) -> bool| {
            items.iter().any(|it| matches!(it, Object::Scalar(it) if test(it)))
        };
        let keeps_integers =
            any(&|it| it.is_infinity(self.b)) && any(&|it| it.tensor.element.is_integer());
        items.iter().all(Object::is_plain) && !keeps_integers
    }

    pub fn call_method(
        &mut self,
        receiver: &Object,
        name: &str,
        arguments: Arguments,
    ) -> Flow<Object> {
        self.split(receiver, &mut |this, receiver| {
            let arguments = arguments.clone();
            let class = match receiver {
                _ if name == "tolist" && receiver.is_stored_string() => return Ok(receiver),
                Object::Array(_) | Object::Scalar(_) if name == "tolist" => "Array",
                Object::Array(_) | Object::Scalar(_) if numpy::is_method(name) => {
                    return this.call_numpy(name, &arguments.after(&receiver), numpy::method);
                }
                Object::Ref(Class::List | Class::Deque, list) => {
                    match this.list_method(list, name, &arguments)? {
                        Some(result) => return Ok(result),
                        None => "List",
                    }
                }
                Object::Atom(Atom::Str(ref text)) if arguments.keywords.is_empty() => {
                    return this.text_method(text, name, &arguments.positional);
                }
                Object::Ref(Class::Dict, table) => {
                    return this.table_method(table, name, &arguments);
                }
                Object::Ref(Class::Instance(class), _) => class,
                Object::Record(Kind::Ragged { .. }, _) if whole::is_among(name, whole::METHODS) => {
                    return this
                        .ragged_function(&format!("numpy.{name}"), arguments.after(&receiver));
                }
                Object::Record(Kind::Ragged { .. }, _) => "Ragged",
                Object::Record(Kind::Range, _) if name == "__contains__" => "Range",
                _ if matches!(name, "__contains__" | "index" | "count") => "List",
                _ => "",
            };
            let method = format!("{class}.{name}");
            if !is_in_prelude(&method) {
                return refuse(
                    format!("the method `{name}` of a {} is not supported", receiver.type_name()),
                    REWRITE,
                );
            }
            this.call_prelude(&method, arguments.after(&receiver))
        })
    }

    fn call_native(&mut self, name: &str, arguments: &Arguments) -> Flow<Object> {
        let (b, short) = (self.b, name.rsplit('.').next().unwrap_or(name));
        let only = || arguments.bind(short, ["object"], 1).map(|[it]| it.unwrap_or(Object::NONE));
        let or_empty =
            || arguments.bind(short, ["iterable"], 0).map(|[it]| it.unwrap_or(Object::tuple([])));
        let number = |value: Value| Object::number(b, value);
        match (short, &arguments.positional[..]) {
            ("len", _) => Ok(number(self.length(&only()?)?)),
            ("ord", _) => self.code_point(&only()?),
            ("list", _) => self.list_of(&or_empty()?),
            ("deque", _) => match arguments.bind(short, ["iterable", "maxlen"], 0)? {
                [items, None | Some(Object::Atom(Atom::None))] => {
                    let list = self.list_of(&items.unwrap_or(Object::tuple([])))?;
                    Ok(list.as_list().map_or(list, |id| Object::Ref(Class::Deque, id)))
                }
                _ => self.call_library("prelude.Recent", arguments.clone()),
            },
            ("tuple", _) => Ok(Object::tuple(self.all_items(&or_empty()?)?)),
            ("dict", []) => self.new_dictionary(
                arguments
                    .keywords
                    .iter()
                    .map(|(name, it)| (Object::text(name.clone()), it.clone()))
                    .collect(),
            ),
            ("range" | "slice", given @ ([_] | [_, _] | [_, _, _])) => {
                let mut parts = [Object::NONE, Object::NONE, Object::NONE];
                parts[usize::from(given.len() == 1)..][..given.len()].clone_from_slice(given);
                if short == "slice" {
                    return Ok(Object::record(Kind::Slice, parts));
                }
                let start = if given.len() > 1 { self.index(&parts[0])? } else { b.int(0) };
                let stop = self.index(&parts[1])?;
                let step = if given.len() > 2 { self.index(&parts[2])? } else { b.int(1) };
                self.ensure(
                    b.ne(step, b.int(0)),
                    ErrorKind::Value,
                    "range() arg 3 must not be zero",
                    &[],
                )?;
                Ok(Object::record(Kind::Range, [start, stop, step].map(number)))
            }
            ("enumerate", _) => {
                let [iterable, start] = arguments.bind(short, ["iterable", "start"], 1)?;
                let source = self.source(&iterable.unwrap_or(Object::NONE))?;
                let start = start.map_or(Ok(b.int(0)), |it| self.index(&it))?;
                Ok(self.iterator(Object::record(Kind::Enumerate, [source, number(start)])))
            }
            ("reversed", _) if !matches!(only()?, Object::Ref(Class::Iterator, _)) => {
                let sequence = self.sequence(&only()?)?;
                let length = number(self.length(&sequence)?);
                Ok(self.iterator(Object::record(Kind::Reversed, [sequence, length])))
            }
            ("zip", iterables) => {
                let [strict] = Arguments { positional: Vec::new(), ..arguments.clone() }.bind(
                    short,
                    ["strict"],
                    0,
                )?;
                let sources =
                    iterables.iter().map(|it| self.source(it)).collect::<Flow<Vec<_>>>()?;
                if let Some(strict) = strict {
                    self.prelude("check_lengths", [strict, Object::tuple(sources.clone())])?;
                }
                Ok(self.iterator(Object::record(Kind::Zip, sources)))
            }
            ("product", iterables) => {
                let [repeat] = Arguments { positional: Vec::new(), ..arguments.clone() }.bind(
                    short,
                    ["repeat"],
                    0,
                )?;
                let factors =
                    iterables.iter().map(|it| self.snapshot(it)).collect::<Flow<Vec<_>>>()?;
                let count = repeat.map_or(Ok(b.int(1)), |it| self.index(&it))?;
                let factors = self.repeated(&Object::tuple(factors), count)?;
                let factors = self.all_items(&factors)?;
                Ok(self.iterator(Object::record(Kind::Product, factors)))
            }
            ("isinstance", [object, class]) => Ok(number(b.boolean(is_instance(object, class)?))),
            ("ragged", _) => self.ragged_of(&only()?),
            ("set_element_type", _) => {
                let [items, dtype, shape] =
                    arguments.bind(short, ["items", "dtype", "shape"], 2)?;
                let Some(list) = items.as_ref().and_then(Object::as_list) else {
                    return refuse(
                        "`set_element_type` declares the items of a list",
                        "pass a list",
                    );
                };
                let element = self.operand(&dtype.unwrap_or(Object::NONE))?.to_element()?;
                let shape = shape
                    .filter(|it| *it != Object::NONE)
                    .map(|it| self.pattern(&it))
                    .transpose()?;
                self.declare(list, Declared { element, shape }).map(|()| Object::NONE)
            }
            ("loop_options", _) => refuse(
                "`loop_options` is misplaced",
                "make it the first statement of a `for` or `while` body",
            ),
            ("refuse", [Object::Atom(Atom::Str(message)), Object::Atom(Atom::Str(help))]) => {
                refuse(&**message, help)
            }
            ("is_set", [object]) => {
                Ok(number(b.boolean(matches!(object, Object::Ref(Class::Instance("Set"), _)))))
            }
            ("item_rank", [Object::Ref(_, list)]) => {
                Ok(match self.item_type_in(&self.content(*list)?)? {
                    ItemType::Unknown => Object::NONE,
                    ItemType::Array(_, rank) => number(b.int(rank as i64)),
                    _ => number(b.int(0)),
                })
            }
            ("dict", _) => self.call_prelude("dictionary_of", arguments.clone()),
            _ => type_error(format!("{short}() cannot take these arguments")),
        }
    }

    /// `numpy.stack` and its kin, on a packed list.
    fn join_arrays(
        &mut self,
        name: &str,
        list: super::heap::Id,
        mut arguments: Arguments,
    ) -> Flow<Object> {
        let (b, short) = (self.b, &name["numpy.".len()..]);
        let Listed::Packed { run, .. } = self.listed(list)? else { return Err(Stop::Reported) };
        let message = format!(
            "need at least one array to {}",
            if short == "stack" { "stack" } else { "concatenate" }
        );
        self.ensure(b.gt(run.length, b.int(0)), ErrorKind::Value, message, &[])?;
        let rank = match run.column.ty() {
            ItemType::Unknown | ItemType::Scalar(_) => 0,
            ItemType::Array(_, rank) => rank,
            _ => 1,
        };
        let joined = match (short, rank) {
            ("stack", _) => return self.call_numpy(name, &arguments, numpy::call),
            ("concatenate" | "concat", _) => {
                let [_, axis] = arguments.bind(short, ["arrays", "axis"], 1)?;
                if let Some(axis) = axis.filter(|axis| axis.as_int(b) != Some(0)) {
                    return self.prelude(
                        "concatenated_along",
                        [arguments.positional.swap_remove(0), axis],
                    );
                }
                run.concatenated(b)?
            }
            _ if arguments.all().len() > 1 => {
                return refuse(format!("`{name}` takes no options here"), "use `np.concatenate`");
            }
            ("hstack", 0) | ("vstack", 1) => run.stacked(b)?,
            ("vstack", 0) => ops::expand(b, run.stacked(b)?, &[1]),
            ("column_stack", 0) => ops::expand(b, run.stacked(b)?, &[0]),
            ("column_stack", 1) => ops::move_axis(b, run.stacked(b)?, 0, 1),
            ("hstack", 1) | ("vstack", _) => run.concatenated(b)?,
            _ => {
                return self.prelude(
                    "concatenated_along",
                    [arguments.positional.swap_remove(0), Object::number(b, b.int(1))],
                );
            }
        };
        Ok(Object::Array(self.new_array(joined)))
    }
}

fn is_instance(object: &Object, class: &Object) -> Flow<bool> {
    let name = match (class, class.as_tuple()) {
        (_, Some(classes)) => {
            return classes.iter().try_fold(false, |any, it| Ok(any | is_instance(object, it)?));
        }
        (Object::Atom(Atom::Library(name)), _) => &**name,
        (Object::Atom(Atom::NamedTuple(class, _)), _) => {
            return Ok(
                matches!(object, Object::Record(Kind::Named(Some(own), _), _) if own == class),
            );
        }
        _ => "",
    };
    let (python, numpy) = match object {
        Object::Scalar(scalar) if !object.is_stored_string() => (
            scalar.weak.then(|| scalar.ty().name()),
            (!scalar.weak).then_some(scalar.tensor.element),
        ),
        _ => (Some(object.type_name()), None),
    };
    Ok(match name {
        "builtins.int" => matches!(python, Some("int" | "bool")),
        "builtins.float" => python == Some("float") || numpy == Some(Element::F64),
        "builtins.complex" => python == Some("complex") || numpy == Some(Element::C128),
        "builtins.bool" | "builtins.str" | "builtins.tuple" | "builtins.list" | "builtins.dict"
        | "builtins.set" | "builtins.range" | "builtins.slice" | "numpy.ndarray"
        | "looplift.Ragged" | "looplift.Variant" => python == name.rsplit('.').next(),
        "numpy.generic" => numpy.is_some(),
        "numpy.number" => numpy.is_some_and(|it| it.is_integer() || it.is_inexact()),
        "numpy.integer" => numpy.is_some_and(Element::is_integer),
        "numpy.floating" => numpy.is_some_and(Element::is_float),
        "numpy.complexfloating" => numpy.is_some_and(Element::is_complex),
        _ => match Operand::Name(name.into()).to_element() {
            Ok(element) => numpy == Some(element),
            Err(_) => {
                return refuse(
                    "`isinstance` does not know this class",
                    "test for a number, tuple, list or array class",
                );
            }
        },
    })
}
