//! The `bucket` command: what a large result costs, against an S3 server on loopback.

mod server;

use std::cell::Cell;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use cachey::object_store::{ObjectStore, ObjectStoreExt, WriteMultipart};
use cachey::{Bucket, Cache, Disk, Mapped, Tier, memoize};
use futures_lite::StreamExt;
use tempfile::TempDir;

use self::server::{Server, requests_of, store};
use crate::measure::{Contender, Series, interleave};
use crate::process::{in_child, status_bytes};
use crate::table::{Comparisons, Table, figure, verdict};

/// As the tier sends them.
const PART_LEN: usize = 8 << 20;
const PARTS_AT_ONCE: usize = 4;
const PEER: &str = "object_store";

#[derive(clap::Args)]
pub struct Options {
    /// How many times to measure each contender
    #[arg(long, default_value = "3")]
    rounds: NonZeroUsize,
    /// The size of the result
    #[arg(long, default_value = "1000")]
    megabytes: usize,
}

#[derive(clap::Args)]
pub struct PeakOptions {
    endpoint: String,
    len: usize,
    #[arg(long)]
    hit: bool,
}

#[memoize(cache = cache, skip(cache, value, took), persist)]
fn large(cache: &Cache, key: u32, value: &Mapped<u8>, took: &Cell<Duration>) -> Mapped<u8> {
    let start = Instant::now();
    thread::sleep(Duration::from_millis(100));
    took.set(start.elapsed());
    value.clone()
}

/// Gives the tier that answered, and the nanoseconds of the call without those of the body.
fn call(cache: &Cache, key: u32, value: &Mapped<u8>) -> Result<(Option<Tier>, f64)> {
    let (body, start) = (Cell::default(), Instant::now());
    let (_result, status) = cachey::with_status(|| large(cache, key, value, &body));
    let nanos = (start.elapsed() - body.get()).as_nanos() as f64;
    let counts = cache.stats().bucket;
    ensure!(counts.faults + counts.rejections == 0, "{counts:?}");
    Ok((status.tier(), nanos))
}

/// One process of a machine. It has no memory.
fn open(endpoint: &str, folder: Option<&Path>) -> Result<Cache> {
    let bucket = Bucket::new(store(endpoint)?).timeout(Duration::from_secs(60));
    let builder = Cache::builder(0).bucket(bucket);
    Ok(match folder {
        Some(folder) => builder.disk(Disk::open(folder, 64 << 30)?).build(),
        None => builder.build(),
    })
}

fn random(len: usize) -> Mapped<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(1).fill(&mut bytes);
    bytes.into()
}

pub fn run(options: &Options) -> Result<()> {
    let (server, len) = (Server::start()?, options.megabytes * 1_000_000);
    let endpoint = &*server.endpoint;
    let mut limits = Table::new(["Figure", "Measured", "Target"]);
    let mut row = |name: &str, value: f64, target: f64| {
        limits.row([name.to_owned(), figure(value), verdict(value, target)]);
    };
    for (name, flags) in [("an upload", &[][..]), ("a hit", &["--hit"])] {
        let len = len.to_string();
        let bytes = in_child(["bucket-peak", endpoint, &len].iter().chain(flags))?;
        row(
            &format!("MiB held for {name}, beyond the value"),
            bytes / f64::from(1 << 20),
            128.0,
        );
    }
    let [from_bucket, from_disk] = requests(endpoint)?;
    row(
        "Requests for a hit, once the marks are known",
        from_bucket,
        1.0,
    );
    row("Requests for a hit on disk, after that", from_disk, 0.0);
    println!(
        "{}\n{limits}",
        transfers(endpoint, options.rounds, &random(len))?
    );
    Ok(())
}

