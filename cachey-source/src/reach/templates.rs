//! Files that a macro which cannot be read may take in, as `pest`'s, `askama`'s and `sqlx`'s do.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::scan::Scan;
use crate::syntax::Source;

/// A string that happens to name a larger file is taken not to be a macro's input.
const MAX_POSSIBLE_FILE: u64 = 64 << 20;
/// A larger file is taken to be data, which names no code and no other file.
const MAX_TEMPLATE: usize = 256 << 10;

impl Scan<'_> {
    /// Adds the file that the string at `at` may name, and the code and the files that it names in turn.
    pub(super) fn possible_file(&mut self, source: &Source, at: usize, takes_folders: bool) {
        let Some(name) = source.string(at) else {
            return;
        };
        let program = self.program;
        let mut pending = Vec::new();
        for path in self.places_of(&name, &program.files[self.expanded_in].path) {
            if takes_folders && !self.is_possible_file(&path) {
                let label = program.label(self.id);
                let reason = format!("a macro in `{label}` may read {name}");
                self.found.widening.executable(reason);
            }
            pending.push(path);
        }
        let mut seen = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if !self.is_possible_file(&path) || !seen.insert(program.canonical(&path)) {
                continue;
            }
            if let Some(bytes) = self.file(&path, source, at..at + 1)
                && bytes.len() <= MAX_TEMPLATE
                && let Ok(text) = str::from_utf8(&bytes)
            {
                for code in template_code(text) {
                    // A template's filters are looked up in a module of that name.
                    self.paths_in(&format!("{code} filters"), true);
                    for quoted in code.split('"').skip(1).step_by(2) {
                        pending.extend(self.places_of(quoted, &path));
                    }
                }
            }
        }
    }

    pub(super) fn names_file(&self, source: &Source, at: usize) -> bool {
        let near = &self.program.files[self.expanded_in].path;
        let places = source.string(at).map(|name| self.places_of(&name, near));
        places
            .iter()
            .flatten()
            .any(|path| self.is_possible_file(path))
    }

    /// Adds the file of this name at the top of the package, where a macro may keep its settings.
    pub(super) fn own_file(&mut self, name: &str) {
        let program = self.program;
        let path = program.crates[self.krate()].package_folder.join(name);
        if name.contains('.')
            && !name.starts_with("Cargo.")
            && !name.contains('/')
            && self.is_possible_file(&path)
        {
            self.file(&path, program.source(&program.items[self.id]), 0..0);
        }
    }

    /// Whatever exists under a name that is written in the file `near`.
    fn places_of(&self, name: &str, near: &Path) -> Vec<PathBuf> {
        let name = name.trim_start_matches("$CARGO_MANIFEST_DIR/");
        if Path::new(name).file_name().is_none()
            || Path::new(name).is_absolute()
            || name.contains(['\n', '{'])
        {
            return Vec::new();
        }
        let package = &self.program.crates[self.krate()].package_folder;
        let in_package = ["", "src", "templates"].map(|folder| package.join(folder).join(name));
        (in_package.into_iter().chain([near.with_file_name(name)]))
            .filter(|path| self.program.build.directory.join(path).exists())
            .collect()
    }

    fn is_possible_file(&self, path: &Path) -> bool {
        let metadata = self.program.build.directory.join(path).metadata();
        metadata.is_ok_and(|file| file.is_file() && file.len() <= MAX_POSSIBLE_FILE)
    }
}

/// What is inside `{{ }}`, `{% %}` and `<% %>`.
fn template_code(text: &str) -> impl Iterator<Item = &str> {
    let tags = [("{{", "}}"), ("{%", "%}"), ("<%", "%>")].into_iter();
    tags.flat_map(|(open, close)| {
        let rests = text.split(open).skip(1);
        rests.map(move |rest| rest.split_once(close).map_or(rest, |(code, _)| code))
    })
}
