//! Where code notes the work that it does, so that a long call can be interrupted.

use super::Lowering;
use crate::{MachineOp, Node, Op, RegionId, ScalarOp, Value, Values, analysis::cost};

/// Loops shorter than this are accounted for by the loop around them.
const LEAST_CHARGED_TRIPS: i64 = 256;

/// A loop with a body this heavy notes its work as it goes.
const HEAVY_TRIP: u64 = 100;

/// Up to this work, it notes that of so many trips at once.
const LIGHT_TRIP: u64 = 10_000;
const PACE: u32 = 64;

/// What a loop does about its own work, besides whatever is noted before it starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Polling {
    /// Nothing, and nor do the loops in it.
    AsExpression,
    Never,
    /// It polls after every so many trips.
    Every(u32),
    EachTrip,
}

impl Polling {
    /// The [`pace`](crate::LoopInfo::pace) for trips of this much work.
    pub fn pace(self, work: u64) -> Option<(u32, u32)> {
        if let Self::Every(trips) = self { Some((trips, work as u32)) } else { None }
    }
}

impl Lowering<'_, '_> {
    /// Notes what is known beforehand of a loop of `count` trips, and says what is left to the loop.
    pub(super) fn polling(&self, node: &Node, count: Value, work: u64) -> Polling {
        let (b, old, body) = (self.b, self.old, node.regions[0]);
        let is_counted = old.int(old[body].yields[0]) == Some(1);
        // Reductions that `merge` has joined are charged for as they would have been apart.
        let is_reduction =
            matches!(&node.op, Op::Loop(own) if own.is_reduction) && old[body].depth > 1;
        let is_heavy = work >= HEAVY_TRIP || old.contains(body, &|node| cost::loops(old, node));
        if is_counted && (is_reduction || !is_heavy) {
            self.charge(b.mul(count, self.excess(body)), work);
        }
        let may_be_endless = !cost::runs_along_array(old, body) && b.interval(count).high > 1 << 24;
        match (is_heavy, is_counted) {
            _ if is_reduction || self.context.get().in_expression => Polling::AsExpression,
            (false, _) if !may_be_endless => Polling::Never,
            (false, true) => Polling::Every(1 << 16),
            (false, false) => Polling::Every(1 << 9),
            // Inner loops that are long account for themselves, so a light trip need not.
            (true, true) if work <= LIGHT_TRIP => {
                self.poll(b.int(work as i64));
                Polling::Every(PACE)
            }
            (true, _) => Polling::EachTrip,
        }
    }

    /// The [`toll`](crate::LoopInfo::toll) of a loop or reduction. One that an expression repeats along
    /// a whole argument must poll for itself: memory does not bound how long that goes on.
    pub(super) fn toll(&self, node: &Node) -> Option<u32> {
        let (old, count, body) = (self.old, node.inputs[0], node.regions[0]);
        let may_be_long =
            old.int(count).is_none() && old.interval(count).high > LEAST_CHARGED_TRIPS.into();
        (self.context.get().in_expression && old.depth(count) == 0 && may_be_long).then(|| {
            let excess = self.b.as_int(self.excess(body)).unwrap_or(1) as u64;
            cost::of_region(old, body).saturating_mul(excess).clamp(1, 1 << 20) as u32
        })
    }

    /// How many times its estimate an expression's region takes, now that the extents of the loops
    /// in it are known.
    pub(super) fn excess(&self, body: RegionId) -> Value {
        self.excess_within(body, self.old[body].depth)
    }

    fn excess_within(&self, region: RegionId, depth: u32) -> Value {
        let (b, old, typical) = (self.b, self.old, cost::TYPICAL_EXTENT);
        let of_extent = |&extent: &Value| match old.interval(extent).high {
            most if most <= typical || old.int(extent).is_some() => b.int(1),
            _ if old.depth(extent) < depth => {
                let whole =
                    b.apply(ScalarOp::Shr, &[self.cx.get(extent), b.int(typical.ilog2().into())]);
                b.max(whole, b.int(1))
            }
            most @ ..=0xffff => b.int((most / typical) as i64),
            _ => b.int(1),
        };
        let of_inner = |node: &Node, inner: RegionId| {
            let own = cost::repeats(node).iter().map(of_extent);
            own.fold(self.excess_within(inner, depth), |product, factor| b.mul(product, factor))
        };
        let inner =
            old.nodes(region).flat_map(|node| node.regions.iter().map(move |&it| (node, it)));
        inner.map(|(node, it)| of_inner(node, it)).reduce(|x, y| b.max(x, y)).unwrap_or(b.int(1))
    }

    /// Accounts for `trips` pieces of this much work that are about to be done without a pause.
    pub(super) fn charge(&self, trips: Value, work: u64) {
        let b = self.b;
        if !self.context.get().in_expression {
            let poll = || {
                let trips = b.min(trips, b.int(1 << 40));
                self.poll(b.mul(trips, b.int(work.min(1 << 20) as i64)));
                Values::new()
            };
            b.branch(b.gt(trips, b.int(LEAST_CHARGED_TRIPS)), poll, Values::new);
        }
    }

    pub(super) fn poll(&self, work: Value) {
        self.b.machine(MachineOp::Poll, &[work], None);
    }
}
