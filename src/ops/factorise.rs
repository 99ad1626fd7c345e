//! Factorisations of real matrices into orthogonal ones. Like NumPy's, they work in `f64`.

use looplift_graph::{Builder, Routine, Value, Vectors, Window};

use super::{
    Element, Result, Tensor,
    algebra::{batched_many, linear_algebra_error, real_square, sides},
    cast, ensure, holds_for_all, view,
};

/// The results of `routine` for each matrix. Those that have one extent here are single rows.
fn factorise(
    b: &Builder,
    routine: Routine,
    a: Tensor,
    extents: &[&[Value]],
) -> Result<Vec<Tensor>> {
    ensure!(!a.element.is_complex(), unsupported, "this is not supported for complex matrices");
    let element = a.element.computable()?.or_f64();
    let factors = batched_many(b, &[cast(b, a, Element::F64)?], Element::F64, extents, |a| {
        let shaped = |(value, extents): (Value, &&[Value])| match extents.len() {
            1 => view(b, Tensor::of(b, value), &Window::at(b, &b.shape(value), 0, b.int(0))),
            _ => Tensor::of(b, value),
        };
        b.kernel(routine, &[a[0].value]).into_iter().zip(extents).map(shaped).collect()
    });
    factors.into_iter().map(|factor| cast(b, factor, element)).collect()
}

/// How many columns an orthogonal factor with `own` rows has, for a matrix of these extents.
fn columns(b: &Builder, [m, n]: [Value; 2], vectors: Vectors, own: Value) -> Value {
    if vectors == Vectors::Complete { own } else { b.min(m, n) }
}

fn wanted<'a>(vectors: Vectors, extents: &'a [&'a [Value]]) -> &'a [&'a [Value]] {
    if vectors == Vectors::None { &extents[..1] } else { extents }
}

fn check_converged(b: &Builder, values: Tensor, message: &str) {
    let sound = holds_for_all(b, values, |value| b.eq(value.value, value.value));
    b.check(sound, linear_algebra_error(), message, &[]);
}

/// For each matrix the upper triangle `r`, and then any `q`.
pub fn qr(b: &Builder, a: Tensor, vectors: Vectors) -> Result<Vec<Tensor>> {
    let [m, n] = sides(b, a)?;
    let k = columns(b, [m, n], vectors, m);
    factorise(b, Routine::Qr(vectors), a, wanted(vectors, &[&[k, n], &[m, k]]))
}

/// For each lower triangle of a symmetric matrix the rising eigenvalues, and then any eigenvectors.
/// Raises `LinAlgError` if it is not finite.
pub fn symmetric_eigen(b: &Builder, a: Tensor, vectors: Vectors) -> Result<Vec<Tensor>> {
    let n = real_square(b, a)?.1;
    let results = factorise(b, Routine::Eigen(vectors), a, wanted(vectors, &[&[n], &[n, n]]))?;
    check_converged(b, results[0], "Eigenvalues did not converge");
    Ok(results)
}

/// For each matrix the falling singular values, and then any `u` and `vᵀ`. Raises `LinAlgError` if
/// it is not finite.
pub fn svd(b: &Builder, a: Tensor, vectors: Vectors) -> Result<Vec<Tensor>> {
    let [m, n] = sides(b, a)?;
    let [left, right] = [m, n].map(|own| columns(b, [m, n], vectors, own));
    let extents: [&[Value]; 3] = [&[b.min(m, n)], &[m, left], &[right, n]];
    let results = factorise(b, Routine::Svd(vectors), a, wanted(vectors, &extents))?;
    check_converged(b, results[0], "SVD did not converge");
    Ok(results)
}
