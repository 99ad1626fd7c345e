//! The layers of neural networks: products, normalisation, convolution and pooling.

use looplift_graph::{Builder, ErrorKind, Shape, Value};

use crate::{
    models::{
        call::{Call, tensors},
        datum::Datum,
        problem::{Result, mismatch},
    },
    ops::{
        self, Binary, Element, Over, Tensor,
        nn::{self, Epsilon, Margins, Overhang, Pool, Sliding},
    },
};

/// The product of the first two inputs, each transposed first if the flag with its name is set.
pub fn matrix_product(c: &Call, transposed: [&str; 2]) -> Result<Tensor> {
    let operand = |input| -> Result<Tensor> {
        let (x, turn) = (c.number(input)?, c.flag(transposed[input], false)?);
        let rank = x.rank(c.b);
        Ok(if turn && rank > 1 { ops::move_axis(c.b, x, rank - 1, rank - 2) } else { x })
    };
    let (b, x, y) = (c.b, operand(0)?, operand(1)?);
    c.alike(&[x, y])?;
    let shape = x.shape(b);
    if shape.len() <= 2 || y.rank(b) != 2 {
        return Ok(ops::matmul(b, x, y)?);
    }
    // A batch against one matrix is one product.
    let (&depth, rows) = shape.split_last().expect("it has several axes");
    let product = ops::matmul(b, ops::reshaped(b, x, &[b.product(rows), depth]), y)?;
    Ok(ops::reshaped(b, product, &[rows, &[y.extent(b, 1)]].concat()))
}

pub fn einsum(c: &Call) -> Result<Tensor> {
    let (first, operands) = (c.number(0)?, c.all_from(0, Call::number)?);
    c.alike(&operands)?;
    let result = ops::einsum(c.b, &c.required("equation", Call::text)?, &operands)?;
    Ok(ops::cast(c.b, result, first.element)?)
}

/// `x * scale + bias`, where neither changes its shape.
pub fn scale_and_shift(
    b: &Builder,
    x: Tensor,
    scale: Option<Tensor>,
    bias: Option<Tensor>,
) -> Result<Tensor> {
    [(Binary::Mul, scale), (Binary::Add, bias)].into_iter().try_fold(x, |x, (op, other)| {
        let Some(other) = other else { return Ok(x) };
        let shape = x.shape(b);
        ops::check_broadcasts(b, &other.shape(b), &shape);
        Ok(ops::generate(b, x.element, &shape, |at| {
            op.on_items(
                b,
                x.at(b, at),
                ops::cast_item(b, other.broadcast_at(b, &shape, at), x.element),
            )
        }))
    })
}

/// An input with one item for each channel of `x`, shaped to broadcast along axis 1.
pub fn per_channel(c: &Call, input: usize, x: Tensor) -> Result<Tensor> {
    let (b, vector) = (c.b, ops::cast(c.b, c.number(input)?, x.element)?);
    let Some(&channels) = x.shape(b).get(1) else {
        return mismatch("the input has no channel axis");
    };
    nn::expect_shape(b, &format!("input {input}"), vector, &[channels])?;
    Ok(ops::expand(b, vector, &Vec::from_iter(1..x.rank(b) - 1)))
}

/// Takes the data, scale, bias, mean and variance, in that order.
pub fn batch_normalisation(c: &Call) -> Result<Tensor> {
    let (b, x) = (c.b, c.float(0)?);
    let [scale, bias, mean, variance] = [1, 2, 3, 4].map(|input| per_channel(c, input, x));
    let inverse = Epsilon::Inside(c.real("epsilon", 1e-5)?).inverse_root(b, variance?);
    let scale = ops::binary(b, Binary::Mul, scale?, inverse)?;
    scale_and_shift(b, ops::binary(b, Binary::Sub, x, mean?)?, Some(scale), Some(bias?))
}

/// The first input standardised within each of `groups` groups of channels.
pub fn standardise_groups(c: &Call, groups: Value) -> Result<Tensor> {
    let (b, x) = (c.b, c.float(0)?);
    let shape = x.shape(b);
    if shape.len() < 2 {
        return mismatch("the input has no channel axis");
    }
    let (groups, message) =
        (ops::checked_shape(b, &[groups])[0], "{} channels do not make {} groups");
    let each = if groups == shape[1] { b.int(1) } else { b.div(shape[1], groups) };
    b.check(b.eq(b.mul(each, groups), shape[1]), ErrorKind::Value, message, &[shape[1], groups]);
    let rows = ops::reshaped(b, x, &[shape[0], groups, b.mul(each, b.product(&shape[2..]))]);
    let epsilon = Epsilon::Inside(c.real("epsilon", 1e-5)?);
    Ok(ops::reshaped(b, nn::standardise(b, rows, &Over::axis(2), true, epsilon)?.items, &shape))
}

