//! The `redis` command: what the shared tier costs, against a server on loopback.

pub mod invalidation;
mod server;

use std::cell::{Cell, RefCell};
use std::hint::black_box;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use cached::macros::concurrent_cached;
use cachey::{Cache, Redis, memoize};

use self::server::Server;
use crate::measure::{Contender, Series, interleave, nanos_per};
use crate::table::{Comparisons, Table, figure};

const VALUE_BYTES: usize = 1024;
const KEYS: u64 = 500;
const MEMORY_HITS: u64 = 200_000;

#[derive(clap::Args)]
pub struct Options {
    /// How many times to measure each contender
    #[arg(long, default_value = "101")]
    rounds: NonZeroUsize,
    /// The server program to start
    #[arg(long, default_value = "redis-server")]
    server: String,
}

static URL: OnceLock<String> = OnceLock::new();
static COMPUTED: AtomicUsize = AtomicUsize::new(0);

fn compute(key: u64) -> String {
    COMPUTED.fetch_add(1, Ordering::Relaxed);
    format!("{key:016x}").repeat(VALUE_BYTES / 16)
}

#[memoize(cache = cache, skip(cache), persist)]
fn our_text(cache: &Cache, key: u64) -> String {
    compute(key)
}

#[memoize(cache = cache, skip(cache), persist)]
fn our_tagged_text(cache: &Cache, key: u64) -> String {
    cachey::tag(&key);
    compute(key)
}

#[memoize(cache = cache, skip(cache), persist)]
fn our_number(cache: &Cache, key: u64) -> u64 {
    key
}

#[concurrent_cached(
    map_error = "|error| error.to_string()",
    ty = "cached::RedisCache<u64, String>",
    create = r#"{
        cached::RedisCache::builder("peer")
            .ttl(Duration::from_secs(3600))
            .connection_string(URL.wait())
            .build()
            .expect("the server is up")
    }"#
)]
fn peer_text(key: u64) -> Result<String, String> {
    Ok(compute(key))
}

/// Gives the length of a key's value.
type Fetch<'a> = &'a dyn Fn(u64) -> Result<usize>;

pub fn run(options: &Options) -> Result<()> {
    let server = Server::start(&options.server)?;
    let redis = Redis::open(URL.get_or_init(|| server.url.clone()))?;
    let redis = redis.timeout(Duration::from_secs(10));
    let cache = Cache::builder(1 << 30).redis(redis).build();
    let connection = RefCell::new(server.connect()?);

    let ours: Fetch = &|key| Ok(our_text(&cache, key).len());
    let tagged: Fetch = &|key| Ok(our_tagged_text(&cache, key).len());
    let peer: Fetch = &|key| Ok(peer_text(key).map_err(anyhow::Error::msg)?.len());
    let bare: Fetch = &|key| {
        let value: Vec<u8> = redis::cmd("GET")
            .arg(key)
            .query(&mut connection.borrow_mut())?;
        Ok(value.len())
    };
    for key in 0..KEYS {
        let mut set = redis::cmd("SET");
        set.arg(key)
            .arg(compute(key))
            .exec(&mut connection.borrow_mut())?;
        ours(key)?;
        tagged(key)?;
        peer(key)?;
    }

    // Memory is emptied first, so each of our hits comes from the server and is then put in memory.
    let hits = |fetch| {
        cache.clear();
        time_calls(fetch, 0..KEYS, 0)
    };
    let next_key = Cell::new(KEYS);
    let misses = |fetch| {
        cache.clear();
        let first = next_key.replace(next_key.get() + KEYS);
        time_calls(fetch, first..first + KEYS, KEYS)
    };

    let mut trips = Table::new(["Round trips for each", "cachey", "`cached`"]);
    let per_call = |trips| figure(trips as f64 / KEYS as f64);
    let count_hits = |fetch| server.round_trips(|| hits(fetch)).map(per_call);
    let count_misses = |fetch| server.round_trips(|| misses(fetch)).map(per_call);
    trips.row(["Hit".into(), count_hits(ours)?, count_hits(peer)?]);
    trips.row(["Miss".into(), count_misses(ours)?, count_misses(peer)?]);

    let hit = interleave(
        options.rounds,
        vec![
            Contender::new("cachey", || hits(ours)),
            Contender::new("A bare `GET` with the `redis` crate", || hits(bare)),
            Contender::new("`cached`'s Redis store", || hits(peer)),
            Contender::new("cachey", || hits(tagged)),
        ],
    )?;
    let miss = interleave(
        options.rounds,
        vec![
            Contender::new("cachey", || misses(ours)),
            Contender::new("`cached`'s Redis store, which takes no lease", || {
                misses(peer)
            }),
        ],
    )?;
    let memory = memory_hits(&cache, options.rounds)?;
    let delays = invalidation::measure(&server, &cache)?;
    ensure!(cache.stats().redis.faults == 0, "the tier had faults");

    let mut table = Comparisons::new();
    table.row("Redis hit, 1 KB", &hit[0], &hit[1], Some(1.3));
    table.row("Redis hit, 1 KB", &hit[0], &hit[2], Some(1.0));
    table.row("Redis hit, 1 KB, tagged", &hit[3], &hit[2], Some(1.0));
    table.row("Redis miss and store, 1 KB", &miss[0], &miss[1], None);
    table.row("Memory hit, `u64`", &memory[0], &memory[1], None);
    println!(
        "{} on loopback, one thread.\n\n{table}\n{trips}\n{delays}",
        server.version()?
    );
    Ok(())
}

fn time_calls(fetch: Fetch, keys: Range<u64>, expected_runs: u64) -> Result<f64> {
    let before = COMPUTED.load(Ordering::Relaxed);
    let count = keys.clone().count();
    let mut bytes = Ok(0);
    let nanos = nanos_per(count, || bytes = keys.map(fetch).sum::<Result<usize>>());
    ensure!(
        bytes? == count * VALUE_BYTES,
        "a value had the wrong length"
    );
    let runs = (COMPUTED.load(Ordering::Relaxed) - before) as u64;
    ensure!(
        runs == expected_runs,
        "{runs} bodies ran, not {expected_runs}"
    );
    Ok(nanos)
}

/// The same function, in a cache with the tier and in one without.
fn memory_hits(with_tier: &Cache, rounds: NonZeroUsize) -> Result<Vec<Series>> {
    let without_tier = Cache::builder(1 << 30).build();
    let round = |cache: &Cache| {
        cache.clear();
        let calls = |count| {
            (0..count)
                .map(|call| our_number(cache, black_box(call % KEYS)))
                .sum::<u64>()
        };
        calls(KEYS);
        let before = cache.stats();
        let nanos = nanos_per(MEMORY_HITS as usize, || calls(MEMORY_HITS));
        let after = cache.stats();
        ensure!(
            (after.misses, after.redis.hits) == (before.misses, before.redis.hits),
            "a call went past memory"
        );
        Ok(nanos)
    };
    interleave(
        rounds,
        vec![
            Contender::new("cachey", || round(with_tier)),
            Contender::new("cachey without the tier", || round(&without_tier)),
        ],
    )
}
