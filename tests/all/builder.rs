//! Kernels from the typed builder.

use std::cell::Cell;

use looplift::{
    Error, ErrorKind, Kernel, Ragged, RaggedView, Value,
    builder::{Builder, Returned, Slicing, Var},
    ndarray::{Array1, Array2, Ix1, Ix2, array},
    num_complex::Complex32,
    ops,
};

use crate::both;

fn built(body: impl Fn(&Builder) -> Returned, test: impl Fn(&Kernel)) {
    both(|| Kernel::build("test", &body), test);
}

#[test]
fn carried_values_change_at_once() {
    let fibonacci = |b: &Builder| {
        let start = (b.constant(0i64), b.constant(1i64));
        b.returns(b.fold(b.range(b.scalar("n")), start, |(this, next), _| (next, this + next)))
    };
    built(fibonacci, |kernel| {
        assert_eq!(kernel.call((10,)), Ok((55i64, 89i64)));
        assert_eq!(kernel.call((-3,)), Ok((0i64, 1i64)));
    });
}

#[test]
fn while_loops_and_branches_nest() {
    let collatz = |b: &Builder| {
        let steps = b.map(b.array::<i64, Ix1>("starts"), |start| {
            let next = |n| b.branch(Var::eq(n % 2, 0), || Var::floor_div(n, 2), || 3 * n + 1);
            let start = (start, b.constant(0i32));
            b.repeat_while(start, |(n, _)| n.gt(1), |(n, steps)| (next(n), steps + 1)).1
        });
        b.returns(steps)
    };
    built(collatz, |kernel| assert_eq!(kernel.call((&[1i64, 6, 27],)), Ok(array![0, 8, 111])));
}

#[test]
fn a_carried_array_may_grow() {
    let doubling = |b: &Builder| {
        let x = b.array::<f32, Ix1>("x");
        b.returns(b.fold(b.range(2), x, |x, _| x.concatenate(-x, 0)))
    };
    built(doubling, |kernel| {
        assert_eq!(kernel.call((&[1.0f32],)), Ok(array![1.0f32, -1.0, -1.0, 1.0]))
    });
}

#[test]
fn ragged_rows_go_in_and_come_out() {
    let filter = |b: &Builder| {
        let (rows, limits) =
            (b.ragged_with_splits::<f64, Ix1, i32>("rows"), b.array::<f64, Ix1>("limits"));
        b.returns(b.map((rows, limits), |(row, limit)| {
            (row.filter(row.gt(limit)).cumsum(0).ragged_row(), row.len())
        }))
    };
    built(filter, |kernel| {
        let rows = RaggedView::from_row_splits(&[1.0, 5.0, 6.0, 2.0], &[0, 3, 3, 4]).unwrap();
        let expected =
            (Ragged::from_rows([vec![5.0, 11.0], vec![], vec![2.0]]), array![3i64, 0, 1]);
        assert_eq!(kernel.call((&rows, &[2.0, 0.0, 0.0])), Ok(expected));
        let error = kernel.call::<Value>((&rows, &[2.0])).unwrap_err();
        assert!(
            error.to_string().contains("not equally long (tests/all/builder.rs, line"),
            "{error}"
        );
    });
}

#[test]
fn sliced_inputs_and_concatenated_outputs_use_any_axis() {
    let running = |b: &Builder| {
        let x = b.array::<i64, Ix2>("x");
        let pairs = Slicing { part_size: 2, stride: -2, ..Slicing::backwards(1) };
        let (last, all) = b.scan(x.sliced(pairs), b.zeros([2, 2]), |total, part| {
            let total = total + part;
            (total, (total.concatenated(1), total.concatenated(1).reversed()))
        });
        b.returns((last, all))
    };
    built(running, |kernel| {
        let x = array![[1i64, 2, 3, 4], [10, 20, 30, 40]];
        let forwards = array![[3i64, 4, 4, 6], [30, 40, 40, 60]];
        let backwards = array![[4i64, 6, 3, 4], [40, 60, 30, 40]];
        assert_eq!(kernel.call((&x,)), Ok((array![[4i64, 6], [40, 60]], (forwards, backwards))));
        let odd = Array2::<i64>::zeros((2, 3));
        assert_eq!(kernel.call::<Value>((&odd,)).unwrap_err().kind(), Some(&ErrorKind::Value));
    });
}

