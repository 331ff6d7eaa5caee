//! A cache's use of its stores.
//!
//! The global cache does not refer to any. The first function or invalidation that needs them says
//! how to make them, so the linker leaves their code out of a program that has neither.

use std::any::Any;
use std::sync::OnceLock;

use crate::terms::{Address, DigestStore};

use super::client::{Client, Hearer};
use super::function::Function;
use super::settings;
use super::shared::Shared;
use super::stores::{
    Loaded, Lookup, NoStores, Publication, Published, Purpose, Request, Stores, ValueCodec,
};
use crate::key::{Fingerprint, Key};

/// Makes the global cache's stores, if it has any.
pub type Connector = fn() -> Option<Box<dyn Stores>>;

static CONNECTOR: OnceLock<Connector> = OnceLock::new();

/// Has the global cache call `connector` when it is next used. Only the first call counts.
pub fn offer_stores(connector: Connector) {
    CONNECTOR.get_or_init(|| connector);
}

impl Shared {
    #[inline]
    fn connected(&self) -> Option<&dyn Stores> {
        match self.stores.get() {
            Some(stores) => stores.as_deref(),
            None => self.connect_if_offered(),
        }
    }

    #[cold]
    pub(super) fn connect_if_offered(&self) -> Option<&dyn Stores> {
        self.connect(CONNECTOR.get()?)
    }

    pub(super) fn connect(
        &self,
        make: impl FnOnce() -> Option<Box<dyn Stores>>,
    ) -> Option<&dyn Stores> {
        let subscribed = || {
            let stores = make()?;
            if !*settings::DISABLED {
                stores.subscribe(Hearer(self.this.clone()));
            }
            Some(stores)
        };
        self.stores.get_or_init(subscribed).as_deref()
    }

    pub(super) fn stores(&self) -> &dyn Stores {
        self.connected().unwrap_or(&NoStores)
    }

    pub(crate) fn has_stores(&self) -> bool {
        self.connected().is_some()
    }

    /// Whether it is told of other machines' invalidations.
    pub(crate) fn listens(&self) -> bool {
        self.connected().is_some_and(Stores::listens)
    }

    fn client(&self, function: &'static Function) -> Client<'_> {
        Client {
            shared: self,
            function,
        }
    }
}

/// These block.
impl Shared {
    /// The stores' memory of input files. Only a `persist` function has a folder made for it, though
    /// what any other reads may become such a function's dependency. With caching off nobody uses it.
    pub(crate) fn digests(&self, function: &Function) -> Option<&dyn DigestStore> {
        let stores = self.connected().filter(|_| self.is_enabled())?;
        stores.digests(function.is_persisted())
    }

    pub(crate) fn ask_stores(
        &self,
        function: &'static Function,
        codec: ValueCodec,
        requests: Vec<Request<'_>>,
        purpose: Purpose,
    ) -> Vec<Lookup> {
        (self.stores()).look(self.client(function), codec, requests, purpose)
    }

    /// A fresh result for the request, from the call whose key has the fingerprint `at`: itself, or one
    /// that is known to give the same.
    pub(crate) fn peek_stores(
        &self,
        function: &'static Function,
        codec: ValueCodec,
        request: &Request<'_>,
        at: Fingerprint,
    ) -> Option<Loaded> {
        let key = request.key;
        let (stores, address) = (self.connected()?, function.address_of(at)?);
        let earlier = || match at == key.fingerprint() {
            true => function.earlier_address(key),
            false => function.address_under(function.earlier_version()?, at),
        };
        let peek = |address| stores.peek(self.client(function), codec, request, &address);
        peek(address).or_else(|| peek(earlier()?))
    }

    pub(crate) fn contains_stored(&self, function: &'static Function, key: &Key) -> bool {
        let contains = |address: Address| self.stores().contains(&address);
        function.address(key).is_some_and(contains)
            || function.earlier_address(key).is_some_and(contains)
    }

    pub(crate) fn publish_all(
        &self,
        function: &'static Function,
        codec: ValueCodec,
        results: Vec<Publication<'_>>,
    ) -> Vec<Published> {
        self.stores().publish(self.client(function), codec, results)
    }

    pub(crate) fn digest_of(
        &self,
        value: &(dyn Any + Send + Sync),
        codec: ValueCodec,
    ) -> Option<Fingerprint> {
        self.stores().digest(codec, value).map(Fingerprint)
    }
}
