//! A list that gains the same number of items on every trip becomes an array that is filled in.
//! That needs no growing and no joining, and leaves the loop free to use vectors and threads.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Graph, Leeway, MAX_EXTENT, Node, Op, Value, Values, Window, WindowAxis,
    analysis::{cost::runs_along_array, independence::Versions},
};

/// Reserving for this many trips does no harm, however few are made.
const FEW_TRIPS: i128 = 1 << 16;

struct Presize<'a, 'g> {
    cx: &'a Rebuild<'g>,
    /// By the result of each append to replace: its loop's trip number, and where in that trip's
    /// row it starts.
    places: RefCell<FxHashMap<Value, [Value; 2]>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    let old = &graph;
    let has_list = |node: &Node| {
        old.is_counted_loop(node)
            && (0..node.outputs.len()).any(|k| steady_appends(old, node, k).is_some())
    };
    if !old.contains(Graph::BODY, &has_list) {
        return graph;
    }
    super::simplify::run(&run_pass!(old, |cx| Presize { cx, places: RefCell::default() }))
}

impl<'g> Pass<'g> for Presize<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        match node.op {
            Op::Loop(_) => self.presize(node),
            Op::Append => {
                let (b, inputs) = (&self.cx.b, self.cx.all(&node.inputs));
                let [trip, start] = *self.places.borrow().get(&node.outputs[0])?;
                let along_row = |axis: &WindowAxis| WindowAxis { source: Some(1), ..*axis };
                let axes =
                    Window::packed(b, start, &inputs[1..]).axes.iter().map(along_row).collect();
                let window = Window { starts: Values::from_slice(&[trip, start]), axes };
                let table =
                    b.update(inputs[0], &window, |index| self.region(node.regions[0], index)[0]);
                Some(Values::from_slice(&[table]))
            }
            _ => None,
        }
    }
}

impl<'g> Presize<'_, 'g> {
    fn presize(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, old, body) = (self.cx, &self.cx.b, self.cx.old, node.regions[0]);
        // Reserving for trips that an error may cut short must not itself run out of memory.
        let safe = !old.has_effect(node)
            || old.interval(node.inputs[0]).high <= FEW_TRIPS
            || runs_along_array(old, body);
        let counted = old.is_counted_loop(node);
        let lists: Vec<_> = (0..node.outputs.len()).map(|k| steady_appends(old, node, k)).collect();
        lists.iter().flatten().next().filter(|_| counted && (safe || old.may_reorder_checks()))?;
        if !safe {
            b.take_leeway(Leeway::REORDER);
        }

        let mut inputs = cx.all(&node.inputs);
        let (trips, mut starts) = (b.max(inputs[0], b.int(0)), Vec::new());
        for (k, appends) in
            lists.iter().enumerate().filter_map(|(k, list)| Some((k, list.as_ref()?)))
        {
            let width = appends.iter().fold(b.int(0), |start, append| {
                starts.push((append.outputs[0], start));
                b.add(start, b.product(&cx.all(&append.inputs[1..])))
            });
            inputs[k + 2] = b.empty(b.dtype(inputs[k + 2]), &[trips, width]);
        }
        let keeps = |k: usize, axis| lists[k].is_some() || cx.keeps(body, k, axis);
        let (open, params) = self.begin_loop(node, &inputs, keeps);
        self.places
            .borrow_mut()
            .extend(starts.iter().map(|&(append, start)| (append, [open.trip, start])));
        let next = self.region(body, &params);
        let results = b.end_loop(open, next[0], &next[1..]);
        let flat = |(result, list): (Value, &Option<Vec<&Node>>)| match list.as_deref() {
            // The same item every time, such as the width of each row, needs no memory.
            Some([only])
                if only.inputs.len() == 1
                    && old.depth(old[only.regions[0]].yields[0]) < old[body].depth =>
            {
                b.map(&[trips], |_| cx.get(old[only.regions[0]].yields[0]))
            }
            Some(_) => b.flatten(result),
            None => result,
        };
        Some(results.into_iter().zip(&lists).map(flat).collect())
    }
}

/// The appends to carried value `k`, if it starts empty and every trip makes them all alike.
fn steady_appends<'g>(graph: &'g Graph, node: &Node, k: usize) -> Option<Vec<&'g Node>> {
    let body = node.regions[0];
    let &[length] = graph.shape(node.inputs[k + 2]) else { return None };
    let versions = Versions::of(graph, body, k).filter(|_| graph.int(length) == Some(0))?;
    // An extent that a check in the body vouches for cannot be trusted before the loop.
    let steady = |&extent: &Value| {
        let bounds = graph.interval(extent);
        graph.depth(extent) < graph[body].depth
            && bounds.low >= 0
            && bounds.high <= i128::from(2 * MAX_EXTENT)
    };
    let mut current = graph[body].params[k + 1];
    let chained = versions.users.iter().all(|user| {
        let follows = user.parent == body
            && user.inputs[0] == std::mem::replace(&mut current, user.outputs[0]);
        follows && user.inputs[1..].iter().all(steady)
    });
    let whole = chained && current == graph[body].yields[k + 1] && !versions.users.is_empty();
    (whole && versions.is_complete(graph, body) && versions.only_appended(graph, body))
        .then_some(versions.users)
}
