//! Takes short independent rows in the order of their lengths, a tile at a time.
//!
//! The loops over the pairs or triples of a short row mispredict their ends, and are too short for
//! vectors. Among rows of one length they are predicted, and each row can have a lane.

use super::{
    rebuild::{Copy, Pass, Rebuild, run_pass},
    simplify::Facts,
};
use crate::{
    DType, Graph, Leeway, Linear, Node, Op, RegionId, Value, Values,
    analysis::{
        cost,
        independence::{Carry, carries},
        typical,
    },
};

/// The rows in a tile, which should stay in cache.
const TILE: i64 = 2048;

/// Unused places after each bucket, so that they fill different cache sets.
const GAP: i64 = 32;

/// Rows with a greater mean length fill vectors well enough alone, or are better run `abreast`.
const LONGEST_MEAN: i64 = 8;

/// Neither holds for a recurrence over pairs. For rows with one length and with two, this is the
/// greatest mean at which their buckets are full enough.
const LONGEST_NESTED: [i64; 2] = [48, 10];

/// The most items at each place of a row that is copied.
const WIDEST: i128 = 4;

/// A body with more nodes is not worth compiling twice.
const MOST_NODES: usize = 300;

struct Plan<'g> {
    /// The body's first nodes, which find the lengths, and its others.
    head: Vec<&'g Node>,
    rest: Vec<&'g Node>,
    lengths: Values,
    /// The lengths below this have buckets.
    bound: i64,
    /// Where the rows of each length start.
    starts: Values,
    /// The arrays that are read along a row, each with the position of its length.
    columns: Vec<(Value, usize)>,
}

struct Bucket<'a, 'g>(&'a Rebuild<'g>);

pub(super) fn run(graph: Graph) -> Graph {
    let suits = |graph: &Graph, node: &Node| Plan::of(graph, node).is_some();
    graph.for_long_arguments(suits, |graph| {
        super::simplify::run(&run_pass!(&graph, |cx| Bucket(cx)))
    })
}

impl<'g> Pass<'g> for Bucket<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b, plan) = (self.0, &self.0.b, Plan::of(self.0.old, node)?);
        let (Op::Loop(info), body) = (&node.op, node.regions[0]) else { return None };
        b.remark("takes short rows in the order of their lengths");
        if cx.old.has_effect(node) {
            b.take_leeway(Leeway::REORDER);
        }
        let bound = b.int(plan.bound);
        let buckets = b.product(&vec![bound; plan.lengths.len()]);
        Some(cx.in_tiles(node, b.int(TILE), |first, count, carried| {
            let [sizes, members] = self.sort(&plan, node, [first, count], [bound, buckets]);
            // Without lengths, the rows are the long ones, which are read where they are.
            let rows = |bucket, lengths: &[Value], carried: &[Value]| {
                let size = b.cast(b.read(sizes, &[bucket]), DType::I64);
                let row =
                    |member| b.add(first, b.cast(b.read(members, &[bucket, member]), DType::I64));
                let run = || {
                    let (info, tables) = match lengths {
                        [] => (info.part(), Values::new()),
                        _ => (info.for_lanes(), plan.tabulate(cx, body, size, row, lengths)),
                    };
                    cx.repeat_like(body, info, size, carried, |member, carried| {
                        plan.enter(cx, body, &[&[row(member)], carried].concat(), lengths);
                        let trip = Trip { cx, plan: &plan, tables: &tables, member };
                        plan.rest.iter().for_each(|node| trip.node(node));
                        cx.all(&cx.old[body].yields[1..])
                    })
                };
                b.branch(b.gt(size, b.int(0)), run, || carried.into())
            };
            let bucketed =
                cx.repeat_like(body, info.part(), buckets, carried, |bucket, carried| {
                    let digits = [b.modulo(bucket, bound), b.div(bucket, bound)];
                    rows(bucket, &digits[..plan.lengths.len()], carried)
                });
            rows(buckets, &[], &bucketed)
        }))
    }
}

