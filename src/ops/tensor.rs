//! Tensors, and the IR's array primitives lifted to them.
//!
//! This is the only file that knows how complex items are laid out. An item is a tensor of rank
//! 0, so that whatever is written for items serves every element.

use looplift_graph::{
    Builder, Op, Scalar, ScalarOp, Shape, Type, Value, Values, Window, WindowAxis,
};
use smallvec::smallvec;

use super::Element;

/// A scalar or an array.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    /// The items. Complex ones lie along an extra last axis of extent 2.
    pub value: Value,
    /// Their type.
    pub element: Element,
}

impl Tensor {
    /// An IR value as it is.
    pub fn of(b: &Builder, value: Value) -> Self {
        Self { value, element: b.dtype(value).into() }
    }

    /// The IR's type for tensors of this element and rank.
    pub fn storage(element: Element, rank: usize) -> Type {
        Type::array(element.storage(), rank + element.parts() - 1)
    }

    /// A scalar constant.
    pub fn number(b: &Builder, element: Element, value: f64) -> Self {
        super::cast_item(b, Self::of(b, b.constant(Scalar::from(value))), element)
    }

    /// The item made of these scalars: one, or a real and an imaginary part.
    pub fn from_parts(b: &Builder, element: Element, parts: &[Value]) -> Self {
        Self { value: if element.is_complex() { b.pack(&[2], parts) } else { parts[0] }, element }
    }

    /// Another value with this element.
    pub fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    /// The number of axes.
    pub fn rank(self, b: &Builder) -> usize {
        b.rank(self.value) + 1 - self.element.parts()
    }

    /// The extents.
    pub fn shape(self, b: &Builder) -> Shape {
        b.shape(self.value)[..self.rank(b)].into()
    }

    /// The extent along one axis.
    pub fn extent(self, b: &Builder, axis: usize) -> Value {
        b.extent(self.value, axis)
    }

    /// The number of items.
    pub fn size(self, b: &Builder) -> Value {
        b.product(&self.shape(b))
    }

    /// The window that holds every item.
    pub fn whole(self, b: &Builder) -> Window {
        Window::whole(b, &self.shape(b))
    }

    /// The item at `index`, which must be in range.
    pub fn at(self, b: &Builder, index: &[Value]) -> Self {
        Self::from_parts(b, self.element, &self.parts_at(b, index))
    }

    /// The scalars that make up an item.
    pub fn parts(self, b: &Builder) -> Values {
        self.parts_at(b, &[])
    }

    fn parts_at(self, b: &Builder, index: &[Value]) -> Values {
        if !self.element.is_complex() {
            return smallvec![b.read(self.value, index)];
        }
        (0..2).map(|part| b.read(self.value, &[index, &[b.int(part)]].concat())).collect()
    }

    /// This tensor with `item`, which has its element, at `index`.
    pub fn put(self, b: &Builder, index: &[Value], item: Self) -> Self {
        if !self.element.is_complex() {
            return self.with(b.write(self.value, index, item.value));
        }
        let write = |array, (part, value)| b.write(array, &[index, &[b.int(part)]].concat(), value);
        self.with((0..).zip(item.parts(b)).fold(self.value, write))
    }

    /// A complex array as a real one, with the parts in turn along its last axis.
    pub fn interleaved(self, b: &Builder) -> Self {
        let mut shape = self.shape(b);
        let last = shape.len() - 1;
        shape[last] = b.mul(shape[last], b.int(2));
        Self::of(b, b.reshape(self.value, &shape))
    }

    /// Whether the items are computed by a map, and so need no memory unless they are reshaped.
    pub fn is_lazy(self, b: &Builder) -> bool {
        let base = b.as_slice(self.value).map_or(self.value, |(base, _)| base);
        b.graph().producer(base).is_some_and(|node| node.op == Op::Map)
    }

    /// Whether this is a view that takes the axes of its base in another order.
    pub fn is_transposed(self, b: &Builder) -> bool {
        b.as_slice(self.value).is_some_and(|(_, window)| {
            !window.axes.iter().filter_map(|axis| axis.source).is_sorted()
        })
    }

    /// The real parts (0) or imaginary parts (1) of a complex tensor. Nothing is copied.
    pub fn part(self, b: &Builder, part: usize) -> Self {
        let mut window = self.whole(b);
        window.starts.push(b.int(part as i64));
        Self::of(b, b.slice(self.value, &window))
    }
}

/// The IR's extents for a tensor of this element and shape.
fn stored_shape(b: &Builder, element: Element, shape: &[Value]) -> Shape {
    shape.iter().copied().chain(element.is_complex().then(|| b.int(2))).collect()
}

