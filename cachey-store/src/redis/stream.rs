//! The log of invalidations as the server holds it: one capped stream for each namespace.
//!
//! The marks are in the same stream, in an item that sums up what was trimmed. So no eviction,
//! snapshot or move between nodes can part the two. `docs/internals/redis.md` has the layout.
//!
//! A read continues a cursor only if the item at that place is still there. Trimming takes the
//! oldest first, so then nothing after it is missing. Ids come from the server's clock, so a stream
//! that was emptied, or rolled back by a failover or a restart, does not use one again.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use redis::{Cmd, Value, cmd, from_redis_value};

use super::client::{Client, IfDown, Request};
use super::facts::{ServerFacts, Witness};
use crate::Error;
use crate::encoding::Input;
use crate::invalidation::{Announcement, Base, Batch, Cursor, Mark, Marks, Slot, random};

/// The most items in one reply, so that it fits in one timeout.
const PAGE: usize = 500;
/// Bounds the work when a stream grows, or is trimmed, faster than it can be read.
const MAX_PAGES: usize = 200;
/// A count is an id's milliseconds, followed by this many bits of its sequence number.
const SEQUENCE_BITS: u32 = 20;
/// The value of an item that announces nothing. That of the first item of a log is empty.
const NOTHING: &[u8] = b"-";

// A full server lets a script go on writing once it has begun, so `PERSIST` comes first. It also
// takes away the expiry of release 0.1.1, under which the `volatile-` policies evict the key.
macro_rules! last_item {
    () => {
        "redis.call('PERSIST', KEYS[1])
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
local log, run = last and last[2][1] or ARGV[1], last and last[2][4] or ''
"
    };
}

const APPEND: &str = concat!(
    last_item!(),
    "local id
if not last then redis.call('XADD', KEYS[1], '*', log, '', 'run', run) end
for i = 2, #ARGV do id = redis.call('XADD', KEYS[1], '*', log, ARGV[i], 'run', run) end
return {id, redis.call('XLEN', KEYS[1])}"
);

// Only the first of those who saw the same witness replaces it.
const WITNESS: &str = concat!(
    last_item!(),
    "if not last or run == ARGV[2] then
  redis.call('XADD', KEYS[1], '*', log, last and ARGV[4] or '', 'run', ARGV[3])
end"
);

const TRIM: &str = concat!(
    last_item!(),
    "if redis.call('XRANGE', KEYS[1], ARGV[2], ARGV[2])[1] then
  redis.call('XADD', KEYS[1], '*', log, '-', 'run', run, 'marks', ARGV[3])
  redis.call('XTRIM', KEYS[1], 'MINID', ARGV[2])
end"
);

pub(super) struct Stream {
    pub(super) client: Arc<Client>,
    pub(super) key: String,
    /// The fewest announcements that trimming leaves.
    length: usize,
    /// The server does not let this user run `INFO`.
    is_reticent: AtomicBool,
}

/// What one read gave.
pub(super) struct Contents {
    /// `None` if there is no log. A base's `opened_at` and `is_late` are left to the caller.
    pub(super) batch: Option<Batch>,
    /// That of the last item.
    pub(super) witness: Option<Witness>,
    pub(super) server: Option<ServerFacts>,
}

struct Item {
    log: u64,
    count: u64,
    value: Vec<u8>,
    witness: Option<Witness>,
    /// The count of an earlier item, and the marks as of that one.
    summary: Option<(u64, Marks)>,
}

impl Stream {
    pub(super) fn new(client: Arc<Client>, key: String, length: usize) -> Self {
        Self {
            client,
            key,
            length,
            is_reticent: AtomicBool::new(false),
        }
    }

    /// How far past its length the stream grows between trimmings.
    fn slack(&self) -> usize {
        self.length.div_ceil(4)
    }

    pub(super) fn capacity(&self) -> usize {
        self.length + 2 * self.slack()
    }

