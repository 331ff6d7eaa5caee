//! The digest of a key.

use std::fmt;
use std::hash::{BuildHasher, RandomState};

use super::tag::Tag;
use super::{CacheKey, KeyWriter};
use crate::clock::IS_WEB;

/// The 256-bit BLAKE3 digest of a key, the same in every process and on every platform.
///
/// ```
/// use cachey::Fingerprint;
///
/// assert_eq!(Fingerprint::of("whale"), Fingerprint::of(&String::from("whale")));
/// println!("{}", Fingerprint::of(&(1, 2.5)));
/// ```
#[derive(Clone, Copy, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct Fingerprint(pub(crate) [u8; 32]);

impl Fingerprint {
    /// The digest of `value`'s key. Print it to find which argument changes between runs.
    ///
    /// An uncacheable value gets a new random fingerprint each time, so that it equals no other.
    pub fn of(value: &(impl CacheKey + ?Sized)) -> Self {
        let mut key = KeyWriter::new();
        key.part(value);
        key.finish(None).fingerprint()
    }

    pub(crate) fn prefix<const N: usize>(self) -> [u8; N] {
        std::array::from_fn(|index| self.0[index])
    }

    /// A random number that is not zero.
    pub(crate) fn token() -> u64 {
        u64::from_le_bytes(Self::unique().prefix()) | 1
    }

    /// A value that no other call returns, in this process or another.
    pub(crate) fn unique() -> Self {
        // Each `RandomState` has its own keys, which start from the operating system's randomness.
        let state = RandomState::new();
        let process = (!IS_WEB).then(std::process::id);
        let words = [0, 1, 2, 3].map(|word| state.hash_one((word, process)));
        Self(bytemuck::cast(words))
    }
}

#[diagnostic::do_not_recommend]
impl CacheKey for Fingerprint {
    #[inline]
    fn write_key(&self, key: &mut KeyWriter) {
        key.text(Tag::Fingerprint, &self.0);
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from_bytes(self.0).to_hex())
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Fingerprint({self})")
    }
}
