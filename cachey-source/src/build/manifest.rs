//! The few things in a path dependency's `Cargo.toml` that change what its sources mean.
//!
//! Each question is answered from the lines that mention a key, erring towards "yes", which needs no
//! TOML parser in every user's build.

use std::fs;
use std::path::Path;

#[derive(Default)]
pub(crate) struct Manifest {
    /// The lines, of this manifest and of those above it, that may set an edition or rename a
    /// dependency.
    pub(crate) settings: String,
    pub(crate) may_be_2015: bool,
    pub(crate) may_rename: bool,
    pub(crate) may_have_build_script: bool,
}

impl Manifest {
    pub(crate) fn read(package: &Path) -> Self {
        let own = lines(package);
        let inherits = own.iter().any(|line| sets(line, "workspace"));
        let above = package.ancestors().skip(1).filter(|_| inherits);
        let settings: Vec<String> = (own.iter().cloned())
            .chain(above.flat_map(lines))
            .filter(|line| sets(line, "edition") || sets(line, "package"))
            .collect();
        Self {
            may_be_2015: settings.iter().any(|line| line.contains("2015"))
                || !settings.iter().any(|line| sets(line, "edition")),
            may_rename: settings.iter().any(|line| sets(line, "package")),
            may_have_build_script: package.join("build.rs").exists()
                || own.iter().any(|line| sets(line, "build")),
            settings: settings.join("\n"),
        }
    }
}

/// A manifest's lines without comment lines, white space or quotes.
fn lines(folder: &Path) -> Vec<String> {
    let text = fs::read_to_string(folder.join("Cargo.toml")).unwrap_or_default();
    text.lines()
        .map(|line| line.replace([' ', '\t', '"', '\''], ""))
        .filter(|line| !line.starts_with('#'))
        .collect()
}

fn sets(line: &str, key: &str) -> bool {
    line.contains(&format!("{key}="))
}
