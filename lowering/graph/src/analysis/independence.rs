//! Whether the trips of a loop can run in any order.
//!
//! Trips communicate only through what the loop carries, so it is enough to follow each carried
//! value through the body.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::{Definition, Graph, Linear, Node, Op, RegionId, ScalarOp, Value, Window};

/// A way of carrying a value that leaves trips independent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Carry {
    /// An array of which each trip touches its own part, and perhaps reads what none writes.
    Partitioned,
    /// An array that trips add to and never look at.
    Appended,
    /// A scalar that trips combine their own with, by an operation that may be reordered.
    Reduced,
}

/// How each value of a loop is carried, or why its trips must run in order.
pub(crate) fn carries(graph: &Graph, node: &Node) -> Result<SmallVec<[Carry; 4]>, String> {
    let body = node.regions[0];
    if graph.int(graph[body].yields[0]) != Some(1) {
        return Err("whether it goes on depends on each trip".to_owned());
    }
    if graph.is_endless(node) {
        return Err("it never ends".to_owned());
    }
    if graph.contains(body, &|node| matches!(node.op, Op::Trace(_))) {
        return Err("it is traced".to_owned());
    }
    let is_vouched_for = matches!(&node.op, Op::Loop(info) if info.independent);
    let classify = |(k, &param): (usize, &Value)| {
        let carry = match (graph.ty(param).is_array(), is_vouched_for) {
            (true, false) => Versions::of(graph, body, k).and_then(|all| all.carry(graph, body)),
            (true, true) => Versions::of(graph, body, k)
                .map(|all| if all.appends() { Carry::Appended } else { Carry::Partitioned }),
            (false, false) => exact_reduction(graph, body, k).map(|_| Carry::Reduced),
            (false, true) => reduction(graph, body, k).map(|_| Carry::Reduced),
        };
        carry.ok_or_else(|| format!("a trip needs {} from the one before", describe(graph, param)))
    };
    graph[body].params[1..].iter().enumerate().map(classify).collect()
}

/// A carried value as users know it.
pub(crate) fn describe(graph: &Graph, value: Value) -> String {
    graph.name_of(value).map_or("a value".to_owned(), |name| format!("`{name}`"))
}

/// The operation, if carried scalar `k` is only ever combined with others by that one.
pub(crate) fn reduction(graph: &Graph, body: RegionId, k: usize) -> Option<ScalarOp> {
    let (total, mut op) = (graph[body].params[k + 1], None);
    (combined(graph, body, total, &mut op)? == k + 1).then_some(())?;
    op.filter(|op| op.identity(graph.dtype(total)).is_some())
}

/// Where among a region's yields a scalar ends, if one operation is all that is done with it.
fn combined(
    graph: &Graph,
    region: RegionId,
    mut current: Value,
    op: &mut Option<ScalarOp>,
) -> Option<usize> {
    loop {
        let uses = |region| use_count(graph, region, |value| value == current);
        let is_user = |node: &&Node| {
            node.inputs.contains(&current) || node.regions.iter().any(|&own| uses(own) > 0)
        };
        let Some(user) = graph.nodes(region).find(is_user) else {
            return graph[region]
                .yields
                .iter()
                .position(|&last| last == current)
                .filter(|_| uses(region) == 1);
        };
        let (k, own_uses) = match (&user.op, &user.regions[..]) {
            (&Op::Scalar(own), _) => {
                (op.replace(own).is_none_or(|before| before == own).then_some(0)?, 1)
            }
            (Op::Loop(_), &[body]) => {
                let k = user.inputs[2..].iter().position(|&initial| initial == current)?;
                (
                    (combined(graph, body, graph[body].params[k + 1], op)? == k + 1)
                        .then_some(k)?,
                    1,
                )
            }
            (Op::If, &[first, second]) => {
                let k = combined(graph, first, current, op)?;
                (
                    (combined(graph, second, current, op)? == k).then_some(k)?,
                    uses(first) + uses(second),
                )
            }
            _ => return None,
        };
        (uses(region) == own_uses).then_some(())?;
        current = user.outputs[k];
    }
}

/// As [`reduction`], if the order makes no difference or the user has said that it may change.
pub(crate) fn exact_reduction(graph: &Graph, body: RegionId, k: usize) -> Option<ScalarOp> {
    let rounds = graph.dtype(graph[body].params[k + 1]).is_float() && !graph.fastmath;
    reduction(graph, body, k).filter(|op| !(rounds && matches!(op, ScalarOp::Add | ScalarOp::Mul)))
}

