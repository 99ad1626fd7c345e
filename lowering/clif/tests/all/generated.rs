//! Random graphs give the same results, errors and written arguments with and without the passes.
//!
//! `LOOPLIFT_SEEDS=first..end` tries other seeds than the usual ones.

use std::cell::Cell;

use looplift_clif::Options;
use looplift_graph::{
    Builder, DType, ErrorKind, Graph, LoopInfo, Scalar, ScalarOp, ScalarOp::*, Type, Value, Values,
    Window, WindowAxis,
};
use smallvec::smallvec;

use crate::harness::{Items, OPTIMISED, THREADED, run};

/// The variables at a point of the program. The first array is a written argument.
#[derive(Clone)]
struct Scope {
    scalars: Values,
    /// Of rank 1, but for the last, which has rank 2.
    arrays: Values,
    /// The trip numbers and indices around, innermost last.
    indices: Values,
}

impl Scope {
    fn values(&self) -> Values {
        self.scalars.iter().chain(&self.arrays).copied().collect()
    }

    fn with(&self, values: &[Value]) -> Self {
        let (scalars, arrays) = values.split_at(self.scalars.len());
        Self { scalars: scalars.into(), arrays: arrays.into(), indices: self.indices.clone() }
    }

    fn inside(&self, indices: &[Value]) -> Self {
        Self { indices: self.indices.iter().chain(indices).copied().collect(), ..self.clone() }
    }
}

struct Random(Cell<u64>);

impl Random {
    fn below(&self, end: usize) -> usize {
        self.0
            .set(self.0.get().wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407));
        (self.0.get() >> 33) as usize % end
    }

    fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}

struct Generator<'a> {
    b: &'a Builder,
    random: &'a Random,
    dtype: DType,
}

