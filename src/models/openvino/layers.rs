//! OpenVINO's operators for the layers of neural networks.

use looplift_graph::Value;

use super::operators::index_type;
use crate::{
    models::{
        call::{Call, Many, One, tensors},
        datum::Datum,
        operators::{attention, layers, recurrent::Layer, shape::permute},
        problem::{Result, mismatch},
    },
    ops::{
        self, Binary, Over, Tensor, Unary,
        nn::{self, Cell, Epsilon},
        view,
    },
};

pub fn single(kind: &str) -> Option<One> {
    Some(match kind {
        "AvgPool" => |c| {
            let excludes = c.flag("exclude-pad", c.flag("exclude_pad", false)?)?;
            // As in the CPU plugin, an overhang counts only where there are pads too.
            let is_padded = matches!(layers::sliding(c)?.margins, nn::Margins::Given(pads) if pads.iter().any(|&pair| pair != [0; 2]));
            let counted = match (excludes, is_padded) {
                (true, _) => nn::Counted::Items,
                (false, false) => nn::Counted::Margins,
                (false, true) => nn::Counted::Overhang,
            };
            Ok(layers::pool(c, c.float(0)?, "kernel")?.mean(c.b, counted)?)
        },
        "BatchNormInference" => layers::batch_normalisation,
        "Convolution" | "GroupConvolution" => |c| {
            let (x, (weights, groups)) = (c.float(0)?, grouped_weights(c)?);
            Ok(nn::convolve(c.b, x, weights, groups, &layers::sliding(c)?)?)
        },
        "ConvolutionBackpropData" | "GroupConvolutionBackpropData" => |c| {
            let (weights, groups) = grouped_weights(c)?;
            layers::convolve_transposed(c, weights, groups, c.optional(2, Call::indices)?)
        },
        "Einsum" => layers::einsum,
        "GroupNormalization" => {
            |c| layers::group_normalisation(c, c.b.int(c.required("num_groups", Call::int)?))
        }
        "LRN" => |c| layers::local_response_normalisation(c, &c.constants(1)?),
        "LogSoftmax" => |c| Ok(nn::log_softmax(c.b, c.float(0)?, &row_axis(c)?)?),
        "MVN" => standardise,
        "MatMul" => |c| layers::matrix_product(c, ["transpose_a", "transpose_b"]),
        "NormalizeL2" => |c| {
            let (b, x, epsilon) = (c.b, c.float(0)?, c.real("eps", 0.0)?);
            let epsilon = c.choice(
                "eps_mode",
                &[("add", Epsilon::Inside(epsilon)), ("max", Epsilon::Floor(epsilon))],
            )?;
            let over = Over::axes(ops::axis_indices(&c.constants(1)?, x.rank(b))?, true);
            let energy = ops::sum(b, ops::unary(b, Unary::Square, x)?, &over)?;
            Ok(ops::binary(b, Binary::Mul, x, epsilon.inverse_root(b, energy))?)
        },
        "ScaledDotProductAttention" => attention::scaled_dot_product,
        "SoftMax" | "Softmax" => |c| Ok(nn::softmax(c.b, c.float(0)?, &row_axis(c)?)?),
        _ => return None,
    })
}

pub fn several(kind: &str) -> Option<Many> {
    const LSTM: Cell = Cell::Lstm { order: [1, 3, 0, 2], coupled: false };
    Some(match kind {
        "GRUCell" | "GRUSequence" => {
            |c| recur(c, Cell::Gru { linear_before_reset: c.flag("linear_before_reset", false)? })
        }
        "LSTMCell" | "LSTMSequence" => |c| recur(c, LSTM),
        "MaxPool" => |c| {
            // Positions count from the start of the sub-array that begins at `axis`.
            let shape = c.tensor(0)?.shape(c.b);
            let mut strides = c.b.dense_strides(&shape);
            strides[..c.axis("axis", 0, shape.len())?].fill(c.b.int(0));
            layers::max_pool(c, "kernel", &strides, index_type(c, "index_element_type")?)
        },
        "RNNCell" | "RNNSequence" => |c| recur(c, Cell::Plain),
        _ => return None,
    })
}

