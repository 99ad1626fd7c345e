//! Binary operators and comparisons, on objects of every class.

use looplift_graph::{Builder, ErrorKind, Value};
use ruff_python_ast::{self as ast, CmpOp, Expr};

use super::{
    Binding,
    heap::Role,
    numpy::{self, Operator},
    object::{Atom, Class, Kind, Object, Scalar, View},
    translator::{Flow, REWRITE, Translator, refuse, type_error},
};
use crate::ops::Tensor;

fn unknown_identity<T>() -> Flow<T> {
    refuse("whether these are one object is not known", "compare their values with `==`")
}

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

/// The methods of a set that do what an operator does, and its augmented form if it has one.
pub fn set_methods(operator: Operator) -> Option<(&'static str, Option<&'static str>)> {
    Some(match operator {
        Operator::Or => ("union", Some("update")),
        Operator::And => ("intersection", Some("intersection_update")),
        Operator::Sub => ("difference", Some("difference_update")),
        Operator::Xor => ("symmetric_difference", Some("symmetric_difference_update")),
        Operator::Le => ("issubset", None),
        Operator::Ge => ("issuperset", None),
        Operator::Lt => ("__lt__", None),
        Operator::Gt => ("__gt__", None),
        Operator::Eq => ("__eq__", None),
        Operator::Ne => ("__ne__", None),
        _ => return None,
    })
}

/// If one term is an infinity and the other an integer, the terms with zero for that integer.
fn absorbed(b: &Builder, mut terms: [Scalar; 2]) -> Option<[Scalar; 2]> {
    let other = &mut terms[1 - terms.iter().position(|it| it.is_infinity(b))?];
    other.tensor.value = b.zero(other.tensor.element.storage());
    other.tensor.element.is_integer().then_some(terms)
}

