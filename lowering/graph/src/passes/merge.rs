//! Makes one pass over an array for several results that each need a pass: a maximum and a
//! minimum, the best score and its position, or what one mask keeps of several arrays.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Graph, LoopInfo, Node, Op, RegionId, Value, Values, Window,
    analysis::{cost::repeats, independence::carries},
};

/// Merging two nodes brings those inside them together for the next round.
const MOST_ROUNDS: usize = 3;

/// More results than this would not stay in registers.
const MOST_MERGED: usize = 3;

/// How far ahead a partner is sought, which keeps compile time linear.
const REACH: usize = 24;

/// Nodes that become one where the first stands, by the first's region.
type Groups<'g> = FxHashMap<RegionId, Vec<&'g Node>>;

struct Merge<'a, 'g> {
    cx: &'a Rebuild<'g>,
    groups: &'a Groups<'g>,
    /// The new results of the later nodes of a group, by their regions.
    results: RefCell<FxHashMap<RegionId, Values>>,
}

pub(super) fn run(mut graph: Graph) -> Graph {
    for _ in 0..MOST_ROUNDS {
        let mut groups = Groups::default();
        find_groups(&graph, Graph::BODY, &mut groups);
        if groups.is_empty() {
            break;
        }
        graph = run_pass!(&graph, |cx| Merge { cx, groups: &groups, results: RefCell::default() });
    }
    graph
}

impl<'g> Pass<'g> for Merge<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, region) = (self.cx, node.regions.first()?);
        if let Some(group) = self.groups.get(region) {
            let all = match node.op {
                Op::Map => cx.b.map_many(&cx.all(&node.inputs), |index| {
                    group.iter().flat_map(|map| self.region(map.regions[0], index)).collect()
                }),
                _ => self.one_loop(group),
            };
            let mut all = all.into_iter();
            for member in group {
                self.results
                    .borrow_mut()
                    .insert(member.regions[0], all.by_ref().take(member.outputs.len()).collect());
            }
        }
        self.results.borrow_mut().remove(region)
    }
}

impl<'g> Merge<'_, 'g> {
    fn one_loop(&self, group: &[&'g Node]) -> Values {
        let (cx, b) = (self.cx, &self.cx.b);
        let initial =
            group.iter().flat_map(|node| &node.inputs[node.inputs.len() - node.outputs.len()..]);
        let initial: Values = initial.map(|&value| cx.get_early(value)).collect();
        let independent = group.iter().all(|node| may_reorder(node));
        let info = LoopInfo { independent, is_reduction: independent, ..LoopInfo::default() };
        let mut growths = Vec::new();
        let mut results =
            b.counted_loop(info, cx.get(group[0].inputs[0]), &initial, |trip, all| {
                let mut carried = all;
                let step = |node: &&'g Node| {
                    let own = carried.split_off(..node.outputs.len()).expect("each has its own");
                    match node.op {
                        Op::Reduce(op) => Values::from_slice(&[
                            b.apply(op, &[own[0], self.region(node.regions[0], &[trip])[0]])
                        ]),
                        _ => self.region(node.regions[0], &[&[trip], own].concat())[1..].into(),
                    }
                };
                let next: Values = group.iter().flat_map(step).collect();
                let length = |list| Some(b.graph().linear(*b.shape(list).first()?));
                let growth = |(&before, &after)| length(after)?.plus(-1, &length(before)?);
                growths = all.iter().zip(&next).map(growth).collect();
                next
            });
        // Lists that grow together have one length, which saves checks and broadcasts later.
        for (k, growth) in growths.iter().enumerate().filter(|(_, growth)| growth.is_some()) {
            let first = growths.iter().position(|own| own == growth).unwrap_or(k);
            results[k] = b.slice(results[k], &Window::whole(b, &b.shape(results[first])));
        }
        results
    }
}

fn may_reorder(node: &Node) -> bool {
    matches!(node.op, Op::Reduce(_)) || matches!(&node.op, Op::Loop(info) if info.is_reduction)
}

/// Whether a node is pure, and makes a pass that another could share.
fn can_merge(graph: &Graph, node: &Node) -> bool {
    match &node.op {
        Op::Reduce(_) => true,
        // A map without loops is better fused into its readers.
        Op::Map => graph.contains(node.regions[0], &|inner| inner.op.repeats()),
        Op::Loop(info) => {
            let suits = |&first: &Value| !graph.ty(first).is_array() || graph.is_new_list(first);
            info.name.is_none()
                && graph.is_counted_loop(node)
                && node.inputs.iter().all(suits)
                && !graph.has_effect(node)
        }
        _ => false,
    }
}

/// What passes must agree in to be merged. A scan would keep a filter out of lanes.
#[derive(PartialEq)]
enum Kind {
    Map,
    Scalars,
    Filter,
    Scan,
}

fn kind(graph: &Graph, node: &Node) -> Kind {
    match node.op {
        Op::Map => Kind::Map,
        _ if node.outputs.iter().all(|&own| !graph.ty(own).is_array()) => Kind::Scalars,
        _ if carries(graph, node).is_ok() => Kind::Filter,
        _ => Kind::Scan,
    }
}

fn needs(graph: &Graph, node: &Node) -> FxHashSet<Value> {
    let mut needed = FxHashSet::default();
    graph.needs(node, &mut |value| needed.extend((!graph.is_new_list(value)).then_some(value)));
    needed
}

fn find_groups<'g>(graph: &'g Graph, region: RegionId, groups: &mut Groups<'g>) {
    let nodes: Vec<&Node> = graph.nodes(region).collect();
    let mut taken = FxHashSet::default();
    for (position, &first) in nodes.iter().enumerate() {
        first.regions.iter().for_each(|&inner| find_groups(graph, inner, groups));
        if !can_merge(graph, first) || taken.contains(&first.regions[0]) {
            continue;
        }
        // Inside a loop, rows are short and each pass costs its own end. Outside, passes use threads.
        let saves_a_loop = first.op != Op::Map && region != Graph::BODY;
        let (mut group, read) = (vec![first], needs(graph, first));
        let mut later: FxHashSet<Value> = first.outputs.iter().copied().collect();
        // Nothing moves up past a check, which may be what makes it safe.
        for &other in
            nodes[position + 1..].iter().take(REACH).take_while(|node| !graph.has_effect(node))
        {
            if repeats(other) == repeats(first)
                && group.len() < MOST_MERGED
                && can_merge(graph, other)
                && kind(graph, other) == kind(graph, first)
                && !taken.contains(&other.regions[0])
            {
                let needed = needs(graph, other);
                let is_later = |&value: &Value| later.contains(&graph.defined_with(value));
                if !needed.iter().any(is_later)
                    && (saves_a_loop
                        || needed.iter().any(|&v| graph.ty(v).is_array() && read.contains(&v)))
                {
                    taken.insert(other.regions[0]);
                    group.push(other);
                }
            }
            later.extend(other.outputs.iter().copied());
        }
        if group.len() > 1 {
            groups.insert(first.regions[0], group);
        }
    }
}