#[test]
fn stacked_outputs_must_keep_their_shape() {
    let heads = |b: &Builder| {
        let (x, lengths) = (b.array::<Complex32, Ix1>("x"), b.array::<i64, Ix1>("lengths"));
        b.returns(b.map(lengths, |length| x.slice(0, length) * Complex32::I))
    };
    built(heads, |kernel| {
        let (x, turned) = ([Complex32::ONE, Complex32::I], [Complex32::I, -Complex32::ONE]);
        assert_eq!(kernel.call((&x, &[2i64, 2])), Ok(Array2::from(vec![turned; 2])));
        assert_eq!(
            kernel.call::<Value>((&x, &[1i64, 2])).unwrap_err().kind(),
            Some(&ErrorKind::Value)
        );
    });
}

#[test]
fn array_operations_are_the_op_librarys() {
    let algebra = |b: &Builder| {
        let (a, v) = (b.array::<f64, Ix2>("a"), b.array::<f64, Ix1>("v"));
        let solved: Var<f64, Ix1> = b.apply(|g| ops::solve(g, a.tensor(), a.dot(v).tensor()));
        let picked = a.gt(v).select(a.t(), 0.0).sum_axis(0);
        b.returns((
            solved,
            picked,
            (v.reshape([-1, 1]) - v.insert_axis(0)).argmax(0),
            v.sort(0).get(-1),
        ))
    };
    built(algebra, |kernel| {
        let outcome = kernel.call((&array![[2.0, 0.0], [4.0, 8.0]], &[3.0, 1.0]));
        assert_eq!(outcome, Ok((array![3.0, 1.0], array![0.0, 8.0], array![0i64, 0], 3.0)));
    });
}

#[test]
fn a_parameter_can_be_written_back() {
    let count = |b: &Builder| {
        let (counts, keys) = (b.array::<u32, Ix1>("counts"), b.array::<u8, Ix1>("keys"));
        let last = b.fold(keys.cast(), counts, |counts, key| counts.set(key, counts.get(key) + 1));
        b.write_back(counts, last);
        b.returns(())
    };
    built(count, |kernel| {
        let mut counts = Array1::<u32>::zeros(3);
        let error = kernel.call::<()>((&mut counts, &[2u8, 0, 2, 3, 1])).unwrap_err();
        assert_eq!((error.kind(), &counts), (Some(&ErrorKind::Index), &array![1, 0, 2]));
        assert_eq!(
            kernel.call::<()>((&counts, &[0u8])).unwrap_err().kind(),
            Some(&ErrorKind::Value)
        );
    });
}

#[test]
fn arguments_must_have_the_declared_types() {
    let scale = |b: &Builder| b.returns(b.array::<u8, Ix1>("x") * b.scalar::<u8>("factor"));
    built(scale, |kernel| {
        assert_eq!(kernel.call((&[3u8], 2)), Ok(array![6u8]));
        let message = |outcome: looplift::Result<Value>| outcome.unwrap_err().message();
        assert_eq!(message(kernel.call((&[3u8],))), "expected 2 positional arguments, not 1");
        let expected = "argument 1 must be a 1-d array of uint8, not a 1-d array of float64";
        assert_eq!(message(kernel.call((&[3.0], 2))), expected);
        for unfit in [kernel.call((&[3u8], 256)), kernel.call((&[3u8], 0.5))] {
            assert!(message(unfit).starts_with("argument 2 must be a scalar of uint8"));
        }
    });
}

#[test]
fn every_mistake_is_reported() {
    let outcome = Kernel::build("mistakes", |b| {
        let (x, leaked) = (b.array::<f64, Ix1>("x"), Cell::new(None));
        b.map(x, |item| leaked.set(Some(item)));
        b.returns((x.sum_axis(1), x & x, leaked.get().unwrap()))
    });
    let Err(Error::Compile(error)) = outcome else { panic!("it was built") };
    assert_eq!(error.blockers.len(), 3, "{error}");
    assert_eq!(error.to_string().matches("tests/all/builder.rs:").count(), 3, "{error}");
}
