use super::{Crew, Matrix, Scratch, View, ViewMut, entry::routine_at};
use crate::isa::{Float, levels};
use fearless_simd::Level;
use looplift_graph::{DType, Routine};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

fn random() -> TestRng {
    TestRng::deterministic_rng(RngAlgorithm::ChaCha)
}

/// A matrix in memory that is otherwise full of `poison`, so that a stray read spoils the result.
struct Owned<T> {
    memory: Vec<T>,
    view: Matrix<T>,
}

impl<T: Copy> Owned<T> {
    const MARGIN: usize = 32;

    fn dense(rows: usize, columns: usize, poison: T) -> Self {
        let mut memory = vec![poison; rows * columns + 2 * Self::MARGIN];
        let view = Matrix::row_major(memory[Self::MARGIN..].as_mut_ptr(), rows, columns, columns);
        Self { memory, view }
    }

    /// The items that `item` gives, in a layout and at an alignment chosen at random.
    fn scattered(
        random: &mut TestRng,
        [rows, columns]: [usize; 2],
        poison: T,
        mut item: impl FnMut(usize, usize) -> T,
    ) -> Self {
        let flip = random.random_ratio(1, 3);
        let (outer, inner) = if flip { (columns, rows) } else { (rows, columns) };
        let step = [1, 1, 1, 1, 1, 2][random.random_range(0..6)];
        let stride = (inner * step).next_multiple_of([1, 1, 3, 16][random.random_range(0..4)]);
        let mut owned = Self::dense(outer, stride, poison);
        let data = owned.view.data.wrapping_add(random.random_range(0..16));
        let mut view = Matrix { data, columns: inner, column_stride: step as isize, ..owned.view };
        for chance in [6, 12] {
            view =
                if random.random_ratio(1, chance) { view.upside_down() } else { view }.transposed();
        }
        owned.view = if flip { view.transposed() } else { view };
        for (i, j) in positions(rows, columns) {
            let position = owned.position(i, j);
            owned.memory[position] = item(i, j);
        }
        owned
    }

    fn position(&self, row: usize, column: usize) -> usize {
        assert!(row < self.view.rows && column < self.view.columns);
        (self.view.at(row, column).addr() - self.memory.as_ptr().addr()) / size_of::<T>()
    }

    fn get(&self, row: usize, column: usize) -> T {
        self.memory[self.position(row, column)]
    }

    fn erased(&self) -> Matrix {
        self.view.cast()
    }
}

impl<T: Float> Owned<T> {
    fn of(
        random: &mut TestRng,
        shape: [usize; 2],
        mut item: impl FnMut(usize, usize) -> f64,
    ) -> Self {
        Self::scattered(random, shape, T::round_from(f64::NAN), |i, j| T::round_from(item(i, j)))
    }

    fn uniform(random: &mut TestRng, shape: [usize; 2]) -> Self {
        let mut values = TestRng::from_seed(RngAlgorithm::XorShift, &random.random::<[u8; 16]>());
        Self::of(random, shape, |_, _| values.random_range(-1.0..1.0))
    }

    fn result(rows: usize, columns: usize) -> Self {
        Self::dense(rows, columns, T::round_from(f64::NAN))
    }

    fn value(&self, row: usize, column: usize) -> f64 {
        self.get(row, column).into()
    }

    /// The bits of a result, whose margins must be untouched.
    fn bits(&self) -> Vec<u64> {
        let ends =
            self.memory[..Self::MARGIN].iter().chain(self.memory.iter().rev().take(Self::MARGIN));
        assert!(ends.copied().map(T::into).all(f64::is_nan));
        self.memory.iter().map(|&item| item.into().to_bits()).collect()
    }
}

fn positions(rows: usize, columns: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).flat_map(move |i| (0..columns).map(move |j| (i, j)))
}

