//! What `Cargo.lock` says about a package and its compiled form does not: whether it is a path
//! dependency, and what a procedural macro is built from.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use toml::de::DeValue;

use super::manifest::{get, parse};

/// All the versions of one package, taken together.
#[derive(Default)]
struct Package {
    /// One of them is a path or Git dependency, whose code can change while its version stays.
    can_change: bool,
    has_path: bool,
    dependencies: Vec<String>,
}

pub(super) struct LockFile(BTreeMap<String, Package>);

impl LockFile {
    pub(super) fn read(workspace: &Path) -> Option<Self> {
        Self::parse(&fs::read_to_string(workspace.join("Cargo.lock")).ok()?)
    }

    fn parse(text: &str) -> Option<Self> {
        let lock_file = parse(text)?;
        let mut packages = BTreeMap::<String, Package>::new();
        for entry in get(&lock_file, &["package"])?.as_array()? {
            let field = |key| get(entry.get_ref(), &[key]);
            let package = packages
                .entry(field("name")?.as_str()?.to_owned())
                .or_default();
            let source = field("source").and_then(DeValue::as_str);
            package.has_path |= source.is_none();
            package.can_change |= source.is_none_or(|source| source.starts_with("git+"));
            for dependency in field("dependencies")
                .and_then(DeValue::as_array)
                .into_iter()
                .flatten()
            {
                let name = dependency.get_ref().as_str()?.split(' ').next()?;
                package.dependencies.push(name.to_owned());
            }
        }
        Some(Self(packages))
    }

    pub(super) fn has_path_package(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|package| package.has_path)
    }

    /// Whether everything below the packages of this name has a version that pins its code.
    pub(super) fn pins_dependencies_of(&self, name: &str) -> bool {
        let mut pending = vec![name];
        let mut seen = BTreeSet::from([name]);
        while let Some(next) = pending.pop() {
            let Some(package) = self
                .0
                .get(next)
                .filter(|package| next == name || !package.can_change)
            else {
                return false;
            };
            pending.extend(
                package
                    .dependencies
                    .iter()
                    .map(String::as_str)
                    .filter(|name| seen.insert(name)),
            );
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_git_or_path_package_anywhere_below_is_found() {
        let lock_file = LockFile::parse(
            "package = [
                { name = 'own', dependencies = ['published 1.0.0'] },
                { name = 'published', source = 'registry+x' },
                { name = 'outer', source = 'registry+x', dependencies = ['middle'] },
                { name = 'middle', source = 'registry+x', dependencies = ['forked'] },
                { name = 'forked', source = 'git+x' },
                { name = 'user', dependencies = ['own'] },
            ]",
        );
        let lock_file = lock_file.unwrap();
        let pins =
            ["own", "outer", "user", "absent"].map(|name| lock_file.pins_dependencies_of(name));
        assert_eq!(pins, [true, false, false, false]);
    }
}
