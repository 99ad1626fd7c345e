//! Gives arrays memory, which takes a graph from the value stage to the lowered stage.
//!
//! Each place that makes an array owns a slot, and reuses it every time it runs. An array that
//! nothing needs afterwards is overwritten in place, or handed on by swapping slots; any other is
//! copied first. So a loop allocates nothing once its slots are large enough.
//!
//! The lowered graph takes one parameter for each scalar, and for each array its address, extents
//! and strides. For each array result it yields its slot's index, its address and its extents.

mod branches;
mod changes;
mod fill;
mod loops;
mod overlap;
mod polls;
mod threads;
mod trade;
mod view;

use std::cell::{Cell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};
use view::{Home, Margin, View};

use super::{
    Layout, Settings,
    rebuild::{Copy, Pass, Rebuild},
};
use crate::{
    Builder, DType, ErrorKind, Graph, MAX_EXTENT, MachineOp, NodeId, Op, Overrun, RegionId,
    Routine, ScalarOp, Slot, Type, Value, Values, Window,
    analysis::{cost, liveness::Liveness, typical},
};

struct Lowering<'a, 'g> {
    cx: &'a Rebuild<'g>,
    old: &'g Graph,
    b: &'a Builder,
    settings: Settings,
    liveness: Liveness,
    views: RefCell<FxHashMap<Value, View>>,
    slots: Cell<u32>,
    /// Carried arrays and lists that turned out not to stay at one address.
    restless: RefCell<FxHashSet<Value>>,
    /// The carried lists that room was made for before their loops, each with its append's result.
    with_room: RefCell<FxHashMap<Value, Value>>,
    /// The likely values of the new extents of array expressions.
    typical: RefCell<FxHashMap<Value, i64>>,
    context: Cell<Context>,
}

/// What surrounds the node being lowered.
#[derive(Clone, Copy, Default)]
struct Context {
    /// The depth of the innermost loop's body in the old graph; 0 outside loops.
    loop_depth: u32,
    in_expression: bool,
    /// In an update that reads the array it is for.
    reads_target: bool,
    /// In a loop that already runs on threads, or that must not.
    threads_taken: bool,
}

pub(super) fn run(old: &Graph, layouts: &[Layout], settings: Settings) -> Graph {
    let cx = Rebuild::bare(old);
    if settings.optimise {
        cx.b.hoist_invariants();
    }
    let lowering = Lowering {
        cx: &cx,
        old,
        b: &cx.b,
        settings,
        liveness: Liveness::of(old),
        views: RefCell::default(),
        slots: Cell::new(0),
        restless: RefCell::default(),
        with_room: RefCell::default(),
        typical: RefCell::default(),
        context: Cell::default(),
    };
    layouts.iter().enumerate().for_each(|(position, layout)| lowering.parameter(position, layout));
    lowering.nodes(Graph::BODY);
    let results = lowering.results();
    cx.b.finish(&results)
}

impl Lowering<'_, '_> {
    fn view(&self, array: Value) -> View {
        self.views.borrow()[&array].clone()
    }

    fn bind_view(&self, array: Value, view: View) {
        self.cx.bind_extents(array, &view.shape);
        if let Some(name) = self.old.name_of(array) {
            self.b.name(view.address, name.clone());
        }
        self.views.borrow_mut().insert(array, view);
    }

    fn parameter(&self, position: usize, layout: &Layout) {
        let (b, parameter) = (self.b, self.old.parameters[position]);
        let (value, ty) = (parameter.value, self.old.ty(parameter.value));
        let name = self.old.name_of(value).map_or("", |name| name);
        if !ty.is_array() {
            return self.cx.parameter(value, |_| None);
        }
        let (address, rank) = (b.parameter(name, Type::INDEX), usize::from(ty.rank));
        let extent = |(axis, &extent): (usize, &Value)| {
            let given = b.known_extent(b.parameter(&format!("{name}.shape[{axis}]"), Type::INDEX));
            if self.cx.is_own_extent(value, axis) {
                self.cx.bind(extent, given);
            }
            self.cx.get(extent)
        };
        let shape: Values = self.old.shape(value).iter().enumerate().map(extent).collect();
        let stride = |(axis, dense)| {
            let given = b.parameter(&format!("{name}.strides[{axis}]"), Type::INDEX);
            if axis + layout.dense_axes >= rank { dense } else { given }
        };
        let strides = b.dense_strides(&shape).into_iter().enumerate().map(stride).collect();
        let home = parameter.written.map_or(Home::Borrowed, |_| Home::Argument(position));
        let mut view = View {
            dtype: ty.dtype,
            address,
            shape,
            strides,
            home,
            margin: Margin::None,
            distinct: true,
        };
        if layout.dense_axes == rank {
            view.margin = Margin::UpTo(b.add(address, view.bytes(b, b.product(&view.shape))));
        }
        self.bind_view(value, view);
    }

