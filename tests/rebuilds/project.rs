//! A Cargo project that a test writes, builds and runs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

const CACHEY: &str = env!("CARGO_MANIFEST_DIR");

/// Every project builds in one folder, so that cachey itself is compiled once.
pub fn target() -> PathBuf {
    // `.ci/full` also runs these tests under Cargo's new build layout.
    let layout = std::env::var_os("CARGO_UNSTABLE_BUILD_DIR_NEW_LAYOUT");
    let folder = layout.map_or("rebuilds/target", |_| "rebuilds-new/target");
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(folder)
}

#[derive(Clone)]
pub struct Project {
    name: &'static str,
    pub folder: PathBuf,
    pub cache: PathBuf,
}

/// One run of a program.
pub struct Execution {
    pub succeeded: bool,
    pub output: String,
    pub log: String,
}

impl Project {
    /// An empty project. Its files may use `PROJECT` for `name`, which no other test may share, and
    /// `CACHEY` for this checkout.
    pub fn new(name: &'static str) -> Self {
        let home = target().with_file_name(name);
        if home.exists() {
            fs::remove_dir_all(&home).unwrap();
        }
        let project = Self {
            name,
            folder: home.join("checkout"),
            cache: home.join("cache"),
        };
        // Offline, only the versions that this checkout has fetched are there.
        project.write(
            "Cargo.lock",
            &fs::read_to_string(Path::new(CACHEY).join("Cargo.lock")).unwrap(),
        );
        project
    }

    /// One package that depends on cachey and serde. `manifest` continues its `[dependencies]`.
    pub fn package(name: &'static str, manifest: &str) -> Self {
        let project = Self::new(name);
        let head = "[workspace]\n[package]\nname = 'PROJECT'\nedition = '2024'\n[dependencies]\n\
            cachey-rs = { path = 'CACHEY' }\nserde = { version = '1', features = ['derive'] }\n";
        project.write("Cargo.toml", &format!("{head}{manifest}"));
        project
    }

    /// A copy of the workspace in `fixture/`.
    pub fn fixture(name: &'static str) -> Self {
        let project = Self::new(name);
        project.copy_from(&Path::new(CACHEY).join("tests/rebuilds/fixture"));
        project
    }

    pub fn copy_from(&self, folder: &Path) {
        for file in files_in(folder) {
            self.write(&file, &fs::read_to_string(folder.join(&file)).unwrap());
        }
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let text = text
            .replace("PROJECT", self.name)
            .replace("CACHEY", &CACHEY.replace('\\', "/"));
        fs::write(path, text).unwrap();
    }

    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.folder.join(file)).unwrap()
    }

    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert_eq!(text.matches(old).count(), 1, "`{old}` in {file}");
        self.write(file, &text.replace(old, new));
    }

    /// A command that sees this project's cache and none of the user's settings for cachey.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        for (name, _) in
            std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"CACHEY_"))
        {
            command.env_remove(name);
        }
        command
            .current_dir(&self.folder)
            .env("CACHEY_DIR", &self.cache)
            .env("CACHEY_LOG", "1");
        command
    }

    pub fn cargo(&self, arguments: &[&str]) -> Execution {
        let mut cargo = self.command(env!("CARGO"));
        cargo.args(["--offline", "--quiet"]).args(arguments);
        cargo
            .env("CARGO_TARGET_DIR", target())
            .env("CARGO_INCREMENTAL", "1")
            .env("CARGO_PROFILE_DEV_DEBUG", "false");
        cargo.output().unwrap().into()
    }

    pub fn executable(&self) -> PathBuf {
        target().join("debug").join(self.name)
    }

    /// Runs the program as last built.
    pub fn execute(&self, cached: bool) -> Execution {
        let mut command = self.command(self.executable());
        if !cached {
            command.env("CACHEY_DISABLE", "1");
        }
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn execute_with(&self, arguments: &[&str]) -> Execution {
        let output = self.command(self.executable()).args(arguments).output();
        Execution::from(output.unwrap()).expect_success()
    }

    #[track_caller]
    pub fn build(&self) {
        self.cargo(&["build"]).expect_success();
    }

    /// Builds and runs the program, and checks that the cache changes nothing that it prints.
    #[track_caller]
    pub fn run(&self) -> Execution {
        self.build();
        let run = self.execute(true).expect_success();
        assert_eq!(
            run.output,
            self.execute(false).output,
            "a stale result\n{}",
            run.log
        );
        run
    }
}

impl From<Output> for Execution {
    fn from(output: Output) -> Self {
        Self {
            succeeded: output.status.success(),
            output: String::from_utf8_lossy(&output.stdout).into_owned(),
            log: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

impl Execution {
    #[track_caller]
    pub fn expect_success(self) -> Self {
        assert!(self.succeeded, "{}\n{}", self.output, self.log);
        self
    }

    /// The functions that the log says were run, without their paths.
    pub fn recomputed(&self) -> BTreeSet<&str> {
        let lines = self.log.lines();
        let names =
            lines.filter_map(|line| line.split_once("cachey: `")?.1.split_once("` recomputed"));
        names
            .filter_map(|(name, _)| name.rsplit("::").next())
            .collect()
    }

    #[track_caller]
    pub fn expect_recomputed(self, functions: &[&str]) -> Self {
        assert_eq!(
            self.recomputed(),
            functions.iter().copied().collect(),
            "{}",
            self.log
        );
        self
    }
}

/// The paths of all files below a folder, relative to it and sorted.
pub fn files_in(folder: &Path) -> Vec<String> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            files.extend(
                files_in(&entry.path())
                    .iter()
                    .map(|file| format!("{name}/{file}")),
            );
        } else {
            files.push(name);
        }
    }
    files.sort();
    files
}
