//! A cache's use of its stored tiers: opening them late, and counting and logging what they report.

use std::any::Any;
use std::collections::{HashMap, HashSet};

use once_cell::sync::OnceCell;

use super::event::Event;
use super::{Function, Shared, TierStats, settings};
use crate::Error;
use crate::codec::{Unstorable, ValueCodec};
use crate::guarded::guarded;
use crate::key::{FunctionId, Key, KeyWriter};
use crate::sync::Mutex;
use cachey_store::{Accept, Access, Address, Claim, Header, Lookup, Note, Stores, Tier};

/// Gives the tiers, and the reason if the disk tier is missing from them.
type Opener = Box<dyn FnOnce() -> Opened + Send>;
type Opened = (Stores, Option<Error>);

/// Each is logged once for a cache.
#[derive(Eq, Hash, PartialEq)]
enum Warning {
    NoStoredTier,
    Fault(Tier),
    NotStored(FunctionId, Tier),
    Panic(FunctionId),
    Advice(FunctionId),
}

pub(super) struct StoredTiers {
    opened: OnceCell<Opened>,
    opener: Mutex<Option<Opener>>,
    counts: Mutex<HashMap<(FunctionId, Tier), TierStats>>,
    warned: Mutex<HashSet<Warning>>,
}

impl StoredTiers {
    pub(super) fn given(tiers: Stores) -> Self {
        Self::new(OnceCell::with_value((tiers, None)), None)
    }

    /// Reads the variables now, and touches the folder when it is first needed.
    pub(super) fn from_environment() -> Self {
        let tiers = Stores::default();
        #[cfg(feature = "redis")]
        let tiers = {
            let mut tiers = tiers;
            if let Some(redis) = settings::redis() {
                tiers.set_redis(redis);
            }
            tiers
        };
        #[cfg(not(feature = "redis"))]
        settings::warn_of_unusable_redis();
        Self::new(OnceCell::new(), Some(with_default_disk(tiers)))
    }

    fn new(opened: OnceCell<Opened>, opener: Option<Opener>) -> Self {
        Self {
            opened,
            opener: Mutex::new(opener),
            counts: Mutex::new(HashMap::new()),
            warned: Mutex::new(HashSet::new()),
        }
    }

    fn open(&self) -> &Opened {
        self.opened.get_or_init(|| {
            let opener = self.opener.lock().take();
            opener.map(|open| open()).unwrap_or_default()
        })
    }

    pub(super) fn count(&self, function: &Function, tier: Tier, add: impl FnOnce(&mut TierStats)) {
        if tier != Tier::Memory {
            add(self.counts.lock().entry((function.id, tier)).or_default());
        }
    }

    pub(super) fn counts(&self) -> HashMap<(FunctionId, Tier), TierStats> {
        self.counts.lock().clone()
    }

    /// A type that can never be stored makes `persist` useless, so that is said even with no logger.
    fn explain_refusal(&self, function: &Function, why: &Unstorable) -> String {
        let Some(advice) = why.advice() else {
            return why.to_string();
        };
        let reason = format!(
            "{}. {advice}",
            why.to_string().replace(char::is_control, " ")
        );
        let is_heard = *settings::LOG || log::log_enabled!(target: "cachey", log::Level::Warn);
        if !is_heard && self.warned.lock().insert(Warning::Advice(function.id)) {
            settings::print(format_args!(
                "a result of `{}` was not stored: {reason}",
                function.name()
            ));
        }
        reason
    }

    fn warn_once(&self, warning: Warning, message: std::fmt::Arguments<'_>) {
        let is_new = self.warned.lock().insert(warning);
        if is_new {
            guarded(|| log::warn!(target: "cachey", "{message}"));
            if *settings::LOG {
                settings::print(message);
            }
        }
    }
}

#[cfg(feature = "disk")]
fn with_default_disk(mut tiers: Stores) -> Opener {
    // Made absolute now, since the working directory may change before the folder is needed.
    let dir = cachey_store::default_dir().and_then(|dir| std::path::absolute(dir).ok());
    let budget = settings::disk_budget();
    Box::new(move || {
        let failure = dir
            .ok_or_else(|| Error::new("this user has no cache folder: set CACHEY_DIR"))
            .and_then(|dir| crate::Disk::open(dir, budget))
            .map(|disk| tiers.set_disk(disk))
            .err();
        (tiers, failure)
    })
}

#[cfg(not(feature = "disk"))]
fn with_default_disk(tiers: Stores) -> Opener {
    Box::new(move || (tiers, None))
}

