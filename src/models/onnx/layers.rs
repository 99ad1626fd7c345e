//! ONNX's operators for the layers of neural networks.

use looplift_graph::{Shape, Value, Window};

use super::operators::element_attribute;
use crate::{
    models::{
        call::{Call, Many, One, tensors},
        datum::Datum,
        operators::{
            attention,
            elementwise::scaled,
            layers::{self, per_channel, scale_and_shift},
            recurrent::Layer,
            shape::permute,
        },
        problem::{Result, mismatch, refuse},
    },
    ops::{
        self, Binary, Element, Over, Tensor, Unary,
        nn::{self, Cell, Epsilon},
    },
};

pub fn single(kind: &str) -> Option<One> {
    Some(match kind {
        "AveragePool" => average_pool,
        "BatchNormalization" => |c| match c.flag("training_mode", false)? {
            true => refuse("training mode is not supported"),
            false => layers::batch_normalisation(c),
        },
        "Conv" => |c| {
            with_bias(
                c,
                nn::convolve(c.b, c.float(0)?, c.float(1)?, groups(c)?, &layers::sliding(c)?)?,
            )
        },
        "ConvTranspose" => |c| {
            let (x, weights) = (c.float(0)?, c.float(1)?);
            // The batch and the channels may be listed too.
            let spatial = |all: Vec<i64>| {
                let skipped = all.len().saturating_sub(x.rank(c.b).saturating_sub(2));
                all[skipped..].iter().map(|&extent| c.b.int(extent)).collect()
            };
            with_bias(
                c,
                layers::convolve_transposed(
                    c,
                    weights,
                    groups(c)?,
                    c.ints("output_shape")?.map(spatial),
                )?,
            )
        },
        "Det" => |c| Ok(ops::determinant(c.b, c.float(0)?)?),
        "Einsum" => layers::einsum,
        "Gemm" => |c| {
            if c.tensor(1)?.rank(c.b) != 2 {
                return mismatch("input 1 must be a matrix");
            }
            let product =
                scaled(c, layers::matrix_product(c, ["transA", "transB"])?, c.real("alpha", 1.0)?)?;
            let beta = c.real("beta", 1.0)?;
            let bias = c.optional(2, Call::number)?.filter(|_| beta != 0.0);
            scale_and_shift(c.b, product, None, bias.map(|bias| scaled(c, bias, beta)).transpose()?)
        },
        "GlobalAveragePool" => |c| Ok(ops::mean(c.b, c.float(0)?, &spatial_axes(c)?)?),
        "GlobalLpPool" => |c| norm(c, |powers| Ok(ops::sum(c.b, powers, &spatial_axes(c)?)?)),
        "GlobalMaxPool" => {
            |c| Ok(ops::reduce(c.b, Binary::Max, c.float(0)?, &spatial_axes(c)?, None)?)
        }
        "GroupNormalization" => |c| match c.node.version {
            21.. => layers::group_normalisation(c, c.b.int(c.required("num_groups", Call::int)?)),
            _ => refuse("its deprecated form, before opset 21, is not supported"),
        },
        "Hardmax" => |c| {
            along_rows(c, |x, axis| {
                let best = ops::arg_reduce(c.b, Binary::Max, x, axis, false)?;
                let values = [0.0, 1.0].map(|value| Tensor::number(c.b, x.element, value));
                Ok(nn::one_hot(c.b, best, x.extent(c.b, axis), axis, values, false))
            })
        },
        "InstanceNormalization" => |c| {
            let x = c.tensor(0)?;
            layers::group_normalisation(c, x.extent(c.b, ops::axis_index(1, x.rank(c.b))?))
        },
        "LRN" => |c| layers::local_response_normalisation(c, &[1]),
        "LogCumSumExp" => |c| {
            let x = c.float(0)?;
            Ok(ops::accumulate(c.b, Binary::LogAddExp, x, c.axis("axis", 0, x.rank(c.b))?)?)
        },
        "LogSoftmax" => |c| along_rows(c, |x, axis| nn::log_softmax(c.b, x, &Over::axis(axis))),
        "LpNormalization" => |c| {
            let (b, x) = (c.b, c.float(0)?);
            let over = Over::axis(c.axis("axis", -1, x.rank(b))?).kept();
            let norms = norm(c, |powers| Ok(ops::sum(b, powers, &over)?))?;
            Ok(ops::select(b, norms, ops::binary(b, Binary::Div, x, norms)?, norms)?)
        },
        "LpPool" => |c| norm(c, |powers| Ok(layers::pool(c, powers, "kernel_shape")?.sum(c.b)?)),
        "MatMul" => |c| layers::matrix_product(c, ["", ""]),
        "MeanVarianceNormalization" => |c| {
            let (x, epsilon) = (c.float(0)?, Epsilon::Outside(c.real("epsilon", 1e-9)?));
            let axes = ops::axis_indices(&c.ints("axes")?.unwrap_or(vec![0, 2, 3]), x.rank(c.b))?;
            Ok(nn::standardise(c.b, x, &Over::axes(axes, true), true, epsilon)?.items)
        },
        "NegativeLogLikelihoodLoss" => |c| likelihood_loss(c, c.float(0)?),
        "RMSNormalization" => {
            |c| scale_and_shift(c.b, standardise_rows(c, false)?.items, Some(c.number(1)?), None)
        }
        "RotaryEmbedding" => attention::rotary_embedding,
        "Softmax" => |c| along_rows(c, |x, axis| nn::softmax(c.b, x, &Over::axis(axis))),
        _ => return None,
    })
}

