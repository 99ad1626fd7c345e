//! Builds the trips that are made together.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::plan::Plan;
use crate::{
    Builder, LoopInfo, Node, Op, Value, Values,
    passes::rebuild::{Copy, Pass, Rebuild},
};

/// One of the trips that are being made together.
#[derive(Default)]
struct Trip {
    /// What the values of the outer body have become on this trip.
    bindings: Vec<(Value, Value)>,
    /// The position among the group's stores of each of the plan's origins.
    stores: FxHashMap<Value, usize>,
    /// What its inner loop carries besides stores.
    own: Values,
    /// The items that its latest step wrote and the next row reads.
    handed: Values,
    /// Where its part of each list starts, by the result of the inner loop's append.
    starts: FxHashMap<Value, Value>,
}

/// Builds what comes before the inner loop for each trip, then that loop, then the rest for each.
pub(super) struct Group<'a, 'g> {
    cx: &'a Rebuild<'g>,
    b: &'a Builder,
    plan: &'a Plan<'g>,
    trips: Vec<Trip>,
    /// The latest value of each array or total that is passed from node to node in the new order.
    stores: Values,
}

impl<'a, 'g> Group<'a, 'g> {
    /// The carried values after the trips from `first` on.
    pub fn run(cx: &'a Rebuild<'g>, plan: &'a Plan<'g>, first: Value, carried: &[Value]) -> Values {
        let (b, body, inner) = (&cx.b, &cx.old[plan.body], plan.inner);
        let mut group = Self { cx, b, plan, trips: Vec::new(), stores: carried.into() };
        let carries = || body.params[1..].iter().copied().zip(body.yields[1..].iter().copied());
        let mut early: Vec<Option<Value>> = carried.iter().copied().map(Some).collect();
        let mut lengths = Values::new();
        for k in 0..plan.trips {
            let mut trip = Trip::default();
            trip.bindings.push((body.params[0], b.add(first, b.int(k as i64))));
            for (position, (param, next)) in carries().enumerate() {
                match (plan.origins.get(&next), group.trips.last()) {
                    (Some(_), None) => _ = trip.stores.insert(param, position),
                    (Some(origin), Some(last)) => {
                        _ = trip.stores.insert(param, last.stores[origin])
                    }
                    (None, _) => trip.bindings.extend(early[position].map(|new| (param, new))),
                }
            }
            group.trips.push(trip);
            group.nodes(k, plan.before());
            early = carries().map(|(_, next)| plan.is_early(next).then(|| cx.get(next))).collect();
            plan.records
                .iter()
                .for_each(|record| early[record.position] = Some(carried[record.position]));
            group.trips[k].own = plan.own().map(|at| cx.get(inner.inputs[at + 2])).collect();
            lengths.push(b.max(cx.get(inner.inputs[0]), b.int(0)));
            group.make_room(k, lengths[k]);
        }
        match plan.is_independent {
            true => group.side_by_side(&lengths),
            false => group.staggered(cx.get(inner.inputs[0])),
        }
        let mut carried = Values::from_slice(carried);
        for k in 0..plan.trips {
            let Trip { bindings, own, .. } = &mut group.trips[k];
            let result = |(output, &own): (Value, &Value)| {
                let Some(record) = plan.records.iter().find(|record| record.output == output)
                else {
                    return (output, own);
                };
                let best = carried[record.position];
                (
                    output,
                    b.select(
                        if record.is_greatest { b.lt(best, own) } else { b.lt(own, best) },
                        own,
                        best,
                    ),
                )
            };
            bindings.extend(plan.own().map(|at| inner.outputs[at]).zip(&*own).map(result));
            let plain = carries().zip(&carried).filter(|(carry, _)| !plan.is_stored(carry.1));
            bindings.extend(plain.map(|((param, _), &new)| (param, new)));
            group.nodes(k, plan.after());
            carried = cx.all(&body.yields[1..]);
        }
        carried
    }

    /// Binds the old graph's values as trip `k` now sees them.
    fn enter(&self, k: usize) {
        let trip = &self.trips[k];
        trip.bindings.iter().for_each(|&(old, new)| self.cx.bind(old, new));
        for (&version, origin) in &self.plan.origins {
            trip.stores.get(origin).inspect(|&&at| self.cx.bind(version, self.stores[at]));
        }
    }

