//! A lazy pipeline: partition a table, clean each part, then take the mean and variance by group.
//!
//! Run `cargo run --release --example pipeline [-- FILE.csv [GROUP VALUE]]` twice. The variance
//! reuses the mean's stages, and the second run reads its answers from the disk and runs nothing.
//! Add `--features rayon` to run the partitions in parallel. The stages are in `stages.rs`.

mod stages;
#[path = "../table/mod.rs"]
mod table;

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use cachey::{Cache, Disk, Event, InputFile, Tier};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use stages::{Queries, STAGES};
use table::printable;

const USAGE: &str = "usage: cargo run --release --example pipeline [-- FILE.csv [GROUP VALUE]]
GROUP names a column of text, and VALUE a column of numbers";
const GENERATED_ROWS: u32 = 1_000_000;
const MOST_GROUPS: usize = 40;

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    if let Err(error) = run(&arguments, &mut io::stdout().lock()) {
        eprintln!("pipeline: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

fn run(arguments: &[OsString], out: &mut impl Write) -> Result<()> {
    let (file, names) = match arguments {
        [flag] if flag == "--help" || flag == "-h" => return Ok(writeln!(out, "{USAGE}")?),
        [] => (None, None),
        [file] => (Some(Path::new(file)), None),
        [file, group, value] => {
            let names = [group, value].map(|name| name.to_string_lossy().into_owned());
            (Some(Path::new(file)), Some(names))
        }
        _ => bail!("expected a file, or a file and two columns\n{USAGE}"),
    };
    let folder = cache_folder();
    let bar = ProgressBar::new(STAGES as u64)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?)
        .with_finish(ProgressFinish::AndClear);
    let cache = Arc::new(open_cache(&folder, bar.clone())?);

    let table = match file {
        Some(file) if file.metadata().is_ok_and(|found| !found.is_file()) => {
            bail!("cannot use {file:?}: it is not a regular file")
        }
        Some(file) => stages::load(cache.clone(), InputFile::new(file)),
        None => {
            writeln!(
                out,
                "With no file given, the table is one of made-up accounts."
            )?;
            stages::generate(cache.clone(), GENERATED_ROWS)
        }
    };
    let report = answer(&cache, &stages::queries(&cache, &table, names));
    bar.finish_and_clear();
    out.write_all(&report?)?;
    Ok(writeln!(out, "Results are kept in {folder:?}.")?)
}

fn cache_folder() -> PathBuf {
    let chosen = env::var_os("CACHEY_DIR").filter(|folder| !folder.is_empty());
    let default = concat!(env!("CARGO_MANIFEST_DIR"), "/target/pipeline-cache");
    chosen.map_or_else(|| default.into(), PathBuf::from)
}

/// The bar moves for each stage that is computed or read from the disk.
fn open_cache(folder: &Path, bar: ProgressBar) -> Result<Cache> {
    let disk = Disk::open(folder, 1 << 30).context("set CACHEY_DIR to a folder you can write")?;
    let follow = move |event: &Event| match *event {
        Event::Miss { function, .. } => bar.set_message(function),
        Event::Store { tier, .. } | Event::Rejection { tier, .. } if tier == Tier::Memory => {
            bar.inc(1);
        }
        Event::Hit { tier, .. } if tier != Tier::Memory => bar.inc(1),
        _ => {}
    };
    Ok(Cache::builder(1 << 30).disk(disk).on_event(follow).build())
}

/// The report is printed once the bar has gone.
fn answer(cache: &Cache, queries: &Queries) -> Result<Vec<u8>> {
    let (mut out, mut work) = (Vec::new(), String::new());
    let layout = noting(cache, "columns", &mut work, || queries.layout.try_get())?;
    let means = noting(cache, "mean", &mut work, || queries.mean.try_get())?;
    let variances = noting(cache, "variance", &mut work, || queries.variance.try_get())?;

    let [value, group] = [&layout.value, &layout.group].map(|chosen| printable(&chosen.name));
    let used: u64 = means.values().map(|total| total.count).sum();
    for note in &layout.notes {
        writeln!(out, "{note}")?;
    }
    let rows = layout.rows;
    writeln!(
        out,
        "`{value}` by `{group}`, in the {used} of {rows} rows that have both:\n"
    )?;
    writeln!(
        out,
        "{:>9} {:>14} {:>14}  group",
        "rows", "mean", "variance"
    )?;
    for (label, total) in means.iter().take(MOST_GROUPS) {
        let (count, mean) = (total.count, figure(total.mean()));
        let variance = variances.get(label).copied().map_or("-".into(), figure);
        writeln!(
            out,
            "{count:>9} {mean:>14} {variance:>14}  {}",
            printable(label)
        )?;
    }
    if means.len() > MOST_GROUPS {
        writeln!(out, "and {} more groups", means.len() - MOST_GROUPS)?;
    }
    writeln!(
        out,
        "\n{:>9} {:>10} {:>12} {:>10}  query",
        "time", "stages run", "from memory", "from disk"
    )?;
    writeln!(out, "{work}")?;
    Ok(out)
}

/// Adds a line to `work` on what `query` ran and reused.
fn noting<T>(cache: &Cache, name: &str, work: &mut String, query: impl FnOnce() -> T) -> T {
    let (before, start) = (cache.stats(), Instant::now());
    let answer = query();
    let (took, after) = (start.elapsed(), cache.stats());
    let (ran, read) = (
        after.misses - before.misses,
        after.disk.hits - before.disk.hits,
    );
    let recalled = after.hits - before.hits - read;
    *work += &format!("{took:>9.1?} {ran:>10} {recalled:>12} {read:>10}  {name}\n");
    answer
}

fn figure(value: f64) -> String {
    match value.abs() {
        _ if !value.is_finite() => "too large".to_owned(),
        0.0 | 0.1..1e10 => format!("{value:.3}"),
        _ => format!("{value:.3e}"),
    }
}
