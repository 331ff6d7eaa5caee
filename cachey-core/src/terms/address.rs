//! A result's identity outside its process.

/// A BLAKE3 hash.
pub type Digest = [u8; 32];

/// Where a result is stored.
#[derive(Clone, Debug)]
pub struct Address {
    /// The name in `Stats`. Arbitrary text.
    pub function: &'static str,
    /// What `version` stands for.
    pub code: Code,
    /// Changes with the function's code.
    pub version: Digest,
    /// Covers all that `key` does but the version, so that one call can be found under an
    /// earlier version of its code.
    pub arguments: Digest,
    /// Covers the function, its version and its arguments.
    pub key: Digest,
}

/// What the analysis found in one version of a function's code. It only serves to explain a miss.
#[derive(Clone, Copy, Debug, Default)]
pub struct Code {
    /// One line per reached item: a short hex hash, a space and the name.
    pub items: &'static str,
    /// Why the analysis took in more than the function reaches, if it did.
    pub widened: Option<&'static str>,
    /// Whether the running program counts as well.
    pub needs_executable: bool,
}

/// Keeps the digests of input files for later processes.
pub trait DigestStore: Send + Sync {
    /// `stamp` covers the file's absolute path and its metadata.
    fn recall(&self, stamp: &Digest) -> Option<Digest>;

    /// Called only once the stamp is old enough to trust.
    fn remember(&self, stamp: &Digest, content: &Digest);
}
