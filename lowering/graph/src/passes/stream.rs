//! Hands each item that a loop appends straight to the loop or append that would read it later.
//!
//! `np.cumsum(row[row > 0])`, added to a list of rows, is then one loop and not three. On short
//! rows the mispredicted end of each loop is most of its cost.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    DType, Graph, Node, Op, RegionId, Value, Values,
    analysis::{
        cost,
        independence::{Versions, use_count},
        liveness::root,
    },
};

/// Each round shortens every chain by one loop.
const MOST_ROUNDS: usize = 3;

/// A reader that does more work is better off in vectors, and on only the items that were kept.
const MOST_WORK: u64 = 8;

/// A loop that appends at most one item to `list` on each trip, and the only reader of those items.
struct Stream<'g> {
    list: usize,
    append: &'g Node,
    reader: &'g Node,
}

struct Streams<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// By the body of the loop that appends.
    streams: &'a FxHashMap<RegionId, Stream<'g>>,
    /// The new results of the readers, by their regions.
    results: RefCell<FxHashMap<RegionId, Values>>,
}

pub(super) fn run(mut graph: Graph) -> Graph {
    for _ in 0..MOST_ROUNDS {
        let mut streams = FxHashMap::<RegionId, Stream>::default();
        let mut readers = Vec::new();
        graph.walk(Graph::BODY, &mut |node| {
            if let Some(stream) = find(&graph, node).filter(|_| !readers.contains(&node.regions[0]))
            {
                readers.push(stream.reader.regions[0]);
                streams.insert(node.regions[0], stream);
            }
        });
        if streams.is_empty() {
            break;
        }
        graph =
            run_pass!(&graph, |cx| Streams { cx, streams: &streams, results: RefCell::default() });
    }
    graph
}

impl<'g> Pass<'g> for Streams<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let region = node.regions.first()?;
        let merged = self.results.borrow_mut().remove(region);
        merged.or_else(|| Some(self.merge(node, self.streams.get(region)?)))
    }
}

impl<'g> Streams<'_, 'g> {
    fn merge(&self, node: &'g Node, stream: &Stream<'g>) -> Values {
        let (cx, b) = (self.cx, &self.cx.b);
        let own = node.outputs.len();

        // Besides its own values the loop carries the number of items, and those of the reader.
        let mut inputs = cx.all(&node.inputs);
        inputs.push(b.int(0));
        inputs.extend(carried_by(stream.reader).iter().map(|&value| cx.get_early(value)));
        let (open, params) =
            self.begin_loop(node, &inputs, |k, axis| cx.keeps(node.regions[0], k, axis));
        let mut next = self.region(node.regions[0], &params[..=own]);
        let count = b.known_extent(params[own + 1]);
        let kept = b.product(&cx.all(&stream.append.inputs[1..]));
        let item = self.only_item(stream.append);
        next.push(b.add(count, kept));
        next.extend(self.read(
            stream.reader,
            node.outputs[stream.list],
            [count, kept, item],
            &params[own + 2..],
        ));
        let mut results = b.end_loop(open, next[0], &next[1..]);
        self.results.borrow_mut().insert(stream.reader.regions[0], results[own + 1..].into());
        // Only the length of the list is still asked for.
        results[stream.list] = b.empty(b.dtype(item), &[results[own]]);
        results[..own].into()
    }

    /// What the reader carries after one more item, or unchanged if `kept` is 0.
    fn read(
        &self,
        reader: &'g Node,
        list: Value,
        [position, kept, item]: [Value; 3],
        carried: &[Value],
    ) -> Values {
        let (cx, b, body) = (self.cx, &self.cx.b, &self.cx.old[reader.regions[0]]);
        cx.bind_all(&body.params, &[&[position], carried].concat());
        let append = |list, count, item| b.append(list, &[b.mul(kept, count)], |_| item);
        for node in cx.old.nodes(reader.regions[0]) {
            match node.op {
                Op::Read if node.inputs[0] == list => cx.bind(node.outputs[0], item),
                Op::Append => {
                    let count = b.product(&cx.all(&node.inputs[1..]));
                    cx.bind(
                        node.outputs[0],
                        append(cx.get(node.inputs[0]), count, self.only_item(node)),
                    );
                }
                _ => self.node(node),
            }
        }
        let next = cx.all(&body.yields);
        if reader.op == Op::Append {
            return Values::from_slice(&[append(carried[0], b.int(1), next[0])]);
        }
        let step = |(&next, &before): (&Value, &Value)| match b.ty(next).is_array() {
            true => next,
            false => b.select_step(b.cast(kept, DType::Bool), next, before),
        };
        next[1..].iter().zip(carried).map(step).collect()
    }
}

