//! Computes the items of a map where they are read, so that it needs no buffer and no loop.
//!
//! A map is inlined when that repeats little or no work, and does not keep an array alive past a
//! write to it, which would force a copy.

use std::cell::Cell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Definition, Graph, Node, NodeId, Op, RegionId, ScalarOp, Value, Values,
    analysis::{cost, liveness::root},
};

/// Inlining merges the reads of what was inlined, which lets the next round inline that too.
const MOST_ROUNDS: usize = 6;

/// Work that is cheaper to repeat for a few readers than to store and load.
const CHEAP: u64 = 3;

/// Work that is worth keeping out of a sequential loop, where it could not be vectorised.
const HEAVY: u64 = 8;

/// Bodies stop growing here, which bounds compile time and the depth of inlining.
const MOST_NODES: u64 = 300;

pub(super) fn run(graph: Graph) -> Graph {
    fuse(graph, true)
}

/// Leaves the maps inside loops that call functions, for `strips` to find.
pub(super) fn run_but_for_functions(graph: Graph) -> Graph {
    fuse(graph, false)
}

fn fuse(mut graph: Graph, functions_too: bool) -> Graph {
    for _ in 0..MOST_ROUNDS {
        let inlined = Survey::of(&graph).inlined(functions_too);
        if inlined.is_empty() {
            break;
        }
        graph = run_pass!(&graph, |cx| {
            cx.b.hoist_invariants();
            Fuse { cx, inlined: &inlined }
        });
    }
    graph
}

struct Fuse<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// The results of the reads to replace, and of the maps that nothing needs then.
    inlined: &'a FxHashSet<Value>,
}

impl<'g> Pass<'g> for Fuse<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, old) = (self.cx, self.cx.old);
        node.outputs.first().filter(|result| self.inlined.contains(result))?;
        // Building these too would take time with the square of the length of a chain.
        if node.op == Op::Map {
            let unfilled = |&output: &Value| cx.b.empty(old.dtype(output), &cx.all(&node.inputs));
            return Some(node.outputs.iter().map(unfilled).collect());
        }
        cx.b.remark("fuses an array expression into the loop that reads it");
        Some(Values::from_slice(&[self.item_of_map(node)?]))
    }
}

/// A read of a map.
struct Site<'g> {
    read: &'g Node,
    /// The nodes that repeat the read but not the map, outermost first.
    loops: SmallVec<[NodeId; 2]>,
    time: u32,
}

#[derive(Default)]
struct Uses<'g> {
    time: u32,
    reads: Vec<Site<'g>>,
    is_needed_whole: bool,
}

/// Where each map is used and each array overwritten. Times count nodes as they start and end.
struct Survey<'g> {
    graph: &'g Graph,
    clock: u32,
    open: Vec<NodeId>,
    ends: FxHashMap<NodeId, u32>,
    /// In the order that they end.
    order: Vec<NodeId>,
    maps: FxHashMap<NodeId, Uses<'g>>,
    /// The times at which each root's memory may be taken over, in order.
    taken: FxHashMap<Value, Vec<u32>>,
}

/// What inlining a map brings with it.
#[derive(Clone, Copy)]
struct Body {
    work: u64,
    nodes: u64,
    /// The last time at which all that it reads is intact.
    deadline: u32,
}

impl<'g> Survey<'g> {
    fn of(graph: &'g Graph) -> Self {
        let (ends, maps, taken) = Default::default();
        let mut survey =
            Self { graph, clock: 0, open: Vec::new(), ends, order: Vec::new(), maps, taken };
        survey.region(Graph::BODY);
        survey.hand_over(&graph.parameters.iter().filter_map(|p| p.written).collect::<Values>());
        survey
    }

