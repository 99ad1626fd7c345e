//! The rules of array expressions, which after [`prepare`](super::prepare) hold only arithmetic,
//! reads and sums.
//!
//! Each read and each captured scalar gets an expression of its own for its share of the adjoint,
//! which keeps the backward half as open to fusion and vectors as the forward half.

use rustc_hash::FxHashMap;

use super::{Reverse, activity::moved_by, scatter::Role};
use crate::{
    Graph, Linear, Node, Op, RegionId, ScalarOp, Value, Values, Window,
    analysis::{cost::repeats, independence::use_count},
    op::WindowSources,
    passes::rebuild::Pass,
};

/// Where an expression takes in an active value.
struct Inlet<'g> {
    /// The expression, then the sums inside it that lead to the inlet.
    nest: Vec<&'g Node>,
    /// The array that is read, or the scalar that is captured.
    source: Value,
    /// The indices of the read.
    place: &'g [Value],
    /// The scalar that comes in.
    value: Value,
}

/// The adjoint of what an expression's region yields in this position, at these indices.
type Seed<'f> = &'f dyn Fn(usize, &[Value]) -> Option<Value>;

impl<'g> Reverse<'_, 'g> {
    /// Passes on the adjoints of an expression's items, to the inlets that are `wanted`.
    pub(super) fn pull_items(
        &self,
        node: &'g Node,
        adjoints: &[Option<Value>],
        wanted: impl Fn(Value) -> bool,
    ) {
        for inlet in self.inlets(vec![node]).iter().filter(|inlet| wanted(inlet.source)) {
            self.pull_inlet(inlet, &|k, at| Some(self.b.read(adjoints[k]?, at)));
        }
    }

    pub(super) fn pull_update(&self, node: &'g Node, axes: &WindowSources, g: Value) {
        let (b, target) = (self.b, node.inputs[0]);
        let window = Window::from_inputs(axes, &self.cx.all(&node.inputs[1..]));
        if self.only_adds(node, axes) {
            self.pull_items(node, &[Some(b.slice(g, &window))], |source| source != target);
            return self.add(target, g);
        }
        let cleared = || b.update(g, &window, |_| b.zero(b.dtype(g)));
        self.pull_stored(node, b.slice(g, &window), cleared);
    }

    /// The rule of an update or append, given the adjoints of its items and of what it left alone.
    /// The first is a view of the memory that `rest` takes over.
    pub(super) fn pull_stored(&self, node: &'g Node, items: Value, rest: impl FnOnce() -> Value) {
        let (b, target) = (self.b, node.inputs[0]);
        self.pull_items(node, &[Some(items)], |source| source != target);
        let saved = b.map(&b.shape(items), |at| b.read(items, at));
        self.add(target, rest());
        self.pull_items(node, &[Some(saved)], |source| source == target);
    }

    /// Whether an update adds to each item something that does not depend on the array.
    fn only_adds(&self, node: &'g Node, axes: &WindowSources) -> bool {
        let (old, body) = (self.old, node.regions[0]);
        let mut own = self.inlets(vec![node]);
        own.retain(|inlet| inlet.source == node.inputs[0]);
        let [Inlet { nest, place, value, .. }] = &own[..] else { return false };
        let is_term = match old.scalar_op(old[body].yields[0]) {
            Some((ScalarOp::Add, terms)) => terms.contains(value),
            Some((ScalarOp::Sub, terms)) => terms[0] == *value,
            _ => false,
        };
        let uses = use_count(old, body, |used| used == *value);
        if !is_term || uses != 1 || nest.len() != 1 {
            return false;
        }
        let (window, mut in_step) =
            (Window::from_inputs(axes, &self.cx.all(&node.inputs[1..])), false);
        self.b.map(&window.shape(), |at| {
            self.replay(nest, at);
            in_step = self.cx.all(place) == window.locate(self.b, at);
            self.b.int(0)
        });
        in_step
    }

    pub(super) fn pull_reduce(&self, node: &'g Node, op: ScalarOp, g: Value) {
        let (b, dtype, body) = (self.b, self.b.dtype(g), node.regions[0]);
        let [extent, initial, result] =
            [node.inputs[0], node.inputs[1], node.outputs[0]].map(|v| self.cx.get(v));
        // Items that tie for an extreme share its adjoint.
        let wins = |item| b.eq(item, result);
        let share = (op != ScalarOp::Add).then(|| {
            let count = |item| b.select(wins(item), b.number(dtype, 1.0), b.zero(dtype));
            let ties = b.reduce(ScalarOp::Add, extent, count(initial), |at| {
                count(self.region(body, &[at])[0])
            });
            b.div(g, ties)
        });
        let part = |item| share.map_or(g, |share| b.select(wins(item), share, b.zero(dtype)));
        self.add(node.inputs[1], part(initial));
        for inlet in self.inlets(vec![node]) {
            self.pull_inlet(&inlet, &|_, _| Some(part(self.cx.get(self.old[body].yields[0]))));
        }
    }

    /// The inlets in the innermost region of `nest`, and in the sums within it.
    fn inlets(&self, nest: Vec<&'g Node>) -> Vec<Inlet<'g>> {
        let (old, region) = (self.old, nest[nest.len() - 1].regions[0]);
        let (mut found, mut used) = (Vec::new(), old[region].yields.to_vec());
        for node in old.nodes(region).filter(|node| self.activity.reaches(node)) {
            if node.op == Op::Read {
                let (source, place) = (node.inputs[0], &node.inputs[1..]);
                found.push(Inlet { nest: nest.clone(), source, place, value: node.outputs[0] });
                continue;
            }
            used.extend(&node.inputs);
            if let Op::Reduce(_) = node.op {
                found.extend(self.inlets([&nest[..], &[node]].concat()));
            }
        }
        used.retain(|&v| {
            self.activity.is_active(v) && old.depth(v) < old[nest[0].regions[0]].depth
        });
        used.sort_unstable();
        used.dedup();
        let captured = |value| Inlet { nest: nest.clone(), source: value, place: &[], value };
        found.extend(used.into_iter().map(captured));
        found
    }

    /// Binds the values of each region of a nest at these indices, outermost first.
    fn replay(&self, nest: &[&'g Node], mut index: &[Value]) {
        for node in nest {
            let own = index.split_off(..repeats(node).len()).expect("each extent has an index");
            self.region(node.regions[0], own);
        }
    }

    fn pull_inlet(&self, inlet: &Inlet<'g>, seed: Seed) {
        let (old, nest) = (self.old, &inlet.nest[..]);
        let mut indices: Values =
            nest.iter().flat_map(|node| old[node.regions[0]].params.clone()).collect();
        let mut extents: Values = nest.iter().flat_map(|node| repeats(node)).copied().collect();
        // A sum in blocks is walked as one run: its first block, taken to be as long as all.
        let blocks = nest.len().checked_sub(2).and_then(|k| blocked(old, nest[k], nest[k + 1]));
        let block = blocks.map(|_| indices.len() - 2);
        if let Some(block) = block {
            indices.remove(block);
            extents.remove(block);
        }
        let replay = |at: &[Value]| {
            let mut index = Values::from_slice(at);
            block.inspect(|&block| index.insert(block, self.b.int(0)));
            self.replay(nest, &index);
        };
        extents.last_mut().into_iter().zip(blocks).for_each(|(last, whole)| *last = whole);
        let locate = |at: &[Value]| {
            replay(at);
            (self.cx.all(&extents), self.cx.all(inlet.place))
        };
        let term = |at: &[Value]| {
            replay(at);
            self.share_of(inlet, &at[..repeats(nest[0]).len().min(at.len())], seed)
        };
        let roles = roles(old, nest[0].regions[0], &indices, &extents, inlet.place);
        self.scatter(inlet.source, &roles, &locate, &term);
    }

    /// The adjoint that comes to an inlet from the item at `at`, whose values are bound.
    fn share_of(&self, inlet: &Inlet<'g>, at: &[Value], seed: Seed) -> Value {
        let (b, old, top) = (self.b, self.old, inlet.nest[0]);
        let yields = &old[top.regions[0]].yields;
        if top.op == Op::Map {
            // A rule that needs a dear result, as that of `exp` does, finds it in the array.
            for (&item, &array) in yields.iter().zip(&top.outputs) {
                let is_own = old.region_of(item) == top.regions[0];
                if is_own && old.scalar_op(item).is_some_and(|(op, _)| op.cost() > 2) {
                    self.cx.bind(item, b.read(self.cx.get(array), at));
                }
            }
        }
        let mut seeds: Vec<_> = (0..yields.len()).map(|k| seed(k, at)).collect();
        for (level, node) in inlet.nest.iter().enumerate() {
            let mut shares = FxHashMap::default();
            let add = |shares: &mut FxHashMap<_, _>, value, more| {
                shares.entry(value).and_modify(|sum| *sum = b.add(*sum, more)).or_insert(more);
            };
            for (&item, seed) in old[node.regions[0]].yields.iter().zip(seeds) {
                seed.inspect(|&seed| add(&mut shares, item, seed));
            }
            for inner in old.nodes(node.regions[0]).rev().filter(|it| self.activity.reaches(it)) {
                match (&inner.op, shares.get(&inner.outputs[0]).copied()) {
                    (Op::Scalar(op), Some(g)) => {
                        self.pull_scalar(inner, *op, g, &mut |to, more| add(&mut shares, to, more));
                    }
                    (Op::Reduce(_), Some(g)) => add(&mut shares, inner.inputs[1], g),
                    _ => {}
                }
            }
            let next = inlet.nest.get(level + 1).map_or(inlet.value, |sum| sum.outputs[0]);
            seeds = vec![shares.get(&next).copied()];
        }
        seeds[0].unwrap_or_else(|| b.zero(old.dtype(inlet.value)))
    }
}

/// How each of the indices of the nest in `region` moves `place`.
fn roles(
    graph: &Graph,
    region: RegionId,
    indices: &[Value],
    extents: &[Value],
    place: &[Value],
) -> Vec<Role> {
    let mut taken = vec![false; place.len()];
    let role = |&index: &Value| {
        let moved = moved_by(graph, region, index);
        let mut axes = (0..place.len()).filter(|&axis| moved.contains(&place[axis]));
        match (axes.next(), axes.next()) {
            _ if extents.iter().any(|extent| moved.contains(extent)) => Role::Looped,
            (None, _) => Role::Summed,
            (Some(axis), None) if !taken[axis] => {
                let sum = graph.linear(place[axis]);
                let step = sum.factor(index);
                taken[axis] =
                    step != 0 && sum.terms.iter().all(|t| t.0 == index || !moved.contains(&t.0));
                if taken[axis] { Role::Along(axis, step) } else { Role::Looped }
            }
            _ => Role::Looped,
        }
    };
    // The innermost index has first choice.
    let mut roles: Vec<_> = indices.iter().rev().map(role).collect();
    roles.reverse();
    roles
}

/// If two nested sums are one sum cut into blocks, the extent of that.
fn blocked(graph: &Graph, outer: &Node, inner: &Node) -> Option<Value> {
    let is_sum = |node: &Node| node.op == Op::Reduce(ScalarOp::Add);
    let (block, at) = (graph[outer.regions[0]].params.first()?, graph[inner.regions[0]].params[0]);
    let (ScalarOp::Min, &[left, size]) = graph.scalar_op(inner.inputs[0])? else { return None };
    let (ScalarOp::Sub, &[whole, start]) = graph.scalar_op(left)? else { return None };
    let (ScalarOp::Shr, &[padded, shift]) = graph.scalar_op(*outer.inputs.first()?)? else {
        return None;
    };
    let (size, linear) = (graph.int(size)?, |value| graph.linear(value));
    let is_cut = Some(size) == 1i64.checked_shl(graph.int(shift)?.try_into().ok()?)
        && linear(padded).plus(-1, &linear(whole))? == Linear::constant(size - 1)
        && linear(start) == Linear::default().plus(size, &linear(*block))?
        && graph.depth(whole) < graph[outer.regions[0]].depth;
    // Everything but the arithmetic that builds it must see only the position in the whole.
    let sees_whole = |&value: &Value| {
        let sum = linear(value);
        sum.factor(at).checked_mul(size) == Some(sum.factor(*block))
    };
    let builds = |node: &Node| {
        let is_sum = |&output: &Value| linear(output) != Linear::atom(output);
        node.outputs.iter().all(is_sum) || node.outputs[..] == inner.inputs[..1]
    };
    let sees_parts = |node: &Node| !builds(node) && !node.inputs.iter().all(sees_whole);
    let mut length_uses = 0;
    graph.uses(outer.regions[0], &mut |value| length_uses += usize::from(value == inner.inputs[0]));
    let is_whole = length_uses == 1 && !graph.contains(outer.regions[0], &sees_parts);
    (is_sum(outer) && is_sum(inner) && is_cut && is_whole).then_some(whole)
}
