//! What kernels allocate, and give back. This is a binary of its own for the allocator's sake.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use looplift::{Kernel, Options, Value, ndarray::Array1};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    /// The bytes that this thread has allocated, less those that it has freed.
    static HELD: Cell<isize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does the work. By default, reallocating goes through `alloc`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        HELD.set(HELD.get() + layout.size() as isize);
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
        HELD.set(HELD.get() - layout.size() as isize);
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(data, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations of a call, after others like it have compiled whatever they need.
fn allocations(call: impl Fn()) -> usize {
    (0..3).for_each(|_| call());
    let before = ALLOCATIONS.get();
    call();
    ALLOCATIONS.get() - before
}

#[test]
fn array_temporaries_are_reused_on_every_trip() {
    let source = "
import numpy as np

def settle(x, trips):
    for _ in range(trips):
        shifted = np.concatenate((x[1:], x[:1]))
        ordered = np.sort(x + shifted)
        x = np.cumsum(ordered[ordered > -1.0]) / (1.0 + ordered.sum())
    return x
";
    let x = Array1::linspace(0.0, 1.0, 100);
    for optimise in [false, true] {
        let options = Options { optimise, threads: 1 };
        let kernel = Kernel::from_source(source, "settle").unwrap().with_options(options);
        let count =
            |trips: i64| allocations(|| drop(kernel.call::<Array1<f64>>((&x, trips)).unwrap()));
        assert_eq!(count(10), count(10_000), "with {options:?}");
    }
}

#[test]
fn a_call_that_returns_a_scalar_allocates_nothing() {
    let kernel = Kernel::from_source("def f(x, k): return (x * k).sum()", "f").unwrap();
    assert_eq!(allocations(|| assert_eq!(kernel.call((&[1.0, 2.0], 2)), Ok(6.0))), 0);
}

/// The bytes that `count` calls leave allocated, after a few have warmed up.
fn growth(count: usize, call: impl Fn(usize)) -> isize {
    (0..3).for_each(&call);
    let before = HELD.get();
    (0..count).for_each(call);
    HELD.get() - before
}

/// Machine code is mapped, not allocated.
fn executable_bytes() -> usize {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let size = |line: &str| {
        let (start, end) = line.split_once(" r-xp")?.0.split_once('-')?;
        Some(usize::from_str_radix(end, 16).ok()? - usize::from_str_radix(start, 16).ok()?)
    };
    maps.lines().filter_map(size).sum()
}

#[test]
fn ten_thousand_compiles_leave_nothing_behind() {
    let before = executable_bytes();
    let compile = |k: usize| {
        let kernel = Kernel::from_source(&format!("def f(x): return x + {k}"), "f").unwrap();
        assert_eq!(kernel.call((0.5,)), Ok(k as f64 + 0.5));
    };
    assert_eq!(growth(10_000, compile), 0);
    // Each takes a page. The other tests' kernels may be alive too.
    assert!(executable_bytes() < before + (1 << 20));
}

#[test]
fn ten_thousand_failing_calls_leave_nothing_behind() {
    let source = "def f(x, i):\n    y = (x * 2).cumsum()\n    return y, y[i]";
    let (kernel, x) = (Kernel::from_source(source, "f").unwrap(), Array1::<f64>::ones(1000));
    assert_eq!(growth(10_000, |k| assert!(kernel.call::<Value>((&x, 1000 + k)).is_err())), 0);
}

#[test]
fn large_scratch_buffers_are_given_back_even_after_a_failure() {
    let source = "
import numpy as np

def f(count, i):
    return np.sort(np.arange(count) * 3 % 7)[i]
";
    let options = Options { threads: 1, ..Options::default() };
    let kernel = Kernel::from_source(source, "f").unwrap().with_options(options);
    assert_eq!(kernel.call((7, 6)), Ok(6i64));
    let before = HELD.get();
    for (i, is_right) in [(0, true), (1 << 30, false)] {
        assert_eq!(kernel.call::<i64>((1 << 21, i)).is_ok(), is_right);
        assert!(HELD.get() - before < 1 << 20);
    }
}
