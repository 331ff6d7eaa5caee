//! What generated code says of the reads that a `persist` or `lazy` body has not declared.
//!
//! Each does nothing outside a run, or under `untracked`.

use std::ffi::OsStr;
use std::path::Path;

use super::current::reads;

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
