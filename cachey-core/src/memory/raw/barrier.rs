//! A fence whose cost falls on one side. Linux can make every running thread of a process pass a
//! fence, so the other side only has to keep its instructions in order. See `membarrier(2)`.

#[cfg(all(target_os = "linux", not(any(cachey_shuttle, cachey_loom, miri))))]
mod system {
    use std::sync::LazyLock;

    const QUERY: libc::c_int = 0;
    const PRIVATE_EXPEDITED: libc::c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: libc::c_int = 1 << 4;

    #[allow(unsafe_code)]
    fn membarrier(command: libc::c_int) -> libc::c_long {
        // SAFETY: the call takes three integers, and touches no memory.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }
    }

    pub(in super::super) fn exists() -> bool {
        static COMMANDS: LazyLock<libc::c_long> = LazyLock::new(|| membarrier(QUERY).max(0));
        *COMMANDS & libc::c_long::from(PRIVATE_EXPEDITED) != 0
    }

    /// Registering can take milliseconds, so it waits until a fence is needed.
    pub(in super::super) fn fence_every_thread() -> bool {
        membarrier(PRIVATE_EXPEDITED) == 0
            || (membarrier(REGISTER_PRIVATE_EXPEDITED) == 0 && membarrier(PRIVATE_EXPEDITED) == 0)
    }
}

#[cfg(not(all(target_os = "linux", not(any(cachey_shuttle, cachey_loom, miri)))))]
mod system {
    pub(in super::super) fn exists() -> bool {
        false
    }

    pub(in super::super) fn fence_every_thread() -> bool {
        false
    }
}

pub(super) use system::{exists, fence_every_thread};
