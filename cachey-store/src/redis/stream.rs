//! The log of invalidations as the server holds it: one capped stream for each namespace.
//!
//! An item has one field, whose name is the log's identity and whose value is an announcement. The
//! first item has an empty value, so that there is a position before any announcement.
//!
//! A read continues a position only if the item at that position is still there. Trimming takes the
//! oldest first, so then nothing after it is missing. Ids come from the server's clock, so a stream
//! that was emptied, or rolled back by a failover or a restart, does not use one again.

use std::sync::Arc;
use std::time::Duration;

use redis::{Value, cmd, from_redis_value};

use super::client::{Client, IfDown, Request};
use super::scripts::random;
use crate::Error;
use crate::invalidation::{Announcement, Batch, Position};

/// The most items that the server keeps.
const CAPACITY: usize = 10_000;
/// The most items in one reply, so that it fits in one timeout.
const PAGE: usize = 500;
/// The key expires only so that [`Stream::now`] can read the server's clock from it.
const LIFE_MILLIS: u64 = 20 * 365 * 24 * 3_600_000;
/// A count is an id's milliseconds, followed by this many bits of its sequence number.
const SEQUENCE_BITS: u32 = 20;

// A full server lets a script go on writing once it has begun, so `XTRIM` comes first.
const APPEND: &str = "redis.call('XTRIM', KEYS[1], 'MAXLEN', ARGV[1] - 1)
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
local log = last and last[2][1] or ARGV[2]
local id = last and last[1]
if not last then
  id = redis.call('XADD', KEYS[1], '*', log, '')
  redis.call('PEXPIRE', KEYS[1], ARGV[3])
end
if ARGV[4] then id = redis.call('XADD', KEYS[1], '*', log, ARGV[4]) end
return id";

pub(super) struct Stream {
    pub(super) client: Arc<Client>,
    pub(super) key: String,
}

struct Item {
    position: Position,
    /// `None` in the item that begins a log.
    announcement: Option<Announcement>,
}

impl Stream {
    /// Begins a log if there is none. Gives the count of its last item.
    pub(super) fn append(&self, item: Option<Announcement>, if_down: IfDown) -> Result<u64, Error> {
        let mut command = cmd("EVAL");
        command.arg((APPEND, 1, &self.key, CAPACITY));
        command.arg((format!("{:016x}", random()), LIFE_MILLIS));
        command.arg(item.map(|item| item.to_bytes().to_vec()));
        let key = self.key.as_bytes();
        let id = from_redis_value::<String>(self.client.send(&Request { key, command }, if_down)?);
        let count = id.ok().as_deref().and_then(count_of);
        count.ok_or_else(|| self.client.unexpected_reply())
    }

    /// What follows `after`, or the whole log if that position is lost. `None` if there is no log.
    ///
    /// `opened_at` is left at zero. `start` is that of the item which begins the log, if it is there.
    pub(super) fn read(&self, after: Option<Position>) -> Result<Option<Batch>, Error> {
        let mut batch = after.map(|head| Batch {
            head,
            start: 0,
            first: 0,
            continues: true,
            items: Vec::new(),
            opened_at: 0,
        });
        // Bounds the work when a stream grows, or is trimmed, faster than it can be read.
        for _ in 0..4 * CAPACITY / PAGE {
            let head = batch.as_ref().map(|batch| batch.head);
            let page = self.page(head)?;
            let first = page.first();
            let batch = match (&mut batch, first) {
                (Some(batch), Some(first)) if first.position == batch.head => batch,
                (Some(_), _) => {
                    batch = None;
                    continue;
                }
                (None, None) => return Ok(None),
                (None, Some(first)) => batch.insert(Batch {
                    head: first.position,
                    start: first.position.count,
                    first: first.position.count,
                    continues: false,
                    items: Vec::from_iter(first.counted()),
                    opened_at: 0,
                }),
            };
            batch
                .items
                .extend(page[1..].iter().filter_map(Item::counted));
            batch.head = page[page.len() - 1].position;
            if page.len() < PAGE {
                return Ok(Some(batch.clone()));
            }
        }
        Err(Error::new(
            "invalidations are being made faster than they can be read from Redis",
        ))
    }

    /// The items from `first` on, with that one.
    fn page(&self, first: Option<Position>) -> Result<Vec<Item>, Error> {
        let mut request = Request::on(self.key.as_bytes(), "XRANGE");
        request.command.arg((id_of(first), "+", "COUNT", PAGE));
        let reply = self.client.send(&request, IfDown::Skip)?;
        let items = reply
            .as_sequence()
            .map(|items| items.iter().map(Item::parse));
        let items = items.and_then(Iterator::collect);
        items.ok_or_else(|| self.client.unexpected_reply())
    }

    /// Whether an item came after `head` within `limit`, which the client's timeout must exceed.
    pub(super) fn wait(&self, head: Option<Position>, limit: Duration) -> Result<bool, Error> {
        let mut command = cmd("XREAD");
        command.arg(("COUNT", 1, "BLOCK", limit.as_millis() as u64));
        command.arg(("STREAMS", &self.key, id_of(head)));
        let key = self.key.as_bytes();
        Ok(self.client.send(&Request { key, command }, IfDown::Skip)? != Value::Nil)
    }

    /// The server's clock, in milliseconds. A user who can only read may not run `TIME`.
    pub(super) fn now(&self) -> Option<u64> {
        let requests = ["PEXPIRETIME", "PTTL"].map(|name| Request::on(self.key.as_bytes(), name));
        match self.client.pipeline(&requests, IfDown::Skip)[..] {
            [Ok(Value::Int(end @ 0..)), Ok(Value::Int(left @ 0..))] => (end - left).try_into().ok(),
            _ => None,
        }
    }
}

impl Item {
    fn parse(item: &Value) -> Option<Self> {
        let [Value::BulkString(id), Value::Array(fields)] = item.as_sequence()? else {
            return None;
        };
        let [Value::BulkString(log), Value::BulkString(value), ..] = &fields[..] else {
            return None;
        };
        Some(Self {
            position: Position {
                log: identity(log),
                count: count_of(str::from_utf8(id).ok()?)?,
            },
            announcement: (!value.is_empty()).then(|| Announcement::from_bytes(value)),
        })
    }

    fn counted(&self) -> Option<(u64, Announcement)> {
        Some((self.position.count, self.announcement?))
    }
}

/// Stands for `name`, and is never zero.
pub(super) fn identity(name: &[u8]) -> u64 {
    let hash = blake3::hash(name);
    u64::from_le_bytes(std::array::from_fn(|index| hash.as_bytes()[index])) | 1
}

/// Every item that was added at `millis` or later has a higher count.
pub(super) fn count_before(millis: u64) -> u64 {
    (millis << SEQUENCE_BITS).saturating_sub(1)
}

fn count_of(id: &str) -> Option<u64> {
    let (millis, sequence) = id.split_once('-')?;
    let (millis, sequence) = (millis.parse::<u64>().ok()?, sequence.parse::<u64>().ok()?);
    let fits = sequence >> SEQUENCE_BITS == 0 && millis.leading_zeros() >= SEQUENCE_BITS;
    fits.then_some(millis << SEQUENCE_BITS | sequence)
}

fn id_of(position: Option<Position>) -> String {
    let count = position.map_or(0, |position| position.count);
    format!(
        "{}-{}",
        count >> SEQUENCE_BITS,
        count % (1 << SEQUENCE_BITS)
    )
}
