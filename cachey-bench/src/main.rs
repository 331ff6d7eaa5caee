//! Measures cachey beside other caches. Each command prints Markdown tables.
//!
//! Run it from the repository's root: `cargo cachey-bench COMMAND`.

#[cfg(feature = "disk")]
mod batches;
#[cfg(feature = "bucket")]
mod bucket;
mod calls;
mod clean_build;
mod dependencies;
#[cfg(feature = "disk")]
mod disk;
mod listing;
mod measure;
mod pipeline;
mod process;
mod refreshes;
mod replay;
mod scoped;
mod service;
#[cfg(feature = "redis")]
mod shared_tier;
mod table;
mod zipf;

use std::process::ExitCode;

use clap::Parser;

/// Measures cachey beside other caches and prints Markdown tables.
#[derive(Parser)]
#[command(bin_name = "cargo cachey-bench")]
enum Command {
    /// Time hits and misses, and measure memory for each entry
    Calls(calls::Options),
    #[command(hide = true)]
    Footprint(calls::footprint::Options),
    /// Time scoped recursions beside hand-written tables and cached, and measure their peak memory
    Scoped(scoped::Options),
    #[command(hide = true)]
    ScopedPeak(scoped::PeakOptions),
    /// Time hits on results that rest on tags, calls and files, and `invalidate_tag`
    Dependencies(dependencies::Options),
    /// Time a miss beside another process's refreshes, at 10,000 and a million entries
    Refreshes(refreshes::Options),
    /// Replay traces, and compare how much recomputation each policy avoids
    Replay(replay::Options),
    /// Time the disk tier beside joblib and cached, and measure its peak memory
    #[cfg(feature = "disk")]
    Disk(disk::Options),
    #[cfg(feature = "disk")]
    #[command(hide = true)]
    DiskPeak(disk::peak::Options),
    /// Time a batch of embeddings beside the same cache written by hand on redb
    #[cfg(feature = "disk")]
    Batches(batches::Options),
    #[cfg(feature = "disk")]
    #[command(hide = true)]
    BatchJob(batches::JobOptions),
    /// Time the Redis tier against a server on loopback, and count its round trips
    #[cfg(feature = "redis")]
    Redis(shared_tier::Options),
    #[cfg(feature = "redis")]
    #[command(hide = true)]
    RedisListener(shared_tier::invalidation::Options),
    /// Time a large result through an S3 server on loopback, and count its memory and requests
    #[cfg(feature = "bucket")]
    Bucket(bucket::Options),
    #[cfg(feature = "bucket")]
    #[command(hide = true)]
    BucketPeak(bucket::PeakOptions),
    /// Drive an upstream that is slow, then failing, then well, through each cache
    Service(service::Options),
    /// Time `cachey ls` on a large folder
    Ls(listing::Options),
    /// Time lazy pipelines: hits, parallel stages, and each stage's overhead beside Dask's
    Pipeline(pipeline::Options),
    /// Time a clean build of a program, and what each memoized function adds to a debug build
    Build(clean_build::Options),
}

fn main() -> ExitCode {
    if let Err(error) = run(Command::parse()) {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(command: Command) -> anyhow::Result<()> {
    match command {
        Command::Calls(options) => calls::run(&options),
        Command::Footprint(options) => calls::footprint::run(&options),
        Command::Scoped(options) => scoped::run(&options),
        Command::ScopedPeak(options) => scoped::peak(&options),
        Command::Dependencies(options) => dependencies::run(&options),
        Command::Refreshes(options) => refreshes::run(&options),
        Command::Replay(options) => replay::run(&options),
        #[cfg(feature = "disk")]
        Command::Disk(options) => disk::run(&options),
        #[cfg(feature = "disk")]
        Command::DiskPeak(options) => disk::peak::run(&options),
        #[cfg(feature = "disk")]
        Command::Batches(options) => batches::run(&options),
        #[cfg(feature = "disk")]
        Command::BatchJob(options) => batches::job(&options),
        #[cfg(feature = "redis")]
        Command::Redis(options) => shared_tier::run(&options),
        #[cfg(feature = "redis")]
        Command::RedisListener(options) => shared_tier::invalidation::listen(&options),
        #[cfg(feature = "bucket")]
        Command::Bucket(options) => bucket::run(&options),
        #[cfg(feature = "bucket")]
        Command::BucketPeak(options) => bucket::peak(&options),
        Command::Service(options) => service::run(&options),
        Command::Ls(options) => listing::run(&options),
        Command::Pipeline(options) => pipeline::run(&options),
        Command::Build(options) => clean_build::run(&options),
    }
}
