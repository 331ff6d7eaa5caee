//! Asking for a cache line ahead of its use. In a large table, most waiting is for memory.

pub(super) const LINE: usize = 64;

/// Every line of so many bytes.
#[inline]
pub(super) fn prefetch_all(start: usize, bytes: usize) {
    (0..bytes.div_ceil(LINE)).for_each(|line| prefetch(start + line * LINE));
    prefetch(start + bytes - 1);
}

/// The address need not be valid.
#[inline]
#[allow(unsafe_code, unused_variables)]
pub(in crate::memory) fn prefetch(address: usize) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every such processor has SSE, and a prefetch neither faults nor gives a value.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address));
    }
}
