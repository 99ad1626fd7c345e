//! Variants from Rust.

use looplift::{
    Array, Component, Element, ErrorKind, Ragged, Value, Variant, from_variant, ndarray::array,
    to_variant, to_variant_grad,
};

use crate::both_from;

fn nested() -> Ragged {
    let splits = [vec![0, 2, 2, 3], vec![0, 1, 1, 4]];
    Ragged::from_nested_row_splits(vec![1.0, 2.0, 3.0, 4.0], splits).unwrap()
}

#[test]
fn unbatching_moves_the_values() {
    let rows = nested();
    let address = rows.flat_values().bytes().as_ptr();
    let variant = to_variant(rows, true).unwrap();
    let components: Vec<_> = variant.components().flatten().collect();
    assert_eq!(components[0].flat_values().lent().data().cast_const(), address);
    assert_eq!(components[1].nested_row_splits(), [Array::from(vec![0])]);
    let last = Ragged::from_row_splits(vec![2.0, 3.0, 4.0], vec![0, 3]).unwrap();
    assert_eq!(components[2].to_value(), Value::Ragged(last));
    assert_eq!(Variant::new(variant.components(), &[3], None).unwrap(), variant);
    assert_eq!(from_variant::<Ragged>(&variant, 2, Element::I32).unwrap(), nested());
}

#[test]
fn a_variant_without_axes_holds_the_whole() {
    let variant = to_variant(nested(), false).unwrap();
    assert_eq!(from_variant::<Ragged>(&variant, 2, Element::I32).unwrap(), nested());
    let scalar = Array::from(vec![7u8]).reshape(&[]).unwrap();
    let variant = to_variant(scalar.clone(), false).unwrap();
    assert_eq!(from_variant::<Array>(&variant, 0, Element::I64).unwrap(), scalar);
    assert_eq!(to_variant(scalar, true).unwrap_err().kind(), Some(&ErrorKind::Value));
}

#[test]
fn a_missing_component_has_zero_gradient_and_cannot_be_stacked() {
    let grads = Variant::new([None, Some(Component::from(&[5.0, 6.0]))], &[2], None).unwrap();
    let forward = Ragged::from_rows([vec![1.0], vec![2.0, 3.0]]);
    assert_eq!(to_variant_grad(&grads, &forward).unwrap(), array![0.0, 5.0, 6.0].into());
    let error = from_variant::<Ragged>(&grads, 1, Element::I64).unwrap_err();
    assert_eq!(error.to_string(), "ValueError: component 0 is missing");
}

#[test]
fn kernels_take_and_return_variants() {
    let source =
        "def f(v): return looplift.Variant([c * 2 if len(c) else None for c in v.components])";
    both_from(source, |kernel| {
        let variant = to_variant(Ragged::from_rows([vec![1i16, 2], vec![]]), true).unwrap();
        let doubled = Variant::new([Some((&[2i16, 4]).into()), None], &[2], None).unwrap();
        assert_eq!(kernel.call::<Variant>((&variant,)).unwrap(), doubled);
    });
}
