//! A key once everything has been written.

use std::any::Any;
use std::sync::Arc;

use super::Fingerprint;
use super::arguments::Arguments;
use super::files::Snapshot;
use super::tag::Tag;
use super::words::Words;

/// A `Task` in a key, of a type that only `task` knows.
pub(crate) trait TaskArgument: Any + Send + Sync {
    /// Adds the tasks that a body can read through it, and that can matter to its record.
    fn add_readable(&self, tasks: &mut Vec<Fingerprint>);
}

/// The arguments of one call. An uncacheable key equals no other.
#[derive(Clone)]
pub(crate) struct Key {
    bytes: Words,
    cacheable: bool,
    inputs: Option<Arc<Inputs>>,
}

struct Inputs {
    /// A long encoding, in place of `bytes`.
    whole: Option<Box<[u8]>>,
    files: Vec<Arc<Snapshot>>,
    tasks: Vec<Arc<dyn TaskArgument>>,
    arguments: Option<Arguments>,
}

impl Key {
    pub(super) fn new(
        bytes: Words,
        whole: Option<Box<[u8]>>,
        cacheable: bool,
        files: Vec<Arc<Snapshot>>,
        tasks: Vec<Arc<dyn TaskArgument>>,
        arguments: Option<Arguments>,
    ) -> Self {
        let has_inputs =
            whole.is_some() || !files.is_empty() || !tasks.is_empty() || arguments.is_some();
        let inputs = has_inputs.then(|| {
            Arc::new(Inputs {
                whole,
                files,
                tasks,
                arguments,
            })
        });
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

    #[inline]
    pub(crate) fn is_cacheable(&self) -> bool {
        self.cacheable
    }

    pub(crate) fn reads_files(&self) -> bool {
        !self.files().is_empty()
    }

    /// Only if its writer was told to keep them.
    #[allow(dead_code, reason = "the miss is about to use it")]
    pub(crate) fn arguments(&self) -> Option<&Arguments> {
        self.inputs.as_ref()?.arguments.as_ref()
    }

    pub(crate) fn tasks(&self) -> &[Arc<dyn TaskArgument>] {
        self.inputs.as_ref().map_or(&[], |inputs| &inputs.tasks)
    }

    /// Those that are absent or unreadable too, though they make the key uncacheable.
    pub(crate) fn files(&self) -> &[Arc<Snapshot>] {
        self.inputs.as_ref().map_or(&[], |inputs| &inputs.files)
    }
}
