//! What a library was built from: its sources, features, flags, variables, build script's output
//! and dependencies.
//!
//! Cargo's suffix will not do. It leaves out a build script's output, a vendored crate's content and
//! at times the flags, and it takes in settings such as `incremental` that change no result.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::flags;
use super::libraries::Libraries;
use super::library::{Library, Origin};
use super::units::{Unit, modified, names_in};
use crate::harmless::{self, lists};

/// A digest, or why there is none.
pub(crate) type Identity = Result<blake3::Hash, String>;

impl Libraries {
    /// Covers a library and everything below it.
    pub(crate) fn identity(&self, library: &Library) -> Identity {
        if let Some(known) = self.identities.borrow().get(&library.unit) {
            return known.clone();
        }
        let identity = self.sources(library).and_then(|sources| {
            let settings = self.settings(library, &|_| true)?;
            Ok(blake3::hash(format!("{sources}{settings}").as_bytes()))
        });
        (self.identities.borrow_mut()).insert(library.unit.clone(), identity.clone());
        identity
    }

    /// Covers how a library was built, apart from its own sources, and the dependencies that `count`.
    pub(crate) fn settings(&self, library: &Library, count: &dyn Fn(&str) -> bool) -> Identity {
        let unknown = || format!("how `{}` was built is not known", library.name);
        let unit = (self.units.with_suffix(&library.unit)).ok_or_else(unknown)?;
        let recipe = self.units.recipe(unit).ok_or_else(unknown)?;
        let rustflags = flags::parse(&recipe.rustflags);
        let cfg: Vec<_> = flags::values_of(&rustflags, "--cfg").collect();
        let described = flags::describe(&rustflags);
        let mut text = format!("{} {cfg:?} {described}", recipe.features);
        let mut is_ambiguous = false;
        for (name, hash) in &recipe.dependencies {
            let is_script = name.starts_with("build_script_");
            if !is_script && !count(name) {
                continue;
            }
            let units = (self.units.dependency(unit, name, *hash)).ok_or_else(unknown)?;
            let mut parts = Vec::new();
            for unit in units.into_iter().filter(|unit| unit.package != "cachey-rs") {
                parts.push(if unit.is_build_script_run() {
                    self.script_output(unit, &library.package_folder)
                        .ok_or_else(unknown)?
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
            text += Some(&library.suffix)
                .filter(|it| !it.is_empty())
                .ok_or_else(unknown)?;
        }
        Ok(blake3::hash(text.as_bytes()))
    }

    /// Covers the `cfg` options that a library's features and build script set.
    pub(crate) fn configuration(&self, library: &Library) -> Identity {
        let describe = || {
            let unit = self.units.with_suffix(&library.unit)?;
            let recipe = self.units.recipe(unit)?;
            let mut text = recipe.features;
            let scripts = recipe
                .dependencies
                .iter()
                .filter(|(name, _)| name.starts_with("build_script_"));
            for (name, hash) in scripts {
                let run = *self.units.dependency(unit, name, *hash)?.first()?;
                let stdout = fs::read_to_string(&run.stdout).ok()?;
                let options = directives(&stdout).filter(|&(key, _)| key == "rustc-cfg");
                text.extend(options.map(|(_, option)| format!("\n{option}")));
            }
            Some(blake3::hash(text.as_bytes()))
        };
        describe().ok_or_else(|| format!("how `{}` was built is not known", library.name))
    }

    /// The libraries that one was built against directly, as far as they are known.
    pub(crate) fn dependencies(&self, library: &Library) -> Vec<Library> {
        let dep_infos = self.recorded_below(library).unwrap_or_default();
        dep_infos.iter().map(|file| self.describe(file)).collect()
    }

    /// Their `.d` files, by Cargo's record.
    pub(super) fn recorded_below(&self, library: &Library) -> Option<Vec<PathBuf>> {
        let unit = self.units.with_suffix(&library.unit)?;
        let mut dep_infos = Vec::new();
        for (name, hash) in self.units.recipe(unit)?.dependencies {
            let units = self.units.dependency(unit, &name, hash)?;
            dep_infos.extend(units.into_iter().filter_map(Unit::dep_info));
        }
        Some(dep_infos)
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

    /// What a build script told Cargo, and the static libraries that it made or found.
    fn script_output(&self, run: &Unit, package: &Path) -> Option<String> {
        let stdout = fs::read(&run.stdout).ok()?;
        let stdout = String::from_utf8_lossy(&stdout);
        let out_dir = fs::read_to_string(run.stdout.with_file_name("root-output")).ok()?;
        let mut text = String::new();
        for (key, value) in directives(&stdout) {
            if !lists(harmless::BUILD_SCRIPT_KEYS, key) {
                text += &format!("{key}={}\n", relocate(value, &out_dir, package));
            }
        }
        let archives = archives(&stdout, &out_dir);
        for archive in &archives {
            let mut hasher = blake3::Hasher::new();
            hasher.update_reader(fs::File::open(archive).ok()?).ok()?;
            text += &hasher.finalize().to_hex();
        }
        let mut products = self.script_products.borrow_mut();
        products.extend(archives.into_iter().chain([run.stdout.clone()]));
        Some(text)
    }
}

/// Each `cargo::KEY=VALUE` that a build script printed.
fn directives(stdout: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = stdout
        .lines()
        .filter_map(|line| line.trim().strip_prefix("cargo:"));
    lines.filter_map(|rest| rest.trim_matches(':').split_once('='))
}

/// Every static library that a build script made, and those elsewhere that it asked for by name.
fn archives(stdout: &str, out_dir: &str) -> Vec<PathBuf> {
    // Each value may start with a kind, as in `static=` and `native=`.
    let values = |wanted| {
        let given = directives(stdout).filter(move |&(key, _)| key == wanted);
        given.filter_map(|(_, value)| value.rsplit('=').next())
    };
    let mut archives = Vec::new();
    for folder in values("rustc-link-search").map(Path::new) {
        let counts = |name: &String| {
            let stem = name
                .strip_suffix(".a")
                .or_else(|| name.strip_suffix(".lib"));
            let is_linked = |stem: &str| {
                let spellings = [name, stem, stem.strip_prefix("lib").unwrap_or(stem)];
                values("rustc-link-lib").any(|library| spellings.contains(&library))
            };
            stem.is_some_and(|stem| folder.starts_with(out_dir) || is_linked(stem))
        };
        let names: BTreeSet<String> = names_in(folder).filter(counts).collect();
        archives.extend(names.iter().map(|name| folder.join(name)));
    }
    archives
}

/// Takes out of `text` where a package and its generated files are.
fn relocate(text: &str, out_dir: &str, package: &Path) -> String {
    let folders = [out_dir, &package.to_string_lossy()];
    let known = folders.into_iter().filter(|folder| !folder.is_empty());
    known.fold(text.to_owned(), |text, folder| text.replace(folder, "\0"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_static_library_counts_if_the_script_made_it_or_links_it() {
        let home = tempfile::tempdir().unwrap();
        let [out, system] = ["out", "system"].map(|name| home.path().join(name));
        for (folder, files) in [
            (&out, ["libmade.a", "made.o"]),
            (&system, ["libfound.a", "libother.a"]),
        ] {
            fs::create_dir(folder).unwrap();
            files
                .iter()
                .for_each(|name| fs::write(folder.join(name), "").unwrap());
        }
        let stdout = format!(
            "cargo:rustc-link-search=native={}\ncargo::rustc-link-search={}\n\
             cargo:rustc-link-lib=static=found",
            out.display(),
            system.display()
        );
        assert_eq!(
            archives(&stdout, out.to_str().unwrap()),
            [out.join("libmade.a"), system.join("libfound.a")]
        );
    }
}
