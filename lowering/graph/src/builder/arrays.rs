//! Array primitives. Each treats a scalar as an array of rank 0.
//!
//! Extents must lie in `0..=MAX_EXTENT` and indices within them: check what a user supplied first.

use std::sync::Arc;

use smallvec::smallvec;

use super::{Builder, Key};
use crate::{
    DType, Data, Op, RegionId, Routine, ScalarOp, Shape, Type, Value, Values, Window, WindowAxis,
};

impl Builder {
    /// The array whose item at each index is `item(index)`.
    pub fn map(&self, shape: &[Value], item: impl FnOnce(&[Value]) -> Value) -> Value {
        self.map_many(shape, |index| smallvec![item(index)])[0]
    }

    /// Several arrays of one shape, computed together.
    pub fn map_many(&self, shape: &[Value], items: impl FnOnce(&[Value]) -> Values) -> Values {
        if shape.is_empty() {
            return items(&[]);
        }
        let body = self.index_region(shape, items);
        let node = self.push(Op::Map, shape, &[body]);
        let yields = self.graph()[body].yields.clone();
        yields.iter().map(|&item| self.array_output(node, self.dtype(item), shape)).collect()
    }

    /// `initial` combined by `op` with `item(i)` for each `i` below `extent`, in any order.
    pub fn reduce(
        &self,
        op: ScalarOp,
        extent: Value,
        initial: Value,
        item: impl FnOnce(Value) -> Value,
    ) -> Value {
        match self.as_int(extent) {
            Some(..=0) => return initial,
            Some(1) => return self.apply(op, &[initial, item(self.int(0))]),
            _ => {}
        }
        let body = self.index_region(&[extent], |index| smallvec![item(index[0])]);
        let item = self.graph()[body].yields[0];
        if self.is_visible(item)
            && matches!(op, ScalarOp::Min | ScalarOp::Max | ScalarOp::And | ScalarOp::Or)
        {
            return self.select(
                self.gt(extent, self.int(0)),
                self.apply(op, &[initial, item]),
                initial,
            );
        }
        let node = self.shared(self.spelling(Op::Reduce(op), &[extent, initial], &[body]), || {
            let node = self.push(Op::Reduce(op), &[extent, initial], &[body]);
            self.output(node, self.ty(initial), &[]);
            node
        });
        self.graph()[node].outputs[0]
    }

    /// An array of unspecified items.
    pub fn empty(&self, dtype: DType, shape: &[Value]) -> Value {
        if shape.is_empty() {
            return self.zero(dtype);
        }
        self.array_output(self.push(Op::Empty(dtype), shape, &[]), dtype, shape)
    }

    /// Any value of this type, for a variable that is not yet set: zero, or an array of no items.
    pub fn placeholder(&self, ty: Type) -> Value {
        self.empty(ty.dtype, &vec![self.int(0); ty.rank.into()])
    }

    /// An array of these scalars, at least one, in row-major order.
    pub fn pack(&self, shape: &[usize], items: &[Value]) -> Value {
        assert_eq!(items.len(), shape.iter().product::<usize>(), "items must fill the shape");
        if shape.is_empty() {
            return items[0];
        }
        let node = self.push(Op::Pack(shape.into()), items, &[]);
        self.array_output(node, self.dtype(items[0]), &self.ints(shape))
    }

    /// A constant array.
    pub fn data(&self, data: Arc<Data>) -> Value {
        if data.shape().is_empty() {
            return self.constant(data.item(0));
        }
        self.numbered_data(self.data_number(data))
    }

    /// Adds a constant array to the graph, and gives its number.
    pub(crate) fn data_number(&self, data: Arc<Data>) -> u32 {
        let all = &mut self.graph.borrow_mut().data;
        all.push(data);
        all.len() as u32 - 1
    }

    pub(crate) fn numbered_data(&self, number: u32) -> Value {
        let data = self.graph().data[number as usize].clone();
        self.shared_value(Op::Data(number), &[], data.dtype(), &self.ints(data.shape()))
    }

    /// Constant extents.
    pub fn ints(&self, shape: &[usize]) -> Shape {
        shape.iter().map(|&extent| self.int(extent as i64)).collect()
    }

    /// The index of the item at a row-major position in an array of these extents.
    pub fn unravel(&self, shape: &[usize], position: usize) -> Values {
        let along =
            |axis: usize| position / shape[axis + 1..].iter().product::<usize>() % shape[axis];
        (0..shape.len()).map(|axis| self.int(along(axis) as i64)).collect()
    }

