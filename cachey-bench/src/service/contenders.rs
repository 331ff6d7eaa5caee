//! The same call behind each cache, with the same time to live.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use cached::macros::cached;
use cachey::{Cache, memoize};
use futures_lite::future::Boxed;

use super::upstream::{Reply, Unavailable, Upstream};

pub const TTL: Duration = Duration::from_secs(1);
pub const STALE: Duration = Duration::from_secs(3600);

pub type Call = fn(&'static Upstream, usize) -> Boxed<Reply>;

/// Each keeps its entries in a static, so it can be measured once in a process.
pub const ALL: [(&str, Call); 6] = [
    ("cachey, `background` and both stale options", |up, key| {
        Box::pin(ours_with_stale(up, key))
    }),
    ("cachey, `error_ttl` of zero", |up, key| {
        Box::pin(ours_sharing_errors(up, key))
    }),
    ("cachey, `ttl` alone", |up, key| Box::pin(ours(up, key))),
    ("`moka`, `try_get_with`", |up, key| {
        Box::pin(with_moka(up, key))
    }),
    ("`cached`, `sync_writes = \"by_key\"`", |up, key| {
        Box::pin(cached_by_key(up, key))
    }),
    ("`cached`, `result_fallback`", |up, key| {
        Box::pin(cached_with_fallback(up, key))
    }),
];

static CACHE: LazyLock<Cache> = LazyLock::new(|| {
    let builder = Cache::builder(1 << 30);
    builder.spawner(|run| drop(tokio::spawn(run))).build()
});

#[memoize(
    cache = CACHE,
    skip(upstream),
    size = size_of_val,
    ttl = TTL,
    stale_while_revalidate = STALE,
    stale_if_error = STALE,
    background,
)]
async fn ours_with_stale(upstream: &'static Upstream, key: usize) -> Reply {
    upstream.fetch(key).await
}

#[memoize(cache = CACHE, skip(upstream), size = size_of_val, ttl = TTL, error_ttl = Duration::ZERO)]
async fn ours_sharing_errors(upstream: &Upstream, key: usize) -> Reply {
    upstream.fetch(key).await
}

#[memoize(cache = CACHE, skip(upstream), size = size_of_val, ttl = TTL)]
async fn ours(upstream: &Upstream, key: usize) -> Reply {
    upstream.fetch(key).await
}

async fn with_moka(upstream: &Upstream, key: usize) -> Reply {
    static MOKA: LazyLock<moka::future::Cache<usize, Instant>> =
        LazyLock::new(|| moka::future::Cache::builder().time_to_live(TTL).build());
    let reply = MOKA.try_get_with(key, upstream.fetch(key)).await;
    reply.map_err(|_| Unavailable)
}

// With this many locks, different keys seldom share one.
#[cached(
    ttl = "TTL",
    key = "usize",
    convert = "{ key }",
    sync_writes = "by_key",
    sync_writes_buckets = 16384
)]
async fn cached_by_key(upstream: &Upstream, key: usize) -> Result<Instant, Unavailable> {
    upstream.fetch(key).await
}

#[cached(
    ttl = "TTL",
    key = "usize",
    convert = "{ key }",
    result_fallback = true
)]
async fn cached_with_fallback(upstream: &Upstream, key: usize) -> Result<Instant, Unavailable> {
    upstream.fetch(key).await
}
