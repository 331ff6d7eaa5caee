//! The part of a closure's key that stands for its code.

use std::any::TypeId;
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::names::{closures_in, erase, generic_arguments, own_types};
use crate::context::note_untracked;
use crate::key::{CacheKey, Code, Fingerprint, KeyWriter};

/// What a closure reaches, if it captures one of some types.
pub struct ClosureCode {
    /// Each is a `crate::Type`, or a whole `crate`.
    pub types: &'static [&'static str],
    /// Its version.
    pub code: Code,
    /// The files that it opens.
    pub files: &'static [&'static str],
    /// The environment variables that it reads.
    pub variables: &'static [&'static str],
    /// The place and the fix of a read that cannot be tracked.
    pub untracked: Option<&'static str>,
}

/// A static at one call of `closure!`.
pub struct ClosureSite {
    own: &'static ClosureCode,
    by_type: &'static [ClosureCode],
    for_any_types: &'static ClosureCode,
    is_generic: bool,
    first: OnceLock<Identity>,
    /// In generic code, the other instantiations.
    later: Mutex<Vec<&'static Identity>>,
}

pub(super) struct Identity {
    closure: TypeId,
    version: Fingerprint,
    files: Vec<&'static str>,
    variables: Vec<&'static str>,
    untracked: Option<&'static str>,
}

impl ClosureSite {
    /// `is_generic` says that the closure may use a parameter of the code around it.
    #[must_use]
    pub const fn new(
        own: &'static ClosureCode,
        by_type: &'static [ClosureCode],
        for_any_types: &'static ClosureCode,
        is_generic: bool,
    ) -> Self {
        Self {
            own,
            by_type,
            for_any_types,
            is_generic,
            first: OnceLock::new(),
            later: Mutex::new(Vec::new()),
        }
    }

    /// `name` and `captures` are the `type_name`s of the closure and of what it holds.
    pub(super) fn identity(
        &'static self,
        closure: TypeId,
        name: &str,
        captures: &str,
    ) -> &'static Identity {
        let work_out = || self.work_out(closure, name, captures);
        let first = self.first.get_or_init(work_out);
        if first.closure == closure {
            return first;
        }
        let mut later = self.later.lock().unwrap_or_else(PoisonError::into_inner);
        let known = later.iter().copied().find(|it| it.closure == closure);
        known.unwrap_or_else(|| {
            let new = Box::leak(Box::new(work_out()));
            later.push(new);
            new
        })
    }

    fn work_out(&self, closure: TypeId, name: &str, captures: &str) -> Identity {
        // A captured `Closure` has its code in its own key.
        let inner = closures_in(captures);
        let captures = erase(captures, &inner);
        let parameters = match self.is_generic {
            true => generic_arguments(&erase(name, &inner)),
            false => String::new(),
        };
        let codes = (self.codes_of(&captures))
            .filter(|_| own_types(&parameters).is_some_and(|types| types.is_empty()));
        let goes_by_name = codes.is_some() && !self.own.code.needs_executable;
        let codes = codes.unwrap_or_else(|| vec![self.for_any_types]);
        let versions = Vec::from_iter(codes.iter().map(|it| it.code.version()));
        // Where names fall short, the compiler's own identity takes over.
        let exact = (!goes_by_name).then(|| format!("{closure:?}"));
        let untracked = codes.iter().find_map(|it| it.untracked);
        // A thread that knows nothing of the call may be the one to use the closure.
        let process = untracked.map(|_| Fingerprint::unique());
        Identity {
            closure,
            version: Fingerprint::of(&(versions, &captures, parameters, exact, process)),
            files: codes.iter().flat_map(|it| it.files).copied().collect(),
            variables: codes.iter().flat_map(|it| it.variables).copied().collect(),
            untracked,
        }
    }

    /// `None` if the analysis did not foresee one of the types.
    fn codes_of(&self, types: &str) -> Option<Vec<&'static ClosureCode>> {
        let mut codes = vec![self.own];
        for (krate, name) in own_types(types)? {
            let names = [krate, &format!("{krate}::{name}")];
            let covers = |code: &&ClosureCode| code.types.iter().any(|it| names.contains(it));
            codes.push(self.by_type.iter().find(covers)?);
        }
        Some(codes)
    }
}

impl Identity {
    pub(super) fn write_key(&self, key: &mut KeyWriter) {
        ("closure", self.version).write_key(key);
        for file in &self.files {
            key.part(Path::new(file));
        }
        for name in &self.variables {
            // The value may be a secret.
            key.part(&Fingerprint::of(&std::env::var_os(name)));
        }
    }

    #[inline]
    pub(super) fn note_use(&self) {
        if let Some(advice) = self.untracked {
            note_untracked(advice);
        }
    }
}
