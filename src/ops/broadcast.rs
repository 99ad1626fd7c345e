//! Broadcasting, and the checks that extents agree.

use looplift_graph::{Builder, ErrorKind, MAX_EXTENT, ScalarOp, Shape, Value, Values, Window};
use smallvec::SmallVec;

use super::{Element, Result, Tensor, cast_item, ensure, generate, update};

/// A template for a shape of this rank, such as `({},{})`.
pub fn shape_template(rank: usize) -> String {
    if rank == 1 { "({},)".into() } else { format!("({})", vec!["{}"; rank].join(",")) }
}

/// Raises `ValueError` unless `condition` holds. Each `{}` in `message` stands for a shape.
pub fn check_shapes(b: &Builder, condition: Value, message: &str, shapes: &[&[Value]]) {
    if b.as_bool(condition) != Some(true) {
        let gaps = shapes.iter().map(|shape| shape_template(shape.len())).chain([String::new()]);
        let text: String =
            message.split("{}").zip(gaps).map(|(s, gap)| [s, &gap].concat()).collect();
        b.check(condition, ErrorKind::Value, text, &shapes.concat());
    }
}

/// Whether two shapes of one rank are equal.
pub fn same_shape(b: &Builder, first: &[Value], second: &[Value]) -> Value {
    b.all(first.iter().zip(second).map(|(&first, &second)| b.eq(first, second)))
}

/// Checks that extents which a user computed can be an array's, and returns them.
pub fn checked_shape(b: &Builder, shape: &[Value]) -> Shape {
    let too_big = "array is too big";
    for &extent in shape {
        let message = "negative dimensions are not allowed";
        b.check(b.ge(extent, b.int(0)), ErrorKind::Value, message, &[]);
        b.check(b.le(extent, b.int(MAX_EXTENT)), ErrorKind::Memory, too_big, &[]);
    }
    if shape.len() > 1 {
        let real = |&extent| b.cast(b.max(extent, b.int(1)), looplift_graph::DType::F64);
        let size =
            shape.iter().map(real).fold(b.constant(1.0.into()), |all, next| b.mul(all, next));
        b.check(
            b.le(size, b.constant((MAX_EXTENT as f64).into())),
            ErrorKind::Memory,
            too_big,
            &[],
        );
    }
    // What follows a check that always fails is still built, so it needs extents that make sense.
    let sound = |&extent| match b.as_int(extent) {
        Some(constant) if !(0..=MAX_EXTENT).contains(&constant) => b.int(0),
        _ => extent,
    };
    shape.iter().map(sound).collect()
}

/// Whether `joint` is `extent` wherever that is not 1, because broadcasting made it so.
fn covers(b: &Builder, joint: Value, extent: Value) -> bool {
    let graph = b.graph();
    let Some((ScalarOp::Select, &[is_one, _, own])) = graph.scalar_op(joint) else { return false };
    let Some((ScalarOp::Eq, &[tested, one])) = graph.scalar_op(is_one) else { return false };
    own == extent && tested == extent && graph.int(one) == Some(1)
}

/// The shape that these broadcast to. Raises `ValueError` if there is none.
pub fn broadcast_shapes(b: &Builder, shapes: &[Shape]) -> Shape {
    join_shapes(b, shapes, ErrorKind::Value, "operands")
}

/// As [`broadcast_shapes`], raising `kind` with a message about `what`.
pub(super) fn join_shapes(b: &Builder, shapes: &[Shape], kind: ErrorKind, what: &str) -> Shape {
    let (one, rank) = (b.int(1), shapes.iter().map(|shape| shape.len()).max().unwrap_or(0));
    let (mut joint, mut fits) = (Shape::from_elem(one, rank), b.boolean(true));
    for shape in shapes {
        for (joint, &own) in joint.iter_mut().rev().zip(shape.iter().rev()) {
            let (first, second) = (own.min(*joint), own.max(*joint));
            fits =
                b.and(fits, b.or(b.eq(first, second), b.or(b.eq(first, one), b.eq(second, one))));
            *joint = match (b.as_int(first), b.as_int(second)) {
                (Some(1), _) => second,
                (_, Some(1)) | (Some(_), _) => first,
                (_, Some(_)) => second,
                _ if covers(b, second, first) => second,
                _ => b.select(b.eq(first, one), second, first),
            };
        }
    }
    if b.as_bool(fits) != Some(true) {
        let gaps: Vec<_> = shapes.iter().map(|shape| shape_template(shape.len())).collect();
        let message =
            format!("{what} could not be broadcast together with shapes {}", gaps.join(" "));
        b.check(fits, kind, message, &shapes.concat());
    }
    joint
}

