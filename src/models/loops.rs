//! The loop that every repeating operator of both formats comes down to.

use looplift_graph::{Builder, ErrorKind, LoopInfo, Value, Values, Window};

use super::{
    call::Call,
    datum::{Datum, Kind},
    problem::{Cause, Problem, Result, mismatch, refuse, unknown},
};
use crate::ops::{Element, Tensor, nn::trips::Joined};

/// What one trip gives.
pub struct Trip {
    pub go_on: Value,
    pub next: Vec<Datum>,
    /// One for each of the loop's [`Collect`]s.
    pub parts: Vec<Tensor>,
}

/// What becomes of the tensors that the trips give in one position.
pub enum Collect {
    /// They are concatenated. After no trips, an extent that is not known is given by `fallback`,
    /// or is 0; if `forget`, only constants count as known.
    Join { axis: usize, reversed: bool, forget: bool, fallback: Vec<Option<usize>> },
    /// The last is kept, and there must be one.
    Last,
}

/// A loop, apart from its body.
pub struct Loop<'a> {
    pub limit: Value,
    pub enter: Value,
    pub initial: Vec<Datum>,
    /// How many tensors each trip gives to be collected.
    pub parts: usize,
    /// What each part is for, given its position and its rank.
    pub collect: &'a dyn Fn(usize, usize) -> Result<Collect>,
    /// Whether to take it that the first trip runs, as OpenVINO's shape inference does.
    pub presume_entry: bool,
}

/// What translating a loop's body has shown. It is kept while enclosing loops try again.
#[derive(Clone, Default, PartialEq)]
pub struct Findings {
    /// The carried tensors and axes whose extents change.
    changing: Vec<(usize, usize)>,
    /// The element type and rank of each part.
    parts: Vec<(Element, usize)>,
}

type Body<'a> = &'a dyn Fn(Value, Vec<Datum>) -> Result<Trip>;

/// How one attempt at a loop ended.
enum Attempt {
    Done(Vec<Datum>, Vec<Tensor>),
    /// An assumption was wrong, and has been weakened.
    Again,
    /// The carried value in this position comes back with another rank.
    RankChanges(usize),
}

