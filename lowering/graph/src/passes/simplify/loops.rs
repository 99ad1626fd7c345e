//! What a loop need not carry: extents that stay, counters, and values that equal others.

use super::{Pass, Simplify, counters};
use crate::{Graph, Node, RegionId, Value, Values, analysis::independence::use_count};

impl<'g> Simplify<'_, 'g> {
    /// Supposes that carried arrays keep their extents, or else change them together, and tries again
    /// without those that do not.
    pub(super) fn simplify_loop(
        &self,
        node: &'g Node,
        inputs: &[Value],
        is_now_counted: bool,
    ) -> Values {
        let (b, cx, old) = (self.b, self.cx, self.cx.old);
        let (params, yields) =
            (&old[node.regions[0]].params[1..], &old[node.regions[0]].yields[1..]);
        let is_counted = is_now_counted || old.int(old[node.regions[0]].yields[0]) == Some(1);
        let extents = (0..params.len())
            .flat_map(|k| (0..old.shape(params[k]).len()).map(move |axis| (k, axis)));
        let own: Vec<_> = extents.filter(|&(k, axis)| cx.is_own_extent(params[k], axis)).collect();
        for &(k, axis) in &own {
            let (before, after) = (old.shape(params[k])[axis], old.shape(yields[k])[axis]);
            if after != before && old.linear(after).factor(before) != 0 {
                self.changing.borrow_mut().insert(before);
            }
        }
        loop {
            let keeps = |k: usize, axis: usize| {
                !self.changing.borrow().contains(&old.shape(params[k])[axis])
                    || !cx.is_own_extent(params[k], axis)
            };
            let (open, mut during) = self.begin_loop(node, inputs, keeps);
            for k in 0..params.len() {
                let is_twin = |&earlier: &usize| {
                    inputs[earlier + 2] == inputs[k + 2]
                        && old.shape(params[k]).is_empty()
                        && (yields[earlier] == yields[k]
                            || same_step(old, [earlier, k].map(|k| (params[k], yields[k]))))
                };
                during[k + 1] = during[(k.saturating_sub(8)..k).find(is_twin).unwrap_or(k) + 1];
            }
            for (k, bounds) in counters::bounds(b, old, node, inputs) {
                b.set_interval(open.carried[k], bounds);
            }
            let steps: Vec<_> = (0..params.len())
                .map(|k| counters::steady_step(old, b, node, k, inputs, is_counted))
                .collect();
            let stepped =
                |k: usize, trips| Some(b.add(inputs[k + 2], b.mul(trips, b.int(steps[k]?))));
            for k in 0..params.len() {
                during[k + 1] = stepped(k, open.trip).unwrap_or(during[k + 1]);
            }
            let lengths =
                || own.iter().filter(|&&(k, axis)| axis == 0 && !keeps(k, 0)).map(|own| own.0);
            let partner = |k: usize| {
                let starts_alike = |&other: &usize| {
                    other < k && b.extent(inputs[other + 2], 0) == b.extent(inputs[k + 2], 0)
                };
                // Lists all start empty, and few stay together.
                let may_stay = b.as_int(b.extent(inputs[k + 2], 0)) != Some(0)
                    && !self.parting.borrow().contains(&old.shape(params[k])[0]);
                lengths().filter(|_| may_stay).find(starts_alike).map(|other| [k, other])
            };
            let pairs: Vec<_> = lengths().filter_map(partner).collect();
            let are_equal = |pair: [usize; 2], arrays: &[Value]| {
                let [first, second] = pair.map(|k| b.extent(arrays[k + 1], 0));
                b.eq(first, second)
            };
            let mark = self.facts.borrow().mark();
            for equal in pairs.iter().map(|&pair| are_equal(pair, &during)) {
                self.facts.borrow_mut().assume(&b.graph(), equal, true);
            }
            let mut parted = Values::new();
            let mut next = self.learning(node.regions[0], &during, |next| {
                let parts =
                    |&&pair: &&_| b.as_bool(self.decided(are_equal(pair, next))) != Some(true);
                parted.extend(pairs.iter().filter(parts).map(|pair| old.shape(params[pair[0]])[0]));
            });
            self.facts.borrow_mut().forget(mark);
            if is_now_counted {
                next[0] = b.boolean(true);
            }
            let changed = |&&(k, axis): &&(usize, usize)| {
                keeps(k, axis) && b.extent(next[k + 1], axis) != b.extent(inputs[k + 2], axis)
            };
            let changed: Values =
                own.iter().filter(changed).map(|&(k, axis)| old.shape(params[k])[axis]).collect();
            if changed.is_empty() && parted.is_empty() {
                let mut results = b.end_loop(open, next[0], &next[1..]);
                if is_counted {
                    let trips = b.select(inputs[1], b.max(inputs[0], b.int(0)), b.int(0));
                    for (k, result) in results.iter_mut().enumerate() {
                        let settled = || counters::settled(cx, node, k, trips, inputs[k + 2]);
                        *result = stepped(k, trips).or_else(settled).unwrap_or(*result);
                    }
                    for k in 0..params.len() {
                        let Some(twin) = array_twin(old, node.regions[0], k) else { continue };
                        let [last, first] =
                            [results[twin], inputs[k + 2]].map(|own| Values::from_slice(&[own]));
                        results[k] = b.branch(b.gt(trips, b.int(0)), || last, || first)[0];
                    }
                }
                return results;
            }
            self.changing.borrow_mut().extend(changed);
            self.parting.borrow_mut().extend(parted);
            b.abandon_loop(open);
        }
    }
}

/// Another carried array that ends each trip as array `k` does, if no trip looks at `k`. Carrying
/// both would take a copy.
fn array_twin(graph: &Graph, body: RegionId, k: usize) -> Option<usize> {
    let (params, yields) = (&graph[body].params[1..], &graph[body].yields[1..]);
    graph.ty(params[k]).is_array().then_some(())?;
    let is_used = |k: usize| use_count(graph, body, |own| graph.defined_with(own) == params[k]) > 0;
    (0..params.len())
        .find(|&twin| twin != k && yields[twin] == yields[k] && is_used(twin) && !is_used(k))
}

/// Whether two carried scalars, each with its next value, change by the same operation on the same
/// other operands.
fn same_step(graph: &Graph, carried: [(Value, Value); 2]) -> bool {
    let [first, second] = carried.map(|(param, next)| {
        let (op, operands) = graph.scalar_op(next)?;
        Some((
            op,
            operands
                .iter()
                .map(|&operand| (operand != param).then_some(operand))
                .collect::<Vec<_>>(),
        ))
    });
    first.is_some() && first == second
}
