//! Arrays that a loop takes one part at a time, and arrays that it gives so.

use looplift_graph::{Builder, ErrorKind, Type, Value, Values, Window};

use crate::ops::{Element, Error, Pile, Result, Tensor, axis_index, flip_window, move_axis, view};

/// How an array is cut into one part for each trip. The axis stays, with extent `part_size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slicing {
    /// Negative counts from the end, as do the bounds.
    pub axis: i64,
    /// The index that the first part touches first.
    pub start: i64,
    /// The index that the last part touches last. It is included.
    pub end: i64,
    /// The distance between parts. If negative, the last part comes first; no part is reversed.
    pub stride: i64,
    /// The extent of a part.
    pub part_size: i64,
}

impl Slicing {
    /// Every index of `axis` in turn.
    pub const fn along(axis: i64) -> Self {
        Self { axis, start: 0, end: -1, stride: 1, part_size: 1 }
    }

    /// Every index of `axis` in turn, from the last.
    pub const fn backwards(axis: i64) -> Self {
        Self { axis, start: -1, end: 0, stride: -1, part_size: 1 }
    }

    /// Cuts up `x`. The parts must tile the window exactly.
    pub fn cut(self, b: &Builder, x: Tensor) -> Result<Parts> {
        let axis = axis_index(self.axis, x.rank(b))?;
        let limit = looplift_graph::MAX_EXTENT;
        if self.stride == 0
            || self.stride.unsigned_abs() > limit as u64
            || !(1..=limit).contains(&self.part_size)
        {
            return Err(Error::of_value(
                "the stride must not be 0, and the part size must be positive",
            ));
        }
        let (extent, zero, one) = (x.shape(b)[axis], b.int(0), b.int(1));
        let bound = |at: i64| if at < 0 { b.add(extent, b.int(at)) } else { b.int(at) };
        let (start, end) = (bound(self.start), bound(self.end));
        let (low, high) = if self.stride > 0 { (start, end) } else { (end, start) };
        let (size, step) = (b.int(self.part_size), b.int(self.stride.abs()));
        let spare = b.sub(b.add(b.sub(high, low), one), size);
        let fits = b.all([b.le(zero, low), b.le(low, high), b.lt(high, extent), b.le(zero, spare)]);
        let tiles = b.and(fits, b.eq(b.modulo(spare, step), zero));
        let is_empty = b.eq(extent, zero);
        let whole = [Self::along(self.axis), Self::backwards(self.axis)].contains(&self);
        if !whole {
            let message = "parts of {} items, {} apart, do not tile items {} to {} of {}";
            let (tiles, details) = (b.or(tiles, is_empty), [size, step, low, high, extent]);
            if b.as_bool(tiles) == Some(false) {
                let known = details.iter().filter_map(|&detail| b.as_constant(detail));
                return Err(Error::of_value(looplift_graph::Template::from(message).fill(known)));
            }
            b.check(tiles, ErrorKind::Value, message, &details);
        }
        let count = b.select(is_empty, zero, b.add(b.div(spare, step), one));
        let first = if self.stride > 0 { low } else { b.add(low, spare) };
        Ok(Parts { x, axis, first, slicing: self, count: if whole { extent } else { count } })
    }
}

/// An array that has been [`cut`](Slicing::cut).
#[derive(Clone, Copy)]
pub struct Parts {
    x: Tensor,
    axis: usize,
    first: Value,
    slicing: Slicing,
    /// The number of parts.
    pub count: Value,
}

impl Parts {
    /// The axis that was cut.
    pub fn axis(&self) -> usize {
        self.axis
    }

    /// The part for `trip`. Running out of parts is an error.
    pub fn get(&self, b: &Builder, trip: Value) -> Tensor {
        let message = "trip {} outruns the {} slices of an input";
        b.check(b.lt(trip, self.count), ErrorKind::Index, message, &[trip, self.count]);
        let mut window = Window::whole(b, &b.shape(self.x.value));
        window.starts[self.axis] = b.add(self.first, b.mul(trip, b.int(self.slicing.stride)));
        window.axes[self.axis].extent = b.int(self.slicing.part_size);
        Tensor { value: b.slice(self.x.value, &window), ..self.x }
    }
}

/// Concatenates what the trips of a loop give, in time linear in the result.
///
/// The loop carries the values from [`initial`](Self::initial): the items so far, then the extents.
#[derive(Clone, Copy)]
pub struct Joined {
    /// An axis of the parts. Only along it may their extents differ.
    pub axis: usize,
    /// Whether the last trip's part comes first.
    pub reversed: bool,
}

impl Joined {
    /// What the loop carries at first. `shape` has the parts' rank, and gives the extents that
    /// stand in, after no trips, for those that only a trip can tell.
    pub fn initial(b: &Builder, element: Element, shape: &[Value]) -> Values {
        let items = b.placeholder(Type::array(element.storage(), 1));
        [items, b.int(0)].into_iter().chain(shape.iter().copied()).collect()
    }

    /// What the loop carries once `part` is added. `trip` is the loop's own trip number.
    pub fn add(self, b: &Builder, carried: &[Value], trip: Value, part: Tensor) -> Values {
        let (shape, is_first) = (part.shape(b), b.eq(trip, b.int(0)));
        let depth = |value| b.graph().depth(value);
        for (at, (&extent, &before)) in shape.iter().zip(&carried[2..]).enumerate() {
            if at != self.axis && depth(extent) >= depth(trip) {
                let message = "an output changes shape between trips: an extent of {} becomes {}";
                b.check(
                    b.or(is_first, b.eq(extent, before)),
                    ErrorKind::Value,
                    message,
                    &[before, extent],
                );
            }
        }
        let rows = self.oriented(b, move_axis(b, part, self.axis, 0)).value;
        let items = b.append(carried[0], &b.shape(rows), |index| b.read(rows, index));
        [items, b.add(carried[1], shape[self.axis])].into_iter().chain(shape).collect()
    }

    /// The result, from what the loop carried out of its `trips` trips and the part in its body.
    pub fn finish(self, b: &Builder, last: &[Value], trips: Value, part: Tensor) -> Tensor {
        let known = |(own, &carried)| if b.is_visible(own) { own } else { carried };
        let mut shape: Values = part.shape(b).into_iter().zip(&last[2..]).map(known).collect();
        let each = shape.remove(self.axis);
        shape
            .insert(0, if each == part.shape(b)[self.axis] { b.mul(trips, each) } else { last[1] });
        let rows = Pile { scalars: last[0], element: part.element }.shaped(b, &shape);
        move_axis(b, self.oriented(b, rows), 0, self.axis)
    }

    /// Reversing each part and then the whole reverses the order of the parts alone.
    fn oriented(self, b: &Builder, rows: Tensor) -> Tensor {
        if self.reversed { view(b, rows, &flip_window(b, &rows.shape(b), &[0])) } else { rows }
    }
}
