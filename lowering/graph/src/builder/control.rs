//! Loops, branches and checks.
//!
//! Each construct comes with a closure, and in steps for a front end that must see a body before
//! it knows what the body carries or yields.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{Builder, Key, Open};
use crate::{
    DType, ErrorKind, Failure, Graph, Leeway, LoopInfo, Node, Op, Place, RegionId, Template, Type,
    Value, Values,
};

/// A loop whose body is being built.
#[must_use = "a loop must be ended or abandoned"]
pub struct OpenLoop {
    /// The trip number, from 0.
    pub trip: Value,
    /// The carried values at the start of a trip.
    pub carried: Values,
    inputs: Values,
    info: Arc<LoopInfo>,
    place: Place,
    body: RegionId,
}

impl OpenLoop {
    /// The trip number, then the carried values.
    pub(crate) fn params(&self) -> Values {
        [self.trip].iter().chain(&self.carried).copied().collect()
    }
}

/// One side of an `If` that is being built. One that is never passed to
/// [`end_if`](Builder::end_if) leaves no trace.
#[derive(Clone, Copy)]
pub struct Branch(RegionId);

/// A place between the nodes of a region.
#[derive(Clone, Copy)]
pub struct Point(RegionId, usize);

impl Builder {
    /// The trip limit of a loop that has none.
    pub fn unlimited(&self) -> Value {
        self.int(i64::MAX)
    }

    /// Ends the call with an error unless `condition` holds. Each `{}` in `message` stands for one
    /// of the scalars in `details`. Not allowed inside a map, reduction, update or append.
    pub fn check(
        &self,
        condition: Value,
        kind: ErrorKind,
        message: impl Into<Template>,
        details: &[Value],
    ) {
        if self.as_bool(condition) != Some(true) {
            self.check_for(condition, Arc::new(Failure { kind, message: message.into() }), details);
        }
    }

    pub(crate) fn check_for(&self, condition: Value, failure: Arc<Failure>, details: &[Value]) {
        if self.as_bool(condition) == Some(true) {
            return;
        }
        // A condition that has been checked cannot fail again, whatever the message.
        self.shared(Key::Node(Op::If, Values::from_slice(&[condition])), || {
            let inputs: Values = [condition].iter().chain(details).copied().collect();
            self.push(Op::Check(failure), &inputs, &[])
        });
    }

    /// Whether the code may [`guess`](Self::guess) that indices count [forwards](Leeway::FORWARDS).
    /// That is settled before any other pass runs.
    pub fn may_guess(&self) -> Value {
        let node = self.shared(Key::Node(Op::MayGuess, Values::new()), || {
            let node = self.push_in(Graph::BODY, Op::MayGuess, &[], &[]);
            self.output(node, Type::scalar(DType::Bool), &[]);
            node
        });
        self.graph()[node].outputs[0]
    }

    /// Leaves the call to code that does not make this guess, unless `condition` holds. Only for
    /// code that has taken that leeway.
    pub fn guess(&self, guess: Leeway, condition: Value) {
        self.check(condition, ErrorKind::Runtime, guess.complaint(), &[]);
    }

    /// Writes `text`, filled in from these scalars, to standard error.
    pub fn trace(&self, text: impl Into<Template>, values: &[Value]) {
        self.push(Op::Trace(text.into()), values, &[]);
    }

    /// Runs `body(trip, carried)`, which gives the next carried values, `trips` times.
    pub fn repeat(
        &self,
        trips: Value,
        initial: &[Value],
        body: impl FnOnce(Value, &[Value]) -> Values,
    ) -> Values {
        let always = self.boolean(true);
        self.repeat_while(trips, always, initial, |trip, carried| (always, body(trip, carried)))
    }

    /// As [`repeat`](Self::repeat), but enters only if `enter` holds, and `body` also says whether
    /// to go on.
    pub fn repeat_while(
        &self,
        trips: Value,
        enter: Value,
        initial: &[Value],
        body: impl FnOnce(Value, &[Value]) -> (Value, Values),
    ) -> Values {
        let open = self.begin_loop(LoopInfo::default(), trips, enter, initial);
        let (go_on, next) = body(open.trip, &open.carried);
        self.end_loop(open, go_on, &next)
    }

