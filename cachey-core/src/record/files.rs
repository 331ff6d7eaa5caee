//! The files that a running call has met.
//!
//! An `InputFile` is declared, and may be a folder. Any other path is a guess: it counts if it names
//! a regular file or nothing, and is never walked.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::mem;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use super::dependencies::{Dependencies, MAX_FILES, identity};
use super::uncacheable::Uncacheable;
use super::validity::Record;
use crate::key::{DigestStore, Found, InputFile, Key, Snapshot, Watch, Watched, glob_picks};

#[derive(Default)]
pub(super) struct RunFiles {
    /// From inner calls, and those that the body wrote. Of one name, the earliest comes first.
    listed: Vec<Arc<Snapshot>>,
    /// The `InputFile`s that the body made, and the latest of each path and pattern.
    declared: Vec<Watch>,
    latest: HashMap<PathBuf, Vec<InputFile>>,
    /// The `InputFile`s in its keys.
    keyed: Listing,
    /// The plain paths in its keys, and those that it was seen to read.
    in_keys: Vec<Watch>,
    read: Vec<Watch>,
    met: HashSet<(Use, OsString)>,
    read_again: HashSet<OsString>,
    /// Why the result cannot be stored.
    pub(super) flaw: Option<Uncacheable>,
    pub(super) unfollowed: Option<Unfollowed>,
}

/// What is known of a plain path.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(super) enum Use {
    InKey,
    Read,
    Written,
}

/// A plain path that no record can follow.
pub(super) enum Unfollowed {
    NotAFile(PathBuf),
    TooMany,
}

impl Unfollowed {
    pub(super) fn advice(&self, function: &str) -> String {
        match self {
            Self::NotAFile(path) => format!(
                "`{function}` may read {path:?}, which is not a regular file. Name it with an \
                 `InputFile` if the result depends on it, and otherwise key it as text, as in \
                 `key(path = path.as_os_str())`"
            ),
            Self::TooMany => format!(
                "`{function}` may read more than {MAX_FILES} files. Name their folder with an `InputFile`"
            ),
        }
    }
}

/// The patterns under which each of some paths was named.
#[derive(Default)]
struct Listing(HashMap<PathBuf, Vec<Option<String>>>);

impl Listing {
    fn add(&mut self, files: &[Arc<Snapshot>]) {
        for file in files {
            let globs = self.0.entry(file.path().to_owned()).or_default();
            globs.push(file.glob().map(str::to_owned));
        }
    }

    fn picks(&self, root: &Path, rest: &Path) -> bool {
        (self.0.get(root).into_iter().flatten()).any(|glob| glob_picks(glob.as_deref(), rest))
    }
}

impl RunFiles {
    pub(super) fn add(&mut self, files: &[Arc<Snapshot>]) {
        // Dropping repeats only when full keeps this linear.
        if self.listed.len() + files.len() > self.listed.capacity() {
            self.drop_repeats(Snapshot::is_output);
            self.listed.reserve(self.listed.len());
        }
        self.listed.extend_from_slice(files);
    }

    /// Whether an `InputFile` that the body has just made needs a watch of its own.
    pub(super) fn needs_watch(&mut self, file: &InputFile) -> bool {
        if self.declared.len() > MAX_FILES {
            self.flaw.get_or_insert(Uncacheable::TooManyFiles);
            return false;
        }
        let mut earlier = self.latest.get(file.name()).into_iter().flatten();
        !earlier.any(|earlier| earlier == file && earlier.stand_in())
    }

    pub(super) fn add_declared(&mut self, watch: Watch) {
        let file = watch.file();
        let latest = self.latest.entry(file.name().to_owned()).or_default();
        latest.retain(|earlier| earlier != file);
        latest.push(file.clone());
        self.declared.push(watch);
    }

    pub(super) fn add_keyed(&mut self, files: &[Arc<Snapshot>]) {
        self.keyed.add(files);
    }

    /// Notes a use of a plain path. What the body reads back after writing it is no input.
    pub(super) fn needs_plain_watch(&mut self, path: &Path, how: Use) -> bool {
        let name = |how| (how, path.as_os_str().to_owned());
        let is_known = how != Use::InKey
            && [Use::Read, Use::Written]
                .map(name)
                .iter()
                .any(|it| self.met.contains(it));
        if is_known {
            self.read_again.insert(path.into());
            return false;
        } else if self.is_declared(path) {
            return false;
        } else if self.met.len() >= MAX_FILES {
            self.give_up(Unfollowed::TooMany);
            return false;
        } else if how == Use::Written {
            self.add(&[Arc::new(Snapshot::to_be_written(path))]);
        }
        self.met.insert(name(how)) && how != Use::Written
    }

    /// The plain paths in its keys, unless a second use or an inner call shows that one may matter
    /// to a call whose key does not name it.
    pub(super) fn paths_read_for_their_keys(&self) -> HashSet<OsString> {
        let in_keys = self.in_keys.iter().map(|it| it.file().name().as_os_str());
        let mut paths: HashSet<OsString> = in_keys.map(Into::into).collect();
        paths.retain(|path| !self.read_again.contains(path));
        for file in self.listed.iter().filter(|file| file.is_readable()) {
            paths.remove(file.path().as_os_str());
        }
        paths
    }

    pub(super) fn give_up(&mut self, path: Unfollowed) {
        self.unfollowed.get_or_insert(path);
    }

    pub(super) fn add_plain(&mut self, watch: Watch, how: Use) {
        match how {
            Use::InKey => self.in_keys.push(watch),
            Use::Read | Use::Written => self.read.push(watch),
        }
    }

