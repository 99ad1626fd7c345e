//! Calls of Python functions, all of which are inlined.

use std::{rc::Rc, sync::Arc};

use looplift_graph::ErrorKind;
use ruff_python_ast as ast;
use ruff_text_size::Ranged;

use super::{
    heap::Role,
    numpy,
    object::{Atom, Class, Kind, Object},
    prelude,
    syntax::{Body, Definition},
    translator::{Closure, Exits, Flow, Frame, REWRITE, Stop, Translator, refuse, type_error},
};
use crate::{limits::CALL_NESTING, signature::Handle};

#[derive(Clone, Default)]
pub struct Arguments {
    pub positional: Vec<Object>,
    pub keywords: Vec<(Arc<str>, Object)>,
}

impl<const N: usize> From<[Object; N]> for Arguments {
    fn from(positional: [Object; N]) -> Self {
        Self { positional: positional.into(), keywords: Vec::new() }
    }
}

impl Arguments {
    /// Positional ones, then keywords.
    pub fn all(&self) -> Vec<Object> {
        self.positional.iter().chain(self.keywords.iter().map(|it| &it.1)).cloned().collect()
    }

    pub fn after(mut self, receiver: &Object) -> Self {
        self.positional.insert(0, receiver.clone());
        self
    }

    /// One argument for each of `names`, of which the first `required` must be given.
    pub fn bind<const N: usize>(
        &self,
        function: &str,
        names: [&str; N],
        required: usize,
    ) -> Flow<[Option<Object>; N]> {
        let bound = self.bind_all(function, &names, required)?;
        Ok(std::array::from_fn(|position| bound[position].clone()))
    }

    pub fn bind_all(
        &self,
        function: &str,
        names: &[&str],
        required: usize,
    ) -> Flow<Vec<Option<Object>>> {
        if self.positional.len() > names.len() {
            let (most, given) = (names.len(), self.positional.len());
            return type_error(format!(
                "{function}() takes at most {most} positional arguments but {given} were given"
            ));
        }
        let mut bound: Vec<_> =
            (0..names.len()).map(|it| self.positional.get(it).cloned()).collect();
        for (name, value) in &self.keywords {
            let Some(position) = names.iter().position(|it| *it == &**name) else {
                return type_error(format!(
                    "{function}() got an unexpected keyword argument '{name}'"
                ));
            };
            if bound[position].replace(value.clone()).is_some() {
                return type_error(format!(
                    "{function}() got multiple values for argument '{name}'"
                ));
            }
        }
        match bound[..required].iter().position(Option::is_none) {
            Some(position) => missing(function, names[position]),
            None => Ok(bound),
        }
    }
}

fn missing<T>(function: &str, parameter: &str) -> Flow<T> {
    type_error(format!("{function}() missing required argument '{parameter}'"))
}

impl<'a> Translator<'a> {
    pub fn call_expression(&mut self, call: &'a ast::ExprCall) -> Flow<Object> {
        let callee = self.attempt(|this| {
            let callee = this.evaluate(&call.func)?;
            this.within(call.func.range(), |this| this.check_callable(&callee)).map(|()| callee)
        })?;
        let receiver = match &callee {
            Some(Object::Record(Kind::Method(_), receiver)) => receiver[0].clone(),
            _ => Object::NONE,
        };
        let mut callee = callee;
        let positional = self
            .while_holding(&receiver, true, |this| this.positional(&mut callee, &call.arguments))?;
        let mut arguments = Arguments { positional, keywords: Vec::new() };
        for keyword in &call.arguments.keywords {
            let value = self.evaluate(&keyword.value)?;
            match &keyword.arg {
                Some(name) => arguments.keywords.push((name.as_str().into(), value)),
                None => arguments.keywords.extend(self.named_values(&value)?),
            }
        }
        self.call(&callee.ok_or(Stop::Reported)?, arguments)
    }