/// These block. `None` means that there is no tier, or that the value's serde code panicked.
impl Shared {
    /// For invalidation, which must not report success for a folder that it could not open.
    pub(super) fn invalidate_stored<T>(
        &self,
        invalidate: impl FnOnce(&Stores) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (tiers, failure) = self.stored.open();
        let outcome = invalidate(tiers);
        failure.clone().map_or(outcome, Err)
    }

    /// Digests the key's files, with the disk tier's memory of them if the function is `persist`.
    pub(crate) fn finish_key(&self, function: &Function, writer: KeyWriter) -> Key {
        let uses_disk = writer.reads_files() && function.is_persisted();
        writer.finish(uses_disk.then(|| self.stored.open().0.digests()).flatten())
    }

    /// A stage may feed a `persist` one, so it uses that memory too if the tiers are open already.
    /// With caching off it leaves the disk alone.
    pub(crate) fn finish_stage_key(&self, function: &Function, writer: KeyWriter) -> Key {
        match self.stored.opened.get() {
            _ if !self.is_enabled() => writer.finish(None),
            Some((tiers, _)) if writer.reads_files() => writer.finish(tiers.digests()),
            _ => self.finish_key(function, writer),
        }
    }

    pub(crate) fn look_stored(
        &self,
        function: &'static Function,
        address: &Address,
        access: Access,
        accept: Accept<'_>,
    ) -> Option<Lookup> {
        match self.stored.open() {
            (_, Some(failure)) => {
                self.take_note(function, Note::Fault(Tier::Disk, failure.clone()))
            }
            (tiers, None) if tiers.is_empty() => self.stored.warn_once(
                Warning::NoStoredTier,
                format_args!(
                    "`{}` is `persist`, but its cache has no stored tier: results stay in memory",
                    function.name()
                ),
            ),
            _ => {}
        }
        self.with_tiers(function, |tiers, notes| {
            tiers.look(address, access, accept, notes)
        })
    }

    pub(crate) fn peek_stored(
        &self,
        function: &'static Function,
        address: &Address,
        accept: Accept<'_>,
    ) -> Option<Tier> {
        self.with_tiers(function, |tiers, notes| tiers.peek(address, accept, notes))?
    }

    pub(crate) fn contains_stored(&self, address: &Address) -> bool {
        self.stored.open().0.contains(address)
    }

    pub(crate) fn explain_stored(&self, address: &Address) -> Option<String> {
        self.stored.open().0.explain(address)
    }

    /// False if another process invalidated the key while the body ran.
    pub(crate) fn publish(
        &self,
        function: &'static Function,
        claim: Claim,
        header: Header,
        value: &(dyn Any + Send + Sync),
        codec: ValueCodec,
    ) -> bool {
        self.with_tiers(function, |tiers, notes| {
            let cost = header.cost;
            let explain = |why| self.stored.explain_refusal(function, &why);
            let encode = &mut |limit| codec.encode(value, cost, limit).map_err(explain);
            tiers.publish(claim, header, encode, notes)
        })
        .unwrap_or(true)
    }

    fn with_tiers<T>(
        &self,
        function: &'static Function,
        action: impl FnOnce(&Stores, &mut Vec<Note>) -> T,
    ) -> Option<T> {
        let tiers = Some(&self.stored.open().0).filter(|tiers| !tiers.is_empty())?;
        let mut notes = Vec::new();
        let outcome = guarded(|| action(tiers, &mut notes));
        for note in notes {
            self.take_note(function, note);
        }
        if outcome.is_none() {
            self.stored.warn_once(
                Warning::Panic(function.id),
                format_args!(
                    "reading or writing a result of `{}` panicked",
                    function.name()
                ),
            );
        }
        outcome
    }

    fn take_note(&self, of: &'static Function, note: Note) {
        let function = of.name();
        match note {
            Note::Stored(tier) => {
                self.stored.count(of, tier, |counts| counts.stores += 1);
                self.emit(|| Event::Store { function, tier });
            }
            Note::NotStored(tier, why) => {
                self.stored.count(of, tier, |counts| counts.rejections += 1);
                self.stored.warn_once(
                    Warning::NotStored(of.id, tier),
                    format_args!(
                        "a result of `{function}` was not stored in the {tier} tier: {why}"
                    ),
                );
                self.emit(|| Event::Rejection { function, tier });
            }
            Note::Evicted(tier, entries) => {
                self.stored
                    .count(of, tier, |counts| counts.evictions += entries);
            }
            Note::Fault(tier, error) => {
                self.stored.count(of, tier, |counts| counts.faults += 1);
                self.stored.warn_once(
                    Warning::Fault(tier),
                    format_args!("the {tier} tier failed, and calls go on without it: {error}"),
                );
                self.emit(|| Event::TierFault {
                    function,
                    tier,
                    error,
                });
            }
        }
    }
}
