//! Reductions and running totals.

use looplift_graph::{MathFn, ScalarOp};

use super::elementwise::in_floats;
use crate::{
    models::{
        call::{Call, One},
        problem::Result,
    },
    ops::{self, Binary, Over, Padding, Tensor, Unary, nn, view},
};

/// The reductions of both formats, which agree where they share a name.
pub fn find(kind: &str) -> Option<One> {
    Some(match kind {
        "ReduceL1" => |c| sum(c, ops::unary(c.b, Unary::Abs, c.number(0)?)?),
        "ReduceL2" => {
            |c| in_floats(c, |x| Ok(ops::unary(c.b, Unary::Sqrt, sum_of_squares(c, x)?)?))
        }
        "ReduceLogSum" => {
            |c| in_floats(c, |x| Ok(ops::unary(c.b, Unary::Math(MathFn::Log), sum(c, x)?)?))
        }
        "ReduceLogSumExp" => |c| in_floats(c, |x| Ok(nn::log_sum_exp(c.b, x, &over(c, x)?)?)),
        "ReduceLogicalAnd" => |c| fold(c, Binary::LogicalAnd, None),
        "ReduceLogicalOr" => |c| fold(c, Binary::LogicalOr, None),
        "ReduceMax" => |c| fold(c, Binary::Max, Some(ScalarOp::Max)),
        "ReduceMean" => |c| in_floats(c, |x| Ok(ops::mean(c.b, x, &over(c, x)?)?)),
        "ReduceMin" => |c| fold(c, Binary::Min, Some(ScalarOp::Min)),
        "ReduceProd" => |c| fold(c, Binary::Mul, None),
        "ReduceSum" => |c| sum(c, c.number(0)?),
        "ReduceSumSquare" => |c| sum_of_squares(c, c.number(0)?),
        "CumSum" => |c| running(c, Binary::Add),
        "CumProd" => |c| running(c, Binary::Mul),
        _ => return None,
    })
}

/// The axes to reduce. Given none, OpenVINO reduces none, and ONNX all unless it is told not to.
fn over(c: &Call, x: Tensor) -> Result<Over> {
    let (rank, is_onnx) = (x.rank(c.b), c.translator.is_onnx);
    let keep = if is_onnx { c.flag("keepdims", true)? } else { c.flag("keep_dims", false)? };
    let axes = c.ints_or_input("axes", 1)?.unwrap_or_default();
    if axes.is_empty() && !c.flag("noop_with_empty_axes", !is_onnx)? {
        return Ok(Over::axes(0..rank, keep));
    }
    let named =
        axes.iter().map(|&axis| ops::axis_index(axis, rank)).collect::<ops::Result<Vec<_>>>()?;
    Ok(Over::axes((0..rank).filter(|axis| named.contains(axis)), keep))
}

fn sum(c: &Call, x: Tensor) -> Result<Tensor> {
    Ok(ops::sum(c.b, x, &over(c, x)?)?)
}

fn sum_of_squares(c: &Call, x: Tensor) -> Result<Tensor> {
    sum(c, ops::unary(c.b, Unary::Square, x)?)
}

/// Unlike NumPy's, the extreme of no items is the item that every other beats.
fn fold(c: &Call, op: Binary, extreme: Option<ScalarOp>) -> Result<Tensor> {
    let x = c.number(0)?;
    let initial = extreme.map(|extreme| nn::extreme(c.b, extreme, x)).transpose()?;
    Ok(ops::reduce(c.b, op, x, &over(c, x)?, initial)?)
}

fn running(c: &Call, op: Binary) -> Result<Tensor> {
    let (b, x) = (c.b, c.number(0)?);
    let axis = if c.has(1) { c.axis_input(1, x)? } else { ops::axis_index(0, x.rank(b))? };
    let turned = if c.flag("reverse", false)? { &[axis][..] } else { &[] };
    let turn = |x: Tensor| view(b, x, &ops::flip_window(b, &x.shape(b), turned));
    let totals = ops::accumulate(b, op, turn(x), axis)?;
    if !c.flag("exclusive", false)? {
        return Ok(turn(ops::reshaped(b, totals, &x.shape(b))));
    }
    let mut widths = vec![[b.int(0); 2]; x.rank(b)];
    widths[axis][0] = b.int(1);
    let neutral = Tensor::number(b, x.element, f64::from(op == Binary::Mul));
    let shifted =
        ops::pad(b, totals, &widths, &Padding::Constant(vec![[neutral; 2]; widths.len()]))?;
    Ok(turn(view(b, shifted, &x.whole(b))))
}

/// `ArgMax` or `ArgMin`.
pub fn position_of_extreme(c: &Call, op: Binary) -> Result<Tensor> {
    let (b, x) = (c.b, c.number(0)?);
    let (axis, keep) = (c.axis("axis", 0, x.rank(b))?, c.flag("keepdims", true)?);
    if !c.flag("select_last_index", false)? {
        return Ok(ops::arg_reduce(b, op, x, axis, keep)?);
    }
    let backwards = view(b, x, &ops::flip_window(b, &x.shape(b), &[axis]));
    let last = Tensor::of(b, b.sub(x.extent(b, axis), b.int(1)));
    Ok(ops::binary(b, Binary::Sub, last, ops::arg_reduce(b, op, backwards, axis, keep)?)?)
}