/// `Min` or `Max`, and the item, if carried scalar `k` is nothing but the first of the best so far.
pub(crate) fn running_best(graph: &Graph, body: RegionId, k: usize) -> Option<(ScalarOp, Value)> {
    let (best, next) = (graph[body].params[k + 1], graph[body].yields[k + 1]);
    let (ScalarOp::Select, &[beats, item, kept]) = graph.scalar_op(next)? else { return None };
    let op = match graph.scalar_op(beats).filter(|_| kept == best)? {
        (ScalarOp::Lt, compared) if *compared == [best, item] => ScalarOp::Max,
        (ScalarOp::Lt, compared) if *compared == [item, best] => ScalarOp::Min,
        _ => return None,
    };
    (use_count(graph, body, |value| [best, beats, next].contains(&value)) == 4)
        .then_some((op, item))
}

/// How many inputs and yields within a region pass `test`.
pub(crate) fn use_count(graph: &Graph, region: RegionId, test: impl Fn(Value) -> bool) -> usize {
    let mut total = 0;
    graph.uses(region, &mut |value| total += usize::from(test(value)));
    total
}

/// The successive values of one carried array during a trip.
#[derive(Default)]
pub(crate) struct Versions<'g> {
    pub all: FxHashSet<Value>,
    /// The nodes that read, write or append to a version, or take a view of it.
    pub users: Vec<&'g Node>,
    /// How often a version is passed into or out of a region as the same array.
    handovers: usize,
}

impl<'g> Versions<'g> {
    /// Follows carried array `k`; `None` unless each trip yields a changed form of what it got.
    pub fn of(graph: &'g Graph, body: RegionId, k: usize) -> Option<Self> {
        let mut versions = Self::default();
        versions.follow_loop(graph, body, k).then_some(versions)
    }

    /// The array that a loop or branch turns into its result `k`, and its versions there, if nothing
    /// else in the node can see them.
    pub fn through(graph: &'g Graph, node: &'g Node, k: usize) -> Option<(Value, Self)> {
        let mut array = node.outputs[k];
        while graph.depth(array) > graph[node.parent].depth || array == node.outputs[k] {
            let source = graph.producer(array)?;
            let k = source.outputs.iter().position(|&output| output == array)?;
            array = match source.op {
                Op::Write | Op::Update(_) | Op::Append => source.inputs[0],
                Op::Loop(_) => source.inputs[k + 2],
                Op::If => graph[source.regions[0]].yields[k],
                _ => return None,
            };
        }
        let mut versions = Self::default();
        versions.all.insert(array);
        let is_followed =
            versions.follow_node(graph, node) && versions.all.contains(&node.outputs[k]);
        let is_version = |value: &Value| versions.all.contains(value);
        let inside = node.regions.iter().map(|&own| use_count(graph, own, |own| is_version(&own)));
        let uses = node.inputs.iter().filter(|own| is_version(own)).count() + inside.sum::<usize>();
        let is_only_result = node.outputs.iter().filter(|own| is_version(own)).count() == 1;
        (is_followed && is_only_result && uses == versions.users.len() + versions.handovers)
            .then_some((array, versions))
    }

    fn follow_loop(&mut self, graph: &'g Graph, body: RegionId, k: usize) -> bool {
        self.all.insert(graph[body].params[k + 1]);
        self.handovers += 1;
        self.follow(graph, body) && self.all.contains(&graph[body].yields[k + 1])
    }

    fn follow(&mut self, graph: &'g Graph, region: RegionId) -> bool {
        graph.nodes(region).all(|node| self.follow_node(graph, node))
    }

    fn follow_node(&mut self, graph: &'g Graph, node: &'g Node) -> bool {
        let position = node.inputs.iter().position(|input| self.all.contains(input));
        if let (Op::Loop(_), Some(position)) = (&node.op, position) {
            self.all.insert(node.outputs[position - 2]);
            self.handovers += 1;
            return self.follow_loop(graph, node.regions[0], position - 2);
        }
        let followed = node.regions.iter().all(|&inner| self.follow(graph, inner));
        if let [first, second] = node.regions[..] {
            for (k, &output) in node.outputs.iter().enumerate() {
                if [first, second].iter().all(|&side| self.all.contains(&graph[side].yields[k])) {
                    self.all.insert(output);
                    self.handovers += 2;
                }
            }
        } else if position == Some(0) {
            self.users.push(node);
            if matches!(node.op, Op::Write | Op::Update(_) | Op::Append) {
                self.all.insert(node.outputs[0]);
            }
        }
        followed
    }

