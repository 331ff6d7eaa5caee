//! Early cutoff, and the check that a fingerprint still stands for one result.
//!
//! A stored stage has a second name, its content key, in which each input's fingerprint is replaced
//! by the digest of that input's result. The disk's table of digests leads from there to its entry.
//! What the table has lost only costs a run.

use std::collections::HashMap;

use super::evaluation::{Evaluation, StageValue};
use super::node::{Stage, tasks_in};
use super::product::AnyProduct;
use crate::key::{Fingerprint, Key};
use crate::record::Record;

/// What stands for each task, by its fingerprint.
pub(super) type Replacements = HashMap<[u8; 32], Fingerprint, foldhash::fast::RandomState>;

/// The fingerprint that `key` would have if these tasks in it had other fingerprints.
pub(super) fn fingerprint_with(key: &Key, tasks: &Replacements) -> Option<Fingerprint> {
    let encoding = key.encoding()?;
    let (mut replaced, mut found) = (encoding.to_vec(), 0);
    for (at, window) in encoding.windows(32).enumerate() {
        if let Some(replacement) = tasks.get(window) {
            replaced[at..][..32].copy_from_slice(&replacement.0);
            found += 1;
        }
    }
    let expected = tasks_in(key).filter(|node| tasks.contains_key(&node.fingerprint.0));
    // Any other count means that a fingerprint is also an argument in its own right.
    (found == expected.count()).then(|| Fingerprint(blake3::hash(&replaced).into()))
}

/// A stage's key in terms of its inputs' results.
pub(super) struct ContentKey {
    digest: [u8; 32],
    /// The same under the version that an earlier release gave the stage's label.
    earlier: Option<[u8; 32]>,
    /// The digest of each input's result, by its fingerprint.
    inputs: Replacements,
}

/// Where the table keeps the digest of the result that stored stages were made from.
fn result_of(task: [u8; 32]) -> [u8; 32] {
    blake3::derive_key("cachey result of a stage", &task)
}

impl Stage {
    /// `None` unless a folder stores this stage, and one of its inputs can be compared.
    pub(super) fn content_key(&self, evaluation: &Evaluation) -> Option<ContentKey> {
        self.key
            .encoding()
            .filter(|_| self.function.is_persisted())?;
        self.shared.digests(self.function)?;
        let mut inputs = Replacements::default();
        for node in tasks_in(&self.key) {
            let Some(stage) = node.stage() else { continue };
            let outcome = evaluation.finished(node.fingerprint);
            let outcome = outcome.filter(|outcome| outcome.uncacheable().is_none())?;
            if let Some(digest) = stage.digest(&outcome.value.product) {
                inputs.insert(node.fingerprint.0, digest);
            }
        }
        let arguments = fingerprint_with(&self.key, &inputs).filter(|_| !inputs.is_empty())?;
        let under = |version| {
            let call = self.function.fingerprint_under(version, arguments);
            blake3::derive_key("cachey content key of a stage", &call.0)
        };
        Some(ContentKey {
            digest: under(self.function.version()),
            earlier: self.function.earlier_version().map(under),
            inputs,
        })
    }

    /// The arguments of an earlier call whose inputs had equal results.
    pub(super) fn equal_call(&self, key: &ContentKey) -> Option<Fingerprint> {
        let table = self.shared.digests(self.function)?;
        let found = table.recall(&key.digest);
        (found.or_else(|| table.recall(&key.earlier?))).map(Fingerprint)
    }

    /// For a result that has just been stored.
    pub(super) fn remember(&self, key: &ContentKey, is_reusable: bool) {
        let Some(table) = self.shared.digests(self.function) else {
            return;
        };
        for (task, digest) in &key.inputs {
            table.remember(&result_of(*task), &digest.0);
        }
        // Last, so that thousands of inputs do not push it out of the table.
        if is_reusable {
            table.remember(&key.digest, &self.key.fingerprint().0);
        }
    }

    /// Serde may leave out what a function can see, unless the value has passed a store's checks.
    fn digest(&self, product: &AnyProduct) -> Option<Fingerprint> {
        let codec = self.options.codec.filter(|_| self.is_stored());
        (self.body).digest(product, &|value| self.shared.digest_of(value, codec?))
    }

    /// Reports a result that differs from the one that stored stages were made from.
    pub(super) fn check_against_stored(&self, product: &AnyProduct, record: Option<&Record>) {
        // Its later stages then carry the same reasons to change.
        if record.is_some_and(Record::can_change) {
            return;
        }
        let Some(table) = self.shared.digests(self.function) else {
            return;
        };
        let earlier = table.recall(&result_of(self.function.fingerprint(&self.key).0));
        if earlier.is_some_and(|earlier| self.digest(product).is_some_and(|it| it.0 != earlier)) {
            self.shared.report_unrepeatable(self.function);
        }
    }

    /// The same for the inputs that memory holds, which may have run before the folder was opened.
    pub(super) fn check_inputs_against_stored(&self) {
        for input in tasks_in(&self.key).filter_map(|node| node.stage()) {
            let (memory, slot) = (&input.shared.memory, input.function.slot(input.key.bytes()));
            let lasting = memory
                .find(slot)
                .filter(|it| it.record().is_none_or(|it| !it.can_change()));
            if let Some(value) = lasting.and_then(|it| it.cloned::<StageValue>()) {
                input.check_against_stored(&value.product, None);
            }
        }
    }
}
