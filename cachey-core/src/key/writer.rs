//! Collects the encoding of a key. docs/internals/key-encoding.md specifies it.

use std::cell::Cell;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::arguments::{Arguments, Ends};
use super::files::{DigestStore, InputFile, Snapshot};
use super::finished::Inputs;
use super::finished::{Key, TaskArgument};
use super::stream::Stream;
use super::tag::Tag;
use super::tiny::Tiny;
use super::words::Words;
use super::{CacheKey, Fingerprint};

/// How many pointers and collections may enclose a value. It keeps the walk well within a 2 MiB
/// stack, even in a debug build.
const MAX_DEPTH: u16 = 512;

/// A shared value is written once for each path to it, and a few dozen nodes can have trillions of
/// paths. So only this many visits are made to shared pointers that lie within `FLAT_SHARING` others.
const MAX_SHARED_VISITS: u32 = 1 << 20;
const FLAT_SHARING: u8 = 3;

/// The longest encoding that memory keeps whole. Comparing it is quicker than any digest that can be
/// trusted, but a longer one would take too much of the budget.
const MAX_WHOLE_BYTES: usize = 8 << 10;

/// Early cutoff rewrites the tasks in an encoding, so a key that has some keeps one of up to this length.
const KEPT_FOR_TASKS: usize = 1 << 20;
const KEPT_FOR_EACH_TASK: usize = 256;

thread_local! {
    /// Left by a hit on a long key, so that the next one allocates nothing.
    static SPARE: Cell<Option<Box<Extras>>> = const { Cell::new(None) };
}

/// Receives the parts of a key from [`CacheKey::write_key`]. [`CacheKey`] has an example.
pub struct KeyWriter {
    /// The whole encoding while it fits, and afterwards its latest bytes.
    recent: Words,
    depth: u16,
    shared_depth: u8,
    shared_visits: u32,
    state: State,
    ends: Ends,
    keeps_arguments: bool,
    collects_paths: bool,
    has_sole_owner: bool,
    extras: Option<Box<Extras>>,
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
enum State {
    Cacheable,
    Uncacheable,
    /// Also ends the walk, which could take for ever in a cycle with branches.
    TooLarge,
}

/// What few keys need, kept out of the caller's stack frame.
#[derive(Default)]
struct Extras {
    earlier: Stream,
    files: Vec<InputFile>,
    /// Set with the first file, so that a program with none links nothing that reads them.
    write_contents: Option<WriteContents>,
    paths: Vec<PathBuf>,
    tasks: Vec<Arc<dyn TaskArgument>>,
    /// As in [`Arguments`].
    with_tasks: u16,
    cells: u32,
}

type WriteContents =
    fn(&mut KeyWriter, Vec<InputFile>, Option<&dyn DigestStore>) -> Vec<Arc<Snapshot>>;

/// The `Cell`s and `RefCell`s in a key.
#[derive(Clone, Copy)]
pub(crate) struct Cells {
    pub(crate) count: u32,
    /// Whether a copy of the key's values would add an owner to an `Rc` that has only one.
    pub(crate) has_sole_owner: bool,
}

impl KeyWriter {
    /// Makes the call run and store nothing, for a value that cannot be described.
    #[inline]
    pub fn uncacheable(&mut self) {
        self.state = self.state.max(State::Uncacheable);
    }