/// Raises `ValueError` unless `own` broadcasts to `shape`, leading axes of one item aside.
pub fn check_broadcasts(b: &Builder, own: &[Value], shape: &[Value]) {
    let (one, wanted) = (b.int(1), shape.iter().rev().copied().chain(std::iter::repeat(b.int(1))));
    let fits = |(&own, wanted)| b.or(b.eq(own, wanted), b.eq(own, one));
    let message = "could not broadcast input array from shape {} into shape {}";
    check_shapes(b, b.all(own.iter().rev().zip(wanted).map(fits)), message, &[own, shape]);
}

/// The index into an array with extents `own` of the item at `index` of its broadcast to `shape`.
pub(super) fn broadcast_index(
    b: &Builder,
    own: &[Value],
    shape: &[Value],
    index: &[Value],
) -> Values {
    let along = |axis: usize| match (axis + shape.len()).checked_sub(own.len()) {
        Some(at) if b.as_int(own[axis]) != Some(1) => {
            b.select(b.eq(own[axis], shape[at]), index[at], b.int(0))
        }
        _ => b.int(0),
    };
    (0..own.len()).map(along).collect()
}

impl Tensor {
    /// The item at `index` of this tensor broadcast to `shape`, which it is known to fit.
    pub fn broadcast_at(self, b: &Builder, shape: &[Value], index: &[Value]) -> Self {
        self.at(b, &broadcast_index(b, &self.shape(b), shape, index))
    }
}

/// `item` applied to the corresponding items of tensors that are broadcast together.
pub fn zip_with(
    b: &Builder,
    element: Element,
    operands: &[Tensor],
    item: impl FnOnce(&[Tensor]) -> Tensor,
) -> Tensor {
    if operands.iter().all(|x| x.rank(b) == 0) {
        return item(operands);
    }
    let shapes: SmallVec<[_; 3]> = operands.iter().map(|x| x.shape(b)).collect();
    let shape = broadcast_shapes(b, &shapes);
    generate(b, element, &shape, |index| {
        let items = operands.iter().map(|x| x.broadcast_at(b, &shape, index));
        item(&items.collect::<SmallVec<[_; 3]>>())
    })
}

/// As [`zip_with`], for items that are plain scalars of the IR.
pub fn zip_scalars(
    b: &Builder,
    element: Element,
    operands: &[Tensor],
    item: impl FnOnce(&[Value]) -> Value,
) -> Tensor {
    zip_with(b, element, operands, |items| Tensor {
        value: item(&items.iter().map(|item| item.value).collect::<Values>()),
        element,
    })
}

/// The window that repeats the items of an array with extents `own` to fill `shape`.
pub fn broadcast_window(b: &Builder, own: &[Value], shape: &[Value]) -> Result<Window> {
    let (rank, wanted) = (own.len(), shape.len());
    ensure!(rank <= wanted, of_value, "cannot broadcast {rank} dimensions to {wanted}");
    check_broadcasts(b, own, shape);
    let along = |(at, &extent): (usize, &Value)| {
        let source = (at + rank).checked_sub(wanted).filter(|&at| b.as_int(own[at]) != Some(1));
        let step =
            source.map_or(b.int(1), |at| b.select(b.eq(own[at], extent), b.int(1), b.int(0)));
        looplift_graph::WindowAxis { source, step, extent }
    };
    Ok(Window { axes: shape.iter().enumerate().map(along).collect(), ..Window::whole(b, own) })
}

/// A tensor of this shape, filled with the items of `x` repeated as needed.
pub fn broadcast_to(b: &Builder, x: Tensor, shape: &[Value]) -> Tensor {
    check_broadcasts(b, &x.shape(b), shape);
    generate(b, x.element, shape, |index| x.broadcast_at(b, shape, index))
}

/// `root` with `items`, broadcast and cast, in `window`.
pub fn assign(b: &Builder, root: Tensor, window: &Window, items: Tensor) -> Result<Tensor> {
    super::check_castable(items.element, root.element)?;
    let shape = window.shape();
    check_broadcasts(b, &items.shape(b), &shape);
    let item = |index: &[Value]| cast_item(b, items.broadcast_at(b, &shape, index), root.element);
    Ok(update(b, root, window, item))
}
