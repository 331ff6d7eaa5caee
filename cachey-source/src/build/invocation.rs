//! One run of the compiler: its arguments, folder and environment.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::flags;

/// One run of the compiler.
#[derive(Clone, Debug, Default)]
pub struct Build {
    pub(crate) name: String,
    pub(crate) root: PathBuf,
    pub(crate) edition: String,
    /// Nothing can link against this crate and call into it.
    pub(crate) is_program: bool,
    /// It compiles nothing. A cache such as `sccache` asks this way what a compilation would read.
    pub(crate) only_lists_inputs: bool,
    /// Each `--cfg`, as `name` or `name="value"`.
    pub(crate) cfg: Vec<String>,
    pub(crate) externs: Vec<(String, PathBuf)>,
    pub(crate) search_paths: Vec<PathBuf>,
    pub(crate) out_dir: Option<PathBuf>,
    /// How `file!` renames files.
    pub(crate) path_prefixes: String,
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
        // Cargo always names one, so this is a layout that is not known.
        build.out_dir.get_or_insert(directory);
        if build.compiler.contains(r#""native""#) {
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
        let flags = flags::parse(arguments);
        let mut is_test = false;
        for &(ref flag, value) in &flags {
            match flag.as_str() {
                "" if value.ends_with(".rs") => build.root = value.into(),
                "--crate-name" => build.name = value.to_owned(),
                "--crate-type" => build.is_program &= value == "bin",
                "--edition" => build.edition = value.to_owned(),
                "--cfg" => build.cfg.push(value.to_owned()),
                "--test" => is_test = true,
                "--emit" if value == "dep-info" => build.only_lists_inputs = true,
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
                "--out-dir" => build.out_dir = Some(directory.join(value)),
                "--remap-path-prefix" => build.path_prefixes += value,
                "-Cextra-filename" => build.suffix += value,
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
        build.search_paths.extend(build.out_dir.clone());
        build.compiler = flags::describe(&flags);
        Ok(build)
    }

    /// Rustdoc compiles the examples that it has merged from a file that it has just written.
    pub(crate) fn is_doctest(&self) -> bool {
        self.name.is_empty()
    }

    pub(crate) fn package_folder(&self) -> &Path {
        Path::new(
            self.env
                .get("CARGO_MANIFEST_DIR")
                .map_or("", String::as_str),
        )
    }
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