impl Generator<'_> {
    /// An integer that is likely to be a good index.
    fn index(&self, scope: &Scope) -> Value {
        let (b, random) = (self.b, self.random);
        let innermost = scope.indices.last().copied().unwrap_or(b.int(0));
        match random.below(12) {
            0 => b.int(random.below(3) as i64),
            1 => b.add(innermost, b.int(random.pick(&[-1, 1]))),
            2 => b.modulo(b.cast(self.number(scope, 1), DType::I64), b.int(3)),
            3 | 4 if !scope.indices.is_empty() => random.pick(&scope.indices),
            _ => innermost,
        }
    }

    fn extent(&self, scope: &Scope) -> Value {
        let (b, random) = (self.b, self.random);
        let array = random.pick(&scope.arrays);
        let extent = b.min(
            b.extent(array, random.below(b.rank(array))),
            b.int(if scope.indices.is_empty() { 1 << 20 } else { 40 }),
        );
        match random.below(8) {
            0 => b.int(random.pick(&[0, 1, 2, 3, 4, 6, 19])),
            1 => b.max(b.sub(extent, b.int(1)), b.int(0)),
            2 => b.modulo(b.cast(self.number(scope, 1), DType::I64), b.int(5)),
            _ => extent,
        }
    }

    /// An expression that cannot fail.
    fn number(&self, scope: &Scope, depth: usize) -> Value {
        let (b, random) = (self.b, self.random);
        let operand = || self.number(scope, depth - 1);
        match random.below(if depth == 0 { 3 } else { 12 }) {
            0 => b.number(self.dtype, random.below(5) as f64),
            1 => random.pick(&scope.scalars),
            2 => b.cast(scope.indices.last().copied().unwrap_or(b.int(2)), self.dtype),
            3 => b.select(self.condition(scope, depth - 1), operand(), operand()),
            4 if scope.indices.len() < 3 => {
                let extent = b.min(self.extent(scope), b.int(70));
                let op = random.pick(if self.dtype.is_float() { &[Max, Min] } else { &[Add, Max] });
                let total = b
                    .reduce(op, extent, operand(), |i| self.number(&scope.inside(&[i]), depth - 1));
                // Which zero a maximum gives depends on the order.
                b.add(total, b.zero(self.dtype))
            }
            5..8 => {
                let array = random.pick(&scope.arrays);
                let index: Values =
                    b.shape(array).iter().map(|_| self.index(&scope.clone())).collect();
                let exists =
                    b.all(index.iter().zip(b.shape(array)).map(|(&i, n)| b.in_range(i, n)));
                b.branch(
                    exists,
                    || smallvec![b.read(array, &index)],
                    || smallvec![b.zero(self.dtype)],
                )[0]
            }
            _ => b.apply(random.pick::<ScalarOp>(&[Add, Add, Sub, Mul]), &[operand(), operand()]),
        }
    }

    fn condition(&self, scope: &Scope, depth: usize) -> Value {
        self.b.apply(
            self.random.pick(&[Lt, Le, Ne]),
            &[self.number(scope, depth), self.number(scope, depth)],
        )
    }

    /// An index as Python takes it: wrapped, and checked.
    fn checked_index(&self, scope: &Scope, array: Value) -> Values {
        let b = self.b;
        let check = |extent| {
            let given = self.index(scope);
            let index = b.select(b.lt(given, b.int(0)), b.add(given, extent), given);
            b.check(b.in_range(index, extent), ErrorKind::Index, "{} of {}", &[given, extent]);
            index
        };
        b.shape(array).into_iter().map(check).collect()
    }

    /// A window of rank 1.
    fn window(&self, scope: &Scope, array: Value) -> Window {
        let (b, random) = (self.b, self.random);
        let axis = random.below(b.rank(array));
        let (length, step, skipped) =
            (b.extent(array, axis), random.pick(&[1, 1, 1, 2, -1]), random.below(2) as i64);
        let mut starts =
            if b.rank(array) > 1 { self.checked_index(scope, array) } else { smallvec![length] };
        starts[axis] = if step < 0 { b.sub(length, b.int(1 + skipped)) } else { b.int(skipped) };
        let extent = b.div(
            b.max(b.sub(length, b.int(skipped + random.below(2) as i64)), b.int(0)),
            b.int(i64::abs(step)),
        );
        Window {
            starts,
            axes: smallvec![WindowAxis { source: Some(axis), step: b.int(step), extent }],
        }
    }

    /// An item of `source`, or of nothing, combined with an expression.
    fn item(&self, scope: &Scope, source: Option<Value>, at: &[Value]) -> Value {
        let other = self.number(&scope.inside(at), self.random.below(3));
        source.map_or(other, |source| self.b.add(self.b.read(source, at), other))
    }

    fn block(&self, scope: &mut Scope, depth: usize) {
        (0..1 + self.random.below(if depth == 3 { 6 } else { 3 }))
            .for_each(|_| self.statement(scope, depth));
    }

    fn statement(&self, scope: &mut Scope, depth: usize) {
        let (b, random) = (self.b, self.random);
        b.set_place(b.place_in("generated", b.place().line + 1));
        let (any, local, scalar) =
            (random.below(4), 1 + random.below(2), random.below(scope.scalars.len()));
        let array = scope.arrays[any];
        match random.below(if depth == 0 { 10 } else { 16 }) {
            0 => scope.scalars[scalar] = self.number(scope, 3),
            1 => {
                scope.scalars[scalar] =
                    b.add(scope.scalars[scalar], b.read(array, &self.checked_index(scope, array)))
            }
            2 | 3 => {
                let old = b.read(array, &self.checked_index(scope, array));
                scope.arrays[any] = b.write(
                    array,
                    &self.checked_index(scope, array),
                    b.add(old, self.number(scope, 2)),
                );
            }
            4 => {
                let (window, other) = (self.window(scope, array), random.pick(&scope.arrays));
                let source = b.slice(other, &self.window(scope, other));
                let extent = b.min(window.axes[0].extent, b.extent(source, 0));
                let window =
                    Window { axes: smallvec![WindowAxis { extent, ..window.axes[0] }], ..window };
                scope.arrays[any] =
                    b.update(array, &window, |at| self.item(scope, Some(source), at));
            }
            5 => {
                let shape: &[Value] = match random.below(3) {
                    0 => &[b.min(self.extent(scope), b.int(9))],
                    1 => &[b.cast(self.condition(scope, 1), DType::I64)],
                    _ => &[],
                };
                scope.arrays[local] =
                    b.append(scope.arrays[local], shape, |at| self.item(scope, None, at));
            }
            6 => {
                let source = b.slice(array, &self.window(scope, array));
                scope.arrays[local] =
                    b.map(&b.shape(source), |at| self.item(scope, Some(source), at));
            }
            7 => {
                scope.arrays[local] = b.map(&[self.extent(scope)], |at| self.item(scope, None, at))
            }
            8 if any == 3 => {
                scope.arrays[3] = b.map(&b.shape(array), |at| self.item(scope, Some(array), at))
            }
            8 | 9 => match random.below(4) {
                0 => scope.arrays.swap(1, 2),
                1 => scope.arrays[local] = b.empty(self.dtype, &[b.int(0)]),
                2 => scope.arrays[local] = b.flatten(scope.arrays[3]),
                _ => {
                    scope.arrays[local] = b.slice(
                        scope.arrays[any.max(1)],
                        &self.window(scope, scope.arrays[any.max(1)]),
                    )
                }
            },
            10 | 11 => {
                let side = |runs: bool| {
                    let mut inner = scope.clone();
                    runs.then(|| self.block(&mut inner, depth - 1));
                    inner.values()
                };
                *scope = scope.with(&b.branch(
                    self.condition(scope, 1),
                    || side(true),
                    || side(random.below(2) == 0),
                ));
            }
            _ => {
                let trips = if depth == 3 {
                    self.extent(scope)
                } else {
                    b.min(self.extent(scope), b.int(21))
                };
                let open = b.begin_loop(
                    LoopInfo::default(),
                    b.min(trips, b.int(700)),
                    b.boolean(true),
                    &scope.values(),
                );
                let mut inner = scope.with(&open.carried).inside(&[open.trip]);
                self.block(&mut inner, random.below(depth));
                let go_on =
                    if random.below(5) == 0 { self.condition(&inner, 1) } else { b.boolean(true) };
                *scope = scope.with(&b.end_loop(open, go_on, &inner.values()));
            }
        }
    }
}

