//! Which bucket to use, and how.

use std::fmt;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectStore;

use super::provider::Provider;
use crate::Error;

/// A tier in object storage, through which machines share the results of `persist` functions.
///
/// Give it to `Builder::bucket`. Whoever can write to the bucket decides what those functions return.
///
/// ```
/// # use cachey_store as cachey;
/// use std::sync::Arc;
///
/// let store = Arc::new(cachey::object_store::memory::InMemory::new());
/// let bucket = cachey::Bucket::new(store).namespace("acme/reports").read_only(true);
/// ```
#[derive(Clone)]
pub struct Bucket {
    pub(super) provider: Provider,
    pub(super) namespace: String,
    pub(super) read_only: bool,
    pub(super) timeout: Duration,
}

impl Bucket {
    /// Names a bucket and a prefix in it: `s3://bucket/prefix`, `gs://bucket/prefix`,
    /// `az://container/prefix` or `file:///folder`. Credentials, region and endpoint come from the
    /// provider's usual variables.
    ///
    /// It connects on first use, so a bucket that is down or missing is no error.
    ///
    /// # Errors
    ///
    /// When the URL is malformed, or the variables are. The message quotes neither.
    pub fn open(url: &str) -> Result<Self, Error> {
        Provider::open(url).map(Self::of)
    }

    /// Uses any store, such as one that you have configured or written.
    ///
    /// Its futures run on a Tokio runtime of cachey's own.
    #[must_use]
    pub fn new(store: Arc<dyn ObjectStore>) -> Self {
        Self::of(Provider::given(store))
    }

    fn of(provider: Provider) -> Self {
        Self {
            provider,
            namespace: "default".to_owned(),
            read_only: false,
            timeout: Duration::from_secs(5),
        }
    }

    /// Shares only with caches that name the same namespace, which is any text. The default is
    /// `default`.
    #[must_use]
    pub fn namespace(mut self, namespace: &str) -> Self {
        namespace.clone_into(&mut self.namespace);
        self
    }

    /// Uses others' results and writes nothing at all, so invalidating returns an error.
    #[must_use]
    pub fn read_only(mut self, read_only: bool) -> Self {
        self.read_only = read_only;
        self
    }

    /// How long one request may take, with its retries, before the bucket counts as down. The
    /// default is 5 s, and it is held between a millisecond and an hour.
    ///
    /// A large result may take longer, as long as it moves at 1 MB/s.
    #[must_use]
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.clamp(Duration::from_millis(1), Duration::from_secs(3600));
        self
    }

    /// For the core alone.
    #[doc(hidden)]
    #[must_use]
    pub fn namespace_name(&self) -> &str {
        &self.namespace
    }

    pub(super) fn check_writable(&self) -> Result<(), Error> {
        if self.read_only {
            let cause = io::Error::new(ErrorKind::PermissionDenied, "this is read-only mode");
            let name = &self.provider.name;
            return Err(Error::io(format_args!("cannot change {name}"), &cause).read_only());
        }
        Ok(())
    }
}

/// A store's own `Debug` may show its keys.
impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bucket")
            .field("name", &self.provider.name)
            .field("namespace", &self.namespace)
            .field("read_only", &self.read_only)
            .field("timeout", &self.timeout)
            .finish()
    }
}
