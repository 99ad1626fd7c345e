//! Convolution and pooling, over tensors laid out as batch, channel, then spatial axes.

use looplift_graph::{
    Builder, DType, ErrorKind, ScalarOp, Shape, Value, Values, Window, WindowAxis,
};

use crate::ops::{
    self, Binary, Over, Padding, Result, Tensor, check_shapes, ensure, generate, matmul,
    reduce_indices, reshaped, tabulate, transpose_window, view,
};

/// How margins are chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Margins {
    /// Before and after each spatial axis.
    Given(Vec<[i64; 2]>),
    /// Such that only the stride changes an extent. An odd item goes after if `upper`, else before.
    Same {
        /// Where an odd item goes.
        upper: bool,
    },
}

/// What becomes of a last window that overhangs the margin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overhang {
    /// It is dropped.
    Drop,
    /// It is kept.
    Keep,
    /// It is kept unless it starts in the margin.
    KeepIfInside,
}

/// How a window slides along each spatial axis.
#[derive(Clone, Debug)]
pub struct Sliding {
    /// The distances between windows.
    pub strides: Vec<i64>,
    /// The distances between a window's items.
    pub dilations: Vec<i64>,
    /// What is added around the tensor.
    pub margins: Margins,
    /// What becomes of a last window that does not fit.
    pub overhang: Overhang,
}

/// A sliding window along one axis.
#[derive(Clone, Copy)]
struct Slide {
    size: Value,
    stride: Value,
    dilation: Value,
    margins: [Value; 2],
    /// What overhanging windows need beyond the margin.
    extra: Value,
    count: Value,
}

impl Sliding {
    fn validate(&self, rank: usize, axes: usize) -> Result<()> {
        let margins = match &self.margins {
            Margins::Given(margins) => &margins[..],
            Margins::Same { .. } => &vec![[0; 2]; axes],
        };
        let lengths =
            [rank.wrapping_sub(2), self.strides.len(), self.dilations.len(), margins.len()];
        let suits = axes > 0 && lengths.iter().all(|&length| length == axes);
        ensure!(
            suits,
            of_value,
            "a window with {axes} axes does not suit an input of rank {rank}, or its strides, dilations or pads"
        );
        let limit = i64::from(i32::MAX);
        let steps =
            self.strides.iter().chain(&self.dilations).all(|step| (1..limit).contains(step));
        let sound =
            steps && margins.iter().flatten().all(|margin| (-limit..limit).contains(margin));
        ensure!(sound, of_value, "a stride, dilation or pad is out of range");
        Ok(())
    }

    /// The margins of one axis; `Same` ones add up to `total`.
    fn margins(&self, b: &Builder, axis: usize, total: Value) -> [Value; 2] {
        let half = b.div(total, b.int(2));
        match &self.margins {
            Margins::Given(margins) => margins[axis].map(|margin| b.int(margin)),
            Margins::Same { upper: true } => [half, b.sub(total, half)],
            Margins::Same { upper: false } => [b.sub(total, half), half],
        }
    }

    fn slides(&self, b: &Builder, shape: &[Value], sizes: &[Value]) -> Result<Vec<Slide>> {
        self.validate(shape.len(), sizes.len())?;
        let (zero, one) = (b.int(0), b.int(1));
        let along = |axis: usize| {
            let (extent, size) = (shape[axis + 2], sizes[axis]);
            let (stride, dilation) = (b.int(self.strides[axis]), b.int(self.dilations[axis]));
            let sound = b.in_range(b.sub(size, one), b.int(i32::MAX.into()));
            b.check(sound, ErrorKind::Value, "a window cannot have {} items", &[size]);
            let span = b.add(b.mul(b.sub(size, one), dilation), one);
            let last_start = b.mul(b.div(b.sub(extent, one), stride), stride);
            let margins =
                self.margins(b, axis, b.max(b.sub(b.add(last_start, span), extent), zero));
            let padded = b.add(extent, b.add(margins[0], margins[1]));
            let slack = if self.overhang == Overhang::Drop { zero } else { b.sub(stride, one) };
            let mut steps = b.div(b.add(b.sub(padded, span), slack), stride);
            let message = "a window that spans {} items does not fit in {}";
            b.check(b.ge(steps, zero), ErrorKind::Value, message, &[span, padded]);
            if self.overhang == Overhang::KeepIfInside {
                let outside = b.ge(b.mul(steps, stride), b.add(extent, margins[0]));
                steps = b.sub(steps, b.cast(outside, DType::I64));
            }
            let beyond = b.max(b.sub(b.add(b.mul(steps, stride), span), padded), zero);
            let extra = if self.overhang == Overhang::Drop { zero } else { beyond };
            Slide { size, stride, dilation, margins, extra, count: b.max(b.add(steps, one), zero) }
        };
        Ok((0..sizes.len()).map(along).collect())
    }
}

