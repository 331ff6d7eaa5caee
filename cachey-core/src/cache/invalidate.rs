//! Invalidating, here and at the word of another process.
//!
//! Each holds its subject as changed throughout, and goes from the farthest tier to the nearest, so
//! that a value being read from a store cannot land in memory afterwards.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use crate::terms::{Error, Heard, NameHash, Subject};

use super::function::Function;
use super::settings;
use super::shared::Shared;
use crate::key::{FunctionId, Key, Slot};

impl Shared {
    /// Removes `slot` from memory and calls off its run.
    pub(crate) fn forget(&self, slot: Slot<'_>) -> bool {
        let (was_held, released) = self.memory.remove(slot, true);
        self.announce_evictions(&released);
        was_held
    }

    fn forget_functions(&self, chosen: impl Fn(&Function) -> bool) -> u64 {
        let ids: Vec<FunctionId> = Function::all(chosen)
            .iter()
            .map(|function| function.id)
            .collect();
        if ids.is_empty() {
            return 0;
        }
        let (removed, released) = (self.memory).remove_functions(&|id| ids.contains(&id), None);
        self.announce_evictions(&released);
        removed
    }

    pub(crate) fn invalidate(&self, function: &'static Function, key: &Key) -> Result<bool, Error> {
        let subject = function.subject(key);
        let _invalidating = self.invalidations.begin(subject, 0);
        let stored = match function.address(key) {
            Some(address) => {
                let earlier = (function.earlier_address(key))
                    .filter(|earlier| self.stores().contains(earlier))
                    .map_or(Ok(false), |earlier| self.stores().invalidate(&earlier));
                (self.stores().invalidate(&address)).and_then(|had| Ok(had | earlier?))
            }
            None => self.announce_call(function, subject, 0).map(|()| false),
        };
        let in_memory = self.forget(function.slot(key.bytes()));
        Ok(stored? || in_memory)
    }

    /// Tells the stores, where a caller's result may be. A process that may not write there still
    /// has its own memory to invalidate, so for a function that lives there alone that is no error.
    pub(crate) fn announce_call(
        &self,
        function: &'static Function,
        subject: Subject,
        cause: u64,
    ) -> Result<(), Error> {
        if function.is_manual() {
            return Ok(());
        }
        match self.stores().announce(subject, cause) {
            Err(error) if !function.is_persisted() && error.is_read_only() => Ok(()),
            outcome => outcome,
        }
    }

    pub(super) fn invalidate_tag(&self, tag: Option<Subject>) -> Result<(), Error> {
        let tag = tag.ok_or_else(|| Error::new("cannot invalidate a tag that cannot be keyed"))?;
        let _invalidating = self.invalidations.begin(tag, 0);
        self.stores().announce(tag, 0)
    }

    pub(super) fn invalidate_function(&self, ending: &str) -> Result<u64, Error> {
        let matches = self.names_ending_in(ending);
        let mut names = matches.iter();
        match (names.next(), names.next()) {
            (Some(name), None) => self.invalidate_named(name),
            (Some(one), Some(other)) => Err(Error::new(format_args!(
                "cannot invalidate {ending:?}: it could be `{one}` or `{other}`, so give more of the path"
            ))),
            // Another process may have it in memory, under this whole name.
            (None, _) => self.invalidate_named(ending).inspect(|removed| {
                if *removed == 0 {
                    settings::warn(format_args!(
                        "no memoized function that has run or is stored is called {ending:?}"
                    ));
                }
            }),
        }
    }

