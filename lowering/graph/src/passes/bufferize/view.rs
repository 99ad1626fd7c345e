//! Arrays in memory.

use crate::{Builder, DType, Linear, MachineOp, Overrun, Shape, Slot, Type, Value, Values, Window};

/// Whose memory an array is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Home {
    /// The call's own, which may be written and handed on.
    Slot(Slot),
    /// That of the written parameter with this position.
    Argument(usize),
    /// Memory that does not change while the array is needed.
    Borrowed,
}

/// How far beyond an array's items a vector may read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Margin {
    None,
    Padded,
    UpTo(Value),
}

/// Where the items of an array are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct View {
    pub dtype: DType,
    pub address: Value,
    pub shape: Shape,
    /// In items.
    pub strides: Values,
    pub home: Home,
    pub margin: Margin,
    /// Whether no two indices reach the same item.
    pub distinct: bool,
}

impl View {
    /// A row-major array in a slot.
    pub fn in_slot(b: &Builder, slot: Slot, address: Value, shape: &[Value]) -> Self {
        Self {
            dtype: slot.dtype,
            address,
            shape: shape.into(),
            strides: b.dense_strides(shape),
            home: Home::Slot(slot),
            margin: Margin::Padded,
            distinct: true,
        }
    }

    /// Whether the items are known to lie side by side in row-major order.
    pub fn is_dense(&self, b: &Builder) -> bool {
        self.is_dense_from(b, 0)
    }

    /// Whether that is so of the axes from `first` on.
    pub fn is_dense_from(&self, b: &Builder, first: usize) -> bool {
        let dense = b.dense_strides(&self.shape);
        (first..dense.len())
            .all(|k| self.strides[k] == dense[k] || b.as_int(self.shape[k]) == Some(1))
    }

    /// The slot, if this is a row-major array in one.
    pub fn dense_slot(&self, b: &Builder) -> Option<Slot> {
        match self.home {
            Home::Slot(slot) if self.is_dense(b) => Some(slot),
            _ => None,
        }
    }

    /// Whether the items may be overwritten once nothing needs them.
    pub fn is_writable(&self) -> bool {
        self.home != Home::Borrowed && self.distinct
    }

    /// The same memory as a row-major array of these extents.
    pub fn reshaped(&self, b: &Builder, shape: &[Value]) -> Self {
        Self { shape: shape.into(), strides: b.dense_strides(shape), ..self.clone() }
    }

    /// The same items, with those of the last `count` axes, which are dense, all along the last.
    pub fn merged(&self, b: &Builder, count: usize) -> Self {
        let mut merged = self.clone();
        if count > 1 {
            let (first, last) = (self.shape.len() - count, self.shape.len() - 1);
            merged.shape[first..].fill(b.int(1));
            merged.shape[last] = b.product(&self.shape[first..]);
        }
        merged
    }

    pub fn slice(&self, b: &Builder, window: &Window) -> Self {
        let stride = |axis: &crate::WindowAxis| match axis.source {
            Some(source) => b.mul(self.strides[source], axis.step),
            None => b.int(0),
        };
        let (address, strides) = (self.locate(b, &window.starts), window.axes.iter().map(stride));
        let view = Self { address, shape: window.shape(), strides: strides.collect(), ..*self };
        Self { distinct: view.is_dense(b), ..view }
    }

    /// The items at one index of the last axis.
    pub fn part(&self, b: &Builder, index: i64) -> Self {
        let mut window = Window::whole(b, &self.shape);
        window.starts[self.shape.len() - 1] = b.int(index);
        window.axes.pop();
        self.slice(b, &window)
    }

    /// The number of bytes that this many items take.
    pub fn bytes(&self, b: &Builder, items: Value) -> Value {
        b.mul(items, b.int(self.dtype.size() as i64))
    }

    /// The address of the item at `index`.
    pub fn locate(&self, b: &Builder, index: &[Value]) -> Value {
        let offsets = index.iter().zip(&self.strides).map(|(&i, &s)| b.mul(i, self.bytes(b, s)));
        let offsets: Values = offsets.chain([self.address]).collect();
        let add = |sum: Linear, &offset: &Value| sum.plus(1, &b.graph().linear(offset));
        match offsets.iter().try_fold(Linear::default(), add) {
            Some(sum) => b.sum_outwards_in(&sum),
            None => offsets.iter().fold(b.int(0), |sum, &offset| b.add(sum, offset)),
        }
    }

    pub fn load(&self, b: &Builder, index: &[Value]) -> Value {
        let (address, ty) = (self.locate(b, index), Type::scalar(self.dtype));
        let (overrun, inputs): (_, &[Value]) = match self.margin {
            Margin::None => (Overrun::Forbidden, &[address]),
            Margin::Padded => (Overrun::Harmless, &[address]),
            Margin::UpTo(limit) => (Overrun::UpToLimit, &[address, limit]),
        };
        b.machine_value(MachineOp::Load(ty, overrun), inputs, ty)
    }

    pub fn store(&self, b: &Builder, index: &[Value], item: Value, overrun: Overrun) {
        b.machine(MachineOp::Store(overrun), &[self.locate(b, index), item], None);
    }
}
