//! The stores that the `CACHEY_*` variables give to the global cache.

use std::path::PathBuf;
use std::sync::OnceLock;

use cachey_core::settings;
use cachey_core::stored::{Stores, offer_stores};

use crate::stores::Choice;

/// The working directory when the global cache was first used, which a relative folder is within.
static START: OnceLock<Option<PathBuf>> = OnceLock::new();

/// Runs when the global cache is first used. It must not refer to a store that the program may
/// never need.
pub(crate) fn prepare() {
    if cfg!(feature = "disk") {
        START.get_or_init(|| std::env::current_dir().ok());
    }
    if cfg!(any(feature = "redis", feature = "bucket")) {
        // Even a result in memory must hear of another machine's invalidation.
        connect();
    }
    if !cfg!(feature = "redis") {
        refuse("CACHEY_REDIS", "redis");
    }
    if !cfg!(feature = "bucket") {
        refuse("CACHEY_BUCKET", "bucket");
    }
}

fn refuse(variable: &str, feature: &str) {
    settings::read::<(), _>(variable, |_| {
        Err(format!(
            "this program was built without cachey's `{feature}` feature"
        ))
    });
}

/// Lets the global cache use its stores. Whatever needs them calls this first.
pub fn connect() {
    offer_stores(stores);
}

/// It touches no file.
fn stores() -> Option<Box<dyn Stores>> {
    Choice {
        #[cfg(feature = "disk")]
        folder: folder(),
        #[cfg(feature = "disk")]
        namespace: namespace(),
        #[cfg(feature = "redis")]
        redis: redis(),
        #[cfg(feature = "bucket")]
        bucket: bucket(),
    }
    .join()
}

#[cfg(any(feature = "disk", feature = "redis"))]
fn namespace() -> Option<String> {
    settings::read::<_, &str>("CACHEY_NAMESPACE", |name| Ok(name.to_owned()))
}

#[cfg(feature = "disk")]
fn folder() -> Option<crate::stores::Folder> {
    use crate::stores::Folder;
    const DEFAULT_BUDGET: u64 = 10 << 30;

    if cfg!(all(target_family = "wasm", target_os = "unknown")) {
        return None;
    }
    let start = START.get().cloned().flatten().unwrap_or_default();
    let dir = cachey_store::default_dir().and_then(|dir| std::path::absolute(start.join(dir)).ok());
    let budget = settings::size("CACHEY_DISK").unwrap_or(DEFAULT_BUDGET);
    Some(dir.map_or(Folder::Unknown, |dir| {
        Folder::Unmade(crate::Disk::at(&dir, budget))
    }))
}

#[cfg(feature = "redis")]
fn redis() -> Option<crate::Redis> {
    let redis = settings::read("CACHEY_REDIS", crate::Redis::open)?;
    let redis = match namespace() {
        Some(namespace) => redis.namespace(&namespace),
        None => redis,
    };
    Some(redis.read_only(settings::flag("CACHEY_REDIS_READ_ONLY")))
}

#[cfg(feature = "bucket")]
fn bucket() -> Option<crate::Bucket> {
    let bucket = settings::read("CACHEY_BUCKET", crate::Bucket::open)?;
    let bucket = match namespace() {
        Some(namespace) => bucket.namespace(&namespace),
        None => bucket,
    };
    Some(bucket.read_only(settings::flag("CACHEY_BUCKET_READ_ONLY")))
}
