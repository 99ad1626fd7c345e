//! What each of ONNX's operators translates to.

use looplift_graph::{Data, MathFn, Scalar, Shape, Window};

use super::{control, element, layers, sequences};
use crate::{
    models::{
        call::{Call, Many, One, Operator, only_item, tensors},
        datum::Datum,
        net::{Attribute, Constant},
        operators::{
            elementwise::{self, activate, binary, math, unary, variadic},
            index, reduce, shape,
        },
        problem::{Result, mismatch, refuse},
    },
    ops::{self, Binary, Element, Tensor, Unary, nn, nn::Activation, view},
};

pub fn find(domain: &str, kind: &str) -> Option<Operator> {
    match (domain, kind) {
        ("", "ReduceLogicalAnd" | "ReduceLogicalOr") => None,
        ("", _) => {
            let tables = [itemwise, arranging, layers::single, elementwise::find, reduce::find];
            let one = tables.iter().find_map(|table| table(kind)).map(Operator::One);
            let tables = [several, layers::several, control::find, sequences::find];
            one.or_else(|| tables.iter().find_map(|table| table(kind)).map(Operator::Many))
        }
        ("ai.onnx.ml", "ArrayFeatureExtractor") => Some(Operator::One(extract_features)),
        _ => None,
    }
}

fn itemwise(kind: &str) -> Option<One> {
    use {Activation::*, Binary::*};
    Some(match kind {
        "And" => |c| binary(c, LogicalAnd),
        "BitCast" => {
            |c| Ok(ops::reinterpret(c.b, c.tensor(0)?, c.required("to", element_attribute)?)?)
        }
        "BitShift" => |c| binary(c, c.choice("direction", &[("left", Shl), ("right", Shr)])?),
        "Cast" => |c| c.translator.cast(c.tensor(0)?, c.required("to", element_attribute)?),
        "CastLike" => |c| c.translator.cast(c.tensor(0)?, c.tensor(1)?.element),
        "Ceil" => |c| unary(c, Unary::Ceil),
        "Celu" => |c| activate(c, Celu(c.real("alpha", 1.0)?)),
        "Clip" => clip,
        "Div" => |c| binary(c, TruncDiv),
        "Expm1" => |c| math(c, MathFn::Expm1),
        "GeGLU" => |c| gated(c, gelu(c)?),
        "Gelu" => |c| activate(c, gelu(c)?),
        "GreaterOrEqual" => |c| binary(c, Ge),
        "HardSigmoid" => |c| {
            activate(c, HardSigmoid { alpha: c.real("alpha", 0.2)?, beta: c.real("beta", 0.5)? })
        },
        "HardSwish" => |c| activate(c, HardSwish),
        "LeakyRelu" => |c| activate(c, LeakyRelu(c.real("alpha", 0.01)?)),
        "LessOrEqual" => |c| binary(c, Le),
        "Log1p" => |c| math(c, MathFn::Log1p),
        "Max" => |c| variadic(c, Max),
        "Mean" => |c| {
            let count = Tensor::number(c.b, c.float(0)?.element, c.inputs.len() as f64);
            Ok(ops::binary(c.b, Div, variadic(c, Add)?, count)?)
        },
        "Min" => |c| variadic(c, Min),
        "Mod" => |c| binary(c, if c.flag("fmod", false)? { Fmod } else { Mod }),
        "Mul" => |c| binary(c, Mul),
        "Neg" => |c| unary(c, Unary::Neg),
        "Not" => |c| unary(c, Unary::LogicalNot),
        "Or" => |c| binary(c, LogicalOr),
        "PRelu" => |c| elementwise::parametric_relu(c, c.number(0)?, c.number(1)?),
        "Pow" => elementwise::power,
        "Reciprocal" => |c| unary(c, Unary::Reciprocal),
        "Relu" => |c| activate(c, Relu),
        "Round" => |c| Ok(ops::unary(c.b, Unary::Round, c.float(0)?)?),
        "Selu" => |c| {
            let alpha = c.real("alpha", 1.673_263_242_354_377_2)?;
            activate(c, Elu { alpha, scale: c.real("gamma", 1.050_700_987_355_480_5)? })
        },
        "Shrink" => {
            |c| activate(c, Shrink { threshold: c.real("lambd", 0.5)?, bias: c.real("bias", 0.0)? })
        }
        "Softplus" => |c| activate(c, Softplus),
        "Softsign" => |c| activate(c, Softsign),
        "Sub" => |c| binary(c, Sub),
        "Sum" => |c| variadic(c, Add),
        "SwiGLU" => |c| gated(c, Swish(c.real("alpha", 1.0)?)),
        "Swish" => |c| activate(c, Swish(c.real("alpha", 1.0)?)),
        "ThresholdedRelu" => |c| activate(c, ThresholdedRelu(c.real("alpha", 1.0)?)),
        "Where" => elementwise::select,
        "Xor" => |c| binary(c, LogicalXor),
        _ => return None,
    })
}