/// The initial values of what a reader carries from item to item.
fn carried_by(reader: &Node) -> &[Value] {
    if reader.op == Op::Append { &reader.inputs[..1] } else { &reader.inputs[2..] }
}

fn find<'g>(graph: &'g Graph, node: &Node) -> Option<Stream<'g>> {
    matches!(node.op, Op::Loop(_)).then_some(())?;
    let body = node.regions[0];
    (0..node.outputs.len()).filter(|&k| graph.is_new_list(node.inputs[k + 2])).find_map(|list| {
        let versions = Versions::of(graph, body, list)?;
        let &[append] = &versions.users[..] else { return None };
        let is_plain = append.parent == body
            && cost::appends_at_most_one(graph, append)
            && graph[append.regions[0]].nodes.is_empty();
        // A loop that neither filters nor scans can be vectorised as it is.
        let is_sequential = append.inputs.len() > 1 || node.outputs.len() > 1;
        (is_plain
            && is_sequential
            && versions.is_complete(graph, body)
            && versions.only_appended(graph, body))
        .then_some(())?;
        Some(Stream { list, append, reader: sole_reader(graph, node, node.outputs[list])? })
    })
}

/// The node after `source` that alone reads `list`, once through, and could run where `source` does.
fn sole_reader<'g>(graph: &'g Graph, source: &Node, list: Value) -> Option<&'g Node> {
    let length = graph.shape(list)[0];
    let mut later = graph.nodes(source.parent).skip_while(|&node| !std::ptr::eq(node, source));
    let between = later.clone();
    let reader = later.find(|node| {
        cost::repeats(node) == [length] && (node.op == Op::Append || graph.is_counted_loop(node))
    })?;
    let (body, between) =
        (reader.regions[0], between.take_while(|&node| !std::ptr::eq(node, reader)));
    let is_item =
        |node: &Node| node.op == Op::Read && node.inputs[..] == [list, graph[body].params[0]];
    let is_simple = |node: &Node| {
        let appends =
            cost::appends_at_most_one(graph, node) && graph[node.regions[0]].nodes.is_empty();
        matches!(node.op, Op::Scalar(_))
            || is_item(node)
            || (appends && graph.region_of(node.inputs[0]) == body)
    };
    let reads = graph.nodes(body).filter(|&node| is_item(node)).count();
    let arrays_only_grow = (0..carried_by(reader).len()).all(|k| {
        reader.op == Op::Append
            || !graph.ty(reader.outputs[k]).is_array()
            || Versions::of(graph, body, k).is_some()
    });
    let work: u64 = graph
        .nodes(body)
        .filter(|node| node.regions.is_empty())
        .map(|node| cost::of_node(graph, node))
        .sum();
    let suits = graph.nodes(body).all(is_simple) && arrays_only_grow && work <= MOST_WORK;
    // What the reader needs must exist before the source, and be left alone in between.
    let mut needed = Values::from_slice(carried_by(reader));
    needed.retain(|value| !graph.is_new_list(*value));
    graph.free_values(body, &mut |value| needed.extend(Some(value).filter(|&value| value != list)));
    let is_ready = |&value: &Value| {
        let owner = graph.defined_with(value);
        let is_it = |other| graph.ty(value).is_array() && root(graph, other) == root(graph, value);
        let touches = |node: &Node| {
            node.inputs.iter().any(|&input| is_it(input))
                || node.regions.iter().any(|&inner| use_count(graph, inner, is_it) > 0)
        };
        between.clone().all(|node| !node.outputs.contains(&owner) && !touches(node))
    };
    let is_result = graph.parameters.iter().any(|parameter| parameter.written == Some(list));
    let is_sole = || !is_result && use_count(graph, source.parent, |value| value == list) == reads;
    (suits && needed.iter().all(is_ready) && is_sole()).then_some(reader)
}
