//! The work on files and variables, behind pointers.
//!
//! Whatever can bring in such a dependency calls [`link_outside`] first. The linker then leaves all of
//! this work out of a program that has no `InputFile` and no `persist` or `lazy` function.

use std::ffi::OsStr;
use std::sync::{Arc, OnceLock};

use super::dependencies::Dependencies;
use super::environment::Environment;
use super::files::RunFiles;
use super::reads::{Collected, Origin, Reads};
use crate::key::{DigestStore, Key, Snapshot};

pub(super) type Files = Vec<Arc<Snapshot>>;
type Digests<'a> = Option<&'a dyn DigestStore>;

/// Each field is the method of that name.
pub(super) struct Outside {
    pub(super) watch_key: fn(&Reads, &Key),
    pub(super) add_files: fn(&mut RunFiles, &[Arc<Snapshot>]),
    pub(super) seal_files:
        fn(&mut Collected, &Origin<'_>, &[Arc<Snapshot>], Files, Digests<'_>) -> Files,
    pub(super) changed_file: fn(&Dependencies, Digests<'_>) -> Option<Arc<Snapshot>>,
    pub(super) add_environment: fn(&mut Environment, &Environment),
    pub(super) changed_variable: fn(&Environment) -> Option<Arc<OsStr>>,
}

static OUTSIDE: OnceLock<Outside> = OnceLock::new();

pub(crate) fn link_outside() {
    OUTSIDE.get_or_init(|| Outside {
        watch_key: Reads::watch_key,
        add_files: RunFiles::add,
        seal_files: Collected::seal_files,
        changed_file: Dependencies::changed_file,
        add_environment: Environment::add,
        changed_variable: Environment::changed_variable,
    });
}

/// Only for a caller that has a file or a variable in hand.
pub(super) fn outside() -> &'static Outside {
    OUTSIDE
        .get()
        .expect("whatever made the dependency has linked this")
}