impl<'g> Bucket<'_, 'g> {
    /// The size of each bucket, and its rows counted from `first`. The last takes the long rows.
    fn sort(
        &self,
        plan: &Plan<'g>,
        node: &Node,
        [first, count]: [Value; 2],
        [bound, buckets]: [Value; 2],
    ) -> [Value; 2] {
        let (cx, b) = (self.0, &self.0.b);
        let all = b.add(buckets, b.int(1));
        let initial =
            [b.map(&[all], |_| b.zero(DType::U16)), b.empty(DType::U16, &[all, b.int(TILE + GAP)])];
        let sorted = b.repeat(count, &initial, |row, now| {
            cx.bind(cx.old[node.regions[0]].params[0], b.add(first, row));
            plan.head.iter().for_each(|node| Copy(cx).node(node));
            // In this order the processor fetches ahead, which it cannot in that of the buckets.
            for &(array, k) in &plan.columns {
                let (array, start) = (cx.get(array), cx.get(plan.starts[k]));
                let mut inputs = Values::from_slice(&[array, start]);
                inputs.extend((1..b.rank(array)).map(|_| b.int(0)));
                let touch = || {
                    b.push(Op::Touch, &inputs, &[]);
                    Values::new()
                };
                b.branch(cx.exists(array, &inputs[1..]), touch, Values::new);
            }
            let lengths = plan.lengths.iter().map(|length| cx.get(*length));
            let fits = b.all(lengths.clone().map(|length| b.in_range(length, bound)));
            let digits = lengths.rfold(b.int(0), |higher, own| b.add(b.mul(higher, bound), own));
            let bucket = b.select(fits, digits, buckets);
            let size = b.cast(b.read(now[0], &[bucket]), DType::I64);
            Values::from_slice(&[
                b.write(now[0], &[bucket], b.cast(b.add(size, b.int(1)), DType::U16)),
                b.write(now[1], &[bucket, size], b.cast(row, DType::U16)),
            ])
        });
        [sorted[0], sorted[1]]
    }
}

/// One row's trip, which reads its items from a bucket's tables if it has any.
struct Trip<'a, 'g> {
    cx: &'a Rebuild<'g>,
    plan: &'a Plan<'g>,
    /// One for each of the plan's columns.
    tables: &'a [Value],
    member: Value,
}

impl<'g> Pass<'g> for Trip<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let (cx, b) = (self.cx, &self.cx.b);
        let mut columns = self.plan.columns.iter().zip(self.tables);
        let (&(_, k), &table) =
            columns.find(|(column, _)| self.plan.reads(cx.old, node, **column))?;
        let mut index = cx.all(&node.inputs[1..]);
        let place = cx.old.linear(node.inputs[1]).plus(-1, &Linear::atom(self.plan.starts[k]))?;
        index[0] = cx.sum(&place);
        index.push(self.member);
        // `simplify` nearly always proves that the item is the row's own.
        Some(b.branch(
            b.in_range(index[0], b.extent(table, 0)),
            || Values::from_slice(&[b.read(table, &index)]),
            || Copy(cx).copy(node, &cx.all(&node.inputs)),
        ))
    }
}

impl<'g> Plan<'g> {
    /// Makes the head of a trip again, but for its checks and the lengths that are known.
    fn enter(&self, cx: &Rebuild<'g>, body: RegionId, params: &[Value], lengths: &[Value]) {
        cx.bind_all(&cx.old[body].params, params);
        for node in self.head.iter().filter(|node| !node.op.has_effect()) {
            let known = self.lengths.iter().zip(lengths).find(|(old, _)| node.outputs[0] == **old);
            known.map_or_else(|| Copy(cx).node(node), |(&old, &new)| cx.bind(old, new));
        }
    }

    /// Copies the rows of a bucket so that they lie side by side: the last axis is the member.
    fn tabulate(
        &self,
        cx: &Rebuild<'g>,
        body: RegionId,
        size: Value,
        row: impl Fn(Value) -> Value,
        lengths: &[Value],
    ) -> Values {
        let b = &cx.b;
        let starts = b.map_many(&[size], |member| {
            self.enter(cx, body, &[row(member[0])], lengths);
            cx.all(&self.starts)
        });
        let table = |&(array, k): &(Value, usize)| {
            let array = cx.get(array);
            let shape = [&[lengths[k]], &b.shape(array)[1..], &[size]].concat();
            b.map(&shape, |at| {
                let (member, mut index) = (&at[at.len() - 1..], at[..at.len() - 1].to_vec());
                index[0] = b.add(b.read(starts[k], member), index[0]);
                b.read(array, &index)
            })
        };
        self.columns.iter().map(table).collect()
    }

    /// Whether a node reads an array at some distance from the start of a row.
    fn reads(&self, graph: &Graph, node: &Node, (array, k): (Value, usize)) -> bool {
        node.op == Op::Read
            && node.inputs[0] == array
            && graph.linear(node.inputs[1]).factor(self.starts[k]) == 1
    }

