//! What each of OpenVINO's operators translates to.

use looplift_graph::{Shape, Value, Window};

use super::{control, element, layers};
use crate::{
    models::{
        branch::branch,
        call::{Call, Many, One, Operator, tensors},
        operators::{
            elementwise::{self, activate, binary, unary},
            identity, index, reduce, shape,
        },
        problem::{Result, mismatch, refuse},
    },
    ops::{self, Binary, Element, Tensor, Unary, nn::Activation, view},
};

pub fn find(kind: &str, opset: i64) -> Option<Operator> {
    // These versions mean something else, or take other inputs.
    if matches!(
        (kind, opset),
        ("GatherND", ..8) | ("LSTMCell" | "LSTMSequence", ..4) | ("BatchNormInference", ..5)
    ) {
        return None;
    }
    let tables = [itemwise, arranging, layers::single, elementwise::find, reduce::find];
    let one = tables.iter().find_map(|table| table(kind)).map(Operator::One);
    one.or_else(|| several(kind).or_else(|| layers::several(kind)).map(Operator::Many))
}

fn itemwise(kind: &str) -> Option<One> {
    use {Activation::*, Binary::*};
    Some(match kind {
        "BitwiseLeftShift" => |c| binary(c, Shl),
        "BitwiseRightShift" => |c| binary(c, Shr),
        "Ceiling" => |c| unary(c, Unary::Ceil),
        "Clamp" => |c| {
            let x = c.number(0)?;
            let (low, high) = (c.real("min", f64::NEG_INFINITY)?, c.real("max", f64::INFINITY)?);
            let bound = |bound: f64, whole: f64| {
                let range = looplift_graph::Interval::of(x.element.storage());
                let whole = whole.clamp(range.low as f64, range.high as f64);
                Some(Tensor::number(
                    c.b,
                    x.element,
                    if x.element.is_float() { bound } else { whole },
                ))
            };
            Ok(ops::clip(c.b, x, bound(low, low.ceil()), bound(high, high.floor()))?)
        },
        "Convert" => {
            |c| c.translator.cast(c.tensor(0)?, c.required("destination_type", element_attribute)?)
        }
        "ConvertLike" => |c| c.translator.cast(c.tensor(0)?, c.tensor(1)?.element),
        "Divide" => |c| {
            let floors = c.flag("m_pythondiv", true)? && c.tensor(0)?.element.is_integer();
            binary(c, if floors { FloorDiv } else { TruncDiv })
        },
        "FloorMod" => |c| binary(c, Mod),
        "Gelu" => {
            |c| activate(c, c.choice("approximation_mode", &[("erf", Gelu), ("tanh", GeluTanh)])?)
        }
        "GreaterEqual" => |c| binary(c, Ge),
        "HSigmoid" => |c| activate(c, Activation::HARD_GATE),
        "HSwish" => |c| activate(c, HardSwish),
        "HardSigmoid" => {
            |c| activate(c, HardSigmoid { alpha: c.constant(1)?, beta: c.constant(2)? })
        }
        "IsFinite" => |c| unary(c, Unary::IsFinite),
        "LessEqual" => |c| binary(c, Le),
        "LogicalAnd" => |c| binary(c, LogicalAnd),
        "LogicalNot" => |c| unary(c, Unary::LogicalNot),
        "LogicalOr" => |c| binary(c, LogicalOr),
        "LogicalXor" | "Xor" => |c| binary(c, LogicalXor),
        "Maximum" => |c| binary(c, Max),
        "Minimum" => |c| binary(c, Min),
        "Mod" => |c| binary(c, Fmod),
        "Multiply" => |c| binary(c, Mul),
        "Negative" => |c| unary(c, Unary::Neg),
        "NotEqual" => |c| binary(c, Ne),
        "PReLU" | "PRelu" => parametric_relu,
        "Power" => elementwise::power,
        "ReLU" | "Relu" => |c| activate(c, Relu),
        "Round" => round,
        "Select" => elementwise::select,
        "Selu" => |c| activate(c, Elu { alpha: c.constant(1)?, scale: c.constant(2)? }),
        "SoftPlus" => |c| activate(c, Softplus),
        "SoftSign" => |c| activate(c, Softsign),
        "SquaredDifference" => |c| Ok(ops::unary(c.b, Unary::Square, binary(c, Sub)?)?),
        "Subtract" => |c| binary(c, Sub),
        "Swish" => |c| activate(c, Swish(c.optional(1, Call::constant)?.unwrap_or(1.0))),
        _ => return None,
    })
}

