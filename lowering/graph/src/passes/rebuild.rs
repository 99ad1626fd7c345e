//! How every pass works: it reads one graph and builds the next, so that whatever it changes is
//! folded and shared by the builder, and whatever it leaves unused is dropped.

use std::cell::RefCell;

use smallvec::{SmallVec, smallvec};

use crate::{
    Builder, Definition, Graph, Linear, LoopInfo, MachineOp, Node, Op, OpenLoop, RegionId, Value,
    Values, Window, analysis::independence::carries,
};

/// An old graph, the new one so far, and what each old value has become.
pub(crate) struct Rebuild<'g> {
    pub old: &'g Graph,
    pub b: Builder,
    map: RefCell<Vec<Option<Value>>>,
}

impl<'g> Rebuild<'g> {
    /// Starts a new graph that has no parameters yet.
    pub fn bare(old: &'g Graph) -> Self {
        Self { old, b: Builder::succeeding(old), map: RefCell::new(vec![None; old.value_count()]) }
    }

    /// Starts a new graph with the same parameters.
    pub fn new(old: &'g Graph) -> Self {
        let cx = Self::bare(old);
        for parameter in &old.parameters {
            cx.parameter(parameter.value, |_| None);
        }
        cx
    }

    /// Adds a parameter like `old`, with the extents that `known` or the old graph give.
    pub fn parameter(&self, old: Value, known: impl Fn(usize) -> Option<Value>) {
        let extent = |(axis, &extent): (usize, &Value)| match self.is_own_extent(old, axis) {
            true => known(axis),
            false => Some(self.get(extent)),
        };
        let shape: SmallVec<[_; 4]> = self.old.shape(old).iter().enumerate().map(extent).collect();
        let name = self.old.name_of(old).map_or("", |name| name);
        let new = self.b.shaped_parameter(name, self.old.ty(old), &shape);
        self.b.set_interval(new, self.old.interval(old));
        self.bind(old, new);
    }

    /// Ends the new graph, given what its body yields.
    pub fn finish(self, results: &[Value]) -> Graph {
        for parameter in &self.old.parameters {
            if let Some(last) = parameter.written {
                self.b.write_back(self.get(parameter.value), self.get(last));
            }
        }
        self.b.finish(results)
    }

    /// What an old value has become.
    pub fn get(&self, old: Value) -> Value {
        match self.old.constant(old) {
            Some(scalar) => self.b.constant(scalar),
            None => self.map.borrow()[old.index()].expect("values are defined before their uses"),
        }
    }

    /// As [`get`](Self::get), for a node that is built ahead of its turn. A new list is made again.
    pub fn get_early(&self, old: Value) -> Value {
        if self.old.is_new_list(old) { self.b.placeholder(self.old.ty(old)) } else { self.get(old) }
    }

    pub fn all(&self, old: &[Value]) -> Values {
        old.iter().map(|&value| self.get(value)).collect()
    }

    /// What a sum of old values has become.
    pub fn sum(&self, sum: &Linear) -> Value {
        let b = &self.b;
        let add =
            |total, &(atom, by): &(Value, i64)| b.add(total, b.mul(self.get(atom), b.int(by)));
        sum.terms.iter().fold(b.int(sum.offset), add)
    }

    /// An unfilled table of so many rows, each like an old value whose extents are known here.
    pub fn table_of(&self, old: Value, rows: Value) -> Value {
        self.b.empty(self.old.dtype(old), &[&[rows], &self.all(self.old.shape(old))[..]].concat())
    }

    /// A table with what an old value has become as one of its rows.
    pub fn with_row(&self, table: Value, row: Value, old: Value) -> Value {
        let b = &self.b;
        b.update(table, &Window::at(b, &b.shape(table), 0, row), |at| b.read(self.get(old), at))
    }

    /// One row of a table.
    pub fn row(&self, table: Value, row: Value) -> Value {
        self.b.slice(table, &Window::at(&self.b, &self.b.shape(table), 0, row))
    }

    /// The item at `index`, or zero if there is none, for a read that is made ahead of its check.
    pub fn read_if_any(&self, array: Value, index: &[Value]) -> Value {
        let b = &self.b;
        let zero = || smallvec![b.zero(b.dtype(array))];
        b.branch(self.exists(array, index), || smallvec![b.read(array, index)], zero)[0]
    }

    /// Whether an array has an item at `index`.
    pub fn exists(&self, array: Value, index: &[Value]) -> Value {
        self.b.all(index.iter().zip(self.b.shape(array)).map(|(&at, n)| self.b.in_range(at, n)))
    }

    /// Says what an old value, and so each of its own extents, has become.
    pub fn bind(&self, old: Value, new: Value) {
        self.map.borrow_mut()[old.index()] = Some(new);
        if let Some(name) = self.old.name_of(old) {
            self.b.name(new, name.clone());
        }
        if self.b.ty(new).is_array() {
            self.bind_extents(old, &self.b.shape(new));
        }
    }