    /// Whether [`users`](Self::users) are all the nodes that can see a version's items.
    pub fn is_complete(&self, graph: &Graph, body: RegionId) -> bool {
        use_count(graph, body, |value| self.all.contains(&value))
            == self.users.len() + self.handovers
    }

    /// Whether trips write items in place, and see none.
    pub fn only_written(&self, graph: &Graph, body: RegionId) -> bool {
        self.users.iter().all(|user| matches!(user.op, Op::Write | Op::Update(_)))
            && self.is_complete(graph, body)
    }

    /// Whether any trip appends.
    pub fn appends(&self) -> bool {
        self.users.iter().any(|user| user.op == Op::Append)
    }

    /// Whether trips only append, and never ask how long the array is.
    pub fn only_appended(&self, graph: &Graph, body: RegionId) -> bool {
        let is_length = |value| matches!(graph.definition(value), Definition::Extent(of, _) if self.all.contains(&of));
        self.users.iter().all(|user| user.op == Op::Append)
            && use_count(graph, body, is_length) == 0
    }

    /// How the array is carried, if that leaves trips independent.
    pub fn carry(&self, graph: &Graph, body: RegionId) -> Option<Carry> {
        if !self.is_complete(graph, body) {
            return None;
        }
        if self.appends() {
            return self.only_appended(graph, body).then_some(Carry::Appended);
        }
        let trip = graph[body].params[0];
        let separates_trips = |index: &Linear| {
            let fixed =
                |&(atom, _): &(Value, i64)| atom == trip || graph.depth(atom) < graph[body].depth;
            // A huge factor could wrap round to the same index.
            (1..1 << 32).contains(&index.factor(trip).unsigned_abs())
                && index.terms.iter().all(fixed)
        };
        let users = self.meeting_writes(graph, body);
        let partitions =
            |axis| common_index(graph, &users, axis).is_some_and(|own| separates_trips(&own));
        let rank = graph.shape(users.first()?.inputs[0]).len();
        (0..rank).any(partitions).then_some(Carry::Partitioned)
    }

    /// The users, but for those that read another row of a table than the one that the loop writes.
    pub fn meeting_writes(&self, graph: &Graph, body: RegionId) -> Vec<&'g Node> {
        let mut users = self.users.clone();
        let writers: Vec<_> = users
            .iter()
            .copied()
            .filter(|user| matches!(user.op, Op::Write | Op::Update(_)))
            .collect();
        let is_fixed =
            |row: &Linear| row.terms.iter().all(|term| graph.depth(term.0) < graph[body].depth);
        for axis in 0..writers.first().map_or(0, |first| graph.shape(first.inputs[0]).len()) {
            let Some(row) = common_index(graph, &writers, axis).filter(is_fixed) else { continue };
            users.retain(|user| {
                let gap = single_index(graph, user, axis).and_then(|own| own.plus(-1, &row));
                gap.is_none_or(|gap| !gap.terms.is_empty() || gap.offset == 0)
            });
        }
        users
    }
}

/// The one index along `axis` at which all these nodes touch their first inputs.
fn common_index(graph: &Graph, nodes: &[&Node], axis: usize) -> Option<Linear> {
    let mut indices = nodes.iter().map(|node| single_index(graph, node, axis));
    let first = indices.next()??;
    indices.all(|index| index.as_ref() == Some(&first)).then_some(first)
}

/// The one index along `axis` at which a node touches its first input, if there is only one.
fn single_index(graph: &Graph, node: &Node, axis: usize) -> Option<Linear> {
    if let Op::Slice(sources) | Op::Update(sources) = &node.op {
        let window = Window::from_inputs(sources, &node.inputs[1..]);
        let mut along = window.axes.iter().filter(|own| own.source == Some(axis));
        if along.any(|own| graph.int(own.extent) != Some(1)) {
            return None;
        }
    }
    let indexes = matches!(node.op, Op::Read | Op::Write | Op::Slice(_) | Op::Update(_));
    indexes.then(|| graph.linear(node.inputs[axis + 1]))
}