    /// Hands each array result over in a slot of its own, and completes the written arguments.
    fn results(&self) -> Vec<Value> {
        let (b, old) = (self.b, self.old);
        let (mut results, mut taken) = (Vec::new(), Vec::new());
        for &result in &old[Graph::BODY].yields {
            if !old.ty(result).is_array() {
                results.push(self.cx.get(result));
                continue;
            }
            let (slot, view) = self.own(self.view(result), true, &mut taken, "is returned");
            results.extend([b.int(slot.index.into()), view.address].iter().chain(&view.shape));
        }
        // A final value may be in another argument's memory, so all are saved before any is stored.
        let misplaced = old.parameters.iter().filter_map(|parameter| {
            let (target, last) =
                parameter.written.map(|last| (self.view(parameter.value), self.view(last)))?;
            let in_argument = matches!(last.home, Home::Argument(_));
            (last != target).then(|| (target, if in_argument { self.copy(&last).1 } else { last }))
        });
        for (target, last) in misplaced.collect::<Vec<_>>() {
            self.copy_into(&target, &last, Overrun::Forbidden);
        }
        results
    }

    fn nodes(&self, region: RegionId) {
        for &id in &self.old[region].nodes {
            let outer = self.b.set_place(self.old[id].place);
            self.node(id);
            self.b.set_place(outer);
        }
    }

    /// Lowers the region of an array expression at one index.
    fn items(&self, region: RegionId, index: &[Value]) -> Values {
        self.cx.bind_all(&self.old[region].params, index);
        self.nodes(region);
        self.cx.all(&self.old[region].yields)
    }

    fn within<R>(&self, context: Context, build: impl FnOnce() -> R) -> R {
        let outer = self.context.replace(context);
        let result = build();
        self.context.set(outer);
        result
    }

    fn node(&self, id: NodeId) {
        let (b, cx, node) = (self.b, self.cx, &self.old[id]);
        let first = || self.view(node.inputs[0]);
        let rest = || cx.all(&node.inputs[1..]);
        let guess = |&extent: &Value| Some((cx.get(extent), typical::extent(self.old, extent)?));
        self.typical.borrow_mut().extend(cost::repeats(node).iter().filter_map(guess));
        let view = match &node.op {
            Op::Scalar(_) | Op::Check(_) | Op::Trace(_) => return Copy(cx).node(node),
            Op::Read => return cx.bind(node.outputs[0], first().load(b, &rest())),
            Op::Touch => {
                b.machine(MachineOp::Touch, &[first().locate(b, &rest())], None);
                return;
            }
            Op::Reduce(op) => return cx.bind(node.outputs[0], self.reduce(node, *op)),
            Op::Map => return self.map(node),
            Op::Loop(_) => return self.lower_loop(id),
            Op::If => return self.lower_if(node),
            Op::Kernel(routine) => return self.kernel(id, *routine),
            Op::Empty(dtype) => self.empty(*dtype, &cx.all(&node.inputs)),
            Op::Pack(shape) => {
                let count = b.int(node.inputs.len() as i64);
                let (_, flat) = self.allocate(self.old.dtype(node.outputs[0]), &[count]);
                for (position, item) in cx.all(&node.inputs).into_iter().enumerate() {
                    flat.store(b, &[b.int(position as i64)], item, Overrun::Forbidden);
                }
                flat.reshaped(b, &b.ints(shape))
            }
            Op::Data(number) => {
                let data = &self.old.data[*number as usize];
                let address = b.machine_value(MachineOp::Address(*number), &[], Type::INDEX);
                let like_slot = Slot { index: 0, dtype: data.dtype() };
                let view = View::in_slot(b, like_slot, address, &b.ints(data.shape()));
                View { home: Home::Borrowed, ..view }
            }
            Op::Slice(axes) => first().slice(b, &Window::from_inputs(axes, &rest())),
            Op::Flatten => {
                let view = first();
                let dense =
                    if view.is_dense(b) { view } else { self.copy_as(&view, "is strided").1 };
                dense.reshaped(b, &[b.product(&dense.shape)])
            }
            Op::Write => {
                let (target, mut index) = (self.writable(id), rest());
                let item = index.pop().expect("a write has an item");
                self.store_change(&target, &index, item, &self.put_back(node, &target));
                target
            }
            Op::Update(axes) => self.update(id, &Window::from_inputs(axes, &rest())),
            Op::Append => self.append(id, &rest()),
            Op::Machine(_) | Op::MayGuess => {
                unreachable!("the graph is a specialised one of values")
            }
        };
        self.bind_view(node.outputs[0], view);
    }

