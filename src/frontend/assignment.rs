//! Variables, and assignment to them, to items and to several targets at once.

use looplift_graph::{ErrorKind, Value};
use ruff_python_ast::{self as ast, Expr, comparable::ComparableExpr};
use ruff_text_size::Ranged;

use super::{
    heap::{Id, Mark, Role},
    numpy::{self, Operator},
    object::{Atom, Class, Object, View},
    operators::{operator, set_methods},
    translator::{Flow, REWRITE, Stop, Translator, refuse},
};
use crate::error::Diagnostic;

impl<'a> Translator<'a> {
    /// The cell of a variable in scope, unless the name is global.
    pub fn variable(&self, name: &str) -> Option<Id> {
        let mut frames = std::iter::successors(Some(&self.frame), |frame| frame.parent.as_ref());
        frames.find_map(|frame| frame.variables.get(frame.code.scope.slot(name)?).copied())
    }

    pub fn load(&mut self, name: &str) -> Flow<Object> {
        let Some(id) = self.variable(name) else { return self.global(name) };
        let unbound = || {
            format!("cannot access local variable '{name}' where it is not associated with a value")
        };
        if !self.heap.is_older(id, self.heap.mark()) {
            return refuse(format!("`{name}` has ended with its branch or loop"), REWRITE);
        }
        match self.narrow(self.peek(id)) {
            Object::Blocked(Some(ref blocker))
                if let Some(rest) = blocker.message.strip_prefix("this changes") =>
            {
                let message = format!("`{name}` changes{rest}");
                // The fault is the variable's, however often it is used.
                match self.blockers.iter().any(|it| it.message == message) {
                    true => Err(Stop::Reported),
                    false => Err(Stop::Blocked(Diagnostic { message, ..(**blocker).clone() })),
                }
            }
            Object::Blocked(blocker) => Err(Stop::of(blocker)),
            Object::Unset => Err(Stop::raise(ErrorKind::UnboundLocal, unbound())),
            Object::Dead => Err(Stop::Reported),
            Object::OneOf(options) => {
                if let Some(&(unset, _)) = options.iter().find(|option| option.1 == Object::Unset) {
                    self.ensure(self.b.not(unset), ErrorKind::UnboundLocal, unbound(), &[])?;
                    self.assume(unset, false);
                }
                Ok(self.narrow(&Object::OneOf(options)))
            }
            value => Ok(value),
        }
    }

    pub fn store(&mut self, name: &str, value: Object) -> Flow<()> {
        let Some(id) = self.variable(name) else {
            return refuse(
                format!("a kernel cannot assign the global `{name}`"),
                "return the value instead",
            );
        };
        if let (Some(_), Role::Variable(name)) = (self.frame.code.globals, self.heap.cell(id).role)
        {
            if let Some(held) = value.cell().filter(|&it| self.heap.is_older(it, self.heap.mark()))
            {
                self.heap.cell_mut(held).name.get_or_insert(name);
            }
            match &value {
                Object::Scalar(scalar) => self.b.name(scalar.tensor.value, name),
                Object::Array(view) => {
                    if let Object::Buffer(tensor) = self.peek(view.root) {
                        self.b.name(tensor.value, name);
                    }
                }
                _ => {}
            }
        }
        self.set(id, value);
        Ok(())
    }

    pub fn assignment(&mut self, assignment: &'a ast::StmtAssign) -> Flow<()> {
        let value = self.evaluate(&assignment.value)?;
        let before = is_exchange(assignment).then(|| self.state.links.clone());
        assignment.targets.iter().try_for_each(|target| self.assign(target, value.clone()))?;
        // Exchanging a list's items leaves each in it as often as before.
        if let Some(before) = before {
            self.state.links.0.retain(|pair, _| pair.0 != pair.1 || before.0.contains_key(pair));
        }
        Ok(())
    }

    pub fn assign(&mut self, target: &'a Expr, value: Object) -> Flow<()> {
        self.within(target.range(), |this| match target {
            Expr::Name(name) => this.store(&name.id, value),
            Expr::Subscript(item) => {
                let (container, index) = (this.evaluate(&item.value)?, this.evaluate(&item.slice)?);
                this.set_item(&container, &index, &value)
            }
            Expr::Attribute(field) => {
                let owner = this.evaluate(&field.value)?;
                match (&*field.value, &owner, field.attr.as_str()) {
                    (Expr::Name(name), Object::Array(view), "shape") => {
                        this.set_shape(&name.id, view, value)
                    }
                    _ => this.set_attribute(&owner, &field.attr, value),
                }
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                let starred = elts.iter().position(Expr::is_starred_expr);
                let items = this
                    .split(&value, &mut |this, value| this.unpack(&value, elts.len(), starred))?;
                let items = items.as_tuple().ok_or(Stop::Reported)?;
                elts.iter()
                    .zip(&**items)
                    .try_for_each(|(target, item)| this.assign(target, item.clone()))
            }
            Expr::Starred(rest) => this.assign(&rest.value, value),
            _ => refuse("this cannot be assigned to", REWRITE),
        })
    }

