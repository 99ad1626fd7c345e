//! Scaled dot-product attention, and rotary position embeddings.

use looplift_graph::{Builder, DType, ErrorKind, Value};

use super::shape::{join, permute};
use crate::{
    models::{
        call::{Call, tensors},
        datum::Datum,
        problem::{Result, mismatch, refuse},
    },
    ops::{self, Binary, Element, Tensor, nn, nn::Activation},
};

/// `scale * queries @ keys.T`; the scale defaults to one over the root of the features.
fn scores(b: &Builder, queries: Tensor, keys: Tensor, scale: Option<Tensor>) -> Result<Tensor> {
    let (rank, dtype) = (keys.rank(b), queries.element.storage());
    if rank < 2 || queries.rank(b) < 2 {
        return mismatch("queries and keys must have at least two axes");
    }
    let usual = b.div(b.number(dtype, 1.0), b.sqrt(b.cast(keys.extent(b, rank - 1), dtype)));
    let scale =
        scale.map_or(queries.with(usual), |scale| ops::cast_item(b, scale, queries.element));
    let product = ops::matmul(b, queries, ops::move_axis(b, keys, rank - 1, rank - 2))?;
    Ok(ops::binary(b, Binary::Mul, product, scale)?)
}

/// `scores` plus a mask of floats, or where a mask of booleans holds; and only where `is_seen`.
fn masked(
    b: &Builder,
    scores: Tensor,
    mask: Option<Tensor>,
    is_seen: impl Fn(&[Value]) -> Value,
) -> Tensor {
    let (shape, hidden) = (scores.shape(b), Tensor::number(b, scores.element, f64::NEG_INFINITY));
    mask.into_iter().for_each(|mask| ops::check_broadcasts(b, &mask.shape(b), &shape));
    ops::generate(b, scores.element, &shape, |at| {
        let (score, item) = (scores.at(b, at), mask.map(|mask| mask.broadcast_at(b, &shape, at)));
        let score = match item {
            None => score,
            Some(item) if item.element == Element::Bool => {
                ops::choose(b, item.value, score, hidden)
            }
            Some(item) => Binary::Add.on_items(b, score, ops::cast_item(b, item, score.element)),
        };
        ops::choose(b, is_seen(at), score, hidden)
    })
}

/// OpenVINO's `ScaledDotProductAttention`.
pub fn scaled_dot_product(c: &Call) -> Result<Tensor> {
    let (b, causal) = (c.b, c.flag("causal", false)?);
    if c.has(5) {
        return refuse("attention sinks are not supported");
    }
    let scores = scores(b, c.float(0)?, c.float(1)?, c.optional(4, Call::item)?)?;
    let mask = c.optional(3, Call::tensor)?.filter(|_| !causal);
    let is_seen = |at: &[Value]| b.or(b.boolean(!causal), b.le(at[at.len() - 1], at[at.len() - 2]));
    Ok(ops::matmul(b, nn::attention_weights(b, masked(b, scores, mask, is_seen))?, c.float(2)?)?)
}

/// `x` as batch, head, position, feature. With three axes, the attribute `count` gives the heads.
fn by_head(c: &Call, x: Tensor, count: &str) -> Result<Tensor> {
    let b = c.b;
    match x.shape(b)[..] {
        [_, _, _, _] => Ok(x),
        [batch, length, width] => {
            let heads = ops::checked_shape(b, &[b.int(c.required(count, Call::int)?)])[0];
            permute(
                b,
                ops::reshape(b, x, &[batch, length, heads, b.div(width, heads)]),
                &[0, 2, 1, 3],
            )
        }
        _ => mismatch("its inputs must have three or four axes"),
    }
}

/// The inverse of [`by_head`], for a result with the rank of the first input.
fn like_input(c: &Call, x: Tensor) -> Result<Tensor> {
    let (b, shape) = (c.b, x.shape(c.b));
    if c.tensor(0)?.rank(b) == 4 {
        return Ok(x);
    }
    Ok(ops::reshaped(
        b,
        permute(b, x, &[0, 2, 1, 3])?,
        &[shape[0], shape[2], b.mul(shape[1], shape[3])],
    ))
}

