//! A state that rounding keeps from resting goes round a few values for ever. What follows from each
//! of them is put in a table, and the later trips look it up.

use super::{Plan, Settle};
use crate::{Graph, LoopInfo, Value, Values};

/// The most trips in a cycle. The state is set aside this often, to be compared with the later ones.
const LONGEST: i64 = 256;

impl<'g> Settle<'_, 'g> {
    pub(super) fn in_cycle(&self, plan: &Plan<'g>) -> Values {
        let (cx, b, own) = (self.0, &self.0.b, plan.node.outputs.len());
        let (zero, one, longest) = (b.int(0), b.int(1), b.int(LONGEST));
        let copy = |value| b.map(&b.shape(value), |at| b.read(value, at));
        let set_aside = |carried: &[Value]| plan.state(carried).into_iter().map(copy).collect();
        let first: Values = set_aside(&cx.all(&plan.node.inputs[2..]));
        let (done, reached) = self.until_repeated(plan, &first, |trip, before, after| {
            let marks = &before[own..][..first.len()];
            let same = plan.state(after).into_iter().zip(marks);
            let repeats = b.all(same.map(|(now, &mark)| self.are_same(now, mark, &[])));
            let is_due = b.eq(b.modulo(trip, longest), b.int(LONGEST - 1));
            (repeats, b.branch(is_due, || set_aside(after), || marks.into()))
        });
        let (period, reached) = (b.add(b.modulo(b.sub(done, one), longest), one), &reached[..own]);
        self.unless_ended(plan, done, reached, |trips| {
            let tabled = plan.tabled(cx.old);
            let tables = self.tabulate(plan, &tabled, period, &plan.state(reached));
            let rows = |phase| tables.iter().map(|&table| cx.row(table, phase)).collect::<Values>();
            let initial = [reached, &[zero]].concat();
            let mut last =
                cx.repeat_like(plan.body, plan.info.clone(), trips, &initial, |trip, now| {
                    let (rows, later) = (rows(now[own]), b.add(now[own], one));
                    cx.bind_all(&tabled, &rows);
                    let mut next = self.moving_part(plan, b.add(done, trip), now, &rows);
                    next.push(b.select(b.eq(later, period), zero, later));
                    next
                });
            let phase = last.pop().expect("the phase is carried");
            plan.resting.iter().zip(rows(phase)).for_each(|(&k, row)| last[k] = copy(row));
            last
        })
    }

    /// What some values are on each trip of the cycle that starts from `state`.
    fn tabulate(
        &self,
        plan: &Plan<'g>,
        values: &[Value],
        period: Value,
        state: &[Value],
    ) -> Values {
        let (cx, b) = (self.0, &self.0.b);
        let table = |&value: &Value| cx.table_of(value, period);
        let initial: Values = values.iter().map(table).chain(state.iter().copied()).collect();
        let (info, always) = (LoopInfo::default().into(), b.boolean(true));
        let open = b.begin_loop_keeping(info, period, always, &initial, |_, _| true);
        let (tables, state) = open.carried.split_at(values.len());
        self.settled_part(plan, state);
        let record = |(&table, &value): (&Value, &Value)| cx.with_row(table, open.trip, value);
        let state = cx.all(&plan.state(&cx.old[plan.body].yields[1..]));
        let next: Values = tables.iter().zip(values).map(record).chain(state).collect();
        b.end_loop(open, always, &next)[..values.len()].into()
    }
}

impl Plan<'_> {
    /// The resting state, and then the other settled values that the rest of the body needs.
    pub(super) fn tabled(&self, graph: &Graph) -> Values {
        let body = &graph[self.body];
        let mut tabled: Values = self.state(&body.params[1..]);
        let mut note = |value| {
            let value = graph.defined_with(value);
            tabled.extend(
                (self.settled.contains(&value) && !tabled.contains(&value)).then_some(value),
            );
        };
        for node in graph.nodes(self.body).filter(|node| !self.settles(graph, node)) {
            graph.needs(node, &mut note);
        }
        let others = (0..body.params.len() - 1).filter(|k| !self.resting.contains(k));
        others.for_each(|k| note(body.yields[k + 1]));
        tabled
    }
}
