//! The compiled libraries that a crate is built against, traced back to their sources.
//!
//! Cargo ends each library's file name with a hash of its version, features, profile and
//! dependencies. The compiler writes a `.d` file beside it, listing the files and variables it read,
//! and starts the library's metadata with the file name endings of everything below it. Together
//! these describe the build in progress, which manifests and lock files may not.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::lock_file::LockFile;
use super::{Build, Manifest};

/// Room for the names of several thousand crates.
const METADATA_PREFIX: u64 = 256 << 10;
/// The names are listed together, some fifty bytes apart.
const MAX_GAP: usize = 16 << 10;
/// What `cargo vendor` leaves in each package.
const CHECKSUMS: &str = ".cargo-checksum.json";
const SUFFIX_LENGTH: usize = "-0123456789abcdef".len();

pub(crate) type LibraryId = usize;

#[derive(Debug, PartialEq)]
pub(crate) enum Origin {
    /// From a registry: the suffix pins its code.
    Registry,
    /// From Git or a vendored copy: this text, with the suffix, pins its code.
    Revision(String),
    /// A path dependency, which can be edited.
    Editable,
    /// One of cachey's own crates.
    Cachey,
    Unknown,
}

pub(crate) struct Library {
    pub(crate) name: String,
    pub(crate) suffix: String,
    pub(crate) origin: Origin,
    pub(crate) file: PathBuf,
    pub(crate) file_hash: OnceCell<Option<blake3::Hash>>,
    source_digests: OnceCell<HashSet<[u8; 16]>>,
    pub(crate) package_folder: PathBuf,
    /// Every file that the compiler read, as it named them. The crate root is first.
    pub(crate) inputs: Vec<PathBuf>,
    /// Every variable that the code read at compile time and that was set.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) started: Option<SystemTime>,
    pub(crate) is_macro: bool,
    /// It may be built from editable code that is not read, so its compiled form counts.
    pub(crate) has_hidden_sources: bool,
    /// Everything below it, once [`Libraries::open_below`] has run.
    pub(crate) below: Vec<LibraryId>,
}

impl Library {
    /// Whether the library's metadata holds the MD5 digest that the compiler would keep of this source.
    pub(crate) fn was_compiled_from(&self, source: &[u8]) -> bool {
        const PADDING: usize = 16;
        let digests = self.source_digests.get_or_init(|| {
            let bytes = fs::read(&self.file).unwrap_or_default();
            let mut digests = HashSet::new();
            let mut zeros = 0;
            for (at, &byte) in bytes.iter().enumerate() {
                zeros = if byte == 0 { zeros + 1 } else { 0 };
                // A digest is padded with zeros to twice its length, and may end in some itself.
                if (PADDING..PADDING + 4).contains(&zeros) {
                    digests.extend(bytes[..=at - PADDING.min(at)].last_chunk::<16>());
                }
            }
            digests
        });
        digests.contains(&md5::compute(source).0)
    }
}

pub(crate) struct Libraries {
    pub(crate) all: Vec<Library>,
    by_stem: HashMap<String, LibraryId>,
    /// The `.d` files on the search path, by suffix.
    dep_infos: HashMap<String, PathBuf>,
    /// Those without a suffix, as Cargo names a package that also builds a dynamic library.
    unsuffixed: Vec<PathBuf>,
    /// Cargo's record of each compilation, by suffix.
    records: HashMap<String, PathBuf>,
    /// What relative paths in `.d` files start from, if this compilation runs there too.
    workspace: Option<PathBuf>,
    lock_file: OnceCell<Option<LockFile>>,
}

impl Libraries {
    pub(crate) fn new(build: &Build) -> Self {
        let mut libraries = Self {
            all: Vec::new(),
            by_stem: HashMap::new(),
            dep_infos: HashMap::new(),
            unsuffixed: Vec::new(),
            records: HashMap::new(),
            // Cargo compiles what is inside the workspace from its root, by relative paths.
            // Rustdoc compiles doctests from there too, but out of a temporary file.
            workspace: (build.root.is_relative() || build.name.is_empty())
                .then(|| build.directory.clone()),
            lock_file: OnceCell::new(),
        };
        let mut folders: Vec<&PathBuf> = build.search_paths.iter().collect();
        folders.sort();
        folders.dedup();
        for folder in folders {
            for name in names_in(folder) {
                match name.strip_suffix(".d").map(split_suffix) {
                    Some((stem, "")) if folder.join(format!("lib{stem}.rlib")).exists() => {
                        libraries.unsuffixed.push(folder.join(&name));
                    }
                    Some((_, "")) | None => {}
                    Some((_, suffix)) => {
                        libraries
                            .dep_infos
                            .insert(suffix.to_owned(), folder.join(&name));
                    }
                }
            }
            let records = folder.with_file_name(".fingerprint");
            for name in names_in(&records) {
                let suffix = split_suffix(&name).1.to_owned();
                libraries.records.insert(suffix, records.join(name));
            }
        }
        libraries.unsuffixed.sort();
        libraries
    }

