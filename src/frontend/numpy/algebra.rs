//! NumPy's products and linear algebra.

use looplift_graph::{ErrorKind, MathFn, Vectors, Window};

use super::{
    Operand, Outcome,
    call::{Call, Function, give},
    views,
};
use crate::{
    ops::{self, Binary, Error, Over, Result, Tensor, Unary, ensure},
    signature::Step,
};

fn diagonal_axes(c: &Call) -> Result<[usize; 2]> {
    let rank = c.x()?.rank(c.b);
    ensure!(rank >= 2, of_value, "diag requires an array of at least two dimensions");
    let axes = [c.axis_or("axis1", 0, rank)?, c.axis_or("axis2", 1, rank)?];
    ensure!(axes[0] != axes[1], of_value, "axis1 and axis2 cannot be the same");
    Ok(axes)
}

fn tensordot(c: &Call) -> Result<Outcome> {
    let (x, y) = (c.x()?, c.array("b")?);
    let [left, right] = match c.get("axes").and_then(Operand::as_sequence) {
        Some([left, right]) => [c.constants(left)?, c.constants(right)?],
        _ => {
            let count = c.constant_or("axes", 2)?.clamp(0, 64);
            [(-count..0).collect(), (0..count).collect()]
        }
    };
    let (left, right) =
        (ops::axis_indices(&left, x.rank(c.b))?, ops::axis_indices(&right, y.rank(c.b))?);
    give(ops::contract(c.b, x, y, [&left, &right])?)
}

fn einsum(c: &Call) -> Result<Outcome> {
    let Operand::Str(equation) = c.first() else {
        return Err(Error::unsupported(
            "the subscripts of `numpy.einsum` must be a constant string",
        ));
    };
    let operands = c.rest.iter().map(|operand| c.typed(operand)).collect::<Result<Vec<_>>>()?;
    let result = ops::einsum(c.b, equation, &operands)?;
    // NumPy gives a view of a lone operand if nothing is summed.
    Ok(match c.rest {
        [Operand::Array(x)]
            if x.element == result.element
                && result.rank(c.b) > 0
                && let Some(targets) = ops::einsum_targets(c.b, equation, *x)? =>
        {
            Outcome::Alias(result, vec![Step::Regroup(targets)])
        }
        _ => result.into(),
    })
}

fn kron(c: &Call) -> Result<Outcome> {
    let (b, x, y) = (c.b, c.x()?, c.array("b")?);
    let rank = x.rank(b).max(y.rank(b));
    // The axes of the two alternate, and then each pair is merged.
    let spread = |x: Tensor, parity| {
        let added = |axis: &usize| axis % 2 != parity || axis / 2 < rank - x.rank(b);
        ops::expand(b, x, &(0..2 * rank).filter(added).collect::<Vec<_>>())
    };
    let products = c.binary(Binary::Mul, spread(x, 0), spread(y, 1))?;
    let shape: Vec<_> = products.shape(b).chunks(2).map(|pair| b.product(pair)).collect();
    give(ops::reshaped(b, products, &shape))
}

fn cross(c: &Call) -> Result<Outcome> {
    let (b, x, y) = (c.b, c.x()?, c.array("b")?);
    let length = |x: Tensor| ops::axis_index(-1, x.rank(b)).map(|last| x.extent(b, last));
    let lengths = [length(x)?, length(y)?];
    // The result's rank depends on the length, so a plane must show before the call.
    let size = if lengths.contains(&b.int(2)) { 2 } else { 3 };
    let message = "a cross product in a kernel needs vectors of 3 items, or a constant 2";
    b.check(b.all(lengths.map(|n| b.eq(n, b.int(size)))), ErrorKind::Value, message, &[]);
    let component = |x: Tensor, k: i64| {
        ops::view(b, x, &Window::at(b, &x.shape(b), x.rank(b) - 1, b.int(k % 3)))
    };
    let product = |i, j| c.binary(Binary::Mul, component(x, i), component(y, j));
    let part = |k: i64| c.binary(Binary::Sub, product(k + 1, k + 2)?, product(k + 2, k + 1)?);
    if size == 2 {
        return give(part(2)?);
    }
    let parts = [part(0)?, part(1)?, part(2)?];
    give(ops::stack(b, &parts, parts[0].rank(b))?)
}