fn stored_window(b: &Builder, element: Element, window: &Window) -> Window {
    let mut window = window.clone();
    if element.is_complex() {
        let source = Some(window.starts.len());
        window.axes.push(WindowAxis { source, step: b.int(1), extent: b.int(2) });
        window.starts.push(b.int(0));
    }
    window
}

/// The scalar at an index of the IR's array, given the item at each index of the tensor.
fn stored_item(
    b: &Builder,
    element: Element,
    index: &[Value],
    item: impl FnOnce(&[Value]) -> Tensor,
) -> Value {
    let (index, part) = index.split_at(index.len() + 1 - element.parts());
    let item = item(index);
    assert_eq!(item.element, element, "an item has its tensor's element");
    match item.parts(b)[..] {
        [real, imaginary] => either_part(b, [real, imaginary], part[0], ALIKE_DEPTH),
        _ => item.value,
    }
}

/// How deep [`either_part`] looks, which bounds its time.
const ALIKE_DEPTH: u32 = 4;

/// The one of `parts` whose number is `part`. As far as both are computed alike it is one expression,
/// so that a copy, sum or cast runs along the parts as they lie.
fn either_part(b: &Builder, parts: [Value; 2], part: Value, depth: u32) -> Value {
    let choose = |[real, imaginary]: [Value; 2]| b.select(b.eq(part, b.int(0)), real, imaginary);
    if depth == 0 || parts[0] == parts[1] {
        return choose(parts);
    }
    let made_by = |value| b.graph().producer(value).map(|it| (it.op.clone(), it.inputs.clone()));
    let either = |x, y| either_part(b, [x, y], part, depth - 1);
    let signs = |signs: [f64; 2]| choose(signs.map(|sign| b.number(b.dtype(parts[0]), sign)));
    let is_float = b.dtype(parts[0]).is_float();
    match parts.map(made_by) {
        [Some((Op::Read, mut x)), Some((Op::Read, mut y))] => {
            match [x.pop(), y.pop()] == [0, 1].map(|k| Some(b.int(k))) && x == y {
                true => b.read(x[0], &[&x[1..], &[part]].concat()),
                false => choose(parts),
            }
        }
        [Some((Op::Scalar(op), x)), Some((other, y))]
            if other == Op::Scalar(op) && x.iter().zip(&y).all(|(&x, &y)| b.ty(x) == b.ty(y)) =>
        {
            b.apply(op, &x.iter().zip(&y).map(|(&x, &y)| either(x, y)).collect::<Values>())
        }
        [Some((Op::Read, _)), Some((Op::Scalar(ScalarOp::Neg), y))] if is_float => {
            b.mul(either(parts[0], y[0]), signs([1.0, -1.0]))
        }
        [Some((Op::Scalar(ScalarOp::Sub), x)), Some((Op::Scalar(ScalarOp::Add), y))]
            if is_float =>
        {
            b.add(either(x[0], y[0]), b.mul(either(x[1], y[1]), signs([-1.0, 1.0])))
        }
        _ => choose(parts),
    }
}

/// The tensor whose item at each index is `item(index)`.
pub fn generate(
    b: &Builder,
    element: Element,
    shape: &[Value],
    item: impl FnOnce(&[Value]) -> Tensor,
) -> Tensor {
    if shape.is_empty() {
        return item(&[]);
    }
    let value = b.map(&stored_shape(b, element, shape), |at| stored_item(b, element, at, item));
    Tensor { value, element }
}

/// As [`generate`], for items that are plain scalars of the IR.
pub fn tabulate(b: &Builder, shape: &[Value], item: impl FnOnce(&[Value]) -> Value) -> Tensor {
    Tensor::of(b, b.map(shape, item))
}

/// A tensor of unspecified items.
pub fn empty(b: &Builder, element: Element, shape: &[Value]) -> Tensor {
    Tensor { value: b.empty(element.storage(), &stored_shape(b, element, shape)), element }
}

/// A tensor of these items, which have this element, in row-major order.
pub fn pack(b: &Builder, element: Element, shape: &[usize], items: &[Tensor]) -> Tensor {
    if items.is_empty() {
        return empty(b, element, &b.ints(shape));
    }
    let parts: Vec<_> = items.iter().flat_map(|item| item.parts(b)).collect();
    let shape = [shape, &[2][..element.parts() - 1]].concat();
    // A long table costs no compile time as data.
    let constants = parts.iter().map(|&part| b.as_constant(part)).collect::<Option<Vec<_>>>();
    let data = constants
        .filter(|constants| constants.len() > 16)
        .and_then(|all| looplift_graph::Data::from_items(element.storage(), &shape, all));
    let value = data.map_or_else(|| b.pack(&shape, &parts), |data| b.data(data.into()));
    Tensor { value, element }
}

