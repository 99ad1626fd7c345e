//! Computes the items of a table only where they are read, if most never are.
//!
//! A dynamic program fills a row of back pointers on each trip, and then follows one of each row. The
//! loop keeps what each row would have been made from instead, where that takes no more memory.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Graph, Linear, Node, Op, RegionId, Value, Values, Window,
    analysis::{cost, independence::use_count, recurrence::items},
};

/// An item alone is scalar work, so its row must cost this many times as much as all its reads.
const LEAST_SAVING: u64 = 12;

/// The most nodes that lead to a row, and the most reads of their maps that one item takes.
const MOST_NODES: usize = 32;

/// The most places that read a table. Each gets its own copy of those nodes.
const MOST_READS: usize = 4;

/// Seeking tables in a larger region would take quadratic time.
const LARGEST_REGION: usize = 2000;

struct Table<'g> {
    /// The loop, and the table's position among what it carries.
    filler: &'g Node,
    position: usize,
    update: &'g Node,
    /// The row that trip 0 fills, and how far each later trip moves.
    first_row: Linear,
    step: i64,
    /// The body's nodes that lead to a row, and the carried values that those start from.
    nodes: Vec<&'g Node>,
    sources: Values,
}

struct Recompute<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// By the loop's result.
    tables: &'a FxHashMap<Value, Table<'g>>,
    /// For each of those, what its sources were on every trip.
    tapes: RefCell<FxHashMap<Value, Values>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    let mut tables = FxHashMap::default();
    graph.walk(Graph::BODY, &mut |node| {
        let mut positions = (0..node.outputs.len()).filter(|_| graph.is_counted_loop(node));
        let table = positions.find_map(|k| Table::of(&graph, node, k));
        tables.extend(table.map(|table| (node.outputs[table.position], table)));
    });
    // A chain of tables would take exponential code, so one that another's loop reads is filled.
    for filler in tables.values().map(|table| table.filler).collect::<Vec<_>>() {
        graph.free_values(filler.regions[0], &mut |value| _ = tables.remove(&value));
    }
    if tables.is_empty() {
        return graph;
    }
    run_pass!(&graph, |cx| Recompute { cx, tables: &tables, tapes: RefCell::default() })
}

impl<'g> Pass<'g> for Recompute<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        match node.op {
            Op::Read => Some(self.read(node, self.tables.get(&node.inputs[0])?)),
            _ => Some(self.fill(node.outputs.iter().find_map(|own| self.tables.get(own))?)),
        }
    }
}

impl<'g> Recompute<'_, 'g> {
    /// The loop's results, with the table as it was before.
    fn fill(&self, table: &Table<'g>) -> Values {
        let (cx, b, node) = (self.cx, &self.cx.b, table.filler);
        let (Op::Loop(info), body) = (&node.op, &cx.old[node.regions[0]]) else {
            unreachable!("it is a loop")
        };
        b.remark("computes the items of a table only where they are read");
        let (mut inputs, own) = (cx.all(&node.inputs), node.outputs.len());
        let unfilled = inputs[table.position + 2];
        // A loop with more trips than the table has rows fails on the first of the others.
        let trips = b.min(b.max(inputs[0], b.int(0)), b.add(b.extent(unfilled, 0), b.int(1)));
        inputs.extend(table.sources.iter().map(|&source| cx.table_of(source, trips)));
        let keeps = |k, axis| k >= own || cx.keeps(node.regions[0], k, axis);
        let open = b.begin_loop_keeping(info.clone(), inputs[0], inputs[1], &inputs[2..], keeps);
        cx.bind_all(&body.params, &open.params());
        let record = |(&tape, &source): (&Value, &Value)| cx.with_row(tape, open.trip, source);
        let tapes: Values = open.carried[own..].iter().zip(&table.sources).map(record).collect();
        cx.bind(table.update.outputs[0], open.carried[table.position]);
        let others = cx.old.nodes(node.regions[0]).filter(|&n| !std::ptr::eq(n, table.update));
        others.for_each(|node| self.node(node));
        let next = [cx.all(&body.yields[1..]), tapes].concat();
        let mut results = b.end_loop(open, b.boolean(true), &next);
        let tapes = results.drain(own..).collect();
        self.tapes.borrow_mut().insert(node.outputs[table.position], tapes);
        results[table.position] = unfilled;
        results
    }

    fn read(&self, read: &Node, table: &Table<'g>) -> Values {
        let (cx, b, body) = (self.cx, &self.cx.b, table.filler.regions[0]);
        let (index, tapes) = (cx.all(&read.inputs[1..]), self.tapes.borrow());
        let trip = b.mul(b.sub(index[0], cx.sum(&table.first_row)), b.int(table.step));
        let computed = || {
            cx.bind(cx.old[body].params[0], trip);
            for (&source, &tape) in table.sources.iter().zip(&tapes[&read.inputs[0]]) {
                cx.bind(source, cx.row(tape, trip));
            }
            let item = Item { cx, body };
            table.nodes.iter().filter(|node| node.op != Op::Map).for_each(|node| item.node(node));
            item.region(table.update.regions[0], &index[1..])
        };
        let trips = b.max(cx.get(table.filler.inputs[0]), b.int(0));
        let unfilled = || smallvec![b.read(cx.get(read.inputs[0]), &index)];
        b.branch(b.in_range(trip, trips), computed, unfilled)
    }
}

