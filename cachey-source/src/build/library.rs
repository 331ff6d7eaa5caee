//! One compiled library, and whether its sources are still what it was compiled from.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::manifest::{self, Manifest};
use crate::harmless::any_lists;

pub(crate) type LibraryId = usize;

#[derive(Debug, PartialEq)]
pub(crate) enum Origin {
    Registry,
    /// Checked out by Cargo, at this commit.
    Git(String),
    /// Copied by `cargo vendor`, with this digest of its checksums, which may list nothing.
    Vendored(String),
    /// A path dependency, which can be edited.
    Editable,
    /// One of cachey's own crates.
    Cachey,
    Unknown,
}

pub(crate) struct Library {
    pub(crate) name: String,
    /// Empty for a path dependency that is also a dynamic library.
    pub(crate) suffix: String,
    /// The suffix of Cargo's record of it.
    pub(super) unit: String,
    pub(crate) origin: Origin,
    pub(crate) file: PathBuf,
    pub(crate) file_hash: OnceCell<blake3::Hash>,
    pub(super) source_digests: OnceCell<HashSet<[u8; 16]>>,
    /// How the metadata of a workspace's member names its root, if this checkout built it.
    pub(super) recorded_root: Option<PathBuf>,
    pub(super) built_elsewhere: OnceCell<bool>,
    pub(crate) package_folder: PathBuf,
    /// Every file that the compiler read, as it named them. The crate root is first.
    pub(crate) inputs: Vec<PathBuf>,
    /// Every variable that the code read at compile time and that was set.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) started: Option<SystemTime>,
    pub(crate) is_macro: bool,
    /// It may be built from editable code that is not read, so its compiled form counts.
    pub(crate) has_hidden_sources: bool,
    /// Everything below it, once `Libraries::open_below` has run.
    pub(crate) below: Vec<LibraryId>,
}

impl Library {
    /// Whether it is a published library that is named in `rows`.
    pub(crate) fn is_listed(&self, rows: &[&str]) -> bool {
        match self.origin {
            Origin::Cachey => true,
            Origin::Editable | Origin::Unknown => false,
            _ => any_lists(rows, &self.name),
        }
    }

    pub(super) fn manifest_text(&self) -> String {
        let manifest = Manifest::read(&self.package_folder).unwrap_or_default();
        format!("{} {}", manifest.edition, manifest.metadata)
    }

    /// The part of its version that compatible releases share, such as `1` or `0.4`.
    pub(crate) fn release_series(&self) -> String {
        let manifest =
            fs::read_to_string(self.package_folder.join("Cargo.toml")).unwrap_or_default();
        let manifest = manifest::parse(&manifest);
        let version = manifest
            .as_ref()
            .and_then(|it| manifest::get(it, &["package", "version"])?.as_str());
        series_of(version.unwrap_or_default()).to_owned()
    }

    /// A source file's content, provided that it is what the library was compiled from.
    pub(crate) fn read(&self, path: &Path) -> Result<Vec<u8>, String> {
        let (bytes, metadata) = read_unedited(path, self.started)?;
        // Cargo goes by times, so it keeps a library when an older file is moved into place, and
        // one that another checkout has built in the same target folder.
        let may_differ = status_changed(&metadata) > self.started
            || path.extension().is_some_and(|ending| ending == "rs") && self.was_built_elsewhere();
        if self.started.is_some() && may_differ && !self.was_compiled_from(&bytes) {
            let file = path.file_name().unwrap_or_default().display();
            return Err(format!("`{}` was compiled from another {file}", self.name));
        }
        Ok(bytes)
    }

    fn was_built_elsewhere(&self) -> bool {
        let is_missing = |root: &PathBuf| {
            let metadata = fs::read(&self.file).unwrap_or_default();
            !String::from_utf8_lossy(&metadata).contains(&*root.to_string_lossy())
        };
        *(self.built_elsewhere).get_or_init(|| self.recorded_root.as_ref().is_some_and(is_missing))
    }

    /// Whether the library's metadata holds the MD5 digest that the compiler would keep of this source.
    pub(super) fn was_compiled_from(&self, source: &[u8]) -> bool {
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

fn series_of(version: &str) -> &str {
    let version = version.split('+').next().unwrap_or(version);
    let zeros = version.len() - version.trim_start_matches("0.").len();
    match version[zeros..].find('.') {
        Some(dot) if !version.contains('-') => &version[..zeros + dot],
        _ => version,
    }
}

/// A file's content, unless it was edited after a compilation `started`.
pub(crate) fn read_unedited(
    path: &Path,
    started: Option<SystemTime>,
) -> Result<(Vec<u8>, fs::Metadata), String> {
    let name = path.file_name().unwrap_or_default().display();
    let mut bytes = Vec::new();
    let metadata = File::open(path)
        .and_then(|mut file| {
            file.read_to_end(&mut bytes)?;
            file.metadata()
        })
        .map_err(|error| format!("{name} cannot be read: {error}"))?;
    if started.is_some() && metadata.modified().ok() > started {
        return Err(format!("{name} was edited during the build"));
    }
    Ok((bytes, metadata))
}

#[cfg(unix)]
fn status_changed(metadata: &fs::Metadata) -> Option<SystemTime> {
    use std::os::unix::fs::MetadataExt;
    let (seconds, nanoseconds) = (
        metadata.ctime().try_into(),
        metadata.ctime_nsec().try_into(),
    );
    Some(SystemTime::UNIX_EPOCH + std::time::Duration::new(seconds.ok()?, nanoseconds.ok()?))
}

#[cfg(not(unix))]
fn status_changed(_: &fs::Metadata) -> Option<SystemTime> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_in_one_series_if_cargo_takes_them_to_be_compatible() {
        let versions = ["1.4.2", "10.0.1+zstd-1.5", "0.4.38", "0.0.7", "2.0.0-rc.1"];
        assert_eq!(
            versions.map(series_of),
            ["1", "10", "0.4", "0.0.7", "2.0.0-rc.1"]
        );
    }
}
