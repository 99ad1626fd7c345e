//! Expressions, operators and attributes.

use looplift_graph::{DType, ErrorKind, Scalar as Constant, Value};
use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Number, UnaryOp};
use ruff_text_size::Ranged;

use super::{
    heap::Role,
    numpy::{self, Operator, UnaryOperator},
    object::{Atom, Class, Kind, Object, Scalar},
    syntax::Definition,
    translator::{Flow, REWRITE, Stop, Translator, refuse, type_error},
};
use crate::ops::{Element, Tensor};

pub fn operator(operator: ast::Operator) -> Operator {
    use ast::Operator::*;
    match operator {
        Add => Operator::Add,
        Sub => Operator::Sub,
        Mult => Operator::Mul,
        MatMult => Operator::MatMul,
        Div => Operator::Div,
        Mod => Operator::Mod,
        Pow => Operator::Pow,
        LShift => Operator::Shl,
        RShift => Operator::Shr,
        BitOr => Operator::Or,
        BitXor => Operator::Xor,
        BitAnd => Operator::And,
        FloorDiv => Operator::FloorDiv,
    }
}

impl<'a> Translator<'a> {
    pub fn evaluate(&mut self, expression: &'a Expr) -> Flow<Object> {
        self.within(expression.range(), |this| this.expression(expression))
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
            Expr::Tuple(it) => {
                Ok(Object::tuple(self.evaluate_all(&it.elts)?)).and_then(|it| self.bounded(it))
            }
            Expr::List(it) => {
                let items = self.evaluate_all(&it.elts)?;
                let list = self.new_list(items);
                self.bounded(list)
            }
            Expr::Dict(it) => self.dictionary(it),
            Expr::Set(it) => {
                let items = Object::tuple(self.evaluate_all(&it.elts)?);
                self.call(&Object::library("builtins.set"), [items].into())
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
                let operator = match it.op {
                    UnaryOp::Not => return Ok(Object::number(b, b.not(self.test(&it.operand)?))),
                    UnaryOp::Invert => UnaryOperator::Invert,
                    UnaryOp::UAdd => UnaryOperator::Pos,
                    UnaryOp::USub => UnaryOperator::Neg,
                };
                let value = self.evaluate(&it.operand)?;
                self.split(&value, &mut |this, value| {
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
                refuse("`yield` is not supported", "append to a list and return it")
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
                Object::Scalar(Scalar {
                    tensor: Tensor::from_parts(b, Element::C128, &parts),
                    weak: true,
                })
            }
        })
    }

