//! Cargo's records of each unit of work: one compilation, or one run of a build script.
//!
//! They are not a stable interface. Whatever is not as expected gives `None`, and the version widens.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use jzon::JsonValue;

pub(super) const SUFFIX_LENGTH: usize = "-0123456789abcdef".len();
/// The longest that one compilation waits, in all, for the records of others.
const PATIENCE: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(20);
/// Cargo writes a record at once when the compiler ends, so this is ample on a busy machine.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct Unit {
    pub(super) package: String,
    /// What Cargo appends to the names of its files.
    pub(super) suffix: String,
    /// The folder of its record.
    fingerprint: PathBuf,
    /// Where the compiler writes.
    outputs: PathBuf,
    /// What it printed, if it is a run of a build script.
    pub(super) stdout: PathBuf,
    /// The record's name and Cargo's hash of it, once the unit has ended.
    finished: OnceCell<(String, u64)>,
}

/// What a finished unit was built with.
pub(super) struct Recipe {
    pub(super) features: String,
    pub(super) rustflags: Vec<String>,
    /// The name that it knows each dependency by, and Cargo's hash of that one's record.
    pub(super) dependencies: Vec<(String, u64)>,
}

#[derive(Default)]
pub(super) struct Units {
    all: Vec<Unit>,
    by_suffix: HashMap<String, usize>,
    /// The `.d` files on the search path, by suffix.
    pub(super) dep_infos: HashMap<String, PathBuf>,
    /// Those without a suffix, as Cargo names a package that also builds a dynamic library.
    pub(super) unsuffixed: Vec<PathBuf>,
    waited: Cell<Duration>,
}

impl Unit {
    /// When Cargo began it, by the file system's clock.
    pub(super) fn started(&self) -> Option<SystemTime> {
        modified(&self.fingerprint.join("invoked.timestamp"))
    }

    /// Cargo empties the file with the hash before it starts a unit, and fills it afterwards.
    fn finished(&self) -> Option<&(String, u64)> {
        if self.finished.get().is_none() {
            let name = names_in(&self.fingerprint)
                .find_map(|name| Some(name.strip_suffix(".json")?.to_owned()))?;
            let digits = fs::read_to_string(self.fingerprint.join(&name)).ok()?;
            let hash = u64::from_str_radix(&digits, 16).ok()?.swap_bytes();
            _ = self.finished.set((name, hash));
        }
        self.finished.get()
    }

    /// The `.d` file of a finished library.
    pub(super) fn dep_info(&self) -> Option<PathBuf> {
        let name = self.finished()?.0.strip_prefix("lib-")?.replace('-', "_");
        let files = [&self.suffix, ""].map(|suffix| self.outputs.join(format!("{name}{suffix}.d")));
        files.into_iter().find(|file| file.exists())
    }

    pub(super) fn is_build_script_run(&self) -> bool {
        (self.finished()).is_some_and(|(name, _)| name.starts_with("run-build-script"))
    }

    fn recipe(&self) -> Option<Recipe> {
        let hash = self.fingerprint.join(&self.finished()?.0);
        let json = hash.with_extension("json");
        // The hash is written first, so for a moment the rest is that of the build before.
        if modified(&json) < modified(&hash) && is_within(modified(&hash), GRACE) {
            return None;
        }
        Recipe::parse(&fs::read_to_string(json).ok()?)
    }
}

impl Recipe {
    fn parse(json: &str) -> Option<Self> {
        let record = jzon::parse(json).ok()?;
        let dependency = |entry: &JsonValue| match entry.as_array()?.as_slice() {
            [_, name, .., hash] => Some((name.as_str()?.to_owned(), hash.as_u64()?)),
            _ => None,
        };
        let flag = |flag: &JsonValue| flag.as_str().map(str::to_owned);
        Some(Self {
            features: record["features"].as_str()?.to_owned(),
            rustflags: (record["rustflags"].as_array()?.iter().map(flag)).collect::<Option<_>>()?,
            dependencies: (record["deps"].as_array()?.iter().map(dependency))
                .collect::<Option<_>>()?,
        })
    }
}

