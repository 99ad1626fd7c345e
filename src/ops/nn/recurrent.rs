//! Recurrent layers: a plain cell, a GRU or an LSTM, run along a sequence in one direction.

use looplift_graph::{Builder, LoopInfo, Value, Values};
use smallvec::smallvec;

use super::{Activation, checked_lengths};
use crate::ops::{
    self, Binary, Result, Tensor, check_shapes, ensure, matmul, move_axis, reshaped, same_shape,
    span_window, view,
};

/// The kind of cell.
#[derive(Clone, Copy, Debug)]
pub enum Cell {
    /// One gate.
    Plain,
    /// The update, reset and hidden gates, in that order.
    Gru {
        /// Whether the reset gate scales the recurrent product, rather than the state before it.
        linear_before_reset: bool,
    },
    /// Four gates.
    Lstm {
        /// Where the input, output, forget and cell gates lie among the weights.
        order: [i64; 4],
        /// Whether the forget gate is one minus the input gate.
        coupled: bool,
    },
}

impl Cell {
    /// The number of gates.
    pub fn gates(self) -> i64 {
        match self {
            Self::Plain => 1,
            Self::Gru { .. } => 3,
            Self::Lstm { .. } => 4,
        }
    }

    /// The usual activations. Any others come in the same number.
    pub fn activations(self) -> &'static [Activation] {
        match self {
            Self::Plain => &[Activation::TANH],
            Self::Gru { .. } => &[Activation::Sigmoid, Activation::TANH],
            Self::Lstm { .. } => &[Activation::Sigmoid, Activation::TANH, Activation::TANH],
        }
    }
}

/// One direction of a layer. All its tensors hold floats of one type.
#[derive(Clone)]
pub struct Recurrence<'a> {
    /// The loop's name.
    pub name: &'a str,
    /// The kind of cell.
    pub cell: Cell,
    /// As many as [`Cell::activations`].
    pub activations: &'a [Activation],
    /// The bound on what a gate's activation is given.
    pub clip: Option<f64>,
    /// Whether it runs from the last step to the first.
    pub reverse: bool,
    /// `(gates * hidden, features)`.
    pub input_weights: Tensor,
    /// `(gates * hidden, hidden)`.
    pub state_weights: Tensor,
    /// `(gates * hidden)` each, added to the products with the input and with the state.
    pub biases: [Option<Tensor>; 2],
    /// `(3 * hidden)`, for an LSTM's input, output and forget gates.
    pub peepholes: Option<Tensor>,
    /// `(batch, hidden)` each: the hidden state and an LSTM's memory. Zeros if absent.
    pub initial: [Option<Tensor>; 2],
}

/// Fails unless `x` has this shape.
pub fn expect_shape(b: &Builder, what: &str, x: Tensor, shape: &[Value]) -> Result<()> {
    let (own, rank) = (x.shape(b), shape.len());
    ensure!(own.len() == rank, of_value, "{what} must have rank {rank}, not {}", own.len());
    let message = format!("{what} must have shape {{}}, not {{}}");
    check_shapes(b, same_shape(b, &own, shape), &message, &[shape, &own]);
    Ok(())
}