pub fn several(kind: &str) -> Option<Many> {
    Some(match kind {
        "Attention" => attention::attention,
        "GRU" => {
            |c| recur(c, Cell::Gru { linear_before_reset: c.flag("linear_before_reset", false)? })
        }
        "LSTM" => |c| {
            recur(c, Cell::Lstm { order: [0, 1, 2, 3], coupled: c.flag("input_forget", false)? })
        },
        "LayerNormalization" => |c| {
            let (b, rows) = (c.b, standardise_rows(c, true)?);
            let result =
                scale_and_shift(b, rows.items, Some(c.number(1)?), c.optional(2, Call::number)?)?;
            // The statistics have a type of their own, so nothing is left to be rounded.
            let (own, stash) =
                (c.tensor(0)?.element, element_attribute(c, "stash_type")?.unwrap_or(Element::F32));
            c.precision.set(None);
            tensors([
                ops::cast(b, result, own)?,
                ops::cast(b, rows.mean, stash)?,
                ops::cast(b, rows.inverse_deviation, stash)?,
            ])
        },
        "MaxPool" => |c| {
            let shape = c.tensor(0)?.shape(c.b);
            let mut strides = c.b.dense_strides(&shape);
            if c.flag("storage_order", false)? {
                (2..shape.len()).for_each(|axis| strides[axis] = c.b.product(&shape[2..axis]));
            }
            layers::max_pool(c, "kernel_shape", &strides, Element::I64)
        },
        "RNN" => |c| recur(c, Cell::Plain),
        "SoftmaxCrossEntropyLoss" => |c| {
            let scores = c.float(0)?;
            let logarithms =
                nn::log_softmax(c.b, scores, &Over::axis(ops::axis_index(1, scores.rank(c.b))?))?;
            tensors([likelihood_loss(c, logarithms)?, logarithms])
        },
        _ => return None,
    })
}

fn average_pool(c: &Call) -> Result<Tensor> {
    let count_margins = c.flag("count_include_pad", false)?;
    let is_dilated = c.ints("dilations")?.is_some_and(|all| all.iter().any(|&step| step != 1));
    // PyTorch settles what an overhanging window counts, but it has no dilated pooling.
    if count_margins && is_dilated && c.flag("ceil_mode", false)? {
        return refuse(
            "dilations with ceil_mode and count_include_pad are not supported: \
             ONNX and ONNX Runtime disagree on the result",
        );
    }
    let counted = if count_margins { nn::Counted::Margins } else { nn::Counted::Items };
    Ok(layers::pool(c, c.float(0)?, "kernel_shape")?.mean(c.b, counted)?)
}

fn groups(c: &Call) -> Result<Value> {
    match c.int("group")?.unwrap_or(1) {
        groups @ 1..=0xffff_ffff => Ok(c.b.int(groups)),
        _ => c.wrong_attribute("group"),
    }
}

fn with_bias(c: &Call, x: Tensor) -> Result<Tensor> {
    scale_and_shift(c.b, x, None, c.has(2).then(|| per_channel(c, 2, x)).transpose()?)
}

fn spatial_axes(c: &Call) -> Result<Over> {
    Ok(Over::axes(2..c.tensor(0)?.rank(c.b), true))
}

/// The `p`th root of what `total` makes of the `p`th powers of the first input's magnitudes.
fn norm(c: &Call, total: impl FnOnce(Tensor) -> Result<Tensor>) -> Result<Tensor> {
    let (b, x, p) = (c.b, c.float(0)?, c.int("p")?.unwrap_or(2) as f64);
    let raised =
        |x: Tensor, power| ops::binary(b, Binary::Pow, x, Tensor::number(b, x.element, power));
    Ok(raised(total(raised(ops::unary(b, Unary::Abs, x)?, p)?)?, 1.0 / p)?)
}

