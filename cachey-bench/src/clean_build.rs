//! The `build` command: what depending on each library adds to a first `cargo build`.

use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::{Contender, interleave, nanos_per};
use crate::table::Comparisons;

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
    println!("{table}");
    Ok(())
}

/// A package with one memoized function, its dependencies downloaded.
struct Program {
    folder: TempDir,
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
        let program = Self { folder };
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
