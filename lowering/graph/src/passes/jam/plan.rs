//! Finds the loops whose trips can and should be made together.

use rustc_hash::FxHashMap;

use crate::{
    Graph, Node, Op, RegionId, ScalarOp, Value,
    analysis::{
        cost,
        independence::{Versions, carries, exact_reduction, running_best, use_count},
        liveness::is_argument,
        typical,
    },
};

/// An outer body with more nodes is not worth repeating.
const MOST_NODES: usize = 160;

/// The most work in a step of all the trips together.
const MOST_WORK: u64 = 120;

/// The most work in the step of one trip, if they go in lanes.
const MOST_WORK_IN_LANES: u64 = 200;

/// More recurrences than this cannot overlap: the processor is busy by then.
const MOST_TRIPS: usize = 4;

/// The registers for integers and for floats that an inner loop can keep values in.
const REGISTERS: [usize; 2] = [12, 14];

/// Shorter rows of different lengths end too unevenly to gain.
const SHORTEST_ROW: i64 = 16;

/// A carried float that is the greatest or least so far, the first of equals. Each trip of a group
/// keeps its own, and they are compared in order afterwards.
pub(super) struct Record {
    pub position: usize,
    /// The inner loop's result.
    pub output: Value,
    pub is_greatest: bool,
}

pub(super) struct Plan<'g> {
    pub graph: &'g Graph,
    pub body: RegionId,
    nodes: Vec<&'g Node>,
    position: usize,
    pub inner: &'g Node,
    /// How many trips go together.
    pub trips: usize,
    pub is_independent: bool,
    /// For each version of an array or total that is changed in place, the body's first.
    pub origins: FxHashMap<Value, Value>,
    /// The inner loop's appends, of one item on each trip.
    pub appends: Vec<&'g Node>,
    /// The reads of an item that the row above wrote at the same step, each with that item.
    pub handed: Vec<(Value, Value)>,
    pub records: Vec<Record>,
}

impl<'g> Plan<'g> {
    pub fn of(graph: &'g Graph, outer: &'g Node) -> Option<Self> {
        let body = *outer.regions.first().filter(|_| graph.is_counted_loop(outer))?;
        let nodes: Vec<_> = graph.nodes(body).collect();
        let position = nodes.iter().position(|node| is_recurrence(graph, node))?;
        let inner = nodes[position];
        let nests = |node: &&Node| {
            node.regions.iter().any(|&own| graph.contains(own, &|n| is_recurrence(graph, n)))
        };
        (graph.size(body) <= MOST_NODES && !nodes.iter().any(nests)).then_some(())?;
        let is_independent = carries(graph, outer).is_ok();
        let is_even = graph.depth(inner.inputs[0]) < graph[body].depth;
        let is_long = || typical::extent(graph, inner.inputs[0]) >= Some(SHORTEST_ROW);
        // Independent rows of one length are left to run in the lanes of vectors.
        let waits = || cost::chains_to_fill(graph, inner.regions[0]) > 1;
        let suits = if is_even { !is_independent } else { is_independent && is_long() && waits() };
        let (origins, appends, handed, records) = Default::default();
        let mut plan = Self {
            graph,
            body,
            nodes,
            position,
            inner,
            trips: 0,
            is_independent,
            origins,
            appends,
            handed,
            records,
        };
        let in_lanes = (!is_independent).then(|| plan.fitting_lanes()).flatten();
        let most = graph.interval(outer.inputs[0]).high.clamp(0, 64) as usize;
        plan.trips = in_lanes.unwrap_or_else(|| plan.fitting()).min(most);
        (suits && plan.trips > 1).then_some(())?;
        plan.follow_carried()?;
        if !is_independent {
            plan.handed = super::reorder::handed_down(&plan)?;
        }
        (graph.may_reorder_checks() || plan.keeps_failures()).then_some(plan)
    }

    pub fn before(&self) -> &[&'g Node] {
        &self.nodes[..self.position]
    }

    pub fn after(&self) -> &[&'g Node] {
        &self.nodes[self.position + 1..]
    }

    pub fn is_stored(&self, value: Value) -> bool {
        self.origins.contains_key(&value)
    }

    /// The positions of the scalars that each trip's inner loop carries for itself.
    pub fn own(&self) -> impl Iterator<Item = usize> {
        (0..self.inner.outputs.len()).filter(|&at| !self.is_stored(self.inner.outputs[at]))
    }

    /// Whether a scalar is known before the inner loop starts.
    pub fn is_early(&self, value: Value) -> bool {
        !self.graph.ty(value).is_array()
            && (self.graph.depth(value) < self.graph[self.body].depth
                || self.before().iter().any(|node| node.outputs.contains(&value)))
    }

