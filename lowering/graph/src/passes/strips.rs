//! Applies transcendental functions to long strips of items, where a loop would apply them to a few
//! at a time.
//!
//! The loop is cut into tiles of trips. One pass over a tile only collects the functions' operands,
//! the functions run over all those, and a second pass does the rest. The operands must not depend on
//! what the loop carries, unless one trip has enough of them to be a tile by itself.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rebuild::{Copy, Pass, Rebuild, run_pass};
use crate::{
    Graph, Node, Op, RegionId, Value, Values, Window,
    analysis::{cost, independence::carries, typical},
};

/// The items in a strip: enough to repay the second pass, and few enough to stay in cache.
const STRIP: i64 = 1024;

/// A row this long fills the runtime's vectors where it is.
const LONG_ROW: i64 = 32;

/// Strips are padded to a multiple of this many items, which the runtime takes at a time.
const LINE: i64 = 16;

/// The first pass repeats no more nodes than this, which also bounds the nesting of its checks.
const MOST_NODES: usize = 150;

/// A function, or a map with functions in it.
struct Site<'g> {
    node: &'g Node,
    /// Those that wait for no other.
    functions: Vec<&'g Node>,
    typical_count: i64,
}

/// What the first pass over a tile does.
struct Tile<'g> {
    nodes: Vec<&'g Node>,
    sites: Vec<Site<'g>>,
    /// The results of inner loops, which the second pass looks up.
    saved: Values,
    trips: i64,
}

struct Strips<'a, 'g> {
    cx: &'a Rebuild<'g>,
    tiles: &'a FxHashMap<RegionId, Tile<'g>>,
    /// For the results of functions and saved values: the array that has them, and where this
    /// trip's start.
    found: RefCell<FxHashMap<Value, [Value; 2]>>,
}

pub(super) fn run(graph: Graph) -> Graph {
    let (mut tiles, mut any_alone) = (FxHashMap::default(), false);
    graph.walk(Graph::BODY, &mut |node| {
        tiles.extend(Tile::of(&graph, node).map(|tile| (node.regions[0], tile)));
        any_alone |= Site::of(&graph, node).is_some_and(|site| site.is_alone());
    });
    if tiles.is_empty() && !any_alone {
        return graph;
    }
    run_pass!(&graph, |cx| Strips { cx, tiles: &tiles, found: RefCell::default() })
}

impl<'g> Pass<'g> for Strips<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let cx = self.cx;
        if node.outputs.first().is_some_and(|result| self.found.borrow().contains_key(result)) {
            return Some(node.outputs.iter().map(|&result| self.look_up(node, result)).collect());
        }
        if let Some(site) = Site::of(cx.old, node).filter(Site::is_alone) {
            let lists = self.collect(&site, &mut self.new_lists(site.operands()).into_iter());
            self.apply(&site, &mut lists.into_iter());
            return None;
        }
        self.tiles.get(node.regions.first()?).map(|tile| self.in_tiles(node, tile))
    }
}

