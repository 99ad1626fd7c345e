//! Leaves alone the items of an argument that the source does not write.
//!
//! A conditional write becomes a choice between the new item and the old. Storing the old one would
//! undo what another of the caller's threads has put there since it was loaded.

use super::{Home, Lowering, View};
use crate::{DType, MachineOp, Node, Op, Overrun, ScalarOp::*, Value};

/// The most choices that are looked through, as the arms of an `elif` make them.
const DEEPEST: u32 = 6;

impl<'g> Lowering<'_, 'g> {
    /// The reads of an argument that a `Write` or `Update` of it may choose to store.
    pub(super) fn put_back(&self, store: &Node, target: &View) -> Vec<&'g Node> {
        let (old, mut reads) = (self.old, Vec::new());
        let items = store.regions.first().map_or(&store.inputs, |&own| &old[own].yields);
        let item = items.last().filter(|_| matches!(target.home, Home::Argument(_)));
        let mut pending = Vec::from_iter(item.map(|&item| (item, 0)));
        while let Some((item, depth)) = pending.pop() {
            let Some(node) = old.producer(item) else { continue };
            let (dtype, is_write) = (old.dtype(item), store.op == Op::Write);
            let options = match node.op {
                Op::Read if depth > 0 && node.inputs[0] == store.inputs[0] => {
                    reads.push(node);
                    continue;
                }
                _ if depth == DEEPEST => continue,
                Op::Scalar(Select) => &node.inputs[1..],
                // The builder makes these of some selects.
                Op::Scalar(Min | Max) if is_write && !dtype.is_float() => &node.inputs,
                Op::Scalar(And | Or) if is_write && dtype == DType::Bool => &node.inputs,
                // Booleans that are chosen as bytes.
                Op::Scalar(Ne | Cast(DType::U8)) if target.dtype == DType::Bool => &node.inputs,
                _ => continue,
            };
            pending.extend(options.iter().map(|&option| (option, depth + 1)));
        }
        reads
    }

    /// Stores an item at `index`, unless one of these reads has found it there.
    pub(super) fn store_change(
        &self,
        target: &View,
        index: &[Value],
        item: Value,
        reads: &[&Node],
    ) {
        let (b, cx, address) = (self.b, self.cx, target.locate(self.b, index));
        let is_there = |read: &&&Node| {
            self.view(read.inputs[0]).locate(b, &cx.all(&read.inputs[1..])) == address
        };
        match reads.iter().find(is_there) {
            Some(read) => {
                let differs = b.not(b.same_bits(item, cx.get(read.outputs[0])));
                b.machine(MachineOp::StoreIf, &[address, item, differs], None);
            }
            None => target.store(b, index, item, Overrun::Forbidden),
        }
    }
}
