//! Columns of arrow-rs.

use looplift::{
    Ragged,
    arrow::{
        Column,
        arrow_array::{Array, ListArray, StringArray, cast::AsArray, types::Float32Type},
    },
    ndarray::array,
};

use crate::both_from;

fn lists(rows: &[&[Option<f32>]]) -> ListArray {
    ListArray::from_iter_primitive::<Float32Type, _, _>(rows.iter().map(|row| Some(row.to_vec())))
}

#[test]
fn values_are_shared_in_both_directions() {
    let rows = lists(&[&[None], &[Some(1.0), Some(2.0)], &[], &[Some(3.0)]]).slice(1, 3);
    let column = Column::new(&rows).unwrap();
    let first = rows.values().as_primitive::<Float32Type>().values()[1..].as_ptr();
    assert_eq!(column.flat_values().lent().data().cast_const().cast(), first);
    both_from("def f(rows): return looplift.ragged([-row for row in rows])", |kernel| {
        let negated: Ragged = kernel.call((&column,)).unwrap();
        assert_eq!(negated, Ragged::from_rows([vec![-1.0f32, -2.0], vec![], vec![-3.0]]));
        let address = negated.flat_values().bytes().as_ptr();
        let exported = Column::from(negated).to_arrow().unwrap();
        assert_eq!(exported.as_list::<i64>().values().to_data().buffers()[0].as_ptr(), address);
    });
}

#[test]
fn strings_are_rows_of_bytes_across_chunks() {
    let words = StringArray::from(vec!["a b", "", "c d e"]);
    let chunks = [Array::slice(&words, 2, 1), Array::slice(&words, 0, 2)];
    let column = Column::from_chunks(&chunks, words.data_type()).unwrap();
    both_from("def f(texts): return np.array([(text == 32).sum() for text in texts])", |kernel| {
        assert_eq!(kernel.call((&column,)), Ok(array![2i64, 1, 0]));
    });
}

#[test]
fn a_null_is_located() {
    let error = Column::new(&lists(&[&[Some(1.0)], &[], &[Some(2.0), None]])).unwrap_err();
    assert_eq!(error.to_string(), "ValueError: null at row 2, item 1: fill or drop nulls first");
}
