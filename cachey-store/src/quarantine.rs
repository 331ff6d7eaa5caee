//! What this process must not read from a tier, because invalidating it there failed.

use std::collections::HashMap;

use crate::{Digest, Error, sync::Mutex};

/// Past this many keys the whole function is barred instead. Every refresh adds one to a tier that
/// is read-only.
const MOST_KEYS: usize = 10_000;

#[derive(Default)]
pub(super) struct Quarantine(Mutex<Failures>);

#[derive(Default)]
struct Failures {
    count: u64,
    /// By function, then by key, with `None` for all of them: the number of the last failure.
    unrepeated: HashMap<String, HashMap<Option<Digest>, u64>>,
}

impl Quarantine {
    pub(super) fn covers(&self, function: &str, key: Digest) -> bool {
        let failures = self.0.lock();
        let keys = failures.unrepeated.get(function);
        keys.is_some_and(|keys| keys.contains_key(&None) || keys.contains_key(&Some(key)))
    }

    /// Runs the invalidation of one key, or of a whole function, and notes how it went.
    pub(super) fn attempt<T>(
        &self,
        function: &str,
        key: Option<Digest>,
        invalidate: impl FnOnce() -> Result<T, Error>,
    ) -> Result<T, Error> {
        let before = self.0.lock().count;
        let outcome = invalidate();
        let Failures { count, unrepeated } = &mut *self.0.lock();
        if outcome.is_err() {
            *count += 1;
            let keys = unrepeated.entry(function.to_owned()).or_default();
            keys.insert(key, *count);
            if keys.len() > MOST_KEYS {
                *keys = HashMap::from([(None, *count)]);
            }
        } else if let Some(keys) = unrepeated.get_mut(function) {
            // A success repeats only those failures that came before it began.
            if key.is_none() {
                keys.retain(|_, failure| *failure > before);
            } else if keys.get(&key).is_some_and(|failure| *failure <= before) {
                keys.remove(&key);
            }
            if keys.is_empty() {
                unrepeated.remove(function);
            }
        }
        outcome
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_failures_take_bounded_memory_and_none_is_forgotten() {
        let quarantine = Quarantine::default();
        let keys = || (0..3 * MOST_KEYS).map(|number| blake3::hash(&number.to_le_bytes()).into());
        for key in keys() {
            let outcome = quarantine.attempt::<()>("f", Some(key), || Err(Error::new("down")));
            assert!(outcome.is_err());
        }
        assert!(quarantine.0.lock().unrepeated["f"].len() <= MOST_KEYS);
        assert!(keys().all(|key| quarantine.covers("f", key)));
        quarantine.attempt("f", None, || Ok(())).unwrap();
        assert!(!keys().any(|key| quarantine.covers("f", key)));
    }
}
