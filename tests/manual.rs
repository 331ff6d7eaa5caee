//! The manual's links lead somewhere, both in the repository and in rustdoc.

use std::fs;
use std::path::{Path, PathBuf};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn pages() -> Vec<PathBuf> {
    let files = ["docs", "docs/internals"]
        .into_iter()
        .flat_map(|folder| fs::read_dir(root().join(folder)).unwrap());
    files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "md"))
        .collect()
}

/// Each `[label]: target`.
fn definitions(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines()
        .filter_map(|line| line.strip_prefix('[')?.split_once("]: "))
}

/// What stands between each `open` and the next `close`, outside code.
fn enclosed<'a>(text: &'a str, open: &'a str, close: char) -> impl Iterator<Item = &'a str> {
    let prose = text.split("```").step_by(2);
    prose
        .flat_map(|part| part.split('`').step_by(2))
        .flat_map(move |part| part.split(open).skip(1))
        .filter_map(move |rest| Some(rest.split_once(close)?.0))
}

fn has_heading(page: &str, anchor: &str) -> bool {
    let is_kept = |sign: &char| sign.is_alphanumeric() || "-_".contains(*sign);
    page.lines()
        .filter_map(|line| Some(line.strip_prefix('#')?.split_once(' ')?.1))
        .map(|heading| heading.to_lowercase().replace(' ', "-"))
        .any(|heading| heading.chars().filter(is_kept).eq(anchor.chars()))
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let front = ["README.md", "CONTRIBUTING.md"].map(|name| root().join(name));
    for page in pages().into_iter().chain(front) {
        let text = fs::read_to_string(&page).unwrap();
        let targets = definitions(&text)
            .map(|(_, target)| target)
            .chain(enclosed(&text, "](", ')'));
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let file = match file {
                "" => page.clone(),
                file => page.with_file_name(file),
            };
            let is_there = match anchor {
                "" => file.exists(),
                _ => fs::read_to_string(file).is_ok_and(|text| has_heading(&text, anchor)),
            };
            assert!(is_there, "{page:?} links to {target}, which is not there");
        }
    }
}

#[test]
fn every_label_is_defined_for_the_repository_and_for_rustdoc() {
    let modules = fs::read_to_string(root().join("src/manual/links.md")).unwrap();
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        for label in enclosed(&text, "][", ']') {
            for (place, text) in [("that page", &text), ("src/manual/links.md", &modules)] {
                let is_defined = definitions(text).any(|(defined, _)| defined == label);
                assert!(is_defined, "{page:?} needs [{label}] defined in {place}");
            }
        }
    }
}

#[test]
fn every_page_is_a_module() {
    let manual = fs::read_to_string(root().join("src/manual.rs")).unwrap();
    for page in pages() {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(manual.contains(&format!("/{name}\"")), "{name} is left out");
    }
}