    /// Begins a log if there is none. Gives the count of its last item.
    pub(super) fn append(&self, items: &[Announcement], if_down: IfDown) -> Result<u64, Error> {
        let mut last = 0;
        for items in items.chunks(PAGE) {
            let values: Vec<_> = items.iter().map(|it| it.to_bytes().to_vec()).collect();
            let reply = self.run(APPEND, if_down, |command| command.arg(values))?;
            let reply = from_redis_value::<(String, usize)>(reply).ok();
            let (count, len) = (reply.and_then(|(id, len)| Some((count_of(&id)?, len))))
                .ok_or_else(|| self.client.unexpected_reply())?;
            last = count;
            // It falls to one writer in a while. If that fails, it falls to a later one.
            let turn = |len: usize| len.saturating_sub(self.length) / self.slack();
            if turn(len) != turn(len.saturating_sub(items.len())) {
                let _ = self.trim();
            }
        }
        Ok(last)
    }

    /// Says that `server` holds the log in place of `last`, and begins one if there is none.
    pub(super) fn witness(
        &self,
        last: Option<Witness>,
        server: Option<&ServerFacts>,
    ) -> Result<(), Error> {
        let is_gap = last
            .zip(server)
            .is_some_and(|(last, it)| it.may_lack_the_end(last));
        let gap = Announcement::anonymous(crate::Heard::Gap).to_bytes();
        let value = if is_gap { &gap[..] } else { NOTHING };
        let text = |it: Option<Witness>| it.map(Witness::to_text).unwrap_or_default();
        let arguments = (text(last), text(server.map(ServerFacts::witness)), value);
        (self.run(WITNESS, IfDown::Skip, |command| command.arg(arguments))).map(drop)
    }

    /// Replaces the oldest items with the marks that they come to.
    fn trim(&self) -> Result<(), Error> {
        let Some(Batch {
            base: Some(Base { mut marks, .. }),
            items,
            ..
        }) = self.read(None)?.batch
        else {
            return Ok(());
        };
        let old = &items[..items.len().saturating_sub(self.length)];
        old.iter().for_each(|(mark, item)| marks.apply(*mark, item));
        let Some(&(Mark { count, .. }, _)) = old.last() else {
            return Ok(());
        };
        let summary = [&count.to_le_bytes()[..], &marks.encode()].concat();
        let arguments = (id_of(count), summary);
        (self.run(TRIM, IfDown::Skip, |command| command.arg(arguments))).map(drop)
    }

    /// The first argument is an identity for a log that has to be begun.
    fn run(
        &self,
        script: &str,
        if_down: IfDown,
        add_arguments: impl FnOnce(&mut Cmd) -> &mut Cmd,
    ) -> Result<Value, Error> {
        let (key, mut command) = (self.key.as_bytes(), cmd("EVAL"));
        add_arguments(command.arg((script, 1, key, format!("{:016x}", random()))));
        self.client.send(&Request { key, command }, if_down)
    }

    /// What follows `after`, or the whole log if that place is lost.
    pub(super) fn read(&self, mut after: Option<Cursor>) -> Result<Contents, Error> {
        let (mut items, mut server) = (Vec::<Item>::new(), None);
        for number in 0..MAX_PAGES {
            let last = items.last().map(|it| (it.log, it.count));
            let from = last.or(after.map(|it| (it.log, it.count)));
            let page = self.page(
                from.map_or(0, |it| it.1),
                (number == 0).then_some(&mut server),
            )?;
            if from.is_some() && from != page.first().map(|it| (it.log, it.count)) {
                (after, items) = (None, Vec::new());
                continue;
            }
            let is_last = page.len() < PAGE;
            items.extend(page.into_iter().skip(usize::from(last.is_some())));
            if is_last {
                return Ok(Contents {
                    witness: items.last().and_then(|it| it.witness),
                    batch: batch_of(items, after.is_some()),
                    server,
                });
            }
        }
        Err(Error::new(
            "invalidations are being made faster than they can be read from Redis",
        ))
    }

