//! The `ls` command: `cachey ls` on a large folder, beside only reading every entry's header.

use std::fs::{self, File};
use std::io::Read;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cachey::{Cache, Disk, memoize};

use crate::measure::{Contender, interleave, nanos_per};
use crate::table::Comparisons;

/// An entry's tally of uses and its envelope's header, up to the name.
const HEADER_BYTES: usize = 24 + 137;

#[derive(clap::Args)]
pub struct Options {
    /// How many entries the folder holds
    #[arg(long, default_value = "100000")]
    entries: NonZeroUsize,
    /// How many times to list them
    #[arg(long, default_value = "9")]
    rounds: NonZeroUsize,
}

pub fn run(options: &Options) -> Result<()> {
    let entries = options.entries.get();
    let (programs, folder) = (tempfile::tempdir()?, tempfile::tempdir()?);
    let program = install(programs.path())?;
    fill(folder.path(), entries)?;
    read_headers(folder.path())?;

    let timed = |count: &dyn Fn() -> Result<usize>| {
        let mut found = Ok(0);
        let nanos = nanos_per(1, || found = count());
        let found = found?;
        ensure!(found == entries, "found {found} entries of {entries}");
        Ok(nanos)
    };
    let series = interleave(
        options.rounds,
        vec![
            Contender::new("cachey ls", || timed(&|| list(&program, folder.path()))),
            Contender::new("Reading every header", || {
                timed(&|| read_headers(folder.path()))
            }),
        ],
    )?;
    let mut table = Comparisons::new();
    let work = format!("`cachey ls`, {entries} entries, from start to exit");
    table.row(&work, &series[0], &series[1], Some(3.0));
    println!("{table}");
    Ok(())
}

/// Builds the program as a user does, and gives its path.
fn install(root: &Path) -> Result<PathBuf> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("../cachey-cli");
    let mut cargo = Command::new("cargo");
    cargo.args(["install", "--quiet", "--locked", "--path"]);
    cargo.arg(package).arg("--root").arg(root);
    let status = cargo.status().context("cannot start cargo")?;
    ensure!(status.success(), "cargo failed ({status})");
    Ok(root.join("bin/cachey"))
}

#[memoize(persist, cache = cache, skip(cache))]
fn label(cache: &Cache, number: usize) -> String {
    format!("{number:100}")
}

fn fill(dir: &Path, entries: usize) -> Result<()> {
    let cache = Cache::builder(0).disk(Disk::open(dir, 1 << 40)?).build();
    for number in 0..entries {
        label(&cache, number);
    }
    Ok(())
}

/// Gives the number of entries in the table's last row.
fn list(program: &Path, dir: &Path) -> Result<usize> {
    let mut ls = Command::new(program);
    let ended = ls.args(["ls", "--dir"]).arg(dir).output()?;
    let errors = String::from_utf8_lossy(&ended.stderr);
    ensure!(ended.status.success(), "{errors}");
    let table = String::from_utf8(ended.stdout)?;
    let total = table.lines().find_map(|row| row.strip_prefix("total"));
    let entries = total.and_then(|cells| cells.split_whitespace().next());
    Ok(entries.context("the table has no total")?.parse()?)
}

/// The least that any listing must do: one open and one read for each entry, with no parsing.
fn read_headers(dir: &Path) -> Result<usize> {
    let mut entries = 0;
    for function in fs::read_dir(dir.join("cachey-v1/results"))? {
        for entry in fs::read_dir(function?.path())? {
            File::open(entry?.path())?.read_exact(&mut [0; HEADER_BYTES])?;
            entries += 1;
        }
    }
    Ok(entries)
}