impl Loop<'_> {
    /// The carried values after the loop, and what was collected.
    ///
    /// The body is translated on the assumption that it keeps every kind and extent, which lets
    /// shapes fold inside it, and again with fewer assumptions until they all hold.
    pub fn run(&self, c: &Call, body: Body) -> Result<(Vec<Datum>, Vec<Tensor>)> {
        self.settle(c, body, true)
    }

    fn settle(&self, c: &Call, body: Body, may_peel: bool) -> Result<(Vec<Datum>, Vec<Tensor>)> {
        let mut kinds: Vec<_> = self.initial.iter().map(|datum| datum.kind(c.b)).collect();
        loop {
            match self.attempt(c, body, &mut kinds)? {
                Attempt::Done(last, collected) => return Ok((last, collected)),
                Attempt::Again => {}
                Attempt::RankChanges(_) if may_peel => return self.peel(c, body),
                Attempt::RankChanges(k) => {
                    return refuse(format!("carried value {k} changes rank"));
                }
            }
        }
    }

    /// Runs the first trip apart, for a total that starts as a scalar and is an array from then on.
    fn peel(&self, c: &Call, body: Body) -> Result<(Vec<Datum>, Vec<Tensor>)> {
        let (b, one) = (c.b, c.b.int(1));
        let entered = self.is_entered(b);
        match b.as_bool(entered) {
            None => unknown("the rank of a carried value", &[entered]),
            Some(false) => Ok((self.initial.clone(), Vec::new())),
            Some(true) => {
                let Trip { go_on, next, .. } = body(b.int(0), self.initial.clone())?;
                let rest =
                    Loop { limit: b.sub(self.limit, one), enter: go_on, initial: next, ..*self };
                rest.settle(c, &|trip, carried| body(b.add(trip, one), carried), false)
            }
        }
    }

    fn attempt(&self, c: &Call, body: Body, kinds: &mut [Kind]) -> Result<Attempt> {
        let (b, assumed) = (c.b, c.findings());
        let collects = assumed.parts.iter().enumerate().map(|(k, part)| (self.collect)(k, part.1));
        // Findings from another attempt at an enclosing loop may no longer suit.
        let Ok(collects) = collects.collect::<Result<Vec<_>>>() else {
            c.set_findings(Findings { parts: Vec::new(), ..assumed });
            return Ok(Attempt::Again);
        };
        let (mut initial, mut owners) = (vec![b.int(0)], vec![None]);
        for (k, (datum, kind)) in self.initial.iter().zip(&*kinds).enumerate() {
            initial.extend(datum.to_values(b, kind));
            let is_tensor = matches!(datum, Datum::Tensor(_)) && !kind.optional;
            owners.resize(initial.len(), is_tensor.then_some(k));
        }
        for (collect, &(element, rank)) in collects.iter().zip(&assumed.parts) {
            initial.extend(collect.initial(b, element, rank));
        }
        let keeps = |at: usize, axis| {
            owners
                .get(at)
                .copied()
                .flatten()
                .is_some_and(|k| !assumed.changing.contains(&(k, axis)))
        };
        let info = LoopInfo { name: Some(c.node.name.as_str().into()), ..LoopInfo::default() };
        let open = b.begin_loop_keeping(info.into(), self.limit, self.enter, &initial, keeps);
        let (trip, carried) = (open.trip, open.carried.clone());
        let mut values = carried[1..].iter().copied();
        let during: Vec<_> =
            kinds.iter().map(|kind| Datum::from_values(kind, &mut values)).collect();
        let reviewed = body(trip, during.clone()).and_then(|result| {
            let verdict = self.review(c, &during, &result, kinds)?;
            Ok((result, verdict))
        });
        let Trip { go_on, next, parts } = match reviewed {
            Ok((result, None)) => result,
            Ok((_, Some(verdict))) => {
                b.abandon_loop(open);
                return Ok(verdict);
            }
            Err(problem) => {
                b.abandon_loop(open);
                return self.recover(c, problem);
            }
        };

        let mut yields = vec![b.add(trip, b.int(1))];
        yields.extend(next.iter().zip(&*kinds).flat_map(|(datum, kind)| datum.to_values(b, kind)));
        let mut spans = Vec::new();
        for (collect, &part) in collects.iter().zip(&parts) {
            let start = yields.len();
            yields.extend(collect.add(b, &carried[start..], trip, part));
            spans.push(start..yields.len());
        }
        let last = b.end_loop(open, go_on, &yields);

        let entered = self.presume_entry && b.as_bool(self.enter) != Some(false);
        let enter = if entered { b.boolean(true) } else { self.enter };
        let limit = b.select(enter, b.max(self.limit, b.int(0)), b.int(0));
        let trips = match b.as_bool(go_on) {
            Some(false) if entered && b.as_int(limit).is_none() => b.int(1),
            Some(false) => b.min(limit, b.int(1)),
            Some(true) if self.limit != b.unlimited() => limit,
            _ => last[0],
        };
        let mut values = last[1..].iter().copied();
        let mut finals: Vec<_> =
            kinds.iter().map(|kind| Datum::from_values(kind, &mut values)).collect();
        if b.interval(trips).low > 0 || entered && b.as_int(trips) != Some(0) {
            for (datum, next) in finals.iter_mut().zip(&next) {
                if let (Datum::Tensor(last), Datum::Tensor(next)) = (datum, next) {
                    *last = with_extents_of(b, *last, *next);
                }
            }
        }
        let finish = |((collect, span), &part): ((&Collect, _), _)| {
            collect.finish(b, &last[span], trips, part)
        };
        Ok(Attempt::Done(finals, collects.iter().zip(spans).zip(&parts).map(finish).collect()))
    }

    /// A body that cannot be translated as the loop begins may still be sound: an inner loop need
    /// not run on the first trips of an outer one, while a list is empty or an array is short.
    fn recover(&self, c: &Call, problem: Problem) -> Result<Attempt> {
        let (b, assumed) = (c.b, c.findings());
        match &problem.cause {
            Cause::Mismatch(_) => {
                let rank = |datum: &Datum| if let Datum::Tensor(x) = datum { x.rank(b) } else { 0 };
                let axes = |(k, datum)| (0..rank(datum)).map(move |axis| (k, axis));
                let all: Vec<_> = self.initial.iter().enumerate().flat_map(axes).collect();
                if all.iter().all(|axis| assumed.changing.contains(axis)) {
                    return Err(problem);
                }
                c.set_findings(Findings { changing: all, ..assumed });
                Ok(Attempt::Again)
            }
            Cause::Failure(_) if self.parts == 0 => {
                problem.raise_if(b, self.is_entered(b));
                Ok(Attempt::Done(self.initial.clone(), Vec::new()))
            }
            _ => Err(problem),
        }
    }

    fn is_entered(&self, b: &Builder) -> Value {
        b.and(self.enter, b.gt(self.limit, b.int(0)))
    }

    /// Weakens whichever assumptions a trip contradicts; `None` if they all hold.
    fn review(
        &self,
        c: &Call,
        during: &[Datum],
        trip: &Trip,
        kinds: &mut [Kind],
    ) -> Result<Option<Attempt>> {
        let (b, assumed) = (c.b, c.findings());
        let parts = trip.parts.iter().map(|part| (part.element, part.rank(b))).collect();
        let mut found = Findings { parts, ..assumed.clone() };
        for (k, part) in found.parts.iter().enumerate() {
            (self.collect)(k, part.1)?;
        }
        let mut widened = false;
        for (k, (kind, next)) in kinds.iter_mut().zip(&trip.next).enumerate() {
            let given = next.kind(b);
            let Some(joined) = kind.join(&given) else {
                return match kind.differs_at_most_in_rank(&given) && self.parts == 0 {
                    true => Ok(Some(Attempt::RankChanges(k))),
                    false => refuse(format!("carried value {k} is {kind}, and then {given}")),
                };
            };
            widened |= std::mem::replace(kind, joined) != *kind;
            if let (Datum::Tensor(before), Datum::Tensor(after)) = (&during[k], next) {
                let (before, after) = (before.shape(b), after.shape(b));
                let changes = (0..before.len()).filter(|&axis| before[axis] != after[axis]);
                let new = changes.map(|axis| (k, axis)).filter(|at| !assumed.changing.contains(at));
                found.changing.extend(new);
            }
        }
        let holds = !widened && found == assumed;
        c.set_findings(found);
        Ok((!holds).then_some(Attempt::Again))
    }
}

