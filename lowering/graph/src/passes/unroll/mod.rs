//! Turns arrays of a few items into scalars, which live in registers and need no loops.
//!
//! A small array becomes a `Pack` of its items. Reads of a pack at constant indices fold in the
//! builder, so a pack that is only read that way disappears.

mod solve;

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::rebuild::{Pass, Rebuild, run_pass};
use crate::{
    Builder, Graph, Node, Op, Routine, ScalarOp, Value, Values, Window,
    analysis::{cost, liveness::is_argument},
};

/// What is small enough.
#[derive(Clone, Copy)]
struct Limits {
    axis: usize,
    items: usize,
    /// The most work that one node is unrolled into.
    work: u64,
}

/// A longer axis fills vectors, which do better than scalars.
const USUAL: Limits = Limits { axis: 4, items: 16, work: 400 };

/// Where the lanes of vectors will be put to another use.
const WIDE: Limits = Limits { axis: 8, items: 64, work: 1000 };

/// The most terms that [`taps`] writes out.
const MOST_TAPS: i64 = 16;

type Extents = SmallVec<[usize; 2]>;

struct Unroll<'a, 'g> {
    cx: &'a Rebuild<'g>,
    b: &'a Builder,
    /// Carried arrays that turned out not to be packs at the end of a trip.
    in_memory: RefCell<FxHashSet<Value>>,
    limits: Cell<Limits>,
    /// Says in which nodes the limits are [`WIDE`].
    is_wide: &'a dyn Fn(&Node) -> bool,
}

pub(super) fn run(old: &Graph) -> Graph {
    wholly(old, &|_| false)
}

/// Also unrolls somewhat larger arrays in the nodes that pass a test.
pub(super) fn wholly(old: &Graph, is_wide: &dyn Fn(&Node) -> bool) -> Graph {
    let (in_memory, limits) = (RefCell::default(), Cell::new(USUAL));
    run_pass!(old, |cx| Unroll { cx, b: &cx.b, in_memory, limits, is_wide })
}

/// Unrolls the short loops and sums that `fuse` has since laid bare, and then runs `tidy`.
pub(super) fn again(graph: Graph, tidy: fn(Graph) -> Graph) -> Graph {
    let is_short = |node: &Node| {
        graph.is_counted_loop(node)
            && graph.int(node.inputs[0]).is_some_and(|trips| trips <= USUAL.axis as i64)
            && cost::of_node(&graph, node) <= USUAL.work
    };
    let has_taps =
        |node: &Node| node.op == Op::Reduce(ScalarOp::Add) && taps(&graph, node).is_some();
    if graph.contains(Graph::BODY, &|node| is_short(node) || has_taps(node)) {
        tidy(run(&graph))
    } else {
        graph
    }
}

impl<'g> Pass<'g> for Unroll<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (b, inputs) = (self.b, self.cx.all(&node.inputs));
        let body = |index: &[Value]| self.region(node.regions[0], index);
        let result = match &node.op {
            Op::Map => {
                let shape = self.worth_unrolling(node, &inputs)?;
                let items: Vec<Values> = self.indices(&shape).map(|index| body(&index)).collect();
                let pack =
                    |k| b.pack(&shape, &items.iter().map(|item| item[k]).collect::<Values>());
                return Some((0..node.outputs.len()).map(pack).collect());
            }
            Op::Reduce(ScalarOp::Add) if let Some(taps) = taps(self.cx.old, node) => {
                let terms: Values = (0..taps).map(|k| body(&[b.int(k)])[0]).collect();
                b.add(inputs[1], pairwise_sum(b, &terms))
            }
            Op::Reduce(op) => {
                let shape = self.worth_unrolling(node, &inputs[..1])?;
                self.indices(&shape)
                    .fold(inputs[1], |total, index| b.apply(*op, &[total, body(&index)[0]]))
            }
            Op::Update(axes) => {
                let window = Window::from_inputs(axes, &inputs[1..]);
                let shape = self.worth_unrolling(node, &window.shape())?;
                let items: Vec<_> =
                    self.indices(&shape).map(|index| (body(&index)[0], index)).collect();
                let write = |array, (item, index): &(Value, Values)| {
                    self.write(array, &window.locate(b, index), *item)
                };
                items.iter().fold(inputs[0], write)
            }
            Op::Append if inputs.len() > 1 => {
                let shape = self.worth_unrolling(node, &inputs[1..])?;
                let items: Values = self.indices(&shape).map(|index| body(&index)[0]).collect();
                items.iter().fold(inputs[0], |array, &item| b.append(array, &[], |_| item))
            }
            Op::Write => {
                self.write(inputs[0], &inputs[1..inputs.len() - 1], inputs[inputs.len() - 1])
            }
            Op::Empty(dtype) => self.pack(&self.small(&inputs)?, |_| b.zero(*dtype)),
            Op::Flatten => {
                let items = self.items(inputs[0]).filter(|_| self.is_pack(inputs[0]))?;
                b.pack(&[items.len()], &items)
            }
            Op::Kernel(Routine::MatMul) => {
                let [left, right] =
                    [self.small(&b.shape(inputs[0]))?, self.small(&b.shape(inputs[1]))?];
                self.pack(&[left[0], right[1]], |at| {
                    let term = |k: Values| {
                        b.mul(b.read(inputs[0], &[at[0], k[0]]), b.read(inputs[1], &[k[0], at[1]]))
                    };
                    pairwise_sum(b, &self.indices(&left[1..]).map(term).collect::<Values>())
                })
            }
            Op::Kernel(Routine::Solve) => {
                let side = self.small(&b.shape(inputs[0]))?[0];
                let columns = b.extent(inputs[1], 1);
                let few = self.small(&[columns]).map(|few| few[0]);
                let few = few.or((b.as_int(columns) == Some(0)).then_some(0));
                return Some(solve::solve(b, [inputs[0], inputs[1]], side, few));
            }
            Op::Loop(_) => {
                let outer = self.limits.get();
                self.limits.set(if (self.is_wide)(node) { WIDE } else { outer });
                let results =
                    self.unroll_loop(node, &inputs).or_else(|| self.carry_items(node, &inputs));
                let results = results.or_else(|| Some(self.copy(node, &inputs)));
                self.limits.set(outer);
                return results;
            }
            Op::If if b.as_bool(inputs[0]).is_none() => {
                return Some(self.choose_items(node, inputs[0]));
            }
            _ => return None,
        };
        Some(Values::from_slice(&[result]))
    }
}

