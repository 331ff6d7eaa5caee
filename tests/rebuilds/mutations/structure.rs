//! Edits of attributes, format strings, manifests and whole items.

use super::edit::{Edit, Kind};

const OF_FUNCTIONS: [&str; 5] = [
    "inline",
    "track_caller",
    "must_use",
    "cfg(debug_assertions)",
    "allow(unused)",
];
const OF_TYPES: [&str; 5] = [
    "repr(C)",
    "repr(align(16))",
    "non_exhaustive",
    "must_use",
    "cfg(not(test))",
];
const SPECS: [&str; 7] = [
    ":>8",
    ":#?",
    ":0WIDTH$?",
    ":<PAD$?",
    ":.DIGITS$?",
    ":}^9?",
    ":.1?",
];
const SETTINGS: [&str; 6] = [
    "debug-assertions = false",
    "overflow-checks = false",
    "opt-level = 1",
    "incremental = false",
    "debug = 1",
    "codegen-units = 1",
];

/// Every such edit of one file.
pub fn edits<'a>(file: &'a str, source: &str) -> Vec<Edit<'a>> {
    let mut edits = Vec::new();
    let mut add = |kind, range, new: String| {
        edits.push(Edit {
            file,
            range,
            new,
            kind,
        })
    };
    let end = source.len()..source.len();
    if file == "Cargo.toml" {
        for package in ["geometry", "units", "ledger", "weigh-derive"] {
            for setting in SETTINGS {
                add(
                    Kind::Manifest,
                    end.clone(),
                    format!("[profile.dev.package.{package}]\n{setting}\n"),
                );
            }
        }
    }
    for (old, new) in [
        ("0.0.0-", "0.0.1-"),
        ("edition.workspace = true", "edition = '2021'"),
        ("description = 'books'", "description = 'ledgers'"),
        ("default = []", "default = ['metric']"),
        (
            "path = \"geometry\"",
            "path = \"geometry\", features = ['metric']",
        ),
        (
            "[dependencies]",
            "[lints.rust]\nunused = 'allow'\n[dependencies]",
        ),
        ("[dependencies]", "[dependencies]\neither = '1'"),
    ] {
        if let Some(at) = source.find(old).filter(|_| file.ends_with(".toml")) {
            add(Kind::Manifest, at..at + old.len(), new.to_owned());
        }
    }

    let mut next = 0;
    for line in source
        .split_inclusive('\n')
        .filter(|_| file.ends_with(".rs"))
    {
        let (at, text) = (next, line.trim());
        next += line.len();
        let mut words = text.trim_start_matches("pub ").split([' ', '(', '<', ';']);
        let (keyword, name) = (words.next().unwrap_or(""), words.next().unwrap_or(""));
        let attributes: &[&str] = match keyword {
            "fn" => &OF_FUNCTIONS,
            "struct" | "enum" => &OF_TYPES,
            _ => &[],
        };
        for attribute in attributes {
            add(Kind::Attribute, at..at, format!("#[{attribute}]\n"));
        }
        if text.starts_with("#[") && !text.contains("memoize") {
            add(Kind::Attribute, at..next, String::new());
        }
        if let Some(item) = text.strip_prefix("//+") {
            add(Kind::AddedItem, at..next, format!("{item}\n"));
        }
        if !attributes.is_empty() && !line.starts_with(' ') {
            let items = match keyword {
                "fn" => [
                    format!("mod {name}_2 {{ fn {name}() {{}} }}"),
                    format!("fn other_{name}() -> u8 {{ 1 }}"),
                ],
                _ => [
                    format!("impl Drop for {name} {{ fn drop(&mut self) {{}} }}"),
                    format!(
                        "impl {name} {{ pub fn to_string(&self) -> String {{ String::new() }} }}"
                    ),
                ],
            };
            items
                .into_iter()
                .for_each(|item| add(Kind::AddedItem, end.clone(), item));
        }
        // An item that is still named cannot go, so most of these are overrides and impls.
        if matches!(keyword, "fn" | "impl" | "const")
            && (keyword == "impl" || source.matches(&format!("{keyword} {name}")).count() > 1)
        {
            let indent = &line[..line.len() - line.trim_start().len()];
            let closing = format!("\n{indent}}}");
            let length = match text.ends_with('{') {
                true => source[at..].find(&closing).map(|end| end + closing.len()),
                false => Some(line.len()),
            };
            length
                .into_iter()
                .for_each(|length| add(Kind::RemovedItem, at..at + length, String::new()));
        }
        let formats = ["format!(\"", "write!(f, \"", "println!(\""]
            .iter()
            .any(|call| line.contains(call));
        for (open, _) in line
            .match_indices('{')
            .filter(|&(open, _)| formats && line[..open].matches('"').count() == 1)
        {
            let (start, close) = (line[open..].find([':', '}']), line[open..].find('}'));
            for ((start, close), spec) in start
                .zip(close)
                .into_iter()
                .flat_map(|span| SPECS.map(|spec| (span, spec)))
            {
                add(
                    Kind::Format,
                    at + open + start..at + open + close,
                    spec.to_owned(),
                );
            }
        }
    }
    edits
}