    fn is_declared(&self, path: &Path) -> bool {
        if self.latest.is_empty() && self.keyed.0.is_empty() {
            return false;
        }
        is_within(path, |root, rest| {
            let mut made = self.latest.get(root).into_iter().flatten();
            self.keyed.picks(root, rest)
                || made.any(|file| glob_picks(file.glob(), rest) && file.stand_in())
        })
    }

    /// Ends the run. It checks that no input was written meanwhile, since the body may have read it
    /// at any time. `keyed` are the files whose content is in the key, which are left out.
    pub(super) fn seal(
        &mut self,
        function: &str,
        keyed: &[Arc<Snapshot>],
        inherited: Vec<Arc<Snapshot>>,
        digests: Option<&dyn DigestStore>,
    ) -> Vec<Arc<Snapshot>> {
        self.drop_repeats(Snapshot::is_output);
        let (outputs, inputs): (Vec<_>, Vec<_>) =
            (mem::take(&mut self.listed).into_iter()).partition(|file| file.is_output());
        self.listed = inputs;
        self.listed.extend(inherited);
        self.listed.extend_from_slice(keyed);
        self.drop_repeats(|_| false);
        if self.flaw.is_none() {
            let touched = self.listed.iter().find(|file| !file.is_untouched());
            self.flaw = touched.map(|file| changed(file));
        }

        for watch in mem::take(&mut self.read) {
            if self.is_still_plain(watch.file().name(), Use::Read) {
                self.end(watch, digests);
            }
        }
        for watch in mem::take(&mut self.in_keys) {
            let path = watch.file().name();
            let name = (path.as_os_str(), None);
            let is_output = outputs.binary_search_by_key(&name, |file| identity(file));
            if is_output.is_err() && self.is_still_plain(path, Use::InKey) {
                let path = Arc::from(path);
                self.add_watched(path, watch.end_as_input_or_output(function, digests));
            }
        }
        for path in outputs.iter().map(|file| file.path()) {
            if self.is_still_plain(path, Use::Written) {
                self.add_watched(path.into(), Watched::as_left(path, digests));
            }
        }
        for watch in mem::take(&mut self.declared) {
            self.end(watch, digests);
        }
        self.drop_repeats(|_| false);
        let mut files = mem::take(&mut self.listed);
        files.retain(|file| {
            (keyed.binary_search_by_key(&identity(file), |it| identity(it))).is_err()
        });
        files
    }

    /// Since it was met, the body may have declared it or made a folder there.
    fn is_still_plain(&mut self, path: &Path, how: Use) -> bool {
        if self.is_declared(path) {
            return false;
        }
        let is_plain = Found::at(path) != Found::Other;
        if !is_plain && how != Use::Written {
            self.give_up(Unfollowed::NotAFile(path.to_owned()));
        }
        is_plain
    }

    fn end(&mut self, watch: Watch, digests: Option<&dyn DigestStore>) {
        self.add_watched(watch.file().name().into(), watch.end(digests));
    }

    fn add_watched(&mut self, path: Arc<Path>, watched: Watched) {
        let flaw = match watched {
            Watched::Untouched(file) => return self.listed.push(Arc::new(file)),
            Watched::Narrowed => return,
            Watched::Touched => Uncacheable::ChangedFile(path),
            Watched::Unreadable(error) => Uncacheable::UnreadableFile(path, error.kind()),
        };
        self.flaw.get_or_insert(flaw);
    }

    /// A file may have held several contents only if its first snapshot `may_change`.
    fn drop_repeats(&mut self, may_change: fn(&Snapshot) -> bool) {
        self.listed.sort_by(|a, b| identity(a).cmp(&identity(b)));
        self.listed.dedup_by(|later, earlier| {
            let is_repeat = identity(later) == identity(earlier);
            if is_repeat && later.content() != earlier.content() && !may_change(earlier) {
                self.flaw.get_or_insert_with(|| changed(later));
            }
            is_repeat
        });
        if self.listed.len() > MAX_FILES {
            self.flaw.get_or_insert(Uncacheable::TooManyFiles);
            self.listed.clear();
        }
    }
}

fn changed(file: &Snapshot) -> Uncacheable {
    match file.is_readable() {
        true => Uncacheable::ChangedFile(file.path().into()),
        false => Uncacheable::UnreadableFile(file.path().into(), std::io::ErrorKind::Other),
    }
}

/// Whether `picks` holds for the path or for a folder above it, given the way from there.
fn is_within(path: &Path, picks: impl Fn(&Path, &Path) -> bool) -> bool {
    (path.ancestors())
        .filter_map(|root| Some((root, path.strip_prefix(root).ok()?)))
        .take_while(|(_, rest)| rest.components().next() != Some(Component::ParentDir))
        .any(|(root, rest)| picks(root, rest))
}

/// Whether a stored result says nothing of a file that a plain path in its key names. An earlier
/// release made it, or the path named a folder then. It blocks.
pub(crate) fn lacks_paths(record: Option<&Record>, key: &Key) -> bool {
    if key.paths().is_empty() || key.paths().len() > MAX_FILES {
        return false;
    }
    let mut listing = Listing::default();
    listing.add(key.files());
    let lists = record.map_or(&[][..], |record| record.dependencies.as_slice());
    Dependencies::for_each(lists, |list| listing.add(&list.files));
    let is_listed = |path| is_within(path, |root, rest| listing.picks(root, rest));
    (key.paths().iter()).any(|path| !is_listed(path) && Found::at(path) != Found::Other)
}