impl<'g> Unroll<'_, 'g> {
    fn small(&self, shape: &[Value]) -> Option<Extents> {
        let extent = |&extent: &Value| usize::try_from(self.b.as_int(extent)?).ok();
        let extents: Extents = shape.iter().map(extent).collect::<Option<_>>()?;
        let short = extents.iter().all(|extent| (1..=self.limits.get().axis).contains(extent));
        (short
            && !extents.is_empty()
            && extents.iter().product::<usize>() <= self.limits.get().items)
            .then_some(extents)
    }

    fn worth_unrolling(&self, node: &Node, shape: &[Value]) -> Option<Extents> {
        let (old, extents) = (self.cx.old, self.small(shape)?);
        let count = extents.iter().product::<usize>() as u64;
        // One call on a vector beats several on scalars.
        let calls = old.contains(node.regions[0], &|node| node.op.is_math());
        let work = count.saturating_mul(cost::of_region(old, node.regions[0]));
        (count == 1
            || (work <= self.limits.get().work
                && !(calls && count >= 4 && self.limits.get().axis == USUAL.axis)))
            .then_some(extents)
    }

    /// Every index of an array with these extents, in row-major order.
    fn indices(&self, shape: &[usize]) -> impl Iterator<Item = Values> {
        (0..shape.iter().product()).map(move |position| self.b.unravel(shape, position))
    }

    fn pack(&self, shape: &[usize], item: impl Fn(&[Value]) -> Value) -> Value {
        self.b.pack(shape, &self.indices(shape).map(|index| item(&index)).collect::<Values>())
    }

    /// Whether an array's items are scalars already.
    fn is_pack(&self, array: Value) -> bool {
        let whole = self.b.as_slice(array).map_or(array, |(whole, _)| whole);
        matches!(self.b.made_by(whole), Some((Op::Pack(_), _)))
    }

    fn items(&self, array: Value) -> Option<Values> {
        let shape = self.small(&self.b.shape(array))?;
        Some(self.indices(&shape).map(|index| self.b.read(array, &index)).collect())
    }

    fn write(&self, array: Value, index: &[Value], item: Value) -> Value {
        match (self.b.made_by(array), self.b.constant_position(array, index)) {
            (Some((Op::Pack(shape), mut items)), Some(position))
                if items.len() <= self.limits.get().items =>
            {
                items[position] = item;
                self.b.pack(&shape, &items)
            }
            _ => self.b.write(array, index, item),
        }
    }

    fn unroll_loop(&self, node: &'g Node, inputs: &[Value]) -> Option<Values> {
        let (old, body) = (self.cx.old, node.regions[0]);
        let counted =
            self.b.as_bool(inputs[1]) == Some(true) && old.int(old[body].yields[0]) == Some(1);
        let trips = self.small(&inputs[..1]).filter(|_| counted)?;
        let demands = matches!(&node.op, Op::Loop(info) if info.parallel == Some(true));
        if demands || cost::of_node(old, node) > self.limits.get().work {
            return None;
        }
        if let Op::Loop(info) = &node.op {
            info.name.as_ref().inspect(|name| self.b.remark(format!("loop {name}: unrolled")));
        }
        let trip = |carried: Values, trip: Values| {
            self.region(body, &[&trip[..], &carried].concat())[1..].into()
        };
        Some(self.indices(&trips).fold(inputs[2..].into(), trip))
    }

    /// `values`, with the items of each array that has a shape in `packed` in its place.
    fn spread(&self, values: &[Value], packed: &[Option<Extents>]) -> Values {
        let spread = |(&value, shape): (&Value, &Option<Extents>)| match shape {
            Some(shape) => self.indices(shape).map(|index| self.b.read(value, &index)).collect(),
            None => Values::from_slice(&[value]),
        };
        values.iter().zip(packed).flat_map(spread).collect()
    }

    /// The inverse of [`spread`](Self::spread).
    fn gather(&self, mut values: &[Value], packed: &[Option<Extents>]) -> Values {
        let gather = |shape: &Option<Extents>| {
            let shape = shape.as_deref().unwrap_or_default();
            let items = values.split_off(..shape.iter().product()).expect("they were spread so");
            if shape.is_empty() { items[0] } else { self.b.pack(shape, items) }
        };
        packed.iter().map(gather).collect()
    }

    /// Carries the items of small arrays, for those that each trip makes a pack of.
    fn carry_items(&self, node: &'g Node, inputs: &[Value]) -> Option<Values> {
        let (b, cx, old) = (self.b, self.cx, self.cx.old);
        let (Op::Loop(info), params) = (&node.op, &old[node.regions[0]].params[1..]) else {
            return None;
        };
        loop {
            let shape = |(k, &param): (usize, &Value)| {
                let kept = (0..old.shape(param).len()).all(|axis| !cx.is_own_extent(param, axis));
                let allowed = !self.in_memory.borrow().contains(&param)
                    && !is_argument(old, node.inputs[k + 2]);
                self.small(&b.shape(inputs[k + 2])).filter(|_| kept && allowed)
            };
            let packed: Vec<_> = params.iter().enumerate().map(shape).collect();
            packed.iter().find(|shape| shape.is_some())?;
            let count =
                |shape: &Option<Extents>| shape.as_ref().map_or(1, |shape| shape.iter().product());
            let owners: Values =
                params.iter().zip(&packed).flat_map(|(&p, shape)| vec![p; count(shape)]).collect();
            let keeps = |k: usize, axis| !cx.is_own_extent(owners[k], axis);
            let open = b.begin_loop_keeping(
                info.clone(),
                inputs[0],
                inputs[1],
                &self.spread(&inputs[2..], &packed),
                keeps,
            );
            for (&owner, &item) in owners.iter().zip(&open.carried) {
                old.name_of(owner).inspect(|&name| b.name(item, name.clone()));
            }
            let next = self.region(
                node.regions[0],
                &[&[open.trip], &self.gather(&open.carried, &packed)[..]].concat(),
            );
            let failed =
                (0..params.len()).filter(|&k| packed[k].is_some() && !self.is_pack(next[k + 1]));
            let failed: Values = failed.map(|k| params[k]).collect();
            if failed.is_empty() {
                let results = b.end_loop(open, next[0], &self.spread(&next[1..], &packed));
                return Some(self.gather(&results, &packed));
            }
            self.in_memory.borrow_mut().extend(failed);
            b.abandon_loop(open);
        }
    }

    /// Yields the items of an array that either side of a branch makes a pack of.
    fn choose_items(&self, node: &'g Node, condition: Value) -> Values {
        let b = self.b;
        let sides = [0, 1].map(|side| {
            let branch = b.new_branch();
            (branch, b.within(branch, || self.region(node.regions[side], &[])))
        });
        let shape = |(k, (&first, &second)): (usize, (&Value, &Value))| {
            let suits =
                b.shape(first) == b.shape(second) && (self.is_pack(first) || self.is_pack(second));
            self.small(&b.shape(first))
                .filter(|_| suits && !is_argument(self.cx.old, node.outputs[k]))
        };
        let packed: Vec<_> = sides[0].1.iter().zip(&sides[1].1).enumerate().map(shape).collect();
        let [first, second] = sides
            .map(|(branch, yields)| (branch, b.within(branch, || self.spread(&yields, &packed))));
        self.gather(&b.end_if(condition, (first.0, &first.1), (second.0, &second.1)), &packed)
    }
}

/// The number of terms of a short sum over items that its loop has written one by one. A vector of
/// them could not be loaded until all had reached the cache.
fn taps(graph: &Graph, sum: &Node) -> Option<i64> {
    let (count, body) = (graph.int(sum.inputs[0])?, &graph[sum.parent]);
    let is_fed_back = |read: &Node| {
        let carried = || body.params.iter().position(|&param| param == read.inputs[0]);
        let next = (read.op == Op::Read).then(carried).flatten().and_then(|k| body.yields.get(k));
        next.and_then(|&next| graph.producer(next)).is_some_and(|next| next.op == Op::Write)
    };
    ((USUAL.axis as i64 + 1..=MOST_TAPS).contains(&count)
        && cost::of_node(graph, sum) <= USUAL.work
        && graph.contains(sum.regions[0], &is_fed_back))
    .then_some(count)
}

/// Halves the chain of additions that the next product has to wait for.
pub(super) fn pairwise_sum(b: &Builder, terms: &[Value]) -> Value {
    match terms.split_at(terms.len() / 2) {
        ([], only) => only[0],
        (first, second) => b.add(pairwise_sum(b, first), pairwise_sum(b, second)),
    }
}
