//! Joins in orders that are forced, not left to the scheduler.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    thread,
    time::{Duration, Instant},
};

use looplift_graph::{DType, ErrorKind};

use super::*;
use crate::{Plan, Site, entry, parallel};

const LISTS: usize = 2;

fn context(threads: usize) -> Context {
    let site = || Site {
        kind: ErrorKind::Value,
        message: "".into(),
        details: Vec::new(),
        source: "".into(),
        line: 0,
    };
    let (slots, sites) = (vec![DType::U8; LISTS], vec![site()]);
    Context::new(Arc::new(Plan { slots, sites, threads, guesses_numbers: false }))
}

fn empty_lists() -> [List; LISTS] {
    std::array::from_fn(|slot| List { slot, address: 0, used: 0 })
}

/// What a trip appends to a list: now and then nothing, or enough to move the list.
fn items(trip: usize, list: usize) -> Vec<u8> {
    let count = [3, 0, 700, 1, 90][(trip + 2 * list) % 5];
    (0..count).map(|at| (31 * trip + at) as u8).collect()
}

/// Appends as compiled code does.
fn append(context: &mut Context, list: &mut List, items: &[u8]) {
    if list.used + items.len() >= room(context, list) {
        entry::grow(context, list.slot, list.address, list.used, items.len());
        list.address = context.reply;
    }
    let end = (list.address + list.used) as *mut u8;
    // SAFETY: the list has that much room.
    unsafe { end.copy_from_nonoverlapping(items.as_ptr(), items.len()) };
    list.used += items.len();
}

fn make_trips(context: &mut Context, trips: Range<usize>, lists: &mut [List]) {
    for trip in trips {
        lists.iter_mut().for_each(|list| append(context, list, &items(trip, list.slot)));
    }
}

fn contents(context: &mut Context, list: &List) -> Vec<u8> {
    context.take(list.slot, list.address, &[list.used as u64]).unwrap().bytes().into()
}

fn are_in_order(context: &mut Context, lists: &[List], trips: usize) -> bool {
    let expected = |list| Vec::from_iter((0..trips).flat_map(|trip| items(trip, list)));
    lists.iter().all(|list| contents(context, list) == expected(list.slot))
}

/// Waits for a condition, but not for ever.
fn until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60), "another thread never came");
        thread::yield_now();
    }
}

#[test]
fn chunks_that_end_in_any_order_are_joined_in_their_own() {
    const THREADS: usize = 3;
    const CHUNKS: usize = 7;
    // Each digit of a schedule is the thread that next ends its chunk, and takes another.
    for mut schedule in 0..THREADS.pow(CHUNKS as u32) {
        let (mut first, mut lists) = (context(THREADS), empty_lists());
        make_trips(&mut first, 0..1, &mut lists);
        let caller = Mutex::new(&mut first);
        let join = Join::new(&caller, &mut lists, 1, 1 + CHUNKS);
        let (mut waiting, mut contexts) = (1..=CHUNKS, [(); THREADS].map(|()| context(1)));
        let mut running = Vec::new();
        for own in &mut contexts {
            running.push((waiting.next().unwrap(), Backlog::new(&join, own), own));
        }
        while !running.is_empty() {
            let thread = schedule % THREADS % running.len();
            schedule /= THREADS;
            let (trip, mut backlog, own) = running.remove(thread);
            make_trips(own, trip..trip + 1, backlog.lists());
            join.add(&mut backlog, own, trip..trip + 1).unwrap();
            match waiting.next() {
                Some(next) => running.insert(thread, (next, backlog, own)),
                None => join.leave(backlog),
            }
        }
        assert!(join.finish());
        assert!(are_in_order(&mut first, &lists, 1 + CHUNKS));
    }
}

/// Runs a loop that is thought long enough for threads from its first trip on.
fn on_threads(
    threads: usize,
    trips: usize,
    chunk: impl parallel::Chunk,
) -> (usize, Context, [List; LISTS]) {
    let (mut caller, mut lists) = (context(threads), empty_lists());
    let run = |caller: &mut _| parallel::run(caller, chunk, trips, 1 << 20, &mut lists, 1);
    (caller.status_of(&|| false, run), caller, lists)
}

#[test]
fn a_slow_chunk_holds_back_the_items_of_later_ones_but_not_their_threads() {
    const TRIPS: usize = 2000;
    for (threads, slow) in [(2, 0), (2, 700), (3, 1), (5, 1500)] {
        let made = AtomicUsize::new(0);
        let chunk = |own: &mut Context, trips: Range<usize>, lists: &mut [List]| {
            make_trips(own, trips.clone(), lists);
            made.fetch_add(trips.len(), SeqCst);
            until(|| !trips.contains(&slow) || made.load(SeqCst) == TRIPS);
            0
        };
        let (status, mut caller, lists) = on_threads(threads, TRIPS, chunk);
        assert!(status == 0 && are_in_order(&mut caller, &lists, TRIPS));
    }
}

#[test]
fn the_earliest_failure_is_reported_whether_it_comes_first_or_last() {
    for first_to_fail in [0, 1] {
        let (started, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
        let chunk = |_: &mut Context, trips: Range<usize>, _: &mut [List]| {
            started.fetch_add(1, SeqCst);
            until(|| started.load(SeqCst) == 2);
            if trips.start != first_to_fail {
                until(|| has_failed.load(SeqCst));
                thread::sleep(Duration::from_millis(50));
            }
            has_failed.store(true, SeqCst);
            10 + trips.start
        };
        assert_eq!(on_threads(2, 2, chunk).0, 10);
    }
}

#[test]
fn a_list_does_not_move_while_a_chunk_is_copied_into_it() {
    const BYTES: usize = 16 << 20;
    let (mut first, mut own, mut lists) = (context(2), context(1), empty_lists());
    let items = vec![7; BYTES];
    let caller = Mutex::new(&mut first);
    let join = Join::new(&caller, &mut lists[..1], 0, 1);
    join.grow(0, BYTES, 1).unwrap();
    let mut backlog = Backlog::new(&join, &own);
    append(&mut own, &mut backlog.lists()[0], &items);
    // What a thread that grows the list would find near both ends of the place.
    let ends = || {
        thread::yield_now();
        let list = &mut join.lists.write().unwrap()[0];
        // SAFETY: the list has that much room, and no copy is under way while it is locked.
        [64, BYTES - 65].map(|at| unsafe { ((list.address + at) as *mut u8).replace(0) })
    };
    ends();
    thread::scope(|scope| {
        let copier = scope.spawn(|| join.add(&mut backlog, &{ own }, 0..1));
        let seen = std::iter::repeat_with(ends).find(|&ends| ends != [0, 0]);
        assert_eq!((seen, copier.join().unwrap()), (Some([7, 7]), Some(BYTES)));
    });
}

#[test]
fn a_streamed_copy_writes_just_its_bytes() {
    let source = Vec::from_iter(1..=255u8);
    for (at, bytes) in (0..70).flat_map(|at| [0, 1, 63, 64, 130, 255].map(|bytes| (at, bytes))) {
        let (mut target, mut expected) = ([0; 400], [0; 400]);
        expected[at..][..bytes].copy_from_slice(&source[..bytes]);
        // SAFETY: both hold that many bytes.
        unsafe { copy_into(target[at..].as_mut_ptr(), source.as_ptr(), bytes, usize::MAX) };
        assert_eq!(target, expected);
    }
}