impl<'a> Translator<'a> {
    pub fn comparisons(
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
            CmpOp::Is | CmpOp::IsNot
                if self.may_be_global(left, &right) || self.may_be_global(&right, left) =>
            {
                return unknown_identity();
            }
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
    pub fn identical(&self, left: &Object, right: &Object) -> Flow<Value> {
        let b = self.b;
        let is_copy = |id| self.heap.cell(id).role != Role::Local;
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
            (Object::Array(first), Object::Array(second))
                if apart(first.root, second.root) && !self.may_be_one_outside(first, second) =>
            {
                b.boolean(false)
            }
            (Object::Ref(_, first), Object::Ref(_, second))
                if first == second
                    || (apart(*first, *second) && !is_copy(*first) && !is_copy(*second)) =>
            {
                b.boolean(first == second)
            }
            (&Object::Ref(_, first), &Object::Ref(_, second))
                if let (Object::Entry(first), Object::Entry(second)) =
                    (self.peek(first), self.peek(second))
                    && (first.owner, &first.path) == (second.owner, &second.path)
                    && !self.state.links.0.contains_key(&(first.owner, first.owner)) =>
            {
                b.eq(first.position, second.position)
            }
            (first @ Object::Atom(_), second) | (second, first @ Object::Atom(_)) => {
                b.boolean(first == second)
            }
            (first, second) if first.type_name() != second.type_name() => b.boolean(false),
            _ => return unknown_identity(),
        })
    }

    /// Whether `passed` is an instance from the caller, and `global` one of the same class.
    fn may_be_global(&mut self, passed: &Object, global: &Object) -> bool {
        matches!(
            (self.narrow(passed), self.narrow(global)),
            (Object::Ref(Class::Object(class), id), Object::Atom(Atom::Namespace(global)))
                if self.heap.cell(id).role != Role::Local
                    && self.resolver.attribute(global, "__class__") == Binding::Namespace(class)
        )
    }

    /// Whether two arrays with different roots may stand for one of the caller's. A call notices
    /// that of its own arguments, but not of globals, defaults and the rows of a list.
    fn may_be_one_outside(&self, first: &View, second: &View) -> bool {
        let is_argument = |view: &View| {
            let has_root = |it: &Object| it.as_array().is_some_and(|it| it.root == view.root);
            self.outside.arrays.values().any(|it| it.root == view.root && it.window == view.window)
                && !self.outside.hidden.iter().any(|it| it.2.has_part(&has_root))
        };
        let is_outside = |view: &View| self.heap.cell(self.owner(view.root)).role != Role::Local;
        first.rank() == second.rank()
            && is_outside(first)
            && is_outside(second)
            && !(is_argument(first) && is_argument(second))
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

    /// Whether, where `left` and `right` are items of containers, the first pair of numbers in them
    /// that are not equal are both NaN. CPython takes one NaN object to equal itself there.
    fn both_nan(&mut self, left: &Object, right: &Object) -> Flow<Value> {
        let b = self.b;
        let is_nan = |it: Tensor| b.not(b.all(it.parts(b).into_iter().map(|it| b.eq(it, it))));
        Ok(match (&self.narrow(left), &self.narrow(right)) {
            (Object::Scalar(first), Object::Scalar(second))
                if first.tensor.element.is_inexact() && second.tensor.element.is_inexact() =>
            {
                b.and(is_nan(first.tensor), is_nan(second.tensor))
            }
            (Object::OneOf(options), other) | (other, Object::OneOf(options)) => {
                let either = |any, it: &(Value, Object)| {
                    Ok(b.or(any, b.and(it.0, self.both_nan(&it.1, other)?)))
                };
                return options.iter().try_fold(b.boolean(false), either);
            }
            (left, right) => {
                let (Some(first), Some(second)) = (self.known_items(left), self.known_items(right))
                else {
                    return Ok(b.boolean(false));
                };
                let mut later = b.boolean(false);
                for (first, second) in first.iter().zip(&*second).rev() {
                    if b.as_bool(later) != Some(false) && first.is_plain() && second.is_plain() {
                        let operands = [self.operand(first)?, self.operand(second)?];
                        let equal = numpy::binary(b, Operator::Eq, &operands[0], &operands[1])?;
                        later = b.and(later, numpy::truth(b, &equal)?);
                    }
                    later = b.or(later, self.both_nan(first, second)?);
                }
                later
            }
        })
    }

    /// Raises if comparing these items of containers might depend on whether two NaNs are one object.
    pub fn check_nans(&mut self, left: &Object, right: &Object) -> Flow<()> {
        let both = self.both_nan(left, right)?;
        let message =
            "a kernel cannot tell whether two NaNs are one object: test with `math.isnan`";
        self.ensure(self.b.not(both), ErrorKind::Runtime, message, &[])
    }

    fn operate(&mut self, operator: Operator, left: &Object, right: &Object) -> Flow<Object> {
        use Operator::*;
        if let Some(value) = self.overloaded(operator, left, right)? {
            return Ok(value);
        }
        let (left, right) = (&left.as_operand(self.b), &right.as_operand(self.b));
        let both = || [left.clone(), right.clone()];
        let is_sequence = |it: &Object| it.as_list().is_some() || it.as_tuple().is_some();
        let is_numpy = |it: &Object| {
            matches!(it, Object::Array(_) | Object::Scalar(Scalar { weak: false, .. }))
        };
        let is_python = |it: &Object| {
            is_sequence(it)
                || matches!(
                    it,
                    Object::Scalar(Scalar { weak: true, .. }) | Object::Atom(Atom::Str(_))
                )
        };
        // The numeric library would compare a list that has grown as an array, and knows no classes.
        let by_items =
            both().iter().any(|it| self.holds_grown_list(it) || self.has_own_comparisons(it));
        match (operator, right.as_tuple()) {
            (In, Some(items)) => items.iter().try_for_each(|item| self.check_nans(left, item))?,
            (Eq | Ne | Le | Ge | Lt | Gt, _) if is_sequence(left) => {
                self.check_nans(left, right)?
            }
            _ => {}
        }
        let alike =
            is_sequence(left) && is_sequence(right) && left.type_name() == right.type_name();
        let both_lists = alike && !left.is_tuple();
        match (operator, left, right) {
            (In, ..)
                if (by_items
                    || right.has_part(&|it| matches!(it, Object::Atom(Atom::Member(..)))))
                    && is_sequence(right) =>
            {
                return self.call_method(right, "__contains__", [left.clone()].into());
            }
            (Lt | Le | Gt | Ge, ..) if by_items && alike => {
                let compare = Object::library(format!("operator.{operator:?}").to_lowercase());
                return self.prelude("compared_items", [left.clone(), right.clone(), compare]);
            }
            (In, _, Object::Ref(..) | Object::Record(Kind::Range | Kind::Listing(_), _)) => {
                return self.call_method(right, "__contains__", [left.clone()].into());
            }
            _ if left.is_ragged() || right.is_ragged() => {
                return self.ragged_binary(operator, left, right);
            }
            (In, ..) => {}
            _ if left.is_set()
                && right.is_set()
                && let Some((method, _)) = set_methods(operator) =>
            {
                return self.call_method(left, method, [right.clone()].into());
            }
            (Eq | Ne, ..)
                if both().iter().any(is_sequence) && both().iter().all(is_python) && !alike =>
            {
                return Ok(Object::number(self.b, self.b.boolean(operator == Ne)));
            }
            // An infinity absorbs an integer, and as a constant it stays apart from integers.
            (Add | Sub, &Object::Scalar(first), &Object::Scalar(second))
                if let Some([first, second]) = absorbed(self.b, [first, second]) =>
            {
                let result = numpy::binary(self.b, operator, &first.operand(), &second.operand())?;
                return Ok(self.object(result));
            }
            (Eq | Ne, Object::Atom(Atom::None | Atom::Member(..)), other)
            | (Eq | Ne, other, Object::Atom(Atom::None | Atom::Member(..)))
                if !matches!(other, Object::Array(_)) =>
            {
                return Ok(Object::number(
                    self.b,
                    self.b.boolean((left == right) == (operator == Eq)),
                ));
            }
            (Eq | Ne, ..) if both().iter().all(|it| it.type_name() == "dict") => {
                return refuse("dictionaries cannot be compared", "compare their items in a loop");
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
            (Add, ..) if left.is_tuple() && right.is_tuple() => {
                return Ok(self.prelude("joined_lists", both())?.relabelled(Class::Tuple));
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
        self.with_dtypes_decided(both().into(), 0, &mut |this, both| {
            this.split_all(&both, &mut |this| {
                let [left, right] = [this.operand(&both[0])?, this.operand(&both[1])?];
                let result = numpy::binary(this.b, operator, &left, &right)?;
                Ok(this.object(result))
            })
        })
    }
}
