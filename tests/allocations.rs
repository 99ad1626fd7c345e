//! A loop's body allocates nothing once warm. This is a binary of its own for the allocator's sake.

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
};

use looplift::{Kernel, Options, ndarray::Array1};

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: the system's allocator does the work. By default, reallocating goes through `alloc`.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: passed on to the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, data: *mut u8, layout: Layout) {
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
