//! What the trips of a loop give, and how it is gathered.

use looplift_graph::{Value, Values};
use ndarray::{Dimension, Ix1, RemoveAxis};

use super::{Builder, RaggedVar, Var, Vars};
use crate::{
    ops::{self, Pile, Tensor, nn::trips::Joined},
    value::Item,
};

/// What each trip of [`Builder::scan`] or [`Builder::map`] gives.
///
/// A variable is stacked along a new first axis. [`Var::concatenated`] joins along an existing
/// axis, and [`Var::ragged_row`] makes a ragged array. A tuple's items are gathered separately.
pub trait Output<'b>: Copy {
    /// The outputs of all trips.
    type Gathered;

    /// Adds what the loop must carry for it at first.
    #[doc(hidden)]
    #[track_caller]
    fn initial(b: &'b Builder, values: &mut Values);

    /// Adds what the loop carries once it is gathered, taking what it carried before.
    #[doc(hidden)]
    #[track_caller]
    fn add(self, trip: Value, before: &mut &[Value], next: &mut Values);

    /// The outputs of all trips, taking what the loop carried out of them.
    #[doc(hidden)]
    fn finish(self, trips: Value, last: &mut &[Value]) -> Self::Gathered;
}

/// An output that is joined along one of its axes, from [`Var::concatenated`].
pub struct Concatenated<'b, T, D> {
    part: Var<'b, T, D>,
    /// The part as it was in the loop's body.
    tensor: Tensor,
    joined: Joined,
}

/// An output that is one row of a ragged array, from [`Var::ragged_row`].
pub struct RaggedRow<'b, T, D>(Concatenated<'b, T, D>);

impl<T, D> Clone for Concatenated<'_, T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, D> Clone for RaggedRow<'_, T, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, D> Copy for Concatenated<'_, T, D> {}
impl<T, D> Copy for RaggedRow<'_, T, D> {}

impl<'b, T: Item, D: RemoveAxis> Var<'b, T, D> {
    /// As a loop's output: joined along `axis`, the only one whose extent may change.
    #[track_caller]
    pub fn concatenated(self, axis: usize) -> Concatenated<'b, T, D> {
        let mut joined = Joined { axis: 0, reversed: false };
        let part: Self = self.then(|g, x| {
            joined.axis = ops::axis_index(axis as i64, x.rank(g))?;
            Ok(x)
        });
        Concatenated { part, tensor: part.tensor(), joined }
    }

    /// As a loop's output: one row of a ragged array.
    #[track_caller]
    pub fn ragged_row(self) -> RaggedRow<'b, T, D> {
        RaggedRow(self.concatenated(0))
    }
}

impl<T, D> Concatenated<'_, T, D> {
    /// With the last trip's part first.
    pub fn reversed(self) -> Self {
        Self { joined: Joined { reversed: true, ..self.joined }, ..self }
    }
}

fn take<'v>(values: &mut &'v [Value], count: usize) -> &'v [Value] {
    values.split_off(..count).expect("as many values come back as were given")
}

/// How many values a loop carries to join parts of this rank.
fn carried_for(rank: usize) -> usize {
    2 + rank
}

impl<'b, T: Item, D: Dimension> Output<'b> for Concatenated<'b, T, D> {
    type Gathered = Var<'b, T, D>;

    fn initial(b: &'b Builder, values: &mut Values) {
        values.extend(Joined::initial(&b.graph, T::ELEMENT, &vec![b.graph.int(0); b.rank::<D>()]));
    }

    fn add(self, trip: Value, before: &mut &[Value], next: &mut Values) {
        let g = &self.part.b.graph;
        let before = take(before, carried_for(self.tensor.rank(g)));
        next.extend(self.joined.add(g, before, trip, self.part.tensor()));
    }

    fn finish(self, trips: Value, last: &mut &[Value]) -> Self::Gathered {
        let g = &self.part.b.graph;
        let last = take(last, carried_for(self.tensor.rank(g)));
        Var::new(self.part.b, self.joined.finish(g, last, trips, self.tensor).value)
    }
}

impl<'b, T: Item, D: Dimension> Output<'b> for Var<'b, T, D> {
    type Gathered = Var<'b, T, D::Larger>;

    fn initial(b: &'b Builder, values: &mut Values) {
        values.push(Pile::new(&b.graph, T::ELEMENT).scalars);
        values.extend(vec![b.graph.int(0); b.rank::<D>()]);
    }

    fn add(self, trip: Value, before: &mut &[Value], next: &mut Values) {
        let (b, item) = (self.b, self.tensor());
        let (g, shape) = (&b.graph, item.shape(&b.graph));
        let pile = Pile { scalars: take(before, 1)[0], element: T::ELEMENT };
        for (&extent, &earlier) in shape.iter().zip(take(before, shape.len())) {
            if g.graph().depth(extent) >= g.graph().depth(trip) {
                let kept = g.or(g.eq(trip, g.int(0)), g.eq(extent, earlier));
                b.check(Var::new(b, kept), "a stacked output changes shape between trips");
            }
        }
        next.push(pile.add(g, &shape, |index| item.at(g, index)).scalars);
        next.extend(shape);
    }

    fn finish(self, trips: Value, last: &mut &[Value]) -> Self::Gathered {
        let (g, own) = (&self.b.graph, self.shape_anywhere());
        let pile = Pile { scalars: take(last, 1)[0], element: T::ELEMENT };
        let known = |(&own, &carried)| if g.is_visible(own) { own } else { carried };
        let extents = own.iter().zip(take(last, own.len())).map(known);
        Var::new(
            self.b,
            pile.shaped(g, &Values::from_iter([trips].into_iter().chain(extents))).value,
        )
    }
}

impl<'b, T: Item, D: RemoveAxis> Output<'b> for RaggedRow<'b, T, D> {
    type Gathered = RaggedVar<'b, T, D>;

    fn initial(b: &'b Builder, values: &mut Values) {
        Concatenated::<T, D>::initial(b, values);
        b.zeros::<i64, 1>([1]).flatten(values);
    }

    fn add(self, trip: Value, before: &mut &[Value], next: &mut Values) {
        self.0.add(trip, before, next);
        let length = self.0.part.len().tensor().value;
        next.push(self.0.part.b.graph.append(take(before, 1)[0], &[], |_| length));
    }

    fn finish(self, trips: Value, last: &mut &[Value]) -> Self::Gathered {
        let values = self.0.finish(trips, last);
        RaggedVar { values, splits: Var::<i64, Ix1>::new(values.b, take(last, 1)[0]).cumsum(0) }
    }
}

impl<'b> Output<'b> for () {
    type Gathered = ();

    fn initial(_: &'b Builder, _: &mut Values) {}
    fn add(self, _: Value, _: &mut &[Value], _: &mut Values) {}
    fn finish(self, _: Value, _: &mut &[Value]) {}
}

macro_rules! tuple_outputs {
    ($($item:ident $name:ident)+) => {
        impl<'v, $($item: Output<'v>),+> Output<'v> for ($($item,)+) {
            type Gathered = ($($item::Gathered,)+);

            fn initial(builder: &'v Builder, values: &mut Values) {
                $($item::initial(builder, values);)+
            }

            fn add(self, trip: Value, before: &mut &[Value], next: &mut Values) {
                let ($($name,)+) = self;
                $($name.add(trip, before, next);)+
            }

            fn finish(self, trips: Value, last: &mut &[Value]) -> Self::Gathered {
                let ($($name,)+) = self;
                ($($name.finish(trips, last),)+)
            }
        }
    };
}

for_tuples!(tuple_outputs);