    /// Has the key list the plain paths in it. Generated code calls it for `persist` and `lazy`.
    #[doc(hidden)]
    #[inline]
    pub fn __collect_paths(&mut self) {
        self.collects_paths = true;
    }

    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            recent: Words::new(),
            depth: 0,
            shared_depth: 0,
            shared_visits: 0,
            state: State::Cacheable,
            ends: Ends::default(),
            keeps_arguments: false,
            collects_paths: false,
            has_sole_owner: false,
            extras: None,
        }
    }

    /// For a key that could not be written.
    pub(crate) fn failed() -> Self {
        Self {
            state: State::Uncacheable,
            ..Self::new()
        }
    }

    /// Writes a value and marks its end.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn part<T: CacheKey + ?Sized>(&mut self, value: &T) {
        value.write_key(self);
        self.tag(Tag::End);
    }

    /// Writes one of a function's arguments.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn argument<T: CacheKey + ?Sized>(&mut self, value: &T) {
        self.part(value);
        if let Some(place) = self.ends.ends.get_mut(usize::from(self.ends.len)) {
            let earlier = self
                .extras
                .as_ref()
                .map_or(0, |extras| extras.earlier.len());
            let end = u32::try_from(earlier + self.recent.bytes().len());
            *place = end.unwrap_or(u32::MAX);
            self.ends.len += 1;
        }
    }

    /// Has the finished key keep its [`Arguments`].
    pub(crate) fn keep_arguments(&mut self) {
        self.keeps_arguments = true;
    }

    /// Whether the key is all in the writer itself.
    #[inline]
    pub(crate) fn is_short(&self) -> bool {
        self.state == State::Cacheable && self.extras.is_none()
    }

    /// What [`Key::bytes`] would be, if it is known without hashing or reading anything.
    #[inline]
    pub(crate) fn plain(&mut self) -> Option<&[u8]> {
        if self.is_short() {
            return Some(self.recent.padded());
        }
        let extras = self.extras.as_ref()?;
        let is_plain =
            self.state == State::Cacheable && extras.files.is_empty() && extras.tasks.is_empty();
        (is_plain && extras.paths.is_empty() && extras.cells == 0).then(|| self.whole())?
    }

    /// All that the writer holds, if that fits a few registers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn tiny(&self) -> Option<Tiny> {
        self.is_short().then_some(())?;
        Tiny::new(&self.recent, &self.ends)
    }

    #[inline]
    pub(crate) fn from_tiny(tiny: Tiny) -> Self {
        let (recent, ends) = tiny.unpack();
        Self {
            recent,
            ends,
            ..Self::new()
        }
    }

    /// An encoding that is too long for `recent`, unless it is too long to keep.
    fn whole(&mut self) -> Option<&[u8]> {
        let earlier = &mut self.extras.as_mut()?.earlier;
        if earlier.is_empty() || earlier.len() + self.recent.bytes().len() > MAX_WHOLE_BYTES {
            return None;
        }
        earlier.push(self.recent.bytes(), &[]);
        self.recent = Words::new();
        Some(earlier.unhashed())
    }

    /// Keeps the buffer of a long [`plain`](Self::plain) key for this thread's next.
    #[inline]
    pub(crate) fn recycle(&mut self) {
        if let Some(mut extras) = self.extras.take() {
            extras.earlier.clear();
            _ = SPARE.try_with(|spare| spare.set(Some(extras)));
        }
    }

    /// What [`finish`](Self::finish) would give. Only for a writer that is [short](Self::is_short).
    #[inline]
    pub(crate) fn short_key(&self) -> Key {
        debug_assert!(self.is_short());
        Key::plain(self.recent.clone())
    }

    /// Whether [`finish`](Self::finish) will touch the file system.
    #[inline]
    pub(crate) fn reads_files(&self) -> bool {
        self.extras
            .as_ref()
            .is_some_and(|extras| !extras.files.is_empty())
    }

    pub(crate) fn cells(&self) -> Cells {
        Cells {
            count: self.extras.as_ref().map_or(0, |extras| extras.cells),
            has_sole_owner: self.has_sole_owner,
        }
    }

    pub(super) fn add_cells(&mut self, count: u32) {
        let cells = &mut self.extras().cells;
        *cells = cells.saturating_add(count);
    }

    pub(crate) fn add_task(&mut self, task: Arc<dyn TaskArgument>) {
        self.extras().with_tasks |= 1 << self.ends.len;
        let extras = self.extras();
        extras.tasks.push(task);
        (extras.earlier).allow_whole(KEPT_FOR_TASKS + KEPT_FOR_EACH_TASK * extras.tasks.len());
    }

    /// Adds the content of every input file, and ends the key.
    pub(crate) fn finish(mut self, digests: Option<&dyn DigestStore>) -> Key {
        let (files, paths, tasks) = match &mut self.extras {
            Some(extras) => (
                std::mem::take(&mut extras.files),
                std::mem::take(&mut extras.paths),
                std::mem::take(&mut extras.tasks),
            ),
            None => Default::default(),
        };
        let write = self.extras.as_ref().and_then(|it| it.write_contents);
        let snapshots = write.map_or_else(Vec::new, |write| write(&mut self, files, digests));
        let cacheable = self.state == State::Cacheable;
        let whole = self.whole().filter(|_| cacheable).map(Box::from);
        let bytes = match whole {
            Some(_) => Words::new(),
            None if cacheable => self.condense(),
            None => tagged(Fingerprint::unique()),
        };
        let is_digested = cacheable && whole.is_none() && !tasks.is_empty();
        let earlier = self.extras.as_ref().map(|extras| &extras.earlier);
        let inputs = Inputs {
            digested: earlier
                .filter(|it| is_digested && !it.is_empty())
                .and_then(Stream::whole),
            whole,
            files: snapshots,
            paths,
            tasks,
            arguments: self.keeps_arguments.then(|| self.into_arguments()),
        };
        Key::new(bytes, cacheable, inputs)
    }

    fn into_arguments(self) -> Arguments {
        let extras = self.extras.map(|extras| *extras).unwrap_or_default();
        Arguments {
            ends: self.ends,
            with_tasks: extras.with_tasks,
            kept: match extras.earlier.is_empty() {
                true => [(0, self.recent.bytes().to_vec()), (0, Vec::new())],
                false => extras.earlier.into_kept(),
            },
        }
    }

    fn write_contents(
        &mut self,
        mut files: Vec<InputFile>,
        digests: Option<&dyn DigestStore>,
    ) -> Vec<Arc<Snapshot>> {
        files.sort_unstable_by(|a, b| a.identity().cmp(&b.identity()));
        files.dedup();
        // Even an uncacheable call passes its files on to its callers.
        let snapshot = |file: &InputFile| {
            let (path, glob) = (file.name(), file.glob());
            let snapshot = Snapshot::take(path, glob, digests).unwrap_or_else(|error| {
                log::debug!("not caching a call with the input file {path:?}: {error}");
                Snapshot::unreadable(path, glob)
            });
            match snapshot.content() {
                Some(content) => self.labelled(Tag::Contents, &content),
                None => self.uncacheable(),
            }
            Arc::new(snapshot)
        };
        files.iter().map(snapshot).collect()
    }

    /// The encoding if it is short, and otherwise its digest.
    fn condense(&mut self) -> Words {
        match &mut self.extras {
            Some(extras) if !extras.earlier.is_empty() => {
                tagged(extras.earlier.finish(self.recent.bytes()))
            }
            _ => self.recent.clone(),
        }
    }

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }
}

