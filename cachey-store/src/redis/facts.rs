//! What a server says of itself in `INFO`.

use redis::{Value, cmd};

use super::{client::Request, stream::identity};

/// The server that holds a log.
pub(super) struct ServerFacts {
    /// Changes whenever it is started.
    run: u64,
    pub(super) now_millis: u64,
    /// It was running by then.
    started_millis: u64,
    pub(super) is_replica: bool,
    /// A replica that has lost its primary.
    pub(super) is_cut_off: bool,
    /// A node of a cluster that has never been a replica.
    is_original_node: bool,
}

/// The last server that was seen to hold a log, and when.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) struct Witness {
    pub(super) run: u64,
    millis: u64,
}

impl ServerFacts {
    /// For the node that has `key`.
    pub(super) fn request(key: &[u8]) -> Request<'_> {
        let mut command = cmd("INFO");
        command.arg(("server", "replication"));
        Request { key, command }
    }

    pub(super) fn parse(reply: &Value) -> Option<Self> {
        let Value::BulkString(text) = reply else {
            return None;
        };
        let text = str::from_utf8(text).ok()?;
        let field = |name| (text.lines()).find_map(|it| it.strip_prefix(name)?.strip_prefix(':'));
        let number = |name| field(name)?.parse::<u64>().ok();
        let now_millis = number("server_time_usec")? / 1000;
        let is_replica = field("role")? != "master";
        let mode = field("redis_mode").or(field("server_mode"));
        Some(Self {
            run: identity(field("run_id")?.as_bytes()),
            now_millis,
            // The uptime is a difference of whole seconds.
            started_millis: (now_millis / 1000 + 1)
                .saturating_sub(number("uptime_in_seconds")?)
                .saturating_mul(1000),
            is_replica,
            is_cut_off: is_replica && field("master_link_status") != Some("up"),
            is_original_node: mode == Some("cluster") && field("second_repl_offset") == Some("-1"),
        })
    }

    pub(super) fn witness(&self) -> Witness {
        Witness {
            run: self.run,
            millis: self.now_millis,
        }
    }

    /// Whether it may have got the log from a snapshot or as a replica, and so without its end. A
    /// node that was already running and never a replica can only have been handed the slot.
    pub(super) fn may_lack_the_end(&self, last: Witness) -> bool {
        let was_handed_it = self.is_original_node && self.started_millis <= last.millis;
        !self.is_replica && last.run != self.run && !was_handed_it
    }
}

impl Witness {
    pub(super) fn to_text(self) -> String {
        format!("{:016x}{}", self.run, self.millis)
    }

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let (run, millis) = str::from_utf8(text).ok()?.split_at_checked(16)?;
        Some(Self {
            run: u64::from_str_radix(run, 16).ok()?,
            millis: millis.parse().ok()?,
        })
    }
}
