//! A file that a running body has named.

use std::io;
use std::path::{self, Path, PathBuf};

use super::InputFile;
use super::digests::{DigestStore, digest, recall, remember};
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

impl Watched {
    /// For a file that the run wrote.
    pub(crate) fn as_left(path: &Path, digests: Option<&dyn DigestStore>) -> Self {
        match Snapshot::take(path, None, digests) {
            Ok(snapshot) => Self::Untouched(snapshot.into_output()),
            Err(error) => Self::Unreadable(error),
        }
    }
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

    /// For a path that `function` may have read or written, out of sight.
    ///
    /// A change during the run may be someone's edit of an input. It is taken for the function's
    /// own once a run has made the file, or two runs in a row have changed it to the same bytes.
    pub(crate) fn end_as_input_or_output(
        self,
        function: &str,
        digests: Option<&dyn DigestStore>,
    ) -> Watched {
        const IS_OUTPUT: Fingerprint = Fingerprint([u8::MAX; 32]);
        const WAS_REMOVED: Fingerprint = Fingerprint([1; 32]);

        let (file, was_absent) = (self.file.clone(), matches!(self.start, Ok(None)));
        let left = match self.end(digests) {
            Watched::Touched => Watched::as_left(file.name(), digests),
            watched => return watched,
        };
        let (Watched::Untouched(snapshot), Ok(path)) = (&left, path::absolute(file.name())) else {
            return Watched::Touched;
        };
        let name = Fingerprint::of(&("left by", function, path));
        let (earlier, content) = (
            recall(name, digests),
            snapshot.content().unwrap_or(WAS_REMOVED),
        );
        if earlier == Some(IS_OUTPUT) {
            left
        } else if was_absent || earlier == Some(content) {
            remember(name, IS_OUTPUT, digests);
            left
        } else {
            remember(name, content, digests);
            Watched::Touched
        }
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