impl Units {
    /// Finds the units of the build that compiles into these folders.
    pub(super) fn new(search_paths: &[PathBuf]) -> Self {
        let mut units = Self::default();
        let mut build_folders = BTreeSet::new();
        for folder in BTreeSet::from_iter(search_paths) {
            units.add_dep_infos(folder);
            // The older layout has `.fingerprint/PACKAGE-HASH` beside `deps`.
            let records = folder.with_file_name(".fingerprint");
            for name in names_in(&records) {
                let (package, suffix) = split_suffix(&name);
                let stdout = folder.with_file_name("build").join(&name).join("output");
                let outputs = folder.with_file_name("deps");
                units.add(package, suffix, [records.join(&name), outputs, stdout]);
            }
            // The newer has `fingerprint` beside `build/PACKAGE/HASH/out`.
            let build = folder.ancestors().nth(3);
            build_folders.extend(build.filter(|_| folder.with_file_name("fingerprint").is_dir()));
        }
        for build in build_folders {
            for package in names_in(build) {
                for hash in names_in(&build.join(&package)) {
                    let unit = build.join(&package).join(&hash);
                    let paths = ["fingerprint", "out", "run/stdout"].map(|name| unit.join(name));
                    units.add(&package, &format!("-{hash}"), paths);
                }
            }
        }
        units.unsuffixed.sort();
        units
    }

    fn add(&mut self, package: &str, suffix: &str, [fingerprint, outputs, stdout]: [PathBuf; 3]) {
        if !self.by_suffix.contains_key(suffix) {
            self.by_suffix.insert(suffix.to_owned(), self.all.len());
            self.all.push(Unit {
                package: package.to_owned(),
                suffix: suffix.to_owned(),
                fingerprint,
                outputs,
                stdout,
                finished: OnceCell::new(),
            });
        }
    }

    fn add_dep_infos(&mut self, folder: &Path) {
        for name in names_in(folder) {
            match name.strip_suffix(".d").map(split_suffix) {
                Some((stem, "")) if folder.join(format!("lib{stem}.rlib")).exists() => {
                    self.unsuffixed.push(folder.join(&name));
                }
                Some((_, "")) | None => {}
                Some((_, suffix)) => {
                    (self.dep_infos).insert(suffix.to_owned(), folder.join(&name));
                }
            }
        }
    }

    pub(super) fn with_suffix(&self, suffix: &str) -> Option<&Unit> {
        Some(&self.all[*self.by_suffix.get(suffix)?])
    }

    /// The unit that last wrote a `.d` file whose name has no suffix.
    pub(super) fn writer_of(&self, dep_info: &Path) -> Option<&Unit> {
        let writes = |unit: &&Unit| unit.dep_info().is_some_and(|file| file == dep_info);
        (self.all.iter().filter(writes)).max_by_key(|unit| unit.started())
    }

    /// When the compilation in progress began. Not every kind of output has a suffix.
    pub(super) fn current_start(
        &self,
        suffix: &str,
        out_dir: &Path,
        package: &str,
    ) -> Option<SystemTime> {
        if !suffix.is_empty() {
            return self.with_suffix(suffix)?.started();
        }
        let is_current = |unit: &&Unit| {
            unit.package == package
                && unit.outputs.parent() == out_dir.parent()
                && unit.finished().is_none()
        };
        let candidates = self.all.iter().filter(is_current);
        candidates.filter_map(Unit::started).max()
    }

    pub(super) fn recipe(&self, unit: &Unit) -> Option<Recipe> {
        self.wait_for(|| unit.recipe())
    }

    /// The units whose record has this hash. Only runs of one build script can share it.
    pub(super) fn dependency(&self, of: &Unit, name: &str, hash: u64) -> Option<Vec<&Unit>> {
        let is_likely =
            |unit: &&Unit| unit.package == of.package || unit.package.replace('-', "_") == name;
        let has_hash = |unit: &&Unit| unit.finished().is_some_and(|&(_, its)| its == hash);
        self.wait_for(|| {
            let mut found: Vec<_> = self.all.iter().filter(is_likely).filter(has_hash).collect();
            if found.is_empty() {
                found.extend(self.all.iter().find(has_hash));
            }
            (!found.is_empty()).then_some(found)
        })
    }

