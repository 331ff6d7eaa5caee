//! What a running call has read so far.

use std::collections::HashMap;
use std::mem;

use super::validity::{Record, Uncacheable};
use crate::key::{Fingerprint, Key};
use crate::sync::Mutex;

/// Any thread that works for the call may add to it.
#[derive(Default)]
pub(crate) struct Reads(Mutex<Collected>);

#[derive(Default)]
struct Collected {
    uncacheable: Option<Uncacheable>,
    /// Keys whose files the body may open at any time until it ends.
    keys: HashMap<Fingerprint, Key>,
}

impl Reads {
    pub(crate) fn add_result(&self, record: &Record) {
        if let Some(reason) = record.uncacheable {
            self.forbid(reason);
        }
    }

    pub(crate) fn add_files(&self, key: &Key) {
        self.0.lock().keys.insert(key.fingerprint(), key.clone());
    }

    pub(crate) fn forbid(&self, reason: Uncacheable) {
        self.0.lock().uncacheable.get_or_insert(reason);
    }

    /// Ends the run. It may read files.
    pub(crate) fn seal(&self) -> Option<Uncacheable> {
        let Collected { uncacheable, keys } = mem::take(&mut *self.0.lock());
        let has_changed = || !keys.values().all(Key::files_unchanged);
        uncacheable.or_else(|| has_changed().then_some(Uncacheable::ChangedFile))
    }
}
