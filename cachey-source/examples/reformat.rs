//! Checks that formatting published crates changes no function's version.
//!
//! `cargo run --release -p cachey-source --example reformat -- [CRATE@VERSION[/FEATURE,..]]...`
//!
//! The crates are fetched and checked with this program as `RUSTC_WRAPPER`, so that the analysis gets
//! the compiler's real arguments. Each function is analysed as if it were memoized: as published, and
//! after `rustfmt` at each of two widths.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use cachey_source::{Analyser, Build, Position, Request, Version};
use proc_macro2::TokenStream;

const CRATES: [&str; 5] = [
    "csv@1.4.0",
    "indicatif@0.18.6",
    "rayon@1.12.0",
    "regex-syntax@0.8.12",
    "toml_edit@0.22.27",
];
const WIDTHS: [u32; 2] = [60, 140];
/// The folder for one report per crate, each of which exists beforehand, empty.
const REPORTS: &str = "CACHEY_REFORMAT_REPORTS";

type Result<T> = std::result::Result<T, Box<dyn Error>>;
/// A file, a function's name, and how many of that name come before it there.
type Name = (PathBuf, String, usize);

fn main() -> Result<ExitCode> {
    let mut arguments: Vec<String> = env::args().skip(1).collect();
    let Some(reports) = env::var_os(REPORTS) else {
        if arguments.is_empty() {
            arguments = CRATES.map(str::to_owned).into();
        }
        return check_all(&arguments);
    };
    let (compiler, arguments) = arguments.split_first().ok_or("no compiler was given")?;
    let package = env::var("CARGO_PKG_NAME").unwrap_or_default();
    let report = Path::new(&reports).join(&package);
    if report.is_file() && env::var("CARGO_CRATE_NAME")? == package.replace('-', "_") {
        fs::write(report, compare(arguments)?)?;
    }
    let status = Command::new(compiler).args(arguments).status()?;
    Ok(ExitCode::from(u8::from(!status.success())))
}

