//! `why` and `prune --old-versions` after a real program is edited, rebuilt and run again.

use std::{fs, path::Path, process::Command};

use serde_json::json;
use tempfile::TempDir;

use crate::{
    folder::Folder,
    program::{Run, assert_says},
};

const SOURCE: &str = r#"
const SEPARATOR: char = ',';

fn parse_row(row: &str) -> u64 {
    row.split(SEPARATOR).count() as u64
}

fn unrelated() -> u64 {
    1
}

#[cachey::memoize(persist)]
fn load(row: &str) -> u64 {
    parse_row(row)
}

#[cachey::memoize(persist)]
fn measure(row: &str) -> usize {
    row.len()
}

fn main() {
    print!("{} {} {}", load("a,b c"), measure("a,b c"), unrelated());
}
"#;

const GENERIC: &str = r#"
#[derive(cachey::CacheKey)]
struct Row;

fn width() -> usize {
    10
}

#[cachey::memoize(persist)]
fn count<T: cachey::CacheKey>(rows: &[T]) -> usize {
    rows.len() * width()
}

fn main() {
    print!("{} {}", count(&[Row]), count(&[1_u8, 2]));
}
"#;

/// A package outside the workspace.
struct Package(TempDir);

impl Package {
    /// No other test may use `name`, since all build in one folder.
    fn new(name: &str) -> Self {
        let library = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
        // The library's own rebuilding tests have these dependencies, so they are built once.
        let manifest = format!(
            "[workspace]\n[package]\nname = '{name}'\nedition = '2024'\n[dependencies]\n\
             cachey-rs = {{ path = {library:?} }}\n\
             serde = {{ version = '1', features = ['derive'] }}\n"
        );
        let dir = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        fs::create_dir(dir.path().join("src")).unwrap();
        fs::write(dir.path().join("Cargo.toml"), manifest).unwrap();
        fs::copy(library.join("Cargo.lock"), dir.path().join("Cargo.lock")).unwrap();
        Self(dir)
    }

    /// Builds `source`, runs it on the folder, and gives what it printed.
    #[track_caller]
    fn run(&self, source: &str, folder: &Folder) -> String {
        fs::write(self.0.path().join("src/main.rs"), source).unwrap();
        let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rebuilds/target");
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(["run", "--quiet", "--offline"]);
        cargo.current_dir(&self.0).env("CARGO_TARGET_DIR", target);
        cargo.env("CARGO_INCREMENTAL", "1");
        cargo.env("CARGO_PROFILE_DEV_DEBUG", "false");
        for setting in ["CACHEY_DISABLE", "CACHEY_DISK", "CACHEY_REDIS"] {
            cargo.env_remove(setting);
        }
        cargo.env("CACHEY_DIR", folder.path()).exits(0).0
    }
}

#[test]
fn why_names_the_helper_that_was_edited() {
    let (package, folder) = (Package::new("report"), Folder::new());
    assert_eq!(package.run(SOURCE, &folder), "2 5 1");
    let edited = SOURCE
        .replace("count() as u64", "count() as u64 * 10")
        .replace("    1\n", "    2\n");
    assert_eq!(package.run(&edited, &folder), "20 5 2");

    let why = folder.cachey("why load --json").json();
    let changed = json!({"change": "changed", "item": "parse_row"});
    assert_eq!(why["changes"], json!([changed]));
    assert_eq!(why["latest"]["widened"], json!(null));
    let explanation = folder.cachey("why load").succeeds();
    assert_says(&explanation, "\nchanged  parse_row\n");
    let untouched = folder.cachey("why measure").succeeds();
    assert_says(&untouched, "nothing to compare");

    assert_eq!(folder.counts(), "report::load=2 report::measure=1");
    folder.removes("prune --old-versions");
    assert_eq!(folder.counts(), "report::load=1 report::measure=1");

    let renamed = edited.replace("SEPARATOR", "COMMA");
    assert_eq!(package.run(&renamed, &folder), "20 5 2");
    assert_says(
        &folder.cachey("why load").succeeds(),
        "\nchanged  parse_row\nadded    COMMA\nremoved  SEPARATOR\n",
    );
}

#[test]
fn the_two_versions_of_one_generic_function_are_both_current() {
    let (package, folder) = (Package::new("tally"), Folder::new());
    assert_eq!(package.run(GENERIC, &folder), "10 20");
    let listing = folder.cachey("ls --json").json();
    let versions = listing["functions"][0]["versions"].as_array().unwrap();
    assert_eq!(versions.len(), 2);
    let explanation = folder.cachey("why count").succeeds();
    assert_says(&explanation, "nothing to compare");
    assert_says(&explanation, "The analysis widened: ");
    assert_says(&explanation, "type parameters");
    let report = folder.removes("prune --old-versions");
    assert_eq!(report, "Nothing to remove.\n");

    assert_eq!(package.run(&GENERIC.replace("10", "7"), &folder), "7 14");
    assert_says(&folder.cachey("why count").succeeds(), "changed  width\n");
    assert_says(&folder.removes("prune --old-versions"), "Removed 2 entries");
    assert_eq!(folder.counts(), "tally::count=2");
}

#[test]
fn why_lists_what_the_code_reads_outside_its_key() {
    let (package, folder) = (Package::new("leaky"), Folder::new());
    let source = r#"static RATES: std::sync::LazyLock<bool> = std::sync::LazyLock::new(rates);
        fn rates() -> bool { std::fs::read("rates.csv").is_ok() }
        #[cachey::memoize(persist, key(year = 2024))] fn price() -> bool { *RATES || std::env::args().len() > 9 }
        fn main() { print!("{}", price()); }"#;
    assert_eq!(package.run(source, &folder), "false");
    let reads = [
        "`price` reads the program's arguments",
        r#"`rates` opens the file "rates.csv""#,
    ];
    let explanation = folder.cachey("why price").succeeds();
    assert_says(&explanation, "outside the key");
    assert_says(&explanation, &reads.join("\n  "));

    // They are no items, so losing one is not a change of its own.
    package.run(&source.replace("rates.csv", "fees.csv"), &folder);
    let why = folder.cachey("why price --json").json();
    assert_eq!(why["previous"]["outside_the_key"], json!(reads));
    assert_eq!(
        why["changes"],
        json!([{"change": "changed", "item": "rates"}])
    );
}
