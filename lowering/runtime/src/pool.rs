//! A private pool of threads.

use std::sync::OnceLock;

/// `LOOPLIFT_THREADS`, or else the number of cores that the process may run on.
pub fn default_threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    *THREADS.get_or_init(|| {
        let asked = std::env::var("LOOPLIFT_THREADS").ok().and_then(|text| text.parse().ok());
        asked.or(std::thread::available_parallelism().ok()).map_or(1, usize::from)
    })
}

/// Runs `work(0)` on this thread and offers `work(1..threads)` to the pool. Returns when all that
/// started have ended.
pub fn broadcast(threads: usize, work: &(dyn Fn(usize) + Sync)) {
    std::thread::scope(|scope| {
        for index in 1..threads {
            _ = std::thread::Builder::new().spawn_scoped(scope, move || work(index));
        }
        work(0);
    });
}
