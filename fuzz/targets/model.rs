use looplift::{LoadOptions, Model, Stage};

/// Takes a model as far as Cranelift IR, and spells out any refusal. It is not run, because a
/// sound model may loop for ever.
pub fn compile(model: &[u8], weights: Option<&[u8]>) {
    let model = Model::from_bytes(model.into(), weights.map(Vec::from), LoadOptions::default());
    let code = model.and_then(|model| {
        model.outputs();
        model.dump([], Stage::Clif, None)
    });
    let _ = code.map_err(|error| error.to_string());
}