impl<'g> Strips<'_, 'g> {
    fn in_tiles(&self, node: &'g Node, tile: &Tile<'g>) -> Values {
        let (cx, b, body) = (self.cx, &self.cx.b, node.regions[0]);
        let Op::Loop(info) = &node.op else { unreachable!("it is a loop") };
        cx.in_tiles(node, b.int(tile.trips), |first, count, carried| {
            let operands = tile.sites.iter().flat_map(Site::operands);
            let lists = self.new_lists(operands.chain(tile.saved.iter().copied()));
            let lists = b.repeat(count, &lists, |trip, lists| {
                cx.bind(cx.old[body].params[0], b.add(first, trip));
                self.first_pass(tile, &tile.nodes, lists.into())
            });
            let mut lists = lists.into_iter();
            tile.sites.iter().for_each(|site| self.apply(site, &mut lists));
            let saved: Vec<_> = tile.saved.iter().copied().zip(lists).collect();
            let initial: Values =
                carried.iter().copied().chain(tile.sites.iter().map(|_| b.int(0))).collect();
            let after = cx.repeat_like(body, info.part(), count, &initial, |trip, now| {
                let (own, starts) = now.split_at(carried.len());
                let mut found = self.found.borrow_mut();
                found.extend(saved.iter().map(|&(old, list)| (old, [list, trip])));
                for (site, &start) in tile.sites.iter().zip(starts) {
                    for function in &site.functions {
                        found.entry(function.outputs[0]).and_modify(|place| place[1] = start);
                    }
                }
                drop(found);
                let next = self.region(body, &[&[b.add(first, trip)], own].concat());
                let count = |site: &Site| b.product(&cx.all(cost::repeats(site.node)));
                let ends =
                    tile.sites.iter().zip(starts).map(|(site, &start)| b.add(start, count(site)));
                next[1..].iter().copied().chain(ends).collect()
            });
            after[..carried.len()].into()
        })
    }

    fn new_lists(&self, items: impl Iterator<Item = Value>) -> Values {
        items.map(|item| self.cx.b.empty(self.cx.old.dtype(item), &[self.cx.b.int(0)])).collect()
    }

    /// `lists` after these nodes of a trip. A trip that fails a check stops there, and the second
    /// pass then fails at the same place or sooner.
    fn first_pass(&self, tile: &Tile<'g>, nodes: &[&'g Node], mut lists: Values) -> Values {
        let (cx, b) = (self.cx, &self.cx.b);
        let operands = |sites: &[Site]| sites.iter().flat_map(Site::operands).count();
        for (position, &node) in nodes.iter().enumerate() {
            if let Op::Check(_) = node.op {
                let rest = || self.first_pass(tile, &nodes[position + 1..], lists.clone());
                return b.branch(cx.get(node.inputs[0]), rest, || lists.clone());
            }
            if let Some(k) = tile.sites.iter().position(|site| std::ptr::eq(site.node, node)) {
                let own = &mut lists[operands(&tile.sites[..k])..];
                let longer = self.collect(&tile.sites[k], &mut own.iter().copied());
                own[..longer.len()].copy_from_slice(&longer);
                continue;
            }
            Copy(cx).node(node);
            for (list, saved) in lists[operands(&tile.sites)..].iter_mut().zip(&tile.saved) {
                if node.outputs.contains(saved) {
                    *list = b.append(*list, &[], |_| cx.get(*saved));
                }
            }
        }
        lists
    }

    /// The next of `lists`, each with one of a site's operands appended.
    fn collect(&self, site: &Site, lists: &mut impl Iterator<Item = Value>) -> Values {
        let (cx, shape) = (self.cx, self.cx.all(cost::repeats(site.node)));
        let append = |(operand, list)| {
            cx.b.append(list, &shape, |index| {
                site.node.regions.first().inspect(|&&region| _ = Copy(cx).region(region, index));
                cx.get(operand)
            })
        };
        site.operands().zip(lists).map(append).collect()
    }

    /// Applies a site's functions to the next of `lists`, and notes where the results are.
    fn apply(&self, site: &Site, lists: &mut impl Iterator<Item = Value>) {
        let b = &self.cx.b;
        for function in &site.functions {
            let Op::Scalar(op) = function.op else { unreachable!("it is a function") };
            let padded = |list| {
                let (length, line) = (b.extent(list, 0), b.int(LINE));
                let lines = b.div(b.add(length, b.int(LINE - 1)), line);
                b.append(list, &[b.sub(b.mul(lines, line), length)], |_| {
                    b.number(b.dtype(list), 1.0)
                })
            };
            let operands: Values = lists.take(op.arity()).map(padded).collect();
            let results = b.update(operands[0], &Window::whole(b, &b.shape(operands[0])), |at| {
                b.apply(op, &operands.iter().map(|&list| b.read(list, at)).collect::<Values>())
            });
            self.found.borrow_mut().insert(function.outputs[0], [results, b.int(0)]);
        }
        b.remark("applies functions to long strips, ahead of their use");
    }

    fn look_up(&self, node: &Node, result: Value) -> Value {
        let (cx, b, region) = (self.cx, &self.cx.b, &self.cx.old[node.parent]);
        let [array, start] = self.found.borrow()[&result];
        let Some(map) =
            region.owner.map(|owner| &cx.old[owner]).filter(|owner| owner.op == Op::Map)
        else {
            return b.read(array, &[start]);
        };
        let window = Window::packed(b, start, &cx.all(&map.inputs));
        b.read(array, &window.locate(b, &cx.all(&region.params)))
    }
}

