//! The `build` command: what depending on each library adds to a first `cargo build` and to a
//! released program, and what each memoized function adds to a later build.

use std::collections::BTreeSet;
use std::fs;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::measure::{Contender, interleave, nanos_per};
use crate::table::Comparisons;

const FUNCTIONS: usize = 200;
const MOST_CRATES: usize = 25;
const MOST_KIB: u64 = 300;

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
        Some(1.1),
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
        &[("`cached`", 1.4)],
    );
    println!("{table}");
    let [ours, theirs] = [full.megabytes()?, peer.megabytes()?];
    println!(
        "With {FUNCTIONS} functions the program has {ours:.1} MB, and {theirs:.1} MB with `cached`."
    );
    let [ours, theirs] = [bare.crates()?, peer.crates()?];
    println!(
        "Crates built with no features: {ours} (target {MOST_CRATES}), and {theirs} for `cached`."
    );
    let [ours, theirs] = [full.stripped_kib()?, peer.stripped_kib()?];
    println!(
        "One function in memory adds {ours} KiB to a stripped release program (target {MOST_KIB}), \
         and {theirs} KiB with `cached`."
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
        let main = one_function(&format!("#[{attribute}]"));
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

    /// Its dependencies, with those of build scripts and macros.
    fn crates(&self) -> Result<usize> {
        let mut cargo = self.cargo("tree");
        let output = cargo
            .args(["--edges=normal,build", "--prefix=none"])
            .output()?;
        ensure!(output.status.success(), "cargo failed ({})", output.status);
        let lines = String::from_utf8(output.stdout)?;
        let packages = lines
            .lines()
            .skip(1)
            .map(|line| line.trim_end_matches(" (*)"));
        Ok(packages.collect::<BTreeSet<_>>().len())
    }

    /// What the attribute adds to a program of one function.
    fn stripped_kib(&self) -> Result<u64> {
        let folder = self.folder.path();
        let size = |attribute: &str| {
            fs::write(folder.join("src/main.rs"), one_function(attribute))?;
            let mut cargo = self.cargo("build");
            cargo
                .arg("--release")
                .env("CARGO_TARGET_DIR", folder.join("target"))
                .env("CARGO_PROFILE_RELEASE_STRIP", "true");
            run_to_success(&mut cargo)?;
            let name = format!("target/release/program{}", std::env::consts::EXE_SUFFIX);
            anyhow::Ok(fs::metadata(folder.join(name))?.len())
        };
        Ok((size(&format!("#[{}]", self.attribute))?).saturating_sub(size("")?) / 1024)
    }

    fn cargo(&self, subcommand: &str) -> Command {
        let mut cargo = Command::new("cargo");
        cargo
            .args([subcommand, "--quiet"])
            .current_dir(self.folder.path());
        cargo
    }
}

fn one_function(attribute: &str) -> String {
    format!(
        "{attribute}\nfn double(n: u64) -> u64 {{ n * 2 }}\n\
         fn main() {{ println!(\"{{}}\", double(21)); }}\n"
    )
}

fn run_to_success(cargo: &mut Command) -> Result<()> {
    let status = cargo.status().context("cannot start cargo")?;
    ensure!(status.success(), "cargo failed ({status})");
    Ok(())
}