    /// The item at `index`.
    pub fn read(&self, array: Value, index: &[Value]) -> Value {
        assert_eq!(self.rank(array), index.len(), "one index for each axis");
        if index.is_empty() {
            return array;
        }
        if let Some((base, window)) = self.as_slice(array) {
            return self.read(base, &window.locate(self, index));
        }
        if let Some(item) = self.written_item(array, index) {
            return item;
        }
        let position = self.constant_position(array, index);
        match (self.made_by(array), position) {
            (Some((Op::Pack(_), items)), Some(position)) => items[position],
            (Some((Op::Data(number), _)), Some(position)) => {
                let item = self.graph().data[number as usize].item(position);
                self.constant(item)
            }

            _ => {
                let inputs: Values = [array].iter().chain(index).copied().collect();
                self.shared_value(Op::Read, &inputs, self.dtype(array), &[])
            }
        }
    }

    /// The item that one of the last few writes to `array` is known to have left at `index`.
    fn written_item(&self, array: Value, index: &[Value]) -> Option<Value> {
        let graph = self.graph();
        let write = |array| graph.producer(array).filter(|node| node.op == Op::Write);
        let mut writes =
            std::iter::successors(write(array), |later| write(later.inputs[0])).take(8);
        let found = writes.find(|write| !graph.are_distinct(&write.inputs[1..], index))?;
        (found.inputs[1..=index.len()] == *index).then(|| found.inputs[index.len() + 1])
    }

    /// `array` with `item` at `index`.
    pub fn write(&self, array: Value, index: &[Value], item: Value) -> Value {
        assert_eq!(self.rank(array), index.len(), "one index for each axis");
        assert_eq!(
            self.ty(item),
            Type::scalar(self.dtype(array)),
            "the item has the array's dtype"
        );
        if index.is_empty() {
            return item;
        }
        let inputs: Values = [array].iter().chain(index).chain([&item]).copied().collect();
        self.array_output(self.push(Op::Write, &inputs, &[]), self.dtype(array), &self.shape(array))
    }

    /// The items of `array` in `window`. Nothing is copied.
    pub fn slice(&self, array: Value, window: &Window) -> Value {
        if window.axes.is_empty() {
            return self.read(array, &window.starts);
        }
        if self.rank(array) == 0 {
            return self.map(&window.shape(), |_| array);
        }
        if let Some((base, outer)) = self.as_slice(array) {
            return self.slice(base, &outer.compose(self, window));
        }
        if *window == Window::whole(self, &self.shape(array)) {
            return array;
        }
        let (sources, inputs) = window.to_inputs(array);
        self.shared_value(Op::Slice(sources), &inputs, self.dtype(array), &window.shape())
    }

    /// `array` with `item(index)` at each index of `window`. `item` may read `array`, and sees it
    /// as it was before.
    pub fn update(
        &self,
        array: Value,
        window: &Window,
        item: impl FnOnce(&[Value]) -> Value,
    ) -> Value {
        if window.axes.is_empty() {
            return self.write(array, &window.starts, item(&[]));
        }
        let body = self.index_region(&window.shape(), |index| smallvec![item(index)]);
        let (sources, inputs) = window.to_inputs(array);
        let node = self.push(Op::Update(sources), &inputs, &[body]);
        self.array_output(node, self.dtype(array), &self.shape(array))
    }

    /// The rank-1 `array` followed by `item(index)` for each index of `shape`, in row-major order.
    ///
    /// To append one scalar only when a condition holds, give the condition cast to `i64` as the
    /// shape: that needs no branch.
    pub fn append(
        &self,
        array: Value,
        shape: &[Value],
        item: impl FnOnce(&[Value]) -> Value,
    ) -> Value {
        assert_eq!(self.rank(array), 1, "only an array of rank 1 is appended to");
        let body = self.index_region(shape, |index| smallvec![item(index)]);
        let length = self.add(self.extent(array, 0), self.product(shape));
        let inputs: Values = [array].iter().chain(shape).copied().collect();
        self.array_output(self.push(Op::Append, &inputs, &[body]), self.dtype(array), &[length])
    }

    /// `count`, which is how many items of `mask` are not zero, or an earlier value that is the same.
    /// What one mask keeps of several arrays then has one length.
    pub fn count_of(&self, mask: Value, count: Value) -> Value {
        let known = self.counts.borrow().get(&mask).copied().filter(|&own| self.is_visible(own));
        let count = known.unwrap_or(count);
        self.counts.borrow_mut().insert(mask, count);
        count
    }

