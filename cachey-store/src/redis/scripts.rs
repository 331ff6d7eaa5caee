//! The atomic steps by which runs of one call share, publish and are revoked.
//!
//! A run may publish only while the server shows its token as live. So a server that evicts the
//! token, or restarts empty, can lose a result but cannot let a revoked one in. The lease only tells
//! others to wait.
//!
//! A live run's state is a number that is higher than that of every run which began before it. A
//! refresh has the highest of all, since only another refresh would announce in its place.
//!
//! Every script gets the call's entry, lease and runs as `KEYS`, and is harmless when repeated.
//! They are short, so they are sent whole and no server needs to have seen them before.

use std::time::{Duration, SystemTime};

use redis::{Cmd, RedisWrite, ToRedisArgs, Value, cmd};

use super::client::Request;
use super::keys::{Call, KeyKind, Keyspace};
use crate::{Access, invalidation::random};

pub(super) const RENEWAL_PERIOD: Duration = Duration::from_secs(1);
const LEASE_MILLIS: u64 = 4_000;
/// Outlasts a long outage, and clears up after a run that was killed.
const RUNS_MILLIS: u64 = 600_000;

// A full server lets a script go on writing once it has begun, so `DEL` comes first here.
macro_rules! revoke_runs {
    () => {
        "redis.call('DEL', KEYS[2])
for _, token in ipairs(redis.call('HKEYS', KEYS[3])) do
  redis.call('HSET', KEYS[3], token, 'revoked')
end
"
    };
}

macro_rules! end_run {
    () => {
        "redis.call('HDEL', KEYS[3], ARGV[1])
if redis.call('GET', KEYS[2]) == ARGV[1] then redis.call('DEL', KEYS[2]) end
"
    };
}

const CLAIM: &str = concat!(
    "if ARGV[4] == '1' then
  local entry = redis.call('GET', KEYS[1])
  if entry then return entry end
end
if ARGV[5] == 'overwrite' then ",
    revoke_runs!(),
    "end
local holder = redis.call('GET', KEYS[2])
if holder and holder ~= ARGV[1] and ARGV[5] == 'share' then return {holder} end
local last, highest = 0, 1000000000
for _, state in ipairs(redis.call('HVALS', KEYS[3])) do
  last = math.max(last, (tonumber(state) or 0) % highest)
end
redis.call('HSET', KEYS[3], ARGV[1], ARGV[5] == 'overwrite' and highest or last + 1)
redis.call('PEXPIRE', KEYS[3], ARGV[3])
redis.call('SET', KEYS[2], ARGV[1], 'NX', 'PX', ARGV[2])
return 1"
);

// A live run also takes a lease that has lapsed, or that its holder gave up.
const RENEW: &str = "local state = redis.call('HGET', KEYS[3], ARGV[1])
if state then redis.call('PEXPIRE', KEYS[3], ARGV[3]) end
local holder = redis.call('GET', KEYS[2])
if holder == ARGV[1] or (tonumber(state) and not holder) then
  redis.call('SET', KEYS[2], ARGV[1], 'PX', ARGV[2])
end";

// `SET` is the first write, so that a full server refuses it. Runs that began earlier are revoked,
// since they would replace this result with an older one.
const PUBLISH: &str = concat!(
    "local state = redis.call('HGET', KEYS[3], ARGV[1])
local order = tonumber(state)
if order then
  redis.call('SET', KEYS[1], unpack(ARGV, 2))
  local runs = redis.call('HGETALL', KEYS[3])
  for i = 1, #runs, 2 do
    if (tonumber(runs[i + 1]) or order) < order then
      redis.call('HSET', KEYS[3], runs[i], 'revoked')
    end
  end
  state = 'live'
end
",
    end_run!(),
    "return state"
);

const RELEASE: &str = end_run!();

const REVOKE: &str = revoke_runs!();

const INVALIDATE: &str = concat!(revoke_runs!(), "return redis.call('DEL', KEYS[1])");

/// The three keys of one call.
pub(super) struct CallKeys([String; 3]);

