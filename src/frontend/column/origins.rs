//! Which arrays in a column are views of arguments, so that they are returned as such.
//!
//! Each type of view has a column of tuples: whether the entry is one, then its window's numbers.

use looplift_graph::{Builder, Value};

use super::{Column, Item, ItemType, Runs};
use crate::{
    frontend::object::{Kind, ScalarType, View, ViewType},
    ops::Result,
};

/// The column for `count` entries of which none is a view of this type.
pub(super) fn none_of(b: &Builder, view: &ViewType, count: Value) -> (ViewType, Column) {
    let fields = [ScalarType::BOOL].into_iter().chain(vec![ScalarType::INT; view.width()]);
    let ty = ItemType::Tuple(Kind::Tuple, fields.map(ItemType::Scalar).collect());
    let mut column = Column::empty(b, &ty);
    column.pad(b, count);
    (view.clone(), column)
}

impl Runs {
    pub(super) fn widen_origins(&mut self, b: &Builder, views: &[ViewType]) {
        let count = b.extent(self.extents[0], 0);
        let own = |view: &ViewType| self.origins.iter().find(|it| it.0 == *view).cloned();
        self.origins =
            views.iter().map(|it| own(it).unwrap_or_else(|| none_of(b, it, count))).collect();
    }

    pub(super) fn origins_at(&self, b: &Builder, position: Value) -> Vec<(Value, View)> {
        let origin = |(view, column): &(ViewType, Column)| {
            let mut numbers = column.fields().iter().map(|it| it.tensor(b, position, &[]).value);
            let mut next = || numbers.next().expect("the column was made for the view");
            (next(), view.of(next))
        };
        self.origins.iter().map(origin).collect()
    }

    /// Has `store` give each column of origins what it is to say of `item`.
    pub(super) fn store_origins(
        &mut self,
        b: &Builder,
        item: &Item,
        store: impl Fn(&mut Column, &Item) -> Result<()>,
    ) -> Result<()> {
        let Item::Array(_, origins) = item else { return Ok(()) };
        self.origins.iter_mut().try_for_each(|(view, column)| {
            let (mut any, mut numbers) = (b.boolean(false), vec![b.int(0); view.width()]);
            for (holds, own) in origins.iter().filter(|it| it.1.ty() == *view) {
                any = b.or(any, *holds);
                numbers
                    .iter_mut()
                    .zip(own.numbers())
                    .for_each(|(it, own)| *it = b.select(*holds, own, *it));
            }
            let numbers = numbers.into_iter().map(|it| Item::Scalar(ScalarType::INT.of(it)));
            store(
                column,
                &Item::Tuple(Kind::Tuple, [Item::flag(any)].into_iter().chain(numbers).collect()),
            )
        })
    }
}
