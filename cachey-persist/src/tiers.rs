//! A list of stores, as a cache sees it.

use std::any::Any;
use std::sync::OnceLock;

use cachey_core::guarded::guarded;
use cachey_core::stored::{
    self, Client, Hearer, Loaded, Lookup, Publication, Published, Purpose, Request, ValueCodec,
};
use cachey_store::{Address, Digest, DigestStore, Error, Note, Outline, Stores, Subject, Tier};

use crate::codec::Format;
use crate::{lookup, publication};

type Creator = Box<dyn Fn() -> Result<(), Error> + Send + Sync>;

/// The stores of one cache.
#[derive(Default)]
pub struct Tiers {
    /// Nearest first.
    pub stores: Stores,
    /// Whether one of them reports other machines' invalidations.
    pub listens: bool,
    /// Makes a store that should leave no trace until a result or an invalidation needs it.
    pub create: Option<Creator>,
    /// A tier that should be in the list and is not, with the reason.
    pub missing: Option<(Tier, Error)>,
    created: OnceLock<Result<(), Error>>,
}

impl Tiers {
    /// `None` if there is nothing to ask.
    #[must_use]
    pub fn boxed(self) -> Option<Box<dyn stored::Stores>> {
        let is_needed = !self.stores.is_empty() || self.missing.is_some();
        is_needed.then(|| Box::new(self) as _)
    }

    fn open(&self) -> Result<(), Error> {
        let create = || self.create.as_ref().map_or(Ok(()), |create| create());
        self.created.get_or_init(create).clone()?;
        (self.missing.as_ref()).map_or(Ok(()), |(_, why)| Err(why.clone()))
    }

    fn open_for(&self, client: Client<'_>) {
        // A store that could not be made reports its own faults.
        let _ = self.open();
        if let Some((tier, why)) = &self.missing {
            client.take_note(Note::Fault(*tier, why.clone()));
        }
    }

    /// Runs `action`, and passes on what the stores had to say. `None` if it panicked.
    pub(crate) fn noting<T>(
        &self,
        client: Client<'_>,
        action: impl FnOnce(&Stores, &mut Vec<Note>) -> T,
    ) -> Option<T> {
        let mut notes = Vec::new();
        let outcome = guarded(|| action(&self.stores, &mut notes));
        notes.into_iter().for_each(|note| client.take_note(note));
        if outcome.is_none() {
            client.warn_of_panic();
        }
        outcome
    }
}

impl stored::Stores for Tiers {
    fn look(
        &self,
        client: Client<'_>,
        codec: ValueCodec,
        requests: Vec<Request<'_>>,
        purpose: Purpose,
    ) -> Vec<Lookup> {
        self.open_for(client);
        lookup::look(self, client, Format::of(codec), requests, purpose)
    }

    fn peek(
        &self,
        client: Client<'_>,
        codec: ValueCodec,
        request: &Request<'_>,
        address: &Address,
    ) -> Option<Loaded> {
        lookup::peek(self, client, Format::of(codec), request, address)
    }

    fn publish(
        &self,
        client: Client<'_>,
        codec: ValueCodec,
        results: Vec<Publication<'_>>,
    ) -> Vec<Published> {
        publication::publish(self, client, Format::of(codec), results)
    }

    fn contains(&self, address: &Address) -> bool {
        self.stores.contains(address)
    }

    fn digest(&self, codec: ValueCodec, value: &(dyn Any + Send + Sync)) -> Option<Digest> {
        Format::of(codec).digest(value)
    }

    fn digests(&self, may_create: bool) -> Option<&dyn DigestStore> {
        let is_open = may_create || self.create.is_none() || self.created.get().is_some();
        (is_open && self.open().is_ok()).then(|| self.stores.digests())?
    }

    fn subscribe(&self, hearer: Hearer) {
        (self.stores).subscribe(Box::new(move |heard| hearer.hear(heard)));
    }

    fn listens(&self) -> bool {
        self.listens
    }

    fn announce(&self, subject: Subject, cause: u64) -> Result<(), Error> {
        self.stores.announce(subject, cause)
    }

    // These two must not report success for a store that could not be made.

    fn invalidate(&self, address: &Address) -> Result<bool, Error> {
        self.open().and(self.stores.invalidate(address))
    }

    fn invalidate_function(&self, name: &str) -> Result<u64, Error> {
        self.open().and(self.stores.invalidate_function(name))
    }

    fn function_names(&self) -> Vec<String> {
        self.stores.function_names()
    }

    fn explain(&self, address: &Address) -> Option<String> {
        self.stores.explain(address)
    }

    fn outlines(&self, address: &Address) -> Vec<Outline> {
        self.stores.outlines(address)
    }
}
