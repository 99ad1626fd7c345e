//! Arrays and ragged arrays, apart from kernels.

use looplift::{
    Array, Ragged, RaggedView, View,
    ndarray::{Array2, Ix2, array, s},
    num_complex::Complex32,
};

#[test]
fn arrays_change_hands_without_a_copy() {
    let original = Array2::from_elem((2, 3), Complex32::I);
    let address = original.as_ptr();
    let back: Array2<Complex32> = Array::from(original).into_ndarray().unwrap();
    assert_eq!((back.as_ptr(), back.dim()), (address, (2, 3)));
}

#[test]
fn views_keep_any_layout() {
    let x = Array2::from_shape_fn((3, 4), |(i, j)| (10 * i + j) as u16);
    for part in [x.view(), x.t(), x.slice(s![..;-1, 1..;2]), x.slice(s![1..1, ..;-1])] {
        assert_eq!(View::from(part).as_ndarray::<u16, Ix2>(), Ok(part));
        assert_eq!(View::from(part).to_owned().into_ndarray(), Ok(part.to_owned()));
    }
    let middle = Array::from(x.clone().slice_move(s![1..2, ..]));
    assert_eq!(middle.into_ndarray(), Ok(array![[10u16, 11, 12, 13]]));
}

#[test]
fn rows_span_every_level() {
    let values = array![[1, 2], [3, 4], [5, 6]];
    let rows =
        Ragged::from_nested_row_splits(values, [vec![0, 2, 2, 3], vec![0, 1, 2, 3]]).unwrap();
    assert_eq!(Vec::from_iter(rows.rows::<i32>().unwrap()), [&[1, 2, 3, 4][..], &[], &[5, 6]]);
    assert!(rows.rows::<f32>().is_err());
}

#[test]
fn bad_splits_are_named() {
    let problem =
        |splits: &[i64]| RaggedView::from_row_splits(&[0u8; 3], splits).unwrap_err().to_string();
    let problems =
        [&[][..], &[1, 3], &[0, 2, 1, 3], &[0, i64::MIN, -1, 3], &[0, 4], &[0, 2]].map(problem);
    insta::assert_snapshot!(problems.join("\n"), @"
    ValueError: row splits are empty: even no rows need the split 0
    ValueError: row splits must start at 0, but position 0 holds 1
    ValueError: row splits fall from 2 to 1 at position 2
    ValueError: row splits fall from 0 to -9223372036854775808 at position 1
    ValueError: row splits must end at 3, the number of values, but position 1 holds 4
    ValueError: row splits must end at 3, the number of values, but position 1 holds 2
    ");
}
