//! Calls of library functions and methods. Numeric ones go to [`numpy`]; those that are loops over
//! Python objects are written in Python, in the prelude; the few that remain are `natives`.

use looplift_graph::ErrorKind;

use super::{
    calls::Arguments,
    column::ItemType,
    natives::NATIVE,
    numpy,
    object::{Atom, Class, Kind, Object, Scalar},
    prelude::{self, PRELUDE},
    translator::{Closure, Flow, REWRITE, Stop, Translator, refuse, type_error},
    variant::INTRINSICS,
    whole,
};
use crate::ops;

/// The prelude's classes whose instances kernels can make, by the names that make them.
const CLASSES: [(&str, &str); 9] = [
    ("looplift.TensorArray", "TensorArray"),
    ("builtins.set", "Set"),
    ("prelude.Bytes", "Bytes"),
    ("prelude.Cursor", "Cursor"),
    ("prelude.Flat", "Flat"),
    ("prelude.Keys", "Keys"),
    ("prelude.Recent", "Recent"),
    ("prelude.Mapping", "Mapping"),
    ("prelude.View", "View"),
];

pub fn is_function(name: &str) -> bool {
    numpy::is_function(name)
        || NATIVE.contains(&name)
        || INTRINSICS.contains(&name)
        || CLASSES.iter().any(|it| it.0 == name)
        || prelude::defines(name)
}

/// Whether it is one of Python's own functions of numbers, rather than of sequences.
fn takes_only_numbers(name: &str) -> bool {
    numpy::is_function(name)
        && !name.starts_with("numpy.")
        && !name.starts_with("prelude.")
        && !matches!(name, "builtins.min" | "builtins.max" | "math.dist")
}

/// Whether a library's member is data. Any other is taken for a function, a class or a module, which
/// is true, and equal only to itself.
fn is_data(name: &str) -> bool {
    let (owner, member) = name.rsplit_once('.').unwrap_or_default();
    match owner {
        "sys" => member != "float_info",
        "sys.float_info" | "numpy.ma" => true,
        "numpy"
            if matches!(member, "little_endian" | "ScalarType" | "sctypeDict" | "typecodes") =>
        {
            true
        }
        "cmath" if matches!(member, "inf" | "infj" | "nan" | "nanj" | "tau") => true,
        _ => (member.starts_with("__") || is_function(owner)) && !is_function(name),
    }
}

fn unsupported<T>(name: &str) -> Flow<T> {
    let help = match name {
        "builtins.print" => "return the values, or run with LOOPLIFT_EAGER=1 to debug",
        "builtins.bin" => "use shifts, `bit_count` and `bit_length`",
        _ if name.contains("random") => "draw the numbers outside the kernel and pass them in",
        _ => REWRITE,
    };
    refuse(format!("`{}` is not supported", name.trim_start_matches("builtins.")), help)
}

impl<'a> Translator<'a> {
    /// The library object with this dotted name.
    pub fn library(&mut self, name: &str) -> Flow<Object> {
        if let Some(
            ("numpy.linalg", class @ "LinAlgError") | ("statistics", class @ "StatisticsError"),
        ) = name.rsplit_once('.')
        {
            return Ok(Object::Atom(Atom::Exception(class.into())));
        }
        let limit = match name {
            "sys.maxsize" => Some(i64::MAX.into()),
            "sys.float_info.epsilon" => Some(f64::EPSILON.into()),
            "sys.float_info.max" => Some(f64::MAX.into()),
            "sys.float_info.min" => Some(f64::MIN_POSITIVE.into()),
            _ => None,
        };
        if let Some(limit) = limit {
            return Ok(Object::number(self.b, self.b.constant(limit)));
        }
        match numpy::constant(self.b, name) {
            Some(constant) => Ok(self.object(constant)),
            None if is_data(name) => unsupported(name),
            None => Ok(Object::library(name)),
        }
    }

