//! A crate written as one string, with edits marked in it.
//!
//! A line `//- PATH` starts another file; the first is `src/main.rs`. `«miss:old¦new»` marks an edit
//! that must change the version of the first memoized function, and `«hit:old¦new»` one that must not.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cachey_source::{Analyser, Analysis, Build, Position, Request};
use proc_macro2::{Delimiter, TokenStream, TokenTree};

#[derive(Default)]
pub struct Sketch<'a> {
    pub text: &'a str,
    pub arguments: &'a [&'a str],
    pub env: &'a [(&'a str, &'a str)],
}

/// Checks every marked edit, and that the analysis had no need to widen.
#[track_caller]
pub fn check(text: &str) {
    let sketch = Sketch::new(text);
    assert_eq!(sketch.first().version.widened, None);
    sketch.check_edits();
}

impl<'a> Sketch<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    #[track_caller]
    pub fn check_edits(&self) {
        let before = self.first().version;
        let edits: Vec<&str> = self.text.split(['«', '»']).skip(1).step_by(2).collect();
        assert!(!edits.is_empty());
        let mut wrong = Vec::new();
        for (index, edit) in edits.into_iter().enumerate() {
            let after = self.analyse(Some(index)).remove(0).version;
            if (after.digest != before.digest) != edit.starts_with("miss:") {
                let is_new = |line: &&str| !before.items.contains(line);
                let new = Vec::from_iter(after.items.lines().filter(is_new));
                wrong.push(format!("edit {index}: {edit} gave {new:?}"));
            }
        }
        assert!(wrong.is_empty(), "{wrong:#?}\nreached:\n{}", before.items);
    }

    pub fn first(&self) -> Analysis {
        self.analyse(None).remove(0)
    }

    /// Every memoized function, each time in a new folder.
    pub fn analyse(&self, edit: Option<usize>) -> Vec<Analysis> {
        let folder = tempfile::tempdir().unwrap();
        let requests = self.write(folder.path(), edit);
        let mut analyser = self.analyser(folder.path());
        requests
            .iter()
            .map(|request| analyser.function(request))
            .collect()
    }

    pub fn write(&self, folder: &Path, edit: Option<usize>) -> Vec<Request> {
        let mut text = "src/main.rs\n".to_owned();
        for (index, part) in self.text.split(['«', '»']).enumerate() {
            text += match part
                .split_once(':')
                .and_then(|(_, edit)| edit.split_once('¦'))
            {
                _ if index % 2 == 0 => part,
                Some((_, new)) if edit == Some(index / 2) => new,
                marked => marked.expect("a marked edit").0,
            };
        }
        let mut requests = Vec::new();
        for file in text.split("//- ") {
            let (name, content) = file.split_once('\n').unwrap();
            let path = folder.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content.trim_end()).unwrap();
            requests.extend(
                content
                    .match_indices("#[memoize")
                    .map(|(at, _)| request(name, content, at)),
            );
        }
        requests
    }

    pub fn analyser(&self, folder: &Path) -> Analyser {
        let arguments = ["--crate-name=app", "--edition=2024", "src/main.rs"]
            .iter()
            .chain(self.arguments);
        let arguments: Vec<String> = arguments.map(|&argument| argument.to_owned()).collect();
        let mut env: BTreeMap<_, _> = self
            .env
            .iter()
            .map(|&(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
        env.insert(
            "CARGO_MANIFEST_DIR".to_owned(),
            folder.display().to_string(),
        );
        env.insert(
            "OUT_DIR".to_owned(),
            folder.join("out").display().to_string(),
        );
        Analyser::new(Build::new(&arguments, folder, env).unwrap())
    }
}

/// What the macro would receive for the attribute at `at`. In a macro's definition, `$` is dropped.
fn request(file: &str, content: &str, at: usize) -> Request {
    let rest = &content[at..];
    let ends_function = |end: &usize| {
        let last = rest[..*end]
            .parse::<TokenStream>()
            .ok()
            .and_then(|tokens| tokens.into_iter().last());
        matches!(last, Some(TokenTree::Group(group)) if group.delimiter() == Delimiter::Brace)
    };
    let end = rest
        .match_indices('}')
        .map(|(at, _)| at + 1)
        .find(ends_function)
        .unwrap();
    let (attribute, item) = rest[..end].split_once(")]").unwrap();
    let line_start = content[..at].rfind('\n').map_or(0, |at| at + 1);
    Request {
        options: attribute.trim_start_matches("#[memoize(").to_owned(),
        item: item.replace(" $", " "),
        positions: vec![Position {
            file: file.into(),
            line: content[..at].matches('\n').count() + 1,
            column: content[line_start..at].chars().count() + 1,
        }],
    }
}