/// ONNX's `Attention`.
pub fn attention(c: &Call) -> Result<Vec<Datum>> {
    let (b, queries) = (c.b, by_head(c, c.float(0)?, "q_num_heads")?);
    let with_past = |input: usize| {
        let new = by_head(c, c.float(input)?, "kv_num_heads")?;
        match c.optional(input + 3, Call::float)? {
            Some(past) if past.rank(b) == 4 => join(b, &[past, new], 2),
            Some(_) => mismatch("past keys and values must have four axes"),
            None => Ok(new),
        }
    };
    let (keys, values) = (with_past(1)?, with_past(2)?);
    let (&[batch, heads, length, _], &[_, groups, total, _]) =
        (&queries.shape(b)[..], &keys.shape(b)[..])
    else {
        unreachable!("both have four axes")
    };
    // The heads that share keys and values are taken as one longer run of queries.
    let divides = b.eq(b.mul(b.div(heads, groups), groups), heads);
    b.check(
        divides,
        ErrorKind::Value,
        "{} query heads cannot share {} key heads",
        &[heads, groups],
    );
    nn::expect_shape(b, "the keys", keys, &[batch, groups, total, queries.extent(b, 3)])?;
    nn::expect_shape(b, "the values", values, &[batch, groups, total, values.extent(b, 3)])?;
    let run = if heads == groups { length } else { b.mul(b.div(heads, groups), length) };
    let grouped = |x: Tensor| ops::reshaped(b, x, &[batch, groups, run, x.extent(b, 3)]);
    let apart = |x: Tensor| ops::reshaped(b, x, &[batch, heads, length, x.extent(b, 3)]);

    let scale = c.attribute("scale").map(|_| c.real("scale", 1.0)).transpose()?;
    let scale = scale.map(|scale| Tensor::number(b, queries.element, scale));
    let raw = apart(scores(b, grouped(queries), keys, scale)?);
    let cap = c.real("softcap", 0.0)?;
    let capped = if cap > 0.0 {
        nn::activate(b, Activation::Tanh { alpha: cap, beta: 1.0 / cap }, raw)?
    } else {
        raw
    };

    let mask = c.optional(3, Call::tensor)?.map(|mask| widened_mask(b, mask, total)).transpose()?;
    let valid = c
        .optional(6, Call::tensor)?
        .map(|given| nn::checked_lengths(b, given, batch, total))
        .transpose()?;
    let past = c.optional(4, Call::tensor)?.map_or(b.int(0), |past| past.extent(b, 2));
    let reach = |name| Ok(c.int(name)?.filter(|&reach| reach >= 0));
    let (left, right): (Result<_>, Result<_>) =
        (reach("left_window_size"), reach("right_window_size"));
    let (left, right) = (left?, if c.flag("is_causal", false)? { Some(0) } else { right? });
    let biased = masked(b, capped, mask, |at| {
        let valid = valid.map(|valid| valid.at(b, &at[..1]).value);
        let ahead = b.sub(at[3], b.add(at[2], valid.map_or(past, |valid| b.sub(valid, length))));
        let bounds = [
            valid.map(|valid| b.lt(at[3], valid)),
            left.map(|left| b.ge(ahead, b.int(-left))),
            right.map(|right| b.le(ahead, b.int(right))),
        ];
        b.all(bounds.into_iter().flatten())
    });
    let weights = nn::attention_weights(b, biased)?;
    let result = like_input(c, apart(ops::matmul(b, grouped(weights), values)?))?;
    let stage = usize::try_from(c.int("qk_matmul_output_mode")?.unwrap_or(0)).ok();
    match stage.and_then(|stage| [raw, capped, biased, weights].get(stage).copied()) {
        Some(shown) => tensors([result, keys, values, shown]),
        None => c.wrong_attribute("qk_matmul_output_mode"),
    }
}

/// A mask that hides whichever of the `total` keys it is too short for.
fn widened_mask(b: &Builder, mask: Tensor, total: Value) -> Result<Tensor> {
    let Some(&own) = mask.shape(b).last() else { return Ok(mask) };
    let hidden = if mask.element == Element::Bool { 0.0 } else { f64::NEG_INFINITY };
    let mut widths = vec![[b.int(0); 2]; mask.rank(b)];
    widths[mask.rank(b) - 1][1] = b.max(b.sub(total, own), b.int(0));
    let fill = vec![[Tensor::number(b, mask.element, hidden); 2]; widths.len()];
    Ok(nn::pad_or_crop(b, mask, &widths, &ops::Padding::Constant(fill))?)
}

/// ONNX's `RotaryEmbedding`.
pub fn rotary_embedding(c: &Call) -> Result<Tensor> {
    let (b, x, interleaved) =
        (c.b, by_head(c, c.float(0)?, "num_heads")?, c.flag("interleaved", false)?);
    let (shape, zero, one, two) = (x.shape(b), b.int(0), b.int(1), b.int(2));
    let width = c
        .int("rotary_embedding_dim")?
        .filter(|&width| width > 0)
        .map_or(shape[3], |width| b.int(width));
    let pairs = b.div(width, two);
    let fits = b.and(b.le(width, shape[3]), b.eq(b.modulo(width, two), zero));
    b.check(
        fits,
        ErrorKind::Value,
        "{} of {} features cannot be rotated in pairs",
        &[width, shape[3]],
    );
    let table = |input| -> Result<Tensor> {
        let table = c.float(input)?;
        let table = match c.optional(3, Call::tensor)? {
            Some(positions) => {
                nn::gather(b, table, positions, ops::axis_index(0, table.rank(b))?, 0)?
            }
            None => table,
        };
        Ok(ops::broadcast_to(b, table, &[shape[0], shape[2], b.min(pairs, shape[3])]))
    };
    let (cosines, sines) = (table(1)?, table(2)?);
    let rotated =
        ops::update(b, x, &ops::span_window(b, &shape, 3, zero, b.min(width, shape[3])), |at| {
            let is_second =
                if interleaved { b.eq(b.modulo(at[3], two), one) } else { b.ge(at[3], pairs) };
            let gap = if interleaved { one } else { pairs };
            let first = b.sub(at[3], b.mul(b.cast(is_second, DType::I64), gap));
            let pair = if interleaved { b.div(at[3], two) } else { first };
            let [cosine, sine] =
                [cosines, sines].map(|table| table.at(b, &[at[0], at[2], pair]).value);
            let [real, imaginary] =
                [first, b.add(first, gap)].map(|k| x.at(b, &[at[0], at[1], at[2], k]).value);
            let turned = [
                b.add(b.mul(sine, real), b.mul(cosine, imaginary)),
                b.sub(b.mul(cosine, real), b.mul(sine, imaginary)),
            ];
            x.with(b.select(is_second, turned[0], turned[1]))
        });
    like_input(c, rotated)
}