fn arranging(kind: &str) -> Option<One> {
    Some(match kind {
        "ArgMax" => |c| reduce::position_of_extreme(c, Binary::Max),
        "ArgMin" => |c| reduce::position_of_extreme(c, Binary::Min),
        "Compress" => compress,
        "Concat" => shape::concatenate,
        "Constant" => constant,
        "ConstantOfShape" => |c| {
            let item = match c.attribute("value") {
                Some(Attribute::Tensor(value)) => {
                    only_item(c.b, c.translator.constant(value), "the value")?
                }
                Some(_) => return c.wrong_attribute("value"),
                None => Tensor::number(c.b, Element::F32, 0.0),
            };
            Ok(ops::broadcast_to(c.b, item, &ops::checked_shape(c.b, &c.indices(0)?)))
        },
        "DepthToSpace" => |c| move_blocks(c, true),
        "Expand" => shape::expand,
        "EyeLike" => |c| {
            let (b, x) = (c.b, c.tensor(0)?);
            let &[rows, columns] = &x.shape(b)[..] else {
                return mismatch("the input must be a matrix");
            };
            let element = element_attribute(c, "dtype")?.unwrap_or(x.element);
            Ok(ops::eye(b, element, [rows, columns], b.int(c.int("k")?.unwrap_or(0))))
        },
        "Flatten" => |c| {
            let (b, x) = (c.b, c.tensor(0)?);
            let (shape, given) = (x.shape(b), c.int("axis")?.unwrap_or(1));
            let axis = if given == shape.len() as i64 {
                shape.len()
            } else {
                ops::axis_index(given, shape.len())?
            };
            Ok(ops::reshaped(b, x, &[b.product(&shape[..axis]), b.product(&shape[axis..])]))
        },
        "Gather" => |c| index::gather(c, first_axis(c)?),
        "GatherElements" => index::gather_elements,
        "GatherND" => index::gather_nd,
        "NonZero" => index::non_zero,
        "OneHot" => |c| {
            let values = c.tensor(2)?;
            nn::expect_shape(c.b, "the values", values, &[c.b.int(2)])?;
            index::one_hot(c, [0, 1].map(|at| values.at(c.b, &[c.b.int(at)])), true)
        },
        "Pad" => pad,
        "Range" => |c| shape::range(c, c.tensor(0)?.element),
        "Reshape" => |c| shape::reshape(c, !c.flag("allowzero", false)?),
        "ReverseSequence" => |c| index::reverse_sequence(c, 1, ("time_axis", 0)),
        "Scatter" | "ScatterElements" => |c| index::scatter_elements(c, first_axis(c)?),
        "ScatterND" => index::scatter_nd,
        "Shape" => |c| {
            let shape = c.tensor(0)?.shape(c.b);
            let rank = shape.len() as i64;
            let clamp = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
            let (start, end) =
                (clamp(c.int("start")?.unwrap_or(0)), clamp(c.int("end")?.unwrap_or(rank)));
            Ok(shape::vector(c.b, &shape[start..end.max(start)]))
        },
        "Size" => |c| Ok(Tensor::of(c.b, c.tensor(0)?.size(c.b))),
        "Slice" => |c| Ok(view(c.b, c.tensor(0)?, &shape::slice_window(c, 1, 3, 4)?)),
        "SpaceToDepth" => |c| move_blocks(c, false),
        "Squeeze" => |c| shape::squeeze(c, c.tensor(0)?, c.ints_or_input("axes", 1)?),
        "TensorScatter" => write_cache,
        "Tile" => |c| {
            let x = c.tensor(0)?;
            Ok(ops::tile(c.b, x, &c.indices_of_length(1, x.rank(c.b))?)?)
        },
        "Transpose" => shape::transpose,
        "Trilu" => |c| {
            let offset = c.optional(1, Call::index)?.unwrap_or(c.b.int(0));
            Ok(ops::triangle(c.b, c.tensor(0)?, c.flag("upper", true)?, offset)?)
        },
        "Unsqueeze" => shape::unsqueeze,
        _ => return None,
    })
}

