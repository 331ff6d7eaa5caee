//! A key once everything has been written.

use std::any::Any;
use std::path::PathBuf;
use std::sync::Arc;

use crate::terms::{ArgumentOutline, Outline};

use super::Fingerprint;
use super::arguments::Arguments;
use super::files::Snapshot;
use super::tag::Tag;
use super::words::Words;

/// A task's fingerprint, and the number of its cache or zero.
pub(crate) type TaskId = (Fingerprint, u32);

/// A `Task` in a key, of a type that only `task` knows.
pub(crate) trait TaskArgument: Any + Send + Sync {
    /// Adds the tasks that a body can read through it, and that can matter to its record.
    fn add_readable(&self, tasks: &mut Vec<TaskId>);

    /// Adds the stages behind all the tasks of `key`, of which this is one.
    fn outline_stages(&self, key: &Key, outline: &mut Outline);

    /// [`Key::earlier_fingerprint`] of a key that has this task.
    fn earlier_fingerprint(&self, key: &Key) -> Option<Fingerprint>;
}

/// The arguments of one call. An uncacheable key equals no other.
#[derive(Clone)]
pub(crate) struct Key {
    bytes: Words,
    cacheable: bool,
    inputs: Option<Arc<Inputs>>,
}

pub(super) struct Inputs {
    /// A long encoding, in place of `bytes`.
    pub(super) whole: Option<Box<[u8]>>,
    /// A very long one that holds tasks, of which `bytes` is the digest.
    pub(super) digested: Option<Box<[u8]>>,
    pub(super) files: Vec<Arc<Snapshot>>,
    pub(super) paths: Vec<PathBuf>,
    pub(super) tasks: Vec<Arc<dyn TaskArgument>>,
    pub(super) arguments: Option<Arguments>,
}

impl Key {
    pub(super) fn new(bytes: Words, cacheable: bool, inputs: Inputs) -> Self {
        let is_needed = inputs.whole.is_some()
            || inputs.files.len() + inputs.paths.len() + inputs.tasks.len() > 0
            || inputs.arguments.is_some();
        let inputs = is_needed.then(|| Arc::new(inputs));
        Self {
            bytes,
            cacheable,
            inputs,
        }
    }

    #[inline]
    pub(super) fn plain(bytes: Words) -> Self {
        Self {
            bytes,
            cacheable: true,
            inputs: None,
        }
    }

    /// A short encoding or the tagged digest of a very long one, padded to a multiple of eight bytes;
    /// or a long one as it is.
    #[inline]
    pub(crate) fn bytes(&self) -> &[u8] {
        self.whole().unwrap_or_else(|| self.bytes.padded())
    }

    #[inline]
    fn whole(&self) -> Option<&[u8]> {
        self.inputs.as_ref()?.whole.as_deref()
    }

    pub(crate) fn fingerprint(&self) -> Fingerprint {
        let bytes = self.whole().unwrap_or_else(|| self.bytes.bytes());
        match bytes
            .strip_prefix(&[Tag::Digest as u8])
            .map(<[u8; 32]>::try_from)
        {
            Some(Ok(digest)) => Fingerprint(digest),
            _ => Fingerprint(blake3::hash(bytes).into()),
        }
    }

    /// What it was in releases 0.1.0 and 0.1.1, where a labelled stage had another fingerprint.
    pub(crate) fn earlier_fingerprint(&self) -> Option<Fingerprint> {
        match self.tasks().first() {
            Some(task) => task.earlier_fingerprint(self),
            None => Some(self.fingerprint()),
        }
    }

    #[inline]
    pub(crate) fn is_cacheable(&self) -> bool {
        self.cacheable
    }

    #[inline]
    pub(crate) fn reads_files(&self) -> bool {
        !self.files().is_empty()
    }

    /// Only if its writer was told to keep them.
    pub(super) fn arguments(&self) -> Option<&Arguments> {
        self.inputs.as_ref()?.arguments.as_ref()
    }

    /// `None` if only its digest was kept.
    pub(crate) fn encoding(&self) -> Option<&[u8]> {
        let bytes = self.whole().unwrap_or_else(|| self.bytes.bytes());
        match bytes.first() == Some(&(Tag::Digest as u8)) {
            true => self.inputs.as_ref()?.digested.as_deref(),
            false => Some(bytes),
        }
    }

    /// What tells it from another call of a function whose key has parts with these `names`.
    pub(crate) fn outline(&self, names: &[&str]) -> Outline {
        let digests = self.arguments().into_iter().flat_map(Arguments::digests);
        let argument = |(name, (digest, holds_task)): (&&str, _)| ArgumentOutline {
            name: (*name).to_owned(),
            digest,
            holds_task,
        };
        let mut outline = Outline {
            arguments: names.iter().zip(digests).map(argument).collect(),
            ..Outline::default()
        };
        self.outline_files(&mut outline);
        if let Some(task) = self.tasks().first() {
            task.outline_stages(self, &mut outline);
        }
        outline
    }

    pub(crate) fn outline_files(&self, outline: &mut Outline) {
        let files = self.files().iter().filter_map(|file| {
            let content = u64::from_le_bytes(file.content()?.prefix());
            Some((file.path().to_string_lossy().into_owned(), content))
        });
        let room = Outline::MAX_FILES - outline.files.len();
        outline.files.extend(files.take(room));
    }

    /// Whether it holds a task or a path.
    #[inline]
    pub(crate) fn names_inputs(&self) -> bool {
        self.inputs.is_some() && (self.names_paths() || !self.tasks().is_empty())
    }

    /// Whether it holds a plain path or an `InputFile`.
    pub(crate) fn names_paths(&self) -> bool {
        self.reads_files() || !self.paths().is_empty()
    }

    /// Its plain paths, if its writer collected them.
    pub(crate) fn paths(&self) -> &[PathBuf] {
        self.inputs.as_ref().map_or(&[], |inputs| &inputs.paths)
    }

    pub(crate) fn tasks(&self) -> &[Arc<dyn TaskArgument>] {
        self.inputs.as_ref().map_or(&[], |inputs| &inputs.tasks)
    }

    /// Those that are absent or unreadable too, though they make the key uncacheable.
    #[inline]
    pub(crate) fn files(&self) -> &[Arc<Snapshot>] {
        self.inputs.as_ref().map_or(&[], |inputs| &inputs.files)
    }
}
