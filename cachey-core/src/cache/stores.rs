//! The one trait through which a cache reaches its stores, and what passes through it.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use crate::terms::{Access, Address, Digest, DigestStore, Error, Fate, Outline, Subject, Tier};

use super::client::{Client, Hearer};
use crate::key::Key;
use crate::record::{Origin, Record};

/// Something of the stores' that a caller holds for them. Dropping it releases any lock or lease.
pub type Token = Box<dyn Any + Send + Sync>;

/// How to store the values of one type. Only the stores know what it holds.
#[derive(Clone, Copy)]
pub struct ValueCodec(pub &'static (dyn Any + Send + Sync));

/// A cache's stores, taken together.
///
/// Every method may block. None waits for another process or panics, and answers come in the order
/// of the requests. The provided ones are those of a cache that has no store.
pub trait Stores: Send + Sync {
    /// Gives each result, or else what `Purpose` asks for.
    fn look(
        &self,
        client: Client<'_>,
        _: ValueCodec,
        requests: Vec<Request<'_>>,
        _: Purpose,
    ) -> Vec<Lookup> {
        client.warn_of_no_store();
        requests.iter().map(|_| Lookup::NOTHING).collect()
    }

    /// Reads the result at `address` with no lease, and without counting a use.
    fn peek(&self, _: Client<'_>, _: ValueCodec, _: &Request<'_>, _: &Address) -> Option<Loaded> {
        None
    }

    /// Stores each result, unless it has been invalidated since its lease was taken.
    fn publish(&self, _: Client<'_>, _: ValueCodec, _: Vec<Publication<'_>>) -> Vec<Published> {
        Vec::new()
    }

    /// Whether a store seems to hold the result. Nothing is verified.
    fn contains(&self, _: &Address) -> bool {
        false
    }

    /// Equal only for values that no function can tell apart, in any process.
    fn digest(&self, _: ValueCodec, _value: &(dyn Any + Send + Sync)) -> Option<Digest> {
        None
    }

    /// Where the digests of files and results are kept. A store that has yet to be made is made
    /// only if the caller `may_create` it.
    fn digests(&self, _may_create: bool) -> Option<&dyn DigestStore> {
        None
    }

    /// Has `hearer` told of what other caches invalidate from now on.
    fn subscribe(&self, _hearer: Hearer) {}

    /// Whether that includes the caches of other machines.
    fn listens(&self) -> bool {
        false
    }

    /// Invalidates all that rests on the subject, but for what the refresh `cause` made.
    fn announce(&self, _: Subject, _cause: u64) -> Result<(), Error> {
        Ok(())
    }

    /// Announces the call and removes its result. Says whether any store had it.
    fn invalidate(&self, _: &Address) -> Result<bool, Error> {
        Ok(false)
    }

    /// The same for a function. Gives the number of results removed.
    fn invalidate_function(&self, _name: &str) -> Result<u64, Error> {
        Ok(0)
    }

    /// The functions that have stored results.
    fn function_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Why a lookup just missed, unless that is only because the arguments are new.
    fn explain(&self, _: &Address) -> Option<String> {
        None
    }

    /// The outlines of stored results of the same function and code, oldest first.
    fn outlines(&self, _: &Address) -> Vec<Outline> {
        Vec::new()
    }
}

/// The empty list.
pub(super) struct NoStores;

impl Stores for NoStores {}

/// What the caller does about a result that no store has.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Purpose {
    /// It computes it now, and so needs the lease.
    Compute,
    /// It asks again later. In place of a lease comes anything that it should bring as its `waiting`.
    Survey,
}

/// One key that a miss asks the stores for.
pub struct Request<'a> {
    pub(crate) key: &'a Key,
    pub(crate) origin: Origin<'a>,
    /// How it treats the stored result, and other processes that compute it.
    pub access: Access,
    /// The call's own, if that does not depend on the value.
    pub(crate) ttl: Option<Duration>,
    /// How long past its `ttl` a value is of use.
    pub(crate) stale: Duration,
    /// False for a caller that only looks, and so cannot verify a result by running the body.
    pub may_run: bool,
    /// From the last [`Lookup::Busy`].
    pub waiting: Option<Token>,
}

/// The answer to a [`Request`].
pub enum Lookup {
    /// A store had a result.
    Found(Loaded),
    /// Another process is computing it.
    Busy {
        /// When to ask again.
        pause: Duration,
        /// For the next request.
        waiting: Token,
    },
    /// The caller computes.
    Absent {
        /// The right to publish the result.
        lease: Option<Token>,
        /// Why an earlier result was of no use.
        reason: Option<String>,
    },
}

impl Lookup {
    /// From no store, or from one that failed.
    pub const NOTHING: Self = Self::Absent {
        lease: None,
        reason: None,
    };
}

/// A stored result, with its original cost and expiry.
pub struct Loaded {
    /// Of the codec's type.
    pub value: Box<dyn Any + Send + Sync>,
    pub(crate) record: Option<Arc<Record>>,
    pub(crate) cost: Duration,
    /// Where it was.
    pub tier: Tier,
    pub(crate) stored_bytes: u64,
}

/// A result for the stores.
pub struct Publication<'a> {
    pub(crate) key: &'a Key,
    /// From [`Lookup::Absent`].
    pub lease: Token,
    /// Of the codec's type.
    pub value: &'a (dyn Any + Send + Sync),
    pub(crate) record: Option<&'a Record>,
    pub(crate) origin: Origin<'a>,
    /// How long it took to compute.
    pub cost: Duration,
    /// Why an earlier result was of no use.
    pub(crate) reason: Option<String>,
}

/// What became of a [`Publication`].
pub struct Published {
    /// Whether it may be kept in memory.
    pub fate: Fate,
    /// The first failure of a store.
    pub fault: Option<Error>,
}

impl Published {
    /// For one that no store was offered.
    pub const WITHHELD: Self = Self {
        fate: Fate::Current,
        fault: None,
    };
}
