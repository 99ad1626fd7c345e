//! Instances of the user's classes: their fields, methods and operators.
//!
//! An instance is a table of fields, as a dictionary with string keys is. A named tuple is a
//! record, but finds its methods in the same way.

use std::sync::Arc;

use super::{
    Binding,
    calls::Arguments,
    heap::Id,
    numpy::Operator,
    object::{Class, Kind, Object},
    resolver::{Constructor, Inherited},
    translator::{Flow, Translator, refuse, type_error},
};
use crate::signature::Handle;

impl Object {
    /// Its class, if that is one of the user's.
    pub fn user_class(&self) -> Option<Handle> {
        match *self {
            Self::Ref(Class::Object(class), _) | Self::Record(Kind::Named(class, _), _) => {
                Some(class)
            }
            _ => None,
        }
    }
}

/// The name in an operator's special methods, and that in the method of its right operand.
fn special_names(operator: Operator) -> Option<(&'static str, String)> {
    use Operator::*;
    let compares = |own, swapped: &str| Some((own, swapped.into()));
    let own = match operator {
        Add => "add",
        Sub => "sub",
        Mul => "mul",
        Div => "truediv",
        FloorDiv => "floordiv",
        Mod => "mod",
        Pow => "pow",
        MatMul => "matmul",
        And => "and",
        Or => "or",
        Xor => "xor",
        Shl => "lshift",
        Shr => "rshift",
        Eq => return compares("eq", "eq"),
        Ne => return compares("ne", "ne"),
        Lt => return compares("lt", "gt"),
        Le => return compares("le", "ge"),
        Gt => return compares("gt", "lt"),
        Ge => return compares("ge", "le"),
        In | NotIn => return None,
    };
    Some((own, format!("r{own}")))
}