    /// Has an old array stand for a new one, without a change to what its extents have become.
    pub fn stand_in(&self, old: Value, new: Value) {
        self.map.borrow_mut()[old.index()] = Some(new);
    }

    pub fn bind_all(&self, old: &[Value], new: &[Value]) {
        old.iter().zip(new).for_each(|(&old, &new)| self.bind(old, new));
    }

    pub fn bind_extents(&self, old: Value, shape: &[Value]) {
        for (axis, (own, &new)) in self.old.shape(old).iter().zip(shape).enumerate() {
            if self.is_own_extent(old, axis) {
                self.map.borrow_mut()[own.index()] = Some(new);
            }
        }
    }

    /// Whether an old loop's carried array `k` keeps its extent along `axis`. One that a pass adds
    /// after the loop's own does not.
    pub fn keeps(&self, body: RegionId, k: usize, axis: usize) -> bool {
        self.old[body].params.get(k + 1).is_some_and(|&array| !self.is_own_extent(array, axis))
    }

    /// Builds a loop of exactly `trips` trips that carries what the old loop with this body does,
    /// and perhaps more after that.
    pub fn repeat_like(
        &self,
        body: RegionId,
        info: LoopInfo,
        trips: Value,
        initial: &[Value],
        step: impl FnOnce(Value, &[Value]) -> Values,
    ) -> Values {
        let (b, keeps) = (&self.b, |k, axis| self.keeps(body, k, axis));
        if b.as_int(trips) == Some(1) {
            return step(b.int(0), initial);
        }
        let open = b.begin_loop_keeping(info.into(), trips, b.boolean(true), initial, keeps);
        self.bind_all(&self.old[body].params[1..], &open.carried);
        let next = step(open.trip, &open.carried);
        b.end_loop(open, b.boolean(true), &next)
    }

    /// Has `tile(first, count, carried)` make a counted loop's trips, `size` at a time.
    pub fn in_tiles(
        &self,
        node: &Node,
        size: Value,
        tile: impl FnOnce(Value, Value, &[Value]) -> Values,
    ) -> Values {
        let (b, Op::Loop(info), inputs) = (&self.b, &node.op, self.all(&node.inputs)) else {
            unreachable!("the node is a loop")
        };
        let trips = b.max(inputs[0], b.int(0));
        let tiles = b.add(b.div(b.sub(trips, b.int(1)), size), b.int(1));
        let info = LoopInfo { independent: carries(self.old, node).is_ok(), ..(**info).clone() };
        self.repeat_like(node.regions[0], info, tiles, &inputs[2..], |number, carried| {
            let first = b.mul(number, size);
            tile(first, b.min(b.sub(trips, first), size), carried)
        })
    }

    /// Whether nothing is known of an old array's extent along `axis`.
    pub fn is_own_extent(&self, array: Value, axis: usize) -> bool {
        let is_own =
            |&own: &Value| self.old.definition(own) == Definition::Extent(array, axis as u8);
        self.old.shape(array).get(axis).is_some_and(is_own)
    }
}