    fn set_attribute(&mut self, owner: &Object, name: &str, value: Object) -> Flow<()> {
        let mut assign = |this: &mut Self, owner: Object| {
            match owner {
                Object::Ref(Class::Instance(_), _) if this.frame.code.globals.is_none() => {}
                Object::Ref(Class::Object(class), _) => this.check_assignable(class, name)?,
                Object::Atom(Atom::None) => return this.attribute(&owner, name),
                _ => {
                    return refuse(
                        "a kernel cannot assign this attribute",
                        "use a variable, or return the value",
                    );
                }
            }
            let table = owner.cell().ok_or(Stop::Reported)?;
            this.enter(table, &Object::text(name), value.clone()).map(|()| Object::NONE)
        };
        self.split(owner, &mut assign).map(drop)
    }

    /// `name.shape = shape`, which is `name = name.reshape(shape)` if nothing else holds the array.
    fn set_shape(&mut self, name: &str, view: &View, shape: Object) -> Flow<()> {
        let holders = self
            .heap
            .born_since(Mark::FIRST)
            .iter()
            .filter(|&&id| self.peek(id).has_part(&|it| it.as_array() == Some(view)));
        if holders.count() > 1
            || self.owner(view.root) != view.root
            || self.heap.cell(view.root).role != Role::Local
            || self.state.links.of(view.root).iter().any(|it| !self.heap.cell(it.0).is_view)
        {
            return refuse(
                "something else may hold this array, and see its shape change",
                "assign its `reshape`",
            );
        }
        let reshaped = self.call_method(&Object::Array(view.clone()), "reshape", [shape].into())?;
        self.store(name, reshaped)
    }

    /// A tuple of one value for each of `count` targets, one of which may be starred.
    pub fn unpack(&mut self, value: &Object, count: usize, starred: Option<usize>) -> Flow<Object> {
        let (b, sequence) = (self.b, self.sequence(value)?);
        let (length, named) = (self.length(&sequence)?, count - usize::from(starred.is_some()));
        let (wanted, least) =
            (b.int(named as i64), if starred.is_some() { "at least " } else { "" });
        let message = format!("not enough values to unpack (expected {least}{named}, got {{}})");
        self.ensure(b.ge(length, wanted), ErrorKind::Value, message, &[length])?;
        if starred.is_none() {
            let message = format!("too many values to unpack (expected {count})");
            self.ensure(b.le(length, wanted), ErrorKind::Value, message, &[])?;
        }
        let from_end = |k: usize| -> Value { b.sub(length, b.int((count - k) as i64)) };
        let mut items = Vec::new();
        for k in 0..count {
            items.push(match starred.map(|starred| k.cmp(&starred)) {
                Some(std::cmp::Ordering::Equal) => {
                    let bounds = [b.int(k as i64), from_end(k + 1)].map(|it| Object::number(b, it));
                    self.prelude("items_between", [sequence.clone()].into_iter().chain(bounds))?
                }
                Some(std::cmp::Ordering::Greater) => self.item_at(&sequence, from_end(k))?,
                _ => self.item_at(&sequence, b.int(k as i64))?,
            });
        }
        Ok(Object::tuple(items))
    }

