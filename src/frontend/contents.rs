//! What the cells hold on one path.
//!
//! Every branch and loop copies this and compares the copies, which must not take time for the
//! cells that it leaves alone. So it is a tree whose versions share what neither has changed.

use std::rc::Rc;

use super::{heap::Id, object::Object};

const FAN: u32 = 8;

/// The content of cell 0, and a tree for the cells whose numbers end in each digit.
#[derive(Clone, Default)]
struct Node {
    content: Option<Rc<Object>>,
    below: [Contents; FAN as usize],
}

#[derive(Clone, Default)]
pub struct Contents(Option<Rc<Node>>);

impl Contents {
    pub fn get(&self, Id(mut number): Id) -> Option<&Object> {
        let mut node = self.0.as_deref()?;
        while number > 0 {
            node = node.below[((number - 1) % FAN) as usize].0.as_deref()?;
            number = (number - 1) / FAN;
        }
        node.content.as_deref()
    }

    pub fn insert(&mut self, id: Id, content: Object) {
        *self.slot(id) = Some(content.into());
    }

    pub fn remove(&mut self, id: Id) {
        if self.get(id).is_some() {
            *self.slot(id) = None;
        }
    }

    fn slot(&mut self, Id(number): Id) -> &mut Option<Rc<Object>> {
        let node = Rc::make_mut(self.0.get_or_insert_default());
        match number.checked_sub(1) {
            None => &mut node.content,
            Some(rest) => node.below[(rest % FAN) as usize].slot(Id(rest / FAN)),
        }
    }

    /// The cells that have been set or removed in either since one was copied from the other.
    pub fn differences(&self, other: &Self) -> Vec<Id> {
        let (mut found, mut pending) =
            (Vec::new(), vec![([self, other].map(|it| it.0.as_deref()), 0, 1)]);
        while let Some((nodes, number, unit)) = pending.pop() {
            if address(nodes[0]) == address(nodes[1]) {
                continue;
            }
            let [first, second] = nodes.map(|it| address(it?.content.as_deref()));
            found.extend((first != second).then_some(Id(number as u32)));
            for digit in 0..FAN as usize {
                let below = nodes.map(|it| it?.below[digit].0.as_deref());
                pending.push((below, number + (digit + 1) * unit, unit * FAN as usize));
            }
        }
        found
    }
}

fn address<T>(of: Option<&T>) -> Option<*const T> {
    of.map(std::ptr::from_ref)
}