fn arranging(kind: &str) -> Option<One> {
    Some(match kind {
        "Broadcast" => broadcast,
        "Concat" => shape::concatenate,
        "DepthToSpace" => |c| move_blocks(c, true),
        "Eye" => |c| {
            let (b, batch) = (c.b, c.optional(3, Call::indices)?.unwrap_or_default());
            let sides = ops::checked_shape(b, &[c.index(0)?, c.index(1)?]);
            let eye = ops::eye(
                b,
                c.required("output_type", element_attribute)?,
                [sides[0], sides[1]],
                c.index(2)?,
            );
            Ok(ops::broadcast_to(b, eye, &ops::checked_shape(b, &[batch, sides].concat())))
        },
        "Gather" => |c| index::gather(c, c.axis_input(2, c.tensor(0)?)?),
        "GatherElements" => index::gather_elements,
        "GatherND" => index::gather_nd,
        "NonZero" => |c| Ok(ops::cast(c.b, index::non_zero(c)?, index_type(c, "output_type")?)?),
        "OneHot" => |c| {
            let wrap = c.choice(
                "negative_indices_mode",
                &[("ignore_negative", false), ("ignore-negative", false), ("normalize", true)],
            )?;
            index::one_hot(c, [c.item(3)?, c.item(2)?], wrap)
        },
        "Pad" => |c| {
            let (b, x) = (c.b, c.tensor(0)?);
            let (before, after) =
                (c.indices_of_length(1, x.rank(b))?, c.indices_of_length(2, x.rank(b))?);
            let widths: Vec<_> = before.into_iter().zip(after).map(<[Value; 2]>::from).collect();
            let fill = c.optional(3, Call::item)?.unwrap_or(Tensor::number(b, x.element, 0.0));
            shape::pad(c, x, &widths, "pad_mode", fill)
        },
        "Range" => |c| {
            shape::range(c, element_attribute(c, "output_type")?.unwrap_or(c.tensor(0)?.element))
        },
        "Reshape" => |c| shape::reshape(c, c.flag("special_zero", false)?),
        "Reverse" => |c| {
            let (b, x, mut axes) = (c.b, c.tensor(0)?, c.constants(1)?);
            if c.choice("mode", &[("index", false), ("mask", true)])? {
                axes =
                    (0..).zip(axes).filter(|(_, flag)| *flag != 0).map(|(axis, _)| axis).collect();
            }
            Ok(view(b, x, &ops::flip_window(b, &x.shape(b), &ops::axis_indices(&axes, x.rank(b))?)))
        },
        "ReverseSequence" => |c| index::reverse_sequence(c, 0, ("seq_axis", 1)),
        "Roll" => |c| {
            let (b, axes) = (c.b, c.constants(2)?);
            let shifts = if c.tensor(1)?.rank(b) == 0 {
                vec![c.index(1)?; axes.len()].into()
            } else {
                c.indices_of_length(1, axes.len())?
            };
            let roll = |x: Tensor, (axis, shift)| {
                Ok(ops::roll(b, x, shift, ops::axis_index(axis, x.rank(b))?))
            };
            axes.into_iter().zip(shifts).try_fold(c.tensor(0)?, roll)
        },
        "ScatterElementsUpdate" => |c| index::scatter_elements(c, c.axis_input(3, c.tensor(0)?)?),
        "ScatterNDUpdate" => index::scatter_nd,
        "ScatterUpdate" => |c| {
            let (b, x, items) = (c.b, c.tensor(0)?, c.tensor(2)?);
            let axis = c.axis_input(3, x)?;
            c.alike(&[x, items])?;
            let picks = ops::Picks::new(b, &x.shape(b), vec![(axis, c.tensor(1)?)], axis)?;
            Ok(picks.scatter(b, x, &x.whole(b), items, None)?)
        },
        "ShapeOf" => |c| {
            Ok(ops::cast(
                c.b,
                shape::vector(c.b, &c.tensor(0)?.shape(c.b)),
                index_type(c, "output_type")?,
            )?)
        },
        "Slice" => |c| Ok(view(c.b, c.tensor(0)?, &shape::slice_window(c, 1, 4, 3)?)),
        "SliceScatter" => {
            |c| Ok(ops::assign(c.b, c.tensor(0)?, &shape::slice_window(c, 2, 5, 4)?, c.tensor(1)?)?)
        }
        "SpaceToDepth" => |c| move_blocks(c, false),
        "Squeeze" => |c| {
            // An axis that is known to have other than one item is left alone.
            let (b, x, axes) =
                (c.b, c.tensor(0)?, c.optional(1, Call::constants)?.unwrap_or_default());
            let is_long = |axis| {
                ops::axis_index(axis, x.rank(b))
                    .is_ok_and(|at| b.as_int(x.extent(b, at)).is_some_and(|n| n != 1))
            };
            let short: Vec<_> = axes.iter().copied().filter(|&axis| !is_long(axis)).collect();
            if short.is_empty() && !axes.is_empty() {
                Ok(x)
            } else {
                shape::squeeze(c, x, Some(short))
            }
        },
        "StridedSlice" => strided_slice,
        "Tile" => |c| {
            let (b, x, counts) = (c.b, c.tensor(0)?, c.indices(1)?);
            let x = ops::expand(b, x, &Vec::from_iter(0..counts.len().saturating_sub(x.rank(b))));
            Ok(ops::tile(b, x, &[&vec![b.int(1); x.rank(b) - counts.len()], &counts[..]].concat())?)
        },
        "Transpose" => shape::transpose,
        "Unsqueeze" => shape::unsqueeze,
        _ => return None,
    })
}

