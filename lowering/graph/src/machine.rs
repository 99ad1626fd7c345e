//! The operations of the lowered stage. Addresses are `i64` values.

use smallvec::SmallVec;

use crate::{DType, MathFn, Routine, ScalarOp, Type};

/// Spare bytes after the contents of every slot, which vector code may read and write.
pub const PADDING_BYTES: usize = 256;

/// The bytes in one of the registers that a vector is spread over.
pub const REGISTER_BYTES: usize = 16;

/// The most lanes in a vector.
pub const MOST_LANES: usize = 64;

/// A growable buffer that belongs to one call on one thread, and is reused by the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    /// Its position in the call's table of slots.
    pub index: u32,
    /// What it holds.
    pub dtype: DType,
}

/// Whether a vector access may run past the last item that its loop asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Overrun {
    /// It may not.
    Forbidden,
    /// It may: what follows is padding, or is readable and not being written.
    Harmless,
    /// A load may, up to the address that is its second input.
    UpToLimit,
}

/// An operation that only the lowered stage has.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MachineOp {
    /// `address[, limit]` → the item there, or consecutive items as a vector.
    Load(Type, Overrun),
    /// `address`: loads a byte, for the sake of the cache.
    Touch,
    /// One address for each lane → a vector of the items there.
    Gather,
    /// `address, value`.
    Store(Overrun),
    /// `address, item, condition`: stores a scalar if the condition holds, without a branch.
    StoreIf,
    /// `address, items, bits`: stores the lanes whose bits are set, one after another. It may spoil
    /// up to 16 bytes after them.
    Compress,
    /// Ends a vector of trips. The accesses of one may be made in another order, but none past this.
    Fence,
    /// The address of the graph's constant data with this number.
    Address(u32),
    /// `bytes` → room for that many, in place of the slot's contents.
    Reserve(Slot),
    /// `address, used bytes, further bytes` → the address of the same contents, with room after.
    Grow(Slot),
    /// Exchanges the buffers of two slots.
    Swap(Slot, Slot),
    /// Calls a routine. Each matrix, operands then results, is five inputs: its address, rows,
    /// columns, and the two strides in items.
    Invoke(Routine, DType),
    /// `address, count`: applies a function of one operand to so many items in place. They fill a
    /// multiple of 64 bytes.
    Apply(MathFn, DType),
    /// `trips, cost of one, (address, used bytes) of each slot` → the same pairs afterwards.
    ///
    /// The region takes `first trip, count` and such pairs, appends to them and yields them. It
    /// may be run on several threads, each with slots of its own; what they append is joined in
    /// order.
    Parallel(SmallVec<[Slot; 2]>),
    /// `work`: notes that so much was done, and now and then lets the caller interrupt.
    Poll,
    /// `scalar` → a vector of this many copies.
    Splat(u8),
    /// `count` → a mask of this many lanes, of which the first `count` are true.
    FirstLanes(u8),
    /// `mask` → the `i64` with a bit for each lane, the first lowest.
    Bits,
    /// One scalar for each lane → a vector.
    Lanes,
    /// `vector` → the scalar in this lane.
    Extract(u8),
    /// `totals, items` → `Min` or `Max` of float vectors, for totals that will be folded: a NaN
    /// among the items may go to another lane than its own.
    Absorb(ScalarOp),
    /// `vector` → its lanes combined by this operation.
    Fold(ScalarOp),
}

impl MachineOp {
    /// Whether the operation matters even when its results are unused.
    pub const fn has_effect(&self) -> bool {
        use MachineOp::*;
        matches!(
            self,
            Store(_)
                | StoreIf
                | Touch
                | Fence
                | Compress
                | Reserve(_)
                | Grow(_)
                | Swap(..)
                | Invoke(..)
                | Apply(..)
                | Parallel(_)
                | Poll
        )
    }
}