/// `x` with margins before and after each axis. Negative ones crop it first.
pub fn pad_or_crop(
    b: &Builder,
    x: Tensor,
    widths: &[[Value; 2]],
    padding: &Padding,
) -> Result<Tensor> {
    let (zero, mut window) = (b.int(0), x.whole(b));
    ensure!(widths.len() == x.rank(b), of_value, "there must be two pads for each axis");
    let mut widths = widths.to_vec();
    for (axis, pair) in widths.iter_mut().enumerate() {
        let extent = x.extent(b, axis);
        let [before, after] =
            pair.map(|width| b.max(b.min(width, b.int(1 << 60)), b.int(-1 << 60)));
        let total = b.add(extent, b.add(before, after));
        b.check(b.ge(total, zero), ErrorKind::Value, "the pads crop more than {} items", &[extent]);
        let [skipped, dropped] = [before, after].map(|width| b.neg(b.min(width, zero)));
        let left = b.max(b.sub(extent, b.add(skipped, dropped)), zero);
        (window.starts[axis], window.axes[axis].extent) = (skipped, left);
        // Cropping beyond the items eats into the margin on the other side.
        let before = b.max(b.min(before, total), zero);
        *pair = [before, b.sub(total, b.add(before, left))];
    }
    let cropped = view(b, x, &window);
    if widths.iter().flatten().all(|&width| width == zero) {
        return Ok(cropped);
    }
    ops::pad(b, cropped, &widths, padding)
}

/// `x` with margins of `fill` around its spatial axes.
fn framed(
    b: &Builder,
    x: Tensor,
    margins: impl Iterator<Item = [Value; 2]>,
    fill: Tensor,
) -> Result<Tensor> {
    let widths: Vec<_> = [[b.int(0); 2]; 2].into_iter().chain(margins).collect();
    pad_or_crop(b, x, &widths, &Padding::Constant(vec![[fill; 2]; widths.len()]))
}

/// The windows of `x`, padded with `fill`: batch, channel, the window's position, then its items.
fn windows(b: &Builder, x: Tensor, slides: &[Slide], fill: Tensor) -> Result<Tensor> {
    let margins =
        slides.iter().map(|slide| [slide.margins[0], b.add(slide.margins[1], slide.extra)]);
    let padded = framed(b, x, margins, fill)?;
    let mut window = padded.whole(b);
    window.axes.truncate(2);
    for part in [|s: &Slide| (s.stride, s.count), |s: &Slide| (s.dilation, s.size)] {
        let along = |(axis, (step, extent))| WindowAxis { source: Some(axis), step, extent };
        window.axes.extend((2..).zip(slides.iter().map(part)).map(along));
    }
    Ok(view(b, padded, &window))
}

fn per_group(b: &Builder, extent: Value, groups: Value) -> Value {
    let (each, message) = (b.div(extent, groups), "{} channels do not make {} groups");
    let divides = b.and(b.gt(groups, b.int(0)), b.eq(b.mul(each, groups), extent));
    b.check(divides, ErrorKind::Value, message, &[extent, groups]);
    b.max(each, b.int(0))
}

/// The correlation of `x` with `weights`: output channel, input channel within the group, window.
pub fn convolve(
    b: &Builder,
    x: Tensor,
    weights: Tensor,
    groups: Value,
    sliding: &Sliding,
) -> Result<Tensor> {
    let (shape, kernel) = (x.shape(b), weights.shape(b));
    let slides = sliding.slides(b, &shape, kernel.get(2..).unwrap_or_default())?;
    let (filters, channels) = (per_group(b, kernel[0], groups), per_group(b, shape[1], groups));
    let message = "an input of shape {} does not suit weights of shape {}";
    check_shapes(b, b.eq(channels, kernel[1]), message, &[&shape, &kernel]);
    let windows = windows(b, x, &slides, Tensor::number(b, x.element, 0.0))?;
    let counts: Shape = slides.iter().map(|slide| slide.count).collect();
    let result = [&[shape[0], kernel[0]], &counts[..]].concat();
    if b.as_int(kernel[1]) == Some(1) && b.as_int(filters) == Some(1) {
        // With one channel to a group, there is no matrix to multiply.
        return Ok(tabulate(b, &result, |index| {
            reduce_indices(b, ScalarOp::Add, &kernel[2..], b.zero(x.element.storage()), &|at| {
                let weight = weights.at(b, &[&[index[1], b.int(0)], at].concat());
                b.mul(windows.at(b, &[index, at].concat()).value, weight.value)
            })
        }));
    }
    let (positions, depth) = (b.product(&counts), b.product(&kernel[1..]));
    // The patches lie so that their longer side is the contiguous one.
    let by_position = b.as_int(positions).is_some_and(|few| few < 16);
    let sides = if by_position { [&counts[..], &kernel[1..]] } else { [&kernel[1..], &counts[..]] };
    let patches =
        generate(b, x.element, &[&[shape[0], groups], sides[0], sides[1]].concat(), |index| {
            let (first, second) = index[2..].split_at(sides[0].len());
            let (position, item) = if by_position { (first, second) } else { (second, first) };
            let channel = b.add(b.mul(index[1], kernel[1]), item[0]);
            windows.at(b, &[&[index[0], channel], position, &item[1..]].concat())
        });
    let patches =
        reshaped(b, patches, &[shape[0], groups, b.product(sides[0]), b.product(sides[1])]);
    let patches = if by_position { ops::move_axis(b, patches, 2, 3) } else { patches };
    Ok(reshaped(b, matmul(b, reshaped(b, weights, &[groups, filters, depth]), patches)?, &result))
}

