//! What the `cachey` program needs to list and clear a namespace.

use std::collections::HashSet;
use std::time::{Duration, SystemTime};

use redis::Value;

use super::client::{Effort, Request, Survey};
use super::keys::Role;
use super::store::RedisStore;
use super::{Redis, sweep};
use crate::Error;
use crate::key::Fingerprint;
use crate::tier::envelope::{FIXED_LEN, Fixed};

/// One result in Redis.
#[derive(Clone, Debug)]
pub struct RedisEntry {
    /// As in `Stats`. Arbitrary text.
    pub function: String,
    /// The call's fingerprint.
    pub key: Fingerprint,
    /// The length of the whole envelope.
    pub bytes: u64,
    /// `None` when it is damaged or of a later format. The checksum is not verified.
    pub header: Option<RedisHeader>,
}

/// What an entry says about itself.
#[derive(Clone, Debug)]
pub struct RedisHeader {
    /// The version of the function's code.
    pub version: Fingerprint,
    /// How long the result took to compute.
    pub cost: Duration,
    /// When its `ttl` runs out.
    pub expires: Option<SystemTime>,
}

/// Visits each entry of the namespace once, in no order. Writes nothing.
///
/// # Errors
///
/// When a node cannot be reached or refuses.
pub fn list_redis(redis: &Redis, mut visit: impl FnMut(RedisEntry)) -> Result<(), Error> {
    let RedisStore {
        client, keyspace, ..
    } = RedisStore::new(redis);
    let mut seen = HashSet::new();
    let survey = Survey::begin(&client)?;
    sweep::scan(&survey, &keyspace, Role::Entry, None, |mut keys| {
        keys.retain(|key| seen.insert(blake3::hash(&key.name)));
        let requests = keys.iter().flat_map(|key| {
            let mut head = Request::on(&key.name, "GETRANGE");
            head.command.arg(0).arg(FIXED_LEN - 1);
            [head, Request::on(&key.name, "STRLEN")]
        });
        let replies = client.ask_all(&requests.collect::<Vec<_>>(), Effort::Insist);
        let replies = replies.into_iter().collect::<Result<Vec<_>, _>>()?;
        for (key, replies) in keys.into_iter().zip(replies.chunks(2)) {
            let [Value::BulkString(head), Value::Int(bytes)] = replies else {
                return Err(client.unexpected_reply());
            };
            if head.is_empty() || *bytes <= 0 {
                // It has gone since the scan.
                continue;
            }
            let bytes = bytes.unsigned_abs();
            let fixed = Fixed::parse(head).ok();
            let fixed = fixed.filter(|it| it.key == key.fingerprint && it.envelope_len() == bytes);
            visit(RedisEntry {
                function: key.function,
                key: key.fingerprint,
                bytes,
                header: fixed.map(|fixed| RedisHeader {
                    version: fixed.version,
                    cost: fixed.cost,
                    expires: fixed.expires,
                }),
            });
        }
        Ok(())
    })
}

/// Invalidates the function with exactly this name, or else the whole namespace, and gives the
/// number of entries removed. Runs under way do not publish afterwards. Other keys are left alone.
///
/// # Errors
///
/// When a node cannot be reached or refuses. Some entries may have been removed.
pub fn clear_redis(redis: &Redis, function: Option<&str>) -> Result<u64, Error> {
    RedisStore::new(redis).clear(function)
}
