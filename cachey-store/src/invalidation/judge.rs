//! Whether a result still holds, by the marks that it recorded.

use super::{
    Announcement, Dependencies, Heard, Mark, Marks, NameHash, Outdated, Slot, Subject,
    SubjectDependency, index::Index,
};
use crate::Address;

// The places of the marks that every result records. One for each of its subjects follows.
const ORIGIN: usize = 0;
const GAP: usize = 1;
const EVERYTHING: usize = 2;
const FUNCTION: usize = 3;
const CALLS: usize = 4;
const UNREPLACED: usize = 5;
const LATEST: usize = 6;
const SUBJECTS: usize = 7;

impl Marks {
    /// What a result that holds at this moment records.
    pub(crate) fn record(&self, address: &Address, result: &Dependencies) -> Vec<Mark> {
        let name = NameHash::of(address.function);
        let own: [Mark; SUBJECTS] = [
            self.get(Slot::Origin),
            self.get(Slot::Gap),
            self.get(Slot::Everything),
            self.get(Slot::Function(name)),
            self.get(Slot::Calls(name)),
            self.unreplaced(name, Announcement::version(&address.version)),
            self.get(Slot::Latest),
        ];
        let others = result.subjects.iter().map(|it| self.of(it.subject));
        own.into_iter().chain(others).collect()
    }
}

/// What a result knows of the invalidations that came before it.
#[derive(Clone, Copy)]
enum Past<'a> {
    Marks(&'a [Mark]),
    /// Formats without marks have at most a count in the log. This is zero for none.
    Stamp(u64),
}

impl Past<'_> {
    /// Whether it came after `mark`, which is for the place `at`.
    fn includes(self, at: usize, mark: Mark) -> bool {
        match self {
            Self::Marks(marks) => marks[at] == mark,
            Self::Stamp(count) => mark.count <= count,
        }
    }
}

impl Index {
    pub(super) fn judge_entry(
        &self,
        address: &Address,
        entry: &Dependencies,
    ) -> Result<(), Outdated> {
        // With no log, there may have been one that has gone.
        if entry.is_volatile && self.head.is_none() {
            return Err(Outdated::Gap);
        }
        let past = match entry.marks.len() {
            0 => {
                let stamp = (entry.stamp.zip(self.head))
                    .filter(|(stamp, head)| stamp.log == head.log && stamp.count <= head.count);
                let is_in_doubt = stamp.is_none() || self.marks.get(Slot::Origin).count != 0;
                if entry.is_volatile && is_in_doubt {
                    return Err(Outdated::Gap);
                }
                Past::Stamp(stamp.map_or(0, |(stamp, _)| stamp.count))
            }
            len if len == SUBJECTS + entry.subjects.len() => {
                // The log has lost its end, and perhaps more of it than this entry knew.
                let is_cut = entry.marks[LATEST].count > self.marks.get(Slot::Latest).count;
                if entry.is_volatile && is_cut {
                    return Err(Outdated::Gap);
                }
                Past::Marks(&entry.marks)
            }
            _ => return Err(Outdated::Gap),
        };
        self.judge(past, address, entry)
    }

    /// If a run that began at `before` still holds, gives the marks to store it with. They are the
    /// present ones, so that it owes nothing to the part of the log that spared it.
    pub(super) fn judge_run(
        &self,
        before: &Marks,
        address: &Address,
        run: &Dependencies,
    ) -> Result<Vec<Mark>, Outdated> {
        self.judge(Past::Marks(&before.record(address, run)), address, run)?;
        Ok(self.marks.record(address, run))
    }

    fn judge(&self, past: Past<'_>, address: &Address, it: &Dependencies) -> Result<(), Outdated> {
        let [function, _] = Subject::own(address);
        let spares = |at, heard| {
            let since = self.since(past, at, Slot::of(heard));
            since.is_some_and(|since| !self.names(heard, since, it.cause))
        };
        if !spares(FUNCTION, Heard::Subject(function)) || !self.spares_call(past, address, it.cause)
        {
            return Err(Outdated::Itself);
        }
        let is_same_log = || past.includes(ORIGIN, self.marks.get(Slot::Origin));
        if !spares(EVERYTHING, Heard::Everything)
            || (it.is_volatile && !(is_same_log() && spares(GAP, Heard::Gap)))
        {
            return Err(Outdated::Gap);
        }
        let is_outdated = |&(at, it): &(usize, &SubjectDependency)| match (it.subject, past) {
            (Subject::Unknown(_), _) => !past.includes(at, self.marks.of(it.subject)),
            (Subject::Tag(_), Past::Stamp(_))
                if !past.includes(at, self.marks.get(Slot::IntegerTags)) =>
            {
                true
            }
            _ => !spares(at, Heard::Subject(it.subject)),
        };
        match (SUBJECTS..).zip(&it.subjects).find(is_outdated) {
            Some((_, it)) => Err(Outdated::Dependency(it.subject, it.label.clone())),
            None => Ok(()),
        }
    }

    /// The count after which the log has all that has moved `slot` since `past`, if there is one.
    fn since(&self, past: Past<'_>, at: usize, slot: Slot) -> Option<u64> {
        match past {
            Past::Marks(marks) => self.place(slot, marks[at]),
            Past::Stamp(count) => past.includes(at, self.base.get(slot)).then_some(count),
        }
    }

    /// What the log has forgotten does not matter if each of those invalidations took its own entry
    /// of this version out of the store, since this entry is still there.
    fn spares_call(&self, past: Past<'_>, address: &Address, cause: u64) -> bool {
        let name = NameHash::of(address.function);
        let since = self.since(past, CALLS, Slot::Calls(name)).or_else(|| {
            let unreplaced = (self.base).unreplaced(name, Announcement::version(&address.version));
            let is_missing = matches!(past, Past::Marks(marks)
                if marks[CALLS].count >= self.base.get(Slot::Calls(name)).count);
            (!is_missing && past.includes(UNREPLACED, unreplaced)).then_some(self.start)
        });
        since.is_some_and(|since| !self.names(Heard::Subject(Subject::call(address)), since, cause))
    }
}

impl Dependencies {
    /// For an entry of `function` in format 1, before it is judged.
    pub(crate) fn assume_unknown(&mut self, function: &str) {
        self.assume(
            Subject::Unknown(NameHash::of(function)),
            function.to_owned(),
        );
    }

    /// For an entry without marks that has been judged. Its tags may have other digests now, so what
    /// is made from it rests on every tag.
    pub(crate) fn widen_old_tags(&mut self) {
        let tag = (self.subjects.iter()).find(|it| matches!(it.subject, Subject::Tag(_)));
        if let Some(tag) = tag.filter(|_| self.marks.is_empty()) {
            self.assume(Subject::AnyTag, tag.label.clone());
        }
    }

    fn assume(&mut self, subject: Subject, label: String) {
        if self.subjects.iter().all(|it| it.subject != subject) {
            self.subjects.push(SubjectDependency {
                subject,
                label,
                is_foreign: false,
            });
        }
    }
}