fn several(kind: &str) -> Option<Many> {
    Some(match kind {
        "Identity" => identity,
        "If" => control::choose,
        "Loop" => control::repeat,
        "Split" => |c| {
            let (b, x, count) = (c.b, c.tensor(0)?, c.node.outputs.len());
            let axis = c.axis_input(1, x)?;
            shape::split(b, x, axis, &vec![b.div(x.extent(b, axis), b.int(count as i64)); count])
        },
        "TensorIterator" => |c| control::iterate(c, None, c.b.boolean(true)),
        "TopK" => |c| {
            let (b, x) = (c.b, c.tensor(0)?);
            let k = b.min(c.index(1)?, x.extent(b, c.axis("axis", -1, x.rank(b))?));
            let largest = c.choice("mode", &[("max", true), ("min", false)])?;
            let by_position =
                c.choice("sort", &[("value", false), ("none", false), ("index", true)])?;
            index::top_k(
                c,
                k,
                largest,
                by_position,
                element_attribute(c, "index_element_type")?.unwrap_or(Element::I32),
            )
        },
        "Unique" => |c| {
            let axis = c.optional(1, Call::constant)?.map(|axis| axis as i64);
            index::unique(
                c,
                axis,
                index_type(c, "index_element_type")?,
                index_type(c, "count_element_type")?,
            )
        },
        "VariadicSplit" => |c| {
            let (b, x, given) = (c.b, c.tensor(0)?, c.indices_of_length(2, c.node.outputs.len())?);
            let axis = c.axis_input(1, x)?;
            let rest =
                given.iter().fold(x.extent(b, axis), |rest, &n| b.sub(rest, b.max(n, b.int(0))));
            let extents: Shape =
                given.iter().map(|&n| b.select(b.eq(n, b.int(-1)), rest, n)).collect();
            shape::split(b, x, axis, &extents)
        },
        _ => return None,
    })
}

fn element_attribute(c: &Call, name: &str) -> Result<Option<Element>> {
    let element = c.text(name)?.map(|text| element(&text)).transpose();
    element.or_else(|what| refuse(format!("{what} is not supported")))
}

pub fn index_type(c: &Call, name: &str) -> Result<Element> {
    Ok(element_attribute(c, name)?.unwrap_or(Element::I64))
}

fn move_blocks(c: &Call, to_space: bool) -> Result<Tensor> {
    let blocks_first = c.choice("mode", &[("blocks_first", true), ("depth_first", false)])?;
    shape::move_blocks(c, c.int("block_size")?.unwrap_or(1), blocks_first, to_space)
}

