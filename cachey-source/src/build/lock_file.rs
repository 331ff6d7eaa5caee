//! What `Cargo.lock` says a procedural macro is built from. Its compiled form does not say.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

#[derive(Default)]
struct Package {
    name: String,
    from_registry: bool,
    dependencies: Vec<String>,
}

pub(super) struct LockFile(Vec<Package>);

impl LockFile {
    pub(super) fn read(workspace: &Path) -> Option<Self> {
        let text = fs::read_to_string(workspace.join("Cargo.lock")).ok()?;
        let mut packages: Vec<Package> = Vec::new();
        for line in text.lines() {
            if line.starts_with('[') {
                packages.push(Package::default());
            }
            let (Some(package), Some((key, value))) = (packages.last_mut(), line.split_once('"'))
            else {
                continue;
            };
            let word = value.split([' ', '"']).next().unwrap_or(value).to_owned();
            match key.trim() {
                "name =" => package.name = word,
                "source =" => package.from_registry = !word.starts_with("git+"),
                "" => package.dependencies.push(word),
                _ => {}
            }
        }
        Some(Self(packages))
    }

    /// Whether everything below the packages of this name has a version that pins its code.
    pub(super) fn pins_dependencies_of(&self, name: &str) -> bool {
        let named = |name| self.0.iter().filter(move |package| package.name == name);
        let mut pending: Vec<&Package> = named(name).collect();
        let mut seen = BTreeSet::new();
        if pending.is_empty() {
            return false;
        }
        while let Some(package) = pending.pop() {
            for dependency in package
                .dependencies
                .iter()
                .filter(|&name| seen.insert(name))
            {
                if !named(dependency).all(|package| package.from_registry) {
                    return false;
                }
                pending.extend(named(dependency));
            }
        }
        true
    }
}