impl Translator<'_> {
    /// The attribute that `object` has from its class, if that is the user's.
    pub fn inherited(&mut self, object: &Object, name: &str) -> Flow<Option<Object>> {
        let Some(class) = object.user_class() else { return Ok(None) };
        let (inherited, binding) = self.resolver.inherited(class, name);
        let Some(value) = self.bound(&binding, name)? else { return Ok(None) };
        Ok(Some(match inherited {
            Inherited::Value => value,
            Inherited::Method => Object::record(Kind::Bound, [value, object.clone()]),
            Inherited::Property => self.call(&value, [object.clone()].into())?,
        }))
    }

    /// Calls a method that `object` has from its class, if it has it.
    pub fn call_inherited(
        &mut self,
        object: &Object,
        name: &str,
        arguments: Arguments,
    ) -> Flow<Option<Object>> {
        self.inherited(object, name)?.map(|method| self.call(&method, arguments)).transpose()
    }

    /// `class(...)`.
    pub fn construct(&mut self, class: Handle, arguments: Arguments) -> Flow<Object> {
        let object = self.new_table(Class::Object(class), []);
        let fields = match self.resolver.constructor(class) {
            Some(Constructor::Fields(fields)) => fields,
            Some(Constructor::Init) => {
                if self.call_inherited(&object, "__init__", arguments.clone())?.is_none() {
                    arguments.bind_all("the class", &[], 0)?;
                }
                return Ok(object);
            }
            None => {
                return refuse(
                    "a kernel cannot call this object or class",
                    "call a `def`, or use a plain class",
                );
            }
        };
        let names: Vec<_> = fields.iter().map(|it| &*it.name).collect();
        let required = fields.iter().take_while(|it| it.default == Binding::Missing).count();
        for (field, given) in fields.iter().zip(arguments.bind_all("__init__", &names, required)?) {
            let value = match given {
                Some(value) => value,
                None => match self.bound(&field.default, &field.name)?.unwrap_or(Object::NONE) {
                    factory if field.is_factory => self.call(&factory, [].into())?,
                    default => default,
                },
            };
            self.enter(
                object.cell().expect("it is a table"),
                &Object::text(field.name.clone()),
                value,
            )?;
        }
        self.call_inherited(&object, "__post_init__", [].into())?;
        Ok(object)
    }

    /// Refuses a named tuple whose class has its own say in what its items are, or has `hooks`.
    pub fn check_named_tuple(
        &mut self,
        class: Handle,
        fields: &[Arc<str>],
        hooks: &[&str],
    ) -> Flow<()> {
        let mut methods = ["__getitem__", "__iter__", "__len__"].iter().chain(hooks).copied();
        let mut own = |name: &str| self.resolver.inherited(class, name);
        let replaced = methods
            .find(|name| own(name).1 != Binding::Missing)
            .or_else(|| fields.iter().map(|it| &**it).find(|it| own(it).0 != Inherited::Value));
        replaced.map_or(Ok(()), |name| {
            refuse(format!("this named tuple's class replaces `{name}`"), "use a dataclass")
        })
    }

    /// Whether it is or holds a named tuple whose class has its own way to compare or to hash.
    pub fn has_own_comparisons(&mut self, object: &Object) -> bool {
        let defines = |class| {
            let mut names = "eq ne lt le gt ge hash".split(' ').map(|it| format!("__{it}__"));
            names.any(|name| self.resolver.inherited(class, &name).1 != Binding::Missing)
        };
        object.user_class().filter(|_| object.is_tuple()).is_some_and(defines)
            || match self.narrow(object) {
                Object::OneOf(options) => options.iter().any(|it| self.has_own_comparisons(&it.1)),
                object => {
                    let items = self.known_items(&object).unwrap_or_default();
                    items.iter().any(|it| self.has_own_comparisons(it))
                }
            }
    }

    /// `reversed(object)`, unless that is a matter of reading its items backwards.
    pub fn reversed_instance(&mut self, object: &Object) -> Flow<Option<Object>> {
        if let Some(items) = self.call_inherited(object, "__reversed__", [].into())? {
            return Ok(Some(items));
        }
        match object {
            Object::Ref(Class::Object(_), _)
                if self.inherited(object, "__getitem__")?.is_some() =>
            {
                self.prelude("backwards", [object.clone()]).map(Some)
            }
            Object::Ref(Class::Object(_) | Class::Instance("Cursor" | "Set"), _) => {
                type_error(format!("'{}' object is not reversible", object.type_name()))
            }
            _ => Ok(None),
        }
    }

    /// `dataclasses.replace`, of the instance in the cell `id`.
    pub fn replaced(
        &mut self,
        class: Handle,
        id: Id,
        changes: &[(Arc<str>, Object)],
    ) -> Flow<Object> {
        let Some(Constructor::Fields(fields)) = self.resolver.constructor(class) else {
            return refuse(
                "`replace` needs a dataclass whose `__init__` takes just its fields",
                "call its class",
            );
        };
        let mut keywords = changes.to_vec();
        for field in fields.iter().filter(|field| changes.iter().all(|it| it.0 != field.name)) {
            let value = self.attribute(&Object::Ref(Class::Object(class), id), &field.name)?;
            keywords.push((field.name.clone(), value));
        }
        self.construct(class, Arguments { positional: Vec::new(), keywords })
    }

    /// Refuses to assign an attribute if the class has a say in that.
    pub fn check_assignable(&mut self, class: Handle, name: &str) -> Flow<()> {
        let is_property = self.resolver.inherited(class, name).0 == Inherited::Property;
        if is_property || self.resolver.inherited(class, "__setattr__").1 != Binding::Missing {
            return refuse(
                format!("`{name}` is a property, or its class is frozen"),
                "assign a plain field",
            );
        }
        let has_only_slots = self.resolver.inherited(class, "__dict__").1 == Binding::Missing;
        if has_only_slots && self.resolver.attribute(class, name) == Binding::Missing {
            return refuse(format!("`{name}` is not in its class's `__slots__`"), "add it there");
        }
        Ok(())
    }

    /// `left operator right`, if the class of either has a method for it.
    pub fn overloaded(
        &mut self,
        operator: Operator,
        left: &Object,
        right: &Object,
    ) -> Flow<Option<Object>> {
        let Some((own, swapped)) = special_names(operator) else {
            let found = self.call_inherited(right, "__contains__", [left.clone()].into())?;
            return found.map(|it| Ok(Object::number(self.b, self.truth(&it)?))).transpose();
        };
        let (is_comparison, swapped) = (!swapped.starts_with('r'), format!("__{swapped}__"));
        // A subclass on the right goes first: in arithmetic, only with a method of its own.
        if let (Some(base), Some(class)) = (left.user_class(), right.user_class())
            && class != base
            && self.resolver.derives_from(class, base)
            && (is_comparison
                || self.resolver.inherited(class, &swapped)
                    != self.resolver.inherited(base, &swapped))
            && let Some(value) = self.call_inherited(right, &swapped, [left.clone()].into())?
        {
            return Ok(Some(value));
        }
        if let Some(value) =
            self.call_inherited(left, &format!("__{own}__"), [right.clone()].into())?
        {
            return Ok(Some(value));
        }
        // A named tuple has every comparison from `tuple`.
        if left.is_tuple() && left.user_class().is_some() && right.is_tuple() && is_comparison {
            return Ok(None);
        }
        if operator == Operator::Ne
            && matches!(left, Object::Ref(Class::Object(_), _))
            && let Some(equal) = self.overloaded(Operator::Eq, left, right)?
        {
            return Ok(Some(Object::number(self.b, self.b.not(self.truth(&equal)?))));
        }
        // NumPy takes any object for an item, and so never leaves an array to it.
        if left.as_array().is_some() {
            return Ok(None);
        }
        self.call_inherited(right, &swapped, [left.clone()].into())
    }

    /// `left operator= right`, if the class of `left` has a method for it.
    pub fn overloaded_in_place(
        &mut self,
        operator: Operator,
        left: &Object,
        right: &Object,
    ) -> Flow<Option<Object>> {
        let name = special_names(operator).map(|it| format!("__i{}__", it.0)).unwrap_or_default();
        self.call_inherited(left, &name, [right.clone()].into())
    }

    /// The names and values of an instance's fields.
    pub fn fields_of(&mut self, id: Id) -> Flow<Vec<(Arc<str>, Object)>> {
        let named = |(key, value): (Object, Object)| Some((key.as_str()?.clone(), value));
        Ok(self.entries(id)?.into_iter().filter_map(named).collect())
    }
}