fn generate(random: &Random) -> (Graph, Vec<Items>) {
    let (b, dtype) = (
        Builder::new("generated"),
        random.pick(&[DType::I64, DType::I32, DType::F64, DType::F32, DType::U8]),
    );
    let length = random.pick(&[3, 4, 21, 37, 300, 600]);
    let extent = || if random.below(6) == 0 { random.below(5) } else { length };
    let shapes = [
        vec![],
        vec![],
        vec![extent()],
        vec![extent()],
        vec![extent()],
        vec![extent().min(40), extent()],
    ];
    let items = |shape: &Vec<usize>| {
        Items::new(dtype, shape, |_| Scalar::from_int(dtype, random.below(9) as i128 - 2))
    };
    let parameters: Values =
        shapes.iter().map(|shape| b.parameter("p", Type::array(dtype, shape.len()))).collect();
    let mut scope = Scope {
        scalars: parameters[..2].into(),
        arrays: parameters[2..].into(),
        indices: Values::new(),
    };
    Generator { b: &b, random, dtype }.block(&mut scope, 3);
    b.write_back(parameters[2], scope.arrays[0]);
    let results: Values = scope.values().into_iter().filter(|_| random.below(4) > 0).collect();
    (b.finish(&results), shapes.iter().map(items).collect())
}

#[test]
fn passes_change_no_outcome() {
    let seeds = std::env::var("LOOPLIFT_SEEDS").unwrap_or_else(|_| "0..600".to_owned());
    let (first, end) = seeds.split_once("..").expect("seeds are given as first..end");
    for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
        let random = Random(Cell::new(seed.wrapping_mul(0x9E3779B97F4A7C15)));
        let (graph, arguments) = generate(&random);
        println!("seed {seed}");
        let expected = run(&graph, Options::UNOPTIMISED, &arguments, 1);
        let (options, spacing) = (random.pick(&[OPTIMISED, THREADED]), random.pick(&[1, 1, 1, 2]));
        let got = run(&graph, options, &arguments, spacing);
        assert!(
            got.0 == expected.0,
            "results of seed {seed}: {:?}, not {:?}\n{graph}",
            got.0.err(),
            expected.0.err()
        );
        assert!(got.1 == expected.1, "arguments of seed {seed}\n{graph}");
    }
}