/// A vector of slopes that is as long as axis 1 runs along it; other slopes broadcast as usual.
fn parametric_relu(c: &Call) -> Result<Tensor> {
    let (b, x, slope) = (c.b, c.number(0)?, c.number(1)?);
    if slope.rank(b) != 1 || x.rank(b) < 3 || b.as_int(slope.size(b)) == Some(1) {
        return elementwise::parametric_relu(c, x, slope);
    }
    let by_channel = b.eq(slope.size(b), x.extent(b, 1));
    let side = |along_channels| {
        let slope = if along_channels {
            ops::expand(b, slope, &Vec::from_iter(1..x.rank(b) - 1))
        } else {
            slope
        };
        tensors([elementwise::parametric_relu(c, x, slope)?])
    };
    branch(b, by_channel, side)?[0].tensor(b)
}

fn round(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.number(0)?);
    let away = c.choice("mode", &[("half_to_even", false), ("half_away_from_zero", true)])?;
    if !x.element.is_float() {
        return Ok(x);
    }
    Ok(ops::zip_scalars(b, x.element, &[x], |item| {
        use looplift_graph::ScalarOp::{Round, Trunc};
        let (x, whole) = (item[0], b.apply(Trunc, item));
        let fraction = b.sub(x, whole);
        let is_tie = b.and(b.boolean(away), b.eq(b.abs(fraction), b.number(b.dtype(x), 0.5)));
        b.select(is_tie, b.add(x, fraction), b.apply(Round, item))
    }))
}

fn broadcast(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.tensor(0)?);
    let modes = [
        ("numpy", Some(false)),
        ("explicit", Some(true)),
        ("none", Some(true)),
        ("bidirectional", None),
    ];
    let Some(is_mapped) = c.choice("mode", &modes)? else { return shape::expand(c) };
    let shape = ops::checked_shape(b, &c.indices(1)?);
    if !is_mapped {
        return Ok(ops::broadcast_to(b, x, &shape));
    }
    let axes = ops::axis_indices(&c.constants(2)?, shape.len())?;
    if axes.len() != x.rank(b) || !axes.is_sorted() {
        return mismatch("the mapping must list a rising axis for each axis of the input");
    }
    let added: Vec<_> = (0..shape.len()).filter(|axis| !axes.contains(axis)).collect();
    Ok(ops::broadcast_to(b, ops::expand(b, x, &added), &shape))
}

/// NumPy's basic indexing, with each kind of index marked in a mask.
fn strided_slice(c: &Call) -> Result<Tensor> {
    let (b, x, begins) = (c.b, c.tensor(0)?, c.indices(1)?);
    let (shape, count) = (x.shape(b), begins.len());
    let ends = c.indices_of_length(2, count)?;
    let steps =
        if c.has(3) { c.indices_of_length(3, count)? } else { vec![b.int(1); count].into() };
    let names = ["begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask", "ellipsis_mask"];
    let masks = names
        .iter()
        .map(|name| Ok(c.ints(name)?.unwrap_or_default()))
        .collect::<Result<Vec<_>>>()?;
    let marks = |k: usize| [0, 1, 2, 3, 4].map(|mask| masks[mask].get(k) == Some(&1));
    let consuming = (0..count).filter(|&k| !marks(k)[2] && !marks(k)[4]).count();
    let Some(mut spare) = shape.len().checked_sub(consuming) else {
        return mismatch("there are more indices than axes");
    };
    let whole = x.whole(b);
    let (mut window, mut axis) = (Window { axes: Default::default(), ..whole.clone() }, 0);
    for k in 0..count {
        match marks(k) {
            [.., true] => {
                window.axes.extend_from_slice(&whole.axes[axis..axis + spare]);
                axis += std::mem::take(&mut spare);
                continue;
            }
            [_, _, true, ..] => {
                window.axes.push(ops::new_axis(b, b.int(1)));
                continue;
            }
            [open, _, _, true, _] => {
                window.starts[axis] = ops::checked_index(
                    b,
                    if open { b.int(0) } else { begins[k] },
                    shape[axis],
                    axis,
                );
            }
            [open_start, open_end, ..] => {
                let slice = shape::bounded_slice(c, shape[axis], [begins[k], ends[k], steps[k]]);
                let slice = ops::Slice {
                    start: slice.start.filter(|_| !open_start),
                    stop: slice.stop.filter(|_| !open_end),
                    ..slice
                };
                let sliced = slice.window(b, &shape, axis);
                window.starts[axis] = sliced.starts[axis];
                window.axes.push(sliced.axes[axis]);
            }
        }
        axis += 1;
    }
    window.axes.extend_from_slice(&whole.axes[axis..]);
    Ok(view(b, x, &window))
}
