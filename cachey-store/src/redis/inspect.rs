//! What the `cachey` program needs to list and clear a namespace.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::Duration;

use redis::Value;

use super::client::{Client, Request, Scanner};
use super::keys::KeyKind;
use super::settings::Redis;
use super::store::RedisStore;
use super::sweep::{self, ScannedKey};
use crate::Digest;
use crate::Error;
use crate::envelope::{Flaw, PREFIX_LEN, Prefix};
use crate::invalidation::{Announcement, Heard, Log, Subject};
use cachey_core::terms::NameHash;

/// One result in Redis.
#[derive(Clone, Debug)]
pub struct RedisEntry {
    /// As in `Stats`. Arbitrary text.
    pub function: String,
    /// The call's fingerprint.
    pub key: Digest,
    /// The length of the whole envelope.
    pub bytes: u64,
    /// Its header says that a later release wrote it.
    pub is_of_later_format: bool,
    /// `None` when it is damaged or of a later format. The checksum is not verified.
    pub header: Option<RedisHeader>,
}

/// What an entry says about itself.
#[derive(Clone, Debug)]
pub struct RedisHeader {
    /// The version of the function's code.
    pub version: Digest,
    /// How long the result took to compute.
    pub cost: Duration,
    /// Whether its `ttl` has run out.
    pub has_expired: bool,
}

/// Visits each entry of the namespace once, in no order. Writes nothing.
///
/// # Errors
///
/// When a node cannot be reached or refuses.
pub fn list_redis(redis: &Redis, mut visit: impl FnMut(RedisEntry)) -> Result<(), Error> {
    let store = RedisStore::new(redis);
    let mut seen = HashSet::new();
    let scanner = Scanner::begin(&store.client)?;
    sweep::scan(
        &scanner,
        &store.keyspace,
        KeyKind::Entry,
        None,
        |mut keys| {
            keys.retain(|key| seen.insert(blake3::hash(&key.name)));
            let entries = describe(&store.client, &keys)?;
            entries.into_iter().flatten().for_each(&mut visit);
            Ok(())
        },
    )
}

/// Invalidates the function with exactly this name, or else the whole namespace, and gives the
/// number of entries removed. Runs under way do not publish afterwards. Other keys, and entries of
/// a later format, are left alone. Every machine hears of it.
///
/// # Errors
///
/// When a node cannot be reached or refuses. Some entries may have been removed.
pub fn clear_redis(redis: &Redis, function: Option<&str>) -> Result<u64, Error> {
    let store = RedisStore::new(redis);
    let mut announced = BTreeSet::new();
    let mut announce = |name: &str| -> Result<(), Error> {
        let name = NameHash::of(name);
        if announced.insert(name) {
            let function = Heard::Subject(Subject::Function(name));
            (store.listener).append(&[Announcement::anonymous(function)])?;
        }
        Ok(())
    };
    match function {
        Some(name) => announce(name)?,
        // A gap covers the functions that have results only in machines' memories.
        None => (store.listener).append(&[Announcement::anonymous(Heard::Gap)])?,
    }
    sweep::clear(&store.client, &store.keyspace, function, |mut keys| {
        keys.iter().try_for_each(|key| announce(&key.function))?;
        let mut entries = describe(&store.client, &keys)?.into_iter();
        keys.retain(|_| {
            entries
                .next()
                .flatten()
                .is_some_and(|it| !it.is_of_later_format)
        });
        Ok(keys)
    })
}

/// One for each key, and `None` where it has gone.
fn describe(client: &Arc<Client>, keys: &[ScannedKey]) -> Result<Vec<Option<RedisEntry>>, Error> {
    let requests = keys.iter().flat_map(|key| {
        let mut head = Request::on(&key.name, "GETRANGE");
        head.command.arg(0).arg(PREFIX_LEN - 1);
        [
            head,
            Request::on(&key.name, "STRLEN"),
            Request::on(&key.name, "EXISTS"),
        ]
    });
    let replies = sweep::send(client, requests)?;
    let describe = |(key, replies): (&ScannedKey, &[Value])| {
        let [
            Value::BulkString(head),
            Value::Int(bytes),
            Value::Int(exists),
        ] = replies
        else {
            return Err(client.unexpected_reply());
        };
        let bytes = bytes.unsigned_abs();
        let fixed = Prefix::parse(head);
        Ok((*exists > 0).then(|| RedisEntry {
            function: key.function.clone(),
            key: key.fingerprint,
            bytes,
            is_of_later_format: matches!(fixed, Err(Flaw::LaterFormat(_))),
            header: fixed
                .ok()
                .filter(|fixed| fixed.key == key.fingerprint && fixed.envelope_len() == bytes)
                .map(|fixed| RedisHeader {
                    version: fixed.version,
                    cost: fixed.cost,
                    has_expired: fixed.has_expired(),
                }),
        }))
    };
    keys.iter().zip(replies.chunks(3)).map(describe).collect()
}