    /// Cargo starts on a library as soon as those below it have metadata, which is before they
    /// have records.
    fn wait_for<T>(&self, attempt: impl Fn() -> Option<T>) -> Option<T> {
        loop {
            let may_come = || self.all.iter().any(|unit| self.is_ending(unit));
            if let Some(found) = attempt() {
                return Some(found);
            }
            if self.waited.get() >= PATIENCE || !may_come() {
                return attempt();
            }
            std::thread::sleep(POLL);
            self.waited.set(self.waited.get() + POLL);
        }
    }

    /// Whether a library has its metadata, and is still being compiled or has only just been.
    fn is_ending(&self, unit: &Unit) -> bool {
        let Some(dep_info) = self.dep_infos.get(&unit.suffix) else {
            return false;
        };
        let stem = dep_info.file_stem().unwrap_or_default().display();
        let time = |ending| modified(&dep_info.with_file_name(format!("lib{stem}.{ending}")));
        let (metadata, code) = (time("rmeta"), time("rlib"));
        if code >= metadata {
            return is_within(code, GRACE);
        }
        is_within(metadata, 5 * PATIENCE) && unit.finished().is_none()
    }
}

fn is_within(time: Option<SystemTime>, age: Duration) -> bool {
    time.is_some_and(|time| time.elapsed().is_ok_and(|elapsed| elapsed < age))
}

pub(super) fn is_suffix(bytes: &[u8]) -> bool {
    matches!(bytes, [b'-', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit))
}

pub(super) fn split_suffix(stem: &str) -> (&str, &str) {
    (stem.len().checked_sub(SUFFIX_LENGTH))
        .and_then(|at| stem.split_at_checked(at))
        .filter(|(_, suffix)| is_suffix(suffix.as_bytes()))
        .unwrap_or((stem, ""))
}

pub(super) fn names_in(folder: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path)
        .and_then(|metadata| metadata.modified())
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = r#"{"rustc":1,"features":"[\"x\"]","declared_features":"[]","deps":[[1,"either",false,2],[3,"b",false,18446744073709551615]],"local":[],"rustflags":["--cfg","a=\"b\""],"config":8}"#;

    #[test]
    fn a_record_gives_features_flags_and_dependencies() {
        let record = Recipe::parse(JSON).unwrap();
        assert_eq!(record.features, r#"["x"]"#);
        assert_eq!(record.rustflags, ["--cfg", r#"a="b""#]);
        let expected = [("either".to_owned(), 2), ("b".to_owned(), u64::MAX)];
        assert_eq!(record.dependencies, expected);
    }

    #[test]
    fn a_record_of_another_form_is_not_guessed_at() {
        for key in ["\"features", "deps", "rustflags"] {
            assert!(Recipe::parse(&JSON.replace(key, "other")).is_none());
        }
    }

    #[test]
    fn the_record_of_a_library_that_is_still_being_compiled_is_waited_for() {
        let target = tempfile::tempdir().unwrap();
        let [deps, record] = ["deps", ".fingerprint/a-0123456789abcdef"].map(|name| {
            fs::create_dir_all(target.path().join(name)).unwrap();
            target.path().join(name)
        });
        fs::write(deps.join("a-0123456789abcdef.d"), "").unwrap();
        let units = Units::new(std::slice::from_ref(&deps));
        let unit = units.with_suffix("-0123456789abcdef").unwrap();
        assert!(units.recipe(unit).is_none());

        fs::write(deps.join("liba-0123456789abcdef.rmeta"), "").unwrap();
        let cargo = std::thread::spawn(move || {
            std::thread::sleep(3 * POLL);
            fs::write(deps.join("liba-0123456789abcdef.rlib"), "").unwrap();
            fs::write(record.join("lib-a"), "0100000000000000").unwrap();
            fs::write(record.join("lib-a.json"), JSON).unwrap();
        });
        assert!(units.recipe(unit).is_some());
        assert_eq!(units.dependency(unit, "renamed", 1).unwrap().len(), 1);
        cargo.join().unwrap();
    }
}
