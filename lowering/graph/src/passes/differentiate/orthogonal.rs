//! The rules of the factorisations into orthogonal matrices.

use super::matrix::{solve_transposed, transposed};
use crate::{Builder, DType, ErrorKind, Routine, Value, Window};

fn product(b: &Builder, left: Value, right: Value) -> Value {
    b.kernel(Routine::MatMul, &[left, right])[0]
}

fn plus(b: &Builder, x: Value, y: Value) -> Value {
    b.map(&b.shape(x), |at| b.add(b.read(x, at), b.read(y, at)))
}

/// `turn / gap` off the diagonal. The vectors of equal values have no derivative.
fn per_gap(b: &Builder, at: &[Value], turn: Value, gap: Value) -> Value {
    b.select(b.eq(at[0], at[1]), b.zero(DType::F64), b.div(turn, gap))
}

/// The adjoint of a routine's operand, from its `results` and their `adjoints`.
pub(super) fn pull(
    b: &Builder,
    routine: Routine,
    results: &[Value],
    adjoints: &[Option<Value>],
) -> Value {
    match routine {
        Routine::Qr(_) => pull_qr(b, results, adjoints),
        Routine::Eigen(_) => pull_eigen(b, results, adjoints),
        _ => pull_svd(b, results, adjoints),
    }
}

/// Item `at` of the diagonal matrix of the row `values`, which are 0 if absent.
fn diagonal(b: &Builder, values: Option<Value>, at: &[Value]) -> Value {
    let zero = b.zero(DType::F64);
    values.map_or(zero, |row| b.select(b.eq(at[0], at[1]), b.read(row, &[b.int(0), at[0]]), zero))
}

fn pull_eigen(b: &Builder, results: &[Value], adjoints: &[Option<Value>]) -> Value {
    let (value, vectors) = (|k| b.read(results[0], &[b.int(0), k]), results[1]);
    let turns = adjoints[1].map(|g| product(b, transposed(b, vectors), g));
    let core = b.map(&b.shape(vectors), |at| {
        let gap = b.sub(value(at[1]), value(at[0]));
        let turn = turns.map(|turns| per_gap(b, at, b.read(turns, at), gap));
        turn.into_iter().fold(diagonal(b, adjoints[0], at), |sum, term| b.add(sum, term))
    });
    let whole = product(b, product(b, vectors, core), transposed(b, vectors));
    // Only the lower triangle is read, so an item below the diagonal counts twice.
    b.map(&b.shape(whole), |at| {
        let (own, zero) = (b.read(whole, at), b.zero(DType::F64));
        let mirrored = b.select(b.eq(at[0], at[1]), zero, b.read(whole, &[at[1], at[0]]));
        b.select(b.lt(at[0], at[1]), zero, b.add(own, mirrored))
    })
}

fn pull_svd(b: &Builder, results: &[Value], adjoints: &[Option<Value>]) -> Value {
    let (value, count) = (|k| b.read(results[0], &[b.int(0), k]), b.extent(results[0], 1));
    let message = "the gradient of singular vectors needs `full_matrices=False`";
    // A side's vectors as columns, and how their adjoint divides into turns among them and the rest.
    let side = |vectors: Value, adjoint: Option<Value>| {
        let needed = |all| b.slice(all, &Window::whole(b, &[b.extent(all, 0), count]));
        let parts = adjoint.map(|g| {
            b.check(b.eq(b.extent(g, 1), count), ErrorKind::Value, message, &[]);
            let (vectors, g) = (needed(vectors), needed(g));
            let turns = product(b, transposed(b, vectors), g);
            let (within, is_square) = (product(b, vectors, turns), b.eq(b.extent(g, 0), count));
            let rest = b.map(&b.shape(g), |at| {
                let rest = b.div(b.sub(b.read(g, at), b.read(within, at)), value(at[1]));
                b.select(is_square, b.zero(DType::F64), rest)
            });
            (turns, rest)
        });
        (needed(vectors), parts.unzip())
    };
    let (u, (u_turns, u_rest)) = side(results[1], adjoints[1]);
    let (v, (v_turns, v_rest)) =
        side(transposed(b, results[2]), adjoints[2].map(|g| transposed(b, g)));
    let core = b.map(&[count, count], |at| {
        let [first, second] = [value(at[0]), value(at[1])];
        let gap = b.mul(b.sub(second, first), b.add(second, first));
        let term = |(turns, scale): (Option<Value>, Value)| {
            let turn = b.sub(b.read(turns?, at), b.read(turns?, &[at[1], at[0]]));
            Some(per_gap(b, at, b.mul(turn, scale), gap))
        };
        let terms = [(u_turns, second), (v_turns, first)].into_iter().filter_map(term);
        terms.fold(diagonal(b, adjoints[0], at), |sum, term| b.add(sum, term))
    });
    let add = |x, y: Option<Value>| y.map_or(x, |y| plus(b, x, y));
    let most = product(b, add(product(b, u, core), u_rest), transposed(b, v));
    add(most, v_rest.map(|rest| product(b, u, transposed(b, rest))))
}

fn pull_qr(b: &Builder, results: &[Value], adjoints: &[Option<Value>]) -> Value {
    let side = b.extent(results[0], 1);
    let message = "the gradient of a QR factorisation needs a square `r`";
    b.check(b.eq(b.extent(results[0], 0), side), ErrorKind::Value, message, &[]);
    let part = |k: usize, rows| {
        let window = Window::whole(b, &[rows, side]);
        let zeros = || b.map(&[rows, side], |_| b.zero(DType::F64));
        (b.slice(results[k], &window), adjoints[k].map_or_else(zeros, |g| b.slice(g, &window)))
    };
    let ((r, by_r), (q, by_q)) = (part(0, side), part(1, b.extent(results[1], 0)));
    let (first, second) = (product(b, r, transposed(b, by_r)), product(b, transposed(b, by_q), q));
    let mirrored = b.map(&[side, side], |at| {
        let lower = [b.max(at[0], at[1]), b.min(at[0], at[1])];
        b.sub(b.read(first, &lower), b.read(second, &lower))
    });
    let whole = plus(b, by_q, product(b, q, mirrored));
    transposed(b, solve_transposed(b, transposed(b, r), transposed(b, whole)))
}
