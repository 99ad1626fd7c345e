//! The sizes beyond which a kernel or a model is refused. `docs/limits.md` states them.
//!
//! Each is far above real use. Together they bound the time, memory and stack that compiling takes.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

/// The bytes of a Python file.
pub const SOURCE_BYTES: usize = 4 << 20;
/// How deeply statements and expressions may nest in the text. Walking a tree recurses.
pub const TEXT_NESTING: usize = 250;
/// How deeply branches and loops may nest, counting those that early exits and calls add.
pub const REGION_NESTING: usize = 200;
/// How deeply calls may nest.
pub const CALL_NESTING: usize = 64;
/// How many expressions may be translated, counting each time that one is inlined or tried again.
pub const EXPRESSIONS: usize = 300_000;
/// How many items of a list, or things known at a branch or loop, count as one expression.
pub const ITEMS_PER_EXPRESSION: usize = 16;
/// The axes of an array in a kernel, as in NumPy.
pub const KERNEL_RANK: usize = 64;

/// The values in the graph of a kernel or a model. One operation on arrays takes tens.
pub const GRAPH_VALUES: usize = 1_000_000;
/// How many blockers one error lists.
pub const BLOCKERS: usize = 100;

/// Those of models alone.
#[cfg(feature = "models")]
pub mod model {
    /// The bytes of an `.onnx` or `.xml` file, which is also the most that protocol buffers hold.
    pub const FILE_BYTES: usize = 2 << 30;
    /// How deeply bodies and function calls may nest, which bounds every recursion over a model.
    pub const NESTING: usize = 32;
    /// The axes of a tensor.
    pub const RANK: usize = 32;
    /// Functions that call functions can spell out exponentially many nodes.
    pub const NODES: usize = 200_000;
    /// Loops translate their bodies several times, so nesting multiplies the work.
    pub const NODE_VISITS: usize = 5 * NODES;

    /// The bytes that names, attributes and weights may come to, given those of the files. Calls
    /// repeat a function's, and many tensors may point at the same part of a file.
    pub fn expanded_bytes(file_bytes: usize) -> usize {
        file_bytes.saturating_mul(8).saturating_add(128 << 20)
    }
}

/// Fails if a file of `bytes` is larger than `most`.
pub fn check_size(bytes: u64, most: usize) -> io::Result<()> {
    let message = || format!("it is larger than the limit of {} MiB", most >> 20);
    if bytes > most as u64 { Err(io::Error::other(message())) } else { Ok(()) }
}

/// A file's contents, unless there are more than `most` bytes.
pub fn read(path: &Path, most: usize) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    check_size(size, most)?;
    // A pipe has no size, and may have no end.
    let mut bytes = Vec::with_capacity(size as usize);
    file.take(most as u64 + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64, most).map(|()| bytes)
}
