//! A fence whose cost falls on one side. Linux can make every running thread of a process pass a
//! fence, so the other side only has to keep its instructions in order. See `membarrier(2)`.

use std::sync::LazyLock;

const QUERY: i32 = 0;
const PRIVATE_EXPEDITED: i32 = 1 << 3;
const REGISTER_PRIVATE_EXPEDITED: i32 = 1 << 4;

/// Negative if it fails.
#[allow(unsafe_code, unreachable_code)]
fn membarrier(_command: i32) -> i32 {
    #[cfg(all(target_os = "linux", not(any(cachey_shuttle, cachey_loom, miri))))]
    // SAFETY: the call takes three integers, and touches no memory.
    return unsafe { libc::syscall(libc::SYS_membarrier, _command, 0, 0) } as i32;
    -1
}

pub(super) fn exists() -> bool {
    static COMMANDS: LazyLock<i32> = LazyLock::new(|| membarrier(QUERY).max(0));
    *COMMANDS & PRIVATE_EXPEDITED != 0
}

/// Registering can take milliseconds, so it waits until a fence is needed.
pub(super) fn fence_every_thread() -> bool {
    membarrier(PRIVATE_EXPEDITED) == 0
        || (membarrier(REGISTER_PRIVATE_EXPEDITED) == 0 && membarrier(PRIVATE_EXPEDITED) == 0)
}
