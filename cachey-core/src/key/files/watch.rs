//! A file that a running body has named.

use std::io;
use std::path::PathBuf;

use super::InputFile;
use super::digests::{DigestStore, digest};
use super::snapshot::{Snapshot, survey};
use super::stamp::Stamp;
use super::walk::Reading;
use crate::clock::time_of_day;
use crate::key::Fingerprint;

/// Notes the stamps of a file when a body makes its [`InputFile`], and reads it when the run ends.
/// So a folder that the body goes on to narrow is never read whole.
pub(crate) struct Watch {
    file: InputFile,
    /// `None` when nothing was at the path.
    start: io::Result<Option<Start>>,
}

struct Start {
    stamps: Fingerprint,
    unsettled: Vec<(PathBuf, Stamp, Fingerprint)>,
}

/// What a watched file means for the run's result.
pub(crate) enum Watched {
    /// The result rests on this.
    Untouched(Snapshot),
    /// The body only narrowed it with `matching`, which made another.
    Narrowed,
    /// It was written during the run.
    Touched,
    Unreadable(io::Error),
}

impl Watch {
    pub(crate) fn begin(file: &InputFile) -> Self {
        let start = survey(file.name(), file.glob(), Reading::Unsettled).map(|found| {
            found.map(|found| Start {
                stamps: found.stamps,
                unsettled: found.unsettled,
            })
        });
        Self {
            file: file.clone(),
            start,
        }
    }

    pub(crate) fn file(&self) -> &InputFile {
        &self.file
    }

    pub(crate) fn end(self, digests: Option<&dyn DigestStore>) -> Watched {
        if self.file.was_only_narrowed() {
            return Watched::Narrowed;
        }
        let ended = time_of_day();
        let ends = (self.start).and_then(|start| {
            let end = Snapshot::take(self.file.name(), self.file.glob(), digests)?;
            Ok((start, end))
        });
        let (start, end) = match ends {
            Ok(ends) => ends,
            Err(error) => return Watched::Unreadable(error),
        };
        let is_same = |(path, stamp, content): &(PathBuf, Stamp, Fingerprint)| {
            digest(path, *stamp, stamp.is_settled(ended), digests)
                .is_ok_and(|now| now.content == *content)
        };
        let is_untouched = match (start, end.stamps()) {
            (Some(start), Some(end)) => {
                start.stamps == end.digest && start.unsettled.iter().all(is_same)
            }
            (start, end) => start.is_none() && end.is_none(),
        };
        if is_untouched {
            Watched::Untouched(end)
        } else {
            Watched::Touched
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn snapshot(watch: Watch) -> Snapshot {
        match watch.end(None) {
            Watched::Untouched(snapshot) => snapshot,
            _ => panic!("the file was not untouched"),
        }
    }

    #[test]
    fn absence_holds_until_the_file_appears() {
        let folder = tempfile::tempdir().unwrap();
        let file = InputFile::new(folder.path().join("late"));
        let (absent, running) = (snapshot(Watch::begin(&file)), Watch::begin(&file));
        assert!(absent.content().is_none() && absent.has_same_content(None));
        fs::write(&file, "").unwrap();
        assert!(!absent.has_same_content(None) && !absent.is_untouched());
        assert!(matches!(running.end(None), Watched::Touched));
    }

    #[test]
    fn a_file_that_is_changed_back_has_the_same_content() {
        let path = tempfile::NamedTempFile::new().unwrap();
        fs::write(&path, "a").unwrap();
        let first = snapshot(Watch::begin(&InputFile::new(&path)));
        let stored = Snapshot::recorded(first.path(), first.glob(), first.content());
        let running = Watch::begin(&InputFile::new(&path));
        fs::write(&path, "b").unwrap();
        assert!(matches!(running.end(None), Watched::Touched));
        assert!(!first.has_same_content(None) && !stored.has_same_content(None));
        fs::write(&path, "a").unwrap();
        assert!(first.has_same_content(None) && stored.has_same_content(None));
    }

    #[test]
    fn narrowing_replaces_a_folder_unless_the_body_opened_it_too() {
        let folder = InputFile::new("src/key/files");
        let watches = [Watch::begin(&folder), Watch::begin(&folder)];
        folder.matching("*.csv").unwrap();
        let [before, after] = watches;
        assert!(matches!(before.end(None), Watched::Narrowed));
        fs::read_dir(&folder).unwrap();
        assert!(snapshot(after).content().is_some());
    }
}
