//! What is stored beside a value.

use std::time::{Duration, SystemTime};

use super::{FileDependency, SubjectDependency, VariableDependency};

/// What a stored result cost, how long it lasts and what it rests on.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// How long the value took to compute.
    pub cost: Duration,
    /// When it was computed. Format 1 does not say.
    pub made: Option<SystemTime>,
    /// From this time until `expires` it is stale. `None` means that it is fresh until then.
    pub fresh_until: Option<SystemTime>,
    /// When it may no longer be served.
    pub expires: Option<SystemTime>,
    /// The caller checks these, and the stores do not.
    pub files: Vec<FileDependency>,
    /// The same.
    pub variables: Vec<VariableDependency>,
    /// Announcing any of these invalidates the result.
    pub subjects: Vec<SubjectDependency>,
    /// It has or rests on a `ttl`, a tag or an `entry`.
    pub is_volatile: bool,
    /// The token of the process that made it, and that process's revision.
    pub origin: (u64, u64),
    /// The refresh that made it, whose announcements spare it, or zero.
    pub cause: u64,
}

impl Facts {
    /// The most files that a stored result lists.
    pub const MAX_FILES: usize = 65_536;
}
