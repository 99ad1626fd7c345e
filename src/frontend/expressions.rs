//! Expressions, operators and attributes.

use looplift_graph::{DType, ErrorKind, Scalar as Constant, Value};
use ruff_python_ast::{BoolOp, Expr, Number, UnaryOp};
use ruff_text_size::Ranged;

use super::{
    numpy::{self, UnaryOperator},
    object::{Atom, Class, Kind, Object, Scalar},
    operators::operator,
    scope::Names,
    syntax::Definition,
    translator::{Flow, REWRITE, Stop, Translator, refuse, type_error},
};
use crate::{
    limits::KERNEL_RANK,
    ops::{Element, Tensor},
};

impl<'a> Translator<'a> {
    pub fn evaluate(&mut self, expression: &'a Expr) -> Flow<Object> {
        self.within(expression.range(), |this| match this.expression(expression)? {
            Object::Array(view) if view.rank() > KERNEL_RANK => {
                refuse(format!("this has more than {KERNEL_RANK} axes"), "use fewer")
            }
            value => Ok(value),
        })
    }

    fn expression(&mut self, expression: &'a Expr) -> Flow<Object> {
        let b = self.b;
        match expression {
            Expr::Name(name) => self.load(&name.id),
            Expr::NumberLiteral(it) => self.number(&it.value),
            Expr::BooleanLiteral(it) => Ok(Object::number(b, b.boolean(it.value))),
            Expr::StringLiteral(it) => Ok(Object::text(it.value.to_str())),
            Expr::NoneLiteral(_) => Ok(Object::NONE),
            Expr::EllipsisLiteral(_) => Ok(Object::Atom(Atom::Ellipsis)),
            Expr::Tuple(it) => self.display(&it.elts, Class::Tuple),
            Expr::List(it) => self.display(&it.elts, Class::List),
            Expr::Dict(it) => self.dictionary(it),
            Expr::Set(it) => {
                let items = self.display(&it.elts, Class::Tuple)?;
                let is_constant = it.len() > 1 && Names::in_expression(expression).read.is_empty();
                let maker = if is_constant { "set_of_constants" } else { "builtins.set" };
                self.call(&Object::library(maker), [items].into())
            }
            Expr::Slice(it) => {
                let mut bound = |it: &'a Option<Box<Expr>>| {
                    it.as_ref().map_or(Ok(Object::NONE), |it| self.evaluate(it))
                };
                Ok(Object::record(
                    Kind::Slice,
                    [bound(&it.lower)?, bound(&it.upper)?, bound(&it.step)?],
                ))
            }
            Expr::Attribute(it) => {
                let owner = self.evaluate(&it.value)?;
                self.attribute(&owner, &it.attr)
            }
            Expr::Subscript(it) => {
                let (container, index) = (self.evaluate(&it.value)?, self.evaluate(&it.slice)?);
                self.get_item(&container, &index)
            }
            Expr::Call(call) => self.call_expression(call),
            Expr::BinOp(it) => {
                let [left, right] = self.evaluate_both(&it.left, &it.right)?;
                self.binary(operator(it.op), &left, &right)
            }
            Expr::UnaryOp(it) => {
                let (operator, method) = match it.op {
                    UnaryOp::Not => return Ok(Object::number(b, b.not(self.test(&it.operand)?))),
                    UnaryOp::Invert => (UnaryOperator::Invert, "__invert__"),
                    UnaryOp::UAdd => (UnaryOperator::Pos, "__pos__"),
                    UnaryOp::USub => (UnaryOperator::Neg, "__neg__"),
                };
                let value = self.evaluate(&it.operand)?;
                self.split(&value, &mut |this, value| {
                    if let Some(value) = this.call_inherited(&value, method, [].into())? {
                        return Ok(value);
                    }
                    if value == Object::NONE || value.is_list_or_range() {
                        let class = value.type_name();
                        return type_error(format!(
                            "bad operand type for a unary operator: '{class}'"
                        ));
                    }
                    let apply = |this: &mut Self, operands: Vec<Object>| {
                        let result = numpy::unary(b, operator, &this.operand(&operands[0])?)?;
                        Ok(this.object(result))
                    };
                    match value.is_ragged() {
                        true => this.ragged_map(&[value], apply),
                        false => apply(this, vec![value]),
                    }
                })
            }
            Expr::Compare(it) => {
                let left = self.evaluate(&it.left)?;
                self.comparisons(&left, &it.ops, &it.comparators)
            }
            Expr::BoolOp(it) => self.short_circuit(it.op, &it.values, false),
            Expr::If(it) => {
                let holds = self.test(&it.test)?;
                self.choose(holds, &mut |this, holds| {
                    this.evaluate(if holds { &it.body } else { &it.orelse })
                })
            }
            Expr::Named(it) => {
                let value = self.evaluate(&it.value)?;
                self.assign(&it.target, value.clone()).map(|()| value)
            }
            Expr::Lambda(_) => {
                self.closure(Definition::of_expression(expression).expect("it is one"))
            }
            Expr::Generator(it) => self.generator(expression, &it.generators[0].iter),
            Expr::ListComp(it) => {
                let items = self.generator(expression, &it.generators[0].iter)?;
                self.list_of(&items)
            }
            Expr::SetComp(it) => {
                let items = self.generator(expression, &it.generators[0].iter)?;
                self.call(&Object::library("builtins.set"), [items].into())
            }
            Expr::DictComp(it) => {
                let pairs = self.generator(expression, &it.generators[0].iter)?;
                self.call(&Object::library("builtins.dict"), [pairs].into())
            }
            Expr::Yield(_) | Expr::YieldFrom(_) => {
                refuse("`yield` has no value in a kernel", "make it a statement of its own")
            }
            Expr::FString(_) => refuse(
                "a kernel builds strings only for `raise` and `assert`",
                "return the numbers",
            ),
            _ => refuse("this expression is not supported", REWRITE),
        }
    }

    fn number(&self, number: &Number) -> Flow<Object> {
        let b = self.b;
        Ok(match *number {
            Number::Float(value) => Object::number(b, b.constant(value.into())),
            Number::Int(ref value) => match (value.as_i64(), value.as_u64()) {
                (Some(value), _) => Object::number(b, b.int(value)),
                (_, Some(value)) => {
                    Object::number(b, b.constant(Constant::from_bits(DType::U64, value)))
                }
                _ => return refuse("this integer does not fit in 64 bits", "write it as a float"),
            },
            Number::Complex { real, imag } => {
                let parts = [real, imag].map(|part| b.constant(part.into()));
                Object::Scalar(Scalar::new(Tensor::from_parts(b, Element::C128, &parts), true))
            }
        })
    }

    /// Evaluates two operands, reporting the blockers of both.
    fn evaluate_both(&mut self, left: &'a Expr, right: &'a Expr) -> Flow<[Object; 2]> {
        let left = self.attempt(|this| this.evaluate(left))?;
        let right = self.evaluate(right)?;
        Ok([left.ok_or(Stop::Reported)?, right])
    }

    /// A list or a tuple, written out. What is starred in it may have any length.
    fn display(&mut self, expressions: &'a [Expr], class: Class) -> Flow<Object> {
        let plain = expressions.iter().take_while(|it| !it.is_starred_expr()).count();
        let items = self.evaluate_all(&expressions[..plain])?;
        if plain == expressions.len() && class == Class::Tuple {
            return self.bounded(Object::tuple(items));
        }
        let list = self.new_list(items);
        for expression in &expressions[plain..] {
            let more = match expression {
                Expr::Starred(it) => {
                    let iterable = self.evaluate(&it.value)?;
                    self.split(&iterable, &mut |this, it| this.tuple_of(&it))?
                }
                _ => Object::tuple([self.evaluate(expression)?]),
            };
            self.call_method(&list, "extend", [more].into())?;
        }
        match (class, self.known_items(&list)) {
            (Class::Tuple, Some(items)) => self.bounded(Object::tuple(items.to_vec())),
            _ => self.bounded(list.relabelled(class)),
        }
    }

    /// Evaluates items, of which some may be starred, reporting the blockers of all.
    pub fn evaluate_all(&mut self, expressions: &'a [Expr]) -> Flow<Vec<Object>> {
        let (mut items, mut complete) = (Vec::new(), true);
        for expression in expressions {
            let outcome = self.attempt(|this| match expression {
                Expr::Starred(it) => this.within(it.range(), |this| {
                    let iterable = this.evaluate(&it.value)?;
                    this.all_items(&iterable).map(|all| items.extend(all))
                }),
                _ => this.evaluate(expression).map(|item| items.push(item)),
            })?;
            complete &= outcome.is_some();
        }
        if complete { Ok(items) } else { Err(Stop::Reported) }
    }

    /// Evaluates a condition.
    pub fn test(&mut self, expression: &'a Expr) -> Flow<Value> {
        self.within(expression.range(), |this| {
            let value = match expression {
                Expr::BoolOp(it) => this.short_circuit(it.op, &it.values, true)?,
                _ => this.expression(expression)?,
            };
            this.truth(&value)
        })
    }

    pub fn truth(&mut self, value: &Object) -> Flow<Value> {
        let b = self.b;
        let truth = self.split(value, &mut |this, value| {
            Ok(Object::number(
                b,
                match value {
                    _ if let Some(truth) =
                        this.call_inherited(&value, "__bool__", [].into())? =>
                    {
                        this.truth(&truth)?
                    }
                    Object::Ref(Class::Object(_), _)
                        if this.inherited(&value, "__len__")?.is_none() =>
                    {
                        b.boolean(true)
                    }
                    Object::Atom(Atom::None | Atom::Str(_) | Atom::Member(_, Some(_)))
                    | Object::Scalar(_)
                    | Object::Array(_) => numpy::truth(b, &this.operand(&value)?)?,
                    Object::Atom(_)
                    | Object::Record(
                        Kind::Variant | Kind::Caught(_) | Kind::Bound | Kind::Method(_),
                        _,
                    )
                    | Object::Ref(Class::Closure | Class::Iterator, _) => b.boolean(true),
                    _ if value.is_ragged()
                        && this.ragged_levels(&value)?.0.element == Element::Bool =>
                    {
                        return Err(Stop::raise(ErrorKind::Value, crate::Ragged::AMBIGUOUS_TRUTH));
                    }
                    _ => b.gt(this.length(&value)?, b.int(0)),
                },
            ))
        })?;
        let Object::Scalar(truth) = truth else { return Err(Stop::Reported) };
        Ok(truth.tensor.value)
    }

    /// `and` or `or`. If only its truth is wanted, operands of any types can be mixed.
    fn short_circuit(
        &mut self,
        op: BoolOp,
        operands: &'a [Expr],
        only_truth: bool,
    ) -> Flow<Object> {
        let value = |this: &mut Self, operand| match only_truth {
            true => Ok(Object::number(this.b, this.test(operand)?)),
            false => this.evaluate(operand),
        };
        let mut result = value(self, &operands[0])?;
        for operand in &operands[1..] {
            let holds = self.truth(&result)?;
            result = self.choose(holds, &mut |this, holds| match holds == (op == BoolOp::And) {
                true => value(this, operand),
                false => Ok(result.clone()),
            })?;
        }
        Ok(result)
    }

    pub fn attribute(&mut self, owner: &Object, name: &str) -> Flow<Object> {
        self.split(owner, &mut |this, owner| {
            let method = || Object::record(Kind::Method(name.into()), [owner.clone()]);
            let bounds = ["start", "stop", "step"];
            match &owner {
                Object::Atom(Atom::Library(module)) => this.library(&format!("{module}.{name}")),
                Object::Atom(Atom::Namespace(namespace) | Atom::Member(namespace, _)) => {
                    this.member(*namespace, name)
                }
                Object::Atom(Atom::None) => {
                    let message = format!("'NoneType' object has no attribute '{name}'");
                    Err(Stop::raise(ErrorKind::Named("AttributeError".into()), message))
                }
                Object::Record(Kind::Named(_, fields), items)
                    if let Some(at) = fields.iter().position(|it| **it == *name) =>
                {
                    Ok(items[at].clone())
                }
                &Object::Ref(Class::Object(_), id)
                    if let Some(field) = this.look_up(id, &Object::text(name))? =>
                {
                    Ok(field)
                }
                _ if let Some(value) = this.inherited(&owner, name)? => Ok(value),
                Object::Ref(Class::Object(_), _) => refuse(
                    format!("this object has no attribute `{name}` that a kernel can use"),
                    "check its spelling, and that it holds numbers, arrays or containers of them",
                ),
                Object::Record(Kind::Range | Kind::Slice, parts)
                    if let Some(at) = bounds.iter().position(|it| *it == name) =>
                {
                    Ok(parts[at].clone())
                }
                Object::Record(Kind::Ragged { .. }, _) => {
                    Ok(this.ragged_attribute(&owner, name)?.unwrap_or_else(method))
                }
                Object::Record(Kind::Variant, _) => this.variant_attribute(&owner, name),
                Object::Ref(Class::Instance(_), id) => {
                    Ok(this.look_up(*id, &Object::text(name))?.unwrap_or_else(method))
                }
                Object::Record(..) | Object::Ref(..) | Object::Atom(Atom::Str(_)) => Ok(method()),
                Object::Array(view) if name == "shape" => Ok(Object::tuple(
                    view.window.shape().into_iter().map(|it| Object::number(this.b, it)),
                )),
                Object::Array(_) if name == "flat" => {
                    this.call(&Object::library("prelude.Flat"), [owner.clone()].into())
                }
                Object::Array(_) | Object::Scalar(_)
                    if name == "tolist" || numpy::is_method(name) =>
                {
                    Ok(method())
                }
                _ => {
                    let outcome = numpy::attribute(this.b, &this.operand(&owner)?, name)?;
                    this.outcome(outcome, std::slice::from_ref(&owner))
                }
            }
        })
    }

    /// `object`, unless it is too large to be taken apart at each use, or holds itself.
    pub fn bounded(&self, object: Object) -> Flow<Object> {
        let (mut pending, mut seen) = (vec![(&object, 0)], 0);
        while let Some((part, depth)) = pending.pop() {
            seen += 1;
            if depth > 64 || seen > 1 << 20 {
                return refuse(
                    "this is too large, nests too deeply, or holds itself",
                    "use an array",
                );
            }
            match part {
                Object::Record(_, parts) => pending.extend(parts.iter().map(|it| (it, depth + 1))),
                Object::OneOf(options) => {
                    pending.extend(options.iter().map(|it| (&it.1, depth + 1)))
                }
                Object::Ref(_, id) => pending.push((self.peek(*id), depth + 1)),
                _ => {}
            }
        }
        Ok(object)
    }
}
