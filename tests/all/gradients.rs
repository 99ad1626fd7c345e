//! Gradients of kernels from source and from the typed builder.

use looplift::{
    By, Call, ErrorKind, Kernel, Ragged,
    builder::Builder,
    ndarray::{Array1, Ix1, array},
};

use crate::both;

fn source(text: &str) -> looplift::Result<Kernel> {
    Kernel::from_source(&format!("import numpy as np\n{text}"), "f")
}

const PRODUCTS: &str = "
def f(rows, scale):
    total = 0.0
    for row in rows:
        total += row.prod() * scale
    return total, len(rows)
";

#[test]
fn the_gradient_of_a_ragged_array_is_ragged() {
    let rows = Ragged::from_rows([vec![2.0, 0.0, 3.0], vec![], vec![5.0]]);
    let by = || By::from([0, 1]).with_aux();
    both(
        || Ok(source(PRODUCTS)?.value_and_grad(by())),
        |kernel| {
            let by_rows = Ragged::from_rows([vec![0.0, 12.0, 0.0], vec![], vec![2.0]]);
            assert_eq!(kernel.call((&rows, 2.0)), Ok(((12.0, 3i64), (by_rows, 6.0))));
        },
    );
}

#[test]
fn a_product_with_the_hessian_is_a_vjp_of_the_gradient() {
    both(
        || Ok(source("def f(x): return np.cumprod(x)[-1]")?.grad(0).vjp(0)),
        |kernel| {
            let (x, direction) = (array![2.0, 3.0, 5.0], array![1.0, 0.0, 10.0]);
            assert_eq!(kernel.call((&x, &direction)), Ok(array![30.0, 25.0, 3.0]));
        },
    );
}

#[test]
fn a_built_kernel_has_gradients() {
    let horner = |b: &Builder| {
        let (terms, x) = (b.array::<f64, Ix1>("terms"), b.scalar::<f64>("x"));
        b.returns(b.fold(terms, b.constant(0.0), |total, term| total * x + term))
    };
    let terms = array![3.0, 2.0, 1.0];
    both(
        || Ok(Kernel::build("horner", horner)?.grad([0, 1])),
        |kernel| {
            assert_eq!(kernel.call((&terms, 2)), Ok((array![4.0, 2.0, 1.0], 14.0)));
        },
    );
    both(
        || Ok(Kernel::build("horner", horner)?.vjp(1)),
        |kernel| {
            assert_eq!(kernel.call((&terms, 2.0, 0.5)), Ok(7.0));
            assert_eq!(kernel.call((&terms, 2.0, 2)), Ok(28.0));
        },
    );
}

#[test]
fn one_array_passed_twice_is_never_given_one_gradient() {
    let (kernel, x) = (source("def f(a, b): return a @ b").unwrap().grad(0), array![2.0, 3.0]);
    assert_eq!(kernel.call((&x, &x)), Ok(x.clone()));
    let call = Call::default().argument(&x).and_then(|call| call.keyword("b", &x)).unwrap();
    assert_eq!(kernel.call::<Array1<f64>>(call).unwrap_err().kind(), Some(&ErrorKind::Value));
}

#[test]
fn integers_have_no_gradient() {
    let kernel = source("def f(x): return x.mean()").unwrap().grad(0);
    let error = kernel.call::<Array1<f64>>((&array![1i64, 2],)).unwrap_err();
    assert_eq!(error.kind(), Some(&ErrorKind::Type));
}