fn several(kind: &str) -> Option<Many> {
    Some(match kind {
        "Split" => split,
        "TopK" => |c| {
            let k = c.int("k")?.map_or_else(|| c.index(1), |k| Ok(c.b.int(k)))?;
            index::top_k(c, k, c.flag("largest", true)?, false, Element::I64)
        },
        "Unique" => |c| index::unique(c, c.int("axis")?, Element::I64, Element::I64),
        "Dropout" => |c| {
            let (b, x) = (c.b, c.tensor(0)?);
            let keeps_all = matches!(c.optional(1, Call::constant), Ok(Some(0.0)));
            if !keeps_all && c.optional(2, Call::constant)?.is_some_and(|training| training != 0.0)
            {
                return refuse("dropping items at random, in training mode, is not supported");
            }
            tensors([x, ops::tabulate(b, &x.shape(b), |_| b.boolean(true))])
        },
        _ => return None,
    })
}

pub fn element_attribute(c: &Call, name: &str) -> Result<Option<Element>> {
    c.int(name)?.map(element).transpose().or_else(|what| refuse(format!("{what} is not supported")))
}

fn first_axis(c: &Call) -> Result<usize> {
    c.axis("axis", 0, c.tensor(0)?.rank(c.b))
}

fn constant(c: &Call) -> Result<Tensor> {
    let listed = |element: Element, name: &str, items: Vec<Scalar>| {
        let shape = if name.ends_with('s') { &[items.len()][..] } else { &[] };
        let data = Data::from_items(element.storage(), shape, items);
        data.map_or_else(
            || c.wrong_attribute(name),
            |data| Ok(Constant { element, data: data.into() }),
        )
    };
    let constant = match &c.node.attributes[..] {
        [(_, Attribute::Tensor(constant))] => constant.clone(),
        [(name, Attribute::Ints(items))] => {
            listed(Element::I64, name, items.iter().map(|&item| item.into()).collect())?
        }
        [(name, Attribute::Floats(items))] => {
            listed(Element::F32, name, items.iter().map(|&item| item.into()).collect())?
        }
        _ => return refuse("it must have exactly one value, made of numbers"),
    };
    Ok(c.translator.constant(&constant))
}

fn clip(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.number(0)?);
    let bound = |name, input| match c.attribute(name) {
        Some(_) => Ok(Some(Tensor::number(b, x.element, c.real(name, 0.0)?))),
        None => c
            .optional(input, Call::item)
            .map(|bound| bound.map(|bound| ops::cast_item(b, bound, x.element))),
    };
    Ok(ops::clip(b, x, bound("min", 1)?, bound("max", 2)?)?)
}

fn gelu(c: &Call) -> Result<Activation> {
    c.choice("approximate", &[("none", Activation::Gelu), ("tanh", Activation::GeluTanh)])
}

fn gated(c: &Call, gate: Activation) -> Result<Tensor> {
    let (gate, x) = (activate(c, gate)?, c.float(1)?);
    nn::expect_shape(c.b, "input 1", x, &gate.shape(c.b))?;
    Ok(ops::binary(c.b, Binary::Mul, gate, x)?)
}

fn move_blocks(c: &Call, to_space: bool) -> Result<Tensor> {
    let blocks_first = c.choice("mode", &[("DCR", true), ("CRD", false)])?;
    shape::move_blocks(c, c.required("blocksize", Call::int)?, blocks_first, to_space)
}

fn pad(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.tensor(0)?);
    let axes = c.optional(3, Call::constants)?.unwrap_or_else(|| (0..x.rank(b) as i64).collect());
    let axes = ops::axis_indices(&axes, x.rank(b))?;
    let (pads, mut widths) =
        (c.indices_or_input("pads", 1, 2 * axes.len())?, vec![[b.int(0); 2]; x.rank(b)]);
    axes.iter().enumerate().for_each(|(k, &axis)| widths[axis] = [pads[k], pads[axes.len() + k]]);
    let fill =
        c.optional(2, Call::item)?.unwrap_or(Tensor::number(b, x.element, c.real("value", 0.0)?));
    shape::pad(c, x, &widths, "mode", fill)
}

