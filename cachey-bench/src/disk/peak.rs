//! The peak memory of one store or one hit, each in a process of its own. Linux only.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{cell::Cell, thread};

use anyhow::{Context, Result};
use cached::{ConcurrentCached, SerializeCached};
use tempfile::TempDir;

use super::contenders::{ROOMY, open_cached, open_ours, stored};
use super::values::{Matrix, Record, Sample, Signal};
use crate::process::{self, status_bytes};
use crate::table::{Table, figure};

type Measure = fn(&Options) -> Result<u64>;

const SAMPLES: [(&str, Measure); 4] = [
    sample::<Vec<u8>>(),
    sample::<Vec<f64>>(),
    sample::<Matrix>(),
    sample::<Vec<Record>>(),
];

/// Each takes 200 MB.
const ARRAYS: [(&str, Measure); 3] = [
    sample::<Vec<f32>>(),
    sample::<ndarray::Array2<f32>>(),
    sample::<Signal>(),
];

const fn sample<V: Sample>() -> (&'static str, Measure) {
    (V::NAME, measure::<V>)
}

#[derive(clap::Args)]
pub struct Options {
    dir: PathBuf,
    sample: String,
    #[arg(long)]
    peer: bool,
    #[arg(long)]
    hit: bool,
}

pub fn table() -> Result<Table> {
    let mut table = Table::new([
        "Peak memory in MB, with the value",
        "cachey store",
        "cached store",
        "cachey hit",
        "cached hit",
    ]);
    for (name, _) in SAMPLES {
        let dir = TempDir::new()?;
        let mut row = vec![name.to_owned()];
        for flags in [&[][..], &["--peer"], &["--hit"], &["--peer", "--hit"]] {
            row.push(figure(in_child(dir.path(), name, flags)? / 1e6));
        }
        table.row(row);
    }
    Ok(table)
}

pub fn arrays() -> Result<Table> {
    let mut table = Table::new(["Peak memory over the value's size", "Store", "Hit"]);
    for (name, _) in ARRAYS {
        let dir = TempDir::new()?;
        let ratio = |flags| in_child(dir.path(), name, flags).map(|bytes| figure(bytes / 200e6));
        table.row([name.to_owned(), ratio(&[])?, ratio(&["--hit"])?]);
    }
    Ok(table)
}

fn in_child(dir: &Path, sample: &str, flags: &[&str]) -> Result<f64> {
    let arguments = ["disk-peak".as_ref(), dir.as_os_str(), sample.as_ref()];
    process::in_child(arguments.into_iter().chain(flags.iter().map(OsStr::new)))
}

pub fn run(options: &Options) -> Result<()> {
    let sample = SAMPLES
        .iter()
        .chain(&ARRAYS)
        .find(|(name, _)| *name == options.sample);
    println!("{}", sample.context("no such sample")?.1(options)?);
    Ok(())
}

/// The bytes by which the peak grows.
fn measure<V: Sample>(options: &Options) -> Result<u64> {
    let before = status_bytes("VmHWM:")?;
    let value = Cell::new((!options.hit).then(V::make));
    if options.peer {
        let cache = open_cached::<V>(&options.dir)?;
        match value.take() {
            Some(value) => cache
                .cache_set_ref(&0, &value)
                .and_then(|()| cache.flush())?,
            None => drop(cache.cache_get(&0)?.context("cached missed")?),
        }
    } else {
        let cache = open_ours(&options.dir, ROOMY)?;
        stored(&cache, 0, &|| {
            thread::sleep(V::COST);
            value.take().expect("cachey missed")
        });
    }
    Ok(status_bytes("VmHWM:")? - before)
}
