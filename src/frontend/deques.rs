//! Python's rule that a deque gains and loses no items while a loop runs over it.

use std::rc::Rc;

use looplift_graph::ErrorKind;

use super::{
    heap::{Id, Role},
    loops::Each,
    object::{Class, Kind, Object},
    translator::Translator,
};

/// A deque that a loop is running over, and the variable that says whether this trip changed it.
pub struct Watch {
    deque: Id,
    mutated: Id,
}

impl<'a> Translator<'a> {
    /// `each`, made to raise if the loop goes on after it has changed a deque in `sequence`.
    pub fn watching_deques(sequence: &Object, each: Each<'a>) -> Each<'a> {
        match *sequence {
            Object::Record(Kind::Zip | Kind::Enumerate | Kind::Reversed, ref parts) => {
                parts.iter().fold(each, |each, part| Self::watching_deques(part, each))
            }
            Object::Ref(Class::Deque, deque) => Rc::new(move |this, item| {
                let (b, whole) = (this.b, Object::Ref(Class::Deque, deque));
                let length = this.length(&whole)?;
                let mutated =
                    this.allocate(Role::Variable(""), Object::number(b, b.boolean(false)));
                this.watches.push(Watch { deque, mutated });
                let outcome = each(this, item);
                this.watches.pop();
                outcome?;
                let intact = b.and(b.not(this.flag(mutated)), b.eq(this.length(&whole)?, length));
                let message = "deque mutated during iteration";
                this.check_as_user(b.or(intact, this.stopped()), ErrorKind::Runtime, message, &[]);
                Ok(())
            }),
            _ => each,
        }
    }

    /// Notes that `list` gains or loses an item.
    pub fn note_resizing(&mut self, list: Id) {
        for at in 0..self.watches.len() {
            let Watch { deque, mutated } = self.watches[at];
            let [deque, list] = [deque, list].map(|it| Object::Ref(Class::Deque, it));
            if let Ok(same) = self.identical(&deque, &list) {
                self.set_flag(mutated, self.b.or(self.flag(mutated), same));
            }
        }
    }
}
