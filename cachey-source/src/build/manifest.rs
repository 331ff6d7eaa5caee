//! The few things in a dependency's `Cargo.toml` that change what its sources mean.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use toml::de::{DeTable, DeValue};

const METADATA: &str =
    "authors description homepage license license-file readme repository rust-version version";

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Manifest {
    pub(crate) name: String,
    pub(crate) edition: String,
    /// The package behind each dependency that goes by another name.
    pub(crate) renames: BTreeMap<String, String>,
    /// The version and the like, which macros find in the `CARGO_PKG_*` variables.
    pub(crate) metadata: String,
}

impl Manifest {
    pub(crate) fn read(folder: &Path) -> Option<Self> {
        let text = fs::read_to_string(folder.join("Cargo.toml")).ok()?;
        let own = parse(&text)?;
        let root = get(&own, &["package", "workspace"]).and_then(DeValue::as_str);
        let root_text = folder
            .join(root.unwrap_or(""))
            .ancestors()
            .find_map(|folder| {
                let text = fs::read_to_string(folder.join("Cargo.toml")).ok()?;
                let is_root = parse(&text)?.get("workspace").is_some();
                is_root.then_some(text)
            });
        let root = root_text.as_deref().and_then(parse);
        let inherited =
            |keys: &[&str]| get(root.as_ref()?.get("workspace")?.get_ref(), keys)?.as_str();

        let edition = match get(&own, &["lib", "edition"]).or(get(&own, &["package", "edition"])) {
            Some(edition) => edition
                .as_str()
                .or_else(|| inherited(&["package", "edition"]))?,
            None => "2015",
        };
        let mut renames = BTreeMap::<String, String>::new();
        let targets = entries(get(&own, &["target"])).map(|(_, target)| target);
        for table in targets.chain([&own]) {
            for (name, dependency) in entries(get(table, &["dependencies"])) {
                let package = match dependency.get("workspace") {
                    Some(_) => inherited(&["dependencies", name, "package"]),
                    None => get(dependency, &["package"]).and_then(DeValue::as_str),
                };
                if let Some(package) = package {
                    *renames.entry(name.replace('-', "_")).or_default() += package;
                }
            }
        }
        let mut metadata = String::new();
        for key in METADATA.split(' ') {
            let value =
                get(&own, &["package", key]).and_then(|value| match value.get("workspace") {
                    Some(_) => get(root.as_ref()?, &["workspace", "package", key]),
                    None => Some(value),
                });
            let listed = value.and_then(DeValue::as_array).into_iter().flatten();
            for part in listed
                .map(|part| part.get_ref())
                .chain(value)
                .filter_map(DeValue::as_str)
            {
                metadata += &format!("{key}={part:?}\n");
            }
        }
        Some(Self {
            metadata,
            name: get(&own, &["package", "name"])?.as_str()?.to_owned(),
            edition: edition.to_owned(),
            renames,
        })
    }
}

pub(super) fn parse(text: &str) -> Option<DeValue<'_>> {
    Some(DeValue::Table(DeTable::parse(text).ok()?.into_inner()))
}

pub(super) fn get<'a, 'i>(value: &'a DeValue<'i>, keys: &[&str]) -> Option<&'a DeValue<'i>> {
    keys.iter()
        .try_fold(value, |value, key| Some(value.get(*key)?.get_ref()))
}

pub(super) fn entries<'a, 'i>(
    table: Option<&'a DeValue<'i>>,
) -> impl Iterator<Item = (&'a str, &'a DeValue<'i>)> {
    let entries = table.and_then(DeValue::as_table).into_iter().flatten();
    entries.map(|(key, value)| (&**key.get_ref(), value.get_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editions_and_renames_are_inherited_from_the_workspace() {
        let root = tempfile::tempdir().unwrap();
        let member = root.path().join("crates/member");
        fs::create_dir_all(&member).unwrap();
        let workspace =
            "[workspace]\npackage.edition = '2021'\ndependencies.a-b = { package = 'one' }";
        let package = "[package]\nname = 'member'\nedition.workspace = true\n\
            [dependencies]\na-b.workspace = true\nplain = '1'\n\
            [target.'cfg(unix)'.dependencies.c]\npackage = 'two'";
        fs::write(root.path().join("Cargo.toml"), workspace).unwrap();
        fs::write(member.join("Cargo.toml"), package).unwrap();
        let expected = Manifest {
            name: "member".into(),
            edition: "2021".into(),
            renames: [("a_b".into(), "one".into()), ("c".into(), "two".into())].into(),
            metadata: String::new(),
        };
        assert_eq!(Manifest::read(&member), Some(expected));
    }
}
