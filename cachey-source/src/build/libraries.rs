//! The compiled libraries that a crate is built against, traced back to their sources.
//!
//! The compiler writes a `.d` file beside each library, listing the files and variables it read, and
//! starts the library's metadata with the file name endings of everything below it. Together these
//! describe the build in progress, which manifests and lock files may not.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::invocation::Build;
use super::library::{Library, LibraryId, Origin};
use super::lock_file::LockFile;
use super::manifest::Manifest;
use super::profiles;
use super::units::{SUFFIX_LENGTH, Unit, Units, is_suffix, modified, split_suffix};
use crate::harmless::lists;

/// Room for the names of several thousand crates.
const METADATA_PREFIX: u64 = 256 << 10;
/// The names are listed together, some fifty bytes apart.
const MAX_GAP: usize = 16 << 10;
/// What `cargo vendor` leaves in each package.
const CHECKSUMS: &str = ".cargo-checksum.json";
const OWN_CRATES: &str = "cachey_core cachey_macros cachey_persist cachey_source cachey_store";

pub(crate) struct Libraries {
    pub(crate) all: Vec<Library>,
    by_stem: HashMap<String, LibraryId>,
    pub(super) units: Units,
    /// By unit.
    pub(super) identities: RefCell<HashMap<String, Result<blake3::Hash, String>>>,
    /// What build scripts made, as far as it went into an identity.
    pub(crate) script_products: RefCell<BTreeSet<PathBuf>>,
    /// The compiler's working folder.
    pub(super) directory: PathBuf,
    may_override_profiles: OnceCell<bool>,
    /// `--remap-path-prefix` hides where a library was compiled.
    renames_files: bool,
    /// What relative paths in `.d` files start from, if this compilation runs there too.
    workspace: Option<PathBuf>,
    lock_file: OnceCell<Option<LockFile>>,
}

impl Libraries {
    pub(crate) fn new(build: &Build) -> Self {
        Self {
            all: Vec::new(),
            by_stem: HashMap::new(),
            units: Units::new(&build.search_paths),
            identities: RefCell::default(),
            script_products: RefCell::default(),
            renames_files: !build.path_prefixes.is_empty(),
            directory: build.directory.clone(),
            may_override_profiles: OnceCell::new(),
            // Cargo compiles what is inside the workspace from its root, by relative paths.
            // Rustdoc compiles doctests from there too, but out of a temporary file.
            workspace: (build.root.is_relative() || build.is_doctest())
                .then(|| build.directory.clone()),
            lock_file: OnceCell::new(),
        }
    }

    /// When Cargo began this compilation, by the file system's clock.
    pub(crate) fn started(&self, build: &Build) -> Option<SystemTime> {
        let package = build.env.get("CARGO_PKG_NAME").map_or("", String::as_str);
        (self.units).current_start(&build.suffix, build.out_dir.as_ref()?, package)
    }

    pub(super) fn may_override_profiles(&self) -> bool {
        let look = || {
            self.workspace
                .as_deref()
                .is_none_or(profiles::has_overrides)
        };
        *self.may_override_profiles.get_or_init(look)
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
        // A package that is also a dynamic library has its metadata only deep inside an archive.
        let is_archive = library.file.extension().is_some_and(|it| it == "rlib");
        let found = if is_archive {
            self.recorded_below(library)
        } else {
            self.listed_below(library)
        };
        let Some(found) = found else {
            self.all[id].origin = Origin::Unknown;
            return;
        };
        let mut below: Vec<LibraryId> = found.iter().map(|dep_info| self.open(dep_info)).collect();
        for direct in below.clone().into_iter().filter(|_| is_archive) {
            self.open_below(direct);
            below.extend(&self.all[direct].below);
        }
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

    /// The `.d` files of all that a library's metadata names.
    fn listed_below(&self, library: &Library) -> Option<Vec<PathBuf>> {
        let mut prefix = Vec::new();
        let file = File::open(&library.file).ok()?;
        file.take(METADATA_PREFIX).read_to_end(&mut prefix).ok()?;
        let suffixes = suffixes_in(&prefix);
        // Every library is built against `core`, which has a suffix too.
        if suffixes.iter().all(|&suffix| suffix == library.suffix) {
            return None;
        }
        let is_named = |dep_info: &&PathBuf| {
            let name = dep_info.file_stem().unwrap_or_default().as_encoded_bytes();
            !name.is_empty() && prefix.windows(name.len()).any(|window| window == name)
        };
        let suffixed = (suffixes.iter()).filter_map(|&suffix| self.units.dep_infos.get(suffix));
        let all = suffixed.chain(self.units.unsuffixed.iter().filter(is_named));
        Some(all.cloned().collect())
    }

    fn open(&mut self, dep_info: &Path) -> LibraryId {
        let stem = dep_info.file_stem().unwrap_or_default().to_string_lossy();
        if let Some(&id) = self.by_stem.get(&*stem) {
            return id;
        }
        let id = self.all.len();
        self.all.push(self.describe(dep_info));
        self.by_stem.insert(stem.into_owned(), id);
        if self.all[id].name == "cachey" {
            self.open_below(id);
        }
        id
    }

    pub(super) fn describe(&self, dep_info: &Path) -> Library {
        let stem = dep_info.file_stem().unwrap_or_default().to_string_lossy();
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
        let unit = match suffix {
            "" => self.units.writer_of(dep_info),
            _ => self.units.with_suffix(suffix),
        };
        let origin = match (&package_folder, &file) {
            _ if lists(OWN_CRATES, name) => Origin::Cachey,
            (Some(_), Some(_)) if self.is_path_package(&inputs[0], unit) => Origin::Editable,
            (Some(folder), Some(_)) => origin_of(folder),
            _ => Origin::Unknown,
        };
        let package_folder = package_folder.unwrap_or_default();
        let has_hidden_sources = match origin {
            Origin::Cachey | Origin::Unknown => false,
            _ if is_macro => !self.pins_dependencies_of(&package_folder, &origin),
            // Only the lock file tells a vendored crate from a copy of one that is being edited.
            Origin::Vendored(_) => self.lock_file().is_none(),
            Origin::Registry | Origin::Git(_) | Origin::Editable => false,
        };
        Library {
            name: name.to_owned(),
            suffix: suffix.to_owned(),
            unit: unit.map_or(suffix, |unit| &unit.suffix).to_owned(),
            origin,
            file: file.unwrap_or_default(),
            file_hash: OnceCell::new(),
            source_digests: OnceCell::new(),
            recorded_root: (inputs.first())
                .filter(|root| root.is_relative() && !is_macro && !self.renames_files)
                .map(|root| self.directory.join(root)),
            built_elsewhere: OnceCell::new(),
            package_folder,
            inputs,
            env,
            started: unit.and_then(Unit::started).or_else(|| modified(dep_info)),
            is_macro,
            has_hidden_sources,
            below: Vec::new(),
        }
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
    fn is_path_package(&self, root: &Path, unit: Option<&Unit>) -> bool {
        let is_listed =
            |(lock_file, unit): (&LockFile, &Unit)| lock_file.has_path_package(&unit.package);
        root.is_relative() || self.lock_file().zip(unit).is_some_and(is_listed)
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
        return Origin::Vendored(blake3::hash(&checksums).to_string());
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
        Some(checkout) => Origin::Git(checkout[3].to_string_lossy().into_owned()),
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
            Origin::Git("0f3e9a1".into())
        );
        assert_eq!(origin("registry/src/team/csv"), Origin::Editable);
        assert_eq!(origin("git/checkouts/team/project/csv"), Origin::Editable);
    }
}
