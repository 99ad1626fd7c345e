//! The state of one call on one thread.

use std::{
    ptr::NonNull,
    sync::{Arc, Mutex},
};

use looplift_graph::{DType, ErrorKind, Scalar, Template};

use crate::{Buffer, Dims, Fault, matrix, pages::LARGE_BYTES, parallel, slot::Slot};

/// The work, in simple instructions, after which a call first lets its caller interrupt.
const FIRST_FUEL: i64 = 400_000;

/// The work between later chances to interrupt.
const FUEL: i64 = 8_000_000;

/// What the runtime needs to know of a piece of compiled code.
#[derive(Debug, Default)]
pub struct Plan {
    /// The dtype of each slot.
    pub slots: Vec<DType>,
    /// The places where the code can fail or trace. It fails by returning 1 more than an index.
    pub sites: Vec<Site>,
    /// The most threads to use.
    pub threads: usize,
}

/// A place where compiled code reports something.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Site {
    pub kind: ErrorKind,
    pub message: Template,
    /// The dtypes of the scalars that the code leaves in the context's `details`.
    pub details: Vec<DType>,
    pub source: Arc<str>,
    pub line: u32,
}

/// Compiled code's first argument. It reads and writes the public fields, so often that it must
/// share no cache line with another thread's.
#[repr(C, align(128))]
pub struct Context {
    /// The work left before the code must call [`poll`](crate::entry::poll).
    pub fuel: i64,
    /// The first of the slots.
    pub slots: *mut Slot,
    /// Room for the details of any site.
    pub details: *mut u64,
    /// The result of the last call to an entry that returns nothing; 0 if it failed.
    pub reply: usize,
    /// All the fuel that this call has been given.
    fuelled: i64,
    /// Set during a call, and asked whether to stop.
    interrupt: Option<NonNull<dyn Fn() -> bool>>,
    interrupted: bool,
    holds_large_memory: bool,
    /// The size of the result last taken from each slot, which the next is likely to reach.
    last_results: Box<[usize]>,
    storage: (Vec<Slot>, Vec<u64>),
    pub(crate) plan: Arc<Plan>,
    pub(crate) scratch: matrix::Scratch,
    /// The contexts of the threads that run this one's parallel loops.
    pub(crate) workers: Vec<Mutex<Option<Box<Context>>>>,
    /// For the site of each parallel loop, the seconds that a unit of its work last took.
    pub(crate) rates: Box<[f64]>,
}

// SAFETY: the pointers lead only to memory that the context owns, but for `interrupt`, which is
// cleared before the call that set it returns.
unsafe impl Send for Context {}

impl Context {
    /// A context for the code that `plan` describes.
    pub fn new(plan: Arc<Plan>) -> Self {
        let most_details = plan.sites.iter().map(|site| site.details.len()).max().unwrap_or(0);
        let slots: Vec<_> = plan.slots.iter().map(|_| Slot::EMPTY).collect();
        let mut storage = (slots, vec![0; most_details]);
        Self {
            fuel: 0,
            slots: storage.0.as_mut_ptr(),
            details: storage.1.as_mut_ptr(),
            reply: 0,
            fuelled: 0,
            interrupt: None,
            interrupted: false,
            holds_large_memory: false,
            last_results: vec![0; plan.slots.len()].into(),
            rates: vec![parallel::USUAL_RATE; plan.sites.len()].into(),
            storage,
            plan,
            scratch: matrix::Scratch::default(),
            workers: Vec::new(),
        }
    }

    /// Calls `code`, which runs compiled code on this context and returns its status.
    #[inline]
    pub fn run(
        &mut self,
        interrupt: &dyn Fn() -> bool,
        code: impl FnOnce(*mut Self) -> usize,
    ) -> Result<(), Box<Fault>> {
        match self.status_of(interrupt, code) {
            0 => Ok(()),
            status => Err(self.fault(status)),
        }
    }

    #[inline]
    pub(crate) fn status_of(
        &mut self,
        interrupt: &dyn Fn() -> bool,
        code: impl FnOnce(*mut Self) -> usize,
    ) -> usize {
        type Borrowed<'a> = NonNull<dyn Fn() -> bool + 'a>;
        // SAFETY: only the lifetime changes, and the pointer is dropped below while it is valid.
        let interrupt = unsafe { std::mem::transmute::<Borrowed, Borrowed>(interrupt.into()) };
        (self.fuel, self.fuelled) = (FIRST_FUEL, FIRST_FUEL);
        (self.interrupt, self.interrupted) = (Some(interrupt), false);
        let status = code(self);
        self.interrupt = None;
        status
    }

    #[cold]
    fn fault(&self, status: usize) -> Box<Fault> {
        let site = &self.plan.sites[status - 1];
        let (kind, message) = match self.interrupted {
            true => (ErrorKind::Interrupted, "the call was interrupted".to_owned()),
            false => (site.kind.clone(), self.message(site)),
        };
        Box::new(Fault { kind, message, source: site.source.clone(), line: site.line })
    }