    /// Whether a step makes all its reads before any write.
    pub fn writes_last(&self) -> bool {
        let (mut has_written, mut reads_late) = (false, false);
        self.graph.walk(self.inner.regions[0], &mut |node| {
            reads_late |= has_written && node.op == Op::Read;
            has_written |= matches!(node.op, Op::Write | Op::Update(_));
        });
        !reads_late
    }

    /// How many trips should go together, if the rows are long and `bundle` can give each a lane.
    fn fitting_lanes(&self) -> Option<usize> {
        let (graph, region) = (self.graph, self.inner.regions[0]);
        let is_long =
            typical::extent(graph, self.inner.inputs[0]).is_none_or(|steps| steps >= SHORTEST_ROW);
        let has_lanes =
            |&value: &Value| graph.dtype(value).is_float() || graph.dtype(value).size() < 8;
        let is_light = cost::of_region(graph, region) <= MOST_WORK / (2 * MOST_TRIPS as u64);
        (is_long
            && self.inner.outputs.iter().all(has_lanes)
            && self.writes_last()
            && !graph.has_effect(self.inner))
        .then_some(if is_light { 2 * MOST_TRIPS } else { MOST_TRIPS })
    }

    /// How many copies of the inner loop's values fit the registers.
    fn fitting(&self) -> usize {
        let (graph, region) = (self.graph, self.inner.regions[0]);
        // A call spares no register.
        if graph.contains(region, &|node| node.op.is_math()) {
            return 1;
        }
        // A value that is carried from the row above is the one that that row carries anyway.
        let is_computed = |(_, next): &(&Value, &Value)| graph.scalar_op(**next).is_some();
        let carried = graph[region].params.iter().zip(&graph[region].yields).skip(1);
        let mut held: Vec<Value> = carried.filter(is_computed).map(|(&param, _)| param).collect();
        graph.free_values(region, &mut |value| {
            held.extend(Some(value).filter(|&value| graph.region_of(value) == self.body));
        });
        held.sort_unstable();
        held.dedup();
        let floats = held.iter().filter(|&&value| graph.dtype(value).is_float()).count();
        let most = MOST_TRIPS.min((MOST_WORK / cost::of_region(graph, region).max(1)) as usize);
        let fits = |(registers, each): (usize, usize)| registers / each.max(1);
        REGISTERS.into_iter().zip([held.len() - floats, floats]).map(fits).fold(most, usize::min)
    }

    /// Finds the origins, and that whatever else is carried is there when a trip needs it.
    fn follow_carried(&mut self) -> Option<()> {
        let (graph, region, inner) = (self.graph, self.body, self.inner);
        let (params, yields) = (&graph[region].params[1..], &graph[region].yields[1..]);
        let (early, inner_body) = (self.nodes[..=self.position].to_vec(), &graph[inner.regions[0]]);
        let is_used_early =
            |value| early.iter().any(|node| graph.needs_any(node, |used| used == value));
        for (k, (&param, &next)) in params.iter().zip(yields).enumerate() {
            if !is_used_early(param) || self.is_early(next) {
                continue;
            }
            if !graph.ty(param).is_array() {
                let at = inner.inputs[2..].iter().position(|&initial| initial == param)?;
                (inner.outputs[at] == next
                    && use_count(graph, region, |value| value == param) == 1)
                    .then_some(())?;
                if let Some((op, _)) = running_best(graph, inner.regions[0], at) {
                    let is_greatest = op == ScalarOp::Max;
                    self.records.push(Record { position: k, output: next, is_greatest });
                    continue;
                }
                exact_reduction(graph, region, k)?;
                self.origins.extend([inner_body.params[at + 1], next].map(|total| (total, param)));
            } else if graph.shape(param).iter().any(|&own| graph.defined_with(own) == param) {
                let versions = Versions::of(graph, region, k).filter(|_| self.is_independent)?;
                let &[append] = &versions.users[..] else { return None };
                let is_one = append.inputs[1..].iter().all(|&count| graph.int(count) == Some(1));
                (append.op == Op::Append && append.parent == inner.regions[0] && is_one)
                    .then_some(())?;
                self.appends.push(append);
            }
            self.origins.insert(param, param);
        }
        let made =
            early.iter().filter(|node| matches!(node.op, Op::Map | Op::Empty(_) | Op::Pack(_)));
        self.origins.extend(made.flat_map(|node| &node.outputs).map(|&array| (array, array)));
        let mut latest = self.origins.values().map(|&origin| (origin, origin)).collect();
        self.follow(region, &mut latest)?;
        let mut handed_on: Vec<_> =
            yields.iter().filter_map(|next| self.origins.get(next)).collect();
        let count = handed_on.len();
        handed_on.sort_unstable();
        handed_on.dedup();
        let agree =
            params.iter().zip(yields).all(|(&p, &next)| self.is_stored(p) == self.is_stored(next));
        let only_scalars = self.own().all(|at| !graph.ty(inner.outputs[at]).is_array());
        (agree && only_scalars && handed_on.len() == count).then_some(())
    }