    fn nodes(&mut self, k: usize, nodes: &[&'g Node]) {
        self.enter(k);
        for node in nodes {
            Copy(self.cx).node(node);
            for &output in &node.outputs {
                let (trip, new) = (&mut self.trips[k], self.cx.get(output));
                match self.plan.origins.get(&output) {
                    None => trip.bindings.push((output, new)),
                    Some(origin) if *origin != output => self.stores[trip.stores[origin]] = new,
                    Some(_) => {
                        trip.stores.insert(output, self.stores.len());
                        self.stores.push(new);
                    }
                }
            }
        }
    }

    /// Lengthens each list that the inner loop appends to, so that it can write in any order.
    fn make_room(&mut self, k: usize, count: Value) {
        let (b, trip) = (self.b, &mut self.trips[k]);
        for append in &self.plan.appends {
            let list = &mut self.stores[trip.stores[&self.plan.origins[&append.outputs[0]]]];
            trip.starts.insert(append.outputs[0], b.extent(*list, 0));
            *list = b.append(*list, &[count], |_| b.zero(b.dtype(*list)));
        }
    }

    /// Independent rows go together as far as the shortest, and then each to its end.
    fn side_by_side(&mut self, lengths: &[Value]) {
        let b = self.b;
        let shortest = lengths.iter().fold(lengths[0], |least, &length| b.min(least, length));
        self.inner_loop(shortest, &(0..lengths.len()).map(|k| (k, b.int(0))).collect::<Vec<_>>());
        for (k, &length) in lengths.iter().enumerate() {
            self.inner_loop(b.sub(length, shortest), &[(k, shortest)]);
        }
    }

    /// Each row of a table keeps a step behind the one before, so that their steps do not wait for
    /// each other. There are enough steps for all but the last to begin.
    fn staggered(&mut self, length: Value) {
        let (b, last) = (self.b, self.plan.trips - 1);
        for time in 0..last {
            (0..=time).rev().for_each(|k| self.step(k, b.int((time - k) as i64)));
        }
        let firsts: Vec<_> = (0..=last).rev().map(|k| (k, b.int((last - k) as i64))).collect();
        self.inner_loop(b.sub(length, b.int(last as i64)), &firsts);
        for time in 0..last {
            (time + 1..=last)
                .rev()
                .for_each(|k| self.step(k, b.sub(length, b.int((k - time) as i64))));
        }
    }

    /// Makes `count` steps of the inner loop for each of some trips, each from its own first step.
    fn inner_loop(&mut self, count: Value, firsts: &[(usize, Value)]) {
        let (b, plan, Op::Loop(info)) = (self.b, self.plan, &self.plan.inner.op) else { return };
        let origins = plan.inner.outputs.iter().filter_map(|output| plan.origins.get(output));
        let stores = |&(k, _): &(usize, Value)| {
            origins.clone().map(|origin| self.trips[k].stores[origin]).collect::<Vec<_>>()
        };
        let written: BTreeSet<usize> = firsts.iter().flat_map(stores).collect();
        // Gives what the loop carries, after replacing it with `new` as far as that goes.
        let exchange = |group: &mut Self, new: &[Value]| {
            let stores = group.stores.iter_mut().enumerate().filter(|(at, _)| written.contains(at));
            // In the order of their steps, which is that of the items that they read.
            let trips = group.trips.iter_mut().enumerate().rev();
            let trips = trips.filter(|(k, _)| firsts.iter().any(|first| first.0 == *k));
            let own = trips.flat_map(|(_, trip)| trip.own.iter_mut().chain(&mut trip.handed));
            let mut state: Vec<_> = stores.map(|(_, store)| store).chain(own).collect();
            state.iter_mut().zip(new).for_each(|(old, &new)| **old = new);
            state.into_iter().map(|value| *value).collect::<Values>()
        };
        let copies = if plan.writes_last() { firsts.len() as u8 } else { 0 };
        let info =
            if firsts.len() > 1 { LoopInfo { copies, ..(**info).clone() } } else { info.part() }
                .into();
        let outer = b.set_place(plan.inner.place);
        let open =
            b.begin_loop_keeping(info, count, b.boolean(true), &exchange(self, &[]), |_, _| true);
        exchange(self, &open.carried);
        firsts.iter().for_each(|&(k, first)| self.step(k, b.add(first, open.trip)));
        let after = b.end_loop(open, b.boolean(true), &exchange(self, &[]));
        b.set_place(outer);
        exchange(self, &after);
    }

    /// Makes one step of trip `k`'s inner loop.
    fn step(&mut self, k: usize, step: Value) {
        let (cx, b, plan, region) = (self.cx, self.b, self.plan, self.plan.inner.regions[0]);
        self.enter(k);
        let above = k.checked_sub(1).map_or(&[][..], |above| &self.trips[above].handed);
        let reads = plan.handed.iter().map(|pair| pair.0).zip(above.iter().copied()).collect();
        let (trip, old_params) = (&mut self.trips[k], &cx.old[region].params);
        let places = trip.starts.iter().map(|(&append, &at)| (append, b.add(at, step))).collect();
        let stores = old_params.iter().enumerate();
        let stores =
            stores.filter_map(|(at, param)| Some((at, trip.stores[plan.origins.get(param)?])));
        let mut params: Values = old_params.iter().map(|_| step).collect();
        plan.own().zip(&trip.own).for_each(|(at, &own)| params[at + 1] = own);
        stores.clone().for_each(|(at, store)| params[at] = self.stores[store]);
        let next = Step { cx, places, reads }.region(region, &params);
        stores.for_each(|(at, store)| self.stores[store] = next[at]);
        trip.own = plan.own().map(|at| next[at + 1]).collect();
        if k + 1 < plan.trips {
            trip.handed = plan.handed.iter().map(|pair| cx.get(pair.1)).collect();
        }
    }
}

/// Copies the inner body.
struct Step<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// Where the item of each append is written instead.
    places: FxHashMap<Value, Value>,
    /// The results of the reads that the row above hands down.
    reads: FxHashMap<Value, Value>,
}

impl<'g> Pass<'g> for Step<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, result) = (self.cx, node.outputs.first()?);
        let write = |&place| cx.b.write(cx.get(node.inputs[0]), &[place], self.only_item(node));
        let new = self.reads.get(result).copied().or_else(|| self.places.get(result).map(write))?;
        Some(Values::from_slice(&[new]))
    }
}
