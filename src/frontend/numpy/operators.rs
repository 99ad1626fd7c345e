//! Python's operators.

use looplift_graph::{Builder, Value};

use super::{
    Operand, numbers, truth,
    ufuncs::{apply_binary, check_output},
};
use crate::ops::{self, Binary, Error, Over, Result, Tensor, Unary, ensure};

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Div,
    FloorDiv,
    Mod,
    Pow,
    MatMul,
    And,
    Or,
    Xor,
    Shl,
    Shr,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    In,
    NotIn,
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum UnaryOperator {
    Neg,
    Pos,
    Invert,
    Not,
}

impl Operator {
    fn elementwise(self) -> Option<Binary> {
        macro_rules! same_names {
            ($($name:ident)*) => {
                match self {
                    $(Self::$name => Some(Binary::$name),)*
                    Self::MatMul | Self::In | Self::NotIn => None,
                }
            };
        }
        same_names!(Add Sub Mul Div FloorDiv Mod Pow And Or Xor Shl Shr Eq Ne Lt Le Gt Ge)
    }
}

/// `left operator right`.
pub fn binary(b: &Builder, operator: Operator, left: &Operand, right: &Operand) -> Result<Operand> {
    use Operand::{Array, List, Number, Tuple};
    let Some(op) = operator.elementwise() else {
        return Ok(match operator {
            Operator::MatMul => Array(ops::matmul(b, left.to_array(b)?, right.to_array(b)?)?),
            Operator::In => Operand::number(b, contains(b, right, left)?),
            _ => Operand::number(b, b.not(contains(b, right, left)?)),
        });
    };
    match (op, left, right) {
        (_, Number(x), Number(y)) => numbers::binary(b, op, *x, *y).map(Number),
        (Binary::Add, Tuple(x), Tuple(y)) => Ok(Tuple([&x[..], y].concat())),
        (Binary::Add, List(x), List(y)) => Ok(List([&x[..], y].concat())),
        // Against a NumPy scalar, a sequence is repeated rather than multiplied.
        (Binary::Mul, Array(x), Tuple(_) | List(_))
        | (Binary::Mul, Tuple(_) | List(_), Array(x))
            if x.rank(b) == 0 =>
        {
            Err(Error::unsupported("a sequence cannot be repeated by a NumPy scalar here"))
        }
        (_, Array(_), _) | (_, _, Array(_)) => apply_binary(b, op, left, right).map(Array),
        (Binary::Eq, ..) => Ok(Operand::number(b, equal(b, left, right)?)),
        (Binary::Ne, ..) => Ok(Operand::number(b, b.not(equal(b, left, right)?))),
        (_, Tuple(x), Tuple(y)) | (_, List(x), List(y)) if op.compares() => {
            let by_length = op.on_reals(b, b.int(x.len() as i64), b.int(y.len() as i64));
            let decide = |later, (x, y)| {
                Ok(b.select(holds(b, Operator::Eq, x, y)?, later, holds(b, operator, x, y)?))
            };
            Ok(Operand::number(b, x.iter().zip(y).rev().try_fold(by_length, decide)?))
        }
        _ => Err(Error::unsupported(format!(
            "this operator is not supported between {} and {}",
            left.describe(),
            right.describe()
        ))),
    }
}

/// `bool(left operator right)`.
pub(super) fn holds(
    b: &Builder,
    operator: Operator,
    left: &Operand,
    right: &Operand,
) -> Result<Value> {
    truth(b, &binary(b, operator, left, right)?)
}

/// Whether two operands, which are not both numbers and neither an array, are equal.
fn equal(b: &Builder, left: &Operand, right: &Operand) -> Result<Value> {
    use Operand::{DType, List, Name, Tuple};
    Ok(match (left, right) {
        (Tuple(x), Tuple(y)) | (List(x), List(y)) if x.len() == y.len() => {
            let pairs = x.iter().zip(y).map(|(x, y)| holds(b, Operator::Eq, x, y));
            b.all(pairs.collect::<Result<Vec<_>>>()?)
        }
        (DType(element), other) | (other, DType(element)) => {
            b.boolean(other.to_element()? == *element)
        }
        (Name(x), Name(y)) if x.starts_with("numpy.") && y.starts_with("numpy.") => {
            b.boolean(x == y || left.to_element().is_ok_and(|x| right.to_element() == Ok(x)))
        }
        _ => b.boolean(left == right),
    })
}

fn contains(b: &Builder, container: &Operand, item: &Operand) -> Result<Value> {
    match (container, item) {
        (Operand::Tuple(items) | Operand::List(items), _) => {
            let or = |any, own| Ok(b.or(any, holds(b, Operator::Eq, own, item)?));
            items.iter().try_fold(b.boolean(false), or)
        }
        (Operand::Array(x), _) if x.rank(b) > 0 => {
            let matches = apply_binary(b, Binary::Eq, container, item)?;
            Ok(ops::reduce(b, Binary::Or, matches, &Over::all(b, matches), None)?.value)
        }
        (Operand::Str(text), Operand::Str(part)) => Ok(b.boolean(text.contains(&**part))),
        _ => Err(Error::of_type(format!("{} is not a container", container.describe()))),
    }
}

/// `operator operand`.
pub fn unary(b: &Builder, operator: UnaryOperator, operand: &Operand) -> Result<Operand> {
    match operator {
        UnaryOperator::Neg => arithmetic(b, Unary::Neg, operand),
        UnaryOperator::Pos => arithmetic(b, Unary::Positive, operand),
        UnaryOperator::Invert => arithmetic(b, Unary::Invert, operand),
        UnaryOperator::Not => Ok(Operand::number(b, b.not(truth(b, operand)?))),
    }
}

/// `op` by Python's rules for a number and by NumPy's for an array.
pub(super) fn arithmetic(b: &Builder, op: Unary, operand: &Operand) -> Result<Operand> {
    match operand {
        Operand::Number(x) => numbers::unary(b, op, *x).map(Operand::Number),
        Operand::Array(x) => ops::unary(b, op, *x).map(Operand::Array),
        _ => Err(Error::of_type(format!("bad operand type: {}", operand.describe()))),
    }
}

/// The items that `target operator= right` leaves in the array `target`.
pub fn in_place(
    b: &Builder,
    operator: Operator,
    target: Tensor,
    right: &Operand,
) -> Result<Tensor> {
    let right = match right {
        Operand::Array(x) if x.rank(b) > 0 && operator != Operator::MatMul => {
            let (own, wanted) = (x.rank(b), target.rank(b));
            ensure!(own <= wanted, of_value, "cannot broadcast {own} dimensions to {wanted}");
            &Operand::Array(ops::broadcast_to(b, *x, &target.shape(b)))
        }
        _ => right,
    };
    let result = binary(b, operator, &Operand::Array(target), right)?.to_array(b)?;
    check_output(b, result, target)
}
