//! Arrays that a branch yields.

use super::{Home, Lowering, Margin, View};
use crate::{Node, RegionId, Values};

impl Lowering<'_, '_> {
    pub(super) fn lower_if(&self, node: &Node) {
        let (b, old) = (self.b, self.old);
        let sides = [0, 1].map(|side| {
            let (region, branch) = (node.regions[side], b.new_branch());
            b.within(branch, || self.nodes(region));
            (region, branch)
        });
        // First the arrays that can stay where they are, so that no other takes their memory.
        let arrays = || (0..node.outputs.len()).filter(|&k| old.ty(node.outputs[k]).is_array());
        let mut views: Vec<Option<[View; 2]>> = vec![None; node.outputs.len()];
        let mut homes = Vec::new();
        for k in arrays() {
            let [first, second] = sides.map(|(region, _)| self.view(old[region].yields[k]));
            let free = |&(region, _): &(RegionId, _)| {
                self.liveness.ends_with(old, region, old[region].yields[k])
            };
            let owned = sides.iter().all(free) && !homes.contains(&first.home);
            if self.liveness.is_choice(node.outputs[k]) {
                views[k] = Some([first, second].map(|view| View { home: Home::Borrowed, ..view }));
            } else if first.home == second.home && (owned || first.home == Home::Borrowed) {
                homes.push(first.home);
                views[k] = Some([first, second]);
            }
        }
        let slot_of = |home: &Home| if let Home::Slot(slot) = home { Some(*slot) } else { None };
        let mut taken = [0, 1].map(|_| homes.iter().filter_map(slot_of).collect::<Vec<_>>());
        let mut moves = [Vec::new(), Vec::new()];
        for k in arrays() {
            views[k].get_or_insert_with(|| {
                let home = self.new_slot(old.dtype(node.outputs[k]));
                [0, 1].map(|side| {
                    let ((region, branch), role) = (sides[side], "a branch chooses");
                    let value = old[region].yields[k];
                    let free = self.liveness.ends_with(old, region, value);
                    let own = || self.own(self.view(value), free, &mut taken[side], role);
                    let (slot, view) = b.within(branch, own);
                    moves[side].push((slot, home));
                    View { home: Home::Slot(home), ..view }
                })
            });
        }
        let mut dense = vec![true; node.outputs.len()];
        let yields = [0, 1].map(|side| {
            let (region, branch) = sides[side];
            b.within(branch, || {
                self.move_slots(std::mem::take(&mut moves[side]));
                let mut words = Values::new();
                for (k, views) in views.iter().enumerate() {
                    match views.as_ref().map(|views| &views[side]) {
                        None => words.push(self.cx.get(old[region].yields[k])),
                        Some(view) => {
                            dense[k] &= view.is_dense(b);
                            words.extend(
                                [view.address]
                                    .iter()
                                    .chain(&view.shape)
                                    .chain(&view.strides)
                                    .copied(),
                            );
                        }
                    }
                }
                words
            })
        });
        let condition = self.cx.get(node.inputs[0]);
        let joined = b.end_if(condition, (sides[0].1, &yields[0]), (sides[1].1, &yields[1]));
        let mut joined = joined.into_iter();
        for ((&output, views), dense) in node.outputs.iter().zip(views).zip(dense) {
            let address = joined.next().expect("each result has a word");
            match views {
                None => self.cx.bind(output, address),
                Some([first, second]) => {
                    let shape: Values = joined.by_ref().take(first.shape.len()).collect();
                    let strides = joined.by_ref().take(first.shape.len()).collect();
                    let strides =
                        if dense && first != second { b.dense_strides(&shape) } else { strides };
                    let margin =
                        if first.margin == second.margin { first.margin } else { Margin::None };
                    let distinct = first.distinct && second.distinct;
                    self.bind_view(
                        output,
                        View { address, shape, strides, margin, distinct, ..first },
                    );
                }
            }
        }
    }
}
