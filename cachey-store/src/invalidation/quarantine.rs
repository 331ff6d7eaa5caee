//! What this process must not read from a store, because invalidating it there failed.

use std::collections::HashMap;

use super::{Heard, Subject};
use crate::{Error, sync::Mutex};

/// Past this many, calls and tags are barred by kind. Every refresh adds one to a store that is
/// read-only.
const MAX_FAILURES: usize = 10_000;

#[derive(Default)]
pub(super) struct Quarantine(Mutex<Failures>);

#[derive(Default)]
struct Failures {
    count: u64,
    /// The number of each one's last failure.
    unrepeated: HashMap<Heard, u64>,
}

impl Quarantine {
    /// The first of `subjects` that is barred.
    pub(super) fn find(&self, mut subjects: impl Iterator<Item = Subject>) -> Option<Subject> {
        let failures = &self.0.lock().unrepeated;
        let has = |subject| failures.contains_key(&Heard::Subject(subject));
        let has_kind = |kind| {
            (failures.keys()).any(|it| matches!(it, Heard::Subject(it) if it.coarsened() == kind))
        };
        if failures.is_empty() {
            return None;
        }
        subjects.find(|&subject| match subject {
            Subject::AnyCall(_) | Subject::AnyTag => has_kind(subject),
            _ => has(subject) || has(subject.coarsened()),
        })
    }

    /// Whether a gap could not be written down, which bars what is volatile.
    pub(super) fn has_gap(&self) -> bool {
        self.0.lock().unrepeated.contains_key(&Heard::Gap)
    }

    pub(super) fn bar(&self, items: &[Heard]) {
        let Failures { count, unrepeated } = &mut *self.0.lock();
        *count += 1;
        unrepeated.extend(items.iter().map(|&item| (item, *count)));
        if unrepeated.len() > MAX_FAILURES {
            let coarsen = |(item, _)| match item {
                Heard::Subject(subject) => (Heard::Subject(subject.coarsened()), *count),
                _ => (item, *count),
            };
            *unrepeated = unrepeated.drain().map(coarsen).collect();
        }
    }

    /// Runs the invalidation of `items`, and notes how it went.
    pub(super) fn attempt<T>(
        &self,
        items: &[Heard],
        invalidate: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let before = self.0.lock().count;
        let outcome = invalidate().inspect_err(|_| self.bar(items))?;
        // A success repeats only those failures that came before it began.
        let failures = &mut self.0.lock().unrepeated;
        for item in items {
            if failures.get(item).is_some_and(|&failure| failure <= before) {
                failures.remove(item);
            }
            if let Heard::Subject(Subject::Function(function)) = *item {
                failures.retain(|other, failure| match other {
                    Heard::Subject(it) if it.coarsened() == Subject::AnyCall(function) => {
                        *failure > before
                    }
                    _ => true,
                });
            }
        }
        Ok(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::NameHash;

    #[test]
    fn endless_failures_take_bounded_memory_and_none_is_forgotten() {
        let (quarantine, name) = (Quarantine::default(), NameHash::of("f"));
        let call = |number| Subject::Call(name, (number as u128).to_le_bytes());
        let calls = || (0..3 * MAX_FAILURES).map(call);
        let covers = |call| quarantine.find([call].into_iter()).is_some();
        for call in calls() {
            let fail = || Err::<(), _>(Error::new("down"));
            assert!(quarantine.attempt(&[Heard::Subject(call)], fail).is_err());
        }
        assert!(quarantine.0.lock().unrepeated.len() <= MAX_FAILURES);
        assert!(calls().all(covers));
        let function = Heard::Subject(Subject::Function(name));
        quarantine.attempt(&[function], || Ok(())).unwrap();
        assert!(!calls().any(covers));
    }
}
