//! What a result has read of its process: variables, and things that nothing follows.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::sync::Arc;

use crate::key::Fingerprint;

#[derive(Default)]
pub(super) struct Environment {
    pub(super) variables: BTreeSet<Variable>,
    /// Names a read that nothing follows, so that the result must not outlive the process.
    pub(super) untracked: Option<Arc<str>>,
}

/// Its value may be a secret, so only a digest is kept.
#[derive(Clone, Eq, Ord, PartialEq, PartialOrd)]
pub(super) struct Variable {
    pub(super) name: Arc<OsStr>,
    /// `None` when it was not set.
    pub(super) digest: Option<Fingerprint>,
}

impl Environment {
    pub(super) fn is_empty(&self) -> bool {
        self.variables.is_empty() && self.untracked.is_none()
    }

    pub(super) fn add(&mut self, inner: &Self) {
        self.variables.extend(inner.variables.iter().cloned());
        self.untracked = self.untracked.take().or_else(|| inner.untracked.clone());
    }

    pub(super) fn changed_variable(&self) -> Option<Arc<OsStr>> {
        let has_changed = |it: &&Variable| digest(&it.name) != it.digest;
        Some(Arc::clone(&self.variables.iter().find(has_changed)?.name))
    }

    pub(super) fn bytes(&self) -> usize {
        /// A `BTreeSet` allocates room for this many at a time.
        const NODE: usize = 11;
        size_of::<Self>() + self.variables.len().next_multiple_of(NODE) * size_of::<Variable>()
    }
}

impl Variable {
    pub(super) fn read(name: &OsStr) -> Self {
        Self {
            name: name.into(),
            digest: digest(name),
        }
    }
}

fn digest(name: &OsStr) -> Option<Fingerprint> {
    let value = std::env::var_os(name)?;
    Some(Fingerprint::of(&("variable", name, value)))
}
