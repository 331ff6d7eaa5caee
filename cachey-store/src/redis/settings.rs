//! Which server to use, and how.

use std::io::{self, ErrorKind};
use std::time::Duration;

use super::client::Endpoint;
use crate::Error;

/// The largest value that Redis takes. A larger one makes it close the connection.
const SERVER_LIMIT: u64 = 512 << 20;

/// A tier in Redis or Valkey, through which machines share the results of `persist` functions.
///
/// Give it to `Builder::redis`. Whoever can write to the server decides what those functions return.
///
/// ```
/// # use cachey_store as cachey;
/// use std::time::Duration;
///
/// let redis = cachey::Redis::open("rediss://cache.example.com")?
///     .namespace("acme/reports")
///     .read_only(true)
///     .max_entry_size(1 << 20)
///     .timeout(Duration::from_millis(200));
/// # Ok::<(), cachey::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Redis {
    pub(super) endpoint: Endpoint,
    pub(super) namespace: String,
    pub(super) read_only: bool,
    pub(super) max_entry_size: u64,
    pub(super) timeout: Duration,
    pub(super) log_length: usize,
}

impl Redis {
    /// Names a server, or any one node of a cluster: `redis://[user:password@]host[:port][/database]`,
    /// `rediss://` for TLS, or `unix:///path`. Add `?cert=FILE&key=FILE` to present a client
    /// certificate, or `?master_name=NAME` if the host is a sentinel.
    ///
    /// It connects on first use, so a server that is down is no error.
    ///
    /// # Errors
    ///
    /// When the URL is malformed. The message never quotes it.
    pub fn open(url: &str) -> Result<Self, Error> {
        Ok(Self {
            endpoint: Endpoint::parse(url)?,
            namespace: "default".to_owned(),
            read_only: false,
            max_entry_size: 16 << 20,
            timeout: Duration::from_millis(500),
            log_length: 10_000,
        })
    }

    /// Shares only with caches that name the same namespace, which is any text. The default is
    /// `default`.
    #[must_use]
    pub fn namespace(mut self, namespace: &str) -> Self {
        namespace.clone_into(&mut self.namespace);
        self
    }

    #[doc(hidden)]
    #[must_use]
    pub fn namespace_name(&self) -> &str {
        &self.namespace
    }

    /// Uses others' results and writes nothing at all, so invalidating returns an error.
    #[must_use]
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.read_only = read_only;
        self
    }

    /// Publishes no entry larger than this. The default is 16 MiB, and the most is 512 MiB.
    ///
    /// Keep it well under the server's `maxmemory`: a larger entry evicts every other key.
    #[must_use]
    pub fn max_entry_size(mut self, bytes: u64) -> Self {
        self.max_entry_size = bytes.min(SERVER_LIMIT);
        self
    }

    /// How long connecting, or one request, may take before the server counts as down. The default
    /// is 500 ms, and it is held between a millisecond and an hour.
    ///
    /// A large entry may take longer, as long as it moves at 1 MB/s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.clamp(Duration::from_millis(1), Duration::from_secs(3600));
        self
    }

    /// Trims the log of invalidations to this many. For tests.
    #[doc(hidden)]
    #[must_use]
    pub fn log_length(mut self, announcements: usize) -> Self {
        self.log_length = announcements.max(1);
        self
    }

    pub(super) fn check_writable(&self) -> Result<(), Error> {
        if self.read_only {
            let cause = io::Error::new(ErrorKind::PermissionDenied, "this is read-only mode");
            return Err(Error::io("cannot remove results from Redis", &cause).read_only());
        }
        Ok(())
    }
}
