//! Arrays that pass from trip to trip of a loop.

use super::{Context, Home, Lowering, View, polls::Polling};
use crate::{
    LoopInfo, MachineOp, Node, NodeId, Op, RegionId, Slot, Value, Values,
    analysis::{
        cost,
        independence::{Carry, Versions, carries, describe},
        typical,
    },
};

/// How one value gets from trip to trip.
#[derive(Clone)]
pub(super) enum Carried {
    Scalar(Value),
    /// An array that is only ever written in place, and so needs no parameters.
    Settled(View),
    /// An array that is in this slot between trips. Its address and extents are carried.
    Moving(Slot, View),
}

impl Carried {
    fn words(&self) -> Values {
        match self {
            Self::Scalar(value) => Values::from_slice(&[*value]),
            Self::Settled(_) => Values::new(),
            Self::Moving(_, view) => [view.address].iter().chain(&view.shape).copied().collect(),
        }
    }
}

impl Lowering<'_, '_> {
    pub(super) fn lower_loop(&self, id: NodeId) {
        // An attempt fails when it finds an array restless, so there are only so many.
        let finals = loop {
            if let Some(finals) = self.try_loop(&self.old[id], &self.initial_values(id)) {
                break finals;
            }
        };
        self.bind_carried(&self.old[id].outputs, finals);
    }

    fn bind_carried(&self, old: &[Value], new: Vec<Carried>) {
        for (&old, new) in old.iter().zip(new) {
            match new {
                Carried::Scalar(value) => self.cx.bind(old, value),
                Carried::Settled(view) | Carried::Moving(_, view) => self.bind_view(old, view),
            }
        }
    }

    fn initial_values(&self, id: NodeId) -> Vec<Carried> {
        let (old, node) = (self.old, &self.old[id]);
        let (body, mut homes) = (node.regions[0], Vec::new());
        let carry = |(k, &value): (usize, &Value)| {
            if !old.ty(value).is_array() {
                return Carried::Scalar(self.cx.get(value));
            }
            let settled = !self.restless.borrow().contains(&old[body].params[k + 1])
                && Versions::of(old, body, k).is_some_and(|versions| !versions.appends());
            let view = self.view(value);
            let free = self.liveness.ends_at(old, id, value) && !homes.contains(&view.home);
            if settled && free && view.is_writable() {
                homes.push(view.home);
                return Carried::Settled(view);
            }
            let (slot, view) = self.own(view, free, &mut Vec::new(), "a loop starts from");
            homes.push(view.home);
            if settled { Carried::Settled(view) } else { Carried::Moving(slot, view) }
        };
        node.inputs[2..].iter().enumerate().map(carry).collect()
    }

