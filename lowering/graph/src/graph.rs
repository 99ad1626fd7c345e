//! The graph: arenas of values, nodes and regions.

use std::{ops::Index, sync::Arc};

use smallvec::SmallVec;

use crate::{DType, Data, Interval, Leeway, Linear, MachineOp, Op, Scalar, ScalarOp, Type};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(pub(crate) u32);

        impl $name {
            /// Its position in the graph's arena, for side tables.
            pub const fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// A scalar, vector or array, defined once.
    Value;
    /// A [`Node`].
    NodeId;
    /// A [`Region`].
    RegionId;
}

/// A short list of values.
pub type Values = SmallVec<[Value; 4]>;

/// The extents of an array: one `i64` scalar for each axis.
pub type Shape = Values;

/// Where in the source a node came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Place {
    /// A position in [`Graph::sources`].
    pub source: u32,
    /// Counted from 1; 0 where the source has no lines.
    pub line: u32,
}

/// Something that a pass did or could not do, for users to read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    /// What it is about.
    pub place: Place,
    /// A phrase such as "vectorised, 8 lanes".
    pub text: String,
}

/// One operation, with its inputs, results and nested regions.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Node {
    pub op: Op,
    pub inputs: Values,
    pub outputs: Values,
    pub regions: SmallVec<[RegionId; 2]>,
    pub place: Place,
    /// The region that lists this node.
    pub parent: RegionId,
}

/// A sequence of nodes, which may use any value of the regions around it.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Region {
    pub params: Values,
    pub nodes: Vec<NodeId>,
    pub yields: Values,
    /// The number of regions around this one.
    pub depth: u32,
    /// The node that it belongs to; none for the body.
    pub owner: Option<NodeId>,
}

/// Where a value comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Definition {
    /// A constant, which belongs to no region.
    Constant(Scalar),
    /// A parameter of a region.
    Param(RegionId),
    /// A result of a node.
    Output(NodeId),
    /// The extent of an array along an axis, where no other value is known to equal it.
    Extent(Value, u8),
}

#[derive(Clone, Debug)]
pub(crate) struct ValueInfo {
    pub ty: Type,
    pub definition: Definition,
    pub shape: Shape,
    pub interval: Interval,
    pub linear: Option<Box<Linear>>,
    pub name: Option<Arc<str>>,
}

/// An argument of the whole graph.
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    /// Its value on entry.
    pub value: Value,
    /// For an array that the call writes, what it holds on exit.
    pub written: Option<Value>,
}

/// A whole program.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    /// Its name in dumps and profiles.
    pub name: Arc<str>,
    /// Whether floating-point arithmetic may be reassociated and contracted.
    pub fastmath: bool,
    /// The leeway that passes have taken.
    pub leeway_taken: Leeway,
    /// Whether longer arguments than it was specialised to deserve code of their own.
    pub wants_short_arguments: bool,
    /// The files, or the parts of a model, that places refer to.
    pub sources: Vec<Arc<str>>,
    /// The constant arrays.
    pub data: Vec<Arc<Data>>,
    /// The arguments, in order.
    pub parameters: Vec<Parameter>,
    /// What the passes so far have to tell.
    pub remarks: Vec<Remark>,
    /// For each parameter that may hold row splits, the mean difference between neighbouring items
    /// that a call had. It is a hint, and need not be true of the next.
    pub(crate) mean_steps: Vec<Option<u32>>,
    /// Whether all the arrays of that call were short.
    pub(crate) has_short_arguments: bool,
    /// The leeway that passes may take.
    pub(crate) leeway: Leeway,
    /// What it is the gradient of, until a pass has changed it.
    pub(crate) primal: Option<Arc<crate::passes::differentiate::Primal>>,
    pub(crate) values: Vec<ValueInfo>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) regions: Vec<Region>,
}

impl Graph {
    /// The outermost region. It yields the results.
    pub const BODY: RegionId = RegionId(0);

