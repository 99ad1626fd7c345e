//! `looplift.set_element_type`, which is checked against each item that a list is given.

use std::rc::Rc;

use looplift_graph::ErrorKind;

use super::{
    heap::{Declared, Id},
    loops::Pace,
    object::{Class, Object},
    translator::{Flow, Translator, refuse},
};
use crate::ops;

impl Translator<'_> {
    /// Declares the items of a list, those that it has already included.
    pub fn declare(&mut self, list: Id, declared: Declared) -> Flow<()> {
        self.heap.cell_mut(list).declared = Some(declared);
        let each = Rc::new(move |this: &mut Self, item: Object| this.check_declared(list, &item));
        self.with_own_exits(|this| {
            this.iterate(&Object::Ref(Class::List, list), &Pace::default(), each)
        })
    }

    pub fn check_declared(&mut self, list: Id, value: &Object) -> Flow<()> {
        let Some(Declared { element, shape: pattern }) = self.heap.cell(list).declared.clone()
        else {
            return Ok(());
        };
        let mut check = |this: &mut Self, value: Object| {
            let (own, shape) = match &value {
                Object::Scalar(scalar) => (Some(scalar.tensor.element), Default::default()),
                Object::Array(view) => (Some(view.element), view.window.shape()),
                _ => (None, Default::default()),
            };
            if own != Some(element) {
                let own = own.map_or(value.type_name(), |own| own.name());
                return refuse(
                    format!("the list's items are declared as {element}, but this is {own}"),
                    "cast it, or change the declaration",
                );
            }
            let Some(pattern) = &pattern else { return Ok(Object::NONE) };
            if pattern.len() != shape.len() {
                let message = format!(
                    "the list's items are declared with rank {}, but this has rank {}",
                    pattern.len(),
                    shape.len()
                );
                return refuse(message, "reshape it, or change the declaration");
            }
            let message = format!(
                "shape {} contradicts `set_element_type`",
                ops::shape_template(shape.len())
            );
            this.ensure(this.fits(&shape, pattern), ErrorKind::Value, message, &shape)
                .map(|()| Object::NONE)
        };
        self.split(value, &mut check).map(drop)
    }
}