impl CallKeys {
    pub(super) fn new(keyspace: &Keyspace, call: Call<'_>) -> Self {
        Self([KeyKind::Entry, KeyKind::Lease, KeyKind::Runs].map(|kind| keyspace.key(kind, call)))
    }

    /// Replies with the number of entries removed.
    pub(super) fn invalidate(&self) -> Request<'_> {
        self.script(INVALIDATE, |_| ())
    }

    /// Leaves the entry.
    pub(super) fn revoke(&self) -> Request<'_> {
        self.script(REVOKE, |_| ())
    }

    fn script(&self, source: &str, add_arguments: impl FnOnce(&mut Cmd)) -> Request<'_> {
        let mut command = cmd("EVAL");
        add_arguments(command.arg(source).arg(self.0.len()).arg(&self.0[..]));
        Request {
            key: self.0[0].as_bytes(),
            command,
        }
    }
}

/// What the server knows one run of one call by.
pub(super) struct Ticket {
    keys: CallKeys,
    pub(super) token: Token,
}

impl Ticket {
    pub(super) fn new(keys: CallKeys) -> Self {
        Self {
            keys,
            token: Token([random(), random()]),
        }
    }

    /// See [`Claimed`]. With `unless_stored`, an entry is given instead of a claim.
    pub(super) fn claim(&self, access: Access, unless_stored: bool) -> Request<'_> {
        let access = match access {
            Access::Share => "share",
            Access::Alone | Access::Beside => "alone",
            Access::Overwrite => "overwrite",
        };
        self.keys.script(CLAIM, |command| {
            command.arg((self.token, LEASE_MILLIS, RUNS_MILLIS, unless_stored, access));
        })
    }

    pub(super) fn renew(&self) -> Request<'_> {
        self.keys.script(RENEW, |command| {
            command.arg((self.token, LEASE_MILLIS, RUNS_MILLIS));
        })
    }

    /// See [`TicketState`].
    pub(super) fn publish(&self, entry: &[u8], expires: Option<SystemTime>) -> Request<'_> {
        self.keys.script(PUBLISH, |command| {
            command.arg(self.token).arg(entry);
            if let Some(expires) = expires {
                command.arg("PX").arg(millis_until(expires));
            }
        })
    }

    pub(super) fn release(&self) -> Request<'_> {
        self.keys.script(RELEASE, |command| {
            command.arg(self.token);
        })
    }
}

/// The reply to [`Ticket::claim`].
pub(super) enum Claimed {
    Entry(Vec<u8>),
    /// With the holder's token.
    Busy(Vec<u8>),
    Granted,
}

impl Claimed {
    pub(super) fn parse(reply: Value) -> Option<Self> {
        match reply {
            Value::BulkString(entry) => Some(Self::Entry(entry)),
            Value::Array(mut holder) => match holder.pop()? {
                Value::BulkString(token) => Some(Self::Busy(token)),
                _ => None,
            },
            Value::Int(1) => Some(Self::Granted),
            _ => None,
        }
    }
}

/// The reply to [`Ticket::publish`]. Only a live run's entry was stored.
pub(super) enum TicketState {
    Live,
    Revoked,
    Forgotten,
}

impl TicketState {
    pub(super) fn parse(reply: Value) -> Option<Self> {
        match reply {
            Value::BulkString(state) if state == b"live" => Some(Self::Live),
            Value::BulkString(state) if state == b"revoked" => Some(Self::Revoked),
            Value::Nil => Some(Self::Forgotten),
            _ => None,
        }
    }
}

/// Tells a run from every other, on any machine.
#[derive(Clone, Copy, Eq, Hash, PartialEq)]
pub(super) struct Token([u64; 2]);

impl ToRedisArgs for Token {
    fn write_redis_args<W: ?Sized + RedisWrite>(&self, out: &mut W) {
        out.write_arg_fmt(format_args!("{:016x}{:016x}", self.0[0], self.0[1]));
    }
}

/// Within what `PX` takes. The envelope holds the exact time.
fn millis_until(expires: SystemTime) -> u64 {
    const MAX: u128 = 1 << 52;
    let left = expires
        .duration_since(SystemTime::now())
        .unwrap_or_default();
    (left.as_millis() + 1).min(MAX) as u64
}
