//! What the compiler was asked to build, and what it was given to build it with.

mod libraries;
mod lock_file;
mod manifest;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub(crate) use libraries::{Libraries, Library, LibraryId, Origin};
pub(crate) use manifest::Manifest;

/// One run of the compiler.
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub(crate) name: String,
    pub(crate) root: PathBuf,
    pub(crate) edition: String,
    /// Nothing can link against this crate and call into it.
    pub(crate) is_program: bool,
    /// Each `--cfg`, as `name` or `name="value"`.
    pub(crate) cfg: Vec<String>,
    pub(crate) externs: Vec<(String, PathBuf)>,
    pub(crate) search_paths: Vec<PathBuf>,
    /// What Cargo appends to the names of this crate's output files.
    pub(crate) suffix: String,
    /// The compiler's version and the settings that can change what code computes.
    pub(crate) compiler: String,
    pub(crate) directory: PathBuf,
    pub(crate) env: BTreeMap<String, String>,
}

impl Build {
    /// The compilation that this process is carrying out, or why its sources cannot be trusted.
    pub(crate) fn current() -> Result<Self, String> {
        let lossy = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let mut arguments = Vec::new();
        for argument in std::env::args_os().skip(1).map(lossy) {
            match argument.strip_prefix('@') {
                Some(file) => {
                    let text = fs::read_to_string(file).map_err(|error| {
                        format!("the compiler's arguments are unreadable: {error}")
                    })?;
                    arguments.extend(text.lines().map(str::to_owned));
                }
                None => arguments.push(argument),
            }
        }
        let directory = std::env::current_dir()
            .map_err(|error| format!("the compiler's working folder is unknown: {error}"))?;
        let env = std::env::vars_os().map(|(name, value)| (lossy(name), lossy(value)));
        let mut build = Self::new(&arguments, &directory, env.collect())?;
        if build.compiler.contains("target-cpu=native") {
            build.compiler += &ask_compiler(&["--print=cfg", "-Ctarget-cpu=native"])?;
        }
        build.compiler += &ask_compiler(&["-vV"])?;
        Ok(build)
    }

    /// The compilation that `rustc` would carry out with these arguments, folder and environment.
    ///
    /// # Errors
    ///
    /// Says why such a compilation cannot be analysed.
    pub fn new(
        arguments: &[String],
        directory: &Path,
        env: BTreeMap<String, String>,
    ) -> Result<Self, String> {
        let mut build = Self {
            edition: "2015".to_owned(),
            is_program: true,
            directory: directory.to_owned(),
            env,
            ..Self::default()
        };
        let mut settings = BTreeMap::new();
        let mut is_test = false;
        for (flag, value) in flags(arguments) {
            match flag {
                "" if value.ends_with(".rs") => build.root = value.into(),
                "--crate-name" => build.name = value.to_owned(),
                "--crate-type" => build.is_program &= value == "bin",
                "--edition" => build.edition = value.to_owned(),
                "--cfg" => build.cfg.push(value.to_owned()),
                "--test" => is_test = true,
                "--emit" if !value.contains("link") && !value.contains("obj") => {
                    return Err("the crate was only checked".to_owned());
                }
                "--extern" => {
                    if let Some((name, file)) = value.split_once('=') {
                        let name = name.rsplit(':').next().unwrap_or(name);
                        build.externs.push((name.to_owned(), directory.join(file)));
                    }
                }
                "-L" => {
                    let folder = value.strip_prefix("dependency=");
                    build
                        .search_paths
                        .extend(folder.map(|folder| directory.join(folder)));
                }
                "--out-dir" => build.search_paths.push(directory.join(value)),
                "--target" => settings
                    .entry("target")
                    .or_insert_with(Vec::new)
                    .push(value),
                "-O" => settings
                    .entry("opt-level")
                    .or_insert_with(Vec::new)
                    .push("3"),
                "-C" | "--codegen" => {
                    let (name, value) = value.split_once('=').unwrap_or((value, "on"));
                    settings.entry(name).or_insert_with(Vec::new).push(value);
                }
                _ => {}
            }
        }
        if build.root.as_os_str().is_empty() {
            return Err("the code was not compiled from a source file".to_owned());
        }
        if !build.env.contains_key("CARGO_MANIFEST_DIR") {
            return Err("the crate was built without Cargo".to_owned());
        }
        if is_test {
            build.is_program = true;
            build.cfg.push("test".to_owned());
        }
        build.suffix = settings
            .get("extra-filename")
            .map_or_else(String::new, |all| all.concat());
        build.compiler = describe(&settings);
        Ok(build)
    }

    pub(crate) fn package_folder(&self) -> &Path {
        Path::new(
            self.env
                .get("CARGO_MANIFEST_DIR")
                .map_or("", String::as_str),
        )
    }
}

/// Pairs each flag with its value. An argument that is not a flag has the flag `""`.
fn flags(arguments: &[String]) -> Vec<(&str, &str)> {
    const TAKE_A_VALUE: &str = "--cfg --check-cfg --codegen --crate-name --crate-type --edition \
        --emit --extern --out-dir --remap-path-prefix --target -C -L -o";
    let mut pairs = Vec::new();
    let mut arguments = arguments.iter().map(String::as_str);
    while let Some(argument) = arguments.next() {
        pairs.push(if TAKE_A_VALUE.split(' ').any(|flag| flag == argument) {
            (argument, arguments.next().unwrap_or(""))
        } else if argument.starts_with("--") {
            argument.split_once('=').unwrap_or((argument, ""))
        } else if argument.starts_with('-') {
            argument.split_at_checked(2).unwrap_or((argument, ""))
        } else {
            ("", argument)
        });
    }
    pairs
}

fn describe(settings: &BTreeMap<&str, Vec<&str>>) -> String {
    let last = |name| settings.get(name).and_then(|values| values.last().copied());
    let switch = |name| last(name).map(|value| matches!(value, "y" | "yes" | "on" | "true"));
    let unoptimised = last("opt-level").is_none_or(|level| level == "0");
    let assertions = switch("debug-assertions").unwrap_or(unoptimised);
    let overflow = switch("overflow-checks").unwrap_or(assertions);
    let mut text = format!("debug-assertions={assertions} overflow-checks={overflow}\n");
    for name in ["panic", "target", "target-cpu", "target-feature"] {
        if let Some(values) = settings.get(name) {
            text += &format!("{name}={}\n", values.join(","));
        }
    }
    text
}

/// A macro runs inside the compiler, so this process's executable is the compiler.
fn ask_compiler(arguments: &[&str]) -> Result<String, String> {
    let output = std::env::current_exe()
        .and_then(|compiler| Command::new(compiler).args(arguments).output())
        .map_err(|error| format!("the compiler's version is unknown: {error}"))?;
    if !output.status.success() || output.stdout.is_empty() {
        return Err("the compiler's version is unknown".to_owned());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
