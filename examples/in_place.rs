//! Lets a kernel write an ndarray, stops a long call, and shows what errors look like.

use std::time::{Duration, Instant};

use looplift::{
    Kernel,
    ndarray::{Array2, Axis},
};

fn main() -> looplift::Result<()> {
    let diffuse = Kernel::from_source(include_str!("kernels.py"), "diffuse")?;
    let mut rods = Array2::<f64>::zeros((7, 2));
    rods[[3, 1]] = 1.0;

    // Any strides will do: this is one column.
    diffuse.call::<()>((rods.column_mut(1), 2))?;
    println!("after two steps: {}", rods.sum_axis(Axis(1)));

    let deadline = Instant::now() + Duration::from_millis(20);
    let endless =
        diffuse.call_until::<()>((rods.column_mut(1), i64::MAX), || Instant::now() > deadline);
    let read_only = diffuse.call::<()>((rods.column(1), 2));
    for error in [endless, read_only].into_iter().filter_map(Result::err) {
        println!("{error}");
    }
    Ok(())
}