fn row_axis(c: &Call) -> Result<Over> {
    Ok(Over::axis(c.axis("axis", 1, c.tensor(0)?.rank(c.b))?))
}

/// A convolution's weights with their first two axes as ONNX has them, and the number of groups.
fn grouped_weights(c: &Call) -> Result<(Tensor, Value)> {
    let (b, weights) = (c.b, c.float(0).and_then(|_| c.float(1))?);
    match &weights.shape(b)[..] {
        _ if !c.node.kind.starts_with("Group") => Ok((weights, b.int(1))),
        [groups, each, rest @ ..] => {
            Ok((ops::reshaped(b, weights, &[&[b.mul(*groups, *each)], rest].concat()), *groups))
        }
        _ => mismatch("the weights have too few axes"),
    }
}

fn standardise(c: &Call) -> Result<Tensor> {
    let (b, x, epsilon) = (c.b, c.float(0)?, c.real("eps", 0.0)?);
    let modes =
        [("inside_sqrt", Epsilon::Inside(epsilon)), ("outside_sqrt", Epsilon::Outside(epsilon))];
    let first = if c.flag("across_channels", false)? { 1 } else { 2 };
    let axes = c.ints_or_input("reduction_axes", 1)?.filter(|axes| c.has(1) || !axes.is_empty());
    let axes =
        ops::axis_indices(&axes.unwrap_or_else(|| (first..x.rank(b) as i64).collect()), x.rank(b))?;
    let rows = nn::standardise(b, x, &Over::axes(axes, true), true, c.choice("eps_mode", &modes)?)?;
    Ok(if c.flag("normalize_variance", true)? {
        rows.items
    } else {
        ops::binary(b, Binary::Sub, x, rows.mean)?
    })
}

/// A sequence, which is batch first, or a cell, which is one step of one direction.
fn recur(c: &Call, cell: Cell) -> Result<Vec<Datum>> {
    let (b, is_cell) = (c.b, c.node.kind.ends_with("Cell"));
    let states = if matches!(cell, Cell::Lstm { .. }) { 2 } else { 1 };
    let weights = 1 + states + usize::from(!is_cell);
    let lifted =
        |input| Ok(if is_cell { ops::expand(b, c.float(input)?, &[0]) } else { c.float(input)? });
    let batch_second =
        |input| if is_cell { lifted(input) } else { permute(b, c.float(input)?, &[1, 0, 2]) };
    let (x, bias) = (batch_second(0)?, lifted(weights + 2)?);
    let &[directions, width] = &bias.shape(b)[..] else {
        return mismatch("the bias has the wrong rank");
    };
    let mut biases = [Some(bias), None];
    if let Cell::Gru { linear_before_reset: true } = cell {
        // A fourth part belongs with the state's share of the hidden gate.
        let hidden = b.div(width, b.int(4));
        let (twice, thrice) = (b.mul(hidden, b.int(2)), b.mul(hidden, b.int(3)));
        nn::expect_shape(b, "the bias", bias, &[directions, b.add(thrice, hidden)])?;
        let late = ops::generate(b, bias.element, &[directions, thrice], |at| {
            let own = bias.at(b, &[at[0], b.add(at[1], hidden)]);
            ops::choose(b, b.ge(at[1], twice), own, Tensor::number(b, bias.element, 0.0))
        });
        biases = [Some(view(b, bias, &late.whole(b))), Some(late)];
    }
    let layer = Layer {
        cell,
        x,
        lengths: (!is_cell).then(|| c.tensor(1 + states)).transpose()?,
        input_weights: lifted(weights)?,
        state_weights: lifted(weights + 1)?,
        biases,
        peepholes: None,
        initial: [Some(batch_second(1)?), (states == 2).then(|| batch_second(2)).transpose()?],
    };
    let [all, last, memory] = layer.run(c)?;
    if is_cell {
        return tensors(
            [last, memory].map(|x| view(b, x, &ops::item_window(b, &x.shape(b), &[b.int(0)]))),
        );
    }
    tensors([
        permute(b, all, &[2, 0, 1, 3])?,
        permute(b, last, &[1, 0, 2])?,
        permute(b, memory, &[1, 0, 2])?,
    ])
}