fn run<T: Float>(
    level: Level,
    routine: Routine,
    matrices: &[&Owned<T>],
    scratch: &mut Scratch,
    threads: usize,
) {
    let dtype = if T::SINGLE { DType::F32 } else { DType::F64 };
    let matrices: Vec<_> = matrices.iter().map(|matrix| matrix.erased()).collect();
    assert!(invoke(routine_at(level, routine, dtype), &matrices, scratch, threads));
}

#[expect(unsafe_code, reason = "this stands for compiled code")]
fn invoke(
    routine: super::MatrixFn,
    matrices: &[Matrix],
    scratch: &mut Scratch,
    threads: usize,
) -> bool {
    // SAFETY: the tests pass the shapes that each routine asks for.
    unsafe { routine(matrices.as_ptr(), scratch, &Crew { threads, ..Crew::UNWATCHED }) }
}

/// Checks that `terms` add up to `expected`, but for rounding.
#[track_caller]
fn assert_sum<T: Float>(
    terms: impl Iterator<Item = f64>,
    expected: f64,
    slack: f64,
    context: &dyn std::fmt::Debug,
) {
    let (sum, size) = terms.fold((0.0, 0.0), |(sum, size), term| (sum + term, size + term.abs()));
    let epsilon = if T::SINGLE { f32::EPSILON.into() } else { f64::EPSILON };
    assert!(
        (sum - expected).abs() <= slack * epsilon * size,
        "{sum} is not {expected}: {context:?}"
    );
}

macro_rules! for_floats {
    ($($name:ident: $check:ident,)*) => {$(
        #[test]
        fn $name() {
            for level in levels() {
                $check::<f32>(level);
                $check::<f64>(level);
            }
        }
    )*};
}

for_floats! {
    products_match_plain_sums: check_products,
    solutions_satisfy_their_systems: check_solutions,
    pivots_multiply_to_the_determinant: check_determinants,
    cholesky_factors_multiply_back: check_cholesky,
}

fn check_products<T: Float>(level: Level) {
    let (mut random, mut scratch) = (random(), Scratch::default());
    let large = [
        [1, 900, 1300],
        [1300, 900, 1],
        [2, 3000, 70],
        [9, 600, 1100],
        [420, 300, 290],
        [3000, 32, 70],
        [5, 9000, 5],
        [2, 900, 1300],
        [2, 150_001, 2],
        [1, 40_000, 130],
        [1, 300_001, 1],
    ];
    for case in 0..2500 {
        let mut extent = || {
            let limit = [3, 3, 10, 20, 40, 200][random.random_range(0..6)];
            random.random_range(0..limit)
        };
        let [m, k, n] = if case < 44 { large[case % 11] } else { [extent(), extent(), extent()] };
        let mut a = Owned::<T>::uniform(&mut random, [m, k]);
        let mut b = Owned::<T>::uniform(&mut random, [k, n]);
        match random.random_range(0..40) {
            0 => a.view.row_stride = 0,
            1 => a.view.column_stride = 0,
            2 => b.view.row_stride = 0,
            3 => b.view.column_stride = 0,
            _ => {}
        }
        let [c, threaded] = [1, 3].map(|threads| {
            let c = Owned::result(m, n);
            run(level, Routine::MatMul, &[&a, &b, &c], &mut scratch, threads);
            c
        });
        let context = (level, a.view, b.view);
        assert!(c.bits() == threaded.bits(), "{context:?}");
        for (i, j) in positions(m, n) {
            let terms = (0..k).map(|p| a.value(i, p) * b.value(p, j));
            assert_sum::<T>(terms, c.value(i, j), 1.0 + k as f64 / 2.0, &context);
        }
    }
}

const SIZES: [usize; 14] = [0, 1, 2, 3, 4, 7, 8, 9, 16, 17, 33, 70, 131, 300];