    /// The values after a loop, or `None` if an array that seemed settled is not.
    fn try_loop(&self, node: &Node, initial: &[Carried]) -> Option<Vec<Carried>> {
        let (b, old, body) = (self.b, self.old, node.regions[0]);
        let Op::Loop(info) = &node.op else { unreachable!("the node is a loop") };
        let trips = self.cx.get(node.inputs[0]);
        let carries = match self.settings.optimise {
            true => carries(old, node),
            false => Err("optimisation is off".to_owned()),
        };
        let in_place = |(carry, value): (&Carry, &Carried)| {
            *carry != Carry::Partitioned || matches!(value, Carried::Settled(_))
        };
        let carries = carries.and_then(|carries| match carries.iter().zip(initial).all(in_place) {
            true => Ok(carries),
            false => Err("it copies an array that it carries".to_owned()),
        });
        let independent = carries.is_ok();
        let is_unread = |k: usize| {
            let only_writes = |versions: Versions| {
                let users = versions.meeting_writes(old, body);
                users.iter().all(|user| !matches!(user.op, Op::Read | Op::Slice(_)))
            };
            matches!(initial[k], Carried::Scalar(_))
                || Versions::of(old, body, k).is_some_and(only_writes)
        };
        let repeatable = independent && (0..initial.len()).all(is_unread);
        let typical_trips = typical::extent(old, node.inputs[0]);
        let toll = self.toll(node);
        let lowered = LoopInfo { independent, repeatable, typical_trips, toll, ..(**info).clone() };
        let work = cost::of_region(old, body).clamp(1, 1 << 20);
        let obstacle = self.obstacle_to_threads(node, carries, initial);
        let spread = obstacle.is_none() && self.threads_pay(trips, work << 4);
        let context = Context {
            loop_depth: old[body].depth,
            threads_taken: self.context.get().threads_taken
                || spread
                || info.parallel == Some(false),
            ..self.context.get()
        };
        let run = |first, count, initial: &[Carried]| {
            self.within(context, || self.trips(node, &lowered, [first, count], work, initial))
        };
        let finals = match spread {
            true => self.on_threads(node, work, initial, run),
            false => run(b.int(0), trips, initial),
        };
        if let (Some(name), Some(_)) = (&info.name, &finals) {
            // A variable may have become several values, and the passes add some of their own.
            let named = old[body].params[1..].iter().filter(|&&p| old.name_of(p).is_some());
            let mut names: Vec<_> = named.map(|&param| describe(old, param)).collect();
            names.sort_unstable();
            names.dedup();
            let names = if names.is_empty() { "no variable".to_owned() } else { names.join(", ") };
            b.remark(format!("loop {name}: carries {names}"));
            b.remark(match obstacle {
                _ if spread => "runs on all threads when there is enough work".to_owned(),
                Some(obstacle) => format!("not parallel: {obstacle}"),
                None if !self.settings.threads => "not parallel: there is one thread".to_owned(),
                None => "not parallel: it is short, or the loop around it decides".to_owned(),
            });
        }
        finals
    }

    /// Lowers `count` trips of a loop, from `first` on.
    fn trips(
        &self,
        node: &Node,
        info: &LoopInfo,
        [first, count]: [Value; 2],
        work: u64,
        initial: &[Carried],
    ) -> Option<Vec<Carried>> {
        let (b, old, body) = (self.b, self.old, node.regions[0]);
        let (params, yields) = (&old[body].params, &old[body].yields);
        let polling = self.polling(node, count, work);
        let mut info = LoopInfo { pace: polling.pace(work), ..info.clone() };
        let initial = &self.make_room(node, count, initial);
        let has_room = |(value, param): (&Carried, &Value)| {
            !matches!(value, Carried::Moving(..)) || self.with_room.borrow().contains_key(param)
        };
        info.independent &= initial.iter().zip(&params[1..]).all(has_room);
        let words: Values = initial.iter().flat_map(Carried::words).collect();
        let open = b.begin_loop(info, count, self.cx.get(node.inputs[1]), &words);
        self.cx.bind(params[0], b.add(first, open.trip));
        let during = self.with_words(initial, &params[1..], &open.carried);
        self.bind_carried(&params[1..], during.clone());
        if polling == Polling::EachTrip {
            self.poll(b.int(work as i64));
        }
        let in_expression = polling == Polling::AsExpression;
        self.within(Context { in_expression, ..self.context.get() }, || self.nodes(body));
        let Some(next) = self.next_words(body, &during) else {
            b.abandon_loop(open);
            return None;
        };
        let after = b.end_loop(open, self.cx.get(yields[0]), &next);
        Some(self.with_words(initial, &node.outputs, &after))
    }

