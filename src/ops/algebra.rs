//! Matrix products, and the solution of linear systems.

use looplift_graph::{Builder, ErrorKind, Routine, ScalarOp, Shape, Value, Values};
use smallvec::smallvec;

use super::{
    Binary, Element, Error, Over, Result, Tensor, Unary, broadcast_shapes, cast, check_shapes,
    concatenate, empty, ensure, expand, for_each, generate, item_window, reduce_indices,
    same_shape, squeeze_window, sum, tabulate, unary, update, view,
};

/// `matrices` applied to the corresponding matrices of operands whose leading axes are broadcast.
/// Its results have this element and these extents.
pub(super) fn batched_many(
    b: &Builder,
    operands: &[Tensor],
    element: Element,
    extents: &[&[Value]],
    matrices: impl FnOnce(&[Tensor]) -> Vec<Tensor>,
) -> Vec<Tensor> {
    let leading = |x: &Tensor| Shape::from_slice(&x.shape(b)[..x.rank(b) - 2]);
    let batch = broadcast_shapes(b, &operands.iter().map(leading).collect::<Vec<_>>());
    if batch.is_empty() {
        return matrices(operands);
    }
    let shapes: Vec<_> = extents.iter().map(|&extents| [&batch, extents].concat()).collect();
    let blank: Values = shapes.iter().map(|shape| empty(b, element, shape).value).collect();
    let filled = for_each(b, &batch, &blank, |index, all| {
        let pick = |x: &Tensor| {
            let at = super::broadcast::broadcast_index(b, &leading(x), &batch, index);
            view(b, *x, &item_window(b, &x.shape(b), &at))
        };
        let results = matrices(&operands.iter().map(pick).collect::<Vec<_>>());
        let store = |k: usize| {
            let window = item_window(b, &shapes[k], index);
            update(b, results[k].with(all[k]), &window, |at| results[k].at(b, at)).value
        };
        (0..all.len()).map(store).collect()
    });
    filled.into_iter().map(|value| Tensor { value, element }).collect()
}

/// As [`batched_many`], for one result.
fn batched(
    b: &Builder,
    operands: &[Tensor],
    element: Element,
    extents: &[Value],
    matrix: impl FnOnce(&[Tensor]) -> Tensor,
) -> Tensor {
    batched_many(b, operands, element, &[extents], |matrices| vec![matrix(matrices)])[0]
}

/// A complex row, or its `conjugate`, times a matrix, from the real product of their parts.
fn multiply_complex_row(b: &Builder, row: Tensor, y: Tensor, conjugate: bool) -> Tensor {
    let (columns, two) = (y.extent(b, 1), b.int(2));
    let parts = Tensor::of(b, b.reshape(row.value, &[y.extent(b, 0), two]));
    let both = multiply(b, super::move_axis(b, parts, 0, 1), y.interleaved(b));
    let both = b.reshape(both.value, &[two, columns, two]);
    generate(b, y.element, &[b.int(1), columns], |at| {
        let term = |i, j| b.read(both, &[b.int(i), at[1], b.int(j)]);
        let imaginary = |j| if conjugate { b.neg(term(1, j)) } else { term(1, j) };
        let parts = [b.sub(term(0, 0), imaginary(1)), b.add(term(0, 1), imaginary(0))];
        Tensor::from_parts(b, y.element, &parts)
    })
}

/// A complex product as one real product. The parts of `x` are read as they lie, and each item of
/// `y` becomes the matrix that turns and scales a pair of them.
fn multiply_complex(b: &Builder, x: Tensor, y: Tensor) -> Tensor {
    let (rows, depth, columns, two) = (x.extent(b, 0), x.extent(b, 1), y.extent(b, 1), b.int(2));
    let transposed = |x| super::move_axis(b, x, 0, 1);
    let [is_row, is_column] = [rows, columns].map(|extent| b.as_int(extent) == Some(1));
    let matrix = if is_row { y } else { x };
    if is_row != is_column && matrix.is_transposed(b) && !transposed(matrix).is_transposed(b) {
        // The transposed product reads the matrix as it lies.
        return transposed(multiply_complex(b, transposed(y), transposed(x)));
    } else if is_row {
        // Spreading `y` would take longer than using it once.
        return multiply_complex_row(b, x, y, false);
    }
    let turns = b.map(&[columns, two, depth, two], |at| {
        let parts = y.at(b, &[at[2], at[0]]).parts(b);
        b.select(
            b.eq(at[1], at[3]),
            parts[0],
            b.select(b.lt(at[1], at[3]), b.neg(parts[1]), parts[1]),
        )
    });
    let turns = Tensor::of(b, b.reshape(turns, &[b.mul(columns, two), b.mul(depth, two)]));
    let product = match b.as_int(columns) {
        Some(1) => transposed(multiply(b, turns, transposed(x.interleaved(b)))),
        _ => multiply(b, x.interleaved(b), transposed(turns)),
    };
    x.with(b.reshape(product.value, &[rows, columns, two]))
}