/// The gradient of [`convolve`] for its input. `weights` start with the channels of `x`. Each
/// spatial axis grows by `extra` at its end; `wanted`, if given, decides the margins.
pub fn convolve_transposed(
    b: &Builder,
    [x, weights]: [Tensor; 2],
    groups: Value,
    sliding: &Sliding,
    extra: &[Value],
    wanted: Option<&[Value]>,
) -> Result<Tensor> {
    let (shape, kernel, one) = (x.shape(b), weights.shape(b), b.int(1));
    let axes = kernel.len().saturating_sub(2);
    sliding.validate(shape.len(), axes)?;
    let suits = extra.len() == axes && wanted.is_none_or(|wanted| wanted.len() == axes);
    ensure!(
        suits,
        of_value,
        "the output's shape or padding must have one item for each spatial axis"
    );
    let (mut spread, mut places) = (shape.clone(), Window::whole(b, &shape));
    let mut margins = Vec::new();
    for axis in 0..axes {
        let (extent, stride) = (shape[axis + 2], b.int(sliding.strides[axis]));
        let reach = b.mul(b.sub(kernel[axis + 2], one), b.int(sliding.dilations[axis]));
        ops::checked_shape(b, &[extent, stride]);
        spread[axis + 2] = b.add(b.mul(b.sub(extent, one), stride), one);
        places.axes[axis + 2].step = stride;
        let full = b.add(spread[axis + 2], b.add(reach, extra[axis]));
        let total = b.sub(full, wanted.map_or(b.mul(extent, stride), |wanted| wanted[axis]));
        // A shape beyond the full one is reached by growing the end.
        let [before, after] = sliding.margins(b, axis, b.max(total, b.int(0)));
        let is_given = wanted.is_none() && matches!(sliding.margins, Margins::Given(_));
        let after = if is_given { after } else { b.sub(total, before) };
        margins.push([b.sub(reach, before), b.sub(b.add(reach, extra[axis]), after)]);
    }
    let blank = ops::zeros(b, x.element, &ops::checked_shape(b, &spread));
    let spread = ops::update(b, blank, &places, |index| x.at(b, index));
    let padded = framed(b, spread, margins.into_iter(), Tensor::number(b, x.element, 0.0))?;
    let channels = per_group(b, kernel[0], groups);
    let grouped = reshaped(b, weights, &[&[groups, channels], &kernel[1..]].concat());
    let turned =
        view(b, grouped, &ops::flip_window(b, &grouped.shape(b), &Vec::from_iter(3..axes + 3)));
    let order: Vec<_> = [0, 2, 1].into_iter().chain(3..axes + 3).collect();
    let turned = view(b, turned, &transpose_window(b, &turned.shape(b), &order)?);
    let weights =
        reshaped(b, turned, &[&[b.mul(groups, kernel[1]), channels], &kernel[2..]].concat());
    let margins = Margins::Given(vec![[0; 2]; axes]);
    convolve(
        b,
        padded,
        weights,
        groups,
        &Sliding { strides: vec![1; axes], margins, ..sliding.clone() },
    )
}

/// How much of a window its mean counts. Each includes those before it.
#[derive(Clone, Copy, Debug)]
pub enum Counted {
    /// The tensor's own items.
    Items,
    /// Those in the margins.
    Margins,
    /// Those beyond the margins.
    Overhang,
}