/// The pieces that impls in this crate are made of.
impl KeyWriter {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn raw(&mut self, bytes: &[u8]) {
        if !self.recent.append(bytes) {
            self.overflow(bytes);
        }
    }

    #[cold]
    fn overflow(&mut self, bytes: &[u8]) {
        let spare = || {
            SPARE
                .try_with(Cell::take)
                .ok()
                .flatten()
                .unwrap_or_default()
        };
        self.extras
            .get_or_insert_with(spare)
            .earlier
            .push(self.recent.bytes(), bytes);
        self.recent = Words::new();
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn tag(&mut self, tag: Tag) {
        self.raw(&[tag as u8]);
    }

    #[inline]
    pub(super) fn count(&mut self, count: usize) {
        match u8::try_from(count) {
            Ok(small) if small < u8::MAX => self.raw(&[small]),
            _ => self.large_count(count),
        }
    }

    fn large_count(&mut self, count: usize) {
        self.raw(&[u8::MAX]);
        self.raw(&(count as u64).to_le_bytes());
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn text(&mut self, tag: Tag, bytes: &[u8]) {
        match u8::try_from(bytes.len()) {
            Ok(small) if small < u8::MAX => {
                self.raw(&[tag as u8, small]);
                self.raw(bytes);
            }
            _ => self.long_text(tag, bytes),
        }
    }

    fn long_text(&mut self, tag: Tag, bytes: &[u8]) {
        self.raw(&[tag as u8, u8::MAX]);
        self.raw(&(bytes.len() as u64).to_le_bytes());
        self.raw(bytes);
    }

    #[inline]
    pub(super) fn labelled<T: CacheKey + ?Sized>(&mut self, tag: Tag, value: &T) {
        self.tag(tag);
        self.part(value);
    }

    /// Runs `write` one level down. Every impl through which a type can contain itself uses it.
    #[inline]
    pub(super) fn nested(&mut self, write: impl FnOnce(&mut Self)) {
        if self.descend() {
            write(self);
            self.ascend();
        }
    }

    /// [`nested`](Self::nested) for the target of a counted pointer that has no other owner.
    #[inline]
    pub(super) fn unshared(&mut self, write: impl FnOnce(&mut Self)) {
        self.has_sole_owner |= self.shared_depth == 0;
        self.nested(write);
    }

    /// [`nested`](Self::nested) for the target of a pointer that has other owners.
    pub(super) fn shared(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = self.shared_depth;
        if outer < FLAT_SHARING {
            self.shared_depth += 1;
        } else if self.shared_visits < MAX_SHARED_VISITS {
            self.shared_visits += 1;
        } else {
            self.state = State::TooLarge;
        }
        self.nested(write);
        self.shared_depth = outer;
    }

    /// Goes one level down, unless that is too deep.
    #[inline]
    pub(super) fn descend(&mut self) -> bool {
        if self.depth >= MAX_DEPTH || self.state == State::TooLarge {
            self.state = State::TooLarge;
            return false;
        }
        self.depth += 1;
        true
    }

    #[inline]
    pub(super) fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// Encodes `value` by itself and appends the condensed result to `output`. Its files and
    /// tasks, and whether it is cacheable, carry over to this key.
    pub(super) fn apart<T: CacheKey>(&mut self, value: &T, output: &mut Vec<u8>) {
        let mut inner = Self {
            depth: self.depth,
            shared_depth: self.shared_depth,
            shared_visits: self.shared_visits,
            state: self.state,
            collects_paths: self.collects_paths,
            ..Self::new()
        };
        inner.part(value);
        self.absorb(&mut inner, output);
    }

    fn absorb(&mut self, inner: &mut Self, output: &mut Vec<u8>) {
        self.state = inner.state;
        self.shared_visits = inner.shared_visits;
        output.extend_from_slice(inner.condense().bytes());
        self.has_sole_owner |= inner.has_sole_owner;
        if let Some(extras) = inner.extras.take() {
            if extras.cells > 0 {
                self.add_cells(extras.cells);
            }
            if extras.write_contents.is_some() {
                self.extras().write_contents = extras.write_contents;
                self.extras().files.extend(extras.files);
            }
            extras.paths.iter().for_each(|path| self.add_path(path));
            extras
                .tasks
                .into_iter()
                .for_each(|task| self.add_task(task));
        }
    }

    #[inline]
    pub(super) fn add_path(&mut self, path: &Path) {
        if self.collects_paths {
            self.extras().paths.push(path.to_owned());
        }
    }

    pub(super) fn read_later(&mut self, file: &InputFile) {
        let extras = self.extras();
        extras.files.push(file.clone());
        extras.write_contents = Some(Self::write_contents);
    }
}

fn tagged(digest: Fingerprint) -> Words {
    let mut words = Words::new();
    words.append(&[Tag::Digest as u8]);
    words.append(&digest.0);
    words
}

impl fmt::Debug for KeyWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyWriter").finish_non_exhaustive()
    }
}
