//! What a library was built from: its sources, features, flags, variables, build script's output
//! and dependencies.
//!
//! Cargo's suffix will not do. It leaves out a build script's output, a vendored crate's content and
//! at times the flags, and it takes in settings such as `incremental` that change no result.

use std::fs;
use std::path::{Path, PathBuf};

use super::flags;
use super::libraries::{Libraries, Library, Origin};
use super::units::{Unit, modified, names_in};
use crate::harmless::{self, lists};

/// A digest, or why there is none.
pub(crate) type Identity = Result<blake3::Hash, String>;

impl Libraries {
    /// Covers a library and everything below it.
    pub(crate) fn identity(&self, library: &Library) -> Identity {
        if let Some(known) = self.identities.borrow().get(&library.suffix) {
            return known.clone();
        }
        let identity = self.sources(library).and_then(|sources| {
            let settings = self.settings(library, &|_| true)?;
            Ok(blake3::hash(format!("{sources}{settings}").as_bytes()))
        });
        (self.identities.borrow_mut()).insert(library.suffix.clone(), identity.clone());
        identity
    }

    /// Covers how a library was built, apart from its own sources, and the dependencies that `count`.
    pub(crate) fn settings(&self, library: &Library, count: &dyn Fn(&str) -> bool) -> Identity {
        let unknown = || format!("how `{}` was built is not known", library.name);
        let unit = (self.units.with_suffix(&library.suffix)).ok_or_else(unknown)?;
        let record = self.units.record(unit).ok_or_else(unknown)?;
        let rustflags = flags::parse(&record.rustflags);
        let cfg: Vec<_> = flags::values_of(&rustflags, "--cfg").collect();
        let described = flags::describe(&rustflags);
        let mut text = format!("{} {cfg:?} {described}", record.features);
        let mut is_ambiguous = false;
        for (name, hash) in &record.dependencies {
            let is_script = name.starts_with("build_script_");
            if !is_script && !count(name) {
                continue;
            }
            let units = (self.units.dependency(unit, name, *hash)).ok_or_else(unknown)?;
            let mut parts = Vec::new();
            for unit in units.into_iter().filter(|unit| unit.package != "cachey-rs") {
                parts.push(if unit.is_build_script_run() {
                    script_output(unit, &library.package_folder).ok_or_else(unknown)?
                } else {
                    let below = self.describe(&unit.dep_info().ok_or_else(unknown)?);
                    self.identity(&below)?.to_string()
                });
            }
            parts.sort_unstable();
            parts.dedup();
            is_ambiguous |= parts.len() > 1;
            text += &format!("{name} {parts:?}\n");
        }
        // Only the suffix tells which profile a package got.
        if is_ambiguous || self.may_override_profiles() {
            text += &library.suffix;
        }
        Ok(blake3::hash(text.as_bytes()))
    }

    /// The libraries that one was built against directly, as far as they are known.
    pub(crate) fn dependencies(&self, library: &Library) -> Vec<Library> {
        let find = || {
            let unit = self.units.with_suffix(&library.suffix)?;
            let named = self.units.record(unit)?.dependencies.into_iter();
            let units = named.filter_map(|(name, hash)| self.units.dependency(unit, &name, hash));
            let dep_infos = units.flatten().filter_map(Unit::dep_info);
            Some(dep_infos.map(|file| self.describe(&file)).collect())
        };
        find().unwrap_or_default()
    }

    fn sources(&self, library: &Library) -> Result<String, String> {
        let folder = &library.package_folder;
        // What Cargo has unpacked or checked out is named by its version, until someone edits it.
        let mut text = match &library.origin {
            Origin::Registry => format!("{:?}", folder.iter().rev().take(2).collect::<Vec<_>>()),
            Origin::Git(revision) => revision.clone(),
            Origin::Cachey => return Ok(String::new()),
            Origin::Vendored(_) | Origin::Editable => library.manifest_text(),
            Origin::Unknown => {
                return Err(format!("the sources of `{}` are not known", library.name));
            }
        };
        let unpacked = (folder.ancestors()).find_map(|folder| modified(&folder.join(".cargo-ok")));
        let unpacked =
            unpacked.filter(|_| matches!(library.origin, Origin::Registry | Origin::Git(_)));
        let out_dir = library.env.get("OUT_DIR").map_or("", String::as_str);
        for input in &library.inputs {
            let is_generated = !out_dir.is_empty() && input.starts_with(out_dir);
            if is_generated
                || !input.starts_with(folder)
                || modified(input).is_none_or(|time| Some(time) > unpacked)
            {
                let path = self.directory.join(input);
                // Cargo does not watch a vendored file, which may merely have been copied again.
                let is_same = |bytes: &Vec<u8>| library.was_compiled_from(bytes);
                let bytes = (library.read(&path))
                    .or_else(|reason| fs::read(&path).ok().filter(is_same).ok_or(reason))?;
                let hash = match str::from_utf8(&bytes) {
                    Ok(code) if is_generated => {
                        blake3::hash(relocate(code, out_dir, folder).as_bytes())
                    }
                    _ => blake3::hash(&bytes),
                };
                text += &hash.to_hex();
            }
        }
        for (name, value) in &library.env {
            if !lists(harmless::LOCATION_VARIABLES, name) {
                text += &format!("{name}={:?}\n", relocate(value, out_dir, folder));
            }
        }
        Ok(library.name.clone() + &text)
    }
}

/// What a build script told Cargo, and the native libraries that it made.
fn script_output(run: &Unit, package: &Path) -> Option<String> {
    let stdout = fs::read(&run.stdout).ok()?;
    let out_dir = fs::read_to_string(run.stdout.with_file_name("root-output")).ok()?;
    let mut text = String::new();
    for line in String::from_utf8_lossy(&stdout).lines() {
        let directive = line.trim().strip_prefix("cargo:");
        let Some((key, value)) = directive.and_then(|rest| rest.trim_matches(':').split_once('='))
        else {
            continue;
        };
        if !lists(harmless::BUILD_SCRIPT_KEYS, key) {
            text += &format!("{key}={}\n", relocate(value, &out_dir, package));
        }
        let folder = Path::new(value.rsplit('=').next()?);
        if key == "rustc-link-search" && folder.starts_with(&out_dir) {
            let is_archive = |name: &String| name.ends_with(".a") || name.ends_with(".lib");
            let names = names_in(folder).filter(is_archive);
            let mut archives: Vec<PathBuf> = names.map(|name| folder.join(name)).collect();
            archives.sort();
            for archive in archives {
                let mut hasher = blake3::Hasher::new();
                hasher.update_reader(fs::File::open(archive).ok()?).ok()?;
                text += &hasher.finalize().to_hex();
            }
        }
    }
    Some(text)
}

/// Takes out of `text` where a package and its generated files are.
fn relocate(text: &str, out_dir: &str, package: &Path) -> String {
    let folders = [out_dir, &package.to_string_lossy()];
    let known = folders.into_iter().filter(|folder| !folder.is_empty());
    known.fold(text.to_owned(), |text, folder| text.replace(folder, "\0"))
}