/// The windows of a pooling operation.
pub struct Pool {
    x: Tensor,
    slides: Vec<Slide>,
}

impl Pool {
    /// Windows of these sizes over `x`.
    pub fn new(b: &Builder, x: Tensor, sizes: &[i64], sliding: &Sliding) -> Result<Self> {
        let sound = sizes.iter().all(|size| (1..i32::MAX.into()).contains(size));
        ensure!(sound, of_value, "a window's extents must be positive");
        let sizes: Values = sizes.iter().map(|&size| b.int(size)).collect();
        Ok(Self { x, slides: sliding.slides(b, &x.shape(b), &sizes)? })
    }

    fn over(&self) -> Over {
        let axes = self.slides.len();
        Over::axes(axes + 2..2 * axes + 2, false)
    }

    /// The sum of each window.
    pub fn sum(&self, b: &Builder) -> Result<Tensor> {
        let zero = Tensor::number(b, self.x.element, 0.0);
        ops::sum(b, windows(b, self.x, &self.slides, zero)?, &self.over())
    }

    /// The mean of each window.
    pub fn mean(&self, b: &Builder, counted: Counted) -> Result<Tensor> {
        let (total, zero, one) = (self.sum(b)?, b.int(0), b.int(1));
        let counts = tabulate(b, &total.shape(b)[2..], |index| {
            let along = |(axis, slide): (usize, &Slide)| {
                let (start, end) =
                    (slide.margins[0], b.add(slide.margins[0], self.x.extent(b, axis + 2)));
                let bounds = match counted {
                    Counted::Items => [start, end],
                    Counted::Margins => [zero, b.add(end, slide.margins[1])],
                    Counted::Overhang => return slide.size,
                };
                let [first, beyond] = bounds.map(|bound| {
                    let distance = b.sub(bound, b.mul(index[axis], slide.stride));
                    b.min(
                        b.max(b.add(b.div(b.sub(distance, one), slide.dilation), one), zero),
                        slide.size,
                    )
                });
                b.sub(beyond, first)
            };
            let counts: Values = self.slides.iter().enumerate().map(along).collect();
            b.cast(b.max(b.product(&counts), one), self.x.element.storage())
        });
        ops::binary(b, Binary::Div, total, counts)
    }

    /// The greatest item of each window, and the sum of its first occurrence's indices in `x`,
    /// weighted by `strides`.
    pub fn max(&self, b: &Builder, strides: &[Value]) -> Result<[Tensor; 2]> {
        let lowest = extreme(b, ScalarOp::Max, self.x)?;
        let windows = windows(b, self.x, &self.slides, lowest)?;
        let best = ops::reduce(b, Binary::Max, windows, &self.over(), Some(lowest))?;
        let sizes: Values = self.slides.iter().map(|slide| slide.size).collect();
        let (shape, steps, none) = (self.x.shape(b), b.dense_strides(&sizes), b.int(i64::MAX));
        let dot = |at: &[Value], by: &[Value]| {
            at.iter().zip(by).fold(b.int(0), |sum, (&at, &by)| b.add(sum, b.mul(at, by)))
        };
        let positions = tabulate(b, &best.shape(b), |index| {
            let locate = |inner: &[Value]| {
                let along = |(axis, slide): (usize, &Slide)| {
                    let start = b.sub(b.mul(index[axis + 2], slide.stride), slide.margins[0]);
                    b.add(start, b.mul(inner[axis], slide.dilation))
                };
                [index[0], index[1]]
                    .into_iter()
                    .chain(self.slides.iter().enumerate().map(along))
                    .collect::<Values>()
            };
            let first = reduce_indices(b, ScalarOp::Min, &sizes, none, &|inner| {
                let item = windows.at(b, &[index, inner].concat()).value;
                let is_best = b.or(b.eq(item, best.at(b, index).value), b.ne(item, item));
                let inside =
                    b.all(locate(inner).into_iter().zip(&shape).map(|(at, &n)| b.in_range(at, n)));
                b.select(b.and(is_best, inside), dot(inner, &steps), none)
            });
            let inner: Values = steps
                .iter()
                .zip(&sizes)
                .map(|(&step, &n)| b.modulo(b.div(first, step), n))
                .collect();
            dot(&locate(&inner), strides)
        });
        Ok([best, positions])
    }
}

/// The item of the element of `x` that `op`, `Min` or `Max`, prefers every other to.
pub fn extreme(b: &Builder, op: ScalarOp, x: Tensor) -> Result<Tensor> {
    let identity = op.identity(x.element.computable()?.storage());
    Ok(x.with(b.constant(identity.expect("the operation is Min or Max"))))
}
