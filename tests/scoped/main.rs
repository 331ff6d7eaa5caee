//! `#[memoize(scoped)]`: tables that last one call.

mod dependencies;
mod keys;
mod lifetime;
mod properties;
#[path = "../rerun/mod.rs"]
mod rerun;
mod signatures;
mod skipped;
mod slices;

use std::cell::Cell;

thread_local! {
    /// Not an argument, since skipping one shortens a table's life.
    static RUNS: Cell<u64> = const { Cell::new(0) };
}

fn count_run() {
    RUNS.set(RUNS.get() + 1);
}

/// What `call` returns, and how many bodies it ran on this thread.
fn with_runs<T>(call: impl FnOnce() -> T) -> (T, u64) {
    let before = RUNS.get();
    (call(), RUNS.get() - before)
}
