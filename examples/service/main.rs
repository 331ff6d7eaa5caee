//! A shop's pages in front of a pricing service that is slow, fails and recovers. It needs no server.
//!
//! `cargo run --example service`
//!
//! With `--features metrics` it also prints what a `metrics` recorder is given. To see an
//! invalidation cross between two copies, start a Redis server and run these side by side:
//!
//! ```text
//! export CACHEY_REDIS=redis://127.0.0.1
//! cargo run --example service --features redis
//! cargo run --example service --features redis -- invalidate
//! ```

mod fleet;
#[cfg(feature = "metrics")]
mod recorder;
mod upstream;

use std::collections::BTreeSet;
use std::env;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cachey::{Cache, memoize};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::upstream::{UPSTREAM, Unavailable};

const TTL: Duration = Duration::from_secs(1);
const REQUESTS: usize = 50;
/// Longer than the upstream takes.
const PAUSE: Duration = Duration::from_millis(300);

static CACHE: LazyLock<Cache> = LazyLock::new(|| {
    // With the `tokio` feature this spawner is the default.
    let builder = Cache::builder(64 << 20).spawner(|run| drop(tokio::spawn(run)));
    // `GLOBAL` reads this variable by itself.
    #[cfg(feature = "redis")]
    if let Some(url) = redis_url() {
        let redis = cachey::Redis::open(&url).expect("`main` has checked the URL");
        return builder.redis(redis.namespace("service-example")).build();
    }
    builder.build()
});

#[memoize(
    cache = CACHE,
    ttl = TTL,
    stale_while_revalidate = Duration::from_secs(60),
    stale_if_error = Duration::from_secs(3600),
    error_ttl = Duration::from_millis(500),
    background,
)]
async fn price(product: &str) -> Result<u32, Unavailable> {
    cachey::tag(&("product", product));
    UPSTREAM.price(product).await
}

/// It has no options, and is as fresh as the price on it.
#[memoize(cache = CACHE)]
async fn page(product: &str) -> Result<String, Unavailable> {
    Ok(format!("{product}: {} cents", price(product).await?))
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = redis_url();
    #[cfg(feature = "redis")]
    url.as_deref().map(cachey::Redis::open).transpose()?;
    if url.is_some() && !cfg!(feature = "redis") {
        bail!("CACHEY_REDIS is set: run this with `--features redis`");
    }
    match (env::args().nth(1).as_deref(), url) {
        (None, None) => serve().await?,
        (None, Some(_)) => {
            serve().await?;
            println!();
            fleet::watch().await;
        }
        (Some("invalidate"), Some(_)) => fleet::invalidate().await?,
        _ => bail!("the only argument is `invalidate`, and it needs CACHEY_REDIS"),
    }
    Ok(())
}

fn redis_url() -> Option<String> {
    env::var("CACHEY_REDIS").ok().filter(|url| !url.is_empty())
}

async fn serve() -> Result<()> {
    #[cfg(feature = "metrics")]
    recorder::install();
    println!("{REQUESTS} requests at once, each time:\n");
    println!("{:<40}{:<16}{:>9}  upstream", "", "answer", "took");
    burst("Nothing is cached").await;
    burst("The price is fresh").await;

    UPSTREAM.cents.store(110, Relaxed);
    sleep(TTL).await;
    burst("It has expired, and is served stale").await;
    burst("It was revalidated meanwhile").await;

    UPSTREAM.is_down.store(true, Relaxed);
    sleep(TTL).await;
    burst("The upstream is down").await;
    burst("It is too soon to ask again").await;

    CACHE.invalidate_tag_async(&("product", "tea")).await?;
    burst("Its tag was invalidated: no stale value").await;

    UPSTREAM.is_down.store(false, Relaxed);
    UPSTREAM.cents.store(120, Relaxed);
    sleep(PAUSE).await;
    burst("The upstream is back").await;

    println!("\n{}", CACHE.stats());
    #[cfg(feature = "metrics")]
    {
        println!();
        recorder::print();
    }
    Ok(())
}

/// Prints the answers, how long the last took, and how many requests the upstream got.
async fn burst(situation: &str) {
    let (before, start) = (UPSTREAM.requests.load(Relaxed), Instant::now());
    let requests: JoinSet<_> = (0..REQUESTS).map(|_| page("tea")).collect();
    let answers = requests.join_all().await;
    let took = start.elapsed();
    let answers: BTreeSet<String> = (answers.into_iter())
        .map(|answer| answer.unwrap_or_else(|error| format!("{error:?}")))
        .collect();
    sleep(PAUSE).await;
    println!(
        "{situation:<40}{:<16}{took:>9.1?}  {:>8}",
        Vec::from_iter(answers).join(", "),
        UPSTREAM.requests.load(Relaxed) - before,
    );
}