/// The items of `x` in `window`. Nothing is copied.
pub fn view(b: &Builder, x: Tensor, window: &Window) -> Tensor {
    if window.axes.is_empty() {
        return x.at(b, &window.starts);
    }
    x.with(b.slice(x.value, &stored_window(b, x.element, window)))
}

/// `x` with `item(index)` at each index of `window`.
pub fn update(
    b: &Builder,
    x: Tensor,
    window: &Window,
    item: impl FnOnce(&[Value]) -> Tensor,
) -> Tensor {
    if window.axes.is_empty() {
        return x.put(b, &window.starts, item(&[]));
    }
    let window = stored_window(b, x.element, window);
    x.with(b.update(x.value, &window, |at| stored_item(b, x.element, at, item)))
}

/// The items of `x` in row-major order, with other extents of the same product.
pub fn reshaped(b: &Builder, x: Tensor, shape: &[Value]) -> Tensor {
    x.with(b.reshape(x.value, &stored_shape(b, x.element, shape)))
}

/// The items of `x` along one axis, in row-major order.
pub fn flatten(b: &Builder, x: Tensor) -> Tensor {
    match x.element.is_complex() {
        true => reshaped(b, x, &[x.size(b)]),
        false => x.with(b.flatten(x.value)),
    }
}

/// Items in row-major order that can be added to, in time proportional to what is added.
#[derive(Clone, Copy)]
pub struct Pile {
    /// A rank-1 array of the items' scalars.
    pub scalars: Value,
    /// The type of the items.
    pub element: Element,
}

impl Pile {
    /// No items.
    pub fn new(b: &Builder, element: Element) -> Self {
        Self { scalars: b.empty(element.storage(), &[b.int(0)]), element }
    }

    /// The items of `x`.
    pub fn of(b: &Builder, x: Tensor) -> Self {
        Self { scalars: b.flatten(x.value), element: x.element }
    }

    /// These items followed by `item(index)` for each index of `shape`.
    pub fn add(self, b: &Builder, shape: &[Value], item: impl FnOnce(&[Value]) -> Tensor) -> Self {
        let shape = stored_shape(b, self.element, shape);
        let scalars = b.append(self.scalars, &shape, |at| stored_item(b, self.element, at, item));
        Self { scalars, ..self }
    }

    /// The items as a tensor with these extents, which they fill.
    pub fn shaped(self, b: &Builder, shape: &[Value]) -> Tensor {
        reshaped(b, Tensor { value: self.scalars, element: self.element }, shape)
    }

    /// The items as a tensor of rank 1.
    pub fn vector(self, b: &Builder) -> Tensor {
        let parts = b.int(self.element.parts() as i64);
        self.shaped(b, &[b.div(b.extent(self.scalars, 0), parts)])
    }
}

/// Runs `body(index, carried)` for each index of `shape`, in row-major order.
pub fn for_each(
    b: &Builder,
    shape: &[Value],
    initial: &[Value],
    body: impl FnOnce(&[Value], &[Value]) -> Values,
) -> Values {
    let (mut loops, mut carried) = (Vec::new(), Values::from_slice(initial));
    for &extent in shape {
        let open =
            b.begin_loop(looplift_graph::LoopInfo::default(), extent, b.boolean(true), &carried);
        carried = open.carried.clone();
        loops.push(open);
    }
    let next = body(&loops.iter().map(|open| open.trip).collect::<Values>(), &carried);
    loops.into_iter().rfold(next, |next, open| b.end_loop(open, b.boolean(true), &next))
}

/// `x` after `change(x, index)` for each index of `shape`, in row-major order. No change alters
/// its extents.
pub fn change_each(
    b: &Builder,
    shape: &[Value],
    x: Tensor,
    change: impl FnOnce(Tensor, &[Value]) -> Tensor,
) -> Tensor {
    x.with(for_each(b, shape, &[x.value], |at, now| smallvec![change(x.with(now[0]), at).value])[0])
}

/// The item `if_true` if `condition` holds, else the item `if_false`.
pub fn choose(b: &Builder, condition: Value, if_true: Tensor, if_false: Tensor) -> Tensor {
    let pairs = if_true.parts(b).into_iter().zip(if_false.parts(b));
    let parts: Values = pairs.map(|(yes, no)| b.select(condition, yes, no)).collect();
    Tensor::from_parts(b, if_true.element, &parts)
}