/// Computes the items of a loop body's maps where they are read.
struct Item<'a, 'g> {
    cx: &'a Rebuild<'g>,
    body: RegionId,
}

impl<'g> Pass<'g> for Item<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        map_read_by(self.cx.old, self.body, node)?;
        Some(smallvec![self.item_of_map(node)?])
    }
}

fn map_in(graph: &Graph, body: RegionId, array: Value) -> Option<&Node> {
    graph.producer(array).filter(|map| map.op == Op::Map && map.parent == body)
}

fn map_read_by<'g>(graph: &'g Graph, body: RegionId, node: &Node) -> Option<&'g Node> {
    map_in(graph, body, *node.inputs.first().filter(|_| node.op == Op::Read)?)
}

impl<'g> Table<'g> {
    fn of(graph: &'g Graph, filler: &'g Node, position: usize) -> Option<Self> {
        let (body, result) = (filler.regions[0], filler.outputs[position]);
        let (params, next) = (&graph[body].params, graph[body].yields[position + 1]);
        let update = graph.producer(next).filter(|own| own.parent == body)?;
        let Op::Update(axes) = &update.op else { return None };
        let (window, array) = (Window::from_inputs(axes, &update.inputs[1..]), update.inputs[0]);
        let blank = graph.producer(filler.inputs[position + 2])?;
        let is_constant = blank.op == Op::Map && graph[blank.regions[0]].nodes.is_empty();
        let row = graph.linear(window.starts[0]);
        let step = Some(row.factor(params[0])).filter(|step| step.unsigned_abs() == 1)?;
        let first_row = row.plus(-step, &Linear::atom(params[0]))?;
        (array == params[position + 1]
            && (is_constant || matches!(blank.op, Op::Empty(_)))
            && window.is_whole_from(graph, graph.shape(array), 1)
            && first_row.terms.iter().all(|term| graph.depth(term.0) < graph[body].depth)
            && graph.parameters.iter().all(|parameter| parameter.written != Some(result))
            && graph.size(filler.parent) <= LARGEST_REGION
            && use_count(graph, body, |own| own == array || own == next) == 2)
            .then_some(())?;

        let (nodes, sources) = leading_to(graph, update)?;
        let bytes = |like, shape: &[Value]| {
            items(graph, shape)?.checked_mul(graph.dtype(like).size() as i64)
        };
        let add = |sum: i64, &own: &Value| sum.checked_add(bytes(own, graph.shape(own))?);
        let one_item = work(graph, body, update.regions[0], &mut { MOST_NODES })?;
        // An item of a map that is wanted outside any other would be computed whatever it costs.
        (!nodes.iter().any(|node| map_read_by(graph, body, node).is_some())).then_some(())?;
        let reads = sparse_reads(graph, filler.parent, result)?;
        (sources.iter().try_fold(0, add)? <= bytes(array, &window.shape())?
            && saved(graph, update, &nodes) >= one_item.saturating_mul(reads.max(1) * LEAST_SAVING))
        .then_some(Self { filler, position, update, first_row, step, nodes, sources })
    }
}