    /// One more than the highest [`Value::index`].
    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.values[value.index()].ty
    }

    /// The type of a value's items.
    pub fn dtype(&self, value: Value) -> DType {
        self.ty(value).dtype
    }

    /// The extents of a value. Equal values mean equal extents, but an extent that no node takes
    /// as an input is not computed.
    pub fn shape(&self, value: Value) -> &[Value] {
        &self.values[value.index()].shape
    }

    /// Where a value comes from.
    pub fn definition(&self, value: Value) -> Definition {
        self.values[value.index()].definition
    }

    /// The name that the source gives a value.
    pub fn name_of(&self, value: Value) -> Option<&Arc<str>> {
        self.values[value.index()].name.as_ref()
    }

    /// The value of a constant.
    pub fn constant(&self, value: Value) -> Option<Scalar> {
        match self.definition(value) {
            Definition::Constant(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// The constant that a scalar is, or that every lane of a vector is.
    pub fn uniform_constant(&self, value: Value) -> Option<Scalar> {
        let splat =
            self.producer(value).filter(|own| matches!(own.op, Op::Machine(MachineOp::Splat(_))));
        self.constant(splat.map_or(value, |splat| splat.inputs[0]))
    }

    /// The value of an integer or boolean constant that fits an `i64`.
    pub fn int(&self, value: Value) -> Option<i64> {
        self.constant(value)?.as_int()?.try_into().ok()
    }

    /// The bounds of an integer or boolean scalar, wherever it is used.
    pub fn interval(&self, value: Value) -> Interval {
        self.values[value.index()].interval
    }

    /// An `i64` scalar as a sum of multiples of others.
    pub fn linear(&self, value: Value) -> Linear {
        match (&self.values[value.index()].linear, self.int(value)) {
            (Some(linear), _) => (**linear).clone(),
            (None, Some(constant)) => Linear::constant(constant),
            (None, None) => Linear::atom(value),
        }
    }

    /// Whether two indices differ by a constant along some axis.
    pub(crate) fn are_distinct(&self, first: &[Value], second: &[Value]) -> bool {
        let gap = |(&a, &b): (&Value, &Value)| self.linear(a).plus(-1, &self.linear(b));
        first.iter().zip(second).filter_map(gap).any(|gap| gap.terms.is_empty() && gap.offset != 0)
    }

    /// The node that has `value` as a result.
    pub fn producer(&self, value: Value) -> Option<&Node> {
        match self.definition(value) {
            Definition::Output(node) => Some(&self[node]),
            _ => None,
        }
    }

    /// The scalar operation that computes `value`, with its operands.
    pub fn scalar_op(&self, value: Value) -> Option<(ScalarOp, &[Value])> {
        match self.producer(value)? {
            Node { op: Op::Scalar(op), inputs, .. } => Some((*op, inputs)),
            _ => None,
        }
    }

    /// The index, if `value` tests whether it is negative.
    pub fn sign_tested(&self, value: Value) -> Option<Value> {
        let (ScalarOp::Lt, &[index, bound]) = self.scalar_op(value)? else { return None };
        (self.int(bound) == Some(0)).then_some(index)
    }

    /// The index and the extent, if `value` is an index that counts from the end when negative.
    pub fn wrapped_index(&self, value: Value) -> Option<[Value; 2]> {
        let (ScalarOp::Select, &[is_negative, from_end, index]) = self.scalar_op(value)? else {
            return None;
        };
        let (ScalarOp::Add, terms) = self.scalar_op(from_end)? else { return None };
        let extent = terms[1 - terms.iter().position(|&term| term == index)?];
        let is_index = self.ty(index) == Type::INDEX && self.interval(extent).low >= 0;
        (is_index && self.sign_tested(is_negative) == Some(index)).then_some([index, extent])
    }

    /// Whether a value is a list that has just been made, and is empty.
    pub(crate) fn is_new_list(&self, value: Value) -> bool {
        self.producer(value).is_some_and(|node| matches!(node.op, Op::Empty(_)))
            && matches!(self.shape(value), &[length] if self.int(length) == Some(0))
    }

    /// The array, if `value` is its own extent and so is defined with it; otherwise `value`.
    pub fn defined_with(&self, value: Value) -> Value {
        if let Definition::Extent(array, _) = self.definition(value) { array } else { value }
    }

    /// The region that defines `value`; the body for a constant.
    pub fn region_of(&self, value: Value) -> RegionId {
        match self.definition(value) {
            Definition::Constant(_) => Self::BODY,
            Definition::Param(region) => region,
            Definition::Output(node) => self[node].parent,
            Definition::Extent(array, _) => self.region_of(array),
        }
    }

    /// The number of regions around the one that defines `value`.
    pub fn depth(&self, value: Value) -> u32 {
        self[self.region_of(value)].depth
    }

    /// The nodes of a region, in order.
    pub fn nodes(&self, region: RegionId) -> impl DoubleEndedIterator<Item = &Node> + Clone {
        self[region].nodes.iter().map(|&node| &self[node])
    }

    /// Visits every node in a region, at any depth, each before those inside it.
    pub fn walk<'g>(&'g self, region: RegionId, visit: &mut impl FnMut(&'g Node)) {
        for node in self.nodes(region) {
            visit(node);
            node.regions.iter().for_each(|&inner| self.walk(inner, visit));
        }
    }

    /// Whether any node in a region, at any depth, passes `test`.
    pub fn contains(&self, region: RegionId, test: &impl Fn(&Node) -> bool) -> bool {
        self.nodes(region).any(|node| self.is_or_contains(node, test))
    }

    /// Whether a node, or any inside it, passes `test`.
    pub fn is_or_contains(&self, node: &Node, test: &impl Fn(&Node) -> bool) -> bool {
        test(node) || node.regions.iter().any(|&inner| self.contains(inner, test))
    }

    /// Whether a node, or any inside it, matters even when its results are unused.
    pub fn has_effect(&self, node: &Node) -> bool {
        self.is_or_contains(node, &|node| node.op.has_effect())
    }

    /// The first check that every call fails, if it gets that far.
    pub fn certain_failure(&self) -> Option<&Node> {
        let fails =
            |node: &&Node| matches!(node.op, Op::Check(_)) && self.int(node.inputs[0]) == Some(0);
        self.nodes(Self::BODY).find(fails)
    }

    /// What `pass` makes of the graph, if some node `suits` it and the arguments are long. If they
    /// are short, notes that long ones should get code of their own.
    pub(crate) fn for_long_arguments(
        mut self,
        suits: impl Fn(&Self, &Node) -> bool,
        pass: impl FnOnce(Self) -> Self,
    ) -> Self {
        let suits = self.contains(Self::BODY, &|node| suits(&self, node));
        self.wants_short_arguments |= suits && self.has_short_arguments;
        if suits && !self.has_short_arguments { pass(self) } else { self }
    }

    /// Whether a pass may change the order of checks, if it then says so to its builder.
    pub(crate) fn may_reorder_checks(&self) -> bool {
        self.leeway.has(Leeway::REORDER)
    }

    /// Whether the node itself may fail, be seen or never end, so that its turn matters.
    pub(crate) fn is_ordered(&self, node: &Node) -> bool {
        node.op.has_effect() || self.is_endless(node)
    }

    /// Whether a node is a loop without a trip limit.
    pub(crate) fn is_endless(&self, node: &Node) -> bool {
        matches!(node.op, Op::Loop(_)) && self.int(node.inputs[0]) == Some(i64::MAX)
    }

    /// Whether a node is, or lies inside, a loop that is [meant for lanes](crate::LoopInfo::is_for_lanes).
    pub(crate) fn is_in_lanes(&self, node: &Node) -> bool {
        let is_for_lanes = |node: &Node| matches!(&node.op, Op::Loop(info) if info.is_for_lanes);
        is_for_lanes(node) || self.around(node).any(is_for_lanes)
    }

    /// The nodes that a node lies inside, from the nearest outwards.
    pub(crate) fn around(&self, node: &Node) -> impl Iterator<Item = &Node> {
        let owner = |node: &Node| self[node.parent].owner.map(|owner| &self[owner]);
        std::iter::successors(owner(node), move |node| owner(node))
    }

    /// Those of the nodes [around](Self::around) a node that lie inside `region`.
    pub(crate) fn around_within(
        &self,
        node: &Node,
        region: RegionId,
    ) -> impl Iterator<Item = &Node> {
        self.around(node).take_while(move |outer| !outer.regions.contains(&region))
    }

    /// Whether a node lies inside one that repeats.
    pub(crate) fn is_repeated(&self, node: &Node) -> bool {
        self.around(node).any(|outer| outer.op.repeats())
    }

    /// Whether a region is another, or lies around it.
    pub(crate) fn encloses(&self, outer: RegionId, inner: RegionId) -> bool {
        let parent = |&region: &RegionId| self[region].owner.map(|owner| self[owner].parent);
        std::iter::successors(Some(inner), parent).any(|region| region == outer)
    }

    /// Whether a node is a loop that is always entered and makes all its trips.
    pub fn is_counted_loop(&self, node: &Node) -> bool {
        let holds = |condition| self.int(condition) == Some(1);
        matches!(node.op, Op::Loop(_))
            && !self.is_endless(node)
            && holds(node.inputs[1])
            && holds(self[node.regions[0]].yields[0])
    }

    /// Visits every use of a value in a region, at any depth: as an input or as a yield.
    pub fn uses(&self, region: RegionId, visit: &mut impl FnMut(Value)) {
        for node in self.nodes(region) {
            node.inputs.iter().for_each(|&input| visit(input));
            node.regions.iter().for_each(|&inner| self.uses(inner, visit));
        }
        self[region].yields.iter().for_each(|&value| visit(value));
    }

    /// Visits those of a region's [`uses`](Self::uses) that are of values defined outside it.
    pub fn free_values(&self, region: RegionId, visit: &mut impl FnMut(Value)) {
        let depth = self[region].depth;
        self.uses(region, &mut |value| {
            if self.depth(value) < depth {
                visit(value);
            }
        });
    }

    /// Visits what a node needs from outside itself: its inputs, and its regions' free values.
    pub fn needs(&self, node: &Node, visit: &mut impl FnMut(Value)) {
        node.inputs.iter().for_each(|&input| visit(input));
        node.regions.iter().for_each(|&inner| self.free_values(inner, visit));
    }

    /// Whether anything that a node [`needs`](Self::needs) passes `test`. An extent stands for its array.
    pub(crate) fn needs_any(&self, node: &Node, test: impl Fn(Value) -> bool) -> bool {
        let mut any = false;
        self.needs(node, &mut |value| any |= test(self.defined_with(value)));
        any
    }

    /// The number of nodes in a region, at any depth.
    pub fn size(&self, region: RegionId) -> usize {
        let mut size = 0;
        self.walk(region, &mut |_| size += 1);
        size
    }

    /// A place as users know it, such as `kernels.py:12`.
    pub fn describe(&self, place: Place) -> String {
        let source = self.sources[place.source as usize].replace(char::is_control, " ");
        if place.line == 0 { source } else { format!("{source}:{}", place.line) }
    }
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, node: NodeId) -> &Node {
        &self.nodes[node.index()]
    }
}

impl Index<RegionId> for Graph {
    type Output = Region;

    fn index(&self, region: RegionId) -> &Region {
        &self.regions[region.index()]
    }
}
