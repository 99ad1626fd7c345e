//! The time from source to first result, and the time of a warm call, small and large.

#![allow(missing_docs)]

use std::hint::black_box;

use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use looplift::{Array, Kernel, Ragged, Value};

const SOURCE: &str = include_str!("../examples/kernels.py");
const NAMES: [&str; 3] = ["row_sums", "softmax_rows", "smooth"];

fn kernel(name: &str) -> Kernel {
    Kernel::from_source(SOURCE, name).expect("the examples compile")
}

/// An argument for the kernel, with about `size` values.
fn input(name: &str, size: usize) -> Value {
    let values = Vec::from_iter((0..size).map(|at| (at as f64).sin()));
    if name == "smooth" {
        return Array::from(values).into();
    }
    Ragged::from_rows(values.chunk_by(|_, &next| next < 0.95)).into()
}

fn compile_time(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("source to first result");
    for name in NAMES {
        let input = input(name, 100);
        group.bench_function(name, |timer| {
            timer.iter(|| kernel(name).call::<Value>((&input,)).unwrap())
        });
    }
}

fn run_time(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("warm call");
    for (name, size) in NAMES.into_iter().flat_map(|name| [(name, 100), (name, 1_000_000)]) {
        let (kernel, input) = (kernel(name), input(name, size));
        group.throughput(Throughput::Elements(size as u64));
        group.bench_function(BenchmarkId::new(name, size), |timer| {
            timer.iter(|| kernel.call::<Value>((&input,)).unwrap());
        });
    }
}

fn call_overhead(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("call overhead");
    let (fibonacci, smooth) = (kernel("fibonacci"), kernel("smooth"));
    group.bench_function("scalar to scalar", |timer| {
        timer.iter(|| fibonacci.call::<f64>((black_box(0),)).unwrap())
    });
    let first = Kernel::from_source("def f(x): return x[0]", "f").unwrap();
    group.bench_function("array to scalar", |timer| {
        timer.iter(|| first.call::<f64>((black_box(&[1.0]),)).unwrap())
    });
    group.bench_function("array to array", |timer| {
        timer.iter(|| smooth.call::<ndarray::Array1<f64>>((black_box(&[1.0]), 0.5)).unwrap());
    });
}

criterion_group!(benches, compile_time, run_time, call_overhead);
criterion_main!(benches);