/// The product of two matrices of one element, whose inner extents agree.
fn multiply(b: &Builder, x: Tensor, y: Tensor) -> Tensor {
    let (element, shape) = (x.element, [x.extent(b, 0), y.extent(b, 1)]);
    if element.is_float() {
        return x.with(b.kernel(Routine::MatMul, &[x.value, y.value])[0]);
    }
    if element.is_complex() {
        return multiply_complex(b, x, y);
    }
    let add = Binary::Add.reducer(element.storage()).expect("sums can be reduced");
    tabulate(b, &shape, |at| {
        b.reduce(add, x.extent(b, 1), b.zero(element.storage()), |k| {
            Binary::Mul.on_items(b, x.at(b, &[at[0], k]), y.at(b, &[k, at[1]])).value
        })
    })
}

/// `x @ y`.
pub fn matmul(b: &Builder, x: Tensor, y: Tensor) -> Result<Tensor> {
    let element = x.element.promote(y.element)?.computable()?;
    let (x, y, ranks) = (cast(b, x, element)?, cast(b, y, element)?, (x.rank(b), y.rank(b)));
    ensure!(ranks.0 > 0 && ranks.1 > 0, of_value, "a matrix product does not take scalars");
    let inner = [x.extent(b, ranks.0 - 1), y.extent(b, ranks.1.saturating_sub(2))];
    let message = "shapes {} and {} are not aligned for a matrix product";
    check_shapes(b, b.eq(inner[0], inner[1]), message, &[&x.shape(b), &y.shape(b)]);
    if ranks == (1, 1) && element.is_complex() {
        return Ok(complex_dots(b, x, y, false));
    } else if ranks == (1, 1) {
        let term = |at: &[Value]| Binary::Mul.on_items(b, x.at(b, at), y.at(b, at));
        return sum(b, generate(b, element, &inner[..1], term), &Over::axis(0));
    }
    let x = if ranks.0 == 1 { expand(b, x, &[0]) } else { x };
    let y = if ranks.1 == 1 { expand(b, y, &[1]) } else { y };
    let extents = [x.extent(b, x.rank(b) - 2), y.extent(b, y.rank(b) - 1)];
    let product = batched(b, &[x, y], element, &extents, |pair| multiply(b, pair[0], pair[1]));
    let rank = product.rank(b);
    let added = [(ranks.0, rank - 2), (ranks.1, rank - 1)];
    let added: Vec<_> = added.iter().filter(|added| added.0 == 1).map(|added| added.1).collect();
    Ok(view(b, product, &squeeze_window(b, &product.shape(b), &added)))
}

/// The products of complex vectors along the last axes, which are equally long.
fn complex_dots(b: &Builder, x: Tensor, y: Tensor, conjugate: bool) -> Tensor {
    let operands = [expand(b, x, &[x.rank(b) - 1]), expand(b, y, &[y.rank(b)])];
    batched(b, &operands, x.element, &[], |pair| {
        multiply_complex_row(b, pair[0], pair[1], conjugate).at(b, &[b.int(0); 2])
    })
}

/// The products of the conjugated vectors along the last axis of `x` with those of `y`.
pub fn inner_products(b: &Builder, x: Tensor, y: Tensor) -> Result<Tensor> {
    let element = x.element.promote(y.element)?.computable()?;
    ensure!(x.rank(b) > 0 && y.rank(b) > 0, of_value, "a scalar is not a vector");
    let [left, right] = [x, y].map(|it| it.extent(b, it.rank(b) - 1));
    let message = "the vectors in shapes {} and {} are not equally long";
    check_shapes(b, b.eq(left, right), message, &[&x.shape(b), &y.shape(b)]);
    match element.is_complex() {
        true => Ok(complex_dots(b, cast(b, x, element)?, cast(b, y, element)?, true)),
        false if x.rank(b) == 1 && y.rank(b) == 1 => matmul(b, x, y),
        false => super::einsum(b, "...i,...i", &[x, y]),
    }
}

