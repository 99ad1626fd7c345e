//! Kernels that are cancelled, shared, run on threads, or asked for the impossible.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Barrier,
    thread,
    time::{Duration, Instant},
};

use looplift::{
    ErrorKind, Kernel, Options, Ragged, Value,
    ndarray::{Array1, array},
};

use crate::both_from;

fn on_threads(source: &str, threads: usize) -> Kernel {
    let kernel = Kernel::from_source(&format!("import looplift, numpy as np\n{source}"), "f");
    kernel.unwrap().with_options(Options { threads, optimise: true })
}

/// Any item but 1 is halved for ever.
const ENDLESS: &str = "
def f(starts):
    ends = []
    for n in starts:
        while n != 1:
            n = n // 2 * 2
        ends.append(n)
    return np.array(ends)";

#[test]
fn an_endless_call_is_cancelled_within_100_ms_on_any_thread() {
    const COUNT: usize = 300_000;
    for threads in [1, 2, 5] {
        let (kernel, ones) = (on_threads(ENDLESS, threads), Array1::<i64>::ones(COUNT));
        for stuck in [0..1, COUNT / 2..COUNT / 2 + 1, COUNT - 1..COUNT, COUNT / 2..COUNT] {
            assert_eq!(kernel.call((&ones,)).as_ref(), Ok(&ones));
            let starts = Array1::from_shape_fn(COUNT, |at| 1 + i64::from(stuck.contains(&at)));
            let is_prompt = |_| {
                let deadline = Instant::now() + Duration::from_millis(20);
                let outcome = kernel.call_until::<Value>((&starts,), || Instant::now() > deadline);
                assert_eq!(outcome.unwrap_err().kind(), Some(&ErrorKind::Interrupted));
                deadline.elapsed() < Duration::from_millis(100)
            };
            // A busy machine may hold up any one attempt.
            assert!((0..10).any(is_prompt), "on {threads} threads, stuck at {stuck:?}");
        }
    }
}

#[test]
fn a_panic_in_the_question_reaches_the_caller() {
    let kernel = on_threads(ENDLESS, 2);
    let call = || kernel.call_until::<Value>((&[2i64],), || panic!("asked"));
    assert_eq!(catch_unwind(AssertUnwindSafe(call)).unwrap_err().downcast_ref(), Some(&"asked"));
    assert_eq!(kernel.call((&[1i64],)), Ok(array![1i64]));
}

#[test]
fn threads_share_a_kernel_from_its_first_call() {
    both_from("def f(x): return (x * 2)[::-1].cumsum()", |kernel| {
        let start = Barrier::new(8);
        // Two dtypes, and lengths that break what the first code assumes.
        let work = |worker: usize| {
            start.wait();
            for length in (0..200).map(|call| (worker + call) % 7) {
                let sums = Array1::from_shape_fn(length, |at| 2.0 * (at + 1) as f64);
                let (ones, single) = (vec![1.0f64; length], vec![1.0f32; length]);
                match worker % 2 {
                    0 => assert_eq!(kernel.call((&ones,)), Ok(sums)),
                    _ => assert_eq!(kernel.call((&single,)), Ok(sums.mapv(|sum| sum as f32))),
                }
            }
        };
        thread::scope(|scope| (0..8).for_each(|worker| _ = scope.spawn(move || work(worker))));
    });
}

const FILTER: &str = "
def f(rows, bad):
    kept = []
    for row in rows:
        if len(row) and row[0] in (bad, 2 * bad):
            raise ValueError(f'{row[0]}')
        kept.append(row[row % 3 > 0])
    return looplift.ragged(kept)";

#[test]
fn threads_join_uneven_rows_in_order_and_report_the_first_failure() {
    // Empty stretches and huge rows upset the sizes of chunks, and the guess at the result's size.
    let length = |row: i64| match row {
        20_000..40_000 => 0,
        _ if row % 15_013 == 15_000 => 200_000,
        _ => 1 + row % 23,
    };
    let row = |row| row..row + length(row);
    let rows = Ragged::from_rows((0..100_000).map(row).map(Vec::from_iter));
    let kept = (0..100_000).map(|at| Vec::from_iter(row(at).filter(|item| item % 3 > 0)));
    let kept = Ragged::from_rows(kept);
    for threads in [2, 3, 8] {
        let kernel = on_threads(FILTER, threads);
        assert!(kernel.explain((&rows, 0)).unwrap().contains("runs on all threads"));
        let work = || {
            for _ in 0..3 {
                assert!(kernel.call::<Ragged>((&rows, -1)).unwrap() == kept);
                let error = kernel.call::<Value>((&rows, 45_000)).unwrap_err();
                assert!(error.message().starts_with("45000 "), "{error}");
            }
        };
        thread::scope(|scope| (0..2).for_each(|_| _ = scope.spawn(work)));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_forked_child_uses_threads_after_its_parent() {
    unsafe extern "C" {
        fn fork() -> i32;
        safe fn waitpid(child: i32, status: &mut i32, options: i32) -> i32;
        safe fn _exit(status: i32) -> !;
    }
    let (kernel, ones) = (on_threads(ENDLESS, 3), Array1::<i64>::ones(1_000_000));
    let is_right = || kernel.call((&ones,)).as_ref() == Ok(&ones);
    let has_threads = || std::fs::read_dir("/proc/self/task").is_ok_and(|all| all.count() > 1);
    assert!(is_right());
    // SAFETY: the child only calls a kernel that is already compiled, and exits.
    let (child, mut status) = (unsafe { fork() }, -1);
    if child == 0 {
        _exit(i32::from(!(is_right() && has_threads())));
    }
    assert_eq!((waitpid(child, &mut status, 0), status), (child, 0));
}

#[test]
fn impossible_sizes_are_errors() {
    both_from("def f(m, n): return np.zeros((m, n, n))", |kernel| {
        let kind = |m: i64, n: i64| kernel.call::<Value>((m, n)).unwrap_err().kind().cloned();
        assert_eq!(kind(-1, 2), Some(ErrorKind::Value));
        for (m, n) in [(1 << 52, 1), (1, 1 << 32), (1 << 22, 1 << 21), (i64::MAX, i64::MAX)] {
            assert!(matches!(kind(m, n), Some(ErrorKind::Memory | ErrorKind::Value)), "{m}, {n}");
        }
        assert!(kernel.call::<Value>((2, 2)).is_ok());
    });
    for source in ["def f(x): return x + 1", "def f(x): return x", "def f(x): return x[1:]"] {
        both_from(source, |kernel| {
            let one = array![1.0];
            for length in [1 << 52, 1 << 62] {
                let error = kernel.call::<Value>((one.broadcast(length).unwrap(),)).unwrap_err();
                assert!(matches!(error.kind(), Some(ErrorKind::Memory | ErrorKind::Value)));
            }
        });
    }
}