/// A rewrite of some nodes that copies the rest.
pub(crate) trait Pass<'g> {
    fn cx(&self) -> &Rebuild<'g>;

    /// The new results of a node, or `None` to have it copied.
    fn rewrite(&self, node: &'g Node) -> Option<Values>;

    /// Rebuilds a region's nodes into the current region, and gives what it yields.
    fn region(&self, region: RegionId, params: &[Value]) -> Values {
        self.copy_region(region, params)
    }

    fn copy_region(&self, region: RegionId, params: &[Value]) -> Values {
        let cx = self.cx();
        cx.bind_all(&cx.old[region].params, params);
        cx.old.nodes(region).for_each(|node| self.node(node));
        cx.all(&cx.old[region].yields)
    }

    fn node(&self, node: &'g Node) {
        let cx = self.cx();
        let outer = cx.b.set_place(node.place);
        let results = self.rewrite(node).unwrap_or_else(|| self.copy(node, &cx.all(&node.inputs)));
        cx.bind_all(&node.outputs, &results);
        cx.b.set_place(outer);
    }

    /// The item that a node reads of a map, computed on the spot.
    fn item_of_map(&self, read: &Node) -> Option<Value> {
        let (cx, map) = (self.cx(), self.cx().old.producer(read.inputs[0])?);
        let k = map.outputs.iter().position(|&output| output == read.inputs[0])?;
        Some(self.region(map.regions[0], &cx.all(&read.inputs[1..]))[k])
    }

    /// The item of an append that adds at most one.
    fn only_item(&self, append: &Node) -> Value {
        self.region(append.regions[0], &vec![self.cx().b.int(0); append.inputs.len() - 1])[0]
    }

    /// Builds a node like `node` with these inputs, passing what is inside it through the pass.
    fn copy(&self, node: &'g Node, inputs: &[Value]) -> Values {
        let b = &self.cx().b;
        let body = |params: &[Value]| self.region(node.regions[0], params);
        let last = inputs.len().wrapping_sub(1);
        let result = match &node.op {
            Op::Scalar(op) => b.apply(*op, inputs),
            Op::Map => return b.map_many(inputs, body),
            Op::Reduce(op) => b.reduce(*op, inputs[0], inputs[1], |index| body(&[index])[0]),
            Op::Empty(dtype) => b.empty(*dtype, inputs),
            Op::Pack(shape) => b.pack(shape, inputs),
            Op::Data(number) => b.numbered_data(*number),
            Op::Read => b.read(inputs[0], &inputs[1..]),
            Op::Write => b.write(inputs[0], &inputs[1..last], inputs[last]),
            Op::Slice(axes) => b.slice(inputs[0], &Window::from_inputs(axes, &inputs[1..])),
            Op::Update(axes) => {
                b.update(inputs[0], &Window::from_inputs(axes, &inputs[1..]), |at| body(at)[0])
            }
            Op::Flatten => b.flatten(inputs[0]),
            Op::MayGuess => b.may_guess(),
            Op::Append => b.append(inputs[0], &inputs[1..], |index| body(index)[0]),
            Op::Loop(_) => return self.copy_loop(node, inputs),
            Op::If => {
                return b.branch(inputs[0], || body(&[]), || self.region(node.regions[1], &[]));
            }
            Op::Check(failure) => {
                b.check_for(inputs[0], failure.clone(), &inputs[1..]);
                return Values::new();
            }
            Op::Touch => {
                b.push(Op::Touch, inputs, &[]);
                return Values::new();
            }
            Op::Trace(text) => {
                b.trace(text.clone(), inputs);
                return Values::new();
            }
            Op::Kernel(routine) => return b.kernel(*routine, inputs),
            Op::Machine(MachineOp::Parallel(slots)) => return b.parallel(slots, inputs, body),
            Op::Machine(op) => {
                let ty = node.outputs.first().map(|&output| self.cx().old.ty(output));
                return b.machine(op.clone(), inputs, ty).into_iter().collect();
            }
        };
        Values::from_slice(&[result])
    }

    fn copy_loop(&self, node: &'g Node, inputs: &[Value]) -> Values {
        let (cx, body) = (self.cx(), node.regions[0]);
        let is_own = matches!(&node.op, Op::Loop(info) if info.name.is_none());
        if is_own && inputs[..2].iter().all(|&input| cx.b.as_int(input) == Some(1)) {
            return self.region(body, &[&[cx.b.int(0)], &inputs[2..]].concat())[1..].into();
        }
        let keeps = |k, axis| cx.keeps(body, k, axis);
        let (open, params) = self.begin_loop(node, inputs, keeps);
        let yields = self.region(body, &params);
        cx.b.end_loop(open, yields[0], &yields[1..])
    }

    /// Begins a loop like `node`, and gives the parameters for its body, in which a value that
    /// never changes is its initial one.
    fn begin_loop(
        &self,
        node: &Node,
        inputs: &[Value],
        keeps: impl Fn(usize, usize) -> bool,
    ) -> (OpenLoop, Values) {
        let cx = self.cx();
        let (Op::Loop(info), body) = (&node.op, &cx.old[node.regions[0]]) else {
            unreachable!("the node is a loop")
        };
        let open = cx.b.begin_loop_keeping(info.clone(), inputs[0], inputs[1], &inputs[2..], keeps);
        let mut params = open.params();
        for k in 1..body.params.len() {
            cx.b.set_interval(params[k], cx.old.interval(body.params[k]));
            if body.yields[k] == body.params[k] || body.yields[k] == node.inputs[k + 1] {
                params[k] = inputs[k + 1];
            }
        }
        (open, params)
    }
}

/// The pass that changes nothing.
pub(crate) struct Copy<'a, 'g>(pub &'a Rebuild<'g>);

impl<'g> Pass<'g> for Copy<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.0
    }

    fn rewrite(&self, _: &Node) -> Option<Values> {
        None
    }
}

/// Runs the pass that `$pass` makes from `$cx` over the whole of `$old`.
macro_rules! run_pass {
    ($old:expr, |$cx:ident| $pass:expr) => {{
        let rebuild = $crate::passes::rebuild::Rebuild::new($old);
        let $cx = &rebuild;
        let results = $crate::passes::rebuild::Pass::region(&$pass, $crate::Graph::BODY, &[]);
        rebuild.finish(&results)
    }};
}

pub(crate) use run_pass;