    /// The items from the count `first` on, with that one. It fills in `server` in the same round trip.
    fn page(
        &self,
        first: u64,
        server: Option<&mut Option<ServerFacts>>,
    ) -> Result<Vec<Item>, Error> {
        let mut requests = vec![Request::on(self.key.as_bytes(), "XRANGE")];
        requests[0].command.arg((id_of(first), "+", "COUNT", PAGE));
        if server.is_some() && !self.is_reticent.load(Relaxed) {
            requests.push(ServerFacts::request(self.key.as_bytes()));
        }
        let mut replies = self.client.pipeline(&requests, IfDown::Skip).into_iter();
        let reply = replies.next().unwrap_or(Ok(Value::Nil))?;
        if let Some((server, facts)) = server.zip(replies.next()) {
            *server = self.understand(facts);
        }
        let items = (reply.as_sequence()).map(|items| items.iter().map(Item::parse));
        let items = items.and_then(Iterator::collect);
        items.ok_or_else(|| self.client.unexpected_reply())
    }

    /// Asks again. In a cluster, the last answer may be from the node that redirected the read.
    pub(super) fn server(&self) -> Result<Option<ServerFacts>, Error> {
        let request = ServerFacts::request(self.key.as_bytes());
        Ok(ServerFacts::parse(
            &self.client.send(&request, IfDown::Skip)?,
        ))
    }

    fn understand(&self, reply: Result<Value, Error>) -> Option<ServerFacts> {
        let facts = reply.as_ref().ok().and_then(ServerFacts::parse);
        self.is_reticent.store(facts.is_none(), Relaxed);
        facts
    }

    /// Whether an item came after `head` within `limit`, which the client's timeout must exceed.
    /// `None` if the user may not wait.
    pub(super) fn wait(&self, head: Cursor, limit: Duration) -> Result<Option<bool>, Error> {
        let mut command = cmd("XREAD");
        command.arg(("COUNT", 1, "BLOCK", limit.as_millis() as u64));
        command.arg(("STREAMS", &self.key, id_of(head.count)));
        let key = self.key.as_bytes();
        match self.client.send(&Request { key, command }, IfDown::Skip) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => Ok(None),
            reply => Ok(Some(reply? != Value::Nil)),
        }
    }
}

/// The first of `items` is where the batch starts.
fn batch_of(mut items: Vec<Item>, continues: bool) -> Option<Batch> {
    let (log, count) = items.last().map(|last| (last.log, last.count))?;
    let mut batch = Batch::idle(Cursor {
        log,
        count,
        check: 0,
    });
    batch.items = items[1..].iter().filter_map(Item::marked).collect();
    if continues {
        return Some(batch);
    }
    let mut base = Base {
        start: items[0].count,
        ..Base::default()
    };
    let mut summaries = items.iter_mut().filter_map(|it| it.summary.take());
    let summary = summaries.rfind(|it| it.0 <= base.start);
    let is_whole =
        items[0].value.is_empty() || summary.as_ref().is_some_and(|it| it.0 == base.start);
    base.marks = summary.map(|it| it.1).unwrap_or_default();
    // Release 0.1.1 trimmed with no summary, and a gap is what it made of the rest.
    if !is_whole {
        if let Some((mark, item)) = items[0].marked() {
            base.marks.apply(mark, &item);
        }
        let count = base.start;
        base.marks.set(Slot::Gap, Mark { count, id: 0 });
    }
    batch.base = Some(base);
    Some(batch)
}

impl Item {
    fn parse(item: &Value) -> Option<Self> {
        let [Value::BulkString(id), Value::Array(fields)] = item.as_sequence()? else {
            return None;
        };
        let field = |at: usize| match fields.get(at) {
            Some(Value::BulkString(bytes)) => Some(&bytes[..]),
            _ => None,
        };
        let summary = |bytes| {
            let mut input = Input(bytes);
            Some((input.number()?, Marks::decode(input.0)?))
        };
        Some(Self {
            log: identity(field(0)?),
            count: count_of(str::from_utf8(id).ok()?)?,
            value: field(1)?.to_vec(),
            witness: field(3).and_then(Witness::parse),
            summary: field(5).and_then(summary),
        })
    }

    fn marked(&self) -> Option<(Mark, Announcement)> {
        (!self.value.is_empty() && self.value != NOTHING).then(|| {
            let (count, item) = (self.count, Announcement::from_bytes(&self.value));
            (Mark { count, id: item.id }, item)
        })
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

fn id_of(count: u64) -> String {
    format!(
        "{}-{}",
        count >> SEQUENCE_BITS,
        count % (1 << SEQUENCE_BITS)
    )
}