/// The sums of products over these pairs of axes. The other axes of `x` come first in the result.
pub fn contract(b: &Builder, x: Tensor, y: Tensor, axes: [&[usize]; 2]) -> Result<Tensor> {
    ensure!(axes[0].len() == axes[1].len(), of_value, "shape-mismatch for sum");
    let arrange = |x: Tensor, summed: &[usize]| {
        let (shape, free) = (x.shape(b), (0..x.rank(b)).filter(|axis| !summed.contains(axis)));
        let order: Vec<_> = free.chain(summed.iter().copied()).collect();
        let moved = view(b, x, &super::transpose_window(b, &shape, &order)?);
        let shape = moved.shape(b);
        let (free, summed) = shape.split_at(shape.len() - summed.len());
        Ok((moved, Shape::from_slice(free), Shape::from_slice(summed)))
    };
    let (left, right) = (arrange(x, axes[0])?, arrange(y, axes[1])?);
    let message = "shapes {} and {} are not aligned for a sum of products";
    check_shapes(b, same_shape(b, &left.2, &right.2), message, &[&x.shape(b), &y.shape(b)]);
    let flat = |(x, free, summed): &(Tensor, Shape, Shape)| {
        super::reshaped(b, *x, &[b.product(free), b.product(summed)])
    };
    let product = matmul(b, flat(&left), super::move_axis(b, flat(&right), 0, 1))?;
    Ok(super::reshaped(b, product, &[left.1, right.1].concat()))
}

/// `numpy.dot`.
pub fn dot(b: &Builder, x: Tensor, y: Tensor) -> Result<Tensor> {
    match (x.rank(b), y.rank(b)) {
        (0, _) | (_, 0) => super::binary(b, Binary::Mul, x, y),
        (_, 1 | 2) => matmul(b, x, y),
        (left, right) => contract(b, x, y, [&[left - 1], &[right - 2]]),
    }
}

pub(super) fn linear_algebra_error() -> ErrorKind {
    ErrorKind::Named("LinAlgError".into())
}

/// Square matrices in floating point, and their side.
fn square(b: &Builder, x: Tensor) -> Result<(Tensor, Value)> {
    let ([rows, columns], message) =
        (sides(b, x)?, "Last 2 dimensions of the array must be square");
    b.check(b.eq(rows, columns), linear_algebra_error(), message, &[]);
    Ok((cast(b, x, x.element.computable()?.or_f64())?, rows))
}

/// The extents of each matrix.
pub(super) fn sides(b: &Builder, x: Tensor) -> Result<[Value; 2]> {
    let rank = x.rank(b);
    if rank < 2 {
        let message =
            format!("{rank}-dimensional array given. Array must be at least two-dimensional");
        return Err(Error::raises(linear_algebra_error(), message));
    }
    Ok([x.extent(b, rank - 2), x.extent(b, rank - 1)])
}

fn solve_matrix(b: &Builder, a: Tensor, right: Tensor) -> Tensor {
    if a.element.is_complex() {
        return solve_complex(b, a, right).expect("the parts are floats of agreeing shapes");
    }
    let solved = b.kernel(Routine::Solve, &[a.value, right.value]);
    let nonzero = |pivot: Tensor| b.ne(pivot.value, b.zero(a.element.storage()));
    let regular = super::holds_for_all(b, a.with(solved[1]), nonzero);
    b.check(regular, linear_algebra_error(), "Singular matrix", &[]);
    a.with(solved[0])
}

/// A complex system is a real one of twice the size.
fn solve_complex(b: &Builder, a: Tensor, right: Tensor) -> Result<Tensor> {
    let (re, im, side) = (a.part(b, 0), a.part(b, 1), a.extent(b, 0));
    let upper = concatenate(b, &[re, unary(b, Unary::Neg, im)?], 1)?;
    let real = concatenate(b, &[upper, concatenate(b, &[im, re], 1)?], 0)?;
    let solved = solve_matrix(b, real, concatenate(b, &[right.part(b, 0), right.part(b, 1)], 0)?);
    Ok(generate(b, a.element, &right.shape(b), |at| {
        let parts = [at[0], b.add(at[0], side)].map(|row| b.read(solved.value, &[row, at[1]]));
        Tensor::from_parts(b, a.element, &parts)
    }))
}

