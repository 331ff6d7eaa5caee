//! Async calls where threads or time do not behave as usual.

use cachey::{Cache, memoize};

use crate::machine::Machine;
use crate::server::Server;

#[memoize(cache = cache, skip(cache, answer), persist)]
async fn fetch(cache: &Cache, key: u32, answer: u32) -> u32 {
    answer
}

#[tokio::test(start_paused = true)]
async fn a_call_finishes_under_paused_time() {
    let server = Server::start();
    let machine = Machine::on(&server.url());
    assert_eq!(fetch(&machine.cache, 1, 10).await, 10);
    assert_eq!(fetch(&machine.cache, 1, 20).await, 10);
    machine.assert_no_fault();
}

#[tokio::test(start_paused = true)]
async fn in_a_sandbox_paused_time_trips_no_timeout() {
    let server = Server::start();
    let (machine, sandbox) = (Machine::on(&server.url()), cachey::Sandbox::new());
    let call = sandbox.run_async(fetch(&machine.cache, 1, 10));
    let outcome = tokio::time::timeout(std::time::Duration::from_secs(1), call).await;
    assert_eq!((outcome, server.entries()), (Ok(10), 0));
}

#[cfg(target_os = "linux")]
#[test]
fn a_forked_child_and_its_parent_each_get_their_own_replies() {
    let server = Server::start();
    let mut workers = crate::worker::Workers::new(&server.url());
    workers.start(crate::worker::Job::Fork, 1);
    workers.finish();
}

/// The work of [`Job::Fork`](crate::worker::Job::Fork).
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "the standard library has no `fork`")]
pub fn call_on_both_sides_of_a_fork(machine: &Machine) {
    use std::panic::{AssertUnwindSafe, catch_unwind};
    use std::{thread, time::Duration};

    use futures_lite::future::block_on;

    let store_and_hit = |keys: std::ops::Range<u32>| {
        for key in keys {
            assert_eq!(block_on(fetch(&machine.cache, key, key)), key);
            assert_eq!(block_on(fetch(&machine.cache, key, 0)), key);
        }
        machine.assert_no_fault();
    };
    store_and_hit(1..10);
    // A thread that held a lock at the fork would hold it for ever in the child.
    thread::sleep(Duration::from_millis(300));

    // SAFETY: the child runs only this crate's code, and ends without returning to the harness.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it only sets a timer, which ends a child that hangs.
        unsafe { libc::alarm(30) };
        let outcome = catch_unwind(AssertUnwindSafe(|| store_and_hit(100..200)));
        // SAFETY: nothing is left to do.
        unsafe { libc::_exit(outcome.is_err().into()) };
    }
    store_and_hit(200..300);
    let mut status = -1;
    // SAFETY: `status` outlives the call.
    unsafe { libc::waitpid(child, &raw mut status, 0) };
    assert_eq!(status, 0, "the child failed");
}