/// [`standardise_groups`], then a scale and a bias for each channel.
pub fn group_normalisation(c: &Call, groups: Value) -> Result<Tensor> {
    let x = standardise_groups(c, groups)?;
    scale_and_shift(c.b, x, Some(per_channel(c, 1, x)?), Some(per_channel(c, 2, x)?))
}

pub fn local_response_normalisation(c: &Call, axes: &[i64]) -> Result<Tensor> {
    let (b, x, size) = (c.b, c.float(0)?, c.required("size", Call::int)?);
    let energy = nn::local_energy(b, x, &ops::axis_indices(axes, x.rank(b))?, size)?;
    let number = |value| Tensor::number(b, x.element, value);
    let alpha = number(c.real("alpha", 1e-4)? / (size as f64).powi(axes.len() as i32));
    let base = scale_and_shift(b, energy, Some(alpha), Some(number(c.real("bias", 1.0)?)))?;
    Ok(ops::binary(
        b,
        Binary::Div,
        x,
        ops::binary(b, Binary::Pow, base, number(c.real("beta", 0.75)?))?,
    )?)
}

/// How a window slides over the first input.
pub fn sliding(c: &Call) -> Result<Sliding> {
    let axes = c.tensor(0)?.rank(c.b).saturating_sub(2);
    let listed = |name, default, count| {
        Ok(c.ints(name)?.filter(|list| !list.is_empty()).unwrap_or(vec![default; count]))
    };
    let listed: &dyn Fn(_, _, _) -> Result<Vec<i64>> = &listed;
    let pads = match c.translator.is_onnx {
        true => listed("pads", 0, 2 * axes)?,
        false => [listed("pads_begin", 0, axes)?, listed("pads_end", 0, axes)?].concat(),
    };
    if pads.len() != 2 * axes {
        return mismatch(format!("there must be two pads for each of the {axes} spatial axes"));
    }
    let given = Margins::Given((0..axes).map(|axis| [pads[axis], pads[axes + axis]]).collect());
    let modes = [
        ("notset", given.clone()),
        ("explicit", given.clone()),
        ("", given),
        ("valid", Margins::Given(vec![[0; 2]; axes])),
        ("same_upper", Margins::Same { upper: true }),
        ("same_lower", Margins::Same { upper: false }),
    ];
    let margins = c.choice("auto_pad", &modes)?;
    let roundings = [
        ("floor", Overhang::Drop),
        ("ceil", Overhang::Keep),
        ("ceil_torch", Overhang::KeepIfInside),
    ];
    let overhang = match margins {
        Margins::Same { .. } => Overhang::Drop,
        _ if c.flag("ceil_mode", false)? => Overhang::KeepIfInside,
        _ => c.choice("rounding_type", &roundings)?,
    };
    Ok(Sliding {
        strides: listed("strides", 1, axes)?,
        dilations: listed("dilations", 1, axes)?,
        margins,
        overhang,
    })
}

/// `wanted`, if given, holds the result's spatial extents.
pub fn convolve_transposed(
    c: &Call,
    weights: Tensor,
    groups: Value,
    wanted: Option<Shape>,
) -> Result<Tensor> {
    let (b, x, mut sliding) = (c.b, c.float(0)?, sliding(c)?);
    let extra = c.ints("output_padding")?.filter(|extra| !extra.is_empty());
    let extra = extra.unwrap_or(vec![0; sliding.strides.len()]);
    let extra =
        ops::checked_shape(b, &extra.into_iter().map(|extra| b.int(extra)).collect::<Shape>());
    let wanted = wanted.map(|wanted| ops::checked_shape(b, &wanted));
    // Where an odd item of the margins goes, the formats have it the other way round.
    let is_onnx = c.translator.is_onnx;
    sliding.margins = match (sliding.margins, &wanted) {
        (Margins::Given(_), Some(_)) if is_onnx => Margins::Same { upper: false },
        (Margins::Same { .. }, None) if !is_onnx => Margins::Given(vec![[0; 2]; extra.len()]),
        (Margins::Same { upper }, _) => Margins::Same { upper: upper == is_onnx },
        (given, _) => given,
    };
    Ok(nn::convolve_transposed(b, [x, weights], groups, &sliding, &extra, wanted.as_deref())?)
}

/// The windows over `x` whose extents the attribute `kernel` gives.
pub fn pool(c: &Call, x: Tensor, kernel: &str) -> Result<Pool> {
    Ok(Pool::new(c.b, x, &c.required(kernel, Call::ints)?, &sliding(c)?)?)
}

/// The maxima, and their positions as weighted by `strides`.
pub fn max_pool(
    c: &Call,
    kernel: &str,
    strides: &[Value],
    positions: Element,
) -> Result<Vec<Datum>> {
    let [best, places] = pool(c, c.number(0)?, kernel)?.max(c.b, strides)?;
    tensors([best, ops::cast(c.b, places, positions)?])
}
