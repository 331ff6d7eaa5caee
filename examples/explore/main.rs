//! An analyst's afternoon: load a table, then ask and re-ask questions of it, under a budget too
//! small for every answer. Small, costly results stay; large, cheap ones go.
//!
//! Run `cargo run --release --example explore [-- FILE.csv]`. The memoized functions are in
//! `analysis.rs`.

mod analysis;
mod steps;
#[path = "../table/mod.rs"]
mod table;

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use cachey::InputFile;
use indicatif::HumanBytes;

use analysis::CACHE;
use steps::{Run, Step};
use table::{Table, Values, printable};

const USAGE: &str = "usage: cargo run --release --example explore [-- FILE.csv]";
const GENERATED_ROWS: u32 = 300_000;
const REPEATS: usize = 5;

fn main() -> ExitCode {
    match run(&mut io::stdout().lock()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("explore: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(out: &mut impl Write) -> Result<()> {
    match env::args_os().skip(1).collect::<Vec<_>>().as_slice() {
        [] => {
            let file = tempfile::NamedTempFile::with_suffix(".csv")?;
            table::accounts::write(&file, GENERATED_ROWS)
                .context("cannot write the sample table")?;
            writeln!(
                out,
                "No file was given, so this is a generated table of accounts.\n"
            )?;
            explore(file.path(), out)
        }
        [flag] if flag == "--help" || flag == "-h" => Ok(writeln!(out, "{USAGE}")?),
        [path]
            if Path::new(path)
                .metadata()
                .is_ok_and(|metadata| !metadata.is_file()) =>
        {
            bail!("cannot use {path:?}: it is a folder, pipe or device, not a file")
        }
        [path] => explore(Path::new(path), out),
        _ => bail!("expected at most one file\n{USAGE}"),
    }
}

fn explore(path: &Path, out: &mut impl Write) -> Result<()> {
    let file = InputFile::new(path);
    let loading = Step::Load.run(&file)?;
    let table = analysis::load(&file)?;
    list_columns(&table, out)?;
    let steps = steps::plan(&table).with_context(|| format!("cannot use {path:?}"))?;

    // The table, the small results, and about one more result of the table's size.
    let budget = loading.bytes as u64 * 9 / 4 + (8 << 10);
    CACHE.resize(budget);
    let mut history = vec![(Step::Load, vec![loading])];
    for step in steps {
        let first = step.run(&file)?;
        history.push((step, vec![first]));
    }
    for _ in 0..REPEATS {
        for (step, runs) in &mut history {
            runs.push(step.run(&file)?);
        }
    }

    let total = history.iter().map(|(_, runs)| runs[0].bytes as u64).sum();
    writeln!(
        out,
        "\nThe results come to {}, and the budget is {}.",
        HumanBytes(total),
        HumanBytes(budget)
    )?;
    writeln!(
        out,
        "Each step ran once and was then repeated {REPEATS} times; the median is shown.\n"
    )?;
    writeln!(
        out,
        "{:>9} {:>9} {:>5} {:>11}  step",
        "first", "repeated", "hits", "size"
    )?;
    for (step, runs) in &history {
        show_step(&step.describe(&table), &runs[0], &runs[1..], out)?;
    }
    Ok(writeln!(out, "\n{}", CACHE.stats())?)
}

fn list_columns(table: &Table, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        "{} rows, {} columns:\n",
        table.rows,
        table.columns.len()
    )?;
    writeln!(
        out,
        "{:>9} {:>9} {:>9}  column",
        "kind", "distinct", "missing"
    )?;
    for column in &table.columns {
        let (kind, missing) = match &column.values {
            Values::Numbers(numbers) => ("number", numbers.iter().filter(|n| n.is_nan()).count()),
            Values::Text { labels, codes } => (
                "text",
                codes
                    .iter()
                    .filter(|&&code| labels[code].is_empty())
                    .count(),
            ),
        };
        let distinct = steps::count_distinct(&column.values);
        writeln!(
            out,
            "{kind:>9} {distinct:>9} {missing:>9}  {}",
            printable(&column.name)
        )?;
    }
    table
        .notes
        .iter()
        .try_for_each(|note| writeln!(out, "{note}"))
}

fn show_step(
    description: &str,
    first: &Run,
    repeats: &[Run],
    out: &mut impl Write,
) -> io::Result<()> {
    let mut times: Vec<_> = repeats.iter().map(|run| run.time).collect();
    times.sort_unstable();
    let hits = repeats.iter().filter(|run| run.was_kept).count();
    writeln!(
        out,
        "{:>9.1?} {:>9.1?} {:>5} {:>11}  {description}: {}",
        first.time,
        times[times.len() / 2],
        format!("{hits}/{}", repeats.len()),
        HumanBytes(first.bytes as u64).to_string(),
        first.answer,
    )
}
