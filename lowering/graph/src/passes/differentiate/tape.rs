//! The forward half, and how the backward half gets its values again.
//!
//! A branch hands out what it keeps as further results. A loop appends each value that it keeps to
//! a tape of its own, and hands out the tapes, which a loop around it keeps in turn. Tapes are
//! read by trip number, so backward trips do not depend on each other for them.

use smallvec::{SmallVec, smallvec};

use super::Reverse;
use crate::{
    DType, Node, Op, RegionId, Type, Value, Values, Window,
    passes::rebuild::{Pass, Rebuild},
};

/// Something that the forward half keeps.
#[derive(Clone, Copy)]
pub(super) enum Kept {
    /// A value of the old graph.
    Value(Value),
    /// A value of which only the type is known.
    Any(Type),
    /// A tape, whose length nothing asks for.
    Tape(DType),
}

/// Gives each kept value back, in the order that they were kept.
pub(super) type Source<'s> = &'s mut dyn FnMut(Kept) -> Value;

impl<'g> Pass<'g> for Reverse<'_, 'g> {
    fn cx(&self) -> &Rebuild<'g> {
        self.cx
    }

    fn rewrite(&self, node: &'g Node) -> Option<Values> {
        let mut results = match node.op {
            Op::Trace(_) if self.is_replaying.get() => return Some(Values::new()),
            Op::Loop(_) if self.activity.reaches(node) => self.record_loop(node),
            Op::If if self.activity.reaches(node) => self.record_if(node),
            _ => return None,
        };
        self.records.borrow_mut().insert(node, results.drain(node.outputs.len()..).collect());
        Some(results)
    }
}

