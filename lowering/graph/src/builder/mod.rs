//! Builds graphs, folding constants and sharing common subexpressions as it goes.
//!
//! Methods take `&self`, so that calls nest. They expect well-typed operands and panic on others:
//! reporting a user's mistake is the front end's job.

mod arrays;
mod control;
mod fold;
mod machine;
mod scalars;
mod spelling;

use std::{
    cell::{Cell, Ref, RefCell},
    sync::Arc,
};

pub use control::{Branch, OpenLoop, Point};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::{
    DType, Definition, Graph, Interval, Leeway, Linear, Node, NodeId, Op, Parameter, Place, Region,
    RegionId, Remark, Scalar, Shape, Type, Value, Values, graph::ValueInfo,
};

/// What makes two computations the same.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Key {
    Node(Op, Values),
    Sum(Linear),
    /// A node with regions, spelt out with the values that it defines numbered in order.
    Nest(Vec<(Op, Vec<u64>)>),
}

/// A region that is being built.
#[derive(Clone, Copy)]
struct Open {
    region: RegionId,
    repeats: bool,
    /// How many operations have been moved out of it.
    hoisted: usize,
}

/// Operations move out of a loop only from among its first so many. Each is then live throughout it,
/// so without a bound the time to allocate registers grows with the square of a long body.
const HOISTING_REACH: usize = 512;

/// Builds a [`Graph`].
pub struct Builder {
    graph: RefCell<Graph>,
    /// Outermost first.
    open: RefCell<Vec<Open>>,
    constants: RefCell<FxHashMap<Scalar, Value>>,
    sources: RefCell<FxHashMap<Arc<str>, u32>>,
    known: RefCell<FxHashMap<Key, NodeId>>,
    /// For some masks, how many of their items are true.
    counts: RefCell<FxHashMap<Value, Value>>,
    place: Cell<Place>,
    hoisting: Cell<bool>,
    catching: Cell<bool>,
    /// The depth of the region that will be the current function; nothing is shared across it.
    function_depth: Cell<u32>,
}

impl Builder {
    /// Starts a graph with this name.
    pub fn new(name: &str) -> Self {
        Self::with_header(Graph {
            name: name.into(),
            sources: vec![name.into()],
            ..Graph::default()
        })
    }

    /// Starts the next version of `old`, with its name, sources, data and remarks.
    pub(crate) fn succeeding(old: &Graph) -> Self {
        Self::with_header(Graph {
            name: old.name.clone(),
            fastmath: old.fastmath,
            leeway: old.leeway,
            leeway_taken: old.leeway_taken,
            has_short_arguments: old.has_short_arguments,
            wants_short_arguments: old.wants_short_arguments,
            sources: old.sources.clone(),
            data: old.data.clone(),
            remarks: old.remarks.clone(),
            mean_steps: old.mean_steps.clone(),
            values: Vec::with_capacity(old.values.len()),
            nodes: Vec::with_capacity(old.nodes.len()),
            regions: Vec::with_capacity(old.regions.len()),
            ..Graph::default()
        })
    }

    fn with_header(mut graph: Graph) -> Self {
        graph.regions.push(Region::default());
        Self {
            known: RefCell::new(FxHashMap::with_capacity_and_hasher(
                graph.nodes.capacity() / 2,
                FxBuildHasher,
            )),
            graph: RefCell::new(graph),
            open: RefCell::new(vec![Open { region: Graph::BODY, repeats: false, hoisted: 0 }]),
            constants: RefCell::default(),
            sources: RefCell::default(),
            counts: RefCell::default(),
            place: Cell::default(),
            hoisting: Cell::new(false),
            catching: Cell::new(false),
            function_depth: Cell::new(0),
        }
    }

    /// Ends the graph with these results, and drops whatever nothing needs.
    pub fn finish(self, results: &[Value]) -> Graph {
        assert_eq!(self.open.borrow().len(), 1, "a region is still open");
        let mut graph = self.graph.into_inner();
        graph.regions[Graph::BODY.index()].yields = results.into();
        crate::prune::prune(&mut graph);
        graph
    }

