//! Reading a folder's text files as passages.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use cachey::CacheSize;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

pub const EXTENSIONS: [&str; 4] = ["md", "markdown", "rst", "txt"];
/// A longer paragraph is cut into passages of this many words.
const MOST_WORDS: usize = 200;

#[derive(CacheSize, Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Passage {
    pub file: String,
    pub line: usize,
    /// Its words, with single spaces between them.
    pub text: String,
}

/// The text files under `folder`, in order. Hidden files and links to folders are left out.
pub fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = folders.pop() {
        let cannot_list = || format!("cannot list the folder {folder:?}");
        for child in fs::read_dir(&folder).with_context(cannot_list)? {
            let child = child.with_context(cannot_list)?;
            let path = child.path();
            let extension = path.extension().unwrap_or_default();
            if child.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if child.file_type().with_context(cannot_list)?.is_dir() {
                folders.push(path);
            } else if EXTENSIONS
                .iter()
                .any(|it| extension.eq_ignore_ascii_case(it))
                && path.is_file()
            {
                files.push(path);
            }
        }
    }
    ensure!(
        !files.is_empty(),
        "{folder:?} has no file that ends in .{}",
        EXTENSIONS.join(" or .")
    );
    files.sort();
    Ok(files)
}

/// One for each paragraph. Line ends, spacing and the spelling of accents make no difference.
pub fn passages(file: &str, bytes: &[u8]) -> Result<Vec<Passage>> {
    let (text, encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text: String = text
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .nfc()
        .collect();
    let is_flawed = |line: &str| line.contains('\0') || (is_malformed && line.contains('\u{fffd}'));
    if let Some(at) = text.lines().position(is_flawed) {
        bail!(
            "line {} is not {} text; save the file as UTF-8",
            at + 1,
            encoding.name()
        );
    }
    let lines: Vec<_> = (1..).zip(text.lines()).collect();
    let mut passages = Vec::new();
    for paragraph in lines.split(|(_, line)| line.trim().is_empty()) {
        let words =
            |&(number, line): &(usize, _)| str::split_whitespace(line).map(move |it| (number, it));
        let words: Vec<_> = paragraph.iter().flat_map(words).collect();
        passages.extend(words.chunks(MOST_WORDS).map(|words| Passage {
            file: file.to_owned(),
            line: words[0].0,
            text: words.iter().map(|it| it.1).collect::<Vec<_>>().join(" "),
        }));
    }
    Ok(passages)
}
