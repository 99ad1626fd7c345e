//! Rewrites what has no rule of its own in terms of what has.
//!
//! The rule for an array expression computes its region again for each item. Where that would be
//! dear or impossible, the items are made by loops instead, whose tapes then keep what is needed.

use rustc_hash::FxHashSet;
use smallvec::smallvec;

use super::Activity;
use crate::{
    Graph, LoopInfo, Node, Op, RegionId, Routine, ScalarOp, Value, Values, Vectors, Window,
    analysis::cost::repeats,
    passes::rebuild::{Pass, Rebuild, run_pass},
};

struct Prepare<'a, 'g> {
    cx: &'a Rebuild<'g>,
    activity: &'a Activity,
}

pub(super) fn run(old: &Graph, activity: &Activity) -> Graph {
    run_pass!(old, |cx| Prepare { cx, activity })
}

impl<'g> Pass<'g> for Prepare<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        if !self.activity.reaches(node) {
            return None;
        }
        let (b, old, inputs) = (&self.cx.b, self.cx.old, self.cx.all(&node.inputs));
        let with_vectors = |routine: fn(Vectors) -> Routine| {
            Some(smallvec![b.kernel(routine(Vectors::Reduced), &inputs)[0]])
        };
        match node.op {
            // The adjoint of a flat view is as large as the array, too large for each trip to make.
            Op::Loop(_) => {
                let depth = old[node.regions[0]].depth;
                old.walk(node.regions[0], &mut |inner| {
                    if inner.op == Op::Flatten && old.depth(inner.inputs[0]) < depth {
                        b.flatten(self.cx.get(inner.inputs[0]));
                    }
                });
                None
            }
            Op::Read if self.activity.is_fleeting(node.inputs[0]) => {
                let flat = old.producer(node.inputs[0]).filter(|view| view.op == Op::Flatten)?;
                let array = self.cx.get(flat.inputs[0]);
                let (shape, position) = (b.shape(array), inputs[1]);
                let along = |(stride, &extent)| b.modulo(b.div(position, stride), extent);
                let index: Values =
                    b.dense_strides(&shape).into_iter().zip(&shape).map(along).collect();
                Some(smallvec![b.read(array, &index)])
            }
            // `a += x` as one update leaves the adjoint of `a` as it is.
            Op::Read => {
                let map = self.change_stored_by(node)?;
                Some(self.region(map.regions[0], &inputs[1..]))
            }
            // The derivatives of values are made of their vectors.
            Op::Kernel(Routine::Qr(Vectors::None)) => with_vectors(Routine::Qr),
            Op::Kernel(Routine::Eigen(Vectors::None)) => with_vectors(Routine::Eigen),
            Op::Kernel(Routine::Svd(Vectors::None)) => with_vectors(Routine::Svd),
            Op::Kernel(Routine::Sort | Routine::Partition) => {
                let order = b.kernel(Routine::ArgSort, &inputs[..1])[0];
                let item = |at: &[Value]| b.read(inputs[0], &[at[0], b.read(order, at)]);
                Some(smallvec![b.map(&b.shape(order), item)])
            }
            // Dividing the product by a factor would fail at zeros.
            Op::Reduce(ScalarOp::Mul) => Some(b.repeat(inputs[0], &inputs[1..], |at, product| {
                smallvec![b.mul(product[0], self.region(node.regions[0], &[at])[0])]
            })),
            Op::Map | Op::Reduce(_) | Op::Update(_) | Op::Append if !self.is_plain(node) => {
                Some(self.through_loops(node, &inputs))
            }
            _ => None,
        }
    }
}