    fn uses_of(&mut self, value: Value) -> Option<&mut Uses<'g>> {
        let Definition::Output(id) = self.graph.definition(value) else { return None };
        self.maps.get_mut(&id)
    }

    fn need_whole(&mut self, value: Value) {
        if let Some(uses) = self.uses_of(value) {
            uses.is_needed_whole = true;
        }
    }

    /// Notes that these values are needed whole, and that their memory may be taken over now.
    fn hand_over(&mut self, values: &[Value]) {
        for &array in values.iter().filter(|&&value| self.graph.ty(value).is_array()) {
            self.need_whole(array);
            self.taken.entry(root(self.graph, array)).or_default().push(self.clock);
        }
    }

    fn region(&mut self, region: RegionId) {
        let graph = self.graph;
        for &id in &graph[region].nodes {
            let node = &graph[id];
            self.clock += 1;
            match node.op {
                Op::Read => {
                    let inside_map = |&&outer: &&NodeId| {
                        graph[graph[outer].parent].depth >= graph.depth(node.inputs[0])
                    };
                    let loops = self
                        .open
                        .iter()
                        .filter(inside_map)
                        .filter(|&&outer| graph[outer].op.repeats());
                    let site =
                        Site { read: node, loops: loops.copied().collect(), time: self.clock };
                    if let Some(uses) = self.uses_of(node.inputs[0]) {
                        uses.reads.push(site);
                    }
                }
                Op::Loop(_) => self.hand_over(&node.inputs),
                _ => node.inputs.iter().for_each(|&input| self.need_whole(input)),
            }
            self.open.push(id);
            node.regions.iter().for_each(|&inner| self.region(inner));
            self.open.pop();
            self.clock += 1;
            match node.op {
                Op::Write | Op::Update(_) | Op::Append => self.hand_over(&node.inputs[..1]),
                Op::Map => {
                    self.order.push(id);
                    self.maps.insert(id, Uses { time: self.clock, ..Uses::default() });
                }
                _ => {}
            }
            if node.op.repeats() {
                self.ends.insert(id, self.clock);
            }
        }
        self.hand_over(&graph[region].yields);
    }

    /// The results of the reads that should compute their items, and of the maps that then vanish.
    fn inlined(&self, functions_too: bool) -> FxHashSet<Value> {
        let (mut inlined, mut bodies) = (FxHashSet::default(), FxHashMap::default());
        for &id in &self.order {
            let (uses, map) = (&self.maps[&id], &self.graph[id]);

            if !functions_too
                && map.parent != Graph::BODY
                && self.graph.contains(map.regions[0], &|node| node.op.is_math())
            {
                continue;
            }
            let body = self.body(id, uses.time, &bodies);
            let in_time = |site: &Site| {
                let outermost = site.loops.first();
                let end = outermost.map_or(site.time, |outer| self.ends[outer]);
                // A loop takes over what it carries as it starts; an update, only as it ends.
                end <= body.deadline
            };
            let suits = |site: &Site| {
                let sequential = site.loops.iter().any(
                    |&outer| matches!(&self.graph[outer].op, Op::Loop(info) if !info.independent),
                );
                in_time(site) && !self.repeats_items(site) && !(sequential && body.work >= HEAVY)
            };
            let same_item = |a: &Site, b: &Site| {
                a.read.parent == b.read.parent && a.read.inputs[1..] == b.read.inputs[1..]
            };
            let once = uses.reads.iter().all(|site| same_item(site, &uses.reads[0]));
            let are_apart = |a: &Site, b: &Site| {
                let indices = a.read.inputs[1..].iter().zip(&b.read.inputs[1..]);
                indices
                    .filter_map(|(&i, &j)| self.graph.int(i).zip(self.graph.int(j)))
                    .any(|(i, j)| i != j)
            };
            let count = uses.reads.len();
            let disjoint = || {
                (0..count)
                    .all(|k| uses.reads[..k].iter().all(|other| are_apart(other, &uses.reads[k])))
            };
            let few = once
                || (count <= 16 && count as u64 * body.nodes <= MOST_NODES && disjoint())
                || (body.work <= CHEAP && uses.reads.len() <= 4);
            let vanishes = !uses.is_needed_whole && few && uses.reads.iter().all(suits);
            let is_free = body.work == 0 && body.nodes <= HEAVY;
            if is_free || (vanishes && body.nodes <= MOST_NODES) {
                inlined.extend(uses.reads.iter().map(|site| site.read.outputs[0]));
                inlined.extend(map.outputs.first().filter(|_| !uses.is_needed_whole));
                bodies.insert(id, body);
            }
        }
        inlined
    }

    /// What a map that ends at `time` comes to once the maps in `inlined` are inlined into it.
    fn body(&self, map: NodeId, time: u32, inlined: &FxHashMap<NodeId, Body>) -> Body {
        let (graph, region) = (self.graph, self.graph[map].regions[0]);
        let mut body = Body { work: 0, nodes: 0, deadline: u32::MAX };
        let inlined_body = |array| match graph.definition(array) {
            Definition::Output(id) => inlined.get(&id),
            _ => None,
        };
        graph.free_values(region, &mut |value| {
            let times = self.taken.get(&root(graph, value)).map_or(&[][..], Vec::as_slice);
            let own = times.get(times.partition_point(|&taken| taken < time)).copied();
            let deadline = inlined_body(value).map(|body| body.deadline).or(own);
            body.deadline = body.deadline.min(deadline.unwrap_or(u32::MAX));
        });
        graph.walk(region, &mut |node| {
            let source = (node.op == Op::Read).then(|| inlined_body(node.inputs[0])).flatten();
            body.nodes += source.map_or(1, |source| source.nodes);
        });
        // Arithmetic on indices alone is the price of addressing, however the items are got.
        let mut loaded = FxHashSet::default();
        for node in graph.nodes(region) {
            let work = match node.op {
                Op::Read => inlined_body(node.inputs[0]).map_or(1, |source| source.work),
                Op::Scalar(op)
                    if op.cost() <= 1 && !node.inputs.iter().any(|v| loaded.contains(v)) =>
                {
                    continue;
                }
                Op::Scalar(ScalarOp::Cast(_)) => 0,
                _ => cost::of_node(graph, node),
            };
            loaded.extend(node.outputs.iter().copied());
            body.work = body.work.saturating_add(work);
        }
        body
    }

    /// Whether a site may read one item many times, as a broadcast or a gather does.
    fn repeats_items(&self, site: &Site) -> bool {
        let graph = self.graph;
        site.loops.iter().any(|&outer| {
            let mut indices =
                graph[graph[outer].regions[0]].params.iter().zip(cost::repeats(&graph[outer]));
            indices.any(|(&index, &extent)| {
                let budget = Cell::new(64);
                let varies = |&value: &Value| depends_on(graph, value, index, &budget);
                graph.interval(extent).high > 1 && !site.read.inputs[1..].iter().any(varies)
            })
        })
    }
}

fn depends_on(graph: &Graph, value: Value, index: Value, budget: &Cell<u32>) -> bool {
    let operands = graph.scalar_op(value).filter(|_| value > index && budget.get() > 0);
    budget.set(budget.get().saturating_sub(1));
    value == index
        || operands.is_some_and(|(_, operands)| {
            operands.iter().any(|&v| depends_on(graph, v, index, budget))
        })
}
