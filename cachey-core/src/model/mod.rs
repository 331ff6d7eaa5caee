//! Explores the orders in which threads can meet. Run with
//! `RUSTFLAGS="--cfg cachey_shuttle" cargo test -p cachey-core --lib model`.
//!
//! `shuttle` treats every atomic as sequentially consistent, so these tests check the protocols and
//! not the choice of orderings.

mod calls;
mod memory;

use std::alloc::{GlobalAlloc, Layout, System};

use shuttle::scheduler::{PctScheduler, RandomScheduler};
use shuttle::{Config, Runner};

/// Overwrites what is freed, so that a later use of it goes wrong where a test can see.
struct Scribbler;

// SAFETY: it passes every call on to the system's allocator.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Scribbler {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is this large, and the caller has given it up.
        unsafe {
            block.write_bytes(0xdd, layout.size());
            System.dealloc(std::hint::black_box(block), layout);
        }
    }
}

#[global_allocator]
static ALLOCATOR: Scribbler = Scribbler;

/// Runs `scenario` under `schedules` random schedules, and as many that seldom switch threads.
fn explore(schedules: usize, scenario: fn()) {
    let mut config = Config::new();
    config.stack_size = 1 << 20;
    config.silence_warnings = true;
    Runner::new(RandomScheduler::new_from_seed(1, schedules), config.clone()).run(scenario);
    Runner::new(PctScheduler::new_from_seed(1, 3, schedules), config).run(scenario);
}

/// Runs each job on a thread of its own, and returns what they return.
fn together<T: Send, const N: usize>(jobs: [&(dyn Fn() -> T + Sync); N]) -> [T; N] {
    shuttle::thread::scope(|scope| {
        (jobs.map(|job| scope.spawn(job))).map(|thread| thread.join().unwrap())
    })
}