    /// Evaluates positional arguments. A lone starred one may be as long as the callee needs, or of
    /// any length if the prelude has a form of the callee that takes it whole.
    fn positional(
        &mut self,
        callee: &mut Option<Object>,
        given: &'a ast::Arguments,
    ) -> Flow<Vec<Object>> {
        if let (Some(Object::Atom(Atom::Library(name))), [ast::Expr::Starred(star)], []) =
            (&*callee, &*given.args, &*given.keywords)
            && let whole = format!("{name}.starred")
            && prelude::defines(&whole)
        {
            let iterable = self.evaluate(&star.value)?;
            let items = self.split(&iterable, &mut |this, it| this.tuple_of(&it))?;
            if let Some(items) = items.as_tuple() {
                return Ok(items.to_vec());
            }
            *callee = Some(Object::library(whole));
            return Ok(vec![items]);
        }
        let mut starred =
            given.args.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_starred_expr()?)));
        let (Some((at, star)), None, Some(callee), []) =
            (starred.next(), starred.next(), callee.as_ref(), &*given.keywords)
        else {
            return self.evaluate_all(&given.args);
        };
        let Some(count) = self.arity(callee).and_then(|it| it.checked_sub(given.args.len() - 1))
        else {
            return self.evaluate_all(&given.args);
        };
        let (b, mut items) = (self.b, self.evaluate_all(&given.args[..at])?);
        items.extend(self.within(star.range(), |this| {
            let iterable = this.evaluate(&star.value)?;
            let sequence = this.sequence(&iterable)?;
            let length = this.length(&sequence)?;
            if b.as_int(length).is_some() {
                return this.all_items(&sequence);
            }
            let message = format!("`*` gives {{}} arguments where the function takes {count}");
            this.ensure(b.eq(length, b.int(count as i64)), ErrorKind::Type, message, &[length])?;
            (0..count).map(|at| this.item_at(&sequence, b.int(at as i64))).collect()
        })?);
        items.extend(self.evaluate_all(&given.args[at + 1..])?);
        Ok(items)
    }

    /// How many positional arguments a function takes, if it takes just one number of them.
    fn arity(&mut self, callee: &Object) -> Option<usize> {
        let code = match callee {
            Object::Atom(Atom::Library(name)) => {
                return numpy::is_function(&format!("{name}.outer")).then_some(2);
            }
            Object::Atom(Atom::NamedTuple(_, fields)) => return Some(fields.len()),
            Object::Atom(Atom::Function(function)) => self.external(*function).ok()?,
            Object::Ref(Class::Closure, id) => self.closures[id].code.clone(),
            _ => return None,
        };
        let parameters = code.definition.parameters.filter(|all| all.vararg.is_none())?;
        let positional = || parameters.posonlyargs.iter().chain(&parameters.args);
        positional().all(|it| it.default.is_none()).then(|| positional().count())
    }

    pub fn call(&mut self, callee: &Object, arguments: Arguments) -> Flow<Object> {
        self.split(callee, &mut |this, callee| match &callee {
            Object::Atom(Atom::Library(name)) => this.call_library(name, arguments.clone()),
            Object::Atom(Atom::Function(function)) => {
                let closure =
                    Closure { code: this.external(*function)?, parent: None, defaults: Vec::new() };
                this.invoke(&closure, arguments.clone())
            }
            Object::Ref(Class::Closure, id) => {
                this.invoke(&this.closures[id].clone(), arguments.clone())
            }
            Object::Record(Kind::Method(name), receiver) => {
                this.call_method(&receiver[0], name, arguments.clone())
            }
            Object::Atom(Atom::NamedTuple(class, fields)) => {
                this.check_named_tuple(*class, fields, &["__new__", "__init__"])?;
                let names: Vec<_> = fields.iter().map(|it| &**it).collect();
                let mut items = Vec::new();
                for (item, name) in
                    arguments.bind_all("a named tuple", &names, 0)?.into_iter().zip(&names)
                {
                    items.push(item.map_or_else(|| this.default_field(*class, name), Ok)?);
                }
                this.bounded(Object::record(Kind::Named(*class, fields.clone()), items))
            }
            Object::Atom(Atom::Exception(_)) => refuse(
                "an exception must be made where it is raised",
                "write `raise ValueError(...)`",
            ),
            Object::Atom(Atom::Namespace(class)) => this.construct(*class, arguments.clone()),
            Object::Record(Kind::Bound, parts) => {
                this.call(&parts[0], arguments.clone().after(&parts[1]))
            }
            _ if let Some(value) =
                this.call_inherited(&callee, "__call__", arguments.clone())? =>
            {
                Ok(value)
            }
            _ => type_error(format!("'{}' object is not callable", callee.type_name())),
        })
    }

    fn default_field(&mut self, class: Handle, name: &str) -> Flow<Object> {
        let Ok(defaults) = self.member(class, "_field_defaults") else {
            return refuse("a field is left out", "give every field");
        };
        let found = self.named_values(&defaults)?.into_iter().find(|it| &*it.0 == name);
        found.map_or_else(|| missing("__new__", name), |it| Ok(it.1))
    }

    /// A function, lambda or comprehension that is defined here.
    pub fn closure(&mut self, definition: Definition<'a>) -> Flow<Object> {
        let (parent, mut defaults) = (self.frame.clone(), Vec::new());
        for parameter in
            definition.parameters.into_iter().flat_map(|all| all.iter_non_variadic_params())
        {
            if let Some(default) = parameter.default() {
                defaults.push((parameter.name().as_str(), self.evaluate(default)?));
            }
        }
        let code = self.code(parent.code.unit, definition, parent.code.globals);
        Ok(self.function(Closure { code, parent: Some(parent), defaults }))
    }

    pub fn function(&mut self, closure: Closure<'a>) -> Object {
        let id = self.allocate(Role::Local, Object::Dead);
        self.closures.insert(id, closure);
        Object::Ref(Class::Closure, id)
    }

    /// Unset variables for a run of `closure`.
    pub fn new_frame(&mut self, closure: &Closure<'a>) -> Rc<Frame<'a>> {
        let context = self.allocate(Role::Local, Object::Dead);
        let variable = |(slot, &name): (usize, &&'a str)| {
            let id = self.heap.id(context, u32::MAX, slot as u32);
            self.heap.create(id, Role::Variable(name), Object::Unset)
        };
        let variables = closure.code.scope.names.iter().enumerate().map(variable).collect();
        Frame { code: closure.code.clone(), context, variables, parent: closure.parent.clone() }
            .into()
    }

    /// Translates code whose `break` and `return` are its own.
    pub fn with_own_exits<T>(&mut self, translate: impl FnOnce(&mut Self) -> Flow<T>) -> Flow<T> {
        let not_taken = Object::number(self.b, self.b.boolean(false));
        let cells = [not_taken.clone(), not_taken.clone(), not_taken, Object::Dead];
        let cells @ [skipping, broke, returned, result] =
            cells.map(|it| self.allocate(Role::Variable(""), it));
        let outer = std::mem::replace(&mut self.exits, Exits { skipping, broke, returned, result });
        let value = translate(self);
        self.exits = outer;
        for id in cells {
            self.state.changed.remove(id);
        }
        value
    }

    pub fn invoke(&mut self, closure: &Closure<'a>, arguments: Arguments) -> Flow<Object> {
        let code = &closure.code;
        // The prelude recurses only over what is known now, such as an array's axes.
        if code.globals.is_some() && self.calls.iter().any(|outer| Rc::ptr_eq(outer, code)) {
            let message =
                format!("`{}` calls itself, and recursion is not supported", code.definition.name);
            return refuse(message, "use a loop, with a list as the stack");
        }
        self.in_call(closure, |this| {
            this.bind_parameters(closure, arguments)?;
            if code.scope.is_generator { Ok(this.unstarted(closure)) } else { this.body() }
        })
    }

    /// Runs the present function, whose parameters are bound.
    pub fn body(&mut self) -> Flow<Object> {
        self.with_own_exits(|this| {
            match this.frame.code.definition.body {
                Body::Block(statements) => {
                    this.block(statements)?;
                    this.unless(this.flag(this.exits.returned), &mut |this| {
                        this.leave(Object::NONE)
                    })?;
                }
                Body::Value(value) | Body::Items(_, value, _) => {
                    let value = this.evaluate(value)?;
                    this.leave(value)?;
                }
            }
            this.content(this.exits.result)
        })
    }

    /// Translates in a new frame for `closure`.
    pub fn in_call(
        &mut self,
        closure: &Closure<'a>,
        translate: impl FnOnce(&mut Self) -> Flow<Object>,
    ) -> Flow<Object> {
        let code = &closure.code;
        if self.calls.len() == CALL_NESTING {
            return refuse(format!("calls nest more than {CALL_NESTING} deep here"), "use a loop");
        }
        let frame = self.new_frame(closure);
        self.calls.push(code.clone());
        let value = self.in_frame(frame.clone(), frame.context, translate);
        self.calls.pop();
        for (id, _) in frame.variables.iter().zip(&code.scope.captured).filter(|it| !it.1) {
            self.state.changed.remove(*id);
        }
        value
    }

    fn bind_parameters(&mut self, closure: &Closure<'a>, mut arguments: Arguments) -> Flow<()> {
        let Definition { name: function, parameters, .. } = closure.code.definition;
        let Some(parameters) = parameters else {
            return arguments.bind_all(function, &[], 0).map(drop);
        };
        let named: Vec<_> = parameters.iter_non_variadic_params().collect();
        let names: Vec<_> = named.iter().map(|it| it.name().as_str()).collect();
        let (only_positional, positional) =
            (parameters.posonlyargs.len(), named.len() - parameters.kwonlyargs.len());
        let extra = arguments.positional.split_off(arguments.positional.len().min(positional));
        let (keywords, unknown) = arguments
            .keywords
            .into_iter()
            .partition::<Vec<_>, _>(|it| names[only_positional..].contains(&&*it.0));
        // The library's own function may well take what the prelude's does not.
        let surplus = match (unknown.first(), &parameters.kwarg) {
            (Some((name, _)), None) => Some(format!("the argument `{name}`")),
            _ => (!extra.is_empty() && parameters.vararg.is_none())
                .then(|| "so many arguments".into()),
        };
        if let (Some(surplus), None) = (surplus, closure.code.globals) {
            let function = function.rsplit("__").find(|it| !it.is_empty()).unwrap_or(function);
            return refuse(format!("`{function}` does not take {surplus} in a kernel"), REWRITE);
        }
        match &parameters.vararg {
            Some(rest) => self.store(&rest.name, Object::tuple(extra))?,
            None if extra.is_empty() => {}
            None => {
                let given = positional + extra.len();
                return type_error(format!(
                    "{function}() takes at most {positional} positional arguments but {given} were given"
                ));
            }
        }
        match (&parameters.kwarg, unknown.first()) {
            (Some(rest), _) => {
                let table = self.new_table(
                    Class::Dict,
                    unknown.into_iter().map(|(name, it)| (Object::text(name), it)),
                );
                self.store(&rest.name, table)?;
            }
            (None, Some((name, _))) => {
                return type_error(format!(
                    "{function}() got an unexpected keyword argument '{name}'"
                ));
            }
            (None, None) => {}
        }
        let bound = Arguments { positional: arguments.positional, keywords }
            .bind_all(function, &names, 0)?;
        for ((parameter, name), given) in named.into_iter().zip(names).zip(bound) {
            let made_here = closure.defaults.iter().find(|it| it.0 == name).map(|it| it.1.clone());
            let value = match (given.or(made_here), closure.code.globals, parameter.default()) {
                (Some(value), ..) => Some(value),
                (None, None, Some(default)) => Some(self.evaluate(default)?),
                (None, Some(handle), _) if closure.parent.is_none() => {
                    self.default(handle, name)?
                }
                _ => None,
            };
            self.store(name, value.map_or_else(|| missing(function, name), Ok)?)?;
        }
        Ok(())
    }
}
