//! Measures cachey beside other caches. Each command prints Markdown tables.
//!
//! Run it from the repository's root: `cargo cachey-bench COMMAND`.

mod clean_build;
mod measure;
mod table;

use clap::Parser;

/// Measures cachey beside other caches and prints Markdown tables.
#[derive(Parser)]
#[command(bin_name = "cargo cachey-bench")]
enum Command {
    /// Time a clean build of a program with one memoized function
    Build(clean_build::Options),
}

fn main() -> anyhow::Result<()> {
    match Command::parse() {
        Command::Build(options) => clean_build::run(&options),
    }
}
