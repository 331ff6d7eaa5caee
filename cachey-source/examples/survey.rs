//! Runs the analysis on published crates, as if their functions were memoized.
//!
//! `cargo run -p cachey-source --example survey -- [CRATE@VERSION[/FEATURE,..]]...`
//!
//! The crates are fetched and built with this program as `RUSTC_WRAPPER`, so that the analysis gets
//! the compiler's real arguments. Leave out `--release`: a macro runs unoptimised too.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use std::{env, fs};

use cachey_source::{Analyser, Build, Reach, Version};

const CRATES: [&str; 5] = [
    "csv@1.4.0",
    "indicatif@0.18.6",
    "rayon@1.12.0",
    "regex-syntax@0.8.12",
    "tokio@1.55.0/full",
];
/// How many functions of each crate are analysed.
const SAMPLE: usize = 300;
/// The folder for one report per crate, each of which exists beforehand, empty.
const REPORTS: &str = "CACHEY_SURVEY_REPORTS";

fn main() -> Result<ExitCode, Box<dyn Error>> {
    let mut arguments: Vec<String> = env::args().skip(1).collect();
    let Some(reports) = env::var_os(REPORTS) else {
        if arguments.is_empty() {
            arguments = CRATES.map(str::to_owned).into();
        }
        return survey(&arguments).map(|()| ExitCode::SUCCESS);
    };
    let (compiler, arguments) = arguments.split_first().ok_or("no compiler was given")?;
    let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
    let report = Path::new(&reports).join(&package);
    if report.is_file() && env::var("CARGO_CRATE_NAME")? == package.replace('-', "_") {
        let build = Build::new(arguments, &env::current_dir()?, env::vars().collect())?;
        fs::write(report, measure(&build))?;
    }
    let status = Command::new(compiler).args(arguments).status()?;
    Ok(ExitCode::from(u8::from(!status.success())))
}

fn survey(crates: &[String]) -> Result<(), Box<dyn Error>> {
    let project = tempfile::tempdir()?;
    let reports = project.path().join("reports");
    fs::create_dir(&reports)?;
    let mut manifest = "[workspace]\n[package]\nname = 'survey'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[dependencies]\n".to_owned();
    let mut names = Vec::new();
    for specification in crates {
        let (name, rest) = specification
            .split_once('@')
            .ok_or_else(|| format!("`{specification}` is not CRATE@VERSION"))?;
        let (version, features) = rest.split_once('/').unwrap_or((rest, ""));
        let features: Vec<&str> = features.split_terminator(',').collect();
        manifest +=
            &format!("{name:?} = {{ version = \"={version}\", features = {features:?} }}\n");
        fs::write(reports.join(name), "")?;
        names.push((name, version));
    }
    fs::write(project.path().join("Cargo.toml"), manifest)?;
    fs::write(project.path().join("lib.rs"), "")?;
    // One job at a time, so that nothing competes with the measurement.
    let built = Command::new(env!("CARGO"))
        .args([
            "build",
            "--jobs=1",
            "--quiet",
            "--target-dir=target",
            "--config=profile.dev.debug=false",
        ])
        .current_dir(&project)
        .env("RUSTC_WRAPPER", env::current_exe()?)
        .env(REPORTS, &reports)
        .status()?;
    if !built.success() {
        return Err("the build or the analysis failed".into());
    }

    println!(
        "| Crate | Lines | Functions | Widened | To the executable | Widened with standard types | Median share reached | Reading | Worst first function | Per 50,000 lines | Each further function |"
    );
    println!("|---|{}", "--:|".repeat(10));
    let mut reasons = String::new();
    for (name, version) in names {
        let report = fs::read_to_string(reports.join(name))?;
        let (row, rest) = report
            .split_once('\n')
            .ok_or_else(|| format!("`{name}` has no library of that name"))?;
        println!("| {name} {version} | {row} |");
        reasons += &format!("\n{name}:\n{rest}");
    }
    print!("{reasons}");
    Ok(())
}

/// One row of the table, and then a line for each of the commonest reasons for widening.
fn measure(build: &Build) -> String {
    let reading = fastest(|| drop(Analyser::new(build.clone())));
    // The worst case for a first function: reading the crate, and then hashing all of it.
    let worst = fastest(|| Analyser::new(build.clone()).hash_everything());
    let analyser = Analyser::new(build.clone());
    let start = Instant::now();
    let mut reaches: Vec<Reach> = analyser.survey(SAMPLE).collect();
    let each = start.elapsed() / reaches.len().max(1) as u32;

    reaches.sort_by(|one, other| one.share.total_cmp(&other.share));
    let median = reaches
        .get(reaches.len() / 2)
        .map_or(0.0, |reach| reach.share);
    let percent = |count: usize| format!("{:.0}%", count as f64 * 100.0 / reaches.len() as f64);
    let versions = || reaches.iter().map(|reach| &reach.analysis.version);
    let narrowest = || {
        reaches.iter().map(|reach| {
            reach
                .analysis
                .for_std_types
                .as_ref()
                .unwrap_or(&reach.analysis.version)
        })
    };
    let is_widened = |version: &&Version| version.widened.is_some();
    let lines = analyser.lines();
    let mut report = format!(
        "{lines} | {} | {} | {} | {} | {:.0}% | {} ms | {} ms | {:.2} s | {:.0} ms\n",
        reaches.len(),
        percent(versions().filter(is_widened).count()),
        percent(
            versions()
                .filter(|version| version.needs_executable)
                .count()
        ),
        percent(narrowest().filter(is_widened).count()),
        median * 100.0,
        reading.as_millis(),
        worst.as_millis(),
        worst.as_secs_f64() * 50_000.0 / lines as f64,
        each.as_secs_f64() * 1000.0,
    );
    let mut counts = BTreeMap::<&str, usize>::new();
    for reason in versions().filter_map(|version| version.widened.as_deref()) {
        *counts.entry(reason).or_default() += 1;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    for (reason, count) in counts.into_iter().take(5) {
        report += &format!("- {}: {reason}\n", percent(count));
    }
    report
}

fn fastest(work: impl Fn()) -> Duration {
    let once = |_| {
        let start = Instant::now();
        work();
        start.elapsed()
    };
    (0..3).map(once).min().unwrap_or_default()
}
