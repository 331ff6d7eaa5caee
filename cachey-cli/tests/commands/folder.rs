//! A temporary cache folder, laid out as `docs/format.md` says.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use cachey::{Cache, Disk};
use tempfile::TempDir;

use crate::{
    functions,
    program::{self, Run},
};

pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn filled() -> Self {
        let folder = Self::new();
        functions::fill(&folder.cache());
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn root(&self) -> PathBuf {
        self.path().join("cachey-v1")
    }

    /// Like a new run of a program. It keeps nothing in memory, so every call goes to the folder.
    pub fn cache(&self) -> Cache {
        let disk = Disk::open(self.path(), 1 << 30).unwrap();
        Cache::builder(0).disk(disk).build()
    }

    pub fn cachey(&self, words: &str) -> Command {
        let mut command = program::cachey(words);
        command.arg("--dir").arg(self.path());
        command
    }

    #[track_caller]
    pub fn counts(&self) -> String {
        program::counts(&self.cachey("ls --json").json())
    }

    /// Runs a command that removes, after a dry run that must change nothing and say the same.
    #[track_caller]
    pub fn removes(&self, words: &str) -> String {
        let before = self.contents();
        let predicted = self.cachey(words).arg("--dry-run").succeeds();
        assert!(self.contents() == before, "the dry run changed the folder");
        let report = self.cachey(words).succeeds();
        assert_eq!(predicted.replace("Would remove", "Removed"), report);
        report
    }

    /// `kind` is `results` or `versions`.
    pub fn dir_of(&self, kind: &str, function: &str) -> PathBuf {
        let digest = blake3::hash(function.as_bytes()).to_hex();
        self.root().join(kind).join(&digest[..16])
    }

    pub fn entries(&self, function: &str) -> Vec<PathBuf> {
        children(&self.dir_of("results", function))
    }

    pub fn records(&self, function: &str) -> Vec<PathBuf> {
        children(&self.dir_of("versions", function))
    }

    /// Every file with its bytes, and every folder.
    pub fn contents(&self) -> BTreeMap<PathBuf, Option<Vec<u8>>> {
        let mut contents = BTreeMap::new();
        let mut pending = children(self.path());
        while let Some(path) = pending.pop() {
            if path.is_dir() {
                pending.extend(children(&path));
            }
            contents.insert(path.clone(), fs::read(path).ok());
        }
        contents
    }
}

fn children(dir: &Path) -> Vec<PathBuf> {
    let children = fs::read_dir(dir).unwrap();
    let mut paths: Vec<_> = children.map(|child| child.unwrap().path()).collect();
    paths.sort();
    paths
}
