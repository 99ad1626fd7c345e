//! Loops, branches and checks.

use looplift_graph::{ErrorKind, LoopInfo, OpenLoop, Template, Value, Values};

use super::{Builder, Output, Sequence, Var, Vars};

impl Builder {
    /// Runs `body(carried, item)` for each item. It gives the next carried variables and an output.
    ///
    /// Returns the last carried variables and the gathered outputs. Carried arrays may change size.
    #[track_caller]
    pub fn scan<'b, S: Sequence<'b>, C: Vars<'b>, O: Output<'b>>(
        &'b self,
        items: S,
        initial: C,
        body: impl FnOnce(C, S::Item) -> (C, O),
    ) -> (C, O::Gathered) {
        let (trips, always) = (items.length().tensor().value, self.graph.boolean(true));
        let mut first = values_of(initial);
        let own = first.len();
        O::initial(self, &mut first);
        let open = self.begin("for", trips, always, &first);
        let (next, output) = body(self.vars(&open.carried), items.item(Var::new(self, open.trip)));
        let mut next = values_of(next);
        output.add(open.trip, &mut &open.carried[own..], &mut next);
        let last = self.graph.end_loop(open, always, &next);
        (self.vars(&last), output.finish(trips, &mut &last[own..]))
    }

    /// As [`scan`](Self::scan), with no output.
    #[track_caller]
    pub fn fold<'b, S: Sequence<'b>, C: Vars<'b>>(
        &'b self,
        items: S,
        initial: C,
        body: impl FnOnce(C, S::Item) -> C,
    ) -> C {
        self.scan(items, initial, |carried, item| (body(carried, item), ())).0
    }

    /// As [`scan`](Self::scan), with nothing carried.
    #[track_caller]
    pub fn map<'b, S: Sequence<'b>, O: Output<'b>>(
        &'b self,
        items: S,
        body: impl FnOnce(S::Item) -> O,
    ) -> O::Gathered {
        self.scan(items, (), |(), item| ((), body(item))).1
    }

    /// Replaces the carried variables by `body` of them for as long as `condition` of them holds.
    #[track_caller]
    pub fn repeat_while<'b, C: Vars<'b>>(
        &'b self,
        initial: C,
        condition: impl Fn(C) -> Var<'b, bool>,
        body: impl FnOnce(C) -> C,
    ) -> C {
        let enter = condition(initial).tensor().value;
        let open = self.begin("while", self.graph.unlimited(), enter, &values_of(initial));
        let next = body(self.vars(&open.carried));
        let go_on = condition(next).tensor().value;
        self.vars(&self.graph.end_loop(open, go_on, &values_of(next)))
    }

    /// `if_true()` if the condition holds, else `if_false()`. Only that one runs in the kernel.
    #[track_caller]
    pub fn branch<'b, C: Vars<'b>>(
        &'b self,
        condition: Var<'b, bool>,
        if_true: impl FnOnce() -> C,
        if_false: impl FnOnce() -> C,
    ) -> C {
        self.mark();
        let condition = condition.tensor().value;
        self.vars(&self.graph.branch(condition, || values_of(if_true()), || values_of(if_false())))
    }

    /// Ends the call with a `ValueError` unless the condition holds.
    #[track_caller]
    pub fn check<'b>(&'b self, condition: Var<'b, bool>, message: &str) {
        self.mark();
        self.graph.check(
            condition.tensor().value,
            ErrorKind::Value,
            Template::escape(message),
            &[],
        );
    }

    #[track_caller]
    fn begin(&self, name: &str, trips: Value, enter: Value, initial: &[Value]) -> OpenLoop {
        self.mark();
        let info = LoopInfo { name: Some(name.into()), ..LoopInfo::default() };
        self.graph.begin_loop(info, trips, enter, initial)
    }

    fn vars<'b, C: Vars<'b>>(&'b self, values: &[Value]) -> C {
        C::rebuild(self, &mut values.iter().copied())
    }
}

#[track_caller]
fn values_of<'b>(vars: impl Vars<'b>) -> Values {
    let mut values = Values::new();
    vars.flatten(&mut values);
    values
}