    /// Notes the origin of each version in a region. Fails if any is used once the next is made, or
    /// in another way than to read and write its items.
    fn follow(&mut self, region: RegionId, latest: &mut FxHashMap<Value, Value>) -> Option<()> {
        let graph = self.graph;
        let are_latest = |plan: &Self, latest: &FxHashMap<Value, Value>, values: &[Value]| {
            let arrays = values.iter().filter(|&&value| graph.ty(value).is_array());
            arrays
                .into_iter()
                .all(|v| plan.origins.get(v).is_none_or(|origin| latest[origin] == *v))
        };
        for node in graph.nodes(region) {
            are_latest(self, latest, &node.inputs).then_some(())?;
            let source = |plan: &Self, value: &Value| {
                plan.origins.get(value).copied().filter(|_| graph.ty(*value).is_array())
            };
            let mut results = Vec::new();
            match &node.op {
                Op::Loop(_) => {
                    let body = &graph[node.regions[0]];
                    for (k, initial) in node.inputs[2..].iter().enumerate() {
                        let Some(origin) = source(self, initial) else { continue };
                        (latest[&origin] == *initial).then_some(())?;
                        self.origins.insert(body.params[k + 1], origin);
                        latest.insert(origin, body.params[k + 1]);
                        results.push((node.outputs[k], origin));
                    }
                    self.follow(node.regions[0], latest)?;
                    let carried = body.params.iter().zip(&body.yields);
                    carried
                        .into_iter()
                        .all(|(p, next)| source(self, p) == source(self, next))
                        .then_some(())?;
                }
                Op::If => {
                    self.follow(node.regions[0], &mut latest.clone())?;
                    self.follow(node.regions[1], &mut latest.clone())?;
                    for (k, &output) in node.outputs.iter().enumerate() {
                        let [first, second] =
                            [0, 1].map(|side| source(self, &graph[node.regions[side]].yields[k]));
                        (first == second).then_some(())?;
                        results.extend(first.map(|origin| (output, origin)));
                    }
                }
                op => {
                    node.regions.iter().try_for_each(|&own| self.follow(own, latest))?;
                    let Some(origin) = node.inputs.iter().find_map(|v| source(self, v)) else {
                        continue;
                    };
                    let appends = self.appends.iter().any(|&append| std::ptr::eq(append, node));
                    let writes = matches!(op, Op::Write | Op::Update(_)) || appends;
                    (writes || *op == Op::Read).then_some(())?;
                    results.extend(writes.then_some((node.outputs[0], origin)));
                }
            }
            for (version, origin) in results {
                self.origins.insert(version, origin);
                latest.insert(origin, version);
            }
        }
        are_latest(self, latest, &graph[region].yields).then_some(())
    }

    /// Whether a failing call still meets the same error, with the same items written.
    pub fn keeps_failures(&self) -> bool {
        let graph = self.graph;
        let is_ordered = |node: &Node| graph.is_ordered(node);
        let [before, after] = [self.before(), self.after()]
            .map(|nodes| nodes.iter().any(|node| graph.is_or_contains(node, &is_ordered)));
        let writes_argument =
            graph[self.body].params.iter().any(|&array| is_argument(graph, array));
        let is_traced = graph.contains(self.body, &|node| matches!(node.op, Op::Trace(_)));
        !(is_traced
            || graph.has_effect(self.inner)
            || before && after
            || (before || after) && writes_argument)
    }
}

/// Whether a node is a small innermost loop whose trips must run in order.
fn is_recurrence(graph: &Graph, node: &Node) -> bool {
    let is_busy = |node: &Node| {
        (node.op.has_effect() && !graph.may_reorder_checks())
            || cost::loops(graph, node)
            || matches!(node.op, Op::Kernel(_))
    };
    graph.is_counted_loop(node)
        && !graph.contains(node.regions[0], &is_busy)
        && cost::of_region(graph, node.regions[0]) <= MOST_WORK_IN_LANES
        && carries(graph, node).is_err()
}