    pub fn augmented_assignment(&mut self, statement: &'a ast::StmtAugAssign) -> Flow<()> {
        let update = |this: &mut Self, old: &Object| {
            let right = this.while_holding(old, statement.target.is_name_expr(), |this| {
                this.evaluate(&statement.value)
            })?;
            this.split(old, &mut |this, old| this.in_place(operator(statement.op), old, &right))
        };
        match &*statement.target {
            Expr::Name(name) => {
                let old = self.within(name.range(), |this| this.load(&name.id))?;
                let new = update(self, &old)?;
                if is_mutable(&old) { Ok(()) } else { self.store(&name.id, new) }
            }
            Expr::Subscript(item) => {
                let (container, index) = (self.evaluate(&item.value)?, self.evaluate(&item.slice)?);
                let old = self.get_item(&container, &index)?;
                let new = update(self, &old)?;
                let is_slice = matches!(index, Object::Record(super::object::Kind::Slice, _));
                // What was changed where it lies need not be put back.
                let in_place = match (&container, &old) {
                    (Object::Array(outer), Object::Array(inner)) => outer.root == inner.root,
                    (Object::Ref(Class::List | Class::Deque | Class::Dict, _), _) => {
                        is_mutable(&old) && !is_slice
                    }
                    (Object::Ref(Class::Instance("Mapping"), _), _) if is_mutable(&old) => {
                        let there = self.binary(Operator::In, &index, &container)?;
                        let (there, message) =
                            (self.truth(&there)?, "this removes the key that it updates");
                        self.ensure(there, ErrorKind::Runtime, message, &[]).map(|()| true)?
                    }
                    _ => false,
                };
                if in_place { Ok(()) } else { self.set_item(&container, &index, &new) }
            }
            Expr::Attribute(field) => {
                let owner = self.evaluate(&field.value)?;
                let old = self.attribute(&owner, &field.attr)?;
                let new = update(self, &old)?;
                // What was changed where it lies need not be put back, if that would have worked.
                match owner {
                    Object::Ref(Class::Object(class), _) if is_mutable(&old) => {
                        self.check_assignable(class, &field.attr)
                    }
                    _ => self.set_attribute(&owner, &field.attr, new),
                }
            }
            _ => refuse("this cannot be assigned to", REWRITE),
        }
    }

    /// The value of `left operator= right`.
    fn in_place(&mut self, operator: Operator, left: Object, right: &Object) -> Flow<Object> {
        if let Some(value) = self.overloaded_in_place(operator, &left, right)? {
            return Ok(value);
        }
        match (&left, operator) {
            (Object::Array(view), _) => {
                self.split_all(std::slice::from_ref(right), &mut |this| {
                    let items =
                        numpy::in_place(this.b, operator, this.read(view)?, &this.operand(right)?)?;
                    this.overwrite(view, items).map(|()| Object::NONE)
                })?
            }
            (Object::Ref(Class::List | Class::Deque, list), Operator::Add)
                if !matches!(right, Object::Array(_)) =>
            {
                self.extend(*list, right).map(|()| Object::NONE)?
            }
            (Object::Ref(Class::List, _), Operator::Mul) if matches!(right, Object::Scalar(_)) => {
                let items = self.binary(operator, &left, right)?;
                self.call_method(&left, "clear", [].into())?;
                self.call_method(&left, "extend", [items].into())?
            }
            _ if left.is_set()
                && let Some((_, Some(method))) = set_methods(operator) =>
            {
                self.split(right, &mut |this, right| match right.is_set() {
                    true => this.call_method(&left, method, [right].into()),
                    false => refuse("this update of a set needs another set", "use `set(...)`"),
                })?
            }
            _ if left.is_ragged() && operator != Operator::MatMul => {
                self.split(right, &mut |this, right| {
                    this.ragged_update(&left, &[right], |this, own, flat| {
                        this.in_place(operator, own, &flat[0])
                    })
                })?
            }
            (Object::Ref(..), _) if is_mutable(&left) => {
                return refuse(
                    "this update is not supported",
                    "assign the result of the plain operator",
                );
            }
            _ => return self.binary(operator, &left, right),
        };
        Ok(left)
    }

    pub fn delete(&mut self, target: &'a Expr) -> Flow<()> {
        match target {
            Expr::Name(name) => {
                self.load(&name.id)?;
                self.store(&name.id, Object::Unset)
            }
            Expr::Subscript(item) => {
                let (container, index) = (self.evaluate(&item.value)?, self.evaluate(&item.slice)?);
                self.call_method(&container, "__delitem__", [index].into()).map(drop)
            }
            Expr::Tuple(targets) => targets.iter().try_for_each(|target| self.delete(target)),
            _ => refuse("this cannot be deleted", REWRITE),
        }
    }
}

/// Whether an augmented assignment changes this very object.
fn is_mutable(object: &Object) -> bool {
    match object {
        Object::OneOf(options) => options.iter().all(|option| is_mutable(&option.1)),
        _ => {
            matches!(object, Object::Array(_) | Object::Ref(..))
                && !object.is_tuple()
                && object.user_class().is_none()
        }
    }
}

/// Whether it has the form `a[i], a[j] = a[j], a[i]`.
fn is_exchange(assignment: &ast::StmtAssign) -> bool {
    let ([Expr::Tuple(targets)], Expr::Tuple(values)) =
        (&assignment.targets[..], &*assignment.value)
    else {
        return false;
    };
    targets.len() == 2
        && targets.iter().all(Expr::is_subscript_expr)
        && targets
            .iter()
            .map(ComparableExpr::from)
            .eq(values.iter().rev().map(ComparableExpr::from))
}