    /// The items of `array` along one axis, in row-major order. Copies only a strided array.
    pub fn flatten(&self, array: Value) -> Value {
        let shape = self.shape(array);
        let count = self.product(&shape);
        match (shape.len(), self.as_slice(array)) {
            (0, _) => self.pack(&[1], &[array]),
            (1, _) => array,
            (_, Some((base, window)))
                if self.rank(base) == 1
                    && window == Window::packed(self, window.starts[0], &shape) =>
            {
                self.slice(base, &Window::packed(self, window.starts[0], &[count]))
            }
            // A transposed map would be stored and then copied. As a map, the copy takes it in.
            (_, Some((base, window)))
                if matches!(self.made_by(base), Some((Op::Map, _)))
                    && !window.axes.iter().filter_map(|axis| axis.source).is_sorted() =>
            {
                self.flatten(self.map(&shape, |at| self.read(array, at)))
            }
            _ => self.shared_value(Op::Flatten, &[array], self.dtype(array), &[count]),
        }
    }

    /// The items of `array`, in row-major order, with other extents of the same product.
    pub fn reshape(&self, array: Value, shape: &[Value]) -> Value {
        let (own, one) = (self.shape(array), self.int(1));
        let mut long_axes = (0..own.len()).filter(|&axis| own[axis] != one);
        let along = |&extent: &Value| {
            let source = (extent != one).then(|| long_axes.next().filter(|&at| own[at] == extent));
            source.map_or(Some(None), |found| found.map(Some)).map(|source| WindowAxis {
                source,
                step: one,
                extent,
            })
        };
        // Adding and dropping axes of one item needs no particular layout.
        match shape.iter().map(along).collect::<Option<_>>() {
            _ if own[..] == *shape => array,
            Some(axes) if long_axes.next().is_none() => {
                self.slice(array, &Window { axes, ..Window::whole(self, &own) })
            }
            _ => self.slice(self.flatten(array), &Window::packed(self, self.int(0), shape)),
        }
    }

    /// The results of a runtime routine, whose operands' extents must agree as it describes.
    pub fn kernel(&self, routine: Routine, operands: &[Value]) -> Values {
        assert!(operands.iter().all(|&operand| self.rank(operand) == 2), "routines take matrices");
        let (dtype, first) = (self.dtype(operands[0]), self.shape(operands[0]));
        let last = self.shape(operands[operands.len() - 1]);
        let results = routine.results(self, dtype, [first[0], first[1]], [last[0], last[1]]);
        let node = self.shared(Key::Node(Op::Kernel(routine), operands.into()), || {
            let node = self.push(Op::Kernel(routine), operands, &[]);
            for (dtype, shape) in &results {
                self.array_output(node, *dtype, shape);
            }
            node
        });
        self.graph()[node].outputs.clone()
    }

    /// The array and the window that `value` is a slice of.
    pub fn as_slice(&self, value: Value) -> Option<(Value, Window)> {
        let graph = self.graph();
        let node = graph.producer(value)?;
        let Op::Slice(sources) = &node.op else { return None };
        Some((node.inputs[0], Window::from_inputs(sources, &node.inputs[1..])))
    }

    pub(crate) fn made_by(&self, value: Value) -> Option<(Op, Values)> {
        self.graph().producer(value).map(|node| (node.op.clone(), node.inputs.clone()))
    }

    /// The row-major position of `index`, if it and the extents are constants and it is in range.
    pub(crate) fn constant_position(&self, array: Value, index: &[Value]) -> Option<usize> {
        let graph = self.graph();
        graph.shape(array).iter().zip(index).try_fold(0usize, |position, (&extent, &index)| {
            let (extent, index) = (graph.int(extent)?, graph.int(index)?);
            let scaled =
                position.checked_mul(extent as usize).filter(|_| (0..extent).contains(&index));
            scaled?.checked_add(index as usize)
        })
    }

    fn index_region(&self, shape: &[Value], items: impl FnOnce(&[Value]) -> Values) -> RegionId {
        self.open_region(true);
        let index = |&extent: &Value| {
            let index = self.index_param(extent);
            if self.as_int(extent) == Some(1) { self.int(0) } else { index }
        };
        let yields = items(&shape.iter().map(index).collect::<Values>());
        self.close_region(&yields)
    }
}
