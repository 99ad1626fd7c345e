//! Runs graphs on plain vectors of items.

use looplift_clif::{Options, Program};
use looplift_graph::{DType, Graph, Scalar};
use looplift_runtime::{Argument, Fault, Lent, Output};

pub const OPTIMISED: Options = Options { optimise: true, threads: 1 };
pub const THREADED: Options = Options { optimise: true, threads: 3 };

/// A scalar, or an array with its items in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Items {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub items: Vec<Scalar>,
}

impl Items {
    pub fn new(dtype: DType, shape: &[usize], item: impl FnMut(usize) -> Scalar) -> Self {
        Self {
            dtype,
            shape: shape.to_vec(),
            items: (0..shape.iter().product()).map(item).collect(),
        }
    }

    /// # Safety
    /// `data` points at such an array, whose items are `spacing` apart.
    unsafe fn read(dtype: DType, shape: &[usize], data: *const u8, spacing: usize) -> Self {
        Self::new(dtype, shape, |position| {
            let mut bytes = [0; 8];
            // SAFETY: the caller's promise.
            unsafe {
                data.add(position * spacing * dtype.size())
                    .copy_to(bytes.as_mut_ptr(), dtype.size())
            };
            canonical(Scalar::from_bits(dtype, u64::from_le_bytes(bytes)))
        })
    }
}

/// All NaNs are the same.
pub fn canonical(item: Scalar) -> Scalar {
    if item.to_f64().is_nan() { Scalar::from_float(item.dtype(), f64::NAN) } else { item }
}

/// What a call gave, and its arguments afterwards.
pub type Outcome = (Result<Vec<Items>, Fault>, Vec<Items>);

/// Calls a graph with the items of each array `spacing` apart.
pub fn run(graph: &Graph, options: Options, arguments: &[Items], spacing: usize) -> Outcome {
    let lay_out = |given: &Items| {
        let mut words = vec![0u64; given.items.len() * spacing];
        for (position, item) in given.items.iter().enumerate() {
            let (byte, size) = (position * spacing * given.dtype.size(), given.dtype.bits());
            words[byte / 8] |= (item.bits() & u64::MAX >> (64 - size)) << (byte % 8 * 8);
        }
        words
    };
    let mut memory: Vec<Vec<u64>> = arguments.iter().map(lay_out).collect();
    let lend = |(given, words): (&Items, &mut Vec<u64>)| {
        let shape = &given.shape;
        if shape.is_empty() {
            return Argument::Scalar(given.items[0]);
        }
        let strides = (1..=shape.len())
            .map(|axis| (spacing * shape[axis..].iter().product::<usize>()) as isize);
        // SAFETY: the words hold the items at these strides, and outlive the call.
        Argument::Array(unsafe {
            Lent::new(
                given.dtype,
                words.as_mut_ptr().cast(),
                shape[..].into(),
                strides.collect(),
                true,
            )
        })
    };
    let lent: Vec<_> = arguments.iter().zip(&mut memory).map(lend).collect();
    let outputs = Program::new(graph.clone(), options).call(&lent, &|| false);
    let read = |output: &Output| match output {
        Output::Scalar(item) => Items::new(item.dtype(), &[], |_| canonical(*item)),
        // SAFETY: a buffer is a row-major array.
        Output::Array(array) => unsafe {
            Items::read(array.dtype(), array.shape(), array.bytes().as_ptr(), 1)
        },
    };
    // SAFETY: the words were laid out so above.
    let reread = |(given, words): (&Items, &Vec<u64>)| unsafe {
        Items::read(given.dtype, &given.shape, words.as_ptr().cast(), spacing)
    };
    (
        outputs.map(|outputs| outputs.iter().map(read).collect()),
        arguments.iter().zip(&memory).map(reread).collect(),
    )
}
