//! Nameless files, through which large objects pass.

use std::fs::File;
use std::path::PathBuf;

use crate::Error;

/// The disk tier's folder, if there is one. The system's temporary folder is often in memory.
#[derive(Default)]
pub(super) struct Spool(pub(super) Option<PathBuf>);

impl Spool {
    pub(super) fn file(&self) -> Result<File, Error> {
        let beside_results = self.0.as_ref().map(tempfile::tempfile_in);
        (beside_results.and_then(Result::ok))
            .map_or_else(tempfile::tempfile, Ok)
            .map_err(|cause| Error::io("cannot make a temporary file for a large result", &cause))
    }
}
