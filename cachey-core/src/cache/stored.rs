//! A cache's use of its stores: counting and logging what they report.

use std::any::Any;

use cachey_store::{
    Accept, Access, Address, Claim, Declined, Error, Header, Lookup, Note, Stores, Tier,
};

use super::event::Event;
use super::function::Function;
use super::shared::Shared;
use super::stored_tiers::Warning;
use crate::codec::ValueCodec;
use crate::guarded::guarded;
use crate::key::DigestStore;

impl Shared {
    pub(super) fn stores(&self) -> &Stores {
        &self.stored.stores
    }

    pub(crate) fn has_stores(&self) -> bool {
        !self.stores().is_empty()
    }

    pub(crate) fn listens(&self) -> bool {
        self.stored.listens
    }

    /// Whether each result of `function` has an edge to its own call, by which another process's
    /// invalidation of that call finds it.
    #[inline]
    pub(crate) fn tracks_calls_of(&self, function: &Function) -> bool {
        function.has_entry()
            && !function.is_manual()
            && (self.listens() || (function.is_persisted() && self.has_stores()))
    }
}

/// These block. `None` means that there is no tier, or that the value's serde code panicked.
impl Shared {
    /// For invalidation, which must not report success for a folder that it could not open.
    pub(super) fn invalidate_stored<T>(
        &self,
        invalidate: impl FnOnce(&Stores) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let opened = self.stored.open().clone();
        opened.and(invalidate(self.stores()))
    }

    /// The disk's memory of input files. Only a `persist` function opens the folder for it, and
    /// with caching off nobody uses it.
    pub(crate) fn digests(&self, function: &Function) -> Option<&dyn DigestStore> {
        let is_open = match function.is_persisted() {
            true => self.is_enabled() && self.stored.open().is_ok(),
            // What it reads may become a `persist` function's dependency.
            false => self.is_enabled() && self.stored.is_open(),
        };
        is_open.then(|| self.stores().digests())?
    }

    pub(crate) fn look_stored(
        &self,
        function: &'static Function,
        address: &Address,
        access: Access,
        accept: Accept<'_>,
    ) -> Option<Lookup> {
        match self.stored.open() {
            Err(failure) if self.stored.lacks_folder => {
                self.take_note(function, Note::Fault(Tier::Disk, failure.clone()))
            }
            Ok(()) if !self.has_stores() => self.stored.warn_once(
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
        self.stores().contains(address)
    }

    /// Says whether no other process invalidated the key while the body ran, and gives a fault.
    pub(crate) fn publish(
        &self,
        function: &'static Function,
        claim: Claim,
        header: Header,
        value: &(dyn Any + Send + Sync),
        codec: ValueCodec,
    ) -> (bool, Option<Error>) {
        self.with_tiers(function, |tiers, notes| {
            let cost = header.cost;
            let is_current = tiers.publish(
                claim,
                header,
                &mut |limit| {
                    codec.encode(value, cost, limit).map_err(|why| {
                        let reason = self.stored.explain_refusal(function, &why);
                        match why.is_for_size() {
                            true => Declined::TooLarge(reason),
                            false => Declined::Unfit(reason),
                        }
                    })
                },
                notes,
            );
            let fault = notes.iter().find_map(|note| match note {
                Note::Fault(_, fault) => Some(fault.clone()),
                _ => None,
            });
            (is_current, fault)
        })
        .unwrap_or((true, None))
    }

    fn with_tiers<T>(
        &self,
        function: &'static Function,
        action: impl FnOnce(&Stores, &mut Vec<Note>) -> T,
    ) -> Option<T> {
        let tiers = Some(self.stores()).filter(|tiers| !tiers.is_empty())?;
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
