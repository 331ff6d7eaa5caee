//! Real memory for each entry: the growth of a process's resident set, so the allocator's
//! overhead and a table's empty slots count.

use std::env;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;

use super::bounded::{Library, RESIDENT};
use crate::table::{Table, figure, verdict};

/// The arguments of the hidden command that measures one cache in a fresh process, where no
/// freed memory is waiting to be used again.
#[derive(clap::Args)]
pub struct Options {
    library: Library,
    entries: usize,
    #[arg(long)]
    evicting: bool,
}

pub fn run(options: &Options) -> Result<()> {
    // The resident set takes in code as it is first run, which is no part of an entry.
    let _small = options.library.full(1000)?;
    let before = resident_bytes()?;
    let subject = if options.evicting {
        options.library.full(options.entries)?
    } else {
        options.library.holding(options.entries)
    };
    let growth = resident_bytes()?.saturating_sub(before);
    println!("{}", growth as f64 / subject.store.entries() as f64);
    Ok(())
}

fn resident_bytes() -> Result<usize> {
    Ok(memory_stats::memory_stats()
        .context("cannot read this process's memory")?
        .physical_mem)
}

pub(super) fn table() -> Result<Table> {
    let header = ["Real bytes per entry, `u64` key and value"];
    let names = Library::ALL.map(Library::name);
    let mut table = Table::new(header.into_iter().chain(names).chain(["Target"]));
    for (state, entries, evicting) in [
        ("100,000 entries", RESIDENT, false),
        ("A million entries", 10 * RESIDENT, false),
        (
            "100,000 entries, with evicted keys remembered",
            RESIDENT,
            true,
        ),
    ] {
        let mut bytes = Vec::new();
        for library in Library::ALL {
            bytes.push(measure(library, entries, evicting)?);
        }
        let figures = bytes.iter().copied().map(figure);
        table.row(
            [state.to_owned()]
                .into_iter()
                .chain(figures)
                .chain([verdict(bytes[0], 96.0)]),
        );
    }
    Ok(table)
}

fn measure(library: Library, entries: usize, evicting: bool) -> Result<f64> {
    let library = library.to_possible_value().expect("no library is skipped");
    let output = Command::new(env::current_exe()?)
        .args(["footprint", library.get_name(), &entries.to_string()])
        .args(evicting.then_some("--evicting"))
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start the process that measures memory")?;
    ensure!(
        output.status.success(),
        "measuring the memory of {} failed",
        library.get_name()
    );
    Ok(str::from_utf8(&output.stdout)?.trim().parse()?)
}
