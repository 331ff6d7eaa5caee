//! Runs a user's code on the cache's behalf.

use std::alloc::{GlobalAlloc, Layout, System};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Gives `None` if `action` panics.
///
/// The plain function would never have run this `Clone`, size or listener, so its panic must not
/// fail the call. The panic hook has already reported it.
#[inline]
pub fn guarded<T>(action: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(action)).ok()
}

/// Drops a value that the cache holds.
pub(crate) fn discard<T>(value: T) {
    guarded(|| drop(value));
}

/// Whether the system would grant this many bytes more. Rust aborts when an allocation fails, so
/// this is asked before making a copy that the plain function would not have made.
#[inline]
pub fn has_room_for(bytes: usize) -> bool {
    /// A process that lacks this much is about to fail anyway.
    const NEGLIGIBLE: usize = 4 << 20;

    #[cold]
    #[allow(
        unsafe_code,
        reason = "no safe call allocates without the program's own allocator"
    )]
    fn probe(bytes: usize) -> bool {
        if crate::limits::room_in_group().is_some_and(|room| room < bytes as u64) {
            return false;
        }
        // Directly from the system, so that a heap profile does not count what is never touched.
        Layout::array::<u8>(bytes).is_ok_and(|layout| {
            // SAFETY: the size is not zero, and the block is freed with its own layout.
            unsafe {
                let block = std::hint::black_box(System.alloc(layout));
                let is_granted = !block.is_null();
                if is_granted {
                    System.dealloc(block, layout);
                }
                is_granted
            }
        })
    }

    bytes < NEGLIGIBLE || probe(bytes.saturating_add(NEGLIGIBLE))
}