/// Every download is of the object that the child of `run` uploaded under the key 0.
fn transfers(endpoint: &str, rounds: NonZeroUsize, value: &Mapped<u8>) -> Result<Comparisons> {
    let (runtime, peer) = (tokio::runtime::Runtime::new()?, store(endpoint)?);
    let key = Cell::new(100);
    let ours = |is_hit: bool, has_folder: bool| {
        let key = &key;
        Contender::new("cachey", move || {
            let folder = TempDir::new()?;
            let cache = open(endpoint, has_folder.then(|| folder.path()))?;
            let key = if is_hit {
                0
            } else {
                key.replace(key.get() + 1)
            };
            let (tier, nanos) = call(&cache, key, value)?;
            ensure!(
                tier == is_hit.then_some(Tier::Bucket),
                "it came from {tier:?}"
            );
            Ok(nanos)
        })
    };
    let timed = |work: &dyn Fn() -> Result<()>| {
        let start = Instant::now();
        work().map(|()| start.elapsed().as_nanos() as f64)
    };
    let bytes = Bytes::from_owner(value.clone());
    let upload = || runtime.block_on(upload(&*peer, &bytes));
    let up = vec![
        ours(false, false),
        ours(false, true),
        Contender::new(PEER, || timed(&upload)),
    ];
    let up = interleave(rounds, up)?;
    let download = || {
        // Deleting it takes time too, which is no part of the transfer.
        let file = tempfile::tempfile()?;
        timed(&|| runtime.block_on(download(&*peer, &file)))
    };
    let down = vec![
        ours(true, false),
        ours(true, true),
        Contender::new(PEER, download),
    ];
    let down = interleave(rounds, down)?;
    let both = up.iter().zip(&down).map(|(up, down)| {
        let sums = up.nanos.iter().zip(&down.nanos).map(|(up, down)| up + down);
        Series::new(&up.name, sums.collect())
    });
    let both: Vec<_> = both.collect();

    let mut table = Comparisons::new();
    for (at, tiers) in ["the bucket alone", "with a copy in the folder"]
        .iter()
        .enumerate()
    {
        for (work, series) in [("Up", &up), ("Down", &down), ("Up and down", &both)] {
            table.row(
                &format!("{work}, {tiers}"),
                &series[at],
                &series[2],
                Some(1.3),
            );
        }
    }
    Ok(table)
}

async fn upload(store: &dyn ObjectStore, bytes: &Bytes) -> Result<()> {
    let upload = store.put_multipart(&PEER.into()).await?;
    let mut upload = WriteMultipart::new_with_chunk_size(upload, PART_LEN);
    for part in bytes.chunks(PART_LEN) {
        upload.wait_for_capacity(PARTS_AT_ONCE).await?;
        upload.put(bytes.slice_ref(part));
    }
    upload.finish().await?;
    Ok(())
}

/// Into a file, from which it could be mapped.
async fn download(store: &dyn ObjectStore, mut file: &std::fs::File) -> Result<()> {
    let mut pieces = store.get(&PEER.into()).await?.into_stream();
    while let Some(piece) = pieces.next().await {
        file.write_all(&piece?)?;
    }
    Ok(())
}

fn requests(endpoint: &str) -> Result<[f64; 2]> {
    let (folder, value) = (TempDir::new()?, random(1000));
    let (first, second) = (open(endpoint, None)?, open(endpoint, Some(folder.path()))?);
    for (cache, key) in [(&first, 1), (&first, 2), (&second, 1)] {
        call(cache, key, &value)?;
    }
    let counts = [0, 1].map(|_| requests_of(|| call(&second, 2, &value)) as f64);
    let stats = second.stats();
    ensure!((stats.bucket.hits, stats.disk.hits) == (2, 1), "{stats}");
    Ok(counts)
}

/// Prints the bytes by which this process's peak grows. A hit touches no page of its value.
pub fn peak(options: &PeakOptions) -> Result<()> {
    let folder = TempDir::new()?;
    let value = random(if options.hit { 0 } else { options.len });
    let before = status_bytes("VmHWM:")?;
    let (tier, _) = call(&open(&options.endpoint, Some(folder.path()))?, 0, &value)?;
    ensure!(tier.is_some() == options.hit, "it came from {tier:?}");
    println!("{}", status_bytes("VmHWM:")? - before);
    Ok(())
}
