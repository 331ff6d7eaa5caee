//! A result's identity within this process.

/// One instantiation of one memoized function. Ids count up from zero and are never reused.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub(crate) struct FunctionId(pub(crate) u32);

/// Where a result lives in memory.
#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Slot<'a> {
    pub(crate) function: FunctionId,
    /// Their encoding, or the digest of a very long one.
    pub(crate) arguments: &'a [u8],
}