/// `function` along one axis. Before opset 13, that axis and all after it count as one.
fn along_rows(
    c: &Call,
    function: impl FnOnce(Tensor, usize) -> ops::Result<Tensor>,
) -> Result<Tensor> {
    let (b, x) = (c.b, c.float(0)?);
    let shape = x.shape(b);
    if c.node.version >= 13 {
        return Ok(function(x, c.axis("axis", -1, shape.len())?)?);
    }
    let axis = c.axis("axis", 1, shape.len())?;
    let rows = ops::reshaped(b, x, &[&shape[..axis], &[b.product(&shape[axis..])]].concat());
    Ok(ops::reshaped(b, function(rows, axis)?, &shape))
}

fn standardise_rows(c: &Call, centre: bool) -> Result<nn::Standardised> {
    let (x, epsilon) = (c.float(0)?, Epsilon::Inside(c.real("epsilon", 1e-5)?));
    let rank = x.rank(c.b);
    Ok(nn::standardise(
        c.b,
        x,
        &Over::axes(c.axis("axis", -1, rank)?..rank, true),
        centre,
        epsilon,
    )?)
}

fn likelihood_loss(c: &Call, logarithms: Tensor) -> Result<Tensor> {
    let (b, labels) = (c.b, ops::cast(c.b, c.tensor(1)?, Element::I64)?);
    let (mut shape, zero) = (logarithms.shape(b), Tensor::number(b, logarithms.element, 0.0));
    let classes = shape.remove(ops::axis_index(1, shape.len())?);
    nn::expect_shape(b, "the labels", labels, &shape)?;
    let counts = match c.int("ignore_index")? {
        Some(ignored) => ops::binary(b, Binary::Ne, labels, Tensor::of(b, b.int(ignored)))?,
        None => Tensor::of(b, b.boolean(true)),
    };
    let labels = ops::select(b, counts, labels, Tensor::of(b, b.int(0)))?;
    let one = Tensor::number(b, zero.element, 1.0);
    let weights =
        c.optional(2, Call::float)?.unwrap_or_else(|| ops::broadcast_to(b, one, &[classes]));
    nn::expect_shape(b, "the weights", weights, &[classes])?;
    let weights = ops::select(b, counts, ops::take(b, weights, labels, 0)?, zero)?;
    let last = shape.len();
    let picked = nn::gather(b, ops::move_axis(b, logarithms, 1, last), labels, last, last)?;
    let losses = ops::select(
        b,
        counts,
        ops::binary(b, Binary::Mul, ops::unary(b, Unary::Neg, picked)?, weights)?,
        zero,
    )?;
    let total = |x| ops::sum(b, x, &Over::all(b, x));
    let mean = ops::binary(b, Binary::Div, total(losses)?, total(weights)?)?;
    c.choice("reduction", &[("mean", mean), ("sum", total(losses)?), ("none", losses)])
}

fn recur(c: &Call, cell: Cell) -> Result<Vec<Datum>> {
    let (b, batch_first) = (c.b, c.flag("layout", false)?);
    let time_first = |x: Tensor| match x.rank(b) {
        3 if batch_first => permute(b, x, &[1, 0, 2]),
        3 => Ok(x),
        rank => mismatch(format!("its input and its states must have rank 3, not {rank}")),
    };
    let x = time_first(c.float(0)?)?;
    let state = |input| c.optional(input, Call::float)?.map(time_first).transpose();
    let halves = |both: Tensor| {
        let shape: Shape = both.shape(b);
        let &[directions, width] = &shape[..] else { return mismatch("the bias must have rank 2") };
        let both = ops::reshape(b, both, &[directions, b.int(2), b.div(width, b.int(2))]);
        Ok([0, 1]
            .map(|half| Some(ops::view(b, both, &Window::at(b, &both.shape(b), 1, b.int(half))))))
    };
    let layer = Layer {
        cell,
        x,
        lengths: c.optional(4, Call::tensor)?,
        input_weights: c.float(1)?,
        state_weights: c.float(2)?,
        biases: c.optional(3, Call::float)?.map_or(Ok([None; 2]), halves)?,
        peepholes: c.optional(7, Call::float)?,
        initial: [state(5)?, state(6)?],
    };
    let [states, last, memory] = layer.run(c)?;
    let order = if batch_first { [2, 1, 0, 3] } else { [1, 0, 2, 3] };
    tensors([permute(b, states, &order)?, time_first(last)?, time_first(memory)?])
}
