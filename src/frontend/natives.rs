//! The builtins that make or inspect objects, and what the prelude cannot say in Python.

use looplift_graph::{ErrorKind, Value};

use super::{
    Constructor,
    calls::Arguments,
    column::ItemType,
    heap::Declared,
    numpy::{Operand, Operator},
    object::{Atom, Class, Kind, Object},
    translator::{Flow, Translator, refuse, type_error},
};
use crate::ops::Element;

/// The functions that are translated in this file.
pub const NATIVE: &[&str] = &[
    "builtins.callable",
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
    "dataclasses.replace",
    "itertools.product",
    "looplift.loop_options",
    "looplift.ragged",
    "looplift.set_element_type",
    "prelude.class_of",
    "prelude.has_own_comparisons",
    "prelude.identical",
    "prelude.is_constant",
    "prelude.is_set",
    "prelude.item_at",
    "prelude.item_rank",
    "prelude.iterator",
    "prelude.refuse",
    "prelude.repeats_a_part",
    "prelude.result",
    "prelude.same_item",
    "prelude.with_own_types",
];

impl Translator<'_> {
    pub fn call_native(&mut self, name: &str, arguments: &Arguments) -> Flow<Object> {
        let (b, short) = (self.b, name.rsplit('.').next().unwrap_or(name));
        let only = || arguments.bind(short, ["object"], 1).map(|[it]| it.unwrap_or(Object::NONE));
        let or_empty =
            || arguments.bind(short, ["iterable"], 0).map(|[it]| it.unwrap_or(Object::tuple([])));
        let keyword =
            |name| Arguments { positional: Vec::new(), ..arguments.clone() }.bind(short, [name], 0);
        let number = |value: Value| Object::number(b, value);
        match (short, &arguments.positional[..]) {
            ("len", _) => Ok(number(self.length(&only()?)?)),
            ("ord", _) => self.code_point(&only()?),
            ("list", _) => self.list_of(&or_empty()?),
            ("deque", _) => match arguments.bind(short, ["iterable", "maxlen"], 0)? {
                [items, None | Some(Object::Atom(Atom::None))] => {
                    let list = self.list_of(&items.unwrap_or(Object::tuple([])))?;
                    Ok(list.relabelled(Class::Deque))
                }
                _ => self.call_library("prelude.Recent", arguments.clone()),
            },
            ("tuple", _) => self.tuple_of(&or_empty()?),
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
            ("reversed", _) if let Some(items) = self.reversed_instance(&only()?)? => Ok(items),
            ("reversed", _) if !matches!(only()?, Object::Ref(Class::Iterator, _)) => {
                let sequence = self.sequence(&only()?)?;
                let length = number(self.length(&sequence)?);
                Ok(self.iterator(Object::record(Kind::Reversed, [sequence, length])))
            }
            ("zip", iterables) => {
                let [strict] = keyword("strict")?;
                let sources =
                    iterables.iter().map(|it| self.source(it)).collect::<Flow<Vec<_>>>()?;
                if let Some(strict) = strict {
                    if !sources.iter().all(Self::is_indexed) {
                        return refuse(
                            "`zip` cannot count a generator's items",
                            "put them in a list",
                        );
                    }
                    self.prelude("check_lengths", [strict, Object::tuple(sources.clone())])?;
                }
                self.zip(sources)
            }
            ("product", iterables) => {
                let [repeat] = keyword("repeat")?;
                let factors =
                    iterables.iter().map(|it| self.snapshot(it)).collect::<Flow<Vec<_>>>()?;
                let count = repeat.map_or(Ok(b.int(1)), |it| self.index(&it))?;
                if b.as_int(count).is_none_or(|count| count < 0) {
                    return self.prelude(
                        "itertools.product.starred",
                        [Object::tuple(factors), number(count)],
                    );
                }
                let factors = self.repeated(&Object::tuple(factors), count)?;
                let factors = self.all_items(&factors)?;
                Ok(self.iterator(Object::record(Kind::Product, factors)))
            }
            ("isinstance", [object, class]) => {
                Ok(number(b.boolean(self.is_instance(object, class)?)))
            }
            ("replace", &[Object::Ref(Class::Object(class), id)]) => {
                self.replaced(class, id, &arguments.keywords)
            }
            ("replace", [_]) => {
                refuse("`replace` takes a dataclass that is passed in or made", "call its class")
            }
            ("ragged", _) => self
                .with_dtypes_decided(vec![only()?], 0, &mut |this, rows| this.ragged_of(&rows[0])),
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
            ("callable", [object])
                if !matches!(
                    object,
                    Object::Atom(Atom::Library(_) | Atom::Namespace(_))
                        | Object::Ref(Class::Object(_), _)
                ) =>
            {
                Ok(number(b.boolean(matches!(object.type_name(), "function" | "method" | "type"))))
            }
            ("callable", [Object::Atom(Atom::Library(name))])
                if super::library::is_function(name) =>
            {
                Ok(number(b.boolean(true)))
            }
            ("callable", [_]) => {
                refuse("whether this can be called is not known", "test it outside")
            }
            ("identical", [first, second]) => {
                Ok(self.identical(first, second).map_or(Object::NONE, number))
            }
            ("same_item", [first, second]) => {
                self.check_nans(first, second)?;
                self.binary(Operator::Eq, first, second)
            }
            ("with_own_types", [function]) => {
                let outer = std::mem::replace(&mut self.keeps_types, true);
                let value = self.call(function, [].into());
                self.keeps_types = outer;
                value
            }
            ("has_own_comparisons", [it]) => Ok(number(b.boolean(self.has_own_comparisons(it)))),
            ("is_set", [object]) => Ok(number(b.boolean(object.is_set()))),
            ("is_constant", [object]) => Ok(number(b.boolean(object.as_int(b).is_some()))),
            ("repeats_a_part", [object]) => Ok(number(b.boolean(self.repeats_a_part(object)))),
            ("class_of", [object]) => match object {
                Object::Ref(Class::Instance("Mapping"), _) => self.attribute(object, "kind"),
                _ => Ok(Object::library(format!("builtins.{}", object.type_name()))),
            },
            ("item_at", [sequence, position]) => {
                let position = self.index(position)?;
                self.item_at(sequence, position)
            }
            ("iterator", [sequence]) => Ok(self.iterator(sequence.clone())),
            ("result", parts) => Ok(Object::record(Kind::Call, parts.iter().cloned())),
            ("item_rank", [Object::Ref(_, list)]) => {
                Ok(match self.item_type_in(&self.content(*list)?)? {
                    ItemType::Unknown => Object::NONE,
                    ItemType::Array(_, rank, _) => number(b.int(rank as i64)),
                    _ => number(b.int(0)),
                })
            }
            ("dict", _) => self.call_prelude("dictionary_of", arguments.clone()),
            _ => type_error(format!("{short}() cannot take these arguments")),
        }
    }

    fn is_instance(&mut self, object: &Object, class: &Object) -> Flow<bool> {
        match (class, class.as_tuple()) {
            (_, Some(all)) => {
                all.iter().try_fold(false, |any, it| Ok(any | self.is_instance(object, it)?))
            }
            (&Object::Atom(Atom::NamedTuple(class, _) | Atom::Namespace(class)), _)
                if let Some(own) = object.user_class() =>
            {
                Ok(self.resolver.derives_from(own, class))
            }
            (Object::Atom(Atom::NamedTuple(..)), _) => Ok(false),
            // An abstract class, such as `numbers.Real`, may have adopted the library's.
            (&Object::Atom(Atom::Namespace(class)), _)
                if matches!(self.resolver.constructor(class), Some(Constructor::Fields(_)))
                    && !matches!(object, Object::Atom(Atom::Namespace(_))) =>
            {
                Ok(false)
            }
            _ => is_of_library_class(object, class),
        }
    }

    /// `zip` of sources, of which one may be a generator.
    fn zip(&mut self, sources: Vec<Object>) -> Flow<Object> {
        let mut lazy = (0..sources.len()).filter(|&at| !Self::is_indexed(&sources[at]));
        let zipped = |sources: &[Object]| match sources {
            [] => Object::NONE,
            _ => Object::record(Kind::Zip, sources.iter().cloned()),
        };
        match (lazy.next(), lazy.next()) {
            (None, _) => Ok(self.iterator(Object::record(Kind::Zip, sources))),
            (Some(at), None) => {
                let [before, after] = [&sources[..at], &sources[at + 1..]].map(zipped);
                self.prelude("zipped", [before, sources[at].clone(), after])
            }
            _ => refuse("`zip` takes at most one generator", "put the others' items in lists"),
        }
    }

    /// Whether one array or list may be in several places of an object.
    fn repeats_a_part(&self, object: &Object) -> bool {
        let cells: Vec<_> = self.cells_in(object).into_iter().map(|it| self.owner(it)).collect();
        let shared = |(at, cell): (usize, &_)| {
            cells[..at].contains(cell)
                || self.state.links.of(*cell).iter().any(|it| cells.contains(&it.0))
        };
        cells.iter().enumerate().any(shared)
    }
}

fn is_of_library_class(object: &Object, class: &Object) -> Flow<bool> {
    let name = match (object, class) {
        (Object::Atom(Atom::Member(_, Some(_))), Object::Atom(Atom::Library(name))) => {
            return Ok(&**name == "builtins.int");
        }
        (_, Object::Atom(Atom::Library(name))) => &**name,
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
        "collections.deque" => python == Some("deque"),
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
