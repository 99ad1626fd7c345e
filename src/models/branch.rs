//! The branch that the conditional operators of both formats come down to.

use looplift_graph::{Builder, Value};

use super::{
    datum::{Datum, Kind},
    problem::{Cause, Problem, Result, refuse, unknown},
};

/// What `side(true)` gives if `condition` holds, else what `side(false)` does.
///
/// Exporters leave branches whose shapes make no sense where they cannot be taken. So a known
/// condition is folded before either side is looked at, and a side whose shapes do not fit becomes
/// an error of the runs that take it.
pub fn branch(
    b: &Builder,
    condition: Value,
    side: impl Fn(bool) -> Result<Vec<Datum>>,
) -> Result<Vec<Datum>> {
    if let Some(holds) = b.as_bool(condition) {
        return side(holds);
    }
    let mut branches = [b.new_branch(), b.new_branch()];
    let mut translate = |at: usize| match b.within(branches[at], || side(at == 0)) {
        Err(problem) if problem.kind().is_none() => Err(problem),
        Err(problem) => {
            branches[at] = b.new_branch();
            b.within(branches[at], || problem.raise_if(b, b.boolean(true)));
            Ok(Err(problem))
        }
        results => Ok(results),
    };
    let translated = translate(0).and_then(|first| Ok([first, translate(1)?]));
    let sides = translated.map_err(|mut problem: Problem| {
        if let Cause::Unknown(values) = &mut problem.cause {
            values.push(condition);
        }
        problem
    })?;
    let kinds = |results: &[Datum]| results.iter().map(|datum| datum.kind(b)).collect::<Vec<_>>();
    let kinds = match sides {
        [Err(problem), Err(_)] => return Err(problem),
        [Ok(ref only), Err(_)] | [Err(_), Ok(ref only)] => kinds(only),
        [Ok(ref first), Ok(ref second)] => join_all(&kinds(first), &kinds(second), condition)?,
    };
    let yields = [0, 1].map(|at| {
        b.within(branches[at], || -> Vec<_> {
            let datum = |k| sides[at].as_ref().map_or(&Datum::Nothing, |results| &results[k]);
            kinds.iter().enumerate().flat_map(|(k, kind)| datum(k).to_values(b, kind)).collect()
        })
    });
    let joined = b.end_if(condition, (branches[0], &yields[0]), (branches[1], &yields[1]));
    let mut values = joined.into_iter();
    Ok(kinds.iter().map(|kind| Datum::from_values(kind, &mut values)).collect())
}

fn join_all(first: &[Kind], second: &[Kind], condition: Value) -> Result<Vec<Kind>> {
    if first.len() != second.len() {
        return refuse(format!("its branches give {} and {} outputs", first.len(), second.len()));
    }
    let join = |(first, second): (&Kind, &Kind)| match first.join(second) {
        Some(kind) => Ok(kind),
        None if first.differs_at_most_in_rank(second) => {
            unknown(&format!("whether an output is {first} or {second}"), &[condition])
        }
        None => refuse(format!("one branch gives {first} where the other gives {second}")),
    };
    first.iter().zip(second).map(join).collect()
}
