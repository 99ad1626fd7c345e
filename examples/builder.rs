//! Builds a recurrent network over ragged sequences in Rust, and calls it from several threads.

use std::thread;

use looplift::{
    Kernel, RaggedView,
    ndarray::{Array2, Ix2, array},
};

fn main() -> looplift::Result<()> {
    let last_states = Kernel::build("last_states", |b| {
        let sequences = b.ragged::<f32, Ix2>("sequences");
        let (input, recurrent) = (b.array::<f32, Ix2>("input"), b.array::<f32, Ix2>("recurrent"));
        b.returns(b.map(sequences, |steps| {
            let start = b.zeros([recurrent.len()]);
            b.fold(steps, start, |state, x| (x.dot(input) + state.dot(recurrent)).tanh())
        }))
    })?;

    // Three sequences, of two, no and one step, with two features each.
    let steps = array![[1.0f32, 0.0], [0.0, 1.0], [0.5, 0.5]];
    let sequences = RaggedView::from_row_splits(&steps, &[0i64, 2, 2, 3])?;
    let input = array![[0.5f32, -0.5, 0.1], [0.2, 0.3, -0.4]];

    let run = |memory: f32| -> looplift::Result<Array2<f32>> {
        last_states.call((&sequences, &input, &(Array2::<f32>::eye(3) * memory)))
    };
    thread::scope(|scope| {
        for worker in [0.0, 0.9].map(|memory| scope.spawn(move || run(memory))) {
            println!("{:.3}\n", worker.join().expect("kernels do not panic")?);
        }
        Ok(())
    })
}