    /// Starts the body of a loop that, if `enter` holds, makes at most `trips` trips.
    pub fn begin_loop(
        &self,
        info: impl Into<Arc<LoopInfo>>,
        trips: Value,
        enter: Value,
        initial: &[Value],
    ) -> OpenLoop {
        self.begin_loop_keeping(info.into(), trips, enter, initial, |_, _| false)
    }

    /// Starts a loop in which carried array `k` has its initial extent along each axis for which
    /// `keeps(k, axis)`.
    pub fn begin_loop_keeping(
        &self,
        info: Arc<LoopInfo>,
        trips: Value,
        enter: Value,
        initial: &[Value],
        keeps: impl Fn(usize, usize) -> bool,
    ) -> OpenLoop {
        let body = self.open_region(true);
        let trip = self.index_param(trips);
        let carry = |(k, &value): (usize, &Value)| {
            let kept = |(axis, extent)| keeps(k, axis).then_some(extent);
            let shape: SmallVec<[_; 4]> =
                self.shape(value).into_iter().enumerate().map(kept).collect();
            self.param(self.ty(value), &shape)
        };
        let carried = initial.iter().enumerate().map(carry).collect();
        let inputs = [trips, enter].iter().chain(initial).copied().collect();
        OpenLoop { trip, carried, inputs, info, place: self.place(), body }
    }

    /// Ends a loop's body, and gives the carried values after the loop.
    pub fn end_loop(&self, open: OpenLoop, go_on: Value, next: &[Value]) -> Values {
        assert_eq!(self.current(), open.body, "regions end in the order that they nest");
        let same_types = |(&a, &b)| self.ty(a) == self.ty(b);
        let matching =
            next.len() == open.carried.len() && open.carried.iter().zip(next).all(same_types);
        assert!(matching, "a loop carries the same types on every trip");
        self.close_region(&[go_on].iter().chain(next).copied().collect::<Values>());
        let (trips, enter, initial) = (open.inputs[0], open.inputs[1], &open.inputs[2..]);
        if self.interval(trips).high <= 0 || self.as_bool(enter) == Some(false) {
            return initial.into();
        }
        let inner_place = self.set_place(open.place);
        let node = self.push(Op::Loop(open.info.clone()), &open.inputs, &[open.body]);
        self.set_place(inner_place);
        let result = |k: usize| {
            let (first, during, last) = (initial[k], open.carried[k], next[k]);
            let kept = |axis| {
                let [first, during, last] = [first, during, last].map(|v| self.extent(v, axis));
                (last == during || last == first || during == first).then_some(first)
            };
            let shape: SmallVec<[_; 4]> = (0..self.rank(first)).map(kept).collect();
            let output = self.output(node, self.ty(first), &shape);
            self.set_interval(output, self.interval(during));
            if last == during || last == first { first } else { output }
        };
        let mut results: Values = (0..next.len()).map(result).collect();
        for k in (0..next.len()).filter(|&k| self.rank(next[k]) == 0) {
            let twin =
                (0..k).find(|&earlier| next[earlier] == next[k] && initial[earlier] == initial[k]);
            results[k] = results[twin.unwrap_or(k)];
        }
        results
    }

    /// Drops a loop's body, and any regions still open inside it, as if it had not been begun.
    pub fn abandon_loop(&self, open: OpenLoop) {
        let depth = self.graph()[open.body].depth;
        self.open.borrow_mut().truncate(depth as usize);
    }

    /// The values of `if_true()` if `condition` holds, else those of `if_false()`, which have the
    /// same types. Only the side that is taken runs.
    pub fn branch(
        &self,
        condition: Value,
        if_true: impl FnOnce() -> Values,
        if_false: impl FnOnce() -> Values,
    ) -> Values {
        match self.as_bool(condition) {
            Some(true) => if_true(),
            Some(false) => if_false(),
            None => {
                let (first, second) = (self.new_branch(), self.new_branch());
                let yields = (self.within(first, if_true), self.within(second, if_false));
                self.end_if(condition, (first, &yields.0), (second, &yields.1))
            }
        }
    }