    /// Those that this cache has met come first, then those of the whole process and the stores.
    fn names_ending_in(&self, ending: &str) -> BTreeSet<String> {
        let used = self
            .memory
            .tallies()
            .map(|(id, _)| Function::by_id(id).name().to_owned());
        let known: Vec<String> = Function::all(|_| true)
            .iter()
            .map(|function| function.name().to_owned())
            .collect();
        let choose = |names: &mut dyn Iterator<Item = String>| -> BTreeSet<String> {
            names.filter(|name| ends_in(name, ending)).collect()
        };
        if known.iter().any(|name| name == ending) {
            return [ending.to_owned()].into();
        }
        Some(choose(&mut { used }))
            .filter(|names| !names.is_empty())
            .unwrap_or_else(|| {
                let all = choose(&mut known.into_iter().chain(self.stores().function_names()));
                all.get(ending)
                    .map_or_else(|| all.clone(), |exact| [exact.clone()].into())
            })
    }

    pub(crate) fn invalidate_named(&self, name: &str) -> Result<u64, Error> {
        let subject = Subject::Function(NameHash::of(name));
        let _invalidating = self.invalidations.begin(subject, 0);
        let is_named = |function: &Function| function.name() == name;
        let known = Function::all(is_named);
        let stored = match known.first() {
            Some(function) if !known.iter().any(|function| function.is_persisted()) => {
                self.announce_call(function, subject, 0).map(|()| 0)
            }
            // A function that has not run yet may still have results from an earlier process.
            _ => self.stores().invalidate_function(name),
        };
        let in_memory = self.forget_functions(is_named);
        Ok(stored?.max(in_memory))
    }

    pub(crate) fn heard(&self) -> u64 {
        self.heard.load(Relaxed)
    }

    pub(super) fn hear(&self, heard: Heard) {
        self.heard.fetch_add(1, Relaxed);
        let subject = match heard {
            Heard::Subject(Subject::AnyCall(name)) => Subject::Function(name),
            Heard::Subject(subject) => subject,
            Heard::Tags(group) => return self.invalidations.note_tag_group(group),
            Heard::Gap => return self.invalidations.note_gap(),
            Heard::Everything => {
                self.invalidations.note_everything();
                self.forget_functions(|function| !function.is_manual());
                return;
            }
        };
        let _invalidating = self.invalidations.begin_heard(subject);
        match subject {
            Subject::Function(name) => _ = self.forget_functions(|it| it.name_hash == name),
            Subject::Call(name, _) => self.hear_of_call(name),
            _ => {}
        }
    }

    /// A digest does not lead to an entry, so a result finds out by an edge to its own call. Most
    /// functions are never refreshed elsewhere, and their results have none until that first happens.
    fn hear_of_call(&self, name: NameHash) {
        let forget = |chosen: &dyn Fn(&Function) -> bool| {
            self.forget_functions(|it| it.name_hash == name && chosen(it));
        };
        let forget_unfollowed = || forget(&|it| !self.always_tracks_calls_of(it));
        self.invalidations.follow_calls_of(name, forget_unfollowed);
        // Any level of a recursion may rest on that call, and keeps no edge that would say so.
        forget(&Function::recurses);
    }

    /// Whether each result of `function` has an edge to its own call, by which another process's
    /// invalidation of that call finds it.
    #[inline]
    pub(crate) fn tracks_calls_of(&self, function: &Function) -> bool {
        self.always_tracks_calls_of(function)
            || self.invalidations.follows_calls_of(function.name_hash)
    }

    #[inline]
    fn always_tracks_calls_of(&self, function: &Function) -> bool {
        function.has_entry()
            && !function.is_manual()
            && (self.listens() || (function.is_persisted() && self.has_stores()))
    }
}

/// `Repo::user` is an ending of `app::Repo::user`, and of `<app::Repo as app::Users>::user`.
fn ends_in(name: &str, ending: &str) -> bool {
    let is_ending = |path: &str| {
        path.strip_suffix(ending)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with("::"))
    };
    let plain = name.replace("<impl ", "").replace(['<', '>'], "");
    let method = name.rsplit("::").next().unwrap_or(name);
    let mut paths = [
        plain.rsplit(" as ").next().map(str::to_owned),
        plain
            .split_once(" as ")
            .map(|(own, _)| format!("{own}::{method}")),
    ]
    .into_iter()
    .flatten();
    is_ending(name) || paths.any(|path| is_ending(&path))
}