    /// Finds the arrays of few items to a place that the head has checked to hold the rows.
    fn find_columns(&mut self, graph: &Graph, body: RegionId) {
        let mut facts = Facts::default();
        for check in self.head.iter().filter(|node| node.op.has_effect()) {
            facts.assume(graph, check.inputs[0], true);
        }
        graph.walk(body, &mut |node| {
            for k in (0..self.lengths.len()).filter(|_| node.op == Op::Read) {
                let (array, shape) = (node.inputs[0], graph.shape(node.inputs[0]));
                let end = graph.producer(self.lengths[k]).expect("it is a difference").inputs[0];
                let is_new =
                    self.reads(graph, node, (array, k)) && !self.columns.contains(&(array, k));
                if is_new
                    && graph.depth(array) < graph[body].depth
                    && shape[1..]
                        .iter()
                        .map(|&own| graph.interval(own).high.min(1 << 8))
                        .product::<i128>()
                        <= WIDEST
                    && facts.is_natural(graph, self.starts[k])
                    && facts.is_ordered(graph, self.starts[k], end, 0)
                    && facts.is_ordered(graph, end, shape[0], 0)
                {
                    self.columns.push((array, k));
                }
            }
        });
    }

    fn of(graph: &'g Graph, node: &Node) -> Option<Self> {
        let body = *node.regions.first().filter(|_| graph.is_counted_loop(node))?;
        let (mut head, carried): (Vec<_>, _) =
            (graph.nodes(body).collect(), &graph[body].params[1..]);
        let length =
            |node: &&Node| Some((*node.outputs.first()?, typical::row_length(graph, node)?));
        let (lengths, means): (Values, Vec<_>) = head.iter().filter_map(length).unzip();
        let last = head.iter().rposition(|node| length(node).is_some())?;
        let rest = head.split_off(last + 1);
        let is_plain = |node: &&Node| {
            matches!(node.op, Op::Scalar(_) | Op::Read | Op::Slice(_) | Op::Check(_))
                && !node.inputs.iter().any(|input| carried.contains(input))
        };
        let is_recurrence =
            |inner: &Node| matches!(inner.op, Op::Loop(_)) && carries(graph, inner).is_err();
        // A single pass that may be reordered takes one vector, and has no end to mispredict.
        let is_slow = |inner: &Node| {
            let nests = || graph.contains(inner.regions[0], &|node| cost::loops(graph, node));
            cost::repeats(inner).iter().any(|&extent| graph.depth(extent) >= graph[body].depth)
                && graph.interval(inner.inputs[0]).high > 1
                && (is_recurrence(inner) || nests() && is_short(graph, inner))
        };
        // Lanes cannot make arrays. Those with functions are yet to be fused.
        let is_obstacle = |node: &Node| match node.op {
            Op::Map => !graph.contains(node.regions[0], &|inner| inner.op.is_math()),
            Op::Empty(_) | Op::Pack(_) | Op::Append | Op::Kernel(_) => true,
            _ => graph.is_ordered(node) && !node.op.has_effect(),
        };
        let is_nested_recurrence =
            |outer: &Node| is_recurrence(outer) && graph.contains(outer.regions[0], &is_recurrence);
        let mean = means.into_iter().max()?;
        (mean <= *LONGEST_NESTED.get(lengths.len() - 1)?
            && (mean <= LONGEST_MEAN || graph.contains(body, &is_nested_recurrence))
            && graph.size(body) <= MOST_NODES
            && typical::extent(graph, node.inputs[0]).is_none_or(|rows| rows >= TILE)
            && head.iter().all(is_plain)
            && graph.contains(body, &is_slow)
            && !graph.contains(body, &is_obstacle)
            && (graph.may_reorder_checks() || !graph.has_effect(node))
            && !carries(graph, node).ok()?.contains(&Carry::Appended))
        .then_some(())?;
        let starts =
            lengths.iter().filter_map(|&length| Some(graph.producer(length)?.inputs[1])).collect();
        let bound = if lengths.len() > 1 { 16 } else { typical::covering(2 * mean).max(32) };
        let mut plan = Self { head, rest, lengths, bound, starts, columns: Vec::new() };
        plan.find_columns(graph, body);
        Some(plan)
    }
}

/// Whether a node repeats along a short row, as opposed to over the blocks of a long sum.
fn is_short(graph: &Graph, node: &Node) -> bool {
    typical::count(graph, cost::repeats(node)).is_some_and(|trips| trips > 1)
}
