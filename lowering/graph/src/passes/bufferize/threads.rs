//! Loops whose trips are shared among threads.

use smallvec::SmallVec;

use super::{Home, Lowering, View, loops::Carried};
use crate::{
    Node, Op, Overrun, ScalarOp, Slot, Value, Values,
    analysis::independence::{Carry, describe, reduction},
};

impl Lowering<'_, '_> {
    /// Why a loop that carries its values so must stay on one thread.
    pub(super) fn obstacle_to_threads(
        &self,
        node: &Node,
        carries: Result<SmallVec<[Carry; 4]>, String>,
        initial: &[Carried],
    ) -> Option<String> {
        let (old, body) = (self.old, node.regions[0]);
        let carries = match carries {
            Ok(carries) => carries,
            Err(dependence) => return Some(dependence),
        };
        let in_argument = |value: &Carried| {
            matches!(value, Carried::Settled(View { home: Home::Argument(_), .. }))
        };
        let rounds = |k| {
            old.dtype(node.outputs[k]).is_float()
                && matches!(reduction(old, body, k), Some(ScalarOp::Add | ScalarOp::Mul))
        };
        let can_fail = || old.contains(body, &|node| matches!(node.op, Op::Check(_)));
        if matches!(&node.op, Op::Loop(info) if info.parallel == Some(false)) {
            Some("its options forbid it".to_owned())
        } else if let Some(k) =
            (0..carries.len()).find(|&k| carries[k] == Carry::Reduced && rounds(k))
        {
            Some(format!(
                "the threads would change the rounding of {}",
                describe(old, old[body].params[k + 1])
            ))
        } else if initial.iter().any(in_argument) && can_fail() {
            Some("it writes an argument and could fail part way".to_owned())
        } else {
            None
        }
    }

    /// Has `run(first, count, initial)` make a loop's trips on threads. Each chunk appends its share
    /// of every carried scalar to a list, which is reduced afterwards.
    pub(super) fn on_threads(
        &self,
        node: &Node,
        work: u64,
        initial: &[Carried],
        run: impl Fn(Value, Value, &[Carried]) -> Option<Vec<Carried>>,
    ) -> Option<Vec<Carried>> {
        let b = self.b;
        let op =
            |k| reduction(self.old, node.regions[0], k).expect("independent trips only reduce");
        // `values`, with what `change` makes of those that stand for scalars.
        let changed = |values: &[Carried], change: &dyn Fn(usize, Value) -> Carried| {
            let each = |(k, value): (usize, &Carried)| match initial[k] {
                Carried::Scalar(first) => change(k, first),
                _ => value.clone(),
            };
            values.iter().enumerate().map(each).collect::<Vec<_>>()
        };
        let lists = changed(initial, &|_, first| {
            let (slot, list) = self.allocate(b.dtype(first), &[b.int(0)]);
            Carried::Moving(slot, list)
        });
        let chunk = |first, count, lists: &[Carried]| {
            let nothing = |k, first| {
                Carried::Scalar(b.constant(op(k).identity(b.dtype(first)).expect("it reduces")))
            };
            let shares = run(first, count, &changed(lists, &nothing))?;
            Some(changed(&shares, &|k, _| {
                let (Carried::Moving(slot, list), Carried::Scalar(share)) = (&lists[k], &shares[k])
                else {
                    unreachable!("scalars travel as lists")
                };
                let longer = View::in_slot(
                    b,
                    *slot,
                    self.grow(*slot, list, b.int(1)),
                    &[b.add(list.shape[0], b.int(1))],
                );
                longer.store(b, &list.shape, *share, Overrun::Forbidden);
                Carried::Moving(*slot, longer)
            }))
        };
        let lists =
            self.in_chunks([0, 1].map(|k| self.cx.get(node.inputs[k])), work, &lists, chunk)?;
        Some(changed(&lists, &|k, first| {
            let Carried::Moving(_, list) = &lists[k] else {
                unreachable!("scalars travel as lists")
            };
            let add = |at, total: &[Value]| {
                Values::from_slice(&[b.apply(op(k), &[total[0], list.load(b, &[at])])])
            };
            Carried::Scalar(b.repeat(list.shape[0], &[first], add)[0])
        }))
    }

    /// Has `run(first, count, initial)` make the trips chunk by chunk. Whatever moves is a list.
    fn in_chunks(
        &self,
        [trips, enter]: [Value; 2],
        work: u64,
        initial: &[Carried],
        run: impl Fn(Value, Value, &[Carried]) -> Option<Vec<Carried>>,
    ) -> Option<Vec<Carried>> {
        let b = self.b;
        let lists = |values: &[Carried]| {
            let list = |value: &Carried| match value {
                Carried::Moving(slot, list) => {
                    Some((*slot, [list.address, list.bytes(b, list.shape[0])]))
                }
                _ => None,
            };
            values.iter().filter_map(list).unzip::<_, _, Vec<Slot>, Vec<[Value; 2]>>()
        };
        let with_lists = |words: &[Value]| {
            let mut pairs = words.chunks(2);
            let replace = |value: &Carried| match value {
                Carried::Moving(slot, _) => {
                    let pair = pairs.next().expect("each list has an address and a size");
                    let shift = b.int(slot.dtype.size().trailing_zeros().into());
                    let length = b.apply(ScalarOp::Shr, &[pair[1], shift]);
                    Carried::Moving(*slot, View::in_slot(b, *slot, pair[0], &[length]))
                }
                _ => value.clone(),
            };
            initial.iter().map(replace).collect::<Vec<_>>()
        };
        let (slots, words) = lists(initial);
        let inputs = [&[trips, b.int(work as i64)], words.as_flattened()].concat();
        // Building it in a branch lets a failed attempt be dropped whole.
        let attempt = b.new_branch();
        let mut succeeded = true;
        let after = b.within(attempt, || {
            b.parallel(&slots, &inputs, |chunk| {
                match run(chunk[0], chunk[1], &with_lists(&chunk[2..])) {
                    Some(finals) => lists(&finals).1.as_flattened().into(),
                    None => {
                        succeeded = false;
                        chunk[2..].into()
                    }
                }
            })
        });
        succeeded.then(|| {
            let (any, skipped) = (b.and(enter, b.gt(trips, b.int(0))), b.new_branch());
            with_lists(&b.end_if(any, (attempt, &after), (skipped, &inputs[2..])))
        })
    }
}