fn norm(c: &Call) -> Result<Outcome> {
    let (b, x) = (c.b, c.x()?);
    let (x, axes, over) = (ops::cast(b, x, x.element.or_f64())?, c.axes(x.rank(b))?, c.over(x)?);
    let order = match c.get("ord") {
        Some(Operand::Str(_)) if axes.len() != 2 => {
            return Err(Error::of_value("Invalid norm order for vectors"));
        }
        Some(Operand::Str(_)) if c.choice("ord", &["fro", "nuc"])? == "fro" => None,
        Some(Operand::Str(_)) => return singular_norm(c, x, &over, 1.0),
        Some(order) => {
            let known = b.as_constant(c.scalar(order)?.value);
            Some(
                known
                    .ok_or_else(|| Error::unsupported("the order of a norm must be a constant"))?
                    .to_f64(),
            )
        }
        None => None,
    };
    match (order, &axes[..]) {
        (None, _) => give(ops::norm(b, x, 2.0, &over)?),
        (Some(order), [_]) => give(ops::norm(b, x, order, &over)?),
        (Some(order), &[rows, columns]) if order.abs() == 1.0 || order.is_infinite() => {
            let sums = ops::norm(
                b,
                x,
                1.0,
                &Over::axes([if order.is_finite() { rows } else { columns }], true),
            )?;
            give(ops::norm(b, sums, order * f64::INFINITY, &over)?)
        }
        (Some(order @ (2.0 | -2.0)), [_, _]) => singular_norm(c, x, &over, order * f64::INFINITY),
        (_, [_, _]) => Err(Error::of_value("Invalid norm order for matrices.")),
        _ => Err(Error::of_value("Improper number of dimensions to norm.")),
    }
}

/// The vector norm of this order of the singular values of the matrices that lie along `over`.
fn singular_norm(c: &Call, x: Tensor, over: &Over, order: f64) -> Result<Outcome> {
    let (b, last) = (c.b, x.rank(c.b) - 1);
    let matrices =
        ops::move_axis(b, ops::move_axis(b, x, over.axes[1], last), over.axes[0], last - 1);
    let norms =
        ops::norm(b, ops::svd(b, matrices, Vectors::None)?[0], order, &Over::axis(last - 1))?;
    give(if over.keep { ops::expand(b, norms, &over.axes) } else { norms })
}

fn qr(c: &Call) -> Result<Outcome> {
    let vectors = match c.choice("mode", &["reduced", "complete", "r"])? {
        "reduced" => Vectors::Reduced,
        "complete" => Vectors::Complete,
        _ => Vectors::None,
    };
    match ops::qr(c.b, c.x()?, vectors)?[..] {
        [r, q] => give(vec![q, r]),
        ref only => give(only[0]),
    }
}

fn symmetric_eigen(c: &Call, vectors: Vectors) -> Result<Vec<Tensor>> {
    let (a, rank) = (c.x()?, c.x()?.rank(c.b));
    let upper = c.choice("UPLO", &["L", "U"])? == "U" && rank >= 2;
    ops::symmetric_eigen(
        c.b,
        if upper { ops::move_axis(c.b, a, rank - 1, rank - 2) } else { a },
        vectors,
    )
}

fn svd(c: &Call) -> Result<Outcome> {
    let vectors = match (c.flag_or("compute_uv", true)?, c.flag_or("full_matrices", true)?) {
        (false, _) => Vectors::None,
        (_, false) => Vectors::Reduced,
        (_, true) => Vectors::Complete,
    };
    match ops::svd(c.b, c.x()?, vectors)?[..] {
        [values, left, right] => give(vec![left, values, right]),
        ref only => give(only[0]),
    }
}

