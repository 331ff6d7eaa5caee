//! What generated code says of the reads that a `persist` or `lazy` body has not declared.
//!
//! Each note does nothing outside a run, or under `untracked`.

use std::ffi::OsStr;
use std::path::Path;

use super::current::reads;
use crate::key::{Code, Versioned};
use crate::record::link_outside;

/// The code of a `persist` or `lazy` function, whose results may rest on files and variables.
///
/// The compiler generates code module by module, and puts every instance of this function in one
/// unit of its own. An edit that changes many versions then rebuilds that unit alone, where a
/// `Code` in a static would rebuild every module with a memoized function.
#[inline(never)]
pub fn code_of<F: Versioned>() -> &'static Code {
    link_outside();
    F::CODE
}

/// The body is about to read or probe `path`. It blocks.
pub(crate) fn note_read(path: &Path) {
    reads().inspect(|reads| reads.add_read(path));
}

/// The body is about to create or overwrite `path`, which is then recorded as the run leaves it.
pub(crate) fn note_write(path: &Path) {
    reads().inspect(|reads| reads.add_write(path));
}

pub(crate) fn note_variable(name: &OsStr) {
    reads().inspect(|reads| reads.add_variable(name));
}

/// The body reads what cannot be followed. `note` gives the place and the fix, in sentences.
pub(crate) fn note_untracked(note: &str) {
    reads().inspect(|reads| reads.add_untracked(note));
}
