//! The attributes and directions of recurrent layers.

use crate::{
    models::{
        call::Call,
        problem::{Result, refuse},
    },
    ops::{
        self, Tensor,
        nn::{self, Activation, Cell, Recurrence},
    },
};

/// A layer's tensors. Each but `x` and `lengths` has a first axis with an item for each direction.
pub struct Layer {
    pub cell: Cell,
    /// `(steps, batch, features)`.
    pub x: Tensor,
    pub lengths: Option<Tensor>,
    pub input_weights: Tensor,
    pub state_weights: Tensor,
    pub biases: [Option<Tensor>; 2],
    pub peepholes: Option<Tensor>,
    pub initial: [Option<Tensor>; 2],
}

impl Layer {
    /// Every hidden state, the last, and the last memory, each with a first axis of directions.
    pub fn run(&self, c: &Call) -> Result<[Tensor; 3]> {
        let b = c.b;
        let both = ("bidirectional", &[false, true][..]);
        let directions =
            c.choice("direction", &[("forward", &[false][..]), ("reverse", &[true]), both])?;
        let (activations, each) = (activations(c, self.cell)?, self.cell.activations().len());
        let clip = Some(c.real("clip", 0.0)?).filter(|&bound| bound > 0.0);
        let mut results = Vec::new();
        for (at, &reverse) in directions.iter().enumerate() {
            let own = |x: Tensor| -> Result<Tensor> {
                let (shape, count) = (x.shape(b), b.int(directions.len() as i64));
                let expected = [&[count], shape.get(1..).unwrap_or_default()].concat();
                nn::expect_shape(b, "a tensor with a part for each direction", x, &expected)?;
                Ok(ops::view(b, x, &ops::item_window(b, &x.shape(b), &[b.int(at as i64)])))
            };
            let optional = |x: Option<Tensor>| x.map(own).transpose();
            // One list may serve both directions.
            let first = if activations.len() >= 2 * each { at * each } else { 0 };
            let recurrence = Recurrence {
                name: &c.node.name,
                cell: self.cell,
                activations: &activations[first..][..each],
                clip,
                reverse,
                input_weights: own(self.input_weights)?,
                state_weights: own(self.state_weights)?,
                biases: [optional(self.biases[0])?, optional(self.biases[1])?],
                peepholes: optional(self.peepholes)?,
                initial: [optional(self.initial[0])?, optional(self.initial[1])?],
            };
            results.push(recurrence.run(b, self.x, self.lengths)?);
        }
        let stacked = |k: usize| match results[..] {
            [only] => Ok(ops::expand(b, only[k], &[0])),
            _ => ops::stack(b, &results.iter().map(|result| result[k]).collect::<Vec<_>>(), 0),
        };
        Ok([stacked(0)?, stacked(1)?, stacked(2)?])
    }
}

/// The named activations. Each takes the next of the listed parameters, if it has any.
fn activations(c: &Call, cell: Cell) -> Result<Vec<Activation>> {
    let Some(names) = c.text("activations")?.filter(|names| !names.is_empty()) else {
        return Ok(cell.activations().into());
    };
    let mut alphas = c.reals("activation_alpha")?.unwrap_or_default().into_iter();
    let mut betas = c.reals("activation_beta")?.unwrap_or_default().into_iter();
    let named = |name: &str| {
        let mut alpha = |default| alphas.next().unwrap_or(default);
        let mut beta = |default| betas.next().unwrap_or(default);
        Ok(match &*name.trim().to_ascii_lowercase() {
            "affine" => Activation::Affine { alpha: alpha(1.0), beta: beta(0.0) },
            "elu" => Activation::Elu { alpha: alpha(1.0), scale: 1.0 },
            "hardsigmoid" => Activation::HardSigmoid { alpha: alpha(0.2), beta: beta(0.5) },
            "leakyrelu" => Activation::LeakyRelu(alpha(0.01)),
            "relu" => Activation::Relu,
            "scaledtanh" => Activation::Tanh { alpha: alpha(1.0), beta: beta(1.0) },
            "sigmoid" => Activation::Sigmoid,
            "softplus" => Activation::Softplus,
            "softsign" => Activation::Softsign,
            "tanh" => Activation::TANH,
            "thresholdedrelu" => Activation::ThresholdedRelu(alpha(1.0)),
            _ => return refuse(format!("the activation '{name}' is not supported")),
        })
    };
    let activations = names.split(',').map(named).collect::<Result<Vec<_>>>()?;
    if activations.len() < cell.activations().len() {
        return c.wrong_attribute("activations");
    }
    Ok(activations)
}