    /// Evaluates two operands, reporting the blockers of both.
    fn evaluate_both(&mut self, left: &'a Expr, right: &'a Expr) -> Flow<[Object; 2]> {
        let left = self.attempt(|this| this.evaluate(left))?;
        let right = self.evaluate(right)?;
        Ok([left.ok_or(Stop::Reported)?, right])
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

    fn generator(&mut self, expression: &'a Expr, iterable: &'a Expr) -> Flow<Object> {
        let iterable = self.evaluate(iterable)?;
        let closure = self.closure(Definition::of_expression(expression).expect("it is one"))?;
        Ok(self.iterator(Object::record(Kind::Generator, [closure, iterable])))
    }

    pub fn iterator(&mut self, source: Object) -> Object {
        Object::Ref(Class::Iterator, self.allocate(Role::Local, source))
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
                    Object::Atom(Atom::None | Atom::Str(_))
                    | Object::Scalar(_)
                    | Object::Array(_) => numpy::truth(b, &this.operand(&value)?)?,
                    Object::Atom(_)
                    | Object::Record(Kind::Variant, _)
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

    fn comparisons(
        &mut self,
        left: &Object,
        ops: &'a [CmpOp],
        operands: &'a [Expr],
    ) -> Flow<Object> {
        let b = self.b;
        let right = match (&operands[0], ops[0]) {
            (Expr::Set(items), CmpOp::In | CmpOp::NotIn) => {
                Object::tuple(self.evaluate_all(&items.elts)?)
            }
            (operand, _) => self.evaluate(operand)?,
        };
        let result = match ops[0] {
            CmpOp::Is => Object::number(b, self.identical(left, &right)?),
            CmpOp::IsNot => Object::number(b, b.not(self.identical(left, &right)?)),
            CmpOp::Eq => self.binary(Operator::Eq, left, &right)?,
            CmpOp::NotEq => self.binary(Operator::Ne, left, &right)?,
            CmpOp::Lt => self.binary(Operator::Lt, left, &right)?,
            CmpOp::LtE => self.binary(Operator::Le, left, &right)?,
            CmpOp::Gt => self.binary(Operator::Gt, left, &right)?,
            CmpOp::GtE => self.binary(Operator::Ge, left, &right)?,
            CmpOp::In => self.binary(Operator::In, left, &right)?,
            CmpOp::NotIn => {
                let found = self.binary(Operator::In, left, &right)?;
                Object::number(b, b.not(self.truth(&found)?))
            }
        };
        if ops.len() == 1 {
            return Ok(result);
        }
        let holds = self.truth(&result)?;
        self.choose(holds, &mut |this, holds| match holds {
            true => this.comparisons(&right, &ops[1..], &operands[1..]),
            false => Ok(result.clone()),
        })
    }

    /// `left is right`.
    fn identical(&self, left: &Object, right: &Object) -> Flow<Value> {
        let b = self.b;
        let apart = |first, second| {
            first != second
                && self.owner(first) != self.owner(second)
                && !self.state.links.0.contains_key(&(first, second))
        };
        Ok(match (&self.narrow(left), &self.narrow(right)) {
            (Object::OneOf(options), other) | (other, Object::OneOf(options)) => {
                let either = |any, it: &(Value, Object)| {
                    Ok(b.or(any, b.and(it.0, self.identical(&it.1, other)?)))
                };
                return options.iter().try_fold(b.boolean(false), either);
            }
            (Object::Scalar(first), Object::Scalar(second))
                if [left, right].iter().any(|it| it.type_name() == "bool") =>
            {
                if first.ty() == second.ty() {
                    b.eq(first.tensor.value, second.tensor.value)
                } else {
                    b.boolean(false)
                }
            }
            (Object::Array(first), Object::Array(second))
                if std::rc::Rc::ptr_eq(&first.window, &second.window) =>
            {
                b.boolean(true)
            }
            (Object::Array(first), Object::Array(second)) if apart(first.root, second.root) => {
                b.boolean(false)
            }
            (Object::Ref(_, first), Object::Ref(_, second))
                if first == second || apart(*first, *second) =>
            {
                b.boolean(first == second)
            }
            (first @ Object::Atom(_), second) | (second, first @ Object::Atom(_)) => {
                b.boolean(first == second)
            }
            (first, second) if first.type_name() != second.type_name() => b.boolean(false),
            _ => {
                return refuse(
                    "whether these are one object is not known",
                    "compare their values with `==`",
                );
            }
        })
    }

    pub fn binary(&mut self, operator: Operator, left: &Object, right: &Object) -> Flow<Object> {
        // Characters are compared without a branch for each pair that they could be.
        if matches!(operator, Operator::Eq | Operator::Ne)
            && self.is_text(left)
            && self.is_text(right)
        {
            let same = self.identical(left, right)?;
            let holds = if operator == Operator::Eq { same } else { self.b.not(same) };
            return Ok(Object::number(self.b, holds));
        }
        self.split(left, &mut |this, left| {
            this.split(right, &mut |this, right| this.operate(operator, &left, &right))
        })
    }

    /// Whether it is, or has among its items, a list whose length is not known.
    fn holds_grown_list(&self, object: &Object) -> bool {
        match (self.narrow(object), self.known_items(object)) {
            (Object::OneOf(options), _) => options.iter().any(|it| self.holds_grown_list(&it.1)),
            (_, Some(items)) => items.iter().any(|it| self.holds_grown_list(it)),
            (object, None) => object.as_list().is_some(),
        }
    }

    fn operate(&mut self, operator: Operator, left: &Object, right: &Object) -> Flow<Object> {
        use Operator::*;
        let both = || [left.clone(), right.clone()];
        let is_sequence = |it: &Object| it.as_list().is_some() || it.as_tuple().is_some();
        let is_numpy = |it: &Object| {
            matches!(it, Object::Array(_) | Object::Scalar(Scalar { weak: false, .. }))
        };
        // The numeric library would compare a list that has grown as an array.
        let by_items = both().iter().any(|it| self.holds_grown_list(it));
        let both_lists = left.as_list().is_some() && right.as_list().is_some();
        let alike = both_lists || (left.as_tuple().is_some() && right.as_tuple().is_some());
        match (operator, left, right) {
            (In, ..) if by_items && is_sequence(right) => {
                return self.call_method(right, "__contains__", [left.clone()].into());
            }
            (Lt | Le | Gt | Ge, ..) if by_items && alike => {
                let (low, high) =
                    if matches!(operator, Lt | Le) { (left, right) } else { (right, left) };
                let or_equal = Object::number(self.b, self.b.boolean(matches!(operator, Le | Ge)));
                return self.prelude("precedes", [low.clone(), high.clone(), or_equal]);
            }
            (In, _, Object::Ref(..) | Object::Record(Kind::Range, _)) => {
                return self.call_method(right, "__contains__", [left.clone()].into());
            }
            _ if left.is_ragged() || right.is_ragged() => {
                return self.ragged_binary(operator, left, right);
            }
            (In, ..) => {}
            (
                Or | And | Sub | Xor | Eq | Ne | Le | Ge,
                Object::Ref(Class::Instance("Set"), _),
                Object::Ref(Class::Instance("Set"), _),
            ) => {
                return self.call_method(
                    left,
                    &format!("__{operator:?}__").to_lowercase(),
                    [right.clone()].into(),
                );
            }
            (Eq | Ne, Object::Atom(Atom::None), other)
            | (Eq | Ne, other, Object::Atom(Atom::None))
                if !matches!(other, Object::Array(_)) =>
            {
                return Ok(Object::number(
                    self.b,
                    self.b.boolean((left == right) == (operator == Eq)),
                ));
            }
            (Eq | Ne, ..) if both_lists || (by_items && alike) => {
                let equal = self.prelude("equal_items", both())?;
                return self.binary(
                    operator,
                    &equal,
                    &Object::number(self.b, self.b.boolean(true)),
                );
            }
            _ if both().iter().any(Object::is_stored_string) => {
                return refuse("strings can be moved but not computed on", REWRITE);
            }
            (Eq | Ne, Object::Scalar(_), Object::Atom(Atom::Str(_)))
            | (Eq | Ne, Object::Atom(Atom::Str(_)), Object::Scalar(_)) => {
                return Ok(Object::number(self.b, self.b.boolean(operator == Ne)));
            }
            _ if both().contains(&Object::NONE) && !matches!(operator, Eq | Ne) => {
                let [left, right] = [left, right].map(Object::type_name);
                return type_error(format!("unsupported operand types: '{left}' and '{right}'"));
            }
            (Add, Object::Ref(Class::List, _), Object::Ref(Class::List, _)) => {
                return self.prelude("joined_lists", both());
            }
            (Add, ..) if let (Some(first), Some(second)) = (left.as_tuple(), right.as_tuple()) => {
                return self.bounded(Object::tuple(first.iter().chain(&**second).cloned()));
            }
            (Mul, sequence, count @ Object::Scalar(_))
            | (Mul, count @ Object::Scalar(_), sequence)
                if is_sequence(sequence) =>
            {
                let count = self.index(count)?;
                return self.repeated(sequence, count);
            }
            // Only beside an array does a list stand for one.
            _ if both()
                .iter()
                .any(|it| it.is_list_or_range() && self.known_items(it).is_none())
                && !both().iter().any(is_numpy) =>
            {
                return refuse(
                    "this operator is not supported on lists and ranges",
                    "make an array with `np.array`",
                );
            }
            _ => {}
        }
        self.split_all(&both(), &mut |this| {
            let result =
                numpy::binary(this.b, operator, &this.operand(left)?, &this.operand(right)?)?;
            Ok(this.object(result))
        })
    }

    pub fn attribute(&mut self, owner: &Object, name: &str) -> Flow<Object> {
        self.split(owner, &mut |this, owner| {
            let method = || Object::record(Kind::Method(name.into()), [owner.clone()]);
            let bounds = ["start", "stop", "step"];
            match &owner {
                Object::Atom(Atom::Library(module)) => this.library(&format!("{module}.{name}")),
                Object::Atom(Atom::Namespace(namespace)) => this.member(*namespace, name),
                Object::Atom(Atom::None) => {
                    let message = format!("'NoneType' object has no attribute '{name}'");
                    Err(Stop::raise(ErrorKind::Named("AttributeError".into()), message))
                }
                Object::Record(Kind::Named(_, fields), items)
                    if let Some(at) = fields.iter().position(|it| **it == *name) =>
                {
                    Ok(items[at].clone())
                }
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

    pub fn set_attribute(&mut self, owner: &Object, name: &str, value: Object) -> Flow<()> {
        match self.narrow(owner) {
            Object::Ref(Class::Instance(_), id) if self.frame.code.globals.is_none() => {
                self.enter(id, &Object::text(name), value)
            }
            _ => refuse("a kernel cannot assign attributes", "use a variable, or return the value"),
        }
    }

    /// `object`, unless it is too large to be taken apart at each use, or holds itself.
    pub fn bounded(&self, object: Object) -> Flow<Object> {
        let (mut pending, mut seen) = (vec![(&object, 0)], 0);
        while let Some((part, depth)) = pending.pop() {
            seen += 1;
            if depth > 64 || seen > 1 << 20 {
                return refuse("this nests too deeply, or holds itself", "use an array");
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
