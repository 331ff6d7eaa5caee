//! Lists and reads the records of code versions.

use std::{fs, path::PathBuf, time::SystemTime};

use super::{Change, CodeVersion, Inspector, Verdict, unreadable};
use crate::disk::{
    BLOCK, blocks,
    folder::{FunctionId, present},
    versions::{self, VersionRecord},
};

/// Names the file that lists the items of one code version.
#[derive(Clone, Debug)]
pub struct RecordRef {
    function: FunctionId,
    /// The version that it describes.
    pub version: CodeVersion,
    /// When a process last began using that version.
    pub last_run: SystemTime,
    /// In whole blocks, as the budget counts.
    pub bytes: u64,
    /// Where it is.
    pub path: PathBuf,
}

/// What the analysis found for one code version.
#[derive(Clone, Debug)]
pub struct CodeRecord(VersionRecord);

impl CodeRecord {
    /// Why the analysis took in more than the function reaches, if it did.
    pub fn widened(&self) -> Option<&str> {
        self.0.widened.as_deref()
    }

    /// Whether the whole running program counts as the function's code.
    pub fn needs_executable(&self) -> bool {
        self.0.needs_executable
    }

    /// What the code reads that no key covers, a sentence each.
    pub fn outside_the_key(&self) -> Vec<String> {
        let lines = self
            .0
            .items
            .lines()
            .filter_map(|line| line.strip_prefix('\t'));
        lines.map(|line| line.replace('\t', " ")).collect()
    }

    /// The items that differ, changed ones first, each group in order of name.
    pub fn changes_since<'a>(&'a self, earlier: &'a Self) -> Vec<(Change, &'a str)> {
        self.0.changes_since(&earlier.0)
    }
}

impl Inspector {
    pub(super) fn records(&self, function: FunctionId) -> Vec<RecordRef> {
        let describe = |(last_run, version)| {
            let path = self.folder.version(function, version);
            let file = fs::metadata(&path).ok().filter(fs::Metadata::is_file)?;
            Some(RecordRef {
                function,
                version: CodeVersion(version),
                last_run,
                bytes: blocks(file.len()) * BLOCK,
                path,
            })
        };
        let versions = versions::list(&self.folder, function);
        versions.into_iter().filter_map(describe).collect()
    }

    /// `None` when it has gone or cannot be read.
    pub fn read_record(&self, record: &RecordRef) -> Option<CodeRecord> {
        VersionRecord::read(&self.folder, record.function, record.version.0).map(CodeRecord)
    }

    /// `None` when it has gone.
    pub fn verify_record(&self, record: &RecordRef) -> Option<Verdict> {
        Some(match present(fs::read(&record.path)) {
            Ok(bytes) => {
                Verdict::of(self.verified_name(bytes?.into(), record.function, record.version.0))
            }
            Err(cause) => Verdict::Unreadable(unreadable(&record.path, &cause)),
        })
    }

    pub(super) fn name_in(&self, record: &RecordRef) -> Option<String> {
        let bytes = fs::read(&record.path).ok()?;
        let name = self.verified_name(bytes.into(), record.function, record.version.0);
        name.ok()
    }
}
