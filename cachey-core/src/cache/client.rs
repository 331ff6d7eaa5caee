//! What the stores may ask of a cache. A program that has no store links none of it.

use std::any::Any;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use crate::terms::{Address, Facts, Heard, Note, Outline, Subject, Tier};

use super::event::Event;
use super::function::Function;
use super::reports::Warning;
use super::settings;
use super::shared::Shared;
use super::stores::{Loaded, Publication, Request};
use crate::key::{Fingerprint, Key};
use crate::record::{Edge, Origin, Record, lacks_paths};

/// One function of one cache, for which the stores are working.
#[derive(Clone, Copy)]
pub struct Client<'a> {
    pub(super) shared: &'a Shared,
    pub(super) function: &'static Function,
}

/// Where the stores report others' invalidations. It does not keep the cache alive.
pub struct Hearer(pub(super) Weak<Shared>);

impl Hearer {
    /// Call it with no lock held.
    pub fn hear(&self, heard: Heard) {
        if let Some(shared) = self.0.upgrade() {
            shared.hear(heard);
        }
    }
}

/// A stored result that can answer a request, once it has been decoded.
pub struct Usable {
    record: Option<Arc<Record>>,
    cost: Duration,
}

impl Usable {
    /// `stored_bytes` is the length of the value's encoding.
    #[must_use]
    pub fn with(self, value: Box<dyn Any + Send + Sync>, tier: Tier, stored_bytes: u64) -> Loaded {
        Loaded {
            value,
            record: self.record,
            cost: self.cost,
            tier,
            stored_bytes,
        }
    }
}

impl Request<'_> {
    /// Where its result is stored.
    #[must_use]
    pub fn address(&self, client: Client<'_>) -> Option<Address> {
        client.function.address(self.key)
    }

    /// Where an earlier release would have stored it, unless the call replaces what is stored.
    #[must_use]
    pub fn earlier_address(&self, client: Client<'_>) -> Option<Address> {
        (!self.access.replaces()).then(|| client.function.earlier_address(self.key))?
    }

    /// Whether a stored result still holds. It may read files.
    ///
    /// # Errors
    ///
    /// If it does not, with any reason that the stores would not know.
    pub fn judge(&self, client: Client<'_>, mut facts: Facts) -> Result<Usable, Option<String>> {
        if let Some(ttl) = self.ttl {
            shorten(&mut facts, ttl, self.stale).ok_or(None)?;
        }
        let origin = Origin {
            own: self.origin.own.clone(),
            ..self.origin
        };
        let record = Record::of_stored(&facts, origin).map_err(Some)?;
        if let Some(record) = &record {
            let clock = &client.shared.clock;
            if !record.is_fresh(clock) && !record.is_within(self.stale, clock) {
                return Err(None);
            }
            if let Some(file) = record.changed_file(client.shared.digests(client.function)) {
                return Err(Some(format!("{:?} changed", file.path())));
            }
        }
        if lacks_paths(record.as_deref(), self.key) {
            return Err(Some(
                "the stored result does not list a file in its key".to_owned(),
            ));
        }
        let cost = facts.cost;
        Ok(Usable { record, cost })
    }
}

/// Holds a result to a `ttl` that was added or shortened since it was stored, as it may be under a
/// label. `None` if it had none, and its age is unknown.
fn shorten(facts: &mut Facts, ttl: Duration, stale: Duration) -> Option<()> {
    let was_fresh_until = facts.fresh_until.or(facts.expires);
    let made = facts.made.or(was_fresh_until.map(|_| SystemTime::now()))?;
    let sooner = |limit: &SystemTime| was_fresh_until.is_none_or(|before| *limit < before);
    if let Some(limit) = made.checked_add(ttl).filter(sooner) {
        let ends = [facts.expires, limit.checked_add(stale)];
        (facts.fresh_until, facts.expires) = (Some(limit), ends.into_iter().flatten().min());
    }
    Some(())
}

