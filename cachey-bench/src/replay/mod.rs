//! The `replay` command: how much recomputation each policy avoids on traces of requests.

mod caches;
mod chart;
mod classic;
mod policy;
mod recorded;
mod report;
mod synthetic;
mod trace;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use self::policy::{Case, Policy};
use self::trace::Trace;

/// Where recorded traces are looked for, from the repository's root.
const DEFAULT_FOLDER: &str = "../shared/traces";

/// The budgets, as shares of a trace's unique bytes.
const PERCENTS: [u64; 3] = [1, 5, 20];

#[derive(clap::Args)]
pub struct Options {
    /// CSV files with the columns key,bytes,cost_ns and one request a row (.csv or .csv.gz), or
    /// folders of them [default: ../shared/traces if it exists, else synthetic traces]
    paths: Vec<PathBuf>,
    /// Replay the seeded synthetic traces
    #[arg(long, conflicts_with_all = ["paths", "quick"])]
    synthetic: bool,
    /// Replay only cachey's default policy, and take the others from the simulated.csv beside
    /// the traces
    #[arg(long)]
    quick: bool,
    /// Also print a row for each trace and budget
    #[arg(long)]
    cases: bool,
    /// Draw the result into this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

pub fn run(options: &Options) -> Result<()> {
    let (mut traces, mut rows) = (Vec::new(), Vec::new());
    let files = trace_files(options)?;
    for file in &files {
        traces.push(Trace::load(file)?);
        rows.extend(recorded::beside(file)?);
    }
    if files.is_empty() {
        traces = synthetic::traces()?;
    }

    let replays = if options.quick {
        &Policy::REPLAYS[..1]
    } else {
        &Policy::REPLAYS[..]
    };
    let mut cases = Vec::new();
    for trace in &traces {
        for percent in PERCENTS {
            let budget = trace.unique_bytes * percent / 100;
            let recorded = recorded::totals(&rows, trace, budget);
            ensure!(
                !(options.quick && recorded.is_empty()),
                "--quick needs a {} with results for {:?} at {budget} bytes",
                recorded::FILE_NAME,
                trace.name
            );
            let mut totals = recorded.clone();
            totals.extend(
                replays
                    .iter()
                    .map(|(policy, replay)| (*policy, replay(trace, budget))),
            );
            cases.push(Case {
                trace,
                percent,
                totals,
                recorded,
            });
        }
    }

    let source = format!(
        "Geometric mean over {} {}{} at budgets of {} of the unique bytes.",
        traces.len(),
        if files.is_empty() { "synthetic " } else { "" },
        if traces.len() == 1 { "trace" } else { "traces" },
        PERCENTS.map(|percent| format!("{percent}%")).join(", "),
    );
    println!("{source}\n\n{}", report::summary(&cases));
    if options.cases {
        println!("{}", report::each_case(&cases));
    }
    let replayed: Vec<_> = replays.iter().map(|&(policy, _)| policy).collect();
    if let Some(table) = report::cross_check(&cases, &replayed) {
        println!("{table}");
    }
    options
        .chart
        .as_ref()
        .map_or(Ok(()), |path| chart::draw(&cases, &source, path))
}

/// The files to replay. None means the synthetic traces.
fn trace_files(options: &Options) -> Result<Vec<PathBuf>> {
    let default = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("..")
        .join(DEFAULT_FOLDER);
    if options.paths.is_empty() && !options.synthetic && default.is_dir() {
        return traces_in(&default);
    }
    let mut files = Vec::new();
    for path in &options.paths {
        if path.is_dir() {
            files.extend(traces_in(path)?);
        } else {
            files.push(path.clone());
        }
    }
    Ok(files)
}

fn traces_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot list {folder:?}"))? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name != recorded::FILE_NAME && (name.ends_with(".csv") || name.ends_with(".csv.gz")) {
            files.push(entry.path());
        }
    }
    ensure!(
        !files.is_empty(),
        "{folder:?} holds no .csv or .csv.gz trace"
    );
    files.sort();
    Ok(files)
}
