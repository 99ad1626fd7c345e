//! The state of one call on one thread.

use std::{
    cell::Cell,
    sync::{Arc, Mutex},
};

use looplift_graph::{DType, ErrorKind, Leeway, Scalar, Template};

use crate::{
    Buffer, Dims, Fault, Slot,
    entry::Interrupt,
    invalid, matrix,
    memory::{LARGE_BYTES, Slots},
    parallel,
};

/// The work, in simple instructions, after which a call first lets its caller interrupt.
const FIRST_FUEL: i64 = 400_000;

/// The work between later chances to interrupt: some 20 ms, if most of it misses the cache.
const FUEL: i64 = 2_000_000;

/// What the runtime needs to know of a piece of compiled code.
#[derive(Debug, Default)]
pub struct Plan {
    /// The dtype of each slot.
    pub slots: Vec<DType>,
    /// The places where the code can fail or trace. It fails by returning 1 more than an index.
    pub sites: Vec<Site>,
    /// The most threads to use.
    pub threads: usize,
    /// Whether the code has taken [`Leeway::NUMBERS`], which the runtime must then verify.
    pub guesses_numbers: bool,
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
    /// The address of the first [`Slot`].
    pub slots: usize,
    /// The address of room for the details of any site.
    pub details: usize,
    /// The result of the last call to an entry that returns nothing; 0 if it failed.
    pub reply: usize,
    /// All the fuel that this call has been given.
    fuelled: i64,
    pub(crate) interrupt: Interrupt,
    interrupted: bool,
    holds_large_memory: bool,
    /// The size of the result last taken from each slot, which the next is likely to reach.
    last_results: Box<[usize]>,
    storage: Slots,
    reported: Vec<Cell<u64>>,
    pub(crate) plan: Arc<Plan>,
    scratch: matrix::Scratch,
    /// The contexts of the threads that run this one's parallel loops.
    pub(crate) workers: Vec<Mutex<Option<Box<Context>>>>,
    /// For the site of each parallel loop, the seconds that a unit of its work last took.
    pub(crate) rates: Box<[f64]>,
}