fn check_solutions<T: Float>(level: Level) {
    let (mut random, mut scratch) = (random(), Scratch::default());
    for (n, m) in SIZES.into_iter().flat_map(|n| [0, 1, 3, 21, n].map(|m| (n, m))) {
        let (a, b) =
            (Owned::<T>::uniform(&mut random, [n, n]), Owned::uniform(&mut random, [n, m]));
        let [x, threaded] = [1, 3].map(|threads| {
            let (x, pivots) = (Owned::result(n, m), Owned::result(1, n));
            run(level, Routine::Solve, &[&a, &b, &x, &pivots], &mut scratch, threads);
            x
        });
        assert!(x.bits() == threaded.bits());
        for (i, j) in positions(n, m) {
            let terms = (0..n).map(|k| a.value(i, k) * x.value(k, j));
            assert_sum::<T>(terms, b.value(i, j), 30.0 + n as f64, &(level, n, m));
        }
        scratch.trim();
    }
}

fn check_determinants<T: Float>(level: Level) {
    let mut random = random();
    for (n, singular) in SIZES[1..].iter().flat_map(|&n| [(n, false), (n, true)]) {
        // A triangular matrix with its rows rotated by one, which takes n - 1 exchanges.
        let diagonal =
            |i: usize| if singular && i == n / 2 { 0.0 } else { [2.0, -0.5, 1.0][i % 3] };
        let a = Owned::<T>::of(&mut random, [n, n], |i, j| {
            let i = (i + 1) % n;
            if i == j { diagonal(i) } else { f64::from(i < j) }
        });
        let (none, pivots) = (Owned::result(n, 0), Owned::result(1, n));
        run(level, Routine::Solve, &[&a, &none, &none, &pivots], &mut Scratch::default(), 1);
        let expected = (0..n).map(diagonal).product::<f64>() * (-1_f64).powi(n as i32 - 1);
        assert_eq!((0..n).map(|i| pivots.value(0, i)).product::<f64>(), expected);
    }
}

fn check_cholesky<T: Float>(level: Level) {
    let (mut random, mut scratch) = (random(), Scratch::default());
    for n in SIZES {
        let noise = Owned::<T>::uniform(&mut random, [n, n]);
        let item = |i, j| {
            if j > i { f64::NAN } else { noise.value(i, j) + f64::from(i == j) * (n + 1) as f64 }
        };
        let (a, l) = (Owned::<T>::of(&mut random, [n, n], item), Owned::result(n, n));
        run(level, Routine::Cholesky, &[&a, &l], &mut scratch, 2);
        for (i, j) in positions(n, n) {
            let terms = (0..n).map(|k| l.value(i, k) * l.value(j, k));
            match j > i {
                true => assert_eq!(l.value(i, j), 0.0),
                false => assert_sum::<T>(terms, a.value(i, j), 4.0 + n as f64, &(level, n)),
            }
        }
        let flawed = |i, j| if i == n - 1 && j == i { 0.0 } else { item(i, j) };
        let a = Owned::<T>::of(&mut random, [n, n], flawed);
        run(level, Routine::Cholesky, &[&a, &l], &mut scratch, 1);
        assert_eq!((0..n).any(|i| l.value(i, i).is_nan()), n > 0);
    }
}

fn check_sorting<T: Copy + PartialOrd + Default>(dtype: DType, from_bits: fn(u64) -> T) {
    let (mut random, mut scratch) = (random(), Scratch::default());
    let is_nan = |x: T| x.partial_cmp(&x).is_none();
    let order = |x: T, y: T| x.partial_cmp(&y).unwrap_or(is_nan(x).cmp(&is_nan(y)));
    let top = 1 << (dtype.bits() - 1);
    let extremes = [0, 1, top, top - 1, u64::MAX, top + 1];
    for (case, n) in (0..150).chain([1000; 7]).chain([20_000; 7]).enumerate() {
        let mut values = TestRng::from_seed(RngAlgorithm::XorShift, &random.random::<[u8; 16]>());
        let rows = if n > 0 && n % 50 == 49 { 0 } else { 2 };
        let a = Owned::scattered(&mut random, [rows, n], T::default(), |_, j| {
            let extreme = extremes[values.random_range(0..6)];
            from_bits(match case % 7 {
                0 => extreme,
                1 => top - 1,
                2 => j as u64,
                3 => j.abs_diff(n / 2) as u64,
                4 => extreme ^ values.random_range(0..500),
                _ => values.random(),
            })
        });
        for level in levels() {
            let (sorted, places) =
                (Owned::dense(rows, n, T::default()), Owned::dense(rows, n, -1_i64));
            for (routine, result) in
                [(Routine::Sort, sorted.erased()), (Routine::ArgSort, places.erased())]
            {
                let routine = routine_at(level, routine, dtype);
                assert!(invoke(routine, &[a.erased(), result], &mut scratch, 1 + case % 3));
            }
            if n > 0 {
                let ranks = [n / 3, n - 1 - case % 2 * (n / 2)];
                check_partitions(level, dtype, (&a, &sorted), ranks, order);
            }
            for i in 0..rows {
                let mut expected: Vec<usize> = (0..n).collect();
                expected.sort_by(|&p, &q| order(a.get(i, p), a.get(i, q)));
                for (j, place) in expected.into_iter().enumerate() {
                    assert_eq!(places.get(i, j), place as i64, "{level:?} {dtype} {n}");
                    assert!(
                        order(sorted.get(i, j), a.get(i, place)).is_eq(),
                        "{level:?} {dtype} {n}"
                    );
                }
            }
        }
    }
}