    /// When Cargo began the compilation with this suffix, by the file system's clock.
    pub(crate) fn started(&self, suffix: &str) -> Option<SystemTime> {
        modified(&self.records.get(suffix)?.join("invoked.timestamp"))
    }

    /// The library in a file that was passed with `--extern`.
    pub(crate) fn open_file(&mut self, file: &Path) -> LibraryId {
        let stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let stem = match file.extension() {
            Some(extension) if extension == "dll" => &stem,
            _ => stem.strip_prefix("lib").unwrap_or(&stem),
        };
        let id = self.open(&file.with_file_name(format!("{stem}.d")));
        self.open_below(id);
        id
    }

    /// Fills in [`Library::below`].
    pub(crate) fn open_below(&mut self, id: LibraryId) {
        let library = &self.all[id];
        if library.is_macro || library.origin == Origin::Unknown || !library.below.is_empty() {
            return;
        }
        let mut prefix = Vec::new();
        let read = File::open(&library.file)
            .and_then(|file| file.take(METADATA_PREFIX).read_to_end(&mut prefix));
        let suffixes = suffixes_in(&prefix);
        // Every library is built against `core`, which has a suffix too.
        if read.is_err() || suffixes.iter().all(|&suffix| suffix == library.suffix) {
            self.all[id].origin = Origin::Unknown;
            return;
        }
        let is_named = |dep_info: &&PathBuf| {
            let name = dep_info.file_stem().unwrap_or_default().as_encoded_bytes();
            !name.is_empty() && prefix.windows(name.len()).any(|window| window == name)
        };
        let found: Vec<PathBuf> = (suffixes.iter())
            .filter_map(|&suffix| self.dep_infos.get(suffix))
            .chain(self.unsuffixed.iter().filter(is_named))
            .cloned()
            .collect();
        let mut below: Vec<LibraryId> = found.iter().map(|dep_info| self.open(dep_info)).collect();
        below.retain(|&other| other != id);
        below.sort_unstable();
        below.dedup();
        // An unrelated package also has a library called `cachey`.
        if self.all[id].name == "cachey"
            && below
                .iter()
                .any(|&other| self.all[other].name == "cachey_core")
        {
            self.all[id].origin = Origin::Cachey;
        }
        self.all[id].below = below;
    }

    fn open(&mut self, dep_info: &Path) -> LibraryId {
        let stem = dep_info.file_stem().unwrap_or_default().to_string_lossy();
        if let Some(&id) = self.by_stem.get(&*stem) {
            return id;
        }
        let (name, suffix) = split_suffix(&stem);
        let (inputs, env) = parse_dep_info(&fs::read_to_string(dep_info).unwrap_or_default());
        let beside =
            |name: String| Some(dep_info.with_file_name(name)).filter(|file| file.exists());
        let linkable =
            beside(format!("lib{stem}.rmeta")).or_else(|| beside(format!("lib{stem}.rlib")));
        let (prefix, ending) = (std::env::consts::DLL_PREFIX, std::env::consts::DLL_SUFFIX);
        let is_macro = linkable.is_none();
        let file = linkable.or_else(|| beside(format!("{prefix}{stem}{ending}")));
        let package_folder = inputs.first().and_then(|root| self.package_of(root));
        let origin = match (name, &package_folder, &file) {
            ("cachey_core" | "cachey_macros", ..) => Origin::Cachey,
            (_, Some(_), Some(_)) if self.is_path_package(&inputs[0], suffix) => Origin::Editable,
            (_, Some(folder), Some(_)) => origin_of(folder),
            _ => Origin::Unknown,
        };
        let package_folder = package_folder.unwrap_or_default();
        let has_hidden_sources = match origin {
            Origin::Cachey | Origin::Unknown => false,
            _ if is_macro => !self.pins_dependencies_of(&package_folder, &origin),
            // Only the lock file tells a vendored crate from a copy of one that is being edited.
            Origin::Revision(_) => {
                self.lock_file().is_none() && package_folder.join(CHECKSUMS).exists()
            }
            Origin::Registry | Origin::Editable => false,
        };
        self.all.push(Library {
            name: name.to_owned(),
            suffix: suffix.to_owned(),
            origin,
            file: file.unwrap_or_default(),
            file_hash: OnceCell::new(),
            source_digests: OnceCell::new(),
            package_folder,
            inputs,
            env,
            started: self.started(suffix).or_else(|| modified(dep_info)),
            is_macro,
            has_hidden_sources,
            below: Vec::new(),
        });
        let id = self.all.len() - 1;
        self.by_stem.insert(stem.into_owned(), id);
        if self.all[id].name == "cachey" {
            self.open_below(id);
        }
        id
    }