impl Context {
    /// A context for the code that `plan` describes.
    pub fn new(plan: Arc<Plan>) -> Self {
        let most_details = plan.sites.iter().map(|site| site.details.len()).max().unwrap_or(0);
        let (mut storage, reported) = (Slots::new(&plan.slots), vec![Cell::new(0); most_details]);
        Self {
            fuel: 0,
            slots: storage.address(),
            details: reported.as_ptr().expose_provenance(),
            reply: 0,
            fuelled: 0,
            interrupt: Interrupt::default(),
            interrupted: false,
            holds_large_memory: false,
            last_results: vec![0; plan.slots.len()].into(),
            rates: vec![parallel::USUAL_RATE; plan.sites.len()].into(),
            storage,
            reported,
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
        self.watch_for_nan();
        match (self.status_of(interrupt, |context| code(context)), self.may_have_lost_nan()) {
            (0, false) => Ok(()),
            (status, may_have_lost_nan) => Err(self.fault(status, may_have_lost_nan)),
        }
    }

    /// Starts this thread's share of a call.
    #[inline]
    pub(crate) fn watch_for_nan(&self) {
        if self.plan.guesses_numbers {
            invalid::set(false);
        }
    }

    /// Whether what this thread has computed since then is in doubt.
    #[inline]
    pub(crate) fn may_have_lost_nan(&self) -> bool {
        self.plan.guesses_numbers && invalid::is_raised()
    }

    #[inline]
    pub(crate) fn status_of(
        &mut self,
        interrupt: &dyn Fn() -> bool,
        code: impl FnOnce(&mut Self) -> usize,
    ) -> usize {
        (self.fuel, self.fuelled, self.interrupted) = (FIRST_FUEL, FIRST_FUEL, false);
        Interrupt::lend(interrupt, self, code)
    }

    #[cold]
    fn fault(&self, status: usize, may_have_lost_nan: bool) -> Box<Fault> {
        let site = status.checked_sub(1).map(|index| &self.plan.sites[index]);
        let (kind, message) = match site {
            _ if self.interrupted => {
                (ErrorKind::Interrupted, "the call was interrupted".to_owned())
            }
            Some(site) if !may_have_lost_nan => (site.kind.clone(), self.message(site)),
            _ => (ErrorKind::Runtime, Leeway::NUMBERS.complaint().to_owned()),
        };
        let (source, line) = site.map(|site| (site.source.clone(), site.line)).unwrap_or_default();
        Box::new(Fault { kind, message, source, line })
    }

    pub(crate) fn message(&self, site: &Site) -> String {
        let details = site.details.iter().zip(&self.reported);
        site.message.fill(details.map(|(&dtype, bits)| Scalar::from_bits(dtype, bits.get())))
    }

    /// Takes on the details of a failure in a worker.
    pub(crate) fn take_details(&self, worker: &Self) {
        self.reported.iter().zip(&worker.reported).for_each(|(own, bits)| own.set(bits.get()));
    }

    pub(crate) fn slot(&self, index: usize) -> Slot {
        self.storage.get(index)
    }

    /// The work that this call has done so far.
    pub(crate) fn work_done(&self) -> i64 {
        self.fuelled.saturating_sub(self.fuel)
    }

    /// Refuels, and says whether the call should stop.
    pub(crate) fn should_stop(&mut self) -> bool {
        (self.fuelled, self.fuel) = (self.work_done().saturating_add(FUEL), FUEL);
        self.interrupted |= self.interrupt.is_wanted();
        // A loop that has lost a NaN might never end.
        self.interrupted || self.may_have_lost_nan()
    }

    /// Lends a routine working memory, and a question to put as it works: whether to stop.
    #[inline]
    pub(crate) fn with_scratch<R>(
        &mut self,
        routine: impl FnOnce(&mut matrix::Scratch, &dyn Fn(usize) -> bool) -> R,
    ) -> R {
        self.may_hold_large_memory();
        let (fuel, interrupted) = (Cell::new(FUEL), Cell::from_mut(&mut self.interrupted));
        routine(&mut self.scratch, &|work| {
            fuel.set(fuel.get().saturating_sub_unsigned(work as u64));
            if fuel.get() < 0 && !interrupted.get() {
                fuel.set(FUEL);
                interrupted.set(self.interrupt.is_wanted());
            }
            interrupted.get()
        })
    }

    /// Gives a slot room for at least `least` bytes, and for `wanted` unless the last result shows
    /// how much will be needed. Returns its start, or 0 if there is not enough memory.
    fn enlarge(&mut self, index: usize, least: usize, wanted: usize) -> usize {
        // A filter asks for room for items that it then leaves out, so the last size alone falls short.
        let last = self.last_results[index] + self.last_results[index] / 16;
        let bytes = if wanted > least && last >= least { last } else { wanted };
        self.holds_large_memory |= bytes >= LARGE_BYTES;
        let has_room = self.storage.resize(index, bytes) || self.storage.resize(index, least);
        if has_room { self.slot(index).start.addr() } else { 0 }
    }

    /// Makes room for `bytes` in a slot, dropping its contents. Returns its start, or 0.
    pub(crate) fn reserve(&mut self, index: usize, bytes: usize) -> usize {
        let room = self.slot(index).room;
        self.storage.remove(index);
        // A slot that had to grow once is likely to again.
        self.enlarge(index, bytes, bytes.max(room + room / 2))
    }

    /// Moves the `used` bytes at `address` to the start of their slot, which is enlarged unless it
    /// has the room that is `wanted`. Returns that start, or 0 if there is not room for `least`.
    pub(crate) fn relocate(
        &mut self,
        index: usize,
        address: usize,
        used: usize,
        [least, wanted]: [usize; 2],
    ) -> usize {
        self.storage.compact(index, address, used);
        let slot = self.slot(index);
        if wanted < slot.room { slot.start.addr() } else { self.enlarge(index, least, wanted) }
    }

    /// Notes that [`trim`](Self::trim) has work to do.
    pub(crate) fn may_hold_large_memory(&mut self) {
        self.holds_large_memory = true;
    }

    /// Hands over the row-major array at `address`, within a slot. `None` if memory runs out.
    #[inline(always)]
    pub fn take(&mut self, index: usize, address: usize, extents: &[u64]) -> Option<Buffer> {
        let dtype = self.plan.slots[index];
        let bytes = extents.iter().fold(dtype.size(), |bytes, &n| bytes.wrapping_mul(n as usize));
        let memory = self.storage.take(index, address, bytes)?;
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
        self.storage.free(LARGE_BYTES);
        self.scratch.trim();
        self.workers.iter_mut().flat_map(Mutex::get_mut).flatten().for_each(|own| own.trim());
    }
}