fn check_partitions<T: Copy + Default>(
    level: Level,
    dtype: DType,
    (a, sorted): (&Owned<T>, &Owned<T>),
    ranks: [usize; 2],
    order: impl Fn(T, T) -> std::cmp::Ordering,
) {
    let (rows, n) = (a.view.rows, a.view.columns);
    let wanted = Owned::scattered(&mut random(), [1, 2], -1, |_, k| ranks[k] as i64);
    let (parted, places) = (Owned::dense(rows, n, T::default()), Owned::dense(rows, n, -1_i64));
    for (routine, result) in
        [(Routine::Partition, parted.erased()), (Routine::ArgPartition, places.erased())]
    {
        let (routine, matrices) =
            (routine_at(level, routine, dtype), [a.erased(), wanted.erased(), result]);
        assert!(invoke(routine, &matrices, &mut Scratch::default(), 1));
    }
    for i in 0..rows {
        let direct: Vec<_> = (0..n).map(|j| parted.get(i, j)).collect();
        let indirect = (0..n).map(|j| a.get(i, places.get(i, j) as usize)).collect();
        for mut row in [direct, indirect] {
            // Sorting between the ranks must finish the job.
            let [low, high] = [ranks[0].min(ranks[1]), ranks[0].max(ranks[1])];
            for part in [0..low, (low + 1).min(high)..high, high + 1..n] {
                row[part].sort_by(|&x, &y| order(x, y));
            }
            assert!((0..n).all(|j| order(row[j], sorted.get(i, j)).is_eq()), "{level:?} {dtype}");
        }
    }
}

/// Checks that `left`, scaled by column, times `right` is `a`, and that `left` is orthonormal.
fn assert_factors(
    a: &Owned<f64>,
    left: &Owned<f64>,
    scale: impl Fn(usize) -> f64,
    right: impl Fn(usize, usize) -> f64,
) {
    let (m, n, k) = (a.view.rows, a.view.columns, left.view.columns);
    for (i, j) in positions(m, n) {
        let product: f64 = (0..k).map(|p| left.get(i, p) * scale(p) * right(p, j)).sum();
        assert!((product - a.get(i, j)).abs() < 1e-11, "{m} by {n}");
    }
    for (p, q) in positions(k, k) {
        let product: f64 = (0..m).map(|i| left.get(i, p) * left.get(i, q)).sum();
        assert!((product - f64::from(p == q)).abs() < 1e-11, "{m} by {n}");
    }
}