/// The `x` with `a @ x == right`. Raises `LinAlgError` if `a` is singular.
pub fn solve(b: &Builder, a: Tensor, right: Tensor) -> Result<Tensor> {
    let (a, side) = square(b, a)?;
    let (element, rank) = (a.element.promote(right.element.computable()?.or_f64())?, right.rank(b));
    ensure!(rank > 0, of_value, "the right-hand side must have at least one dimension");
    let message = "shapes {} and {} are not aligned for a linear system";
    let aligned = b.eq(side, right.extent(b, rank.saturating_sub(2)));
    check_shapes(b, aligned, message, &[&a.shape(b), &right.shape(b)]);
    let right = cast(b, if rank == 1 { expand(b, right, &[1]) } else { right }, element)?;
    let (operands, extents) =
        ([cast(b, a, element)?, right], [side, right.extent(b, rank.max(2) - 1)]);
    let x = batched(b, &operands, element, &extents, |pair| solve_matrix(b, pair[0], pair[1]));
    Ok(if rank == 1 { view(b, x, &squeeze_window(b, &x.shape(b), &[x.rank(b) - 1])) } else { x })
}

/// The inverse of each matrix. Raises `LinAlgError` if one is singular.
pub fn inverse(b: &Builder, a: Tensor) -> Result<Tensor> {
    let (a, side) = square(b, a)?;
    solve(b, a, super::eye(b, a.element, [side, side], b.int(0)))
}

pub(super) fn real_square(b: &Builder, a: Tensor) -> Result<(Tensor, Value)> {
    ensure!(!a.element.is_complex(), unsupported, "this is not supported for complex matrices");
    square(b, a)
}

/// For each matrix, a vector whose product is its determinant.
pub fn pivots(b: &Builder, a: Tensor) -> Result<Tensor> {
    let (a, side) = real_square(b, a)?;
    Ok(batched(b, &[a], a.element, &[side], |a| {
        let nothing = b.empty(a[0].element.storage(), &[side, b.int(0)]);
        let pivots = b.kernel(Routine::Solve, &[a[0].value, nothing])[1];
        tabulate(b, &[side], |at| b.read(pivots, &[b.int(0), at[0]]))
    }))
}

/// The determinant of each matrix.
pub fn determinant(b: &Builder, a: Tensor) -> Result<Tensor> {
    let pivots = pivots(b, a)?;
    let wide = cast(b, pivots, Element::F64)?;
    let product = super::reduce(b, Binary::Mul, wide, &Over::axis(pivots.rank(b) - 1), None)?;
    cast(b, product, pivots.element)
}

/// The lower Cholesky factor of each matrix. Raises `LinAlgError` if there is none.
pub fn cholesky(b: &Builder, a: Tensor) -> Result<Tensor> {
    let (a, side) = real_square(b, a)?;
    Ok(batched(b, &[a], a.element, &[side, side], |a| {
        let factor = b.kernel(Routine::Cholesky, &[a[0].value])[0];
        let failed = |at: &[Value]| Unary::IsNan.on_real(b, b.read(factor, &[at[0], at[0]]));
        let failed = reduce_indices(b, ScalarOp::Or, &[side], b.boolean(false), &failed);
        b.check(b.not(failed), linear_algebra_error(), "Matrix is not positive definite", &[]);
        a[0].with(factor)
    }))
}

/// Each square matrix multiplied by itself `exponent` times; its inverse if that is negative.
pub fn matrix_power(b: &Builder, a: Tensor, exponent: Value) -> Result<Tensor> {
    let (side, zero) = (square(b, a)?.1, b.int(0));
    let base = match b.as_bool(b.lt(exponent, zero)) {
        Some(true) => inverse(b, a)?,
        _ => {
            let message = "a negative power of a matrix must be a constant";
            b.check(b.ge(exponent, zero), ErrorKind::Value, message, &[]);
            a
        }
    };
    let count = b.abs(exponent);
    Ok(batched(b, &[base], base.element, &[side, side], |base| {
        let (base, unit) = (base[0], super::eye(b, base[0].element, [side, side], zero));
        let times = |x: Value, y: Value| -> Values {
            smallvec![multiply(b, base.with(x), base.with(y)).value]
        };
        let initial = [unit.value, base.value, count, b.boolean(false)];
        let last = b.repeat_while(b.int(64), b.gt(count, zero), &initial, |_, now| {
            let [power, square, left, begun] = [now[0], now[1], now[2], now[3]];
            let (odd, rest) = (b.ne(b.modulo(left, b.int(2)), zero), b.div(left, b.int(2)));
            let raised = || b.branch(begun, || times(power, square), || smallvec![square]);
            let power = b.branch(odd, raised, || smallvec![power])[0];
            let more = b.gt(rest, zero);
            let square = b.branch(more, || times(square, square), || smallvec![square])[0];
            (more, smallvec![power, square, rest, b.or(begun, odd)])
        });
        generate(b, base.element, &[side, side], |at| base.with(last[0]).at(b, at))
    }))
}