    /// The graph so far. Drop it before building more.
    pub fn graph(&self) -> Ref<'_, Graph> {
        self.graph.borrow()
    }

    /// Allows floating-point arithmetic to be reassociated and contracted.
    pub fn allow_fastmath(&self) {
        self.graph.borrow_mut().fastmath = true;
    }

    /// Lets the passes from this one on take so much leeway.
    pub(crate) fn allow_leeway(&self, leeway: Leeway) {
        self.graph.borrow_mut().leeway = leeway;
    }

    /// Notes that the graph may now fail in other ways than its source.
    pub(crate) fn take_leeway(&self, leeway: Leeway) {
        let mut graph = self.graph.borrow_mut();
        debug_assert!(graph.leeway.has(leeway), "passes take no more leeway than they have");
        graph.leeway_taken = graph.leeway_taken | leeway;
    }

    /// Adds an argument. This may be done at any time, however deep the current region.
    pub fn parameter(&self, name: &str, ty: Type) -> Value {
        self.shaped_parameter(name, ty, &vec![None; ty.rank.into()])
    }

    /// Adds an argument whose callers guarantee the extents that are given: constants, or extents
    /// of earlier arguments.
    pub fn shaped_parameter(&self, name: &str, ty: Type, shape: &[Option<Value>]) -> Value {
        let value = self.define(ty, Definition::Param(Graph::BODY), shape);
        self.name(value, name);
        self.graph.borrow_mut().parameters.push(Parameter { value, written: None });
        value
    }

    /// Makes an array argument in-out: after the call it holds `last`, which has its extents.
    ///
    /// If `last` descends from it through `write`, `update`, loops and branches, and no version is
    /// used after the next is made, every write goes straight to the caller's memory, so a failed
    /// call leaves those that came before the failure. The caller's array must then share no
    /// item with another argument.
    pub fn write_back(&self, parameter: Value, last: Value) {
        let mut graph = self.graph.borrow_mut();
        let found = graph.parameters.iter_mut().find(|found| found.value == parameter);
        found.expect("only a parameter is written back").written = Some(last);
    }

    /// The place with this line, counted from 1, in a file; or, with line 0, a part of a model.
    pub fn place_in(&self, source: &str, line: u32) -> Place {
        let mut known = self.sources.borrow_mut();
        let source = known.get(source).copied().unwrap_or_else(|| {
            let sources = &mut self.graph.borrow_mut().sources;
            sources.push(source.into());
            *known.entry(source.into()).or_insert(sources.len() as u32 - 1)
        });
        Place { source, line }
    }

    /// The place that new nodes are given.
    pub fn place(&self) -> Place {
        self.place.get()
    }

    /// Sets the place that new nodes are given, and returns the one before.
    pub fn set_place(&self, place: Place) -> Place {
        self.place.replace(place)
    }

    /// Names a value in dumps, unless it is a constant or has a name.
    pub fn name(&self, value: Value, name: impl Into<Arc<str>>) {
        let info = &mut self.graph.borrow_mut().values[value.index()];
        if info.name.is_none() && !matches!(info.definition, Definition::Constant(_)) {
            info.name = Some(name.into());
        }
    }

    /// Notes something about the current place for `explain`.
    pub fn remark(&self, text: impl Into<String>) {
        let remark = Remark { place: self.place(), text: text.into() };
        self.graph.borrow_mut().remarks.push(remark);
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.graph().ty(value)
    }

    /// The type of a value's items.
    pub fn dtype(&self, value: Value) -> DType {
        self.ty(value).dtype
    }

    /// The number of a value's axes.
    pub fn rank(&self, value: Value) -> usize {
        self.ty(value).rank.into()
    }

    /// The extents of a value.
    pub fn shape(&self, value: Value) -> Shape {
        self.graph().shape(value).into()
    }

    /// The extent of an array along one axis.
    pub fn extent(&self, array: Value, axis: usize) -> Value {
        self.graph().shape(array)[axis]
    }

    /// The value of a constant.
    pub fn as_constant(&self, value: Value) -> Option<Scalar> {
        self.graph().constant(value)
    }

    /// The value of an integer constant.
    pub fn as_int(&self, value: Value) -> Option<i64> {
        self.graph().int(value)
    }

    /// The value of a boolean constant.
    pub fn as_bool(&self, value: Value) -> Option<bool> {
        self.as_int(value).map(|value| value != 0)
    }

    /// The bounds of an integer or boolean scalar.
    pub fn interval(&self, value: Value) -> Interval {
        self.graph().interval(value)
    }

    /// Whether the current region may use `value`.
    pub fn is_visible(&self, value: Value) -> bool {
        self.is_open(self.graph().region_of(value))
    }

    /// From now on, puts each scalar operation outside the loops that it does not depend on.
    pub(crate) fn hoist_invariants(&self) {
        self.hoisting.set(true);
    }

    fn is_open(&self, region: RegionId) -> bool {
        let depth = self.graph()[region].depth as usize;
        self.open.borrow().get(depth).is_some_and(|open| open.region == region)
    }

    fn current(&self) -> RegionId {
        self.open.borrow().last().expect("the body stays open").region
    }

    /// A new value. Each extent that is not given is a new value too.
    fn define(&self, ty: Type, definition: Definition, shape: &[Option<Value>]) -> Value {
        let interval = match definition {
            Definition::Constant(scalar) => scalar.as_int().map(|int| Interval::new(int, int)),
            Definition::Extent(..) => Some(Interval::EXTENT),
            _ => None,
        };
        let interval = interval.unwrap_or(Interval::of(ty.dtype));
        let value = Value(self.graph().values.len() as u32);
        let info =
            ValueInfo { ty, definition, shape: Shape::new(), interval, linear: None, name: None };
        self.graph.borrow_mut().values.push(info);
        for (axis, extent) in shape.iter().enumerate() {
            let own = || self.define(Type::INDEX, Definition::Extent(value, axis as u8), &[]);
            let extent = extent.unwrap_or_else(own);
            self.graph.borrow_mut().values[value.index()].shape.push(extent);
        }
        value
    }

    pub(crate) fn set_interval(&self, value: Value, interval: Interval) {
        self.graph.borrow_mut().values[value.index()].interval = interval;
    }

    /// Appends a node without results to `parent`.
    fn push_in(&self, parent: RegionId, op: Op, inputs: &[Value], regions: &[RegionId]) -> NodeId {
        let mut graph = self.graph.borrow_mut();
        let id = NodeId(graph.nodes.len() as u32);
        let (inputs, regions) = (inputs.into(), SmallVec::from_slice(regions));
        let place = self.place();
        graph.nodes.push(Node { op, inputs, outputs: Values::new(), regions, place, parent });
        graph.regions[parent.index()].nodes.push(id);
        for &region in &graph.nodes[id.index()].regions.clone() {
            graph.regions[region.index()].owner = Some(id);
        }
        id
    }

    pub(crate) fn push(&self, op: Op, inputs: &[Value], regions: &[RegionId]) -> NodeId {
        self.push_in(self.current(), op, inputs, regions)
    }

    /// Gives `node` one more result.
    pub(crate) fn output(&self, node: NodeId, ty: Type, shape: &[Option<Value>]) -> Value {
        let value = self.define(ty, Definition::Output(node), shape);
        self.graph.borrow_mut().nodes[node.index()].outputs.push(value);
        value
    }

    fn array_output(&self, node: NodeId, dtype: DType, shape: &[Value]) -> Value {
        let shape: SmallVec<[_; 4]> = shape.iter().copied().map(Some).collect();
        self.output(node, Type::array(dtype, shape.len()), &shape)
    }

    /// The node that already computes `key` where the current region can see it, or else `make`'s.
    fn shared(&self, key: Key, make: impl FnOnce() -> NodeId) -> NodeId {
        let found = self.known.borrow().get(&key).copied();
        let reachable = |region| {
            self.is_open(region) && self.graph()[region].depth >= self.function_depth.get()
        };
        found.filter(|&node| reachable(self.graph()[node].parent)).unwrap_or_else(|| {
            let node = make();
            self.known.borrow_mut().insert(key, node);
            node
        })
    }

    /// The result of a pure node without regions, shared with any equal one.
    fn shared_value(&self, op: Op, inputs: &[Value], dtype: DType, shape: &[Value]) -> Value {
        let node = self.shared(Key::Node(op.clone(), inputs.into()), || {
            let node = self.push(op, inputs, &[]);
            self.array_output(node, dtype, shape);
            node
        });
        self.graph()[node].outputs[0]
    }

    /// The region for an operation that is safe to evaluate anywhere.
    fn home_of(&self, inputs: &[Value]) -> RegionId {
        let (graph, mut open) = (self.graph(), self.open.borrow_mut());
        let depths = inputs.iter().map(|&input| graph.depth(input));
        let needed = depths.fold(self.function_depth.get(), u32::max) as usize;
        let invariant_in = (needed + 1..open.len()).find(|&depth| open[depth].repeats);
        let is_early = |open: Open| open.hoisted + graph[open.region].nodes.len() < HOISTING_REACH;
        match invariant_in {
            Some(depth) if self.hoisting.get() && is_early(open[depth]) => {
                open[depth].hoisted += 1;
                open[depth - 1].region
            }
            _ => open[open.len() - 1].region,
        }
    }

    pub(crate) fn open_region(&self, repeats: bool) -> RegionId {
        let mut graph = self.graph.borrow_mut();
        let region = RegionId(graph.regions.len() as u32);
        let depth = self.open.borrow().len() as u32;
        graph.regions.push(Region { depth, ..Region::default() });
        self.open.borrow_mut().push(Open { region, repeats, hoisted: 0 });
        region
    }

    /// Gives the current region one more parameter.
    pub(crate) fn param(&self, ty: Type, shape: &[Option<Value>]) -> Value {
        let region = self.current();
        let value = self.define(ty, Definition::Param(region), shape);
        self.graph.borrow_mut().regions[region.index()].params.push(value);
        value
    }

    /// Gives the current region a parameter that runs from 0 to below `extent`.
    pub(crate) fn index_param(&self, extent: Value) -> Value {
        let index = self.param(Type::INDEX, &[]);
        let most = self.interval(extent).high.min(Interval::EXTENT.high);
        // At least two values, because an index that were a constant would not be a parameter.
        self.set_interval(index, Interval::new(0, (most - 1).max(1)));
        index
    }

    pub(crate) fn close_region(&self, yields: &[Value]) -> RegionId {
        let region = self.current();
        self.open.borrow_mut().pop();
        self.graph.borrow_mut().regions[region.index()].yields = yields.into();
        region
    }
}
