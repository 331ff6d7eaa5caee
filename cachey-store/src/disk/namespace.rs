//! Keeps apart the caches that use one folder under different namespaces.
//!
//! A namespace changes the identity of each function, so eviction and the budget span them all
//! without knowing of them.

use std::array;

use super::id::{FunctionId, Id};

const DEFAULT: &str = "default";

/// All zeros for the default namespace.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct NamespaceId(pub(super) Id<8>);

impl NamespaceId {
    pub(super) const DEFAULT: Self = Self(Id([0; 8]));

    pub(super) fn of(name: &str) -> Self {
        match name {
            DEFAULT => Self::DEFAULT,
            _ => Self(Id::of(blake3::derive_key(
                "cachey folder namespace",
                name.as_bytes(),
            ))),
        }
    }

    /// The namespace in which the function with this `name` has this identity.
    pub(super) fn holding(function: FunctionId, name: &str) -> Self {
        Self(Self(function).function(name))
    }

    pub(super) fn function(self, name: &str) -> FunctionId {
        Id(self.mix(Id::of_name(name).0))
    }

    /// Makes `bytes` particular to this namespace. Mixing them again undoes that.
    pub(super) fn mix<const N: usize>(self, bytes: [u8; N]) -> [u8; N] {
        array::from_fn(|at| bytes[at] ^ self.0.0.get(at).unwrap_or(&0))
    }
}