impl Call<'_> {
    fn findings(&self) -> Findings {
        let all = self.translator.findings.borrow();
        all.get(&std::ptr::from_ref(self.node)).cloned().unwrap_or_default()
    }

    fn set_findings(&self, findings: Findings) {
        self.translator.findings.borrow_mut().insert(self.node, findings);
    }
}

impl Collect {
    fn initial(&self, b: &Builder, element: Element, rank: usize) -> Values {
        match self {
            Self::Join { fallback, .. } => {
                let extent = |axis| fallback.get(axis).copied().flatten().unwrap_or(0);
                let shape: Vec<_> = (0..rank).map(extent).collect();
                Joined::initial(b, element, &b.ints(&shape))
            }
            Self::Last => Values::from_slice(&[b.empty(element.storage(), &vec![b.int(0); rank])]),
        }
    }

    fn add(&self, b: &Builder, carried: &[Value], trip: Value, part: Tensor) -> Values {
        match *self {
            Self::Join { axis, reversed, .. } => {
                Joined { axis, reversed }.add(b, carried, trip, part)
            }
            Self::Last => Values::from_slice(&[part.value]),
        }
    }

    fn finish(&self, b: &Builder, last: &[Value], trips: Value, part: Tensor) -> Tensor {
        let ran = b.gt(trips, b.int(0));
        let &Self::Join { axis, reversed, forget, ref fallback } = self else {
            let message = "the loop made no trips, so an output with no back edge has no value";
            b.check(ran, ErrorKind::Value, message, &[]);
            return with_extents_of(b, Tensor { value: last[0], ..part }, part);
        };
        let joined = Joined { axis, reversed }.finish(b, last, trips, part);
        let forgotten = |(at, extent): (usize, Value)| {
            let otherwise = b.int(fallback.get(at).copied().flatten().unwrap_or(0) as i64);
            let is_kept = at == axis || !forget || b.as_int(extent).is_some();
            if is_kept { extent } else { b.select(ran, extent, otherwise) }
        };
        let shape: Values = joined.shape(b).into_iter().enumerate().map(forgotten).collect();
        Tensor { value: b.slice(joined.value, &Window::whole(b, &shape)), ..joined }
    }
}

/// `last`, which is what `inner` was on the last trip, with those of its extents that every trip
/// shares.
fn with_extents_of(b: &Builder, last: Tensor, inner: Tensor) -> Tensor {
    let known = |(own, inner)| if b.is_visible(inner) { inner } else { own };
    let shape: Values = last.shape(b).into_iter().zip(inner.shape(b)).map(known).collect();
    Tensor { value: b.slice(last.value, &Window::whole(b, &shape)), ..last }
}

/// The number of trips over inputs that must be equally long.
pub fn common_length(b: &Builder, mut lengths: impl Iterator<Item = Value>) -> Result<Value> {
    let Some(first) = lengths.next() else { return refuse("none of its inputs is sliced") };
    lengths.try_fold(first, |common, own| match (b.as_int(common), b.as_int(own)) {
        (Some(common), Some(own)) if common != own => {
            mismatch(format!("its inputs have unequal numbers of slices: {common} and {own}"))
        }
        (known, _) => {
            let message = "its inputs have unequal numbers of slices: {} and {}";
            b.check(b.eq(common, own), ErrorKind::Value, message, &[common, own]);
            Ok(if known.is_some() || b.as_int(own).is_none() { common } else { own })
        }
    })
}

/// A tensor of this rank that holds one item, such as a trip's number.
pub fn spread(b: &Builder, item: Tensor, rank: usize) -> Datum {
    item.with(b.pack(&vec![1; rank], &[item.value])).into()
}
