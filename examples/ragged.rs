//! Compiles a row softmax from Python source, and runs it on ragged rows.

use std::time::Instant;

use looplift::{Kernel, Ragged};

const SOURCE: &str = "
import looplift
import numpy as np

def softmax_rows(scores):
    out = []
    for row in scores:
        weights = np.exp(row - row.max())
        out.append(weights / weights.sum())
    return looplift.ragged(out)
";

fn main() -> looplift::Result<()> {
    let scores = Ragged::from_rows([vec![1.0, 2.0], vec![0.5], vec![3.0, 3.0, 1.0]]);

    let start = Instant::now();
    let kernel = Kernel::from_source(SOURCE, "softmax_rows")?;
    let weights: Ragged = kernel.call((&scores,))?;
    let elapsed = start.elapsed();

    for (scores, weights) in scores.rows::<f64>()?.zip(weights.rows::<f64>()?) {
        println!("{scores:?} -> {weights:.3?}");
    }
    println!("compiled and run in {elapsed:.1?}");
    Ok(())
}