fn log_determinant(c: &Call) -> Result<Outcome> {
    let pivots = ops::pivots(c.b, c.x()?)?;
    let last = Over::axis(pivots.rank(c.b) - 1);
    let sign = ops::reduce(c.b, Binary::Mul, c.unary(Unary::Sign, pivots)?, &last, None)?;
    let logs = c.unary(Unary::Math(MathFn::Log), c.unary(Unary::Abs, pivots)?)?;
    give(vec![sign, ops::sum(c.b, logs, &last)?])
}

fn polyval(c: &Call) -> Result<Outcome> {
    let (b, coefficients, x) = (c.b, c.x()?, c.array("x")?);
    ensure!(coefficients.rank(b) == 1, unsupported, "the coefficients must have one dimension");
    let element = coefficients.element.promote(x.element)?.computable()?;
    give(ops::zip_with(b, element, &[x], |x| {
        let (x, zero) = (ops::cast_item(b, x[0], element), Tensor::number(b, element, 0.0));
        let sum = b.repeat(coefficients.extent(b, 0), &zero.parts(b), |at, sum| {
            let scaled = Binary::Mul.on_items(b, Tensor::from_parts(b, element, sum), x);
            Binary::Add
                .on_items(b, scaled, ops::cast_item(b, coefficients.at(b, &[at]), element))
                .parts(b)
        });
        Tensor::from_parts(b, element, &sum)
    }))
}

pub const FUNCTIONS: &[Function] = &[
    ("matmul", "x1 x2 out?", |c| give(ops::matmul(c.b, c.x()?, c.array("x2")?)?)),
    ("dot .dot", "a b out?", |c| give(ops::dot(c.b, c.x()?, c.array("b")?)?)),
    ("vdot", "a b", |c| give(ops::inner_products(c.b, c.vector("a")?, c.vector("b")?)?)),
    ("inner", "a b", |c| {
        let (x, y) = (c.x()?, c.array("b")?);
        match (x.rank(c.b), y.rank(c.b)) {
            (0, _) | (_, 0 | 1) => give(ops::dot(c.b, x, y)?),
            (left, right) => give(ops::contract(c.b, x, y, [&[left - 1], &[right - 1]])?),
        }
    }),
    ("outer", "a b out?", |c| {
        give(c.binary(Binary::Mul, ops::expand(c.b, c.vector("a")?, &[1]), c.vector("b")?)?)
    }),
    ("tensordot", "a b axes?", tensordot),
    ("einsum", "subscripts * out? dtype? optimize?", einsum),
    ("kron", "a b", kron),
    ("cross", "a b", cross),
    ("diagonal .diagonal", "a offset? axis1? axis2?", |c| {
        Ok(views::diagonal(c.b, c.x()?, diagonal_axes(c)?, c.index_or("offset", 0)?))
    }),
    ("trace .trace", "a offset? axis1? axis2? dtype? out?", |c| {
        let items = ops::diagonal(c.b, c.x()?, diagonal_axes(c)?, c.index_or("offset", 0)?);
        give(super::reductions::reduce(c, Binary::Add, items, &Over::axis(items.rank(c.b) - 1))?)
    }),
    ("polyval", "p x", polyval),
    ("linalg.norm", "x ord? axis? keepdims?", norm),
    ("linalg.inv", "a", |c| give(ops::inverse(c.b, c.x()?)?)),
    ("linalg.solve", "a b", |c| give(ops::solve(c.b, c.x()?, c.array("b")?)?)),
    ("linalg.det", "a", |c| give(ops::determinant(c.b, c.x()?)?)),
    ("linalg.slogdet", "a", log_determinant),
    ("linalg.cholesky", "a", |c| give(ops::cholesky(c.b, c.x()?)?)),
    ("linalg.qr", "a mode?", qr),
    ("linalg.eigh", "a UPLO?", |c| give(symmetric_eigen(c, Vectors::Reduced)?)),
    ("linalg.eigvalsh", "a UPLO?", |c| give(symmetric_eigen(c, Vectors::None)?[0])),
    ("linalg.svd", "a full_matrices? compute_uv?", svd),
    ("linalg.svdvals", "x", |c| give(ops::svd(c.b, c.x()?, Vectors::None)?[0])),
];