    pub(crate) fn message(&self, site: &Site) -> String {
        let details = site.details.iter().zip(self.details());
        site.message.fill(details.map(|(&dtype, &bits)| Scalar::from_bits(dtype, bits)))
    }

    pub(crate) fn details(&self) -> &[u64] {
        // SAFETY: `details` points at the storage, which no code is writing now.
        unsafe { std::slice::from_raw_parts(self.details, self.storage.1.len()) }
    }

    /// Takes on the details of a failure in a worker.
    pub(crate) fn set_details(&mut self, details: &[u64]) {
        // SAFETY: as in `details`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.details, self.storage.1.len()) }
            .copy_from_slice(details);
    }

    #[inline]
    pub(crate) fn slot(&mut self, index: usize) -> (&mut Slot, DType) {
        let dtype = self.plan.slots[index];
        // SAFETY: there is a slot for each of the plan's dtypes.
        (unsafe { &mut *self.slots.add(index) }, dtype)
    }

    /// The work that this call has done so far.
    pub(crate) fn work_done(&self) -> i64 {
        self.fuelled.saturating_sub(self.fuel)
    }

    /// Refuels, and says whether the call should stop.
    pub(crate) fn should_stop(&mut self) -> bool {
        (self.fuelled, self.fuel) = (self.work_done().saturating_add(FUEL), FUEL);
        // SAFETY: the pointer is set only while what it points at is borrowed.
        self.interrupted |= self.interrupt.is_some_and(|interrupt| unsafe { interrupt.as_ref()() });
        self.interrupted
    }

    /// Gives a slot room for at least `least` bytes, and for `wanted` unless the last result shows
    /// how much will be needed. Returns its start, or null if there is not enough memory.
    pub(crate) fn enlarge(&mut self, index: usize, least: usize, wanted: usize) -> *mut u8 {
        // A filter asks for room for items that it then leaves out, so the last size alone falls short.
        let last = self.last_results[index] + self.last_results[index] / 16;
        let bytes = if wanted > least && last >= least { last } else { wanted };
        self.holds_large_memory |= bytes >= LARGE_BYTES;
        let (slot, dtype) = self.slot(index);
        if slot.resize(dtype, bytes) || slot.resize(dtype, least) {
            slot.start
        } else {
            Slot::EMPTY.start
        }
    }

    /// Moves the `used` bytes at `address` to the start of their slot, which is enlarged unless it
    /// has the room that is `wanted`. Returns that start, or 0 if there is not room for `least`.
    ///
    /// # Safety
    /// The bytes lie within the slot.
    pub(crate) unsafe fn relocate(
        &mut self,
        index: usize,
        address: usize,
        used: usize,
        [least, wanted]: [usize; 2],
    ) -> usize {
        let slot = self.slot(index).0;
        // SAFETY: the caller's promise.
        unsafe { slot.compact(address as *const u8, used) };
        if wanted < slot.room {
            slot.start.addr()
        } else {
            self.enlarge(index, least, wanted).addr()
        }
    }

    /// Notes that [`trim`](Self::trim) has work to do.
    pub(crate) fn may_hold_large_memory(&mut self) {
        self.holds_large_memory = true;
    }

    /// Hands over the row-major array at `address`. `None` if memory runs out.
    ///
    /// # Safety
    /// The array lies within the slot.
    #[inline(always)]
    pub unsafe fn take(
        &mut self,
        index: usize,
        address: *const u8,
        extents: &[u64],
    ) -> Option<Buffer> {
        let (slot, dtype) = self.slot(index);
        let bytes = extents.iter().fold(dtype.size(), |bytes, &n| bytes.wrapping_mul(n as usize));
        // SAFETY: the caller's promise.
        let memory = unsafe { slot.take(dtype, address, bytes) }?;
        self.last_results[index] = bytes;
        // Whole words are cheaper to move than items that have just been pushed.
        let first = std::array::from_fn(|axis| extents.get(axis).map_or(0, |&n| n as usize));
        let shape = match extents.len() {
            rank @ ..=4 => Dims::from_buf_and_len(first, rank),
            _ => Dims::from_vec(extents.iter().map(|&extent| extent as usize).collect()),
        };
        Some(Buffer { dtype, shape, memory })
    }

    /// Gives back large buffers, after a call. Small ones stay for the next.
    #[inline]
    pub fn trim(&mut self) {
        if self.holds_large_memory {
            self.free_large_memory();
        }
    }

    fn free_large_memory(&mut self) {
        self.holds_large_memory = false;
        self.free_slots(LARGE_BYTES);
        self.scratch.trim();
        self.workers.iter_mut().flat_map(Mutex::get_mut).flatten().for_each(|own| own.trim());
    }

    fn free_slots(&mut self, least_room: usize) {
        for index in 0..self.plan.slots.len() {
            let (slot, dtype) = self.slot(index);
            if slot.room >= least_room {
                slot.free(dtype);
            }
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.free_slots(0);
    }
}
