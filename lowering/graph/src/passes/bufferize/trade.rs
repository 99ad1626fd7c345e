//! An update that reads what it overwrites is made in another buffer. If it covers most of the array,
//! as a stencil does, the margins are copied there and the buffers trade places, which saves
//! copying the window back.

use super::{Lowering, View, overlap::reads_what_it_writes};
use crate::{MachineOp, Node, Overrun, Value, Values, Window};

impl Lowering<'_, '_> {
    /// The array after an update in place, unless that needs no buffer or cannot trade.
    pub(super) fn by_trading(&self, node: &Node, array: &View, window: &Window) -> Option<View> {
        let (b, zero, rank) = (self.b, self.b.int(0), array.shape.len());
        let is_box = window.axes.len() == rank
            && window
                .axes
                .iter()
                .enumerate()
                .all(|(k, own)| own.source == Some(k) && b.as_int(own.step) == Some(1));
        let in_loop = self.settings.optimise && self.context.get().loop_depth > 0;
        let home = array
            .dense_slot(b)
            .filter(|_| is_box && in_loop && reads_what_it_writes(self.old, node))?;
        let (shape, count) = (window.shape(), b.product(&array.shape));
        let trades = b.gt(b.add(b.product(&shape), b.product(&shape)), count);
        let either = |whole: &[Value], part: &[Value]| {
            whole
                .iter()
                .zip(part)
                .map(|(&whole, &part)| b.select(trades, whole, part))
                .collect::<Values>()
        };
        let (slot, buffer) = self.allocate(array.dtype, &either(&array.shape, &shape));
        let starts = either(&window.starts, &vec![zero; rank]);
        let items = buffer.slice(b, &Window { starts, ..window.clone() });
        self.evaluate(node, std::slice::from_ref(&items), Overrun::Forbidden);
        let trade = || {
            // Along each axis in turn, what lies before and after the window, within it on the others so far.
            let mut part = Window::whole(b, &array.shape);
            for (axis, (&start, &extent)) in window.starts.iter().zip(&shape).enumerate() {
                let end = b.add(start, extent);
                for (first, count) in [(zero, start), (end, b.sub(array.shape[axis], end))] {
                    (part.starts[axis], part.axes[axis].extent) = (first, count);
                    self.copy_into(
                        &buffer.slice(b, &part),
                        &array.slice(b, &part),
                        Overrun::Forbidden,
                    );
                }
                (part.starts[axis], part.axes[axis].extent) = (start, extent);
            }
            b.machine(MachineOp::Swap(slot, home), &[], None);
            Values::from_slice(&[buffer.address])
        };
        let copy_back = || {
            self.copy_into(&array.slice(b, window), &items, Overrun::Forbidden);
            Values::from_slice(&[array.address])
        };
        b.remark("buffers a value that overlaps where it is stored");
        Some(View { address: b.branch(trades, trade, copy_back)[0], ..array.clone() })
    }
}
