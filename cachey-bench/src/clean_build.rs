//! The `build` command: what depending on each library adds to a first `cargo build`, and what
//! each memoized function adds to a later one.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::{Contender, interleave, nanos_per};
use crate::table::Comparisons;

const FUNCTIONS: usize = 200;

#[derive(clap::Args)]
pub struct Options {
    /// How many times to build each program
    #[arg(long, default_value = "2")]
    rounds: NonZeroUsize,
}

pub fn run(options: &Options) -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let ours = |defaults: bool| {
        let dependency =
            format!("cachey-rs = {{ path = {root:?}, default-features = {defaults} }}");
        Program::new(&dependency, "cachey::memoize")
    };
    let (full, bare) = (ours(true)?, ours(false)?);
    // Without its default features `cached` has no macros, so it keeps them in both rows.
    let peer = Program::new("cached = \"4\"", "cached::macros::cached")?;

    let series = interleave(
        options.rounds,
        vec![
            Contender::new("cachey", || full.build()),
            Contender::new("cachey without features", || bare.build()),
            Contender::new("`cached`, default features", || peer.build()),
        ],
    )?;
    let mut table = Comparisons::new();
    table.row(
        "Clean debug build, default features",
        &series[0],
        &series[2],
        None,
    );
    table.row(
        "Clean debug build, no features",
        &series[1],
        &series[2],
        None,
    );
    let series = interleave(
        options.rounds.saturating_add(3),
        vec![
            Contender::new("cachey", || full.time_per_function()),
            Contender::new("`cached`", || peer.time_per_function()),
        ],
    )?;
    table.rows(
        "Debug build, for each function",
        &series,
        &[("`cached`", 1.5)],
    );
    println!("{table}");
    let [ours, theirs] = [full.megabytes()?, peer.megabytes()?];
    println!(
        "With {FUNCTIONS} functions the program has {ours:.1} MB, and {theirs:.1} MB with `cached`."
    );
    Ok(())
}

/// A package with one memoized function, its dependencies downloaded.
struct Program {
    folder: TempDir,
    attribute: String,
}

impl Program {
    fn new(dependency: &str, attribute: &str) -> Result<Self> {
        let manifest = format!(
            "[package]\nname = \"program\"\nedition = \"2024\"\n\
             [workspace]\n[dependencies]\n{dependency}\n"
        );
        let main = format!(
            "#[{attribute}]\nfn double(n: u64) -> u64 {{ n * 2 }}\n\
             fn main() {{ println!(\"{{}}\", double(21)); }}\n"
        );
        let folder = tempfile::tempdir()?;
        let path = folder.path();
        fs::create_dir(path.join("src"))?;
        fs::write(path.join("src/main.rs"), main)?;
        fs::write(path.join("Cargo.toml"), manifest)?;
        // The versions that the other commands measure.
        fs::write(path.join("Cargo.lock"), include_str!("../Cargo.lock"))?;
        let program = Self {
            folder,
            attribute: attribute.to_owned(),
        };
        run_to_success(&mut program.cargo("fetch"))?;
        Ok(program)
    }

    /// Builds into an empty folder and returns the nanoseconds that took.
    fn build(&self) -> Result<f64> {
        let target = tempfile::tempdir()?;
        let mut cargo = self.cargo("build");
        cargo
            .arg("--offline")
            .env("CARGO_TARGET_DIR", target.path())
            .env("CARGO_BUILD_BUILD_DIR", target.path())
            // A compiler cache would make the build not clean.
            .env("RUSTC_WRAPPER", "");
        let mut outcome = Ok(());
        let nanos = nanos_per(1, || outcome = run_to_success(&mut cargo));
        outcome.map(|()| nanos)
    }

    /// What the attribute adds to the build of each of many small functions, in nanoseconds.
    fn time_per_function(&self) -> Result<f64> {
        // The first build is for the dependencies.
        self.build_functions("")?;
        let plain = self.build_functions("")?;
        let memoized = self.build_functions(&format!("#[{}]", self.attribute))?;
        Ok((memoized - plain) / FUNCTIONS as f64)
    }

    fn build_functions(&self, attribute: &str) -> Result<f64> {
        let function = |at| format!("{attribute} fn f{at}(n: u64) -> u64 {{ n + {at} }}\n");
        let functions: String = (0..FUNCTIONS).map(function).collect();
        let calls: String = (0..FUNCTIONS).map(|at| format!(" + f{at}(1)")).collect();
        let main = format!("{functions}fn main() {{ println!(\"{{}}\", 0{calls}); }}\n");
        fs::write(self.folder.path().join("src/main.rs"), main)?;
        let (mut cargo, target) = (self.cargo("build"), self.folder.path().join("target"));
        cargo
            .env("CARGO_TARGET_DIR", target)
            .env("CARGO_INCREMENTAL", "0");
        let mut outcome = Ok(());
        let nanos = nanos_per(1, || outcome = run_to_success(&mut cargo));
        outcome.map(|()| nanos)
    }

    fn megabytes(&self) -> Result<f64> {
        let name = format!("target/debug/program{}", std::env::consts::EXE_SUFFIX);
        Ok(fs::metadata(self.folder.path().join(name))?.len() as f64 / 1e6)
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new("cargo");
        cargo
            .args([subcommand, "--quiet"])
            .current_dir(self.folder.path());
        cargo
    }
}

fn run_to_success(cargo: &mut Command) -> Result<()> {
    let status = cargo.status().context("cannot start cargo")?;
    ensure!(status.success(), "cargo failed ({status})");
    Ok(())
}