impl<'g> Prepare<'_, 'g> {
    /// The map that `read` takes an item of, if an update does nothing but store that item, and the
    /// map is arithmetic on the array that is updated.
    fn change_stored_by(&self, read: &Node) -> Option<&'g Node> {
        let (old, region) = (self.cx.old, &self.cx.old[read.parent]);
        let (update, map) = (&old[region.owner?], old.producer(read.inputs[0])?);
        let reads_target = |node: &Node| node.op == Op::Read && node.inputs[0] == update.inputs[0];
        let is_change = matches!((&update.op, &map.op), (Op::Update(_), Op::Map))
            && (region.yields == read.outputs && map.outputs.len() == 1)
            && map.parent == update.parent
            && old.contains(map.regions[0], &reads_target)
            && self.is_plain(map)
            && region.nodes.len() == 1;
        is_change.then_some(map)
    }

    /// Whether an expression holds only arithmetic, reads and sums, and its derivative needs
    /// neither the value of a sum nor an item of a fleeting array.
    fn is_plain(&self, node: &Node) -> bool {
        let (body, mut dear) = (node.regions[0], FxHashSet::default());
        let compares = matches!(node.op, Op::Reduce(ScalarOp::Min | ScalarOp::Max));
        self.holds_plain(body, &mut dear)
            && !(compares && dear.contains(&self.cx.old[body].yields[0]))
    }

    /// `dear` gains the values that the backward half must do without.
    fn holds_plain(&self, region: RegionId, dear: &mut FxHashSet<Value>) -> bool {
        use ScalarOp::*;
        let is_active = |value| self.activity.is_active(value);
        self.cx.old.nodes(region).all(|node| {
            let inputs = &node.inputs;
            let is_spared = |k: usize| match (&node.op, k) {
                (Op::Scalar(Add | Sub | Neg | Cast(_)), _) | (Op::Reduce(_), 1) => true,
                (Op::Scalar(Select), _) => k > 0,
                (Op::Scalar(Mul), _) | (Op::Scalar(Div), 0) => !is_active(inputs[1 - k]),
                _ => false,
            };
            let needs_dear = (0..inputs.len()).any(|k| dear.contains(&inputs[k]) && !is_spared(k));
            let is_dear = match node.op {
                Op::Scalar(_) | Op::Read => {
                    inputs.iter().any(|&v| dear.contains(&v) || self.activity.is_fleeting(v))
                }
                _ => true,
            };
            dear.extend(node.outputs.iter().filter(|_| is_dear));
            match node.op {
                _ if !self.activity.reaches(node) => true,
                Op::Scalar(_) | Op::Read => !needs_dear,
                Op::Reduce(Add) => !needs_dear && self.holds_plain(node.regions[0], dear),
                _ => false,
            }
        })
    }

    /// The expression, with its items made beforehand by loops.
    fn through_loops(&self, node: &'g Node, inputs: &[Value]) -> Values {
        let (b, old, body) = (&self.cx.b, self.cx.old, node.regions[0]);
        let shape = self.cx.all(repeats(node));
        let shape: Values = shape.iter().map(|&extent| b.max(extent, b.int(0))).collect();
        let empty = |&item: &Value| b.empty(old.dtype(item), &shape);
        let arrays = self.fill(body, &shape, &[], old[body].yields.iter().map(empty).collect());
        let item = |at: &[Value]| b.read(arrays[0], at);
        smallvec![match &node.op {
            Op::Reduce(op) => b.reduce(*op, shape[0], inputs[1], |at| item(&[at])),
            Op::Update(axes) => b.update(inputs[0], &Window::from_inputs(axes, &inputs[1..]), item),
            Op::Append => b.append(inputs[0], &inputs[1..], item),
            _ => return arrays,
        }]
    }

    /// Writes what `body` yields at every index that starts with `outer`.
    fn fill(&self, body: RegionId, shape: &[Value], outer: &[Value], arrays: Values) -> Values {
        let (b, always) = (&self.cx.b, self.cx.b.boolean(true));
        let Some(&extent) = shape.get(outer.len()) else {
            let items = self.region(body, outer);
            return arrays
                .iter()
                .zip(items)
                .map(|(&all, item)| b.write(all, outer, item))
                .collect();
        };
        let info = LoopInfo::default().into();
        let open = b.begin_loop_keeping(info, extent, always, &arrays, |_, _| true);
        let next = self.fill(body, shape, &[outer, &[open.trip]].concat(), open.carried.clone());
        b.end_loop(open, always, &next)
    }
}
