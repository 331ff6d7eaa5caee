//! Finding and removing all the entries of a function or a namespace.

use std::sync::Arc;

use redis::Value;

use super::client::{Client, IfDown, Request, Scanner};
use super::keys::{Call, KeyKind, Keyspace};
use super::scripts::CallKeys;
use crate::Digest;
use crate::Error;

/// A key that we wrote.
pub(super) struct ScannedKey {
    pub(super) name: Vec<u8>,
    pub(super) function: String,
    pub(super) fingerprint: Digest,
}

/// Visits, in batches, our keys of one kind: those of `function`, or of all.
pub(super) fn scan(
    scanner: &Scanner<'_>,
    keyspace: &Keyspace,
    kind: KeyKind,
    function: Option<&str>,
    mut visit: impl FnMut(Vec<ScannedKey>) -> Result<(), Error>,
) -> Result<(), Error> {
    let ours = |name: Vec<u8>| {
        let (function, fingerprint) = keyspace.parse(kind, &name)?;
        Some(ScannedKey {
            name,
            function,
            fingerprint,
        })
    };
    scanner.scan(&keyspace.pattern(kind, function), |names| {
        visit(names.into_iter().filter_map(ours).collect())
    })
}

/// Revokes the runs of `function`, or of all, and removes those of its entries that `choose` picks.
/// Gives the number removed.
///
/// Runs come first. One that the first scan misses has by then ended, so its entry is there for
/// the whole of the second. The function's mark would outdate it anyway, but it might replace a
/// later result, and callers would wait for its lease.
pub(super) fn clear(
    client: &Arc<Client>,
    keyspace: &Keyspace,
    function: Option<&str>,
    mut choose: impl FnMut(Vec<ScannedKey>) -> Result<Vec<ScannedKey>, Error>,
) -> Result<u64, Error> {
    let scanner = Scanner::begin(client)?;
    scan(&scanner, keyspace, KeyKind::Runs, function, |keys| {
        let calls = keys.iter().map(|key| Call {
            function: &key.function,
            key: key.fingerprint,
        });
        let calls: Vec<_> = calls.map(|call| CallKeys::new(keyspace, call)).collect();
        send(client, calls.iter().map(CallKeys::revoke)).map(drop)
    })?;
    let mut removed = 0;
    scan(&scanner, keyspace, KeyKind::Entry, function, |keys| {
        let keys = choose(keys)?;
        for reply in send(client, keys.iter().map(|key| Request::on(&key.name, "DEL")))? {
            match reply {
                Value::Int(count) => removed += u64::from(count > 0),
                _ => return Err(client.unexpected_reply()),
            }
        }
        Ok(())
    })?;
    scanner.confirm_nothing_moved()?;
    Ok(removed)
}

/// Fails unless every request succeeds.
pub(super) fn send<'a>(
    client: &Arc<Client>,
    requests: impl Iterator<Item = Request<'a>>,
) -> Result<Vec<Value>, Error> {
    let requests: Vec<_> = requests.collect();
    client
        .pipeline(&requests, IfDown::Try)
        .into_iter()
        .collect()
}