#[test]
fn orthogonal_factors_multiply_back() {
    let (mut random, scratch) = (random(), &mut Scratch::default());
    let (sizes, vectors) = ([1, 2, 3, 8, 17, 40, 75], looplift_graph::Vectors::Reduced);
    for level in levels() {
        for [m, n] in positions(sizes.len(), sizes.len()).map(|(i, j)| [sizes[i], sizes[j]]) {
            let (a, k) = (Owned::<f64>::uniform(&mut random, [m, n]), m.min(n));
            let [left, values, right] = [(m, k), (1, k), (k, n)].map(|(i, j)| Owned::result(i, j));
            run(level, Routine::Qr(vectors), &[&a, &right, &left], scratch, 1);
            assert_factors(&a, &left, |_| 1.0, |p, j| right.get(p, j));
            assert!(positions(k, n).all(|(i, j)| j >= i || right.get(i, j) == 0.0));

            run(level, Routine::Svd(vectors), &[&a, &values, &left, &right], scratch, 1);
            assert_factors(&a, &left, |p| values.get(0, p), |p, j| right.get(p, j));
            assert!((0..k).map(|p| -values.get(0, p)).is_sorted());

            if m == n {
                let a = Owned::of(&mut random, [n, n], |i, j| a.get(i, j) + a.get(j, i));
                run(level, Routine::Eigen(vectors), &[&a, &values, &left], scratch, 1);
                assert_factors(&a, &left, |p| values.get(0, p), |p, j| left.get(j, p));
                assert!((0..k).map(|p| values.get(0, p)).is_sorted());
            }
        }
    }
}

#[test]
fn sorting_matches_the_standard_library() {
    check_sorting(DType::Bool, |bits| bits & 1 == 1);
    check_sorting(DType::I8, |bits| bits as i8);
    check_sorting(DType::I16, |bits| bits as i16);
    check_sorting(DType::I32, |bits| bits as i32);
    check_sorting(DType::I64, |bits| bits as i64);
    check_sorting(DType::U8, |bits| bits as u8);
    check_sorting(DType::U16, |bits| bits as u16);
    check_sorting(DType::U32, |bits| bits as u32);
    check_sorting(DType::U64, |bits| bits);
    check_sorting(DType::F32, f32::with_bits);
    check_sorting(DType::F64, f64::from_bits);
}

#[test]
fn running_out_of_memory_is_reported() {
    let mut item = 0_f64;
    let data = (&raw mut item).cast();
    let huge = |rows, columns| Matrix { data, rows, columns, row_stride: 0, column_stride: 0 };
    for (routine, operand) in
        [(Routine::Sort, huge(1, 1 << 60)), (Routine::Cholesky, huge(1 << 31, 1 << 31))]
    {
        let routine = super::routine(routine, DType::F64);
        // No result is touched without working memory.
        assert!(!invoke(routine, &[operand; 2], &mut Scratch::default(), 1));
    }
}

#[test]
fn bits_are_packed_from_the_highest_down() {
    let mut random = random();
    for (level, n) in levels().into_iter().flat_map(|level| (0..200).map(move |n| (level, n))) {
        let bits =
            Owned::scattered(&mut random, [3, n], 1, |i, j| u8::from((i + j * j / 3) % 5 < 2));
        let bytes = Owned::dense(3, n.div_ceil(8), 0x55_u8);
        let routine = routine_at(level, Routine::PackBits, DType::Bool);
        assert!(invoke(routine, &[bits.erased(), bytes.erased()], &mut Scratch::default(), 1));
        for (i, j) in positions(3, n.next_multiple_of(8)) {
            let expected = if j < n { bits.get(i, j) } else { 0 };
            assert_eq!(bytes.get(i, j / 8) >> (7 - j % 8) & 1, expected, "{level:?} {n}");
        }
    }
}

#[test]
fn views_refuse_what_lies_outside_them() {
    let misuses: [fn(ViewMut<u8>); 6] = [
        |view| _ = view[(0, 3)],
        |view| _ = view.row(2),
        |view| _ = view.transposed().row(0),
        |view| _ = view.columns(1..4),
        |view| _ = view.split_rows(3),
        |view| _ = View::new(view.row(0), 2, 2, 2),
    ];
    for misuse in misuses {
        assert!(std::panic::catch_unwind(|| misuse(ViewMut::new(&mut [0; 8], 2, 3, 4))).is_err());
    }
}