    /// Makes room at once for all that a loop along an array can append, one item at a time.
    fn make_room(&self, node: &Node, trips: Value, initial: &[Carried]) -> Vec<Carried> {
        let (b, old, body) = (self.b, self.old, node.regions[0]);
        let is_bounded = self.settings.optimise
            && old.int(old[body].yields[0]) == Some(1)
            && cost::runs_along_array(old, body)
            && !old.contains(body, &|inner| matches!(inner.op, Op::Check(_) | Op::Loop(_)));
        let provide = |k: usize, slot, list: &View| {
            let versions =
                Versions::of(old, body, k).filter(|versions| versions.is_complete(old, body))?;
            let &[append] = &versions.users[..] else { return None };
            let single = cost::appends_at_most_one(old, append);
            let param = old[body].params[k + 1];
            if self.restless.borrow().contains(&param) {
                self.with_room.borrow_mut().remove(&param);
                return None;
            }
            single.then(|| {
                self.with_room.borrow_mut().insert(param, append.outputs[0]);
                Carried::Moving(
                    slot,
                    View { address: self.grow(slot, list, b.max(trips, b.int(0))), ..list.clone() },
                )
            })
        };
        let provided = |(k, value): (usize, &Carried)| match value {
            Carried::Moving(slot, list) if is_bounded => {
                provide(k, *slot, list).unwrap_or_else(|| value.clone())
            }
            _ => value.clone(),
        };
        initial.iter().enumerate().map(provided).collect()
    }

    /// `initial` with new words for each of the values `old`, but for extents that never change.
    fn with_words(&self, initial: &[Carried], old: &[Value], words: &[Value]) -> Vec<Carried> {
        let mut words = words.iter().copied();
        let mut next = || words.next().expect("there are as many words as before");
        let replace = |(value, &old): (&Carried, &Value)| match value {
            Carried::Scalar(_) => Carried::Scalar(next()),
            Carried::Settled(_) => value.clone(),
            Carried::Moving(slot, first) => {
                let address = match (next(), self.with_room.borrow().contains_key(&old)) {
                    (_, true) => first.address,
                    (moved, false) => moved,
                };
                let extent = |(axis, &kept): (usize, &Value)| match next() {
                    own if self.cx.is_own_extent(old, axis) => self.b.known_extent(own),
                    _ => kept,
                };
                let shape: Values = first.shape.iter().enumerate().map(extent).collect();
                Carried::Moving(*slot, View::in_slot(self.b, *slot, address, &shape))
            }
        };
        initial.iter().zip(old).map(replace).collect()
    }

    /// Moves what a trip yields to where the next expects it.
    fn next_words(&self, body: RegionId, during: &[Carried]) -> Option<Values> {
        let (old, mut taken) = (self.old, Vec::new());
        let carried = || during.iter().zip(&old[body].params[1..]).zip(&old[body].yields[1..]);
        for ((value, &param), &next) in carried() {
            let stays = match value {
                Carried::Settled(view) => self.view(next) == *view,
                Carried::Moving(_, list) if self.with_room.borrow().contains_key(&param) => {
                    self.view(next).address == list.address
                }
                _ => true,
            };
            if !stays {
                self.restless.borrow_mut().insert(param);
                return None;
            }
            if let Carried::Settled(View { home: Home::Slot(slot), .. }) = value {
                taken.push(*slot);
            }
        }
        let (mut words, mut moves) = (Values::new(), Vec::new());
        for ((value, _), &next) in carried() {
            match value {
                Carried::Scalar(_) => words.push(self.cx.get(next)),
                Carried::Settled(_) => {}
                Carried::Moving(home, _) => {
                    let free = self.liveness.ends_with(old, body, next);
                    let (slot, view) = self.own(self.view(next), free, &mut taken, "is carried");
                    words.extend(Carried::Moving(slot, view).words());
                    moves.push((slot, *home));
                }
            }
        }
        self.move_slots(moves);
        Some(words)
    }

    /// Moves the buffer of each first slot to the second, all at once.
    pub(super) fn move_slots(&self, mut moves: Vec<(Slot, Slot)>) {
        while let Some((from, to)) = moves.pop() {
            if from != to {
                self.b.machine(MachineOp::Swap(from, to), &[], None);
                moves.iter_mut().filter(|later| later.0 == to).for_each(|later| later.0 = from);
            }
        }
    }
}