fn check_all(crates: &[String]) -> Result<ExitCode> {
    let project = tempfile::tempdir()?;
    let reports = project.path().join("reports");
    fs::create_dir(&reports)?;
    let mut manifest = "[workspace]\n[package]\nname = 'all'\nedition = '2024'\n[lib]\npath = 'lib.rs'\n[dependencies]\n".to_owned();
    let mut names = Vec::new();
    for specification in crates {
        let (name, rest) = (specification.split_once('@'))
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
    let checked = Command::new(env!("CARGO"))
        .args(["check", "--quiet", "--target-dir=target"])
        .current_dir(&project)
        .env("RUSTC_WRAPPER", env::current_exe()?)
        .env(REPORTS, &reports)
        .status()?;
    if !checked.success() {
        return Err("the build or the analysis failed".into());
    }

    println!(
        "| Crate | Functions | Widened to the executable | Changed, and reads line numbers | Changed otherwise |"
    );
    println!("|---|--:|--:|--:|--:|");
    let mut faults = String::new();
    for (name, version) in names {
        let report = fs::read_to_string(reports.join(name))?;
        let (row, rest) = (report.split_once('\n'))
            .ok_or_else(|| format!("`{name}` has no library of that name"))?;
        println!("| {name} {version} | {row} |");
        faults.extend(
            rest.lines()
                .map(|item| format!("{name}: `{item}` changed\n")),
        );
    }
    print!("{faults}");
    Ok(ExitCode::from(u8::from(!faults.is_empty())))
}

/// One row of the table, and then a line for each item that formatting changed.
fn compare(arguments: &[String]) -> Result<String> {
    let published = versions(arguments, None)?;
    let (mut changed, mut by_position, mut items) =
        (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    for width in WIDTHS {
        let formatted = versions(arguments, Some(width))?;
        for (name, before) in &published {
            let after = formatted
                .get(name)
                .ok_or_else(|| format!("{name:?} was lost"))?;
            if before.digest == after.digest || before.needs_executable {
                continue;
            }
            if before.items.contains("the position of the code") {
                by_position.insert(name);
                continue;
            }
            changed.insert(name);
            let kept: BTreeSet<_> = before.items.lines().collect();
            let new = after.items.lines().filter(|line| !kept.contains(line));
            items.extend(new.filter_map(|line| Some(format!("{}\n", line.split_once(' ')?.1))));
        }
    }
    let widened = published
        .values()
        .filter(|version| version.needs_executable)
        .count();
    let counts =
        [published.len(), widened, by_position.len(), changed.len()].map(|count| count.to_string());
    Ok(format!(
        "{}\n{}",
        counts.join(" | "),
        String::from_iter(items)
    ))
}

/// The narrowest version of each function in a copy of the crate.
fn versions(arguments: &[String], width: Option<u32>) -> Result<BTreeMap<Name, Version>> {
    let (package, copy) = (env::var("CARGO_MANIFEST_DIR")?, tempfile::tempdir()?);
    let mut files = Vec::new();
    copy_folder(package.as_ref(), copy.path(), &mut files)?;
    // As a program it widens to the crate, whose digest is then compared too. The copy is newer
    // than the start of the build, which the analysis finds through the output folder.
    let arguments = arguments.iter().map(|argument| match argument.as_str() {
        "lib" => "bin".to_owned(),
        "--out-dir" => "-L".to_owned(),
        _ if argument.starts_with("--emit") => "--emit=link".to_owned(),
        _ => argument
            .trim_start_matches(&format!("{package}/"))
            .to_owned(),
    });
    let arguments: Vec<_> = arguments.collect();
    if let Some(width) = width {
        let edition = arguments
            .iter()
            .filter(|argument| argument.starts_with("--edition"));
        let sources = files
            .iter()
            .filter(|file| file.starts_with(copy.path().join("src")));
        let mut rustfmt = Command::new("rustfmt");
        rustfmt
            .arg(format!("--config=max_width={width}"))
            .args(edition)
            .args(sources);
        if !rustfmt.status()?.success() {
            return Err("rustfmt failed".into());
        }
    }
    let mut analyser = Analyser::new(Build::new(&arguments, copy.path(), env::vars().collect())?);
    let mut versions = BTreeMap::new();
    for file in files {
        let mut counts = BTreeMap::<String, usize>::new();
        for (name, request) in functions(&file, &fs::read_to_string(&file)?) {
            let analysis = analyser.function(&request);
            let count = counts.entry(name.clone()).or_default();
            *count += 1;
            // Without items it is not compiled, or is not a function of the crate as written.
            if !analysis.version.items.is_empty() {
                let name = (file.strip_prefix(copy.path())?.to_owned(), name, *count);
                versions.insert(name, analysis.for_std_types.unwrap_or(analysis.version));
            }
        }
    }
    Ok(versions)
}

fn copy_folder(from: &Path, to: &Path, rust_files: &mut Vec<PathBuf>) -> Result<()> {
    fs::create_dir_all(to)?;
    for entry in fs::read_dir(from)? {
        let (entry, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        if entry.is_dir() {
            copy_folder(&entry, &to.join(name), rust_files)?;
        } else if !name.to_string_lossy().contains("rustfmt") {
            fs::copy(&entry, to.join(&name))?;
            rust_files.extend(
                entry
                    .extension()
                    .filter(|&ending| ending == "rs")
                    .map(|_| to.join(name)),
            );
        }
    }
    rust_files.sort();
    Ok(())
}

/// What the macro would receive for each function that starts a line and has a body.
fn functions(file: &Path, text: &str) -> Vec<(String, Request)> {
    let mut found = Vec::new();
    let mut next = 0;
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let start = next;
        next += line.len();
        let Some((before, after)) = line.split_once("fn ") else {
            continue;
        };
        let is_qualifier =
            |word: &str| word.starts_with("pub") || ["async", "const", "unsafe"].contains(&word);
        if !before.split_whitespace().all(is_qualifier) {
            continue;
        }
        let rest = &text[start + before.len()..];
        let heads = rest.match_indices(['}', ';']).map(|(at, _)| &rest[..=at]);
        let mut whole = heads.filter(|item| {
            let last_line = item.rsplit('\n').next().unwrap_or(item);
            last_line == *item
                || last_line.len() - last_line.trim_start().len()
                    <= line.len() - line.trim_start().len()
        });
        let item = whole.find(|item| item.parse::<TokenStream>().is_ok());
        let Some(item) = item.filter(|item| item.ends_with('}') && !item.contains('$')) else {
            continue;
        };
        let position = Position {
            file: file.to_owned(),
            line: index + 1,
            column: before.len() + 1,
        };
        let request = Request {
            options: "persist".to_owned(),
            item: item.to_owned(),
            positions: vec![position],
        };
        found.push((
            after.split(['(', '<']).next().unwrap_or(after).to_owned(),
            request,
        ));
    }
    found
}