impl<'g> Site<'g> {
    fn of(graph: &'g Graph, node: &'g Node) -> Option<Self> {
        if node.op.is_math() {
            return Some(Self { node, functions: vec![node], typical_count: 1 });
        }
        let region = *node.regions.first().filter(|_| node.op == Op::Map)?;
        let (mut functions, mut waiting) = (Vec::new(), FxHashSet::<Value>::default());
        for inner in graph.nodes(region) {
            inner.regions.is_empty().then_some(())?;
            let waits = inner.inputs.iter().any(|input| waiting.contains(input));
            functions.extend(Some(inner).filter(|&inner| inner.op.is_math() && !waits));
            waiting.extend(inner.outputs.iter().filter(|_| waits || inner.op.is_math()));
        }
        let row = functions.first().and_then(|_| typical::extent(graph, *node.inputs.last()?))?;
        let typical_count = typical::count(graph, &node.inputs)?.max(1);
        // With two extents that vary, rows longer than expected would take far more memory than they have.
        let varying = node.inputs.iter().filter(|&&extent| graph.int(extent).is_none()).count();
        (row < LONG_ROW && typical_count <= 4 * STRIP && varying < 2).then_some(Self {
            node,
            functions,
            typical_count,
        })
    }

    fn is_alone(&self) -> bool {
        self.typical_count >= STRIP / 4
    }

    fn operands(&self) -> impl Iterator<Item = Value> {
        self.functions.iter().flat_map(|function| function.inputs.iter().copied())
    }
}

impl<'g> Tile<'g> {
    fn of(graph: &'g Graph, node: &Node) -> Option<Self> {
        let body = *node
            .regions
            .first()
            .filter(|_| graph.is_counted_loop(node) && !graph.is_in_lanes(node))?;
        graph.contains(body, &|node| node.op.is_math()).then_some(())?;
        let mut late: FxHashSet<Value> = graph[body].params[1..].iter().copied().collect();
        let (mut nodes, mut sites, mut needed) = (Vec::new(), Vec::new(), 0);
        for inner in graph.nodes(body).take(MOST_NODES) {
            let is_late = graph.needs_any(inner, |value| late.contains(&value));
            // What follows a check may be safe only because of it.
            let is_passed = matches!(inner.op, Op::Check(_)) && !late.contains(&inner.inputs[0]);
            if !is_passed && graph.is_or_contains(inner, &|node| graph.is_ordered(node)) {
                break;
            }
            let site = Site::of(graph, inner).filter(|_| !is_late);
            late.extend(inner.outputs.iter().filter(|_| is_late || site.is_some()));
            if is_passed || !is_late && site.as_ref().is_none_or(|site| !site.is_alone()) {
                nodes.push(inner);
                needed = site.as_ref().map_or(needed, |_| nodes.len());
                sites.extend(site);
            }
        }
        nodes.truncate(needed);
        let count = sites.iter().map(|site| site.typical_count).max()?;
        let in_lanes = || {
            !graph.contains(body, &|node| cost::loops(graph, node)) && carries(graph, node).is_ok()
        };
        let is_speculated = || !graph.has_short_arguments && super::speculate::suits(graph, node);
        let few =
            typical::extent(graph, node.inputs[0]).is_some_and(|trips| trips * count < LONG_ROW);
        let loops = nodes.iter().filter(|node| matches!(node.op, Op::Reduce(_) | Op::Loop(_)));
        let on_scalars =
            |node: &&&Node| node.outputs.iter().all(|&value| !graph.ty(value).is_array());
        let saved = loops.filter(on_scalars).flat_map(|node| node.outputs.clone()).collect();
        let trips = 1 << (STRIP / count).min(STRIP / 4).ilog2();
        (!few && !in_lanes() && !is_speculated()).then_some(Self { nodes, sites, saved, trips })
    }
}