    fn new_slot(&self, dtype: DType) -> Slot {
        Slot { index: self.slots.replace(self.slots.get() + 1), dtype }
    }

    /// The number of items in an array of this shape, checked to be one that could exist.
    fn item_count(&self, shape: &[Value]) -> Value {
        let b = self.b;
        let count = b.product(shape);
        if shape.len() > 1 {
            let fits = |axis: usize| {
                let factors = [b.product(&shape[axis + 1..]), shape[axis]];
                b.not(b.apply(ScalarOp::MulOverflows, &factors))
            };
            let fits = (0..shape.len() - 1).map(fits).chain([b.le(count, b.int(MAX_EXTENT))]);
            b.check(b.all(fits), ErrorKind::Memory, "the array is too large", &[]);
        }
        count
    }

    fn allocate(&self, dtype: DType, shape: &[Value]) -> (Slot, View) {
        let (b, slot) = (self.b, self.new_slot(dtype));
        let bytes = b.mul(self.item_count(shape), b.int(dtype.size() as i64));
        let address = b.machine_value(MachineOp::Reserve(slot), &[bytes], Type::INDEX);
        (slot, View::in_slot(b, slot, address, shape))
    }

    fn copy(&self, source: &View) -> (Slot, View) {
        let (slot, target) = self.allocate(source.dtype, &source.shape);
        self.copy_into(&target, source, Overrun::Harmless);
        (slot, target)
    }

    fn copy_as(&self, source: &View, because: &str) -> (Slot, View) {
        self.b.remark(format!("copies an array that {because}"));
        self.copy(source)
    }

    /// `view` as a row-major array in a slot that is not among those `taken`, which it then joins.
    /// It is copied unless it already is that and is `free`: needed by nothing else.
    fn own(&self, view: View, free: bool, taken: &mut Vec<Slot>, role: &str) -> (Slot, View) {
        let owned = match view.dense_slot(self.b) {
            Some(slot) if free && !taken.contains(&slot) => (slot, view),
            _ => self.copy_as(&view, &format!("{role}, being a view or still in use")),
        };
        taken.push(owned.0);
        owned
    }

    /// The first input of a node, somewhere that the node may overwrite.
    fn writable(&self, id: NodeId) -> View {
        let array = self.old[id].inputs[0];
        let view = self.view(array);
        if view.is_writable() && self.liveness.ends_at(self.old, id, array) {
            return view;
        }
        self.copy_as(&view, "is written while its old items are still needed").1
    }

    fn kernel(&self, id: NodeId, routine: Routine) {
        let (b, node) = (self.b, &self.old[id]);
        let mut matrices: Vec<View> = node.inputs.iter().map(|&input| self.view(input)).collect();
        let (dtype, first) = (matrices[0].dtype, &matrices[0].shape);
        let last = &matrices[matrices.len() - 1].shape;
        // A routine makes at most about as many passes over its items as its shortest axis has.
        let shortest = b.min(first[0], first[1]);
        let passes = match routine {
            Routine::MatMul => b.add(b.div(shortest, b.int(16)), b.int(1)),
            _ => b.add(shortest, b.int(24)),
        };
        let results = routine.results(b, dtype, [first[0], first[1]], [last[0], last[1]]);
        for (&output, (dtype, shape)) in node.outputs.iter().zip(results) {
            matrices.push(self.allocate(dtype, &shape).1);
            self.bind_view(output, matrices[matrices.len() - 1].clone());
        }
        let items = matrices.iter().fold(b.int(0), |sum, m| b.add(sum, b.product(&m.shape)));
        self.charge(b.mul(items, passes), 1);
        let words = |m: &View| [m.address, m.shape[0], m.shape[1], m.strides[0], m.strides[1]];
        let words: Values = matrices.iter().flat_map(words).collect();
        b.machine(MachineOp::Invoke(routine, dtype), &words, None);
    }
}
