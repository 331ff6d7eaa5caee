//! Whether a package may have been built with other settings than the crate being compiled.

use std::fs;
use std::path::{Path, PathBuf};

use super::manifest::{entries, get, parse};
use crate::harmless::{self, lists};

/// Looks in the workspace's manifest, in Cargo's configuration and on Cargo's command line.
pub(super) fn has_overrides(workspace: &Path) -> bool {
    let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(std::env::home_dir()?.join(".cargo")));
    let folders = workspace.ancestors().map(|folder| folder.join(".cargo"));
    let files = (folders.chain(home))
        .flat_map(|folder| ["config", "config.toml"].map(|name| folder.join(name)))
        .chain([workspace.join("Cargo.toml")]);
    let mut texts = files.filter_map(|file| fs::read_to_string(file).ok());
    texts.any(|text| overrides(&text)) || cargo_arguments().iter().any(|text| overrides(text))
}

fn overrides(text: &str) -> bool {
    let Some(settings) = parse(text).filter(|_| text.contains("profile")) else {
        return false;
    };
    entries(get(&settings, &["profile"])).any(|(_, profile)| {
        let packages = entries(get(profile, &["package"])).map(|(_, package)| package);
        let tables = packages.chain(get(profile, &["build-override"]));
        let mut keys = tables.flat_map(|table| entries(Some(table)));
        keys.any(|(key, _)| !lists(harmless::PROFILE_KEYS, key))
    })
}

/// Each may be a `--config` setting. Only Linux shows them.
fn cargo_arguments() -> Vec<String> {
    #[cfg(target_os = "linux")]
    let line = fs::read_to_string(format!(
        "/proc/{}/cmdline",
        std::os::unix::process::parent_id()
    ));
    #[cfg(not(target_os = "linux"))]
    let line = std::io::Result::Ok(String::new());
    let setting = |argument: &str| {
        let setting = argument.trim_start_matches("--config=");
        let file = setting
            .ends_with(".toml")
            .then(|| fs::read_to_string(setting).ok());
        file.flatten().unwrap_or_else(|| setting.to_owned())
    };
    line.unwrap_or_default().split('\0').map(setting).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_setting_that_can_change_a_result_is_an_override() {
        assert!(overrides("profile.dev.package.a.overflow-checks = false"));
        assert!(overrides("[profile.ci.build-override]\nnew-setting = 1"));
        assert!(!overrides("[profile.dev.package.'*']\nopt-level = 3"));
        assert!(!overrides("[profile.dev]\noverflow-checks = false"));
    }
}
