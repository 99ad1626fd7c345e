//! Kernels from Python source.

use looplift::{
    Call, Element, Error, ErrorKind, Kernel, Ragged, RaggedView, Value,
    ndarray::{Array1, Array2, ArrayD, array, s},
    num_complex::Complex64,
};

use crate::{both, both_from};

const EXAMPLES: &str = include_str!("../../examples/kernels.py");

fn example(name: &str) -> looplift::Result<Kernel> {
    Kernel::from_source(EXAMPLES, name)
}

#[test]
fn ragged_rows_come_in_with_either_kind_of_splits() {
    both(
        || example("row_sums"),
        |kernel| {
            let values = [1.0, 2.0, 3.0];
            let narrow = RaggedView::from_row_splits(&values, &[0i32, 2, 2, 3]).unwrap();
            let wide = RaggedView::from_row_splits(&values, &[0i64, 2, 2, 3]).unwrap();
            for rows in [narrow, wide] {
                assert_eq!(kernel.call((rows,)), Ok(array![3.0, 0.0, 3.0]));
            }
        },
    );
}

#[test]
fn ragged_rows_come_out() {
    both(
        || example("softmax_rows"),
        |kernel| {
            let scores = Ragged::from_rows([vec![1.0f32, 1.0], vec![7.0]]);
            assert_eq!(
                kernel.call((&scores,)),
                Ok(Ragged::from_rows([vec![0.5f32, 0.5], vec![1.0]]))
            );
        },
    );
}

#[test]
fn any_strides_and_each_dtype_will_do() {
    both_from("def f(x): return x * 2", |kernel| {
        let x = Array2::from_shape_fn((3, 4), |(i, j)| (10 * i + j) as i32);
        for view in [x.view(), x.t(), x.slice(s![..;-1, 1..;2]), x.slice(s![..0, ..])] {
            assert_eq!(kernel.call((view,)), Ok(&view * 2));
        }
        let row = array![1u8, 200];
        assert_eq!(
            kernel.call((row.broadcast((2, 2)).unwrap(),)),
            Ok(array![[2u8, 144], [2, 144]])
        );
        let z = Complex64::new(1.0, -2.0);
        assert_eq!(kernel.call((&[z],)), Ok(array![z * 2.0]));
        assert_eq!(kernel.call((z,)), Ok(z * 2.0));
    });
}

#[test]
fn rust_numbers_are_python_numbers() {
    both_from("def f(x, scale, shift): return x * scale + shift", |kernel| {
        assert_eq!(kernel.call((&[1.0f32], 0.5, 3usize)), Ok(array![3.5f32]));
        let error = kernel.call::<Value>((1, 1, u64::MAX)).unwrap_err();
        assert_eq!(error.kind(), Some(&ErrorKind::Overflow));
    });
}

#[test]
fn defaults_keywords_tuples_and_none_work() {
    let source = "
def f(pair, bias=None, dtype=np.float64):
    total = np.zeros(1, dtype) + pair[0] + pair[1]
    return total if bias is None else total + bias";
    both_from(source, |kernel| {
        assert_eq!(kernel.call(((1, 2),)), Ok(array![3.0]));
        assert_eq!(kernel.call(((1, 2), Some(0.5))), Ok(array![3.5]));
        let call =
            Call::default().argument((1, 2)).unwrap().keyword("dtype", Element::I16).unwrap();
        assert_eq!(kernel.call(call), Ok(array![3i16]));
        assert_eq!(kernel.call::<Value>(()).unwrap_err().kind(), Some(&ErrorKind::Type));
    });
}

#[test]
fn results_are_owned_whatever_they_were_views_of() {
    let source = "
def f(x):
    y = x + 1
    return x, x[::-1, 0], y, y.T, [row for row in y], [v for v in x[0]], None";
    type Parts =
        (Array2<i64>, Array1<i64>, Array2<i64>, ArrayD<i64>, Vec<Array1<i64>>, Vec<i64>, ());
    both_from(source, |kernel| {
        let x = array![[1i64, 2], [3, 4]];
        let (y, rows) = (&x + 1, vec![array![2, 3], array![4, 5]]);
        let expected =
            (x.clone(), array![3, 1], y.clone(), y.t().into_dyn().to_owned(), rows, vec![1, 2], ());
        assert_eq!(kernel.call::<Parts>((&x,)), Ok(expected));
    });
}

#[test]
fn a_result_of_another_type_is_an_error() {
    let error = example("smooth").unwrap().call::<Array2<f32>>((&[1.0],)).unwrap_err();
    let expected = "TypeError: expected a 2-d array of float32, found a 1-d array of float64";
    assert_eq!(error.to_string(), expected);
}

#[test]
fn only_mutable_arguments_are_written() {
    both(
        || example("diffuse"),
        |kernel| {
            let mut u = array![[0.0, 9.0], [4.0, 9.0], [0.0, 9.0]];
            assert_eq!(kernel.call((u.column_mut(0), 1)), Ok(()));
            assert_eq!(u, array![[0.0, 9.0], [2.0, 9.0], [0.0, 9.0]]);
            let error = kernel.call::<()>((u.column(0), 1)).unwrap_err();
            assert_eq!(error.kind(), Some(&ErrorKind::Value));
        },
    );
    both_from("def f(rows):\n    for row in rows:\n        row[:1] = 0", |kernel| {
        let mut rows = Ragged::from_rows([vec![1, 2], vec![], vec![3]]);
        assert_eq!(kernel.call::<()>((&rows,)).unwrap_err().kind(), Some(&ErrorKind::Value));
        assert_eq!(kernel.call((&mut rows,)), Ok(()));
        assert_eq!(rows, Ragged::from_rows([vec![0, 2], vec![], vec![0]]));
    });
}

#[test]
fn a_fault_has_its_class_and_line() {
    both_from("def f(x, i):\n    return x[i]", |kernel| {
        let Err(Error::Run(fault)) = kernel.call::<f64>((&[1.0], 1)) else { panic!("no fault") };
        assert_eq!((fault.kind, &*fault.source, fault.line), (ErrorKind::Index, "<source>", 3));
    });
}

#[test]
fn any_line_ending_will_do() {
    for ending in ["\r\n", "\r"] {
        let kernel = Kernel::from_source(&EXAMPLES.replace('\n', ending), "fibonacci").unwrap();
        assert_eq!(kernel.call((10,)), Ok(55.0));
    }
}

#[test]
fn an_invisible_character_is_named() {
    let error = Kernel::from_source("def f():\n    return\u{a0}1", "f").err().unwrap();
    assert!(error.to_string().contains("U+00A0"), "{error}");
}

#[test]
fn bad_source_is_a_compile_error() {
    let kernels = [
        Kernel::from_source("def f(:", "f"),
        Kernel::from_source("def f(): pass", "g"),
        Kernel::from_file("no such file.py", "f"),
    ];
    assert!(kernels.iter().all(|kernel| matches!(kernel, Err(Error::Compile(_)))));
}