    fn package_of(&self, root: &Path) -> Option<PathBuf> {
        let root = if root.is_relative() {
            self.workspace.as_ref()?.join(root)
        } else {
            root.to_owned()
        };
        let package = root
            .ancestors()
            .find(|folder| folder.join("Cargo.toml").is_file());
        package.filter(|_| root.is_file()).map(Path::to_owned)
    }

    fn lock_file(&self) -> Option<&LockFile> {
        let read = || LockFile::read(self.workspace.as_ref()?);
        self.lock_file.get_or_init(read).as_ref()
    }

    /// Whether Cargo took a package by its path, whatever its folder looks like.
    fn is_path_package(&self, root: &Path, suffix: &str) -> bool {
        let record = self
            .records
            .get(suffix)
            .and_then(|record| record.file_name()?.to_str());
        let is_listed = |(lock_file, record): (&LockFile, &str)| {
            lock_file.has_path_package(split_suffix(record).0)
        };
        root.is_relative() || self.lock_file().zip(record).is_some_and(is_listed)
    }

    fn pins_dependencies_of(&self, package: &Path, origin: &Origin) -> bool {
        match (self.lock_file(), Manifest::read(package)) {
            (Some(lock_file), Some(manifest)) => lock_file.pins_dependencies_of(&manifest.name),
            _ => *origin == Origin::Registry,
        }
    }
}

fn origin_of(package: &Path) -> Origin {
    if let Ok(checksums) = fs::read(package.join(CHECKSUMS)) {
        return Origin::Revision(blake3::hash(&checksums).to_string());
    }
    // Cargo marks what it has unpacked or checked out.
    if !package
        .ancestors()
        .any(|folder| folder.join(".cargo-ok").exists())
    {
        return Origin::Editable;
    }
    let names: Vec<_> = package.components().map(Component::as_os_str).collect();
    if let [.., registry, src, _, _] = names[..]
        && registry == "registry"
        && src == "src"
    {
        return Origin::Registry;
    }
    match names
        .windows(4)
        .find(|names| names[..2] == ["git", "checkouts"])
    {
        Some(checkout) => Origin::Revision(checkout[3].to_string_lossy().into_owned()),
        None => Origin::Editable,
    }
}

fn parse_dep_info(text: &str) -> (Vec<PathBuf>, BTreeMap<String, String>) {
    let mut inputs = Vec::new();
    let mut env = BTreeMap::new();
    for line in text.lines() {
        if let Some(variable) = line.strip_prefix("# env-dep:") {
            if let Some((name, value)) = variable.split_once('=') {
                env.insert(name.to_owned(), value.replace(r"\\", r"\"));
            }
        } else if let Some(input) = line.strip_suffix(':').filter(|_| !line.starts_with('#')) {
            inputs.push(input.replace(r"\ ", " ").into());
        }
    }
    (inputs, env)
}

fn is_suffix(bytes: &[u8]) -> bool {
    matches!(bytes, [b'-', digits @ ..] if digits.iter().all(u8::is_ascii_hexdigit))
}

fn split_suffix(stem: &str) -> (&str, &str) {
    (stem.len().checked_sub(SUFFIX_LENGTH))
        .and_then(|at| stem.split_at_checked(at))
        .filter(|(_, suffix)| is_suffix(suffix.as_bytes()))
        .unwrap_or((stem, ""))
}

fn suffixes_in(bytes: &[u8]) -> Vec<&str> {
    let mut suffixes = Vec::new();
    let (mut at, mut last) = (0, 0);
    while at + SUFFIX_LENGTH <= bytes.len() && at < last + MAX_GAP {
        if bytes[at] == b'-' && is_suffix(&bytes[at..at + SUFFIX_LENGTH]) {
            suffixes.extend(str::from_utf8(&bytes[at..at + SUFFIX_LENGTH]));
            last = at;
        }
        at += 1;
    }
    suffixes
}

fn names_in(folder: &Path) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().into_string().ok())
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path)
        .and_then(|metadata| metadata.modified())
        .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_is_told_by_where_cargo_keeps_it() {
        let home = tempfile::tempdir().unwrap();
        for unpacked in [
            "registry/src/index-1/csv-1.4.0",
            "git/checkouts/csv-12ab/0f3e9a1",
        ] {
            fs::create_dir_all(home.path().join(unpacked)).unwrap();
            fs::write(home.path().join(unpacked).join(".cargo-ok"), "").unwrap();
        }
        let origin = |folder| origin_of(&home.path().join(folder));
        assert_eq!(origin("registry/src/index-1/csv-1.4.0"), Origin::Registry);
        assert_eq!(
            origin("git/checkouts/csv-12ab/0f3e9a1/csv-core"),
            Origin::Revision("0f3e9a1".into())
        );
        assert_eq!(origin("registry/src/team/csv"), Origin::Editable);
        assert_eq!(origin("git/checkouts/team/project/csv"), Origin::Editable);
    }
}