fn split(c: &Call) -> Result<Vec<Datum>> {
    let (b, x, axis, count) = (c.b, c.tensor(0)?, first_axis(c)?, c.node.outputs.len());
    if c.has(1) || c.attribute("split").is_some() {
        return shape::split(b, x, axis, &c.indices_or_input("split", 1, count)?);
    }
    if c.int("num_outputs")?.is_some_and(|stated| stated != count as i64) {
        return c.wrong_attribute("num_outputs");
    }
    // With `num_outputs` the last parts may be shorter; without it, all are equal.
    let (extent, count) = (x.extent(b, axis), count as i64);
    let is_uneven = c.attribute("num_outputs").is_some();
    let each = b.div(b.add(extent, b.int(if is_uneven { count - 1 } else { 0 })), b.int(count));
    let left = |k| b.max(b.sub(extent, b.mul(each, b.int(k))), b.int(0));
    let extents: Shape =
        (0..count).map(|k| if is_uneven { b.min(each, left(k)) } else { each }).collect();
    shape::split(b, x, axis, &extents)
}

fn compress(c: &Call) -> Result<Tensor> {
    let (b, x, mask) = (c.b, c.tensor(0)?, c.tensor(1)?);
    let x = if c.attribute("axis").is_some() { x } else { ops::flatten(b, x) };
    let axis = c.axis("axis", 0, x.rank(b))?;
    nn::expect_shape(b, "the condition", mask, &[mask.size(b)])?;
    // Whichever of the two is longer is cut short.
    let length = b.min(mask.size(b), x.extent(b, axis));
    let cut = |x: Tensor| view(b, x, &ops::span_window(b, &x.shape(b), 0, b.int(0), length));
    Ok(ops::move_axis(b, ops::compress(b, cut(ops::move_axis(b, x, axis, 0)), cut(mask))?, 0, axis))
}

fn extract_features(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.tensor(0)?);
    let x = if x.rank(b) == 1 { ops::expand(b, x, &[0]) } else { x };
    Ok(nn::gather(b, x, ops::flatten(b, c.tensor(1)?), ops::axis_index(-1, x.rank(b))?, 0)?)
}

/// `TensorScatter`: each item of a batch writes its rows into the cache, from its own position on.
fn write_cache(c: &Call) -> Result<Tensor> {
    let (b, cache, rows) = (c.b, c.tensor(0)?, c.tensor(1)?);
    let (shape, axis) = (cache.shape(b), c.axis("axis", -2, cache.rank(b))?);
    let is_circular = c.choice("mode", &[("linear", false), ("circular", true)])?;
    if axis == 0 || rows.rank(b) != shape.len() {
        return mismatch("the update must have the cache's rank, and axis 0 is the batch");
    }
    let (mut expected, count) = (shape.clone(), rows.extent(b, axis));
    expected[axis] = count;
    c.alike(&[cache, rows])?;
    nn::expect_shape(b, "the update", rows, &expected)?;
    let starts =
        c.optional(2, Call::tensor)?.unwrap_or_else(|| ops::zeros(b, Element::I64, &shape[..1]));
    nn::expect_shape(b, "the write indices", starts, &shape[..1])?;
    Ok(ops::change_each(b, &[shape[0], count], cache, |cache, at| {
        let position = b.add(ops::cast_item(b, starts.at(b, &at[..1]), Element::I64).value, at[1]);
        let position = if is_circular { b.modulo(position, shape[axis]) } else { position };
        let message = "position {} is outside a cache of {}";
        b.check(
            b.in_range(position, shape[axis]),
            looplift_graph::ErrorKind::Index,
            message,
            &[position, shape[axis]],
        );
        let row = |shape: &[_], position| {
            let mut window = Window::at(b, shape, axis, position);
            window.starts[0] = at[0];
            window.axes.remove(0);
            window
        };
        let new = view(b, rows, &row(&expected, at[1]));
        ops::update(b, cache, &row(&shape, position), |index| new.at(b, index))
    }))
}
