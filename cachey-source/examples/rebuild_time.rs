//! Times the rebuild after one edit to a crate of 50,000 lines, with 100 `persist` functions and with none.
//!
//! `cargo run -p cachey-source --example rebuild_time`
//!
//! Each of the 50 modules has two such functions. They reach their own module and seven that all share.

use std::error::Error;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const MODULES: usize = 50;
const SHARED: usize = 7;
const STEPS: usize = 70;
const ROUNDS: u64 = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .ok_or("no checkout")?;
    let folder = checkout.join("target/rebuild-time");
    let kinds = [("plain", ""), ("memoized", "#[cachey::memoize(persist)]")];
    for (name, attribute) in kinds {
        let package = folder.join(name);
        fs::create_dir_all(package.join("src"))?;
        let manifest = format!(
            "[workspace]\n[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\ncachey-rs = {{ path = {checkout:?} }}"
        );
        fs::write(package.join("Cargo.toml"), manifest)?;
        fs::copy(checkout.join("Cargo.lock"), package.join("Cargo.lock"))?;
        let (mut declarations, mut calls) = (String::new(), String::new());
        for index in 0..MODULES {
            fs::write(
                package.join(format!("src/m{index}.rs")),
                module(index, attribute, 0),
            )?;
            writeln!(declarations, "mod m{index};")?;
            writeln!(
                calls,
                "    println!(\"{{}} {{}}\", m{index}::first(1), m{index}::second(2));"
            )?;
        }
        fs::write(
            package.join("src/main.rs"),
            format!("{declarations}fn main() {{\n{calls}}}\n"),
        )?;
        build(&package)?;
    }

    println!("| The edited function is reached by | Plain | Memoized | Ratio |\n|---|--:|--:|--:|");
    for (label, index) in [("2 of them", MODULES - 1), ("All 100", 0)] {
        let mut fastest = [Duration::MAX; 2];
        for round in 1..=ROUNDS {
            for ((name, attribute), fastest) in kinds.into_iter().zip(&mut fastest) {
                let package = folder.join(name);
                fs::write(
                    package.join(format!("src/m{index}.rs")),
                    module(index, attribute, round),
                )?;
                *fastest = build(&package)?.min(*fastest);
            }
        }
        let [plain, memoized] = fastest.map(|time| time.as_secs_f64());
        println!(
            "| {label} | {plain:.2} s | {memoized:.2} s | {:.1} |",
            memoized / plain
        );
    }
    Ok(())
}

fn build(package: &Path) -> Result<Duration, Box<dyn Error>> {
    let start = Instant::now();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--offline", "--target-dir=../target"]);
    if !cargo
        .current_dir(package)
        .env("CARGO_INCREMENTAL", "1")
        .status()?
        .success()
    {
        return Err("the build failed".into());
    }
    Ok(start.elapsed())
}

/// About 1,000 lines. `edit` is a number in the last of its functions.
fn module(index: usize, attribute: &str, edit: u64) -> String {
    let shared: String = (0..SHARED)
        .map(|other| format!(" ^ crate::m{other}::step0(n)"))
        .collect();
    let mut text = format!(
        "pub struct Table(Vec<u64>);

impl Table {{
    fn total(&self) -> u64 {{
        self.0.iter().fold(0, |total, n| total ^ n)
    }}
}}

{attribute}
pub fn first(n: u64) -> u64 {{
    step0(n){shared}
}}

{attribute}
pub fn second(n: u64) -> u64 {{
    step0(n + {index}){shared}
}}
"
    );
    for step in 0..STEPS {
        let next = step + 1;
        text += &format!(
            "
/// Mixes a number.
pub fn step{step}(n: u64) -> u64 {{
    let mut values = Vec::new();
    for k in 0..n % 4 {{
        let value = match k {{
            0 => n.wrapping_mul({step}),
            1 => n.rotate_left({index}),
            _ => k + 1,
        }};
        values.push(value);
    }}
    step{next}(Table(values).total())
}}
"
        );
    }
    text + &format!("\npub fn step{STEPS}(n: u64) -> u64 {{\n    n ^ {edit}\n}}\n")
}
