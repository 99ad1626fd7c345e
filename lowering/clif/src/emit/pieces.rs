//! Cuts a long graph into functions that run one after another.
//!
//! The time to allocate registers grows faster than a function does, most of all once its tables
//! outgrow the caches. Only the outermost region is cut, so each piece is called once.

use cranelift_codegen::ir::InstBuilder;
use looplift_graph::{Graph, Node, NodeId, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Emitter, function};

/// A piece ends once it has this many nodes, at any depth.
const PIECE_NODES: usize = 4096;

impl Emitter<'_, '_> {
    /// Emits the outermost region.
    pub(super) fn body(&mut self) {
        let (graph, body) = (self.graph, &self.graph[Graph::BODY]);
        if graph.value_count() < PIECE_NODES {
            return self.sequence(&body.nodes);
        }
        let mut last_uses = FxHashMap::default();
        for (position, node) in graph.nodes(Graph::BODY).enumerate() {
            self.needs(node, &mut |value| _ = last_uses.insert(value, position));
        }
        last_uses.extend(body.yields.iter().map(|&value| (value, usize::MAX)));
        let (mut start, mut size, mut vectors_until) = (0, 0, 0);
        for (position, node) in graph.nodes(Graph::BODY).enumerate() {
            // Only scalars pass between functions.
            if size >= PIECE_NODES && vectors_until < position {
                let is_needed = |value| last_uses.get(&value).is_some_and(|&at| at >= position);
                self.piece(&body.nodes[start..position], is_needed);
                (start, size) = (position, 0);
            }
            size += 1 + node.regions.iter().map(|&inner| graph.size(inner)).sum::<usize>();
            let vectors = node.outputs.iter().filter(|&&value| graph.ty(value).lanes > 1);
            vectors_until =
                vectors.flat_map(|it| last_uses.get(it)).fold(vectors_until, |a, &b| a.max(b));
        }
        self.sequence(&body.nodes[start..]);
    }

    /// Visits the values of the outermost region that one of its nodes needs in registers. A
    /// shortcut may look through a scalar operation to its operands.
    fn needs(&self, node: &Node, visit: &mut impl FnMut(Value)) {
        let graph = self.graph;
        let mut note = |value| {
            let operands = graph.scalar_op(value).map_or(&[][..], |(_, operands)| operands);
            let is_made = |&own: &Value| graph.constant(own).is_none() && !self.is_constant(own);
            operands.iter().copied().chain([value]).filter(is_made).for_each(&mut *visit);
        };
        graph.needs(node, &mut note);
    }

    /// Makes a function of these nodes and calls it. It hands back the values that are needed later.
    fn piece(&mut self, nodes: &[NodeId], is_needed: impl Fn(Value) -> bool) {
        let graph = self.graph;
        let (mut captured, mut seen) = (Vec::new(), FxHashSet::default());
        for &id in nodes {
            self.needs(&graph[id], &mut |value| {
                captured.extend((self.has(value) && seen.insert(value)).then_some(value));
            });
        }
        let outputs = nodes.iter().flat_map(|&id| &graph[id].outputs);
        let results: Vec<_> = outputs.copied().filter(|&value| is_needed(value)).collect();
        let title = format!("the part from {}", graph.describe(graph[nodes[0]].place));
        let piece = function(graph, self.isa, self.unit, title, 2, |piece, params| {
            piece.load_words(params[1], &captured);
            piece.sequence(nodes);
            piece.store_words(params[1], &results);
        });
        let words = self.stack(8 * captured.len().max(results.len()));
        self.store_words(words, &captured);
        let piece = self.reference(piece);
        let call = self.f.ins().call(piece, &[self.context, words]);
        self.pass_on_failure(self.f.inst_results(call)[0]);
        self.load_words(words, &results);
    }
}