impl Publication<'_> {
    /// Where an earlier release would have stored it.
    #[must_use]
    pub fn earlier_address(&self, client: Client<'_>) -> Option<Address> {
        client.function.earlier_address(self.key)
    }

    /// What to store beside the value.
    #[must_use]
    pub fn describe(&self, client: Client<'_>) -> (Facts, Outline) {
        let mut facts = Facts {
            cost: self.cost,
            made: Some(SystemTime::now()),
            cause: self.origin.cause,
            ..Facts::default()
        };
        if let Some(record) = self.record {
            record.describe(&mut facts, &self.origin, |edge| client.is_unheard(edge));
        }
        (facts, client.outline(self.key, self.reason.clone()))
    }
}

impl Client<'_> {
    fn outline(self, key: &Key, reason: Option<String>) -> Outline {
        Outline {
            reason,
            ..self.function.outline(key)
        }
    }

    /// Another cache's invalidations, and changes to manual entries, stay within the process.
    fn is_unheard(self, edge: &Edge) -> bool {
        !Arc::ptr_eq(&edge.cache, &self.shared.invalidations)
            || edge.subject.coarsened() == Subject::AnyCall(Function::manual().name_hash)
    }

    /// The cache's limit on a wait for another's run.
    #[must_use]
    pub fn max_wait(self) -> Option<Duration> {
        self.shared.max_wait
    }

    /// A result that took less is not kept.
    #[must_use]
    pub fn min_cost(self) -> Duration {
        Duration::from_nanos(self.shared.min_nanos)
    }

    /// Zero until a notable run of the function has been seen.
    #[must_use]
    pub fn typical_run(self) -> Duration {
        self.function.typical_run()
    }

    /// Whether `CACHEY_VERIFY` picks the next stored hit.
    #[must_use]
    pub fn wants_verifying(self) -> bool {
        let draw = || (Fingerprint::token() >> 11) as f64 / (1_u64 << 53) as f64;
        *settings::VERIFY > 0.0 && draw() <= *settings::VERIFY
    }

    /// Says that a result which `CACHEY_VERIFY` picked came out otherwise.
    pub fn report_difference(self) {
        settings::print(format_args!(
            "`{}` gave a result that differs from the stored one: it reads something outside its key, or is not deterministic",
            self.function.name()
        ));
    }

    /// A type that can never be stored makes `persist` useless, so that is said even with no logger.
    pub fn report_unstorable_type(self, reason: &str) {
        let is_heard = *settings::LOG || log::log_enabled!(target: "cachey", log::Level::Warn);
        if !is_heard && (self.shared.reports).is_first(Warning::Advice(self.function.id)) {
            let name = self.function.name();
            settings::print(format_args!(
                "a result of `{name}` was not stored: {reason}"
            ));
        }
    }

    /// Says that the work for this function panicked.
    pub fn warn_of_panic(self) {
        let name = self.function.name();
        self.shared.reports.warn_once(
            Warning::Panic(self.function.id),
            format_args!("reading or writing a result of `{name}` panicked"),
        );
    }

    pub(super) fn warn_of_no_store(self) {
        let name = self.function.name();
        self.shared.reports.warn_once(
            Warning::NoStoredTier,
            format_args!(
                "`{name}` is `persist`, but its cache has no stored tier: results stay in memory"
            ),
        );
    }

    /// Counts and logs what a store did.
    pub fn take_note(self, note: Note) {
        let (shared, reports) = (self.shared, &self.shared.reports);
        let (of, function) = (self.function, self.function.name());
        match note {
            Note::Stored(tier) => {
                reports.count(of, tier, |counts| counts.stores += 1);
                shared.emit(|| Event::Store { function, tier });
            }
            Note::NotStored(tier, why) => {
                reports.count(of, tier, |counts| counts.rejections += 1);
                reports.warn_once(
                    Warning::NotStored(of.id, tier),
                    format_args!(
                        "a result of `{function}` was not stored in the {tier} tier: {why}"
                    ),
                );
                shared.emit(|| Event::Rejection { function, tier });
            }
            Note::Evicted(tier, entries) => {
                reports.count(of, tier, |counts| counts.evictions += entries);
            }
            Note::Fault(tier, error) => {
                reports.count(of, tier, |counts| counts.faults += 1);
                reports.warn_once(
                    Warning::Fault(tier),
                    format_args!("the {tier} tier failed, and calls go on without it: {error}"),
                );
                shared.emit(|| Event::TierFault {
                    function,
                    tier,
                    error,
                });
            }
        }
    }
}
