//! `looplift.loop_options`. Only `maximum_iterations` changes what a loop does: the other options
//! are claims, which are checked against what the translator infers anyway.

use looplift_graph::{
    ErrorKind, Graph, LoopInfo, Place, Remark, Template, Value, unmet_parallel_demands,
};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::Ranged;

use super::{
    loops::Pace,
    object::{Class, Kind, Object},
    scope::Names,
    translator::{Flow, Stop, Translator, refuse},
};
use crate::{
    error::{CompileError, Diagnostic, Location},
    ops,
};

/// Extents, of which `None` is free.
pub type Pattern = Vec<Option<Value>>;

/// A loop's body, and how it is to run.
#[derive(Default)]
pub struct Options<'a> {
    pub pace: Pace,
    /// Without the call that gave the options.
    body: &'a [Stmt],
    call: Option<&'a ast::ExprCall>,
    /// The expression of `maximum_iterations`.
    limit: Option<&'a Expr>,
    undefined: Vec<&'a str>,
    shapes: Vec<(&'a str, Pattern)>,
}

impl<'a> Translator<'a> {
    /// Reads the options of a loop that is about to start.
    pub fn loop_options(
        &mut self,
        statement: &'a Stmt,
        body: &'a [Stmt],
        pace: Pace,
    ) -> Flow<Options<'a>> {
        let call = body.first().and_then(|first| first.as_expr_stmt()?.value.as_call_expr());
        let Some(call) =
            call.filter(|call| self.names_library(&call.func, "looplift.loop_options"))
        else {
            return Ok(Options { pace, body, ..Options::default() });
        };
        let mut options =
            Options { pace, body: &body[1..], call: Some(call), ..Options::default() };
        self.attempt(|this| {
            this.within(call.range(), |this| this.read_options(statement, call, &mut options))
        })?;
        Ok(options)
    }

    fn read_options(
        &mut self,
        statement: &'a Stmt,
        call: &'a ast::ExprCall,
        options: &mut Options<'a>,
    ) -> Flow<()> {
        if !call.arguments.args.is_empty() {
            return refuse("`loop_options` takes only keywords", "name each option");
        }
        let mut used = Names::in_block(options.body);
        match statement {
            Stmt::For(it) => used.bound.extend(Names::in_expression(&it.target).bound),
            Stmt::While(it) => used.bound.extend(Names::in_expression(&it.test).bound),
            _ => {}
        }
        let (mut info, mut lists) = (LoopInfo::clone(&options.pace.info), [None, None, None]);
        for keyword in &call.arguments.keywords {
            self.within(keyword.range(), |this| {
                let option = keyword.arg.as_ref().map_or("**", |name| name.as_str());
                let read = Names::in_expression(&keyword.value).read;
                if let Some(name) = read.iter().find(|name| used.bound.contains(name)) {
                    return refuse(
                        format!("`{option}` depends on `{name}`, which the loop assigns"),
                        INVARIANT,
                    );
                }
                let value = this.evaluate(&keyword.value)?;
                let wrong = |what: &str| {
                    refuse(format!("`{option}` must be {what}"), "give a constant of that kind")
                };
                match option {
                    _ if value == Object::NONE && OPTIONS.contains(&option) => {}
                    "name" if value.as_str().is_some() => info.name = value.as_str().cloned(),
                    "name" => return wrong("a string"),
                    "parallel" => {
                        match value.as_int(this.b).filter(|_| value.type_name() == "bool") {
                            Some(wanted) => info.parallel = Some(wanted != 0),
                            None => return wrong("`True` or `False`"),
                        }
                    }
                    "maximum_iterations" => match this.index(&value) {
                        Ok(limit) => {
                            (options.pace.limit, options.limit) =
                                (Some(limit), Some(&keyword.value))
                        }
                        Err(Stop::Raise(..)) => {
                            return refuse("`maximum_iterations` must be an integer", "use `int`");
                        }
                        Err(stop) => return Err(stop),
                    },
                    "carried" => lists[0] = Some(this.variables_named(&value)?),
                    "include" => lists[1] = Some(this.variables_named(&value)?),
                    "exclude" => lists[2] = Some(this.variables_named(&value)?),
                    "undefined" => options.undefined = this.variables_named(&value)?,
                    "shape_invariants" => {
                        let Object::Ref(Class::Dict, id) = value else {
                            return wrong("a dictionary");
                        };
                        let Object::Record(Kind::Table(keys), shapes) = this.content(id)? else {
                            return wrong("a dictionary");
                        };
                        let names = this.variables_named(&Object::Record(Kind::Tuple, keys))?;
                        for (name, shape) in names.into_iter().zip(&*shapes) {
                            options.shapes.push((name, this.pattern(shape)?));
                        }
                    }
                    _ => {
                        let help = format!("the options are {}", OPTIONS.join(", "));
                        return refuse(format!("`loop_options` has no option `{option}`"), &help);
                    }
                }
                Ok(())
            })?;
        }
        if info.parallel == Some(true) {
            let unit = self.frame.code.unit;
            self.demands
                .push((self.b.place_in(&unit.file, unit.line(statement.start())), self.location()));
        }
        options.pace.info = info.into();
        self.check_claims(statement, &used, lists, options)?;
        self.check_shapes(options, "on entry to")
    }

    /// Checks `carried`, `include` and `exclude`.
    fn check_claims(
        &mut self,
        statement: &Stmt,
        used: &Names,
        lists: [Option<Vec<&str>>; 3],
        options: &Options,
    ) -> Flow<()> {
        let [carried, include, exclude] = lists;
        if carried.is_some() && (include.is_some() || exclude.is_some()) {
            return refuse(
                "`carried` is the complete list, so `include` and `exclude` contradict it",
                "give one or the other",
            );
        }
        let (frame, label) = (self.frame.clone(), label(options));
        let (include, exclude) = (include.unwrap_or_default(), exclude.unwrap_or_default());
        let scope = &frame.code.scope;
        for (slot, name) in scope.names.iter().enumerate() {
            let is_changed = used.bound.contains(name)
                || used.item_written.contains(name)
                || used.updated.contains(name);
            let is_needed = match options.undefined.contains(name) {
                true => scope.crosses_trips(statement, slot),
                false => scope.outlives_trip(statement, slot),
            };
            let is_carried = is_changed && is_needed;
            let is_listed =
                include.contains(name) || carried.as_ref().is_some_and(|it| it.contains(name));
            if exclude.contains(name)
                && (is_listed || options.shapes.iter().any(|it| it.0 == *name))
            {
                return refuse(
                    format!("`{name}` is excluded, and also said to be carried"),
                    "drop one of the two",
                );
            } else if exclude.contains(name) && is_carried {
                let reason = if scope.crosses_trips(statement, slot) {
                    "a later trip of"
                } else {
                    "code after"
                };
                return refuse(
                    format!("`{name}` is excluded, but {reason} {label} reads it"),
                    "do not exclude it",
                );
            } else if is_carried && carried.is_some() && !is_listed {
                return refuse(
                    format!("`carried` leaves out `{name}`, which {label} needs"),
                    "add it to the list",
                );
            } else if include.contains(name) && *self.peek(frame.variables[slot]) == Object::Unset {
                return refuse(
                    format!("`{name}` is included, but has no value before {label}"),
                    "assign it first",
                );
            } else if is_listed && !is_carried {
                let (unit, text) = (frame.code.unit, format!("`{name}` is carried needlessly"));
                let inner =
                    self.b.set_place(self.b.place_in(&unit.file, unit.line(statement.start())));
                if !self
                    .b
                    .graph()
                    .remarks
                    .iter()
                    .any(|it| it.text == text && it.place == self.b.place())
                {
                    self.b.remark(text);
                }
                self.b.set_place(inner);
            }
        }
        Ok(())
    }

    /// The variables that a list of strings names.
    fn variables_named(&mut self, list: &Object) -> Flow<Vec<&'a str>> {
        let wrong = || refuse("variables are named by a list of strings", "write `[\"name\"]`");
        let Some(items) = self.known_items(list) else { return wrong() };
        let scope = &self.frame.code.scope;
        let mut names = Vec::new();
        for item in &*items {
            let Some(name) = item.as_str() else { return wrong() };
            let Some(slot) = scope.slot(name) else {
                return refuse(
                    format!("this function has no variable `{name}`"),
                    "check its spelling",
                );
            };
            names.push(scope.names[slot]);
        }
        Ok(names)
    }

    pub fn pattern(&mut self, shape: &Object) -> Flow<Pattern> {
        let Some(extents) = self.known_items(shape) else {
            return refuse("a shape is a tuple of extents and `None`s", "write `(None, 4)`");
        };
        extents.iter().map(|it| (*it != Object::NONE).then(|| self.index(it)).transpose()).collect()
    }

    /// Whether extents of the same rank fit a pattern.
    pub fn fits(&self, shape: &[Value], pattern: &[Option<Value>]) -> Value {
        self.b.all(
            shape.iter().zip(pattern).filter_map(|(&own, &wanted)| Some(self.b.eq(own, wanted?))),
        )
    }

    fn check_shapes(&mut self, options: &Options, when: &str) -> Flow<()> {
        for (name, pattern) in &options.shapes {
            if self.variable(name).is_some_and(|id| *self.peek(id) == Object::Unset) {
                continue;
            }
            let (value, label) = (self.load(name)?, label(options));
            self.split(&value, &mut |this, value| {
                let shape = this.operand(&value)?.to_array(this.b)?.shape(this.b);
                let fits = this
                    .b
                    .and(this.b.boolean(shape.len() == pattern.len()), this.fits(&shape, pattern));
                let breach = format!("`{name}` breaks its shape invariant {when} {label}");
                if this.b.as_bool(fits) == Some(false) {
                    return refuse(breach, "use `None` for an extent that changes");
                }
                let message = format!(
                    "{}: its shape is {}",
                    Template::escape(&breach),
                    ops::shape_template(shape.len())
                );
                this.ensure(fits, ErrorKind::Value, message, &shape).map(|()| Object::NONE)
            })?;
        }
        Ok(())
    }

    /// The body of a loop, with what must hold after it.
    pub fn trip(&mut self, options: &Options<'a>) -> Flow<()> {
        self.block(options.body)?;
        let Some(call) = options.call else { return Ok(()) };
        let mut check = |this: &mut Self, returned: bool| {
            if !returned {
                this.check_shapes(options, "after a trip of")?;
            }
            match options.limit.filter(|_| !returned) {
                Some(limit)
                    if Some(this.evaluate(limit).and_then(|it| this.index(&it))?)
                        != options.pace.limit =>
                {
                    refuse("`maximum_iterations` may change while the loop runs", INVARIANT)
                }
                _ => Ok(()),
            }
        };
        let returned = self.flag(self.exits.returned);
        self.attempt(|this| this.within(call.range(), |this| this.branch(returned, &mut check)))
            .map(drop)
    }

    pub fn after_loop(&mut self, options: &Options<'a>) -> Flow<()> {
        for name in &options.undefined {
            let message =
                format!("`{name}` is read after {}, which declares it undefined", label(options));
            self.store(
                name,
                Object::blocked(Diagnostic::new(message).help("assign it again first")),
            )?;
        }
        Ok(())
    }
}

const OPTIONS: [&str; 8] = [
    "name",
    "carried",
    "include",
    "exclude",
    "undefined",
    "maximum_iterations",
    "shape_invariants",
    "parallel",
];

const INVARIANT: &str = "compute it before the loop, in a variable of its own";

fn label(options: &Options) -> String {
    format!("the loop `{}`", options.pace.info.name.as_deref().unwrap_or_default())
}

/// Refuses the loops, among those at these places, that demand threads and cannot have them.
pub fn check_demands(graph: &Graph, demands: &[(Place, Location)]) -> Result<(), CompileError> {
    let unmet = if demands.is_empty() { Vec::new() } else { unmet_parallel_demands(graph) };
    let blocker = |remark: Remark| {
        let (_, location) = demands.iter().find(|it| it.0 == remark.place).unwrap_or(&demands[0]);
        Diagnostic::new(format!("the trips of this loop cannot run in parallel: {}", remark.text))
            .help("remove `parallel=True`, or make the trips independent")
            .at(location.clone())
    };
    let blockers: Vec<_> = unmet.into_iter().map(blocker).collect();
    if blockers.is_empty() { Ok(()) } else { Err(CompileError { blockers }) }
}