impl<'g> Reverse<'_, 'g> {
    /// Whether the backward half runs a loop's body again, and so needs only what it carries.
    ///
    /// That suits a loop over rows: one row's tapes stay in the cache, and the next reuses them.
    pub(super) fn is_replayed(&self, body: RegionId) -> bool {
        let (old, activity) = (self.old, &self.activity);
        let is_state = |&param: &Value| {
            old.ty(param).is_array() && activity.is_active(param) && !activity.is_fleeting(param)
        };
        let looks_back = |node: &Node| {
            matches!(node.op, Op::Read | Op::Kernel(_))
                && node.inputs.iter().any(|&input| activity.is_fleeting_at(input, old[body].depth))
        };
        old.contains(body, &|node| node.op.repeats())
            && !old[body].params.iter().any(is_state)
            && !old.contains(body, &looks_back)
    }

    /// Whether a node's results are cheaper to compute again than to keep.
    fn is_recomputed(&self, node: &Node) -> bool {
        match node.op {
            Op::Scalar(_) => !node.op.is_math(),
            Op::Empty(_) | Op::Pack(_) | Op::Data(_) => true,
            Op::Read | Op::Slice(_) | Op::Flatten => !self.activity.is_fleeting(node.inputs[0]),
            Op::Map => self.old.nodes(node.regions[0]).all(|inner| self.is_recomputed(inner)),
            _ => false,
        }
    }

    fn type_of(&self, kept: Kept) -> Type {
        match kept {
            Kept::Value(value) => self.old.ty(value),
            Kept::Any(ty) => ty,
            Kept::Tape(dtype) => Type::array(dtype, 1),
        }
    }

    /// What a node leaves in `records`.
    fn record_of(&self, node: &Node) -> Vec<Kept> {
        match node.op {
            Op::Loop(_) if self.activity.reaches(node) => {
                let tapes = self.kept_by_trip(node.regions[0]).into_iter();
                let tapes = tapes.flat_map(|kept| self.tapes_for(kept)).map(Kept::Tape);
                [Kept::Any(Type::INDEX)].into_iter().chain(tapes).collect()
            }
            Op::If if self.activity.reaches(node) => {
                // The side that is not taken leaves arrays of other extents.
                let loosen = |kept| match kept {
                    Kept::Value(value) => Kept::Any(self.old.ty(value)),
                    _ => kept,
                };
                node.regions.iter().flat_map(|&side| self.kept_in(side)).map(loosen).collect()
            }
            _ => Vec::new(),
        }
    }

    fn kept_in(&self, region: RegionId) -> Vec<Kept> {
        let nodes = self.old.nodes(region).filter(|node| !self.is_recomputed(node));
        let results = |node: &'g Node| node.outputs.iter().map(|&output| Kept::Value(output));
        nodes.flat_map(|node| results(node).chain(self.record_of(node))).collect()
    }

    fn kept_by_trip(&self, body: RegionId) -> Vec<Kept> {
        let carried = self.old[body].params[1..].iter().map(|&param| Kept::Value(param));
        carried
            .chain(if self.is_replayed(body) { Vec::new() } else { self.kept_in(body) })
            .collect()
    }

    /// The dtypes of a value's tapes: its items, then an array's start among them and its extents.
    fn tapes_for(&self, kept: Kept) -> SmallVec<[DType; 4]> {
        let ty = self.type_of(kept);
        let numbers = match kept {
            Kept::Tape(_) => 1,
            _ => usize::from(ty.is_array()) + usize::from(ty.rank),
        };
        [ty.dtype].into_iter().chain(std::iter::repeat_n(DType::I64, numbers)).collect()
    }

    /// Builds a region's nodes, and passes each value that is kept to `keep` as soon as it is made,
    /// before anything overwrites it.
    fn record(&self, region: RegionId, keep: &mut dyn FnMut(Value)) -> Values {
        for node in self.old.nodes(region) {
            self.node(node);
            if !self.is_recomputed(node) {
                self.cx
                    .all(&node.outputs)
                    .into_iter()
                    .chain(self.recorded(node))
                    .for_each(&mut *keep);
            }
        }
        self.cx.all(&self.old[region].yields)
    }

    /// Binds all the values of a region's nodes again.
    fn restore(&self, region: RegionId, source: Source) {
        for node in self.old.nodes(region) {
            if self.is_recomputed(node) {
                self.node(node);
                continue;
            }
            node.outputs.iter().for_each(|&old| self.cx.bind(old, source(Kept::Value(old))));
            let record = self.record_of(node).into_iter().map(&mut *source).collect();
            self.records.borrow_mut().insert(node, record);
        }
    }

    fn recorded(&self, node: &Node) -> Values {
        self.records.borrow().get(&std::ptr::from_ref(node)).cloned().unwrap_or_default()
    }

    /// The results of a branch, then what either side keeps.
    fn record_if(&self, node: &'g Node) -> Values {
        let side = |taken: usize| {
            let mut kept = Values::new();
            let mut yields = Values::new();
            for (k, &region) in node.regions.iter().enumerate() {
                if k == taken {
                    yields = self.record(region, &mut |value| kept.push(value));
                } else {
                    let absent = |kept| self.b.placeholder(self.type_of(kept));
                    kept.extend(self.kept_in(region).into_iter().map(absent));
                }
            }
            yields.into_iter().chain(kept).collect()
        };
        self.b.branch(self.cx.get(node.inputs[0]), || side(0), || side(1))
    }

    /// Binds the values of one side of a branch again.
    pub(super) fn restore_side(&self, node: &Node, side: usize) {
        let earlier = if side == 0 { 0 } else { self.kept_in(node.regions[0]).len() };
        let mut record = self.recorded(node).into_iter().skip(earlier);
        self.restore(node.regions[side], &mut |kept| {
            let value = record.next().expect("each value was kept");
            let shape = self.shape_of(kept, |axis| self.b.extent(value, axis));
            self.b.slice(value, &Window::whole(self.b, &shape))
        });
    }

    /// The extents of a kept value: those that the old graph knows, or else `found`'s.
    fn shape_of(&self, kept: Kept, found: impl Fn(usize) -> Value) -> Values {
        let extent = |axis| self.known(kept, axis).map_or_else(|| found(axis), |e| self.cx.get(e));
        (0..self.type_of(kept).rank.into()).map(extent).collect()
    }

    fn known(&self, kept: Kept, axis: usize) -> Option<Value> {
        let Kept::Value(array) = kept else { return None };
        self.activity.known_extent(self.old, array, axis)
    }

    /// The results of a loop, then the number of its trips, then its tapes.
    fn record_loop(&self, node: &'g Node) -> Values {
        let (b, cx, body, own) = (self.b, self.cx, node.regions[0], node.outputs.len());
        let (params, kept) = (&self.old[body].params, self.kept_by_trip(body));
        let mut inputs = cx.all(&node.inputs);
        inputs.push(b.int(0));
        let dtypes = kept.iter().flat_map(|&kept| self.tapes_for(kept));
        inputs.extend(dtypes.map(|dtype| b.placeholder(Type::array(dtype, 1))));
        let keeps = |k: usize, axis| k < own && !cx.is_own_extent(params[k + 1], axis);
        let (open, during) = self.begin_loop(node, &inputs, keeps);
        cx.bind_all(params, &during);

        let (mut tapes, mut kept) = (open.carried[own + 1..].iter().copied(), kept.into_iter());
        let mut after: Values = smallvec![b.add(open.trip, b.int(1))];
        let mut keep = |value: Value| {
            let count = self.tapes_for(kept.next().expect("each value has tapes")).len();
            let own: Values = tapes.by_ref().take(count).collect();
            let (start, shape) = (b.extent(own[0], 0), b.shape(value));
            after.push(b.append(own[0], &shape, |at| b.read(value, at)));
            let numbers = own[1..].iter().zip([start].into_iter().chain(shape));
            after.extend(numbers.map(|(&tape, number)| b.append(tape, &[], |_| number)));
        };
        during[1..=own].iter().for_each(|&value| keep(value));
        let yields = match self.is_replayed(body) {
            true => self.region(body, &during),
            false => self.record(body, &mut keep),
        };
        b.end_loop(open, yields[0], &[&yields[1..], &after].concat())
    }

    /// How many trips a loop made.
    pub(super) fn trips_made(&self, node: &Node) -> Value {
        let (b, inputs) = (self.b, self.cx.all(&node.inputs[..2]));
        match self.old.int(self.old[node.regions[0]].yields[0]) {
            Some(1) => b.select(inputs[1], b.max(inputs[0], b.int(0)), b.int(0)),
            _ => self.recorded(node)[0],
        }
    }

    /// Binds the values of one trip of a loop again.
    pub(super) fn restore_trip(&self, node: &Node, trip: Value) {
        let (b, body) = (self.b, node.regions[0]);
        let mut tapes = self.recorded(node).into_iter().skip(1);
        let mut source = |kept| {
            let own: Values = tapes.by_ref().take(self.tapes_for(kept).len()).collect();
            let number = |k: usize| b.read(own[k], &[trip]);
            let shape = match kept {
                _ if own.len() == 1 => return number(0),
                Kept::Tape(_) => smallvec![b.sub(b.extent(own[0], 0), number(1))],
                _ => self.shape_of(kept, |axis| number(2 + axis)),
            };
            let is_outer = |extent| self.old.depth(extent) < self.old[body].depth;
            let is_steady =
                (0..shape.len()).all(|axis| self.known(kept, axis).is_some_and(is_outer));
            let start = if is_steady { b.mul(trip, b.product(&shape)) } else { number(1) };
            b.slice(own[0], &Window::packed(b, start, &shape))
        };
        let params = &self.old[body].params;
        self.cx.bind(params[0], trip);
        params[1..].iter().for_each(|&param| self.cx.bind(param, source(Kept::Value(param))));
        match self.is_replayed(body) {
            true => self.old.nodes(body).for_each(|inner| self.node(inner)),
            false => self.restore(body, &mut source),
        }
    }
}
