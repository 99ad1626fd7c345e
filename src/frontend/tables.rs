//! Dictionaries whose keys are known when compiling, and the fields of the prelude's instances.
//! A dictionary with other keys is the prelude's `Mapping`.

use std::{rc::Rc, sync::Arc};

use looplift_graph::ErrorKind;
use ruff_python_ast as ast;

use super::{
    calls::Arguments,
    heap::{Id, Role},
    object::{Class, Kind, Object},
    translator::{Flow, REWRITE, Stop, Translator, refuse},
};
use crate::error::Diagnostic;

pub fn changing_keys() -> Diagnostic {
    Diagnostic::new("the keys of this dictionary depend on what happens at run time")
        .help("give it all its keys before the branch or loop")
}

fn table(entries: impl IntoIterator<Item = (Object, Object)>) -> Object {
    let (keys, values): (Vec<_>, Vec<_>) = entries.into_iter().unzip();
    Object::record(Kind::Table(keys.into()), values)
}

impl<'a> Translator<'a> {
    /// A table with these entries, whose keys differ.
    pub fn new_table(
        &mut self,
        class: Class,
        entries: impl IntoIterator<Item = (Object, Object)>,
    ) -> Object {
        Object::Ref(class, self.allocate(Role::Local, table(entries)))
    }

    pub fn dictionary(&mut self, display: &'a ast::ExprDict) -> Flow<Object> {
        let mut entries = Vec::new();
        for item in &display.items {
            let key = item.key.as_ref().map(|key| self.evaluate(key)).transpose()?;
            let value = self.evaluate(&item.value)?;
            match key {
                Some(key) => entries.push((key, value)),
                None => entries.extend(
                    self.named_values(&value)?
                        .into_iter()
                        .map(|(name, it)| (Object::text(name), it)),
                ),
            }
        }
        self.new_dictionary(entries)
    }

    pub fn new_dictionary(&mut self, entries: Vec<(Object, Object)>) -> Flow<Object> {
        // An empty one may yet get keys of either kind.
        let named = entries.iter().all(|entry| entry.0.as_str().is_some());
        let dictionary = match named && (!entries.is_empty() || self.frame.code.globals.is_none()) {
            true => self.new_table(Class::Dict, []),
            false => self.call(&Object::library("prelude.Mapping"), [].into())?,
        };
        entries.iter().try_for_each(|(key, value)| self.set_item(&dictionary, key, value))?;
        Ok(dictionary)
    }

    pub fn entries(&mut self, id: Id) -> Flow<Vec<(Object, Object)>> {
        let content = self.unfolded(id)?;
        let [keys, values] = self.keys_and_values(&content)?;
        Ok(keys.iter().cloned().zip(values.iter().cloned()).collect())
    }

    pub fn keys_and_values(&self, content: &Object) -> Flow<[Rc<[Object]>; 2]> {
        match self.narrow(content) {
            Object::Record(Kind::Table(keys), values) => Ok([keys, values]),
            _ => Err(Stop::Blocked(changing_keys())),
        }
    }

    /// What `**dictionary` stands for.
    pub fn named_values(&mut self, dictionary: &Object) -> Flow<Vec<(Arc<str>, Object)>> {
        match self.narrow(dictionary) {
            Object::Ref(Class::Dict, id) => self.fields_of(id),
            Object::Ref(Class::Instance("Mapping"), _) => {
                let table = self.call_method(dictionary, "by_name", [].into())?;
                self.named_values(&table)
            }
            _ => refuse("`**` needs a dictionary whose keys are known", "name each argument"),
        }
    }

    /// The `keys`, `values` or `items` that a dictionary has now.
    pub fn listing(&mut self, dictionary: &Object, part: &str) -> Flow<Vec<Object>> {
        let &Object::Ref(_, id) = dictionary else { return Err(Stop::Reported) };
        let listed = |(key, value)| match part {
            "keys" => key,
            "values" => value,
            _ => Object::tuple([key, value]),
        };
        Ok(self.entries(id)?.into_iter().map(listed).collect())
    }

    pub fn look_up(&mut self, id: Id, key: &Object) -> Flow<Option<Object>> {
        let found = self.entries(id)?.into_iter().find(|entry| entry.0 == *key);
        match found.map(|entry| entry.1) {
            Some(Object::Blocked(blocker)) => Err(Stop::of(blocker)),
            value => Ok(value),
        }
    }

    pub fn enter(&mut self, id: Id, key: &Object, value: Object) -> Flow<()> {
        if key.as_str().is_none() {
            return refuse("this dictionary mixes strings with other keys", "use two dictionaries");
        }
        let mut entries = self.entries(id)?;
        if let Some((entry, _)) = self.record_at(id) {
            let Some(k) = entries.iter().position(|entry| entry.0 == *key) else {
                return refuse(
                    "a dictionary or an object in a list cannot gain a key or a field",
                    "give it all of them first",
                );
            };
            return self
                .store_each(&value, &mut |this, value| this.set_field(&entry.field(k), value));
        }
        self.prepare_change(id, false)?;
        match entries.iter_mut().find(|entry| entry.0 == *key) {
            Some(entry) => entry.1 = value,
            None => entries.push((key.clone(), value)),
        }
        self.replace(id, table(entries))
    }

    pub fn table_method(&mut self, id: Id, name: &str, arguments: &Arguments) -> Flow<Object> {
        if let content @ Object::OneOf(_) = self.narrow(self.peek(id)) {
            return self.split(&content, &mut |this, _| this.table_method(id, name, arguments));
        }
        if name == "update" {
            let arguments = arguments.clone().after(&Object::Ref(Class::Dict, id));
            return self.call_library("update_dictionary", arguments);
        }
        let (b, entries) = (self.b, self.entries(id)?);
        let Some((key, rest)) = arguments.positional.split_first() else {
            let listing = |part: &str| {
                Object::record(Kind::Listing(part.into()), [Object::Ref(Class::Dict, id)])
            };
            return Ok(match name {
                "__len__" => Object::number(b, b.int(entries.len() as i64)),
                "__iter__" => listing("keys"),
                "keys" | "values" | "items" => listing(name),
                "copy" => self.new_table(Class::Dict, entries),
                _ => {
                    return refuse(
                        format!("the method `{name}` of a dict is not supported"),
                        REWRITE,
                    );
                }
            });
        };
        self.split(key, &mut |this, key| match (name, rest) {
            ("__setitem__", [value]) => this.enter(id, &key, value.clone()).map(|()| Object::NONE),
            ("__contains__", []) => {
                Ok(Object::number(b, b.boolean(this.look_up(id, &key)?.is_some())))
            }
            ("setdefault", [default]) => match this.look_up(id, &key)? {
                Some(value) => Ok(value),
                None => this.enter(id, &key, default.clone()).map(|()| default.clone()),
            },
            ("get", [] | [_]) => {
                Ok(this.look_up(id, &key)?.or(rest.first().cloned()).unwrap_or(Object::NONE))
            }
            ("__getitem__", []) => {
                let missing = key.as_str().map_or(key.type_name(), |it| it);
                this.look_up(id, &key)?
                    .ok_or_else(|| Stop::raise(ErrorKind::Named("KeyError".into()), missing))
            }
            _ => refuse(format!("the method `{name}` of a dict is not supported"), REWRITE),
        })
    }
}