    pub fn check_callable(&mut self, callee: &Object) -> Flow<()> {
        match callee {
            Object::Atom(Atom::Library(name)) if !is_function(name) => unsupported(name),
            Object::Atom(Atom::Namespace(class)) if self.resolver.constructor(*class).is_none() => {
                refuse(
                    format!(
                        "`{}` is neither a plain function nor a plain class",
                        self.at.unit.text(self.at.range)
                    ),
                    "call a `def`, or use a dataclass",
                )
            }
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

    pub fn call_prelude(&mut self, name: &str, arguments: Arguments) -> Flow<Object> {
        let Some(definition) = prelude::definition(name) else { return unsupported(name) };
        let code = self.code(&PRELUDE, definition, None);
        self.invoke(&Closure { code, parent: None, defaults: Vec::new() }, arguments)
    }

    pub fn call_library(&mut self, name: &str, mut arguments: Arguments) -> Flow<Object> {
        // These would show that a list's number had been promoted.
        if let Some(first @ Object::Scalar(_)) = arguments.positional.first_mut()
            && matches!(
                (name, first.type_name()),
                ("builtins.isinstance", _)
                    | ("builtins.float", "float32")
                    | ("builtins.int", "float" | "float32" | "float64")
            )
        {
            *first = self.own_number(first);
        }
        arguments.positional.iter_mut().for_each(|it| *it = self.narrow(it));
        if let Some(at) = arguments.positional.iter().position(|it| matches!(it, Object::OneOf(_)))
        {
            return self.split(&arguments.positional[at].clone(), &mut |this, option| {
                arguments.positional[at] = option;
                this.call_library(name, arguments.clone())
            });
        }
        if let (true, [array, index, ..]) = (name.ends_with(".at"), &mut arguments.positional[..]) {
            *index = self.spelt_out(array, index)?;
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
            "numpy.split" | "numpy.array_split"
                if let Some(cuts) = arguments.positional.get(1).filter(|it| {
                    it.as_list().is_some() || it.as_array().is_some_and(|it| it.rank() == 1)
                }) && self.b.as_int(self.length(&cuts.clone())?).is_none() =>
            {
                self.call_prelude("split_at", arguments)
            }
            "builtins.abs"
                if let Some(only) = first
                    && let Some(value) = self.call_inherited(only, "__abs__", [].into())? =>
            {
                Ok(value)
            }
            "builtins.next" if matches!(first, Some(Object::Ref(Class::Instance("Cursor"), _))) => {
                self.call_prelude("Cursor.__next__", arguments)
            }
            "builtins.min" | "builtins.max" if !self.is_numeric_search(&arguments) => {
                self.call_prelude(name, arguments)
            }
            "numpy.stack" | "numpy.concatenate" | "numpy.concat" | "numpy.hstack"
            | "numpy.vstack" | "numpy.column_stack"
                if packed.is_some() =>
            {
                self.with_dtypes_decided(
                    arguments.positional.clone(),
                    0,
                    &mut |this, positional| {
                        let list = positional[0].as_list().ok_or(Stop::Reported)?;
                        this.join_arrays(name, list, Arguments { positional, ..arguments.clone() })
                    },
                )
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
    fn is_numeric_search(&mut self, arguments: &Arguments) -> bool {
        let items = match &arguments.positional[..] {
            _ if !arguments.keywords.is_empty() => return false,
            [Object::Array(view)] => return view.rank() == 1,
            [only] if let Some(items) = self.known_items(only) => items,
            all => all.into(),
        };
        if items.iter().any(|it| self.has_own_comparisons(it)) {
            return false;
        }
        let any = |test: &dyn Fn(&Scalar) -> bool| {
            let mut parts = items.iter().flat_map(|it| [it].into_iter().chain(it.as_record()));
            parts.any(|it| matches!(it, Object::Scalar(it) if test(it)))
        };
        let keeps_integers =
            any(&|it| it.is_infinity(self.b)) && any(&|it| it.tensor.element.is_integer());
        let differs = |own: &Scalar, it: &Scalar| {
            own.ty() != it.ty() && (self.keeps_types || !own.weak && !it.weak)
        };
        let scalars = || {
            items.iter().filter_map(|it| if let Object::Scalar(it) = it { Some(it) } else { None })
        };
        let first = scalars().min_by_key(|it| it.weak);
        let keeps_types = first.is_some_and(|first| scalars().any(|it| differs(first, it)));
        items.iter().all(Object::is_plain) && !keeps_integers && !keeps_types
    }

    pub fn call_method(
        &mut self,
        receiver: &Object,
        name: &str,
        arguments: Arguments,
    ) -> Flow<Object> {
        self.split(receiver, &mut |this, receiver| {
            let arguments = arguments.clone();
            if let Some(value) = this.call_inherited(&receiver, name, arguments.clone())? {
                return Ok(value);
            }
            let class = match receiver {
                _ if name == "tolist" && receiver.is_stored_string() => return Ok(receiver),
                Object::Array(_) | Object::Scalar(_) if name == "tolist" => "Array",
                Object::Array(_) | Object::Scalar(_) if numpy::is_method(name) => {
                    return this.call_numpy(name, &arguments.after(&receiver), numpy::method);
                }
                Object::Record(ref kind @ Kind::Named(_, ref fields), ref items)
                    if name == "_replace" =>
                {
                    let names: Vec<_> = fields.iter().map(|it| &**it).collect();
                    let given = arguments.bind_all(name, &names, 0)?.into_iter().zip(&**items);

                    return Ok(Object::record(
                        kind.clone(),
                        given.map(|(new, old)| new.unwrap_or(old.clone())),
                    ));
                }
                Object::Ref(Class::List, list) if name == "pop" && !this.held.is_empty() => {
                    return this.pop_around_held(list, arguments);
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
            if !prelude::defines(&method) {
                let owner =
                    if class == "Recent" { "deque with a `maxlen`" } else { receiver.type_name() };
                return refuse(
                    format!("the method `{name}` of a {owner} is not supported"),
                    REWRITE,
                );
            }
            this.call_prelude(&method, arguments.after(&receiver))
        })
    }

    /// `numpy.stack` and its kin, on a packed list.
    fn join_arrays(
        &mut self,
        name: &str,
        list: super::heap::Id,
        mut arguments: Arguments,
    ) -> Flow<Object> {
        let (b, short) = (self.b, &name["numpy.".len()..]);
        let run = self.run_of(list, None)?;
        let message = format!(
            "need at least one array to {}",
            if short == "stack" { "stack" } else { "concatenate" }
        );
        self.ensure(b.gt(run.length, b.int(0)), ErrorKind::Value, message, &[])?;
        let rank = match run.column.ty() {
            ItemType::Unknown
            | ItemType::Scalar(_)
            | ItemType::Tuple(Kind::Mixed(_) | Kind::Bare, _) => 0,
            ItemType::Array(_, rank, _) => rank,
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
