//! Models through the Rust interface. Their semantics are tested from Python, against oracles.

use looplift::{
    Element, ErrorKind, Input, LoadOptions, Model, Value,
    ndarray::{Array2, arr0, array},
};

/// `Loop(trips, go, x)`, with the last value and all values of a row as outputs.
const FOLDER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/python/tests/models/openvino/loop_zero_trips");

fn run(model: &Model, trips: i64, x: &Array2<f32>) -> looplift::Result<Vec<Value>> {
    let (trips, go) = (arr0(trips), arr0(true));
    model.run([("x", Input::from(x)), ("go", (&go).into()), ("trips", (&trips).into())])
}

#[test]
fn a_model_runs_from_a_path_from_bytes_and_on_threads() -> looplift::Result<()> {
    let model = looplift::load(format!("{FOLDER}/model.xml"))?;
    let x = array![[-1.0, 0.5, 2.0]];
    let outputs = run(&model, 3, &x)?;
    let [last, all] = [0, 1].map(|at| outputs[at].clone().into_type::<Array2<f32>>().unwrap());
    assert_eq!((all.dim(), all.row(2)), ((3, 3), last.row(0)));
    assert_eq!(run(&model, 0, &x)?[0], Value::Array(x.clone().into()));

    let read = |extension| std::fs::read(format!("{FOLDER}/model.{extension}")).unwrap();
    let from_bytes = Model::from_bytes(read("xml"), Some(read("bin")), LoadOptions::default())?;
    let unpacked = Model::unpack(&model.pack(), LoadOptions::default())?;
    std::thread::scope(|scope| {
        for other in [&model, &from_bytes, &unpacked] {
            scope.spawn(|| assert_eq!(run(other, 3, &x).unwrap(), outputs));
        }
    });
    Ok(())
}

#[test]
fn ports_are_inferred_and_enforced() -> looplift::Result<()> {
    let model = looplift::load(format!("{FOLDER}/model.xml"))?;
    let wider = model.specialize([("x", vec![Some(2), Some(3)])])?;
    assert_eq!(model.outputs()[0].element, Some(Element::F32));
    assert_eq!(model.outputs()[1].shape, Some(vec![None, Some(3)]));
    assert_eq!(wider.outputs()[0].to_string(), "float32[2, 3]");
    let error = run(&wider, 1, &Array2::zeros((1, 3))).unwrap_err();
    assert_eq!(error.kind(), Some(&ErrorKind::Value));
    assert_eq!(error.message(), "the input 'x' must be float32[2, 3], not float32[1, 3]");
    Ok(())
}
