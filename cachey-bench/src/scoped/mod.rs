//! Times scoped recursions beside hand-written `hashbrown` tables and `#[cached]`, and measures
//! their peak memory.

mod recursions;

use std::hint::black_box;
use std::num::NonZeroUsize;

use anyhow::{Result, ensure};

use crate::measure::{Contender, interleave, nanos_per};
use crate::process::{in_child, status_bytes};
use crate::table::{Comparisons, Table, figure, verdict};
use recursions::{Ways, distance, game, partitions, springs, stones};

const NAMES: [&str; 3] = ["cachey", "hand-written", "cached"];

struct Recursion {
    name: &'static str,
    ways: Ways,
    /// The highest ratio to the hand-written table's time that is aimed for.
    target: f64,
    /// Whether its tables are large enough to show in a process's memory.
    is_large: bool,
}

const fn large(name: &'static str, ways: Ways, target: f64) -> Recursion {
    Recursion {
        name,
        ways,
        target,
        is_large: true,
    }
}

const RECURSIONS: [Recursion; 6] = [
    large("Numbers: partitions", partitions::WAYS, 1.5),
    large("Numbers: blinking stones", stones::WAYS, 1.5),
    large("Slices: edit distance", distance::WAYS, 2.0),
    Recursion {
        is_large: false,
        ..large("Slices: 1,000 spring records", springs::MANY, 2.0)
    },
    large("Slices: one long spring record", springs::LONG, 2.0),
    large("A `Vec`: a game solver", game::WAYS, 1.2),
];

#[derive(clap::Args)]
pub struct Options {
    /// Turns that each contender gets
    #[arg(long, default_value = "15")]
    rounds: NonZeroUsize,
}

/// The arguments of the hidden command that measures one run in a fresh process.
#[derive(clap::Args)]
pub struct PeakOptions {
    recursion: usize,
    way: usize,
}

pub fn run(options: &Options) -> Result<()> {
    println!("{}\n{}", times(options.rounds)?, peaks()?);
    Ok(())
}

fn times(rounds: NonZeroUsize) -> Result<Comparisons> {
    let mut table = Comparisons::new();
    for recursion in &RECURSIONS {
        let expected = recursion.ways[1]();
        let contender = |(name, way): (&str, fn() -> u64)| {
            Contender::new(name, move || {
                let mut answer = 0;
                let nanos = nanos_per(1, || answer = way());
                ensure!(answer == expected, "{} went wrong", recursion.name);
                Ok(nanos)
            })
        };
        let contenders = NAMES.into_iter().zip(recursion.ways).map(contender);
        let series = interleave(rounds, contenders.collect())?;
        let targets = [(NAMES[1], recursion.target), (NAMES[2], 1.0)];
        table.rows(recursion.name, &series, &targets);
    }
    Ok(table)
}

fn peaks() -> Result<Table> {
    let header = ["Peak memory in MB"].into_iter().chain(NAMES);
    let mut table = Table::new(header.chain(["Over hand-written", "Target"]));
    for (at, recursion) in RECURSIONS.iter().enumerate().filter(|(_, it)| it.is_large) {
        let measure = |way: usize| in_child(["scoped-peak", &at.to_string(), &way.to_string()]);
        let bytes = [measure(0)?, measure(1)?, measure(2)?];
        let ratio = bytes[0] / bytes[1];
        let cells = [recursion.name.to_owned()].into_iter();
        let cells = cells.chain(bytes.map(|bytes| figure(bytes / 1e6)));
        table.row(cells.chain([figure(ratio), verdict(ratio, 2.0)]));
    }
    Ok(table)
}

/// Prints the bytes by which the peak grows, the stack included.
pub fn peak(options: &PeakOptions) -> Result<()> {
    let before = status_bytes("VmRSS:")?;
    black_box(RECURSIONS[options.recursion].ways[options.way]());
    println!("{}", status_bytes("VmHWM:")? - before);
    Ok(())
}