    /// An empty side of an `If` that will be ended in the current region.
    pub fn new_branch(&self) -> Branch {
        self.open_region(false);
        Branch(self.close_region(&[]))
    }

    /// Whether the front end may [`cut`](Self::cut) the current region at the checks in it, to catch
    /// their errors. It cannot reach those that an operation puts in a branch or a loop.
    pub fn is_catching(&self) -> bool {
        self.catching.get()
    }

    /// Sets [`is_catching`](Self::is_catching).
    pub fn set_catching(&self, is_catching: bool) {
        self.catching.set(is_catching);
    }

    /// The end of the current region so far.
    pub fn point(&self) -> Point {
        Point(self.current(), self.graph()[self.current()].nodes.len())
    }

    /// The nodes of its region after `point`, each with the point before it. It moves past them.
    pub fn nodes_since(&self, point: &mut Point) -> Vec<(Point, Node)> {
        let (graph, Point(region, first)) = (self.graph(), *point);
        point.1 = graph[region].nodes.len();
        let node = |at| (Point(region, at), graph[graph[region].nodes[at]].clone());
        (first..point.1).map(node).collect()
    }

    /// A branch that takes over all that follows a point of the current region.
    pub fn cut(&self, Point(region, at): Point) -> Branch {
        assert_eq!(region, self.current(), "only the current region is cut");
        let (branch, mut graph) = (self.new_branch(), self.graph.borrow_mut());
        let mut inside = graph.regions[region.index()].nodes.split_off(at);
        inside.iter().for_each(|node| graph.nodes[node.index()].parent = branch.0);
        graph.regions[branch.0.index()].nodes = inside.clone();
        while let Some(node) = inside.pop() {
            for inner in graph[node].regions.clone() {
                graph.regions[inner.index()].depth += 1;
                inside.extend(&graph[inner].nodes);
            }
        }
        branch
    }

    /// Adds what `build` builds to the end of a branch. This may be done many times.
    pub fn within<R>(&self, branch: Branch, build: impl FnOnce() -> R) -> R {
        let depth = self.graph()[branch.0].depth as usize;
        assert_eq!(self.open.borrow().len(), depth, "a branch is built where it was made");
        self.open.borrow_mut().push(Open { region: branch.0, repeats: false, hoisted: 0 });
        let result = build();
        self.open.borrow_mut().truncate(depth);
        result
    }

    /// Joins two branches, each with what it yields.
    pub fn end_if(
        &self,
        condition: Value,
        if_true: (Branch, &[Value]),
        if_false: (Branch, &[Value]),
    ) -> Values {
        assert_eq!(if_true.1.len(), if_false.1.len(), "branches yield as many values");
        let regions = [if_true.0.0, if_false.0.0];
        let push = || self.push(Op::If, &[condition], &regions);
        let only_checks = |&region: &RegionId| {
            !self.graph().contains(region, &|node| matches!(node.op, Op::Trace(_) | Op::Machine(_)))
        };
        // Like a check, a branch that only checks cannot fail a second time.
        let node = match if_true.1.is_empty() && regions.iter().all(only_checks) {
            true => self.shared(self.spelling(Op::If, &[condition], &regions), push),
            false => push(),
        };
        let join = |(&a, &b): (&Value, &Value)| {
            assert_eq!(self.ty(a), self.ty(b), "branches yield the same types");
            if a == b {
                return a;
            }
            for (branch, value) in [(if_true.0, a), (if_false.0, b)] {
                self.graph.borrow_mut().regions[branch.0.index()].yields.push(value);
            }
            let agreed = |(a, b)| (a == b).then_some(a);
            let shape: SmallVec<[_; 4]> =
                self.shape(a).into_iter().zip(self.shape(b)).map(agreed).collect();
            let joined = self.output(node, self.ty(a), &shape);
            if self.ty(a) == Type::INDEX {
                self.set_interval(joined, self.interval(a).union(self.interval(b)));
            }
            joined
        };
        if_true.1.iter().zip(if_false.1).map(join).collect()
    }
}
