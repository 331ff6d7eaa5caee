//! A result's identity within this process.

use std::hash::{Hash, Hasher};

/// One instantiation of one memoized function. Ids count up from zero and are never reused.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct FunctionId(pub(crate) u32);

/// Where a result lives in memory.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) struct Slot<'a> {
    pub(crate) function: FunctionId,
    /// Their encoding, or the digest of a very long one.
    pub(crate) arguments: &'a [u8],
}

impl Hash for Slot<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        match self.arguments.as_chunks::<8>() {
            // By words, as the key was just written: `write` has loads that span two of them.
            (words, []) if words.len() <= 16 => {
                let (pairs, last) = words.as_chunks();
                let word = |bytes| u128::from(u64::from_ne_bytes(bytes));
                for &[low, high] in pairs {
                    hasher.write_u128(word(low) | word(high) << 64);
                }
                last.iter().for_each(|&low| hasher.write_u128(word(low)));
            }
            _ => hasher.write(self.arguments),
        }
        // Without the length, a last word of zeros would make no difference.
        hasher.write_u128(u128::from(self.function.0) | (self.arguments.len() as u128) << 64);
    }
}