impl Recurrence<'_> {
    /// For `x` of `(steps, batch, features)`: every hidden state, the last one, and the last
    /// memory. Past its length, a sequence's states are zeros.
    pub fn run(&self, b: &Builder, x: Tensor, lengths: Option<Tensor>) -> Result<[Tensor; 3]> {
        let (&[steps, batch, features], &[_, hidden]) =
            (&x.shape(b)[..], &self.state_weights.shape(b)[..])
        else {
            return Err(ops::Error::of_value(
                "the input or the recurrence weights have the wrong rank",
            ));
        };
        let (width, state) = (b.mul(hidden, b.int(self.cell.gates())), [batch, hidden]);
        let expected: [(_, _, &[Value]); 7] = [
            ("the input weights", Some(self.input_weights), &[width, features]),
            ("the recurrence weights", Some(self.state_weights), &[width, hidden]),
            ("the bias", self.biases[0], &[width]),
            ("the bias", self.biases[1], &[width]),
            ("the peepholes", self.peepholes, &[b.mul(hidden, b.int(3))]),
            ("the initial state", self.initial[0], &state),
            ("the initial memory", self.initial[1], &state),
        ];
        for (what, tensor, shape) in expected {
            tensor.map_or(Ok(()), |tensor| expect_shape(b, what, tensor, shape))?;
        }
        let lengths = lengths.map(|given| checked_lengths(b, given, batch, steps)).transpose()?;
        let rows = reshaped(b, x, &[b.mul(steps, batch), features]);
        let fed = affine(b, rows, self.input_weights, self.biases[0])?;
        let [first, memory] =
            self.initial.map(|given| given.unwrap_or_else(|| ops::zeros(b, x.element, &state)));
        let states = ops::empty(b, x.element, &[steps, batch, hidden]);

        let info = LoopInfo { name: Some(self.name.into()), ..LoopInfo::default() };
        let initial = [states.value, first.value, memory.value];
        let open = b.begin_loop_keeping(info.into(), steps, b.boolean(true), &initial, |_, _| true);
        let step = if self.reverse { b.sub(b.sub(steps, b.int(1)), open.trip) } else { open.trip };
        let [states, before, memory] = [0, 1, 2].map(|k| x.with(open.carried[k]));
        let fed = view(b, fed, &span_window(b, &fed.shape(b), 0, b.mul(step, batch), batch));
        let next = match self.step(b, fed, before, memory) {
            Ok(next) => next,
            Err(error) => {
                b.abandon_loop(open);
                return Err(error);
            }
        };
        let zero = b.zero(x.element.storage());
        let masked = |step, at: &[Value], live: Value, dead| {
            lengths.map_or(live, |lengths| {
                b.select(b.lt(step, lengths.at(b, &at[..1]).value), live, dead)
            })
        };
        let states =
            b.update(states.value, &ops::item_window(b, &states.shape(b), &[step]), |at| {
                masked(step, at, b.read(next[0], at), zero)
            });
        let kept = |new: Value, old: Tensor| match lengths {
            Some(_) if new != old.value => {
                b.map(&state, |at| masked(step, at, b.read(new, at), old.at(b, at).value))
            }
            _ => new,
        };
        let last = b.end_loop(
            open,
            b.boolean(true),
            &[states, kept(next[0], before), kept(next[1], memory)],
        );
        let emptied = |last| b.map(&state, |at| masked(b.int(0), at, b.read(last, at), zero));
        Ok([last[0], emptied(last[1]), emptied(last[2])].map(|value| x.with(value)))
    }

    /// The next hidden state and memory, from the input's share of the gates.
    fn step(&self, b: &Builder, fed: Tensor, state: Tensor, memory: Tensor) -> Result<Values> {
        let (shape, hidden) = (state.shape(b), state.extent(b, 1));
        let number = |value| b.number(state.element.storage(), value);
        let column = |gate, at: Value| b.add(b.mul(hidden, b.int(gate)), at);
        let share = |x: Tensor, gate, at: &[Value]| x.at(b, &[at[0], column(gate, at[1])]).value;
        let activate = |function: usize, x| {
            let clipped =
                self.clip.map_or(x, |bound| b.min(b.max(x, number(-bound)), number(bound)));
            self.activations[function].on(b, clipped)
        };
        let recall = |x, first, count| {
            let rows = |all: Tensor| {
                let (start, extent) = (column(first, b.int(0)), column(count, b.int(0)));
                view(b, all, &span_window(b, &all.shape(b), 0, start, extent))
            };
            affine(b, x, rows(self.state_weights), self.biases[1].map(rows))
        };
        let apart = matches!(self.cell, Cell::Gru { linear_before_reset: false });
        let recalled = recall(state, 0, self.cell.gates() - i64::from(apart))?;
        let total = |gate, at: &[Value]| b.add(share(fed, gate, at), share(recalled, gate, at));
        Ok(match self.cell {
            Cell::Plain => smallvec![b.map(&shape, |at| activate(0, total(0, at))), memory.value],
            Cell::Gru { .. } => {
                let reset = |at: &[Value], x| b.mul(activate(0, total(1, at)), x);
                let scaled = || state.with(b.map(&shape, |at| reset(at, state.at(b, at).value)));
                let late = apart.then(|| recall(scaled(), 2, 1)).transpose()?;
                let next = b.map(&shape, |at| {
                    let early = || reset(at, share(recalled, 2, at));
                    let recalled = late.map_or_else(early, |late| late.at(b, at).value);
                    let candidate = activate(1, b.add(share(fed, 2, at), recalled));
                    let update = activate(0, total(0, at));
                    b.add(
                        b.mul(b.sub(number(1.0), update), candidate),
                        b.mul(update, state.at(b, at).value),
                    )
                });
                smallvec![next, memory.value]
            }
            Cell::Lstm { order, coupled } => b.map_many(&shape, |at| {
                let gate = |k: usize, seen| {
                    let weight =
                        self.peepholes.map(|all| all.at(b, &[column(k as i64, at[1])]).value);
                    let total = total(order[k], at);
                    activate(0, weight.map_or(total, |weight| b.add(total, b.mul(weight, seen))))
                };
                let old = memory.at(b, at).value;
                let input = gate(0, old);
                let forget = if coupled { b.sub(number(1.0), input) } else { gate(2, old) };
                let new = b.add(b.mul(forget, old), b.mul(input, activate(1, total(order[3], at))));
                smallvec![b.mul(gate(1, new), self.activations[2].on(b, new)), new]
            }),
        })
    }
}

/// `x @ weights.T + bias`.
fn affine(b: &Builder, x: Tensor, weights: Tensor, bias: Option<Tensor>) -> Result<Tensor> {
    let product = matmul(b, x, move_axis(b, weights, 0, 1))?;
    bias.map_or(Ok(product), |bias| ops::binary(b, Binary::Add, product, bias))
}