/// The nodes of a loop's body that an update's items come from, and the carried values that those
/// come from, if they are all scalar work and maps.
fn leading_to<'g>(graph: &'g Graph, update: &Node) -> Option<(Vec<&'g Node>, Values)> {
    let (mut wanted, mut nodes) = (FxHashSet::default(), Vec::new());
    graph.free_values(update.regions[0], &mut |value| _ = wanted.insert(graph.defined_with(value)));
    for node in graph.nodes(update.parent).rev() {
        if node.outputs.iter().any(|own| wanted.contains(own)) {
            (matches!(node.op, Op::Scalar(_) | Op::Read | Op::Map) && nodes.len() < MOST_NODES)
                .then_some(())?;
            graph.needs(node, &mut |value| _ = wanted.insert(graph.defined_with(value)));
            nodes.insert(0, node);
        }
    }
    let carried = graph[update.parent].params[1..].iter().copied();
    Some((nodes, carried.filter(|own| wanted.contains(own)).collect()))
}

/// The work of a region that computes the items of a body's maps as it reads them.
fn work(graph: &Graph, body: RegionId, region: RegionId, budget: &mut usize) -> Option<u64> {
    let (mut total, mut nodes) = (cost::of_region(graph, region), Vec::new());
    graph.walk(region, &mut |node| nodes.push(node));
    for node in nodes {
        if let Some(map) = map_read_by(graph, body, node) {
            *budget = budget.checked_sub(1)?;
            let loops = graph.around_within(node, region);
            let times = loops.map(|outer| cost::count(graph, cost::repeats(outer)));
            let each = work(graph, body, map.regions[0], budget)?;
            total = total.saturating_add(times.fold(each, u64::saturating_mul));
        } else if node.inputs.iter().any(|&whole| map_in(graph, body, whole).is_some()) {
            return None;
        }
    }
    Some(total)
}

/// The work of those of `nodes` that nothing needs without the update.
fn saved(graph: &Graph, update: &Node, nodes: &[&Node]) -> u64 {
    let (mut needed, mut saved) = (FxHashSet::from_iter(graph[update.parent].yields.clone()), 0u64);
    for node in graph.nodes(update.parent).rev().filter(|&own| !std::ptr::eq(own, update)) {
        let leads = nodes.iter().any(|&own| std::ptr::eq(own, node));
        match leads && !node.outputs.iter().any(|own| needed.contains(own)) {
            true => saved = saved.saturating_add(cost::of_node(graph, node)),
            false => graph.needs(node, &mut |value| _ = needed.insert(value)),
        }
    }
    saved
}

/// The number of loops that read a table, if it has only a few uses and each reads no row twice.
fn sparse_reads(graph: &Graph, region: RegionId, table: Value) -> Option<u64> {
    let (mut reads, mut in_loops) = (0, 0);
    graph.walk(region, &mut |node| {
        if node.op == Op::Read && node.inputs[0] == table {
            let around = graph.around_within(node, region);
            let indices = |own: &Node| &graph[own.regions[0]].params[..cost::repeats(own).len()];
            match around.flat_map(indices).collect::<Vec<_>>()[..] {
                [] => {}
                [&trip] if graph.linear(node.inputs[1]).factor(trip) != 0 => in_loops += 1,
                _ => return,
            }
            reads += 1;
        }
    });
    (reads <= MOST_READS && reads == use_count(graph, region, |own| own == table))
        .then_some(in_loops)
}
